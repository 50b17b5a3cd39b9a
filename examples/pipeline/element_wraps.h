/* element_wraps.h - the vehicles' wheels and shrinkwraps as meshes, a file a frame, in the input's axes and units.

    wheels/usd, wheels/ply             the wheels' own triangles
    wheel_wraps/usd, wheel_wraps/ply   their shrinkwraps
    body_wraps/usd, body_wraps/ply     those of the bodies

A file holds every wheel or every body. Its vertices have "velocity", and "wheel" or "vehicle", counted from 1. */

#ifndef ELEMENT_WRAPS_H_INCLUDED
#define ELEMENT_WRAPS_H_INCLUDED

#include "element.h"

typedef struct wraps_choice {
    bool wheels, wheel_wraps, body_wraps; /* which meshes to write */
    bool deforming;                       /* false gives their rest shapes */
    bool spin;                            /* with false, wheels steer and lean but do not turn */
    int resolution;                       /* see fx_wraps_desc */
    bool usd, ply;
} wraps_choice;

/* Adds an element for each chosen mesh and format. */
fx_status wraps_elements(const world *world, const wraps_choice *choice, element_list *list, fx_error *error);

#endif
