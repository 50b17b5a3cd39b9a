/* Sand's and debris's settings, emitters, colliders and sleep. */
#include "../sand_kit.h"

static const fx_vec3 zero = {0, 0, 0};

static fx_sand *plain_sand(void) {
    const fx_sand_desc desc = fx_sand_defaults();
    return sand_make(&desc);
}

TEST(sand_refusals, "unit/sand/bad-arguments-change-nothing") {
    fx_sand_desc desc = {0};
    fx_sand *sand;
    CHECK_FAILS(fx_sand_create(&desc, &sand, &test_error), "fx_sand_defaults");
    desc = fx_sand_defaults();
    desc.grain_size = 0;
    CHECK_FAILS(fx_sand_create(&desc, &sand, &test_error), "grain_size is 0");
    sand = plain_sand();
    desc.grain_size = 0.5f;
    CHECK_FAILS(fx_sand_configure(sand, &desc, &test_error), "grain_size has changed");
    desc = fx_sand_defaults();
    desc.friction = NAN;
    CHECK_FAILS(fx_sand_configure(sand, &desc, &test_error), "friction is");
    const fx_vec3 places[] = {{0, 0, 0}, {0, NAN, 0}, {1e4f, 0, 0}};
    CHECK_FAILS(fx_sand_add(sand, places, NULL, 2, &test_error), "positions[1]");
    CHECK_FAILS(fx_sand_add(sand, places, places + 1, 1, &test_error), "velocities[0]");
    CHECK_FAILS(fx_sand_add(sand, places + 2, NULL, 1, &test_error), "within 2000 m");
    fx_collider mould = sand_solid(fx_shape_ground(), zero, 0);
    CHECK_FAILS(fx_sand_fill(sand, &mould.region, NULL, false, &test_error), "endless");
    mould.region.shape = fx_shape_sphere(100);
    CHECK_FAILS(fx_sand_fill(sand, &mould.region, NULL, false, &test_error), "larger grain_size");
    fx_emitter flood = fx_emitter_defaults();
    flood.particle_rate = 1e11f;
    const fx_scene scene = kit_scene(&flood, NULL, NULL);
    CHECK_FAILS(fx_sand_step(sand, &scene, 1, NULL, &test_error), "particle_rate would give");
    CHECK_FAILS(fx_sand_step(sand, NULL, -1, NULL, &test_error), "dt is -1");
    fx_sand_bed bed = fx_sand_bed_defaults();
    fx_grid *floor;
    bed.width = 0;
    CHECK_FAILS(fx_sand_lay(sand, &bed, &floor, &test_error), "width is 0");
    CHECK(sand_count(sand) == 0 && sand_run(sand, NULL, 1).grains == 0);
    fx_sand_destroy(sand);
}

TEST(sand_emitters, "unit/sand/emitters-give-and-kill") {
    fx_sand_desc desc = fx_sand_defaults();
    desc.gravity = zero;
    desc.first_id = 1000;
    desc.bounds.hi.x = 10;
    fx_sand *sand = sand_make(&desc);
    fx_emitter emitter = fx_emitter_defaults();
    emitter.region.shape = fx_shape_sphere(1);
    emitter.particle_rate = 2000;
    emitter.velocity.x = 3;
    const fx_scene scene = kit_scene(&emitter, NULL, NULL);
    CHECK_NEAR(sand_run(sand, &scene, 12).grains, 1000, 2);
    CHECK_NEAR(point_mean(fx_sand_particles(sand), "velocity").x, 3, 0.05);
    bool seen[1010] = {0};
    for (size_t i = 0; i < sand_count(sand); i++) {
        const uint64_t id =
            *(const uint64_t *)fx_column_at(fx_points_find(fx_sand_particles(sand), "id"), i, 0);
        CHECK(id - 1000 < sand_count(sand) && !seen[id - 1000]);
        seen[id - 1000] = true;
    }
    emitter.particle_rate = 0;
    emitter.region.shape = fx_shape_sphere(50);
    emitter.drain = 2 * logf(2);
    CHECK_NEAR(sand_run(sand, &scene, 12).grains, 500, 50);
    fx_sand_report report;
    const size_t left = sand_count(sand);
    CHECK_OK(fx_sand_step(sand, NULL, 5, &report, &test_error));
    CHECK(report.escaped == left && report.grains == 0);
    fx_sand_destroy(sand);
}

