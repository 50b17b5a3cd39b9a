/* Surface waves, by iWave and by eWave. */
#include "liquid.h"

#define CELL 0.1f

/* Undamped, and walled all round. */
static fx_waves_desc pond_of(fx_waves_method method, int width, int rows) {
    fx_waves_desc desc = fx_waves_defaults();
    desc.domain = fx_domain_unbounded(CELL);
    desc.domain.cells = (fx_cells){{0, 0, 0}, {width, 1, rows}};
    desc.domain.walls = FX_WALL_ALL;
    desc.method = method;
    desc.damping = 0;
    return desc;
}

static fx_waves *waves_of(const fx_waves_desc *desc) {
    fx_waves *waves;
    CHECK_OK(fx_waves_create(desc, &waves, &test_error));
    return waves;
}

static float *wave_at(fx_waves *waves, const char *field, int i, int k) {
    const fx_block block = fx_waves_field(waves, field);
    return fx_block_at(&block, 0, i, 0, k);
}

static void ripple_for(fx_waves *waves, const fx_scene *scene, int steps, float dt) {
    for (int step = 0; step < steps; step++) CHECK_OK(fx_waves_step(waves, scene, dt, NULL, &test_error));
}

static double energy_of(fx_waves *waves) {
    double energy;
    CHECK_OK(fx_waves_energy(waves, &energy, &test_error));
    return energy;
}

/* A standing wave of so many half waves along x and z. Gives its exact frequency. */
static double set_mode(fx_waves *waves, int along_x, int along_z) {
    const fx_waves_desc desc = fx_waves_describe(waves);
    const double x = FX_PI * along_x / desc.domain.cells.hi[0], z = FX_PI * along_z / desc.domain.cells.hi[2],
                 wavenumber = hypot(x, z) / CELL;
    EACH_CELL(desc.domain.cells)
        *wave_at(waves, "height", i, k) = (float)(0.01 * cos(x * (i + 0.5)) * cos(z * (k + 0.5)));
    return sqrt(desc.gravity * wavenumber * tanh(wavenumber * desc.depth));
}

/* Three heights a step apart tell the frequency, if that step is under half a period. */
static double frequency_of(fx_waves *waves, float dt) {
    const double first = *wave_at(waves, "height", 0, 0);
    ripple_for(waves, NULL, 1, dt);
    return acos(*wave_at(waves, "height", 0, 0) / first) / dt;
}

TEST(iwave_dispersion, "effect/iwave/frequency-follows-deep-water-along-an-axis-and-a-diagonal") {
    const fx_waves_desc desc = pond_of(FX_WAVES_IWAVE, 168, 168);
    double worst = 0;
    for (int diagonal = 0; diagonal < 2; diagonal++) {
        for (int halves = diagonal ? 10 : 14; halves <= (diagonal ? 60 : 84);
             halves += 2) { /* 24 to 4 cells */
            fx_waves *waves = waves_of(&desc);
            const double exact = set_mode(waves, halves, diagonal * halves);
            worst = fmax(worst, fabs(frequency_of(waves, 0.125f) / exact - 1));
            fx_waves_destroy(waves);
        }
    }
    test_note("at most %.1f%% off", 100 * worst);
    CHECK_BELOW(worst, 0.1);
}

TEST(ewave_dispersion, "effect/ewave/dispersion-is-exact-at-any-step-depth-and-size") {
    const int sizes[][2] = {{64, 32}, {45, 70}, {67, 101}, {1, 26}};
    const float steps[] = {0.004f, 0.1f, 7.3f}, depths[] = {FX_FAR, 0.15f};
    double worst = 0;
    for (int n = 0; n < 4 * 3 * 2 * 3; n++) {
        fx_waves_desc desc = pond_of(FX_WAVES_EWAVE, sizes[n % 4][0], sizes[n % 4][1]);
        desc.depth = depths[n / 12 % 2];
        fx_waves *waves = waves_of(&desc);
        const int count = n / 4 % 3 ? 3 : 50, halves = 1 + 11 * (n / 24);
        const double phase = set_mode(waves, n % 4 == 3 ? 0 : halves, halves + 1) * steps[n / 4 % 3] * count,
                     first = *wave_at(waves, "height", 0, 0);
        ripple_for(waves, NULL, count, steps[n / 4 % 3]);
        worst = fmax(worst, fabs(*wave_at(waves, "height", 0, 0) / first - cos(phase)));
        fx_waves_destroy(waves);
    }
    test_note("the height is at most %.1e of the amplitude off, after up to 70 periods", worst);
    CHECK_BELOW(worst, 1e-3);
}

