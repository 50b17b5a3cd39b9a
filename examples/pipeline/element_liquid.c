/* The particles of a liquid or of mud, simulated by fx_flip.h. */
#include "liquid_element.h"
#include "liquid_setup.h"
#include "pack.h"
#include "pool.h"
#include <errno.h>
#include <string.h>

typedef struct simulated_liquid {
    liquid_element head;
    liquid_setup setup;
    fx_flip *flip; /* one of these two, once it has started */
    fx_mud *mud;
} simulated_liquid;

/* In the order of copy_report. */
static const figure liquid_figures[] = {
    {.key = "particles", .title = "Particles", .unit = ""},
    {.key = "awake", .title = "Particles awake", .unit = ""},
    {.key = "max_speed", .title = "Fastest particle", .unit = "m/s"},
    {.key = "substeps", .title = "Substeps", .unit = ""},
    {.key = "iterations", .title = "Pressure iterations", .unit = ""},
    {.key = "viscosity_iterations", .title = "Viscosity iterations", .unit = ""},
    {.key = "residual"},
    {.key = "born"},
    {.key = "drained"},
    {.key = "escaped"},
    {.key = "buried",
     .title = "Buried in colliders",
     .unit = "share",
     .warning = "over 0.1% of the particles were buried in a collider, and lost; leave a cell between what "
                "moves and "
                "the ground, or raise pit.depth",
     .tolerated = 1e-3},
    {.key = "thin_contacts",
     .warning = "over 1% of the particles met a wall that is under two cells thick, where liquid loses "
                "volume; raise "
                "its collider's thickness",
     .tolerated = 0.01},
    {.key = "substeps_capped", .warning = "max_substeps was too few for cfl"},
    {.key = "iterations_capped", .warning = "a pressure solve did not converge; raise max_iterations"},
    {.key = "viscosity_capped",
     .warning =
         "a viscosity solve did not converge, so it was runnier than asked; raise max_viscosity_iterations"},
};

static const fx_points *particles_of(const simulated_liquid *self) {
    return self->mud ? fx_mud_particles(self->mud) : fx_flip_particles(self->flip);
}

static void copy_report(const fx_flip_report *report, size_t particles, double *figures) {
    const double all = fmax((double)(particles + report->buried), 1);
    const double values[COUNT_OF(liquid_figures)] = {(double)particles,
                                                     (double)report->awake,
                                                     report->max_speed,
                                                     report->substeps,
                                                     report->iterations,
                                                     report->viscosity_iterations,
                                                     report->residual,
                                                     (double)report->born,
                                                     (double)report->drained,
                                                     (double)report->escaped,
                                                     (double)report->buried / all,
                                                     (double)report->thin_contacts /
                                                         (all * fmax(report->substeps, 1)),
                                                     report->substeps_capped,
                                                     report->iterations_capped,
                                                     report->viscosity_capped};
    memcpy(figures + FIGURE_OWN, values, sizeof values);
}

/* ==== Starting ======================================================================================== */

static fx_status load_start(const char *path, const fx_host *host, fx_mud **start, fx_error *error) {
    FILE *file = fopen(path, "rb");
    if (!file) return io_fail(error, FX_STREAM_FAILED, "%s: cannot open it: %s", path, strerror(errno));
    const fx_stream stream = io_stream(file);
    fx_status status = fx_mud_load(&stream, host, start, error);
    fclose(file);
    return status == FX_OK ? FX_OK : io_fail(error, status, "%s: %s", path, error->text);
}

/* From the pit's axes to where it lies. Locking then gives each chunk this shot's consistency. */
static fx_status place_start(const pit *pit, const fx_points *start, fx_mud *mud, fx_error *error) {
    static const char *const places[] = {"position", "rest"};
    fx_points *particles = fx_mud_edit_particles(mud);
    const size_t count = fx_points_count(start);
    fx_status status = fx_points_resize(particles, count, error);
    if (status != FX_OK || count == 0) return status;
    for (size_t c = 0; c < COUNT_OF(places); c++) {
        const fx_vec3 *from = fx_points_find(start, places[c])->data;
        fx_vec3 *to = fx_points_find(particles, places[c])->data;
        for (size_t p = 0; p < count; p++) to[p] = pit_to_local(pit, from[p]);
    }
    memcpy(fx_points_find(particles, "cell")->data, fx_points_find(start, "cell")->data,
           count * sizeof(int32_t));
    fx_mud_lock(mud);
    return FX_OK;
}

static fx_status start_mud(simulated_liquid *self, fx_error *error) {
    const world *world = self->head.world;
    fx_mud *start = NULL;
    fx_status status = load_start(self->head.element.source_files[0], &world->host, &start, error);
    if (status != FX_OK) return status;
    fx_mud_desc desc = self->setup.desc;
    desc.chunk_size = fx_mud_describe(start).chunk_size;
    const float laid = fx_mud_describe(start).liquid.domain.cell_size;
    status = laid == self->head.cell_size
                 ? fx_mud_create(&desc, &self->mud, error)
                 : shot_fail(error, &world->shot->tasks->head, "locked",
                             "the pre-roll has cells of %g m, and the shot now has %g; unlock it", laid,
                             self->head.cell_size);
    if (status == FX_OK) status = place_start(world->pit, fx_mud_particles(start), self->mud, error);
    fx_mud_destroy(start);
    return status;
}

