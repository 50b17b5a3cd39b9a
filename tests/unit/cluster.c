#include "../cluster_kit.h"

static fx_vec3 diagonal(size_t car, float time) {
    return fx_v3(10 * time - 3 * (float)car, 0, 7 * time);
}

TEST(bad_layouts, "unit/cluster/bad-layouts") {
    fx_sources *sources = kit_sources(diagonal, 2, 24);
    const fx_clusters_desc good = kit_layout(sources, 4);
    fx_clusters_desc desc = good;
    fx_clusters *clusters;
    desc.feather = 3;
    CHECK_FAILS(fx_clusters_create(&desc, &clusters, &test_error), "feather is 3");
    desc = kit_layout(sources, 1e-4f);
    CHECK_FAILS(fx_clusters_create(&desc, &clusters, &test_error), "size is 0.0001 m");
    fx_vec3 track[] = {{0, 0, 0}, {1e9f, 0, 0}};
    desc = good, desc.track = track, desc.track_count = 2;
    CHECK_FAILS(fx_clusters_create(&desc, &clusters, &test_error), "over 10000 clusters");
    track[1].x = NAN;
    CHECK_FAILS(fx_clusters_create(&desc, &clusters, &test_error), "track");
    const fx_cluster_override override = {"c9r9", 1, false};
    desc = good, desc.overrides = &override, desc.override_count = 1;
    CHECK_FAILS(fx_clusters_create(&desc, &clusters, &test_error), "\"c9r9\", which no cluster has");
    const fx_cluster_view views[24] = {0};
    desc = good, desc.views = views;
    CHECK_FAILS(fx_clusters_create(&desc, &clusters, &test_error), "views[0]: half_width is 0");

    fx_feed *feed = kit_feed(sources, NULL, 0);
    fx_scene scene;
    CHECK_FAILS(fx_feed_scene(feed, 24, NULL, &scene, &test_error), "step is 24");
    const fx_feed_gain gain = {0, 0, -1, false};
    const fx_feed_notes notes = {.gains = &gain, .gain_count = 1};
    CHECK_FAILS(fx_feed_scene(feed, 0, &notes, &scene, &test_error), "gains[0]: emission is -1");
    fx_feed_destroy(feed);
    fx_sources_destroy(sources);
}

TEST(owners, "unit/cluster/owners-and-handed-emitters") {
    fx_sources *sources = kit_sources(diagonal, 1, 48);
    fx_clusters_desc layout = kit_layout(sources, 4);
    layout.linger = 1;
    fx_clusters *clusters = kit_clusters(&layout);
    const size_t count = fx_clusters_count(clusters);
    size_t left = 0;
    for (uint64_t id = 0; id < 4000; id++)
        left +=
            strcmp(fx_clusters_at(clusters, fx_clusters_owner(clusters, 30, fx_v3(7.75f, 0, 6), id))->name,
                   "c1r1") == 0;
    CHECK_NEAR((double)left / 4000, 0.84375, 0.02); /* a quarter of the way through a smooth step */
    CHECK(fx_clusters_at(clusters, fx_clusters_owner(clusters, 0, fx_v3(18, 0, 13), 1))->start == 0);

    /* Wherever and whenever it is handed over, some cluster that is running takes it. */
    fx_emitter handed = fx_emitter_defaults();
    handed.rate = 1;
    handed.tag = FX_TAG_SCENERY;
    const fx_feed_notes notes = {.emitters = &handed, .emitter_count = 1};
    for (uint64_t trial = 0; trial < 60; trial++) {
        const size_t step = trial % 48;
        handed.region.motion.pose.position =
            fx_v3(30 * fx_random(1, trial) - 5, 0, 25 * fx_random(2, trial) - 5);
        double taken = 0;
        for (size_t i = 0; i < count; i++) {
            if (fx_clusters_at(clusters, i)->start > step || fx_clusters_at(clusters, i)->end <= step)
                continue;
            fx_feed *feed = kit_feed(sources, clusters, i);
            fx_scene scene;
            CHECK_OK(fx_feed_scene(feed, step, &notes, &scene, &test_error));
            for (size_t e = 0; e < scene.emitter_count; e++)
                taken += scene.emitters[e].tag == FX_TAG_SCENERY ? scene.emitters[e].rate : 0;
            fx_feed_destroy(feed);
        }
        CHECK_NEAR(taken, 1, 1e-6);
    }
    fx_clusters_destroy(clusters);
    fx_sources_destroy(sources);
}

