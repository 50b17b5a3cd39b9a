/* Regions, emitters and saved scenes. */
#include "../kit.h"

static float distance_to(const fx_region *region, float time, fx_vec3 p) {
    float distance;
    fx_region_distance(region, time, &p, 1, FX_FAR, &distance);
    return distance;
}

TEST(shapes, "unit/regions/each-shape-answers-distance-and-segments") {
    kit_mesh *mesh = kit_new_mesh();
    kit_add_box(mesh, fx_v3(-0.5f, -1, -0.5f), fx_v3(0.5f, 1, 0.5f));
    fx_bvh *bvh = kit_bvh(mesh, FX_INSIDE_ENCLOSED);
    fx_sdf_desc sampling = fx_sdf_defaults();
    sampling.cell_size = 0.1f;
    sampling.band = 4;
    fx_grid *field;
    CHECK_OK(fx_sdf_create(&sampling, bvh, &field, &test_error));
    /* Each reaches 1 m along its own y, which is turned to lie along -x. */
    const fx_shape all[] = {fx_shape_sphere(1),           fx_shape_box(fx_v3(0.5f, 1, 0.5f)),
                            fx_shape_capsule(0.4f, 0.6f), fx_shape_cylinder(0.5f, 1),
                            fx_shape_field(field),        fx_shape_mesh(bvh)};
    for (int n = 0; n < 12; n++) {
        fx_region region = fx_region_of(all[n / 2], fx_v3(0, 0, 0));
        region.thickness = n % 2 ? 0.1f : 0;
        region.motion =
            (fx_motion){0,
                        fx_pose_of(fx_v3(4, 0, 0), fx_quat_from_turn(fx_v3(0, 0, (float)FX_PI / 2))),
                        {2, 0, 0},
                        {0, 0, 0}};
        CHECK_NEAR(distance_to(&region, 0.5f, fx_v3(3.8f, 0, 0)), 0.2f - region.thickness, 1e-4);
        CHECK_NEAR(distance_to(&region, 0.5f, fx_v3(4.1f, 0, 0)), -0.1f - region.thickness, 1e-4);
        const fx_vec3 from[2] = {{0, 0, 0}, {0, 3, 0}}, to[2] = {{9, 0, 0}, {9, 3, 0}};
        fx_hit hits[2];
        fx_region_cast(&region, 0.5f, from, to, 2, hits);
        CHECK(hits[0].found && !hits[1].found && hits[0].velocity.x == 2);
        CHECK_NEAR(hits[0].distance, 4 - region.thickness, 1e-3);
        CHECK_NEAR(hits[0].normal.x, -1, 1e-2);
        CHECK(fx_region_bounds(&region, 0, 1).lo.x <= 3.001f - region.thickness &&
              fx_region_bounds(&region, 0, 1).hi.x >= 6.99f);
    }
    fx_grid_destroy(field);
    fx_bvh_destroy(bvh);
}

TEST(batches, "unit/regions/a-batch-agrees-with-single-mesh-queries") {
    kit_mesh *mesh = kit_new_mesh();
    kit_add_box(mesh, fx_v3(-1, -1, -1), fx_v3(0, 0, 0));
    kit_add_ball(mesh, fx_v3(0.5f, 0.5f, 0.5f), 0.5f);
    kit_remove(mesh, 0, 2);
    fx_bvh *bvh = kit_bvh(mesh, FX_INSIDE_ENCLOSED);
    fx_region region = fx_region_of(fx_shape_mesh(bvh), fx_v3(0, 0, 0));
    for (int n = 0; n < 600; n++) {
        fx_vec3 points[21];
        float distances[21];
        for (int i = 0; i < 21; i++) {
            const int id = n % 2 ? n : 1000 * n + i; /* a row, or a scatter */
            points[i] = fx_v3(fx_random(1, id) - 1.6f + 0.1f * (float)i, 2 * fx_random(2, id) - 1,
                              2 * fx_random(3, id) - 1);
        }
        fx_region_distance(&region, 0, points, 21, 0.2f, distances);
        for (int i = 0; i < 21; i++) {
            const float gap = fx_minf(fx_bvh_nearest(bvh, 0, points[i], FX_FAR).distance, 0.2f);
            CHECK_NEAR(distances[i], fx_bvh_contains(bvh, 0, points[i]) ? -gap : gap, 1e-5);
        }
    }
    fx_bvh_destroy(bvh);
}

TEST(spin, "unit/regions/spin-past-a-turn-a-step") {
    fx_region region = fx_region_of(fx_shape_box(fx_v3(1, 0.1f, 0.1f)), fx_v3(0, 0, 0));
    region.motion.angular_velocity = fx_v3(0, 0, 2.5f * (float)FX_PI);
    CHECK(distance_to(&region, 1, fx_v3(0, 0.9f, 0)) < 0 && distance_to(&region, 1, fx_v3(0.9f, 0, 0)) > 0);
    fx_vec3 velocity;
    fx_region_velocity(&region, 1, &(fx_vec3){0, 1, 0}, 1, &velocity);
    CHECK_NEAR(velocity.x, -2.5 * FX_PI, 1e-5);
}

