/* What an unusual build is likeliest to let through: NaN and infinity under fast-math, and sizes that wrap round in 32
   bits. It is ISO C, so that it runs on every target. */
#include "../../../fx_cluster.h"
#include "../../../fx_flip.h"
#include "../../../fx_mesh.h"
#include "../../../fx_rbd.h"
#include "../../compat/1.0.0/callers/caller.h"

static volatile uint32_t bad_bits; /* volatile, so that the compiler cannot reason about the value */

static void spoil(void *value) {
    const uint32_t bits = bad_bits;
    memcpy(value, &bits, sizeof bits);
}

static float bad(void) {
    float value;
    spoil(&value);
    return value;
}

#define REFUSED(call, words)                                                                                 \
    need((call) == FX_INVALID && strstr(error.text, words), #call, "it was not refused")

/* Whether four bytes hold an everyday float. A cookie, a count, a name and a null pointer do not. */
static bool is_setting(const char *word) {
    uint32_t bits;
    memcpy(&bits, word, sizeof bits);
    const uint32_t exponent = bits >> 23 & 0xffu;
    return exponent > 127 - 30 && exponent < 127 + 30;
}

/* Spoils in turn each setting that is not 0 by default. */
#define SPOIL_SETTINGS(kind, good)                                                                           \
    for (size_t at = 0; at < sizeof(good); at += 4) {                                                        \
        fx_##kind##_desc spoilt = (good);                                                                    \
        fx_##kind *made;                                                                                     \
        char why[64];                                                                                        \
        if (!is_setting((const char *)&(good) + at)) continue;                                               \
        spoil((char *)&spoilt + at);                                                                         \
        snprintf(why, sizeof why, "it took 0x%lx at byte %lu", (unsigned long)bad_bits, (unsigned long)at);  \
        need(fx_##kind##_create(&spoilt, &made, &error) == FX_INVALID, "fx_" #kind "_create", why);          \
    }

/* `prepare` completes `desc`. A time step comes by value, which is where compilers assume most. */
#define TRY_SOLVER(kind, prepare)                                                                            \
    do {                                                                                                     \
        fx_##kind##_desc desc = fx_##kind##_defaults();                                                      \
        fx_##kind *solver;                                                                                   \
        (void)(prepare);                                                                                     \
        SPOIL_SETTINGS(kind, desc)                                                                           \
        OK(fx_##kind##_create(&desc, &solver, &error));                                                      \
        REFUSED(fx_##kind##_step(solver, NULL, bad(), NULL, &error), "dt");                                  \
        REFUSED(fx_##kind##_step(solver, scene, FRAME, NULL, &error), "colliders[0]");                       \
        fx_##kind##_destroy(solver);                                                                         \
    } while (0)

static fx_domain room(void) {
    return fx_domain_box(fx_v3(0, 0, 0), fx_v3(1, 1, 1), 0.125f);
}

static void try_gases(const fx_scene *scene) {
    TRY_SOLVER(gas, desc.domain = room());
    TRY_SOLVER(map_gas, desc.gas.domain = room());
}

static void try_liquids(const fx_scene *scene) {
    TRY_SOLVER(waves, desc.domain = room());
    TRY_SOLVER(levelset, desc.domain = room());
    /* The spray takes these two from the liquid, so its own are not read. */
    TRY_SOLVER(water,
               (desc.liquid.domain = room(), desc.spray.gravity = fx_v3(0, 0, 0), desc.spray.density = 0));
}

static void try_particles(const fx_scene *scene) {
    TRY_SOLVER(flip, desc.domain = room());
    TRY_SOLVER(mud, desc.liquid.domain = room());
    TRY_SOLVER(spray, desc.domain = room());
}

static void try_solids(const fx_scene *scene) {
    const fx_sources_desc recorder = fx_sources_defaults();
    TRY_SOLVER(rbd, 0);
    TRY_SOLVER(sand, 0);
    SPOIL_SETTINGS(sources, recorder)
}

static void try_field(void) {
    const fx_cells cell = {{1, 1, 1}, {2, 2, 2}};
    fx_gas_desc desc = fx_gas_defaults();
    fx_gas *gas;
    float value;
    desc.domain = room();
    spoil(&value);
    OK(fx_gas_create(&desc, &gas, &error));
    OK(fx_grid_write(fx_gas_field(gas, "velocity"), 0, cell, &value, &error));
    REFUSED(fx_gas_step(gas, NULL, FRAME, NULL, &error), "velocity");
    fx_gas_destroy(gas);
}

static void try_vertices(void) {
    const fx_surface_desc skin = fx_surface_defaults();
    fx_mesh *box = make_box(fx_v3(0, 0, 0), fx_v3(1, 1, 1)), *surface;
    fx_bvh_desc desc = fx_bvh_defaults();
    fx_bvh *bvh;
    spoil(&box->positions[5].y);
    desc.triangles = fx_mesh_triangles(box);
    REFUSED(fx_bvh_create(&desc, &bvh, &error), "[5]");
    REFUSED(fx_surface_mesh(&skin, box->vertices, NULL, &surface, &error), "5");
    fx_mesh_destroy(box);
}

static void *allocate_little(void *user, size_t size) {
    (void)user;
    return size < 1 << 20 ? malloc(size) : NULL;
}

static void release(void *user, void *memory, size_t size) {
    (void)user, (void)size;
    free(memory);
}

static void need_too_much(fx_status status, const char *what) {
    need(status == FX_OUT_OF_MEMORY || status == FX_TOO_LARGE || status == FX_INVALID, what,
         "its size wrapped round");
}

/* Powers of two, since their products wrap round to 0. */
static void try_sizes(void) {
    const fx_host host = {.allocator = {allocate_little, release, NULL}};
    for (int32_t side = 1 << 9; side <= 1 << 21; side *= 2) {
        fx_grid_desc desc = fx_grid_defaults();
        fx_grid *grid;
        desc.host = host;
        desc.storage = FX_STORAGE_DENSE;
        desc.domain = room();
        for (int axis = 0; axis < 3; axis++) desc.domain.cells.hi[axis] = side;
        need_too_much(fx_grid_create(&desc, &grid, &error), "a grid");
    }
    for (size_t count = 1 << 20; count; count *= 2) {
        fx_mesh_desc desc = fx_mesh_defaults();
        fx_mesh *mesh;
        desc.host = host;
        desc.vertex_count = count;
        need_too_much(fx_mesh_create(&desc, &mesh, &error), "a mesh's vertices");
        desc.vertex_count = 3;
        desc.triangle_count = count;
        need_too_much(fx_mesh_create(&desc, &mesh, &error), "a mesh's triangles");
    }
}

int main(void) {
    /* NaN of either sign, and both infinities. As the upper half of a double, each is NaN or absurdly large. */
    const uint32_t values[] = {0x7fffffffu, 0xffc00000u, 0x7f800000u, 0xff800000u};
    for (size_t n = 0; n < sizeof values / sizeof *values; n++) {
        fx_collider collider = fx_collider_defaults();
        const fx_scene scene = scene_of(NULL, &collider);
        bad_bits = values[n];
        spoil(&collider.region.motion.velocity.y);
        try_gases(&scene);
        try_liquids(&scene);
        try_particles(&scene);
        try_solids(&scene);
        try_field();
        try_vertices();
    }
    try_sizes();
    return 0;
}
