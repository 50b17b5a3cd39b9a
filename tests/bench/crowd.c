/* n cars, one to each 100 m^2, circle and drift for 48 frames, and raise dust at 15 cm. No peer runs this.

It does what a clustered shot does, but for writing the dust: it finds the cars, records their sources, simulates the
global air, and then runs one cluster at a time on each thread. The settings are those of the dust preset. */
#define _POSIX_C_SOURCE 200809L
#include "../../examples/io/io_base.h"
#include "../../fx_cluster.h"
#include "../../fx_fluid.h"
#include "car.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FRAMES = 48, PARTS = WHEELS + 1 };
#define DT (1.0f / 24)
#define CELL 0.15f /* m */

#define SPACING 10.0f /* m */
#define DRIFT 8.0f    /* m past a cluster's reach that its dust and air may get to */

/* ---- The crowd ---- */

/* Each car circles its own spot at 5 to 7 m/s, nose in, and its rear wheels spin. */
static fx_affine place(void *user, size_t part, double time) {
    const size_t side = *(const size_t *)user, car = part / PARTS, row = car / side;
    const int wheel = (int)(part % PARTS);
    const double radius = 3, speed = 5 + 2 * (double)fx_random(1, car), hand = car % 2 ? 1 : -1;
    const double course = 2 * FX_PI * (double)fx_random(2, car) + hand * speed * time / radius;
    const fx_dvec3 at = fx_d3(SPACING * (double)(car % side) - hand * radius * cos(course), 0,
                              SPACING * (double)row + hand * radius * sin(course));
    const fx_affine body =
        fx_affine_from(at, fx_quat_from_turn(fx_v3(0, (float)(course + 0.3 * hand), 0)), fx_d3(1, 1, 1));
    if (wheel == WHEELS) return body;
    const double spin = fmod((wheel < 2 ? 1 : 1.3) * speed * time / 0.33, 2 * FX_PI);
    const fx_affine hub = fx_affine_from(fx_d3_from(hub_of(wheel)),
                                         fx_quat_from_turn(fx_v3((float)spin, 0, 0)), fx_d3(1, 1, 1));
    return fx_affine_multiply(&body, &hub);
}

static fx_traffic *make_crowd(size_t cars, const fx_host *host) {
    static const uint32_t faces[] = {0, 4, 6, 0, 6, 2, 1, 3, 7, 1, 7, 5, 0, 1, 5, 0, 5, 4,
                                     2, 6, 7, 2, 7, 3, 0, 2, 3, 0, 3, 1, 4, 5, 7, 4, 7, 6};
    fx_vec3 tyre[TYRE_VERTICES], box[8];
    uint32_t indices[3 * TYRE_TRIANGLES];
    make_tyre(fx_v3(0, 0, 0), tyre, indices);
    for (int c = 0; c < 8; c++)
        box[c] = fx_bounds_corner(fx_bounds_of(fx_v3(-0.8f, 0.3f, -2.1f), fx_v3(0.8f, 1.3f, 2.1f)), c);
    fx_part *parts = bench_allocate(cars * PARTS, sizeof *parts);
    for (size_t p = 0; p < cars * PARTS; p++) {
        parts[p] = p % PARTS < WHEELS
                       ? fx_part_of("tyre", fx_triangles_of(tyre, TYRE_VERTICES, indices, TYRE_TRIANGLES))
                       : fx_part_of("body", fx_triangles_of(box, 8, faces, 12));
    }
    size_t side = (size_t)ceil(sqrt((double)cars));
    fx_traffic_desc desc = fx_traffic_defaults();
    desc.parts = parts;
    desc.part_count = cars * PARTS;
    desc.transform = place;
    desc.user = &side;
    desc.end = FRAMES / 24.0;
    desc.host = *host;
    fx_traffic *traffic;
    bench_check(fx_traffic_create(&desc, &traffic, &bench_error));
    free(parts);
    return traffic;
}

static fx_sources *record(const fx_traffic *traffic, const fx_host *host) {
    fx_wake_desc sampling = fx_wake_defaults();
    sampling.cell_size = CELL;
    sampling.ground = false; /* it is the domain's floor */
    sampling.friction = 0.3f;
    fx_sources_desc desc = fx_sources_defaults();
    sampling.host = desc.host = *host;
    const fx_dust dust = fx_dust_defaults();
    fx_wake *wake;
    fx_sources *sources;
    bench_check(fx_wake_create(&sampling, traffic, &wake, &bench_error));
    bench_check(fx_sources_create(&desc, &sources, &bench_error));
    for (int frame = 0; frame < FRAMES; frame++) {
        fx_scene scene;
        bench_check(fx_wake_scene(wake, &dust, frame / 24.0, DT, &scene, &bench_error));
        bench_check(fx_sources_record(sources, &scene, &bench_error));
    }
    fx_wake_destroy(wake);
    return sources;
}