/* A fast inflow that leaves separate blobs is a common fault: radius 2 cells, 20 cells a step, on an arc. */
TEST(swept, "unit/regions/a-fast-emitter-leaves-an-even-trail") {
    const float h = 0.1f, radius = 2, angle = 1;
    fx_motion path[8];
    for (int n = 0; n < 8; n++) {
        const float a = angle * (float)n / 8, b = angle * (float)(n + 1) / 8;
        path[n] = fx_motion_between(
            fx_pose_of(fx_v3(radius * cosf(a), radius * sinf(a), 0), fx_quat_identity()), (float)n / 8,
            fx_pose_of(fx_v3(radius * cosf(b), radius * sinf(b), 0), fx_quat_identity()), (float)(n + 1) / 8);
    }
    fx_emitter emitter = fx_emitter_defaults();
    emitter.region.shape = fx_shape_sphere(2 * h);
    emitter.region.path = path;
    emitter.region.path_count = 8;
    emitter.noise = 0;
    fx_grid *exposure = kit_grid(fx_domain_unbounded(h), FX_STORAGE_SPARSE, 1, 0);
    CHECK_OK(fx_emitter_exposure(&emitter, 0, 1, exposure, &test_error));
    float least = FX_FAR, most = 0;
    for (int n = 15; n <= 85; n++) {
        const float a = angle * (float)n / 100,
                    seconds = fx_grid_sample(exposure, 0, fx_v3(radius * cosf(a), radius * sinf(a), 0));
        least = fx_minf(least, seconds);
        most = fx_maxf(most, seconds);
    }
    CHECK_BELOW(most / least, 1.1);
    CHECK_NEAR(kit_measure(exposure).total, 4 * FX_PI / 3 * pow(2 * h, 3),
               0.06 * 4 * FX_PI / 3 * pow(2 * h, 3));
    fx_grid_destroy(exposure);
}

TEST(births, "unit/regions/particles-are-born-along-the-sweep") {
    fx_emitter emitter = fx_emitter_defaults();
    emitter.particle_rate = 2000;
    emitter.end = 0.5f;
    emitter.region.motion.velocity = fx_v3(10, 0, 0);
    emitter.velocity = fx_v3(0, 2, 0);
    fx_points *points;
    fx_births births = {1ull << 40, 0};
    CHECK_OK(fx_points_create(0, NULL, &points, &test_error));
    CHECK_OK(fx_emitter_particles(&emitter, 0, 1, &births, points, &test_error));
    CHECK(fx_points_count(points) == 1000 && births.next_id == (1ull << 40) + 1000);
    const fx_vec3 *positions = fx_points_find(points, "position")->data;
    for (int n = 0; n < 1000; n++) {
        const float born = (float)n / 2000;
        CHECK_BELOW(fx_v3_distance(positions[n], fx_v3(10 * born, 2 * (1 - born), 0)), 0.26);
    }
    emitter.particle_rate = 10; /* under one a frame */
    for (int frame = 0; frame < 240; frame++)
        CHECK_OK(fx_emitter_particles(&emitter, 0, 1.0f / 24, &births, points, &test_error));
    CHECK_NEAR(fx_points_count(points), 1100, 1);
    fx_points_destroy(points);
}

TEST(scene_state, "unit/regions/a-scene-saves-with-what-it-borrows") {
    kit_mesh *mesh = kit_new_mesh();
    kit_add_box(mesh, fx_v3(-2, -2, -2), fx_v3(2, 2, 2));
    fx_bvh *bvh = kit_bvh(mesh, FX_INSIDE_ENCLOSED);
    fx_sdf_desc sampling = fx_sdf_defaults();
    sampling.cell_size = 0.1f;
    fx_grid *field;
    CHECK_OK(fx_sdf_create(&sampling, bvh, &field, &test_error));
    fx_collider collider = fx_collider_defaults();
    fx_emitter emitter = fx_emitter_defaults();
    const fx_motion path[2] = {collider.region.motion,
                               {1, fx_pose_of(fx_v3(0, 0.1f, 0), fx_quat_identity()), {0, 0, 0}, {0, 0, 0}}};
    collider.region = (fx_region){fx_shape_field(field), 0.05f, path[0], path, 2};
    collider.tag = 77;
    emitter.region.shape = fx_shape_mesh(bvh);
    emitter.grip = 12;

    kit_tape tape = {0}, again = {0};
    const fx_stream stream = kit_stream(&tape), other = kit_stream(&again);
    fx_scene scene = kit_scene(&emitter, &collider, NULL), *loaded;
    CHECK_OK(fx_scene_save(&scene, NULL, &stream, &test_error));
    fx_grid_destroy(field);
    fx_bvh_destroy(bvh);
    CHECK_OK(fx_scene_load(&stream, NULL, &loaded, &test_error));
    CHECK(loaded->colliders[0].tag == 77 && loaded->emitters[0].grip == 12 && loaded->force_count == 0);
    CHECK_NEAR(distance_to(&loaded->colliders[0].region, 2, fx_v3(0, 2.3f, 0)), 0.15, 1e-4);
    CHECK_NEAR(distance_to(&loaded->colliders[0].region, 2, fx_v3(0.2f, 0.2f, 0.2f)), -0.35, 1e-4);
    CHECK_NEAR(distance_to(&loaded->emitters[0].region, 0, fx_v3(0, 1, 0)), -1, 1e-5);
    CHECK_OK(fx_scene_save(loaded, NULL, &other, &test_error));
    CHECK(kit_same_bytes(&tape, &again));
    fx_scene_destroy(loaded);
    io_bytes_free(&tape.bytes);
    io_bytes_free(&again.bytes);
}

TEST(region_of, "unit/regions/a-new-region-is-still-unturned-and-bare") {
    const fx_region region = fx_region_of(fx_shape_box(fx_v3(1, 2, 3)), fx_v3(10, 20, 30));
    const fx_vec3 points[3] = {{11.5f, 20, 30}, {10, 22.5f, 30}, {10, 20, 33.5f}};
    fx_vec3 velocities[3];
    float distances[3];
    fx_region_distance(&region, 7, points, 3, 10, distances);
    fx_region_velocity(&region, 7, points, 3, velocities);
    for (int n = 0; n < 3; n++) CHECK(distances[n] == 0.5f && fx_v3_length(velocities[n]) == 0);
}
