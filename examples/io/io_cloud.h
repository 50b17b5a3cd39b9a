/* io_cloud.h - turns a particle file's attributes, under whatever names its program uses, into a scene's part.

A reader adds each attribute as the file has it. Finishing finds the positions, joins components that were
stored apart (vx vy vz; rest:0 rest:1 rest:2), and gives the usual attributes one name and one type. */

#ifndef IO_CLOUD_H_INCLUDED
#define IO_CLOUD_H_INCLUDED

#include "io_soup.h"

#define IO_CLOUD_COLUMN_LIMIT 4096 /* attributes in a file */
#define IO_COMPONENT_LIMIT 16      /* numbers in one of them, as in an fx_column */

/* Start from all zeros but for `source`. */
typedef struct io_cloud {
    io_source *source;
    fx_points *points; /* NULL until io_cloud_resize */
    io_table names;
} io_cloud;

/* Call it before adding columns. New particles are all zero. */
bool io_cloud_resize(io_cloud *cloud, size_t count);
/* A packed column, valid until the cloud changes; NULL after a failure. A name that is taken gets a number. */
const fx_column *io_cloud_add(io_cloud *cloud, io_span name, fx_type type, int components);
/* For joining several sets: the column of this name, which is added if need be. NULL after a failure, and
   also, with a warning, if it is there in another form. */
const fx_column *io_cloud_share(io_cloud *cloud, const char *name, fx_type type, int components);
/* Adds the part "/points", unless there are no particles. */
bool io_cloud_finish(io_cloud *cloud);
void io_cloud_free(io_cloud *cloud);

/* What a column of single numbers with this name would be, or be a part of: "position", "id" ... or "". */
const char *io_cloud_meaning(io_span name);

#endif /* IO_CLOUD_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_CLOUD_IMPLEMENTED)
#define IO_CLOUD_IMPLEMENTED

#include <stdlib.h>
#include <string.h>

/* ==== Gathering ======================================================================================= */

enum { IOI_CLOUD_NAME_SIZE = FX_NAME_SIZE + 16 }; /* with room for a number */

bool io_cloud_resize(io_cloud *cloud, size_t count) {
    io_source *source = cloud->source;
    if (count > IO_VERTEX_LIMIT)
        return io_source_fail(source, FX_TOO_LARGE, "it has over %d particles", IO_VERTEX_LIMIT);
    return io_source_check(source, cloud->points
                                       ? fx_points_resize(cloud->points, count, source->error)
                                       : fx_points_create(count, NULL, &cloud->points, source->error));
}

/* Cuts a name to leave room for a number. */
static void ioi_cloud_fit(io_span name, char fitted[IOI_CLOUD_NAME_SIZE]) {
    snprintf(fitted, FX_NAME_SIZE - 6, "%.*s", io_span_width(name), name.at);
    if (!fitted[0]) snprintf(fitted, FX_NAME_SIZE, "unnamed");
}

const fx_column *io_cloud_add(io_cloud *cloud, io_span name, fx_type type, int components) {
    io_source *source = cloud->source;
    size_t count = fx_points_column_count(cloud->points);
    char unique[IOI_CLOUD_NAME_SIZE];
    ioi_cloud_fit(name, unique);
    if (count == IO_CLOUD_COLUMN_LIMIT)
        io_source_fail(source, FX_TOO_LARGE, "it has over %d attributes", IO_CLOUD_COLUMN_LIMIT);
    if (!io_table_make_unique(&cloud->names, unique)) io_source_no_memory(source);
    if (source->status != FX_OK) return NULL;
    if (io_span_size(name) && strlen(unique) != io_span_size(name))
        io_source_warn(source, "an attribute named \"%.*s\" is read as \"%s\"", io_span_width(name), name.at,
                       unique);
    fx_column column = fx_column_of(unique, type, components);
    if (!io_source_check(source, fx_points_add(cloud->points, &column, source->error))) return NULL;
    return fx_points_column(cloud->points, count);
}

const fx_column *io_cloud_share(io_cloud *cloud, const char *name, fx_type type, int components) {
    char fitted[IOI_CLOUD_NAME_SIZE];
    ioi_cloud_fit(io_span_of(name), fitted);
    const fx_column *column = fx_points_find(cloud->points, fitted);
    if (!column) return io_cloud_add(cloud, io_span_of(name), type, components);
    if (column->type == type && column->components == components) return column;
    io_source_warn(cloud->source, "\"%s\" has several types, and is 0 wherever it has not the first", name);
    return NULL;
}

