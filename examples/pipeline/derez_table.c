/* The largest cubes' control points as a table that a person can edit, in the shot's own axes, units and frames. */
#define _POSIX_C_SOURCE 200809L
#include "../io/io_table.h"
#include "derez.h"
#include "hash.h"
#include "pool.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define NEVER 1e9      /* a frame from this on is never reached */
#define ROUNDING 2e-5f /* the share of a value by which builds may differ; a smaller change is no edit */

typedef enum field_kind { FIELD_FRAME, FIELD_NUMBER, FIELD_WHOLE, FIELD_VECTOR } field_kind;

/* Those that can be edited. They follow the id, the position in the rest pose and the volume. */
static const struct field {
    const char *name;
    field_kind kind;
    double low, high;
} fields[] = {{"release", FIELD_FRAME, -1e7, INFINITY}, {"cut", FIELD_FRAME, -1e7, INFINITY},
              {"detach", FIELD_FRAME, -1e7, INFINITY},  {"delay", FIELD_NUMBER, 0, 1e30},
              {"chunk", FIELD_WHOLE, 0, 1e9},           {"support", FIELD_WHOLE, 0, 1},
              {"mass", FIELD_NUMBER, 1e-9, 1e9},        {"friction", FIELD_NUMBER, 0, 1e3},
              {"restitution", FIELD_NUMBER, 0, 1},      {"kick", FIELD_VECTOR, -1e3, 1e3},
              {"push", FIELD_VECTOR, -1e3, 1e3}};

/* ==== Writing ========================================================================================= */

static void put_field(FILE *file, const derez *derez, const struct field *field, const void *at) {
    const assets *assets = &derez->world->assets;
    if (field->kind == FIELD_WHOLE) {
        fprintf(file, ",%" PRId32, *(const int32_t *)at);
    } else if (field->kind == FIELD_VECTOR) {
        const fx_affine to_input = assets_local_to_input(assets);
        const fx_dvec3 v = fx_d3_scale(fx_affine_vector(&to_input, fx_d3_from(*(const fx_vec3 *)at)),
                                       assets->metres_per_unit);
        fprintf(file, ",%.9g,%.9g,%.9g", v.x + 0.0, v.y + 0.0, v.z + 0.0);
    } else if (field->kind == FIELD_FRAME) {
        fprintf(file, ",%.14g", fmin(derez->world->start + *(const float *)at * assets->frame_rate, NEVER));
    } else {
        fprintf(file, ",%.9g", *(const float *)at);
    }
}

typedef struct table_element {
    element element;
    const derez *derez;
} table_element;

static fx_status table_write(element *element, const char *path, double *figures, fx_error *error) {
    const derez *derez = ((const table_element *)element)->derez;
    const fx_points *points = derez_cubes(derez, 0).points;
    const fx_affine to_input = assets_local_to_input(&derez->world->assets);
    io_output output;
    const fx_status status = io_output_open(&output, path, error);
    if (status != FX_OK) return status;
    figures[FIGURE_OWN] = (double)fx_points_count(points);
    fputs("id,x,y,z,volume", output.file);
    for (const struct field *each = fields; each < fields + COUNT_OF(fields); each++) {
        if (each->kind == FIELD_VECTOR)
            fprintf(output.file, ",%s_x,%s_y,%s_z", each->name, each->name, each->name);
        if (each->kind != FIELD_VECTOR) fprintf(output.file, ",%s", each->name);
    }
    for (size_t i = 0; i < fx_points_count(points); i++) {
        const fx_dvec3 p =
            fx_affine_point(&to_input, fx_d3_from(((const fx_vec3 *)element_column(points, "position"))[i]));
        fprintf(output.file, "\n%" PRIu64 ",%.9g,%.9g,%.9g,%.6g",
                ((const uint64_t *)element_column(points, "id"))[i], p.x, p.y, p.z,
                ((const float *)element_column(points, "volume"))[i]);
        for (const struct field *each = fields; each < fields + COUNT_OF(fields); each++)
            put_field(output.file, derez, each, fx_column_at(fx_points_find(points, each->name), i, 0));
    }
    fputc('\n', output.file);
    return io_output_close(&output, FX_OK, error);
}

static uint64_t table_hash(const element *element, uint64_t hash, int frame) {
    (void)frame;
    const derez *derez = ((const table_element *)element)->derez;
    return hash_word(hash_word(hash_word(hash, derez->world->key), derez->points_key), derez->delays_key);
}

