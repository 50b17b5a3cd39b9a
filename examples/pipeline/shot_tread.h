/* shot_tread.h - the sections of tread marks and of the vehicles' own meshes. keys_tread.c explains their keys. */

#ifndef SHOT_TREAD_H_INCLUDED
#define SHOT_TREAD_H_INCLUDED

#include "shot_section.h"

enum { SOIL_AUTO, SOIL_DIRT, SOIL_SAND, SOIL_ASPHALT };

typedef struct shot_tread {
    section head;
    int enabled, vehicles, ground, pattern, raw;
    const char *ribbons, *image;
    double rut, print, berm, albedo, specular, repeats, noise_size, texel_size, tile_size, clearance;
    curve gain, presence_slip, presence_spin, blur_slip, blur_spin, noise_slip, noise_spin;
} shot_tread;

typedef struct shot_mark {
    section head;
    curve points, load, slip, spin;
    double start, end, width, radius;
} shot_mark;

typedef struct shot_wraps {
    section head;
    int wheels, wheel_wraps, body_wraps, deforming, spin, collide;
    double resolution;
} shot_wraps;

#endif
