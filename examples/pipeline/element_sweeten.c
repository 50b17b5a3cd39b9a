/* A finer copy of a gas, by the methods of sweeten.h. */
#include "gas_cache.h"
#include "hash.h"
#include "pool.h"
#include "regrid.h"
#include "sweeten.h"

typedef struct sweetened_gas {
    gas_element head;
    sweetener sweetener;
    gas_frame coarse; /* of the last step */
} sweetened_gas;

static uint64_t sweeten_hash(const element *element, uint64_t hash, int frame) {
    const sweetened_gas *self = (const sweetened_gas *)element;
    const shot *shot = self->head.world->shot;
    hash = shot_hash(hash_word(hash, self->sweetener.desc.seed), &shot->output->head, frame);
    return shot_hash(hash, &shot->sweeten->head, frame);
}

static void sweeten_stop(element *element) {
    sweetened_gas *self = (sweetened_gas *)element;
    sweeten_free(&self->sweetener);
    gas_frame_free(&self->coarse);
}

static fx_status sweeten_start(element *element, const fx_stream *saved, fx_error *error) {
    sweeten_stop(element);
    return saved ? sweeten_load(&((sweetened_gas *)element)->sweetener, saved, error) : FX_OK;
}

static fx_status sweeten_step(element *element, int frame, double *figures, fx_error *error) {
    sweetened_gas *self = (sweetened_gas *)element;
    (void)figures;
    fx_status status = gas_cache_read_source(element, frame, &self->coarse, error);
    if (status != FX_OK) return status;
    const fx_grid *fields[] = {self->coarse.grids[GAS_DENSITY], self->coarse.grids[GAS_TEMPERATURE]};
    return sweeten_frame(&self->sweetener, frame, fields, element->field_count > GAS_TEMPERATURE ? 2 : 1,
                         self->coarse.grids[GAS_VELOCITY], error);
}

static fx_status sweeten_write(element *element, const char *path, double *figures, fx_error *error) {
    const sweetened_gas *self = (const sweetened_gas *)element;
    fx_grid *const grids[GAS_GRIDS] = {[GAS_DENSITY] = self->sweetener.results[0],
                                       [GAS_VELOCITY] = self->coarse.grids[GAS_VELOCITY],
                                       [GAS_TEMPERATURE] = self->sweetener.results[1]};
    return gas_cache_write(&self->head, grids, path, figures, error);
}

static fx_status sweeten_save_state(const element *element, const fx_stream *stream, fx_error *error) {
    return sweeten_save(&((const sweetened_gas *)element)->sweetener, stream, error);
}

static const element_kind sweeten_kind = {
    .task = "sweeten",
    .extension = "vdb",
    .figures = gas_figures,
    .figure_count = GAS_CACHE_FIGURES,
    .hash = sweeten_hash,
    .step = sweeten_step,
    .write = sweeten_write,
    .look = gas_cache_look,
    .start = sweeten_start,
    .save = sweeten_save_state,
    .stop = sweeten_stop,
    .destroy = sweeten_stop,
};

static sweeten_desc describe(const world *world, float cell_size) {
    const shot_sweeten *keys = world->shot->sweeten;
    sweeten_desc desc = sweeten_defaults();
    desc.method = (sweeten_method)keys->method;
    if (!isnan(keys->upscale)) desc.voxel_size = cell_size / (float)keys->upscale;
    desc.steps = (int)keys->steps;
    desc.strength = (float)keys->strength;
    desc.frame_rate = (float)world->assets.frame_rate;
    desc.noise = keys->noise;
    desc.seed = (uint32_t)world->shot->settings->seed;
    desc.host = world->host;
    return sweeten_resolve(desc, cell_size);
}

element *element_sweeten(const element *source) {
    sweetened_gas *self = pool_array(1, sizeof *self);
    gas_element *head = &self->head;
    *head = gas_version(&sweeten_kind, source, "sweetened");
    self->sweetener.desc = describe(head->world, head->domain.cell_size);
    head->domain = regrid_domain(&head->domain, self->sweetener.desc.voxel_size);
    head->element.has_memory = sweeten_has_memory(&self->sweetener.desc);
    if (head->element.field_count > GAS_FUEL)
        head->element.field_count = GAS_FUEL; /* which no renderer wants */
    return &head->element;
}
