/* The gas whose state is the characteristic map. */
#include "../kit.h"

#define FRAME (1.0f / 24)

static fx_map_gas *map_gas(const fx_gas_desc *gas, float max_volume_error) {
    fx_map_gas_desc desc = fx_map_gas_defaults();
    desc.gas = *gas;
    desc.max_volume_error = max_volume_error;
    fx_map_gas *made;
    CHECK_OK(fx_map_gas_create(&desc, &made, &test_error));
    return made;
}

static fx_map_gas_report advance(fx_map_gas *gas, const fx_scene *scene, float dt) {
    fx_map_gas_report report;
    CHECK_OK(fx_map_gas_step(gas, scene, dt, &report, &test_error));
    return report;
}

static fx_gas_desc ring_tank(void) {
    fx_gas_desc desc = kit_still_gas(fx_v3(-0.8f, -0.4f, -0.8f), fx_v3(0.8f, 1.6f, 0.8f), 0.05f);
    desc.domain.walls = FX_WALL_ALL;
    desc.cfl = 1;
    return desc;
}

/* A disc of air that is pushed along y leaves a vortex ring at its rim: here of radius 0.3 m, with a Gaussian core.
   The first step takes the divergence out of it. */
static void add_ring(fx_grid *velocity, fx_grid *density) {
    const float radius = 0.3f, core = 0.11f;
    EACH_CELL(fx_grid_inspect(velocity)->domain.cells) {
        fx_vec3 p = kit_position(velocity, 1, i, j, k);
        kit_set(velocity, 1, i, j, k,
                2 * erfcf((hypotf(p.x, p.z) - radius) / core) * expf(-powf(p.y / core, 2)));
        p = kit_position(density, 0, i, j, k);
        if (hypotf(hypotf(p.x, p.z) - radius, p.y) < core) kit_set(density, 0, i, j, k, 1);
    }
}

TEST(map_ring, "effect/characteristic-map/a-vortex-ring-keeps-more-energy") {
    const fx_gas_desc desc = ring_tank();
    fx_gas *plain = kit_gas(&desc);
    fx_map_gas *mapped = map_gas(&desc, fx_map_gas_defaults().max_volume_error);
    add_ring(fx_gas_field(plain, "velocity"), fx_gas_field(plain, "density"));
    add_ring(fx_map_gas_field(mapped, "velocity"), fx_map_gas_field(mapped, "density"));
    kit_run(plain, NULL, 1, 1e-4f);
    advance(mapped, NULL, 1e-4f);
    const double energy = kit_energy(fx_gas_field(plain, "velocity")),
                 smoke = kit_energy(fx_gas_field(plain, "density"));
    int restarts = 0, substeps = 0;
    for (int step = 0; step < 36; step++) {
        kit_run(plain, NULL, 1, FRAME);
        const fx_map_gas_report report = advance(mapped, NULL, FRAME);
        restarts += report.restarts;
        substeps += report.gas.substeps;
    }
    const double kept[2] = {kit_energy(fx_gas_field(plain, "velocity")) / energy,
                            kit_energy(fx_map_gas_field(mapped, "velocity")) / energy},
                 sharp[2] = {kit_energy(fx_gas_field(plain, "density")) / smoke,
                             kit_energy(fx_map_gas_field(mapped, "density")) / smoke};
    const kit_moments a = kit_measure(fx_gas_field(plain, "density")),
                      b = kit_measure(fx_map_gas_field(mapped, "density"));
    test_note("energy kept: %.3f by MacCormack, %.3f by the map; of the smoke's square %.3f and %.3f; it "
              "went %.2f and "
              "%.2f m; %d restarts in %d substeps; mass %.3f",
              kept[0], kept[1], sharp[0], sharp[1], a.centre.y, b.centre.y, restarts, substeps,
              b.total / a.total);
    CHECK(kept[1] > 1.15 * kept[0] && kept[1] < 1 && sharp[1] > 1.3 * sharp[0]);
    CHECK(a.centre.y > 0.15f && fabsf(b.centre.y - a.centre.y) < 0.25f * a.centre.y);
    CHECK(restarts < substeps / 2);
    fx_gas_destroy(plain);
    fx_map_gas_destroy(mapped);
}

/* The largest |det - 1|, measured here from the map itself. */
static float volume_error(const fx_grid *map) {
    const fx_domain *domain = &fx_grid_inspect(map)->domain;
    fx_cells inner = domain->cells;
    float most = 0;
    for (int axis = 0; axis < 3; axis++) {
        inner.lo[axis] += 2;
        inner.hi[axis] -= 2;
    }
    EACH_CELL(inner) {
        fx_vec3 columns[3];
        for (int a = 0; a < 3; a++) {
            const fx_vec3 p = fx_domain_centre(domain, i, j, k),
                          unit = fx_v3((float)(a == 0), (float)(a == 1), (float)(a == 2));
            const fx_vec3 change =
                fx_v3_sub(fx_grid_sample_vector(map, fx_v3_madd(p, unit, domain->cell_size)),
                          fx_grid_sample_vector(map, fx_v3_madd(p, unit, -domain->cell_size)));
            columns[a] = fx_v3_madd(unit, change, 0.5f / domain->cell_size);
        }
        most = fx_maxf(most, fabsf(fx_v3_dot(columns[0], fx_v3_cross(columns[1], columns[2])) - 1));
    }
    return most;
}