/* A ring of no net volume, whose waves are about 10 cells long. */
static void drop_at(fx_waves *waves, int x, int z) {
    const fx_cells cells = fx_waves_describe(waves).domain.cells;
    EACH_CELL(cells) {
        const float square = (float)((i - x) * (i - x) + (k - z) * (k - z)) / 12;
        *wave_at(waves, "height", i, k) += 0.01f * (1 - square) * expf(-square);
    }
}

/* The sum of squared heights in some columns; and the mean distance of that from a cell, in cells. */
static double unrest_in(fx_waves *waves, int first, int end, int x, int z, double *radius) {
    fx_cells cells = fx_waves_describe(waves).domain.cells;
    double sum = 0, moment = 0;
    cells.lo[0] = first;
    cells.hi[0] = end;
    EACH_CELL(cells) {
        sum += pow(*wave_at(waves, "height", i, k), 2);
        moment += pow(*wave_at(waves, "height", i, k), 2) * hypot(i - x, k - z);
    }
    if (radius) *radius = moment / sum;
    return sum;
}

static void check_rings(fx_waves_method method) {
    const fx_waves_desc desc = pond_of(method, 121, 121);
    fx_collider pier = collider_of(fx_shape_box(fx_v3(0.4f, 9, 99)), fx_v3(7.8f, 0, 0));
    const fx_scene scene = kit_scene(NULL, &pier, NULL);
    double radius, near_side[3], far_side[3];
    for (int wall = 0; wall < 3; wall++) {
        fx_waves *waves = waves_of(&desc);
        drop_at(waves, 60, 60);
        EACH_CELL(desc.domain.cells)
            *wave_at(waves, "open", i, k) = wall == 2 && i >= 74 && i < 82 ? 0.0f : 1.0f;
        ripple_for(waves, wall == 1 ? &scene : NULL, 120, FRAME);
        near_side[wall] = unrest_in(waves, 0, 74, 0, 0, NULL);
        far_side[wall] = unrest_in(waves, 82, 121, 0, 0, NULL);
        if (!wall) unrest_in(waves, 0, 121, 60, 60, &radius);
        if (!wall) CHECK_NEAR(*wave_at(waves, "height", 90, 60), *wave_at(waves, "height", 60, 30), 1e-7);
        fx_waves_destroy(waves);
    }
    const double group_speed = sqrt(GRAVITY * CELL / 0.62) / 2;
    test_note("the rings are %.2f as far as their group speed gives; a wall passes %.3f of them, and leaves "
              "%.2f as much before it",
              radius * CELL / (5 * group_speed), far_side[1] / far_side[0], near_side[1] / near_side[0]);
    CHECK_NEAR(radius * CELL, 5 * group_speed, 0.15 * 5 * group_speed);
    for (int wall = 1; wall < 3; wall++)
        CHECK(far_side[wall] < 0.05 * far_side[0] && near_side[wall] > 1.2 * near_side[0]);
}

TEST(iwave_rings, "effect/iwave/rings-spread-and-reflect") {
    check_rings(FX_WAVES_IWAVE);
}

TEST(ewave_rings, "effect/ewave/rings-spread-and-reflect") {
    check_rings(FX_WAVES_EWAVE);
}

