/* Every kind of body against every other, and against every kind of collider. */
#include "../rbd_kit.h"

enum { SPHERE, BOX, CAPSULE, HULL, COMPOUND, KINDS };

/* Each is 0.2 m high as it lies. The last two have their origins away from their centres of mass. */
static fx_body lying(fx_rbd *rbd, int kind, fx_vec3 at) {
    fx_body body = rbd_body(kind == SPHERE ? fx_shape_sphere(0.1f) : fx_shape_box(fx_v3(0.15f, 0.1f, 0.12f)),
                            at.x, at.y, at.z);
    fx_solid parts[3] = {fx_solid_of(fx_shape_sphere(0.1f)), fx_solid_of(rbd_cube(0.2f)),
                         fx_solid_of(fx_shape_capsule(0.1f, 0.1f))};
    parts[0].pose.position = fx_v3(0.2f, 0, 0.15f);
    parts[2].pose = fx_pose_of(fx_v3(-0.2f, 0, 0), fx_quat_from_turn(fx_v3((float)FX_PI / 2, 0, 0)));
    if (kind == CAPSULE) body.shape = parts[2].shape, body.pose.rotation = parts[2].pose.rotation;
    if (kind == HULL)
        body.form = rbd_box_form(rbd, fx_bounds_of(fx_v3(-0.2f, -0.2f, -0.3f), fx_v3(0.4f, 0.2f, 0.2f))),
        body.scale = 0.5f;
    if (kind == COMPOUND) body.form = rbd_form(rbd, parts, 3);
    return body;
}

/* A square of many triangles, at height(x, z). */
static fx_bvh *terrain(float (*height)(float x, float z), fx_inside inside) {
    enum { SIDE = 41 };
    kit_mesh *mesh = kit_new_mesh();
    for (uint32_t v = 0; v < SIDE * SIDE; v++) {
        const uint32_t row = v / SIDE, corners[6] = {v, v + SIDE, v + 1, v + 1, v + SIDE, v + SIDE + 1};
        const float x = 0.2f * (float)(v % SIDE) - 4, z = 0.2f * (float)row - 4;
        mesh->positions[mesh->vertex_count++] = fx_v3(x, height ? height(x, z) : 0, z);
        if (v % SIDE == SIDE - 1 || row == SIDE - 1) continue;
        memcpy(mesh->indices + 3 * mesh->count, corners, sizeof corners);
        mesh->count += 2;
    }
    return kit_bvh(mesh, inside);
}

static fx_bvh *slab(fx_vec3 lo, fx_vec3 hi) {
    kit_mesh *mesh = kit_new_mesh();
    kit_add_box(mesh, lo, hi);
    return kit_bvh(mesh, FX_INSIDE_ENCLOSED);
}

static fx_grid *field_of(const fx_bvh *mesh, float cell_size) {
    fx_sdf_desc desc = fx_sdf_defaults();
    desc.cell_size = cell_size;
    fx_grid *field;
    CHECK_OK(fx_sdf_create(&desc, mesh, &field, &test_error));
    return field;
}

