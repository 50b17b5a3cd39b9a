/* Springs in joints and in surfaces, and the other things that a joint's axis can do. */
#include "../rbd_kit.h"

typedef struct ringing {
    double omega, damping_ratio; /* undamped, in rad/s */
} ringing;

/* From the time and the decay between the first two crests. */
static ringing measure_ringing(const float *x, int count, double dt) {
    double times[2] = {0}, heights[2] = {0};
    int found = 0;
    for (int i = 1; i + 1 < count && found < 2; i++) {
        if (x[i] <= x[i - 1] || x[i] < x[i + 1]) continue;
        const double slope = (x[i + 1] - x[i - 1]) / 2.0, offset = slope / (2.0 * x[i] - x[i - 1] - x[i + 1]);
        times[found] = (i + offset) * dt;
        heights[found++] = x[i] + slope * offset / 2;
    }
    CHECK(found == 2);
    const double decay = log(heights[0] / heights[1]), both = hypot(decay, 2 * FX_PI);
    return (ringing){both / (times[1] - times[0]), decay / both};
}

/* Two equal cubes on one spring; `row` counts the linear axes, then the angular ones. */
static ringing ring(int row, float omega, float damping_ratio, float substep) {
    fx_rbd_desc desc = rbd_wakeful(0);
    desc.max_step = 4 * substep;
    fx_rbd *rbd = rbd_world(desc);
    const fx_quat frame = fx_quat_from_turn(fx_v3(0.3f, -0.5f, 0.8f));
    const fx_vec3 axis =
        fx_quat_rotate(frame, fx_v3(row % 3 == 0 ? 1 : 0, row % 3 == 1 ? 1 : 0, row % 3 == 2 ? 1 : 0));
    fx_body cube = rbd_body(rbd_cube(0.6f), 1, 2, 3);
    cube.mass = 4;
    fx_joint joint = rbd_joint(rbd_add(rbd, cube), 0, cube.pose.position);
    *(row < 3 ? &cube.velocity : &cube.angular_velocity) = fx_v3_scale(axis, 0.2f * omega);
    joint.b = rbd_add(rbd, cube);
    joint.frame.rotation = frame;
    const float mass = (row < 3 ? 4 : 4 * 0.36f / 6) / 2;
    *(row < 3 ? &joint.linear[row] : &joint.angular[row - 3]) =
        fx_joint_spring(mass * omega * omega, 2 * damping_ratio * mass * omega);
    const uint64_t id = rbd_join(rbd, joint);
    float x[200];
    for (int step = 0; step < 200; step++) {
        CHECK_OK(fx_rbd_step(rbd, NULL, desc.max_step, NULL, &test_error));
        const fx_joint_state state = rbd_joint_state(rbd, id);
        x[step] = fx_v3_at(row < 3 ? state.offset : state.turn, row % 3);
    }
    fx_rbd_destroy(rbd);
    return measure_ringing(x, 200, desc.max_step);
}

TEST(ringing_springs, "effect/springs/frequency-and-damping") {
    const float omega = 12, ratios[] = {0, 0.1f, 0.4f};
    for (int halved = 0; halved < 2; halved++) {
        const float substep = (halved ? 0.025f : 0.05f) / omega;
        double off_frequency = 0, off_damping = 0;
        for (int n = 0; n < 18; n++) {
            const ringing got = ring(n % 6, omega, ratios[n / 6], substep);
            off_frequency = fmax(off_frequency, fabs(got.omega / omega - 1));
            off_damping = fmax(off_damping, fabs(got.damping_ratio - ratios[n / 6]));
        }
        test_note("omega h %.3f, all six axes: frequency within %.1f%%, damping ratio within %.3f",
                  omega * substep, 100 * off_frequency, off_damping);
        CHECK_BELOW(off_frequency, 0.05);
        CHECK_BELOW(off_damping, 0.03);
    }
}

