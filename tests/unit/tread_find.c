/* Telling wheels, bodies and vehicles from everything else. */
#include "tread_rig.h"

static void check_labels(const fx_traffic *traffic, const char *expected) {
    const fx_traffic_info *info = fx_traffic_inspect(traffic);
    char labels[512] = "";
    for (size_t w = 0, used = 0; w < info->wheel_count && used < 400; w++) {
        used +=
            (size_t)snprintf(labels + used, sizeof labels - used, w ? " %s" : "%s", info->wheels[w].label);
    }
    if (strcmp(labels, expected) != 0)
        test_fail(__FILE__, __LINE__, "found \"%s\", not \"%s\"", labels, expected);
}

/* Checks the first car's four wheels against the rig, and returns the traffic. */
static fx_traffic *found_car(rig *r) {
    fx_traffic *traffic = rig_traffic(r);
    check_labels(traffic, "FL FR RL RR");
    for (int w = 0; w < 4; w++) {
        const fx_wheel *wheel = &fx_traffic_inspect(traffic)->wheels[w];
        CHECK_NEAR(wheel->radius, r->radii[w], 0.002);
        CHECK_NEAR(wheel->width, RIG_WIDTH, 0.002);
        fx_wheel_state state = fx_traffic_wheel(traffic, (size_t)w, 1);
        CHECK_BELOW(fx_v3_distance(state.contact, rig_contact(r, w, 1)), 0.003);
        CHECK_BELOW(fabsf(state.slip_ratio), 0.01);
    }
    return traffic;
}

static size_t triangles_in(const fx_traffic *traffic, size_t part, size_t wheel) {
    const fx_traffic_info *info = fx_traffic_inspect(traffic);
    size_t count = 0;
    for (size_t p = 0; p < info->piece_count; p++) {
        if (info->pieces[p].part == part && info->pieces[p].wheel == wheel)
            count += info->pieces[p].triangle_count;
    }
    return count;
}

static fx_affine at_seat(const rig *r, int wheel) {
    fx_dvec3 seat = rig_seat(r, wheel);
    return rig_at(seat.x, seat.y, seat.z);
}

TEST(odd_pivots, "unit/tread/pivots-scales-and-mirrors") {
    rig *r = rig_empty(8);
    r->radii[RIG_RL] = r->radii[RIG_RR] = 0.5;
    r->cars[0].course = 2.2;
    for (int w = 3; w >= 0; w--) {
        fx_quat tilt = fx_quat_from_turn(fx_v3(0.3f, 1.1f, -0.7f * (float)w));
        fx_affine mount = fx_affine_from(fx_d3(0.4, -0.2, 1), tilt, fx_d3(w % 2 ? -0.01 : 0.01, 0.02, 0.005)),
                  undo;
        CHECK(fx_affine_invert(&mount, &undo));
        rig_part(r, w);
        r->mounts[r->desc.part_count - 1] = mount;
        rig_tyre(r, undo, r->radii[w], w < 2 ? 12 : 30, w < 2 ? 0 : 0.12);
    }
    rig_add_body(r, 0);
    fx_traffic_destroy(found_car(r));
}

TEST(assemblies, "unit/tread/rims-nuts-and-knobs") {
    rig *r = rig_empty(8);
    for (int w = 0; w < 4; w++) {
        rig_part(r, w);
        rig_tyre(r, rig_at(0, 0, 0), 0.3, 24, 0);
        rig_part(r, w);
        rig_cylinder(r, rig_at(0.02, 0, 0), 0.2, 0.25, 16);
        rig_box(r, rig_at(0.12, 0.17, 0), 0.04, 0.01, 0.01); /* the valve */
        for (int i = 0; i < 20; i++) {
            fx_affine round = rig_move(0, 0, 0, fx_v3((float)(i * FX_PI / 10), 0, 0));
            rig_box(r, rig_then(rig_at(0, 0.31, 0), round), RIG_WIDTH, 0.04, 0.03);
            if (i % 4 == 0) rig_cylinder(r, rig_then(rig_at(0.15, 0.08, 0), round), 0.015, 0.02, 8);
        }
    }
    rig_part(r, RIG_BODY); /* a brake, which does not spin */
    rig_cylinder(r, at_seat(r, RIG_FL), 0.18, 0.03, 20);
    rig_add_body(r, 0);
    fx_traffic *traffic = found_car(r);
    for (size_t part = 0; part < 10; part++) {
        CHECK(triangles_in(traffic, part, part < 8 ? part / 2 : FX_NO_WHEEL) ==
              r->parts[part].triangles.count);
    }
    fx_traffic_destroy(traffic);
}

