/* A car leaves n metres of marks on dirt, and every tile is baked, shaded, encoded and written. No peer runs this. */
#define _POSIX_C_SOURCE 200809L
#include "../../examples/io/io_marks.h"
#include "car.h"

#include <stdlib.h>

#define WAYPOINT_GAP 10.0f /* m */

/* ---- The car and its route ---- */

static fx_traffic *make_car(const fx_host *host) {
    fx_vec3 positions[WHEELS][TYRE_VERTICES];
    uint32_t indices[3 * TYRE_TRIANGLES];
    fx_part parts[WHEELS];
    for (int w = 0; w < WHEELS; w++) {
        make_tyre(hub_of(w), positions[w], indices);
        parts[w] = fx_part_of("tyre", fx_triangles_of(positions[w], TYRE_VERTICES, indices, TYRE_TRIANGLES));
        parts[w].role = FX_PART_WHEEL;
    }
    fx_traffic_desc desc = fx_traffic_defaults();
    desc.parts = parts;
    desc.part_count = WHEELS;
    desc.forward = fx_v3(0, 0, 1);
    desc.host = *host;
    fx_traffic *traffic;
    bench_check(fx_traffic_create(&desc, &traffic, &bench_error));
    return traffic;
}

/* It winds to and fro every 100 m, drifting in the bends. In each 100 m it also spins its wheels and locks them. */
static void drive(fx_traffic *traffic, int metres) {
    fx_route route = fx_route_defaults();
    route.point_count = (size_t)ceilf((float)metres / WAYPOINT_GAP) + 1;
    fx_waypoint *points = bench_allocate(route.point_count, sizeof *points);
    const float gap = (float)metres / (float)(route.point_count - 1);
    fx_vec3 at = fx_v3(0, 0, 0);
    for (size_t p = 0; p < route.point_count; p++) {
        const float phase = 2 * (float)FX_PI * (float)(p % 10) / 10, heading = 0.4f + 0.8f * sinf(phase);
        points[p] = (fx_waypoint){at, 15, p % 10 == 3 ? 8.0f : 0.0f, 0.2f * powf(cosf(phase), 5),
                                  p % 10 == 7 ? 1.0f : 0.0f};
        at = fx_v3_madd(at, fx_v3(sinf(heading), 0, cosf(heading)), gap);
    }
    route.points = points;
    bench_check(fx_traffic_drive(traffic, 0, &route, &bench_error));
    free(points);
}

/* ---- Tiles ---- */

enum { BAKE, SHADE, ENCODE, WRITE, PHASES };

typedef struct worker {
    float *signals, *shades;
    io_bytes file;
    size_t files;
    double bytes, seconds[PHASES], lap;
    fx_status status;
    fx_error error;
} worker;

typedef struct job {
    const fx_marks *marks;
    io_mark_set set;
    worker *workers;
} job;

static void end_phase(worker *own, int phase) {
    const double now = bench_now().wall;
    own->seconds[phase] += now - own->lap;
    own->lap = now;
}

/* The file is removed at once, so that a long route needs no disk. */
static fx_status write_map(const job *work, worker *own, const fx_mark_tile *tile, io_mark_map map) {
    char path[IO_PATH_SIZE];
    if (!io_mark_path(&work->set, tile, map, 1, path))
        return io_fail(&own->error, FX_TOO_LARGE, "a path is too long");
    own->file.size = 0;
    fx_status status = io_encode_mark(&work->set, tile, map, map == IO_MARK_RAW ? own->signals : own->shades,
                                      &own->file, &own->error);
    end_phase(own, ENCODE);
    if (status == FX_OK) status = io_write_file(path, own->file.data, own->file.size, &own->error);
    remove(path);
    end_phase(own, WRITE);
    own->files++;
    own->bytes += (double)own->file.size;
    return status;
}