static float sinking(fx_shape shape, float mass, float stiffness) {
    fx_rbd *rbd = rbd_world(rbd_wakeful(RBD_GRAVITY));
    fx_body body = rbd_body(shape, 0, 0.25f, 0);
    body.mass = mass;
    body.stiffness = stiffness;
    const uint64_t id = rbd_add(rbd, body);
    rbd_run_on_ground(rbd, 3);
    const float depth = 0.25f - rbd_at(rbd, id).y;
    fx_rbd_destroy(rbd);
    return depth;
}

TEST(soft_contact, "effect/springs/soft-contact") {
    const fx_shape shapes[] = {fx_shape_sphere(0.25f), rbd_cube(0.5f), fx_shape_box(fx_v3(1, 0.25f, 0.4f))};
    for (int n = 0; n < 6; n++) {
        const float mass = n < 3 ? 2 : 30, stiffness = n < 3 ? 1000 : 5000;
        const float share = sinking(shapes[n % 3], mass, stiffness) / (mass * RBD_GRAVITY / stiffness);
        if (n < 3) test_note("shape %d sinks by %.4f of load over stiffness", n, share);
        CHECK_NEAR(share, 1, 0.01);
        CHECK_BELOW(sinking(shapes[n % 3], mass, 0), 0.0003);
    }
}

/* Two soft surfaces are springs in series, and the lower bears both weights. */
TEST(soft_stack, "effect/springs/soft-stack") {
    fx_rbd *rbd = rbd_world(rbd_wakeful(RBD_GRAVITY));
    fx_body cube = rbd_body(rbd_cube(0.5f), 0, 0.25f, 0);
    cube.stiffness = 2000;
    rbd_add(rbd, cube);
    cube.pose.position.y = 0.75f;
    rbd_add(rbd, cube);
    rbd_run_on_ground(rbd, 3);
    CHECK_NEAR(0.25 - rbd_at(rbd, 1).y, 2 * RBD_GRAVITY / 2000, 2e-4);
    CHECK_NEAR(0.5 - (rbd_at(rbd, 2).y - rbd_at(rbd, 1).y), RBD_GRAVITY / 1000, 2e-4);
    fx_rbd_destroy(rbd);
}

/* A ball on its own soft surface rings as a mass on a spring does, while it stays in contact. */
TEST(springy_contact, "effect/springs/springy-contact") {
    const float omega = 12;
    for (int halved = 0; halved < 2; halved++) {
        fx_rbd_desc desc = rbd_wakeful(RBD_GRAVITY);
        desc.max_step = (halved ? 0.1f : 0.2f) / omega;
        fx_rbd *rbd = rbd_world(desc);
        fx_body ball = rbd_body(fx_shape_sphere(0.5f), 0, 0.5f, 0);
        ball.stiffness = omega * omega;
        ball.damping_ratio = 0.1f;
        const uint64_t id = rbd_add(rbd, ball);
        const fx_collider ground = rbd_collider(fx_shape_ground());
        const fx_scene scene = kit_scene(NULL, &ground, NULL);
        float x[200];
        for (int step = 0; step < 200; step++) {
            CHECK_OK(fx_rbd_step(rbd, &scene, desc.max_step, NULL, &test_error));
            x[step] = 0.5f - RBD_GRAVITY / ball.stiffness - rbd_at(rbd, id).y;
        }
        const ringing got = measure_ringing(x, 200, desc.max_step);
        test_note("%.2f rad/s for 12, and a damping ratio of %.3f for 0.1", got.omega, got.damping_ratio);
        CHECK_NEAR(got.omega / omega, 1, 0.05);
        CHECK_NEAR(got.damping_ratio, 0.1, 0.03);
        fx_rbd_destroy(rbd);
    }
}

/* A body of 2 kg hangs from the world on a joint's y. */
static fx_joint hanging(fx_rbd *rbd, fx_joint_axis axis) {
    fx_body weight = rbd_body(rbd_cube(0.2f), 0, 0, 0);
    weight.mass = 2;
    fx_joint joint = rbd_joint(0, rbd_add(rbd, weight), fx_v3(0, 0, 0));
    joint.linear[1] = axis;
    return joint;
}

