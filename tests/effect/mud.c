/* Mud that tyres splash, rut and pile. */
#include "../../fx_mesh.h"
#include "liquid.h"

#define CELL 0.04f
#define DEPTH 0.2f
#define RUT 0.12f

static fx_mud_desc pit_desc(float length, float width) {
    fx_mud_desc desc = fx_mud_defaults();
    desc.liquid.domain =
        fx_domain_box(fx_v3(-length / 2, 0, -width / 2), fx_v3(length / 2, 5, width / 2), CELL);
    desc.liquid.domain.walls = FX_WALL_ALL;
    return desc;
}

static fx_mud *pit_of(const fx_mud_desc *desc) {
    fx_mud *mud;
    const fx_region bed = region_of(fx_shape_ground(), fx_v3(0, DEPTH, 0));
    CHECK_OK(fx_mud_create(desc, &mud, &test_error));
    CHECK_OK(fx_mud_fill(mud, &bed, NULL, &test_error));
    return mud;
}

static size_t mud_count(const fx_mud *mud) {
    return fx_points_count(fx_mud_particles(mud));
}

static void *mud_values(const fx_mud *mud, const char *name) {
    return values_of(fx_mud_particles(mud), name);
}

/* It rolls along x from before a pit 1.6 m long, and is past it after 16 frames. Like a real one, it is a little
   askew. */
static fx_collider tyre_at(float z, int frame) {
    fx_collider tyre = collider_of(fx_shape_cylinder(0.33f, 0.12f), fx_v3(-1.15f, DEPTH - RUT + 0.33f, z));
    const fx_quat askew = fx_quat_from_turn(fx_v3(0.03f, 0.03f, 0));
    tyre.region.motion.pose.rotation =
        fx_quat_multiply(askew, fx_quat_from_turn(fx_v3((float)FX_PI / 2, 0, 0)));
    tyre.region.motion.time = -FRAME * (float)frame;
    tyre.region.motion.velocity.x = 4;
    tyre.region.motion.angular_velocity = fx_quat_rotate(askew, fx_v3(0, 0, -4 / 0.33f));
    return tyre;
}

static fx_flip_report mud_frame(fx_mud *mud, const fx_collider *tyre) {
    const fx_scene scene = kit_scene(NULL, tyre, NULL);
    fx_flip_report report;
    CHECK_OK(fx_mud_step(mud, &scene, FRAME, &report, &test_error));
    CHECK(!report.viscosity_capped && !report.iterations_capped && !report.substeps_capped);
    return report;
}

/* Gives the height above the bed, in m, that a hundred particles reach. */
static float drive(fx_mud *mud, float z, int frames) {
    int highest = 0;
    for (int frame = 0; frame < frames; frame++) {
        const fx_collider tyre = tyre_at(z, frame);
        mud_frame(mud, frame < 16 ? &tyre : NULL);
        const fx_vec3 *positions = mud_values(mud, "position");
        int counts[500] = {0}, layer = 500;
        for (size_t n = 0; n < mud_count(mud); n++) counts[(int)(100 * positions[n].y)]++;
        for (int above = 0; above < 100; above += counts[layer]) layer--;
        if (layer > highest) highest = layer;
    }
    return (float)highest / 100 - DEPTH;
}

/* m: the mean depth of mud in a strip along the middle of the pit. */
static float depth_at(const fx_mud *mud, float z, float half_width) {
    const fx_vec3 *positions = mud_values(mud, "position");
    float count = 0;
    for (size_t n = 0; n < mud_count(mud); n++)
        count += fabsf(positions[n].x) < 0.4f && fabsf(positions[n].z - z) < half_width ? 1.0f : 0.0f;
    return count * powf(CELL / 2, 3) / (0.8f * 2 * half_width);
}

/* By id, which runs from 1. */
static fx_vec3 *places_by_id(const fx_mud *mud, size_t count) {
    fx_vec3 *places = calloc(count + 1, sizeof *places);
    const uint64_t *ids = mud_values(mud, "id");
    for (size_t n = 0; n < mud_count(mud); n++) {
        if (ids[n] <= count) places[ids[n]] = ((fx_vec3 *)mud_values(mud, "position"))[n];
    }
    return places;
}

