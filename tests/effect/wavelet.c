/* Wavelet turbulence. */
#include "../kit.h"

static fx_wavelet *wavelet_of(const fx_wavelet_desc *desc) {
    fx_wavelet *wavelet;
    CHECK_OK(fx_wavelet_create(desc, &wavelet, &test_error));
    return wavelet;
}

static fx_wavelet_desc wavelet_on(fx_domain domain, int upscale, float strength) {
    fx_wavelet_desc desc = fx_wavelet_defaults();
    desc.domain = domain;
    desc.upscale = upscale;
    desc.strength = strength;
    return desc;
}

static fx_wavelet_report follow(fx_wavelet *wavelet, const fx_grid *velocity, const fx_grid *field,
                                const fx_scene *scene, float dt) {
    fx_wavelet_report report;
    CHECK_OK(fx_wavelet_step(wavelet, velocity, field ? &field : NULL, scene, dt, &report, &test_error));
    return report;
}

static fx_gas *plume_gas(void) {
    fx_gas_desc desc = fx_gas_defaults();
    desc.domain = fx_domain_box(fx_v3(-1.2f, -0.4f, -1.2f), fx_v3(1.2f, 2.8f, 1.2f), 0.1f);
    return kit_gas(&desc);
}

static fx_grid *interpolated(const fx_grid *coarse, fx_domain fine) {
    const int channels = fx_grid_inspect(coarse)->channels;
    fx_grid *grid = kit_grid(fine, FX_STORAGE_DENSE, channels, 0);
    const fx_block all = fx_grid_block(grid, 0);
    for (int c = 0; c < channels; c++) {
        EACH_CELL(fine.cells)
            *fx_block_at(&all, c, i, j, k) = fx_grid_sample(coarse, c, kit_position(grid, c, i, j, k));
    }
    return grid;
}

/* The largest difference from carrying the interpolated smoke by the interpolated velocity. */
static float miss_of_plain_upsampling(fx_gas *gas, float strength) {
    const fx_grid *velocity = fx_gas_field(gas, "velocity"), *density = fx_gas_field(gas, "density");
    const fx_wavelet_desc desc = wavelet_on(fx_gas_describe(gas).domain, 2, strength);
    const fx_advect_desc stage = fx_advect_defaults();
    fx_wavelet *wavelet = wavelet_of(&desc);
    follow(wavelet, velocity, density, NULL, 0);
    CHECK(follow(wavelet, velocity, NULL, NULL, 0.04f).substeps == 1);

    const fx_domain fine = fx_grid_inspect(fx_wavelet_field(wavelet, 0))->domain;
    fx_grid *u = interpolated(velocity, fine), *before = interpolated(density, fine),
            *after = kit_grid(fine, FX_STORAGE_DENSE, 1, 0);
    fx_advect *advect;
    CHECK_OK(fx_advect_create(&stage, &advect, &test_error));
    CHECK_OK(fx_advect_field(advect, before, u, 0.04f, after, &test_error));
    float miss = 0;
    EACH_CELL(fine.cells)
        miss = fx_maxf(miss, fabsf(fx_grid_get(after, 0, i, j, k) -
                                   fx_grid_get(fx_wavelet_field(wavelet, 0), 0, i, j, k)));
    miss /= kit_measure(after).most;
    fx_advect_destroy(advect);
    fx_grid_destroy(u);
    fx_grid_destroy(before);
    fx_grid_destroy(after);
    fx_wavelet_destroy(wavelet);
    return miss;
}

TEST(wavelet_off, "effect/wavelet-turbulence/strength-0-is-plain-upsampling") {
    const fx_emitter source = fx_emitter_defaults();
    const fx_scene scene = kit_scene(&source, NULL, NULL);
    fx_gas *gas = plume_gas();
    kit_run(gas, &scene, 24, 1.0f / 24);
    const float without = miss_of_plain_upsampling(gas, 0), with = miss_of_plain_upsampling(gas, 2);
    test_note("largest difference: %.1e of the peak, and %.1e at strength 2", without, with);
    CHECK(without < 1e-4f && with > 1e-2f);
    fx_gas_destroy(gas);
}

/* Smoke everywhere, in a wind of 1 m/s along x, which may have ripples that its grid only just holds. */
typedef struct tunnel {
    fx_domain domain;
    fx_grid *velocity, *smoke;
} tunnel;

