#include "../../fx_rbd.h"
#include "../cluster_kit.h"
#include "../unit/tread_rig.h"

enum { STEPS = 48 };

/* Over all steps and cars, how far the clusters' shares of an emitter are from adding up to all of it. */
static double misowned(const fx_sources *sources, const fx_clusters *clusters, size_t cars) {
    const size_t steps = fx_sources_count(sources);
    double(*rates)[KIT_CARS] = calloc(steps, sizeof *rates), worst = 0;
    for (size_t index = 0; index < fx_clusters_count(clusters); index++) {
        const fx_cluster *cluster = fx_clusters_at(clusters, index);
        fx_feed *feed = kit_feed(sources, clusters, index);
        for (size_t step = cluster->start; step < cluster->end; step++) {
            fx_scene scene;
            CHECK_OK(fx_feed_scene(feed, step, NULL, &scene, &test_error));
            for (size_t e = 0; e < scene.emitter_count; e++)
                rates[step][scene.emitters[e].tag / 256] += scene.emitters[e].rate;
        }
        fx_feed_destroy(feed);
    }
    for (size_t i = 0; i < steps * cars; i++) worst = fmax(worst, fabs(rates[i / cars][i % cars] - 1));
    free(rates);
    return worst;
}

/* The last frame's dust, on one grid. With no clusters it is that of a single run. */
static fx_grid *joined_dust(const fx_sources *sources, const fx_clusters *clusters, float cell_size) {
    fx_grid *whole = kit_grid(fx_domain_unbounded(0.2f), FX_STORAGE_SPARSE, 1, 0);
    for (size_t index = 0; index < (clusters ? fx_clusters_count(clusters) : 1); index++) {
        fx_gas *gas = kit_open_air(cell_size);
        kit_play(sources, clusters, index, NULL, kit_step_gas, gas);
        CHECK_OK(fx_join_density(fx_gas_field(gas, "density"), whole, &test_error));
        fx_gas_destroy(gas);
    }
    return whole;
}

/* kg in the slice from x to x + 0.4 m. */
static double slice_mass(const fx_grid *dust, int slice) {
    fx_cells cells = fx_grid_extent(dust);
    cells.lo[0] = 2 * slice;
    cells.hi[0] = 2 * slice + 2;
    double sum = 0;
    EACH_CELL(cells) sum += fx_grid_get(dust, 0, i, j, k);
    return sum * 0.008;
}

/* A seam is a step across the cars' way. This is the largest, from 1.2 to 10 m, in the ratio to a single run. */
static double largest_step(const fx_grid *joined, const fx_grid *single) {
    double largest = 0;
    for (int slice = 3; slice < 25; slice++) {
        const double before = slice_mass(joined, slice - 1) / slice_mass(single, slice - 1);
        largest = fmax(largest, fabs(log(slice_mass(joined, slice) / slice_mass(single, slice) / before)));
    }
    return largest;
}

/* The control has bare borders: no feather, overlap or lead. */
static void check_joined_dust(const fx_sources *sources, fx_clusters_desc layout) {
    fx_clusters *clusters = kit_clusters(&layout);
    layout.feather = layout.overlap = layout.lead = 0;
    fx_clusters *bare = kit_clusters(&layout);
    fx_grid *single = joined_dust(sources, NULL, layout.cell_size),
            *joined = joined_dust(sources, clusters, layout.cell_size);
    fx_grid *butted = joined_dust(sources, bare, layout.cell_size);
    const double mass = kit_measure(joined).total / kit_measure(single).total;
    const double step = largest_step(joined, single), control = largest_step(butted, single);
    test_note("%zu clusters hold %.3f of a single run's dust; the largest step is %.0f%%, and %.0f%% with "
              "bare borders",
              fx_clusters_count(clusters), mass, 100 * step, 100 * control);
    CHECK(fx_clusters_count(clusters) >= 3);
    CHECK_NEAR(mass, 1, 0.05);
    CHECK(step < 0.2 && step < control / 2);
    fx_grid_destroy(single);
    fx_grid_destroy(joined);
    fx_grid_destroy(butted);
    fx_clusters_destroy(clusters);
    fx_clusters_destroy(bare);
}

