/* Every kind of saved state behind one table, and the means to alter a state without its checksums noticing. The fuzzer
   uses it too, so it needs nothing of the test harness. */
#ifndef STATE_KIT_H_INCLUDED
#define STATE_KIT_H_INCLUDED

#include "../fx_cluster.h"
#include "../fx_flip.h"
#include "../fx_rbd.h"
#include <stdlib.h>
#include <string.h>

/* ---- The format, from docs/formats.md and apart from the headers' own code ---- */

enum { STATE_HEADER = 16, STATE_KIND_AT = 8, STATE_VERSION_AT = 12 };

FXI_INLINE uint64_t state_get(const uint8_t *bytes, size_t size) {
    uint64_t value = 0;
    while (size--) value = value << 8 | bytes[size];
    return value;
}

FXI_INLINE void state_put(uint8_t *bytes, size_t size, uint64_t value) {
    for (size_t i = 0; i < size; i++, value >>= 8) bytes[i] = (uint8_t)value;
}

FXI_INLINE uint64_t state_checksum(uint64_t sum, const uint8_t *bytes, size_t size) {
    for (size_t at = 0; at < size; at += 8) {
        sum += state_get(bytes + at, size - at < 8 ? size - at : 8) + 1;
        sum = (sum ^ sum >> 31) * 0x9e3779b97f4a7c15ull;
        sum = (sum ^ sum >> 29) * 0xd6e8feb86659fd93ull;
        sum ^= sum >> 32;
    }
    return sum;
}

/* A derez has a second header, its world's. */
FXI_INLINE bool state_is_header(const uint8_t *bytes) {
    return memcmp(bytes, "fx state", 8) == 0;
}

/* The bytes of the header or chunk that starts at `at`; 0 if it is not all there. */
FXI_INLINE size_t state_piece(const uint8_t *bytes, size_t size, size_t at) {
    if (size - at < 16) return 0;
    const uint64_t length = 16 + (state_is_header(bytes + at) ? 0 : state_get(bytes + at + 4, 4));
    return length <= size - at ? (size_t)length : 0;
}

FXI_INLINE void state_reseal(uint8_t *bytes, size_t size) {
    uint64_t sum = 0;
    for (size_t at = 0, length; (length = state_piece(bytes, size, at)) > 0; at += length) {
        if (state_is_header(bytes + at)) {
            sum = state_checksum(0, bytes + at, length);
        } else {
            sum = state_checksum(sum, bytes + at, length - 8);
            state_put(bytes + at + length - 8, 8, sum);
        }
    }
}

/* Leaves a chunk just a count of 0, as if its grid or array were empty. Returns the state's new size. */
FXI_INLINE size_t state_empty_chunk(uint8_t *bytes, size_t size, size_t at) {
    const size_t end = at + state_piece(bytes, size, at);
    if (end <= at + 24) return size;
    state_put(bytes + at + 4, 4, 8);
    state_put(bytes + at + 8, 8, 0);
    memmove(bytes + at + 24, bytes + end, size - end);
    return size - (end - at - 24);
}

/* ---- A host that is short of memory and of patience ---- */

typedef struct state_budget {
    size_t limit, live; /* bytes */
    bool exceeded;
    int reports; /* of progress that are left before it cancels */
} state_budget;

FXI_INLINE void *state_allocate(void *user, size_t size) {
    state_budget *budget = user;
    if (size > budget->limit - budget->live) {
        budget->exceeded = true;
        return NULL;
    }
    budget->live += size;
    return malloc(size);
}

FXI_INLINE void state_release(void *user, void *memory, size_t size) {
    ((state_budget *)user)->live -= size;
    free(memory);
}

FXI_INLINE bool state_report(void *user, float fraction) {
    (void)fraction;
    return ((state_budget *)user)->reports-- > 0;
}

FXI_INLINE fx_host state_host(state_budget *budget) {
    return (fx_host){{state_allocate, state_release, budget}, {.count = 1}, {state_report, budget}};
}

typedef struct state_reader {
    const uint8_t *bytes;
    size_t size, at;
} state_reader;

