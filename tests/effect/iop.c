/* A stream through a lattice of rods, by iterated projections and by the solve that knows the solid. */
#include "../kit.h"

static bool in_lattice(int n, int i, int j, int k) {
    const int pitch = n / 4, x = i % pitch < pitch / 3, y = j % pitch < pitch / 3, z = k % pitch < pitch / 3;
    return i >= n / 4 && i < 3 * n / 4 && x + y + z >= 2;
}

static fx_grid *stream(fx_domain domain) {
    fx_grid *velocity = kit_grid(domain, FX_STORAGE_DENSE, 3, 0);
    domain.cells.hi[0]++;
    EACH_CELL(domain.cells) kit_set(velocity, 0, i, j, k, 1);
    return velocity;
}

static double difference(const fx_grid *a, const fx_grid *b, fx_cells cells) {
    double sum = 0;
    for (int c = 0; c < 3; c++)
        EACH_CELL(cells) sum += pow(fx_grid_get(a, c, i, j, k) - fx_grid_get(b, c, i, j, k), 2);
    return sqrt(sum / kit_energy(b));
}

TEST(iop, "effect/iop") {
    const int n = test_is_long() ? 64 : 32;
    fx_domain domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(1, 1, 1), 1.0f / (float)n);
    domain.walls = FX_WALL_ALL & ~(FX_WALL_X_LO | FX_WALL_X_HI);
    fx_grid *open = kit_grid(domain, FX_STORAGE_SPARSE, 3, 1);
    EACH_CELL(domain.cells) {
        for (int side = 0; side < 6 && in_lattice(n, i, j, k); side++)
            kit_set(open, side / 2, i + (side == 1), j + (side == 3), k + (side == 5), 0);
    }
    fx_pressure *pressure;
    fx_projection exact = fx_projection_defaults(), iterated = exact;
    exact.velocity = stream(domain);
    exact.open = open;
    exact.tolerance = 1e-3f;
    iterated.velocity = stream(domain);
    CHECK_OK(fx_pressure_create(NULL, &pressure, &test_error));
    CHECK_OK(fx_pressure_prepare(pressure, &exact, &test_error));
    CHECK_OK(fx_pressure_project(pressure, &exact, NULL, &test_error));
    CHECK_FAILS(fx_pressure_iterate(pressure, &exact, 1, NULL, &test_error), "fx_pressure_prepare");

    CHECK_OK(fx_pressure_prepare(pressure, &iterated, &test_error));
    iterated.open = open;
    fx_pressure_report report = {.leak = 1};
    double miss = difference(iterated.velocity, exact.velocity, domain.cells);
    for (int round = 1; round <= 16; round++) {
        const float leak = report.leak;
        CHECK_OK(fx_pressure_iterate(pressure, &iterated, 1, &report, &test_error));
        const double now = difference(iterated.velocity, exact.velocity, domain.cells);
        if (round % 5 == 1)
            test_note("round %2d: leak %.4f m/s, %.2f%% from the solid-aware solve", round, report.leak,
                      100 * now);
        CHECK(report.leak < leak && now < miss);
        miss = now;
    }
    CHECK(report.leak < 0.05f && miss < 0.02);
    fx_pressure_destroy(pressure);
    fx_grid_destroy(open);
    fx_grid_destroy(exact.velocity);
    fx_grid_destroy(iterated.velocity);
}
