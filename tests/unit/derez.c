/* The derez's refusals, saved state and failed allocations. */
#include "../derez_kit.h"

TEST(bad_timing, "unit/derez/bad-timing-is-refused") {
    figure *body = standing_figure();
    fx_points *points = body->cubes.points, *bare = control_points(3);
    fx_derez_front front = even_front(0, 4, 0, 1);
    CHECK_FAILS(fx_derez_spread(&front, &body->cubes, &test_error),
                "the start point (0, 4, 0) is 2.55 m off the body");
    front = even_front(0, 1, 0, 0);
    CHECK_FAILS(fx_derez_spread(&front, &body->cubes, &test_error), "speed is 0");
    front = even_front(0, 1, 0, 1);
    front.poses = bare;
    CHECK_FAILS(fx_derez_spread(&front, &body->cubes, &test_error), "poses has 3 points");
    const fx_derez_matter matter = fx_derez_matter_defaults();
    const fx_derez_chunks chunks = fx_derez_chunks_defaults();
    CHECK_FAILS(fx_derez_prepare(&matter, &(fx_cubes){bare, NULL, 0}, &test_error),
                "cubes[0]: half_size is 0");
    for (size_t n = 0; n < 3; n++) set_cube(bare, n, fx_v3(0, 0, 0), 1);
    CHECK_FAILS(fx_derez_chunk(&chunks, &(fx_cubes){bare, NULL, 0}, &test_error), "no column \"release\"");
    CHECK_FAILS(fx_derez_prepare(&matter, &(fx_cubes){bare, (uint32_t[]){0, 1, 2, 3}, 2}, &test_error),
                "bonds[1]: a cube's index is 3");
    VALUE(int32_t, bare, "parent", 1) = 5000;
    CHECK_FAILS(fx_derez_inherit(&matter, points, bare, &test_error), "cubes[1]: parent is 5000");
    const fx_region bound = fx_collider_defaults().region;
    CHECK_FAILS(fx_derez_sweep(&bound, "cut", points, points, 0, 1, points, &test_error),
                "\"release\" or \"detach\"");
    for (size_t n = 0; n < body->count; n++) CHECK(VALUE(float, points, "release", n) == FX_FAR);
    fx_points_destroy(bare);
    fx_points_destroy(points);
}

TEST(bad_limbs, "unit/derez/bad-limbs-are-refused") {
    figure *body = standing_figure();
    static const float none[FIGURE_CUBES];
    fx_derez_limb limb = fx_derez_limb_defaults();
    CHECK_FAILS(fx_derez_sever(&limb, &body->cubes, &test_error), "shares");
    limb.shares = none;
    CHECK_FAILS(fx_derez_sever(&limb, &body->cubes, &test_error), "the limb has no seam");
    limb.hold = -1;
    CHECK_FAILS(fx_derez_sever(&limb, &body->cubes, &test_error), "hold is -1");
    for (size_t n = 0; n < body->count; n++) CHECK(VALUE(float, body->cubes.points, "detach", n) == FX_FAR);
    fx_points_destroy(body->cubes.points);
}

TEST(bad_stages, "unit/derez/bad-stages-are-refused") {
    figure *body = standing_figure();
    walk self = start_walk(body, fx_derez_defaults(), 1);
    fx_points *guide = walk_guide(&self), *few = control_points(3);
    fx_derez *derez;
    fx_derez_desc desc = fx_derez_defaults();
    desc.cubes = body->cubes;
    desc.stage = 2;
    CHECK_FAILS(fx_derez_create(&desc, guide, &derez, &test_error), "later stages need parents");
    desc.stage = 1;
    desc.joints = (fx_vec3[]){{0, 1, 0}, {9, 0, 0}};
    desc.joint_count = 2;
    CHECK_FAILS(fx_derez_create(&desc, guide, &derez, &test_error), "joints[1]: the joint (9, 0, 0) is");
    VALUE(float, body->cubes.points, "mass", 7) = 0;
    CHECK_FAILS(fx_derez_create(&desc, guide, &derez, &test_error), "cubes[7]: mass is 0");
    CHECK_FAILS(fx_derez_step(self.derez, few, NULL, FRAME, NULL, &test_error), "guide has 3 points");
    VALUE(float, guide, "orientation", 4) = NAN;
    CHECK_FAILS(fx_derez_step(self.derez, guide, NULL, FRAME, NULL, &test_error), "guide[4]");
    CHECK(fx_derez_time(self.derez) == 0 && !derez);
    fx_points_destroy(guide);
    fx_points_destroy(few);
    end_walk(&self);
}

