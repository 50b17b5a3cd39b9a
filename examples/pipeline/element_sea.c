/* Open water round a hull, and its foam, simulated by fx_flip.h. */
#include "pack.h"
#include "pool.h"
#include "sea_element.h"
#include "sea_setup.h"
#include <string.h>

#define RIPPLE_SIZE 0.025f /* hull lengths */

typedef struct simulated_sea {
    liquid_element head;
    sea_setup setup;
    fx_sea *sea;
    fx_foam *foam;
    io_material material;
} simulated_sea;

/* In the order of copy_reports, after the first. */
static const figure sea_figures[] = {
    {.key = "triangles", .title = "Triangles", .unit = ""},
    {.key = "cells", .title = "Cells of 3D water", .unit = ""},
    {.key = "max_speed", .title = "Fastest water", .unit = "m/s"},
    {.key = "substeps", .title = "Substeps", .unit = ""},
    {.key = "iterations", .title = "Pressure iterations", .unit = ""},
    {.key = "residual"},
    {.key = "drops", .title = "Drops of spray", .unit = ""},
    {.key = "foam", .title = "Foam particles", .unit = ""},
    {.key = "substeps_capped", .warning = "sea.max_substeps was too few, so the water was blurred"},
    {.key = "iterations_capped", .warning = "a pressure solve did not converge; raise sea.max_iterations"},
    {.key = "births_capped", .warning = "foam.max_particles thinned the foam"},
};

static void copy_reports(const simulated_sea *self, const fx_water_report *water, const fx_foam_report *foam,
                         double *figures) {
    const fx_points *drops = fx_spray_particles(fx_water_spray(fx_sea_water(self->sea)));
    const double values[COUNT_OF(sea_figures) - 1] = {(double)water->liquid.cells,
                                                      water->liquid.max_speed,
                                                      water->liquid.substeps,
                                                      water->liquid.iterations,
                                                      water->liquid.residual,
                                                      (double)fx_points_count(drops),
                                                      (double)fx_points_count(fx_foam_particles(self->foam)),
                                                      water->liquid.substeps_capped,
                                                      water->liquid.iterations_capped,
                                                      foam->births_capped};
    memcpy(figures + FIGURE_OWN + 1, values, sizeof values);
}

static void sea_stop(element *element) {
    simulated_sea *self = (simulated_sea *)element;
    fx_sea_destroy(self->sea);
    fx_foam_destroy(self->foam);
    self->sea = NULL;
    self->foam = NULL;
}

static fx_status sea_start(element *element, const fx_stream *saved, fx_error *error) {
    simulated_sea *self = (simulated_sea *)element;
    const world *world = self->head.world;
    sea_stop(element);
    fx_status status = saved ? fx_sea_load(saved, &world->host, &self->sea, error)
                             : fx_sea_create(&self->setup.desc, &self->sea, error);
    if (status != FX_OK) return status;
    const fx_foam_desc foam = sea_foam_settings(&self->setup, self->sea, world->start);
    return saved ? fx_foam_load(saved, &world->host, &self->foam, error)
                 : fx_foam_create(&foam, &self->foam, error);
}

static fx_status sea_save(const element *element, const fx_stream *stream, fx_error *error) {
    const simulated_sea *self = (const simulated_sea *)element;
    fx_status status = fx_sea_save(self->sea, stream, error);
    return status == FX_OK ? fx_foam_save(self->foam, stream, error) : status;
}

static uint64_t sea_step_hash(const element *element, uint64_t hash, int frame) {
    return sea_hash(hash, &((const simulated_sea *)element)->setup, frame);
}

static fx_status sea_step(element *element, int frame, double *figures, fx_error *error) {
    simulated_sea *self = (simulated_sea *)element;
    const float dt = (float)world_time(self->head.world, 1);
    const fx_foam_desc settings = sea_foam_settings(&self->setup, self->sea, frame);
    fx_scene scene;
    fx_water_report water;
    fx_foam_report foam;
    fx_status status = sea_scene(&self->setup, frame, &scene, error);
    if (status == FX_OK) status = fx_sea_follow(self->sea, sea_middle(&self->setup, frame), error);
    if (status == FX_OK) status = fx_sea_step(self->sea, &scene, dt, &water, error);
    if (status == FX_OK) status = fx_foam_configure(self->foam, &settings, error);
    if (status == FX_OK)
        status = fx_foam_step(self->foam, fx_sea_field(self->sea, "surface"),
                              fx_sea_field(self->sea, "velocity"), &scene, dt, &foam, error);
    if (status == FX_OK) copy_reports(self, &water, &foam, figures);
    return status;
}

/* Its extent is the box that has waves, which is what the textures cover. */
static fx_status sea_write(element *element, const char *path, double *figures, fx_error *error) {
    const simulated_sea *self = (const simulated_sea *)element;
    element_measure_box(self->head.world, sea_box(&self->setup), figures);
    return sea_cache_write(self->head.world, self->sea, self->foam, path, &figures[FIGURE_OWN], error);
}

static fx_status sea_look(const element *element, const char *path, element_look *look, fx_error *error) {
    const simulated_sea *self = (const simulated_sea *)element;
    const double detail_size = self->head.world->shot->preview->detail_size;
    fx_status status = pack_read_mesh(path, SEA_SURFACE, &look->surface, error);
    if (status == FX_OK) status = pack_read_mesh(path, SEA_SPRAY, &look->drops, error);
    if (status != FX_OK) return status;
    look->mesh = preview_mesh_of(look->surface);
    look->mesh.materials = &self->material;
    look->mesh.material_count = 1;
    look->mesh.finish = PREVIEW_WATER;
    look->mesh.detail_size =
        isnan(detail_size) ? RIPPLE_SIZE * self->head.world->subject_size : (float)detail_size;
    look->mesh.ripples = (float)self->head.world->shot->preview->ripples;
    look->spray = preview_mesh_of(look->drops->vertex_count ? look->drops : NULL);
    look->spray.finish = PREVIEW_SPRAY;
    return FX_OK;
}

static void sea_destroy(element *element) {
    sea_stop(element);
    sea_setup_free(&((simulated_sea *)element)->setup);
}

static const element_kind sea_kind = {
    .task = "simulate",
    .extension = "pack",
    .figures = sea_figures,
    .figure_count = COUNT_OF(sea_figures),
    .prim = PRIM_NONE,
    .writes_a_mesh = true,
    .hash = sea_step_hash,
    .step = sea_step,
    .write = sea_write,
    .look = sea_look,
    .start = sea_start,
    .save = sea_save,
    .stop = sea_stop,
    .destroy = sea_destroy,
};

fx_status element_sea(world *world, const camera *camera, element **made, fx_error *error) {
    const shot *shot = world->shot;
    simulated_sea *self = pool_array(1, sizeof *self);
    *made = &self->head.element;
    self->head.world = world;
    self->head.element = (element){.kind = &sea_kind,
                                   .name = shot->element,
                                   .subject = shot->element,
                                   .has_memory = true,
                                   .warm_up = (int)shot->settings->warm_up};
    self->material = liquid_material(world);
    fx_status status = sea_setup_load(&self->setup, world, camera, error);
    self->head.cell_size = self->setup.desc.waves.domain.cell_size;
    return status;
}
