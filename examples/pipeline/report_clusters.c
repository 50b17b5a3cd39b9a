/* The clusters' part of the report: a list in report.json, and a map from above in index.html. */
#include "../io/io_json.h"
#include "clusters.h"
#include "hash.h"
#include "pool.h"
#include "report.h"
#include <string.h>

#define MAP_PLACE_LIMIT 100000 /* of all vehicles at all frames; with more, the map leaves them out */

/* What a cluster's rigs came to. */
typedef struct tally {
    const element *rigs[ELEMENT_LIMIT];
    size_t rig_count;
    int first_frame, last_frame; /* of their caches; meaningless with no rigs */
    double seconds, peak_bytes;
    double cell_size; /* m: the layout's or, if it is locked, that which it was made with */
} tally;

static const tally *tally_clusters(const run *run) {
    tally *tallies = pool_array(run->elements.layout->count, sizeof *tallies);
    for (size_t i = 0; i < run->elements.layout->count; i++)
        tallies[i].cell_size = run->elements.layout->items[i].facts->cell_size;
    for (size_t i = 0; i < run->elements.count; i++) {
        const element *rig = run->elements.items[i];
        if (!rig->cluster || rig->caches->wanted == 0) continue;
        tally *sum = &tallies[rig->cluster->index];
        const int last = rig->first_frame + (int)rig->caches->wanted - 1;
        if (sum->rig_count == 0 || rig->first_frame < sum->first_frame) sum->first_frame = rig->first_frame;
        if (sum->rig_count == 0 || last > sum->last_frame) sum->last_frame = last;
        if (rig->caches->kept) sum->cell_size = rig->caches->results[0].record.cell_size;
        sum->rigs[sum->rig_count++] = rig;
        sum->seconds += task_seconds(rig->caches);
        sum->peak_bytes = fmax(sum->peak_bytes, task_memory(rig->caches));
    }
    return tallies;
}

static const char *state_of(const cluster *cluster, const tally *sum) {
    if (cluster->keys && !cluster->keys->enabled) return "not enabled";
    if (cluster->facts->stopped && cluster->last_frame < cluster->first_emission) return "never in view";
    if (sum->rig_count == 0) return "outside these frames";
    if (sum->rigs[0]->caches->kept) return "locked";
    return cluster->facts->stopped && sum->last_frame >= cluster->last_frame ? "stopped out of view"
                                                                             : "simulated";
}

double report_cluster_sum(const run *run, const element *element, int frame, size_t figure) {
    double sum = 0;
    for (size_t i = 0; i < run->elements.count; i++) {
        const struct element *rig = run->elements.items[i];
        if (!rig->cluster || strcmp(rig->name, element->name) != 0) continue;
        if (element_cache(rig, frame)) sum += element_cache(rig, frame)->record.figures[figure];
    }
    return sum;
}

uint64_t report_hash_clusters(uint64_t hash, const run *run) {
    const layout *layout = run->elements.layout;
    hash = shot_hash(hash, &run->world.shot->clusters->head, 0);
    for (const cluster *each = layout->items; each < layout->items + layout->count; each++)
        hash = hash_number(hash_number(hash, each->facts->cell_size), each->last_frame);
    return hash;
}

/* ==== report.json ===================================================================================== */

static void put_place(FILE *file, const char *key, fx_dvec3 place) {
    report_vector(file, key, (const double[]){place.x, place.y, place.z});
}

static void put_ground(FILE *file, const assets *assets, const fx_cluster *facts) {
    const fx_affine to_input = assets_local_to_input(assets);
    const fx_dvec3 a = fx_affine_point(&to_input, fx_d3_from(facts->box.lo)),
                   b = fx_affine_point(&to_input, fx_d3_from(facts->box.hi));
    put_place(file, "site", fx_affine_point(&to_input, fx_d3_from(facts->site)));
    put_place(file, "min", fx_d3(fmin(a.x, b.x), fmin(a.y, b.y), fmin(a.z, b.z)));
    put_place(file, "max", fx_d3(fmax(a.x, b.x), fmax(a.y, b.y), fmax(a.z, b.z)));
}

static void put_rig(FILE *file, const element *rig) {
    fprintf(file, ",\n     \"%s\": [", rig->name);
    for (size_t i = 0; i < rig->caches->wanted; i++) {
        report_number(file, i ? ",\n      {" : "\n      {", "frame", rig->first_frame + (int)i);
        fputs(", ", file);
        report_cache(file, rig, &rig->caches->results[i]);
        fputs("}", file);
    }
    fputs("]", file);
}

void report_clusters(FILE *file, const run *run) {
    const layout *layout = run->elements.layout;
    const tally *tallies = tally_clusters(run);
    fputs(",\n  \"clusters\": [", file);
    for (size_t i = 0; i < layout->count; i++) {
        const fx_cluster *facts = layout->items[i].facts;
        const tally *sum = &tallies[i];
        report_text(file, i ? ",\n    {" : "\n    {", "id", facts->name);
        report_text(file, ", ", "state", state_of(&layout->items[i], sum));
        report_number(file, ", ", "cell_size", sum->cell_size);
        report_number(file, ", ", "first_frame", sum->rig_count ? sum->first_frame : (double)NAN);
        report_number(file, ", ", "last_frame", sum->rig_count ? sum->last_frame : (double)NAN);
        report_number(file, ", ", "seconds", sum->seconds);
        report_number(file, ", ", "peak_bytes", sum->peak_bytes);
        put_ground(file, &run->world.assets, facts);
        for (size_t k = 0; k < sum->rig_count; k++) put_rig(file, sum->rigs[k]);
        fputs("}", file);
    }
    fputs("\n  ]", file);
}

/* ==== The map ========================================================================================= */

static preview_area area_of(const cluster *cluster, const tally *sum) {
    const fx_cluster *facts = cluster->facts;
    return (preview_area){.name = facts->name,
                          .state = state_of(cluster, sum),
                          .box = facts->box,
                          .first_frame = sum->rig_count ? sum->first_frame : 1,
                          .last_frame = sum->rig_count ? sum->last_frame : 0,
                          .cell_size = sum->cell_size,
                          .seconds = sum->seconds,
                          .bytes = sum->peak_bytes};
}

static const fx_vec3 *trace_vehicles(const run *run, size_t count) {
    const world *world = &run->world;
    fx_vec3 *ways = pool_array(count * run->wanted, sizeof *ways);
    for (size_t i = 0; i < count * run->wanted; i++) {
        const double time = world_time(world, world->start + (int)(i % run->wanted));
        ways[i] = fx_traffic_vehicle(world->traffic, i / run->wanted, time).pose.position;
    }
    return ways;
}

const preview_map *report_map(const run *run) {
    const layout *layout = run->elements.layout;
    const tally *tallies = tally_clusters(run);
    preview_area *areas = pool_array(layout->count, sizeof *areas);
    for (size_t i = 0; i < layout->count; i++) areas[i] = area_of(&layout->items[i], &tallies[i]);
    preview_camera *cameras = pool_array(run->wanted, sizeof *cameras);
    for (size_t i = 0; i < run->wanted; i++) cameras[i] = camera_at(&run->camera, run->world.start + (int)i);
    const size_t vehicles = run->world.info->vehicle_count,
                 ways = vehicles * run->wanted <= MAP_PLACE_LIMIT ? vehicles : 0;
    preview_map *map = pool_array(1, sizeof *map);
    *map = (preview_map){areas, layout->count, layout->track, layout->track_count, trace_vehicles(run, ways),
                         ways,  cameras};
    return map;
}
