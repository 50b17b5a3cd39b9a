/* The timing of a derez, and its first stage. */
#include "../derez_kit.h"

static float release_near(const figure *body, float x, float y, float z) {
    return VALUE(float, body->cubes.points, "release", cube_near(body->cubes.points, x, y, z));
}

TEST(along_the_body, "effect/propagation/along-the-body") {
    figure *body = standing_figure();
    fx_derez_front front = even_front(-0.15f, 0.05f, 0.05f, 2);
    front.start = 1;
    CHECK_OK(fx_derez_spread(&front, &body->cubes, &test_error));
    const float knee = release_near(body, -0.15f, 0.45f, 0.05f) - 1,
                other_foot = release_near(body, 0.05f, 0.05f, 0.05f) - 1;
    test_note("the other foot, 0.2 m away, goes after %.2f m of travel", 2 * other_foot);
    CHECK_NEAR(knee, 0.4 / 2, 1e-4);
    CHECK_NEAR(other_foot, 1.7 / 2, 0.03);
    fx_points_destroy(body->cubes.points);
}

TEST(round_front, "effect/propagation/a-round-or-ragged-front") {
    for (int ragged = 0; ragged < 2; ragged++) {
        figure *body = figure_of(&(fx_cells){{0, 0, 0}, {10, 10, 10}}, 1, 0.1f);
        fx_derez_front front = even_front(0.05f, 0.05f, 0.05f, 1);
        front.noise = (float)ragged;
        front.noise_size = 0.4f;
        front.reach = ragged ? FX_FAR : 1;
        CHECK_OK(fx_derez_spread(&front, &body->cubes, &test_error));
        float most = 0;
        for (size_t n = 1; n < body->count; n++) {
            const float distance = fx_v3_distance(place_of(body->cubes.points, n), front.from),
                        release = VALUE(float, body->cubes.points, "release", n);
            if (!ragged && distance > 1) CHECK(release == FX_FAR);
            if (distance > 0.4f && distance < 0.75f) most = fmaxf(most, fabsf(release / distance - 1));
        }
        test_note("noise %d: times are within %.0f%% of distance over speed", ragged, 100 * most);
        CHECK(ragged ? most > 0.4f : most < 0.3f);
        fx_points_destroy(body->cubes.points);
    }
}

TEST(leaping, "effect/propagation/to-a-separate-piece") {
    for (int leaps = 0; leaps < 2; leaps++) {
        figure *body = figure_of((fx_cells[]){{{0, 0, 0}, {5, 1, 1}}, {{7, 0, 0}, {9, 1, 1}}}, 2, 0.1f);
        fx_derez_front front = even_front(0, 0, 0, 1);
        front.leaps = leaps;
        CHECK_OK(fx_derez_spread(&front, &body->cubes, &test_error));
        CHECK(leaps ? fabsf(release_near(body, 1, 0, 0) - 0.8f) < 1e-4f
                    : release_near(body, 1, 0, 0) == FX_FAR);
        fx_points_destroy(body->cubes.points);
    }
}

