/* Dust, smoke, fire or cloud, simulated by fx_fluid.h's gas. */
#include "gas_cache.h"
#include "gas_setup.h"
#include "hash.h"
#include "pool.h"

typedef struct simulated_gas {
    gas_element head;
    gas_setup setup;

} simulated_gas;

static uint64_t gas_hash(const element *element, uint64_t hash, int frame) {
    const gas_setup *setup = &((const simulated_gas *)element)->setup;
    hash = shot_hash(hash_word(hash, element->field_count), &setup->shot->output->head, frame);
    return props_hash(gas_hash_dynamics(hash, setup, frame), &setup->props, frame);
}

static fx_status gas_start(element *element, const fx_stream *saved, fx_error *error) {
    simulated_gas *self = (simulated_gas *)element;
    return gas_solver_start(&self->head, &self->setup.desc, saved, error);
}

static fx_status gas_step(element *element, int frame, double *figures, fx_error *error) {
    simulated_gas *self = (simulated_gas *)element;
    const fx_gas_desc desc = gas_settings(&self->setup, frame);
    fx_scene scene;
    fx_gas_report report;
    fx_status status = fx_gas_configure(self->head.solver, &desc, error);
    if (status == FX_OK) status = gas_scene(&self->setup, frame, &scene, error);
    if (status == FX_OK)
        status =
            fx_gas_step(self->head.solver, &scene, (float)world_time(self->head.world, 1), &report, error);
    if (status == FX_OK) gas_copy_report(&report, figures);
    return status;
}

static void gas_destroy(element *element) {
    gas_solver_stop(element);
    gas_setup_free(&((simulated_gas *)element)->setup);
}

static const element_kind gas_kind = {
    GAS_SOLVER_KIND, .hash = gas_hash, .step = gas_step, .start = gas_start, .destroy = gas_destroy,
};

fx_status element_gas(world *world, const camera *camera, element **made, fx_error *error) {
    const shot *shot = world->shot;
    simulated_gas *self = pool_array(1, sizeof *self);
    *made = &self->head.element;
    self->head.world = world;
    self->head.element = (element){.kind = &gas_kind,
                                   .name = shot->element,
                                   .subject = shot->element,
                                   .has_memory = true,
                                   .warm_up = (int)shot->settings->warm_up,
                                   .fields = gas_grids};
    fx_status status = gas_fit_domain(world, &self->head.domain, error);
    if (status == FX_OK)
        status = gas_setup_load(&self->setup, world, camera, shot, &self->head.domain, error);
    if (status == FX_OK) self->head.element.field_count = gas_grid_count(&self->setup);
    return status;
}
