/* What the tests of the headers share: streams, hosts, meshes and grids. */
#ifndef KIT_H_INCLUDED
#define KIT_H_INCLUDED

#include "../examples/io/io_base.h"
#include "../fx_flip.h"
#include "test.h"

#define EACH_CELL(box)                                                                                       \
    for (int k = (box).lo[2]; k < (box).hi[2]; k++)                                                          \
        for (int j = (box).lo[1]; j < (box).hi[1]; j++)                                                      \
            for (int i = (box).lo[0]; i < (box).hi[0]; i++)

/* A stream in memory. Reading starts at `at`. */
typedef struct kit_tape {
    io_bytes bytes;
    size_t at;
} kit_tape;

fx_stream kit_stream(kit_tape *tape);
bool kit_same_bytes(const kit_tape *a, const kit_tape *b);

/* An allocator that counts, and refuses call number `refuse` (from 1). */
typedef struct kit_heap {
    size_t calls, refuse, live, peak;
} kit_heap;

fx_host kit_host(kit_heap *heap);
/* A job system that runs the pieces backward, as three workers. */
fx_threads kit_backward_threads(void);

enum { KIT_VERTICES = 4096, KIT_TRIANGLES = 8192 };
typedef struct kit_mesh {
    fx_vec3 positions[KIT_VERTICES];
    uint32_t indices[3 * KIT_TRIANGLES];
    size_t vertex_count, count;
} kit_mesh;

/* An empty mesh, valid until the next call. Shapes face outward. A box's two triangles a side go -x, +x,
   -y, +y, -z, +z. */
kit_mesh *kit_new_mesh(void);
void kit_add_box(kit_mesh *mesh, fx_vec3 lo, fx_vec3 hi);
void kit_add_ball(kit_mesh *mesh, fx_vec3 centre, float radius);
void kit_flip(kit_mesh *mesh, size_t first, size_t end);
void kit_remove(kit_mesh *mesh, size_t first, size_t end);
fx_triangles kit_triangles(const kit_mesh *mesh);
fx_bvh *kit_bvh(const kit_mesh *mesh, fx_inside inside);

/* Three channels are staggered. */
fx_grid *kit_grid(fx_domain domain, fx_storage storage, int channels, float background);
void kit_set(fx_grid *grid, int channel, int i, int j, int k, float value);
fx_vec3 kit_position(const fx_grid *grid, int channel, int i, int j, int k);

typedef struct kit_moments {
    double total; /* the integral over space */
    float least, most;
    fx_vec3 centre;
} kit_moments;

kit_moments kit_measure(const fx_grid *grid);
/* The sum of the squares of all channels. */
double kit_energy(const fx_grid *grid);
/* 1/s. `open` and `solid` may be NULL. */
float kit_divergence(const fx_grid *velocity, const fx_grid *open, const fx_grid *solid, int i, int j, int k);

/* A gas with no forces and no losses, for a test to turn on what it is about. */
fx_gas_desc kit_still_gas(fx_vec3 lo, fx_vec3 hi, float cell_size);
fx_gas *kit_gas(const fx_gas_desc *desc);
fx_scene kit_scene(const fx_emitter *emitter, const fx_collider *collider, const fx_force *force);
fx_gas_report kit_run(fx_gas *gas, const fx_scene *scene, int steps, float dt);

#endif