/* ---- The global air ---- */

/* Every frame's velocity goes to a file, a block at a time, so that a cluster can read only what is near it. */
typedef struct air_block {
    fx_cells cells;
    off_t offset;
} air_block;

typedef struct air {
    fx_grid_desc desc;
    FILE *file;
    io_bytes blocks[FRAMES];
} air;

enum { BLOCK_FLOATS = 1 << 14 }; /* room for one channel of a block */

static size_t size_of(fx_cells cells) {
    return (size_t)(cells.hi[0] - cells.lo[0]) * (size_t)(cells.hi[1] - cells.lo[1]) *
           (size_t)(cells.hi[2] - cells.lo[2]);
}

static void write_air(air *cache, int frame, const fx_grid *velocity) {
    float values[BLOCK_FLOATS];
    for (size_t b = 0; b < fx_grid_block_count(velocity); b++) {
        const air_block block = {fx_grid_block(velocity, b).cells, ftello(cache->file)};
        io_bytes_append(&cache->blocks[frame], &block, sizeof block);
        for (int axis = 0; axis < 3; axis++) {
            fx_grid_read(velocity, axis, block.cells, values);
            fwrite(values, sizeof *values, size_of(block.cells), cache->file);
        }
    }
}

static fx_status read_air(const air *cache, size_t frame, fx_bounds box, fx_grid *velocity, fx_error *error) {
    const fx_cells wanted = fx_domain_cells(&cache->desc.domain, box);
    const air_block *blocks = (const air_block *)(const void *)cache->blocks[frame].data;
    float values[3 * BLOCK_FLOATS];
    fx_status status = FX_OK;
    fx_grid_clear(velocity);
    for (size_t b = 0; b < cache->blocks[frame].size / sizeof *blocks && status == FX_OK; b++) {
        const fx_cells cells = blocks[b].cells;
        if (cells.hi[0] <= wanted.lo[0] || cells.lo[0] >= wanted.hi[0] || cells.hi[2] <= wanted.lo[2] ||
            cells.lo[2] >= wanted.hi[2])
            continue;
        const size_t count = size_of(cells), bytes = 3 * count * sizeof *values;
        if (pread(fileno(cache->file), values, bytes, blocks[b].offset) != (ssize_t)bytes)
            return io_fail(error, FX_STREAM_FAILED, "cannot read the air back");
        for (int axis = 0; axis < 3 && status == FX_OK; axis++)
            status = fx_grid_write(velocity, axis, cells, values + (size_t)axis * count, error);
    }
    return status;
}

static air simulate_air(const fx_sources *sources, const fx_host *host) {
    fx_gas_desc desc = fx_guide_gas_defaults();
    fx_feed_desc feeding = fx_feed_defaults();
    desc.host = *host;
    feeding.cell_size = desc.domain.cell_size;
    fx_gas *gas;
    fx_feed *feed;
    bench_check(fx_gas_create(&desc, &gas, &bench_error));
    bench_check(fx_feed_create(&feeding, sources, &feed, &bench_error));
    air cache = {.desc = *fx_grid_inspect(fx_gas_field(gas, "velocity")), .file = tmpfile()};
    if (!cache.file) bench_check(io_fail(&bench_error, FX_STREAM_FAILED, "cannot make a file for the air"));
    cache.desc.host.threads.count = 1;
    for (int frame = 0; frame < FRAMES; frame++) {
        fx_scene scene;
        bench_check(fx_feed_scene(feed, (size_t)frame, NULL, &scene, &bench_error));
        bench_check(fx_gas_step(gas, &scene, DT, NULL, &bench_error));
        write_air(&cache, frame, fx_gas_field(gas, "velocity"));
    }
    fflush(cache.file);
    fx_feed_destroy(feed);
    fx_gas_destroy(gas);
    return cache;
}

/* ---- Dust ---- */

static fx_gas_desc dust_gas(float cell_size) {
    fx_gas_desc desc = fx_gas_defaults();
    desc.domain = fx_domain_unbounded(cell_size);
    desc.domain.cells.lo[1] = 0;
    desc.domain.walls = FX_WALL_Y_LO;
    desc.extent = FX_GAS_TILES;
    desc.margin = 2 * cell_size;
    desc.drag = 0.4f;
    desc.dissipation = 0.25f;
    desc.turbulence = 12;
    desc.turbulence_size = 1.05f;
    desc.turbulence_period = 0.6f;
    desc.confinement = 4;
    desc.cutoff = 0.002f;
    desc.cfl = 5;
    desc.max_substeps = 8;
    desc.tolerance = 0.1f;
    return desc;
}

