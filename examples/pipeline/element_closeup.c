/* One vehicle's dust in a fine box that rides with it. Each step gives two caches: the volume, and the emitters by which
   the clusters take over what it loses. */
#include "cluster_gas.h"
#include "gas_cache.h"
#include "hash.h"
#include "pool.h"

#define CELLS_ALONG_VEHICLE 70
#define USUAL_AROUND 0.27 /* vehicle lengths */
#define USUAL_BEHIND 0.6
#define USUAL_BORDER 0.7f    /* of the room round the vehicle */
#define PATH_PIECES 4        /* of its motion in a step */
#define CELL_COUNT_LIMIT 1e9 /* in the box */

struct closeup {
    gas_element head;
    gas_feed feed;
    const element *air; /* may be NULL */
    element *handed;
    size_t vehicle;
    fx_bounds box; /* m, in the vehicle's own axes */
    float border;  /* m */
    io_bytes colliders, emitters;
    fx_body_gas *gas;
    fx_body_gas_report report; /* of the last step */
};

/* ==== Where it is ===================================================================================== */

static fx_pose pose_at(const closeup *self, double frame) {
    const world *world = self->head.world;
    return fx_traffic_vehicle(world->traffic, self->vehicle, world_time(world, frame)).pose;
}

static void trace_path(const closeup *self, int frame, fx_motion *path) {
    for (int i = 0; i < PATH_PIECES; i++) {
        const double from = (double)i / PATH_PIECES, to = (double)(i + 1) / PATH_PIECES;
        path[i] =
            fx_motion_between(pose_at(self, frame - 1 + from), (float)world_time(self->head.world, from),
                              pose_at(self, frame - 1 + to), (float)world_time(self->head.world, to));
    }
}

/* Round the box through the step that ends at `frame`, in local space. */
static fx_bounds swept_box(const closeup *self, int frame) {
    const fx_pose ends[] = {pose_at(self, frame - 1), pose_at(self, frame)};
    fx_bounds box = fx_bounds_empty();
    for (int corner = 0; corner < 16; corner++)
        box = fx_bounds_add(box, fx_pose_apply(ends[corner / 8], fx_bounds_corner(self->box, corner % 8)));
    return fx_bounds_grow(box, self->border);
}

static bool overlap(fx_bounds a, fx_bounds b) {
    return a.lo.x <= b.hi.x && b.lo.x <= a.hi.x && a.lo.z <= b.hi.z && b.lo.z <= a.hi.z;
}

fx_feed_gain closeup_mute(const closeup *self) {
    return (fx_feed_gain){(int32_t)self->vehicle, FX_GAIN_ANY, 0, false};
}

const element *closeup_handed(const closeup *self, const cluster *cluster, int frame) {
    if (!self) return NULL;
    const fx_bounds ground = fx_bounds_grow(cluster->facts->reach, self->feed.layout->size / 2);
    return overlap(swept_box(self, frame), ground) ? self->handed : NULL;
}

/* ==== A step ========================================================================================== */

/* Only what is near, so that a change to a car elsewhere leaves the close-up current. */
static fx_status scene_at(closeup *self, int frame, fx_scene *scene, fx_error *error) {
    const fx_bounds box = swept_box(self, frame);
    const float dt = (float)world_time(self->head.world, 1);
    fx_feed_notes notes;
    fx_status status = gas_feed_notes(&self->feed, 1, frame, &notes, error);
    if (status == FX_OK)
        status = fx_feed_scene(self->feed.feed, (size_t)(frame - self->feed.layout->first_frame), &notes,
                               scene, error);
    if (status != FX_OK) return status;
    self->colliders.size = self->emitters.size = 0;
    for (size_t i = 0; i < scene->collider_count; i++) {
        if (overlap(fx_region_bounds(&scene->colliders[i].region, 0, dt), box))
            io_bytes_append(&self->colliders, &scene->colliders[i], sizeof(fx_collider));
    }
    for (size_t i = 0; i < scene->emitter_count; i++) {
        const fx_emitter *each = &scene->emitters[i];
        if (each->tag / 256 == self->vehicle || overlap(fx_region_bounds(&each->region, 0, dt), box))
            io_bytes_append(&self->emitters, each, sizeof *each);
    }
    scene->colliders = (const void *)self->colliders.data;
    scene->collider_count = self->colliders.size / sizeof(fx_collider);
    scene->emitters = (const void *)self->emitters.data;
    scene->emitter_count = self->emitters.size / sizeof(fx_emitter);
    if (!self->colliders.failed && !self->emitters.failed) return FX_OK;
    return io_fail(error, FX_OUT_OF_MEMORY, "no memory for the colliders and emitters");
}

