/* The ribbons of a shot's wheels and [mark] sections, and the file in which they can be edited. */
#include "../io/io_ribbons.h"
#include "hash.h"
#include "liquid_element.h"
#include "pool.h"
#include "tread.h"
#include "tyres.h"

typedef struct ribbons_element {
    tread_element head;
    uint64_t key; /* of the ribbons that the shot gives, whatever is locked */
} ribbons_element;

static fx_status read_ribbons(const world *world, fx_mesh **ribbons, fx_error *error) {
    const shot_tread *keys = world->shot->tread;
    const fx_affine to_local = assets_input_to_local(&world->assets);
    if (io_read_ribbons(keys->ribbons, &to_local, ribbons, error) == FX_OK) return FX_OK;
    return shot_fail(error, &keys->head, "ribbons", "%s", error->text);
}

/* ==== Marks along curves ============================================================================== */

static fx_status check_mark(const shot_mark *keys, fx_error *error) {
    const curve *lists[] = {&keys->load, &keys->slip, &keys->spin};
    const char *const names[] = {"load", "slip", "spin"};
    if (keys->points.count < 2) return shot_fail(error, &keys->head, "points", "it needs two or more");
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        if (lists[i]->count == 1 || lists[i]->count == keys->points.count) continue;
        return shot_fail(error, &keys->head, names[i], "it has %zu values for %zu points", lists[i]->count,
                         keys->points.count);
    }
    return FX_OK;
}

static void warn_if_off_ground(const tread *tread, const shot_mark *keys, const fx_stroke *stroke) {
    for (size_t i = 0; tread->ground && i < stroke->point_count; i++) {
        const fx_bounds box = fx_bounds_grow(fx_bvh_bounds(tread->ground), 1);
        const fx_vec3 p = stroke->points[i].position;
        if (fx_bvh_cast(tread->ground, 0, fx_v3(p.x, box.hi.y, p.z), fx_v3(p.x, box.lo.y, p.z)).found)
            continue;
        world_warn(tread->world, pool_text("%s: point %zu is past the ground's edge, where no mark is left",
                                           keys->head.title, i + 1));
        return;
    }
}

/* It is drawn at an even pace. */
static fx_status make_stroke(const tread *tread, const shot_mark *keys, fx_stroke *stroke, fx_error *error) {
    const world *world = tread->world;
    const double start = isnan(keys->start) ? world->start : keys->start,
                 end = isnan(keys->end) ? start : keys->end, unit = world->assets.metres_per_unit;
    const fx_status status = check_mark(keys, error);
    if (status != FX_OK) return status;
    if (end < start) return shot_fail(error, &keys->head, "end", "%g is before its start, %g", end, start);
    const size_t count = keys->points.count;
    fx_stroke_point *points = pool_array(count, sizeof *points);
    double *lengths = pool_array(count, sizeof *lengths);
    for (size_t i = 0; i < count; i++) {
        points[i] = (fx_stroke_point){0, assets_position(&world->assets, keys->points.values[i]),
                                      curve_item(&keys->load, i), curve_item(&keys->slip, i),
                                      curve_item(&keys->spin, i)};
        if (!tread->ground) points[i].position.y = 0;
        if (i > 0) lengths[i] = lengths[i - 1] + fx_v3_distance(points[i - 1].position, points[i].position);
    }
    if (lengths[count - 1] == 0) return shot_fail(error, &keys->head, "points", "they are all in one place");
    for (size_t i = 0; i < count; i++)
        points[i].time = world_time(world, start + (end - start) * (lengths[i] / lengths[count - 1]));
    *stroke = fx_stroke_defaults();
    stroke->points = points;
    stroke->point_count = count;
    stroke->width = isnan(keys->width) ? tread->tyre_width : (float)(keys->width * unit);
    stroke->radius = isnan(keys->radius) ? tread->tyre_radius * stroke->width / tread->tyre_width
                                         : (float)(keys->radius * unit);
    warn_if_off_ground(tread, keys, stroke);
    return FX_OK;
}