TEST(limits, "effect/springs/limits") {
    fx_rbd *rbd = rbd_world(rbd_wakeful(RBD_GRAVITY));
    const uint64_t slider = rbd_join(rbd, hanging(rbd, fx_joint_range(-0.3f, 0.1f)));
    uint64_t doors[3];
    for (int axis = 0; axis < 3; axis++) {
        const fx_vec3 hinge = fx_v3(5 * (float)(axis + 1), 0, 0);
        const fx_vec3 turns[3] = {
            {0, (float)-FX_PI / 2, 0}, {(float)FX_PI / 2, 0, 0}, {0, 0, 0}}; /* each takes its axis to z */
        fx_joint joint = rbd_joint(0, rbd_add(rbd, rbd_body(rbd_cube(0.4f), hinge.x + 0.5f, 0, 0)), hinge);
        joint.frame.rotation = fx_quat_from_turn(turns[axis]);
        joint.angular[axis] = fx_joint_range(-1.2f, 0.2f);
        doors[axis] = rbd_join(rbd, joint);
    }
    rbd_run(rbd, NULL, 0.2f);
    CHECK_NEAR(rbd_joint_state(rbd, slider).offset.y, -RBD_GRAVITY * 0.02, 0.005);
    rbd_run(rbd, NULL, 2);
    CHECK_NEAR(rbd_joint_state(rbd, slider).offset.y, -0.3, 0.001);
    CHECK_NEAR(rbd_joint_state(rbd, slider).force.y, 2 * RBD_GRAVITY, 0.05);
    for (int axis = 0; axis < 3; axis++) {
        const fx_joint_state door = rbd_joint_state(rbd, doors[axis]);
        CHECK_NEAR(fx_v3_at(door.turn, axis), -1.2, 0.005);
        CHECK_NEAR(fx_v3_length(door.turn), 1.2, 0.005);
        CHECK_BELOW(fx_v3_length(door.offset), 0.002);
    }
    fx_rbd_destroy(rbd);
}

/* On a hinge, a weight swings with a physical pendulum's period, and if pushed goes over the top. */
TEST(pendulum, "effect/springs/pendulum") {
    for (int pushed = 0; pushed < 2; pushed++) {
        fx_rbd *rbd = rbd_world(rbd_wakeful(RBD_GRAVITY));
        fx_body bob = rbd_body(fx_shape_sphere(0.25f), 0, -1, 0);
        bob.velocity.z = pushed ? -9 : -0.3f;
        bob.angular_velocity.x = -bob.velocity.z;
        fx_joint joint = rbd_joint(0, rbd_add(rbd, bob), fx_v3(0, 0, 0));
        joint.angular[0] = fx_joint_spring(0, 0);
        const uint64_t id = rbd_join(rbd, joint);
        float angles[300], highest = -1;
        for (int step = 0; step < 300; step++) {
            rbd_run(rbd, NULL, RBD_STEP);
            const fx_joint_state state = rbd_joint_state(rbd, id);
            angles[step] = state.turn.x;
            highest = fmaxf(highest, step > 60 ? rbd_at(rbd, joint.b).y : -1);
            CHECK_BELOW(fx_v3_length(state.offset) + hypotf(state.turn.y, state.turn.z),
                        pushed ? 0.02 : 0.001);
        }
        if (pushed) CHECK(highest > 0.98f);
        if (!pushed)
            CHECK_NEAR(measure_ringing(angles, 300, RBD_STEP).omega, sqrt(RBD_GRAVITY / 1.025), 0.02);
        fx_rbd_destroy(rbd);
    }
}