TEST(on_colliders, "effect/stack/every-body-rests-on-every-collider") {
    fx_bvh *meshes[] = {slab(fx_v3(-1, -1, -1), fx_v3(1, 0, 1)), terrain(NULL, FX_INSIDE_BELOW),
                        terrain(NULL, FX_INSIDE_NOTHING)};
    fx_grid *field = field_of(meshes[0], 0.05f);
    const fx_shape shapes[] = {
        fx_shape_ground(),        rbd_cube(2),           fx_shape_cylinder(1, 1),  fx_shape_sphere(200),
        fx_shape_capsule(200, 3), fx_shape_field(field), fx_shape_mesh(meshes[0]), fx_shape_mesh(meshes[1]),
        fx_shape_mesh(meshes[2])};
    const float tops[] = {0, 1, 1, 200, 203, 0, 0, 0, 0};
    for (int n = 0; n < 9 * KINDS; n++) {
        fx_rbd *rbd = rbd_world(fx_rbd_defaults());
        fx_collider floor = rbd_collider(shapes[n / KINDS]);
        floor.region.thickness = n % 2 ? 0.03f : 0;
        floor.region.motion.pose.position.y = -tops[n / KINDS] - floor.region.thickness;
        const fx_body body = lying(rbd, n % KINDS, fx_v3(0.03f, 0.4f, 0.02f));
        const uint64_t id = rbd_add(rbd, body);
        const fx_rbd_report report = rbd_run(rbd, &floor, 1.2f);
        const float off = fx_v3_distance(rbd_at(rbd, id), fx_v3(0.03f, 0.1f, 0.02f));
        if (report.awake || off > 0.004f)
            test_fail(__FILE__, __LINE__, "body %d on collider %d is %g m off, at %g m/s", n % KINDS,
                      n / KINDS, off, report.max_speed);
        fx_rbd_destroy(rbd);
    }
    fx_grid_destroy(field);
    for (int m = 0; m < 3; m++) fx_bvh_destroy(meshes[m]);
}

TEST(on_bodies, "effect/stack/every-body-rests-on-every-flat-one") {
    const int flat[] = {BOX, HULL, COMPOUND};
    for (int n = 0; n < 3 * KINDS; n++) {
        fx_rbd *rbd = rbd_world(fx_rbd_defaults());
        fx_body table = lying(rbd, flat[n / KINDS], fx_v3(0, 0.1f, 0));
        table.mass = 3;
        rbd_add(rbd, table);
        const uint64_t id = rbd_add(rbd, lying(rbd, n % KINDS, fx_v3(0, 0.35f, 0.01f)));
        const fx_rbd_report report = rbd_run_on_ground(rbd, 1.2f);
        const float off = fx_v3_distance(rbd_at(rbd, id), fx_v3(0, 0.3f, 0.01f));
        if (report.awake || off > 0.004f)
            test_fail(__FILE__, __LINE__, "body %d on %d is %g m off, at %g m/s", n % KINDS, flat[n / KINDS],
                      off, report.max_speed);
        fx_rbd_destroy(rbd);
    }
}

/* Boxes have a wide test of their own, and hulls a general one. A single knock must come out the same in both. */
TEST(boxes_as_hulls, "effect/stack/boxes-collide-as-their-hulls-do") {
    const fx_vec3 half = fx_v3(0.2f, 0.3f, 0.25f);
    int alike = 0, struck = 0;
    for (uint32_t seed = 0; seed < 100; seed++) {
        fx_body after[2];
        for (int hulls = 0; hulls < 2; hulls++) {
            fx_rbd *rbd = rbd_world(rbd_wakeful(0));
            for (uint32_t side = 0; side < 2; side++) {
                fx_body body = rbd_body(side && seed % 4 == 0 ? fx_shape_sphere(0.2f) : fx_shape_box(half),
                                        (float)side, 0.3f * fx_random(seed, side), 0);
                if (hulls && body.shape.kind == FX_SHAPE_BOX)
                    body.form = rbd_box_form(rbd, fx_bounds_of(fx_v3_scale(half, -1), half));
                body.pose.rotation =
                    fx_quat_from_turn(fx_v3(3 * fx_random(seed, 2 + side), 3 * fx_random(seed, 4 + side),
                                            3 * fx_random(seed, 6 + side)));
                body.velocity.x = side ? 0 : 1;
                rbd_add(rbd, body);
            }
            for (int step = 0; step < 60 && rbd_get(rbd, 2).velocity.x == 0; step++)
                rbd_run(rbd, NULL, RBD_STEP);
            CHECK_BELOW(rbd_run(rbd, NULL, 3 * RBD_STEP).deepest, 0.01);
            after[hulls] = rbd_get(rbd, 2);
            CHECK_NEAR(after[hulls].velocity.x + rbd_get(rbd, 1).velocity.x, 1, 1e-4);
            fx_rbd_destroy(rbd);
        }
        struck += after[0].velocity.x > 0.02f;
        alike += fx_v3_distance(after[0].velocity, after[1].velocity) < 0.02f;
    }
    test_note("%d of 100 knocks agree", alike);
    CHECK(struck >= 95 && alike >= 95);
}

