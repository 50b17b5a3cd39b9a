/* gas_element.h - the kinds of element that are a gas, and what they share. */

#ifndef GAS_ELEMENT_H_INCLUDED
#define GAS_ELEMENT_H_INCLUDED

#include "../../fx_fluid.h"
#include "element.h"

/* The grids of a cache, in its order. One that holds any of them also holds those before it. */
enum { GAS_DENSITY, GAS_VELOCITY, GAS_TEMPERATURE, GAS_FUEL, GAS_GRIDS };

/* As a cache names them, and as the solver does. */
extern const io_usd_field gas_grids[GAS_GRIDS];
extern const char *const gas_solver_names[GAS_GRIDS];

/* Every gas has the figures of its cache. A simulation also has the solver's, and an edit has all. */
enum {
    GAS_MASS = FIGURE_OWN,
    GAS_ACTIVE_VOXELS,
    GAS_BYTES,
    GAS_EMITTED,
    GAS_BURNT,
    GAS_MAX_SPEED,
    GAS_CELLS,
    GAS_SUBSTEPS,
    GAS_CFL,
    GAS_ITERATIONS,
    GAS_RESIDUAL,
    GAS_SUBSTEPS_CAPPED,
    GAS_ITERATIONS_CAPPED,
    GAS_VISCOSITY_CAPPED,
    GAS_ESCAPED,
    GAS_FIGURES_END
};

enum {
    GAS_CACHE_FIGURES = GAS_EMITTED - FIGURE_OWN,
    GAS_SOLVER_FIGURES = GAS_ESCAPED - FIGURE_OWN,
    GAS_EDIT_FIGURES = GAS_FIGURES_END - FIGURE_OWN
};

extern const figure gas_figures[GAS_EDIT_FIGURES];
void gas_copy_report(const fx_gas_report *report, double *figures);

/* The first member of each gas's own struct. */
typedef struct gas_element {
    element element;
    const world *world;
    fx_domain domain; /* the cells of its caches, in local space */
    fx_gas *solver;   /* only in one that a plain gas simulates, once it has started */
} gas_element;

/* What those do alike. Starting makes the solver, or loads it with the description's host. */
fx_status gas_solver_start(gas_element *self, const fx_gas_desc *desc, const fx_stream *saved,
                           fx_error *error);
void gas_solver_stop(element *element);
fx_status gas_solver_write(element *element, const char *path, double *figures, fx_error *error);
fx_status gas_solver_save(const element *element, const fx_stream *stream, fx_error *error);

/* The fields that their kinds share. */
#define GAS_SOLVER_KIND                                                                                      \
    .task = "simulate", .extension = "vdb", .figures = gas_figures, .figure_count = GAS_SOLVER_FIGURES,      \
    .write = gas_solver_write, .look = gas_cache_look, .save = gas_solver_save, .stop = gas_solver_stop

/* The head of a later version of `source`, on its cells and with its grids, called "fire_SUFFIX". */
gas_element gas_version(const element_kind *kind, const element *source, const char *suffix);

/* Each of these sets its element, which must then be destroyed whatever it returns. */
fx_status element_gas(world *world, const camera *camera, element **made, fx_error *error);
/* Puts copies of an earlier run's caches in place of the gas that would have simulated them. */
fx_status element_import(int last_frame, element **gas, fx_error *error);
fx_status element_edit(world *world, const camera *camera, const element *base, element **made,
                       fx_error *error);
fx_status element_sweeten(const element *source, element **made, fx_error *error);

#endif
