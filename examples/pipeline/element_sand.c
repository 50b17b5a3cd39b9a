/* Sand: fx_rbd.h's grains in a trench along each tyre's track, and the USD points that are made from those. */
#include "../../fx_rbd.h"
#include "../preview/preview_render.h"
#include "beach_element.h"
#include "hash.h"
#include "pack.h"
#include "pool.h"
#include <string.h>

/* Guesses, in wheel radii. */
#define USUAL_GRAIN 0.07
#define USUAL_SINK 0.085
#define USUAL_BANK 0.55 /* on each side of the widest tyre */

#define GRAINS_ALONG_VEHICLE 170 /* at least, so that large wheels do not make it gravel */
#define USUAL_GRAINS 8e5         /* past which a guessed grain grows */
#define PACKED 0.6               /* the volume that a grain takes up in a bed, in cubes of its size */
#define DENSITY 1600             /* kg/m^3, of a bed */

typedef struct simulated_sand {
    beach_element beach;
    fx_sand_desc desc;
    fx_sand_bed bed;
    io_bytes tracks; /* fx_vec3 */
    fx_sand *sand;   /* these two, once it has started */
    fx_grid *floor;
    /* in a cluster, once it has started: a bool for each grain of its bed, in the order of their ids */
    io_bytes owned;
} simulated_sand;

/* In the order of sand_step. */
static const figure sand_figures[] = {
    {.key = "written", .title = "Grains written", .unit = ""},
    {.key = "grains"},
    {.key = "awake", .title = "Grains awake", .unit = ""},
    {.key = "max_speed", .title = "Fastest grain", .unit = "m/s"},
    {.key = "substeps", .title = "Substeps", .unit = ""},
    {.key = "born"},
    {.key = "drained"},
    {.key = "lost"},
    {.key = "substeps_capped", .warning = "max_substeps was too few, so the sand was soft"},
};

/* ==== Starting ======================================================================================== */

/* Each wheel's contacts from the shot's first step to the animation's end, so that a longer shot has the same bed. */
static fx_status find_tracks(simulated_sand *self, fx_error *error) {
    const world *world = self->beach.head.world;
    const double start = world_time(world, world->start - self->beach.head.element.warm_up - 1);
    const float spacing = self->bed.width / 6;
    self->tracks.size = 0;
    for (size_t w = 0; w < world->info->wheel_count; w++) {
        fx_vec3 last = fx_v3(1e15f, 0, 0);
        for (double time = start, end = fmax(world->info->end, start); time <= end;) {
            const fx_wheel_state wheel = fx_traffic_wheel(world->traffic, w, time);
            if (wheel.load > 0 && pit_dryness(world, w, time) > 0 &&
                fx_v3_distance(wheel.contact, last) > spacing / 2) {
                last = wheel.contact;
                io_bytes_append(&self->tracks, &last, sizeof last);
            }
            time += fmin(world_time(world, 0.25), spacing / fmax(wheel.speed, 1e-6));
        }
    }
    self->bed.tracks = (const fx_vec3 *)self->tracks.data;
    self->bed.track_count = self->tracks.size / sizeof(fx_vec3);
    return self->tracks.failed ? io_fail(error, FX_OUT_OF_MEMORY, "no memory for the tyres' tracks") : FX_OK;
}

static void sand_stop(element *element) {
    simulated_sand *self = (simulated_sand *)element;
    fx_sand_destroy(self->sand);
    fx_grid_destroy(self->floor);
    self->sand = NULL;
    self->floor = NULL;
    io_bytes_free(&self->owned);
}

static float plan_distance(fx_vec3 a, fx_vec3 b) {
    return hypotf(a.x - b.x, a.z - b.z);
}