/* m that is left of a stretch by a weight, once that is taken off. */
static float dent(float yield) {
    fx_rbd_desc desc = rbd_wakeful(RBD_GRAVITY);
    fx_rbd *rbd = rbd_world(desc);
    fx_joint_axis axis = fx_joint_spring(1000, 100);
    axis.yield = yield;
    axis.lower = -0.2f;
    const uint64_t id = rbd_join(rbd, hanging(rbd, axis));
    rbd_run(rbd, NULL, 4);
    desc.gravity.y = 0;
    CHECK_OK(fx_rbd_configure(rbd, &desc, &test_error));
    rbd_run(rbd, NULL, 2);
    const float left = -rbd_joint_state(rbd, id).offset.y;
    fx_rbd_destroy(rbd);
    return left;
}

TEST(yielding, "effect/springs/yield") {
    CHECK_NEAR(dent(FX_FAR), 0, 1e-4);
    CHECK_NEAR(dent(21), 0, 1e-4);
    CHECK_NEAR(dent(10), 0.2 - 10.0 / 1000, 0.001);
}

TEST(breaking, "effect/springs/break") {
    for (int n = 0; n < 4; n++) {
        fx_rbd *rbd = rbd_world(rbd_wakeful(RBD_GRAVITY));
        const bool strong = n % 2;
        fx_joint joint = hanging(rbd, fx_joint_range(0, 0));
        joint.frame.position.x = n < 2 ? 0 : 0.1f;
        *(n < 2 ? &joint.break_force : &joint.break_torque) =
            (strong ? 1.6f : 0.9f) * 2 * RBD_GRAVITY * (n < 2 ? 1 : 0.1f);
        const uint64_t id = rbd_join(rbd, joint);
        const fx_rbd_report report = rbd_run(rbd, NULL, 1);
        CHECK(fx_rbd_has(rbd, id) == strong && report.broken == !strong && report.joints == strong);
        CHECK((rbd_at(rbd, joint.b).y > -0.01f) == strong);
        fx_rbd_destroy(rbd);
    }
}

TEST(bursting, "effect/springs/a-weak-joint-stops-nothing") {
    fx_rbd *rbd = rbd_world(rbd_wakeful(0));
    fx_joint joint = rbd_joint(0, rbd_add(rbd, rbd_body(fx_shape_sphere(0.2f), 0, 0, 0)), fx_v3(0, 0, 0));
    joint.break_force = 5;
    rbd_join(rbd, joint);
    fx_body ball = rbd_body(fx_shape_sphere(0.2f), -2, 0, 0);
    ball.velocity.x = 10;
    const uint64_t id = rbd_add(rbd, ball);
    CHECK(rbd_run(rbd, NULL, 0.5f).broken == 1);
    CHECK_NEAR(rbd_get(rbd, id).velocity.x + rbd_get(rbd, joint.b).velocity.x, 10, 0.1);
    fx_rbd_destroy(rbd);
}

/* What hangs from it has fallen asleep by then. */
TEST(expiring, "effect/springs/expire") {
    fx_rbd *rbd = rbd_world(fx_rbd_defaults());
    fx_joint joint = hanging(rbd, fx_joint_range(0, 0));
    joint.lifetime = 1;
    const uint64_t id = rbd_join(rbd, joint);
    CHECK(rbd_run(rbd, NULL, 1 - RBD_STEP).awake == 0 && fx_rbd_has(rbd, id));
    CHECK(rbd_run(rbd, NULL, RBD_STEP).expired == 1 && !fx_rbd_has(rbd, id));
    rbd_run(rbd, NULL, 0.5f);
    CHECK_NEAR(rbd_get(rbd, joint.b).velocity.y, -RBD_GRAVITY / 2, 0.01);
    fx_rbd_destroy(rbd);
}

