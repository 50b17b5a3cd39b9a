/* A car's emitters and colliders, in the gas solver. */
#include "../../fx_fluid.h"
#include "../unit/tread_rig.h"

#define ROAD_STRETCHES 24 /* of 1 m each */

typedef enum obstacles { NO_OBSTACLES, WHEELS_ONLY, BODY_ONLY, WHOLE_CAR } obstacles;

typedef struct cloud {
    double emitted, mass;             /* kg */
    fx_dvec3 centre, velocity;        /* m and m/s, weighted by mass */
    double stretches[ROAD_STRETCHES]; /* kg in each metre of road */
} cloud;

static void weigh_cell(cloud *dust, fx_gas *gas, fx_vec3 p, double mass) {
    if (mass <= 0) return;
    fx_vec3 velocity = fx_grid_sample_vector(fx_gas_field(gas, "velocity"), p);
    dust->mass += mass;
    dust->centre = fx_d3_add(dust->centre, fx_d3_scale(fx_d3_from(p), mass));
    dust->velocity = fx_d3_add(dust->velocity, fx_d3_scale(fx_d3_from(velocity), mass));
    if (p.z >= 0 && p.z < ROAD_STRETCHES) dust->stretches[(int)p.z] += mass;
}

static void weigh(cloud *dust, fx_gas *gas) {
    const fx_grid *density = fx_gas_field(gas, "density");
    const fx_domain *domain = &fx_grid_inspect(density)->domain;
    double volume = pow(domain->cell_size, 3);
    for (size_t b = 0; b < fx_grid_block_count(density); b++) {
        fx_block block = fx_grid_block(density, b);
        for (int32_t k = block.cells.lo[2]; k < block.cells.hi[2]; k++) {
            for (int32_t j = block.cells.lo[1]; j < block.cells.hi[1]; j++) {
                for (int32_t i = block.cells.lo[0]; i < block.cells.hi[0]; i++) {
                    weigh_cell(dust, gas, fx_domain_centre(domain, i, j, k),
                               *fx_block_at(&block, 0, i, j, k) * volume);
                }
            }
        }
    }
    dust->centre = fx_d3_scale(dust->centre, 1 / fmax(dust->mass, 1e-30));
    dust->velocity = fx_d3_scale(dust->velocity, 1 / fmax(dust->mass, 1e-30));
}

/* Air with no forces of its own, so that only the car moves the dust. */
static fx_gas *still_air(float cell_size, float road) {
    fx_gas_desc desc = fx_gas_defaults();
    desc.domain = fx_domain_box(fx_v3(-2.4f, 0, -5), fx_v3(2.4f, 2.4f, road + 4), cell_size);
    desc.domain.walls = FX_WALL_Y_LO;
    desc.weight = desc.dissipation = desc.confinement = desc.turbulence = desc.drag = 0;
    fx_gas *gas = NULL;
    CHECK_OK(fx_gas_create(&desc, &gas, &test_error));
    return gas;
}

static cloud raise_dust(rig *r, const fx_dust *source, obstacles solids, int first_frame, int frames) {
    float cell_size = test_is_long() ? 0.1f : 0.2f;
    fx_traffic *traffic = rig_traffic(r);
    fx_wake_desc desc = fx_wake_defaults();
    desc.cell_size = cell_size;
    desc.bodies = solids == BODY_ONLY || solids == WHOLE_CAR;
    desc.wheels = solids == WHEELS_ONLY || solids == WHOLE_CAR;
    fx_wake *wake = NULL;
    CHECK_OK(fx_wake_create(&desc, traffic, &wake, &test_error));
    fx_gas *gas = still_air(cell_size, (float)(r->cars[0].speed * (first_frame + frames) / 24));
    cloud dust;
    memset(&dust, 0, sizeof dust);
    for (int frame = first_frame; frame < first_frame + frames; frame++) {
        fx_scene scene;
        fx_gas_report report;
        CHECK_OK(fx_wake_scene(wake, source, frame / 24.0, 1.0f / 24, &scene, &test_error));
        CHECK_OK(fx_gas_step(gas, &scene, 1.0f / 24, &report, &test_error));
        dust.emitted += report.emitted;
    }
    weigh(&dust, gas);
    fx_gas_destroy(gas);
    fx_wake_destroy(wake);
    fx_traffic_destroy(traffic);
    return dust;
}