/* A bed is shared out by this. A tie goes to the first. */
static const cluster *nearest_cluster(const layout *layout, fx_vec3 place) {
    const cluster *nearest = layout->items;
    float least = FX_FAR;
    for (const cluster *each = layout->items; each < layout->items + layout->count; each++) {
        const fx_vec3 site = each->facts->site;
        if (fabsf(place.x - site.x) > least || fabsf(place.z - site.z) > least) continue;
        if (plan_distance(place, site) < least) nearest = each;
        least = plan_distance(place, nearest->facts->site);
    }
    return nearest;
}

/* A cluster's bed runs on past its ground, so that it does not slump at the border. Those grains are its neighbour's
   to write. A saved state has lost where they lay, so it is laid again to find them. */
static fx_status start_cluster(simulated_sand *self, const fx_stream *saved, fx_error *error) {
    fx_status status = fx_sand_create(&self->desc, &self->sand, error);
    if (status == FX_OK) status = fx_sand_lay(self->sand, &self->bed, &self->floor, error);
    if (status != FX_OK) return status;
    const fx_points *grains = fx_sand_particles(self->sand);
    const fx_column *positions = fx_points_find(grains, "position"), *ids = fx_points_find(grains, "id");
    for (size_t i = 0; i < fx_points_count(grains); i++) io_bytes_append(&self->owned, "", 1);
    if (self->owned.failed) return io_fail(error, FX_OUT_OF_MEMORY, "no memory for the grains");
    for (size_t i = 0; i < fx_points_count(grains); i++) {
        self->owned.data[*(const uint64_t *)fx_column_at(ids, i, 0) - self->desc.first_id] =
            nearest_cluster(self->beach.layout, *(const fx_vec3 *)fx_column_at(positions, i, 0)) ==
            self->beach.head.element.cluster;
    }
    if (!saved) return FX_OK;
    fx_sand_destroy(self->sand);
    return fx_sand_load(saved, &self->desc.host, &self->sand, error);
}

static fx_status sand_start(element *element, const fx_stream *saved, fx_error *error) {
    simulated_sand *self = (simulated_sand *)element;
    sand_stop(element);
    if (element->cluster) return start_cluster(self, saved, error);
    fx_status status = beach_find_ground(&self->beach, error);
    if (status == FX_OK) status = find_tracks(self, error);
    if (status != FX_OK) return status;
    self->bed.ground = self->beach.ground.region;
    status = saved ? fx_sand_load(saved, &self->desc.host, &self->sand, error)
                   : fx_sand_create(&self->desc, &self->sand, error);
    if (status != FX_OK) return status;
    return saved ? fx_sand_floor(self->sand, &self->bed, &self->floor, error)
                 : fx_sand_lay(self->sand, &self->bed, &self->floor, error);
}

/* ==== Steps =========================================================================================== */

static fx_status sand_step(element *element, int frame, double *figures, fx_error *error) {
    simulated_sand *self = (simulated_sand *)element;
    fx_collider floor = fx_collider_defaults();
    floor.region.shape = fx_shape_field(self->floor);
    floor.friction = 4; /* it is more sand, and rough */
    fx_scene scene;
    fx_sand_report report;
    fx_status status = beach_scene(&self->beach, frame, &floor, &scene, error);
    if (status == FX_OK)
        status =
            fx_sand_step(self->sand, &scene, (float)world_time(self->beach.head.world, 1), &report, error);
    if (status != FX_OK) return status;
    const double values[COUNT_OF(sand_figures)] = {0,
                                                   (double)report.grains,
                                                   (double)report.awake,
                                                   report.max_speed,
                                                   report.substeps,
                                                   (double)report.born,
                                                   (double)report.drained,
                                                   (double)report.escaped,
                                                   report.substeps_capped};
    memcpy(figures + FIGURE_OWN, values, sizeof values);
    return FX_OK;
}

static bool is_written(const simulated_sand *self, fx_vec3 p, uint64_t id) {
    const fx_shape *ground = &self->bed.ground.shape;
    if (id - self->desc.first_id < self->owned.size && !self->owned.data[id - self->desc.first_id])
        return false;
    if (self->beach.head.world->shot->sand->buried) return true;
    return ground->mesh ? !fx_bvh_contains(ground->mesh, 0, p) : p.y > 0;
}

