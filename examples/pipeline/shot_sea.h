/* shot_sea.h - the sections of a wake. keys_sea.c explains their keys. */

#ifndef SHOT_SEA_H_INCLUDED
#define SHOT_SEA_H_INCLUDED

#include "shot_section.h"

typedef struct shot_sea {
    section head;
    int method;
    double level, cell_size, depth, damping, upscale, rim, margin, max_substeps, max_iterations, horizon,
        bend;
    curve domain_min, domain_max;
} shot_sea;

typedef struct shot_hull {
    shot_pick pick;
    int drive;
    double friction;
    curve speed, turn_rate, trim, heel, wash;
} shot_hull;

typedef struct shot_foam {
    section head;
    int all_points;
    curve rate;
    double onset, cover, fade, max_particles;
} shot_foam;

#endif