TEST(sand_overlap, "unit/sand/grains-in-one-place-part-gently") {
    fx_sand_desc desc = fx_sand_defaults();
    desc.gravity = zero;
    desc.sleep_time = 0;
    fx_sand *sand = sand_make(&desc);
    fx_vec3 places[200];
    for (uint64_t i = 0; i < 200; i++)
        places[i] = fx_v3_scale(fx_v3(fx_random(1, i / 2), fx_random(2, i / 2), fx_random(3, i / 2)), 0.06f);
    CHECK_OK(fx_sand_add(sand, places, NULL, 200, &test_error));
    const float speed = sand_run(sand, NULL, 24).max_speed;
    float nearest = FX_FAR;
    for (size_t i = 0; i < 200; i++) {
        for (size_t j = 0; j < i; j++)
            nearest = fx_minf(nearest, fx_v3_distance(sand_place(sand, i), sand_place(sand, j)));
    }
    test_note("the fastest leaves at %.2f m/s", speed);
    CHECK(speed < 1.5f && nearest > 0.85f * desc.grain_size);
    fx_sand_destroy(sand);
}

TEST(sand_momentum, "unit/sand/a-collision-keeps-momentum") {
    fx_sand_desc desc = fx_sand_defaults();
    desc.gravity = zero;
    desc.sleep_time = 0;
    fx_sand *sand = sand_make(&desc);
    sand_fill(sand, fx_shape_sphere(0.08f), zero, NULL, false);
    const fx_vec3 place = {-0.2f, 0.01f, 0}, velocity = {5, 0, 0};
    CHECK_OK(fx_sand_add(sand, &place, &velocity, 1, &test_error));
    CHECK_BELOW(sand_run(sand, NULL, 4).max_speed, 2.5);
    CHECK_NEAR(point_mean(fx_sand_particles(sand), "velocity").x * (float)sand_count(sand), 5, 0.05);
    fx_sand_destroy(sand);
}

TEST(sand_shapes, "unit/sand/fast-grains-stop-at-every-kind-of-shape") {
    kit_mesh *slab = kit_new_mesh();
    kit_add_box(slab, fx_v3(-1, -0.2f, -1), fx_v3(1, 0, 1));
    fx_bvh *solid = kit_bvh(slab, FX_INSIDE_ENCLOSED);
    kit_remove(slab, 0, 6);
    kit_remove(slab, 2, 6);
    fx_bvh *sheet = kit_bvh(slab, FX_INSIDE_NOTHING), *terrain = kit_bvh(slab, FX_INSIDE_BELOW);
    fx_sdf_desc sampling = fx_sdf_defaults();
    sampling.cell_size = 0.04f;
    fx_grid *field;
    CHECK_OK(fx_sdf_create(&sampling, solid, &field, &test_error));
    const fx_collider floors[] = {
        sand_solid(fx_shape_box(fx_v3(1, 0.002f, 1)), fx_v3(0, -0.002f, 0), 1),
        sand_solid(fx_shape_mesh(solid), zero, 1), sand_solid(fx_shape_mesh(sheet), zero, 1),
        sand_solid(fx_shape_mesh(terrain), zero, 1), sand_solid(fx_shape_field(field), zero, 1)};
    for (size_t f = 0; f < sizeof floors / sizeof *floors; f++) {
        fx_sand *sand = plain_sand();
        const fx_scene scene = sand_scene(&floors[f], 1);
        for (int i = 0; i < 25; i++) {
            const fx_vec3 place = {0.05f * (float)i - 0.6f, 0.3f + 0.013f * (float)i, 0},
                          velocity = {0, -25, 0};
            CHECK_OK(fx_sand_add(sand, &place, &velocity, 1, &test_error));
        }
        CHECK(sand_run(sand, &scene, 7).awake == 0);
        CHECK_NEAR(sand_box(sand).lo.y, 0.0095, 0.001);
        CHECK_NEAR(sand_box(sand).hi.y, 0.0095, 0.001);
        fx_sand_destroy(sand);
    }
    fx_grid_destroy(field);
    fx_bvh_destroy(solid);
    fx_bvh_destroy(sheet);
    fx_bvh_destroy(terrain);
}

