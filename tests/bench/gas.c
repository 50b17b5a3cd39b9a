/* The scenes in the gas box: the unit cube, open at the top, with a solid ball in the middle. */
#include "../../fx_fluid.h"
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>

static const fx_vec3 solid_centre = {0.5f, 0.5f, 0.5f};
static const float solid_radius = 0.15f;

static fx_domain gas_box(int n) {
    fx_domain domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(1, 1, 1), 1.0f / (float)n);
    domain.walls = FX_WALL_ALL & ~FX_WALL_Y_HI;
    return domain;
}

static bool in_ball(int n, const int *cell, fx_vec3 centre, float radius) {
    return fx_v3_distance(
               fx_v3_scale(fx_v3((float)cell[0] + 0.5f, (float)cell[1] + 0.5f, (float)cell[2] + 0.5f),
                           1.0f / (float)n),
               centre) < radius;
}

static bool is_wall(int n, int axis, const int *cell) {
    return cell[axis] == 0 || (cell[axis] == n && axis != 1);
}

static float flux(const fx_grid *velocity, const fx_grid *open, int axis, int i, int j, int k) {
    return fx_grid_get(velocity, axis, i, j, k) * fx_grid_get(open, axis, i, j, k);
}

static double max_divergence(int n, const fx_grid *velocity, const fx_grid *open) {
    double most = 0;
    for (long cell = 0; cell < (long)n * n * n; cell++) {
        const int i = (int)(cell % n), j = (int)(cell / n % n), k = (int)(cell / n / n);
        double out = 0;
        for (int a = 0; a < 3; a++)
            out += flux(velocity, open, a, i + (a == 0), j + (a == 1), k + (a == 2)) -
                   flux(velocity, open, a, i, j, k);
        most = fmax(most, fabs(out) * n);
    }
    return most;
}

/* Over one channel: the sums of its values, their squares, and values times height, and how many show. */
typedef struct sums {
    double values, squares, moment, visible;
} sums;

static sums sum_channel(const fx_grid *grid, int channel) {
    sums total = {0, 0, 0, 0};
    for (size_t b = 0; b < fx_grid_block_count(grid); b++) {
        const fx_block block = fx_grid_block(grid, b);
        for (int k = block.cells.lo[2]; k < block.cells.hi[2]; k++) {
            for (int j = block.cells.lo[1]; j < block.cells.hi[1]; j++) {
                for (int i = block.cells.lo[0]; i < block.cells.hi[0]; i++) {
                    const double value = *fx_block_at(&block, channel, i, j, k);
                    total.values += value;
                    total.squares += value * value;
                    total.moment += value * (j + 0.5);
                    total.visible += value > 1e-3;
                }
            }
        }
    }
    return total;
}

static double kinetic_energy(int n, const fx_grid *velocity) {
    return (sum_channel(velocity, 0).squares + sum_channel(velocity, 1).squares +
            sum_channel(velocity, 2).squares) /
           2 / pow(n, 3);
}

static double wave(double a, double b, double c) {
    return 0.5 * sin(FX_PI * a) * (1 + cos(2 * FX_PI * b) * cos(3 * FX_PI * c)) +
           0.25 * sin(19 * FX_PI * a) * cos(13 * FX_PI * b) * cos(7 * FX_PI * c);
}

static void set_face(int n, int axis, const int *cell, fx_grid *velocity, fx_grid *open) {
    const fx_cells one = {{cell[0], cell[1], cell[2]}, {cell[0] + 1, cell[1] + 1, cell[2] + 1}};
    const int before[3] = {cell[0] - (axis == 0), cell[1] - (axis == 1), cell[2] - (axis == 2)};
    const bool solid =
        in_ball(n, cell, solid_centre, solid_radius) || in_ball(n, before, solid_centre, solid_radius);
    float value = 0;
    if (solid) bench_check(fx_grid_write(open, axis, one, &value, &bench_error));
    if (!solid && !is_wall(n, axis, cell)) {
        value = (float)wave((double)cell[axis] / n, (cell[(axis + 1) % 3] + 0.5) / n,
                            (cell[(axis + 2) % 3] + 0.5) / n);
    }
    bench_check(fx_grid_write(velocity, axis, one, &value, &bench_error));
}

