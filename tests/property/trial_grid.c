/* Trials of fx_grid.h and fx_cluster.h. */
#include "../trial_kit.h"

TRIAL(grids, "property/trial/grid", TRIAL_EXACT | TRIAL_RESUMES) {
    fx_grid_desc desc = fx_grid_defaults();
    fx_cells active = {{-2, 0, 0}, {3, 2, 2}};
    const fx_cells cell = {{1, 1, 1}, {2, 2, 2}};
    fx_vec3 corner = {0.5f, 0.4f, 0.3f}, place = {0.1f, 0.12f, 0.14f};
    float value = 2;
    SPOIL(corner);
    desc.domain = fx_domain_box(fx_v3(-0.3f, 0, 0), corner, trial_number(t, 0.1f));
    desc.channels = 3;
    desc.staggered = trial_flag(t, true);
    desc.host = t->host;
    SPOIL(desc.cookie), SPOIL_FROM(desc, domain, channels), SPOIL(desc.background), SPOIL(active);
    NEW(grid, grid, fx_grid_create(&desc, &grid, &test_error));
    DO(fx_grid_activate(grid, active, &test_error));
    DO(fx_grid_write(grid, 0, cell, &value, &test_error));
    grid = trial_resume(t, "GRID", grid);
    fx_grid_read(grid, 0, cell, &value);
    SEE(value);
    SPOIL(place);
    fx_grid_sample_vector(grid, place);
    fx_grid_get(grid, 0, active.lo[0], active.hi[1], active.lo[2]);
    fx_domain_cells(&desc.domain, fx_bounds_of(place, corner));
    fx_noise(place, 1);
}

TRIAL(point_sets, "property/trial/points", TRIAL_EXACT | TRIAL_RESUMES) {
    fx_column column = fx_column_of("a", FX_FLOAT32, 2);
    fx_mesh_desc desc = fx_mesh_defaults();
    size_t counts[2] = {3, 40};
    desc.vertex_count = desc.triangle_count = 3;
    desc.uvs = desc.normals = desc.groups = true;
    desc.host = t->host;
    SPOIL(counts), SPOIL_FROM(column, type, mixing), SPOIL_FROM(desc, vertex_count, triangle_count);
    NEW(points, points, fx_points_create(counts[0], &t->host, &points, &test_error));
    DO(fx_points_add(points, &column, &test_error));
    points = trial_resume(t, "PNTS", points);
    DO(fx_points_resize(points, counts[1], &test_error));
    NEW(mesh, mesh, fx_mesh_create(&desc, &mesh, &test_error));
    const float count = (float)fx_points_count(points);
    SEE(count);
}

TRIAL(triangles, "property/trial/bvh", TRIAL_EXACT) {
    const fx_mesh *box = trial_box(t, fx_v3(0, 0, 0), fx_v3(1, 1, 1)),
                  *moved = trial_box(t, fx_v3(0, 0, 0), fx_v3(2, 1, 1));
    fx_bvh_desc desc = fx_bvh_defaults();
    fx_topology topology;
    uint32_t shells[12];
    fx_vec3 from = {3, 0.4f, 0.3f}, to = {0.5f, 0.5f, 0.5f};
    desc.triangles = fx_mesh_triangles(box);
    desc.host = t->host;
    SPOIL(desc.inside), SPOIL(from), SPOIL(to);
    const float duration = trial_number(t, 1), time = trial_number(t, 0.5f), reach = trial_number(t, 5);
    DO(fx_triangles_topology(&desc.triangles, &t->host, &topology, shells, &test_error));
    NEW(bvh, bvh, fx_bvh_create(&desc, &bvh, &test_error));
    DO(fx_bvh_deform(bvh, box->positions, moved->positions, duration, &test_error));
    const fx_bounds bounds = fx_bvh_bounds(bvh);
    SEE(bounds);
    fx_bvh_nearest(bvh, time, from, reach);
    fx_bvh_cast(bvh, time, from, to);
    fx_bvh_contains(bvh, time, to);
}

