/* Making rigs, and placing them in a world. */
#include "../rig_kit.h"

enum { SPLAT, FIT, BAG, TOOLS };

static fx_status make(int tool, fx_host host, const fx_triangles *triangles, fx_rig **rig) {
    fx_rig_desc desc = fx_rig_defaults();
    desc.count = 5;
    desc.iterations = 4;
    desc.shapes = FX_RIG_CAPSULES;
    fx_bag_desc bag = fx_bag_defaults();
    bag.plates = 16;
    bag.lumps = 2;
    desc.host = bag.host = host;
    if (tool == BAG) return fx_rig_bag(&bag, triangles, rig, &test_error);
    return (tool == FIT ? fx_rig_fit : fx_rig_splat)(&desc, triangles, rig, &test_error);
}

static fx_triangles brick(void) {
    kit_mesh *mesh = kit_new_mesh();
    kit_add_box(mesh, fx_v3(-0.3f, 0, -0.15f), fx_v3(0.3f, 0.3f, 0.15f));
    return kit_triangles(mesh);
}

static fx_rig *brick_rig(int tool) {
    const fx_triangles triangles = brick();
    fx_rig *rig;
    CHECK_OK(make(tool, fx_rig_defaults().host, &triangles, &rig));
    return rig;
}

static fx_body body_of(const fx_rbd *world, uint64_t id) {
    fx_body body;
    CHECK_OK(fx_rbd_get(world, id, &body, &test_error));
    return body;
}

static size_t body_count(fx_rbd *world) {
    return fx_points_count(fx_rbd_bodies(world));
}

TEST(brick_springs, "unit/rig/a-brick-of-two-voxels-has-the-mass-and-stiffness-of-a-brick") {
    const fx_triangles triangles = brick();
    fx_rig_desc desc = fx_rig_defaults();
    desc.count = 2;
    const fx_rig_material foam = desc.material;
    fx_rig *rig;
    CHECK_OK(fx_rig_splat(&desc, &triangles, &rig, &test_error));
    CHECK(rig->part_count == 2 && rig->link_count == 1);
    CHECK_NEAR(rig_mass(rig) / (foam.density * 0.6f * 0.09f), 1, 0.01);
    CHECK_NEAR(rig->links[0].linear[0].stiffness / (foam.modulus * 0.09f / 0.6f), 1, 0.05);
    CHECK_BELOW(fx_v3_distance(rig->links[0].frame.position, fx_v3(0, 0.15f, 0)), 0.01);
    fx_rig_destroy(rig);
}

TEST(presets, "unit/rig/every-preset-can-be-placed") {
    const fx_triangles triangles = brick();
    const fx_placement placement = fx_placement_defaults();
    fx_rbd *world = rig_world();
    for (fx_rig_preset preset = 0; preset < FX_RIG_PRESET_COUNT; preset++) {
        fx_rig_desc desc = fx_rig_defaults();
        desc.material = fx_rig_material_of(preset);
        fx_rig *rig;
        CHECK(fx_rig_preset_name(preset));
        CHECK_OK(fx_rig_splat(&desc, &triangles, &rig, &test_error));
        CHECK_OK(fx_rig_place(rig, &placement, world, NULL, &test_error));
        CHECK((rig->links[0].linear[0].upper == 0) == (preset == FX_RIG_RIGID));
        fx_rig_destroy(rig);
    }
    CHECK(!fx_rig_preset_name(FX_RIG_PRESET_COUNT) && fx_rig_material_of(FX_RIG_PRESET_COUNT).density == 0);
    fx_rbd_destroy(world);
}

TEST(threads, "unit/rig/same-bits-at-any-thread-count") {
    const fx_triangles triangles = kit_triangles(rig_egg(fx_v3(0.3f, 0.2f, 0.25f)));
    for (int tool = 0; tool < TOOLS; tool++) {
        fx_host host = fx_rig_defaults().host;
        fx_rig *a, *b;
        host.threads.count = 1;
        CHECK_OK(make(tool, host, &triangles, &a));
        host.threads = kit_backward_threads();
        CHECK_OK(make(tool, host, &triangles, &b));
        rig_check_same(a, b);
        fx_rig_destroy(a);
        fx_rig_destroy(b);
    }
}

static bool cancel(void *user, float fraction) {
    (void)user;
    return fraction == 0;
}