/* The figure walks at 1 m/s into a wall that comes toward it at 0.5 m/s, and that is only as high as its hips. */
TEST(bounded, "effect/propagation/a-bound") {
    figure *body = standing_figure();
    fx_points *points = body->cubes.points;
    fx_region bound = fx_region_of(fx_shape_box(fx_v3(2, 1, 1)), fx_v3(0, 0, 0));
    bound.motion = (fx_motion){0, {{0, 0, 1.6f}, {0, 0, 0, 1}}, {0, 0, -0.5f}, {0, 0, 0}};
    for (int frame = 0; frame < 24; frame++) {
        fx_points *ends[2];
        for (int n = 0; n < 2; n++)
            ends[n] = moved_poses(points, fx_v3(0, 0, 1), fx_v3(0, 0, 0), FRAME * (float)(frame + n));
        CHECK_OK(fx_derez_sweep(&bound, "release", ends[0], ends[1], FRAME * (float)frame, FRAME, points,
                                &test_error));
        bound.motion.time -= FRAME;
        for (int n = 0; n < 2; n++) fx_points_destroy(ends[n]);
    }
    for (size_t n = 0; n < body->count; n++) {
        const fx_vec3 p = place_of(points, n);
        CHECK_NEAR(VALUE(float, points, "release", n), p.y < 1 ? (0.6f - p.z) / 1.5f : FX_FAR, 1e-3);
    }
    /* An artist holds one cube back. */
    const size_t edited = cube_near(points, 0.15f, 0.95f, 0.15f);
    VALUE(float, points, "release", edited) = 0.7f;
    walk self = start_walk(body, fx_derez_defaults(), 1);
    for (int frame = 1; frame <= 20; frame++) {
        const fx_points *poses = walk_to(&self, frame);
        for (size_t n = 0; n < body->count; n++) {
            const float wait = VALUE(float, points, "release", n) - FRAME * (float)frame;
            if (fabsf(wait) > FRAME / 4) CHECK(VALUE(int32_t, poses, "stage", n) == (wait < 0));
            if (wait > 0)
                CHECK_BELOW(fx_v3_distance(place_of(poses, n),
                                           fx_v3_madd(place_of(points, n), fx_v3(0, 0, FRAME), (float)frame)),
                            1e-5);
        }
    }
    CHECK(self.report.loose == 104 && self.report.following == body->count - 104);
    CHECK_BELOW(place_of(fx_derez_poses(self.derez), cube_near(points, 0.15f, 0.85f, 0.15f)).y, 0.6);
    end_walk(&self);
}

/* With no gravity, it goes on along the tangent. */
TEST(leaving, "effect/deform/a-released-cube-leaves-with-the-animation's-velocity") {
    for (int kicked = 0; kicked < 2; kicked++) {
        figure *body = figure_of(&(fx_cells){{0, 0, 0}, {10, 1, 1}}, 1, 0.1f);
        fx_derez_matter matter = fx_derez_matter_defaults();
        matter.burst = (float)kicked;
        CHECK_OK(fx_derez_prepare(&matter, &body->cubes, &test_error));
        VALUE(float, body->cubes.points, "release", 9) = 4.5f * FRAME;
        const fx_vec3 velocity = fx_v3(0, 1, 0), spin = fx_v3(0, 3, 0);
        fx_derez_desc desc = fx_derez_defaults();
        desc.cubes = body->cubes;
        desc.gravity.y = 0;
        desc.velocity.y = 0.25f * (float)kicked;
        fx_derez *derez = NULL;
        for (int frame = 0; frame <= 8; frame++) {
            fx_points *guide = moved_poses(body->cubes.points, velocity, spin, FRAME * (float)frame);
            CHECK_OK(frame ? fx_derez_step(derez, guide, NULL, FRAME, NULL, &test_error)
                           : fx_derez_create(&desc, guide, &derez, &test_error));
            fx_points_destroy(guide);
        }
        fx_points *then = moved_poses(body->cubes.points, velocity, spin, 4.5f * FRAME);
        const fx_vec3 kick = fx_v3_add(
            desc.velocity, fx_quat_rotate(VALUE(fx_quat, then, "orientation", 9), fx_v3(matter.burst, 0, 0)));
        const float off = fx_v3_distance(VALUE(fx_vec3, fx_derez_poses(derez), "velocity", 9),
                                         fx_v3_add(VALUE(fx_vec3, then, "velocity", 9), kick));
        test_note("of 3 m/s, it is %.4f m/s off", off);
        CHECK_BELOW(off, 0.01);
        CHECK_BELOW(fx_v3_distance(VALUE(fx_vec3, fx_derez_poses(derez), "angular_velocity", 9), spin), 0.01);
        fx_points_destroy(then);
        fx_points_destroy(body->cubes.points);
        fx_derez_destroy(derez);
    }
}

/* All of it breaks at time 0. */
static figure *chunked(figure *body, size_t count, float crumble) {
    fx_derez_front front = even_front(0, 1, 0, 1e9f);
    fx_derez_chunks chunks = fx_derez_chunks_defaults();
    chunks.count = count;
    chunks.hold = 0;
    chunks.crumble = crumble;
    CHECK_OK(fx_derez_spread(&front, &body->cubes, &test_error));
    CHECK_OK(fx_derez_chunk(&chunks, &body->cubes, &test_error));
    return body;
}

