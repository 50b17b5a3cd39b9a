/* hull.h - what crosses the water in a wake: the input's meshes, as animated. If they go nowhere, the shot drives them.

Local space has its origin at the water's level, under the hull's middle as it begins. */

#ifndef HULL_H_INCLUDED
#define HULL_H_INCLUDED

#include "assets.h"

#define HULL_GRAVITY 9.81 /* m/s^2 */

/* Where it is at one frame. */
typedef struct hull_place {
    fx_vec3 position; /* m: under its middle, at the level */
    float heading;    /* rad from z toward x */
    float speed;      /* m/s along that */
    fx_pose drive;    /* from where its file has it at this frame */
    fx_pose move;     /* of its body, from where its file has that at first */
    fx_bounds box;    /* m */
} hull_place;

/* It lives in the pool. */
typedef struct hull {
    pick meshes;
    pick body, loose; /* those that move as one, and the rest, such as a propeller; either may have none */
    bool driven;
    float length;  /* m, from bow to stern */
    float heading; /* rad, of its bow as it begins */
    fx_bounds box; /* m, turned so that the bow is toward z; only its size counts */

    /* From before the warm-up, to the shot's end or, if that is later, to where the shot would end by itself. */
    int first_frame, last_frame;
    hull_place *track;
} hull;

struct world;

/* The steps of world_load. Fitting sets the units and the origin; following needs the frames. */
fx_status hull_pick(struct world *world, fx_error *error);
fx_status hull_fit(struct world *world, fx_error *error);
fx_status hull_follow(struct world *world, fx_error *error);

/* The frames at which its file's animation begins, and at which the shot would end by itself. */
double hull_file_start(const struct world *world);
double hull_own_end(const struct world *world);

/* Past the track, its ends hold. */
const hull_place *hull_at(const hull *hull, int frame);
/* Its own axes, without trim or heel. */
fx_pose hull_course(const hull *hull, double frame);
/* Adds the drive to the transform of one of its meshes. */
void hull_carry(const hull *hull, int frame, fx_affine *transform);

/* What hull.c and hull_track.c share: the turn to a heading, the point at the level under a box's middle, and the frame
   that shows a time of the hull's file. */
fx_quat hull_turn(float heading);
fx_vec3 hull_middle(fx_bounds box);
double hull_file_frame(const struct world *world, double seconds);

#endif
