/* Fields, and the shaper that limits them to a body's own axis. */
#include "../rbd_kit.h"

/* The acceleration of a body in one short step, without gravity. */
static fx_vec3 felt(const fx_force_field *field, fx_body body) {
    fx_rbd *rbd = rbd_world(rbd_wakeful(0));
    CHECK_OK(fx_rbd_set_force_fields(rbd, field, 1, &test_error));
    const uint64_t id = rbd_add(rbd, body);
    CHECK_OK(fx_rbd_step(rbd, NULL, 1e-3f, NULL, &test_error));
    const fx_vec3 gained = fx_v3_sub(rbd_get(rbd, id).velocity, body.velocity);
    fx_rbd_destroy(rbd);
    return fx_v3_scale(gained, 1e3f);
}

/* Its broad side faces +x when the angle is 0. */
static fx_body plate(float angle) {
    fx_body body = rbd_body(fx_shape_box(fx_v3(0.2f, 0.002f, 0.2f)), 0, 0, 0);
    body.shaper = fx_v3(0, 3, 0);
    body.pose.rotation = fx_quat_from_turn(fx_v3(0, 0, angle - (float)FX_PI / 2));
    return body;
}

TEST(shaper, "effect/wind/shaper") {
    for (int kind = FX_FORCE_UNIFORM; kind <= FX_FORCE_DRAG; kind++) {
        fx_force_field field = fx_force_field_of((fx_force_field_kind)kind);
        field.vector = fx_v3(4, 0, 0);
        CHECK_NEAR(felt(&field, plate((float)FX_PI / 2)).x, 4, 0.01);
        field.shaped = true;
        const fx_vec3 face_on = felt(&field, plate(0)), edge_on = felt(&field, plate((float)FX_PI / 2));
        test_note("of 4 m/s^2, a plate feels %.3f face-on and %.1e edge-on", face_on.x,
                  fx_v3_length(edge_on));
        CHECK_BELOW(fx_v3_distance(face_on, field.vector), 0.01);
        CHECK_BELOW(fx_v3_length(edge_on), 1e-5);
        /* At a slant it lifts as much as it drags. */
        CHECK_BELOW(fx_v3_distance(felt(&field, plate((float)FX_PI / 4)), fx_v3(2, 2, 0)), 0.01);
        CHECK_NEAR(felt(&field, fx_body_defaults()).x, 4, 0.01);
    }
}

TEST(terminal_speed, "effect/wind/drag") {
    const float drags[] = {2, 50, 1e5f};
    for (int n = 0; n < 3; n++) {
        fx_rbd *rbd = rbd_world(rbd_wakeful(RBD_GRAVITY));
        fx_force_field air = fx_force_field_of(FX_FORCE_DRAG);
        air.vector = fx_v3(3, 0, 0);
        air.drag = drags[n] / 2;
        CHECK_OK(fx_rbd_set_force_fields(rbd, &air, 1, &test_error));
        fx_body body = fx_body_defaults();
        body.exposure = 2;
        body.angular_velocity.y = 5;
        const uint64_t id = rbd_add(rbd, body);
        rbd_run(rbd, NULL, 0.5f);
        const float left = expf(-drags[n] / 2);
        CHECK_BELOW(fx_v3_distance(rbd_get(rbd, id).velocity,
                                   fx_v3_scale(fx_v3(3, -RBD_GRAVITY / drags[n], 0), 1 - left)),
                    1e-3);
        CHECK_NEAR(rbd_get(rbd, id).angular_velocity.y, 5 * left, 1e-3);
        fx_rbd_destroy(rbd);
    }
}

TEST(gusts, "effect/wind/noise") {
    fx_force_field field = fx_force_field_of(FX_FORCE_NOISE);
    field.size = 2;
    double squares = 0, near_by = 0, far_off = 0;
    fx_vec3 sum = fx_v3(0, 0, 0);
    for (uint64_t n = 0; n < 200; n++) {
        fx_body body =
            rbd_body(rbd_cube(1), 100 * fx_random(1, n), 100 * fx_random(2, n), 100 * fx_random(3, n));
        const fx_vec3 here = felt(&field, body);
        sum = fx_v3_add(sum, here);
        squares += fx_v3_dot(here, here);
        body.pose.position.x += 0.1f;
        near_by += fx_v3_dot(here, felt(&field, body));
        body.pose.position.x += 5;
        far_off += fx_v3_dot(here, felt(&field, body));
    }
    test_note("gusts of strength 5 have a root mean square of %.2f", sqrt(squares / 200));
    CHECK_NEAR(sqrt(squares / 200), field.strength, 1);
    CHECK_BELOW(fx_v3_length(sum) / 200, 1);
    CHECK(near_by / squares > 0.95 && fabs(far_off / squares) < 0.2);
}

