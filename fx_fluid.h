/* fx_fluid.h 0.1 - solvers that live on a grid: pressure, and gas (smoke and dust).

Copy this file with fx_advect.h and fx_grid.h, whose opening comment gives the conventions and switches.

EXAMPLE: a second of rising smoke

    #define FX_IMPLEMENTATION
    #include "fx_fluid.h"
    #include <stdio.h>

    int main(void) {
        fx_gas_desc desc = fx_gas_defaults();
        desc.domain = fx_domain_box(fx_v3(-1, -0.3f, -1), fx_v3(1, 3, 1), 0.06f);
        fx_emitter source = fx_emitter_defaults();
        fx_scene scene = fx_scene_defaults();
        scene.emitters = &source;
        scene.emitter_count = 1;

        fx_gas *gas = NULL;
        fx_error error;
        fx_status status = fx_gas_create(&desc, &gas, &error);
        for (int frame = 0; frame < 24 && status == FX_OK; frame++) {
            status = fx_gas_step(gas, &scene, 1.0f / 24, NULL, &error);
        }
        if (status == FX_OK) {
            printf("%.2f kg/m^3\n", fx_grid_sample(fx_gas_field(gas, "density"), 0, fx_v3(0, 0.5f, 0)));
        } else {
            puts(error.text);
        }
        fx_gas_destroy(gas);
        return 0;
    }

LIMITS
    Gas is incompressible, and smoke and heat move it only through buoyancy (Boussinesq). A collider thinner
    than a cell can fall between the cells' corners: give it a thickness of one cell. A domain that is one
    cell thick is a 2D simulation.

PAPERS
    Fedkiw, Stam and Jensen 2001, Visual Simulation of Smoke. Batty, Bertails and Bridson 2007, A Fast
    Variational Framework for Accurate Solid-Fluid Coupling. Gibou, Fedkiw, Cheng and Kang 2002, A
    Second-Order-Accurate Symmetric Discretization of the Poisson Equation on Irregular Domains. McAdams,
    Sifakis and Teran 2010, A Parallel Multigrid Poisson Solver for Fluids Simulation on Large Grids. Shao,
    Huang and Michels 2022, A Fast Unsmoothed Aggregation Algebraic Multigrid Framework for the Large-Scale
    Simulation of Incompressible Flow.

CONTENTS
    1 Pressure: the operator, assembly, sealed pockets, the V-cycle, conjugate gradients, projection
    2 Gas: settings, extent, solids, sources, forces, the step, saved state

The licence is at the end of the file. */

#include "fx_advect.h"
#if FX_HEADERS_VERSION != 1 || FX_ADVECT_VERSION != 1
#error "fx_fluid.h, fx_advect.h and fx_grid.h are from different versions of fx"
#endif

#ifndef FX_FLUID_H_INCLUDED
#define FX_FLUID_H_INCLUDED
#define FX_FLUID_VERSION 1

