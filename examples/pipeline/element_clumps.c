/* Clumps: fx_mesh.h's riders on the mud's surface, and the USD point instancer that is made from those. */
#include "../../fx_mesh.h"
#include "clumps.h"
#include "hash.h"
#include "liquid_element.h"
#include "pack.h"
#include "pool.h"

#define RIDER_REACH 1.5f /* solver cells within which one finds the surface, and a particle to hold */

/* ==== Riders ========================================================================================== */

typedef struct scattered_riders {
    liquid_element head;
    clumps clumps;
    preview_mesh *shown; /* one for each prototype */
    io_material material;
    fx_points *riders; /* NULL before the first frame */
} scattered_riders;

static const figure rider_figures[] = {{.key = "clumps"}};

static uint64_t riders_hash(const element *element, uint64_t hash, int frame) {
    (void)frame;
    return hash_word(hash, ((const scattered_riders *)element)->clumps.key);
}

static void riders_stop(element *element) {
    scattered_riders *self = (scattered_riders *)element;
    fx_points_destroy(self->riders);
    self->riders = NULL;
}

static fx_status riders_start(element *element, const fx_stream *saved, fx_error *error) {
    scattered_riders *self = (scattered_riders *)element;
    riders_stop(element);
    return saved ? fx_points_load(saved, &self->head.world->host, &self->riders, error) : FX_OK;
}

static fx_status scatter(scattered_riders *self, const fx_mesh *surface, fx_error *error) {
    fx_riders_desc desc = fx_riders_defaults();
    desc.density = (float)self->head.world->shot->clumps->count_per_m2;
    desc.seed = self->clumps.seed;
    desc.host = self->head.world->host;
    return fx_riders_scatter(&desc, surface, &self->riders, error);
}

static fx_status riders_step(element *element, int frame, double *figures, fx_error *error) {
    scattered_riders *self = (scattered_riders *)element;
    fx_tag_desc desc = fx_tag_defaults();
    desc.reach = RIDER_REACH * self->head.cell_size;
    desc.host = self->head.world->host;
    fx_mesh *surface = NULL;
    fx_points *particles = NULL;
    (void)figures;
    fx_status status = pack_read_mesh(liquid_source_file(element, frame), 0, &surface, error);
    if (status == FX_OK)
        status = pack_read_points(liquid_source_file(element->source, frame), &particles, error);
    if (status == FX_OK && !self->riders) status = scatter(self, surface, error);
    if (status == FX_OK)
        status = fx_riders_follow(&desc, particles, surface, (float)world_time(self->head.world, 1),
                                  self->riders, error);
    fx_points_destroy(particles);
    fx_mesh_destroy(surface);
    return status;
}

static fx_status riders_write(element *element, const char *path, double *figures, fx_error *error) {
    const scattered_riders *self = (const scattered_riders *)element;
    element_measure(self->head.world, self->riders, figures);
    figures[FIGURE_OWN] = (double)fx_points_count(self->riders);
    return pack_write_points(path, self->riders, self->head.cell_size, error);
}

static fx_status riders_look(const element *element, const char *path, element_look *look, fx_error *error) {
    const scattered_riders *self = (const scattered_riders *)element;
    io_usd_instances read;
    fx_status status = clumps_read(&self->clumps, path, &look->points, &read, error);
    if (status != FX_OK) return status;
    look->instances = element_show_instances(&read, self->shown, read.prototype_count);
    return FX_OK;
}

static fx_status riders_save(const element *element, const fx_stream *stream, fx_error *error) {
    return fx_points_save(((const scattered_riders *)element)->riders, stream, error);
}

static void riders_destroy(element *element) {
    riders_stop(element);
    clumps_free(&((scattered_riders *)element)->clumps);
}

static const element_kind riders_kind = {
    .task = "scatter",
    .extension = "pack",
    .figures = rider_figures,
    .figure_count = COUNT_OF(rider_figures),
    .prim = PRIM_NONE,
    .is_product = true,
    .hash = riders_hash,
    .step = riders_step,
    .write = riders_write,
    .look = riders_look,
    .start = riders_start,
    .save = riders_save,
    .stop = riders_stop,
    .destroy = riders_destroy,
};

fx_status element_riders(world *world, const element *mesh, element **made, fx_error *error) {
    scattered_riders *self = pool_array(1, sizeof *self);
    self->head = liquid_product(&riders_kind, mesh, "riders");
    self->head.element.has_memory = true;
    *made = &self->head.element;
    self->material = liquid_material(world);
    fx_status status = clumps_load(&self->clumps, world, error);
    self->shown = pool_array(self->clumps.count, sizeof *self->shown);
    for (size_t i = 0; i < self->clumps.count; i++) {
        self->shown[i] = preview_mesh_of(self->clumps.prototypes[i]);
        self->shown[i].materials = &self->material;
        self->shown[i].material_count = 1;
        self->shown[i].finish = PREVIEW_MUD;
        self->shown[i].detail_size = 1; /* its own radius */
    }
    return status;
}

/* ==== The instancer =================================================================================== */

static fx_pose pose_of(const fx_points *riders, size_t rider) {
    return fx_pose_of(*(const fx_vec3 *)fx_column_at(fx_points_find(riders, "position"), rider, 0),
                      *(const fx_quat *)fx_column_at(fx_points_find(riders, "orientation"), rider, 0));
}

/* A rider also steps onto each new surface, so the particles' velocity is not its own. For motion blur it is given
   the motion that takes it to its next place. The last frame has none, and keeps the particles'. */
static fx_status aim_at_next(const element *element, int frame, fx_points *riders, fx_error *error) {
    const world *world = ((const liquid_element *)element)->world;
    const fx_column *velocities = fx_points_find(riders, "velocity"),
                    *spins = fx_points_find(riders, "angular_velocity");
    if (frame == world->end || !velocities || !spins) return FX_OK;
    fx_points *next = NULL;
    const fx_status status = pack_read_points(liquid_source_file(element, frame + 1), &next, error);
    for (size_t r = 0;
         status == FX_OK && fx_points_count(next) == fx_points_count(riders) && r < fx_points_count(next);
         r++) {
        const fx_motion motion =
            fx_motion_between(pose_of(riders, r), 0, pose_of(next, r), (float)world_time(world, 1));
        *(fx_vec3 *)fx_column_at(velocities, r, 0) = motion.velocity;
        *(fx_vec3 *)fx_column_at(spins, r, 0) = motion.angular_velocity;
    }
    fx_points_destroy(next);
    return status;
}

static fx_status instancer_write(element *element, const char *path, double *figures, fx_error *error) {
    const liquid_export *self = (const liquid_export *)element;
    const world *world = self->head.world;

    fx_points *riders;
    io_usd_instances instances;
    fx_status status = clumps_read(&((const scattered_riders *)element->source)->clumps,
                                   liquid_source_file(element, self->frame), &riders, &instances, error);
    if (status == FX_OK) status = aim_at_next(element, self->frame, riders, error);
    if (status == FX_OK)
        status = element_write_instances(world, self->frame, &instances, path, figures, error);
    fx_points_destroy(riders);
    return status;
}

static const element_kind instancer_kind = LIQUID_EXPORT("clumps", "usda", PRIM_INSTANCER, instancer_write);

element *element_instancer(const element *riders) {
    io_material clod = ((const scattered_riders *)riders)->material;
    clod.roughness = 0.5f;
    element *made = liquid_export_of(&instancer_kind, riders, 0, pool_text("%s_clumps", riders->subject));
    made->window = 1;
    return liquid_dress(made, IO_USD_PLAIN, clod);
}