/* A sleeping cube of 10 cm, on a shelf that is 1 m up. */
static fx_sand *on_shelf(fx_collider *shelf, fx_scene *scene) {
    fx_sand *sand = plain_sand();
    *shelf = sand_solid(fx_shape_box(fx_v3(2, 0.1f, 2)), fx_v3(0, 0.9f, 0), 1);
    *scene = sand_scene(shelf, 1);
    sand_fill(sand, fx_shape_box(fx_v3(0.05f, 0.05f, 0.05f)), fx_v3(0, 1.05f, 0), scene, true);
    CHECK(sand_run(sand, scene, 2).work == 0);
    return sand;
}

TEST(sand_waking, "unit/sand/sleepers-wake-when-they-should") {
    fx_collider shelf;
    fx_scene scene;
    fx_sand *sand = on_shelf(&shelf, &scene);
    sand_run(sand, NULL, 12);
    CHECK_BELOW(sand_box(sand).hi.y, 0.5);
    fx_sand_destroy(sand);

    sand = on_shelf(&shelf, &scene);
    shelf.region.motion.velocity.x = 0.5f;
    for (int frame = 0; frame < 12; frame++, shelf.region.motion.time -= SAND_FRAME)
        sand_run(sand, &scene, 1);
    CHECK_NEAR(point_mean(fx_sand_particles(sand), "velocity").x, 0.5, 0.05);
    fx_sand_destroy(sand);

    sand = on_shelf(&shelf, &scene);
    fx_force wind = fx_force_defaults();
    scene.forces = &wind;
    scene.force_count = 1;
    wind.acceleration.x = 1;
    CHECK(sand_run(sand, &scene, 1).awake == 0);
    wind.acceleration = fx_v3(0, 11.81f, 0);
    sand_run(sand, &scene, 6);
    CHECK_NEAR(point_mean(fx_sand_particles(sand), "velocity").y, 0.5, 0.05);
    fx_sand_destroy(sand);

    sand = on_shelf(&shelf, &scene);
    fx_sand_desc desc = fx_sand_describe(sand);
    desc.gravity.y = 5;
    CHECK_OK(fx_sand_configure(sand, &desc, &test_error));
    CHECK(sand_run(sand, &scene, 1).awake == sand_count(sand));
    fx_sand_destroy(sand);

    sand = on_shelf(&shelf, &scene);
    fx_emitter drain = fx_emitter_defaults();
    drain.region = sand_solid(fx_shape_box(fx_v3(1, 0.02f, 1)), fx_v3(0, 1, 0), 0).region;
    drain.drain = 1000;
    scene.emitters = &drain;
    scene.emitter_count = 1;
    CHECK(sand_run(sand, &scene, 12).grains == 0);
    fx_sand_destroy(sand);
}

TEST(sand_bed, "unit/sand/a-bed-follows-sloping-ground") {
    fx_sand *sand = plain_sand();
    fx_sand_bed bed = fx_sand_bed_defaults();
    fx_vec3 tracks[11];
    for (int t = 0; t < 11; t++) tracks[t] = fx_v3_scale(fx_v3(1, 0.3f, 0), 0.1f * (float)t - 0.5f);
    bed.ground.motion.pose.rotation = fx_quat_from_turn(fx_v3(0, 0, atanf(0.3f)));
    bed.tracks = tracks;
    bed.track_count = 11;
    bed.margin = 1;
    fx_grid *floor;
    CHECK_OK(fx_sand_lay(sand, &bed, &floor, &test_error));
    for (size_t i = 0; i < sand_count(sand); i++) {
        const fx_vec3 p = sand_place(sand, i);
        CHECK(p.y < 0.3f * p.x && p.y > 0.3f * p.x - bed.depth && fabsf(p.z) < bed.width / 2);
    }
    const double volume = 0.1 * (0.5 + FX_PI * 0.25 * 0.25);
    CHECK_NEAR((double)sand_count(sand) * 0.606 * pow(0.02, 3), 0.9 * volume, 0.1 * volume);
    CHECK_NEAR(fx_grid_sample(floor, 0, fx_v3(0.2f, 0.06f - 0.1f, 0)), 0, 1e-3);
    CHECK_NEAR(fx_grid_sample(floor, 0, fx_v3(0.2f, 0.06f, 0.9f)), 0, 1e-3);
    const fx_collider ground = sand_solid(fx_shape_field(floor), zero, 1);
    const fx_scene scene = sand_scene(&ground, 1);
    CHECK(sand_run(sand, &scene, 1).work == 0);
    fx_grid_destroy(floor);
    fx_sand_destroy(sand);
}

