/* The shape of a tyre: its profile and its contact patch. */
#include "tread_rig.h"

/* Flat on its left, and with a shoulder on its right. */
static void add_lopsided_car(rig *r, uint32_t sides, double knobs, float camber) {
    const double section[6][2] = {{-0.12, 0.2}, {-0.12, 0.26}, {-0.06, 0.33},
                                  {0.06, 0.33}, {0.12, 0.315}, {0.12, 0.2}};
    for (int wheel = 0; wheel < 4; wheel++) {
        rig_part(r, wheel);
        rig_lathe(r, rig_move(0, 0, 0, fx_v3(0, 0, camber)), section, 6, sides, knobs);
    }
    rig_add_body(r, 0);
}

TEST(tyre_profiles, "unit/tread/profiles") {
    const double expected[FX_PROFILE_POINTS] = {0.315, 0.3225, 0.33, 0.33, 0.33, 0.33, 0.33, 0.295, 0.26};
    for (int way = 0; way < 4; way++) {
        rig *r = rig_empty(0);
        r->desc.end = 0;
        r->desc.forward = fx_v3(0, 0, way == 3 ? -1 : 1);
        add_lopsided_car(r, way == 0 ? 8 : 40, way == 1 ? 0.06 : 0, way == 2 ? 0.2f : 0);
        fx_traffic *traffic = rig_traffic(r);
        const fx_wheel *wheel = &fx_traffic_inspect(traffic)->wheels[RIG_RL];
        CHECK_NEAR(wheel->overall_width, 0.24, 1e-3);
        for (int i = 0; i < FX_PROFILE_POINTS; i++)
            CHECK_NEAR(wheel->profile[i], expected[way == 3 ? FX_PROFILE_POINTS - 1 - i : i], 3e-3);
        fx_traffic_destroy(traffic);
    }
}

TEST(tyre_patches, "unit/tread/contact-patches") {
    const double squashes[3] = {0, 0.1, 0.25};
    for (int i = 0; i < 3; i++) {
        rig *r = rig_plain(7);
        r->keys = RIG_POINT_CACHE;
        r->squash = squashes[i];
        fx_traffic *traffic = rig_traffic(r);
        CHECK_NEAR(fx_traffic_inspect(traffic)->wheels[RIG_RL].radius, RIG_RADIUS, 0.01 * RIG_RADIUS);
        double kept = 1 - fmax(squashes[i], 0.01);
        for (int frame = 0; frame <= 72; frame++) {
            fx_wheel_state state = fx_traffic_wheel(traffic, RIG_RL, frame / 24.0);
            CHECK_NEAR(state.patch_length, 2 * RIG_RADIUS * sqrt(1 - kept * kept), 5e-3);
            CHECK_NEAR(state.pose.position.y, RIG_RADIUS, 0.01 * RIG_RADIUS);
            CHECK_NEAR(state.slip_ratio, 0, 0.01);
        }
        fx_traffic_destroy(traffic);
    }
    rig *r = rig_plain(7);
    r->cars[0].hop = 0.5;
    r->cars[0].hop_time = 0.64;
    fx_traffic *traffic = rig_traffic(r);
    CHECK(fx_traffic_wheel(traffic, 0, 1.3).patch_length == 0);
    fx_traffic_destroy(traffic);
}
