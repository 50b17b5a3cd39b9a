/* How far boxes and spheres overlap, from their poses alone and owing nothing to the solver. */
#ifndef OVERLAP_H_INCLUDED
#define OVERLAP_H_INCLUDED

#include "bench.h"

typedef struct exact_solid {
    fx_affine axes; /* of unit length, about its centre */
    fx_dvec3 half;  /* m */
    bool round;
    uint32_t group;
} exact_solid;

exact_solid exact_of(fx_shape shape, fx_pose pose, uint32_t group);
/* Prints the mean and the most of each solid's deepest overlap, in units of `unit` metres. It sorts the solids. Those
   of one group above 0 do not count against each other. */
void print_overlaps(exact_solid *solids, size_t count, const fx_collider *walls, size_t wall_count,
                    double unit);

#endif
