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
    joint likewise; so tall piles and heavy things on light ones need shorter steps. A collider's place in the
    scene's list should stay the same from step to step.

PAPERS
    Ryu and Froemling 2010, Talking Trash: Technologies and Techniques for Simulating the Dump in Toy Story 3.
    Marshall, Speltz, Gladstone, Rost and Reisch 2017, Racing to the Finish Line: Effects Challenges on Cars 3.
    Catto 2011, Soft Constraints. Macklin et al. 2019, Small Steps in Physics Simulation.

CONTENTS
    1 Worlds   2 Forms: hulls and compounds   3 Bodies   4 Joints   5 Fields
    6 Contacts: pairs, boxes and spheres, convex shapes, colliders
    7 The solver (private): islands, colours, contacts, joints   8 Stepping and saving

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
    float max_step;  /* s: a step is cut into equal passes no longer than this, and each finds contacts anew */
    int substeps;    /* in each pass, 1 to 64 */
    float max_speed; /* m/s: no body goes faster */
    float bounce_speed; /* m/s: a slower impact does not bounce */
    float parting_time; /* s that bodies which start overlapping take to part, roughly */
    /* Bodies that touch or are joined fall asleep together, once each has been this slow for this long. */
    float sleep_speed; /* a body's own sizes a second; 0 turns sleeping off */
    float sleep_time;  /* s */
    uint64_t first_id; /* above 0; start each cluster's far apart */
    fx_host host;
} fx_rbd_desc;

typedef struct fx_rbd fx_rbd;

FX_LINKAGE fx_rbd_desc fx_rbd_defaults(void); /* passes of 1/60 s, in 4 substeps */
FX_LINKAGE fx_status fx_rbd_create(const fx_rbd_desc *desc, fx_rbd **rbd, fx_error *error);
FX_LINKAGE void fx_rbd_destroy(fx_rbd *rbd);
FX_LINKAGE const fx_rbd_desc *fx_rbd_describe(const fx_rbd *rbd);
/* Changes any setting but origin, first_id and the host's allocator. */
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
    bool reports; /* its contacts go to the callback */
    uint32_t tag; /* yours */
} fx_body;

FX_LINKAGE fx_body fx_body_defaults(void); /* a cube of 0.5 m and 1 kg, friction 0.5, on layer 1, meeting all */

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
   can go all the way round, and a swing about y and z, which should stay under about 2.5 rad. So a hinge lies along
   x. */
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
    float drag;          /* 1/s, of both kinds that drag; it slows spin too */
    float strength;      /* m/s^2 */
    float size;          /* m */
    float frequency;     /* 1/s: how fast gusts change */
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
    int passes, substeps;          /* in all */
    size_t bodies, awake;          /* at the end */
    size_t contacts, joints;       /* likewise */
    size_t broken, expired;        /* joints that ended in this step */
    size_t capped;                 /* times that a body was held to max_speed */
    size_t caught;                 /* times that one was stopped from passing through a collider */
    float top_speed;               /* m/s, of any body at the end */
    float deepest;                 /* m: the worst overlap at the start of the last pass */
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

#include "draft/rbd_rig.h"
#include "draft/rbd_shredder.h"
#include "draft/rbd_sand.h"
