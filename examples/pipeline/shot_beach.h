/* shot_beach.h - the sections of a beach. keys_beach.c explains their keys. */

#ifndef SHOT_BEACH_H_INCLUDED
#define SHOT_BEACH_H_INCLUDED

#include "shot_section.h"

/* What both begin with: how the tyres throw them. */
typedef struct shot_thrown {
    section head;
    int enabled, body_collides;
    curve gain;
    double rolling, slipping, fling, lift, scatter;
} shot_thrown;

typedef struct shot_sand {
    shot_thrown thrown;
    int buried;
    double grain_size, sink, width, depth, friction, tyre_friction, drag, cfl, max_speed, max_substeps;
} shot_sand;

typedef struct shot_stones {
    shot_thrown thrown;
    double size, size_range, spin, friction, restitution;
} shot_stones;

#endif