TEST(inner_edges, "effect/stack/nothing-catches-on-a-flat-mesh") {
    fx_bvh *mesh = terrain(NULL, FX_INSIDE_BELOW);
    for (int kind = 0; kind < KINDS; kind++) {
        fx_rbd *rbd = rbd_world(rbd_wakeful(RBD_GRAVITY));
        fx_collider ice = rbd_collider(fx_shape_mesh(mesh));
        ice.friction = 0;
        fx_body body = lying(rbd, kind, fx_v3(-3, 0.1f, -1));
        body.velocity = fx_v3(5, 0, 1.3f);
        const uint64_t id = rbd_add(rbd, body);
        rbd_run(rbd, &ice, 1);
        CHECK_BELOW(fx_v3_distance(rbd_get(rbd, id).velocity, body.velocity), 0.01);
        CHECK_NEAR(rbd_at(rbd, id).y, 0.1, 0.001);
        fx_rbd_destroy(rbd);
    }
    fx_bvh_destroy(mesh);
}

static float bumpy_bowl(float x, float z) {
    return 0.12f * (x * x + z * z) + 0.05f * sinf(5 * x) * sinf(4 * z);
}

TEST(mixed_pile, "effect/stack/a-mixed-pile-settles-on-uneven-ground") {
    fx_bvh *mesh = terrain(bumpy_bowl, FX_INSIDE_BELOW);
    fx_collider ground = rbd_collider(fx_shape_mesh(mesh));
    fx_rbd *rbd = rbd_world(fx_rbd_defaults());
    const int count = test_is_long() ? 400 : 24;
    for (int n = 0; n < count; n++) {
        const int layer = n / 4;
        fx_body body =
            lying(rbd, n % (KINDS + 1) % KINDS,
                  fx_v3(0.7f * (float)(n & 1), 0.6f + 0.5f * (float)layer, 0.35f * (float)(n & 2)));
        if (n % (KINDS + 1) == KINDS) body.form = rbd_stone_form(rbd, (uint32_t)n, 14, 0.18f);
        body.pose.rotation =
            fx_quat_from_turn(fx_v3(fx_random(1, (uint64_t)n), 6 * fx_random(2, (uint64_t)n), 0.3f));
        body.angular_damping = 2;
        rbd_add(rbd, body);
    }
    float seconds = 0, deepest = 0;
    for (fx_rbd_report report; seconds < 25 && (report = rbd_run(rbd, &ground, 0.25f)).awake;
         seconds += 0.25f)
        deepest = report.deepest;
    test_note("%d bodies sleep after %.1f s, at most %.1f mm deep", count, seconds, 1000 * deepest);
    CHECK_BELOW(seconds, 25);
    CHECK_BELOW(deepest, 0.015);
    for (uint64_t id = 1; id <= (uint64_t)count; id++)
        CHECK(!fx_bvh_contains(mesh, 0, rbd_at(rbd, id)) && rbd_at(rbd, id).y > -0.1f);
    fx_rbd_destroy(rbd);
    fx_bvh_destroy(mesh);
}

