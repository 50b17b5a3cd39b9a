/* One-phase liquid on a grid. */
#include "water.h"

TEST(level_pool, "effect/level-set-liquid/a-still-pool-stays-still") {
    const fx_levelset_desc desc = basin_of(fx_v3(0.8f, 0.6f, 0.6f), 0.025f);
    fx_collider slab = collider_of(fx_shape_box(fx_v3(0.2f, 0.08f, 0.15f)), fx_v3(0.4f, 0.27f, 0.3f));
    slab.region.motion.pose.rotation = fx_quat_from_turn(fx_v3(0.3f, 0.2f, 0.7f));
    for (int solid = 0; solid < 2; solid++) {
        const fx_scene scene = kit_scene(NULL, solid ? &slab : NULL, NULL);
        fx_levelset *liquid = level_set_in(&desc, block_to(9, 0.307f));
        const float speed =
            level_for(liquid, &scene, test_is_long() ? 240 : 48, FRAME).max_speed / sqrtf(GRAVITY * 0.307f);
        test_note("%s, it moves at %.1e of a wave's speed", solid ? "round a tilted solid" : "alone", speed);
        CHECK_BELOW(speed, 1e-3);
        CHECK_NEAR(height_above(fx_levelset_field(liquid, "surface"), fx_v3(0.1f, 0.1f, 0.1f)), 0.307,
                   0.01 * 0.025);
        fx_levelset_destroy(liquid);
    }
}

/* Gives the period over theory's, and the height that is left after three. */
static double slosh(fx_vec3 size, float depth, float dt, double *kept) {
    const fx_levelset_desc desc = basin_of(size, 0.025f);
    const float along = (float)FX_PI / size.x, across = size.z > 0 ? (float)FX_PI / size.z : 0,
                amplitude = 0.01f;
    const double wavenumber = hypotf(along, across),
                 period = 2 * FX_PI / sqrt(GRAVITY * wavenumber * tanh(wavenumber * depth));
    fx_domain around = desc.domain;
    fx_grid *shape = kit_grid(around, FX_STORAGE_DENSE, 1, 1);
    EACH_CELL(around.cells) {
        const fx_vec3 p = fx_domain_centre(&around, i, j, k);
        kit_set(shape, 0, i, j, k, p.y - depth - amplitude * cosf(along * p.x) * cosf(across * p.z));
    }
    fx_levelset *liquid = level_set_in(&desc, region_of(fx_shape_field(shape), fx_v3(0, 0, 0)));
    double crossings[7], last = amplitude;
    *kept = 0;
    for (int step = 1, count = 0; count < 7; step++) {
        level_for(liquid, NULL, 1, dt);
        const fx_grid *surface = fx_levelset_field(liquid, "surface");
        const double tilt =
            (height_above(surface, fx_v3(0, 0, 0)) - height_above(surface, fx_v3(size.x, 0, 0))) / 2;
        if ((tilt < 0) != (last < 0)) crossings[count++] = dt * (step - tilt / (tilt - last));
        if (count == 6) *kept = fmax(*kept, tilt / amplitude);
        last = tilt;
        CHECK(step * dt < 5 * period);
    }
    fx_levelset_destroy(liquid);
    fx_grid_destroy(shape);
    return (crossings[6] - crossings[0]) / (3 * period);
}

TEST(level_wave, "effect/level-set-liquid/a-standing-wave-has-its-period") {
    const struct {
        fx_vec3 size;
        float depth, dt;
    } tanks[] = {{{0.8f, 0.6f, 0}, 0.41f, FRAME},
                 {{0.8f, 0.6f, 0}, 0.41f, FRAME / 10},
                 {{0.8f, 0.4f, 0}, 0.11f, FRAME},
                 {{0.6f, 0.5f, 0.5f}, 0.3f, FRAME}};
    for (size_t t = 0; t < sizeof tanks / sizeof *tanks; t++) {
        double kept;
        const double period = slosh(tanks[t].size, tanks[t].depth, tanks[t].dt, &kept);
        test_note("%.3f of the exact period; after three it has %.2f of its height", period, kept);
        CHECK_NEAR(period, 1, 0.05);
        CHECK(kept > 0.9 && kept < 1.1);
    }
}

