/* Two million particles, in a wavy pool, a thin sheet and spray, to a mesh. */
#include "../../fx_mesh.h"
#include "geometry.h"

#include <stdlib.h>

static const double spacing = 0.01;

typedef struct spray {
    fx_vec3 *positions;
    size_t count;
    double sum; /* of all coordinates */
} spray;

static double unit(uint32_t x) {
    x = (x ^ x >> 16) * 0x7feb352du;
    x = (x ^ x >> 15) * 0x846ca68bu;
    return ((x ^ x >> 16) >> 8) / 16777216.0;
}

/* The scene samples at whole multiples of the cell size and we at centres, so the particles move by half a cell. */
static void add(spray *all, fx_dvec3 centre, fx_dvec3 spread) {
    const uint32_t key = 3 * (uint32_t)all->count + 1;
    const fx_dvec3 p =
        fx_d3(centre.x + spread.x * (unit(key) - 0.5), centre.y + spread.y * (unit(key + 1) - 0.5),
              centre.z + spread.z * (unit(key + 2) - 0.5));
    all->sum += spacing * (p.x + p.y + p.z);
    all->positions[all->count++] = fx_v3_from(fx_d3_scale(fx_d3_add(p, fx_d3(0.25, 0.25, 0.25)), spacing));
}

static spray make_particles(int n) {
    spray all = {bench_allocate((size_t)n * (size_t)n * (size_t)(n / 7 + 3), sizeof(fx_vec3)), 0, 0};
    const fx_dvec3 jitter = {0.5, 0.5, 0.5};
    for (int i = 0; i < n; i++) {
        for (int k = 0; k < n; k++) {
            const double u = (i + 0.5) / n, w = (k + 0.5) / n;
            const double depth = n * (0.115 + 0.02 * sin(6 * FX_PI * u) * cos(4 * FX_PI * w) +
                                      0.008 * sin(2 * FX_PI * (7 * u + 5 * w)));
            for (int j = 0; j + 0.5 < depth; j++) add(&all, fx_d3(i + 0.5, j + 0.5, k + 0.5), jitter);
        }
    }
    for (int i = n / 8; i < n - n / 8; i++) {
        for (int j = 0; j < n / 2; j++) {
            for (int layer = 0; layer < 2; layer++)
                add(&all,
                    fx_d3(i + 0.5, 0.17 * n + j, 0.5 * n + 0.1 * j * sin(4 * FX_PI * (i + 0.5) / n) + layer),
                    jitter);
        }
    }
    for (int drop = 0; drop < n * n / 16; drop++)
        add(&all, fx_d3(0.5 * n, 0.45 * n, 0.5 * n), fx_d3(n, 0.5 * n, n));
    return all;
}

static void print_field(const fx_grid *field) {
    size_t active = 0, inside = 0;
    for (size_t b = 0; b < fx_grid_block_count(field); b++) {
        const fx_block block = fx_grid_block(field, b);
        for (int k = block.cells.lo[2]; k < block.cells.hi[2]; k++) {
            for (int j = block.cells.lo[1]; j < block.cells.hi[1]; j++) {
                for (int i = block.cells.lo[0]; i < block.cells.hi[0]; i++) {
                    inside += *fx_block_at(&block, 0, i, j, k) < 0;
                    active += fabsf(*fx_block_at(&block, 0, i, j, k)) < fx_grid_inspect(field)->background[0];
                }
            }
        }
    }
    printf(",\"active_voxels\":%zu,\"inside_voxels\":%zu", active, inside);
}

/* What a user gets with no settings: the fit, the fix for blobs, smoothing and normals. */
static double time_defaults(const fx_points *particles, const fx_host *host) {
    fx_surface_desc desc = fx_surface_defaults();
    desc.host = *host;
    fx_mesh *mesh;
    const bench_clock start = bench_now();
    bench_check(fx_surface_mesh(&desc, particles, NULL, &mesh, &bench_error));
    const double seconds = bench_now().wall - start.wall;
    fx_mesh_destroy(mesh);
    return seconds;
}

void bench_surface(int n, const fx_host *host) {
    n = n ? n : 256;
    const spray all = make_particles(n);
    fx_surface_desc desc = fx_surface_defaults();
    desc.radius = (float)spacing;
    desc.cell_size = (float)spacing / 2;
    desc.look.influence = 2;
    desc.look.smoothing = 0;
    desc.fix_blobs = false;
    desc.host = *host;
    fx_column positions = fx_column_of("position", FX_FLOAT32, 3);
    positions.data = all.positions;

    fx_points *particles;
    fx_grid *field;
    fx_mesh *mesh;
    bench_clock time = {0};
    const bench_clock start = bench_now();
    bench_check(fx_points_create(all.count, host, &particles, &bench_error));
    bench_check(fx_points_add(particles, &positions, &bench_error));
    bench_check(fx_surface_field(&desc, particles, &field, &bench_error));
    const double field_seconds = bench_wall() - start.wall;
    bench_check(fx_field_contour(field, false, &mesh, &bench_error));
    bench_add(&time, start);
    rehearsal_note(time);

    printf("{\"scene\":\"surface\",\"peer\":\"fx\",\"n\":%d,\"threads\":%d,\"seconds\":%.4f,\"peak_mb\":%.0f,"
           "\"field_seconds\":%.4f,\"mesh_seconds\":%.4f,\"particles\":%zu,\"position_sum\":%.3f",
           n, fx_worker_count(host), time.wall, bench_memory("VmHWM") / 1048576, field_seconds,
           time.wall - field_seconds, all.count, all.sum);
    const fx_triangles triangles = fx_mesh_triangles(mesh);
    print_field(field);
    print_mesh(&triangles);
    fx_mesh_destroy(mesh);
    fx_grid_destroy(field);
    printf(",\"seconds_with_defaults\":%.4f}\n", time_defaults(particles, host));
    fx_points_destroy(particles);
    free(all.positions);
}