/* ==== Along a track =================================================================================== */

static fx_vec3 straight(size_t car, float time) {
    return fx_v3(0.9f + 6 * time, 0, 1.7f + 2.2f * (float)car);
}

static fx_vec3 ring(size_t car, float time) {
    const float angle = 1.6f * time - 0.3f * (float)car, radius = 20 + (float)(car % 3);
    return fx_v3(radius * cosf(angle), 0, radius * sinf(angle));
}

static fx_vec3 eight(size_t car, float time) {
    const float angle = 1.6f * time - 0.3f * (float)car;
    return fx_v3(30 * sinf(angle) + (float)(car % 3), 0, 12 * sinf(2 * angle));
}

/* The first car's way is the track. */
static fx_clusters *along(const fx_sources *sources, kit_course *course, float seconds, float feather) {
    fx_vec3 track[400];
    for (int i = 0; i < 400; i++) track[i] = course(0, seconds * (float)i / 399);
    fx_clusters_desc layout = kit_layout(sources, 10);
    layout.track = track;
    layout.track_count = 400;
    layout.feather = feather;
    layout.linger = 0.5f;
    return kit_clusters(&layout);
}

TEST(ownership, "effect/path-clusters/ownership") {
    kit_course *const courses[] = {straight, ring, eight};
    const char *names[] = {"a straight", "two laps of a ring", "two laps of an eight"};
    for (int k = 0; k < 3; k++) {
        fx_sources *sources = kit_sources(courses[k], 5, 188);
        fx_clusters *clusters = along(sources, courses[k], 7.85f, 3),
                    *sharp = along(sources, courses[k], 7.85f, 0);
        fx_clusters *lap = along(sources, courses[k], 3.93f, 3);
        const double error = misowned(sources, clusters, 5);
        test_note("%s: %zu clusters, whose shares add up within %.1g", names[k], fx_clusters_count(clusters),
                  error);
        CHECK(error < 1e-6 && misowned(sources, sharp, 5) == 0 && misowned(sources, lap, 5) < 1e-6);
        if (k > 0)
            CHECK(fx_clusters_count(clusters) >= 12 &&
                  fx_clusters_count(clusters) <= fx_clusters_count(lap) + 1);
        fx_clusters_destroy(clusters);
        fx_clusters_destroy(sharp);
        fx_clusters_destroy(lap);
        fx_sources_destroy(sources);
    }
}

TEST(times, "effect/path-clusters/times") {
    fx_sources *sources = kit_sources(straight, 1, 188);
    fx_clusters *clusters = along(sources, straight, 7.85f, 0);
    /* The emitter is 0.8 m behind the car, and so on the third 10 m from 20.8 / 6 s to 30.8 / 6 s. */
    const fx_cluster *third = fx_clusters_at(clusters, 2);
    CHECK(strcmp(third->name, "2") == 0 && !third->stopped);
    CHECK_NEAR(third->start, 24 * (20.8 / 6 - 0.25), 1);
    CHECK_NEAR(third->end, 24 * (30.8 / 6 + 0.5), 1);
    CHECK_NEAR(third->mass, 10.0 / 6, 0.05);
    fx_clusters_destroy(clusters);
    fx_sources_destroy(sources);
}

TEST(path_dust, "effect/path-clusters/dust") {
    fx_sources *sources = kit_sources(straight, 1, STEPS);
    const fx_vec3 track[] = {{0, 0, 1.7f}, {13, 0, 1.7f}};
    fx_clusters_desc layout = kit_layout(sources, 4);
    layout.track = track;
    layout.track_count = 2;
    check_joined_dust(sources, layout);
    fx_sources_destroy(sources);
}