/* The furthest, in cells, that a lump by the pit's side moves while a tyre passes. */
static float lump_drift(const fx_mud_desc *desc, int frames) {
    fx_mud *mud = pit_of(desc);
    const size_t bed = mud_count(mud);
    const fx_region lump =
        region_of(fx_shape_box(fx_v3(0.08f, 0.08f, 0.04f)), fx_v3(0, DEPTH + 0.08f, 0.44f));
    CHECK_OK(fx_mud_fill(mud, &lump, NULL, &test_error));
    const size_t count = mud_count(mud);
    fx_vec3 *before = places_by_id(mud, count);
    drive(mud, -0.2f, frames);
    fx_vec3 *after = places_by_id(mud, count);
    float drift = 0;
    for (size_t id = bed + 1; id <= count; id++)
        drift = fx_maxf(drift, fx_v3_distance(before[id], after[id]));
    free(before);
    free(after);
    fx_mud_destroy(mud);
    return drift / CELL;
}

TEST(detail, "effect/mud-tracks/untouched-detail-stays") {
    fx_mud_desc desc = pit_desc(1.6f, 1.2f);
    const float stiff = lump_drift(&desc, 24);
    desc.set_speed = 0;
    desc.stiff_viscosity = desc.liquid.viscosity;
    const float soft = lump_drift(&desc, 4);
    test_note("it moves %.3f cells, and %.1f in mud that is never stiff", stiff, soft);
    CHECK(stiff < 0.1f && soft > 1);
}

/* The share of the tyre's depth that its rut has 3 s later. Also gives the splash's height. */
static float rut_kept(const fx_mud_desc *desc, float *splash) {
    fx_mud *mud = pit_of(desc);
    *splash = drive(mud, 0, 12 + 72);
    const float kept = (DEPTH - depth_at(mud, 0, 0.08f)) / RUT;
    fx_mud_destroy(mud);
    return kept;
}

TEST(ruts, "effect/mud-tracks/a-tyre-splashes-and-its-rut-lasts-only-if-mud-stiffens") {
    fx_mud_desc desc = pit_desc(1.6f, 0.96f);
    float splashes[2];
    const float stiffening = rut_kept(&desc, &splashes[0]);
    desc.set_time = FX_FAR;
    const float soft = rut_kept(&desc, &splashes[1]);
    test_note("a splash %.2f m high; the rut keeps %.2f of its depth, and %.2f with no stiffening",
              splashes[0], stiffening, soft);
    CHECK(splashes[0] > RUT && stiffening > 0.8f && soft < 0.3f);
}

/* Drops three dollops on one place, and gives the top of the pile after each. */
static void pile(const fx_mud_desc *desc, float *tops) {
    fx_mud *mud = pit_of(desc);
    fx_emitter dollop = fx_emitter_defaults();
    dollop.region = region_of(fx_shape_sphere(0.1f), fx_v3(0, 0.8f, 0));
    dollop.velocity.y = -3;
    dollop.rate = desc->liquid.density * 0.0042f / FRAME;
    const fx_scene scene = kit_scene(&dollop, NULL, NULL);
    for (int n = 0; n < 3; n++) {
        CHECK_OK(fx_mud_step(mud, &scene, FRAME, NULL, &test_error));
        for (int frame = 0; frame < 30; frame++) mud_frame(mud, NULL);
        const fx_vec3 *positions = mud_values(mud, "position");
        tops[n] = 0;
        for (size_t p = 0; p < mud_count(mud); p++) tops[n] = fx_maxf(tops[n], positions[p].y - DEPTH);
    }
    fx_mud_destroy(mud);
}

