/* surface_colliders.h - the meshes that fx surface trims by, posed at each frame. */

#ifndef SURFACE_COLLIDERS_H_INCLUDED
#define SURFACE_COLLIDERS_H_INCLUDED

#include "assets.h"
#include "surface_plan.h"

typedef struct solid {
    asset file;
    assets space; /* the particles', turned so that y is up */
    pick meshes;
    fx_inside inside;
    fx_vec3 *positions; /* scratch for a pose */
    uint64_t hash;      /* of its triangles, and of its vertices too if it is still */
    fx_bvh *bvh;        /* as last posed */
} solid;

typedef struct solids {
    const surface_plan *plan;
    solid *items;
    fx_collider *colliders;
    size_t count;
} solids;

/* Call solids_free whatever this returns. */
fx_status solids_load(solids *solids, const surface_plan *plan, fx_error *error);
void solids_free(solids *solids);

/* Adds what holds for every frame to a hash; and what holds for one. */
uint64_t solids_hash_settings(const solids *solids, uint64_t hash);
fx_status solids_hash(const solids *solids, int frame, uint64_t *hash, fx_error *error);

/* The scene is valid until the next call. */
fx_status solids_pose(solids *solids, int frame, fx_scene *scene, fx_error *error);

#endif
