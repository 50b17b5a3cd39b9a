/* The rigid solver against closed forms, and the faults that users have met in others. */
#include "../rbd_kit.h"

TEST(pyramid, "effect/stack/pyramid") {
    fx_rbd *rbd = rbd_world(rbd_wakeful(RBD_GRAVITY));
    uint64_t top = 0;
    for (int row = 0; row < 20; row++) {
        for (int i = 0; i < 20 - row; i++)
            top = rbd_add(rbd, rbd_body(rbd_cube(1), 1.125f * ((float)i - (float)(19 - row) / 2),
                                        (float)row + 0.5f, 0));
    }
    const fx_rbd_report report = rbd_run_on_ground(rbd, 10);
    const fx_vec3 at = rbd_at(rbd, top);
    test_note("after 10 s the top has drifted %.2f mm and sunk %.0f mm", 1000 * hypotf(at.x, at.z),
              1000 * (19.5f - at.y));
    CHECK(report.awake == 210);
    CHECK_BELOW(hypotf(at.x, at.z), 0.005);
    CHECK_NEAR(at.y, 19.5, 0.035);
    CHECK_BELOW(report.max_speed, 0.002);
    fx_rbd_destroy(rbd);
}

static double energy_of_cube(const fx_body *cube) {
    const double spin = fx_v3_length(cube->angular_velocity), speed = fx_v3_length(cube->velocity);
    return speed * speed / 2 + spin * spin / 12 + RBD_GRAVITY * (double)cube->pose.position.y;
}

/* Contacts give under load, so the top first sinks, by an amount that goes with the square of the substep. */
static void stand_tower(int substeps, double most_sag) {
    fx_rbd_desc desc = rbd_wakeful(RBD_GRAVITY);
    desc.substeps = substeps;
    fx_rbd *rbd = rbd_world(desc);
    for (int i = 0; i < 10; i++) rbd_add(rbd, rbd_body(rbd_cube(1), 0, (float)i + 0.5f, 0));
    fx_vec3 settled = {0, 9.5f, 0};
    double drift = 0, sag = 0, most = 0;
    for (int step = 0; step < 1200; step++) {
        rbd_run_on_ground(rbd, RBD_STEP);
        double energy = 0;
        for (uint64_t id = 1; id <= 10; id++) {
            const fx_body cube = rbd_get(rbd, id);
            energy += energy_of_cube(&cube);
        }
        const fx_vec3 top = rbd_at(rbd, 10);
        if (step < 60) settled.y = top.y;
        most = fmax(most, energy);
        drift = fmax(drift, fx_v3_distance(top, settled));
        sag = fmax(sag, 9.5 - top.y);
    }
    test_note("in %d substeps, the top of ten cubes sinks by at most %.1f mm and then strays %.1f mm in 20 s",
              substeps, 1000 * sag, 1000 * drift);
    CHECK_BELOW(drift, 0.01);
    CHECK_BELOW(sag, most_sag);
    CHECK_BELOW(most, 50 * RBD_GRAVITY);
    fx_rbd_destroy(rbd);
}

TEST(tower, "effect/stack/tower") {
    stand_tower(4, 0.03);
    stand_tower(8, 0.01);
}

/* m that a flat block slides in a second. */
static float slide(float friction, float angle) {
    fx_rbd *rbd = rbd_world(rbd_wakeful(RBD_GRAVITY));
    fx_collider slope = rbd_collider(fx_shape_ground());
    slope.friction = friction;
    slope.region.motion.pose.rotation = fx_quat_from_turn(fx_v3(0.6f * angle, 0, 0.8f * angle));
    fx_body block = rbd_body(fx_shape_box(fx_v3(0.3f, 0.1f, 0.3f)), 0, 0, 0);
    block.pose = fx_pose_of(fx_pose_apply(slope.region.motion.pose, fx_v3(0, 0.1f, 0)),
                            slope.region.motion.pose.rotation);
    block.friction = friction;
    const uint64_t id = rbd_add(rbd, block);
    rbd_run(rbd, &slope, 1);
    const float gone = fx_v3_distance(rbd_at(rbd, id), block.pose.position);
    fx_rbd_destroy(rbd);
    return gone;
}

TEST(slip, "effect/stack/slip") {
    const float frictions[] = {0.2f, 0.5f, 0.9f}, degree = (float)FX_PI / 180;
    for (int i = 0; i < 3; i++) {
        const float critical = atanf(frictions[i]), steep = critical + 10 * degree;
        float holds = 0, slips = 1.2f;
        while (slips - holds > 0.02f * degree)
            *(slide(frictions[i], (holds + slips) / 2) > 0.002f ? &slips : &holds) = (holds + slips) / 2;
        test_note("friction %.1f slips at %.2f degrees; its arctangent is %.2f", frictions[i], slips / degree,
                  critical / degree);
        CHECK_NEAR(slips, critical, 0.3f * degree);
        CHECK_NEAR(slide(frictions[i], steep) /
                       (RBD_GRAVITY * (sinf(steep) - frictions[i] * cosf(steep)) / 2),
                   1, 0.02);
    }
}

