/* gas_setup.h - a shot's keys as fx_fluid.h takes them: the gas's settings and its scene, a step at a time. */

#ifndef GAS_SETUP_H_INCLUDED
#define GAS_SETUP_H_INCLUDED

#include "../../fx_fluid.h"
#include "props.h"
#include "tyres.h"

typedef struct gas_setup {
    const world *world;
    const shot *shot; /* the world's, or its edited version */
    fx_gas_desc desc; /* the settings that are not keyed */
    props props;
    tyres tyres;        /* only with vehicles */
    fx_collider ground; /* only without them, if it is uneven */
} gas_setup;

/* Fails, blaming the section's cell_size, if the subject would be too many cells long. */
fx_status gas_check_cells(const world *world, const section *section, float cell_size, fx_error *error);
/* Guesses what the shot leaves open of the cell size and the sides. */
fx_status gas_fit_domain(world *world, fx_domain *domain, fx_error *error);
/* The same, but its guess of the sides is a box of local space, which `where` describes. */
fx_status gas_fit_domain_within(world *world, const fx_bounds *box, const char *where, fx_domain *domain,
                                fx_error *error);

/* Call gas_setup_free whatever this returns. */
fx_status gas_setup_load(gas_setup *setup, world *world, const camera *camera, const shot *shot,
                         const fx_domain *domain, fx_error *error);
void gas_setup_free(gas_setup *setup);

/* How many of the grids in gas_element.h its caches need: temperature if anything heats, and fuel if there is any. */
size_t gas_grid_count(const gas_setup *setup);

/* Each is of the step that ends at `frame`. The hash leaves out the props, and the scene is valid until the next. */
uint64_t gas_hash_dynamics(uint64_t hash, const gas_setup *setup, int frame);
fx_gas_desc gas_settings(const gas_setup *setup, int frame);
fx_status gas_scene(gas_setup *setup, int frame, fx_scene *scene, fx_error *error);

#endif
