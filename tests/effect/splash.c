/* Fine splashes in clusters, over a base of mud that a tyre crosses. */
#include "../../fx_mesh.h"
#include "../cluster_kit.h"
#include "liquid.h"

#define CELL (test_is_long() ? 0.04f : 0.08f)
#define DEPTH 0.24f
enum { FRAMES = 8, MOST = 8 };

static fx_domain pit_domain(float cell_size) {
    fx_domain domain = fx_domain_box(fx_v3(-0.96f, 0, -0.48f), fx_v3(0.96f, 6, 0.48f), cell_size);
    domain.walls = FX_WALL_ALL;
    return domain;
}

static fx_vec3 course(size_t car, float time) {
    (void)car;
    return fx_v3(4 * time - 0.7f, 0, 0.1f);
}

static fx_collider tyre_at(int frame) {
    fx_collider tyre = collider_of(fx_shape_cylinder(0.33f, 0.12f), fx_v3(-1.1f, DEPTH + 0.2f, 0.1f));
    tyre.region.motion.pose.rotation = fx_quat_from_turn(fx_v3((float)FX_PI / 2, 0, 0));
    tyre.region.motion.time = -FRAME * (float)frame;
    tyre.region.motion.velocity.x = 4;
    tyre.region.motion.angular_velocity.z = -20;
    tyre.friction = 2;
    return tyre;
}

/* Each frame of the base, as a cache would hold it. */
static void cache_base(fx_points **frames) {
    fx_mud_desc desc = fx_mud_defaults();
    desc.liquid.domain = pit_domain(CELL);
    desc.max_rise = 2;
    const fx_region bed = region_of(fx_shape_ground(), fx_v3(0, DEPTH, 0));
    fx_mud *mud;
    CHECK_OK(fx_mud_create(&desc, &mud, &test_error));
    CHECK_OK(fx_mud_fill(mud, &bed, NULL, &test_error));
    for (int frame = 0; frame < FRAMES; frame++) {
        const fx_collider tyre = tyre_at(frame);
        const fx_scene scene = kit_scene(NULL, &tyre, NULL);
        CHECK_OK(fx_mud_step(mud, &scene, FRAME, NULL, &test_error));
        CHECK_OK(
            fx_splash_match_base(fx_mud_particles(mud), 0.55f * CELL, NULL, &frames[frame], &test_error));
    }
    fx_mud_destroy(mud);
}

static void free_base(fx_points **frames) {
    for (int frame = 0; frame < FRAMES; frame++) fx_points_destroy(frames[frame]);
}

static fx_splash_desc splash_desc(void) {
    fx_splash_desc desc = fx_splash_defaults();
    desc.liquid.domain = pit_domain(0.75f * CELL);
    desc.base_spacing = CELL / 2;
    return desc;
}

typedef struct claim {
    const fx_clusters *clusters;
    size_t cluster, step;
} claim;

static bool is_claimed(void *user, fx_vec3 position, uint64_t id) {
    const claim *by = user;
    return fx_clusters_owner(by->clusters, by->step, position, id) == by->cluster;
}

/* Gives how many were born, which are the last of its particles. */
static size_t splash_frame(fx_splash *splash, const fx_points *particles, int frame, claim *by) {
    const fx_collider tyre = tyre_at(frame);
    const fx_scene scene = kit_scene(NULL, &tyre, NULL);
    fx_splash_base base = fx_splash_base_defaults();
    fx_flip_report report;
    base.particles = particles;
    base.frame = (uint64_t)frame;
    base.owns = by ? is_claimed : NULL;
    base.user = by;
    CHECK_OK(fx_splash_step(splash, &base, frame < FRAMES ? &scene : NULL, FRAME, &report, &test_error));
    CHECK(!report.substeps_capped && !report.iterations_capped);
    return report.born;
}

static size_t drop_count(const fx_splash *splash) {
    return fx_points_count(fx_splash_particles(splash));
}