static fx_status start_flip(simulated_liquid *self, fx_error *error) {
    fx_column rest = fx_column_of("rest", FX_FLOAT32, 3);
    rest.mixing = FX_MIX_LINEAR;
    fx_status status = fx_flip_create(&self->setup.desc.liquid, &self->flip, error);
    return status == FX_OK ? fx_points_add(fx_flip_edit_particles(self->flip), &rest, error) : status;
}

static void liquid_stop(element *element) {
    simulated_liquid *self = (simulated_liquid *)element;
    fx_flip_destroy(self->flip);
    fx_mud_destroy(self->mud);
    self->flip = NULL;
    self->mud = NULL;
}

static fx_status liquid_start(element *element, const fx_stream *saved, fx_error *error) {
    simulated_liquid *self = (simulated_liquid *)element;
    const world *world = self->head.world;
    liquid_stop(element);
    if (!saved) return world->pit ? start_mud(self, error) : start_flip(self, error);
    return world->pit ? fx_mud_load(saved, &world->host, &self->mud, error)
                      : fx_flip_load(saved, &world->host, &self->flip, error);
}

/* ==== Steps =========================================================================================== */

static uint64_t liquid_step_hash(const element *element, uint64_t hash, int frame) {
    return liquid_hash(hash, &((const simulated_liquid *)element)->setup, frame);
}

static fx_status configure_mud(simulated_liquid *self, int frame, fx_error *error) {
    fx_mud_desc desc = liquid_settings(&self->setup, frame);
    desc.chunk_size = fx_mud_describe(self->mud).chunk_size;
    return fx_mud_configure(self->mud, &desc, error);
}

static fx_status liquid_step(element *element, int frame, double *figures, fx_error *error) {
    simulated_liquid *self = (simulated_liquid *)element;
    const float dt = (float)world_time(self->head.world, 1);
    fx_scene scene;
    fx_flip_report report;
    fx_status status = liquid_scene(&self->setup, frame, &scene, error);
    if (status == FX_OK && self->mud) status = configure_mud(self, frame, error);
    if (status != FX_OK) return status;
    status = self->mud ? fx_mud_step(self->mud, &scene, dt, &report, error)
                       : fx_flip_step(self->flip, &scene, dt, &report, error);
    if (status == FX_OK) copy_report(&report, fx_points_count(particles_of(self)), figures);
    return status;
}

static fx_status liquid_write(element *element, const char *path, double *figures, fx_error *error) {
    const simulated_liquid *self = (const simulated_liquid *)element;
    element_measure(self->head.world, particles_of(self), figures);
    return pack_write_points(path, particles_of(self), self->head.cell_size, error);
}

static fx_status liquid_save(const element *element, const fx_stream *stream, fx_error *error) {
    const simulated_liquid *self = (const simulated_liquid *)element;
    return self->mud ? fx_mud_save(self->mud, stream, error) : fx_flip_save(self->flip, stream, error);
}

static void liquid_destroy(element *element) {
    liquid_stop(element);
    liquid_setup_free(&((simulated_liquid *)element)->setup);
}

static const element_kind liquid_kind = {
    .task = "simulate",
    .extension = "pack",
    .figures = liquid_figures,
    .figure_count = COUNT_OF(liquid_figures),
    .prim = PRIM_NONE,
    .is_product = true,
    .hash = liquid_step_hash,
    .step = liquid_step,
    .write = liquid_write,
    .start = liquid_start,
    .save = liquid_save,
    .stop = liquid_stop,
    .destroy = liquid_destroy,
};

liquid_setup *liquid_setup_of(element *particles) {
    return &((simulated_liquid *)particles)->setup;
}

/* What is made from locked particles must take them at the spacing that they have, whatever the shot now says. */
static float cell_size_of(const simulated_liquid *self) {
    const world *world = self->head.world;
    record made;
    const bool is_kept = element_peek_locked(&self->head.element, world, world->start, &made);
    return is_kept ? (float)made.cell_size : self->setup.desc.liquid.domain.cell_size;
}

fx_status element_liquid(world *world, const camera *camera, const element *start, element **made,
                         fx_error *error) {
    const shot *shot = world->shot;
    const char *subject = shot->pit ? "mud" : shot->element;
    simulated_liquid *self = pool_array(1, sizeof *self);
    *made = &self->head.element;
    self->head.world = world;
    self->head.element = (element){.kind = &liquid_kind,
                                   .name = pool_text("%s_particles", subject),
                                   .subject = subject,
                                   .has_memory = true,
                                   .warm_up = (int)shot->settings->warm_up,
                                   .source = start};
    fx_status status = liquid_setup_load(&self->setup, world, camera, error);
    self->head.element.cell_size = self->head.cell_size = cell_size_of(self);
    return status;
}