TEST(tool_refusals, "unit/rig/tools-refuse-what-is-wrong") {
    fx_triangles triangles = brick();
    fx_rig *rig;
    fx_rig_desc desc = fx_rig_defaults();
    desc.host.progress.report = cancel;
    CHECK(fx_rig_fit(&desc, &triangles, &rig, &test_error) == FX_CANCELLED);
    desc.material.modulus = NAN;
    CHECK_FAILS(fx_rig_fit(&desc, &triangles, &rig, &test_error), "modulus is nan");
    desc.material.density = 0;
    CHECK_FAILS(fx_rig_splat(&desc, &triangles, &rig, &test_error), "density is 0");
    desc.shapes = 0;
    CHECK_FAILS(fx_rig_fit(&desc, &triangles, &rig, &test_error), "shapes is 0");
    desc.count = FX_RIG_TOOL_LIMIT + 1;
    CHECK_FAILS(fx_rig_fit(&desc, &triangles, &rig, &test_error), "count is 1025");
    fx_bag_desc bag = fx_bag_defaults();
    bag.lump_parts = 5;
    CHECK_FAILS(fx_rig_bag(&bag, &triangles, &rig, &test_error), "lump_parts is 5");
    bag.cookie = 0;
    CHECK_FAILS(fx_rig_bag(&bag, &triangles, &rig, &test_error), "fx_bag_defaults");
    CHECK_FAILS(fx_rig_create(0, 0, NULL, &rig, &test_error), "part_count is 0");

    const fx_host host = fx_rig_defaults().host;
    triangles.count = 2;
    CHECK_FAILS(make(BAG, host, &triangles, &rig), "lumps is 2, but the triangles do not enclose room");
    for (int tool = 0; tool < TOOLS; tool++) {
        fx_vec3 line[] = {{0, 0, 0}, {1, 0, 0}, {2, 0, 0}};
        const uint32_t corners[] = {0, 1, 2};
        triangles = fx_triangles_of(line, 3, corners, 1);
        CHECK_FAILS(make(tool, host, &triangles, &rig), "no area");
        line[1].y = 1e6f;
        CHECK_FAILS(make(tool, host, &triangles, &rig), "size is 1e+06");
        line[1].y = NAN;
        CHECK_FAILS(make(tool, host, &triangles, &rig), "positions[1]");
        CHECK_FAILS(make(tool, host, NULL, &rig), "triangles is NULL");
        CHECK(!rig);
    }
}

TEST(tool_memory, "unit/rig/tools-survive-any-failed-allocation") {
    const fx_triangles triangles = brick();
    for (int tool = 0; tool < TOOLS; tool++) {
        fx_status status = FX_OUT_OF_MEMORY;
        for (size_t refuse = 1; status != FX_OK; refuse++) {
            kit_heap heap = {0, refuse, 0, 0};
            fx_rig *rig;
            status = make(tool, kit_host(&heap), &triangles, &rig);
            CHECK(status == FX_OK ? heap.calls < refuse : status == FX_OUT_OF_MEMORY && !rig);
            fx_rig_destroy(rig);
            CHECK(heap.live == 0);
        }
    }
}

TEST(placing, "unit/rig/a-placement-reaches-every-part") {
    fx_rig *rig = brick_rig(BAG);
    fx_rbd *world = rig_world();
    fx_placement placement = fx_placement_defaults();
    placement.pose = fx_pose_of(fx_v3(1, 2, 3), fx_quat_from_turn(fx_v3(0.3f, 1, 0)));
    placement.scale = 2;
    placement.velocity = fx_v3(1, 0, 0);
    placement.angular_velocity = fx_v3(0, 3, 0);
    placement.mass = 7;
    placement.group = 10;
    placement.layers = 4;
    placement.meets = 6;
    placement.tag = 99;
    placement.reports = true;
    fx_rig_instance instance;
    CHECK_OK(fx_rig_place(rig, &placement, world, &instance, &test_error));
    for (size_t n = 0; n < rig->part_count; n++) {
        const fx_body body = body_of(world, instance.first_id + n), *part = &rig->parts[n];
        const fx_vec3 arm = fx_quat_rotate(placement.pose.rotation, fx_v3_scale(part->pose.position, 2));
        CHECK_BELOW(fx_v3_distance(body.pose.position, fx_v3_add(placement.pose.position, arm)), 1e-5);
        CHECK_BELOW(fx_v3_distance(body.velocity, fx_v3(1 + 3 * arm.z, 0, -3 * arm.x)), 1e-4);
        CHECK_NEAR(body.shape.half_size.x, 2 * part->shape.half_size.x, 1e-6);
        CHECK_NEAR(body.mass, 7 * part->mass / rig_mass(rig), 1e-5);
        CHECK(body.group == 9 + part->group && body.layers == 4 && body.meets == 6 && body.tag == 99 &&
              body.reports);
    }
    const uint64_t end = instance.first_id + rig->part_count + rig->link_count;
    CHECK(fx_rbd_has(world, end - 1) && !fx_rbd_has(world, end));

    placement.group = 0;
    fx_rig_instance a, b;
    CHECK_OK(fx_rig_place(rig, &placement, world, &a, &test_error));
    CHECK_OK(fx_rig_place(rig, &placement, world, &b, &test_error));
    const uint32_t shell = body_of(world, a.first_id).group,
                   lump = body_of(world, a.first_id + rig->part_count - 1).group;
    CHECK(shell == body_of(world, a.first_id + 1).group && lump > shell &&
          body_of(world, b.first_id).group > lump);
    fx_rig_remove(rig, a, world);
    CHECK(body_count(world) == 2 * rig->part_count);
    fx_rbd_destroy(world);
    fx_rig_destroy(rig);
}

