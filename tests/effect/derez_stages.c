/* Later stages, which run from the cached poses of the one before. */
#include "../derez_kit.h"

enum { FRAMES = 24 };

typedef struct stage_cache {
    fx_points *cubes;
    kit_tape frames[FRAMES + 1];
    fx_derez_report report;
} stage_cache;

static void cache_frame(stage_cache *cache, int frame, const fx_derez *derez) {
    const fx_stream stream = kit_stream(&cache->frames[frame]);
    CHECK_OK(fx_points_save(fx_derez_poses(derez), &stream, &test_error));
}

static fx_points *cached(stage_cache *cache, int frame) {
    const fx_stream stream = kit_stream(&cache->frames[frame]);
    fx_points *poses;
    cache->frames[frame].at = 0;
    CHECK_OK(fx_points_load(&stream, NULL, &poses, &test_error));
    return poses;
}

static void free_cache(stage_cache *cache) {
    for (int frame = 0; frame <= FRAMES; frame++) io_bytes_free(&cache->frames[frame].bytes);
    fx_points_destroy(cache->cubes);
}

/* A few cubes that are well apart are thrown off a turning body, and fall. */
static void run_first(stage_cache *cache, float gravity) {
    const int count = test_is_long() ? 12 : 3;
    fx_cells boxes[12];
    for (int n = 0; n < count; n++) boxes[n] = (fx_cells){{3 * n + 2, 8, 0}, {3 * n + 3, 9, 1}};
    figure *body = figure_of(boxes, (size_t)count, 0.2f);
    cache->cubes = body->cubes.points;
    for (size_t n = 0; n < body->count; n++) VALUE(float, cache->cubes, "release", n) = 2 * FRAME;
    fx_derez_matter matter = fx_derez_matter_defaults();
    for (size_t n = 0; n < body->count; n++)
        VALUE(float, cache->cubes, "delay", n) = matter.delay * (0.3f + 0.5f * fx_random(1, n));
    fx_derez_desc desc = fx_derez_defaults();
    desc.cubes = body->cubes;
    desc.gravity.y = -gravity;
    fx_derez *derez = NULL;
    for (int frame = 0; frame <= FRAMES; frame++) {
        fx_points *guide = moved_poses(cache->cubes, fx_v3(0, 1, 0), fx_v3(0, 0.3f, 0), FRAME * (float)frame);
        CHECK_OK(frame ? step_on_ground(derez, guide, FRAME, &cache->report)
                       : fx_derez_create(&desc, guide, &derez, &test_error));
        cache_frame(cache, frame, derez);
        fx_points_destroy(guide);
    }
    fx_derez_destroy(derez);
}

static void run_later(stage_cache *cache, stage_cache *before, int stage, float gravity) {
    fx_derez_matter matter = fx_derez_matter_defaults();
    matter.delay = 0.1f;
    fx_derez_desc desc = fx_derez_defaults();
    desc.stage = stage;
    desc.parents = before->cubes;
    desc.cubes.points = cache->cubes = children_of(before->cubes, &matter);
    desc.gravity.y = -gravity;
    fx_derez *derez = NULL;
    for (int frame = 0; frame <= FRAMES; frame++) {
        fx_points *guide = cached(before, frame);
        CHECK_OK(frame ? step_on_ground(derez, guide, FRAME, &cache->report)
                       : fx_derez_create(&desc, guide, &derez, &test_error));
        cache_frame(cache, frame, derez);
        kit_tape again = {0};
        const fx_stream stream = kit_stream(&again);
        CHECK_OK(fx_points_save(guide, &stream, &test_error));
        CHECK(kit_same_bytes(&again, &before->frames[frame]));
        io_bytes_free(&again.bytes);
        fx_points_destroy(guide);
    }
    fx_derez_destroy(derez);
}

typedef struct switch_errors {
    float following;       /* m from where its parent has it */
    float place, velocity; /* m and m/s from free flight, over the frame in which it is released */
    float parting;         /* m/s from its parent's own velocity there, over the four frames after */
    int first, last;       /* frames in which any was released */
} switch_errors;