/* The ground hides the rest, which are most. */
static fx_status pick_written(const simulated_sand *self, fx_points **written, fx_error *error) {
    const fx_points *grains = fx_sand_particles(self->sand);
    const fx_column *positions = fx_points_find(grains, "position"), *ids = fx_points_find(grains, "id");
    io_bytes picked = {0};
    for (size_t i = 0; i < fx_points_count(grains); i++) {
        if (is_written(self, *(const fx_vec3 *)fx_column_at(positions, i, 0),
                       *(const uint64_t *)fx_column_at(ids, i, 0)))
            io_bytes_append(&picked, &i, sizeof i);
    }
    fx_status status = picked.failed ? io_fail(error, FX_OUT_OF_MEMORY, "no memory for the grains")
                                     : fx_points_create(picked.size / sizeof(size_t), NULL, written, error);
    for (size_t c = 0; c < fx_points_column_count(grains) && status == FX_OK; c++) {
        const fx_column *from = fx_points_column(grains, c),
                        to = fx_column_of(from->name, from->type, from->components);
        status = fx_points_add(*written, &to, error);
        for (size_t i = 0; status == FX_OK && i < picked.size / sizeof(size_t); i++)
            memcpy(fx_column_at(fx_points_column(*written, c), i, 0),
                   fx_column_at(from, ((const size_t *)picked.data)[i], 0), to.stride);
    }
    io_bytes_free(&picked);
    return status;
}

static fx_status sand_write(element *element, const char *path, double *figures, fx_error *error) {
    const simulated_sand *self = (const simulated_sand *)element;
    fx_points *written = NULL;
    fx_status status = pick_written(self, &written, error);
    if (status == FX_OK) {
        element_measure(self->beach.head.world, written, figures);
        figures[FIGURE_OWN] = (double)fx_points_count(written);
        status = pack_write_points(path, written, self->desc.grain_size, error);
    }
    fx_points_destroy(written);
    return status;
}

static fx_status sand_look(const element *element, const char *path, element_look *look, fx_error *error) {
    fx_status status = pack_read_mesh(path, 0, &look->surface, error);
    if (status != FX_OK) return status;
    look->mesh = preview_mesh_of(look->surface);
    look->mesh.finish = PREVIEW_GRAINS;
    look->mesh.is_ground = true;
    look->mesh.point_radius = ((const simulated_sand *)element)->desc.grain_size / 2;
    return FX_OK;
}

static fx_status sand_save(const element *element, const fx_stream *stream, fx_error *error) {
    return fx_sand_save(((const simulated_sand *)element)->sand, stream, error);
}

static void sand_destroy(element *element) {
    simulated_sand *self = (simulated_sand *)element;
    sand_stop(element);
    io_bytes_free(&self->tracks);
    beach_free(&self->beach);
}

static const element_kind sand_kind = {
    .task = "simulate",
    .extension = "pack",
    .figures = sand_figures,
    .figure_count = COUNT_OF(sand_figures),
    .prim = PRIM_NONE,
    .hash = beach_hash,
    .step = sand_step,
    .write = sand_write,
    .look = sand_look,
    .start = sand_start,
    .save = sand_save,
    .stop = sand_stop,
    .destroy = sand_destroy,
};

static fx_status points_write(element *element, const char *path, double *figures, fx_error *error) {
    fx_mesh *grains;
    fx_status status = pack_read_mesh(liquid_source_file(element, ((const liquid_export *)element)->frame), 0,
                                      &grains, error);
    if (status == FX_OK) status = liquid_export_mesh(element, path, grains, figures, error);
    fx_mesh_destroy(grains);
    return status;
}

static const element_kind points_kind = LIQUID_EXPORT("usd", "usda", PRIM_POINTS, points_write);

/* ==== Clusters ======================================================================================== */

