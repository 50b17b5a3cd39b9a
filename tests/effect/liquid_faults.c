/* Scenes in which other solvers leak, lose volume, or will not rest. */
#include "../../fx_mesh.h"
#include "liquid.h"

static fx_scene scene_of(const fx_collider *colliders, size_t count) {
    fx_scene scene = fx_scene_defaults();
    scene.colliders = colliders;
    scene.collider_count = count;
    return scene;
}

TEST(fast_jet, "effect/liquid/a-jet-that-outruns-its-substeps-is-all-there") {
    fx_flip_desc desc = tank_of(fx_v3(0.1f, 0.1f, 0.1f), 0.1f / 24);
    desc.domain.walls = FX_WALL_Y_LO;
    desc.max_substeps = 2;
    fx_emitter jet = fx_emitter_defaults();
    jet.region = region_of(fx_shape_sphere(0.01f), fx_v3(0.015f, 0.05f, 0.05f));
    jet.velocity.x = 5;
    jet.rate = 1.5f;
    const fx_scene scene = kit_scene(&jet, NULL, NULL);
    fx_flip *flip;
    CHECK_OK(fx_flip_create(&desc, &flip, &test_error));
    size_t born = 0, escaped = 0;
    for (int frame = 0; frame < 12; frame++) {
        const fx_flip_report report = flow_for(flip, &scene, 1, FRAME);
        born += report.born;
        escaped += report.escaped;
        CHECK(report.substeps_capped && born == escaped + count_of(flip) && bounds_of(flip).hi.x > 0.095f);
    }
    CHECK_NEAR((double)born * desc.density * pow(desc.domain.cell_size / 2, 3), jet.rate * 0.5, 1e-4);
    fx_flip_destroy(flip);
}

/* A box with a cavity. It has a lid, so that nothing can spill and seem to have leaked. */
static fx_bvh *vessel_of(float inner, float wall) {
    kit_mesh *mesh = kit_new_mesh();
    const float outer = inner + wall;
    kit_add_box(mesh, fx_v3(-inner, -inner, -inner), fx_v3(inner, inner, inner));
    kit_flip(mesh, 0, 12);
    kit_add_box(mesh, fx_v3(-outer, -outer, -outer), fx_v3(outer, outer, outer));
    return kit_bvh(mesh, FX_INSIDE_ENCLOSED);
}

static size_t count_outside(const fx_flip *flip, fx_pose pose, float inner) {
    size_t outside = 0;
    for (size_t n = 0; n < count_of(flip); n++) {
        const fx_vec3 p = fx_pose_undo(pose, positions_of(flip)[n]);
        outside += fx_maxf(fabsf(p.x), fx_maxf(fabsf(p.y), fabsf(p.z))) > inner;
    }
    return outside;
}

TEST(shaken_can, "effect/liquid/a-shaken-can-does-not-leak") {
    const float h = 0.02f, inner = 4 * h;
    fx_bvh *can = vessel_of(inner, 2 * h);
    fx_collider collider = collider_of(fx_shape_mesh(can), fx_v3(0, 0, 0));
    const fx_scene scene = scene_of(&collider, 1);
    fx_flip_desc desc = fx_flip_defaults();
    desc.domain = fx_domain_unbounded(h);
    fx_flip *flip = liquid_in(
        &desc, region_of(fx_shape_box(fx_v3(inner, inner / 2, inner)), fx_v3(0, -inner / 2, 0)), &scene);
    const size_t count = count_of(flip);
    for (int frame = 0; frame < (test_is_long() ? 100 : 30); frame++) {
        collider.region.motion.velocity =
            fx_v3_scale(fx_v3(0.8f, 0.6f, 0), (frame / 3 % 2 ? -5.0f : 5.0f) * h / FRAME);
        collider.region.motion.angular_velocity.y = 3;
        CHECK(flow_for(flip, &scene, 1, FRAME).thin_contacts == 0);
        collider.region.motion.pose = fx_region_motion(&collider.region, FRAME).pose;
        CHECK(count_of(flip) == count && count_outside(flip, collider.region.motion.pose, inner) == 0);
    }
    fx_flip_destroy(flip);
    fx_bvh_destroy(can);
}

