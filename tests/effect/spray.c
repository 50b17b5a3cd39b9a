/* Smoothed particle hydrodynamics, alone. */
#include "liquid.h"

#define CELL 0.02f

/* Weightless, with nothing but pressure. */
static fx_spray_desc bare_spray(void) {
    fx_spray_desc desc = fx_spray_defaults();
    desc.domain = fx_domain_unbounded(CELL);
    desc.gravity.y = desc.viscosity = desc.surface_tension = desc.drag = 0;
    return desc;
}

static fx_spray *spray_in(const fx_spray_desc *desc, fx_region region, const fx_scene *scene) {
    fx_spray *spray;
    CHECK_OK(fx_spray_create(desc, &spray, &test_error));
    CHECK_OK(fx_spray_fill(spray, &region, scene, &test_error));
    return spray;
}

static fx_flip_report spray_for(fx_spray *spray, const fx_scene *scene, int steps, float dt) {
    fx_flip_report report = {0};
    for (int step = 0; step < steps; step++) {
        CHECK_OK(fx_spray_step(spray, scene, dt, &report, &test_error));
        CHECK(!report.iterations_capped && !report.substeps_capped && !report.viscosity_capped);
    }
    return report;
}

typedef struct moments {
    size_t count;
    fx_vec3 centre, velocity, spin; /* means; the last is of position cross velocity */
    fx_bounds box;
} moments;

static moments moments_of(const fx_spray *spray) {
    const fx_points *particles = fx_spray_particles(spray);
    const fx_vec3 *positions = values_of(particles, "position"),
                  *velocities = values_of(particles, "velocity");
    moments found = {.count = fx_points_count(particles), .box = fx_bounds_empty()};
    for (size_t n = 0; n < found.count; n++) {
        found.centre = fx_v3_madd(found.centre, positions[n], 1 / (float)found.count);
        found.velocity = fx_v3_madd(found.velocity, velocities[n], 1 / (float)found.count);
        found.spin = fx_v3_madd(found.spin, fx_v3_cross(positions[n], velocities[n]), 1 / (float)found.count);
        found.box = fx_bounds_add(found.box, positions[n]);
    }
    return found;
}

TEST(spray_pressure, "effect/erosion-spray/sph-collapses-and-keeps-its-volume-in-walls-and-colliders") {
    for (int colliders = 0; colliders < 2; colliders++) {
        fx_spray_desc desc = bare_spray();
        desc.domain =
            fx_domain_box(fx_v3(colliders ? -1 : 0, colliders ? -1 : 0, 0), fx_v3(0.12f, 1, 0.06f), CELL);
        desc.domain.walls = FX_WALL_ALL;
        desc.gravity.y = -GRAVITY;
        desc.viscosity = 0.0008f;
        const fx_collider solids[2] = {collider_of(fx_shape_ground(), fx_v3(0, 0, 0)),
                                       collider_of(fx_shape_box(fx_v3(1, 1, 1)), fx_v3(-1, 0, 0))};
        fx_scene scene = kit_scene(NULL, solids, NULL);
        scene.collider_count = colliders ? 2 : 0;
        fx_spray *spray = spray_in(&desc, block_to(0.06f, 0.2f), &scene);
        const size_t count = moments_of(spray).count;
        const float speed = spray_for(spray, &scene, 36, FRAME).max_speed;
        const moments end = moments_of(spray);
        test_note("it is %.3f of its true depth, and moves at up to %.3f m/s", 2 * end.centre.y / 0.1f,
                  speed);
        CHECK(end.count == count && end.box.lo.x > 0 && end.box.lo.y > 0 && end.box.hi.x > 0.11f &&
              speed < 0.2f);
        CHECK_NEAR(2 * end.centre.y, 0.1, 0.004);
        fx_spray_destroy(spray);
    }
}

TEST(spray_momentum, "effect/erosion-spray/sph-drops-that-collide-keep-momentum-and-spin") {
    fx_spray_desc desc = bare_spray();
    desc.viscosity = 0.001f;
    desc.surface_tension = 2;
    fx_region drop = region_of(fx_shape_sphere(0.05f), fx_v3(-0.08f, 0.02f, 0));
    drop.motion.velocity.x = 1;
    fx_spray *spray = spray_in(&desc, drop, NULL);
    drop = region_of(fx_shape_sphere(0.05f), fx_v3(0.04f, -0.01f, 0));
    CHECK_OK(fx_spray_fill(spray, &drop, NULL, &test_error));
    const moments before = moments_of(spray);
    spray_for(spray, NULL, 6, FRAME);
    const moments after = moments_of(spray);
    CHECK(after.box.hi.x > 0.15f && after.box.hi.z > 0.06f);
    CHECK_BELOW(fx_v3_distance(before.velocity, after.velocity), 1e-4);
    CHECK_BELOW(fx_v3_distance(before.spin, after.spin), 1e-3 * fx_v3_length(before.spin));
    fx_spray_destroy(spray);
}