element *derez_table_element(derez *derez) {
    static const figure figures[] = {{.key = "rows"}};
    static const element_kind kind = {.task = "points",
                                      .extension = "csv",
                                      .figures = figures,
                                      .figure_count = COUNT_OF(figures),
                                      .prim = PRIM_NONE,
                                      .is_single = true,
                                      .is_editable = true,
                                      .hash = table_hash,
                                      .write = table_write};
    table_element *self = pool_array(1, sizeof *self);
    *self = (table_element){{.kind = &kind, .name = "derez_points", .subject = "derez"}, derez};
    return &self->element;
}

/* ==== Reading ========================================================================================= */

typedef struct table {
    derez *derez;
    const fx_mesh *rows;
    fx_affine to_local;
    const fx_column *columns[COUNT_OF(fields)]; /* NULL where it has none */
} table;

/* As a reader names one part of it, or two. */
static bool is_part_of(const fx_column *column, const struct field *vector) {
    const size_t length = strlen(vector->name);
    if (vector->kind != FIELD_VECTOR || strncasecmp(column->name, vector->name, length) != 0) return false;
    const char *rest = column->name + length;
    return *rest ? rest[0] == '_' && rest[1] && strchr("xyzXYZ", rest[1]) && !rest[2]
                 : column->components != 3;
}

static fx_status find_columns(table *table, fx_error *error) {
    for (size_t c = 0; c < fx_points_column_count(table->rows->vertices); c++) {
        const fx_column *column = fx_points_column(table->rows->vertices, c);
        size_t f = 0;
        while (f < COUNT_OF(fields) && strcasecmp(column->name, fields[f].name) != 0 &&
               !is_part_of(column, &fields[f]))
            f++;
        if (f < COUNT_OF(fields) && is_part_of(column, &fields[f]))
            return io_fail(error, FX_INVALID, "it needs all of %s_x, %s_y and %s_z, or none", fields[f].name,
                           fields[f].name, fields[f].name);
        if (f < COUNT_OF(fields) && column->components == (fields[f].kind == FIELD_VECTOR ? 3 : 1)) {
            table->columns[f] = column;
        } else if (strcasecmp(column->name, "position") != 0 && strcasecmp(column->name, "id") != 0 &&
                   strcasecmp(column->name, "volume") != 0) {
            world_warn(table->derez->world, pool_text("%s: the column \"%s\" is not one that a derez reads",
                                                      table->derez->keys->cubes->table, column->name));
        }
    }
    const fx_column *ids = fx_points_find(table->rows->vertices, "id");
    return ids && ids->type == FX_UINT64
               ? FX_OK
               : io_fail(error, FX_INVALID, "it needs a column \"id\" of whole numbers");
}

/* Replaces `count` floats, and says so, if they differ. Under `least`, rounding is no longer a share of the value. */
static bool replace(float *own, const float *given, int count, float least) {
    float size = least, change = 0;
    for (int k = 0; k < count; k++) {
        size = fx_maxf(size, fx_minf(fabsf(own[k]), fabsf(given[k])));
        change = fx_maxf(change, fabsf(own[k] - given[k]));
    }
    if (change <= ROUNDING * size) return false;
    memcpy(own, given, (size_t)count * sizeof *own);
    return true;
}

static bool edit(const derez *derez, field_kind kind, const double given[3], void *to) {
    if (kind == FIELD_WHOLE) {
        const int32_t was = *(int32_t *)to;
        *(int32_t *)to = (int32_t)given[0];
        return *(int32_t *)to != was;
    }
    if (kind == FIELD_VECTOR) {
        const fx_vec3 v = assets_direction(&derez->world->assets, fx_d3(given[0], given[1], given[2]));
        return replace(to, (const float[]){v.x, v.y, v.z}, 3, 1);
    }
    if (kind == FIELD_NUMBER) return replace(to, &(float){(float)given[0]}, 1, 0);
    return replace(to, &(float){given[0] >= NEVER ? FX_FAR : derez_time(derez, given[0])}, 1, 1);
}

