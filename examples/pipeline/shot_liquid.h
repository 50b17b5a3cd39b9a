/* shot_liquid.h - the sections of a liquid or of mud. keys_liquid.c explains their keys. */

#ifndef SHOT_LIQUID_H_INCLUDED
#define SHOT_LIQUID_H_INCLUDED

#include "shot_section.h"

/* [liquid], or [mud], which has more keys. */
typedef struct shot_liquid {
    section head;
    int transfer, body_collides;
    double cell_size, viscosity, density, gravity, surface_tension, calming, cfl, max_substeps,
        max_iterations, max_viscosity_iterations;
    double stiff_viscosity, reach, set_time, flow_speed, set_speed, chunk_viscosity, chunk_density,
        tyre_friction;
    curve max_speed, max_rise, colour;
} shot_liquid;

typedef struct shot_pit {
    shot_pick pick;
    const char *height_map;
    int pattern;
    curve position;
    double heading, length, width, level, depth, roughness, damp, chunk_size, passes, tyre_width, speed;
} shot_pit;

typedef struct shot_pour {
    section head;
    curve position, gain;
    double radius, speed, sweep, period;
} shot_pour;

typedef struct shot_mesh {
    section head;
    double radius, cell_size, smoothing, slow_speed, fast_speed, fast_scale, fast_smoothing, window;
} shot_mesh;

typedef struct shot_splash {
    section head;
    int enabled;
    curve gain;
    double upscale, onset, full, kick, sheet_size, scatter, cohesion, calming, viscosity, radius, soak_time,
        cfl;
} shot_splash;

typedef struct shot_clumps {
    shot_pick pick;
    double count_per_m2, size, variation;
} shot_clumps;

#endif