TEST(thin_cup, "effect/liquid/a-cup-holds-at-any-thickness-and-says-if-it-is-too-thin") {
    const float h = 0.02f, inner = 4 * h, walls[] = {0.25f, 1, 2, 3};
    for (int n = 0; n < 4; n++) {
        fx_bvh *cup = vessel_of(inner, walls[n] * h);
        fx_collider collider = collider_of(fx_shape_mesh(cup), fx_v3(0, 0, 0));
        collider.region.motion.pose.rotation = fx_quat_from_turn(fx_v3(0.2f, 0.3f, 0.35f));
        const fx_scene scene = scene_of(&collider, 1);
        fx_flip_desc desc = fx_flip_defaults();
        desc.domain = fx_domain_unbounded(h);
        fx_region water = collider.region;
        water.shape = fx_shape_box(fx_v3(inner, inner / 2, inner));
        water.motion.pose.position = fx_quat_rotate(water.motion.pose.rotation, fx_v3(0, -inner / 2, 0));
        fx_flip *flip = liquid_in(&desc, water, &scene);
        const size_t count = count_of(flip);
        size_t thin = 0;
        for (int frame = 0; frame < (test_is_long() ? 120 : 12); frame++)
            thin += flow_for(flip, &scene, 1, FRAME).thin_contacts;
        const float depth = inner + fx_pose_undo(collider.region.motion.pose, centre_of(flip)).y;
        test_note("walls of %.2f cells: its middle is %.2f of half the depth up; %zu thin contacts", walls[n],
                  depth / (inner / 2), thin);
        CHECK(count_of(flip) == count && count_outside(flip, collider.region.motion.pose, inner) == 0);
        CHECK(walls[n] < 2 ? thin > 0 : thin == 0 && depth > 0.95f * inner / 2);
        fx_flip_destroy(flip);
        fx_bvh_destroy(cup);
    }
}

/* m: how far a ball that is driven into a pool for a moment leaves the surface down, after it has gone. */
static float crater_at(int cells) {
    const fx_flip_desc desc = tank_of(fx_v3(0.5f, 1, 0.5f), 1 / (float)cells);
    fx_collider ball = collider_of(fx_shape_sphere(0.15f), fx_v3(0, 0.66f, 0));
    const fx_scene scene = scene_of(&ball, 1);
    fx_flip *flip = liquid_in(&desc, block_to(1, 0.5f), NULL);
    ball.region.motion.velocity.y = -2;
    flow_for(flip, &scene, 1, 0.08f);
    flow_for(flip, NULL, 1, 0.08f);
    flow_for(flip, NULL, 1, 1e-5f);
    const float depth = 0.5f - edge_along(flip, fx_v3(0.03f, 0, 0.03f), fx_v3(0, 1, 0));
    fx_flip_destroy(flip);
    return depth;
}

TEST(converges, "effect/liquid/a-splash-converges-as-cells-shrink") {
    const float depths[3] = {crater_at(24), crater_at(48), crater_at(96)};
    test_note("the crater is %.3f, %.3f and %.3f m deep at 24, 48 and 96 cells", depths[0], depths[1],
              depths[2]);
    CHECK(depths[2] > 0.15f && fabsf(depths[2] - depths[1]) < fx_maxf(fabsf(depths[1] - depths[0]), 0.002f));
    CHECK_NEAR(depths[1], depths[2], 0.15 * depths[2]);
}

/* Gives the period, and the energy of the motion over the last period of 2 s. */
static void slosh(int rate, double *period, double *energy) {
    const fx_flip_desc desc = tank_of(fx_v3(0.5f, 0.5f, 0), 1.0f / 64);
    fx_region water = region_of(fx_shape_ground(), fx_v3(0.25f, 0.2f, 0));
    water.motion.pose.rotation = fx_quat_from_turn(fx_v3(0, 0, 0.12f));
    fx_flip *flip = liquid_in(&desc, water, NULL);
    double last = centre_of(flip).x - 0.25, crossings[8];
    int count = 0;
    *energy = 0;
    for (int frame = 0; frame < 2 * rate; frame++) {
        flow_for(flip, NULL, 1, 1 / (float)rate);
        const double offset = centre_of(flip).x - 0.25;
        if (offset * last < 0 && count < 8) crossings[count++] = (frame + last / (last - offset)) / rate;
        if (count > 2) *energy = fmax(*energy, pow((offset - last) * rate, 2));
        last = offset;
    }
    CHECK(count >= 4);
    *period = (crossings[2] + crossings[3] - crossings[0] - crossings[1]) / 2;
    fx_flip_destroy(flip);
}