static tunnel tunnel_of(int cells, float ripple) {
    const fx_domain domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3_scale(fx_v3(1, 1, 1), (float)cells), 1);
    const tunnel scene = {domain, kit_grid(domain, FX_STORAGE_SPARSE, 3, 0),
                          kit_grid(domain, FX_STORAGE_SPARSE, 1, 0)};
    EACH_CELL(domain.cells) {
        kit_set(scene.velocity, 0, i, j, k, 1 + (j % 2 ? ripple : -ripple));
        kit_set(scene.velocity, 0, i + 1, j, k, 1 + (j % 2 ? ripple : -ripple));
        kit_set(scene.smoke, 0, i, j, k, 1);
    }
    return scene;
}

static void tunnel_free(tunnel *scene) {
    fx_grid_destroy(scene->velocity);
    fx_grid_destroy(scene->smoke);
}

/* The mean square of the velocity across the wind, all of which is noise, a cell or more from the sides. */
static double noise_energy(const tunnel *scene) {
    const int upscale = 3;
    const fx_wavelet_desc desc = wavelet_on(scene->domain, upscale, 1);
    fx_wavelet *wavelet = wavelet_of(&desc);
    follow(wavelet, scene->velocity, scene->smoke, NULL, 0);
    const int end = upscale * (scene->domain.cells.hi[0] - 1);
    const fx_cells inner = {{upscale, upscale, upscale}, {end, end, end}};
    double sum = 0;
    EACH_CELL(inner) {
        for (int axis = 1; axis < 3; axis++)
            sum += pow(fx_grid_get(fx_wavelet_velocity(wavelet), axis, i, j, k), 2);
    }
    fx_wavelet_destroy(wavelet);
    return sum / pow(end - upscale, 3);
}

/* Noise is a spline, and livelier at some places between its knots than at others. So this takes odd
   factors, lets it drift by fifths of a knot, and takes the mean. */
static double drifting_noise_energy(int upscale) {
    enum { STEPS = 5 };
    const float wind[3] = {1.0f / 3, 2.0f / 3, 2.0f / 3};
    const fx_cells inner = {{2 * upscale, 3 * upscale, 3 * upscale}, {9 * upscale, 9 * upscale, 9 * upscale}};
    tunnel scene = tunnel_of(10, 0);
    const fx_cells faces = fx_grid_extent(scene.velocity);
    EACH_CELL(faces) {
        for (int axis = 0; axis < 3; axis++) kit_set(scene.velocity, axis, i, j, k, wind[axis]);
    }
    fx_wavelet_desc desc = wavelet_on(scene.domain, upscale, 0);
    desc.speed_strength = 1;
    fx_wavelet *wavelet = wavelet_of(&desc);
    double sum = 0;
    for (int step = 0; step < STEPS; step++) {
        follow(wavelet, scene.velocity, scene.smoke, NULL, 0.3f);
        for (int axis = 0; axis < 3; axis++)
            EACH_CELL(inner)
                sum += pow(fx_grid_get(fx_wavelet_velocity(wavelet), axis, i, j, k) - wind[axis], 2);
    }
    fx_wavelet_destroy(wavelet);
    tunnel_free(&scene);
    return sum / (STEPS * 7 * 6 * 6 * pow(upscale, 3));
}

TEST(wavelet_octaves, "effect/wavelet-turbulence/octaves-follow-kolmogorov") {
    const double one = drifting_noise_energy(3), two = drifting_noise_energy(7),
                 three = drifting_noise_energy(9), law = pow(2, -5.0 / 3);
    test_note("the first octave has an energy of %.3f, and the next %.3f and %.3f of the one before; the law "
              "is %.3f",
              one, (two - one) / one, (three - two) / (two - one), law);
    CHECK_NEAR(one, 1, 0.1);
    CHECK_NEAR((two - one) / one, law, 0.1 * law);
    CHECK_NEAR((three - two) / (two - one), law, 0.1 * law);
}

/* Ripples of r m/s on 1 m/s put r m^2/s^2 in the energy's top band. */
TEST(wavelet_energy, "effect/wavelet-turbulence/noise-follows-the-smallest-eddies") {
    tunnel smooth = tunnel_of(16, 0), rippled = tunnel_of(16, 0.1f);
    const double expected = 2.0 / 3 * pow(0.5 * sqrt(2 * 0.1) * pow(2, -5.0 / 6), 2);
    const double quiet = noise_energy(&smooth), lively = noise_energy(&rippled);
    test_note("energy added: %.2g to a smooth wind, %.4f to a rippled one (%.4f expected)", quiet, lively,
              expected);
    CHECK_BELOW(quiet, 1e-4 * expected);
    CHECK_NEAR(lively, expected, 0.15 * expected);
    tunnel_free(&smooth);
    tunnel_free(&rippled);
}