/* Three steps of a field, a mesh that is moved in the last, a far drain, a force and an emitter on a path. */
static fx_status record_props(const fx_host *host, fx_sources **sources) {
    kit_mesh *box = kit_new_mesh();
    kit_add_box(box, fx_v3(50, 0, 0), fx_v3(51, 1, 1));
    fx_bvh *mesh = kit_bvh(box, FX_INSIDE_ENCLOSED);
    fx_grid *field = kit_grid(fx_domain_box(fx_v3(0, 0, 0), fx_v3(1, 1, 1), 0.25f), FX_STORAGE_SPARSE, 1, 1);
    kit_set(field, 0, 1, 1, 1, -0.1f);
    fx_collider colliders[] = {fx_collider_defaults(), fx_collider_defaults()};
    colliders[0].region.shape = fx_shape_field(field);
    colliders[1].region.shape = fx_shape_mesh(mesh);
    colliders[1].tag = FX_TAG_SCENERY;
    fx_emitter emitters[] = {fx_emitter_defaults(), fx_emitter_defaults()};
    const fx_motion path[] = {emitters[0].region.motion,
                              {0.02f, {{1, 0, 1}, {0, 0, 0, 1}}, {0, 0, 0}, {0, 0, 0}}};
    emitters[0].region.path = path;
    emitters[0].region.path_count = 2;
    emitters[1].region.motion.pose.position.x = 90;
    emitters[1].rate = 0;
    emitters[1].drain = 5;
    emitters[1].tag = FX_TAG_SCENERY;
    const fx_force force = fx_force_defaults();
    fx_scene scene = kit_scene(emitters, colliders, &force);
    scene.collider_count = scene.emitter_count = 2;
    fx_sources_desc desc = fx_sources_defaults();
    desc.host = *host;
    fx_status status = fx_sources_create(&desc, sources, &test_error);
    for (int step = 0; step < 3 && status == FX_OK; step++) {
        for (size_t v = 0; v < box->vertex_count && step == 2; v++) box->positions[v].y += 3;
        CHECK_OK(fx_bvh_deform(mesh, box->positions, NULL, 0, &test_error));
        status = fx_sources_record(*sources, &scene, &test_error);
    }
    fx_bvh_destroy(mesh);
    fx_grid_destroy(field);
    return status;
}

TEST(shapes, "unit/cluster/shapes-through-a-file") {
    const fx_host host = {0};
    fx_sources *sources[2];
    CHECK_OK(record_props(&host, &sources[0]));
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    CHECK_OK(fx_sources_save(sources[0], &stream, &test_error));
    CHECK_OK(fx_sources_load(&stream, NULL, &sources[1], &test_error));
    uint64_t hashes[2][3];
    for (int copy = 0; copy < 2; copy++) {
        const fx_clusters_desc layout = kit_layout(sources[copy], 8);
        fx_clusters *clusters = kit_clusters(&layout);
        fx_feed *feed = kit_feed(sources[copy], clusters, 0);
        for (size_t step = 0; step < 3; step++) {
            fx_scene scene;
            CHECK_OK(fx_feed_hash(feed, step, NULL, &hashes[copy][step], &test_error));
            CHECK_OK(fx_feed_scene(feed, step, NULL, &scene, &test_error));
            CHECK(scene.collider_count == 2 && scene.emitter_count == 2 && scene.force_count == 1);
            CHECK(fx_grid_get(scene.colliders[0].region.shape.field, 0, 1, 1, 1) == -0.1f);
            CHECK(fx_bvh_bounds(scene.colliders[1].region.shape.mesh).lo.y == (step == 2 ? 3 : 0));
            CHECK(scene.emitters[0].region.path[1].pose.position.z == 1 && scene.emitters[1].drain == 5);
        }
        fx_feed_destroy(feed);
        fx_clusters_destroy(clusters);
        fx_sources_destroy(sources[copy]);
    }
    CHECK(memcmp(hashes[0], hashes[1], sizeof hashes[0]) == 0 && hashes[0][0] == hashes[0][1] &&
          hashes[0][1] != hashes[0][2]);
    for (size_t at = 0; at < tape.bytes.size; at += 53) {
        tape.at = 0;
        ((unsigned char *)tape.bytes.data)[at] ^= 4;
        CHECK(fx_sources_load(&stream, NULL, &sources[0], &test_error) != FX_OK && !sources[0]);
        ((unsigned char *)tape.bytes.data)[at] ^= 4;
    }
    io_bytes_free(&tape.bytes);
}