FXI_INLINE size_t state_read(void *user, void *bytes, size_t size) {
    state_reader *reader = user;
    if (size > reader->size - reader->at) size = reader->size - reader->at;
    memcpy(bytes, reader->bytes + reader->at, size);
    reader->at += size;
    return size;
}

/* ---- One short step of each kind ---- */

#define STATE_DT 0.01f /* s */

typedef struct state_inputs {
    const fx_host *host;
    const fx_scene *scene;
    fx_grid *velocity, *field; /* on the state's own domain, if it starts with one */
} state_inputs;

#define STATE_STEP(kind, ...)                                                                                \
    FXI_INLINE fx_status state_step_##kind(void *self, const state_inputs *in) {                             \
        return fx_##kind##_step(self, __VA_ARGS__, STATE_DT, NULL, NULL);                                    \
    }
STATE_STEP(selma, in->velocity)
STATE_STEP(wavelet, in->velocity, NULL, in->scene)
STATE_STEP(gas, in->scene)
STATE_STEP(slab, in->scene)
STATE_STEP(gas_edit, &(fx_gas_frame){.velocity = in->velocity, .density = in->field}, NULL, in->scene)
STATE_STEP(map_gas, in->scene)
STATE_STEP(body_gas, &in->scene->emitters[0].region, NULL, in->scene)
STATE_STEP(waves, in->scene)
STATE_STEP(levelset, in->scene)
STATE_STEP(flip, in->scene)
STATE_STEP(mud, in->scene)
STATE_STEP(spray, in->scene)
STATE_STEP(water, in->scene)
STATE_STEP(foam, in->field, in->velocity, in->scene)
STATE_STEP(sea, in->scene)
STATE_STEP(rbd, in->scene)
STATE_STEP(sand, in->scene)
STATE_STEP(derez, fx_derez_poses(self), in->scene)

FXI_INLINE fx_status state_step_splash(void *self, const state_inputs *in) {
    fx_splash_base base = fx_splash_base_defaults();
    fx_points *drops = NULL;
    fx_status status = fx_points_create(0, in->host, &drops, NULL);
    if (!status) status = fx_emitter_particles(in->scene->emitters, 0, 0.1f, &(fx_births){1, 0}, drops, NULL);
    base.particles = drops;
    if (!status) status = fx_splash_step(self, &base, in->scene, STATE_DT, NULL, NULL);
    fx_points_destroy(drops);
    return status;
}

FXI_INLINE fx_status state_step_sweetener(void *self, const state_inputs *in) {
    return fx_sweetener_frame(self, 2, in->velocity, (const fx_grid *[]){in->field}, 1, NULL, NULL);
}

FXI_INLINE fx_status state_step_grid(void *self, const state_inputs *in) {
    (void)in;
    fx_grid_sample_vector(self, fx_v3(0.1f, 0.2f, 0.3f));
    return fx_grid_write(self, 0, (fx_cells){{0, 0, 0}, {1, 1, 1}}, (const float[]){1}, NULL);
}

FXI_INLINE fx_status state_step_points(void *self, const state_inputs *in) {
    return fx_emitter_particles(in->scene->emitters, 0, 0.1f, &(fx_births){1, 0}, self, NULL);
}

/* A world with a box in it. Its first two ids are left for rotors. */
FXI_INLINE fx_status state_make_world(const fx_host *host, fx_rbd **rbd) {
    fx_rbd_desc desc = fx_rbd_defaults();
    fx_body box = fx_body_defaults();
    desc.host = *host;
    fx_status status = fx_rbd_create(&desc, rbd, NULL);
    for (int n = 0; n < 3 && !status; n++) {
        box.pose.position.y = 0.4f * (float)n;
        box.reports = box.keyframed = n < 2;
        status = fx_rbd_add(*rbd, &box, NULL, NULL);
    }
    return status;
}

FXI_INLINE fx_status state_step_scene(void *self, const state_inputs *in) {
    fx_rbd *rbd = NULL;
    fx_status status = state_make_world(in->host, &rbd);
    if (!status) status = fx_rbd_step(rbd, self, STATE_DT, NULL, NULL);
    fx_rbd_destroy(rbd);
    return status;
}