static void compare_child(const stage_cache *cache, const stage_cache *before, fx_points *const *poses,
                          size_t n, int stage, int frame, switch_errors *errors) {
    const fx_points *parents = poses[0], *was = poses[1], *now = poses[2];
    const fx_vec3 arm = fx_quat_rotate(VALUE(fx_quat, parents, "orientation", n / 8),
                                       fx_v3_sub(place_of(cache->cubes, n), place_of(before->cubes, n / 8)));
    const fx_vec3 carried = fx_v3_add(VALUE(fx_vec3, parents, "velocity", n / 8),
                                      fx_v3_cross(VALUE(fx_vec3, parents, "angular_velocity", n / 8), arm));
    const fx_vec3 velocity = VALUE(fx_vec3, now, "velocity", n),
                  fallen = fx_v3_madd(VALUE(fx_vec3, was, "velocity", n), fx_v3(0, -RBD_GRAVITY, 0), FRAME);
    const float since = FRAME * (float)frame - VALUE(float, cache->cubes, "release", n);
    if (fabsf(since - FRAME) > FRAME) CHECK((VALUE(int32_t, now, "stage", n) == stage) == (since > 0));
    if (VALUE(int32_t, now, "stage", n) < stage) {
        CHECK(VALUE(int32_t, now, "stage", n) == VALUE(int32_t, parents, "stage", n / 8));
        errors->following = fmaxf(errors->following,
                                  fx_v3_distance(place_of(now, n), fx_v3_add(place_of(parents, n / 8), arm)));
        return;
    }
    if (since < 4 * FRAME) errors->parting = fmaxf(errors->parting, fx_v3_distance(velocity, carried));
    if (VALUE(int32_t, was, "stage", n) == stage) return;
    const fx_vec3 flown =
        fx_v3_madd(place_of(was, n), fx_v3_add(VALUE(fx_vec3, was, "velocity", n), fallen), FRAME / 2);
    errors->place = fmaxf(errors->place, fx_v3_distance(place_of(now, n), flown));
    errors->velocity = fmaxf(errors->velocity, fx_v3_distance(velocity, fallen));
    errors->first = errors->first ? errors->first : frame;
    errors->last = frame;
}

TEST(stages, "effect/stages") {
    static stage_cache caches[3];
    memset(caches, 0, sizeof caches);
    run_first(&caches[0], RBD_GRAVITY);
    for (int stage = 2; stage <= 3; stage++) {
        stage_cache *cache = &caches[stage - 1], *before = cache - 1;
        run_later(cache, before, stage, RBD_GRAVITY);
        switch_errors errors = {0};
        for (int frame = 1; frame <= FRAMES; frame++) {
            fx_points *poses[] = {cached(before, frame), cached(cache, frame - 1), cached(cache, frame)};
            for (size_t n = 0; n < fx_points_count(cache->cubes); n++)
                compare_child(cache, before, poses, n, stage, frame, &errors);
            for (size_t n = 0; n < fx_points_count(cache->cubes) && frame == FRAMES; n++)
                CHECK_NEAR(place_of(poses[2], n).y, 0.27, 0.25);
            for (int n = 0; n < 3; n++) fx_points_destroy(poses[n]);
        }
        test_note("stage %d: jumps of %.1e m and %.1e m/s; children part at %.3f m/s", stage, errors.place,
                  errors.velocity, errors.parting);
        CHECK(cache->report.loose == fx_points_count(caches[0].cubes) * (stage == 2 ? 8 : 64) &&
              errors.last > errors.first);
        CHECK_BELOW(errors.following, 1e-5);
        CHECK_BELOW(errors.place, 1e-3);
        CHECK_BELOW(errors.velocity, 1e-3);
        CHECK_BELOW(errors.parting, 0.02);
    }
    for (int stage = 0; stage < 3; stage++) free_cache(&caches[stage]);
}

/* Cubes that split where they stand, packed on the ground, stay as they are. */
TEST(packed, "effect/stages/children-do-not-burst-from-a-stack") {
    const int side = test_is_long() ? 4 : 2;
    figure *body = figure_of(&(fx_cells){{0, 0, 0}, {side, 2, side}}, 1, 0.2f);
    for (size_t n = 0; n < body->count; n++) VALUE(float, body->cubes.points, "release", n) = 0;
    walk self = start_walk(body, fx_derez_defaults(), 0);
    const fx_derez_matter matter = fx_derez_matter_defaults();
    fx_derez_desc desc = fx_derez_defaults();
    desc.stage = 2;
    desc.parents = body->cubes.points;
    desc.cubes.points = children_of(desc.parents, &matter);
    fx_derez *second;
    fx_derez_report report;
    CHECK_OK(fx_derez_create(&desc, fx_derez_poses(self.derez), &second, &test_error));
    float fastest = 0;
    for (int frame = 1; frame <= 54; frame++) {
        CHECK_OK(step_on_ground(second, walk_to(&self, frame), FRAME, &report));
        if (frame > 3) fastest = fmaxf(fastest, report.world.max_speed);
    }
    float moved = 0;
    for (size_t n = 0; n < report.loose; n++)
        moved =
            fmaxf(moved, fx_v3_distance(place_of(fx_derez_poses(second), n), place_of(desc.cubes.points, n)));
    test_note("at most %.2f m/s, and %.0f mm from their places", fastest, 1000 * moved);
    CHECK(report.loose == 8 * body->count && report.world.awake == 0);
    CHECK_BELOW(fastest, 0.4);
    CHECK_BELOW(moved, 0.02);
    fx_derez_destroy(second);
    fx_points_destroy(desc.cubes.points);
    end_walk(&self);
}
