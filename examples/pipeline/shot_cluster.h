/* shot_cluster.h - the sections of a clustered shot. keys_cluster.c explains their keys. */

#ifndef SHOT_CLUSTER_H_INCLUDED
#define SHOT_CLUSTER_H_INCLUDED

#include "shot_section.h"

enum { LAYOUT_PATH, LAYOUT_GRID };

typedef struct shot_clusters {
    section head;
    int enabled, layout, by_camera, stop;
    curve track;
    double vehicle, size, feather, overlap, lead, linger, detail, coarsest, spread;
} shot_clusters;

typedef struct shot_air {
    section head;
    int enabled;
    double cell_size, rate;
} shot_air;

typedef struct shot_closeup {
    section head;
    int enabled;
    double vehicle, cell_size, around, behind, fade;
} shot_closeup;

typedef struct shot_cluster {
    section head;
    int enabled, keep_running;
    double cell_size, seed;
    curve gain;
} shot_cluster;

#endif