/* However stiff, a chain of springs stays calm and whole. A spring is never as stiff as a lock. */
TEST(stiff_chain, "effect/springs/stiff-chain") {
    const float stiffnesses[] = {0, 1e5f, 1e12f}; /* 0 stands for locked */
    for (int n = 0; n < 3; n++) {
        fx_rbd *rbd = rbd_world(rbd_wakeful(RBD_GRAVITY));
        uint64_t last = 0;
        for (int i = 0; i < 20; i++) {
            fx_joint joint = rbd_joint(last, 0, fx_v3(0.2f * (float)i, 0, 0));
            last = joint.b =
                rbd_add(rbd, rbd_body(fx_shape_box(fx_v3(0.1f, 0.04f, 0.04f)), 0.2f * (float)i + 0.1f, 0, 0));
            for (int k = 0; k < 3; k++) {
                joint.angular[k] = fx_joint_spring(0, 0.01f);
                if (n) joint.linear[k] = fx_joint_spring(stiffnesses[n], 0);
            }
            rbd_join(rbd, joint);
        }
        float longest = 0, highest = -4;
        for (int step = 0; step < 300; step++) {
            rbd_run(rbd, NULL, RBD_STEP);
            longest = fmaxf(longest, fx_v3_length(rbd_at(rbd, last)));
            if (step > 200) highest = fmaxf(highest, rbd_at(rbd, 21).y);
        }
        test_note("stiffness %g: a swinging chain of 20 stretches by %.1f%%", stiffnesses[n],
                  100 * (longest / 3.9f - 1));
        CHECK_BELOW(longest / 3.9f, n ? 1.13 : 1.04);
        CHECK_BELOW(highest, 0);
        fx_rbd_destroy(rbd);
    }
}

TEST(small_bob, "effect/springs/a-small-bob-on-a-long-arm") {
    fx_rbd *rbd = rbd_world(rbd_wakeful(RBD_GRAVITY));
    fx_joint joint =
        rbd_joint(0, rbd_add(rbd, rbd_body(fx_shape_sphere(0.02f), 1, -1, 0.5f)), fx_v3(0, 0, 0));
    for (int axis = 0; axis < 3; axis++) joint.angular[axis] = fx_joint_spring(0, 0);
    const uint64_t id = rbd_join(rbd, joint);
    float fastest = 0;
    for (int step = 0; step < 300; step++) {
        fastest = fmaxf(fastest, rbd_run(rbd, NULL, RBD_STEP).max_speed);
        CHECK_BELOW(fx_v3_length(rbd_joint_state(rbd, id).offset), 0.001);
    }
    CHECK_NEAR(fastest, sqrtf(RBD_GRAVITY), 0.02);
    fx_rbd_destroy(rbd);
}

/* A lopsided rotor on a hinge, and two locked cubes that whirl about each other. */
TEST(spinning, "effect/springs/joints-keep-spin") {
    fx_rbd *rbd = rbd_world(rbd_wakeful(0));
    fx_body body = rbd_body(fx_shape_box(fx_v3(0.1f, 0.2f, 0.4f)), 0, 0, 0);
    body.pose.rotation = fx_quat_from_turn(fx_v3(0.3f, 0.5f, 0.4f));
    body.angular_velocity.x = 20;
    fx_joint hinge = rbd_joint(0, rbd_add(rbd, body), fx_v3(0, 0, 0));
    hinge.angular[0] = fx_joint_spring(0, 0);
    for (int side = -1; side <= 1; side += 2) {
        body = rbd_body(rbd_cube(0.5f), 5, 0.25f * (float)side, 0);
        body.angular_velocity.x = 20;
        body.velocity.z = 5 * (float)side;
        rbd_add(rbd, body);
    }
    rbd_join(rbd, hinge);
    rbd_join(rbd, rbd_joint(2, 3, fx_v3(5, 0, 0)));
    rbd_run(rbd, NULL, 5);
    CHECK_NEAR(rbd_get(rbd, 1).angular_velocity.x, 20, 0.01);
    CHECK_NEAR(rbd_get(rbd, 2).angular_velocity.x, 20, 0.5);
    fx_rbd_destroy(rbd);
}
