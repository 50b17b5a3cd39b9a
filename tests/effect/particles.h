/* What the tests of fx_mesh.h share: particles to mesh, and measures of the result. */
#ifndef PARTICLES_H_INCLUDED
#define PARTICLES_H_INCLUDED

#include "../../fx_mesh.h"
#include "../kit.h"

#define SPACING 0.1f

static inline void *column_data(const fx_points *points, const char *name) {
    CHECK(fx_points_find(points, name));
    return fx_points_find(points, name)->data;
}

static inline void *add_column(fx_points *points, const char *name, fx_type type, int components,
                               fx_mixing mixing) {
    fx_column column = fx_column_of(name, type, components);
    column.mixing = mixing;
    CHECK_OK(fx_points_add(points, &column, &test_error));
    return column_data(points, name);
}

static inline fx_points *no_particles(void) {
    fx_points *points;
    CHECK_OK(fx_points_create(0, NULL, &points, &test_error));
    add_column(points, "position", FX_FLOAT32, 3, FX_MIX_BLEND);
    add_column(points, "velocity", FX_FLOAT32, 3, FX_MIX_BLEND);
    return points;
}

static inline void add_particle(fx_points *points, fx_vec3 position, fx_vec3 velocity) {
    const size_t last = fx_points_count(points);
    CHECK_OK(fx_points_resize(points, last + 1, &test_error));
    ((fx_vec3 *)column_data(points, "position"))[last] = position;
    ((fx_vec3 *)column_data(points, "velocity"))[last] = velocity;
}

static inline fx_vec3 random_offset(uint32_t seed, uint64_t id) {
    return fx_v3(fx_random(seed, 3 * id) - 0.5f, fx_random(seed, 3 * id + 1) - 0.5f,
                 fx_random(seed, 3 * id + 2) - 0.5f);
}

/* Points of a lattice within a box and a ball about its centre, each moved by up to half of `jitter` spacings. */
typedef struct lump {
    fx_vec3 centre, half_size, velocity;
    float radius, jitter;
    uint32_t seed;
} lump;

static inline fx_points *add_lump(fx_points *points, lump shape) {
    const fx_cells cells = fx_domain_box(fx_v3_scale(shape.half_size, -1), shape.half_size, SPACING).cells;
    EACH_CELL(cells) {
        const fx_vec3 p = fx_v3_scale(fx_v3((float)i + 0.5f, (float)j + 0.5f, (float)k + 0.5f), SPACING);
        if (shape.radius > 0 && fx_v3_length(p) > shape.radius) continue;
        const fx_vec3 moved =
            fx_v3_madd(p, random_offset(shape.seed, fx_points_count(points)), shape.jitter * SPACING);
        add_particle(points, fx_v3_add(shape.centre, moved), shape.velocity);
    }
    return points;
}

static inline lump ball_of(float radius, float jitter, uint32_t seed) {
    return (lump){.half_size = {radius, radius, radius}, .radius = radius, .jitter = jitter, .seed = seed};
}

/* What the fit gives for particles at SPACING. */
static inline fx_surface_desc fitted_desc(void) {
    fx_surface_desc desc = fx_surface_defaults();
    desc.radius = 0.7f * SPACING;
    desc.cell_size = SPACING / 2;
    desc.look.influence = 3.2f;
    desc.fast.influence = 2.8f;
    return desc;
}

static inline fx_mesh *mesh_of(const fx_surface_desc *desc, const fx_points *particles) {
    fx_mesh *mesh;
    CHECK_OK(fx_surface_mesh(desc, particles, NULL, &mesh, &test_error));
    return mesh;
}

static inline double volume_of(const fx_mesh *mesh) {
    double volume = 0;
    for (size_t c = 0; c < 3 * mesh->triangle_count; c += 3) {
        const fx_vec3 o = mesh->positions[0], a = fx_v3_sub(mesh->positions[mesh->indices[c]], o),
                      b = fx_v3_sub(mesh->positions[mesh->indices[c + 1]], o),
                      d = fx_v3_sub(mesh->positions[mesh->indices[c + 2]], o);
        volume += fx_v3_dot(a, fx_v3_cross(b, d)) / 6;
    }
    return volume;
}

static inline size_t shells_of(const fx_mesh *mesh) {
    const fx_triangles triangles = fx_mesh_triangles(mesh);
    fx_topology topology;
    CHECK_OK(fx_triangles_topology(&triangles, NULL, &topology, NULL, &test_error));
    CHECK(topology.open_edges == 0 && topology.nonmanifold_edges == 0 && topology.misoriented_edges == 0);
    return topology.shells;
}

static inline fx_bvh *bvh_of(const fx_mesh *mesh) {
    fx_bvh_desc desc = fx_bvh_defaults();
    desc.triangles = fx_mesh_triangles(mesh);
    fx_bvh *bvh;
    CHECK_OK(fx_bvh_create(&desc, &bvh, &test_error));
    return bvh;
}

enum { PROBES = 200 };

/* How far the mesh is from a centre, in each of PROBES directions. */
static inline void probe_radii(const fx_mesh *mesh, fx_vec3 centre, float *radii) {
    fx_bvh *bvh = bvh_of(mesh);
    for (uint64_t n = 0; n < PROBES; n++) {
        const fx_hit hit =
            fx_bvh_cast(bvh, 0, centre, fx_v3_madd(centre, fx_v3_unit(random_offset(99, n)), 2));
        CHECK(hit.found);
        radii[n] = hit.distance;
    }
    fx_bvh_destroy(bvh);
}

static inline double rms_difference(const float *a, const float *b) {
    double sum = 0;
    for (int n = 0; n < PROBES; n++) sum += pow(a[n] - b[n], 2);
    return sqrt(sum / PROBES);
}

#endif