/* ==== On a grid ======================================================================================= */

TEST(grid_dust, "effect/grid-clusters/dust") {
    fx_sources *sources = kit_sources(straight, 2, STEPS);
    const fx_clusters_desc layout = kit_layout(sources, 4);
    check_joined_dust(sources, layout);
    fx_sources_destroy(sources);
}

/* Two knots of cars, 200 m apart on a diagonal, each car circling its own spot. */
static fx_vec3 crowd(size_t car, float time) {
    const float knot = car < 16 ? -100.0f : 100.0f, angle = 2 * time + (float)car;
    return fx_v3(knot + 9 * (float)(car % 4) + 2 * cosf(angle), 0,
                 knot + 9 * floorf((float)(car % 16) / 4) + 2 * sinf(angle));
}

static fx_vec3 crowd_with_a_note(size_t car, float time) {
    return fx_v3_madd(crowd(car, time), fx_v3(0.5f, 0, 0), car == 5 ? 1.0f : 0.0f);
}

TEST(grid_ownership, "effect/grid-clusters/ownership") {
    fx_sources *sources = kit_sources(crowd, 32, STEPS);
    const fx_clusters_desc layout = kit_layout(sources, 8);
    fx_clusters *clusters = kit_clusters(&layout);
    const double error = misowned(sources, clusters, 32);
    test_note("%zu of the box's 900 squares have clusters, whose shares add up within %.1g",
              fx_clusters_count(clusters), error);
    CHECK(error < 1e-6 && fx_clusters_count(clusters) < 72);
    for (size_t i = 0; i < fx_clusters_count(clusters); i++) CHECK(fx_clusters_at(clusters, i)->mass > 0);
    fx_clusters_destroy(clusters);
    fx_sources_destroy(sources);
}

static void step_sand(void *sand, const fx_scene *scene) {
    CHECK_OK(fx_sand_step(sand, scene, KIT_DT, NULL, &test_error));
}

static fx_sand *run_sand(const fx_sources *sources, const fx_clusters *clusters, size_t index) {
    fx_sand_desc desc = fx_sand_defaults();
    desc.grain_size = 0.05f;
    desc.gravity = fx_v3(0, 0, 0);
    desc.drag = 4;
    if (clusters) desc.first_id = fx_clusters_at(clusters, index)->first_id;
    fx_sand *sand = NULL;
    CHECK_OK(fx_sand_create(&desc, &sand, &test_error));
    kit_play(sources, clusters, index, NULL, step_sand, sand);
    return sand;
}

static double mean_x(const fx_points *points) {
    double sum = 0;
    for (size_t i = 0; i < fx_points_count(points); i++)
        sum += *(float *)fx_column_at(fx_points_find(points, "position"), i, 0);
    return sum / (double)fx_points_count(points);
}

TEST(grid_particles, "effect/grid-clusters/particles") {
    fx_sources *sources = kit_sources(straight, 2, STEPS);
    const fx_clusters_desc layout = kit_layout(sources, 4);
    fx_clusters *clusters = kit_clusters(&layout);
    const size_t count = fx_clusters_count(clusters);
    fx_sand *single = run_sand(sources, NULL, 0), *parts[16];
    const fx_points *sets[16];
    CHECK(count >= 6 && count <= 16);
    for (size_t i = 0; i < count; i++) sets[i] = fx_sand_particles(parts[i] = run_sand(sources, clusters, i));
    fx_points *joined;
    CHECK_OK(fx_join_points(sets, count, NULL, &joined, &test_error));
    const fx_points *whole = fx_sand_particles(single);
    test_note("%zu grains from %zu clusters, and %zu from one run", fx_points_count(joined), count,
              fx_points_count(whole));
    CHECK_NEAR(fx_points_count(joined), fx_points_count(whole), 0.02 * (double)fx_points_count(whole));
    CHECK_NEAR(mean_x(joined), mean_x(whole), 0.1);
    fx_points_destroy(joined);
    for (size_t i = 0; i < count; i++) fx_sand_destroy(parts[i]);
    fx_sand_destroy(single);
    fx_clusters_destroy(clusters);
    fx_sources_destroy(sources);
}