static rig *slipping(double speed, double slip) {
    rig *r = rig_plain(speed);
    for (int w = 0; w < 4; w++) r->cars[0].treads[w] = speed + slip;
    return r;
}

TEST(dust_slip, "effect/dust/grows-with-slip") {
    fx_dust source = fx_dust_defaults();
    double before = 0;
    for (int slip = 0; slip <= 10; slip += 5) {
        cloud dust = raise_dust(slipping(5, slip), &source, WHOLE_CAR, 0, 3);
        double rate =
            4 * RIG_WIDTH * (source.rolling * 5 + source.slipping * fmax((double)slip - source.threshold, 0));
        test_note("slip %2d m/s: %.3f kg emitted of %.3f asked, %.3f in the air", slip, dust.emitted,
                  rate / 8, dust.mass);
        CHECK_NEAR(dust.emitted, rate / 8, 0.15 * rate / 8);
        CHECK(dust.mass > 1.3 * before);
        before = dust.mass;
    }
}

TEST(dust_none, "effect/dust/none-at-rest-or-in-the-air") {
    fx_dust source = fx_dust_defaults();
    CHECK(raise_dust(rig_plain(0), &source, WHOLE_CAR, 0, 3).mass == 0);
    rig *r = slipping(5, 10);
    CHECK(raise_dust(r, &source, WHOLE_CAR, 28, 3).mass > 0.1);
    r->cars[0].hop = 1;
    r->cars[0].hop_time = 0.9;
    CHECK(raise_dust(r, &source, WHOLE_CAR, 28, 3).mass == 0);
}

TEST(dust_gaps, "effect/dust/no-gaps-at-50-m-s") {
    fx_dust source = fx_dust_defaults();
    source.grip = source.noise = 0; /* with nothing to stir it, the dust lies as it was laid */
    cloud dust = raise_dust(rig_plain(50), &source, NO_OBSTACLES, 0, 8);
    double least = FX_FAR, most = 0;
    for (int z = 4; z < 12; z++) { /* a frame covers 2.08 m */
        least = fmin(least, dust.stretches[z]);
        most = fmax(most, dust.stretches[z]);
    }
    test_note("from %.4f to %.4f kg in each metre; %.2f kg emitted, %.2f in the air", least, most,
              dust.emitted, dust.mass);
    CHECK(least > 0.9 * most); /* a puff a frame would leave some with none */
}

TEST(dust_throw, "effect/dust/takes-the-treads-velocity") {
    fx_dust source = fx_dust_defaults();
    cloud spun = raise_dust(slipping(3, 15), &source, WHOLE_CAR, 0, 4);
    cloud locked = raise_dust(slipping(10, -10), &source, WHEELS_ONLY, 0, 4);
    source.grip = 0;
    cloud unspun = raise_dust(slipping(3, 15), &source, WHOLE_CAR, 0, 4);
    cloud unlocked = raise_dust(slipping(10, -10), &source, WHEELS_ONLY, 0, 4);
    test_note("wheelspin: %.2f m/s forward and %.2f up; with no grip, %.2f and %.2f", spun.velocity.z,
              spun.velocity.y, unspun.velocity.z, unspun.velocity.y);
    test_note("locked: %.2f m/s forward; with no grip, %.2f", locked.velocity.z, unlocked.velocity.z);
    CHECK(spun.velocity.z < -1 && spun.velocity.y > 1 && unspun.velocity.z > spun.velocity.z + 1);
    CHECK(locked.velocity.z > unlocked.velocity.z + 0.3);
}

/* The wheels collide in neither run: on a fine grid their own wakes carry the dust, and hide the body's. */
TEST(dust_wake, "effect/dust/the-wake-drags-it") {
    fx_dust source = fx_dust_defaults();
    cloud with = raise_dust(rig_plain(12), &source, BODY_ONLY, 0, 18);
    cloud without = raise_dust(rig_plain(12), &source, NO_OBSTACLES, 0, 18);
    test_note("its centre is at %.2f m with the body, and %.2f m without", with.centre.z, without.centre.z);
    CHECK(with.centre.z > without.centre.z + 0.3);
}
