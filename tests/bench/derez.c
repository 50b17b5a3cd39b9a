/* A walking figure derezzes from its chest, through all three stages, in 48 frames. No peer runs this. */
#include "../../fx_mesh.h"
#include "../../fx_rbd.h"
#include "overlap.h"

#include <stdio.h>
#include <stdlib.h>

enum { FRAMES = 48, STAGES = 3 };
#define FRAME (1.0f / 24)

/* ---- The figure: 1.8 m tall, of capsules ---- */

static float figure_distance(fx_vec3 p) {
    static const struct {
        fx_vec3 from, to;
        float radius;
    } limbs[] = {
        {{0.05f, 0.98f, 0}, {0.06f, 1.38f, 0}, 0.105f}, {{0, 1.5f, 0}, {0, 1.62f, 0}, 0.05f},
        {{0, 1.67f, 0}, {0, 1.71f, 0}, 0.09f},          {{0.1f, 0.9f, 0}, {0.13f, 0.5f, 0}, 0.075f},
        {{0.13f, 0.5f, 0}, {0.14f, 0.06f, 0}, 0.055f},  {{0.17f, 1.42f, 0}, {0.5f, 0.92f, 0}, 0.045f}};
    float least = 1;
    p.x = fabsf(p.x);
    for (size_t n = 0; n < sizeof limbs / sizeof *limbs; n++) {
        const fx_vec3 along = fx_v3_sub(limbs[n].to, limbs[n].from), offset = fx_v3_sub(p, limbs[n].from);
        const float share = fx_clampf(fx_v3_dot(offset, along) / fx_v3_dot(along, along), 0, 1);
        least = fminf(least, fx_v3_length(fx_v3_madd(offset, along, -share)) - limbs[n].radius);
    }
    return least;
}

static fx_mesh *make_figure(const fx_host *host) {
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = fx_domain_box(fx_v3(-0.6f, -0.05f, -0.15f), fx_v3(0.6f, 1.85f, 0.15f), 0.017f);
    desc.storage = FX_STORAGE_DENSE;
    desc.background[0] = 1;
    desc.host = *host;
    fx_grid *field;
    fx_mesh *mesh;
    bench_check(fx_grid_create(&desc, &field, &bench_error));
    const fx_block block = fx_grid_block(field, 0);
    for (int32_t k = block.cells.lo[2]; k < block.cells.hi[2]; k++) {
        for (int32_t j = block.cells.lo[1]; j < block.cells.hi[1]; j++)
            for (int32_t i = block.cells.lo[0]; i < block.cells.hi[0]; i++)
                *fx_block_at(&block, 0, i, j, k) = figure_distance(fx_domain_centre(&desc.domain, i, j, k));
    }
    bench_check(fx_field_contour(field, false, &mesh, &bench_error));
    fx_grid_destroy(field);
    return mesh;
}

/* It goes forward at 1 m/s, and swings what is below its hips. */
static fx_points *guide_at(const fx_carrier *carrier, const fx_mesh *rest, fx_mesh *animated, int frame) {
    const float time = FRAME * (float)frame;
    for (size_t v = 0; v < rest->vertex_count; v++) {
        const fx_vec3 p = rest->positions[v];
        const float below = fmaxf(0.9f - p.y, 0),
                    angle = 0.35f * sinf(6 * time) * fx_clampf(p.x / 0.05f, -1, 1);
        animated->positions[v] =
            fx_v3(p.x, p.y + below * (1 - cosf(angle)), p.z + time + below * sinf(angle));
    }
    fx_points *poses;
    bench_check(fx_carrier_move(carrier, animated, &poses, &bench_error));
    return poses;
}

/* ---- The stages ---- */

static fx_cubes time_cubes(fx_dice *dice) {
    fx_cubes cubes = {fx_dice_points(dice, 0), NULL, 0};
    cubes.bonds = fx_dice_bonds(dice, &cubes.bond_count);
    fx_derez_matter matter = fx_derez_matter_defaults();
    matter.delay = 0.15f;
    matter.burst = 0.3f;
    matter.scatter = 0.2f;
    fx_derez_front front = fx_derez_front_defaults();
    front.from = fx_v3(0, 1.35f, 0);
    front.speed = 2.5f;
    fx_derez_chunks chunks = fx_derez_chunks_defaults();
    chunks.crumble = 0.3f;
    bench_check(fx_derez_prepare(&matter, &cubes, &bench_error));
    bench_check(fx_derez_spread(&front, &cubes, &bench_error));
    bench_check(fx_derez_chunk(&chunks, &cubes, &bench_error));
    for (int level = 1; level < STAGES; level++)
        bench_check(fx_derez_inherit(&matter, fx_dice_points(dice, level - 1), fx_dice_points(dice, level),
                                     &bench_error));
    return cubes;
}

typedef struct stage {
    fx_derez *derez;
    fx_derez_report report;
    bench_clock time;
    int substeps;
} stage;

