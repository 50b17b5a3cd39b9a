/* Water against experiment, and against its own volume. */
#include "liquid.h"

/* Martin and Moyce 1952, table 2: t sqrt(2 g / a), and the front over a, for a column a wide and 2 a high. */
static const float front[][2] = {{0.41f, 1.11f}, {0.84f, 1.22f}, {1.19f, 1.44f}, {1.43f, 1.67f},
                                 {1.63f, 1.89f}, {1.83f, 2.11f}, {1.98f, 2.33f}, {2.20f, 2.56f},
                                 {2.32f, 2.78f}, {2.51f, 3.00f}, {2.65f, 3.22f}, {2.83f, 3.44f},
                                 {2.98f, 3.67f}, {3.11f, 3.89f}, {3.33f, 4.11f}};
#define GATE_DELAY 0.25f /* on that clock: their gate took time to lift, and their floor had friction */

TEST(martin_moyce, "effect/dam-break/the-front-follows-martin-and-moyce") {
    const float a = 0.05715f, h = a / 20;
    for (int transfer = FX_TRANSFER_FLIP; transfer <= FX_TRANSFER_APIC; transfer++) {
        fx_flip_desc desc = tank_of(fx_v3(6 * a, 2.5f * a, 4 * h), h);
        desc.transfer = (fx_flip_transfer)transfer;
        fx_flip *flip = liquid_in(&desc, block_to(a, 2 * a), NULL);
        float clock = GATE_DELAY, worst = 0;
        for (size_t n = 0; n < sizeof front / sizeof *front; n++) {
            flow_for(flip, NULL, 2, (front[n][0] - clock) / sqrtf(2 * GRAVITY / a) / 2);
            clock = front[n][0];
            worst = fx_maxf(worst, fabsf((bounds_of(flip).hi.x + h / 4) / (a * front[n][1]) - 1));
        }
        test_note("%s: the front is at most %.1f%% off", transfer == FX_TRANSFER_FLIP ? "FLIP" : "APIC",
                  100 * worst);
        CHECK_BELOW(worst, 0.1);
        fx_flip_destroy(flip);
    }
}

/* With no viscosity the tank would slosh for minutes. */
static void slow_down(void *user, float time, const fx_vec3 *positions, const fx_vec3 *velocities,
                      size_t count, fx_vec3 *accelerations) {
    (void)user, (void)time, (void)positions;
    for (size_t n = 0; n < count; n++) accelerations[n] = fx_v3_madd(accelerations[n], velocities[n], -4);
}

/* The surface's height, and twice the particles' own, over what their volume asks. */
static void settle(fx_flip_transfer transfer, float correction, double *shares) {
    const int cells = test_is_long() ? 32 : 16;
    fx_flip_desc desc = tank_of(fx_v3(1, 1, 1), 1 / (float)cells);
    desc.transfer = transfer;
    desc.volume_correction = correction;
    fx_flip *flip = liquid_in(&desc, block_to(0.5f, 0.75f), NULL);
    const size_t count = count_of(flip);
    fx_force brake = fx_force_defaults();
    brake.function = slow_down;
    const fx_scene braked = kit_scene(NULL, NULL, &brake);
    flow_for(flip, NULL, test_is_long() ? 432 : 72, FRAME);
    flow_for(flip, &braked, 48, FRAME);
    shares[0] = level_of(flip) / 0.375;
    shares[1] = 2 * centre_of(flip).y / 0.375;
    CHECK(count_of(flip) == count);
    fx_flip_destroy(flip);
}

TEST(settled_volume, "effect/dam-break/it-settles-to-its-own-volume") {
    double shares[3][2];
    settle(FX_TRANSFER_FLIP, 0.5f, shares[0]);
    settle(FX_TRANSFER_APIC, 0.5f, shares[1]);
    settle(FX_TRANSFER_FLIP, 0, shares[2]);
    test_note("the level is %.3f of the true one with FLIP, %.3f with APIC, and %.3f uncorrected",
              shares[0][0], shares[1][0], shares[2][0]);
    for (int n = 0; n < 4; n++) CHECK_NEAR(shares[n / 2][n % 2], 1, 0.02);
    CHECK(fabs(shares[2][0] - 1) > 0.02);
}

/* ---- Density ---- */

