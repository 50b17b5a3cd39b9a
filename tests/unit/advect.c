#include "../kit.h"

static fx_advect *advect_by(fx_advect_scheme scheme) {
    fx_advect_desc desc = fx_advect_defaults();
    desc.scheme = scheme;
    fx_advect *advect;
    CHECK_OK(fx_advect_create(&desc, &advect, &test_error));
    return advect;
}

static float blob(fx_vec3 p) {
    const float r = fx_v3_distance(p, fx_v3(0.5f, 0, p.z)) / 0.3f;
    return r < 1 ? (1 - r * r) * (1 - r * r) : 0;
}

/* The relative error of a blob after one whole turn of a flat, rigid vortex. */
static double error_after_a_turn(fx_advect_scheme scheme, int n) {
    const fx_domain domain = fx_domain_box(fx_v3(-1, -1, 0), fx_v3(1, 1, 0), 2.0f / (float)n);
    fx_grid *velocity = kit_grid(domain, FX_STORAGE_DENSE, 3, 0),
            *dye[2] = {kit_grid(domain, FX_STORAGE_SPARSE, 1, 0), kit_grid(domain, FX_STORAGE_SPARSE, 1, 0)};
    EACH_CELL(domain.cells) {
        kit_set(velocity, 0, i, j, k, -kit_position(velocity, 0, i, j, k).y);
        kit_set(velocity, 1, i, j, k, kit_position(velocity, 1, i, j, k).x);
        kit_set(dye[0], 0, i, j, k, blob(fx_domain_centre(&domain, i, j, k)));
    }
    fx_advect *advect = advect_by(scheme);
    for (int step = 0; step < 2 * n; step++) {
        CHECK_OK(fx_advect_field(advect, dye[step % 2], velocity, (float)FX_PI / (float)n, dye[1 - step % 2],
                                 &test_error));
    }
    double error = 0, size = 0;
    EACH_CELL(domain.cells) {
        const float value = fx_grid_get(dye[0], 0, i, j, k), exact = blob(fx_domain_centre(&domain, i, j, k));
        CHECK(value >= 0 && value <= 1);
        error += fabsf(value - exact);
        size += exact;
    }
    fx_advect_destroy(advect);
    fx_grid_destroy(velocity);
    fx_grid_destroy(dye[0]);
    fx_grid_destroy(dye[1]);
    return error / size;
}

TEST(orders, "unit/advect/maccormack-is-sharper-and-converges-faster") {
    const double first[2] = {error_after_a_turn(FX_ADVECT_SEMI_LAGRANGIAN, 64),
                             error_after_a_turn(FX_ADVECT_SEMI_LAGRANGIAN, 128)};
    const double second[2] = {error_after_a_turn(FX_ADVECT_MACCORMACK, 64),
                              error_after_a_turn(FX_ADVECT_MACCORMACK, 128)};
    test_note("error at 64 and 128 cells: semi-Lagrangian %.3f, %.3f; MacCormack %.3f, %.3f", first[0],
              first[1], second[0], second[1]);
    CHECK_BELOW(first[1], 0.7 * first[0]);
    CHECK_BELOW(second[1], first[1] / 4);
    CHECK_BELOW(second[1], 0.4 * second[0]);
}

/* Behind a wall, and all round a flat domain, lies background that must not count as a neighbour. */
TEST(extremes, "unit/advect/no-new-extremes-at-walls") {
    fx_domain domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(2, 2, 0), 0.1f);
    domain.walls = FX_WALL_ALL;
    fx_grid *velocity = kit_grid(domain, FX_STORAGE_SPARSE, 3, 0),
            *field = kit_grid(domain, FX_STORAGE_SPARSE, 1, 0),
            *result = kit_grid(domain, FX_STORAGE_SPARSE, 1, 0);
    uint64_t id = 0;
    EACH_CELL(domain.cells) {
        for (int c = 0; c < 2; c++) kit_set(velocity, c, i, j, k, 0.3f);
        kit_set(field, 0, i, j, k, fx_random(1, id++) < 0.5f ? 1 : 2);
    }
    fx_advect *advect = advect_by(FX_ADVECT_MACCORMACK);
    CHECK_OK(fx_advect_field(advect, field, velocity, 0.1f, result, &test_error));
    CHECK(kit_measure(result).least >= 1 && kit_measure(result).most <= 2);
    fx_advect_destroy(advect);
    fx_grid_destroy(velocity);
    fx_grid_destroy(field);
    fx_grid_destroy(result);
}

