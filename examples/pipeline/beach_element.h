/* beach_element.h - the elements of a beach, besides its dust. */

#ifndef BEACH_ELEMENT_H_INCLUDED
#define BEACH_ELEMENT_H_INCLUDED

#include "element.h"
#include "shot_beach.h"

/* Adds those that the shot asks for, after the gas's. */
fx_status beach_elements(world *world, const camera *camera, element_list *list, fx_error *error);

#endif
