/* A level set's erosion becomes spray, and spray that lands rejoins it. */
#include "water.h"

static fx_water *water_in(const fx_water_desc *desc, fx_region region) {
    fx_water *water;
    CHECK_OK(fx_water_create(desc, &water, &test_error));
    CHECK_OK(fx_levelset_fill(fx_water_liquid(water), &region, &test_error));
    return water;
}

static bulk spray_bulk(fx_water *water) {
    const fx_points *drops = fx_spray_particles(fx_water_spray(water));
    const double each = pow(fx_spray_describe(fx_water_spray(water)).domain.cell_size / 2, 3);
    bulk sum = {each * (double)fx_points_count(drops), {0, 0, 0}};
    for (size_t n = 0; n < fx_points_count(drops); n++)
        sum.momentum = fx_d3_add(sum.momentum,
                                 fx_d3_scale(fx_d3_from(((fx_vec3 *)values_of(drops, "velocity"))[n]), each));
    return sum;
}

static bulk whole_bulk(fx_water *water) {
    const bulk liquid = bulk_of(fx_water_liquid(water)), spray = spray_bulk(water);
    return (bulk){liquid.volume + spray.volume, fx_d3_add(liquid.momentum, spray.momentum)};
}

/* Two balls meet in the air, and spread into a sheet that is too thin for the grid; and all of it falls into a pool. */
TEST(erosion_mass, "effect/erosion-spray/liquid-and-spray-keep-the-mass-that-a-level-set-loses") {
    fx_water_desc desc = fx_water_defaults();
    desc.liquid = basin_of(fx_v3(1, 1.6f, 0.8f), 0.025f);
    desc.liquid.volume_correction = 0;
    fx_water *water = water_in(&desc, block_to(9, 0.1f));
    fx_levelset *alone = level_set_in(&desc.liquid, block_to(9, 0.1f));
    for (int side = -1; side <= 1; side += 2) {
        fx_region ball = region_of(fx_shape_sphere(0.14f), fx_v3(0.5f + 0.17f * (float)side, 0.6f, 0.4f));
        ball.motion.velocity = fx_v3(-1.2f * (float)side, 2, 0);
        CHECK_OK(fx_levelset_fill(fx_water_liquid(water), &ball, &test_error));
        CHECK_OK(fx_levelset_fill(alone, &ball, &test_error));
    }
    const double start = bulk_of(alone).volume;
    double worst[2] = {0, 0}, most_spray = 0;
    size_t shed = 0, rejoined = 0;
    for (int frame = 1; frame <= 24; frame++) {
        fx_water_report report;
        CHECK_OK(fx_water_step(water, NULL, FRAME, &report, &test_error));
        level_for(alone, NULL, 1, FRAME);
        shed += report.shed;
        rejoined += report.rejoined;

        worst[0] = fmax(worst[0], fabs(whole_bulk(water).volume / start - 1));
        worst[1] = fmax(worst[1], 1 - bulk_of(alone).volume / start);
        most_spray = fmax(most_spray, spray_bulk(water).volume / start);
    }
    test_note("at most %.1f%% off, with up to %.0f%% as spray; the level set alone loses %.0f%%",
              100 * worst[0], 100 * most_spray, 100 * worst[1]);
    CHECK(worst[0] < 0.01 && worst[1] > 0.05 && rejoined > shed - shed / 20);
    fx_water_destroy(water);
    fx_levelset_destroy(alone);
}

static fx_water_desc weightless_water(void) {
    fx_water_desc desc = fx_water_defaults();
    desc.liquid.domain = fx_domain_unbounded(0.02f);
    desc.liquid.gravity.y = desc.liquid.volume_correction = desc.spray.drag = 0;
    return desc;
}

TEST(erosion_shedding, "effect/erosion-spray/a-thread-that-erodes-away-flies-on-with-its-momentum") {
    for (int upscale = 1; upscale <= (test_is_long() ? 2 : 1); upscale++) {
        fx_water_desc desc = weightless_water();
        desc.upscale = upscale;
        fx_region thread = region_of(fx_shape_capsule(0.04f, 0.2f), fx_v3(0, 0, 0));
        thread.motion.velocity = fx_v3(2, 0, 1);
        fx_water *water = water_in(&desc, thread);
        const bulk before = whole_bulk(water);
        for (int frame = 0; frame < 24; frame++)
            CHECK_OK(fx_water_step(water, NULL, FRAME, NULL, &test_error));
        const bulk after = whole_bulk(water), spray = spray_bulk(water);
        test_note("%.2f of it is spray; it has %.3f of its mass and %.3f of its momentum",
                  spray.volume / after.volume, after.volume / before.volume,
                  after.momentum.x / before.momentum.x);
        CHECK(spray.volume > 0.5 * after.volume);
        CHECK_NEAR(after.momentum.x / after.volume, 2, 0.02);
        CHECK_NEAR(after.momentum.z / after.volume, 1, 0.01);
        CHECK_NEAR(after.momentum.x / before.momentum.x, 1, 0.02);
        fx_water_destroy(water);
    }
}

