/* Each of the gas solver's controls, against a closed form or against the same run without it. */
#include "../kit.h"

static const fx_vec3 lo = {-1.5f, -1.5f, -1}, hi = {1.5f, 1.5f, 1};

static fx_emitter cold_puff(void) {
    fx_emitter emitter = fx_emitter_defaults();
    emitter.heating = 0;
    emitter.noise = 0;
    emitter.rate = 10;
    return emitter;
}

/* 1 kg of smoke at the origin, left for `frames` frames in a scene. */
static fx_gas *puff_in(const fx_gas_desc *desc, const fx_scene *scene, int frames) {
    const fx_emitter emitter = cold_puff();
    const fx_scene first = kit_scene(&emitter, NULL, NULL);
    fx_gas *gas = kit_gas(desc);
    kit_run(gas, &first, 1, 0.1f);
    kit_run(gas, scene, frames, 1.0f / 24);
    return gas;
}

static kit_moments smoke_of(fx_gas *gas) {
    const kit_moments smoke = kit_measure(fx_gas_field(gas, "density"));
    fx_gas_destroy(gas);
    return smoke;
}

TEST(fading, "effect/gas-fading") {
    for (int rate = 24; rate <= 240; rate *= 10) {
        fx_gas_desc desc = kit_still_gas(fx_v3(-0.5f, -0.5f, -0.5f), fx_v3(0.5f, 0.5f, 0.5f), 0.1f);
        desc.dissipation = 0.5f;
        desc.cooling = 2;
        desc.field_count = 1;
        desc.fields[0] = (fx_gas_field_desc){"soot", 1};
        fx_gas *gas = kit_gas(&desc);
        const char *names[] = {"density", "temperature", "soot"};
        const double rates[] = {0.5, 2, 1};
        for (int f = 0; f < 3; f++) kit_set(fx_gas_field(gas, names[f]), 0, 0, 0, 0, 1);
        kit_run(gas, NULL, rate, 1.0f / (float)rate);
        for (int f = 0; f < 3; f++)
            CHECK_NEAR(fx_grid_get(fx_gas_field(gas, names[f]), 0, 0, 0, 0), exp(-rates[f]), 1e-4);
        fx_gas_destroy(gas);
    }
}

TEST(frame_rate, "effect/gas-frame-rate") {
    kit_moments smoke[2];
    for (int fast = 0; fast < 2; fast++) {
        fx_gas_desc desc = fx_gas_defaults();
        desc.domain = fx_domain_box(fx_v3(-1, -0.4f, -1), fx_v3(1, 3.6f, 1), test_is_long() ? 0.05f : 0.1f);
        desc.dissipation = 0.5f;
        desc.confinement = desc.turbulence = 0; /* with these, any change gives another take */
        const fx_emitter emitter = fx_emitter_defaults();
        const fx_scene scene = kit_scene(&emitter, NULL, NULL);
        fx_gas *gas = kit_gas(&desc);
        kit_run(gas, &scene, fast ? 480 : 48, fast ? 1.0f / 240 : 1.0f / 24);
        smoke[fast] = smoke_of(gas);
    }
    test_note("at 24 and 240 frames a second: %.3f and %.3f kg, centred %.2f and %.2f m up", smoke[0].total,
              smoke[1].total, smoke[0].centre.y, smoke[1].centre.y);
    CHECK_NEAR(smoke[0].total, smoke[1].total, 0.1 * smoke[1].total);
    CHECK_NEAR(smoke[0].centre.y, smoke[1].centre.y, 0.1 * smoke[1].centre.y);
}

TEST(wind, "effect/gas-wind") {
    fx_gas_desc desc = kit_still_gas(fx_v3(-500, -500, -500), fx_v3(500, 500, 500), 0.1f);
    desc.wind = fx_v3(12, 0, -3);
    for (desc.extent = FX_GAS_BOX; desc.extent <= FX_GAS_TILES; desc.extent++) {
        fx_gas *gas = puff_in(&desc, NULL, 0);
        const fx_vec3 start = kit_measure(fx_gas_field(gas, "density")).centre;
        const fx_gas_report report = kit_run(gas, NULL, 24, 1.0f / 24);
        const kit_moments smoke = smoke_of(gas);
        test_note("the puff is at (%.2f, %.2f, %.2f), weighs %.3f kg and takes %zu cells", smoke.centre.x,
                  smoke.centre.y, smoke.centre.z, smoke.total, report.cells);
        CHECK_BELOW(fx_v3_distance(smoke.centre, fx_v3_add(start, desc.wind)),
                    0.03 * fx_v3_length(desc.wind));
        CHECK_NEAR(smoke.total, 1, 0.02);
        CHECK(report.substeps == 2 && report.cfl <= desc.cfl && report.cells < 150000);
    }
}

