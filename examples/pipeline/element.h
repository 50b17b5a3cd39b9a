/* element.h - one simulated thing in a shot, such as its dust. Each kind has a file, element_KIND.c.

The run does the rest for every kind alike: tasks, checkpoints, pictures and the report. */

#ifndef ELEMENT_H_INCLUDED
#define ELEMENT_H_INCLUDED

#include "../io/io_usd_write.h"
#include "camera.h"

/* Every kind's figures begin with the box round its cache, in the input's axes and units: lo, then hi. */
enum { FIGURE_EXTENT = 0, FIGURE_OWN = 6 };

typedef struct figure {
    const char *key;          /* in report.json */
    const char *title, *unit; /* of its plot; with a NULL title it has none */
    const char *warning;      /* optional: what to say of frames in which it is not 0 */
} figure;

typedef struct element element;

typedef struct element_kind {
    const char *extension;      /* of its caches */
    const io_usd_field *fields; /* the grids in them */
    size_t field_count;
    const figure *figures; /* from FIGURE_OWN on */
    size_t figure_count;

    /* Adds all that the step which ends at `frame` depends on, to the hash of the frame before. */
    uint64_t (*hash)(const element *element, uint64_t hash, int frame);
    /* Puts the solver at its beginning, or at a saved state if there is a stream. */
    fx_status (*start)(element *element, const fx_stream *saved, fx_error *error);
    fx_status (*step)(element *element, int frame, double *figures, fx_error *error);
    fx_status (*write)(element *element, const char *path, double *figures, fx_error *error);
    fx_status (*save)(const element *element, const fx_stream *stream, fx_error *error);
    /* Frees the solver, which can be started again. */
    void (*stop)(element *element);
    void (*destroy)(element *element);
} element_kind;

/* The first member of each kind's own struct. */
struct element {
    const element_kind *kind;
    const char *name;
};

/* Checks its settings and makes its guesses. If *made is not NULL, destroy it, whatever this returns. */
fx_status element_dust(world *world, const camera *camera, element **made, fx_error *error);

#endif