TEST(vortex, "effect/wind/vortex") {
    fx_force_field field = fx_force_field_of(FX_FORCE_VORTEX);
    field.region.motion.pose.position = fx_v3(10, 0, 0);
    field.size = 2;
    CHECK_BELOW(fx_v3_distance(felt(&field, rbd_body(rbd_cube(1), 12, 7, 0)), fx_v3(0, 0, -5)), 1e-3);
    CHECK_BELOW(fx_v3_distance(felt(&field, rbd_body(rbd_cube(1), 10, 0, 6)), fx_v3(3, 0, 0)), 1e-3);
    CHECK_BELOW(fx_v3_length(felt(&field, rbd_body(rbd_cube(1), 10, 3, 0))), 1e-6);
}

TEST(sampled, "effect/wind/grid") {
    const fx_domain domain = fx_domain_box(fx_v3(-1, -1, -1), fx_v3(1, 1, 1), 0.25f);
    fx_grid *velocity = kit_grid(domain, FX_STORAGE_DENSE, 3, 0);
    EACH_CELL(domain.cells) kit_set(velocity, 0, i, j, k, 10 * kit_position(velocity, 0, i, j, k).y);
    fx_force_field field = fx_force_field_of(FX_FORCE_GRID);
    field.grid = velocity;
    field.drag = 2;
    fx_body body = rbd_body(rbd_cube(0.1f), 0, 0.3f, 0);
    body.velocity.z = 0.5f;
    CHECK_BELOW(fx_v3_distance(felt(&field, body), fx_v3(6, 0, -1)), 0.02);
    fx_grid_destroy(velocity);
}

TEST(bounded, "effect/wind/regions-and-layers") {
    fx_force_field field = fx_force_field_of(FX_FORCE_UNIFORM);
    field.vector = fx_v3(0, 8, 0);
    field.region.shape = fx_shape_sphere(3);
    field.softness = 2;
    CHECK_NEAR(felt(&field, rbd_body(rbd_cube(1), 0.5f, 0, 0)).y, 8, 1e-3);
    CHECK_NEAR(felt(&field, rbd_body(rbd_cube(1), 2, 0, 0)).y, 4, 1e-2);
    CHECK(felt(&field, rbd_body(rbd_cube(1), 3.1f, 0, 0)).y == 0);
    field.meets = 2;
    CHECK(felt(&field, fx_body_defaults()).y == 0);
}

static void toward_origin(void *user, float time, const fx_vec3 *positions, const fx_vec3 *velocities,
                          size_t count, fx_vec3 *accelerations) {
    (void)user, (void)time, (void)velocities;
    for (size_t i = 0; i < count; i++) accelerations[i] = fx_v3_sub(accelerations[i], positions[i]);
}

TEST(scene_forces, "effect/wind/a-scene's-force-acts-on-all-alike") {
    fx_force force = fx_force_defaults();
    force.acceleration.y = RBD_GRAVITY;
    force.function = toward_origin;
    const fx_scene scene = kit_scene(NULL, NULL, &force);
    fx_rbd *rbd = rbd_world(fx_rbd_defaults());
    fx_body body = plate(1);
    body.exposure = 0;
    body.pose.position.x = 3;
    const uint64_t id = rbd_add(rbd, body);
    CHECK_OK(fx_rbd_step(rbd, &scene, 0.01f, NULL, &test_error));
    CHECK_BELOW(fx_v3_distance(rbd_get(rbd, id).velocity, fx_v3(-0.03f, 0, 0)), 1e-5);
    fx_rbd_destroy(rbd);
}

TEST(waking, "effect/wind/wakes-what-sleeps") {
    fx_rbd *rbd = rbd_world(fx_rbd_defaults());
    const uint64_t id = rbd_add(rbd, rbd_body(rbd_cube(0.2f), 0, 0.1f, 0));
    CHECK(rbd_run_on_ground(rbd, 1).awake == 0);
    fx_force_field gale = fx_force_field_of(FX_FORCE_DRAG);
    gale.vector.x = 10;
    CHECK_OK(fx_rbd_set_force_fields(rbd, &gale, 1, &test_error));
    rbd_run_on_ground(rbd, 1);
    CHECK(rbd_at(rbd, id).x > 1);
    fx_rbd_destroy(rbd);
}