FXI_INLINE fx_status state_step_shredder(void *self, const state_inputs *in) {
    fx_rbd *rbd = NULL;
    fx_status status = state_make_world(in->host, &rbd);
    if (!status) fx_rbd_on_contact(rbd, fx_shredder_contact, self);
    if (!status) status = fx_rbd_step(rbd, NULL, STATE_DT, NULL, NULL);
    if (!status) status = fx_shredder_update(self, rbd, STATE_DT, NULL, NULL);
    fx_rbd_destroy(rbd);
    return status;
}

FXI_INLINE fx_status state_step_sources(void *self, const state_inputs *in) {
    fx_clusters_desc layout = fx_clusters_defaults();
    fx_feed_desc feeding = fx_feed_defaults();
    fx_clusters *clusters = NULL;
    fx_feed *feed = NULL;
    fx_scene scene;
    layout.sources = self;
    layout.host = feeding.host = *in->host;
    fx_status status = fx_clusters_create(&layout, &clusters, NULL);
    feeding.clusters = clusters;
    if (!status) status = fx_feed_create(&feeding, self, &feed, NULL);
    if (!status) status = fx_feed_scene(feed, 0, NULL, &scene, NULL);
    if (!status) status = state_step_scene(&scene, in);
    fx_feed_destroy(feed);
    fx_clusters_destroy(clusters);
    return status;
}

/* ---- The kinds ---- */

FXI_INLINE bool state_no_halo(void *user, int to, const float *send, int from, float *receive, size_t count) {
    (void)user, (void)send, (void)receive, (void)count;
    return to < 0 && from < 0;
}

FXI_INLINE bool state_lone_sum(void *user, double *values, size_t count) {
    (void)user, (void)values, (void)count;
    return true;
}

#define STATE_CALLS_WITH(kind, loading, saving)                                                              \
    FXI_INLINE fx_status state_load_##kind(const fx_stream *stream, const fx_host *host, void **self,        \
                                           fx_error *error) {                                                \
        fx_##kind *loaded;                                                                                   \
        const fx_status status = loading;                                                                    \
        *self = loaded;                                                                                      \
        return status;                                                                                       \
    }                                                                                                        \
    FXI_INLINE fx_status state_save_##kind(void *self, const fx_stream *stream, fx_error *error) {           \
        return saving;                                                                                       \
    }                                                                                                        \
    FXI_INLINE void state_destroy_##kind(void *self) {                                                       \
        fx_##kind##_destroy(self);                                                                           \
    }