/* A ball that starts by sliding ends by rolling, at 5/7 of its speed. */
TEST(roll, "effect/stack/roll") {
    fx_rbd *rbd = rbd_world(rbd_wakeful(RBD_GRAVITY));
    fx_body ball = rbd_body(fx_shape_sphere(0.1f), 0, 0.1f, 0);
    ball.velocity.x = 3.5f;
    const uint64_t id = rbd_add(rbd, ball);
    rbd_run_on_ground(rbd, 2);
    CHECK_NEAR(rbd_get(rbd, id).velocity.x, 2.5, 0.02);
    CHECK_NEAR(rbd_get(rbd, id).angular_velocity.z, -25, 0.2);
    fx_rbd_destroy(rbd);
}

/* The root of the height that it regains, over the height that it fell. */
static float rebound(fx_shape shape, float restitution, float height) {
    fx_rbd *rbd = rbd_world(rbd_wakeful(RBD_GRAVITY));
    fx_body body = rbd_body(shape, 0, 0.1f + height, 0);
    body.restitution = restitution;
    const uint64_t id = rbd_add(rbd, body);
    rbd_run_on_ground(rbd, sqrtf(2 * height / RBD_GRAVITY) + RBD_STEP);
    float top = 0;
    for (int step = 0; step < 60; step++) {
        rbd_run_on_ground(rbd, RBD_STEP);
        top = fmaxf(top, rbd_at(rbd, id).y - 0.1f);
    }
    fx_rbd_destroy(rbd);
    return sqrtf(top / height);
}

TEST(bounce, "effect/stack/bounce") {
    const float restitutions[] = {0, 0.3f, 0.6f, 0.9f};
    for (int i = 0; i < 4; i++) {
        float worst = 0;
        for (int drop = 0; drop < 12; drop++) {
            const float got = rebound(drop % 2 ? rbd_cube(0.2f) : fx_shape_sphere(0.1f), restitutions[i],
                                      1 + 0.137f * (float)drop);
            worst = fmaxf(worst, fabsf(got - restitutions[i]));
        }
        test_note("restitution %.1f is met within %.3f", restitutions[i], worst);
        CHECK_BELOW(worst, 0.025);
    }
}

TEST(collision, "effect/stack/collision") {
    fx_rbd *rbd = rbd_world(rbd_wakeful(0));
    fx_body light = rbd_body(fx_shape_sphere(0.2f), -1, 0, 0),
            heavy = rbd_body(fx_shape_capsule(0.2f, 0.3f), 0, 0, 0);
    light.velocity.x = 4;
    light.restitution = 0.5f;
    heavy.mass = 3;
    const uint64_t a = rbd_add(rbd, light), b = rbd_add(rbd, heavy);
    rbd_run(rbd, NULL, 0.5f);
    CHECK_NEAR(rbd_get(rbd, a).velocity.x, -0.5, 0.01);
    CHECK_NEAR(rbd_get(rbd, b).velocity.x, 1.5, 0.01);
    fx_rbd_destroy(rbd);
}

/* For a box of 1 kg. */
static fx_vec3 angular_momentum(const fx_body *box, fx_vec3 half) {
    const fx_vec3 w = fx_quat_rotate(fx_quat_inverse(box->pose.rotation), box->angular_velocity);
    const float x = half.x * half.x / 3, y = half.y * half.y / 3, z = half.z * half.z / 3;
    return fx_quat_rotate(box->pose.rotation, fx_v3((y + z) * w.x, (x + z) * w.y, (x + y) * w.z));
}

/* Spun near its middle axis, a box flips over again and again. As a hull, it has to find its own axes. */
TEST(tumble, "effect/stack/tumble") {
    const fx_vec3 half = fx_v3(0.1f, 0.25f, 0.5f);
    for (int hull = 0; hull < 2; hull++) {
        fx_rbd *rbd = rbd_world(rbd_wakeful(0));
        fx_body box = rbd_body(fx_shape_box(half), 0, 0, 0);
        box.form = hull ? rbd_box_form(rbd, fx_bounds_of(fx_v3_scale(half, -1), half)) : 0;
        box.angular_velocity = fx_v3(0.3f, 8, 0.2f);
        const uint64_t id = rbd_add(rbd, box);
        const fx_vec3 first = angular_momentum(&box, half);
        const float energy = fx_v3_dot(first, box.angular_velocity);
        float strayed = 0, gained = 0, upright = 1;
        for (int step = 0; step < 600; step++) {
            rbd_run(rbd, NULL, RBD_STEP);
            box = rbd_get(rbd, id);
            const fx_vec3 now = angular_momentum(&box, half);
            strayed = fmaxf(strayed, fx_v3_distance(now, first) / fx_v3_length(first));
            gained = fmaxf(gained, fabsf(fx_v3_dot(now, box.angular_velocity) / energy - 1));
            upright = fminf(upright, fx_quat_rotate(box.pose.rotation, fx_v3(0, 1, 0)).y);
        }
        test_note("in 10 s, momentum strays by %.1e and energy by %.1e", strayed, gained);
        CHECK_BELOW(strayed, 1e-3);
        CHECK_BELOW(gained, 5e-3);
        CHECK_BELOW(upright, -0.9);
        fx_rbd_destroy(rbd);
    }
}