static fx_status use_everything(const fx_host *host) {
    fx_sources *recorded = NULL, *sources = NULL;
    fx_clusters *clusters = NULL;
    fx_feed *feed = NULL;
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    fx_status status = record_props(host, &recorded);
    if (status == FX_OK) status = fx_sources_save(recorded, &stream, &test_error);
    if (status == FX_OK) status = fx_sources_load(&stream, host, &sources, &test_error);
    const fx_vec3 track[] = {{-9, 0, 0}, {9, 0, 0}};
    fx_clusters_desc layout = kit_layout(sources, 8);
    layout.track = track;
    layout.track_count = 2;
    fx_feed_desc feeding = fx_feed_defaults();
    layout.host = feeding.host = *host;
    if (status == FX_OK) status = fx_clusters_create(&layout, &clusters, &test_error);
    feeding.clusters = clusters;
    if (status == FX_OK) status = fx_feed_create(&feeding, sources, &feed, &test_error);
    uint64_t hash;
    if (status == FX_OK) status = fx_feed_hash(feed, 2, NULL, &hash, &test_error);
    fx_feed_destroy(feed);
    fx_clusters_destroy(clusters);
    fx_sources_destroy(sources);
    fx_sources_destroy(recorded);
    io_bytes_free(&tape.bytes);
    return status;
}

TEST(no_memory, "unit/cluster/out-of-memory") {
    size_t refuse = 0;
    for (fx_status status = FX_OUT_OF_MEMORY; status != FX_OK;) {
        kit_heap heap = {.refuse = ++refuse};
        const fx_host host = kit_host(&heap);
        status = use_everything(&host);
        CHECK((status == FX_OK || status == FX_OUT_OF_MEMORY) && heap.live == 0);
    }
    CHECK(refuse > 100);
}

static fx_points *numbered(uint64_t first, size_t count) {
    fx_points *points;
    const fx_column ids = fx_column_of("id", FX_UINT64, 1);
    CHECK_OK(fx_points_create(count, NULL, &points, &test_error));
    if (count > 0) CHECK_OK(fx_points_add(points, &ids, &test_error));
    for (size_t i = 0; i < count; i++)
        *(uint64_t *)fx_column_at(fx_points_find(points, "id"), i, 0) = first + i;
    return points;
}

TEST(join_points, "unit/cluster/join-points") {
    fx_points *own[] = {numbered(0, 0), numbered(1, 3), numbered(10, 2), numbered(3, 2)}, *joined;
    const fx_points *sets[] = {own[0], own[1], own[2], own[3]};
    CHECK_OK(fx_join_points(sets, 3, NULL, &joined, &test_error));
    CHECK(fx_points_count(joined) == 5 &&
          *(uint64_t *)fx_column_at(fx_points_find(joined, "id"), 4, 0) == 11);
    fx_points_destroy(joined);
    CHECK_FAILS(fx_join_points(sets, 4, NULL, &joined, &test_error), "the same id");
    const fx_column age = fx_column_of("age", FX_FLOAT32, 1);
    CHECK_OK(fx_points_add(own[2], &age, &test_error));
    CHECK_FAILS(fx_join_points(sets, 3, NULL, &joined, &test_error),
                "sets[2]: only some of the sets have \"age\"");
    for (int i = 0; i < 4; i++) fx_points_destroy(own[i]);
}

TEST(join_density, "unit/cluster/join-density") {
    const float sizes[] = {0.07f, 0.1f, 0.33f};
    fx_grid *whole = kit_grid(fx_domain_unbounded(0.1f), FX_STORAGE_SPARSE, 1, 0);
    double mass = 0;
    for (int k = 0; k < 3; k++) {
        fx_grid *part = kit_grid(fx_domain_unbounded(sizes[k]), FX_STORAGE_SPARSE, 1, 0);
        for (int i = -20; i < 20; i++) kit_set(part, 0, i, i / 2, -i, 2);
        mass += kit_measure(part).total;
        CHECK_OK(fx_join_density(part, whole, &test_error));
        CHECK_NEAR(kit_measure(whole).total, mass, 1e-5 * mass);
        fx_grid_destroy(part);
    }
    CHECK_FAILS(fx_join_density(whole, whole, &test_error), "two grids");
    fx_grid_destroy(whole);
}

TEST(fading, "unit/cluster/dust-fades-to-nothing-as-a-cluster-ends") {
    fx_sources *sources = kit_sources(diagonal, 1, 96);
    fx_clusters_desc layout = kit_layout(sources, 4);
    fx_clusters *lasting = kit_clusters(&layout);
    layout.linger = 1;
    fx_clusters *clusters = kit_clusters(&layout);
    const size_t end = fx_clusters_at(clusters, 0)->end;
    double left = 1, worst_loss = 0;
    for (size_t step = 0; step < end; step++) {
        const double loss = left * (1 - exp(-fx_clusters_fade(clusters, 0, step) / 24.0));
        CHECK(fx_clusters_fade(lasting, 0, step) == 0 && (loss == 0 || step + 12 >= end));
        worst_loss = fmax(worst_loss, loss);
        left -= loss;
    }
    CHECK(end < 96 && left < 1e-3 && worst_loss < 0.2 && fx_clusters_fade(clusters, 1000, end) == 0);
    fx_clusters_destroy(lasting);
    fx_clusters_destroy(clusters);
    fx_sources_destroy(sources);
}
