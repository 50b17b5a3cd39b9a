/* How much energy each advection scheme loses, and whether it carries an eddy to the right place. */
#include "../kit.h"

static const char *const names[] = {"semi-Lagrangian", "MacCormack", "QUICK", "FLIP", "reflection"};

/* Velocity from a stream function at the cells' corners has no divergence at all. */
static void set_flow(fx_gas *gas, float (*stream)(float x, float y)) {
    const fx_gas_desc desc = fx_gas_describe(gas);
    const float h = desc.domain.cell_size;
    fx_grid *velocity = fx_gas_field(gas, "velocity");
    EACH_CELL(desc.domain.cells) {
        const float x = (float)i * h, y = (float)j * h;
        kit_set(velocity, 0, i, j, k, desc.wind.x + (stream(x, y + h) - stream(x, y)) / h);
        kit_set(velocity, 1, i, j, k, desc.wind.y - (stream(x + h, y) - stream(x, y)) / h);
    }
}

static float taylor_green(float x, float y) {
    return sinf(x) * sinf(y);
}

/* One period of the vortices fits between walls that slip. Energy falls as exp(-4 viscosity t). */
static double numerical_viscosity(fx_gas_advection advection) {
    const float period = 2 * (float)FX_PI, h = period / 32, dt = 0.25f * h;
    const int steps = 80;
    fx_gas_desc desc = kit_still_gas(fx_v3(0, 0, 0), fx_v3(period, period, 0), h);
    desc.domain.walls = FX_WALL_ALL;
    desc.advection = advection;
    desc.tolerance = 1e-5f;
    fx_gas *gas = kit_gas(&desc);
    set_flow(gas, taylor_green);
    const double before = kit_energy(fx_gas_field(gas, "velocity"));
    CHECK(kit_run(gas, NULL, steps, dt).substeps == 1);
    const double after = kit_energy(fx_gas_field(gas, "velocity"));
    fx_gas_destroy(gas);
    return -log(after / before) / (4.0 * steps * dt);
}

TEST(decay, "effect/low-viscosity/taylor-green") {
    const double plain = numerical_viscosity(FX_GAS_SEMI_LAGRANGIAN), marks[] = {1, 0.5, 0.05, 0.5, 0.05};
    for (int scheme = FX_GAS_MACCORMACK; scheme <= FX_GAS_REFLECTION; scheme++) {
        const double share = numerical_viscosity((fx_gas_advection)scheme) / plain;
        test_note("%s: %.4f of semi-Lagrangian's %.4f m^2/s", names[scheme], share, plain);
        CHECK(share > 0);
        CHECK_BELOW(share, marks[scheme]);
    }
}

/* Fastest 0.3 m from its centre, which is six cells. MacCormack's phase error, which reflection shares, grows
   with the inverse square of that: an eddy of four cells lags by over a cell here. */
static float eddy(float x, float y) {
    return 0.25f * expf(-(x * x + y * y) / 0.18f);
}

/* The centre of the eddy's core, by the square of its vorticity there; and its peak. */
static kit_moments find_core(const fx_grid *velocity) {
    fx_domain inner = fx_grid_inspect(velocity)->domain;
    fx_grid *core = kit_grid(inner, FX_STORAGE_SPARSE, 1, 0);
    for (int axis = 0; axis < 2; axis++) inner.cells.lo[axis] += 2, inner.cells.hi[axis] -= 2;
    EACH_CELL(inner.cells) {
        float curl = 0;
        for (int side = 0; side < 2; side++) {
            curl +=
                fx_grid_get(velocity, 1, i + 1, j + side, k) - fx_grid_get(velocity, 1, i - 1, j + side, k) -
                fx_grid_get(velocity, 0, i + side, j + 1, k) + fx_grid_get(velocity, 0, i + side, j - 1, k);
        }
        kit_set(core, 0, i, j, k, curl > 0 ? curl * curl : 0);
    }
    const kit_moments moments = kit_measure(core);
    fx_grid_destroy(core);
    return moments;
}

TEST(carried, "effect/low-viscosity/wind-carries-a-vortex") {
    const float h = 0.05f;
    float plain = 0;
    for (int scheme = FX_GAS_SEMI_LAGRANGIAN; scheme <= FX_GAS_REFLECTION; scheme++) {
        fx_gas_desc desc = kit_still_gas(fx_v3(-1.6f, -1.6f, 0), fx_v3(3.6f, 2.4f, 0), h);
        desc.advection = (fx_gas_advection)scheme;
        desc.wind = fx_v3(1, 0.45f, 0);
        desc.cfl = 0.5f;
        fx_gas *gas = kit_gas(&desc);
        set_flow(gas, eddy);
        const float first = find_core(fx_gas_field(gas, "velocity")).most;
        kit_run(gas, NULL, 48, 1.0f / 24);
        const kit_moments core = find_core(fx_gas_field(gas, "velocity"));
        const float miss = fx_v3_distance(core.centre, fx_v3(2, 0.9f, h / 2)) / h,
                    kept = sqrtf(core.most / first);
        test_note("%s: %.2f cells from its place, with %.2f of its vorticity", names[scheme], miss, kept);
        if (scheme == FX_GAS_SEMI_LAGRANGIAN) plain = kept;
        CHECK(scheme < FX_GAS_QUICK || (miss < 1 && kept > 1.2f * plain));
        fx_gas_destroy(gas);
    }
}