/* The share of a shear wave that is left after 0.1 s, deep in a ball. It lies askew, as the lattice is softer along its
   axes. */
static double shear_left(float viscosity, float wavenumber) {
    const fx_vec3 across = fx_v3_unit(fx_v3(1, 2, 4)), along = fx_v3_unit(fx_v3(2, 1, -1));
    fx_spray_desc desc = bare_spray();
    desc.viscosity = viscosity;
    fx_spray *spray = spray_in(&desc, region_of(fx_shape_sphere(0.13f), fx_v3(0, 0, 0)), NULL);
    const fx_points *particles = fx_spray_edit_particles(spray);
    fx_vec3 *positions = values_of(particles, "position"), *velocities = values_of(particles, "velocity");
    for (size_t n = 0; n < fx_points_count(particles); n++)
        velocities[n] = fx_v3_scale(along, 0.01f * sinf(wavenumber * fx_v3_dot(across, positions[n])));
    spray_for(spray, NULL, 20, 0.005f);
    double kept = 0, square = 0;
    for (size_t n = 0; n < fx_points_count(particles); n++) {
        const double wave = 0.01 * sinf(wavenumber * fx_v3_dot(across, positions[n]));
        if (fx_v3_length(positions[n]) > 0.07f) continue;
        kept += wave * fx_v3_dot(along, velocities[n]);
        square += wave * wave;
    }
    fx_spray_destroy(spray);
    return kept / square;
}

TEST(spray_viscosity, "effect/erosion-spray/sph-viscosity-has-its-rate") {
    const float wavenumber = 2 * (float)FX_PI / 0.15f;
    const double rate = -log(shear_left(0.003f, wavenumber)) / (0.1 * 0.003 * wavenumber * wavenumber);
    test_note("%.2f of the exact rate", rate);
    CHECK_NEAR(rate, 1, 0.15);
    CHECK_NEAR(shear_left(0, wavenumber), 1, 0.02);
}

TEST(spray_cohesion, "effect/erosion-spray/sph-cohesion-draws-a-bar-into-a-ball") {
    float lengths[2];
    for (int n = 0; n < 2; n++) {
        fx_spray_desc desc = bare_spray();
        desc.viscosity = 0.0003f;
        desc.surface_tension = n ? 0 : 3;
        fx_spray *spray =
            spray_in(&desc, region_of(fx_shape_box(fx_v3(0.09f, 0.03f, 0.03f)), fx_v3(0, 0, 0)), NULL);
        spray_for(spray, NULL, 72, FRAME);
        const fx_vec3 size = fx_v3_sub(moments_of(spray).box.hi, moments_of(spray).box.lo);
        lengths[n] = size.x / size.y;
        fx_spray_destroy(spray);
    }
    test_note("it is %.2f times as long as it is high, and %.2f with no cohesion", lengths[0], lengths[1]);
    CHECK(lengths[0] < 1.4f && lengths[1] > 2.5f);
}

TEST(spray_drag, "effect/erosion-spray/sph-wind-takes-a-lone-drop-and-spares-a-crowd") {
    float speeds[2];
    for (int n = 0; n < 2; n++) {
        fx_spray_desc desc = bare_spray();
        desc.wind.z = 0.1f;
        desc.drag = 2;
        fx_spray *spray = spray_in(
            &desc, region_of(fx_shape_sphere(n ? 0.08f : 0.003f), fx_v3(0.005f, 0.005f, 0.005f)), NULL);
        spray_for(spray, NULL, 25, 0.01f);
        speeds[n] = moments_of(spray).velocity.z / desc.wind.z;
        fx_spray_destroy(spray);
    }
    CHECK_NEAR(speeds[0], 1 - exp(-0.5), 0.01);
    CHECK_BELOW(speeds[1], 0.3 * speeds[0]);
}

TEST(crushed_spray, "property/spray/a-crush-and-a-flat-domain-are-refused") {
    fx_spray_desc desc = bare_spray();
    const fx_region drop = region_of(fx_shape_sphere(0.03f), fx_v3(0, 0, 0));
    fx_spray *spray = spray_in(&desc, drop, NULL);
    CHECK_OK(fx_points_resize(fx_spray_edit_particles(spray), 3000, &test_error));
    for (uint64_t n = 0; n < 3000; n++)
        ((fx_vec3 *)values_of(fx_spray_particles(spray), "position"))[n] =
            fx_v3(CELL * fx_random(1, n), 0, 0);
    CHECK_FAILS(fx_spray_step(spray, NULL, FRAME, NULL, &test_error), "times as dense");
    fx_spray_destroy(spray);
    desc.domain.cells.hi[2] = desc.domain.cells.lo[2] + 1;
    CHECK_FAILS(fx_spray_create(&desc, &spray, &test_error), "needs 3D");
}