/* A pellet of 1 cm goes 5 m in a pass, at a plate of 1 cm. */
TEST(tunnelling, "effect/stack/no-tunnelling") {
    const fx_vec3 half = fx_v3(1, 0.005f, 1);
    fx_bvh *sheet = terrain(NULL, FX_INSIDE_NOTHING), *thin = slab(fx_v3_scale(half, -1), half);
    fx_grid *field = field_of(thin, 0.004f);
    const fx_shape plates[] = {fx_shape_box(half),   fx_shape_box(half),  fx_shape_box(half),
                               fx_shape_mesh(sheet), fx_shape_mesh(thin), fx_shape_field(field)};
    for (int n = 0; n < 6 * 4 * 3; n++) {
        const int plate = n % 6, kind = n / 6 % 4, aim = n / 24;
        fx_rbd *rbd = rbd_world(rbd_wakeful(0));
        fx_collider collider = rbd_collider(plates[plate]);
        fx_body wall = rbd_body(plates[plate], 0, 0, 0);
        wall.keyframed = plate == 0;
        wall.mass = 1000;
        if (plate < 2) rbd_add(rbd, wall);
        const fx_vec3 way = fx_v3_unit(fx_v3(0.5f * (float)aim, -1, 0.2f * (float)aim));
        fx_body pellet = rbd_body(kind == SPHERE ? fx_shape_sphere(0.005f)
                                  : kind == BOX  ? rbd_cube(0.01f)
                                                 : fx_shape_capsule(0.004f, 0.003f),
                                  0, 0, 0);
        if (kind == HULL) pellet.form = rbd_stone_form(rbd, 1, 12, 0.006f);
        pellet.pose = fx_pose_of(fx_v3_scale(way, -8.3f), fx_quat_from_turn(fx_v3(0.4f, 0.1f, (float)aim)));
        pellet.velocity = fx_v3_scale(way, 300);
        pellet.mass = 0.01f;
        const uint64_t id = rbd_add(rbd, pellet);
        rbd_run(rbd, plate < 2 ? NULL : &collider, 4 * RBD_STEP);
        const fx_vec3 at = rbd_at(rbd, id);
        const bool through = at.y < -0.01f && (fmaxf(fabsf(at.x), fabsf(at.z)) < 1 || at.y < -1);
        if (through || at.y > 3)
            test_fail(__FILE__, __LINE__, "pellet %d, aim %d, plate %d: it ends at %g %g %g", kind, aim,
                      plate, at.x, at.y, at.z);
        fx_rbd_destroy(rbd);
    }
    fx_grid_destroy(field);
    fx_bvh_destroy(sheet);
    fx_bvh_destroy(thin);
}

/* It is at rest when contacts are looked for, and is struck within the pass. */
TEST(struck_through, "effect/stack/a-struck-body-stops-at-a-sheet") {
    fx_bvh *sheet = terrain(NULL, FX_INSIDE_NOTHING);
    fx_collider collider = rbd_collider(fx_shape_mesh(sheet));
    fx_rbd *rbd = rbd_world(rbd_wakeful(0));
    const uint64_t pellet = rbd_add(rbd, rbd_body(fx_shape_sphere(0.02f), 0, 0.1f, 0));
    fx_body hammer = rbd_body(fx_shape_sphere(0.02f), 0, 0.2f, 0);
    hammer.velocity.y = -50;
    hammer.meets = 1;
    rbd_add(rbd, hammer);
    CHECK(rbd_run(rbd, &collider, RBD_STEP).caught == 1);
    CHECK_NEAR(rbd_at(rbd, pellet).y, 0.02, 0.001);
    fx_rbd_destroy(rbd);
    fx_bvh_destroy(sheet);
}

TEST(near_miss, "effect/stack/a-near-miss-is-a-miss") {
    for (int n = 0; n < 4 * 4; n++) {
        fx_rbd *rbd = rbd_world(rbd_wakeful(0));
        rbd_add(rbd, lying(rbd, n / 4, fx_v3(0, 0, 0)));
        fx_body flier = lying(rbd, n % 4, fx_v3(-3.3f, 0.23f, 0));
        flier.velocity.x = 60;
        rbd_add(rbd, flier);
        rbd_run(rbd, NULL, 0.1f);
        const float knock = fx_v3_length(rbd_get(rbd, 1).velocity);
        if (knock > 0) test_fail(__FILE__, __LINE__, "%d passes %d and gives it %g m/s", n % 4, n / 4, knock);
        fx_rbd_destroy(rbd);
    }
}

