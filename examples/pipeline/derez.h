/* derez.h - a character that falls apart into cubes, and the elements that are made of it.

    derez/points                   derez_table.c     the largest cubes' control points, as a table
    derez/stage1                   element_derez.c   their poses
      derez/stage2                 likewise          those of their children
        derez/stage3               likewise
          derez/intact, loose      derez_export.c    USD, from the last stage that runs
    derez/shapes                   likewise          every piece's geometry, which derez/loose instances

derez_body.c fits the world to the character, and derez_timing.c dices it and says when each cube goes, with
derez_skin.c for joints and derez_limbs.c for what comes off whole. Times here are in seconds from the shot's first frame. */

#ifndef DEREZ_H_INCLUDED
#define DEREZ_H_INCLUDED

#include "../../fx_mesh.h"
#include "../../fx_rbd.h"

#include "element.h"
#include "model.h"
#include "props.h"
#include "shot_derez.h"

typedef struct derez {
    world *world;
    const shot_derez *keys;
    pick meshes, rest_meshes; /* the second has no asset unless the shot gives a rest pose */
    model rest;
    fx_mesh *animated; /* as derez_pose left it */
    fx_vec3 *spare;    /* room for its vertices */
    bool loops;
    double pace;        /* a larger body falls for longer and faster, both by this factor */
    double front_start; /* a frame */
    uint64_t key;       /* the hash of the body's meshes and animation */

    fx_dice *dice;
    fx_carrier *carrier; /* of the largest cubes */
    fx_derez_matter matter;
    props props;
    fx_vec3 *joints; /* m: the rag doll's, in the rest pose */
    size_t joint_count;
    int stages;     /* that run */
    int last_swept; /* the last frame at which a bound changed a cube's times */
    /* Hashes of what the control points come of, since each build rounds the points themselves in its own way.
       The first stage does not read the delays, so they have their own. */
    uint64_t points_key, delays_key;
} derez;

/* In derez_body.c: the steps of world_load. The first two need only the assets, and the third the ground too. */
fx_status derez_pick(world *world, fx_error *error);
fx_status derez_place(world *world, fx_error *error);
fx_status derez_load(world *world, fx_error *error);
void derez_free(derez *derez);

float derez_time(const derez *derez, double frame);
/* The time in its file, in seconds, that a body which may loop shows at a later one. */
double derez_clip_time(const derez *derez, double time);
/* Moves `animated` to a frame, with its velocity. */
fx_status derez_pose(derez *derez, double frame, fx_error *error);
/* The largest cubes' poses on the animated body. Destroy them even after a failure. */
fx_status derez_carry(derez *derez, double frame, fx_points **poses, fx_error *error);
/* A local place as the shot would give it. */
const char *derez_spell(const derez *derez, fx_vec3 position);

/* In derez_skin.c. Joints are those of the body's scene. The first two blame a key for a pattern that picks none. */
fx_status derez_choose_joints(const derez *derez, const section *section, const char *key,
                              const char *patterns, bool **chosen, fx_error *error);
fx_status derez_find_joint(const derez *derez, const section *section, const char *key, const char *pattern,
                           size_t *joint, fx_error *error);
fx_pose derez_joint_pose(const derez *derez, size_t joint, double frame);
/* For each of the largest cubes, the weight of a joint and of all below it. */
fx_status derez_weigh_cubes(const derez *derez, size_t joint, float *shares, fx_error *error);
/* Moves `rest` from the first pose to the bind pose; or leaves it, and returns why. */
const char *derez_take_bind_pose(derez *derez, bool whatever_its_size);

/* In derez_limbs.c. */
bool derez_has_limbs(const derez *derez);
/* Sets the world's `side` to that of the first limb. */
fx_status derez_face_limb(derez *derez, fx_error *error);
fx_status derez_sever_limbs(derez *derez, fx_error *error);

/* In derez_timing.c. */
fx_status derez_plan(derez *derez, const camera *camera, fx_error *error);
fx_cubes derez_cubes(const derez *derez, int level);
/* Where a joint is in the rest pose, and which of the largest cubes is nearest to it. */
fx_status derez_joint_at_rest(derez *derez, size_t joint, fx_vec3 *place, size_t *cube, fx_error *error);

/* In derez_table.c. Reading adds what was edited to the keys. */
fx_status derez_read_table(derez *derez, fx_error *error);
element *derez_table_element(derez *derez);

/* In element_derez.c. */
fx_status derez_elements(world *world, const camera *camera, element_list *list, fx_error *error);
/* Reads a stage's cache into a frame of the last stage that runs. Destroy *poses even after a failure. */
fx_status derez_read_frame(const derez *derez, const char *path, fx_points **poses, fx_dice_frame *frame,
                           fx_error *error);

/* In derez_export.c and derez_look.c. */
void derez_add_exports(derez *derez, const element *last_stage, element_list *list);
/* One for each group: the body's own and then glass for cut faces, or glass for all. They are in the pool. */
io_material *derez_materials(const derez *derez, bool is_all_glass, size_t *count);
/* The looks in shot.usda of what is intact and what is loose. */
io_usd_look derez_usd_look(const derez *derez, bool is_loose);
fx_status derez_look(derez *derez, const char *path, element_look *look, fx_error *error);

#endif
