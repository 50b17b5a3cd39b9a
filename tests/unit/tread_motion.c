/* Spin, ground and driving. */
#include "tread_rig.h"

static double worst_contact(const rig *r, const fx_traffic *traffic, bool grounded) {
    double worst = 0;
    for (int i = 0; i < 4 * 145; i++) {
        int wheel = i % 4, tick = i / 4;
        fx_wheel_state state = fx_traffic_wheel(traffic, (size_t)wheel, tick / 48.0);
        CHECK(!grounded || state.load == 1);
        worst = fmax(worst, fx_v3_distance(state.contact, rig_contact(r, wheel, tick / 48.0)));
    }
    return worst;
}

static fx_bvh *bvh_of(fx_triangles triangles) {
    fx_bvh_desc desc = fx_bvh_defaults();
    desc.triangles = triangles;
    desc.inside = FX_INSIDE_BELOW;
    fx_bvh *bvh = NULL;
    CHECK_OK(fx_bvh_create(&desc, &bvh, &test_error));
    return bvh;
}

static fx_bvh *hills_of(const rig_car *car) {
    static fx_vec3 points[400];
    static uint32_t indices[3 * 398];
    for (uint32_t i = 0; i < 400; i++) {
        double x = i % 2 ? 30 : -30, z = 0.25 * (i >> 1) - 8;
        points[i] = fx_v3_from(fx_d3(x, rig_height(car, x, z), z));
        const uint32_t corners[3] = {i, i % 2 ? i + 1 : i + 2, i % 2 ? i + 2 : i + 1};
        if (i < 398) memcpy(&indices[3 * i], corners, sizeof corners);
    }
    return bvh_of(fx_triangles_of(points, 400, indices, 398));
}

TEST(fast_wheel, "unit/tread/362-degrees-a-frame") {
    for (int keys = RIG_EXACT; keys <= RIG_POINT_CACHE; keys++) {
        rig *r = rig_plain(50);
        r->keys = (rig_keys)keys;
        r->cars[0].weave = 0.05;
        fx_traffic *traffic = rig_traffic(r);
        for (int tick = 0; tick < 4 * 16 * 8; tick++) {
            double time = 1 + (tick >> 2) / (16.0 * 24);
            fx_wheel_state state = fx_traffic_wheel(traffic, (size_t)tick % 4, time);
            CHECK_NEAR(state.spin, 50 * time / RIG_RADIUS, 0.01);
            CHECK_BELOW(fabsf(state.slip_ratio), 0.01);
            fx_affine pose = fx_traffic_piece(traffic, (size_t)tick % 4, time);
            if (keys == RIG_POINT_CACHE) pose = rig_then(rig_pose(r, (size_t)tick % 4, 0), pose);
            fx_vec3 top = fx_v3_from(fx_affine_point(&pose, fx_d3(0, RIG_RADIUS, 0)));
            CHECK_NEAR(fx_v3_distance(top, state.pose.position), RIG_RADIUS, 0.001 * RIG_RADIUS);
        }
        fx_traffic_destroy(traffic);
    }
}

TEST(keyed_angles, "unit/tread/subframes-settle-what-keys-cannot") {
    rig *r = rig_plain(5);
    r->cars[0].change_time = 1;
    r->cars[0].change = 60; /* a jump of 434 degrees a frame */
    fx_traffic *traffic = rig_traffic(r);
    CHECK_NEAR(fx_traffic_wheel(traffic, RIG_RL, 23.0 / 24).slip_ratio, 0, 0.01);
    CHECK_NEAR(fx_traffic_wheel(traffic, RIG_RL, 25.0 / 24).slip_ratio, 12, 0.01);
    fx_traffic_destroy(traffic);
}

TEST(sudden_lock, "unit/tread/aliased-keys-that-lock") {
    rig *r = rig_plain(35); /* 253 degrees a frame, and then none */
    r->keys = RIG_QUATERNIONS;
    r->cars[0].change_time = 1.5;
    r->cars[0].change = -35;
    fx_traffic *traffic = rig_traffic(r);
    CHECK_NEAR(fx_traffic_wheel(traffic, RIG_RL, 35.0 / 24).slip_ratio, 0, 0.01);
    CHECK_NEAR(fx_traffic_wheel(traffic, RIG_RL, 37.0 / 24).slip_ratio, -1, 0.01);
    fx_traffic_destroy(traffic);
}

