/* surface_plan.h - what fx surface fits or guesses. It is the same whichever frames are asked for. */

#ifndef SURFACE_PLAN_H_INCLUDED
#define SURFACE_PLAN_H_INCLUDED

#include "../../fx_mesh.h"
#include "surface_feed.h"

typedef struct surface_plan {
    const surface_options *options;
    surface_space space;
    fx_surface_desc desc;
    bool empty; /* no frame has particles, so nothing has been fitted */
    bool moves; /* the particles have velocities, their own or from their ids */
} surface_plan;

/* Settles the feed, and says what it picked. */
fx_status plan_make(const surface_options *options, feed *particles, surface_plan *plan, fx_error *error);
uint64_t plan_hash(const surface_plan *plan);

/* Units within which a particle of this description counts. */
float plan_reach(const fx_surface_desc *desc);

#endif
