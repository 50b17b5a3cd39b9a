/* fx_rbd.h's world: ids, refusals, sleeping, groups, keys, callbacks and saved state. */
#include "../rbd_kit.h"

TEST(bad_bodies, "unit/rbd/bad-bodies-are-refused") {
    fx_rbd *rbd = rbd_world(fx_rbd_defaults());
    const uint64_t id = rbd_add(rbd, fx_body_defaults());
    const char *words[] = {
        "mass is 0",        "mass is -1",    "mass is nan",     "half_size.y is 0",       "radius is -1",
        "pose.position",    "pose.rotation", "velocity",        "sphere, box or capsule", "form is 1",
        "restitution is 2", "scale is 0",    "fx_body_defaults"};
    fx_body bodies[13];
    for (int n = 0; n < 13; n++) bodies[n] = fx_body_defaults();
    bodies[0].mass = 0;
    bodies[1].mass = -1;
    bodies[2].mass = NAN;
    bodies[3].shape = fx_shape_box(fx_v3(1, 0, 1));
    bodies[4].shape = fx_shape_sphere(-1);
    bodies[5].pose.position.z = NAN;
    bodies[6].pose.rotation.w = 0;
    bodies[7].angular_velocity.x = INFINITY;
    bodies[8].shape = fx_shape_cylinder(1, 1);
    bodies[9].form = 1;
    bodies[10].restitution = 2;
    bodies[11].scale = 0;
    bodies[12].cookie = 0;
    for (int n = 0; n < 13; n++) {
        CHECK_FAILS(fx_rbd_add(rbd, &bodies[n], NULL, &test_error), words[n]);
        CHECK_FAILS(fx_rbd_set(rbd, id, &bodies[n], &test_error), words[n]);
    }
    CHECK(fx_points_count(fx_rbd_bodies(rbd)) == 1 && rbd_get(rbd, id).mass == 1);
    CHECK(rbd_add(rbd, fx_body_defaults()) == id + 1);
    fx_rbd_destroy(rbd);
}

TEST(bad_joints, "unit/rbd/bad-joints-are-refused") {
    fx_rbd *rbd = rbd_world(fx_rbd_defaults());
    const uint64_t a = rbd_add(rbd, fx_body_defaults()), b = rbd_add(rbd, fx_body_defaults());
    const char *words[] = {"joined to itself",  "joined to itself", "b is 9",  "linear[1]: stiffness is -1",
                           "angular[2]: upper", "lifetime",         "position"};
    fx_joint joints[7];
    for (int n = 0; n < 7; n++) joints[n] = rbd_joint(a, b, fx_v3(0, 0, 0));
    joints[0].b = a;
    joints[1].a = joints[1].b = 0;
    joints[2].b = 9;
    joints[3].linear[1].stiffness = -1;
    joints[4].angular[2] = fx_joint_range(0, 4);
    joints[5].lifetime = NAN;
    joints[6].frame.position.x = NAN;
    for (int n = 0; n < 7; n++) CHECK_FAILS(fx_rbd_join(rbd, &joints[n], NULL, &test_error), words[n]);
    CHECK(rbd_run(rbd, NULL, RBD_STEP).joints == 0);
    fx_rbd_destroy(rbd);
}

