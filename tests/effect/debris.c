/* A car's emitters, as stones in the rigid solver. */
#include "../sand_kit.h"
#include "../unit/tread_rig.h"

#define STONES_IN_AREA 40 /* for each m^2 of tread that slides */

typedef struct road {
    fx_traffic *traffic;
    fx_wake *wake;
    fx_rbd *rbd;
    fx_debris debris;
    int frame;
    fx_rbd_report report;
} road;

static road open_road(rig *r) {
    road made = {.traffic = rig_traffic(r), .debris = fx_debris_defaults()};
    fx_wake_desc sampling = fx_wake_defaults();
    sampling.cell_size = 0.1f;
    sampling.bodies = false;
    sampling.ground_friction = 0.8f;
    CHECK_OK(fx_wake_create(&sampling, made.traffic, &made.wake, &test_error));
    fx_rbd_desc desc = fx_rbd_defaults();
    desc.max_step = 1.0f / 120;
    CHECK_OK(fx_rbd_create(&desc, &made.rbd, &test_error));
    CHECK_OK(fx_debris_add_forms(made.rbd, &made.debris.first_form, &test_error));
    return made;
}

static void drive_on(road *on, int frames, float stones_in_area) {
    fx_dust source = fx_dust_defaults();
    source.rolling = 0;
    source.slipping = source.sideways = source.braking = 1;
    source.particles = stones_in_area;
    for (; frames > 0; frames--, on->frame++) {
        fx_scene scene;
        CHECK_OK(fx_wake_scene(on->wake, &source, on->frame / 24.0, SAND_FRAME, &scene, &test_error));
        CHECK_OK(fx_rbd_step(on->rbd, &scene, SAND_FRAME, &on->report, &test_error));
        CHECK_OK(
            fx_debris_throw(&on->debris, on->rbd, &scene, on->frame / 24.0, SAND_FRAME, NULL, &test_error));
    }
}

static void close_road(road *done) {
    fx_rbd_destroy(done->rbd);
    fx_wake_destroy(done->wake);
    fx_traffic_destroy(done->traffic);
}

/* It goes along z at 5 m/s, and its rear treads are faster by `slip`. */
static rig *slipping(double slip) {
    rig *r = rig_plain(5);
    r->cars[0].treads[RIG_RL] = r->cars[0].treads[RIG_RR] = 5 + slip;
    return r;
}

TEST(debris_amount, "effect/debris/the-amount-follows-slip") {
    for (int slip = 0; slip <= 12; slip += 4) {
        road on = open_road(slipping(slip));
        drive_on(&on, 12, STONES_IN_AREA);
        const size_t stones = fx_points_count(fx_rbd_bodies(on.rbd));
        const double asked =
            STONES_IN_AREA * 2 * RIG_WIDTH * fmax((double)slip - fx_dust_defaults().threshold, 0) / 2;
        test_note("slip %2d m/s: %zu stones of %.0f asked", slip, stones, asked);
        CHECK_NEAR(stones, asked, 0.1 * asked);
        close_road(&on);
    }
}

/* The cosine, along the ground, from the stones' mean velocity to that of a rear tread's underside. */
static float agreement(const char *what, rig *r) {
    road on = open_road(r);
    drive_on(&on, 2, 10 * STONES_IN_AREA);
    const fx_vec3 tread = fx_traffic_wheel(on.traffic, RIG_RL, SAND_FRAME).slip_velocity,
                  mean = point_mean(fx_rbd_bodies(on.rbd), "velocity");
    test_note("%s: the tread slides at (%+.1f, %+.1f) m/s, and stones fly at (%+.1f, %+.1f), rising at %.1f",
              what, tread.x, tread.z, mean.x, mean.z, mean.y);
    CHECK(mean.y > 0);
    close_road(&on);
    return fx_v3_dot(fx_v3_unit(tread), fx_v3_unit(fx_v3(mean.x, 0, mean.z)));
}

TEST(debris_direction, "effect/debris/the-direction-follows-the-tread") {
    CHECK(agreement("wheelspin", slipping(8)) > 0.98f);
    CHECK(agreement("locked", slipping(-5)) > 0.98f);
    rig *r = rig_plain(10);
    r->cars[0].drift = 0.6;
    for (int w = 0; w < 4; w++) r->cars[0].treads[w] = 10 * cos(0.6);
    CHECK(agreement("drifting", r) > 0.95f);
}

static void check_variety(const fx_points *stones, const fx_debris *debris) {
    float least = FX_FAR, most = 0, spin = 0;
    unsigned shapes = 0;
    for (size_t i = 0; i < fx_points_count(stones); i++) {
        const float scale = *(const float *)fx_column_at(fx_points_find(stones, "scale"), i, 0);
        least = fx_minf(least, scale);
        most = fx_maxf(most, scale);
        spin = fx_maxf(spin, fx_v3_length(point_vector(stones, "angular_velocity", i)));
        shapes |= 1u << (*(const uint32_t *)fx_column_at(fx_points_find(stones, "form"), i, 0) -
                         debris->first_form);
    }
    CHECK(shapes == (1u << FX_DEBRIS_SHAPES) - 1 && spin > 10);
    CHECK(most > 2 * least && most <= debris->size_range * least);
}

TEST(debris_rest, "effect/debris/stones-come-to-rest-on-the-ground") {
    road on = open_road(slipping(8));
    drive_on(&on, test_is_long() ? 48 : 8, STONES_IN_AREA);
    check_variety(fx_rbd_bodies(on.rbd), &on.debris);
    const int last_birth = on.frame;
    do drive_on(&on, 1, 0);
    while (on.report.awake > 0 && on.frame < last_birth + 120);
    const fx_points *stones = fx_rbd_bodies(on.rbd);
    float lowest = FX_FAR, highest = 0;
    for (size_t i = 0; i < fx_points_count(stones); i++) {
        const float height = point_vector(stones, "position", i).y /
                             *(const float *)fx_column_at(fx_points_find(stones, "scale"), i, 0);
        lowest = fx_minf(lowest, height);
        highest = fx_maxf(highest, height);
    }
    test_note("%zu of %zu stones are awake %.1f s after the last; centres are %.2f to %.2f lengths up",
              on.report.awake, on.report.bodies, (on.frame - last_birth) / 24.0, lowest, highest);
    CHECK(on.report.awake == 0);
    CHECK(lowest > 0.08f && highest < 1);
    close_road(&on);
}