TEST(fast_skid, "unit/tread/a-skid-at-a-turn-a-frame") {
    rig *r = rig_plain(50);
    r->cars[0].treads[RIG_RL] = 0;
    fx_traffic *traffic = rig_traffic(r);
    CHECK_NEAR(fx_traffic_wheel(traffic, RIG_RL, 1).slip_ratio, -1, 0.01);
    fx_traffic_destroy(traffic);
}

TEST(soft_tyres, "unit/tread/squashed-tyres") {
    rig *r = rig_plain(7);
    r->keys = RIG_POINT_CACHE;
    r->squash = 0.1;
    fx_traffic *traffic = rig_traffic(r);
    CHECK(fx_traffic_inspect(traffic)->ground_is_flat);
    for (int frame = 0; frame <= 72; frame++) {
        fx_wheel_state state = fx_traffic_wheel(traffic, RIG_RL, frame / 24.0);
        CHECK_NEAR(state.slip_ratio, 0, 0.02);
        CHECK_NEAR(state.contact.y, 0.1 * RIG_RADIUS, 0.01);
    }
    fx_traffic_destroy(traffic);
}

TEST(ranges, "unit/tread/range-ends-between-frames") {
    rig *r = rig_plain(10);
    r->desc.start = 1000.0 / 24;
    r->desc.end = 1010.4 / 24;
    r->desc.origin.z = 400;
    fx_traffic *traffic = rig_traffic(r);
    fx_wheel_state last = fx_traffic_wheel(traffic, 0, r->desc.end),
                   later = fx_traffic_wheel(traffic, 0, 1e6);
    CHECK_NEAR(last.speed, 10, 1e-3);
    CHECK_NEAR(last.slip_ratio, 0, 1e-3);
    CHECK(later.speed == 0 && !later.has_slip);
    CHECK_BELOW(fx_v3_distance(later.contact, rig_contact(r, 0, r->desc.end)), 1e-3);
    CHECK(fx_traffic_wheel(traffic, 4, 0).load == 0 && fx_traffic_wheel(traffic, 0, NAN).speed == 0);
    fx_traffic_destroy(traffic);
}

TEST(far_away, "unit/tread/10-km-out") {
    rig *r = rig_plain(9);
    r->cars[0].turn_rate = 0.7;
    fx_traffic *home = rig_traffic(r);
    r->desc.origin = r->cars[0].start = fx_d3(10000.3, 700, -10000.7);
    fx_traffic *away = rig_traffic(r);
    for (int tick = 0; tick < 100; tick++) {
        fx_wheel_state a = fx_traffic_wheel(home, 2, tick * 0.03), b = fx_traffic_wheel(away, 2, tick * 0.03);
        CHECK_BELOW(fx_v3_distance(a.contact, b.contact), 1e-5);
        CHECK_BELOW(fx_v3_distance(a.slip_velocity, b.slip_velocity), 1e-3);
    }
    fx_traffic_destroy(home);
    fx_traffic_destroy(away);
}

TEST(given_hills, "unit/tread/given-ground") {
    rig *r = rig_plain(10);
    r->cars[0].hills = 0.8;
    r->cars[0].bank = 0.3;
    fx_bvh *ground = hills_of(&r->cars[0]);
    r->desc.ground = ground;
    fx_traffic *traffic = rig_traffic(r);
    CHECK_BELOW(worst_contact(r, traffic, true), 0.005);
    fx_wheel_state state = fx_traffic_wheel(traffic, 0, 1);
    CHECK_BELOW(fx_v3_distance(state.normal, rig_normal(&r->cars[0], state.contact.z)), 0.01);
    CHECK(!fx_traffic_inspect(traffic)->ground_is_flat && fx_traffic_inspect(traffic)->ground.count == 0);
    fx_traffic_destroy(traffic);

    r->cars[0].hop = r->cars[0].hop_time = 1;
    traffic = rig_traffic(r);
    CHECK(fx_traffic_wheel(traffic, 0, 1.5).load == 0 && fx_traffic_wheel(traffic, 0, 2.1).load == 1);
    fx_traffic_destroy(traffic);
    fx_bvh_destroy(ground);
}