static void add_decoys(rig *r) {
    const fx_vec3 lengthways = {0, (float)FX_PI / 2, 0}, raked = {0, 1.5f, 0.4f},
                  flat = {0, 0, (float)FX_PI / 2};
    rig_tyre(r, rig_move(0, 0.7, -2.25, lengthways), RIG_RADIUS, 24, 0); /* spares: on the tail, */
    rig_tyre(r, rig_at(0.8, 0.75, 0.3), RIG_RADIUS, 24, 0);              /* on each side */
    rig_tyre(r, rig_at(-0.8, 0.75, 0.3), RIG_RADIUS, 24, 0);
    rig_tyre(r, rig_move(0, 1.45, -1, flat), RIG_RADIUS, 24, 0);         /* and on the roof */
    rig_cylinder(r, rig_move(0.4, 1, 0.4, raked), 0.19, 0.03, 20);       /* steering wheel */
    rig_cylinder(r, rig_move(0.5, 0.6, 2.1, lengthways), 0.12, 0.1, 16); /* headlamps */
    rig_cylinder(r, rig_move(-0.5, 0.6, 2.1, lengthways), 0.12, 0.1, 16);
    rig_cylinder(r, rig_at(0, 0.25, -1.9), 0.12, 0.3, 12); /* a silencer across the car */
}

static void add_scenery(rig *r) {
    rig_box(r, rig_at(0, -0.05, 0), 12, 0.1, 12);
    rig_box(r, rig_at(1.2, 1, 0), 0.2, 2, 5);
    rig_cylinder(r, rig_at(-3, 0.3, 0), 0.3, 0.8, 16);
    rig_cylinder(r, rig_at(-3, 0.3, 2), 0.3, 0.8, 16);
}

TEST(decoys, "unit/tread/decoys-and-scenery") {
    for (int speed = 0; speed <= 8; speed += 8) {
        rig *r = rig_plain(speed);
        rig_part(r, RIG_BODY);
        add_decoys(r);
        rig_part(r, RIG_WORLD);
        add_scenery(r);
        fx_traffic *traffic = found_car(r);
        CHECK(triangles_in(traffic, 5, FX_NO_WHEEL) == r->parts[5].triangles.count);
        CHECK(fx_traffic_inspect(traffic)->piece_count == 6);
        fx_traffic_destroy(traffic);
    }
}

TEST(one_mesh, "unit/tread/whole-car-in-one-mesh") {
    for (int quarter = 0; quarter < 4; quarter++) {
        rig *r = rig_empty(0);
        r->desc.end = 0;
        r->cars[0].course = 0.4 + quarter * FX_PI / 2;
        rig_add_body(r, 0);
        add_decoys(r);
        for (int w = 0; w < 4; w++) rig_tyre(r, at_seat(r, w), RIG_RADIUS, 12, 0);
        fx_traffic *traffic = found_car(r);
        for (size_t w = 0; w < 4; w++) CHECK(triangles_in(traffic, 0, w) == 96);
        CHECK(fx_traffic_inspect(traffic)->vehicles[0].travel == 0);
        CHECK(!fx_traffic_wheel(traffic, 0, 0).has_slip);
        fx_traffic_destroy(traffic);
    }
}

TEST(welded_axles, "unit/tread/wheels-welded-to-their-axle") {
    const double in = RIG_HALF_TRACK - RIG_WIDTH / 2, out = in + RIG_WIDTH, big = RIG_RADIUS;
    const double profile[8][2] = {{-out, 0},  {-out, big}, {-in, big}, {-in, 0.04},
                                  {in, 0.04}, {in, big},   {out, big}, {out, 0}};
    rig *r = rig_empty(8);
    for (int w = RIG_FL; w <= RIG_RL; w += 2) {
        rig_part(r, w);
        rig_lathe(r, rig_at(-RIG_HALF_TRACK, 0, 0), profile, 8, 16, 0);
    }
    rig_add_body(r, 0);
    fx_traffic_destroy(found_car(r));
}

TEST(segments, "unit/tread/wheels-made-of-loose-blocks") {
    rig *r = rig_empty(8);
    for (int w = 0; w < 4; w++) {
        rig_part(r, w);
        for (int i = 0; i < 16; i++) {
            fx_affine round = rig_move(0, 0, 0, fx_v3((float)(i * FX_PI / 8), 0, 0));
            rig_box(r, rig_then(rig_at(0, 0.28, 0), round), RIG_WIDTH, 0.1, 0.03);
        }
    }
    rig_add_body(r, 0);
    fx_traffic_destroy(found_car(r));
}

TEST(bare_wheels, "unit/tread/wheels-without-a-body") {
    rig *r = rig_plain(8);
    r->desc.part_count = 4;
    r->cars[0].course = -1;
    fx_traffic *traffic = found_car(r);
    fx_motion motion = fx_traffic_vehicle(traffic, 0, 1);
    CHECK_NEAR(fx_v3_dot(fx_quat_rotate(motion.pose.rotation, fx_v3(0, 0, 1)), motion.velocity), 8, 1e-3);
    fx_traffic_destroy(traffic);
}

