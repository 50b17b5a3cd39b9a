/* Fuel, ignition, heat, soot and expansion, each against its own account. */
#include "../kit.h"

#define CELL 0.05f
static const fx_cells charge = {{-3, -3, -3}, {3, 3, 3}};

static fx_gas_desc still_air(void) {
    fx_gas_desc desc = kit_still_gas(fx_v3(-0.8f, -0.8f, -0.8f), fx_v3(0.8f, 0.8f, 0.8f), CELL);
    desc.burn_expansion = 0;
    return desc;
}

static fx_gas *charged(const fx_gas_desc *desc, float fuel, float temperature) {
    fx_gas *gas = kit_gas(desc);
    EACH_CELL(charge) {
        kit_set(fx_gas_field(gas, "fuel"), 0, i, j, k, fuel);
        kit_set(fx_gas_field(gas, "temperature"), 0, i, j, k, temperature);
    }
    return gas;
}

static double total(fx_gas *gas, const char *field) {
    return kit_measure(fx_gas_field(gas, field)).total;
}

static double burn(fx_gas *gas, const fx_scene *scene, int steps, float dt) {
    double burnt = 0;
    for (int step = 0; step < steps; step++) burnt += kit_run(gas, scene, 1, dt).burnt;
    return burnt;
}

TEST(ignition, "effect/fire/nothing-burns-below-ignition") {
    const fx_gas_desc desc = still_air();
    fx_gas *cold = charged(&desc, 0.2f, desc.ignition - 1), *hot = charged(&desc, 0.2f, 1.2f * desc.ignition);
    const double fuel = total(cold, "fuel");
    CHECK(burn(cold, NULL, 12, 1.0f / 24) == 0 && total(cold, "density") == 0 && total(cold, "fuel") == fuel);
    const double burnt = burn(hot, NULL, 12, 1.0f / 24);
    test_note("above ignition, %.1f%% burns in 0.5 s", 100 * burnt / fuel);
    CHECK_NEAR(burnt / fuel, 1 - exp(-0.5 * desc.burn_rate), 1e-3);
    fx_gas_destroy(cold);
    fx_gas_destroy(hot);
}

TEST(accounts, "effect/fire/burnt-fuel-accounts-for-heat-and-soot") {
    const fx_gas_desc desc = still_air();
    fx_gas *gas = charged(&desc, 0.2f, 500);
    const double fuel = total(gas, "fuel"), heat = total(gas, "temperature"),
                 burnt = burn(gas, NULL, 6, 1.0f / 24);
    CHECK(burnt > 0.5 * fuel);
    CHECK_NEAR((fuel - total(gas, "fuel")) / burnt, 1, 1e-4);
    CHECK_NEAR((total(gas, "temperature") - heat) / burnt / desc.heat_release, 1, 1e-4);
    CHECK_NEAR(total(gas, "density") / burnt / desc.soot_yield, 1, 1e-4);
    fx_gas_destroy(gas);
}

TEST(burner, "effect/fire/a-rising-flame-keeps-its-accounts") {
    fx_gas_desc desc = still_air();
    desc.domain.cells.hi[1] = 64;
    desc.buoyancy = 0.005f;
    desc.burn_expansion = 1;
    fx_gas *gas = kit_gas(&desc);
    fx_emitter burner = fx_emitter_defaults();
    burner.rate = 0;
    burner.fuel_rate = 0.05f;
    burner.heating = 4000;
    const fx_scene scene = kit_scene(&burner, NULL, NULL);
    const double burnt = burn(gas, &scene, 18, 1.0f / 24), supplied = 0.75 * burner.fuel_rate;
    const double fuel = (burnt + total(gas, "fuel")) / supplied,
                 soot = total(gas, "density") / burnt / desc.soot_yield;
    test_note("burnt and unburnt fuel are %.3f of the supply; soot is %.3f of its due", fuel, soot);
    CHECK(burnt > 0.5 * supplied && kit_measure(fx_gas_field(gas, "density")).centre.y > 0.2f);
    CHECK_NEAR(fuel, 1, 0.05);
    CHECK(soot > 0.85 && soot <= 1); /* advection loses some at the plume's head, and must make none */
    fx_gas_destroy(gas);
}

TEST(expansion, "effect/fire/expansion-matches-the-asked-divergence") {
    fx_gas_desc desc = still_air();
    desc.burn_expansion = 3;
    desc.tolerance = 1e-3f;
    fx_gas *gas = charged(&desc, 0.5f, 500);
    burn(gas, NULL, 3, 1.0f / 24);
    float most = 0, miss = 0;
    EACH_CELL(desc.domain.cells) {
        const float asked = desc.burn_expansion * fx_grid_get(fx_gas_field(gas, "flame"), 0, i, j, k);
        most = fx_maxf(most, asked);
        miss =
            fx_maxf(miss, fabsf(kit_divergence(fx_gas_field(gas, "velocity"), NULL, NULL, i, j, k) - asked));
    }
    test_note("divergence up to %.2f /s, missed by %.4f", most, miss);
    CHECK(most > 2);
    CHECK_BELOW(miss, desc.tolerance);
    fx_gas_destroy(gas);
}

TEST(radiation, "effect/fire/radiation-follows-the-fourth-power") {
    fx_gas_desc desc = still_air();
    desc.radiation = 2000;
    for (int steps = 2; steps <= 20; steps *= 10) {
        fx_gas *gas = charged(&desc, 0, 2000);
        burn(gas, NULL, steps, 0.5f / (float)steps);
        CHECK_NEAR(kit_measure(fx_gas_field(gas, "temperature")).most, 2000 / cbrt(1 + 3 * 2 * 8 * 0.5), 2);
        fx_gas_destroy(gas);
    }
}