TEST(bad_settings, "unit/rbd/bad-settings-are-refused") {
    fx_rbd *rbd = rbd_world(fx_rbd_defaults());
    fx_rbd_desc desc = fx_rbd_defaults();
    desc.substeps = 0;
    CHECK_FAILS(fx_rbd_configure(rbd, &desc, &test_error), "substeps is 0");
    desc = fx_rbd_defaults();
    desc.first_id = 7;
    CHECK_FAILS(fx_rbd_configure(rbd, &desc, &test_error), "first_id has changed");
    CHECK_FAILS(fx_rbd_step(rbd, NULL, -1, NULL, &test_error), "dt is -1");
    CHECK_FAILS(fx_rbd_step(rbd, NULL, 1e6f, NULL, &test_error), "times max_step");
    fx_force_field fields[2] = {fx_force_field_of(FX_FORCE_DRAG), fx_force_field_of(FX_FORCE_GRID)};
    CHECK_FAILS(fx_rbd_set_force_fields(rbd, fields, 2, &test_error), "fields[1]: field->grid is NULL");
    const fx_vec3 flat[] = {{0, 0, 0}, {1, 0, 0}, {0, 0, 1}, {1, 0, 1}, {0.5f, 0, 2}};
    const fx_solid solids[] = {fx_solid_of(rbd_cube(1)), fx_solid_hull(flat, 5), fx_solid_hull(flat, 3)};
    uint32_t form;
    CHECK_FAILS(fx_rbd_add_form(rbd, solids, 2, &form, &test_error),
                "solids[1]: the points lie in one plane");
    CHECK_FAILS(fx_rbd_add_form(rbd, solids + 2, 1, &form, &test_error), "point_count is 3");
    CHECK(rbd_form(rbd, solids, 1) == 1);
    CHECK_OK(fx_rbd_step(rbd, NULL, 0, NULL, &test_error));
    CHECK(rbd_run_on_ground(rbd, RBD_STEP).bodies == 0);
    fx_rbd_destroy(rbd);
}

TEST(crowd, "unit/rbd/bodies-all-in-one-place-are-refused") {
    fx_rbd *rbd = rbd_world(fx_rbd_defaults());
    for (int n = 0; n < 3000; n++) rbd_add(rbd, rbd_body(fx_shape_sphere(1), 0, 0, 0));
    CHECK_FAILS(fx_rbd_step(rbd, NULL, RBD_STEP, NULL, &test_error), "same place");
    for (uint64_t id = 4; id <= 3000; id++) CHECK_OK(fx_rbd_remove(rbd, id, &test_error));
    CHECK(rbd_run(rbd, NULL, RBD_STEP).contacts == 3);
    fx_rbd_destroy(rbd);
}

TEST(stale_ids, "unit/rbd/ids-last-until-removal") {
    fx_rbd_desc desc = fx_rbd_defaults();
    desc.first_id = 1ull << 60;
    fx_rbd *rbd = rbd_world(desc);
    uint64_t ids[3];
    for (int n = 0; n < 3; n++)
        ids[n] = rbd_add(rbd, rbd_body(fx_shape_sphere(0.1f * (float)(n + 1)), (float)n, 0, 0));
    const uint64_t lost = rbd_join(rbd, rbd_joint(ids[0], ids[1], fx_v3(0, 0, 0))),
                   kept = rbd_join(rbd, rbd_joint(ids[1], ids[2], fx_v3(1, 0, 0)));
    CHECK_OK(fx_rbd_remove(rbd, ids[0], &test_error));
    for (int stepped = 0; stepped < 2; stepped++) {
        fx_body body = fx_body_defaults();
        fx_joint_state state;
        const fx_joint joint = rbd_joint(ids[0], ids[2], fx_v3(0, 0, 0));
        CHECK(!fx_rbd_has(rbd, ids[0]) && !fx_rbd_has(rbd, lost) && fx_rbd_has(rbd, kept) &&
              !fx_rbd_has(rbd, 0));
        CHECK_FAILS(fx_rbd_get(rbd, ids[0], &body, &test_error),
                    "id is 1152921504606846976, which is no body");
        CHECK_FAILS(fx_rbd_set(rbd, kept, &body, &test_error), "no body");
        CHECK_FAILS(fx_rbd_remove(rbd, ids[0], &test_error), "no body or joint");
        CHECK_FAILS(fx_rbd_get_joint(rbd, lost, &state, &test_error), "no joint");
        CHECK_FAILS(fx_rbd_join(rbd, &joint, NULL, &test_error), "no body");
        rbd_run(rbd, NULL, RBD_STEP);
    }
    const fx_points *bodies = fx_rbd_bodies(rbd);
    CHECK(fx_points_count(bodies) == 2 &&
          *(uint64_t *)fx_column_at(fx_points_find(bodies, "id"), 1, 0) == ids[2]);
    CHECK(*(float *)fx_column_at(fx_points_find(bodies, "position"), 1, 1) == rbd_at(rbd, ids[2]).y);
    CHECK(*(float *)fx_column_at(fx_points_find(bodies, "half_size"), 0, 2) == 0.2f);
    CHECK_BELOW(fx_v3_length(rbd_joint_state(rbd, kept).offset), 1e-5);
    fx_rbd_destroy(rbd);
}