TEST(map_determinant, "effect/characteristic-map/the-determinant-stays-within-its-bound") {
    const fx_gas_desc desc = ring_tank();
    const float bounds[] = {0.1f, 10};
    float worst[2] = {0, 0}, reported[2] = {0, 0};
    for (int b = 0; b < 2; b++) {
        fx_map_gas *gas = map_gas(&desc, bounds[b]);
        add_ring(fx_map_gas_field(gas, "velocity"), fx_map_gas_field(gas, "density"));
        advance(gas, NULL, 1e-4f);
        for (int step = 0; step < 12; step++) {
            reported[b] = fx_maxf(reported[b], advance(gas, NULL, FRAME).volume_error);
            worst[b] = fx_maxf(worst[b], volume_error(fx_map_gas_field(gas, "map")));
        }
        fx_map_gas_destroy(gas);
    }
    test_note("|det - 1| reaches %.3f under a bound of 0.1, and %.2f with no restarts", worst[0], worst[1]);
    CHECK(worst[0] <= reported[0] + 1e-3f && reported[0] <= 0.1f && worst[1] > 0.3f);
}

TEST(map_displace, "effect/characteristic-map/a-displacement-moves-the-smoke-as-asked") {
    fx_gas_desc desc = fx_map_gas_defaults().gas;
    desc.domain = fx_domain_box(fx_v3(-1, -0.4f, -1), fx_v3(2.5f, 2.4f, 1), 0.07f);
    desc.extent = FX_GAS_TILES;
    fx_map_gas *gas = map_gas(&desc, 0.25f);
    const fx_emitter source = fx_emitter_defaults();
    const fx_scene scene = kit_scene(&source, NULL, NULL);
    for (int frame = 0; frame < 20; frame++) advance(gas, &scene, FRAME);
    const fx_grid *density = fx_map_gas_field(gas, "density");
    const kit_moments before = kit_measure(density);

    /* On coarse cells of its own: 0.6 m along x, and half a metre more for each metre of height. */
    fx_grid *shear = kit_grid(fx_domain_box(fx_v3(-3, -3, -3), fx_v3(4, 4, 3), 0.5f), FX_STORAGE_DENSE, 3, 0);
    EACH_CELL(fx_grid_inspect(shear)->domain.cells)
        kit_set(shear, 0, i, j, k, 0.6f + 0.5f * kit_position(shear, 0, i, j, k).y);
    CHECK_OK(fx_map_gas_displace(gas, shear, &test_error));
    const kit_moments after = kit_measure(density);
    const fx_vec3 asked = fx_v3_add(before.centre, fx_v3(0.6f + 0.5f * before.centre.y, 0, 0));
    test_note("its centre is %.3f cells from where it was sent, with %.3f of the mass",
              fx_v3_distance(after.centre, asked) / 0.07, after.total / before.total);
    CHECK_BELOW(fx_v3_distance(after.centre, asked), 0.1 * 0.07);
    CHECK_NEAR(after.total, before.total, 0.02 * before.total);

    for (int frame = 0; frame < 6; frame++) advance(gas, NULL, FRAME);
    const kit_moments later = kit_measure(density);
    CHECK(fabsf(later.centre.x - after.centre.x) < 0.15f && later.centre.y > after.centre.y + 0.07f);
    kit_set(shear, 1, 0, 0, 0, INFINITY);
    CHECK_FAILS(fx_map_gas_displace(gas, shear, &test_error),
                "displacement holds a value that is not finite");
    fx_grid_destroy(shear);
    fx_map_gas_destroy(gas);
}

TEST(map_ghosts, "effect/characteristic-map/smoke-that-is-taken-away-stays-away") {
    fx_gas_desc desc = kit_still_gas(fx_v3(-0.8f, -0.4f, -0.4f), fx_v3(1.6f, 0.4f, 0.4f), 0.05f);
    desc.wind = fx_v3(0.7f, 0, 0);
    fx_map_gas *gas = map_gas(&desc, 0.25f);
    fx_grid *density = fx_map_gas_field(gas, "density");
    const fx_cells cube = {{-8, -3, -3}, {-2, 3, 3}};
    EACH_CELL(cube) kit_set(density, 0, i, j, k, 1);
    for (int frame = 0; frame < 12; frame++) CHECK(advance(gas, NULL, FRAME).restarts == 0);
    const kit_moments carried = kit_measure(density);
    CHECK_NEAR(carried.centre.x, -0.25 + 0.35, 0.01);
    CHECK(carried.most <= 1 && carried.most > 0.99f && carried.least == 0);
    fx_grid_clear(density);
    kit_set(density, 0, 2, 0, 0, 0.01f);
    for (int frame = 0; frame < 6; frame++) advance(gas, NULL, FRAME);
    CHECK_BELOW(kit_measure(density).most, 0.01);
    fx_map_gas_destroy(gas);
}