TEST(drag, "effect/gas-drag") {
    fx_gas_desc desc = kit_still_gas(lo, hi, 0.1f);
    fx_gas *gas = puff_in(&desc, NULL, 1);
    desc.wind.x = 0.1f;
    desc.drag = 6;
    CHECK_OK(fx_gas_configure(gas, &desc, &test_error));
    kit_run(gas, NULL, 4, 1.0f / 24);
    CHECK_NEAR(fx_grid_sample(fx_gas_field(gas, "velocity"), 0, fx_v3(0, 0, 0)), 0.1 * (1 - exp(-1)), 0.003);
    fx_gas_destroy(gas);
}

static void push_along_z(void *strength, float time, const fx_vec3 *positions, const fx_vec3 *velocities,
                         size_t count, fx_vec3 *accelerations) {
    (void)time, (void)velocities;
    for (size_t n = 0; n < count; n++)
        accelerations[n].z += fx_v3_length(positions[n]) < 0.6f ? *(float *)strength : 0;
}

/* The velocity at the origin after a hundredth of a second. */
static fx_vec3 first_push(const fx_force *force) {
    const fx_gas_desc desc = kit_still_gas(fx_v3(-2, -2, -2), fx_v3(2, 2, 2), 0.1f);
    const fx_scene scene = kit_scene(NULL, NULL, force);
    fx_gas *gas = kit_gas(&desc);
    kit_run(gas, &scene, 1, 0.01f);
    const fx_vec3 velocity = fx_grid_sample_vector(fx_gas_field(gas, "velocity"), fx_v3(0, 0, 0));
    fx_gas_destroy(gas);
    return velocity;
}

TEST(forces, "effect/gas-forces") {
    const float pushed = 2.0f / 3; /* m/s: a t, for a ball of air, which drags half its mass again */
    float strength = 100;
    fx_force force = fx_force_defaults();
    CHECK(fx_v3_length(first_push(&force)) == 0);
    force.function = push_along_z;
    force.user = &strength;
    CHECK_BELOW(fx_v3_distance(first_push(&force), fx_v3(0, 0, pushed)), 0.02);
    force.function = NULL;
    force.acceleration.x = strength;
    force.region.shape = fx_shape_sphere(0.6f);
    CHECK_BELOW(fx_v3_distance(first_push(&force), fx_v3(pushed, 0, 0)), 0.02);

    fx_gas_desc desc = kit_still_gas(lo, hi, 0.1f);
    desc.weight = 0.2f;
    CHECK_BELOW(smoke_of(puff_in(&desc, NULL, 12)).centre.y, -0.1);
}

static double ring_energy(float confinement, float turbulence, float grip) {
    fx_gas_desc desc = kit_still_gas(lo, hi, 0.07f);
    desc.confinement = confinement;
    desc.turbulence = turbulence;
    fx_emitter jet = cold_puff();
    jet.velocity.y = 1;
    jet.grip = grip;
    const fx_scene scene = kit_scene(&jet, NULL, NULL);
    fx_gas *gas = kit_gas(&desc);
    kit_run(gas, &scene, 1, 0.1f);
    kit_run(gas, NULL, 24, 1.0f / 24);
    const double energy = kit_energy(fx_gas_field(gas, "velocity"));
    fx_gas_destroy(gas);
    return energy;
}

TEST(swirl, "effect/gas-swirl") {
    const double plain = ring_energy(0, 0, 100), confined = ring_energy(2, 0, 100),
                 stirred = ring_energy(0, 3, 0);
    test_note("a vortex ring has %.2f times the energy with confinement; turbulence alone gives %.2f times",
              confined / plain, stirred / plain);
    CHECK(confined > 1.2 * plain && stirred > 0.1 * plain && ring_energy(2, 0, 0) == 0);
}