void io_cloud_free(io_cloud *cloud) {
    fx_points_destroy(cloud->points);
    cloud->points = NULL;
    io_table_free(&cloud->names);
}

/* ==== The names that programs use ===================================================================== */

/* Names here are keys: see ioi_cloud_key. In each list the earlier one wins. */
typedef struct ioi_cloud_meaning {
    const char *column;
    fx_type type;
    int components;
    double scale;
    const char *stems;  /* of one attribute, or of one for each component, as ioi_cloud_forms spells them */
    const char *tuples; /* names of components that share no stem */
} ioi_cloud_meaning;

static const ioi_cloud_meaning ioi_cloud_meanings[] = {
    {"position", FX_FLOAT64, 3, 1,
     "position positions points point pos p coordinates coordinate coords coord location centre center",
     "x y z  xu yu zu  easting northing elevation  easting northing height  easting northing altitude"},
    {"id", FX_UINT64, 1, 1, "id ids particleid particleidentifier idp globalid globalids", ""},
    {"velocity", FX_FLOAT32, 3, 1, "velocity velocities vel v u", "u v w"},
    {"colour", FX_FLOAT32, 3, 1, "colour color colors cd rgb displaycolor",
     "red green blue  r g b  rf gf bf"},
    {"normal", FX_FLOAT32, 3, 1, "normal normals n", ""},
    {"radius", FX_FLOAT32, 1, 1, "radius radii pscale particleradius rad r", ""},
    {"radius", FX_FLOAT32, 1, 0.5, "diameter particlediameter width widths", ""},
};

/* What comes before and after a stem, for each component. */
static const char *const ioi_cloud_forms[][2] = {{"", "xyz"}, {"", "012"}, {"", "123"}, {"xyz", ""}};

/* Small letters and digits only, without a unit in brackets: "Vel.X [m/s]" is "velx", and "P[0]" is "p0". */
static void ioi_cloud_key(io_span name, char key[IOI_CLOUD_NAME_SIZE]) {
    size_t size = 0;
    for (const char *c = name.at; c < name.end && size < FX_NAME_SIZE; c++) {
        bool holds_axis = name.end - c > 2 && strchr("0123xyzXYZ", c[1]) && strchr("])", c[2]);
        if ((*c == '[' || *c == '(') && size && !holds_axis) break;
        if (*c >= 'A' && *c <= 'Z') key[size++] = (char)(*c - 'A' + 'a');
        if ((*c >= 'a' && *c <= 'z') || (*c >= '0' && *c <= '9') || *c & 0x80) key[size++] = *c;
    }
    key[size] = 0;
}

static void ioi_cloud_spell(io_span stem, size_t form, int axis, char key[IOI_CLOUD_NAME_SIZE]) {
    const char *before = ioi_cloud_forms[form][0], *after = ioi_cloud_forms[form][1];
    snprintf(key, IOI_CLOUD_NAME_SIZE, "%.1s%.*s%.1s", *before ? before + axis : "", io_span_width(stem),
             stem.at, *after ? after + axis : "");
}

static bool ioi_cloud_is_listed(const char *key, const char *list) {
    for (io_span rest = io_span_of(list); rest.at < rest.end;) {
        if (io_span_is(io_span_word(&rest), key)) return true;
    }
    return false;
}

/* Whether the key is one of ioi_cloud_forms, of one of the stems. */
static bool ioi_cloud_is_component(const char *key, const char *stems) {
    size_t size = strlen(key);
    char head[IOI_CLOUD_NAME_SIZE];
    if (size < 2) return false;
    snprintf(head, sizeof head, "%.*s", (int)size - 1, key);
    return (strchr("xyz0123", key[size - 1]) && ioi_cloud_is_listed(head, stems)) ||
           (strchr("xyz", key[0]) && ioi_cloud_is_listed(key + 1, stems));
}

const char *io_cloud_meaning(io_span name) {
    char key[IOI_CLOUD_NAME_SIZE];
    ioi_cloud_key(name, key);
    for (size_t i = 0; key[0] && i < sizeof ioi_cloud_meanings / sizeof *ioi_cloud_meanings; i++) {
        const ioi_cloud_meaning *meaning = &ioi_cloud_meanings[i];
        if (ioi_cloud_is_listed(key, meaning->components == 1 ? meaning->stems : meaning->tuples) ||
            (meaning->components == 3 && ioi_cloud_is_component(key, meaning->stems)))
            return meaning->column;
    }
    return "";
}