/* Random velocities defeat every fast path, and the largest step outgrows a tile's window. */
TEST(definition, "unit/advect/matches-its-definition-at-any-step") {
    fx_domain domain = fx_domain_box(fx_v3(-2.1f, -0.3f, -1.7f), fx_v3(2.2f, 3.4f, 1.9f), 0.1f);
    domain.walls = FX_WALL_Y_LO | FX_WALL_X_HI;
    fx_advect *advect = advect_by(FX_ADVECT_SEMI_LAGRANGIAN);
    for (int variant = 0; variant < 4; variant++) {
        const fx_storage storage = variant % 2 ? FX_STORAGE_DENSE : FX_STORAGE_SPARSE;
        const float dt = variant / 2 ? 4 : 0.3f;
        fx_grid *velocity = kit_grid(domain, storage, 3, 0.25f),
                *result = kit_grid(domain, storage, 3, 0.25f);
        uint64_t id = 0;
        for (int c = 0; c < 3; c++)
            EACH_CELL(domain.cells) kit_set(velocity, c, i, j, k, fx_random(1, id++) - 0.5f);
        CHECK_OK(fx_advect_field(advect, velocity, velocity, dt, result, &test_error));
        EACH_CELL(domain.cells) {
            const int c = (int)(id++ % 3);
            const fx_vec3 p = kit_position(velocity, c, i, j, k);
            if (i == domain.cells.lo[0] || j == domain.cells.lo[1] || k == domain.cells.lo[2]) continue;
            CHECK_NEAR(fx_grid_get(result, c, i, j, k),
                       fx_grid_sample(velocity, c, fx_v3_madd(p, fx_grid_sample_vector(velocity, p), -dt)),
                       1e-3);
        }
        CHECK_FAILS(fx_advect_field(advect, velocity, velocity, dt, velocity, &test_error), "another grid");
        kit_set(velocity, 1, 3, 3, 3, NAN);
        CHECK_FAILS(fx_advect_field(advect, velocity, velocity, dt, result, &test_error), "not finite");
        fx_grid_destroy(velocity);
        fx_grid_destroy(result);
    }
    fx_advect_destroy(advect);
}

TEST(quick_stage, "unit/advect/quick") {
    const fx_domain domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(6, 1, 0), 0.05f);
    fx_grid *wind = kit_grid(domain, FX_STORAGE_SPARSE, 3, 0), *dye[2];
    fx_tendency trend[2];
    for (int n = 0; n < 2; n++) {
        dye[n] = kit_grid(domain, FX_STORAGE_SPARSE, 1, 0);
        trend[n] = (fx_tendency){kit_grid(domain, FX_STORAGE_SPARSE, 1, 0), 0};
    }
    EACH_CELL(domain.cells) {
        kit_set(wind, 0, i, j, k, 1);
        kit_set(dye[0], 0, i, j, k, i >= 10 && i < 30 ? 1.0f : 0.0f);
    }
    const fx_advect_desc desc = fx_advect_defaults();
    const kit_moments before = kit_measure(dye[0]);
    fx_advect *advect;
    CHECK_OK(fx_advect_create(&desc, &advect, &test_error));
    CHECK_FAILS(fx_advect_quick(advect, dye[0], wind, 0.03f, &trend[0], &trend[1], dye[1], &test_error),
                "CFL limit allows 0.025");
    CHECK_FAILS(fx_advect_quick(advect, dye[0], wind, 0.01f, &trend[0], &trend[0], dye[1], &test_error),
                "each must be its own");
    for (int n = 0; n < 200; n++) {
        CHECK_OK(fx_advect_quick(advect, dye[n % 2], wind, n % 2 ? 0.01f : 0.02f, &trend[n % 2],
                                 &trend[1 - n % 2], dye[1 - n % 2], &test_error));
    }
    const kit_moments after = kit_measure(dye[0]);
    CHECK_NEAR(after.centre.x - before.centre.x, 3, 0.01);
    CHECK_NEAR(after.total / before.total, 1, 0.01);
    CHECK(after.least >= 0 && after.most <= 1 && fx_grid_get(dye[0], 0, 74, 5, 0) > 0.97f);
    fx_grid *grids[] = {wind, dye[0], dye[1], trend[0].rate, trend[1].rate};
    for (int n = 0; n < 5; n++) fx_grid_destroy(grids[n]);
    fx_advect_destroy(advect);
}