static uint64_t cluster_hash(const fx_sources *sources, const fx_clusters *clusters, size_t index) {
    const fx_cluster *cluster = fx_clusters_at(clusters, index);
    fx_feed *feed = kit_feed(sources, clusters, index);
    uint64_t all = 0, hash;
    for (size_t step = cluster->start; step < cluster->end; step++) {
        CHECK_OK(fx_feed_hash(feed, step, NULL, &hash, &test_error));
        all = 31 * all + hash;
    }
    fx_feed_destroy(feed);
    return all;
}

static bool same_dust(fx_sources *const *sources, fx_clusters *const *clusters, size_t index) {
    kit_tape tapes[2] = {0};
    for (int take = 0; take < 2; take++) {
        fx_gas *gas = kit_open_air(0.4f);
        kit_play(sources[take], clusters[take], index, NULL, kit_step_gas, gas);
        const fx_stream stream = kit_stream(&tapes[take]);
        CHECK_OK(fx_gas_save(gas, &stream, &test_error));
        fx_gas_destroy(gas);
    }
    const bool same = kit_same_bytes(&tapes[0], &tapes[1]);
    for (int take = 0; take < 2; take++) io_bytes_free(&tapes[take].bytes);
    return same;
}

TEST(grid_locality, "effect/grid-clusters/one-car-moves") {
    fx_sources *sources[] = {kit_sources(crowd, 16, 12), kit_sources(crowd_with_a_note, 16, 12)};
    const fx_clusters_desc layouts[] = {kit_layout(sources[0], 8), kit_layout(sources[1], 8)};
    fx_clusters *clusters[] = {kit_clusters(&layouts[0]), kit_clusters(&layouts[1])};
    const size_t count = fx_clusters_count(clusters[0]);
    CHECK(fx_clusters_count(clusters[1]) == count);
    size_t changed = 0;
    for (size_t i = 0; i < count; i++) {
        const bool same =
            cluster_hash(sources[0], clusters[0], i) == cluster_hash(sources[1], clusters[1], i);
        const float away = fx_v3_distance(fx_clusters_at(clusters[0], i)->site, crowd(5, 0.25f));
        CHECK(same ? away > 4 : away < 11);
        if (away < 14) CHECK(same_dust(sources, clusters, i) == same);
        changed += !same;
    }
    test_note("moving one of 16 cars changes %zu of %zu clusters", changed, count);
    CHECK(changed > 0 && changed <= 4);
    for (int take = 0; take < 2; take++) {
        fx_clusters_destroy(clusters[take]);
        fx_sources_destroy(sources[take]);
    }
}

/* ==== The cache ======================================================================================= */

/* Two cars' scenes, through a file. Nothing of the animation is left; `mass` is what car 1's left rear gave. */
static fx_sources *cached_cars(double *mass) {
    rig *r = rig_plain(4);
    rig_add_car(r, 1);
    r->cars[1].start.x = 4;
    r->cars[0].treads[RIG_RL] = r->cars[1].treads[RIG_RL] = 7;
    fx_traffic *traffic = rig_traffic(r);
    fx_wake *wake = rig_wake(traffic, 0.25f, true);
    const fx_sources_desc desc = fx_sources_defaults();
    const fx_dust dust = fx_dust_defaults();
    fx_sources *sources;
    CHECK_OK(fx_sources_create(&desc, &sources, &test_error));
    for (int step = 0; step < 8; step++) {
        fx_scene scene;
        CHECK_OK(fx_wake_scene(wake, &dust, step / 24.0, KIT_DT, &scene, &test_error));
        CHECK_OK(fx_sources_record(sources, &scene, &test_error));
        for (const fx_emitter *e = scene.emitters; e < scene.emitters + scene.emitter_count; e++)
            *mass += e->tag == 256 + RIG_RL + 1 ? e->rate * (e->end - e->start) : 0;
    }
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    CHECK_OK(fx_sources_save(sources, &stream, &test_error));
    fx_sources_destroy(sources);
    fx_wake_destroy(wake);
    fx_traffic_destroy(traffic);
    CHECK_OK(fx_sources_load(&stream, NULL, &sources, &test_error));
    io_bytes_free(&tape.bytes);
    return sources;
}

