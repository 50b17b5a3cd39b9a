/* Gas and liquid far from the world's origin, and from an emitter that outruns the frames. */
#include "liquid.h"

static fx_dvec3 origin_at(double metres) {
    return fx_d3(metres, metres / 10, -metres);
}

/* The scene is about a metre across. Floats step by a millimetre at 10 km, but solvers work in local coordinates. */
TEST(far_away, "effect/far-away/a-pool-and-a-puff-are-the-same-at-10-km") {
    fx_vec3 pools[2];
    kit_moments puffs[2];
    for (int n = 0; n < 2; n++) {
        fx_flip_desc tank = tank_of(fx_v3(1, 1, 0.5f), 1.0f / 16);
        fx_gas_desc air = fx_gas_defaults();
        air.domain = fx_domain_box(fx_v3(-0.5f, -0.3f, -0.5f), fx_v3(0.5f, 1.3f, 0.5f), 1.0f / 16);
        tank.domain.origin = air.domain.origin = origin_at(n * 1e4);
        const fx_emitter source = fx_emitter_defaults();
        const fx_scene scene = kit_scene(&source, NULL, NULL);
        fx_flip *flip = liquid_in(&tank, block_to(0.7f, 0.4f), NULL);
        fx_gas *gas = kit_gas(&air);
        flow_for(flip, NULL, 24, FRAME);
        kit_run(gas, &scene, 4, FRAME);
        kit_run(gas, NULL, 20, FRAME);
        pools[n] = centre_of(flip);
        puffs[n] = kit_measure(fx_gas_field(gas, "density"));
        fx_flip_destroy(flip);
        fx_gas_destroy(gas);
    }
    CHECK(pools[0].x > 0.4f && puffs[0].centre.y > 0.05f); /* both have moved */
    CHECK_BELOW(fx_v3_distance(pools[0], pools[1]), 1e-3);
    CHECK_BELOW(fx_v3_distance(puffs[0].centre, puffs[1].centre), 1e-3);
    CHECK_NEAR(puffs[1].total / puffs[0].total, 1, 1e-3);
}

/* ---- An emitter of radius 2 cells goes 20 cells a frame round an arc ---- */

#define CELL 0.05f
#define RADIUS (40 * CELL)
#define TURN 0.5f /* radians a frame */
enum { FRAMES = 3, PIECES = 8, SECTORS = 12 };

static fx_pose pose_on_arc(float frames) {
    return fx_pose_of(fx_v3(RADIUS * cosf(TURN * frames), 0, RADIUS * sinf(TURN * frames)),
                      fx_quat_identity());
}

static fx_emitter emitter_on_arc(int frame, float rate, fx_motion *path) {
    fx_emitter emitter = fx_emitter_defaults();
    for (int n = 0; n < PIECES; n++) {
        const float from = (float)n / PIECES, to = (float)(n + 1) / PIECES;
        path[n] = fx_motion_between(pose_on_arc((float)frame + from), from * FRAME,
                                    pose_on_arc((float)frame + to), to * FRAME);
    }
    emitter.region.shape = fx_shape_sphere(2 * CELL);
    emitter.region.path = path;
    emitter.region.path_count = PIECES;
    emitter.rate = rate;
    emitter.noise = emitter.heating = 0;
    return emitter;
}

/* Sectors are 5 cells long. Mass is shared between the two nearest, or a sector's edge would cut rows of cells. */
static void add_to_trail(double *sectors, fx_vec3 p, double mass) {
    const double at = atan2f(p.z, p.x) / (TURN * FRAMES) * SECTORS;
    for (int n = 0; n <= SECTORS; n++) sectors[n] += mass * fmax(1 - fabs(at - n), 0);
}

/* The trail's two ends fade. */
static void check_trail(const double *sectors, double total, float rate) {
    double least = sectors[2], most = least;
    for (int n = 2; n <= SECTORS - 2; n++) {
        least = fmin(least, sectors[n]);
        most = fmax(most, sectors[n]);
    }
    test_note("the mass along it varies by %.1f%%, and the total is %.4f of what was asked",
              100 * (most / least - 1), total / (rate * FRAMES * FRAME));
    CHECK_BELOW(most / least, 1.1);
    CHECK_NEAR(total / (rate * FRAMES * FRAME), 1, 0.01);
}

TEST(fast_smoke, "effect/fast-emitter/smoke-lies-evenly-along-an-arc") {
    const float rate = 1;
    const fx_gas_desc desc = kit_still_gas(fx_v3(-0.2f, -0.2f, -0.2f), fx_v3(2.3f, 0.2f, 2.3f), CELL);
    double sectors[SECTORS + 1] = {0};
    fx_gas *gas = kit_gas(&desc);
    for (int frame = 0; frame < FRAMES; frame++) {
        fx_motion path[PIECES];
        const fx_emitter emitter = emitter_on_arc(frame, rate, path);
        const fx_scene scene = kit_scene(&emitter, NULL, NULL);
        kit_run(gas, &scene, 1, FRAME);
    }
    const fx_grid *density = fx_gas_field(gas, "density");
    EACH_CELL(desc.domain.cells)
        add_to_trail(sectors, fx_domain_centre(&desc.domain, i, j, k), fx_grid_get(density, 0, i, j, k));
    check_trail(sectors, kit_measure(density).total, rate);
    fx_gas_destroy(gas);
}

TEST(fast_liquid, "effect/fast-emitter/liquid-lies-evenly-along-an-arc") {
    const float rate = 600;
    fx_flip_desc desc = fx_flip_defaults();
    double sectors[SECTORS + 1] = {0};
    fx_flip *flip;
    desc.domain = fx_domain_unbounded(CELL);
    desc.gravity.y = 0;
    CHECK_OK(fx_flip_create(&desc, &flip, &test_error));
    for (int frame = 0; frame < FRAMES; frame++) {
        fx_motion path[PIECES];
        const fx_emitter emitter = emitter_on_arc(frame, rate, path);
        const fx_scene scene = kit_scene(&emitter, NULL, NULL);
        flow_for(flip, &scene, 1, FRAME);
    }
    for (size_t n = 0; n < count_of(flip); n++) add_to_trail(sectors, positions_of(flip)[n], 1);
    check_trail(sectors, (double)count_of(flip) * desc.density * pow(CELL / 2, 3), rate);
    fx_flip_destroy(flip);
}