/* Noise round a pier: the least and the most energy, over what it had. */
static void energy_range(fx_waves_method method, float dt, int steps, double *range) {
    const fx_waves_desc desc = pond_of(method, 30, 26);
    const fx_collider pier = collider_of(fx_shape_cylinder(0.45f, 9), fx_v3(1.2f, 0, 1.4f));
    const fx_scene scene = kit_scene(NULL, &pier, NULL);
    fx_waves *waves = waves_of(&desc);
    EACH_CELL(desc.domain.cells)
        *wave_at(waves, "height", i, k) = 0.01f * (fx_random(1, (uint64_t)i + 100 * (uint64_t)k) - 0.5f);
    ripple_for(waves, &scene, 1, dt);
    const double start = energy_of(waves);
    for (int done = 0; done < steps; done += 97) {
        ripple_for(waves, &scene, 97, dt);
        range[0] = fmin(range[0], energy_of(waves) / start);
        range[1] = fmax(range[1], energy_of(waves) / start);
    }
    fx_waves_destroy(waves);
}

TEST(iwave_energy, "effect/iwave/energy-holds-for-ten-thousand-steps") {
    double range[2] = {1, 1};
    energy_range(FX_WAVES_IWAVE, FRAME, 10000, range);
    energy_range(FX_WAVES_IWAVE, 1.0f / 240, test_is_long() ? 10000 : 1000, range);
    energy_range(FX_WAVES_IWAVE, 1.0f / 6, test_is_long() ? 10000 : 1000, range);
    test_note("from %.4f to %.4f of its start", range[0], range[1]);
    CHECK(range[0] > 0.99 && range[1] < 1.01);
}

TEST(ewave_energy, "effect/ewave/an-obstacle-never-adds-energy") {
    double range[2] = {1, 1};
    energy_range(FX_WAVES_EWAVE, 1.0f / 240, test_is_long() ? 10000 : 2000, range);
    energy_range(FX_WAVES_EWAVE, 1.0f / 6, test_is_long() ? 10000 : 2000, range);
    CHECK(range[1] < 1.01);
}

static void check_losses(fx_waves_method method) {
    double left[3];
    for (int n = 0; n < 3; n++) {
        fx_waves_desc desc = pond_of(method, 96, 90);
        desc.damping = n == 1 ? 0.1f : 0;
        desc.domain.walls = n == 2 ? 0 : FX_WALL_ALL;
        fx_waves *waves = waves_of(&desc);
        drop_at(waves, 48, 45);
        ripple_for(waves, NULL, 1, 0.05f);
        const double start = energy_of(waves);
        ripple_for(waves, NULL, 320, 0.05f);
        left[n] = energy_of(waves) / start;
        fx_waves_destroy(waves);
    }
    test_note("after 16 s, walls leave %.3f of the energy, damping %.3f, and open sides %.4f", left[0],
              left[1], left[2]);
    CHECK_NEAR(left[0], 1, 0.001);
    CHECK_NEAR(left[1], exp(-1.6), 0.002);
    CHECK_BELOW(left[2], 0.01);
}

TEST(iwave_losses, "effect/iwave/damping-has-its-rate-and-open-sides-absorb") {
    check_losses(FX_WAVES_IWAVE);
}

TEST(ewave_losses, "effect/ewave/damping-has-its-rate-and-open-sides-absorb") {
    check_losses(FX_WAVES_EWAVE);
}

TEST(wave_sources, "effect/iwave/emitters-and-colliders-add-their-volume") {
    const fx_waves_desc desc = pond_of(FX_WAVES_IWAVE, 64, 64);
    fx_emitter tap = fx_emitter_defaults();
    tap.region.motion.pose.position = fx_v3(2, 0, 2);
    tap.rate = 50;
    fx_collider ball = collider_of(fx_shape_sphere(0.5f), fx_v3(4, 0.6f, 4));
    ball.region.motion.velocity.y = -0.6f;
    for (int n = 0; n < 2; n++) {
        const fx_scene scene = kit_scene(n ? NULL : &tap, n ? &ball : NULL, NULL);
        const double expected = n ? FX_PI / 12 : 0.05;
        fx_waves *waves = waves_of(&desc);
        double volume = 0;
        ripple_for(waves, &scene, 1, 1);
        EACH_CELL(desc.domain.cells) volume += *wave_at(waves, "height", i, k) * CELL * CELL;
        CHECK_NEAR(volume, expected, 0.02 * expected);
        fx_waves_destroy(waves);
    }
}