TRIAL(distances, "property/trial/sdf", TRIAL_EXACT | TRIAL_RESUMES) {
    fx_bvh_desc solid = fx_bvh_defaults();
    fx_sdf_desc desc = fx_sdf_defaults();
    solid.triangles = fx_mesh_triangles(trial_box(t, fx_v3(1, 0.9f, 0.9f), fx_v3(1.5f, 1.1f, 1.1f)));
    solid.triangles.count -= trial_flag(t, false) && solid.triangles.count;
    solid.host = desc.host = t->host;
    desc.cell_size = 0.25f;
    desc.band = 2;
    SPOIL(solid.inside), SPOIL_FROM(desc, cell_size, clip);
    NEW(bvh, bvh, fx_bvh_create(&solid, &bvh, &test_error));
    NEW(grid, field, fx_sdf_create(&desc, bvh, &field, &test_error));
    const float distance = fx_grid_sample(trial_resume(t, "GRID", field), 0, fx_v3(1.6f, 1, 1));
    SEE(distance);
}

static fx_emitter swept_emitter(trial *t, fx_motion *path) {
    fx_emitter emitter = fx_emitter_defaults();
    emitter.region.motion.velocity = fx_v3(2, 0, 0);
    emitter.particle_rate = 100;
    path[0] = path[1] = emitter.region.motion;
    path[1].time = 0.05f;
    trial_spoil_emitter(t, &emitter);
    SPOIL(path[1]);
    emitter.region.path = path;
    emitter.region.path_count = trial_few(t, 2);
    return emitter;
}

TRIAL(emission, "property/trial/emitter", TRIAL_EXACT) {
    fx_motion path[2];
    const fx_emitter emitter = swept_emitter(t, path);
    const float start = trial_number(t, 0), end = trial_number(t, 0.1f);
    fx_grid_desc desc = fx_grid_defaults();
    fx_births births = {1, 0.5};
    fx_points *particles = trial_points(t, 0);
    fx_vec3 from = {1, 0, 0}, to = {0, 0, 0}, velocity;
    float distance;
    fx_hit hit;
    desc.domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(2, 1, 1), 0.25f);
    desc.host = t->host;
    SPOIL(births), SPOIL(from);
    NEW(grid, exposure, fx_grid_create(&desc, &exposure, &test_error));
    DO(fx_emitter_exposure(&emitter, start, end, exposure, &test_error));
    DO(fx_emitter_particles(&emitter, start, end, &births, particles, &test_error));
    trial_see_points(t, particles);
    distance = fx_grid_get(exposure, 0, 0, 0, 0);
    SEE(distance);
    fx_region_bounds(&emitter.region, start, end);
    fx_region_distance(&emitter.region, end, &from, 1, trial_number(t, 2), &distance);
    fx_region_velocity(&emitter.region, end, &from, 1, &velocity);
    fx_region_cast(&emitter.region, end, &from, &to, 1, &hit);
}

TRIAL(scenes, "property/trial/scene", TRIAL_EXACT | TRIAL_RESUMES) {
    fx_bvh_desc solid = fx_bvh_defaults();
    fx_motion path[2];
    const fx_emitter emitter = swept_emitter(t, path);
    fx_collider collider = fx_collider_defaults();
    fx_force force = fx_force_defaults();
    fx_scene scene = kit_scene(&emitter, &collider, &force);
    fx_sources_desc desc = fx_sources_defaults();
    const fx_feed_desc feeding = fx_feed_defaults();
    solid.triangles = fx_mesh_triangles(trial_box(t, fx_v3(0, 0, 0), fx_v3(1, 1, 1)));
    solid.host = desc.host = t->host;
    SPOIL_FROM(force, softness, acceleration), SPOIL_FROM(collider, friction, tag);
    NEW(bvh, bvh, fx_bvh_create(&solid, &bvh, &test_error));
    collider.region.shape = fx_shape_mesh(bvh);
    NEW(sources, sources, fx_sources_create(&desc, &sources, &test_error));
    DO(fx_sources_record(sources, &scene, &test_error));
    sources = trial_resume(t, "SRCS", sources);
    DO(fx_sources_record(sources, trial_resume(t, "SCEN", &scene), &test_error));
    NEW(feed, feed, fx_feed_create(&feeding, sources, &feed, &test_error));
    DO(fx_feed_hash(feed, 1, NULL, &t->digest, &test_error));
}

