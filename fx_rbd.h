/* fx_rbd.h 0.1 - bodies: rigid ones, soft ones made of those and springs, wind, a shredder, and sand.

Copy this file with fx_grid.h, whose opening comment gives the conventions and switches.

EXAMPLE: a tower of boxes falls over

    #define FX_IMPLEMENTATION
    #include "fx_rbd.h"
    #include <stdio.h>

    int main(void) {
        fx_collider ground = fx_collider_defaults();
        ground.region.shape = fx_shape_ground();
        ground.friction = 0.5f;
        fx_scene scene = fx_scene_defaults();
        scene.colliders = &ground;
        scene.collider_count = 1;
        const fx_rbd_desc desc = fx_rbd_defaults();
        fx_body box = fx_body_defaults();

        fx_rbd *rbd = NULL;
        fx_error error;
        uint64_t top = 0;
        fx_status status = fx_rbd_create(&desc, &rbd, &error);
        for (int i = 0; i < 10 && !status; i++) {
            box.pose.position = fx_v3(0.1f * i, 0.25f + 0.5f * i, 0);
            status = fx_rbd_add(rbd, &box, &top, &error);
        }
        for (int frame = 0; frame < 72 && !status; frame++) status = fx_rbd_step(rbd, &scene, 1.0f / 24, NULL, &error);
        if (status || fx_rbd_get(rbd, top, &box, &error)) {
            puts(error.text);
        } else {
            printf("the top box lies %.1f m away\n", box.pose.position.x);
        }
        fx_rbd_destroy(rbd);
        return 0;
    }

CONVENTIONS
    Bodies and joints have ids, which count up and are never used twice; 0 is no body. Two surfaces rub with the
    geometric mean of their frictions, so a collider needs one above 0, and bounce with the larger restitution.
    Tolerances follow each body's size, so small bodies need no settings but a shorter max_step.

LIMITS
    A form has at most FX_FORM_LIMIT solids, and a hull keeps its FX_HULL_LIMIT outermost points. A hard contact
    gives by about 16 g substep^2 (0.3 mm by default) for each weight of its lighter body that it bears, and a locked
    joint likewise; no spring is stiffer than 0.7 times its mass over substep^2. So tall piles, heavy things on light ones
    and stiff springs need shorter steps. A collider's place in the
    scene's list should stay the same from step to step.

PAPERS
    Ryu and Froemling 2010, Talking Trash: Technologies and Techniques for Simulating the Dump in Toy Story 3.
    Marshall, Speltz, Gladstone, Rost and Reisch 2017, Racing to the Finish Line: Effects Challenges on Cars 3.
    Catto 2011, Soft Constraints. Macklin et al. 2019, Small Steps in Physics Simulation. Macklin et al. 2014, Unified
    Particle Physics for Real-Time Applications. Cundall and Strack 1979, A Discrete Numerical Model for Granular
    Assemblies.

CONTENTS
    1 Worlds   2 Forms: hulls and compounds   3 Bodies   4 Joints   5 Fields
    6 Contacts: pairs, boxes and spheres, convex shapes, colliders
    7 The solver (private): waking, schedules, contacts, joints   8 Stepping and saving

The licence is at the end of the file. */

#include "fx_grid.h"
#if FX_HEADERS_VERSION != 1
#error "fx_rbd.h and fx_grid.h are from different versions of fx"
#endif

#ifndef FX_RBD_H_INCLUDED
#define FX_RBD_H_INCLUDED

#ifdef __cplusplus
extern "C" {
#endif

/* ==== 1 Worlds ======================================================================================== */

typedef struct fx_rbd_desc {
    uint32_t cookie;
    fx_dvec3 origin; /* m: where local (0, 0, 0) lies in the world */
    fx_vec3 gravity; /* m/s^2 */
    float max_step; /* s: a step is cut into equal passes no longer than this, and each finds contacts anew */
    int substeps;   /* in each pass, 1 to 64 */
    float max_speed;    /* m/s: no body goes faster */
    float bounce_speed; /* m/s: a slower impact does not bounce */
    float parting_time; /* s that bodies which start overlapping take to part, roughly */
    /* 0 to 1: how far two dynamic bodies may run into each other for a pass, in halves of the thinner one's thickness. At 0
       each impact is foreseen, which is truer, though a close miss can count as a hit. */
    float impact_overlap;
    /* A body falls asleep once it, and all that touch it or are joined to it, have been this slow for this long. */
    float sleep_speed; /* m/s for a body of 1 m or more, and in proportion for a smaller; 0 is never */
    float sleep_time;  /* s */
    uint64_t first_id; /* above 0; start each cluster's far apart */
    fx_host host;
} fx_rbd_desc;

typedef struct fx_rbd fx_rbd;

FX_LINKAGE fx_rbd_desc fx_rbd_defaults(void); /* passes of 1/60 s, in 4 substeps */
FX_LINKAGE fx_status fx_rbd_create(const fx_rbd_desc *desc, fx_rbd **rbd, fx_error *error);
FX_LINKAGE void fx_rbd_destroy(fx_rbd *rbd);
FX_LINKAGE const fx_rbd_desc *fx_rbd_describe(const fx_rbd *rbd);
/* Changes any setting but origin, first_id and host. */
FX_LINKAGE fx_status fx_rbd_configure(fx_rbd *rbd, const fx_rbd_desc *desc, fx_error *error);

/* ==== 2 Forms: hulls and compounds ==================================================================== */

#define FX_FORM_LIMIT 256
#define FX_HULL_LIMIT 32

/* One convex part of a form. */
typedef struct fx_solid {
    uint32_t cookie;
    fx_shape shape;        /* a sphere, box or capsule; not read if there are points */
    const fx_vec3 *points; /* m; optional: it is their convex hull, which must not be flat */
    size_t point_count;
    fx_pose pose; /* in the form */
} fx_solid;

FX_LINKAGE fx_solid fx_solid_of(fx_shape shape);
FX_LINKAGE fx_solid fx_solid_hull(const fx_vec3 *points, size_t count);

/* Copies solids of one density into a form, which any number of bodies can share and which lasts as long as the
   world. Forms are numbered from 1, in the order added. */
FX_LINKAGE fx_status fx_rbd_add_form(fx_rbd *rbd, const fx_solid *solids, size_t count, uint32_t *form,
                                     fx_error *error);

/* ==== 3 Bodies ======================================================================================== */

#define FX_LAYER_COLLIDERS 0x80000000u /* the layer of a scene's colliders */

typedef struct fx_body {
    uint32_t cookie;
    fx_shape shape; /* a sphere, box or capsule; not read if there is a form */
    uint32_t form;  /* 0, or from fx_rbd_add_form */
    float scale;    /* of the form */

    fx_pose pose;             /* of the shape's or form's own origin */
    fx_vec3 velocity;         /* m/s, of that origin */
    fx_vec3 angular_velocity; /* rad/s, in the scene's axes */
    /* It keeps its velocities, and nothing pushes it. To follow keys, set them from fx_motion_between. */
    bool keyframed;
    bool reports; /* its contacts go to the callback */

    float mass;            /* kg; the inertia follows from the shape */
    float friction;        /* Coulomb's coefficient */
    float restitution;     /* 0 to 1 */
    float stiffness;       /* N/m of a soft, springy surface; 0 is hard */
    float damping_ratio;   /* of that spring; 1 does not bounce */
    float linear_damping;  /* 1/s */
    float angular_damping; /* 1/s */
    float exposure;        /* a factor on fields: more for what is light and broad */
    fx_vec3 shaper;        /* an axis of its own, to which shaped fields are limited; zero takes them whole */

    /* Two bodies collide if each has a layer that the other meets, and they are not of one group above 0. */
    uint32_t group, layers, meets;
    /* Dynamic bodies of one weld above 0 move as one rigid body, as they lie, and share their momentum when it is made. It
       has the surface of any one of them. Change it at any time, to glue or to crumble. */
    uint32_t weld;

    uint32_t tag; /* yours */
} fx_body;

FX_LINKAGE fx_body
fx_body_defaults(void); /* a cube of 0.5 m and 1 kg, friction 0.5, on layer 1, meeting all */

/* `id` may be NULL. Setting changes anything about a body, and wakes it. */
FX_LINKAGE fx_status fx_rbd_add(fx_rbd *rbd, const fx_body *body, uint64_t *id, fx_error *error);
FX_LINKAGE fx_status fx_rbd_get(const fx_rbd *rbd, uint64_t id, fx_body *body, fx_error *error);
FX_LINKAGE fx_status fx_rbd_set(fx_rbd *rbd, uint64_t id, const fx_body *body, fx_error *error);

/* These take the id of a body or of a joint. A body's joints go with it. */
FX_LINKAGE bool fx_rbd_has(const fx_rbd *rbd, uint64_t id);
FX_LINKAGE fx_status fx_rbd_remove(fx_rbd *rbd, uint64_t id, fx_error *error);

/* Every body in order of id, without a copy, until the world next changes. The columns are "position",
   "orientation" (x, y, z, w), "velocity", "angular_velocity", "half_size" (of its shape, or of its scaled form's
   box) and "scale"; "id"; and "form", "tag" and "asleep", each one FX_INT32. */
FX_LINKAGE const fx_points *fx_rbd_bodies(fx_rbd *rbd);

/* ==== 4 Joints ======================================================================================== */

/* One way in which a joint can move. Units are for sliding; for turning, read rad for m and N m for N. */
typedef struct fx_axis {
    float stiffness;    /* N/m */
    float damping;      /* N s/m */
    float rest;         /* m: where the spring is slack */
    float yield;        /* N past which the spring gives way for good, and `rest` moves; FX_FAR never does */
    float lower, upper; /* m: its limits; +-FX_FAR for none, and equal to lock it */
} fx_axis;

FX_LINKAGE fx_axis fx_axis_spring(float stiffness, float damping); /* with no limits; (0, 0) is free */
FX_LINKAGE fx_axis fx_axis_range(float lower, float upper);        /* with no spring; (0, 0) is locked */

/* Each body carries a copy of the frame, and the axes measure b's copy in a's. Turning is a twist about x, which
   can go all the way round, and a swing about y and z, which should stay under about 2 rad. So a hinge lies along x. Angles are within +-pi. */
typedef struct fx_joint {
    uint32_t cookie;
    uint64_t a, b; /* bodies; one may be 0, for the world */
    fx_pose frame; /* in the scene, with the bodies where they are now */
    fx_axis linear[3], angular[3];
    float break_force;  /* N; FX_FAR never breaks */
    float break_torque; /* N m */
    float lifetime;     /* s until it expires; FX_FAR never does */
    bool collides;      /* the two bodies still collide with each other */
} fx_joint;

typedef struct fx_joint_state {
    fx_vec3 offset, turn;  /* m and rad, along and about its axes */
    fx_vec3 force, torque; /* N and N m on b, likewise, in the last substep */
} fx_joint_state;

FX_LINKAGE fx_joint fx_joint_defaults(void); /* a weld at the origin, that lasts */
FX_LINKAGE fx_status fx_rbd_join(fx_rbd *rbd, const fx_joint *joint, uint64_t *id, fx_error *error);
FX_LINKAGE fx_status fx_rbd_joint(const fx_rbd *rbd, uint64_t id, fx_joint_state *state, fx_error *error);

/* ==== 5 Fields ======================================================================================== */

typedef enum fx_field_kind {
    FX_FIELD_UNIFORM, /* accelerates by `vector`, in m/s^2 */
    FX_FIELD_DRAG,    /* drags toward the velocity of the air, `vector`, in m/s */
    FX_FIELD_NOISE,   /* gusts of about `strength` and `size`, which drift at `vector`, in m/s */
    FX_FIELD_VORTEX,  /* whirls about `vector` through the region's origin, most strongly `size` from it */
    FX_FIELD_GRID     /* drags toward the velocity in `grid` */
} fx_field_kind;

/* Wind. Unlike a scene's forces, which act on all bodies alike, it follows their exposure, layers and shaper. */
typedef struct fx_field {
    uint32_t cookie;
    fx_field_kind kind;
    fx_region region; /* by default, everywhere */
    float softness;   /* m: it fades in over this depth inside its surface */
    fx_vec3 vector;
    float drag;      /* 1/s, of both kinds that drag; it slows spin too */
    float strength;  /* m/s^2 */
    float size;      /* m */
    float frequency; /* 1/s: how fast gusts change */
    uint32_t seed;
    const fx_grid *grid; /* borrowed: three channels in m/s, such as a gas's velocity */
    uint32_t meets;      /* the layers that it acts on */
    bool shaped;         /* only its part along a body's shaper acts: all of it face-on, and none edge-on */
} fx_field;

FX_LINKAGE fx_field fx_field_defaults(fx_field_kind kind); /* everywhere, on all layers, not shaped */
/* Copies the fields, which act until they are replaced. Like a scene, they are not saved. */
FX_LINKAGE fx_status fx_rbd_set_fields(fx_rbd *rbd, const fx_field *fields, size_t count, fx_error *error);

/* ==== 6 Contacts ====================================================================================== */

typedef struct fx_contact {
    uint64_t a, b;         /* a is a body that reports; b is another, or 0 for a collider */
    uint32_t tag_a, tag_b; /* theirs, or the collider's */
    fx_vec3 position;      /* m, at the end of the pass */
    fx_vec3 normal;        /* unit, from a to b */
    float depth;           /* m of overlap, at the start of the pass */
    float speed;           /* m/s at which they were closing */
    float impulse;         /* N s along the normal, over the pass */
    float time;            /* s from the start of the step to the end of the pass */
    bool is_new;           /* they did not press on each other in the pass before */
} fx_contact;

/* Called after each pass for each pair that pressed on each other: on the thread that called fx_rbd_step, and in
   order of a, then b. If both report, a has the lower id. It may add, set, join and remove; changes apply at once,
   in that order, and a contact whose body has been removed is skipped. A failure ends the step. */
typedef fx_status fx_contact_function(void *user, fx_rbd *rbd, const fx_contact *contact, fx_error *error);

/* NULL turns it off. It is not saved. */
FX_LINKAGE void fx_rbd_on_contact(fx_rbd *rbd, fx_contact_function *function, void *user);

/* ==== 8 Stepping and saving =========================================================================== */

typedef struct fx_rbd_report {
    int passes, substeps;    /* in all */
    size_t bodies, awake;    /* at the end */
    size_t contacts, joints; /* likewise */
    size_t broken, expired;  /* joints that ended in this step */
    size_t capped;           /* times that a body was held to max_speed */
    size_t caught;           /* times that one was stopped from passing through something */
    float top_speed;         /* m/s, of any body at the end */
    float deepest;           /* m: the worst overlap at the start of the last pass */
} fx_rbd_report;

/* Meets the scene's colliders and forces, but not its emitters. `scene` and `report` may be NULL. After a failure
   the world stands at its last whole pass. */
FX_LINKAGE fx_status fx_rbd_step(fx_rbd *rbd, const fx_scene *scene, float dt, fx_rbd_report *report,
                                 fx_error *error);

FX_LINKAGE fx_status fx_rbd_save(const fx_rbd *rbd, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_rbd_load(const fx_stream *stream, const fx_host *host, fx_rbd **rbd, fx_error *error);

#ifdef __cplusplus
}
#endif
#endif /* FX_RBD_H_INCLUDED */

#if defined(FX_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(FXI_RBD_IMPLEMENTED)
#define FXI_RBD_IMPLEMENTED

/* ==== 1 Worlds ======================================================================================== */

/* ---- What lasts from pass to pass ---- */

#define FXI_RB_LIMIT 100000000 /* bodies, and joints */
#define FXI_RB_REACH 1e9f      /* m; the square of a length must fit a float */

/* In the order of a pair: the lower kind comes first. */
typedef enum fxi_rb_kind { FXI_RB_SPHERE, FXI_RB_BOX, FXI_RB_CAPSULE, FXI_RB_HULL } fxi_rb_kind;

/* A body's flags. */
enum {
    FXI_RB_REMOVED = 1, /* it stays in its array until that is tidied */
    FXI_RB_KEYFRAMED = 2,
    FXI_RB_REPORTS = 4,
    FXI_RB_FRESH = 8,    /* put where it is since the last pass, so its overlaps are none of its doing */
    FXI_RB_CHANGED = 16, /* set since the last pass: what rests on it must wake */
    FXI_RB_EXCUSED = 32, /* from colliding with a body that it is joined to */
    FXI_RB_JOINED = 64,
    FXI_RB_SAVED_FLAGS = 126
};

/* A joint's, besides FXI_RB_REMOVED. */
enum {
    FXI_RB_COLLIDES = 2,
    FXI_RB_YIELDS = 4,
    FXI_RB_BREAKS = 8,
    FXI_RB_LIMITED = 16,   /* and the next five bits: one for each row */
    FXI_RB_SPRUNG = 1024,  /* likewise */
    FXI_RB_SOCKET = 65536, /* in place of FXI_RB_LIMITED, if all of its linear rows are locked */
    FXI_RB_NOT_PLAIN = FXI_RB_YIELDS | FXI_RB_BREAKS | FXI_RB_SOCKET | 63 * FXI_RB_LIMITED
};

/* Euler's formula bounds these at 60 and 90; faces that are nearly coplanar can overlap and add a few. */
enum { FXI_RB_FACES = 64, FXI_RB_EDGES = 96 };

typedef struct fxi_rb_hull {
    fx_vec3 vertices[FX_HULL_LIMIT]; /* m */
    fx_vec3 normals[FXI_RB_FACES];
    uint32_t members[FXI_RB_FACES]; /* a bit for each vertex of a face */
    uint32_t vertex_count, face_count, edge_count;
    float half_thickness;                         /* m, across the face where that is least */
    uint8_t corners[FXI_RB_FACES][FX_HULL_LIMIT]; /* each face's vertices, anticlockwise from outside */
    uint8_t edges[FXI_RB_EDGES][4];               /* two vertices, then two faces */
} fxi_rb_hull;

typedef struct fxi_rb_body {
    uint64_t id;
    fx_pose pose;
    fx_vec3 velocity, spin; /* m/s and rad/s */
    fx_vec3 half_size;      /* m */
    uint32_t form, tag, asleep, kind, flags;
    uint32_t group, layers, meets, weld;
    float scale, mass, friction, restitution, stiffness, damping_ratio, linear_damping, angular_damping,
        exposure;
    fx_vec3 shaper;
    float still_time; /* s that it has been slow */
} fxi_rb_body;

/* A joint's six rows are its linear axes, then its angular ones. */
typedef struct fxi_rb_joint {
    uint64_t id;
    uint32_t bodies[2]; /* FXI_NONE for the world */
    fx_pose frames[2];  /* in each body's own space */
    /* Impulses, in N s or N m s, are those of the last substep, with which the next one starts. */
    float stiffness[6], damping[6], rest[6], spring_impulse[6];
    float yield[6], lower[6], upper[6], limit_impulse[6];
    float break_force, break_torque, lifetime;
    uint32_t flags;
} fxi_rb_joint;

#define FXI_RB_COLLIDER 0x80000000u /* marks a touch's b as an index into the scene's colliders */
#define FXI_RB_PRESSED 0x10000u     /* in a touch's parts: it bore a load in the pass before last */
#define FXI_RB_APART 1e18f          /* m: the gap of a point that is not in use */

/* Where two solids touch, or may before the pass ends: up to four points that share a normal. */
typedef struct fxi_rb_touch {
    uint32_t a, b;
    uint32_t parts;  /* a's solid, and b's times 256 */
    float allowance; /* m of overlap that it started with and has yet to lose; the gaps leave that out */
    fx_vec3 normal;  /* from a to b */
    float impulse;   /* N s over the last pass */
    struct {
        fx_vec3 arm; /* m from a's centre of mass to its surface */
        float gap;   /* m along the normal */
    } points[4];
    float loads[4]; /* N s at each point in the last substep, with which the next one starts */
    fx_vec3 rub;    /* N s of friction, likewise */
    float twist;    /* N m s */
} fxi_rb_touch;

/* The links that one task solves: a stretch of a schedule's list, and then of its batches. */
typedef struct fxi_rb_task {
    uint32_t first_link, link_count, first_batch, batch_count;
} fxi_rb_task;

/* The order in which contacts or joints are solved. */
typedef struct fxi_rb_schedule {
    fxi_buffer links; /* fxi_rb_link */
    fxi_buffer tasks; /* fxi_rb_task */
    size_t link_count, batch_count;
} fxi_rb_schedule;

struct fx_rbd {
    fx_rbd_desc desc;
    double age;         /* s stepped so far, by which gusts go */
    float last_substep; /* s */
    uint64_t next_id;
    fxi_buffer forms, solids, hulls, bodies, joints, touches, fields;
    size_t form_count, solid_count, hull_count, body_count, joint_count, touch_count, field_count;
    fxi_buffer signatures; /* uint64_t: of each collider in the last pass, to tell when it has changed */
    size_t signature_count;
    bool untidy;   /* something has been removed or changed */
    bool rejoined; /* `excused` is out of date */
    bool rewelded; /* a weld may have lost a member, which moves its centre */
    bool stepping;
    fxi_keyset excused;      /* pairs of joined bodies that do not collide */
    fxi_rb_hull cube, prism; /* made by the first step */
    fx_points *view;
    fx_contact_function *on_contact;
    void *user;

    /* Scratch. A body's seat is its place in an order that keeps neighbours together. */
    fxi_buffer seats; /* uint32_t a body; it always has room, so that tidying cannot fail */
    fxi_buffer keys, seated, first_pieces, pieces, tree, lots, chains, obstacles;
    fxi_buffer movers, states, befores, families, events, counts;
    fxi_buffer arena; /* new touches, and once those are copied out, their batches */
    fxi_buffer joint_batches, limit_batches;
    fxi_rb_schedule touch_order, joint_order;
    size_t room; /* touches that a lot is expected to find */
};

/* clang-format off */
FXI_INLINE fxi_rb_body *fxi_rb_bodies(const fx_rbd *rbd) { return (fxi_rb_body *)rbd->bodies.data; }
FXI_INLINE fxi_rb_joint *fxi_rb_joints(const fx_rbd *rbd) { return (fxi_rb_joint *)rbd->joints.data; }
FXI_INLINE fxi_rb_touch *fxi_rb_touches(const fx_rbd *rbd) { return (fxi_rb_touch *)rbd->touches.data; }
FXI_INLINE uint32_t *fxi_rb_seats(const fx_rbd *rbd) { return (uint32_t *)rbd->seats.data; }
FXI_INLINE fx_vec3 fxi_rb_times(fx_vec3 a, fx_vec3 b) { return fx_v3(a.x * b.x, a.y * b.y, a.z * b.z); }
FXI_INLINE fx_vec3 fxi_rb_abs(fx_vec3 v) { return fx_v3(fabsf(v.x), fabsf(v.y), fabsf(v.z)); }
FXI_INLINE bool fxi_rb_is_zero(fx_vec3 v) { return v.x == 0 && v.y == 0 && v.z == 0; }
/* clang-format on */

/* Applies b first, then a. */
FXI_INLINE fx_pose fxi_rb_compose(fx_pose a, fx_pose b) {
    return fx_pose_of(fx_pose_apply(a, b.position), fx_quat_multiply(a.rotation, b.rotation));
}

/* Where a rotation takes x, y and z. */
FXI_KERNEL void fxi_rb_axes(fx_quat q, fx_vec3 *axes) {
    const float x = 2 * q.x, y = 2 * q.y, z = 2 * q.z;
    axes[0] = fx_v3(1 - y * q.y - z * q.z, x * q.y + z * q.w, x * q.z - y * q.w);
    axes[1] = fx_v3(x * q.y - z * q.w, 1 - x * q.x - z * q.z, y * q.z + x * q.w);
    axes[2] = fx_v3(x * q.z + y * q.w, y * q.z - x * q.w, 1 - x * q.x - y * q.y);
}

FXI_KERNEL fx_vec3 fxi_rb_out_of(const fx_vec3 *axes, fx_vec3 v) {
    return fx_v3_madd(fx_v3_madd(fx_v3_scale(axes[0], v.x), axes[1], v.y), axes[2], v.z);
}

FXI_KERNEL fx_vec3 fxi_rb_into(const fx_vec3 *axes, fx_vec3 v) {
    return fx_v3(fx_v3_dot(axes[0], v), fx_v3_dot(axes[1], v), fx_v3_dot(axes[2], v));
}

/* ---- Making and changing ---- */

FX_LINKAGE fx_rbd_desc fx_rbd_defaults(void) {
    fx_rbd_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.gravity = fx_v3(0, -9.81f, 0);
    desc.max_step = 1.0f / 60;
    desc.substeps = 4;
    desc.max_speed = 500;
    desc.bounce_speed = 0.5f;
    desc.parting_time = 5;
    desc.impact_overlap = 0.5f;
    desc.sleep_speed = 0.05f;
    desc.sleep_time = 0.5f;
    desc.first_id = 1;
    return desc;
}

static fx_status fxi_rb_need_desc(const fx_rbd_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_rbd_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    const fx_vec3 origin = fx_v3_from(desc->origin);
    FXI_TRY(fxi_need_vec3("origin", &origin, error));
    FXI_NEED_VEC3(desc, gravity);
    FXI_NEED_RANGE(desc, max_step, 1e-6f, 1);
    FXI_NEED_COUNT(desc, substeps, 1, 64);
    FXI_NEED_RANGE(desc, max_speed, 1e-6f, 1e6f);
    FXI_NEED_RANGE(desc, bounce_speed, 0, FXI_HUGE);
    FXI_NEED_POSITIVE(desc, parting_time);
    FXI_NEED_RANGE(desc, impact_overlap, 0, 1);
    FXI_NEED_RANGE(desc, sleep_speed, 0, 1e6f);
    FXI_NEED_POSITIVE(desc, sleep_time);
    FXI_NEED_COUNT(desc, first_id, 1, 1.8e19);
    return FX_OK;
}

/* A member of an array's structs, as a column. A list of them ends with no name. */
typedef struct fxi_rb_column {
    const char *name;
    fx_type type;
    int components;
    size_t offset; /* bytes */
} fxi_rb_column;

static const fxi_rb_column fxi_rb_columns[] = {
    {"position", FX_FLOAT32, 3, offsetof(fxi_rb_body, pose.position)},
    {"orientation", FX_FLOAT32, 4, offsetof(fxi_rb_body, pose.rotation)},
    {"velocity", FX_FLOAT32, 3, offsetof(fxi_rb_body, velocity)},
    {"angular_velocity", FX_FLOAT32, 3, offsetof(fxi_rb_body, spin)},
    {"half_size", FX_FLOAT32, 3, offsetof(fxi_rb_body, half_size)},
    {"scale", FX_FLOAT32, 1, offsetof(fxi_rb_body, scale)},
    {"id", FX_UINT64, 1, offsetof(fxi_rb_body, id)},
    {"form", FX_INT32, 1, offsetof(fxi_rb_body, form)},
    {"tag", FX_INT32, 1, offsetof(fxi_rb_body, tag)},
    {"asleep", FX_INT32, 1, offsetof(fxi_rb_body, asleep)},
    {NULL, FX_INT32, 0, 0}};

static fx_status fxi_rb_lend(const fx_host *host, const fxi_rb_column *members, void *structs, size_t count,
                             size_t size, fx_points **view, fx_error *error) {
    FXI_TRY(fx_points_create(count, host, view, error));
    for (; members->name; members++) {
        fx_column column = fx_column_of(members->name, members->type, members->components);
        column.data = (char *)structs + members->offset;
        column.stride = size;
        if (column.components == 4) column.mixing = FX_NEAREST;
        FXI_TRY(fx_points_add(*view, &column, error));
    }
    return FX_OK;
}

static fx_status fxi_rb_make_view(fx_rbd *rbd, fx_error *error) {
    FXI_TRY(fxi_reserve(&rbd->desc.host, &rbd->bodies, 1, sizeof(fxi_rb_body), error));
    return fxi_rb_lend(&rbd->desc.host, fxi_rb_columns, rbd->bodies.data, 0, sizeof(fxi_rb_body), &rbd->view,
                       error);
}

FX_LINKAGE fx_status fx_rbd_create(const fx_rbd_desc *desc, fx_rbd **rbd, fx_error *error) {
    FXI_NEED(rbd);
    *rbd = NULL;
    FXI_TRY(fxi_rb_need_desc(desc, error));
    fx_rbd *made;
    FXI_NEW(&desc->host, made, fx_rbd, 1);
    made->desc = *desc;
    made->next_id = desc->first_id;
    const fx_status status = fxi_rb_make_view(made, error);
    if (status == FX_OK) *rbd = made;
    if (status != FX_OK) fx_rbd_destroy(made);
    return status;
}

FX_LINKAGE void fx_rbd_destroy(fx_rbd *rbd) {
    if (!rbd) return;
    fxi_rb_schedule *touches = &rbd->touch_order, *joints = &rbd->joint_order;
    fxi_buffer *buffers[] = {&rbd->forms,
                             &rbd->solids,
                             &rbd->hulls,
                             &rbd->bodies,
                             &rbd->joints,
                             &rbd->touches,
                             &rbd->fields,
                             &rbd->signatures,
                             &rbd->seats,
                             &rbd->keys,
                             &rbd->seated,
                             &rbd->first_pieces,
                             &rbd->pieces,
                             &rbd->tree,
                             &rbd->lots,
                             &rbd->chains,
                             &rbd->obstacles,
                             &rbd->movers,
                             &rbd->states,
                             &rbd->befores,
                             &rbd->families,
                             &rbd->events,
                             &rbd->counts,
                             &rbd->arena,
                             &rbd->joint_batches,
                             &rbd->limit_batches,
                             &touches->links,
                             &touches->tasks,
                             &joints->links,
                             &joints->tasks,
                             NULL};
    for (fxi_buffer **buffer = buffers; *buffer; buffer++) fxi_buffer_free(&rbd->desc.host, *buffer);
    fxi_keyset_free(&rbd->desc.host, &rbd->excused);
    fx_points_destroy(rbd->view);
    fxi_release(&rbd->desc.host, rbd);
}

FX_LINKAGE const fx_rbd_desc *fx_rbd_describe(const fx_rbd *rbd) {
    return &rbd->desc;
}

static const char *fxi_rb_changed_setting(const fx_rbd_desc *a, const fx_rbd_desc *b) {
    if (a->origin.x != b->origin.x || a->origin.y != b->origin.y || a->origin.z != b->origin.z)
        return "origin";
    if (a->first_id != b->first_id) return "first_id";
    return fxi_changed_host(&a->host, &b->host);
}

FX_LINKAGE fx_status fx_rbd_configure(fx_rbd *rbd, const fx_rbd_desc *desc, fx_error *error) {
    FXI_NEED(rbd);
    FXI_TRY(fxi_rb_need_desc(desc, error));
    FXI_TRY(fxi_need_unchanged(fxi_rb_changed_setting(&rbd->desc, desc), error));
    if (!fxi_rb_is_zero(fx_v3_sub(desc->gravity, rbd->desc.gravity))) {
        for (size_t i = 0; i < rbd->body_count; i++) fxi_rb_bodies(rbd)[i].still_time = 0;
    }
    rbd->desc = *desc;
    return FX_OK;
}

/* ==== 2 Forms ========================================================================================= */

/* ---- Hulls ---- */

/* Keeps a face unless another has all of its vertices, and drops those whose vertices it has. */
static void fxi_rb_offer_face(fxi_rb_hull *hull, fx_vec3 normal, uint32_t members) {
    uint32_t kept = 0;
    for (uint32_t f = 0; f < hull->face_count; f++)
        if (!(members & ~hull->members[f])) return;
    for (uint32_t f = 0; f < hull->face_count; f++) {
        if (!(hull->members[f] & ~members)) continue;
        hull->normals[kept] = hull->normals[f];
        hull->members[kept++] = hull->members[f];
    }
    hull->face_count = kept;
    if (kept == FXI_RB_FACES) return;
    hull->normals[kept] = normal;
    hull->members[hull->face_count++] = members;
}

static void fxi_rb_try_plane(fxi_rb_hull *hull, uint32_t i, uint32_t j, uint32_t k, float tolerance) {
    const fx_vec3 *v = hull->vertices, first = fx_v3_sub(v[j], v[i]), second = fx_v3_sub(v[k], v[i]);
    const fx_vec3 cross = fx_v3_cross(fx_v3_unit(first), fx_v3_unit(second)), normal = fx_v3_unit(cross);
    uint32_t above = 0, below = 0, members = 1u << i | 1u << j | 1u << k;
    if (fx_v3_length(cross) < 1e-3f) return;
    for (uint32_t n = 0; n < hull->vertex_count && !(above && below); n++) {
        const float height = fx_v3_dot(fx_v3_sub(v[n], v[i]), normal);
        if (!(members >> n & 1))
            *(height > tolerance ? &above : height < -tolerance ? &below : &members) |= 1u << n;
    }
    if (!above != !below) fxi_rb_offer_face(hull, fx_v3_scale(normal, above ? -1.0f : 1.0f), members);
}

static fx_bounds fxi_rb_bounds_of(const fx_vec3 *points, size_t count) {
    fx_bounds box = fx_bounds_empty();
    for (size_t i = 0; i < count; i++) box = fx_bounds_add(box, points[i]);
    return box;
}

/* With so few vertices, trying every three is quick, and has no special cases. */
static void fxi_rb_find_faces(fxi_rb_hull *hull) {
    const fx_bounds box = fxi_rb_bounds_of(hull->vertices, hull->vertex_count);
    const float tolerance = 1e-5f * fx_v3_distance(box.lo, box.hi);
    hull->face_count = 0;
    for (uint32_t k = 2; k < hull->vertex_count; k++) {
        for (uint32_t j = 1; j < k; j++)
            for (uint32_t i = 0; i < j; i++) fxi_rb_try_plane(hull, i, j, k, tolerance);
    }
}

static void fxi_rb_order_corners(fxi_rb_hull *hull, uint32_t face) {
    const uint32_t members = hull->members[face];
    fx_vec3 middle = fx_v3(0, 0, 0);
    for (uint32_t left = members; left; left &= left - 1)
        middle = fx_v3_madd(middle, hull->vertices[fxi_lowest_bit(left)], 1 / (float)fxi_bit_count(members));
    const fx_vec3 x = fx_v3_unit(fx_v3_sub(hull->vertices[fxi_lowest_bit(members)], middle));
    const fx_vec3 y = fx_v3_cross(hull->normals[face], x);
    float angles[FX_HULL_LIMIT];
    uint8_t *corners = hull->corners[face];
    for (uint32_t left = members, count = 0; left; left &= left - 1) {
        const fx_vec3 offset = fx_v3_sub(hull->vertices[fxi_lowest_bit(left)], middle);
        const float angle = atan2f(fx_v3_dot(offset, y), fx_v3_dot(offset, x));
        uint32_t at = count++;
        for (; at && angles[at - 1] > angle; at--) {
            angles[at] = angles[at - 1];
            corners[at] = corners[at - 1];
        }
        angles[at] = angle;
        corners[at] = (uint8_t)fxi_lowest_bit(left);
    }
}

/* Each edge is listed by the earlier of its two faces. */
static void fxi_rb_list_edges(fxi_rb_hull *hull, uint32_t face) {
    const uint32_t count = fxi_bit_count(hull->members[face]);
    for (uint32_t c = 0; c < count && hull->edge_count < FXI_RB_EDGES; c++) {
        const uint8_t from = hull->corners[face][c], to = hull->corners[face][(c + 1) % count];
        const uint32_t ends = 1u << from | 1u << to;
        uint32_t other = face + 1;
        while (other < hull->face_count && (hull->members[other] & ends) != ends) other++;
        if (other == hull->face_count) continue;
        const uint8_t edge[4] = {from, to, (uint8_t)face, (uint8_t)other};
        memcpy(hull->edges[hull->edge_count++], edge, sizeof edge);
    }
}

/* All else follows from the vertices, so those alone are saved. */
static void fxi_rb_complete_hull(fxi_rb_hull *hull) {
    fxi_rb_find_faces(hull);
    hull->edge_count = 0;
    for (uint32_t f = 0; f < hull->face_count; f++) fxi_rb_order_corners(hull, f);
    for (uint32_t f = 0; f < hull->face_count; f++) fxi_rb_list_edges(hull, f);
    hull->half_thickness = FX_FAR;
    for (uint32_t f = 0; f < hull->face_count; f++) {
        float thickness = 0;
        for (uint32_t v = 0; v < hull->vertex_count; v++)
            thickness = fx_maxf(thickness,
                                fx_v3_dot(fx_v3_sub(hull->vertices[hull->corners[f][0]], hull->vertices[v]),
                                          hull->normals[f]));
        hull->half_thickness = fx_minf(hull->half_thickness, thickness / 2);
    }
}

/* How far a point is from the point, line or plane through the vertices so far, or outside their hull. */
static float fxi_rb_outside_by(const fxi_rb_hull *hull, fx_vec3 p) {
    const fx_vec3 *v = hull->vertices, offset = fx_v3_sub(p, v[0]), along = fx_v3_unit(fx_v3_sub(v[1], v[0]));
    if (hull->vertex_count < 2) return hull->vertex_count ? fx_v3_length(offset) : 0;
    if (hull->vertex_count == 2) return fx_v3_length(fx_v3_cross(offset, along));
    if (hull->vertex_count == 3)
        return fabsf(fx_v3_dot(offset, fx_v3_unit(fx_v3_cross(along, fx_v3_sub(v[2], v[0])))));
    float most = -FX_FAR;
    for (uint32_t f = 0; f < hull->face_count; f++)
        most = fx_maxf(most, fx_v3_dot(fx_v3_sub(p, v[fxi_lowest_bit(hull->members[f])]), hull->normals[f]));
    return most;
}

/* Takes the outermost point again and again. Of those that tie, as on a flat side, a corner wins. The vertices are
   counted from `middle`. */
static void fxi_rb_choose_vertices(fxi_rb_hull *hull, const fx_solid *solid, fx_vec3 middle, float diagonal) {
    FXI_CLEAR(*hull);
    while (hull->vertex_count < FX_HULL_LIMIT) {
        fx_vec3 best = fx_v3(0, 0, 0);
        float most = -FX_FAR;
        for (size_t i = 0; i < solid->point_count; i++) {
            const fx_vec3 p = fx_v3_sub(solid->points[i], middle);
            const float score = fxi_rb_outside_by(hull, p) + 1e-3f * fx_v3_dot(p, p) / diagonal;
            if (score > most) best = p;
            most = fx_maxf(most, score);
        }
        if (hull->vertex_count && !(fxi_rb_outside_by(hull, best) > 5e-4f * diagonal)) return;
        hull->vertices[hull->vertex_count++] = best;
        fxi_rb_find_faces(hull);
    }
}

/* Every box is this, scaled along its axes. */
static void fxi_rb_make_cube(fxi_rb_hull *hull) {
    FXI_CLEAR(*hull);
    for (int c = 0; c < 8; c++)
        hull->vertices[hull->vertex_count++] =
            fx_bounds_corner(fx_bounds_of(fx_v3(-1, -1, -1), fx_v3(1, 1, 1)), c);
    fxi_rb_complete_hull(hull);
}

/* ---- Mass ---- */

typedef struct fxi_rb_solid {
    fx_pose pose;      /* in its form */
    fx_vec3 half_size; /* m: as in fx_shape, or of a hull's box */
    uint32_t kind, hull;
} fxi_rb_solid;

/* How a shape's mass lies, and how large it is. */
typedef struct fxi_rb_bulk {
    fx_pose centre;   /* of mass, with the principal axes */
    fx_vec3 gyration; /* m^2: the moments of inertia over the mass */
    float size;       /* m: the mean of its half sizes, which tolerances follow */
    float radius;     /* m: it lies within this of its centre */
    fx_vec3 heart;    /* m: the middle of its thickest solid */
    float core;       /* m: a ball this large round that lies within it */
} fxi_rb_bulk;

typedef struct fxi_rb_form {
    uint32_t first, count; /* its solids */
    fx_vec3 half_size;     /* m */
    fxi_rb_bulk bulk;
} fxi_rb_form;

FXI_INLINE const fxi_rb_form *fxi_rb_form_of(const fx_rbd *rbd, const fxi_rb_body *body) {
    return (const fxi_rb_form *)rbd->forms.data + (body->form - 1);
}

FXI_INLINE const fxi_rb_hull *fxi_rb_hull_at(const fx_rbd *rbd, uint32_t hull) {
    return (const fxi_rb_hull *)rbd->hulls.data + hull;
}

/* m^2: the means of x^2, y^2 and z^2 over a sphere, box or capsule. */
FXI_KERNEL fx_vec3 fxi_rb_spread(uint32_t kind, fx_vec3 half) {
    if (kind == FXI_RB_BOX) return fx_v3_scale(fxi_rb_times(half, half), 1.0f / 3);
    const float r = half.x, l = kind == FXI_RB_CAPSULE ? half.y : 0, caps = 2 * r / (2 * r + 3 * l);
    const float across = r * r * fx_lerpf(0.25f, 0.2f, caps);
    return fx_v3(across, fx_lerpf(l * l / 3, l * l + 0.75f * l * r + 0.2f * r * r, caps), across);
}

/* Half of the box round one. */
FXI_KERNEL fx_vec3 fxi_rb_extent(uint32_t kind, fx_vec3 half) {
    return kind == FXI_RB_CAPSULE ? fx_v3(half.x, half.y + half.x, half.x) : half;
}

FXI_KERNEL fxi_rb_bulk fxi_rb_bulk_of(const fx_rbd *rbd, const fxi_rb_body *body) {
    fxi_rb_bulk bulk;
    if (body->form) {
        bulk = fxi_rb_form_of(rbd, body)->bulk;
        bulk.centre.position = fx_v3_scale(bulk.centre.position, body->scale);
        bulk.gyration = fx_v3_scale(bulk.gyration, body->scale * body->scale);
        bulk.size *= body->scale;
        bulk.radius *= body->scale;
        bulk.heart = fx_v3_scale(bulk.heart, body->scale);
        bulk.core *= body->scale;
        return bulk;
    }
    const fx_vec3 spread = fxi_rb_spread(body->kind, body->half_size),
                  half = fxi_rb_extent(body->kind, body->half_size);
    bulk.centre = fx_pose_of(fx_v3(0, 0, 0), fx_quat_identity());
    bulk.gyration = fx_v3(spread.y + spread.z, spread.x + spread.z, spread.x + spread.y);
    bulk.size = (half.x + half.y + half.z) * (1.0f / 3);
    bulk.radius = body->kind == FXI_RB_BOX ? fx_v3_length(half) : half.y;
    bulk.heart = bulk.centre.position;
    bulk.core = fx_minf(half.x, fx_minf(half.y, half.z));
    return bulk;
}

/* Integrals of 1, x and x x^T over a volume: a symmetric matrix in homogeneous coordinates. */
typedef struct fxi_rb_integrals {
    double of[4][4];
} fxi_rb_integrals;

static void fxi_rb_integrate(fxi_rb_integrals *sums, fx_vec3 v, double one, double weight) {
    const double p[4] = {(double)v.x, (double)v.y, (double)v.z, one};
    for (int i = 0; i < 16; i++) sums->of[i / 4][i % 4] += weight * p[i / 4] * p[i % 4];
}

/* A tetrahedron's integrals are a twentieth of its volume times those of its corners and of their sum. */
static void fxi_rb_integrate_hull(fxi_rb_integrals *sums, const fxi_rb_hull *hull, fx_pose pose) {
    for (uint32_t f = 0; f < hull->face_count; f++) {
        for (uint32_t c = 2; c < fxi_bit_count(hull->members[f]); c++) {
            const fx_vec3 *v = hull->vertices;
            const fx_vec3 p[4] = {v[0], v[hull->corners[f][0]], v[hull->corners[f][c - 1]],
                                  v[hull->corners[f][c]]};
            const fx_vec3 base = fx_v3_cross(fx_v3_sub(p[2], p[1]), fx_v3_sub(p[3], p[1]));
            const double weight = (double)fx_v3_dot(base, fx_v3_sub(p[1], p[0])) / 120;
            fx_vec3 sum = fx_v3(0, 0, 0);
            for (int k = 0; k < 4; k++) {
                sum = fx_v3_add(sum, fx_pose_apply(pose, p[k]));
                fxi_rb_integrate(sums, fx_pose_apply(pose, p[k]), 1, weight);
            }
            fxi_rb_integrate(sums, sum, 4, weight);
        }
    }
}

static void fxi_rb_integrate_shape(fxi_rb_integrals *sums, const fxi_rb_solid *solid, fx_pose pose) {
    const fx_dvec3 half = fx_d3_from(solid->half_size);
    const double length = solid->kind == FXI_RB_CAPSULE ? 2 * half.y : 0;
    const double volume = solid->kind == FXI_RB_BOX ? 8 * half.x * half.y * half.z
                                                    : FX_PI * half.x * half.x * (4 * half.x / 3 + length);
    const fx_vec3 spread = fxi_rb_spread(solid->kind, solid->half_size);
    fxi_rb_integrate(sums, pose.position, 1, volume);
    for (int axis = 0; axis < 3; axis++)
        fxi_rb_integrate(sums, fx_quat_rotate(pose.rotation, fxi_unit_axis(axis)), 0,
                         volume * (double)fx_v3_at(spread, axis));
}

/* Integrates about the first solid, since a form may lie far from its origin. */
static void fxi_rb_weigh_form(const fx_rbd *rbd, fxi_rb_form *form) {
    const fxi_rb_solid *solids = (const fxi_rb_solid *)rbd->solids.data + form->first;
    fxi_rb_integrals sums;
    FXI_CLEAR(sums);
    for (uint32_t s = 0; s < form->count; s++) {
        const fx_pose pose =
            fx_pose_of(fx_v3_sub(solids[s].pose.position, solids[0].pose.position), solids[s].pose.rotation);
        if (solids[s].kind == FXI_RB_HULL)
            fxi_rb_integrate_hull(&sums, fxi_rb_hull_at(rbd, solids[s].hull), pose);
        if (solids[s].kind != FXI_RB_HULL) fxi_rb_integrate_shape(&sums, &solids[s], pose);
    }
    const double volume = sums.of[3][3], *moment = sums.of[3];
    double spread[4][4] = {{0}}, axes[4][4];
    for (int i = 0; i < 9; i++)
        spread[i / 3][i % 3] = (sums.of[i / 3][i % 3] - moment[i / 3] * moment[i % 3] / volume) / volume;
    fxi_diagonalise(spread, axes, 3);
    const fx_vec3 x = fx_v3_from(fx_d3(axes[0][0], axes[0][1], axes[0][2]));
    const fx_vec3 y = fx_v3_from(fx_d3(axes[1][0], axes[1][1], axes[1][2]));
    const fx_vec3 centre = fx_v3_from(fx_d3_scale(fx_d3(moment[0], moment[1], moment[2]), 1 / volume));
    form->bulk.centre =
        fx_pose_of(fx_v3_add(solids[0].pose.position, centre), fx_quat_from_axes(x, y, fx_v3_cross(x, y)));
    form->bulk.gyration = fx_v3_from(
        fx_d3(spread[1][1] + spread[2][2], spread[0][0] + spread[2][2], spread[0][0] + spread[1][1]));
}

static float fxi_rb_core_of(const fx_rbd *rbd, const fxi_rb_solid *solid, fx_vec3 *heart) {
    const fx_vec3 half = fxi_rb_extent(solid->kind, solid->half_size);
    *heart = solid->pose.position;
    if (solid->kind != FXI_RB_HULL) return fx_minf(half.x, fx_minf(half.y, half.z));
    const fxi_rb_hull *hull = fxi_rb_hull_at(rbd, solid->hull);
    fx_vec3 mean = fx_v3(0, 0, 0);
    for (uint32_t v = 0; v < hull->vertex_count; v++)
        mean = fx_v3_madd(mean, hull->vertices[v], 1 / (float)hull->vertex_count);
    *heart = fx_pose_apply(solid->pose, mean);
    return -fxi_rb_outside_by(hull, mean);
}

static void fxi_rb_measure_form(const fx_rbd *rbd, fxi_rb_form *form) {
    const fxi_rb_solid *solids = (const fxi_rb_solid *)rbd->solids.data + form->first;
    fxi_rb_weigh_form(rbd, form);
    fx_bounds box = fx_bounds_empty();
    form->bulk.radius = 0;
    form->bulk.core = -FX_FAR;
    for (uint32_t s = 0; s < form->count; s++) {
        const fx_vec3 half = fxi_rb_extent(solids[s].kind, solids[s].half_size);
        box =
            fx_bounds_join(box, fxi_posed_bounds(fx_bounds_of(fx_v3_scale(half, -1), half), solids[s].pose));
        const float reach =
            fx_v3_distance(solids[s].pose.position, form->bulk.centre.position) + fx_v3_length(half);
        form->bulk.radius = fx_maxf(form->bulk.radius, reach);
        fx_vec3 heart;
        const float core = fxi_rb_core_of(rbd, &solids[s], &heart);
        if (core > form->bulk.core) form->bulk.heart = heart, form->bulk.core = core;
    }
    form->half_size = fx_v3_scale(fx_v3_sub(box.hi, box.lo), 0.5f);
    form->bulk.size = (form->half_size.x + form->half_size.y + form->half_size.z) / 3;
}

/* ---- Adding ---- */

#define FXI_RB_SMALLEST 1e-6f /* m */
#define FXI_RB_LARGEST 1e6f

FX_LINKAGE fx_solid fx_solid_of(fx_shape shape) {
    fx_solid solid;
    FXI_CLEAR(solid);
    solid.cookie = FXI_COOKIE(solid);
    solid.shape = shape;
    solid.pose.rotation = fx_quat_identity();
    return solid;
}

FX_LINKAGE fx_solid fx_solid_hull(const fx_vec3 *points, size_t count) {
    fx_solid solid = fx_solid_of(fx_shape_ground());
    solid.points = points;
    solid.point_count = count;
    return solid;
}

static fx_status fxi_rb_need_size(uint32_t kind, const fx_vec3 *half, fx_error *error) {
    const bool round = kind == FXI_RB_SPHERE || kind == FXI_RB_CAPSULE;
    FXI_TRY(fxi_need_range(round ? "the shape's radius" : "shape.half_size.x", &half->x, FXI_RB_SMALLEST,
                           FXI_RB_LARGEST, error));
    FXI_TRY(fxi_need_range("shape.half_size.y", &half->y, kind == FXI_RB_CAPSULE ? 0 : FXI_RB_SMALLEST,
                           FXI_RB_LARGEST, error));
    return fxi_need_range("shape.half_size.z", &half->z, FXI_RB_SMALLEST, FXI_RB_LARGEST, error);
}

static fx_status fxi_rb_take_shape(const fx_shape *shape, uint32_t *kind, fx_vec3 *half, fx_error *error) {
    const fx_vec3 given = shape->half_size;
    switch (shape->kind) {
    case FX_SHAPE_SPHERE: *kind = FXI_RB_SPHERE, *half = fx_v3(given.x, given.x, given.x); break;
    case FX_SHAPE_CAPSULE: *kind = FXI_RB_CAPSULE, *half = fx_v3(given.x, given.y, given.x); break;
    case FX_SHAPE_BOX: *kind = FXI_RB_BOX, *half = given; break;
    default:
        return FXI_FAIL(
            error, FX_INVALID,
            "shape.kind is %d; it must be a sphere, box or capsule. Make any other from hulls, as a form",
            (int)shape->kind);
    }
    return fxi_rb_need_size(*kind, half, error);
}

static fx_status fxi_rb_take_hull(const fx_solid *given, fxi_rb_solid *solid, fxi_rb_hull *hull,
                                  fx_error *error) {
    FXI_NEED(given->points);
    FXI_NEED_COUNT(given, point_count, 4, 1e7);
    FXI_TRY(fxi_need_vertices("points", given->points, sizeof(fx_vec3), given->point_count, error));
    const fx_bounds box = fxi_rb_bounds_of(given->points, given->point_count);
    const fx_vec3 middle = fx_v3_lerp(box.lo, box.hi, 0.5f);
    const float diagonal = fx_v3_distance(box.lo, box.hi);
    FXI_TRY(fxi_need_range("the size of the hull", &diagonal, 100 * FXI_RB_SMALLEST, FXI_RB_LARGEST, error));
    fxi_rb_choose_vertices(hull, given, middle, diagonal);
    fxi_rb_complete_hull(hull);
    if (hull->face_count < 4)
        return FXI_FAIL(error, FX_INVALID, "the points lie in one plane; a hull needs some thickness");
    solid->kind = FXI_RB_HULL;
    solid->half_size = fx_v3_sub(box.hi, middle);
    solid->pose.position = fx_pose_apply(solid->pose, middle);
    return FX_OK;
}

/* Writes past the end of the world's hulls, and counts those in *hull_count. */
static fx_status fxi_rb_take_solid(fx_rbd *rbd, const fx_solid *given, fxi_rb_solid *solid,
                                   size_t *hull_count, fx_error *error) {
    FXI_NEED_DEFAULTS(given, fx_solid_of);
    FXI_TRY(fxi_need_pose(&given->pose, error));
    FXI_CLEAR(*solid);
    solid->pose = fx_pose_of(given->pose.position, fxi_quat_unit(given->pose.rotation));
    if (!given->points && !given->point_count)
        return fxi_rb_take_shape(&given->shape, &solid->kind, &solid->half_size, error);
    FXI_TRY(fxi_reserve(&rbd->desc.host, &rbd->hulls, *hull_count + 1, sizeof(fxi_rb_hull), error));
    solid->hull = (uint32_t)(*hull_count)++;
    return fxi_rb_take_hull(given, solid, (fxi_rb_hull *)rbd->hulls.data + solid->hull, error);
}

FX_LINKAGE fx_status fx_rbd_add_form(fx_rbd *rbd, const fx_solid *solids, size_t count, uint32_t *form,
                                     fx_error *error) {
    FXI_NEED(rbd);
    FXI_NEED(solids);
    FXI_NEED(form);
    FXI_TRY(fxi_need_count("count", (double)count, 1, FX_FORM_LIMIT, error));
    FXI_TRY(fxi_reserve(&rbd->desc.host, &rbd->forms, rbd->form_count + 1, sizeof(fxi_rb_form), error));
    FXI_TRY(
        fxi_reserve(&rbd->desc.host, &rbd->solids, rbd->solid_count + count, sizeof(fxi_rb_solid), error));
    size_t hull_count = rbd->hull_count;
    for (size_t s = 0; s < count; s++) {
        fxi_rb_solid *solid = (fxi_rb_solid *)rbd->solids.data + rbd->solid_count + s;
        FXI_TRY(fxi_blame_item(fxi_rb_take_solid(rbd, &solids[s], solid, &hull_count, error), "solids", s,
                               error));
    }
    fxi_rb_form *made = (fxi_rb_form *)rbd->forms.data + rbd->form_count;
    made->first = (uint32_t)rbd->solid_count;
    made->count = (uint32_t)count;
    fxi_rb_measure_form(rbd, made);
    rbd->hull_count = hull_count;
    rbd->solid_count += count;
    *form = (uint32_t)++rbd->form_count;
    return FX_OK;
}

/* ==== 3 Bodies ======================================================================================== */

/* ---- Ids ---- */

/* Bodies and joints both start with their id, and lie in its order. */
static uint32_t fxi_rb_search(const fxi_buffer *items, size_t count, size_t size, uint64_t id) {
    for (size_t first = 0, end = count; first < end;) {
        const size_t middle = first + (end - first) / 2;
        uint64_t found;
        memcpy(&found, (const char *)items->data + middle * size, sizeof found);
        if (found == id) return (uint32_t)middle;
        if (found < id) first = middle + 1;
        if (found > id) end = middle;
    }
    return FXI_NONE;
}

FXI_INLINE bool fxi_rb_is_removed(const fx_rbd *rbd, uint32_t body) {
    return body != FXI_NONE && fxi_rb_bodies(rbd)[body].flags & FXI_RB_REMOVED;
}

FXI_INLINE bool fxi_rb_has_ended(const fx_rbd *rbd, const fxi_rb_joint *joint) {
    return joint->flags & FXI_RB_REMOVED || fxi_rb_is_removed(rbd, joint->bodies[0]) ||
           fxi_rb_is_removed(rbd, joint->bodies[1]);
}

static uint32_t fxi_rb_find_body(const fx_rbd *rbd, uint64_t id) {
    const uint32_t body = fxi_rb_search(&rbd->bodies, rbd->body_count, sizeof(fxi_rb_body), id);
    return fxi_rb_is_removed(rbd, body) ? FXI_NONE : body;
}

static uint32_t fxi_rb_find_joint(const fx_rbd *rbd, uint64_t id) {
    const uint32_t joint = fxi_rb_search(&rbd->joints, rbd->joint_count, sizeof(fxi_rb_joint), id);
    return joint == FXI_NONE || fxi_rb_has_ended(rbd, fxi_rb_joints(rbd) + joint) ? FXI_NONE : joint;
}

static fx_status fxi_rb_need_found(uint32_t index, const char *name, uint64_t id, const char *what,
                                   fx_error *error) {
    if (index != FXI_NONE) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "%s is %llu, which is no %s of this world; it may have been removed",
                    name, (unsigned long long)id, what);
}

FX_LINKAGE bool fx_rbd_has(const fx_rbd *rbd, uint64_t id) {
    return rbd && (fxi_rb_find_body(rbd, id) != FXI_NONE || fxi_rb_find_joint(rbd, id) != FXI_NONE);
}

/* ---- Adding, reading and setting ---- */

FX_LINKAGE fx_body fx_body_defaults(void) {
    fx_body body;
    FXI_CLEAR(body);
    body.cookie = FXI_COOKIE(body);
    body.shape = fx_shape_box(fx_v3(0.25f, 0.25f, 0.25f));
    body.scale = 1;
    body.pose.rotation = fx_quat_identity();
    body.mass = 1;
    body.friction = 0.5f;
    body.damping_ratio = 0.5f;
    body.exposure = 1;
    body.layers = 1;
    body.meets = 0xffffffffu;
    return body;
}

static fx_status fxi_rb_need_body(const fx_rbd *rbd, const fx_body *body, fx_error *error) {
    FXI_NEED_DEFAULTS(body, fx_body_defaults);
    FXI_NEED_COUNT(body, form, 0, (double)rbd->form_count);
    FXI_NEED_RANGE(body, scale, 1e-4f, 1e4f);
    FXI_TRY(fxi_need_pose(&body->pose, error));
    const float distance = fx_v3_length(body->pose.position);
    FXI_TRY(fxi_need_range("the length of pose.position", &distance, 0, 2 * FXI_RB_REACH, error));
    FXI_NEED_VEC3(body, velocity);
    FXI_NEED_VEC3(body, angular_velocity);
    FXI_NEED_POSITIVE(body, mass);
    FXI_NEED_RANGE(body, friction, 0, 1e3f);
    FXI_NEED_RANGE(body, restitution, 0, 1);
    FXI_NEED_RANGE(body, stiffness, 0, FXI_HUGE);
    FXI_NEED_RANGE(body, damping_ratio, 0, 1e3f);
    FXI_NEED_RANGE(body, linear_damping, 0, 1e6f);
    FXI_NEED_RANGE(body, angular_damping, 0, 1e6f);
    FXI_NEED_RANGE(body, exposure, 0, 1e6f);
    FXI_NEED_VEC3(body, shaper);
    return FX_OK;
}

/* All but its id and what it has been doing. */
static fx_status fxi_rb_take_body(const fx_rbd *rbd, const fx_body *given, fxi_rb_body *body,
                                  fx_error *error) {
    FXI_TRY(fxi_rb_need_body(rbd, given, error));
    FXI_CLEAR(*body);
    body->form = given->form;
    body->scale = given->scale;
    if (given->form) body->half_size = fx_v3_scale(fxi_rb_form_of(rbd, body)->half_size, given->scale);
    if (!given->form) FXI_TRY(fxi_rb_take_shape(&given->shape, &body->kind, &body->half_size, error));
    body->pose = fx_pose_of(given->pose.position, fxi_quat_unit(given->pose.rotation));
    body->velocity = given->velocity;
    body->spin = given->angular_velocity;
    body->flags =
        (given->keyframed ? (uint32_t)FXI_RB_KEYFRAMED : 0) | (given->reports ? (uint32_t)FXI_RB_REPORTS : 0);
    body->mass = given->mass;
    body->friction = given->friction;
    body->restitution = given->restitution;
    body->stiffness = given->stiffness;
    body->damping_ratio = given->damping_ratio;
    body->linear_damping = given->linear_damping;
    body->angular_damping = given->angular_damping;
    body->exposure = given->exposure;
    body->shaper = given->shaper;
    body->group = given->group;
    body->layers = given->layers;
    body->meets = given->meets;
    body->weld = given->weld;
    body->tag = given->tag;
    return FX_OK;
}

static fx_body fxi_rb_give_body(const fxi_rb_body *body) {
    fx_body given = fx_body_defaults();
    given.shape = body->form || body->kind == FXI_RB_BOX ? fx_shape_box(body->half_size)
                  : body->kind == FXI_RB_SPHERE          ? fx_shape_sphere(body->half_size.x)
                                                : fx_shape_capsule(body->half_size.x, body->half_size.y);
    given.form = body->form;
    given.scale = body->scale;
    given.pose = body->pose;
    given.velocity = body->velocity;
    given.angular_velocity = body->spin;
    given.keyframed = (body->flags & FXI_RB_KEYFRAMED) != 0;
    given.reports = (body->flags & FXI_RB_REPORTS) != 0;
    given.mass = body->mass;
    given.friction = body->friction;
    given.restitution = body->restitution;
    given.stiffness = body->stiffness;
    given.damping_ratio = body->damping_ratio;
    given.linear_damping = body->linear_damping;
    given.angular_damping = body->angular_damping;
    given.exposure = body->exposure;
    given.shaper = body->shaper;
    given.group = body->group;
    given.layers = body->layers;
    given.meets = body->meets;
    given.weld = body->weld;
    given.tag = body->tag;
    return given;
}

static fx_status fxi_rb_reserve_bodies(fx_rbd *rbd, size_t more, fx_error *error) {
    if (rbd->body_count + more > FXI_RB_LIMIT)
        return FXI_FAIL(error, FX_TOO_LARGE, "a world holds at most %d bodies", FXI_RB_LIMIT);
    FXI_TRY(fxi_reserve(&rbd->desc.host, &rbd->seats, rbd->body_count + more, sizeof(uint32_t), error));
    return fxi_reserve(&rbd->desc.host, &rbd->bodies, rbd->body_count + more, sizeof(fxi_rb_body), error);
}

FX_LINKAGE fx_status fx_rbd_add(fx_rbd *rbd, const fx_body *body, uint64_t *id, fx_error *error) {
    FXI_NEED(rbd);
    fxi_rb_body made;
    FXI_TRY(fxi_rb_take_body(rbd, body, &made, error));
    FXI_TRY(fxi_rb_reserve_bodies(rbd, 1, error));
    made.id = rbd->next_id++;
    made.flags |= FXI_RB_FRESH;
    fxi_rb_bodies(rbd)[rbd->body_count++] = made;
    if (id) *id = made.id;
    return FX_OK;
}

FX_LINKAGE fx_status fx_rbd_get(const fx_rbd *rbd, uint64_t id, fx_body *body, fx_error *error) {
    FXI_NEED(rbd);
    FXI_NEED(body);
    const uint32_t index = fxi_rb_find_body(rbd, id);
    FXI_TRY(fxi_rb_need_found(index, "id", id, "body", error));
    *body = fxi_rb_give_body(fxi_rb_bodies(rbd) + index);
    return FX_OK;
}

/* Whether it may now overlap what it did not. Following keys corrects a pose only a little. */
static bool fxi_rb_is_made_over(const fx_rbd *rbd, const fxi_rb_body *old, const fxi_rb_body *now) {
    const float turn = fx_v3_length(
        fx_quat_to_turn(fx_quat_multiply(now->pose.rotation, fx_quat_inverse(old->pose.rotation))));
    const float shift = fx_v3_distance(old->pose.position, now->pose.position) +
                        fx_v3_distance(old->half_size, now->half_size);
    return turn + shift / fxi_rb_bulk_of(rbd, now).size > 0.05f || old->form != now->form ||
           old->kind != now->kind || old->group != now->group || old->layers != now->layers ||
           old->meets != now->meets || old->weld != now->weld || (old->flags ^ now->flags) & FXI_RB_KEYFRAMED;
}

FX_LINKAGE fx_status fx_rbd_set(fx_rbd *rbd, uint64_t id, const fx_body *body, fx_error *error) {
    FXI_NEED(rbd);
    const uint32_t index = fxi_rb_find_body(rbd, id);
    FXI_TRY(fxi_rb_need_found(index, "id", id, "body", error));
    fxi_rb_body now, *old = fxi_rb_bodies(rbd) + index;
    FXI_TRY(fxi_rb_take_body(rbd, body, &now, error));
    now.id = id;
    now.flags |= FXI_RB_CHANGED | (old->flags & (FXI_RB_FRESH | FXI_RB_EXCUSED | FXI_RB_JOINED));
    if (fxi_rb_is_made_over(rbd, old, &now)) now.flags |= FXI_RB_FRESH;
    rbd->rejoined = rbd->rejoined || old->group != now.group;
    rbd->rewelded = rbd->rewelded || old->weld;
    rbd->untidy = true;
    *old = now;
    return FX_OK;
}

/* ---- Removing ---- */

FX_LINKAGE fx_status fx_rbd_remove(fx_rbd *rbd, uint64_t id, fx_error *error) {
    FXI_NEED(rbd);
    const uint32_t body = fxi_rb_find_body(rbd, id), joint = fxi_rb_find_joint(rbd, id);
    FXI_TRY(fxi_rb_need_found(body != FXI_NONE ? body : joint, "id", id, "body or joint", error));
    *(body != FXI_NONE ? &fxi_rb_bodies(rbd)[body].flags : &fxi_rb_joints(rbd)[joint].flags) |=
        FXI_RB_REMOVED;
    rbd->rewelded = rbd->rewelded || (body != FXI_NONE && fxi_rb_bodies(rbd)[body].weld);
    rbd->untidy = true;
    return FX_OK;
}

/* These take any end of a touch or joint, be it a body, a collider or the world. */
FXI_INLINE uint32_t fxi_rb_flags_of(const fx_rbd *rbd, uint32_t end) {
    return end & FXI_RB_COLLIDER ? 0 : fxi_rb_bodies(rbd)[end].flags;
}

FXI_INLINE void fxi_rb_wake(fx_rbd *rbd, uint32_t end) {
    if (!(end & FXI_RB_COLLIDER)) fxi_rb_bodies(rbd)[end].still_time = 0;
}

FXI_INLINE uint32_t fxi_rb_renumber(const fx_rbd *rbd, uint32_t end) {
    return end & FXI_RB_COLLIDER ? end : fxi_rb_seats(rbd)[end];
}

static void fxi_rb_tidy_touches(fx_rbd *rbd) {
    fxi_rb_touch *touches = fxi_rb_touches(rbd);
    size_t kept = 0;
    for (size_t t = 0; t < rbd->touch_count; t++) {
        const uint32_t a = touches[t].a, b = touches[t].b,
                       flags = fxi_rb_flags_of(rbd, a) | fxi_rb_flags_of(rbd, b);
        if (flags & (FXI_RB_REMOVED | FXI_RB_CHANGED)) fxi_rb_wake(rbd, a), fxi_rb_wake(rbd, b);
        if (flags & FXI_RB_REMOVED) continue;
        if (kept < t) touches[kept] = touches[t];
        touches[kept].a = fxi_rb_renumber(rbd, a);
        touches[kept++].b = fxi_rb_renumber(rbd, b);
    }
    rbd->touch_count = kept;
}

static void fxi_rb_tidy_joints(fx_rbd *rbd) {
    fxi_rb_joint *joints = fxi_rb_joints(rbd);
    size_t kept = 0;
    for (size_t j = 0; j < rbd->joint_count; j++) {
        const uint32_t a = joints[j].bodies[0], b = joints[j].bodies[1];
        const bool ended = fxi_rb_has_ended(rbd, &joints[j]);
        if (ended || (fxi_rb_flags_of(rbd, a) | fxi_rb_flags_of(rbd, b)) & FXI_RB_CHANGED)
            fxi_rb_wake(rbd, a), fxi_rb_wake(rbd, b);
        if (ended) continue;
        if (kept < j) joints[kept] = joints[j];
        joints[kept].bodies[0] = fxi_rb_renumber(rbd, a);
        joints[kept++].bodies[1] = fxi_rb_renumber(rbd, b);
    }
    rbd->rejoined = rbd->rejoined || kept < rbd->joint_count;
    rbd->joint_count = kept;
}

/* Drops what has been removed, and wakes whatever that or a change leaves without support. Order is kept, so it does
   not matter when or how often this is done. */
static void fxi_rb_tidy(fx_rbd *rbd) {
    if (!rbd->untidy) return;
    fxi_rb_body *bodies = fxi_rb_bodies(rbd);
    uint32_t kept = 0;
    for (size_t i = 0; i < rbd->body_count; i++)
        fxi_rb_seats(rbd)[i] = bodies[i].flags & FXI_RB_REMOVED ? FXI_NONE : kept++;
    fxi_rb_tidy_touches(rbd);
    fxi_rb_tidy_joints(rbd);
    for (size_t i = 0; i < rbd->body_count; i++) {
        if (rbd->rewelded && bodies[i].weld) bodies[i].still_time = 0;
        if (fxi_rb_seats(rbd)[i] < i) bodies[fxi_rb_seats(rbd)[i]] = bodies[i];
    }
    rbd->rejoined = rbd->rejoined || kept < rbd->body_count;
    rbd->body_count = kept;
    rbd->untidy = rbd->rewelded = false;
}

FX_LINKAGE const fx_points *fx_rbd_bodies(fx_rbd *rbd) {
    fxi_rb_tidy(rbd);
    rbd->view->count = rbd->body_count;
    for (size_t c = 0; c < rbd->view->column_count; c++)
        fxi_columns(rbd->view)[c].column.data = (char *)rbd->bodies.data + fxi_rb_columns[c].offset;
    return rbd->view;
}

/* ==== 4 Joints ======================================================================================== */

FX_LINKAGE fx_axis fx_axis_spring(float stiffness, float damping) {
    const fx_axis axis = {stiffness, damping, 0, FX_FAR, -FX_FAR, FX_FAR};
    return axis;
}

FX_LINKAGE fx_axis fx_axis_range(float lower, float upper) {
    const fx_axis axis = {0, 0, 0, FX_FAR, lower, upper};
    return axis;
}

FX_LINKAGE fx_joint fx_joint_defaults(void) {
    fx_joint joint;
    FXI_CLEAR(joint);
    joint.cookie = FXI_COOKIE(joint);
    joint.frame.rotation = fx_quat_identity();
    for (int axis = 0; axis < 3; axis++) joint.linear[axis] = joint.angular[axis] = fx_axis_range(0, 0);
    joint.break_force = joint.break_torque = joint.lifetime = FX_FAR;
    return joint;
}

/* m or rad: the most that a row measures, either way. */
FXI_INLINE float fxi_rb_row_reach(int row) {
    return row < 3 ? FXI_RB_REACH : (float)FX_PI;
}

static fx_status fxi_rb_need_axis(const fx_axis *axis, float reach, fx_error *error) {
    FXI_NEED_RANGE(axis, stiffness, 0, FXI_HUGE);
    FXI_NEED_RANGE(axis, damping, 0, FXI_HUGE);
    FXI_NEED_RANGE(axis, rest, -reach, reach);
    FXI_NEED_RANGE(axis, yield, 0, FX_FAR);
    if (!fxi_finite(&axis->lower) || axis->lower != -FX_FAR) FXI_NEED_RANGE(axis, lower, -reach, reach);
    if (!fxi_finite(&axis->upper) || axis->upper != FX_FAR)
        FXI_NEED_RANGE(axis, upper, fx_maxf(axis->lower, -reach), reach);
    return FX_OK;
}

static fx_status fxi_rb_need_joint(const fxi_rb_joint *joint, fx_error *error) {
    for (size_t r = 0; r < 6; r++) {
        const fx_axis axis = {joint->stiffness[r], joint->damping[r], joint->rest[r],
                              joint->yield[r],     joint->lower[r],   joint->upper[r]};
        FXI_TRY(fxi_blame_item(fxi_rb_need_axis(&axis, fxi_rb_row_reach((int)r), error),
                               r < 3 ? "linear" : "angular", r % 3, error));
    }
    FXI_NEED_RANGE(joint, break_force, 0, FX_FAR);
    FXI_NEED_RANGE(joint, break_torque, 0, FX_FAR);
    FXI_NEED_RANGE(joint, lifetime, 0, FX_FAR);
    return FX_OK;
}

/* The flags that tell the solver what it can skip. */
static uint32_t fxi_rb_joint_traits(const fxi_rb_joint *joint) {
    uint32_t flags = fx_minf(joint->break_force, joint->break_torque) < FX_FAR ? (uint32_t)FXI_RB_BREAKS : 0;
    for (int r = 0; r < 6; r++) {
        if (joint->stiffness[r] + joint->damping[r] > 0) flags |= (uint32_t)FXI_RB_SPRUNG << r;
        if (joint->lower[r] > -FX_FAR || joint->upper[r] < FX_FAR) flags |= (uint32_t)FXI_RB_LIMITED << r;
        if (joint->yield[r] < FX_FAR) flags |= FXI_RB_YIELDS;
    }
    const bool socket = joint->lower[0] == joint->upper[0] && joint->lower[1] == joint->upper[1] &&
                        joint->lower[2] == joint->upper[2];
    return socket ? (flags & ~(7u * FXI_RB_LIMITED)) | FXI_RB_SOCKET : flags;
}

FXI_INLINE fx_pose fxi_rb_pose_of(const fx_rbd *rbd, uint32_t body) {
    return body == FXI_NONE ? fx_pose_of(fx_v3(0, 0, 0), fx_quat_identity()) : fxi_rb_bodies(rbd)[body].pose;
}

static fx_status fxi_rb_take_ends(const fx_rbd *rbd, const fx_joint *given, fxi_rb_joint *joint,
                                  fx_error *error) {
    if (given->a == given->b) {
        return FXI_FAIL(error, FX_INVALID, "a and b are both %llu; nothing can be joined to itself",
                        (unsigned long long)given->a);
    }
    FXI_TRY(fxi_need_pose(&given->frame, error));
    for (int end = 0; end < 2; end++) {
        const uint64_t id = end ? given->b : given->a;
        joint->bodies[end] = fxi_rb_find_body(rbd, id);
        if (id) FXI_TRY(fxi_rb_need_found(joint->bodies[end], end ? "b" : "a", id, "body", error));
        const fx_pose pose = fxi_rb_pose_of(rbd, joint->bodies[end]);
        const fx_quat turn = fx_quat_multiply(fx_quat_inverse(pose.rotation), given->frame.rotation);
        joint->frames[end] = fx_pose_of(fx_pose_undo(pose, given->frame.position), fxi_quat_unit(turn));
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_rbd_join(fx_rbd *rbd, const fx_joint *joint, uint64_t *id, fx_error *error) {
    FXI_NEED(rbd);
    FXI_NEED_DEFAULTS(joint, fx_joint_defaults);
    fxi_rb_joint made;
    FXI_CLEAR(made);
    FXI_TRY(fxi_rb_take_ends(rbd, joint, &made, error));
    for (int r = 0; r < 6; r++) {
        const fx_axis *axis = r < 3 ? &joint->linear[r] : &joint->angular[r - 3];
        made.stiffness[r] = axis->stiffness;
        made.damping[r] = axis->damping;
        made.rest[r] = axis->rest;
        made.yield[r] = axis->yield;
        made.lower[r] = axis->lower;
        made.upper[r] = axis->upper;
    }
    made.break_force = joint->break_force;
    made.break_torque = joint->break_torque;
    made.lifetime = joint->lifetime;
    FXI_TRY(fxi_rb_need_joint(&made, error));
    made.flags = (joint->collides ? (uint32_t)FXI_RB_COLLIDES : 0) | fxi_rb_joint_traits(&made);
    if (rbd->joint_count == FXI_RB_LIMIT)
        return FXI_FAIL(error, FX_TOO_LARGE, "a world holds at most %d joints", FXI_RB_LIMIT);
    FXI_TRY(fxi_reserve(&rbd->desc.host, &rbd->joints, rbd->joint_count + 1, sizeof made, error));
    made.id = rbd->next_id++;
    fxi_rb_joints(rbd)[rbd->joint_count++] = made;
    fxi_rb_wake(rbd, made.bodies[0]);
    fxi_rb_wake(rbd, made.bodies[1]);
    rbd->rejoined = true;
    if (id) *id = made.id;
    return FX_OK;
}

/* A rotation as a twist about x, and then a swing about an axis in the plane of y and z. */
static fx_vec3 fxi_rb_twist_and_swing(fx_quat q) {
    if (q.w < 0) q = fx_q4(-q.x, -q.y, -q.z, -q.w);
    const float cosine = hypotf(q.w, q.x), sine = hypotf(q.y, q.z);
    const float scale = 2 * atan2f(sine, cosine) / fx_maxf(sine * cosine, 1e-20f);
    return fx_v3(2 * atan2f(q.x, q.w), scale * (q.w * q.y - q.x * q.z), scale * (q.w * q.z + q.x * q.y));
}

FX_LINKAGE fx_status fx_rbd_joint(const fx_rbd *rbd, uint64_t id, fx_joint_state *state, fx_error *error) {
    FXI_NEED(rbd);
    FXI_NEED(state);
    const uint32_t index = fxi_rb_find_joint(rbd, id);
    FXI_TRY(fxi_rb_need_found(index, "id", id, "joint", error));
    const fxi_rb_joint *joint = fxi_rb_joints(rbd) + index;
    const fx_pose a = fxi_rb_compose(fxi_rb_pose_of(rbd, joint->bodies[0]), joint->frames[0]);
    const fx_pose b = fxi_rb_compose(fxi_rb_pose_of(rbd, joint->bodies[1]), joint->frames[1]);
    float f[6];
    for (int r = 0; r < 6; r++)
        f[r] = (joint->spring_impulse[r] + joint->limit_impulse[r]) * fxi_inverse_or_zero(rbd->last_substep);
    state->offset = fx_pose_undo(a, b.position);
    state->turn = fxi_rb_twist_and_swing(fx_quat_multiply(fx_quat_inverse(a.rotation), b.rotation));
    state->force = fx_v3(f[0], f[1], f[2]);
    state->torque = fx_v3(f[3], f[4], f[5]);
    return FX_OK;
}

FXI_INLINE uint64_t fxi_rb_pair_key(uint32_t a, uint32_t b) {
    return a < b ? (uint64_t)a << 32 | b : (uint64_t)b << 32 | a;
}

/* The parts of a soft body share a group, so they need no entry, and no search. */
static fx_status fxi_rb_list_excused(fx_rbd *rbd, fx_error *error) {
    fxi_rb_body *bodies = fxi_rb_bodies(rbd);
    if (!rbd->rejoined) return FX_OK;
    fxi_keyset_clear(&rbd->excused);
    for (size_t i = 0; i < rbd->body_count; i++)
        bodies[i].flags &= ~(uint32_t)(FXI_RB_EXCUSED | FXI_RB_JOINED);
    for (size_t j = 0; j < rbd->joint_count; j++) {
        const uint32_t a = fxi_rb_joints(rbd)[j].bodies[0], b = fxi_rb_joints(rbd)[j].bodies[1];
        if (a != FXI_NONE) bodies[a].flags |= FXI_RB_JOINED;
        if (b != FXI_NONE) bodies[b].flags |= FXI_RB_JOINED;
        if (a == FXI_NONE || b == FXI_NONE || fxi_rb_joints(rbd)[j].flags & FXI_RB_COLLIDES) continue;
        if (bodies[a].group && bodies[a].group == bodies[b].group) continue;
        FXI_TRY(fxi_keyset_add(&rbd->desc.host, &rbd->excused, fxi_rb_pair_key(a, b), error));
        bodies[a].flags |= FXI_RB_EXCUSED;
        bodies[b].flags |= FXI_RB_EXCUSED;
    }
    rbd->rejoined = false;
    return FX_OK;
}

/* ==== 5 Fields ======================================================================================== */

FX_LINKAGE fx_field fx_field_defaults(fx_field_kind kind) {
    fx_field field;
    FXI_CLEAR(field);
    field.cookie = FXI_COOKIE(field);
    field.kind = kind;
    field.region = fx_force_defaults().region;
    if (kind == FX_FIELD_VORTEX) field.vector.y = 1;
    field.drag = 1;
    field.strength = 5;
    field.size = 1;
    field.frequency = 1;
    field.meets = 0xffffffffu;
    return field;
}

static fx_status fxi_rb_need_field(const fx_field *field, fx_error *error) {
    FXI_NEED_DEFAULTS(field, fx_field_defaults);
    FXI_NEED_COUNT(field, kind, FX_FIELD_UNIFORM, FX_FIELD_GRID);
    FXI_NEED_RANGE(field, softness, 0, FXI_HUGE);
    FXI_NEED_VEC3(field, vector);
    FXI_NEED_RANGE(field, drag, 0, 1e6f);
    FXI_NEED_RANGE(field, strength, -1e6f, 1e6f);
    FXI_NEED_POSITIVE(field, size);
    FXI_NEED_RANGE(field, frequency, 0, 1e6f);
    if (field->kind == FX_FIELD_VORTEX && fxi_rb_is_zero(field->vector))
        return FXI_FAIL(error, FX_INVALID, "vector is (0, 0, 0); a vortex needs an axis");
    if (field->kind == FX_FIELD_GRID) {
        FXI_NEED(field->grid);
        FXI_TRY(
            fxi_need_count("the grid's channels", field->grid->desc.channels, 3, FX_CHANNEL_LIMIT, error));
    }
    return fxi_need_region(&field->region, error);
}

FX_LINKAGE fx_status fx_rbd_set_fields(fx_rbd *rbd, const fx_field *fields, size_t count, fx_error *error) {
    FXI_NEED(rbd);
    if (count) FXI_NEED(fields);
    for (size_t f = 0; f < count; f++)
        FXI_TRY(fxi_blame_item(fxi_rb_need_field(&fields[f], error), "fields", f, error));
    FXI_TRY(fxi_reserve(&rbd->desc.host, &rbd->fields, count, sizeof *fields, error));
    if (count) memcpy(rbd->fields.data, fields, count * sizeof *fields);
    rbd->field_count = count;
    return FX_OK;
}

/* What the air does to a body: an acceleration of `push` less `drag` times its velocity. */
typedef struct fxi_rb_air {
    fx_vec3 push; /* m/s^2 */
    float drag;   /* 1/s */
} fxi_rb_air;

/* Each component has a noise of its own, which slides through the others so that gusts change as they drift. */
static fxi_wide3 fxi_rb_gusts(const fx_field *field, fxi_wide3 p, double age) {
    const fx_vec3 drifted = fx_v3_from(fx_d3_scale(fx_d3_from(field->vector), age));
    const fxi_wide3 at = fxi_w3_scale(fxi_w3_minus(p, drifted), fxi_splat(1 / field->size));
    const float phase = (float)(age * (double)field->frequency);
    fxi_wide parts[3];
    for (int axis = 0; axis < 3; axis++) {
        const fxi_wide3 slid = fxi_w3_minus(at, fx_v3_scale(fxi_unit_axis(axis), phase));
        parts[axis] = fxi_noise(&slid, 3 * field->seed + (uint32_t)axis);
    }
    /* Three noises together are about 0.5 long. */
    return fxi_w3_scale(fxi_w3(parts[0], parts[1], parts[2]), fxi_splat(2 * field->strength));
}

static fxi_wide3 fxi_rb_whirl(const fx_field *field, fxi_wide3 offset) {
    const fxi_wide3 round =
        fxi_cross(fxi_splat3(fx_v3_scale(fx_v3_unit(field->vector), 1 / field->size)), offset);
    return fxi_w3_scale(round, fxi_div(fxi_splat(2 * field->strength), fxi_offset(fxi_dot(round, round), 1)));
}

/* 0 to 1: how far into a region, which fades in over `softness`, each of `count` points is. */
static fxi_wide fxi_rb_presence(const fxi_placed *placed, float softness, const fxi_wide3 *p, int count) {
    const float edge = 1e-4f; /* m; it need only be above 0 */
    return fxi_coverage(fxi_placed_distance(placed, p, 0, count, softness + edge), edge, softness);
}

/* Adds a field at up to FXI_LANES bodies. Each has two sums: of plain fields, and of shaped ones. */
static void fxi_rb_add_field(const fx_field *field, float time, double age, const fx_vec3 *positions,
                             const uint32_t *layers, int count, fxi_rb_air (*sums)[2]) {
    const fxi_placed placed = fxi_place(&field->region, time);
    const fxi_wide3 p = fxi_load3(positions, count);
    const fxi_wide share = fxi_rb_presence(&placed, field->softness, &p, count);
    if (!fxi_any(fxi_positive(share))) return;
    const fxi_wide3 values = field->kind == FX_FIELD_NOISE ? fxi_rb_gusts(field, p, age)
                             : field->kind == FX_FIELD_VORTEX
                                 ? fxi_rb_whirl(field, fxi_w3_minus(p, placed.motion.pose.position))
                                 : fxi_splat3(field->vector);
    const bool drags = field->kind == FX_FIELD_DRAG || field->kind == FX_FIELD_GRID;
    for (int l = 0; l < count; l++) {
        if (!(layers[l] & field->meets)) continue;
        const fx_vec3 value = field->kind == FX_FIELD_GRID ? fx_grid_sample_vector(field->grid, positions[l])
                                                           : fxi_lane3(&values, l);
        const float weight = FXI_LANE(share, l) * (drags ? field->drag : 1);
        fxi_rb_air *sum = &sums[l][field->shaped];
        sum->push = fx_v3_madd(sum->push, value, weight);
        if (drags) sum->drag += weight;
    }
}

/* The mean acceleration over `dt` of dv/dt = push - drag v, which is stable however light the body is. */
FXI_INLINE fx_vec3 fxi_rb_relax(fxi_rb_air air, fx_vec3 v, float dt) {
    const float x = air.drag * dt;
    return fx_v3_scale(fx_v3_madd(air.push, v, -air.drag), x > 1e-4f ? -expm1f(-x) / x : 1);
}

/* The same, where one air acts along a unit axis and another across it. */
static fx_vec3 fxi_rb_relax_about(fx_vec3 axis, fxi_rb_air along, fxi_rb_air across, fx_vec3 v, float dt) {
    const fx_vec3 a = fxi_rb_relax(along, v, dt), b = fxi_rb_relax(across, v, dt);
    return fx_v3_madd(b, axis, fx_v3_dot(fx_v3_sub(a, b), axis));
}

/* A body's linear and angular accelerations, from `steady` ones, its damping and the sums of its fields. A shaped
   drag slows the turning that moves its broad side through the air, and not its spin about the shaper. */
static void fxi_rb_accelerate(const fxi_rb_body *body, fx_vec3 steady, const fxi_rb_air *sums,
                              fx_vec3 velocity, float dt, fx_vec3 *accelerations) {
    const fxi_rb_air plain = {fx_v3_madd(steady, sums[0].push, body->exposure),
                              body->linear_damping + body->exposure * sums[0].drag};
    const fxi_rb_air all = {fx_v3_madd(plain.push, sums[1].push, body->exposure),
                            plain.drag + body->exposure * sums[1].drag};
    const fxi_rb_air spinning = {{0, 0, 0}, body->angular_damping + body->exposure * sums[0].drag};
    const fxi_rb_air tumbling = {{0, 0, 0}, spinning.drag + body->exposure * sums[1].drag};
    if (fxi_rb_is_zero(body->shaper)) {
        accelerations[0] = fxi_rb_relax(all, velocity, dt);
        accelerations[1] = fxi_rb_relax(tumbling, body->spin, dt);
        return;
    }
    const fx_vec3 axis = fx_quat_rotate(body->pose.rotation, fx_v3_unit(body->shaper));
    accelerations[0] = fxi_rb_relax_about(axis, all, plain, velocity, dt);
    accelerations[1] = fxi_rb_relax_about(axis, spinning, tumbling, body->spin, dt);
}

/* ==== 6 Contacts ====================================================================================== */

FX_LINKAGE void fx_rbd_on_contact(fx_rbd *rbd, fx_contact_function *function, void *user) {
    if (!rbd) return;
    rbd->on_contact = function;
    rbd->user = user;
}

/* ---- Quads: between arrays of structs and lanes ---- */

/* A short loop over wide values must be unrolled for those to stay in registers, and GCC does not at -O2. */
#if defined(__GNUC__) && !defined(__clang__) && !defined(FXI_PLAIN_LANES)
#define FXI_RB_UNROLLED _Pragma("GCC unroll 12") for
#else
#define FXI_RB_UNROLLED for
#endif

/* Four floats in a row from each lane's own struct. */
typedef struct fxi_rb_quad {
    fxi_wide3 v;
    fxi_wide w;
} fxi_rb_quad;

/* Which struct each lane has. */
typedef struct fxi_rb_index {
    uint32_t of[FXI_LANES];
} fxi_rb_index;

#ifdef FXI_X86
/* Transposes each group of four lanes. */
FXI_KERNEL fxi_rb_quad fxi_rb_transpose(fxi_wide a, fxi_wide b, fxi_wide c, fxi_wide d) {
    const fxi_wide ab = FXI_X86(unpacklo_ps)(a, b), cd = FXI_X86(unpacklo_ps)(c, d);
    const fxi_wide ba = FXI_X86(unpackhi_ps)(a, b), dc = FXI_X86(unpackhi_ps)(c, d);
    const fxi_rb_quad quad = {{FXI_X86(shuffle_ps)(ab, cd, 0x44), FXI_X86(shuffle_ps)(ab, cd, 0xee),
                               FXI_X86(shuffle_ps)(ba, dc, 0x44)},
                              FXI_X86(shuffle_ps)(ba, dc, 0xee)};
    return quad;
}

#define FXI_RB_ROW(n) (const float *)(const void *)(first + of[n] * stride)

/* The quads of every fourth lane, side by side. */
FXI_KERNEL fxi_wide fxi_rb_load_rows(const char *first, size_t stride, const uint32_t *of) {
    const __m128 row = _mm_loadu_ps(FXI_RB_ROW(0));
#if FXI_LANES == 16
    __m512 rows = _mm512_insertf32x4(_mm512_castps128_ps512(row), _mm_loadu_ps(FXI_RB_ROW(4)), 1);
    rows = _mm512_insertf32x4(rows, _mm_loadu_ps(FXI_RB_ROW(8)), 2);
    return _mm512_insertf32x4(rows, _mm_loadu_ps(FXI_RB_ROW(12)), 3);
#elif FXI_LANES == 8
    return _mm256_insertf128_ps(_mm256_castps128_ps256(row), _mm_loadu_ps(FXI_RB_ROW(4)), 1);
#else
    return row;
#endif
}

#undef FXI_RB_ROW

FXI_KERNEL void fxi_rb_store_rows(char *first, size_t stride, const uint32_t *of, fxi_wide rows) {
    const char *quads = (const char *)&rows;
    memcpy(first + of[0] * stride, quads, 16);
#if FXI_LANES > 4
    memcpy(first + of[4] * stride, quads + 16, 16);
#endif
#if FXI_LANES > 8
    memcpy(first + of[8] * stride, quads + 32, 16);
    memcpy(first + of[12] * stride, quads + 48, 16);
#endif
}
#endif

/* `first` points into struct 0, and `stride` is the struct's size. */
FXI_KERNEL fxi_rb_quad fxi_rb_gather(const void *first, size_t stride, const fxi_rb_index *index) {
    const char *bytes = (const char *)first;
#ifdef FXI_X86
    return fxi_rb_transpose(
        fxi_rb_load_rows(bytes, stride, index->of), fxi_rb_load_rows(bytes, stride, index->of + 1),
        fxi_rb_load_rows(bytes, stride, index->of + 2), fxi_rb_load_rows(bytes, stride, index->of + 3));
#else
    float rows[FXI_LANES][4];
    const float *at[FXI_LANES];
    for (int l = 0; l < FXI_LANES; l++)
        at[l] = (const float *)memcpy(rows[l], bytes + index->of[l] * stride, 16);
    const fxi_rb_quad quad = {{fxi_gather(at, 0), fxi_gather(at, 1), fxi_gather(at, 2)}, fxi_gather(at, 3)};
    return quad;
#endif
}

FXI_KERNEL void fxi_rb_scatter(void *first, size_t stride, const fxi_rb_index *index, fxi_wide3 v,
                               fxi_wide w) {
    char *bytes = (char *)first;
#ifdef FXI_X86
    const fxi_rb_quad rows = fxi_rb_transpose(v.x, v.y, v.z, w);
    fxi_rb_store_rows(bytes, stride, index->of, rows.v.x);
    fxi_rb_store_rows(bytes, stride, index->of + 1, rows.v.y);
    fxi_rb_store_rows(bytes, stride, index->of + 2, rows.v.z);
    fxi_rb_store_rows(bytes, stride, index->of + 3, rows.w);
#else
    for (int l = 0; l < FXI_LANES; l++) {
        const float row[4] = {FXI_LANE(v.x, l), FXI_LANE(v.y, l), FXI_LANE(v.z, l), FXI_LANE(w, l)};
        memcpy(bytes + index->of[l] * stride, row, sizeof row);
    }
#endif
}

/* The quad that starts at a member of an array's structs. */
#define FXI_RB_GATHER(array, member, index) fxi_rb_gather(&(array)->member, sizeof *(array), index)
#define FXI_RB_SCATTER(array, member, index, v, w)                                                           \
    fxi_rb_scatter(&(array)->member, sizeof *(array), index, v, w)

/* clang-format off */
FXI_WIDE(fxi_wide, fxi_rb_neg, (fxi_wide a), -a, -a.v[l])
FXI_KERNEL fxi_wide fxi_rb_msub(fxi_wide a, fxi_wide b, fxi_wide c) { return fxi_madd(a, fxi_rb_neg(b), c); }
FXI_KERNEL fxi_wide fxi_rb_sign(fxi_wide a) { return fxi_select(fxi_less(a, fxi_zero()), fxi_splat(-1), fxi_splat(1)); }
FXI_KERNEL fxi_wide fxi_rb_inverse(fxi_wide a) { return fxi_div(fxi_splat(1), fxi_max(a, fxi_splat(1e-30f))); }
FXI_KERNEL fxi_wide3 fxi_rb_zero3(void) { return fxi_w3(fxi_zero(), fxi_zero(), fxi_zero()); }
FXI_KERNEL fxi_wide3 fxi_rb_abs3(fxi_wide3 a) { return fxi_w3(fxi_abs(a.x), fxi_abs(a.y), fxi_abs(a.z)); }
/* clang-format on */

FXI_KERNEL fxi_wide3 fxi_rb_select3(fxi_ints mask, fxi_wide3 yes, fxi_wide3 no) {
    return fxi_w3(fxi_select(mask, yes.x, no.x), fxi_select(mask, yes.y, no.y),
                  fxi_select(mask, yes.z, no.z));
}

/* ---- A pass ---- */

#define FXI_RB_LOT 256 /* bodies or pieces in one task */
#define FXI_RB_MARGIN                                                                                        \
    0.04f /* of each size: a gap within which a pair counts as touching, whatever its speed */
#define FXI_RB_TREE_DEPTH 20

/* A body, or a collider's surface, as the solver sees it. Its first four rows are quads. */
typedef struct fxi_rb_mover {
    fx_vec3 diagonal;   /* 1/(kg m^2): of the inverse inertia, in the scene's axes */
    float inverse_mass; /* 1/kg; 0 if nothing pushes it */
    fx_vec3 products;   /* the same matrix's yz, zx and xy */
    float friction;     /* the root of the coefficient */
    fx_vec3 centre;     /* m: of mass */
    float size;         /* m */
    float compliance;   /* m/N of its surface */
    float damping_ratio, restitution;
    uint32_t flags;
} fxi_rb_mover;

/* A mover also has its body's flags. */
enum {

    FXI_RB_INERT = 128,    /* asleep, or still and unchanged: two such need no new look at their contact */
    FXI_RB_RESTLESS = 256, /* it keeps what it touches awake */
    FXI_RB_HELD = 2048,    /* by a contact or a joint */
    FXI_RB_SOLVED = 512,   /* dynamic and awake */
    FXI_RB_OFFSET = 1024   /* of a piece: it is not centred on its mover */
};

/* What changes through the substeps: three quads. */
typedef struct fxi_rb_state {
    fx_vec3 velocity, spin; /* m/s of the centre of mass, and rad/s */
    fx_vec3 shift, turn;    /* m and rad since the pass began */
} fxi_rb_state;

/* Velocities as they were before the last substep's forces. */
typedef struct fxi_rb_before {
    fx_vec3 velocity, spin;
} fxi_rb_before;

/* A solid where it stands in the scene: a box, a segment along y or a hull, rounded by a radius. */
typedef struct fxi_rb_piece {
    struct {
        fx_vec3 axis;
        float half; /* m; for a hull, its scale */
    } sides[3];
    fx_vec3 centre; /* m */
    float radius;   /* m */
    fx_vec3 travel; /* m that its centre goes within the foresight, at its present velocity */
    float swing;    /* m that turning and acceleration may add to that at its surface */
    float size;     /* m */
    float leeway;   /* m of travel and of swing that need not be foreseen */
    uint32_t body;  /* or a collider, as a touch's b */
    uint32_t hull;
    uint32_t group, layers, meets;
    uint16_t flags;
    uint8_t kind, part;
} fxi_rb_piece;

/* A collider in one pass. */
typedef struct fxi_rb_obstacle {
    fxi_placed placed; /* at its start */
    fx_motion middle;  /* half-way through, for its velocities */
    fxi_sweep sweep;
    uint64_t signature;
    bool changed;
} fxi_rb_obstacle;

/* A node of the tree: the boxes of FXI_LANES pieces, or of as many nodes of the level below. */
typedef struct fxi_rb_node {
    fxi_wide3 lo, hi;
} fxi_rb_node;

/* A spring in Catto's form: an impulse of -(1 - give) mass (speed + rate error) - give (the impulse so far). */
typedef struct fxi_rb_softness {
    float rate; /* 1/s */
    float give;
} fxi_rb_softness;

typedef struct fxi_rb_pass {
    fx_rbd *rbd;
    const fx_scene *scene;
    float time, dt, h; /* s: its start within the step, its length, and a substep's */
    uint32_t body_count, piece_count, mover_count;
    fxi_rb_body *bodies;
    const uint32_t *seated; /* the body in each seat */
    fxi_rb_mover
        *movers; /* bodies by seat, the world, colliders, spare ones, and spots on deforming meshes */
    fxi_rb_state *states;
    fxi_rb_piece *pieces; /* then a lot of spare ones for each worker */
    const fxi_rb_obstacle *obstacles;
    fxi_rb_node *levels[FXI_RB_TREE_DEPTH]; /* of the tree, from its leaves */
    int depth;
    uint16_t *shared; /* the flags that all of a leaf's pieces have */
    uint32_t chain_mask;
    uint32_t block, block_count; /* seats in a leaf of the schedules, and those leaves */
    size_t reporting;            /* links that may go to the callback */
    bool welded;                 /* any body is */
    bool bouncing;               /* any of them has restitution */
    float carried;               /* the factor on the last substep's impulses, for this one's length */
    fxi_rb_softness between_bodies, on_scenery, in_joints;
    fx_rbd_report report;
} fxi_rb_pass;

/* What one worker has counted. None depends on the order in which it was. */
typedef struct fxi_rb_count {
    size_t touches, awake, capped, caught, broken;
    float top_speed, deepest;
    char apart[64]; /* from the next worker's cache line */
} fxi_rb_count;

/* As fxi_reserve, for contents that are no longer wanted, and so need not be held twice. */
static fx_status fxi_rb_reserve_anew(const fx_host *host, fxi_buffer *buffer, size_t count, size_t size,
                                     fx_error *error) {
    if (buffer->data && count <= buffer->size / size) return FX_OK;
    fxi_buffer_free(host, buffer);
    return fxi_reserve(host, buffer, 2 * count, size, error);
}

/* s: the last substep leaves no speed that would close a gap in the next. */
FXI_INLINE float fxi_rb_foresight(const fxi_rb_pass *pass) {
    return pass->dt + pass->h;
}

FXI_INLINE size_t fxi_rb_lots(size_t count) {
    return (count + FXI_RB_LOT - 1) / FXI_RB_LOT;
}

FXI_INLINE uint32_t fxi_rb_lot_end(size_t lot, uint32_t count) {
    return count - lot * FXI_RB_LOT < FXI_RB_LOT ? count : (uint32_t)(lot + 1) * FXI_RB_LOT;
}

/* Of any end of a touch or joint. */
FXI_INLINE uint32_t fxi_rb_seat_of(const fxi_rb_pass *pass, uint32_t end) {
    if (!(end & FXI_RB_COLLIDER)) return fxi_rb_seats(pass->rbd)[end];
    return pass->body_count + (end == FXI_NONE ? 0 : 1 + (end & ~FXI_RB_COLLIDER));
}

/* Where a worker writes what it must not write to a mover that others share; a cache line from the next. */
FXI_INLINE uint32_t fxi_rb_spare_seat(const fxi_rb_pass *pass, int worker) {
    return pass->body_count + (uint32_t)pass->scene->collider_count + 4 * (uint32_t)(worker + 1);
}

/* ---- Seating: bodies in Morton order, with their masses, pieces and accelerations ---- */

/* Twenty-one bits, spread to every third. */
FXI_INLINE uint64_t fxi_rb_spread_bits(float cells) {
    uint64_t x = (uint64_t)(int32_t)fx_clampf(cells, 0, 2097151);
    x = (x | x << 32) & 0x001f00000000ffffull;
    x = (x | x << 16) & 0x001f0000ff0000ffull;
    x = (x | x << 8) & 0x100f00f00f00f00full;
    x = (x | x << 4) & 0x10c30c30c30c30c3ull;
    return (x | x << 2) & 0x1249249249249249ull;
}

/* The lattice moves only in jumps, and off round numbers, so that the order of a still scene is steady. */
static void fxi_rb_sort_bodies(const fx_rbd *rbd, uint64_t *keys, uint32_t *seated) {
    const fxi_rb_body *bodies = fxi_rb_bodies(rbd);
    fx_vec3 lo = fx_v3(FX_FAR, FX_FAR, FX_FAR);
    float least = FX_FAR;
    for (size_t i = 0; i < rbd->body_count; i++) {
        lo = fx_v3_min(lo, bodies[i].pose.position);
        least = fx_minf(least, bodies[i].half_size.x + bodies[i].half_size.y + bodies[i].half_size.z);
    }
    const float cell = 0.67f * least, jump = 4 * cell;
    lo = fx_v3_scale(fx_v3(floorf(lo.x / jump - 0.37f) + 0.37f, floorf(lo.y / jump - 0.97f) + 0.97f,
                           floorf(lo.z / jump - 0.37f) + 0.37f),
                     jump);
    for (uint32_t i = 0; i < rbd->body_count; i++) {
        const fx_vec3 p = fx_v3_scale(fx_v3_sub(bodies[i].pose.position, lo), 1 / cell);
        keys[i] = fxi_rb_spread_bits(p.y) | fxi_rb_spread_bits(p.x) << 1 | fxi_rb_spread_bits(p.z) << 2;
        seated[i] = i;
    }
    fxi_sort(keys, seated, rbd->body_count);
}

static fx_status fxi_rb_seat_bodies(fxi_rb_pass *pass, fx_error *error) {
    fx_rbd *rbd = pass->rbd;
    const fx_host *host = &rbd->desc.host;
    const size_t count = rbd->body_count;
    FXI_TRY(fxi_reserve(host, &rbd->keys, 2 * count, sizeof(uint64_t), error));
    FXI_TRY(fxi_reserve(host, &rbd->seated, 2 * count, sizeof(uint32_t), error));
    FXI_TRY(fxi_reserve(host, &rbd->first_pieces, fxi_rb_lots(count), sizeof(uint32_t), error));
    fxi_rb_sort_bodies(rbd, (uint64_t *)rbd->keys.data, (uint32_t *)rbd->seated.data);
    pass->seated = (const uint32_t *)rbd->seated.data;
    double pieces = 0;
    pass->welded = false;
    for (uint32_t seat = 0; seat < count && pieces <= FXI_RB_LIMIT; seat++) {
        const fxi_rb_body *body = pass->bodies + pass->seated[seat];
        if (seat % FXI_RB_LOT == 0)
            ((uint32_t *)rbd->first_pieces.data)[seat / FXI_RB_LOT] = (uint32_t)pieces;
        fxi_rb_seats(rbd)[pass->seated[seat]] = seat;
        pass->welded |= body->weld != 0;
        pieces += body->form ? fxi_rb_form_of(rbd, body)->count : 1;
    }
    if (pieces > FXI_RB_LIMIT)
        return FXI_FAIL(error, FX_TOO_LARGE, "a world holds at most %d solids", FXI_RB_LIMIT);
    pass->piece_count = (uint32_t)pieces;
    return FX_OK;
}

FXI_INLINE fx_vec3 fxi_rb_velocity_at(fx_vec3 velocity, fx_vec3 spin, fx_vec3 arm) {
    return fx_v3_add(velocity, fx_v3_cross(spin, arm));
}

FXI_KERNEL void fxi_rb_make_mover(const fxi_rb_body *body, const fxi_rb_bulk *bulk, fxi_rb_mover *mover,
                                  fxi_rb_state *state) {
    const fx_pose centre = body->form ? fxi_rb_compose(body->pose, bulk->centre) : body->pose;
    const float inverse = body->flags & FXI_RB_KEYFRAMED ? 0 : 1 / body->mass;
    fx_vec3 axes[3];
    fxi_rb_axes(centre.rotation, axes);
    mover->diagonal = mover->products = state->shift = state->turn = fx_v3(0, 0, 0);
    FXI_RB_UNROLLED(int k = 0; k < 3; k++) {
        const fx_vec3 a = axes[k];
        const float weight = inverse / fx_v3_at(bulk->gyration, k);
        mover->diagonal = fx_v3_madd(mover->diagonal, fxi_rb_times(a, a), weight);
        mover->products = fx_v3_madd(mover->products, fx_v3(a.y * a.z, a.z * a.x, a.x * a.y), weight);
    }
    mover->inverse_mass = inverse;
    mover->friction = sqrtf(body->friction);
    mover->centre = centre.position;
    mover->size = bulk->size;
    mover->compliance = body->stiffness > 0 ? 1 / fx_maxf(body->stiffness, 1e-12f) : 0;
    mover->damping_ratio = body->damping_ratio;
    mover->restitution = body->restitution;
    state->velocity =
        fxi_rb_velocity_at(body->velocity, body->spin, fx_v3_sub(centre.position, body->pose.position));
    state->spin = body->spin;
}

/* m/s */
FXI_INLINE float fxi_rb_sleep_speed(const fx_rbd_desc *desc, float size) {
    return desc->sleep_speed * fx_minf(2 * size, 1);
}

/* `stirring` is the acceleration that it has from all but gravity. */
FXI_KERNEL uint32_t fxi_rb_mood(const fx_rbd_desc *desc, const fxi_rb_body *body, float size,
                                fx_vec3 stirring) {
    if (body->flags & FXI_RB_KEYFRAMED) {
        if (!fxi_rb_is_zero(body->velocity) || !fxi_rb_is_zero(body->spin)) return FXI_RB_RESTLESS;
        return body->flags & (FXI_RB_CHANGED | FXI_RB_FRESH) ? FXI_RB_RESTLESS : FXI_RB_INERT;
    }
    if (desc->sleep_speed == 0 || body->still_time < desc->sleep_time) return FXI_RB_RESTLESS | FXI_RB_SOLVED;
    if (fx_v3_length(stirring) * desc->sleep_time > fxi_rb_sleep_speed(desc, size))
        return FXI_RB_RESTLESS | FXI_RB_SOLVED;
    return body->asleep ? FXI_RB_INERT : 0;
}

FXI_KERNEL void fxi_rb_shape_piece(fxi_rb_piece *piece, uint32_t kind, fx_pose pose, fx_vec3 half) {
    fx_vec3 axes[3];
    fxi_rb_axes(pose.rotation, axes);
    const bool round = kind == FXI_RB_SPHERE || kind == FXI_RB_CAPSULE;
    FXI_RB_UNROLLED(int k = 0; k < 3; k++) {
        piece->sides[k].axis = axes[k];
        piece->sides[k].half = round && (k != 1 || kind == FXI_RB_SPHERE) ? 0 : fx_v3_at(half, k);
    }
    piece->centre = pose.position;
    piece->radius = round ? half.x : 0;
    piece->kind = (uint8_t)kind;
}

FXI_INLINE fx_vec3 fxi_rb_halves(const fxi_rb_piece *piece) {
    return fx_v3(piece->sides[0].half, piece->sides[1].half, piece->sides[2].half);
}

FXI_KERNEL void fxi_rb_set_box(fxi_rb_node *nodes, uint32_t index, fx_bounds box) {
    fxi_rb_node *node = nodes + index / FXI_LANES;
    const uint32_t l = index % FXI_LANES;
    FXI_LANE(node->lo.x, l) = box.lo.x, FXI_LANE(node->lo.y, l) = box.lo.y,
                         FXI_LANE(node->lo.z, l) = box.lo.z;
    FXI_LANE(node->hi.x, l) = box.hi.x, FXI_LANE(node->hi.y, l) = box.hi.y,
                         FXI_LANE(node->hi.z, l) = box.hi.z;
}

FXI_KERNEL fx_bounds fxi_rb_box_at(const fxi_rb_node *nodes, uint32_t index) {
    const fxi_rb_node *node = nodes + index / FXI_LANES;
    return fx_bounds_of(fxi_lane3(&node->lo, (int)(index % FXI_LANES)),
                        fxi_lane3(&node->hi, (int)(index % FXI_LANES)));
}

/* The box round all that a piece may reach in the pass. */
FXI_KERNEL fx_bounds fxi_rb_sweep_piece(const fxi_rb_piece *piece, fx_vec3 half) {
    const float margin = piece->radius + piece->swing + FXI_RB_MARGIN * piece->size;
    fx_vec3 reach = fx_v3(margin, margin, margin);
    FXI_RB_UNROLLED(int k = 0; k < 3; k++)
        reach = fx_v3_madd(reach, fxi_rb_abs(piece->sides[k].axis), fx_v3_at(half, k));
    const fx_vec3 end = fx_v3_add(piece->centre, piece->travel);
    return fx_bounds_of(fx_v3_sub(fx_v3_min(piece->centre, end), reach),
                        fx_v3_add(fx_v3_max(piece->centre, end), reach));
}

FXI_KERNEL void fxi_rb_make_piece(const fxi_rb_pass *pass, uint32_t seat, const fxi_rb_solid *solid,
                                  uint32_t part, float sag, uint32_t index) {
    const fxi_rb_body *body = pass->bodies + pass->seated[seat];
    fxi_rb_piece *piece = pass->pieces + index;
    const fx_vec3 extent = fxi_rb_extent(solid->kind, solid->half_size),
                  turn = fx_v3_scale(body->spin, pass->dt);
    fxi_rb_shape_piece(piece, solid->kind, solid->pose, solid->half_size);
    const fx_vec3 half = fxi_rb_halves(piece), arm = fx_v3_sub(piece->centre, pass->movers[seat].centre);
    if (solid->kind == FXI_RB_HULL)
        piece->sides[0].half = piece->sides[1].half = piece->sides[2].half = body->scale;
    /* However far it turns, no side comes out by more than about half of the way to its corners. */
    const float angle = fx_v3_length(turn);
    piece->swing =
        fx_minf(angle, solid->kind == FXI_RB_BOX && half.x == half.y && half.y == half.z ? 0.43f : 1) *
        fx_v3_length(half);
    if (body->form) piece->swing += fx_minf(angle * angle / 2, 2) * fx_v3_length(arm);
    piece->swing += sag;
    piece->travel =
        fx_v3_scale(fxi_rb_velocity_at(pass->states[seat].velocity, body->spin, arm), fxi_rb_foresight(pass));
    piece->size = (extent.x + extent.y + extent.z) * (1.0f / 3);
    piece->body = pass->seated[seat];
    piece->leeway = body->flags & FXI_RB_KEYFRAMED
                        ? 0
                        : pass->rbd->desc.impact_overlap *
                              (solid->kind == FXI_RB_HULL
                                   ? body->scale * fxi_rb_hull_at(pass->rbd, solid->hull)->half_thickness
                                   : fx_minf(extent.x, fx_minf(extent.y, extent.z)));
    piece->hull = solid->hull;
    piece->group = body->group;
    piece->layers = body->layers;
    piece->meets = body->meets;
    piece->flags =
        (uint16_t)(pass->movers[seat].flags | (body->form || body->weld ? (uint32_t)FXI_RB_OFFSET : 0));
    piece->part = (uint8_t)part;
    fxi_rb_set_box(pass->levels[0], index, fxi_rb_sweep_piece(piece, half));
}

/* Returns the next free piece. */
FXI_KERNEL uint32_t fxi_rb_make_pieces(const fxi_rb_pass *pass, uint32_t seat, float sag, uint32_t index) {
    const fxi_rb_body *body = pass->bodies + pass->seated[seat];
    const fxi_rb_form *form = body->form ? fxi_rb_form_of(pass->rbd, body) : NULL;
    for (uint32_t part = 0; part < (form ? form->count : 1); part++) {
        fxi_rb_solid solid = {body->pose, body->half_size, body->kind, 0};
        if (form) {
            solid = ((const fxi_rb_solid *)pass->rbd->solids.data)[form->first + part];
            solid.pose = fxi_rb_compose(
                body->pose, fx_pose_of(fx_v3_scale(solid.pose.position, body->scale), solid.pose.rotation));
            solid.half_size = fx_v3_scale(solid.half_size, body->scale);
        }
        fxi_rb_make_piece(pass, seat, &solid, part, sag, index++);
    }
    return index;
}

/* What acts on a few bodies that sit side by side. */
typedef struct fxi_rb_weather {
    fx_vec3 positions[FXI_LANES], velocities[FXI_LANES];
    uint32_t layers[FXI_LANES];
    fx_vec3 forced[FXI_LANES]; /* m/s^2, from the scene */
    fxi_rb_air air[FXI_LANES][2];
} fxi_rb_weather;

static void fxi_rb_add_force(const fx_force *force, float time, int count, fxi_rb_weather *weather) {
    const fxi_placed placed = fxi_place(&force->region, time);
    const fxi_wide3 p = fxi_load3(weather->positions, count);
    const fxi_wide share = fxi_rb_presence(&placed, force->softness, &p, count);
    if (!fxi_any(fxi_positive(share))) return;
    fx_vec3 accelerations[FXI_LANES];
    for (int l = 0; l < count; l++) accelerations[l] = force->acceleration;
    if (force->function)
        force->function(force->user, time, weather->positions, weather->velocities, (size_t)count,
                        accelerations);
    for (int l = 0; l < count; l++) {
        if (fxi_sane_vec3(&accelerations[l]))
            weather->forced[l] = fx_v3_madd(weather->forced[l], accelerations[l], FXI_LANE(share, l));
    }
}

static void fxi_rb_sample_weather(const fxi_rb_pass *pass, uint32_t first, int count,
                                  fxi_rb_weather *weather) {
    const fx_rbd *rbd = pass->rbd;
    const float time = pass->time + pass->dt / 2;
    FXI_CLEAR(*weather);
    for (int l = 0; l < count; l++) {
        weather->positions[l] = pass->movers[first + (uint32_t)l].centre;
        weather->velocities[l] = pass->states[first + (uint32_t)l].velocity;
        weather->layers[l] = pass->bodies[pass->seated[first + (uint32_t)l]].layers;
    }
    for (size_t f = 0; f < pass->scene->force_count; f++)
        fxi_rb_add_force(&pass->scene->forces[f], time, count, weather);
    for (size_t f = 0; f < rbd->field_count; f++) {
        fxi_rb_add_field((const fx_field *)rbd->fields.data + f, time, rbd->age, weather->positions,
                         weather->layers, count, weather->air);
    }
}

/* Sets a body going, and returns how far its acceleration can take it, in m. */
FXI_KERNEL float fxi_rb_launch(const fxi_rb_pass *pass, uint32_t seat, const fxi_rb_weather *weather,
                               int lane) {
    const fxi_rb_body *body = pass->bodies + pass->seated[seat];
    const fxi_rb_state *state = pass->states + seat;
    const fx_vec3 gravity = pass->rbd->desc.gravity;
    fx_vec3 accelerations[2] = {gravity, {0, 0, 0}};
    if (body->flags & FXI_RB_KEYFRAMED) {
        accelerations[0] = accelerations[1];
    } else if (pass->scene->force_count || pass->rbd->field_count ||
               body->linear_damping + body->angular_damping > 0) {
        fxi_rb_accelerate(body, fx_v3_add(gravity, weather->forced[lane]), weather->air[lane],
                          state->velocity, pass->dt, accelerations);
    }
    fxi_rb_before *before = (fxi_rb_before *)pass->rbd->befores.data + seat;
    before->velocity = fx_v3_madd(state->velocity, accelerations[0], -pass->h);
    before->spin = fx_v3_madd(state->spin, accelerations[1], -pass->h);
    const fx_vec3 stirring =
        fx_v3_madd(weather->forced[lane], fx_v3_add(weather->air[lane][0].push, weather->air[lane][1].push),
                   body->exposure);
    pass->movers[seat].flags =
        body->flags | fxi_rb_mood(&pass->rbd->desc, body, pass->movers[seat].size, stirring);
    return fx_v3_length(accelerations[0]) * pass->dt * fxi_rb_foresight(pass) / 2;
}

static void fxi_rb_place_lot(void *user, size_t lot, int worker) {
    const fxi_rb_pass *pass = (const fxi_rb_pass *)user;
    const uint32_t first = (uint32_t)lot * FXI_RB_LOT, end = fxi_rb_lot_end(lot, pass->body_count);
    uint32_t piece = ((const uint32_t *)pass->rbd->first_pieces.data)[lot];
    fxi_rb_weather weather;
    (void)worker;
    FXI_CLEAR(weather);
    for (uint32_t seat = first; seat < end; seat++) {
        const fxi_rb_body *body = pass->bodies + pass->seated[seat];
        const fxi_rb_bulk bulk = fxi_rb_bulk_of(pass->rbd, body);
        fxi_rb_make_mover(body, &bulk, pass->movers + seat, pass->states + seat);
    }
    for (uint32_t seat = first; seat < end; seat++) {
        const int lane = (int)(seat % FXI_LANES);
        if (lane == 0 && (pass->scene->force_count || pass->rbd->field_count))
            fxi_rb_sample_weather(pass, seat, fxi_mini(FXI_LANES, (int32_t)(end - seat)), &weather);
        piece = fxi_rb_make_pieces(pass, seat, fxi_rb_launch(pass, seat, &weather, lane), piece);
    }
}

static fx_status fxi_rb_reserve_movers(fxi_rb_pass *pass, size_t count, fx_error *error) {
    fx_rbd *rbd = pass->rbd;
    FXI_TRY(fxi_reserve(&rbd->desc.host, &rbd->movers, count, sizeof(fxi_rb_mover), error));
    FXI_TRY(fxi_reserve(&rbd->desc.host, &rbd->states, count, sizeof(fxi_rb_state), error));
    pass->movers = (fxi_rb_mover *)rbd->movers.data;
    pass->states = (fxi_rb_state *)rbd->states.data;
    pass->mover_count = (uint32_t)count;
    return FX_OK;
}

/* One that nothing pushes. */
static void fxi_rb_make_scenery(const fxi_rb_pass *pass, uint32_t seat, const fx_motion *motion,
                                float friction, uint32_t mood) {
    fxi_rb_mover *mover = pass->movers + seat;
    FXI_CLEAR(*mover);
    FXI_CLEAR(pass->states[seat]);
    mover->friction = sqrtf(fx_minf(friction, 1e3f));
    mover->centre = motion->pose.position;
    mover->size = FXI_RB_LARGEST;
    mover->flags = FXI_RB_KEYFRAMED | mood;
    pass->states[seat].velocity = motion->velocity;
    pass->states[seat].spin = motion->angular_velocity;
}

static void fxi_rb_place_scenery(const fxi_rb_pass *pass) {
    const fx_motion still = fx_force_defaults().region.motion;
    for (uint32_t seat = pass->body_count; seat < pass->mover_count; seat++)
        fxi_rb_make_scenery(pass, seat, &still, 0, FXI_RB_INERT);
    for (uint32_t c = 0; c < pass->scene->collider_count; c++) {
        const fxi_rb_obstacle *obstacle = pass->obstacles + c;
        fx_motion motion = obstacle->middle;
        motion.pose = obstacle->placed.motion.pose;
        fxi_rb_make_scenery(pass, fxi_rb_seat_of(pass, FXI_RB_COLLIDER | c), &motion,
                            pass->scene->colliders[c].friction,
                            obstacle->changed || obstacle->sweep.moves ? FXI_RB_RESTLESS : FXI_RB_INERT);
    }
}

/* ---- Welds: the first member's mover becomes that of them all ---- */

/* kg m^2, or its inverse. */
static fx_affine fxi_rb_matrix_of(const fxi_rb_mover *mover) {
    const fx_dvec3 d = fx_d3_from(mover->diagonal), p = fx_d3_from(mover->products);
    const fx_affine matrix = {{{d.x, p.z, p.y, 0}, {p.z, d.y, p.x, 0}, {p.y, p.x, d.z, 0}}};
    return matrix;
}

/* A weld's mass, and its momentum both now and before the first substep. */
typedef struct fxi_rb_weld {
    double mass;       /* kg */
    fx_vec3 centre;    /* m */
    fx_affine inertia; /* kg m^2 */
    fx_dvec3 linear[2], angular[2];
} fxi_rb_weld;

static void fxi_rb_add_member(const fxi_rb_pass *pass, uint32_t seat, fxi_rb_weld *weld) {
    const fxi_rb_mover *mover = pass->movers + seat;
    const fxi_rb_before motions[2] = {{pass->states[seat].velocity, pass->states[seat].spin},
                                      ((const fxi_rb_before *)pass->rbd->befores.data)[seat]};
    const fx_vec3 arm = fx_v3_sub(mover->centre, weld->centre);
    const double mass = 1 / (double)mover->inverse_mass;
    fx_affine own = fxi_rb_matrix_of(mover);
    if (!fx_affine_invert(&own, &own)) FXI_CLEAR(own);
    for (int i = 0; i < 9; i++) {
        const float shifted = (i % 4 ? 0 : fx_v3_dot(arm, arm)) - fx_v3_at(arm, i / 3) * fx_v3_at(arm, i % 3);
        weld->inertia.m[i / 3][i % 3] += own.m[i / 3][i % 3] + mass * (double)shifted;
    }
    for (int k = 0; k < 2; k++) {
        const fx_dvec3 orbit = fx_d3_scale(fx_d3_from(fx_v3_cross(arm, motions[k].velocity)), mass);
        weld->linear[k] = fx_d3_add(weld->linear[k], fx_d3_scale(fx_d3_from(motions[k].velocity), mass));
        weld->angular[k] = fx_d3_add(weld->angular[k],
                                     fx_d3_add(orbit, fx_affine_vector(&own, fx_d3_from(motions[k].spin))));
    }
}

static fxi_rb_weld fxi_rb_weigh_weld(const fxi_rb_pass *pass, const uint32_t *members, size_t count) {
    fxi_rb_weld weld;
    fx_dvec3 moment = fx_d3(0, 0, 0);
    FXI_CLEAR(weld);
    for (size_t m = 0; m < count; m++) {
        const double mass = 1 / (double)pass->movers[members[m]].inverse_mass;
        moment = fx_d3_add(moment, fx_d3_scale(fx_d3_from(pass->movers[members[m]].centre), mass));
        weld.mass += mass;
    }
    weld.centre = fx_v3_from(fx_d3_scale(moment, 1 / weld.mass));
    for (size_t m = 0; m < count; m++) fxi_rb_add_member(pass, members[m], &weld);
    return weld;
}

/* The other members' seats are left empty, as scenery that nothing meets. */
static void fxi_rb_join_members(const fxi_rb_pass *pass, const uint32_t *members, size_t count) {
    const fxi_rb_weld weld = fxi_rb_weigh_weld(pass, members, count);
    fxi_rb_mover *mover = pass->movers + members[0];
    fxi_rb_before *before = (fxi_rb_before *)pass->rbd->befores.data + members[0];
    fx_affine inverse = fx_affine_identity();
    fx_affine_invert(&weld.inertia, &inverse);
    mover->inverse_mass = (float)(1 / weld.mass);
    mover->centre = weld.centre;
    mover->diagonal = fx_v3_from(fx_d3(inverse.m[0][0], inverse.m[1][1], inverse.m[2][2]));
    mover->products = fx_v3_from(fx_d3(inverse.m[1][2], inverse.m[2][0], inverse.m[0][1]));
    pass->states[members[0]].velocity = fx_v3_from(fx_d3_scale(weld.linear[0], 1 / weld.mass));
    pass->states[members[0]].spin = fx_v3_from(fx_affine_vector(&inverse, weld.angular[0]));
    before->velocity = fx_v3_from(fx_d3_scale(weld.linear[1], 1 / weld.mass));
    before->spin = fx_v3_from(fx_affine_vector(&inverse, weld.angular[1]));
    for (size_t m = 1; m < count; m++) {
        uint32_t *flags = &pass->movers[members[m]].flags;
        mover->flags = ((mover->flags | *flags) & ~(uint32_t)FXI_RB_INERT) | (mover->flags & *flags);
        *flags = FXI_RB_KEYFRAMED;
        fxi_rb_seats(pass->rbd)[pass->seated[members[m]]] = members[0];
    }
}

FXI_INLINE bool fxi_rb_is_welded(const fxi_rb_body *body) {
    return body->weld && !(body->flags & FXI_RB_KEYFRAMED);
}

static fx_status fxi_rb_join_welds(const fxi_rb_pass *pass, fx_error *error) {
    fx_rbd *rbd = pass->rbd;
    if (!pass->welded) return FX_OK;
    FXI_TRY(
        fxi_reserve(&rbd->desc.host, &rbd->families, 2 * (size_t)pass->body_count, sizeof(uint32_t), error));
    uint64_t *welds = (uint64_t *)rbd->keys.data;
    uint32_t *members = (uint32_t *)rbd->families.data;
    size_t count = 0;
    for (uint32_t seat = 0; seat < pass->body_count; seat++) {
        welds[count] = pass->bodies[pass->seated[seat]].weld;
        members[count] = seat;
        count += fxi_rb_is_welded(pass->bodies + pass->seated[seat]);
    }
    fxi_sort(welds, members, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && welds[end] == welds[first]) end++;
        fxi_rb_join_members(pass, members + first, end - first);
    }
    for (fxi_rb_piece *piece = pass->pieces; piece < pass->pieces + pass->piece_count; piece++) {
        if (!(pass->movers[fxi_rb_seat_of(pass, piece->body)].flags & FXI_RB_INERT))
            piece->flags &= (uint16_t)~FXI_RB_INERT;
    }
    return FX_OK;
}

/* ---- The tree ---- */

FXI_INLINE uint32_t fxi_rb_nodes_for(uint32_t count) {
    return count ? (count + FXI_LANES - 1) / FXI_LANES : 1;
}

static fx_status fxi_rb_reserve_tree(fxi_rb_pass *pass, fx_error *error) {
    size_t firsts[FXI_RB_TREE_DEPTH], total = 0;
    pass->depth = 0;
    for (uint32_t count = pass->piece_count; pass->depth < 2 || count > 1; total += count) {
        firsts[pass->depth++] = total;
        count = fxi_rb_nodes_for(count);
    }
    FXI_TRY(fxi_reserve(&pass->rbd->desc.host, &pass->rbd->tree, total,
                        sizeof(fxi_rb_node) + sizeof(uint16_t), error));
    pass->shared = (uint16_t *)(void *)((fxi_rb_node *)pass->rbd->tree.data + total);
    for (int level = 0; level < pass->depth; level++)
        pass->levels[level] = (fxi_rb_node *)pass->rbd->tree.data + firsts[level];
    return FX_OK;
}

/* Pieces are in Morton order already, so each node simply takes the next few. */
static void fxi_rb_build_tree(const fxi_rb_pass *pass) {
    uint32_t count = pass->piece_count;
    memset(pass->shared, 0xff, fxi_rb_nodes_for(count) * sizeof *pass->shared);
    for (uint32_t piece = 0; piece < count; piece++)
        pass->shared[piece / FXI_LANES] &= pass->pieces[piece].flags;
    for (int level = 0; level < pass->depth; level++) {
        const uint32_t nodes = fxi_rb_nodes_for(count);
        for (; count < nodes * FXI_LANES; count++)
            fxi_rb_set_box(pass->levels[level], count, fx_bounds_empty());
        for (count = 0; count < nodes && level + 1 < pass->depth; count++) {
            const fxi_rb_node *node = pass->levels[level] + count;
            const fx_vec3 lo =
                fx_v3(fxi_lane_min(node->lo.x), fxi_lane_min(node->lo.y), fxi_lane_min(node->lo.z));
            const fx_vec3 hi =
                fx_v3(fxi_lane_max(node->hi.x), fxi_lane_max(node->hi.y), fxi_lane_max(node->hi.z));
            fxi_rb_set_box(pass->levels[level + 1], count, fx_bounds_of(lo, hi));
        }
    }
}

/* A bit for each of a node's boxes that meets this one. */
FXI_KERNEL uint32_t fxi_rb_meets_box(const fxi_rb_node *node, fx_bounds box) {
    const fxi_wide3 above = fxi_w3_minus(node->lo, box.hi), below = fxi_w3_sub(fxi_splat3(box.lo), node->hi);
    const fxi_wide gap =
        fxi_max(fxi_max(fxi_max(above.x, below.x), fxi_max(above.y, below.y)), fxi_max(above.z, below.z));
    return fxi_mask_bits(fxi_less(gap, fxi_zero()));
}

static fx_status fxi_rb_place_bodies(fxi_rb_pass *pass, fx_error *error) {
    fx_rbd *rbd = pass->rbd;
    const fx_host *host = &rbd->desc.host;
    const int workers = fx_worker_count(host);
    FXI_TRY(fxi_rb_reserve_movers(pass, fxi_rb_spare_seat(pass, workers), error));
    FXI_TRY(fxi_reserve(host, &rbd->befores, pass->body_count, sizeof(fxi_rb_before), error));
    FXI_TRY(fxi_reserve(host, &rbd->pieces, pass->piece_count + (size_t)workers * FXI_RB_LOT,
                        sizeof(fxi_rb_piece), error));
    FXI_TRY(fxi_rb_reserve_tree(pass, error));
    pass->pieces = (fxi_rb_piece *)rbd->pieces.data;
    fx_parallel_for(host, fxi_rb_lots(pass->body_count), fxi_rb_place_lot, pass);
    fxi_rb_place_scenery(pass);
    FXI_TRY(fxi_rb_join_welds(pass, error));
    fxi_rb_build_tree(pass);
    return FX_OK;
}

/* ---- Finders: each takes a lot of pieces, and lists their touches ---- */

#define FXI_RB_CROWD 64 /* touches a piece, on average, past which a world is refused */

/* Pairs that wait until they fill the lanes. */
typedef struct fxi_rb_queue {
    uint32_t a[2 * FXI_LANES], b[2 * FXI_LANES]; /* pieces */
    uint32_t count;
} fxi_rb_queue;

/* A lot's stretch of the arena. If it finds more than there is room for, it only counts, and is run again. */
typedef struct fxi_rb_lot {
    size_t first, place; /* in the arena, and later among the world's touches */
    uint32_t room, count;
    bool done;
} fxi_rb_lot;

typedef struct fxi_rb_finder {
    const fxi_rb_pass *pass;
    fxi_rb_touch *touches; /* with one more past their room, for what is not wanted */
    uint32_t room, count;
    fxi_rb_queue queues[3]; /* by the number of boxes in a pair; the rest are spheres */
    fxi_rb_queue near_boxes;
    struct {
        fx_vec3 normal;
        float reach;
    } partings[2 * FXI_LANES]; /* of each of the near boxes */
} fxi_rb_finder;

FXI_KERNEL uint32_t fxi_rb_open_touch(fxi_rb_finder *finder, const fxi_rb_piece *a, const fxi_rb_piece *b) {
    const uint32_t index = finder->count < finder->room ? finder->count : finder->room;
    fxi_rb_touch *touch = finder->touches + index;
    finder->count++;
    touch->a = a->body;
    touch->b = b->body;
    touch->parts = a->part | (uint32_t)b->part << 8;
    touch->allowance = (a->flags | b->flags) & FXI_RB_FRESH ? FX_FAR : 0;
    return index;
}

/* m: the gap within which a pair counts as touching, apart from its travel. */
FXI_INLINE float fxi_rb_margin(const fxi_rb_piece *a, const fxi_rb_piece *b) {
    return 2 * FXI_RB_MARGIN * fx_minf(a->size, b->size) +
           fx_maxf(a->swing + b->swing - fx_minf(a->leeway, b->leeway), 0);
}

/* m: as much of b's travel, seen from a, as must be foreseen. */
FXI_INLINE fx_vec3 fxi_rb_travel(const fxi_rb_piece *a, const fxi_rb_piece *b) {
    const fx_vec3 travel = fx_v3_sub(b->travel, a->travel);
    return fx_v3_scale(travel,
                       fx_maxf(1 - fx_minf(a->leeway, b->leeway) / fx_maxf(fx_v3_length(travel), 1e-30f), 0));
}

/* ---- Convex shapes, one pair at a time ---- */

/* An axis along which two shapes may be parted. A contact that is not yet made is speculative: the solver lets the
   gap close, but no more, and so nothing fast passes through anything thin. */
typedef struct fxi_rb_parting {
    fx_vec3 normal; /* from the first shape to the second */
    float gap;      /* m */
    float rank;     /* see fxi_rb_offer_axis */
    fx_vec3 point;  /* m, on the first shape */
    bool has_point;
} fxi_rb_parting;

/* A shape's core, placed about the first shape's centre. */
typedef struct fxi_rb_convex {
    const fxi_rb_hull *hull; /* NULL for a point, a segment or a triangle */
    uint32_t vertex_count, face_count, edge_count;
    fx_vec3 centre;     /* m */
    float radius, size; /* m */
    fx_vec3 vertices[FX_HULL_LIMIT];
    fx_vec3 normals[FXI_RB_FACES];
} fxi_rb_convex;

/* Two of them, and how they close on each other. */
typedef struct fxi_rb_couple {
    const fxi_rb_convex *shapes[2];
    fx_vec3 travel; /* m: of the second, seen from the first */
    float margin;   /* m */
    float score;    /* the highest of any axis; above 1, they stay apart */
    fxi_rb_parting best;
} fxi_rb_couple;

/* An edge wins over a face only by this much of a score, so that a resting pair does not flicker between them. */
#define FXI_RB_FACE_BIAS 0.05f
#define FXI_RB_GRAZE 0.25f /* margins of overlap */
#define FXI_RB_FLYING 2    /* sizes in a pass: a very fast approach */

static void fxi_rb_make_convex(const fxi_rb_pass *pass, const fxi_rb_piece *piece, fx_vec3 origin,
                               fxi_rb_convex *convex) {
    const fx_vec3 axes[3] = {piece->sides[0].axis, piece->sides[1].axis, piece->sides[2].axis};
    const fx_vec3 centre = fx_v3_sub(piece->centre, origin), half = fxi_rb_halves(piece);
    const fxi_rb_hull *hull = convex->hull = piece->kind == FXI_RB_BOX    ? &pass->rbd->cube
                                             : piece->kind != FXI_RB_HULL ? NULL
                                             : piece->hull == FXI_NONE
                                                 ? &pass->rbd->prism
                                                 : fxi_rb_hull_at(pass->rbd, piece->hull);
    convex->centre = centre;
    convex->radius = piece->radius;
    convex->size = piece->size;
    convex->vertex_count = hull ? hull->vertex_count : half.y > 0 ? 2 : 1;
    convex->face_count = hull ? hull->face_count : 0;
    convex->edge_count = hull ? hull->edge_count : 1;
    convex->vertices[0] = fx_v3_madd(centre, axes[1], -half.y);
    convex->vertices[1] = fx_v3_madd(centre, axes[1], half.y);
    if (!hull) return;
    for (uint32_t v = 0; v < hull->vertex_count; v++)
        convex->vertices[v] = fx_v3_add(centre, fxi_rb_out_of(axes, fxi_rb_times(hull->vertices[v], half)));
    for (uint32_t f = 0; f < hull->face_count; f++)
        convex->normals[f] = fxi_rb_out_of(axes, hull->normals[f]);
}

/* The vertex that is farthest along a direction. */
static uint32_t fxi_rb_support(const fxi_rb_convex *convex, fx_vec3 direction) {
    uint32_t best = 0;
    float most = -FX_FAR;
    for (uint32_t v = 0; v < convex->vertex_count; v++) {
        const float along = fx_v3_dot(convex->vertices[v], direction);
        best = along > most ? v : best;
        most = fx_maxf(along, most);
    }
    return best;
}

FXI_INLINE fx_vec3 fxi_rb_outermost(const fxi_rb_convex *convex, fx_vec3 direction) {
    return convex->vertices[fxi_rb_support(convex, direction)];
}

FXI_INLINE float fxi_rb_closing(const fxi_rb_couple *couple, fx_vec3 normal) {
    return fx_maxf(-fx_v3_dot(couple->travel, normal), 0);
}

/* An axis's score is the share of the pass at which its gap closes; or below 0, its overlap in margins. The highest is
   where the shapes meet. But one along which they only graze all through the pass outranks that, or a sliding body would
   trip on the side of the next tile. `gap` is between the cores. */
static bool fxi_rb_offer_axis(fxi_rb_couple *couple, fx_vec3 normal, float gap, float bias) {
    gap -= couple->shapes[0]->radius + couple->shapes[1]->radius;
    const float closing = fxi_rb_closing(couple, normal), left = (gap - closing) / couple->margin;
    const float score = gap / (couple->margin + (gap > 0 ? closing : 0));
    const float rank = (left > -1 && gap > -FXI_RB_GRAZE * couple->margin ? 2 + left : score) - bias;
    couple->score = fx_maxf(couple->score, score);
    if (!(rank > couple->best.rank)) return false;
    const fxi_rb_parting parting = {normal, gap, rank, {0, 0, 0}, false};
    couple->best = parting;
    return true;
}

static float fxi_rb_gap_along(const fxi_rb_couple *couple, fx_vec3 normal) {
    const fx_vec3 nearest = fxi_rb_outermost(couple->shapes[1], fx_v3_scale(normal, -1));
    return fx_v3_dot(fx_v3_sub(nearest, fxi_rb_outermost(couple->shapes[0], normal)), normal);
}

static void fxi_rb_try_faces(fxi_rb_couple *couple, int side) {
    const fxi_rb_convex *own = couple->shapes[side], *other = couple->shapes[!side];
    for (uint32_t first = 0; first < own->face_count && couple->score <= 1; first += FXI_LANES) {
        const int count = fxi_mini(FXI_LANES, (int32_t)(own->face_count - first));
        const fxi_wide3 normals = fxi_load3(own->normals + first, count);
        fxi_wide least = fxi_splat(FX_FAR);
        for (uint32_t v = 0; v < other->vertex_count; v++)
            least = fxi_min(least, fxi_dot(normals, fxi_splat3(other->vertices[v])));
        for (uint32_t f = first; f < first + (uint32_t)count; f++) {
            const fx_vec3 normal = own->normals[f],
                          corner = own->vertices[own->hull ? own->hull->corners[f][0] : 0];
            fxi_rb_offer_axis(couple, fx_v3_scale(normal, side ? -1.0f : 1.0f),
                              FXI_LANE(least, f - first) - fx_v3_dot(normal, corner), 0);
        }
    }
}

typedef struct fxi_rb_edge {
    fx_vec3 from, along; /* m */
    fx_vec3 left, right; /* the normals of its faces; zero unless it is a hull's */
    fx_vec3 outward;     /* zero for a segment */
} fxi_rb_edge;

FXI_KERNEL fxi_rb_edge fxi_rb_edge_of(const fxi_rb_convex *convex, uint32_t e) {
    const uint8_t *ends = convex->hull ? convex->hull->edges[e] : NULL;
    fxi_rb_edge edge;
    edge.from = convex->vertices[ends ? ends[0] : e];
    edge.along = fx_v3_sub(convex->vertices[ends ? ends[1] : (e + 1) % convex->vertex_count], edge.from);
    edge.left = ends ? convex->normals[ends[2]] : fx_v3(0, 0, 0);
    edge.right = ends ? convex->normals[ends[3]] : fx_v3(0, 0, 0);
    edge.outward = fx_v3_add(edge.left, edge.right);
    if (!ends && convex->face_count) {
        const fx_vec3 inward = fx_v3_sub(convex->vertices[(e + 2) % 3], edge.from);
        edge.outward = fx_v3_cross(edge.along, fx_v3_cross(edge.along, inward));
    }
    return edge;
}

/* The nearest points of two segments. */
static void fxi_rb_nearest_points(const fxi_rb_edge *a, const fxi_rb_edge *b, fx_vec3 *points) {
    const fx_vec3 offset = fx_v3_sub(b->from, a->from);
    const float aa = fx_maxf(fx_v3_dot(a->along, a->along), 1e-30f),
                bb = fx_maxf(fx_v3_dot(b->along, b->along), 1e-30f);
    const float ab = fx_v3_dot(a->along, b->along), ao = fx_v3_dot(a->along, offset),
                bo = fx_v3_dot(b->along, offset);
    const float determinant = aa * bb - ab * ab;
    const float s = determinant > 1e-6f * aa * bb ? fx_clampf((ao * bb - bo * ab) / determinant, 0, 1) : 0.5f;
    const float t = fx_clampf((s * ab - bo) / bb, 0, 1);
    points[0] = fx_v3_madd(a->from, a->along, fx_clampf((t * ab + ao) / aa, 0, 1));
    points[1] = fx_v3_madd(b->from, b->along, t);
}

FXI_INLINE void fxi_rb_pin_parting(fxi_rb_couple *couple, fx_vec3 on_core) {
    couple->best.point = fx_v3_madd(on_core, couple->best.normal, couple->shapes[0]->radius);
    couple->best.has_point = true;
}

/* A round shape is nearest to an edge or a corner along the line between them. */
static void fxi_rb_try_nearest(fxi_rb_couple *couple) {
    fx_vec3 best[2] = {{0, 0, 0}, {0, 0, 0}}, points[2];
    float least = FX_FAR;
    for (uint32_t i = 0; i < couple->shapes[0]->edge_count; i++) {
        for (uint32_t j = 0; j < couple->shapes[1]->edge_count; j++) {
            const fxi_rb_edge a = fxi_rb_edge_of(couple->shapes[0], i),
                              b = fxi_rb_edge_of(couple->shapes[1], j);
            fxi_rb_nearest_points(&a, &b, points);
            const fx_vec3 between = fx_v3_sub(points[1], points[0]);
            if (fx_v3_dot(between, between) < least) memcpy(best, points, sizeof best);
            least = fx_minf(least, fx_v3_dot(between, between));
        }
    }
    const fx_vec3 normal = least > 1e-8f * couple->margin * couple->margin
                               ? fx_v3_unit(fx_v3_sub(best[1], best[0]))
                               : fx_v3(0, 1, 0);
    if (fxi_rb_offer_axis(couple, normal, fxi_rb_gap_along(couple, normal), FXI_RB_FACE_BIAS / 10))
        fxi_rb_pin_parting(couple, best[0]);
}

static void fxi_rb_offer_edges(fxi_rb_couple *couple, int side, uint32_t own, const fxi_rb_edge *other,
                               fx_vec3 axis, float gap) {
    if (!fxi_rb_offer_axis(couple, fx_v3_scale(axis, side ? -1.0f : 1.0f), gap, FXI_RB_FACE_BIAS)) return;
    const fxi_rb_edge edge = fxi_rb_edge_of(couple->shapes[side], own);
    fx_vec3 points[2];
    fxi_rb_nearest_points(&edge, other, points);
    const fx_vec3 aside = fx_v3_cross(fx_v3_sub(points[1], points[0]), axis);
    if (fx_v3_length(aside) < couple->margin) fxi_rb_pin_parting(couple, points[side]);
}

/* Two edges can part their shapes only if each is on its own shape's outline, seen along the other. That makes their
   gap one dot product. The side given must be a hull. */
static void fxi_rb_try_edges(fxi_rb_couple *couple, int side) {
    const fxi_rb_convex *own = couple->shapes[side], *other = couple->shapes[!side];
    fxi_rb_edge edges[FXI_RB_EDGES + 1], others[FXI_RB_EDGES];
    for (uint32_t e = 0; e < own->edge_count; e++) edges[e] = fxi_rb_edge_of(own, e);
    for (uint32_t e = 0; e < other->edge_count; e++) others[e] = fxi_rb_edge_of(other, e);
    for (uint32_t first = 0; first < own->edge_count && couple->score <= 1; first += FXI_LANES) {
        fxi_rb_index index;
        for (uint32_t l = 0; l < FXI_LANES; l++)
            index.of[l] = first + l < own->edge_count ? first + l : first;
        const fxi_wide3 from = FXI_RB_GATHER(edges, from, &index).v,
                        along = FXI_RB_GATHER(edges, along, &index).v;
        const fxi_wide3 left = FXI_RB_GATHER(edges, left, &index).v,
                        right = FXI_RB_GATHER(edges, right, &index).v;
        const fxi_ints live = fxi_within((int32_t)first, 0, (int32_t)own->edge_count);
        for (const fxi_rb_edge *edge = others; edge < others + other->edge_count; edge++) {
            const fxi_wide3 across = fxi_splat3(edge->along), cross = fxi_cross(along, across);
            const fxi_wide length = fxi_dot(cross, cross), way = fxi_dot(cross, fxi_w3_add(left, right));
            const fxi_wide own_sides = fxi_mul(fxi_dot(left, across), fxi_dot(right, across));
            const fxi_wide other_sides =
                fxi_mul(fxi_dot(along, fxi_splat3(edge->left)), fxi_dot(along, fxi_splat3(edge->right)));
            const fxi_wide facing = fxi_mul(way, fxi_dot(cross, fxi_splat3(edge->outward)));
            const fxi_ints skew = fxi_less(
                fxi_scale(fxi_dot(along, along), 1e-6f * fx_v3_dot(edge->along, edge->along)), length);
            uint32_t lanes = fxi_mask_bits(fxi_and(live, skew)) &
                             ~fxi_mask_bits(fxi_positive(fxi_max(own_sides, fxi_max(other_sides, facing))));
            if (!lanes) continue;
            const fxi_wide3 axes =
                fxi_w3_scale(cross, fxi_mul(fxi_rb_sign(way), fxi_rb_inverse(fxi_sqrt(length))));
            const fxi_wide gaps = fxi_dot(axes, fxi_w3_sub(fxi_splat3(edge->from), from));
            for (; lanes; lanes &= lanes - 1) {
                const int l = fxi_lowest_bit(lanes);
                fxi_rb_offer_edges(couple, side, first + (uint32_t)l, edge, fxi_lane3(&axes, l),
                                   FXI_LANE(gaps, l));
            }
        }
    }
}

/* False if they stay apart through the pass. */
static bool fxi_rb_find_parting(fxi_rb_couple *couple) {
    const fxi_rb_convex *a = couple->shapes[0], *b = couple->shapes[1];
    FXI_CLEAR(couple->best);
    couple->score = couple->best.rank = -FX_FAR;
    fxi_rb_try_faces(couple, 1);
    fxi_rb_try_faces(couple, 0);
    if (couple->score <= 1 && (!a->face_count || !b->face_count)) fxi_rb_try_nearest(couple);
    const int side = !a->hull || (b->hull && b->edge_count > a->edge_count);
    if (couple->score <= 1 && couple->shapes[side]->hull && couple->shapes[!side]->vertex_count > 1)
        fxi_rb_try_edges(couple, side);
    return couple->score <= 1 && couple->best.rank > -FX_FAR;
}

/* ---- Patches: the points that share a normal ---- */

#define FXI_RB_PATCH_POINTS 16

typedef struct fxi_rb_patch {
    fx_vec3 normal;
    float reach; /* m: the widest gap that may close in the pass */
    float level; /* m along the normal, of the second shape's surface */
    uint32_t count;
    fx_vec3 points[FXI_RB_PATCH_POINTS]; /* m, on the first shape */
    float gaps[FXI_RB_PATCH_POINTS];     /* m */
} fxi_rb_patch;

/* Moves the point with the highest score, if that is above `least`, to the end of those kept. */
static void fxi_rb_keep_best(fxi_rb_patch *patch, const float *scores, float least, uint32_t *kept) {
    uint32_t best = FXI_NONE;
    for (uint32_t i = *kept; i < patch->count; i++) {
        if (scores[i] > least) best = i;
        least = fx_maxf(least, scores[i]);
    }
    if (best == FXI_NONE) return;
    const fx_vec3 point = patch->points[best];
    const float gap = patch->gaps[best];
    patch->points[best] = patch->points[*kept];
    patch->gaps[best] = patch->gaps[*kept];
    patch->points[*kept] = point;
    patch->gaps[(*kept)++] = gap;
}

/* 1 for a point about as deep as the first, and little for one that is well clear. On uneven ground the corners of a patch are
   mostly in the air, and must not crowd out the points that it rests on. */
FXI_INLINE float fxi_rb_bearing(const fxi_rb_patch *patch, uint32_t point) {
    const float clear = 1 + 20 * fx_maxf((patch->gaps[point] - patch->gaps[0]) / patch->reach - 0.04f, 0);
    return 1 / (clear * clear);
}

/* Keeps the deepest point, the farthest from that, and the farthest on each side of those two. A slight tilt makes
   the first a corner of a level patch. */
static void fxi_rb_thin_patch(fxi_rb_patch *patch) {
    const fx_vec3 *p = patch->points;
    float scores[FXI_RB_PATCH_POINTS] = {0};
    uint32_t kept = 0;
    for (uint32_t i = 0; i < patch->count; i++)
        scores[i] = fx_v3_dot(p[i], fx_v3(0.002f, 0.0014f, 0.0009f)) - patch->gaps[i];
    fxi_rb_keep_best(patch, scores, -FX_FAR, &kept);
    const float least = 2e-3f * fx_v3_length(p[0]); /* m; a nearer point adds nothing */
    for (uint32_t i = 0; i < patch->count; i++) {
        const float distance = fx_v3_length(fx_v3_cross(fx_v3_sub(p[i], p[0]), patch->normal));
        scores[i] = (distance - least) * fxi_rb_bearing(patch, i);
    }
    fxi_rb_keep_best(patch, scores, 0, &kept);
    for (int side = -1; side <= 1 && kept > 1; side += 2) {
        const fx_vec3 across =
            fx_v3_scale(fx_v3_unit(fx_v3_cross(patch->normal, fx_v3_sub(p[1], p[0]))), (float)side);
        for (uint32_t i = 0; i < patch->count; i++)
            scores[i] = (fx_v3_dot(fx_v3_sub(p[i], p[0]), across) - least) * fxi_rb_bearing(patch, i);
        fxi_rb_keep_best(patch, scores, 0, &kept);
    }
    patch->count = kept;
}

static void fxi_rb_add_point(fxi_rb_patch *patch, fx_vec3 point, float gap) {
    if (!(gap < patch->reach)) return;
    if (patch->count == FXI_RB_PATCH_POINTS) fxi_rb_thin_patch(patch);
    patch->points[patch->count] = point;
    patch->gaps[patch->count++] = gap;
}

/* A face, a segment or a point. */
typedef struct fxi_rb_polygon {
    fx_vec3 corners[2 * FX_HULL_LIMIT + 1];
    uint32_t count;
    fx_vec3 normal;
    float lean; /* the cosine between its normal and the direction asked for; -1 if it has no area */
} fxi_rb_polygon;

/* The side that a shape turns toward a direction. */
static void fxi_rb_facing_side(const fxi_rb_convex *convex, fx_vec3 direction, fxi_rb_polygon *side) {
    const fxi_rb_hull *hull = convex->hull;
    const uint32_t outermost = hull ? fxi_rb_support(convex, direction) : 0;
    uint32_t face = 0;
    side->lean = -1;
    side->normal = direction;
    for (uint32_t f = 0; f < convex->face_count; f++) {
        const float lean = fx_v3_dot(convex->normals[f], direction);
        if (lean <= side->lean || (hull && !(hull->members[f] >> outermost & 1))) continue;
        side->lean = lean;
        side->normal = convex->normals[face = f];
    }
    side->count = hull ? fxi_bit_count(hull->members[face]) : convex->vertex_count;
    for (uint32_t c = 0; c < side->count; c++)
        side->corners[c] = convex->vertices[hull ? hull->corners[face][c] : c];
}

/* Cuts off what lies outside a plane (Sutherland and Hodgman). */
static void fxi_rb_clip(fxi_rb_polygon *polygon, fx_vec3 on_plane, fx_vec3 outward) {
    fx_vec3 kept[2 * FX_HULL_LIMIT + 1];
    uint32_t count = 0;
    for (uint32_t c = 0; c < polygon->count && count + 1 < sizeof kept / sizeof *kept; c++) {
        const fx_vec3 from = polygon->corners[c], to = polygon->corners[c + 1 < polygon->count ? c + 1 : 0];
        const float here = fx_v3_dot(fx_v3_sub(from, on_plane), outward),
                    there = fx_v3_dot(fx_v3_sub(to, on_plane), outward);
        if (here <= 0) kept[count++] = from;
        if ((here <= 0) != (there <= 0)) kept[count++] = fx_v3_lerp(from, to, here / (here - there));
    }
    memcpy(polygon->corners, kept, count * sizeof *kept);
    polygon->count = count;
}

/* Capsules that lie side by side touch at the ends of their overlap. */
static void fxi_rb_add_ends(const fxi_rb_couple *couple, fxi_rb_patch *patch) {
    const float radii = couple->shapes[0]->radius + couple->shapes[1]->radius;
    for (int end = 0; end < 4; end++) {
        fxi_rb_edge edges[2] = {fxi_rb_edge_of(couple->shapes[0], 0), fxi_rb_edge_of(couple->shapes[1], 0)};
        fxi_rb_edge *own = edges + end / 2;
        own->from = fx_v3_madd(own->from, own->along, (float)(end % 2));
        own->along = fx_v3(0, 0, 0);
        fx_vec3 points[2];
        fxi_rb_nearest_points(edges, edges + 1, points);
        const fx_vec3 between = fx_v3_sub(points[1], points[0]);
        if (fx_v3_length(fx_v3_cross(between, patch->normal)) > 0.1f * radii) continue;
        fxi_rb_add_point(patch, fx_v3_madd(points[0], patch->normal, couple->shapes[0]->radius),
                         fx_v3_dot(between, patch->normal) - radii);
    }
}

/* Adds the corners of the overlap of the two facing sides, seen along the patch's normal. */
static void fxi_rb_add_overlap(const fxi_rb_couple *couple, fxi_rb_patch *patch) {
    const fx_vec3 n = patch->normal;
    fxi_rb_polygon sides[2];
    fxi_rb_facing_side(couple->shapes[0], n, &sides[0]);
    fxi_rb_facing_side(couple->shapes[1], fx_v3_scale(n, -1), &sides[1]);
    if (sides[0].count == 2 && sides[1].count == 2) fxi_rb_add_ends(couple, patch);
    const int second = sides[1].lean >= sides[0].lean;
    fxi_rb_polygon *window = &sides[second], *cut = &sides[!second];
    if (window->lean < 0.2f) return;
    const fx_vec3 *corners = window->corners;
    const fx_vec3 area = fx_v3_cross(fx_v3_sub(corners[1], corners[0]), fx_v3_sub(corners[2], corners[0]));
    const fx_vec3 up = fx_v3_scale(n, (window->count == 3 ? fx_v3_dot(area, n) < 0 : second) ? -1.0f : 1.0f);
    for (uint32_t c = 0; c < window->count; c++)
        fxi_rb_clip(cut, corners[c],
                    fx_v3_cross(fx_v3_sub(corners[(c + 1) % window->count], corners[c]), up));
    for (uint32_t c = 0; c < cut->count; c++) {
        const float gap = fx_v3_dot(fx_v3_sub(cut->corners[c], corners[0]), window->normal) / window->lean;
        fxi_rb_add_point(patch,
                         fx_v3_madd(cut->corners[c], n, couple->shapes[0]->radius - (second ? 0 : gap)),
                         gap - couple->shapes[0]->radius - couple->shapes[1]->radius);
    }
}

/* A large ball is nearly a floor, on which a flat side rests by its corners as much as by its nearest point. */
static void fxi_rb_add_corners(const fxi_rb_couple *couple, fxi_rb_patch *patch) {
    const fxi_rb_edge core = fxi_rb_edge_of(couple->shapes[1], 0);
    fxi_rb_polygon side;
    fxi_rb_facing_side(couple->shapes[0], patch->normal, &side);
    for (uint32_t c = 0; c < side.count; c++) {
        fxi_rb_edge corner = core;
        corner.from = side.corners[c];
        corner.along = fx_v3(0, 0, 0);
        fx_vec3 points[2];
        fxi_rb_nearest_points(&corner, &core, points);
        const fx_vec3 between = fx_v3_sub(points[1], points[0]);
        if (fx_v3_dot(fx_v3_unit(between), patch->normal) < 0.99f) continue;
        fxi_rb_add_point(patch, fx_v3_madd(points[0], patch->normal, couple->shapes[0]->radius),
                         fx_v3_length(between) - couple->shapes[0]->radius - couple->shapes[1]->radius);
    }
}

/* A pair that will collide, though its sides do not overlap yet, gets the outermost point of the smaller shape. If that
   shape is very fast the point lies straight ahead of its centre, or it could spin about the point and pass through. */
static void fxi_rb_add_parting(const fxi_rb_couple *couple, fxi_rb_patch *patch) {
    const fxi_rb_parting *parting = &couple->best;
    const fx_vec3 n = parting->normal;
    const bool first = couple->shapes[0]->size <= couple->shapes[1]->size;
    const fxi_rb_convex *smaller = couple->shapes[!first];
    const float closing = fxi_rb_closing(couple, n);
    const bool flying = closing > FXI_RB_FLYING * smaller->size && parting->gap > couple->margin;
    if (!flying && parting->has_point) fxi_rb_add_point(patch, parting->point, parting->gap);
    if (!flying) fxi_rb_add_overlap(couple, patch);
    if (!flying && !couple->shapes[1]->face_count) fxi_rb_add_corners(couple, patch);
    if (patch->count || parting->gap > closing) return;
    fx_vec3 point = fxi_rb_outermost(smaller, fx_v3_scale(n, first ? 1.0f : -1.0f));
    if (flying) point = fx_v3_madd(smaller->centre, n, fx_v3_dot(fx_v3_sub(point, smaller->centre), n));
    fxi_rb_add_point(patch, fx_v3_madd(point, n, first ? smaller->radius : -smaller->radius - parting->gap),
                     parting->gap);
}

static void fxi_rb_open_patch(const fxi_rb_couple *couple, fx_vec3 normal, fxi_rb_patch *patch) {
    patch->normal = normal;
    patch->reach = couple->margin + fxi_rb_closing(couple, normal);
    patch->level = 0;
    patch->count = 0;
}

static void fxi_rb_write_patch(fxi_rb_finder *finder, const fxi_rb_piece *a, const fxi_rb_piece *b,
                               fxi_rb_patch *patch) {
    if (patch->count > 1) fxi_rb_thin_patch(patch);
    if (!patch->count) return;
    fxi_rb_touch *touch = finder->touches + fxi_rb_open_touch(finder, a, b);
    const fx_vec3 offset =
        fx_v3_sub(a->centre, finder->pass->movers[fxi_rb_seat_of(finder->pass, a->body)].centre);
    touch->normal = patch->normal;
    for (uint32_t p = 0; p < 4; p++) {
        touch->points[p].arm = fx_v3_add(offset, patch->points[p < patch->count ? p : 0]);
        touch->points[p].gap = p < patch->count ? patch->gaps[p] : FXI_RB_APART;
    }
}

static void fxi_rb_collide_convex(fxi_rb_finder *finder, const fxi_rb_piece *a, const fxi_rb_piece *b) {
    fxi_rb_convex shapes[2];
    fxi_rb_make_convex(finder->pass, a, a->centre, &shapes[0]);
    fxi_rb_make_convex(finder->pass, b, a->centre, &shapes[1]);
    fxi_rb_couple couple;
    couple.shapes[0] = &shapes[0];
    couple.shapes[1] = &shapes[1];
    couple.travel = fxi_rb_travel(a, b);
    couple.margin = fxi_rb_margin(a, b);
    if (!fxi_rb_find_parting(&couple)) return;
    fxi_rb_patch patch;
    fxi_rb_open_patch(&couple, couple.best.normal, &patch);
    fxi_rb_add_parting(&couple, &patch);
    fxi_rb_write_patch(finder, a, b, &patch);
}

/* ---- Spheres and boxes, a pair in each lane ---- */

/* The first of a queue's pairs, as seen from each first piece. Lanes past the end repeat the first. */
typedef struct fxi_rb_pairs {
    fxi_rb_index a, b;
    uint32_t live;            /* a bit a lane */
    fxi_wide3 offset, travel; /* m, of the second */
    fxi_wide radius, radii;   /* m: the first's, and the sum */
    fxi_wide margin;          /* m */
} fxi_rb_pairs;

FXI_KERNEL void fxi_rb_take_pairs(const fxi_rb_piece *pieces, fxi_rb_queue *queue, fxi_rb_pairs *pairs) {
    const uint32_t count = queue->count < FXI_LANES ? queue->count : FXI_LANES;
    for (uint32_t l = count; l < FXI_LANES; l++) queue->a[l] = queue->a[0], queue->b[l] = queue->b[0];
    memcpy(&pairs->a, queue->a, sizeof pairs->a);
    memcpy(&pairs->b, queue->b, sizeof pairs->b);
    memcpy(queue->a, queue->a + FXI_LANES, sizeof pairs->a);
    memcpy(queue->b, queue->b + FXI_LANES, sizeof pairs->b);
    queue->count -= count;
    pairs->live = FXI_ALL_LANES >> (FXI_LANES - count);
    const fxi_rb_quad a = FXI_RB_GATHER(pieces, centre, &pairs->a),
                      b = FXI_RB_GATHER(pieces, centre, &pairs->b);
    pairs->offset = fxi_w3_sub(b.v, a.v);
    pairs->radius = a.w;
    pairs->radii = fxi_add(a.w, b.w);
}

/* As fxi_rb_margin and fxi_rb_travel. */
FXI_KERNEL void fxi_rb_take_travel(const fxi_rb_piece *pieces, fxi_rb_pairs *pairs) {
    const fxi_rb_quad a = FXI_RB_GATHER(pieces, travel, &pairs->a),
                      b = FXI_RB_GATHER(pieces, travel, &pairs->b);
    const fxi_wide3 sizes_a = FXI_RB_GATHER(pieces, size, &pairs->a).v,
                    sizes_b = FXI_RB_GATHER(pieces, size, &pairs->b).v;
    const fxi_wide leeway = fxi_min(sizes_a.y, sizes_b.y);
    const fxi_wide3 travel = fxi_w3_sub(b.v, a.v);
    pairs->travel =
        fxi_w3_scale(travel, fxi_max(fxi_rb_msub(fxi_splat(1), leeway, fxi_rb_inverse(fxi_w3_length(travel))),
                                     fxi_zero()));
    pairs->margin = fxi_madd(fxi_max(fxi_sub(fxi_add(a.w, b.w), leeway), fxi_zero()),
                             fxi_min(sizes_a.x, sizes_b.x), fxi_splat(2 * FXI_RB_MARGIN));
}

/* Writes a touch for each of these lanes. Points are from the first piece's centre, with their gaps. */
FXI_KERNEL void fxi_rb_write_touches(fxi_rb_finder *finder, const fxi_rb_pairs *pairs, uint32_t lanes,
                                     fxi_wide3 normal, const fxi_rb_quad *points) {
    const fxi_rb_piece *pieces = finder->pass->pieces;
    fxi_rb_index index;
    uint32_t offset = 0;
    for (int l = 0; l < FXI_LANES; l++) index.of[l] = finder->room;
    for (; lanes; lanes &= lanes - 1) {
        const int l = fxi_lowest_bit(lanes);
        index.of[l] = fxi_rb_open_touch(finder, pieces + pairs->a.of[l], pieces + pairs->b.of[l]);
        if (pieces[pairs->a.of[l]].flags & FXI_RB_OFFSET) offset |= 1u << l;
    }
    FXI_RB_SCATTER(finder->touches, normal, &index, normal, fxi_zero());
    FXI_RB_UNROLLED(int p = 0; p < 4; p++)
        FXI_RB_SCATTER(finder->touches, points[p], &index, points[p].v, points[p].w);
    for (; offset; offset &= offset - 1) {
        const fxi_rb_piece *a = pieces + pairs->a.of[fxi_lowest_bit(offset)];
        fxi_rb_touch *touch = finder->touches + index.of[fxi_lowest_bit(offset)];
        FXI_RB_UNROLLED(int p = 0; p < 4; p++)
            touch->points[p].arm = fx_v3_add(
                touch->points[p].arm,
                fx_v3_sub(a->centre, finder->pass->movers[fxi_rb_seat_of(finder->pass, a->body)].centre));
    }
}

FXI_KERNEL void fxi_rb_write_sphere_touches(fxi_rb_finder *finder, const fxi_rb_pairs *pairs,
                                            fxi_ints near_enough, fxi_wide3 normal, fxi_wide gap) {
    const fxi_rb_quad point = {fxi_w3_scale(normal, pairs->radius), gap},
                      unused = {point.v, fxi_splat(FXI_RB_APART)};
    const fxi_rb_quad points[4] = {point, unused, unused, unused};
    fxi_rb_write_touches(finder, pairs, pairs->live & fxi_mask_bits(near_enough), normal, points);
}

static void fxi_rb_collide_spheres(fxi_rb_finder *finder) {
    fxi_rb_pairs pairs;
    fxi_rb_take_pairs(finder->pass->pieces, &finder->queues[0], &pairs);
    fxi_rb_take_travel(finder->pass->pieces, &pairs);
    const fxi_wide distance = fxi_w3_length(pairs.offset);
    const fxi_wide3 normal =
        fxi_rb_select3(fxi_less(fxi_splat(1e-12f), distance),
                       fxi_w3_scale(pairs.offset, fxi_rb_inverse(distance)), fxi_splat3(fx_v3(0, 1, 0)));
    const fxi_wide when = fxi_clamp(
        fxi_over(fxi_rb_neg(fxi_dot(pairs.offset, pairs.travel)), fxi_dot(pairs.travel, pairs.travel)), 0, 1);
    const fxi_wide nearest = fxi_w3_length(fxi_w3_along(pairs.offset, pairs.travel, when));
    fxi_rb_write_sphere_touches(finder, &pairs, fxi_less(nearest, fxi_add(pairs.radii, pairs.margin)), normal,
                                fxi_sub(distance, pairs.radii));
}

typedef struct fxi_rb_boxes {
    fxi_wide3 axes[3];
    fxi_wide half[3]; /* m */
} fxi_rb_boxes;

FXI_KERNEL void fxi_rb_take_boxes(const fxi_rb_piece *pieces, const fxi_rb_index *index,
                                  fxi_rb_boxes *boxes) {
    FXI_RB_UNROLLED(int k = 0; k < 3; k++) {
        const fxi_rb_quad side = FXI_RB_GATHER(pieces, sides[k], index);
        boxes->axes[k] = side.v;
        boxes->half[k] = side.w;
    }
}

typedef struct fxi_rb_ratings {
    fxi_wide score, rank;
} fxi_rb_ratings;

/* As fxi_rb_offer_axis, for an axis along which the second centre lies `offset` away and goes `travel`. Returns the lanes
   in which it is the best so far. */
FXI_KERNEL fxi_ints fxi_rb_rate(fxi_ints usable, fxi_wide offset, fxi_wide travel, fxi_wide gap,
                                fxi_wide margin, float bias, fxi_rb_ratings *best) {
    const fxi_wide closing = fxi_where(fxi_less(fxi_mul(offset, travel), fxi_zero()), fxi_abs(travel));
    const fxi_wide score = fxi_div(gap, fxi_add(margin, fxi_where(fxi_positive(gap), closing))),
                   left = fxi_div(fxi_sub(gap, closing), margin);
    const fxi_ints grazing =
        fxi_and(fxi_less(fxi_splat(-1), left), fxi_less(fxi_scale(margin, -FXI_RB_GRAZE), gap));
    const fxi_wide rank = fxi_offset(fxi_select(grazing, fxi_offset(left, 2), score), -bias);
    const fxi_ints better = fxi_and(usable, fxi_less(best->rank, rank));
    best->score = fxi_select(usable, fxi_max(score, best->score), best->score);
    best->rank = fxi_select(better, rank, best->rank);
    return better;
}

/* From outside, toward the box's nearest point; but along a face's normal if that gap is the last to close, as it is
   for a centre inside. */
static void fxi_rb_collide_sphere_boxes(fxi_rb_finder *finder) {
    fxi_rb_pairs pairs;
    fxi_rb_boxes boxes;
    fxi_rb_take_pairs(finder->pass->pieces, &finder->queues[1], &pairs);
    fxi_rb_take_travel(finder->pass->pieces, &pairs);
    fxi_rb_take_boxes(finder->pass->pieces, &pairs.b, &boxes);
    fxi_wide3 toward = fxi_rb_zero3(), normal = toward;
    fxi_wide gap = fxi_splat(-FX_FAR);
    fxi_rb_ratings best = {gap, gap};
    FXI_RB_UNROLLED(int k = 0; k < 3; k++) {
        const fxi_wide offset = fxi_dot(pairs.offset, boxes.axes[k]),
                       past = fxi_sub(fxi_abs(offset), boxes.half[k]);
        const fxi_wide3 axis = fxi_w3_scale(boxes.axes[k], fxi_rb_sign(offset));
        const fxi_ints better = fxi_rb_rate(fxi_int_splat(-1), offset, fxi_dot(pairs.travel, boxes.axes[k]),
                                            fxi_sub(past, pairs.radii), pairs.margin, 0, &best);
        toward = fxi_w3_along(toward, axis, fxi_max(past, fxi_zero()));
        normal = fxi_rb_select3(better, axis, normal);
        gap = fxi_select(better, fxi_sub(past, pairs.radii), gap);
    }
    const fxi_wide distance = fxi_w3_length(toward), clear = fxi_sub(distance, pairs.radii);
    toward = fxi_w3_scale(toward, fxi_rb_inverse(distance));
    const fxi_ints better = fxi_rb_rate(fxi_less(fxi_splat(1e-12f), distance), distance,
                                        fxi_dot(pairs.travel, toward), clear, pairs.margin, 0, &best);
    fxi_rb_write_sphere_touches(finder, &pairs, fxi_less(best.score, fxi_splat(1)),
                                fxi_rb_select3(better, toward, normal), fxi_select(better, clear, gap));
}

/* The best of the fifteen axes so far, in the first box's own axes. */
typedef struct fxi_rb_partings {
    fxi_rb_ratings ratings;
    fxi_wide axis[3];
} fxi_rb_partings;

/* The axis is `length` long, and so are the figures along it, of which `width` is both boxes' half widths. */
FXI_KERNEL void fxi_rb_offer_axes(const fxi_rb_pairs *pairs, const fxi_wide *axis, fxi_wide length,
                                  fxi_wide offset, fxi_wide travel, fxi_wide width, float bias,
                                  fxi_rb_partings *best) {
    const fxi_wide gap = fxi_sub(fxi_abs(offset), fxi_madd(width, pairs->radii, length));
    const fxi_ints better = fxi_rb_rate(fxi_less(fxi_splat(0.01f), length), offset, travel, gap,
                                        fxi_mul(pairs->margin, length), bias, &best->ratings);
    FXI_RB_UNROLLED(int k = 0; k < 3; k++) best->axis[k] = fxi_select(better, axis[k], best->axis[k]);
}

/* The separating axis test (Gottschalk, Lin and Manocha 1996). r[j] is the second box's axis j in the first's. */
FXI_KERNEL fxi_rb_partings fxi_rb_part_boxes(const fxi_rb_pairs *pairs, const fxi_rb_boxes *a,
                                             const fxi_rb_boxes *b) {
    const fxi_wide zero = fxi_zero(), one = fxi_splat(1);
    fxi_wide r[3][3], s[3][3], d[3], t[3];
    FXI_RB_UNROLLED(int i = 0; i < 3; i++) {
        d[i] = fxi_dot(pairs->offset, a->axes[i]);
        t[i] = fxi_dot(pairs->travel, a->axes[i]);
        FXI_RB_UNROLLED(int j = 0; j < 3; j++) s[j][i] = fxi_abs(r[j][i] = fxi_dot(a->axes[i], b->axes[j]));
    }
    fxi_rb_partings best = {{fxi_splat(-FX_FAR), fxi_splat(-FX_FAR)}, {one, zero, zero}};
    FXI_RB_UNROLLED(int k = 0; k < 3; k++) {
        const fxi_wide own[3] = {k == 0 ? one : zero, k == 1 ? one : zero, k == 2 ? one : zero};
        fxi_wide width_a = a->half[k], width_b = b->half[k];
        FXI_RB_UNROLLED(int m = 0; m < 3; m++) {
            width_a = fxi_madd(width_a, b->half[m], s[m][k]);
            width_b = fxi_madd(width_b, a->half[m], s[k][m]);
        }
        fxi_rb_offer_axes(pairs, r[k], one, fxi_dot(pairs->offset, b->axes[k]),
                          fxi_dot(pairs->travel, b->axes[k]), width_b, 0, &best);
        fxi_rb_offer_axes(pairs, own, one, d[k], t[k], width_a, FXI_RB_FACE_BIAS / 5, &best);
    }
    FXI_RB_UNROLLED(int i = 0; i < 3; i++) {
        FXI_RB_UNROLLED(int j = 0, p = (i + 1) % 3, q = (i + 2) % 3; j < 3; j++) {
            fxi_wide axis[3];
            axis[i] = zero, axis[p] = fxi_rb_neg(r[j][q]), axis[q] = r[j][p];
            const fxi_wide width_a = fxi_madd(fxi_mul(a->half[p], s[j][q]), a->half[q], s[j][p]);
            const fxi_wide width_b = fxi_madd(fxi_mul(b->half[(j + 1) % 3], s[(j + 2) % 3][i]),
                                              b->half[(j + 2) % 3], s[(j + 1) % 3][i]);
            fxi_rb_offer_axes(
                pairs, axis,
                fxi_sqrt(fxi_madd(fxi_madd(fxi_splat(1e-12f), axis[p], axis[p]), axis[q], axis[q])),
                fxi_madd(fxi_mul(d[p], axis[p]), d[q], axis[q]),
                fxi_madd(fxi_mul(t[p], axis[p]), t[q], axis[q]), fxi_add(width_a, width_b), FXI_RB_FACE_BIAS,
                &best);
        }
    }
    return best;
}

/* Turns each box's axes round until the last is that of the face which looks most along a direction. */
FXI_KERNEL void fxi_rb_turn_to_face(fxi_rb_boxes *boxes, fxi_wide3 direction) {
    const fxi_rb_boxes was = *boxes;
    const fxi_wide x = fxi_abs(fxi_dot(was.axes[0], direction)), y = fxi_abs(fxi_dot(was.axes[1], direction));
    const fxi_ints not_z = fxi_less(fxi_abs(fxi_dot(was.axes[2], direction)), fxi_max(x, y)),
                   not_y = fxi_less(y, x);
    FXI_RB_UNROLLED(int k = 0; k < 3; k++) {
        const int if_x = (k + 1) % 3, if_y = (k + 2) % 3;
        boxes->axes[k] =
            fxi_rb_select3(not_z, fxi_rb_select3(not_y, was.axes[if_x], was.axes[if_y]), was.axes[k]);
        boxes->half[k] = fxi_select(not_z, fxi_select(not_y, was.half[if_x], was.half[if_y]), was.half[k]);
    }
    boxes->axes[2] = fxi_w3_scale(boxes->axes[2], fxi_rb_sign(fxi_dot(boxes->axes[2], direction)));
}

/* The second box's face, seen along the normal on the first's. A spot is (x, y) on the first face, and z the gap. */
typedef struct fxi_rb_shadow {
    fxi_wide3 centre, sides[2]; /* a parallelogram: the centre plus or minus each side */
    fxi_wide half[2];           /* m, of the first face */
} fxi_rb_shadow;

FXI_KERNEL fxi_wide3 fxi_rb_project(const fxi_rb_boxes *face, fxi_wide3 slant, fxi_wide3 v) {
    const fxi_wide gap = fxi_mul(fxi_dot(v, face->axes[2]), slant.z);
    return fxi_w3(fxi_madd(fxi_dot(v, face->axes[0]), gap, slant.x),
                  fxi_madd(fxi_dot(v, face->axes[1]), gap, slant.y), gap);
}

FXI_KERNEL fxi_rb_shadow fxi_rb_cast_shadow(const fxi_rb_pairs *pairs, const fxi_rb_boxes *a,
                                            const fxi_rb_boxes *b, fxi_wide3 normal) {
    const fxi_wide3 slant =
        fxi_w3(fxi_rb_neg(fxi_dot(normal, a->axes[0])), fxi_rb_neg(fxi_dot(normal, a->axes[1])),
               fxi_rb_inverse(fxi_dot(normal, a->axes[2])));
    const fxi_wide3 between =
        fxi_w3_along(fxi_w3_along(pairs->offset, b->axes[2], b->half[2]), a->axes[2], fxi_rb_neg(a->half[2]));
    fxi_rb_shadow shadow;
    shadow.centre = fxi_rb_project(a, slant, between);
    shadow.centre.z = fxi_sub(shadow.centre.z, pairs->radii);
    FXI_RB_UNROLLED(int k = 0; k < 2; k++) {
        shadow.sides[k] = fxi_rb_project(a, slant, fxi_w3_scale(b->axes[k], b->half[k]));
        shadow.half[k] = a->half[k];
    }
    return shadow;
}

/* A little over 1, so that of two edges that lie on each other, one is inside. */
#define FXI_RB_SLACK 1.0005f

FXI_KERNEL fxi_wide fxi_rb_signed_inverse(fxi_wide a) {
    return fxi_div(fxi_splat(1), fxi_select(fxi_less(fxi_abs(a), fxi_splat(1e-18f)), fxi_splat(1e-18f), a));
}

FXI_KERNEL fxi_wide3 fxi_rb_spot_if(fxi_ints inside, fxi_wide3 spot, fxi_wide reach) {
    return fxi_w3(spot.x, spot.y,
                  fxi_select(fxi_and(inside, fxi_less(spot.z, reach)), spot.z, fxi_splat(FXI_RB_APART)));
}

/* The overlap has its corners among twelve spots: the ends of the shadow's four edges, cut to the face, and the
   face's own corners. */
FXI_KERNEL void fxi_rb_list_spots(const fxi_rb_shadow *shadow, fxi_wide reach, fxi_wide3 *spots) {
    const fxi_wide3 *sides = shadow->sides;
    FXI_RB_UNROLLED(int k = 0; k < 2; k++) {
        const fxi_wide per_x = fxi_rb_signed_inverse(sides[k].x), per_y = fxi_rb_signed_inverse(sides[k].y);
        const fxi_wide span_x = fxi_mul(fxi_abs(per_x), fxi_scale(shadow->half[0], FXI_RB_SLACK));
        const fxi_wide span_y = fxi_mul(fxi_abs(per_y), fxi_scale(shadow->half[1], FXI_RB_SLACK));
        FXI_RB_UNROLLED(int sign = -1; sign <= 1; sign += 2) {
            const fxi_wide3 middle = fxi_w3_along(shadow->centre, sides[!k], fxi_splat((float)sign));
            const fxi_wide x = fxi_rb_neg(fxi_mul(middle.x, per_x)), y = fxi_rb_neg(fxi_mul(middle.y, per_y));
            const fxi_wide first = fxi_clamp(fxi_max(fxi_sub(x, span_x), fxi_sub(y, span_y)), -1, 2);
            const fxi_wide last = fxi_clamp(fxi_min(fxi_add(x, span_x), fxi_add(y, span_y)), -2, 1);
            *spots++ = fxi_rb_spot_if(fxi_less(first, last), fxi_w3_along(middle, sides[k], first), reach);
            *spots++ = fxi_rb_spot_if(fxi_less(first, last), fxi_w3_along(middle, sides[k], last), reach);
        }
    }
    const fxi_wide per_area =
        fxi_rb_signed_inverse(fxi_rb_msub(fxi_mul(sides[0].x, sides[1].y), sides[0].y, sides[1].x));
    FXI_RB_UNROLLED(int corner = 0; corner < 4; corner++) {
        const fxi_wide x = fxi_scale(shadow->half[0], corner & 1 ? 1.0f : -1.0f),
                       y = fxi_scale(shadow->half[1], corner & 2 ? 1.0f : -1.0f);
        const fxi_wide dx = fxi_sub(x, shadow->centre.x), dy = fxi_sub(y, shadow->centre.y);
        const fxi_wide u = fxi_mul(fxi_rb_msub(fxi_mul(dx, sides[1].y), dy, sides[1].x), per_area);
        const fxi_wide v = fxi_mul(fxi_rb_msub(fxi_mul(dy, sides[0].x), dx, sides[0].y), per_area);
        const fxi_wide gap = fxi_madd(fxi_madd(shadow->centre.z, u, sides[0].z), v, sides[1].z);
        *spots++ =
            fxi_rb_spot_if(fxi_less(fxi_max(fxi_abs(u), fxi_abs(v)), fxi_splat(1)), fxi_w3(x, y, gap), reach);
    }
}

/* The spot in use for which weights . (spot - from) + square |spot - from|^2 is highest, if that is above `least`. */
FXI_KERNEL fxi_wide3 fxi_rb_best_spot(const fxi_wide3 *spots, fxi_wide3 from, fxi_wide3 weights, bool square,
                                      fxi_wide least) {
    fxi_wide3 best = fxi_w3(from.x, from.y, fxi_splat(FXI_RB_APART));
    FXI_RB_UNROLLED(int s = 0; s < 12; s++) {
        const fxi_wide dx = fxi_sub(spots[s].x, from.x), dy = fxi_sub(spots[s].y, from.y);
        const fxi_wide flat = fxi_madd(fxi_mul(dx, square ? dx : weights.x), dy, square ? dy : weights.y);
        const fxi_wide score = fxi_madd(flat, spots[s].z, weights.z);
        best = fxi_rb_select3(fxi_less(least, score), spots[s], best);
        least = fxi_max(least, score);
    }
    return best;
}

/* As fxi_rb_thin_patch. A small weight on the gap rules out the spots that are not in use. */
FXI_KERNEL void fxi_rb_thin_spots(const fxi_wide3 *spots, fxi_wide size, fxi_wide3 *kept) {
    const fxi_wide rule_out = fxi_scale(size, -1e-4f), small = fxi_scale(fxi_mul(size, size), 1e-3f);
    kept[0] = fxi_rb_best_spot(spots, fxi_rb_zero3(), fxi_splat3(fx_v3(0.002f, 0.0014f, -1)), false,
                               fxi_splat(-FXI_RB_APART / 2));
    kept[1] = fxi_rb_best_spot(spots, kept[0], fxi_w3(rule_out, rule_out, rule_out), true, small);
    const fxi_wide x = fxi_sub(kept[1].x, kept[0].x), y = fxi_sub(kept[1].y, kept[0].y);
    kept[2] = fxi_rb_best_spot(spots, kept[0], fxi_w3(fxi_rb_neg(y), x, rule_out), false, small);
    kept[3] = fxi_rb_best_spot(spots, kept[0], fxi_w3(y, fxi_rb_neg(x), rule_out), false, small);
}

static void fxi_rb_clip_boxes(fxi_rb_finder *finder) {
    const fxi_rb_piece *pieces = finder->pass->pieces;
    fxi_rb_pairs pairs;
    fxi_rb_boxes a, b;
    fxi_rb_index lanes;
    fxi_rb_take_pairs(pieces, &finder->near_boxes, &pairs);
    for (uint32_t l = 0; l < FXI_LANES; l++) lanes.of[l] = pairs.live >> l & 1 ? l : 0;
    const fxi_rb_quad parting = FXI_RB_GATHER(finder->partings, normal, &lanes);
    memcpy(finder->partings, finder->partings + FXI_LANES, FXI_LANES * sizeof *finder->partings);
    fxi_rb_take_boxes(pieces, &pairs.a, &a);
    fxi_rb_take_boxes(pieces, &pairs.b, &b);
    fxi_rb_turn_to_face(&a, parting.v);
    fxi_rb_turn_to_face(&b, fxi_w3_sub(fxi_rb_zero3(), parting.v));
    const fxi_rb_shadow shadow = fxi_rb_cast_shadow(&pairs, &a, &b, parting.v);
    fxi_wide3 spots[12], kept[4];
    fxi_rb_list_spots(&shadow, parting.w, spots);
    fxi_rb_thin_spots(spots, fxi_min(fxi_min(a.half[0], a.half[1]), fxi_min(b.half[0], b.half[1])), kept);
    fxi_rb_quad points[4];
    FXI_RB_UNROLLED(int p = 0; p < 4; p++) {
        points[p].v = fxi_w3_along(fxi_w3_along(fxi_w3_scale(a.axes[2], a.half[2]), a.axes[0], kept[p].x),
                                   a.axes[1], kept[p].y);
        points[p].w = kept[p].z;
    }
    const uint32_t found = fxi_mask_bits(fxi_less(kept[0].z, fxi_splat(FXI_RB_APART)));
    fxi_rb_write_touches(finder, &pairs, pairs.live & found, parting.v, points);
}

/* Most pairs are apart, so those that are not wait again, to fill the lanes of the costlier clipping. A pair that closes
   by more than the thinner box's thickness needs the care of the general test. */
static void fxi_rb_collide_boxes(fxi_rb_finder *finder) {
    const fxi_rb_piece *pieces = finder->pass->pieces;
    fxi_rb_pairs pairs;
    fxi_rb_boxes a, b;
    fxi_rb_take_pairs(pieces, &finder->queues[2], &pairs);
    fxi_rb_take_travel(pieces, &pairs);
    fxi_rb_take_boxes(pieces, &pairs.a, &a);
    fxi_rb_take_boxes(pieces, &pairs.b, &b);
    const fxi_rb_partings best = fxi_rb_part_boxes(&pairs, &a, &b);
    fxi_wide3 normal =
        fxi_w3_along(fxi_w3_along(fxi_w3_scale(a.axes[0], best.axis[0]), a.axes[1], best.axis[1]), a.axes[2],
                     best.axis[2]);
    normal = fxi_w3_scale(normal, fxi_div(fxi_rb_sign(fxi_dot(normal, pairs.offset)), fxi_w3_length(normal)));
    const fxi_wide closing = fxi_max(fxi_rb_neg(fxi_dot(normal, pairs.travel)), fxi_zero());
    fxi_wide thinnest = fxi_splat(FX_FAR);
    for (int k = 0; k < 3; k++) thinnest = fxi_min(thinnest, fxi_min(a.half[k], b.half[k]));
    const uint32_t meeting = pairs.live & fxi_mask_bits(fxi_less(best.ratings.score, fxi_splat(1)));
    const uint32_t fast =
        meeting & fxi_mask_bits(fxi_less(fxi_max(fxi_scale(thinnest, FXI_RB_FLYING), pairs.margin), closing));
    for (uint32_t left = fast; left; left &= left - 1)
        fxi_rb_collide_convex(finder, pieces + pairs.a.of[fxi_lowest_bit(left)],
                              pieces + pairs.b.of[fxi_lowest_bit(left)]);
    fxi_rb_queue *queue = &finder->near_boxes;
    fxi_rb_index places;
    const uint32_t near_enough = meeting & ~fast;
    for (int l = 0; l < FXI_LANES; l++) {
        places.of[l] = queue->count;
        queue->a[queue->count] = pairs.a.of[l];
        queue->b[queue->count] = pairs.b.of[l];
        if (!(near_enough >> l & 1)) places.of[l] = 2 * FXI_LANES - 1;
        queue->count += near_enough >> l & 1;
    }
    FXI_RB_SCATTER(finder->partings, normal, &places, normal, fxi_add(pairs.margin, closing));
    if (queue->count >= FXI_LANES) fxi_rb_clip_boxes(finder);
}

/* Sends a pair to the test for its kinds. */
FXI_KERNEL void fxi_rb_collide(fxi_rb_finder *finder, uint32_t a, uint32_t b) {
    const fxi_rb_piece *pieces = finder->pass->pieces;
    const uint32_t first = pieces[a].kind, second = pieces[b].kind;
    if (first > second || second > FXI_RB_BOX) {
        fxi_rb_collide_convex(finder, pieces + a, pieces + b);
        return;
    }
    fxi_rb_queue *queue = finder->queues + first + second;
    queue->a[queue->count] = a;
    queue->b[queue->count++] = b;
    if (queue->count < FXI_LANES) return;
    (first == FXI_RB_BOX    ? fxi_rb_collide_boxes
     : second == FXI_RB_BOX ? fxi_rb_collide_sphere_boxes
                            : fxi_rb_collide_spheres)(finder);
}

static void fxi_rb_flush(fxi_rb_finder *finder) {
    if (finder->queues[0].count) fxi_rb_collide_spheres(finder);
    if (finder->queues[1].count) fxi_rb_collide_sphere_boxes(finder);
    if (finder->queues[2].count) fxi_rb_collide_boxes(finder);
    if (finder->near_boxes.count) fxi_rb_clip_boxes(finder);
}

/* ---- Meshes ---- */

#define FXI_RB_PATCHES 4

/* A piece against a mesh collider. Triangles are placed about the piece's centre. */
typedef struct fxi_rb_visit {
    const fxi_placed *placed;
    const fx_bvh *mesh;
    fx_vec3 shift;  /* m from the piece's centre to the mesh's origin */
    fx_vec3 travel; /* m: of the mesh's frame, seen from the piece */
    float phase, next_phase;
    fxi_rb_convex shapes[2];
    fxi_rb_couple couple;
    fxi_rb_patch patches[FXI_RB_PATCHES + 1];
    uint32_t patch_count;
} fxi_rb_visit;

/* False for a triangle that has no area, or is the far side of a solid. Its one face is turned to the piece. */
static bool fxi_rb_take_triangle(fxi_rb_visit *visit, uint32_t face) {
    const fxi_triangle now = fxi_face_at(visit->mesh, face, visit->phase);
    fxi_rb_convex *triangle = &visit->shapes[1];
    const fx_vec3 area = fxi_area_normal(&now);
    const fx_vec3 normal =
        fxi_rb_out_of(visit->placed->axes, fx_v3_scale(fx_v3_unit(area), visit->mesh->faces[face].outward));
    for (int c = 0; c < 3; c++)
        triangle->vertices[c] = fx_v3_add(visit->shift, fxi_rb_out_of(visit->placed->axes, now.p[c]));
    const bool behind = fx_v3_dot(triangle->vertices[0], normal) > 0;
    triangle->normals[0] = fx_v3_scale(normal, behind ? -1.0f : 1.0f);
    visit->couple.travel = visit->travel;
    if (visit->next_phase > visit->phase) {
        const fxi_triangle next = fxi_face_at(visit->mesh, face, visit->next_phase);
        visit->couple.travel =
            fx_v3_add(visit->travel,
                      fxi_rb_out_of(visit->placed->axes, fx_v3_sub(fxi_centroid(&next), fxi_centroid(&now))));
    }
    return fx_v3_length(area) > 1e-18f &&
           !(behind && visit->mesh->inside == FX_INSIDE_ENCLOSED && visit->mesh->watertight);
}

/* Whether a point of the mesh is no nearer than a surface that the piece already meets. */
static bool fxi_rb_is_hidden(const fxi_rb_visit *visit, const fxi_rb_patch *patch, fx_vec3 point) {
    return fx_v3_dot(point, patch->normal) > patch->level - 0.02f * visit->couple.margin;
}

/* Whether all of the triangle that comes nearest along a normal is hidden: an inner edge, on which a sliding body
   must not catch. */
static bool fxi_rb_is_inner_edge(const fxi_rb_visit *visit, fx_vec3 normal) {
    const fx_vec3 *corners = visit->shapes[1].vertices;
    const float nearest = fx_v3_dot(fxi_rb_outermost(&visit->shapes[1], fx_v3_scale(normal, -1)), normal);
    for (uint32_t p = 0; p < visit->patch_count; p++) {
        bool hidden = true;
        for (int c = 0; c < 3; c++) {
            if (fx_v3_dot(corners[c], normal) < nearest + 0.02f * visit->couple.margin)
                hidden = hidden && fxi_rb_is_hidden(visit, &visit->patches[p], corners[c]);
        }
        if (hidden) return true;
    }
    return false;
}

/* Whether a triangle falls away from every surface that the piece meets, as the side of a rail does from its top. */
static bool fxi_rb_is_steep(const fxi_rb_visit *visit, fx_vec3 normal) {
    for (uint32_t p = 0; p < visit->patch_count; p++)
        if (fx_v3_dot(visit->patches[p].normal, normal) > 0.7f) return false;
    return visit->patch_count > 0;
}

static float fxi_rb_deepest(const fxi_rb_patch *patch) {
    float least = FX_FAR;
    for (uint32_t i = 0; i < patch->count; i++) least = fx_minf(least, patch->gaps[i]);
    return least;
}

/* Joins the patch past the end to one of a like normal, or keeps it; of too many, the least pressing goes. */
static void fxi_rb_merge_patch(fxi_rb_visit *visit) {
    const fxi_rb_patch *fresh = &visit->patches[visit->patch_count];
    uint32_t farthest = visit->patch_count;
    if (!fresh->count) return;
    for (uint32_t p = 0; p < visit->patch_count; p++) {
        fxi_rb_patch *patch = &visit->patches[p];
        if (fxi_rb_deepest(patch) / patch->reach >
            fxi_rb_deepest(&visit->patches[farthest]) / visit->patches[farthest].reach)
            farthest = p;
        if (fx_v3_dot(patch->normal, fresh->normal) < 0.995f) continue;
        for (uint32_t i = 0; i < fresh->count; i++) fxi_rb_add_point(patch, fresh->points[i], fresh->gaps[i]);
        return;
    }
    if (visit->patch_count < FXI_RB_PATCHES) {
        visit->patch_count++;
    } else if (farthest < FXI_RB_PATCHES) {
        visit->patches[farthest] = *fresh;
    }
}

static void fxi_rb_visit_triangle(fxi_rb_visit *visit, uint32_t face) {
    fxi_rb_couple *couple = &visit->couple;
    if (!fxi_rb_take_triangle(visit, face) || !fxi_rb_find_parting(couple)) return;
    const fx_vec3 flat = fx_v3_scale(visit->shapes[1].normals[0], -1), found = couple->best.normal;
    fxi_rb_patch *patch = &visit->patches[visit->patch_count];
    const float lean = fx_v3_dot(found, flat);
    if (lean < -0.05f || (lean < 0.9999f && fxi_rb_is_inner_edge(visit, found))) {
        if (lean < 0.7f && fxi_rb_is_steep(visit, flat)) return;
        fxi_rb_open_patch(couple, flat, patch);
        fxi_rb_add_overlap(couple, patch);
    } else {
        fxi_rb_open_patch(couple, found, patch);
        fxi_rb_add_parting(couple, patch);
    }
    patch->level =
        fx_v3_dot(fxi_rb_outermost(&visit->shapes[1], fx_v3_scale(patch->normal, -1)), patch->normal);
    fxi_rb_merge_patch(visit);
}

/* A piece whose centre is inside the mesh leaves by the nearest way. */
static void fxi_rb_visit_from_inside(fxi_rb_visit *visit, const fx_hit *nearest) {
    const fx_vec3 exit = fx_v3_add(visit->shift, fxi_rb_out_of(visit->placed->axes, nearest->position));
    const fx_vec3 out = nearest->distance > 1e-3f * visit->couple.margin
                            ? fx_v3_unit(exit)
                            : fxi_rb_out_of(visit->placed->axes, nearest->normal);
    const fxi_rb_convex *shape = &visit->shapes[0];
    fxi_rb_patch *patch = &visit->patches[visit->patch_count++];
    visit->couple.travel = visit->travel;
    fxi_rb_open_patch(&visit->couple, fx_v3_scale(out, -1), patch);
    for (uint32_t v = 0; v < shape->vertex_count; v++) {
        const fx_vec3 point = fx_v3_madd(shape->vertices[v], out, -shape->radius);
        fxi_rb_add_point(patch, point, fx_v3_dot(fx_v3_sub(point, exit), out) - visit->shapes[1].radius);
    }
}

/* The nearest triangle goes first, so that it can hide the edges of the others. */
static void fxi_rb_visit_mesh(fxi_rb_visit *visit, fx_bounds box) {
    const fx_bvh *mesh = visit->mesh;
    const fx_motion *motion = &visit->placed->motion;
    const fx_vec3 centre = fxi_rb_into(visit->placed->axes, fx_v3_scale(visit->shift, -1));
    fxi_query query = fxi_query_from(mesh, motion->time, centre, FX_FAR);
    fxi_query_tree(mesh, &query);
    const fx_hit nearest = fxi_query_hit(mesh, &query);
    if (!nearest.found) return;
    const bool behind =
        fx_v3_dot(fx_v3_sub(centre, nearest.position), nearest.normal) < 0.5f * nearest.distance;
    if ((behind || mesh->inside == FX_INSIDE_BELOW) && fx_bvh_contains(mesh, motion->time, centre)) {
        fxi_rb_visit_from_inside(visit, &nearest);
        return;
    }
    fxi_rb_visit_triangle(visit, query.face);
    fxi_search search = fxi_search_in(mesh, box);
    for (uint32_t face; (face = fxi_search_next(&search)) != FXI_NONE;) {
        const fxi_triangle now = fxi_face_at(mesh, face, visit->phase),
                           next = fxi_face_at(mesh, face, visit->next_phase);
        if (face != query.face &&
            fxi_bounds_overlap(box, fx_bounds_join(fxi_triangle_bounds(&now), fxi_triangle_bounds(&next))))
            fxi_rb_visit_triangle(visit, face);
    }
}

/* The box, in a collider's own space, round all of a shape's way past it. */
static fx_bounds fxi_rb_local_sweep(const fxi_placed *placed, const fxi_rb_convex *shape, fx_vec3 shift,
                                    fx_vec3 travel, float margin) {
    const fx_vec3 way = fxi_rb_into(placed->axes, travel);
    fx_bounds box = fx_bounds_empty();
    for (uint32_t v = 0; v < shape->vertex_count; v++) {
        const fx_vec3 p = fxi_rb_into(placed->axes, fx_v3_sub(shape->vertices[v], shift));
        box = fx_bounds_add(fx_bounds_add(box, p), fx_v3_sub(p, way));
    }
    return fx_bounds_grow(box, margin + shape->radius + placed->region->thickness);
}

static void fxi_rb_collide_mesh(fxi_rb_finder *finder, const fxi_placed *placed, const fxi_rb_piece *a,
                                const fxi_rb_piece *b) {
    fxi_rb_visit visit;
    visit.placed = placed;
    visit.mesh = placed->region->shape.mesh;
    visit.shift = fx_v3_sub(placed->motion.pose.position, a->centre);
    visit.travel = fxi_rb_travel(a, b);
    visit.phase = fxi_bvh_phase(visit.mesh, finder->pass->time);
    visit.next_phase = fxi_bvh_phase(visit.mesh, finder->pass->time + finder->pass->dt);
    visit.patch_count = 0;
    fxi_rb_make_convex(finder->pass, a, a->centre, &visit.shapes[0]);
    fxi_rb_convex *triangle = &visit.shapes[1];
    triangle->hull = NULL;
    triangle->vertex_count = triangle->edge_count = 3;
    triangle->face_count = 1;
    triangle->radius = placed->region->thickness;
    triangle->size = FX_FAR;
    visit.couple.shapes[0] = &visit.shapes[0];
    visit.couple.shapes[1] = triangle;
    visit.couple.margin = fxi_rb_margin(a, b);
    fxi_rb_visit_mesh(
        &visit, fxi_rb_local_sweep(placed, &visit.shapes[0], visit.shift, visit.travel, visit.couple.margin));
    for (uint32_t p = 0; p < visit.patch_count; p++) fxi_rb_write_patch(finder, a, b, &visit.patches[p]);
}

/* ---- Distance fields ---- */

/* A field is felt at points of a shape, near enough together that nothing slips between them. */
typedef struct fxi_rb_probing {
    fxi_rb_visit visit;
    fx_vec3 centre;  /* m: of the piece */
    float step;      /* m: of differences */
    float band;      /* m: past this it knows nothing */
    fx_vec3 deepest; /* m: the nearest point of the core so far */
    float least;     /* m: its distance */
} fxi_rb_probing;

#define FXI_RB_PROBES 24 /* along an edge, at most */

FXI_INLINE float fxi_rb_field_distance(const fxi_rb_probing *probing, fx_vec3 p) {
    return fxi_placed_distance_to(probing->visit.placed, fx_v3_add(probing->centre, p), FX_FAR);
}

/* Into the field. */
FXI_INLINE fx_vec3 fxi_rb_downhill(const fxi_rb_probing *probing, fx_vec3 p) {
    return fx_v3_scale(fxi_placed_normal(probing->visit.placed, fx_v3_add(probing->centre, p), probing->step),
                       -1);
}

/* Feels at `probe` for a point of the core. One that is out of the band looks ahead, to where it is going. */
static void fxi_rb_feel(fxi_rb_probing *probing, fx_vec3 core, fx_vec3 probe) {
    fxi_rb_visit *visit = &probing->visit;
    float distance = fxi_rb_field_distance(probing, probe);
    if (distance < probing->least) probing->deepest = core, probing->least = distance;
    if (distance > probing->band)
        distance = fxi_rb_field_distance(probing, probe = fx_v3_sub(probe, visit->couple.travel));
    const float radius = visit->shapes[0].radius;
    if (distance > fx_minf(probing->band, radius + visit->couple.margin + fx_v3_length(visit->couple.travel)))
        return;
    const fx_vec3 normal = fxi_rb_downhill(probing, probe), point = fx_v3_madd(core, normal, radius);
    if (fxi_rb_is_zero(normal)) return;
    fxi_rb_open_patch(&visit->couple, normal, &visit->patches[visit->patch_count]);
    fxi_rb_add_point(&visit->patches[visit->patch_count], point,
                     distance + fx_v3_dot(fx_v3_sub(probe, point), normal));
    fxi_rb_merge_patch(visit);
}

/* A ball that is wide for the band is felt all round its surface. */
static void fxi_rb_feel_round(fxi_rb_probing *probing, fx_vec3 core) {
    const float radius = probing->visit.shapes[0].radius;
    const int32_t reach = radius > probing->band / 2 ? (int32_t)fx_clampf(radius / probing->band, 1, 4) : 0;
    fxi_rb_feel(probing, core, core);
    FXI_EACH_CELL(fxi_cells(-reach, -reach, -reach, reach + 1, reach + 1, reach + 1)) {
        if (reach && fxi_maxi(abs(i), fxi_maxi(abs(j), abs(k))) == reach)
            fxi_rb_feel(probing, core,
                        fx_v3_madd(core, fx_v3_unit(fx_v3((float)i, (float)j, (float)k)), radius));
    }
}

/* All over a triangle, or a segment if c is a, but for the corners. */
static void fxi_rb_feel_across(fxi_rb_probing *probing, fx_vec3 a, fx_vec3 b, fx_vec3 c) {
    const float longest = fx_maxf(fx_v3_distance(b, c), fx_maxf(fx_v3_distance(a, b), fx_v3_distance(a, c)));
    const int parts = (int)fx_clampf(longest / probing->band + 1, 1, FXI_RB_PROBES),
              rows = fx_v3_distance(a, c) > 0 ? parts : 1;
    for (int j = 0; j < rows; j++) {
        for (int i = !j; i + j <= parts && i < parts; i++)
            fxi_rb_feel_round(probing, fx_v3_madd(fx_v3_lerp(a, b, (float)i / (float)parts), fx_v3_sub(c, a),
                                                  (float)j / (float)parts));
    }
}

/* Finds where a corner of the field meets a flat side between the probes: steps toward the vertex that lies most
   downhill (Frank and Wolfe; Macklin et al. 2020), each shorter than the last if that did not help. */
static void fxi_rb_descend(fxi_rb_probing *probing) {
    float stride = probing->band / 2;
    for (int i = 0; i < 8 && probing->least < probing->band; i++) {
        const fx_vec3 way =
            fx_v3_sub(fxi_rb_outermost(&probing->visit.shapes[0], fxi_rb_downhill(probing, probing->deepest)),
                      probing->deepest);
        const fx_vec3 next = fx_v3_madd(probing->deepest, way, stride / fx_maxf(fx_v3_length(way), stride));
        const float distance = fxi_rb_field_distance(probing, next);
        if (distance >= probing->least) stride /= 2;
        if (distance < probing->least) probing->deepest = next, probing->least = distance;
    }
    if (probing->least < probing->band) fxi_rb_feel(probing, probing->deepest, probing->deepest);
}

static void fxi_rb_collide_field(fxi_rb_finder *finder, const fxi_placed *placed, const fxi_rb_piece *a,
                                 const fxi_rb_piece *b) {
    const fx_grid_desc *field = &placed->region->shape.field->desc;
    fxi_rb_probing probing;
    fxi_rb_visit *visit = &probing.visit;
    probing.centre = a->centre;
    probing.step = field->domain.cell_size / 2;
    /* The band's last cell blends with the background. */
    probing.band = fx_maxf(field->background[0] - placed->region->thickness - 2 * probing.step,
                           (field->background[0] - placed->region->thickness) / 2);
    probing.least = FX_FAR;
    visit->placed = placed;
    visit->couple.travel = fxi_rb_travel(a, b);
    visit->couple.margin = fxi_rb_margin(a, b);
    visit->patch_count = 0;
    fxi_rb_make_convex(finder->pass, a, a->centre, &visit->shapes[0]);
    const fxi_rb_convex *shape = &visit->shapes[0];
    const fx_vec3 *v = shape->vertices;
    for (uint32_t n = 0; n < shape->vertex_count; n++) fxi_rb_feel_round(&probing, v[n]);
    if (shape->vertex_count == 2) fxi_rb_feel_across(&probing, v[0], v[1], v[0]);
    for (uint32_t f = 0; f < shape->face_count; f++) {
        const uint8_t *corners = shape->hull->corners[f];
        for (uint32_t c = 2; c < fxi_bit_count(shape->hull->members[f]); c++)
            fxi_rb_feel_across(&probing, v[corners[0]], v[corners[c - 1]], v[corners[c]]);
    }
    if (shape->vertex_count > 1) fxi_rb_descend(&probing);
    for (uint32_t p = 0; p < visit->patch_count; p++) fxi_rb_write_patch(finder, a, b, &visit->patches[p]);
}

/* ---- Colliders ---- */

#define FXI_RB_PRISM_SIDES 16

/* It stands in for a cylinder of radius 1 along y, with a side that faces +x. */
static void fxi_rb_make_prism(fxi_rb_hull *hull) {
    const float step = (float)FX_PI / FXI_RB_PRISM_SIDES;
    FXI_CLEAR(*hull);
    for (; hull->vertex_count < 2 * FXI_RB_PRISM_SIDES; hull->vertex_count++) {
        const float angle = step * (float)(hull->vertex_count | 1);
        hull->vertices[hull->vertex_count] =
            fx_v3(cosf(angle) / cosf(step), hull->vertex_count % 2 ? 1.0f : -1.0f, sinf(angle) / cosf(step));
    }
    fxi_rb_complete_hull(hull);
}

/* The ground is a box under the piece, and a cylinder is a prism that turns a side to it. */
static void fxi_rb_shape_collider(const fxi_placed *placed, const fxi_rb_piece *a, float reach,
                                  fxi_rb_piece *b) {
    const fx_shape *shape = &placed->region->shape;
    fx_pose pose = placed->motion.pose;
    const fx_vec3 local = fxi_rb_into(placed->axes, fx_v3_sub(a->centre, pose.position)),
                  half = shape->half_size;
    if (shape->kind == FX_SHAPE_GROUND) {
        const float size = 2 * (reach + fabsf(local.y) + placed->region->thickness);
        pose.position = fx_v3_madd(a->centre, placed->axes[1], -local.y - size);
        fxi_rb_shape_piece(b, FXI_RB_BOX, pose, fx_v3(4 * size, size, 4 * size));
    } else if (shape->kind == FX_SHAPE_CYLINDER) {
        pose.rotation =
            fx_quat_multiply(pose.rotation, fx_quat_from_turn(fx_v3(0, atan2f(-local.z, local.x), 0)));
        fxi_rb_shape_piece(b, FXI_RB_HULL, pose, fx_v3(half.x, half.y, half.x));
    } else {
        fxi_rb_shape_piece(b,
                           shape->kind == FX_SHAPE_BOX      ? FXI_RB_BOX
                           : shape->kind == FX_SHAPE_SPHERE ? FXI_RB_SPHERE
                                                            : FXI_RB_CAPSULE,
                           pose, half);
    }
    b->radius += placed->region->thickness;
    b->size = FXI_RB_LARGEST;
}

/* Makes a spare piece the collider as it is near another, and tests the two. */
static void fxi_rb_collide_obstacle(fxi_rb_finder *finder, uint32_t collider, uint32_t piece,
                                    uint32_t spare) {
    const fxi_rb_pass *pass = finder->pass;
    const fxi_rb_obstacle *obstacle = pass->obstacles + collider;
    const fx_shape *shape = &obstacle->placed.region->shape;
    const fx_bounds box = fxi_rb_box_at(pass->levels[0], piece);
    const fx_vec3 turn = fx_v3_scale(fxi_outline_turning(shape, &obstacle->middle), fxi_rb_foresight(pass));
    fxi_rb_piece *a = pass->pieces + piece, *b = pass->pieces + spare;
    FXI_CLEAR(*b);
    b->travel = fxi_rb_velocity_at(fx_v3_scale(obstacle->middle.velocity, fxi_rb_foresight(pass)), turn,
                                   fx_v3_sub(a->centre, obstacle->placed.motion.pose.position));
    b->swing = fx_minf(fx_v3_length(turn), 1) * 2 * a->size;
    b->body = FXI_RB_COLLIDER | collider;
    b->hull = FXI_NONE;
    fxi_rb_shape_collider(&obstacle->placed, a, fx_v3_distance(box.lo, box.hi), b);
    if (shape->kind == FX_SHAPE_MESH) fxi_rb_collide_mesh(finder, &obstacle->placed, a, b);
    if (shape->kind == FX_SHAPE_FIELD) fxi_rb_collide_field(finder, &obstacle->placed, a, b);
    if (shape->kind < FX_SHAPE_FIELD) fxi_rb_collide(finder, piece, spare);
}

static void fxi_rb_meet_colliders(fxi_rb_finder *finder, uint32_t first, uint32_t end, int worker) {
    const fxi_rb_pass *pass = finder->pass;
    const uint32_t spares = pass->piece_count + (uint32_t)worker * FXI_RB_LOT;
    for (uint32_t c = 0; c < pass->scene->collider_count; c++) {
        const uint32_t shared = pass->movers[fxi_rb_seat_of(pass, FXI_RB_COLLIDER | c)].flags;
        uint32_t spare = spares;
        if (pass->scene->colliders[c].region.shape.kind == FX_SHAPE_EVERYWHERE) continue;
        for (uint32_t leaf = first; leaf < end; leaf += FXI_LANES) {
            for (uint32_t hits =
                     fxi_rb_meets_box(pass->levels[0] + leaf / FXI_LANES, pass->obstacles[c].sweep.box);
                 hits; hits &= hits - 1) {
                const uint32_t piece = leaf + (uint32_t)fxi_lowest_bit(hits);
                if (piece >= end || pass->pieces[piece].flags & shared & (FXI_RB_KEYFRAMED | FXI_RB_INERT))
                    continue;
                if (pass->pieces[piece].meets & FX_LAYER_COLLIDERS)
                    fxi_rb_collide_obstacle(finder, c, piece, spare++);
            }
        }
        if (spare != spares) fxi_rb_flush(finder);
    }
}

/* ---- Pairs of bodies ---- */

FXI_KERNEL void fxi_rb_offer_pair(fxi_rb_finder *finder, uint32_t i, uint32_t j) {
    const fxi_rb_piece *a = finder->pass->pieces + i, *b = finder->pass->pieces + j;
    const uint32_t shared = a->flags & b->flags;
    if (shared & (FXI_RB_KEYFRAMED | FXI_RB_INERT) || (a->group && a->group == b->group)) return;
    if (shared & FXI_RB_OFFSET &&
        fxi_rb_seat_of(finder->pass, a->body) == fxi_rb_seat_of(finder->pass, b->body))
        return;
    if (!(a->layers & b->meets) || !(b->layers & a->meets)) return;
    if (shared & FXI_RB_EXCUSED &&
        fxi_keyset_find(&finder->pass->rbd->excused, fxi_rb_pair_key(a->body, b->body)) != FXI_NONE)
        return;
    /* The same piece must come first in every pass, for its touch to be found again. */
    const bool swapped = ((uint64_t)a->kind << 32 | a->body) > ((uint64_t)b->kind << 32 | b->body);
    fxi_rb_collide(finder, swapped ? j : i, swapped ? i : j);
}

FXI_KERNEL void fxi_rb_meet_leaves(fxi_rb_finder *finder, uint32_t own, uint32_t other) {
    const fxi_rb_node *leaves = finder->pass->levels[0];
    if (finder->pass->shared[own] & finder->pass->shared[other] & (FXI_RB_KEYFRAMED | FXI_RB_INERT)) return;
    for (uint32_t near_it = fxi_rb_meets_box(leaves + own, fxi_rb_box_at(finder->pass->levels[1], other));
         near_it; near_it &= near_it - 1) {
        const int lane = fxi_lowest_bit(near_it);
        const uint32_t piece = own * FXI_LANES + (uint32_t)lane;
        uint32_t hits = fxi_rb_meets_box(leaves + other, fxi_rb_box_at(leaves, piece));
        if (own == other) hits &= ~1u << lane;
        for (; hits; hits &= hits - 1)
            fxi_rb_offer_pair(finder, piece, other * FXI_LANES + (uint32_t)fxi_lowest_bit(hits));
    }
}

/* Walks over the leaves, from a given one on, that meet a box. */
typedef struct fxi_rb_walk {
    fx_bounds box;
    int level;
    uint32_t nodes[FXI_RB_TREE_DEPTH], hits[FXI_RB_TREE_DEPTH], firsts[FXI_RB_TREE_DEPTH];
} fxi_rb_walk;

FXI_KERNEL void fxi_rb_start_walk(const fxi_rb_pass *pass, fx_bounds box, uint32_t first, fxi_rb_walk *walk) {
    walk->box = box;
    for (walk->level = 1; walk->level + 1 < pass->depth; first /= FXI_LANES)
        walk->firsts[walk->level++] = first;
    walk->firsts[walk->level] = first;
    walk->nodes[walk->level] = 0;
    walk->hits[walk->level] = fxi_rb_meets_box(pass->levels[walk->level], box);
}

/* FXI_NONE at the end. */
FXI_KERNEL uint32_t fxi_rb_next_leaf(const fxi_rb_pass *pass, fxi_rb_walk *walk) {
    while (walk->level < pass->depth) {
        uint32_t *hits = walk->hits + walk->level;
        if (!*hits) {
            walk->level++;
            continue;
        }
        const uint32_t child = walk->nodes[walk->level] * FXI_LANES + (uint32_t)fxi_lowest_bit(*hits);
        *hits &= *hits - 1;
        if (child < walk->firsts[walk->level]) continue;
        if (walk->level == 1) return child;
        walk->nodes[--walk->level] = child;
        walk->hits[walk->level] = fxi_rb_meets_box(pass->levels[walk->level] + child, walk->box);
    }
    return FXI_NONE;
}

/* Meets a leaf with itself and with those after it. */
static void fxi_rb_meet_neighbours(fxi_rb_finder *finder, uint32_t leaf) {
    fxi_rb_walk walk;
    fxi_rb_start_walk(finder->pass, fxi_rb_box_at(finder->pass->levels[1], leaf), leaf, &walk);
    for (uint32_t other; (other = fxi_rb_next_leaf(finder->pass, &walk)) != FXI_NONE;)
        fxi_rb_meet_leaves(finder, leaf, other);
}

/* ---- Warm starts: a touch takes over the forces of the same pair's last one ---- */

/* Neighbouring pairs get neighbouring chains. */
FXI_INLINE uint32_t fxi_rb_chain_of(const fxi_rb_pass *pass, const fxi_rb_touch *touch) {
    return (5 * touch->a + touch->b + 3 * (touch->parts & 0xffff)) & pass->chain_mask;
}

/* The heads of the chains, and then each touch's next. One more touch, with no forces, stands for none. */
static fx_status fxi_rb_chain_touches(fxi_rb_pass *pass, fx_error *error) {
    fx_rbd *rbd = pass->rbd;
    size_t size = 64;
    while (size < 2 * rbd->touch_count) size *= 2;
    FXI_TRY(fxi_reserve(&rbd->desc.host, &rbd->chains, size + rbd->touch_count, sizeof(uint32_t), error));
    FXI_TRY(fxi_reserve(&rbd->desc.host, &rbd->touches, rbd->touch_count + 1, sizeof(fxi_rb_touch), error));
    FXI_CLEAR(fxi_rb_touches(rbd)[rbd->touch_count]);
    uint32_t *heads = (uint32_t *)memset(rbd->chains.data, 0xff, size * sizeof *heads), *next = heads + size;
    pass->chain_mask = (uint32_t)(size - 1);
    for (uint32_t t = 0; t < rbd->touch_count; t++) {
        uint32_t *head = heads + fxi_rb_chain_of(pass, fxi_rb_touches(rbd) + t);
        next[t] = *head;
        *head = t;
    }
    return FX_OK;
}

/* Fetches the likeliest ahead of need, since the old touches have left the cache by now. */
FXI_KERNEL void fxi_rb_call_forebear(const fxi_rb_pass *pass, const fxi_rb_touch *touch) {
    const uint32_t head = ((const uint32_t *)pass->rbd->chains.data)[fxi_rb_chain_of(pass, touch)];
    const fxi_rb_touch *old = fxi_rb_touches(pass->rbd) + (head == FXI_NONE ? 0 : head);
    fxi_prefetch(&old->allowance);
    fxi_prefetch(old->loads);
}

/* Also passes on its allowance. Of a mesh's several patches, the one that faces the same way is taken. */
FXI_KERNEL uint32_t fxi_rb_find_forebear(const fxi_rb_pass *pass, fxi_rb_touch *touch) {
    const uint32_t *heads = (const uint32_t *)pass->rbd->chains.data, *next = heads + pass->chain_mask + 1;
    uint32_t best = (uint32_t)pass->rbd->touch_count;
    float most = 0.8f;
    for (uint32_t t = heads[fxi_rb_chain_of(pass, touch)]; t != FXI_NONE; t = next[t]) {
        const fxi_rb_touch *old = fxi_rb_touches(pass->rbd) + t;
        if (old->a != touch->a || old->b != touch->b || (old->parts & 0xffff) != touch->parts) continue;
        const float lean = fx_v3_dot(old->normal, touch->normal);
        touch->allowance = fx_maxf(touch->allowance, old->allowance);
        best = lean > most ? t : best;
        most = fx_maxf(most, lean);
    }
    return best;
}

static void fxi_rb_grant_allowance(fxi_rb_touch *touch) {
    float depth = 0;
    for (int p = 0; p < 4; p++) depth = fx_maxf(depth, -touch->points[p].gap);
    touch->allowance = fx_minf(touch->allowance, depth);
    for (int p = 0; p < 4; p++) touch->points[p].gap += touch->allowance;
}

/* Each old point hands its load to the nearest new one, so the total lasts however the points change. */
static void fxi_rb_inherit(const fxi_rb_pass *pass, fxi_rb_touch *touches, uint32_t count) {
    const fxi_rb_touch *old = fxi_rb_touches(pass->rbd);
    fxi_rb_index own, forebears;
    for (uint32_t l = 0; l < FXI_LANES; l++) {
        own.of[l] = l < count ? l : 0;
        forebears.of[l] = l < count ? fxi_rb_find_forebear(pass, touches + l) : forebears.of[0];
        if (l >= count) continue;
        if (touches[l].allowance > 0) fxi_rb_grant_allowance(touches + l);
        touches[l].impulse = old[forebears.of[l]].impulse;
        memcpy(&touches[l].rub, &old[forebears.of[l]].rub, 4 * sizeof(float));
    }
    fxi_rb_quad points[4];
    FXI_RB_UNROLLED(int p = 0; p < 4; p++) points[p] = FXI_RB_GATHER(touches, points[p], &own);
    const fxi_rb_quad had = FXI_RB_GATHER(old, loads, &forebears);
    const fxi_wide old_loads[4] = {had.v.x, had.v.y, had.v.z, had.w};
    fxi_wide loads[4] = {fxi_zero(), fxi_zero(), fxi_zero(), fxi_zero()};
    FXI_RB_UNROLLED(int o = 0; o < 4; o++) {
        if (!fxi_any(fxi_positive(old_loads[o]))) continue;
        const fxi_wide3 was = FXI_RB_GATHER(old, points[o], &forebears).v;
        fxi_wide least = fxi_splat(FX_FAR), nearest = fxi_zero();
        FXI_RB_UNROLLED(int p = 0; p < 4; p++) {
            const fxi_wide3 between = fxi_w3_sub(points[p].v, was);
            const fxi_wide distance = fxi_select(fxi_less(points[p].w, fxi_splat(FXI_RB_APART / 2)),
                                                 fxi_dot(between, between), fxi_splat(FX_FAR));
            nearest = fxi_select(fxi_less(distance, least), fxi_splat((float)p), nearest);
            least = fxi_min(distance, least);
        }
        FXI_RB_UNROLLED(int p = 0; p < 4; p++)
            loads[p] = fxi_add(
                loads[p], fxi_select(fxi_differ(nearest, fxi_splat((float)p)), fxi_zero(), old_loads[o]));
    }
    FXI_RB_SCATTER(touches, loads, &own, fxi_w3(loads[0], loads[1], loads[2]), loads[3]);
}

/* ---- All the touches of a pass ---- */

FXI_INLINE size_t fxi_rb_touch_limit(const fxi_rb_pass *pass) {
    const size_t limit = FXI_RB_CROWD * (size_t)pass->piece_count + 100000;
    return limit < 1000000000 ? limit : 1000000000;
}

static void fxi_rb_find_in_lot(void *user, size_t index, int worker) {
    const fxi_rb_pass *pass = (const fxi_rb_pass *)user;
    fxi_rb_lot *lot = (fxi_rb_lot *)pass->rbd->lots.data + index;
    const uint32_t first = (uint32_t)index * FXI_RB_LOT, end = fxi_rb_lot_end(index, pass->piece_count);
    size_t *found = &((fxi_rb_count *)pass->rbd->counts.data)[worker].touches;
    if (lot->done) return;
    fxi_rb_finder finder;
    FXI_CLEAR(finder);
    finder.pass = pass;
    finder.touches = (fxi_rb_touch *)pass->rbd->arena.data + lot->first;
    finder.room = lot->room;
    for (uint32_t leaf = first; leaf < end && *found + finder.count <= fxi_rb_touch_limit(pass);
         leaf += FXI_LANES)
        fxi_rb_meet_neighbours(&finder, leaf / FXI_LANES);
    fxi_rb_meet_colliders(&finder, first, end, worker);
    fxi_rb_flush(&finder);
    *found += lot->count = finder.count;
    lot->done = finder.count <= finder.room;
    for (uint32_t t = 0; t < finder.count && lot->done; t += FXI_LANES) {
        for (uint32_t next = t + FXI_LANES; next < t + 2 * FXI_LANES && next < finder.count; next++)
            fxi_rb_call_forebear(pass, finder.touches + next);
        fxi_rb_inherit(pass, finder.touches + t, finder.count - t);
    }
}

/* Runs the lots that are not done, each with room for what it found last or is expected to. */
static fx_status fxi_rb_run_lots(fxi_rb_pass *pass, size_t *used, size_t *total, fx_error *error) {
    fx_rbd *rbd = pass->rbd;
    fxi_rb_lot *lots = (fxi_rb_lot *)rbd->lots.data;
    const size_t count = fxi_rb_lots(pass->piece_count), had = *used;
    for (size_t i = 0; i < count; i++) {
        if (lots[i].done) continue;
        lots[i].first = *used;
        lots[i].room = lots[i].count;
        *used += lots[i].room + 1;
    }
    if (*used == had) return FX_OK;
    FXI_TRY((had ? fxi_reserve : fxi_rb_reserve_anew)(&rbd->desc.host, &rbd->arena, *used,
                                                      sizeof(fxi_rb_touch), error));
    memset(rbd->counts.data, 0, (size_t)fx_worker_count(&rbd->desc.host) * sizeof(fxi_rb_count));
    fx_parallel_for(&rbd->desc.host, count, fxi_rb_find_in_lot, pass);
    *total = 0;
    for (size_t i = 0; i < count; i++) *total += lots[i].count;
    if (*total <= fxi_rb_touch_limit(pass)) return FX_OK;
    return FXI_FAIL(error, FX_TOO_LARGE,
                    "the bodies have over %d contacts each; many must lie in the same place", FXI_RB_CROWD);
}

/* Keeps the touches that were not looked for again, since both of their ends are inert. */
static size_t fxi_rb_carry_touches(const fxi_rb_pass *pass, bool moving_them) {
    fxi_rb_touch *touches = fxi_rb_touches(pass->rbd);
    size_t kept = 0;
    for (size_t t = 0; t < pass->rbd->touch_count && pass->rbd->desc.sleep_speed > 0; t++) {
        const uint32_t b = touches[t].b;
        if (!(pass->movers[fxi_rb_seat_of(pass, touches[t].a)].flags & FXI_RB_INERT)) continue;
        if (b & FXI_RB_COLLIDER && (b & ~FXI_RB_COLLIDER) >= pass->scene->collider_count) continue;
        if (!(pass->movers[fxi_rb_seat_of(pass, b)].flags & FXI_RB_INERT)) continue;
        if (moving_them && kept < t) touches[kept] = touches[t];
        kept++;
    }
    return kept;
}

/* A pile has up to about four touches a piece. Room for those is made as soon as one seems to be forming, since growing
   by steps would leave the heap full of holes, and memory that is never written costs little. */
static fx_status fxi_rb_reserve_touches(const fxi_rb_pass *pass, size_t found, fx_error *error) {
    fx_rbd *rbd = pass->rbd;
    const size_t pile = 4 * (size_t)pass->piece_count;
    if ((rbd->touch_count + found + 1) * sizeof(fxi_rb_touch) <= rbd->touches.size) return FX_OK;
    const size_t count = fxi_rb_carry_touches(pass, false) + found + 1;
    return fxi_reserve(&rbd->desc.host, &rbd->touches, count > pile / 32 && count < pile ? pile : count,
                       sizeof(fxi_rb_touch), error);
}

static void fxi_rb_copy_lot(void *user, size_t index, int worker) {
    const fx_rbd *rbd = (const fx_rbd *)user;
    const fxi_rb_lot *lot = (const fxi_rb_lot *)rbd->lots.data + index;
    (void)worker;
    memcpy(fxi_rb_touches(rbd) + lot->place, (const fxi_rb_touch *)rbd->arena.data + lot->first,
           lot->count * sizeof(fxi_rb_touch));
}

/* Replaces the world's touches. Doing so twice changes nothing more, so a pass that then fails can be run again. */
static fx_status fxi_rb_find_touches(fxi_rb_pass *pass, fx_error *error) {
    fx_rbd *rbd = pass->rbd;
    const fx_host *host = &rbd->desc.host;
    const size_t count = fxi_rb_lots(pass->piece_count);
    FXI_TRY(fxi_rb_chain_touches(pass, error));
    FXI_TRY(fxi_reserve(host, &rbd->lots, count, sizeof(fxi_rb_lot), error));
    fxi_rb_lot *lots = (fxi_rb_lot *)rbd->lots.data;
    for (size_t i = 0; i < count; i++) {
        lots[i].count = (uint32_t)(rbd->room + rbd->room / 2 + FXI_RB_LOT);
        lots[i].done = false;
    }
    size_t used = 0, found = 0;
    FXI_TRY(fxi_rb_run_lots(pass, &used, &found, error));
    FXI_TRY(fxi_rb_run_lots(pass, &used, &found, error));
    rbd->room = count ? found / count : 0;
    FXI_TRY(fxi_rb_reserve_touches(pass, found, error));
    rbd->touch_count = fxi_rb_carry_touches(pass, true);
    for (size_t i = 0; i < count; i++) {
        lots[i].place = rbd->touch_count;
        rbd->touch_count += lots[i].count;
    }
    fx_parallel_for(host, count, fxi_rb_copy_lot, rbd);
    FXI_CLEAR(fxi_rb_touches(rbd)[rbd->touch_count]);
    return FX_OK;
}

/* ==== 7 The solver ==================================================================================== */

/* A pass is a few substeps over one set of touches (Macklin et al. 2019). Each substep solves every contact and
   joint once as a stiff spring (Catto 2011), moves the bodies, and solves once more without the springs' push, which
   takes back the speed that the push gave. */

/* ---- Waking ---- */

/* Waking spreads from the restless through their contacts. A small heap wakes whole. In a large pile it stops after a
   few layers, and what lies beyond bears them as the ground would; if those layers then move, it spreads on. */
#define FXI_RB_WAKE_LAYERS 4    /* at least */
#define FXI_RB_WAKE_BODIES 1000 /* or until so many have been woken */
#define FXI_RB_WAKE_LIMIT 100   /* layers, at most */

/* Bodies that are joined wake as one, by their root. */
typedef struct fxi_rb_waking {
    uint32_t *parents;
    uint8_t
        *layers; /* of each root: 1 if restless, more for each contact from one that is, and 0 if asleep */
    uint32_t (*edges)[2]; /* contacts between roots that are not both awake */
    size_t edge_count;
} fxi_rb_waking;

/* What rests on moving scenery is restless too. Returns whether both ends are dynamic. */
FXI_KERNEL bool fxi_rb_rouse(const fxi_rb_pass *pass, uint32_t a, uint32_t b, bool restless) {
    fxi_rb_mover *movers = pass->movers;
    if (movers[a].flags & FXI_RB_KEYFRAMED) {
        const uint32_t scenery = a;
        a = b, b = scenery;
    }
    const uint32_t other = movers[b].flags;
    if (movers[a].flags & FXI_RB_KEYFRAMED) return false;
    movers[a].flags |= FXI_RB_HELD;
    movers[b].flags |= FXI_RB_HELD;
    if (restless || (other & FXI_RB_KEYFRAMED && other & FXI_RB_RESTLESS)) movers[a].flags |= FXI_RB_SOLVED;
    return !(other & FXI_RB_KEYFRAMED);
}

static void fxi_rb_list_sleepers(const fxi_rb_pass *pass, fxi_rb_waking *waking) {
    const fx_rbd *rbd = pass->rbd;
    for (uint32_t seat = 0; seat < pass->body_count; seat++) waking->parents[seat] = seat;
    for (size_t j = 0; j < rbd->joint_count; j++) {
        const fxi_rb_joint *joint = fxi_rb_joints(rbd) + j;
        const uint32_t a = fxi_rb_seat_of(pass, joint->bodies[0]), b = fxi_rb_seat_of(pass, joint->bodies[1]);
        if (fxi_rb_rouse(pass, a, b, false)) fxi_unite(waking->parents, a, b);
    }
    for (const fxi_rb_touch *touch = fxi_rb_touches(rbd); touch != fxi_rb_touches(rbd) + rbd->touch_count;
         touch++) {
        const uint32_t a = fxi_rb_seat_of(pass, touch->a), b = fxi_rb_seat_of(pass, touch->b);
        if (!fxi_rb_rouse(pass, a, b, touch->allowance > 0) ||
            pass->movers[a].flags & pass->movers[b].flags & FXI_RB_SOLVED)
            continue;
        waking->edges[waking->edge_count][0] = fxi_root(waking->parents, a);
        waking->edges[waking->edge_count++][1] = fxi_root(waking->parents, b);
    }
    memset(waking->layers, 0, pass->body_count);
    for (uint32_t seat = 0; seat < pass->body_count; seat++) {
        const uint32_t flags = pass->movers[seat].flags;
        const bool sinking =
            !(flags & (FXI_RB_HELD | FXI_RB_KEYFRAMED)) && !fxi_rb_is_zero(rbd->desc.gravity);
        if (sinking || flags & FXI_RB_SOLVED) waking->layers[fxi_root(waking->parents, seat)] = 1;
    }
}

static void fxi_rb_spread_waking(const fxi_rb_waking *waking) {
    uint8_t *layers = waking->layers;
    size_t woken = 0;
    for (int layer = 1; layer <= (woken < FXI_RB_WAKE_BODIES ? FXI_RB_WAKE_LIMIT : FXI_RB_WAKE_LAYERS);
         layer++) {
        const size_t had = woken;
        for (size_t e = 0; e < waking->edge_count; e++) {
            uint8_t *a = layers + waking->edges[e][0], *b = layers + waking->edges[e][1];
            if (*a + *b != layer || (*a && *b)) continue;
            *(*a ? b : a) = (uint8_t)(layer + 1);
            woken++;
        }
        if (woken == had) return;
    }
}

/* Decides which dynamic bodies are solved. The arena and the sorting keys are free by now, and serve as scratch. */
static fx_status fxi_rb_find_wakeful(const fxi_rb_pass *pass, fx_error *error) {
    fx_rbd *rbd = pass->rbd;
    uint32_t seat = 0;
    while (seat < pass->body_count && pass->movers[seat].flags & (FXI_RB_KEYFRAMED | FXI_RB_SOLVED)) seat++;
    if (seat == pass->body_count) return FX_OK;
    FXI_TRY(fxi_reserve(&rbd->desc.host, &rbd->families, pass->body_count, sizeof(uint32_t), error));
    FXI_TRY(fxi_rb_reserve_anew(&rbd->desc.host, &rbd->arena, rbd->touch_count, 2 * sizeof(uint32_t), error));
    fxi_rb_waking waking = {(uint32_t *)rbd->families.data, (uint8_t *)rbd->keys.data,
                            (uint32_t(*)[2])rbd->arena.data, 0};
    fxi_rb_list_sleepers(pass, &waking);
    fxi_rb_spread_waking(&waking);
    for (; seat < pass->body_count; seat++) {
        fxi_rb_mover *mover = pass->movers + seat;
        if (mover->flags & FXI_RB_KEYFRAMED) continue;
        if (waking.layers[fxi_root(waking.parents, seat)]) {
            mover->flags |= FXI_RB_SOLVED;
            continue;
        }
        mover->diagonal = mover->products = fx_v3(0, 0, 0);
        mover->inverse_mass = 0;
        FXI_CLEAR(pass->states[seat]);
        FXI_CLEAR(((fxi_rb_before *)rbd->befores.data)[seat]);
    }
    return FX_OK;
}

/* ---- Schedules ---- */

/* The seats are halved again and again into blocks, which makes a binary tree of tasks, numbered from 1 at its root.
   A link belongs to the smallest task that holds both of its bodies. Tasks of one level share no body, so they run at
   once, and nearly all links are in the leaves. Within a task, links of one colour share no body, so they fill lanes. */

#define FXI_RB_BLOCK 1024 /* seats in a leaf, at least */
#define FXI_RB_COLOURS 64 /* links that get the last have a batch each */

typedef struct fxi_rb_link {
    uint32_t seats[2];
    uint32_t item;  /* its touch or joint */
    uint32_t place; /* its task, and later its colour */
} fxi_rb_link;

FXI_INLINE fxi_rb_task *fxi_rb_tasks(const fxi_rb_schedule *schedule) {
    return (fxi_rb_task *)schedule->tasks.data;
}

FXI_INLINE fxi_rb_link *fxi_rb_links(const fxi_rb_schedule *schedule) {
    return (fxi_rb_link *)schedule->links.data;
}

static fx_status fxi_rb_open_schedule(const fxi_rb_pass *pass, fxi_rb_schedule *schedule, size_t most,
                                      fx_error *error) {
    const fx_host *host = &pass->rbd->desc.host;
    FXI_TRY(fxi_rb_reserve_anew(host, &schedule->links, most, sizeof(fxi_rb_link), error));
    FXI_TRY(fxi_reserve(host, &schedule->tasks, 2 * (size_t)pass->block_count, sizeof(fxi_rb_task), error));
    memset(schedule->tasks.data, 0, 2 * (size_t)pass->block_count * sizeof(fxi_rb_task));
    schedule->link_count = 0;
    return FX_OK;
}

/* NULL if neither end is solved, or both are of one weld. */
FXI_KERNEL fxi_rb_link *fxi_rb_add_link(const fxi_rb_pass *pass, fxi_rb_schedule *schedule, uint32_t end_a,
                                        uint32_t end_b, size_t item) {
    const uint32_t a = fxi_rb_seat_of(pass, end_a), b = fxi_rb_seat_of(pass, end_b);
    const bool moves_a = pass->movers[a].flags & FXI_RB_SOLVED,
               moves_b = pass->movers[b].flags & FXI_RB_SOLVED;
    if ((!moves_a && !moves_b) || a == b) return NULL;
    uint32_t task = pass->block_count + (moves_a ? a : b) / pass->block;
    for (uint32_t other = pass->block_count + (moves_b ? b : a) / pass->block; other != task; other /= 2)
        task /= 2;
    const fxi_rb_link link = {{a, b}, (uint32_t)item, task};
    fxi_rb_tasks(schedule)[task].link_count++;
    fxi_rb_links(schedule)[schedule->link_count] = link;
    return fxi_rb_links(schedule) + schedule->link_count++;
}

/* Each spot of a deforming mesh has a velocity of its own, and so gets a mover of its own. So does each spot of a round
   shape that spins, which must rub along a flat patch without rocking it. */
static fx_status fxi_rb_seat_spot(fxi_rb_pass *pass, const fxi_rb_touch *touch, fxi_rb_link *link,
                                  fx_error *error) {
    const fxi_rb_obstacle *obstacle = pass->obstacles + (touch->b & ~FXI_RB_COLLIDER);
    const fx_shape *shape = &obstacle->placed.region->shape;
    if (!obstacle->sweep.moves) return FX_OK;
    const fx_vec3 turning = fxi_outline_turning(shape, &obstacle->middle),
                  spin = fx_v3_sub(obstacle->middle.angular_velocity, turning);
    const bool deforms = shape->kind == FX_SHAPE_MESH && shape->mesh->top_speed > 0;
    if (!deforms && fxi_rb_is_zero(spin)) return FX_OK;
    FXI_TRY(fxi_rb_reserve_movers(pass, pass->mover_count + 1, error));
    const fx_vec3 n = touch->normal,
                  at = fx_v3_madd(fx_v3_add(pass->movers[link->seats[0]].centre, touch->points[0].arm), n,
                                  touch->points[0].gap);
    const fx_vec3 arm = fx_v3_sub(at, obstacle->placed.motion.pose.position);
    fx_motion spot = obstacle->middle;
    spot.pose.position = at;
    spot.velocity = deforms ? fxi_placed_velocity(&obstacle->placed, at)
                            : fxi_rb_velocity_at(spot.velocity, spot.angular_velocity, arm);
    spot.velocity = fx_v3_madd(spot.velocity, n, -fx_v3_dot(fx_v3_cross(spin, arm), n));
    spot.angular_velocity = fx_v3_madd(turning, n, fx_v3_dot(spin, n));
    link->seats[1] = pass->mover_count - 1;
    fxi_rb_make_scenery(pass, link->seats[1], &spot,
                        pass->scene->colliders[touch->b & ~FXI_RB_COLLIDER].friction, FXI_RB_RESTLESS);
    return FX_OK;
}

static fx_status fxi_rb_list_links(fxi_rb_pass *pass, fx_error *error) {
    fx_rbd *rbd = pass->rbd;
    for (pass->block_count = 1; pass->body_count / pass->block_count >= 2 * FXI_RB_BLOCK;)
        pass->block_count *= 2;
    pass->block = pass->body_count / pass->block_count + 1;
    FXI_TRY(fxi_rb_open_schedule(pass, &rbd->touch_order, rbd->touch_count, error));
    FXI_TRY(fxi_rb_open_schedule(pass, &rbd->joint_order, rbd->joint_count, error));
    pass->bouncing = false;
    pass->reporting = 0;
    for (size_t t = 0; t < rbd->touch_count; t++) {
        const fxi_rb_touch *touch = fxi_rb_touches(rbd) + t;
        fxi_rb_link *link = fxi_rb_add_link(pass, &rbd->touch_order, touch->a, touch->b, t);
        if (!link) continue;
        const fxi_rb_mover *a = pass->movers + link->seats[0], *b = pass->movers + link->seats[1];
        pass->bouncing |= a->restitution + b->restitution > 0;
        pass->reporting += (a->flags | b->flags) & FXI_RB_REPORTS && rbd->on_contact;
        if (touch->b & FXI_RB_COLLIDER) FXI_TRY(fxi_rb_seat_spot(pass, touch, link, error));
    }
    for (size_t j = 0; j < rbd->joint_count; j++)
        fxi_rb_add_link(pass, &rbd->joint_order, fxi_rb_joints(rbd)[j].bodies[0],
                        fxi_rb_joints(rbd)[j].bodies[1], j);
    return FX_OK;
}

typedef void fxi_rb_task_function(const fxi_rb_pass *pass, const void *job, uint32_t task, int worker);

typedef struct fxi_rb_level {
    const fxi_rb_pass *pass;
    fxi_rb_task_function *function;
    const void *job;
    uint32_t first;
} fxi_rb_level;

static void fxi_rb_run_task(void *user, size_t index, int worker) {
    const fxi_rb_level *level = (const fxi_rb_level *)user;
    level->function(level->pass, level->job, level->first + (uint32_t)index, worker);
}

static void fxi_rb_each_task(const fxi_rb_pass *pass, fxi_rb_task_function *function, const void *job) {
    for (fxi_rb_level level = {pass, function, job, 1}; level.first <= pass->block_count; level.first *= 2)
        fx_parallel_for(&pass->rbd->desc.host, level.first, fxi_rb_run_task, &level);
}

/* Gives each link the first colour that neither body has, and puts them back in order of colour. */
static void fxi_rb_colour_task(const fxi_rb_pass *pass, const void *job, uint32_t index, int worker) {
    fxi_rb_task *task = fxi_rb_tasks((const fxi_rb_schedule *)job) + index;
    fxi_rb_link *first = (fxi_rb_link *)pass->rbd->arena.data + task->first_link,
                *end = first + task->link_count;
    uint64_t *taken = (uint64_t *)pass->rbd->keys.data;
    uint32_t places[FXI_RB_COLOURS] = {0};
    (void)worker;
    for (fxi_rb_link *link = first; link < end; link++) {
        uint64_t unused = 0, *a = &unused, *b = &unused;
        if (pass->movers[link->seats[0]].flags & FXI_RB_SOLVED) a = taken + link->seats[0];
        if (pass->movers[link->seats[1]].flags & FXI_RB_SOLVED) b = taken + link->seats[1];
        const uint64_t vacant = ~(*a | *b) | 1ull << (FXI_RB_COLOURS - 1);
        link->place = (uint32_t)((uint32_t)vacant ? fxi_lowest_bit((uint32_t)vacant)
                                                  : 32 + fxi_lowest_bit((uint32_t)(vacant >> 32)));
        *a |= 1ull << link->place;
        *b |= 1ull << link->place;
        places[link->place]++;
    }
    for (uint32_t colour = 0, place = task->first_link; colour < FXI_RB_COLOURS; colour++) {
        const uint32_t count = places[colour];
        task->batch_count += colour + 1 < FXI_RB_COLOURS ? (count + FXI_LANES - 1) / FXI_LANES : count;
        places[colour] = place;
        place += count;
    }
    for (const fxi_rb_link *link = first; link < end; link++) {
        fxi_rb_links((const fxi_rb_schedule *)job)[places[link->place]++] = *link;
        for (int side = 0; side < 2; side++)
            if (pass->movers[link->seats[side]].flags & FXI_RB_SOLVED) taken[link->seats[side]] = 0;
    }
}

/* Its scratch is the arena and the sorting keys. */
static fx_status fxi_rb_plan(const fxi_rb_pass *pass, fxi_rb_schedule *schedule, fx_error *error) {
    fx_rbd *rbd = pass->rbd;
    fxi_rb_task *tasks = fxi_rb_tasks(schedule);
    schedule->batch_count = 0;
    if (!schedule->link_count) return FX_OK;
    FXI_TRY(
        fxi_rb_reserve_anew(&rbd->desc.host, &rbd->arena, schedule->link_count, sizeof(fxi_rb_link), error));
    for (uint32_t t = 1, end = 0; t < 2 * pass->block_count; t++)
        tasks[t].first_link = end += tasks[t].link_count;
    for (const fxi_rb_link *link = fxi_rb_links(schedule) + schedule->link_count;
         link > fxi_rb_links(schedule);) {
        link--;
        ((fxi_rb_link *)rbd->arena.data)[--tasks[link->place].first_link] = *link;
    }
    memset(rbd->keys.data, 0, pass->body_count * sizeof(uint64_t));
    fxi_rb_each_task(pass, fxi_rb_colour_task, schedule);
    for (uint32_t t = 1; t < 2 * pass->block_count; t++) {
        tasks[t].first_batch = (uint32_t)schedule->batch_count;
        schedule->batch_count += tasks[t].batch_count;
    }
    return FX_OK;
}

/* ---- Bodies in lanes ---- */

/* A mover's inverse mass and inertia. */
typedef struct fxi_rb_heft {
    fxi_wide3 diagonal, products;
    fxi_wide inverse_mass;
} fxi_rb_heft;

/* One end of a batch. Hefts are fetched for each use: kept in the batches, they would be a quarter of those. */
typedef struct fxi_rb_states {
    fxi_wide3 velocity, spin, shift, turn;
    fxi_rb_heft heft;
} fxi_rb_states;

/* The links of the batch that starts at *first, which moves on to the next. Returns their number. Lanes past
   that repeat the first, and so write just what it does. */
FXI_KERNEL uint32_t fxi_rb_take_links(const fxi_rb_schedule *schedule, const fxi_rb_task *task,
                                      uint32_t *first, fxi_rb_index *items, fxi_rb_index *seats) {
    const fxi_rb_link *links = fxi_rb_links(schedule) + *first;
    const uint32_t left = task->first_link + task->link_count - *first;
    uint32_t count = links->place + 1 == FXI_RB_COLOURS ? 1 : left < FXI_LANES ? left : FXI_LANES;
    while (links[count - 1].place != links->place) count--;
    for (uint32_t l = 0; l < FXI_LANES; l++) {
        const fxi_rb_link *link = links + (l < count ? l : 0);
        items->of[l] = link->item;
        if (seats) seats[0].of[l] = link->seats[0], seats[1].of[l] = link->seats[1];
    }
    *first += count;
    return count;
}

FXI_KERNEL fxi_rb_heft fxi_rb_load_heft(const fxi_rb_pass *pass, const fxi_rb_index *seats) {
    const fxi_rb_quad first = FXI_RB_GATHER(pass->movers, diagonal, seats);
    const fxi_rb_heft heft = {first.v, FXI_RB_GATHER(pass->movers, products, seats).v, first.w};
    return heft;
}

/* sum + inverse inertia times v */
FXI_KERNEL fxi_wide3 fxi_rb_add_turn(fxi_wide3 sum, const fxi_rb_heft *heft, fxi_wide3 v) {
    const fxi_wide3 p = heft->products;
    sum = fxi_w3_madd(fxi_w3_madd(sum, heft->diagonal, v), fxi_w3(p.z, p.x, p.y), fxi_w3(v.y, v.z, v.x));
    return fxi_w3_madd(sum, fxi_w3(p.y, p.z, p.x), fxi_w3(v.z, v.x, v.y));
}

FXI_KERNEL fxi_wide3 fxi_rb_turn_of(const fxi_rb_heft *heft, fxi_wide3 v) {
    return fxi_rb_add_turn(fxi_rb_zero3(), heft, v);
}

/* sum + a x b */
FXI_KERNEL fxi_wide3 fxi_rb_add_cross(fxi_wide3 sum, fxi_wide3 a, fxi_wide3 b) {
    return fxi_w3(fxi_rb_msub(fxi_madd(sum.x, a.y, b.z), a.z, b.y),
                  fxi_rb_msub(fxi_madd(sum.y, a.z, b.x), a.x, b.z),
                  fxi_rb_msub(fxi_madd(sum.z, a.x, b.y), a.y, b.x));
}

FXI_KERNEL fxi_wide3 fxi_rb_neg3(fxi_wide3 a) {
    return fxi_w3(fxi_rb_neg(a.x), fxi_rb_neg(a.y), fxi_rb_neg(a.z));
}

FXI_KERNEL fxi_rb_states fxi_rb_load_states(const fxi_rb_pass *pass, const fxi_rb_index *seats) {
    const fxi_rb_quad a = FXI_RB_GATHER(pass->states, velocity, seats),
                      b = FXI_RB_GATHER(pass->states, spin.y, seats);
    const fxi_rb_quad c = FXI_RB_GATHER(pass->states, shift.z, seats);
    const fxi_rb_states states = {
        a.v, {a.w, b.v.x, b.v.y}, {b.v.z, b.w, c.v.x}, {c.v.y, c.v.z, c.w}, fxi_rb_load_heft(pass, seats)};
    return states;
}

FXI_KERNEL void fxi_rb_store_states(const fxi_rb_pass *pass, const fxi_rb_index *own, uint32_t spare,
                                    const fxi_rb_states *states) {
    const fxi_ints elsewhere = fxi_int_splat((int32_t)spare);
    fxi_ints seats;
    fxi_rb_index index;
    memcpy(&seats, own, sizeof seats);
    seats = fxi_xor(elsewhere, fxi_and(fxi_positive(states->heft.inverse_mass), fxi_xor(seats, elsewhere)));
    memcpy(&index, &seats, sizeof index);
    FXI_RB_SCATTER(pass->states, velocity, &index, states->velocity, states->spin.x);
    FXI_RB_SCATTER(pass->states, spin.y, &index, fxi_w3(states->spin.y, states->spin.z, states->shift.x),
                   states->shift.y);
}

/* An impulse on b, and its moments about each centre; a gets the opposite. */
typedef struct fxi_rb_impulse {
    fxi_wide3 linear, moments[2];
} fxi_rb_impulse;

FXI_KERNEL fxi_rb_impulse fxi_rb_impulse_at(const fxi_wide3 *arms, fxi_wide3 linear, fxi_wide3 angular) {
    const fxi_rb_impulse impulse = {
        linear, {fxi_rb_add_cross(angular, arms[0], linear), fxi_rb_add_cross(angular, arms[1], linear)}};
    return impulse;
}

FXI_KERNEL void fxi_rb_apply(fxi_rb_impulse impulse, fxi_rb_states *a, fxi_rb_states *b) {
    a->velocity = fxi_w3_along(a->velocity, impulse.linear, fxi_rb_neg(a->heft.inverse_mass));
    b->velocity = fxi_w3_along(b->velocity, impulse.linear, b->heft.inverse_mass);
    a->spin = fxi_w3_sub(a->spin, fxi_rb_turn_of(&a->heft, impulse.moments[0]));
    b->spin = fxi_rb_add_turn(b->spin, &b->heft, impulse.moments[1]);
}

typedef enum fxi_rb_stage { FXI_RB_WARM, FXI_RB_PUSH, FXI_RB_RELAX } fxi_rb_stage;

/* For one that swings through `angle` radians in the longest substep. */
static fxi_rb_softness fxi_rb_soften(const fxi_rb_pass *pass, float angle, float damping_ratio) {
    const float omega = angle * (float)pass->rbd->desc.substeps / pass->rbd->desc.max_step,
                sum = 2 * damping_ratio + pass->h * omega;
    const fxi_rb_softness softness = {omega / sum, 1 / (1 + pass->h * omega * sum)};
    return softness;
}

/* ---- Contacts ---- */

#define FXI_RB_CONTACT_ANGLE 0.785f /* a period of eight substeps; against what cannot move, of four */
#define FXI_RB_CONTACT_DAMPING 10
#define FXI_RB_HARDEST 0.7f /* k h^2 / m, of any spring that is solved as one */

/* Touches, each seen from the middle of its points. Along the normal a pair has just three speeds: at the middle, and
   its slopes along the two tangents. So the points are solved in those, and the bodies are changed once for all. */
typedef struct fxi_rb_contacts {
    fxi_rb_index seats[2];
    fxi_wide3 normal, tangent, arms[2];
    fxi_wide x[4], y[4], gaps[4]; /* m */
    fxi_wide loads[4];            /* N s */
    fxi_wide3 response,
        slopes;         /* the symmetric matrix from impulses to those speeds: its first row; xx, xy, yy */
    fxi_wide3 rub_mass; /* kg, in the tangents: xx, xy, yy */
    fxi_wide twist_mass, lever; /* kg m^2; and m, at which the load resists twisting */
    fxi_wide3 rub;              /* N s along the tangents, and N m s about the normal */
    fxi_wide friction, rate, give;
    fxi_wide push_limit; /* m/s; FX_FAR for a soft surface */
    fxi_wide impulse;    /* N s, over the substeps so far */
} fxi_rb_contacts;

/* Any unit vector at right angles to a unit normal (Duff et al. 2017). */
FXI_KERNEL fxi_wide3 fxi_rb_tangent(fxi_wide3 n) {
    const fxi_wide sign = fxi_rb_sign(n.z), scaled = fxi_div(fxi_mul(sign, n.x), fxi_add(sign, n.z));
    return fxi_w3(fxi_rb_msub(fxi_splat(1), scaled, n.x), fxi_rb_neg(fxi_mul(scaled, n.y)),
                  fxi_rb_neg(fxi_mul(sign, n.x)));
}

/* The middle is that of the points which are about as deep as the deepest. */
FXI_KERNEL void fxi_rb_lay_out_points(const fxi_rb_pass *pass, const fxi_rb_index *items, fxi_wide3 between,
                                      fxi_wide size, fxi_rb_contacts *c) {
    const fxi_rb_touch *touches = fxi_rb_touches(pass->rbd);
    const fxi_wide3 bitangent = fxi_cross(c->normal, c->tangent);
    fxi_rb_quad points[4];
    fxi_wide weights[4], deepest = fxi_splat(FX_FAR), total = fxi_zero();
    FXI_RB_UNROLLED(int p = 0; p < 4; p++) {
        points[p] = FXI_RB_GATHER(touches, points[p], items);
        deepest = fxi_min(deepest, c->gaps[p] = points[p].w);
    }
    const fxi_wide fade = fxi_rb_inverse(fxi_scale(size, FXI_RB_MARGIN));
    fxi_wide3 middle = fxi_rb_zero3();
    FXI_RB_UNROLLED(int p = 0; p < 4; p++) {
        weights[p] = fxi_max(fxi_rb_msub(fxi_splat(1), fxi_sub(points[p].w, deepest), fade), fxi_zero());
        middle = fxi_w3_along(middle, points[p].v, weights[p]);
        total = fxi_add(total, weights[p]);
    }
    const fxi_wide share = fxi_rb_inverse(total);
    c->arms[0] = fxi_w3_scale(middle, share);
    c->arms[1] = fxi_w3_along(fxi_w3_sub(c->arms[0], between), c->normal, deepest);
    c->lever = fxi_zero();
    FXI_RB_UNROLLED(int p = 0; p < 4; p++) {
        const fxi_wide3 offset = fxi_w3_sub(points[p].v, c->arms[0]);
        const fxi_wide x = c->x[p] = fxi_dot(offset, c->tangent), y = c->y[p] = fxi_dot(offset, bitangent);
        c->lever = fxi_madd(c->lever, fxi_mul(weights[p], share), fxi_sqrt(fxi_madd(fxi_mul(x, x), y, y)));
    }
}

FXI_KERNEL void fxi_rb_weigh_contacts(const fxi_rb_heft *hefts, fxi_rb_contacts *c) {
    const fxi_wide3 n = c->normal, t = c->tangent, u = fxi_cross(n, t);
    const fxi_wide linear = fxi_add(hefts[0].inverse_mass, hefts[1].inverse_mass);
    fxi_wide3 response = fxi_w3(linear, fxi_zero(), fxi_zero()), rub = fxi_w3(linear, fxi_zero(), linear);
    FXI_RB_UNROLLED(int side = 0; side < 2; side++) {
        const fxi_wide3 about_n = fxi_cross(c->arms[side], n), about_t = fxi_cross(c->arms[side], t),
                        about_u = fxi_cross(c->arms[side], u);
        const fxi_wide3 turn_n = fxi_rb_turn_of(hefts + side, about_n),
                        turn_t = fxi_rb_turn_of(hefts + side, about_t);
        response = fxi_w3_add(
            response, fxi_w3(fxi_dot(turn_n, about_n), fxi_rb_neg(fxi_dot(turn_n, u)), fxi_dot(turn_n, t)));
        rub = fxi_w3_add(rub, fxi_w3(fxi_dot(turn_t, about_t), fxi_dot(turn_t, about_u),
                                     fxi_dot(fxi_rb_turn_of(hefts + side, about_u), about_u)));
    }
    const fxi_rb_heft both = {fxi_w3_add(hefts[0].diagonal, hefts[1].diagonal),
                              fxi_w3_add(hefts[0].products, hefts[1].products), linear};
    const fxi_wide3 turn_u = fxi_rb_turn_of(&both, u);
    c->response = response;
    c->slopes =
        fxi_w3(fxi_dot(turn_u, u), fxi_rb_neg(fxi_dot(turn_u, t)), fxi_dot(fxi_rb_turn_of(&both, t), t));
    const fxi_wide diagonal = fxi_mul(rub.x, rub.z);
    const fxi_wide inverse =
        fxi_rb_inverse(fxi_max(fxi_rb_msub(diagonal, rub.y, rub.y), fxi_scale(diagonal, 1e-5f)));
    c->rub_mass = fxi_w3_scale(fxi_w3(rub.z, fxi_rb_neg(rub.y), rub.x), inverse);
    c->twist_mass = fxi_rb_inverse(fxi_dot(fxi_rb_turn_of(&both, n), n));
}

/* The three speeds that a unit impulse at a point gives. */
FXI_KERNEL fxi_wide3 fxi_rb_response_to(const fxi_rb_contacts *c, int p) {
    const fxi_wide3 along_x = fxi_w3(c->response.y, c->slopes.x, c->slopes.y),
                    along_y = fxi_w3(c->response.z, c->slopes.y, c->slopes.z);
    return fxi_w3_along(fxi_w3_along(c->response, along_x, c->x[p]), along_y, c->y[p]);
}

FXI_KERNEL fxi_wide fxi_rb_at_point(const fxi_rb_contacts *c, int p, fxi_wide3 speeds) {
    return fxi_madd(fxi_madd(speeds.x, speeds.y, c->x[p]), speeds.z, c->y[p]);
}

/* A soft surface is a real spring, shared among the points that bear on it. */
FXI_KERNEL void fxi_rb_soften_contacts(const fxi_rb_pass *pass, const fxi_rb_heft *hefts, fxi_wide size,
                                       fxi_rb_contacts *c) {
    const fxi_rb_quad a = FXI_RB_GATHER(pass->movers, compliance, &c->seats[0]),
                      b = FXI_RB_GATHER(pass->movers, compliance, &c->seats[1]);
    const fxi_wide compliance = fxi_add(a.v.x, b.v.x), inverse_a = hefts[0].inverse_mass,
                   inverse_b = hefts[1].inverse_mass;
    const fxi_ints both_move = fxi_positive(fxi_min(inverse_a, inverse_b));
    c->rate = fxi_select(both_move, fxi_splat(pass->between_bodies.rate), fxi_splat(pass->on_scenery.rate));
    c->give = fxi_select(both_move, fxi_splat(pass->between_bodies.give), fxi_splat(pass->on_scenery.give));
    c->push_limit = fxi_sqrt(fxi_scale(size, 40)); /* a fall from its own height */
    if (!fxi_any(fxi_positive(compliance))) return;
    fxi_wide mass = fxi_zero();
    FXI_RB_UNROLLED(int p = 0; p < 4; p++) {
        const fxi_ints bears = fxi_less(
            c->gaps[p], fxi_madd(fxi_max(c->gaps[0], fxi_zero()), size, fxi_splat(FXI_RB_MARGIN / 4)));
        mass =
            fxi_add(mass, fxi_where(bears, fxi_rb_inverse(fxi_rb_at_point(c, p, fxi_rb_response_to(c, p)))));
    }
    const fxi_wide stiffness = fxi_rb_inverse(compliance),
                   ratio = fxi_mul(fxi_madd(fxi_mul(a.v.x, a.v.y), b.v.x, b.v.y), stiffness);
    const fxi_wide damping =
        fxi_mul(fxi_scale(ratio, 2), fxi_sqrt(fxi_div(stiffness, fxi_add(inverse_a, inverse_b))));
    const fxi_wide sum = fxi_madd(damping, stiffness, fxi_splat(pass->h));
    /* One that is stiffer than the substeps can follow is hard. */
    const fxi_ints soft = fxi_and(fxi_positive(compliance), fxi_less(fxi_scale(stiffness, pass->h * pass->h),
                                                                     fxi_scale(mass, FXI_RB_HARDEST)));
    c->rate = fxi_select(soft, fxi_div(stiffness, sum), c->rate);
    c->give = fxi_select(soft, fxi_div(mass, fxi_madd(mass, sum, fxi_splat(pass->h))), c->give);
    c->push_limit = fxi_select(soft, fxi_splat(FX_FAR), c->push_limit);
}

FXI_KERNEL void fxi_rb_prepare_contacts(const fxi_rb_pass *pass, const fxi_rb_index *items,
                                        fxi_rb_contacts *c) {
    const fxi_rb_touch *touches = fxi_rb_touches(pass->rbd);
    const fxi_rb_quad a = FXI_RB_GATHER(pass->movers, centre, &c->seats[0]),
                      b = FXI_RB_GATHER(pass->movers, centre, &c->seats[1]);
    const fxi_wide size = fxi_min(a.w, b.w), carried = fxi_splat(pass->carried);
    const fxi_rb_heft hefts[2] = {fxi_rb_load_heft(pass, c->seats), fxi_rb_load_heft(pass, c->seats + 1)};
    c->friction = fxi_mul(FXI_RB_GATHER(pass->movers, products, c->seats).w,
                          FXI_RB_GATHER(pass->movers, products, c->seats + 1).w);
    c->normal = FXI_RB_GATHER(touches, normal, items).v;
    c->tangent = fxi_rb_tangent(c->normal);
    fxi_rb_lay_out_points(pass, items, fxi_w3_sub(b.v, a.v), size, c);
    fxi_rb_weigh_contacts(hefts, c);
    fxi_rb_soften_contacts(pass, hefts, size, c);
    const fxi_rb_quad loads = FXI_RB_GATHER(touches, loads, items), rub = FXI_RB_GATHER(touches, rub, items);
    c->loads[0] = fxi_mul(loads.v.x, carried), c->loads[1] = fxi_mul(loads.v.y, carried);
    c->loads[2] = fxi_mul(loads.v.z, carried), c->loads[3] = fxi_mul(loads.w, carried);
    c->rub = fxi_w3_scale(
        fxi_w3(fxi_dot(rub.v, c->tangent), fxi_dot(rub.v, fxi_cross(c->normal, c->tangent)), rub.w), carried);
    c->impulse = fxi_zero();
}

/* Of b over a at the middle: a velocity from velocities, or a shift from shifts. */
FXI_KERNEL fxi_wide3 fxi_rb_relative(const fxi_rb_contacts *c, fxi_wide3 linear_a, fxi_wide3 angular_a,
                                     fxi_wide3 linear_b, fxi_wide3 angular_b) {
    return fxi_rb_add_cross(fxi_rb_add_cross(fxi_w3_sub(linear_b, linear_a), angular_b, c->arms[1]),
                            c->arms[0], angular_a);
}

/* The same along the normal, with its two slopes. */
FXI_KERNEL fxi_wide3 fxi_rb_parting_speeds(const fxi_rb_contacts *c, fxi_wide3 bitangent, fxi_wide3 linear,
                                           fxi_wide3 angular) {
    return fxi_w3(fxi_dot(linear, c->normal), fxi_rb_neg(fxi_dot(angular, bitangent)),
                  fxi_dot(angular, c->tangent));
}

/* `pressed` is an impulse along the normal, and its moments in x and y. */
FXI_KERNEL fxi_rb_impulse fxi_rb_pressing(const fxi_rb_contacts *c, fxi_wide3 bitangent, fxi_wide3 pressed) {
    const fxi_wide3 angular =
        fxi_w3_along(fxi_w3_scale(c->tangent, pressed.z), bitangent, fxi_rb_neg(pressed.y));
    return fxi_rb_impulse_at(c->arms, fxi_w3_scale(c->normal, pressed.x), angular);
}

FXI_KERNEL fxi_rb_impulse fxi_rb_rubbing(const fxi_rb_contacts *c, fxi_wide3 bitangent, fxi_wide3 rub) {
    return fxi_rb_impulse_at(c->arms, fxi_w3_along(fxi_w3_scale(c->tangent, rub.x), bitangent, rub.y),
                             fxi_w3_scale(c->normal, rub.z));
}

FXI_KERNEL fxi_wide3 fxi_rb_add_load(const fxi_rb_contacts *c, int p, fxi_wide3 pressed, fxi_wide load) {
    return fxi_w3(fxi_add(pressed.x, load), fxi_madd(pressed.y, load, c->x[p]),
                  fxi_madd(pressed.z, load, c->y[p]));
}

/* Returns what it has added to the loads. The points go there and back, so that none is favoured. */
FXI_KERNEL fxi_wide3 fxi_rb_solve_points(const fxi_rb_pass *pass, fxi_rb_contacts *c, fxi_rb_stage stage,
                                         fxi_wide3 speeds, fxi_wide3 shifts) {
    const fxi_ints soft = fxi_less(fxi_splat(FX_FAR / 2), c->push_limit);
    fxi_wide3 responses[4], pressed = fxi_rb_zero3();
    fxi_wide biases[4], masses[4], keeps[4], loads[4];
    FXI_RB_UNROLLED(int p = 0; p < 4; p++) {
        const fxi_wide gap = fxi_add(c->gaps[p], fxi_rb_at_point(c, p, shifts)),
                       closing = fxi_scale(fxi_max(gap, fxi_zero()), 1 / pass->h);
        responses[p] = fxi_rb_response_to(c, p);
        const fxi_wide mass = fxi_rb_inverse(fxi_rb_at_point(c, p, responses[p]));
        if (stage == FXI_RB_PUSH) {
            keeps[p] = fxi_sub(fxi_splat(1), fxi_where(fxi_or(soft, fxi_less(gap, fxi_zero())), c->give));
            biases[p] = fxi_add(
                closing, fxi_max(fxi_mul(c->rate, fxi_min(gap, fxi_zero())), fxi_rb_neg(c->push_limit)));
            masses[p] = fxi_mul(mass, keeps[p]);
        } else {
            keeps[p] = fxi_splat(1);
            biases[p] = closing;
            masses[p] = fxi_select(soft, fxi_zero(), mass);
        }
        loads[p] = c->loads[p];
    }
    FXI_RB_UNROLLED(int turn = 0; turn < 7; turn++) {
        const int p = turn < 4 ? turn : 6 - turn;
        const fxi_wide load = fxi_max(fxi_rb_msub(fxi_mul(loads[p], keeps[p]), masses[p],
                                                  fxi_add(fxi_rb_at_point(c, p, speeds), biases[p])),
                                      fxi_zero());
        speeds = fxi_w3_along(speeds, responses[p], fxi_sub(load, loads[p]));
        loads[p] = load;
    }
    FXI_RB_UNROLLED(int p = 0; p < 4; p++) {
        pressed = fxi_rb_add_load(c, p, pressed, fxi_sub(loads[p], c->loads[p]));
        c->loads[p] = loads[p];
    }
    return pressed;
}

/* Coulomb's law at the middle, for sliding and for twisting. Returns what it has added. */
FXI_KERNEL fxi_wide3 fxi_rb_solve_friction(fxi_rb_contacts *c, fxi_wide load, fxi_wide3 slip) {
    const fxi_wide most = fxi_mul(c->friction, load), most_twist = fxi_mul(most, c->lever);
    const fxi_wide x = fxi_rb_msub(fxi_rb_msub(c->rub.x, c->rub_mass.x, slip.x), c->rub_mass.y, slip.y);
    const fxi_wide y = fxi_rb_msub(fxi_rb_msub(c->rub.y, c->rub_mass.y, slip.x), c->rub_mass.z, slip.y);
    const fxi_wide scale =
        fxi_div(most, fxi_max(fxi_sqrt(fxi_madd(fxi_mul(x, x), y, y)), fxi_offset(most, 1e-30f)));
    const fxi_wide twist =
        fxi_min(fxi_max(fxi_rb_msub(c->rub.z, c->twist_mass, slip.z), fxi_rb_neg(most_twist)), most_twist);
    const fxi_wide3 had = c->rub;
    c->rub = fxi_w3(fxi_mul(x, scale), fxi_mul(y, scale), twist);
    return fxi_w3_sub(c->rub, had);
}

FXI_KERNEL void fxi_rb_solve_contacts(const fxi_rb_pass *pass, fxi_rb_contacts *c, fxi_rb_stage stage,
                                      uint32_t spare) {
    fxi_rb_states a = fxi_rb_load_states(pass, &c->seats[0]), b = fxi_rb_load_states(pass, &c->seats[1]);
    const fxi_wide3 bitangent = fxi_cross(c->normal, c->tangent);
    fxi_wide3 pressed = fxi_rb_zero3(), rub = c->rub;
    if (stage == FXI_RB_WARM) {
        FXI_RB_UNROLLED(int p = 0; p < 4; p++) pressed = fxi_rb_add_load(c, p, pressed, c->loads[p]);
    } else {
        const fxi_wide3 speeds =
            fxi_rb_parting_speeds(c, bitangent, fxi_rb_relative(c, a.velocity, a.spin, b.velocity, b.spin),
                                  fxi_w3_sub(b.spin, a.spin));
        const fxi_wide3 shifts = fxi_rb_parting_speeds(
            c, bitangent, fxi_rb_relative(c, a.shift, a.turn, b.shift, b.turn), fxi_w3_sub(b.turn, a.turn));
        pressed = fxi_rb_solve_points(pass, c, stage, speeds, shifts);
    }
    fxi_rb_apply(fxi_rb_pressing(c, bitangent, pressed), &a, &b);
    if (stage != FXI_RB_WARM) {
        const fxi_wide load = fxi_add(fxi_add(c->loads[0], c->loads[1]), fxi_add(c->loads[2], c->loads[3]));
        const fxi_wide3 slip = fxi_rb_relative(c, a.velocity, a.spin, b.velocity, b.spin);
        rub = fxi_rb_solve_friction(c, load,
                                    fxi_w3(fxi_dot(slip, c->tangent), fxi_dot(slip, bitangent),
                                           fxi_dot(fxi_w3_sub(b.spin, a.spin), c->normal)));
        if (stage == FXI_RB_RELAX) c->impulse = fxi_add(c->impulse, load);
    }
    fxi_rb_apply(fxi_rb_rubbing(c, bitangent, rub), &a, &b);
    fxi_rb_store_states(pass, &c->seats[0], spare, &a);
    fxi_rb_store_states(pass, &c->seats[1], spare, &b);
}

/* NaN becomes 0, so that it is not handed on from pass to pass. */
FXI_KERNEL fxi_wide fxi_rb_tame(fxi_wide a) {
    return fxi_where(fxi_less(fxi_abs(a), fxi_splat(FX_FAR)), a);
}

FXI_KERNEL fxi_wide3 fxi_rb_tame3(fxi_wide3 a) {
    return fxi_w3(fxi_rb_tame(a.x), fxi_rb_tame(a.y), fxi_rb_tame(a.z));
}

/* Hands a batch's impulses back to its touches, whose allowances shrink. Returns their worst overlap. */
FXI_KERNEL float fxi_rb_keep_contacts(const fxi_rb_pass *pass, const fxi_rb_index *items, uint32_t count,
                                      const fxi_rb_contacts *c) {
    fxi_rb_touch *touches = fxi_rb_touches(pass->rbd);
    const fxi_wide3 rub =
        fxi_w3_along(fxi_w3_scale(c->tangent, c->rub.x), fxi_cross(c->normal, c->tangent), c->rub.y);
    const fxi_wide gaps = fxi_min(fxi_min(c->gaps[0], c->gaps[1]), fxi_min(c->gaps[2], c->gaps[3])),
                   impulses = fxi_rb_tame(c->impulse);
    FXI_RB_SCATTER(touches, loads, items, fxi_rb_tame3(fxi_w3(c->loads[0], c->loads[1], c->loads[2])),
                   fxi_rb_tame(c->loads[3]));
    FXI_RB_SCATTER(touches, rub, items, fxi_rb_tame3(rub), fxi_rb_tame(c->rub.z));
    float deepest = 0;
    for (uint32_t l = 0; l < count; l++) {
        fxi_rb_touch *touch = touches + items->of[l];
        touch->parts = (touch->parts & ~FXI_RB_PRESSED) | (touch->impulse > 0 ? FXI_RB_PRESSED : 0);
        touch->impulse = FXI_LANE(impulses, l);
        deepest = fx_maxf(deepest, touch->allowance - FXI_LANE(gaps, l));
        if (touch->allowance == 0) continue;
        const float size =
            fx_minf(pass->movers[c->seats[0].of[l]].size, pass->movers[c->seats[1].of[l]].size);
        const float lost =
            (touch->allowance + FXI_RB_MARGIN * size) * pass->dt / pass->rbd->desc.parting_time;
        touch->allowance = fx_maxf(touch->allowance - lost, 0);
    }
    return deepest;
}

/* ---- Joints ---- */

#define FXI_RB_JOINT_ANGLE 1.57f /* a period of four substeps */
#define FXI_RB_JOINT_DAMPING 2

/* These two hold a joint's rows in the order in which it stores them. */
enum {
    FXI_RB_STIFFNESS,
    FXI_RB_DAMPING = 6,
    FXI_RB_REST = 12,
    FXI_RB_SPRING_IMPULSE = 18,
    FXI_RB_ROW_VALUES = 24
};
enum { FXI_RB_YIELD, FXI_RB_LOWER = 6, FXI_RB_UPPER = 12, FXI_RB_LIMIT_IMPULSE = 18 };

typedef struct fxi_rb_springs {
    fxi_rb_index seats[2];
    fxi_rb_quad frames[2];      /* rotations, as the pass begins */
    fxi_wide3 arms[2], between; /* m from each centre to its frame, and from a's centre to b's */
    fxi_wide values[FXI_RB_ROW_VALUES];
    fxi_rb_impulse applied; /* the sum of its rows' impulses, as they pointed when it was last solved */
    fxi_rb_index flags;     /* the first is all of its joints' together */
} fxi_rb_springs;

/* What plain springs do without, and so never touch. */
typedef struct fxi_rb_limits {
    fxi_wide values[FXI_RB_ROW_VALUES];
    fxi_wide strengths[2]; /* N s and N m s in a substep */
    fxi_wide whole;        /* 1, or 0 once it has broken */
} fxi_rb_limits;

FXI_KERNEL fxi_rb_quad fxi_rb_product(fxi_rb_quad a, fxi_rb_quad b) {
    const fxi_rb_quad q = {fxi_rb_add_cross(fxi_w3_along(fxi_w3_scale(a.v, b.w), b.v, a.w), a.v, b.v),
                           fxi_sub(fxi_mul(a.w, b.w), fxi_dot(a.v, b.v))};
    return q;
}

FXI_KERNEL fxi_wide3 fxi_rb_rotate(fxi_rb_quad q, fxi_wide3 v) {
    const fxi_wide3 twice = fxi_cross(q.v, fxi_w3_add(v, v));
    return fxi_rb_add_cross(fxi_w3_along(v, twice, q.w), q.v, twice);
}

/* As fx_quat_from_turn, from a series for the tangent of a quarter of the angle. It is always of unit length. */
FXI_KERNEL fxi_rb_quad fxi_rb_rotation(fxi_wide3 turn) {
    const fxi_wide angle2 = fxi_min(fxi_dot(turn, turn), fxi_splat(1e6f));
    const fxi_wide ratio =
        fxi_madd(fxi_splat(0.25f), angle2, fxi_madd(fxi_splat(1.0f / 192), angle2, fxi_splat(1.0f / 7680)));
    const fxi_wide scale = fxi_div(fxi_splat(2), fxi_madd(fxi_splat(1), fxi_mul(ratio, ratio), angle2));
    const fxi_rb_quad q = {fxi_w3_scale(turn, fxi_mul(ratio, scale)), fxi_offset(scale, -1)};
    return q;
}

/* 4 atan(t) / t, from its continued fraction, for t^2 up to 1. */
FXI_KERNEL fxi_wide fxi_rb_arc(fxi_wide t2) {
    return fxi_div(fxi_madd(fxi_splat(3780), t2, fxi_madd(fxi_splat(2940), t2, fxi_splat(256))),
                   fxi_madd(fxi_splat(945), t2, fxi_madd(fxi_splat(1050), t2, fxi_splat(225))));
}

/* As fxi_rb_twist_and_swing. */
FXI_KERNEL void fxi_rb_measure_turn(fxi_rb_quad q, fxi_wide *angles) {
    const fxi_wide cosine = fxi_sqrt(fxi_madd(fxi_madd(fxi_splat(1e-12f), q.w, q.w), q.v.x, q.v.x));
    const fxi_wide t = fxi_div(fxi_mul(q.v.x, fxi_rb_sign(q.w)), fxi_add(fxi_abs(q.w), cosine));
    const fxi_wide inverse = fxi_div(fxi_splat(1), fxi_madd(cosine, cosine, cosine));
    const fxi_wide scale =
        fxi_mul(fxi_rb_arc(fxi_mul(fxi_rb_msub(cosine, cosine, cosine), inverse)), inverse);
    angles[0] = fxi_mul(t, fxi_rb_arc(fxi_mul(t, t)));
    angles[1] = fxi_mul(scale, fxi_rb_msub(fxi_mul(q.w, q.v.y), q.v.x, q.v.z));
    angles[2] = fxi_mul(scale, fxi_madd(fxi_mul(q.w, q.v.z), q.v.x, q.v.y));
}

/* A batch of joints where their bodies are now. They are measured anew in every substep, or a taut sheet would shake. */
typedef struct fxi_rb_rows {
    fxi_wide3 arms[2], axes[6];
    fxi_wide positions[6]; /* m or rad */
} fxi_rb_rows;

FXI_KERNEL void fxi_rb_measure_rows(const fxi_rb_springs *s, const fxi_rb_states *a, const fxi_rb_states *b,
                                    fxi_rb_rows *rows) {
    const fxi_rb_quad turn_a = fxi_rb_rotation(a->turn), turn_b = fxi_rb_rotation(b->turn);
    const fxi_rb_quad frame = fxi_rb_product(turn_a, s->frames[0]),
                      other = fxi_rb_product(turn_b, s->frames[1]);
    rows->arms[1] = fxi_rb_rotate(turn_b, s->arms[1]);
    rows->arms[0] = fxi_w3_add(fxi_w3_add(s->between, fxi_w3_sub(b->shift, a->shift)), rows->arms[1]);
    const fxi_wide3 offset = fxi_w3_sub(rows->arms[0], fxi_rb_rotate(turn_a, s->arms[0]));
    rows->axes[0] = fxi_rb_rotate(frame, fxi_splat3(fxi_unit_axis(0)));
    rows->axes[4] = rows->axes[1] = fxi_rb_rotate(frame, fxi_splat3(fxi_unit_axis(1)));
    rows->axes[5] = rows->axes[2] = fxi_cross(rows->axes[0], rows->axes[1]);
    FXI_RB_UNROLLED(int r = 0; r < 3; r++) rows->positions[r] = fxi_dot(offset, rows->axes[r]);
    /* Twist grows with spin about the line half-way between the two x axes. */
    const fxi_wide3 both = fxi_w3_add(rows->axes[0], fxi_rb_rotate(other, fxi_splat3(fxi_unit_axis(0))));
    rows->axes[3] =
        fxi_w3_scale(both, fxi_div(fxi_splat(1), fxi_max(fxi_dot(both, rows->axes[0]), fxi_splat(0.1f))));
    const fxi_rb_quad undone = {fxi_rb_neg3(frame.v), frame.w};
    fxi_rb_measure_turn(fxi_rb_product(undone, other), rows->positions + 3);
}

FXI_KERNEL void fxi_rb_gather_values(const void *first, const fxi_rb_index *items, fxi_wide *values) {
    FXI_RB_UNROLLED(int v = 0; v < FXI_RB_ROW_VALUES; v += 4) {
        const fxi_rb_quad quad =
            fxi_rb_gather((const char *)first + (size_t)v * sizeof(float), sizeof(fxi_rb_joint), items);
        values[v] = quad.v.x, values[v + 1] = quad.v.y, values[v + 2] = quad.v.z, values[v + 3] = quad.w;
    }
}

/* Only the second half of them change. */
FXI_KERNEL void fxi_rb_scatter_values(void *first, const fxi_rb_index *items, const fxi_wide *values) {
    FXI_RB_UNROLLED(int v = FXI_RB_ROW_VALUES / 2; v < FXI_RB_ROW_VALUES; v += 4) {
        fxi_wide four[4];
        FXI_RB_UNROLLED(int k = 0; k < 4; k++)
            four[k] = v + k < FXI_RB_SPRING_IMPULSE ? values[v + k] : fxi_rb_tame(values[v + k]);
        fxi_rb_scatter((char *)first + (size_t)v * sizeof(float), sizeof(fxi_rb_joint), items,
                       fxi_w3(four[0], four[1], four[2]), four[3]);
    }
}

/* The world is the blank body past the end. */
FXI_KERNEL fxi_wide3 fxi_rb_place_frames(const fxi_rb_pass *pass, const fxi_rb_index *items, int side,
                                         fxi_rb_springs *s) {
    const fxi_rb_joint *joints = fxi_rb_joints(pass->rbd);
    fxi_rb_index bodies;
    for (int l = 0; l < FXI_LANES; l++) {
        const uint32_t body = joints[items->of[l]].bodies[side];
        bodies.of[l] = body == FXI_NONE ? pass->body_count : body;
    }
    const fxi_rb_quad rotation = FXI_RB_GATHER(pass->bodies, pose.rotation, &bodies);
    const fxi_wide3 centre = FXI_RB_GATHER(pass->movers, centre, &s->seats[side]).v;
    const fxi_wide3 origin = fxi_w3_sub(FXI_RB_GATHER(pass->bodies, pose.position, &bodies).v, centre);
    s->frames[side] = fxi_rb_product(rotation, FXI_RB_GATHER(joints, frames[side].rotation, items));
    s->arms[side] =
        fxi_w3_add(origin, fxi_rb_rotate(rotation, FXI_RB_GATHER(joints, frames[side].position, items).v));

    return centre;
}

static void fxi_rb_prepare_joints(const fxi_rb_pass *pass, const fxi_rb_index *items, fxi_rb_springs *s,
                                  fxi_rb_limits *limits) {
    const fxi_rb_joint *joints = fxi_rb_joints(pass->rbd);
    const fxi_wide3 from = fxi_rb_place_frames(pass, items, 0, s);
    s->between = fxi_w3_sub(fxi_rb_place_frames(pass, items, 1, s), from);
    s->flags.of[0] = 0;
    for (int l = 0; l < FXI_LANES; l++) s->flags.of[0] |= joints[items->of[l]].flags;
    FXI_CLEAR(s->applied);
    fxi_rb_gather_values(&joints->stiffness, items, s->values);
    FXI_RB_UNROLLED(int v = FXI_RB_SPRING_IMPULSE; v < FXI_RB_ROW_VALUES; v++)
        s->values[v] = fxi_scale(s->values[v], pass->carried);
    if (!(s->flags.of[0] & FXI_RB_NOT_PLAIN)) return;
    fxi_rb_gather_values(&joints->yield, items, limits->values);
    FXI_RB_UNROLLED(int v = FXI_RB_LIMIT_IMPULSE; v < FXI_RB_ROW_VALUES; v++)
        limits->values[v] = fxi_scale(limits->values[v], pass->carried);
    const fxi_wide3 strengths = FXI_RB_GATHER(joints, break_force, items).v;
    limits->strengths[0] = fxi_scale(strengths.x, pass->h);
    limits->strengths[1] = fxi_scale(strengths.y, pass->h);
    limits->whole = fxi_splat(1);
}

/* Backward Euler. Hardness is k h^2 over the mass. With one try a substep, a mesh of springs grows unstable as that nears
   1; so it is capped, and a hard spring gets enough more damping to stay calm. */
FXI_KERNEL fxi_wide fxi_rb_solve_spring(float h, fxi_wide *values, fxi_wide position, fxi_wide speed,
                                        fxi_wide response) {
    values[FXI_RB_STIFFNESS] =
        fxi_min(values[FXI_RB_STIFFNESS], fxi_div(fxi_splat(FXI_RB_HARDEST / (h * h)), response));
    const fxi_wide hardness = fxi_mul(fxi_scale(values[FXI_RB_STIFFNESS], h * h), response);
    const fxi_wide grip = fxi_max(fxi_madd(hardness, fxi_scale(values[FXI_RB_DAMPING], h), response),
                                  fxi_offset(fxi_scale(hardness, 5), -1));
    const fxi_wide excess = fxi_madd(fxi_mul(values[FXI_RB_SPRING_IMPULSE], response),
                                     fxi_scale(hardness, 1 / h), fxi_sub(position, values[FXI_RB_REST]));
    const fxi_wide change =
        fxi_rb_neg(fxi_div(fxi_madd(excess, grip, speed), fxi_madd(response, response, grip)));
    values[FXI_RB_SPRING_IMPULSE] = fxi_add(values[FXI_RB_SPRING_IMPULSE], change);
    return change;
}

/* A spring bears no more than its yield, with its damper or without, and past that drags its rest along. */
FXI_KERNEL fxi_wide fxi_rb_yield(float h, float reach, fxi_wide *values, fxi_wide yield, fxi_wide position) {
    const fxi_wide had = values[FXI_RB_SPRING_IMPULSE], most = fxi_scale(yield, h);
    const fxi_wide range =
        fxi_div(fxi_min(yield, fxi_splat(1e24f)), fxi_max(values[FXI_RB_STIFFNESS], fxi_splat(1e-12f)));
    const fxi_wide rest =
        fxi_min(fxi_add(position, range), fxi_max(fxi_sub(position, range), values[FXI_RB_REST]));
    values[FXI_RB_REST] = fxi_clamp(rest, -reach, reach);
    values[FXI_RB_SPRING_IMPULSE] = fxi_max(fxi_min(had, most), fxi_rb_neg(most));
    return fxi_sub(values[FXI_RB_SPRING_IMPULSE], had);
}

/* Each limit is like a contact, which can only push; where they are equal, the two together push either way. */
FXI_KERNEL fxi_wide fxi_rb_solve_limit(const fxi_rb_pass *pass, fxi_rb_stage stage, fxi_wide *values,
                                       fxi_wide position, fxi_wide speed, fxi_wide response) {
    const fxi_ints free_to_move = fxi_less(values[FXI_RB_LOWER], values[FXI_RB_UPPER]);
    const fxi_wide had = values[FXI_RB_LIMIT_IMPULSE],
                   unheld = fxi_rb_msub(had, speed, fxi_rb_inverse(response));
    const fxi_wide rate = fxi_splat(stage == FXI_RB_PUSH ? pass->in_joints.rate : 0);
    const fxi_wide keep = fxi_splat(stage == FXI_RB_PUSH ? 1 - pass->in_joints.give : 1);
    fxi_wide impulse = fxi_zero();
    FXI_RB_UNROLLED(int side = 0; side < 2; side++) {
        const fxi_wide past = fxi_clamp(fxi_sub(position, values[side ? FXI_RB_UPPER : FXI_RB_LOWER]),
                                        -FXI_RB_REACH, FXI_RB_REACH);
        const fxi_ints short_of_it =
            fxi_and(free_to_move, side ? fxi_less(past, fxi_zero()) : fxi_positive(past));
        const fxi_wide wanted =
            fxi_rb_msub(unheld, fxi_mul(past, fxi_select(short_of_it, fxi_splat(1 / pass->h), rate)),
                        fxi_rb_inverse(response));
        const fxi_wide softened = fxi_select(short_of_it, wanted, fxi_mul(wanted, keep));
        impulse = fxi_add(impulse, side ? fxi_min(softened, fxi_zero()) : fxi_max(softened, fxi_zero()));
    }
    values[FXI_RB_LIMIT_IMPULSE] = impulse;
    return fxi_sub(impulse, had);
}

FXI_KERNEL void fxi_rb_solve_row(const fxi_rb_pass *pass, fxi_rb_springs *s, fxi_rb_limits *limits,
                                 fxi_rb_stage stage, const fxi_rb_rows *rows, int r, fxi_rb_states *a,
                                 fxi_rb_states *b) {
    const bool springs = stage == FXI_RB_PUSH && s->flags.of[0] & (uint32_t)FXI_RB_SPRUNG << r,
               stops = s->flags.of[0] & (uint32_t)FXI_RB_LIMITED << r;
    if (!springs && !stops) return;

    const fxi_wide3 axis = rows->axes[r];
    const fxi_wide3 about_a = r < 3 ? fxi_cross(rows->arms[0], axis) : axis,
                    about_b = r < 3 ? fxi_cross(rows->arms[1], axis) : axis;
    const fxi_wide3 turn_a = fxi_rb_turn_of(&a->heft, about_a), turn_b = fxi_rb_turn_of(&b->heft, about_b);
    fxi_wide response = fxi_add(fxi_dot(turn_a, about_a), fxi_dot(turn_b, about_b));
    fxi_wide speed = fxi_sub(fxi_dot(b->spin, about_b), fxi_dot(a->spin, about_a));
    if (r < 3) speed = fxi_add(speed, fxi_dot(fxi_w3_sub(b->velocity, a->velocity), axis));
    response = r < 3 ? fxi_add(response, fxi_add(a->heft.inverse_mass, b->heft.inverse_mass))
                     : fxi_max(response, fxi_splat(1e-20f));
    fxi_wide change = springs
                          ? fxi_rb_solve_spring(pass->h, s->values + r, rows->positions[r], speed, response)
                          : fxi_zero();
    if (springs && s->flags.of[0] & FXI_RB_YIELDS)
        change = fxi_add(change, fxi_rb_yield(pass->h, fxi_rb_row_reach(r), s->values + r,
                                              limits->values[FXI_RB_YIELD + r], rows->positions[r]));
    if (stops)
        change = fxi_add(change, fxi_rb_solve_limit(pass, stage, limits->values + r, rows->positions[r],
                                                    fxi_madd(speed, change, response), response));
    a->spin = fxi_w3_along(a->spin, turn_a, fxi_rb_neg(change));
    b->spin = fxi_w3_along(b->spin, turn_b, change);
    if (r >= 3) return;
    a->velocity = fxi_w3_along(a->velocity, axis, fxi_rb_neg(fxi_mul(change, a->heft.inverse_mass)));
    b->velocity = fxi_w3_along(b->velocity, axis, fxi_mul(change, b->heft.inverse_mass));
}

/* Along the linear axes, for `first` 0, or about the angular ones, for 3. */
FXI_KERNEL fxi_wide3 fxi_rb_row_impulses(const fxi_rb_springs *s, const fxi_rb_limits *limits, int first) {
    const fxi_wide *own = s->values + FXI_RB_SPRING_IMPULSE + first,
                   *more = limits->values + FXI_RB_LIMIT_IMPULSE + first;
    const fxi_wide3 springs = fxi_w3(own[0], own[1], own[2]);
    return s->flags.of[0] & FXI_RB_NOT_PLAIN ? fxi_w3_add(springs, fxi_w3(more[0], more[1], more[2]))
                                             : springs;
}

FXI_KERNEL fxi_rb_impulse fxi_rb_sum_rows(const fxi_rb_springs *s, const fxi_rb_limits *limits,
                                          const fxi_rb_rows *rows) {
    fxi_wide3 sums[2];
    FXI_RB_UNROLLED(int k = 0; k < 2; k++) {
        const fxi_wide3 impulses = fxi_rb_row_impulses(s, limits, 3 * k), *axes = rows->axes + 3 * k;
        sums[k] = fxi_w3_along(fxi_w3_along(fxi_w3_scale(axes[0], impulses.x), axes[1], impulses.y), axes[2],
                               impulses.z);
    }
    return fxi_rb_impulse_at(rows->arms, sums[0], sums[1]);
}

/* a + b - c */
FXI_KERNEL fxi_rb_impulse fxi_rb_exchange(fxi_rb_impulse a, fxi_rb_impulse b, fxi_rb_impulse c) {
    a.linear = fxi_w3_add(a.linear, fxi_w3_sub(b.linear, c.linear));
    for (int side = 0; side < 2; side++)
        a.moments[side] = fxi_w3_add(a.moments[side], fxi_w3_sub(b.moments[side], c.moments[side]));
    return a;
}

/* Makes the bodies bear the rows' impulses as those are and point now, in place of what they bore. */
FXI_KERNEL void fxi_rb_reapply(fxi_rb_springs *s, const fxi_rb_limits *limits, const fxi_rb_rows *rows,
                               fxi_rb_states *a, fxi_rb_states *b) {
    const fxi_rb_impulse now = fxi_rb_sum_rows(s, limits, rows),
                         none = {fxi_rb_zero3(), {fxi_rb_zero3(), fxi_rb_zero3()}};
    fxi_rb_apply(fxi_rb_exchange(none, now, s->applied), a, b);
    s->applied = now;
}

/* Three locked linear rows are solved at once. One at a time, they hardly converge for a small body on a long arm. */
static void fxi_rb_solve_socket(const fxi_rb_pass *pass, fxi_rb_limits *limits, fxi_rb_stage stage,
                                const fxi_rb_rows *rows, fxi_rb_states *a, fxi_rb_states *b) {
    const fxi_wide3 *axes = rows->axes, *arms = rows->arms;
    const fxi_wide3 velocity = fxi_rb_add_cross(
        fxi_rb_add_cross(fxi_w3_sub(b->velocity, a->velocity), b->spin, arms[1]), arms[0], a->spin);
    fxi_wide *impulses = limits->values + FXI_RB_LIMIT_IMPULSE, errors[3], play = fxi_zero();
    fxi_wide3 responses[3];
    for (int r = 0; r < 3; r++) {
        fxi_wide3 moved = fxi_w3_scale(axes[r], fxi_add(a->heft.inverse_mass, b->heft.inverse_mass));
        moved = fxi_rb_add_cross(moved, fxi_rb_turn_of(&a->heft, fxi_cross(arms[0], axes[r])), arms[0]);
        moved = fxi_rb_add_cross(moved, fxi_rb_turn_of(&b->heft, fxi_cross(arms[1], axes[r])), arms[1]);
        responses[r] = fxi_w3(fxi_dot(moved, axes[0]), fxi_dot(moved, axes[1]), fxi_dot(moved, axes[2]));
        const fxi_wide past = fxi_sub(rows->positions[r], limits->values[FXI_RB_LOWER + r]);
        errors[r] = fxi_madd(fxi_dot(velocity, axes[r]), past,
                             fxi_splat(stage == FXI_RB_PUSH ? pass->in_joints.rate : 0));
        play = fxi_max(play, fxi_sub(limits->values[FXI_RB_UPPER + r], limits->values[FXI_RB_LOWER + r]));
    }
    /* Gauss's elimination, which loses far less to rounding here than Cramer's rule. */
    const fxi_wide per_x = fxi_rb_inverse(responses[0].x), y_by_x = fxi_mul(responses[0].y, per_x),
                   z_by_x = fxi_mul(responses[0].z, per_x);
    const fxi_wide least = fxi_add(a->heft.inverse_mass, b->heft.inverse_mass),
                   yz = fxi_rb_msub(responses[1].z, y_by_x, responses[0].z);
    const fxi_wide per_y =
                       fxi_rb_inverse(fxi_max(fxi_rb_msub(responses[1].y, y_by_x, responses[0].y), least)),
                   z_by_y = fxi_mul(yz, per_y);
    const fxi_wide zz =
        fxi_max(fxi_rb_msub(fxi_rb_msub(responses[2].z, z_by_x, responses[0].z), z_by_y, yz), least);
    const fxi_wide y = fxi_rb_msub(errors[1], y_by_x, errors[0]);
    errors[2] = fxi_div(fxi_rb_msub(fxi_rb_msub(errors[2], z_by_x, errors[0]), z_by_y, y), zz);
    errors[1] = fxi_rb_msub(fxi_mul(y, per_y), z_by_y, errors[2]);
    errors[0] = fxi_rb_msub(fxi_rb_msub(fxi_mul(errors[0], per_x), y_by_x, errors[1]), z_by_x, errors[2]);
    fxi_wide3 change = fxi_rb_zero3();
    for (int r = 0; r < 3; r++) {
        const fxi_wide wanted =
            fxi_scale(fxi_sub(impulses[r], errors[r]), stage == FXI_RB_PUSH ? 1 - pass->in_joints.give : 1);
        const fxi_wide now = fxi_select(fxi_positive(play), impulses[r], wanted);
        change = fxi_w3_along(change, axes[r], fxi_sub(now, impulses[r]));
        impulses[r] = now;
    }
    fxi_rb_apply(fxi_rb_impulse_at(arms, change, fxi_rb_zero3()), a, b);
}

/* A joint breaks within the substep, so that it cannot stop what should have burst it. Returns whether any is broken. */
static bool fxi_rb_break(fxi_rb_springs *s, fxi_rb_limits *limits) {
    FXI_RB_UNROLLED(int k = 0; k < 2; k++)
        limits->whole =
            fxi_select(fxi_less(limits->strengths[k], fxi_w3_length(fxi_rb_row_impulses(s, limits, 3 * k))),
                       fxi_zero(), limits->whole);
    FXI_RB_UNROLLED(int v = FXI_RB_SPRING_IMPULSE; v < FXI_RB_ROW_VALUES; v++) {
        s->values[v] = fxi_mul(s->values[v], limits->whole);
        limits->values[v] = fxi_mul(limits->values[v], limits->whole);
    }
    return fxi_any(fxi_less(limits->whole, fxi_splat(1)));
}

/* An impulse is a poor guess for the next substep if its bodies turn far in one, and would pump them ever faster. */
FXI_KERNEL void fxi_rb_forget(float h, const fxi_rb_states *a, const fxi_rb_states *b, fxi_rb_springs *s,
                              fxi_rb_limits *limits) {
    const fxi_wide spin2 = fxi_max(fxi_dot(a->spin, a->spin), fxi_dot(b->spin, b->spin));
    const fxi_wide keep = fxi_div(fxi_splat(1), fxi_offset(fxi_scale(spin2, h * h / 2), 1));
    FXI_RB_UNROLLED(int v = FXI_RB_SPRING_IMPULSE; v < FXI_RB_ROW_VALUES; v++) {
        s->values[v] = fxi_mul(s->values[v], keep);
        if (s->flags.of[0] & FXI_RB_NOT_PLAIN) limits->values[v] = fxi_mul(limits->values[v], keep);
    }
}

/* Relaxing only adds to what the bodies bore as they moved. To turn that to the new rows would cost them momentum. */
static void fxi_rb_solve_joints(const fxi_rb_pass *pass, fxi_rb_springs *s, fxi_rb_limits *limits,
                                fxi_rb_stage stage, uint32_t spare) {
    const uint32_t flags = s->flags.of[0];
    if (stage == FXI_RB_RELAX && !(flags & (63 * FXI_RB_LIMITED | FXI_RB_SOCKET))) return;
    fxi_rb_states a = fxi_rb_load_states(pass, &s->seats[0]), b = fxi_rb_load_states(pass, &s->seats[1]);
    fxi_rb_rows rows;
    fxi_rb_measure_rows(s, &a, &b, &rows);
    if (stage == FXI_RB_PUSH) fxi_rb_forget(pass->h, &a, &b, s, limits);
    if (stage != FXI_RB_RELAX) fxi_rb_reapply(s, limits, &rows, &a, &b);
    if (stage != FXI_RB_WARM) {
        const fxi_rb_impulse had = stage == FXI_RB_RELAX ? fxi_rb_sum_rows(s, limits, &rows) : s->applied;
        /* Turning first, since a joint that comes apart shows more than one that bends. */
        FXI_RB_UNROLLED(int r = 3; r < 6; r++) fxi_rb_solve_row(pass, s, limits, stage, &rows, r, &a, &b);
        FXI_RB_UNROLLED(int r = 0; r < 3; r++) fxi_rb_solve_row(pass, s, limits, stage, &rows, r, &a, &b);
        if (flags & FXI_RB_SOCKET) fxi_rb_solve_socket(pass, limits, stage, &rows, &a, &b);
        s->applied = fxi_rb_exchange(s->applied, fxi_rb_sum_rows(s, limits, &rows), had);
        if (flags & FXI_RB_BREAKS && fxi_rb_break(s, limits)) fxi_rb_reapply(s, limits, &rows, &a, &b);
    }
    fxi_rb_store_states(pass, &s->seats[0], spare, &a);
    fxi_rb_store_states(pass, &s->seats[1], spare, &b);
}

/* Returns how many have broken. */
static size_t fxi_rb_keep_joints(const fxi_rb_pass *pass, const fxi_rb_index *items, uint32_t count,
                                 const fxi_rb_springs *s, const fxi_rb_limits *limits) {
    fxi_rb_joint *joints = fxi_rb_joints(pass->rbd);
    size_t broken = 0;
    fxi_rb_scatter_values(&joints->stiffness, items, s->values);
    if (!(s->flags.of[0] & FXI_RB_NOT_PLAIN)) return 0;
    fxi_rb_scatter_values(&joints->yield, items, limits->values);
    for (uint32_t l = 0; l < count; l++) {
        if (FXI_LANE(limits->whole, l) > 0) continue;
        joints[items->of[l]].flags |= FXI_RB_REMOVED;
        broken++;
    }
    return broken;
}

/* ---- Substeps ---- */

FXI_INLINE fxi_rb_contacts *fxi_rb_contacts_at(const fxi_rb_pass *pass, size_t batch) {
    return (fxi_rb_contacts *)pass->rbd->arena.data + batch;
}

FXI_INLINE fxi_rb_springs *fxi_rb_springs_at(const fxi_rb_pass *pass, size_t batch) {
    return (fxi_rb_springs *)pass->rbd->joint_batches.data + batch;
}

FXI_INLINE fxi_rb_limits *fxi_rb_limits_at(const fxi_rb_pass *pass, size_t batch) {
    return (fxi_rb_limits *)pass->rbd->limit_batches.data + batch;
}

#define FXI_RB_EACH_BATCH(task)                                                                              \
    for (uint32_t batch = (task)->first_batch; batch < (task)->first_batch + (task)->batch_count; batch++)

/* Fills a task's batches, and applies the impulses with which they start. */
static void fxi_rb_warm_task(const fxi_rb_pass *pass, const void *job, uint32_t index, int worker) {
    const fxi_rb_schedule *joint_order = &pass->rbd->joint_order, *touch_order = &pass->rbd->touch_order;
    const fxi_rb_task *joints = fxi_rb_tasks(joint_order) + index,
                      *touches = fxi_rb_tasks(touch_order) + index;
    uint32_t joint = joints->first_link, touch = touches->first_link;
    fxi_rb_index items;
    (void)job;
    FXI_RB_EACH_BATCH(joints) {
        fxi_rb_take_links(joint_order, joints, &joint, &items, fxi_rb_springs_at(pass, batch)->seats);
        fxi_rb_prepare_joints(pass, &items, fxi_rb_springs_at(pass, batch), fxi_rb_limits_at(pass, batch));
        fxi_rb_solve_joints(pass, fxi_rb_springs_at(pass, batch), fxi_rb_limits_at(pass, batch), FXI_RB_WARM,
                            fxi_rb_spare_seat(pass, worker));
    }
    FXI_RB_EACH_BATCH(touches) {
        fxi_rb_take_links(touch_order, touches, &touch, &items, fxi_rb_contacts_at(pass, batch)->seats);
        fxi_rb_prepare_contacts(pass, &items, fxi_rb_contacts_at(pass, batch));
        fxi_rb_solve_contacts(pass, fxi_rb_contacts_at(pass, batch), FXI_RB_WARM,
                              fxi_rb_spare_seat(pass, worker));
    }
}

/* A batch fills most of a page, and processors do not read ahead into the next. */
FXI_KERNEL void fxi_rb_call_batch(const fxi_rb_contacts *batch) {
    FXI_RB_UNROLLED(size_t at = 0; at < sizeof *batch; at += FXI_ALIGNMENT)
        fxi_prefetch((const float *)(const void *)((const char *)batch + at));
}

static void fxi_rb_solve_task(const fxi_rb_pass *pass, const void *job, uint32_t index, int worker) {
    const fxi_rb_stage stage = *(const fxi_rb_stage *)job;
    const uint32_t spare = fxi_rb_spare_seat(pass, worker);
    FXI_RB_EACH_BATCH(fxi_rb_tasks(&pass->rbd->joint_order) + index)
        fxi_rb_solve_joints(pass, fxi_rb_springs_at(pass, batch), fxi_rb_limits_at(pass, batch), stage,
                            spare);
    FXI_RB_EACH_BATCH(fxi_rb_tasks(&pass->rbd->touch_order) + index) {
        if (batch + 1 < pass->rbd->touch_order.batch_count)
            fxi_rb_call_batch(fxi_rb_contacts_at(pass, batch + 1));
        if (stage == FXI_RB_PUSH)
            fxi_rb_solve_contacts(pass, fxi_rb_contacts_at(pass, batch), FXI_RB_PUSH, spare);
        if (stage == FXI_RB_RELAX)
            fxi_rb_solve_contacts(pass, fxi_rb_contacts_at(pass, batch), FXI_RB_RELAX, spare);
    }
}

static void fxi_rb_keep_task(void *user, size_t index, int worker) {
    const fxi_rb_pass *pass = (const fxi_rb_pass *)user;
    const fxi_rb_schedule *joint_order = &pass->rbd->joint_order, *touch_order = &pass->rbd->touch_order;
    const fxi_rb_task *joints = fxi_rb_tasks(joint_order) + index + 1,
                      *touches = fxi_rb_tasks(touch_order) + index + 1;
    fxi_rb_count *counted = (fxi_rb_count *)pass->rbd->counts.data + worker;
    uint32_t joint = joints->first_link, touch = touches->first_link;
    fxi_rb_index items;
    FXI_RB_EACH_BATCH(joints) {
        const uint32_t count = fxi_rb_take_links(joint_order, joints, &joint, &items, NULL);
        counted->broken += fxi_rb_keep_joints(pass, &items, count, fxi_rb_springs_at(pass, batch),
                                              fxi_rb_limits_at(pass, batch));
    }
    FXI_RB_EACH_BATCH(touches) {
        const uint32_t count = fxi_rb_take_links(touch_order, touches, &touch, &items, NULL);
        counted->deepest = fx_maxf(
            counted->deepest, fxi_rb_keep_contacts(pass, &items, count, fxi_rb_contacts_at(pass, batch)));
    }
}

#define FXI_RB_RUN 4096 /* seats in one task of the two plain loops below */

/* A body gains what it gained in the last substep, from forces and impulses alike. That is the warm start of all its
   contacts and joints, without a visit to any of them. */
static void fxi_rb_kick(void *user, size_t run, int worker) {
    const fxi_rb_pass *pass = (const fxi_rb_pass *)user;
    fxi_rb_before *befores = (fxi_rb_before *)pass->rbd->befores.data;
    (void)worker;
    for (size_t seat = run * FXI_RB_RUN; seat < pass->body_count && seat < (run + 1) * FXI_RB_RUN; seat++) {
        fxi_rb_state *state = pass->states + seat;
        const fxi_rb_before now = {state->velocity, state->spin};
        state->velocity = fx_v3_add(now.velocity, fx_v3_sub(now.velocity, befores[seat].velocity));
        state->spin = fx_v3_add(now.spin, fx_v3_sub(now.spin, befores[seat].spin));
        befores[seat] = now;
    }
}

static void fxi_rb_drift(void *user, size_t run, int worker) {
    const fxi_rb_pass *pass = (const fxi_rb_pass *)user;
    const float h = pass->h;
    (void)worker;
    for (size_t seat = run * FXI_RB_RUN; seat < pass->mover_count && seat < (run + 1) * FXI_RB_RUN; seat++) {
        fxi_rb_state *state = pass->states + seat;
        state->shift = fx_v3_madd(state->shift, state->velocity, h);
        state->turn = fx_v3_madd(state->turn, state->spin, h);
    }
}

static void fxi_rb_run_substeps(fxi_rb_pass *pass) {
    const fx_host *host = &pass->rbd->desc.host;
    const fxi_rb_stage push = FXI_RB_PUSH, relax = FXI_RB_RELAX;
    const size_t runs = (pass->mover_count + FXI_RB_RUN - 1) / FXI_RB_RUN;
    pass->between_bodies = fxi_rb_soften(pass, FXI_RB_CONTACT_ANGLE, FXI_RB_CONTACT_DAMPING);
    pass->on_scenery = fxi_rb_soften(pass, 2 * FXI_RB_CONTACT_ANGLE, FXI_RB_CONTACT_DAMPING);
    pass->in_joints = fxi_rb_soften(pass, FXI_RB_JOINT_ANGLE, FXI_RB_JOINT_DAMPING);
    /* After a very short step, impulses say little about forces. */
    pass->carried = pass->h < 2 * pass->rbd->last_substep ? pass->h / pass->rbd->last_substep : 2;
    for (int substep = 0; substep < pass->rbd->desc.substeps; substep++) {
        fx_parallel_for(host, runs, fxi_rb_kick, pass);
        if (substep == 0) fxi_rb_each_task(pass, fxi_rb_warm_task, NULL);
        fxi_rb_each_task(pass, fxi_rb_solve_task, &push);
        fx_parallel_for(host, runs, fxi_rb_drift, pass);
        fxi_rb_each_task(pass, fxi_rb_solve_task, &relax);
    }
    fx_parallel_for(host, 2 * pass->block_count - 1, fxi_rb_keep_task, pass);
}

/* ---- Bounces ---- */

static fx_vec3 fxi_rb_turn_by(const fxi_rb_mover *mover, fx_vec3 v) {
    const fx_vec3 p = mover->products;
    return fx_v3_add(fxi_rb_times(mover->diagonal, v),
                     fx_v3(p.z * v.y + p.y * v.z, p.z * v.x + p.x * v.z, p.y * v.x + p.x * v.y));
}

/* m/s at which a touch's point is closing: now, or as the pass began. */
static float fxi_rb_closing_speed(const fxi_rb_pass *pass, const fxi_rb_link *link, int point,
                                  bool at_first) {
    const fxi_rb_touch *touch = fxi_rb_touches(pass->rbd) + link->item;
    fx_vec3 velocities[2];
    for (int side = 0; side < 2; side++) {
        const uint32_t seat = link->seats[side];
        const fxi_rb_body *body =
            at_first && seat < pass->body_count ? pass->bodies + pass->seated[seat] : NULL;
        const fx_vec3 arm = fx_v3_add(touch->points[point].arm,
                                      fx_v3_sub(pass->movers[link->seats[0]].centre,
                                                body ? body->pose.position : pass->movers[seat].centre));
        velocities[side] =
            body ? fxi_rb_velocity_at(body->velocity, body->spin, arm)
                 : fxi_rb_velocity_at(pass->states[seat].velocity, pass->states[seat].spin, arm);
    }
    return fx_v3_dot(fx_v3_sub(velocities[0], velocities[1]), touch->normal);
}

/* Changes a point's closing speed by -`speed`, as far as its total, which cannot pull, allows. */
static void fxi_rb_strike(const fxi_rb_pass *pass, const fxi_rb_link *link, int point, float speed,
                          float *total) {
    const fxi_rb_touch *touch = fxi_rb_touches(pass->rbd) + link->item;
    fx_vec3 turns[2];
    float response = 0;
    for (int side = 0; side < 2; side++) {
        const fxi_rb_mover *mover = pass->movers + link->seats[side];
        const fx_vec3 about =
            fx_v3_cross(fx_v3_add(touch->points[point].arm,
                                  fx_v3_sub(pass->movers[link->seats[0]].centre, mover->centre)),
                        touch->normal);
        turns[side] = fxi_rb_turn_by(mover, about);
        response += mover->inverse_mass + fx_v3_dot(turns[side], about);
    }
    const float impulse = fx_maxf(speed / response, -*total);
    *total += impulse;
    for (int side = 0; side < 2; side++) {
        fxi_rb_state *state = pass->states + link->seats[side];
        state->velocity =
            fx_v3_madd(state->velocity, touch->normal,
                       (side ? impulse : -impulse) * pass->movers[link->seats[side]].inverse_mass);
        state->spin = fx_v3_madd(state->spin, turns[side], side ? impulse : -impulse);
    }
}

/* The substeps have stopped the pair as it met. This gives back its share of the speed at which it did. */
static void fxi_rb_bounce(const fxi_rb_pass *pass, const fxi_rb_link *link) {
    fxi_rb_touch *touch = fxi_rb_touches(pass->rbd) + link->item;
    const fxi_rb_mover *a = pass->movers + link->seats[0], *b = pass->movers + link->seats[1];
    const float restitution = fx_maxf(a->restitution, b->restitution);
    if (restitution == 0 || touch->impulse == 0 || a->compliance + b->compliance > 0) return;
    const float falling = fx_v3_dot(pass->rbd->desc.gravity, touch->normal) *
                          (float)((a->inverse_mass > 0) - (b->inverse_mass > 0));
    float rebounds[4], totals[4] = {0, 0, 0, 0};
    int count = 0;
    for (int p = 0; p < 4; p++) {
        const float speed = fxi_rb_closing_speed(pass, link, p, true), gap = touch->points[p].gap;
        const bool meets = speed > pass->rbd->desc.bounce_speed &&
                           gap < (speed + fx_maxf(falling, 0) * pass->dt) * fxi_rb_foresight(pass);
        rebounds[p] = meets ? restitution * sqrtf(fx_maxf(speed * speed + 2 * falling * gap, 0)) : 0;
        count += meets;
    }
    for (int turn = 0; turn < (count > 1 ? 32 : 4 * count); turn++) {
        const int p = turn % 4;
        if (rebounds[p] > 0)
            fxi_rb_strike(pass, link, p, fxi_rb_closing_speed(pass, link, p, false) + rebounds[p],
                          &totals[p]);
    }
    touch->impulse += totals[0] + totals[1] + totals[2] + totals[3];
    if (count) FXI_CLEAR(touch->loads), FXI_CLEAR(touch->rub), touch->twist = 0;
}

static void fxi_rb_bounce_all(const fxi_rb_pass *pass) {
    const fxi_rb_schedule *schedule = &pass->rbd->touch_order;
    for (size_t l = 0; l < schedule->link_count && pass->bouncing; l++)
        fxi_rb_bounce(pass, fxi_rb_links(schedule) + l);
}

/* ---- Moving the bodies ---- */

/* The substeps turn a body steadily, but a lopsided one wobbles. This is the torque-free motion, in its principal axes,
   as exact turns about its angular momentum and about its two extreme axes (McLachlan 1993), so that momentum is kept
   and energy does not drift. Returns the turn, and updates the spin. */
static fx_quat fxi_rb_tumble(fx_vec3 gyration, float dt, fx_vec3 *spin) {
    const fx_vec3 g = gyration;
    const int middle = (g.x < g.y) != (g.x < g.z) ? 0 : (g.y < g.z) == (g.x < g.y) ? 1 : 2;
    const float common = 1 / fx_v3_at(g, middle);
    const fx_vec3 extra = fx_v3(1 / g.x - common, 1 / g.y - common, 1 / g.z - common);
    fx_vec3 momentum = fxi_rb_times(g, *spin);
    const int steps = (int)fx_clampf(8 * dt * fx_v3_length(*spin) + 1, 1, 32);
    fx_quat turn = fx_quat_from_turn(fx_v3_scale(momentum, dt * common));
    for (int half = 0; half <= 2 * steps; half++) {
        const float time = dt / (float)steps * (half == 0 || half == 2 * steps ? 0.5f : 1);
        const fx_vec3 axis = fxi_unit_axis((middle + 1 + half % 2) % 3);
        const fx_quat part =
            fx_quat_from_turn(fxi_rb_times(fx_v3_scale(axis, time), fxi_rb_times(extra, momentum)));
        momentum = fx_quat_rotate(fx_quat_inverse(part), momentum);
        turn = fx_quat_multiply(turn, part);
    }
    /* The splitting errs for a very slender body that spins fast, and must not then feed it. */
    const fx_vec3 now = fx_v3(momentum.x / g.x, momentum.y / g.y, momentum.z / g.z);
    const float had = 1.01f * fx_v3_dot(*spin, fxi_rb_times(g, *spin));
    *spin = fx_v3_scale(now, sqrtf(had / fx_maxf(fx_v3_dot(now, momentum), had)));
    return turn;
}

/* The rotation, in the scene's axes, that a body has made in the pass. */
FXI_KERNEL fx_quat fxi_rb_turn_body(const fxi_rb_body *body, const fxi_rb_bulk *bulk, float dt,
                                    fxi_rb_state *state) {
    const fx_vec3 g = bulk->gyration;
    const fx_quat steady = fx_quat_from_turn(state->turn);
    if (body->weld || body->flags & FXI_RB_JOINED)
        return steady; /* it is not free, and a wobble would fight its joints */
    if (fabsf(g.x - g.y) + fabsf(g.z - g.y) < 1e-3f * g.y || fx_v3_length(state->spin) * dt < 1e-3f)
        return steady;
    const fx_quat axes = fx_quat_multiply(body->pose.rotation, bulk->centre.rotation);
    fx_vec3 spin = fx_quat_rotate(fx_quat_inverse(axes), state->spin);
    const fx_quat unturned = fx_quat_multiply(steady, fx_quat_from_turn(fx_v3_scale(state->spin, -dt)));
    const fx_quat now =
        fxi_quat_unit(fx_quat_multiply(fx_quat_multiply(unturned, axes), fxi_rb_tumble(g, dt, &spin)));
    state->spin = fx_quat_rotate(now, spin);
    return fx_quat_multiply(now, fx_quat_inverse(axes));
}

/* A body that was struck within the pass can outrun its speculative contacts. If its heart has then crossed the surface of
   something rigid that nothing pushes, it stops short of that. */
typedef struct fxi_rb_flight {
    fx_vec3 start; /* m: of its heart */
    float core;    /* m */
    fxi_rb_state *state;
    bool caught;
} fxi_rb_flight;

/* `from` is its start, carried along with what it has hit. */
static void fxi_rb_stop_short(fxi_rb_flight *flight, fx_vec3 from, const fx_hit *hit) {
    fxi_rb_state *state = flight->state;
    const fx_vec3 way = fx_v3_unit(fx_v3_sub(fx_v3_add(flight->start, state->shift), from));
    const fx_vec3 normal = fx_v3_scale(hit->normal, fx_v3_dot(hit->normal, way) > 0 ? -1.0f : 1.0f);
    state->shift = fx_v3_sub(fx_v3_madd(from, way, fx_maxf(hit->distance - flight->core, 0)), flight->start);
    state->velocity = fx_v3_madd(state->velocity, normal,
                                 fx_maxf(fx_v3_dot(fx_v3_sub(hit->velocity, state->velocity), normal), 0));
    flight->caught = true;
}

static void fxi_rb_catch_on_collider(const fxi_rb_pass *pass, const fxi_rb_obstacle *obstacle,
                                     fxi_rb_flight *flight) {
    const fx_region *region = obstacle->placed.region;
    const fx_bvh *mesh = region->shape.kind == FX_SHAPE_MESH ? region->shape.mesh : NULL;
    const fx_vec3 start = flight->start, to = fx_v3_add(start, flight->state->shift),
                  pivot = obstacle->placed.motion.pose.position;
    if (!fxi_bounds_overlap(obstacle->sweep.box, fx_bounds_add(fx_bounds_of(start, start), to)) ||
        (mesh && mesh->top_speed > 0))
        return;
    const fx_quat turn =
        fx_quat_from_turn(fx_v3_scale(fxi_outline_turning(&region->shape, &obstacle->middle), pass->dt));
    const fx_vec3 from = fx_pose_apply(
        fx_pose_of(fx_v3_madd(pivot, obstacle->middle.velocity, pass->dt), turn), fx_v3_sub(start, pivot));
    fx_hit hit;
    fx_region_cast(region, pass->time + pass->dt, &from, &to, 1, &hit);
    const bool leaving =
        mesh && mesh->inside != FX_INSIDE_NOTHING && fx_v3_dot(hit.normal, fx_v3_sub(to, from)) > 0;
    if (hit.found && hit.distance > 0 && !leaving) fxi_rb_stop_short(flight, from, &hit);
}

/* A segment enters a box or hull where it crosses the last of its faces' planes. */
static void fxi_rb_catch_on_piece(const fxi_rb_pass *pass, const fxi_rb_piece *piece, fxi_rb_flight *flight) {
    fxi_rb_convex convex;
    fxi_rb_make_convex(pass, piece, flight->start, &convex);
    fx_hit hit;
    FXI_CLEAR(hit);
    hit.velocity = fx_v3_scale(piece->travel, 1 / fxi_rb_foresight(pass));
    const fx_vec3 way = fx_v3_madd(flight->state->shift, hit.velocity, -pass->dt);
    float enters = 0, leaves = 1;
    for (uint32_t f = 0; f < convex.face_count; f++) {
        const float inside = fx_v3_dot(convex.normals[f], convex.vertices[convex.hull->corners[f][0]]),
                    along = fx_v3_dot(convex.normals[f], way);
        if (along >= 0) leaves = inside < 0 ? -1 : along > inside ? fx_minf(leaves, inside / along) : leaves;
        if (along < 0 && inside / along > enters) enters = inside / along, hit.normal = convex.normals[f];
    }
    hit.distance = enters * fx_v3_length(way);

    if (enters > 0 && enters < leaves)
        fxi_rb_stop_short(flight, fx_v3_madd(flight->start, hit.velocity, pass->dt), &hit);
}

static void fxi_rb_catch_on_bodies(const fxi_rb_pass *pass, const fxi_rb_body *body, fxi_rb_flight *flight) {
    fxi_rb_walk walk;
    fxi_rb_start_walk(pass,
                      fx_bounds_add(fx_bounds_of(flight->start, flight->start),
                                    fx_v3_add(flight->start, flight->state->shift)),
                      0, &walk);
    for (uint32_t leaf; (leaf = fxi_rb_next_leaf(pass, &walk)) != FXI_NONE;) {
        for (uint32_t hits = fxi_rb_meets_box(pass->levels[0] + leaf, walk.box); hits; hits &= hits - 1) {
            const fxi_rb_piece *piece = pass->pieces + leaf * FXI_LANES + fxi_lowest_bit(hits);
            if (piece->flags & FXI_RB_KEYFRAMED && piece->layers & body->meets &&
                body->layers & piece->meets && !(body->group && body->group == piece->group))
                fxi_rb_catch_on_piece(pass, piece, flight);
        }
    }
}

static bool fxi_rb_catch(const fxi_rb_pass *pass, const fxi_rb_body *body, const fxi_rb_bulk *bulk,
                         fxi_rb_state *state) {
    fxi_rb_flight flight = {fx_pose_apply(body->pose, bulk->heart), bulk->core, state, false};
    for (size_t c = 0; c < pass->scene->collider_count && body->meets & FX_LAYER_COLLIDERS; c++)
        fxi_rb_catch_on_collider(pass, pass->obstacles + c, &flight);
    const bool struck = fx_v3_distance(state->shift, fx_v3_scale(body->velocity, pass->dt)) > bulk->core;
    if (struck && !(body->flags & FXI_RB_JOINED)) fxi_rb_catch_on_bodies(pass, body, &flight);
    return flight.caught;
}

/* Returns whether it had to. A body whose numbers have overflowed stops where it was. */
FXI_KERNEL bool fxi_rb_restrain(const fxi_rb_pass *pass, fx_vec3 centre, float radius, fxi_rb_state *state) {
    const float most = pass->rbd->desc.max_speed, speed = fx_v3_length(state->velocity),
                rim = radius * fx_v3_length(state->spin);
    const float reach = fx_v3_length(fx_v3_add(centre, state->shift)) + fx_v3_length(state->turn),
                all = speed + rim + reach;
    if (!fxi_finite(&all) || reach > FXI_RB_REACH) {
        FXI_CLEAR(*state);
        return true;
    }
    if (speed <= most && rim <= most) return false;
    state->velocity = fx_v3_scale(state->velocity, most / fx_maxf(speed, most));
    state->spin = fx_v3_scale(state->spin, most / fx_maxf(rim, most));
    state->shift =
        fx_v3_scale(state->shift, most * pass->dt / fx_maxf(fx_v3_length(state->shift), most * pass->dt));
    return true;
}

FXI_KERNEL void fxi_rb_move_body(const fxi_rb_pass *pass, uint32_t seat, fxi_rb_body *body,
                                 fxi_rb_count *counted) {
    const fxi_rb_bulk bulk = fxi_rb_bulk_of(pass->rbd, body);
    const fx_vec3 centre = pass->movers[seat].centre;
    fxi_rb_state state = pass->states[seat];
    counted->capped += fxi_rb_restrain(pass, centre, bulk.radius, &state);
    const float gone = fx_v3_length(state.shift);
    if (gone > bulk.core && !body->weld) counted->caught += fxi_rb_catch(pass, body, &bulk, &state);
    const fx_quat turn = fxi_rb_turn_body(body, &bulk, pass->dt, &state);
    const fx_vec3 was = fx_v3_sub(body->pose.position, centre),
                  arm = body->form || body->weld ? fx_quat_rotate(turn, was) : was;
    body->pose.position = fx_v3_add(body->pose.position, fx_v3_add(state.shift, fx_v3_sub(arm, was)));
    body->pose.rotation = fxi_quat_unit(fx_quat_multiply(turn, body->pose.rotation));
    body->velocity = fxi_rb_velocity_at(state.velocity, state.spin, arm);
    body->spin = state.spin;
    const float speed = fx_v3_length(body->velocity);
    const float pace = fx_maxf(speed + bulk.size * fx_v3_length(state.spin), gone / pass->dt);
    body->still_time =
        pace < fxi_rb_sleep_speed(&pass->rbd->desc, bulk.size) ? body->still_time + pass->dt : 0;
    counted->top_speed = fx_maxf(counted->top_speed, speed);
    counted->awake++;
}

static void fxi_rb_move_lot(void *user, size_t lot, int worker) {
    const fxi_rb_pass *pass = (const fxi_rb_pass *)user;
    for (uint32_t own = (uint32_t)lot * FXI_RB_LOT; own < fxi_rb_lot_end(lot, pass->body_count); own++) {
        fxi_rb_body *body = pass->bodies + pass->seated[own];
        const uint32_t seat = body->weld ? fxi_rb_seat_of(pass, pass->seated[own]) : own,
                       flags = pass->movers[seat].flags;
        body->flags &= ~(uint32_t)(FXI_RB_FRESH | FXI_RB_CHANGED);
        body->asleep = !(flags & (FXI_RB_SOLVED | FXI_RB_KEYFRAMED));
        if (body->asleep) {
            body->velocity = body->spin = fx_v3(0, 0, 0);
        } else if (flags & FXI_RB_SOLVED) {
            fxi_rb_move_body(pass, seat, body, (fxi_rb_count *)pass->rbd->counts.data + worker);
        } else if (!(flags & FXI_RB_INERT)) {
            const fx_motion motion = {0, body->pose, body->velocity, body->spin};
            const fx_pose pose = fxi_motion_at(motion, pass->dt).pose;
            if (fx_v3_length(pose.position) < FXI_RB_REACH) body->pose = pose;
        }
    }
}

/* ==== 8 Stepping and saving =========================================================================== */

/* ---- Colliders ---- */

static fxi_rb_obstacle fxi_rb_obstacle_of(const fxi_rb_pass *pass, const fx_collider *collider) {
    const fx_region *region = &collider->region;
    const fx_bvh *mesh = region->shape.kind == FX_SHAPE_MESH ? region->shape.mesh : NULL;
    const fxi_dipole none = {{0, 0, 0}, {0, 0, 0}, 0, 0};
    fxi_rb_obstacle obstacle;
    obstacle.placed = fxi_place(region, pass->time);
    obstacle.middle = fx_region_motion(region, pass->time + pass->dt / 2);
    obstacle.sweep = fxi_region_sweep(region, pass->time, pass->time + pass->dt);
    if (region->path_count) {
        const fx_vec3 end = fx_region_motion(region, pass->time + pass->dt).pose.position;
        obstacle.middle.velocity =
            fx_v3_scale(fx_v3_sub(end, obstacle.placed.motion.pose.position), 1 / pass->dt);
    }
    const struct {
        fx_pose pose;
        fx_bounds box;
        fx_vec3 half_size;
        float thickness, friction;
        fxi_dipole faces; /* a sum over all of a mesh */
    } looks = {obstacle.placed.motion.pose,
               obstacle.sweep.box,
               region->shape.half_size,
               region->thickness,
               collider->friction,
               mesh && mesh->node_count && mesh->dipoles[0] ? mesh->dipoles[0][0] : none};
    obstacle.signature =
        fxi_checksum((uint64_t)region->shape.kind, (const unsigned char *)&looks, sizeof looks);
    obstacle.changed = false;
    return obstacle;
}

/* Also wakes whatever touched a collider that has changed or gone. */
static fx_status fxi_rb_place_obstacles(fxi_rb_pass *pass, fx_error *error) {
    fx_rbd *rbd = pass->rbd;
    const size_t count = pass->scene->collider_count;
    FXI_TRY(fxi_reserve(&rbd->desc.host, &rbd->obstacles, count, sizeof(fxi_rb_obstacle), error));
    FXI_TRY(fxi_reserve(&rbd->desc.host, &rbd->signatures, count, sizeof(uint64_t), error));
    fxi_rb_obstacle *obstacles = (fxi_rb_obstacle *)rbd->obstacles.data;
    bool any = count < rbd->signature_count;
    for (size_t c = 0; c < count; c++) {
        obstacles[c] = fxi_rb_obstacle_of(pass, &pass->scene->colliders[c]);
        obstacles[c].changed = c >= rbd->signature_count ||
                               obstacles[c].signature != ((const uint64_t *)rbd->signatures.data)[c];
        any = any || obstacles[c].changed;
    }
    for (size_t t = 0; t < rbd->touch_count && any; t++) {
        const uint32_t b = fxi_rb_touches(rbd)[t].b, c = b & ~FXI_RB_COLLIDER;
        if (b != c && (c >= count || obstacles[c].changed)) fxi_rb_wake(rbd, fxi_rb_touches(rbd)[t].a);
    }
    pass->obstacles = obstacles;
    return FX_OK;
}

/* ---- Telling the callback ---- */

static fx_contact fxi_rb_contact_of(const fxi_rb_pass *pass, const fxi_rb_link *link, uint64_t *key) {
    const fxi_rb_touch *touch = fxi_rb_touches(pass->rbd) + link->item;
    const fxi_rb_body *a = pass->bodies + touch->a,
                      *b = touch->b & FXI_RB_COLLIDER ? NULL : pass->bodies + touch->b;
    const bool swapped = b && b->flags & FXI_RB_REPORTS && (!(a->flags & FXI_RB_REPORTS) || b->id < a->id);
    const uint32_t other_tag = b ? b->tag : pass->scene->colliders[touch->b & ~FXI_RB_COLLIDER].tag;
    int deepest = 0;
    for (int p = 1; p < 4; p++) deepest = touch->points[p].gap < touch->points[deepest].gap ? p : deepest;
    const fxi_rb_state *state = pass->states + link->seats[0];
    const fx_vec3 arm = touch->points[deepest].arm;
    fx_contact contact;
    FXI_CLEAR(contact);
    contact.a = swapped ? b->id : a->id;
    contact.b = swapped ? a->id : b ? b->id : 0;
    contact.tag_a = swapped ? other_tag : a->tag;
    contact.tag_b = swapped ? a->tag : other_tag;
    contact.position = fx_v3_add(fx_v3_add(pass->movers[link->seats[0]].centre, arm), state->shift);
    contact.normal = fx_v3_scale(touch->normal, swapped ? -1.0f : 1.0f);
    contact.depth = fx_maxf(touch->allowance - touch->points[deepest].gap, 0);
    contact.speed = fxi_rb_closing_speed(pass, link, deepest, true);
    contact.impulse = touch->impulse;
    contact.time = pass->time + pass->dt;
    contact.is_new = !(touch->parts & FXI_RB_PRESSED);
    /* Colliders come first, as their id is 0. */
    *key =
        (uint64_t)(swapped ? touch->b : touch->a) << 32 | ((swapped ? touch->a : touch->b) ^ FXI_RB_COLLIDER);
    return contact;
}

/* The contacts to report, then room to sort their keys and numbers. */
typedef struct fxi_rb_news {
    fx_contact *contacts;
    uint64_t *keys;
    uint32_t *order;
    size_t count;
} fxi_rb_news;

#define FXI_RB_NEWS_SIZE (sizeof(fx_contact) + 2 * sizeof(uint64_t) + 2 * sizeof(uint32_t))

static fxi_rb_news fxi_rb_gather_news(const fxi_rb_pass *pass) {
    const fxi_rb_schedule *schedule = &pass->rbd->touch_order;
    fxi_rb_news news = {(fx_contact *)pass->rbd->events.data, NULL, NULL, 0};
    news.keys = (uint64_t *)(void *)(news.contacts + pass->reporting);
    news.order = (uint32_t *)(news.keys + 2 * pass->reporting);
    for (size_t l = 0; l < schedule->link_count && pass->reporting; l++) {
        const fxi_rb_link *link = fxi_rb_links(schedule) + l;
        const fxi_rb_touch *touch = fxi_rb_touches(pass->rbd) + link->item;
        if (!((fxi_rb_flags_of(pass->rbd, touch->a) | fxi_rb_flags_of(pass->rbd, touch->b)) &
              FXI_RB_REPORTS) ||
            !(touch->impulse > 0))
            continue;
        news.contacts[news.count] = fxi_rb_contact_of(pass, link, news.keys + news.count);
        news.order[news.count] = (uint32_t)news.count;
        news.count++;
    }
    fxi_sort(news.keys, news.order, news.count);
    return news;
}

/* A pair's several touches are told as the one that pressed hardest, with the impulse of all. */
static fx_status fxi_rb_tell_news(fx_rbd *rbd, const fxi_rb_news *news, fx_error *error) {
    for (size_t first = 0, end = 0; first < news->count && rbd->on_contact; first = end) {
        fx_contact contact = news->contacts[news->order[first]];
        float impulse = 0;
        bool is_new = true;
        for (; end < news->count && news->keys[end] == news->keys[first]; end++) {
            const fx_contact *next = news->contacts + news->order[end];
            if (next->impulse > contact.impulse) contact = *next;
            impulse += next->impulse;
            is_new = is_new && next->is_new;
        }
        contact.impulse = impulse;
        contact.is_new = is_new;
        if (fx_rbd_has(rbd, contact.a) && (!contact.b || fx_rbd_has(rbd, contact.b)))
            FXI_TRY(rbd->on_contact(rbd->user, rbd, &contact, error));
    }
    return FX_OK;
}

/* ---- A step ---- */

#define FXI_RB_PASS_LIMIT 100000 /* in one step */

static fx_status fxi_rb_open_pass(fxi_rb_pass *pass, fx_error *error) {
    fx_rbd *rbd = pass->rbd;
    const size_t workers = (size_t)fx_worker_count(&rbd->desc.host);
    fxi_rb_tidy(rbd);
    FXI_TRY(fxi_rb_list_excused(rbd, error));
    FXI_TRY(fxi_reserve(&rbd->desc.host, &rbd->bodies, rbd->body_count + 1, sizeof(fxi_rb_body), error));
    FXI_TRY(fxi_reserve(&rbd->desc.host, &rbd->counts, workers, sizeof(fxi_rb_count), error));
    memset(rbd->counts.data, 0, workers * sizeof(fxi_rb_count));
    pass->bodies = fxi_rb_bodies(rbd);
    pass->body_count = (uint32_t)rbd->body_count;
    FXI_CLEAR(pass->bodies[pass->body_count]);
    pass->bodies[pass->body_count].pose.rotation = fx_quat_identity();
    return FX_OK;
}

static fx_status fxi_rb_plan_batches(fxi_rb_pass *pass, fx_error *error) {
    fx_rbd *rbd = pass->rbd;
    const fx_host *host = &rbd->desc.host;
    FXI_TRY(fxi_rb_list_links(pass, error));
    FXI_TRY(fxi_rb_plan(pass, &rbd->touch_order, error));
    FXI_TRY(fxi_rb_plan(pass, &rbd->joint_order, error));
    FXI_TRY(
        fxi_rb_reserve_anew(host, &rbd->arena, rbd->touch_order.batch_count, sizeof(fxi_rb_contacts), error));
    FXI_TRY(fxi_rb_reserve_anew(host, &rbd->joint_batches, rbd->joint_order.batch_count,
                                sizeof(fxi_rb_springs), error));
    FXI_TRY(fxi_rb_reserve_anew(host, &rbd->limit_batches, rbd->joint_order.batch_count,
                                sizeof(fxi_rb_limits), error));
    return fxi_rb_reserve_anew(host, &rbd->events, pass->reporting, FXI_RB_NEWS_SIZE, error);
}

static void fxi_rb_age_joints(fxi_rb_pass *pass) {
    for (size_t j = 0; j < pass->rbd->joint_count; j++) {
        fxi_rb_joint *joint = fxi_rb_joints(pass->rbd) + j;
        if (joint->lifetime == FX_FAR || joint->flags & FXI_RB_REMOVED) continue;
        joint->lifetime = fx_maxf(joint->lifetime - pass->dt, 0);
        if (joint->lifetime > 1e-3f * pass->dt) continue;
        joint->flags |= FXI_RB_REMOVED;
        pass->rbd->untidy = true;
        pass->report.expired++;
    }
}

static void fxi_rb_close_pass(fxi_rb_pass *pass) {
    fx_rbd *rbd = pass->rbd;
    fx_rbd_report *report = &pass->report;
    fxi_rb_age_joints(pass);
    report->passes++;
    report->substeps += rbd->desc.substeps;
    report->awake = 0;
    report->top_speed = report->deepest = 0;
    for (int worker = 0; worker < fx_worker_count(&rbd->desc.host); worker++) {
        const fxi_rb_count *counted = (const fxi_rb_count *)rbd->counts.data + worker;
        report->awake += counted->awake;
        report->capped += counted->capped;
        report->caught += counted->caught;
        report->broken += counted->broken;
        report->top_speed = fx_maxf(report->top_speed, counted->top_speed);
        report->deepest = fx_maxf(report->deepest, counted->deepest);
        rbd->untidy = rbd->untidy || counted->broken;
    }
    rbd->signature_count = pass->scene->collider_count;
    for (size_t c = 0; c < rbd->signature_count; c++)
        ((uint64_t *)rbd->signatures.data)[c] = pass->obstacles[c].signature;
    rbd->last_substep = pass->h;
    rbd->age += (double)pass->dt;
}

/* All that can fail comes before anything moves. */
static fx_status fxi_rb_run_pass(fxi_rb_pass *pass, fx_error *error) {
    FXI_TRY(fxi_rb_open_pass(pass, error));
    FXI_TRY(fxi_rb_place_obstacles(pass, error));
    FXI_TRY(fxi_rb_seat_bodies(pass, error));
    FXI_TRY(fxi_rb_place_bodies(pass, error));
    FXI_TRY(fxi_rb_find_touches(pass, error));
    FXI_TRY(fxi_rb_find_wakeful(pass, error));
    FXI_TRY(fxi_rb_plan_batches(pass, error));
    fxi_rb_run_substeps(pass);
    fxi_rb_bounce_all(pass);
    const fxi_rb_news news = fxi_rb_gather_news(pass);
    fx_parallel_for(&pass->rbd->desc.host, fxi_rb_lots(pass->body_count), fxi_rb_move_lot, pass);
    fxi_rb_close_pass(pass);
    return fxi_rb_tell_news(pass->rbd, &news, error);
}

static fx_status fxi_rb_run_passes(fxi_rb_pass *pass, float start, float dt, int count, fx_error *error) {
    for (int p = 0; p < count; p++) {
        pass->dt = dt / (float)count;
        pass->time = start + pass->dt * (float)p;
        pass->h = pass->dt / (float)pass->rbd->desc.substeps;
        FXI_TRY(fxi_report_progress(&pass->rbd->desc.host, (float)p / (float)count, error));
        FXI_TRY(fxi_rb_run_pass(pass, error));
    }
    return FX_OK;
}

/* Part of a step, from `start` seconds into its scene. It adds to the report. */
static fx_status fxi_rb_step_from(fx_rbd *rbd, const fx_scene *scene, float start, float dt,
                                  fx_rbd_report *report, fx_error *error) {
    if (rbd->stepping) return FXI_FAIL(error, FX_INVALID, "fx_rbd_step was called from within a step");
    const float passes = dt > 0 ? fx_maxf(ceilf(dt / rbd->desc.max_step - 1e-3f), 1) : 0;
    if (passes > FXI_RB_PASS_LIMIT)
        return FXI_FAIL(error, FX_TOO_LARGE, "dt is %g; it must be at most %d times max_step", (double)dt,
                        FXI_RB_PASS_LIMIT);
    const fx_scene empty = fx_scene_defaults();
    fxi_rb_pass pass;
    FXI_CLEAR(pass);
    pass.rbd = rbd;
    pass.scene = scene ? scene : &empty;
    pass.report = *report;
    if (!rbd->cube.face_count) fxi_rb_make_cube(&rbd->cube), fxi_rb_make_prism(&rbd->prism);
    rbd->stepping = true;
    const fx_status status = fxi_rb_run_passes(&pass, start, dt, (int)passes, error);
    rbd->stepping = false;
    fxi_rb_tidy(rbd);
    pass.report.bodies = rbd->body_count;
    pass.report.contacts = rbd->touch_count;
    pass.report.joints = rbd->joint_count;
    *report = pass.report;
    return status;
}

FX_LINKAGE fx_status fx_rbd_step(fx_rbd *rbd, const fx_scene *scene, float dt, fx_rbd_report *report,
                                 fx_error *error) {
    FXI_NEED(rbd);
    FXI_TRY(fxi_need_step(scene, dt, error));
    fx_rbd_report own;
    FXI_CLEAR(own);
    const fx_status status = fxi_rb_step_from(rbd, scene, 0, dt, &own, error);
    if (report) *report = own;
    return status;
}

/* ---- Saving ---- */

#define FXI_RBD_FORMAT 1

static fx_status fxi_rb_archive_desc(fxi_archive *archive, fx_rbd **rbd) {
    fx_rbd_desc desc = archive->loading ? fx_rbd_defaults() : (*rbd)->desc;
    fxi_archive_section(archive, "DESC");
    FXI_ARCHIVE_64(archive, desc.origin);
    FXI_ARCHIVE_32(archive, desc.gravity);
    FXI_ARCHIVE_32(archive, desc.max_step);
    FXI_ARCHIVE_SMALL(archive, int, desc.substeps, 64);
    FXI_ARCHIVE_32(archive, desc.max_speed);
    FXI_ARCHIVE_32(archive, desc.bounce_speed);
    FXI_ARCHIVE_32(archive, desc.parting_time);
    FXI_ARCHIVE_32(archive, desc.impact_overlap);
    FXI_ARCHIVE_32(archive, desc.sleep_speed);
    FXI_ARCHIVE_32(archive, desc.sleep_time);
    FXI_ARCHIVE_64(archive, desc.first_id);
    FXI_TRY(archive->status);
    desc.host = archive->host;
    if (archive->loading) FXI_TRY(fx_rbd_create(&desc, rbd, archive->error));
    FXI_ARCHIVE_64(archive, (*rbd)->next_id);
    FXI_ARCHIVE_64(archive, (*rbd)->age);
    FXI_ARCHIVE_32(archive, (*rbd)->last_substep);
    if (!fxi_finite_double(&(*rbd)->age) || !fxi_finite(&(*rbd)->last_substep))
        fxi_archive_damaged(archive, "a time is not finite");
    return archive->status;
}

/* Saves or loads one item of an array. Loading checks it against those before it, which are all that its owner counts. */
typedef bool fxi_rb_item_function(fxi_archive *archive, void *owner, void *item);

/* The array grows as it loads, so a false count costs no memory. */
static fx_status fxi_rb_archive_array(fxi_archive *archive, void *owner, const char *tag, fxi_buffer *items,
                                      size_t *count, size_t size, fxi_rb_item_function *function) {
    fxi_archive_section(archive, tag);
    const size_t total = fxi_archive_count(archive, *count, 1000000000);
    for (size_t i = 0; i < total && archive->status == FX_OK; i++) {
        if (archive->loading) FXI_TRY(fxi_reserve(&archive->host, items, i + 1, size, archive->error));
        if (!function(archive, owner, (char *)items->data + i * size))
            fxi_archive_damaged(archive, "a value is out of range");
        if (archive->loading) *count = i + 1;
    }
    return archive->status;
}

/* What follows the id of a body or joint, and all of a solid or touch, is 32-bit numbers. */
static void fxi_rb_archive_rest(fxi_archive *archive, void *item, size_t size) {
    fxi_archive_numbers(archive, item, sizeof(uint64_t), 8);
    fxi_archive_numbers(archive, (char *)item + sizeof(uint64_t), size - sizeof(uint64_t), 4);
}

static bool fxi_rb_all_finite(const void *numbers, size_t size) {
    for (size_t at = 0; at < size; at += sizeof(float))
        if (!fxi_finite((const float *)(const void *)((const char *)numbers + at))) return false;
    return true;
}

static bool fxi_rb_archive_hull(fxi_archive *archive, void *owner, void *item) {
    fxi_rb_hull *hull = (fxi_rb_hull *)item;
    (void)owner;
    if (archive->loading) FXI_CLEAR(*hull);
    FXI_ARCHIVE_SMALL(archive, uint32_t, hull->vertex_count, FX_HULL_LIMIT);
    fxi_archive_numbers(archive, hull->vertices, hull->vertex_count * sizeof(fx_vec3), 4);
    if (!archive->loading) return true;
    if (fxi_need_vertices("", hull->vertices, sizeof(fx_vec3), hull->vertex_count, NULL) != FX_OK)
        return false;
    fxi_rb_complete_hull(hull);
    return hull->face_count >= 4;
}

static bool fxi_rb_archive_solid(fxi_archive *archive, void *owner, void *item) {
    const fx_rbd *rbd = (const fx_rbd *)owner;
    fxi_rb_solid *solid = (fxi_rb_solid *)item;
    FXI_ARCHIVE_32(archive, *solid);
    if (fxi_need_pose(&solid->pose, NULL) != FX_OK) return false;
    if (solid->kind == FXI_RB_HULL) return solid->hull < rbd->hull_count && fxi_sane_vec3(&solid->half_size);
    return solid->kind < FXI_RB_HULL && fxi_rb_need_size(solid->kind, &solid->half_size, NULL) == FX_OK;
}

static bool fxi_rb_archive_form(fxi_archive *archive, void *owner, void *item) {
    const fx_rbd *rbd = (const fx_rbd *)owner;
    fxi_rb_form *form = (fxi_rb_form *)item;
    FXI_ARCHIVE_32(archive, form->first);
    FXI_ARCHIVE_32(archive, form->count);
    if (!form->count || form->count > FX_FORM_LIMIT || (uint64_t)form->first + form->count > rbd->solid_count)
        return false;
    if (archive->loading) fxi_rb_measure_form(rbd, form);
    return true;
}

static bool fxi_rb_archive_body(fxi_archive *archive, void *owner, void *item) {
    const fx_rbd *rbd = (const fx_rbd *)owner;
    fxi_rb_body *body = (fxi_rb_body *)item, checked;
    fxi_rb_archive_rest(archive, body, sizeof *body);
    if (!archive->loading) return true;
    const fx_body given = fxi_rb_give_body(body);
    return fxi_rb_take_body(rbd, &given, &checked, NULL) == FX_OK && checked.kind == body->kind &&
           fxi_sane_vec3(&body->half_size) && fxi_rb_is_zero(fx_v3_sub(checked.half_size, body->half_size)) &&
           !(body->flags & ~(uint32_t)FXI_RB_SAVED_FLAGS) && fxi_finite(&body->still_time) &&
           body->id > (rbd->body_count ? body[-1].id : 0) && body->id < rbd->next_id;
}

static bool fxi_rb_archive_joint(fxi_archive *archive, void *owner, void *item) {
    const fx_rbd *rbd = (const fx_rbd *)owner;
    fxi_rb_joint *joint = (fxi_rb_joint *)item;
    fxi_rb_archive_rest(archive, joint, sizeof *joint);
    if (!archive->loading) return true;
    for (int end = 0; end < 2; end++) {
        if (joint->bodies[end] != FXI_NONE && joint->bodies[end] >= rbd->body_count) return false;
        if (fxi_need_pose(&joint->frames[end], NULL) != FX_OK) return false;
    }
    return fxi_rb_need_joint(joint, NULL) == FX_OK &&
           joint->flags == ((joint->flags & FXI_RB_COLLIDES) | fxi_rb_joint_traits(joint)) &&
           fxi_rb_all_finite(joint->spring_impulse, sizeof joint->spring_impulse) &&
           fxi_rb_all_finite(joint->limit_impulse, sizeof joint->limit_impulse) &&
           joint->bodies[0] != joint->bodies[1] && joint->id > (rbd->joint_count ? joint[-1].id : 0) &&
           joint->id < rbd->next_id;
}

static bool fxi_rb_archive_touch(fxi_archive *archive, void *owner, void *item) {
    const fx_rbd *rbd = (const fx_rbd *)owner;
    fxi_rb_touch *touch = (fxi_rb_touch *)item;
    FXI_ARCHIVE_32(archive, *touch);
    return touch->a < rbd->body_count && touch->a != touch->b &&
           (touch->b & FXI_RB_COLLIDER || touch->b < rbd->body_count);
}

static bool fxi_rb_archive_signature(fxi_archive *archive, void *owner, void *item) {
    (void)owner;
    fxi_archive_numbers(archive, item, sizeof(uint64_t), 8);
    return true;
}

static fx_status fxi_rb_archive(fxi_archive *archive, fx_rbd **world) {
    FXI_TRY(fxi_rb_archive_desc(archive, world));
    fx_rbd *rbd = *world;
    FXI_TRY(fxi_rb_archive_array(archive, rbd, "HULL", &rbd->hulls, &rbd->hull_count, sizeof(fxi_rb_hull),
                                 fxi_rb_archive_hull));
    FXI_TRY(fxi_rb_archive_array(archive, rbd, "SOLI", &rbd->solids, &rbd->solid_count, sizeof(fxi_rb_solid),
                                 fxi_rb_archive_solid));
    FXI_TRY(fxi_rb_archive_array(archive, rbd, "FORM", &rbd->forms, &rbd->form_count, sizeof(fxi_rb_form),
                                 fxi_rb_archive_form));
    FXI_TRY(fxi_rb_archive_array(archive, rbd, "BODY", &rbd->bodies, &rbd->body_count, sizeof(fxi_rb_body),
                                 fxi_rb_archive_body));
    FXI_TRY(fxi_rb_archive_array(archive, rbd, "JOIN", &rbd->joints, &rbd->joint_count, sizeof(fxi_rb_joint),
                                 fxi_rb_archive_joint));
    FXI_TRY(fxi_rb_archive_array(archive, rbd, "TOUC", &rbd->touches, &rbd->touch_count, sizeof(fxi_rb_touch),
                                 fxi_rb_archive_touch));
    FXI_TRY(fxi_rb_archive_array(archive, rbd, "SEEN", &rbd->signatures, &rbd->signature_count,
                                 sizeof(uint64_t), fxi_rb_archive_signature));
    if (!archive->loading) return FX_OK;
    rbd->rejoined = true;
    return fxi_reserve(&rbd->desc.host, &rbd->seats, rbd->body_count, sizeof(uint32_t), archive->error);
}

FX_LINKAGE fx_status fx_rbd_save(const fx_rbd *rbd, const fx_stream *stream, fx_error *error) {
    FXI_NEED(rbd);
    fxi_archive archive;
    fx_rbd *saved = (fx_rbd *)rbd;
    fxi_rb_tidy(saved);
    FXI_TRY(fxi_archive_open(&archive, stream, false, "RIGD", FXI_RBD_FORMAT, &rbd->desc.host, error));
    return fxi_archive_close(&archive, fxi_rb_archive(&archive, &saved));
}

FX_LINKAGE fx_status fx_rbd_load(const fx_stream *stream, const fx_host *host, fx_rbd **rbd,
                                 fx_error *error) {
    FXI_NEED(rbd);
    *rbd = NULL;
    fxi_archive archive;
    fx_rbd *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "RIGD", FXI_RBD_FORMAT, host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_rb_archive(&archive, &loaded));
    if (status == FX_OK) *rbd = loaded;
    if (status != FX_OK) fx_rbd_destroy(loaded);
    return status;
}

#endif /* FX_IMPLEMENTATION */

#include "draft/rbd_rig.h"
#include "draft/rbd_shredder.h"
#include "draft/rbd_sand.h"
#include "draft/rbd_derez.h"

/*
MIT No Attribution

Copyright 2026 The fx authors

Permission is hereby granted, free of charge, to any person obtaining a copy of this software and
associated documentation files (the "Software"), to deal in the Software without restriction, including
without limitation the rights to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
copies of the Software, and to permit persons to whom the Software is furnished to do so.

THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR IMPLIED, INCLUDING BUT NOT
LIMITED TO THE WARRANTIES OF MERCHANTABILITY, FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO
EVENT SHALL THE AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER LIABILITY, WHETHER
IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM, OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE
USE OR OTHER DEALINGS IN THE SOFTWARE.
*/