/* rad/s about an axis through the origin, a moment after gravity starts to swing a body that is hinged there. */
static float swing_of(fx_rbd *rbd, fx_body body) {
    fx_joint hinge = rbd_joint(0, rbd_add(rbd, body), fx_v3(0, 0, 0));
    hinge.angular[0] = fx_joint_spring(0, 0);
    rbd_join(rbd, hinge);
    rbd_run(rbd, NULL, 0.1f);
    const float spin = rbd_get(rbd, hinge.b).angular_velocity.x;
    CHECK_OK(fx_rbd_remove(rbd, hinge.b, &test_error));
    return spin;
}

/* A rod along z from 0 to 1, made in four ways, has its mass where a rod does. */
TEST(mass_of_forms, "unit/rbd/forms-have-the-inertia-of-their-shapes") {
    fx_rbd *rbd = rbd_world(rbd_wakeful(RBD_GRAVITY));
    fx_body rod = rbd_body(fx_shape_box(fx_v3(0.1f, 0.2f, 0.5f)), 0, 0, 0.5f);
    const float box = swing_of(rbd, rod);
    CHECK_NEAR(box, 0.1 * RBD_GRAVITY * 0.5 / (1.04 / 3), 0.01);
    fx_solid halves[2] = {fx_solid_of(fx_shape_box(fx_v3(0.1f, 0.2f, 0.1f))),
                          fx_solid_of(fx_shape_box(fx_v3(0.1f, 0.4f, 0.2f)))};
    halves[0].pose.position.z = 0.1f;
    halves[1].pose = fx_pose_of(fx_v3(0, 0, 0.6f), fx_quat_from_turn(fx_v3((float)FX_PI / 2, 0, 0)));
    rod.pose.position.z = 0;
    rod.form = rbd_form(rbd, halves, 2);
    CHECK_NEAR(swing_of(rbd, rod), box, 0.002);
    fx_vec3 lattice[125];
    EACH_CELL(((fx_cells){{0, 0, 0}, {5, 5, 5}}))
        lattice[(62 + 7 * (i + 5 * j + 25 * k)) % 125] =
            fx_v3((float)(i - 2), 2 * (float)(j - 2), 5 * (float)k);
    const fx_solid hull = fx_solid_hull(lattice, 125);
    rod.form = rbd_form(rbd, &hull, 1);
    rod.scale = 0.05f;
    CHECK_NEAR(swing_of(rbd, rod), box, 0.002);
    /* Of radius 0.2, its caps are 4/13 of its mass, and its moment about its middle is 0.0798. */
    rod = rbd_body(fx_shape_capsule(0.2f, 0.3f), 0, 0, 0.5f);
    rod.pose.rotation = halves[1].pose.rotation;
    CHECK_NEAR(swing_of(rbd, rod), 0.1 * RBD_GRAVITY * 0.5 / (0.25 + 9.0 / 13 * 0.04 + 4.0 / 13 * 0.151),
               0.01);
    fx_rbd_destroy(rbd);
}