static fx_body_gas_desc settings_at(const closeup *self, int frame) {
    const layout *layout = self->feed.layout;
    const shot *shot = layout->world->shot;
    fx_body_gas_desc desc = fx_body_gas_defaults();
    const fx_gas_desc own = desc.gas;
    desc.gas = gas_settings(&layout->setup, frame);
    desc.world = desc.gas.domain;
    desc.gas.domain = self->head.domain;
    desc.gas.extent = own.extent;
    desc.gas.margin = own.margin;
    desc.gas.no_slip = own.no_slip;
    if (desc.gas.advection != FX_GAS_SEMI_LAGRANGIAN) desc.gas.advection = FX_GAS_MACCORMACK;
    if (isnan(shot->gas->max_substeps)) desc.gas.max_substeps = own.max_substeps;
    desc.vehicle = (int32_t)self->vehicle;
    desc.border = self->border;
    if (!isnan(shot->closeup->fade)) desc.fade = (float)shot->closeup->fade;
    return desc;
}

static fx_status closeup_step(element *element, int frame, double *figures, fx_error *error) {
    closeup *self = (closeup *)element;
    const fx_body_gas_desc desc = settings_at(self, frame);
    fx_motion path[PATH_PIECES];
    trace_path(self, frame, path);
    const fx_region car = {
        .shape = fx_shape_sphere(1), .motion = path[0], .path = path, .path_count = PATH_PIECES};
    fx_scene scene;
    fx_grid *air = NULL;
    fx_guide guide;
    fx_status status = fx_body_gas_configure(self->gas, &desc, error);
    if (status == FX_OK) status = scene_at(self, frame, &scene, error);
    if (status == FX_OK)
        status = air_read(self->air, frame, swept_box(self, frame), &desc.gas.host, &air, &guide, error);
    if (status == FX_OK)
        status = fx_body_gas_step(self->gas, &car, &guide, &scene, (float)world_time(self->head.world, 1),
                                  &self->report, error);
    if (status == FX_OK) gas_copy_report(&self->report.gas, figures);
    fx_grid_destroy(air);
    return status;
}

/* ==== The elements ==================================================================================== */

static size_t hash_written(void *user, const void *bytes, size_t size) {
    *(uint64_t *)user = hash_bytes(*(uint64_t *)user, bytes, size);
    return size;
}

static uint64_t closeup_hash(const element *element, uint64_t hash, int frame) {
    closeup *self = (closeup *)element;
    const world *world = self->head.world;
    const fx_body_gas_desc desc = settings_at(self, frame);
    const fx_stream stream = {hash_written, NULL, &hash};
    fx_scene scene;
    fx_error unused;
    if (scene_at(self, frame, &scene, &unused) == FX_OK)
        fx_scene_save(&scene, &world->host, &stream, &unused);
    for (int i = 0; i <= PATH_PIECES; i++) {
        const fx_pose pose = pose_at(self, frame - 1 + (double)i / PATH_PIECES);
        hash = hash_bytes(hash, &pose, sizeof pose);
    }
    hash = hash_bytes(hash, &desc.gas.domain.cells, sizeof(fx_cells));
    hash = hash_number(hash_number(hash, desc.gas.domain.cell_size), desc.world.cell_size);
    hash =
        air_hash(gas_feed_hash(hash_number(hash, desc.border), self->feed.layout, frame), self->air, frame);
    hash = shot_hash(hash_word(hash, element->field_count), &world->shot->closeup->head, frame);
    return shot_hash(hash, &world->shot->output->head, frame);
}