static fx_status measure_file(world *world, fx_bounds *box, double frames[2], fx_error *error) {
    fx_mesh *ribbons = NULL;
    const fx_status status = read_ribbons(world, &ribbons, error);
    const fx_column *times = status == FX_OK ? fx_points_find(ribbons->vertices, "time") : NULL;
    for (size_t v = 0; times && v < ribbons->vertex_count; v++) {
        *box = fx_bounds_add(*box, ribbons->positions[v]);
        const double frame = io_column_get(times, v, 0) * world->assets.frame_rate;
        frames[0] = fmin(frames[0], frame);
        frames[1] = fmax(frames[1], frame);
    }
    fx_mesh_destroy(ribbons);
    return status;
}

fx_status tread_measure(world *world, fx_bounds *box, double frames[2], fx_error *error) {
    *box = fx_bounds_empty();
    frames[0] = frames[1] = NAN;
    if (*world->shot->tread->ribbons) return measure_file(world, box, frames, error);
    fx_status status = FX_OK;
    for (const shot_mark *each = world->shot->marks; each && status == FX_OK; each = each->head.next) {
        status = check_mark(each, error);
        for (size_t i = 0; i < each->points.count; i++)
            *box = fx_bounds_add(*box, assets_position(&world->assets, each->points.values[i]));
        frames[0] = fmin(frames[0], each->start);
        frames[1] = fmax(frames[1], fmax(each->start, each->end));
    }
    return status;
}

/* ==== Making them ===================================================================================== */

static float gain_at(void *user, size_t wheel, double time) {
    const tyres *tyres = user;
    const double frame = time * tyres->world->assets.frame_rate;
    const bool **picked = tyres->picked;
    double gain = curve_at(&tyres->shot->tread->gain, frame).x * pit_dryness(tyres->world, wheel, time);
    for (const shot_wheel *each = tyres->shot->wheels; each; each = each->head.next, picked++) {
        if ((*picked)[wheel]) gain *= curve_at(&each->gain, frame).x * curve_at(&each->marks, frame).x;
    }
    return (float)gain;
}

static fx_status make_ribbons(tread *tread, fx_error *error) {
    world *world = tread->world;
    const shot *shot = world->shot;
    if (*tread->keys->ribbons) {
        if (shot->marks || shot_gives(&tread->keys->head, "gain") || shot->wheels)
            world_guess(world, "tread.ribbons", "all the marks",
                        "[mark], [wheel] and tread.gain add nothing to it");
        return read_ribbons(world, &tread->ribbons, error);
    }
    tyres tyres;
    fx_stroke *strokes = pool_array(SHOT_SECTION_LIMIT, sizeof *strokes);
    fx_ribbons_desc desc = fx_ribbons_defaults();
    desc.traffic = tread->keys->vehicles ? world->traffic : NULL;
    desc.gain = gain_at;
    desc.user = &tyres;
    desc.strokes = strokes;
    desc.ground = tread->ground;
    desc.tolerance *= tread->tyre_width / fx_stroke_defaults().width;
    desc.host = world->host;
    fx_status status = tyres_load(&tyres, world, shot, 0, error);
    for (const shot_mark *each = shot->marks; each && status == FX_OK; each = each->head.next)
        status = make_stroke(tread, each, &strokes[desc.stroke_count++], error);
    if (status == FX_OK && fx_ribbons_create(&desc, &tread->ribbons, error) != FX_OK)
        status = shot_fail(error, &tread->keys->head, NULL, "%s", error->text);
    tyres_free(&tyres);
    return status;
}

static uint64_t hash_vertex(uint64_t hash, const fx_points *vertices, size_t vertex) {
    for (size_t c = 0; c < fx_points_column_count(vertices); c++) {
        const fx_column *column = fx_points_column(vertices, c);
        for (int k = 0; k < column->components; k++)
            hash = hash_number(hash, io_column_get(column, vertex, k));
    }
    return hash;
}