/* In short steps, which leave no cell at the side empty of particles. */
TEST(gust, "effect/low-viscosity/a-gust-comes-into-flip") {
    for (int way = -1; way <= 1; way += 2) {
        fx_gas_desc desc = kit_still_gas(fx_v3(0, 0, 0), fx_v3(1.5f, 1.5f, 0), 0.05f);
        desc.advection = FX_GAS_FLIP;
        desc.wind.x = (float)way;
        fx_gas *gas = kit_gas(&desc);
        kit_run(gas, NULL, 1, 0.01f);
        desc.wind.x *= 2;
        CHECK_OK(fx_gas_configure(gas, &desc, &test_error));
        kit_run(gas, NULL, 300, 0.01f);
        CHECK_NEAR(fx_grid_get(fx_gas_field(gas, "velocity"), 0, 15, 15, 0), desc.wind.x, 0.15);
        fx_gas_destroy(gas);
    }
}

TEST(too_fast, "effect/low-viscosity/quick-substeps-or-reports") {
    fx_gas_desc desc = kit_still_gas(fx_v3(-1.2f, -1.2f, 0), fx_v3(1.2f, 1.2f, 0), 0.05f);
    desc.advection = FX_GAS_QUICK;
    for (int capped = 0; capped < 2; capped++) {
        desc.max_substeps = capped ? 2 : 32;
        fx_gas *gas = kit_gas(&desc);
        set_flow(gas, eddy);
        const double before = kit_energy(fx_gas_field(gas, "velocity"));
        const fx_gas_report report = kit_run(gas, NULL, 10, 0.3f);
        CHECK(report.substeps_capped == capped &&
              (capped || (report.substeps > 4 && report.cfl <= FX_QUICK_CFL)));
        CHECK_BELOW(kit_energy(fx_gas_field(gas, "velocity")), before);
        fx_gas_destroy(gas);
    }
}

/* A step that was allowed fewer iterations and took fewer has been capped, in whichever solve. */
TEST(both_solves, "effect/low-viscosity/reflection-reports-both-solves") {
    fx_gas_desc desc = kit_still_gas(fx_v3(-1.2f, -1.2f, 0), fx_v3(1.2f, 1.2f, 0), 0.05f);
    desc.advection = FX_GAS_REFLECTION;
    desc.tolerance = 1e-4f;
    int needed = 0;
    for (desc.max_iterations = 10; desc.max_iterations > 0; desc.max_iterations--) {
        fx_gas *gas = kit_gas(&desc);
        set_flow(gas, eddy);
        const fx_gas_report report = kit_run(gas, NULL, 1, 0.02f);
        if (needed == 0) needed = report.iterations;
        CHECK(report.iterations >= needed || (report.iterations_capped && report.residual > desc.tolerance));
        fx_gas_destroy(gas);
    }
}

/* A plume in open air, round a ball: the sparse extent, solids and sources all meet each scheme. */
TEST(plumes, "effect/low-viscosity/plumes-keep-their-smoke") {
    double plain = 0;
    for (int scheme = FX_GAS_SEMI_LAGRANGIAN; scheme <= FX_GAS_REFLECTION; scheme++) {
        fx_gas_desc desc = kit_still_gas(fx_v3(-9, -0.3f, -9), fx_v3(9, 9, 9), test_is_long() ? 0.05f : 0.1f);
        desc.domain.walls = FX_WALL_Y_LO;
        desc.extent = FX_GAS_TILES;
        desc.advection = (fx_gas_advection)scheme;
        desc.buoyancy = 0.033f;
        fx_gas *gas = kit_gas(&desc);
        const fx_emitter source = fx_emitter_defaults();
        fx_collider ball = fx_collider_defaults();
        ball.region.motion.pose.position = fx_v3(0.1f, 0.8f, 0);
        const fx_scene scene = kit_scene(&source, &ball, NULL);
        const fx_gas_report report = kit_run(gas, &scene, 36, 1.0f / 24);
        const kit_moments smoke = kit_measure(fx_gas_field(gas, "density"));
        const double energy = kit_energy(fx_gas_field(gas, "velocity")),
                     kept = report.mass / (1.5 * source.rate);
        if (scheme == FX_GAS_SEMI_LAGRANGIAN) plain = energy;
        test_note("%s: %.2f of the smoke, %.2f m up, with %.2f times the energy", names[scheme], kept,
                  smoke.centre.y, energy / plain);
        CHECK(smoke.least >= 0 && kept > 0.9 && kept <= 1.0001 && energy >= plain && energy < 3 * plain);
        fx_gas_destroy(gas);
    }
}