TEST(stacks, "effect/mud-tracks/later-splashes-stack") {
    fx_mud_desc desc = pit_desc(1.2f, 1.2f);
    float stiffening[3], soft[3];
    pile(&desc, stiffening);
    desc.set_time = FX_FAR;
    pile(&desc, soft);
    test_note("the pile is %.3f, %.3f and %.3f m high; %.3f with no stiffening", stiffening[0], stiffening[1],
              stiffening[2], soft[2]);
    CHECK(stiffening[0] > CELL && stiffening[1] > 1.2f * stiffening[0] &&
          stiffening[2] > 1.1f * stiffening[1]);
    CHECK(soft[2] < 0.5f * stiffening[2]);
}

TEST(sleeps, "effect/mud-tracks/set-mud-costs-nothing-until-it-is-touched") {
    const fx_mud_desc desc = pit_desc(1.6f, 8);
    fx_mud *mud = pit_of(&desc);
    mud_frame(mud, NULL);
    fx_flip_report report = mud_frame(mud, NULL);
    CHECK(report.awake == 0 && report.cells == 0);
    size_t most = 0;
    for (int frame = 0; frame < 8; frame++) {
        const fx_collider tyre = tyre_at(0, frame);
        report = mud_frame(mud, &tyre);
        if (report.awake > most) most = report.awake;
    }
    test_note("a tyre wakes at most %zu of %zu particles", most, mud_count(mud));
    CHECK(most > 0 && most < mud_count(mud) / 3);
    for (int frame = 0; frame < 72 && report.awake; frame++) report = mud_frame(mud, NULL);
    CHECK(report.awake == 0);
    fx_mud_destroy(mud);
}

/* ---- Chunks ---- */

typedef struct chunk {
    int32_t id;
    double count, travel;
    float viscosity, density;
} chunk;

/* A free layer runs down a slope. Gives the spread, between chunks, of how far they go past what is usual at their
   height; and of their viscosities and densities. Each is over the mean. */
static void slide(float unevenness, double *spreads) {
    enum { LAYERS = 10, MOST = 512 };
    fx_mud_desc desc = pit_desc(2.4f, 0.6f);
    desc.liquid.viscosity = 0.1f;
    desc.liquid.no_slip = FX_WALL_Y_LO;
    desc.liquid.gravity = fx_v3(4, -9, 0);
    desc.set_time = FX_FAR;
    desc.chunk_size = 0.2f;
    desc.chunk_viscosity = 1 + 9 * unevenness;
    desc.chunk_density = 0.2f * unevenness;
    desc.liquid.domain.walls = FX_WALL_ALL & ~(FX_WALL_X_LO | FX_WALL_X_HI);
    fx_mud *mud = pit_of(&desc);
    memset(values_of(fx_mud_edit_particles(mud), "hardness"), 0, mud_count(mud) * sizeof(float));
    memset(mud_values(mud, "settled"), 0, mud_count(mud) * sizeof(float));
    for (int frame = 0; frame < 6; frame++) mud_frame(mud, NULL);
    const fx_vec3 *positions = mud_values(mud, "position"), *rests = mud_values(mud, "rest");
    const float *viscosities = mud_values(mud, "viscosity"), *densities = mud_values(mud, "density");
    const int32_t *cells = mud_values(mud, "cell");
    double usual[LAYERS][2] = {{0}}, sums[3][2] = {{0}};
    chunk chunks[MOST] = {{0}};
    size_t count = 0, used = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (size_t n = 0, c; n < mud_count(mud); n++) {
            double *layer = usual[(int)(rests[n].y / DEPTH * LAYERS)], travel = positions[n].x - rests[n].x;
            if (fabsf(rests[n].x) > 0.6f) continue;
            if (!pass) layer[0] += travel, layer[1]++;
            for (c = 0; c < count && chunks[c].id != cells[n];) c++;
            if (c == count) chunks[count++] = (chunk){cells[n], 0, 0, viscosities[n], densities[n]};
            CHECK(count < MOST && chunks[c].viscosity == viscosities[n] && chunks[c].density == densities[n]);
            if (pass) chunks[c].count++, chunks[c].travel += travel / (layer[0] / layer[1]);
        }
    }
    for (const chunk *c = chunks; c < chunks + count; c++) {
        const double values[3] = {c->travel / c->count, c->viscosity, c->density};
        for (int v = 0; v < 3 && c->count > 200; v++)
            sums[v][0] += values[v], sums[v][1] += values[v] * values[v];
        used += c->count > 200;
    }
    CHECK(used > 15);
    for (int v = 0; v < 3; v++)
        spreads[v] = sqrt(fmax(sums[v][1] * (double)used / (sums[v][0] * sums[v][0]) - 1, 0));
    fx_mud_destroy(mud);
}

