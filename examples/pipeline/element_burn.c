/* A dump's fire: fx_fluid.h's gas, fed by the shreds in the trash's caches. */
#include "dump_cache.h"
#include "dump_element.h"
#include "gas_cache.h"
#include "gas_setup.h"
#include "hash.h"
#include "pool.h"
#include <stdlib.h>
#include <string.h>

#define HEARTH_SIZE 0.3f  /* m: the shreds in each cube of this size share one emitter */
#define HEARTH_AIR 10.0f  /* shreds' worth of fuel, which is all that one has the air to burn */
#define CATCHING 0.4      /* s in which a shred comes to full flame */
#define SMOKE_MARGIN 1.0f /* m of air behind and beside the shredder */
#define SMOKE_REACH 3.2f  /* and over it and beyond */
#define LEE 0.25f         /* the share of the wind that reaches the foot of the deck */

typedef struct burning_shreds {
    gas_element head;
    gas_setup setup;
    fx_gas *gas;
    dump_cache cache;
    io_bytes embers, emitters;
    fx_collider colliders[DUMP_BLOCK_LIMIT];
} burning_shreds;

typedef struct ember {
    int32_t cube[3];
    uint32_t row;
    float flame; /* 0 to 1 */
} ember;

/* ==== Fuel ============================================================================================ */

static float flame_of(const shot_burn *keys, const dump_row *row) {
    const double lit = row->age - keys->delay;
    if (row->kind < ROW_SHRED || lit <= 0 || lit >= keys->duration) return 0;
    return (float)(fmin(lit / CATCHING, 1) * fmin(2 - 2 * lit / keys->duration, 1));
}

static int compare_embers(const void *a, const void *b) {
    const ember *first = a, *second = b;
    const int order = memcmp(first->cube, second->cube, sizeof first->cube);
    return order ? order : (first->row > second->row) - (first->row < second->row);
}

/* Those that are alight, with each cube's together. Returns how many. */
static size_t find_embers(burning_shreds *self) {
    self->embers.size = 0;
    for (size_t r = 0; r < dump_row_count(&self->cache); r++) {
        const dump_row *row = &dump_rows(&self->cache)[r];
        ember one = {.row = (uint32_t)r, .flame = flame_of(self->cache.dump->keys->burn, row)};
        for (int a = 0; a < 3; a++)
            one.cube[a] = (int32_t)floorf(fx_v3_at(row->motion.pose.position, a) / HEARTH_SIZE);
        if (one.flame > 0) io_bytes_append(&self->embers, &one, sizeof one);
    }
    const size_t count = self->embers.size / sizeof(ember);
    if (count) qsort(self->embers.data, count, sizeof(ember), compare_embers);
    return count;
}

static void add_hearth(burning_shreds *self, const ember *embers, size_t count, int frame) {
    const dump *dump = self->cache.dump;
    fx_vec3 sum = fx_v3(0, 0, 0);
    float flame = 0;
    for (const ember *each = embers; each < embers + count; each++) {
        sum = fx_v3_madd(sum, dump_rows(&self->cache)[each->row].motion.pose.position, each->flame);
        flame += each->flame;
    }
    const float fullness = flame / (flame + HEARTH_AIR);
    const float radius = fx_maxf(0.8f * HEARTH_SIZE * cbrtf(fullness), self->head.domain.cell_size);
    fx_emitter hearth = fx_emitter_defaults();
    hearth.region.shape = fx_shape_sphere(radius);
    hearth.region.motion.pose.position = fx_v3_add(fx_v3_scale(sum, 1 / flame), fx_v3(0, radius / 3, 0));
    hearth.rate = 0;
    hearth.fuel_rate = (float)curve_at(&dump->keys->burn->fuel_rate, frame).x * HEARTH_AIR * fullness;
    hearth.heating = (float)dump->keys->burn->heating * fx_minf(flame / 2, 1);
    hearth.noise = 1;
    hearth.noise_size = HEARTH_SIZE / 2;
    hearth.seed = dump->seed;
    if (hearth.fuel_rate > 0) io_bytes_append(&self->emitters, &hearth, sizeof hearth);
}

/* The hearths, the plant that stands still, and the shot's props. */
static fx_status set_scene(burning_shreds *self, int frame, fx_scene *scene, fx_error *error) {
    const size_t count = find_embers(self);
    const ember *embers = (const void *)self->embers.data;
    self->emitters.size = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && !memcmp(embers[end].cube, embers[first].cube, sizeof embers->cube)) end++;
        add_hearth(self, embers + first, end - first, frame);
    }
    if (self->embers.failed || self->emitters.failed)
        return io_fail(error, FX_OUT_OF_MEMORY, "no memory for the burning shreds");
    *scene = fx_scene_defaults();
    scene->emitters = (const void *)self->emitters.data;
    scene->emitter_count = self->emitters.size / sizeof(fx_emitter);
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
    if (status == FX_OK) status = fx_gas_configure(self->gas, &desc, error);
    if (status == FX_OK) status = set_scene(self, frame, &scene, error);
    if (status == FX_OK) status = fx_gas_step(self->gas, &scene, (float)world_time(world, 1), &report, error);
    if (status == FX_OK) gas_copy_report(&report, figures);
    return status;
}

static void burn_stop(element *element) {
    burning_shreds *self = (burning_shreds *)element;
    fx_gas_destroy(self->gas);
    self->gas = NULL;
    io_bytes_free(&self->cache.rows);
    io_bytes_free(&self->embers);
    io_bytes_free(&self->emitters);
}

static fx_status burn_start(element *element, const fx_stream *saved, fx_error *error) {
    burning_shreds *self = (burning_shreds *)element;
    burn_stop(element);
    return saved ? fx_gas_load(saved, &self->head.world->host, &self->gas, error)
                 : fx_gas_create(&self->setup.desc, &self->gas, error);
}

static fx_status burn_write(element *element, const char *path, double *figures, fx_error *error) {
    burning_shreds *self = (burning_shreds *)element;
    fx_grid *grids[GAS_GRIDS];
    for (size_t g = 0; g < GAS_GRIDS; g++) grids[g] = fx_gas_field(self->gas, gas_solver_names[g]);
    return gas_cache_write(&self->head, grids, path, figures, error);
}

static fx_status burn_save(const element *element, const fx_stream *stream, fx_error *error) {
    return fx_gas_save(((const burning_shreds *)element)->gas, stream, error);
}

static void burn_destroy(element *element) {
    burn_stop(element);
    gas_setup_free(&((burning_shreds *)element)->setup);
}

static const element_kind burn_kind = {
    .task = "simulate",
    .extension = "vdb",
    .figures = gas_figures,
    .figure_count = GAS_SOLVER_FIGURES,
    .is_product = true,
    .hash = burn_hash,
    .step = burn_step,
    .write = burn_write,
    .look = gas_cache_look,
    .start = burn_start,
    .save = burn_save,
    .stop = burn_stop,
    .destroy = burn_destroy,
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
