/* shot_dump.h - the sections of a dump. keys_dump.c explains their keys.

The input is only one more item, so these keys do not follow its axes and units: they are in metres with y up, from the
middle of the deck's edge at the shredder. */

#ifndef SHOT_DUMP_H_INCLUDED
#define SHOT_DUMP_H_INCLUDED

#include "shot_section.h"

#define SHOT_INPUT_ITEM "input" /* the name of the item that a shot's input is */

enum { METHOD_AUTO, METHOD_FIT, METHOD_SPLAT, METHOD_BAG, METHOD_HULL };

typedef struct shot_item {
    shot_pick pick;
    int material, method, blown, hero;
    double count, size, variation, mass, bodies, lumps, softness, friction;
    curve colours;
    const char *rig;
} shot_item;

typedef struct shot_trash {
    section head;
    double gain, stiffness, max_step, substeps;
} shot_trash;

typedef struct shot_deck {
    section head;
    curve position;
    double length, width, height, wall, friction;
} shot_deck;

typedef struct shot_tip {
    section head;
    curve position;
    double heading, tilt, width, height, start, rate, speed;
} shot_tip;

typedef struct shot_wind {
    section head;
    curve velocity, gusts, from, spread;
    double gust_size, drag, start, end;
} shot_wind;

typedef struct shot_dozer {
    section head;
    int enabled;
    curve position, heading;
    double width;
} shot_dozer;

typedef struct shot_shredder {
    shot_pick pick;
    int enabled;
    curve spin;
    double length, radius, hold, shreds_per_kg, shred_size, spray;
} shot_shredder;

typedef struct shot_burn {
    section head;
    int enabled;
    curve fuel_rate;
    double delay, duration, heating;
} shot_burn;

typedef struct shot_character {
    shot_pick pick;
    int carry;
    curve position;
    double size, stride, turn, friction;
} shot_character;

typedef struct shot_dump {
    const shot_item *items; /* a list, which may be NULL */
    const shot_trash *trash;
    const shot_deck *deck;
    const shot_tip *tip;
    const shot_wind *wind;
    const shot_dozer *dozer;
    const shot_shredder *shredder;
    const shot_burn *burn;
    const shot_character *character;
} shot_dump;

#endif