TEST(frame_rate, "effect/liquid/a-slosh-does-not-depend-on-the-frame-rate") {
    const double wavenumber = 2 * FX_PI,
                 exact = 2 * FX_PI / sqrt(GRAVITY * wavenumber * tanh(0.2 * wavenumber));
    double periods[2], energies[2];
    slosh(24, &periods[0], &energies[0]);
    slosh(240, &periods[1], &energies[1]);
    test_note("%.3f and %.3f of the exact period at 24 and 240 frames a second; the energy differs by %.1f%%",
              periods[0] / exact, periods[1] / exact, 100 * (energies[0] / energies[1] - 1));
    CHECK_NEAR(periods[0], periods[1], 0.02 * exact);
    CHECK_NEAR(periods[0], exact, 0.02 * exact);
    CHECK_NEAR(energies[0], energies[1], 0.1 * energies[1]);
}

/* m: the furthest that the particles' mesh moves in the next frame. */
static float mesh_motion(fx_flip *flip, const fx_scene *scene) {
    fx_surface_desc look = fx_surface_defaults();
    fx_bvh_desc tree = fx_bvh_defaults();
    fx_mesh *before, *after;
    fx_bvh *bvh;
    look.attributes = false;
    CHECK_OK(fx_surface_fit(&look, fx_flip_particles(flip), &test_error));
    CHECK_OK(fx_surface_mesh(&look, fx_flip_particles(flip), NULL, &before, &test_error));
    flow_for(flip, scene, 1, FRAME);
    CHECK_OK(fx_surface_mesh(&look, fx_flip_particles(flip), NULL, &after, &test_error));
    tree.triangles = fx_mesh_triangles(before);
    CHECK_OK(fx_bvh_create(&tree, &bvh, &test_error));
    float furthest = 0;
    for (size_t v = 0; v < after->vertex_count; v++)
        furthest =
            fx_maxf(furthest, fx_v3_distance(fx_bvh_nearest(bvh, 0, after->positions[v], FX_FAR).position,
                                             after->positions[v]));
    fx_bvh_destroy(bvh);
    fx_mesh_destroy(before), fx_mesh_destroy(after);
    return furthest;
}

/* Gives the top speed after 10 s, over that of a wave. */
static double rest_pool(const char *name, int cells, fx_flip_transfer transfer, float viscosity) {
    const float h = 1 / (float)cells, depth = 0.5f, wave = sqrtf(GRAVITY * depth);
    fx_collider block = collider_of(fx_shape_box(fx_v3(0.15f, 0.4f, 0.2f)), fx_v3(0.5f, 0.4f, 0.45f));
    block.region.motion.pose.rotation = fx_quat_from_turn(fx_v3(0.3f, 0.2f, 0.5f));
    const fx_scene scene = scene_of(&block, 1);
    fx_flip_desc desc = tank_of(fx_v3(1, 1, 1), h);
    desc.jitter = 0;
    desc.viscosity = viscosity;
    desc.transfer = transfer;
    fx_flip *flip = liquid_in(&desc, block_to(1, depth), &scene);
    const float top = flow_for(flip, &scene, 240, FRAME).max_speed, moved = mesh_motion(flip, &scene);
    size_t fast = 0;
    double square = 0;
    for (size_t p = 0; p < count_of(flip); p++) {
        const float speed = fx_v3_length(velocities_of(flip)[p]);
        fast += speed > 1e-3f * wave;
        square += speed * speed;
    }
    test_note("%s at %d cells: at most %.1e of a wave's speed, with %zu of %zu particles over 1e-3; the mesh "
              "moves %.4f cells a frame",
              name, cells, top / wave, fast, count_of(flip), moved / h);
    CHECK_BELOW((double)fast, 0.002 * (double)count_of(flip));
    CHECK_BELOW(sqrt(square / (double)count_of(flip)), 1e-3 * wave);
    CHECK_BELOW(top * FRAME / h, 0.01);
    CHECK_BELOW(moved / h, 0.01);
    CHECK_NEAR(edge_along(flip, fx_v3(0.9f, 0, 0.9f), fx_v3(0, 1, 0)), depth, 0.1 * h);
    fx_flip_destroy(flip);
    return top / wave;
}

/* The aim is 1e-3. Without viscosity, errors in the surface of partly solid cells keep a few particles at the waterline
   above it: with FLIP at any size, and with APIC on coarse cells. */
