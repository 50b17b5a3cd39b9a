/* shot_gas.h - the sections of a gas. keys_gas.c explains their keys. */

#ifndef SHOT_GAS_H_INCLUDED
#define SHOT_GAS_H_INCLUDED

#include "shot_section.h"

typedef struct shot_gas {
    section head;
    double cell_size, margin;
    curve domain_min, domain_max, wind, dissipation, turbulence;
    double drag, turbulence_size, turbulence_period, confinement, buoyancy, weight, cooling, cutoff;
    int vehicles_collide, advection;
    double vehicle_friction, ground_friction, cfl, max_substeps, tolerance, max_iterations;
    double viscosity, ignition, burn_rate, heat_release, soot_yield, burn_expansion, radiation;
} shot_gas;

typedef struct shot_edit {
    section head;
    int enabled, grow;
    const char *base;
    double start, upscale, border, threshold;
    curve region_min, region_max, limit_min, limit_max;
} shot_edit;

typedef struct shot_sweeten {
    section head;
    int enabled, method, noise;
    double upscale, steps, strength;
} shot_sweeten;

#endif
