/* White water, from either liquid solver. */
#include "water.h"

#define CELL 0.025f

static fx_foam *foam_for(const fx_foam_desc *settings, fx_domain domain) {
    fx_foam_desc desc = settings ? *settings : fx_foam_defaults();
    fx_foam *foam;
    desc.domain = domain;
    CHECK_OK(fx_foam_create(&desc, &foam, &test_error));
    return foam;
}

/* One of the two. */
typedef struct pool {
    fx_flip *flip;
    fx_levelset *level;
} pool;

static const fx_grid *field_of(pool liquid, const char *name) {
    return liquid.flip ? fx_flip_field(liquid.flip, name) : fx_levelset_field(liquid.level, name);
}

static fx_foam_report stir(pool liquid, fx_foam *foam) {
    fx_foam_report report;
    if (liquid.flip) flow_for(liquid.flip, NULL, 1, FRAME);
    if (liquid.level) level_for(liquid.level, NULL, 1, FRAME);
    CHECK_OK(fx_foam_step(foam, field_of(liquid, "surface"), field_of(liquid, "velocity"), NULL, FRAME,
                          &report, &test_error));
    return report;
}

/* m: the mean distance of floating foam from the surface. */
static double floating_miss(const fx_foam *foam, const fx_grid *surface) {
    const fx_points *particles = fx_foam_particles(foam);
    double sum = 0, count = 0;
    for (size_t n = 0; n < fx_points_count(particles); n++) {
        if (((int32_t *)values_of(particles, "kind"))[n] != FX_FOAM_FLOATING) continue;
        sum += fabsf(fx_grid_sample(surface, 0, ((fx_vec3 *)values_of(particles, "position"))[n]));
        count++;
    }
    return sum / count;
}

TEST(foam_impact, "effect/foam/none-in-calm-water-or-flight-and-all-three-kinds-at-an-impact") {
    const fx_flip_desc tank = tank_of(fx_v3(0.8f, 1.4f, 0.6f), CELL);
    const fx_levelset_desc basin = basin_of(fx_v3(0.8f, 1.4f, 0.6f), CELL);
    const fx_region ball = region_of(fx_shape_sphere(0.1f), fx_v3(0.3f, 0.8f, 0.3f));
    for (int kind = 0; kind < 2; kind++) {
        const pool liquid = {kind ? NULL : liquid_in(&tank, block_to(9, 0.25f), NULL),
                             kind ? level_set_in(&basin, block_to(9, 0.25f)) : NULL};
        CHECK_OK(kind ? fx_levelset_fill(liquid.level, &ball, &test_error)
                      : fx_flip_fill(liquid.flip, &ball, NULL, &test_error));
        fx_foam *foam = foam_for(NULL, tank.domain);
        for (int frame = 0; frame < 6; frame++) CHECK(stir(liquid, foam).born == 0);
        size_t most[3] = {0};
        fx_foam_report report;
        for (int frame = 6; frame < 40; frame++) {
            report = stir(liquid, foam);
            for (int n = 0; n < 3; n++) most[n] = report.counts[n] > most[n] ? report.counts[n] : most[n];
            if (frame == 8) CHECK_BELOW(fabsf(kit_measure(fx_foam_texture(foam)).centre.x - 0.3f), 0.03);
        }
        const double miss = floating_miss(foam, field_of(liquid, "surface")) / CELL;
        test_note("%s: up to %zu bubbles, %zu afloat and %zu in flight; in the end %zu of %zu float, %.3f "
                  "cells from the surface",
                  kind ? "level set" : "FLIP", most[0], most[1], most[2], report.counts[1],
                  fx_points_count(fx_foam_particles(foam)), miss);
        CHECK(most[0] > 100 && most[1] > 1000 && most[2] > 100 && miss < 0.1);
        CHECK(report.counts[FX_FOAM_FLOATING] > report.counts[FX_FOAM_BUBBLE] + report.counts[FX_FOAM_SPRAY]);
        fx_foam_destroy(foam);
        fx_flip_destroy(liquid.flip);
        fx_levelset_destroy(liquid.level);
    }
}

typedef struct river {
    fx_grid *surface, *velocity;
} river;

/* Level water that flows along x, and is churned in one place. */
static river river_of(fx_domain domain, float level, float speed, float churn) {
    const river made = {kit_grid(domain, FX_STORAGE_DENSE, 1, 1), kit_grid(domain, FX_STORAGE_DENSE, 3, 0)};
    EACH_CELL(domain.cells) {
        kit_set(made.surface, 0, i, j, k, fx_domain_centre(&domain, i, j, k).y - level);
        kit_set(made.velocity, 0, i, j, k, speed + (abs(i - 20) < 3 && abs(k - 12) < 3 && i % 2 ? churn : 0));
    }
    return made;
}

