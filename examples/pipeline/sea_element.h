/* sea_element.h - the elements of a wake. The first one's pack has these parts, which the others write out.

    water/simulate                       element_sea.c      the sea and its foam; sea_cache.c makes the parts
      water/ply, water/usd               element_export.c   its surface, in the input's axes and units
      water/spray_ply, water/spray_usd   likewise           what flies
      water/height, water/foam           sea_element.c      textures
      water/hull                         likewise           the hull, if the shot drives it */

#ifndef SEA_ELEMENT_H_INCLUDED
#define SEA_ELEMENT_H_INCLUDED

#include "../../fx_flip.h"
#include "liquid_element.h"

enum { SEA_SURFACE, SEA_SPRAY, SEA_HEIGHT, SEA_FOAM, SEA_PARTS };

/* Adds all that the shot asks for. */
fx_status sea_elements(world *world, const camera *camera, element_list *list, fx_error *error);

/* It sets its element, which must then be destroyed whatever this returns. */
fx_status element_sea(world *world, const camera *camera, element **made, fx_error *error);

/* Writes the pack of a sea's last step, and gives the count of its triangles. */
fx_status sea_cache_write(const world *world, fx_sea *sea, const fx_foam *foam, const char *path,
                          double *triangles, fx_error *error);

#endif