/* A sum over the bits of the last so many drops' places and velocities, so their order does not matter. */
static uint64_t fingerprint(const fx_points *drops, size_t last) {
    uint64_t sum = 0;
    for (size_t n = fx_points_count(drops) - last; n < fx_points_count(drops); n++) {
        uint32_t words[6];
        uint64_t hash = 0;
        memcpy(words, (fx_vec3 *)values_of(drops, "position") + n, sizeof(fx_vec3));
        memcpy(words + 3, (fx_vec3 *)values_of(drops, "velocity") + n, sizeof(fx_vec3));
        for (int w = 0; w < 6; w++) hash = ((hash ^ hash >> 29) + words[w]) * 0x9e3779b97f4a7c15ull;
        sum += hash;
    }
    return sum;
}

static fx_mesh *mesh_of(const fx_points *particles) {
    fx_surface_desc desc = fx_surface_defaults();
    fx_mesh *mesh;
    desc.radius = 0.55f * CELL;
    desc.cell_size = 0.2f * CELL;
    desc.look.influence = 2;
    desc.look.smoothing = 0;
    desc.fix_blobs = false;
    CHECK_OK(fx_surface_mesh(&desc, particles, NULL, &mesh, &test_error));
    return mesh;
}

/* The base alone is sets[0]. */
static void check_meshed_as_one(const fx_points *const *sets, size_t count) {
    fx_points *joined;
    fx_topology shapes[2];
    CHECK_OK(fx_join_points(sets, count, NULL, &joined, &test_error));
    fx_mesh *meshes[] = {mesh_of(sets[0]), mesh_of(joined)};
    for (int m = 0; m < 2; m++) {
        const fx_triangles triangles = fx_mesh_triangles(meshes[m]);
        CHECK_OK(fx_triangles_topology(&triangles, NULL, &shapes[m], NULL, &test_error));
    }
    /* One surface: nothing of the splash is left as a skin inside the base. */
    size_t buried = 0;
    for (size_t v = 0; v < meshes[1]->vertex_count; v++) {
        const fx_vec3 p = meshes[1]->positions[v];
        buried += p.y > 0.02f && p.y < 0.06f && fabsf(p.x) < 0.8f && fabsf(p.z) < 0.35f;
    }
    test_note("the mesh has %zu pieces, where the base's has %zu; %zu edges are open", shapes[1].shells,
              shapes[0].shells, shapes[1].open_edges);
    CHECK(shapes[1].open_edges == 0 && buried == 0 && shapes[1].shells > 2 * shapes[0].shells + 5);
    CHECK(fx_points_find(meshes[1]->vertices, "hardness") && fx_points_find(meshes[1]->vertices, "rest"));
    for (int m = 0; m < 2; m++) fx_mesh_destroy(meshes[m]);
    fx_points_destroy(joined);
}