TEST(level_dam, "effect/level-set-liquid/a-dam-break-keeps-its-volume") {
    fx_levelset_desc desc = basin_of(fx_v3(1.2f, 0.9f, 0.3f), test_is_long() ? 0.015f : 0.025f);
    double worst[2] = {0, 0};
    for (int n = 0; n < 2; n++) {
        if (n) desc.volume_correction = 0;
        fx_levelset *liquid = level_set_in(&desc, block_to(0.3f, 0.6f));
        for (int quarter = 0; quarter < 12; quarter++) {
            level_for(liquid, NULL, 6, FRAME);
            worst[n] = fmax(worst[n], fabs(bulk_of(liquid).volume / (0.3 * 0.6 * 0.3) - 1));
            if (quarter == 0)
                CHECK(fx_grid_sample(fx_levelset_field(liquid, "surface"), 0, fx_v3(0.5f, 0.02f, 0.1f)) < 0);
        }
        fx_levelset_destroy(liquid);
    }
    test_note("it is at most %.1f%% off, and %.1f%% with no correction", 100 * worst[0], 100 * worst[1]);
    CHECK(worst[0] < 0.02 && worst[1] > 0.03 && worst[1] < 0.45); /* MacCormack in place of QUICK loses 0.6 */
}

/* With no correction, so that it is the flow that makes room. */
TEST(level_piston, "effect/level-set-liquid/a-collider-displaces-its-own-volume") {
    fx_levelset_desc desc = basin_of(fx_v3(0.6f, 0.8f, 0.6f), 0.025f);
    desc.volume_correction = 0;
    fx_levelset *liquid = level_set_in(&desc, block_to(9, 0.4f));
    fx_collider ball = collider_of(fx_shape_sphere(0.15f), fx_v3(0.3f, 0.6f, 0.3f));
    const fx_scene scene = kit_scene(NULL, &ball, NULL);
    double rise = 0;
    for (int frame = 0; frame < 96; frame++) {
        ball.region.motion.velocity.y = frame < 48 ? -0.2f : 0;
        level_for(liquid, &scene, 1, FRAME);
        ball.region.motion.pose.position.y += FRAME * ball.region.motion.velocity.y;
        if (frame >= 72)
            rise += (height_above(fx_levelset_field(liquid, "surface"), fx_v3(0.1f, 0.1f, 0.1f)) - 0.4) / 24;
    }
    const double exact = 4 * FX_PI / 3 * pow(0.15, 3) / 0.36;
    test_note("the level rises by %.2f of that", rise / exact);
    CHECK_NEAR(rise / exact, 1, 0.1);
    fx_levelset_destroy(liquid);
}

TEST(level_tap, "effect/level-set-liquid/a-tap-pours-and-a-drain-and-an-open-side-take-away") {
    fx_levelset_desc desc = basin_of(fx_v3(0.6f, 0.6f, 0.4f), 0.02f);
    fx_emitter tap = fx_emitter_defaults();
    tap.region = region_of(fx_shape_box(fx_v3(0.06f, 0.04f, 0.06f)), fx_v3(0.2f, 0.4f, 0.2f));
    tap.velocity.y = -1;
    tap.grip = 1000;
    tap.rate = 1000 * 0.12f * 0.12f;
    const fx_scene scene = kit_scene(&tap, NULL, NULL);
    fx_levelset *liquid;
    CHECK_OK(fx_levelset_create(&desc, &liquid, &test_error));
    level_for(liquid, &scene, 24, FRAME);
    level_for(liquid, NULL, 12, FRAME);
    const double poured = bulk_of(liquid).volume;
    test_note("it pours %.2f of its rate", poured / (0.12 * 0.12));
    CHECK_NEAR(poured / (0.12 * 0.12), 1, 0.02);
    tap.region.motion.pose.position.y = 0;
    tap.drain = 1;
    tap.grip = 0;
    CHECK_BELOW(level_for(liquid, &scene, 48, FRAME).volume, 0.6 * poured);
    fx_levelset_destroy(liquid);
    desc.domain.walls &= ~(uint32_t)FX_WALL_X_HI;
    liquid = level_set_in(&desc, block_to(0.3f, 0.3f));
    const fx_levelset_report report = level_for(liquid, NULL, 36, FRAME);
    CHECK(report.volume < 0.3 * 0.036 && fabs(report.eroded) < 0.01 * 0.036);
    fx_levelset_destroy(liquid);
}

