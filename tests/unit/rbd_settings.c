/* Settings and reports of fx_rbd.h that no effect depends on alone. */
#include "../derez_kit.h"
#include "../sand_kit.h"

/* m/s at which a ball that meets the ground at `speed` leaves it. */
static float rebound(float bounce_speed, float speed) {
    fx_rbd_desc desc = rbd_wakeful(0);
    desc.bounce_speed = bounce_speed;
    fx_rbd *rbd = rbd_world(desc);
    fx_body ball = rbd_body(fx_shape_sphere(0.25f), 0, 0.3f, 0);
    ball.restitution = 0.8f;
    ball.velocity.y = -speed;
    const uint64_t id = rbd_add(rbd, ball);
    rbd_run_on_ground(rbd, 0.3f);
    speed = rbd_get(rbd, id).velocity.y;
    fx_rbd_destroy(rbd);
    return speed;
}

TEST(bounce_speed, "unit/rbd/an-impact-under-bounce-speed-does-not-bounce") {
    CHECK_NEAR(rebound(0.9f, 1), 0.8, 0.02);
    CHECK_NEAR(rebound(1.1f, 1), 0, 0.05);
    CHECK_NEAR(rebound(1.1f, 2), 1.6, 0.04);
}

/* m by which two cubes of 0.5 m, which close by 0.1 m a pass, run into each other. */
static float worst_overlap(float impact_overlap) {
    float worst = 0;
    for (int phase = 0; phase < 10; phase++) {
        fx_rbd_desc desc = rbd_wakeful(0);
        desc.impact_overlap = impact_overlap;
        fx_rbd *rbd = rbd_world(desc);
        fx_body flying = rbd_body(rbd_cube(0.5f), -0.8f - 0.01f * (float)phase, 0, 0);
        flying.velocity.x = 0.1f / RBD_STEP;
        const uint64_t a = rbd_add(rbd, flying), b = rbd_add(rbd, rbd_body(rbd_cube(0.5f), 0, 0, 0));
        for (int step = 0; step < 8; step++) {
            rbd_run(rbd, NULL, RBD_STEP);
            worst = fmaxf(worst, 0.5f - (rbd_at(rbd, b).x - rbd_at(rbd, a).x));
        }
        fx_rbd_destroy(rbd);
    }
    return worst;
}

TEST(impact_overlap, "unit/rbd/impact-overlap-bounds-how-far-bodies-run-into-each-other") {
    const float none = worst_overlap(0), some = worst_overlap(0.2f), most = worst_overlap(1);
    test_note("%.1f, %.1f and %.1f mm", 1000 * none, 1000 * some, 1000 * most);
    CHECK_BELOW(none, 0.005);
    CHECK(none < some && some < most && most > 0.05f);
    CHECK_BELOW(some, 0.2 * 0.25 + 0.005);
}

TEST(torque, "unit/rbd/a-joint-tells-the-torque-that-holds-a-cantilever") {
    for (int turned = 0; turned < 2; turned++) {
        fx_rbd *rbd = rbd_world(rbd_wakeful(RBD_GRAVITY));
        fx_body beam = rbd_body(fx_shape_box(fx_v3(0.5f, 0.2f, 0.2f)), 0.5f, 0, 0);
        beam.mass = 3;
        fx_joint clamp = rbd_joint(0, rbd_add(rbd, beam), fx_v3(0, 0, 0));
        /* A quarter turn about y takes the joint's x to the scene's -z. */
        clamp.frame.rotation = fx_quat_from_turn(fx_v3(0, (float)turned * (float)FX_PI / 2, 0));
        const uint64_t joint = rbd_join(rbd, clamp);
        rbd_run(rbd, NULL, 1);
        const fx_joint_state state = rbd_joint_state(rbd, joint);
        const float weight = 3 * RBD_GRAVITY;
        const fx_vec3 expected = turned ? fx_v3(-weight / 2, 0, 0) : fx_v3(0, 0, weight / 2);
        CHECK_BELOW(fx_v3_distance(state.torque, expected), 0.02 * weight);
        CHECK_BELOW(fx_v3_distance(state.force, fx_v3(0, weight, 0)), 0.02 * weight);
        fx_rbd_destroy(rbd);
    }
}

TEST(area_density, "unit/rig/an-empty-bag-weighs-its-area-times-its-density") {
    kit_mesh *box = kit_new_mesh();
    kit_add_box(box, fx_v3(0, 0, 0), fx_v3(0.5f, 0.4f, 0.3f));
    const fx_triangles triangles = kit_triangles(box);
    for (int n = 1; n <= 2; n++) {
        fx_bag_desc desc = fx_bag_defaults();
        fx_rig *bag;
        double mass = 0;
        desc.area_density = 0.3f * (float)n;
        CHECK_OK(fx_rig_bag(&desc, &triangles, &bag, &test_error));
        for (size_t p = 0; p < bag->part_count; p++) mass += bag->parts[p].mass;
        CHECK_NEAR(mass, 0.94 * desc.area_density, 0.01 * mass);
        fx_rig_destroy(bag);
    }
}

/* ---- How far a step got ---- */

static bool count_down(void *left, float fraction) {
    (void)fraction;
    return --*(int *)left != 0;
}

