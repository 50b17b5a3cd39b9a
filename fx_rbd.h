/* fx_rbd.h 1.0.0 - bodies: rigid ones, soft ones made of those and springs, wind, a shredder, sand, and the derez.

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
    gives by about 16 g substep^2 (0.3 mm by default) for each weight of its lighter body that it bears, and a
    locked joint likewise; no spring is stiffer than 0.7 times its mass over substep^2. So tall piles, heavy
    things on light ones and stiff springs need shorter steps. A hard body that is crushed between colliders may
    squirt out, and stiffly joined parts of a centimetre or two may fly apart in a fast crash. A collider's place
    in the scene's list should stay the same from step to step.

PAPERS
    Ryu and Froemling 2010, Talking Trash: Technologies and Techniques for Simulating the Dump in Toy Story 3.
    Marshall, Speltz, Gladstone, Rost and Reisch 2017, Racing to the Finish Line: Effects Challenges on Cars 3.
    Ikarashi, Smith, Sakaguchi, Gazdik and Bin Zafar, End of Line: Character Destruction in "Tron: Legacy".
    Catto 2011, Soft Constraints. Macklin et al. 2019, Small Steps in Physics Simulation. Macklin et al. 2014, Unified
    Particle Physics for Real-Time Applications. Cundall and Strack 1979, A Discrete Numerical Model for Granular
    Assemblies.

CONTENTS
    1 Worlds   2 Forms: hulls and compounds   3 Bodies   4 Joints   5 Force fields
    6 Contacts: pairs, boxes and spheres, convex shapes, colliders
    7 The solver (private): waking, schedules, contacts, joints   8 Stepping and saving
    9 Rigs   10 Shredders   11 Debris   12 Sand   13 Derez timing   14 Derez stages

The licence is at the end of the file. */

#include "fx_grid.h"
#if FX_HEADERS_VERSION != 10000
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
    /* 0 to 1: how far two dynamic bodies may run into each other for a pass, in halves of the thinner one's thickness.
       At 0 each impact is foreseen, which is truer, though a close miss can count as a hit. */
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
FX_LINKAGE fx_rbd_desc fx_rbd_describe(const fx_rbd *rbd);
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
    /* Dynamic bodies of one weld above 0 move as one rigid body, as they lie, and share their momentum when it is made.
       It has the surface of any one of them. Change it at any time, to glue or to crumble. */
    uint32_t weld;

    uint32_t tag; /* yours */
} fx_body;

/* a cube of 0.5 m and 1 kg, friction 0.5, on layer 1, meeting all */
FX_LINKAGE fx_body fx_body_defaults(void);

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
typedef struct fx_joint_axis {
    float stiffness;    /* N/m */
    float damping;      /* N s/m */
    float rest;         /* m: where the spring is slack */
    float yield;        /* N past which the spring gives way for good, and `rest` moves; FX_FAR never does */
    float lower, upper; /* m: its limits; +-FX_FAR for none, and equal to lock it */
} fx_joint_axis;

FX_LINKAGE fx_joint_axis fx_joint_spring(float stiffness, float damping); /* with no limits; (0, 0) is free */
FX_LINKAGE fx_joint_axis fx_joint_range(float lower, float upper); /* with no spring; (0, 0) is locked */

/* Each body carries a copy of the frame, and the axes measure b's copy in a's. Turning is a twist about x, which can go
   all the way round, and a swing about y and z, which should stay under about 2 rad. So a hinge lies along x. Angles
   are within +-pi. */
typedef struct fx_joint {
    uint32_t cookie;
    bool collides; /* the two bodies still collide with each other */
    uint64_t a, b; /* bodies; one may be 0, for the world */
    fx_pose frame; /* in the scene, with the bodies where they are now */
    fx_joint_axis linear[3], angular[3];
    float break_force;  /* N; FX_FAR never breaks */
    float break_torque; /* N m */
    float lifetime;     /* s until it expires; FX_FAR never does */
} fx_joint;

typedef struct fx_joint_state {
    fx_vec3 offset, turn;  /* m and rad, along and about its axes */
    fx_vec3 force, torque; /* N and N m on b, likewise, in the last substep */
} fx_joint_state;

FX_LINKAGE fx_joint fx_joint_defaults(void); /* at the origin, locked on every axis, and lasting */
FX_LINKAGE fx_status fx_rbd_join(fx_rbd *rbd, const fx_joint *joint, uint64_t *id, fx_error *error);
FX_LINKAGE fx_status fx_rbd_get_joint(const fx_rbd *rbd, uint64_t id, fx_joint_state *state, fx_error *error);

/* ==== 5 Force fields ================================================================================== */

typedef enum fx_force_field_kind {
    FX_FORCE_UNIFORM, /* accelerates by `vector`, in m/s^2 */
    FX_FORCE_DRAG,    /* drags toward the velocity of the air, `vector`, in m/s */
    FX_FORCE_NOISE,   /* gusts of about `strength` and `size`, which drift at `vector`, in m/s */
    FX_FORCE_VORTEX,  /* whirls about `vector` through the region's origin, most strongly `size` from it */
    FX_FORCE_GRID     /* drags toward the velocity in `grid` */
} fx_force_field_kind;

/* Wind. Unlike a scene's forces, which act on all bodies alike, it follows their exposure, layers and shaper. */
typedef struct fx_force_field {
    uint32_t cookie;
    fx_force_field_kind kind;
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
} fx_force_field;

/* everywhere, on all layers, not shaped */
FX_LINKAGE fx_force_field fx_force_field_of(fx_force_field_kind kind);
/* Copies the fields, which act until they are replaced. Like a scene, they are not saved. */
FX_LINKAGE fx_status fx_rbd_set_force_fields(fx_rbd *rbd, const fx_force_field *fields, size_t count,
                                             fx_error *error);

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
    float advanced;          /* s: all of dt, unless the step failed or was cancelled */
    int passes, substeps;    /* in all */
    size_t bodies, awake;    /* at the end */
    size_t contacts, joints; /* likewise */
    size_t broken, expired;  /* joints that ended in this step */
    size_t capped;           /* times that a body was held to max_speed */
    size_t caught;           /* times that one was stopped from passing through something */
    float max_speed;         /* m/s, of any body at the end */
    float deepest;           /* m: the worst overlap at the start of the last pass */
} fx_rbd_report;

/* Meets the scene's colliders and forces, but not its emitters. `scene` and `report` may be NULL. After a failure
   the world stands at its last whole pass. */
FX_LINKAGE fx_status fx_rbd_step(fx_rbd *rbd, const fx_scene *scene, float dt, fx_rbd_report *report,
                                 fx_error *error);

FX_LINKAGE fx_status fx_rbd_save(const fx_rbd *rbd, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_rbd_load(const fx_stream *stream, const fx_host *host, fx_rbd **rbd, fx_error *error);

/* ==== 9 Rigs ========================================================================================== */

#define FX_RIG_PART_LIMIT 4096
#define FX_RIG_LINK_LIMIT 65536
#define FX_RIG_TOOL_LIMIT 1024 /* parts or plates that a rigging tool can be asked for */

/* A soft thing: a few bodies in a mesh of springs, at rest, in the axes of the geometry that they stand for. Edit
   the arrays freely, but leave the pointers and the two counts alone. */
typedef struct fx_rig {
    /* Spheres, boxes and capsules, of no weld. Parts with one `group` above 0 are a piece, and pass through each other;
       no group is above part_count. Their velocities, layers, meets, reports and tag come from a placement. */
    fx_body *parts;
    fx_joint *links; /* `a` and `b` number the parts from 1, and 0 is still the world */
    size_t part_count, link_count;
    size_t bone_count; /* the first parts, which drive the geometry: all but a bag's filling */
    float fit_error; /* m, as rigged: the root mean square distance from the geometry to the bones' surface */
} fx_rig;

/* For a rig of your own: default bodies, all of them bones and of one piece, and locked links that join nothing yet. */
FX_LINKAGE fx_status fx_rig_create(size_t part_count, size_t link_count, const fx_host *host, fx_rig **rig,
                                   fx_error *error);
FX_LINKAGE void fx_rig_destroy(fx_rig *rig);

/* ---- Rigging tools ---- */

/* Values are of the thing as a whole: a can has the density and modulus of a can, not of aluminium. */
typedef struct fx_rig_material {
    float density; /* kg/m^3 */
    float modulus; /* Pa: a link's stiffness is this times its area over its length; 0 locks the links */
    float damping_ratio; /* of the thing's slowest wobble, roughly */
    float yield_strain;  /* past this it dents for good; FX_FAR never does */
    float friction, restitution;
} fx_rig_material;

typedef enum fx_rig_preset {
    FX_RIG_FOAM,
    FX_RIG_RUBBER,
    FX_RIG_ORGANIC, /* heavy, wet and dead */
    FX_RIG_CARDBOARD,
    FX_RIG_METAL,   /* a can, which dents */
    FX_RIG_PLASTIC, /* a thin bottle, which springs back */
    FX_RIG_RIGID,
    FX_RIG_PRESET_COUNT
} fx_rig_preset;

FX_LINKAGE fx_rig_material fx_rig_material_of(fx_rig_preset preset); /* all zero if there is no such preset */
FX_LINKAGE const char *fx_rig_preset_name(fx_rig_preset preset);     /* "foam" and so on; or NULL */

enum { FX_RIG_SPHERES = 1, FX_RIG_BOXES = 2, FX_RIG_CAPSULES = 4 };

typedef struct fx_rig_desc {
    uint32_t cookie;
    int count;       /* the most parts: a few for a pile, and dozens for a hero */
    uint32_t shapes; /* those that fx_rig_fit may choose from */
    int iterations;  /* of its clustering */
    fx_rig_material material;
    fx_host host;
} fx_rig_desc;

FX_LINKAGE fx_rig_desc fx_rig_defaults(void); /* 8 parts of any shape, in foam */

/* Each makes one connected piece of any triangles, even open ones or several shells. The first splats them into the
   finest voxel grid that has no more than `count` cells filled, and puts a box in each. The second clusters them,
   and fits a primitive to each cluster. */
FX_LINKAGE fx_status fx_rig_splat(const fx_rig_desc *desc, const fx_triangles *triangles, fx_rig **rig,
                                  fx_error *error);
FX_LINKAGE fx_status fx_rig_fit(const fx_rig_desc *desc, const fx_triangles *triangles, fx_rig **rig,
                                fx_error *error);

typedef struct fx_bag_desc {
    uint32_t cookie;
    int plates;         /* the most in the shell */
    float area_density; /* kg/m^2 of the film */
    float bending;      /* m: about how far the film can jut out before it droops */
    float friction;
    int lumps;               /* loose soft bodies inside; 0 is an empty bag */
    int lump_parts;          /* balls in each, 1 to 4 */
    fx_rig_material filling; /* theirs */
    fx_host host;
} fx_bag_desc;

/* A shell of thin plates round loose soft bodies. Its links are stiff against stretching, and soft against bending
   and wrinkling. Each plate's shaper is its normal, for wind. So that the shell can hold its lumps, it is made heavier
   if it is under a third of their mass. Lumps need triangles that enclose something. */
FX_LINKAGE fx_bag_desc fx_bag_defaults(void); /* empty, of 48 plates */
FX_LINKAGE fx_status fx_rig_bag(const fx_bag_desc *desc, const fx_triangles *triangles, fx_rig **rig,
                                fx_error *error);

/* ---- Placing ---- */

typedef struct fx_placement {
    uint32_t cookie;
    fx_pose pose;             /* of the rig's origin */
    float scale;              /* of its size; it stays of the same material */
    fx_vec3 velocity;         /* m/s, of that origin */
    fx_vec3 angular_velocity; /* rad/s */
    float mass;     /* kg in all; 0 is the rig's own, scaled. Springs follow it, so it sags alike. */
    uint32_t group; /* of piece 1, and the others count on; 0 takes unused ones, from 2^31 up */
    uint32_t layers, meets, tag; /* of every part, as in fx_body */
    bool reports;
} fx_placement;

/* A rig in a world. It is plain numbers, which stay true of a world that is saved and loaded. */
typedef struct fx_rig_instance {
    uint64_t first_id; /* part n, from 0, is body first_id + n; the links' ids follow the parts' */
    float scale;
} fx_rig_instance;

FX_LINKAGE fx_placement fx_placement_defaults(void); /* as it was rigged, on layer 1, meeting all */
/* Adds all of its bodies and joints or none, though a failure may use up ids. `instance` may be NULL. */
FX_LINKAGE fx_status fx_rig_place(const fx_rig *rig, const fx_placement *placement, fx_rbd *rbd,
                                  fx_rig_instance *instance, fx_error *error);
/* Removes whatever is left of it. */
FX_LINKAGE void fx_rig_remove(const fx_rig *rig, fx_rig_instance instance, fx_rbd *rbd);
/* Whether it has lost bones, to a shredder perhaps, and should be removed: its skin is not cut, so it would stretch
   between halves that have parted, or ride whole on a scrap. `size` (m) is the skin's longest side, before scaling. */
FX_LINKAGE bool fx_rig_is_spent(const fx_rig *rig, fx_rig_instance instance, const fx_rbd *rbd, float size);

/* These fill rig->bone_count regions, for fx_mesh.h's skins or as colliders: at rest, and as they move now. A bone
   whose body has been removed rides on the nearest that is left; with none left, the call fails. */
FX_LINKAGE void fx_rig_rest(const fx_rig *rig, fx_region *bones);
FX_LINKAGE fx_status fx_rig_bones(const fx_rig *rig, fx_rig_instance instance, const fx_rbd *rbd,
                                  fx_region *bones, fx_error *error);

/* ---- Tipping ---- */

/* A mouth, out of which one long load slides along its z. */
typedef struct fx_tip {
    uint32_t cookie;
    fx_pose pose;        /* of the mouth's middle */
    float width, height; /* m, along its x and y */
    float speed;         /* m/s */
    float rate;          /* things a second; fewer come if they do not fit */
    uint32_t seed;
} fx_tip;

FX_LINKAGE fx_tip fx_tip_defaults(void); /* 2 by 1 m, at the origin */
/* Packs things lengthwise into the load without overlapping, so that none bursts out as it is added. Each is a box of
   a half size (m) round its origin; one that is wider than the mouth takes all of it. Each gets its motion as its front
   reaches the mouth. Those times count from the load's start, and are only roughly in order. */
FX_LINKAGE fx_status fx_tip_pack(const fx_tip *tip, const fx_vec3 *half_sizes, size_t count,
                                 fx_motion *motions, fx_error *error);

/* ==== 10 Shredders ==================================================================================== */

#define FX_SHRED_KIND_LIMIT 256

/* Two rotors of toothed discs mesh, and turn toward each other. A tooth that touches trash sticks to it for a moment,
   and drags it inward. Trash that meets the other rotor while it is stuck, or either one deep between the two, is
   bitten: it stops colliding, is drawn down and removed, and shreds come out underneath. A soft thing goes a part at
   a time, and each pulls the next one in; remove one that is torn in two, or its skin will stretch between the halves.
   Give it a hopper of your own colliders.

   In its own axes, trash comes from +y, and the shafts lie along z at x = -0.83 and 0.83 radii. */
typedef struct fx_shredder_desc {
    uint32_t cookie;
    fx_pose pose;     /* of the middle, between the shafts */
    float radius;     /* m, to the teeth's tips */
    float length;     /* m, of a rotor */
    int discs, teeth; /* on a rotor, 1 to 24; and on a disc, 2 to 8 */
    float spin;       /* rad/s, at first */
    float friction;
    float hold;     /* s for which a tooth sticks; 0 never does */
    uint32_t meets; /* the layers that are trash. The rotors lie on those, and meet nothing else. */
    uint32_t tag;   /* of the first rotor; the second has the next */

    /* Pre-made shreds, which are copied and used at random. Their layers must not be trash. Their poses and
       velocities are not read, and each one's tag is added to that of the trash that it comes from. With none,
       shreds are small plates on layer 2. */
    const fx_body *shreds;
    size_t shred_count;  /* up to FX_SHRED_KIND_LIMIT */
    float shreds_per_kg; /* of trash */
    int max_shreds;      /* from one body */
    float spray;         /* 0 to 1: the share of those that fly up from the bite */
    uint32_t seed;
    fx_host host;
} fx_shredder_desc;

typedef struct fx_shredder fx_shredder;

/* All but `holding` are totals since it was made. */
typedef struct fx_shredder_report {
    size_t stuck;   /* joints made */
    size_t holding; /* of those, how many are left */
    size_t passed;  /* bodies that have gone through, and been removed */
    size_t shreds;
    double mass; /* kg, of those bodies */
} fx_shredder_report;

/* 1.6 m long, with a radius of 0.3 m, for the trash on layer 1. */
FX_LINKAGE fx_shredder_desc fx_shredder_defaults(void);
/* Adds its rotors to the world, as two keyframed bodies of one form. They stay when it is destroyed. */
FX_LINKAGE fx_status fx_shredder_create(const fx_shredder_desc *desc, fx_rbd *rbd, fx_shredder **shredder,
                                        fx_error *error);
FX_LINKAGE void fx_shredder_destroy(fx_shredder *shredder);
/* Sets the spin in rad/s, 0 or more, for the steps to come. */
FX_LINKAGE fx_status fx_shredder_turn(fx_shredder *shredder, fx_rbd *rbd, float spin, fx_error *error);

/* Give this to fx_rbd_on_contact with the shredder as `user`, or call it from your own function. It ignores contacts
   that are not its rotors'. */
FX_LINKAGE fx_status fx_shredder_contact(void *user, fx_rbd *rbd, const fx_contact *contact, fx_error *error);
/* Call it after each step, with that step's length. It emits the shreds of what is being drawn through, and removes
   what has passed. `report` may be NULL. */
FX_LINKAGE fx_status fx_shredder_update(fx_shredder *shredder, fx_rbd *rbd, float dt,
                                        fx_shredder_report *report, fx_error *error);

/* Either rotor in its body's own axes, for drawing. The shaft is group 0, the discs 1 and the teeth 2. */
FX_LINKAGE fx_status fx_shredder_mesh(const fx_shredder_desc *desc, fx_mesh **mesh, fx_error *error);

/* Save its world at the same moment. Once both are loaded, set the contact function again. */
FX_LINKAGE fx_status fx_shredder_save(const fx_shredder *shredder, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_shredder_load(const fx_stream *stream, const fx_host *host, fx_shredder **shredder,
                                      fx_error *error);

/* Shreds, or any other small things, that catch fire. Those in one cube of space share a hearth, which is one emitter,
   and has the air to burn only about ten things' fuel. */
typedef struct fx_burn {
    uint32_t cookie;
    float delay;        /* s from a thing's birth until it lights; it comes to full flame in 0.4 s */
    float duration;     /* s for which it burns; it dies down from half-way */
    float fuel_rate;    /* kg/s from each */
    float heating;      /* K/s of the air in a hearth, which lights that fuel */
    float hearth_size;  /* m, of a cube */
    float least_radius; /* m, of an emitter: give it the gas's cell size */
    uint32_t seed;
    fx_host host;
} fx_burn;

FX_LINKAGE fx_burn fx_burn_defaults(void); /* for shreds of about 10 cm */
/* Sets *count emitters for a gas, from the "position" (m) and "age" (s) of some things. `emitters` must have room for
   as many as there are things. */
FX_LINKAGE fx_status fx_burn_emitters(const fx_burn *burn, const fx_points *things, fx_emitter *emitters,
                                      size_t *count, fx_error *error);

/* ==== 11 Debris ======================================================================================= */

#define FX_DEBRIS_SHAPES 8

typedef struct fx_debris {
    uint32_t cookie;
    uint32_t first_form; /* from fx_debris_add_forms; must be set */
    float size;          /* m across the longest side of a middling stone */
    float size_range;    /* the largest stone over the smallest, 1 to 100; small ones are the commoner */
    float density;       /* kg/m^3 */
    float scatter;       /* 0 to 1: the share of its emitter's speed by which a stone's velocity strays */
    float spin;          /* the most that its ends whirl at, over its speed */
    fx_bounds bounds;    /* m: a stone that leaves is removed */
    uint32_t seed;
    fx_body body; /* what each is like but for its form, scale, mass, place, motion and tag */
} fx_debris;

FX_LINKAGE fx_debris fx_debris_defaults(void); /* gravel of about 4 cm */

/* Adds FX_DEBRIS_SHAPES forms in a row, and gives the first one's number. */
FX_LINKAGE fx_status fx_debris_add_forms(fx_rbd *rbd, uint32_t *first_form, fx_error *error);
/* One of those, from 0, to draw a stone with. Multiply it by the body's scale. */
FX_LINKAGE fx_status fx_debris_mesh(uint32_t shape, const fx_host *host, fx_mesh **mesh, fx_error *error);

typedef struct fx_debris_report {
    size_t born, removed;
} fx_debris_report;

/* Call it after fx_rbd_step, with the same scene and dt. It removes stones by the emitters' `drain`, and adds those
   that their particle_rate gave, each flown on to the step's end and with its emitter's tag. `time` is the shot's clock
   at the step's start, in seconds: it takes the place of any state. `report` may be NULL. A failure undoes nothing. */
FX_LINKAGE fx_status fx_debris_throw(const fx_debris *debris, fx_rbd *rbd, const fx_scene *scene, double time,
                                     float dt, fx_debris_report *report, fx_error *error);

/* ==== 12 Sand ========================================================================================= */

#define FX_GRAIN_LIMIT 100000000
#define FX_SAND_REACH 100000 /* grain sizes from the origin, past which floats could not place a grain */

typedef struct fx_sand_desc {
    uint32_t cookie;
    fx_dvec3 origin;  /* m: where local (0, 0, 0) lies in the world */
    float grain_size; /* m across the largest grain */
    float variation;  /* 0 to 0.5: the share by which the smallest is smaller, so that they form no crystal */
    float friction;   /* Coulomb's coefficient; grains slide, and do not roll */
    fx_vec3 gravity;  /* m/s^2 */
    float drag;       /* 1/s: how fast still air slows a grain that touches nothing */
    float scatter;    /* 0 to 1: the share of its emitter's speed by which a new grain's velocity strays */
    fx_bounds bounds; /* m: a grain that leaves is lost */

    /* Substeps are short enough for both of these. */
    float firmness;   /* grains whose weight squeezes a contact by 5%; at least the deepest pile's */
    float cfl;        /* grain sizes that anything moves in one, 0.01 to 1 */
    int max_substeps; /* in a step */
    float max_speed;  /* m/s: no grain goes faster */
    float sleep_time; /* s within a fifth of its size of one place until a grain sleeps; 0 is never */
    uint32_t seed;
    uint64_t first_id; /* above 0; start each cluster's far apart */
    fx_host host;
} fx_sand_desc;

typedef struct fx_sand fx_sand;

FX_LINKAGE fx_sand_desc fx_sand_defaults(void); /* dry grains of 2 cm */
FX_LINKAGE fx_status fx_sand_create(const fx_sand_desc *desc, fx_sand **sand, fx_error *error);
FX_LINKAGE void fx_sand_destroy(fx_sand *sand);
FX_LINKAGE fx_sand_desc fx_sand_describe(const fx_sand *sand);
/* Changes any setting but origin, grain_size, first_id and host. New gravity or friction, or turning sleep off,
   wakes every grain. */
FX_LINKAGE fx_status fx_sand_configure(fx_sand *sand, const fx_sand_desc *desc, fx_error *error);

/* Adds grains, awake. `velocities` may be NULL. Those that overlap part gently. */
FX_LINKAGE fx_status fx_sand_add(fx_sand *sand, const fx_vec3 *positions, const fx_vec3 *velocities,
                                 size_t count, fx_error *error);
/* Packs a finite region with still grains, outside the colliders of `scene`, which may be NULL. If they are `asleep`,
   they keep their shape until something stirs them. */
FX_LINKAGE fx_status fx_sand_fill(fx_sand *sand, const fx_region *region, const fx_scene *scene, bool asleep,
                                  fx_error *error);

/* Loose sand only where it will be stirred: in a trench along some tracks, level with the ground. */
typedef struct fx_sand_bed {
    uint32_t cookie;
    fx_region ground;      /* as it is at time 0; by default, level at y = 0 */
    const fx_vec3 *tracks; /* m: places on the ground, in any order, a quarter of `width` apart or less */
    size_t track_count;
    float width, depth; /* m, of the trench */
    float margin;       /* m from the tracks, out to which the floor catches what is thrown */
} fx_sand_bed;

/* Fills the trench with sleeping grains, and makes `floor`, the distance field of the ground less the trench. Give that
   to each step as a collider in the ground's place, and destroy it after. fx_sand_floor makes it alone, for loaded
   sand. */
FX_LINKAGE fx_sand_bed fx_sand_bed_defaults(void);
FX_LINKAGE fx_status fx_sand_lay(fx_sand *sand, const fx_sand_bed *bed, fx_grid **floor, fx_error *error);
FX_LINKAGE fx_status fx_sand_floor(const fx_sand *sand, const fx_sand_bed *bed, fx_grid **floor,
                                   fx_error *error);

/* Every grain, without a copy, until the sand next changes. The columns are "position", "velocity", "radius" and
   "id". They are strided, and the order changes from step to step. */
FX_LINKAGE const fx_points *fx_sand_particles(const fx_sand *sand);

typedef struct fx_sand_report {
    float advanced;                /* s: all of dt, unless the step failed or was cancelled */
    int passes, substeps;          /* in all; each pass finds neighbours anew */
    size_t grains, awake;          /* at the end */
    size_t born, drained, escaped; /* in this step */
    size_t capped;                 /* times that a grain was held to max_speed */
    bool substeps_capped;          /* max_substeps was too few, so the sand was softer than asked */
    float max_speed;               /* m/s, of any grain at the end */
    double work;                   /* substeps of single grains: a measure of cost */
} fx_sand_report;

/* An emitter gives grains at its particle_rate, and kills those in it at its `drain`. A sleeping grain wakes when a
   neighbour moves off, a moving collider or a drain comes near, a still collider comes or goes, or a force of over a
   quarter of gravity acts on it. `scene` and `report` may be NULL. After a failure the sand stands at its last whole
   pass. */
FX_LINKAGE fx_status fx_sand_step(fx_sand *sand, const fx_scene *scene, float dt, fx_sand_report *report,
                                  fx_error *error);

FX_LINKAGE fx_status fx_sand_save(const fx_sand *sand, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_sand_load(const fx_stream *stream, const fx_host *host, fx_sand **sand,
                                  fx_error *error);

/* ==== 13 Derez timing ================================================================================= */

/* A body that has been diced, as by fx_mesh.h. Each cube is a control point in the rest pose, with a "position" and
   "half_size" (m), a "volume" (m^3) and an "id"; cubes that split from larger ones have a "parent" too. All that is to
   happen to a cube is in these further columns, which the functions below fill in and which you can edit:

     "release"  s: it leaves the body, with its chunk if it has one. FX_FAR is never, here and below.
     "chunk"    FX_INT32: bonded cubes of one chunk above 0 hold together
     "cut"      s: it leaves its chunk; never before its release
     "delay"    s from then until it splits into its children
     "detach"   s: from then on the intact part that it is in falls, once no bonds lead from that to a support
     "support"  FX_INT32: 1 if it holds the body up; at first, the lowest cubes
     "mass" (kg), "friction", "restitution"
     "kick"     m/s that it gains as it is released, and again as it is cut; in the rest pose's axes
     "push"     m/s that it gains as it falls intact, from `detach` on; in the scene's axes. What is pushed passes
                through the intact cubes that it lay against, whose corners would hook it.

   Poses are a point set in the same order, with a "position" and an "orientation" (the turn from the rest pose), a
   "velocity" and an "angular_velocity". */
typedef struct fx_cubes {
    fx_points *points;
    const uint32_t *bonds; /* two indices for each pair of cubes that share a face; later stages need none */
    size_t bond_count;
} fx_cubes;

typedef struct fx_derez_matter {
    uint32_t cookie;
    float density; /* kg/m^3; a sliver weighs as much as a fifth of a cube */
    float friction, restitution;
    float burst;        /* m/s of kick, outward, for cubes on the surface */
    float scatter;      /* m/s of kick, in any direction */
    float delay;        /* s */
    float delay_spread; /* 0 to 1: delays vary by this share, either way */
    uint32_t seed;
} fx_derez_matter;

FX_LINKAGE fx_derez_matter fx_derez_matter_defaults(void); /* glass, with no kick */
/* Adds or resets all of those columns. Nothing is released yet. */
FX_LINKAGE fx_status fx_derez_prepare(const fx_derez_matter *matter, const fx_cubes *cubes, fx_error *error);
/* The same for the next level, whose cubes are released as their parents split, have their substance and get no
   kick. */
FX_LINKAGE fx_status fx_derez_inherit(const fx_derez_matter *matter, const fx_points *parents,
                                      fx_points *children, fx_error *error);

/* A front that spreads along the bonds. */
typedef struct fx_derez_front {
    uint32_t cookie;
    fx_vec3 from;           /* m: it starts at the nearest cube, which must be near */
    const fx_points *poses; /* optional: the cubes as they stand for `from`, in place of the rest pose */
    float start;            /* s */
    float speed;            /* m/s */
    float reach;            /* m along the body, at which it stops; FX_FAR never does */
    float noise;            /* 0 to 1: how ragged it is */
    float noise_size;       /* m */
    uint32_t seed;
    bool leaps; /* to pieces that no bonds lead to, from the nearest cube */
} fx_derez_front;

FX_LINKAGE fx_derez_front fx_derez_front_defaults(void);
/* Brings each release forward to when the front arrives, if that is sooner. So fronts and bounds can be combined. */
FX_LINKAGE fx_status fx_derez_spread(const fx_derez_front *front, const fx_cubes *cubes, fx_error *error);

/* Likewise brings `column`, "release" or "detach", forward to when a cube is first inside a bound. Call it for each
   frame: between `start` and `dt` seconds later the cubes go from one set of poses to the other, and the bound's times
   count from `start`. */
FX_LINKAGE fx_status fx_derez_sweep(const fx_region *bound, const char *column, const fx_points *from,
                                    const fx_points *to, float start, float dt, fx_points *points,
                                    fx_error *error);

typedef struct fx_derez_chunks {
    uint32_t cookie;
    size_t count;  /* at most one for each cube */
    float hold;    /* s for which a chunk stays whole */
    float crumble; /* m/s at which it then wears away from its outside; 0 is never */
    uint32_t seed;
} fx_derez_chunks;

FX_LINKAGE fx_derez_chunks fx_derez_chunks_defaults(void);
/* Groups the cubes that have a release into random, connected chunks. Each goes when the first of its cubes would have.
   Call it after all fronts and bounds. */
FX_LINKAGE fx_status fx_derez_chunk(const fx_derez_chunks *chunks, const fx_cubes *cubes, fx_error *error);

/* A part of the body that comes off in one piece. */
typedef struct fx_derez_limb {
    uint32_t cookie;
    float start;         /* s: when it comes off */
    const float *shares; /* one for each cube, such as a skin's weights; those above a half are the limb */
    /* m of the limb, next to the body, that are released to free it; at least one layer of cubes */
    float gap;
    float hold;   /* s for which the rest then stays whole; FX_FAR is for ever */
    fx_vec3 push; /* m/s that it gains, in the scene's axes; see "push" above */
    /* all at once after `hold`; otherwise its releases are only put off, and keep their order */
    bool shatters;
} fx_derez_limb;

FX_LINKAGE fx_derez_limb fx_derez_limb_defaults(void);
/* Releases the seam, and lets the limb beyond it fall intact. Call it after fx_derez_chunk, and before sweeping
   "detach": a cube that has one already is taken to be of an earlier limb, and keeps its release unless it is in this
   seam. */
FX_LINKAGE fx_status fx_derez_sever(const fx_derez_limb *limb, const fx_cubes *cubes, fx_error *error);

/* ==== 14 Derez stages ================================================================================= */

#define FX_DEREZ_JOINT_LIMIT 256

/* A stage simulates one level of cubes. They follow a guide until they are released: the first stage's guide is their
   own poses on the animated body, and a later stage's is the poses that the stage before it gave. */
typedef struct fx_derez_desc {
    uint32_t cookie;
    int stage;                /* from 1 */
    fx_cubes cubes;           /* copied */
    const fx_points *parents; /* the control points of the stage before, if there is one */
    double start;             /* s */
    fx_vec3 velocity; /* m/s that the first stage's cubes gain as they are released, in the scene's axes */

    /* The body is cut into limbs where it is thinnest through each joint. What falls intact bends at those. */
    const fx_vec3 *joints; /* m, in the rest pose; for the first stage */
    size_t joint_count;    /* up to FX_DEREZ_JOINT_LIMIT, and 0 past stage 1 */
    float swing;           /* rad that a joint can bend from how it was; it twists half as far */
    float ragdoll;         /* s: when the whole body goes limp; FX_FAR is never */

    fx_dvec3 origin; /* m: where local (0, 0, 0) lies in the world */
    fx_vec3 gravity; /* m/s^2 */
    float quality;   /* passes follow the cubes' size, and are this many times as many */
    fx_host host;
} fx_derez_desc;

typedef struct fx_derez_report {
    fx_rbd_report world; /* counts of passes and events are for the whole step */
    /* cubes that still follow the guide; are intact but do not; are in chunks; and are by themselves */
    size_t following, fallen, bonded, loose;
    size_t joints; /* of those given, the ones that part two limbs */
} fx_derez_report;

typedef struct fx_derez fx_derez;

FX_LINKAGE fx_derez_desc fx_derez_defaults(void);
/* `guide` is as it stands at the start. */
FX_LINKAGE fx_status fx_derez_create(const fx_derez_desc *desc, const fx_points *guide, fx_derez **derez,
                                     fx_error *error);
FX_LINKAGE void fx_derez_destroy(fx_derez *derez);
/* To set fields on, or to configure. Leave its bodies and joints alone. */
FX_LINKAGE fx_rbd *fx_derez_world(fx_derez *derez);

/* `guide` is as it stands at the end of the step, and is only read. Later stages split cubes as a step begins, so give
   them the steps that the stage before had. `scene` and `report` may be NULL. After a failure it stands at
   fx_derez_time, and can go on from there to the same guide. */
FX_LINKAGE fx_status fx_derez_step(fx_derez *derez, const fx_points *guide, const fx_scene *scene, float dt,
                                   fx_derez_report *report, fx_error *error);
FX_LINKAGE double fx_derez_time(const fx_derez *derez);
/* The poses after the last whole step, with an "id" and two FX_INT32: "stage" is 0 for a cube that is intact, and
   otherwise the last stage that has released it or an ancestor; "fallen" is 1 if it is intact but has left the
   animation. They last until the next step. */
FX_LINKAGE const fx_points *fx_derez_poses(const fx_derez *derez);

FX_LINKAGE fx_status fx_derez_save(const fx_derez *derez, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_derez_load(const fx_stream *stream, const fx_host *host, fx_derez **derez,
                                   fx_error *error);

#ifdef __cplusplus
}
#endif
#endif /* FX_RBD_H_INCLUDED */

/* ######## IMPLEMENTATION ############################################################################## */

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
        if (column.components == 4) column.mixing = FX_MIX_NEAREST;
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

FX_LINKAGE fx_rbd_desc fx_rbd_describe(const fx_rbd *rbd) {
    return rbd->desc;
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

/* Leaves a symmetric matrix's principal values on its diagonal. */
static fx_quat fxi_rb_principal_axes(double matrix[4][4]) {
    double axes[4][4];
    fxi_diagonalise(matrix, axes, 3);
    const fx_vec3 x = fx_v3_from(fx_d3(axes[0][0], axes[0][1], axes[0][2])),
                  y = fx_v3_from(fx_d3(axes[1][0], axes[1][1], axes[1][2]));
    return fx_quat_from_axes(x, y, fx_v3_cross(x, y));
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
    double spread[4][4] = {{0}};
    for (int i = 0; i < 9; i++)
        spread[i / 3][i % 3] = (sums.of[i / 3][i % 3] - moment[i / 3] * moment[i % 3] / volume) / volume;
    const fx_vec3 centre = fx_v3_from(fx_d3_scale(fx_d3(moment[0], moment[1], moment[2]), 1 / volume));
    form->bulk.centre = fx_pose_of(fx_v3_add(solids[0].pose.position, centre), fxi_rb_principal_axes(spread));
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
    const fx_vec3 middle = fxi_bounds_middle(box);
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

FX_LINKAGE fx_joint_axis fx_joint_spring(float stiffness, float damping) {
    const fx_joint_axis axis = {stiffness, damping, 0, FX_FAR, -FX_FAR, FX_FAR};
    return axis;
}

FX_LINKAGE fx_joint_axis fx_joint_range(float lower, float upper) {
    const fx_joint_axis axis = {0, 0, 0, FX_FAR, lower, upper};
    return axis;
}

FX_LINKAGE fx_joint fx_joint_defaults(void) {
    fx_joint joint;
    FXI_CLEAR(joint);
    joint.cookie = FXI_COOKIE(joint);
    joint.frame.rotation = fx_quat_identity();
    for (int axis = 0; axis < 3; axis++) joint.linear[axis] = joint.angular[axis] = fx_joint_range(0, 0);
    joint.break_force = joint.break_torque = joint.lifetime = FX_FAR;
    return joint;
}

/* m or rad: the most that a row measures, either way. */
FXI_INLINE float fxi_rb_row_reach(int row) {
    return row < 3 ? FXI_RB_REACH : (float)FX_PI;
}

static fx_status fxi_rb_need_axis(const fx_joint_axis *axis, float reach, fx_error *error) {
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
        const fx_joint_axis axis = {joint->stiffness[r], joint->damping[r], joint->rest[r],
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
        const fx_joint_axis *axis = r < 3 ? &joint->linear[r] : &joint->angular[r - 3];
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

FX_LINKAGE fx_status fx_rbd_get_joint(const fx_rbd *rbd, uint64_t id, fx_joint_state *state,
                                      fx_error *error) {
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

/* ==== 5 Force fields ================================================================================== */

FX_LINKAGE fx_force_field fx_force_field_of(fx_force_field_kind kind) {
    fx_force_field field;
    FXI_CLEAR(field);
    field.cookie = FXI_COOKIE(field);
    field.kind = kind;
    field.region = fx_force_defaults().region;
    if (kind == FX_FORCE_VORTEX) field.vector.y = 1;
    field.drag = 1;
    field.strength = 5;
    field.size = 1;
    field.frequency = 1;
    field.meets = 0xffffffffu;
    return field;
}

static fx_status fxi_rb_need_field(const fx_force_field *field, fx_error *error) {
    FXI_NEED_DEFAULTS(field, fx_force_field_of);
    FXI_NEED_COUNT(field, kind, FX_FORCE_UNIFORM, FX_FORCE_GRID);
    FXI_NEED_RANGE(field, softness, 0, FXI_HUGE);
    FXI_NEED_VEC3(field, vector);
    FXI_NEED_RANGE(field, drag, 0, 1e6f);
    FXI_NEED_RANGE(field, strength, -1e6f, 1e6f);
    FXI_NEED_POSITIVE(field, size);
    FXI_NEED_RANGE(field, frequency, 0, 1e6f);
    if (field->kind == FX_FORCE_VORTEX && fxi_rb_is_zero(field->vector))
        return FXI_FAIL(error, FX_INVALID, "vector is (0, 0, 0); a vortex needs an axis");
    if (field->kind == FX_FORCE_GRID) {
        FXI_NEED(field->grid);
        FXI_TRY(
            fxi_need_count("the grid's channels", field->grid->desc.channels, 3, FX_CHANNEL_LIMIT, error));
    }
    return fxi_need_region(&field->region, error);
}

FX_LINKAGE fx_status fx_rbd_set_force_fields(fx_rbd *rbd, const fx_force_field *fields, size_t count,
                                             fx_error *error) {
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
static fxi_wide3 fxi_rb_gusts(const fx_force_field *field, fxi_wide3 p, double age) {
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

static fxi_wide3 fxi_rb_whirl(const fx_force_field *field, fxi_wide3 offset) {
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
static void fxi_rb_add_field(const fx_force_field *field, float time, double age, const fx_vec3 *positions,
                             const uint32_t *layers, int count, fxi_rb_air (*sums)[2]) {
    const fxi_placed placed = fxi_place(&field->region, time);
    const fxi_wide3 p = fxi_load3(positions, count);
    const fxi_wide share = fxi_rb_presence(&placed, field->softness, &p, count);
    if (!fxi_any(fxi_positive(share))) return;
    const fxi_wide3 values = field->kind == FX_FORCE_NOISE ? fxi_rb_gusts(field, p, age)
                             : field->kind == FX_FORCE_VORTEX
                                 ? fxi_rb_whirl(field, fxi_w3_minus(p, placed.motion.pose.position))
                                 : fxi_splat3(field->vector);
    const bool drags = field->kind == FX_FORCE_DRAG || field->kind == FX_FORCE_GRID;
    for (int l = 0; l < count; l++) {
        if (!(layers[l] & field->meets)) continue;
        const fx_vec3 value = field->kind == FX_FORCE_GRID ? fx_grid_sample_vector(field->grid, positions[l])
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
    fxi_wide rows[4];
    FXI_UNROLLED(int n = 0; n < 4; n++) rows[n] = fxi_rb_load_rows(bytes, stride, index->of + n);
    fxi_transpose(rows);
    const fxi_rb_quad quad = {{rows[0], rows[1], rows[2]}, rows[3]};
    return quad;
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
    fxi_wide rows[4] = {v.x, v.y, v.z, w};
    fxi_transpose(rows);
    FXI_UNROLLED(int n = 0; n < 4; n++) fxi_rb_store_rows(bytes, stride, index->of + n, rows[n]);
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
/* clang-format on */

FXI_KERNEL fxi_wide3 fxi_rb_select3(fxi_ints mask, fxi_wide3 yes, fxi_wide3 no) {
    return fxi_w3(fxi_select(mask, yes.x, no.x), fxi_select(mask, yes.y, no.y),
                  fxi_select(mask, yes.z, no.z));
}

/* ---- A pass ---- */

#define FXI_RB_LOT 256 /* bodies or pieces in one task */
/* of each size: a gap within which a pair counts as touching, whatever its speed */
#define FXI_RB_MARGIN 0.04f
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
    FXI_RB_WELDED = 4096,  /* it stands for a whole weld */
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
    /* bodies by seat, the world, colliders, spare ones, and spots on deforming meshes */
    fxi_rb_mover *movers;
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
    size_t touches, awake, capped, caught, broken, expired;
    float top_speed, deepest;
    char apart[64]; /* from the next worker's cache line */
} fxi_rb_count;

/* As fxi_reserve_blank, with twice the room: contacts come in floods. */
static fx_status fxi_rb_reserve_anew(const fx_host *host, fxi_buffer *buffer, size_t count, size_t size,
                                     fx_error *error) {
    if (buffer->data && count <= buffer->size / size) return FX_OK;
    return fxi_reserve_blank(host, buffer, 2 * count, size, error);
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

#define FXI_RB_AHEAD 12 /* bodies, touches or joints between asking for one and reading it */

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
        if (seat + 4 * FXI_RB_AHEAD < count)
            fxi_prefetch_all(pass->bodies + pass->seated[seat + 4 * FXI_RB_AHEAD], sizeof *body);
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
    FXI_UNROLLED(int k = 0; k < 3; k++) {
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
    FXI_UNROLLED(int k = 0; k < 3; k++) {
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
    FXI_UNROLLED(int k = 0; k < 3; k++)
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
        fxi_rb_add_field((const fx_force_field *)rbd->fields.data + f, time, rbd->age, weather->positions,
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
        if (seat + FXI_RB_AHEAD < end)
            fxi_prefetch_all(pass->bodies + pass->seated[seat + FXI_RB_AHEAD], sizeof *body);
        const fxi_rb_bulk bulk = fxi_rb_bulk_of(pass->rbd, body);
        fxi_rb_make_mover(body, &bulk, pass->movers + seat, pass->states + seat);
    }
    for (uint32_t seat = first; seat < end; seat++) {
        const int lane = (int)(seat % FXI_LANES);
        if (lane == 0 && (pass->scene->force_count || pass->rbd->field_count))
            fxi_rb_sample_weather(pass, seat, fxi_lanes_left(end - seat), &weather);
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
    mover->flags |= FXI_RB_WELDED;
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
   where the shapes meet. But one along which they only graze all through the pass outranks that, or a sliding body
   would trip on the side of the next tile. `gap` is between the cores. */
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
        const int count = fxi_lanes_left(own->face_count - first);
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

/* One member of several edges. A function of its own keeps the gather's copies out of an unoptimised caller's frame. */
FXI_KERNEL fxi_wide3 fxi_rb_edge_lanes(const fx_vec3 *member, const fxi_rb_index *index) {
    return fxi_rb_gather(member, sizeof(fxi_rb_edge), index).v;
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
        const fxi_wide3 from = fxi_rb_edge_lanes(&edges->from, &index),
                        along = fxi_rb_edge_lanes(&edges->along, &index),
                        left = fxi_rb_edge_lanes(&edges->left, &index),
                        right = fxi_rb_edge_lanes(&edges->right, &index);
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

/* 1 for a point about as deep as the first, and little for one that is well clear. On uneven ground the corners of a
   patch are mostly in the air, and must not crowd out the points that it rests on. */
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
    FXI_UNROLLED(int p = 0; p < 4; p++)
        FXI_RB_SCATTER(finder->touches, points[p], &index, points[p].v, points[p].w);
    for (; offset; offset &= offset - 1) {
        const fxi_rb_piece *a = pieces + pairs->a.of[fxi_lowest_bit(offset)];
        fxi_rb_touch *touch = finder->touches + index.of[fxi_lowest_bit(offset)];
        FXI_UNROLLED(int p = 0; p < 4; p++)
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
    FXI_UNROLLED(int k = 0; k < 3; k++) {
        const fxi_rb_quad side = FXI_RB_GATHER(pieces, sides[k], index);
        boxes->axes[k] = side.v;
        boxes->half[k] = side.w;
    }
}

typedef struct fxi_rb_ratings {
    fxi_wide score, rank;
} fxi_rb_ratings;

/* As fxi_rb_offer_axis, for an axis along which the second centre lies `offset` away and goes `travel`. Returns the
   lanes in which it is the best so far. */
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
    FXI_UNROLLED(int k = 0; k < 3; k++) {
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
    FXI_UNROLLED(int k = 0; k < 3; k++) best->axis[k] = fxi_select(better, axis[k], best->axis[k]);
}

/* The separating axis test (Gottschalk, Lin and Manocha 1996). r[j] is the second box's axis j in the first's. */
FXI_KERNEL fxi_rb_partings fxi_rb_part_boxes(const fxi_rb_pairs *pairs, const fxi_rb_boxes *a,
                                             const fxi_rb_boxes *b) {
    const fxi_wide zero = fxi_zero(), one = fxi_splat(1);
    fxi_wide r[3][3], s[3][3], d[3], t[3];
    FXI_UNROLLED(int i = 0; i < 3; i++) {
        d[i] = fxi_dot(pairs->offset, a->axes[i]);
        t[i] = fxi_dot(pairs->travel, a->axes[i]);
        FXI_UNROLLED(int j = 0; j < 3; j++) s[j][i] = fxi_abs(r[j][i] = fxi_dot(a->axes[i], b->axes[j]));
    }
    fxi_rb_partings best = {{fxi_splat(-FX_FAR), fxi_splat(-FX_FAR)}, {one, zero, zero}};
    FXI_UNROLLED(int k = 0; k < 3; k++) {
        const fxi_wide own[3] = {k == 0 ? one : zero, k == 1 ? one : zero, k == 2 ? one : zero};
        fxi_wide width_a = a->half[k], width_b = b->half[k];
        FXI_UNROLLED(int m = 0; m < 3; m++) {
            width_a = fxi_madd(width_a, b->half[m], s[m][k]);
            width_b = fxi_madd(width_b, a->half[m], s[k][m]);
        }
        fxi_rb_offer_axes(pairs, r[k], one, fxi_dot(pairs->offset, b->axes[k]),
                          fxi_dot(pairs->travel, b->axes[k]), width_b, 0, &best);
        fxi_rb_offer_axes(pairs, own, one, d[k], t[k], width_a, FXI_RB_FACE_BIAS / 5, &best);
    }
    FXI_UNROLLED(int i = 0; i < 3; i++) {
        FXI_UNROLLED(int j = 0, p = (i + 1) % 3, q = (i + 2) % 3; j < 3; j++) {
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
    FXI_UNROLLED(int k = 0; k < 3; k++) {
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
    FXI_UNROLLED(int k = 0; k < 2; k++) {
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
    FXI_UNROLLED(int k = 0; k < 2; k++) {
        const fxi_wide per_x = fxi_rb_signed_inverse(sides[k].x), per_y = fxi_rb_signed_inverse(sides[k].y);
        const fxi_wide span_x = fxi_mul(fxi_abs(per_x), fxi_scale(shadow->half[0], FXI_RB_SLACK));
        const fxi_wide span_y = fxi_mul(fxi_abs(per_y), fxi_scale(shadow->half[1], FXI_RB_SLACK));
        FXI_UNROLLED(int sign = -1; sign <= 1; sign += 2) {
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
    FXI_UNROLLED(int corner = 0; corner < 4; corner++) {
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
    FXI_UNROLLED(int s = 0; s < 12; s++) {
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
    const fxi_wide rule_out = fxi_scale(size, -1e-4f), negligible = fxi_scale(fxi_mul(size, size), 1e-3f);
    kept[0] = fxi_rb_best_spot(spots, fxi_rb_zero3(), fxi_splat3(fx_v3(0.002f, 0.0014f, -1)), false,
                               fxi_splat(-FXI_RB_APART / 2));
    kept[1] = fxi_rb_best_spot(spots, kept[0], fxi_w3(rule_out, rule_out, rule_out), true, negligible);
    const fxi_wide x = fxi_sub(kept[1].x, kept[0].x), y = fxi_sub(kept[1].y, kept[0].y);
    kept[2] = fxi_rb_best_spot(spots, kept[0], fxi_w3(fxi_rb_neg(y), x, rule_out), false, negligible);
    kept[3] = fxi_rb_best_spot(spots, kept[0], fxi_w3(y, fxi_rb_neg(x), rule_out), false, negligible);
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
    FXI_UNROLLED(int p = 0; p < 4; p++) {
        points[p].v = fxi_w3_along(fxi_w3_along(fxi_w3_scale(a.axes[2], a.half[2]), a.axes[0], kept[p].x),
                                   a.axes[1], kept[p].y);
        points[p].w = kept[p].z;
    }
    const uint32_t found = fxi_mask_bits(fxi_less(kept[0].z, fxi_splat(FXI_RB_APART)));
    fxi_rb_write_touches(finder, &pairs, pairs.live & found, parting.v, points);
}

/* Most pairs are apart, so those that are not wait again, to fill the lanes of the costlier clipping. A pair that
   closes by more than the thinner box's thickness needs the care of the general test. */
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
    FXI_UNROLLED(int p = 0; p < 4; p++) points[p] = FXI_RB_GATHER(touches, points[p], &own);
    const fxi_rb_quad had = FXI_RB_GATHER(old, loads, &forebears);
    const fxi_wide old_loads[4] = {had.v.x, had.v.y, had.v.z, had.w};
    fxi_wide loads[4] = {fxi_zero(), fxi_zero(), fxi_zero(), fxi_zero()};
    FXI_UNROLLED(int o = 0; o < 4; o++) {
        if (!fxi_any(fxi_positive(old_loads[o]))) continue;
        const fxi_wide3 was = FXI_RB_GATHER(old, points[o], &forebears).v;
        fxi_wide least = fxi_splat(FX_FAR), nearest = fxi_zero();
        FXI_UNROLLED(int p = 0; p < 4; p++) {
            const fxi_wide3 between = fxi_w3_sub(points[p].v, was);
            const fxi_wide distance = fxi_select(fxi_less(points[p].w, fxi_splat(FXI_RB_APART / 2)),
                                                 fxi_dot(between, between), fxi_splat(FX_FAR));
            nearest = fxi_select(fxi_less(distance, least), fxi_splat((float)p), nearest);
            least = fxi_min(distance, least);
        }
        FXI_UNROLLED(int p = 0; p < 4; p++)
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
    /* of each root: 1 if restless, more for each contact from one that is, and 0 if asleep */
    uint8_t *layers;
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

/* The seats are halved again and again into blocks, which makes a binary tree of tasks, numbered from 1 at its root. A
   link belongs to the smallest task that holds both of its bodies. Tasks of one level share no body, so they run at
   once, and nearly all links are in the leaves. Within a task, links of one colour share no body, so they fill
   lanes. */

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
        if (t + 4 * FXI_RB_AHEAD < rbd->touch_count) fxi_prefetch_all(touch + 4 * FXI_RB_AHEAD, 1);
        fxi_rb_link *link = fxi_rb_add_link(pass, &rbd->touch_order, touch->a, touch->b, t);
        if (!link) continue;
        const fxi_rb_mover *a = pass->movers + link->seats[0], *b = pass->movers + link->seats[1];
        pass->bouncing |= a->restitution + b->restitution > 0;
        pass->reporting += (a->flags | b->flags) & FXI_RB_REPORTS && rbd->on_contact;
        if (touch->b & FXI_RB_COLLIDER) FXI_TRY(fxi_rb_seat_spot(pass, touch, link, error));
    }
    for (size_t j = 0; j < rbd->joint_count; j++) {
        const fxi_rb_joint *joint = fxi_rb_joints(rbd) + j;
        if (j + 4 * FXI_RB_AHEAD < rbd->joint_count) fxi_prefetch_all(joint + 4 * FXI_RB_AHEAD, 1);
        fxi_rb_add_link(pass, &rbd->joint_order, joint->bodies[0], joint->bodies[1], j);
    }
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
    /* the symmetric matrix from impulses to those speeds: its first row; xx, xy, yy */
    fxi_wide3 response, slopes;
    fxi_wide3 rub_mass;         /* kg, in the tangents: xx, xy, yy */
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
    FXI_UNROLLED(int p = 0; p < 4; p++) {
        points[p] = FXI_RB_GATHER(touches, points[p], items);
        deepest = fxi_min(deepest, c->gaps[p] = points[p].w);
    }
    const fxi_wide fade = fxi_rb_inverse(fxi_scale(size, FXI_RB_MARGIN));
    fxi_wide3 middle = fxi_rb_zero3();
    FXI_UNROLLED(int p = 0; p < 4; p++) {
        weights[p] = fxi_max(fxi_rb_msub(fxi_splat(1), fxi_sub(points[p].w, deepest), fade), fxi_zero());
        middle = fxi_w3_along(middle, points[p].v, weights[p]);
        total = fxi_add(total, weights[p]);
    }
    const fxi_wide share = fxi_rb_inverse(total);
    c->arms[0] = fxi_w3_scale(middle, share);
    c->arms[1] = fxi_w3_along(fxi_w3_sub(c->arms[0], between), c->normal, deepest);
    c->lever = fxi_zero();
    FXI_UNROLLED(int p = 0; p < 4; p++) {
        const fxi_wide3 offset = fxi_w3_sub(points[p].v, c->arms[0]);
        const fxi_wide x = c->x[p] = fxi_dot(offset, c->tangent), y = c->y[p] = fxi_dot(offset, bitangent);
        c->lever = fxi_madd(c->lever, fxi_mul(weights[p], share), fxi_sqrt(fxi_madd(fxi_mul(x, x), y, y)));
    }
}

FXI_KERNEL void fxi_rb_weigh_contacts(const fxi_rb_heft *hefts, fxi_rb_contacts *c) {
    const fxi_wide3 n = c->normal, t = c->tangent, u = fxi_cross(n, t);
    const fxi_wide linear = fxi_add(hefts[0].inverse_mass, hefts[1].inverse_mass);
    fxi_wide3 response = fxi_w3(linear, fxi_zero(), fxi_zero()), rub = fxi_w3(linear, fxi_zero(), linear);
    FXI_UNROLLED(int side = 0; side < 2; side++) {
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
    FXI_UNROLLED(int p = 0; p < 4; p++) {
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
    FXI_UNROLLED(int p = 0; p < 4; p++) {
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
    FXI_UNROLLED(int turn = 0; turn < 7; turn++) {
        const int p = turn < 4 ? turn : 6 - turn;
        const fxi_wide load = fxi_max(fxi_rb_msub(fxi_mul(loads[p], keeps[p]), masses[p],
                                                  fxi_add(fxi_rb_at_point(c, p, speeds), biases[p])),
                                      fxi_zero());
        speeds = fxi_w3_along(speeds, responses[p], fxi_sub(load, loads[p]));
        loads[p] = load;
    }
    FXI_UNROLLED(int p = 0; p < 4; p++) {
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
        FXI_UNROLLED(int p = 0; p < 4; p++) pressed = fxi_rb_add_load(c, p, pressed, c->loads[p]);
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

/* A batch of joints where their bodies are now. They are measured anew in every substep, or a taut sheet would
   shake. */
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
    FXI_UNROLLED(int r = 0; r < 3; r++) rows->positions[r] = fxi_dot(offset, rows->axes[r]);
    /* Twist grows with spin about the line half-way between the two x axes. */
    const fxi_wide3 both = fxi_w3_add(rows->axes[0], fxi_rb_rotate(other, fxi_splat3(fxi_unit_axis(0))));
    rows->axes[3] =
        fxi_w3_scale(both, fxi_div(fxi_splat(1), fxi_max(fxi_dot(both, rows->axes[0]), fxi_splat(0.1f))));
    const fxi_rb_quad undone = {fxi_rb_neg3(frame.v), frame.w};
    fxi_rb_measure_turn(fxi_rb_product(undone, other), rows->positions + 3);
}

FXI_KERNEL void fxi_rb_gather_values(const void *first, const fxi_rb_index *items, fxi_wide *values) {
    FXI_UNROLLED(int v = 0; v < FXI_RB_ROW_VALUES; v += 4) {
        const fxi_rb_quad quad =
            fxi_rb_gather((const char *)first + (size_t)v * sizeof(float), sizeof(fxi_rb_joint), items);
        values[v] = quad.v.x, values[v + 1] = quad.v.y, values[v + 2] = quad.v.z, values[v + 3] = quad.w;
    }
}

/* Only the second half of them change. */
FXI_KERNEL void fxi_rb_scatter_values(void *first, const fxi_rb_index *items, const fxi_wide *values) {
    FXI_UNROLLED(int v = FXI_RB_ROW_VALUES / 2; v < FXI_RB_ROW_VALUES; v += 4) {
        fxi_wide four[4];
        FXI_UNROLLED(int k = 0; k < 4; k++)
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
    FXI_UNROLLED(int v = FXI_RB_SPRING_IMPULSE; v < FXI_RB_ROW_VALUES; v++)
        s->values[v] = fxi_scale(s->values[v], pass->carried);
    if (!(s->flags.of[0] & FXI_RB_NOT_PLAIN)) return;
    fxi_rb_gather_values(&joints->yield, items, limits->values);
    FXI_UNROLLED(int v = FXI_RB_LIMIT_IMPULSE; v < FXI_RB_ROW_VALUES; v++)
        limits->values[v] = fxi_scale(limits->values[v], pass->carried);
    const fxi_wide3 strengths = FXI_RB_GATHER(joints, break_force, items).v;
    limits->strengths[0] = fxi_scale(strengths.x, pass->h);
    limits->strengths[1] = fxi_scale(strengths.y, pass->h);
    limits->whole = fxi_splat(1);
}

/* Backward Euler. Hardness is k h^2 over the mass. With one try a substep, a mesh of springs grows unstable as that
   nears 1; so it is capped, and a hard spring gets enough more damping to stay calm. */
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
    FXI_UNROLLED(int side = 0; side < 2; side++) {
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
    FXI_UNROLLED(int k = 0; k < 2; k++) {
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

/* A joint breaks within the substep, so that it cannot stop what should have burst it. Returns whether any is
   broken. */
static bool fxi_rb_break(fxi_rb_springs *s, fxi_rb_limits *limits) {
    FXI_UNROLLED(int k = 0; k < 2; k++)
        limits->whole =
            fxi_select(fxi_less(limits->strengths[k], fxi_w3_length(fxi_rb_row_impulses(s, limits, 3 * k))),
                       fxi_zero(), limits->whole);
    FXI_UNROLLED(int v = FXI_RB_SPRING_IMPULSE; v < FXI_RB_ROW_VALUES; v++) {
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
    FXI_UNROLLED(int v = FXI_RB_SPRING_IMPULSE; v < FXI_RB_ROW_VALUES; v++) {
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
        FXI_UNROLLED(int r = 3; r < 6; r++) fxi_rb_solve_row(pass, s, limits, stage, &rows, r, &a, &b);
        FXI_UNROLLED(int r = 0; r < 3; r++) fxi_rb_solve_row(pass, s, limits, stage, &rows, r, &a, &b);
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
static void fxi_rb_solve_task(const fxi_rb_pass *pass, const void *job, uint32_t index, int worker) {
    const fxi_rb_stage stage = *(const fxi_rb_stage *)job;
    const uint32_t spare = fxi_rb_spare_seat(pass, worker);
    FXI_RB_EACH_BATCH(fxi_rb_tasks(&pass->rbd->joint_order) + index) {
        if (batch + 1 < pass->rbd->joint_order.batch_count)
            fxi_prefetch_all(fxi_rb_springs_at(pass, batch + 1), sizeof(fxi_rb_springs));
        fxi_rb_solve_joints(pass, fxi_rb_springs_at(pass, batch), fxi_rb_limits_at(pass, batch), stage,
                            spare);
    }
    FXI_RB_EACH_BATCH(fxi_rb_tasks(&pass->rbd->touch_order) + index) {
        if (batch + 1 < pass->rbd->touch_order.batch_count)
            fxi_prefetch_all(fxi_rb_contacts_at(pass, batch + 1), sizeof(fxi_rb_contacts));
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

/* The rotation, in the scene's axes, that a free body with these principal axes has made in the pass. */
FXI_KERNEL fx_quat fxi_rb_turn_freely(fx_quat axes, fx_vec3 g, float dt, fxi_rb_state *state) {
    const fx_quat steady = fx_quat_from_turn(state->turn);
    if (fabsf(g.x - g.y) + fabsf(g.z - g.y) < 1e-3f * g.y || fx_v3_length(state->spin) * dt < 1e-3f)
        return steady;
    fx_vec3 spin = fx_quat_rotate(fx_quat_inverse(axes), state->spin);
    const fx_quat unturned = fx_quat_multiply(steady, fx_quat_from_turn(fx_v3_scale(state->spin, -dt)));
    const fx_quat now =
        fxi_quat_unit(fx_quat_multiply(fx_quat_multiply(unturned, axes), fxi_rb_tumble(g, dt, &spin)));
    state->spin = fx_quat_rotate(now, spin);
    return fx_quat_multiply(now, fx_quat_inverse(axes));
}

/* A weld has wobbled already, and a jointed body is not free to: that would fight its joints. */
FXI_KERNEL fx_quat fxi_rb_turn_body(const fxi_rb_body *body, const fxi_rb_bulk *bulk, float dt,
                                    fxi_rb_state *state) {
    if (body->weld || body->flags & FXI_RB_JOINED) return fx_quat_from_turn(state->turn);
    const fx_quat axes =
        body->form ? fx_quat_multiply(body->pose.rotation, bulk->centre.rotation) : body->pose.rotation;
    return fxi_rb_turn_freely(axes, bulk->gyration, dt, state);
}

static void fxi_rb_turn_welds(const fxi_rb_pass *pass) {
    for (uint32_t seat = 0; seat < pass->body_count && pass->welded; seat++) {
        if ((pass->movers[seat].flags & (FXI_RB_WELDED | FXI_RB_SOLVED | FXI_RB_JOINED)) !=
            (FXI_RB_WELDED | FXI_RB_SOLVED))
            continue;
        const fx_affine inverse = fxi_rb_matrix_of(pass->movers + seat);
        double matrix[4][4] = {{0}};
        memcpy(matrix, inverse.m, sizeof inverse.m);
        const fx_quat axes = fxi_rb_principal_axes(matrix);
        const fx_vec3 moments =
            fx_v3_from(fx_d3(matrix[1][1] / matrix[0][0], 1, matrix[1][1] / matrix[2][2]));
        pass->states[seat].turn =
            fx_quat_to_turn(fxi_rb_turn_freely(axes, moments, pass->dt, pass->states + seat));
    }
}

/* A body that was struck within the pass can outrun its speculative contacts. If its heart has then crossed the surface
   of something rigid that nothing pushes, it stops short of that. */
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
    const uint32_t end = fxi_rb_lot_end(lot, pass->body_count);
    for (uint32_t own = (uint32_t)lot * FXI_RB_LOT; own < end; own++) {
        fxi_rb_body *body = pass->bodies + pass->seated[own];
        if (own + FXI_RB_AHEAD < end)
            fxi_prefetch_all(pass->bodies + pass->seated[own + FXI_RB_AHEAD], sizeof *body);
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

static void fxi_rb_age_lot(void *user, size_t lot, int worker) {
    const fxi_rb_pass *pass = (const fxi_rb_pass *)user;
    for (size_t j = lot * FXI_RB_LOT; j < fxi_rb_lot_end(lot, (uint32_t)pass->rbd->joint_count); j++) {
        fxi_rb_joint *joint = fxi_rb_joints(pass->rbd) + j;
        if (joint->lifetime == FX_FAR || joint->flags & FXI_RB_REMOVED) continue;
        joint->lifetime = fx_maxf(joint->lifetime - pass->dt, 0);
        if (joint->lifetime > 1e-3f * pass->dt) continue;
        joint->flags |= FXI_RB_REMOVED;
        ((fxi_rb_count *)pass->rbd->counts.data)[worker].expired++;
    }
}

static void fxi_rb_close_pass(fxi_rb_pass *pass) {
    fx_rbd *rbd = pass->rbd;
    fx_rbd_report *report = &pass->report;
    fx_parallel_for(&rbd->desc.host, fxi_rb_lots(rbd->joint_count), fxi_rb_age_lot, pass);
    report->passes++;
    report->substeps += rbd->desc.substeps;
    report->awake = 0;
    report->max_speed = report->deepest = 0;
    for (int worker = 0; worker < fx_worker_count(&rbd->desc.host); worker++) {
        const fxi_rb_count *counted = (const fxi_rb_count *)rbd->counts.data + worker;
        report->awake += counted->awake;
        report->capped += counted->capped;
        report->caught += counted->caught;
        report->broken += counted->broken;
        report->expired += counted->expired;
        report->max_speed = fx_maxf(report->max_speed, counted->top_speed);
        report->deepest = fx_maxf(report->deepest, counted->deepest);
        rbd->untidy = rbd->untidy || counted->broken || counted->expired;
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
    fxi_rb_turn_welds(pass);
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
        const int before = pass->report.passes;
        const fx_status status = fxi_rb_run_pass(pass, error); /* a contact function fails after the move */
        if (pass->report.passes > before)
            pass->report.advanced = p + 1 < count ? pass->time + pass->dt : start + dt;
        FXI_TRY(status);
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
    fxi_archive_clock(archive, &(*rbd)->age);
    fxi_archive_amount(archive, &(*rbd)->last_substep, FXI_HUGE);
    return archive->status;
}

/* Saves or loads one item of an array. Loading checks it against those before it, which are all that its owner
   counts. */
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
    if (!archive->loading) return true;
    return fxi_rb_all_finite(&touch->allowance, sizeof *touch - offsetof(fxi_rb_touch, allowance)) &&
           touch->a < rbd->body_count && touch->a != touch->b &&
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
    FXI_TRY(fxi_archive_open(&archive, stream, false, "RIGD", &rbd->desc.host, error));
    return fxi_archive_close(&archive, fxi_rb_archive(&archive, &saved));
}

FX_LINKAGE fx_status fx_rbd_load(const fx_stream *stream, const fx_host *host, fx_rbd **rbd,
                                 fx_error *error) {
    FXI_NEED(rbd);
    *rbd = NULL;
    fxi_archive archive;
    fx_rbd *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "RIGD", host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_rb_archive(&archive, &loaded));
    if (status == FX_OK) *rbd = loaded;
    if (status != FX_OK) fx_rbd_destroy(loaded);
    return status;
}

/* ==== 9 Rigs ========================================================================================== */

typedef struct fxi_rig_owner {
    fx_rig rig; /* first, so that the two share an address */
    fx_host host;
} fxi_rig_owner;

FX_LINKAGE fx_status fx_rig_create(size_t part_count, size_t link_count, const fx_host *host, fx_rig **rig,
                                   fx_error *error) {
    FXI_NEED(rig);
    *rig = NULL;
    const fx_host own = fxi_host_or_default(host);
    FXI_TRY(fxi_need_host(&own, error));
    FXI_TRY(fxi_need_count("part_count", (double)part_count, 1, FX_RIG_PART_LIMIT, error));
    FXI_TRY(fxi_need_count("link_count", (double)link_count, 0, FX_RIG_LINK_LIMIT, error));
    fxi_rig_owner *owner;
    FXI_NEW(&own, owner, fxi_rig_owner, 1);
    owner->host = own;
    fx_rig *made = &owner->rig;
    made->parts = (fx_body *)fxi_allocate(&own, part_count, sizeof(fx_body), error);
    made->links = (fx_joint *)fxi_allocate(&own, link_count, sizeof(fx_joint), error);
    if (!made->parts || !made->links) {
        fx_rig_destroy(made);
        return FX_OUT_OF_MEMORY;
    }
    made->part_count = made->bone_count = part_count;
    made->link_count = link_count;
    for (size_t n = 0; n < part_count; n++) {
        made->parts[n] = fx_body_defaults();
        made->parts[n].group = 1;
    }
    for (size_t n = 0; n < link_count; n++) made->links[n] = fx_joint_defaults();
    *rig = made;
    return FX_OK;
}

FX_LINKAGE void fx_rig_destroy(fx_rig *rig) {
    if (!rig) return;
    const fx_host *host = &((fxi_rig_owner *)(void *)rig)->host;
    fxi_release(host, rig->parts);
    fxi_release(host, rig->links);
    fxi_release(host, rig);
}

/* ---- Materials ---- */

FX_LINKAGE fx_rig_material fx_rig_material_of(fx_rig_preset preset) {
    static const fx_rig_material presets[FX_RIG_PRESET_COUNT + 1] = {
        {80, 6e3f, 0.25f, FX_FAR, 0.8f, 0},   /* foam */
        {500, 1e5f, 0.05f, FX_FAR, 1, 0.4f},  /* rubber */
        {600, 2e4f, 0.8f, 0.2f, 0.7f, 0},     /* organic */
        {90, 6e4f, 0.4f, 0.06f, 0.6f, 0},     /* cardboard */
        {150, 5e5f, 0.2f, 0.02f, 0.4f, 0.1f}, /* metal */
        {60, 2e4f, 0.15f, 0.4f, 0.35f, 0.2f}, /* plastic */
        {600, 0, 0, FX_FAR, 0.5f, 0.1f},      /* rigid */
        {0, 0, 0, 0, 0, 0}};
    return presets[fx_rig_preset_name(preset) ? preset : FX_RIG_PRESET_COUNT];
}

FX_LINKAGE const char *fx_rig_preset_name(fx_rig_preset preset) {
    static const char *const names[] = {"foam",  "rubber",  "organic", "cardboard",
                                        "metal", "plastic", "rigid"};
    return (unsigned)preset < FX_RIG_PRESET_COUNT ? names[preset] : NULL;
}

static fx_status fxi_rig_need_material(const fx_rig_material *material, fx_error *error) {
    FXI_NEED_POSITIVE(material, density);
    FXI_NEED_RANGE(material, modulus, 0, FXI_HUGE);
    FXI_NEED_RANGE(material, damping_ratio, 0, 100);
    FXI_NEED_RANGE(material, yield_strain, 1e-6f, FX_FAR);
    FXI_NEED_RANGE(material, friction, 0, 100);
    FXI_NEED_RANGE(material, restitution, 0, 1);
    return FX_OK;
}

/* Keeps "no limit" as it is. */
static float fxi_rig_times(float value, float factor) {
    return fabsf(value) == FX_FAR ? value : value * factor;
}

static fx_joint_axis fxi_rig_spring(float stiffness, float lag, float yield, float lower, float upper) {
    fx_joint_axis axis = fx_joint_spring(stiffness, stiffness * lag);
    axis.yield = yield;
    axis.lower = lower;
    axis.upper = upper;
    return axis;
}

/* A block of the material that lies between two parts, along the link's x. */
typedef struct fxi_rig_beam {
    float area;   /* m^2 */
    float length; /* m of material whose give it stands for */
    float gap;    /* m between the parts' centres */
    float size;   /* m: the longest side of the whole thing */
} fxi_rig_beam;

/* With shear as stiff as stretch, a Voronoi mesh of such springs is a uniform solid (Bolander and Saito). Damping is
   in proportion to stiffness, so it too is the same at any count. The limits keep a crushed thing from turning
   inside out. */
static void fxi_rig_set_springs(fx_joint *link, const fx_rig_material *material, fxi_rig_beam beam) {
    if (material->modulus == 0) return;
    const float slowest = (float)FX_PI / beam.size * sqrtf(material->modulus / material->density); /* rad/s */
    const float lag = 2 * material->damping_ratio / fx_maxf(slowest, 1 / FXI_HUGE);                /* s */
    const float stiffness = material->modulus * beam.area / beam.length;
    const float yield = fxi_rig_times(material->yield_strain, material->modulus * beam.area);
    for (int axis = 0; axis < 3; axis++) {
        link->linear[axis] = fxi_rig_spring(stiffness, lag, yield, -0.8f * beam.gap, 0.8f * beam.gap);
        link->angular[axis] = fxi_rig_spring(stiffness * beam.area / (axis ? 12.0f : 6.0f), lag,
                                             fxi_rig_times(yield, sqrtf(beam.area) / 4), -1.2f, 1.2f);
    }
}

static void fxi_rig_set_surface(fx_body *part, const fx_rig_material *material, float volume) {
    part->mass = material->density * volume;
    part->friction = material->friction;
    part->restitution = material->restitution;
}

/* Its x is along `x`, and its y as near `y` as can be. */
static fx_quat fxi_rig_frame(fx_vec3 x, fx_vec3 y) {
    x = fx_v3_length(x) > 1e-20f ? fx_v3_unit(x) : fxi_unit_axis(0);
    fx_vec3 z = fx_v3_cross(x, fx_v3_unit(y));
    if (fx_v3_length(z) < 0.01f) z = fx_v3_cross(x, fxi_unit_axis(fabsf(x.y) < 0.7f ? 1 : 2));
    z = fx_v3_unit(z);
    return fx_quat_from_axes(x, fx_v3_cross(z, x), z);
}

/* ---- Samples: the geometry as points ---- */

#define FXI_RIG_THINNEST 0.01f /* of its box's diagonal: what is thinner is rigged as if it were this thick */

typedef struct fxi_rig_sample {
    fx_vec3 p;    /* m */
    float volume; /* m^3 that it stands for */
    float gap;    /* m: to the nearest seed while those are spread, and then to a bag's walls */
    uint32_t cell;
} fxi_rig_sample;

/* The region that is nearest to one seed. It becomes a part. */
typedef struct fxi_rig_cell {
    fx_vec3 seed;      /* m */
    fx_dvec3 sum;      /* of its samples, while the seed moves to their mean */
    float weight;      /* of that sum */
    float volume;      /* m^3 */
    size_t first, end; /* its samples, in `members` */
    float spacing;     /* m to the nearest other seed */
    float widest;      /* m^2: its largest face */
    float room;        /* m: the radius of the largest ball in it, inside a bag */
    fx_shape shape;
    fx_pose pose;
} fxi_rig_cell;

/* Where two cells meet. It becomes a link. */
typedef struct fxi_rig_face {
    uint32_t a, b;
    float area;     /* m^2 */
    fx_vec3 centre; /* m */
} fxi_rig_face;

/* All that one rigging holds. All zero but the host is empty. */
typedef struct fxi_rigger {
    fx_host host;
    fx_bvh *bvh;
    fx_bounds box;
    float area, volume, thinnest; /* m^2, m^3 and m */
    fxi_rig_sample *samples;      /* those on the surface, then those inside */
    size_t surface_count, sample_count;
    uint32_t *members; /* samples, cell by cell */
    fxi_rig_cell *cells;
    uint32_t cell_count, *roots;
    fxi_keyset keys;  /* of voxels, and then of faces */
    fxi_buffer faces; /* fxi_rig_face */
    size_t face_count;
    uint32_t shapes; /* to fit */
} fxi_rigger;

static void fxi_rigger_free(fxi_rigger *rigger) {
    fx_bvh_destroy(rigger->bvh);
    fxi_release(&rigger->host, rigger->samples);
    fxi_release(&rigger->host, rigger->members);
    fxi_release(&rigger->host, rigger->cells);
    fxi_release(&rigger->host, rigger->roots);
    fxi_keyset_free(&rigger->host, &rigger->keys);
    fxi_buffer_free(&rigger->host, &rigger->faces);
}

static fx_vec3 fxi_rig_extent(fx_bounds box) {
    return fx_v3_sub(box.hi, box.lo);
}

static float fxi_rig_longest(fx_vec3 v) {
    return fx_maxf(v.x, fx_maxf(v.y, v.z));
}

/* Point n of a sequence that fills the unit cube evenly: the powers of the root of x^4 = x + 1. */
static fx_vec3 fxi_rig_even_point(size_t n) {
    const fx_dvec3 p =
        fx_d3_scale(fx_d3(0.8191725133961645, 0.6710436067037893, 0.5497004779019703), (double)n + 0.5);
    return fx_v3_from(fx_d3(p.x - floor(p.x), p.y - floor(p.y), p.z - floor(p.z)));
}

static double fxi_rig_triangle(const fx_triangles *triangles, size_t index, fx_vec3 corners[3]) {
    for (size_t c = 0; c < 3; c++)
        corners[c] = fx_triangles_vertex(triangles, triangles->indices[3 * index + c]);
    const fx_dvec3 twice =
        fx_d3_from(fx_v3_cross(fx_v3_sub(corners[1], corners[0]), fx_v3_sub(corners[2], corners[0])));
    return sqrt(twice.x * twice.x + twice.y * twice.y + twice.z * twice.z) / 2;
}

static fx_status fxi_rig_measure(fxi_rigger *rigger, const fx_triangles *triangles, fx_error *error) {
    double area = 0;
    rigger->box = fx_bounds_empty();
    for (size_t t = 0; t < triangles->count; t++) {
        fx_vec3 corners[3];
        const double own = fxi_rig_triangle(triangles, t, corners);
        for (int c = 0; c < 3 && own > 0; c++) rigger->box = fx_bounds_add(rigger->box, corners[c]);
        area += own;
    }
    if (area == 0)
        return FXI_FAIL(error, FX_INVALID, "the triangles have no area, so there is nothing to rig");
    const float size = fx_v3_length(fxi_rig_extent(rigger->box));
    FXI_TRY(fxi_need_range("the triangles' size", &size, 1e-3f, 1e4f, error));
    rigger->area = (float)area;
    rigger->thinnest = FXI_RIG_THINNEST * size;
    return FX_OK;
}

static void fxi_rig_sample_surface(fxi_rigger *rigger, const fx_triangles *triangles, size_t count) {
    double due = 0;
    size_t n = 0;
    for (size_t t = 0; t < triangles->count; t++) {
        fx_vec3 corners[3];
        due += fxi_rig_triangle(triangles, t, corners) / (double)rigger->area * (double)count;
        for (; n < count && (double)n + 0.5 < due; n++) {
            const fx_vec3 even = fxi_rig_even_point(n);
            rigger->samples[n].p =
                fx_v3_lerp(corners[0], fx_v3_lerp(corners[1], corners[2], even.x), sqrtf(even.y));
        }
    }
    rigger->sample_count = rigger->surface_count = n;
}

static fx_status fxi_rig_sample_inside(fxi_rigger *rigger, const fx_triangles *triangles, size_t count,
                                       fx_error *error) {
    fx_bvh_desc solid = fx_bvh_defaults();
    solid.triangles = *triangles;
    solid.host = rigger->host;
    FXI_TRY(fx_bvh_create(&solid, &rigger->bvh, error));
    const fx_vec3 extent = fxi_rig_extent(rigger->box);
    size_t tries = 0;
    for (; tries < 4 * count && rigger->sample_count < rigger->surface_count + count; tries++) {
        const fx_vec3 p = fx_v3_add(rigger->box.lo, fxi_rb_times(extent, fxi_rig_even_point(tries)));
        if (fx_bvh_contains(rigger->bvh, 0, p)) rigger->samples[rigger->sample_count++].p = p;
    }
    const float each = extent.x * extent.y * extent.z / (float)tries;
    for (size_t n = rigger->surface_count; n < rigger->sample_count; n++) rigger->samples[n].volume = each;
    rigger->volume = each * (float)(rigger->sample_count - rigger->surface_count);
    return FX_OK;
}

/* Takes enough samples for `cells`. Those on the surface make up the volume of what is thin or not `solid`. */
static fx_status fxi_rig_sample_all(fxi_rigger *rigger, const fx_triangles *triangles, int cells, bool solid,
                                    fx_error *error) {
    const size_t count = (size_t)fxi_maxi(1024, 64 * cells);
    FXI_TRY(fxi_need_host(&rigger->host, error));
    FXI_TRY(fxi_need_triangles(triangles, error));
    FXI_TRY(fxi_rig_measure(rigger, triangles, error));
    FXI_NEW(&rigger->host, rigger->samples, fxi_rig_sample, 2 * count);
    FXI_NEW(&rigger->host, rigger->members, uint32_t, 2 * count);
    FXI_NEW(&rigger->host, rigger->cells, fxi_rig_cell, (size_t)cells);
    FXI_NEW(&rigger->host, rigger->roots, uint32_t, (size_t)cells);
    fxi_rig_sample_surface(rigger, triangles, count);
    if (solid) FXI_TRY(fxi_rig_sample_inside(rigger, triangles, count, error));
    const float lacking = fx_maxf(rigger->area * rigger->thinnest - rigger->volume, 0);
    for (size_t n = 0; n < rigger->surface_count; n++)
        rigger->samples[n].volume = lacking / (float)rigger->surface_count;
    rigger->volume += lacking;
    return FX_OK;
}

/* ---- Cells: clusters and voxels ---- */

#define FXI_RIG_BATCH 256 /* samples */

static uint32_t fxi_rig_nearest_cell(const fxi_rigger *rigger, fx_vec3 p) {
    uint32_t nearest = 0;
    float least = FX_FAR;
    for (uint32_t c = 0; c < rigger->cell_count; c++) {
        const fx_vec3 away = fx_v3_sub(p, rigger->cells[c].seed);
        const float squared = fx_v3_dot(away, away);
        nearest = squared < least ? c : nearest;
        least = fx_minf(squared, least);
    }
    return nearest;
}

static void fxi_rig_assign_batch(void *user, size_t batch, int worker) {
    const fxi_rigger *rigger = (const fxi_rigger *)user;
    (void)worker;
    for (size_t n = batch * FXI_RIG_BATCH; n < (batch + 1) * FXI_RIG_BATCH && n < rigger->sample_count; n++)
        rigger->samples[n].cell = fxi_rig_nearest_cell(rigger, rigger->samples[n].p);
}

static void fxi_rig_assign(fxi_rigger *rigger) {
    fx_parallel_for(&rigger->host, rigger->sample_count / FXI_RIG_BATCH + 1, fxi_rig_assign_batch, rigger);
}

/* Each seed is the sample farthest from those before it, so no limb or loose shell is missed. Only samples from
   `first` on count, here and in the next two. */
static void fxi_rig_spread_seeds(fxi_rigger *rigger, size_t first, int count) {
    for (size_t n = first; n < rigger->sample_count; n++) rigger->samples[n].gap = FX_FAR;
    size_t farthest = first;
    for (rigger->cell_count = 0; rigger->cell_count < (uint32_t)count && rigger->samples[farthest].gap > 0;) {
        const fx_vec3 seed = rigger->cells[rigger->cell_count++].seed = rigger->samples[farthest].p;
        farthest = first;
        for (size_t n = first; n < rigger->sample_count; n++) {
            rigger->samples[n].gap =
                fx_minf(rigger->samples[n].gap, fx_v3_distance(rigger->samples[n].p, seed));
            if (rigger->samples[n].gap > rigger->samples[farthest].gap) farthest = n;
        }
    }
}

static void fxi_rig_centre_seeds(fxi_rigger *rigger, size_t first) {
    for (uint32_t c = 0; c < rigger->cell_count; c++) {
        rigger->cells[c].sum = fx_d3(0, 0, 0);
        rigger->cells[c].weight = 0;
    }
    for (size_t n = first; n < rigger->sample_count; n++) {
        fxi_rig_cell *cell = &rigger->cells[rigger->samples[n].cell];
        cell->sum = fx_d3_add(cell->sum, fx_d3_from(rigger->samples[n].p));
        cell->weight += 1;
    }
    for (fxi_rig_cell *cell = rigger->cells; cell < rigger->cells + rigger->cell_count; cell++) {
        if (cell->weight > 0) cell->seed = fx_v3_from(fx_d3_scale(cell->sum, 1 / (double)cell->weight));
    }
}

/* Lloyd's method. */
static fx_status fxi_rig_cluster(fxi_rigger *rigger, size_t first, int count, int iterations,
                                 fx_error *error) {
    fxi_rig_spread_seeds(rigger, first, count);
    for (int n = 0; n < iterations; n++) {
        FXI_TRY(fxi_report_progress(&rigger->host, (float)n / (float)iterations, error));
        fxi_rig_assign(rigger);
        fxi_rig_centre_seeds(rigger, first);
    }
    return FX_OK;
}

/* Lists the voxels that hold a sample, and seeds the first `limit`. Voxels are about 1 / `across` of the longest
   side, and are stretched to fill the box. */
static void fxi_rig_splat_samples(fxi_rigger *rigger, int across, int limit) {
    const fx_vec3 extent = fxi_rig_extent(rigger->box);
    int32_t counts[3];
    float sides[3];
    for (int axis = 0; axis < 3; axis++) {
        counts[axis] = fxi_maxi(
            (int32_t)(fx_v3_at(extent, axis) / fxi_rig_longest(extent) * (float)across / 4 + 0.51f), 1);
        sides[axis] = fx_maxf(fx_v3_at(extent, axis) / (float)counts[axis], 1e-12f);
    }
    fxi_keyset_clear(&rigger->keys);
    for (size_t n = 0; n < rigger->sample_count && rigger->keys.count <= (size_t)limit; n++) {
        const fx_vec3 p = fx_v3_sub(rigger->samples[n].p, rigger->box.lo);
        int32_t at[3];
        float centre[3];
        for (int axis = 0; axis < 3; axis++) {
            at[axis] = fxi_clampi((int32_t)(fx_v3_at(p, axis) / sides[axis]), 0, counts[axis] - 1);
            centre[axis] = ((float)at[axis] + 0.5f) * sides[axis];
        }
        const uint32_t cell = fxi_keyset_put(&rigger->keys, fxi_key(at[0], at[1], at[2]));
        if (cell < (uint32_t)limit)
            rigger->cells[cell].seed = fx_v3_add(rigger->box.lo, fx_v3(centre[0], centre[1], centre[2]));
    }
}

/* A finer grid can fill fewer voxels, so the search goes on a little past the first that fills too many. */
static fx_status fxi_rig_voxelize(fxi_rigger *rigger, int limit, fx_error *error) {
    FXI_TRY(fxi_keyset_reserve(&rigger->host, &rigger->keys, (size_t)limit + 1, error));
    int finest = 4;
    for (int across = 5; across <= finest + 8 && across <= 4 * limit + 4; across += 1 + across / 64) {
        fxi_rig_splat_samples(rigger, across, limit);
        if (rigger->keys.count <= (size_t)limit) finest = across;
    }
    fxi_rig_splat_samples(rigger, finest, limit);
    rigger->cell_count = (uint32_t)rigger->keys.count;
    return FX_OK;
}

/* Drops the cells that no sample is nearest to, and lists the others' samples. */
static void fxi_rig_gather(fxi_rigger *rigger) {
    fxi_rig_assign(rigger);
    for (size_t n = 0; n < rigger->sample_count; n++) rigger->cells[rigger->samples[n].cell].end++;
    uint32_t kept = 0;
    size_t first = 0;
    for (uint32_t c = 0; c < rigger->cell_count; c++) {
        const size_t size = rigger->cells[c].end;
        if (!size) continue;
        rigger->roots[c] = kept;
        rigger->cells[kept].seed = rigger->cells[c].seed;
        rigger->cells[kept].first = rigger->cells[kept].end = first;
        first += size;
        kept++;
    }
    rigger->cell_count = kept;
    for (uint32_t n = 0; n < rigger->sample_count; n++) {
        fxi_rig_sample *sample = &rigger->samples[n];
        sample->cell = rigger->roots[sample->cell];
        rigger->members[rigger->cells[sample->cell].end++] = n;
        rigger->cells[sample->cell].volume += sample->volume;
    }
}

/* The solver holds heavy parts on light ones poorly, so slivers get more than their share of the same total. */
static void fxi_rig_even_volumes(fxi_rigger *rigger) {
    const float least = 0.3f * rigger->volume / (float)rigger->cell_count;
    float total = 0;
    for (uint32_t c = 0; c < rigger->cell_count; c++)
        total += rigger->cells[c].volume = fx_maxf(rigger->cells[c].volume, least);
    for (uint32_t c = 0; c < rigger->cell_count; c++) rigger->cells[c].volume *= rigger->volume / total;
}

/* ---- Faces ---- */

static fxi_rig_face *fxi_rig_faces(const fxi_rigger *rigger) {
    return (fxi_rig_face *)rigger->faces.data;
}

static fx_vec3 fxi_rig_span(const fxi_rigger *rigger, uint32_t from, uint32_t to) {
    return fx_v3_sub(rigger->cells[to].seed, rigger->cells[from].seed);
}

static void fxi_rig_space_cells(fxi_rigger *rigger) {
    for (uint32_t a = 0; a < rigger->cell_count; a++) {
        float least = fx_v3_length(fxi_rig_extent(rigger->box));
        for (uint32_t b = 0; b < rigger->cell_count; b++)
            least = a == b ? least : fx_minf(least, fx_v3_length(fxi_rig_span(rigger, a, b)));
        rigger->cells[a].spacing = least;
    }
}

/* Adds a patch to the face between two cells. It lies where `near` meets the plane halfway between their seeds. */
static fx_status fxi_rig_add_patch(fxi_rigger *rigger, uint32_t a, uint32_t b, fx_vec3 near_by, float area,
                                   fx_error *error) {
    const fxi_rig_face empty = {a < b ? a : b, a < b ? b : a, 0, {0, 0, 0}};
    const uint64_t key = (uint64_t)empty.a << 32 | empty.b;
    FXI_TRY(fxi_reserve(&rigger->host, &rigger->faces, rigger->face_count + 1, sizeof empty, error));
    FXI_TRY(fxi_keyset_reserve(&rigger->host, &rigger->keys, rigger->face_count + 1, error));
    const uint32_t index = fxi_keyset_put(&rigger->keys, key);
    fxi_rig_face *face = &fxi_rig_faces(rigger)[index];
    if (index == rigger->face_count) *face = empty;
    rigger->face_count = rigger->keys.count;
    const fx_vec3 normal = fx_v3_unit(fxi_rig_span(rigger, a, b));
    const fx_vec3 middle = fx_v3_lerp(rigger->cells[a].seed, rigger->cells[b].seed, 0.5f);
    const fx_vec3 p = fx_v3_madd(near_by, normal, fx_v3_dot(fx_v3_sub(middle, near_by), normal));
    face->area += area;
    face->centre = fx_v3_lerp(face->centre, p, area / face->area);
    return FX_OK;
}

/* Each sample takes a short step along each axis. The volume that crosses a face, over the step, is the area that
   the face shows to that axis. This holds for solids and sheets, and for voxels and clusters. */
static fx_status fxi_rig_find_faces(fxi_rigger *rigger, fx_error *error) {
    fxi_keyset_clear(&rigger->keys);
    for (size_t n = 0; n < rigger->sample_count; n++) {
        const fxi_rig_sample *sample = &rigger->samples[n];
        const float step = 0.2f * rigger->cells[sample->cell].spacing;
        for (int way = 0; way < 6 && sample->volume > 0; way++) {
            const fx_vec3 to = fx_v3_madd(sample->p, fxi_unit_axis(way / 2), way % 2 ? step : -step);
            const uint32_t other = fxi_rig_nearest_cell(rigger, to);
            if (other == sample->cell) continue;
            const fx_vec3 normal = fx_v3_unit(fxi_rig_span(rigger, sample->cell, other));
            const float shown = 2 * (fabsf(normal.x) + fabsf(normal.y) + fabsf(normal.z));
            FXI_TRY(fxi_rig_add_patch(rigger, sample->cell, other, sample->p, sample->volume / (step * shown),
                                      error));
        }
    }
    return FX_OK;
}

/* A sliver of a face costs as much to solve as any other, and adds little. */
static void fxi_rig_drop_slivers(fxi_rigger *rigger) {
    fxi_rig_face *faces = fxi_rig_faces(rigger);
    for (size_t f = 0; f < rigger->face_count; f++) {
        rigger->cells[faces[f].a].widest = fx_maxf(rigger->cells[faces[f].a].widest, faces[f].area);
        rigger->cells[faces[f].b].widest = fx_maxf(rigger->cells[faces[f].b].widest, faces[f].area);
    }
    size_t kept = 0;
    for (size_t f = 0; f < rigger->face_count; f++) {
        const float widest = fx_minf(rigger->cells[faces[f].a].widest, rigger->cells[faces[f].b].widest);
        if (faces[f].area >= 0.15f * widest) faces[kept++] = faces[f];
    }
    rigger->face_count = kept;
}

/* The shortest way from the cells that are joined to cell 0 to any other; its area is 0 if there is no other. */
static fxi_rig_face fxi_rig_shortest_bridge(const fxi_rigger *rigger) {
    fxi_rig_face bridge = {0, 0, 0, {0, 0, 0}};
    float least = FX_FAR;
    for (uint32_t b = 1; b < rigger->cell_count; b++) {
        for (uint32_t a = 0; a < rigger->cell_count && rigger->roots[b] != 0; a++) {
            if (rigger->roots[a] != 0 || fx_v3_length(fxi_rig_span(rigger, a, b)) >= least) continue;
            least = fx_v3_length(fxi_rig_span(rigger, a, b));
            bridge.a = a;
            bridge.b = b;
        }
    }
    const fxi_rig_cell *a = &rigger->cells[bridge.a], *b = &rigger->cells[bridge.b];
    if (bridge.b) bridge.area = powf(fx_minf(a->volume, b->volume), 2.0f / 3);
    bridge.centre = fx_v3_lerp(a->seed, b->seed, 0.5f);
    return bridge;
}

/* Ties loose shells together, so that the rig is one piece. */
static fx_status fxi_rig_bridge_gaps(fxi_rigger *rigger, fx_error *error) {
    for (uint32_t c = 0; c < rigger->cell_count; c++) rigger->roots[c] = c;
    for (size_t f = 0;; f++) {
        if (f == rigger->face_count) {
            for (uint32_t c = 0; c < rigger->cell_count; c++) rigger->roots[c] = fxi_root(rigger->roots, c);
            const fxi_rig_face bridge = fxi_rig_shortest_bridge(rigger);
            if (bridge.area == 0) return FX_OK;
            FXI_TRY(fxi_reserve(&rigger->host, &rigger->faces, f + 1, sizeof bridge, error));
            fxi_rig_faces(rigger)[rigger->face_count++] = bridge;
        }
        fxi_unite(rigger->roots, fxi_rig_faces(rigger)[f].a, fxi_rig_faces(rigger)[f].b);
    }
}

/* From seeds to cells with their samples, volumes and faces. */
static fx_status fxi_rig_connect(fxi_rigger *rigger, fx_error *error) {
    fxi_rig_gather(rigger);
    fxi_rig_even_volumes(rigger);
    fxi_rig_space_cells(rigger);
    FXI_TRY(fxi_rig_find_faces(rigger, error));
    fxi_rig_drop_slivers(rigger);
    return fxi_rig_bridge_gaps(rigger, error);
}

/* ---- Fitting primitives ---- */

static fx_vec3 fxi_rig_member(const fxi_rigger *rigger, size_t member) {
    return rigger->samples[rigger->members[member]].p;
}

/* Turns y to the cell's longest way, and x to its shortest. */
static fx_quat fxi_rig_principal_axes(const fxi_rigger *rigger, const fxi_rig_cell *cell) {
    double spread[4][4] = {{0}}, ways[4][4];
    for (size_t m = cell->first; m < cell->end; m++) {
        const fx_vec3 p = fx_v3_sub(fxi_rig_member(rigger, m), cell->seed);
        for (int n = 0; n < 9; n++) spread[n / 3][n % 3] += (double)(fx_v3_at(p, n / 3) * fx_v3_at(p, n % 3));
    }
    fxi_diagonalise(spread, ways, 3);
    int least = 0, most = 2;
    for (int n = 0; n < 3; n++) {
        if (spread[n][n] < spread[least][least]) least = n;
        if (spread[n][n] > spread[most][most]) most = n;
    }
    return fxi_rig_frame(fx_v3_from(fx_d3(ways[least][0], ways[least][1], ways[least][2])),
                         fx_v3_from(fx_d3(ways[most][0], ways[most][1], ways[most][2])));
}

typedef struct fxi_rig_primitive {
    fx_shape shape;
    fx_pose pose;
} fxi_rig_primitive;

/* The box round a cell's samples, in given axes. */
static fxi_rig_primitive fxi_rig_box_round(const fxi_rigger *rigger, const fxi_rig_cell *cell, fx_quat axes) {
    const fx_pose frame = fx_pose_of(cell->seed, axes);
    const float least = rigger->thinnest / 2;
    fx_bounds box = fx_bounds_empty();
    for (size_t m = cell->first; m < cell->end; m++)
        box = fx_bounds_add(box, fx_pose_undo(frame, fxi_rig_member(rigger, m)));
    const fxi_rig_primitive round = {
        fx_shape_box(fx_v3_max(fx_v3_scale(fxi_rig_extent(box), 0.5f), fx_v3(least, least, least))),
        fx_pose_of(fx_pose_apply(frame, fxi_bounds_middle(box)), axes)};
    return round;
}

enum { FXI_RIG_PROBES = 128, FXI_RIG_WAYS = 26 };

/* What a primitive is judged by. Probes come in three runs: the cell's surface, which it should pass through; the
   cell's inside, which it should cover; and the neighbours' surface, which it should not. */
typedef struct fxi_rig_target {
    float x[3 * FXI_RIG_PROBES], y[3 * FXI_RIG_PROBES], z[3 * FXI_RIG_PROBES]; /* m */
    float if_outside[3 * FXI_RIG_PROBES], if_inside[3 * FXI_RIG_PROBES];       /* weights */
    size_t count;
    fx_vec3 ways[FXI_RIG_WAYS];
    float reaches[FXI_RIG_WAYS]; /* m from the seed that it may go each way; a larger one would not squash */
    fx_vec3 seed;
    float radius, weight; /* m, and samples, of the cell */
    fx_hit walls[8];      /* the surface nearest to each corner of a box, with a normal that points out */
} fxi_rig_target;

static int fxi_rig_probe_run(const fxi_rigger *rigger, const fxi_rig_target *target, uint32_t cell,
                             size_t n) {
    const fxi_rig_sample *sample = &rigger->samples[n];
    if (sample->cell == cell) return n < rigger->surface_count ? 0 : 1;
    const fx_vec3 away = fx_v3_sub(sample->p, target->seed);
    return n < rigger->surface_count && fx_v3_dot(away, away) < 2.5f * target->radius * target->radius ? 2
                                                                                                       : 3;
}

static void fxi_rig_pick_probes(const fxi_rigger *rigger, uint32_t cell, fxi_rig_target *target) {
    static const float if_outside[] = {1, 0.1f, 0}, if_inside[] = {1, 0, 1};
    size_t counts[4] = {0, 0, 0, 0}, seen[4] = {0, 0, 0, 0};
    for (size_t n = 0; n < rigger->sample_count; n++) counts[fxi_rig_probe_run(rigger, target, cell, n)]++;
    for (size_t n = 0; n < rigger->sample_count; n++) {
        const int run = fxi_rig_probe_run(rigger, target, cell, n);
        if (run == 3) continue;
        const size_t wanted = run == 1 ? FXI_RIG_PROBES / 4 : FXI_RIG_PROBES;
        if (seen[run]++ * wanted % counts[run] >= wanted) continue;
        const float stands_for = fx_maxf((float)counts[run] / (float)wanted, 1);
        const size_t at = target->count++;
        target->x[at] = rigger->samples[n].p.x;
        target->y[at] = rigger->samples[n].p.y;
        target->z[at] = rigger->samples[n].p.z;
        target->if_outside[at] = if_outside[run] * stands_for;
        target->if_inside[at] = if_inside[run] * stands_for;
    }
}

static void fxi_rig_aim(const fxi_rigger *rigger, uint32_t index, fxi_rig_target *target) {
    const fxi_rig_cell *cell = &rigger->cells[index];
    FXI_CLEAR(*target);
    target->seed = cell->seed;
    target->radius = rigger->thinnest;
    target->weight = (float)(cell->end - cell->first);
    for (size_t m = cell->first; m < cell->end; m++)
        target->radius = fx_maxf(target->radius, fx_v3_distance(fxi_rig_member(rigger, m), cell->seed));
    for (int w = 0; w < FXI_RIG_WAYS; w++) {
        const int code = w + (w >= 13), y = code / 3 % 3, z = code / 9; /* 13 would be the zero vector */
        const fx_vec3 way = target->ways[w] =
            fx_v3_unit(fx_v3((float)(code % 3 - 1), (float)(y - 1), (float)(z - 1)));
        for (size_t m = cell->first; m < cell->end; m++) {
            const float reach = fx_v3_dot(fx_v3_sub(fxi_rig_member(rigger, m), cell->seed), way);
            target->reaches[w] = fx_maxf(target->reaches[w], reach + 0.2f * target->radius);
        }
    }
    fxi_rig_pick_probes(rigger, index, target);
}

/* How far a shape reaches from its centre along a unit vector of its own. */
static float fxi_rig_support(const fx_shape *shape, fx_vec3 way) {
    const fx_vec3 size = shape->half_size;
    if (shape->kind != FX_SHAPE_BOX) return size.x + size.y * fabsf(way.y);
    return size.x * fabsf(way.x) + size.y * fabsf(way.y) + size.z * fabsf(way.z);
}

static fx_vec3 fxi_rig_corner(const fxi_rig_primitive *box, int corner) {
    const fx_vec3 half = box->shape.half_size;
    return fx_pose_apply(box->pose, fx_bounds_corner(fx_bounds_of(fx_v3_scale(half, -1), half), corner));
}

static void fxi_rig_find_walls(const fxi_rigger *rigger, const fxi_rig_primitive *box,
                               fxi_rig_target *target) {
    for (int c = 0; c < 8; c++) {
        const fx_vec3 corner = fxi_rig_corner(box, c);
        fx_hit *wall = &target->walls[c];
        *wall = fx_bvh_nearest(rigger->bvh, 0, corner, FX_FAR);
        const float side = fx_bvh_contains(rigger->bvh, 0, corner) ? -1.0f : 1.0f;
        wall->normal = fx_v3_scale(fx_v3_unit(fx_v3_sub(corner, wall->position)), side);
        wall->position = fx_v3_madd(wall->position, wall->normal, rigger->thinnest / 2);
    }
}

/* What the probes cannot see: a primitive that outgrows its cell, and a box's corner that juts through the surface,
   on which the thing would seem to hover. */
static float fxi_rig_overreach(const fxi_rig_target *target, const fxi_rig_primitive *primitive) {
    const fx_quat back = fx_quat_inverse(primitive->pose.rotation);
    const fx_vec3 shift = fx_v3_sub(primitive->pose.position, target->seed);
    float sum = 0;
    for (int w = 0; w < FXI_RIG_WAYS; w++) {
        const float reach = fx_v3_dot(shift, target->ways[w]) +
                            fxi_rig_support(&primitive->shape, fx_quat_rotate(back, target->ways[w]));
        const float excess = fx_maxf(reach - target->reaches[w], 0);
        sum += excess * excess;
    }
    for (int c = 0; c < 8 && primitive->shape.kind == FX_SHAPE_BOX; c++) {
        const fx_hit *wall = &target->walls[c];
        const float jut =
            fx_maxf(fx_v3_dot(fx_v3_sub(fxi_rig_corner(primitive, c), wall->position), wall->normal), 0);
        sum += jut * jut;
    }
    return 0.02f * target->weight * sum;
}

static float fxi_rig_misfit(const fxi_rig_target *target, const fxi_rig_primitive *primitive) {
    fxi_wide3 axes[3];
    for (int axis = 0; axis < 3; axis++)
        axes[axis] = fxi_splat3(fx_quat_rotate(primitive->pose.rotation, fxi_unit_axis(axis)));
    fxi_wide sums = fxi_zero();
    for (size_t n = 0; n < target->count; n += FXI_LANES) {
        const fxi_wide3 p = fxi_w3(fxi_load(target->x + n), fxi_load(target->y + n), fxi_load(target->z + n));
        const fxi_wide3 offset = fxi_w3_minus(p, primitive->pose.position);
        const fxi_wide3 local =
            fxi_w3(fxi_dot(offset, axes[0]), fxi_dot(offset, axes[1]), fxi_dot(offset, axes[2]));
        const fxi_wide distance = fxi_primitive_distance(&primitive->shape, local);
        const fxi_wide out = fxi_max(distance, fxi_zero()), in = fxi_min(distance, fxi_zero());
        sums = fxi_madd(sums, fxi_mul(out, out), fxi_load(target->if_outside + n));
        sums = fxi_madd(sums, fxi_mul(in, in), fxi_load(target->if_inside + n));
    }
    float sum = 0;
    for (int l = 0; l < FXI_LANES; l++) sum += FXI_LANE(sums, l);
    return sum + fxi_rig_overreach(target, primitive);
}

/* Moves 0 to 2 slide it along its axes, 3 to 5 turn it about them, and 6 to 11 push one of its sides. */
static fxi_rig_primitive fxi_rig_nudge(fxi_rig_primitive was, int move, float step, float radius,
                                       float least) {
    const fx_vec3 axis = fxi_unit_axis(move % 3), along = fx_quat_rotate(was.pose.rotation, axis);
    fxi_rig_primitive now = was;
    if (move < 3) {
        now.pose.position = fx_v3_madd(was.pose.position, along, step);
    } else if (move < 6) {
        const fx_quat turn = fx_quat_from_turn(fx_v3_scale(along, 2 * step / radius));
        now.pose.rotation = fxi_quat_unit(fx_quat_multiply(turn, was.pose.rotation));
    } else {
        const bool is_radius =
            was.shape.kind == FX_SHAPE_SPHERE || (was.shape.kind == FX_SHAPE_CAPSULE && move % 3 != 1);
        const int side = is_radius ? 0 : move % 3;
        if (fx_v3_at(was.shape.half_size, side) + step < least) return was;
        now.shape.half_size = fx_v3_madd(was.shape.half_size, fxi_unit_axis(side), step);
        now.pose.position = fx_v3_madd(was.pose.position, along, move < 9 ? step : -step);
    }
    return now;
}

/* A pattern search: it keeps each nudge that helps, with ever smaller steps. Returns the misfit. */
static float fxi_rig_refine(const fxi_rigger *rigger, fxi_rig_target *target, fxi_rig_primitive *primitive) {
    const float least = rigger->thinnest / 2;
    float best = 0, step = 0.12f * target->radius;
    for (int round = 0; round < 14; round++, step *= 0.75f) {
        if (primitive->shape.kind == FX_SHAPE_BOX) fxi_rig_find_walls(rigger, primitive, target);
        best = fxi_rig_misfit(target, primitive);
        for (int trial = 0; trial < 24; trial++) {
            const fxi_rig_primitive other =
                fxi_rig_nudge(*primitive, trial / 2, trial % 2 ? step : -step, target->radius, least);
            const float misfit = fxi_rig_misfit(target, &other);
            if (misfit >= best) continue;
            best = misfit;
            *primitive = other;
            trial |= 1; /* the opposite nudge would only undo it */
        }
    }
    return best;
}

static void fxi_rig_fit_cell(void *user, size_t index, int worker) {
    static const uint32_t kinds[] = {FX_RIG_SPHERES, FX_RIG_CAPSULES, FX_RIG_BOXES, FX_RIG_BOXES};
    const fxi_rigger *rigger = (const fxi_rigger *)user;
    fxi_rig_cell *cell = &rigger->cells[index];
    const fxi_rig_primitive box = fxi_rig_box_round(rigger, cell, fxi_rig_principal_axes(rigger, cell));
    const fx_vec3 half = box.shape.half_size;
    const float least = rigger->thinnest / 2, girth = (half.x + half.z) / 2;
    /* A squarish cell has no clear principal axes, so the model's own are tried too. */
    fxi_rig_primitive starts[4] = {{fx_shape_sphere((half.x + half.y + half.z) / 3), box.pose},
                                   {fx_shape_capsule(girth, fx_maxf(half.y - girth, least)), box.pose},
                                   box,
                                   fxi_rig_box_round(rigger, cell, fx_quat_identity())};
    fxi_rig_target target;
    float best = FX_FAR;
    (void)worker;
    fxi_rig_aim(rigger, (uint32_t)index, &target);
    for (int n = 0; n < 4; n++) {
        const float misfit = rigger->shapes & kinds[n] ? fxi_rig_refine(rigger, &target, &starts[n]) : FX_FAR;
        if (misfit >= best) continue;
        best = misfit;
        cell->shape = starts[n].shape;
        cell->pose = starts[n].pose;
    }
}

static float fxi_rig_cell_distance(const fxi_rigger *rigger, fx_vec3 p) {
    float least = FX_FAR;
    for (uint32_t c = 0; c < rigger->cell_count; c++) {
        const fxi_rig_cell *cell = &rigger->cells[c];
        if (fx_v3_distance(p, cell->pose.position) - 1.5f * fx_v3_length(cell->shape.half_size) > least)
            continue;
        const fx_vec3 local = fx_pose_undo(cell->pose, p);
        fxi_wide distance = fxi_primitive_distance(&cell->shape, fxi_load3(&local, 1));
        least = fx_minf(least, FXI_LANE(distance, 0));
    }
    return least;
}

static float fxi_rig_fit_error(const fxi_rigger *rigger) {
    float sum = 0;
    for (size_t n = 0; n < rigger->surface_count; n++) {
        const float distance = fxi_rig_cell_distance(rigger, rigger->samples[n].p);
        sum += distance * distance;
    }
    return sqrtf(sum / (float)rigger->surface_count);
}

/* ---- Soft solids ---- */

/* A row of n cells has only n - 1 links. So that it gives as much at any count, a link answers for the whole of a
   cell that has nothing behind it, and for half of one that has. Returns that share. */
static float fxi_rig_share_of_cell(const fxi_rigger *rigger, uint32_t cell, fx_vec3 forward) {
    const fxi_rig_face *faces = fxi_rig_faces(rigger);
    float ahead = 0, behind = 0;
    for (size_t f = 0; f < rigger->face_count; f++) {
        if (faces[f].a != cell && faces[f].b != cell) continue;
        const fx_vec3 out = fx_v3_unit(fxi_rig_span(rigger, cell, faces[f].a + faces[f].b - cell));
        const float shown = faces[f].area * fx_v3_dot(out, forward);
        *(shown > 0 ? &ahead : &behind) += fabsf(shown);
    }
    return behind < ahead ? 1 - behind / ahead / 2 : 0.5f;
}

static void fxi_rig_link_solid(const fxi_rigger *rigger, const fxi_rig_face *face,
                               const fx_rig_material *material, fx_joint *link) {
    const fx_vec3 span = fxi_rig_span(rigger, face->a, face->b);
    const float shares = fxi_rig_share_of_cell(rigger, face->a, span) +
                         fxi_rig_share_of_cell(rigger, face->b, fx_v3_scale(span, -1));
    const fxi_rig_beam beam = {face->area, shares * fx_v3_length(span), fx_v3_length(span),
                               fxi_rig_longest(fxi_rig_extent(rigger->box))};
    link->frame.rotation = fxi_rig_frame(span, fxi_unit_axis(1));
    fxi_rig_set_springs(link, material, beam);
}

/* A part for each cell and a link for each face, with room for more of both. */
static fx_status fxi_rig_assemble(const fxi_rigger *rigger, size_t more_parts, size_t more_links,
                                  fx_rig **rig, fx_error *error) {
    FXI_TRY(fx_rig_create(rigger->cell_count + more_parts, rigger->face_count + more_links, &rigger->host,
                          rig, error));
    (*rig)->bone_count = rigger->cell_count;
    (*rig)->fit_error = fxi_rig_fit_error(rigger);
    for (uint32_t c = 0; c < rigger->cell_count; c++) {
        (*rig)->parts[c].shape = rigger->cells[c].shape;
        (*rig)->parts[c].pose = rigger->cells[c].pose;
    }
    for (size_t f = 0; f < rigger->face_count; f++) {
        const fxi_rig_face *face = &fxi_rig_faces(rigger)[f];
        (*rig)->links[f].a = face->a + 1;
        (*rig)->links[f].b = face->b + 1;
        (*rig)->links[f].frame.position = face->centre;
    }
    return FX_OK;
}

static fx_status fxi_rig_finish_solid(const fxi_rigger *rigger, const fx_rig_material *material, fx_rig **rig,
                                      fx_error *error) {
    FXI_TRY(fxi_rig_assemble(rigger, 0, 0, rig, error));
    for (uint32_t c = 0; c < rigger->cell_count; c++)
        fxi_rig_set_surface(&(*rig)->parts[c], material, rigger->cells[c].volume);
    for (size_t f = 0; f < rigger->face_count; f++)
        fxi_rig_link_solid(rigger, &fxi_rig_faces(rigger)[f], material, &(*rig)->links[f]);
    return FX_OK;
}

static fx_status fxi_rig_by_voxels(fxi_rigger *rigger, const fx_rig_desc *desc, fx_error *error) {
    FXI_TRY(fxi_rig_voxelize(rigger, desc->count, error));
    FXI_TRY(fxi_rig_connect(rigger, error));
    for (fxi_rig_cell *cell = rigger->cells; cell < rigger->cells + rigger->cell_count; cell++) {
        const fxi_rig_primitive box = fxi_rig_box_round(rigger, cell, fx_quat_identity());
        cell->shape = box.shape;
        cell->pose = box.pose;
    }
    return FX_OK;
}

static fx_status fxi_rig_by_clusters(fxi_rigger *rigger, const fx_rig_desc *desc, fx_error *error) {
    FXI_TRY(fxi_rig_cluster(rigger, 0, desc->count, desc->iterations, error));
    FXI_TRY(fxi_rig_connect(rigger, error));
    rigger->shapes = desc->shapes;
    fx_parallel_for(&rigger->host, rigger->cell_count, fxi_rig_fit_cell, rigger);
    return FX_OK;
}

typedef fx_status fxi_rig_tool(fxi_rigger *rigger, const fx_rig_desc *desc, fx_error *error);

static fx_status fxi_rig_solid(fxi_rig_tool *tool, const fx_rig_desc *desc, const fx_triangles *triangles,
                               fx_rig **rig, fx_error *error) {
    FXI_NEED(rig);
    *rig = NULL;
    FXI_NEED_DEFAULTS(desc, fx_rig_defaults);
    FXI_NEED_COUNT(desc, count, 1, FX_RIG_TOOL_LIMIT);
    FXI_NEED_COUNT(desc, shapes, 1, FX_RIG_SPHERES | FX_RIG_BOXES | FX_RIG_CAPSULES);
    FXI_NEED_COUNT(desc, iterations, 1, 1000);
    FXI_TRY(fxi_rig_need_material(&desc->material, error));
    fxi_rigger rigger;
    FXI_CLEAR(rigger);
    rigger.host = desc->host;
    fx_status status = fxi_rig_sample_all(&rigger, triangles, desc->count, true, error);
    if (status == FX_OK) status = tool(&rigger, desc, error);
    if (status == FX_OK) status = fxi_rig_finish_solid(&rigger, &desc->material, rig, error);
    fxi_rigger_free(&rigger);
    return status;
}

FX_LINKAGE fx_rig_desc fx_rig_defaults(void) {
    fx_rig_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.count = 8;
    desc.shapes = FX_RIG_SPHERES | FX_RIG_BOXES | FX_RIG_CAPSULES;
    desc.iterations = 20;
    desc.material = fx_rig_material_of(FX_RIG_FOAM);
    return desc;
}

FX_LINKAGE fx_status fx_rig_splat(const fx_rig_desc *desc, const fx_triangles *triangles, fx_rig **rig,
                                  fx_error *error) {
    return fxi_rig_solid(fxi_rig_by_voxels, desc, triangles, rig, error);
}

FX_LINKAGE fx_status fx_rig_fit(const fx_rig_desc *desc, const fx_triangles *triangles, fx_rig **rig,
                                fx_error *error) {
    return fxi_rig_solid(fxi_rig_by_clusters, desc, triangles, rig, error);
}

/* ---- Bags ---- */

FX_LINKAGE fx_bag_desc fx_bag_defaults(void) {
    fx_bag_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.plates = 48;
    desc.area_density = 0.05f;
    desc.bending = 0.045f;
    desc.friction = 0.4f;
    desc.lump_parts = 3;
    desc.filling = fx_rig_material_of(FX_RIG_FOAM);
    return desc;
}

static float fxi_rig_plate_width(const fxi_rigger *shell) {
    return sqrtf(shell->area / (float)shell->cell_count);
}

/* The smallest rectangle round the cell, in its own plane; so plates overlap, and leave no gaps. Its normal is x. */
static void fxi_rig_fit_plate(const fxi_rigger *shell, fxi_rig_cell *cell) {
    const fx_quat axes = fxi_rig_principal_axes(shell, cell);
    float least = FX_FAR;
    for (int n = 0; n < 12; n++) {
        const fx_quat spin = fx_quat_from_turn(fx_v3((float)FX_PI / 24 * (float)n, 0, 0));
        const fxi_rig_primitive box = fxi_rig_box_round(shell, cell, fx_quat_multiply(axes, spin));
        if (box.shape.half_size.y * box.shape.half_size.z >= least) continue;
        least = box.shape.half_size.y * box.shape.half_size.z;
        cell->shape = box.shape;
        cell->pose = box.pose;
    }
    const fx_vec3 normal = fx_quat_rotate(axes, fxi_unit_axis(0));
    const float off_plane = fx_v3_dot(fx_v3_sub(cell->seed, cell->pose.position), normal);
    cell->pose.position = fx_v3_madd(cell->pose.position, normal, off_plane);
    cell->shape.half_size.x = 0.05f * fxi_rig_plate_width(shell);
}

/* The hinge lies along x, and y runs across it from a to b. Film does not stretch, but it wrinkles at sizes far below
   a plate's, so plates may slide over each other. Without that a closed shell is as rigid as an egg. */
static void fxi_rig_link_plates(const fxi_rigger *shell, const fxi_rig_face *face, const fx_bag_desc *desc,
                                float plate_mass, fx_joint *link) {
    const fx_vec3 a = fx_quat_rotate(shell->cells[face->a].pose.rotation, fxi_unit_axis(0));
    const fx_vec3 b = fx_quat_rotate(shell->cells[face->b].pose.rotation, fxi_unit_axis(0));
    const fx_vec3 normal = fx_v3_madd(a, b, fx_v3_dot(a, b) < 0 ? -1.0f : 1.0f);
    const fx_vec3 span = fxi_rig_span(shell, face->a, face->b);
    const float width = fxi_rig_plate_width(shell), gap = fx_v3_length(span);
    const float weight = plate_mass / (width * width) * 9.81f; /* N/m^2 */
    /* Peirce's bending length: its cube is the film's rigidity over that weight. */
    const float rigidity = weight * desc->bending * desc->bending * desc->bending;
    const float rate = sqrtf(rigidity / (plate_mass * width * width / 3)); /* rad/s of one plate's flapping */
    const float lag = 1 / fx_maxf(rate, 1);
    link->frame.rotation = fxi_rig_frame(fx_v3_cross(span, normal), span);
    const float play = (desc->lumps ? 0.01f : 0.1f) * gap; /* a full bag is taut, and has fewer wrinkles */
    const float wrinkling = 2.5f * weight * desc->bending; /* N/m */
    link->linear[0] = link->linear[2] = fxi_rig_spring(wrinkling, lag, FX_FAR, -play, play);
    link->linear[1] = fxi_rig_spring(wrinkling, lag, FX_FAR, -0.8f * gap, 0);
    link->angular[0] = fxi_rig_spring(rigidity, lag, FX_FAR, -2.6f, 2.6f);
    link->angular[1] = link->angular[2] = fxi_rig_spring(2 * rigidity, lag, FX_FAR, -1.5f, 1.5f);
}

/* The radius of the largest ball at p that stays in its cell, and clear of the plates. */
static float fxi_rig_clearance(const fxi_rigger *inside, const fxi_rigger *shell, uint32_t cell, fx_vec3 p) {
    float least =
        fx_minf(fxi_rig_cell_distance(shell, p), fx_bvh_nearest(inside->bvh, 0, p, FX_FAR).distance);
    for (uint32_t other = 0; other < inside->cell_count; other++) {
        const fx_vec3 span = fxi_rig_span(inside, cell, other);
        const fx_vec3 middle = fx_v3_madd(inside->cells[cell].seed, span, 0.5f);
        if (other != cell) least = fx_minf(least, fx_v3_dot(fx_v3_sub(middle, p), fx_v3_unit(span)));
    }
    return least;
}

/* Cuts the inside into cells. Each sample's `gap` becomes its clearance, which is 0 on the surface. */
static fx_status fxi_rig_find_room(fxi_rigger *inside, const fxi_rigger *shell, const fx_triangles *triangles,
                                   int count, fx_error *error) {
    FXI_TRY(fxi_rig_sample_all(inside, triangles, 4 * count, true, error));
    if (inside->sample_count == inside->surface_count) return FX_OK;
    FXI_TRY(fxi_rig_cluster(inside, inside->surface_count, count, 20, error));
    fxi_rig_gather(inside);
    for (size_t n = inside->surface_count; n < inside->sample_count; n++) {
        fxi_rig_sample *sample = &inside->samples[n];
        sample->gap = fxi_rig_clearance(inside, shell, sample->cell, sample->p);
        inside->cells[sample->cell].room = fx_maxf(inside->cells[sample->cell].room, sample->gap);
    }
    return FX_OK;
}

static fx_status fxi_rig_need_room(const fxi_rigger *inside, int lumps, fx_error *error) {
    int roomy = 0;
    for (uint32_t c = 0; c < inside->cell_count; c++) roomy += inside->cells[c].room > inside->thinnest;
    if (roomy == lumps) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "lumps is %d, but the triangles do not enclose room for that many",
                    lumps);
}

/* The volume that a ball at a sample adds to its cell's lump. Taking it leaves that to no later ball. */
static float fxi_rig_cover(const fxi_rigger *inside, const fxi_rig_sample *centre, bool takes) {
    const fxi_rig_cell *cell = &inside->cells[centre->cell];
    float volume = 0;
    for (size_t m = cell->first; m < cell->end; m++) {
        fxi_rig_sample *sample = &inside->samples[inside->members[m]];
        const fx_vec3 away = fx_v3_sub(sample->p, centre->p);
        if (fx_v3_dot(away, away) >= centre->gap * centre->gap) continue;
        volume += sample->volume;
        if (takes) sample->volume = 0;
    }
    return volume;
}

/* Of the balls that are not tiny, the one that adds most. */
static const fxi_rig_sample *fxi_rig_best_ball(const fxi_rigger *inside, const fxi_rig_cell *cell) {
    const fxi_rig_sample *best = inside->samples;
    float most = -1;
    for (size_t m = cell->first; m < cell->end; m++) {
        const fxi_rig_sample *sample = &inside->samples[inside->members[m]];
        const float volume = sample->gap < 0.5f * cell->room ? -1 : fxi_rig_cover(inside, sample, false);
        if (volume > most) best = sample;
        most = fx_maxf(most, volume);
    }
    return best;
}

/* Fills a cell with overlapping balls, each linked to all the others. Returns their mass. */
static float fxi_rig_make_lump(const fxi_rigger *inside, uint32_t index, const fx_bag_desc *desc, fx_rig *rig,
                               size_t first_part, size_t first_link) {
    const fxi_rig_cell *cell = &inside->cells[index];
    const size_t count = (size_t)desc->lump_parts;
    const float size = cbrtf(cell->volume);
    const fxi_rig_beam beam = {size * size / (float)count, size, size / 3, size};
    fx_body *parts = rig->parts + first_part;
    fx_joint *link = rig->links + first_link;
    for (size_t b = 0; b < count; b++) {
        const fxi_rig_sample *ball = fxi_rig_best_ball(inside, cell);
        fxi_rig_cover(inside, ball, true);
        parts[b].shape = fx_shape_sphere(ball->gap);
        parts[b].pose.position = ball->p;
        parts[b].group = index + 2;
        fxi_rig_set_surface(&parts[b], &desc->filling, cell->volume / (float)count);
        for (size_t a = 0; a < b; a++, link++) {
            const fx_vec3 span = fx_v3_sub(ball->p, parts[a].pose.position);
            link->a = first_part + a + 1;
            link->b = first_part + b + 1;
            link->frame = fx_pose_of(fx_v3_madd(ball->p, span, -0.5f), fxi_rig_frame(span, fxi_unit_axis(1)));
            fxi_rig_set_springs(link, &desc->filling, beam);
        }
    }
    return desc->filling.density * cell->volume;
}

static fx_status fxi_rig_make_bag(fxi_rigger *shell, fxi_rigger *inside, const fx_bag_desc *desc,
                                  const fx_triangles *triangles, fx_rig **rig, fx_error *error) {
    FXI_TRY(fxi_rig_sample_all(shell, triangles, desc->plates, false, error));
    FXI_TRY(fxi_rig_cluster(shell, 0, desc->plates, 20, error));
    FXI_TRY(fxi_rig_connect(shell, error));
    for (uint32_t c = 0; c < shell->cell_count; c++) fxi_rig_fit_plate(shell, &shell->cells[c]);
    if (desc->lumps) FXI_TRY(fxi_rig_find_room(inside, shell, triangles, desc->lumps, error));
    FXI_TRY(fxi_rig_need_room(inside, desc->lumps, error));

    const size_t balls = (size_t)desc->lump_parts, ties = balls * (balls - 1) / 2;
    FXI_TRY(fxi_rig_assemble(shell, inside->cell_count * balls, inside->cell_count * ties, rig, error));
    float filling = 0;
    for (uint32_t c = 0; c < inside->cell_count; c++)
        filling += fxi_rig_make_lump(inside, c, desc, *rig, shell->cell_count + c * balls,
                                     shell->face_count + c * ties);
    /* All plates weigh the same, since the lightest would set how much the shell gives. */
    const float plate_mass =
        fx_maxf(desc->area_density * shell->area, filling / 3) / (float)shell->cell_count;
    for (fx_body *plate = (*rig)->parts; plate < (*rig)->parts + shell->cell_count; plate++) {
        plate->mass = plate_mass;
        plate->friction = desc->friction;
        plate->shaper = fxi_unit_axis(0);
    }
    for (size_t f = 0; f < shell->face_count; f++)
        fxi_rig_link_plates(shell, &fxi_rig_faces(shell)[f], desc, plate_mass, &(*rig)->links[f]);
    return FX_OK;
}

FX_LINKAGE fx_status fx_rig_bag(const fx_bag_desc *desc, const fx_triangles *triangles, fx_rig **rig,
                                fx_error *error) {
    FXI_NEED(rig);
    *rig = NULL;
    FXI_NEED_DEFAULTS(desc, fx_bag_defaults);
    FXI_NEED_COUNT(desc, plates, 1, FX_RIG_TOOL_LIMIT);
    FXI_NEED_POSITIVE(desc, area_density);
    FXI_NEED_RANGE(desc, bending, 0, 1000);
    FXI_NEED_RANGE(desc, friction, 0, 100);
    FXI_NEED_COUNT(desc, lumps, 0, FX_RIG_TOOL_LIMIT / 4.0);
    FXI_NEED_COUNT(desc, lump_parts, 1, 4);
    FXI_TRY(fxi_rig_need_material(&desc->filling, error));
    fxi_rigger shell, inside;
    FXI_CLEAR(shell);
    shell.host = desc->host;
    inside = shell;
    const fx_status status = fxi_rig_make_bag(&shell, &inside, desc, triangles, rig, error);
    fxi_rigger_free(&shell);
    fxi_rigger_free(&inside);
    return status;
}

/* ---- Placing ---- */

FX_LINKAGE fx_placement fx_placement_defaults(void) {
    const fx_body body = fx_body_defaults();
    fx_placement placement;
    FXI_CLEAR(placement);
    placement.cookie = FXI_COOKIE(placement);
    placement.pose.rotation = fx_quat_identity();
    placement.scale = 1;
    placement.layers = body.layers;
    placement.meets = body.meets;
    return placement;
}

/* How a placement changes a rig's quantities. */
typedef struct fxi_rig_factors {
    float length, mass, stiffness, damping;
} fxi_rig_factors;

static fxi_rig_factors fxi_rig_factors_of(const fx_rig *rig, const fx_placement *placement) {
    const float scale = placement->scale, cube = scale * scale * scale;
    float mass = 0;
    for (size_t n = 0; n < rig->part_count; n++) mass += rig->parts[n].mass * cube;
    const float denser = placement->mass > 0 ? placement->mass / mass : 1;
    const fxi_rig_factors factors = {scale, denser * cube, denser * scale, denser * scale * scale};
    return factors;
}

static fx_pose fxi_rig_placed_pose(const fx_placement *placement, fx_pose pose) {
    return fx_pose_of(fx_pose_apply(placement->pose, fx_v3_scale(pose.position, placement->scale)),
                      fx_quat_multiply(placement->pose.rotation, pose.rotation));
}

static fx_body fxi_rig_placed_part(const fx_placement *placement, fxi_rig_factors factors, fx_body part) {
    part.shape.half_size = fx_v3_scale(part.shape.half_size, factors.length);
    part.pose = fxi_rig_placed_pose(placement, part.pose);
    const fx_vec3 arm = fx_v3_sub(part.pose.position, placement->pose.position);
    part.velocity = fx_v3_add(placement->velocity, fx_v3_cross(placement->angular_velocity, arm));
    part.angular_velocity = placement->angular_velocity;
    part.mass *= factors.mass;
    part.stiffness *= factors.stiffness;
    part.layers = placement->layers;
    part.meets = placement->meets;
    part.reports = placement->reports;
    part.tag = placement->tag;
    return part;
}

static fx_joint fxi_rig_placed_link(const fx_placement *placement, fxi_rig_factors factors, uint64_t first_id,
                                    fx_joint link) {
    const float force = factors.stiffness * factors.length, square = factors.length * factors.length;
    if (link.a) link.a += first_id - 1;
    if (link.b) link.b += first_id - 1;
    link.frame = fxi_rig_placed_pose(placement, link.frame);
    for (int axis = 0; axis < 3; axis++) {
        fx_joint_axis *slide = &link.linear[axis], *turn = &link.angular[axis];
        slide->stiffness *= factors.stiffness;
        slide->damping *= factors.damping;
        slide->rest *= factors.length;
        slide->yield = fxi_rig_times(slide->yield, force);
        slide->lower = fxi_rig_times(slide->lower, factors.length);
        slide->upper = fxi_rig_times(slide->upper, factors.length);
        turn->stiffness *= factors.stiffness * square;
        turn->damping *= factors.damping * square;
        turn->yield = fxi_rig_times(turn->yield, force * factors.length);
    }
    link.break_force = fxi_rig_times(link.break_force, force);
    link.break_torque = fxi_rig_times(link.break_torque, force * factors.length);
    return link;
}

static fx_status fxi_rig_need_part(const fx_rig *rig, const fx_body *part, fx_error *error) {
    FXI_NEED_POSITIVE(part, mass);
    FXI_NEED_COUNT(part, form, 0, 0);
    FXI_NEED_COUNT(part, weld, 0, 0); /* its copies would fuse */
    FXI_NEED_COUNT(part, group, 0, (double)rig->part_count);
    return FX_OK;
}

static fx_status fxi_rig_need_link(const fx_rig *rig, const fx_joint *link, fx_error *error) {
    FXI_NEED_COUNT(link, a, 0, (double)rig->part_count);
    FXI_NEED_COUNT(link, b, 0, (double)rig->part_count);
    return FX_OK;
}

/* The solver checks the rest, as it takes each body and joint. */
static fx_status fxi_rig_need_placing(const fx_rig *rig, const fx_placement *placement, fx_error *error) {
    FXI_NEED(rig);
    FXI_NEED_COUNT(rig, bone_count, 1, (double)rig->part_count);
    for (size_t n = 0; n < rig->part_count; n++)
        FXI_TRY(fxi_blame_item(fxi_rig_need_part(rig, &rig->parts[n], error), "parts", n, error));
    for (size_t n = 0; n < rig->link_count; n++)
        FXI_TRY(fxi_blame_item(fxi_rig_need_link(rig, &rig->links[n], error), "links", n, error));
    FXI_NEED_DEFAULTS(placement, fx_placement_defaults);
    FXI_TRY(fxi_need_pose(&placement->pose, error));
    FXI_NEED_POSITIVE(placement, scale);
    FXI_NEED_VEC3(placement, velocity);
    FXI_NEED_VEC3(placement, angular_velocity);
    FXI_NEED_RANGE(placement, mass, 0, FXI_HUGE);
    FXI_NEED_COUNT(placement, group, 0, INT32_MAX);
    return FX_OK;
}

/* No two rigs share an id, and no piece's number is above the count of parts; so ids make groups that are unused. */
static uint32_t fxi_rig_placed_group(const fx_placement *placement, uint64_t first_id, uint32_t piece) {
    if (!piece) return 0;
    return placement->group ? placement->group + piece - 1 : (uint32_t)(first_id + piece - 1) | 0x80000000u;
}

/* *first_id stays 0 until a body has been added. */
static fx_status fxi_rig_add_all(const fx_rig *rig, const fx_placement *placement, fx_rbd *rbd,
                                 uint64_t *first_id, fx_error *error) {
    const fxi_rig_factors factors = fxi_rig_factors_of(rig, placement);
    for (size_t n = 0; n < rig->part_count; n++) {
        fx_body body = fxi_rig_placed_part(placement, factors, rig->parts[n]);
        uint64_t id;
        FXI_TRY(fxi_blame_item(fx_rbd_add(rbd, &body, &id, error), "parts", n, error));
        if (n == 0) *first_id = id;
        body.group = fxi_rig_placed_group(placement, *first_id, body.group); /* which needed that id */
        FXI_TRY(fx_rbd_set(rbd, id, &body, error));
    }
    for (size_t n = 0; n < rig->link_count; n++) {
        const fx_joint joint = fxi_rig_placed_link(placement, factors, *first_id, rig->links[n]);
        FXI_TRY(fxi_blame_item(fx_rbd_join(rbd, &joint, NULL, error), "links", n, error));
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_rig_place(const fx_rig *rig, const fx_placement *placement, fx_rbd *rbd,
                                  fx_rig_instance *instance, fx_error *error) {
    FXI_NEED(rbd);
    FXI_TRY(fxi_rig_need_placing(rig, placement, error));
    fx_rig_instance placed = {0, placement->scale};
    const fx_status status = fxi_rig_add_all(rig, placement, rbd, &placed.first_id, error);
    if (status != FX_OK) fx_rig_remove(rig, placed, rbd);
    if (status == FX_OK && instance) *instance = placed;
    return status;
}

FX_LINKAGE bool fx_rig_is_spent(const fx_rig *rig, fx_rig_instance instance, const fx_rbd *rbd, float size) {
    const float scrap = 0.25f, torn = 1.3f; /* of its bones, and of its size */
    if (!rig || !rbd) return false;
    fx_bounds box = fx_bounds_empty();
    size_t left = 0;
    bool bitten = false; /* one is being drawn through, and must stay until it has been */
    for (size_t bone = 0; instance.first_id && bone < rig->bone_count; bone++) {
        fx_body body;
        if (fx_rbd_get(rbd, instance.first_id + bone, &body, NULL) != FX_OK) continue;
        left++;
        box = fx_bounds_add(box, body.pose.position);
        bitten = bitten || body.keyframed;
    }
    if (left == rig->bone_count) return false;
    if (!bitten && (float)left <= scrap * (float)rig->bone_count) return true;
    const fx_vec3 sides = fx_v3_sub(box.hi, box.lo);
    return fx_maxf(sides.x, fx_maxf(sides.y, sides.z)) > torn * (instance.scale * size);
}

FX_LINKAGE void fx_rig_remove(const fx_rig *rig, fx_rig_instance instance, fx_rbd *rbd) {
    for (size_t n = 0; instance.first_id && n < rig->part_count; n++) {
        if (fx_rbd_has(rbd, instance.first_id + n)) fx_rbd_remove(rbd, instance.first_id + n, NULL);
    }
}

/* ---- Bones ---- */

FX_LINKAGE void fx_rig_rest(const fx_rig *rig, fx_region *bones) {
    for (size_t n = 0; n < rig->bone_count; n++) {
        bones[n] = fx_region_of(rig->parts[n].shape, fx_v3(0, 0, 0));
        bones[n].motion.pose = rig->parts[n].pose;
    }
}

/* The part itself if it is still in the world, or else the nearest at rest that is; or part_count. */
static size_t fxi_rig_carrier(const fx_rig *rig, fx_rig_instance instance, const fx_rbd *rbd, size_t part) {
    if (fx_rbd_has(rbd, instance.first_id + part)) return part;
    size_t nearest = rig->part_count;
    float least = FX_FAR;
    for (size_t n = 0; n < rig->part_count; n++) {
        const float distance = fx_v3_distance(rig->parts[n].pose.position, rig->parts[part].pose.position);
        if (distance >= least || !fx_rbd_has(rbd, instance.first_id + n)) continue;
        least = distance;
        nearest = n;
    }
    return nearest;
}

/* The motion of what is welded to a carrier, given both of their poses in the rig. */
static fx_motion fxi_rig_ride(fx_motion carrier, fx_pose carrier_rest, fx_pose rest, float scale) {
    const fx_quat turn = fx_quat_multiply(carrier.pose.rotation, fx_quat_inverse(carrier_rest.rotation));
    const fx_vec3 arm = fx_quat_rotate(turn, fx_v3_sub(rest.position, carrier_rest.position));
    fx_motion rider = carrier;
    rider.pose =
        fx_pose_of(fx_v3_madd(carrier.pose.position, arm, scale), fx_quat_multiply(turn, rest.rotation));
    rider.velocity = fxi_motion_velocity(&carrier, rider.pose.position);
    return rider;
}

FX_LINKAGE fx_status fx_rig_bones(const fx_rig *rig, fx_rig_instance instance, const fx_rbd *rbd,
                                  fx_region *bones, fx_error *error) {
    FXI_NEED(rig);
    FXI_NEED(rbd);
    FXI_NEED(bones);
    FXI_NEED_COUNT(rig, bone_count, 1, (double)rig->part_count);
    FXI_TRY(fxi_need_positive("instance.scale", &instance.scale, error));
    for (size_t n = 0; n < rig->bone_count; n++) {
        const size_t carrier = instance.first_id ? fxi_rig_carrier(rig, instance, rbd, n) : rig->part_count;
        if (carrier == rig->part_count) {
            return FXI_FAIL(error, FX_INVALID,
                            "instance.first_id is %llu, and none of its bodies is in the world",
                            (unsigned long long)instance.first_id);
        }
        fx_body body;
        FXI_TRY(fx_rbd_get(rbd, instance.first_id + carrier, &body, error));
        const fx_motion motion = {0, body.pose, body.velocity, body.angular_velocity};
        bones[n] = fx_region_of(rig->parts[n].shape, fx_v3(0, 0, 0));
        bones[n].shape.half_size = fx_v3_scale(bones[n].shape.half_size, instance.scale);
        bones[n].motion =
            carrier == n ? motion
                         : fxi_rig_ride(motion, rig->parts[carrier].pose, rig->parts[n].pose, instance.scale);
    }
    return FX_OK;
}

/* ---- Tipping ---- */

#define FXI_MOUTH_CELLS 48 /* along each side */
#define FXI_BERTH_TRIES 12 /* places for each thing, of which the least crowded is taken */

typedef struct fxi_tip_load {
    const fx_tip *tip;
    float depths[FXI_MOUTH_CELLS]
                [FXI_MOUTH_CELLS]; /* m of the load that is taken, behind each cell of the mouth */
    uint64_t draws;                /* of random numbers, so far */
} fxi_tip_load;

typedef struct fxi_berth {
    int lo[2], hi[2]; /* cells */
    float depth;      /* m */
} fxi_berth;

FX_LINKAGE fx_tip fx_tip_defaults(void) {
    fx_tip tip;
    FXI_CLEAR(tip);
    tip.cookie = FXI_COOKIE(tip);
    tip.pose.rotation = fx_quat_identity();
    tip.width = 2;
    tip.height = 1;
    tip.speed = 3;
    tip.rate = 50;
    return tip;
}

/* With its longest side along z, and the others either way round. */
static fx_quat fxi_lay_lengthwise(fx_vec3 *half, bool rolled) {
    const float quarter = (float)FX_PI / 2;
    fx_quat turn = fx_quat_identity();
    if (half->x > half->z && half->x >= half->y) turn = fx_quat_from_turn(fx_v3(0, quarter, 0));
    if (half->y > half->z && half->y > half->x) turn = fx_quat_from_turn(fx_v3(quarter, 0, 0));
    if (rolled) turn = fx_quat_multiply(fx_quat_from_turn(fx_v3(0, 0, quarter)), turn);
    const fx_vec3 turned = fx_quat_rotate(turn, *half);
    *half = fx_v3_max(turned, fx_v3_scale(turned, -1));
    return turn;
}

/* A thing that is wider than the mouth takes all of it. */
static fxi_berth fxi_try_berth(fxi_tip_load *load, fx_vec3 half) {
    fxi_berth berth = {{0, 0}, {0, 0}, 0};
    for (int a = 0; a < 2; a++) {
        const float share = 2 * fx_v3_at(half, a) / (a ? load->tip->height : load->tip->width);
        const int cells = (int)fx_clampf(ceilf(share * FXI_MOUTH_CELLS), 1, FXI_MOUTH_CELLS),
                  places = FXI_MOUTH_CELLS - cells + 1;
        berth.lo[a] = (int)(fx_random(load->tip->seed, load->draws++) * (float)places) % places;
        berth.hi[a] = berth.lo[a] + cells;
    }
    for (int i = berth.lo[0]; i < berth.hi[0]; i++)
        for (int j = berth.lo[1]; j < berth.hi[1]; j++)
            berth.depth = fx_maxf(berth.depth, load->depths[i][j]);
    return berth;
}

/* Takes room for a thing, no nearer to the mouth than `soonest` (m). */
static fxi_berth fxi_stow(fxi_tip_load *load, fx_vec3 half, float soonest) {
    fxi_berth best = fxi_try_berth(load, half);
    for (int n = 1; n < FXI_BERTH_TRIES && best.depth > soonest; n++) {
        const fxi_berth tried = fxi_try_berth(load, half);
        if (tried.depth < best.depth) best = tried;
    }
    best.depth = fx_maxf(best.depth, soonest);
    for (int i = best.lo[0]; i < best.hi[0]; i++)
        for (int j = best.lo[1]; j < best.hi[1]; j++) load->depths[i][j] = best.depth + 2 * half.z;
    return best;
}

static fx_motion fxi_tip_thing(fxi_tip_load *load, fx_vec3 half, size_t index) {
    const fx_tip *tip = load->tip;
    const fx_quat turn = fxi_lay_lengthwise(&half, fx_random(tip->seed, load->draws++) < 0.5f);
    const fxi_berth berth = fxi_stow(load, half, (float)index / tip->rate * tip->speed);
    const fx_vec3 middle =
        fx_v3(((float)(berth.lo[0] + berth.hi[0]) / FXI_MOUTH_CELLS - 1) * tip->width / 2,
              ((float)(berth.lo[1] + berth.hi[1]) / FXI_MOUTH_CELLS - 1) * tip->height / 2, -half.z);
    fx_motion motion;
    FXI_CLEAR(motion);
    motion.pose = fx_pose_of(fx_pose_apply(tip->pose, middle), fx_quat_multiply(tip->pose.rotation, turn));
    motion.velocity = fx_quat_rotate(tip->pose.rotation, fx_v3(0, 0, tip->speed));
    motion.time = berth.depth / tip->speed;
    return motion;
}

static fx_status fxi_need_tip(const fx_tip *tip, fx_error *error) {
    FXI_NEED_DEFAULTS(tip, fx_tip_defaults);
    FXI_NEED_POSITIVE(tip, width);
    FXI_NEED_POSITIVE(tip, height);
    FXI_NEED_RANGE(tip, speed, 1e-6f, 1e6f);
    FXI_NEED_RANGE(tip, rate, 1e-6f, FXI_HUGE);
    return fxi_need_pose(&tip->pose, error);
}

FX_LINKAGE fx_status fx_tip_pack(const fx_tip *tip, const fx_vec3 *half_sizes, size_t count,
                                 fx_motion *motions, fx_error *error) {
    FXI_TRY(fxi_need_tip(tip, error));
    if (count == 0) return FX_OK;
    FXI_NEED(half_sizes);
    FXI_NEED(motions);
    for (size_t n = 0; n < count; n++) {
        const float sides[3] = {half_sizes[n].x, half_sizes[n].y, half_sizes[n].z};
        for (int a = 0; a < 3; a++)
            FXI_TRY(
                fxi_blame_item(fxi_need_range("a side", &sides[a], 0, 1e6f, error), "half_sizes", n, error));
    }
    fxi_tip_load load;
    FXI_CLEAR(load);
    load.tip = tip;
    for (size_t n = 0; n < count; n++) motions[n] = fxi_tip_thing(&load, half_sizes[n], n);
    return FX_OK;
}

/* ==== 10 Shredders ==================================================================================== */

/* Lengths in radii. */
#define FXI_SHRED_SHAFT 0.83f  /* from the middle to a shaft */
#define FXI_SHRED_HUB 0.62f    /* which just clears the other rotor's tips */
#define FXI_SHRED_DISC 0.72f   /* for drawing; the teeth stand on it */
#define FXI_SHRED_THROAT 0.56f /* the height at which the tips' circles cross */

#define FXI_SHRED_GRIP 60.0f /* rad/s, of a stuck body on its spring. A weld would fire out whatever jams. */
#define FXI_SHRED_MAX_SPIN 1000.0f
#define FXI_SHRED_SIDES 16       /* of a disc that is drawn */
#define FXI_SHRED_TOOTH_POINTS 6 /* a triangle at each face of the disc */

/* A body that is stuck to a rotor, or has been bitten. */
typedef struct fxi_shred_catch {
    uint64_t body;
    uint64_t joint; /* 0 once it is bitten */
    uint64_t rotor;
    float start, end;    /* m: the heights between which a bitten body is drawn */
    float reach;         /* m from its origin to the bite, which stands for its size */
    uint32_t owed, paid; /* shreds */
} fxi_shred_catch;

struct fx_shredder {
    fx_shredder_desc desc; /* it owns the shreds, and `spin` is the latest */
    uint64_t rotors[2];
    fxi_buffer catches;
    size_t catch_count;
    fx_shredder_report report;
};

/* ---- Rotors ---- */

/* The two rotors' discs take turns along the length. The second rotor is the first, turned end for end. */
static float fxi_shred_slot(const fx_shredder_desc *desc) {
    return desc->length / (float)(2 * desc->discs);
}

static float fxi_shred_disc_z(const fx_shredder_desc *desc, int disc) {
    return (2 * (float)disc + 0.5f) * fxi_shred_slot(desc) - desc->length / 2;
}

static fx_vec3 fxi_shred_polar(float radius, float angle, float z) {
    return fx_v3(radius * cosf(angle), radius * sinf(angle), z);
}

/* A hook that leans the way that it turns, which is clockwise. Each disc is ahead of the last, so they bite in turn. */
static void fxi_shred_tooth(const fx_shredder_desc *desc, int index, fx_vec3 *points) {
    static const float radii[3] = {0.9f * FXI_SHRED_HUB, 1, 0.9f * FXI_SHRED_HUB};
    static const float angles[3] = {0, -0.08f, 0.9f};
    const int disc = index / desc->teeth;
    const float turns = ((float)(index % desc->teeth) + 0.382f * (float)disc) / (float)desc->teeth;
    for (int n = 0; n < FXI_SHRED_TOOTH_POINTS; n++) {
        const float z = fxi_shred_disc_z(desc, disc) + (n < 3 ? -0.42f : 0.42f) * fxi_shred_slot(desc);
        points[n] = fxi_shred_polar(radii[n % 3] * desc->radius, 2 * (float)FX_PI * turns + angles[n % 3], z);
    }
}

typedef struct fxi_shred_form {
    fx_solid solids[FX_FORM_LIMIT];
    fx_vec3 points[FX_FORM_LIMIT][FXI_SHRED_TOOTH_POINTS];
} fxi_shred_form;

static fx_status fxi_shred_add_form(const fx_shredder_desc *desc, fx_rbd *rbd, uint32_t *form,
                                    fx_error *error) {
    fxi_shred_form *made;
    FXI_NEW(&desc->host, made, fxi_shred_form, 1);
    const int teeth = desc->discs * desc->teeth;
    for (int n = 0; n < teeth; n++) {
        fxi_shred_tooth(desc, n, made->points[n]);
        made->solids[n] = fx_solid_hull(made->points[n], FXI_SHRED_TOOTH_POINTS);
    }
    made->solids[teeth] = fx_solid_of(fx_shape_capsule(FXI_SHRED_HUB * desc->radius, desc->length / 2));
    made->solids[teeth].pose.rotation = fx_quat_from_turn(fx_v3((float)FX_PI / 2, 0, 0));
    const fx_status status = fx_rbd_add_form(rbd, made->solids, (size_t)teeth + 1, form, error);
    fxi_release(&desc->host, made);
    return status;
}

static fx_vec3 fxi_shred_spin(const fx_shredder_desc *desc, int side) {
    return fx_quat_rotate(desc->pose.rotation, fx_v3(0, 0, side ? desc->spin : -desc->spin));
}

static fx_status fxi_shred_add_rotors(fx_shredder *shredder, fx_rbd *rbd, fx_error *error) {
    const fx_shredder_desc *desc = &shredder->desc;
    fx_body rotor = fx_body_defaults();
    FXI_TRY(fxi_shred_add_form(desc, rbd, &rotor.form, error));
    rotor.keyframed = rotor.reports = true;
    rotor.friction = desc->friction;
    rotor.layers = rotor.meets = desc->meets;
    for (int side = 0; side < 2; side++) {
        const fx_vec3 shaft = fx_v3((side ? 1.0f : -1.0f) * FXI_SHRED_SHAFT * desc->radius, 0, 0);
        const fx_quat turn = side ? fx_q4(0, 1, 0, 0) : fx_quat_identity();
        rotor.pose =
            fx_pose_of(fx_pose_apply(desc->pose, shaft), fx_quat_multiply(desc->pose.rotation, turn));
        rotor.angular_velocity = fxi_shred_spin(desc, side);
        rotor.tag = desc->tag + (uint32_t)side;
        FXI_TRY(fx_rbd_add(rbd, &rotor, &shredder->rotors[side], error));
    }
    return FX_OK;
}

/* ---- Making ---- */

FX_LINKAGE fx_shredder_desc fx_shredder_defaults(void) {
    fx_shredder_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.pose.rotation = fx_quat_identity();
    desc.radius = 0.3f;
    desc.length = 1.6f;
    desc.discs = 6;
    desc.teeth = 4;
    desc.spin = 7;
    desc.friction = 0.3f;
    desc.hold = 0.25f;
    desc.meets = 1;
    desc.shreds_per_kg = 12;
    desc.max_shreds = 16;
    desc.spray = 0.15f;
    return desc;
}

static fx_status fxi_shred_need_rotor(const fx_shredder_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_shredder_defaults);
    FXI_NEED_RANGE(desc, radius, 1e-3f, 1e3f);
    FXI_NEED_RANGE(desc, length, 0.2f * desc->radius, 200 * desc->radius);
    FXI_NEED_COUNT(desc, discs, 1, 24);
    FXI_NEED_COUNT(desc, teeth, 2, 8);
    return fxi_need_host(&desc->host, error);
}

static fx_status fxi_shred_need_shred(const fx_body *shred, uint32_t trash, fx_error *error) {
    FXI_NEED_DEFAULTS(shred, fx_body_defaults);
    if (!(shred->layers & trash)) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "layers is %#x; it must have none of the shredder's meets, %#x",
                    (unsigned)shred->layers, (unsigned)trash);
}

static fx_status fxi_shred_need_desc(const fx_shredder_desc *desc, fx_error *error) {
    FXI_TRY(fxi_shred_need_rotor(desc, error));
    FXI_TRY(fxi_need_pose(&desc->pose, error));
    FXI_NEED_RANGE(desc, spin, 0, FXI_SHRED_MAX_SPIN);
    FXI_NEED_RANGE(desc, friction, 0, 10);
    FXI_NEED_RANGE(desc, hold, 0, 1e3f);
    FXI_NEED_COUNT(desc, meets, 1, FX_LAYER_COLLIDERS - 1);
    FXI_NEED_COUNT(desc, shred_count, 0, FX_SHRED_KIND_LIMIT);
    if (desc->shred_count) FXI_NEED(desc->shreds);
    FXI_NEED_RANGE(desc, shreds_per_kg, 0, FXI_HUGE);
    FXI_NEED_COUNT(desc, max_shreds, 0, 10000);
    FXI_NEED_RANGE(desc, spray, 0, 1);
    return FX_OK;
}

static fx_body fxi_shred_plate(const fx_shredder_desc *desc) {
    fx_body plate = fx_body_defaults();
    plate.shape = fx_shape_box(fx_v3_scale(fx_v3(0.16f, 0.03f, 0.08f), desc->radius));
    plate.mass = 2 * desc->radius * desc->radius * desc->radius;
    plate.layers = 2;
    return plate;
}

/* One with room for its shreds, which are copies of the description's if it has any, and with no rotors. */
static fx_status fxi_shred_allocate(const fx_shredder_desc *desc, fx_shredder **shredder, fx_error *error) {
    fx_body *shreds;
    FXI_NEW(&desc->host, *shredder, fx_shredder, 1);
    fx_shredder_desc *own = &(*shredder)->desc;
    *own = *desc;
    own->shreds = NULL;
    own->shred_count = desc->shred_count ? desc->shred_count : 1;
    FXI_NEW(&desc->host, shreds, fx_body, own->shred_count);
    own->shreds = shreds;
    for (size_t n = 0; n < own->shred_count; n++) {
        shreds[n] = desc->shred_count && desc->shreds ? desc->shreds[n] : fxi_shred_plate(desc);
        shreds[n].pose = desc->pose;
        shreds[n].velocity = shreds[n].angular_velocity = fx_v3(0, 0, 0);
    }
    return FX_OK;
}

/* The world is the judge of a body, so each is put in and taken out again. A bad one is then refused now, and not in
   the middle of a step. */
static fx_status fxi_shred_try_shreds(const fx_shredder_desc *desc, fx_rbd *rbd, fx_error *error) {
    for (size_t n = 0; n < desc->shred_count; n++) {
        uint64_t id = 0;
        fx_status status = fxi_shred_need_shred(&desc->shreds[n], desc->meets, error);
        if (status == FX_OK) status = fx_rbd_add(rbd, &desc->shreds[n], &id, error);
        if (status == FX_OK) status = fx_rbd_remove(rbd, id, error);
        FXI_TRY(fxi_blame_item(status, "shreds", n, error));
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_shredder_create(const fx_shredder_desc *desc, fx_rbd *rbd, fx_shredder **shredder,
                                        fx_error *error) {
    FXI_NEED(shredder);
    *shredder = NULL;
    FXI_NEED(rbd);
    FXI_TRY(fxi_shred_need_desc(desc, error));
    fx_shredder *made = NULL;
    fx_status status = fxi_shred_allocate(desc, &made, error);
    if (status == FX_OK) status = fxi_shred_try_shreds(&made->desc, rbd, error);
    if (status == FX_OK) status = fxi_shred_add_rotors(made, rbd, error);
    if (status == FX_OK) {
        *shredder = made;
        return FX_OK;
    }
    if (made && made->rotors[0]) fx_rbd_remove(rbd, made->rotors[0], NULL);
    fx_shredder_destroy(made);
    return status;
}

FX_LINKAGE void fx_shredder_destroy(fx_shredder *shredder) {
    if (!shredder) return;
    const fx_host *host = &shredder->desc.host;
    fxi_buffer_free(host, &shredder->catches);
    fxi_release(host, (void *)shredder->desc.shreds);
    fxi_release(host, shredder);
}

/* ---- Shreds ---- */

/* Within +-1, for each way in which one shred is left to chance. */
static fx_vec3 fxi_shred_chance(const fx_shredder *shredder, unsigned way) {
    const uint64_t first = 16 * (uint64_t)shredder->report.shreds + 3 * way;
    const uint32_t seed = shredder->desc.seed;
    return fx_v3(2 * fx_random(seed, first) - 1, 2 * fx_random(seed, first + 1) - 1,
                 2 * fx_random(seed, first + 2) - 1);
}

/* The place and velocity are in the shredder's axes, and the velocity is in tip speeds. */
static fx_status fxi_shred_emit(fx_shredder *shredder, fx_rbd *rbd, uint32_t tag, fx_vec3 place,
                                fx_vec3 velocity, fx_error *error) {
    const fx_shredder_desc *desc = &shredder->desc;
    const float which = (fxi_shred_chance(shredder, 0).x + 1) / 2 * (float)desc->shred_count;
    fx_body shred = desc->shreds[(size_t)which % desc->shred_count];
    velocity = fx_v3_madd(velocity, fxi_shred_chance(shredder, 1), 0.3f);
    shred.pose.position = fx_pose_apply(desc->pose, place);
    shred.pose.rotation = fx_quat_from_turn(fx_v3_scale(fxi_shred_chance(shredder, 2), (float)FX_PI));
    shred.velocity = fx_quat_rotate(desc->pose.rotation, fx_v3_scale(velocity, desc->spin * desc->radius));
    shred.angular_velocity = fx_v3_scale(fxi_shred_chance(shredder, 3), 2 * desc->spin);
    shred.tag += tag;
    FXI_TRY(fx_rbd_add(rbd, &shred, NULL, error));
    shredder->report.shreds++;
    return FX_OK;
}

/* Under the rotors, somewhere along the body's width, at some time in the last `dt`. */
static fx_status fxi_shred_drop(fx_shredder *shredder, fx_rbd *rbd, const fx_body *body, float reach,
                                float dt, fx_error *error) {
    const fx_shredder_desc *desc = &shredder->desc;
    const fx_vec3 chance = fxi_shred_chance(shredder, 4);
    const float fallen = fx_minf(desc->spin * dt, 0.5f) * (chance.y + 1) / 2, end = 0.47f * desc->length;
    const float z = fx_pose_undo(desc->pose, body->pose.position).z + reach * chance.z;
    const fx_vec3 place = fx_v3(0.3f * desc->radius * chance.x, -(FXI_SHRED_THROAT + fallen) * desc->radius,
                                fx_clampf(z, -end, end));
    return fxi_shred_emit(shredder, rbd, body->tag, place, fx_v3(0, -1, 0), error);
}

/* Rounded up or down by chance, so that light parts give their share too. */
static uint32_t fxi_shred_share(const fx_shredder *shredder, float amount, uint64_t id) {
    const float whole = amount + fx_random(~shredder->desc.seed, id);
    return (uint32_t)fx_minf(whole, (float)shredder->desc.max_shreds);
}

/* ---- Contacts ---- */

static fxi_shred_catch *fxi_shred_catches(const fx_shredder *shredder) {
    return (fxi_shred_catch *)shredder->catches.data;
}

/* The body's own, or else a new one that is not yet counted. */
static fx_status fxi_shred_find(fx_shredder *shredder, uint64_t body, fxi_shred_catch **found,
                                fx_error *error) {
    FXI_TRY(fxi_reserve(&shredder->desc.host, &shredder->catches, shredder->catch_count + 1, sizeof **found,
                        error));
    fxi_shred_catch *each = fxi_shred_catches(shredder), *end = each + shredder->catch_count;
    while (each < end && each->body != body) each++;
    if (each == end) FXI_CLEAR(*each);
    *found = each;
    return FX_OK;
}

static void fxi_shred_keep(fx_shredder *shredder, fxi_shred_catch *caught, uint64_t body) {
    shredder->catch_count += !caught->body;
    caught->body = body;
}

static fx_status fxi_shred_stick(fx_shredder *shredder, fx_rbd *rbd, const fx_contact *contact, float mass,
                                 fxi_shred_catch *caught, fx_error *error) {
    fx_joint joint = fx_joint_defaults();
    joint.a = contact->a;
    joint.b = contact->b;
    joint.frame.position = contact->position;
    for (int axis = 0; axis < 3; axis++) {
        joint.linear[axis] =
            fx_joint_spring(mass * FXI_SHRED_GRIP * FXI_SHRED_GRIP, 2 * mass * FXI_SHRED_GRIP);
        joint.angular[axis] = fx_joint_spring(0, 0);
    }
    joint.lifetime = shredder->desc.hold;
    joint.collides = true;
    uint64_t id = 0;
    FXI_TRY(fx_rbd_join(rbd, &joint, &id, error));
    fxi_shred_keep(shredder, caught, contact->b);
    caught->joint = id;
    caught->rotor = contact->a;
    shredder->report.stuck++;
    return FX_OK;
}

/* Down at the speed of the hubs, and toward the middle. */
static fx_status fxi_shred_draw(const fx_shredder *shredder, fx_rbd *rbd, uint64_t id, fx_body *body,
                                fx_error *error) {
    const fx_shredder_desc *desc = &shredder->desc;
    const fx_vec3 at = fx_pose_undo(desc->pose, body->pose.position);
    const fx_vec3 way = fx_v3(-at.x / fx_maxf(fx_maxf(at.y, fabsf(at.x)), desc->radius), -1, 0);
    body->keyframed = true;
    body->layers = body->meets = 0;
    body->velocity =
        fx_quat_rotate(desc->pose.rotation, fx_v3_scale(way, FXI_SHRED_HUB * desc->radius * desc->spin));
    body->angular_velocity = fx_v3(0, 0, 0);
    return fx_rbd_set(rbd, id, body, error);
}

static fx_status fxi_shred_bite(fx_shredder *shredder, fx_rbd *rbd, const fx_contact *contact, fx_body *body,
                                fxi_shred_catch *caught, fx_error *error) {
    const fx_shredder_desc *desc = &shredder->desc;
    if (fx_rbd_has(rbd, caught->joint)) FXI_TRY(fx_rbd_remove(rbd, caught->joint, error));
    FXI_TRY(fxi_shred_draw(shredder, rbd, contact->b, body, error));
    fxi_shred_keep(shredder, caught, contact->b);
    caught->joint = 0;
    caught->reach = fx_v3_distance(contact->position, body->pose.position);
    caught->start = fx_pose_undo(desc->pose, body->pose.position).y;
    /* It goes on until its far side is out of sight between the rotors. */
    caught->end = fx_minf(fx_minf(desc->radius - caught->reach, 0), caught->start - 0.1f * desc->radius);
    caught->owed = fxi_shred_share(shredder, desc->shreds_per_kg * body->mass, 2 * contact->b);

    const uint32_t chips = fxi_shred_share(shredder, desc->spray * (float)caught->owed, 2 * contact->b + 1);
    for (uint32_t n = 0; n < chips && caught->owed; n++, caught->owed--) {
        const fx_vec3 place = fx_v3_madd(fx_pose_undo(desc->pose, contact->position),
                                         fxi_shred_chance(shredder, 4), 0.2f * desc->radius);
        FXI_TRY(fxi_shred_emit(shredder, rbd, body->tag, place, fx_v3(0, 1.5f, 0), error));
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_shredder_contact(void *user, fx_rbd *rbd, const fx_contact *contact,
                                         fx_error *error) {
    fx_shredder *shredder = (fx_shredder *)user;
    FXI_NEED(shredder);
    FXI_NEED(contact);
    const fx_shredder_desc *desc = &shredder->desc;
    fx_contact touch = *contact; /* with the rotor first, which it need not be if the trash reports too */
    if (touch.b == shredder->rotors[0] || touch.b == shredder->rotors[1]) {
        touch.a = contact->b;
        touch.b = contact->a;
    }
    if (touch.a != shredder->rotors[0] && touch.a != shredder->rotors[1]) return FX_OK;
    if (!touch.b || desc->spin == 0) return FX_OK;
    fx_body body;
    FXI_TRY(fx_rbd_get(rbd, touch.b, &body, error));
    const fx_vec3 at = fx_v3_scale(fx_pose_undo(desc->pose, touch.position), 1 / desc->radius);
    if (body.keyframed || at.y < 0 || fabsf(at.z) * desc->radius > desc->length / 2) return FX_OK;

    fxi_shred_catch *caught = NULL;
    FXI_TRY(fxi_shred_find(shredder, touch.b, &caught, error));
    const bool is_stuck = fx_rbd_has(rbd, caught->joint);
    const bool in_throat = fabsf(at.x) < FXI_SHRED_SHAFT && at.y < FXI_SHRED_THROAT;
    if (in_throat || (is_stuck && caught->rotor != touch.a))
        return fxi_shred_bite(shredder, rbd, &touch, &body, caught, error);
    if (is_stuck || desc->hold == 0) return FX_OK;
    return fxi_shred_stick(shredder, rbd, &touch, body.mass, caught, error);
}

/* ---- Between steps ---- */

static fx_status fxi_shred_feed(fx_shredder *shredder, fx_rbd *rbd, fxi_shred_catch *caught, float dt,
                                fx_error *error) {
    fx_body body;
    FXI_TRY(fx_rbd_get(rbd, caught->body, &body, error));
    const float height = fx_pose_undo(shredder->desc.pose, body.pose.position).y;
    const float gone = fx_clampf((caught->start - height) / (caught->start - caught->end), 0, 1);
    for (; caught->paid < (uint32_t)(gone * (float)caught->owed); caught->paid++)
        FXI_TRY(fxi_shred_drop(shredder, rbd, &body, caught->reach, dt, error));
    if (gone < 1) return fxi_shred_draw(shredder, rbd, caught->body, &body, error);
    FXI_TRY(fx_rbd_remove(rbd, caught->body, error));
    shredder->report.passed++;
    shredder->report.mass += (double)body.mass;
    return FX_OK;
}

static void fxi_shred_forget_ended(fx_shredder *shredder, const fx_rbd *rbd) {
    fxi_shred_catch *catches = fxi_shred_catches(shredder);
    size_t kept = 0;
    shredder->report.holding = 0;
    for (size_t n = 0; n < shredder->catch_count; n++) {
        if (!fx_rbd_has(rbd, catches[n].joint ? catches[n].joint : catches[n].body)) continue;
        shredder->report.holding += catches[n].joint != 0;
        catches[kept++] = catches[n];
    }
    shredder->catch_count = kept;
}

FX_LINKAGE fx_status fx_shredder_update(fx_shredder *shredder, fx_rbd *rbd, float dt,
                                        fx_shredder_report *report, fx_error *error) {
    FXI_NEED(shredder);
    FXI_NEED(rbd);
    FXI_TRY(fxi_need_range("dt", &dt, 0, FXI_HUGE, error));
    for (size_t n = 0; n < shredder->catch_count; n++) {
        fxi_shred_catch *caught = &fxi_shred_catches(shredder)[n];
        if (!caught->joint && fx_rbd_has(rbd, caught->body))
            FXI_TRY(fxi_shred_feed(shredder, rbd, caught, dt, error));
    }
    fxi_shred_forget_ended(shredder, rbd);
    if (report) *report = shredder->report;
    return FX_OK;
}

FX_LINKAGE fx_status fx_shredder_turn(fx_shredder *shredder, fx_rbd *rbd, float spin, fx_error *error) {
    FXI_NEED(shredder);
    FXI_TRY(fxi_need_range("spin", &spin, 0, FXI_SHRED_MAX_SPIN, error));
    fx_body rotors[2];
    for (int side = 0; side < 2; side++)
        FXI_TRY(fx_rbd_get(rbd, shredder->rotors[side], &rotors[side], error));
    if (spin == shredder->desc.spin) return FX_OK; /* and what lies on a still one can sleep */
    shredder->desc.spin = spin;
    for (int side = 0; side < 2; side++) {
        rotors[side].angular_velocity = fxi_shred_spin(&shredder->desc, side);
        FXI_TRY(fx_rbd_set(rbd, shredder->rotors[side], &rotors[side], error));
    }
    return fx_shredder_update(shredder, rbd, 0, NULL, error);
}

/* ---- Drawing ---- */

typedef struct fxi_shred_drawing {
    fx_mesh *mesh;
    uint32_t vertices, triangles; /* so far */
} fxi_shred_drawing;

static void fxi_shred_triangle(fxi_shred_drawing *drawing, uint32_t a, uint32_t b, uint32_t c,
                               uint32_t group) {
    const uint32_t corners[3] = {drawing->vertices + a, drawing->vertices + b, drawing->vertices + c};
    memcpy(drawing->mesh->indices + 3 * drawing->triangles, corners, sizeof corners);
    drawing->mesh->groups[drawing->triangles++] = group;
}

/* Joins the next vertices, which are a convex outline, anticlockwise, and then the same further along z. */
static void fxi_shred_prism(fxi_shred_drawing *drawing, uint32_t sides, uint32_t group) {
    for (uint32_t n = 0; n < sides; n++) {
        const uint32_t next = (n + 1) % sides;
        fxi_shred_triangle(drawing, n, next, sides + next, group);
        fxi_shred_triangle(drawing, n, sides + next, sides + n, group);
        if (n == 0 || next == 0) continue;
        fxi_shred_triangle(drawing, 0, next, n, group);
        fxi_shred_triangle(drawing, sides, sides + n, sides + next, group);
    }
    drawing->vertices += 2 * sides;
}

static void fxi_shred_wheel(fxi_shred_drawing *drawing, float radius, float z, float width, uint32_t group) {
    for (uint32_t n = 0; n < 2 * FXI_SHRED_SIDES; n++) {
        const float angle = 2 * (float)FX_PI * (float)(n % FXI_SHRED_SIDES) / FXI_SHRED_SIDES;
        drawing->mesh->positions[drawing->vertices + n] =
            fxi_shred_polar(radius, angle, z + (n < FXI_SHRED_SIDES ? -width : width) / 2);
    }
    fxi_shred_prism(drawing, FXI_SHRED_SIDES, group);
}

FX_LINKAGE fx_status fx_shredder_mesh(const fx_shredder_desc *desc, fx_mesh **mesh, fx_error *error) {
    FXI_NEED(mesh);
    *mesh = NULL;
    FXI_TRY(fxi_shred_need_rotor(desc, error));
    const size_t wheels = (size_t)desc->discs + 1, teeth = (size_t)desc->discs * (size_t)desc->teeth;
    fx_mesh_desc size = fx_mesh_defaults();
    size.vertex_count = wheels * 2 * FXI_SHRED_SIDES + teeth * FXI_SHRED_TOOTH_POINTS;
    size.triangle_count = 2 * size.vertex_count - 4 * (wheels + teeth); /* each is closed */
    size.groups = true;
    size.host = desc->host;
    FXI_TRY(fx_mesh_create(&size, mesh, error));
    fxi_shred_drawing drawing = {*mesh, 0, 0};
    fxi_shred_wheel(&drawing, FXI_SHRED_HUB * desc->radius, 0, desc->length, 0);
    for (int disc = 0; disc < desc->discs; disc++) {
        fxi_shred_wheel(&drawing, FXI_SHRED_DISC * desc->radius, fxi_shred_disc_z(desc, disc),
                        0.9f * fxi_shred_slot(desc), 1);
    }
    for (int n = 0; n < (int)teeth; n++) {
        fxi_shred_tooth(desc, n, (*mesh)->positions + drawing.vertices);
        fxi_shred_prism(&drawing, 3, 2);
    }
    return FX_OK;
}

/* ---- Saving ---- */

static void fxi_shred_archive_shred(fxi_archive *archive, fx_body *shred) {
    float *numbers[] = {
        &shred->scale,     &shred->mass,          &shred->friction,       &shred->restitution,
        &shred->stiffness, &shred->damping_ratio, &shred->linear_damping, &shred->angular_damping,
        &shred->exposure};
    uint32_t *words[] = {&shred->form, &shred->group, &shred->layers, &shred->meets, &shred->tag};
    for (size_t n = 0; n < sizeof numbers / sizeof *numbers; n++) FXI_ARCHIVE_32(archive, *numbers[n]);
    for (size_t n = 0; n < sizeof words / sizeof *words; n++) FXI_ARCHIVE_32(archive, *words[n]);
    FXI_ARCHIVE_SMALL(archive, fx_shape_kind, shred->shape.kind, FX_SHAPE_MESH);
    FXI_ARCHIVE_32(archive, shred->shape.half_size);
    FXI_ARCHIVE_32(archive, shred->shaper);
    FXI_ARCHIVE_SMALL(archive, bool, shred->keyframed, 1);
    FXI_ARCHIVE_SMALL(archive, bool, shred->reports, 1);
}

static void fxi_shred_archive_desc(fxi_archive *archive, fx_shredder_desc *desc) {
    float *numbers[] = {&desc->radius, &desc->length,        &desc->spin, &desc->friction,
                        &desc->hold,   &desc->shreds_per_kg, &desc->spray};
    uint32_t *words[] = {&desc->meets, &desc->tag, &desc->seed};
    fxi_archive_section(archive, "DESC");
    FXI_ARCHIVE_32(archive, desc->pose);
    for (size_t n = 0; n < sizeof numbers / sizeof *numbers; n++) FXI_ARCHIVE_32(archive, *numbers[n]);
    for (size_t n = 0; n < sizeof words / sizeof *words; n++) FXI_ARCHIVE_32(archive, *words[n]);
    FXI_ARCHIVE_SMALL(archive, int, desc->discs, 24);
    FXI_ARCHIVE_SMALL(archive, int, desc->teeth, 8);
    FXI_ARCHIVE_SMALL(archive, int, desc->max_shreds, 10000);
    FXI_ARCHIVE_SMALL(archive, size_t, desc->shred_count, FX_SHRED_KIND_LIMIT);
}

/* Room is made as each one arrives, so a false count takes no memory. */
static fx_status fxi_shred_archive_catches(fxi_archive *archive, fx_shredder *shredder) {
    const size_t count = fxi_archive_count(archive, shredder->catch_count, FXI_POINT_LIMIT);
    for (size_t n = 0; n < count && archive->status == FX_OK; n++) {
        if (archive->loading) {
            FXI_TRY(fxi_reserve(&archive->host, &shredder->catches, ++shredder->catch_count,
                                sizeof(fxi_shred_catch), archive->error));
        }
        fxi_shred_catch *caught = &fxi_shred_catches(shredder)[n];
        FXI_ARCHIVE_64(archive, caught->body);
        FXI_ARCHIVE_64(archive, caught->joint);
        FXI_ARCHIVE_64(archive, caught->rotor);
        FXI_ARCHIVE_32(archive, caught->start);
        FXI_ARCHIVE_32(archive, caught->end);
        FXI_ARCHIVE_32(archive, caught->reach);
        FXI_ARCHIVE_32(archive, caught->owed);
        FXI_ARCHIVE_32(archive, caught->paid);
        if (caught->owed > (uint32_t)shredder->desc.max_shreds || !fxi_finite(&caught->start) ||
            !fxi_finite(&caught->end) || !fxi_finite(&caught->reach))
            fxi_archive_damaged(archive, "a value is out of range");
    }
    return archive->status;
}

/* Loading makes *shredder, which the caller must destroy even after a failure. */
static fx_status fxi_shred_archive(fxi_archive *archive, fx_shredder **shredder) {
    fx_shredder_desc desc = archive->loading ? fx_shredder_defaults() : (*shredder)->desc;
    fxi_shred_archive_desc(archive, &desc);
    desc.host = archive->host;
    FXI_TRY(archive->status);
    if (archive->loading) FXI_TRY(fxi_shred_allocate(&desc, shredder, archive->error));
    for (size_t n = 0; n < desc.shred_count; n++) {
        fx_body shred = (*shredder)->desc.shreds[n];
        fxi_shred_archive_shred(archive, &shred);
        if (archive->loading) ((fx_body *)(*shredder)->desc.shreds)[n] = shred;
    }
    fx_shredder_report report = (*shredder)->report;
    size_t *counts[] = {&report.stuck, &report.holding, &report.passed, &report.shreds};
    fxi_archive_section(archive, "WORK");
    FXI_ARCHIVE_64(archive, (*shredder)->rotors);
    for (size_t n = 0; n < sizeof counts / sizeof *counts; n++)
        FXI_ARCHIVE_SMALL(archive, size_t, *counts[n], SIZE_MAX);
    FXI_ARCHIVE_64(archive, report.mass);
    if (archive->loading) (*shredder)->report = report;
    FXI_TRY(fxi_shred_archive_catches(archive, *shredder));
    return fxi_shred_need_desc(&(*shredder)->desc, archive->error);
}

FX_LINKAGE fx_status fx_shredder_save(const fx_shredder *shredder, const fx_stream *stream, fx_error *error) {
    FXI_NEED(shredder);
    fxi_archive archive;
    fx_shredder *saved = (fx_shredder *)shredder;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "SHRD", &shredder->desc.host, error));
    return fxi_archive_close(&archive, fxi_shred_archive(&archive, &saved));
}

FX_LINKAGE fx_status fx_shredder_load(const fx_stream *stream, const fx_host *host, fx_shredder **shredder,
                                      fx_error *error) {
    FXI_NEED(shredder);
    *shredder = NULL;
    fxi_archive archive;
    fx_shredder *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "SHRD", host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_shred_archive(&archive, &loaded));
    if (status == FX_OK) *shredder = loaded;
    if (status != FX_OK) fx_shredder_destroy(loaded);
    return status;
}

/* ---- Burning ---- */

#define FXI_HEARTH_AIR 10.0f       /* things' worth of fuel */
#define FXI_HEARTH_REACH (1 << 20) /* cubes from the origin; further ones are shared */
#define FXI_CATCHING 0.4f          /* s */

FX_LINKAGE fx_burn fx_burn_defaults(void) {
    fx_burn burn;
    FXI_CLEAR(burn);
    burn.cookie = FXI_COOKIE(burn);
    burn.delay = 0.8f;
    burn.duration = 4;
    burn.fuel_rate = 0.002f;
    burn.heating = 3000;
    burn.hearth_size = 0.3f;
    burn.least_radius = 0.05f;
    return burn;
}

typedef struct fxi_embers {
    const fx_burn *burn;
    const fx_column *positions, *ages;
} fxi_embers;

static fx_status fxi_need_embers(fxi_embers *embers, const fx_points *things, fx_error *error) {
    const fx_burn *burn = embers->burn;
    FXI_NEED_DEFAULTS(burn, fx_burn_defaults);
    FXI_TRY(fxi_need_host(&burn->host, error));
    FXI_NEED_RANGE(burn, delay, 0, FXI_HUGE);
    FXI_NEED_POSITIVE(burn, duration);
    FXI_NEED_RANGE(burn, fuel_rate, 0, 1e6f);
    FXI_NEED_RANGE(burn, heating, 0, 1e6f);
    FXI_NEED_POSITIVE(burn, hearth_size);
    FXI_NEED_POSITIVE(burn, least_radius);
    FXI_NEED(things);
    FXI_TRY(fxi_need_count("the number of things", (double)fx_points_count(things), 0, INT32_MAX, error));
    FXI_TRY(fxi_find_floats(things, "position", 3, true, &embers->positions, error));
    FXI_TRY(fxi_find_floats(things, "age", 1, true, &embers->ages, error));
    for (size_t i = 0; i < fx_points_count(things); i++) {
        const fx_vec3 position = fxi_column_vec3(embers->positions, i);
        const float age = fxi_column_float(embers->ages, i, 0);
        FXI_TRY(fxi_blame_item(fxi_need_vec3("position", &position, error), "things", i, error));
        FXI_TRY(fxi_blame_item(fxi_need_range("age", &age, 0, FXI_HUGE, error), "things", i, error));
    }
    return FX_OK;
}

/* 0 to 1. */
static float fxi_ember_flame(const fxi_embers *embers, size_t thing) {
    const float lit = fxi_column_float(embers->ages, thing, 0) - embers->burn->delay;
    if (lit <= 0 || lit >= embers->burn->duration) return 0;
    return fx_minf(lit / FXI_CATCHING, 1) * fx_minf(2 - 2 * lit / embers->burn->duration, 1);
}

static uint64_t fxi_ember_cube(const fxi_embers *embers, size_t thing) {
    uint64_t key = 0;
    for (int axis = 0; axis < 3; axis++) {
        const float cube =
            floorf(fxi_column_float(embers->positions, thing, axis) / embers->burn->hearth_size);
        key = key << 21 |
              (uint64_t)(fx_clampf(cube, -FXI_HEARTH_REACH, FXI_HEARTH_REACH - 1) + FXI_HEARTH_REACH);
    }
    return key;
}

static fx_emitter fxi_hearth_of(const fxi_embers *embers, const uint32_t *things, size_t count) {
    const fx_burn *burn = embers->burn;
    fx_vec3 sum = fx_v3(0, 0, 0);
    float flame = 0;
    for (size_t i = 0; i < count; i++) {
        const float own = fxi_ember_flame(embers, things[i]);
        sum = fx_v3_madd(sum, fxi_column_vec3(embers->positions, things[i]), own);
        flame += own;
    }
    const float fullness = flame / (flame + FXI_HEARTH_AIR),
                radius = fx_maxf(0.8f * burn->hearth_size * cbrtf(fullness), burn->least_radius);
    fx_emitter hearth = fx_emitter_defaults();
    hearth.region.shape = fx_shape_sphere(radius);
    hearth.region.motion.pose.position = fx_v3_add(fx_v3_scale(sum, 1 / flame), fx_v3(0, radius / 3, 0));
    hearth.rate = 0;
    hearth.fuel_rate = burn->fuel_rate * FXI_HEARTH_AIR * fullness;
    hearth.heating = burn->heating * fx_minf(flame / 2, 1);
    hearth.noise = 1;
    hearth.noise_size = burn->hearth_size / 2;
    hearth.seed = burn->seed;
    return hearth;
}

FX_LINKAGE fx_status fx_burn_emitters(const fx_burn *burn, const fx_points *things, fx_emitter *emitters,
                                      size_t *count, fx_error *error) {
    fxi_embers embers = {burn, NULL, NULL};
    FXI_NEED(count);
    FXI_TRY(fxi_need_embers(&embers, things, error));
    const size_t all = burn->fuel_rate > 0 ? fx_points_count(things) : 0;
    if (all) FXI_NEED(emitters);
    uint64_t *cubes; /* and after those, the things in them; the sort needs twice the room for each */
    FXI_NEW(&burn->host, cubes, uint64_t, 3 * all + 1);
    uint32_t *order = (uint32_t *)(void *)(cubes + 2 * all);
    size_t alight = 0;
    for (size_t i = 0; i < all; i++) {
        if (!(fxi_ember_flame(&embers, i) > 1e-20f)) continue;
        cubes[alight] = fxi_ember_cube(&embers, i);
        order[alight++] = (uint32_t)i;
    }
    fxi_sort(cubes, order, alight);
    *count = 0;
    for (size_t first = 0, end = 0; first < alight; first = end) {
        while (end < alight && cubes[end] == cubes[first]) end++;
        emitters[(*count)++] = fxi_hearth_of(&embers, order + first, end - first);
    }
    fxi_release(&burn->host, cubes);
    return FX_OK;
}

/* ==== 11 Debris ======================================================================================= */

/* ---- Births, which sand shares ---- */

/* Evenly spread through a ball of radius 1. It uses three seeds in a row. */
static fx_vec3 fxi_debris_in_ball(uint32_t seed, uint64_t id) {
    const float y = 2 * fx_random(seed, id) - 1, angle = 2 * (float)FX_PI * fx_random(seed + 1, id),
                ring = sqrtf(1 - y * y);
    return fx_v3_scale(fx_v3(ring * cosf(angle), y, ring * sinf(angle)), cbrtf(fx_random(seed + 2, id)));
}

/* What one emitter gives between two times. */
typedef struct fxi_debris_litter {
    const fx_emitter *emitter;
    fx_bounds local;       /* m: its shape's box */
    float start, duration; /* s */
    double count;
} fxi_debris_litter;

/* A scene's emitters change from step to step, so none can carry a fraction over. Births fall instead where the rate
   times the clock passes a whole number, which is exact for a steady rate and right on average for any other. */
static fxi_debris_litter fxi_debris_litter_of(const fx_emitter *emitter, double clock, float start,
                                              float end) {
    fxi_debris_litter litter;
    litter.emitter = emitter;
    litter.local = fx_bounds_grow(fxi_shape_bounds(&emitter->region.shape), emitter->region.thickness);
    litter.start = fx_clampf(emitter->start, start, end);
    litter.duration = fx_maxf(fx_minf(end, emitter->end) - litter.start, 0);
    const double rate = (double)emitter->particle_rate,
                 before =
                     rate * (clock + (double)litter.start) + (double)fx_random(emitter->seed, emitter->tag);
    litter.count = floor(before - floor(before) + rate * (double)litter.duration);
    return litter;
}

static fx_status fxi_debris_need_emitters(const fx_scene *scene, float dt, double limit, fx_error *error) {
    double births = 0;
    for (size_t e = 0; e < scene->emitter_count; e++) {
        const fxi_debris_litter litter = fxi_debris_litter_of(&scene->emitters[e], 0, 0, dt);
        births += litter.count;
        if (litter.emitter->particle_rate == 0 || fxi_bounded(litter.local)) continue;
        return FXI_FAIL(error, FX_INVALID,
                        "emitters[%lu]: its shape is empty or endless; particle_rate needs a finite one",
                        (unsigned long)e);
    }
    if (births <= limit) return FX_OK;
    return FXI_FAIL(error, FX_TOO_LARGE, "particle_rate would give %.3g in this step; there is room for %.3g",
                    births, limit);
}

typedef struct fxi_debris_birth {
    float time;                 /* s */
    fx_vec3 position, velocity; /* m, m/s */
} fxi_debris_birth;

static fxi_debris_birth fxi_debris_birth_of(const fxi_debris_litter *litter, uint64_t key, float scatter) {
    const fx_emitter *emitter = litter->emitter;
    fxi_debris_birth birth;
    birth.time = litter->start + litter->duration * fx_random(emitter->seed, key);
    birth.position = fxi_birthplace(emitter, litter->local, birth.time, key);
    birth.velocity = fx_v3_madd(emitter->velocity, fxi_debris_in_ball(emitter->seed + 1, key),
                                scatter * fx_v3_length(emitter->velocity));
    return birth;
}

/* The way out of a region, from the distances at the corners of a tetrahedron; zero where it has no slope. */
static fx_vec3 fxi_debris_normal(const fxi_placed *placed, fx_vec3 p, float step) {
    static const float signs[3][16] = {{1, 1, -1, -1}, {1, -1, 1, -1}, {1, -1, -1, 1}};
    const fxi_wide3 corners = fxi_w3_along(
        fxi_splat3(p), fxi_w3(fxi_load(signs[0]), fxi_load(signs[1]), fxi_load(signs[2])), fxi_splat(step));
    float d[FXI_LANES];
    fxi_store(d, fxi_placed_distance(placed, &corners, 0, 4, FX_FAR));
    return fx_v3_unit(
        fx_v3((d[0] + d[1]) - (d[2] + d[3]), (d[0] + d[2]) - (d[1] + d[3]), (d[0] + d[3]) - (d[1] + d[2])));
}

/* Moves a ball out of each collider in turn, since an emitter may lie partly in the ground or in a tyre. */
static fx_vec3 fxi_debris_clear(const fx_scene *scene, float time, fx_vec3 p, float radius) {
    for (size_t c = 0; c < scene->collider_count; c++) {
        const fxi_placed placed = fxi_place(&scene->colliders[c].region, time);
        if (fxi_placed_distance_to(&placed, p, 2 * radius) >= radius) continue;
        const float depth = fx_minf(radius - fxi_placed_distance_to(&placed, p, FX_FAR), FXI_HUGE);
        p = fx_v3_madd(p, fxi_debris_normal(&placed, p, radius / 4), depth);
    }
    return p;
}

static fx_status fxi_debris_need_bounds(const fx_bounds *bounds, fx_error *error) {
    for (int axis = 0; axis < 3; axis++) {
        const float lo = fx_v3_at(bounds->lo, axis), hi = fx_v3_at(bounds->hi, axis);
        FXI_TRY(fxi_need_range("a side of bounds.lo", &lo, -FX_FAR, FX_FAR, error));
        FXI_TRY(fxi_need_range("a side of bounds.hi", &hi, lo, FX_FAR, error));
    }
    return FX_OK;
}

/* ---- Shapes ---- */

enum { FXI_DEBRIS_CORNERS = 12, FXI_DEBRIS_FACES = 20 };

/* An icosahedron with its corners shaken, too little to dent it, and then squashed. It is about 1 long. */
static void fxi_debris_corners(uint32_t shape, fx_vec3 *corners) {
    const float wide = 0.6f + 0.35f * fx_random(1, shape),
                thick = wide * (0.55f + 0.4f * fx_random(2, shape));
    for (uint32_t i = 0; i < FXI_DEBRIS_CORNERS; i++) {
        float c[3] = {0, 0, 0};
        c[(i / 4 + 1) % 3] = i & 1 ? -0.526f : 0.526f;
        c[(i / 4 + 2) % 3] = i & 2 ? -0.851f : 0.851f;
        const fx_vec3 p =
            fx_v3_madd(fx_v3(c[0], c[1], c[2]), fxi_debris_in_ball(3, FXI_DEBRIS_CORNERS * shape + i), 0.24f);
        corners[i] = fx_v3_scale(fx_v3(p.x, p.y * thick, p.z * wide), 0.55f);
    }
}

static const uint32_t *fxi_debris_faces(void) {
    static const uint32_t faces[3 * FXI_DEBRIS_FACES] = {
        0, 1, 4, 0, 6, 1, 0, 4, 8, 0, 9, 6,  0, 8,  9, 1, 10, 4,  1, 6, 11, 1, 11, 10, 2, 5, 3, 2, 3, 7,
        2, 8, 5, 2, 7, 9, 2, 9, 8, 3, 5, 10, 3, 11, 7, 3, 10, 11, 4, 5, 8,  4, 10, 5,  6, 9, 7, 6, 7, 11};
    return faces;
}

/* m^3, at a scale of 1. */
static float fxi_debris_volume(uint32_t shape) {
    fx_vec3 corners[FXI_DEBRIS_CORNERS];
    fxi_debris_corners(shape, corners);
    float volume = 0;
    for (size_t f = 0; f < FXI_DEBRIS_FACES; f++) {
        const uint32_t *face = fxi_debris_faces() + 3 * f;
        volume += fx_v3_dot(corners[face[0]], fx_v3_cross(corners[face[1]], corners[face[2]])) / 6;
    }
    return volume;
}

FX_LINKAGE fx_status fx_debris_add_forms(fx_rbd *rbd, uint32_t *first_form, fx_error *error) {
    FXI_NEED(first_form);
    uint32_t form = 0;
    for (uint32_t shape = 0; shape < FX_DEBRIS_SHAPES; shape++) {
        fx_vec3 corners[FXI_DEBRIS_CORNERS];
        fxi_debris_corners(shape, corners);
        const fx_solid hull = fx_solid_hull(corners, FXI_DEBRIS_CORNERS);
        FXI_TRY(fx_rbd_add_form(rbd, &hull, 1, &form, error));
    }
    *first_form = form + 1 - FX_DEBRIS_SHAPES;
    return FX_OK;
}

FX_LINKAGE fx_status fx_debris_mesh(uint32_t shape, const fx_host *host, fx_mesh **mesh, fx_error *error) {
    FXI_TRY(fxi_need_count("shape", shape, 0, FX_DEBRIS_SHAPES - 1, error));
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = FXI_DEBRIS_CORNERS;
    desc.triangle_count = FXI_DEBRIS_FACES;
    desc.host = fxi_host_or_default(host);
    FXI_TRY(fx_mesh_create(&desc, mesh, error));
    fxi_debris_corners(shape, (*mesh)->positions);
    memcpy((*mesh)->indices, fxi_debris_faces(), sizeof(uint32_t[3 * FXI_DEBRIS_FACES]));
    return FX_OK;
}

/* ---- Throwing ---- */

#define FXI_DEBRIS_LIMIT 1e6 /* stones in one step */

FX_LINKAGE fx_debris fx_debris_defaults(void) {
    fx_debris debris;
    FXI_CLEAR(debris);
    debris.cookie = FXI_COOKIE(debris);
    debris.size = 0.04f;
    debris.size_range = 3;
    debris.density = 2600;
    debris.scatter = 0.35f;
    debris.spin = 0.2f;
    debris.bounds = fxi_everywhere();
    debris.body = fx_body_defaults();
    debris.body.friction = 0.8f;
    debris.body.restitution = 0.25f;
    debris.body.angular_damping = 1;
    return debris;
}

static fx_status fxi_debris_need(const fx_debris *debris, fx_error *error) {
    FXI_NEED_DEFAULTS(debris, fx_debris_defaults);
    FXI_NEED_COUNT(debris, first_form, 1, UINT32_MAX - FX_DEBRIS_SHAPES);
    FXI_NEED_POSITIVE(debris, size);
    FXI_NEED_RANGE(debris, size_range, 1, 100);
    FXI_NEED_POSITIVE(debris, density);
    FXI_NEED_RANGE(debris, scatter, 0, 1);
    FXI_NEED_RANGE(debris, spin, 0, 10);
    return fxi_debris_need_bounds(&debris->bounds, error);
}

/* The chance that a stone at `p` comes through a step's drains. */
static float fxi_debris_survival(const fx_scene *scene, fx_vec3 p, float size, float dt) {
    float dose = 0;
    for (const fx_emitter *each = scene->emitters; each && each < scene->emitters + scene->emitter_count;
         each++) {
        const float duration = fx_minf(dt, each->end) - fx_maxf(0, each->start);
        if (each->drain == 0 || duration <= 0) continue;
        float distance;
        fx_region_distance(&each->region, dt, &p, 1, each->softness + size, &distance);
        const fxi_wide share = fxi_coverage(fxi_splat(distance), size, each->softness);
        dose += each->drain * duration * FXI_LANE(share, 0);
    }
    return expf(-dose);
}

static fx_status fxi_debris_sweep_up(fx_rbd *rbd, const fx_debris *debris, const fx_scene *scene,
                                     uint32_t seed, float dt, size_t *removed, fx_error *error) {
    const fx_host *host = &rbd->desc.host;
    const fx_points *bodies = fx_rbd_bodies(rbd);
    const fx_column *positions = fx_points_find(bodies, "position"), *forms = fx_points_find(bodies, "form"),
                    *ids = fx_points_find(bodies, "id");
    fxi_buffer doomed = {NULL, 0};
    size_t count = 0;
    fx_status status = FX_OK;
    for (size_t i = 0; i < fx_points_count(bodies) && status == FX_OK; i++) {
        if (*(const uint32_t *)fx_column_at(forms, i, 0) - debris->first_form >= FX_DEBRIS_SHAPES) continue;
        const fx_vec3 p = fxi_column_vec3(positions, i);
        const uint64_t id = *(const uint64_t *)fx_column_at(ids, i, 0);
        if (fxi_bounds_overlap(debris->bounds, fx_bounds_of(p, p)) &&
            fx_random(seed, id) < fxi_debris_survival(scene, p, debris->size, dt))
            continue;
        status = fxi_reserve(host, &doomed, count + 1, sizeof id, error);
        if (status == FX_OK) ((uint64_t *)doomed.data)[count++] = id;
    }
    for (; *removed < count && status == FX_OK; ++*removed)
        status = fx_rbd_remove(rbd, ((const uint64_t *)doomed.data)[*removed], error);
    fxi_buffer_free(host, &doomed);
    return status;
}

static fx_body fxi_debris_stone(const fx_debris *debris, const fx_scene *scene,
                                const fxi_debris_litter *litter, uint64_t key, fx_vec3 gravity, float end) {
    const fxi_debris_birth birth = fxi_debris_birth_of(litter, key, debris->scatter);
    const uint32_t shape = (uint32_t)(fx_random(101, key) * FX_DEBRIS_SHAPES);
    const float rank = fx_random(102, key), flight = end - birth.time;
    fx_body stone = debris->body;
    stone.form = debris->first_form + shape;
    stone.scale = debris->size * powf(debris->size_range, rank * rank - 0.25f); /* the median is `size` */
    stone.mass = debris->density * fxi_debris_volume(shape) * stone.scale * stone.scale * stone.scale;
    stone.tag = litter->emitter->tag;
    stone.velocity = fx_v3_madd(birth.velocity, gravity, flight);
    stone.angular_velocity = fx_v3_scale(fxi_debris_in_ball(103, key),
                                         2 * debris->spin * fx_v3_length(birth.velocity) / stone.scale);
    const fx_vec3 flown =
        fx_v3_madd(birth.position, fx_v3_lerp(birth.velocity, stone.velocity, 0.5f), flight);
    stone.pose = fx_pose_of(fxi_debris_clear(scene, end, flown, 0.6f * stone.scale),
                            fx_quat_from_turn(fx_v3_scale(fxi_debris_in_ball(106, key), (float)FX_PI)));
    return stone;
}

FX_LINKAGE fx_status fx_debris_throw(const fx_debris *debris, fx_rbd *rbd, const fx_scene *scene, double time,
                                     float dt, fx_debris_report *report, fx_error *error) {
    fx_debris_report unused;
    if (!report) report = &unused;
    FXI_CLEAR(*report);
    FXI_NEED(rbd);
    FXI_NEED(scene);
    FXI_TRY(fxi_debris_need(debris, error));
    FXI_TRY(fxi_need_step(scene, dt, error));
    const float rough_time = (float)time;
    FXI_TRY(fxi_need_range("time", &rough_time, -FXI_HUGE, FXI_HUGE, error));
    FXI_TRY(fxi_debris_need_emitters(scene, dt, FXI_DEBRIS_LIMIT, error));
    const uint64_t first_key = fxi_mix_bits(fxi_mix_bits((uint64_t)(int64_t)(time * 1e6)) + debris->seed);
    FXI_TRY(fxi_debris_sweep_up(rbd, debris, scene, (uint32_t)first_key, dt, &report->removed, error));
    for (size_t e = 0; e < scene->emitter_count; e++) {
        const fxi_debris_litter litter = fxi_debris_litter_of(&scene->emitters[e], time, 0, dt);
        for (size_t i = 0; i < (size_t)litter.count; i++) {
            const fx_body stone =
                fxi_debris_stone(debris, scene, &litter, first_key + report->born, rbd->desc.gravity, dt);
            FXI_TRY(fx_rbd_add(rbd, &stone, NULL, error));
            report->born++;
        }
    }
    return FX_OK;
}

/* ==== 12 Sand ========================================================================================= */

/* Position-based grains (Macklin et al. 2014, Unified Particle Physics) in small steps: a substep is one Jacobi sweep,
   in which each grain sums the corrections from its own list of neighbours. A pass is a few substeps that share those
   lists.

   One sweep cannot make friction hold, so each contact remembers its correction along the surface and starts from that
   (Cundall and Strack 1979). Grains are held in a store, binned once a step. A pass works only on the tiles that have
   been taken out of it, because something in or near them moves. */

enum {
    FXI_SAND_NEIGHBOURS = 20, /* in a list */
    FXI_SAND_GRIPS = 10,      /* contacts that a grain remembers from pass to pass */
    FXI_SAND_PLANES = 3,      /* colliders that it meets at once */
    FXI_SAND_LOT = 1024       /* grains in one piece of a parallel loop; a multiple of FXI_LANES */
};

/* Lengths here are in grain sizes. */
#define FXI_SAND_SEARCH 1.25f /* between the centres of neighbours */
#define FXI_SAND_STIR 0.2f    /* from its home, at which a grain counts as having moved */
#define FXI_SAND_TILE 0.5f    /* a cell of the store's tiles, which then hold up to 180 grains */
/* of its overlap that a contact corrects: more is unstable with twelve neighbours */
#define FXI_SAND_SHARE 0.15f
#define FXI_SAND_ASLEEP FX_FAR

typedef struct fxi_sand_grain {
    fx_vec3 position; /* m */
    float radius;     /* m */
    fx_vec3 velocity; /* m/s */
    float calm;       /* s since it last moved, or FXI_SAND_ASLEEP */
    fx_vec3 home;     /* m: where it was then */
    uint32_t grips;   /* its place among the sand's, or FXI_NONE */
    uint64_t id;
} fxi_sand_grain;

typedef struct fxi_sand_grip {
    uint32_t partner; /* the low bits of its id */
    float slack;      /* m of overlap that is let be for now, because the two were found like that */
    fx_vec3 hold;     /* m: the correction by friction */
} fxi_sand_grip;

typedef struct fxi_sand_grips {
    uint32_t count;
    fxi_sand_grip items[FXI_SAND_GRIPS];
} fxi_sand_grips;

/* A collider that does not move, as it is known again in the next step. */
typedef struct fxi_sand_fixture {
    uint64_t hash;
    fx_bounds box; /* m */
} fxi_sand_fixture;

struct fx_sand {
    fx_sand_desc desc;
    double clock; /* s */
    uint64_t next_id;
    size_t count, fixture_count;
    size_t loaded_grips; /* while it is being loaded */
    fxi_buffer store;    /* fxi_sand_grain */
    fxi_buffer grips;    /* fxi_sand_grips, for those that were awake in the last pass */
    fxi_buffer fixtures; /* fxi_sand_fixture, in order of hash */
    fx_points *view;

    /* Scratch for a step, */
    fxi_bins bins;
    fxi_buffer taken;        /* a byte for each tile */
    fxi_buffer near_tiles;   /* uint32_t: those that an actor may wake */
    fxi_buffer actors;       /* fxi_sand_actor */
    fxi_buffer new_fixtures; /* like `fixtures` */
    /* and for a pass. */
    fxi_buffer work, sorted; /* fxi_sand_grain */
    fxi_buffer keys, order, lots, columns, awake, nodes[2], batches;
    fxi_buffer rows, names;
};

FXI_INLINE fxi_sand_grain *fxi_sand_grains_in(const fxi_buffer *buffer) {
    return (fxi_sand_grain *)buffer->data;
}

FXI_INLINE bool fxi_sand_sleeps(const fxi_sand_grain *grain) {
    return grain->calm >= FXI_SAND_ASLEEP;
}

FXI_INLINE void fxi_sand_wake(fxi_sand_grain *grain) {
    if (fxi_sand_sleeps(grain)) grain->calm = 0;
}

FXI_INLINE size_t fxi_sand_lots(size_t count) {
    return (count + FXI_SAND_LOT - 1) / FXI_SAND_LOT;
}

FXI_INLINE size_t fxi_sand_lot_end(size_t lot, size_t count) {
    return count - lot * FXI_SAND_LOT < FXI_SAND_LOT ? count : (lot + 1) * FXI_SAND_LOT;
}

FXI_INLINE bool fxi_sand_within(fx_bounds box, fx_vec3 p) {
    return fxi_bounds_overlap(box, fx_bounds_of(p, p));
}

/* Where floats can place a grain. */
FXI_INLINE fx_bounds fxi_sand_space(const fx_sand_desc *desc) {
    return fx_bounds_grow(fx_bounds_of(fx_v3(0, 0, 0), fx_v3(0, 0, 0)), FX_SAND_REACH * desc->grain_size);
}

/* ---- Making ---- */

FX_LINKAGE fx_sand_desc fx_sand_defaults(void) {
    fx_sand_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.grain_size = 0.02f;
    desc.variation = 0.1f;
    desc.friction = 0.32f;
    desc.gravity = fx_v3(0, -9.81f, 0);
    desc.scatter = 0.25f;
    desc.bounds = fxi_everywhere();
    desc.firmness = 25;
    desc.cfl = 0.4f;
    desc.max_substeps = 2000;
    desc.max_speed = 30;
    desc.sleep_time = 0.2f;
    desc.first_id = 1;
    return desc;
}

static fx_status fxi_sand_need_desc(const fx_sand_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_sand_defaults);
    FXI_NEED_COUNT(desc, first_id, 1, 1.8e19);
    FXI_TRY(fxi_need_host(&desc->host, error));
    const fx_vec3 origin = fx_v3_from(desc->origin);
    FXI_TRY(fxi_need_vec3("origin", &origin, error));
    FXI_NEED_RANGE(desc, grain_size, 1e-5f, 100);
    FXI_NEED_RANGE(desc, variation, 0, 0.5f);
    FXI_NEED_RANGE(desc, friction, 0, 10);
    FXI_NEED_VEC3(desc, gravity);
    FXI_NEED_RANGE(desc, drag, 0, 1e6f);
    FXI_NEED_RANGE(desc, scatter, 0, 1);
    FXI_TRY(fxi_debris_need_bounds(&desc->bounds, error));
    FXI_NEED_RANGE(desc, firmness, 1, 1e6f);
    FXI_NEED_RANGE(desc, cfl, 0.01f, 1);
    FXI_NEED_COUNT(desc, max_substeps, 1, 1000000);
    FXI_NEED_RANGE(desc, max_speed, 1e-6f, 1e6f);
    FXI_NEED_RANGE(desc, sleep_time, 0, 1e6f);
    return FX_OK;
}

static fx_column fxi_sand_column(const fx_sand *sand, size_t index) {
    static const struct {
        const char *name;
        fx_type type;
        int components;
        size_t offset;
    } columns[] = {{"position", FX_FLOAT32, 3, offsetof(fxi_sand_grain, position)},
                   {"velocity", FX_FLOAT32, 3, offsetof(fxi_sand_grain, velocity)},
                   {"radius", FX_FLOAT32, 1, offsetof(fxi_sand_grain, radius)},
                   {"id", FX_UINT64, 1, offsetof(fxi_sand_grain, id)}};
    fx_column column = fx_column_of(columns[index].name, columns[index].type, columns[index].components);
    column.data = (char *)sand->store.data + columns[index].offset;
    column.stride = sizeof(fxi_sand_grain);
    return column;
}

/* Points the view at the store, which may have moved. */
static void fxi_sand_show(fx_sand *sand) {
    sand->view->count = sand->count;
    for (size_t c = 0; c < sand->view->column_count; c++) {
        fxi_columns(sand->view)[c].column = fxi_sand_column(sand, c);
        fxi_columns(sand->view)[c].lent_count = sand->count;
    }
}

static fx_status fxi_sand_make_room(fx_sand *sand, double count, fx_error *error) {
    if (count > FX_GRAIN_LIMIT) {
        return FXI_FAIL(error, FX_TOO_LARGE,
                        "there would be %.3g grains, and the limit is %.3g; use a larger grain_size", count,
                        (double)FX_GRAIN_LIMIT);
    }
    FXI_TRY(fxi_reserve(&sand->desc.host, &sand->store, (size_t)count + 1, sizeof(fxi_sand_grain), error));
    fxi_sand_show(sand);
    return FX_OK;
}

static fx_status fxi_sand_build(fx_sand *sand, fx_error *error) {
    FXI_TRY(fx_points_create(0, &sand->desc.host, &sand->view, error));
    FXI_TRY(fxi_sand_make_room(sand, 0, error));
    for (size_t c = 0; c < 4; c++) {
        const fx_column column = fxi_sand_column(sand, c);
        FXI_TRY(fx_points_add(sand->view, &column, error));
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_sand_create(const fx_sand_desc *desc, fx_sand **sand, fx_error *error) {
    FXI_NEED(sand);
    *sand = NULL;
    FXI_TRY(fxi_sand_need_desc(desc, error));
    fx_sand *made;
    FXI_NEW(&desc->host, made, fx_sand, 1);
    made->desc = *desc;
    made->next_id = desc->first_id;
    const fx_status status = fxi_sand_build(made, error);
    if (status == FX_OK) *sand = made;
    if (status != FX_OK) fx_sand_destroy(made);
    return status;
}

FX_LINKAGE void fx_sand_destroy(fx_sand *sand) {
    if (!sand) return;
    const fx_host *host = &sand->desc.host;
    fxi_buffer *const buffers[] = {&sand->store,      &sand->grips,  &sand->fixtures, &sand->taken,
                                   &sand->near_tiles, &sand->actors, &sand->work,     &sand->new_fixtures,
                                   &sand->sorted,     &sand->keys,   &sand->order,    &sand->lots,
                                   &sand->columns,    &sand->awake,  &sand->nodes[0], &sand->nodes[1],
                                   &sand->batches,    &sand->rows,   &sand->names};
    for (size_t i = 0; i < sizeof buffers / sizeof(fxi_buffer *); i++) fxi_buffer_free(host, buffers[i]);
    fxi_bins_free(host, &sand->bins);
    fx_points_destroy(sand->view);
    fxi_release(host, sand);
}

FX_LINKAGE fx_sand_desc fx_sand_describe(const fx_sand *sand) {
    return sand->desc;
}

FX_LINKAGE const fx_points *fx_sand_particles(const fx_sand *sand) {
    return sand->view;
}

static const char *fxi_sand_changed(const fx_sand_desc *a, const fx_sand_desc *b) {
    if (a->origin.x != b->origin.x || a->origin.y != b->origin.y || a->origin.z != b->origin.z)
        return "origin";
    if (a->grain_size != b->grain_size) return "grain_size";
    return a->first_id != b->first_id ? "first_id" : fxi_changed_host(&a->host, &b->host);
}

FX_LINKAGE fx_status fx_sand_configure(fx_sand *sand, const fx_sand_desc *desc, fx_error *error) {
    FXI_NEED(sand);
    FXI_TRY(fxi_sand_need_desc(desc, error));
    FXI_TRY(fxi_need_unchanged(fxi_sand_changed(&sand->desc, desc), error));
    const bool wakes = fx_v3_distance(desc->gravity, sand->desc.gravity) > 0 ||
                       desc->friction != sand->desc.friction || desc->sleep_time == 0;
    for (size_t i = 0; wakes && i < sand->count; i++) fxi_sand_wake(fxi_sand_grains_in(&sand->store) + i);
    sand->desc = *desc;
    return FX_OK;
}

/* ---- Adding grains ---- */

static fxi_sand_grain fxi_sand_new_grain(fx_sand *sand, fx_vec3 position, fx_vec3 velocity, bool asleep) {
    const fx_sand_desc *desc = &sand->desc;
    const float speed = fx_v3_length(velocity);
    fxi_sand_grain grain;
    grain.id = sand->next_id++;
    grain.position = grain.home = position;
    grain.radius = desc->grain_size / 2 * (1 - desc->variation * fx_random(desc->seed, grain.id));
    grain.velocity = speed > desc->max_speed ? fx_v3_scale(velocity, desc->max_speed / speed) : velocity;
    grain.calm = asleep && desc->sleep_time > 0 ? FXI_SAND_ASLEEP : 0;
    grain.grips = FXI_NONE;
    return grain;
}

static fx_status fxi_sand_need_place(const fx_sand *sand, const char *name, const fx_vec3 *p,
                                     fx_error *error) {
    FXI_TRY(fxi_need_vec3(name, p, error));
    const fx_bounds space = fxi_sand_space(&sand->desc);
    if (fxi_sand_within(space, *p)) return FX_OK;
    return FXI_FAIL(error, FX_INVALID,
                    "%s is (%g, %g, %g); grains of this size must be within %g m of the origin", name,
                    (double)p->x, (double)p->y, (double)p->z, (double)space.hi.x);
}

FX_LINKAGE fx_status fx_sand_add(fx_sand *sand, const fx_vec3 *positions, const fx_vec3 *velocities,
                                 size_t count, fx_error *error) {
    FXI_NEED(sand);
    if (count) FXI_NEED(positions);
    FXI_TRY(fxi_sand_make_room(sand, (double)sand->count + (double)count, error));
    for (size_t i = 0; i < count; i++) {
        FXI_TRY(fxi_blame_item(fxi_sand_need_place(sand, "it", &positions[i], error), "positions", i, error));
        if (velocities)
            FXI_TRY(fxi_blame_item(fxi_need_vec3("it", &velocities[i], error), "velocities", i, error));
    }
    for (size_t i = 0; i < count; i++) {
        fxi_sand_grains_in(&sand->store)[sand->count++] =
            fxi_sand_new_grain(sand, positions[i], velocities ? velocities[i] : fx_v3(0, 0, 0), false);
    }
    fxi_sand_show(sand);
    return FX_OK;
}

/* Fresh sand is close-packed, in level layers of which one lies on y = 0. This is the spacing of its sites. */
static fx_vec3 fxi_sand_pitch(const fx_sand_desc *desc) {
    return fx_v3_scale(fx_v3(1, 0.8165f, 0.866f), desc->grain_size * (1 - desc->variation / 2));
}

static fx_vec3 fxi_sand_site(const fx_sand_desc *desc, int32_t i, int32_t j, int32_t k) {
    const fx_vec3 pitch = fxi_sand_pitch(desc);
    return fx_v3(pitch.x * ((float)i + 0.5f * (float)((j + k) & 1)), pitch.y * (float)j + pitch.x / 2,
                 pitch.z * ((float)k + (float)(j & 1) / 3));
}

/* Those from which a site may lie in a box. Boxes that abut share none. */
static fx_cells fxi_sand_sites(const fx_sand_desc *desc, fx_bounds box) {
    const fx_vec3 pitch = fxi_sand_pitch(desc);
    fx_cells sites;
    for (int axis = 0; axis < 3; axis++) {
        sites.lo[axis] = fxi_floor_cell(fx_v3_at(box.lo, axis) / fx_v3_at(pitch, axis));
        sites.hi[axis] = fxi_floor_cell(fx_v3_at(box.hi, axis) / fx_v3_at(pitch, axis));
    }
    return sites;
}

#define FXI_SAND_CLEARANCE 0.3f /* grain sizes from a fresh grain's centre to a collider */

static fx_status fxi_sand_settle_site(fx_sand *sand, fx_vec3 p, bool asleep, fx_error *error) {
    if (sand->count + 1 >= sand->store.size / sizeof(fxi_sand_grain) || sand->count >= FX_GRAIN_LIMIT)
        FXI_TRY(fxi_sand_make_room(sand, (double)sand->count + 1, error));
    fxi_sand_grains_in(&sand->store)[sand->count++] = fxi_sand_new_grain(sand, p, fx_v3(0, 0, 0), asleep);
    return FX_OK;
}

/* Ends a filling that began with `count` grains, by taking it back if it failed. */
static fx_status fxi_sand_end_filling(fx_sand *sand, size_t count, fx_status status) {
    if (status != FX_OK) {
        sand->next_id -= sand->count - count;
        sand->count = count;
    }
    fxi_sand_show(sand);
    return status;
}

static bool fxi_sand_is_clear(const fx_scene *scene, fx_vec3 p, float clearance) {
    for (size_t c = 0; scene && c < scene->collider_count; c++) {
        float distance;
        fx_region_distance(&scene->colliders[c].region, 0, &p, 1, 2 * clearance, &distance);
        if (distance < clearance) return false;
    }
    return true;
}

static fx_status fxi_sand_pack(fx_sand *sand, const fx_region *region, fx_cells sites, const fx_scene *scene,
                               bool asleep, fx_error *error) {
    const fxi_placed placed = fxi_place(region, 0);
    const float size = sand->desc.grain_size;
    FXI_EACH_ROW(sites) {
        FXI_TRY(fxi_report_progress(&sand->desc.host,
                                    (float)(k - sites.lo[2]) / (float)(sites.hi[2] - sites.lo[2]), error));
        for (int32_t i = sites.lo[0]; i < sites.hi[0]; i++) {
            const fx_vec3 p = fxi_sand_site(&sand->desc, i, j, k);
            if (fxi_placed_distance_to(&placed, p, size) >= 0) continue;
            if (fxi_sand_is_clear(scene, p, FXI_SAND_CLEARANCE * size))
                FXI_TRY(fxi_sand_settle_site(sand, p, asleep, error));
        }
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_sand_fill(fx_sand *sand, const fx_region *region, const fx_scene *scene, bool asleep,
                                  fx_error *error) {
    FXI_NEED(sand);
    FXI_NEED(region);
    FXI_TRY(fxi_need_region(region, error));
    FXI_TRY(fxi_need_step(scene, 0, error));
    const fx_bounds box = fx_bounds_grow(fx_region_bounds(region, 0, 0), 2 * sand->desc.grain_size);
    if (!fxi_bounded(box))
        return FXI_FAIL(error, FX_INVALID, "the region's shape is empty or endless; sand needs a finite one");
    FXI_TRY(fxi_sand_need_place(sand, "a corner of the region", &box.lo, error));
    FXI_TRY(fxi_sand_need_place(sand, "a corner of the region", &box.hi, error));
    const fx_cells sites = fxi_sand_sites(&sand->desc, box);
    if (fxi_cells_count(sites) > FX_GRAIN_LIMIT)
        return fxi_sand_make_room(sand, fxi_cells_count(sites), error);
    const size_t count = sand->count;
    return fxi_sand_end_filling(sand, count, fxi_sand_pack(sand, region, sites, scene, asleep, error));
}

/* ---- Beds ---- */

#define FXI_SAND_FLOOR_CELL 2.0f /* grain sizes */
#define FXI_SAND_FLOOR_BAND 2.0f /* cells */

/* A bed is made a plot at a time: the ground under one column of the floor's tiles. */
typedef struct fxi_sand_digging {
    const fx_sand_desc *desc;
    const fx_sand_bed *bed;
    fx_sand *sand; /* NULL if only the floor is wanted */
    fx_grid *floor;
    fxi_keyset plots;
    fxi_buffer nearby; /* fx_vec3: the tracks whose trench may reach this plot */
    size_t near_count;
    float level; /* m: the y of the nearest track */
} fxi_sand_digging;

FX_LINKAGE fx_sand_bed fx_sand_bed_defaults(void) {
    fx_sand_bed bed;
    FXI_CLEAR(bed);
    bed.cookie = FXI_COOKIE(bed);
    bed.ground = fx_region_of(fx_shape_ground(), fx_v3(0, 0, 0));
    bed.width = 0.6f;
    bed.depth = 0.1f;
    bed.margin = 4;
    return bed;
}

static fx_status fxi_sand_need_bed(const fx_sand *sand, const fx_sand_bed *bed, fx_error *error) {
    const float size = sand->desc.grain_size;
    FXI_NEED_DEFAULTS(bed, fx_sand_bed_defaults);
    FXI_TRY(fxi_need_region(&bed->ground, error));
    FXI_NEED_RANGE(bed, width, size, 5000 * size);
    FXI_NEED_RANGE(bed, depth, 0, 1000 * size);
    FXI_NEED_RANGE(bed, margin, 0, 5000 * size);
    if (bed->track_count) FXI_NEED(bed->tracks);
    for (size_t t = 0; t < bed->track_count; t++)
        FXI_TRY(fxi_blame_item(fxi_sand_need_place(sand, "it", &bed->tracks[t], error), "tracks", t, error));
    return FX_OK;
}

/* With no height. */
static fx_bounds fxi_sand_plot_box(const fxi_sand_digging *digging, uint64_t plot) {
    const fx_bounds box = fxi_cells_bounds(fxi_tile_cells(plot), digging->floor->desc.domain.cell_size);
    return fx_bounds_of(fxi_horizontal(box.lo), fxi_horizontal(box.hi));
}

static fx_status fxi_sand_find_plots(fxi_sand_digging *digging, fx_error *error) {
    const fx_sand_bed *bed = digging->bed;
    const fx_domain *domain = &digging->floor->desc.domain;
    const float slop = FXI_TILE_Z * domain->cell_size, reach = fx_maxf(bed->margin, bed->width) + slop;
    fx_vec3 last = fx_v3(FX_FAR, 0, 0);
    for (size_t t = 0; t < bed->track_count; t++) {
        const fx_vec3 p = fxi_horizontal(bed->tracks[t]);
        if (fabsf(p.x - last.x) + fabsf(p.z - last.z) < slop) continue;
        last = p;
        fx_cells range =
            fxi_tiles_touching(fx_domain_cells(domain, fx_bounds_grow(fx_bounds_of(p, p), reach)));
        range.lo[1] = 0;
        range.hi[1] = 1;
        FXI_EACH_CELL(range) {
            if (fxi_bounds_distance_squared(fxi_sand_plot_box(digging, fxi_key(i, j, k)), p) <= reach * reach)
                FXI_TRY(fxi_keyset_add(&digging->desc->host, &digging->plots, fxi_key(i, j, k), error));
        }
        FXI_TRY(fxi_need_tile_count(16 * (double)digging->plots.count, error));
    }
    if (digging->plots.count) fxi_keyset_sort(&digging->plots);
    return FX_OK;
}

static void fxi_sand_survey_plot(fxi_sand_digging *digging, fx_bounds plot) {
    const fx_sand_bed *bed = digging->bed;
    const float reach = bed->width / 2 + 4 * digging->desc->grain_size;
    float nearest = FX_FAR;
    digging->near_count = 0;
    for (size_t t = 0; t < bed->track_count; t++) {
        const float squared = fxi_bounds_distance_squared(plot, fxi_horizontal(bed->tracks[t]));
        if (squared < nearest) digging->level = bed->tracks[t].y;
        nearest = fx_minf(nearest, squared);
        if (squared < reach * reach)
            ((fx_vec3 *)digging->nearby.data)[digging->near_count++] = fxi_horizontal(bed->tracks[t]);
    }
}

/* The ground above or below a point, sought from a little above the tracks. */
static fx_hit fxi_sand_ground_at(const fxi_sand_digging *digging, fx_vec3 p) {
    const float rise = fx_maxf(digging->bed->margin, digging->bed->width) + 64 * digging->desc->grain_size;
    const fx_vec3 from = fx_v3(p.x, digging->level + rise, p.z), to = fx_v3(p.x, digging->level - rise, p.z);
    fx_hit hit;
    fx_region_cast(&digging->bed->ground, 0, &from, &to, 1, &hit);
    hit.found = hit.found && hit.distance > 0;
    return hit;
}

/* How far the floor is under the ground. The trench's banks slope at 1 in 1. */
static float fxi_sand_dug(const fxi_sand_digging *digging, fx_vec3 p) {
    float squared = FX_FAR;
    for (size_t t = 0; t < digging->near_count; t++) {
        const fx_vec3 gap = fx_v3_sub(fxi_horizontal(p), ((const fx_vec3 *)digging->nearby.data)[t]);
        squared = fx_minf(squared, fx_v3_dot(gap, gap));
    }
    return fx_clampf(digging->bed->width / 2 - sqrtf(squared), 0, digging->bed->depth);
}

/* Writes the floor's tiles in a plot, and gives the range of y that its trench may have. */
static fx_status fxi_sand_dig_plot(fxi_sand_digging *digging, uint64_t plot, fx_bounds *box,
                                   fx_error *error) {
    const fx_domain *domain = &digging->floor->desc.domain;
    const float band = FXI_SAND_FLOOR_BAND * domain->cell_size;
    float heights[FXI_TILE_Z][FXI_TILE_X], cosines[FXI_TILE_Z][FXI_TILE_X], values[FXI_TILE_Z][FXI_TILE_X];
    fx_cells layer = fxi_tile_cells(plot);
    const fx_cells columns = fxi_cells(0, 0, 0, FXI_TILE_X, 1, FXI_TILE_Z);
    box->lo.y = FX_FAR;
    box->hi.y = -FX_FAR;
    FXI_EACH_CELL(columns) {
        const fx_vec3 p = fx_domain_centre(domain, layer.lo[0] + i, j, layer.lo[2] + k);
        const fx_hit ground = fxi_sand_ground_at(digging, p);
        heights[k][i] = ground.found ? ground.position.y - fxi_sand_dug(digging, p) : -FX_FAR;
        cosines[k][i] = fx_maxf(fabsf(ground.normal.y), 0.5f);
        if (ground.found) box->lo.y = fx_minf(box->lo.y, heights[k][i]);
        if (ground.found) box->hi.y = fx_maxf(box->hi.y, ground.position.y);
    }
    const int32_t top = fxi_floor_cell((box->hi.y + 2 * band) / domain->cell_size);
    for (int32_t y = fxi_floor_cell((box->lo.y - 2 * band) / domain->cell_size); y <= top; y++) {
        layer.lo[1] = y;
        layer.hi[1] = y + 1;
        FXI_EACH_CELL(columns) {
            const float above = fx_domain_centre(domain, 0, y + j, 0).y - heights[k][i];
            values[k][i] = fx_minf(above * cosines[k][i], band);
        }
        FXI_TRY(fx_grid_write(digging->floor, 0, layer, values[0], error));
    }
    return FX_OK;
}

static fx_status fxi_sand_fill_plot(fxi_sand_digging *digging, fx_bounds box, fx_error *error) {
    const float size = digging->desc->grain_size;
    box.lo.y -= size;
    box.hi.y += size;
    const fx_cells sites = fxi_sand_sites(digging->desc, box);
    FXI_EACH_CELL(sites) {
        const fx_vec3 p = fxi_sand_site(digging->desc, i, j, k);
        if (fx_grid_sample(digging->floor, 0, p) < FXI_SAND_CLEARANCE * size) continue;
        const fx_hit ground = fxi_sand_ground_at(digging, p);
        const float depth = ground.position.y - p.y;
        if (ground.found && depth > 0.1f * size && depth < fxi_sand_dug(digging, p))
            FXI_TRY(fxi_sand_settle_site(digging->sand, p, true, error));
    }
    return FX_OK;
}

/* Grains come after all of the floor, since those at a plot's edge feel the next one's. */
static fx_status fxi_sand_dig(fxi_sand_digging *digging, fxi_buffer *boxes, fx_error *error) {
    const fx_host *host = &digging->desc->host;
    FXI_TRY(fxi_sand_find_plots(digging, error));
    const size_t count = digging->plots.count;
    FXI_TRY(fxi_reserve(host, &digging->nearby, digging->bed->track_count, sizeof(fx_vec3), error));
    FXI_TRY(fxi_reserve(host, boxes, count, sizeof(fx_bounds), error));
    for (size_t p = 0; p < (digging->sand ? 2 : 1) * count; p++) {
        const uint64_t plot = digging->plots.keys[p % count];
        fx_bounds *box = (fx_bounds *)boxes->data + p % count;
        FXI_TRY(fxi_report_progress(host, (float)p / (float)(2 * count), error));
        fxi_sand_survey_plot(digging, fxi_sand_plot_box(digging, plot));
        if (p < count) {
            *box = fxi_sand_plot_box(digging, plot);
            FXI_TRY(fxi_sand_dig_plot(digging, plot, box, error));
        } else if (digging->near_count) {
            FXI_TRY(fxi_sand_fill_plot(digging, *box, error));
        }
    }
    return FX_OK;
}

static fx_status fxi_sand_make_bed(const fx_sand *sand, fx_sand *filled, const fx_sand_bed *bed,
                                   fx_grid **floor, fx_error *error) {
    FXI_NEED(floor);
    *floor = NULL;
    FXI_TRY(fxi_sand_need_bed(sand, bed, error));
    const fx_host *host = &sand->desc.host;
    fx_domain domain = fx_domain_unbounded(FXI_SAND_FLOOR_CELL * sand->desc.grain_size);
    domain.origin = sand->desc.origin;
    fxi_sand_digging digging;
    FXI_CLEAR(digging);
    digging.desc = &sand->desc;
    digging.bed = bed;
    digging.sand = filled;
    FXI_TRY(fxi_grid_create_sparse(host, &domain, 1, false, FXI_SAND_FLOOR_BAND * domain.cell_size,
                                   &digging.floor, error));
    fxi_buffer boxes = {NULL, 0};
    const fx_status status = fxi_sand_dig(&digging, &boxes, error);
    fxi_buffer_free(host, &boxes);
    fxi_buffer_free(host, &digging.nearby);
    fxi_keyset_free(host, &digging.plots);
    if (status == FX_OK) *floor = digging.floor;
    if (status != FX_OK) fx_grid_destroy(digging.floor);
    return status;
}

FX_LINKAGE fx_status fx_sand_lay(fx_sand *sand, const fx_sand_bed *bed, fx_grid **floor, fx_error *error) {
    FXI_NEED(sand);
    const size_t count = sand->count;
    return fxi_sand_end_filling(sand, count, fxi_sand_make_bed(sand, sand, bed, floor, error));
}

FX_LINKAGE fx_status fx_sand_floor(const fx_sand *sand, const fx_sand_bed *bed, fx_grid **floor,
                                   fx_error *error) {
    FXI_NEED(sand);
    return fxi_sand_make_bed(sand, NULL, bed, floor, error);
}

/* ---- A step's parts ---- */

/* A collider, or an emitter that drains. */
typedef struct fxi_sand_actor {
    const fx_collider *collider; /* one of these two */
    const fx_emitter *drain;
    const fx_region *region;
    bool wakes;        /* sleepers that it comes near */
    float speed;       /* m/s, of its outline */
    float sight;       /* m past which its distances mean nothing */
    fx_bounds sweep;   /* m: round all that it may touch or wake in the step, */
    fx_bounds box;     /* and in the pass */
    fxi_placed placed; /* at the start of the pass */
} fxi_sand_actor;

typedef struct fxi_sand_step {
    fx_sand *sand;
    const fx_scene *scene;
    float dt; /* s */
    fxi_sand_actor *actors;
    size_t actor_count, near_count;
    size_t stored;       /* grains that are still in the store, */
    size_t count;        /* that are at work, */
    size_t awake_count;  /* and of those, that are awake in this pass */
    float top_speed;     /* m/s */
    fx_bounds store_box; /* m: round where a stored grain may have a neighbour */
    fx_sand_report report;

    float start, end, h; /* s: the pass, and a substep of it */
    int substeps, substep;
    size_t row_count;
    int32_t corner[3]; /* the cell that keys count from */
} fxi_sand_step;

FXI_INLINE fxi_sand_grain *fxi_sand_work(const fxi_sand_step *step) {
    return fxi_sand_grains_in(&step->sand->work);
}

/* Some grains, one a lane. Spare lanes repeat the first. */
typedef struct fxi_sand_party {
    fxi_sand_grain *grains[FXI_LANES];
    fx_vec3 positions[FXI_LANES];
    int count;
} fxi_sand_party;

/* The next ones from *at on that are in a box, of all grains or of sleepers alone. False if there are none. */
static bool fxi_sand_next_party(fxi_sand_grain **at, const fxi_sand_grain *end, fx_bounds box, bool sleepers,
                                fxi_sand_party *party) {
    for (party->count = 0; *at < end && party->count < FXI_LANES; ++*at) {
        if ((sleepers && !fxi_sand_sleeps(*at)) || !fxi_sand_within(box, (*at)->position)) continue;
        party->grains[party->count] = *at;
        party->positions[party->count++] = (*at)->position;
    }
    return party->count > 0;
}

static fxi_wide fxi_sand_party_distance(const fxi_placed *placed, const fxi_sand_party *party, float reach) {
    const fxi_wide3 p = fxi_load3(party->positions, party->count);
    return fxi_placed_distance(placed, &p, 0, party->count, reach);
}

/* Adds what a force does to some grains to their accelerations. */
static void fxi_sand_force(const fx_force *force, const fxi_sand_party *party, float time, float size,
                           fxi_wide3 *sum) {
    const fxi_placed placed = fxi_place(&force->region, time);
    const fxi_wide share =
        fxi_coverage(fxi_sand_party_distance(&placed, party, force->softness + size), size, force->softness);
    if (!fxi_any(fxi_positive(share))) return;
    fx_vec3 velocities[FXI_LANES], accelerations[FXI_LANES];
    for (int l = 0; l < FXI_LANES; l++) {
        velocities[l] = party->grains[l < party->count ? l : 0]->velocity;
        accelerations[l] = force->acceleration;
    }
    if (force->function)
        force->function(force->user, time, party->positions, velocities, (size_t)party->count, accelerations);
    for (int l = 0; l < party->count; l++) {
        if (!fxi_sane_vec3(&accelerations[l])) accelerations[l] = fx_v3(0, 0, 0);
    }
    *sum = fxi_w3_along(*sum, fxi_load3(accelerations, party->count), share);
}

/* ---- Waking ---- */

static void fxi_sand_wake_near(fxi_sand_grain *at, const fxi_sand_grain *end, const fxi_placed *placed,
                               fx_bounds box, float reach) {
    for (fxi_sand_party party; fxi_sand_next_party(&at, end, box, true, &party);) {
        const fxi_wide distance = fxi_sand_party_distance(placed, &party, 2 * reach);
        for (int l = 0; l < party.count; l++) {
            if (FXI_LANE(distance, l) < reach) fxi_sand_wake(party.grains[l]);
        }
    }
}

static void fxi_sand_wake_by_forces(void *user, size_t lot, int worker) {
    const fxi_sand_step *step = (const fxi_sand_step *)user;
    const fx_sand *sand = step->sand;
    fxi_sand_grain *store = fxi_sand_grains_in(&sand->store), *at = store + lot * FXI_SAND_LOT;
    const fxi_sand_grain *end = store + fxi_sand_lot_end(lot, sand->count);
    fx_bounds box = fx_bounds_empty();
    (void)worker;
    for (size_t f = 0; f < step->scene->force_count; f++)
        box = fx_bounds_join(box, fx_region_bounds(&step->scene->forces[f].region, 0, step->dt));
    for (fxi_sand_party party; fxi_sand_next_party(&at, end, box, true, &party);) {
        fxi_wide3 sum = fxi_splat3(fx_v3(0, 0, 0));
        for (size_t f = 0; f < step->scene->force_count; f++)
            fxi_sand_force(&step->scene->forces[f], &party, step->dt / 2, sand->desc.grain_size, &sum);
        for (int l = 0; l < party.count; l++) {
            if (fx_v3_length(fxi_lane3(&sum, l)) > fx_v3_length(sand->desc.gravity) / 4)
                fxi_sand_wake(party.grains[l]);
        }
    }
}

static fxi_sand_fixture fxi_sand_fixture_of(const fxi_sand_actor *actor) {
    const fx_region *region = actor->region;
    const fx_pose pose = fx_region_motion(region, 0).pose;
    const float numbers[] = {(float)region->shape.kind, region->thickness,         actor->collider->friction,
                             region->shape.half_size.x, region->shape.half_size.y, region->shape.half_size.z,
                             pose.position.x,           pose.position.y,           pose.position.z,
                             pose.rotation.x,           pose.rotation.y,           pose.rotation.z};
    fxi_sand_fixture fixture = {0, actor->sweep};
    fixture.hash = fxi_checksum(fxi_checksum(0, (const unsigned char *)numbers, sizeof numbers),
                                (const unsigned char *)&fixture.box, sizeof fixture.box);
    return fixture;
}

static int fxi_sand_compare_fixtures(const void *a, const void *b) {
    const uint64_t x = ((const fxi_sand_fixture *)a)->hash, y = ((const fxi_sand_fixture *)b)->hash;
    return (x > y) - (x < y);
}

static bool fxi_sand_has_fixture(const fxi_buffer *list, size_t count, const fxi_sand_fixture *fixture) {
    return count && bsearch(fixture, list->data, count, sizeof *fixture, fxi_sand_compare_fixtures);
}

/* A still collider that is new wakes the grains that it buries, and one that has gone wakes those round it. */
static fx_status fxi_sand_wake_by_fixtures(const fxi_sand_step *step, fx_error *error) {
    fx_sand *sand = step->sand;
    FXI_TRY(fxi_reserve(&sand->desc.host, &sand->new_fixtures, step->actor_count, sizeof(fxi_sand_fixture),
                        error));
    fxi_sand_fixture *now = (fxi_sand_fixture *)sand->new_fixtures.data;
    fxi_sand_grain *store = fxi_sand_grains_in(&sand->store);
    size_t count = 0;
    for (const fxi_sand_actor *actor = step->actors; actor < step->actors + step->actor_count; actor++) {
        if (actor->wakes) continue;
        now[count] = fxi_sand_fixture_of(actor);
        if (fxi_sand_has_fixture(&sand->fixtures, sand->fixture_count, &now[count++])) continue;
        fxi_sand_wake_near(store, store + sand->count, &actor->placed, actor->sweep,
                           0.9f * FXI_SAND_CLEARANCE * sand->desc.grain_size);
    }
    qsort(now, count, sizeof *now, fxi_sand_compare_fixtures);
    for (size_t f = 0; f < sand->fixture_count; f++) {
        const fxi_sand_fixture *old = (const fxi_sand_fixture *)sand->fixtures.data + f;
        if (fxi_sand_has_fixture(&sand->new_fixtures, count, old)) continue;
        for (size_t i = 0; i < sand->count; i++) {
            if (fxi_sand_within(old->box, store[i].position)) fxi_sand_wake(store + i);
        }
    }
    const fxi_buffer spare = sand->fixtures;
    sand->fixtures = sand->new_fixtures;
    sand->new_fixtures = spare;
    sand->fixture_count = count;
    return FX_OK;
}

/* Grains this near to what moves are woken, so that the first ones it pushes have room to give. */
static float fxi_sand_wake_reach(const fxi_sand_step *step, const fxi_sand_actor *actor) {
    return fx_minf(2 * step->sand->desc.grain_size + actor->speed * (step->end - step->start), actor->sight);
}

static void fxi_sand_wake_by_actors(void *user, size_t lot, int worker) {
    const fxi_sand_step *step = (const fxi_sand_step *)user;
    fxi_sand_grain *first = fxi_sand_work(step) + lot * FXI_SAND_LOT;
    const fxi_sand_grain *end = fxi_sand_work(step) + fxi_sand_lot_end(lot, step->count);
    fx_bounds box = fx_bounds_empty();
    (void)worker;
    for (const fxi_sand_grain *grain = first; grain < end; grain++) box = fx_bounds_add(box, grain->position);
    for (const fxi_sand_actor *actor = step->actors; actor < step->actors + step->actor_count; actor++) {
        if (actor->wakes && fxi_bounds_overlap(box, actor->box))
            fxi_sand_wake_near(first, end, &actor->placed, actor->box, fxi_sand_wake_reach(step, actor));
    }
}

/* ---- Taking tiles out of the store ---- */

FXI_INLINE float fxi_sand_tile_cell(const fx_sand *sand) {
    return FXI_SAND_TILE * sand->desc.grain_size;
}

FXI_INLINE fx_bounds fxi_sand_tile_box(const fx_sand *sand, size_t tile) {
    return fxi_cells_bounds(fxi_tile_cells(sand->bins.tiles.keys[tile]), fxi_sand_tile_cell(sand));
}

FXI_INLINE bool fxi_sand_is_stored(const fx_sand *sand, uint32_t tile) {
    return tile != FXI_NONE && !((const unsigned char *)sand->taken.data)[tile];
}

static fx_status fxi_sand_take(fxi_sand_step *step, uint32_t tile, fx_error *error) {
    fx_sand *sand = step->sand;
    if (!fxi_sand_is_stored(sand, tile)) return FX_OK;
    const fxi_bin bin = fxi_bin_of(&sand->bins, tile);
    FXI_TRY(
        fxi_reserve(&sand->desc.host, &sand->work, step->count + bin.count, sizeof(fxi_sand_grain), error));
    for (size_t i = 0; i < bin.count; i++)
        fxi_sand_work(step)[step->count++] = fxi_sand_grains_in(&sand->store)[bin.points[i]];
    ((unsigned char *)sand->taken.data)[tile] = 1;
    step->stored -= bin.count;
    return FX_OK;
}

static fx_status fxi_sand_take_near_actors(fxi_sand_step *step, fx_error *error) {
    const fx_sand *sand = step->sand;
    for (size_t n = 0; n < step->near_count; n++) {
        const uint32_t tile = ((const uint32_t *)sand->near_tiles.data)[n];
        const fx_bounds box = fxi_sand_tile_box(sand, tile);
        const fx_vec3 centre = fxi_bounds_middle(box);
        for (size_t a = 0; a < step->actor_count && fxi_sand_is_stored(sand, tile); a++) {
            const fxi_sand_actor *actor = &step->actors[a];
            if (!actor->wakes || !fxi_bounds_overlap(box, actor->box)) continue;
            const float reach = fx_v3_distance(centre, box.hi) + fxi_sand_wake_reach(step, actor);
            if (fxi_placed_distance_to(&actor->placed, centre, 2 * reach) < reach)
                FXI_TRY(fxi_sand_take(step, tile, error));
        }
    }
    return FX_OK;
}

/* Neighbours are sought where grains will be half-way through the pass. */
FXI_INLINE fx_vec3 fxi_sand_midway(const fxi_sand_step *step, const fxi_sand_grain *grain) {
    return fx_v3_madd(grain->position, grain->velocity, (step->end - step->start) / 2);
}

/* The tiles that may hold a grain's neighbours, until it next counts as having moved. */
static fx_cells fxi_sand_tiles_round(const fxi_sand_step *step, const fxi_sand_grain *grain) {
    const fx_vec3 p = fx_v3_scale(fxi_sand_midway(step, grain), 1 / fxi_sand_tile_cell(step->sand));
    const float reach = (FXI_SAND_SEARCH + 2 * FXI_SAND_STIR) / FXI_SAND_TILE;
    fx_cells tiles;
    for (int axis = 0; axis < 3; axis++) {
        tiles.lo[axis] = fxi_tile_of(fxi_floor_cell(fx_v3_at(p, axis) - reach), axis);
        tiles.hi[axis] = fxi_tile_of(fxi_floor_cell(fx_v3_at(p, axis) + reach), axis) + 1;
    }
    return tiles;
}

/* Marks, in `order`, each awake grain that has a stored tile near it. Few have. */
static void fxi_sand_look_round(void *user, size_t lot, int worker) {
    const fxi_sand_step *step = (const fxi_sand_step *)user;
    const fx_sand *sand = step->sand;
    fx_cells last = fxi_no_cells();
    (void)worker;
    for (size_t n = lot * FXI_SAND_LOT, end = fxi_sand_lot_end(lot, step->count); n < end; n++) {
        uint32_t *marked = (uint32_t *)sand->order.data + n;
        *marked = false;
        const fxi_sand_grain *grain = fxi_sand_work(step) + n;
        if (fxi_sand_sleeps(grain) || (grain->calm > 0 && step->report.passes > 0)) continue;
        if (!fxi_sand_within(step->store_box, fxi_sand_midway(step, grain))) continue;
        const fx_cells tiles = fxi_sand_tiles_round(step, grain);
        if (fxi_cells_equal(tiles, last)) continue;
        last = tiles;
        FXI_EACH_CELL(tiles)
            *marked |= fxi_sand_is_stored(sand, fxi_keyset_find(&sand->bins.tiles, fxi_key(i, j, k)));
    }
}

static fx_status fxi_sand_take_near_awake(fxi_sand_step *step, fx_error *error) {
    fx_sand *sand = step->sand;
    const size_t count = step->count;
    if (step->stored == 0) return FX_OK;
    FXI_TRY(fxi_reserve(&sand->desc.host, &sand->order, count, sizeof(uint32_t), error));
    fx_parallel_for(&sand->desc.host, fxi_sand_lots(count), fxi_sand_look_round, step);
    for (size_t n = 0; n < count; n++) {
        if (!((const uint32_t *)sand->order.data)[n]) continue;
        const fx_cells tiles = fxi_sand_tiles_round(step, fxi_sand_work(step) + n);
        FXI_EACH_CELL(tiles)
            FXI_TRY(fxi_sand_take(step, fxi_keyset_find(&sand->bins.tiles, fxi_key(i, j, k)), error));
    }
    return FX_OK;
}

/* The store has room, because it is given some before each birth. */
static void fxi_sand_put_back(const fxi_sand_step *step) {
    fx_sand *sand = step->sand;
    fxi_sand_grain *store = fxi_sand_grains_in(&sand->store);
    if (step->stored < sand->count) {
        uint32_t *leaves = (uint32_t *)sand->bins.homes.data;
        for (size_t tile = 0; tile < sand->bins.tiles.count; tile++) {
            const fxi_bin bin = fxi_bin_of(&sand->bins, tile);
            for (size_t i = 0; i < bin.count; i++)
                leaves[bin.points[i]] = ((const unsigned char *)sand->taken.data)[tile];
        }
        for (size_t i = 0, kept = 0; i < sand->count; i++) {
            if (!leaves[i] && kept != i) store[kept] = store[i];
            kept += !leaves[i];
        }
    }
    if (step->count) memcpy(store + step->stored, fxi_sand_work(step), step->count * sizeof *store);
    sand->count = step->stored + step->count;
    fxi_sand_show(sand);
}

/* ---- Sorting ---- */

/* The grains at work are sorted into rows of cells along x, each cell as wide as the search. The neighbours of a run of
   grains are then in nine runs, through which nine cursors move. */

enum { FXI_SAND_X, FXI_SAND_Y, FXI_SAND_Z, FXI_SAND_CELL, FXI_SAND_COLUMNS };

/* Midway positions in cells, and the x of the cell itself. Each column has room to read a vector past its end. */
FXI_INLINE float *fxi_sand_sorted_column(const fxi_sand_step *step, int column) {
    return (float *)step->sand->columns.data + (size_t)column * (step->count + FXI_LANES);
}

FXI_INLINE fx_vec3 fxi_sand_in_cells(const fxi_sand_step *step, const fxi_sand_grain *grain) {
    return fx_v3_scale(fxi_sand_midway(step, grain), 1 / (FXI_SAND_SEARCH * step->sand->desc.grain_size));
}

/* Keys count from a corner near the grains, so that few of their bits vary and the sort has little to do. */
static void fxi_sand_find_corner(void *user, size_t lot, int worker) {
    const fxi_sand_step *step = (const fxi_sand_step *)user;
    fx_vec3 lo = fx_v3(FX_FAR, FX_FAR, FX_FAR);
    (void)worker;
    for (size_t n = lot * FXI_SAND_LOT, end = fxi_sand_lot_end(lot, step->count); n < end; n++)
        lo = fx_v3_min(lo, fxi_sand_in_cells(step, fxi_sand_work(step) + n));
    ((fx_vec3 *)step->sand->lots.data)[lot] = lo;
}

static void fxi_sand_make_keys(void *user, size_t lot, int worker) {
    const fxi_sand_step *step = (const fxi_sand_step *)user;
    (void)worker;
    for (size_t n = lot * FXI_SAND_LOT, end = fxi_sand_lot_end(lot, step->count); n < end; n++) {
        const fx_vec3 p = fxi_sand_in_cells(step, fxi_sand_work(step) + n);
        int32_t cell[3];
        for (int axis = 0; axis < 3; axis++)
            cell[axis] =
                fxi_clampi(fxi_floor_cell(fx_v3_at(p, axis)) - step->corner[axis], 1, FXI_KEY_BIAS - 2);
        ((uint64_t *)step->sand->keys.data)[n] = fxi_key(cell[0], cell[1], cell[2]);
        ((uint32_t *)step->sand->order.data)[n] = (uint32_t)n;
    }
}

/* What a grain shows its neighbours in a substep. */
typedef struct fxi_sand_node {
    fx_vec3 position; /* m: where its velocity alone would take it */
    float radius;     /* m */
    fx_vec3 move;     /* m: its velocity times the substep */
    float share;      /* of an overlap that it can correct; 1 marks a sleeper, and leaves that to the other */
} fxi_sand_node;

FXI_INLINE fxi_sand_node *fxi_sand_nodes(const fxi_sand_step *step, int substep) {
    return (fxi_sand_node *)step->sand->nodes[substep & 1].data;
}

/* The low bits of a grain's id, by which its neighbours remember it. */
FXI_INLINE uint32_t fxi_sand_name(const fxi_sand_step *step, uint32_t grain) {
    return ((const uint32_t *)step->sand->names.data)[grain];
}

static void fxi_sand_move_lot(void *user, size_t lot, int worker) {
    const fxi_sand_step *step = (const fxi_sand_step *)user;
    const fx_sand *sand = step->sand;
    (void)worker;
    for (size_t n = lot * FXI_SAND_LOT, end = fxi_sand_lot_end(lot, step->count); n < end; n++) {
        const fxi_sand_grain grain = fxi_sand_work(step)[((const uint32_t *)sand->order.data)[n]];
        const fx_vec3 p = fxi_sand_in_cells(step, &grain), move = fx_v3_scale(grain.velocity, step->h);
        const fxi_sand_node node = {fx_v3_add(grain.position, move), grain.radius, move, 1};
        fxi_sand_grains_in(&sand->sorted)[n] = grain;
        ((uint32_t *)sand->names.data)[n] = (uint32_t)grain.id;
        fxi_sand_nodes(step, 0)[n] = fxi_sand_nodes(step, 1)[n] = node;
        for (int axis = 0; axis < 3; axis++) fxi_sand_sorted_column(step, axis)[n] = fx_v3_at(p, axis);
        fxi_sand_sorted_column(step, FXI_SAND_CELL)[n] =
            (float)fxi_key_at(((const uint64_t *)sand->keys.data)[n], 0);
    }
}

FXI_INLINE uint64_t fxi_sand_row_of(const fxi_sand_step *step, size_t grain) {
    return ((const uint64_t *)step->sand->keys.data)[grain] >> 21 << 21;
}

typedef struct fxi_sand_row {
    uint64_t key;
    uint32_t first; /* grain */
} fxi_sand_row;

/* Lists the grains that are awake, and the rows, with one more that lies past them all. */
static void fxi_sand_index(fxi_sand_step *step) {
    fxi_sand_row *rows = (fxi_sand_row *)step->sand->rows.data;
    uint32_t *awake = (uint32_t *)step->sand->awake.data;
    size_t row_count = 0, awake_count = 0;
    for (size_t n = 0; n < step->count; n++) {
        awake[awake_count] = (uint32_t)n;
        awake_count += !fxi_sand_sleeps(fxi_sand_work(step) + n);
        rows[row_count].key = fxi_sand_row_of(step, n);
        rows[row_count].first = (uint32_t)n;
        row_count += n == 0 || fxi_sand_row_of(step, n) != fxi_sand_row_of(step, n - 1);
    }
    rows[row_count].key = UINT64_MAX;
    rows[row_count].first = (uint32_t)step->count;
    step->row_count = row_count;
    step->awake_count = awake_count;
}

static fx_status fxi_sand_reserve_sorting(fx_sand *sand, size_t count, fx_error *error) {
    const fx_host *host = &sand->desc.host;
    FXI_TRY(fxi_reserve(host, &sand->lots, fxi_sand_lots(count), sizeof(fx_vec3), error));
    FXI_TRY(fxi_reserve(host, &sand->keys, 2 * count, sizeof(uint64_t), error));
    FXI_TRY(fxi_reserve(host, &sand->order, 2 * count, sizeof(uint32_t), error));
    FXI_TRY(fxi_reserve(host, &sand->sorted, count, sizeof(fxi_sand_grain), error));
    FXI_TRY(fxi_reserve(host, &sand->columns, count + FXI_LANES, FXI_SAND_COLUMNS * sizeof(float), error));
    FXI_TRY(fxi_reserve(host, &sand->nodes[0], count, sizeof(fxi_sand_node), error));
    FXI_TRY(fxi_reserve(host, &sand->nodes[1], count, sizeof(fxi_sand_node), error));
    FXI_TRY(fxi_reserve(host, &sand->rows, count + 1, sizeof(fxi_sand_row), error));
    FXI_TRY(fxi_reserve(host, &sand->names, count, sizeof(uint32_t), error));
    return fxi_reserve(host, &sand->awake, count, sizeof(uint32_t), error);
}

static fx_status fxi_sand_sort(fxi_sand_step *step, fx_error *error) {
    fx_sand *sand = step->sand;
    const size_t lots = fxi_sand_lots(step->count);
    FXI_TRY(fxi_sand_reserve_sorting(sand, step->count, error));
    fx_parallel_for(&sand->desc.host, lots, fxi_sand_find_corner, step);
    fx_vec3 lo = fx_v3(FX_FAR, FX_FAR, FX_FAR);
    for (size_t lot = 0; lot < lots; lot++) lo = fx_v3_min(lo, ((const fx_vec3 *)sand->lots.data)[lot]);
    for (int axis = 0; axis < 3; axis++) step->corner[axis] = fxi_floor_cell(fx_v3_at(lo, axis)) - 1;
    fx_parallel_for(&sand->desc.host, lots, fxi_sand_make_keys, step);
    fxi_sort((uint64_t *)sand->keys.data, (uint32_t *)sand->order.data, step->count);
    fx_parallel_for(&sand->desc.host, lots, fxi_sand_move_lot, step);
    for (int column = 0; column < FXI_SAND_COLUMNS; column++)
        fxi_fill(fxi_sand_sorted_column(step, column) + step->count, FXI_LANES, 0);
    const fxi_buffer unsorted = sand->work;
    sand->work = sand->sorted;
    sand->sorted = unsorted;
    fxi_sand_index(step);
    return FX_OK;
}

/* ---- Batches ---- */

/* One neighbour of each of a batch's grains. A lane that has run out names itself. */
typedef struct fxi_sand_slot {
    uint32_t others[FXI_LANES];
    fxi_wide slack; /* m; FX_FAR for a pair that has just been found */
    fxi_wide3 hold; /* m */
} fxi_sand_slot;

/* A collider near each, as a plane for the length of the pass. */
typedef struct fxi_sand_plane {
    fxi_wide3 normal, move; /* unit, or zero for none; m that the surface moves in a substep */
    fxi_wide gap, friction; /* m from the grain's surface */
} fxi_sand_plane;

/* Awake grains, one a lane. */
typedef struct fxi_sand_batch {
    fxi_wide3 position, move, fall; /* m; `fall` is the acceleration times the substep squared */
    fxi_wide radius, share;
    uint32_t selves[FXI_LANES];
    uint32_t touching[FXI_SAND_NEIGHBOURS]; /* a bit a lane; where none is set, the slot's values are stale */
    uint32_t beside_sleepers;               /* likewise */
    int count, slot_count, plane_count;
    uint32_t capped;
    float top_speed; /* m/s */
    fxi_sand_slot slots[FXI_SAND_NEIGHBOURS];
    fxi_sand_plane planes[FXI_SAND_PLANES];
} fxi_sand_batch;

FXI_INLINE fxi_sand_batch *fxi_sand_batch_at(const fxi_sand_step *step, size_t batch) {
    return (fxi_sand_batch *)step->sand->batches.data + batch;
}

FXI_INLINE size_t fxi_sand_batch_count(const fxi_sand_step *step) {
    return (step->awake_count + FXI_LANES - 1) / FXI_LANES;
}

FXI_KERNEL void fxi_sand_set_lane(fxi_wide3 *v, int lane, fx_vec3 value) {
    FXI_LANE(v->x, lane) = value.x;
    FXI_LANE(v->y, lane) = value.y;
    FXI_LANE(v->z, lane) = value.z;
}

/* ---- Neighbours ---- */

typedef struct fxi_sand_cursors {
    uint64_t row;
    const fxi_sand_row *slabs[3]; /* no further on than the first row that is wanted at each z */
    int count;
    uint32_t at[9], end[9];
} fxi_sand_cursors;

static fxi_sand_cursors fxi_sand_cursors_from(const fxi_sand_step *step, uint32_t grain) {
    const fxi_sand_row *rows = (const fxi_sand_row *)step->sand->rows.data;
    const uint64_t lowest = fxi_key_step(fxi_key_step(fxi_sand_row_of(step, grain), 1, -1), 2, -1);
    size_t first = 0, last = step->row_count;
    while (last - first > 1) {
        const size_t middle = first + (last - first) / 2;
        *(rows[middle].key <= lowest ? &first : &last) = middle;
    }
    fxi_sand_cursors cursors;
    FXI_CLEAR(cursors);
    cursors.slabs[0] = cursors.slabs[1] = cursors.slabs[2] = rows + first;
    return cursors;
}

static void fxi_sand_enter_row(uint64_t row, fxi_sand_cursors *cursors) {
    cursors->row = row;
    cursors->count = 0;
    for (int z = 0; z < 3; z++) {
        const uint64_t middle = fxi_key_step(row, 2, z - 1);
        while (cursors->slabs[z]->key < fxi_key_step(middle, 1, -1)) cursors->slabs[z]++;
        for (const fxi_sand_row *each = cursors->slabs[z]; each->key <= fxi_key_step(middle, 1, 1); each++) {
            cursors->at[cursors->count] = each->first;
            cursors->end[cursors->count++] = each[1].first;
        }
    }
}

enum { FXI_SAND_CROWD = 64 }; /* neighbours past which the search stops */

/* Lists `first` plus the number of each bit that is set, and counts them. It may write a whole vector. Which bits are
   set is a matter of chance, so it avoids branching on them. */
FXI_KERNEL int fxi_sand_list_bits(uint32_t bits, uint32_t first, uint32_t *list) {
#if defined(FXI_X86) && FXI_LANES == 16
    const fxi_ints numbers = fxi_int_add(fxi_truncate(fxi_ramp(0)), fxi_int_splat((int32_t)first));
    _mm512_storeu_si512(list, _mm512_maskz_compress_epi32((__mmask16)bits, (__m512i)numbers));
    return (int)fxi_bit_count(bits);
#else
    int count = 0;
    for (uint32_t l = 0; l < FXI_LANES; l++) {
        list[count] = first + l;
        count += (int)(bits >> l & 1);
    }
    return count;
#endif
}

/* Lists those within a cell's width of a grain, and counts them. `found` has room for a vector more than a crowd. */
static int fxi_sand_search(const fxi_sand_step *step, uint32_t self, fxi_sand_cursors *cursors,
                           uint32_t *found) {
    const float *x = fxi_sand_sorted_column(step, FXI_SAND_X), *y = fxi_sand_sorted_column(step, FXI_SAND_Y),
                *z = fxi_sand_sorted_column(step, FXI_SAND_Z),
                *cells = fxi_sand_sorted_column(step, FXI_SAND_CELL);
    const fx_vec3 p = fx_v3(x[self], y[self], z[self]);
    const float cell = cells[self];
    int count = 0;
    if (fxi_sand_row_of(step, self) != cursors->row) fxi_sand_enter_row(fxi_sand_row_of(step, self), cursors);
    for (int n = 0; n < cursors->count; n++) {
        const uint32_t end = cursors->end[n];
        for (uint32_t at = cursors->at[n]; at < end && count < FXI_SAND_CROWD; at += FXI_LANES) {
            const uint32_t valid = end - at < FXI_LANES ? (1u << (end - at)) - 1 : FXI_ALL_LANES;
            const fxi_wide3 gap =
                fxi_w3_minus(fxi_w3(fxi_load(x + at), fxi_load(y + at), fxi_load(z + at)), p);
            uint32_t nearby = fxi_mask_bits(fxi_less(fxi_dot(gap, gap), fxi_splat(1))) & valid;
            cursors->at[n] +=
                fxi_bit_count(fxi_mask_bits(fxi_less(fxi_load(cells + at), fxi_splat(cell - 1))) & valid);
            if (self - at < FXI_LANES) nearby &= ~(1u << (self - at));
            count += fxi_sand_list_bits(nearby, at, found + count);
            if (cells[at + FXI_LANES - 1] > cell + 1) break;
        }
    }
    return count;
}

/* Drops the farthest of too many, so that a crowd spreads evenly. */
static int fxi_sand_thin(const fxi_sand_step *step, uint32_t self, uint32_t *found, int count) {
    const fxi_sand_grain *work = fxi_sand_work(step);
    float distances[FXI_SAND_CROWD + FXI_LANES];
    for (int n = 0; n < count; n++)
        distances[n] = fx_v3_distance(work[found[n]].position, work[self].position);
    for (; count > FXI_SAND_NEIGHBOURS; count--) {
        int farthest = 0;
        for (int n = 1; n < count; n++) farthest = distances[n] > distances[farthest] ? n : farthest;
        found[farthest] = found[count - 1];
        distances[farthest] = distances[count - 1];
    }
    return count;
}

static void fxi_sand_list_neighbours(const fxi_sand_step *step, fxi_sand_batch *batch,
                                     fxi_sand_cursors *cursors) {
    batch->slot_count = 0;
    batch->share = fxi_zero();
    for (int l = 0; l < batch->count; l++) {
        uint32_t found[FXI_SAND_CROWD + FXI_LANES];
        const uint32_t self = batch->selves[l];
        int count = fxi_sand_search(step, self, cursors, found);
        if (count > FXI_SAND_NEIGHBOURS) count = fxi_sand_thin(step, self, found, count);
        for (; batch->slot_count < count; batch->slot_count++)
            memcpy(batch->slots[batch->slot_count].others, batch->selves, sizeof batch->selves);
        for (int n = 0; n < count; n++) batch->slots[n].others[l] = found[n];
        /* The more neighbours push at once, the less each may. */
        FXI_LANE(batch->share, l) = fxi_sand_nodes(step, 0)[self].share =
            FXI_SAND_SHARE * 12 / (float)fxi_maxi(count, 12);
    }
}

/* The grips that a batch's grains had at the end of the last pass, across the lanes. */
typedef struct fxi_sand_memory {
    int count;
    fxi_ints partners[FXI_SAND_GRIPS];
    fxi_wide slacks[FXI_SAND_GRIPS];
    fxi_wide3 holds[FXI_SAND_GRIPS];
} fxi_sand_memory;

static void fxi_sand_recall(const fxi_sand_step *step, const fxi_sand_batch *batch, fxi_sand_memory *memory) {
    fxi_ints own = fxi_int_zero();
    for (int l = 0; l < batch->count; l++) FXI_LANE(own, l) = (int32_t)fxi_sand_name(step, batch->selves[l]);
    memory->count = 0;
    for (int l = 0; l < batch->count; l++) {
        const uint32_t place = fxi_sand_work(step)[batch->selves[l]].grips;
        if (place == FXI_NONE) continue;
        const fxi_sand_grips *grips = (const fxi_sand_grips *)step->sand->grips.data + place;
        for (; memory->count < (int)grips->count; memory->count++) {
            memory->partners[memory->count] = own;
            memory->slacks[memory->count] = fxi_zero();
            memory->holds[memory->count] = fxi_splat3(fx_v3(0, 0, 0));
        }
        for (uint32_t g = 0; g < grips->count; g++) {
            FXI_LANE(memory->partners[g], l) = (int32_t)grips->items[g].partner;
            FXI_LANE(memory->slacks[g], l) = grips->items[g].slack;
            fxi_sand_set_lane(&memory->holds[g], l, grips->items[g].hold);
        }
    }
}

static void fxi_sand_renew_grips(const fxi_sand_step *step, fxi_sand_batch *batch) {
    fxi_sand_memory memory;
    fxi_sand_recall(step, batch, &memory);
    for (int s = 0; s < batch->slot_count; s++) {
        fxi_sand_slot *slot = &batch->slots[s];
        int32_t ids[FXI_LANES];
        for (int l = 0; l < FXI_LANES; l++) ids[l] = (int32_t)fxi_sand_name(step, slot->others[l]);
        fxi_ints partners;
        memcpy(&partners, ids, sizeof partners);
        fxi_wide slack = fxi_splat(FX_FAR);
        fxi_wide3 hold = fxi_splat3(fx_v3(0, 0, 0));
        for (int g = 0; g < memory.count; g++) {
            const fxi_ints same = fxi_int_equal(partners, memory.partners[g]);
            slack = fxi_select(same, memory.slacks[g], slack);
            hold = fxi_rb_select3(same, memory.holds[g], hold);
        }
        slot->slack = slack;
        slot->hold = hold;
        batch->touching[s] = FXI_ALL_LANES;
    }
}

/* ---- Colliders ---- */

static fx_vec3 fxi_sand_way_out(const fxi_placed *placed, fx_vec3 p, float distance, float size) {
    const fx_shape *shape = &placed->region->shape;
    if (shape->kind != FX_SHAPE_MESH) return fxi_debris_normal(placed, p, size / 8);
    const fx_vec3 local = fx_pose_undo(placed->motion.pose, p);
    const fx_hit hit = fx_bvh_nearest(shape->mesh, placed->motion.time, local, FX_FAR);
    const float side = distance + placed->region->thickness < 0 ? -1.0f : 1.0f;
    const fx_vec3 way = hit.distance > size / 100
                            ? fx_v3_scale(fx_v3_sub(local, hit.position), side / hit.distance)
                            : hit.normal;
    return fx_quat_rotate(placed->motion.pose.rotation, way);
}

/* A field's distances and, from the same eight cells, its slopes. Lanes outside `box` are far. */
static fxi_wide fxi_sand_probe(const fxi_placed *placed, fx_bounds box, const fxi_sand_batch *batch,
                               fxi_wide3 *slopes) {
    const fx_grid *field = placed->region->shape.field;
    const fx_cells limits = fxi_sampling_limits(field, 0);
    const fxi_wide3 offset = fxi_w3_minus(batch->position, placed->motion.pose.position);
    fxi_wide t[3], v[8];
    fxi_ints cells[3];
    for (int axis = 0; axis < 3; axis++) {
        const fxi_wide local = fxi_dot(offset, fxi_splat3(placed->axes[axis])),
                       index =
                           fxi_clamp(fxi_offset(fxi_scale(local, 1 / field->desc.domain.cell_size), -0.5f),
                                     (float)limits.lo[axis], (float)limits.hi[axis]);
        cells[axis] = fxi_floor(index);
        t[axis] = fxi_sub(index, fxi_to_floats(cells[axis]));
    }
    float corners[FXI_LANES][8];
    const float *lanes[FXI_LANES];
    for (int l = 0; l < FXI_LANES; l++) {
        const int32_t first[3] = {FXI_LANE(cells[0], l), FXI_LANE(cells[1], l), FXI_LANE(cells[2], l)};
        lanes[l] = corners[l];
        if (fxi_sand_within(box, fxi_lane3(&batch->position, l))) {
            fxi_grid_corners(field, 0, 1, first, corners[l]);
        } else {
            for (int c = 0; c < 8; c++) corners[l][c] = FXI_HUGE;
        }
    }
    for (int c = 0; c < 8; c++) v[c] = fxi_gather(lanes, c);
    /* Each round halves the corners along one axis; the slopes along those before it are halved with them. */
    fxi_wide slope[3][4];
    for (int axis = 0, count = 4; axis < 3; axis++, count /= 2) {
        for (ptrdiff_t c = 0; c < count; c++) {
            for (int done = 0; done < axis; done++)
                slope[done][c] = fxi_lerp(slope[done][2 * c], slope[done][2 * c + 1], t[axis]);
            slope[axis][c] = fxi_sub(v[2 * c + 1], v[2 * c]);
            v[c] = fxi_madd(v[2 * c], slope[axis][c], t[axis]);
        }
    }
    *slopes = fxi_splat3(fx_v3(0, 0, 0));
    for (int axis = 0; axis < 3; axis++)
        *slopes = fxi_w3_along(*slopes, fxi_splat3(placed->axes[axis]), slope[axis][0]);
    return fxi_offset(v[0], -placed->region->thickness);
}

/* The plane that a lane should keep a collider in: a free one, or else its farthest; or NULL. */
static fxi_sand_plane *fxi_sand_plane_for(fxi_sand_batch *batch, int lane, int *used, float gap) {
    if (*used < FXI_SAND_PLANES) {
        if (*used == batch->plane_count) FXI_CLEAR(batch->planes[*used]);
        batch->plane_count = fxi_maxi(batch->plane_count, *used + 1);
        return &batch->planes[(*used)++];
    }
    fxi_sand_plane *farthest = batch->planes;
    for (int p = 1; p < FXI_SAND_PLANES; p++) {
        if (FXI_LANE(batch->planes[p].gap, lane) > FXI_LANE(farthest->gap, lane))
            farthest = &batch->planes[p];
    }
    return gap < FXI_LANE(farthest->gap, lane) ? farthest : NULL;
}

static void fxi_sand_meet(const fxi_sand_step *step, const fxi_sand_actor *actor, fxi_sand_batch *batch,
                          int *used) {
    const fx_sand_desc *desc = &step->sand->desc;
    const float size = desc->grain_size, duration = step->end - step->start,
                friction = sqrtf(desc->friction * actor->collider->friction);
    /* A mesh may be thin, so it allows for a grain being knocked to the top speed. */
    const fxi_wide travel = actor->region->shape.kind == FX_SHAPE_MESH
                                ? fxi_splat(step->top_speed * duration)
                                : fxi_scale(fxi_w3_length(batch->move), (float)step->substeps);
    const fxi_wide reach =
        fxi_min(fxi_offset(travel, size + actor->speed * duration), fxi_splat(actor->sight));
    const bool is_field = actor->region->shape.kind == FX_SHAPE_FIELD;
    fxi_wide3 slopes = batch->move;
    const fxi_wide distances = is_field ? fxi_sand_probe(&actor->placed, actor->box, batch, &slopes)
                                        : fxi_placed_distance(&actor->placed, &batch->position, 0,
                                                              batch->count, 1.5f * fxi_lane_max(reach));
    uint32_t nearby = fxi_mask_bits(fxi_less(distances, reach)) & ((1u << batch->count) - 1);
    for (; nearby; nearby &= nearby - 1) {
        const int l = fxi_lowest_bit(nearby);
        const float gap = FXI_LANE(distances, l) - FXI_LANE(batch->radius, l);
        fxi_sand_plane *plane = fxi_sand_plane_for(batch, l, &used[l], gap);
        if (!plane) continue;
        const fx_vec3 p = fxi_lane3(&batch->position, l),
                      normal = is_field ? fx_v3_unit(fxi_lane3(&slopes, l))
                                        : fxi_sand_way_out(&actor->placed, p, FXI_LANE(distances, l), size),
                      surface = fx_v3_madd(p, normal, -fx_maxf(FXI_LANE(distances, l), 0));
        fxi_sand_set_lane(&plane->normal, l, normal);
        fxi_sand_set_lane(&plane->move, l,
                          fx_v3_scale(fxi_placed_velocity(&actor->placed, surface), step->h));
        FXI_LANE(plane->gap, l) = fx_v3_dot(normal, normal) > 0 ? gap : size;
        FXI_LANE(plane->friction, l) = friction;
    }
}

/* Still colliders come last, so that a grain caught under a wheel goes into that and not through the ground. */
static void fxi_sand_find_planes(const fxi_sand_step *step, const fxi_sand_party *party,
                                 fxi_sand_batch *batch) {
    int used[FXI_LANES] = {0};
    fx_bounds box = fx_bounds_empty();
    for (int l = 0; l < party->count; l++) box = fx_bounds_add(box, party->positions[l]);
    batch->plane_count = 0;
    for (int still = 0; still < 2; still++) {
        for (const fxi_sand_actor *actor = step->actors; actor < step->actors + step->actor_count; actor++) {
            if (actor->collider && actor->wakes != (still == 1) && fxi_bounds_overlap(box, actor->box))
                fxi_sand_meet(step, actor, batch, used);
        }
    }
}

static void fxi_sand_load_batch(const fxi_sand_step *step, size_t first, fxi_sand_party *party,
                                fxi_sand_batch *batch) {
    const fx_sand_desc *desc = &step->sand->desc;
    const size_t left = step->awake_count - first;
    party->count = batch->count = fxi_lanes_left(left);
    for (int l = 0; l < FXI_LANES; l++) {
        batch->selves[l] =
            ((const uint32_t *)step->sand->awake.data)[first + (size_t)(l < batch->count ? l : 0)];
        const fxi_sand_grain *grain = party->grains[l] = fxi_sand_work(step) + batch->selves[l];
        party->positions[l] = grain->position;
        fxi_sand_set_lane(&batch->position, l, grain->position);
        fxi_sand_set_lane(&batch->move, l, fx_v3_scale(grain->velocity, step->h));
        FXI_LANE(batch->radius, l) = grain->radius;
    }
    fxi_wide3 acceleration = fxi_splat3(desc->gravity);
    for (size_t f = 0; f < step->scene->force_count; f++)
        fxi_sand_force(&step->scene->forces[f], party, (step->start + step->end) / 2, desc->grain_size,
                       &acceleration);
    batch->fall = fxi_w3_scale(acceleration, fxi_splat(step->h * step->h));
    batch->capped = batch->beside_sleepers = 0;
}

static void fxi_sand_prepare_lot(void *user, size_t lot, int worker) {
    const fxi_sand_step *step = (const fxi_sand_step *)user;
    fxi_sand_cursors cursors =
        fxi_sand_cursors_from(step, ((const uint32_t *)step->sand->awake.data)[lot * FXI_SAND_LOT]);
    (void)worker;
    for (size_t n = lot * FXI_SAND_LOT, end = fxi_sand_lot_end(lot, step->awake_count); n < end;
         n += FXI_LANES) {
        fxi_sand_batch *batch = fxi_sand_batch_at(step, n / FXI_LANES);
        fxi_sand_party party;
        fxi_sand_load_batch(step, n, &party, batch);
        fxi_sand_list_neighbours(step, batch, &cursors);
        fxi_sand_renew_grips(step, batch);
        fxi_sand_find_planes(step, &party, batch);
    }
}

/* ---- A substep ---- */

/* Half of a node in each lane. `first` is that half of the first node. */
FXI_KERNEL fxi_rb_quad fxi_sand_gather(const float *first, const uint32_t *indices) {
    fxi_rb_index index;
    memcpy(index.of, indices, sizeof index.of);
    return fxi_rb_gather(first, 8 * sizeof *first, &index);
}

/* What is left of a vector once its part along a unit normal is taken out. */
FXI_KERNEL fxi_wide3 fxi_sand_tangent(fxi_wide3 v, fxi_wide3 normal) {
    return fxi_w3_along(v, normal, fxi_sub(fxi_zero(), fxi_dot(v, normal)));
}

/* The factor, up to 1, that brings a vector within a length. */
FXI_KERNEL fxi_wide fxi_sand_limit(fxi_wide3 v, fxi_wide most) {
    return fxi_min(fxi_div(most, fxi_max(fxi_w3_length(v), fxi_splat(1e-20f))), fxi_splat(1));
}

/* What a substep's contacts share. Lengths are in metres. */
typedef struct fxi_sand_rules {
    const float *nodes;
    float friction;
    float nudge;     /* parts grains that are in one place */
    float tolerance; /* of overlap in a new pair that is not slack */
    float parting;   /* by which slack shrinks */
} fxi_sand_rules;

/* The correction from one slot's neighbours. Both grains of a pair work out the same, with opposite signs. */
FXI_KERNEL fxi_wide3 fxi_sand_contact(const fxi_sand_rules *rules, fxi_sand_batch *batch, int s,
                                      fxi_wide3 ahead) {
    fxi_sand_slot *slot = &batch->slots[s];
    const fxi_wide3 none = fxi_splat3(fx_v3(0, 0, 0));
    fxi_ints selves, others;
    memcpy(&selves, batch->selves, sizeof selves);
    memcpy(&others, slot->others, sizeof others);
    const fxi_wide side = fxi_clamp(fxi_to_floats(fxi_int_add(selves, fxi_int_scale(others, ~0u))), -1, 1);
    const fxi_rb_quad place = fxi_sand_gather(rules->nodes, slot->others);
    fxi_wide3 gap = fxi_w3_sub(ahead, place.v);
    gap.x = fxi_madd(gap.x, side, fxi_splat(rules->nudge));
    const fxi_wide squared = fxi_dot(gap, gap), span = fxi_add(batch->radius, place.w);
    const fxi_ints touches = fxi_and(fxi_less(squared, fxi_mul(span, span)), fxi_positive(squared));
    const bool is_stale = !batch->touching[s];
    batch->touching[s] = fxi_mask_bits(touches);
    if (!batch->touching[s]) return none;

    const fxi_rb_quad motion = fxi_sand_gather(rules->nodes + 4, slot->others);
    const fxi_wide distance = fxi_sqrt(fxi_max(squared, fxi_splat(1e-30f))),
                   overlap = fxi_sub(span, distance), share = fxi_min(batch->share, motion.w);
    const fxi_wide3 normal = fxi_w3_scale(gap, fxi_div(fxi_splat(1), distance)),
                    relative = fxi_w3_sub(batch->move, motion.v);
    const fxi_wide opening = fxi_dot(relative, normal), old = is_stale ? fxi_zero() : slot->slack;
    const fxi_wide most =
        fxi_select(fxi_less(fxi_splat(FXI_HUGE), old),
                   fxi_offset(fxi_add(overlap, fxi_min(opening, fxi_zero())), -rules->tolerance),
                   fxi_min(fxi_offset(old, -rules->parting), overlap));
    slot->slack = fxi_max(most, fxi_zero());
    const fxi_wide push = fxi_where(touches, fxi_mul(share, fxi_sub(overlap, slot->slack)));

    /* The hold follows the slip so far. Looking one more slip ahead, as the normal does, damps it. */
    const fxi_wide3 slip = fxi_w3_scale(fxi_w3_along(relative, normal, fxi_sub(fxi_zero(), opening)),
                                        fxi_scale(share, -0.3f)),
                    hold = fxi_w3_add(fxi_sand_tangent(is_stale ? none : slot->hold, normal), slip),
                    wanted = fxi_w3_add(hold, slip);
    const fxi_wide kept = fxi_sand_limit(wanted, fxi_scale(push, rules->friction));
    slot->hold = fxi_w3_scale(hold, kept);
    return fxi_w3_along(fxi_w3_scale(normal, push), wanted, kept);
}

/* Colliders do not give, so one projection is exact. What starts inside comes out by `parting` a substep. */
FXI_KERNEL fxi_wide3 fxi_sand_project(const fxi_sand_plane *plane, fxi_wide3 move, float parting) {
    const fxi_wide3 relative = fxi_w3_sub(move, plane->move),
                    slip = fxi_sand_tangent(relative, plane->normal);
    const fxi_wide closing = fxi_sub(fxi_zero(), fxi_dot(relative, plane->normal));
    const fxi_wide push = fxi_max(fxi_sub(closing, fxi_max(plane->gap, fxi_splat(-parting))), fxi_zero());
    const fxi_wide held = fxi_sand_limit(slip, fxi_mul(push, plane->friction));
    return fxi_w3_along(fxi_w3_along(move, plane->normal, push), slip, fxi_sub(fxi_zero(), held));
}

static void fxi_sand_publish(const fxi_sand_batch *batch, fxi_sand_node *nodes) {
    const fxi_wide3 ahead = fxi_w3_add(batch->position, batch->move);
    for (int l = 0; l < batch->count; l++) {
        const fxi_sand_node node = {fxi_lane3(&ahead, l), FXI_LANE(batch->radius, l),
                                    fxi_lane3(&batch->move, l), FXI_LANE(batch->share, l)};
        nodes[batch->selves[l]] = node;
    }
}

/* A position-based velocity is the move over the substep. Keeping the move itself spares it the rounding of
   positions. */
static void fxi_sand_advance(const fxi_sand_step *step, const fxi_sand_rules *rules, fxi_sand_batch *batch) {
    const fx_sand_desc *desc = &step->sand->desc;
    const fxi_wide3 ahead = fxi_w3_add(batch->position, batch->move);
    fxi_wide3 correction = fxi_splat3(fx_v3(0, 0, 0));
    /* The gaps that unused slots leave hide the next batch from the processor. There is a spare one after the last. */
    fxi_prefetch_all(batch + 1, offsetof(fxi_sand_batch, slots));
    for (int s = 0; s < batch->slot_count; s++) {
        fxi_prefetch_all(&batch[1].slots[s], sizeof(fxi_sand_slot));
        correction = fxi_w3_add(correction, fxi_sand_contact(rules, batch, s, ahead));
    }
    const fxi_wide kept = fxi_select(fxi_positive(fxi_dot(correction, correction)), fxi_splat(1),
                                     fxi_splat(1 / (1 + desc->drag * step->h)));
    fxi_wide3 move = fxi_w3_along(fxi_w3_add(correction, batch->fall), batch->move, kept);
    for (int p = 0; p < batch->plane_count; p++)
        move = fxi_sand_project(&batch->planes[p], move, rules->parting);
    const fxi_wide allowed = fxi_sand_limit(move, fxi_splat(desc->max_speed * step->h));
    batch->capped +=
        fxi_bit_count(fxi_mask_bits(fxi_less(allowed, fxi_splat(1))) & ((1u << batch->count) - 1));
    batch->move = fxi_w3_scale(move, allowed);
    batch->position = fxi_w3_add(batch->position, batch->move);
    for (fxi_sand_plane *plane = batch->planes; plane < batch->planes + batch->plane_count; plane++)
        plane->gap = fxi_add(plane->gap, fxi_dot(fxi_w3_sub(batch->move, plane->move), plane->normal));
}

/* ---- Ending a pass ---- */

static void fxi_sand_keep_grips(const fxi_sand_step *step, const fxi_sand_batch *batch,
                                fxi_sand_grips *grips) {
    for (int l = 0; l < batch->count; l++) grips[l].count = 0;
    for (int s = 0; s < batch->slot_count; s++) {
        const fxi_sand_slot *slot = &batch->slots[s];
        for (uint32_t lanes = batch->touching[s] & ((1u << batch->count) - 1); lanes; lanes &= lanes - 1) {
            const int l = fxi_lowest_bit(lanes);
            const fxi_sand_grip grip = {fxi_sand_name(step, slot->others[l]), FXI_LANE(slot->slack, l),
                                        fxi_lane3(&slot->hold, l)};
            if (grips[l].count < FXI_SAND_GRIPS) grips[l].items[grips[l].count++] = grip;
        }
    }
}

static bool fxi_sand_is_beside_sleeper(const fxi_sand_step *step, const fxi_sand_batch *batch, int lane) {
    const fxi_sand_node *nodes = fxi_sand_nodes(step, step->substep);
    float most = 0;
    for (int s = 0; s < batch->slot_count; s++)
        most = fx_maxf(most, nodes[batch->slots[s].others[lane]].share);
    return most == 1;
}

static void fxi_sand_store_batch(const fxi_sand_step *step, size_t first, fxi_sand_batch *batch) {
    const fx_sand_desc *desc = &step->sand->desc;
    const float stir = FXI_SAND_STIR * desc->grain_size;
    fxi_sand_keep_grips(step, batch, (fxi_sand_grips *)step->sand->grips.data + first);
    float top = 0;
    for (int l = 0; l < batch->count; l++) {
        fxi_sand_grain *grain = fxi_sand_work(step) + batch->selves[l];
        grain->position = fxi_lane3(&batch->position, l);
        grain->velocity = fx_v3_scale(fxi_lane3(&batch->move, l), 1 / step->h);
        grain->grips = (uint32_t)first + (uint32_t)l;
        grain->calm += step->end - step->start;
        const fx_vec3 away = fx_v3_sub(grain->position, grain->home);
        if (fx_v3_dot(away, away) > stir * stir) {
            grain->home = grain->position;
            grain->calm = 0;
            if (step->awake_count < step->count && fxi_sand_is_beside_sleeper(step, batch, l))
                batch->beside_sleepers |= 1u << l;
        } else if (desc->sleep_time > 0 && grain->calm >= desc->sleep_time) {
            grain->home = grain->position;
            grain->calm = FXI_SAND_ASLEEP;
            grain->velocity = fx_v3(0, 0, 0);
            grain->grips = FXI_NONE;
        }
        top = fx_maxf(top, fx_v3_dot(grain->velocity, grain->velocity));
    }
    batch->top_speed = sqrtf(top);
}

static void fxi_sand_sweep_lot(void *user, size_t lot, int worker) {
    const fxi_sand_step *step = (const fxi_sand_step *)user;
    const fx_sand_desc *desc = &step->sand->desc;
    /* Overlaps part at a speed that would lift a grain by a tenth of its size on Earth. */
    const fxi_sand_rules rules = {&fxi_sand_nodes(step, step->substep)->position.x, desc->friction,
                                  1e-5f * desc->grain_size, 0.02f * desc->grain_size,
                                  sqrtf(2 * desc->grain_size) * step->h};
    (void)worker;
    for (size_t n = lot * FXI_SAND_LOT, end = fxi_sand_lot_end(lot, step->awake_count); n < end;
         n += FXI_LANES) {
        fxi_sand_batch *batch = fxi_sand_batch_at(step, n / FXI_LANES);
        fxi_sand_advance(step, &rules, batch);
        if (step->substep + 1 < step->substeps) {
            fxi_sand_publish(batch, fxi_sand_nodes(step, step->substep + 1));
        } else {
            fxi_sand_store_batch(step, n, batch);
        }
    }
}

/* Grains that have moved wake their neighbours. */
static void fxi_sand_sum_batches(fxi_sand_step *step) {
    for (size_t b = 0; b < fxi_sand_batch_count(step); b++) {
        const fxi_sand_batch *batch = fxi_sand_batch_at(step, b);
        step->top_speed = fx_maxf(step->top_speed, batch->top_speed);
        step->report.capped += batch->capped;
        for (uint32_t lanes = batch->beside_sleepers; lanes; lanes &= lanes - 1) {
            for (int s = 0; s < batch->slot_count; s++)
                fxi_sand_wake(fxi_sand_work(step) + batch->slots[s].others[fxi_lowest_bit(lanes)]);
        }
    }
}

/* Marks its victims by a radius of 0. */
static void fxi_sand_drain(const fxi_sand_step *step, const fxi_sand_actor *actor) {
    const fx_sand *sand = step->sand;
    const fx_emitter *drain = actor->drain;
    const float size = sand->desc.grain_size,
                duration = fx_minf(step->end, drain->end) - fx_maxf(step->start, drain->start);
    const double moment = sand->clock + (double)step->end;
    const uint32_t seed =
        sand->desc.seed + (uint32_t)fxi_checksum((uint64_t)(actor - step->actors),
                                                 (const unsigned char *)&moment, sizeof moment);
    const fxi_placed placed = fxi_place(actor->region, step->end);
    fxi_sand_grain *at = fxi_sand_work(step);
    for (fxi_sand_party party; duration > 0 && fxi_sand_next_party(&at, fxi_sand_work(step) + step->count,
                                                                   actor->box, false, &party);) {
        const fxi_wide share = fxi_coverage(fxi_sand_party_distance(&placed, &party, drain->softness + size),
                                            size, drain->softness);
        for (int l = 0; l < party.count; l++) {
            if (fx_random(seed, party.grains[l]->id) >= expf(-drain->drain * duration * FXI_LANE(share, l)))
                party.grains[l]->radius = 0;
        }
    }
}

static void fxi_sand_remove(fxi_sand_step *step) {
    const fx_bounds space = fxi_sand_space(&step->sand->desc), bounds = step->sand->desc.bounds;
    const fx_bounds box = fx_bounds_of(fx_v3_max(space.lo, bounds.lo), fx_v3_min(space.hi, bounds.hi));
    for (size_t a = 0; a < step->actor_count; a++) {
        if (step->actors[a].drain) fxi_sand_drain(step, &step->actors[a]);
    }
    fxi_sand_grain *work = fxi_sand_work(step);
    size_t kept = 0;
    for (size_t n = 0; n < step->count; n++) {
        if (work[n].radius == 0) {
            step->report.drained++;
        } else if (!fxi_sand_sleeps(work + n) && !fxi_sand_within(box, work[n].position)) {
            step->report.escaped++;
        } else if (kept++ != n) {
            work[kept - 1] = work[n];
        }
    }
    step->count = kept;
}

static fxi_debris_litter fxi_sand_litter(const fxi_sand_step *step, size_t emitter) {
    return fxi_debris_litter_of(&step->scene->emitters[emitter], step->sand->clock, step->start, step->end);
}

static fx_status fxi_sand_reserve_births(fxi_sand_step *step, fx_error *error) {
    double count = (double)step->count;
    for (size_t e = 0; e < step->scene->emitter_count; e++) count += fxi_sand_litter(step, e).count;
    FXI_TRY(fxi_sand_make_room(step->sand, (double)step->stored + count, error));
    return fxi_reserve(&step->sand->desc.host, &step->sand->work, (size_t)count, sizeof(fxi_sand_grain),
                       error);
}

static void fxi_sand_give_birth(fxi_sand_step *step) {
    fx_sand *sand = step->sand;
    for (size_t e = 0; e < step->scene->emitter_count; e++) {
        const fxi_debris_litter litter = fxi_sand_litter(step, e);
        for (size_t i = 0; i < (size_t)litter.count; i++) {
            const fxi_debris_birth birth = fxi_debris_birth_of(
                &litter, fxi_mix_bits(sand->desc.seed) + sand->next_id, sand->desc.scatter);
            const fx_vec3 flown = fx_v3_madd(birth.position, birth.velocity, step->end - birth.time),
                          p = fxi_debris_clear(step->scene, step->end, flown, sand->desc.grain_size / 2);
            const fxi_sand_grain grain = fxi_sand_new_grain(sand, p, birth.velocity, false);
            step->report.born++;
            if (fxi_sand_within(fxi_sand_space(&sand->desc), p)) {
                fxi_sand_work(step)[step->count++] = grain;
                step->top_speed = fx_maxf(step->top_speed, fx_v3_length(grain.velocity));
            } else {
                step->report.escaped++;
            }
        }
    }
}

/* ---- Stepping ---- */

#define FXI_SAND_PASS 8.0f /* substeps at most; half as many when speed limits them */

static void fxi_sand_cast_actor(fxi_sand_step *step, const fx_collider *collider, const fx_emitter *drain) {
    fxi_sand_actor *actor = &step->actors[step->actor_count++];
    const fx_region *region = collider ? &collider->region : &drain->region;
    const fxi_sweep sweep = fxi_region_sweep(region, 0, step->dt);
    const bool is_field = region->shape.kind == FX_SHAPE_FIELD;
    actor->collider = collider;
    actor->drain = drain;
    actor->region = region;
    actor->wakes = sweep.moves || drain;
    actor->speed = sweep.speed;
    actor->sight = is_field ? 0.95f * (region->shape.field->desc.background[0] - region->thickness) : FX_FAR;
    actor->sweep = fx_bounds_grow(sweep.box, (actor->wakes ? 6.0f : 2.0f) * step->sand->desc.grain_size);
    actor->placed = fxi_place(region, 0);
}

static fx_status fxi_sand_cast_actors(fxi_sand_step *step, fx_error *error) {
    const fx_scene *scene = step->scene;
    fx_sand *sand = step->sand;
    FXI_TRY(fxi_reserve(&sand->desc.host, &sand->actors, scene->collider_count + scene->emitter_count,
                        sizeof(fxi_sand_actor), error));
    step->actors = (fxi_sand_actor *)sand->actors.data;
    for (size_t c = 0; c < scene->collider_count; c++) fxi_sand_cast_actor(step, &scene->colliders[c], NULL);
    for (size_t e = 0; e < scene->emitter_count; e++) {
        const fx_emitter *emitter = &scene->emitters[e];
        if (emitter->drain > 0 && emitter->start < step->dt && emitter->end > 0)
            fxi_sand_cast_actor(step, NULL, emitter);
    }
    return FX_OK;
}

/* Bins the store, takes out each tile that has a grain awake, and lists those that an actor may reach. */
static fx_status fxi_sand_open_store(fxi_sand_step *step, fx_error *error) {
    fx_sand *sand = step->sand;
    const fx_host *host = &sand->desc.host;
    const fx_column positions = fxi_sand_column(sand, 0);
    FXI_TRY(fxi_bins_fill(host, &sand->bins, &positions, sand->count, fxi_sand_tile_cell(sand), error));
    const size_t tiles = sand->bins.tiles.count;
    FXI_TRY(fxi_reserve(host, &sand->taken, tiles, 1, error));
    FXI_TRY(fxi_reserve(host, &sand->near_tiles, tiles, sizeof(uint32_t), error));
    memset(sand->taken.data, 0, tiles);
    step->store_box = fx_bounds_empty();
    for (uint32_t tile = 0; tile < tiles; tile++) {
        const fxi_bin bin = fxi_bin_of(&sand->bins, tile);
        bool awake = false, nearby = false;
        for (size_t i = 0; i < bin.count; i++) {
            const fxi_sand_grain *grain = fxi_sand_grains_in(&sand->store) + bin.points[i];
            if (fxi_sand_sleeps(grain)) continue;
            awake = true;
            step->top_speed = fx_maxf(step->top_speed, fx_v3_length(grain->velocity));
        }
        if (awake) FXI_TRY(fxi_sand_take(step, tile, error));
        if (awake) continue;
        const fx_bounds box = fxi_sand_tile_box(sand, tile);
        step->store_box = fx_bounds_join(step->store_box, fx_bounds_grow(box, 2 * sand->desc.grain_size));
        for (size_t a = 0; a < step->actor_count && !nearby; a++)
            nearby = step->actors[a].wakes && fxi_bounds_overlap(step->actors[a].sweep, box);
        if (nearby) ((uint32_t *)sand->near_tiles.data)[step->near_count++] = tile;
    }
    return FX_OK;
}

/* Cuts what is left of the step into equal passes, and takes the first. */
static void fxi_sand_plan_pass(fxi_sand_step *step) {
    const fx_sand_desc *desc = &step->sand->desc;
    float speed = fx_maxf(step->top_speed, 1e-6f);
    for (size_t a = 0; a < step->actor_count; a++) speed = fx_maxf(speed, step->actors[a].speed);
    /* A load of n grains overlaps a contact by n g h^2 / share. Weightless sand is kept as firm as on the Moon. */
    const float gravity = fx_maxf(fx_v3_length(desc->gravity), 1.6f), left = step->dt - step->end,
                firm = sqrtf(0.05f * FXI_SAND_SHARE * desc->grain_size / (gravity * desc->firmness)),
                swift = desc->cfl * desc->grain_size / fx_minf(speed, desc->max_speed),
                wanted = ceilf(left / fx_minf(firm, swift)),
                substeps = fx_clampf(wanted, 1, (float)(desc->max_substeps - step->report.substeps));
    step->report.substeps_capped = step->report.substeps_capped || substeps < wanted;
    step->h = left / substeps;
    const float longest = fx_clampf(floorf(0.5f * FXI_SAND_PASS * swift / step->h), 1, FXI_SAND_PASS),
                passes = ceilf(substeps / longest);
    step->substeps = (int)ceilf(substeps / passes);
    step->start = step->end;
    step->end = passes > 1 ? step->start + step->h * (float)step->substeps : step->dt;
    const float travel = fx_minf(speed, desc->max_speed) * (step->end - step->start);
    for (fxi_sand_actor *actor = step->actors; actor < step->actors + step->actor_count; actor++) {
        const fx_bounds box =
            actor->wakes ? fx_region_bounds(actor->region, step->start, step->end) : actor->sweep;
        actor->placed = fxi_place(actor->region, step->start);
        actor->box = fx_bounds_grow(box, 2 * desc->grain_size + travel);
    }
}

/* All that can fail comes before any grain moves. */
static fx_status fxi_sand_pass(fxi_sand_step *step, fx_error *error) {
    fx_sand *sand = step->sand;
    const fx_host *host = &sand->desc.host;
    FXI_TRY(fxi_sand_take_near_actors(step, error));
    fx_parallel_for(host, fxi_sand_lots(step->count), fxi_sand_wake_by_actors, step);
    FXI_TRY(fxi_sand_take_near_awake(step, error));
    step->awake_count = 0;
    if (step->count) FXI_TRY(fxi_sand_sort(step, error));
    FXI_TRY(fxi_reserve(host, &sand->batches, fxi_sand_batch_count(step) + 1, sizeof(fxi_sand_batch), error));
    FXI_TRY(fxi_reserve(host, &sand->grips, step->awake_count, sizeof(fxi_sand_grips), error));
    FXI_TRY(fxi_sand_reserve_births(step, error));

    fx_parallel_for(host, fxi_sand_lots(step->awake_count), fxi_sand_prepare_lot, step);
    for (step->substep = 0; step->substep < step->substeps; step->substep++)
        fx_parallel_for(host, fxi_sand_lots(step->awake_count), fxi_sand_sweep_lot, step);
    step->top_speed = 0;
    fxi_sand_sum_batches(step);
    fxi_sand_remove(step);
    fxi_sand_give_birth(step);
    step->report.passes++;
    step->report.substeps += step->substeps;
    step->report.work += (double)step->awake_count * step->substeps;
    return FX_OK;
}

static fx_status fxi_sand_run(fxi_sand_step *step, fx_error *error) {
    const fx_host *host = &step->sand->desc.host;
    FXI_TRY(fxi_sand_cast_actors(step, error));
    FXI_TRY(fxi_sand_wake_by_fixtures(step, error));
    if (step->scene->force_count)
        fx_parallel_for(host, fxi_sand_lots(step->sand->count), fxi_sand_wake_by_forces, step);
    FXI_TRY(fxi_sand_open_store(step, error));
    while (step->report.advanced < step->dt) {
        FXI_TRY(fxi_report_progress(host, step->report.advanced / step->dt, error));
        fxi_sand_plan_pass(step);
        FXI_TRY(fxi_sand_pass(step, error));
        step->report.advanced = step->end;
    }
    return FX_OK;
}

static void fxi_sand_finish_report(fxi_sand_step *step) {
    step->report.grains = step->stored + step->count;
    step->report.max_speed = step->top_speed;
    for (size_t n = 0; n < step->count; n++) step->report.awake += !fxi_sand_sleeps(fxi_sand_work(step) + n);
}

FX_LINKAGE fx_status fx_sand_step(fx_sand *sand, const fx_scene *scene, float dt, fx_sand_report *report,
                                  fx_error *error) {
    const fx_scene empty = fx_scene_defaults();
    FXI_NEED(sand);
    FXI_TRY(fxi_need_step(scene, dt, error));
    fxi_sand_step step;
    FXI_CLEAR(step);
    step.sand = sand;
    step.scene = scene ? scene : &empty;
    step.dt = dt;
    step.stored = sand->count;
    FXI_TRY(fxi_debris_need_emitters(step.scene, dt, (double)(FX_GRAIN_LIMIT - sand->count), error));
    const fx_status status = dt > 0 ? fxi_sand_run(&step, error) : fxi_sand_open_store(&step, error);
    sand->clock += (double)step.report.advanced;
    fxi_sand_finish_report(&step);
    fxi_sand_put_back(&step);
    if (report) *report = step.report;
    return status;
}

/* ---- Saving ---- */

static void fxi_sand_archive_desc(fxi_archive *archive, fx_sand_desc *desc) {
    fxi_archive_section(archive, "DESC");
    FXI_ARCHIVE_64(archive, desc->origin);
    FXI_ARCHIVE_32(archive, desc->grain_size);
    FXI_ARCHIVE_32(archive, desc->variation);
    FXI_ARCHIVE_32(archive, desc->friction);
    FXI_ARCHIVE_32(archive, desc->gravity);
    FXI_ARCHIVE_32(archive, desc->drag);
    FXI_ARCHIVE_32(archive, desc->scatter);
    FXI_ARCHIVE_32(archive, desc->bounds);
    FXI_ARCHIVE_32(archive, desc->firmness);
    FXI_ARCHIVE_32(archive, desc->cfl);
    FXI_ARCHIVE_SMALL(archive, int, desc->max_substeps, 1000000);
    FXI_ARCHIVE_32(archive, desc->max_speed);
    FXI_ARCHIVE_32(archive, desc->sleep_time);
    FXI_ARCHIVE_32(archive, desc->seed);
    FXI_ARCHIVE_64(archive, desc->first_id);
}

/* An awake grain's velocity and grips follow it. The store grows as they are read, since a damaged count may be
   huge. */
static fx_status fxi_sand_archive_grain(fxi_archive *archive, fx_sand *sand, size_t index) {
    if (archive->loading) FXI_TRY(fxi_sand_settle_site(sand, fx_v3(0, 0, 0), false, archive->error));
    fxi_sand_grain *grain = fxi_sand_grains_in(&sand->store) + index;
    FXI_ARCHIVE_64(archive, grain->id);
    FXI_ARCHIVE_32(archive, grain->position);
    FXI_ARCHIVE_32(archive, grain->radius);
    FXI_ARCHIVE_32(archive, grain->calm);
    if (archive->loading) grain->home = grain->position;
    if (fxi_sand_sleeps(grain)) return archive->status;
    FXI_ARCHIVE_32(archive, grain->velocity);
    FXI_ARCHIVE_32(archive, grain->home);
    fxi_sand_grips grips;
    FXI_CLEAR(grips);
    if (grain->grips != FXI_NONE) grips = ((const fxi_sand_grips *)sand->grips.data)[grain->grips];
    FXI_ARCHIVE_SMALL(archive, uint32_t, grips.count, FXI_SAND_GRIPS);
    fxi_archive_numbers(archive, grips.items, grips.count * sizeof *grips.items, 4);
    if (!archive->loading) return archive->status;
    FXI_TRY(
        fxi_reserve(&sand->desc.host, &sand->grips, sand->loaded_grips + 1, sizeof grips, archive->error));
    grain->grips = (uint32_t)sand->loaded_grips++;
    ((fxi_sand_grips *)sand->grips.data)[grain->grips] = grips;
    return archive->status;
}

static bool fxi_sand_is_sound(const fx_sand *sand, const fxi_sand_grain *grain) {
    if (!fxi_rb_all_finite(grain, offsetof(fxi_sand_grain, grips)) || !fxi_sane_vec3(&grain->velocity))
        return false;
    const fxi_sand_grips *grips = (const fxi_sand_grips *)sand->grips.data;
    for (uint32_t n = 0; grain->grips != FXI_NONE && n < grips[grain->grips].count; n++) {
        const fxi_sand_grip *grip = &grips[grain->grips].items[n];
        if (!fxi_finite(&grip->slack) || !fxi_sane_vec3(&grip->hold)) return false;
    }
    return fxi_sane_vec3(&grain->position) && grain->radius >= sand->desc.grain_size / 8 &&
           grain->radius <= sand->desc.grain_size / 2;
}

static fx_status fxi_sand_archive_state(fxi_archive *archive, fx_sand *sand) {
    fxi_archive_section(archive, "GRNS");
    const size_t count = fxi_archive_count(archive, sand->count, FX_GRAIN_LIMIT);
    for (size_t i = 0; i < count; i++) {
        FXI_TRY(fxi_sand_archive_grain(archive, sand, i));
        if (archive->loading && !fxi_sand_is_sound(sand, fxi_sand_grains_in(&sand->store) + i))
            fxi_archive_damaged(archive, "a value is out of range");
    }
    fxi_archive_section(archive, "PAST");
    fxi_archive_clock(archive, &sand->clock);
    FXI_ARCHIVE_64(archive, sand->next_id);
    const size_t fixtures = fxi_archive_count(archive, sand->fixture_count, FXI_ITEM_LIMIT);
    for (size_t f = 0; f < fixtures && archive->status == FX_OK; f++) {
        FXI_TRY(
            fxi_reserve(&sand->desc.host, &sand->fixtures, f + 1, sizeof(fxi_sand_fixture), archive->error));
        fxi_sand_fixture *fixture = (fxi_sand_fixture *)sand->fixtures.data + f;
        FXI_ARCHIVE_64(archive, fixture->hash);
        FXI_ARCHIVE_32(archive, fixture->box);
    }
    if (!archive->loading) return archive->status;
    sand->fixture_count = fixtures;
    fxi_sand_show(sand);
    return archive->status;
}

FX_LINKAGE fx_status fx_sand_save(const fx_sand *sand, const fx_stream *stream, fx_error *error) {
    FXI_NEED(sand);
    fxi_archive archive;
    fx_sand_desc desc = sand->desc;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "SAND", &desc.host, error));
    fxi_sand_archive_desc(&archive, &desc);
    return fxi_archive_close(&archive, fxi_sand_archive_state(&archive, (fx_sand *)sand));
}

FX_LINKAGE fx_status fx_sand_load(const fx_stream *stream, const fx_host *host, fx_sand **sand,
                                  fx_error *error) {
    FXI_NEED(sand);
    *sand = NULL;
    fxi_archive archive;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "SAND", host, error));
    fx_sand_desc desc = fx_sand_defaults();
    fx_sand *loaded = NULL;
    desc.host = archive.host;
    fxi_sand_archive_desc(&archive, &desc);
    fx_status status = archive.status == FX_OK ? fx_sand_create(&desc, &loaded, error) : archive.status;
    if (status == FX_OK) status = fxi_sand_archive_state(&archive, loaded);
    status = fxi_archive_close(&archive, status);
    if (status == FX_OK) *sand = loaded;
    if (status != FX_OK) fx_sand_destroy(loaded);
    return status;
}

/* ==== 13 Derez timing ================================================================================= */

/* ---- Columns ---- */

/* Dicing gives those before FXI_DEREZ_RELEASE. */
enum {
    FXI_DEREZ_POSITION,
    FXI_DEREZ_HALF_SIZE,
    FXI_DEREZ_VOLUME,
    FXI_DEREZ_RELEASE,
    FXI_DEREZ_CUT,
    FXI_DEREZ_DELAY,
    FXI_DEREZ_DETACH,
    FXI_DEREZ_MASS,
    FXI_DEREZ_FRICTION,
    FXI_DEREZ_RESTITUTION,
    FXI_DEREZ_KICK,
    FXI_DEREZ_PUSH,
    FXI_DEREZ_CHUNK,
    FXI_DEREZ_SUPPORT,
    FXI_DEREZ_COLUMNS
};

static const struct {
    const char *name;
    int components; /* floats; 0 for one integer */
    float lo, hi;
} fxi_derez_columns[FXI_DEREZ_COLUMNS] = {{"position", 3, -FXI_RB_LARGEST, FXI_RB_LARGEST},
                                          {"half_size", 3, 1e-5f, 1e4f},
                                          {"volume", 1, 0, FXI_HUGE},
                                          {"release", 1, -FX_FAR, FX_FAR},
                                          {"cut", 1, -FX_FAR, FX_FAR},
                                          {"delay", 1, 0, FX_FAR},
                                          {"detach", 1, -FX_FAR, FX_FAR},
                                          {"mass", 1, 1 / FXI_HUGE, FXI_HUGE},
                                          {"friction", 1, 0, 1e3f},
                                          {"restitution", 1, 0, 1},
                                          {"kick", 3, -1e6f, 1e6f},
                                          {"push", 3, -1e6f, 1e6f},
                                          {"chunk", 0, 0, 0},
                                          {"support", 0, 0, 0}};

/* Control points, checked. */
typedef struct fxi_derez_table {
    const fx_column *of[FXI_DEREZ_COLUMNS];
    uint32_t count;
    float edge; /* m, of a whole cube */
} fxi_derez_table;

FXI_INLINE float *fxi_derez_float(const fxi_derez_table *table, int column, size_t cube) {
    return (float *)fx_column_at(table->of[column], cube, 0);
}

FXI_INLINE int32_t *fxi_derez_int(const fx_column *column, size_t cube) {
    return (int32_t *)fx_column_at(column, cube, 0);
}

FXI_INLINE fx_vec3 fxi_derez_position(const fxi_derez_table *table, size_t cube) {
    return fxi_column_vec3(table->of[FXI_DEREZ_POSITION], cube);
}

/* Takes the first `columns` of them. */
static fx_status fxi_derez_open(const fx_points *points, int columns, fxi_derez_table *table,
                                fx_error *error) {
    FXI_NEED(points);
    FXI_TRY(fxi_need_count("the number of cubes", (double)points->count, 1, FXI_RB_LIMIT, error));
    FXI_CLEAR(*table);
    table->count = (uint32_t)points->count;
    for (int c = 0; c < columns; c++) {
        const int floats = fxi_derez_columns[c].components;
        FXI_TRY(fxi_find_column(points, fxi_derez_columns[c].name, floats ? FX_FLOAT32 : FX_INT32,
                                floats ? floats : 1, &table->of[c], error));
        if (floats)
            FXI_TRY(fxi_need_values("cubes", table->of[c], points->count, fxi_derez_columns[c].lo,
                                    fxi_derez_columns[c].hi, error));
    }
    for (uint32_t i = 0; i < table->count; i++) {
        const fx_vec3 half = fxi_column_vec3(table->of[FXI_DEREZ_HALF_SIZE], i);
        table->edge = fx_maxf(table->edge, 2 * fx_maxf(half.x, fx_maxf(half.y, half.z)));
    }
    return FX_OK;
}

static fx_status fxi_derez_open_cubes(const fx_cubes *cubes, int columns, fxi_derez_table *table,
                                      fx_error *error) {
    FXI_NEED(cubes);
    FXI_TRY(fxi_derez_open(cubes->points, columns, table, error));
    FXI_NEED_COUNT(cubes, bond_count, 0, 1e9);
    if (cubes->bond_count) FXI_NEED(cubes->bonds);
    for (size_t n = 0; n < 2 * cubes->bond_count; n++)
        FXI_TRY(fxi_blame_item(fxi_need_count("a cube's index", cubes->bonds[n], 0, table->count - 1, error),
                               "bonds", n / 2, error));
    return FX_OK;
}

/* s: when it is first by itself. */
static float fxi_derez_cut(const fxi_derez_table *table, size_t cube) {
    const float release = *fxi_derez_float(table, FXI_DEREZ_RELEASE, cube);
    return *fxi_derez_int(table->of[FXI_DEREZ_CHUNK], cube) > 0
               ? fx_maxf(release, *fxi_derez_float(table, FXI_DEREZ_CUT, cube))
               : release;
}

static void fxi_derez_hasten(const fxi_derez_table *table, size_t cube, float time) {
    float *release = fxi_derez_float(table, FXI_DEREZ_RELEASE, cube);
    if (time < *release) *fxi_derez_float(table, FXI_DEREZ_CUT, cube) = *release = time;
}

/* ---- Matter ---- */

FX_LINKAGE fx_derez_matter fx_derez_matter_defaults(void) {
    fx_derez_matter matter;
    FXI_CLEAR(matter);
    matter.cookie = FXI_COOKIE(matter);
    matter.density = 2500;
    matter.friction = 0.4f;
    matter.delay = 0.25f;
    matter.delay_spread = 0.8f;
    return matter;
}

static fx_status fxi_derez_need_matter(const fx_derez_matter *matter, fx_error *error) {
    FXI_NEED_DEFAULTS(matter, fx_derez_matter_defaults);
    FXI_NEED_RANGE(matter, density, 1e-3f, 1e6f);
    FXI_NEED_RANGE(matter, friction, 0, 1e3f);
    FXI_NEED_RANGE(matter, restitution, 0, 1);
    FXI_NEED_RANGE(matter, burst, -1e3f, 1e3f);
    FXI_NEED_RANGE(matter, scatter, 0, 1e3f);
    FXI_NEED_RANGE(matter, delay, 0, 1e6f);
    FXI_NEED_RANGE(matter, delay_spread, 0, 1);
    return FX_OK;
}

static fx_status fxi_derez_add_columns(fx_points *points, fxi_derez_table *table, fx_error *error) {
    for (int c = FXI_DEREZ_RELEASE; c < FXI_DEREZ_COLUMNS; c++) {
        const int floats = fxi_derez_columns[c].components;
        FXI_TRY(fxi_points_require(points, fxi_derez_columns[c].name, floats ? FX_FLOAT32 : FX_INT32,
                                   floats ? floats : 1, error));
    }
    for (int c = 0; c < FXI_DEREZ_COLUMNS; c++)
        table->of[c] = fx_points_find(points, fxi_derez_columns[c].name);
    return FX_OK;
}

/* m^3. A solver cannot stack heavy things on very light ones. */
static float fxi_derez_bulk(const fxi_derez_table *table, size_t cube) {
    return fx_maxf(*fxi_derez_float(table, FXI_DEREZ_VOLUME, cube),
                   0.2f * table->edge * table->edge * table->edge);
}

static void fxi_derez_reset(const fx_derez_matter *matter, const fxi_derez_table *table, uint32_t cube) {
    *fxi_derez_float(table, FXI_DEREZ_RELEASE, cube) = *fxi_derez_float(table, FXI_DEREZ_CUT, cube) = FX_FAR;
    *fxi_derez_float(table, FXI_DEREZ_DETACH, cube) = FX_FAR;
    const float luck = fx_random(matter->seed, (uint64_t)table->count << 32 | cube);
    *fxi_derez_float(table, FXI_DEREZ_DELAY, cube) =
        matter->delay * (1 + matter->delay_spread * (2 * luck - 1));
    *fxi_derez_float(table, FXI_DEREZ_MASS, cube) =
        fx_clampf(matter->density * fxi_derez_bulk(table, cube), 1 / FXI_HUGE, FXI_HUGE);
    *fxi_derez_float(table, FXI_DEREZ_FRICTION, cube) = matter->friction;
    *fxi_derez_float(table, FXI_DEREZ_RESTITUTION, cube) = matter->restitution;
    *fxi_derez_int(table->of[FXI_DEREZ_CHUNK], cube) = *fxi_derez_int(table->of[FXI_DEREZ_SUPPORT], cube) = 0;
    fxi_column_set_vec3(table->of[FXI_DEREZ_KICK], cube, fx_v3(0, 0, 0));
    fxi_column_set_vec3(table->of[FXI_DEREZ_PUSH], cube, fx_v3(0, 0, 0));
}

/* Outward is away from a cube's neighbours, which cancel inside the body. */
static void fxi_derez_aim_kicks(const fx_derez_matter *matter, const fx_cubes *cubes,
                                const fxi_derez_table *table) {
    const fx_column *kicks = table->of[FXI_DEREZ_KICK];
    for (size_t n = 0; n < 2 * cubes->bond_count; n++) {
        const uint32_t cube = cubes->bonds[n];
        const fx_vec3 away = fx_v3_unit(
            fx_v3_sub(fxi_derez_position(table, cube), fxi_derez_position(table, cubes->bonds[n ^ 1])));
        fxi_column_set_vec3(kicks, cube, fx_v3_add(fxi_column_vec3(kicks, cube), away));
    }
    for (uint64_t cube = 0; cube < table->count; cube++) {
        const fx_vec3 outward = fxi_column_vec3(kicks, (size_t)cube);
        const float y = 2 * fx_random(matter->seed + 1, cube) - 1,
                    angle = 2 * (float)FX_PI * fx_random(matter->seed + 2, cube);
        const fx_vec3 anywhere = fx_v3(sqrtf(1 - y * y) * cosf(angle), y, sqrtf(1 - y * y) * sinf(angle));
        fxi_column_set_vec3(kicks, (size_t)cube,
                            fx_v3_madd(fx_v3_scale(anywhere, matter->scatter), outward,
                                       matter->burst / fx_maxf(fx_v3_length(outward), 1)));
    }
}

FX_LINKAGE fx_status fx_derez_prepare(const fx_derez_matter *matter, const fx_cubes *cubes, fx_error *error) {
    fxi_derez_table table;
    FXI_TRY(fxi_derez_need_matter(matter, error));
    FXI_TRY(fxi_derez_open_cubes(cubes, FXI_DEREZ_RELEASE, &table, error));
    FXI_TRY(fxi_derez_add_columns(cubes->points, &table, error));
    float lowest = FX_FAR;
    for (uint32_t cube = 0; cube < table.count; cube++)
        lowest = fx_minf(lowest, fxi_derez_position(&table, cube).y);
    for (uint32_t cube = 0; cube < table.count; cube++) {
        fxi_derez_reset(matter, &table, cube);
        *fxi_derez_int(table.of[FXI_DEREZ_SUPPORT], cube) =
            fxi_derez_position(&table, cube).y < lowest + 2.5f * table.edge;
    }
    fxi_derez_aim_kicks(matter, cubes, &table);
    return FX_OK;
}

/* Children must be in the order of their parents. */
static fx_status fxi_derez_find_parents(const fx_points *children, uint32_t parent_count,
                                        const fx_column **parents, fx_error *error) {
    FXI_TRY(fxi_find_column(children, "parent", FX_INT32, 1, parents, error));
    for (size_t cube = 0; cube < children->count; cube++) {
        const double least = cube ? *fxi_derez_int(*parents, cube - 1) : 0;
        FXI_TRY(fxi_blame_item(
            fxi_need_count("parent", *fxi_derez_int(*parents, cube), least, parent_count - 1, error), "cubes",
            cube, error));
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_derez_inherit(const fx_derez_matter *matter, const fx_points *parents,
                                      fx_points *children, fx_error *error) {
    fxi_derez_table above, table;
    const fx_column *indices;
    FXI_TRY(fxi_derez_need_matter(matter, error));
    FXI_TRY(fxi_derez_open(parents, FXI_DEREZ_COLUMNS, &above, error));
    FXI_TRY(fxi_derez_open(children, FXI_DEREZ_RELEASE, &table, error));
    if (parents == children) return FXI_FAIL(error, FX_INVALID, "parents and children are the same points");
    FXI_TRY(fxi_derez_find_parents(children, above.count, &indices, error));
    FXI_TRY(fxi_derez_add_columns(children, &table, error));
    indices = fx_points_find(children, "parent");
    for (uint32_t cube = 0; cube < table.count; cube++) {
        const size_t parent = (size_t)*fxi_derez_int(indices, cube);
        fx_derez_matter own = *matter;
        own.density = *fxi_derez_float(&above, FXI_DEREZ_MASS, parent) / fxi_derez_bulk(&above, parent);
        own.friction = *fxi_derez_float(&above, FXI_DEREZ_FRICTION, parent);
        own.restitution = *fxi_derez_float(&above, FXI_DEREZ_RESTITUTION, parent);
        fxi_derez_reset(&own, &table, cube);
        fxi_derez_hasten(&table, cube,
                         fxi_derez_cut(&above, parent) + *fxi_derez_float(&above, FXI_DEREZ_DELAY, parent));
    }
    return FX_OK;
}

/* ---- Walking the bonds ---- */

/* Each cube's neighbours, and the shortest ways from some cubes to the rest. */
typedef struct fxi_derez_graph {
    const fxi_derez_table *table;
    uint32_t *firsts, *neighbours;
    float *costs;              /* of going a metre through each cube; 0 bars it */
    float *distances;          /* FX_FAR until it is reached */
    uint32_t *sources;         /* the label of the cube that its way starts from */
    uint32_t *queue, *waiting; /* a ring of cubes to go on from, and whether each is in it */
    size_t head, tail;
} fxi_derez_graph;

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FXI_DEREZ_EACH_NEIGHBOUR(graph, cube, at)                                                            \
    for (const uint32_t *at = (graph)->neighbours + (graph)->firsts[cube];                                   \
         at < (graph)->neighbours + (graph)->firsts[(cube) + 1]; at++)
/* NOLINTEND(bugprone-macro-parentheses) */

static void fxi_derez_forget_ways(fxi_derez_graph *graph) {
    fxi_fill(graph->distances, graph->table->count, FX_FAR);
    memset(graph->sources, 0, graph->table->count * sizeof *graph->sources);
}

/* Release `firsts` to free it all. */
static fx_status fxi_derez_make_graph(const fx_cubes *cubes, const fxi_derez_table *table,
                                      fxi_derez_graph *graph, fx_error *error) {
    const size_t count = table->count;
    FXI_CLEAR(*graph);
    graph->table = table;
    FXI_NEW(&cubes->points->host, graph->firsts, uint32_t, 6 * count + 2 + 2 * cubes->bond_count);
    graph->sources = graph->firsts + count + 2;
    graph->queue = graph->sources + count;
    graph->waiting = graph->queue + count;
    graph->costs = (float *)(void *)(graph->waiting + count);
    graph->distances = graph->costs + count;
    graph->neighbours = graph->waiting + 3 * count;
    /* Counted two places on and filled one place on, which leaves each start in its own place. */
    for (size_t n = 0; n < 2 * cubes->bond_count; n++) graph->firsts[cubes->bonds[n] + 2]++;
    for (size_t cube = 2; cube <= count; cube++) graph->firsts[cube] += graph->firsts[cube - 1];
    for (size_t n = 0; n < 2 * cubes->bond_count; n++)
        graph->neighbours[graph->firsts[cubes->bonds[n] + 1]++] = cubes->bonds[n ^ 1];
    fxi_fill(graph->costs, count, 1);
    fxi_derez_forget_ways(graph);
    return FX_OK;
}

static void fxi_derez_arrive(fxi_derez_graph *graph, uint32_t cube, float distance, uint32_t source) {
    if (!(distance < graph->distances[cube]) || graph->costs[cube] == 0) return;
    graph->distances[cube] = distance;
    graph->sources[cube] = source;
    if (!graph->waiting[cube]) graph->queue[graph->tail++ % graph->table->count] = cube;
    graph->waiting[cube] = 1;
}

static void fxi_derez_stride(fxi_derez_graph *graph, uint32_t from, uint32_t to) {
    const float length =
        fx_v3_distance(fxi_derez_position(graph->table, from), fxi_derez_position(graph->table, to));
    fxi_derez_arrive(graph, to, graph->distances[from] + length * (graph->costs[from] + graph->costs[to]) / 2,
                     graph->sources[from]);
}

/* Bellman and Ford's method, which on a lattice visits each cube only a few times. Cutting corners, across two bonds,
   makes a front round where it would be a diamond. */
static void fxi_derez_walk(fxi_derez_graph *graph, bool cuts_corners) {
    while (graph->head < graph->tail) {
        const uint32_t cube = graph->queue[graph->head++ % graph->table->count];
        graph->waiting[cube] = 0;
        FXI_DEREZ_EACH_NEIGHBOUR(graph, cube, next) {
            fxi_derez_stride(graph, cube, *next);
            if (!cuts_corners) continue;
            FXI_DEREZ_EACH_NEIGHBOUR(graph, *next, beyond) fxi_derez_stride(graph, cube, *beyond);
        }
    }
}

/* Among the cubes that have been reached, or among all if `graph` is NULL. */
static uint32_t fxi_derez_nearest(const fx_column *positions, uint32_t count, const fxi_derez_graph *graph,
                                  fx_vec3 p, float *distance) {
    uint32_t best = 0;
    *distance = FX_FAR;
    for (uint32_t cube = 0; cube < count; cube++) {
        const float own = graph && graph->distances[cube] == FX_FAR
                              ? FX_FAR
                              : fx_v3_distance(fxi_column_vec3(positions, cube), p);
        if (own < *distance) best = cube, *distance = own;
    }
    return best;
}

/* Near is within a tenth of the body's size, or three cubes. */
static fx_status fxi_derez_need_near(const char *what, const fxi_derez_table *table,
                                     const fx_column *positions, const fx_vec3 *p, uint32_t *cube,
                                     fx_error *error) {
    FXI_TRY(fxi_need_vec3(what, p, error));
    fx_bounds box = fx_bounds_empty();
    for (uint32_t i = 0; i < table->count; i++) box = fx_bounds_add(box, fxi_column_vec3(positions, i));
    float distance;
    *cube = fxi_derez_nearest(positions, table->count, NULL, *p, &distance);
    if (distance <= fx_maxf(3 * table->edge, fx_v3_distance(box.lo, box.hi) / 10)) return FX_OK;
    return FXI_FAIL(error, FX_INVALID,
                    "%s (%g, %g, %g) is %.3g m off the body, which lies between (%.3g, %.3g, %.3g) and "
                    "(%.3g, %.3g, %.3g)",
                    what, (double)p->x, (double)p->y, (double)p->z, (double)distance, (double)box.lo.x,
                    (double)box.lo.y, (double)box.lo.z, (double)box.hi.x, (double)box.hi.y, (double)box.hi.z);
}

/* ---- Fronts and bounds ---- */

FX_LINKAGE fx_derez_front fx_derez_front_defaults(void) {
    fx_derez_front front;
    FXI_CLEAR(front);
    front.cookie = FXI_COOKIE(front);
    front.speed = 1;
    front.reach = FX_FAR;
    front.noise = 0.5f;
    front.noise_size = 0.15f;
    front.leaps = true;
    return front;
}

static fx_status fxi_derez_find_positions(const char *owner, const fx_points *poses, size_t count,
                                          const fx_column **positions, fx_error *error) {
    if (!poses || poses->count != count) {
        return FXI_FAIL(error, FX_INVALID, "%s has %.0f points; it must have one for each of %.0f cubes",
                        owner, poses ? (double)poses->count : 0, (double)count);
    }
    return fxi_find_positions(owner, poses, FXI_RB_REACH, positions, error);
}

/* each searches all cubes; crumbs past these go by the straight line from the start */
#define FXI_DEREZ_LEAP_LIMIT 2000

static void fxi_derez_leap(fxi_derez_graph *graph, uint32_t start) {
    const fxi_derez_table *table = graph->table;
    for (uint32_t cube = 0, leaps = 0; cube < table->count; cube++) {
        if (graph->distances[cube] < FX_FAR) continue;
        float gap = fx_v3_distance(fxi_derez_position(table, cube), fxi_derez_position(table, start));
        const uint32_t from = leaps++ < FXI_DEREZ_LEAP_LIMIT
                                  ? fxi_derez_nearest(table->of[FXI_DEREZ_POSITION], table->count, graph,
                                                      fxi_derez_position(table, cube), &gap)
                                  : start;
        fxi_derez_arrive(graph, cube, graph->distances[from] + gap, 0);
        fxi_derez_walk(graph, true);
    }
}

FX_LINKAGE fx_status fx_derez_spread(const fx_derez_front *front, const fx_cubes *cubes, fx_error *error) {
    FXI_NEED_DEFAULTS(front, fx_derez_front_defaults);
    FXI_NEED_RANGE(front, start, -FXI_HUGE, FXI_HUGE);
    FXI_NEED_POSITIVE(front, speed);
    FXI_NEED_RANGE(front, reach, 0, FX_FAR);
    FXI_NEED_RANGE(front, noise, 0, 1);
    FXI_NEED_POSITIVE(front, noise_size);
    fxi_derez_table table;
    fxi_derez_graph graph;
    uint32_t start;
    FXI_TRY(fxi_derez_open_cubes(cubes, FXI_DEREZ_COLUMNS, &table, error));
    const fx_column *positions = table.of[FXI_DEREZ_POSITION];
    if (front->poses)
        FXI_TRY(fxi_derez_find_positions("poses", front->poses, table.count, &positions, error));
    FXI_TRY(fxi_derez_need_near("the start point", &table, positions, &front->from, &start, error));
    FXI_TRY(fxi_derez_make_graph(cubes, &table, &graph, error));
    for (uint32_t cube = 0; cube < table.count; cube++)
        graph.costs[cube] =
            expf(3 * front->noise *
                 fx_noise(fx_v3_scale(fxi_derez_position(&table, cube), 1 / front->noise_size), front->seed));
    fxi_derez_arrive(&graph, start, 0, 0);
    fxi_derez_walk(&graph, true);
    if (front->leaps) fxi_derez_leap(&graph, start);
    for (uint32_t cube = 0; cube < table.count; cube++) {
        if (graph.distances[cube] < front->reach)
            fxi_derez_hasten(&table, cube, front->start + graph.distances[cube] / front->speed);
    }
    fxi_release(&cubes->points->host, graph.firsts);
    return FX_OK;
}

#define FXI_DEREZ_LOOKS 128 /* at a bound in a frame, at most */

/* Enough that no cube can cross the bound's thinnest side between two. */
static int fxi_derez_count_looks(const fx_region *bound, const fx_column *const *ends, uint32_t count,
                                 float dt) {
    const fx_bounds box = fx_bounds_grow(fxi_shape_bounds(&bound->shape), bound->thickness);
    const fx_vec3 size = fx_v3_sub(box.hi, box.lo);
    float travel = 0;
    for (uint32_t cube = 0; cube < count; cube++)
        travel =
            fx_maxf(travel, fx_v3_distance(fxi_column_vec3(ends[0], cube), fxi_column_vec3(ends[1], cube)));
    travel += fxi_region_sweep(bound, 0, dt).speed * dt;
    return (int)fx_clampf(2 * travel / fx_maxf(fx_minf(size.x, fx_minf(size.y, size.z)), 1e-9f), 8,
                          FXI_DEREZ_LOOKS);
}

/* The share of the frame at which each of a few cubes enters the bound; above 1 if it does not. */
static fxi_wide fxi_derez_entries(const fxi_placed *bound, int looks, const fx_column *const *ends,
                                  uint32_t first, int count, float reach) {
    fx_vec3 from[FXI_LANES], to[FXI_LANES];
    for (int l = 0; l < count; l++)
        from[l] = fxi_column_vec3(ends[0], first + (size_t)l),
        to[l] = fxi_column_vec3(ends[1], first + (size_t)l);
    const fxi_wide3 start = fxi_load3(from, count), way = fxi_w3_sub(fxi_load3(to, count), start);
    fxi_wide entries = fxi_splat(2), had = fxi_zero();
    for (int look = 0; look <= looks; look++) {
        const float share = (float)look / (float)looks;
        const fxi_wide3 p = fxi_w3_along(start, way, fxi_splat(share));
        const fxi_wide distance =
            fxi_clamp(fxi_placed_distance(bound + look, &p, 0, count, reach), -FXI_HUGE, FXI_HUGE);
        const fxi_wide crossing =
            look ? fxi_offset(fxi_scale(fxi_over(distance, fxi_sub(had, distance)), 1 / (float)looks), share)
                 : fxi_zero();
        entries = fxi_select(fxi_and(fxi_less(distance, fxi_zero()), fxi_less(fxi_splat(1), entries)),
                             crossing, entries);
        had = distance;
    }
    return entries;
}

FX_LINKAGE fx_status fx_derez_sweep(const fx_region *bound, const char *column, const fx_points *from,
                                    const fx_points *to, float start, float dt, fx_points *points,
                                    fx_error *error) {
    FXI_NEED(bound);
    FXI_NEED(column);
    FXI_TRY(fxi_need_region(bound, error));
    FXI_TRY(fxi_need_range("start", &start, -FXI_HUGE, FXI_HUGE, error));
    FXI_TRY(fxi_need_step(NULL, dt, error));
    const bool releases = strcmp(column, "release") == 0;
    if (!releases && strcmp(column, "detach") != 0)
        return FXI_FAIL(error, FX_INVALID, "column is \"%.64s\"; it must be \"release\" or \"detach\"",
                        column);
    fxi_derez_table table;
    const fx_column *ends[2];
    FXI_TRY(fxi_derez_open(points, FXI_DEREZ_COLUMNS, &table, error));
    FXI_TRY(fxi_derez_find_positions("from", from, table.count, &ends[0], error));
    FXI_TRY(fxi_derez_find_positions("to", to, table.count, &ends[1], error));
    fxi_placed placed[FXI_DEREZ_LOOKS + 1];
    const int looks = fxi_derez_count_looks(bound, ends, table.count, dt);
    for (int look = 0; look <= looks; look++)
        placed[look] = fxi_place(bound, dt * (float)look / (float)looks);
    for (uint32_t first = 0; first < table.count; first += FXI_LANES) {
        const int count = fxi_lanes_left(table.count - first);
        const fxi_wide entries = fxi_derez_entries(placed, looks, ends, first, count, 4 * table.edge);
        for (int l = 0; l < count; l++) {
            const float time = FXI_LANE(entries, l) > 1 ? FX_FAR : start + dt * FXI_LANE(entries, l);
            float *detach = fxi_derez_float(&table, FXI_DEREZ_DETACH, first + (size_t)l);
            if (releases) fxi_derez_hasten(&table, first + (size_t)l, time);
            if (!releases) *detach = fx_minf(*detach, time);
        }
    }
    return FX_OK;
}

/* ---- Chunks ---- */

FX_LINKAGE fx_derez_chunks fx_derez_chunks_defaults(void) {
    fx_derez_chunks chunks;
    FXI_CLEAR(chunks);
    chunks.cookie = FXI_COOKIE(chunks);
    chunks.count = 60;
    chunks.hold = 0.1f;
    chunks.crumble = 0.15f;
    return chunks;
}

/* Chunks grow from random cubes, through random costs, which roughens their sides. Selection sampling (Knuth's
   algorithm S) draws just the number asked for. */
static void fxi_derez_grow_chunks(const fx_derez_chunks *chunks, fxi_derez_graph *graph) {
    const fxi_derez_table *table = graph->table;
    size_t left = 0;
    for (uint32_t cube = 0; cube < table->count; cube++) {
        const bool breaks = *fxi_derez_float(table, FXI_DEREZ_RELEASE, cube) < FX_FAR;
        graph->costs[cube] = breaks ? 0.5f + fx_random(chunks->seed, cube) : 0;
        left += breaks;
    }
    for (uint32_t cube = 0, made = 0; cube < table->count; cube++) {
        if (graph->costs[cube] == 0) continue;
        if ((double)fx_random(chunks->seed + 1, cube) * (double)left-- < (double)(chunks->count - made))
            fxi_derez_arrive(graph, cube, 0, ++made);
    }
    fxi_derez_walk(graph, false);
    for (uint32_t cube = 0; cube < table->count; cube++)
        *fxi_derez_int(table->of[FXI_DEREZ_CHUNK], cube) = (int32_t)graph->sources[cube];
}

/* Leaves each chunk's first release in `costs`, by its number less one. */
static void fxi_derez_time_chunks(fxi_derez_graph *graph) {
    const fxi_derez_table *table = graph->table;
    fxi_fill(graph->costs, table->count, FX_FAR);
    for (uint32_t cube = 0; cube < table->count; cube++) {
        const int32_t chunk = *fxi_derez_int(table->of[FXI_DEREZ_CHUNK], cube);
        if (chunk)
            graph->costs[chunk - 1] =
                fx_minf(graph->costs[chunk - 1], *fxi_derez_float(table, FXI_DEREZ_RELEASE, cube));
    }
}

/* Leaves in `distances` how deep each cube lies in its chunk. One with a face that is not bonded to its own is
   outside. */
static void fxi_derez_sound_chunks(fxi_derez_graph *graph) {
    const fx_column *chunks = graph->table->of[FXI_DEREZ_CHUNK];
    fxi_derez_forget_ways(graph);
    fxi_fill(graph->costs, graph->table->count, 1);
    for (uint32_t cube = 0; cube < graph->table->count; cube++) {
        int own = 0;
        FXI_DEREZ_EACH_NEIGHBOUR(graph, cube, next)
            own += *fxi_derez_int(chunks, *next) == *fxi_derez_int(chunks, cube);
        if (own < 6) fxi_derez_arrive(graph, cube, 0, 0);
    }
    fxi_derez_walk(graph, false);
}

FX_LINKAGE fx_status fx_derez_chunk(const fx_derez_chunks *chunks, const fx_cubes *cubes, fx_error *error) {
    FXI_NEED_DEFAULTS(chunks, fx_derez_chunks_defaults);
    FXI_NEED_COUNT(chunks, count, 0, FXI_RB_LIMIT);
    FXI_NEED_RANGE(chunks, hold, 0, 1e6f);
    FXI_NEED_RANGE(chunks, crumble, 0, 1e6f);
    fxi_derez_table table;
    fxi_derez_graph graph;
    FXI_TRY(fxi_derez_open_cubes(cubes, FXI_DEREZ_COLUMNS, &table, error));
    FXI_TRY(fxi_derez_make_graph(cubes, &table, &graph, error));
    fxi_derez_grow_chunks(chunks, &graph);
    fxi_derez_sound_chunks(&graph);
    fxi_derez_time_chunks(&graph);
    for (uint32_t cube = 0; cube < table.count; cube++) {
        const int32_t chunk = *fxi_derez_int(table.of[FXI_DEREZ_CHUNK], cube);
        if (!chunk) continue;
        /* A layer's cubes go one by one, over the time that it takes to wear through. */
        const float depth =
            fx_minf(graph.distances[cube], FXI_HUGE) + table.edge * fx_random(chunks->seed + 2, cube);
        const float release = *fxi_derez_float(&table, FXI_DEREZ_RELEASE, cube) = graph.costs[chunk - 1];
        *fxi_derez_float(&table, FXI_DEREZ_CUT, cube) =
            chunks->crumble > 1e-12f ? release + chunks->hold + depth / chunks->crumble : FX_FAR;
    }
    fxi_release(&cubes->points->host, graph.firsts);
    return FX_OK;
}

/* ---- Limbs that come off ---- */

FX_LINKAGE fx_derez_limb fx_derez_limb_defaults(void) {
    fx_derez_limb limb;
    FXI_CLEAR(limb);
    limb.cookie = FXI_COOKIE(limb);
    limb.hold = FX_FAR;
    return limb;
}

/* Leaves `costs` 1 in the limb and 0 elsewhere. Stray cubes that only the limb holds go with it, or each would get a
   seam of its own. */
static void fxi_derez_mark_limb(const fx_derez_limb *limb, const fx_cubes *cubes, fxi_derez_graph *graph) {
    const uint32_t count = graph->table->count;
    uint32_t *families = graph->queue, *sizes = graph->sources, trunk = 0;
    for (uint32_t cube = 0; cube < count; cube++) {
        families[cube] = cube;
        graph->costs[cube] = limb->shares[cube] > 0.5f ? 1.0f : 0.0f;
    }
    for (size_t n = 0; n < cubes->bond_count; n++) {
        const uint32_t *bond = cubes->bonds + 2 * n;
        if (graph->costs[bond[0]] == 0 && graph->costs[bond[1]] == 0) fxi_unite(families, bond[0], bond[1]);
    }
    for (uint32_t cube = 0; cube < count; cube++) {
        const uint32_t root = fxi_root(families, cube);
        if (graph->costs[cube] == 0 && ++sizes[root] > sizes[trunk]) trunk = root;
    }
    for (size_t n = 0; n < 2 * cubes->bond_count; n++) {
        const uint32_t root = fxi_root(families, cubes->bonds[n]);
        if (root != trunk && limb->shares[cubes->bonds[n ^ 1]] > 0.5f) graph->costs[root] = 1;
    }
    for (uint32_t cube = 0; cube < count; cube++) graph->costs[cube] = graph->costs[fxi_root(families, cube)];
}

/* Leaves in `distances` how far the middle of each of the limb's cubes lies from the body. False if the two do not
   meet. */
static bool fxi_derez_sound_limb(const fx_cubes *cubes, fxi_derez_graph *graph) {
    for (size_t n = 0; n < 2 * cubes->bond_count; n++) {
        if (graph->costs[cubes->bonds[n ^ 1]] == 0)
            fxi_derez_arrive(graph, cubes->bonds[n], graph->table->edge / 2, 0);
    }
    fxi_derez_walk(graph, false);
    return graph->tail > 0;
}

FXI_INLINE bool fxi_derez_is_seam(const fx_derez_limb *limb, const fxi_derez_graph *graph, uint32_t cube) {
    return graph->distances[cube] <= fx_maxf(limb->gap, graph->table->edge / 2);
}

FXI_INLINE bool fxi_derez_is_held(const fx_derez_limb *limb, const fxi_derez_graph *graph, uint32_t cube) {
    return graph->costs[cube] > 0 && !fxi_derez_is_seam(limb, graph, cube) &&
           *fxi_derez_float(graph->table, FXI_DEREZ_DETACH, cube) >= FX_FAR;
}

/* Moves a cube's release, and its cut along with it. */
static void fxi_derez_put_off(const fxi_derez_table *table, uint32_t cube, float time) {
    float *release = fxi_derez_float(table, FXI_DEREZ_RELEASE, cube),
          *cut = fxi_derez_float(table, FXI_DEREZ_CUT, cube);
    *cut = fx_minf(time + fx_maxf(*cut - *release, 0), FX_FAR);
    *release = fx_minf(time, FX_FAR);
}

static void fxi_derez_hold_limb(const fx_derez_limb *limb, const fxi_derez_graph *graph) {
    const fxi_derez_table *table = graph->table;
    const float whole_until = limb->start + limb->hold;
    float wait = 0;
    for (uint32_t cube = 0; cube < table->count; cube++) {
        if (fxi_derez_is_held(limb, graph, cube))
            wait = fx_maxf(wait, whole_until - *fxi_derez_float(table, FXI_DEREZ_RELEASE, cube));
    }
    for (uint32_t cube = 0; cube < table->count; cube++) {
        const float release = *fxi_derez_float(table, FXI_DEREZ_RELEASE, cube);
        if (fxi_derez_is_held(limb, graph, cube))
            fxi_derez_put_off(table, cube, limb->shatters ? whole_until : release + wait);
    }
}

static void fxi_derez_free_limb(const fx_derez_limb *limb, const fxi_derez_graph *graph) {
    const fxi_derez_table *table = graph->table;
    for (uint32_t cube = 0; cube < table->count; cube++) {
        if (graph->costs[cube] == 0) continue;
        float *detach = fxi_derez_float(table, FXI_DEREZ_DETACH, cube);
        if (limb->start < *detach) fxi_column_set_vec3(table->of[FXI_DEREZ_PUSH], cube, limb->push);
        *detach = fx_minf(*detach, limb->start);
        *fxi_derez_int(table->of[FXI_DEREZ_SUPPORT], cube) = 0;
        if (fxi_derez_is_seam(limb, graph, cube)) fxi_derez_hasten(table, cube, limb->start);
    }
}

FX_LINKAGE fx_status fx_derez_sever(const fx_derez_limb *limb, const fx_cubes *cubes, fx_error *error) {
    FXI_NEED_DEFAULTS(limb, fx_derez_limb_defaults);
    FXI_NEED(limb->shares);
    FXI_NEED_RANGE(limb, start, -FXI_HUGE, FXI_HUGE);
    FXI_NEED_VEC3(limb, push);
    FXI_NEED_RANGE(limb, gap, 0, FXI_HUGE);
    FXI_NEED_RANGE(limb, hold, 0, FX_FAR);
    fxi_derez_table table;
    fxi_derez_graph graph;
    FXI_TRY(fxi_derez_open_cubes(cubes, FXI_DEREZ_COLUMNS, &table, error));
    FXI_TRY(fxi_derez_make_graph(cubes, &table, &graph, error));
    fxi_derez_mark_limb(limb, cubes, &graph);
    const bool has_seam = fxi_derez_sound_limb(cubes, &graph);
    if (has_seam) fxi_derez_hold_limb(limb, &graph);
    if (has_seam) fxi_derez_free_limb(limb, &graph);
    fxi_release(&cubes->points->host, graph.firsts);
    if (has_seam) return FX_OK;
    return FXI_FAIL(error, FX_INVALID,
                    "the limb has no seam: it is all of the body, none of it, or a piece apart");
}

/* ==== 14 Derez stages ================================================================================= */

/* edges that a body lacks on each side, so that neighbours start clear of each other */
#define FXI_DEREZ_GAP 0.02f
#define FXI_DEREZ_SLICES 4         /* times in a step at which the first stage lets cubes go */
#define FXI_DEREZ_LEAD 0x80000000u /* marks a body's tag as a lead's index, not a cube's */

typedef enum fxi_derez_state {
    FXI_DEREZ_FOLLOWING,
    FXI_DEREZ_FALLEN,
    FXI_DEREZ_BONDED,
    FXI_DEREZ_LOOSE
} fxi_derez_state;

/* Like a body, cubes, leads and poses are an id and then 32-bit numbers, with no padding. */
typedef struct fxi_derez_cube {
    uint64_t body;             /* 0 while it follows */
    fx_vec3 offset, half_size; /* m: from its lead, in the rest pose; and of its body */
    fx_vec3 kick, push;
    float cut, detach, mass, friction, restitution;
    uint32_t lead, state, chunk, limb, support, weld, unused;
} fxi_derez_cube;

/* A point of the guide. Until its cubes leave it, it is a keyframed box that stands for them all. */
typedef struct fxi_derez_lead {
    uint64_t body;     /* 0 once they have */
    fx_motion motion;  /* as the guide had it, or on the way to the next */
    fx_vec3 half_size; /* m */
    float release, friction;
    uint32_t stage, fallen, moving;
} fxi_derez_lead;

typedef struct fxi_derez_joint {
    uint64_t joint; /* 0 until both cubes have fallen */
    fx_pose frame;  /* from the first cube, in the rest pose; x lies along the limb */
    float damping;  /* N m s */
    uint32_t cubes[2];
} fxi_derez_joint;

/* What fx_derez_poses lends. */
typedef struct fxi_derez_pose {
    uint64_t id;
    fx_pose pose;
    fx_vec3 velocity, spin;
    uint32_t stage, fallen, unused;
} fxi_derez_pose;

struct fx_derez {
    fx_host host;
    fx_rbd *rbd;
    double time; /* s */
    uint32_t stage;
    fx_vec3 velocity;
    float swing, ragdoll;
    fxi_buffer cubes, leads, bonds, joints, poses;
    size_t cube_count, lead_count, bond_count, joint_count;
    fxi_buffer families; /* scratch: two uint32_t a cube, if there are bonds or a rag doll */
    fx_points *view;
};

/* clang-format off */
FXI_INLINE fxi_derez_cube *fxi_derez_cubes(const fx_derez *derez) { return (fxi_derez_cube *)derez->cubes.data; }
FXI_INLINE fxi_derez_lead *fxi_derez_leads(const fx_derez *derez) { return (fxi_derez_lead *)derez->leads.data; }
FXI_INLINE fxi_derez_joint *fxi_derez_joints(const fx_derez *derez) { return (fxi_derez_joint *)derez->joints.data; }
FXI_INLINE fxi_derez_pose *fxi_derez_poses(const fx_derez *derez) { return (fxi_derez_pose *)derez->poses.data; }
/* clang-format on */

/* ---- Guides ---- */

typedef struct fxi_derez_guide {
    /* the last two for later stages */
    const fx_column *position, *orientation, *velocity, *spin, *stage, *fallen;
} fxi_derez_guide;

static fx_pose fxi_derez_guide_pose(const fxi_derez_guide *guide, size_t lead) {
    const fx_vec3 axis = fxi_column_vec3(guide->orientation, lead);
    return fx_pose_of(fxi_column_vec3(guide->position, lead),
                      fx_q4(axis.x, axis.y, axis.z, fxi_column_float(guide->orientation, lead, 3)));
}

static fx_status fxi_derez_open_guide(const fx_points *points, size_t count, uint32_t stage,
                                      fxi_derez_guide *guide, fx_error *error) {
    FXI_CLEAR(*guide);
    FXI_TRY(fxi_derez_find_positions("guide", points, count, &guide->position, error));
    FXI_TRY(fxi_find_floats(points, "orientation", 4, true, &guide->orientation, error));
    FXI_TRY(fxi_find_floats(points, "velocity", 3, true, &guide->velocity, error));
    FXI_TRY(fxi_find_floats(points, "angular_velocity", 3, true, &guide->spin, error));
    FXI_TRY(fxi_need_values("guide", guide->velocity, count, -1e9f, 1e9f, error));
    FXI_TRY(fxi_need_values("guide", guide->spin, count, -1e9f, 1e9f, error));
    for (size_t lead = 0; lead < count; lead++) {
        const fx_pose pose = fxi_derez_guide_pose(guide, lead);
        FXI_TRY(fxi_blame_item(fxi_need_pose(&pose, error), "guide", lead, error));
    }
    if (stage == 1) return FX_OK;
    FXI_TRY(fxi_find_column(points, "stage", FX_INT32, 1, &guide->stage, error));
    return fxi_find_column(points, "fallen", FX_INT32, 1, &guide->fallen, error);
}

static void fxi_derez_take_guide(fx_derez *derez, const fxi_derez_guide *guide) {
    for (size_t l = 0; l < derez->lead_count; l++) {
        fxi_derez_lead *lead = fxi_derez_leads(derez) + l;
        const fx_motion motion = {0, fxi_derez_guide_pose(guide, l), fxi_column_vec3(guide->velocity, l),
                                  fxi_column_vec3(guide->spin, l)};
        lead->motion = motion;
        lead->stage = guide->stage ? (uint32_t)*fxi_derez_int(guide->stage, l) : 0;
        lead->fallen = guide->fallen && *fxi_derez_int(guide->fallen, l);
    }
}

/* Sets each lead on its way to the guide. One that stays still is left alone, so that what rests on it can sleep. */
static fx_status fxi_derez_steer(fx_derez *derez, const fxi_derez_guide *guide, float dt, fx_error *error) {
    for (size_t l = 0; l < derez->lead_count; l++) {
        fxi_derez_lead *lead = fxi_derez_leads(derez) + l;
        if (!lead->body) continue;
        const fx_pose to = fxi_derez_guide_pose(guide, l), from = lead->motion.pose;
        const fx_quat p = from.rotation, q = to.rotation;
        const bool moves =
            !fxi_rb_is_zero(fx_v3_sub(to.position, from.position)) || p.x != q.x || p.y != q.y || p.z != q.z;
        lead->motion = fx_motion_between(from, 0, to, moves ? dt : 0);
        if (!moves && !lead->moving) continue;
        fx_body body;
        FXI_TRY(fx_rbd_get(derez->rbd, lead->body, &body, error));
        body.pose = from;
        body.velocity = lead->motion.velocity;
        body.angular_velocity = lead->motion.angular_velocity;
        FXI_TRY(fx_rbd_set(derez->rbd, lead->body, &body, error));
        lead->moving = moves;
    }
    return FX_OK;
}

/* ---- Bonds and limbs ---- */

/* Unites the bonded cubes that hold together: all that follow, the fallen of one limb, and those of one chunk. */
static uint32_t *fxi_derez_find_families(const fx_derez *derez) {
    const fxi_derez_cube *cubes = fxi_derez_cubes(derez);
    uint32_t *families = (uint32_t *)derez->families.data;
    for (uint32_t c = 0; c < derez->cube_count; c++) families[c] = c;
    for (size_t n = 0; n < derez->bond_count; n++) {
        const uint32_t *bond = (const uint32_t *)derez->bonds.data + 2 * n;
        const fxi_derez_cube *a = cubes + bond[0], *b = cubes + bond[1];
        const bool holds = a->state == FXI_DEREZ_FOLLOWING ||
                           (a->state == FXI_DEREZ_FALLEN && a->limb == b->limb) ||
                           (a->state == FXI_DEREZ_BONDED && a->chunk == b->chunk);
        if (holds && a->state == b->state) fxi_unite(families, bond[0], bond[1]);
    }
    return families;
}

/* A plane through a joint, and the bonds that it cuts in the limb there. */
typedef struct fxi_derez_section {
    fx_vec3 point, normal;
    uint32_t start; /* the cube nearest to the joint */
} fxi_derez_section;

FXI_INLINE float fxi_derez_height(const fxi_derez_graph *graph, const fxi_derez_section *section,
                                  uint32_t cube) {
    return fx_v3_dot(fx_v3_sub(fxi_derez_position(graph->table, cube), section->point), section->normal);
}

/* Lists in `queue` the cubes near the plane that are linked to the joint along it, and returns how many. That is the
   limb's cross-section, and not that of another which the plane happens to meet. */
static size_t fxi_derez_cross_section(fxi_derez_graph *graph, const fxi_derez_section *section, size_t most) {
    size_t count = 1;
    graph->waiting[graph->queue[0] = section->start] = 1;
    for (size_t n = 0; n < count && count < most; n++) {
        FXI_DEREZ_EACH_NEIGHBOUR(graph, graph->queue[n], next) {
            if (graph->waiting[*next] ||
                fabsf(fxi_derez_height(graph, section, *next)) > 1.4f * graph->table->edge)
                continue;
            graph->waiting[graph->queue[count++] = *next] = 1;
        }
    }
    for (size_t n = 0; n < count; n++) graph->waiting[graph->queue[n]] = 0;
    return count;
}

/* Tries planes whose normals spiral evenly over half a sphere. */
static fx_vec3 fxi_derez_thinnest_way(fxi_derez_graph *graph, fxi_derez_section section) {
    fx_vec3 best = fx_v3(0, 1, 0);
    size_t least = SIZE_MAX;
    for (int n = 0; n < 150; n++) {
        const float y = ((float)n + 0.5f) / 150, angle = 2.39996f * (float)n;
        section.normal = fx_v3(sqrtf(1 - y * y) * cosf(angle), y, sqrtf(1 - y * y) * sinf(angle));
        const size_t count = fxi_derez_cross_section(graph, &section, least);
        if (count < least) best = section.normal, least = count;
    }
    return best;
}

/* Marks the cubes of each joint's cross-section in `sources`, by its number from 1. Where two overlap, as at the hips,
   a cube goes to the nearer. */
static void fxi_derez_mark_section(fxi_derez_graph *graph, const fxi_derez_section *section,
                                   uint32_t number) {
    const size_t count = fxi_derez_cross_section(graph, section, SIZE_MAX);
    for (const uint32_t *cube = graph->queue; cube < graph->queue + count; cube++) {
        const float distance = fx_v3_distance(fxi_derez_position(graph->table, *cube), section->point);
        if (distance < graph->distances[*cube])
            graph->distances[*cube] = distance, graph->sources[*cube] = number;
    }
}

/* Whether the plane of a's joint passes between two marked cubes. */
static bool fxi_derez_is_cut(const fxi_derez_graph *graph, const fxi_derez_section *sections, uint32_t a,
                             uint32_t b) {
    if (!graph->sources[a] || !graph->sources[b]) return false;
    const fxi_derez_section *section = sections + (graph->sources[a] - 1);
    return (fxi_derez_height(graph, section, a) > 0) != (fxi_derez_height(graph, section, b) > 0);
}

/* A joint links the two heaviest limbs that it parts. It hangs from the bond between them that stays intact longest,
   and of those the nearest. `costs` has each limb's mass. False if it parts nothing. */
static bool fxi_derez_anchor(const fx_derez *derez, const fxi_derez_graph *graph,
                             const fxi_derez_section *sections, uint32_t number, fxi_derez_joint *joint) {
    const fxi_derez_section *section = sections + (number - 1);
    const fxi_derez_cube *cubes = fxi_derez_cubes(derez);
    const uint32_t *bonds = (const uint32_t *)derez->bonds.data;
    float mass = 0, latest = -FX_FAR, nearest = FX_FAR;
    FXI_CLEAR(*joint);
    for (size_t n = 0; n < 2 * derez->bond_count; n++) {
        const uint32_t a = bonds[n], b = bonds[n ^ 1];
        if (graph->sources[a] != number || cubes[a].limb == cubes[b].limb ||
            !fxi_derez_is_cut(graph, sections, a, b))
            continue;
        const float lighter = fx_minf(graph->costs[cubes[a].limb], graph->costs[cubes[b].limb]);
        const float lasts = fx_minf(fxi_derez_leads(derez)[a].release, fxi_derez_leads(derez)[b].release);
        if (lighter != mass   ? lighter < mass
            : lasts != latest ? lasts < latest
                              : graph->distances[a] >= nearest)
            continue;
        mass = lighter, latest = lasts, nearest = graph->distances[a];
        joint->cubes[0] = a, joint->cubes[1] = b;
    }
    if (mass == 0) return false;
    /* Enough to calm the lighter limb in about a second, were it a ball of its own volume on the joint. */
    const float size = graph->table->edge * cbrtf(mass / cubes[section->start].mass);
    const fx_vec3 x = section->normal,
                  y = fx_v3_unit(fx_v3_cross(x, fxi_unit_axis(fabsf(x.x) < 0.7f ? 0 : 1)));
    joint->damping = fx_minf(mass * size * size, FXI_HUGE);
    joint->frame = fx_pose_of(fx_v3_sub(section->point, fxi_derez_position(graph->table, joint->cubes[0])),
                              fx_quat_from_axes(x, y, fx_v3_cross(x, y)));
    return true;
}

/* A plane may cut off more than its joint links: a crumb, or the other leg. Those go back to what they were bonded
   to. */
static void fxi_derez_mend_limbs(fx_derez *derez, uint32_t *limbs, uint32_t *linked) {
    memcpy(linked, limbs, derez->cube_count * sizeof *linked);
    for (size_t j = 0; j < derez->joint_count; j++)
        fxi_unite(linked, fxi_derez_joints(derez)[j].cubes[0], fxi_derez_joints(derez)[j].cubes[1]);
    for (size_t n = 0; n < derez->bond_count; n++) {
        const uint32_t *bond = (const uint32_t *)derez->bonds.data + 2 * n;
        if (fxi_root(linked, bond[0]) == fxi_root(linked, bond[1])) continue;
        fxi_unite(linked, bond[0], bond[1]);
        fxi_unite(limbs, bond[0], bond[1]);
    }
    for (uint32_t c = 0; c < derez->cube_count; c++) fxi_derez_cubes(derez)[c].limb = fxi_root(limbs, c);
}

static fx_status fxi_derez_cut_limbs(fx_derez *derez, const fx_derez_desc *desc, fxi_derez_graph *graph,
                                     fx_error *error) {
    fxi_derez_section sections[FX_DEREZ_JOINT_LIMIT];
    const fxi_derez_table *table = graph->table;
    for (uint32_t j = 0; j < desc->joint_count; j++) {
        fxi_derez_section *section = sections + j;
        FXI_TRY(fxi_blame_item(fxi_derez_need_near("the joint", table, table->of[FXI_DEREZ_POSITION],
                                                   desc->joints + j, &section->start, error),
                               "joints", j, error));
        const fx_vec3 nearest = fxi_derez_position(table, section->start);
        section->point = fx_v3_distance(nearest, desc->joints[j]) < table->edge ? desc->joints[j] : nearest;
        section->normal = fx_v3(0, 1, 0);
        section->normal = fxi_derez_thinnest_way(graph, *section);
        fxi_derez_mark_section(graph, section, j + 1);
    }
    uint32_t *limbs = graph->queue;
    for (uint32_t c = 0; c < table->count; c++) limbs[c] = c;
    for (size_t n = 0; n < derez->bond_count; n++) {
        const uint32_t *bond = (const uint32_t *)derez->bonds.data + 2 * n;
        if (!fxi_derez_is_cut(graph, sections, bond[0], bond[1]) &&
            !fxi_derez_is_cut(graph, sections, bond[1], bond[0]))
            fxi_unite(limbs, bond[0], bond[1]);
    }
    fxi_fill(graph->costs, table->count, 0);
    for (uint32_t c = 0; c < table->count; c++)
        graph->costs[fxi_derez_cubes(derez)[c].limb = fxi_root(limbs, c)] += fxi_derez_cubes(derez)[c].mass;
    FXI_TRY(fxi_reserve(&derez->host, &derez->joints, desc->joint_count, sizeof(fxi_derez_joint), error));
    for (uint32_t j = 0; j < desc->joint_count; j++)
        derez->joint_count +=
            fxi_derez_anchor(derez, graph, sections, j + 1, fxi_derez_joints(derez) + derez->joint_count);
    fxi_derez_mend_limbs(derez, limbs, graph->waiting);
    return FX_OK;
}

/* A piece that has no bonds to the rest but lies close by, such as an eyebrow, gets one, so that it stays on. */
static fx_status fxi_derez_take_bonds(fx_derez *derez, const fx_cubes *cubes, const fxi_derez_table *table,
                                      fx_error *error) {
    FXI_TRY(fxi_reserve(&derez->host, &derez->bonds, cubes->bond_count + FXI_DEREZ_LEAP_LIMIT,
                        2 * sizeof(uint32_t), error));
    FXI_TRY(fxi_reserve(&derez->host, &derez->families, 2 * derez->cube_count, sizeof(uint32_t), error));
    uint32_t *bonds = (uint32_t *)derez->bonds.data;
    for (derez->bond_count = 0; derez->bond_count < cubes->bond_count; derez->bond_count++)
        memcpy(bonds + 2 * derez->bond_count, cubes->bonds + 2 * derez->bond_count, 2 * sizeof *bonds);
    uint32_t *families = fxi_derez_find_families(derez);
    for (uint32_t first = 0, tries = 0;
         first < table->count && tries < FXI_DEREZ_LEAP_LIMIT && cubes->bond_count; first++) {
        if (families[first] != first) continue;
        uint32_t ends[2] = {first, first};
        float gap = FX_FAR;
        /* The nearest outside it, the nearest to that within, and once more. */
        for (int turn = 1; turn <= 3; turn++) {
            gap = FX_FAR;
            for (uint32_t c = 0; c < table->count; c++) {
                const float distance = fx_v3_distance(fxi_derez_position(table, c),
                                                      fxi_derez_position(table, ends[!(turn % 2)]));
                if (distance < gap && (fxi_root(families, c) != first) == turn % 2)
                    ends[turn % 2] = c, gap = distance;
            }
        }
        tries++;
        if (gap > 4 * table->edge) continue;
        memcpy(bonds + 2 * derez->bond_count++, ends, sizeof ends);
        fxi_unite(families, ends[0], ends[1]);
    }
    return FX_OK;
}

static fx_status fxi_derez_find_limbs(fx_derez *derez, const fx_derez_desc *desc,
                                      const fxi_derez_table *table, fx_error *error) {
    fxi_derez_graph graph;
    if (!desc->joint_count) return FX_OK;
    FXI_TRY(fxi_derez_make_graph(&desc->cubes, table, &graph, error));
    const fx_status status = fxi_derez_cut_limbs(derez, desc, &graph, error);
    fxi_release(&desc->cubes.points->host, graph.firsts);
    return status;
}

/* ---- Poses ---- */

static const fxi_rb_column fxi_derez_pose_columns[] = {
    {"position", FX_FLOAT32, 3, offsetof(fxi_derez_pose, pose.position)},
    {"orientation", FX_FLOAT32, 4, offsetof(fxi_derez_pose, pose.rotation)},
    {"velocity", FX_FLOAT32, 3, offsetof(fxi_derez_pose, velocity)},
    {"angular_velocity", FX_FLOAT32, 3, offsetof(fxi_derez_pose, spin)},
    {"id", FX_UINT64, 1, offsetof(fxi_derez_pose, id)},
    {"stage", FX_INT32, 1, offsetof(fxi_derez_pose, stage)},
    {"fallen", FX_INT32, 1, offsetof(fxi_derez_pose, fallen)},
    {NULL, FX_INT32, 0, 0}};

static fx_motion fxi_derez_carried(const fx_derez *derez, const fxi_derez_cube *cube) {
    fx_motion motion = fxi_derez_leads(derez)[cube->lead].motion;
    const fx_vec3 arm = fx_quat_rotate(motion.pose.rotation, cube->offset);
    motion.pose.position = fx_v3_add(motion.pose.position, arm);
    motion.velocity = fxi_rb_velocity_at(motion.velocity, motion.angular_velocity, arm);
    return motion;
}

static void fxi_derez_show_poses(fx_derez *derez) {
    for (size_t c = 0; c < derez->cube_count; c++) {
        const fxi_derez_cube *cube = fxi_derez_cubes(derez) + c;
        const fxi_derez_lead *lead = fxi_derez_leads(derez) + cube->lead;
        fxi_derez_pose *pose = fxi_derez_poses(derez) + c;
        const fx_motion motion = fxi_derez_carried(derez, cube);
        pose->pose = motion.pose, pose->velocity = motion.velocity, pose->spin = motion.angular_velocity;
        pose->stage = cube->state >= FXI_DEREZ_BONDED ? derez->stage : lead->stage;
        pose->fallen = cube->body ? cube->state == FXI_DEREZ_FALLEN : lead->fallen;
    }
    for (size_t b = 0; b < derez->rbd->body_count; b++) {
        const fxi_rb_body *body = fxi_rb_bodies(derez->rbd) + b;
        if (body->tag >= derez->cube_count) continue;
        fxi_derez_pose *pose = fxi_derez_poses(derez) + body->tag;
        pose->pose = body->pose, pose->velocity = body->velocity, pose->spin = body->spin;
    }
}

FX_LINKAGE const fx_points *fx_derez_poses(const fx_derez *derez) {
    return derez->view;
}

/* ---- Making ---- */

FX_LINKAGE fx_derez_desc fx_derez_defaults(void) {
    fx_derez_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.stage = 1;
    desc.swing = 1.2f;
    desc.ragdoll = FX_FAR;
    desc.gravity = fx_rbd_defaults().gravity;
    desc.quality = 1;
    return desc;
}

static fx_status fxi_derez_need_desc(const fx_derez_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_derez_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_NEED_COUNT(desc, stage, 1, 8);
    if ((desc->stage > 1) != (desc->parents != NULL))
        return FXI_FAIL(error, FX_INVALID, "stage is %d; later stages need parents, and the first has none",
                        desc->stage);
    const float start = (float)desc->start;
    FXI_TRY(fxi_need_range("start", &start, -FXI_HUGE, FXI_HUGE, error));
    FXI_NEED_VEC3(desc, velocity);
    FXI_NEED_COUNT(desc, joint_count, 0, desc->stage > 1 ? 0 : FX_DEREZ_JOINT_LIMIT);
    if (desc->joint_count) FXI_NEED(desc->joints);
    FXI_NEED_RANGE(desc, swing, 0, 1.5f);
    FXI_NEED_RANGE(desc, ragdoll, -FX_FAR, FX_FAR);
    FXI_NEED_RANGE(desc, quality, 0.1f, 100);
    return FX_OK;
}

/* Under gravity, a small pile is a large one with time scaled by the root of the size. */
static fx_rbd_desc fxi_derez_world_for(const fx_derez_desc *desc, float edge) {
    const float pace = fx_minf(sqrtf(edge / 0.5f), 1);
    fx_rbd_desc world = fx_rbd_defaults();
    world.origin = desc->origin;
    world.gravity = desc->gravity;
    world.host = desc->host;
    world.max_step = fx_maxf(world.max_step * pace / desc->quality, 1e-6f);
    world.parting_time *= pace / 2;
    world.bounce_speed *= pace;
    world.sleep_speed *= 3 / pace;
    world.sleep_time *= pace;
    return world;
}

FXI_INLINE fx_vec3 fxi_derez_shrink(const fxi_derez_table *table, size_t cube) {
    const fx_vec3 half = fxi_column_vec3(table->of[FXI_DEREZ_HALF_SIZE], cube);
    const float gap = FXI_DEREZ_GAP * table->edge;
    return fx_v3_max(fx_v3_sub(half, fx_v3(gap, gap, gap)), fx_v3_scale(half, 0.5f));
}

static fxi_derez_cube fxi_derez_cube_of(const fxi_derez_table *table, uint32_t index,
                                        const fxi_derez_table *leads, uint32_t lead) {
    fxi_derez_cube cube;
    FXI_CLEAR(cube);
    cube.offset = fx_v3_sub(fxi_derez_position(table, index), fxi_derez_position(leads, lead));
    cube.half_size = fxi_derez_shrink(table, index);
    cube.kick = fxi_column_vec3(table->of[FXI_DEREZ_KICK], index);
    cube.push = fxi_column_vec3(table->of[FXI_DEREZ_PUSH], index);
    cube.cut = fxi_derez_cut(table, index);
    cube.detach = *fxi_derez_float(table, FXI_DEREZ_DETACH, index);
    cube.mass = *fxi_derez_float(table, FXI_DEREZ_MASS, index);
    cube.friction = *fxi_derez_float(table, FXI_DEREZ_FRICTION, index);
    cube.restitution = *fxi_derez_float(table, FXI_DEREZ_RESTITUTION, index);
    cube.lead = lead;
    cube.chunk =
        table == leads ? (uint32_t)fxi_maxi(*fxi_derez_int(table->of[FXI_DEREZ_CHUNK], index), 0) : 0;
    cube.support = *fxi_derez_int(table->of[FXI_DEREZ_SUPPORT], index) != 0;
    return cube;
}

/* `leads` is `table` itself in the first stage. A parent splits as soon as any of its children is released. */
static fx_status fxi_derez_take_cubes(fx_derez *derez, const fx_points *points, const fxi_derez_table *table,
                                      const fxi_derez_table *leads, fx_error *error) {
    const fx_column *parents = NULL, *ids;
    FXI_TRY(fxi_find_column(points, "id", FX_UINT64, 1, &ids, error));
    if (leads != table) FXI_TRY(fxi_derez_find_parents(points, leads->count, &parents, error));
    FXI_TRY(fxi_reserve(&derez->host, &derez->cubes, derez->cube_count = table->count, sizeof(fxi_derez_cube),
                        error));
    FXI_TRY(fxi_reserve(&derez->host, &derez->poses, table->count, sizeof(fxi_derez_pose), error));
    FXI_TRY(fxi_reserve(&derez->host, &derez->leads, derez->lead_count = leads->count, sizeof(fxi_derez_lead),
                        error));
    memset(derez->leads.data, 0, derez->leads.size);
    memset(derez->poses.data, 0, derez->poses.size);
    for (uint32_t l = 0; l < leads->count; l++) {
        fxi_derez_leads(derez)[l].half_size = fxi_derez_shrink(leads, l);
        fxi_derez_leads(derez)[l].release = FX_FAR;
    }
    for (uint32_t c = 0; c < table->count; c++) {
        const fxi_derez_cube cube =
            fxi_derez_cube_of(table, c, leads, parents ? (uint32_t)*fxi_derez_int(parents, c) : c);
        fxi_derez_lead *lead = fxi_derez_leads(derez) + cube.lead;
        lead->release = fx_minf(lead->release, *fxi_derez_float(table, FXI_DEREZ_RELEASE, c));
        lead->friction = cube.friction;
        fxi_derez_cubes(derez)[c] = cube;
        fxi_derez_poses(derez)[c].id = *(const uint64_t *)fx_column_at(ids, c, 0);
    }
    return FX_OK;
}

static fx_status fxi_derez_add_leads(fx_derez *derez, fx_error *error) {
    fx_body body = fx_body_defaults();
    body.keyframed = true;
    for (uint32_t l = 0; l < derez->lead_count; l++) {
        fxi_derez_lead *lead = fxi_derez_leads(derez) + l;
        body.shape = fx_shape_box(lead->half_size);
        body.pose = lead->motion.pose;
        body.friction = lead->friction;
        body.tag = FXI_DEREZ_LEAD | l;
        FXI_TRY(fx_rbd_add(derez->rbd, &body, &lead->body, error));
    }
    return FX_OK;
}

/* What a stage needs besides what is saved. */
static fx_status fxi_derez_finish(fx_derez *derez, fx_error *error) {
    FXI_TRY(fxi_reserve(&derez->host, &derez->families, derez->stage == 1 ? 2 * derez->cube_count : 0,
                        sizeof(uint32_t), error));
    return fxi_rb_lend(&derez->host, fxi_derez_pose_columns, derez->poses.data, derez->cube_count,
                       sizeof(fxi_derez_pose), &derez->view, error);
}

static fx_status fxi_derez_build(fx_derez *derez, const fx_derez_desc *desc, const fx_points *poses,
                                 fx_error *error) {
    fxi_derez_table table, above;
    fxi_derez_guide guide;
    FXI_TRY(fxi_derez_open_cubes(&desc->cubes, FXI_DEREZ_COLUMNS, &table, error));
    if (desc->parents) FXI_TRY(fxi_derez_open(desc->parents, FXI_DEREZ_RELEASE, &above, error));
    FXI_TRY(fxi_derez_take_cubes(derez, desc->cubes.points, &table, desc->parents ? &above : &table, error));
    FXI_TRY(fxi_derez_open_guide(poses, derez->lead_count, derez->stage, &guide, error));
    if (!desc->parents) FXI_TRY(fxi_derez_take_bonds(derez, &desc->cubes, &table, error));
    FXI_TRY(fxi_derez_find_limbs(derez, desc, &table, error));
    const fx_rbd_desc world = fxi_derez_world_for(desc, table.edge);
    FXI_TRY(fx_rbd_create(&world, &derez->rbd, error));
    fxi_derez_take_guide(derez, &guide);
    FXI_TRY(fxi_derez_add_leads(derez, error));
    fxi_derez_show_poses(derez);
    return fxi_derez_finish(derez, error);
}

FX_LINKAGE fx_status fx_derez_create(const fx_derez_desc *desc, const fx_points *guide, fx_derez **derez,
                                     fx_error *error) {
    FXI_NEED(derez);
    *derez = NULL;
    FXI_TRY(fxi_derez_need_desc(desc, error));
    fx_derez *made;
    FXI_NEW(&desc->host, made, fx_derez, 1);
    made->host = desc->host;
    made->time = desc->start;
    made->stage = (uint32_t)desc->stage;
    made->velocity = desc->parents ? fx_v3(0, 0, 0) : desc->velocity;
    made->swing = desc->swing;
    made->ragdoll = desc->parents ? FX_FAR : desc->ragdoll;
    const fx_status status = fxi_derez_build(made, desc, guide, error);
    if (status == FX_OK) *derez = made;
    if (status != FX_OK) fx_derez_destroy(made);
    return status;
}

FX_LINKAGE void fx_derez_destroy(fx_derez *derez) {
    if (!derez) return;
    fxi_buffer *buffers[] = {&derez->cubes, &derez->leads,    &derez->bonds, &derez->joints,
                             &derez->poses, &derez->families, NULL};
    for (fxi_buffer **buffer = buffers; *buffer; buffer++) fxi_buffer_free(&derez->host, *buffer);
    fx_points_destroy(derez->view);
    fx_rbd_destroy(derez->rbd);
    fxi_release(&derez->host, derez);
}

FX_LINKAGE fx_rbd *fx_derez_world(fx_derez *derez) {
    return derez->rbd;
}

FX_LINKAGE double fx_derez_time(const fx_derez *derez) {
    return derez->time;
}

/* ---- Letting go ---- */

static fx_body fxi_derez_body_of(const fx_derez *derez, uint32_t index) {
    const fxi_derez_cube *cube = fxi_derez_cubes(derez) + index;
    const fx_motion motion = fxi_derez_carried(derez, cube);
    fx_body body = fx_body_defaults();
    body.shape = fx_shape_box(cube->half_size);
    body.pose = motion.pose;
    body.velocity = motion.velocity;
    body.angular_velocity = motion.angular_velocity;
    body.mass = cube->mass;
    body.friction = cube->friction;
    body.restitution = cube->restitution;
    body.tag = index;
    return body;
}

/* Moves a cube on to a looser state. The limbs of a rag doll overlap where they bend, so they share a group, as does
   what is pushed. */
static fx_status fxi_derez_loosen(fx_derez *derez, uint32_t index, fxi_derez_state state, float time,
                                  fx_error *error) {
    fxi_derez_cube *cube = fxi_derez_cubes(derez) + index;
    fx_body body = fxi_derez_body_of(derez, index);
    if (cube->body) FXI_TRY(fx_rbd_get(derez->rbd, cube->body, &body, error));
    if (state != FXI_DEREZ_FALLEN)
        body.velocity = fx_v3_add(body.velocity, fx_quat_rotate(body.pose.rotation, cube->kick));
    if (state != FXI_DEREZ_FALLEN && cube->state < FXI_DEREZ_BONDED)
        body.velocity = fx_v3_add(body.velocity, derez->velocity);
    if (state == FXI_DEREZ_FALLEN && cube->detach <= time)
        body.velocity = fx_v3_add(body.velocity, cube->push);
    body.group = state == FXI_DEREZ_FALLEN && (derez->joint_count || !fxi_rb_is_zero(cube->push));
    body.weld = 0;
    FXI_TRY(cube->body ? fx_rbd_set(derez->rbd, cube->body, &body, error)
                       : fx_rbd_add(derez->rbd, &body, &cube->body, error));
    cube->state = state;
    cube->weld = 0;
    return FX_OK;
}

/* A later stage also waits until the guide has let the parent go. */
static fx_status fxi_derez_release(fx_derez *derez, float time, fx_error *error) {
    for (uint32_t c = 0; c < derez->cube_count; c++) {
        const fxi_derez_cube *cube = fxi_derez_cubes(derez) + c;
        const fxi_derez_lead *lead = fxi_derez_leads(derez) + cube->lead;
        const bool released = lead->release <= time && (lead->stage || derez->stage == 1);
        const fxi_derez_state state = !released
                                          ? derez->ragdoll <= time ? FXI_DEREZ_FALLEN : FXI_DEREZ_FOLLOWING
                                      : cube->chunk && cube->cut > time ? FXI_DEREZ_BONDED
                                                                        : FXI_DEREZ_LOOSE;
        if ((uint32_t)state > cube->state) FXI_TRY(fxi_derez_loosen(derez, c, state, time, error));
    }
    return FX_OK;
}

/* Puts the leads that reach into a box in the group of what is pushed. */
static fx_status fxi_derez_give_way(fx_derez *derez, fx_bounds box, fx_error *error) {
    for (size_t l = 0; l < derez->lead_count && box.lo.x <= box.hi.x; l++) {
        const fxi_derez_lead *lead = fxi_derez_leads(derez) + l;
        const fx_vec3 at = lead->motion.pose.position, nearest = fx_v3_min(fx_v3_max(at, box.lo), box.hi);
        if (!lead->body || fx_v3_distance(at, nearest) > fx_v3_length(lead->half_size)) continue;
        fx_body body;
        FXI_TRY(fx_rbd_get(derez->rbd, lead->body, &body, error));
        body.group = 1;
        FXI_TRY(fx_rbd_set(derez->rbd, lead->body, &body, error));
    }
    return FX_OK;
}

static fx_status fxi_derez_detach(fx_derez *derez, float time, fx_error *error) {
    enum { MAY_FALL = 1, SUPPORTED = 2 };
    const fxi_derez_cube *cubes = fxi_derez_cubes(derez);
    uint32_t *families = fxi_derez_find_families(derez), *fates = families + derez->cube_count;
    memset(fates, 0, derez->cube_count * sizeof *fates);
    for (uint32_t c = 0; c < derez->cube_count; c++)
        fates[fxi_root(families, c)] |=
            (uint32_t)((cubes[c].detach <= time ? MAY_FALL : 0) | (cubes[c].support ? SUPPORTED : 0));
    /* Room is made first, since a part that had half fallen would be judged anew. */
    FXI_TRY(fxi_rb_reserve_bodies(derez->rbd, derez->cube_count, error));
    fx_bounds pushed = fx_bounds_empty();
    for (uint32_t c = 0; c < derez->cube_count; c++) {
        if (cubes[c].state != FXI_DEREZ_FOLLOWING || fates[fxi_root(families, c)] != MAY_FALL) continue;
        FXI_TRY(fxi_derez_loosen(derez, c, FXI_DEREZ_FALLEN, time, error));
        if (fxi_rb_is_zero(cubes[c].push)) continue;
        const fx_vec3 at = fxi_derez_carried(derez, cubes + c).pose.position;
        pushed =
            fx_bounds_join(pushed, fx_bounds_grow(fx_bounds_of(at, at), fx_v3_length(cubes[c].half_size)));
    }
    return fxi_derez_give_way(derez, pushed, error);
}

/* Each family is one rigid body, so a chunk that wears through falls in two. */
static fx_status fxi_derez_weld(fx_derez *derez, fx_error *error) {
    uint32_t *families = fxi_derez_find_families(derez);
    for (uint32_t c = 0; c < derez->cube_count; c++) {
        fxi_derez_cube *cube = fxi_derez_cubes(derez) + c;
        const uint32_t weld = cube->state == FXI_DEREZ_FALLEN || cube->state == FXI_DEREZ_BONDED
                                  ? fxi_root(families, c) + 1
                                  : 0;
        if (weld == cube->weld) continue;
        fx_body body;
        FXI_TRY(fx_rbd_get(derez->rbd, cube->body, &body, error));
        body.weld = cube->weld = weld;
        FXI_TRY(fx_rbd_set(derez->rbd, cube->body, &body, error));
    }
    return FX_OK;
}

/* A joint lasts while both of its cubes are fallen and intact. */
static fx_status fxi_derez_articulate(fx_derez *derez, fxi_derez_joint *own, fx_error *error) {
    const fxi_derez_cube *a = fxi_derez_cubes(derez) + own->cubes[0],
                         *b = fxi_derez_cubes(derez) + own->cubes[1];
    const bool holds = a->state == FXI_DEREZ_FALLEN && b->state == FXI_DEREZ_FALLEN;
    if (!holds)
        return fx_rbd_has(derez->rbd, own->joint) ? fx_rbd_remove(derez->rbd, own->joint, error) : FX_OK;
    if (own->joint) return FX_OK;
    fx_body body;
    FXI_TRY(fx_rbd_get(derez->rbd, a->body, &body, error));
    fx_joint joint = fx_joint_defaults();
    joint.a = a->body;
    joint.b = b->body;
    joint.frame = fxi_rb_compose(body.pose, own->frame);
    for (int axis = 0; axis < 3; axis++) {
        joint.angular[axis] =
            fx_joint_range(axis ? -derez->swing : -derez->swing / 2, axis ? derez->swing : derez->swing / 2);
        joint.angular[axis].damping = own->damping;
    }
    return fx_rbd_join(derez->rbd, &joint, &own->joint, error);
}

/* Does all that is due by `time`. If it fails, it can be done again. */
static fx_status fxi_derez_let_go(fx_derez *derez, float time, fx_error *error) {
    FXI_TRY(fxi_derez_release(derez, time, error));
    if (derez->stage == 1) {
        FXI_TRY(fxi_derez_detach(derez, time, error));
        FXI_TRY(fxi_derez_weld(derez, error));
        for (size_t j = 0; j < derez->joint_count; j++)
            FXI_TRY(fxi_derez_articulate(derez, fxi_derez_joints(derez) + j, error));
    }
    for (size_t c = 0; c < derez->cube_count; c++) {
        fxi_derez_lead *lead = fxi_derez_leads(derez) + fxi_derez_cubes(derez)[c].lead;
        if (!fxi_derez_cubes(derez)[c].body || !lead->body) continue;
        FXI_TRY(fx_rbd_remove(derez->rbd, lead->body, error));
        lead->body = 0;
    }
    return FX_OK;
}

/* ---- Stepping ---- */

/* Runs the world from `start` to `end`, in seconds from the start of the step, and brings the leads along. */
static fx_status fxi_derez_run(fx_derez *derez, const fx_scene *scene, float start, float end,
                               fx_rbd_report *report, fx_error *error) {
    const double age = derez->rbd->age;
    const fx_status status = fxi_rb_step_from(derez->rbd, scene, start, end - start, report, error);
    const float elapsed = status == FX_OK ? end - start : (float)(derez->rbd->age - age);
    derez->time += (double)elapsed;
    for (size_t l = 0; l < derez->lead_count && elapsed > 0; l++) {
        fx_motion *motion = &fxi_derez_leads(derez)[l].motion;
        if (fxi_derez_leads(derez)[l].body && fxi_derez_leads(derez)[l].moving)
            motion->pose = fxi_motion_at(*motion, elapsed).pose;
    }
    return status;
}

static fx_derez_report fxi_derez_report_of(const fx_derez *derez, fx_rbd_report world) {
    size_t counts[4] = {0, 0, 0, 0};
    for (size_t c = 0; c < derez->cube_count; c++) counts[fxi_derez_cubes(derez)[c].state]++;
    const fx_derez_report report = {world, counts[0], counts[1], counts[2], counts[3], derez->joint_count};
    return report;
}

/* The first stage's cubes leave with the speed at which their leads are really going, at the slice nearest to their
   time. Later ones leave before their leads are steered, and so with just the speeds that the stage before gave
   those. */
static fx_status fxi_derez_run_slices(fx_derez *derez, const fxi_derez_guide *guide, const fx_scene *scene,
                                      float dt, fx_rbd_report *world, fx_error *error) {
    const int slices = derez->stage == 1 ? FXI_DEREZ_SLICES : 1;
    for (int s = 0; s < slices; s++) {
        const float start = dt * (float)s / (float)slices, end = dt * (float)(s + 1) / (float)slices;
        const float due = (float)derez->time + (end - start) / 2;
        if (derez->stage > 1) FXI_TRY(fxi_derez_let_go(derez, due, error));
        if (s == 0) FXI_TRY(fxi_derez_steer(derez, guide, dt, error));
        if (derez->stage == 1) FXI_TRY(fxi_derez_let_go(derez, due, error));
        FXI_TRY(fxi_derez_run(derez, scene, start, end, world, error));
    }
    world->advanced = dt; /* the slices' sum may be rounded */
    fxi_derez_take_guide(derez, guide);
    fxi_derez_show_poses(derez);
    return FX_OK;
}

FX_LINKAGE fx_status fx_derez_step(fx_derez *derez, const fx_points *guide, const fx_scene *scene, float dt,
                                   fx_derez_report *report, fx_error *error) {
    FXI_NEED(derez);
    FXI_TRY(fxi_need_step(scene, dt, error));
    fxi_derez_guide columns;
    FXI_TRY(fxi_derez_open_guide(guide, derez->lead_count, derez->stage, &columns, error));
    fx_rbd_report world;
    FXI_CLEAR(world);
    const fx_status status = dt > 0 ? fxi_derez_run_slices(derez, &columns, scene, dt, &world, error) : FX_OK;
    if (report) *report = fxi_derez_report_of(derez, world);
    return status;
}

/* ---- Saving: the stage, then its world ---- */

static bool fxi_derez_archive_lead(fxi_archive *archive, void *owner, void *item) {
    (void)owner;
    fxi_rb_archive_rest(archive, item, sizeof(fxi_derez_lead));
    return true;
}

static bool fxi_derez_archive_cube(fxi_archive *archive, void *owner, void *item) {
    const fxi_derez_cube *cube = (const fxi_derez_cube *)item;
    fxi_rb_archive_rest(archive, item, sizeof *cube);
    return cube->lead < ((const fx_derez *)owner)->lead_count && cube->state <= FXI_DEREZ_LOOSE;
}

static bool fxi_derez_archive_bond(fxi_archive *archive, void *owner, void *item) {
    const uint32_t *bond = (const uint32_t *)item;
    fxi_archive_numbers(archive, item, 2 * sizeof *bond, 4);
    return bond[0] < ((const fx_derez *)owner)->cube_count && bond[1] < ((const fx_derez *)owner)->cube_count;
}

static bool fxi_derez_archive_joint(fxi_archive *archive, void *owner, void *item) {
    fxi_derez_joint *joint = (fxi_derez_joint *)item;
    FXI_ARCHIVE_64(archive, joint->joint);
    FXI_ARCHIVE_32(archive, joint->frame);
    FXI_ARCHIVE_32(archive, joint->damping);
    return fxi_derez_archive_bond(archive, owner, joint->cubes);
}

static bool fxi_derez_archive_pose(fxi_archive *archive, void *owner, void *item) {
    (void)owner;
    fxi_rb_archive_rest(archive, item, sizeof(fxi_derez_pose));
    return true;
}

static fx_status fxi_derez_archive(fxi_archive *archive, fx_derez *derez) {
    size_t pose_count = derez->cube_count;
    fxi_archive_section(archive, "DESC");
    fxi_archive_clock(archive, &derez->time);
    FXI_ARCHIVE_SMALL(archive, uint32_t, derez->stage, 8);
    FXI_ARCHIVE_32(archive, derez->velocity);
    FXI_ARCHIVE_32(archive, derez->swing);
    FXI_ARCHIVE_32(archive, derez->ragdoll);
    if (!derez->stage) fxi_archive_damaged(archive, "a value is out of range");
    FXI_TRY(fxi_rb_archive_array(archive, derez, "LEAD", &derez->leads, &derez->lead_count,
                                 sizeof(fxi_derez_lead), fxi_derez_archive_lead));
    FXI_TRY(fxi_rb_archive_array(archive, derez, "CUBE", &derez->cubes, &derez->cube_count,
                                 sizeof(fxi_derez_cube), fxi_derez_archive_cube));
    FXI_TRY(fxi_rb_archive_array(archive, derez, "BOND", &derez->bonds, &derez->bond_count,
                                 2 * sizeof(uint32_t), fxi_derez_archive_bond));
    FXI_TRY(fxi_rb_archive_array(archive, derez, "JOIN", &derez->joints, &derez->joint_count,
                                 sizeof(fxi_derez_joint), fxi_derez_archive_joint));
    FXI_TRY(fxi_rb_archive_array(archive, derez, "POSE", &derez->poses, &pose_count, sizeof(fxi_derez_pose),
                                 fxi_derez_archive_pose));
    if (!pose_count || pose_count != derez->cube_count)
        fxi_archive_damaged(archive, "the cubes and poses differ in number");
    return archive->status == FX_OK && archive->loading ? fxi_derez_finish(derez, archive->error)
                                                        : archive->status;
}

FX_LINKAGE fx_status fx_derez_save(const fx_derez *derez, const fx_stream *stream, fx_error *error) {
    FXI_NEED(derez);
    fxi_archive archive;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "DREZ", &derez->host, error));
    FXI_TRY(fxi_archive_close(&archive, fxi_derez_archive(&archive, (fx_derez *)derez)));
    return fx_rbd_save(derez->rbd, stream, error);
}

FX_LINKAGE fx_status fx_derez_load(const fx_stream *stream, const fx_host *host, fx_derez **derez,
                                   fx_error *error) {
    FXI_NEED(derez);
    *derez = NULL;
    fxi_archive archive;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "DREZ", host, error));
    fx_derez *loaded = (fx_derez *)fxi_allocate(&archive.host, 1, sizeof *loaded, error);
    if (!loaded) return fxi_archive_close(&archive, FX_OUT_OF_MEMORY);
    loaded->host = archive.host;
    fx_status status = fxi_archive_close(&archive, fxi_derez_archive(&archive, loaded));
    if (status == FX_OK) status = fx_rbd_load(stream, host, &loaded->rbd, error);
    if (status == FX_OK) *derez = loaded;
    if (status != FX_OK) fx_derez_destroy(loaded);
    return status;
}

#endif /* FX_IMPLEMENTATION */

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