/* ==== Finding attributes ============================================================================== */

typedef struct ioi_cloud_entry {
    const fx_column *column;
    char key[IOI_CLOUD_NAME_SIZE];
    bool is_taken;
} ioi_cloud_entry;

typedef struct ioi_cloud_plan {
    io_source *source;
    size_t count, entry_count;
    ioi_cloud_entry *entries;
    io_table names; /* of the part's columns */
} ioi_cloud_plan;

/* One of the file's columns, or one for each component. */
typedef struct ioi_cloud_pick {
    ioi_cloud_entry *entries[IO_COMPONENT_LIMIT];
    int entry_count;
} ioi_cloud_pick;

static const fx_column *ioi_cloud_source(const ioi_cloud_pick *pick, int *component) {
    const fx_column *column = pick->entries[pick->entry_count > 1 ? *component : 0]->column;
    if (pick->entry_count > 1) *component = 0;
    return column;
}

static double ioi_cloud_value(const ioi_cloud_pick *pick, size_t point, int component) {
    const fx_column *column = ioi_cloud_source(pick, &component);
    return io_column_get(column, point, component);
}

static bool ioi_cloud_pick_next(ioi_cloud_plan *plan, ioi_cloud_pick *pick, io_span key, int components) {
    for (ioi_cloud_entry *entry = plan->entries; entry < plan->entries + plan->entry_count; entry++) {
        if (entry->is_taken || entry->column->components != components || !io_span_is(key, entry->key))
            continue;
        pick->entries[pick->entry_count++] = entry;
        return true;
    }
    pick->entry_count = 0;
    return false;
}

static bool ioi_cloud_pick_form(ioi_cloud_plan *plan, ioi_cloud_pick *pick, io_span stem, size_t form) {
    for (int axis = 0; axis < 3; axis++) {
        char key[IOI_CLOUD_NAME_SIZE];
        ioi_cloud_spell(stem, form, axis, key);
        if (!ioi_cloud_pick_next(plan, pick, io_span_of(key), 1)) return false;
    }
    return true;
}

/* The column's own name comes first, then x y z and the like, then the other names. */
static bool ioi_cloud_find(ioi_cloud_plan *plan, const ioi_cloud_meaning *meaning, ioi_cloud_pick *pick) {
    pick->entry_count = 0;
    if (meaning->scale == 1 &&
        ioi_cloud_pick_next(plan, pick, io_span_of(meaning->column), meaning->components))
        return true;
    for (io_span rest = io_span_of(meaning->tuples); rest.at < rest.end;) {
        io_span keys[3];
        for (int axis = 0; axis < 3; axis++) keys[axis] = io_span_word(&rest);
        for (int axis = 0; axis < 3 && ioi_cloud_pick_next(plan, pick, keys[axis], 1);) axis++;
        if (pick->entry_count) return true;
    }
    size_t forms = meaning->components == 3 ? sizeof ioi_cloud_forms / sizeof *ioi_cloud_forms : 0;
    for (io_span rest = io_span_of(meaning->stems); rest.at < rest.end;) {
        io_span stem = io_span_word(&rest);
        if (ioi_cloud_pick_next(plan, pick, stem, meaning->components)) return true;
        for (size_t form = 0; form < forms; form++) {
            if (ioi_cloud_pick_form(plan, pick, stem, form)) return true;
        }
    }
    return false;
}

/* Picks NAME:0, NAME:1 ... or NAME.x, NAME.y ..., in any order, if `first` begins such a run; gives NAME. */
static io_span ioi_cloud_find_run(ioi_cloud_plan *plan, ioi_cloud_entry *first, ioi_cloud_pick *pick) {
    const char *name = first->column->name;
    size_t size = strlen(name), at = size - (strchr("])", name[size - 1]) ? 2 : 1);
    io_span stem = {name, name + size};
    pick->entries[0] = first;
    pick->entry_count = 1;
    if (size < 3 || at < 2 || first->column->components > 1 || !strchr(":._ [(", name[at - 1])) return stem;
    const char *run = name[at] == '0'   ? "0123456789"
                      : name[at] == 'x' ? "xyzw"
                      : name[at] == 'X' ? "XYZW"
                                        : "";
    char wanted[FX_NAME_SIZE];
    memcpy(wanted, name, size + 1);
    for (int k = 1; *run && run[k] && pick->entry_count == k; k++) {
        wanted[at] = run[k];
        for (ioi_cloud_entry *entry = plan->entries; entry < plan->entries + plan->entry_count; entry++) {
            const fx_column *column = entry->column;
            if (entry->is_taken || column->components > 1 || column->type != first->column->type) continue;
            if (strcmp(column->name, wanted) == 0) pick->entries[pick->entry_count++] = entry;
        }
    }
    if (pick->entry_count > 1) stem.end = name + at - 1;
    return stem;
}