static void feed_first_cluster(trial *t, const fx_sources *sources, const fx_clusters *clusters) {
    fx_feed_desc desc = fx_feed_defaults();
    fx_feed_gain gain = {FX_GAIN_ANY, FX_GAIN_ANY, 2, false};
    fx_emitter handed = fx_emitter_defaults();
    const fx_feed_notes notes = {&gain, 1, &handed, 1};
    size_t step = 1;
    fx_scene scene;
    desc.clusters = clusters;
    desc.host = t->host;
    SPOIL_FROM(desc, cluster, cell_size), SPOIL_FROM(gain, vehicle, emission), SPOIL(step);
    SPOIL(handed.region.motion.pose.position);
    NEW(feed, feed, fx_feed_create(&desc, sources, &feed, &test_error));
    DO(fx_feed_scene(feed, step, &notes, &scene, &test_error));
    for (size_t n = 0; n < scene.emitter_count; n++) SEE(scene.emitters[n].rate);
    fx_clusters_owner(clusters, step, fx_v3(trial_number(t, 1), 0, 1), 7);
}

TRIAL(clustering, "property/trial/clusters", TRIAL_EXACT | TRIAL_RESUMES) {
    fx_sources_desc recording = fx_sources_defaults();
    fx_clusters_desc desc = fx_clusters_defaults();
    fx_emitter emitter = fx_emitter_defaults();
    const fx_scene scene = kit_scene(&emitter, NULL, NULL);
    const fx_cluster_view view = {{{0, 2, 30}, {0, 0, 0, 1}}, 0.5f, 0.3f};
    fx_cluster_view views[3] = {view, view, view};
    fx_vec3 track[3] = {{0, 0, 0}, {20, 0, 0}, {20, 0, 20}};
    emitter.region.motion.velocity = fx_v3(30, 0, 0);
    recording.host = desc.host = t->host;
    trial_spoil_emitter(t, &emitter);
    SPOIL(recording.dt), SPOIL_FROM(desc, size, cell_size), SPOIL_FROM(desc, screen_size, spread);
    SPOIL(views[1]), SPOIL(track[1]);
    NEW(sources, sources, fx_sources_create(&recording, &sources, &test_error));
    for (size_t steps = trial_few(t, 3); steps > 0; steps--) {
        DO(fx_sources_record(sources, &scene, &test_error));
        emitter.region.motion.pose.position.x += 9;
    }
    desc.sources = sources = trial_resume(t, "SRCS", sources);
    desc.views = views;
    NEW(clusters, squares, fx_clusters_create(&desc, &squares, &test_error));
    desc.track = track;
    desc.track_count = trial_few(t, 3);
    NEW(clusters, stretches, fx_clusters_create(&desc, &stretches, &test_error));
    for (size_t n = 0; n < fx_clusters_count(stretches); n++) SEE(fx_clusters_at(stretches, n)->cell_size);
    feed_first_cluster(t, sources, squares);
}

TRIAL(joining, "property/trial/join", 0) {
    const fx_points *sets[2] = {trial_particles(t), trial_points(t, 0)};
    const size_t count = trial_few(t, 2);
    const float density = trial_number(t, 1);
    fx_grid_desc fine = fx_grid_defaults(), coarse = fine;
    fine.domain = fx_domain_unbounded(0.1f);
    coarse.domain = fx_domain_unbounded(0.25f);
    fine.host = coarse.host = t->host;
    SPOIL(fine.domain), SPOIL(coarse.domain), SPOIL(fine.background[0]);
    NEW(points, joined, fx_join_points(sets, count, &t->host, &joined, &test_error));
    NEW(grid, part, fx_grid_create(&fine, &part, &test_error));
    NEW(grid, whole, fx_grid_create(&coarse, &whole, &test_error));
    DO(fx_grid_write(part, 0, (fx_cells){{1, 1, 1}, {2, 2, 2}}, &density, &test_error));
    DO(fx_join_density(part, whole, &test_error));
    const float points = (float)fx_points_count(joined);
    SEE(points);
}