TEST(round_hull, "unit/rbd/a-hull-of-many-points-keeps-its-outermost") {
    fx_rbd *rbd = rbd_world(fx_rbd_defaults());
    fx_body stone = rbd_body(rbd_cube(1), 0, 1.1f, 0);
    stone.form = rbd_stone_form(rbd, 3, 200, 1);
    const uint64_t id = rbd_add(rbd, stone);
    rbd_run_on_ground(rbd, 2);
    CHECK_NEAR(rbd_at(rbd, id).y, 0.92, 0.07);
    fx_rbd_destroy(rbd);
}

static bool is_asleep(fx_rbd *rbd, size_t index) {
    return *(int32_t *)fx_column_at(fx_points_find(fx_rbd_bodies(rbd), "asleep"), index, 0);
}

/* Two towers of three, ids 1 to 6, asleep. */
static fx_rbd *sleeping_towers(void) {
    fx_rbd *rbd = rbd_world(fx_rbd_defaults());
    for (int n = 0; n < 6; n++)
        rbd_add(rbd, rbd_body(rbd_cube(0.5f), n < 3 ? 0 : 3, 0.25f + 0.5f * (float)(n % 3), 0));
    CHECK(rbd_run_on_ground(rbd, 0.4f).awake == 6);
    const fx_rbd_report report = rbd_run_on_ground(rbd, 0.6f);
    CHECK(report.awake == 0 && report.contacts == 6 && is_asleep(rbd, 5));
    return rbd;
}

TEST(sleeping, "unit/rbd/a-tower-wakes-when-struck") {
    fx_rbd *rbd = sleeping_towers();
    const fx_vec3 aside = rbd_at(rbd, 6);
    fx_body ball = rbd_body(fx_shape_sphere(0.2f), -1, 1.3f, 0);
    ball.velocity.x = 8;
    rbd_add(rbd, ball);
    CHECK(rbd_run_on_ground(rbd, RBD_STEP).awake == 1);
    CHECK(rbd_run_on_ground(rbd, 0.1f).awake == 4 && !is_asleep(rbd, 0) && is_asleep(rbd, 3));
    CHECK(rbd_get(rbd, 3).velocity.x > 2 && fx_v3_distance(rbd_at(rbd, 6), aside) == 0);
    fx_rbd_destroy(rbd);
}

TEST(unsupported, "unit/rbd/a-tower-wakes-when-its-support-goes") {
    for (int how = 0; how < 5; how++) {
        fx_rbd *rbd = sleeping_towers();
        fx_collider ground = rbd_collider(fx_shape_ground());
        fx_body base = rbd_get(rbd, 1);
        fx_rbd_desc desc = fx_rbd_defaults();
        base.pose.position.z = 5;
        desc.gravity.y = 5;
        if (how == 0) CHECK_OK(fx_rbd_remove(rbd, 1, &test_error));
        if (how == 1) CHECK_OK(fx_rbd_set(rbd, 1, &base, &test_error));
        if (how == 2) ground.region.motion.pose.position.y = -0.5f;
        if (how == 4) CHECK_OK(fx_rbd_configure(rbd, &desc, &test_error));
        rbd_run(rbd, how == 3 ? NULL : &ground, 0.5f);
        CHECK(fabsf(rbd_at(rbd, 3).y - 1.25f) > 0.45f);
        CHECK((fabsf(rbd_at(rbd, 6).y - 1.25f) > 0.45f) == (how >= 2));
        fx_rbd_destroy(rbd);
    }
}

static bool they_collide(fx_body a, fx_body b, int joined) {
    fx_rbd *rbd = rbd_world(rbd_wakeful(0));
    a.velocity.x = 1;
    b.pose.position.x = 0.6f;
    fx_joint joint = rbd_joint(rbd_add(rbd, a), 0, fx_v3(0, 0, 0));
    joint.b = rbd_add(rbd, b);
    joint.linear[0] = fx_joint_spring(0, 0);
    joint.collides = joined == 2;
    if (joined) rbd_join(rbd, joint);
    rbd_run(rbd, NULL, 0.2f);
    const bool struck = rbd_get(rbd, joint.b).velocity.x > 0.4f;
    fx_rbd_destroy(rbd);
    return struck;
}