static bool share_a_chunk(const figure *body, const uint32_t *bond) {
    return VALUE(int32_t, body->cubes.points, "chunk", bond[0]) ==
           VALUE(int32_t, body->cubes.points, "chunk", bond[1]);
}

static size_t count_chunk_pieces(const figure *body) {
    static uint32_t labels[FIGURE_CUBES];
    for (uint32_t n = 0; n < body->count; n++) labels[n] = n;
    for (bool changed = true; changed;) {
        changed = false;
        for (const uint32_t *bond = body->bonds; bond < body->bonds + 2 * body->cubes.bond_count; bond += 2) {
            if (labels[bond[0]] == labels[bond[1]] || !share_a_chunk(body, bond)) continue;
            labels[bond[0]] = labels[bond[1]] =
                labels[bond[0]] < labels[bond[1]] ? labels[bond[0]] : labels[bond[1]];
            changed = true;
        }
    }
    size_t pieces = 0;
    for (uint32_t n = 0; n < body->count; n++) pieces += labels[n] == n;
    return pieces;
}

TEST(holding, "effect/chunks/are-connected-and-hold-together") {
    for (size_t count = 0; count <= 12; count += 12) {
        figure *body = chunked(standing_figure(), count, 0);
        int32_t highest = 0;
        for (size_t n = 0; n < body->count; n++)
            highest = VALUE(int32_t, body->cubes.points, "chunk", n) > highest
                          ? VALUE(int32_t, body->cubes.points, "chunk", n)
                          : highest;
        CHECK(highest == (int32_t)count && count_chunk_pieces(body) == (count ? count : 1));
        walk self = start_walk(body, fx_derez_defaults(), 1);
        const fx_points *poses = walk_to(&self, 24);
        float within = 0, between = 0;
        for (const uint32_t *bond = body->bonds; bond < body->bonds + 2 * body->cubes.bond_count; bond += 2) {
            float *most = share_a_chunk(body, bond) ? &within : &between;
            *most = fmaxf(*most, fabsf(fx_v3_distance(place_of(poses, bond[0]), place_of(poses, bond[1])) -
                                       body->edge));
        }
        test_note("%zu chunks: after the fall, bonds within one have changed by %.2g m", count, within);
        CHECK(count ? within < 1e-4f && between > 0.2f && self.report.bonded == body->count : within > 0.2f);
        end_walk(&self);
    }
}

/* The frame by which all of one large block has crumbled; and the cubes that go last are its core. */
static int crumbling_time(float rate) {
    figure *body = chunked(figure_of(&(fx_cells){{-3, 7, -3}, {4, 14, 4}}, 1, 0.1f), 1, rate);
    fx_derez_desc desc = fx_derez_defaults();
    desc.gravity.y = 0;
    walk self = start_walk(body, desc, 0);
    for (size_t n = 0; n < body->count; n++) {
        const fx_vec3 p = fx_v3_sub(place_of(body->cubes.points, n), fx_v3(0.05f, 1.05f, 0.05f));
        const float depth = 0.3f - fmaxf(fabsf(p.x), fmaxf(fabsf(p.y), fabsf(p.z)));
        CHECK_NEAR(VALUE(float, body->cubes.points, "cut", n) * rate, depth + 0.05f, 0.0501);
    }
    for (walk_to(&self, 1); self.report.bonded && self.frame < 100; walk_to(&self, self.frame + 1)) {
        const float side = 7 - 2 * rate * FRAME * (float)self.frame / body->edge;
        CHECK_NEAR(cbrt((double)self.report.bonded), fmaxf(side, 0), 1.3);
    }
    const int frames = self.frame;
    end_walk(&self);
    return frames;
}