TEST(wavelet_texture, "effect/wavelet-turbulence/noise-travels-with-the-flow") {
    enum { COUNT = 12 * 12 * 12 };
    static float before[COUNT], here[COUNT], downwind[COUNT];
    tunnel scene = tunnel_of(16, 0);
    fx_wavelet_desc desc = wavelet_on(scene.domain, 2, 0);
    desc.speed_strength = 0.1f;
    fx_wavelet *wavelet = wavelet_of(&desc);
    follow(wavelet, scene.velocity, scene.smoke, NULL, 0);
    fx_grid_read(fx_wavelet_velocity(wavelet), 1, (fx_cells){{10, 10, 10}, {22, 22, 22}}, before);
    for (int step = 0; step < 4; step++) follow(wavelet, scene.velocity, scene.smoke, NULL, 0.5f);
    fx_grid_read(fx_wavelet_velocity(wavelet), 1, (fx_cells){{10, 10, 10}, {22, 22, 22}}, here);
    fx_grid_read(fx_wavelet_velocity(wavelet), 1, (fx_cells){{14, 10, 10}, {26, 22, 22}}, downwind);
    double size = 0, stayed = 0, carried = 0;
    for (int n = 0; n < COUNT; n++) {
        size += before[n] * before[n];
        stayed += before[n] * here[n];
        carried += before[n] * downwind[n];
    }
    test_note("correlation: %.3f downwind, %.3f in place", carried / size, stayed / size);
    CHECK(carried > 0.99 * size && fabs(stayed) < 0.3 * size);
    fx_wavelet_destroy(wavelet);
    tunnel_free(&scene);
}

/* Of the smoke's logarithm, so that a thin edge counts as much as the dense source. */
static double roughness(const fx_grid *field) {
    double sum = 0;
    const fx_cells cells = fx_grid_extent(field);
    EACH_CELL(cells) {
        const float a = fx_grid_get(field, 0, i - 1, j, k), b = fx_grid_get(field, 0, i, j, k),
                    c = fx_grid_get(field, 0, i + 1, j, k);
        if (fx_minf(a, fx_minf(b, c)) > 0.02f) sum += pow(logf(a * c / (b * b)), 2);
    }
    return sum;
}

/* The share of the smoke that is in another block of four coarse cells than it should be. */
static double misplaced(const fx_grid *coarse, const fx_grid *fine, int upscale) {
    const fx_cells blocks = {{-3, -1, -3}, {3, 7, 3}};
    static float values[16 * 16 * 16];
    double wrong = 0, total = 0;
    EACH_CELL(blocks) {
        double means[2] = {0, 0};
        for (int which = 0; which < 2; which++) {
            const int n = which ? 4 * upscale : 4;
            fx_grid_read(which ? fine : coarse, 0,
                         (fx_cells){{n * i, n * j, n * k}, {n * i + n, n * j + n, n * k + n}}, values);
            for (int at = 0; at < n * n * n; at++) means[which] += values[at] / (double)(n * n * n);
        }
        wrong += fabs(means[1] - means[0]) / 2;
        total += means[0];
    }
    return wrong / total;
}

