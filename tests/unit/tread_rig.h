/* Synthetic cars whose motion is known in closed form, keyed in the ways that real rigs are. */
#ifndef TREAD_RIG_H_INCLUDED
#define TREAD_RIG_H_INCLUDED

#include "../../fx_tread.h"
#include "../test.h"

#define RIG_PARTS 48
#define RIG_VERTICES 12000
#define RIG_RADIUS 0.33 /* m */
#define RIG_WIDTH 0.22  /* m */
#define RIG_HALF_TRACK 0.8
#define RIG_HALF_BASE 1.3
#define RIG_DEGREES (180 / FX_PI)

enum { RIG_FL, RIG_FR, RIG_RL, RIG_RR, RIG_BODY, RIG_WORLD }; /* what a part is fixed to */

typedef enum rig_keys { RIG_EXACT, RIG_QUATERNIONS, RIG_MATRICES, RIG_POINT_CACHE } rig_keys;

/* A car's frame is on the ground, with x to its left and z forward. */
typedef struct rig_car {
    fx_dvec3 start;       /* m */
    double course;        /* rad from +z towards +x */
    double speed;         /* m/s */
    double turn_rate;     /* rad/s: it drives in a circle */
    double drift;         /* rad, of its nose to the left of its course */
    double steer;         /* rad */
    double treads[4];     /* m/s, of each tread round its hub */
    double change_time;   /* s: from here on, the rear treads are faster by */
    double change;        /* m/s */
    double weave;         /* rad, by which the steering swings to and fro */
    double hills, bank;   /* the ground is hills sin(z / 4) + bank x, for a car that drives along z */
    double hop, hop_time; /* m and s, of a parabola that starts at 1 s */
} rig_car;

typedef struct rig {
    rig_car cars[2];
    rig_keys keys;
    double radii[4];
    double squash; /* radii by which the road flattens a point cache's tyres */
    fx_part parts[RIG_PARTS];
    int owners[RIG_PARTS];       /* 8 x car + what it is fixed to */
    fx_affine mounts[RIG_PARTS]; /* from the part's own space to its owner's */
    fx_vec3 vertices[RIG_VERTICES];
    uint32_t indices[6 * RIG_VERTICES];
    size_t vertex_count, index_count;
    fx_traffic_desc desc;
} rig;

FXI_INLINE fx_affine rig_move(double x, double y, double z, fx_vec3 turn) {
    return fx_affine_from(fx_d3(x, y, z), fx_quat_from_turn(turn), fx_d3(1, 1, 1));
}

FXI_INLINE fx_affine rig_then(fx_affine first, fx_affine second) {
    return fx_affine_multiply(&second, &first);
}

FXI_INLINE fx_dvec3 rig_seat(const rig *r, int wheel) {
    return fx_d3(wheel % 2 ? -RIG_HALF_TRACK : RIG_HALF_TRACK, r->radii[wheel],
                 wheel / 2 ? -RIG_HALF_BASE : RIG_HALF_BASE);
}

FXI_INLINE double rig_height(const rig_car *car, double x, double z) {
    return car->hills * sin(z / 4) + car->bank * x;
}

FXI_INLINE fx_vec3 rig_normal(const rig_car *car, double z) {
    return fx_v3_unit(fx_v3((float)-car->bank, 1, (float)(-car->hills * cos(z / 4) / 4)));
}

FXI_INLINE double rig_hop(const rig_car *car, double time) {
    double share = car->hop > 0 ? (time - 1) / car->hop_time : 0;
    return share > 0 && share < 1 ? 4 * car->hop * share * (1 - share) : 0;
}

/* The frame on the ground at a place in the car's plan. */
FXI_INLINE fx_affine rig_ground_frame(const rig_car *car, double x, double z, double time) {
    double course = car->course + car->turn_rate * time, half = car->turn_rate * time / 2;
    double chord = car->speed * time * (half == 0 ? 1 : sin(half) / half), yaw = course + car->drift;
    fx_dvec3 at = fx_d3(chord * sin(course - half) + x * cos(yaw) + z * sin(yaw), 0,
                        chord * cos(course - half) - x * sin(yaw) + z * cos(yaw));
    at.y = rig_height(car, at.x, at.z) + rig_hop(car, time);
    fx_vec3 up = rig_normal(car, at.z);
    fx_vec3 ahead = fx_v3_unit(fx_v3_cross(fx_v3((float)cos(yaw), (float)car->bank, (float)-sin(yaw)), up));
    return fx_affine_from(fx_d3_add(car->start, at), fx_quat_from_axes(fx_v3_cross(up, ahead), up, ahead),
                          fx_d3(1, 1, 1));
}

