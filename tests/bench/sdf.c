/* The distance field of a torus knot of 204,800 triangles, three cells to each side. */
#include "geometry.h"

#include <stdlib.h>

enum { RINGS = 1600, SIDES = 64, VERTICES = RINGS * SIDES, TRIANGLES = 2 * VERTICES, BAND = 3 };
static const double tube = 0.4;

static fx_dvec3 knot(double t) {
    return fx_d3((2 + cos(3 * t)) * cos(2 * t), (2 + cos(3 * t)) * sin(2 * t), sin(3 * t));
}

static uint32_t vertex(int ring, int side) {
    return (uint32_t)(ring % RINGS * SIDES + side % SIDES);
}

/* The scene samples at whole multiples of the cell size and we at centres, so the knot moves by `shift`. */
static void make_knot(fx_dvec3 shift, fx_vec3 *positions, uint32_t *indices) {
    for (int i = 0; i < RINGS; i++) {
        const double t = 2 * FX_PI * i / RINGS;
        const fx_dvec3 normal = fx_d3(cos(3 * t) * cos(2 * t), cos(3 * t) * sin(2 * t), sin(3 * t));
        const fx_dvec3 across = cross(fx_d3_sub(knot(t + 0.001), knot(t - 0.001)), normal);
        for (int j = 0; j < SIDES; j++) {
            const double a = 2 * FX_PI * j / SIDES;
            const fx_dvec3 out = fx_d3_add(fx_d3_scale(normal, cos(a)),
                                           fx_d3_scale(across, sin(a) / sqrt(dot(across, across))));
            positions[vertex(i, j)] =
                fx_v3_from(fx_d3_add(fx_d3_add(knot(t), shift), fx_d3_scale(out, tube)));
            const uint32_t quad[6] = {vertex(i, j), vertex(i, j + 1),     vertex(i + 1, j + 1),
                                      vertex(i, j), vertex(i + 1, j + 1), vertex(i + 1, j)};
            for (int c = 0; c < 6; c++) indices[6 * vertex(i, j) + (uint32_t)c] = quad[c];
        }
    }
}

/* In doubles and without the library, so that it checks it. */
static double triangle_distance(fx_dvec3 p, const fx_dvec3 *corners) {
    const fx_dvec3 normal = cross(fx_d3_sub(corners[1], corners[0]), fx_d3_sub(corners[2], corners[0]));
    double to_edge = 1e30;
    bool over = true;
    for (int c = 0; c < 3; c++) {
        const fx_dvec3 edge = fx_d3_sub(corners[(c + 1) % 3], corners[c]), offset = fx_d3_sub(p, corners[c]);
        const fx_dvec3 gap =
            fx_d3_sub(offset, fx_d3_scale(edge, fmin(fmax(dot(offset, edge) / dot(edge, edge), 0), 1)));
        to_edge = fmin(to_edge, sqrt(dot(gap, gap)));
        over = over && dot(cross(edge, offset), normal) > 0;
    }
    return over ? fabs(dot(fx_d3_sub(p, corners[0]), normal)) / sqrt(dot(normal, normal)) : to_edge;
}

static double exact_distance(const fx_triangles *mesh, fx_vec3 p, double cell_size) {
    double best = 1e30;
    for (size_t ring = 0; ring < RINGS; ring++) {
        const fx_vec3 centre = fx_v3_lerp(fx_triangles_vertex(mesh, ring * SIDES),
                                          fx_triangles_vertex(mesh, ring * SIDES + SIDES / 2), 0.5f);
        if (fx_v3_distance(p, centre) > tube + 4 * cell_size + 0.05) continue;
        for (size_t t = 2 * SIDES * ring; t < 2 * SIDES * (ring + 1); t++) {
            fx_dvec3 corners[3];
            get_triangle(mesh, t, corners);
            best = fmin(best, triangle_distance(fx_d3_from(p), corners));
        }
    }
    return best;
}

static void print_field(const fx_grid *field, const fx_triangles *mesh) {
    const fx_grid_desc *desc = fx_grid_inspect(field);
    size_t active = 0, inside = 0, samples = 0;
    double sum = 0, worst = 0;
    for (size_t b = 0; b < fx_grid_block_count(field); b++) {
        const fx_block block = fx_grid_block(field, b);
        for (int k = block.cells.lo[2]; k < block.cells.hi[2]; k++) {
            for (int j = block.cells.lo[1]; j < block.cells.hi[1]; j++) {
                for (int i = block.cells.lo[0]; i < block.cells.hi[0]; i++) {
                    const float value = *fx_block_at(&block, 0, i, j, k);
                    inside += value < 0;
                    active += fabsf(value) < desc->background[0];
                    if (fabsf(value) >= desc->background[0] || (i | j | k) & 7) continue;
                    const double exact = exact_distance(mesh, fx_domain_centre(&desc->domain, i, j, k),
                                                        desc->domain.cell_size);
                    const double error = fabs(fabsf(value) - exact) / desc->domain.cell_size;
                    sum += error;
                    worst = fmax(worst, error);
                    samples++;
                }
            }
        }
    }
    printf(",\"active_voxels\":%zu,\"inside_voxels\":%zu,\"samples\":%zu,\"mean_error_voxels\":%.2e,\"max_"
           "error_voxels\":%.2e",
           active, inside, samples, samples ? sum / (double)samples : 0, worst);
}

void bench_sdf(int n, const fx_host *host) {
    n = n ? n : 512;
    fx_vec3 *positions = bench_allocate(VERTICES, sizeof *positions);
    uint32_t *indices = bench_allocate(3 * TRIANGLES, sizeof *indices);
    make_knot(fx_d3(3.4 / n, 3.4 / n, 3.4 / n), positions, indices);
    fx_bvh_desc solid = fx_bvh_defaults();
    solid.triangles = fx_triangles_of(positions, VERTICES, indices, TRIANGLES);
    solid.host = *host;
    fx_sdf_desc sampling = fx_sdf_defaults();
    sampling.cell_size = (float)(6.8 / n);
    sampling.band = BAND;
    sampling.host = *host;

    fx_bvh *bvh;
    fx_grid *field;
    bench_clock time = {0}, start = bench_now();
    bench_check(fx_bvh_create(&solid, &bvh, &bench_error));
    bench_check(fx_sdf_create(&sampling, bvh, &field, &bench_error));
    bench_add(&time, start);
    rehearsal_note(time);

    printf("{\"scene\":\"sdf\",\"peer\":\"fx\",\"n\":%d,\"threads\":%d,\"seconds\":%.4f,\"peak_mb\":%.0f", n,
           fx_worker_count(host), time.wall, bench_memory("VmHWM") / 1048576);
    print_field(field, &solid.triangles);
    print_mesh(&solid.triangles);
    puts("}");
    fx_grid_destroy(field);
    fx_bvh_destroy(bvh);
    free(indices);
    free(positions);
}