static bool is_over(fx_bounds box, fx_vec3 place) {
    return place.x >= box.lo.x && place.x <= box.hi.x && place.z >= box.lo.z && place.z <= box.hi.z;
}

/* Gives a part those of the whole's tracks that are on its ground or just past it. */
static fx_status fit_part(simulated_sand *self, const fx_sand_bed *whole, fx_error *error) {
    const layout *layout = self->beach.layout;
    const cluster *cluster = self->beach.head.element.cluster;
    self->desc.first_id = cluster->facts->first_id;
    self->desc.host = cluster->host;
    self->tracks = (io_bytes){0};
    for (const fx_vec3 *track = whole->tracks; track < whole->tracks + whole->track_count; track++) {
        if (!is_over(cluster->facts->reach, *track)) continue;
        const float least = plan_distance(*track, nearest_cluster(layout, *track)->facts->site);
        if (plan_distance(*track, cluster->facts->site) < least + 4 * whole->width)
            io_bytes_append(&self->tracks, track, sizeof *track);
    }
    self->bed.tracks = (const fx_vec3 *)self->tracks.data;
    self->bed.track_count = self->tracks.size / sizeof(fx_vec3);
    const float sizes[] = {whole->width, whole->depth, whole->margin, self->desc.bounds.lo.y};
    uint64_t key = hash_bytes(hash_bytes(0, sizes, sizeof sizes), self->tracks.data, self->tracks.size);
    for (const struct cluster *each = layout->items; each < layout->items + layout->count; each++) {
        if (plan_distance(each->facts->site, cluster->facts->site) < 2 * layout->size)
            key = hash_vector(key, fx_d3_from(each->facts->site));
    }
    self->beach.key = key;
    return self->tracks.failed ? io_fail(error, FX_OUT_OF_MEMORY, "no memory for the tyres' tracks") : FX_OK;
}

/* All keep the shot's seed, so that their beds are alike where they overlap. What is thrown goes by its id. */
static fx_status add_clusters(simulated_sand *whole, element_list *list, fx_error *error) {
    const fx_column columns[] = {fx_column_of("position", FX_FLOAT32, 3),
                                 fx_column_of("velocity", FX_FLOAT32, 3), fx_column_of("id", FX_UINT64, 1),
                                 fx_column_of("radius", FX_FLOAT32, 1)};
    fx_status status = find_tracks(whole, error);
    if (status == FX_OK) status = beach_divide(&whole->beach, columns, COUNT_OF(columns), list, error);
    whole->bed.ground = whole->beach.ground.region;
    for (size_t i = 0; i < list->layout->count && status == FX_OK; i++) {
        beach_element *part;
        status = beach_add_part(&whole->beach, sizeof *whole, &list->layout->items[i], list, &part, error);
        if (part && fit_part((simulated_sand *)part, &whole->bed, error) != FX_OK) status = FX_OUT_OF_MEMORY;
    }
    return status;
}

/* ==== Fitting it to the shot ========================================================================== */

/* m of trench. Wheels in line share one, and a drift parts them. */
static double guess_length(const world *world) {
    double length = 0;
    for (size_t v = 0; v < world->info->vehicle_count; v++)
        length += 3 * ((double)world->info->vehicles[v].travel + world->subject_size);
    return length;
}

static void fit_bed(world *world, simulated_sand *self, double *sink) {
    const shot_sand *keys = world->shot->sand;
    const double radius = beach_wheel_radius(world);
    const char *reason = pool_text("a wheel's radius is %.3g m", radius);
    float widest = 0;
    for (size_t w = 0; w < world->info->wheel_count; w++)
        widest = fx_maxf(widest, world->info->wheels[w].width);
    *sink = world_fit(world, "sand.sink", keys->sink, USUAL_SINK * radius, reason);
    const double fine = fmin(USUAL_GRAIN * radius, world->subject_size / GRAINS_ALONG_VEHICLE);
    const double width =
        world_fit(world, "sand.width", keys->width, widest + 2 * USUAL_BANK * radius, reason);
    const double depth =
        world_fit(world, "sand.depth", keys->depth, *sink + 2 * fine, "two grains past the sink");
    const double afforded = cbrt(guess_length(world) * width * depth / (PACKED * USUAL_GRAINS));
    const double size =
        world_fit(world, "sand.grain_size", keys->grain_size, fmax(fine, afforded),
                  afforded > fine ? "the tracks are long" : "from the wheels and the vehicle");
    self->desc = fx_sand_defaults();
    self->desc.grain_size = (float)(size / world->shot->settings->quality);
    self->bed = fx_sand_bed_defaults();
    self->bed.width = (float)width;
    self->bed.depth = (float)depth;
    self->bed.margin = 1.5f * world->subject_size;
}

