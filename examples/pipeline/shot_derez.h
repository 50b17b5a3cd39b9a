/* shot_derez.h - the sections of a derez. keys_derez.c explains their keys. */

#ifndef SHOT_DEREZ_H_INCLUDED
#define SHOT_DEREZ_H_INCLUDED

#include "shot_section.h"

typedef struct shot_body {
    shot_pick pick;
    int loop;
} shot_body;

enum { POSE_AUTO, POSE_BIND, POSE_FIRST };

typedef struct shot_rest {
    shot_pick pick;
    int pose;
} shot_rest;

typedef struct shot_cubes {
    section head;
    double count, size, levels, stop_after, density, friction, restitution, burst, scatter, delay,
        delay_spread, gravity, accuracy;
    curve velocity;
    const char *table;
} shot_cubes;

typedef struct shot_front {
    section head;
    int enabled;
    const char *from; /* a place or a joint */
    double start, speed, reach, noise, noise_size;
} shot_front;

typedef struct shot_chunks {
    section head;
    double count, hold, crumble;
} shot_chunks;

typedef struct shot_ragdoll {
    section head;
    const char *joints; /* places or joints */
    double start, swing;
} shot_ragdoll;

enum { BREAKS_NEVER, BREAKS_FRONT, BREAKS_LANDING };

typedef struct shot_limb {
    section head;
    const char *joint;
    int enabled, breaks;
    double start, gap, hold;
    curve velocity;
} shot_limb;

typedef struct shot_derez {
    const shot_body *body;
    const shot_rest *rest;
    const shot_cubes *cubes;
    const shot_front *front;
    const shot_chunks *chunks;
    const shot_ragdoll *ragdoll;
    const shot_limb *limbs;
} shot_derez;

#endif