TEST(chunks, "effect/mud-chunks/cells-are-alike-within-and-flow-apart") {
    double uneven[3], even[3];
    slide(1, uneven);
    slide(0, even);
    test_note(
        "between cells, viscosity varies by %.2f, density by %.2f, and flow by %.3f against %.3f in even mud",
        uneven[1], uneven[2], uneven[0], even[0]);
    CHECK(uneven[1] > 0.5 && uneven[2] > 0.05 && even[1] < 1e-6 && even[2] < 1e-6 && uneven[0] > 2 * even[0]);
}

/* ---- Pre-roll ---- */

enum { MAP_X = 20, MAP_Z = 12 };

/* m: the depth of mud in squares of two cells. Gives its deviation. */
static double depth_map(const fx_mud *mud, double (*map)[MAP_Z]) {
    const fx_vec3 *positions = mud_values(mud, "position");
    double square = 0;
    memset(map, 0, MAP_X * sizeof *map);
    for (size_t n = 0; n < mud_count(mud); n++)
        map[(int)(positions[n].x / (2 * CELL) + MAP_X / 2.0f)]
           [(int)(positions[n].z / (2 * CELL) + MAP_Z / 2.0f)] += CELL / 32;
    for (int n = 0; n < MAP_X * MAP_Z; n++) square += pow(map[n / MAP_Z][n % MAP_Z] - DEPTH, 2);
    return sqrt(square / (MAP_X * MAP_Z));
}

static kit_tape mud_state(const fx_mud *mud) {
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    CHECK_OK(fx_mud_save(mud, &stream, &test_error));
    return tape;
}

static void check_start_is_still(const fx_mud *mud) {
    kit_tape saved = mud_state(mud);
    const fx_stream stream = kit_stream(&saved);
    fx_mud *loaded;
    CHECK_OK(fx_mud_load(&stream, NULL, &loaded, &test_error));
    kit_tape again = mud_state(loaded);
    CHECK(kit_same_bytes(&saved, &again));
    const size_t ids = 2 * mud_count(mud);
    for (int frame = 0; frame < 24; frame++) CHECK(mud_frame(loaded, NULL).max_speed == 0);
    fx_vec3 *before = places_by_id(mud, ids), *after = places_by_id(loaded, ids);
    for (size_t id = 1; id <= ids; id++) CHECK(fx_v3_distance(before[id], after[id]) == 0);
    free(before);
    free(after);
    io_bytes_free(&saved.bytes);
    io_bytes_free(&again.bytes);
    fx_mud_destroy(loaded);
}

TEST(preroll, "effect/mud-preroll/each-pattern-leaves-its-own-tracks-and-loads-still") {
    const fx_mud_desc desc = pit_desc(1.6f, 0.96f);
    double maps[4][MAP_X][MAP_Z];
    for (int pattern = FX_PREROLL_LANES; pattern <= FX_PREROLL_EIGHTS; pattern++) {
        fx_preroll preroll = fx_preroll_defaults();
        preroll.pattern = (fx_preroll_pattern)pattern;
        preroll.pit = fx_bounds_of(fx_v3(-0.7f, DEPTH - 0.08f, -0.4f), fx_v3(0.7f, DEPTH, 0.4f));
        preroll.passes = test_is_long() ? 2 : 1;
        preroll.settle_time = test_is_long() ? 3 : 0.3f;
        preroll.tyre_radius = 0.2f;
        preroll.tyre_width = 0.16f;
        fx_mud *mud = pit_of(&desc);
        const double level = depth_map(mud, maps[pattern]);
        CHECK_OK(fx_mud_preroll(mud, &preroll, NULL, &test_error));
        const double rutted = depth_map(mud, maps[pattern]);
        test_note("pattern %d: the depth varies by %.3f m, where it did by %.3f", pattern, rutted, level);
        CHECK(rutted > 0.01 && rutted > 3 * level);
        for (int other = 0; other < pattern; other++) {
            double square = 0;
            for (int n = 0; n < MAP_X * MAP_Z; n++)
                square += pow(maps[pattern][n / MAP_Z][n % MAP_Z] - maps[other][n / MAP_Z][n % MAP_Z], 2);
            CHECK(sqrt(square / (MAP_X * MAP_Z)) > 0.5 * rutted);
        }
        check_start_is_still(mud);
        fx_mud_destroy(mud);
    }
}

