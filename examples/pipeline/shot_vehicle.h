/* shot_vehicle.h - the sections of vehicles and their dust. keys_vehicle.c explains their keys. */

#ifndef SHOT_VEHICLE_H_INCLUDED
#define SHOT_VEHICLE_H_INCLUDED

#include "shot_section.h"

typedef struct shot_dust {
    section head;
    curve gain;
    double rolling, slipping, sideways, braking, threshold, size, fling, lift, grip, heating, expansion,
        noise;
} shot_dust;

typedef struct shot_vehicle {
    shot_pick pick;
    const char *wheels, *body;
    double radius;
} shot_vehicle;

typedef struct shot_path {
    section head;
    double vehicle, start;
    curve points, speed, wheelspin, drift, lock;
} shot_path;

typedef struct shot_crowd {
    section head;
    int copy, pattern;
    double count, start, lead_in, duration, speed, size, drift, seed;
    curve position;
} shot_crowd;

typedef struct shot_wheel {
    section head;
    const char *label, *parts;
    curve gain, dust, marks;
} shot_wheel;

#endif