TEST(implied_hills, "unit/tread/implied-hills") {
    for (int speed = 4; speed <= 16; speed += 6) { /* at 16 m/s, crests pull more than gravity could */
        rig *r = rig_plain(speed);
        r->cars[0].hills = 0.8;
        r->cars[0].bank = 0.2;
        fx_traffic *traffic = rig_traffic(r);
        CHECK(!fx_traffic_inspect(traffic)->ground_is_flat);
        CHECK_BELOW(worst_contact(r, traffic, true), 0.005);
        fx_bvh *ground = bvh_of(fx_traffic_inspect(traffic)->ground);
        for (int tick = 0; tick < 100; tick++) {
            fx_vec3 contact = rig_contact(r, tick % 4, tick * 0.03),
                    beside = fx_v3_add(contact, fx_v3(5, 20, 0));
            fx_hit hit = fx_bvh_nearest(ground, 0, contact, 0.01f);
            CHECK(hit.found && hit.normal.y > 0.9f);
            CHECK(fx_bvh_cast(ground, 0, beside, fx_v3(beside.x, -20, beside.z)).found);
        }
        fx_bvh_destroy(ground);
        fx_traffic_destroy(traffic);
    }
}

TEST(jumps, "unit/tread/jumps-are-not-hills") {
    const double hops[4][3] = {
        {12, 1.0, 0.903}, {12, 1.0, 1.6}, {25, 0.6, 0.7}, {0, 0.5, 0.8}}; /* m/s, m, s */
    for (int i = 0; i < 4; i++) {
        rig *r = rig_plain(hops[i][0]);
        r->cars[0].start.y = 2;
        r->cars[0].hop = hops[i][1];
        r->cars[0].hop_time = hops[i][2];
        fx_traffic *traffic = rig_traffic(r);
        CHECK(fx_traffic_inspect(traffic)->ground_is_flat);
        CHECK_NEAR(fx_traffic_inspect(traffic)->ground_height, 2, 1e-3);
        CHECK_BELOW(worst_contact(r, traffic, false), 1e-3);
        fx_wheel_state top = fx_traffic_wheel(traffic, RIG_RR, 1 + hops[i][2] / 2);
        CHECK(top.load == 0 && fx_traffic_wheel(traffic, RIG_RR, 0.9).load == 1);
        CHECK_NEAR(top.clearance, hops[i][1], 0.01);
        fx_traffic_destroy(traffic);
    }
}

TEST(jump_in_hills, "unit/tread/a-jump-among-hills") {
    rig *r = rig_plain(10);
    r->cars[0].hills = 0.2;
    r->cars[0].hop = 0.8;
    r->cars[0].hop_time = 0.8;
    fx_traffic *traffic = rig_traffic(r);
    CHECK(!fx_traffic_inspect(traffic)->ground_is_flat);
    for (size_t w = 0; w < 4; w++) {
        CHECK(fx_traffic_wheel(traffic, w, 1.4).load == 0);
        CHECK(fx_traffic_wheel(traffic, w, 0.6).load == 1 && fx_traffic_wheel(traffic, w, 2.3).load == 1);
    }
    fx_traffic_destroy(traffic);
}

static void drive(fx_traffic *traffic, const fx_waypoint *points, size_t count) {
    fx_route route = fx_route_defaults();
    route.points = points;
    route.point_count = count;
    CHECK_OK(fx_traffic_drive(traffic, 0, &route, &test_error));
}

