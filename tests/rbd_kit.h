/* What the tests of rigid bodies share. */
#ifndef RBD_KIT_H_INCLUDED
#define RBD_KIT_H_INCLUDED

#include "../fx_rbd.h"
#include "kit.h"

#define RBD_GRAVITY 9.81f
#define RBD_STEP (1.0f / 60)

/* Settings with sleeping off, which would hide jitter and creep. */
static inline fx_rbd_desc rbd_wakeful(float gravity) {
    fx_rbd_desc desc = fx_rbd_defaults();
    desc.gravity = fx_v3(0, -gravity, 0);
    desc.sleep_speed = 0;
    return desc;
}

static inline fx_rbd *rbd_world(fx_rbd_desc desc) {
    fx_rbd *rbd;
    CHECK_OK(fx_rbd_create(&desc, &rbd, &test_error));
    return rbd;
}

static inline fx_shape rbd_cube(float edge) {
    return fx_shape_box(fx_v3(edge / 2, edge / 2, edge / 2));
}

static inline fx_body rbd_body(fx_shape shape, float x, float y, float z) {
    fx_body body = fx_body_defaults();
    body.shape = shape;
    body.pose.position = fx_v3(x, y, z);
    return body;
}

static inline uint64_t rbd_add(fx_rbd *rbd, fx_body body) {
    uint64_t id;
    CHECK_OK(fx_rbd_add(rbd, &body, &id, &test_error));
    return id;
}

static inline fx_body rbd_get(const fx_rbd *rbd, uint64_t id) {
    fx_body body;
    CHECK_OK(fx_rbd_get(rbd, id, &body, &test_error));
    return body;
}

static inline fx_vec3 rbd_at(const fx_rbd *rbd, uint64_t id) {
    return rbd_get(rbd, id).pose.position;
}

static inline uint32_t rbd_form(fx_rbd *rbd, const fx_solid *solids, size_t count) {
    uint32_t form;
    CHECK_OK(fx_rbd_add_form(rbd, solids, count, &form, &test_error));
    return form;
}

/* A box, as a hull. */
static inline uint32_t rbd_box_form(fx_rbd *rbd, fx_bounds box) {
    fx_vec3 corners[8];
    for (int c = 0; c < 8; c++) corners[c] = fx_bounds_corner(box, c);
    const fx_solid hull = fx_solid_hull(corners, 8);
    return rbd_form(rbd, &hull, 1);
}

/* The hull of some points that are `radius` from its origin. */
static inline uint32_t rbd_stone_form(fx_rbd *rbd, uint32_t seed, size_t count, float radius) {
    fx_vec3 points[200];
    for (size_t i = 0; i < count; i++) {
        const fx_vec3 way = fx_v3(fx_random(seed, 3 * i) - 0.5f, fx_random(seed, 3 * i + 1) - 0.5f,
                                  fx_random(seed, 3 * i + 2) - 0.5f);
        points[i] = fx_v3_scale(fx_v3_unit(way), radius);
    }
    const fx_solid hull = fx_solid_hull(points, count);
    return rbd_form(rbd, &hull, 1);
}

static inline fx_joint rbd_joint(uint64_t a, uint64_t b, fx_vec3 at) {
    fx_joint joint = fx_joint_defaults();
    joint.a = a;
    joint.b = b;
    joint.frame.position = at;
    return joint;
}

static inline uint64_t rbd_join(fx_rbd *rbd, fx_joint joint) {
    uint64_t id;
    CHECK_OK(fx_rbd_join(rbd, &joint, &id, &test_error));
    return id;
}

static inline fx_joint_state rbd_joint_state(const fx_rbd *rbd, uint64_t id) {
    fx_joint_state state;
    CHECK_OK(fx_rbd_get_joint(rbd, id, &state, &test_error));
    return state;
}

static inline fx_collider rbd_collider(fx_shape shape) {
    fx_collider collider = fx_collider_defaults();
    collider.region.shape = shape;
    collider.friction = 0.5f;
    return collider;
}

/* Steps of RBD_STEP, through which the collider, if any, goes on moving. Counts in the report are totals. */
static inline fx_rbd_report rbd_run(fx_rbd *rbd, fx_collider *collider, float seconds) {
    fx_rbd_report total = {0};
    for (int step = 0; step < (int)lroundf(seconds / RBD_STEP); step++) {
        const fx_scene scene = kit_scene(NULL, collider, NULL);
        const fx_rbd_report had = total;
        CHECK_OK(fx_rbd_step(rbd, &scene, RBD_STEP, &total, &test_error));
        total.broken += had.broken, total.expired += had.expired, total.capped += had.capped,
            total.caught += had.caught;
        if (collider) collider->region.motion.time -= RBD_STEP;
    }
    return total;
}

static inline fx_rbd_report rbd_run_on_ground(fx_rbd *rbd, float seconds) {
    fx_collider ground = rbd_collider(fx_shape_ground());
    return rbd_run(rbd, &ground, seconds);
}

static inline float rbd_turned(fx_quat from, fx_quat to) {
    return fx_v3_length(fx_quat_to_turn(fx_quat_multiply(to, fx_quat_inverse(from))));
}

#endif
