/* A finer copy of a gas, by fx_advect.h's sweetener. */
#include "gas_cache.h"
#include "hash.h"
#include "pool.h"
#include "regrid.h"

typedef struct sweetened_gas {
    gas_element head;
    fx_sweetener_desc desc;
    fx_sweetener *sweetener; /* from the first step, or a saved state */
    gas_frame coarse;        /* of the last step */
} sweetened_gas;

static uint64_t sweeten_hash(const element *element, uint64_t hash, int frame) {
    const sweetened_gas *self = (const sweetened_gas *)element;
    const shot *shot = self->head.world->shot;
    hash = shot_hash(hash_word(hash, self->desc.seed), &shot->output->head, frame);
    return shot_hash(hash, &shot->sweeten->head, frame);
}

static void sweeten_stop(element *element) {
    sweetened_gas *self = (sweetened_gas *)element;
    fx_sweetener_destroy(self->sweetener);
    self->sweetener = NULL;
    gas_frame_free(&self->coarse);
}

static fx_status sweeten_start(element *element, const fx_stream *saved, fx_error *error) {
    sweetened_gas *self = (sweetened_gas *)element;
    sweeten_stop(element);
    return saved ? fx_sweetener_load(saved, &self->desc.host, &self->sweetener, error) : FX_OK;
}

static fx_status sweeten_step(element *element, int frame, double *figures, fx_error *error) {
    sweetened_gas *self = (sweetened_gas *)element;
    (void)figures;
    fx_status status = gas_cache_read_source(element, frame, &self->coarse, error);
    if (status == FX_OK && !self->sweetener)
        status = fx_sweetener_create(&self->desc, &self->sweetener, error);
    if (status != FX_OK) return status;
    const fx_grid *fields[] = {self->coarse.grids[GAS_DENSITY], self->coarse.grids[GAS_TEMPERATURE]};
    return fx_sweetener_frame(self->sweetener, frame, self->coarse.grids[GAS_VELOCITY], fields,
                              element->field_count > GAS_TEMPERATURE ? 2 : 1, NULL, error);
}

static fx_status sweeten_write(element *element, const char *path, double *figures, fx_error *error) {
    const sweetened_gas *self = (const sweetened_gas *)element;
    const fx_grid *const grids[GAS_GRIDS] = {[GAS_DENSITY] = fx_sweetener_field(self->sweetener, 0),
                                             [GAS_VELOCITY] = self->coarse.grids[GAS_VELOCITY],
                                             [GAS_TEMPERATURE] = fx_sweetener_field(self->sweetener, 1)};
    return gas_cache_write(&self->head, grids, path, figures, error);
}

static fx_status sweeten_save(const element *element, const fx_stream *stream, fx_error *error) {
    return fx_sweetener_save(((const sweetened_gas *)element)->sweetener, stream, error);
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
    .save = sweeten_save,
    .stop = sweeten_stop,
    .destroy = sweeten_stop,
};

static fx_sweetener_desc describe(const world *world, const fx_domain *coarse) {
    const shot_sweeten *keys = world->shot->sweeten;
    fx_sweetener_desc desc = fx_sweetener_defaults();
    desc.domain = *coarse;
    desc.method = (fx_sweeten_method)keys->method;
    if (!isnan(keys->upscale)) desc.cell_size = coarse->cell_size / (float)keys->upscale;
    desc.steps = (int)keys->steps;
    desc.strength = (float)keys->strength;
    desc.frame_rate = (float)world->assets.frame_rate;
    desc.noise = keys->noise;
    desc.seed = (uint32_t)world->shot->settings->seed;
    desc.host = world->host;
    return desc;
}

fx_status element_sweeten(const element *source, element **made, fx_error *error) {
    sweetened_gas *self = pool_array(1, sizeof *self);
    gas_element *head = &self->head;
    *head = gas_version(&sweeten_kind, source, "sweetened");
    *made = &head->element;
    self->desc = describe(head->world, &head->domain);
    head->element.has_memory = self->desc.method == FX_SWEETEN_WAVELET;
    if (head->element.field_count > GAS_FUEL)
        head->element.field_count = GAS_FUEL; /* which no renderer wants */
    if (fx_sweetener_create(&self->desc, &self->sweetener, error) != FX_OK)
        return shot_fail(error, &head->world->shot->sweeten->head, NULL, "%s", error->text);
    head->domain = regrid_domain(&head->domain, fx_sweetener_describe(self->sweetener).cell_size);
    return FX_OK;
}