static void set_waves(int n, fx_grid *velocity, fx_grid *open) {
    for (long index = 0; index < (long)n * (n + 1) * n; index++) {
        const int cell[3] = {(int)(index % n), (int)(index / n % (n + 1)), (int)(index / n / (n + 1))};
        for (int axis = 0; axis < 3; axis++) set_face(n, axis, cell, velocity, open);
    }
}

static fx_grid *face_grid(int n, float background, const fx_host *host) {
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = gas_box(n);
    desc.channels = 3;
    desc.staggered = true;
    desc.host = *host;
    for (int axis = 0; axis < 3; axis++) desc.background[axis] = background;
    fx_grid *grid;
    bench_check(fx_grid_create(&desc, &grid, &bench_error));
    return grid;
}

void bench_poisson(int n, const fx_host *host) {
    n = n ? n : 128;
    const double resident = bench_memory("VmRSS");
    fx_grid *velocity = face_grid(n, 0, host), *open = face_grid(n, 1, host);
    bench_check(fx_grid_activate(velocity, (fx_cells){{0, 0, 0}, {n, n + 1, n}}, &bench_error));
    set_waves(n, velocity, open);
    const double before = max_divergence(n, velocity, open);
    fx_projection projection = fx_projection_defaults();
    projection.velocity = velocity;
    projection.open = open;
    projection.tolerance = (float)(1e-4 * before);

    fx_pressure *pressure;
    fx_pressure_report report;
    bench_clock first = {0}, second = {0}, start = bench_now();
    bench_check(fx_pressure_create(host, &pressure, &bench_error));
    bench_check(fx_pressure_prepare(pressure, &projection, &bench_error));
    bench_check(fx_pressure_project(pressure, &projection, &report, &bench_error));
    bench_add(&first, start);
    set_waves(n, velocity, open);
    start = bench_now();
    bench_check(fx_pressure_project(pressure, &projection, &report, &bench_error));
    bench_add(&second, start);

    bench_print_run("poisson", n, host, second, 1, bench_memory("VmHWM") - resident);
    printf(",\"first_seconds\":%.5g,\"iterations\":%d,\"max_div_before\":%.5g,\"reduction\":%.5g,\"kinetic_"
           "energy\":%.5g}\n",
           first.wall, report.iterations, before, max_divergence(n, velocity, open) / before,
           kinetic_energy(n, velocity));
    fx_pressure_destroy(pressure);
    fx_grid_destroy(open);
    fx_grid_destroy(velocity);
}

/* The scene sets the density in a ball, which is not what an emitter does. */
static void refill_source(int n, fx_grid *density) {
    const fx_vec3 centre = {0.47f, 0.2f, 0.48f};
    const fx_cells box = fx_domain_cells(&fx_grid_inspect(density)->domain,
                                         fx_bounds_grow(fx_bounds_of(centre, centre), 0.12f));
    const int width = box.hi[0] - box.lo[0];
    float *row = bench_allocate((size_t)width, sizeof *row);
    for (int k = box.lo[2]; k < box.hi[2]; k++) {
        for (int j = box.lo[1]; j < box.hi[1]; j++) {
            const fx_cells cells = {{box.lo[0], j, k}, {box.hi[0], j + 1, k + 1}};
            fx_grid_read(density, 0, cells, row);
            for (int i = 0; i < width; i++)
                row[i] = in_ball(n, (int[]){box.lo[0] + i, j, k}, centre, 0.12f) ? 1 : row[i];
            bench_check(fx_grid_write(density, 0, cells, row, &bench_error));
        }
    }
    free(row);
}

enum { PLUME_STEPS = 12 };

