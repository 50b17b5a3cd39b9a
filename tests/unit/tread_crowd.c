/* Crowds: copies of a vehicle, on routes that keep them apart. */
#include "../kit.h"
#include "tread_rig.h"

static fx_traffic *crowd_of(const fx_traffic *models, fx_crowd_desc desc) {
    fx_traffic *crowd = NULL;
    CHECK_OK(fx_crowd_create(&desc, models, &crowd, &test_error));
    return crowd;
}

static fx_crowd_desc pattern_of(fx_crowd_pattern pattern, size_t count) {
    fx_crowd_desc desc = fx_crowd_defaults();
    desc.pattern = pattern;
    desc.count = count;
    return desc;
}

/* How far b's footprint lies outside a's, past the best of a's four sides. */
static float gap_past_a_side(fx_bounds box, fx_pose a, fx_pose b) {
    fx_bounds seen = fx_bounds_empty();
    for (int corner = 0; corner < 8; corner++)
        seen = fx_bounds_add(seen, fx_pose_undo(a, fx_pose_apply(b, fx_bounds_corner(box, corner))));
    return fx_maxf(fx_maxf(seen.lo.x - box.hi.x, box.lo.x - seen.hi.x),
                   fx_maxf(seen.lo.z - box.hi.z, box.lo.z - seen.hi.z));
}

/* In m; below 0, two vehicles overlap. */
static float least_gap(const fx_traffic *crowd) {
    const fx_traffic_info *info = fx_traffic_inspect(crowd);
    const fx_bounds box = info->vehicles[0].box;
    static fx_pose poses[300];
    float least = FX_FAR;
    for (int step = 0; info->start + step / 48.0 <= info->end; step++) {
        for (size_t a = 0; a < info->vehicle_count; a++) {
            poses[a] = fx_traffic_vehicle(crowd, a, info->start + step / 48.0).pose;
            for (size_t b = 0; b < a; b++) {
                if (fx_v3_distance(poses[a].position, poses[b].position) > 2 * (box.hi.z - box.lo.z))
                    continue;
                least = fx_minf(least, fx_maxf(gap_past_a_side(box, poses[a], poses[b]),
                                               gap_past_a_side(box, poses[b], poses[a])));
            }
        }
    }
    return least;
}

TEST(crowd_apart, "unit/tread/crowd/apart") {
    fx_traffic *model = rig_traffic(rig_plain(0));
    for (int pattern = FX_CROWD_RACE; pattern <= FX_CROWD_DERBY; pattern++) {
        float least = FX_FAR;
        for (uint32_t seed = 0; seed < (test_is_long() ? 24u : 1u); seed++) {
            fx_crowd_desc desc = pattern_of((fx_crowd_pattern)pattern, seed == 23 ? 300 : 14);
            desc.seed = seed;
            desc.size = seed % 3 == 1 ? 0.75f : seed % 3 == 2 ? 2 : 1;
            desc.drift = seed % 4 == 3 ? 0 : seed % 2 ? 1 : 0.8f;
            desc.duration = seed == 22 ? 300 : 15;
            fx_traffic *crowd = crowd_of(model, desc);
            least = fx_minf(least, least_gap(crowd));
            fx_traffic_destroy(crowd);
        }
        test_note("%s: the least gap is %.2f m", pattern == FX_CROWD_RACE ? "race" : "derby", (double)least);
        CHECK(least > 0.05f);
        CHECK_BELOW(least, 2.5); /* and yet they are a crowd */
    }
    fx_traffic_destroy(model);
}

TEST(crowd_derby, "unit/tread/crowd/derby") {
    fx_traffic *model = rig_traffic(rig_plain(5));
    fx_crowd_desc desc = pattern_of(FX_CROWD_DERBY, 14);
    desc.centre = fx_v3(30, 0, -20);
    desc.start = 2;
    desc.lead_in = 3;
    desc.duration = 8;
    desc.speed = 8;
    fx_traffic *crowd = crowd_of(model, desc);
    const fx_traffic_info *info = fx_traffic_inspect(crowd);
    CHECK(info->start == -1 && info->end == 10 && info->ground_is_flat);
    const double entry = 2 + FX_DERBY_ENTRY * 4.2 / 8;
    const fx_motion hero = fx_traffic_vehicle(crowd, 0, entry);
    CHECK_BELOW(hypotf(hero.pose.position.x - 30, hero.pose.position.z + 20), 0.05);
    CHECK(hero.velocity.x > 7);
    const fx_wheel_state rear = fx_traffic_wheel(crowd, RIG_RL, entry);
    CHECK(fabsf(rear.slip_angle) > 0.3f && rear.slip_ratio > 0.3f);
    int crossers = 0;
    for (size_t v = 0; v < info->vehicle_count; v++) {
        float nearest = FX_FAR;
        for (int step = 0; step < 160; step++) {
            const fx_vec3 place = fx_traffic_vehicle(crowd, v, 2 + step / 20.0).pose.position;
            CHECK_BELOW((place.x - 30 + place.z + 20) / sqrt(2), 1.15 * 4.2); /* the camera's side is clear */
            nearest = fx_minf(nearest, fx_v3_distance(place, desc.centre));
        }
        crossers += nearest < 3;
    }
    test_note("%d of 14 cross the centre", crossers);
    CHECK(crossers >= 4);
    fx_traffic_destroy(crowd);
    fx_traffic_destroy(model);
}