TEST(sand_limits, "unit/sand/drag-and-caps") {
    fx_sand_desc desc = fx_sand_defaults();
    desc.drag = 10;
    fx_sand *sand = sand_make(&desc);
    CHECK_OK(fx_sand_add(sand, &zero, NULL, 1, &test_error));
    fx_sand_report report = sand_run(sand, NULL, 24);
    CHECK_NEAR(report.max_speed, 0.981, 0.02);
    CHECK(!report.capped && !report.substeps_capped);
    desc.max_speed = 0.5f;
    desc.max_substeps = 3;
    CHECK_OK(fx_sand_configure(sand, &desc, &test_error));
    report = sand_run(sand, NULL, 1);
    CHECK(report.capped == 3 && report.substeps == 3 && report.substeps_capped);
    CHECK_NEAR(report.max_speed, 0.5, 1e-4);
    fx_sand_destroy(sand);
}

/* ==== Debris ========================================================================================== */

TEST(debris_shapes, "unit/debris/each-mesh-is-closed-and-convex") {
    for (uint32_t shape = 0; shape < FX_DEBRIS_SHAPES; shape++) {
        fx_mesh *mesh;
        CHECK_OK(fx_debris_mesh(shape, NULL, &mesh, &test_error));
        const fx_triangles triangles = fx_mesh_triangles(mesh);
        fx_topology topology;
        CHECK_OK(fx_triangles_topology(&triangles, NULL, &topology, NULL, &test_error));
        CHECK(topology.open_edges == 0 && topology.misoriented_edges == 0);
        for (const uint32_t *face = mesh->indices; face < mesh->indices + 3 * mesh->triangle_count;
             face += 3) {
            const fx_vec3 *p = mesh->positions, normal = fx_v3_cross(fx_v3_sub(p[face[1]], p[face[0]]),
                                                                     fx_v3_sub(p[face[2]], p[face[0]]));
            for (size_t v = 0; v < mesh->vertex_count; v++)
                CHECK_BELOW(fx_v3_dot(normal, fx_v3_sub(p[v], p[face[0]])), 1e-6);
        }
        fx_mesh_destroy(mesh);
    }
}

TEST(debris_sweeping, "unit/debris/drains-and-bounds-remove-only-stones") {
    const fx_rbd_desc desc = fx_rbd_defaults();
    const fx_body crate = fx_body_defaults();
    fx_debris debris = fx_debris_defaults();
    fx_emitter emitter = fx_emitter_defaults();
    emitter.particle_rate = 400;
    const fx_scene scene = kit_scene(&emitter, NULL, NULL);
    fx_rbd *rbd;
    fx_debris_report report;
    CHECK_OK(fx_rbd_create(&desc, &rbd, &test_error));
    CHECK_OK(fx_rbd_add(rbd, &crate, NULL, &test_error));
    CHECK_FAILS(fx_debris_throw(&debris, rbd, &scene, 0, 0.25f, NULL, &test_error), "first_form is 0");
    CHECK_OK(fx_debris_add_forms(rbd, &debris.first_form, &test_error));
    CHECK_OK(fx_debris_throw(&debris, rbd, &scene, 0, 0.25f, &report, &test_error));
    CHECK(report.born == 100 && report.removed == 0);
    emitter.particle_rate = 0;
    debris.bounds.lo.x = 0;
    CHECK_OK(fx_debris_throw(&debris, rbd, &scene, 0.25, 0.25f, &report, &test_error));
    CHECK_NEAR(report.removed, 50, 15);
    emitter.region.shape = fx_shape_sphere(5);
    emitter.drain = 1000;
    CHECK_OK(fx_debris_throw(&debris, rbd, &scene, 0.5, 0.25f, &report, &test_error));
    CHECK(fx_points_count(fx_rbd_bodies(rbd)) == 1);
    fx_rbd_destroy(rbd);
}