static fx_gas *run_plume(int n, const fx_host *host, bench_clock *time, int *iterations) {
    fx_gas_desc desc = fx_gas_defaults();
    desc.domain = gas_box(n);
    desc.host = *host;
    desc.weight = -4;
    desc.dissipation = desc.confinement = desc.turbulence = 0;
    desc.max_substeps = 1;
    fx_collider ball = fx_collider_defaults();
    ball.region.shape = fx_shape_sphere(solid_radius);
    ball.region.motion.pose.position = solid_centre;
    fx_scene scene = fx_scene_defaults();
    scene.colliders = &ball;
    scene.collider_count = 1;

    fx_gas *gas;
    fx_gas_report report;
    bench_check(fx_gas_create(&desc, &gas, &bench_error));
    for (int step = 0; step < PLUME_STEPS; step++) {
        const bench_clock start = bench_now();
        refill_source(n, fx_gas_field(gas, "density"));
        bench_check(fx_gas_step(gas, &scene, 1.0f / 20, &report, &bench_error));
        bench_add(time, start);
        *iterations += report.iterations;
    }
    return gas;
}

void bench_plume(int n, const fx_host *host) {
    n = n ? n : 128;
    const int steps = PLUME_STEPS;
    const double resident = bench_memory("VmRSS");
    bench_clock time = {0};
    int iterations = 0;
    fx_gas *gas = run_plume(n, host, &time, &iterations);
    bench_print_run("plume", n, host, time, steps, bench_memory("VmHWM") - resident);
    const fx_grid *velocity = fx_gas_field(gas, "velocity");
    const sums smoke = sum_channel(fx_gas_field(gas, "density"), 0);
    printf(",\"iterations\":%.5g,\"total_density\":%.5g,\"smoke_fraction\":%.5g,\"centre_height\":%.5g,\"max_"
           "div\":%.5g,\"kinetic_energy\":%.5g}\n",
           (double)iterations / steps, smoke.values / pow(n, 3), smoke.visible / pow(n, 3),
           smoke.moment / smoke.values / n, max_divergence(n, velocity, fx_gas_field(gas, "open")),
           kinetic_energy(n, velocity));
    fx_gas_destroy(gas);
}

static fx_wavelet *refine(fx_gas *gas, const fx_grid *density, float speed_strength) {
    fx_wavelet_desc desc = fx_wavelet_defaults();
    desc.domain = fx_gas_describe(gas).domain;
    desc.host = fx_gas_describe(gas).host;
    desc.upscale = 4;
    desc.strength = 0;
    desc.speed_strength = speed_strength;
    desc.max_substeps = 1;
    fx_wavelet *wavelet;
    bench_check(fx_wavelet_create(&desc, &wavelet, &bench_error));
    bench_check(
        fx_wavelet_step(wavelet, fx_gas_field(gas, "velocity"), &density, NULL, 0, NULL, &bench_error));
    return wavelet;
}

/* Noise is made only near smoke, so this fills the box with smoke, and compares with and without. */
static double rms_added(int n, fx_gas *gas) {
    fx_grid *density = fx_gas_field(gas, "density");
    float *row = bench_allocate(8 * (size_t)n, sizeof *row), *plain_row = row + 4 * n;
    for (int i = 0; i < n; i++) row[i] = 1;
    for (int at = 0; at < n * n; at++)
        bench_check(fx_grid_write(density, 0, (fx_cells){{0, at % n, at / n}, {n, at % n + 1, at / n + 1}},
                                  row, &bench_error));
    fx_wavelet *noisy = refine(gas, density, 0.5f), *plain = refine(gas, density, 0);
    double sum = 0;
    for (int at = 0; at < 3 * 16 * n * n; at++) {
        const int j = at / 3 % (4 * n), k = at / 3 / (4 * n);
        const fx_cells cells = {{0, j, k}, {4 * n, j + 1, k + 1}};
        fx_grid_read(fx_wavelet_velocity(noisy), at % 3, cells, row);
        fx_grid_read(fx_wavelet_velocity(plain), at % 3, cells, plain_row);
        for (int i = 0; i < 4 * n; i++) sum += pow(row[i] - plain_row[i], 2);
    }
    fx_wavelet_destroy(noisy);
    fx_wavelet_destroy(plain);
    free(row);
    return sqrt(sum / pow(4 * n, 3));
}