typedef struct tally {
    fx_gas *gas;
    double emitted;
    size_t colliders;
} tally;

static void step_and_tally(void *user, const fx_scene *scene) {
    tally *own = user;
    fx_gas_report report;
    CHECK_OK(fx_gas_step(own->gas, scene, KIT_DT, &report, &test_error));
    own->emitted += report.emitted;
    own->colliders = scene->collider_count;
}

static tally play_with(const fx_sources *sources, fx_feed_gain gain) {
    const fx_feed_notes notes = {.gains = &gain, .gain_count = 1};
    tally own = {.gas = kit_open_air(0.25f)};
    kit_play(sources, NULL, 0, &notes, step_and_tally, &own);
    fx_gas_destroy(own.gas);
    return own;
}

TEST(cache, "effect/emission-cache") {
    double wheel = 0;
    fx_sources *sources = cached_cars(&wheel);
    const tally all = play_with(sources, (fx_feed_gain){FX_GAIN_ANY, FX_GAIN_ANY, 1, false});
    const tally muted = play_with(sources, (fx_feed_gain){1, RIG_RL + 1, 0, false});
    const tally doubled = play_with(sources, (fx_feed_gain){FX_GAIN_ANY, RIG_RL + 1, 2, false});
    const tally absent = play_with(sources, (fx_feed_gain){0, FX_GAIN_ANY, 0, true});
    test_note("the solver took %.5f kg, and %.5f kg less with a wheel muted that gave %.5f kg", all.emitted,
              all.emitted - muted.emitted, wheel);
    CHECK(wheel > 0.1);
    CHECK_NEAR(all.emitted - muted.emitted, wheel, 1e-5 * wheel);
    CHECK_NEAR(doubled.emitted - all.emitted, 2 * wheel, 1e-4 * wheel);
    CHECK_NEAR(absent.emitted, all.emitted / 2, 1e-4 * wheel);
    CHECK(all.colliders == 11 && muted.colliders == 11 && absent.colliders == 6);
    fx_sources_destroy(sources);
}

/* ==== The camera ====================================================================================== */

enum { VIEWS = 96 };

/* A car stands at each of 15, 25, 35 ... m along -z, revving. */
static fx_vec3 queue(size_t car, float time) {
    return fx_v3(5 + 0.01f * time, 0, -15 - 10 * (float)car);
}

/* It looks along -z, but behind itself in the steps from `away` to `back`. */
static fx_clusters_desc filmed(const fx_sources *sources, int away, int back) {
    static fx_cluster_view views[VIEWS];
    for (int step = 0; step < VIEWS; step++) {
        const float turn = step >= away && step < back ? (float)FX_PI : 0;
        views[step] = (fx_cluster_view){{fx_v3(5, 1, 0), fx_quat_from_turn(fx_v3(0, turn, 0))}, 0.4f, 0.25f};
    }
    fx_clusters_desc layout = kit_layout(sources, 10);
    layout.views = views;
    layout.cell_size = 0.01f;
    layout.coarsest = 10;
    return layout;
}