TEST(sources, "effect/gas-sources") {
    fx_gas_desc desc = kit_still_gas(lo, hi, 0.1f);
    desc.cutoff = 0;
    desc.field_count = 1;
    desc.fields[0] = (fx_gas_field_desc){"dye", 0};
    fx_emitter emitter = cold_puff();
    const fx_scene scene = kit_scene(&emitter, NULL, NULL);
    emitter.region.shape = fx_shape_sphere(0.001f); /* far smaller than a cell, fast and patchy */
    emitter.region.motion.velocity.x = 20;
    emitter.noise = 1;
    emitter.field_rates[0] = 4;
    emitter.end = 0.05f;
    fx_gas *gas = kit_gas(&desc);
    const fx_gas_report report = kit_run(gas, &scene, 1, 0.1f);
    CHECK_NEAR(report.emitted, 0.5, 1e-6);
    CHECK_NEAR(report.mass, 0.5, 1e-5);
    CHECK_NEAR(kit_measure(fx_gas_field(gas, "dye")).total, 0.2, 1e-5);

    emitter = cold_puff();
    emitter.rate = 0;
    emitter.region.shape = fx_shape_sphere(0.4f);
    emitter.expansion = 3;
    kit_run(gas, &scene, 1, 1e-3f);
    CHECK_NEAR(kit_divergence(fx_gas_field(gas, "velocity"), NULL, NULL, 0, 0, 0), 3, desc.tolerance);
    fx_gas_destroy(gas);

    emitter.expansion = 0;
    emitter.drain = 1000;
    emitter.region.shape = fx_shape_ground();
    CHECK_NEAR(smoke_of(puff_in(&desc, &scene, 1)).total, 0.5, 1e-3);
}

TEST(swelling, "effect/gas-expansion") {
    fx_gas_desc desc = kit_still_gas(fx_v3(-2, -2, -2), fx_v3(6, 2, 2), 0.1f);
    desc.extent = FX_GAS_TILES;
    fx_emitter emitter = cold_puff();
    emitter.rate = 0;
    emitter.expansion = 2;
    emitter.region.shape = fx_shape_sphere(0.6f);
    const fx_scene scene = kit_scene(&emitter, NULL, NULL);
    fx_gas *gas = puff_in(&desc, NULL, 0);
    fx_grid *density = fx_gas_field(gas, "density");
    const float before = fx_grid_get(density, 0, 0, 0, 0);
    kit_set(density, 0, 55, 0, 0, 1);
    const fx_gas_report report = kit_run(gas, &scene, 25, 1.0f / 24);
    CHECK_NEAR(fx_grid_get(density, 0, 0, 0, 0) / before, exp(-2), 0.01);
    CHECK_NEAR(report.mass, 1, 0.1);
    CHECK(fx_grid_get(density, 0, 55, 0, 0) > 0.9f); /* smoke elsewhere does not pay for it */
    fx_gas_destroy(gas);
}

TEST(endless, "effect/gas-endless-shapes") {
    fx_gas_desc desc = kit_still_gas(lo, hi, 0.1f);
    desc.extent = FX_GAS_TILES;
    kit_mesh *mesh = kit_new_mesh();
    kit_add_box(mesh, fx_v3(-9, 1, -9), fx_v3(0.5f, 2, 9));
    kit_remove(mesh, 6, 12);
    kit_remove(mesh, 0, 4);
    fx_bvh *terrain = kit_bvh(mesh, FX_INSIDE_BELOW);
    fx_collider cliff = fx_collider_defaults();
    cliff.region.shape = fx_shape_mesh(terrain);
    fx_emitter fog = cold_puff();
    fog.region.shape = fx_shape_ground();
    const fx_scene scene = kit_scene(&fog, &cliff, NULL);
    fx_gas *gas = kit_gas(&desc);
    CHECK_NEAR(kit_run(gas, &scene, 1, 0.1f).mass, 1, 1e-4);
    CHECK_NEAR(smoke_of(gas).centre.x, 1, 0.01); /* only beside the cliff */
    fx_bvh_destroy(terrain);
}