TEST(still_pool, "effect/liquid/a-pool-round-a-tilted-solid-rests") {
    CHECK_BELOW(rest_pool("viscous", 20, FX_TRANSFER_FLIP, 0.1f), 1e-3);
    CHECK_BELOW(rest_pool("FLIP", 20, FX_TRANSFER_FLIP, 0), 5e-3);
    CHECK_BELOW(rest_pool("APIC", test_is_long() ? 40 : 20, FX_TRANSFER_APIC, 0),
                test_is_long() ? 1e-3 : 3e-3);
}

TEST(seeded_in_a_solid, "effect/liquid/particles-in-a-solid-are-not-fired-out") {
    fx_flip_desc desc = tank_of(fx_v3(1, 1, 1), 1.0f / 16);
    const fx_collider ball = collider_of(fx_shape_sphere(0.25f), fx_v3(0.5f, 0.5f, 0.5f));
    const fx_scene scene = scene_of(&ball, 1);
    desc.gravity.y = 0;
    for (int told = 0; told < 2; told++) {
        fx_flip *flip = liquid_in(&desc, block_to(1, 0.5f), told ? &scene : NULL);
        const size_t count = count_of(flip);
        const fx_flip_report first = flow_for(flip, &scene, 1, FRAME);
        CHECK((first.buried == 0) == told && count_of(flip) == count - first.buried);
        CHECK_BELOW(fx_maxf(first.max_speed, flow_for(flip, &scene, 5, FRAME).max_speed), 1e-6);
        for (size_t n = 0; n < count_of(flip); n++)
            CHECK(fx_v3_distance(positions_of(flip)[n], fx_v3(0.5f, 0.5f, 0.5f)) > 0.25f);
        fx_flip_destroy(flip);
    }
}

/* A paddle sweeps to and fro under a tap. */
static void stir(fx_flip *flip, int from, int to, kit_tape *state) {
    fx_collider paddle = collider_of(fx_shape_box(fx_v3(0.04f, 0.2f, 0.12f)), fx_v3(0, 0, 0));
    fx_emitter tap = fx_emitter_defaults();
    tap.region = region_of(fx_shape_sphere(0.06f), fx_v3(0.2f, 0.5f, 0.2f));
    tap.rate = 5;
    const fx_scene scene = kit_scene(&tap, &paddle, NULL);
    for (int frame = from; frame < to; frame++) {
        fx_pose poses[2];
        for (int n = 0; n < 2; n++)
            poses[n] = fx_pose_of(fx_v3(0.5f + 0.2f * sinf(0.2f * (float)(frame + n)), 0.25f, 0.2f),
                                  fx_quat_identity());
        paddle.region.motion = fx_motion_between(poses[0], 0, poses[1], FRAME);
        CHECK(flow_for(flip, &scene, 1, FRAME).born > 0);
    }
    const fx_stream stream = kit_stream(state);
    CHECK_OK(fx_flip_save(flip, &stream, &test_error));
    fx_flip_destroy(flip);
}

static void resume_from(const char *path) {
    kit_tape half = {0}, whole = {0};
    const fx_stream stream = kit_stream(&half);
    fx_flip *flip;
    CHECK_OK(io_read_file(path, &half.bytes, &test_error));
    CHECK_OK(fx_flip_load(&stream, NULL, &flip, &test_error));
    stir(flip, 20, 40, &whole);
    CHECK_OK(io_write_file(path, whole.bytes.data, whole.bytes.size, &test_error));
    io_bytes_free(&half.bytes);
    io_bytes_free(&whole.bytes);
}

#define NEW_PROCESS "effect/liquid/a-paddle-and-a-tap-go-on-in-a-new-process"

/* The new process is this test again, with the state's path in its environment. */
TEST(new_process, NEW_PROCESS) {
    if (getenv("FX_TEST_STATE")) {
        resume_from(getenv("FX_TEST_STATE"));
        return;
    }
    const fx_flip_desc desc = tank_of(fx_v3(1, 0.6f, 0.4f), 0.05f);
    kit_tape tapes[3] = {{{0}, 0}};
    stir(liquid_in(&desc, block_to(1, 0.2f), NULL), 0, 40, &tapes[0]);
    stir(liquid_in(&desc, block_to(1, 0.2f), NULL), 0, 20, &tapes[1]);
    const char *path = test_write("state", tapes[1].bytes.data, tapes[1].bytes.size);
    CHECK(test_shell("FX_TEST_STATE='%s' \"$(dirname '%s')/tests\" " NEW_PROCESS, path, test_program())
              .status == 0);
    CHECK_OK(io_read_file(path, &tapes[2].bytes, &test_error));
    CHECK(kit_same_bytes(&tapes[0], &tapes[2]) && !kit_same_bytes(&tapes[0], &tapes[1]));
    for (int n = 0; n < 3; n++) io_bytes_free(&tapes[n].bytes);
}