/* A wheel's steering and spin. */
FXI_INLINE fx_quat rig_turn(const rig *r, const rig_car *car, int wheel, double time) {
    double steer = wheel < 2 ? car->steer + car->weave * sin(6 * time) : 0;
    double tread =
        car->treads[wheel] * time + (wheel < 2 ? 0 : car->change * fmax(time - car->change_time, 0));
    fx_quat spin = fx_quat_from_turn(fx_v3((float)fmod(tread / r->radii[wheel], 2 * FX_PI), 0, 0));
    return fx_quat_multiply(fx_quat_from_turn(fx_v3(0, (float)steer, 0)), spin);
}

FXI_INLINE fx_affine rig_wheel_frame(const rig *r, const rig_car *car, int wheel, double time) {
    double frame = floor(time * 24), share = time * 24 - frame;
    fx_quat turn = rig_turn(r, car, wheel, time);
    if (r->keys == RIG_QUATERNIONS) {
        turn = fx_quat_slerp(rig_turn(r, car, wheel, frame / 24), rig_turn(r, car, wheel, (frame + 1) / 24),
                             (float)share);
    }
    fx_dvec3 seat = rig_seat(r, wheel);
    return rig_then(fx_affine_from(fx_d3(0, seat.y, 0), turn, fx_d3(1, 1, 1)),
                    rig_ground_frame(car, seat.x, seat.z, time));
}

FXI_INLINE fx_affine rig_pose(const rig *r, size_t part, double time) {
    const rig_car *car = &r->cars[r->owners[part] / 8];
    int owner = r->owners[part] % 8;
    if (owner == RIG_WORLD) return r->mounts[part];
    return rig_then(r->mounts[part], owner == RIG_BODY ? rig_ground_frame(car, 0, 0, time)
                                                       : rig_wheel_frame(r, car, owner, time));
}

FXI_INLINE fx_affine rig_transform(void *user, size_t part, double time) {
    const rig *r = user;
    if (r->keys == RIG_POINT_CACHE) return fx_affine_identity();
    if (r->keys != RIG_MATRICES) return rig_pose(r, part, time);
    double frame = floor(time * 24), share = time * 24 - frame;
    fx_affine blend = rig_pose(r, part, frame / 24), next = rig_pose(r, part, (frame + 1) / 24);
    for (int i = 0; i < 12; i++)
        blend.m[i / 4][i % 4] += share * (next.m[i / 4][i % 4] - blend.m[i / 4][i % 4]);
    return blend;
}

/* Adds a part with no triangles yet. The shapes below go into the newest part. */
FXI_INLINE fx_part *rig_part(rig *r, int owner) {
    size_t part = r->desc.part_count++;
    CHECK(part < RIG_PARTS);
    r->parts[part] = fx_part_of(
        "thing", fx_triangles_of(&r->vertices[r->vertex_count], 0, &r->indices[r->index_count], 0));
    r->owners[part] = owner;
    r->mounts[part] = fx_affine_identity();
    return &r->parts[part];
}

/* Spins a profile of (x, radius) points round the x axis. Every second side is lower by `knobs`. */
FXI_INLINE void rig_lathe(rig *r, fx_affine place, const double (*profile)[2], uint32_t points,
                          uint32_t sides, double knobs) {
    fx_triangles *mesh = &r->parts[r->desc.part_count - 1].triangles;
    uint32_t base = (uint32_t)mesh->vertex_count;
    CHECK(r->vertex_count + points * sides <= RIG_VERTICES);
    for (uint32_t i = 0; i < points * sides; i++) {
        uint32_t ring = i / sides, side = i % sides, next = ring * sides + (side + 1) % sides;
        double angle = 2 * FX_PI * (side + 0.5) / sides,
               radius = profile[ring][1] * (side % 2 ? 1 - knobs : 1);
        fx_dvec3 p = fx_d3(profile[ring][0], radius * cos(angle), radius * sin(angle));
        r->vertices[r->vertex_count++] = fx_v3_from(fx_affine_point(&place, p));
        const uint32_t quad[6] = {i, next, next + sides, i, next + sides, i + sides};
        for (int k = 0; k < 6 && ring + 1 < points; k++) r->indices[r->index_count++] = base + quad[k];
    }
    mesh->vertex_count += points * sides;
    mesh->count += 2 * (points - 1) * sides;
}

