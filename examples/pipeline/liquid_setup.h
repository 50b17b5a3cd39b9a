/* liquid_setup.h - a liquid's settings and surroundings, from the shot's keys. */

#ifndef LIQUID_SETUP_H_INCLUDED
#define LIQUID_SETUP_H_INCLUDED

#include "../../fx_flip.h"
#include "props.h"

typedef struct liquid_setup {
    const world *world;
    fx_mud_desc desc; /* a plain liquid uses only desc.liquid */
    props props;
    float pour_radius, pour_speed; /* m and m/s; only with a [pour] */

    /* Made at the first step. */
    bool prepared;
    fx_wake *wake;
    fx_grid *bed;

    io_bytes colliders; /* of the last scene */
    fx_emitter spout;
} liquid_setup;

/* Call liquid_setup_free whatever this returns. */
fx_status liquid_setup_load(liquid_setup *setup, world *world, const camera *camera, fx_error *error);
void liquid_setup_free(liquid_setup *setup);
fx_domain liquid_domain(const world *world, float cell_size);

/* All three are of the step that ends at `frame`. The scene is valid until the next call. */
uint64_t liquid_hash(uint64_t hash, const liquid_setup *setup, int frame);
fx_mud_desc liquid_settings(const liquid_setup *setup, int frame);
fx_status liquid_scene(liquid_setup *setup, int frame, fx_scene *scene, fx_error *error);

#endif