/* ==== Making the part ================================================================================= */

static bool ioi_cloud_refuse(ioi_cloud_plan *plan, size_t point, const char *what, double value) {
    return io_source_fail(plan->source, FX_INVALID, "particle %zu, counting from 0: its %s holds %s", point,
                          what, isnan(value) ? "a NaN" : "a number that is infinite, or too large");
}

static void ioi_cloud_take(const ioi_cloud_pick *pick) {
    for (int i = 0; i < pick->entry_count; i++) pick->entries[i]->is_taken = true;
}

static bool ioi_cloud_positions(ioi_cloud_plan *plan, io_soup *soup) {
    ioi_cloud_pick pick;
    if (!ioi_cloud_find(plan, &ioi_cloud_meanings[0], &pick)) {
        return io_source_fail(plan->source, FX_INVALID,
                              "it lacks one of the three coordinates; name their columns x, y and z");
    }
    ioi_cloud_take(&pick);
    double *to = (double *)io_bytes_extend(&soup->positions, plan->count * sizeof(fx_dvec3));
    if (!to) return io_source_no_memory(plan->source);
    for (size_t i = 0; i < plan->count; i++) {
        for (int axis = 0; axis < 3; axis++, to++) {
            *to = ioi_cloud_value(&pick, i, axis);
            if (!(fabs(*to) < (double)FX_FAR)) return ioi_cloud_refuse(plan, i, "position", *to);
        }
    }
    return io_soup_finish(soup, plan->source);
}

/* The largest value, or -1 if any is not a whole number. */
static double ioi_cloud_largest_whole(const ioi_cloud_plan *plan, const ioi_cloud_pick *pick,
                                      int components) {
    double largest = 0;
    for (size_t i = 0; i < plan->count; i++) {
        for (int k = 0; k < components; k++) {
            double value = ioi_cloud_value(pick, i, k);
            if (value != floor(value)) return -1;
            if (value > largest) largest = value;
        }
    }
    return largest;
}

static const fx_column *ioi_cloud_column(ioi_cloud_plan *plan, const ioi_cloud_pick *pick, const char *name,
                                         fx_type type, int components) {
    fx_mesh *mesh = plan->source->scene->parts[0].mesh;
    ioi_cloud_take(pick);
    if (!io_source_add_column(plan->source, mesh, name, type, components)) return NULL;
    return fx_points_column(mesh->vertices, fx_points_column_count(mesh->vertices) - 1);
}

/* Values that need no converting keep every bit, which a double would not do for 64-bit integers. */
static void ioi_cloud_copy(const ioi_cloud_plan *plan, const ioi_cloud_pick *pick, double scale,
                           const fx_column *to) {
    for (int k = 0; k < to->components; k++) {
        int component = k;
        const fx_column *from = ioi_cloud_source(pick, &component);
        for (size_t i = 0; i < plan->count; i++) {
            if (from->type == to->type && scale == 1) {
                memcpy(fx_column_at(to, i, k), fx_column_at(from, i, component), to->component_stride);
            } else {
                io_column_set(to, i, k, scale * io_column_get(from, i, component));
            }
        }
    }
}

/* Colours are brought into range, and a normal may be anything; a velocity or a radius must be finite. */
static bool ioi_cloud_check(ioi_cloud_plan *plan, const fx_column *column) {
    bool is_colour = strcmp(column->name, "colour") == 0, is_clamped = false;
    if (column->type != FX_FLOAT32 || strcmp(column->name, "normal") == 0) return true;
    float *values = (float *)column->data;
    size_t components = (size_t)column->components;
    for (size_t i = 0; i < plan->count * components; i++) {
        if (is_colour && !(values[i] >= 0 && values[i] <= 1)) {
            values[i] = values[i] > 1 ? 1 : 0;
            is_clamped = true;
        }
        if (!isfinite(values[i]))
            return ioi_cloud_refuse(plan, i / components, column->name, (double)values[i]);
    }
    if (is_clamped) io_source_warn(plan->source, "colours outside 0 to 1 are clamped");
    return true;
}