TEST(level_fall, "effect/level-set-liquid/a-ball-falls-freely-and-too-few-substeps-are-reported") {
    fx_levelset_desc desc = fx_levelset_defaults();
    fx_force wind = fx_force_defaults();
    wind.acceleration.x = 2;
    const fx_scene scene = kit_scene(NULL, NULL, &wind);
    desc.domain = fx_domain_unbounded(0.02f);
    for (int capped = 0; capped < 2; capped++) {
        desc.max_substeps = capped ? 4 : 128;
        fx_levelset *liquid = level_set_in(&desc, region_of(fx_shape_sphere(0.15f), fx_v3(0, 0, 0)));
        fx_levelset_report report;
        for (int frame = 0; frame < 9; frame++)
            CHECK_OK(fx_levelset_step(liquid, &scene, FRAME, &report, &test_error));
        const bulk end = bulk_of(liquid);
        CHECK(report.substeps_capped == capped && report.cells < 200000);
        CHECK_NEAR(end.volume, 4 * FX_PI / 3 * pow(0.15, 3), (capped ? 0.06 : 0.02) * end.volume);
        CHECK_NEAR(end.momentum.y / end.volume, -GRAVITY * 9 * FRAME, 0.05);
        CHECK_NEAR(end.momentum.x / end.volume, 2 * 9 * FRAME, 0.02);
        CHECK_NEAR(height_above(fx_levelset_field(liquid, "surface"), fx_v3(0.14f, -0.69f, 0)), 0.15 - 0.69,
                   0.04);
        fx_levelset_destroy(liquid);
    }
}

TEST(level_lost_tap, "effect/level-set-liquid/a-tap-out-of-the-domain-or-in-a-collider-pours-nothing") {
    const fx_levelset_desc desc = basin_of(fx_v3(0.6f, 0.6f, 0.4f), 0.025f);
    const fx_collider ball = collider_of(fx_shape_sphere(0.15f), fx_v3(0.3f, 0.4f, 0.2f));
    for (int buried = 0; buried < 2; buried++) {
        fx_emitter tap = fx_emitter_defaults();
        tap.region = region_of(fx_shape_sphere(0.05f), fx_v3(buried ? 0.3f : 50, 0.4f, 0.2f));
        tap.rate = 20;
        const fx_scene scene = kit_scene(&tap, &ball, NULL);
        fx_levelset *liquid = level_set_in(&desc, block_to(9, 0.2f));
        CHECK_NEAR(level_for(liquid, &scene, 12, FRAME).volume, 0.048, 1e-4);
        fx_levelset_destroy(liquid);
    }
}

TEST(level_long_step, "effect/level-set-liquid/a-pool-outlasts-a-step-that-is-too-long-for-its-substeps") {
    fx_levelset_desc desc = basin_of(fx_v3(0.6f, 0.6f, 0.2f), 0.025f);
    desc.max_substeps = 10;
    fx_levelset *liquid = level_set_in(&desc, block_to(9, 0.2f));
    const fx_levelset_report report = level_for(liquid, NULL, 1, 2);
    CHECK(report.substeps > 70 && report.max_speed < 0.01f);
    CHECK_NEAR(bulk_of(liquid).volume, 0.024, 1e-4);
    CHECK_FAILS(fx_levelset_step(liquid, NULL, 1e5f, NULL, &test_error), "substeps that dt needs");
    fx_levelset_destroy(liquid);
}