TEST(overlap, "effect/stack/overlap") {
    fx_rbd *rbd = rbd_world(rbd_wakeful(0));
    EACH_CELL(((fx_cells){{0, 0, 0}, {5, 5, 5}}))
        rbd_add(rbd, rbd_body(rbd_cube(1), 0.9f * (float)i, 0.9f * (float)j, 0.9f * (float)k));
    float fastest = 0, deepest = 0;
    for (int step = 0; step < (test_is_long() ? 600 : 60); step++) {
        const fx_vec3 was = rbd_at(rbd, 1);
        const fx_rbd_report report = rbd_run(rbd, NULL, RBD_STEP);
        fastest = fmaxf(fastest, fmaxf(report.max_speed, fx_v3_distance(was, rbd_at(rbd, 1)) / RBD_STEP));
        deepest = report.deepest;
    }
    test_note("cubes that overlap by 10%% part at up to %.3f edges a second, and end %.3f deep", fastest,
              deepest);
    CHECK_BELOW(fastest, 0.1);
    CHECK_BELOW(deepest, test_is_long() ? 0.002 : 0.09);
    fx_rbd_destroy(rbd);
}

/* Positions are local, so a world far away does just the same. */
TEST(far_away, "effect/stack/far-away") {
    fx_vec3 ends[2];
    for (int far_off = 0; far_off < 2; far_off++) {
        fx_rbd_desc desc = rbd_wakeful(RBD_GRAVITY);
        desc.origin = fx_d3(1e4 * far_off, 0, -1e4 * far_off);
        fx_rbd *rbd = rbd_world(desc);
        for (int i = 0; i < 6; i++)
            rbd_add(rbd, rbd_body(rbd_cube(0.2f), 0.05f * (float)i, 0.1f + 0.2f * (float)i, 0));
        rbd_run_on_ground(rbd, 1);
        ends[far_off] = rbd_at(rbd, 6);
        CHECK(fx_rbd_describe(rbd).origin.x == desc.origin.x);
        fx_rbd_destroy(rbd);
    }
    CHECK_BELOW(ends[0].y, 1);
    CHECK(fx_v3_distance(ends[0], ends[1]) == 0);
}

/* Tolerances follow size: with time scaled as its root, a pile of 5 mm cubes is a pile of large ones. */
TEST(small_cubes, "effect/stack/small-cubes") {
    const float edge = 0.005f;
    fx_rbd_desc desc = fx_rbd_defaults();
    desc.max_step = RBD_STEP * sqrtf(edge / 0.5f);
    desc.sleep_speed *= 10;
    desc.sleep_time /= 10;
    fx_rbd *rbd = rbd_world(desc);
    EACH_CELL(((fx_cells){{0, 0, 0}, {3, 10, 3}})) {
        fx_body cube = rbd_body(rbd_cube(edge), edge * (1.5f * (float)i + 0.5f * (float)(j % 2)),
                                edge * (1.8f * (float)j + 1), 1.5f * edge * (float)k);
        cube.pose.rotation = fx_quat_from_turn(fx_v3(0.1f * (float)k, 0.2f * (float)j, 0.1f * (float)i));
        rbd_add(rbd, cube);
    }
    const fx_rbd_report report = rbd_run_on_ground(rbd, 1);
    CHECK(report.awake == 0);
    for (uint64_t id = 1; id <= 90; id++)
        CHECK(rbd_at(rbd, id).y > 0.49f * edge && fx_v3_length(rbd_at(rbd, id)) < 30 * edge);
    fx_rbd_destroy(rbd);
}

TEST(stick, "effect/stack/a-slender-stick-gains-no-energy") {
    for (int axis = 0; axis < 3; axis++) {
        const fx_vec3 half =
            fx_v3(axis == 0 ? 0.3f : 0.01f, axis == 1 ? 0.3f : 0.01f, axis == 2 ? 0.3f : 0.012f);
        fx_rbd *rbd = rbd_world(rbd_wakeful(0));
        fx_body stick = rbd_body(fx_shape_box(half), 0, 0, 0);
        stick.angular_velocity = fx_v3(12, 9, 15);
        const uint64_t id = rbd_add(rbd, stick);
        const float energy = fx_v3_dot(angular_momentum(&stick, half), stick.angular_velocity);
        rbd_run(rbd, NULL, 5);
        stick = rbd_get(rbd, id);
        CHECK_NEAR(fx_v3_dot(angular_momentum(&stick, half), stick.angular_velocity) / energy, 1, 0.01);
        fx_rbd_destroy(rbd);
    }
}