static bool ioi_cloud_usual_column(ioi_cloud_plan *plan, const ioi_cloud_meaning *meaning) {
    ioi_cloud_pick pick;
    if (fx_points_find(plan->source->scene->parts[0].mesh->vertices, meaning->column)) return true;
    if (!ioi_cloud_find(plan, meaning, &pick)) return true;
    if (meaning->type == FX_UINT64 && ioi_cloud_largest_whole(plan, &pick, 1) < 0) {
        io_source_warn(plan->source, "\"%s\" is not used for ids, since it is not whole numbers",
                       pick.entries[0]->column->name);
        return true;
    }
    double scale = meaning->scale;
    if (strcmp(meaning->column, "colour") == 0 && pick.entries[0]->column->type != FX_FLOAT32) {
        double largest = ioi_cloud_largest_whole(plan, &pick, 3);
        scale = largest > 255 ? 1.0 / 65535 : largest > 1 ? 1.0 / 255 : 1;
    }
    const fx_column *column =
        ioi_cloud_column(plan, &pick, meaning->column, meaning->type, meaning->components);
    if (column) ioi_cloud_copy(plan, &pick, scale, column);
    const char *names[IO_COMPONENT_LIMIT];
    for (int i = 0; i < pick.entry_count; i++) names[i] = pick.entries[i]->column->name;
    return column && ioi_cloud_check(plan, column) &&
           io_source_renamed(plan->source, meaning->column, names, pick.entry_count);
}

static bool ioi_cloud_other_column(ioi_cloud_plan *plan, const ioi_cloud_pick *pick, io_span name) {
    const fx_column *first = pick->entries[0]->column;
    char unique[IOI_CLOUD_NAME_SIZE];
    ioi_cloud_fit(name, unique);
    size_t size = strlen(unique);
    if (!io_table_make_unique(&plan->names, unique)) return io_source_no_memory(plan->source);
    if (unique[size]) {
        io_source_warn(plan->source, "\"%s\" is read as \"%s\", since its name stands for something else",
                       first->name, unique);
    }
    const fx_column *column =
        ioi_cloud_column(plan, pick, unique, first->type, first->components * pick->entry_count);
    if (column) ioi_cloud_copy(plan, pick, 1, column);
    return column != NULL;
}

static bool ioi_cloud_columns(ioi_cloud_plan *plan) {
    for (size_t i = 0; i < sizeof ioi_cloud_meanings / sizeof *ioi_cloud_meanings; i++) {
        size_t *uses = io_table_at(&plan->names, ioi_cloud_meanings[i].column);
        if (!uses) return io_source_no_memory(plan->source);
        *uses = 1;
        if (!ioi_cloud_usual_column(plan, &ioi_cloud_meanings[i])) return false;
    }
    /* Runs go first, since a later component may come before the first. */
    for (int least = 2; least > 0; least--) {
        for (ioi_cloud_entry *entry = plan->entries; entry < plan->entries + plan->entry_count; entry++) {
            if (entry->is_taken) continue;
            ioi_cloud_pick pick;
            io_span name = ioi_cloud_find_run(plan, entry, &pick);
            if (pick.entry_count >= least && !ioi_cloud_other_column(plan, &pick, name)) return false;
        }
    }
    return true;
}

bool io_cloud_finish(io_cloud *cloud) {
    cloud->source->line = 0;
    if (!cloud->points || fx_points_count(cloud->points) == 0) return cloud->source->status == FX_OK;
    ioi_cloud_plan plan = {cloud->source,
                           fx_points_count(cloud->points),
                           fx_points_column_count(cloud->points),
                           NULL,
                           {NULL, 0, 0}};
    plan.entries = (ioi_cloud_entry *)calloc(plan.entry_count + 1, sizeof *plan.entries);
    if (!plan.entries) return io_source_no_memory(cloud->source);
    for (size_t i = 0; i < plan.entry_count; i++) {
        plan.entries[i].column = fx_points_column(cloud->points, i);
        ioi_cloud_key(io_span_of(plan.entries[i].column->name), plan.entries[i].key);
    }
    io_soup soup;
    memset(&soup, 0, sizeof soup);
    bool ok = ioi_cloud_positions(&plan, &soup);
    io_soup_free(&soup);
    ok = ok && ioi_cloud_columns(&plan);
    io_table_free(&plan.names);
    free(plan.entries);
    return ok && cloud->source->status == FX_OK;
}

#endif /* IO_IMPLEMENTATION */
