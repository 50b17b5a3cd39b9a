/* A fine gas in a car's own frame, which hands its smoke to the world. */
#include "../cluster_kit.h"

/* From 6 m/s along x, it brakes at 8 m/s^2 and turns ever harder, leaning as it does. */
static fx_pose swerving(float time) {
    const float yaw = 3 * time * time + time;
    return fx_pose_of(
        fx_v3(6 * time - 4 * time * time, 0, -time * time),
        fx_quat_multiply(fx_quat_from_turn(fx_v3(0, yaw, 0)), fx_quat_from_turn(fx_v3(0.2f * time, 0, 0))));
}

static fx_region step_of(fx_pose course(float), int step) {
    fx_region car = fx_collider_defaults().region;
    car.motion =
        fx_motion_between(course((float)step * KIT_DT), 0, course((float)(step + 1) * KIT_DT), KIT_DT);
    return car;
}

static fx_body_gas *body_gas(const fx_body_gas_desc *desc) {
    fx_body_gas *gas = NULL;
    CHECK_OK(fx_body_gas_create(desc, &gas, &test_error));
    return gas;
}

static void puff(fx_grid *density, fx_vec3 centre, float radius) {
    const fx_domain *domain = &fx_grid_inspect(density)->domain;
    const fx_cells cells = fx_domain_cells(domain, fx_bounds_grow(fx_bounds_of(centre, centre), radius));
    EACH_CELL(cells) {
        const float out = fx_minf(fx_v3_distance(fx_domain_centre(domain, i, j, k), centre) / radius, 1);
        kit_set(density, 0, i, j, k, 1 - out * out * (3 - 2 * out));
    }
}

static fx_body_gas_desc quiet_box(void) {
    fx_body_gas_desc desc = fx_body_gas_defaults();
    desc.gas = kit_still_gas(fx_v3(-3, -1.6f, -3), fx_v3(3, 1.6f, 3), test_is_long() ? 0.06f : 0.1f);
    desc.gas.extent = FX_GAS_TILES;
    desc.world = fx_domain_unbounded(0.25f);
    desc.fade = desc.border = 0;
    return desc;
}

/* The control is a plain gas in the same box, which is given the oncoming air but no inertial forces. */
TEST(stays_put, "effect/body-space/a-puff-stays-put") {
    const int steps = 14;
    const fx_vec3 place = fx_v3(1.5f, 0.2f, 0.7f);
    fx_body_gas_desc desc = quiet_box();
    fx_body_gas *gas = body_gas(&desc);
    desc.gas.wind = fx_v3(-6, 0, 0);
    fx_gas *control = kit_gas(&desc.gas);
    puff(fx_body_gas_field(gas, "density"), place, 1);
    puff(fx_gas_field(control, "density"), place, 1);
    for (int step = 0; step < steps; step++) {
        const fx_region car = step_of(swerving, step);
        CHECK_OK(fx_body_gas_step(gas, &car, NULL, NULL, KIT_DT, NULL, &test_error));
        desc.gas.wind =
            fx_quat_rotate(fx_quat_inverse(car.motion.pose.rotation), fx_v3_scale(car.motion.velocity, -1));
        CHECK_OK(fx_gas_configure(control, &desc.gas, &test_error));
        kit_step_gas(control, NULL);
    }
    const fx_pose pose = fx_body_gas_pose(gas);
    const fx_vec3 seen = kit_measure(fx_body_gas_field(gas, "density")).centre;
    const float moved = fx_v3_distance(fx_pose_apply(pose, seen), place),
                unforced = fx_v3_distance(
                    fx_pose_apply(pose, kit_measure(fx_gas_field(control, "density")).centre), place);
    test_note("it crosses %.2f m of the box and moves %.3f m in the world; %.2f m without the frame's forces",
              fx_v3_distance(seen, place), moved, unforced);
    CHECK_BELOW(moved,
                (test_is_long() ? 0.01f : 0.02f) * fx_v3_distance(seen, place)); /* advection lags a little */
    CHECK(unforced > 0.5f);
    fx_gas_destroy(control);
    fx_body_gas_destroy(gas);
}

static void pull_by_place(void *user, float time, const fx_vec3 *positions, const fx_vec3 *velocities,
                          size_t count, fx_vec3 *accelerations) {
    (void)user, (void)time, (void)velocities;
    for (size_t n = 0; n < count; n++) accelerations[n].z -= 4 * positions[n].x;
}