/* ---- Sheets ---- */

/* A box of one layer, with no inside. */
static fx_bvh *sheet_box(float half) {
    kit_mesh *mesh = kit_new_mesh();
    kit_add_box(mesh, fx_v3(-half, -half, -half), fx_v3(half, half, half));
    return kit_bvh(mesh, FX_INSIDE_NOTHING);
}

TEST(sheet_can, "effect/liquid/the-corners-of-a-sheet-hold-when-it-is-jerked") {
    const float h = 0.1f, half = 3 * h;
    fx_bvh *can = sheet_box(half);
    for (int n = 0; n < 4; n++) {
        fx_collider collider = collider_of(fx_shape_mesh(can), fx_v3(0, 0, 0));
        const fx_scene scene = scene_of(&collider, 1);
        fx_flip_desc desc = fx_flip_defaults();
        desc.domain = fx_domain_unbounded(h);
        collider.region.thickness = n % 2 ? h / 2 : 0;
        collider.region.motion.velocity.x = 8;
        collider.region.motion.angular_velocity.z = n / 2 ? 9 : 0;
        fx_flip *flip =
            liquid_in(&desc, region_of(fx_shape_box(fx_v3(half, h, half)), fx_v3(0, h - half, 0)), &scene);
        const size_t count = count_of(flip);
        flow_for(flip, &scene, 1, 0.1f);
        CHECK(count_of(flip) == count);
        CHECK_BELOW(count_outside(flip, fx_region_motion(&collider.region, 0.1f).pose, half), 0.5);
        fx_flip_destroy(flip);
    }
    fx_bvh_destroy(can);
}

/* A tap inside a box, that moves with it near its front; and one in a still box, that fires straight at its floor. */
TEST(sheet_tap, "effect/liquid/what-is-poured-in-a-sheet-stays-there") {
    const float h = 0.1f, half = 6 * h;
    fx_bvh *can = sheet_box(half);
    for (int moving = 0; moving < 2; moving++) {
        fx_collider collider = collider_of(fx_shape_mesh(can), fx_v3(0, 0, 0));
        fx_emitter tap = fx_emitter_defaults();
        tap.region =
            region_of(fx_shape_sphere(h / 2), moving ? fx_v3(half - h, 0, 0) : fx_v3(0, h - half, 0));
        tap.rate = 100;
        tap.velocity = moving ? fx_v3(8, -0.5f, 0) : fx_v3(0, -8, 0);
        collider.region.motion.velocity.x = tap.region.motion.velocity.x = tap.velocity.x;
        const fx_scene scene = kit_scene(&tap, &collider, NULL);
        fx_flip_desc desc = fx_flip_defaults();
        desc.domain = fx_domain_unbounded(h);
        desc.gravity.y = 0;
        fx_flip *flip;
        CHECK_OK(fx_flip_create(&desc, &flip, &test_error));
        const size_t born = flow_for(flip, &scene, 1, 0.1f).born;
        CHECK(born > 70 && count_of(flip) == born);
        CHECK_BELOW(count_outside(flip, fx_region_motion(&collider.region, 0.1f).pose, half), 0.5);
        fx_flip_destroy(flip);
    }
    fx_bvh_destroy(can);
}

TEST(sheet_fill, "effect/liquid/jitter-shakes-nothing-through-a-sheet") {
    const float h = 0.1f, half = 3.3f * h;
    fx_bvh *can = sheet_box(half);
    const fx_collider collider = collider_of(fx_shape_mesh(can), fx_v3(0, 0, 0));
    const fx_scene scene = scene_of(&collider, 1);
    fx_flip_desc desc = fx_flip_defaults();
    desc.domain = fx_domain_unbounded(h);
    fx_flip *flip =
        liquid_in(&desc, region_of(fx_shape_box(fx_v3(half, half, half)), fx_v3(0, 0, 0)), &scene);
    CHECK(count_of(flip) == 2744 && count_outside(flip, collider.region.motion.pose, half) == 0);
    fx_flip_destroy(flip);
    fx_bvh_destroy(can);
}