TEST(crumbling, "effect/chunks/crumble-from-their-edges") {
    const int slow = crumbling_time(0.4f), fast = crumbling_time(0.8f);
    test_note("%d frames at 0.4 m/s, and %d at 0.8", slow, fast);
    CHECK(slow >= 18 && slow <= 24 && abs(slow - 2 * fast) <= 2);
}

/* Hips, knees, shoulders and elbows. */
static const fx_vec3 joints[] = {{-0.2f, 0.7f, 0}, {0.1f, 0.7f, 0}, {-0.2f, 0.3f, 0}, {0.1f, 0.3f, 0},
                                 {-0.4f, 1.4f, 0}, {0.3f, 1.4f, 0}, {-0.8f, 1.4f, 0}, {0.7f, 1.4f, 0}};

/* Where a cube has carried a point of the rest pose. */
static fx_vec3 carried_by(const figure *body, const fx_points *poses, size_t cube, fx_vec3 p) {
    return fx_pose_apply(fx_pose_of(place_of(poses, cube), VALUE(fx_quat, poses, "orientation", cube)),
                         fx_v3_sub(p, place_of(body->cubes.points, cube)));
}

TEST(ragdoll, "effect/ragdoll") {
    for (size_t joint_count = 0; joint_count <= 8; joint_count += 8) {
        figure *body = standing_figure();
        fx_derez_front front = even_front(1.05f, 1.45f, 0, 0.25f);
        front.reach = 0.25f;
        CHECK_OK(fx_derez_spread(&front, &body->cubes, &test_error));
        fx_derez_desc desc = fx_derez_defaults();
        desc.joints = joints;
        desc.joint_count = joint_count;
        desc.ragdoll = 4 * FRAME;
        walk self = start_walk(body, desc, 2);
        CHECK(place_of(walk_to(&self, 4), 0).z > 0.28f && self.report.fallen == 0 &&
              self.report.joints == joint_count);
        float gap = 0, bends[8] = {0}, least_bend = 10;
        for (int frame = 5; frame <= 48; frame++) {
            const fx_points *poses = walk_to(&self, frame);
            for (int j = 0; j < 8; j++) {
                const fx_vec3 p = joints[j], along = j < 4 ? fx_v3(0, 0.15f, 0) : fx_v3(0.15f, 0, 0);
                const size_t a = cube_near(body->cubes.points, p.x + along.x, p.y + along.y, 0),
                             b = cube_near(body->cubes.points, p.x - along.x, p.y - along.y, 0);
                if (VALUE(int32_t, poses, "stage", a)) continue;
                gap =
                    fmaxf(gap, fx_v3_distance(carried_by(body, poses, a, p), carried_by(body, poses, b, p)));
                bends[j] = fmaxf(bends[j], rbd_turned(VALUE(fx_quat, poses, "orientation", a),
                                                      VALUE(fx_quat, poses, "orientation", b)));
            }
        }
        for (int j = 0; j < 8; j++) least_bend = fminf(least_bend, bends[j]);
        test_note("%zu joints: they part by at most %.3f edges, and each bends %.2f rad or more", joint_count,
                  gap / body->edge, least_bend);
        CHECK_BELOW(gap, 0.2f * body->edge);
        CHECK(joint_count ? least_bend > 0.3f : bends[4] < 1e-3f);
        CHECK(self.report.loose >= 10 && self.report.fallen == body->count - self.report.loose &&
              self.report.world.joints == joint_count);
        CHECK_BELOW(place_of(fx_derez_poses(self.derez), cube_near(body->cubes.points, 0, 1.45f, 0)).y, 0.7);
        end_walk(&self);
    }
}