/* Air that moves tests the Coriolis force, and the scene's forces, buoyancy and wind must keep the world's axes. */
TEST(same_as_world, "effect/body-space/a-jet-goes-as-it-does-in-the-world") {
    fx_body_gas_desc desc = quiet_box();
    desc.gas.wind = fx_v3(0.5f, 0, -0.5f);
    desc.gas.buoyancy = 0.033f;
    fx_body_gas *gas = body_gas(&desc);
    fx_gas *world = kit_gas(&desc.gas);
    fx_emitter jet = fx_emitter_defaults();
    jet.region.shape = fx_shape_sphere(0.4f);
    jet.region.motion.pose.position = fx_v3(1.5f, -0.3f, 1);
    jet.velocity = fx_v3(-2, 0, 0);
    jet.grip = 10;
    jet.noise = 0;
    fx_force force = fx_force_defaults();
    force.region = jet.region;
    force.function = pull_by_place;
    const fx_scene scene = kit_scene(&jet, NULL, &force);
    for (int step = 0; step < 14; step++) {
        const fx_region car = step_of(swerving, step);
        CHECK_OK(fx_body_gas_step(gas, &car, NULL, &scene, KIT_DT, NULL, &test_error));
        kit_step_gas(world, &scene);
    }
    const fx_pose pose = fx_body_gas_pose(gas);
    const fx_vec3 wanted = kit_measure(fx_gas_field(world, "density")).centre,
                  found = fx_pose_apply(pose, kit_measure(fx_body_gas_field(gas, "density")).centre),
                  flow = fx_grid_sample_vector(fx_gas_field(world, "velocity"), wanted);
    fx_grid *blur = NULL;
    CHECK_OK(fx_body_gas_world_velocity(gas, &blur, &test_error));
    const float miss = fx_v3_distance(fx_grid_sample_vector(blur, fx_pose_undo(pose, wanted)), flow);
    test_note("its smoke is %.3f m from a world gas's, which went %.2f m; its velocity %.2f from %.2f m/s",
              fx_v3_distance(found, wanted), fx_v3_distance(wanted, jet.region.motion.pose.position), miss,
              fx_v3_length(flow));
    CHECK_BELOW(fx_v3_distance(found, wanted), 1.5f * desc.gas.domain.cell_size);
    CHECK_BELOW(miss, 0.15f * fx_v3_length(flow));
    fx_grid_destroy(blur);
    fx_gas_destroy(world);
    fx_body_gas_destroy(gas);
}

static fx_vec3 bend(size_t car, float time) {
    return fx_v3(12 * sinf(0.6f * time), 0, 12 * (1 - cosf(0.6f * time)) + 1.2f * (float)car);
}

static fx_body_gas_desc close_up(const fx_gas *world, float fade) {
    fx_body_gas_desc desc = fx_body_gas_defaults();
    desc.gas.domain =
        fx_domain_box(fx_v3(-2.8f, -0.6f, -1.5f), fx_v3(0.8f, 1.2f, 1.5f), test_is_long() ? 0.05f : 0.1f);
    desc.gas.dissipation = 0;
    desc.world = fx_gas_describe(world).domain;
    desc.vehicle = 0;
    desc.fade = fade;
    desc.max_emitters = 100;
    return desc;
}

/* Car 0 emits 1 kg/s into its box, and car 1 drives through that box's side. */
static void check_hand_over(float fade) {
    const int steps = 16;
    fx_sources *sources = kit_sources(bend, 2, steps);
    fx_feed *feed = kit_feed(sources, NULL, 0);
    fx_gas *world = kit_open_air(0.2f);
    const fx_body_gas_desc desc = close_up(world, fade);
    fx_body_gas *gas = body_gas(&desc);
    fx_body_gas_report report;
    double gained = 0;
    for (size_t step = 0; step < (size_t)steps; step++) {
        fx_scene scene;
        fx_gas_report taken;
        CHECK_OK(fx_feed_scene(feed, step, NULL, &scene, &test_error));
        CHECK_OK(
            fx_body_gas_step(gas, &scene.colliders[0].region, NULL, &scene, KIT_DT, &report, &test_error));
        const fx_feed_gain muted = {FX_GAIN_ANY, FX_GAIN_ANY, 0, false};
        const fx_feed_notes notes = {&muted, 1, report.emitters, report.emitter_count};
        CHECK_OK(fx_feed_scene(feed, step, &notes, &scene, &test_error));
        CHECK_OK(fx_gas_step(world, &scene, KIT_DT, &taken, &test_error));
        CHECK(report.emitter_count <= 100);
        CHECK_NEAR(taken.emitted, report.handed, 1e-4);
        gained += taken.emitted;
    }
    const fx_grid *dust = fx_body_gas_field(gas, "density");
    const double lost = steps * (double)KIT_DT - kit_measure(dust).total;
    float at_sides = 0;
    const fx_cells box = desc.gas.domain.cells;
    EACH_CELL(box) {
        if (i == box.lo[0] || j == box.hi[1] - 1 || k == box.lo[2] || k == box.hi[2] - 1)
            at_sides = fx_maxf(at_sides, fx_grid_get(dust, 0, i, j, k));
    }
    test_note("fade %.0f/s: it loses %.4f kg; the world gains %.4f and still holds %.4f; %.2f%% of the peak "
              "is at a side",
              fade, lost, gained, kit_measure(fx_gas_field(world, "density")).total,
              100 * at_sides / kit_measure(dust).most);
    CHECK(lost > 0.25);
    CHECK_NEAR(gained, lost, 0.02 * lost);
    CHECK_BELOW(at_sides, 0.01f * kit_measure(dust).most);
    fx_body_gas_destroy(gas);
    fx_gas_destroy(world);
    fx_feed_destroy(feed);
    fx_sources_destroy(sources);
}