static void write_tile(void *user, size_t index, int number) {
    const job *work = user;
    worker *own = &work->workers[number];
    const fx_mark_tile *tile = &fx_marks_inspect(work->marks)->tiles[index];
    const size_t texels = (size_t)tile->window.width * (size_t)tile->window.height;
    if (own->status != FX_OK) return;
    own->lap = bench_now().wall;
    own->status = fx_marks_bake(work->marks, tile->window, (double)FX_FAR, own->signals, &own->error);
    end_phase(own, BAKE);
    if (own->status == FX_OK)
        own->status = fx_soil_shade(&work->set.soil, own->signals, texels, own->shades, &own->error);
    end_phase(own, SHADE);
    for (int map = 0; map < IO_MARK_MAPS && own->status == FX_OK; map++) {
        if (io_mark_has_map(&work->set, (io_mark_map)map))
            own->status = write_map(work, own, tile, (io_mark_map)map);
    }
}

/* Returns the workers' figures, added up. */
static worker write_tiles(const fx_marks *marks, size_t texels, const fx_host *host) {
    char folder[] = "bench-tread-XXXXXX", stem[sizeof folder + 8];
    if (!mkdtemp(folder)) bench_check(io_fail(&bench_error, FX_STREAM_FAILED, "cannot make a folder here"));
    snprintf(stem, sizeof stem, "%s/tread", folder);
    const size_t count = (size_t)fx_worker_count(host);
    const fx_marks_info *info = fx_marks_inspect(marks);
    job work = {marks,
                {stem, fx_soil_defaults(), fx_affine_identity(), info->start},
                bench_allocate(count, sizeof(worker))};
    for (worker *own = work.workers; own < work.workers + count; own++) {
        own->signals = bench_allocate((FX_SIGNAL_COUNT + FX_SHADE_COUNT) * texels, sizeof(float));
        own->shades = own->signals + FX_SIGNAL_COUNT * texels;
    }
    fx_parallel_for(host, info->tile_count, write_tile, &work);
    remove(folder);
    worker all = {0};
    for (worker *own = work.workers; own < work.workers + count; own++) {
        bench_error = own->error;
        bench_check(own->status);
        all.files += own->files;
        all.bytes += own->bytes;
        for (int phase = 0; phase < PHASES; phase++)
            all.seconds[phase] += own->seconds[phase] / (double)count;
        free(own->signals);
        io_bytes_free(&own->file);
    }
    free(work.workers);
    return all;
}

void bench_tread(int n, const fx_host *host) {
    const bench_clock start = bench_now();
    bench_clock all = {0}, before_tiles = {0};
    const int metres = n ? n : 1000;
    fx_traffic *traffic = make_car(host);
    drive(traffic, metres);
    fx_ribbons_desc laying = fx_ribbons_defaults();
    laying.traffic = traffic;
    laying.host = *host;
    fx_mesh *ribbons;
    bench_check(fx_ribbons_create(&laying, &ribbons, &bench_error));
    fx_marks_desc desc = fx_marks_defaults();
    desc.ribbons = ribbons;
    desc.texel_size = 0.004f;
    desc.host = *host;
    fx_marks *marks;
    bench_check(fx_marks_create(&desc, &marks, &bench_error));
    bench_add(&before_tiles, start);
    const worker done = write_tiles(marks, (size_t)desc.tile_size * (size_t)desc.tile_size, host);
    bench_add(&all, start);
    const fx_traffic_info *info = fx_traffic_inspect(traffic);
    printf("{\"scene\":\"tread\",\"peer\":\"fx\",\"n\":%d,\"threads\":%d,\"seconds\":%.4g,\"peak_mb\":%.0f,"
           "\"cores_busy\":%.2f,\"metres\":%.5g,\"wheels\":%zu,\"triangles\":%zu,\"tiles\":%zu,\"files\":%zu,"
           "\"bytes\":%.0f,\"phases\":{\"ribbons\":%.4g,\"bake\":%.4g,\"shade\":%.4g,\"encode\":%.4g,"
           "\"write\":%.4g}}\n",
           metres, fx_worker_count(host), all.wall, bench_memory("VmHWM") / 1e6, all.cpu / all.wall,
           (double)info->vehicles[0].travel, info->wheel_count, ribbons->triangle_count,
           fx_marks_inspect(marks)->tile_count, done.files, done.bytes, before_tiles.wall, done.seconds[BAKE],
           done.seconds[SHADE], done.seconds[ENCODE], done.seconds[WRITE]);
    fx_marks_destroy(marks);
    fx_mesh_destroy(ribbons);
    fx_traffic_destroy(traffic);
}