/* A belt is a mesh whose vertices slide, a table is a rigid collider that does, and a roller only spins. */
TEST(carried, "effect/stack/moving-colliders-carry-bodies") {
    kit_mesh *mesh = kit_new_mesh();
    kit_add_box(mesh, fx_v3(-3, -1, -3), fx_v3(3, 0, 3));
    fx_bvh *belt = kit_bvh(mesh, FX_INSIDE_ENCLOSED);
    const fx_vec3 velocity = fx_v3(1, 0.5f, 0);
    for (int deforms = 0; deforms < 2; deforms++) {
        fx_rbd *rbd = rbd_world(fx_rbd_defaults());
        const uint64_t id = rbd_add(rbd, lying(rbd, BOX, fx_v3(0, 0.1f, 0)));
        fx_collider collider = rbd_collider(fx_shape_mesh(belt));
        CHECK(rbd_run(rbd, &collider, 1).awake == 0);
        collider.region.motion.time = 0;
        if (!deforms) collider.region.motion.velocity = velocity;
        for (int step = 0; step < 60; step++) {
            fx_vec3 ends[2][36];
            for (size_t v = 0; v < mesh->vertex_count; v++) {
                ends[0][v] = fx_v3_madd(mesh->positions[v], velocity, RBD_STEP * (float)step);
                ends[1][v] = fx_v3_madd(ends[0][v], velocity, RBD_STEP);
            }
            if (deforms) CHECK_OK(fx_bvh_deform(belt, ends[0], ends[1], RBD_STEP, &test_error));
            rbd_run(rbd, &collider, RBD_STEP);
        }
        CHECK_BELOW(fx_v3_distance(rbd_get(rbd, id).velocity, velocity), 0.01);
        CHECK_NEAR(rbd_at(rbd, id).y, 0.6, 0.002);
        fx_rbd_destroy(rbd);
    }
    fx_bvh_destroy(belt);

    fx_rbd *rbd = rbd_world(fx_rbd_defaults());
    fx_collider roller = rbd_collider(fx_shape_cylinder(2, 1));
    roller.region.motion.pose = fx_pose_of(fx_v3(0, -2, 0), fx_quat_from_turn(fx_v3((float)FX_PI / 2, 0, 0)));
    roller.region.motion.angular_velocity.z = -30;
    const uint64_t id = rbd_add(rbd, lying(rbd, BOX, fx_v3(0, 0.1f, 0)));
    rbd_run(rbd, &roller, 0.1f);
    CHECK_NEAR(rbd_get(rbd, id).velocity.x, 0.05 * RBD_GRAVITY, 0.05);
    CHECK_NEAR(rbd_at(rbd, id).y, 0.1, 0.003);
    fx_rbd_destroy(rbd);
}

TEST(buried, "effect/stack/a-buried-body-rises-gently") {
    fx_bvh *meshes[] = {slab(fx_v3(-2, -2, -2), fx_v3(2, 0, 2)), terrain(NULL, FX_INSIDE_BELOW)};
    for (int n = 0; n < 3; n++) {
        fx_rbd_desc desc = fx_rbd_defaults();
        desc.parting_time = 0.5f;
        fx_rbd *rbd = rbd_world(desc);
        fx_collider floor = rbd_collider(n < 2 ? fx_shape_mesh(meshes[n]) : fx_shape_ground());
        const uint64_t id = rbd_add(rbd, lying(rbd, BOX, fx_v3(0, -0.3f, 0)));
        for (int step = 0; step < 200; step++) {
            CHECK_BELOW(rbd_run(rbd, &floor, RBD_STEP).max_speed, 0.2);
            CHECK_BELOW(rbd_at(rbd, id).y, 0.101);
        }
        CHECK_NEAR(rbd_at(rbd, id).y, 0.1, 0.002);
        fx_rbd_destroy(rbd);
    }
    for (int m = 0; m < 2; m++) fx_bvh_destroy(meshes[m]);
}