static void closeup_stop(element *element) {
    closeup *self = (closeup *)element;
    fx_body_gas_destroy(self->gas);
    self->gas = NULL;
}

static fx_status closeup_start(element *element, const fx_stream *saved, fx_error *error) {
    closeup *self = (closeup *)element;
    closeup_stop(element);
    const fx_body_gas_desc desc = settings_at(self, self->feed.layout->first_frame);
    return saved ? fx_body_gas_load(saved, &desc.gas.host, &self->gas, error)
                 : fx_body_gas_create(&desc, &self->gas, error);
}

/* The file's transform carries the box with the car. */
static fx_status closeup_write(element *element, const char *path, double *figures, fx_error *error) {
    closeup *self = (closeup *)element;
    const fx_grid *grids[GAS_GRIDS];
    for (size_t g = 0; g < GAS_GRIDS; g++) grids[g] = fx_body_gas_field(self->gas, gas_solver_names[g]);
    return gas_cache_write_posed(&self->head, grids, fx_body_gas_pose(self->gas), path, figures, error);
}

static fx_status closeup_save(const element *element, const fx_stream *stream, fx_error *error) {
    return fx_body_gas_save(((const closeup *)element)->gas, stream, error);
}

static void closeup_destroy(element *element) {
    closeup *self = (closeup *)element;
    closeup_stop(element);
    gas_feed_free(&self->feed);
    io_bytes_free(&self->colliders);
    io_bytes_free(&self->emitters);
}

static const element_kind closeup_kind = {
    .task = "closeup",
    .extension = "vdb",
    .figures = gas_figures,
    .figure_count = GAS_SOLVER_FIGURES,
    .hash = closeup_hash,
    .step = closeup_step,
    .write = closeup_write,
    .look = gas_cache_look,
    .start = closeup_start,
    .save = closeup_save,
    .stop = closeup_stop,
    .destroy = closeup_destroy,
};

static fx_status handed_write(element *element, const char *path, double *figures, fx_error *error) {
    const closeup *self = (const closeup *)element->source;
    fx_scene scene = fx_scene_defaults();
    scene.emitters = self->report.emitters;
    scene.emitter_count = self->report.emitter_count;
    figures[FIGURE_OWN] = self->report.handed;
    figures[FIGURE_OWN + 1] = (double)self->vehicle + 1;
    io_output output;
    const fx_status status = io_output_open(&output, path, error);
    if (status != FX_OK) return status;
    const fx_stream stream = io_stream(output.file);
    return io_output_close(&output, fx_scene_save(&scene, &self->head.world->host, &stream, error), error);
}

static const figure handed_figures[] = {
    {.key = "mass", .title = "Handed to the clusters in a frame", .unit = "kg"}, {.key = "vehicle"}};

static const element_kind handed_kind = {
    .task = "closeup",
    .extension = "pack",
    .figures = handed_figures,
    .figure_count = COUNT_OF(handed_figures),
    .prim = PRIM_NONE,
    .is_product = true,
    .write = handed_write,
};

/* ==== Fitting ========================================================================================= */