TEST(shared_births,
     "effect/splash-clusters/clusters-share-one-run's-births-and-mesh-with-an-unchanged-base") {
    fx_points *base[FRAMES];
    cache_base(base);
    fx_sources *sources = kit_sources(course, 1, FRAMES);
    fx_clusters_desc layout = kit_layout(sources, 0.8f);
    layout.feather = 0.4f;
    fx_clusters *clusters = kit_clusters(&layout);
    const size_t count = fx_clusters_count(clusters);
    CHECK(count >= 3 && count <= MOST);
    fx_splash *whole, *parts[MOST];
    fx_splash_desc desc = splash_desc();
    CHECK_OK(fx_splash_create(&desc, &whole, &test_error));
    for (size_t c = 0; c < count; c++) {
        desc.liquid.first_id = fx_clusters_at(clusters, c)->first_id;
        CHECK_OK(fx_splash_create(&desc, &parts[c], &test_error));
    }
    size_t total = 0, most_sharing = 0;
    for (int frame = 0; frame < FRAMES; frame++) {
        const uint64_t before = fingerprint(base[frame], fx_points_count(base[frame]));
        const size_t born = splash_frame(whole, base[frame], frame, NULL);
        size_t shared = 0, sharing = 0;
        uint64_t sum = 0;
        for (size_t c = 0; c < count; c++) {
            claim by = {clusters, c, (size_t)frame};
            const size_t own = splash_frame(parts[c], base[frame], frame, &by);
            sum += fingerprint(fx_splash_particles(parts[c]), own);
            shared += own;
            sharing += own > 0;
        }
        CHECK(shared == born && sum == fingerprint(fx_splash_particles(whole), born));
        CHECK(before == fingerprint(base[frame], fx_points_count(base[frame])));
        if (sharing > most_sharing) most_sharing = sharing;
        total += born;
    }
    test_note("%zu births are the same, bit for bit, when up to %zu clusters share them", total,
              most_sharing);
    CHECK(total > 1000 && most_sharing >= 3);
    const fx_points *sets[MOST + 1] = {base[FRAMES - 1]};
    for (size_t c = 0; c < count; c++) sets[c + 1] = fx_splash_particles(parts[c]);
    check_meshed_as_one(sets, count + 1);
    for (size_t c = 0; c < count; c++) fx_splash_destroy(parts[c]);
    fx_splash_destroy(whole);
    fx_clusters_destroy(clusters);
    fx_sources_destroy(sources);
    free_base(base);
}

/* m/s: of the particle of the base whose rest position is nearest. */
static float base_speed_at(const fx_points *base, fx_vec3 rest) {
    const fx_vec3 *rests = values_of(base, "rest");
    size_t nearest = 0;
    for (size_t n = 0; n < fx_points_count(base); n++) {
        if (fx_v3_distance(rests[n], rest) < fx_v3_distance(rests[nearest], rest)) nearest = n;
    }
    return fx_v3_length(((fx_vec3 *)values_of(base, "velocity"))[nearest]);
}

static size_t count_flying(const fx_points *points) {
    const fx_vec3 *positions = values_of(points, "position");
    size_t count = 0;
    for (size_t n = 0; n < fx_points_count(points); n++) count += positions[n].y > DEPTH + 0.1f;
    return count;
}

TEST(fast_births, "effect/splash-clusters/more-and-smaller-drops-come-from-where-the-base-is-fast") {
    fx_points *base[FRAMES];
    cache_base(base);
    const fx_splash_desc desc = splash_desc();
    fx_splash *splash;
    size_t born = 0;
    CHECK_OK(fx_splash_create(&desc, &splash, &test_error));
    for (int frame = 0; frame < FRAMES; frame++) born = splash_frame(splash, base[frame], frame, NULL);
    const fx_points *drops = fx_splash_particles(splash), *last = base[FRAMES - 1];
    double source = 0, usual = 0, sampled = 0;
    float largest = 0;
    for (size_t n = drop_count(splash) - born; n < drop_count(splash); n += born / 100 + 1, sampled++)
        source += base_speed_at(last, ((fx_vec3 *)values_of(drops, "rest"))[n]);
    for (size_t n = 0; n < fx_points_count(last); n++)
        usual += fx_v3_length(((fx_vec3 *)values_of(last, "velocity"))[n]) / (double)fx_points_count(last);
    for (size_t n = 0; n < drop_count(splash); n++)
        largest = fx_maxf(largest, ((float *)values_of(drops, "radius"))[n]);
    test_note("the base moves at %.2f m/s where drops are born, and %.2f overall", source / sampled, usual);
    test_note("%zu drops fly, and %zu of the base's particles; the largest has %.2f of their radius",
              count_flying(drops), count_flying(last), largest / (0.55f * CELL));
    CHECK(source / sampled > desc.onset && source / sampled > 4 * usual);
    CHECK(count_flying(drops) > 5 * count_flying(last) + 500 && largest < 0.3f * CELL);
    fx_splash_destroy(splash);
    free_base(base);
}

