/* A block of water, or of mud whose viscosity varies a thousandfold, collapses in a closed box. */
#include "../../fx_flip.h"
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct collapse {
    const char *name;
    int n, steps;
    float dt;        /* s */
    fx_bounds block; /* m */
    bool viscous;
} collapse;

static float seeded(uint32_t particle, uint32_t axis, int cube, int n) {
    uint32_t s = 3 * particle + axis + 1;
    for (int round = 0; round < 2; round++) {
        s *= 2654435761u;
        s ^= s >> 16;
    }
    return (float)((cube + 0.25 + s / 8589934592.0) / (2 * n));
}

static void seed(const collapse *scene, fx_points *particles) {
    const fx_cells cubes = fx_domain_box(scene->block.lo, scene->block.hi, 0.5f / (float)scene->n).cells;
    const int size[3] = {cubes.hi[0] - cubes.lo[0], cubes.hi[1] - cubes.lo[1], cubes.hi[2] - cubes.lo[2]};
    const uint32_t count = (uint32_t)size[0] * (uint32_t)size[1] * (uint32_t)size[2];
    const fx_column viscosity = fx_column_of("viscosity", FX_FLOAT32, 1);
    bench_check(fx_points_resize(particles, count, &bench_error));
    if (scene->viscous) bench_check(fx_points_add(particles, &viscosity, &bench_error));
    fx_vec3 *positions = fx_points_find(particles, "position")->data;
    float *viscosities = scene->viscous ? fx_points_find(particles, "viscosity")->data : NULL;
    for (uint32_t p = 0; p < count; p++) {
        positions[p] = fx_v3(seeded(p, 0, cubes.lo[0] + (int)p % size[0], scene->n),
                             seeded(p, 1, cubes.lo[1] + (int)p / size[0] % size[1], scene->n),
                             seeded(p, 2, cubes.lo[2] + (int)p / size[0] / size[1], scene->n));
        if (viscosities) viscosities[p] = 0.001f * powf(1000, 2 * positions[p].x - 0.5f);
    }
}

/* By a histogram, which needs no copy of fifty million particles. */
static double quantile(const fx_vec3 *positions, size_t count, int axis, double share) {
    enum { BINS = 100000 };
    uint32_t *counts = bench_allocate(BINS, sizeof *counts);
    for (size_t p = 0; p < count; p++) counts[(size_t)(fx_v3_at(positions[p], axis) * BINS)]++;
    size_t bin = 0;
    for (size_t below = counts[0]; (double)below < share * (double)count; below += counts[bin]) bin++;
    free(counts);
    return ((double)bin + 0.5) / BINS;
}

static double wet_cells(const fx_points *particles, int n) {
    const fx_vec3 *positions = fx_points_find(particles, "position")->data;
    const size_t side = (size_t)n;
    unsigned char *wet = bench_allocate(side * side * side / 8 + 1, 1);
    double count = 0;
    for (size_t p = 0; p < fx_points_count(particles); p++) {
        const fx_vec3 at = fx_v3_scale(positions[p], (float)n);
        const size_t cell = (size_t)at.x + side * ((size_t)at.y + side * (size_t)at.z);
        count += !(wet[cell / 8] >> cell % 8 & 1);
        wet[cell / 8] |= (unsigned char)(1 << cell % 8);
    }
    free(wet);
    return count;
}

static void print_quality(const fx_points *particles, int n, double cells_before) {
    const fx_vec3 *positions = fx_points_find(particles, "position")->data,
                  *velocities = fx_points_find(particles, "velocity")->data;
    const size_t count = fx_points_count(particles);
    double x = 0, y = 0, square = 0;
    for (size_t p = 0; p < count; p++) {
        x += positions[p].x;
        y += positions[p].y;
        square += fx_v3_dot(velocities[p], velocities[p]);
    }
    printf(",\"particles\":%zu,\"back\":%.5g,\"front\":%.5g,\"top\":%.5g,\"centre_x\":%.5g,\"centre_height\":"
           "%.5g,"
           "\"rms_speed\":%.5g,\"volume_drift\":%.5g}\n",
           count, quantile(positions, count, 0, 0.001), quantile(positions, count, 0, 0.999),
           quantile(positions, count, 1, 0.999), x / (double)count, y / (double)count,
           sqrt(square / (double)count), wet_cells(particles, n) / cells_before - 1);
}

static void run(const collapse *scene, const fx_host *host) {
    const double before = bench_memory("VmRSS");
    fx_flip_desc desc = fx_flip_defaults();
    desc.domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(1, 1, 1), 1 / (float)scene->n);
    desc.domain.walls = FX_WALL_ALL;
    desc.host = *host;
    desc.calming = -logf(0.95f) / scene->dt;
    desc.max_substeps = 1;
    desc.reseed = false;
    fx_flip *flip;
    bench_check(fx_flip_create(&desc, &flip, &bench_error));
    seed(scene, fx_flip_edit_particles(flip));
    const double cells = wet_cells(fx_flip_particles(flip), scene->n);
    bench_clock time = {0};
    double iterations = 0, viscosity_iterations = 0, residual = 0, viscosity_residual = 0;
    for (int step = 0; step < scene->steps; step++) {
        fx_flip_report report;
        const bench_clock start = bench_now();
        bench_check(fx_flip_step(flip, NULL, scene->dt, &report, &bench_error));
        bench_add(&time, start);
        iterations += (double)report.iterations / scene->steps / (scene->viscous ? 2 : 1);
        viscosity_iterations += (double)report.viscosity_iterations / scene->steps;
        residual = fmax(residual, report.residual);
        viscosity_residual = fmax(viscosity_residual, report.viscosity_residual);
    }
    bench_print_run(scene->name, scene->n, host, time, scene->steps, bench_memory("VmHWM") - before);
    printf(",\"iterations\":%.5g,\"max_div\":%.5g", iterations, residual);
    if (scene->viscous)
        printf(",\"viscosity_iterations\":%.5g,\"viscosity_residual\":%.5g", viscosity_iterations,
               viscosity_residual);
    print_quality(fx_flip_particles(flip), scene->n, cells);
    fx_flip_destroy(flip);
}

void bench_dam(int n, const fx_host *host) {
    const collapse scene = {"dam", n ? n : 128, 10, 1.0f / 50, {{0, 0, 0}, {0.25f, 0.5f, 1}}, false};
    run(&scene, host);
}

void bench_mud(int n, const fx_host *host) {
    const collapse scene = {"mud", n ? n : 64, 6, 1.0f / 30, {{0.25f, 0, 0.25f}, {0.75f, 0.5f, 0.75f}}, true};
    run(&scene, host);
}