TEST(two_cars, "unit/tread/two-cars-side-by-side") {
    for (int speed = 0; speed <= 8; speed += 8) {
        rig *r = rig_plain(speed);
        rig_add_car(r, 1);
        r->cars[0].course = r->cars[1].course = 0.7;
        r->cars[1].start = fx_d3(2.4 * cos(0.7), 0, -2.4 * sin(0.7));
        fx_traffic *traffic = rig_traffic(r);
        check_labels(traffic, "FL FR RL RR FL FR RL RR");
        const fx_traffic_info *info = fx_traffic_inspect(traffic);
        CHECK(info->vehicle_count == 2 && info->piece_count == 10);
        for (size_t p = 0; p < 10; p++) CHECK(info->pieces[p].vehicle == info->pieces[p / 5 * 5].vehicle);
        for (size_t w = 0; w < 8; w++) CHECK(info->wheels[w].part % 5 == w % 4);
        fx_traffic_destroy(traffic);
    }
}

TEST(other_counts, "unit/tread/lorry-and-motorcycle") {
    rig *r = rig_empty(0);
    rig_add_body(r, 0);
    for (int i = 0; i < 6; i++)
        rig_tyre(r, rig_at(i % 2 ? 1 : -1, RIG_RADIUS, i < 2 ? 1.5 : i < 4 ? -0.7 : -1.5), RIG_RADIUS, 16, 0);
    for (int i = 0; i < 2; i++) rig_tyre(r, rig_at(i ? 0.7 : -0.7, RIG_RADIUS, -1.5), RIG_RADIUS, 16, 0);
    fx_traffic *traffic = rig_traffic(r);
    check_labels(traffic, "FL FR ML MR RL RL2 RR2 RR");
    fx_traffic_destroy(traffic);

    r = rig_empty(0);
    rig_part(r, RIG_BODY);
    rig_box(r, rig_at(0, 0.7, 0), 0.3, 0.5, 1.4);
    for (int i = 0; i < 2; i++) rig_tyre(r, rig_at(0, RIG_RADIUS, i ? 0.7 : -0.7), RIG_RADIUS, 16, 0);
    traffic = rig_traffic(r);
    check_labels(traffic, "F R");
    fx_route route = fx_route_defaults();
    CHECK_OK(fx_traffic_drive(traffic, 0, &route, &test_error));
    CHECK_NEAR(fx_quat_rotate(fx_traffic_vehicle(traffic, 0, 2.5).pose.rotation, fx_v3(0, 1, 0)).y, 1, 1e-3);
    fx_traffic_destroy(traffic);
}

TEST(reversing, "unit/tread/a-car-that-steers-may-be-reversing") {
    rig *r = rig_plain(-3);
    r->cars[0].weave = 0.3;
    fx_traffic *traffic = rig_traffic(r);
    CHECK(fx_traffic_inspect(traffic)->wheels[0].part == RIG_FL);
    CHECK_NEAR(fx_traffic_wheel(traffic, RIG_RL, 1).spin_rate, -3 / RIG_RADIUS, 0.01);
    fx_traffic_destroy(traffic);
}

TEST(overrides, "unit/tread/overrides") {
    rig *r = rig_plain(0);
    r->desc.forward = fx_v3(0.2f, 0, -1);
    r->parts[RIG_RR].radius = 0.3f;
    r->parts[RIG_FL].role = FX_PART_BODY;
    r->parts[4].role = FX_PART_GUESS;
    fx_traffic *traffic = rig_traffic(r);
    check_labels(traffic, "FL FR R");
    CHECK(fx_traffic_inspect(traffic)->wheels[0].part == RIG_RR &&
          fx_traffic_inspect(traffic)->wheels[0].radius == 0.3f);
    CHECK(triangles_in(traffic, RIG_FL, FX_NO_WHEEL) > 0);
    fx_traffic_destroy(traffic);

    r = rig_empty(8);
    for (int w = 0; w < 4; w++) {
        rig_part(r, w);
        rig_cylinder(r, rig_at(0, 0, 0), RIG_RADIUS, RIG_WIDTH, 5);
    }
    rig_add_body(r, 0);
    CHECK_FAILS(fx_traffic_create(&r->desc, &traffic, &test_error),
                "no wheels found in 5 parts: looked for round");
    for (int w = 0; w < 4; w++) r->parts[w].role = FX_PART_WHEEL;
    r->parts[4].role = FX_PART_SCENERY;
    traffic = found_car(r);
    CHECK(fx_traffic_inspect(traffic)->piece_count == 4);
    fx_traffic_destroy(traffic);
}
