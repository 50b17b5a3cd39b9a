/* shot_beach.h - the sections of a beach. keys_beach.c explains their keys. */

#ifndef SHOT_BEACH_H_INCLUDED
#define SHOT_BEACH_H_INCLUDED

#include "shot_section.h"

typedef struct shot_sand {
    section head;
    int enabled;
} shot_sand;

typedef struct shot_stones {
    section head;
    int enabled;
} shot_stones;

#endif
