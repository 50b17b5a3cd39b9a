#include "../unit/tread_rig.h"

/* The largest errors over all wheels, frames and ways of keying. */
typedef struct misfit {
    double ratio, angle, contact;
} misfit;

/* A hub on a car that circles steadily has a steady velocity in the car's axes. */
static void expected_slip(const rig *r, int wheel, double *ratio, double *angle) {
    const rig_car *car = &r->cars[0];
    fx_dvec3 seat = rig_seat(r, wheel);
    double left = -car->speed * sin(car->drift) + car->turn_rate * seat.z;
    double ahead = car->speed * cos(car->drift) - car->turn_rate * seat.x;
    double steer = wheel < 2 ? car->steer : 0;
    double along = ahead * cos(steer) + left * sin(steer), aside = left * cos(steer) - ahead * sin(steer);
    *ratio = (car->treads[wheel] - along) / fabs(along);
    *angle = atan2(aside, fabs(along));
}

static void measure(rig *r, misfit *worst) {
    fx_traffic *traffic = rig_traffic(r);
    for (int wheel = 0; wheel < 4; wheel++) {
        double ratio, angle;
        expected_slip(r, wheel, &ratio, &angle);
        for (int tick = 0; tick <= 216; tick++) {
            fx_wheel_state state = fx_traffic_wheel(traffic, (size_t)wheel, tick / 72.0);
            CHECK(state.has_slip && state.load == 1);
            worst->ratio = fmax(worst->ratio, fabs(state.slip_ratio - ratio));
            worst->angle = fmax(worst->angle, fabs(state.slip_angle - angle) * RIG_DEGREES);
            worst->contact =
                fmax(worst->contact, fx_v3_distance(state.contact, rig_contact(r, wheel, tick / 72.0)));
        }
    }
    fx_traffic_destroy(traffic);
}

static void check_slip(const char *name, rig *r) {
    misfit worst = {0, 0, 0};
    for (int keys = RIG_EXACT; keys <= RIG_POINT_CACHE; keys++) {
        r->keys = (rig_keys)keys;
        measure(r, &worst);
    }
    double ratio, angle;
    expected_slip(r, RIG_RL, &ratio, &angle);
    test_note("%s: rear slip %.3f at %.2f degrees; largest errors %.4f, %.3f degrees, %.2f mm", name, ratio,
              angle * RIG_DEGREES, worst.ratio, worst.angle, 1000 * worst.contact);
    CHECK_BELOW(worst.ratio, 0.005);
    CHECK_BELOW(worst.angle, 0.1);
    CHECK_BELOW(worst.contact, 0.002);
}

TEST(wheel_slip, "effect/wheel-slip") {
    check_slip("rolling", rig_plain(12));

    rig *r = rig_plain(6);
    r->cars[0].treads[RIG_RL] = r->cars[0].treads[RIG_RR] = 30; /* 217 degrees a frame */
    check_slip("spinning", r);

    r = rig_plain(9);
    r->cars[0].turn_rate = 0.7;
    r->cars[0].drift = 0.5;
    r->cars[0].steer = -0.2;
    r->cars[0].treads[RIG_RL] = r->cars[0].treads[RIG_RR] = 11;
    check_slip("drifting", r);

    r = rig_plain(15);
    memset(r->cars[0].treads, 0, sizeof r->cars[0].treads);
    check_slip("locked", r);
}