TEST(crowd_copies, "unit/tread/crowd/copies") {
    rig *r = rig_plain(5);
    r->cars[1].start = fx_d3(20, 0, 0);
    rig_add_car(r, 1);
    fx_traffic *models = rig_traffic(r), *few = crowd_of(models, pattern_of(FX_CROWD_DERBY, 3));
    fx_traffic *many = crowd_of(models, pattern_of(FX_CROWD_DERBY, 7));
    fx_traffic_destroy(models);
    const fx_traffic_info *info = fx_traffic_inspect(many);
    CHECK(info->vehicle_count == 7 && info->wheel_count == 28 && info->piece_count == 35);
    CHECK(info->pieces[0].triangles == info->pieces[3].triangles && info->pieces[3].vehicle == 6);
    for (size_t p = 0; p < info->piece_count; p++) { /* a tyre's own origin is its hub */
        const fx_piece *piece = &info->pieces[p];
        if (piece->wheel == FX_NO_WHEEL) continue;
        const fx_affine place = fx_traffic_piece(many, p, 1.3);
        const fx_vec3 hub = fx_v3_from(fx_affine_point(&place, fx_d3(0, 0, 0)));
        CHECK(info->wheels[piece->wheel].vehicle == piece->vehicle);
        CHECK_BELOW(fx_v3_distance(hub, fx_traffic_wheel(many, piece->wheel, 1.3).pose.position), 0.03);
    }
    for (size_t v = 0; v < 3; v++) {
        const fx_vec3 a = fx_traffic_vehicle(few, v, 1.3).pose.position;
        CHECK(fx_v3_distance(a, fx_traffic_vehicle(many, v, 1.3).pose.position) == 0);
    }
    fx_wake *wake = rig_wake(many, 0.2f, true);
    fx_scene scene;
    CHECK_OK(fx_wake_scene(wake, NULL, 1, 1.0f / 24, &scene, &test_error));
    CHECK(scene.collider_count == 36);
    CHECK(scene.colliders[0].region.shape.field == scene.colliders[6].region.shape.field);
    fx_wake_destroy(wake);
    fx_traffic_destroy(few);
    fx_traffic_destroy(many);
}

TEST(crowd_refusals, "unit/tread/crowd/refusals") {
    kit_heap heap = {0};
    rig *r = rig_plain(0);
    r->desc.host = kit_host(&heap);
    fx_traffic *model = rig_traffic(r), *crowd = NULL;
    fx_crowd_desc desc = pattern_of(FX_CROWD_DERBY, 0);
    CHECK_FAILS(fx_crowd_create(&desc, model, &crowd, &test_error), "count");
    desc.count = FX_CROWD_LIMIT;
    desc.duration = 1e4;
    CHECK_FAILS(fx_crowd_create(&desc, model, &crowd, &test_error), "too many keys");
    desc = pattern_of(FX_CROWD_DERBY, 2);
    desc.size = NAN;
    CHECK_FAILS(fx_crowd_create(&desc, model, &crowd, &test_error), "size");
    desc.size = 1;
    desc.duration = 0.2;
    const size_t live = heap.live;
    for (size_t call = 1; !crowd; call++) {
        heap.refuse = heap.calls + call;
        const fx_status status = fx_crowd_create(&desc, model, &crowd, &test_error);
        CHECK(status == FX_OK || (status == FX_OUT_OF_MEMORY && heap.live == live));
    }
    fx_traffic_destroy(crowd);
    fx_traffic_destroy(model);
    CHECK(heap.live == 0);
}

/* A window over a few tiles merges their triangles, and one over many goes through them all. */
TEST(crowd_marks, "unit/tread/crowd/marks") {
    enum { WHOLE = 256, PART = 64, CORNER = 70 };
    fx_traffic *model = rig_traffic(rig_plain(0)), *crowd = crowd_of(model, pattern_of(FX_CROWD_DERBY, 6));
    fx_ribbons_desc tracing = fx_ribbons_defaults();
    tracing.traffic = crowd;
    fx_mesh *ribbons = NULL;
    CHECK_OK(fx_ribbons_create(&tracing, &ribbons, &test_error));
    fx_marks_desc desc = fx_marks_defaults();
    desc.ribbons = ribbons;
    desc.texel_size = 0.04f;
    desc.tile_size = 32;
    desc.border = 2;
    fx_marks *marks = NULL;
    CHECK_OK(fx_marks_create(&desc, &marks, &test_error));
    static float whole[FX_SIGNAL_COUNT][WHOLE][WHOLE], part[FX_SIGNAL_COUNT][PART][PART];
    CHECK_OK(fx_marks_bake(marks, (fx_mark_window){-100, -100, WHOLE, WHOLE}, 4, whole[0][0], &test_error));
    CHECK_OK(fx_marks_bake(marks, (fx_mark_window){CORNER - 100, CORNER - 100, PART, PART}, 4, part[0][0],
                           &test_error));
    int marked = 0;
    for (int k = 0; k < FX_SIGNAL_COUNT * PART * PART; k++) {
        const int signal = k / (PART * PART), j = k / PART % PART, i = k % PART;
        CHECK(part[signal][j][i] == whole[signal][CORNER + j][CORNER + i]);
        marked += signal == FX_SIGNAL_PRESENCE && part[signal][j][i] > 0;
    }
    CHECK(marked > 500);
    fx_marks_destroy(marks);
    fx_mesh_destroy(ribbons);
    fx_traffic_destroy(crowd);
    fx_traffic_destroy(model);
}