TEST(place_refusals, "unit/rig/a-refused-placement-adds-nothing") {
    fx_rig *rig = brick_rig(FIT);
    fx_rbd *world = rig_world();
    fx_placement placement = fx_placement_defaults();
    CHECK_OK(fx_rig_place(rig, &placement, world, NULL, &test_error));
    rig->links[2].b = rig->links[2].a;
    CHECK_FAILS(fx_rig_place(rig, &placement, world, NULL, &test_error), "links[2]");
    rig->parts[3].shape.half_size.x = -1;
    CHECK_FAILS(fx_rig_place(rig, &placement, world, NULL, &test_error), "parts[3]");
    placement.scale = 0;
    CHECK_FAILS(fx_rig_place(rig, &placement, world, NULL, &test_error), "scale is 0");
    rig->links[1].a = 6;
    CHECK_FAILS(fx_rig_place(rig, &placement, world, NULL, &test_error), "links[1]: a is 6");
    rig->parts[4].mass = NAN;
    CHECK_FAILS(fx_rig_place(rig, &placement, world, NULL, &test_error), "parts[4]: mass is nan");
    CHECK(body_count(world) == rig->part_count);
    fx_rbd_destroy(world);
    fx_rig_destroy(rig);
}

TEST(place_memory, "unit/rig/placing-survives-any-failed-allocation") {
    fx_rig *rig = brick_rig(BAG);
    const fx_placement placement = fx_placement_defaults();
    fx_status status = FX_OUT_OF_MEMORY;
    for (size_t refuse = 1; status != FX_OK; refuse++) {
        kit_heap heap = {0, 0, 0, 0};
        fx_rbd_desc desc = fx_rbd_defaults();
        desc.host = kit_host(&heap);
        fx_rbd *world;
        CHECK_OK(fx_rbd_create(&desc, &world, &test_error));
        heap.refuse = heap.calls + refuse;
        status = fx_rig_place(rig, &placement, world, NULL, &test_error);
        heap.refuse = 0;
        CHECK(status == FX_OK ? refuse > 1 : status == FX_OUT_OF_MEMORY);
        CHECK(body_count(world) == (status == FX_OK ? rig->part_count : 0));
        rig_run(world, true, 0.02f);
        fx_rbd_destroy(world);
        CHECK(heap.live == 0);
    }
    fx_rig_destroy(rig);
}

TEST(resume, "unit/rig/an-instance-outlasts-saving-and-loading") {
    fx_rig *rig = brick_rig(FIT);
    fx_rbd *worlds[2] = {rig_world(), NULL};
    fx_placement placement = fx_placement_defaults();
    fx_rig_instance instances[2];
    for (int n = 0; n < 2; n++) {
        placement.pose.position.y = 0.1f + 0.4f * (float)n;
        CHECK_OK(fx_rig_place(rig, &placement, worlds[0], &instances[n], &test_error));
    }
    rig_run(worlds[0], true, 0.2f);
    fx_rig_remove(rig, instances[0], worlds[0]);
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    CHECK_OK(fx_rbd_save(worlds[0], &stream, &test_error));
    CHECK_OK(fx_rbd_load(&stream, NULL, &worlds[1], &test_error));
    fx_region bones[2][5];
    for (int w = 0; w < 2; w++) {
        rig_run(worlds[w], true, 0.2f);
        CHECK_FAILS(fx_rig_bones(rig, instances[0], worlds[w], bones[w], &test_error), "none of its bodies");
        CHECK_OK(fx_rig_bones(rig, instances[1], worlds[w], bones[w], &test_error));
        fx_rbd_destroy(worlds[w]);
    }
    for (int n = 0; n < 5; n++) CHECK(rig_same_floats(&bones[0][n].motion, &bones[1][n].motion, 14));
    CHECK(fx_v3_length(bones[0][0].motion.velocity) > 0.01f);
    io_bytes_free(&tape.bytes);
    fx_rig_destroy(rig);
}