/* A slab of base that lies still, with a film of fast particles high over it for the first frame. */
static fx_points *slab_under_film(bool with_slab, bool with_film) {
    fx_flip_desc desc = fx_flip_defaults();
    desc.domain = pit_domain(CELL);
    fx_region film = region_of(fx_shape_box(fx_v3(0.3f, CELL / 2, 0.2f)), fx_v3(0, 0.64f, 0));
    const fx_region slab = region_of(fx_shape_ground(), fx_v3(0, with_slab ? DEPTH : -1, 0));
    film.motion.velocity.y = -2;
    fx_flip *flip = liquid_in(&desc, slab, NULL);
    fx_points *base;
    if (with_film) CHECK_OK(fx_flip_fill(flip, &film, NULL, &test_error));
    CHECK_OK(fx_splash_match_base(fx_flip_particles(flip), CELL / 2, NULL, &base, &test_error));
    fx_flip_destroy(flip);
    return base;
}

typedef struct landing {
    size_t born, left;
    float lowest; /* m */
    float popped; /* the largest radius that a drop had in its last frame, over a typical one */
} landing;

static landing rain_on(bool with_slab, float rest_speed, int frames) {
    fx_points *first = slab_under_film(with_slab, true), *later = slab_under_film(with_slab, false);
    fx_splash_desc desc = splash_desc();
    fx_splash *splash;
    desc.kick = 0;
    desc.rest_speed = rest_speed;
    desc.liquid.first_id = 1;
    CHECK_OK(fx_splash_create(&desc, &splash, &test_error));
    landing seen = {splash_frame(splash, first, FRAMES, NULL), 0, FX_FAR, 0};
    float *radii = calloc(seen.born + 1, sizeof *radii);
    for (int frame = 1; frame < frames && drop_count(splash); frame++) {
        const fx_points *drops = fx_splash_particles(splash);
        for (size_t n = 0; n < drop_count(splash); n++) {
            radii[((uint64_t *)values_of(drops, "id"))[n]] = ((float *)values_of(drops, "radius"))[n];
            seen.lowest = fx_minf(seen.lowest, ((fx_vec3 *)values_of(drops, "position"))[n].y);
        }
        CHECK(splash_frame(splash, later, FRAMES + frame, NULL) == 0);
    }
    for (size_t id = 1; id <= seen.born; id++)
        seen.popped = fx_maxf(seen.popped, radii[id] / (desc.radius * CELL / 4));
    seen.left = drop_count(splash);
    free(radii);
    fx_splash_destroy(splash);
    fx_points_destroy(first);
    fx_points_destroy(later);
    return seen;
}

TEST(soaking, "effect/splash-clusters/drops-land-on-the-base-and-soak-away-without-popping") {
    const float slow = fx_splash_defaults().rest_speed;
    const landing on_base = rain_on(true, slow, 48), on_floor = rain_on(false, slow, 48);
    test_note(
        "%zu drops stop %.3f m up on a base %.2f m deep, and %.3f m up without it; they vanish at %.2f of "
        "their radius or less",
        on_base.born, on_base.lowest, DEPTH, on_floor.lowest, fx_maxf(on_base.popped, on_floor.popped));
    CHECK(on_base.born > 200 && on_base.lowest > DEPTH - CELL && on_floor.lowest < CELL / 2);
    CHECK(on_base.left == 0 && on_floor.left == 0 && on_base.popped < 0.2f && on_floor.popped < 0.2f);
}

TEST(rest_speed, "effect/splash-clusters/only-drops-slower-than-the-rest-speed-soak-away") {
    const landing never = rain_on(false, 0, 16), seldom = rain_on(false, 0.002f, 16),
                  always = rain_on(false, 100, 16);
    test_note("of %zu drops, %zu, %zu and %zu are left", never.born, never.left, seldom.left, always.left);
    CHECK(never.left == never.born && never.lowest < CELL / 2 && always.left < seldom.left);
}
