/* A dump's fire: fx_fluid.h's gas, fed by the shreds in the trash's caches. */
#include "dump_cache.h"
#include "dump_element.h"
#include "gas_cache.h"
#include "gas_setup.h"
#include "hash.h"
#include "pool.h"
#include <stdlib.h>
#include <string.h>

#define SMOKE_MARGIN 1.0f /* m of air behind and beside the shredder */
#define SMOKE_REACH 3.2f  /* and over it and beyond */
#define LEE 0.25f         /* the share of the wind that reaches the foot of the deck */

typedef struct burning_shreds {
    gas_element head;
    gas_setup setup;

    dump_cache cache;
    io_bytes emitters;
    fx_collider colliders[DUMP_BLOCK_LIMIT];
} burning_shreds;

/* ==== Fuel ============================================================================================ */

static fx_burn burn_at(const burning_shreds *self, int frame) {
    const dump *dump = self->cache.dump;
    const shot_burn *keys = dump->keys->burn;
    fx_burn burn = fx_burn_defaults();
    burn.delay = (float)keys->delay;
    burn.duration = (float)keys->duration;
    burn.fuel_rate = (float)curve_at(&keys->fuel_rate, frame).x;
    burn.heating = (float)keys->heating;
    burn.least_radius = self->head.domain.cell_size;
    burn.seed = dump->seed;
    burn.host = dump->world->host;
    return burn;
}

/* Only shreds have an age, so nothing else in the cache lights. */
static fx_status find_hearths(burning_shreds *self, int frame, fx_scene *scene, fx_error *error) {
    const fx_burn burn = burn_at(self, frame);
    fx_points *rows = NULL;
    self->emitters.size = 0;
    fx_emitter *hearths =
        io_bytes_extend(&self->emitters, (dump_row_count(&self->cache) + 1) * sizeof *hearths);
    fx_status status = hearths ? dump_cache_points(&self->cache, &rows, error)
                               : io_fail(error, FX_OUT_OF_MEMORY, "no memory for the burning shreds");
    if (status == FX_OK) status = fx_burn_emitters(&burn, rows, hearths, &scene->emitter_count, error);
    scene->emitters = hearths;
    fx_points_destroy(rows);
    return status;
}

/* The hearths, the plant that stands still, and the shot's props. */
static fx_status set_scene(burning_shreds *self, int frame, fx_scene *scene, fx_error *error) {
    *scene = fx_scene_defaults();
    const fx_status status = find_hearths(self, frame, scene, error);
    if (status != FX_OK) return status;
    scene->colliders = self->colliders;
    dump_block blocks[DUMP_BLOCK_LIMIT];
    for (size_t i = 0, all = dump_blocks(self->cache.dump, frame, blocks); i < all; i++) {
        if (blocks[i].collides && !blocks[i].moves)
            self->colliders[scene->collider_count++] = dump_block_collider(self->cache.dump, &blocks[i]);
    }
    return props_join(&self->setup.props, frame, scene, error);
}

/* ==== The element ===================================================================================== */

static fx_gas_desc settings_at(const burning_shreds *self, int frame) {
    const shot *shot = self->head.world->shot;
    fx_gas_desc desc = gas_settings(&self->setup, frame);
    if (!shot_gives(&shot->gas->head, "wind"))
        desc.wind = fx_v3_scale(fx_v3_from(curve_at(&shot->dump->wind->velocity, frame)), LEE);
    return desc;
}

static uint64_t burn_hash(const element *element, uint64_t hash, int frame) {
    const burning_shreds *self = (const burning_shreds *)element;
    const shot *shot = self->head.world->shot;
    hash = shot_hash(shot_hash(hash, &shot->dump->burn->head, frame), &shot->output->head, frame);
    hash = hash_vector(hash, fx_d3_from(settings_at(self, frame).wind));
    return props_hash(gas_hash_dynamics(hash, &self->setup, frame), &self->setup.props, frame);
}

static fx_status burn_step(element *element, int frame, double *figures, fx_error *error) {
    burning_shreds *self = (burning_shreds *)element;
    const world *world = self->head.world;
    const fx_gas_desc desc = settings_at(self, frame);
    fx_scene scene;
    fx_gas_report report;
    fx_status status =
        dump_cache_read(world->dump, element->source_files[frame - world->start], &self->cache, error);
    if (status == FX_OK) status = fx_gas_configure(self->head.solver, &desc, error);
    if (status == FX_OK) status = set_scene(self, frame, &scene, error);
    if (status == FX_OK)
        status = fx_gas_step(self->head.solver, &scene, (float)world_time(world, 1), &report, error);
    if (status == FX_OK) gas_copy_report(&report, figures);
    return status;
}

static fx_status burn_start(element *element, const fx_stream *saved, fx_error *error) {
    burning_shreds *self = (burning_shreds *)element;
    return gas_solver_start(&self->head, &self->setup.desc, saved, error);
}

static void burn_destroy(element *element) {
    burning_shreds *self = (burning_shreds *)element;
    gas_solver_stop(element);
    gas_setup_free(&self->setup);
    io_bytes_free(&self->cache.rows);
    io_bytes_free(&self->emitters);
}

static const element_kind burn_kind = {
    GAS_SOLVER_KIND,   .is_product = true,  .hash = burn_hash,
    .step = burn_step, .start = burn_start, .destroy = burn_destroy,
};

/* Wind would carry thin smoke far out of sight, at great cost. So unless the shot has a box, this guesses one. */
static fx_status fit_domain(world *world, fx_domain *domain, fx_error *error) {
    const shot_dump *keys = world->shot->dump;
    const float height = (float)keys->deck->height, side = (float)keys->shredder->length / 2 + SMOKE_MARGIN;
    const fx_bounds box = {{-SMOKE_MARGIN, 0, -side}, {height + SMOKE_REACH, height + SMOKE_REACH, side}};
    return gas_fit_domain_within(world, &box, "round the shredder's foot", domain, error);
}

fx_status element_burn(world *world, const camera *camera, const element *trash, element **made,
                       fx_error *error) {
    burning_shreds *self = pool_array(1, sizeof *self);
    *made = &self->head.element;
    self->head.world = world;
    self->head.element = (element){.kind = &burn_kind,
                                   .name = "fire",
                                   .subject = "fire",
                                   .has_memory = true,
                                   .fields = gas_grids,
                                   .field_count = GAS_GRIDS,
                                   .source = trash};
    const fx_status status = fit_domain(world, &self->head.domain, error);
    return status == FX_OK
               ? gas_setup_load(&self->setup, world, camera, world->shot, &self->head.domain, error)
               : status;
}