TEST(limits, "effect/mud-preroll/limits-cut-the-splash-and-keep-the-rut") {
    fx_mud_desc desc = pit_desc(1.6f, 0.96f);
    float splashes[2], ruts[2];
    for (int limited = 0; limited < 2; limited++) {
        if (limited) desc.max_rise = 0.5f, desc.max_speed = 2;
        fx_mud *mud = pit_of(&desc);
        splashes[limited] = drive(mud, 0, 30);
        ruts[limited] = DEPTH - depth_at(mud, 0, 0.08f);
        fx_mud_destroy(mud);
    }
    test_note("the splash falls from %.2f to %.2f m, and the rut goes from %.3f to %.3f m", splashes[0],
              splashes[1], ruts[0], ruts[1]);
    CHECK(splashes[1] < 0.7f * splashes[0] && ruts[1] > 0.9f * ruts[0]);
}

/* ---- Rendering ---- */

static fx_mesh *mud_mesh(const fx_mud *mud) {
    fx_surface_desc desc = fx_surface_defaults();
    fx_mesh *mesh;
    desc.radius = 0.35f * CELL;
    desc.cell_size = 0.3f * CELL;
    desc.look.influence = 3.2f;
    desc.fast.influence = 2.5f;
    desc.fast.scale = 1;
    desc.slow_speed = 0.3f;
    desc.fast_speed = 1;
    CHECK_OK(fx_surface_mesh(&desc, fx_mud_particles(mud), NULL, &mesh, &test_error));
    return mesh;
}

static fx_bvh *tree_of(const fx_mesh *mesh) {
    fx_bvh_desc desc = fx_bvh_defaults();
    fx_bvh *bvh;
    desc.triangles = fx_mesh_triangles(mesh);
    CHECK_OK(fx_bvh_create(&desc, &bvh, &test_error));
    return bvh;
}

TEST(attributes, "effect/mud-render/attributes-follow-the-material") {
    const fx_mud_desc desc = pit_desc(1.6f, 0.96f);
    fx_mud *mud = pit_of(&desc), *start = pit_of(&desc);
    drive(mud, 0, 9);
    fx_mesh *mesh = mud_mesh(mud);
    const fx_vec3 *rests = values_of(mesh->vertices, "rest");
    const float *hardness = values_of(mesh->vertices, "hardness");
    const uint64_t *ids = values_of(mesh->vertices, "id"), *first_ids = mud_values(start, "id");
    const int32_t *cells = values_of(mesh->vertices, "cell"), *first_cells = mud_values(start, "cell");
    const fx_vec3 *origins = mud_values(start, "position");
    double count = 0, moved = 0, astray = 0, freed = 0;
    for (size_t v = 0; v < mesh->vertex_count; v++) {
        if (fabsf(mesh->positions[v].z) > 0.4f && mesh->positions[v].y < 0.1f) CHECK(hardness[v] == 1);
        if (ids[v] > mud_count(start)) continue; /* reseeded */
        const size_t n = ids[v] - 1;
        CHECK(first_ids[n] == ids[v] && cells[v] == first_cells[n]);
        if (fx_v3_distance(origins[n], mesh->positions[v]) < 3 * CELL) continue;
        count++;
        moved += fx_v3_distance(origins[n], mesh->positions[v]);
        astray += fx_v3_distance(origins[n], rests[v]);
        freed += hardness[v] < 0.9f;
    }
    test_note(
        "%.0f vertices have moved %.1f cells; their rest positions are %.1f off, and %.2f of them are soft",
        count, moved / count / CELL, astray / count / CELL, freed / count);
    CHECK(count > 1000 && astray < 0.25 * moved && freed > 0.3 * count);
    fx_mesh_destroy(mesh);
    fx_mud_destroy(mud);
    fx_mud_destroy(start);
}