typedef struct outcome {
    double emitted, mass, cell_steps;
    fx_status status;
    fx_error error;
} outcome;

typedef struct job {
    const fx_sources *sources;
    const fx_clusters *clusters;
    const air *air;
    outcome *outcomes;
} job;

static void run_cluster(void *user, size_t index, int worker) {
    const job *work = user;
    const fx_cluster *cluster = fx_clusters_at(work->clusters, index);
    outcome *own = &work->outcomes[index];
    fx_gas_desc desc = dust_gas(cluster->cell_size);
    fx_feed_desc feeding = fx_feed_defaults();
    feeding.clusters = work->clusters;
    feeding.cluster = index;
    desc.host.threads.count = 1;
    fx_gas *gas = NULL;
    fx_feed *feed = NULL;
    fx_grid *velocity = NULL;
    (void)worker;
    own->status = fx_gas_create(&desc, &gas, &own->error);
    if (own->status == FX_OK) own->status = fx_grid_create(&work->air->desc, &velocity, &own->error);
    fx_guide guide = fx_guide_defaults();
    guide.velocity = velocity;
    if (own->status == FX_OK) own->status = fx_feed_create(&feeding, work->sources, &feed, &own->error);
    for (size_t step = cluster->start; step < cluster->end && own->status == FX_OK; step++) {
        fx_scene scene;
        fx_gas_report report = {0};
        own->status = fx_feed_scene(feed, step, NULL, &scene, &own->error);
        if (own->status == FX_OK)
            own->status =
                read_air(work->air, step, fx_bounds_grow(cluster->reach, DRIFT), velocity, &own->error);
        if (own->status == FX_OK)
            own->status = fx_gas_step_guided(gas, &guide, &scene, DT, &report, &own->error);
        own->emitted += report.emitted;
        own->mass = report.mass;
        own->cell_steps += (double)report.cells * report.substeps;
    }
    fx_grid_destroy(velocity);
    fx_feed_destroy(feed);
    fx_gas_destroy(gas);
}

void bench_crowd(int n, const fx_host *host) {
    const bench_clock start = bench_now();
    bench_clock found = {0}, cached = {0}, aired = {0}, all = {0};
    fx_traffic *traffic = make_crowd(n ? (size_t)n : 300, host);
    const size_t cars = fx_traffic_inspect(traffic)->vehicle_count;
    bench_add(&found, start);
    fx_sources *sources = record(traffic, host);
    fx_traffic_destroy(traffic);
    fx_clusters_desc layout = fx_clusters_defaults();
    layout.sources = sources;
    layout.cell_size = CELL;
    fx_clusters *clusters;
    bench_check(fx_clusters_create(&layout, &clusters, &bench_error));
    bench_add(&cached, start);
    const size_t count = fx_clusters_count(clusters);
    air cache = simulate_air(sources, host);
    bench_add(&aired, start);
    job work = {sources, clusters, &cache, bench_allocate(count, sizeof(outcome))};
    fx_parallel_for(host, count, run_cluster, &work);
    bench_add(&all, start);
    outcome total = {0};
    for (const outcome *own = work.outcomes; own < work.outcomes + count; own++) {
        bench_error = own->error;
        bench_check(own->status);
        total.emitted += own->emitted;
        total.mass += own->mass;
        total.cell_steps += own->cell_steps;
    }
    printf("{\"scene\":\"crowd\",\"peer\":\"fx\",\"n\":%zu,\"threads\":%d,\"seconds\":%.4g,\"peak_mb\":%.0f,"
           "\"cores_busy\":%.2f,"
           "\"steps\":%d,\"clusters\":%zu,\"emitted\":%.5g,\"mass\":%.5g,\"cell_steps\":%.4g,"
           "\"phases\":{\"find\":%.4g,\"cache\":%.4g,\"air\":%.4g,\"clusters\":%.4g}}\n",
           cars, fx_worker_count(host), all.wall, bench_memory("VmHWM") / 1e6, all.cpu / all.wall, FRAMES,
           count, total.emitted, total.mass, total.cell_steps, found.wall, cached.wall - found.wall,
           aired.wall - cached.wall, all.wall - aired.wall);
    for (int frame = 0; frame < FRAMES; frame++) io_bytes_free(&cache.blocks[frame]);
    fclose(cache.file);
    free(work.outcomes);
    fx_clusters_destroy(clusters);
    fx_sources_destroy(sources);
}
