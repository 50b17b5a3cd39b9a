/* What the tests of fx_flip.h share: tanks, and measures of the particles in them. */
#ifndef LIQUID_H_INCLUDED
#define LIQUID_H_INCLUDED

#include "../kit.h"

#define GRAVITY 9.81f
#define FRAME (1.0f / 24)

/* Closed, with a corner at the origin. A depth of 0 makes it 2D. */
static inline fx_flip_desc tank_of(fx_vec3 size, float cell_size) {
    fx_flip_desc desc = fx_flip_defaults();
    desc.domain = fx_domain_box(fx_v3(0, 0, 0), size, cell_size);
    desc.domain.walls = FX_WALL_ALL;
    return desc;
}

static inline fx_region region_of(fx_shape shape, fx_vec3 centre) {
    fx_region region = fx_region_of(shape, centre);
    return region;
}

/* From the origin to a corner, and through all of a 2D tank. */
static inline fx_region block_to(float x, float y) {
    return region_of(fx_shape_box(fx_v3(x, y, 100)), fx_v3(0, 0, 0));
}

static inline fx_collider collider_of(fx_shape shape, fx_vec3 centre) {
    fx_collider collider = fx_collider_defaults();
    collider.region = region_of(shape, centre);
    return collider;
}

static inline fx_flip *liquid_in(const fx_flip_desc *desc, fx_region region, const fx_scene *scene) {
    fx_flip *flip;
    CHECK_OK(fx_flip_create(desc, &flip, &test_error));
    CHECK_OK(fx_flip_fill(flip, &region, scene, &test_error));
    return flip;
}

static inline fx_flip_report flow_for(fx_flip *flip, const fx_scene *scene, int steps, float dt) {
    fx_flip_report report = {0};
    for (int step = 0; step < steps; step++) {
        CHECK_OK(fx_flip_step(flip, scene, dt, &report, &test_error));
        CHECK(!report.iterations_capped && !report.viscosity_capped);
    }
    return report;
}

static inline void *values_of(const fx_points *points, const char *name) {
    CHECK(fx_points_find(points, name));
    return fx_points_find(points, name)->data;
}

static inline void *new_values(fx_points *points, const char *name, fx_type type, int components) {
    const fx_column column = fx_column_of(name, type, components);
    CHECK_OK(fx_points_add(points, &column, &test_error));
    return values_of(points, name);
}

static inline size_t count_of(const fx_flip *flip) {
    return fx_points_count(fx_flip_particles(flip));
}

static inline const fx_vec3 *positions_of(const fx_flip *flip) {
    return values_of(fx_flip_particles(flip), "position");
}

static inline const fx_vec3 *velocities_of(const fx_flip *flip) {
    return values_of(fx_flip_particles(flip), "velocity");
}

static inline fx_vec3 centre_of(const fx_flip *flip) {
    const fx_vec3 *positions = positions_of(flip);
    fx_dvec3 sum = {0, 0, 0};
    for (size_t n = 0; n < count_of(flip); n++) sum = fx_d3_add(sum, fx_d3_from(positions[n]));
    return fx_v3_from(fx_d3_scale(sum, 1 / (double)count_of(flip)));
}

static inline fx_bounds bounds_of(const fx_flip *flip) {
    const fx_vec3 *positions = positions_of(flip);
    fx_bounds box = fx_bounds_empty();
    for (size_t n = 0; n < count_of(flip); n++) box = fx_bounds_add(box, positions[n]);
    return box;
}

/* m: where the solver's surface first crosses 0 along a line from a point in the liquid. */
static inline float edge_along(const fx_flip *flip, fx_vec3 from, fx_vec3 direction) {
    const fx_grid *surface = fx_flip_field(flip, "surface");
    const float stride = fx_grid_inspect(surface)->domain.cell_size / 100;
    int strides = 0;
    while (strides < 100000 &&
           fx_grid_sample(surface, 0, fx_v3_madd(from, direction, stride * (float)strides)) < 0)
        strides++;
    return stride * (float)strides;
}

/* m: the mean height of that surface over the floor of a tank. */
static inline double level_of(const fx_flip *flip) {
    const fx_domain domain = fx_flip_describe(flip).domain;
    fx_cells floor = domain.cells;
    double sum = 0;
    floor.hi[1] = 1;
    EACH_CELL(floor) {
        const fx_vec3 centre = fx_domain_centre(&domain, i, j, k);
        sum += edge_along(flip, fx_v3(centre.x, 0, centre.z), fx_v3(0, 1, 0));
    }
    return sum / (floor.hi[0] * floor.hi[2]);
}

#endif
