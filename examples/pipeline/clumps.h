/* clumps.h - the meshes that ride on mud, and which of them each rider carries. */

#ifndef CLUMPS_H_INCLUDED
#define CLUMPS_H_INCLUDED

#include "../io/io_usd_write.h"
#include "world.h"

typedef struct clumps {
    fx_mesh **prototypes; /* each about the origin, with a radius of 1 */
    size_t count;
    float size, variation; /* m across a typical one; and the most by which that is multiplied or divided */
    uint32_t seed;
    uint64_t key; /* the hash of all that */
} clumps;

/* Ours, or those that [clumps] picks. Call clumps_free whatever this returns. */
fx_status clumps_load(clumps *clumps, world *world, fx_error *error);
void clumps_free(clumps *clumps);

/* Reads a cache of riders, and gives each the shape and size that go with its id. The instances borrow from *riders,
   which the caller destroys even after a failure. */
fx_status clumps_read(const clumps *clumps, const char *path, fx_points **riders, io_usd_instances *instances,
                      fx_error *error);

#endif