/* The shoulder's four columns of cubes go one after another, and the last of them at frame 12. */
TEST(detach, "effect/detach") {
    for (int bounded = 0; bounded < 2; bounded++) {
        figure *body = standing_figure();
        fx_points *points = body->cubes.points,
                  *rest = moved_poses(points, fx_v3(0, 0, 0), fx_v3(0, 0, 0), 0);
        for (int n = 0; n < 8; n++)
            VALUE(float, points, "release",
                  cube_near(points, n < 4 ? 0.25f : 0.35f, n & 1 ? 1.35f : 1.45f, n & 2 ? 0.05f : -0.05f)) =
                FRAME * 3 * (float)(n % 4 + 1);
        fx_region bound = fx_region_of(fx_shape_sphere(bounded ? 5 : 0.5f), fx_v3(0, 0, 0));
        CHECK_OK(fx_derez_sweep(&bound, "detach", rest, rest, 0, FRAME, points, &test_error));
        const size_t elbow = cube_near(points, 0.45f, 1.45f, 0), hand = cube_near(points, 1.05f, 1.35f, 0),
                     head = cube_near(points, 0, 1.45f, 0);
        walk self = start_walk(body, fx_derez_defaults(), 0.5f);
        CHECK(place_of(walk_to(&self, 12), hand).y == place_of(points, hand).y && self.report.fallen == 0);
        const fx_points *poses = walk_to(&self, 36);
        test_note("%s the bound, the hand ends %.2f m up", bounded ? "within" : "outside",
                  place_of(poses, hand).y);
        CHECK(self.report.fallen == (bounded ? 28u : 0u) && self.report.loose == 8);
        CHECK((place_of(poses, hand).y < 0.4f) == bounded &&
              VALUE(int32_t, poses, "fallen", hand) == bounded && !VALUE(int32_t, poses, "stage", hand));
        CHECK_NEAR(fx_v3_distance(place_of(poses, hand), place_of(poses, elbow)),
                   fx_v3_distance(place_of(points, hand), place_of(points, elbow)), 1e-4);
        CHECK(place_of(poses, head).y == place_of(points, head).y);
        fx_points_destroy(rest);
        end_walk(&self);
    }
}

/* Its thighs touch, so one plane through a hip cuts both; and it has a loose eyebrow. */
TEST(whole_doll, "effect/ragdoll/loses-nothing-that-is-intact") {
    const fx_cells boxes[] = {{{-3, 0, -1}, {-1, 8, 1}},
                              {{0, 0, -1}, {2, 8, 1}},
                              {{-1, 7, -1}, {0, 8, 1}},
                              {{-4, 8, -2}, {3, 13, 2}},
                              {{0, 12, 3}, {2, 13, 4}}};
    const fx_vec3 hips[] = {{-0.2f, 0.71f, 0}, {0.1f, 0.71f, 0}};
    for (size_t count = 0; count <= 2; count++) {
        figure *body = figure_of(boxes, 5, 0.1f);
        for (size_t n = 0; n < body->count; n++) VALUE(float, body->cubes.points, "detach", n) = 0;
        fx_derez_desc desc = fx_derez_defaults();
        desc.joints = hips;
        desc.joint_count = count;
        desc.ragdoll = 3 * FRAME;
        walk self = start_walk(body, desc, 2);
        walk_to(&self, 2);
        CHECK(self.report.fallen == 0 && self.report.joints == count);
        const fx_points *poses = walk_to(&self, 30);
        for (const uint32_t *bond = body->bonds; bond < body->bonds + 2 * body->cubes.bond_count; bond += 2)
            CHECK_BELOW(fx_v3_distance(place_of(poses, bond[0]), place_of(poses, bond[1])), 0.4);
        CHECK_NEAR(fx_v3_distance(place_of(poses, body->count - 2),
                                  place_of(poses, cube_near(body->cubes.points, 0.05f, 1.25f, 0.15f))),
                   0.2, 1e-3);
        end_walk(&self);
    }
}

TEST(blade, "effect/propagation/a-thin-fast-bound-misses-nothing") {
    figure *body = figure_of(&(fx_cells){{0, 0, 0}, {4, 1, 1}}, 1, 0.1f);
    fx_points *points = body->cubes.points;
    fx_region blade = fx_region_of(fx_shape_box(fx_v3(0.005f, 1, 1)), fx_v3(0, 0, 0));
    blade.motion.velocity.x = 10;
    CHECK_OK(fx_derez_sweep(&blade, "release", points, points, 0, FRAME, points, &test_error));
    for (size_t n = 0; n < 4; n++)
        CHECK_NEAR(VALUE(float, points, "release", n), (place_of(points, n).x - 0.005) / 10, 5e-4);
    fx_points_destroy(points);
}

