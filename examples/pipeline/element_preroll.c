/* A mud shot's start: the pit filled, driven through by simple tyres, and locked.

It is saved as fx_mud_save's state, in the pit's own axes. It follows from the pit alone, and from no key of [mud]
but the cell size, so a new take of the car or the splash begins from the same file. */
#include "../../fx_flip.h"
#include "hash.h"
#include "liquid_element.h"
#include "pool.h"

#define BED_MARGIN 4 /* levels: how far past the pit these slow tyres can push mud */

typedef struct preroll {
    liquid_element head;
    fx_preroll tracks;
    float chunk_size; /* m */
    fx_mud *mud;
} preroll;

static const figure preroll_figures[] = {{.key = "particles"}};

static uint64_t preroll_hash(const element *element, uint64_t hash, int frame) {
    const preroll *self = (const preroll *)element;
    const double settings[] = {self->tracks.passes, self->tracks.tyre_width, self->tracks.speed,
                               self->chunk_size};
    (void)frame;
    hash = shot_hash_key(hash, &self->head.world->shot->pit->pick.head, "pattern");
    return hash_bytes(hash_word(hash, self->head.world->pit->key), settings, sizeof settings);
}

/* Thick, and with limits on splashing, so that the tracks are crisp and the mud stays in the pit. */
static fx_mud_desc describe(const preroll *self) {
    const world *world = self->head.world;
    fx_mud_desc desc = fx_mud_defaults();
    desc.liquid.domain = fx_domain_unbounded(self->head.cell_size);
    desc.liquid.seed = world->pit->seed;
    desc.liquid.host = world->host;
    desc.liquid.cfl = 3;
    desc.reach = 0;
    desc.chunk_size = self->chunk_size;
    desc.max_speed = self->tracks.speed;
    desc.max_rise = sqrtf(fx_v3_length(desc.liquid.gravity) * world->pit->level);
    return desc;
}

static fx_status preroll_step(element *element, int frame, double *figures, fx_error *error) {
    preroll *self = (preroll *)element;
    const world *world = self->head.world;
    const fx_mud_desc desc = describe(self);
    fx_grid *top = NULL, *under = NULL;
    (void)frame, (void)figures;
    fx_status status = pit_field(world->pit, PIT_MUD, 0, &world->host, &top, error);
    if (status == FX_OK)
        status = pit_field(world->pit, PIT_BED, BED_MARGIN * world->pit->level, &world->host, &under, error);
    fx_collider bed = fx_collider_defaults();
    fx_region filling = bed.region;
    filling.shape = fx_shape_field(top);
    bed.region.shape = fx_shape_field(under);
    fx_scene scene = fx_scene_defaults();
    scene.colliders = &bed;
    scene.collider_count = 1;
    if (status == FX_OK) status = fx_mud_create(&desc, &self->mud, error);
    if (status == FX_OK) status = fx_mud_fill(self->mud, &filling, &scene, error);
    if (status == FX_OK && self->tracks.passes > 0)
        status = fx_mud_preroll(self->mud, &self->tracks, &scene, error);
    fx_grid_destroy(top);
    fx_grid_destroy(under);
    return status;
}

static fx_status preroll_write(element *element, const char *path, double *figures, fx_error *error) {
    const fx_mud *mud = ((const preroll *)element)->mud;
    figures[FIGURE_OWN] = (double)fx_points_count(fx_mud_particles(mud));
    io_output output;
    fx_status status = io_output_open(&output, path, error);
    if (status != FX_OK) return status;
    const fx_stream stream = io_stream(output.file);
    return io_output_close(&output, fx_mud_save(mud, &stream, error), error);
}

static void preroll_stop(element *element) {
    preroll *self = (preroll *)element;
    fx_mud_destroy(self->mud);
    self->mud = NULL;
}

static const element_kind preroll_kind = {
    .task = "preroll",
    .extension = "state",
    .figures = preroll_figures,
    .figure_count = COUNT_OF(preroll_figures),
    .prim = PRIM_NONE,
    .is_single = true,
    .hash = preroll_hash,
    .step = preroll_step,
    .write = preroll_write,
    .stop = preroll_stop,
    .destroy = preroll_stop,
};

/* Its tyres are sized by the pit and not by the car. They leave shallower ruts than the car will. */
static fx_preroll fit_tracks(world *world) {
    const shot_pit *keys = world->shot->pit;
    const pit *pit = world->pit;
    const double unit = world->assets.metres_per_unit;
    fx_preroll tracks = fx_preroll_defaults();
    tracks.pattern = (fx_preroll_pattern)keys->pattern;
    tracks.pit = fx_bounds_of(fx_v3(-0.45f * pit->length, 0.35f * pit->level, -0.4f * pit->width),
                              fx_v3(0.45f * pit->length, 1.3f * pit->level, 0.4f * pit->width));
    tracks.passes = (int)keys->passes;
    tracks.tyre_radius = 2.6f * pit->level;
    tracks.tyre_width = (float)(unit * world_fit(world, "pit.tyre_width", keys->tyre_width,
                                                 1.7 * pit->level / unit, "from the level"));
    tracks.speed = (float)keys->speed;
    tracks.settle_time = 1;
    tracks.seed = pit->seed;
    return tracks;
}

element *element_preroll(world *world) {
    preroll *self = pool_array(1, sizeof *self);

    self->head = (liquid_element){
        {.kind = &preroll_kind, .name = "mud_start", .subject = "mud"}, world, world->pit->cell_size};
    self->tracks = fit_tracks(world);
    self->chunk_size = (float)world_fit(world, "pit.chunk_size", world->shot->pit->chunk_size,
                                        1.2 * world->pit->level, "from the level");
    return &self->head.element;
}
