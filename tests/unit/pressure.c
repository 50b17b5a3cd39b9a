#include "../kit.h"

static fx_grid *random_velocity(fx_domain domain, fx_storage storage) {
    fx_grid *velocity = kit_grid(domain, storage, 3, 0);
    fx_cells faces = domain.cells;
    uint64_t id = 0;
    for (int axis = 0; axis < 3; axis++) faces.hi[axis]++;
    for (int c = 0; c < 3; c++)
        EACH_CELL(faces)
            kit_set(velocity, c, i, j, k,
                    fx_random(5, id++) - 0.5f + fx_noise(kit_position(velocity, c, i, j, k), c));
    return velocity;
}

static fx_pressure_report project(fx_projection *projection) {
    kit_heap heap = {0};
    const fx_host host = kit_host(&heap);
    fx_pressure *pressure;
    fx_pressure_report report;
    CHECK_OK(fx_pressure_create(&host, &pressure, &test_error));
    CHECK_FAILS(fx_pressure_project(pressure, projection, &report, &test_error), "fx_pressure_prepare");
    CHECK_OK(fx_pressure_prepare(pressure, projection, &test_error));
    CHECK_OK(fx_pressure_project(pressure, projection, &report, &test_error));
    fx_pressure_destroy(pressure);
    CHECK(report.converged && heap.live == 0);
    return report;
}

static float worst_divergence(const fx_projection *projection, fx_cells cells) {
    float worst = 0;
    EACH_CELL(cells) {
        const float target = projection->divergence ? fx_grid_get(projection->divergence, 0, i, j, k) : 0;
        worst = fx_maxf(worst, fabsf(kit_divergence(projection->velocity, projection->open,
                                                    projection->solid_velocity, i, j, k) -
                                     target));
    }
    return worst;
}

TEST(sides, "unit/pressure/any-sides-sizes-and-storage") {
    const fx_cells boxes[] = {{{-5, 3, -20}, {30, 24, 1}},
                              {{0, 0, 0}, {32, 16, 8}},
                              {{-40, -9, 2}, {33, 50, 3}},
                              {{1, 1, 1}, {3, 3, 3}},
                              {{7, 0, 0}, {8, 30, 30}}};
    int most = 0;
    for (uint32_t n = 0; n < 60; n++) {
        const fx_domain domain = {{0, 0, 0},
                                  0.1f,
                                  boxes[n % 5],
                                  n < 10   ? FX_WALL_ALL
                                  : n < 20 ? 0
                                           : n * 11 % 64};
        fx_projection projection = fx_projection_defaults();
        projection.velocity = random_velocity(domain, n % 2 ? FX_STORAGE_DENSE : FX_STORAGE_SPARSE);
        projection.tolerance = 1e-3f;
        const fx_pressure_report report = project(&projection);
        most = report.iterations > most ? report.iterations : most;
        CHECK_BELOW(worst_divergence(&projection, domain.cells), 1e-3);
        if (domain.walls & FX_WALL_Y_LO)
            CHECK(fx_grid_get(projection.velocity, 1, domain.cells.lo[0], domain.cells.lo[1],
                              domain.cells.lo[2]) == 0);
        fx_grid_destroy(projection.velocity);
    }
    test_note("at most %d iterations", most);
    CHECK_BELOW(most, 10);
}

TEST(islands, "unit/pressure/separate-islands-of-tiles") {
    fx_projection projection = fx_projection_defaults();
    projection.velocity = kit_grid(fx_domain_unbounded(0.1f), FX_STORAGE_SPARSE, 3, 0);
    const fx_cells boxes[] = {{{-20, -20, -20}, {20, 0, 0}},
                              {{0, -5, -20}, {20, 30, 0}},
                              {{3000000, 5, -900000}, {3000020, 25, -899980}}};
    uint64_t id = 0;
    for (int b = 0; b < 3; b++) {
        for (int c = 0; c < 3; c++)
            EACH_CELL(boxes[b]) kit_set(projection.velocity, c, i, j, k, fx_random(1, id++));
    }
    CHECK_BELOW(project(&projection).iterations, 9);
    for (int b = 0; b < 3; b++) {
        fx_cells inner = boxes[b];
        for (int axis = 0; axis < 3; axis++) inner.hi[axis]--;
        CHECK_BELOW(worst_divergence(&projection, inner), projection.tolerance);
    }
    fx_grid_destroy(projection.velocity);
}

/* A piston closes three quarters of a pipe, so the rest carries the same flow back. */
TEST(piston, "unit/pressure/solids-and-sources") {
    fx_domain domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(4, 1, 1), 0.1f);
    domain.walls = FX_WALL_ALL;
    fx_grid *velocity = kit_grid(domain, FX_STORAGE_DENSE, 3, 0),
            *open = kit_grid(domain, FX_STORAGE_SPARSE, 3, 1),
            *solid = kit_grid(domain, FX_STORAGE_SPARSE, 3, 0);
    fx_grid *source = kit_grid(domain, FX_STORAGE_SPARSE, 1, 0);
    const fx_cells plate = {{16, 0, 0}, {17, 10, 10}};
    EACH_CELL(plate) {
        kit_set(open, 0, i, j, k, 0.25f);
        kit_set(solid, 0, i, j, k, 1);
    }
    fx_projection projection = fx_projection_defaults();
    projection.velocity = velocity;
    projection.open = open;
    projection.solid_velocity = solid;
    projection.tolerance = 1e-4f;
    project(&projection);
    CHECK_NEAR(fx_grid_get(velocity, 0, 16, 4, 4), -3, 1e-3);

    /* Shut, it squeezes two sealed chambers; a source in the one that grows makes up for that. */
    EACH_CELL(plate) kit_set(open, 0, i, j, k, 0);
    kit_set(source, 0, 3, 3, 3, 1000);
    projection.divergence = source;
    CHECK_NEAR(project(&projection).trapped, 1 / 2.4, 1e-3);
    CHECK(fx_grid_get(velocity, 0, 16, 4, 4) == 1);
    CHECK_BELOW(worst_divergence(&projection, (fx_cells){{0, 0, 0}, {16, 10, 10}}), 1e-3);
    fx_grid *all[] = {velocity, open, solid, source};
    for (int g = 0; g < 4; g++) fx_grid_destroy(all[g]);
}