/* A pontoon with a draught of 1 m lies across a channel. Gives the share of a wave's squared height that gets past it. */
static double share_past_pontoon(fx_waves_method method, float wall_depth) {
    fx_waves_desc desc = pond_of(method, 96, 4);
    desc.wall_depth = wall_depth;
    const fx_collider pontoon = collider_of(fx_shape_box(fx_v3(0.6f, 1, 9)), fx_v3(4.8f, 0, 0));
    const fx_scene scene = kit_scene(NULL, &pontoon, NULL);
    fx_waves *waves = waves_of(&desc);
    double squares[2] = {0, 0};
    EACH_CELL(desc.domain.cells)
        *wave_at(waves, "height", i, k) = 0.01f * expf(-(float)(i * i) / 200) * cosf(0.5f * (float)i);
    ripple_for(waves, &scene, 240, FRAME);
    EACH_CELL(desc.domain.cells) squares[i >= 48] += pow(*wave_at(waves, "height", i, k), 2);
    fx_waves_destroy(waves);
    return squares[1] / (squares[0] + squares[1]);
}

TEST(wall_depth, "effect/ewave/only-a-collider-deeper-than-the-wall-depth-reflects") {
    for (int method = FX_WAVES_EWAVE; method <= FX_WAVES_IWAVE; method++) {
        const double wall = share_past_pontoon((fx_waves_method)method, 0.8f),
                     floating = share_past_pontoon((fx_waves_method)method, 1.2f);
        test_note("%.3f gets past it as a wall, and %.3f afloat", wall, floating);
        CHECK(wall < 0.05 && floating > 0.8);
    }
}

/* Half of the wake, beside a wall that mirrors it. The source is a hollow exp(-2 pi^2 r^2 / L^2), as in Darmon,
   Benzaquen and Raphael, whose Froude number is speed / sqrt(g L). */
static double wake_angle(float froude) {
    const float wavelength = 32 * CELL, speed = sqrtf(GRAVITY * wavelength / (2 * (float)FX_PI)),
                size = speed * speed / (GRAVITY * froude * froude), dt = CELL / speed;
    fx_waves_desc desc = pond_of(FX_WAVES_EWAVE, 512, 128);
    desc.domain.walls = FX_WALL_Z_LO;
    desc.absorber = 3;
    fx_waves *waves = waves_of(&desc);
    const int last = 470;
    for (int at = 30; at < last; at++) {
        const fx_cells around = {{at - 20, 0, 0}, {at + 22, 1, 20}};
        EACH_CELL(around) {
            for (int side = 0; side < 2; side++) {
                const float distance = hypotf((float)(i - at - side), (float)k + 0.5f) * CELL / size;
                *wave_at(waves, "height", i, k) +=
                    (side ? 0.01f : -0.01f) * expf(-2 * (float)(FX_PI * FX_PI) * distance * distance);
            }
        }
        ripple_for(waves, NULL, 1, dt);
    }
    double tallest = 0, angle = 0;
    const fx_cells astern = {{last - 176, 0, 0}, {last - 144, 1, 96}};
    EACH_CELL(astern) {
        if (fabsf(*wave_at(waves, "height", i, k)) <= tallest) continue;
        tallest = fabsf(*wave_at(waves, "height", i, k));
        angle = atan2(k + 0.5, last - i) * 180 / FX_PI;
    }
    fx_waves_destroy(waves);
    return angle;
}

TEST(kelvin, "effect/ewave/a-wake-has-kelvins-angle") {
    const double angle = wake_angle(0.5f);
    test_note("the tallest waves lie at %.1f degrees", angle);
    CHECK(angle > 16 && angle < 20);
}