FXI_INLINE void rig_cylinder(rig *r, fx_affine place, double radius, double width, uint32_t sides) {
    const double profile[4][2] = {{-width / 2, 0}, {-width / 2, radius}, {width / 2, radius}, {width / 2, 0}};
    rig_lathe(r, place, profile, 4, sides, 0);
}

FXI_INLINE void rig_box(rig *r, fx_affine place, double x, double y, double z) {
    fx_affine stretch = fx_affine_from(fx_d3(0, 0, 0), fx_quat_identity(), fx_d3(x, y, z));
    rig_cylinder(r, rig_then(stretch, place), sqrt(0.5), 1, 4);
}

FXI_INLINE void rig_tyre(rig *r, fx_affine place, double radius, uint32_t sides, double knobs) {
    const double half = RIG_WIDTH / 2;
    const double profile[5][2] = {{-half, 0.6 * radius},
                                  {-half, radius},
                                  {half, radius},
                                  {half + 0.04, 0.85 * radius},
                                  {half, 0.6 * radius}};
    rig_lathe(r, place, profile, 5, sides, knobs);
}

FXI_INLINE fx_affine rig_at(double x, double y, double z) {
    return rig_move(x, y, z, fx_v3(0, 0, 0));
}

/* A hull with a cabin towards its back. */
FXI_INLINE void rig_add_body(rig *r, int car) {
    rig_part(r, 8 * car + RIG_BODY);
    rig_box(r, rig_at(0, 0.55, 0), 1.4, 0.6, 4.2);
    rig_box(r, rig_at(0, 1.1, -0.8), 1.3, 0.5, 2.6);
}

FXI_INLINE void rig_add_car(rig *r, int car) {
    for (int wheel = 0; wheel < 4; wheel++) {
        rig_part(r, 8 * car + wheel);
        rig_tyre(r, rig_at(0, 0, 0), r->radii[wheel], 24, 0);
    }
    rig_add_body(r, car);
}

FXI_INLINE fx_status rig_deform(void *user, size_t part, double time, fx_vec3 *positions, fx_error *error) {
    const rig *r = user;
    (void)error;
    fx_affine pose = rig_pose(r, part, time);
    for (size_t i = 0; i < r->parts[part].triangles.vertex_count; i++) {
        positions[i] =
            fx_v3_from(fx_affine_point(&pose, fx_d3_from(fx_triangles_vertex(&r->parts[part].triangles, i))));
        if (r->squash > 0) positions[i].y = fx_maxf(positions[i].y, (float)(r->squash * RIG_RADIUS));
    }
    return FX_OK;
}

/* The one rig, emptied: three seconds in which cars roll along z. */
FXI_INLINE rig *rig_empty(double speed) {
    static rig r;
    memset(&r, 0, sizeof r);
    for (int i = 0; i < 4; i++) {
        r.radii[i] = RIG_RADIUS;
        r.cars[i % 2].speed = r.cars[0].treads[i] = r.cars[1].treads[i] = speed;
    }
    r.desc = fx_traffic_defaults();
    r.desc.parts = r.parts;
    r.desc.transform = rig_transform;
    r.desc.deform = rig_deform;
    r.desc.user = &r;
    r.desc.end = 3;
    return &r;
}

FXI_INLINE rig *rig_plain(double speed) {
    rig *r = rig_empty(speed);
    rig_add_car(r, 0);
    return r;
}

FXI_INLINE fx_traffic *rig_traffic(rig *r) {
    for (size_t i = 0; i < r->desc.part_count; i++) r->parts[i].deforms = r->keys == RIG_POINT_CACHE;
    fx_traffic *traffic = NULL;
    CHECK_OK(fx_traffic_create(&r->desc, &traffic, &test_error));
    return traffic;
}

/* Where a wheel of the first car truly touches the ground, or would if it were not in the air. */
FXI_INLINE fx_vec3 rig_contact(const rig *r, int wheel, double time) {
    fx_dvec3 seat = rig_seat(r, wheel);
    fx_affine frame = rig_ground_frame(&r->cars[0], seat.x, seat.z, time);
    fx_dvec3 contact = fx_d3(frame.m[0][3], frame.m[1][3] - rig_hop(&r->cars[0], time), frame.m[2][3]);
    return fx_v3_from(fx_d3_sub(contact, r->desc.origin));
}

FXI_INLINE fx_wake *rig_wake(const fx_traffic *traffic, float cell_size, bool bodies) {
    fx_wake_desc desc = fx_wake_defaults();
    desc.cell_size = cell_size;
    desc.bodies = bodies;
    fx_wake *wake = NULL;
    CHECK_OK(fx_wake_create(&desc, traffic, &wake, &test_error));
    return wake;
}

#endif