/* Oil on water, with a surface that lies between cell centres: one step of gravity is cancelled exactly. */
TEST(hydrostatic, "unit/pressure/layers-under-a-free-surface") {
    fx_domain domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(3.5f, 4, 2), 0.1f);
    domain.walls = FX_WALL_ALL;
    const float level = 2.33f, fall = 0.1f;
    fx_grid *velocity = kit_grid(domain, FX_STORAGE_DENSE, 3, 0),
            *density = kit_grid(domain, FX_STORAGE_DENSE, 3, 500);
    fx_grid *surface = kit_grid(domain, FX_STORAGE_DENSE, 1, 1),
            *impulse = kit_grid(domain, FX_STORAGE_SPARSE, 1, 0);
    fx_projection projection = fx_projection_defaults();
    projection.velocity = velocity;
    projection.density = density;
    projection.surface = surface;
    projection.impulse = impulse;
    projection.tolerance = 1e-4f;
    for (int pass = 0; pass < 2; pass++) {
        EACH_CELL(domain.cells) {
            kit_set(velocity, 1, i, j, k, -fall);
            kit_set(surface, 0, i, j, k, fx_domain_centre(&domain, i, j, k).y - level);
            for (int c = 0; c < 3 && j <= 10; c++) kit_set(density, c, i, j, k, 1000);
        }
        const fx_pressure_report report = project(&projection);
        CHECK(pass == 0 ? report.iterations > 1 && report.iterations < 12
                        : report.iterations <= 1); /* the guess is kept */
        CHECK_NEAR(fx_grid_get(impulse, 0, 9, 0, 9), fall * (1000 * 1.0 + 500 * (level - 1.05)), 0.1);
        for (int j = 0; j <= 23; j++) CHECK_NEAR(fx_grid_get(velocity, 1, 20, j, 3), 0, 1e-4);
    }
    fx_grid *all[] = {velocity, density, surface, impulse};
    for (int g = 0; g < 4; g++) fx_grid_destroy(all[g]);
}

TEST(cycles, "unit/pressure/v-cycles-alone-converge") {
    fx_domain domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(4, 4, 4), 0.1f);
    domain.walls = FX_WALL_Y_LO;
    fx_projection projection = fx_projection_defaults();
    projection.velocity = random_velocity(domain, FX_STORAGE_SPARSE);
    fx_pressure *pressure;
    fx_pressure_report report;
    CHECK_OK(fx_pressure_create(NULL, &pressure, &test_error));
    CHECK_OK(fx_pressure_prepare(pressure, &projection, &test_error));
    for (int cycle = 0; cycle < 6; cycle++) {
        CHECK_OK(fx_pressure_cycle(pressure, &projection, &report, &test_error));
        CHECK_BELOW(report.residual, 0.4 * report.initial_residual);
    }
    CHECK_NEAR(worst_divergence(&projection, domain.cells), report.residual, 1e-4);
    fx_pressure_destroy(pressure);
    fx_grid_destroy(projection.velocity);
}

/* Flow along a long pipe meets its closed end, so the pressure is far larger than its change across a cell. */
TEST(rounding, "unit/pressure/rounding-does-not-hide-divergence") {
    fx_domain domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(10, 0.04f, 0.04f), 0.01f);
    domain.walls = FX_WALL_ALL & ~FX_WALL_X_HI;
    for (int reachable = 0; reachable < 2; reachable++) {
        fx_projection projection = fx_projection_defaults();
        fx_pressure_report report;
        fx_pressure *pressure;
        projection.velocity = random_velocity(domain, FX_STORAGE_SPARSE);
        projection.tolerance = reachable ? 0.01f : 1e-7f;
        projection.max_iterations = 200;
        EACH_CELL(domain.cells)
            kit_set(projection.velocity, 0, i, j, k, 3 + fx_grid_get(projection.velocity, 0, i, j, k));
        CHECK_OK(fx_pressure_create(NULL, &pressure, &test_error));
        CHECK_OK(fx_pressure_prepare(pressure, &projection, &test_error));
        CHECK_OK(fx_pressure_project(pressure, &projection, &report, &test_error));
        const float left = worst_divergence(&projection, domain.cells);
        test_note("%.2g is left, and %.2g reported, in %d iterations", left, report.residual,
                  report.iterations);
        CHECK(report.converged == reachable && (left <= projection.tolerance) == reachable);
        fx_pressure_destroy(pressure);
        fx_grid_destroy(projection.velocity);
    }
}
