/* fx_advect.h 0.1 - moves fields through a velocity field.

Copy this file with fx_grid.h, whose opening comment gives the conventions and switches.

EXAMPLE: a speck carried by a steady wind

    #define FX_IMPLEMENTATION
    #include "fx_advect.h"
    #include <stdio.h>

    int main(void) {
        fx_grid_desc dye = fx_grid_defaults();
        dye.domain = fx_domain_unbounded(0.1f);
        fx_grid_desc wind = dye;
        wind.channels = 3;
        wind.staggered = true;
        wind.background[0] = 2; // m/s along x, everywhere
        fx_advect_desc desc = fx_advect_defaults();

        const fx_cells speck = {{0, 0, 0}, {1, 1, 1}};
        const float one = 1;
        fx_grid *before = NULL, *after = NULL, *velocity = NULL;
        fx_advect *advect = NULL;
        fx_error error;
        if (fx_grid_create(&dye, &before, &error) || fx_grid_create(&dye, &after, &error) ||
            fx_grid_create(&wind, &velocity, &error) || fx_advect_create(&desc, &advect, &error) ||
            fx_grid_write(before, 0, speck, &one, &error) ||
            fx_advect_field(advect, before, velocity, 1.5f, after, &error)) {
            puts(error.text);
        } else {
            printf("3 m downwind: %.1f\n", fx_grid_get(after, 0, 30, 0, 0));
        }
        fx_advect_destroy(advect);
        fx_grid_destroy(velocity);
        fx_grid_destroy(after);
        fx_grid_destroy(before);
        return 0;
    }

LIMITS
    Both schemes are stable at any time step, and make no new maxima or minima. Neither conserves a field's
    sum exactly. Each traces a straight line, so keep a step to a few cells where the flow curves.

PAPERS
    Stam 1999, Stable Fluids. Selle, Fedkiw, Kim, Liu and Rossignac 2008, An Unconditionally Stable
    MacCormack Method.

CONTENTS
    1 Tracing (private)   2 Interpolation (private)   3 Schemes (private)   4 The advection stage

The licence is at the end of the file. */

#include "fx_grid.h"
#if FX_HEADERS_VERSION != 1
#error "fx_advect.h and fx_grid.h are from different versions of fx"
#endif

#ifndef FX_ADVECT_H_INCLUDED
#define FX_ADVECT_H_INCLUDED
#define FX_ADVECT_VERSION 1

#ifdef __cplusplus
extern "C" {
#endif

/* ==== 4 The advection stage =========================================================================== */

typedef enum fx_advect_scheme {
    FX_SEMI_LAGRANGIAN, /* first order: soft and cheap */
    FX_MACCORMACK       /* second order: keeps edges and swirls, at a little over twice the cost */
} fx_advect_scheme;

typedef struct fx_advect_desc {
    uint32_t cookie;
    fx_advect_scheme scheme;
    fx_host host;
} fx_advect_desc;

/* Holds a scheme's scratch, so that a steady run allocates nothing. */
typedef struct fx_advect fx_advect;

FX_LINKAGE fx_advect_desc fx_advect_defaults(void); /* MacCormack */
FX_LINKAGE fx_status fx_advect_create(const fx_advect_desc *desc, fx_advect **advect, fx_error *error);
FX_LINKAGE void fx_advect_destroy(fx_advect *advect);

/* Sets `result` to `field` carried for dt seconds through `velocity` (staggered, m/s), which may be the
   field itself. All three share one domain, and `result` is another grid with the field's channels.
   A sparse result of centred values grows and shrinks to hold what is not background. A sparse, staggered
   result keeps its own cells, since they say where the fluid is; if it has none, it takes the field's. */
FX_LINKAGE fx_status fx_advect_field(fx_advect *advect, const fx_grid *field, const fx_grid *velocity, float dt,
                                     fx_grid *result, fx_error *error);

#ifdef __cplusplus
}
#endif
#endif /* FX_ADVECT_H_INCLUDED */