TEST(drive_circle, "unit/tread/drive-round-a-circle") {
    fx_waypoint points[7];
    memset(points, 0, sizeof points);
    for (int i = 0; i < 7; i++) {
        points[i].position = fx_v3(10 - 10 * cosf(0.5f * (float)i), 0, 10 * sinf(0.5f * (float)i));
        points[i].speed = 6;
    }
    fx_traffic *traffic = rig_traffic(rig_plain(0));
    drive(traffic, points, 7);
    CHECK_NEAR(fx_traffic_inspect(traffic)->end, 5, 0.01);
    CHECK_NEAR(fx_traffic_inspect(traffic)->vehicles[0].travel, 30, 0.05);
    for (int tick = 0; tick < 48; tick++) {
        fx_motion body = fx_traffic_vehicle(traffic, 0, tick * 0.1);
        CHECK_NEAR(fx_v3_distance(body.pose.position, fx_v3(10, (float)RIG_RADIUS, 0)), 10, 0.01);
        CHECK_BELOW(fx_v3_length(fx_traffic_wheel(traffic, (size_t)tick % 4, tick * 0.1).slip_velocity), 0.1);
    }
    double rear = sqrt(100 - RIG_HALF_BASE * RIG_HALF_BASE); /* Ackermann's angle */
    fx_wheel_state inner = fx_traffic_wheel(traffic, RIG_FL, 3);
    CHECK_NEAR(inner.steer, atan(2 * RIG_HALF_BASE / (rear - RIG_HALF_TRACK)), 0.01);
    fx_affine tyre = fx_traffic_piece(traffic, RIG_FL, 3);
    CHECK_BELOW(fx_v3_distance(fx_v3_from(fx_affine_point(&tyre, fx_d3(0, 0, 0))), inner.pose.position),
                1e-4);
    CHECK_NEAR(tyre.m[1][1], cos(inner.spin), 1e-3);
    fx_traffic_destroy(traffic);
}

TEST(drive_pedals, "unit/tread/drive-with-wheelspin-drift-and-lock") {
    const fx_waypoint points[] = {{{0, 0, 0}, 10, 5, 0, 0},     {{10, 0, 0}, 10, 5, 0, 0},
                                  {{20, 0, 0}, 10, 0, 0.4f, 0}, {{30, 0, 0}, 10, 0, 0.4f, 0},
                                  {{40, 0, 0}, 10, 0, 0, 1},    {{45, 0, 0}, 0, 0, 0, 1}};
    fx_traffic *traffic = rig_traffic(rig_plain(0));
    drive(traffic, points, 6);
    CHECK_NEAR(fx_traffic_wheel(traffic, RIG_RL, 0.5).slip_ratio, 0.5, 0.01);
    CHECK_NEAR(fx_traffic_wheel(traffic, RIG_FL, 0.5).slip_ratio, 0, 0.01);
    CHECK_NEAR(fx_traffic_wheel(traffic, RIG_RL, 2.5).slip_angle, -0.4, 0.01);
    CHECK_NEAR(fx_traffic_wheel(traffic, RIG_FL, 2.5).steer, -0.4, 0.01);
    CHECK_NEAR(fx_traffic_wheel(traffic, RIG_FR, 4.5).slip_ratio, -1, 0.01);
    CHECK_NEAR(fx_traffic_wheel(traffic, RIG_FR, 4.5).speed, 5, 0.01);
    fx_traffic_destroy(traffic);
}

TEST(drive_show, "unit/tread/default-route-over-hills") {
    rig *r = rig_plain(0);
    rig_car land = r->cars[0];
    land.hills = 0.6;
    land.bank = 0.1;
    fx_bvh *ground = hills_of(&land);
    r->desc.ground = ground;
    fx_traffic *traffic = rig_traffic(r);
    drive(traffic, NULL, 0);
    double end = fx_traffic_inspect(traffic)->end;
    CHECK_NEAR(end, 4.3, 0.5);
    for (int tick = 0; tick <= 200; tick++) {
        CHECK_NEAR(fx_traffic_wheel(traffic, (size_t)tick % 4, end * tick / 200).clearance, 0, 0.005);
    }
    CHECK(fx_traffic_wheel(traffic, RIG_RL, 0.5).slip_ratio > 1);
    CHECK(fx_traffic_wheel(traffic, RIG_RL, 2.6).slip_angle < -0.4f);
    CHECK_NEAR(fx_traffic_wheel(traffic, RIG_RL, end - 0.3).slip_ratio, -1, 0.01);
    fx_traffic_destroy(traffic);
    fx_bvh_destroy(ground);
}