TEST(groups, "unit/rbd/groups-layers-and-joints-choose-who-collides") {
    const fx_body plain = fx_body_defaults();
    fx_body a = plain, b = plain;
    CHECK(they_collide(a, b, 0) && !they_collide(a, b, 1) && they_collide(a, b, 2));
    a.group = 4;
    CHECK(they_collide(a, b, 0) && !they_collide(a, a, 0));
    a.layers = 6;
    b.meets = 9;
    CHECK(!they_collide(a, b, 0) && !they_collide(b, a, 0) && they_collide(plain, b, 0));
    fx_rbd *rbd = rbd_world(fx_rbd_defaults());
    b.pose.position.y = 0.25f;
    rbd_add(rbd, b);
    rbd_run_on_ground(rbd, 0.5f);
    CHECK_BELOW(rbd_at(rbd, 1).y, -0.9);
    fx_rbd_destroy(rbd);
}

TEST(keyframes, "unit/rbd/a-body-switches-between-keys-and-dynamics") {
    fx_rbd *rbd = rbd_world(fx_rbd_defaults());
    fx_body tray = rbd_body(fx_shape_box(fx_v3(1, 0.05f, 1)), 0, 2, 0);
    tray.keyframed = true;
    const uint64_t id = rbd_add(rbd, tray), cup = rbd_add(rbd, rbd_body(rbd_cube(0.2f), 0.5f, 2.15f, 0));
    CHECK(rbd_run(rbd, NULL, 1).awake == 0 && rbd_at(rbd, id).y == 2);
    for (int frame = 1; frame <= 24; frame++) {
        const float t = (float)frame / 24;
        const fx_pose key = fx_pose_of(fx_v3(0, 2 + t * t, 0), fx_quat_from_turn(fx_v3(0, t * t, 0)));
        tray = rbd_get(rbd, id);
        const fx_motion motion = fx_motion_between(tray.pose, 0, key, 1.0f / 24);
        tray.velocity = motion.velocity;
        tray.angular_velocity = motion.angular_velocity;
        CHECK_OK(fx_rbd_set(rbd, id, &tray, &test_error));
        CHECK_OK(fx_rbd_step(rbd, NULL, 1.0f / 24, NULL, &test_error));
        CHECK_BELOW(fx_v3_distance(rbd_at(rbd, id), key.position) +
                        rbd_turned(rbd_get(rbd, id).pose.rotation, key.rotation),
                    1e-5);
    }
    CHECK_BELOW(fx_v3_distance(rbd_at(rbd, cup), fx_v3(0.5f * cosf(1), 3.15f, -0.5f * sinf(1))), 0.015);
    tray = rbd_get(rbd, id);
    tray.keyframed = false;
    CHECK_OK(fx_rbd_set(rbd, id, &tray, &test_error));
    rbd_run(rbd, NULL, 0.5f);
    CHECK_NEAR(rbd_get(rbd, id).velocity.y, tray.velocity.y - RBD_GRAVITY / 2, 0.05);
    tray = rbd_get(rbd, id);
    tray.keyframed = true;
    CHECK_OK(fx_rbd_set(rbd, id, &tray, &test_error));
    rbd_run(rbd, NULL, 0.5f);
    CHECK(rbd_get(rbd, id).velocity.y == tray.velocity.y);
    fx_rbd_destroy(rbd);
}

/* More than there are colours rest on it. */
TEST(busy_body, "unit/rbd/one-body-bears-hundreds") {
    fx_rbd *rbd = rbd_world(rbd_wakeful(RBD_GRAVITY));
    fx_body pallet = rbd_body(fx_shape_box(fx_v3(2, 0.1f, 2)), 0, 0.1f, 0);
    pallet.mass = 100;
    rbd_add(rbd, pallet);
    EACH_CELL(((fx_cells){{-7, 0, -7}, {8, 1, 8}}))
        rbd_add(rbd, rbd_body(rbd_cube(0.2f), 0.25f * (float)i, 0.3f, 0.25f * (float)k));
    const fx_rbd_report report = rbd_run_on_ground(rbd, 0.5f);
    CHECK(report.contacts == 226 && report.max_speed < 0.002f && report.deepest < 0.001f);
    fx_rbd_destroy(rbd);
}