static fx_status refuse_contact(void *user, fx_rbd *rbd, const fx_contact *contact, fx_error *error) {
    (void)rbd;
    *(float *)user = contact->time;
    *error = (fx_error){FX_INVALID, "no touching"};
    return FX_INVALID;
}

TEST(rbd_advanced, "unit/rbd/a-report-tells-how-far-a-step-got") {
    int left = 4;
    float touched = 0;
    fx_rbd_desc desc = rbd_wakeful(0);
    desc.host.progress = (fx_progress){count_down, &left};
    fx_rbd *rbd = rbd_world(desc);
    fx_body ball = rbd_body(fx_shape_sphere(0.25f), 0, 0.6f, 0);
    ball.velocity.y = -1;
    ball.reports = true;
    const uint64_t id = rbd_add(rbd, ball);
    const fx_collider ground = rbd_collider(fx_shape_ground());
    const fx_scene scene = kit_scene(NULL, &ground, NULL);
    fx_rbd_report report;
    CHECK(fx_rbd_step(rbd, &scene, 0.1f, &report, &test_error) == FX_CANCELLED);
    CHECK_NEAR(report.advanced, 0.05, 1e-6);
    CHECK_NEAR(rbd_at(rbd, id).y, 0.55, 1e-5);
    CHECK_OK(fx_rbd_step(rbd, &scene, 0.07f, &report, &test_error));
    CHECK(report.advanced == 0.07f);

    fx_rbd_on_contact(rbd, refuse_contact, &touched);
    CHECK_FAILS(fx_rbd_step(rbd, &scene, 1, &report, &test_error), "no touching");
    CHECK_NEAR(report.advanced, touched, 1e-6);
    CHECK_NEAR(report.advanced, 14 * RBD_STEP, 1e-6); /* the pass in which it covers the last 0.23 m */
    fx_rbd_destroy(rbd);
}

TEST(sand_advanced, "unit/sand/a-report-tells-how-far-a-step-got") {
    int left = 3;
    fx_sand_desc desc = fx_sand_defaults();
    desc.gravity = fx_v3(0, 0, 0);
    desc.drag = desc.sleep_time = 0;
    desc.host.progress = (fx_progress){count_down, &left};
    fx_sand *sand = sand_make(&desc);
    fx_sand_report report;
    CHECK_OK(fx_sand_add(sand, &(fx_vec3){0, 0, 0}, &(fx_vec3){1, 0, 0}, 1, &test_error));
    CHECK(fx_sand_step(sand, NULL, 0.5f, &report, &test_error) == FX_CANCELLED);
    CHECK(report.advanced > 0 && report.advanced < 0.5f);
    CHECK_NEAR(sand_place(sand, 0).x, report.advanced, 1e-4);
    const float rest = 0.5f - report.advanced;
    CHECK_OK(fx_sand_step(sand, NULL, rest, &report, &test_error));
    CHECK(report.advanced == rest);
    CHECK_NEAR(sand_place(sand, 0).x, 0.5, 1e-4);
    fx_sand_destroy(sand);
}

static walk loose_cube(fx_derez_desc desc) {
    const figure *cube = figure_of(&(fx_cells){{0, 10, 0}, {1, 11, 1}}, 1, 0.1f);
    VALUE(float, cube->cubes.points, "release", 0) = VALUE(float, cube->cubes.points, "cut", 0) = 0;
    return start_walk(cube, desc, 0);
}

TEST(derez_advanced, "unit/derez/a-report-tells-how-far-a-step-got") {
    int left = 6;
    fx_derez_desc desc = fx_derez_defaults();
    desc.host.progress = (fx_progress){count_down, &left};
    walk self = loose_cube(desc);
    fx_points *guide = walk_guide(&self);
    CHECK(step_on_ground(self.derez, guide, 0.1f, &self.report) == FX_CANCELLED);
    CHECK(self.report.world.advanced > 0.025f && self.report.loose == 1);
    CHECK_NEAR(self.report.world.advanced, fx_derez_time(self.derez), 1e-6);
    const float rest = 0.1f - self.report.world.advanced;
    CHECK_OK(step_on_ground(self.derez, guide, rest, &self.report));
    CHECK(self.report.world.advanced == rest);
    fx_points_destroy(guide);
    end_walk(&self);
}

TEST(derez_world, "unit/derez/its-world-takes-settings-and-wind") {
    walk self = loose_cube(fx_derez_defaults());
    fx_rbd *world = fx_derez_world(self.derez);
    fx_rbd_desc weightless = fx_rbd_describe(world);
    fx_force_field wind = fx_force_field_of(FX_FORCE_UNIFORM);
    weightless.gravity = fx_v3(0, 0, 0);
    wind.vector = fx_v3(4, 0, 0);
    CHECK_OK(fx_rbd_configure(world, &weightless, &test_error));
    CHECK_OK(fx_rbd_set_force_fields(world, &wind, 1, &test_error));
    CHECK_BELOW(fx_v3_distance(VALUE(fx_vec3, walk_to(&self, 6), "velocity", 0), fx_v3(1, 0, 0)), 0.02);
    end_walk(&self);
}