TEST(bumps, "effect/stack/flat-sided-bodies-sleep-on-bumps") {
    fx_bvh *mesh = terrain(bumpy_bowl, FX_INSIDE_BELOW);
    fx_collider ground = rbd_collider(fx_shape_mesh(mesh));
    for (uint64_t n = 0; n < (test_is_long() ? 100 : 8); n++) {
        fx_rbd *rbd = rbd_world(fx_rbd_defaults());
        fx_body body =
            lying(rbd, n % 2 ? BOX : HULL, fx_v3(2 * fx_random(5, n) - 1, 0.7f, 2 * fx_random(6, n) - 1));
        body.pose.rotation = fx_quat_from_turn(fx_v3(fx_random(1, n), 6 * fx_random(2, n), 0.3f));
        rbd_add(rbd, body);
        CHECK(rbd_run(rbd, &ground, 4).awake == 0);
        fx_rbd_destroy(rbd);
    }
    fx_bvh_destroy(mesh);
}

/* None of its corners is near them. */
TEST(rails, "effect/stack/a-plank-lies-across-two-rails") {
    kit_mesh *mesh = kit_new_mesh();
    for (int side = -1; side <= 1; side += 2)
        kit_add_box(mesh, fx_v3(0.5f * (float)side - 0.05f, 0, -1),
                    fx_v3(0.5f * (float)side + 0.05f, 0.5f, 1));
    fx_bvh *rails = kit_bvh(mesh, FX_INSIDE_ENCLOSED);
    fx_grid *field = field_of(rails, 0.025f);
    for (int n = 0; n < 4; n++) {
        fx_rbd *rbd = rbd_world(fx_rbd_defaults());
        fx_collider collider = rbd_collider(n % 2 ? fx_shape_field(field) : fx_shape_mesh(rails));
        fx_body plank = rbd_body(fx_shape_box(fx_v3(1, 0.03f, 0.15f)), 0.02f, 0.55f, 0.1f);
        plank.pose.rotation = fx_quat_from_turn(fx_v3(0, n < 2 ? 0 : 0.4f, 0));
        const uint64_t id = rbd_add(rbd, plank);
        rbd_run(rbd, &collider, 0.7f);
        CHECK_BELOW(fx_v3_distance(rbd_at(rbd, id), fx_v3(0.02f, 0.53f, 0.1f)), 0.004);
        fx_rbd_destroy(rbd);
    }
    fx_grid_destroy(field);
    fx_bvh_destroy(rails);
}

TEST(tiles, "effect/stack/nothing-trips-on-flush-tiles") {
    for (int n = 0; n < 3 * KINDS; n++) {
        fx_rbd *rbd = rbd_world(rbd_wakeful(RBD_GRAVITY));
        fx_body body = lying(rbd, n % KINDS, fx_v3(0, 0.1f, 0)), tile = rbd_body(rbd_cube(1), 0, -0.5f, 0);
        body.velocity.x = n < KINDS ? 2 : n < 2 * KINDS ? 4.4f : 9.7f;
        body.friction = 0;
        const uint64_t id = rbd_add(rbd, body);
        for (tile.keyframed = true; tile.pose.position.x < 12; tile.pose.position.x += 1) rbd_add(rbd, tile);
        rbd_run(rbd, NULL, 1);
        CHECK_BELOW(fx_v3_distance(rbd_get(rbd, id).velocity, body.velocity), 0.01);
        fx_rbd_destroy(rbd);
    }
}

TEST(struck_at_wall, "effect/stack/a-struck-compound-stops-at-a-keyframed-wall") {
    fx_rbd *rbd = rbd_world(rbd_wakeful(0));
    const uint64_t id = rbd_add(rbd, lying(rbd, COMPOUND, fx_v3(0, 0.2f, 0)));
    fx_body wall = rbd_body(fx_shape_box(fx_v3(2, 0.01f, 2)), 0, 0, 0),
            hammer = rbd_body(rbd_cube(1), 0, 0.82f, 0);
    wall.keyframed = true;
    wall.meets = hammer.meets = 1;
    wall.layers = hammer.layers = 2;
    hammer.velocity.y = -40;
    hammer.mass = 10;
    rbd_add(rbd, wall);
    rbd_add(rbd, hammer);
    CHECK(rbd_run(rbd, NULL, RBD_STEP).caught == 1);
    CHECK_NEAR(rbd_at(rbd, id).y, 0.11, 0.02);
    fx_rbd_destroy(rbd);
}
