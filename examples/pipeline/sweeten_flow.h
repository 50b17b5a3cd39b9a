/* sweeten_flow.h - the velocities that sweeten.c moves a frame's fields through. */

#ifndef SWEETEN_FLOW_H_INCLUDED
#define SWEETEN_FLOW_H_INCLUDED

#include "sweeten.h"

/* Both grids are centred, lie round the fields, and have the noise in them. Speeds are limited, so a wrong unit or
   a wild voxel cannot make the work endless. */
typedef struct sweeten_flow {
    fx_grid *whole; /* the velocity; only for wavelet turbulence */
    /* The velocity less its mean over a few cells, times the strength. It curls the fields where they are, whereas
       the whole would carry them on to a later frame. */
    fx_grid *eddies;
    float pace; /* cells a frame: the root mean square of the eddies */
} sweeten_flow;

/* `velocity` may be NULL. Call sweeten_flow_free whatever this returns. */
fx_status sweeten_flow_make(const sweeten_desc *desc, int frame, const fx_grid *const *fields, size_t count,
                            const fx_grid *velocity, sweeten_flow *flow, fx_error *error);
void sweeten_flow_free(sweeten_flow *flow);

#endif