#ifdef __cplusplus
extern "C" {
#endif

/* ==== 1 Pressure ====================================================================================== */

/* One projection. Every grid shares the velocity's domain, and all but the velocity are optional.
   The fluid is the stored cells of the velocity. Past them, and past the domain's open sides, is air at
   pressure 0. A cell whose upper face is neither stored nor a wall counts as air too. */
typedef struct fx_projection {
    uint32_t cookie;
    fx_grid *velocity;             /* staggered, m/s: in and out */
    const fx_grid *open;           /* staggered, background 1: the share of each face that is not solid */
    const fx_grid *solid_velocity; /* staggered, m/s: of the rest of each face */
    const fx_grid *divergence;     /* 1/s: what to leave in each cell, in place of 0 */
    const fx_grid *density;        /* staggered, kg/m^3, above 0; without it, 1 */
    const fx_grid *surface;        /* m: signed distance to a free surface, negative in the liquid */
    fx_grid *impulse;              /* Pa s, pressure times the time step: a first guess, and the result */
    float tolerance;               /* 1/s: the largest error of divergence to leave in any cell */
    int max_iterations;
} fx_projection;

typedef struct fx_pressure_report {
    int iterations;
    bool converged;
    float initial_residual; /* 1/s: the largest error of divergence before the solve */
    float residual;         /* 1/s: and after it */
    /* 1/s: the largest divergence spread over a pocket with no way out, because solids squeeze it or a
       source fills it. No pressure can remove that, and the residuals leave it out. */
    float trapped;
} fx_pressure_report;

/* Conjugate gradients, preconditioned by multigrid. It holds the hierarchy and scratch. */
typedef struct fx_pressure fx_pressure;

FX_LINKAGE fx_projection fx_projection_defaults(void);
FX_LINKAGE fx_status fx_pressure_create(const fx_host *host, fx_pressure **pressure, fx_error *error);
FX_LINKAGE void fx_pressure_destroy(fx_pressure *pressure);

/* Builds the hierarchy. Call it first, and again when the velocity's stored cells, `open`, `density` or
   `surface` have changed. */
FX_LINKAGE fx_status fx_pressure_prepare(fx_pressure *pressure, const fx_projection *projection,
                                         fx_error *error);

/* Subtracts the pressure gradient that gives the velocity its target divergence. A closed face takes the
   solid's velocity. Running out of iterations is no error: see the report, which may be NULL. */
FX_LINKAGE fx_status fx_pressure_project(fx_pressure *pressure, const fx_projection *projection,
                                         fx_pressure_report *report, fx_error *error);

/* The same with one V-cycle alone, for outer iterations of your own. The report's residual is measured. */
FX_LINKAGE fx_status fx_pressure_cycle(fx_pressure *pressure, const fx_projection *projection,
                                       fx_pressure_report *report, fx_error *error);

/* ==== 2 Gas =========================================================================================== */

/* Which part of the domain is simulated. Outside it, the air is clean and moves with the wind. */
typedef enum fx_gas_extent {
    FX_GAS_WHOLE, /* all of it */
    FX_GAS_BOX,   /* a box that follows and grows with the smoke, its emitters and moving colliders */
    FX_GAS_TILES  /* only the tiles near those, which suits a long trail; the domain may be vast */
} fx_gas_extent;

typedef struct fx_gas_field_desc {
    char name[FX_NAME_SIZE];
    float dissipation; /* 1/s */
} fx_gas_field_desc;

typedef struct fx_gas_desc {
    uint32_t cookie;

    /* Fixed when the solver is made. */
    fx_domain domain;   /* must be set */
    fx_storage storage; /* FX_DENSE makes each field one array, and needs FX_GAS_WHOLE */
    int field_count;    /* your own fields, carried with the smoke; their dissipation may change */
    fx_gas_field_desc fields[FX_FIELD_LIMIT];
    fx_host host;

    /* May change between steps. */
    fx_gas_extent extent;
    float margin; /* m of air simulated round the smoke, on top of what a substep needs */
    fx_advect_scheme advection;
    fx_vec3 up;              /* unit */
    float buoyancy;          /* m/s^2 upward per kelvin above the air round it */
    float weight;            /* m/s^2 downward per kg/m^3 of smoke; below 0 it rises */
    float cooling;           /* 1/s */
    float dissipation;       /* 1/s, of density */
    float cutoff;            /* values of any field nearer 0 than this become 0, which frees their tiles */
    float confinement;       /* 1/s: Fedkiw's epsilon, which spins small eddies back up */
    float turbulence;        /* m/s^2 of noise, where there is smoke */
    float turbulence_size;   /* m, of its largest eddies */
    float turbulence_period; /* s for its pattern to change */
    uint32_t seed;
    fx_vec3 wind; /* m/s, of the air that comes in; its part along an axis with a wall is dropped */
    float drag;   /* 1/s: how fast all the gas takes the wind's velocity */
    float cfl;    /* cells that gas or a collider may move in one substep */
    int max_substeps;
    float tolerance; /* 1/s: the largest divergence to leave */
    int max_iterations;
} fx_gas_desc;

typedef struct fx_gas_report {
    float advanced; /* s: all of dt, unless the step failed or was cancelled */
    int substeps;
    bool substeps_capped;   /* max_substeps was too few for the CFL number asked */
    float cfl;              /* the most cells moved in a substep */
    int iterations;         /* of the pressure solves, in all */
    bool iterations_capped; /* a solve stopped short of its tolerance */
    float residual;         /* 1/s: the largest divergence that a solve left */
    float trapped;          /* 1/s: see fx_pressure_report */
    double emitted;         /* kg of smoke added */
    double mass;            /* kg of smoke at the end */
    float max_speed;        /* m/s: the largest component of velocity at the end */
    size_t cells;           /* simulated in the last substep */
} fx_gas_report;

typedef struct fx_gas fx_gas;

FX_LINKAGE fx_gas_desc fx_gas_defaults(void);
FX_LINKAGE fx_status fx_gas_create(const fx_gas_desc *desc, fx_gas **gas, fx_error *error);
FX_LINKAGE void fx_gas_destroy(fx_gas *gas);

/* To change settings, edit the solver's description and hand it back. */
FX_LINKAGE fx_gas_desc fx_gas_describe(const fx_gas *gas);
FX_LINKAGE fx_status fx_gas_configure(fx_gas *gas, const fx_gas_desc *desc, fx_error *error);

/* Advances by dt seconds. `scene` and `report` may be NULL. After a failure or a cancel, the solver stands
   at its last whole substep, report->advanced seconds on. */
FX_LINKAGE fx_status fx_gas_step(fx_gas *gas, const fx_scene *scene, float dt, fx_gas_report *report,
                                 fx_error *error);

/* "density" (kg/m^3), "temperature" (K above the air round it), "velocity" (staggered, m/s), "open" (the
   last substep's face fractions) or a field of your own; NULL for any other name. You may write to them
   between steps. A grid lasts as long as the solver, but its blocks only until the next step. */
FX_LINKAGE fx_grid *fx_gas_field(fx_gas *gas, const char *name);

/* The state holds the settings, but not the host or the scene. */
FX_LINKAGE fx_status fx_gas_save(const fx_gas *gas, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_gas_load(const fx_stream *stream, const fx_host *host, fx_gas **gas, fx_error *error);

#ifdef __cplusplus
}
#endif
#endif /* FX_FLUID_H_INCLUDED */