static fx_status fit_box(closeup *self, world *world, fx_error *error) {
    const shot_closeup *keys = world->shot->closeup;
    const double length = world->subject_size;
    const float around =
        (float)world_fit(world, "closeup.around", keys->around, USUAL_AROUND * length, "by the vehicles");
    const float behind =
        (float)world_fit(world, "closeup.behind", keys->behind, USUAL_BEHIND * length, "likewise");
    const float cell_size = (float)(world_fit(world, "closeup.cell_size", keys->cell_size,
                                              length / CELLS_ALONG_VEHICLE, "likewise") /
                                    world->shot->settings->quality);
    const fx_bounds car = world->info->vehicles[self->vehicle].box;
    self->box = fx_bounds_of(fx_v3_sub(car.lo, fx_v3(around, around / 8, behind)),
                             fx_v3_add(car.hi, fx_v3(around, around, around / 2)));
    self->border = USUAL_BORDER * fx_minf(around, behind);
    const fx_vec3 cells = fx_v3_scale(fx_v3_sub(self->box.hi, self->box.lo), 1 / cell_size);
    const double count = (double)cells.x * (double)cells.y * (double)cells.z;
    if (count > CELL_COUNT_LIMIT)
        return shot_fail(error, &keys->head, "cell_size", "its box would have %.3g cells; the limit is %g",
                         count, CELL_COUNT_LIMIT);
    if (fx_minf(cells.x, cells.y) < 3)
        return shot_fail(error, &keys->head, "cell_size",
                         "at this quality, its box would be under 3 cells across");
    self->head.domain = fx_domain_box(self->box.lo, self->box.hi, cell_size);
    return FX_OK;
}

static void make_heads(closeup *self, const layout *layout) {
    const shot *shot = layout->world->shot;
    element *volume = &self->head.element;
    *volume = (element){.kind = &closeup_kind,
                        .name = pool_text("%s_closeup", shot->element),
                        .subject = shot->element,
                        .has_memory = true,
                        .warm_up = (int)shot->settings->warm_up,
                        .fields = gas_grids,
                        .field_count = gas_grid_count(&layout->setup),
                        .stage = STAGE_SHARED,
                        .has_own_frames = true,
                        .first_frame = layout->world->start,
                        .last_frame = layout->world->end,
                        .companion = pool_array(1, sizeof *volume)};
    self->handed = volume->companion;
    *self->handed = (element){.kind = &handed_kind,
                              .name = pool_text("%s_handed", shot->element),
                              .subject = shot->element,
                              .source = volume,
                              .stage = STAGE_SHARED,
                              .has_own_frames = true,
                              .first_frame = layout->first_frame,
                              .last_frame = layout->world->end};
}

/* The clusters leave out the close-up's vehicle. With another's kept, they would lose one car's dust and double the
   other's. */
static fx_status check_lock(const closeup *self, fx_error *error) {
    const world *world = self->head.world;
    const shot_closeup *keys = world->shot->closeup;
    record made;
    if (!element_peek_locked(self->handed, world, world->start, &made) ||
        made.figures[FIGURE_OWN + 1] == keys->vehicle)
        return FX_OK;
    return shot_fail(error, &keys->head, "vehicle",
                     "the close-up is locked, and is of vehicle %g; unlock it first",
                     made.figures[FIGURE_OWN + 1]);
}

fx_status closeup_add(element_list *list, const element *air, const closeup **made, fx_error *error) {
    const layout *layout = list->layout;
    world *world = layout->world;
    const shot_closeup *keys = world->shot->closeup;
    *made = NULL;
    if (!keys) return FX_OK;
    if (keys->vehicle > (double)world->info->vehicle_count)
        return shot_fail(error, &keys->head, "vehicle", "the shot has only %zu", world->info->vehicle_count);
    closeup *self = pool_array(1, sizeof *self);
    *self = (closeup){
        .head.world = world, .feed.layout = layout, .air = air, .vehicle = (size_t)keys->vehicle - 1};
    make_heads(self, layout);
    elements_add(list, &self->head.element);
    elements_add(list, self->handed);
    *made = self;
    fx_status status = check_lock(self, error);
    if (status == FX_OK) status = fit_box(self, world, error);
    return status == FX_OK ? layout_feed(layout, layout->sources, NULL, 0, &self->feed.feed, error) : status;
}
