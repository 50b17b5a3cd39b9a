/* sea_setup.h - the settings and surroundings of a wake's sea and foam, from the shot's keys and its hull. */

#ifndef SEA_SETUP_H_INCLUDED
#define SEA_SETUP_H_INCLUDED

#include "../../fx_flip.h"
#include "props.h"

typedef struct sea_setup {
    const world *world;
    fx_sea_desc desc;
    props props;

    /* Made at the first step. Each may be NULL. */
    bool prepared;
    fx_grid *body; /* a distance field, which the water meets far faster than triangles */
    fx_bvh *loose;
    fx_vec3 *before, *after; /* its vertices at the two ends of a step */

    fx_collider colliders[2]; /* of the last scene */
    fx_force wash;
} sea_setup;

/* Call sea_setup_free whatever this returns. */
fx_status sea_setup_load(sea_setup *setup, world *world, const camera *camera, fx_error *error);
void sea_setup_free(sea_setup *setup);

/* m: the box that has waves, with no height. */
fx_bounds sea_box(const sea_setup *setup);

/* All are of the step that ends at `frame`. The scene is valid until the next call. */
uint64_t sea_hash(uint64_t hash, const sea_setup *setup, int frame);
fx_vec3 sea_middle(const sea_setup *setup, int frame);
fx_foam_desc sea_foam_settings(const sea_setup *setup, const fx_sea *sea, int frame);
fx_status sea_scene(sea_setup *setup, int frame, fx_scene *scene, fx_error *error);

#endif