void bench_turbulence(int n, const fx_host *host) {
    n = n ? n : 64;
    const double resident = bench_memory("VmRSS");
    bench_clock untimed = {0}, time = {0};
    int iterations = 0;
    fx_gas *gas = run_plume(n, host, &untimed, &iterations);
    fx_wavelet *wavelet = refine(gas, fx_gas_field(gas, "density"), 0.5f);
    const bench_clock start = bench_now();
    bench_check(
        fx_wavelet_step(wavelet, fx_gas_field(gas, "velocity"), NULL, NULL, 1.0f / 20, NULL, &bench_error));
    bench_add(&time, start);

    bench_print_run("turbulence", n, host, time, 1, bench_memory("VmHWM") - resident);
    const sums smoke = sum_channel(fx_wavelet_field(wavelet, 0), 0);
    fx_wavelet_destroy(wavelet);
    printf(",\"total_density\":%.5g,\"smoke_fraction\":%.5g,\"centre_height\":%.5g,\"rms_added\":%.5g}\n",
           smoke.values / pow(4 * n, 3), smoke.visible / pow(4 * n, 3), smoke.moment / smoke.values / (4 * n),
           rms_added(n, gas));
    fx_gas_destroy(gas);
}

/* Seconds a point, at the best of five goes over a lattice of points. SELMA if it is given, or else gridless. */
static double sample_cost(const fx_selma *selma, const fx_grid *field, const fx_flow_step *steps,
                          size_t step_count) {
    enum { SIDE = 32, POINTS = SIDE * SIDE * SIDE };
    static fx_vec3 points[POINTS];
    static float values[POINTS];
    const fx_domain lattice = gas_box(SIDE);
    double best = FX_FAR;
    for (int at = 0; at < POINTS; at++)
        points[at] = fx_domain_centre(&lattice, at % SIDE, at / SIDE % SIDE, at / SIDE / SIDE);
    for (int go = 0; go < 5; go++) {
        bench_clock time = {0}, start = bench_now();
        if (selma) fx_selma_sample(selma, points, POINTS, values);
        if (!selma)
            bench_check(fx_gridless_sample(field, steps, step_count, points, POINTS, values, &bench_error));
        bench_add(&time, start);
        best = fmin(best, time.wall / POINTS);
    }
    return best;
}

/* It has no peer. The plume's smoke goes on through the plume's last velocity. */
void bench_selma(int n, const fx_host *host) {
    n = n ? n : 48;
    bench_clock untimed = {0};
    int iterations = 0, bakes = 0;
    fx_gas *gas = run_plume(n, host, &untimed, &iterations);
    fx_selma_desc desc = fx_selma_defaults();
    desc.domain = fx_gas_describe(gas).domain;
    desc.field = fx_gas_field(gas, "density");
    desc.host = *host;
    fx_selma *selma;
    fx_flow_step steps[100];
    fx_grid *still = face_grid(n, 0, host); /* lets a fade end, and moves nothing */
    double fading = 0;
    bench_check(fx_selma_create(&desc, &selma, &bench_error));
    printf("{\"scene\":\"selma\",\"peer\":\"fx\"");
    for (size_t step = 1; step <= 100; step++) {
        fx_selma_report report;
        steps[step - 1] = (fx_flow_step){fx_gas_field(gas, "velocity"), 1.0f / 48};
        bench_check(fx_selma_step(selma, steps[0].velocity, steps[0].dt, &report, &bench_error));
        bakes += report.baked;
        if (report.baked) fading = sample_cost(selma, NULL, NULL, 0);
        if (step != 4 && step != 100) continue;
        bench_check(fx_selma_step(selma, still, desc.fade, NULL, &bench_error));
        printf(",\"selma_seconds_%zu\":%.3g,\"gridless_seconds_%zu\":%.3g", step,
               sample_cost(selma, NULL, NULL, 0), step, sample_cost(NULL, desc.field, steps, step));
    }
    printf(",\"bakes\":%d,\"selma_seconds_fading\":%.3g}\n", bakes, fading);
    fx_grid_destroy(still);
    fx_selma_destroy(selma);
    fx_gas_destroy(gas);
}