TEST(odd_steps, "unit/rbd/a-tiny-step-does-not-upset-a-pile") {
    fx_rbd *rbd = rbd_world(rbd_wakeful(RBD_GRAVITY));
    const fx_collider ground = rbd_collider(fx_shape_ground());
    const fx_scene scene = kit_scene(NULL, &ground, NULL);
    for (int n = 0; n < 5; n++) rbd_add(rbd, rbd_body(rbd_cube(0.5f), 0, 0.25f + 0.5f * (float)n, 0));
    for (int step = 0; step < 60; step++) {
        fx_rbd_report report;
        CHECK_OK(fx_rbd_step(rbd, &scene, step % 10 == 9 ? 1e-7f : 1.0f / 24, &report, &test_error));
        CHECK(report.passes == (step % 10 == 9 ? 1 : 3) && report.max_speed < 0.2f);
    }
    CHECK_NEAR(rbd_at(rbd, 5).y, 2.25, 0.015);
    fx_rbd_destroy(rbd);
}

typedef struct listener {
    fx_contact heard[64];
    size_t count;
    uint64_t doomed; /* is removed at the first contact */
    bool steps;
} listener;

static fx_status listen(void *user, fx_rbd *rbd, const fx_contact *contact, fx_error *error) {
    listener *self = user;
    if (self->count < 64) self->heard[self->count++] = *contact;
    if (self->steps) return fx_rbd_step(rbd, NULL, 1, NULL, error);
    return fx_rbd_has(rbd, self->doomed) ? fx_rbd_remove(rbd, self->doomed, error) : FX_OK;
}

TEST(callback, "unit/rbd/contacts-are-told-in-order") {
    fx_rbd *rbd = rbd_world(fx_rbd_defaults());
    fx_solid feet[2] = {fx_solid_of(rbd_cube(0.5f)), fx_solid_of(rbd_cube(0.5f))};
    feet[0].pose.position.z = -(feet[1].pose.position.z = 0.3f);
    for (int n = 0; n < 4; n++) {
        fx_body body = rbd_body(n == 0 ? fx_shape_sphere(0.25f) : rbd_cube(0.5f), n == 3 ? -2 : 0,
                                n == 3 ? 0.25f : 1.25f - 0.5f * (float)n, 0);
        body.form = n == 2 ? rbd_form(rbd, feet, 2) : 0;
        body.reports = n > 0;
        body.tag = 10 + (uint32_t)n;
        rbd_add(rbd, body);
    }
    listener ear = {0};
    fx_collider ground = rbd_collider(fx_shape_ground());
    ground.tag = 99;
    fx_rbd_on_contact(rbd, listen, &ear);
    rbd_run(rbd, &ground, RBD_STEP);
    CHECK(ear.count == 4 && ear.heard[0].is_new);
    rbd_run(rbd, &ground, 0.3f);
    ear.count = 0;
    rbd_run(rbd, &ground, RBD_STEP);
    const uint64_t pairs[4][2] = {{2, 1}, {2, 3}, {3, 0}, {4, 0}};
    const float loads[] = {1, 2, 3, 1}, heights[] = {1, 0.5f, 0, 0};
    CHECK(ear.count == 4);
    for (int n = 0; n < 4; n++) {
        const fx_contact *c = &ear.heard[n];
        CHECK(c->a == pairs[n][0] && c->b == pairs[n][1] && c->tag_a == 9 + c->a &&
              c->tag_b == (c->b ? 9 + c->b : 99) && !c->is_new);
        CHECK_NEAR(c->impulse / (RBD_GRAVITY * RBD_STEP), loads[n], 0.05);
        CHECK_NEAR(c->normal.y, n ? -1 : 1, 1e-3);
        CHECK_NEAR(c->position.y, heights[n], 0.005);
    }
    ear = (listener){.doomed = 3};
    rbd_run(rbd, &ground, RBD_STEP);
    CHECK(ear.count == 2 && ear.heard[1].a == 4);
    ear = (listener){.steps = true};
    const fx_scene scene = kit_scene(NULL, &ground, NULL);
    CHECK_FAILS(fx_rbd_step(rbd, &scene, 1, NULL, &test_error), "within a step");
    CHECK(ear.count == 1);
    fx_rbd_destroy(rbd);
}

