/* Physical viscosity, and walls that grip and slide. */
#include "../kit.h"

/* Height, and u there on the vertical centre line, at Re 100: Table I of Ghia, Ghia and Shin, Journal of
   Computational Physics 48 (1982). */
static const float ghia[][2] = {{0.0547f, -0.03717f}, {0.0625f, -0.04192f}, {0.0703f, -0.04775f},
                                {0.1016f, -0.06434f}, {0.1719f, -0.1015f},  {0.2813f, -0.15662f},
                                {0.4531f, -0.2109f},  {0.5f, -0.20581f},    {0.6172f, -0.13641f},
                                {0.7344f, 0.00332f},  {0.8516f, 0.23151f},  {0.9531f, 0.68717f},
                                {0.9609f, 0.73722f},  {0.9688f, 0.78871f},  {0.9766f, 0.84123f}};

static float miss_from_ghia(float viscosity, uint32_t no_slip) {
    const int n = test_is_long() ? 96 : 48;
    fx_gas_desc desc = kit_still_gas(fx_v3(0, 0, 0), fx_v3(1, 1, 0), 1.0f / (float)n);
    desc.domain.walls = FX_WALL_ALL;
    desc.viscosity = viscosity;
    desc.no_slip = no_slip;
    desc.wall_velocity[3] = fx_v3(1, 0, 0);
    fx_gas *gas = kit_gas(&desc);
    CHECK(!kit_run(gas, NULL, 12 * n, 1.0f / (float)n).viscosity_capped);
    float miss = 0;
    for (size_t row = 0; row < sizeof ghia / sizeof *ghia; row++) {
        miss = fx_maxf(miss,
                       fabsf(fx_grid_sample(fx_gas_field(gas, "velocity"), 0, fx_v3(0.5f, ghia[row][0], 0)) -
                             ghia[row][1]));
    }
    fx_gas_destroy(gas);
    return miss;
}

TEST(cavity, "effect/cavity") {
    const uint32_t sides = FX_WALL_X_LO | FX_WALL_X_HI | FX_WALL_Y_LO | FX_WALL_Y_HI;
    const float miss = miss_from_ghia(0.01f, sides), slippery = miss_from_ghia(0.01f, FX_WALL_Y_HI),
                inviscid = miss_from_ghia(0, sides);
    test_note("largest miss %.4f m/s; %.2f if only the lid grips, and %.2f without viscosity", miss, slippery,
              inviscid);
    CHECK_BELOW(miss, 0.02);
    CHECK(slippery > 0.1f && inviscid > 0.5f);
}

/* Between slippery walls, a weak Taylor-Green vortex of wave number k loses energy as exp(-4 viscosity k^2 t). */
TEST(decay, "effect/gas-viscosity") {
    fx_gas_desc desc = kit_still_gas(fx_v3(0, 0, 0), fx_v3(0.3f, 1, 1), 0.04f);
    desc.domain.walls = FX_WALL_ALL;
    desc.viscosity = 0.05f;
    fx_gas *gas = kit_gas(&desc);
    fx_grid *velocity = fx_gas_field(gas, "velocity");
    EACH_CELL(desc.domain.cells) {
        const fx_vec3 v = kit_position(velocity, 1, i, j, k), w = kit_position(velocity, 2, i, j, k);
        kit_set(velocity, 1, i, j, k, (float)(0.01 * sin(FX_PI * v.y) * cos(FX_PI * v.z)));
        kit_set(velocity, 2, i, j, k, (float)(-0.01 * cos(FX_PI * w.y) * sin(FX_PI * w.z)));
    }
    const double before = kit_energy(velocity);
    kit_run(gas, NULL, 24, 1.0f / 24);
    const double measured = -log(kit_energy(velocity) / before) / (4 * FX_PI * FX_PI);
    test_note("measured %.5f m^2/s, of %.5f asked", measured, desc.viscosity);
    CHECK_NEAR(measured, desc.viscosity, 0.01 * desc.viscosity);
    CHECK(kit_run(gas, NULL, 1, 10).viscosity_capped);
    fx_gas_destroy(gas);
    desc.domain.walls = FX_WALL_Y_LO;
    desc.no_slip = FX_WALL_Y_HI;
    CHECK_FAILS(fx_gas_create(&desc, &gas, &test_error), "+y side is open");
}