/* The standing figure's arm on +x, with a stray cube of the body in it. */
static const float *arm_shares(const figure *body) {
    static float shares[FIGURE_CUBES];
    for (size_t n = 0; n < body->count; n++)
        shares[n] = place_of(body->cubes.points, n).x > 0.2f ? 1.0f : 0.0f;
    shares[cube_near(body->cubes.points, 0.75f, 1.35f, 0.05f)] = 0;
    return shares;
}

TEST(a_limb_comes_off_whole, "effect/derez/a-limb-comes-off-whole") {
    figure *body = standing_figure();
    const fx_points *rest = body->cubes.points;
    const fx_derez_front front = even_front(0.2f, 1.4f, 0, 2);
    CHECK_OK(fx_derez_spread(&front, &body->cubes, &test_error));
    for (size_t n = 0; n < body->count; n++) {
        if (place_of(rest, n).x < 0.2f) VALUE(float, rest, "release", n) = FX_FAR;
    }
    fx_derez_limb limb = fx_derez_limb_defaults();
    limb.shares = arm_shares(body);
    limb.start = FRAME;
    limb.push = fx_v3(2, 0, 0);
    CHECK_OK(fx_derez_sever(&limb, &body->cubes, &test_error));
    const size_t top = cube_near(rest, 0.35f, 1.45f, 0.05f), hand = cube_near(rest, 1.05f, 1.35f, -0.05f);
    walk self = start_walk(body, fx_derez_defaults(), 1);
    const float pushed = VALUE(fx_vec3, walk_to(&self, 5), "velocity", hand).x;
    const fx_points *poses = walk_to(&self, 33);
    const float stretch = fx_v3_distance(place_of(poses, top), place_of(poses, hand)) -
                          fx_v3_distance(place_of(rest, top), place_of(rest, hand));
    test_note("%zu of the arm's 36 cubes fall whole, at %.2f m/s outward, and stretch by %.1g m",
              self.report.fallen, (double)pushed, (double)stretch);
    CHECK(self.report.fallen == 32 && self.report.loose == 4 && fabsf(stretch) < 1e-4f);
    CHECK(place_of(poses, top).y < 0.3f && place_of(poses, hand).y < 0.3f);
    CHECK_NEAR(pushed, 2, 0.2);
    end_walk(&self);
}

/* The arm hangs over a ledge of the body, from a cube above it. */
TEST(a_pushed_limb_does_not_hook, "effect/derez/a-pushed-limb-does-not-hook") {
    float heights[2];
    for (int pushed = 0; pushed < 2; pushed++) {
        const fx_cells boxes[] = {{{0, 0, 0}, {2, 10, 2}}, {{2, 9, 0}, {6, 10, 2}}, {{2, 8, 0}, {6, 9, 2}}};
        figure *body = figure_of(boxes, 3, 0.1f);
        size_t kept = 0;
        static float shares[FIGURE_CUBES];
        for (size_t n = 0; n < body->count; n++) shares[n] = n >= 40 && n < 48 ? 1.0f : 0.0f;
        for (size_t n = 0; n < body->cubes.bond_count; n++) {
            if (shares[body->bonds[2 * n]] > 0 && body->bonds[2 * n + 1] >= 48) continue;
            memmove(body->bonds + 2 * kept++, body->bonds + 2 * n, 2 * sizeof *body->bonds);
        }
        body->cubes.bond_count = kept;
        fx_derez_limb limb = fx_derez_limb_defaults();
        limb.shares = shares;
        limb.push.z = 0.01f * (float)pushed;
        CHECK_OK(fx_derez_sever(&limb, &body->cubes, &test_error));
        walk self = start_walk(body, fx_derez_defaults(), 0);
        heights[pushed] = place_of(walk_to(&self, 14), 47).y;
        end_walk(&self);
    }
    test_note("it ends at %.2f m without a push, and at %.2f m with one", (double)heights[0],
              (double)heights[1]);
    CHECK(heights[0] > 0.9f && heights[1] < 0.3f);
}