TEST(impact, "unit/rbd/a-contact-tells-the-speed-of-impact") {
    fx_rbd *rbd = rbd_world(rbd_wakeful(0));
    fx_body ball = rbd_body(fx_shape_sphere(0.1f), 0, 0.57f, 0);
    ball.velocity.y = -6;
    ball.restitution = 0.5f;
    ball.reports = true;
    rbd_add(rbd, ball);
    listener ear = {0};
    fx_rbd_on_contact(rbd, listen, &ear);
    rbd_run_on_ground(rbd, 0.5f);
    CHECK(ear.count == 1 && ear.heard[0].is_new);
    CHECK_NEAR(ear.heard[0].speed, 6, 1e-4);
    CHECK_NEAR(ear.heard[0].impulse, 9, 1e-3);
    fx_rbd_destroy(rbd);
}

/* Two layers of cubes, bonded like bricks, with a top that spins on one corner. */
TEST(large_pile, "unit/rbd/a-large-pile-sleeps-away-from-what-moves") {
    fx_rbd_desc desc = fx_rbd_defaults();
    desc.sleep_time = 0.1f;
    fx_rbd *rbd = rbd_world(desc);
    EACH_CELL(((fx_cells){{0, 0, 0}, {20, 2, 50}})) {
        const float stagger = j ? 0.3f : 0;
        if (!j || (i < 19 && k < 49))
            rbd_add(rbd, rbd_body(rbd_cube(0.5f), 0.6f * (float)i + stagger, j ? 0.75f : 0.25f,
                                  0.6f * (float)k + stagger));
    }
    fx_body top = rbd_body(fx_shape_sphere(0.2f), 0.3f, 1.2f, 0.3f);
    top.angular_velocity.y = 10;
    rbd_add(rbd, top);
    const fx_vec3 near_by = rbd_at(rbd, 21), far_off = rbd_at(rbd, 1500);
    const fx_rbd_report report = rbd_run_on_ground(rbd, 0.3f);

    CHECK(report.awake > 100 && report.awake < 1200 && !is_asleep(rbd, 20) && is_asleep(rbd, 1499));
    CHECK_BELOW(fx_v3_distance(rbd_at(rbd, 21), near_by) + fx_v3_distance(rbd_at(rbd, 1500), far_off), 0.002);
    fx_rbd_destroy(rbd);
}

/* Three cubes in a row, with the first moving sideways, are a rod that was struck at its end. */
TEST(weld, "unit/rbd/a-weld-is-one-rigid-body") {
    fx_rbd *rbd = rbd_world(rbd_wakeful(0));
    for (int n = 0; n < 3; n++) {
        fx_body cube = rbd_body(rbd_cube(1), (float)n, 0, 0);
        cube.weld = 7;
        cube.velocity.y = n ? 0 : 3;
        rbd_add(rbd, cube);
    }
    CHECK(rbd_run(rbd, NULL, 1).contacts == 0);
    CHECK_BELOW(fx_v3_distance(rbd_at(rbd, 2), fx_v3(1, 1, 0)), 1e-4);
    CHECK_BELOW(fx_v3_distance(rbd_at(rbd, 3), fx_v3(1 + cosf(1.2f), 1 - sinf(1.2f), 0)), 1e-3);
    CHECK_NEAR(rbd_get(rbd, 1).angular_velocity.z, -3 / 2.5, 1e-3);
    fx_rbd_destroy(rbd);
}