static fx_status take_field(const table *table, size_t f, size_t row, uint64_t id, void *to,
                            fx_error *error) {
    derez *derez = table->derez;
    const struct field *field = &fields[f];
    double v[3] = {0, 0, 0};
    for (int k = 0; k < table->columns[f]->components; k++) {
        v[k] = io_column_get(table->columns[f], row, k);
        if (v[k] >= field->low && v[k] <= field->high && (field->kind != FIELD_WHOLE || v[k] == floor(v[k])))
            continue;
        return io_fail(error, FX_INVALID, "its %s is %g; it must be %sfrom %g to %g", field->name, v[k],
                       field->kind == FIELD_WHOLE ? "a whole number " : "", field->low,
                       fmin(field->high, NEVER));
    }
    /* Edits are summed, so that the order of the rows does not count. */
    uint64_t *key = strcmp(field->name, "delay") == 0 ? &derez->delays_key : &derez->points_key;
    if (edit(derez, field->kind, v, to))
        *key += hash_vector(hash_text(id, field->name), fx_d3(v[0], v[1], v[2]));
    return FX_OK;
}

typedef struct listing {
    uint64_t id;
    size_t cube;
    bool is_taken;
} listing;

static int by_id(const void *a, const void *b) {
    const uint64_t first = ((const listing *)a)->id, second = ((const listing *)b)->id;
    return (first > second) - (first < second);
}

static fx_status take_row(const table *table, size_t row, listing *found, fx_error *error) {
    const fx_points *points = derez_cubes(table->derez, 0).points;
    const char *advice = "was the table written for other cubes or another rest pose?";
    if (!found) return io_fail(error, FX_INVALID, "no cube has that id; %s", advice);
    if (found->is_taken) return io_fail(error, FX_INVALID, "it has two rows");
    found->is_taken = true;
    const fx_vec3 own = ((const fx_vec3 *)element_column(points, "position"))[found->cube];
    const fx_vec3 given =
        fx_v3_from(fx_affine_point(&table->to_local, fx_d3_from(table->rows->positions[row])));
    if (fx_v3_distance(own, given) > fx_dice_inspect(table->derez->dice)->cube_size / 2)
        return io_fail(error, FX_INVALID, "that cube is at %s, and cannot be moved; %s",
                       derez_spell(table->derez, own), advice);
    fx_status status = FX_OK;
    for (size_t f = 0; f < COUNT_OF(fields) && status == FX_OK; f++) {
        if (table->columns[f])
            status = take_field(table, f, row, found->id,
                                fx_column_at(fx_points_find(points, fields[f].name), found->cube, 0), error);
    }
    return status;
}

static fx_status take_rows(const table *table, fx_error *error) {
    const fx_points *points = derez_cubes(table->derez, 0).points;
    const size_t count = fx_points_count(points);
    listing *cubes = pool_array(count, sizeof *cubes);
    for (size_t i = 0; i < count; i++)
        cubes[i] = (listing){((const uint64_t *)element_column(points, "id"))[i], i, false};
    qsort(cubes, count, sizeof *cubes, by_id);
    for (size_t row = 0; row < table->rows->vertex_count; row++) {
        const listing wanted = {.id = ((const uint64_t *)element_column(table->rows->vertices, "id"))[row]};
        if (take_row(table, row, bsearch(&wanted, cubes, count, sizeof *cubes, by_id), error) != FX_OK)
            return io_fail(error, FX_INVALID, "id %" PRIu64 ": %s", wanted.id, pool_text("%s", error->text));
    }
    return FX_OK;
}

static fx_status take_table(derez *derez, const io_scene *scene, fx_error *error) {
    if (scene->part_count == 0) return io_fail(error, FX_INVALID, "it has no rows");
    const fx_affine to_file = io_scene_transform(scene, 0, 0),
                    to_local = assets_input_to_local(&derez->world->assets);
    table table = {derez, scene->parts[0].mesh, fx_affine_multiply(&to_local, &to_file), {NULL}};
    for (size_t i = 0; i < scene->warnings.count; i++) world_warn(derez->world, scene->warnings.items[i]);
    const fx_status status = find_columns(&table, error);
    return status == FX_OK ? take_rows(&table, error) : status;
}

fx_status derez_read_table(derez *derez, fx_error *error) {
    const shot_cubes *keys = derez->keys->cubes;
    io_scene scene;
    if (io_read_table(keys->table, NULL, &scene, error) != FX_OK)
        return shot_fail(error, &keys->head, "table", "%s", error->text);
    const fx_status status = take_table(derez, &scene, error);
    io_scene_free(&scene);
    return status == FX_OK ? FX_OK
                           : shot_fail(error, &keys->head, "table", "%s: %s", keys->table, error->text);
}