/* With no fade, all of it goes by the sides. */
TEST(hand_over, "effect/body-space/the-world-gains-what-it-loses") {
    check_hand_over(fx_body_gas_defaults().fade);
    check_hand_over(0);
}

/* An even, warm haze is handed over at once, from a box that lies askew to the world's cells. */
TEST(no_dots, "effect/body-space/smoke-and-heat-land-evenly") {
    fx_body_gas_desc desc = quiet_box();
    desc.gas.domain = fx_domain_box(fx_v3(-1.2f, -1.2f, -1.2f), fx_v3(1.2f, 1.2f, 1.2f), 0.06f);
    desc.world = fx_domain_box(fx_v3(-4, -4, -4), fx_v3(4, 4, 4), 0.15f);
    desc.fade = 1e4f;
    desc.max_emitters = 1000;
    fx_body_gas *gas = body_gas(&desc);
    EACH_CELL(desc.gas.domain.cells) {
        kit_set(fx_body_gas_field(gas, "density"), 0, i, j, k, 1);
        kit_set(fx_body_gas_field(gas, "temperature"), 0, i, j, k, 10);
    }
    fx_region car = fx_collider_defaults().region;
    car.motion.pose.rotation = fx_quat_from_turn(fx_v3(0.1f, 0.5f, 0.2f));
    fx_body_gas_report report;
    CHECK_OK(fx_body_gas_step(gas, &car, NULL, NULL, KIT_DT, &report, &test_error));
    desc.gas.domain = desc.world;
    fx_gas *world = kit_gas(&desc.gas);
    fx_scene scene = kit_scene(report.emitters, NULL, NULL);
    scene.emitter_count = report.emitter_count;
    kit_step_gas(world, &scene);
    const fx_cells middle = {{-3, -3, -3}, {3, 3, 3}};
    double ripple = 0;
    EACH_CELL(middle) ripple += pow(fx_grid_get(fx_gas_field(world, "density"), 0, i, j, k) - 1, 2) / 216;
    const double heat = kit_measure(fx_gas_field(world, "temperature")).total / (10 * 2.4 * 2.4 * 2.4);
    test_note("density ripples by %.1f%% RMS, and %.1f%% of the heat arrives", 100 * sqrt(ripple),
              100 * heat);
    CHECK_BELOW(sqrt(ripple), 0.08);
    CHECK_NEAR(heat, 1, 0.02);
    fx_gas_destroy(world);
    fx_body_gas_destroy(gas);
}

static fx_pose rolling(float time) {
    return fx_pose_of(fx_v3(2 * time, 0.5f, 0), fx_quat_from_turn(fx_v3(0.5f * time, time, 0)));
}

/* Heavy smoke falls on the world's floor, which is no side of the box, and a guide blows it along. */
TEST(floor_and_guide, "effect/body-space/the-floor-and-a-guide-are-the-worlds") {
    fx_body_gas_desc desc = quiet_box();
    desc.gas.weight = 30;
    desc.world = fx_guide_gas_defaults().domain;
    fx_grid_desc air = fx_grid_defaults();
    air.domain = desc.world;
    air.channels = 3;
    air.background[2] = 2;
    fx_grid *breeze = NULL;
    CHECK_OK(fx_grid_create(&air, &breeze, &test_error));
    fx_guide guide = fx_guide_defaults();
    guide.velocity = breeze;
    fx_body_gas *gas = body_gas(&desc);
    puff(fx_body_gas_field(gas, "density"), fx_v3(0.5f, 0.1f, -0.5f), 0.6f);
    desc.gas.domain.cells.lo[1] = 0;
    desc.gas.domain.walls = FX_WALL_Y_LO;
    fx_gas *world = kit_gas(&desc.gas);
    puff(fx_gas_field(world, "density"), fx_v3(0.5f, 0.6f, -0.5f), 0.6f);
    for (int step = 0; step < 14; step++) {
        const fx_region car = step_of(rolling, step);
        CHECK_OK(fx_body_gas_step(gas, &car, &guide, NULL, KIT_DT, NULL, &test_error));
        CHECK_OK(fx_gas_step_guided(world, &guide, NULL, KIT_DT, NULL, &test_error));
    }
    const fx_vec3 centre =
        fx_pose_apply(fx_body_gas_pose(gas), kit_measure(fx_body_gas_field(gas, "density")).centre);
    const fx_vec3 wanted = kit_measure(fx_gas_field(world, "density")).centre;
    test_note("it ends at (%.2f, %.2f, %.2f) m, %.3f from a world gas's", centre.x, centre.y, centre.z,
              fx_v3_distance(centre, wanted));
    CHECK(centre.y > 0.05f && centre.y < 0.45f && centre.z > 0.4f);
    CHECK_BELOW(fx_v3_distance(centre, wanted), 1.5f * desc.gas.domain.cell_size);
    fx_body_gas_destroy(gas);
    fx_gas_destroy(world);
    fx_grid_destroy(breeze);
}