static fx_status check_bed(const world *world, const simulated_sand *self, fx_error *error) {
    const section *keys = &world->shot->sand->thrown.head;
    const double size = self->desc.grain_size, grains = guess_length(world) * self->bed.width *
                                                        self->bed.depth / (PACKED * size * size * size);
    const fx_bounds box = world->info->bounds;
    const fx_vec3 far = fx_v3_max(box.hi, fx_v3_scale(box.lo, -1));
    if (size > self->bed.width)
        return shot_fail(error, keys, "grain_size", "a grain of %g m does not fit in a width of %g m", size,
                         self->bed.width);
    if (self->bed.depth < self->beach.sampling.sink || self->bed.depth > 1000 * size)
        return shot_fail(error, keys, "depth",
                         "%g m must be at least the sink, %g m, and at most 1000 grains", self->bed.depth,
                         self->beach.sampling.sink);
    if (grains > FX_GRAIN_LIMIT || self->bed.margin > 5000 * size)
        return shot_fail(error, keys, "grain_size",
                         "%g m is too fine for this bed and vehicle: about %.2g grains", size, grains);
    if (fx_maxf(far.x, far.z) > FX_SAND_REACH * size)
        return shot_fail(error, keys, "grain_size", "the vehicles go %.0f m; grains of %g m reach %.0f m",
                         fx_maxf(far.x, far.z), size, FX_SAND_REACH * size);
    return FX_OK;
}

fx_status sand_elements(world *world, const camera *camera, element_list *list, fx_error *error) {
    const shot_sand *keys = world->shot->sand;
    simulated_sand *self = pool_array(1, sizeof *self);
    double sink;
    fit_bed(world, self, &sink);
    const float size = self->desc.grain_size;
    self->desc.origin = world->assets.origin;
    self->desc.friction = (float)keys->friction;
    self->desc.drag = (float)keys->drag;
    self->desc.scatter = (float)keys->thrown.scatter;
    self->desc.bounds.lo.y = world->floor - self->bed.depth - 4 * size;
    self->desc.firmness = fx_clampf(2 * self->bed.depth / size, 10, 1000);
    self->desc.cfl = (float)keys->cfl;
    self->desc.sleep_time = 0.125f;
    self->desc.max_speed = (float)keys->max_speed;
    self->desc.max_substeps = (int)keys->max_substeps;
    self->desc.seed = (uint32_t)world->shot->settings->seed;
    self->desc.host = world->host;
    fx_status status =
        beach_load(&self->beach, &sand_kind, "sand", world, camera, &keys->thrown, size, error);
    self->beach.particles = (float)(1 / (DENSITY * PACKED * size * size * size));
    self->beach.sampling.sink = (float)sink;
    self->beach.sampling.friction = (float)keys->tyre_friction;
    if (status == FX_OK) status = check_bed(world, self, error);
    if (status == FX_OK && list->layout) status = add_clusters(self, list, error);
    elements_add(list, &self->beach.head.element);
    elements_add(list, liquid_dress(liquid_export_of(&points_kind, &self->beach.head.element, 0, "sand"),
                                    IO_USD_PLAIN,
                                    preview_ground_material((preview_ground)world->shot->preview->ground)));
    return status;
}