static void describe_triangles(tread *tread) {
    const fx_mesh *ribbons = tread->ribbons;
    const fx_column *times = fx_points_find(ribbons->vertices, "time");
    const fx_affine to_file = assets_local_to_input(&tread->world->assets);
    tread->ribbons_key = hash_bytes(0, &to_file, sizeof to_file);
    tread->triangles = pool_array(ribbons->triangle_count, sizeof *tread->triangles);
    for (size_t t = 0; t < ribbons->triangle_count; t++) {
        tread_triangle made = {HUGE_VAL, -HUGE_VAL, 0};
        for (const uint32_t *corner = ribbons->indices + 3 * t; corner < ribbons->indices + 3 * t + 3;
             corner++) {
            const double time = io_column_get(times, *corner, 0);
            made = (tread_triangle){fmin(made.start, time), fmax(made.end, time),
                                    hash_vertex(made.hash, ribbons->vertices, *corner)};
        }
        tread->triangles[t] = made;
        tread->ribbons_key = hash_word(tread->ribbons_key, made.hash);
    }
}

/* What follows from a locked task is made from its file, once the shot would no longer give that. */
static fx_status take_locked(tread *tread, const element *element, fx_error *error) {
    const world *world = tread->world;
    record made;
    if (!element_peek_locked(element, world, world->start, &made) ||
        made.key == *element_keys(element, world, NULL))
        return FX_OK;
    const fx_affine to_local = assets_input_to_local(&world->assets);
    fx_mesh_destroy(tread->ribbons);
    if (io_read_ribbons(pool_text("%s/%s", world->earlier, TREAD_RIBBONS_FILE), &to_local, &tread->ribbons,
                        error) != FX_OK)
        return shot_fail(error, &world->shot->tasks->head, "locked", "%s", error->text);
    describe_triangles(tread);
    return FX_OK;
}

fx_status tread_make_ribbons(tread *tread, element *element, fx_error *error) {
    const fx_status status = make_ribbons(tread, error);
    if (status != FX_OK) return status;
    describe_triangles(tread);
    ((ribbons_element *)element)->key = tread->ribbons_key;
    return take_locked(tread, element, error);
}

/* ==== The element ===================================================================================== */

static uint64_t ribbons_hash(const element *element, uint64_t hash, int frame) {
    (void)frame;
    return hash_word(hash, ((const ribbons_element *)element)->key);
}

/* The vertices are turned to the input's axes and units while they are written. */
static fx_status ribbons_write(element *element, const char *path, double *figures, fx_error *error) {
    const tread *tread = ((const tread_element *)element)->tread;
    const fx_affine *to_file = &tread->set.to_file;
    fx_mesh *mesh = tread->ribbons;
    element_measure(tread->world, mesh->vertices, figures);
    figures[FIGURE_OWN] = (double)mesh->triangle_count;
    fx_vec3 *local = pool_array(mesh->vertex_count, sizeof *local);
    for (size_t v = 0; v < mesh->vertex_count; v++) {
        local[v] = mesh->positions[v];
        mesh->positions[v] = fx_v3_from(fx_affine_vector(to_file, fx_d3_from(local[v])));
    }
    const fx_status status = io_write_ply_at(path, mesh, fx_affine_point(to_file, fx_d3(0, 0, 0)), error);
    for (size_t v = 0; v < mesh->vertex_count; v++) mesh->positions[v] = local[v];
    return status;
}

static void ribbons_destroy(element *element) {
    tread *tread = ((tread_element *)element)->tread;
    fx_marks_destroy(tread->marks);
    fx_mesh_destroy(tread->ribbons);
    fx_bvh_destroy(tread->implied_ground);
}

element *tread_ribbons_element(tread *tread) {
    static const figure figures[] = {{.key = "triangles"}};
    static const element_kind kind = {.task = "ribbons",
                                      .extension = "ply",
                                      .figures = figures,
                                      .figure_count = COUNT_OF(figures),
                                      .prim = PRIM_NONE,
                                      .is_single = true,
                                      .is_editable = true,
                                      .hash = ribbons_hash,
                                      .write = ribbons_write,
                                      .destroy = ribbons_destroy};
    ribbons_element *self = pool_array(1, sizeof *self);
    self->head = (tread_element){{.kind = &kind, .name = "tread_ribbons", .subject = "tread"}, tread};
    return &self->head.element;
}