/* Two layers with a ripple between them. Gives the mean height of what began on top, over the depth. */
static float upper_layer_after(float upper, float lower, bool column, fx_vec3 *centre) {
    const fx_flip_desc desc = tank_of(fx_v3(0.5f, 0.75f, 0), 1.0f / 64);
    fx_flip *flip = liquid_in(&desc, block_to(1, 0.5f), NULL);
    fx_points *particles = fx_flip_edit_particles(flip);
    int32_t *began_on_top = new_values(particles, "top", FX_INT32, 1);
    float *densities = column ? new_values(particles, "density", FX_FLOAT32, 1) : NULL;
    for (size_t n = 0; n < count_of(flip); n++) {
        const fx_vec3 p = positions_of(flip)[n];
        began_on_top[n] = p.y > 0.25f + 0.02f * cosf(2 * (float)FX_PI * p.x);
        if (column) densities[n] = began_on_top[n] ? upper : lower;
        if (upper == lower)
            ((fx_vec3 *)values_of(particles, "velocity"))[n].x = 0.2f * sinf(2 * (float)FX_PI * p.x);
    }
    flow_for(flip, NULL, upper == lower ? 6 : 120, FRAME);
    float sum = 0, count = 0;
    for (size_t n = 0; n < count_of(flip); n++) {
        const bool top = ((int32_t *)values_of(particles, "top"))[n];
        sum += top ? positions_of(flip)[n].y : 0;
        count += top ? 1.0f : 0.0f;
    }
    if (centre) *centre = centre_of(flip);
    fx_flip_destroy(flip);
    return sum / count / 0.5f;
}

TEST(overturns, "effect/variable-density/heavy-over-light-overturns-and-light-over-heavy-stays") {
    const float heavy = upper_layer_after(3000, 1000, true, NULL),
                light = upper_layer_after(1000, 3000, true, NULL),
                control = upper_layer_after(3000, 1000, false, NULL);
    test_note("the upper layer ends at %.2f of the depth if heavy, %.2f if light, and %.2f with one density",
              heavy, light, control);
    CHECK(heavy < 0.4f);
    CHECK_NEAR(light, 0.75, 0.02);
    CHECK_NEAR(control, 0.75, 0.02);
}

TEST(equal_densities, "effect/variable-density/equal-densities-match-the-plain-solver") {
    fx_vec3 with, without;
    const float height = upper_layer_after(1700, 1700, true, &with);
    CHECK_NEAR(upper_layer_after(1700, 1700, false, &without), height, 1e-4);
    CHECK(fabsf(with.x - 0.25f) > 1e-3f);
    CHECK_BELOW(fx_v3_distance(with, without), 5e-5);
}

/* ---- Surface tension ---- */

/* The seconds in which a round drop that was set swinging is round for the second time. 0 if it never is. */
static float swing(float tension, float radius) {
    fx_flip_desc desc = fx_flip_defaults();
    desc.domain = fx_domain_unbounded(radius / 8);
    desc.gravity.y = 0;
    desc.surface_tension = tension;
    fx_flip *flip = liquid_in(&desc, region_of(fx_shape_sphere(radius), fx_v3(0, 0, 0)), NULL);
    fx_vec3 *velocities = values_of(fx_flip_edit_particles(flip), "velocity");
    for (size_t n = 0; n < count_of(flip); n++) {
        const fx_vec3 p = positions_of(flip)[n];
        velocities[n] = fx_v3(12 * p.x, -6 * p.y, -6 * p.z);
    }
    const float dt = 0.001f;
    float stretch = 0, found = 0;
    for (int step = 1; step < 55 && found == 0; step++) {
        const float last = stretch;
        flow_for(flip, NULL, 1, dt);
        stretch = 0;
        for (size_t n = 0; n < count_of(flip); n++)
            stretch += powf(positions_of(flip)[n].x, 2) - powf(positions_of(flip)[n].y, 2);
        if (last < 0 && stretch >= 0) found = dt * ((float)step + stretch / (last - stretch));
    }
    fx_flip_destroy(flip);
    return found;
}

TEST(rayleigh, "effect/surface-tension/a-drop-swings-at-rayleighs-period") {
    const float radius = 0.003f, exact = 2 * (float)FX_PI / sqrtf(8 * 0.072f / (1000 * powf(radius, 3))),
                found = swing(0.072f, radius);
    test_note("%.3f of the exact period", found / exact);
    CHECK_NEAR(found, exact, 0.1 * exact);
    CHECK(swing(0, radius) == 0);
}

TEST(round_drop, "effect/surface-tension/a-cube-becomes-a-ball-and-stays-one") {
    fx_flip_desc desc = fx_flip_defaults();
    desc.domain = fx_domain_unbounded(0.001f);
    desc.gravity.y = 0;
    desc.surface_tension = 0.072f;
    desc.calming = 100;
    fx_flip *flip =
        liquid_in(&desc, region_of(fx_shape_box(fx_v3(0.004f, 0.004f, 0.004f)), fx_v3(0, 0, 0)), NULL);
    const float radius = 0.008f * cbrtf(0.75f / (float)FX_PI);
    size_t outside[2] = {0, 0};
    for (int after = 0; after < 2; after++) {
        if (after) flow_for(flip, NULL, 12, FRAME);
        const fx_vec3 centre = centre_of(flip);
        for (size_t n = 0; n < count_of(flip); n++)
            outside[after] += fx_v3_distance(positions_of(flip)[n], centre) > 1.1f * radius;
    }
    test_note("%zu of %zu particles are past 1.1 radii after 0.5 s, and %zu were", outside[1], count_of(flip),
              outside[0]);
    CHECK(outside[1] < outside[0] / 10);
    fx_flip_destroy(flip);
}