/* A small figure with an arm on a joint, which goes limp, breaks into chunks and crumbles. */
static figure *eventful(fx_derez_desc *desc) {
    static const fx_vec3 shoulder = {0.6f, 1.1f, 0.2f};
    figure *body = figure_of((fx_cells[]){{{0, 0, 0}, {2, 6, 2}}, {{2, 5, 0}, {6, 6, 2}}}, 2, 0.2f);
    const fx_derez_front front = even_front(0, 0, 0, 4);
    fx_derez_chunks chunks = fx_derez_chunks_defaults();
    chunks.count = 4;
    chunks.crumble = 1;
    CHECK_OK(fx_derez_spread(&front, &body->cubes, &test_error));
    CHECK_OK(fx_derez_chunk(&chunks, &body->cubes, &test_error));
    for (size_t n = 0; n < body->count; n++) {
        if (place_of(body->cubes.points, n).y > 1) VALUE(float, body->cubes.points, "release", n) = 0.4f;
    }
    *desc = fx_derez_defaults();
    desc->cubes = body->cubes;
    desc->joints = &shoulder;
    desc->joint_count = 1;
    desc->ragdoll = 0.1f;
    return body;
}

static kit_tape tape_of(const fx_derez *derez) {
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    CHECK_OK(fx_derez_save(derez, &stream, &test_error));
    return tape;
}

TEST(resume, "unit/derez/a-resumed-run-is-the-unbroken-one") {
    fx_derez_desc desc;
    figure *body = eventful(&desc);
    walk unbroken = start_walk(body, desc, 1), resumed = start_walk(body, desc, 1);
    size_t joints = 0, bonded = 0;
    for (int frame = 1; frame <= 16; frame++) {
        walk_to(&unbroken, frame);
        walk_to(&resumed, frame);
        joints += resumed.report.world.joints, bonded += resumed.report.bonded;
        kit_tape tapes[] = {tape_of(unbroken.derez), tape_of(resumed.derez)};
        const fx_stream stream = kit_stream(&tapes[1]);
        CHECK(kit_same_bytes(&tapes[0], &tapes[1]));
        fx_derez_destroy(resumed.derez);
        tapes[1].bytes.size -= 9;
        CHECK_FAILS(fx_derez_load(&stream, NULL, &resumed.derez, &test_error), "cut short");
        tapes[1].bytes.size += 9;
        tapes[1].at = 0;
        CHECK_OK(fx_derez_load(&stream, NULL, &resumed.derez, &test_error));
        CHECK(place_of(fx_derez_poses(resumed.derez), 9).y == place_of(fx_derez_poses(unbroken.derez), 9).y);
        for (int n = 0; n < 2; n++) io_bytes_free(&tapes[n].bytes);
    }
    CHECK(joints && bonded && resumed.report.loose == body->count && resumed.report.world.joints == 0);
    fx_derez_destroy(resumed.derez);
    end_walk(&unbroken);
}

TEST(allocations, "unit/derez/each-allocation-fails-in-turn") {
    fx_derez_desc desc;
    figure *body = eventful(&desc);
    for (bool reached = true; reached;) {
        static size_t refuse;
        kit_heap heap = {.refuse = ++refuse};
        walk self = {.figure = body, .speed = 1};
        desc.host = kit_host(&heap);
        for (; self.frame <= 4; self.frame++) {
            fx_points *guide = walk_guide(&self);
            for (int tries = 0;; tries++) {
                const float left =
                    self.frame ? FRAME * (float)self.frame - (float)fx_derez_time(self.derez) : 0;
                const fx_status status = self.frame ? step_on_ground(self.derez, guide, left, &self.report)
                                                    : fx_derez_create(&desc, guide, &self.derez, &test_error);
                if (status == FX_OK) break;
                CHECK(status == FX_OUT_OF_MEMORY && tries == 0);
            }
            fx_points_destroy(guide);
        }
        CHECK(self.report.following == 0 && self.report.world.bodies == body->count &&
              self.report.world.joints == 1);
        CHECK_NEAR(place_of(fx_derez_poses(self.derez), body->count - 1).z, 0.3f + 4 * FRAME, 0.03);
        reached = heap.calls >= refuse;
        fx_derez_destroy(self.derez);
        CHECK(heap.live == 0);
    }
    fx_points_destroy(body->cubes.points);
}