/* The gas beside a spinning drum, and ahead of a ball that is pushed through it. */
TEST(moving_solids, "effect/gas-moving-solids") {
    const fx_gas_desc desc = kit_still_gas(lo, hi, 0.06f);
    fx_collider solid = fx_collider_defaults();
    const fx_scene scene = kit_scene(NULL, &solid, NULL);
    float beside[2];
    for (int rough = 0; rough < 2; rough++) {
        solid.region.shape = fx_shape_cylinder(0.5f, 2);
        solid.region.motion.angular_velocity.y = 2;
        solid.friction = (float)rough;
        fx_gas *gas = kit_gas(&desc);
        kit_run(gas, &scene, 12, 1.0f / 24);
        beside[rough] = fx_grid_sample(fx_gas_field(gas, "velocity"), 0, fx_v3(0, 0, 0.54f));
        fx_gas_destroy(gas);
    }
    CHECK(beside[1] > 0.3f && beside[1] < 1 && beside[0] < beside[1] / 3);

    solid = fx_collider_defaults();
    solid.region.shape = fx_shape_sphere(0.3f);
    solid.region.motion.velocity.x = 1;
    fx_gas *gas = kit_gas(&desc);
    kit_run(gas, &scene, 1, 1e-4f);
    const float ahead = fx_grid_sample(fx_gas_field(gas, "velocity"), 0, fx_v3(0.45f, 0, 0));
    test_note("1.5 radii ahead of the ball: %.3f m/s, where potential flow has %.3f", ahead, 1 / pow(1.5, 3));
    CHECK_NEAR(ahead, 1 / pow(1.5, 3), 0.03);
    fx_gas_destroy(gas);
}

TEST(flat, "effect/gas-2d") {
    fx_gas_desc desc = fx_gas_defaults();
    desc.domain = fx_domain_box(fx_v3(-1, -0.4f, 0), fx_v3(1, 3, 0), 0.03f);
    fx_emitter emitter = fx_emitter_defaults();
    emitter.rate = 0.05f;
    const fx_scene scene = kit_scene(&emitter, NULL, NULL);
    fx_gas *gas = kit_gas(&desc);
    kit_run(gas, &scene, 36, 1.0f / 24);
    EACH_CELL(desc.domain.cells) {
        CHECK(fx_grid_get(fx_gas_field(gas, "velocity"), 2, i, j, k) == 0);
        CHECK_BELOW(fabsf(kit_divergence(fx_gas_field(gas, "velocity"), NULL, NULL, i, j, k)),
                    desc.tolerance);
    }
    CHECK(smoke_of(gas).centre.y > 0.4f);
}

/* Driven in turn by an emitter's heat, by its velocity, and by a force. */
TEST(long_frame, "effect/gas-long-frame-from-rest") {
    for (int drive = 0; drive < 3; drive++) {
        fx_emitter source = fx_emitter_defaults();
        fx_force force = fx_force_defaults();
        source.heating = drive == 0 ? 300 : 0;
        source.velocity = fx_v3(0, 2, 0);
        source.grip = drive == 1 ? 10 : 0;
        force.region = source.region;
        force.acceleration.y = drive == 2 ? 8 : 0;
        const fx_scene scene = kit_scene(&source, NULL, &force);
        fx_gas_desc desc = fx_gas_defaults();
        desc.domain = fx_domain_box(fx_v3(-1, -0.5f, -1), fx_v3(1, 2.5f, 1), 0.08f);
        fx_gas *once = kit_gas(&desc), *often = kit_gas(&desc);
        const fx_gas_report one = kit_run(once, &scene, 1, 1), many = kit_run(often, &scene, 24, 1.0f / 24);
        const float height = smoke_of(once).centre.y, wanted = smoke_of(often).centre.y;
        test_note("%d substeps: %.2f m up at %.2f m/s; 24 steps: %.2f m at %.2f m/s", one.substeps, height,
                  one.max_speed, wanted, many.max_speed);
        CHECK_NEAR(height, wanted, 0.4 * wanted);
        CHECK_NEAR(one.max_speed, many.max_speed, 0.4 * many.max_speed);
    }
}