/* A welded bridge stands on its two piers, and falls asleep. When one goes, it tips; when the weld does, it
   collapses. */
TEST(crumbling, "unit/rbd/a-weld-crumbles") {
    for (int how = 0; how < 2; how++) {
        fx_rbd *rbd = rbd_world(fx_rbd_defaults());
        for (int n = 0; n < 12; n++) {
            fx_body cube =
                rbd_body(rbd_cube(0.48f), 0.5f * (float)(n < 2 ? 9 * n : n - 2), n < 2 ? 0.24f : 0.74f, 0);
            cube.weld = 1;
            rbd_add(rbd, cube);
        }
        CHECK(rbd_run_on_ground(rbd, 1).awake == 0 && rbd_at(rbd, 8).y > 0.739f);
        if (how == 0) CHECK_OK(fx_rbd_remove(rbd, 2, &test_error));
        for (uint64_t id = 7; id <= 8 && how == 1; id++) {
            fx_body cube = rbd_get(rbd, id);
            cube.weld = 0;
            CHECK_OK(fx_rbd_set(rbd, id, &cube, &test_error));
        }
        rbd_run_on_ground(rbd, 1);
        CHECK_NEAR(rbd_at(rbd, how ? 7 : 12).y, 0.25, 0.03);
        CHECK_NEAR(fx_v3_distance(rbd_at(rbd, 3), rbd_at(rbd, 12)), 4.5, 1e-4);
        fx_rbd_destroy(rbd);
    }
}

TEST(mid_air, "unit/rbd/nothing-sleeps-in-the-air-or-on-a-slope-turned-to-ice") {
    fx_rbd *rbd = rbd_world(fx_rbd_defaults());
    fx_collider slope = rbd_collider(fx_shape_ground());
    slope.region.motion.pose.rotation = fx_quat_from_turn(fx_v3(0, 0, 0.2f));
    fx_body mote = rbd_body(rbd_cube(0.5f), 0, 9, 0), block = rbd_body(rbd_cube(0.5f), 0, 0.26f, 0);
    mote.linear_damping = 1000;
    block.pose.rotation = slope.region.motion.pose.rotation;
    rbd_add(rbd, mote);
    rbd_add(rbd, block);
    CHECK(rbd_run(rbd, &slope, 1).awake == 1 && is_asleep(rbd, 1));
    slope.friction = 0;
    rbd_run(rbd, &slope, 1);
    CHECK_BELOW(rbd_at(rbd, 2).x, -0.9);
    fx_rbd_destroy(rbd);
}

TEST(weld_wobble, "unit/rbd/a-weld-tumbles-as-the-box-that-it-makes") {
    fx_rbd *rbd = rbd_world(rbd_wakeful(0));
    fx_body box = rbd_body(fx_shape_box(fx_v3(1.5f, 1, 0.5f)), 20, 0, 0),
            cube = rbd_body(rbd_cube(1), 0, 0, 0);
    box.angular_velocity = cube.angular_velocity = fx_v3(2, 5, 3);
    cube.weld = 1;
    rbd_add(rbd, box);
    EACH_CELL(((fx_cells){{-1, 0, 0}, {2, 2, 1}})) {
        cube.pose.position = fx_v3((float)i, (float)j - 0.5f, 0);
        cube.velocity = fx_v3_cross(cube.angular_velocity, cube.pose.position);
        rbd_add(rbd, cube);
    }
    rbd_run(rbd, NULL, 1);
    CHECK(fx_v3_distance(rbd_get(rbd, 1).angular_velocity, box.angular_velocity) > 0.5f);
    CHECK_BELOW(rbd_turned(rbd_get(rbd, 1).pose.rotation, rbd_get(rbd, 4).pose.rotation), 0.01);
    fx_rbd_destroy(rbd);
}