TEST(wavelet_shape, "effect/wavelet-turbulence/the-large-shape-stays") {
    const int upscale = test_is_long() ? 4 : 2;
    const fx_emitter source = fx_emitter_defaults();
    fx_collider ball = fx_collider_defaults();
    ball.region.motion.pose.position = fx_v3(0.1f, 0.9f, 0);
    const fx_scene scene = kit_scene(&source, &ball, NULL);
    fx_gas *gas = plume_gas();
    const fx_grid *velocity = fx_gas_field(gas, "velocity"), *density = fx_gas_field(gas, "density");
    fx_wavelet_desc desc = wavelet_on(fx_gas_describe(gas).domain, upscale, fx_wavelet_defaults().strength);
    fx_wavelet *noisy = wavelet_of(&desc);
    desc.strength = 0;
    fx_wavelet *plain = wavelet_of(&desc);
    fx_wavelet_report first = {0}, last = {0};
    for (int frame = 0; frame < 36; frame++) {
        kit_run(gas, &scene, 1, 1.0f / 24);
        follow(plain, velocity, density, &scene, 1.0f / 24);
        last = follow(noisy, velocity, density, &scene, 1.0f / 24);
        if (frame == 0) first = last;
    }
    const fx_grid *fine = fx_wavelet_field(noisy, 0);
    const kit_moments wanted = kit_measure(density), found = kit_measure(fine);
    const double detail = roughness(fine) / roughness(fx_wavelet_field(plain, 0));
    test_note(
        "mass %.3f of the coarse run's, centre %.2f cells off, %.3f misplaced; %.1f times the roughness",
        found.total / wanted.total, fx_v3_distance(found.centre, wanted.centre) / 0.1,
        misplaced(density, fine, upscale), detail);
    CHECK_NEAR(found.total, wanted.total, 0.03 * wanted.total);
    CHECK_BELOW(fx_v3_distance(found.centre, wanted.centre), 0.025);
    CHECK_BELOW(misplaced(density, fine, upscale), 0.05);
    CHECK(detail > 1.5 && found.least >= 0 && last.resets > 0);
    CHECK(fx_grid_sample(fine, 0, fx_v3(0.1f, 0.72f, 0)) == 0 &&
          fx_grid_sample(fine, 0, fx_v3(0.1f, 0.5f, 0)) > 0);
    CHECK_BELOW(first.cells, 0.2 * 24 * 32 * 24 * pow(upscale, 3));
    fx_wavelet_destroy(plain);
    fx_wavelet_destroy(noisy);
    fx_gas_destroy(gas);
}

/* The same coarse run is followed in steps of 1/96 s, and in steps four times as long. */
TEST(wavelet_rate, "effect/wavelet-turbulence/another-frame-rate-gives-much-the-same") {
    const fx_emitter source = fx_emitter_defaults();
    const fx_scene scene = kit_scene(&source, NULL, NULL);
    fx_gas *gas = plume_gas();
    const fx_grid *velocity = fx_gas_field(gas, "velocity"), *density = fx_gas_field(gas, "density");
    fx_wavelet_desc desc = wavelet_on(fx_gas_describe(gas).domain, test_is_long() ? 4 : 2, 2);
    fx_wavelet *slow = wavelet_of(&desc), *fast = wavelet_of(&desc);
    for (int step = 1; step <= 128; step++) {
        kit_run(gas, &scene, 1, 1.0f / 96);
        follow(fast, velocity, density, NULL, 1.0f / 96);
        if (step % 4 == 0) follow(slow, velocity, density, NULL, 1.0f / 24);
    }
    const fx_grid *at_24 = fx_wavelet_field(slow, 0), *at_96 = fx_wavelet_field(fast, 0);
    const double detail = roughness(at_96) / roughness(at_24),
                 mass = kit_measure(at_96).total / kit_measure(at_24).total;
    test_note("at 96 frames a second: %.2f of the roughness at 24, and %.3f of the mass", detail, mass);
    CHECK_NEAR(detail, 1, test_is_long() ? 0.15 : 0.35);
    CHECK_NEAR(mass, 1, 0.04);
    fx_wavelet_destroy(slow);
    fx_wavelet_destroy(fast);
    fx_gas_destroy(gas);
}

TEST(wavelet_refuses, "property/wavelet/refuses-bad-input-by-name") {
    tunnel scene = tunnel_of(4, 0), other = tunnel_of(5, 0);
    fx_wavelet_desc desc = wavelet_on(scene.domain, 17, 1);
    fx_wavelet *wavelet;
    CHECK_FAILS(fx_wavelet_create(&desc, &wavelet, &test_error), "upscale is 17");
    desc.upscale = 2;
    wavelet = wavelet_of(&desc);
    const fx_grid *smoke = scene.smoke;
    CHECK_FAILS(fx_wavelet_step(wavelet, other.velocity, &smoke, NULL, 1, NULL, &test_error),
                "another domain");
    CHECK_FAILS(fx_wavelet_step(wavelet, scene.velocity, &smoke, NULL, -1, NULL, &test_error), "dt is -1");
    kit_set(scene.smoke, 0, 1, 1, 1, NAN);
    CHECK_FAILS(fx_wavelet_step(wavelet, scene.velocity, &smoke, NULL, 1, NULL, &test_error), "fields[0]");
    fx_wavelet_destroy(wavelet);
    tunnel_free(&scene);
    tunnel_free(&other);
}