TEST(clumps, "effect/mud-render/clumps-keep-their-ids-and-stay-on-the-surface") {
    const fx_mud_desc desc = pit_desc(1.6f, 0.96f);
    const fx_tag_desc tags = fx_tag_defaults();
    fx_riders_desc scatter = fx_riders_defaults();
    fx_mud *mud = pit_of(&desc);
    fx_points *clumps = NULL;
    fx_vec3 first[400];
    float furthest = 0, still = 0;
    size_t count = 0, carried = 0;
    scatter.density = 200;
    for (int frame = 0; frame < 10; frame++) {
        const fx_collider tyre = tyre_at(-0.15f, frame);
        fx_mesh *mesh = mud_mesh(mud);
        if (!frame) CHECK_OK(fx_riders_scatter(&scatter, mesh, &clumps, &test_error));
        CHECK_OK(fx_riders_follow(&tags, fx_mud_particles(mud), mesh, FRAME, clumps, &test_error));
        const fx_vec3 *positions = values_of(clumps, "position");
        fx_bvh *bvh = frame % 3 ? NULL : tree_of(mesh);
        if (!frame) count = fx_points_count(clumps);
        CHECK(count > 250 && count < 400 && fx_points_count(clumps) == count);
        for (size_t n = 0; n < count; n++) {
            if (!frame) first[n] = positions[n];
            CHECK(((uint64_t *)values_of(clumps, "id"))[n] == n + 1);
            if (bvh) furthest = fx_maxf(furthest, fx_bvh_nearest(bvh, 0, positions[n], FX_FAR).distance);
            if (first[n].x > 0.7f && first[n].z > 0.3f)
                still = fx_maxf(still, fx_v3_distance(first[n], positions[n]));
            carried += frame == 9 && fx_v3_distance(first[n], positions[n]) > 3 * CELL;
        }
        fx_bvh_destroy(bvh);
        fx_mesh_destroy(mesh);
        mud_frame(mud, &tyre);
    }
    test_note("%zu of %zu are carried off; they are at most %.2f cells from the surface, and undisturbed "
              "ones move %.3f",
              carried, count, furthest / CELL, still / CELL);
    CHECK(carried > 15 && furthest < 0.25f * CELL && still < 0.05f * CELL);
    fx_points_destroy(clumps);
    fx_mud_destroy(mud);
}

TEST(bad_riders, "effect/mud-render/riders-refuse-a-nan-by-name") {
    const fx_mud_desc desc = pit_desc(0.16f, 0.16f);
    const fx_tag_desc tags = fx_tag_defaults();
    fx_riders_desc scatter = fx_riders_defaults();
    fx_mud *mud = pit_of(&desc);
    fx_mesh *mesh = mud_mesh(mud);
    fx_points *clumps;
    scatter.density = 500;
    CHECK_OK(fx_riders_scatter(&scatter, mesh, &clumps, &test_error));
    CHECK_OK(fx_riders_follow(&tags, fx_mud_particles(mud), mesh, FRAME, clumps, &test_error));
    float *values[] = {values_of(clumps, "hold"), values_of(mesh->vertices, "normal"),
                       values_of(fx_mud_edit_particles(mud), "velocity")};
    const char *const words[] = {"riders[0]: hold", "vertices[0]: normal", "particles[0]: velocity"};
    for (int n = 0; n < 3; n++) {
        *values[n] = NAN;
        CHECK_FAILS(fx_riders_follow(&tags, fx_mud_particles(mud), mesh, FRAME, clumps, &test_error),
                    words[n]);
        *values[n] = 0;
    }
    fx_points_destroy(clumps);
    fx_mesh_destroy(mesh);
    fx_mud_destroy(mud);
}