TEST(erosion_landing, "effect/erosion-spray/spray-that-lands-gives-its-mass-and-momentum") {
    const fx_water_desc desc = weightless_water();
    fx_water *water = water_in(&desc, region_of(fx_shape_sphere(0.16f), fx_v3(0, 0, 0)));
    fx_region drop = region_of(fx_shape_sphere(0.06f), fx_v3(-0.25f, 0, 0));
    drop.motion.velocity.x = 0.5f;
    CHECK_OK(fx_spray_fill(fx_water_spray(water), &drop, NULL, &test_error));
    const bulk before = whole_bulk(water), thrown = spray_bulk(water);
    for (int frame = 0; frame < 10; frame++) CHECK_OK(fx_water_step(water, NULL, FRAME, NULL, &test_error));
    const bulk after = whole_bulk(water);
    test_note("%.2f of it has landed; the whole is off by %.3f of its mass, and has %.3f of its momentum",
              1 - spray_bulk(water).volume / thrown.volume, (after.volume - before.volume) / thrown.volume,
              after.momentum.x / before.momentum.x);
    CHECK(spray_bulk(water).volume < 0.2 * thrown.volume);
    CHECK_NEAR(after.volume, before.volume, 0.1 * thrown.volume);
    CHECK_NEAR(after.momentum.x / before.momentum.x, 1,
               0.1); /* the level set loses some of it as it goes on */
    fx_water_destroy(water);
}

TEST(erosion_handing, "effect/erosion-spray/the-landing-itself-keeps-momentum") {
    const fx_water_desc desc = weightless_water();
    fx_water *water = water_in(&desc, region_of(fx_shape_sphere(0.16f), fx_v3(0, 0, 0)));
    fx_points *drops = fx_spray_edit_particles(fx_water_spray(water));
    CHECK_OK(fx_points_resize(drops, 40, &test_error));
    for (uint64_t n = 0; n < 40; n++) {
        const fx_vec3 way =
            fx_v3_unit(fx_v3(fx_random(1, n) - 0.5f, fx_random(2, n) - 0.5f, fx_random(3, n) - 0.5f));
        ((fx_vec3 *)values_of(drops, "position"))[n] = fx_v3_scale(way, 0.155f);
        ((fx_vec3 *)values_of(drops, "velocity"))[n] = fx_v3(1, -2, 0.5f);
    }
    const bulk before = whole_bulk(water);
    CHECK_OK(fx_water_step(water, NULL, 1e-4f, NULL, &test_error));
    const bulk after = bulk_of(fx_water_liquid(water));
    test_note("the liquid has %.3f of their momentum", after.momentum.y / before.momentum.y);
    CHECK(spray_bulk(water).volume == 0);
    CHECK_NEAR(after.momentum.x / before.momentum.x, 1, 0.05);
    CHECK_NEAR(after.momentum.y / before.momentum.y, 1, 0.05);
    CHECK_NEAR(after.momentum.z / before.momentum.z, 1, 0.05);
    fx_water_destroy(water);
}

TEST(erosion_calm, "effect/erosion-spray/calm-water-and-a-drain-shed-nothing") {
    fx_water_desc desc = fx_water_defaults();
    desc.liquid = basin_of(fx_v3(0.6f, 0.6f, 0.4f), 0.025f);
    fx_water *water = water_in(&desc, block_to(9, 0.3f));
    fx_emitter drain = fx_emitter_defaults();
    drain.region = region_of(fx_shape_sphere(0.06f), fx_v3(0.3f, 0, 0.2f));
    drain.drain = 1;
    drain.start = 12 * FRAME;
    const fx_scene scene = kit_scene(&drain, NULL, NULL);
    fx_water_report report;
    CHECK_OK(fx_water_step(water, &scene, 18 * FRAME, &report, &test_error));
    CHECK(report.shed == 0 && report.liquid.volume < 0.95 * 0.072);
    fx_water_destroy(water);
}