static void start_stages(fx_dice *dice, const fx_points *guide, const fx_host *host, stage *stages) {
    fx_derez_desc desc = fx_derez_defaults();
    desc.cubes = time_cubes(dice);
    desc.host = *host;
    for (int s = 0; s < STAGES; s++) {
        desc.stage = s + 1;
        desc.parents = s ? desc.cubes.points : NULL;
        desc.cubes.points = fx_dice_points(dice, s);
        if (s) desc.cubes.bond_count = 0;
        bench_check(fx_derez_create(&desc, s ? fx_derez_poses(stages[s - 1].derez) : guide, &stages[s].derez,
                                    &bench_error));
    }
}

/* Side by side, so that no stage needs a cache. */
static void step_stages(const fx_points *guide, const fx_collider *floor, stage *stages) {
    fx_scene scene = fx_scene_defaults();
    scene.colliders = floor;
    scene.collider_count = 1;
    for (stage *own = stages; own < stages + STAGES; own++) {
        const bench_clock start = bench_now();
        bench_check(fx_derez_step(own->derez, guide, &scene, FRAME, &own->report, &bench_error));
        bench_add(&own->time, start);
        own->substeps += own->report.world.substeps;
        guide = fx_derez_poses(own->derez);
    }
}

/* Of the cubes at their full size, in edges. */
static void print_pile(const fx_points *cubes, const fx_points *poses, const fx_collider *floor,
                       double edge) {
    const size_t count = fx_points_count(cubes);
    const fx_column *halves = fx_points_find(cubes, "half_size"), *places = fx_points_find(poses, "position"),
                    *turns = fx_points_find(poses, "orientation");
    exact_solid *solids = bench_allocate(count, sizeof *solids);
    int under = 0;
    for (size_t n = 0; n < count; n++) {
        const fx_pose pose = fx_pose_of(*(const fx_vec3 *)fx_column_at(places, n, 0),
                                        *(const fx_quat *)fx_column_at(turns, n, 0));
        solids[n] = exact_of(fx_shape_box(*(const fx_vec3 *)fx_column_at(halves, n, 0)), pose, 0);
        under += pose.position.y < 0;
    }
    print_overlaps(solids, count, floor, 1, edge);
    printf(",\"under_floor\":%d}\n", under);
    free(solids);
}

static void print_stages(const stage *stages) {
    for (int s = 0; s < STAGES; s++) {
        const fx_derez_report *report = &stages[s].report;
        printf(",\"stage_%d\":{\"cubes\":%zu,\"loose\":%zu,\"awake\":%zu,\"seconds\":%.4g,\"substeps\":%d}",
               s + 1, fx_points_count(fx_derez_poses(stages[s].derez)), report->loose, report->world.awake,
               stages[s].time.wall, stages[s].substeps);
    }
}

void bench_derez(int n, const fx_host *host) {
    const bench_clock start = bench_now();
    bench_clock all = {0};
    fx_mesh *rest = make_figure(host), *animated = make_figure(host);
    fx_dice_desc dicing = fx_dice_defaults();
    dicing.levels = STAGES;
    dicing.cubes = n ? (size_t)n : 500000;
    dicing.host = *host;
    fx_dice *dice;
    fx_carrier *carrier;
    bench_check(fx_dice_create(&dicing, rest, &dice, &bench_error));
    bench_check(fx_carrier_create(rest, fx_dice_points(dice, 0), host, &carrier, &bench_error));
    fx_collider floor = fx_collider_defaults();
    floor.region.shape = fx_shape_box(fx_v3(20, 1, 20));
    floor.region.motion.pose.position.y = -1;
    floor.friction = 0.6f;
    stage stages[STAGES] = {0};
    for (int frame = 0; frame <= FRAMES; frame++) {
        fx_points *guide = guide_at(carrier, rest, animated, frame);
        if (frame == 0) start_stages(dice, guide, host, stages);
        if (frame > 0) step_stages(guide, &floor, stages);
        fx_points_destroy(guide);
    }
    bench_add(&all, start);
    const double edge = (double)fx_dice_inspect(dice)->cube_size / 4;
    printf("{\"scene\":\"derez\",\"peer\":\"fx\",\"n\":%zu,\"threads\":%d,\"frames\":%d,\"seconds\":%.4g,"
           "\"peak_mb\":%.0f,\"cores_busy\":%.2f,\"edge\":%.4g",
           dicing.cubes, fx_worker_count(host), FRAMES, all.wall, bench_memory("VmHWM") / 1e6,
           all.cpu / all.wall, edge);
    print_stages(stages);
    print_pile(fx_dice_points(dice, STAGES - 1), fx_derez_poses(stages[STAGES - 1].derez), &floor, edge);
    for (int s = 0; s < STAGES; s++) fx_derez_destroy(stages[s].derez);
    fx_carrier_destroy(carrier);
    fx_dice_destroy(dice);
    fx_mesh_destroy(rest);
    fx_mesh_destroy(animated);
}