TEST(sizes, "effect/camera-lod/sizes") {
    fx_sources *sources = kit_sources(queue, 12, VIEWS);
    fx_clusters_desc layout = filmed(sources, 0, 0);
    fx_clusters *clusters = kit_clusters(&layout);
    CHECK(fx_clusters_count(clusters) == 12);
    float least = FX_FAR, most = 0;
    for (size_t i = 0; i < 12; i++) {
        const fx_cluster *cluster = fx_clusters_at(clusters, i);
        const float pixels = 1080 * cluster->cell_size / (0.5f * -cluster->site.z);
        least = fx_minf(least, pixels);
        most = fx_maxf(most, pixels);
    }
    test_note(
        "from 15 to 125 m, voxels of %.2f to %.2f m are %.1f to %.1f pixels of 1080; 7.2 were asked for",
        fx_clusters_at(clusters, 11)->cell_size, fx_clusters_at(clusters, 0)->cell_size, least, most);
    CHECK(least > 7.2f / 1.12f && most < 7.2f * 1.12f);
    fx_clusters_destroy(clusters);
    fx_sources_destroy(sources);
}

static fx_cluster only_cluster(fx_clusters_desc layout) {
    fx_clusters *clusters = kit_clusters(&layout);
    const fx_cluster cluster = *fx_clusters_at(clusters, 0);
    fx_clusters_destroy(clusters);
    return cluster;
}

TEST(stops, "effect/camera-lod/stops") {
    fx_sources *sources = kit_sources(queue, 1, VIEWS);
    const fx_cluster gone = only_cluster(filmed(sources, 30, VIEWS)),
                     returns = only_cluster(filmed(sources, 30, 90));
    const fx_cluster unseen = only_cluster(filmed(sources, 0, VIEWS));
    fx_clusters_desc windy = filmed(sources, 30, VIEWS);
    windy.spread = 6; /* its dust may reach the other side of the camera */
    test_note("it ends at step %zu if the camera turns away at 30, and at %zu if it turns back at 90",
              gone.end, returns.end);
    CHECK(gone.stopped && gone.end == 30);
    CHECK(!returns.stopped && returns.end == VIEWS && only_cluster(windy).end == VIEWS);
    CHECK(unseen.stopped && unseen.end == unseen.start);
    fx_sources_destroy(sources);
}

TEST(keeps_running, "effect/camera-lod/keeps-running") {
    fx_sources *sources = kit_sources(queue, 4, VIEWS);
    fx_clusters_desc layout = filmed(sources, 30, VIEWS);
    fx_cluster seen[2];
    for (int keeps = 0; keeps < 2; keeps++) {
        layout.overrides = &(fx_cluster_override){.name = "c0r-3", .keeps_running = keeps};
        layout.override_count = 1;
        fx_clusters *clusters = kit_clusters(&layout);
        seen[keeps] = *fx_clusters_at(clusters, 2);
        fx_clusters_destroy(clusters);
    }
    CHECK(seen[0].stopped && seen[0].end == 30 && !seen[1].stopped && seen[1].end == VIEWS);
    CHECK(seen[0].start == seen[1].start && seen[0].cell_size == seen[1].cell_size);
    fx_sources_destroy(sources);
}

TEST(overrides, "effect/camera-lod/overrides") {
    fx_sources *sources = kit_sources(queue, 4, VIEWS);
    fx_clusters_desc layout = filmed(sources, 30, VIEWS);
    fx_clusters *plain = kit_clusters(&layout);
    const fx_cluster_override override = {"c0r-3", 0.033f, true};
    layout.overrides = &override;
    layout.override_count = 1;
    fx_clusters *directed = kit_clusters(&layout);
    for (size_t i = 0; i < 4; i++) {
        const fx_cluster *before = fx_clusters_at(plain, i), *after = fx_clusters_at(directed, i);
        if (i == 2) CHECK(after->cell_size == 0.033f && after->end == VIEWS && before->end == 30);
        if (i != 2)
            CHECK(after->cell_size == before->cell_size &&
                  cluster_hash(sources, plain, i) == cluster_hash(sources, directed, i));
    }
    fx_clusters_destroy(plain);
    fx_clusters_destroy(directed);
    fx_sources_destroy(sources);
}