static void run_river(fx_foam *foam, river water, const fx_scene *scene, int steps, float dt) {
    for (int step = 0; step < steps; step++)
        CHECK_OK(fx_foam_step(foam, water.surface, water.velocity, scene, dt, NULL, &test_error));
    fx_grid_destroy(water.surface);
    fx_grid_destroy(water.velocity);
}

static fx_vec3 mean_place(const fx_foam *foam, double *strength) {
    const fx_points *particles = fx_foam_particles(foam);
    const float share = 1 / (float)fx_points_count(particles);
    fx_vec3 mean = {0, 0, 0};
    *strength = 0;
    for (size_t n = 0; n < fx_points_count(particles); n++) {
        mean = fx_v3_madd(mean, ((fx_vec3 *)values_of(particles, "position"))[n], share);
        *strength += ((float *)values_of(particles, "strength"))[n];
    }
    return mean;
}

TEST(foam_drift, "effect/foam/it-drifts-and-rises-with-the-surface-and-fades-at-its-rate") {
    const fx_domain domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(2, 0.6f, 0.6f), CELL);
    for (int trial = 0; trial < 3; trial++) {
        const int rate = trial == 2 ? 96 : 24;
        fx_foam_desc desc = fx_foam_defaults();
        desc.fade = trial ? 1 : 0;
        desc.cover = 0.5f;
        fx_foam *foam = foam_for(&desc, domain);
        double strengths[2];
        run_river(foam, river_of(domain, 0.3f, 0, 1), NULL, 4, FRAME);
        desc = fx_foam_describe(foam);
        desc.rate = 0;
        CHECK_OK(fx_foam_configure(foam, &desc, &test_error));
        run_river(foam, river_of(domain, 0.3f, 0, 0), NULL, 10, FRAME);
        run_river(foam, river_of(domain, 0.3f, 0.8f, 0), NULL, 1, 1e-6f);
        const fx_vec3 from = mean_place(foam, &strengths[0]);
        const kit_moments before = kit_measure(fx_foam_texture(foam));
        run_river(foam, river_of(domain, 0.31f, 0.8f, 0), NULL, rate, 1 / (float)rate);
        const fx_vec3 to = mean_place(foam, &strengths[1]);
        const kit_moments after = kit_measure(fx_foam_texture(foam));
        test_note("after 1 s at a rate of %g, particles keep %.3f and the texture %.3f", desc.fade,
                  strengths[1] / strengths[0], after.total / before.total);
        CHECK_NEAR(strengths[1] / strengths[0], expf(-desc.fade), 0.005);
        CHECK_NEAR(after.total / before.total, expf(-desc.fade), 0.02);
        CHECK_NEAR(to.x - from.x, 0.8, 0.005);
        CHECK_NEAR(after.centre.x - before.centre.x, 0.8, 0.01);
        CHECK_NEAR(to.y, 0.31, 0.001);
        fx_foam_destroy(foam);
    }
}

TEST(foam_settles, "effect/foam/it-all-comes-to-float-however-long-the-step") {
    const fx_domain domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(1, 2, 0.6f), CELL);
    fx_foam_desc desc = fx_foam_defaults();
    desc.fade = 0;
    desc.rise = 1;
    fx_foam *foam = foam_for(&desc, domain);
    fx_foam_report report;
    run_river(foam, river_of(domain, 1.5f, 0, 1), NULL, 4, FRAME);
    const river calm = river_of(domain, 1.5f, 0, 0);
    for (int step = 0; step < 36; step++)
        CHECK_OK(fx_foam_step(foam, calm.surface, calm.velocity, NULL, 2 * FRAME, &report, &test_error));
    CHECK(report.counts[FX_FOAM_FLOATING] > 100 && !report.counts[FX_FOAM_BUBBLE] &&
          !report.counts[FX_FOAM_SPRAY]);
    run_river(foam, calm, NULL, 0, 0);
    fx_foam_destroy(foam);
}

TEST(foam_limits, "effect/foam/it-dies-in-colliders-and-keeps-to-its-limit") {
    const fx_domain domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(2, 0.6f, 0.6f), CELL);
    const fx_collider post = collider_of(fx_shape_sphere(0.25f), fx_v3(0.5f, 0.3f, 0.3f));
    const fx_scene scene = kit_scene(NULL, &post, NULL);
    fx_foam_desc desc = fx_foam_defaults();
    desc.max_particles = 100;
    fx_foam *foam = foam_for(&desc, domain);
    const river water = river_of(domain, 0.3f, 0, 1);
    fx_foam_report report;
    CHECK_OK(fx_foam_step(foam, water.surface, water.velocity, NULL, FRAME, &report, &test_error));
    CHECK(report.births_capped && report.born > 50 && report.born <= 100);
    CHECK_FAILS(fx_foam_step(foam, water.velocity, water.velocity, NULL, FRAME, NULL, &test_error),
                "surface has 3");
    run_river(foam, water, &scene, 1, FRAME);
    CHECK(fx_points_count(fx_foam_particles(foam)) == 0);
    fx_foam_destroy(foam);
}