TEST(lost_part, "unit/rig/a-lost-bone-rides-on-its-neighbour") {
    fx_rig *rig = brick_rig(FIT);
    fx_rbd *world = rig_world();
    fx_placement placement = fx_placement_defaults();
    placement.pose.rotation = fx_quat_from_turn(fx_v3(1, 2, 0));
    placement.angular_velocity = fx_v3(1, 0, 2);
    placement.scale = 3;
    fx_rig_instance instance;
    fx_region whole[5], torn[5];
    CHECK_OK(fx_rig_place(rig, &placement, world, &instance, &test_error));
    CHECK_OK(fx_rig_bones(rig, instance, world, whole, &test_error));
    CHECK_OK(fx_rbd_remove(world, instance.first_id, &test_error));
    CHECK_OK(fx_rig_bones(rig, instance, world, torn, &test_error));
    const fx_vec3 p = fx_v3(1, 1, 1);
    CHECK_BELOW(fx_v3_distance(fx_pose_apply(whole[0].motion.pose, p), fx_pose_apply(torn[0].motion.pose, p)),
                1e-5);
    CHECK_BELOW(fx_v3_distance(whole[0].motion.velocity, torn[0].motion.velocity), 1e-5);
    fx_rbd_destroy(world);
    fx_rig_destroy(rig);
}

TEST(spent_rigs, "unit/rig/a-rig-is-spent-once-it-is-torn-or-a-scrap") {
    const fx_placement placement = fx_placement_defaults();
    fx_rig *rig = brick_rig(FIT);
    fx_rbd *world = rig_world();
    fx_rig_instance instance;
    CHECK_OK(fx_rig_place(rig, &placement, world, &instance, &test_error));
    CHECK(rig->bone_count >= 4 &&
          !fx_rig_is_spent(rig, instance, world, 0.01f)); /* however stretched, if whole */
    CHECK_OK(fx_rbd_remove(world, instance.first_id, &test_error));
    CHECK(!fx_rig_is_spent(rig, instance, world, 0.6f) && fx_rig_is_spent(rig, instance, world, 0.01f));
    for (size_t bone = 2; bone < rig->bone_count; bone++)
        CHECK_OK(fx_rbd_remove(world, instance.first_id + bone, &test_error));
    CHECK(fx_rig_is_spent(rig, instance, world, 0.6f));
    CHECK(!fx_rig_is_spent(NULL, instance, world, 0.6f) && !fx_rig_is_spent(rig, instance, NULL, 0.6f));
    fx_rbd_destroy(world);
    fx_rig_destroy(rig);
}

TEST(tipping, "unit/rig/a-tip-packs-its-load-without-overlaps") {
    enum { THINGS = 300 };
    static fx_vec3 halves[THINGS];
    static fx_motion motions[THINGS];
    static fx_bounds boxes[THINGS]; /* at time 0 */
    fx_tip tip = fx_tip_defaults();
    tip.rate = 1000;
    double volume = 0, length = 0;
    for (uint64_t n = 0; n < THINGS; n++)
        halves[n] = fx_v3(0.05f + 0.2f * fx_random(1, n), 0.05f + 0.1f * fx_random(2, n),
                          0.05f + 0.1f * fx_random(3, n));
    CHECK_OK(fx_tip_pack(&tip, halves, THINGS, motions, &test_error));
    for (size_t n = 0; n < THINGS; n++) {
        const fx_vec3 turned = fx_quat_rotate(motions[n].pose.rotation, halves[n]),
                      half = fx_v3_max(turned, fx_v3_scale(turned, -1));
        const fx_vec3 middle = fx_v3_madd(motions[n].pose.position, motions[n].velocity, -motions[n].time);
        boxes[n] = fx_bounds_grow(fx_bounds_of(fx_v3_sub(middle, half), fx_v3_add(middle, half)), -1e-4f);
        CHECK_NEAR(motions[n].pose.position.z, -half.z, 1e-5);
        CHECK(fabsf(middle.x) + half.x < 1.001f && fabsf(middle.y) + half.y < 0.501f &&
              half.z > 0.999f * fx_maxf(half.x, half.y));
        for (size_t other = 0; other < n; other++) {
            const fx_vec3 shared =
                fx_v3_sub(fx_v3_min(boxes[n].hi, boxes[other].hi), fx_v3_max(boxes[n].lo, boxes[other].lo));
            CHECK(shared.x < 0 || shared.y < 0 || shared.z < 0);
        }
        volume += 8 * half.x * half.y * half.z;
        length = fmax(length, -boxes[n].lo.z);
    }
    test_note("they fill %.0f%% of the load", 100 * volume / (2 * length));
    CHECK(volume > 0.15 * 2 * length);
    tip.rate = 2;
    CHECK_OK(fx_tip_pack(&tip, halves, THINGS, motions, &test_error));
    CHECK_NEAR(motions[100].time, 50, 1e-3);
    halves[7].y = -1;
    CHECK_FAILS(fx_tip_pack(&tip, halves, THINGS, motions, &test_error), "half_sizes[7]: a side is -1");
}