#define STATE_CALLS(kind, letters)                                                                           \
    STATE_CALLS_WITH(kind, fx_##kind##_load(stream, host, &loaded, error),                                   \
                     fx_##kind##_save(self, stream, error))

/* clang-format off */
#define STATE_PLAIN_KINDS(X) \
    X(grid, "GRID") X(points, "PNTS") X(selma, "SELM") X(wavelet, "WAVL") X(gas, "GAS ") X(gas_edit, "GEDT") \
    X(map_gas, "GMAP") X(body_gas, "GBOD") X(waves, "WAVE") X(levelset, "LEVL") X(flip, "FLIP") X(mud, "MUD ") \
    X(spray, "SPRY") X(water, "WATR") X(foam, "FOAM") X(sea, "SEA ") X(splash, "SPLA") X(rbd, "RIGD") \
    X(shredder, "SHRD") X(sand, "SAND") X(derez, "DREZ") X(sources, "SRCS") X(sweetener, "SWTN")
STATE_PLAIN_KINDS(STATE_CALLS)
STATE_CALLS_WITH(scene, fx_scene_load(stream, host, &loaded, error), fx_scene_save(self, NULL, stream, error))
STATE_CALLS_WITH(slab, fx_slab_load(stream, host, &(fx_slab_link){state_no_halo, state_lone_sum, NULL}, &loaded, error),
                 fx_slab_save(self, stream, error))

typedef struct state_kind {
    const char *name, *letters;
    fx_status (*load)(const fx_stream *stream, const fx_host *host, void **self, fx_error *error);
    fx_status (*save)(void *self, const fx_stream *stream, fx_error *error);
    fx_status (*step)(void *self, const state_inputs *in);
    void (*destroy)(void *self);
} state_kind;

#define STATE_ROW(kind, letters) \
    {#kind, letters, state_load_##kind, state_save_##kind, state_step_##kind, state_destroy_##kind},
static const state_kind state_kinds[] = {STATE_PLAIN_KINDS(STATE_ROW) STATE_ROW(scene, "SCEN") STATE_ROW(slab, "SLAB")};
enum { STATE_KINDS = sizeof state_kinds / sizeof *state_kinds };
/* clang-format on */

/* NULL if the header names none. */
FXI_INLINE const state_kind *state_kind_of(const uint8_t *bytes, size_t size) {
    for (size_t k = 0; k < STATE_KINDS && size >= STATE_HEADER; k++) {
        if (memcmp(bytes + STATE_KIND_AT, state_kinds[k].letters, 4) == 0) return &state_kinds[k];
    }
    return NULL;
}

FXI_INLINE fx_status state_load(const state_kind *kind, const uint8_t *bytes, size_t size,
                                const fx_host *host, void **self, fx_error *error) {
    state_reader reader = {bytes, size, 0};
    return kind->load(&(fx_stream){.read = state_read, .user = &reader}, host, self, error);
}

/* The solvers that are given grids all save their domain first. For other kinds this is nonsense, and makes none. */
FXI_INLINE void state_make_grids(const uint8_t *bytes, size_t size, state_inputs *in) {
    enum { DOMAIN_AT = STATE_HEADER + 8, DOMAIN_SIZE = 56 };
    fx_grid_desc desc = fx_grid_defaults();
    if (size < DOMAIN_AT + DOMAIN_SIZE) return;
    memcpy(&desc.domain, bytes + DOMAIN_AT, DOMAIN_SIZE);
    desc.host = *in->host;
    fx_grid_create(&desc, &in->field, NULL);
    desc.channels = 3;
    desc.staggered = true;
    desc.background[1] = 1;
    fx_grid_create(&desc, &in->velocity, NULL);
}

/* Steps what was loaded from `bytes`, over the ground and with an emitter. */
FXI_INLINE fx_status state_step(const state_kind *kind, void *self, const uint8_t *bytes, size_t size,
                                const fx_host *host) {
    fx_collider ground = fx_collider_defaults();
    fx_emitter emitter = fx_emitter_defaults();
    fx_scene scene = fx_scene_defaults();
    state_inputs in = {host, &scene, NULL, NULL};
    ground.region.shape = fx_shape_ground();
    ground.friction = 0.5f;
    emitter.particle_rate = 100;
    scene.colliders = &ground;
    scene.emitters = &emitter;
    scene.collider_count = scene.emitter_count = 1;
    state_make_grids(bytes, size, &in);
    const fx_status status = kind->step(self, &in);
    fx_grid_destroy(in.velocity);
    fx_grid_destroy(in.field);
    return status;
}

/* Words that are wrong for most fields, whether read as a float, an integer or the upper half of a double. Those from
   the second to STATE_PLAUSIBLE are within the range of most settings. */
static const uint32_t state_poisons[] = {
    0xffffffffu, /* NaN, or -1 */
    0x00000000u, /* 0 */
    0x2b8cbcccu, /* 1e-12 */
    0x2d2febffu, /* 1e-11 */
    0x38d1b717u, /* 1e-4 */
    0x3a83126fu, /* 0.001 */
    0x447a0000u, /* 1000 */
    0x44fa0000u, /* 2000 */
    0x49742400u, /* 1e6 */
    0x51ba43b7u, /* 1e11 */
    0xd1ba43b7u, /* -1e11 */
    0xbf800000u, /* -1 */
    0x7149f2cau, /* 1e30 */
    0x000002cau, /* 1e-42 */
    0x7f800000u, /* infinity */
    0xff800000u, /* -infinity */
    0x7ff00000u, /* a double's infinity */
    0x7fffffffu, /* NaN, or the highest integer */
    0x80000000u, /* -0, or the lowest integer */
    0xffc2f700u, /* NaN, or -4,000,000 */
    3000000,     /* a denormal, or a count or cell that is large but allowed */
    4000000,     1, 3,
};
enum { STATE_PLAUSIBLE = 11, STATE_POISONS = sizeof state_poisons / sizeof *state_poisons };

#endif
