/* fx_fluid.h 1.0.0 - solvers that live on a grid: pressure, gas (smoke, dust and fire), surface waves, and
level-set liquid. Gas can follow a coarse guide, or run in a car's own frame.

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
    cell thick is a 2D simulation. A level set cannot hold what is under two cells thick, and needs colliders that are
    four cells thick to keep liquids apart. A body gas hands smoke to the world, but takes none back.

PAPERS
    Fedkiw, Stam and Jensen 2001, Visual Simulation of Smoke. Batty, Bertails and Bridson 2007, A Fast
    Variational Framework for Accurate Solid-Fluid Coupling. Gibou, Fedkiw, Cheng and Kang 2002, A
    Second-Order-Accurate Symmetric Discretization of the Poisson Equation on Irregular Domains. McAdams,
    Sifakis and Teran 2010, A Parallel Multigrid Poisson Solver for Fluids Simulation on Large Grids. Shao,
    Huang and Michels 2022, A Fast Unsmoothed Aggregation Algebraic Multigrid Framework for the Large-Scale
    Simulation of Incompressible Flow. Molemaker, Cohen, Patel and Noh 2008, Low Viscosity Flow Simulations for
    Animation. Zehnder, Narain and Thomaszewski 2018, An Advection-Reflection Solver for Detail-Preserving
    Fluid Simulation. Feldman, O'Brien and Arikan 2003, Animating Suspended Particle Explosions. Qu, Zhang, Gao,
    Jiang and Chen 2019, Efficient and Conservative Fluids Using Bidirectional Mapping. Tessendorf, Fluid
    Simulation in the Movies; and 2004, Interactive Water Surfaces. Russo and Smereka 2000, A Remark on Computing
    Distance Functions. Marshall, Speltz, Gladstone, Rost and Reisch 2017, Racing to the Finish Line: Effects
    Challenges on Cars 3.

CONTENTS
    1 Cuts (private): what the stages know of slabs
    2 Pressure: the operator, assembly, sealed pockets, the V-cycle, conjugate gradients, projection,
      iterated projections
    3 Gas: settings, extent, solids, sources, fire, forces, viscosity, advection, the step, guides, saved state
    4 Slabs: one gas over several processes
    5 Edits: a change to a finished gas simulation, in a region
    6 Map gas: the characteristic map as the state
    7 Body gas: the car's frame, its scene, handing over, the step
    8 Waves: Fourier transforms, iWave, eWave, colliders, the step
    9 Liquid stages (private): filters, solids, forces
    10 Level set: advection, the surface, volume, pressure, the step

The licence is at the end of the file. */

#include "fx_advect.h"
#if FX_HEADERS_VERSION != 10000 || FXI_ADVECT_VERSION != 10000
#error "fx_fluid.h, fx_advect.h and fx_grid.h are from different versions of fx"
#endif

#ifndef FX_FLUID_H_INCLUDED
#define FX_FLUID_H_INCLUDED
#define FXI_FLUID_VERSION 10000

#ifdef __cplusplus
extern "C" {
#endif

/* ==== 2 Pressure ====================================================================================== */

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
    bool converged; /* not if it ran out of iterations, or the tolerance is finer than floats can hold */
    float initial_residual; /* 1/s: the largest error of divergence before the solve */
    float residual;         /* 1/s: and after it */
    /* 1/s: the largest divergence spread over a pocket with no way out, because solids squeeze it or a
       source fills it. No pressure can remove that, and the residuals leave it out. */
    float trapped;
    float leak; /* m/s: the fastest flow through a solid that fx_pressure_iterate left */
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

/* Iterated Orthogonal Projections (Molemaker et al.). Each round gives every face that is under half open its
   solid's velocity, then removes divergence by one V-cycle that knows of no solids. So prepare with `open`
   NULL, and solids may then move for free; the price is a leak, which shrinks with each round. */
FX_LINKAGE fx_status fx_pressure_iterate(fx_pressure *pressure, const fx_projection *projection, int rounds,
                                         fx_pressure_report *report, fx_error *error);

/* ==== 3 Gas =========================================================================================== */

/* Which part of the domain is simulated. Outside it, the air is clean and moves with the wind. */
typedef enum fx_gas_extent {
    FX_GAS_WHOLE, /* all of it */
    FX_GAS_BOX,   /* a box that follows and grows with the smoke, its emitters and moving colliders */
    FX_GAS_TILES  /* only the tiles near those, which suits a long trail; the domain may be vast */
} fx_gas_extent;

/* How the gas carries itself. QUICK and reflection lose far less energy, so eddies last without confinement. */
typedef enum fx_gas_advection {
    FX_GAS_SEMI_LAGRANGIAN, /* soft and cheap */
    FX_GAS_MACCORMACK,
    FX_GAS_QUICK,     /* with Adams-Bashforth 2. It takes substeps of half a cell, whatever `cfl` allows. */
    FX_GAS_FLIP,      /* particles carry the velocity: lively and noisy, in several times the memory */
    FX_GAS_REFLECTION /* MacCormack with a second projection half way, at nearly twice the cost */
} fx_gas_advection;

typedef struct fx_gas_field_desc {
    char name[FX_NAME_SIZE];
    float dissipation; /* 1/s */
} fx_gas_field_desc;

typedef struct fx_gas_desc {
    uint32_t cookie;

    /* Fixed when the solver is made. */
    fx_domain domain;   /* must be set */
    fx_storage storage; /* FX_STORAGE_DENSE makes each field one array, and needs FX_GAS_WHOLE */
    int field_count;    /* your own fields, carried with the smoke; their dissipation may change */
    fx_gas_field_desc fields[FX_FIELD_LIMIT];
    fx_host host;

    /* May change between steps. */
    fx_gas_extent extent;
    float margin; /* m of air simulated round the smoke, on top of what a substep needs */
    fx_gas_advection advection;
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

    /* Physical viscosity, which air has too little of to see. With it, gas sticks to colliders, and to the
       walls that `no_slip` names; those may slide in their own planes. */
    float viscosity;          /* m^2/s */
    uint32_t no_slip;         /* FX_WALL_ bits */
    fx_vec3 wall_velocity[6]; /* m/s, in the order of those bits */

    /* Fire. Fuel comes from an emitter's fuel_rate, and burns where the gas is hot enough. */
    float ignition;       /* K above the air round it; burning sets in over a tenth more */
    float burn_rate;      /* 1/s: the share of its fuel that a cell burns; lower makes taller flames */
    float heat_release;   /* K for each kg/m^3 burnt */
    float soot_yield;     /* kg of smoke for each kg burnt */
    float burn_expansion; /* m^3 of new gas for each kg burnt */
    float radiation;      /* K/s lost at 1000 K above the air; it grows with the fourth power */
} fx_gas_desc;

typedef struct fx_gas_report {
    float advanced; /* s: all of dt, unless the step failed or was cancelled */
    int substeps;
    bool substeps_capped;   /* max_substeps was too few for the CFL number; MacCormack stood in for QUICK */
    float cfl;              /* the most cells moved in a substep */
    int iterations;         /* of the pressure solves, in all */
    bool iterations_capped; /* a solve stopped short of its tolerance */
    float residual;         /* 1/s: the largest divergence that a solve left */
    float trapped;          /* 1/s: see fx_pressure_report */
    bool viscosity_capped;  /* a substep was too long for all of the viscosity; lower cfl or dt */
    double emitted;         /* kg of smoke added by emitters */
    double burnt;           /* kg of fuel */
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

/* A coarse flow for a gas to follow, such as one simulation of a whole shot's air that all its clusters share. */
typedef struct fx_guide {
    uint32_t cookie;
    /* m/s at the end of the step: three channels, staggered or not, on any cells but with the gas's origin. Where it
       stores nothing it reads as its background. NULL guides nothing. */
    const fx_grid *velocity;
    float rate; /* 1/s: how fast the gas takes its motion, at scales above about four of its cells */
} fx_guide;

FX_LINKAGE fx_guide fx_guide_defaults(void);
/* Settings for the gas that makes a guide among cars. Its domain is unbounded but for a floor at y = 0, with cells of
   0.5 m. Give it the wind, weight and buoyancy of the gases that will follow it. */
FX_LINKAGE fx_gas_desc fx_guide_gas_defaults(void);

/* As fx_gas_step, but air comes into the simulated cells with the guide's velocity, and the gas follows the guide while
   it keeps its own small eddies. Nothing of the guide is kept or saved. `guide` may be NULL. */
FX_LINKAGE fx_status fx_gas_step_guided(fx_gas *gas, const fx_guide *guide, const fx_scene *scene, float dt,
                                        fx_gas_report *report, fx_error *error);

/* "density" and "fuel" (kg/m^3), "temperature" (K above the air round it), "velocity" (staggered, m/s) or a
   field of your own, all of which you may write to between steps. "open" (face fractions) and "flame"
   (kg/m^3/s burning) tell of the last substep, and are not saved. Any other name gives NULL.
   A grid lasts as long as the solver, but its blocks only until the next step. */
FX_LINKAGE fx_grid *fx_gas_field(fx_gas *gas, const char *name);

/* The state holds the settings, but not the host or the scene. */
FX_LINKAGE fx_status fx_gas_save(const fx_gas *gas, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_gas_load(const fx_stream *stream, const fx_host *host, fx_gas **gas, fx_error *error);

/* ==== 4 Slabs ========================================================================================= */

/* How the slabs of one simulation reach each other. Every slab makes the same calls in the same order, on the
   thread that steps it. Each returns false if it cannot go on. */
typedef struct fx_slab_link {
    /* Sends `count` floats to slab `to`, and receives as many from slab `from`; -1 is nobody. MPI_Sendrecv. */
    bool (*halo)(void *user, int to, const float *send, int from, float *receive, size_t count);
    /* Replaces each value by its sum over all slabs. MPI_Allreduce. */
    bool (*sum)(void *user, double *values, size_t count);
    void *user;
} fx_slab_link;

#define FX_SLAB_CFL 3.0f /* the largest `cfl` whose traces stay within the halo */

/* All but `index`, the link and the gas's host must be the same in every slab. */
typedef struct fx_slab_desc {
    uint32_t cookie;
    /* of the whole simulation: FX_STORAGE_SPARSE, FX_GAS_WHOLE, and any advection but FLIP */
    fx_gas_desc gas;
    int axis;         /* that is cut; each slab needs 16 cells or more along y or z, or 32 along x */
    int index, count; /* which slab this is, from the lowest; and how many there are */
    fx_slab_link link;
} fx_slab_desc;

/* One process's share of a gas simulation that is too large, or too slow, for one machine. */
typedef struct fx_slab fx_slab;

FX_LINKAGE fx_slab_desc fx_slab_defaults(void);
FX_LINKAGE fx_status fx_slab_create(const fx_slab_desc *desc, fx_slab **slab, fx_error *error);
FX_LINKAGE void fx_slab_destroy(fx_slab *slab);
FX_LINKAGE fx_slab_desc fx_slab_describe(const fx_slab *slab);
/* Changes what fx_gas_configure can. */
FX_LINKAGE fx_status fx_slab_configure(fx_slab *slab, const fx_slab_desc *desc, fx_error *error);

/* As fx_gas_step. All slabs call it together, with the whole scene; the report is of the whole, but for
   `cells`. If one fails, the others wait for it: make their links fail, and go back to saved states. */
FX_LINKAGE fx_status fx_slab_step(fx_slab *slab, const fx_scene *scene, float dt, fx_gas_report *report,
                                  fx_error *error);

/* The cells that are this slab's. Its fields also store a halo round them, which is not kept up to date. */
FX_LINKAGE fx_cells fx_slab_cells(const fx_slab *slab);
FX_LINKAGE fx_grid *fx_slab_field(fx_slab *slab, const char *name);

/* Each slab has a state of its own. */
FX_LINKAGE fx_status fx_slab_save(const fx_slab *slab, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_slab_load(const fx_stream *stream, const fx_host *host, const fx_slab_link *link,
                                  fx_slab **slab, fx_error *error);

/* ==== 5 Edits ========================================================================================= */

/* One frame of a finished run, on that run's domain. The velocity (m/s) is staggered or not; where it holds just
   its background, as a cache does away from the smoke, it counts as unknown. Any other field but the density may
   be NULL, and is then simulated from what happens in the region alone. */
typedef struct fx_gas_frame {
    const fx_grid *velocity, *density, *temperature, *fuel;
    const fx_grid *fields[FX_FIELD_LIMIT];
} fx_gas_frame;

typedef struct fx_gas_edit_desc {
    uint32_t cookie;
    fx_gas_desc base; /* the settings that the finished run had */
    fx_gas_desc gas;  /* a copy of them, with any changes of dynamics for the region */
    int upscale;      /* fixed: the region's cells along one of the base's, 1 to 8 */
    double start;     /* fixed: s that the base had run at the first frame, which places its noise */
    fx_bounds region; /* m; must be set, round all that you change */
    /* m: it grows within this box to hold the changed smoke; an empty one keeps it as it is */
    fx_bounds limit;
    float threshold; /* the share of a field's peak that counts as a change to it */
    float border;    /* cells of the base round the region, over which the edit fades out */
} fx_gas_edit_desc;

typedef struct fx_gas_edit_report {
    fx_gas_report gas; /* of the edited gas in the region */
    bool grew;
    float escaped; /* the share of the changed smoke that lies past the region, and so fades or is lost */
} fx_gas_edit_report;

/* Tessendorf's iterated simulation. It follows only the difference that an edit makes to a finished run, and only
   in a region. A step costs two of the plain solver's over that region. */
typedef struct fx_gas_edit fx_gas_edit;

FX_LINKAGE fx_gas_edit_desc fx_gas_edit_defaults(void);
FX_LINKAGE fx_status fx_gas_edit_create(const fx_gas_edit_desc *desc, fx_gas_edit **edit, fx_error *error);
FX_LINKAGE void fx_gas_edit_destroy(fx_gas_edit *edit);
/* with the region as it has grown */
FX_LINKAGE fx_gas_edit_desc fx_gas_edit_describe(const fx_gas_edit *edit);
FX_LINKAGE fx_status fx_gas_edit_configure(fx_gas_edit *edit, const fx_gas_edit_desc *desc, fx_error *error);

/* Advances by dt seconds, to `frame`; begin with a dt of 0 at any frame. `base_scene` is what the finished run met
   in this step, and `scene` is that with your changes: emitters, colliders or forces added, moved or taken away.
   Either may be NULL, as may `report`. After a failure, call it again with what is left of dt, even if that is 0. */
FX_LINKAGE fx_status fx_gas_edit_step(fx_gas_edit *edit, const fx_gas_frame *frame,
                                      const fx_scene *base_scene, const fx_scene *scene, float dt,
                                      fx_gas_edit_report *report, fx_error *error);

/* As fx_gas_field, of the edited gas in the region, on its finer cells. Write to it to add smoke or velocity. */
FX_LINKAGE fx_grid *fx_gas_edit_field(fx_gas_edit *edit, const char *name);
/* Makes a whole field as edited, on those cells, from the one that the last frame had by that name. */
FX_LINKAGE fx_status fx_gas_edit_apply(fx_gas_edit *edit, const char *name, const fx_grid *base,
                                       fx_grid **result, fx_error *error);

FX_LINKAGE fx_status fx_gas_edit_save(const fx_gas_edit *edit, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_gas_edit_load(const fx_stream *stream, const fx_host *host, fx_gas_edit **edit,
                                      fx_error *error);

/* ==== 6 Map gas ======================================================================================= */

typedef struct fx_map_gas_desc {
    uint32_t cookie;
    fx_gas_desc gas; /* with FX_GAS_MACCORMACK, which carries the map */
    /* The map starts again, from the fields as they stand, before the determinant of its gradient would be this
       far from 1. One substep alone may go further where the flow is rough; the report says how far. */
    float max_volume_error;
} fx_map_gas_desc;

typedef struct fx_map_gas_report {
    fx_gas_report gas;
    float volume_error; /* the largest |determinant - 1| of any map that was read through */
    int restarts;
} fx_map_gas_report;

/* Tessendorf's recast Navier-Stokes. Each cell keeps where its gas was when the map began, and velocity and smoke
   are read from there, so they blur once for each map and not in every substep. */
typedef struct fx_map_gas fx_map_gas;

FX_LINKAGE fx_map_gas_desc fx_map_gas_defaults(void);
FX_LINKAGE fx_status fx_map_gas_create(const fx_map_gas_desc *desc, fx_map_gas **gas, fx_error *error);
FX_LINKAGE void fx_map_gas_destroy(fx_map_gas *gas);
FX_LINKAGE fx_map_gas_desc fx_map_gas_describe(const fx_map_gas *gas);
FX_LINKAGE fx_status fx_map_gas_configure(fx_map_gas *gas, const fx_map_gas_desc *desc, fx_error *error);

/* As fx_gas_step and fx_gas_field. There is also "map", to read: metres from each centre to where its gas was. */
FX_LINKAGE fx_status fx_map_gas_step(fx_map_gas *gas, const fx_scene *scene, float dt,
                                     fx_map_gas_report *report, fx_error *error);
FX_LINKAGE fx_grid *fx_map_gas_field(fx_map_gas *gas, const char *name);

/* Moves the gas at once, as a displacement moves a surface: each point p gets what was at p - displacement(p).
   The grid has three channels in metres, the gas's origin and any cells. A displacement that diverges changes
   the mass. A call that fails changes nothing. */
FX_LINKAGE fx_status fx_map_gas_displace(fx_map_gas *gas, const fx_grid *displacement, fx_error *error);

FX_LINKAGE fx_status fx_map_gas_save(const fx_map_gas *gas, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_map_gas_load(const fx_stream *stream, const fx_host *host, fx_map_gas **gas,
                                     fx_error *error);

/* ==== 7 Body gas ====================================================================================== */

#define FX_HANDED_LIMIT 4096

typedef struct fx_body_gas_desc {
    uint32_t cookie;
    /* Its domain must be set: a box in the car's own coordinates, with no walls, that reaches to the ground or below.
       `up` and `wind` are in the world's axes. Advection is semi-Lagrangian or MacCormack. */
    fx_gas_desc gas;
    /* Must be set: the domain of the gas that takes the smoke over. Its cells size the emitters that are handed to it,
       its walls are solid here too, and scenes and guides have its origin. */
    fx_domain world;
    /* Only emitters whose tag / 256 is this give anything off; the rest just stir the air. With -1, all do. */
    int32_t vehicle;
    float fade;       /* 1/s: how fast smoke passes to the world */
    float border;     /* m inside the box's sides, over which all the rest of it does */
    int max_emitters; /* that a step makes of that smoke: 16 to FX_HANDED_LIMIT */
} fx_body_gas_desc;

typedef struct fx_body_gas_report {
    fx_gas_report gas;
    double handed; /* kg of smoke in the emitters */
    /* For the same step of the world's gas, and valid until the next one here. After them come any of the car's own
       that lay outside the box, which still borrow what they did in the scene. */
    const fx_emitter *emitters;
    size_t emitter_count;
} fx_body_gas_report;

/* A fine gas in a box that is fixed to a car, for close-ups. It feels that frame's inertial forces and the oncoming
   air, and hands its smoke to a coarser gas in the world as it fades. Draw both: their densities add. */
typedef struct fx_body_gas fx_body_gas;

FX_LINKAGE fx_body_gas_desc fx_body_gas_defaults(void);
FX_LINKAGE fx_status fx_body_gas_create(const fx_body_gas_desc *desc, fx_body_gas **gas, fx_error *error);
FX_LINKAGE void fx_body_gas_destroy(fx_body_gas *gas);
FX_LINKAGE fx_body_gas_desc fx_body_gas_describe(const fx_body_gas *gas);
FX_LINKAGE fx_status fx_body_gas_configure(fx_body_gas *gas, const fx_body_gas_desc *desc, fx_error *error);

/* As fx_gas_step_guided, with the scene and the guide in the world's space. The box follows the motion or path of
   `vehicle`, such as the region of its body's collider. After a failure, the report hands over what the whole substeps
   lost. */
FX_LINKAGE fx_status fx_body_gas_step(fx_body_gas *gas, const fx_region *vehicle, const fx_guide *guide,
                                      const fx_scene *scene, float dt, fx_body_gas_report *report,
                                      fx_error *error);

/* As fx_gas_field, in the car's coordinates; the pose takes those to the world's, as of the last step's end. "velocity"
   is the air's over the ground, along the car's axes. */
FX_LINKAGE fx_grid *fx_body_gas_field(fx_body_gas *gas, const char *name);
FX_LINKAGE fx_pose fx_body_gas_pose(const fx_body_gas *gas);
/* Makes a grid of that velocity along the world's axes, at the centres of the same cells, for motion blur. */
FX_LINKAGE fx_status fx_body_gas_world_velocity(const fx_body_gas *gas, fx_grid **velocity, fx_error *error);

FX_LINKAGE fx_status fx_body_gas_save(const fx_body_gas *gas, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_body_gas_load(const fx_stream *stream, const fx_host *host, fx_body_gas **gas,
                                      fx_error *error);

/* ==== 8 Waves ========================================================================================= */

typedef enum fx_waves_method {
    /* The exact step of each cosine mode: every wavelength has its true speed, at any time step. */
    FX_WAVES_EWAVE,
    /* A 13 x 13 convolution: faster, and local. Waves of 4 to 24 cells have their frequency within 10%, and longer ones
       are too slow. It takes substeps as it needs them. */
    FX_WAVES_IWAVE
} fx_waves_method;

#define FX_WAVES_SIDE_LIMIT 16384 /* cells */

typedef struct fx_waves_desc {
    uint32_t cookie;

    /* Fixed when the solver is made. */
    fx_domain domain; /* must be set; only x and z count. Walls reflect waves, and open sides absorb them. */
    fx_waves_method method;
    fx_host host;

    /* May change between steps. */
    float level;      /* m: the y of still water */
    float gravity;    /* m/s^2 */
    float depth;      /* m; FX_FAR is deep water */
    float density;    /* kg/m^3, for emitters and energy */
    float damping;    /* 1/s, of energy */
    float absorber;   /* m inside each open side in which waves die; 0 is 16 cells. Longer ones come back. */
    float wall_depth; /* m: a collider that reaches deeper reflects waves; any other floats, and makes them */
    float cfl;        /* cells that a collider may move in one substep */
    int max_substeps; /* it does not cap those that FX_WAVES_IWAVE needs to be stable */
} fx_waves_desc;

typedef struct fx_waves_report {
    float advanced; /* s: all of dt, unless the step failed or was cancelled */
    int substeps;
    bool substeps_capped; /* max_substeps was too few: a wake may be lumpy, or waves jump an obstacle */
} fx_waves_report;

/* Small waves on a level surface, as a height over x and z. */
typedef struct fx_waves fx_waves;

FX_LINKAGE fx_waves_desc fx_waves_defaults(void);
FX_LINKAGE fx_status fx_waves_create(const fx_waves_desc *desc, fx_waves **waves, fx_error *error);
FX_LINKAGE void fx_waves_destroy(fx_waves *waves);
FX_LINKAGE fx_waves_desc fx_waves_describe(const fx_waves *waves);
FX_LINKAGE fx_status fx_waves_configure(fx_waves *waves, const fx_waves_desc *desc, fx_error *error);

/* Advances by dt seconds. `scene` and `report` may be NULL. A collider that moves adds the water that it displaces, and
   an emitter adds `rate` kg/s where it cuts the level. After a failure or a cancel, the solver stands at its last whole
   substep. */
FX_LINKAGE fx_status fx_waves_step(fx_waves *waves, const fx_scene *scene, float dt, fx_waves_report *report,
                                   fx_error *error);

/* "height" (m above the level), "potential" (m^2/s; its slope is the water's velocity) or "open" (your own mask, from 1
   for water to 0 for an obstacle), all of which you may write to between steps. The block has one layer, j = 0, and
   lasts as long as the solver. Any other name gives one whose data is NULL. */
FX_LINKAGE fx_block fx_waves_field(fx_waves *waves, const char *name);

/* J: what the last step's scheme conserves, where nothing damps, absorbs or moves. It costs about a step. */
FX_LINKAGE fx_status fx_waves_energy(fx_waves *waves, double *energy, fx_error *error);

FX_LINKAGE fx_status fx_waves_save(const fx_waves *waves, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_waves_load(const fx_stream *stream, const fx_host *host, fx_waves **waves,
                                   fx_error *error);

/* ==== 10 Level set ==================================================================================== */

/* A liquid whose surface is a signed distance on the grid, with empty space round it. It is smooth, and needs no
   particles; but thin sheets and drops erode. fx_flip.h's fx_water turns those into spray. */
typedef struct fx_levelset_desc {
    uint32_t cookie;

    /* Fixed when the solver is made. */
    fx_domain domain; /* must be set. It may be vast; liquid within two cells of an open side is gone. */
    fx_host host;

    /* May change between steps. */
    fx_vec3 gravity;         /* m/s^2 */
    float density;           /* kg/m^3, for emitters */
    float volume_correction; /* 0 to 1: the share of any loss or gain that a substep undoes */
    float cfl;               /* cells that liquid or a collider may move in one substep, to FX_QUICK_CFL */
    int max_substeps;        /* it does not cap those that the shortest waves need to be stable */
    float tolerance;         /* 1/s: the largest divergence to leave */
    int max_iterations;
} fx_levelset_desc;

typedef struct fx_levelset_report {
    float advanced; /* s: all of dt, unless the step failed or was cancelled */
    int substeps;
    bool substeps_capped;   /* max_substeps was too few for the CFL number; MacCormack stood in for QUICK */
    int iterations;         /* of the pressure solves, in all */
    bool iterations_capped; /* one stopped short of its tolerance */
    float residual;         /* 1/s: the largest divergence that one left */
    float trapped;          /* 1/s: see fx_pressure_report */
    double volume;          /* m^3 outside colliders, as of the last substep */
    double eroded;          /* m^3 by which that is short of what it should be, since the start */
    float max_speed;        /* m/s: the largest component of velocity that it left, or 0 */
    size_t cells;           /* stored in the last substep */
} fx_levelset_report;

typedef struct fx_levelset fx_levelset;

FX_LINKAGE fx_levelset_desc fx_levelset_defaults(void);
FX_LINKAGE fx_status fx_levelset_create(const fx_levelset_desc *desc, fx_levelset **liquid, fx_error *error);
FX_LINKAGE void fx_levelset_destroy(fx_levelset *liquid);
FX_LINKAGE fx_levelset_desc fx_levelset_describe(const fx_levelset *liquid);
FX_LINKAGE fx_status fx_levelset_configure(fx_levelset *liquid, const fx_levelset_desc *desc,
                                           fx_error *error);

/* Adds liquid that fills a region and moves as it does, at time 0. What is inside colliders does not count. */
FX_LINKAGE fx_status fx_levelset_fill(fx_levelset *liquid, const fx_region *region, fx_error *error);

/* Advances by dt seconds. `scene` and `report` may be NULL. After a failure or a cancel, the solver stands at its last
   whole substep.

   An emitter is kept full, and volume correction holds what it pours to `rate` kg/s. So make that the density times the
   cross-section times the speed of its `velocity`, and give it a `grip` of some hundreds. One with a `drain` is kept
   empty. */
FX_LINKAGE fx_status fx_levelset_step(fx_levelset *liquid, const fx_scene *scene, float dt,
                                      fx_levelset_report *report, fx_error *error);

/* "surface" (m), negative in the liquid and a distance within four cells of its edge; or "velocity" (staggered, m/s).
   Both go on for two cells into colliders, and the velocity as far into the air. Any other name gives NULL. A grid
   lasts until the next step. */
FX_LINKAGE const fx_grid *fx_levelset_field(const fx_levelset *liquid, const char *name);

FX_LINKAGE fx_status fx_levelset_save(const fx_levelset *liquid, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_levelset_load(const fx_stream *stream, const fx_host *host, fx_levelset **liquid,
                                      fx_error *error);

#ifdef __cplusplus
}
#endif
#endif /* FX_FLUID_H_INCLUDED */

/* ######## IMPLEMENTATION ############################################################################## */

#if defined(FX_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(FXI_FLUID_IMPLEMENTED)
#define FXI_FLUID_IMPLEMENTED

/* ==== 1 Cuts ========================================================================================== */

/* What the shared stages know of slabs. A solver that holds the whole domain has a NULL cut. A slab stores its
   own tiles, and after them one layer of each neighbour's. */
typedef struct fxi_cut {
    fx_slab_link link;
    fx_host host;
    int axis, index, count;
    fx_cells all, own; /* tiles */
    int shared_level;  /* of the multigrid: every slab holds all of this one, and of those above */
    fxi_buffer outbox, inbox, sums;
    fx_error failure; /* the first; after it nothing is sent, and the substep is not committed */
} fxi_cut;

static bool fxi_cut_reserve(fxi_cut *cut, fxi_buffer *buffer, size_t count, size_t size) {
    return cut->failure.status == FX_OK &&
           fxi_reserve(&cut->host, buffer, count, size, &cut->failure) == FX_OK;
}

/* Cleared room for sums, or NULL after a failure. */
static double *fxi_cut_blank_sums(fxi_cut *cut, size_t count) {
    if (!fxi_cut_reserve(cut, &cut->sums, count, sizeof(double))) return NULL;
    return (double *)memset(cut->sums.data, 0, count * sizeof(double));
}

static void fxi_cut_sum(fxi_cut *cut, double *values, size_t count) {
    if (cut->failure.status != FX_OK || cut->link.sum(cut->link.user, values, count)) return;
    FXI_FAIL(&cut->failure, FX_STREAM_FAILED, "link.sum failed in slab %d", cut->index);
}

/* Each slab fills only its own places, so the link's order of addition cannot change the result. */
static fxi_tally fxi_cut_total(fxi_cut *cut, fxi_tally own) {
    double *parts = cut ? fxi_cut_blank_sums(cut, 2 * (size_t)cut->count) : NULL;
    if (!parts) return own;
    parts[cut->index] = own.sum;
    parts[cut->count + cut->index] = (double)own.most;
    fxi_cut_sum(cut, parts, 2 * (size_t)cut->count);
    fxi_tally total = {0, 0};
    for (int slab = 0; slab < cut->count; slab++) {
        total.sum += parts[slab];
        total.most = fx_maxf(total.most, (float)parts[cut->count + slab]);
    }
    return total;
}

/* The slab below (0) or above (1), or -1. */
FXI_INLINE int fxi_cut_neighbour(const fxi_cut *cut, int upper) {
    return !upper ? cut->index - 1 : cut->index + 1 < cut->count ? cut->index + 1 : -1;
}

/* A box's last layer on one side, or the layer `beyond` steps past it. */
FXI_INLINE fx_cells fxi_cells_layer(fx_cells box, int axis, int upper, int32_t beyond) {
    box.lo[axis] = upper ? box.hi[axis] - 1 + beyond : box.lo[axis] - beyond;
    box.hi[axis] = box.lo[axis] + 1;
    return box;
}

/* Moves `floats` for one tile into or out of a message. `upper` is the side of the cut that the tile is on. */
typedef void fxi_parcel_function(void *user, uint64_t key, int upper, float *floats);

/* Every halo between slabs passes through here: each sends what `pack` gives for its outermost tiles, and
   has `unpack` take what comes for the tiles just past them. */
static void fxi_cut_exchange(fxi_cut *cut, fx_cells own, size_t floats, fxi_parcel_function *pack,
                             fxi_parcel_function *unpack, void *user) {
    const size_t count = floats * (size_t)fxi_cells_count(fxi_cells_layer(own, cut->axis, 0, 0));
    for (int upper = 0; upper < 2; upper++) {
        if (!fxi_cut_reserve(cut, &cut->outbox, count, sizeof(float)) ||
            !fxi_cut_reserve(cut, &cut->inbox, count, sizeof(float)))
            return;
        const int to = fxi_cut_neighbour(cut, upper), from = fxi_cut_neighbour(cut, !upper);
        const fx_cells sent = to < 0 ? fxi_no_cells() : fxi_cells_layer(own, cut->axis, upper, 0);
        const fx_cells received = from < 0 ? fxi_no_cells() : fxi_cells_layer(own, cut->axis, !upper, 1);
        float *outbox = (float *)cut->outbox.data, *inbox = (float *)cut->inbox.data;
        size_t packed = 0, unpacked = 0;
        FXI_EACH_CELL(sent) pack(user, fxi_key(i, j, k), upper, outbox + floats * packed++);
        if (!cut->link.halo(cut->link.user, to, outbox, from, inbox, count)) {
            FXI_FAIL(&cut->failure, FX_STREAM_FAILED, "link.halo failed in slab %d", cut->index);
            return;
        }
        FXI_EACH_CELL(received) unpack(user, fxi_key(i, j, k), !upper, inbox + floats * unpacked++);
    }
}

static fx_status fxi_keyset_add_box(const fx_host *host, fxi_keyset *keys, fx_cells box, fx_error *error) {
    FXI_EACH_CELL(box) FXI_TRY(fxi_keyset_add(host, keys, fxi_key(i, j, k), error));
    return FX_OK;
}

/* Makes `keys` a slab's own tiles, and then its halo's. */
static fx_status fxi_cut_list_tiles(const fxi_cut *cut, fx_cells own, fxi_keyset *keys, fx_error *error) {
    fxi_keyset_clear(keys);
    FXI_TRY(fxi_keyset_add_box(&cut->host, keys, own, error));
    for (int upper = 0; upper < 2; upper++) {
        if (fxi_cut_neighbour(cut, upper) >= 0)
            FXI_TRY(fxi_keyset_add_box(&cut->host, keys, fxi_cells_layer(own, cut->axis, upper, 1), error));
    }
    return FX_OK;
}

typedef struct fxi_grid_parcel {
    fxi_cut *cut;
    fx_grid *grid;
} fxi_grid_parcel;

static void fxi_pack_tile(void *user, uint64_t key, int upper, float *floats) {
    const fx_grid *grid = ((const fxi_grid_parcel *)user)->grid;
    (void)upper;
    for (int channel = 0; channel < grid->desc.channels; channel++)
        fxi_copy_rows(fxi_packed_tile(floats, channel), fxi_grid_find(grid, channel, key), FXI_TILE_X,
                      FXI_TILE_Y, FXI_TILE_Z);
}

static void fxi_unpack_tile(void *user, uint64_t key, int upper, float *floats) {
    const fxi_grid_parcel *parcel = (const fxi_grid_parcel *)user;
    fx_grid *grid = parcel->grid;
    bool wanted = fxi_keyset_find(&grid->tiles, key) != FXI_NONE;
    (void)upper;
    for (int n = 0; n < grid->desc.channels * FXI_TILE_CELLS && !wanted; n++)
        wanted = floats[n] != grid->desc.background[n / FXI_TILE_CELLS];
    if (!wanted || fx_grid_activate(grid, fxi_tile_cells(key), &parcel->cut->failure) != FX_OK) return;
    for (int channel = 0; channel < grid->desc.channels; channel++)
        fxi_copy_rows(fxi_grid_find(grid, channel, key), fxi_packed_tile(floats, channel), FXI_TILE_X,
                      FXI_TILE_Y, FXI_TILE_Z);
}

/* Brings a grid's halo up to date, and wipes whatever has spread past it. */
static void fxi_cut_share(fxi_cut *cut, fx_grid *grid) {
    if (!cut) return;
    fxi_grid_parcel parcel = {cut, grid};
    for (size_t t = 0; t < grid->tiles.count; t++) {
        const int32_t layer = fxi_key_at(grid->tiles.keys[t], cut->axis);
        if (layer < cut->own.lo[cut->axis] - 1 || layer > cut->own.hi[cut->axis])
            fxi_grid_fill_tile(grid, t, grid->desc.background);
    }
    fxi_cut_exchange(cut, cut->own, (size_t)grid->desc.channels * FXI_TILE_CELLS, fxi_pack_tile,
                     fxi_unpack_tile, &parcel);
}

/* ==== 2 Pressure ====================================================================================== */

/* The unknown x is the impulse over the cell size. Each face has a weight w = open / (density theta), theta
   being the liquid's share of the way between the two cells' centres. Then, in m/s,

       (A x) = sum over a cell's faces of w (x - the neighbour's x) = cell_size (target - divergence).

   Every vector is kept 0 in cells that are not unknowns, which makes air and missing tiles need no case of
   their own. The residual is stored divided by A's diagonal, since that is what the smoother starts from. */

/* ---- Levels ---- */

#define FXI_LEVEL_LIMIT 26
/* of one tile; the spare row takes reads past its ends */
#define FXI_VECTOR_FLOATS (FXI_TILE_CELLS + FXI_TILE_X)
#define FXI_FACE_ROW (FXI_TILE_X + 1)
#define FXI_FACE_PLANE (FXI_FACE_ROW * (FXI_TILE_Y + 1))

typedef struct fxi_coefficients {
    float diagonal[FXI_TILE_CELLS]; /* 0 in a cell that is not an unknown */
    float weights[3]
                 [FXI_FACE_PLANE * (FXI_TILE_Z + 1) + 15]; /* lower faces, and the last cells' upper ones */
} fxi_coefficients;

#define FXI_NO_FACES (-100.0f)

typedef struct fxi_pressure_tile {
    fx_cells rows;          /* a box round its unknowns, in its own coordinates */
    uint32_t neighbours[6]; /* -x, +x, -y, +y, -z, +z; the level's tile of zeros where there is none */
    uint32_t children[8];   /* on the finer level, or FXI_NONE */
    uint32_t coefficients;  /* which are its own; FXI_NONE if it is uniform */
    bool solid;             /* some of its faces may be less than open */
    /* A uniform tile has one weight, and its diagonal is that times the number of faces that are not walls.
       Each axis counts its own two; past the unknowns it counts FXI_NO_FACES. */
    float weight;
    float faces[3][FXI_TILE_X];
} fxi_pressure_tile;

enum { FXI_RESIDUAL, FXI_ESTIMATE, FXI_SPARE, FXI_DIRECTION, FXI_SOLUTION, FXI_VECTOR_COUNT };

typedef struct fxi_level {
    fxi_keyset keys;
    fxi_buffer tiles, coefficients;
    fxi_buffer vectors; /* one after another */
    int vector_count;   /* coarse levels have only the first three */
    size_t own;         /* tiles that passes visit; the rest are a slab's halo */
    size_t stored;      /* tiles that have coefficients */
} fxi_level;

typedef struct fxi_pocket {
    double residual; /* m/s: summed, then its mean */
    double cells;
} fxi_pocket;

struct fx_pressure {
    fx_host host;
    fxi_cut *cut;
    const fx_projection *projection; /* during a call */
    fx_domain domain;
    fxi_level levels[FXI_LEVEL_LIMIT];
    int level_count; /* 0 until it is prepared */
    fxi_buffer tallies;
    fxi_survey survey;
    fxi_scratch scratch;
    fxi_buffer nodes;   /* uint32_t: the pocket of each uniform tile, and of each cell of the others */
    fxi_buffer pockets; /* fxi_pocket; pocket 0 is all that has a way out */
    size_t pocket_count;
    float top_speed; /* m/s: the largest component that the last projection left */
    float rounding;  /* 1/s: about the most divergence that rounding has added to its residual */
};

/* One loop over a level's tiles. */
typedef struct fxi_pass {
    fx_pressure *pressure;
    fxi_level *level;
    int from, to; /* vectors */
    float scale;
} fxi_pass;

FXI_INLINE fxi_pressure_tile *fxi_level_tile(const fxi_level *level, size_t tile) {
    return (fxi_pressure_tile *)level->tiles.data + tile;
}

FXI_INLINE float *fxi_level_vector(const fxi_level *level, int vector, size_t tile) {
    return (float *)level->vectors.data + FXI_TILE_X +
           ((size_t)vector * (level->keys.count + 1) + tile) * FXI_VECTOR_FLOATS;
}

FXI_INLINE fxi_tally *fxi_pass_tally(const fxi_pass *pass, size_t tile) {
    return (fxi_tally *)pass->pressure->tallies.data + tile;
}

static void fxi_run_pass(fx_pressure *pressure, int level, fx_loop_body *body, int from, int to,
                         float scale) {
    fxi_pass pass = {pressure, &pressure->levels[level], from, to, scale};
    /* A few tiles are done sooner than threads can be woken. */
    if (pass.level->own > 4) {
        fx_parallel_for(&pressure->host, pass.level->own, body, &pass);
        return;
    }
    for (size_t tile = 0; tile < pass.level->own; tile++) body(&pass, tile, 0);
}

/* The total of the tallies that the last pass over the finest level left. */
static fxi_tally fxi_pass_total(const fx_pressure *pressure) {
    return fxi_cut_total(pressure->cut,
                         fxi_total((const fxi_tally *)pressure->tallies.data, pressure->levels[0].own));
}

/* ---- Levels that are cut into slabs ---- */

/* Slabs build the very hierarchy that the whole would, so they take as many iterations. Fine levels swap one
   layer of cells before each stencil. The shared level is small: each slab computes its own tiles of it, a
   sum gives all of them to everyone, and from there up everyone does the same work. */

#define FXI_LAYER_FLOATS FXI_TILE_PLANE /* room for any side of a tile */

/* A box of the finest tiles, as a level's own keys have it. */
static fx_cells fxi_cut_on_level(const fxi_cut *cut, fx_cells tiles, int level) {
    tiles = fxi_cells_relative(tiles, cut->all);
    for (int axis = 0; axis < 3; axis++) {
        tiles.lo[axis] >>= level;
        tiles.hi[axis] = ((tiles.hi[axis] - 1) >> level) + 1;
    }
    return tiles;
}

static void fxi_pack_layer(void *user, uint64_t key, int upper, float *floats) {
    const fxi_pass *pass = (const fxi_pass *)user;
    const float *vector = fxi_level_vector(pass->level, pass->from, fxi_keyset_find(&pass->level->keys, key));
    const fx_cells layer = fxi_cells_layer(fxi_whole_tile(), pass->pressure->cut->axis, upper, 0);
    fxi_fill(floats, FXI_LAYER_FLOATS, 0);
    FXI_EACH_CELL(layer) *floats++ = vector[fxi_tile_offset(i, j, k)];
}

static void fxi_unpack_layer(void *user, uint64_t key, int upper, float *floats) {
    const fxi_pass *pass = (const fxi_pass *)user;
    float *vector = fxi_level_vector(pass->level, pass->from, fxi_keyset_find(&pass->level->keys, key));
    const fx_cells layer = fxi_cells_layer(fxi_whole_tile(), pass->pressure->cut->axis, !upper, 0);
    FXI_EACH_CELL(layer) vector[fxi_tile_offset(i, j, k)] = *floats++;
}

static void fxi_fetch_halo(fx_pressure *pressure, int level, int vector) {
    fxi_cut *cut = pressure->cut;
    fxi_pass pass = {pressure, &pressure->levels[level], vector, vector, 0};
    if (!cut || level >= cut->shared_level) return;
    fxi_cut_exchange(cut, fxi_cut_on_level(cut, cut->own, level), FXI_LAYER_FLOATS, fxi_pack_layer,
                     fxi_unpack_layer, &pass);
}

/* A pass that applies the operator to `from`. */
static void fxi_run_stencil(fx_pressure *pressure, int level, fx_loop_body *body, int from, int to,
                            float scale) {
    fxi_fetch_halo(pressure, level, from);
    fxi_run_pass(pressure, level, body, from, to, scale);
}

FXI_INLINE bool fxi_is_shared_level(const fx_pressure *pressure, int level) {
    return pressure->cut && level == pressure->cut->shared_level;
}

/* Each value is 0 in all slabs but one. */
static void fxi_gather_floats(fxi_cut *cut, float *values, size_t runs, size_t length, size_t stride) {
    double *sums = fxi_cut_blank_sums(cut, runs * length);
    if (!sums) return;
    for (size_t run = 0; run < runs; run++) {
        for (size_t n = 0; n < length; n++) sums[run * length + n] = (double)values[run * stride + n];
    }
    fxi_cut_sum(cut, sums, runs * length);
    for (size_t run = 0; run < runs; run++) {
        for (size_t n = 0; n < length; n++) values[run * stride + n] = (float)sums[run * length + n];
    }
}

/* ---- The operator ---- */

/* One tile's rows of A, and a vector to apply them to, with its halo. */
typedef struct fxi_stencil {
    const fxi_pressure_tile *tile;
    const fxi_coefficients *stored; /* or NULL */
    const float *x, *halo[6];
} fxi_stencil;

/* Every halo of the solver is found here: as the neighbouring tiles themselves, so nothing is copied. */
FXI_KERNEL fxi_stencil fxi_stencil_of(const fxi_level *level, int vector, size_t index) {
    fxi_stencil stencil;
    stencil.tile = fxi_level_tile(level, index);
    const uint32_t own = stencil.tile->coefficients;
    stencil.stored = own == FXI_NONE ? NULL : (const fxi_coefficients *)level->coefficients.data + own;
    stencil.x = fxi_level_vector(level, vector, index);
    for (int side = 0; side < 6; side++)
        stencil.halo[side] = fxi_level_vector(level, vector, stencil.tile->neighbours[side]);
    return stencil;
}

FXI_KERNEL fxi_wide fxi_neighbour(const fxi_stencil *s, int side, int32_t i, int32_t j, int32_t k) {
    const int32_t at = fxi_tile_offset(i, j, k), last = FXI_TILE_X - 1;
    const int32_t across_y = FXI_TILE_PLANE - FXI_TILE_X, across_z = FXI_TILE_CELLS - FXI_TILE_PLANE;
    switch (side) {
    case 0:
        if (i > 0) return fxi_load(s->x + at - 1);
        return fxi_select(fxi_within(0, 0, 1), fxi_splat(s->halo[0][at + last]), fxi_load(s->x + at - 1));
    case 1:
        if (i + FXI_LANES <= last) return fxi_load(s->x + at + 1);
        return fxi_select(fxi_within(0, FXI_LANES - 1, FXI_LANES), fxi_splat(s->halo[1][at - i]),
                          fxi_load(s->x + at + 1));
    case 2: return fxi_load(j > 0 ? s->x + at - FXI_TILE_X : s->halo[2] + at + across_y);
    case 3: return fxi_load(j < FXI_TILE_Y - 1 ? s->x + at + FXI_TILE_X : s->halo[3] + at - across_y);
    case 4: return fxi_load(k > 0 ? s->x + at - FXI_TILE_PLANE : s->halo[4] + at + across_z);
    default: return fxi_load(k < FXI_TILE_Z - 1 ? s->x + at + FXI_TILE_PLANE : s->halo[5] + at - across_z);
    }
}

FXI_KERNEL int32_t fxi_face_offset(int side, int32_t i, int32_t j, int32_t k) {
    return (i + (side == 1)) + FXI_FACE_ROW * (j + (side == 3)) + FXI_FACE_PLANE * (k + (side == 5));
}

/* A uniform tile gives its weight for a wall too; there is only 0 behind one to multiply. */
FXI_KERNEL fxi_wide fxi_weight(const fxi_stencil *s, int side, int32_t i, int32_t j, int32_t k) {
    return s->stored ? fxi_load(s->stored->weights[side / 2] + fxi_face_offset(side, i, j, k))
                     : fxi_splat(s->tile->weight);
}

FXI_KERNEL fxi_wide fxi_diagonal(const fxi_stencil *s, int32_t i, int32_t j, int32_t k) {
    if (s->stored) return fxi_load(s->stored->diagonal + fxi_tile_offset(i, j, k));
    const fxi_wide faces =
        fxi_offset(fxi_load(s->tile->faces[0] + i), s->tile->faces[1][j] + s->tile->faces[2][k]);
    return fxi_scale(fxi_max(faces, fxi_zero()), s->tile->weight);
}

/* Two tiles on, since the next is being read already, as this one's halo. */
#define FXI_LOOK_AHEAD (2 * FXI_VECTOR_FLOATS)

FXI_KERNEL fxi_wide fxi_load_in_turn(const float *cells) {
    fxi_prefetch(cells + FXI_LOOK_AHEAD);
    return fxi_load(cells);
}

/* For a pass that takes the tiles in turn. It asks for the next one's halo across y and z, whose rows are too far
   apart for the processor to see coming. */
FXI_KERNEL fxi_stencil fxi_stencil_in_turn(const fxi_level *level, int vector, size_t index) {
    const uint32_t *beside = fxi_level_tile(level, index + 1 < level->own ? index + 1 : index)->neighbours;
    for (int32_t n = 0; n < FXI_TILE_Y; n++) {
        fxi_prefetch(fxi_level_vector(level, vector, beside[3]) + fxi_tile_offset(0, 0, n));
        fxi_prefetch(fxi_level_vector(level, vector, beside[4]) + fxi_tile_offset(0, n, FXI_TILE_Z - 1));
        fxi_prefetch(fxi_level_vector(level, vector, beside[5]) + fxi_tile_offset(0, n, 0));
    }
    return fxi_stencil_of(level, vector, index);
}

/* (A x), right only in cells that are unknowns. */
FXI_KERNEL fxi_wide fxi_apply(const fxi_stencil *s, fxi_wide diagonal, int32_t i, int32_t j, int32_t k) {
    const fxi_wide n[6] = {fxi_neighbour(s, 0, i, j, k), fxi_neighbour(s, 1, i, j, k),
                           fxi_neighbour(s, 2, i, j, k), fxi_neighbour(s, 3, i, j, k),
                           fxi_neighbour(s, 4, i, j, k), fxi_neighbour(s, 5, i, j, k)};
    fxi_wide around;
    if (s->stored) {
        const fxi_wide x =
            fxi_madd(fxi_mul(n[0], fxi_weight(s, 0, i, j, k)), n[1], fxi_weight(s, 1, i, j, k));
        const fxi_wide y =
            fxi_madd(fxi_mul(n[2], fxi_weight(s, 2, i, j, k)), n[3], fxi_weight(s, 3, i, j, k));
        const fxi_wide z =
            fxi_madd(fxi_mul(n[4], fxi_weight(s, 4, i, j, k)), n[5], fxi_weight(s, 5, i, j, k));
        around = fxi_add(x, fxi_add(y, z));
    } else {
        around = fxi_scale(fxi_add(fxi_add(n[0], n[1]), fxi_add(fxi_add(n[2], n[3]), fxi_add(n[4], n[5]))),
                           s->tile->weight);
    }
    return fxi_sub(fxi_mul(diagonal, fxi_load_in_turn(s->x + fxi_tile_offset(i, j, k))), around);
}

/* ---- Assembling the finest level ---- */

/* The faces of one tile that are normal to one axis. */
typedef struct fxi_faces {
    int axis;
    int32_t walls[2];                /* their indices along the axis, in the tile's coordinates */
    fxi_view open, density, surface; /* with a halo along the axis; the last two may have no data */
} fxi_faces;

FXI_KERNEL fxi_faces fxi_faces_of(const fx_domain *domain, uint64_t key, int axis) {
    const fx_cells local = fxi_cells_relative(domain->cells, fxi_tile_cells(key));
    fxi_faces faces;
    FXI_CLEAR(faces);
    faces.axis = axis;
    faces.walls[0] = fxi_is_wall(domain, axis, 0) ? local.lo[axis] : -1;
    faces.walls[1] = fxi_is_wall(domain, axis, 1) ? local.hi[axis] : -1;
    return faces;
}

/* `value` on the lower (0) or upper (1) faces of a vector of cells, or 0 where those are walls. */
FXI_KERNEL fxi_wide fxi_unless_wall(const fxi_faces *faces, int upper, int32_t i, int32_t j, int32_t k,
                                    fxi_wide value) {
    if (faces->axis > 0) {
        const int32_t index = (faces->axis == 1 ? j : k) + upper;
        return index == faces->walls[0] || index == faces->walls[1] ? fxi_zero() : value;
    }
    const fxi_wide index = fxi_ramp(i + upper);
    return fxi_where(fxi_and(fxi_differ(index, fxi_splat((float)faces->walls[0])),
                             fxi_differ(index, fxi_splat((float)faces->walls[1]))),
                     value);
}

#define FXI_LEAST_THETA 0.001f

FXI_KERNEL fxi_wide fxi_face_weight(const fxi_faces *faces, int upper, int32_t i, int32_t j, int32_t k) {
    const int axis = faces->axis;
    fxi_wide weight = faces->open.data
                          ? fxi_clamp(fxi_get(fxi_shifted(faces->open, axis, upper), i, j, k), 0, 1)
                          : fxi_splat(1);
    if (faces->density.data)
        weight = fxi_div(weight,
                         fxi_clamp(fxi_get(fxi_shifted(faces->density, axis, upper), i, j, k), 1e-6f, 1e6f));
    if (!faces->surface.data) return weight;
    /* Ghost fluid (Gibou et al.): the pressure is 0 on the surface itself, not at the air cell's centre. */
    const fxi_wide a = fxi_get(fxi_shifted(faces->surface, axis, upper - 1), i, j, k);
    const fxi_wide b = fxi_get(fxi_shifted(faces->surface, axis, upper), i, j, k);
    const fxi_wide wet = fxi_abs(fxi_add(fxi_min(a, fxi_zero()), fxi_min(b, fxi_zero())));
    const fxi_wide theta = fxi_div(wet, fxi_max(fxi_add(fxi_abs(a), fxi_abs(b)), fxi_splat(1e-30f)));
    return fxi_div(weight, fxi_clamp(theta, FXI_LEAST_THETA, 1));
}

/* Adds one axis's weights to a tile's coefficients, and widens [*least, *most] to hold them. */
static void fxi_assemble_axis(const fx_projection *projection, uint64_t key, int axis, float *scratch,
                              fxi_coefficients *out, float *least, float *most) {
    const fx_cells whole = fxi_whole_tile(), part = fxi_tile_part(key, projection->velocity->range);
    const uint32_t upper_side = fxi_upper_side(axis), both_sides = upper_side | fxi_lower_side(axis);
    fxi_faces faces = fxi_faces_of(&projection->velocity->desc.domain, key, axis);
    if (projection->open) faces.open = fxi_grid_halo(projection->open, axis, key, upper_side, scratch);
    if (projection->density)
        faces.density = fxi_grid_halo(projection->density, axis, key, upper_side, scratch + FXI_HALO_FLOATS);
    if (projection->surface)
        faces.surface = fxi_grid_halo(projection->surface, 0, key, both_sides, scratch + 2 * FXI_HALO_FLOATS);
    fxi_wide low = fxi_splat(*least), high = fxi_splat(*most);
    FXI_EACH_VECTOR(whole) {
        float *diagonal = out->diagonal + fxi_tile_offset(i, j, k);
        for (int upper = 0; upper < 2; upper++) {
            const fxi_wide raw = fxi_face_weight(&faces, upper, i, j, k),
                           weight = fxi_unless_wall(&faces, upper, i, j, k, raw);
            fxi_store(out->weights[axis] + fxi_face_offset(2 * axis + upper, i, j, k), weight);
            fxi_store(diagonal, fxi_add(fxi_load(diagonal), weight));
            if (!fxi_cells_contain(part, part.lo[0], j, k)) continue;
            low = fxi_min(raw, low);
            high = fxi_max(raw, high);
        }
    }
    *least = fxi_lane_min(low);
    *most = fxi_lane_max(high);
}

/* Returns the tile's one weight if it is uniform, and -1 if it needs the coefficients left in `out`. */
static float fxi_assemble(const fx_projection *projection, uint64_t key, fx_cells rows, float *scratch,
                          fxi_coefficients *out) {
    const fx_cells whole = fxi_whole_tile();
    float least = FX_FAR, most = 0;
    fxi_fill(out->diagonal, FXI_TILE_CELLS, 0);
    for (int axis = 0; axis < 3; axis++)
        fxi_assemble_axis(projection, key, axis, scratch, out, &least, &most);
    bool any_air = false;
    const fxi_view surface =
        projection->surface ? fxi_grid_find(projection->surface, 0, key) : fxi_view_of(NULL, 0, 0);
    FXI_EACH_VECTOR(whole) {
        float *diagonal = out->diagonal + fxi_tile_offset(i, j, k);
        fxi_ints unknown =
            fxi_within(i, rows.lo[0], fxi_cells_contain(rows, rows.lo[0], j, k) ? rows.hi[0] : 0);
        if (surface.data) {
            const fxi_ints wet = fxi_and(unknown, fxi_less(fxi_get(surface, i, j, k), fxi_zero()));
            any_air = any_air || fxi_any(fxi_xor(wet, unknown));
            unknown = wet;
        }
        fxi_store(diagonal, fxi_where(unknown, fxi_load(diagonal)));
    }
    return least == most && !any_air ? most : -1;
}

/* Whether a grid stores this tile, or the next one up (1) or down (-1) along any axis. */
static bool fxi_stores_beside(const fx_grid *grid, uint64_t key, int direction) {
    bool stores = fxi_keyset_find(&grid->tiles, key) != FXI_NONE;
    for (int axis = 0; axis < 3; axis++)
        stores = stores || fxi_keyset_find(&grid->tiles, fxi_key_step(key, axis, direction)) != FXI_NONE;
    return stores;
}

/* Whether a tile and the cells beside it are all air. */
static bool fxi_is_dry(const fx_grid *surface, uint64_t key, float *scratch) {
    const fxi_view distance = fxi_grid_halo(surface, 0, key, FX_WALL_ALL, scratch);
    const fx_cells around = fxi_cells_grow(fxi_whole_tile(), 1);
    fxi_wide least = fxi_zero();
    FXI_EACH_VECTOR(around)
        least = fxi_min(fxi_min(fxi_get(distance, i - 1, j, k), fxi_get(distance, i + 1, j, k)), least);
    return fxi_lane_min(least) >= 0;
}

static void fxi_link_tile(const fxi_level *level, size_t index) {
    for (int side = 0; side < 6; side++) {
        const uint32_t found =
            fxi_keyset_find(&level->keys, fxi_key_step(level->keys.keys[index], side / 2, side % 2 ? 1 : -1));
        fxi_level_tile(level, index)->neighbours[side] =
            found == FXI_NONE ? (uint32_t)level->keys.count : found;
    }
}

static void fxi_count_faces(const fx_projection *projection, const fxi_level *level, size_t index) {
    fxi_pressure_tile *tile = fxi_level_tile(level, index);
    const uint64_t key = projection->velocity->tiles.keys[index];
    tile->rows = fxi_tile_part(key, projection->velocity->desc.domain.cells);
    for (int axis = 0; axis < 3; axis++) {
        const fxi_faces faces = fxi_faces_of(&projection->velocity->desc.domain, key, axis);
        const int32_t side = fxi_tile_side(axis);
        const bool last_face_missing =
            tile->neighbours[2 * axis + 1] == level->keys.count && faces.walls[1] != side;
        if (last_face_missing) tile->rows.hi[axis] = fxi_mini(tile->rows.hi[axis], side - 1);
        for (int32_t n = 0; n < side; n++) {
            const bool unknown = n >= tile->rows.lo[axis] && n < tile->rows.hi[axis];
            tile->faces[axis][n] =
                unknown ? (float)(2 - (n == faces.walls[0]) - (n + 1 == faces.walls[1])) : FXI_NO_FACES;
        }
    }
    if (fxi_cells_empty(tile->rows)) tile->rows = fxi_no_cells();
}

#define FXI_COEFFICIENT_FLOATS (sizeof(fxi_coefficients) / sizeof(float))
#define FXI_PRESSURE_SCRATCH (3 * FXI_HALO_FLOATS + FXI_COEFFICIENT_FLOATS)

FXI_INLINE fxi_coefficients *fxi_scratch_coefficients(float *scratch) {
    return (fxi_coefficients *)(void *)(scratch + 3 * FXI_HALO_FLOATS);
}

static void fxi_classify_tile(void *user, size_t index, int worker) {
    const fxi_pass *pass = (const fxi_pass *)user;
    const fx_projection *projection = pass->pressure->projection;
    const uint64_t key = projection->velocity->tiles.keys[index];
    float *scratch = fxi_scratch_of(&pass->pressure->scratch, worker);
    fxi_pressure_tile *tile = fxi_level_tile(pass->level, index);
    fxi_link_tile(pass->level, index);
    fxi_count_faces(projection, pass->level, index);
    tile->solid = projection->open && fxi_stores_beside(projection->open, key, 1);
    tile->weight = 1;
    if (projection->surface && fxi_is_dry(projection->surface, key, scratch)) {
        tile->rows = fxi_no_cells();
        tile->weight = 0;
    } else if (tile->solid || projection->density || projection->surface) {
        tile->weight = fxi_assemble(projection, key, tile->rows, scratch, fxi_scratch_coefficients(scratch));
    }
}

/* Marks the unknowns with 1 in the spare vector, for coarsening and for finding pockets. Passes visit only
   a tile's own rows, so the others are cleared here, once. */
static void fxi_mark_unknowns(const fxi_level *level, size_t index) {
    const fxi_stencil s = fxi_stencil_of(level, FXI_SPARE, index);
    const fx_cells rows = s.tile->rows;
    const bool all_rows = (rows.hi[1] - rows.lo[1]) * (rows.hi[2] - rows.lo[2]) == FXI_TILE_Y * FXI_TILE_Z;
    for (int vector = 0; vector < level->vector_count && !all_rows; vector++)
        fxi_fill(fxi_level_vector(level, vector, index), FXI_TILE_CELLS, 0);
    float *mask = fxi_level_vector(level, FXI_SPARE, index);
    FXI_EACH_VECTOR(rows)
        fxi_store(mask + fxi_tile_offset(i, j, k),
                  fxi_where(fxi_positive(fxi_diagonal(&s, i, j, k)), fxi_splat(1)));
}

static void fxi_assemble_tile(void *user, size_t index, int worker) {
    const fxi_pass *pass = (const fxi_pass *)user;
    const fx_projection *projection = pass->pressure->projection;
    const fxi_pressure_tile *tile = fxi_level_tile(pass->level, index);
    if (tile->coefficients != FXI_NONE) {
        fxi_assemble(projection, projection->velocity->tiles.keys[index], tile->rows,
                     fxi_scratch_of(&pass->pressure->scratch, worker),
                     (fxi_coefficients *)pass->level->coefficients.data + tile->coefficients);
    }
    fxi_mark_unknowns(pass->level, index);
}

static fx_status fxi_level_reserve(const fx_host *host, fxi_level *level, int vectors, fx_error *error) {
    const size_t count = level->keys.count;
    FXI_TRY(fxi_reserve(host, &level->tiles, count, sizeof(fxi_pressure_tile), error));
    FXI_TRY(fxi_reserve_blank(host, &level->vectors, (size_t)vectors * (count + 1) + 3,
                              FXI_VECTOR_FLOATS * sizeof(float), error));
    level->vector_count = vectors;
    for (int vector = 0; vector < vectors; vector++)
        fxi_fill(fxi_level_vector(level, vector, count), FXI_TILE_CELLS, 0);
    return FX_OK;
}

/* The finest level has the velocity's tiles, in its order, counted from their lowest corner so that
   halving brings them all together. */
static fx_status fxi_build_finest(fx_pressure *pressure, fx_error *error) {
    const fxi_keyset *tiles = &pressure->projection->velocity->tiles;
    const fx_cells range = pressure->cut ? pressure->cut->all
                                         : fxi_tiles_touching(fx_grid_extent(pressure->projection->velocity));
    const fx_host *host = &pressure->host;
    fxi_level *level = &pressure->levels[0];
    fxi_keyset_clear(&level->keys);
    FXI_TRY(fxi_keyset_reserve(host, &level->keys, tiles->count, error));
    for (size_t t = 0; t < tiles->count; t++) {
        const uint64_t key = tiles->keys[t];
        fxi_keyset_put(&level->keys,
                       fxi_key(fxi_key_at(key, 0) - range.lo[0], fxi_key_at(key, 1) - range.lo[1],
                               fxi_key_at(key, 2) - range.lo[2]));
    }
    level->own = pressure->cut ? (size_t)fxi_cells_count(pressure->cut->own) : tiles->count;
    FXI_TRY(fxi_level_reserve(host, level, FXI_VECTOR_COUNT, error));
    FXI_TRY(fxi_reserve(host, &pressure->tallies, tiles->count, sizeof(fxi_tally), error));
    FXI_TRY(fxi_scratch_reserve(host, &pressure->scratch, FXI_PRESSURE_SCRATCH, error));
    fxi_run_pass(pressure, 0, fxi_classify_tile, 0, 0, 0);
    level->stored = 0;
    for (size_t t = 0; t < level->own; t++) {
        fxi_pressure_tile *tile = fxi_level_tile(level, t);
        tile->coefficients = tile->weight < 0 ? (uint32_t)level->stored++ : FXI_NONE;
    }
    FXI_TRY(fxi_reserve(host, &level->coefficients, level->stored, sizeof(fxi_coefficients), error));
    fxi_run_pass(pressure, 0, fxi_assemble_tile, 0, 0, 0);
    fxi_fetch_halo(pressure, 0, FXI_SPARE);
    return FX_OK;
}

/* ---- Coarsening ---- */

/* A coarse cell is eight fine ones taken together (Shao et al.). Summing their equations gives a system
   twice as stiff as the same problem on a coarser grid, so the sums are halved. That holds whatever the
   solids and surfaces are, and needs no geometry. */

#define FXI_OCTANT_ROWS (FXI_TILE_Y * FXI_TILE_Z / 4)

/* The coarse cells that lie over child `octant` of a tile. */
FXI_INLINE fx_cells fxi_octant_cells(int octant) {
    const int32_t x = octant & 1 ? FXI_TILE_X / 2 : 0, y = octant & 2 ? FXI_TILE_Y / 2 : 0,
                  z = octant & 4 ? FXI_TILE_Z / 2 : 0;
    return fxi_cells(x, y, z, x + FXI_TILE_X / 2, y + FXI_TILE_Y / 2, z + FXI_TILE_Z / 2);
}

/* Rows of the fine tile are added in fours into FXI_OCTANT_ROWS rows of sums. */
FXI_KERNEL int32_t fxi_octant_row(int32_t j, int32_t k) {
    return FXI_TILE_X * (j / 2 % (FXI_TILE_Y / 2) + FXI_TILE_Y / 2 * (k / 2 % (FXI_TILE_Z / 2)));
}

FXI_KERNEL void fxi_accumulate(float *sum, fxi_wide value) {
    fxi_store(sum, fxi_add(fxi_load(sum), value));
}

/* How strongly a cell is tied to air: its weights to cells that are not unknowns. `s` holds the mask. */
FXI_KERNEL fxi_wide fxi_leak(const fxi_stencil *s, int32_t i, int32_t j, int32_t k) {
    const fxi_wide diagonal = fxi_diagonal(s, i, j, k), leak = fxi_apply(s, diagonal, i, j, k);
    return fxi_where(fxi_less(fxi_scale(diagonal, 1e-5f), leak), leak);
}

FXI_KERNEL fxi_wide fxi_link(const fxi_stencil *s, int side, int32_t i, int32_t j, int32_t k) {
    const fxi_wide both = fxi_mul(fxi_load(s->x + fxi_tile_offset(i, j, k)), fxi_neighbour(s, side, i, j, k));
    return fxi_mul(both, fxi_weight(s, side, i, j, k));
}

/* sums[side] gets the weights that cross that side of each coarse cell, sums[6] the leaks, and sums[7] the unknowns. */
typedef float fxi_octant_sums[8][FXI_OCTANT_ROWS * FXI_TILE_X];

static void fxi_sum_links(const fxi_level *fine, size_t index, fxi_octant_sums sums) {
    const fxi_stencil s = fxi_stencil_in_turn(fine, FXI_SPARE, index);
    FXI_EACH_VECTOR(s.tile->rows) {
        const int32_t at = fxi_octant_row(j, k) + i;
        fxi_accumulate(sums[0] + at, fxi_link(&s, 0, i, j, k));
        fxi_accumulate(sums[1] + at, fxi_link(&s, 1, i, j, k));
        fxi_accumulate(sums[2 + j % 2] + at, j % 2 ? fxi_link(&s, 3, i, j, k) : fxi_link(&s, 2, i, j, k));
        fxi_accumulate(sums[4 + k % 2] + at, k % 2 ? fxi_link(&s, 5, i, j, k) : fxi_link(&s, 4, i, j, k));
        fxi_accumulate(sums[6] + at, fxi_leak(&s, i, j, k));
        fxi_accumulate(sums[7] + at, fxi_load(s.x + fxi_tile_offset(i, j, k)));
    }
}

#define FXI_HALF_ROW (FXI_TILE_X / 2)

/* Fixed counts and local arrays, so that compilers turn this into a few shuffles. */
FXI_KERNEL void fxi_add_pairs(const float *row, float first, float second, float *sums) {
    float fine[FXI_TILE_X], coarse[FXI_HALF_ROW];
    memcpy(fine, row, sizeof fine);
    for (int32_t i = 0; i < FXI_HALF_ROW; i++) coarse[i] = first * fine[2 * i] + second * fine[2 * i + 1];
    memcpy(sums, coarse, sizeof coarse);
}

/* Where air takes some of a coarse cell, it lies close to that cell's centre, so the cell is tied to it this much
   more strongly. Otherwise the fluid would seem to grow by up to a cell on every level. */
#define FXI_PARTIAL_LEAK 5.0f

static void fxi_store_octant(fxi_octant_sums sums, int octant, float leak_scale, fxi_coefficients *out) {
    const fx_cells cells = fxi_octant_cells(octant);
    FXI_EACH_ROW(cells) {
        const int32_t at = fxi_octant_row(2 * j, 2 * k);
        float diagonal[FXI_HALF_ROW], weights[FXI_HALF_ROW], counts[FXI_HALF_ROW];
        fxi_add_pairs(sums[6] + at, 0.5f, 0.5f, diagonal);
        fxi_add_pairs(sums[7] + at, 1, 1, counts);
        for (int32_t i = 0; i < FXI_HALF_ROW; i++)
            diagonal[i] *= counts[i] > 7.5f ? leak_scale : FXI_PARTIAL_LEAK;
        for (int side = 0; side < 6; side++) {
            /* Of two cells in a row, only the first has a face on the -x side, and the second on +x. */
            fxi_add_pairs(sums[side] + at, side == 1 ? 0 : 0.5f, side == 0 ? 0 : 0.5f, weights);
            memcpy(out->weights[side / 2] + fxi_face_offset(side, cells.lo[0], j, k), weights,
                   sizeof weights);
            for (int32_t i = 0; i < FXI_HALF_ROW; i++) diagonal[i] += weights[i];
        }
        memcpy(out->diagonal + fxi_tile_offset(cells.lo[0], j, k), diagonal, sizeof diagonal);
    }
}

/* Tries to describe a coarse tile as a uniform one of its given weight: reads the faces of each axis off a
   line of the diagonal, and checks that they give all of it. */
static bool fxi_fit_uniform(const fxi_coefficients *full, fxi_pressure_tile *tile) {
    const fx_cells rows = tile->rows;
    const float *first = full->diagonal + fxi_tile_offset(rows.lo[0], rows.lo[1], rows.lo[2]);
    for (int axis = 0; axis < 3; axis++) {
        const int32_t step = fxi_tile_offset(axis == 0, axis == 1, axis == 2);
        fxi_fill(tile->faces[axis], FXI_TILE_X, FXI_NO_FACES);
        for (int32_t n = rows.lo[axis]; n < rows.hi[axis]; n++) {
            tile->faces[axis][n] = (first[(n - rows.lo[axis]) * step] - (axis ? *first : 0)) / tile->weight;
        }
    }
    const fxi_stencil uniform = {tile, NULL, NULL, {NULL}}, stored = {tile, full, NULL, {NULL}};
    fxi_wide misfit = fxi_zero();
    FXI_EACH_VECTOR(rows) {
        misfit = fxi_max(fxi_abs(fxi_sub(fxi_diagonal(&uniform, i, j, k), fxi_diagonal(&stored, i, j, k))),
                         misfit);
        for (int side = 0; side < 6; side++) {
            const fxi_wide weight = fxi_weight(&stored, side, i, j, k); /* must be 0 or the tile's */
            misfit = fxi_max(fxi_min(weight, fxi_abs(fxi_offset(weight, -tile->weight))), misfit);
        }
    }
    return fxi_lane_max(misfit) < 1e-5f * tile->weight;
}

static fx_cells fxi_coarse_rows(fx_cells fine, int octant) {
    fx_cells rows = fxi_octant_cells(octant);
    for (int axis = 0; axis < 3; axis++) {
        rows.hi[axis] = rows.lo[axis] + (fine.hi[axis] + 1) / 2;
        rows.lo[axis] += fine.lo[axis] / 2;
    }
    return rows;
}

static uint64_t fxi_child_key(uint64_t key, int octant) {
    return fxi_key(2 * fxi_key_at(key, 0) + (octant & 1), 2 * fxi_key_at(key, 1) + (octant >> 1 & 1),
                   2 * fxi_key_at(key, 2) + (octant >> 2));
}

static void fxi_coarsen_tile(void *user, size_t index, int worker) {
    const fxi_pass *pass = (const fxi_pass *)user;
    const fxi_level *fine = pass->level - 1;
    fxi_pressure_tile *tile = fxi_level_tile(pass->level, index);
    float *scratch = fxi_scratch_of(&pass->pressure->scratch, worker);
    fxi_octant_sums *sums = (fxi_octant_sums *)(void *)scratch;
    fxi_coefficients *full = fxi_scratch_coefficients(scratch);
    const bool sent = fxi_is_shared_level(pass->pressure, (int)(pass->level - pass->pressure->levels));
    bool uniform = true;
    if (sent) FXI_CLEAR(*full); /* for its padding */
    fxi_link_tile(pass->level, index);
    tile->rows = fxi_no_cells();
    tile->weight = 0;
    for (int octant = 0; octant < 8; octant++) {
        const uint32_t found =
            fxi_keyset_find(&fine->keys, fxi_child_key(pass->level->keys.keys[index], octant));
        tile->children[octant] = found < fine->own ? found : FXI_NONE;
        FXI_CLEAR(*sums);
        if (tile->children[octant] != FXI_NONE) {
            const fxi_pressure_tile *child = fxi_level_tile(fine, tile->children[octant]);
            fxi_sum_links(fine, tile->children[octant], *sums);
            tile->rows = fxi_cells_join(tile->rows, fxi_coarse_rows(child->rows, octant));
            tile->weight = fx_maxf(tile->weight, 2 * child->weight);
            uniform = uniform && child->coefficients == FXI_NONE;
        }
        fxi_store_octant(*sums, octant, pass->scale, full);
    }
    tile->coefficients =
        uniform && tile->weight > 0 && fxi_fit_uniform(full, tile) ? FXI_NONE : (uint32_t)index;
    if (sent || tile->coefficients != FXI_NONE)
        ((fxi_coefficients *)pass->level->coefficients.data)[index] = *full;
    fxi_mark_unknowns(pass->level, index);
}

static fx_status fxi_list_coarser(fx_pressure *pressure, int number, fx_error *error) {
    const fxi_cut *cut = pressure->cut;
    fxi_level *level = &pressure->levels[number];
    const fxi_level *fine = level - 1;
    fxi_keyset_clear(&level->keys);
    if (cut && number < cut->shared_level) {
        level->own = (size_t)fxi_cells_count(fxi_cut_on_level(cut, cut->own, number));
        return fxi_cut_list_tiles(cut, fxi_cut_on_level(cut, cut->own, number), &level->keys, error);
    }
    if (fxi_is_shared_level(pressure, number))
        FXI_TRY(fxi_keyset_add_box(&pressure->host, &level->keys, fxi_cut_on_level(cut, cut->all, number),
                                   error));
    for (size_t t = 0; t < fine->own; t++) {
        const uint64_t key = fine->keys.keys[t];
        if (fxi_cells_empty(fxi_level_tile(fine, t)->rows)) continue;
        FXI_TRY(fxi_keyset_add(
            &pressure->host, &level->keys,
            fxi_key(fxi_key_at(key, 0) / 2, fxi_key_at(key, 1) / 2, fxi_key_at(key, 2) / 2), error));
    }
    level->own = level->keys.count;
    return FX_OK;
}

/* Gives every slab each tile of the shared level, just as its owner made it. */
static void fxi_gather_level(fxi_cut *cut, fxi_level *level) {
    enum { LO = 0, HI = 3, WEIGHT = 6, UNIFORM, FACTS };
    fxi_coefficients *coefficients = (fxi_coefficients *)level->coefficients.data;
    fxi_gather_floats(cut, (float *)level->coefficients.data, level->own, FXI_COEFFICIENT_FLOATS,
                      FXI_COEFFICIENT_FLOATS);
    double *all = fxi_cut_blank_sums(cut, FACTS * level->own);
    if (!all) return;
    for (size_t t = 0; t < level->own; t++) {
        const fxi_pressure_tile *tile = fxi_level_tile(level, t);
        double *facts = all + FACTS * t;
        for (int axis = 0; axis < 3; axis++) {
            facts[LO + axis] = tile->rows.lo[axis];
            facts[HI + axis] = tile->rows.hi[axis];
        }
        facts[WEIGHT] = (double)tile->weight;
        facts[UNIFORM] = tile->coefficients == FXI_NONE;
    }
    fxi_cut_sum(cut, all, FACTS * level->own);
    for (size_t t = 0; t < level->own && cut->failure.status == FX_OK; t++) {
        fxi_pressure_tile *tile = fxi_level_tile(level, t);
        const double *facts = all + FACTS * t;
        for (int axis = 0; axis < 3; axis++) {
            tile->rows.lo[axis] = (int32_t)facts[LO + axis];
            tile->rows.hi[axis] = (int32_t)facts[HI + axis];
        }
        tile->rows = fxi_cells_clip(tile->rows, fxi_whole_tile());
        tile->weight = (float)facts[WEIGHT];
        if (facts[UNIFORM] > 0 && fxi_fit_uniform(coefficients + t, tile)) tile->coefficients = FXI_NONE;
        fxi_mark_unknowns(level, t);
    }
}

static fx_status fxi_build_coarser(fx_pressure *pressure, int number, fx_error *error) {
    fxi_level *level = &pressure->levels[number];
    FXI_TRY(fxi_list_coarser(pressure, number, error));
    level->stored = level->own; /* room for all; a uniform tile never touches its own */
    FXI_TRY(fxi_level_reserve(&pressure->host, level, FXI_SPARE + 1, error));
    FXI_TRY(
        fxi_reserve(&pressure->host, &level->coefficients, level->stored, sizeof(fxi_coefficients), error));
    FXI_TRY(fxi_reserve(&pressure->host, &pressure->tallies, level->own, sizeof(fxi_tally), error));
    /* Air stays half a finest cell past the last centre, so it draws nearer as cells grow: this is the ratio
       of its distances, each in its own level's cells. */
    const float size = (float)(1 << number);
    fxi_run_pass(pressure, number, fxi_coarsen_tile, 0, 0, (size + 2) / (size + 1));
    fxi_fetch_halo(pressure, number, FXI_SPARE);
    if (fxi_is_shared_level(pressure, number)) fxi_gather_level(pressure->cut, level);
    return FX_OK;
}

static bool fxi_is_coarsest(const fx_pressure *pressure, int number) {
    const fxi_level *level = &pressure->levels[number];
    if (pressure->cut && number < pressure->cut->shared_level) return false;
    return level->keys.count == 0 ||
           (level->keys.count == 1 && fxi_cells_count(fxi_level_tile(level, 0)->rows) <= 8);
}

/* ---- Sealed pockets ---- */

/* Fluid with no way to air has a solution only if what flows into it also flows out. A closed box is one
   such pocket, and moving solids trap more. They are found by union-find, in which node 0 is the air, a
   uniform tile is one node, and any other tile has a node for each cell. */

FXI_INLINE uint32_t fxi_node_of(const fxi_level *level, size_t index, int32_t cell) {
    const uint32_t stored = fxi_level_tile(level, index)->coefficients;
    return 1 + (stored == FXI_NONE ? (uint32_t)index
                                   : (uint32_t)level->own + stored * FXI_TILE_CELLS + (uint32_t)cell);
}

/* Joins cells within a tile. Whatever is tied to air, or is no unknown, is left pointing at node 0. */
static void fxi_join_within_tile(void *user, size_t index, int worker) {
    const fxi_pass *pass = (const fxi_pass *)user;
    const fxi_stencil s = fxi_stencil_in_turn(pass->level, FXI_SPARE, index);
    const fx_cells whole = fxi_whole_tile();
    const uint32_t first = fxi_node_of(pass->level, index, 0);
    uint32_t *nodes = (uint32_t *)pass->pressure->nodes.data, local[1 + FXI_TILE_CELLS];
    float *leaks = fxi_scratch_of(&pass->pressure->scratch, worker);
    fxi_wide most = fxi_zero();
    FXI_EACH_VECTOR(s.tile->rows) {
        const fxi_wide leak = fxi_leak(&s, i, j, k);
        fxi_store(leaks + fxi_tile_offset(i, j, k), leak);
        most = fxi_max(leak, most);
    }
    const bool sealed = fxi_lane_max(most) == 0 && s.tile->weight > 0 && !fxi_cells_empty(s.tile->rows);
    nodes[1 + index] = sealed ? first : 0;
    if (!s.stored) return;
    local[0] = 0;
    FXI_EACH_CELL(whole) {
        const int32_t at = fxi_tile_offset(i, j, k);
        const uint32_t node = 1 + (uint32_t)at;
        local[node] = s.x[at] > 0 && leaks[at] == 0 ? node : 0;
        for (int axis = 0; axis < 3 && s.x[at] > 0; axis++) {
            const int32_t step = fxi_tile_offset(axis == 0, axis == 1, axis == 2);
            if ((axis == 0   ? i
                 : axis == 1 ? j
                             : k) == 0 ||
                s.stored->weights[axis][fxi_face_offset(0, i, j, k)] == 0)
                continue;
            if (local[node] != local[node - (uint32_t)step]) fxi_unite(local, node, node - (uint32_t)step);
        }
    }
    for (uint32_t cell = 0; cell < FXI_TILE_CELLS; cell++) {
        const uint32_t root = local[1 + cell] = local[local[1 + cell]];
        nodes[first + cell] = root ? first + root - 1 : 0;
    }
}

/* Joins a tile to the one below it along an axis. */
static void fxi_join_across_side(const fxi_level *level, size_t index, int axis, uint32_t *nodes) {
    const fxi_stencil s = fxi_stencil_of(level, FXI_SPARE, index);
    const size_t other = s.tile->neighbours[2 * axis];
    if (other >= level->own || s.tile->rows.lo[axis] > 0 || fxi_cells_empty(s.tile->rows)) return;
    const bool both_uniform = !s.stored && fxi_level_tile(level, other)->coefficients == FXI_NONE;
    const int32_t across = (fxi_tile_side(axis) - 1) * fxi_tile_offset(axis == 0, axis == 1, axis == 2);
    fx_cells layer = s.tile->rows;
    layer.hi[axis] = 1;
    FXI_EACH_CELL(layer) {
        const int32_t at = fxi_tile_offset(i, j, k);
        if (s.x[at] == 0 || s.halo[2 * axis][at + across] == 0) continue;
        if (s.stored && s.stored->weights[axis][fxi_face_offset(0, i, j, k)] == 0) continue;
        const uint32_t a = fxi_node_of(level, index, at), b = fxi_node_of(level, other, at + across);
        if (nodes[a] != nodes[b]) fxi_unite(nodes, a, b);
        if (both_uniform) return;
    }
}

/* A pocket may span slabs. Each slab numbers its own apart from the others', and the lowest number spreads
   through the open faces of the cuts until nothing changes. */
typedef struct fxi_labelling {
    const fx_pressure *pressure;
    float *labels; /* for each of the slab's own pockets */
    bool changed;
} fxi_labelling;

/* NULL if the cell has no way through that side. */
static float *fxi_label_at(const fxi_labelling *job, uint64_t key, int side, int32_t i, int32_t j,
                           int32_t k) {
    const fxi_level *level = &job->pressure->levels[0];
    const size_t index = fxi_keyset_find(&level->keys, key);
    const fxi_stencil s = fxi_stencil_of(level, FXI_SPARE, index);
    const int32_t at = fxi_tile_offset(i, j, k);
    if (s.x[at] == 0 || (s.stored && s.stored->weights[side / 2][fxi_face_offset(side, i, j, k)] == 0))
        return NULL;
    return job->labels + ((const uint32_t *)job->pressure->nodes.data)[fxi_node_of(level, index, at)];
}

static void fxi_pack_labels(void *user, uint64_t key, int upper, float *floats) {
    const fxi_labelling *job = (const fxi_labelling *)user;
    const int axis = job->pressure->cut->axis;
    const fx_cells layer = fxi_cells_layer(fxi_whole_tile(), axis, upper, 0);
    fxi_fill(floats, FXI_LAYER_FLOATS, 0);
    FXI_EACH_CELL(layer) {
        const float *label = fxi_label_at(job, key, 2 * axis + upper, i, j, k);
        *floats++ = label ? *label : FX_FAR;
    }
}

static void fxi_unpack_labels(void *user, uint64_t key, int upper, float *floats) {
    fxi_labelling *job = (fxi_labelling *)user;
    const int axis = job->pressure->cut->axis;
    const fx_cells layer = fxi_cells_layer(fxi_whole_tile(), axis, upper, 0);
    FXI_EACH_CELL(layer) {
        float *label = fxi_label_at(job, fxi_key_step(key, axis, upper ? -1 : 1), 2 * axis + upper, i, j, k);
        const float beyond = *floats++;
        if (!label || beyond >= *label) continue;
        *label = beyond;
        job->changed = true;
    }
}

static fx_status fxi_join_across_slabs(fx_pressure *pressure, size_t node_count, fx_error *error) {
    fxi_cut *cut = pressure->cut;
    const fxi_tally own = {0, (float)pressure->pocket_count};
    const float most = fxi_cut_total(cut, own).most;
    FXI_TRY(fxi_need_count("the number of sealed pockets", (double)most * cut->count, 0, 1 << 24, error));
    FXI_TRY(fxi_reserve(&pressure->host, &pressure->pockets, pressure->pocket_count, sizeof(float), error));
    fxi_labelling job = {pressure, (float *)pressure->pockets.data, true};
    for (size_t p = 0; p < pressure->pocket_count; p++)
        job.labels[p] = p ? (float)p + (most - 1) * (float)cut->index : 0;
    while (job.changed && most > 1) {
        job.changed = false;
        fxi_cut_exchange(cut, fxi_cut_on_level(cut, cut->own, 0), FXI_LAYER_FLOATS, fxi_pack_labels,
                         fxi_unpack_labels, &job);
        const fxi_tally changes = {job.changed ? 1.0 : 0.0, 0};
        job.changed = fxi_cut_total(cut, changes).sum > 0 && cut->failure.status == FX_OK;
    }
    uint32_t *nodes = (uint32_t *)pressure->nodes.data;
    for (size_t node = 0; node < node_count; node++) nodes[node] = (uint32_t)job.labels[nodes[node]];
    pressure->pocket_count = 1 + (size_t)(most - 1) * (size_t)cut->count;
    return FX_OK;
}

static fx_status fxi_find_pockets(fx_pressure *pressure, fx_error *error) {
    const fxi_level *level = &pressure->levels[0];
    const double count = 1 + (double)level->own + (double)level->stored * FXI_TILE_CELLS;
    FXI_TRY(fxi_need_count("the number of cells at solids and surfaces", count, 0, UINT32_MAX, error));
    FXI_TRY(fxi_reserve(&pressure->host, &pressure->nodes, (size_t)count, sizeof(uint32_t), error));
    uint32_t *nodes = (uint32_t *)pressure->nodes.data;
    nodes[0] = 0;
    fxi_run_pass(pressure, 0, fxi_join_within_tile, 0, 0, 0);
    for (size_t t = 0; t < level->own; t++) {
        for (int axis = 0; axis < 3; axis++) fxi_join_across_side(level, t, axis, nodes);
    }
    /* A node's parent comes before it, so one sweep turns parents into pocket numbers. */
    pressure->pocket_count = 0;
    for (uint32_t node = 0; node < (uint32_t)count; node++) {
        nodes[node] = nodes[node] == node ? (uint32_t)pressure->pocket_count++ : nodes[nodes[node]];
    }
    if (pressure->cut) FXI_TRY(fxi_join_across_slabs(pressure, (size_t)count, error));
    return fxi_reserve(&pressure->host, &pressure->pockets, pressure->pocket_count, sizeof(fxi_pocket),
                       error);
}

/* Needs each tile's sum of residuals in the tallies. Returns the largest mean. */
static float fxi_average_pockets(fx_pressure *pressure) {
    const fxi_level *level = &pressure->levels[0];
    const fx_cells whole = fxi_whole_tile();
    fxi_pocket *pockets = (fxi_pocket *)pressure->pockets.data;
    memset(pockets, 0, pressure->pocket_count * sizeof *pockets);
    for (size_t t = 0; t < level->own; t++) {
        const fxi_stencil s = fxi_stencil_of(level, FXI_RESIDUAL, t);
        const uint32_t *pocket_of = (const uint32_t *)pressure->nodes.data + fxi_node_of(level, t, 0);
        if (!s.stored) {
            pockets[*pocket_of].residual += ((const fxi_tally *)pressure->tallies.data)[t].sum;
            pockets[*pocket_of].cells += fxi_cells_count(s.tile->rows);
            continue;
        }
        FXI_EACH_CELL(whole) {
            const int32_t at = fxi_tile_offset(i, j, k);
            if (pocket_of[at] == 0) continue;
            pockets[pocket_of[at]].residual += (double)(s.x[at] * s.stored->diagonal[at]);
            pockets[pocket_of[at]].cells++;
        }
    }
    if (pressure->cut)
        fxi_cut_sum(pressure->cut, (double *)pressure->pockets.data, 2 * pressure->pocket_count);
    float most = 0;
    pockets[0].residual = 0;
    for (size_t p = 1; p < pressure->pocket_count; p++) {
        pockets[p].residual /= fmax(pockets[p].cells, 1);
        most = fx_maxf(most, (float)fabs(pockets[p].residual));
    }
    return most;
}

static void fxi_balance_tile(void *user, size_t index, int worker) {
    const fxi_pass *pass = (const fxi_pass *)user;
    const fxi_stencil s = fxi_stencil_of(pass->level, FXI_RESIDUAL, index);
    const fxi_pocket *pockets = (const fxi_pocket *)pass->pressure->pockets.data;
    const uint32_t *pocket_of =
        (const uint32_t *)pass->pressure->nodes.data + fxi_node_of(pass->level, index, 0);
    if (!s.stored && *pocket_of == 0) return;
    float *residual = fxi_level_vector(pass->level, FXI_RESIDUAL, index),
          *means = fxi_scratch_of(&pass->pressure->scratch, worker);
    for (int32_t at = 0; at < FXI_TILE_CELLS; at++)
        means[at] = (float)pockets[pocket_of[s.stored ? at : 0]].residual;
    fxi_wide most = fxi_zero();
    FXI_EACH_VECTOR(s.tile->rows) {
        const int32_t at = fxi_tile_offset(i, j, k);
        const fxi_wide diagonal = fxi_diagonal(&s, i, j, k);
        const fxi_wide left =
            fxi_sub(fxi_load_in_turn(residual + at), fxi_over(fxi_load(means + at), diagonal));
        fxi_store(residual + at, left);
        most = fxi_max(fxi_abs(fxi_mul(left, diagonal)), most);
    }
    *fxi_pass_tally(pass, index) = fxi_tally_of(fxi_zero(), most);
}

/* ---- The V-cycle ---- */

/* Smoothing is two Jacobi sweeps whose weights are the inverse roots of a Chebyshev polynomial over the
   upper part of the spectrum. Unlike red-black Gauss-Seidel, it uses every lane and needs no ordering. */
#define FXI_SWEEP_A 0.566f
#define FXI_SWEEP_B 1.577f

/* Both sweeps at once, from an estimate of 0. */
static void fxi_presmooth_tile(void *user, size_t index, int worker) {
    const fxi_pass *pass = (const fxi_pass *)user;
    const fxi_stencil s = fxi_stencil_in_turn(pass->level, FXI_RESIDUAL, index);
    float *estimate = fxi_level_vector(pass->level, FXI_ESTIMATE, index);
    const fx_cells rows = s.tile->rows;
    (void)worker;
    FXI_EACH_VECTOR(rows) {
        const int32_t at = fxi_tile_offset(i, j, k);
        const fxi_wide diagonal = fxi_diagonal(&s, i, j, k),
                       applied = fxi_over(fxi_apply(&s, diagonal, i, j, k), diagonal);
        fxi_store(estimate + at, fxi_madd(fxi_scale(fxi_load(s.x + at), FXI_SWEEP_A + FXI_SWEEP_B), applied,
                                          fxi_splat(-FXI_SWEEP_A * FXI_SWEEP_B)));
    }
}

/* One sweep. It also tallies residual . estimate, which conjugate gradients need after the last one. */
static void fxi_smooth_tile(void *user, size_t index, int worker) {
    const fxi_pass *pass = (const fxi_pass *)user;
    const fxi_stencil s = fxi_stencil_in_turn(pass->level, pass->from, index);
    const float *residual = fxi_level_vector(pass->level, FXI_RESIDUAL, index);
    float *smoothed = fxi_level_vector(pass->level, pass->to, index);
    const fx_cells rows = s.tile->rows;
    const fxi_wide weight = fxi_splat(pass->scale);
    fxi_wide product = fxi_zero();
    (void)worker;
    FXI_EACH_VECTOR(rows) {
        const int32_t at = fxi_tile_offset(i, j, k);
        const fxi_wide diagonal = fxi_diagonal(&s, i, j, k), wanted = fxi_load_in_turn(residual + at);
        const fxi_wide miss = fxi_sub(wanted, fxi_over(fxi_apply(&s, diagonal, i, j, k), diagonal));
        const fxi_wide value = fxi_madd(fxi_load(s.x + at), miss, weight);
        fxi_store(smoothed + at, value);
        product = fxi_madd(product, fxi_mul(wanted, diagonal), value);
    }
    fxi_pass_tally(pass, index)->sum = fxi_lane_sum(product);
}

static void fxi_sum_residuals(const fxi_level *fine, size_t index, float *sums) {
    const fxi_stencil s = fxi_stencil_in_turn(fine, FXI_ESTIMATE, index);
    const float *residual = fxi_level_vector(fine, FXI_RESIDUAL, index);
    const fx_cells rows = s.tile->rows;
    FXI_EACH_VECTOR(rows) {
        const fxi_wide diagonal = fxi_diagonal(&s, i, j, k);
        const fxi_wide left =
            fxi_sub(fxi_mul(diagonal, fxi_load_in_turn(residual + fxi_tile_offset(i, j, k))),
                    fxi_apply(&s, diagonal, i, j, k));
        fxi_accumulate(sums + fxi_octant_row(j, k) + i, fxi_where(fxi_positive(diagonal), left));
    }
}

/* Over the coarser level: each cell's residual is the sum of what its children's estimates leave. */
static void fxi_restrict_tile(void *user, size_t index, int worker) {
    const fxi_pass *pass = (const fxi_pass *)user;
    const fxi_stencil s = fxi_stencil_of(pass->level, FXI_RESIDUAL, index);
    float *residual = fxi_level_vector(pass->level, FXI_RESIDUAL, index),
          *sums = fxi_scratch_of(&pass->pressure->scratch, worker);
    for (int octant = 0; octant < 8; octant++) {
        const fx_cells cells = fxi_octant_cells(octant);
        fxi_fill(sums, FXI_OCTANT_ROWS * FXI_TILE_X, 0);
        if (s.tile->children[octant] != FXI_NONE)
            fxi_sum_residuals(pass->level - 1, s.tile->children[octant], sums);
        FXI_EACH_ROW(cells) {
            fxi_add_pairs(sums + fxi_octant_row(2 * j, 2 * k), 1, 1,
                          residual + fxi_tile_offset(cells.lo[0], j, k));
        }
    }
    FXI_EACH_VECTOR(s.tile->rows) {
        float *at = residual + fxi_tile_offset(i, j, k);
        fxi_store(at, fxi_over(fxi_load(at), fxi_diagonal(&s, i, j, k)));
    }
}

static void fxi_restrict(fx_pressure *pressure, int number) {
    const fxi_level *level = &pressure->levels[number];
    fxi_fetch_halo(pressure, number - 1, FXI_ESTIMATE);
    fxi_run_pass(pressure, number, fxi_restrict_tile, 0, 0, 0);
    if (fxi_is_shared_level(pressure, number))
        fxi_gather_floats(pressure->cut, fxi_level_vector(level, FXI_RESIDUAL, 0), level->own, FXI_TILE_CELLS,
                          FXI_VECTOR_FLOATS);
}

static void fxi_add_correction(const fxi_level *fine, size_t index, const float *doubled) {
    const fxi_stencil s = fxi_stencil_of(fine, FXI_ESTIMATE, index);
    float *estimate = fxi_level_vector(fine, FXI_ESTIMATE, index);
    const fx_cells rows = s.tile->rows;
    FXI_EACH_VECTOR(rows) {
        const fxi_wide correction = fxi_load(doubled + fxi_octant_row(j, k) + i);
        fxi_accumulate(estimate + fxi_tile_offset(i, j, k),
                       fxi_where(fxi_positive(fxi_diagonal(&s, i, j, k)), correction));
    }
}

/* Over the coarser level: each cell's estimate is added to its children's. */
static void fxi_prolong_tile(void *user, size_t index, int worker) {
    const fxi_pass *pass = (const fxi_pass *)user;
    const fxi_pressure_tile *tile = fxi_level_tile(pass->level, index);
    const float *estimate = fxi_level_vector(pass->level, FXI_ESTIMATE, index);
    float *doubled = fxi_scratch_of(&pass->pressure->scratch, worker);
    for (int octant = 0; octant < 8; octant++) {
        const fx_cells cells = fxi_octant_cells(octant);
        if (tile->children[octant] == FXI_NONE) continue;
        FXI_EACH_ROW(cells) {
            float row[FXI_HALF_ROW], *pairs = doubled + fxi_octant_row(2 * j, 2 * k);
            memcpy(row, estimate + fxi_tile_offset(cells.lo[0], j, k), sizeof row);
            for (int32_t i = 0; i < FXI_HALF_ROW; i++) pairs[2 * i] = pairs[2 * i + 1] = row[i];
        }
        fxi_add_correction(pass->level - 1, tile->children[octant], doubled);
    }
}

static void fxi_smooth(fx_pressure *pressure, int level, int pairs) {
    for (int pair = 0; pair < pairs; pair++) {
        fxi_run_stencil(pressure, level, fxi_smooth_tile, FXI_ESTIMATE, FXI_SPARE, FXI_SWEEP_A);
        fxi_run_stencil(pressure, level, fxi_smooth_tile, FXI_SPARE, FXI_ESTIMATE, FXI_SWEEP_B);
    }
}

/* Coarse levels are cheap, and smoothing them more saves whole iterations. */
static int fxi_smoothing_pairs(int level) {
    return level < 1 ? 1 : level < 3 ? 2 : 4;
}

/* Turns the residual into an estimate of the error. It smooths alike on the way down and up, which keeps it
   symmetric, as conjugate gradients need. Returns residual . estimate. */
static double fxi_v_cycle(fx_pressure *pressure) {
    const int coarsest = pressure->level_count - 1;
    for (int level = 0; level <= coarsest; level++) {
        if (level > 0) fxi_restrict(pressure, level);
        fxi_run_stencil(pressure, level, fxi_presmooth_tile, FXI_RESIDUAL, 0, 0);
        fxi_smooth(pressure, level, fxi_smoothing_pairs(level) - 1);
    }
    for (int level = coarsest; level >= 0; level--) {
        if (level < coarsest) fxi_run_pass(pressure, level + 1, fxi_prolong_tile, 0, 0, 0);
        fxi_smooth(pressure, level, fxi_smoothing_pairs(level));
    }
    return fxi_pass_total(pressure).sum;
}

/* ---- Conjugate gradients ---- */

/* direction = estimate + beta direction. With z for the estimate and d for the old direction, the new one's
   energy is A z . (z + 2 beta d) + beta^2 (d . A d), so it needs no halo of a vector that is being changed. */
static void fxi_turn_tile(void *user, size_t index, int worker) {
    const fxi_pass *pass = (const fxi_pass *)user;
    const fxi_stencil s = fxi_stencil_in_turn(pass->level, FXI_ESTIMATE, index);
    float *direction = fxi_level_vector(pass->level, FXI_DIRECTION, index);
    const fx_cells rows = s.tile->rows;
    const float beta = pass->scale;
    fxi_wide energy = fxi_zero();
    (void)worker;
    FXI_EACH_VECTOR(rows) {
        const int32_t at = fxi_tile_offset(i, j, k);
        const fxi_wide kept = beta > 0 ? fxi_scale(fxi_load_in_turn(direction + at), beta) : fxi_zero();
        const fxi_wide turned = fxi_add(fxi_load(s.x + at), kept);
        fxi_store(direction + at, turned);
        energy = fxi_madd(energy, fxi_apply(&s, fxi_diagonal(&s, i, j, k), i, j, k), fxi_add(turned, kept));
    }
    fxi_pass_tally(pass, index)->sum = fxi_lane_sum(energy);
}

/* Moves the solution along a vector, and tallies the largest residual that is left. */
static void fxi_advance_tile(void *user, size_t index, int worker) {
    const fxi_pass *pass = (const fxi_pass *)user;
    const fxi_stencil s = fxi_stencil_in_turn(pass->level, pass->from, index);
    float *solution = fxi_level_vector(pass->level, FXI_SOLUTION, index),
          *residual = fxi_level_vector(pass->level, FXI_RESIDUAL, index);
    const fx_cells rows = s.tile->rows;
    const fxi_wide alpha = fxi_splat(pass->scale);
    fxi_wide most = fxi_zero();
    (void)worker;
    FXI_EACH_VECTOR(rows) {
        const int32_t at = fxi_tile_offset(i, j, k);
        const fxi_wide diagonal = fxi_diagonal(&s, i, j, k);
        const fxi_wide left = fxi_sub(fxi_load_in_turn(residual + at),
                                      fxi_mul(alpha, fxi_over(fxi_apply(&s, diagonal, i, j, k), diagonal)));
        fxi_store(solution + at, fxi_madd(fxi_load_in_turn(solution + at), alpha, fxi_load(s.x + at)));
        fxi_store(residual + at, left);
        most = fxi_max(fxi_abs(fxi_mul(left, diagonal)), most);
    }
    fxi_pass_tally(pass, index)->most = fxi_lane_max(most);
}

/* Returns the largest residual, in 1/s. */
static float fxi_advance(fx_pressure *pressure, int vector, float alpha) {
    fxi_run_stencil(pressure, 0, fxi_advance_tile, vector, 0, alpha);
    return fxi_pass_total(pressure).most / pressure->domain.cell_size;
}

static fx_status fxi_conjugate_gradients(fx_pressure *pressure, fx_pressure_report *report, fx_error *error) {
    /* A little under, since rounding makes the velocity's own divergence differ from our residual. */
    const float goal = 0.95f * pressure->projection->tolerance;
    const int limit = pressure->projection->max_iterations;
    double last_product = 0, energy = 0;
    for (; report->residual > goal && report->iterations < limit; report->iterations++) {
        FXI_TRY(fxi_report_progress(&pressure->host, (float)report->iterations / (float)limit, error));
        const double product = fxi_v_cycle(pressure), beta = last_product > 0 ? product / last_product : 0;
        if (!fxi_finite_double(&product) || product <= 0) break; /* rounding has taken over */
        fxi_run_stencil(pressure, 0, fxi_turn_tile, FXI_ESTIMATE, 0, (float)beta);
        energy = fxi_pass_total(pressure).sum + beta * beta * energy;
        if (!fxi_finite_double(&energy) || energy <= 1e-3 * product) break;
        report->residual = fxi_advance(pressure, FXI_DIRECTION, (float)(product / energy));
        last_product = product;
    }
    return FX_OK;
}

/* ---- Projection ---- */

FXI_KERNEL fxi_wide fxi_flux(const fxi_faces *faces, fxi_view velocity, fxi_view solid, int upper, int32_t i,
                             int32_t j, int32_t k) {
    fxi_wide flux = fxi_get(fxi_shifted(velocity, faces->axis, upper), i, j, k);
    if (faces->open.data) {
        const fxi_wide moving =
            solid.data ? fxi_get(fxi_shifted(solid, faces->axis, upper), i, j, k) : fxi_zero();
        flux = fxi_lerp(moving, flux,
                        fxi_clamp(fxi_get(fxi_shifted(faces->open, faces->axis, upper), i, j, k), 0, 1));
    }
    return fxi_unless_wall(faces, upper, i, j, k, flux);
}

FXI_KERNEL void fxi_subtract_outflow(const fx_projection *projection, const fxi_pressure_tile *tile,
                                     uint64_t key, int axis, float *scratch, float *residual) {
    const uint32_t side = fxi_upper_side(axis);
    const fxi_view velocity = fxi_grid_halo(projection->velocity, axis, key, side, scratch);
    const fx_cells rows = tile->rows;
    fxi_faces faces = fxi_faces_of(&projection->velocity->desc.domain, key, axis);
    fxi_view solid = fxi_view_of(NULL, 0, 0);
    if (tile->solid) faces.open = fxi_grid_halo(projection->open, axis, key, side, scratch + FXI_HALO_FLOATS);
    if (tile->solid && projection->solid_velocity)
        solid = fxi_grid_halo(projection->solid_velocity, axis, key, side, scratch + 2 * FXI_HALO_FLOATS);
    FXI_EACH_VECTOR(rows) {
        const fxi_wide inflow = fxi_sub(fxi_flux(&faces, velocity, solid, 0, i, j, k),
                                        fxi_flux(&faces, velocity, solid, 1, i, j, k));
        fxi_accumulate(residual + fxi_tile_offset(i, j, k), inflow);
    }
}

/* The residual of a solution of 0. The first guess, if there is one, goes into the estimate. */
static void fxi_divergence_tile(void *user, size_t index, int worker) {
    const fxi_pass *pass = (const fxi_pass *)user;
    const fx_projection *projection = pass->pressure->projection;
    const uint64_t key = projection->velocity->tiles.keys[index];
    const fxi_stencil s = fxi_stencil_of(pass->level, FXI_RESIDUAL, index);
    const fx_cells rows = s.tile->rows;
    const float h = pass->pressure->domain.cell_size;
    float *scratch = fxi_scratch_of(&pass->pressure->scratch, worker),
          *inflow = scratch + 3 * FXI_HALO_FLOATS;
    fxi_fill(inflow, FXI_TILE_CELLS, 0);
    fxi_subtract_outflow(projection, s.tile, key, 0, scratch, inflow);
    fxi_subtract_outflow(projection, s.tile, key, 1, scratch, inflow);
    fxi_subtract_outflow(projection, s.tile, key, 2, scratch, inflow);
    const fxi_view none = fxi_view_of(NULL, 0, 0),
                   target = projection->divergence ? fxi_grid_find(projection->divergence, 0, key) : none;
    const fxi_view guess = projection->impulse ? fxi_grid_find(projection->impulse, 0, key) : none;
    float *residual = fxi_level_vector(pass->level, FXI_RESIDUAL, index),
          *solution = fxi_level_vector(pass->level, FXI_SOLUTION, index);
    float *estimate = fxi_level_vector(pass->level, FXI_ESTIMATE, index);
    fxi_wide sum = fxi_zero(), most = fxi_zero();
    FXI_EACH_VECTOR(rows) {
        const int32_t at = fxi_tile_offset(i, j, k);
        const fxi_wide diagonal = fxi_diagonal(&s, i, j, k);
        const fxi_ints unknown = fxi_positive(diagonal);
        const fxi_wide wanted = target.data ? fxi_scale(fxi_get(target, i, j, k), h) : fxi_zero();
        const fxi_wide miss = fxi_where(unknown, fxi_add(fxi_load(inflow + at), wanted));
        fxi_store(residual + at, fxi_over(miss, diagonal));
        fxi_store(solution + at, fxi_zero());
        if (guess.data)
            fxi_store(estimate + at, fxi_where(unknown, fxi_scale(fxi_get(guess, i, j, k), 1 / h)));
        sum = fxi_add(sum, miss);
        most = fxi_max(fxi_abs(miss), most);
    }
    *fxi_pass_tally(pass, index) = fxi_tally_of(sum, most);
}

/* Returns the largest speeds that it leaves. */
FXI_KERNEL fxi_wide fxi_subtract_gradient(const fx_projection *projection, const fxi_stencil *s, size_t index,
                                          int axis) {
    const uint64_t key = projection->velocity->tiles.keys[index];
    const fx_cells part = fxi_tile_part(key, fxi_channel_cells(projection->velocity, axis));
    const fxi_view velocity = fxi_grid_tile(projection->velocity, axis, index),
                   none = fxi_view_of(NULL, 0, 0);
    const fxi_view open = s->tile->solid ? fxi_grid_find(projection->open, axis, key) : none;
    const fxi_view solid = s->tile->solid && projection->solid_velocity
                               ? fxi_grid_find(projection->solid_velocity, axis, key)
                               : none;
    fxi_faces faces = fxi_faces_of(&projection->velocity->desc.domain, key, axis);
    fxi_wide most = fxi_zero();
    FXI_EACH_VECTOR(part) {
        const fxi_wide drop =
            fxi_sub(fxi_neighbour(s, 2 * axis, i, j, k), fxi_load(s->x + fxi_tile_offset(i, j, k)));
        const fxi_wide push = fxi_mul(drop, fxi_weight(s, 2 * axis, i, j, k)),
                       before = fxi_get(velocity, i, j, k);
        fxi_wide after = fxi_add(before, push);
        if (open.data) {
            const fxi_wide share = fxi_min(fxi_get(open, i, j, k), fxi_splat(1));
            after = fxi_select(fxi_positive(share), fxi_add(before, fxi_over(push, share)),
                               solid.data ? fxi_get(solid, i, j, k) : fxi_zero());
        }
        fxi_put(velocity, &part, i, j, k, fxi_unless_wall(&faces, 0, i, j, k, after));
        most = fxi_max(fxi_abs(fxi_get(velocity, i, j, k)), most);
    }
    return most;
}

/* m/s: the largest term of A x. */
static float fxi_largest_term(const fxi_stencil *s) {
    fxi_wide most = fxi_zero();
    FXI_EACH_VECTOR(s->tile->rows)
        most = fxi_max(fxi_abs(fxi_mul(fxi_diagonal(s, i, j, k), fxi_load(s->x + fxi_tile_offset(i, j, k)))),
                       most);
    return fxi_lane_max(most);
}

/* Tallies the top speed, and in place of a sum, the largest term. */
static void fxi_gradient_tile(void *user, size_t index, int worker) {
    const fxi_pass *pass = (const fxi_pass *)user;
    const fx_projection *projection = pass->pressure->projection;
    const fxi_stencil s = fxi_stencil_in_turn(pass->level, FXI_SOLUTION, index);
    const fxi_wide x = fxi_subtract_gradient(projection, &s, index, 0),
                   y = fxi_subtract_gradient(projection, &s, index, 1);
    fxi_pass_tally(pass, index)->most =
        fxi_lane_max(fxi_max(fxi_max(x, y), fxi_subtract_gradient(projection, &s, index, 2)));
    fxi_pass_tally(pass, index)->sum = (double)fxi_largest_term(&s);
    (void)worker;
    if (!projection->impulse) return;
    const uint64_t key = projection->velocity->tiles.keys[index];
    const fx_cells part = fxi_tile_part(key, pass->pressure->domain.cells);
    const fxi_view impulse = fxi_grid_find(projection->impulse, 0, key);
    FXI_EACH_VECTOR(part)
        fxi_put(impulse, &part, i, j, k,
                fxi_scale(fxi_load(s.x + fxi_tile_offset(i, j, k)), pass->pressure->domain.cell_size));
}

static fx_status fxi_need_projection(const fx_projection *projection, fx_error *error) {
    FXI_NEED_DEFAULTS(projection, fx_projection_defaults);
    FXI_NEED(projection->velocity);
    const fx_domain *domain = &projection->velocity->desc.domain;
    const struct {
        const char *name;
        const fx_grid *grid;
        bool staggered;
    } grids[] = {{"velocity", projection->velocity, true},
                 {"open", projection->open, true},
                 {"solid_velocity", projection->solid_velocity, true},
                 {"divergence", projection->divergence, false},
                 {"density", projection->density, true},
                 {"surface", projection->surface, false},
                 {"impulse", projection->impulse, false}};
    for (size_t g = 0; g < sizeof grids / sizeof *grids; g++) {
        if (grids[g].grid)
            FXI_TRY(fxi_need_grid(grids[g].name, grids[g].grid, domain, grids[g].staggered ? 3 : 1,
                                  grids[g].staggered, error));
    }
    for (int axis = 0; axis < 3; axis++) {
        if (projection->open)
            FXI_TRY(fxi_need_range("the background of open", &projection->open->desc.background[axis], 1, 1,
                                   error));
        if (projection->density)
            FXI_TRY(fxi_need_positive("the background of density",
                                      &projection->density->desc.background[axis], error));
    }
    FXI_NEED_RANGE(projection, tolerance, 0, FXI_HUGE);
    FXI_NEED_COUNT(projection, max_iterations, 0, 1e6);
    return FX_OK;
}

/* Catches the changes that would make a solve read or write out of bounds. */
static fx_status fxi_need_prepared(const fx_pressure *pressure, const fx_projection *projection,
                                   fx_error *error) {
    const fxi_level *level = &pressure->levels[0];
    bool same = pressure->level_count > 0 && level->keys.count == projection->velocity->tiles.count &&
                fxi_same_domain(&pressure->domain, &projection->velocity->desc.domain);
    const uint64_t *keys = projection->velocity->tiles.keys;
    for (size_t t = 0; same && t < level->own; t++) {
        same = keys[t] - level->keys.keys[t] == keys[0] - level->keys.keys[0] &&
               (projection->open || !fxi_level_tile(level, t)->solid);
    }
    return same ? FX_OK
                : FXI_FAIL(error, FX_INVALID,
                           "fx_pressure_prepare has not been called for these cells and solids");
}

/* Sets the residual to what the velocity leaves, and the solution to 0. */
static fx_status fxi_measure_divergence(fx_pressure *pressure, fx_pressure_report *report, fx_error *error) {
    const float h = pressure->domain.cell_size;
    fxi_run_pass(pressure, 0, fxi_divergence_tile, 0, 0, 0);
    const double sum = fxi_pass_total(pressure).sum;
    if (!fxi_finite_double(&sum))
        return FXI_FAIL(error, FX_INVALID,
                        "a velocity or the target divergence holds a value that is not finite");
    if (pressure->pocket_count > 1) {
        report->trapped = fxi_average_pockets(pressure) / h;
        fxi_run_pass(pressure, 0, fxi_balance_tile, 0, 0, 0);
    }
    report->residual = fxi_pass_total(pressure).most / h;
    return FX_OK;
}

static fx_status fxi_start_solve(fx_pressure *pressure, const fx_projection *projection,
                                 fx_pressure_report *report, fx_error *error) {
    FXI_NEED(pressure);
    FXI_TRY(fxi_need_projection(projection, error));
    FXI_TRY(fxi_need_prepared(pressure, projection, error));
    /* OpenMP's thread count may have changed since the hierarchy was built. */
    FXI_TRY(fxi_scratch_reserve(&pressure->host, &pressure->scratch, FXI_PRESSURE_SCRATCH, error));
    if (projection->impulse) {
        FXI_TRY(
            fxi_need_finite_grid("impulse", &pressure->host, &pressure->survey, projection->impulse, error));
        FXI_TRY(fxi_grid_activate_tiles(projection->impulse, &projection->velocity->tiles, error));
    }
    FXI_CLEAR(*report);
    pressure->projection = projection;
    FXI_TRY(fxi_measure_divergence(pressure, report, error));
    report->initial_residual = report->residual;
    if (projection->impulse) report->residual = fxi_advance(pressure, FXI_ESTIMATE, 1);
    return FX_OK;
}

static void fxi_apply_solution(fx_pressure *pressure) {
    fxi_tally *tallies = (fxi_tally *)pressure->tallies.data;
    const float epsilon = 1.2e-7f; /* of a float */
    fxi_run_stencil(pressure, 0, fxi_gradient_tile, FXI_SOLUTION, 0, 0);
    pressure->top_speed = fxi_pass_total(pressure).most;
    for (size_t t = 0; t < pressure->levels[0].own; t++) tallies[t].most = (float)tallies[t].sum;
    pressure->rounding =
        2 * epsilon * (fxi_pass_total(pressure).most + 2 * pressure->top_speed) / pressure->domain.cell_size;
}

/* Whether a residual meets the tolerance, but might not with rounding, whose estimate may be short by half. */
static bool fxi_is_in_doubt(const fx_pressure *pressure, float residual) {
    const float tolerance = pressure->projection->tolerance;
    return residual <= tolerance && fx_maxf(residual, pressure->rounding) + pressure->rounding > tolerance;
}

/* The running residual knows nothing of how the solution is rounded. That grows with the domain's width in cells, until
   it leaves more divergence than the tolerance allows. So where it might, the velocity itself is measured, and what it
   lacks is solved for again: this second solution is small, and so is its rounding. */
static fx_status fxi_refine_solve(fx_pressure *pressure, const fx_projection *projection,
                                  fx_pressure_report *report, fx_error *error) {
    fx_projection correction = *projection;
    fx_status status = FX_OK;
    correction.impulse = NULL; /* which is as near as floats can hold it */
    pressure->projection = &correction;
    for (int round = 0; status == FX_OK && fxi_is_in_doubt(pressure, report->residual); round++) {
        fxi_cut_share(pressure->cut, projection->velocity);
        status = fxi_measure_divergence(pressure, report, error);
        if (status != FX_OK || report->residual <= projection->tolerance || round > 0) break;
        status = fxi_conjugate_gradients(pressure, report, error);
        fxi_apply_solution(pressure);
    }
    pressure->projection = projection;
    return status;
}

static void fxi_finish_solve(const fx_projection *projection, fx_pressure_report own,
                             fx_pressure_report *report) {
    own.converged = own.residual <= projection->tolerance;
    if (report) *report = own;
}

FX_LINKAGE fx_projection fx_projection_defaults(void) {
    fx_projection projection;
    FXI_CLEAR(projection);
    projection.cookie = FXI_COOKIE(projection);
    projection.tolerance = 0.01f;
    projection.max_iterations = 50;
    return projection;
}

FX_LINKAGE fx_status fx_pressure_create(const fx_host *host, fx_pressure **pressure, fx_error *error) {
    FXI_NEED(pressure);
    *pressure = NULL;
    const fx_host own = fxi_host_or_default(host);
    FXI_TRY(fxi_need_host(&own, error));
    FXI_NEW(&own, *pressure, fx_pressure, 1);
    (*pressure)->host = own;
    return FX_OK;
}

FX_LINKAGE void fx_pressure_destroy(fx_pressure *pressure) {
    if (!pressure) return;
    const fx_host *host = &pressure->host;
    for (fxi_level *level = pressure->levels; level < pressure->levels + FXI_LEVEL_LIMIT; level++) {
        fxi_keyset_free(host, &level->keys);
        fxi_buffer_free(host, &level->tiles);
        fxi_buffer_free(host, &level->coefficients);
        fxi_buffer_free(host, &level->vectors);
    }
    fxi_buffer_free(host, &pressure->tallies);
    fxi_buffer_free(host, &pressure->survey.results);
    fxi_buffer_free(host, &pressure->scratch.buffer);
    fxi_buffer_free(host, &pressure->nodes);
    fxi_buffer_free(host, &pressure->pockets);
    fxi_release(host, pressure);
}

FX_LINKAGE fx_status fx_pressure_prepare(fx_pressure *pressure, const fx_projection *projection,
                                         fx_error *error) {
    FXI_NEED(pressure);
    FXI_TRY(fxi_need_projection(projection, error));
    pressure->level_count = 0;
    pressure->projection = projection;
    pressure->domain = projection->velocity->desc.domain;
    FXI_TRY(fxi_build_finest(pressure, error));
    FXI_TRY(fxi_find_pockets(pressure, error));
    int count = 1;
    for (; count < FXI_LEVEL_LIMIT && !fxi_is_coarsest(pressure, count - 1); count++)
        FXI_TRY(fxi_build_coarser(pressure, count, error));
    pressure->level_count = count;
    return FX_OK;
}

FX_LINKAGE fx_status fx_pressure_project(fx_pressure *pressure, const fx_projection *projection,
                                         fx_pressure_report *report, fx_error *error) {
    fx_pressure_report own;
    FXI_TRY(fxi_start_solve(pressure, projection, &own, error));
    FXI_TRY(fxi_conjugate_gradients(pressure, &own, error));
    fxi_apply_solution(pressure);
    FXI_TRY(fxi_refine_solve(pressure, projection, &own, error));
    fxi_finish_solve(projection, own, report);
    return FX_OK;
}

FX_LINKAGE fx_status fx_pressure_cycle(fx_pressure *pressure, const fx_projection *projection,
                                       fx_pressure_report *report, fx_error *error) {
    fx_pressure_report own;
    FXI_TRY(fxi_start_solve(pressure, projection, &own, error));
    fxi_v_cycle(pressure);
    own.residual = fxi_advance(pressure, FXI_ESTIMATE, 1);
    own.iterations = 1;
    fxi_apply_solution(pressure);
    fxi_finish_solve(projection, own, report);
    return FX_OK;
}

/* ---- Iterated orthogonal projections ---- */

/* Tallies how far the solid faces are from their solids' velocity, and moves them `scale` of the way. */
static void fxi_impose_tile(void *user, size_t index, int worker) {
    const fxi_pass *pass = (const fxi_pass *)user;
    const fx_projection *projection = pass->pressure->projection;
    const uint64_t key = projection->velocity->tiles.keys[index];
    fxi_wide most = fxi_zero();
    (void)worker;
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells part = fxi_tile_part(key, fxi_channel_cells(projection->velocity, axis));
        const fxi_view velocity = fxi_grid_tile(projection->velocity, axis, index),
                       open = fxi_grid_find(projection->open, axis, key);
        const fxi_view solid = projection->solid_velocity
                                   ? fxi_grid_find(projection->solid_velocity, axis, key)
                                   : fxi_view_of(NULL, 0, 0);
        if (open.row == 0) continue;
        FXI_EACH_VECTOR(part) {
            const fxi_wide before = fxi_get(velocity, i, j, k),
                           wanted = solid.data ? fxi_get(solid, i, j, k) : fxi_zero();
            const fxi_wide miss =
                fxi_where(fxi_less(fxi_get(open, i, j, k), fxi_splat(0.5f)), fxi_sub(wanted, before));
            fxi_put(velocity, &part, i, j, k, fxi_madd(before, miss, fxi_splat(pass->scale)));
            most = fxi_max(fxi_abs(miss), most);
        }
    }
    *fxi_pass_tally(pass, index) = fxi_tally_of(fxi_zero(), most);
}

static float fxi_impose_solids(fx_pressure *pressure, const fx_projection *projection, float share) {
    pressure->projection = projection;
    fxi_run_pass(pressure, 0, fxi_impose_tile, 0, 0, share);
    return fxi_pass_total(pressure).most;
}

FX_LINKAGE fx_status fx_pressure_iterate(fx_pressure *pressure, const fx_projection *projection, int rounds,
                                         fx_pressure_report *report, fx_error *error) {
    FXI_NEED(pressure);
    FXI_TRY(fxi_need_projection(projection, error));
    FXI_NEED(projection->open);
    FXI_TRY(fxi_need_count("rounds", rounds, 1, 1e6, error));
    if (projection->impulse)
        return FXI_FAIL(error, FX_INVALID,
                        "impulse is set; iterated projections have no one pressure to give");
    fx_projection plain = *projection;
    plain.open = plain.solid_velocity = NULL;
    FXI_TRY(fxi_need_prepared(pressure, &plain, error));
    fx_pressure_report last;
    float initial_residual = 0;
    for (int round = 0; round < rounds; round++) {
        FXI_TRY(fxi_report_progress(&pressure->host, (float)round / (float)rounds, error));
        fxi_impose_solids(pressure, projection, 1);
        FXI_TRY(fx_pressure_cycle(pressure, &plain, &last, error));
        if (round == 0) initial_residual = last.initial_residual;
        last.iterations = round + 1;
        last.initial_residual = initial_residual;
        last.leak = fxi_impose_solids(pressure, projection, 0);
        if (report) *report = last;
    }
    return FX_OK;
}

/* ==== 3 Gas =========================================================================================== */

enum {
    FXI_VELOCITY,
    FXI_DENSITY,
    FXI_TEMPERATURE,
    FXI_FUEL,
    FXI_FIRST_USER_FIELD,
    FXI_GAS_FIELDS = FXI_FIRST_USER_FIELD + FX_FIELD_LIMIT
};

/* Sparse grids that a substep makes afresh; but FXI_EXPANDED, the last one's FXI_EXPANSION, is state. */
enum {
    FXI_OPEN,
    FXI_SOLID_VELOCITY,
    FXI_SOLID,
    FXI_SHED,
    FXI_EXPOSURE,
    FXI_EXPANSION,
    FXI_EXPANDED,
    FXI_FLAME,
    FXI_DIFFUSED,
    FXI_REFLECTED,
    FXI_MIDWAY,
    FXI_CURL,
    FXI_ACCELERATION,
    FXI_GAS_SCRATCH_GRIDS
};

/* A collider or a force at one moment, and the cells it can reach. */
typedef struct fxi_presence {
    fxi_placed placed;
    fx_cells cells;
} fxi_presence;

/* What the advection scheme keeps from one substep to the next. */
typedef struct fxi_gas_memory {
    fx_grid *rates[FXI_GAS_FIELDS]; /* QUICK's tendencies */
    float dt;                       /* s: their substep's length, or 0 if there are none */
    fxi_markers markers;            /* FLIP's */
} fxi_gas_memory;

struct fx_gas {
    fx_gas_desc desc;
    double clock; /* s since it was made; moves the noise */
    /* A substep reads `now` and builds `next`, and they change places only when it is whole. */
    fx_grid *now[FXI_GAS_FIELDS], *next[FXI_GAS_FIELDS];
    fxi_gas_memory memory, next_memory;
    fx_grid *grids[FXI_GAS_SCRATCH_GRIDS];
    fx_grid *misses; /* coarse: how far the gas is from a guide; NULL until there has been one */
    fx_advect *advect;
    fx_pressure *pressure;
    fxi_cut *cut;
    double cell_volume; /* m^3; a finer edit in 2D keeps its base's thickness */
    fx_cells arena;     /* no air is simulated outside it; only an edit makes it less than all */
    fxi_keyset tiles;   /* for whichever stage is running */
    fxi_survey survey;
    fxi_buffer tallies, presences;
    fxi_scratch scratch;
};

typedef struct fxi_substep {
    fx_gas *gas;
    const fx_scene *scene;
    void *owner;                /* the variant of the solver that is running, if any */
    float start, dt;            /* s; `start` counts from the start of the step */
    float speed;                /* m/s: the gas's largest component at `start` */
    fx_gas_advection advection; /* the one asked for, unless the substep is too long for it */
    int field;                  /* that a loop is working on */
    fxi_stroke stroke;
    float share;   /* 1/m^3: turns the stroke's exposure into its share of a total, per second of rate */
    float kept;    /* the share of that field that a loop leaves */
    float densest; /* of that field before the substep; what solids shed may not pile up past it */
    double emitted, burnt; /* kg */
    bool viscosity_capped;
    int solves; /* of pressure */
    fx_pressure_report pressure;
} fxi_substep;

typedef fx_status fxi_substep_function(fxi_substep *step, fx_error *error);

#define FXI_GAS_SCRATCH (3 * FXI_HALO_FLOATS)

FXI_INLINE int fxi_gas_field_count(const fx_gas *gas) {
    return FXI_FIRST_USER_FIELD + gas->desc.field_count;
}

FXI_INLINE const fxi_keyset *fxi_air_tiles(const fx_gas *gas) {
    return &gas->next[FXI_VELOCITY]->tiles;
}

static void fxi_each_tile(fxi_substep *step, const fx_grid *grid, fx_loop_body *body) {
    fx_parallel_for(&step->gas->desc.host, grid->tiles.count, body, step);
}

/* The total of one tally for each of some tiles, over the whole simulation. A slab leaves out its halo. */
static fxi_tally fxi_gas_total(const fx_gas *gas, const fxi_keyset *tiles, const fxi_buffer *buffer) {
    fxi_tally *tallies = (fxi_tally *)buffer->data;
    for (size_t t = 0; gas->cut && t < tiles->count; t++) {
        const int32_t axis = gas->cut->axis, layer = fxi_key_at(tiles->keys[t], axis);
        if (layer < gas->cut->own.lo[axis] || layer >= gas->cut->own.hi[axis]) FXI_CLEAR(tallies[t]);
    }
    return fxi_cut_total(gas->cut, fxi_total(tallies, tiles->count));
}

static fx_status fxi_gas_measure(fx_gas *gas, const fx_grid *grid, fxi_tally *total, fx_error *error) {
    FXI_TRY(fxi_grid_measure(&gas->desc.host, &gas->survey, grid, total, error));
    *total = fxi_gas_total(gas, &grid->tiles, &gas->survey.results);
    return FX_OK;
}

/* A vector of cells' indices along an axis. */
FXI_KERNEL fxi_wide fxi_index_along(int axis, int32_t i, int32_t j, int32_t k) {
    return axis == 0 ? fxi_ramp(i) : fxi_splat((float)(axis == 1 ? j : k));
}

/* exp(-x) for x >= 0, within 2% of 1 everywhere and exact to third order near 0. */
FXI_KERNEL fxi_wide fxi_decay(fxi_wide x) {
    const fxi_wide one = fxi_splat(1);
    x = fxi_min(x, fxi_splat(1e6f));
    return fxi_div(one, fxi_madd(one, x, fxi_madd(one, x, fxi_madd(fxi_splat(0.5f), x, fxi_splat(0.22f)))));
}

/* ---- Settings ---- */

FX_LINKAGE fx_gas_desc fx_gas_defaults(void) {
    fx_gas_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.margin = 0.3f;
    desc.advection = FX_GAS_MACCORMACK;
    desc.up = fx_v3(0, 1, 0);
    desc.buoyancy = 0.033f; /* gravity over room temperature */
    desc.cooling = 0.5f;
    desc.dissipation = 0.1f;
    desc.cutoff = 1e-4f;
    desc.confinement = 2;
    desc.turbulence = 2;
    desc.turbulence_size = 0.4f;
    desc.turbulence_period = 1;
    desc.cfl = 4;
    desc.max_substeps = 32;
    desc.tolerance = 0.01f;
    desc.max_iterations = 50;
    desc.ignition = 300;
    desc.burn_rate = 5;
    desc.heat_release = 4000;
    desc.soot_yield = 0.5f;
    desc.burn_expansion = 1;
    desc.radiation = 1000;
    return desc;
}

static const char *fxi_gas_field_name(const fx_gas_desc *desc, int field) {
    const char *built_in[] = {"velocity", "density", "temperature", "fuel"};
    return field < FXI_FIRST_USER_FIELD ? built_in[field] : desc->fields[field - FXI_FIRST_USER_FIELD].name;
}

static int fxi_gas_field_named(const fx_gas_desc *desc, const char *name) {
    for (int f = 0; f < FXI_FIRST_USER_FIELD + desc->field_count; f++) {
        if (strncmp(name, fxi_gas_field_name(desc, f), FX_NAME_SIZE) == 0) return f;
    }
    return -1;
}

/* The scratch grids that a user may read. */
static int fxi_gas_grid_named(const char *name) {
    return strcmp(name, "open") == 0 ? FXI_OPEN : strcmp(name, "flame") == 0 ? FXI_FLAME : -1;
}

static fx_status fxi_need_gas_field(const fx_gas_desc *desc, int index, fx_error *error) {
    const fx_gas_field_desc *field = &desc->fields[index];
    FXI_TRY(fxi_need_name("name", field->name, error));
    FXI_NEED_RANGE(field, dissipation, 0, FXI_HUGE);
    if (fxi_gas_field_named(desc, field->name) == FXI_FIRST_USER_FIELD + index &&
        fxi_gas_grid_named(field->name) < 0)
        return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "name is \"%s\", which another field has", field->name);
}

static fx_status fxi_need_gas_layout(const fx_gas_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_gas_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_TRY(fxi_need_domain(&desc->domain, error));
    FXI_NEED_COUNT(desc, storage, FX_STORAGE_SPARSE, FX_STORAGE_DENSE);
    FXI_NEED_COUNT(desc, extent, FX_GAS_WHOLE, FX_GAS_TILES);
    FXI_NEED_COUNT(desc, field_count, 0, FX_FIELD_LIMIT);
    for (int f = 0; f < desc->field_count; f++)
        FXI_TRY(fxi_blame_item(fxi_need_gas_field(desc, f, error), "fields", (size_t)f, error));
    if (desc->storage == FX_STORAGE_DENSE && desc->extent != FX_GAS_WHOLE) {
        return FXI_FAIL(error, FX_INVALID,
                        "extent is %d; with FX_STORAGE_DENSE storage it must be FX_GAS_WHOLE",
                        (int)desc->extent);
    }
    return desc->extent == FX_GAS_WHOLE
               ? fxi_need_tile_count(fxi_cells_count(fxi_tiles_touching(desc->domain.cells)), error)
               : FX_OK;
}

static fx_status fxi_need_gas_viscosity(const fx_gas_desc *desc, fx_error *error) {
    FXI_NEED_RANGE(desc, viscosity, 0, FXI_HUGE);
    FXI_NEED_COUNT(desc, no_slip, 0, FX_WALL_ALL);
    for (int side = 0; side < 6; side++) {
        FXI_TRY(fxi_blame_item(fxi_need_vec3("the velocity", &desc->wall_velocity[side], error),
                               "wall_velocity", (size_t)side, error));
        if (!(desc->no_slip >> side & 1) || fxi_is_wall(&desc->domain, side / 2, side % 2)) continue;
        return FXI_FAIL(error, FX_INVALID, "no_slip is %u, but the domain's %c%c side is open",
                        (unsigned)desc->no_slip, "-+"[side % 2], "xyz"[side / 2]);
    }
    return FX_OK;
}

static fx_status fxi_need_gas_fire(const fx_gas_desc *desc, fx_error *error) {
    FXI_NEED_RANGE(desc, ignition, -FXI_HUGE, FXI_HUGE);
    FXI_NEED_RANGE(desc, burn_rate, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, heat_release, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, soot_yield, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, burn_expansion, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, radiation, 0, FXI_HUGE);
    return FX_OK;
}

static fx_status fxi_need_gas_desc(const fx_gas_desc *desc, fx_error *error) {
    FXI_TRY(fxi_need_gas_layout(desc, error));
    FXI_TRY(fxi_need_gas_viscosity(desc, error));
    FXI_TRY(fxi_need_gas_fire(desc, error));
    const float up_length = fx_v3_length(desc->up);
    FXI_NEED_RANGE(desc, margin, 0, FXI_HUGE);
    FXI_NEED_COUNT(desc, advection, FX_GAS_SEMI_LAGRANGIAN, FX_GAS_REFLECTION);
    FXI_TRY(fxi_need_range("the length of up", &up_length, 0.99f, 1.01f, error));
    FXI_NEED_RANGE(desc, buoyancy, -FXI_HUGE, FXI_HUGE);
    FXI_NEED_RANGE(desc, weight, -FXI_HUGE, FXI_HUGE);
    FXI_NEED_RANGE(desc, cooling, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, dissipation, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, cutoff, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, confinement, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, turbulence, 0, FXI_HUGE);
    FXI_NEED_POSITIVE(desc, turbulence_size);
    FXI_NEED_POSITIVE(desc, turbulence_period);
    FXI_NEED_VEC3(desc, wind);
    FXI_NEED_RANGE(desc, drag, 0, FXI_HUGE);
    FXI_NEED_POSITIVE(desc, cfl);
    FXI_NEED_COUNT(desc, max_substeps, 1, 1e4);
    FXI_NEED_RANGE(desc, tolerance, 0, FXI_HUGE);
    FXI_NEED_COUNT(desc, max_iterations, 1, 1e6);
    return FX_OK;
}

static float fxi_gas_wind(const fx_gas_desc *desc, int axis) {
    return fxi_is_wall(&desc->domain, axis, 0) || fxi_is_wall(&desc->domain, axis, 1)
               ? 0
               : fx_v3_at(desc->wind, axis);
}

static fx_status fxi_gas_make_grids(fx_gas *gas, const fx_host *host, fx_error *error) {
    for (int f = 0; f < fxi_gas_field_count(gas); f++) {
        fx_grid_desc field = fx_grid_defaults();
        field.host = *host;
        field.domain = gas->desc.domain;
        field.storage = gas->desc.storage;
        field.staggered = f == FXI_VELOCITY;
        field.channels = field.staggered ? 3 : 1;
        for (int axis = 0; axis < 3 && field.staggered; axis++)
            field.background[axis] = fxi_gas_wind(&gas->desc, axis);
        FXI_TRY(fx_grid_create(&field, &gas->now[f], error));
        FXI_TRY(fx_grid_create(&field, &gas->next[f], error));
        FXI_TRY(fxi_grid_create_sparse(host, &field.domain, field.channels, field.staggered, 0,
                                       &gas->memory.rates[f], error));
        FXI_TRY(fxi_grid_create_sparse(host, &field.domain, field.channels, field.staggered, 0,
                                       &gas->next_memory.rates[f], error));
    }
    for (int g = 0; g < FXI_GAS_SCRATCH_GRIDS; g++) {
        const bool staggered =
            g == FXI_OPEN || g == FXI_SOLID_VELOCITY || (g >= FXI_DIFFUSED && g <= FXI_MIDWAY);
        const int channels = g == FXI_CURL ? 4 : staggered || g == FXI_ACCELERATION ? 3 : 1;
        FXI_TRY(fxi_grid_create_sparse(host, &gas->desc.domain, channels, staggered, g == FXI_OPEN,
                                       &gas->grids[g], error));
    }
    return FX_OK;
}

static fx_status fxi_gas_build(fx_gas *gas, fx_error *error) {
    fx_advect_desc stages = fx_advect_defaults();

    stages.host = gas->desc.host;
    stages.host.progress.report = NULL; /* the step reports for all of its stages */
    FXI_TRY(fx_advect_create(&stages, &gas->advect, error));
    FXI_TRY(fx_pressure_create(&stages.host, &gas->pressure, error));
    gas->advect->memory = &gas->pressure->levels[0].vectors; /* each solve is prepared afresh */
    FXI_TRY(fxi_gas_make_grids(gas, &stages.host, error));
    gas->arena = gas->now[FXI_VELOCITY]->range;
    gas->cell_volume = pow((double)gas->desc.domain.cell_size, 3);
    return FX_OK;
}

FX_LINKAGE fx_status fx_gas_create(const fx_gas_desc *desc, fx_gas **gas, fx_error *error) {
    FXI_NEED(gas);
    *gas = NULL;
    FXI_TRY(fxi_need_gas_desc(desc, error));
    fx_gas *made;
    FXI_NEW(&desc->host, made, fx_gas, 1);
    made->desc = *desc;
    fx_status status = fxi_gas_build(made, error);
    if (status == FX_OK) *gas = made;
    if (status != FX_OK) fx_gas_destroy(made);
    return status;
}

FX_LINKAGE void fx_gas_destroy(fx_gas *gas) {
    if (!gas) return;
    const fx_host *host = &gas->desc.host;
    for (int f = 0; f < FXI_GAS_FIELDS; f++) {
        fx_grid_destroy(gas->now[f]);
        fx_grid_destroy(gas->next[f]);
        fx_grid_destroy(gas->memory.rates[f]);
        fx_grid_destroy(gas->next_memory.rates[f]);
    }
    fxi_buffer_free(host, &gas->memory.markers.buffer);
    fxi_buffer_free(host, &gas->next_memory.markers.buffer);
    for (int g = 0; g < FXI_GAS_SCRATCH_GRIDS; g++) fx_grid_destroy(gas->grids[g]);
    fx_grid_destroy(gas->misses);
    fx_advect_destroy(gas->advect);
    fx_pressure_destroy(gas->pressure);
    fxi_keyset_free(host, &gas->tiles);
    fxi_buffer_free(host, &gas->survey.results);
    fxi_buffer_free(host, &gas->tallies);
    fxi_buffer_free(host, &gas->presences);
    fxi_buffer_free(host, &gas->scratch.buffer);
    fxi_release(host, gas);
}

FX_LINKAGE fx_gas_desc fx_gas_describe(const fx_gas *gas) {
    return gas->desc;
}

/* It also wipes whatever a user wrote outside the domain, which a saved state would not hold. */
static void fxi_gas_set_wind(fx_gas *gas) {
    for (int axis = 0; axis < 3; axis++) {
        fxi_grid_set_background(gas->now[FXI_VELOCITY], axis, fxi_gas_wind(&gas->desc, axis));
        fxi_grid_set_background(gas->next[FXI_VELOCITY], axis, fxi_gas_wind(&gas->desc, axis));
    }
}

static const char *fxi_changed_fixed_setting(const fx_gas_desc *a, const fx_gas_desc *b) {
    if (!fxi_same_domain(&a->domain, &b->domain)) return "domain";
    if (a->storage != b->storage) return "storage";
    if (a->field_count != b->field_count) return "field_count";
    for (int f = 0; f < a->field_count; f++) {
        if (strcmp(a->fields[f].name, b->fields[f].name) != 0) return "a field's name";
    }
    return fxi_changed_host(&a->host, &b->host);
}

FX_LINKAGE fx_status fx_gas_configure(fx_gas *gas, const fx_gas_desc *desc, fx_error *error) {
    FXI_NEED(gas);
    FXI_TRY(fxi_need_gas_desc(desc, error));
    FXI_TRY(fxi_need_unchanged(fxi_changed_fixed_setting(&gas->desc, desc), error));
    gas->desc = *desc;
    fxi_gas_set_wind(gas);
    return FX_OK;
}

FX_LINKAGE fx_grid *fx_gas_field(fx_gas *gas, const char *name) {
    if (!gas || !name) return NULL;
    const int field = fxi_gas_field_named(&gas->desc, name), grid = fxi_gas_grid_named(name);
    return field >= 0 ? gas->now[field] : grid >= 0 ? gas->grids[grid] : NULL;
}

/* ---- Extent: where the air is simulated ---- */

/* One that only drains has nothing to do where there is no smoke. */
static bool fxi_emitter_stirs(const fx_emitter *emitter) {
    bool stirs = emitter->rate != 0 || emitter->fuel_rate != 0 || emitter->heating != 0 ||
                 emitter->expansion != 0 || emitter->grip != 0;
    for (int f = 0; f < FX_FIELD_LIMIT; f++) stirs = stirs || emitter->field_rates[f] != 0;
    return stirs;
}

static fx_status fxi_gas_cover(fx_gas *gas, fx_bounds box, int32_t margin, fx_error *error) {
    const fx_cells cells = fxi_cells_grow(fx_domain_cells(&gas->desc.domain, box), margin);
    return fxi_tiles_add(&gas->desc.host, &gas->tiles, fxi_cells_clip(cells, gas->arena), error);
}

static fx_status fxi_gas_cover_action(const fxi_substep *step, fx_error *error) {
    fx_gas *gas = step->gas;
    const fx_scene *scene = step->scene;
    const float h = gas->desc.domain.cell_size, end = step->start + step->dt;
    /* Two cells more, since the outermost layer is air and the next feels it. */
    const int32_t margin =
        fxi_floor_cell(gas->desc.margin / h + fx_minf(step->speed * step->dt / h, gas->desc.cfl)) + 2;
    for (int f = FXI_DENSITY; f < fxi_gas_field_count(gas); f++) {
        FXI_TRY(fxi_tiles_add_occupied(&gas->desc.host, &gas->survey, &gas->tiles, gas->now[f], margin,
                                       gas->arena, error));
    }
    for (size_t e = 0; e < scene->emitter_count; e++) {
        const fx_emitter *emitter = &scene->emitters[e];
        const float on = fx_maxf(emitter->start, step->start), off = fx_minf(emitter->end, end);
        if (on < off && fxi_emitter_stirs(emitter))
            FXI_TRY(fxi_gas_cover(gas, fx_region_bounds(&emitter->region, on, off), margin, error));
    }
    for (size_t c = 0; c < scene->collider_count; c++) {
        const fxi_sweep sweep = fxi_region_sweep(&scene->colliders[c].region, step->start, end);
        if (sweep.moves && fxi_bounded(sweep.box)) FXI_TRY(fxi_gas_cover(gas, sweep.box, margin, error));
    }
    return FX_OK;
}

static fx_status fxi_gas_choose_extent(fxi_substep *step, fx_error *error) {
    fx_gas *gas = step->gas;
    fxi_keyset_clear(&gas->tiles);
    if (gas->desc.extent != FX_GAS_WHOLE) FXI_TRY(fxi_gas_cover_action(step, error));
    if (gas->desc.extent != FX_GAS_TILES) {
        const fx_cells box = gas->desc.extent == FX_GAS_BOX ? fxi_tiles_extent(&gas->tiles) : gas->arena;
        fxi_keyset_clear(&gas->tiles);
        FXI_TRY(fxi_tiles_add(&gas->desc.host, &gas->tiles, box, error));
    }
    fxi_keyset_sort(&gas->tiles);
    return fxi_grid_retile(gas->next[FXI_VELOCITY], &gas->tiles, error);
}

/* ---- Solids ---- */

#define FXI_NODE_ROW (2 * FXI_TILE_X) /* a tile's 17 corners along x, in whole vectors */

static fxi_presence fxi_presence_of(const fx_gas *gas, const fx_region *region, float time) {
    const fx_bounds box =
        fx_bounds_grow(fx_region_bounds(region, time, time), 2 * gas->desc.domain.cell_size);
    fx_domain faces = gas->desc.domain;
    faces.cells = gas->now[FXI_VELOCITY]->range;
    fxi_presence presence = {fxi_place(region, time), fx_domain_cells(&faces, box)};
    return presence;
}

/* The distances at the corners of a part of a tile's cells. */
static fxi_view fxi_corner_distances(const fxi_placed *placed, fx_cells tile, fx_cells part, float h,
                                     float *buffer) {
    const fxi_view corners = fxi_view_of(buffer, FXI_NODE_ROW, FXI_NODE_ROW * (FXI_TILE_Y + 1));
    const fx_cells nodes =
        fxi_cells(part.lo[0], part.lo[1], part.lo[2], part.hi[0] + 1, part.hi[1] + 1, part.hi[2] + 1);
    FXI_EACH_ROW(nodes) {
        for (int32_t i = 0; i <= FXI_TILE_X; i += FXI_LANES) {
            const fxi_wide3 p = fxi_row_positions(tile, h, 0, i, j, k);
            const bool wanted = i < nodes.hi[0] && i + FXI_LANES > nodes.lo[0];
            fxi_store(fxi_at(corners, i, j, k),
                      wanted ? fxi_placed_distance(placed, &p, nodes.lo[0] - i, nodes.hi[0] - i, 2 * h)
                             : fxi_splat(FX_FAR));
        }
    }
    return corners;
}

/* One component of a collider's velocity, were it turning so, at the wanted lanes of a row of lower faces. */
static fxi_wide fxi_face_velocity(const fxi_placed *placed, fx_vec3 turning, fxi_wide3 centres, int axis,
                                  float h, uint32_t wanted) {
    const fx_motion *motion = &placed->motion;
    const fxi_wide3 p = fxi_w3_minus(centres, fx_v3_scale(fxi_unit_axis(axis), h / 2));
    const fxi_wide3 spin = fxi_cross(fxi_splat3(turning), fxi_w3_minus(p, motion->pose.position));
    fxi_wide velocity = fxi_offset(axis == 0   ? spin.x
                                   : axis == 1 ? spin.y
                                               : spin.z,
                                   fx_v3_at(motion->velocity, axis));
    const bool deforms =
        placed->region->shape.kind == FX_SHAPE_MESH && placed->region->shape.mesh->top_speed > 0;
    for (; wanted && deforms; wanted &= wanted - 1) {
        const int l = fxi_lowest_bit(wanted);
        FXI_LANE(velocity, l) = fx_v3_at(fxi_placed_velocity(placed, fxi_lane3(&p, l)), axis);
    }
    return velocity;
}

typedef struct fxi_face_cut {
    fxi_wide open; /* the share that is outside a solid; exact for a surface that is parallel to an edge */
    fxi_wide gap;  /* cells from the middle to the solid */
} fxi_face_cut;

/* A vector of faces, from the distances at their corners. */
FXI_KERNEL fxi_face_cut fxi_cut_faces(fxi_view corners, int axis, float h, int32_t i, int32_t j, int32_t k) {
    const fxi_view b = fxi_shifted(corners, (axis + 1) % 3, 1), c = fxi_shifted(corners, (axis + 2) % 3, 1),
                   d = fxi_shifted(b, (axis + 2) % 3, 1);
    const fxi_wide corner[4] = {fxi_get(corners, i, j, k), fxi_get(b, i, j, k), fxi_get(c, i, j, k),
                                fxi_get(d, i, j, k)};
    const fxi_wide sum = fxi_add(fxi_add(corner[0], corner[1]), fxi_add(corner[2], corner[3]));
    const fxi_wide size = fxi_add(fxi_add(fxi_abs(corner[0]), fxi_abs(corner[1])),
                                  fxi_add(fxi_abs(corner[2]), fxi_abs(corner[3])));
    const fxi_wide share = fxi_over(fxi_scale(fxi_add(sum, size), 0.5f), size);
    /* Fluid squeezed through a sliver would jet. */
    const fxi_face_cut cut = {fxi_where(fxi_less(fxi_splat(0.1f), share), share), fxi_scale(sum, 0.25f / h)};
    return cut;
}

/* Drag grows with the square of the slip, within a cell of the surface; this integrates that exactly.
   `distance` is in cells, and `friction` is the coefficient times dt over the cell size. */
FXI_KERNEL fxi_wide fxi_rub(fxi_wide air, fxi_wide surface, fxi_wide distance, float friction) {
    const fxi_wide slip = fxi_sub(air, surface), nearness = fxi_clamp(fxi_sub(fxi_splat(1), distance), 0, 1);
    const fxi_wide drag = fxi_mul(fxi_scale(nearness, friction), fxi_abs(slip));
    return fxi_sub(air, fxi_mul(slip, fxi_div(drag, fxi_offset(drag, 1))));
}

/* A round shape's spin displaces no air, so it acts only through friction. In the pressure solve it would
   pump air wherever the shape meets another solid, as a tyre meets the road. */
static void fxi_collide_faces(const fxi_substep *step, size_t collider, uint64_t key, fx_cells near_cells,
                              fxi_view corners, int axis) {
    const fx_gas *gas = step->gas;
    const fxi_placed *placed = &((const fxi_presence *)gas->presences.data)[collider].placed;
    const fx_vec3 turning = fxi_outline_turning(&placed->region->shape, &placed->motion);
    const float h = gas->desc.domain.cell_size,
                friction = step->scene->colliders[collider].friction * step->dt / h;
    const fx_cells part =
        fxi_cells_clip(near_cells, fxi_tile_part(key, fxi_channel_cells(gas->grids[FXI_OPEN], axis)));
    const fxi_view open = fxi_grid_find(gas->grids[FXI_OPEN], axis, key),
                   solid = fxi_grid_find(gas->grids[FXI_SOLID_VELOCITY], axis, key);
    const fxi_view air = fxi_grid_find(gas->next[FXI_VELOCITY], axis, key);
    FXI_EACH_VECTOR(part) {
        const fxi_face_cut cut = fxi_cut_faces(corners, axis, h, i, j, k);
        const uint32_t close =
            fxi_mask_bits(fxi_and(fxi_less(cut.gap, fxi_splat(1)), fxi_within(i, part.lo[0], part.hi[0])));
        if (!close) continue;
        const fxi_wide3 centres = fxi_row_positions(fxi_tile_cells(key), h, 0.5f, i, j, k);
        const fxi_wide share = cut.open, before = fxi_get(open, i, j, k);
        const fxi_wide outline = fxi_face_velocity(placed, turning, centres, axis, h, close);
        fxi_put(solid, &part, i, j, k, fxi_select(fxi_less(share, before), outline, fxi_get(solid, i, j, k)));
        fxi_put(open, &part, i, j, k, fxi_min(share, before));
        if (friction == 0) continue;
        const fxi_wide surface =
            fxi_face_velocity(placed, placed->motion.angular_velocity, centres, axis, h, close);
        fxi_put(air, &part, i, j, k, fxi_rub(fxi_get(air, i, j, k), surface, cut.gap, friction));
    }
}

static void fxi_collide_centres(const fx_gas *gas, const fxi_placed *placed, uint64_t key,
                                fx_cells near_cells, fxi_view corners) {
    const float h = gas->desc.domain.cell_size;
    const fx_cells part = fxi_cells_clip(near_cells, fxi_tile_part(key, gas->desc.domain.cells));
    const fxi_view solid = fxi_grid_find(gas->grids[FXI_SOLID], 0, key);
    FXI_EACH_VECTOR(part) {
        /* A centre is less than a cell from its corner. */
        if (!fxi_any(fxi_less(fxi_get(corners, i, j, k), fxi_splat(h)))) continue;
        const fxi_wide3 p = fxi_row_positions(fxi_tile_cells(key), h, 0.5f, i, j, k);
        const fxi_ints inside =
            fxi_less(fxi_placed_distance(placed, &p, part.lo[0] - i, part.hi[0] - i, h), fxi_zero());
        fxi_put(solid, &part, i, j, k, fxi_select(inside, fxi_splat(1), fxi_get(solid, i, j, k)));
    }
}

static bool fxi_presence_touches(const fxi_presence *presence, uint64_t key, float h) {
    return !fxi_cells_empty(fxi_tile_part(key, presence->cells)) &&
           fxi_placed_may_touch(&presence->placed,
                                fxi_cells_bounds(fxi_cells_grow(fxi_tile_cells(key), 1), h));
}

/* Tallies 1 for a tile of air that a collider may touch. */
static void fxi_seek_solids_tile(void *user, size_t tile, int worker) {
    const fxi_substep *step = (const fxi_substep *)user;
    const fx_gas *gas = step->gas;
    const uint64_t key = fxi_air_tiles(gas)->keys[tile];
    bool touches = false;
    (void)worker;
    for (size_t c = 0; c < step->scene->collider_count && !touches; c++)
        touches = fxi_presence_touches((const fxi_presence *)gas->presences.data + c, key,
                                       gas->desc.domain.cell_size);
    ((fxi_tally *)gas->tallies.data)[tile].most = touches ? 1.0f : 0.0f;
}

static void fxi_collide_tile(void *user, size_t tile, int worker) {
    const fxi_substep *step = (const fxi_substep *)user;
    fx_gas *gas = step->gas;
    const uint64_t key = gas->tiles.keys[tile];
    const float h = gas->desc.domain.cell_size;
    for (int g = FXI_OPEN; g <= FXI_SOLID; g++)
        fxi_grid_fill_tile(gas->grids[g], tile, gas->grids[g]->desc.background);
    for (size_t c = 0; c < step->scene->collider_count; c++) {
        const fxi_presence *presence = (const fxi_presence *)gas->presences.data + c;
        if (!fxi_presence_touches(presence, key, h)) continue;
        const fx_cells part = fxi_tile_part(key, presence->cells);
        const fxi_view corners = fxi_corner_distances(&presence->placed, fxi_tile_cells(key), part, h,
                                                      fxi_scratch_of(&gas->scratch, worker));
        for (int axis = 0; axis < 3; axis++) fxi_collide_faces(step, c, key, part, corners, axis);
        fxi_collide_centres(gas, &presence->placed, key, part, corners);
    }
}

/* Finds the colliders' face fractions and velocities at the end of the substep, and applies their friction. */
static fx_status fxi_gas_collide(fxi_substep *step, fx_error *error) {
    fx_gas *gas = step->gas;
    const fx_host *host = &gas->desc.host;
    const fxi_keyset *air = fxi_air_tiles(gas);
    FXI_TRY(fxi_reserve(host, &gas->presences, step->scene->collider_count, sizeof(fxi_presence), error));
    FXI_TRY(fxi_keyset_reserve(host, &gas->tiles, air->count, error));
    fxi_presence *presences = (fxi_presence *)gas->presences.data;
    for (size_t c = 0; c < step->scene->collider_count; c++)
        presences[c] = fxi_presence_of(gas, &step->scene->colliders[c].region, step->start + step->dt);
    fxi_keyset_clear(&gas->tiles);
    FXI_TRY(fxi_reserve(host, &gas->tallies, air->count, sizeof(fxi_tally), error));
    fx_parallel_for(host, step->scene->collider_count ? air->count : 0, fxi_seek_solids_tile, step);
    for (size_t t = 0; t < air->count && step->scene->collider_count; t++) {
        if (((const fxi_tally *)gas->tallies.data)[t].most > 0) fxi_keyset_put(&gas->tiles, air->keys[t]);
    }
    for (int g = FXI_OPEN; g <= FXI_SOLID; g++) FXI_TRY(fxi_grid_retile(gas->grids[g], &gas->tiles, error));
    fx_parallel_for(host, gas->tiles.count, fxi_collide_tile, step);
    return FX_OK;
}

/* ---- Cooling and dissipation ---- */

static float fxi_fade_rate(const fx_gas_desc *desc, int field) {
    if (field >= FXI_FIRST_USER_FIELD) return desc->fields[field - FXI_FIRST_USER_FIELD].dissipation;
    return field == FXI_DENSITY ? desc->dissipation : field == FXI_TEMPERATURE ? desc->cooling : 0;
}

/* Solves dT/dt = -radiation (T / 1000)^4 over the substep: T shrinks by the cube root of 1 + 3x. Three steps
   of Newton's method find that from a fourth root. */
FXI_KERNEL fxi_wide fxi_radiate(fxi_wide heat, float radiation_dt) {
    const fxi_wide t = fxi_clamp(fxi_scale(heat, 1e-3f), 0, 1e3f);
    const fxi_wide x = fxi_min(fxi_scale(fxi_mul(t, fxi_mul(t, t)), 1e-3f * radiation_dt), fxi_splat(30));
    const fxi_wide third = fxi_offset(x, 1.0f / 3);
    fxi_wide kept = fxi_div(fxi_splat(1), fxi_sqrt(fxi_sqrt(fxi_offset(fxi_scale(x, 4), 1))));
    for (int step = 0; step < 3; step++)
        kept =
            fxi_mul(kept, fxi_sub(fxi_splat(4.0f / 3), fxi_mul(fxi_mul(third, kept), fxi_mul(kept, kept))));
    return fxi_mul(heat, kept);
}

/* It also clears what is inside a solid, and what is too faint to keep. */
static void fxi_fade_tile(void *user, size_t tile, int worker) {
    const fxi_substep *step = (const fxi_substep *)user;
    const fx_gas *gas = step->gas;
    const fx_grid *field = gas->next[step->field];
    const fx_cells part = fxi_tile_part(field->tiles.keys[tile], field->range);
    const fxi_view values = fxi_grid_tile(field, 0, tile),
                   solid = fxi_grid_find(gas->grids[FXI_SOLID], 0, field->tiles.keys[tile]);
    const float radiation_dt = step->field == FXI_TEMPERATURE ? gas->desc.radiation * step->dt : 0;
    (void)worker;
    FXI_EACH_VECTOR(part) {
        fxi_wide value = fxi_scale(fxi_get(values, i, j, k), step->kept);
        if (radiation_dt > 0) value = fxi_radiate(value, radiation_dt);
        const fxi_ints gone = fxi_or(fxi_less(fxi_abs(value), fxi_splat(gas->desc.cutoff)),
                                     fxi_positive(fxi_get(solid, i, j, k)));
        fxi_store(fxi_at(values, i, j, k), fxi_select(gone, fxi_zero(), value));
    }
}

/* Advection has just spread the smoke where the gas was swelling, so it must thin as much. */
static void fxi_dilute_tile(void *user, size_t tile, int worker) {
    const fxi_substep *step = (const fxi_substep *)user;
    const fx_grid *expanded = step->gas->grids[FXI_EXPANDED];
    const fx_cells part = fxi_tile_part(expanded->tiles.keys[tile], expanded->range);
    const fxi_view rate = fxi_grid_tile(expanded, 0, tile),
                   density = fxi_grid_find(step->gas->next[step->field], 0, expanded->tiles.keys[tile]);
    (void)worker;
    if (density.row == 0) return;
    FXI_EACH_VECTOR(part) {
        const fxi_wide swelling = fxi_scale(fxi_max(fxi_get(rate, i, j, k), fxi_zero()), step->dt);
        fxi_store(fxi_at(density, i, j, k), fxi_mul(fxi_get(density, i, j, k), fxi_decay(swelling)));
    }
}

/* The sum over each cell's faces of the open share times a grid's value beyond, or times 1 less that. */
static void fxi_sum_through_faces(const fx_gas *gas, uint64_t key, const fx_grid *grid, bool complement,
                                  float *scratch, float *sums) {
    const fx_cells part = fxi_tile_part(key, gas->desc.domain.cells);
    const fxi_view values = fxi_grid_halo(grid, 0, key, FX_WALL_ALL, scratch);
    fxi_fill(sums, FXI_TILE_CELLS, 0);
    for (int axis = 0; axis < 3; axis++) {
        fxi_faces faces = fxi_faces_of(&gas->desc.domain, key, axis);
        faces.open =
            fxi_grid_halo(gas->grids[FXI_OPEN], axis, key, fxi_upper_side(axis), scratch + FXI_HALO_FLOATS);
        FXI_EACH_VECTOR(part) {
            for (int upper = 0; upper < 2; upper++) {
                const fxi_wide beyond = fxi_get(fxi_shifted(values, axis, 2 * upper - 1), i, j, k);
                const fxi_wide open =
                    fxi_unless_wall(&faces, upper, i, j, k, fxi_face_weight(&faces, upper, i, j, k));
                fxi_accumulate(sums + fxi_tile_offset(i, j, k),
                               fxi_mul(open, complement ? fxi_sub(fxi_splat(1), beyond) : beyond));
            }
        }
    }
}

/* A cell whose centre is solid may still have open faces, and smoke flows in by them. It may not stay, so it
   is shed through them, to the cells beside. This finds how much goes through each unit of open face. */
static void fxi_shed_tile(void *user, size_t tile, int worker) {
    const fxi_substep *step = (const fxi_substep *)user;
    const fx_gas *gas = step->gas;
    const uint64_t key = gas->tiles.keys[tile];
    const fx_cells part = fxi_tile_part(key, gas->desc.domain.cells);
    const fxi_view values = fxi_grid_find(gas->next[step->field], 0, key),
                   solid = fxi_grid_find(gas->grids[FXI_SOLID], 0, key),
                   shed = fxi_grid_tile(gas->grids[FXI_SHED], 0, tile);
    float *scratch = fxi_scratch_of(&gas->scratch, worker), *exits = scratch + 2 * FXI_HALO_FLOATS;
    fxi_sum_through_faces(gas, key, gas->grids[FXI_SOLID], true, scratch, exits);
    FXI_EACH_VECTOR(part) {
        const fxi_wide caught = fxi_mul(fxi_get(values, i, j, k), fxi_get(solid, i, j, k));
        fxi_store(fxi_at(shed, i, j, k), fxi_over(caught, fxi_load(exits + fxi_tile_offset(i, j, k))));
    }
}

static void fxi_take_shed_tile(void *user, size_t tile, int worker) {
    const fxi_substep *step = (const fxi_substep *)user;
    const fx_gas *gas = step->gas;
    const uint64_t key = gas->tiles.keys[tile];
    const fx_cells part = fxi_tile_part(key, gas->desc.domain.cells);
    const fxi_view values = fxi_grid_find(gas->next[step->field], 0, key),
                   solid = fxi_grid_find(gas->grids[FXI_SOLID], 0, key);
    float *scratch = fxi_scratch_of(&gas->scratch, worker), *taken = scratch + 2 * FXI_HALO_FLOATS;
    fxi_sum_through_faces(gas, key, gas->grids[FXI_SHED], false, scratch, taken);
    FXI_EACH_VECTOR(part) {
        const fxi_wide value =
            fxi_min(fxi_add(fxi_get(values, i, j, k), fxi_load(taken + fxi_tile_offset(i, j, k))),
                    fxi_splat(step->densest));
        fxi_put(values, &part, i, j, k, fxi_mul(value, fxi_sub(fxi_splat(1), fxi_get(solid, i, j, k))));
    }
}

static fx_status fxi_shed_from_solids(fxi_substep *step, fx_error *error) {
    fx_gas *gas = step->gas;
    fxi_keyset_clear(&gas->tiles);
    const fxi_keyset *near_solids = &gas->grids[FXI_SOLID]->tiles;
    for (size_t t = 0; t < near_solids->count; t++) {
        if (fxi_keyset_find(&gas->next[step->field]->tiles, near_solids->keys[t]) != FXI_NONE)
            FXI_TRY(fxi_keyset_add(&gas->desc.host, &gas->tiles, near_solids->keys[t], error));
    }
    FXI_TRY(fxi_grid_retile(gas->grids[FXI_SHED], &gas->tiles, error));
    fx_parallel_for(&gas->desc.host, gas->tiles.count, fxi_shed_tile, step);
    fx_parallel_for(&gas->desc.host, gas->tiles.count, fxi_take_shed_tile, step);
    return FX_OK;
}

/* Smoke and fuel are masses. MacCormack's limiter cuts off more undershoots than overshoots, so thin wisps
   would grow as they travel. Mass may leave, but advection must not make any: this keeps the real share. */
static fx_status fxi_keep_mass(fxi_substep *step, fx_error *error) {
    fx_gas *gas = step->gas;
    fxi_tally before, after;
    fxi_each_tile(step, gas->grids[FXI_EXPANDED], fxi_dilute_tile);
    FXI_TRY(fxi_gas_measure(gas, gas->now[step->field], &before, error));
    step->densest = before.most;
    FXI_TRY(fxi_shed_from_solids(step, error));
    FXI_TRY(fxi_gas_measure(gas, gas->next[step->field], &after, error));
    FXI_TRY(fxi_need_finite_total(fxi_gas_field_name(&gas->desc, step->field), &before, error));
    if (before.sum > 0 && after.sum > before.sum) step->kept *= (float)(before.sum / after.sum);
    return FX_OK;
}

static fx_status fxi_gas_fade(fxi_substep *step, fx_error *error) {
    fx_gas *gas = step->gas;
    for (step->field = FXI_DENSITY; step->field < fxi_gas_field_count(gas); step->field++) {
        step->kept = expf(-fxi_fade_rate(&gas->desc, step->field) * step->dt);
        if (step->field == FXI_DENSITY || step->field == FXI_FUEL) FXI_TRY(fxi_keep_mass(step, error));
        fxi_each_tile(step, gas->next[step->field], fxi_fade_tile);
    }
    return FX_OK;
}

/* ---- Sources ---- */

/* The stroke's exposure, less what is inside solids, and its sum. */
static void fxi_gas_expose_tile(void *user, size_t tile, int worker) {
    fxi_substep *step = (fxi_substep *)user;
    const fx_gas *gas = step->gas;
    const uint64_t key = gas->tiles.keys[tile];
    const fx_cells part = fxi_tile_part(key, step->stroke.cells);
    const fxi_view exposure = fxi_grid_tile(gas->grids[FXI_EXPOSURE], 0, tile),
                   solid = fxi_grid_find(gas->grids[FXI_SOLID], 0, key);
    fxi_wide sum = fxi_zero();
    fxi_expose_tile(&step->stroke, tile, worker);
    if (fxi_cells_empty(fxi_tile_part(key, gas->arena))) /* solids have been found only within it */
        fxi_clear_solids(step->scene, step->start + step->dt, &gas->desc.domain, key, &exposure, 1);
    FXI_EACH_VECTOR(part) {
        const fxi_wide seconds =
            fxi_select(fxi_positive(fxi_get(solid, i, j, k)), fxi_zero(), fxi_get(exposure, i, j, k));
        fxi_store(fxi_at(exposure, i, j, k), seconds);
        sum = fxi_add(sum, seconds);
    }
    ((fxi_tally *)gas->tallies.data)[tile] = fxi_tally_of(sum, fxi_zero());
}

/* Exposes the tiles that are listed, and adds their cells' seconds to a sum. */
static fx_status fxi_gas_expose(fxi_substep *step, double *seconds, fx_error *error) {
    fx_gas *gas = step->gas;
    FXI_TRY(fxi_grid_retile(gas->grids[FXI_EXPOSURE], &gas->tiles, error));
    FXI_TRY(fxi_reserve(&gas->desc.host, &gas->tallies, gas->tiles.count, sizeof(fxi_tally), error));
    fx_parallel_for(&gas->desc.host, gas->tiles.count, fxi_gas_expose_tile, step);
    *seconds += fxi_gas_total(gas, &gas->tiles, &gas->tallies).sum;
    return FX_OK;
}

/* An emitter that crosses the side of an edit's arena shares its totals with the cells beyond. */
static fx_status fxi_gas_expose_past_arena(fxi_substep *step, double *seconds, fx_error *error) {
    fx_gas *gas = step->gas;
    const fx_emitter *emitter = step->stroke.emitter;
    const fx_cells within = fxi_cells_clip(step->stroke.cells, gas->arena),
                   tiles = fxi_tiles_touching(step->stroke.cells);
    bool shares = emitter->rate != 0 || emitter->fuel_rate != 0;
    for (int f = 0; f < gas->desc.field_count; f++) shares = shares || emitter->field_rates[f] != 0;
    if (!shares || fxi_cells_empty(within) || fxi_cells_equal(within, step->stroke.cells)) return FX_OK;
    FXI_TRY(fxi_need_tile_count(fxi_cells_count(tiles), error));
    fxi_keyset_clear(&gas->tiles);
    FXI_EACH_CELL(tiles) {
        if (fxi_cells_empty(fxi_tile_part(fxi_key(i, j, k), gas->arena)))
            FXI_TRY(fxi_keyset_add(&gas->desc.host, &gas->tiles, fxi_key(i, j, k), error));
    }
    return fxi_gas_expose(step, seconds, error);
}

/* What a field gains for each second of exposure. */
static float fxi_gain(const fxi_substep *step, int field) {
    const fx_emitter *emitter = step->stroke.emitter;
    if (field == FXI_TEMPERATURE) return emitter->heating;
    if (field == FXI_FUEL) return step->share * emitter->fuel_rate;
    return step->share *
           (field == FXI_DENSITY ? emitter->rate : emitter->field_rates[field - FXI_FIRST_USER_FIELD]);
}

static void fxi_deposit(fx_grid *field, uint64_t key, fx_cells part, fxi_view exposure, float gain,
                        float drain) {
    const fxi_view values = fxi_grid_find(field, 0, key);
    if (values.row == 0 || (gain == 0 && drain == 0)) return;
    FXI_EACH_VECTOR(part) {
        const fxi_wide seconds = fxi_get(exposure, i, j, k);
        const fxi_wide kept = fxi_mul(fxi_get(values, i, j, k), fxi_decay(fxi_scale(seconds, drain)));
        fxi_store(fxi_at(values, i, j, k), fxi_madd(kept, seconds, fxi_splat(gain)));
    }
}

static void fxi_grip(const fxi_substep *step, uint64_t key, int axis, float *buffer) {
    const fx_gas *gas = step->gas;
    const fx_emitter *emitter = step->stroke.emitter;
    const fx_cells reach = fxi_cells_clip(fxi_cells_grow(step->stroke.cells, 1),
                                          fxi_channel_cells(gas->next[FXI_VELOCITY], axis));
    const fx_cells part = fxi_tile_part(key, reach);
    const fxi_view exposure = fxi_grid_halo(gas->grids[FXI_EXPOSURE], 0, key, fxi_lower_side(axis), buffer);
    const fxi_view velocity = fxi_grid_find(gas->next[FXI_VELOCITY], axis, key);
    FXI_EACH_VECTOR(part) {
        const fxi_wide seconds =
            fxi_add(fxi_get(exposure, i, j, k), fxi_get(fxi_shifted(exposure, axis, -1), i, j, k));
        const fxi_wide taken = fxi_sub(fxi_splat(1), fxi_decay(fxi_scale(seconds, emitter->grip / 2)));
        fxi_put(velocity, &part, i, j, k,
                fxi_lerp(fxi_get(velocity, i, j, k), fxi_splat(fx_v3_at(emitter->velocity, axis)), taken));
    }
}

static void fxi_emit_tile(void *user, size_t tile, int worker) {
    const fxi_substep *step = (const fxi_substep *)user;
    const fx_gas *gas = step->gas;
    const fx_emitter *emitter = step->stroke.emitter;
    const uint64_t key = gas->tiles.keys[tile];
    const fx_cells part = fxi_tile_part(key, step->stroke.cells);
    const fxi_view exposure = fxi_grid_tile(gas->grids[FXI_EXPOSURE], 0, tile);
    for (int f = FXI_DENSITY; f < fxi_gas_field_count(gas); f++)
        fxi_deposit(gas->next[f], key, part, exposure, fxi_gain(step, f), emitter->drain);
    fxi_deposit(gas->grids[FXI_EXPANSION], key, part, exposure, emitter->expansion / step->dt, 0);
    for (int axis = 0; axis < 3 && emitter->grip > 0; axis++)
        fxi_grip(step, key, axis, fxi_scratch_of(&gas->scratch, worker));
}

static fx_status fxi_gas_apply_emitter(fxi_substep *step, const fx_emitter *emitter, fx_error *error) {
    fx_gas *gas = step->gas;
    const fx_host *host = &gas->desc.host;
    step->stroke = fxi_stroke_of(emitter, step->start, step->start + step->dt, &gas->desc.domain);
    if (fxi_cells_empty(step->stroke.cells)) return FX_OK;
    step->stroke.exposure = gas->grids[FXI_EXPOSURE];
    step->stroke.clock = (float)fmod(gas->clock, 4096);
    double inside = 0, beyond = 0;
    FXI_TRY(fxi_gas_expose_past_arena(step, &beyond, error));
    fxi_keyset_clear(&gas->tiles);
    FXI_TRY(fxi_tiles_add_among(host, &gas->tiles, fxi_air_tiles(gas), fxi_cells_grow(step->stroke.cells, 1),
                                error));
    FXI_TRY(fxi_gas_expose(step, &inside, error));

    /* Sharing by the measured exposure makes the total exact, whatever the cells' size or the solids hide. */
    const double exposed = (inside + beyond) * gas->cell_volume;
    if (exposed < 1e-25) return FX_OK;
    step->share = (float)((double)step->stroke.duration / exposed);
    step->emitted += (double)emitter->rate * (double)step->stroke.duration * (inside / (inside + beyond));
    for (int f = FXI_DENSITY; f < fxi_gas_field_count(gas); f++) {
        if (fxi_gain(step, f) != 0) FXI_TRY(fxi_grid_activate_tiles(gas->next[f], &gas->tiles, error));
    }
    if (emitter->expansion != 0)
        FXI_TRY(fxi_grid_activate_tiles(gas->grids[FXI_EXPANSION], &gas->tiles, error));
    fx_parallel_for(host, gas->tiles.count, fxi_emit_tile, step);
    return FX_OK;
}

static fx_status fxi_gas_emit(fxi_substep *step, fx_error *error) {
    fx_grid_clear(step->gas->grids[FXI_EXPANSION]);
    for (size_t e = 0; e < step->scene->emitter_count; e++)
        FXI_TRY(fxi_gas_apply_emitter(step, &step->scene->emitters[e], error));
    return FX_OK;
}

/* ---- Fire ---- */

static void fxi_burn_tile(void *user, size_t tile, int worker) {
    const fxi_substep *step = (const fxi_substep *)user;
    const fx_gas *gas = step->gas;
    const fx_gas_desc *desc = &gas->desc;
    const uint64_t key = gas->tiles.keys[tile];
    const fx_cells part = fxi_tile_part(key, desc->domain.cells);
    const fxi_view fuel = fxi_grid_find(gas->next[FXI_FUEL], 0, key),
                   heat = fxi_grid_find(gas->next[FXI_TEMPERATURE], 0, key),
                   flame = fxi_grid_tile(gas->grids[FXI_FLAME], 0, tile);
    /* A sudden threshold would show the cells at the flame's edge. */
    const float onset = fx_maxf(0.1f * desc->ignition, 1), share = 1 - expf(-desc->burn_rate * step->dt);
    fxi_wide sum = fxi_zero();
    (void)worker;
    FXI_EACH_VECTOR(part) {
        const fxi_wide lit =
            fxi_clamp(fxi_scale(fxi_offset(fxi_get(heat, i, j, k), -desc->ignition), 1 / onset), 0, 1);
        const fxi_wide burnt = fxi_mul(fxi_max(fxi_get(fuel, i, j, k), fxi_zero()), fxi_scale(lit, share));
        fxi_store(fxi_at(flame, i, j, k), fxi_scale(burnt, 1 / step->dt));
        sum = fxi_add(sum, burnt);
    }
    ((fxi_tally *)gas->tallies.data)[tile] = fxi_tally_of(sum, fxi_zero());
    fxi_deposit(gas->next[FXI_FUEL], key, part, flame, -step->dt, 0);
    fxi_deposit(gas->next[FXI_TEMPERATURE], key, part, flame, desc->heat_release * step->dt, 0);
    fxi_deposit(gas->next[FXI_DENSITY], key, part, flame, desc->soot_yield * step->dt, 0);
    fxi_deposit(gas->grids[FXI_EXPANSION], key, part, flame, desc->burn_expansion, 0);
}

static fx_status fxi_gas_burn(fxi_substep *step, fx_error *error) {
    fx_gas *gas = step->gas;
    const fx_host *host = &gas->desc.host;
    fxi_keyset_clear(&gas->tiles);
    FXI_TRY(fxi_tiles_add_occupied(host, &gas->survey, &gas->tiles, gas->next[FXI_FUEL], 0,
                                   gas->desc.domain.cells, error));
    FXI_TRY(fxi_grid_retile(gas->grids[FXI_FLAME], &gas->tiles, error));
    FXI_TRY(fxi_grid_activate_tiles(gas->next[FXI_TEMPERATURE], &gas->tiles, error));
    FXI_TRY(fxi_grid_activate_tiles(gas->next[FXI_DENSITY], &gas->tiles, error));
    FXI_TRY(fxi_grid_activate_tiles(gas->grids[FXI_EXPANSION], &gas->tiles, error));
    FXI_TRY(fxi_reserve(host, &gas->tallies, gas->tiles.count, sizeof(fxi_tally), error));
    fx_parallel_for(host, gas->tiles.count, fxi_burn_tile, step);
    step->burnt = fxi_gas_total(gas, &gas->tiles, &gas->tallies).sum * gas->cell_volume;
    return FX_OK;
}

/* ---- Forces ---- */

/* Adds `scale` times v to three channels. */
FXI_KERNEL void fxi_push(const fxi_view *views, const fx_cells *part, int32_t i, int32_t j, int32_t k,
                         fxi_wide3 v, fxi_wide scale) {
    fxi_put(views[0], part, i, j, k, fxi_madd(fxi_get(views[0], i, j, k), v.x, scale));
    fxi_put(views[1], part, i, j, k, fxi_madd(fxi_get(views[1], i, j, k), v.y, scale));
    fxi_put(views[2], part, i, j, k, fxi_madd(fxi_get(views[2], i, j, k), v.z, scale));
}

/* The next cell's value less the previous one's. */
FXI_KERNEL fxi_wide fxi_difference(fxi_view view, int axis, int32_t i, int32_t j, int32_t k) {
    return fxi_sub(fxi_get(fxi_shifted(view, axis, 1), i, j, k),
                   fxi_get(fxi_shifted(view, axis, -1), i, j, k));
}

/* The derivative of one component along another axis at a cell's centre, times four cell sizes. */
FXI_KERNEL fxi_wide fxi_shear(const fxi_view *velocity, int component, int axis, int32_t i, int32_t j,
                              int32_t k) {
    return fxi_add(fxi_difference(velocity[component], axis, i, j, k),
                   fxi_difference(fxi_shifted(velocity[component], component, 1), axis, i, j, k));
}

/* A tile's cells that have simulated air all round. The step to the air beyond is no eddy to be spun up. */
static fx_cells fxi_inner_cells(const fx_gas *gas, uint64_t key) {
    fx_cells inner = gas->desc.domain.cells;
    const fx_cells tile = fxi_tile_cells(key);
    for (int axis = 0; axis < 3; axis++) {
        if (fxi_is_flat(&gas->desc.domain, axis)) continue;
        const bool before = fxi_keyset_find(fxi_air_tiles(gas), fxi_key_step(key, axis, -1)) != FXI_NONE;
        const bool after = fxi_keyset_find(fxi_air_tiles(gas), fxi_key_step(key, axis, 1)) != FXI_NONE;
        inner.lo[axis] = fxi_maxi(inner.lo[axis] + 1, tile.lo[axis] + !before);
        inner.hi[axis] = fxi_mini(inner.hi[axis] - 1, tile.hi[axis] - 2 * !after);
    }
    return fxi_tile_part(key, inner);
}

static void fxi_curl_tile(void *user, size_t tile, int worker) {
    const fx_gas *gas = ((const fxi_substep *)user)->gas;
    fx_grid *grid = gas->grids[FXI_CURL];
    const uint64_t key = grid->tiles.keys[tile];
    const fx_cells part = fxi_inner_cells(gas, key);
    const float scale = 0.25f / gas->desc.domain.cell_size;
    float *scratch = fxi_scratch_of(&gas->scratch, worker);
    fxi_view u[3], out[4];
    for (int axis = 0; axis < 3; axis++) {
        u[axis] = fxi_grid_halo(gas->next[FXI_VELOCITY], axis, key, FX_WALL_ALL & ~fxi_lower_side(axis),
                                scratch + axis * FXI_HALO_FLOATS);
    }
    for (int channel = 0; channel < 4; channel++) out[channel] = fxi_grid_tile(grid, channel, tile);
    if (!fxi_cells_equal(part, fxi_whole_tile())) fxi_grid_fill_tile(grid, tile, grid->desc.background);
    FXI_EACH_VECTOR(part) {
        const fxi_wide3 curl =
            fxi_w3(fxi_scale(fxi_sub(fxi_shear(u, 2, 1, i, j, k), fxi_shear(u, 1, 2, i, j, k)), scale),
                   fxi_scale(fxi_sub(fxi_shear(u, 0, 2, i, j, k), fxi_shear(u, 2, 0, i, j, k)), scale),
                   fxi_scale(fxi_sub(fxi_shear(u, 1, 0, i, j, k), fxi_shear(u, 0, 1, i, j, k)), scale));
        fxi_put3(out, &part, i, j, k, curl);
        fxi_put(out[3], &part, i, j, k, fxi_sqrt(fxi_dot(curl, curl)));
    }
}

/* Fedkiw et al.: epsilon h (N x curl), where N points toward stronger vorticity. */
static void fxi_add_confinement(const fx_gas *gas, uint64_t key, fx_cells part, const fxi_view *out,
                                float *scratch) {
    const fx_grid *grid = gas->grids[FXI_CURL];
    const fxi_view curl[3] = {fxi_grid_find(grid, 0, key), fxi_grid_find(grid, 1, key),
                              fxi_grid_find(grid, 2, key)};
    const fxi_view strength = fxi_grid_halo(grid, 3, key, FX_WALL_ALL, scratch);
    const fxi_wide scale = fxi_splat(gas->desc.confinement * gas->desc.domain.cell_size);
    FXI_EACH_VECTOR(part) {
        const fxi_wide3 uphill =
            fxi_w3(fxi_difference(strength, 0, i, j, k), fxi_difference(strength, 1, i, j, k),
                   fxi_difference(strength, 2, i, j, k));
        /* Where vorticity is nearly even, N is only rounding noise, so the force fades out. */
        const fxi_wide length = fxi_madd(fxi_offset(fxi_sqrt(fxi_dot(uphill, uphill)), 1e-12f),
                                         fxi_get(strength, i, j, k), fxi_splat(0.01f));
        fxi_push(out, &part, i, j, k, fxi_cross(uphill, fxi_get3(curl, i, j, k)), fxi_div(scale, length));
    }
}

static void fxi_add_buoyancy(const fx_gas *gas, uint64_t key, fx_cells part, const fxi_view *out) {
    const fxi_view density = fxi_grid_find(gas->next[FXI_DENSITY], 0, key),
                   heat = fxi_grid_find(gas->next[FXI_TEMPERATURE], 0, key);
    if (density.row == 0 && heat.row == 0) return;
    FXI_EACH_VECTOR(part) {
        const fxi_wide lift = fxi_sub(fxi_scale(fxi_get(heat, i, j, k), gas->desc.buoyancy),
                                      fxi_scale(fxi_get(density, i, j, k), gas->desc.weight));
        fxi_push(out, &part, i, j, k, fxi_splat3(gas->desc.up), lift);
    }
}

/* Three unrelated noises, each drifting its own way. The projection keeps only the part that swirls. */
static fxi_wide3 fxi_stir(const fxi_wide3 *p, float frequency, float drift, uint32_t seed) {
    const fxi_wide3 q =
        fxi_w3(fxi_scale(p->x, frequency), fxi_scale(p->y, frequency), fxi_scale(p->z, frequency));
    const fxi_wide3 x = fxi_w3_minus(q, fx_v3(0.37f, drift, 0.3f * drift)),
                    y = fxi_w3_minus(q, fx_v3(-0.3f * drift, 0.61f, -drift));
    const fxi_wide3 z = fxi_w3_minus(q, fx_v3(drift, -0.3f * drift, 0.13f));
    return fxi_w3(fxi_noise(&x, seed), fxi_noise(&y, seed + 1), fxi_noise(&z, seed + 2));
}

static void fxi_add_turbulence(const fx_gas *gas, uint64_t key, fx_cells part, const fxi_view *out) {
    const fx_gas_desc *desc = &gas->desc;
    const fxi_view density = fxi_grid_find(gas->next[FXI_DENSITY], 0, key);
    const float drift = (float)fmod(gas->clock / (double)desc->turbulence_period, 4096),
                frequency = 1 / desc->turbulence_size;
    const float thick = 0.1f; /* kg/m^3 of smoke that feel all of it */
    if (density.row == 0) return;
    FXI_EACH_VECTOR(part) {
        const fxi_wide smoke = fxi_clamp(fxi_scale(fxi_get(density, i, j, k), 1 / thick), 0, 1);
        if (!fxi_any(fxi_less(fxi_splat(0.02f), smoke))) continue;
        const fxi_wide strength =
            fxi_where(fxi_less(fxi_splat(0.02f), smoke), fxi_scale(smoke, 2 * desc->turbulence));
        const fxi_wide3 p = fxi_row_positions(fxi_tile_cells(key), desc->domain.cell_size, 0.5f, i, j, k);
        fxi_push(out, &part, i, j, k, fxi_stir(&p, frequency, drift, 6 * desc->seed), strength);
        fxi_push(out, &part, i, j, k, fxi_stir(&p, 2.3f * frequency, -1.7f * drift, 6 * desc->seed + 3),
                 strength);
    }
}

/* Asks a force's function about one row of cells. */
static void fxi_call_force(const fxi_substep *step, const fx_force *force, fx_cells tile, fx_cells part,
                           const fxi_view *u, int32_t j, int32_t k, fx_vec3 *accelerations) {
    fx_vec3 positions[FXI_TILE_X], velocities[FXI_TILE_X];
    for (int32_t i = part.lo[0]; i < part.hi[0]; i++) {
        positions[i] =
            fx_domain_centre(&step->gas->desc.domain, tile.lo[0] + i, tile.lo[1] + j, tile.lo[2] + k);
        velocities[i] = fx_v3_scale(fx_v3(*fxi_at(u[0], i, j, k) + *fxi_at(u[0], i + 1, j, k),
                                          *fxi_at(u[1], i, j, k) + *fxi_at(u[1], i, j + 1, k),
                                          *fxi_at(u[2], i, j, k) + *fxi_at(u[2], i, j, k + 1)),
                                    0.5f);
    }
    const int32_t first = part.lo[0];
    force->function(force->user, step->start + step->dt / 2, positions + first, velocities + first,
                    (size_t)(part.hi[0] - first), accelerations + first);
}

static void fxi_add_force(const fxi_substep *step, size_t index, uint64_t key, const fxi_view *out,
                          float *scratch) {
    const fx_gas *gas = step->gas;
    const fx_force *force = &step->scene->forces[index];
    const fxi_presence *presence = (const fxi_presence *)gas->presences.data + index;
    const fx_cells tile = fxi_tile_cells(key),
                   part = fxi_tile_part(key, fxi_cells_clip(presence->cells, gas->desc.domain.cells));
    const float h = gas->desc.domain.cell_size;
    if (fxi_cells_empty(part)) return;
    fxi_view u[3];
    for (int axis = 0; axis < 3 && force->function; axis++) {
        u[axis] = fxi_grid_halo(gas->next[FXI_VELOCITY], axis, key, fxi_upper_side(axis),
                                scratch + axis * FXI_HALO_FLOATS);
    }
    FXI_EACH_ROW(part) {
        fx_vec3 row[FXI_TILE_X];
        for (int32_t i = 0; i < FXI_TILE_X; i++) row[i] = force->acceleration;
        if (force->function) fxi_call_force(step, force, tile, part, u, j, k, row);
        for (int32_t i = 0; i < FXI_TILE_X; i += FXI_LANES) {
            const fxi_wide3 p = fxi_row_positions(tile, h, 0.5f, i, j, k);
            const fxi_wide distance = fxi_placed_distance(&presence->placed, &p, part.lo[0] - i,
                                                          part.hi[0] - i, force->softness + h);
            fxi_push(out, &part, i, j, k, fxi_load3(row + i, FXI_LANES),
                     fxi_coverage(distance, h, force->softness));
        }
    }
}

static void fxi_accelerate_tile(void *user, size_t tile, int worker) {
    const fxi_substep *step = (const fxi_substep *)user;
    const fx_gas *gas = step->gas;
    fx_grid *grid = gas->grids[FXI_ACCELERATION];
    const uint64_t key = grid->tiles.keys[tile];
    const fx_cells part = fxi_tile_part(key, grid->range);
    const fxi_view out[3] = {fxi_grid_tile(grid, 0, tile), fxi_grid_tile(grid, 1, tile),
                             fxi_grid_tile(grid, 2, tile)};
    float *scratch = fxi_scratch_of(&gas->scratch, worker);
    fxi_grid_fill_tile(grid, tile, grid->desc.background);
    fxi_add_buoyancy(gas, key, part, out);
    if (gas->desc.confinement > 0) fxi_add_confinement(gas, key, part, out, scratch);
    if (gas->desc.turbulence > 0) fxi_add_turbulence(gas, key, part, out);
    for (size_t f = 0; f < step->scene->force_count; f++) fxi_add_force(step, f, key, out, scratch);
}

/* Takes the accelerations from the centres to the faces, and drags the gas toward the wind. */
static void fxi_kick_tile(void *user, size_t tile, int worker) {
    const fxi_substep *step = (const fxi_substep *)user;
    const fx_gas *gas = step->gas;
    const fx_grid *grid = gas->next[FXI_VELOCITY];
    const uint64_t key = grid->tiles.keys[tile];
    if (gas->desc.drag == 0 && !fxi_stores_beside(gas->grids[FXI_ACCELERATION], key, -1)) return;
    const fxi_wide taken = fxi_splat(1 - expf(-gas->desc.drag * step->dt)),
                   half_step = fxi_splat(step->dt / 2);
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells part = fxi_tile_part(key, fxi_channel_cells(grid, axis));
        const fxi_view velocity = fxi_grid_tile(grid, axis, tile);
        const fxi_view after = fxi_grid_halo(gas->grids[FXI_ACCELERATION], axis, key, fxi_lower_side(axis),
                                             fxi_scratch_of(&gas->scratch, worker));
        const fxi_view before = fxi_shifted(after, axis, -1);
        FXI_EACH_VECTOR(part) {
            const fxi_wide dragged =
                fxi_lerp(fxi_get(velocity, i, j, k), fxi_splat(grid->desc.background[axis]), taken);
            fxi_put(velocity, &part, i, j, k,
                    fxi_madd(dragged, fxi_add(fxi_get(before, i, j, k), fxi_get(after, i, j, k)), half_step));
        }
    }
}

static fx_status fxi_gas_accelerate(fxi_substep *step, fx_error *error) {
    fx_gas *gas = step->gas;
    const fx_host *host = &gas->desc.host;
    const fxi_keyset *air = fxi_air_tiles(gas);
    FXI_TRY(fxi_reserve(host, &gas->presences, step->scene->force_count, sizeof(fxi_presence), error));
    fxi_keyset_clear(&gas->tiles);
    if (gas->desc.confinement > 0) {
        FXI_TRY(fxi_keyset_add_all(host, &gas->tiles, air, error));
        FXI_TRY(fxi_grid_retile(gas->grids[FXI_CURL], air, error));
        fxi_each_tile(step, gas->grids[FXI_CURL], fxi_curl_tile);
    }
    for (int f = FXI_DENSITY; f <= FXI_TEMPERATURE; f++)
        FXI_TRY(fxi_keyset_add_all(host, &gas->tiles, &gas->next[f]->tiles, error));
    for (size_t f = 0; f < step->scene->force_count; f++) {
        fxi_presence *presence = (fxi_presence *)gas->presences.data + f;
        *presence = fxi_presence_of(gas, &step->scene->forces[f].region, step->start + step->dt / 2);
        FXI_TRY(fxi_tiles_add_among(host, &gas->tiles, air, presence->cells, error));
    }
    FXI_TRY(fxi_grid_retile(gas->grids[FXI_ACCELERATION], &gas->tiles, error));
    fxi_each_tile(step, gas->grids[FXI_ACCELERATION], fxi_accelerate_tile);
    fxi_each_tile(step, gas->next[FXI_VELOCITY], fxi_kick_tile);
    return FX_OK;
}

/* ---- Viscosity ---- */

/* Gas is thin, so a few explicit sweeps are cheaper than a solve. */
#define FXI_SWEEP_DIFFUSION 0.125f /* viscosity dt / cell_size^2 in one sweep; stable up to 1/6 */
#define FXI_SWEEP_PAIR_LIMIT 200

typedef struct fxi_diffusion {
    const fx_gas *gas;
    const fx_grid *from;
    fx_grid *to;
    float amount; /* viscosity dt / cell_size^2 */
} fxi_diffusion;

/* What one component meets along one axis of a tile. */
typedef struct fxi_shear_walls {
    int32_t beside[2];       /* the index of the cells next to each wall, or -1 */
    float grip[2], slide[2]; /* 0 if it slips and 2 if not, being half a cell away; and its own m/s */
} fxi_shear_walls;

static fxi_shear_walls fxi_shear_walls_of(const fx_gas_desc *desc, uint64_t key, int component, int axis) {
    const fx_cells local = fxi_cells_relative(desc->domain.cells, fxi_tile_cells(key));
    fxi_shear_walls walls;
    for (int upper = 0; upper < 2; upper++) {
        const bool shears = axis != component && fxi_is_wall(&desc->domain, axis, upper);
        walls.beside[upper] = !shears ? -1 : upper ? local.hi[axis] - 1 : local.lo[axis];
        walls.grip[upper] = desc->no_slip >> (2 * axis + upper) & 1 ? 2.0f : 0.0f;
        walls.slide[upper] = fx_v3_at(desc->wall_velocity[2 * axis + upper], component);
    }
    return walls;
}

/* The second difference along one axis. */
FXI_KERNEL fxi_wide fxi_viscous_pull(fxi_view u, const fxi_shear_walls *walls, int axis, int32_t i, int32_t j,
                                     int32_t k) {
    const fxi_wide own = fxi_get(u, i, j, k), index = fxi_index_along(axis, i, j, k);
    fxi_wide pull = fxi_zero();
    for (int upper = 0; upper < 2; upper++) {
        const fxi_wide by_gas = fxi_sub(fxi_get(fxi_shifted(u, axis, 2 * upper - 1), i, j, k), own);
        const fxi_wide by_wall = fxi_scale(fxi_sub(fxi_splat(walls->slide[upper]), own), walls->grip[upper]);
        pull = fxi_add(
            pull, fxi_select(fxi_differ(index, fxi_splat((float)walls->beside[upper])), by_gas, by_wall));
    }
    return pull;
}

static void fxi_diffuse_component(const fxi_diffusion *job, size_t tile, int component, float *scratch) {
    const fx_gas *gas = job->gas;
    const uint64_t key = job->to->tiles.keys[tile];
    const fx_cells part = fxi_tile_part(key, fxi_channel_cells(job->to, component));
    const fxi_view u = fxi_grid_halo(job->from, component, key, FX_WALL_ALL, scratch),
                   result = fxi_grid_tile(job->to, component, tile);
    const fxi_view open = fxi_grid_find(gas->grids[FXI_OPEN], component, key),
                   solid = fxi_grid_find(gas->grids[FXI_SOLID_VELOCITY], component, key);
    const fxi_faces faces = fxi_faces_of(&gas->desc.domain, key, component);
    fxi_shear_walls walls[3];
    for (int axis = 0; axis < 3; axis++) walls[axis] = fxi_shear_walls_of(&gas->desc, key, component, axis);
    FXI_EACH_VECTOR(part) {
        const fxi_wide pull = fxi_add(
            fxi_viscous_pull(u, &walls[0], 0, i, j, k),
            fxi_add(fxi_viscous_pull(u, &walls[1], 1, i, j, k), fxi_viscous_pull(u, &walls[2], 2, i, j, k)));
        const fxi_wide moved = fxi_madd(fxi_get(u, i, j, k), pull, fxi_splat(job->amount));
        const fxi_wide stuck =
            fxi_select(fxi_positive(fxi_get(open, i, j, k)), moved, fxi_get(solid, i, j, k));
        fxi_put(result, &part, i, j, k, fxi_unless_wall(&faces, 0, i, j, k, stuck));
    }
}

static void fxi_diffuse_tile(void *user, size_t tile, int worker) {
    const fxi_diffusion *job = (const fxi_diffusion *)user;
    for (int component = 0; component < 3; component++)
        fxi_diffuse_component(job, tile, component, fxi_scratch_of(&job->gas->scratch, worker));
}

static fx_status fxi_gas_diffuse(fxi_substep *step, fx_error *error) {
    fx_gas *gas = step->gas;
    if (gas->desc.viscosity == 0) return FX_OK;
    fx_grid *velocity = gas->next[FXI_VELOCITY], *between = gas->grids[FXI_DIFFUSED];
    for (int axis = 0; axis < 3; axis++)
        fxi_grid_set_background(between, axis, velocity->desc.background[axis]);
    FXI_TRY(fxi_grid_retile(between, &velocity->tiles, error));
    const float h = gas->desc.domain.cell_size, total = gas->desc.viscosity * step->dt / h / h;
    const int wanted = fxi_floor_cell(total / (2 * FXI_SWEEP_DIFFUSION)) + 1,
              pairs = fxi_mini(wanted, FXI_SWEEP_PAIR_LIMIT);
    const float amount = fx_minf(total / (float)(2 * pairs), FXI_SWEEP_DIFFUSION);
    fxi_diffusion there = {gas, velocity, between, amount}, back = {gas, between, velocity, amount};
    step->viscosity_capped = pairs < wanted;
    for (int pair = 0; pair < pairs; pair++) {
        fx_parallel_for(&gas->desc.host, velocity->tiles.count, fxi_diffuse_tile, &there);
        fx_parallel_for(&gas->desc.host, velocity->tiles.count, fxi_diffuse_tile, &back);
        fxi_cut_share(gas->cut, velocity);
    }
    return FX_OK;
}

/* ---- Projection ---- */

static fx_status fxi_gas_solve(fxi_substep *step, const fx_grid *expansion, fx_error *error) {
    fx_gas *gas = step->gas;
    fx_projection projection = fx_projection_defaults();
    fx_pressure_report solve;
    projection.velocity = gas->next[FXI_VELOCITY];
    projection.open = gas->grids[FXI_OPEN];
    projection.solid_velocity = gas->grids[FXI_SOLID_VELOCITY];
    projection.divergence = expansion;
    projection.tolerance = gas->desc.tolerance;
    projection.max_iterations = gas->desc.max_iterations;
    FXI_TRY(fx_pressure_prepare(gas->pressure, &projection, error));
    FXI_TRY(fx_pressure_project(gas->pressure, &projection, &solve, error));
    fxi_cut_share(gas->cut, projection.velocity);
    if (step->solves++ > 0) { /* reflection makes two, and the report is of the worse */
        solve.iterations += step->pressure.iterations;
        solve.converged = solve.converged && step->pressure.converged;
        solve.residual = fx_maxf(solve.residual, step->pressure.residual);
        solve.trapped = fx_maxf(solve.trapped, step->pressure.trapped);
    }
    step->pressure = solve;
    return FX_OK;
}

static fx_status fxi_gas_project(fxi_substep *step, fx_error *error) {
    return fxi_gas_solve(step, step->gas->grids[FXI_EXPANSION], error);
}

/* ---- Advection ---- */

static fx_status fxi_gas_advect_quick(fxi_substep *step, fx_error *error) {
    fx_gas *gas = step->gas;
    gas->next_memory.dt = step->dt;
    for (int f = 0; f < fxi_gas_field_count(gas); f++) {
        const fx_tendency last = {gas->memory.rates[f], gas->memory.dt},
                          next = {gas->next_memory.rates[f], step->dt};
        FXI_TRY(fxi_quick_step(gas->advect, gas->now[f], gas->now[FXI_VELOCITY], &last, &next, gas->next[f],
                               error));
    }
    return FX_OK;
}

/* The grid's own advection serves where air has only just come in. */
static fx_status fxi_gas_advect_flip(fxi_substep *step, fx_error *error) {
    fx_gas *gas = step->gas;
    const fx_grid *velocity = gas->now[FXI_VELOCITY];
    fxi_transfer job = {gas->advect,
                        &gas->memory.markers,
                        &gas->next_memory.markers,
                        velocity,
                        gas->next[FXI_VELOCITY],
                        step->speed,
                        step->dt,
                        0};
    memcpy(&job.seed, &gas->clock, sizeof job.seed);
    gas->advect->desc.scheme = FX_ADVECT_SEMI_LAGRANGIAN;
    FXI_TRY(fxi_advect_tiles(gas->advect, velocity, velocity, step->dt, job.result, error));
    return fxi_flip_step(&job, error);
}

static void fxi_reflect_tile(void *user, size_t tile, int worker) {
    const fx_gas *gas = ((const fxi_substep *)user)->gas;
    const fx_cells part = fxi_tile_part(fxi_air_tiles(gas)->keys[tile], gas->next[FXI_VELOCITY]->range);
    (void)worker;
    for (int axis = 0; axis < 3; axis++) {
        const fxi_view projected = fxi_grid_tile(gas->next[FXI_VELOCITY], axis, tile),
                       reflected = fxi_grid_tile(gas->grids[FXI_REFLECTED], axis, tile);
        FXI_EACH_VECTOR(part)
            fxi_store(fxi_at(reflected, i, j, k),
                      fxi_sub(fxi_scale(fxi_get(projected, i, j, k), 2), fxi_get(reflected, i, j, k)));
    }
}

/* A projection throws energy away. Zehnder et al. reflect the velocity to the far side of it half way, which
   keeps that energy, and leaves the last projection almost nothing to remove. */
static fx_status fxi_gas_advect_reflecting(fxi_substep *step, fx_error *error) {
    fx_gas *gas = step->gas;
    fx_grid *velocity = gas->next[FXI_VELOCITY], *reflected = gas->grids[FXI_REFLECTED],
            *midway = gas->grids[FXI_MIDWAY];
    fxi_substep instant = *step; /* of no length, so that friction does not act twice */
    instant.start += step->dt / 2;
    instant.dt = 0;
    FXI_TRY(fxi_advect_tiles(gas->advect, gas->now[FXI_VELOCITY], gas->now[FXI_VELOCITY], step->dt / 2,
                             velocity, error));
    fxi_cut_share(gas->cut, velocity);
    FXI_TRY(fxi_grid_copy(velocity, reflected, error));
    FXI_TRY(fxi_gas_collide(&instant, error));
    FXI_TRY(fxi_gas_solve(step, gas->grids[FXI_EXPANDED], error));
    fxi_each_tile(step, velocity, fxi_reflect_tile);
    FXI_TRY(fxi_grid_copy(velocity, midway, error));
    return fxi_advect_tiles(gas->advect, reflected, midway, step->dt / 2, velocity, error);
}

/* Carries all but the velocity, and leaves the scheme chosen for that. */
static fx_status fxi_gas_advect_fields(const fxi_substep *step, const fx_grid *carrier, fx_error *error) {
    fx_gas *gas = step->gas;
    gas->advect->desc.scheme =
        step->advection == FX_GAS_SEMI_LAGRANGIAN ? FX_ADVECT_SEMI_LAGRANGIAN : FX_ADVECT_MACCORMACK;
    for (int f = FXI_DENSITY; f < fxi_gas_field_count(gas); f++)
        FXI_TRY(fxi_advect_centred(gas->advect, gas->now[f], carrier, step->speed, step->dt, gas->next[f],
                                   error));
    return FX_OK;
}

static fx_status fxi_gas_advect(fxi_substep *step, fx_error *error) {
    fx_gas *gas = step->gas;
    const fx_grid *velocity = gas->now[FXI_VELOCITY];
    gas->next_memory.dt = 0;
    gas->next_memory.markers.count = 0;
    if (step->advection == FX_GAS_QUICK) return fxi_gas_advect_quick(step, error);
    FXI_TRY(fxi_gas_advect_fields(step, velocity, error));
    if (step->advection == FX_GAS_FLIP) return fxi_gas_advect_flip(step, error);
    if (step->advection == FX_GAS_REFLECTION) return fxi_gas_advect_reflecting(step, error);
    return fxi_advect_tiles(gas->advect, velocity, velocity, step->dt, gas->next[FXI_VELOCITY], error);
}

/* ---- The step ---- */

/* Unlike a swap of pointers, this leaves those that users hold good. */
static void fxi_swap_contents(fx_grid *a, fx_grid *b) {
    const fx_grid first = *a;
    *a = *b;
    *b = first;
}

static void fxi_gas_commit(fx_gas *gas, float dt) {
    for (int f = 0; f < fxi_gas_field_count(gas); f++) fxi_swap_contents(gas->now[f], gas->next[f]);
    const fxi_gas_memory memory = gas->memory;
    gas->memory = gas->next_memory;
    gas->next_memory = memory;
    fxi_swap_grids(&gas->grids[FXI_EXPANDED], &gas->grids[FXI_EXPANSION]);
    gas->clock += (double)dt;
}

static fx_status fxi_gas_act_among_solids(fxi_substep *step, fx_error *error) {
    FXI_TRY(fxi_gas_fade(step, error));
    FXI_TRY(fxi_gas_emit(step, error));
    FXI_TRY(fxi_gas_burn(step, error));
    FXI_TRY(fxi_gas_accelerate(step, error));
    return fxi_gas_diffuse(step, error);
}

/* All but pressure that happens to the gas where it stands, once it has been carried there. */
static fx_status fxi_gas_act(fxi_substep *step, fx_error *error) {
    FXI_TRY(fxi_gas_collide(step, error));
    return fxi_gas_act_among_solids(step, error);
}

static fx_status fxi_gas_build_next(fxi_substep *step, fx_error *error) {
    FXI_TRY(fxi_gas_choose_extent(step, error));
    FXI_TRY(fxi_gas_advect(step, error));
    FXI_TRY(fxi_gas_act(step, error));
    return fxi_gas_project(step, error);
}

static fx_status fxi_gas_substep(fxi_substep *step, fx_error *error) {
    FXI_TRY(fxi_gas_build_next(step, error));
    fxi_gas_commit(step->gas, step->dt);
    return FX_OK;
}

/* m/s: the fastest that the scene will set gas moving during a step. */
static float fxi_scene_speed(const fx_scene *scene, float dt) {
    float speed = 0;
    for (size_t c = 0; c < scene->collider_count; c++)
        speed = fx_maxf(speed, fxi_region_sweep(&scene->colliders[c].region, 0, dt).speed);
    return speed;
}

static void fxi_gas_record(const fxi_substep *step, float speed, fx_gas_report *report) {
    const fx_grid *velocity = step->gas->now[FXI_VELOCITY];
    report->advanced = step->start + step->dt;
    report->substeps++;
    report->cfl = fx_maxf(report->cfl, speed * step->dt / velocity->desc.domain.cell_size);
    report->iterations += step->pressure.iterations;
    report->iterations_capped = report->iterations_capped || !step->pressure.converged;
    report->residual = fx_maxf(report->residual, step->pressure.residual);
    report->trapped = fx_maxf(report->trapped, step->pressure.trapped);
    report->viscosity_capped = report->viscosity_capped || step->viscosity_capped;
    report->emitted += step->emitted;
    report->burnt += step->burnt;
    report->max_speed = step->gas->pressure->top_speed;
    for (int axis = 0; axis < 3; axis++)
        report->max_speed = fx_maxf(report->max_speed, fabsf(velocity->desc.background[axis]));
    report->cells = 0;
    for (size_t t = 0; t < velocity->tiles.count; t++) {
        report->cells +=
            (size_t)fxi_cells_count(fxi_tile_part(velocity->tiles.keys[t], velocity->desc.domain.cells));
    }
}

/* m/s: the largest component of the velocity, which the user may have written to. */
static fx_status fxi_gas_top_speed(fx_gas *gas, float *speed, fx_error *error) {
    fxi_tally own = {0, 0};
    fxi_cut_share(gas->cut, gas->now[FXI_VELOCITY]);
    FXI_TRY(fxi_top_speed(&gas->desc.host, &gas->survey, gas->now[FXI_VELOCITY], &own.most, error));
    *speed = fxi_cut_total(gas->cut, own).most;
    return FX_OK;
}

/* How many substeps `duration` needs, at a speed that is the larger of the gas's and the scene's. */
static fx_status fxi_gas_substeps_wanted(fx_gas *gas, float speed, float duration, int *wanted,
                                         fx_error *error) {
    float crossings = speed / gas->desc.cfl; /* m/s */
    if (gas->desc.advection == FX_GAS_QUICK) {
        fxi_tally summed = {0, 0};
        FXI_TRY(fxi_summed_speed(gas->advect, gas->now[FXI_VELOCITY], &summed.most, error));
        crossings = fx_maxf(crossings, fxi_cut_total(gas->cut, summed).most / FX_QUICK_CFL);
    }
    *wanted = fxi_floor_cell(0.9999f * crossings * duration / gas->desc.domain.cell_size) + 1;
    return FX_OK;
}

/* How the gas may gather speed. */
typedef struct fxi_urge {
    float acceleration; /* m/s^2 */
    float jerk;         /* m/s^3, as heat and smoke build up */
} fxi_urge;

static fxi_urge fxi_emitter_urge(const fx_gas_desc *desc, const fx_emitter *emitter) {
    const fx_bounds box =
        fx_bounds_grow(fx_region_bounds(&emitter->region, 0, 0), desc->domain.cell_size / 2);
    const fx_vec3 size = fxi_bounded(box) ? fx_v3_sub(box.hi, box.lo) : fx_v3(1e6f, 1e6f, 1e6f);
    const float volume = fx_maxf(size.x * size.y * size.z / 2, 1e-20f); /* about a ball's */
    const fxi_urge urge = {fx_v3_length(emitter->velocity) * emitter->grip,
                           fabsf(desc->buoyancy * emitter->heating) +
                               fabsf(desc->weight * emitter->rate) / volume};
    return urge;
}

/* From the peaks of the fields, and what the scene does between two times. A force's function is not asked. */
static fx_status fxi_gas_urge(fx_gas *gas, const fx_scene *scene, float start, float end, fxi_urge *urge,
                              fx_error *error) {
    const fx_gas_desc *desc = &gas->desc;
    fxi_tally smoke, heat, fuel;
    fxi_urge most = {0, 0};
    FXI_TRY(fxi_gas_measure(gas, gas->now[FXI_DENSITY], &smoke, error));
    FXI_TRY(fxi_gas_measure(gas, gas->now[FXI_TEMPERATURE], &heat, error));
    FXI_TRY(fxi_gas_measure(gas, gas->now[FXI_FUEL], &fuel, error));
    for (size_t e = 0; e < scene->emitter_count; e++) {
        const fx_emitter *emitter = &scene->emitters[e];
        if (emitter->start >= end || emitter->end <= start) continue;
        const fxi_urge own = fxi_emitter_urge(desc, emitter);
        most.acceleration = fx_maxf(most.acceleration, own.acceleration);
        most.jerk = fx_maxf(most.jerk, own.jerk);
    }
    urge->acceleration =
        most.acceleration + fabsf(desc->buoyancy) * heat.most + fabsf(desc->weight) * smoke.most;
    urge->jerk = most.jerk + fabsf(desc->buoyancy * desc->heat_release) * desc->burn_rate * fuel.most;
    for (size_t f = 0; f < scene->force_count; f++)
        urge->acceleration += fx_v3_length(scene->forces[f].acceleration);
    return FX_OK;
}

/* Speed says nothing of gas at rest, so this raises *count until the speed gained in a substep would not carry gas
   past `cfl` cells either. Over a film frame or less, the next substep sees that speed soon enough. */
static fx_status fxi_gas_allow_for_urge(fx_gas *gas, const fx_scene *scene, float start, float end, int limit,
                                        int *count, fx_error *error) {
    const float frame = 1.0f / 20, duration = end - start, reach = gas->desc.cfl * gas->desc.domain.cell_size;
    fxi_urge urge;
    if (*count >= limit || duration <= frame * (float)*count) return FX_OK;
    FXI_TRY(fxi_gas_urge(gas, scene, start, end, &urge, error));
    for (; *count < limit; ++*count) {
        const float dt = duration / (float)*count;
        if (dt <= frame || (urge.acceleration + urge.jerk * dt) * dt * dt <= reach) break;
    }
    return FX_OK;
}

/* The user may have written to these too, and advection would spread a NaN. Each substep measures the masses. */
static fx_status fxi_need_finite_fields(fx_gas *gas, fx_error *error) {
    for (int f = FXI_TEMPERATURE; f < fxi_gas_field_count(gas); f++) {
        fxi_tally total;
        if (f == FXI_FUEL) continue;
        FXI_TRY(fxi_gas_measure(gas, gas->now[f], &total, error));
        FXI_TRY(fxi_need_finite_total(fxi_gas_field_name(&gas->desc, f), &total, error));
    }
    return FX_OK;
}

static fx_status fxi_gas_begin(fx_gas *gas, fx_gas_report *report, fx_error *error) {
    FXI_TRY(fxi_scratch_reserve(&gas->desc.host, &gas->scratch, FXI_GAS_SCRATCH, error));
    fxi_gas_set_wind(gas);
    FXI_TRY(fxi_gas_top_speed(gas, &report->max_speed, error));
    return fxi_need_finite_fields(gas, error);
}

/* Sets up the next substep of a step of dt, and finds how many are left with it. */
static fx_status fxi_gas_plan(fx_gas *gas, const fx_scene *scene, float speed, float dt,
                              fx_gas_report *report, fxi_substep *step, int *left, fx_error *error) {
    const fx_gas_desc *desc = &gas->desc;
    const float remaining = dt - report->advanced;
    const int limit = desc->max_substeps - report->substeps;
    int wanted;
    FXI_TRY(fxi_report_progress(&desc->host, report->advanced / dt, error));
    FXI_TRY(fxi_gas_substeps_wanted(gas, speed, remaining, &wanted, error));
    *left = fxi_clampi(wanted, 1, limit);
    FXI_TRY(fxi_gas_allow_for_urge(gas, scene, report->advanced, dt, limit, left, error));
    report->substeps_capped = report->substeps_capped || *left < wanted;
    FXI_CLEAR(*step);
    step->gas = gas;
    step->scene = scene;
    step->start = report->advanced;
    step->dt = remaining / (float)*left;
    step->speed = report->max_speed;
    step->advection = desc->advection == FX_GAS_QUICK && *left < wanted ? FX_GAS_MACCORMACK : desc->advection;
    return FX_OK;
}

static fx_status fxi_gas_finish(fx_gas *gas, float dt, fx_gas_report *report, fx_error *error) {
    fxi_tally smoke;
    report->advanced = dt;
    FXI_TRY(fxi_gas_measure(gas, gas->now[FXI_DENSITY], &smoke, error));
    report->mass = smoke.sum * gas->cell_volume;
    return FX_OK;
}

/* The loop over substeps, for the plain solver and for its variants. */
static fx_status fxi_gas_run(fx_gas *gas, const fx_scene *scene, float dt, fxi_substep_function *substep,
                             void *owner, fx_gas_report *report, fx_error *error) {
    const float scene_speed = fxi_scene_speed(scene, dt);
    FXI_TRY(fxi_gas_begin(gas, report, error));
    for (int left = dt > 0; left > 0; left--) {
        const float speed = fx_maxf(report->max_speed, scene_speed);
        fxi_substep step;
        FXI_TRY(fxi_gas_plan(gas, scene, speed, dt, report, &step, &left, error));
        step.owner = owner;
        FXI_TRY(substep(&step, error));
        fxi_gas_record(&step, speed, report);
    }
    return fxi_gas_finish(gas, dt, report, error);
}

/* Checks a step's arguments, and runs it. */
static fx_status fxi_gas_step(fx_gas *gas, const fx_scene *scene, float dt, fxi_substep_function *substep,
                              void *owner, fx_gas_report *report, fx_error *error) {
    const fx_scene empty = fx_scene_defaults();
    fx_gas_report unwanted;
    if (!report) report = &unwanted;
    FXI_CLEAR(*report);
    FXI_NEED(gas);
    FXI_TRY(fxi_need_step(scene, dt, error));
    return fxi_gas_run(gas, scene ? scene : &empty, dt, substep, owner, report, error);
}

FX_LINKAGE fx_status fx_gas_step(fx_gas *gas, const fx_scene *scene, float dt, fx_gas_report *report,
                                 fx_error *error) {
    return fxi_gas_step(gas, scene, dt, fxi_gas_substep, NULL, report, error);
}

/* ---- Guides ---- */

/* A guide is smooth, so a tile reads it only at the corners of bricks of cells, and interpolates between those. */
#define FXI_BRICK 4
#define FXI_BRICKS (FXI_TILE_CELLS / (FXI_BRICK * FXI_BRICK * FXI_BRICK))
#define FXI_KNOTS_X (FXI_TILE_X / FXI_BRICK + 1)
#define FXI_KNOTS_Y (FXI_TILE_Y / FXI_BRICK + 1)
#define FXI_KNOTS_Z (FXI_TILE_Z / FXI_BRICK + 1)
#define FXI_KNOTS ((FXI_KNOTS_X * FXI_KNOTS_Y * FXI_KNOTS_Z + 15) / 16 * 16) /* in whole vectors */

typedef struct fxi_guidance {
    fxi_substep *step;
    const fx_guide *guide;
    fx_pose pose;   /* takes the gas's coordinates to the guide's */
    fx_motion grid; /* how the gas's cells move, along their own axes */
} fxi_guidance;

/* By how much a tile's faces fall short of the guide, summed over each brick. */
typedef struct fxi_misses {
    float sums[FXI_BRICKS][3];
} fxi_misses;

FX_LINKAGE fx_guide fx_guide_defaults(void) {
    fx_guide guide;
    FXI_CLEAR(guide);
    guide.cookie = FXI_COOKIE(guide);
    guide.rate = 4;
    return guide;
}

FX_LINKAGE fx_gas_desc fx_guide_gas_defaults(void) {
    fx_gas_desc desc = fx_gas_defaults();
    desc.domain = fx_domain_unbounded(0.5f);
    desc.domain.cells.lo[1] = 0;
    desc.domain.walls = FX_WALL_Y_LO;
    desc.extent = FX_GAS_TILES;
    desc.margin = 0.5f;
    desc.confinement = desc.turbulence = 0; /* eddies are left to the gases that follow it */
    desc.tolerance = 0.05f;
    return desc;
}

static fx_status fxi_need_guide(const fx_guide *guide, const fx_domain *domain, fx_error *error) {
    FXI_NEED_DEFAULTS(guide, fx_guide_defaults);
    FXI_NEED_RANGE(guide, rate, 0, FXI_HUGE);
    if (!guide->velocity) return FX_OK;
    FXI_TRY(fxi_need_count("the guide's number of channels", guide->velocity->desc.channels, 3, 3, error));
    return fxi_need_origin("the guide", guide->velocity, domain, error);
}

FXI_KERNEL fxi_wide3 fxi_w3_rotate(fx_quat q, fxi_wide3 v) {
    const fxi_wide3 axis = fxi_splat3(fx_v3(q.x, q.y, q.z)), twice = fxi_cross(axis, fxi_w3_add(v, v));
    return fxi_w3_add(fxi_w3_along(v, twice, fxi_splat(q.w)), fxi_cross(axis, twice));
}

/* Reads a vector grid at a tile's knots. The pose takes the tile to the grid, and vectors are turned back. */
static void fxi_read_knots(const fx_grid *grid, fx_pose pose, uint64_t key, float h, float *scratch,
                           float knots[3][FXI_KNOTS]) {
    const fx_bounds box = fxi_cells_bounds(fxi_tile_cells(key), h);
    const fx_domain lattice = fx_domain_unbounded(grid->desc.domain.cell_size);
    const fx_cells cells = fx_domain_cells(&lattice, fxi_posed_bounds(box, pose)),
                   all = fxi_cells(0, 0, 0, FXI_KNOTS_X, FXI_KNOTS_Y, FXI_KNOTS_Z);
    fx_vec3 places[FXI_KNOTS];
    fxi_flow_probe flow;
    int count = 0;
    for (int axis = 0; axis < 3; axis++)
        flow.axes[axis] = fxi_probe_of(grid, axis, cells, scratch + axis * FXI_HALO_FLOATS, FXI_HALO_FLOATS);
    FXI_EACH_CELL(all)
        places[count++] = fx_v3_madd(box.lo, fx_v3((float)i, (float)j, (float)k), FXI_BRICK * h);
    for (int n = 0; n < count; n += FXI_LANES) {
        const fxi_wide3 turned =
            fxi_w3_rotate(pose.rotation, fxi_load3(places + n, fxi_mini(count - n, FXI_LANES)));
        const fxi_wide3 v = fxi_w3_rotate(fx_quat_inverse(pose.rotation),
                                          fxi_flow_at(&flow, fxi_w3_add(turned, fxi_splat3(pose.position))));
        fxi_store(knots[0] + n, v.x);
        fxi_store(knots[1] + n, v.y);
        fxi_store(knots[2] + n, v.z);
    }
}

/* Interpolates one component from the knots to the tile's faces along its axis. */
static void fxi_spread_knots(const float *knots, int axis, fxi_view out) {
    const fx_vec3 shift = fx_v3_scale(fx_v3_sub(fx_v3(1, 1, 1), fxi_unit_axis(axis)), 0.5f);
    const fx_cells lines = fxi_cells(0, 0, 0, FXI_TILE_X, FXI_KNOTS_Y, FXI_KNOTS_Z), whole = fxi_whole_tile();
    float buffer[FXI_TILE_X * FXI_KNOTS_Y * FXI_KNOTS_Z];
    const fxi_view rows = fxi_view_of(buffer, FXI_TILE_X, FXI_TILE_X * FXI_KNOTS_Y);
    FXI_EACH_VECTOR(lines) {
        const float *line = knots + FXI_KNOTS_X * (j + FXI_KNOTS_Y * k);
        const fxi_wide x = fxi_scale(fxi_offset(fxi_ramp(i), shift.x), 1.0f / FXI_BRICK);
        fxi_wide value = fxi_splat(line[0]);
        for (int n = 0; n + 1 < FXI_KNOTS_X; n++)
            value =
                fxi_madd(value, fxi_clamp(fxi_offset(x, (float)-n), 0, 1), fxi_splat(line[n + 1] - line[n]));
        fxi_store(fxi_at(rows, i, j, k), value);
    }
    FXI_EACH_VECTOR(whole) {
        const int32_t y = j / FXI_BRICK, z = k / FXI_BRICK;
        const fxi_wide t = fxi_splat(((float)(j % FXI_BRICK) + shift.y) / FXI_BRICK);
        fxi_store(fxi_at(out, i, j, k),
                  fxi_lerp(fxi_lerp(fxi_get(rows, i, y, z), fxi_get(rows, i, y + 1, z), t),
                           fxi_lerp(fxi_get(rows, i, y, z + 1), fxi_get(rows, i, y + 1, z + 1), t),
                           fxi_splat(((float)(k % FXI_BRICK) + shift.z) / FXI_BRICK)));
    }
}

/* Whether what lay beyond one side of a tile's cells, before the substep, was air that is not simulated. */
static bool fxi_faces_open_air(const fx_gas *gas, uint64_t key, int axis, int upper) {
    const fx_cells tile = fxi_tile_cells(key), domain = gas->desc.domain.cells;
    if (upper ? tile.hi[axis] >= domain.hi[axis] : tile.lo[axis] <= domain.lo[axis])
        return !fxi_is_wall(&gas->desc.domain, axis, upper);
    return fxi_keyset_find(&gas->now[FXI_VELOCITY]->tiles, fxi_key_step(key, axis, 2 * upper - 1)) ==
           FXI_NONE;
}

/* Advection has brought the wind in by an open side. This gives the guide's velocity to as many cells as that fills. */
static void fxi_admit_by_side(const fxi_guidance *job, size_t tile, int axis, int upper, float *wanted) {
    const fx_grid *grid = job->step->gas->next[FXI_VELOCITY];
    const uint64_t key = grid->tiles.keys[tile];
    const fx_cells cells = fxi_tile_part(key, grid->desc.domain.cells);
    const float h = grid->desc.domain.cell_size, inward = upper ? -1.0f : 1.0f,
                edge = (float)(upper ? cells.hi[axis] - 1 : cells.lo[axis]);
    const fx_bounds box = fxi_cells_bounds(fxi_tile_cells(key), h);
    const float own = fx_v3_at(fxi_motion_velocity(&job->grid, fxi_bounds_middle(box)), axis);
    FXI_EACH_VECTOR(cells) {
        const fxi_wide index = fxi_index_along(axis, i, j, k);
        const fxi_wide inflow = fxi_scale(fxi_offset(fxi_get(fxi_packed_tile(wanted, axis), i, j, k), -own),
                                          inward * job->step->dt / h);
        /* Interpolation spreads it a cell further than it has gone. */
        const fxi_wide filled = fxi_min(fxi_offset(inflow, 1), fxi_scale(inflow, 3));
        const fxi_wide share = fxi_clamp(fxi_sub(filled, fxi_abs(fxi_offset(index, -edge))), 0, 1);
        if (!fxi_any(fxi_positive(share))) continue;
        for (int c = 0; c < 3; c++) {
            const fxi_view velocity = fxi_grid_tile(grid, c, tile);
            fxi_put(
                velocity, &cells, i, j, k,
                fxi_lerp(fxi_get(velocity, i, j, k), fxi_get(fxi_packed_tile(wanted, c), i, j, k), share));
        }
    }
}

static void fxi_admit(const fxi_guidance *job, size_t tile, float *wanted) {
    const fx_gas *gas = job->step->gas;
    const fx_grid *grid = gas->next[FXI_VELOCITY];
    const uint64_t key = grid->tiles.keys[tile];
    const bool is_new = fxi_keyset_find(&gas->now[FXI_VELOCITY]->tiles, key) == FXI_NONE;
    for (int side = 0; side < 6 && !is_new; side++) {
        if (fxi_faces_open_air(gas, key, side / 2, side % 2))
            fxi_admit_by_side(job, tile, side / 2, side % 2, wanted);
    }
    for (int axis = 0; axis < 3 && is_new; axis++) {
        const fx_cells part = fxi_tile_part(key, fxi_channel_cells(grid, axis));
        FXI_EACH_VECTOR(part)
            fxi_put(fxi_grid_tile(grid, axis, tile), &part, i, j, k,
                    fxi_get(fxi_packed_tile(wanted, axis), i, j, k));
    }
}

FXI_INLINE fx_cells fxi_tile_bricks(void) {
    return fxi_cells(0, 0, 0, FXI_KNOTS_X - 1, FXI_KNOTS_Y - 1, FXI_KNOTS_Z - 1);
}

/* Solids are left out, or the air beside them would be pushed to make up for them. */
static void fxi_sum_misses(const fx_gas *gas, size_t tile, int axis, fxi_view wanted) {
    const uint64_t key = fxi_air_tiles(gas)->keys[tile];
    const fx_cells part = fxi_tile_part(key, gas->desc.domain.cells);
    const fxi_view velocity = fxi_grid_tile(gas->next[FXI_VELOCITY], axis, tile),
                   open = fxi_grid_find(gas->grids[FXI_OPEN], axis, key);
    fxi_misses *misses = (fxi_misses *)gas->tallies.data + tile;
    const fx_cells bricks = fxi_tile_bricks();
    float buffer[FXI_TILE_CELLS / (FXI_BRICK * FXI_BRICK)] = {0};
    const fxi_view rows = fxi_view_of(buffer, FXI_TILE_X, FXI_TILE_X * bricks.hi[1]);
    int brick = 0;
    FXI_EACH_VECTOR(part) {
        const fxi_wide miss =
            fxi_mul(fxi_sub(fxi_get(wanted, i, j, k), fxi_get(velocity, i, j, k)), fxi_get(open, i, j, k));
        fxi_accumulate(fxi_at(rows, i, j / FXI_BRICK, k / FXI_BRICK),
                       fxi_where(fxi_within(i, part.lo[0], part.hi[0]), miss));
    }
    FXI_EACH_CELL(bricks) {
        const float *four = fxi_at(rows, FXI_BRICK * i, j, k);
        misses->sums[brick++][axis] = (four[0] + four[1]) + (four[2] + four[3]);
    }
}

static void fxi_compare_tile(void *user, size_t tile, int worker) {
    const fxi_guidance *job = (const fxi_guidance *)user;
    const fx_gas *gas = job->step->gas;
    const fx_grid *grid = gas->next[FXI_VELOCITY];
    const uint64_t key = grid->tiles.keys[tile];
    float *wanted = fxi_scratch_of(&gas->scratch, worker), knots[3][FXI_KNOTS];
    fxi_read_knots(job->guide->velocity, job->pose, key, grid->desc.domain.cell_size, wanted, knots);
    for (int axis = 0; axis < 3; axis++) fxi_spread_knots(knots[axis], axis, fxi_packed_tile(wanted, axis));
    fxi_admit(job, tile, wanted);
    for (int axis = 0; axis < 3; axis++) fxi_sum_misses(gas, tile, axis, fxi_packed_tile(wanted, axis));
}

FXI_INLINE int32_t fxi_divide_down(int32_t a, int32_t b) {
    return a / b - (a % b < 0);
}

FXI_INLINE fx_cells fxi_cells_coarsened(fx_cells cells, int32_t span) {
    for (int axis = 0; axis < 3; axis++) {
        cells.lo[axis] = fxi_divide_down(cells.lo[axis], span);
        cells.hi[axis] = fxi_divide_down(cells.hi[axis] - 1, span) + 1;
    }
    return cells;
}

/* Empties gas->misses, and gives it cells that are `span` of the gas's across. Walls keep its values up to the
   sides. */
static fx_status fxi_prepare_misses(fx_gas *gas, int32_t span, fx_error *error) {
    fx_domain domain = gas->desc.domain;
    domain.cell_size *= (float)span;
    domain.cells = fxi_cells_coarsened(domain.cells, span);
    domain.walls = FX_WALL_ALL;
    if (!gas->misses)
        return fxi_grid_create_sparse(&gas->advect->desc.host, &domain, 4, false, 0, &gas->misses, error);
    fx_grid_clear(gas->misses);
    gas->misses->desc.domain = domain;
    gas->misses->range = domain.cells;
    return FX_OK;
}

/* Adds a tile's bricks to the coarse cells that hold them. The fourth channel counts the gas's cells. */
static fx_status fxi_pool_misses(fx_gas *gas, size_t tile, int32_t span, fx_error *error) {
    const fx_cells bricks = fxi_tile_bricks(), cells = fxi_tile_cells(fxi_air_tiles(gas)->keys[tile]);
    const fxi_misses *misses = (const fxi_misses *)gas->tallies.data + tile;
    int brick = 0;
    FXI_TRY(fx_grid_activate(gas->misses, fxi_cells_coarsened(cells, span), error));
    FXI_EACH_CELL(bricks) {
        const int32_t x = cells.lo[0] + FXI_BRICK * i, y = cells.lo[1] + FXI_BRICK * j,
                      z = cells.lo[2] + FXI_BRICK * k;
        const fx_cells own = fxi_cells_clip(fxi_cells(x, y, z, x + FXI_BRICK, y + FXI_BRICK, z + FXI_BRICK),
                                            gas->desc.domain.cells);
        const float *sums = misses->sums[brick++], total = sums[0] + sums[1] + sums[2];
        if (!fxi_finite(&total))
            return FXI_FAIL(error, FX_INVALID, "the guide holds a value that is not finite");
        if (fxi_cells_empty(own)) continue;
        const int32_t at[3] = {fxi_divide_down(x, span), fxi_divide_down(y, span), fxi_divide_down(z, span)};
        const uint64_t key = fxi_key(fxi_tile_of(at[0], 0), fxi_tile_of(at[1], 1), fxi_tile_of(at[2], 2));
        float *pool = fxi_at(fxi_grid_find(gas->misses, 0, key), at[0] & (FXI_TILE_X - 1),
                             at[1] & (FXI_TILE_Y - 1), at[2] & (FXI_TILE_Z - 1));
        for (int c = 0; c < 4; c++)
            pool[c * gas->misses->channel] += c < 3 ? sums[c] : (float)fxi_cells_count(own);
    }
    return FX_OK;
}

/* Turns the sums into the share of their means that this substep makes good. */
static void fxi_average_misses_tile(void *user, size_t tile, int worker) {
    const fxi_guidance *job = (const fxi_guidance *)user;
    const fx_grid *grid = job->step->gas->misses;
    const fx_cells part = fxi_tile_part(grid->tiles.keys[tile], grid->range);
    const fxi_wide taken = fxi_splat(1 - expf(-job->guide->rate * job->step->dt));
    (void)worker;
    FXI_EACH_VECTOR(part) {
        const fxi_wide scale = fxi_over(taken, fxi_get(fxi_grid_tile(grid, 3, tile), i, j, k));
        for (int axis = 0; axis < 3; axis++) {
            float *miss = fxi_at(fxi_grid_tile(grid, axis, tile), i, j, k);
            fxi_store(miss, fxi_mul(fxi_load(miss), scale));
        }
    }
}

static void fxi_nudge_tile(void *user, size_t tile, int worker) {
    const fx_gas *gas = ((const fxi_substep *)user)->gas;
    const fx_grid *grid = gas->next[FXI_VELOCITY];
    const uint64_t key = grid->tiles.keys[tile];
    float *scratch = fxi_scratch_of(&gas->scratch, worker), knots[3][FXI_KNOTS];
    const fxi_view nudge = fxi_packed_tile(scratch, 0);
    fxi_read_knots(gas->misses, fx_pose_of(fx_v3(0, 0, 0), fx_quat_identity()), key,
                   grid->desc.domain.cell_size, scratch, knots);
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells part = fxi_tile_part(key, fxi_channel_cells(grid, axis));
        const fxi_view velocity = fxi_grid_tile(grid, axis, tile);
        fxi_spread_knots(knots[axis], axis, nudge);
        FXI_EACH_VECTOR(part)
            fxi_put(velocity, &part, i, j, k, fxi_add(fxi_get(velocity, i, j, k), fxi_get(nudge, i, j, k)));
    }
}

/* It needs the solids. The gas's miss is averaged over blocks of about two of the guide's cells, so what is smaller
   than the guide can show is left alone. */
static fx_status fxi_gas_follow(fxi_guidance *job, fx_error *error) {
    if (!job->guide || !job->guide->velocity) return FX_OK;
    fx_gas *gas = job->step->gas;
    const fx_host *host = &gas->desc.host;
    const size_t tiles = fxi_air_tiles(gas)->count;
    const float block = 2 * job->guide->velocity->desc.domain.cell_size / gas->desc.domain.cell_size;
    const int32_t span = FXI_BRICK * fxi_clampi(fxi_floor_cell(block / FXI_BRICK + 0.75f), 1, 1024);
    FXI_TRY(fxi_reserve(host, &gas->tallies, tiles, sizeof(fxi_misses), error));
    FXI_TRY(fxi_prepare_misses(gas, span, error));
    fx_parallel_for(host, tiles, fxi_compare_tile, job);
    for (size_t t = 0; t < tiles; t++) FXI_TRY(fxi_pool_misses(gas, t, span, error));
    fx_parallel_for(host, gas->misses->tiles.count, fxi_average_misses_tile, job);
    fxi_each_tile(job->step, gas->next[FXI_VELOCITY], fxi_nudge_tile);
    return FX_OK;
}

static fx_status fxi_guided_substep(fxi_substep *step, fx_error *error) {
    const fx_motion still = fx_region_of(fx_shape_ground(), fx_v3(0, 0, 0)).motion;
    fxi_guidance job = {step, (const fx_guide *)step->owner, still.pose, still};
    FXI_TRY(fxi_gas_choose_extent(step, error));
    FXI_TRY(fxi_gas_advect(step, error));
    FXI_TRY(fxi_gas_collide(step, error));
    FXI_TRY(fxi_gas_follow(&job, error));
    FXI_TRY(fxi_gas_act_among_solids(step, error));
    FXI_TRY(fxi_gas_project(step, error));
    fxi_gas_commit(step->gas, step->dt);
    return FX_OK;
}

FX_LINKAGE fx_status fx_gas_step_guided(fx_gas *gas, const fx_guide *guide, const fx_scene *scene, float dt,
                                        fx_gas_report *report, fx_error *error) {
    if (report) FXI_CLEAR(*report);
    FXI_NEED(gas);
    if (guide) FXI_TRY(fxi_need_guide(guide, &gas->desc.domain, error));
    return fxi_gas_step(gas, scene, dt, fxi_guided_substep, (void *)guide, report, error);
}

/* ---- Saved state ---- */

static void fxi_archive_gas_desc(fxi_archive *archive, fx_gas_desc *desc) {
    float *numbers[] = {&desc->margin,
                        &desc->buoyancy,
                        &desc->weight,
                        &desc->cooling,
                        &desc->dissipation,
                        &desc->cutoff,
                        &desc->confinement,
                        &desc->turbulence,
                        &desc->turbulence_size,
                        &desc->turbulence_period,
                        &desc->drag,
                        &desc->cfl,
                        &desc->tolerance,
                        &desc->ignition,
                        &desc->burn_rate,
                        &desc->heat_release,
                        &desc->soot_yield,
                        &desc->burn_expansion,
                        &desc->radiation};
    fxi_archive_section(archive, "DESC");
    fxi_archive_domain(archive, &desc->domain);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) FXI_ARCHIVE_32(archive, *numbers[i]);
    FXI_ARCHIVE_32(archive, desc->up);
    FXI_ARCHIVE_32(archive, desc->wind);
    FXI_ARCHIVE_32(archive, desc->seed);
    FXI_ARCHIVE_32(archive, desc->viscosity);
    FXI_ARCHIVE_32(archive, desc->no_slip);
    FXI_ARCHIVE_32(archive, desc->wall_velocity);
    FXI_ARCHIVE_SMALL(archive, fx_storage, desc->storage, FX_STORAGE_DENSE);
    FXI_ARCHIVE_SMALL(archive, fx_gas_extent, desc->extent, FX_GAS_TILES);
    FXI_ARCHIVE_SMALL(archive, fx_gas_advection, desc->advection, FX_GAS_REFLECTION);
    FXI_ARCHIVE_SMALL(archive, int, desc->max_substeps, INT32_MAX);
    FXI_ARCHIVE_SMALL(archive, int, desc->max_iterations, INT32_MAX);
    FXI_ARCHIVE_SMALL(archive, int, desc->field_count, FX_FIELD_LIMIT);
    for (int f = 0; f < desc->field_count; f++) {
        fxi_archive_name(archive, desc->fields[f].name);
        FXI_ARCHIVE_32(archive, desc->fields[f].dissipation);
    }
    desc->host = archive->host;
}

static fx_status fxi_archive_expect_gas(fxi_archive *archive, const fx_gas_desc *desc) {
    return fxi_archive_expect_cells(archive,
                                    desc->storage == FX_STORAGE_DENSE ? desc->domain.cells : fxi_no_cells());
}

static fx_status fxi_archive_gas_state(fxi_archive *archive, fx_gas *gas) {
    fxi_archive_section(archive, "TIME");
    fxi_archive_clock(archive, &gas->clock);
    for (int f = 0; f < fxi_gas_field_count(gas); f++) FXI_TRY(fxi_archive_cells(archive, gas->now[f]));
    FXI_TRY(fxi_archive_cells(archive, gas->grids[FXI_EXPANDED]));
    fxi_archive_section(archive, "RATE");
    fxi_archive_amount(archive, &gas->memory.dt, FXI_HUGE);
    for (int f = 0; f < fxi_gas_field_count(gas) && gas->memory.dt > 0; f++)
        FXI_TRY(fxi_archive_cells(archive, gas->memory.rates[f]));
    return fxi_archive_markers(archive, &gas->memory.markers);
}

/* Loading makes *gas, which the caller must destroy even after a failure. */
static fx_status fxi_archive_gas(fxi_archive *archive, fx_gas **gas) {
    fx_gas_desc desc = archive->loading ? fx_gas_defaults() : (*gas)->desc;
    fxi_archive_gas_desc(archive, &desc);
    FXI_TRY(fxi_archive_expect_gas(archive, &desc));
    if (archive->loading) FXI_TRY(fx_gas_create(&desc, gas, archive->error));
    return fxi_archive_gas_state(archive, *gas);
}

FX_LINKAGE fx_status fx_gas_save(const fx_gas *gas, const fx_stream *stream, fx_error *error) {
    FXI_NEED(gas);
    fxi_archive archive;
    fx_gas *saved = (fx_gas *)gas;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "GAS ", &gas->desc.host, error));
    return fxi_archive_close(&archive, fxi_archive_gas(&archive, &saved));
}

FX_LINKAGE fx_status fx_gas_load(const fx_stream *stream, const fx_host *host, fx_gas **gas,
                                 fx_error *error) {
    FXI_NEED(gas);
    *gas = NULL;
    fxi_archive archive;
    fx_gas *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "GAS ", host, error));
    fx_status status = fxi_archive_close(&archive, fxi_archive_gas(&archive, &loaded));
    if (status == FX_OK) *gas = loaded;
    if (status != FX_OK) fx_gas_destroy(loaded);
    return status;
}

/* ==== 4 Slabs ========================================================================================= */

/* A slab runs every stage on its halo too, which is a tile deep. A stage spoils the halo's outer cells, so the
   halo is shared again before that can reach the slab's own. */
struct fx_slab {
    fx_gas *gas;
    fxi_cut cut;
};

#define FXI_SLAB_LIMIT 65536

FX_LINKAGE fx_slab_desc fx_slab_defaults(void) {
    fx_slab_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.gas = fx_gas_defaults();
    desc.gas.cfl = FX_SLAB_CFL;
    desc.axis = 2;
    desc.count = 1;
    return desc;
}

static fx_status fxi_need_slab_gas(const fx_gas_desc *gas, fx_error *error) {
    FXI_TRY(fxi_need_gas_desc(gas, error));
    FXI_NEED_RANGE(gas, cfl, 0, FX_SLAB_CFL);
    if (gas->storage != FX_STORAGE_SPARSE)
        return FXI_FAIL(error, FX_INVALID,
                        "storage is FX_STORAGE_DENSE, which would hold every slab's cells");
    if (gas->extent != FX_GAS_WHOLE)
        return FXI_FAIL(error, FX_INVALID, "extent is %d; slabs need FX_GAS_WHOLE", (int)gas->extent);
    if (gas->advection != FX_GAS_FLIP) return FX_OK;
    return FXI_FAIL(error, FX_INVALID,
                    "advection is FX_GAS_FLIP, whose particles cannot cross between slabs");
}

/* Tiles that the domain has along the cut axis, in lots of 2^level. */
static int32_t fxi_slab_lots(const fx_slab_desc *desc, int level) {
    const fx_cells tiles = fxi_tiles_touching(desc->gas.domain.cells);
    return ((tiles.hi[desc->axis] - tiles.lo[desc->axis] - 1) >> level) + 1;
}

static fx_status fxi_need_slab_desc(const fx_slab_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_slab_defaults);
    FXI_TRY(fxi_need_slab_gas(&desc->gas, error));
    FXI_NEED_COUNT(desc, axis, 0, 2);
    FXI_NEED_COUNT(desc, count, 1, FXI_SLAB_LIMIT);
    FXI_NEED_COUNT(desc, index, 0, desc->count - 1);
    FXI_NEED(desc->link.halo);
    FXI_NEED(desc->link.sum);
    if (desc->count <= fxi_slab_lots(desc, 1)) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "count is %d; along %c the domain has room for %d slabs", desc->count,
                    "xyz"[desc->axis], (int)fxi_slab_lots(desc, 1));
}

/* Cuts fall between the tiles of the shared level. The higher it is, the less each slab holds of the others,
   and the less evenly the domain divides. */
static int fxi_choose_shared_level(const fx_slab_desc *desc) {
    const int32_t fair = (fxi_slab_lots(desc, 0) - 1) / desc->count + 1;
    int level = 1;
    while (fxi_slab_lots(desc, level) > 1 && fxi_slab_lots(desc, level + 1) >= desc->count &&
           4 * (((fxi_slab_lots(desc, level + 1) - 1) / desc->count + 1) << (level + 1)) <= 5 * fair)
        level++;
    return level;
}

static void fxi_slab_attach(fx_slab *slab, const fx_slab_desc *desc) {
    fxi_cut *cut = slab->gas->cut = slab->gas->pressure->cut = &slab->cut;
    cut->link = desc->link;
    cut->host = desc->gas.host;
    cut->axis = desc->axis;
    cut->index = desc->index;
    cut->count = desc->count;
    cut->shared_level = fxi_choose_shared_level(desc);
    cut->own = cut->all = fxi_tiles_touching(slab->gas->now[FXI_VELOCITY]->range);
    const int64_t lots = fxi_slab_lots(desc, cut->shared_level);
    const int32_t first = cut->all.lo[cut->axis];
    cut->own.lo[cut->axis] = first + (int32_t)(lots * cut->index / cut->count << cut->shared_level);
    if (cut->index + 1 < cut->count)
        cut->own.hi[cut->axis] = first + (int32_t)(lots * (cut->index + 1) / cut->count << cut->shared_level);
}

/* Takes the gas, also if it fails. */
static fx_status fxi_slab_wrap(const fx_slab_desc *desc, fx_gas *gas, fx_slab **slab, fx_error *error) {
    *slab = (fx_slab *)fxi_allocate(&desc->gas.host, 1, sizeof **slab, error);
    if (!*slab) {
        fx_gas_destroy(gas);
        return FX_OUT_OF_MEMORY;
    }
    (*slab)->gas = gas;
    fxi_slab_attach(*slab, desc);
    return FX_OK;
}

FX_LINKAGE fx_status fx_slab_create(const fx_slab_desc *desc, fx_slab **slab, fx_error *error) {
    FXI_NEED(slab);
    *slab = NULL;
    FXI_TRY(fxi_need_slab_desc(desc, error));
    fx_gas *gas;
    FXI_TRY(fx_gas_create(&desc->gas, &gas, error));
    return fxi_slab_wrap(desc, gas, slab, error);
}

FX_LINKAGE void fx_slab_destroy(fx_slab *slab) {
    if (!slab) return;
    const fx_host *host = &slab->cut.host;
    fx_gas_destroy(slab->gas);
    fxi_buffer_free(host, &slab->cut.outbox);
    fxi_buffer_free(host, &slab->cut.inbox);
    fxi_buffer_free(host, &slab->cut.sums);
    fxi_release(host, slab);
}

FX_LINKAGE fx_slab_desc fx_slab_describe(const fx_slab *slab) {
    fx_slab_desc desc = fx_slab_defaults();
    desc.gas = slab->gas->desc;
    desc.axis = slab->cut.axis;
    desc.index = slab->cut.index;
    desc.count = slab->cut.count;
    desc.link = slab->cut.link;
    return desc;
}

FX_LINKAGE fx_status fx_slab_configure(fx_slab *slab, const fx_slab_desc *desc, fx_error *error) {
    FXI_NEED(slab);
    FXI_NEED_DEFAULTS(desc, fx_slab_defaults);
    if (desc->axis != slab->cut.axis || desc->index != slab->cut.index || desc->count != slab->cut.count)
        return FXI_FAIL(error, FX_INVALID, "axis, index and count are fixed when a slab is made");
    const fx_slab_link *link = &slab->cut.link;
    const bool same_link =
        desc->link.halo == link->halo && desc->link.sum == link->sum && desc->link.user == link->user;
    FXI_TRY(fxi_need_unchanged(same_link ? NULL : "link", error));
    FXI_TRY(fxi_need_slab_gas(&desc->gas, error));
    return fx_gas_configure(slab->gas, &desc->gas, error);
}

FX_LINKAGE fx_cells fx_slab_cells(const fx_slab *slab) {
    const int axis = slab->cut.axis;
    fx_cells cells = slab->gas->desc.domain.cells;
    cells.lo[axis] = fxi_maxi(cells.lo[axis], slab->cut.own.lo[axis] * fxi_tile_side(axis));
    cells.hi[axis] = fxi_mini(cells.hi[axis], slab->cut.own.hi[axis] * fxi_tile_side(axis));
    return cells;
}

FX_LINKAGE fx_grid *fx_slab_field(fx_slab *slab, const char *name) {
    return slab ? fx_gas_field(slab->gas, name) : NULL;
}

static void fxi_slab_share(fx_gas *gas, fx_grid **fields, int first) {
    for (int f = first; f < fxi_gas_field_count(gas); f++) fxi_cut_share(gas->cut, fields[f]);
}

static fx_status fxi_slab_substep(fxi_substep *step, fx_error *error) {
    fx_gas *gas = step->gas;
    FXI_TRY(fxi_cut_list_tiles(gas->cut, gas->cut->own, &gas->tiles, error));
    FXI_TRY(fxi_grid_retile(gas->next[FXI_VELOCITY], &gas->tiles, error));
    fxi_slab_share(gas, gas->now, FXI_DENSITY);
    FXI_TRY(fxi_gas_advect(step, error));
    fxi_slab_share(gas, gas->next, FXI_VELOCITY);
    FXI_TRY(gas->cut->failure.status);
    FXI_TRY(fxi_gas_act(step, error));
    FXI_TRY(fxi_gas_project(step, error));
    FXI_TRY(gas->cut->failure.status);
    fxi_gas_commit(gas, step->dt);
    return FX_OK;
}

FX_LINKAGE fx_status fx_slab_step(fx_slab *slab, const fx_scene *scene, float dt, fx_gas_report *report,
                                  fx_error *error) {
    FXI_NEED(slab);
    fx_error *failure = &slab->cut.failure;
    failure->status = FX_OK;
    const fx_status status = fxi_gas_step(slab->gas, scene, dt, fxi_slab_substep, slab, report, error);
    return failure->status == FX_OK ? status : FXI_FAIL(error, failure->status, "%s", failure->text);
}

/* Loading makes *gas, which the caller must destroy even after a failure. */
static fx_status fxi_archive_slab(fxi_archive *archive, fx_slab_desc *desc, fx_gas **gas) {
    fxi_archive_section(archive, "CUT ");
    FXI_ARCHIVE_SMALL(archive, int, desc->axis, 2);
    FXI_ARCHIVE_SMALL(archive, int, desc->index, FXI_SLAB_LIMIT);
    FXI_ARCHIVE_SMALL(archive, int, desc->count, FXI_SLAB_LIMIT);
    FXI_TRY(fxi_archive_gas(archive, gas));
    desc->gas = (*gas)->desc;
    return fxi_need_slab_desc(desc, archive->error);
}

FX_LINKAGE fx_status fx_slab_save(const fx_slab *slab, const fx_stream *stream, fx_error *error) {
    FXI_NEED(slab);
    fxi_archive archive;
    fx_slab_desc desc = fx_slab_describe(slab);
    fx_gas *gas = slab->gas;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "SLAB", &desc.gas.host, error));
    return fxi_archive_close(&archive, fxi_archive_slab(&archive, &desc, &gas));
}

FX_LINKAGE fx_status fx_slab_load(const fx_stream *stream, const fx_host *host, const fx_slab_link *link,
                                  fx_slab **slab, fx_error *error) {
    FXI_NEED(slab);
    *slab = NULL;
    FXI_NEED(link);
    fxi_archive archive;
    fx_slab_desc desc = fx_slab_defaults();
    fx_gas *gas = NULL;
    desc.link = *link;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "SLAB", host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_archive_slab(&archive, &desc, &gas));
    if (status == FX_OK) return fxi_slab_wrap(&desc, gas, slab, error);
    fx_gas_destroy(gas);
    return status;
}

/* ==== 5 Edits ========================================================================================= */

/* The perturbation equations are those of the edited flow less those of the base. So two plain solvers take the
   same substeps: the twin repeats the base, and the other has the edit. Their difference obeys those equations, and
   what both get wrong, at the region's sides or for want of a field, drops out of it. After each step, the twin
   is put back on the base's frame, and the edited gas is moved along with it. */
struct fx_gas_edit {
    fx_gas_edit_desc desc;
    fx_gas *twin, *gas;
    fx_grid *defect;    /* m/s at centres: a base's centred velocity less the twin's */
    fxi_buffer changes; /* fxi_change, one a tile */
};

typedef struct fxi_change {
    fx_cells cells; /* round those that are past the threshold */
    double total, outside;
} fxi_change;

typedef struct fxi_edit_job {
    fx_gas_edit *edit;
    const fx_scene *base_scene;
    int field;           /* that a loop is working on */
    const fx_grid *base; /* the frame's grid for it */
    fx_grid *result;
    float least; /* change that counts */
} fxi_edit_job;

#define FXI_EDIT_SCRATCH (FXI_MAGNIFY_FLOATS + 3 * FXI_TILE_CELLS)

static const fx_grid *fxi_frame_field(const fx_gas_frame *frame, int field) {
    const fx_grid *built_in[] = {frame->velocity, frame->density, frame->temperature, frame->fuel};
    return field < FXI_FIRST_USER_FIELD ? built_in[field] : frame->fields[field - FXI_FIRST_USER_FIELD];
}

/* A channel of `grid` at the samples of one tile of `like`, which is no coarser. `slot` is 0, 1 or 2. */
static fxi_view fxi_edit_read(const fxi_edit_job *job, const fx_grid *grid, int channel, const fx_grid *like,
                              uint64_t key, int worker, int slot) {
    const float h = like->desc.domain.cell_size;
    if (h == grid->desc.domain.cell_size && like->desc.staggered == grid->desc.staggered)
        return fxi_grid_find(grid, channel, key);
    float *scratch = fxi_scratch_of(&job->edit->gas->scratch, worker);
    const fxi_view view = fxi_packed_tile(scratch + FXI_MAGNIFY_FLOATS, slot);
    fxi_magnify(grid, channel, key, h, like->desc.staggered ? channel : -1, scratch, view);
    return view;
}

/* ---- The region ---- */

static fx_cells fxi_edit_refine(const fx_gas_edit *edit, fx_cells cells) {
    for (int axis = 0; axis < 3; axis++) {
        cells.lo[axis] *= edit->desc.upscale;
        cells.hi[axis] *= edit->desc.upscale;
    }
    return fxi_cells_clip(cells, edit->gas->now[FXI_VELOCITY]->range);
}

/* Whole tiles round the region and its border. The outermost cells are only air, so there is one layer more. */
static void fxi_edit_set_arenas(fx_gas_edit *edit) {
    const fx_domain *domain = &edit->twin->desc.domain;
    const fx_cells range = edit->twin->now[FXI_VELOCITY]->range;
    const fx_bounds box = fx_bounds_grow(edit->desc.region, edit->desc.border * domain->cell_size);
    fx_cells cells = fxi_tiles_touching(fxi_cells_grow(fx_domain_cells(domain, box), 1));
    for (int axis = 0; axis < 3; axis++) {
        cells.lo[axis] *= fxi_tile_side(axis);
        cells.hi[axis] *= fxi_tile_side(axis);
    }
    edit->twin->arena = fxi_cells_clip(cells, range);
    edit->gas->arena = fxi_edit_refine(edit, edit->twin->arena);
}

/* Adds the edited gas's tiles that lie over some of the base's. */
static fx_status fxi_edit_add_refined(fx_gas_edit *edit, const fxi_keyset *coarse, fx_error *error) {
    for (size_t t = 0; t < coarse->count; t++)
        FXI_TRY(fxi_tiles_add(&edit->desc.base.host, &edit->gas->tiles,
                              fxi_edit_refine(edit, fxi_tile_cells(coarse->keys[t])), error));
    fxi_keyset_sort(&edit->gas->tiles);
    return FX_OK;
}

/* Lists, in each solver's `tiles`, where in its arena either of them or `base` stores a field. */
static fx_status fxi_edit_list_tiles(fx_gas_edit *edit, int field, const fx_grid *base, fx_error *error) {
    const fx_host *host = &edit->desc.base.host;
    fx_gas *twin = edit->twin, *gas = edit->gas;
    fxi_keyset_clear(&twin->tiles);
    fxi_keyset_clear(&gas->tiles);
    FXI_TRY(fxi_tiles_add_among(host, &twin->tiles, &twin->now[field]->tiles, twin->arena, error));
    if (base) FXI_TRY(fxi_tiles_add_among(host, &twin->tiles, &base->tiles, twin->arena, error));
    fxi_keyset_sort(&twin->tiles);
    FXI_TRY(fxi_tiles_add_among(host, &gas->tiles, &gas->now[field]->tiles, gas->arena, error));
    return fxi_edit_add_refined(edit, &twin->tiles, error);
}

/* How much of the edit shows along a row: 1 in the region, falling to 0 across the border. */
FXI_KERNEL fxi_wide fxi_edit_weight(const fx_gas_edit *edit, uint64_t key, int32_t i, int32_t j, int32_t k) {
    const fx_gas_edit_desc *desc = &edit->desc;
    const fxi_wide3 p =
        fxi_row_positions(fxi_tile_cells(key), edit->gas->desc.domain.cell_size, 0.5f, i, j, k);
    const fxi_wide3 below = fxi_w3_minus(p, desc->region.lo), above = fxi_w3_minus(p, desc->region.hi);
    const fxi_wide outside = fxi_max(fxi_scale(fxi_min(below.x, fxi_min(below.y, below.z)), -1),
                                     fxi_max(above.x, fxi_max(above.y, above.z)));
    const float width = desc->border * desc->base.domain.cell_size;
    return fxi_coverage(fxi_offset(outside, -width), 0, width);
}

static void fxi_find_change_tile(void *user, size_t tile, int worker) {
    const fxi_edit_job *job = (const fxi_edit_job *)user;
    const fx_gas_edit *edit = job->edit;
    const fx_grid *field = edit->gas->now[job->field];
    const uint64_t key = edit->gas->tiles.keys[tile];
    const fx_cells corner = fxi_tile_cells(key), part = fxi_tile_part(key, field->range);
    const fxi_view edited = fxi_grid_find(field, 0, key),
                   twin = fxi_edit_read(job, edit->twin->now[job->field], 0, field, key, worker, 0);
    fxi_change found = {fxi_no_cells(), 0, 0};
    FXI_EACH_VECTOR(part) {
        const fxi_wide size = fxi_abs(fxi_sub(fxi_get(edited, i, j, k), fxi_get(twin, i, j, k)));
        const fxi_ints counts =
            fxi_and(fxi_less(fxi_splat(job->least), size), fxi_within(i, part.lo[0], part.hi[0]));
        if (!fxi_any(counts)) continue;
        const int32_t first = corner.lo[0] + i + fxi_lowest_bit(fxi_mask_bits(counts)),
                      last = corner.lo[0] + (int32_t)fxi_lane_max(fxi_where(counts, fxi_ramp(i))),
                      y = corner.lo[1] + j, z = corner.lo[2] + k;
        const fxi_ints fades = fxi_less(fxi_edit_weight(edit, key, i, j, k), fxi_splat(0.999f));
        found.cells = fxi_cells_join(found.cells, fxi_cells(first, y, z, last + 1, y + 1, z + 1));
        found.total += fxi_lane_sum(fxi_where(counts, size));
        found.outside += fxi_lane_sum(fxi_where(fxi_and(counts, fades), size));
    }
    ((fxi_change *)edit->changes.data)[tile] = found;
}

static fx_status fxi_edit_find_change(fxi_edit_job *job, fxi_change *change, fx_error *error) {
    fx_gas_edit *edit = job->edit;
    fx_gas *gas = edit->gas;
    fxi_tally edited, twin;
    FXI_TRY(fxi_gas_measure(gas, gas->now[job->field], &edited, error));
    FXI_TRY(fxi_gas_measure(gas, edit->twin->now[job->field], &twin, error));
    FXI_TRY(fxi_edit_list_tiles(edit, job->field, NULL, error));
    FXI_TRY(fxi_reserve(&gas->desc.host, &edit->changes, gas->tiles.count, sizeof(fxi_change), error));
    job->least = edit->desc.threshold * fx_maxf(edited.most, twin.most);
    fx_parallel_for(&gas->desc.host, gas->tiles.count, fxi_find_change_tile, job);
    FXI_CLEAR(*change);
    for (size_t t = 0; t < gas->tiles.count; t++) {
        const fxi_change *found = (const fxi_change *)edit->changes.data + t;
        change->cells = fxi_cells_join(change->cells, found->cells);
        change->total += found->total;
        change->outside += found->outside;
    }
    return FX_OK;
}

FXI_INLINE bool fxi_bounds_hold_nothing(fx_bounds box) {
    return !(box.lo.x <= box.hi.x && box.lo.y <= box.hi.y && box.lo.z <= box.hi.z);
}

/* Takes in the changed cells, and `lead` metres more for where they will be after the next step. */
static bool fxi_edit_take_in(fx_gas_edit *edit, fx_cells changed, float lead) {
    const fx_bounds old = edit->desc.region, limit = edit->desc.limit;
    fx_bounds box = fx_bounds_grow(fxi_cells_bounds(changed, edit->gas->desc.domain.cell_size), lead);
    const fx_bounds domain = fxi_cells_bounds(edit->desc.base.domain.cells, edit->desc.base.domain.cell_size);
    box = fx_bounds_of(fx_v3_max(box.lo, fx_v3_max(limit.lo, domain.lo)),
                       fx_v3_min(box.hi, fx_v3_min(limit.hi, domain.hi)));
    if (fxi_cells_empty(changed) || fxi_bounds_hold_nothing(box)) return false;
    edit->desc.region = fx_bounds_join(old, box);
    return fx_v3_distance(old.lo, edit->desc.region.lo) > 0 ||
           fx_v3_distance(old.hi, edit->desc.region.hi) > 0;
}

static fx_status fxi_edit_grow(fxi_edit_job *job, float dt, fx_gas_edit_report *report, fx_error *error) {
    fx_gas_edit *edit = job->edit;
    fx_cells changed = fxi_no_cells();
    fxi_change change;
    for (job->field = FXI_DENSITY; job->field < fxi_gas_field_count(edit->gas); job->field++) {
        FXI_TRY(fxi_edit_find_change(job, &change, error));
        changed = fxi_cells_join(changed, change.cells);
    }
    report->grew = fxi_edit_take_in(edit, changed, report->gas.max_speed * dt);
    fxi_edit_set_arenas(edit);
    job->field = FXI_DENSITY;
    FXI_TRY(fxi_edit_find_change(job, &change, error));
    report->escaped = change.total > 0 ? (float)(change.outside / change.total) : 0;
    return FX_OK;
}

/* ---- Following the base ---- */

/* Comparing at the centres, and not interpolating the base to the faces, leaves a twin that is right unblurred. */
static void fxi_defect_tile(void *user, size_t tile, int worker) {
    const fxi_edit_job *job = (const fxi_edit_job *)user;
    const fx_grid *defect = job->edit->defect;
    const uint64_t key = defect->tiles.keys[tile];
    const fx_cells part = fxi_tile_part(key, defect->range);
    for (int axis = 0; axis < 3; axis++) {
        const fxi_view twin = fxi_edit_read(job, job->edit->twin->now[FXI_VELOCITY], axis, defect, key,
                                            worker, 0),
                       base = fxi_grid_find(job->base, axis, key);
        FXI_EACH_VECTOR(part) {
            const fxi_wide u = fxi_get(base, i, j, k);
            const fxi_ints known = fxi_differ(u, fxi_splat(job->base->desc.background[axis]));
            fxi_put(fxi_grid_tile(defect, axis, tile), &part, i, j, k,
                    fxi_where(known, fxi_sub(u, fxi_get(twin, i, j, k))));
        }
    }
}

static void fxi_hold_twin_tile(void *user, size_t tile, int worker) {
    const fxi_edit_job *job = (const fxi_edit_job *)user;
    const fx_gas *twin = job->edit->twin;
    const fx_grid *held = twin->next[job->field], *base = job->base;
    const bool by_defect = held->desc.staggered && !base->desc.staggered;
    const uint64_t key = held->tiles.keys[tile];
    for (int channel = 0; channel < held->desc.channels; channel++) {
        const fx_cells part = fxi_tile_part(key, fxi_channel_cells(held, channel));
        const fxi_faces faces = fxi_faces_of(&twin->desc.domain, key, channel);
        const fxi_view own = fxi_grid_find(twin->now[job->field], channel, key),
                       given = fxi_edit_read(job, by_defect ? job->edit->defect : base, channel, held, key,
                                             worker, 0);
        FXI_EACH_VECTOR(part) {
            fxi_wide value = fxi_get(given, i, j, k);
            if (by_defect) {
                value = fxi_unless_wall(&faces, 0, i, j, k, fxi_add(fxi_get(own, i, j, k), value));
            } else if (held->desc.staggered) {
                value = fxi_select(fxi_differ(value, fxi_splat(base->desc.background[channel])), value,
                                   fxi_get(own, i, j, k));
            }
            fxi_put(fxi_grid_tile(held, channel, tile), &part, i, j, k, value);
        }
    }
}

/* Where the edit has taken smoke away, it takes the same share of the base's. That leaves no ghost of the base,
   and nothing below 0. */
FXI_KERNEL fxi_wide fxi_rebase(fxi_wide edited, fxi_wide twin, fxi_wide base) {
    const fxi_wide shifted = fxi_add(base, fxi_sub(edited, twin));

    const fxi_wide scaled = fxi_mul(base, fxi_over(edited, twin));
    return fxi_select(fxi_less(fxi_min(edited, base), fxi_zero()), shifted,
                      fxi_select(fxi_less(edited, twin), scaled, shifted));
}

/* The share of the twin's smoke that the edit has left round a cell; 1 if the twin has none near. */
static float fxi_share_left(const fx_grid *edited, const fx_grid *twin, fx_vec3 p) {
    float sums[2] = {0, 0};
    for (int cells = 1; cells <= 4 && sums[1] <= 0; cells *= 2) {
        for (int side = 0; side < 6; side++) {
            const fx_vec3 near_p = fx_v3_madd(
                p, fxi_unit_axis(side / 2), (float)(side % 2 ? cells : -cells) * twin->desc.domain.cell_size);
            sums[0] += fx_grid_sample(edited, 0, near_p);
            sums[1] += fx_grid_sample(twin, 0, near_p);
        }
    }
    return sums[1] > 0 ? fx_clampf(sums[0] / sums[1], 0, 1) : 1;
}

/* Where the base's edge has outrun the twin's, a cell cannot tell by itself whether the edit took that smoke away. */
static fxi_wide fxi_unless_ghost(const fxi_edit_job *job, fxi_wide3 centres, fxi_wide edited, fxi_wide twin,
                                 fxi_wide base) {
    fxi_wide value = fxi_rebase(edited, twin, base);
    const fxi_ints ahead =
        fxi_and(fxi_less(fxi_max(edited, twin), fxi_scale(base, 0.5f)), fxi_positive(base));
    for (uint32_t left = fxi_mask_bits(ahead) & ~fxi_mask_bits(fxi_less(edited, twin)); left;
         left &= left - 1) {
        const int l = fxi_lowest_bit(left);
        const float share = fxi_share_left(job->edit->gas->now[job->field], job->edit->twin->now[job->field],
                                           fxi_lane3(&centres, l));
        FXI_LANE(value, l) -= (1 - share) * (FXI_LANE(base, l) - FXI_LANE(twin, l));
    }
    return value;
}

static void fxi_rebase_tile(void *user, size_t tile, int worker) {
    const fxi_edit_job *job = (const fxi_edit_job *)user;
    const fx_gas *twin = job->edit->twin, *gas = job->edit->gas;
    const fx_grid *result = gas->next[job->field];
    const uint64_t key = result->tiles.keys[tile];
    for (int channel = 0; channel < result->desc.channels; channel++) {
        const fx_cells part = fxi_tile_part(key, fxi_channel_cells(result, channel));
        const fxi_view edited = fxi_grid_find(gas->now[job->field], channel, key),
                       stepped = fxi_edit_read(job, twin->now[job->field], channel, result, key, worker, 0),
                       held = fxi_edit_read(job, twin->next[job->field], channel, result, key, worker, 1);
        FXI_EACH_VECTOR(part) {
            const fxi_wide own = fxi_get(edited, i, j, k), other = fxi_get(stepped, i, j, k),
                           base = fxi_get(held, i, j, k);
            const fxi_wide3 centres =
                fxi_row_positions(fxi_tile_cells(key), result->desc.domain.cell_size, 0.5f, i, j, k);
            fxi_put(fxi_grid_tile(result, channel, tile), &part, i, j, k,
                    job->field == FXI_VELOCITY ? fxi_add(base, fxi_sub(own, other))
                                               : fxi_unless_ghost(job, centres, own, other, base));
        }
    }
}

static fx_status fxi_edit_follow_field(fxi_edit_job *job, fx_error *error) {
    fx_gas *twin = job->edit->twin, *gas = job->edit->gas;
    const fx_host *host = &gas->desc.host;
    FXI_TRY(fxi_edit_list_tiles(job->edit, job->field, job->base, error));
    FXI_TRY(fxi_grid_retile(twin->next[job->field], &twin->tiles, error));
    FXI_TRY(fxi_grid_retile(gas->next[job->field], &gas->tiles, error));
    if (job->field == FXI_VELOCITY && !job->base->desc.staggered) {
        FXI_TRY(fxi_grid_retile(job->edit->defect, &twin->tiles, error));
        fx_parallel_for(host, twin->tiles.count, fxi_defect_tile, job);
    }
    fx_parallel_for(host, twin->tiles.count, fxi_hold_twin_tile, job);
    fx_parallel_for(host, gas->tiles.count, fxi_rebase_tile, job);
    return fxi_need_finite_grid(fxi_gas_field_name(&gas->desc, job->field), host, &twin->survey,
                                twin->next[job->field], error);
}

static fx_status fxi_edit_follow(fxi_edit_job *job, const fx_gas_frame *frame, fx_error *error) {
    fx_gas *twin = job->edit->twin, *gas = job->edit->gas;
    for (job->field = 0; job->field < fxi_gas_field_count(gas); job->field++) {
        job->base = fxi_frame_field(frame, job->field);
        if (job->base) FXI_TRY(fxi_edit_follow_field(job, error));
    }
    for (int f = 0; f < fxi_gas_field_count(gas); f++) {
        if (!fxi_frame_field(frame, f)) continue;
        fxi_swap_contents(twin->now[f], twin->next[f]);
        fxi_swap_contents(gas->now[f], gas->next[f]);
    }
    return FX_OK;
}

/* ---- The step ---- */

/* The edited gas sets the pace, which may be too fast for QUICK in a twin that the edit has not slowed. */
static fx_status fxi_edit_substep(fxi_substep *step, fx_error *error) {
    const fxi_edit_job *job = (const fxi_edit_job *)step->owner;
    const float quick_slack = 0.9f; /* FX_QUICK_CFL has that much in hand */
    fxi_substep twin = *step;
    int wanted;
    twin.gas = job->edit->twin;
    twin.scene = job->base_scene;
    twin.advection = twin.gas->desc.advection;
    FXI_TRY(fxi_gas_top_speed(step->gas, &step->speed, error));
    FXI_TRY(fxi_gas_top_speed(twin.gas, &twin.speed, error));
    FXI_TRY(fxi_gas_substeps_wanted(twin.gas, 0, quick_slack * step->dt, &wanted, error));
    if (twin.advection == FX_GAS_QUICK && (wanted > 1 || step->advection != step->gas->desc.advection))
        twin.advection = FX_GAS_MACCORMACK;
    FXI_TRY(fxi_gas_build_next(&twin, error));
    FXI_TRY(fxi_gas_build_next(step, error));
    fxi_gas_commit(twin.gas, step->dt);
    fxi_gas_commit(step->gas, step->dt);
    return FX_OK;
}

static fx_status fxi_need_base_field(const fx_gas_edit *edit, int field, const fx_grid *base,
                                     fx_error *error) {
    const fx_gas_desc *desc = &edit->desc.base;
    char name[FX_NAME_SIZE + 32];
    snprintf(name, sizeof name, "the base's %s", fxi_gas_field_name(desc, field));
    if (field == FXI_VELOCITY)
        return fxi_need_grid(name, base, &desc->domain, 3, base && base->desc.staggered, error);
    FXI_TRY(fxi_need_grid(name, base, &desc->domain, 1, false, error));
    if (base->desc.background[0] == 0) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "%s has a background of %g; it must be 0", name,
                    (double)base->desc.background[0]);
}

static fx_status fxi_edit_reserve(fx_gas_edit *edit, fx_error *error) {
    FXI_TRY(fxi_scratch_reserve(&edit->desc.base.host, &edit->twin->scratch, FXI_GAS_SCRATCH, error));
    return fxi_scratch_reserve(&edit->desc.base.host, &edit->gas->scratch, FXI_EDIT_SCRATCH, error);
}

FX_LINKAGE fx_status fx_gas_edit_step(fx_gas_edit *edit, const fx_gas_frame *frame,
                                      const fx_scene *base_scene, const fx_scene *scene, float dt,
                                      fx_gas_edit_report *report, fx_error *error) {
    const fx_scene empty = fx_scene_defaults();
    fxi_edit_job job = {edit, base_scene ? base_scene : &empty, 0, NULL, NULL, 0};
    fx_gas_edit_report unwanted;
    if (!report) report = &unwanted;
    FXI_CLEAR(*report);
    FXI_NEED(edit);
    FXI_NEED(frame);
    for (int f = 0; f < fxi_gas_field_count(edit->gas); f++) {
        if (f <= FXI_DENSITY || fxi_frame_field(frame, f))
            FXI_TRY(fxi_need_base_field(edit, f, fxi_frame_field(frame, f), error));
    }
    FXI_TRY(fxi_need_scene(job.base_scene, error));
    FXI_TRY(fxi_edit_reserve(edit, error));
    FXI_TRY(fxi_gas_step(edit->gas, scene, dt, fxi_edit_substep, &job, &report->gas, error));
    FXI_TRY(fxi_edit_reserve(edit, error));
    FXI_TRY(fxi_edit_grow(&job, dt, report, error));
    return fxi_edit_follow(&job, frame, error);
}

/* ---- The result ---- */

/* Where the edit has made no difference, the base stands bit for bit. */
static void fxi_apply_edit_tile(void *user, size_t tile, int worker) {
    const fxi_edit_job *job = (const fxi_edit_job *)user;
    const fx_gas_edit *edit = job->edit;
    const fx_grid *result = job->result;
    const uint64_t key = result->tiles.keys[tile];
    const bool reached = !fxi_cells_empty(fxi_tile_part(key, edit->gas->arena));
    for (int channel = 0; channel < result->desc.channels; channel++) {
        const fx_cells part = fxi_tile_part(key, fxi_channel_cells(result, channel));
        const fxi_view base = fxi_edit_read(job, job->base, channel, result, key, worker, 0),
                       out = fxi_grid_tile(result, channel, tile);
        FXI_EACH_VECTOR(part) fxi_put(out, &part, i, j, k, fxi_get(base, i, j, k));
        if (!reached) continue;
        const fxi_view twin =
                           fxi_edit_read(job, edit->twin->now[job->field], channel, result, key, worker, 1),
                       edited =
                           fxi_edit_read(job, edit->gas->now[job->field], channel, result, key, worker, 2);
        FXI_EACH_VECTOR(part) {
            const fxi_wide before = fxi_get(base, i, j, k), after = fxi_get(edited, i, j, k);
            const fxi_wide faded = fxi_lerp(before, after, fxi_edit_weight(edit, key, i, j, k));
            fxi_put(out, &part, i, j, k,
                    fxi_select(fxi_differ(after, fxi_get(twin, i, j, k)), faded, before));
        }
    }
}

static fx_status fxi_edit_apply(fxi_edit_job *job, fx_error *error) {
    fx_gas *gas = job->edit->gas;
    FXI_TRY(fxi_edit_reserve(job->edit, error));
    FXI_TRY(fxi_edit_list_tiles(job->edit, job->field, NULL, error));
    FXI_TRY(fxi_edit_add_refined(job->edit, &job->base->tiles, error));
    fxi_keyset_clear(&job->edit->twin->tiles);
    FXI_TRY(fxi_tiles_add_among(&gas->desc.host, &job->edit->twin->tiles, &gas->tiles, job->result->range,
                                error));
    fxi_keyset_sort(&job->edit->twin->tiles);
    FXI_TRY(fxi_grid_retile(job->result, &job->edit->twin->tiles, error));
    fx_parallel_for(&gas->desc.host, job->result->tiles.count, fxi_apply_edit_tile, job);
    return FX_OK;
}

FX_LINKAGE fx_status fx_gas_edit_apply(fx_gas_edit *edit, const char *name, const fx_grid *base,
                                       fx_grid **result, fx_error *error) {
    FXI_NEED(result);
    *result = NULL;
    FXI_NEED(edit);
    FXI_NEED(name);
    fxi_edit_job job = {edit, NULL, fxi_gas_field_named(&edit->desc.base, name), base, NULL, 0};
    if (job.field < 0) return FXI_FAIL(error, FX_INVALID, "name is \"%.64s\", which no field has", name);
    FXI_TRY(fxi_need_base_field(edit, job.field, base, error));
    fx_grid_desc desc = edit->gas->now[job.field]->desc;
    desc.staggered = base->desc.staggered;
    memcpy(desc.background, base->desc.background, sizeof desc.background);
    FXI_TRY(fx_grid_create(&desc, &job.result, error));
    const fx_status status = fxi_edit_apply(&job, error);
    if (status == FX_OK) *result = job.result;
    if (status != FX_OK) fx_grid_destroy(job.result);
    return status;
}

FX_LINKAGE fx_grid *fx_gas_edit_field(fx_gas_edit *edit, const char *name) {
    return edit ? fx_gas_field(edit->gas, name) : NULL;
}

/* ---- Making and saving ---- */

FX_LINKAGE fx_gas_edit_desc fx_gas_edit_defaults(void) {
    fx_gas_edit_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.base = desc.gas = fx_gas_defaults();
    desc.upscale = 1;
    desc.region = fx_bounds_empty();
    desc.limit = fx_bounds_of(desc.region.hi, desc.region.lo);
    desc.threshold = 0.01f;
    desc.border = 4;
    return desc;
}

static fx_status fxi_need_box(const char *name, const fx_bounds *box, fx_error *error) {
    for (int axis = 0; axis < 3; axis++) {
        const float ends[2] = {fx_v3_at(box->lo, axis), fx_v3_at(box->hi, axis)};
        for (int end = 0; end < 2; end++) FXI_TRY(fxi_need_range(name, &ends[end], -FX_FAR, FX_FAR, error));
    }
    return FX_OK;
}

static fx_status fxi_need_edit_desc(const fx_gas_edit_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_gas_edit_defaults);
    FXI_TRY(fxi_need_gas_desc(&desc->base, error));
    const char *differs = fxi_changed_fixed_setting(&desc->base, &desc->gas);
    if (differs)
        return FXI_FAIL(error, FX_INVALID, "%s differs between base and gas; it must be the same", differs);
    FXI_TRY(fxi_need_gas_desc(&desc->gas, error));
    FXI_NEED_COUNT(desc, upscale, 1, 8);
    FXI_NEED_COUNT(desc, start, 0, 1e12);
    FXI_TRY(fxi_need_box("a side of region", &desc->region, error));
    FXI_TRY(fxi_need_box("a side of limit", &desc->limit, error));
    FXI_NEED_RANGE(desc, threshold, 0, 1);
    FXI_NEED_RANGE(desc, border, 1, 1000);
    if (!fxi_bounds_hold_nothing(desc->region) &&
        !fxi_cells_empty(fx_domain_cells(&desc->base.domain, desc->region)))
        return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "region holds none of the base's cells");
}

static fx_gas_desc fxi_edit_solver_desc(fx_gas_desc desc, int upscale) {
    desc.storage = FX_STORAGE_SPARSE;
    desc.domain = fxi_domain_refined(&desc.domain, upscale);
    return desc;
}

static fx_status fxi_edit_build(fx_gas_edit *edit, fx_error *error) {
    const fx_gas_desc twin = fxi_edit_solver_desc(edit->desc.base, 1),
                      gas = fxi_edit_solver_desc(edit->desc.gas, edit->desc.upscale);
    FXI_TRY(fx_gas_create(&twin, &edit->twin, error));
    FXI_TRY(fx_gas_create(&gas, &edit->gas, error));
    edit->twin->clock = edit->gas->clock = edit->desc.start;
    for (int axis = 0; axis < 3; axis++) {
        if (fxi_is_flat(&twin.domain, axis)) edit->gas->cell_volume *= edit->desc.upscale;
    }
    fxi_edit_set_arenas(edit);
    return fxi_grid_create_sparse(&twin.host, &twin.domain, 3, false, 0, &edit->defect, error);
}

FX_LINKAGE fx_status fx_gas_edit_create(const fx_gas_edit_desc *desc, fx_gas_edit **edit, fx_error *error) {
    FXI_NEED(edit);
    *edit = NULL;
    FXI_TRY(fxi_need_edit_desc(desc, error));
    fx_gas_edit *made;
    FXI_NEW(&desc->base.host, made, fx_gas_edit, 1);
    made->desc = *desc;
    const fx_status status = fxi_edit_build(made, error);
    if (status == FX_OK) *edit = made;
    if (status != FX_OK) fx_gas_edit_destroy(made);
    return status;
}

FX_LINKAGE void fx_gas_edit_destroy(fx_gas_edit *edit) {
    if (!edit) return;
    fx_gas_destroy(edit->twin);
    fx_gas_destroy(edit->gas);
    fx_grid_destroy(edit->defect);
    fxi_buffer_free(&edit->desc.base.host, &edit->changes);
    fxi_release(&edit->desc.base.host, edit);
}

FX_LINKAGE fx_gas_edit_desc fx_gas_edit_describe(const fx_gas_edit *edit) {
    return edit->desc;
}

FX_LINKAGE fx_status fx_gas_edit_configure(fx_gas_edit *edit, const fx_gas_edit_desc *desc, fx_error *error) {
    FXI_NEED(edit);
    FXI_TRY(fxi_need_edit_desc(desc, error));
    FXI_TRY(fxi_need_unchanged(desc->upscale != edit->desc.upscale ? "upscale"
                               : desc->start != edit->desc.start
                                   ? "start"
                                   : fxi_changed_fixed_setting(&edit->desc.base, &desc->base),
                               error));
    const fx_gas_desc twin = fxi_edit_solver_desc(desc->base, 1),
                      gas = fxi_edit_solver_desc(desc->gas, desc->upscale);
    FXI_TRY(fx_gas_configure(edit->gas, &gas, error));
    FXI_TRY(fx_gas_configure(edit->twin, &twin, error));
    edit->desc = *desc;
    fxi_edit_set_arenas(edit);
    return FX_OK;
}

/* Loading makes *edit, which the caller must destroy even after a failure. */
static fx_status fxi_archive_edit(fxi_archive *archive, fx_gas_edit **edit) {
    fx_gas_edit_desc desc = archive->loading ? fx_gas_edit_defaults() : (*edit)->desc;
    fxi_archive_gas_desc(archive, &desc.base);
    fxi_archive_gas_desc(archive, &desc.gas);
    fxi_archive_section(archive, "EDIT");
    FXI_ARCHIVE_SMALL(archive, int, desc.upscale, INT32_MAX);
    FXI_ARCHIVE_64(archive, desc.start);
    FXI_ARCHIVE_32(archive, desc.region);
    FXI_ARCHIVE_32(archive, desc.limit);
    FXI_ARCHIVE_32(archive, desc.threshold);
    FXI_ARCHIVE_32(archive, desc.border);
    FXI_TRY(archive->status);
    if (archive->loading) FXI_TRY(fx_gas_edit_create(&desc, edit, archive->error));
    FXI_TRY(fxi_archive_gas_state(archive, (*edit)->twin));
    return fxi_archive_gas_state(archive, (*edit)->gas);
}

FX_LINKAGE fx_status fx_gas_edit_save(const fx_gas_edit *edit, const fx_stream *stream, fx_error *error) {
    FXI_NEED(edit);
    fxi_archive archive;
    fx_gas_edit *saved = (fx_gas_edit *)edit;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "GEDT", &edit->desc.base.host, error));
    return fxi_archive_close(&archive, fxi_archive_edit(&archive, &saved));
}

FX_LINKAGE fx_status fx_gas_edit_load(const fx_stream *stream, const fx_host *host, fx_gas_edit **edit,
                                      fx_error *error) {
    FXI_NEED(edit);
    *edit = NULL;
    fxi_archive archive;
    fx_gas_edit *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "GEDT", host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_archive_edit(&archive, &loaded));
    if (status == FX_OK) *edit = loaded;
    if (status != FX_OK) fx_gas_edit_destroy(loaded);
    return status;
}

/* ==== 6 Map gas ======================================================================================= */

/* A field is its origin read through the map, plus a rest: all that pressure, forces, sources and the user have
   done to it since the map began. Only that rest is carried from cell to cell. */
struct fx_map_gas {
    fx_gas *gas;
    float max_volume_error;
    fx_grid *map, *next_map;
    fx_grid *push;                                                 /* m/s that the last projection added */
    fx_grid *origins[FXI_GAS_FIELDS];                              /* the fields when the map began */
    fx_grid *mapped[FXI_GAS_FIELDS], *next_mapped[FXI_GAS_FIELDS]; /* those, read through it */
    fx_grid *rests[FXI_GAS_FIELDS]; /* in a substep that restarts, the new origins */
    bool begun;                     /* there is a map to go on with */
};

typedef struct fxi_mapping {
    fx_map_gas *self;
    fxi_map_flow flow;
    float speed; /* m/s: the flow's largest component */
    bool restarts;
    int field; /* that a loop is working on */
    /* the velocity that moves with the gas, which need not be the one that moves it */
    const fx_grid *carried;
} fxi_mapping;

static const fx_grid *fxi_mapping_field(const fxi_mapping *job) {
    return job->field == FXI_VELOCITY ? job->carried : job->self->gas->now[job->field];
}

/* ---- Reading through the map ---- */

/* Lagrange's cubic through four samples, between the middle two. Linear weights would blur at every restart. */
FXI_KERNEL void fxi_cubic_weights(fxi_wide t, fxi_wide *weights) {
    const fxi_wide outer = fxi_mul(fxi_offset(t, 1), fxi_offset(t, -2)),
                   inner = fxi_mul(t, fxi_offset(t, -1));
    weights[0] = fxi_scale(fxi_mul(inner, fxi_offset(t, -2)), -1.0f / 6);
    weights[1] = fxi_scale(fxi_mul(outer, fxi_offset(t, -1)), 0.5f);
    weights[2] = fxi_scale(fxi_mul(outer, t), -0.5f);
    weights[3] = fxi_scale(fxi_mul(inner, fxi_offset(t, 1)), 1.0f / 6);
}

/* `weights` has four for each axis in turn. */
FXI_KERNEL fxi_wide fxi_tricubic(fxi_view first, const fxi_wide *weights) {
    fxi_wide sum = fxi_zero();
    for (int32_t k = 0; k < 4; k++) {
        fxi_wide plane = fxi_zero();
        for (int32_t j = 0; j < 4; j++) {
            const fxi_wide low = fxi_madd(fxi_mul(fxi_get(first, 0, j, k), weights[0]),
                                          fxi_get(first, 1, j, k), weights[1]),
                           high = fxi_madd(fxi_mul(fxi_get(first, 2, j, k), weights[2]),
                                           fxi_get(first, 3, j, k), weights[3]);
            plane = fxi_madd(plane, fxi_add(low, high), weights[4 + j]);
        }
        sum = fxi_madd(sum, plane, weights[8 + k]);
    }
    return sum;
}

/* At indices into a window, which has FXI_LANES floats to spare at each end. Lanes that have moved by the same
   whole number of cells share their loads. */
static fxi_wide fxi_sample_cubic(fxi_view window, const fxi_wide *index, uint32_t lanes) {
    const uint32_t strides[3] = {1, (uint32_t)window.row, (uint32_t)window.plane};
    fxi_wide weights[12], values = fxi_zero();
    fxi_ints offset = fxi_floor(fxi_scale(fxi_ramp(0), -1));
    for (int axis = 0; axis < 3; axis++) {
        const fxi_ints whole = fxi_floor(index[axis]);
        fxi_cubic_weights(fxi_sub(index[axis], fxi_to_floats(whole)), weights + 4 * axis);
        offset = fxi_int_add(offset, fxi_int_scale(whole, strides[axis]));
    }
    while (lanes) {
        const int32_t next = FXI_LANE(offset, fxi_lowest_bit(lanes));
        const fxi_ints same = fxi_int_equal(offset, fxi_int_splat(next));
        const fxi_view first = fxi_view_of(fxi_at(window, next - 1, -1, -1), window.row, window.plane);
        values = fxi_select(same, fxi_tricubic(first, weights), values);
        lanes &= ~fxi_mask_bits(same);
    }
    return values;
}

/* Past the sampling limits, a window repeats the nearest sample. */
static void fxi_extend_window(fxi_view window, fx_cells box, fx_cells limits) {
    const fx_cells local = fxi_cells_relative(box, box), ends = fxi_cells_relative(limits, box);
    if (fxi_cells_equal(fxi_cells_clip(box, limits), box)) return;
    FXI_EACH_CELL(local)
        *fxi_at(window, i, j, k) =
            *fxi_at(window, fxi_clampi(i, ends.lo[0], ends.hi[0]), fxi_clampi(j, ends.lo[1], ends.hi[1]),
                    fxi_clampi(k, ends.lo[2], ends.hi[2]));
}

/* Turns the map at a tile's samples into the indices of their ends, counted from the tile's corner. Returns the
   cells that cubic weights reach from there. */
static fx_cells fxi_map_to_indices(const fxi_view *ends, fx_cells part, fx_cells limits, float h) {
    fx_cells box;
    for (int axis = 0; axis < 3; axis++) {
        fxi_wide least = fxi_splat(FX_FAR), most = fxi_splat(-FX_FAR);
        FXI_EACH_VECTOR(part) {
            const fxi_wide own = fxi_index_along(axis, i, j, k);
            const fxi_wide index = fxi_clamp(fxi_madd(own, fxi_get(ends[axis], i, j, k), fxi_splat(1 / h)),
                                             (float)limits.lo[axis], (float)limits.hi[axis]);
            fxi_store(fxi_at(ends[axis], i, j, k), index);
            least = fxi_min(index, least);
            most = fxi_max(index, most);
        }
        box.lo[axis] = fxi_floor_cell(fxi_lane_min(least)) - 1;
        box.hi[axis] = fxi_floor_cell(fxi_lane_max(most)) + 3;
    }
    return box;
}

/* For a map so wild that a tile's ends fit in no window. */
static void fxi_read_linearly(const fx_grid *origin, int channel, uint64_t key, const fxi_view *ends,
                              fxi_view out) {
    const fx_cells tile = fxi_tile_cells(key), part = fxi_tile_part(key, fxi_channel_cells(origin, channel));
    const fx_vec3 first =
        fx_v3_madd(fx_domain_centre(&origin->desc.domain, tile.lo[0], tile.lo[1], tile.lo[2]),
                   fxi_unit_axis(channel), origin->desc.staggered ? -origin->desc.domain.cell_size / 2 : 0);
    FXI_EACH_CELL(part) {
        const fx_vec3 index =
            fx_v3(*fxi_at(ends[0], i, j, k), *fxi_at(ends[1], i, j, k), *fxi_at(ends[2], i, j, k));
        *fxi_at(out, i, j, k) =
            fx_grid_sample(origin, channel, fx_v3_madd(first, index, origin->desc.domain.cell_size));
    }
}

/* Takes FXI_ADVECT_SCRATCH. */
static void fxi_read_through_map(const fx_grid *origin, int channel, const fx_grid *map, uint64_t key,
                                 float *scratch, fxi_view out) {
    const float h = origin->desc.domain.cell_size;
    const fx_cells tile = fxi_tile_cells(key), part = fxi_tile_part(key, fxi_channel_cells(origin, channel)),
                   limits = fxi_cells_relative(fxi_sampling_limits(origin, channel), tile);
    const fxi_view ends[3] = {fxi_packed_tile(scratch, 0), fxi_packed_tile(scratch, 1),
                              fxi_packed_tile(scratch, 2)};
    float *spare = scratch + 3 * FXI_TILE_CELLS;
    for (int axis = 0; axis < 3; axis++)
        fxi_magnify(map, axis, key, h, origin->desc.staggered ? channel : -1, spare, ends[axis]);
    const fx_cells box = fxi_map_to_indices(ends, part, limits, h);
    if (fxi_cells_count(box) > 2 * (FXI_WINDOW_FLOATS - FXI_LANES)) {
        fxi_read_linearly(origin, channel, key, ends, out);
        return;
    }
    const fx_cells back = fxi_cells_relative(fxi_no_cells(), tile);
    fxi_view window =
        fxi_grid_window(origin, channel, fxi_cells_relative(box, back), spare + FXI_LANES, false);
    fxi_extend_window(window, box, limits);
    FXI_EACH_VECTOR(part) {
        fxi_wide index[3];
        for (int axis = 0; axis < 3; axis++)
            index[axis] = fxi_offset(fxi_get(ends[axis], i, j, k), (float)-box.lo[axis]);
        fxi_put(out, &part, i, j, k,
                fxi_sample_cubic(window, index, fxi_mask_bits(fxi_within(i, part.lo[0], part.hi[0]))));
    }
}

/* ---- Carrying the fields ---- */

typedef struct fxi_combination {
    const fx_grid *a, *b, *result;
    float scale;
} fxi_combination;

static void fxi_combine_tile(void *user, size_t tile, int worker) {
    const fxi_combination *job = (const fxi_combination *)user;
    const uint64_t key = job->result->tiles.keys[tile];
    (void)worker;
    for (int channel = 0; channel < job->result->desc.channels; channel++) {
        const fx_cells part = fxi_tile_part(key, fxi_channel_cells(job->result, channel));
        const fxi_view a = fxi_grid_find(job->a, channel, key), b = fxi_grid_find(job->b, channel, key);
        FXI_EACH_VECTOR(part)
            fxi_put(fxi_grid_tile(job->result, channel, tile), &part, i, j, k,
                    fxi_madd(fxi_get(a, i, j, k), fxi_get(b, i, j, k), fxi_splat(job->scale)));
    }
}

/* Sets the tiles that `result` has, and its background, to a + scale b. It may be one of those. */
static void fxi_combine(const fx_grid *a, float scale, const fx_grid *b, fx_grid *result) {
    fxi_combination job = {a, b, result, scale};
    fx_parallel_for(&result->desc.host, result->tiles.count, fxi_combine_tile, &job);
    for (int c = 0; c < result->desc.channels; c++)
        fxi_grid_set_background(result, c, a->desc.background[c] + scale * b->desc.background[c]);
}

/* The sum is held within the values that its gas had round it a substep ago (Qu et al.). Otherwise a blurred rest
   would fail to cancel a sharp origin, and smoke that has gone would come back as a ghost. */
static void fxi_map_field_tile(void *user, size_t tile, int worker) {
    const fxi_mapping *job = (const fxi_mapping *)user;
    const fx_map_gas *self = job->self;
    const fx_grid *field = fxi_mapping_field(job), *next = self->gas->next[job->field];
    const uint64_t key = next->tiles.keys[tile];
    float *scratch = fxi_scratch_of(&job->flow.advect->scratch, worker);
    for (int channel = 0; channel < field->desc.channels; channel++) {
        if (fxi_cells_empty(fxi_tile_part(key, fxi_channel_cells(field, channel)))) continue;
        const fxi_view mapped = fxi_grid_tile(self->next_mapped[job->field], channel, tile),
                       rest = fxi_grid_tile(next, channel, tile);
        fxi_read_through_map(job->restarts ? field : self->origins[job->field], channel, self->next_map, key,
                             scratch, mapped);
        const fxi_advection one_step = {job->flow.advect, field, job->flow.midway,
                                        job->flow.dt / field->desc.domain.cell_size, NULL};
        fxi_trace trace = fxi_trace_begin(&one_step, key, scratch);
        fxi_trace_channel(&one_step, channel, &trace);
        const fxi_sampler back = fxi_sampler_of(&one_step, &trace, field, -1, scratch + FXI_TRACE_FLOATS);
        FXI_EACH_VECTOR(trace.part) {
            const fxi_cube source = fxi_sample_cube(&back, &trace, i, j, k);
            const fxi_span span = fxi_span_cube(&source);
            const fxi_wide sum =
                fxi_add(fxi_get(mapped, i, j, k), job->restarts ? fxi_zero() : fxi_get(rest, i, j, k));
            fxi_put(rest, &trace.part, i, j, k, fxi_min(fxi_max(sum, span.least), span.most));
        }
    }
}

static fx_status fxi_map_carry_rest(fxi_mapping *job, fx_error *error) {
    fx_gas *gas = job->self->gas;
    const fx_grid *field = fxi_mapping_field(job), *mapped = job->self->mapped[job->field];
    fx_grid *rest = job->self->rests[job->field];
    fxi_keyset_clear(&gas->tiles);
    FXI_TRY(fxi_keyset_add_all(&gas->desc.host, &gas->tiles, &field->tiles, error));
    FXI_TRY(fxi_keyset_add_all(&gas->desc.host, &gas->tiles, &mapped->tiles, error));
    FXI_TRY(fxi_grid_retile(rest, &gas->tiles, error));
    fxi_combine(field, -1, mapped, rest);
    return fxi_advect_tiles(gas->advect, rest, job->flow.velocity, job->flow.dt, gas->next[job->field],
                            error);
}

static fx_status fxi_map_carry_fields(fxi_mapping *job, fx_error *error) {
    fx_map_gas *self = job->self;
    fx_gas *gas = self->gas;
    const int32_t reach = fxi_floor_cell(job->speed * job->flow.dt / gas->desc.domain.cell_size) + 1;
    for (int f = 0; f < fxi_gas_field_count(gas); f++) {
        job->field = f;
        if (f != FXI_VELOCITY)
            FXI_TRY(fxi_advect_spread(gas->advect, gas->now[f], reach, gas->next[f], error));
        FXI_TRY(job->restarts ? fxi_grid_copy(fxi_mapping_field(job), self->rests[f], error)
                              : fxi_map_carry_rest(job, error));
        for (int channel = 0; channel < gas->now[f]->desc.channels; channel++)
            fxi_grid_set_background(self->next_mapped[f], channel, gas->now[f]->desc.background[channel]);
        FXI_TRY(fxi_grid_retile(self->next_mapped[f], &gas->next[f]->tiles, error));
        fx_parallel_for(&gas->desc.host, gas->next[f]->tiles.count, fxi_map_field_tile, job);
    }
    return FX_OK;
}

/* ---- Carrying the map ---- */

static void fxi_volume_error_tile(void *user, size_t tile, int worker) {
    const fx_map_gas *self = ((const fxi_mapping *)user)->self;
    const fx_gas *gas = self->gas;
    const uint64_t key = self->next_map->tiles.keys[tile];
    const fx_cells part = fxi_inner_cells(gas, key);
    fxi_view map[3];
    fxi_wide most = fxi_zero();
    for (int axis = 0; axis < 3; axis++)
        map[axis] = fxi_grid_halo(self->next_map, axis, key, FX_WALL_ALL,
                                  fxi_scratch_of(&gas->scratch, worker) + axis * FXI_HALO_FLOATS);
    FXI_EACH_VECTOR(part) {
        fxi_wide3 columns[3];
        for (int axis = 0; axis < 3; axis++) {
            const fxi_wide3 slope =
                fxi_w3(fxi_difference(map[0], axis, i, j, k), fxi_difference(map[1], axis, i, j, k),
                       fxi_difference(map[2], axis, i, j, k));
            columns[axis] =
                fxi_carried(fxi_splat3(fxi_unit_axis(axis)), slope, 0.5f / gas->desc.domain.cell_size);
        }
        const fxi_wide determinant = fxi_dot(columns[0], fxi_cross(columns[1], columns[2]));
        most = fxi_max(fxi_where(fxi_within(i, part.lo[0], part.hi[0]), fxi_abs(fxi_offset(determinant, -1))),
                       most);
    }
    ((fxi_tally *)gas->tallies.data)[tile] = fxi_tally_of(fxi_zero(), most);
}

/* A restart takes the identity, which is a grid with no cells, for the map so far. */
static fx_status fxi_map_advance(const fxi_mapping *job, fx_error *error) {
    const fx_map_gas *self = job->self;
    fx_grid *identity = self->gas->grids[FXI_ACCELERATION];
    const fx_grid *map = job->restarts ? identity : self->map;
    fx_grid_clear(identity);
    for (int axis = 0; axis < 3; axis++)
        fxi_grid_set_background(self->next_map, axis,
                                map->desc.background[axis] -
                                    job->flow.dt * job->flow.velocity->desc.background[axis]);
    FXI_TRY(fxi_grid_retile(self->next_map, fxi_air_tiles(self->gas), error));
    return fxi_carry_map(job->flow, map, self->next_map, error);
}

static fx_status fxi_map_advance_within_bound(fxi_mapping *job, float *volume_error, fx_error *error) {
    fx_gas *gas = job->self->gas;
    const size_t tiles = fxi_air_tiles(gas)->count;
    FXI_TRY(fxi_reserve(&gas->desc.host, &gas->tallies, tiles, sizeof(fxi_tally), error));
    for (;; job->restarts = true) {
        FXI_TRY(fxi_map_advance(job, error));
        fx_parallel_for(&gas->desc.host, tiles, fxi_volume_error_tile, job);
        *volume_error = fxi_total((const fxi_tally *)gas->tallies.data, tiles).most;
        if (job->restarts || *volume_error <= job->self->max_volume_error) return FX_OK;
    }
}

static void fxi_map_commit(const fxi_mapping *job) {
    fx_map_gas *self = job->self;
    fxi_swap_contents(self->map, self->next_map);
    for (int f = 0; f < fxi_gas_field_count(self->gas); f++) {
        fxi_swap_grids(&self->mapped[f], &self->next_mapped[f]);
        if (job->restarts) fxi_swap_grids(&self->origins[f], &self->rests[f]);
    }
    self->begun = true;
}

/* ---- The step ---- */

typedef struct fxi_map_step {
    fx_map_gas *self;
    fx_map_gas_report *report;
} fxi_map_step;

/* Pressure that acts only at a substep's end takes energy, however well the gas is carried. So what it did in the
   last substep acts again at this one's start, as in advection-reflection but with no second solve. All of it
   would ring for ever after a sudden push. */
static fx_status fxi_map_reflect(fxi_mapping *job, fx_error *error) {
    const float share = 0.8f;
    const fx_grid *velocity = job->flow.velocity;
    fx_grid *reflected = job->self->gas->grids[FXI_DIFFUSED];
    FXI_TRY(fxi_grid_retile(reflected, &velocity->tiles, error));
    fxi_combine(velocity, share, job->self->push, reflected);
    job->carried = reflected;
    return FX_OK;
}

/* Leaves what it added in FXI_REFLECTED. */
static fx_status fxi_map_project(fxi_substep *step, fx_error *error) {
    fx_grid *velocity = step->gas->next[FXI_VELOCITY], *push = step->gas->grids[FXI_REFLECTED];
    FXI_TRY(fxi_grid_copy(velocity, push, error));
    FXI_TRY(fxi_gas_project(step, error));
    fxi_combine(velocity, -1, push, push);
    return FX_OK;
}

static fx_status fxi_map_substep(fxi_substep *step, fx_error *error) {
    const fxi_map_step *owner = (const fxi_map_step *)step->owner;
    fx_gas *gas = step->gas;
    fx_grid *velocity = gas->now[FXI_VELOCITY], *midway = gas->grids[FXI_MIDWAY];
    fxi_mapping job = {owner->self, {gas->advect, velocity, midway, step->dt, NULL},
                       step->speed, !owner->self->begun,
                       0,           NULL};
    float volume_error;
    FXI_TRY(fxi_gas_choose_extent(step, error));
    FXI_TRY(fxi_grid_retile(midway, fxi_air_tiles(gas), error));
    FXI_TRY(fxi_find_midway(gas->advect, velocity, step->dt, midway, error));
    FXI_TRY(fxi_map_advance_within_bound(&job, &volume_error, error));
    FXI_TRY(fxi_map_reflect(&job, error));
    FXI_TRY(fxi_map_carry_fields(&job, error));
    FXI_TRY(fxi_gas_act(step, error));
    FXI_TRY(fxi_map_project(step, error));
    fxi_swap_grids(&owner->self->push, &gas->grids[FXI_REFLECTED]);
    owner->report->volume_error = fx_maxf(owner->report->volume_error, volume_error);
    owner->report->restarts += job.restarts && owner->self->begun;
    fxi_map_commit(&job);
    fxi_gas_commit(gas, step->dt);
    return FX_OK;
}

FX_LINKAGE fx_status fx_map_gas_step(fx_map_gas *gas, const fx_scene *scene, float dt,
                                     fx_map_gas_report *report, fx_error *error) {
    fx_map_gas_report unwanted;
    fxi_map_step owner = {gas, report ? report : &unwanted};
    FXI_CLEAR(*owner.report);
    FXI_NEED(gas);
    return fxi_gas_step(gas->gas, scene, dt, fxi_map_substep, &owner, &owner.report->gas, error);
}

/* ---- Displacement ---- */

typedef struct fxi_resampling {
    const fx_grid *from, *to;
} fxi_resampling;

static void fxi_resample_faces_tile(void *user, size_t tile, int worker) {
    const fxi_resampling *job = (const fxi_resampling *)user;
    const fx_domain *domain = &job->to->desc.domain;
    const uint64_t key = job->to->tiles.keys[tile];
    const fx_cells cells = fxi_tile_cells(key);
    (void)worker;
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells part = fxi_tile_part(key, fxi_channel_cells(job->to, axis));
        FXI_EACH_CELL(part) {
            const fx_vec3 centre =
                fx_domain_centre(domain, cells.lo[0] + i, cells.lo[1] + j, cells.lo[2] + k);
            *fxi_at(fxi_grid_tile(job->to, axis, tile), i, j, k) = fx_grid_sample(
                job->from, axis, fx_v3_madd(centre, fxi_unit_axis(axis), -domain->cell_size / 2));
        }
    }
}

/* The air must be wherever any field can be moved to. */
static fx_status fxi_map_cover_displacement(fx_gas *gas, float distance, fx_error *error) {
    const int32_t reach = fxi_floor_cell(distance / gas->desc.domain.cell_size) + 2;
    fxi_keyset_clear(&gas->tiles);
    for (int f = 0; f < fxi_gas_field_count(gas); f++)
        FXI_TRY(fxi_tiles_add_occupied(&gas->desc.host, &gas->survey, &gas->tiles, gas->now[f], reach,
                                       gas->arena, error));
    fxi_keyset_sort(&gas->tiles);
    return fxi_grid_retile(gas->next[FXI_VELOCITY], &gas->tiles, error);
}

/* It is a flow of one second along straight traces, with nothing else at work. */
FX_LINKAGE fx_status fx_map_gas_displace(fx_map_gas *gas, const fx_grid *displacement, fx_error *error) {
    FXI_NEED(gas);
    FXI_NEED(displacement);
    fx_gas *plain = gas->gas;
    fx_grid *flow = plain->grids[FXI_MIDWAY];
    fxi_mapping job = {
        gas, {plain->advect, flow, flow, 1, NULL}, 0, !gas->begun, 0, plain->now[FXI_VELOCITY]};
    fxi_resampling resampling = {displacement, flow};
    FXI_TRY(
        fxi_need_count("the displacement's number of channels", displacement->desc.channels, 3, 3, error));
    FXI_TRY(fxi_need_origin("displacement", displacement, &plain->desc.domain, error));
    FXI_TRY(fxi_need_finite_grid("displacement", &plain->desc.host, &plain->survey, displacement, error));
    FXI_TRY(fxi_top_speed(&plain->desc.host, &plain->survey, displacement, &job.speed, error));
    FXI_TRY(fxi_map_cover_displacement(plain, job.speed, error));
    for (int axis = 0; axis < 3; axis++)
        fxi_grid_set_background(flow, axis, displacement->desc.background[axis]);
    FXI_TRY(fxi_grid_retile(flow, fxi_air_tiles(plain), error));
    fx_parallel_for(&plain->desc.host, flow->tiles.count, fxi_resample_faces_tile, &resampling);
    plain->advect->desc.scheme = FX_ADVECT_SEMI_LAGRANGIAN;
    FXI_TRY(fxi_map_advance(&job, error));
    FXI_TRY(fxi_map_carry_fields(&job, error));
    fxi_map_commit(&job);
    fx_grid_clear(gas->push);
    for (int f = 0; f < fxi_gas_field_count(plain); f++) fxi_swap_contents(plain->now[f], plain->next[f]);
    return FX_OK;
}

/* ---- Making and saving ---- */

FX_LINKAGE fx_map_gas_desc fx_map_gas_defaults(void) {
    fx_map_gas_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.gas = fx_gas_defaults();
    desc.gas.cfl = 1;
    desc.max_volume_error = 0.1f;
    return desc;
}

static fx_status fxi_need_map_gas_desc(const fx_map_gas_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_map_gas_defaults);
    FXI_TRY(fxi_need_gas_desc(&desc->gas, error));
    FXI_NEED_RANGE(desc, max_volume_error, 0, 10);
    if (desc->gas.advection == FX_GAS_MACCORMACK) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "gas.advection is %d; a map needs FX_GAS_MACCORMACK",
                    (int)desc->gas.advection);
}

/* The map has walls all round, so that air which comes in continues it and makes no step in it. */
static fx_status fxi_map_gas_build(fx_map_gas *self, const fx_map_gas_desc *desc, fx_error *error) {
    fx_domain walled = desc->gas.domain;
    walled.walls = FX_WALL_ALL;
    const fx_host *host = &self->gas->now[FXI_VELOCITY]->desc.host;
    self->max_volume_error = desc->max_volume_error;
    FXI_TRY(fxi_grid_create_sparse(host, &walled, 3, false, 0, &self->map, error));
    FXI_TRY(fxi_grid_create_sparse(host, &walled, 3, false, 0, &self->next_map, error));
    FXI_TRY(fxi_grid_create_sparse(host, &desc->gas.domain, 3, true, 0, &self->push, error));
    for (int f = 0; f < fxi_gas_field_count(self->gas); f++) {
        fx_grid **grids[] = {&self->origins[f], &self->mapped[f], &self->next_mapped[f], &self->rests[f]};
        for (int g = 0; g < 4; g++)
            FXI_TRY(fxi_grid_create_sparse(host, &desc->gas.domain, f == FXI_VELOCITY ? 3 : 1,
                                           f == FXI_VELOCITY, 0, grids[g], error));
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_map_gas_create(const fx_map_gas_desc *desc, fx_map_gas **gas, fx_error *error) {
    FXI_NEED(gas);
    *gas = NULL;
    FXI_TRY(fxi_need_map_gas_desc(desc, error));
    fx_map_gas *made;
    FXI_NEW(&desc->gas.host, made, fx_map_gas, 1);
    fx_status status = fx_gas_create(&desc->gas, &made->gas, error);
    if (status != FX_OK) {
        fxi_release(&desc->gas.host, made);
        return status;
    }
    status = fxi_map_gas_build(made, desc, error);
    if (status == FX_OK) *gas = made;
    if (status != FX_OK) fx_map_gas_destroy(made);
    return status;
}

FX_LINKAGE void fx_map_gas_destroy(fx_map_gas *gas) {
    if (!gas) return;
    const fx_host host = gas->gas->desc.host;
    fx_grid_destroy(gas->map);
    fx_grid_destroy(gas->next_map);
    fx_grid_destroy(gas->push);
    for (int f = 0; f < FXI_GAS_FIELDS; f++) {
        fx_grid_destroy(gas->origins[f]);
        fx_grid_destroy(gas->mapped[f]);
        fx_grid_destroy(gas->next_mapped[f]);
        fx_grid_destroy(gas->rests[f]);
    }
    fx_gas_destroy(gas->gas);
    fxi_release(&host, gas);
}

FX_LINKAGE fx_map_gas_desc fx_map_gas_describe(const fx_map_gas *gas) {
    fx_map_gas_desc desc = fx_map_gas_defaults();
    desc.gas = gas->gas->desc;
    desc.max_volume_error = gas->max_volume_error;
    return desc;
}

/* A new wind is not in the origins, so the map starts again. */
FX_LINKAGE fx_status fx_map_gas_configure(fx_map_gas *gas, const fx_map_gas_desc *desc, fx_error *error) {
    FXI_NEED(gas);
    FXI_TRY(fxi_need_map_gas_desc(desc, error));
    const bool same_wind = fx_v3_distance(gas->gas->desc.wind, desc->gas.wind) == 0;
    FXI_TRY(fx_gas_configure(gas->gas, &desc->gas, error));
    gas->max_volume_error = desc->max_volume_error;
    gas->begun = gas->begun && same_wind;
    return FX_OK;
}

FX_LINKAGE fx_grid *fx_map_gas_field(fx_map_gas *gas, const char *name) {
    if (!gas || !name) return NULL;
    fx_grid *field = fx_gas_field(gas->gas, name);
    return field || strcmp(name, "map") != 0 ? field : gas->map;
}

static fx_status fxi_archive_with_background(fxi_archive *archive, fx_grid *grid) {
    float background[3] = {grid->desc.background[0], grid->desc.background[1], grid->desc.background[2]};
    fxi_archive_section(archive, "BACK");
    FXI_ARCHIVE_32(archive, background);
    for (int channel = 0; archive->loading && channel < grid->desc.channels; channel++)
        fxi_grid_set_background(grid, channel, background[channel]);
    return fxi_archive_cells(archive, grid);
}

/* Loading makes *gas, which the caller must destroy even after a failure. */
static fx_status fxi_archive_map_gas(fxi_archive *archive, fx_map_gas **gas) {
    fx_map_gas_desc desc = archive->loading ? fx_map_gas_defaults() : fx_map_gas_describe(*gas);
    bool begun = !archive->loading && (*gas)->begun;
    fxi_archive_gas_desc(archive, &desc.gas);
    fxi_archive_section(archive, "MAP ");
    FXI_ARCHIVE_32(archive, desc.max_volume_error);
    FXI_ARCHIVE_SMALL(archive, bool, begun, 1);
    FXI_TRY(fxi_archive_expect_gas(archive, &desc.gas));
    if (archive->loading) FXI_TRY(fx_map_gas_create(&desc, gas, archive->error));
    if (archive->loading) (*gas)->begun = begun;
    FXI_TRY(fxi_archive_gas_state(archive, (*gas)->gas));
    for (int f = 0; f < fxi_gas_field_count((*gas)->gas); f++) {
        FXI_TRY(fxi_archive_with_background(archive, (*gas)->origins[f]));
        FXI_TRY(fxi_archive_with_background(archive, (*gas)->mapped[f]));
    }
    FXI_TRY(fxi_archive_cells(archive, (*gas)->push));
    return fxi_archive_with_background(archive, (*gas)->map);
}

FX_LINKAGE fx_status fx_map_gas_save(const fx_map_gas *gas, const fx_stream *stream, fx_error *error) {
    FXI_NEED(gas);
    fxi_archive archive;
    fx_map_gas *saved = (fx_map_gas *)gas;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "GMAP", &gas->gas->desc.host, error));
    return fxi_archive_close(&archive, fxi_archive_map_gas(&archive, &saved));
}

FX_LINKAGE fx_status fx_map_gas_load(const fx_stream *stream, const fx_host *host, fx_map_gas **gas,
                                     fx_error *error) {
    FXI_NEED(gas);
    *gas = NULL;
    fxi_archive archive;
    fx_map_gas *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "GMAP", host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_archive_map_gas(&archive, &loaded));
    if (status == FX_OK) *gas = loaded;
    if (status != FX_OK) fx_map_gas_destroy(loaded);
    return status;
}

/* ==== 7 Body gas ====================================================================================== */

/* In a frame that moves at V(x) = v + omega x x, gas with the relative velocity u feels the linear, Euler, centrifugal
   and Coriolis forces. Written for w = u + V, its velocity over the ground, they are all in

       dw/dt + ((w - V) . grad) w = -omega x w - grad p + f.

   So the state is w, along the car's axes. A substep turns it back by as much as the car has turned, and carries
   everything by w - V. That needs no acceleration, which animation has only in jolts, and still air stays exactly
   still. The other stages need no change, given the velocities of the scene over the ground. */

/* Some of what the gas has lost, in the world's space. */
typedef struct fxi_wisp {
    float amounts
        [FXI_GAS_FIELDS]; /* of each field, times m^3; in the velocity's place, a weight for the means */
    fx_vec3 position, velocity;
    float variance; /* m^2: the mean square of its distance from that position */
} fxi_wisp;

/* A force's function, and the pose from which it is asked about the world. */
typedef struct fxi_posed_force {
    const fx_force *force;
    fx_pose pose;
} fxi_posed_force;

struct fx_body_gas {
    fx_body_gas_desc desc;
    fx_gas *gas; /* its `up` and `wind` are along the car's axes */
    fx_pose pose;
    fxi_buffer colliders, emitters, forces, functions; /* the substep's scene */
    fxi_buffer wisps, handed;
    size_t wisp_count;
    fxi_keyset blocks;
};

typedef struct fxi_body_step {
    fx_body_gas *self;
    const fx_region *car;
    const fx_scene *world;
    const fx_guide *guide;
    float duration; /* s, of the whole step */
    fxi_substep sub;
    fx_scene scene;   /* in the car's coordinates */
    fx_pose from, to; /* of the car, at the substep's ends */
    fx_motion grid;   /* V: how the cells move between those, along their own axes */
    fx_bounds window; /* m: smoke is gone by these sides */
    float missing;    /* the smoke that advection, solids and the cutoff lost, as a share of what is left */
} fxi_body_step;

/* ---- The car's frame ---- */

FXI_INLINE fx_vec3 fxi_along_axes(fx_pose frame, fx_vec3 v) {
    return fx_quat_rotate(fx_quat_inverse(frame.rotation), v);
}

static fx_pose fxi_pose_within(fx_pose frame, fx_pose pose) {
    return fx_pose_of(fx_pose_undo(frame, pose.position),
                      fxi_quat_unit(fx_quat_multiply(fx_quat_inverse(frame.rotation), pose.rotation)));
}

FXI_INLINE fx_pose fxi_car_pose(const fxi_body_step *job, float time) {
    return fx_region_motion(job->car, time).pose;
}

/* Sets the frame's motion between two times. */
static void fxi_body_span(fxi_body_step *job, float start, float end) {
    job->from = fxi_car_pose(job, start);
    job->to = fxi_car_pose(job, end);
    const fx_motion mid = fxi_motion_at(fx_motion_between(job->from, start, job->to, end), (start + end) / 2);
    job->grid = fx_region_of(fx_shape_ground(), fx_v3(0, 0, 0)).motion;
    job->grid.velocity = fxi_along_axes(mid.pose, mid.velocity);
    job->grid.angular_velocity = fxi_along_axes(mid.pose, mid.angular_velocity);
}

/* Gives the inner gas the settings, as seen from a pose. */
static void fxi_body_orient(fx_body_gas *self, fx_pose pose) {
    fx_gas_desc *desc = &self->gas->desc;
    *desc = self->desc.gas;
    desc->domain = self->desc.world;
    const fx_vec3 wind = fx_v3(fxi_gas_wind(desc, 0), fxi_gas_wind(desc, 1), fxi_gas_wind(desc, 2));
    desc->domain = self->desc.gas.domain;
    desc->wind = fxi_along_axes(pose, wind);
    desc->up = fxi_along_axes(pose, desc->up);
}

static void fxi_body_rest_at(fx_body_gas *self, fx_pose pose) {
    self->pose = pose;
    fxi_body_orient(self, pose);
    fxi_gas_set_wind(self->gas);
}

FXI_INLINE fx_bounds fxi_body_box(const fx_body_gas *self) {
    return fxi_cells_bounds(self->desc.gas.domain.cells, self->desc.gas.domain.cell_size);
}

/* One component of V at a row of a tile's faces along its axis, or at their centres, where it is the same. */
FXI_KERNEL fxi_wide fxi_frame_velocity(const fx_motion *grid, fxi_wide3 centres, int axis) {
    const fx_vec3 slope = fx_v3_cross(fxi_unit_axis(axis), grid->angular_velocity);
    return fxi_offset(fxi_dot(centres, fxi_splat3(slope)), fx_v3_at(grid->velocity, axis));
}

static void fxi_relative_speed_tile(void *user, size_t tile, int worker) {
    const fxi_body_step *job = (const fxi_body_step *)user;
    const fx_gas *gas = job->self->gas;
    const fx_grid *grid = gas->now[FXI_VELOCITY];
    const fx_cells cells = fxi_tile_cells(grid->tiles.keys[tile]),
                   part = fxi_tile_part(grid->tiles.keys[tile], grid->range);
    fxi_wide most = fxi_zero();
    (void)worker;
    for (int axis = 0; axis < 3; axis++) {
        const fxi_view velocity = fxi_grid_tile(grid, axis, tile);
        FXI_EACH_VECTOR(part) {
            const fxi_wide3 p = fxi_row_positions(cells, grid->desc.domain.cell_size, 0.5f, i, j, k);
            most = fxi_max(
                fxi_abs(fxi_sub(fxi_get(velocity, i, j, k), fxi_frame_velocity(&job->grid, p, axis))), most);
        }
    }
    ((fxi_tally *)gas->tallies.data)[tile] = fxi_tally_of(fxi_zero(), most);
}

/* m/s: the largest component of w - V, in the simulated air or in the wind round it. */
static fx_status fxi_body_air_speed(fxi_body_step *job, float *speed, fx_error *error) {
    fx_gas *gas = job->self->gas;
    const size_t tiles = gas->now[FXI_VELOCITY]->tiles.count;
    FXI_TRY(fxi_reserve(&gas->desc.host, &gas->tallies, tiles, sizeof(fxi_tally), error));
    fx_parallel_for(&gas->desc.host, tiles, fxi_relative_speed_tile, job);
    *speed = fxi_total((const fxi_tally *)gas->tallies.data, tiles).most;
    for (int corner = 0; corner < 8; corner++) {
        const fx_vec3 oncoming =
            fx_v3_sub(gas->desc.wind,
                      fxi_motion_velocity(&job->grid, fx_bounds_corner(fxi_body_box(job->self), corner)));
        for (int axis = 0; axis < 3; axis++) *speed = fx_maxf(*speed, fabsf(fx_v3_at(oncoming, axis)));
    }
    return FX_OK;
}

/* Whether a region may touch the box between two times. */
static bool fxi_body_meets(const fxi_body_step *job, const fx_region *region, float start, float end) {
    const fx_bounds box = fx_bounds_grow(fxi_body_box(job->self), 2 * job->self->desc.gas.domain.cell_size);
    return fxi_bounds_overlap(
        fx_region_bounds(region, start, end),
        fx_bounds_join(fxi_posed_bounds(box, job->from), fxi_posed_bounds(box, job->to)));
}

/* m/s: the fastest that a collider of some size moves through the box. */
static float fxi_body_scene_speed(const fxi_body_step *job, float start, float end) {
    const fx_motion car = fx_region_motion(job->car, start);
    float speed = 0;
    for (size_t c = 0; c < job->world->collider_count; c++) {
        const fx_region *region = &job->world->colliders[c].region;
        if (!fxi_body_meets(job, region, start, end)) continue;
        const fx_motion own = fx_region_motion(region, start);
        const float turning = fxi_region_sweep(region, start, start).speed - fx_v3_length(own.velocity);
        if (turning + fx_v3_length(own.velocity) == 0) continue; /* it passes no faster than still air */
        speed = fx_maxf(speed,
                        fx_v3_distance(own.velocity, fxi_motion_velocity(&car, own.pose.position)) + turning);
    }
    return speed;
}

/* Makes the turned w and the carrier w - V at the faces along one axis, where other components are means of four. */
static void fxi_turn_faces(const fxi_body_step *job, size_t tile, int axis, const fxi_view *w) {
    const fx_gas *gas = job->self->gas;
    const uint64_t key = fxi_air_tiles(gas)->keys[tile];
    const fx_cells part = fxi_tile_part(key, fxi_channel_cells(gas->next[FXI_VELOCITY], axis));
    const fx_vec3 row = fxi_along_axes(job->from, fx_quat_rotate(job->to.rotation, fxi_unit_axis(axis)));
    const fxi_view turned = fxi_grid_tile(gas->grids[FXI_REFLECTED], axis, tile),
                   carrier = fxi_grid_tile(gas->grids[FXI_MIDWAY], axis, tile);
    FXI_EACH_VECTOR(part) {
        const fxi_wide before = fxi_get(w[axis], i, j, k);
        fxi_wide after = fxi_scale(before, fx_v3_at(row, axis));
        for (int n = 1; n < 3; n++) {
            const int other = (axis + n) % 3;
            const fxi_view a = w[other], b = fxi_shifted(a, other, 1), c = fxi_shifted(a, axis, -1),
                           d = fxi_shifted(b, axis, -1);
            const fxi_wide sum = fxi_add(fxi_add(fxi_get(a, i, j, k), fxi_get(b, i, j, k)),
                                         fxi_add(fxi_get(c, i, j, k), fxi_get(d, i, j, k)));
            after = fxi_madd(after, sum, fxi_splat(fx_v3_at(row, other) / 4));
        }
        const fxi_wide3 p = fxi_row_positions(fxi_tile_cells(key), gas->desc.domain.cell_size, 0.5f, i, j, k);
        fxi_put(turned, &part, i, j, k, after);
        fxi_put(carrier, &part, i, j, k,
                fxi_sub(fxi_scale(fxi_add(before, after), 0.5f), fxi_frame_velocity(&job->grid, p, axis)));
    }
}

static void fxi_turn_air_tile(void *user, size_t tile, int worker) {
    const fxi_body_step *job = (const fxi_body_step *)user;
    const fx_gas *gas = job->self->gas;
    fxi_view w[3];
    for (int axis = 0; axis < 3; axis++)
        w[axis] = fxi_grid_halo(gas->now[FXI_VELOCITY], axis, fxi_air_tiles(gas)->keys[tile], FX_WALL_ALL,
                                fxi_scratch_of(&gas->scratch, worker) + axis * FXI_HALO_FLOATS);
    for (int axis = 0; axis < 3; axis++) fxi_turn_faces(job, tile, axis, w);
}

/* The inertial forces and advection, in one. */
static fx_status fxi_body_advect(fxi_body_step *job, fx_error *error) {
    fx_gas *gas = job->self->gas;
    fx_grid *turned = gas->grids[FXI_REFLECTED], *carrier = gas->grids[FXI_MIDWAY];
    const fx_bounds box = fxi_body_box(job->self);
    const fx_vec3 oncoming =
        fx_v3_sub(gas->desc.wind, fxi_motion_velocity(&job->grid, fxi_bounds_middle(box)));
    FXI_TRY(fxi_grid_retile(turned, fxi_air_tiles(gas), error));
    FXI_TRY(fxi_grid_retile(carrier, fxi_air_tiles(gas), error));
    for (int axis = 0; axis < 3; axis++) {
        fxi_grid_set_background(gas->next[FXI_VELOCITY], axis, fx_v3_at(gas->desc.wind, axis));
        fxi_grid_set_background(turned, axis, fx_v3_at(gas->desc.wind, axis));
        fxi_grid_set_background(carrier, axis, fx_v3_at(oncoming, axis));
    }
    fx_parallel_for(&gas->desc.host, turned->tiles.count, fxi_turn_air_tile, job);
    FXI_TRY(fxi_gas_advect_fields(&job->sub, carrier, error));
    return fxi_advect_tiles(gas->advect, turned, carrier, job->sub.dt, gas->next[FXI_VELOCITY], error);
}

/* ---- The scene, seen from the car ---- */

/* Its motion over the ground at one time, in the car's coordinates as they are at the substep's end. That is where
   advection has put the air, so an emitter that rides on the car still leaves an unbroken trail. */
static fx_region fxi_region_seen(const fxi_body_step *job, fx_region region, float time) {
    const fx_pose car = job->to;
    region.motion = fx_region_motion(&region, time);
    region.motion.pose = fxi_pose_within(car, region.motion.pose);
    region.motion.velocity = fxi_along_axes(car, region.motion.velocity);
    region.motion.angular_velocity = fxi_along_axes(car, region.motion.angular_velocity);
    region.path_count = 0;
    return region;
}

static fx_collider fxi_wall_collider(const fx_domain *world, int axis, int upper) {
    const fx_vec3 along = fxi_unit_axis((axis + 1) % 3),
                  inward = fx_v3_scale(fxi_unit_axis(axis), upper ? -1.0f : 1.0f);
    const float at = (float)(upper ? world->cells.hi : world->cells.lo)[axis] * world->cell_size;
    fx_collider wall = fx_collider_defaults();
    wall.region.shape = fx_shape_ground();
    wall.region.motion.pose = fx_pose_of(fx_v3_scale(fxi_unit_axis(axis), at),
                                         fx_quat_from_axes(along, inward, fx_v3_cross(along, inward)));
    return wall;
}

static void fxi_see_colliders(fxi_body_step *job) {
    const fx_domain *world = &job->self->desc.world;
    const size_t count = job->world->collider_count;
    const float end = job->sub.start + job->sub.dt;
    fx_collider *seen = (fx_collider *)job->self->colliders.data;
    job->scene.colliders = seen;
    for (size_t c = 0; c < count + 6; c++) {
        const int side = c < count ? 0 : (int)(c - count);
        if (c >= count && !fxi_is_wall(world, side / 2, side % 2)) continue;
        fx_collider collider =
            c < count ? job->world->colliders[c] : fxi_wall_collider(world, side / 2, side % 2);
        if (!fxi_body_meets(job, &collider.region, end, end)) continue;
        collider.region = fxi_region_seen(job, collider.region, end);
        seen[job->scene.collider_count++] = collider;
    }
}

FXI_INLINE bool fxi_body_owns(const fx_body_gas *self, const fx_emitter *emitter) {
    return self->desc.vehicle < 0 || emitter->tag / 256 == (uint32_t)self->desc.vehicle;
}

/* Whether an emitter's middle is in the box, half way through its part of the step. */
static bool fxi_body_holds(const fxi_body_step *job, const fx_emitter *emitter) {
    const float time =
        (fx_clampf(emitter->start, 0, job->duration) + fx_clampf(emitter->end, 0, job->duration)) / 2;
    const fx_bounds box = fx_region_bounds(&emitter->region, time, time);
    const fx_vec3 middle = fx_pose_undo(fxi_car_pose(job, time), fxi_bounds_middle(box));
    return !fxi_bounded(box) || fxi_bounds_overlap(fx_bounds_of(middle, middle), fxi_body_box(job->self));
}

static void fxi_see_emitters(fxi_body_step *job) {
    fx_emitter *seen = (fx_emitter *)job->self->emitters.data;
    job->scene.emitters = seen;
    for (size_t e = 0; e < job->world->emitter_count; e++) {
        fx_emitter emitter = job->world->emitters[e];
        fx_region *region = &emitter.region;
        const float on = fx_maxf(emitter.start, job->sub.start),
                    off = fx_minf(emitter.end, job->sub.start + job->sub.dt);
        if (on >= off || !fxi_body_meets(job, region, on, off)) continue;
        if (!fxi_body_owns(job->self, &emitter) || !fxi_body_holds(job, &emitter)) {
            emitter.rate = emitter.fuel_rate = emitter.heating = 0;
            FXI_CLEAR(emitter.field_rates);
        }
        region->motion = fx_motion_between(fxi_region_seen(job, *region, on).motion.pose, on,
                                           fxi_region_seen(job, *region, off).motion.pose, off);
        region->path_count = 0;
        emitter.velocity = fxi_along_axes(job->to, emitter.velocity);
        seen[job->scene.emitter_count++] = emitter;
    }
}

/* A batch is at most a row of a tile. */
static void fxi_ask_posed_force(void *user, float time, const fx_vec3 *positions, const fx_vec3 *velocities,
                                size_t count, fx_vec3 *accelerations) {
    const fxi_posed_force *posed = (const fxi_posed_force *)user;
    fx_vec3 p[FXI_TILE_X] = {{0, 0, 0}}, v[FXI_TILE_X] = {{0, 0, 0}}, a[FXI_TILE_X];
    for (size_t n = 0; n < count; n++) {
        p[n] = fx_pose_apply(posed->pose, positions[n]);
        v[n] = fx_quat_rotate(posed->pose.rotation, velocities[n]);
        a[n] = fx_quat_rotate(posed->pose.rotation, accelerations[n]);
    }
    posed->force->function(posed->force->user, time, p, v, count, a);
    for (size_t n = 0; n < count; n++) accelerations[n] = fxi_along_axes(posed->pose, a[n]);
}

static void fxi_see_forces(fxi_body_step *job) {
    fx_force *seen = (fx_force *)job->self->forces.data;
    fxi_posed_force *posed = (fxi_posed_force *)job->self->functions.data;
    job->scene.forces = seen;
    job->scene.force_count = job->world->force_count;
    for (size_t f = 0; f < job->world->force_count; f++) {
        posed[f].force = &job->world->forces[f];
        posed[f].pose = job->to;
        seen[f] = job->world->forces[f];
        seen[f].region = fxi_region_seen(job, seen[f].region, job->sub.start + job->sub.dt / 2);
        seen[f].acceleration = fxi_along_axes(job->to, seen[f].acceleration);
        seen[f].function = seen[f].function ? fxi_ask_posed_force : NULL;
        seen[f].user = &posed[f];
    }
}

static void fxi_body_see(fxi_body_step *job) {
    job->scene = fx_scene_defaults();
    job->sub.scene = &job->scene;
    fxi_see_colliders(job);
    fxi_see_emitters(job);
    fxi_see_forces(job);
}

/* ---- Handing over ---- */

/* The box, less any underside that lies on the ground or in it, where dust must not fade. */
static fx_bounds fxi_body_window(const fxi_body_step *job) {
    const fx_gas_desc *desc = &job->self->gas->desc;
    const fx_bounds box = fxi_body_box(job->self);
    fx_bounds window = box;
    for (int side = 0; side < 6; side++) {
        const fx_vec3 out = fx_v3_scale(fxi_unit_axis(side / 2), side % 2 ? 1.0f : -1.0f);
        const float depth = fx_v3_at(fx_v3_sub(box.hi, box.lo), side / 2), h = desc->domain.cell_size;
        const fx_vec3 middle = fx_v3_madd(fxi_bounds_middle(box), out, depth / 2),
                      beyond = fx_v3_madd(middle, out, depth + job->self->desc.border);
        for (size_t c = 0; c < job->scene.collider_count && fx_v3_dot(out, desc->up) < -0.7f; c++) {
            const fxi_placed solid = fxi_place(&job->scene.colliders[c].region, job->sub.start + job->sub.dt);
            if (fxi_placed_distance_to(&solid, middle, 3 * h) < 2 * h) window = fx_bounds_add(window, beyond);
        }
    }
    return window;
}

/* 0 at the window's sides, rising smoothly to 1 at `border` inside them. */
FXI_KERNEL fxi_wide fxi_window_weight(fx_bounds window, float border, fxi_wide3 p) {
    const fxi_wide coordinates[3] = {p.x, p.y, p.z};
    fxi_wide weight = fxi_splat(1);
    for (int axis = 0; axis < 3; axis++) {
        const fxi_wide depth = fxi_min(fxi_offset(coordinates[axis], -fx_v3_at(window.lo, axis)),
                                       fxi_sub(fxi_splat(fx_v3_at(window.hi, axis)), coordinates[axis]));
        weight = fxi_mul(weight, fxi_coverage(fxi_scale(depth, -1), 0, border));
    }
    return weight;
}

/* Finds the share of each cell that is handed over. Smoke that heads for a side is thinned as the window's weight falls
   along its next substep's way. So it thins alike at any speed, and is gone just before it would leave. */
static void fxi_taken_tile(void *user, size_t tile, int worker) {
    const fxi_body_step *job = (const fxi_body_step *)user;
    const fx_gas *gas = job->self->gas;
    const uint64_t key = gas->tiles.keys[tile];
    const fx_cells part = fxi_tile_part(key, gas->desc.domain.cells);
    const float h = gas->desc.domain.cell_size, border = fx_maxf(job->self->desc.border, h), dt = job->sub.dt;
    const fxi_view taken = fxi_grid_tile(gas->grids[FXI_SHED], 0, tile);
    fxi_view w[3];
    (void)worker;
    for (int axis = 0; axis < 3; axis++) w[axis] = fxi_grid_find(gas->next[FXI_VELOCITY], axis, key);
    FXI_EACH_VECTOR(part) {
        const fxi_wide3 p = fxi_row_positions(fxi_tile_cells(key), h, 0.5f, i, j, k);
        const fxi_wide3 frame =
            fxi_w3(fxi_frame_velocity(&job->grid, p, 0), fxi_frame_velocity(&job->grid, p, 1),
                   fxi_frame_velocity(&job->grid, p, 2));
        const fxi_wide here = fxi_max(fxi_window_weight(job->window, border, p), fxi_splat(1e-6f));
        const fxi_wide ahead = fxi_window_weight(job->window, border,
                                                 fxi_carried(p, fxi_w3_sub(fxi_get3(w, i, j, k), frame), dt));
        const fxi_wide kept = fxi_mul(fxi_min(fxi_div(ahead, here), fxi_splat(1)),
                                      fxi_decay(fxi_div(fxi_splat(job->self->desc.fade * dt), here)));
        fxi_put(taken, &part, i, j, k, fxi_sub(fxi_splat(1), kept));
    }
}

static void fxi_wisp_join(fxi_wisp *into, const fxi_wisp *wisp) {
    const float t = wisp->amounts[0] / (into->amounts[0] + wisp->amounts[0]);
    const fx_vec3 gap = fx_v3_sub(wisp->position, into->position);
    into->variance = fx_lerpf(into->variance, wisp->variance, t) + t * (1 - t) * fx_v3_dot(gap, gap);
    into->position = fx_v3_madd(into->position, gap, t);
    into->velocity = fx_v3_lerp(into->velocity, wisp->velocity, t);
    for (int f = 0; f < FXI_GAS_FIELDS; f++) into->amounts[f] += wisp->amounts[f];
}

/* Joins the wisps that lie in one block of a lattice. It needs room for them all in self->blocks. */
static void fxi_join_wisps(fx_body_gas *self, float size) {
    fxi_wisp *wisps = (fxi_wisp *)self->wisps.data;
    fxi_keyset_clear(&self->blocks);
    for (size_t n = 0; n < self->wisp_count; n++) {
        int32_t at[3];
        for (int axis = 0; axis < 3; axis++)
            at[axis] =
                fxi_clampi(fxi_floor_cell(fx_v3_at(wisps[n].position, axis) / size), -1000000, 1000000);
        const size_t count = self->blocks.count,
                     block = fxi_keyset_put(&self->blocks, fxi_key(at[0], at[1], at[2]));
        if (block < count) fxi_wisp_join(&wisps[block], &wisps[n]);
        if (block == count) wisps[block] = wisps[n];
    }
    self->wisp_count = self->blocks.count;
}

/* Takes one field's share out of a tile, and sums it over each cube of eight cells. */
static void fxi_take_field(const fxi_body_step *job, size_t tile, int field, float *sums) {
    const fx_gas *gas = job->self->gas;
    const fx_cells part = fxi_tile_part(gas->tiles.keys[tile], gas->desc.domain.cells);
    const fxi_view values = fxi_grid_find(gas->next[field], 0, gas->tiles.keys[tile]),
                   taken = fxi_grid_tile(gas->grids[FXI_SHED], 0, tile);
    const float missing = field == FXI_DENSITY ? job->missing : 0;
    fxi_fill(sums, FXI_OCTANT_ROWS * FXI_TILE_X, 0);
    if (values.row == 0) return;
    FXI_EACH_VECTOR(part) {
        const fxi_wide value = fxi_get(values, i, j, k), share = fxi_get(taken, i, j, k);
        fxi_accumulate(sums + fxi_octant_row(j, k) + i, fxi_mul(value, fxi_offset(share, missing)));
        fxi_store(fxi_at(values, i, j, k), fxi_sub(value, fxi_mul(value, share)));
    }
}

/* Appends what a tile loses, a wisp for each cube, to the `count` that there are. */
static size_t fxi_take_tile(const fxi_body_step *job, size_t tile, size_t count) {
    const fx_gas *gas = job->self->gas;
    const fx_cells cubes = fxi_octant_cells(0), cells = fxi_tile_cells(gas->tiles.keys[tile]);
    const float h = gas->desc.domain.cell_size;
    float sums[FXI_GAS_FIELDS][FXI_OCTANT_ROWS * FXI_TILE_X];
    fxi_view w[3];
    for (int axis = 0; axis < 3; axis++)
        w[axis] = fxi_grid_find(gas->next[FXI_VELOCITY], axis, gas->tiles.keys[tile]);
    for (int f = FXI_DENSITY; f < fxi_gas_field_count(gas); f++) fxi_take_field(job, tile, f, sums[f]);
    FXI_EACH_CELL(cubes) {
        const int32_t x = 2 * i, y = 2 * j, z = 2 * k, at = fxi_octant_row(y, z) + x;
        fxi_wisp *wisp = (fxi_wisp *)job->self->wisps.data + count;
        FXI_CLEAR(*wisp);
        for (int f = FXI_DENSITY; f < fxi_gas_field_count(gas); f++) {
            wisp->amounts[f] = (sums[f][at] + sums[f][at + 1]) * h * h * h;
            wisp->amounts[0] += fabsf(wisp->amounts[f]) * (f == FXI_TEMPERATURE ? 1e-4f : 1);
        }
        if (wisp->amounts[0] < 1e-30f) continue;
        const fx_vec3 middle =
            fx_v3((float)(cells.lo[0] + x + 1), (float)(cells.lo[1] + y + 1), (float)(cells.lo[2] + z + 1));
        wisp->position = fx_pose_apply(job->to, fx_v3_scale(middle, h));
        wisp->velocity =
            fx_quat_rotate(job->to.rotation, fx_v3(*fxi_at(w[0], x + 1, y, z), *fxi_at(w[1], x, y + 1, z),
                                                   *fxi_at(w[2], x, y, z + 1)));
        wisp->variance = h * h;
        count++;
    }
    return count;
}

/* The last stage: nothing can fail once it has begun to take. */
static fx_status fxi_body_hand_over(fxi_body_step *job, fx_error *error) {
    fx_body_gas *self = job->self;
    fx_gas *gas = self->gas;
    const fx_host *host = &gas->desc.host;
    fxi_keyset_clear(&gas->tiles);
    for (int f = FXI_DENSITY; f < fxi_gas_field_count(gas); f++)
        FXI_TRY(fxi_tiles_add_occupied(host, &gas->survey, &gas->tiles, gas->next[f], 0, gas->arena, error));
    fxi_keyset_sort(&gas->tiles);
    const size_t room = self->wisp_count + gas->tiles.count * (FXI_TILE_CELLS / 8);
    FXI_TRY(fxi_reserve(host, &self->wisps, room, sizeof(fxi_wisp), error));
    FXI_TRY(fxi_keyset_reserve(host, &self->blocks, room, error));
    FXI_TRY(fxi_grid_retile(gas->grids[FXI_SHED], &gas->tiles, error));
    job->window = fxi_body_window(job);
    fx_parallel_for(host, gas->tiles.count, fxi_taken_tile, job);
    for (size_t t = 0; t < gas->tiles.count; t++) self->wisp_count = fxi_take_tile(job, t, self->wisp_count);
    fxi_join_wisps(self, 2 * self->desc.world.cell_size);
    return FX_OK;
}

/* A ball that is soft to its middle. Its radius is the least at which a lattice of them blends without dots. */
static fx_emitter fxi_wisp_emitter(const fx_body_gas *self, const fxi_wisp *wisp, float duration) {
    const float h = self->desc.world.cell_size, reach = 2.8f * fx_maxf(sqrtf(wisp->variance), h);
    const float peak = reach / (reach + h / 2), thick = 0.1f; /* of fxi_coverage's ramp; kg/m^3 */
    const float volume =
        4 * (float)FX_PI / 30 * (3 - peak) * peak * peak * reach * reach * reach; /* weighted */
    fx_emitter emitter = fx_emitter_defaults();
    emitter.softness = reach - h / 2;
    emitter.region.shape = fx_shape_sphere(emitter.softness);
    emitter.region.motion.pose.position = wisp->position;
    emitter.start = emitter.noise = 0;
    emitter.end = duration;
    emitter.rate = fx_maxf(wisp->amounts[FXI_DENSITY], 0) / duration;
    emitter.fuel_rate = fx_maxf(wisp->amounts[FXI_FUEL], 0) / duration;
    emitter.heating = wisp->amounts[FXI_TEMPERATURE] / duration / volume;
    for (int f = 0; f < FX_FIELD_LIMIT; f++)
        emitter.field_rates[f] = wisp->amounts[FXI_FIRST_USER_FIELD + f] / duration;
    emitter.velocity = wisp->velocity;
    emitter.grip = fx_minf(emitter.rate / volume / thick, self->desc.fade); /* faint smoke stirs little air */
    emitter.tag = self->desc.vehicle < 0 ? FX_TAG_SCENERY : 256 * (uint32_t)self->desc.vehicle;
    return emitter;
}

/* A weight that at most `count` wisps exceed, and not many fewer. */
static float fxi_wisp_threshold(const fx_body_gas *self, size_t count) {
    const fxi_wisp *wisps = (const fxi_wisp *)self->wisps.data;
    float low = -100, high = 100; /* powers of two */
    for (int round = 0; round < 14; round++) {
        const float middle = (low + high) / 2, weight = exp2f(middle);
        size_t heavier = 0;
        for (size_t n = 0; n < self->wisp_count; n++) heavier += wisps[n].amounts[0] > weight;
        *(heavier > count ? &low : &high) = middle;
    }
    return exp2f(high);
}

/* The heaviest wisps each become an emitter. The rest are joined into ever larger blocks, until they fit too. */
static void fxi_emit_wisps(fx_body_gas *self, fx_body_gas_report *report) {
    fxi_wisp *wisps = (fxi_wisp *)self->wisps.data;
    fx_emitter *emitters = (fx_emitter *)self->handed.data;
    float size = 2 * self->desc.world.cell_size;
    while (self->wisp_count > 0) {
        const size_t room = (size_t)self->desc.max_emitters - report->emitter_count, octants = 8;
        const bool all_fit = self->wisp_count <= room;
        const size_t quota = all_fit ? room : (room - octants) * 2 / 3;
        const float threshold = all_fit ? 0 : fxi_wisp_threshold(self, quota);
        size_t left = 0;
        for (size_t n = 0; n < self->wisp_count; n++) {
            if (all_fit || (wisps[n].amounts[0] > threshold && n - left < quota)) {
                emitters[report->emitter_count++] = fxi_wisp_emitter(self, &wisps[n], report->gas.advanced);
            } else {
                wisps[left++] = wisps[n];
            }
        }
        self->wisp_count = left;
        size *= 2;
        fxi_join_wisps(self, size);
    }
}

static void fxi_body_report(const fxi_body_step *job, fx_body_gas_report *report) {
    fx_emitter *emitters = (fx_emitter *)job->self->handed.data;
    const float end = report->gas.advanced;
    report->emitters = emitters;
    fxi_emit_wisps(job->self, report);
    for (size_t e = 0; e < job->world->emitter_count; e++) {
        fx_emitter outside = job->world->emitters[e];
        outside.start = fx_maxf(outside.start, 0);
        outside.end = fx_minf(outside.end, end);
        if (outside.start < outside.end && fxi_body_owns(job->self, &outside) &&
            !fxi_body_holds(job, &job->world->emitters[e]))
            emitters[report->emitter_count++] = outside;
    }
    for (size_t e = 0; e < report->emitter_count; e++)
        report->handed += (double)emitters[e].rate * (double)(emitters[e].end - emitters[e].start);
}

/* ---- The step ---- */

/* As fxi_gas_fade. Whatever smoke has gone other than by dissipation is owed to the world. */
static fx_status fxi_body_fade(fxi_body_step *job, fx_error *error) {
    fx_gas *gas = job->self->gas;
    fxi_tally before, after;
    FXI_TRY(fxi_gas_fade(&job->sub, error));
    FXI_TRY(fxi_gas_measure(gas, gas->now[FXI_DENSITY], &before, error));
    FXI_TRY(fxi_gas_measure(gas, gas->next[FXI_DENSITY], &after, error));
    job->missing =
        (float)fmax(before.sum * exp(-(double)(gas->desc.dissipation * job->sub.dt)) - after.sum, 0);
    return FX_OK;
}

/* As fxi_gas_act_among_solids. */
static fx_status fxi_body_act(fxi_body_step *job, fx_error *error) {
    fxi_substep *step = &job->sub;
    fxi_tally smoke;
    FXI_TRY(fxi_body_fade(job, error));
    FXI_TRY(fxi_gas_emit(step, error));
    FXI_TRY(fxi_gas_burn(step, error));
    FXI_TRY(fxi_gas_measure(step->gas, step->gas->next[FXI_DENSITY], &smoke, error));
    job->missing = smoke.sum > 1e-20 ? (float)((double)job->missing / smoke.sum) : 0;
    FXI_TRY(fxi_gas_accelerate(step, error));
    return fxi_gas_diffuse(step, error);
}

static fx_status fxi_body_substep(fxi_body_step *job, fx_error *error) {
    fxi_substep *step = &job->sub;
    fxi_body_span(job, step->start, step->start + step->dt);
    fxi_guidance guidance = {step, job->guide, job->to, job->grid};
    fxi_body_orient(job->self, job->to);
    fxi_body_see(job);
    FXI_TRY(fxi_gas_choose_extent(step, error));
    FXI_TRY(fxi_body_advect(job, error));
    FXI_TRY(fxi_gas_collide(step, error));
    FXI_TRY(fxi_gas_follow(&guidance, error));
    FXI_TRY(fxi_body_act(job, error));
    FXI_TRY(fxi_gas_project(step, error));
    FXI_TRY(fxi_body_hand_over(job, error));
    fxi_gas_commit(step->gas, step->dt);
    job->self->pose = job->to;
    return FX_OK;
}

/* As fxi_gas_run, but substeps follow the speeds through the box. */
static fx_status fxi_body_run(fxi_body_step *job, fx_gas_report *report, fx_error *error) {
    fx_gas *gas = job->self->gas;
    const float dt = job->duration;
    fxi_body_orient(job->self, fxi_car_pose(job, 0));
    FXI_TRY(fxi_gas_begin(gas, report, error));
    for (int left = dt > 0; left > 0; left--) {
        float air_speed;
        fxi_body_span(job, report->advanced, dt);
        FXI_TRY(fxi_body_air_speed(job, &air_speed, error));
        const float speed = fx_maxf(air_speed, fxi_body_scene_speed(job, report->advanced, dt));
        FXI_TRY(fxi_gas_plan(gas, job->world, speed, dt, report, &job->sub, &left, error));
        job->sub.speed = air_speed;
        FXI_TRY(fxi_body_substep(job, error));
        fxi_gas_record(&job->sub, speed, report);
    }
    job->self->pose = fxi_car_pose(job, dt);
    return fxi_gas_finish(gas, dt, report, error);
}

static fx_status fxi_body_reserve(fx_body_gas *self, const fx_scene *scene, fx_error *error) {
    const fx_host *host = &self->desc.gas.host;
    FXI_TRY(fxi_reserve(host, &self->colliders, scene->collider_count + 6, sizeof(fx_collider), error));
    FXI_TRY(fxi_reserve(host, &self->emitters, scene->emitter_count, sizeof(fx_emitter), error));
    FXI_TRY(fxi_reserve(host, &self->forces, scene->force_count, sizeof(fx_force), error));
    FXI_TRY(fxi_reserve(host, &self->functions, scene->force_count, sizeof(fxi_posed_force), error));
    return fxi_reserve(host, &self->handed, (size_t)self->desc.max_emitters + scene->emitter_count,
                       sizeof(fx_emitter), error);
}

FX_LINKAGE fx_status fx_body_gas_step(fx_body_gas *gas, const fx_region *vehicle, const fx_guide *guide,
                                      const fx_scene *scene, float dt, fx_body_gas_report *report,
                                      fx_error *error) {
    const fx_scene empty = fx_scene_defaults();
    fx_body_gas_report unwanted;
    if (!report) report = &unwanted;
    FXI_CLEAR(*report);
    FXI_NEED(gas);
    FXI_NEED(vehicle);
    FXI_TRY(fxi_need_region(vehicle, error));
    FXI_TRY(fxi_need_step(scene, dt, error));
    if (guide) FXI_TRY(fxi_need_guide(guide, &gas->desc.world, error));
    fxi_body_step job;
    FXI_CLEAR(job);
    job.self = gas;
    job.car = vehicle;
    job.world = scene ? scene : &empty;
    job.guide = guide;
    job.duration = dt;
    FXI_TRY(fxi_body_reserve(gas, job.world, error));
    const fx_status status = fxi_body_run(&job, &report->gas, error);
    fxi_body_rest_at(gas, gas->pose);
    fxi_body_report(&job, report);
    return status;
}

/* ---- Making and saving ---- */

FX_LINKAGE fx_body_gas_desc fx_body_gas_defaults(void) {
    fx_body_gas_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.gas = fx_gas_defaults();
    desc.gas.extent = FX_GAS_TILES;
    desc.gas.margin = 0.1f;
    desc.gas.tolerance = 0.1f;
    desc.vehicle = -1;
    desc.fade = 1;
    desc.border = 0.8f;
    desc.max_emitters = 300;
    return desc;
}

static fx_status fxi_need_body_gas_desc(const fx_body_gas_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_body_gas_defaults);
    FXI_TRY(fxi_need_gas_desc(&desc->gas, error));
    FXI_NEED_POSITIVE(desc, world.cell_size);
    FXI_TRY(fxi_need_domain(&desc->world, error));
    FXI_NEED_COUNT(desc, gas.advection, FX_GAS_SEMI_LAGRANGIAN, FX_GAS_MACCORMACK);
    FXI_NEED_COUNT(desc, vehicle, -1, FX_TAG_SCENERY >> 8);
    FXI_NEED_RANGE(desc, fade, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, border, 0, FXI_HUGE);
    FXI_NEED_COUNT(desc, max_emitters, 16, FX_HANDED_LIMIT);
    for (int side = 0; side < 6; side++) {
        if (!fxi_is_wall(&desc->gas.domain, side / 2, side % 2)) continue;
        return FXI_FAIL(error, FX_INVALID,
                        "gas.domain has a wall on its %c%c side; give walls to world instead", "-+"[side % 2],
                        "xyz"[side / 2]);
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_body_gas_create(const fx_body_gas_desc *desc, fx_body_gas **gas, fx_error *error) {
    FXI_NEED(gas);
    *gas = NULL;
    FXI_TRY(fxi_need_body_gas_desc(desc, error));
    fx_body_gas *made;
    FXI_NEW(&desc->gas.host, made, fx_body_gas, 1);
    made->desc = *desc;
    const fx_status status = fx_gas_create(&desc->gas, &made->gas, error);
    if (status != FX_OK) {
        fx_body_gas_destroy(made);
        return status;
    }
    fxi_body_rest_at(made, fx_pose_of(fx_v3(0, 0, 0), fx_quat_identity()));
    *gas = made;
    return FX_OK;
}

FX_LINKAGE void fx_body_gas_destroy(fx_body_gas *gas) {
    if (!gas) return;
    const fx_host host = gas->desc.gas.host;
    fxi_buffer *buffers[] = {&gas->colliders, &gas->emitters, &gas->forces,
                             &gas->functions, &gas->wisps,    &gas->handed};
    for (int b = 0; b < 6; b++) fxi_buffer_free(&host, buffers[b]);
    fxi_keyset_free(&host, &gas->blocks);
    fx_gas_destroy(gas->gas);
    fxi_release(&host, gas);
}

FX_LINKAGE fx_body_gas_desc fx_body_gas_describe(const fx_body_gas *gas) {
    return gas->desc;
}

FX_LINKAGE fx_status fx_body_gas_configure(fx_body_gas *gas, const fx_body_gas_desc *desc, fx_error *error) {
    FXI_NEED(gas);
    FXI_TRY(fxi_need_body_gas_desc(desc, error));
    FXI_TRY(fx_gas_configure(gas->gas, &desc->gas, error));
    gas->desc = *desc;
    fxi_body_rest_at(gas, gas->pose);
    return FX_OK;
}

FX_LINKAGE fx_grid *fx_body_gas_field(fx_body_gas *gas, const char *name) {
    return gas ? fx_gas_field(gas->gas, name) : NULL;
}

FX_LINKAGE fx_pose fx_body_gas_pose(const fx_body_gas *gas) {
    return gas->pose;
}

typedef struct fxi_world_velocity {
    const fx_body_gas *self;
    fx_grid *result;
} fxi_world_velocity;

static void fxi_world_velocity_tile(void *user, size_t tile, int worker) {
    const fxi_world_velocity *job = (const fxi_world_velocity *)user;
    const uint64_t key = job->result->tiles.keys[tile];
    const fx_cells part = fxi_tile_part(key, job->result->range);
    float buffer[FXI_HALO_FLOATS];
    fxi_view out[3];
    (void)worker;
    for (int axis = 0; axis < 3; axis++) {
        const fxi_view w =
            fxi_grid_halo(job->self->gas->now[FXI_VELOCITY], axis, key, fxi_upper_side(axis), buffer);
        out[axis] = fxi_grid_tile(job->result, axis, tile);
        FXI_EACH_VECTOR(part)
            fxi_put(out[axis], &part, i, j, k,
                    fxi_scale(fxi_add(fxi_get(w, i, j, k), fxi_get(fxi_shifted(w, axis, 1), i, j, k)), 0.5f));
    }
    FXI_EACH_VECTOR(part)
        fxi_put3(out, &part, i, j, k, fxi_w3_rotate(job->self->pose.rotation, fxi_get3(out, i, j, k)));
}

FX_LINKAGE fx_status fx_body_gas_world_velocity(const fx_body_gas *gas, fx_grid **velocity, fx_error *error) {
    FXI_NEED(velocity);
    *velocity = NULL;
    FXI_NEED(gas);
    const fx_grid *own = gas->gas->now[FXI_VELOCITY];
    const fx_vec3 wind = fx_quat_rotate(gas->pose.rotation, gas->gas->desc.wind);
    fxi_world_velocity job = {gas, NULL};
    FXI_TRY(fxi_grid_create_sparse(&own->desc.host, &own->desc.domain, 3, false, 0, &job.result, error));
    for (int axis = 0; axis < 3; axis++) fxi_grid_set_background(job.result, axis, fx_v3_at(wind, axis));
    const fx_status status = fxi_grid_activate_tiles(job.result, &own->tiles, error);
    if (status != FX_OK) {
        fx_grid_destroy(job.result);
        return status;
    }
    fx_parallel_for(&own->desc.host, job.result->tiles.count, fxi_world_velocity_tile, &job);
    *velocity = job.result;
    return FX_OK;
}

/* Loading makes *gas, which the caller must destroy even after a failure. */
static fx_status fxi_archive_body_gas(fxi_archive *archive, fx_body_gas **gas) {
    fx_body_gas_desc desc = archive->loading ? fx_body_gas_defaults() : (*gas)->desc;
    fx_pose pose = archive->loading ? fx_pose_of(fx_v3(0, 0, 0), fx_quat_identity()) : (*gas)->pose;
    fxi_archive_gas_desc(archive, &desc.gas);
    fxi_archive_section(archive, "BODY");
    fxi_archive_domain(archive, &desc.world);
    FXI_ARCHIVE_32(archive, desc.vehicle);
    FXI_ARCHIVE_32(archive, desc.fade);
    FXI_ARCHIVE_32(archive, desc.border);
    FXI_ARCHIVE_SMALL(archive, int, desc.max_emitters, FX_HANDED_LIMIT);
    FXI_ARCHIVE_32(archive, pose);
    FXI_TRY(fxi_archive_expect_gas(archive, &desc.gas));
    if (archive->loading) {
        FXI_TRY(fxi_need_pose(&pose, archive->error));
        FXI_TRY(fx_body_gas_create(&desc, gas, archive->error));
        fxi_body_rest_at(*gas, pose);
    }
    return fxi_archive_gas_state(archive, (*gas)->gas);
}

FX_LINKAGE fx_status fx_body_gas_save(const fx_body_gas *gas, const fx_stream *stream, fx_error *error) {
    FXI_NEED(gas);
    fxi_archive archive;
    fx_body_gas *saved = (fx_body_gas *)gas;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "GBOD", &gas->desc.gas.host, error));
    return fxi_archive_close(&archive, fxi_archive_body_gas(&archive, &saved));
}

FX_LINKAGE fx_status fx_body_gas_load(const fx_stream *stream, const fx_host *host, fx_body_gas **gas,
                                      fx_error *error) {
    FXI_NEED(gas);
    *gas = NULL;
    fxi_archive archive;
    fx_body_gas *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "GBOD", host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_archive_body_gas(&archive, &loaded));
    if (status == FX_OK) *gas = loaded;
    if (status != FX_OK) fx_body_gas_destroy(loaded);
    return status;
}

/* ==== 8 Waves ========================================================================================= */

/* The height h and the potential p obey h' = K p and p' = -g h, where K multiplies a wave of wavenumber k by
   k tanh(k depth). Both methods see the domain mirrored in its sides. */

/* ---- Fourier transforms ---- */

/* Each lane holds a signal of its own, so one routine serves every width. */
typedef struct fxi_complex {
    fxi_wide re, im;
} fxi_complex;

typedef struct fxi_phasor {
    float re, im;
} fxi_phasor;

/* For signals of one length. One with a large prime factor is convolved with a chirp at a padded length (Bluestein). */
typedef struct fxi_fourier {
    size_t length, padded;
    fxi_phasor *roots;            /* exp(-2 pi i n / padded) */
    fxi_phasor *shifts;           /* exp(-pi i n / (2 length)), which turn the transform into a cosine one */
    fxi_phasor *chirp, *response; /* NULL unless padded */
} fxi_fourier;

#define FXI_LARGEST_RADIX 13

FXI_KERNEL fxi_complex fxi_complex_of(fxi_wide re, fxi_wide im) {
    const fxi_complex z = {re, im};
    return z;
}

FXI_KERNEL fxi_complex fxi_complex_add(fxi_complex a, fxi_complex b) {
    return fxi_complex_of(fxi_add(a.re, b.re), fxi_add(a.im, b.im));
}

FXI_KERNEL fxi_complex fxi_complex_sub(fxi_complex a, fxi_complex b) {
    return fxi_complex_of(fxi_sub(a.re, b.re), fxi_sub(a.im, b.im));
}

/* The product; with a `sense` of -1, by the phasor's conjugate. */
FXI_KERNEL fxi_complex fxi_turned(fxi_complex z, fxi_phasor by, float sense) {
    return fxi_complex_of(fxi_madd(fxi_scale(z.re, by.re), z.im, fxi_splat(-sense * by.im)),
                          fxi_madd(fxi_scale(z.im, by.re), z.re, fxi_splat(sense * by.im)));
}

/* a - i b, and a + i b. */
FXI_KERNEL fxi_complex fxi_less_i(fxi_complex a, fxi_complex b) {
    return fxi_complex_of(fxi_add(a.re, b.im), fxi_sub(a.im, b.re));
}

FXI_KERNEL fxi_complex fxi_plus_i(fxi_complex a, fxi_complex b) {
    return fxi_complex_of(fxi_sub(a.re, b.im), fxi_add(a.im, b.re));
}

/* Exchanging the parts before a transform and after it gives the inverse, times the length. */
FXI_KERNEL fxi_complex fxi_exchanged(fxi_complex z) {
    return fxi_complex_of(z.im, z.re);
}

static fxi_phasor fxi_phasor_at(double turns) {
    const fxi_phasor made = {(float)cos(2 * FX_PI * turns), (float)-sin(2 * FX_PI * turns)};
    return made;
}

static size_t fxi_radix_of(size_t length) {
    size_t radix = length % 4 ? 2 : 4;
    while (length % radix) radix++;
    return radix;
}

/* One stage of Stockham's transform, in which `stride` transforms lie interleaved. */
static void fxi_radix_four(const fxi_fourier *plan, size_t stride, const fxi_complex *from, fxi_complex *to) {
    const size_t part = plan->padded / 4;
    for (size_t first = 0; first < part; first += stride) {
        const fxi_phasor once = plan->roots[first], twice = plan->roots[2 * first],
                         thrice = plan->roots[3 * first];
        for (size_t n = first; n < first + stride; n++) {
            const fxi_complex even = fxi_complex_add(from[n], from[n + 2 * part]),
                              odd = fxi_complex_add(from[n + part], from[n + 3 * part]),
                              even_gap = fxi_complex_sub(from[n], from[n + 2 * part]),
                              odd_gap = fxi_complex_sub(from[n + part], from[n + 3 * part]);
            fxi_complex *out = to + 3 * first + n;
            out[0] = fxi_complex_add(even, odd);
            out[stride] = fxi_turned(fxi_less_i(even_gap, odd_gap), once, 1);
            out[2 * stride] = fxi_turned(fxi_complex_sub(even, odd), twice, 1);
            out[3 * stride] = fxi_turned(fxi_plus_i(even_gap, odd_gap), thrice, 1);
        }
    }
}

static void fxi_radix_any(const fxi_fourier *plan, size_t radix, size_t stride, const fxi_complex *from,
                          fxi_complex *to) {
    const size_t part = plan->padded / radix;
    for (size_t out = 0; out < radix; out++) {
        fxi_phasor factors[FXI_LARGEST_RADIX];
        for (size_t in = 0; in < radix; in++) factors[in] = plan->roots[in * out % radix * part];
        for (size_t first = 0; first < part; first += stride) {
            for (size_t n = first; n < first + stride; n++) {
                fxi_complex sum = from[n];
                for (size_t in = 1; in < radix; in++)
                    sum = fxi_complex_add(sum, fxi_turned(from[n + in * part], factors[in], 1));
                to[(radix - 1) * first + n + out * stride] = fxi_turned(sum, plan->roots[out * first], 1);
            }
        }
    }
}

/* Over the padded length. Both arrays are spoilt, and it gives the one that holds the result. */
static fxi_complex *fxi_stockham(const fxi_fourier *plan, fxi_complex *values, fxi_complex *spare) {
    for (size_t stride = 1; stride < plan->padded;) {
        const size_t radix = fxi_radix_of(plan->padded / stride);
        fxi_complex *result = spare;
        if (radix == 4) fxi_radix_four(plan, stride, values, result);
        if (radix != 4) fxi_radix_any(plan, radix, stride, values, result);
        spare = values;
        values = result;
        stride *= radix;
    }
    return values;
}

/* Likewise, over the signal's own length. */
static fxi_complex *fxi_transform(const fxi_fourier *plan, fxi_complex *a, fxi_complex *b) {
    if (!plan->chirp) return fxi_stockham(plan, a, b);
    for (size_t n = 0; n < plan->length; n++) a[n] = fxi_turned(a[n], plan->chirp[n], 1);
    memset(a + plan->length, 0, (plan->padded - plan->length) * sizeof *a);
    fxi_complex *z = fxi_stockham(plan, a, b);
    for (size_t n = 0; n < plan->padded; n++) z[n] = fxi_exchanged(fxi_turned(z[n], plan->response[n], 1));
    z = fxi_stockham(plan, z, z == a ? b : a);
    for (size_t n = 0; n < plan->length; n++) z[n] = fxi_turned(fxi_exchanged(z[n]), plan->chirp[n], 1);
    return z;
}

/* Makhoul's order, in which a Fourier transform gives the cosine one: the even samples, and then the odd ones
   backward. */
FXI_KERNEL size_t fxi_folded(const fxi_fourier *plan, size_t n) {
    return n % 2 ? plan->length - 1 - n / 2 : n / 2;
}

/* From samples in that order in `a`, to twice their cosine sums. The two parts do not mix. */
static fxi_complex *fxi_to_cosines(const fxi_fourier *plan, fxi_complex *a, fxi_complex *b) {
    const fxi_complex *z = fxi_transform(plan, a, b);
    fxi_complex *modes = z == a ? b : a;
    for (size_t n = 0; n < plan->length; n++)
        modes[n] = fxi_complex_add(fxi_turned(z[n], plan->shifts[n], 1),
                                   fxi_turned(z[n ? plan->length - n : 0], plan->shifts[n], -1));
    return modes;
}

/* The way back, times twice the length, with the parts exchanged. */
static fxi_complex *fxi_from_cosines(const fxi_fourier *plan, fxi_complex *modes, fxi_complex *spare) {
    spare[0] = fxi_exchanged(modes[0]);
    for (size_t n = 1; n < plan->length; n++)
        spare[n] =
            fxi_exchanged(fxi_turned(fxi_less_i(modes[n], modes[plan->length - n]), plan->shifts[n], -1));
    return fxi_transform(plan, spare, modes);
}

static void fxi_plan_chirp(fxi_fourier *plan, fxi_complex *scratch) {
    memset(scratch, 0, plan->padded * sizeof *scratch);
    for (size_t n = 0; n < plan->length; n++) {
        plan->chirp[n] = fxi_phasor_at((double)(n * n % (2 * plan->length)) / (double)(2 * plan->length));
        scratch[n] = scratch[n ? plan->padded - n : 0] =
            fxi_turned(fxi_complex_of(fxi_splat(1 / (float)plan->padded), fxi_zero()), plan->chirp[n], -1);
    }
    const fxi_complex *z = fxi_stockham(plan, scratch, scratch + plan->padded);
    for (size_t n = 0; n < plan->padded; n++) {
        plan->response[n].re = FXI_LANE(z[n].re, 0);
        plan->response[n].im = FXI_LANE(z[n].im, 0);
    }
}

static size_t fxi_padded_length(size_t length) {
    size_t left = length, padded = 1;
    while (left > 1 && fxi_radix_of(left) <= FXI_LARGEST_RADIX) left /= fxi_radix_of(left);
    while (padded < 2 * length - 1) padded *= 2;
    return left > 1 ? padded : length;
}

/* `scratch` has room for twice the padded length. Free `roots` alone. */
static fx_status fxi_plan_fourier(const fx_host *host, size_t length, fxi_complex *scratch, fxi_fourier *plan,
                                  fx_error *error) {
    plan->length = length;
    plan->padded = fxi_padded_length(length);
    FXI_NEW(host, plan->roots, fxi_phasor, 2 * (plan->padded + length));
    plan->shifts = plan->roots + plan->padded;
    for (size_t n = 0; n < plan->padded; n++)
        plan->roots[n] = fxi_phasor_at((double)n / (double)plan->padded);
    for (size_t n = 0; n < length; n++) plan->shifts[n] = fxi_phasor_at((double)n / (double)(4 * length));
    if (plan->padded == length) return FX_OK;
    plan->chirp = plan->shifts + length;
    plan->response = plan->chirp + length;
    fxi_plan_chirp(plan, scratch);
    return FX_OK;
}

/* ---- The surface ---- */

enum {
    FXI_IWAVE_RADIUS = 6,
    FXI_WAVE_MARGIN = 16 /* floats before each row, and at least as many after it */
};

enum {
    FXI_WAVE_HEIGHT,
    FXI_WAVE_POTENTIAL,
    FXI_WAVE_OPEN,
    FXI_WAVE_MASK,   /* that, times what colliders leave */
    FXI_WAVE_SOURCE, /* m: what the substep adds */
    FXI_WAVE_SPARE,
    FXI_WAVE_FIELDS
};

struct fx_waves {
    fx_waves_desc desc;
    size_t width, rows, stride; /* cells along x and z; and floats from a row to the next */
    float *fields[FXI_WAVE_FIELDS];
    float last_dt; /* s: the last substep */
    fxi_scratch scratch;
    fxi_buffer tallies;

    float kernel[FXI_IWAVE_RADIUS + 1][FXI_IWAVE_RADIUS + 1]; /* 1/m: a quarter of iWave's K */
    float stiffness;                                          /* 1/m: its largest response */

    fxi_fourier along_x, along_z;
    float *turns;   /* eWave: three for each mode, in the order that they are used */
    float turns_dt; /* s: the step that they are for, or 0 */
};

/* One loop over a surface's rows, or over lots of them. */
typedef struct fxi_wave_pass {
    fx_waves *waves;
    float *real, *imaginary; /* the fields to transform; or to convolve, and to add that to */
    float dt;                /* s */
    bool inverse;            /* the way back from modes */
    bool bare;               /* a convolution that ignores the mask */
} fxi_wave_pass;

FXI_INLINE float *fxi_wave_row(const fx_waves *waves, int field, size_t row) {
    return waves->fields[field] + row * waves->stride;
}

FXI_INLINE size_t fxi_lots_of(size_t count) {
    return (count + FXI_LANES - 1) / FXI_LANES;
}

/* 1/m. `k` is in radians a cell. */
static double fxi_wave_response(const fx_waves_desc *desc, double k) {
    k /= (double)desc->domain.cell_size;
    return k * (double)desc->depth > 10 ? k : k * tanh(k * (double)desc->depth);
}

/* ---- iWave ---- */

/* The published kernel is in no units, does not sum to 0, and is negative for the shortest waves, which then grow. So
   this one is fitted to K itself, as a sum of rings of taps that each sum to 0. */
enum {
    FXI_RINGS = (FXI_IWAVE_RADIUS + 1) * (FXI_IWAVE_RADIUS + 2) / 2 - 1,
    FXI_FIT_ANGLES = 5,
    FXI_FIT_RADII = 40
};

/* What each ring does to one sample wave. The samples run from 24 cells long to the shortest, in an eighth of a turn.
   Gives its wavenumber. */
static double fxi_ring_responses(int sample, double *responses) {
    const int outward = sample / FXI_FIT_ANGLES;
    const double angle = FX_PI / 4 * (sample % FXI_FIT_ANGLES) / (FXI_FIT_ANGLES - 1), longest = FX_PI / 12,
                 k = longest *
                     pow(FX_PI / cos(angle) / longest, (double)outward / (double)(FXI_FIT_RADII - 1));
    double x[FXI_IWAVE_RADIUS + 1], z[FXI_IWAVE_RADIUS + 1];
    for (int a = 0; a <= FXI_IWAVE_RADIUS; a++) {
        x[a] = cos(a * k * cos(angle));
        z[a] = cos(a * k * sin(angle));
        for (int b = 0; b <= a && a; b++) *responses++ = 1 - (x[a] * z[b] + x[b] * z[a]) / 2;
    }
    return k;
}

/* Gaussian elimination of normal equations, whose last column becomes the answer. */
static void fxi_solve_normal(double (*rows)[FXI_RINGS + 1]) {
    for (int pivot = 0; pivot < FXI_RINGS; pivot++) {
        for (int c = FXI_RINGS; c >= pivot; c--) rows[pivot][c] /= rows[pivot][pivot];
        for (int r = 0; r < FXI_RINGS; r++) {
            for (int c = FXI_RINGS; c >= pivot && r != pivot; c--)
                rows[r][c] -= rows[r][pivot] * rows[pivot][c];
        }
    }
}

/* Least squares of the relative error. A little ridge keeps the taps small, so the response is smooth between
   samples. */
static void fxi_fit_rings(const fx_waves_desc *desc, double *rings) {
    double rows[FXI_RINGS][FXI_RINGS + 1] = {{0}}, responses[FXI_RINGS + 1];
    const double unit = fxi_wave_response(desc, 1);
    for (int sample = 0; sample < FXI_FIT_ANGLES * FXI_FIT_RADII; sample++) {
        responses[FXI_RINGS] = fxi_wave_response(desc, fxi_ring_responses(sample, responses)) / unit;
        for (int n = 0; n < FXI_RINGS * (FXI_RINGS + 1); n++)
            rows[n % FXI_RINGS][n / FXI_RINGS] += responses[n % FXI_RINGS] * responses[n / FXI_RINGS] /
                                                  (responses[FXI_RINGS] * responses[FXI_RINGS]);
    }
    for (int r = 0; r < FXI_RINGS; r++) rows[r][r] += 1;
    fxi_solve_normal(rows);
    for (int r = 0; r < FXI_RINGS; r++) rings[r] = rows[r][FXI_RINGS] * unit;
}

static void fxi_fit_kernel(fx_waves *waves) {
    double rings[FXI_RINGS], responses[FXI_RINGS];
    fxi_fit_rings(&waves->desc, rings);
    for (int a = 1, r = 0; a <= FXI_IWAVE_RADIUS; a++) {
        for (int b = 0; b <= a; b++, r++)
            waves->kernel[a][b] = waves->kernel[b][a] = (float)(-rings[r] / (b == 0 || b == a ? 4 : 8));
    }
    waves->kernel[0][0] = waves->stiffness = 0;
    for (int r = 0; r < FXI_RINGS; r++) waves->kernel[0][0] += (float)rings[r];
    for (int sample = 0; sample < FXI_FIT_ANGLES * FXI_FIT_RADII; sample++) {
        double response = 0;
        fxi_ring_responses(sample, responses);
        for (int r = 0; r < FXI_RINGS; r++) response += rings[r] * responses[r];
        waves->stiffness = fx_maxf(waves->stiffness, (float)response);
    }
}

static ptrdiff_t fxi_mirrored(ptrdiff_t index, size_t count) {
    const ptrdiff_t period = 2 * (ptrdiff_t)count, within = (index % period + period) % period;
    return within < (ptrdiff_t)count ? within : period - 1 - within;
}

/* Adds dt times the mask times K of one field to another. Rows the same way off are summed first, and then columns. */
static void fxi_convolve_row(void *user, size_t row, int worker) {
    const fxi_wave_pass *pass = (const fxi_wave_pass *)user;
    const fx_waves *waves = pass->waves;
    const ptrdiff_t width = (ptrdiff_t)waves->width, stride = (ptrdiff_t)waves->stride;
    float *pairs = fxi_scratch_of(&waves->scratch, worker) + FXI_WAVE_MARGIN,
          *out = pass->imaginary + row * waves->stride;
    for (ptrdiff_t a = 0; a <= FXI_IWAVE_RADIUS; a++) {
        const float *before = pass->real + fxi_mirrored((ptrdiff_t)row - a, waves->rows) * stride,
                    *after = pass->real + fxi_mirrored((ptrdiff_t)row + a, waves->rows) * stride;
        float *pair = pairs + a * stride;
        for (ptrdiff_t i = 0; i < width; i += FXI_LANES)
            fxi_store(pair + i, a ? fxi_add(fxi_load(before + i), fxi_load(after + i)) : fxi_load(after + i));
        fxi_fill(pair + width, FXI_WAVE_MARGIN + FXI_IWAVE_RADIUS, 0);
        for (ptrdiff_t b = 1; b <= FXI_IWAVE_RADIUS; b++) {
            pair[-b] = pair[fxi_mirrored(-b, waves->width)];
            pair[width - 1 + b] = pair[fxi_mirrored(width - 1 + b, waves->width)];
        }
    }
    for (ptrdiff_t i = 0; i < width; i += FXI_LANES) {
        fxi_wide total = fxi_zero();
        for (ptrdiff_t a = 0; a <= FXI_IWAVE_RADIUS; a++) {
            const float *at = pairs + a * stride + i, *taps = waves->kernel[a];
            fxi_wide sum = fxi_scale(fxi_load(at), taps[0]);
            for (ptrdiff_t b = 1; b <= FXI_IWAVE_RADIUS; b++)
                sum = fxi_madd(sum, fxi_add(fxi_load(at - b), fxi_load(at + b)), fxi_splat(taps[b]));
            total = fxi_add(total, sum);
        }
        fxi_store(out + i, fxi_madd(fxi_load(out + i), fxi_scale(total, pass->dt),
                                    pass->bare ? fxi_splat(1)
                                               : fxi_load(fxi_wave_row(waves, FXI_WAVE_MASK, row) + i)));
    }
}

/* ---- eWave ---- */

/* A lot of rows to their modes along x, or back. */
static void fxi_transform_rows(void *user, size_t lot, int worker) {
    const fxi_wave_pass *pass = (const fxi_wave_pass *)user;
    const fx_waves *waves = pass->waves;
    const fxi_fourier *plan = &waves->along_x;
    fxi_complex *a = (fxi_complex *)(void *)fxi_scratch_of(&waves->scratch, worker), *b = a + plan->padded;
    float *real[FXI_LANES], *imaginary[FXI_LANES];
    for (size_t l = 0; l < FXI_LANES; l++) {
        real[l] = pass->real + (lot * FXI_LANES + l) * waves->stride;
        imaginary[l] = pass->imaginary + (lot * FXI_LANES + l) * waves->stride;
    }
    for (size_t n = 0; n < plan->length; n++)
        a[pass->inverse ? n : fxi_folded(plan, n)] =
            fxi_complex_of(fxi_gather((const float *const *)real, (ptrdiff_t)n),
                           fxi_gather((const float *const *)imaginary, (ptrdiff_t)n));
    const fxi_complex *z = pass->inverse ? fxi_from_cosines(plan, a, b) : fxi_to_cosines(plan, a, b);
    for (size_t l = 0; l < FXI_LANES; l++) {
        float *first = pass->inverse ? imaginary[l] : real[l],
              *second = pass->inverse ? real[l] : imaginary[l];
        for (size_t n = 0; n < plan->length; n++) {
            const fxi_complex *value = z + (pass->inverse ? fxi_folded(plan, n) : n);
            first[n] = FXI_LANE(value->re, l);
            second[n] = FXI_LANE(value->im, l);
        }
    }
}

/* The transforms there and back leave this factor. */
FXI_INLINE double fxi_transform_gain(const fx_waves *waves) {
    return 4.0 * (double)waves->width * (double)waves->rows;
}

/* A lot of columns to their modes along z. */
static fxi_complex *fxi_column_modes(const fxi_wave_pass *pass, size_t lot, fxi_complex *a) {
    const fx_waves *waves = pass->waves;
    for (size_t n = 0, at = lot * FXI_LANES; n < waves->rows; n++, at += waves->stride)
        a[fxi_folded(&waves->along_z, n)] =
            fxi_complex_of(fxi_load(pass->real + at), fxi_load(pass->imaginary + at));
    return fxi_to_cosines(&waves->along_z, a, a + waves->along_z.padded);
}

/* 1/m */
static double fxi_mode_response(const fx_waves *waves, size_t x, size_t z) {
    const double along_x = (double)x / (double)waves->width, along_z = (double)z / (double)waves->rows;
    return fxi_wave_response(&waves->desc, FX_PI * sqrt(along_x * along_x + along_z * along_z));
}

/* The mean level stays; and so does the mean potential, which means nothing. */
static void fxi_find_turns(void *user, size_t lot, int worker) {
    const fxi_wave_pass *pass = (const fxi_wave_pass *)user;
    const fx_waves *waves = pass->waves;
    const double gravity = (double)waves->desc.gravity, scale = 1 / fxi_transform_gain(waves);
    (void)worker;
    for (size_t n = 0; n < waves->rows * FXI_LANES; n++) {
        const double response = fxi_mode_response(waves, lot * FXI_LANES + n % FXI_LANES, n / FXI_LANES),
                     omega = sqrt(gravity * response),
                     swing = response > 0 ? scale * sin(omega * (double)pass->dt) / omega : 0;
        float *turn = waves->turns + 3 * FXI_LANES * (lot * waves->rows + n / FXI_LANES) + n % FXI_LANES;
        turn[0] = (float)(scale * cos(omega * (double)pass->dt));
        turn[FXI_LANES] = (float)(response * swing);
        turn[2 * FXI_LANES] = (float)(-gravity * swing);
    }
}

/* A lot of columns back from their modes. It spoils both arrays. */
static void fxi_columns_from_modes(const fxi_wave_pass *pass, size_t lot, fxi_complex *modes,
                                   fxi_complex *spare) {
    const fx_waves *waves = pass->waves;
    const fxi_complex *z = fxi_from_cosines(&waves->along_z, modes, spare);
    for (size_t n = 0, at = lot * FXI_LANES; n < waves->rows; n++, at += waves->stride) {
        fxi_store(pass->real + at, z[fxi_folded(&waves->along_z, n)].im);
        fxi_store(pass->imaginary + at, z[fxi_folded(&waves->along_z, n)].re);
    }
}

static void fxi_turn_columns(void *user, size_t lot, int worker) {
    const fxi_wave_pass *pass = (const fxi_wave_pass *)user;
    const fx_waves *waves = pass->waves;
    fxi_complex *a = (fxi_complex *)(void *)fxi_scratch_of(&waves->scratch, worker),
                *z = fxi_column_modes(pass, lot, a);
    const float *turn = waves->turns + 3 * FXI_LANES * lot * waves->rows;
    for (size_t n = 0; n < waves->rows; n++, turn += 3 * FXI_LANES) {
        z[n] = fxi_complex_of(
            fxi_madd(fxi_mul(z[n].re, fxi_load(turn)), z[n].im, fxi_load(turn + FXI_LANES)),
            fxi_madd(fxi_mul(z[n].im, fxi_load(turn)), z[n].re, fxi_load(turn + 2 * FXI_LANES)));
    }
    fxi_columns_from_modes(pass, lot, z, z == a ? a + waves->along_z.padded : a);
}

static void fxi_ewave(fx_waves *waves, float dt) {
    const fx_host *host = &waves->desc.host;
    fxi_wave_pass pass = {waves, waves->fields[FXI_WAVE_HEIGHT], waves->fields[FXI_WAVE_POTENTIAL], dt, false,
                          false};
    if (waves->turns_dt != dt) fx_parallel_for(host, fxi_lots_of(waves->width), fxi_find_turns, &pass);
    waves->turns_dt = dt;
    fx_parallel_for(host, fxi_lots_of(waves->rows), fxi_transform_rows, &pass);
    fx_parallel_for(host, fxi_lots_of(waves->width), fxi_turn_columns, &pass);
    pass.inverse = true;
    fx_parallel_for(host, fxi_lots_of(waves->rows), fxi_transform_rows, &pass);
}

/* ---- Colliders and emitters ---- */

typedef struct fxi_wave_step {
    fx_waves *waves;
    const fx_scene *scene;
    float start, dt; /* s */
    /* Of the region that is being drawn: */
    fxi_placed before, after;
    fx_cells cells; /* counted from the surface's corner */
    fx_bounds box;  /* m */
    float scale;
} fxi_wave_step;

/* The share of each of a vector of cells that a region takes, at some depth. */
static fxi_wide fxi_wave_coverage(const fx_waves *waves, const fxi_placed *placed, int32_t i, int32_t k,
                                  float depth, float softness) {
    const fx_domain *domain = &waves->desc.domain;
    fxi_wide3 p = fxi_row_positions(domain->cells, domain->cell_size, 0.5f, i, 0, k);
    p.y = fxi_splat(waves->desc.level - depth);
    return fxi_coverage(fxi_placed_distance(placed, &p, 0, FXI_LANES, domain->cell_size + softness),
                        domain->cell_size, softness);
}

/* m of water that a collider displaces, in at most 16 layers. */
static fxi_wide fxi_draught(const fxi_wave_step *step, const fxi_placed *placed, int32_t i, int32_t k) {
    const fx_waves_desc *desc = &step->waves->desc;
    const float top = fx_maxf(desc->level - step->box.hi.y, 0),
                bottom = fx_minf(desc->level - step->box.lo.y, desc->wall_depth);
    const int layers = fxi_clampi(fxi_floor_cell(2 * (bottom - top) / desc->domain.cell_size) + 1, 0, 16);
    fxi_wide sum = fxi_zero();
    for (int layer = 0; layer < layers; layer++)
        sum =
            fxi_add(sum, fxi_wave_coverage(step->waves, placed, i, k,
                                           fx_lerpf(top, bottom, ((float)layer + 0.5f) / (float)layers), 0));
    return fxi_scale(sum, layers ? (bottom - top) / (float)layers : 0);
}

static void fxi_wave_collider_row(void *user, size_t index, int worker) {
    const fxi_wave_step *step = (const fxi_wave_step *)user;
    const fx_waves *waves = step->waves;
    const int32_t k = step->cells.lo[2] + (int32_t)index;
    float *mask = fxi_wave_row(waves, FXI_WAVE_MASK, (size_t)k),
          *source = fxi_wave_row(waves, FXI_WAVE_SOURCE, (size_t)k);
    (void)worker;
    for (int32_t i = step->cells.lo[0]; i < step->cells.hi[0]; i += FXI_LANES) {
        const fxi_ints inside = fxi_within(i, i, step->cells.hi[0]);
        if (step->scale > 0)
            fxi_accumulate(source + i, fxi_where(inside, fxi_sub(fxi_draught(step, &step->after, i, k),
                                                                 fxi_draught(step, &step->before, i, k))));
        if (step->box.lo.y > waves->desc.level - waves->desc.wall_depth) continue;
        const fxi_wide wall =
            fxi_min(fxi_wave_coverage(waves, &step->after, i, k, 0, 0),
                    fxi_wave_coverage(waves, &step->after, i, k, waves->desc.wall_depth, 0));
        fxi_store(mask + i, fxi_min(fxi_load(mask + i), fxi_sub(fxi_splat(1), wall)));
    }
}

/* Gives whether it can reach the water. */
static bool fxi_place_on_waves(fxi_wave_step *step, const fx_region *region, float start, float end) {
    const fx_waves_desc *desc = &step->waves->desc;
    const fxi_sweep sweep = fxi_region_sweep(region, start, end);
    fx_domain sheet = desc->domain;
    sheet.cells.lo[1] = -FX_CELL_LIMIT;
    sheet.cells.hi[1] = FX_CELL_LIMIT;
    step->box = fx_bounds_grow(sweep.box, desc->domain.cell_size / 2);
    step->cells = fx_domain_cells(&sheet, step->box);
    if (fxi_cells_empty(step->cells) || step->box.lo.y > desc->level ||
        step->box.hi.y < desc->level - desc->wall_depth)
        return false;
    step->cells = fxi_cells_relative(step->cells, desc->domain.cells);
    step->before = fxi_place(region, start);
    step->after = fxi_place(region, end);
    step->scale = sweep.speed;
    return true;
}

/* The share of each of a vector of cells that the emitter which has been placed takes. */
static fxi_wide fxi_spout_coverage(const fxi_wave_step *step, float softness, int32_t i, int32_t k) {
    return fxi_where(fxi_within(i, i, step->cells.hi[0]),
                     fxi_wave_coverage(step->waves, &step->after, i, k, 0, softness));
}

static void fxi_pour_on_waves(fxi_wave_step *step, const fx_emitter *emitter) {
    const fx_waves *waves = step->waves;
    const float on = fx_maxf(emitter->start, step->start),
                off = fx_minf(emitter->end, step->start + step->dt), h = waves->desc.domain.cell_size;
    double area = 0;
    if (emitter->rate == 0 || emitter->drain > 0 || off <= on ||
        !fxi_place_on_waves(step, &emitter->region, (on + off) / 2, (on + off) / 2))
        return;
    fx_cells cells = step->cells;
    cells.hi[1] = cells.lo[1] + 1;
    FXI_EACH_VECTOR_WITHIN(cells)
    area += fxi_lane_sum(fxi_spout_coverage(step, emitter->softness, i, k)) * (double)(h * h);
    if (area <= 0) return;
    const float rise = (float)((double)(emitter->rate * (off - on) / waves->desc.density) / area); /* m */
    FXI_EACH_VECTOR_WITHIN(cells)
    fxi_accumulate(fxi_wave_row(waves, FXI_WAVE_SOURCE, (size_t)k) + i,
                   fxi_scale(fxi_spout_coverage(step, emitter->softness, i, k), rise));
}

static void fxi_clear_wave_row(void *user, size_t row, int worker) {
    const fx_waves *waves = (const fx_waves *)user;
    (void)worker;
    for (size_t i = 0; i < waves->width; i += FXI_LANES) {
        fxi_store(fxi_wave_row(waves, FXI_WAVE_MASK, row) + i,
                  fxi_clamp(fxi_load(fxi_wave_row(waves, FXI_WAVE_OPEN, row) + i), 0, 1));
        fxi_store(fxi_wave_row(waves, FXI_WAVE_SOURCE, row) + i, fxi_zero());
    }
}

static void fxi_draw_on_waves(fxi_wave_step *step) {
    const fx_host *host = &step->waves->desc.host;
    fx_parallel_for(host, step->waves->rows, fxi_clear_wave_row, step->waves);
    for (size_t c = 0; c < step->scene->collider_count; c++) {
        if (fxi_place_on_waves(step, &step->scene->colliders[c].region, step->start, step->start + step->dt))
            fx_parallel_for(host, (size_t)(step->cells.hi[2] - step->cells.lo[2]), fxi_wave_collider_row,
                            step);
    }
    for (size_t e = 0; e < step->scene->emitter_count; e++)
        fxi_pour_on_waves(step, &step->scene->emitters[e]);
}

/* ---- The step ---- */

/* 1/s, at cells along an axis. It grows gently, and takes from both fields alike, so that it reflects little. */
FXI_KERNEL fxi_wide fxi_absorption(const fx_waves_desc *desc, int axis, fxi_wide cells) {
    const fx_domain *domain = &desc->domain;
    const float width = desc->absorber > 0 ? desc->absorber / domain->cell_size : 16,
                lo = fxi_is_wall(domain, axis, 0) ? 0 : width,
                hi = (float)(domain->cells.hi[axis] - domain->cells.lo[axis]) -
                     (fxi_is_wall(domain, axis, 1) ? 0 : width);
    const fxi_wide centre = fxi_offset(cells, 0.5f),
                   within = fxi_scale(fxi_sub(centre, fxi_clamp(centre, lo, hi)), 1 / width);
    return fxi_scale(fxi_mul(within, within), 4 * sqrtf(desc->gravity / (width * domain->cell_size)));
}

/* The far tails of iWave's kernel would leave subnormal numbers, on which some processors crawl. */
FXI_KERNEL fxi_wide fxi_unless_tiny(fxi_wide value) {
    return fxi_where(fxi_less(fxi_splat(1e-20f), fxi_abs(value)), value);
}

/* What happens to each cell in half a substep, before K acts (a `scale` of 0) or after it (1). iWave's leapfrog weighs
   K by the mask, which loses no energy. eWave's step cannot, so there the mask draws the height to 0, which adds
   none. */
static void fxi_wave_half_row(void *user, size_t row, int worker) {
    const fxi_wave_step *step = (const fxi_wave_step *)user;
    const fx_waves *waves = step->waves;
    const fx_waves_desc desc = waves->desc;
    const bool leaps = desc.method == FX_WAVES_IWAVE, after = step->scale > 0;
    const float half = step->dt / 2, kick = leaps ? -desc.gravity * half : 0,
                pinning = leaps ? 0 : half * sqrtf(desc.gravity / desc.domain.cell_size),
                damped = expf(-desc.damping * half / 2);
    const fxi_wide across = fxi_absorption(&desc, 2, fxi_splat((float)row));
    float *heights = fxi_wave_row(waves, FXI_WAVE_HEIGHT, row),
          *potentials = fxi_wave_row(waves, FXI_WAVE_POTENTIAL, row);
    (void)worker;
    for (size_t i = 0; i < waves->width; i += FXI_LANES) {
        const fxi_wide mask = fxi_load(fxi_wave_row(waves, FXI_WAVE_MASK, row) + i),
                       kept = fxi_scale(
                           fxi_decay(fxi_scale(
                               fxi_add(across, fxi_absorption(&desc, 0, fxi_ramp((int32_t)i))), half)),
                           damped),
                       held = fxi_mul(kept, fxi_over(mask, fxi_lerp(fxi_splat(pinning), fxi_splat(1), mask)));
        const fxi_wide height =
            fxi_mul(fxi_madd(fxi_load(heights + i), fxi_load(fxi_wave_row(waves, FXI_WAVE_SOURCE, row) + i),
                             fxi_splat(0.5f)),
                    held);
        fxi_store(potentials + i,
                  fxi_unless_tiny(fxi_madd(fxi_mul(fxi_load(potentials + i), kept),
                                           after ? fxi_mul(fxi_load(heights + i), held) : height,
                                           fxi_splat(kick))));
        fxi_store(heights + i, fxi_unless_tiny(height));
    }
}

static void fxi_wave_substep(fxi_wave_step *step) {
    fx_waves *waves = step->waves;
    fxi_wave_pass pass = {
        waves, waves->fields[FXI_WAVE_POTENTIAL], waves->fields[FXI_WAVE_HEIGHT], step->dt, false, false};
    fxi_draw_on_waves(step);
    step->scale = 0;
    fx_parallel_for(&waves->desc.host, waves->rows, fxi_wave_half_row, step);
    if (waves->desc.method == FX_WAVES_IWAVE)
        fx_parallel_for(&waves->desc.host, waves->rows, fxi_convolve_row, &pass);
    if (waves->desc.method == FX_WAVES_EWAVE) fxi_ewave(waves, step->dt);
    step->scale = 1;
    fx_parallel_for(&waves->desc.host, waves->rows, fxi_wave_half_row, step);
    waves->last_dt = step->dt;
}

static void fxi_check_wave_row(void *user, size_t row, int worker) {
    const fx_waves *waves = (const fx_waves *)user;
    fxi_wide sum = fxi_zero(), closed = fxi_zero();
    (void)worker;
    for (size_t i = 0; i < waves->width; i += FXI_LANES) {
        const fxi_ints inside = fxi_within((int32_t)i, 0, (int32_t)waves->width);
        for (int field = FXI_WAVE_HEIGHT; field <= FXI_WAVE_OPEN; field++)
            sum = fxi_add(sum, fxi_where(inside, fxi_abs(fxi_load(fxi_wave_row(waves, field, row) + i))));
        closed = fxi_max(
            fxi_where(inside, fxi_sub(fxi_splat(1), fxi_load(fxi_wave_row(waves, FXI_WAVE_OPEN, row) + i))),
            closed);
    }
    ((fxi_tally *)waves->tallies.data)[row] = fxi_tally_of(sum, closed);
}

/* Checks what the user may have written, and tells whether that masks any water. */
static fx_status fxi_need_finite_waves(fx_waves *waves, bool *masked, fx_error *error) {
    fx_parallel_for(&waves->desc.host, waves->rows, fxi_check_wave_row, waves);
    const fxi_tally total = fxi_total((const fxi_tally *)waves->tallies.data, waves->rows);
    *masked = total.most > 0;
    return fxi_need_finite_total("height, potential or open", &total, error);
}

/* Substeps a second that a good result needs. Masks, absorbers and sources act between eWave's exact steps, so with any
   of them short waves must not turn far in one. */
static float fxi_wave_rate(const fx_waves_desc *desc, const fx_scene *scene, bool masked, float dt) {
    const uint32_t sides = FX_WALL_X_LO | FX_WALL_X_HI | FX_WALL_Z_LO | FX_WALL_Z_HI;
    const bool exact =
        !masked && !scene->collider_count && !scene->emitter_count && (desc->domain.walls & sides) == sides;
    return fx_maxf(fxi_scene_speed(scene, dt) / (desc->cfl * desc->domain.cell_size),
                   exact ? 0 : sqrtf(desc->gravity / desc->domain.cell_size));
}

/* For dt seconds from `start`, in the scene's time. */
static fx_status fxi_waves_run(fx_waves *waves, const fx_scene *scene, float start, float dt,
                               fx_waves_report *report, fx_error *error) {
    const fx_waves_desc *desc = &waves->desc;
    fxi_wave_step step;
    bool masked;
    FXI_CLEAR(step);
    step.waves = waves;
    step.scene = scene;
    FXI_TRY(fxi_need_finite_waves(waves, &masked, error));
    /* The leapfrog is stable until the fastest wave turns by 2 radians a substep; at 1 it is also within 5%. */
    const double stable = ceil((double)dt * sqrt((double)desc->gravity * (double)waves->stiffness)),
                 smooth =
                     ceil((double)(0.9999f * dt) * (double)fxi_wave_rate(desc, scene, masked, start + dt));
    FXI_TRY(fxi_need_count("the number of substeps that dt needs", stable, 0, 1e6, error));
    const int count = (int)fmax(fmax(stable, fmin(smooth, desc->max_substeps)), dt > 0);
    report->substeps_capped = count < smooth;
    for (; report->substeps < count; report->substeps++) {
        FXI_TRY(fxi_report_progress(&desc->host, report->advanced / dt, error));
        step.start = start + report->advanced;
        step.dt = dt / (float)count;
        fxi_wave_substep(&step);
        report->advanced = step.dt * (float)(report->substeps + 1);
    }
    report->advanced = dt;
    return FX_OK;
}

FX_LINKAGE fx_status fx_waves_step(fx_waves *waves, const fx_scene *scene, float dt, fx_waves_report *report,
                                   fx_error *error) {
    const fx_scene empty = fx_scene_defaults();
    fx_waves_report unwanted;
    if (!report) report = &unwanted;
    FXI_CLEAR(*report);
    FXI_NEED(waves);
    FXI_TRY(fxi_need_step(scene, dt, error));
    return fxi_waves_run(waves, scene ? scene : &empty, 0, dt, report, error);
}

/* ---- Energy ---- */

/* By Parseval's theorem, a lot of columns' share of p . K p. */
static void fxi_weigh_modes(void *user, size_t lot, int worker) {
    const fxi_wave_pass *pass = (const fxi_wave_pass *)user;
    const fx_waves *waves = pass->waves;
    const fxi_complex *z =
        fxi_column_modes(pass, lot, (fxi_complex *)(void *)fxi_scratch_of(&waves->scratch, worker));
    fxi_tally tally = {0, 0};
    for (size_t n = 0; n < waves->rows * FXI_LANES; n++) {
        const size_t x = lot * FXI_LANES + n % FXI_LANES, row = n / FXI_LANES;
        const double size = (double)FXI_LANE(z[row].re, n % FXI_LANES);
        if (x < waves->width)
            tally.sum += fxi_mode_response(waves, x, row) * size * size / ((x ? 1 : 2) * (row ? 1 : 2));
    }
    ((fxi_tally *)waves->tallies.data)[lot] = tally;
}

/* field . K field. It spoils the spare and the source. */
static double fxi_wave_form(fx_waves *waves, int field) {
    const fx_host *host = &waves->desc.host;
    const size_t floats = waves->rows * waves->stride;
    fxi_wave_pass pass = {waves, waves->fields[FXI_WAVE_SPARE], waves->fields[FXI_WAVE_SOURCE], 1, false,
                          true};
    memcpy(pass.real, waves->fields[field], floats * sizeof(float));
    fxi_fill(pass.imaginary, floats, 0);
    if (waves->desc.method == FX_WAVES_EWAVE) {
        fx_parallel_for(host, fxi_lots_of(waves->rows), fxi_transform_rows, &pass);
        fx_parallel_for(host, fxi_lots_of(waves->width), fxi_weigh_modes, &pass);
        return fxi_total((const fxi_tally *)waves->tallies.data, fxi_lots_of(waves->width)).sum /
               fxi_transform_gain(waves);
    }
    double sum = 0;
    fx_parallel_for(host, waves->rows, fxi_convolve_row, &pass);
    for (size_t n = 0; n < floats; n++)
        sum += n % waves->stride < waves->width ? (double)pass.real[n] * (double)pass.imaginary[n] : 0;
    return sum;
}

FX_LINKAGE fx_status fx_waves_energy(fx_waves *waves, double *energy, fx_error *error) {
    FXI_NEED(waves);
    FXI_NEED(energy);
    bool masked;
    FXI_TRY(fxi_need_finite_waves(waves, &masked, error));
    const fx_waves_desc *desc = &waves->desc;
    const double gravity = (double)desc->gravity, h = (double)desc->domain.cell_size;
    double sum = fxi_wave_form(waves, FXI_WAVE_POTENTIAL);
    if (desc->method == FX_WAVES_IWAVE)
        sum -= pow(gravity * (double)waves->last_dt / 2, 2) * fxi_wave_form(waves, FXI_WAVE_HEIGHT);
    for (size_t n = 0; n < waves->rows * waves->stride; n++) {
        const double height = (double)waves->fields[FXI_WAVE_HEIGHT][n],
                     mask = desc->method == FX_WAVES_IWAVE ? (double)waves->fields[FXI_WAVE_MASK][n] : 1;
        if (n % waves->stride < waves->width && mask > 0) sum += gravity * height * height / mask;
    }
    *energy = sum * (double)desc->density * h * h / 2;
    return FX_OK;
}

/* ---- Making and saving ---- */

FX_LINKAGE fx_waves_desc fx_waves_defaults(void) {
    fx_waves_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.gravity = 9.81f;
    desc.depth = FX_FAR;
    desc.density = 1000;
    desc.damping = 0.1f;
    desc.wall_depth = 3;
    desc.cfl = 1;
    desc.max_substeps = 16;
    return desc;
}

static fx_status fxi_need_waves_desc(const fx_waves_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_waves_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_TRY(fxi_need_domain(&desc->domain, error));
    for (int axis = 0; axis < 3; axis += 2)
        FXI_TRY(fxi_need_count(
            axis ? "the domain's count of cells along z" : "the domain's count of cells along x",
            desc->domain.cells.hi[axis] - desc->domain.cells.lo[axis], 1, FX_WAVES_SIDE_LIMIT, error));
    FXI_NEED_COUNT(desc, method, FX_WAVES_EWAVE, FX_WAVES_IWAVE);
    FXI_NEED_RANGE(desc, level, -FXI_HUGE, FXI_HUGE);
    FXI_NEED_POSITIVE(desc, gravity);
    FXI_NEED_RANGE(desc, depth, 1 / FXI_HUGE, FX_FAR);
    FXI_NEED_POSITIVE(desc, density);
    FXI_NEED_RANGE(desc, damping, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, absorber, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, wall_depth, 0, FXI_HUGE);
    FXI_NEED_POSITIVE(desc, cfl);
    FXI_NEED_COUNT(desc, max_substeps, 1, 1e6);
    return FX_OK;
}

/* A field has whole lots of rows, and each row has room for a vector and the kernel past either end. */
static fx_status fxi_waves_allocate(fx_waves *waves, fx_error *error) {
    const fx_host *host = &waves->desc.host;
    const fx_cells cells = waves->desc.domain.cells;
    waves->width = (size_t)(cells.hi[0] - cells.lo[0]);
    waves->rows = (size_t)(cells.hi[2] - cells.lo[2]);
    waves->stride = FXI_WAVE_MARGIN * ((waves->width / FXI_WAVE_MARGIN + 4) | 1);
    const size_t floats = fxi_lots_of(waves->rows) * FXI_LANES * waves->stride;
    for (int field = 0; field < FXI_WAVE_FIELDS; field++) FXI_NEW(host, waves->fields[field], float, floats);
    for (int field = FXI_WAVE_OPEN; field <= FXI_WAVE_MASK; field++)
        fxi_fill(waves->fields[field], floats, 1);
    FXI_TRY(fxi_reserve(host, &waves->tallies, waves->rows + waves->width, sizeof(fxi_tally), error));
    if (waves->desc.method == FX_WAVES_IWAVE) {
        fxi_fit_kernel(waves);
        return fxi_scratch_reserve(host, &waves->scratch, (FXI_IWAVE_RADIUS + 1) * waves->stride, error);
    }
    const size_t x = fxi_padded_length(waves->width), z = fxi_padded_length(waves->rows);
    FXI_TRY(fxi_scratch_reserve(host, &waves->scratch, 4 * FXI_LANES * (x > z ? x : z), error));
    FXI_NEW(host, waves->turns, float, 3 * FXI_LANES * fxi_lots_of(waves->width) * waves->rows);
    FXI_TRY(fxi_plan_fourier(host, waves->width, (fxi_complex *)waves->scratch.buffer.data, &waves->along_x,
                             error));
    return fxi_plan_fourier(host, waves->rows, (fxi_complex *)waves->scratch.buffer.data, &waves->along_z,
                            error);
}

FX_LINKAGE fx_status fx_waves_create(const fx_waves_desc *desc, fx_waves **waves, fx_error *error) {
    FXI_NEED(waves);
    *waves = NULL;
    FXI_TRY(fxi_need_waves_desc(desc, error));
    fx_waves *made;
    FXI_NEW(&desc->host, made, fx_waves, 1);
    made->desc = *desc;
    const fx_status status = fxi_waves_allocate(made, error);
    if (status == FX_OK) *waves = made;
    if (status != FX_OK) fx_waves_destroy(made);
    return status;
}

FX_LINKAGE void fx_waves_destroy(fx_waves *waves) {
    if (!waves) return;
    const fx_host *host = &waves->desc.host;
    for (int field = 0; field < FXI_WAVE_FIELDS; field++) fxi_release(host, waves->fields[field]);
    fxi_release(host, waves->along_x.roots);
    fxi_release(host, waves->along_z.roots);
    fxi_release(host, waves->turns);
    fxi_buffer_free(host, &waves->scratch.buffer);
    fxi_buffer_free(host, &waves->tallies);
    fxi_release(host, waves);
}

FX_LINKAGE fx_waves_desc fx_waves_describe(const fx_waves *waves) {
    return waves->desc;
}

FX_LINKAGE fx_status fx_waves_configure(fx_waves *waves, const fx_waves_desc *desc, fx_error *error) {
    FXI_NEED(waves);
    FXI_TRY(fxi_need_waves_desc(desc, error));
    const fx_waves_desc old = waves->desc;
    FXI_TRY(fxi_need_unchanged(!fxi_same_domain(&old.domain, &desc->domain) ? "domain"
                               : old.method != desc->method                 ? "method"
                                                            : fxi_changed_host(&old.host, &desc->host),
                               error));
    waves->desc = *desc;
    if (old.depth != desc->depth || old.gravity != desc->gravity) waves->turns_dt = 0;
    if (old.depth != desc->depth && desc->method == FX_WAVES_IWAVE) fxi_fit_kernel(waves);
    return FX_OK;
}

FX_LINKAGE fx_block fx_waves_field(fx_waves *waves, const char *name) {
    const char *const names[] = {"height", "potential", "open"};
    fx_block block;
    FXI_CLEAR(block);
    for (int field = 0; field < 3 && waves && name; field++) {
        if (strcmp(name, names[field]) != 0) continue;
        block.data = waves->fields[field];
        block.stride[0] = 1;
        block.stride[2] = (ptrdiff_t)waves->stride;
        block.cells = waves->desc.domain.cells;
        block.cells.lo[1] = 0;
        block.cells.hi[1] = 1;
    }
    return block;
}

static void fxi_archive_waves_desc(fxi_archive *archive, fx_waves_desc *desc) {
    float *numbers[] = {&desc->level,   &desc->gravity,  &desc->depth,      &desc->density,
                        &desc->damping, &desc->absorber, &desc->wall_depth, &desc->cfl};
    fxi_archive_section(archive, "DESC");
    fxi_archive_domain(archive, &desc->domain);
    for (size_t n = 0; n < sizeof numbers / sizeof *numbers; n++) FXI_ARCHIVE_32(archive, *numbers[n]);
    FXI_ARCHIVE_SMALL(archive, fx_waves_method, desc->method, FX_WAVES_IWAVE);
    FXI_ARCHIVE_SMALL(archive, int, desc->max_substeps, INT32_MAX);
    desc->host = archive->host;
}

static fx_status fxi_archive_expect_waves(fxi_archive *archive, fx_cells cells) {
    cells.lo[1] = 0;
    cells.hi[1] = 1;
    return fxi_archive_expect_cells(archive, cells);
}

static fx_status fxi_archive_waves_state(fxi_archive *archive, fx_waves *waves) {
    fxi_archive_section(archive, "SEAS");
    fxi_archive_amount(archive, &waves->last_dt, FXI_HUGE);
    for (int field = FXI_WAVE_HEIGHT; field <= FXI_WAVE_MASK; field++) {
        for (size_t row = 0; row < waves->rows; row++)
            fxi_archive_numbers(archive, fxi_wave_row(waves, field, row), waves->width * sizeof(float),
                                sizeof(float));
    }
    return archive->status;
}

/* Loading makes *waves, which the caller must destroy even after a failure. */
static fx_status fxi_archive_waves(fxi_archive *archive, fx_waves **waves) {
    fx_waves_desc desc = archive->loading ? fx_waves_defaults() : (*waves)->desc;
    fxi_archive_waves_desc(archive, &desc);
    FXI_TRY(fxi_archive_expect_waves(archive, desc.domain.cells));
    if (archive->loading) FXI_TRY(fx_waves_create(&desc, waves, archive->error));
    return fxi_archive_waves_state(archive, *waves);
}

FX_LINKAGE fx_status fx_waves_save(const fx_waves *waves, const fx_stream *stream, fx_error *error) {
    FXI_NEED(waves);
    fxi_archive archive;
    fx_waves *saved = (fx_waves *)waves;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "WAVE", &waves->desc.host, error));
    return fxi_archive_close(&archive, fxi_archive_waves(&archive, &saved));
}

FX_LINKAGE fx_status fx_waves_load(const fx_stream *stream, const fx_host *host, fx_waves **waves,
                                   fx_error *error) {
    FXI_NEED(waves);
    *waves = NULL;
    fxi_archive archive;
    fx_waves *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "WAVE", host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_archive_waves(&archive, &loaded));
    if (status == FX_OK) *waves = loaded;
    if (status != FX_OK) fx_waves_destroy(loaded);
    return status;
}

/* ==== 9 Liquid stages ================================================================================= */

/* What the level set and fx_flip.h's liquids have in common. */

#define FXI_WIDE_FLOATS ((FXI_TILE_X + 8) * (FXI_TILE_Y + 8) * (FXI_TILE_Z + 8) + FXI_TILE_X)
#define FXI_HELD_GAP (-1e6f) /* marks a face that is closed, but not by a collider */

/* A collider during one substep. */
typedef struct fxi_obstacle {
    fxi_placed before, after;
    fxi_placed ahead; /* after another substep like it */
    fxi_sweep sweep;
    fx_cells cells; /* that it can reach at the end */
    float depth;    /* m: it is sure to be this deep behind its surface */
} fxi_obstacle;

/* One substep's scene, and the grids that it acts on. The velocity's tiles are those that are simulated. */
typedef struct fxi_basin {
    const fx_scene *scene;
    float start, dt; /* s */
    const fxi_obstacle *obstacles;
    fx_grid *velocity;
    /* Staggered, and stored only where there are solids: */
    fx_grid *open;
    fx_grid *outline; /* their velocity, as pressure sees it */
    fx_grid *grip;    /* and with their spin */
    fx_grid *gap;     /* cells to the nearest, or FXI_HELD_GAP */
    fx_grid *room;    /* the share of each cell that is not solid, by trilinear weights */
    /* A force's function is told this velocity, at the faces that have mass; or at all, if that is NULL. */
    const fx_grid *told, *mass;
} fxi_basin;

static fx_cells fxi_faces_off_walls(const fx_grid *faces, uint64_t key, int axis) {
    fx_cells cells = fxi_channel_cells(faces, axis);
    cells.lo[axis] += fxi_is_wall(&faces->desc.domain, axis, 0);
    return fxi_tile_part(key, cells);
}

FXI_KERNEL fxi_wide fxi_sum_across(fxi_view cells, int axis, int32_t i, int32_t j, int32_t k) {
    return fxi_add(fxi_get(cells, i, j, k), fxi_get(fxi_shifted(cells, axis, -1), i, j, k));
}

/* Lists the tiles that are within `margin` metres of a region, or may be, by halving a box of them. */
static fx_status fxi_list_region_tiles(const fx_host *host, const fx_domain *domain, const fxi_placed *placed,
                                       float margin, fxi_keyset *tiles, fx_error *error) {
    const float time = placed->motion.time;
    const fx_cells range = fxi_tiles_touching(
        fx_domain_cells(domain, fx_bounds_grow(fx_region_bounds(placed->region, time, time), margin)));
    fx_cells stack[3 * 24];
    int depth = 0;
    fxi_keyset_clear(tiles);
    if (!fxi_cells_empty(range)) stack[depth++] = range;
    while (depth) {
        const fx_cells box = stack[--depth];
        const fx_cells cells =
            fxi_cells_join(fxi_tile_cells(fxi_key(box.lo[0], box.lo[1], box.lo[2])),
                           fxi_tile_cells(fxi_key(box.hi[0] - 1, box.hi[1] - 1, box.hi[2] - 1)));
        if (!fxi_placed_may_touch(placed, fx_bounds_grow(fxi_cells_bounds(cells, domain->cell_size), margin)))
            continue;
        int longest = 0;
        for (int axis = 1; axis < 3; axis++) {
            if (box.hi[axis] - box.lo[axis] > box.hi[longest] - box.lo[longest]) longest = axis;
        }
        if (box.hi[longest] - box.lo[longest] == 1) {
            FXI_TRY(fxi_need_count("the number of cells to fill", (double)tiles->count * FXI_TILE_CELLS, 0,
                                   FXI_POINT_LIMIT, error));
            FXI_TRY(fxi_keyset_add(host, tiles, fxi_key(box.lo[0], box.lo[1], box.lo[2]), error));
            continue;
        }
        stack[depth] = stack[depth + 1] = box;
        stack[depth].lo[longest] = stack[depth + 1].hi[longest] =
            box.lo[longest] + (box.hi[longest] - box.lo[longest]) / 2;
        depth += 2;
    }
    return FX_OK;
}

/* ---- Filters ---- */

/* A tile and `halo` cells round it, packed, with four along x. The view's (0, 0, 0) is the tile's corner. */
static fxi_view fxi_wide_window(const fx_grid *grid, int channel, uint64_t key, int32_t halo, float *buffer) {
    fx_cells box = fxi_cells_grow(fxi_tile_cells(key), halo);
    box.lo[0] += halo - 4;
    box.hi[0] += 4 - halo;
    fxi_view view = fxi_grid_window(grid, channel, box, buffer, false);
    view.data = fxi_at(view, 4, halo, halo);
    return view;
}

/* Weights along each axis, beside a 1 in the middle. */
typedef struct fxi_taps {
    fx_vec3 next, second;
} fxi_taps;

FXI_INLINE fxi_taps fxi_even_taps(float next, float second) {
    const fxi_taps taps = {{next, next, next}, {second, second, second}};
    return taps;
}

/* All but `leak` across gravity, so that a level surface goes on level. */
static fxi_taps fxi_level_taps(fx_vec3 gravity, float leak) {
    const fx_vec3 down = fx_v3_unit(gravity),
                  next = fx_v3(1 - down.x * down.x + leak, 1 - down.y * down.y + leak,
                               1 - down.z * down.z + leak);
    const fxi_taps taps = {next, fx_v3_scale(next, 0.1f)};
    return taps;
}

/* Blurs such a window in place, which spoils two cells of its halo. */
static void fxi_blur_window(fxi_view window, int32_t halo, fxi_taps taps, float *spare) {
    const ptrdiff_t strides[3] = {window.plane, window.row, 1}, size = window.plane * (FXI_TILE_Z + 2 * halo);
    float *first = fxi_at(window, -4, -halo, -halo);
    ptrdiff_t spoilt = 0;
    for (int pass = 0; pass < 3; pass++) {
        const ptrdiff_t s = strides[pass];
        const float *from = pass == 1 ? spare : first;
        float *to = pass == 1 ? first : spare;
        const float near_tap = fx_v3_at(taps.next, 2 - pass), far_tap = fx_v3_at(taps.second, 2 - pass);
        spoilt += 2 * s;
        for (ptrdiff_t next = spoilt; next < size - spoilt; next += FXI_LANES) {
            const float *at = from + (next < size - spoilt - FXI_LANES ? next : size - spoilt - FXI_LANES);
            const fxi_wide sum =
                fxi_madd(fxi_load(at), fxi_add(fxi_load(at - s), fxi_load(at + s)), fxi_splat(near_tap));
            fxi_store(to + (at - from),
                      fxi_madd(sum, fxi_add(fxi_load(at - 2 * s), fxi_load(at + 2 * s)), fxi_splat(far_tap)));
        }
    }
    memcpy(first + spoilt, spare + spoilt, (size_t)(size - 2 * spoilt) * sizeof(float));
}

FXI_KERNEL fxi_ints fxi_is_known(fxi_wide value) {
    return fxi_less(value, fxi_splat(FX_FAR));
}

/* One channel of the known values, extended by two cells: each other face takes a mean in which the nearest count for
   nearly all. Past that it is 0. */
static fxi_view fxi_spread_known(const fx_grid *known_values, size_t tile, int axis, float *scratch) {
    const uint64_t key = known_values->tiles.keys[tile];
    const fx_cells faces = fxi_faces_off_walls(known_values, key, axis), whole = fxi_whole_tile();
    const fxi_view own = fxi_grid_tile(known_values, axis, tile),
                   result = fxi_packed_tile(scratch + 3 * FXI_WIDE_FLOATS, 0);
    fxi_wide most = fxi_zero();
    FXI_EACH_VECTOR(faces)
        most = fxi_max(fxi_where(fxi_within(i, faces.lo[0], faces.hi[0]), fxi_get(own, i, j, k)), most);
    if (fxi_lane_max(most) < FX_FAR) return own;
    const fxi_view sums = fxi_wide_window(known_values, axis, key, 2, scratch),
                   weights = fxi_view_of(sums.data + FXI_WIDE_FLOATS, sums.row, sums.plane);
    for (ptrdiff_t n = 0; n < sums.plane * (FXI_TILE_Z + 4); n += FXI_LANES) {
        const fxi_ints known = fxi_is_known(fxi_load(scratch + n));
        fxi_store(scratch + n, fxi_where(known, fxi_load(scratch + n)));
        fxi_store(scratch + FXI_WIDE_FLOATS + n, fxi_where(known, fxi_splat(1)));
    }
    fxi_blur_window(sums, 2, fxi_even_taps(1.0f / 8, 1.0f / 2048), scratch + 2 * FXI_WIDE_FLOATS);
    fxi_blur_window(weights, 2, fxi_even_taps(1.0f / 8, 1.0f / 2048), scratch + 2 * FXI_WIDE_FLOATS);
    FXI_EACH_VECTOR(whole) {
        const fxi_wide value = fxi_get(own, i, j, k);
        fxi_store(fxi_at(result, i, j, k),
                  fxi_select(fxi_is_known(value), value,
                             fxi_over(fxi_get(sums, i, j, k), fxi_get(weights, i, j, k))));
    }
    return result;
}

/* ---- Solids ---- */

static float fxi_sure_depth(const fx_region *region) {
    const fx_vec3 size = region->shape.half_size;
    switch (region->shape.kind) {
    case FX_SHAPE_SPHERE:
    case FX_SHAPE_CAPSULE: return region->thickness + size.x;
    case FX_SHAPE_CYLINDER: return region->thickness + fx_minf(size.x, size.y);
    case FX_SHAPE_BOX: return region->thickness + fx_minf(size.x, fx_minf(size.y, size.z));
    case FX_SHAPE_GROUND: return FXI_HUGE;
    default: return region->thickness;
    }
}

static fx_status fxi_place_obstacles(const fx_grid *velocity, const fx_scene *scene, float start, float dt,
                                     fxi_buffer *obstacles, fx_error *error) {
    const float end = start + dt, h = velocity->desc.domain.cell_size;
    fx_domain faces = velocity->desc.domain;
    faces.cells = velocity->range;
    FXI_TRY(fxi_reserve(&velocity->desc.host, obstacles, scene->collider_count, sizeof(fxi_obstacle), error));
    for (size_t c = 0; c < scene->collider_count; c++) {
        const fx_region *region = &scene->colliders[c].region;
        const fxi_sweep sweep = fxi_region_sweep(region, start, end);
        const fxi_obstacle obstacle = {fxi_place(region, start),
                                       fxi_place(region, end),
                                       fxi_place(region, end + dt),
                                       sweep,
                                       fx_domain_cells(&faces, fx_bounds_grow(sweep.box, 2 * h)),
                                       fxi_sure_depth(region)};
        ((fxi_obstacle *)obstacles->data)[c] = obstacle;
    }
    return FX_OK;
}

static bool fxi_obstacle_touches(const fxi_obstacle *obstacle, uint64_t key, float h) {
    const fxi_presence presence = {obstacle->before, obstacle->cells};
    return fxi_presence_touches(&presence, key, h);
}

/* Gives the solids' grids the tiles that a collider touches, and those that are not wholly within `clear`. */
static fx_status fxi_tile_solids(const fxi_basin *basin, fx_cells clear, fxi_keyset *solid_tiles,
                                 fx_error *error) {
    const fx_grid *velocity = basin->velocity;
    fx_grid *grids[] = {basin->open, basin->outline, basin->grip, basin->gap};
    fxi_keyset_clear(solid_tiles);
    FXI_TRY(fxi_keyset_reserve(&velocity->desc.host, solid_tiles, velocity->tiles.count, error));
    for (size_t tile = 0; tile < velocity->tiles.count; tile++) {
        const uint64_t key = velocity->tiles.keys[tile];
        bool solid = !fxi_cells_equal(fxi_tile_part(key, clear), fxi_whole_tile());
        for (size_t c = 0; c < basin->scene->collider_count && !solid; c++)
            solid = fxi_obstacle_touches(&basin->obstacles[c], key, velocity->desc.domain.cell_size);
        if (solid) fxi_keyset_put(solid_tiles, key);
    }
    for (int g = 0; g < 4; g++) FXI_TRY(fxi_grid_retile(grids[g], solid_tiles, error));
    return FX_OK;
}

/* The share of a trilinear weight that lies on one side of a plane, from the cells between its centre and that. */
FXI_KERNEL fxi_wide fxi_share_beyond(fxi_wide cells) {
    const fxi_wide d = fxi_clamp(cells, -1, 1);
    return fxi_madd(fxi_splat(0.5f), d, fxi_madd(fxi_splat(1), fxi_abs(d), fxi_splat(-0.5f)));
}

static void fxi_obstruct_faces(const fxi_basin *basin, size_t collider, uint64_t key, fx_cells near_cells,
                               fxi_view corners, int axis) {
    const fxi_placed *placed = &basin->obstacles[collider].before;
    const fx_vec3 turning = fxi_outline_turning(&placed->region->shape, &placed->motion);
    const float h = basin->velocity->desc.domain.cell_size,
                friction = basin->scene->colliders[collider].friction * basin->dt / h;
    const fx_cells part = fxi_cells_clip(near_cells, fxi_faces_off_walls(basin->velocity, key, axis));
    const fxi_view open = fxi_grid_find(basin->open, axis, key),
                   outline = fxi_grid_find(basin->outline, axis, key),
                   grip = fxi_grid_find(basin->grip, axis, key), gaps = fxi_grid_find(basin->gap, axis, key),
                   velocity = fxi_grid_find(basin->velocity, axis, key);
    FXI_EACH_VECTOR(part) {
        const fxi_face_cut cut = fxi_cut_faces(corners, axis, h, i, j, k);
        const uint32_t close =
            fxi_mask_bits(fxi_and(fxi_less(cut.gap, fxi_splat(1)), fxi_within(i, part.lo[0], part.hi[0])));
        if (!close) continue;
        const fxi_wide3 centres = fxi_row_positions(fxi_tile_cells(key), h, 0.5f, i, j, k);
        const fxi_wide surface =
            fxi_face_velocity(placed, placed->motion.angular_velocity, centres, axis, h, close);
        const fxi_ints nearest = fxi_less(cut.gap, fxi_get(gaps, i, j, k));
        fxi_put(outline, &part, i, j, k,
                fxi_select(nearest, fxi_face_velocity(placed, turning, centres, axis, h, close),
                           fxi_get(outline, i, j, k)));
        fxi_put(grip, &part, i, j, k, fxi_select(nearest, surface, fxi_get(grip, i, j, k)));
        fxi_put(gaps, &part, i, j, k, fxi_min(cut.gap, fxi_get(gaps, i, j, k)));
        fxi_put(open, &part, i, j, k, fxi_min(cut.open, fxi_get(open, i, j, k)));
        if (friction > 0)
            fxi_put(velocity, &part, i, j, k,
                    fxi_rub(fxi_get(velocity, i, j, k), surface, cut.gap, friction));
    }
}

static void fxi_obstruct_tile(const fxi_basin *basin, size_t collider, uint64_t key, float *scratch) {
    const fxi_obstacle *obstacle = &basin->obstacles[collider];
    const float h = basin->velocity->desc.domain.cell_size;
    const fx_cells part = fxi_tile_part(key, obstacle->cells);
    const fxi_view corners = fxi_corner_distances(&obstacle->before, fxi_tile_cells(key), part, h, scratch),
                   room = fxi_grid_find(basin->room, 0, key);
    for (int axis = 0; axis < 3; axis++) fxi_obstruct_faces(basin, collider, key, part, corners, axis);
    FXI_EACH_VECTOR(part) {
        const fxi_wide gap =
            fxi_add(fxi_cut_faces(corners, 1, h, i, j, k).gap, fxi_cut_faces(corners, 1, h, i, j + 1, k).gap);
        fxi_put(room, &part, i, j, k,
                fxi_mul(fxi_get(room, i, j, k), fxi_share_beyond(fxi_scale(gap, 0.5f))));
    }
}

/* Writes one tile of the room and of the solids' grids, with each obstacle as it is `before`; and applies friction. */
static void fxi_draw_solids(const fxi_basin *basin, uint64_t key, float *scratch) {
    const fx_domain *domain = &basin->velocity->desc.domain;
    const uint32_t solid = fxi_keyset_find(&basin->open->tiles, key);
    const fx_cells part = fxi_tile_part(key, domain->cells);
    const fxi_view room = fxi_grid_find(basin->room, 0, key);
    fx_grid *grids[] = {basin->open, basin->outline, basin->grip, basin->gap};
    FXI_EACH_VECTOR(part) fxi_put(room, &part, i, j, k, fxi_splat(1));
    if (solid == FXI_NONE) return;
    for (int g = 0; g < 4; g++) fxi_grid_fill_tile(grids[g], solid, grids[g]->desc.background);
    for (size_t c = 0; c < basin->scene->collider_count; c++) {
        if (fxi_obstacle_touches(&basin->obstacles[c], key, domain->cell_size))
            fxi_obstruct_tile(basin, c, key, scratch);
    }
}

/* ---- Forces ---- */

FXI_KERNEL fxi_wide3 fxi_face_positions(uint64_t key, float h, int axis, int32_t i, int32_t j, int32_t k) {
    return fxi_w3_minus(fxi_row_positions(fxi_tile_cells(key), h, 0.5f, i, j, k),
                        fx_v3_scale(fxi_unit_axis(axis), h / 2));
}

/* One component of what a force's function adds, in some lanes. */
static fxi_wide fxi_ask_force(const fxi_basin *basin, const fx_force *force, fxi_wide3 p, uint32_t lanes,
                              int axis) {
    fx_vec3 positions[FXI_LANES], velocities[FXI_LANES], accelerations[FXI_LANES];
    fxi_wide answers = fxi_zero();
    size_t count = 0;
    for (uint32_t left = lanes; left; left &= left - 1, count++) {
        positions[count] = fxi_lane3(&p, fxi_lowest_bit(left));
        velocities[count] = fx_grid_sample_vector(basin->told, positions[count]);
        accelerations[count] = fx_v3(0, 0, 0);
    }
    if (count)
        force->function(force->user, basin->start + basin->dt / 2, positions, velocities, count,
                        accelerations);
    for (count = 0; lanes; lanes &= lanes - 1, count++) {
        if (fxi_sane_vec3(&accelerations[count]))
            FXI_LANE(answers, fxi_lowest_bit(lanes)) = fx_v3_at(accelerations[count], axis);
    }
    return answers;
}

/* A force's or an emitter's region, half way through the substep. */
typedef struct fxi_drive {
    fxi_placed placed;
    float softness, h; /* m */
    float on;          /* s; 0 if it misses the tile */
} fxi_drive;

static fxi_drive fxi_drive_of(const fxi_basin *basin, uint64_t key, const fx_region *region, float softness,
                              float on) {
    fxi_drive drive = {fxi_place(region, basin->start + basin->dt / 2), softness,
                       basin->velocity->desc.domain.cell_size, on};
    if (on > 0 && !fxi_placed_may_touch(&drive.placed,
                                        fxi_cells_bounds(fxi_cells_grow(fxi_tile_cells(key), 1), drive.h)))
        drive.on = 0;
    return drive;
}

static fxi_wide fxi_seconds_driven(const fxi_drive *drive, const fxi_wide3 *p) {
    const fxi_wide distance =
        fxi_placed_distance(&drive->placed, p, 0, FXI_LANES, drive->softness + drive->h);
    return fxi_scale(fxi_coverage(distance, drive->h, drive->softness), drive->on);
}

static void fxi_force_faces(const fxi_basin *basin, uint64_t key, const fx_force *force) {
    const fxi_drive drive = fxi_drive_of(basin, key, &force->region, force->softness, basin->dt);
    for (int axis = 0; axis < 3 && drive.on > 0; axis++) {
        const fx_cells faces = fxi_faces_off_walls(basin->velocity, key, axis);
        const fxi_view velocity = fxi_grid_find(basin->velocity, axis, key);
        FXI_EACH_VECTOR(faces) {
            const fxi_wide3 p = fxi_face_positions(key, drive.h, axis, i, j, k);
            const fxi_wide seconds = fxi_seconds_driven(&drive, &p);
            fxi_wide u =
                fxi_madd(fxi_get(velocity, i, j, k), seconds, fxi_splat(fx_v3_at(force->acceleration, axis)));
            if (force->function) {
                const fxi_wide mass =
                    basin->mass ? fxi_get(fxi_grid_find(basin->mass, axis, key), i, j, k) : fxi_splat(1);
                u = fxi_madd(u, seconds,
                             fxi_ask_force(basin, force, p,
                                           fxi_mask_bits(fxi_positive(fxi_mul(mass, seconds))), axis));
            }
            fxi_put(velocity, &faces, i, j, k, u);
        }
    }
}

static void fxi_grip_faces(const fxi_basin *basin, uint64_t key, const fx_emitter *emitter) {
    const fxi_drive drive = fxi_drive_of(basin, key, &emitter->region, emitter->softness,
                                         fxi_time_on(emitter, basin->start, basin->dt));
    for (int axis = 0; axis < 3 && drive.on > 0; axis++) {
        const fx_cells faces = fxi_faces_off_walls(basin->velocity, key, axis);
        const fxi_view velocity = fxi_grid_find(basin->velocity, axis, key);
        FXI_EACH_VECTOR(faces) {
            const fxi_wide3 p = fxi_face_positions(key, drive.h, axis, i, j, k);
            const fxi_wide kept = fxi_decay(fxi_scale(fxi_seconds_driven(&drive, &p), emitter->grip));
            fxi_put(velocity, &faces, i, j, k,
                    fxi_lerp(fxi_splat(fx_v3_at(emitter->velocity, axis)), fxi_get(velocity, i, j, k), kept));
        }
    }
}

static void fxi_drive_tile(const fxi_basin *basin, uint64_t key) {
    const fx_scene *scene = basin->scene;
    for (size_t f = 0; f < scene->force_count; f++) fxi_force_faces(basin, key, &scene->forces[f]);
    for (size_t e = 0; e < scene->emitter_count; e++) {
        if (scene->emitters[e].grip > 0) fxi_grip_faces(basin, key, &scene->emitters[e]);
    }
}

/* ==== 10 Level set ==================================================================================== */

/* cells on each side of the surface that have a distance; the background is that far out */
#define FXI_BAND 4

enum {
    FXI_LEVEL_SURFACE,
    FXI_LEVEL_LAST_SURFACE, /* a substep earlier */
    FXI_LEVEL_IMPULSE,      /* the last pressure solve's, from which the next starts */
    FXI_LEVEL_VELOCITY,
    FXI_LEVEL_TENDENCY, /* QUICK's, of the velocity */
    FXI_LEVEL_FIELDS
};

enum {
    FXI_LEVEL_SPARE,
    FXI_LEVEL_RATE, /* the surface's tendency */
    FXI_LEVEL_LAST_RATE,
    FXI_LEVEL_SHARE, /* of the swell */
    FXI_LEVEL_ROOM,
    FXI_LEVEL_KNOWN, /* from here on, they are staggered */
    FXI_LEVEL_OPEN,
    FXI_LEVEL_OUTLINE,
    FXI_LEVEL_GRIP,
    FXI_LEVEL_GAP,
    FXI_LEVEL_GRIDS
};

typedef struct fxi_level_state {
    fx_grid *fields[FXI_LEVEL_FIELDS];
    bool filled;           /* since the last substep, so the volume is not known */
    float dt;              /* s: that substep, or 0 */
    float rate_dt;         /* s: the same, or 0 if it left no tendencies */
    double volume, eroded; /* m^3 */
} fxi_level_state;

typedef struct fxi_level_step fxi_level_step;

/* What a variant of the solver adds. The functions may be NULL. */
typedef struct fxi_level_variant {
    void *surrounder, *follower; /* the two functions' owners */
    fx_cells arena;              /* the cells whose motion is solved for */
    fx_cells least, most;        /* those that must be stored, and that may be */
    /* Changes a tile once it has been advected and has its solids. It must close the faces outside the arena. */
    void (*surround)(void *owner, const fxi_level_step *step, uint64_t key);
    /* Once a substep is whole. */
    fx_status (*follow)(void *owner, const fxi_level_step *step, fx_error *error);
} fxi_level_variant;

struct fx_levelset {
    fx_levelset_desc desc;
    /* A substep reads `now` and builds `next`, and they change places only when it is whole. */
    fxi_level_state now, next;
    fxi_level_variant variant;
    fx_grid *grids[FXI_LEVEL_GRIDS];
    fx_advect *advect;
    fx_pressure *pressure;
    fxi_keyset tiles, solid_tiles;
    fxi_buffer obstacles, ledgers;
    fxi_survey survey;
    fxi_scratch scratch;
};

struct fxi_level_step {
    fx_levelset *liquid;
    fx_levelset_report *report;
    fxi_basin basin;
    bool quick;  /* it is short enough for that */
    float swell; /* m by which volume correction moves a still surface out */
};

static void fxi_each_level_tile(fxi_level_step *step, fx_loop_body *body) {
    fx_parallel_for(&step->liquid->desc.host, step->liquid->tiles.count, body, step);
}

FXI_INLINE fxi_view fxi_next_view(const fx_levelset *liquid, int field, int channel, size_t tile) {
    return fxi_grid_tile(liquid->next.fields[field], channel, tile);
}

FXI_INLINE fx_cells fxi_level_cells(const fx_levelset *liquid, size_t tile) {
    return fxi_tile_part(liquid->tiles.keys[tile], liquid->desc.domain.cells);
}

/* The share of a cell that is liquid. */
FXI_KERNEL fxi_wide fxi_wetness(fxi_wide distance, float h) {
    return fxi_clamp(fxi_offset(fxi_scale(distance, -1 / h), 0.5f), 0, 1);
}

/* ---- Advection ---- */

FXI_INLINE bool fxi_pours(const fx_emitter *emitter, const fxi_basin *basin) {
    return emitter->rate > 0 && emitter->drain == 0 && fxi_time_on(emitter, basin->start, basin->dt) > 0;
}

static fx_status fxi_choose_level_tiles(fxi_level_step *step, float speed, fx_error *error) {
    fx_levelset *liquid = step->liquid;
    const fx_host *host = &liquid->desc.host;
    const fx_domain *domain = &liquid->desc.domain;
    const fxi_basin *basin = &step->basin;
    const fx_cells most = fxi_cells_clip(liquid->variant.most, liquid->now.fields[FXI_LEVEL_VELOCITY]->range);
    fxi_keyset_clear(&liquid->tiles);
    FXI_TRY(fxi_tiles_add(host, &liquid->tiles, liquid->variant.least, error));
    FXI_TRY(fxi_tiles_add_occupied(
        host, &liquid->survey, &liquid->tiles, liquid->now.fields[FXI_LEVEL_SURFACE],
        fxi_mini(fxi_floor_cell(speed * basin->dt / domain->cell_size), FXI_BAND) + 1, most, error));
    for (size_t e = 0; e < basin->scene->emitter_count; e++) {
        if (!fxi_pours(&basin->scene->emitters[e], basin)) continue;
        const fxi_placed placed = fxi_place(&basin->scene->emitters[e].region, basin->start + basin->dt);
        FXI_TRY(fxi_list_region_tiles(host, domain, &placed, FXI_BAND * domain->cell_size,
                                      &liquid->solid_tiles, error));
        FXI_TRY(fxi_tiles_add_among(host, &liquid->tiles, &liquid->solid_tiles, most, error));
    }
    fxi_keyset_sort(&liquid->tiles);
    for (int field = 0; field < FXI_LEVEL_FIELDS; field++)
        FXI_TRY(fxi_grid_retile(liquid->next.fields[field], &liquid->tiles, error));
    for (int grid = 0; grid <= FXI_LEVEL_KNOWN; grid++)
        FXI_TRY(fxi_grid_retile(liquid->grids[grid], &liquid->tiles, error));
    return FX_OK;
}

/* The velocity stands half a substep ahead of the surface, as in a leapfrog. So the surface's last tendency is found
   anew in that velocity; with the one that it had, Adams-Bashforth would damp every wave. */
static fx_status fxi_advect_surface(const fxi_level_step *step, fx_error *error) {
    const fx_levelset *liquid = step->liquid;
    fx_grid *const *now = liquid->now.fields, *const *next = liquid->next.fields;
    const fx_grid *velocity = now[FXI_LEVEL_VELOCITY];
    const fx_tendency none = {NULL, 0}, last = {liquid->grids[FXI_LEVEL_LAST_RATE], liquid->now.rate_dt},
                      coming = {liquid->grids[FXI_LEVEL_RATE], step->basin.dt};
    FXI_TRY(fxi_grid_copy(now[FXI_LEVEL_SURFACE], next[FXI_LEVEL_LAST_SURFACE], error));
    if (!step->quick)
        return fxi_advect_tiles(liquid->advect, now[FXI_LEVEL_SURFACE], velocity, coming.dt,
                                next[FXI_LEVEL_SURFACE], error);
    FXI_TRY(fxi_quick_tiles(liquid->advect, now[FXI_LEVEL_LAST_SURFACE], velocity, &none, &last,
                            next[FXI_LEVEL_SURFACE], error));
    return fxi_quick_tiles(liquid->advect, now[FXI_LEVEL_SURFACE], velocity, &last, &coming,
                           next[FXI_LEVEL_SURFACE], error);
}

static fx_status fxi_advect_level_velocity(const fxi_level_step *step, fx_error *error) {
    const fx_levelset *liquid = step->liquid;
    const fx_grid *velocity = liquid->now.fields[FXI_LEVEL_VELOCITY];
    const fx_tendency last = {liquid->now.fields[FXI_LEVEL_TENDENCY], liquid->now.rate_dt},
                      coming = {liquid->next.fields[FXI_LEVEL_TENDENCY], step->basin.dt};
    if (step->quick)
        return fxi_quick_tiles(liquid->advect, velocity, velocity, &last, &coming, step->basin.velocity,
                               error);
    fx_grid_clear(coming.rate);
    return fxi_advect_tiles(liquid->advect, velocity, velocity, coming.dt, step->basin.velocity, error);
}

/* ---- Solids ---- */

static void fxi_level_solids_tile(void *user, size_t tile, int worker) {
    const fxi_level_step *step = (const fxi_level_step *)user;
    const fx_levelset *liquid = step->liquid;
    fxi_draw_solids(&step->basin, liquid->tiles.keys[tile], fxi_scratch_of(&liquid->scratch, worker));
    if (liquid->variant.surround)
        liquid->variant.surround(liquid->variant.surrounder, step, liquid->tiles.keys[tile]);
}

/* The surface has moved on to the end of the substep, so the solids are taken then too. */
static fx_status fxi_level_solids(fxi_level_step *step, fx_error *error) {
    fx_levelset *liquid = step->liquid;
    fxi_basin *basin = &step->basin;
    FXI_TRY(fxi_place_obstacles(basin->velocity, basin->scene, basin->start + basin->dt, 0,
                                &liquid->obstacles, error));
    basin->obstacles = (const fxi_obstacle *)liquid->obstacles.data;
    FXI_TRY(fxi_tile_solids(basin, fxi_cells_grow(liquid->variant.arena, -1), &liquid->solid_tiles, error));
    fxi_each_level_tile(step, fxi_level_solids_tile);
    return FX_OK;
}

/* Copies the surface to the spare grid. It goes on level into solids for two cells, and past that is air. */
static void fxi_extend_surface_tile(void *user, size_t tile, int worker) {
    const fx_levelset *liquid = ((const fxi_level_step *)user)->liquid;
    const uint64_t key = liquid->tiles.keys[tile];
    const fx_cells part = fxi_level_cells(liquid, tile);
    const fx_grid *surface = liquid->next.fields[FXI_LEVEL_SURFACE];
    const fxi_view own = fxi_grid_tile(surface, 0, tile),
                   spare = fxi_grid_tile(liquid->grids[FXI_LEVEL_SPARE], 0, tile),
                   room = fxi_grid_tile(liquid->grids[FXI_LEVEL_ROOM], 0, tile);
    const fxi_wide half = fxi_splat(0.5f), air = fxi_splat(surface->desc.background[0]);
    fxi_wide least = half;
    FXI_EACH_VECTOR(part)
        least =
            fxi_min(fxi_select(fxi_within(i, part.lo[0], part.hi[0]), fxi_get(room, i, j, k), half), least);
    fxi_copy_rows(spare, own, FXI_TILE_X, FXI_TILE_Y, FXI_TILE_Z);
    if (fxi_lane_min(least) >= 0.5f) return;
    float *values = fxi_scratch_of(&liquid->scratch, worker), *counts = values + FXI_WIDE_FLOATS;
    const fxi_view sums = fxi_wide_window(surface, 0, key, 2, values),
                   weights = fxi_wide_window(liquid->grids[FXI_LEVEL_ROOM], 0, key, 2, counts);
    for (ptrdiff_t n = 0; n < sums.plane * (FXI_TILE_Z + 4); n += FXI_LANES) {
        const fxi_wide open = fxi_select(fxi_less(fxi_load(counts + n), half), fxi_zero(), fxi_splat(1));
        fxi_store(values + n, fxi_mul(fxi_load(values + n), open));
        fxi_store(counts + n, open);
    }
    fxi_blur_window(sums, 2, fxi_level_taps(liquid->desc.gravity, 1e-6f), counts + FXI_WIDE_FLOATS);
    fxi_blur_window(weights, 2, fxi_level_taps(liquid->desc.gravity, 1e-6f), counts + FXI_WIDE_FLOATS);
    FXI_EACH_VECTOR(part) {
        const fxi_wide weight = fxi_get(weights, i, j, k),
                       extended = fxi_select(fxi_positive(weight),
                                             fxi_min(fxi_over(fxi_get(sums, i, j, k), weight), air), air);
        fxi_put(spare, &part, i, j, k,
                fxi_select(fxi_less(fxi_get(room, i, j, k), half), extended, fxi_get(own, i, j, k)));
    }
}

/* ---- Redistancing ---- */

/* Godunov's solution of |grad d| = 1, from the least neighbour along each axis. All are in cells. */
FXI_KERNEL fxi_wide fxi_eikonal(const fxi_wide *least) {
    const fxi_wide low = fxi_min(least[0], least[1]), high = fxi_max(least[0], least[1]),
                   first = fxi_min(low, least[2]),
                   second = fxi_min(fxi_sub(fxi_max(low, fxi_min(high, least[2])), first), fxi_splat(1));
    const fxi_wide two = fxi_scale(fxi_add(second, fxi_sqrt(fxi_sub(fxi_splat(2), fxi_mul(second, second)))),
                                   0.5f),
                   third = fxi_min(fxi_sub(fxi_max(high, least[2]), first), two),
                   sum = fxi_add(second, third),
                   squares = fxi_offset(fxi_madd(fxi_mul(second, second), third, third), -1);
    return fxi_madd(first,
                    fxi_add(sum, fxi_sqrt(fxi_max(fxi_madd(fxi_scale(squares, -3), sum, sum), fxi_zero()))),
                    fxi_splat(1.0f / 3));
}

/* Cells beside the surface are scaled by their own slope, which leaves it nearly where it is (Russo and Smereka); the
   rest follow their neighbours. What is within a tenth of right is left, since each change erodes a little. One-sided
   slopes are summed over the axes in the liquid, or threads would swell; but not in the air, where that would pin a
   small bubble at one size, as a source that never runs dry. */
FXI_KERNEL fxi_wide fxi_redistance(fxi_view phi, float h, int32_t i, int32_t j, int32_t k) {
    const fxi_wide own = fxi_get(phi, i, j, k),
                   sign = fxi_select(fxi_less(own, fxi_zero()), fxi_splat(-1 / h), fxi_splat(1 / h)),
                   size = fxi_mul(own, sign);
    fxi_wide least[3], square = fxi_zero();
    for (int axis = 0; axis < 3; axis++) {
        const fxi_wide before = fxi_mul(fxi_get(fxi_shifted(phi, axis, -1), i, j, k), sign),
                       after = fxi_mul(fxi_get(fxi_shifted(phi, axis, 1), i, j, k), sign);
        least[axis] = fxi_min(before, after);
        const fxi_wide slope = fxi_max(fxi_scale(fxi_abs(fxi_sub(after, before)), 0.5f),
                                       fxi_where(fxi_less(own, fxi_zero()), fxi_sub(size, least[axis])));
        square = fxi_madd(square, slope, slope);
    }
    const fxi_wide nearest = fxi_min(fxi_min(least[0], least[1]), least[2]),
                   slope = fxi_max(fxi_max(fxi_sqrt(square), fxi_sub(size, nearest)), fxi_splat(0.4f)),
                   distance = fxi_eikonal(least),
                   beside = fxi_mul(size, fxi_div(fxi_clamp(slope, 0.9f, 1.1f), slope)),
                   beyond = fxi_min(fxi_max(size, fxi_offset(distance, -0.1f)), fxi_offset(distance, 0.1f));
    const fxi_wide result = fxi_select(fxi_positive(nearest), beyond, beside);
    return fxi_clamp(fxi_mul(fxi_scale(result, h * h), sign), -FXI_BAND * h, FXI_BAND * h);
}

/* ---- Volume ---- */

/* One tile's, in cells. */
typedef struct fxi_ledger {
    double filled;        /* its liquid at the start, if that was not known */
    double before, after; /* and as drains find it and leave it */
    double area;
} fxi_ledger;

/* Cells of liquid. */
static double fxi_measure_liquid(const fx_levelset *liquid, const fxi_level_state *state, size_t tile) {
    const fx_cells part = fxi_level_cells(liquid, tile);
    const fxi_view surface = fxi_grid_find(state->fields[FXI_LEVEL_SURFACE], 0, liquid->tiles.keys[tile]),
                   room = fxi_grid_tile(liquid->grids[FXI_LEVEL_ROOM], 0, tile);
    fxi_wide volume = fxi_zero();
    FXI_EACH_VECTOR(part)
        volume = fxi_madd(volume, fxi_wetness(fxi_get(surface, i, j, k), liquid->desc.domain.cell_size),
                          fxi_get(room, i, j, k));
    return fxi_lane_sum(volume);
}

/* Sets each cell's share of the swell, and gives the cells of surface as weighed by it. Slow liquid takes most, or
   streams and drops would grow in flight. */
static double fxi_share_swell(const fx_levelset *liquid, size_t tile) {
    const fx_cells part = fxi_level_cells(liquid, tile);
    const float h = liquid->desc.domain.cell_size,
                slow = (fx_v3_length(liquid->desc.gravity) + 1) * h; /* m^2/s^2 */
    const fxi_view surface = fxi_next_view(liquid, FXI_LEVEL_SURFACE, 0, tile),
                   room = fxi_grid_tile(liquid->grids[FXI_LEVEL_ROOM], 0, tile),
                   shares = fxi_grid_tile(liquid->grids[FXI_LEVEL_SHARE], 0, tile),
                   u = fxi_next_view(liquid, FXI_LEVEL_VELOCITY, 0, tile),
                   v = fxi_next_view(liquid, FXI_LEVEL_VELOCITY, 1, tile),
                   w = fxi_next_view(liquid, FXI_LEVEL_VELOCITY, 2, tile);
    fxi_wide area = fxi_zero();
    FXI_EACH_VECTOR(part) {
        const fxi_wide3 velocity = fxi_w3(fxi_get(u, i, j, k), fxi_get(v, i, j, k), fxi_get(w, i, j, k));
        const fxi_wide cells = fxi_scale(fxi_abs(fxi_get(surface, i, j, k)), 1 / h),
                       share =
                           fxi_where(fxi_less(cells, fxi_splat(2)),
                                     fxi_div(fxi_splat(slow), fxi_offset(fxi_dot(velocity, velocity), slow)));
        fxi_put(shares, &part, i, j, k, share);
        area = fxi_madd(area, fxi_max(fxi_sub(fxi_splat(1), cells), fxi_zero()),
                        fxi_mul(share, fxi_get(room, i, j, k)));
    }
    return fxi_lane_sum(area);
}

/* Joins a region to a tile of the surface, or with a `sense` of -1 cuts it out. */
static void fxi_join_region(const fx_grid *surface, uint64_t key, const fxi_placed *placed, float sense) {
    const float h = surface->desc.domain.cell_size, band = FXI_BAND * h;
    const fx_cells tile = fxi_tile_cells(key), part = fxi_tile_part(key, surface->desc.domain.cells);
    const fxi_view view = fxi_grid_find(surface, 0, key);
    if (!fxi_placed_may_touch(placed, fx_bounds_grow(fxi_cells_bounds(tile, h), band))) return;
    FXI_EACH_VECTOR(part) {
        const fxi_wide3 p = fxi_row_positions(tile, h, 0.5f, i, j, k);
        const fxi_wide distance =
            fxi_clamp(fxi_placed_distance(placed, &p, 0, FXI_LANES, 1.01f * band), -band, band);
        fxi_put(view, &part, i, j, k,
                fxi_scale(fxi_min(distance, fxi_scale(fxi_get(view, i, j, k), sense)), sense));
    }
}

static void fxi_drain_open_sides(const fx_levelset *liquid, size_t tile) {
    const fx_domain *domain = &liquid->desc.domain;
    const fx_cells part = fxi_level_cells(liquid, tile),
                   inside = fxi_cells_relative(domain->cells, fxi_tile_cells(liquid->tiles.keys[tile]));
    const fxi_view surface = fxi_next_view(liquid, FXI_LEVEL_SURFACE, 0, tile);
    for (int side = 0; side < 6; side++) {
        const int axis = side / 2, upper = side % 2;
        const int32_t edge = upper ? inside.hi[axis] - 2 : inside.lo[axis] + 2;
        if (fxi_is_wall(domain, axis, upper) || edge < -FXI_BAND || edge > fxi_tile_side(axis) + FXI_BAND)
            continue;
        FXI_EACH_VECTOR(part) {
            const fxi_wide index = fxi_index_along(axis, i, j, k),
                           past = fxi_scale(fxi_offset(index, 0.5f - (float)edge),
                                            upper ? domain->cell_size : -domain->cell_size);
            fxi_put(surface, &part, i, j, k, fxi_max(past, fxi_get(surface, i, j, k)));
        }
    }
}

/* With a `sense` of 1 it fills those that pour, and with -1 it empties drains. */
static void fxi_join_emitters(const fxi_level_step *step, uint64_t key, float sense) {
    const fxi_basin *basin = &step->basin;
    for (size_t e = 0; e < basin->scene->emitter_count; e++) {
        const fx_emitter *emitter = &basin->scene->emitters[e];
        const fxi_placed placed = fxi_place(&emitter->region, basin->start + basin->dt);
        if (sense > 0 ? fxi_pours(emitter, basin)
                      : emitter->drain > 0 && fxi_time_on(emitter, basin->start, basin->dt) > 0)
            fxi_join_region(step->liquid->next.fields[FXI_LEVEL_SURFACE], key, &placed, sense);
    }
}

/* Not if it is out of the domain, or buried in a collider. */
static bool fxi_has_outlet(const fxi_level_step *step, const fx_emitter *emitter) {
    const fx_levelset *liquid = step->liquid;
    const float h = liquid->desc.domain.cell_size;
    const fxi_placed placed = fxi_place(&emitter->region, step->basin.start + step->basin.dt);
    for (size_t tile = 0; tile < liquid->tiles.count; tile++) {
        const fx_cells cells = fxi_tile_cells(liquid->tiles.keys[tile]), part = fxi_level_cells(liquid, tile);
        const fxi_view room = fxi_grid_tile(liquid->grids[FXI_LEVEL_ROOM], 0, tile);
        if (!fxi_placed_may_touch(&placed, fx_bounds_grow(fxi_cells_bounds(cells, h), h))) continue;
        FXI_EACH_VECTOR(part) {
            const fxi_wide3 p = fxi_row_positions(cells, h, 0.5f, i, j, k);
            const fxi_ints open = fxi_and(fxi_within(i, part.lo[0], part.hi[0]),
                                          fxi_less(fxi_splat(0.5f), fxi_get(room, i, j, k)));
            if (fxi_any(fxi_and(
                    open, fxi_less(fxi_placed_distance(&placed, &p, 0, FXI_LANES, 2 * h), fxi_splat(h)))))
                return true;
        }
    }
    return false;
}

/* m^3. What it takes to keep an emitter full is no measure of that, as much of it only mends eroded corners. */
static double fxi_poured_volume(const fxi_level_step *step) {
    const fxi_basin *basin = &step->basin;
    double mass = 0;
    for (size_t e = 0; e < basin->scene->emitter_count; e++) {
        const fx_emitter *emitter = &basin->scene->emitters[e];
        if (fxi_pours(emitter, basin) && fxi_has_outlet(step, emitter))
            mass += (double)(emitter->rate * fxi_time_on(emitter, basin->start, basin->dt));
    }
    return mass / (double)step->liquid->desc.density;
}

/* From the spare grid. */
static void fxi_renew_surface_tile(void *user, size_t tile, int worker) {
    const fxi_level_step *step = (const fxi_level_step *)user;
    const fx_levelset *liquid = step->liquid;
    const uint64_t key = liquid->tiles.keys[tile];
    const fx_cells part = fxi_level_cells(liquid, tile);
    const fxi_view phi = fxi_deep_halo(liquid->grids[FXI_LEVEL_SPARE], 0, key,
                                       fxi_scratch_of(&liquid->scratch, worker)),
                   surface = fxi_next_view(liquid, FXI_LEVEL_SURFACE, 0, tile);
    fxi_ledger *ledger = (fxi_ledger *)liquid->ledgers.data + tile;
    FXI_EACH_VECTOR(part)
        fxi_put(surface, &part, i, j, k, fxi_redistance(phi, liquid->desc.domain.cell_size, i, j, k));
    fxi_join_emitters(step, key, 1);
    ledger->filled = liquid->now.filled ? fxi_measure_liquid(liquid, &liquid->now, tile) : 0;
    ledger->before = fxi_measure_liquid(liquid, &liquid->next, tile);
    fxi_join_emitters(step, key, -1);
    fxi_drain_open_sides(liquid, tile);
    ledger->after = fxi_measure_liquid(liquid, &liquid->next, tile);
    ledger->area = fxi_share_swell(liquid, tile);
}

/* Whatever has gone since the last substep, and not down a drain, has eroded. */
static fx_status fxi_renew_surface(fxi_level_step *step, fx_error *error) {
    fx_levelset *liquid = step->liquid;
    const double h = (double)liquid->desc.domain.cell_size, cell = h * h * h;
    FXI_TRY(
        fxi_reserve(&liquid->desc.host, &liquid->ledgers, liquid->tiles.count, sizeof(fxi_ledger), error));
    fxi_each_level_tile(step, fxi_extend_surface_tile);
    fxi_each_level_tile(step, fxi_renew_surface_tile);
    double start = liquid->now.filled ? 0 : liquid->now.volume, before = 0, after = 0, area = 0;
    for (size_t tile = 0; tile < liquid->tiles.count; tile++) {
        const fxi_ledger *ledger = (const fxi_ledger *)liquid->ledgers.data + tile;
        start += ledger->filled * cell;
        before += ledger->before * cell;
        after += ledger->after * cell;
        area += ledger->area * h * h;
    }
    const double eroded = liquid->now.eroded + start + fxi_poured_volume(step) - before,
                 swell = (double)liquid->desc.volume_correction * eroded / fmax(area, h * h);
    step->swell = (float)swell;
    liquid->next.volume = after + swell * area;
    liquid->next.eroded = eroded - swell * area;
    return FX_OK;
}

/* ---- Pressure ---- */

/* Also swells the surface, and guesses the pressure. */
static void fxi_level_forces_tile(void *user, size_t tile, int worker) {
    const fxi_level_step *step = (const fxi_level_step *)user;
    const fx_levelset *liquid = step->liquid;
    const uint64_t key = liquid->tiles.keys[tile];
    const fx_cells part = fxi_level_cells(liquid, tile);
    const fxi_view surface = fxi_next_view(liquid, FXI_LEVEL_SURFACE, 0, tile),
                   impulse = fxi_next_view(liquid, FXI_LEVEL_IMPULSE, 0, tile),
                   last = fxi_grid_find(liquid->now.fields[FXI_LEVEL_IMPULSE], 0, key);
    const float dt = step->basin.dt, longer = liquid->now.dt > dt / 8 ? dt / liquid->now.dt : 0,
                most = liquid->desc.domain.cell_size / 8;
    const fxi_view shares = fxi_grid_tile(liquid->grids[FXI_LEVEL_SHARE], 0, tile);
    (void)worker;
    FXI_EACH_VECTOR(part) {
        fxi_put(surface, &part, i, j, k,
                fxi_sub(fxi_get(surface, i, j, k),
                        fxi_clamp(fxi_scale(fxi_get(shares, i, j, k), step->swell), -most, most)));
        fxi_put(impulse, &part, i, j, k, fxi_scale(fxi_get(last, i, j, k), longer));
    }
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells faces = fxi_faces_off_walls(step->basin.velocity, key, axis);
        const fxi_view velocity = fxi_grid_tile(step->basin.velocity, axis, tile);
        FXI_EACH_VECTOR(faces)
            fxi_put(velocity, &faces, i, j, k,
                    fxi_offset(fxi_get(velocity, i, j, k), fx_v3_at(liquid->desc.gravity, axis) * dt));
    }
    fxi_drive_tile(&step->basin, key);
}

static void fxi_find_solved_tile(void *user, size_t tile, int worker) {
    const fxi_level_step *step = (const fxi_level_step *)user;
    const fx_levelset *liquid = step->liquid;
    const uint64_t key = liquid->tiles.keys[tile];
    const fx_cells whole = fxi_whole_tile();
    const fxi_view surface =
        fxi_grid_halo(liquid->next.fields[FXI_LEVEL_SURFACE], 0, key,
                      FX_WALL_X_LO | FX_WALL_Y_LO | FX_WALL_Z_LO, fxi_scratch_of(&liquid->scratch, worker));
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells faces = fxi_faces_off_walls(step->basin.velocity, key, axis);
        const fxi_view velocity = fxi_grid_tile(step->basin.velocity, axis, tile),
                       known = fxi_grid_tile(liquid->grids[FXI_LEVEL_KNOWN], axis, tile),
                       open = fxi_grid_find(step->basin.open, axis, key),
                       gaps = fxi_grid_find(step->basin.gap, axis, key);
        FXI_EACH_VECTOR(whole) {
            const fxi_wide depth =
                fxi_min(fxi_get(surface, i, j, k), fxi_get(fxi_shifted(surface, axis, -1), i, j, k));
            const fxi_ints given = fxi_or(fxi_positive(fxi_get(open, i, j, k)),
                                          fxi_less(fxi_get(gaps, i, j, k), fxi_splat(FXI_HELD_GAP / 2))),
                           solved = fxi_and(fxi_and(fxi_less(depth, fxi_zero()), given),
                                            fxi_row_within(&faces, i, j, k));
            fxi_store(fxi_at(known, i, j, k),
                      fxi_select(solved, fxi_get(velocity, i, j, k), fxi_splat(FX_FAR)));
        }
    }
}

/* The first face out along its own axis goes on in a straight line, if it has liquid on one hand only. Otherwise the
   surface would move with the liquid a quarter of a cell down, and short waves would be slow. A change
   of well over `gentle` m/s is a splash, which that would blow up. */
FXI_KERNEL fxi_wide fxi_extend_straight(fxi_view known, int axis, fxi_wide spread, float gentle, int32_t i,
                                        int32_t j, int32_t k) {
    const fxi_wide before = fxi_get(fxi_shifted(known, axis, -1), i, j, k),
                   after = fxi_get(fxi_shifted(known, axis, 1), i, j, k), next = fxi_min(before, after),
                   second = fxi_select(fxi_is_known(before), fxi_get(fxi_shifted(known, axis, -2), i, j, k),
                                       fxi_get(fxi_shifted(known, axis, 2), i, j, k));
    const fxi_ints straight =
        fxi_and(fxi_xor(fxi_is_known(before), fxi_is_known(after)), fxi_is_known(second));
    const fxi_wide change = fxi_where(straight, fxi_sub(next, second)), size = fxi_scale(change, 1 / gentle);
    return fxi_select(fxi_is_known(fxi_get(known, i, j, k)), spread,
                      fxi_add(spread, fxi_div(change, fxi_madd(fxi_splat(1), size, size))));
}

static void fxi_extend_velocity_tile(void *user, size_t tile, int worker) {
    const fx_levelset *liquid = ((const fxi_level_step *)user)->liquid;
    const fx_grid *known = liquid->grids[FXI_LEVEL_KNOWN];
    const float gentle =
        0.2f * sqrtf(fx_v3_length(liquid->desc.gravity) * liquid->desc.domain.cell_size) + 1e-6f;
    const fx_cells whole = fxi_whole_tile();
    float *scratch = fxi_scratch_of(&liquid->scratch, worker);
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells faces = fxi_faces_off_walls(known, liquid->tiles.keys[tile], axis);
        const fxi_view spread = fxi_spread_known(known, tile, axis, scratch),
                       velocity = fxi_next_view(liquid, FXI_LEVEL_VELOCITY, axis, tile);
        const bool all_known = spread.data == fxi_grid_tile(known, axis, tile).data;
        const fxi_view around =
            all_known ? spread : fxi_wide_window(known, axis, liquid->tiles.keys[tile], 2, scratch);
        FXI_EACH_VECTOR(whole) {
            const fxi_wide u = fxi_get(spread, i, j, k);
            fxi_store(fxi_at(velocity, i, j, k),
                      fxi_where(fxi_row_within(&faces, i, j, k),
                                all_known ? u : fxi_extend_straight(around, axis, u, gentle, i, j, k)));
        }
    }
}

static fx_status fxi_level_project(fxi_level_step *step, fx_error *error) {
    fx_levelset *liquid = step->liquid;
    fx_levelset_report *report = step->report;
    fx_projection projection = fx_projection_defaults();
    fx_pressure_report solve;
    projection.velocity = step->basin.velocity;
    projection.open = step->basin.open;
    projection.solid_velocity = step->basin.outline;
    projection.surface = liquid->next.fields[FXI_LEVEL_SURFACE];
    projection.impulse = liquid->next.fields[FXI_LEVEL_IMPULSE];
    projection.tolerance = liquid->desc.tolerance;
    projection.max_iterations = liquid->desc.max_iterations;
    FXI_TRY(fx_pressure_prepare(liquid->pressure, &projection, error));
    FXI_TRY(fx_pressure_project(liquid->pressure, &projection, &solve, error));
    fxi_each_level_tile(step, fxi_find_solved_tile);
    fxi_each_level_tile(step, fxi_extend_velocity_tile);
    report->iterations += solve.iterations;
    report->iterations_capped = report->iterations_capped || !solve.converged;
    report->residual = fx_maxf(report->residual, solve.residual);
    report->trapped = fx_maxf(report->trapped, solve.trapped);
    return fxi_top_speed(&liquid->desc.host, &liquid->survey, step->basin.velocity, &report->max_speed,
                         error);
}

/* ---- The step ---- */

static fxi_level_step fxi_level_step_of(fx_levelset *liquid, const fx_scene *scene, float dt,
                                        fx_levelset_report *report) {
    fx_grid *const *grids = liquid->grids;
    const fxi_level_step step = {liquid,
                                 report,
                                 {scene, report->advanced, dt, NULL, liquid->next.fields[FXI_LEVEL_VELOCITY],
                                  grids[FXI_LEVEL_OPEN], grids[FXI_LEVEL_OUTLINE], grids[FXI_LEVEL_GRIP],
                                  grids[FXI_LEVEL_GAP], grids[FXI_LEVEL_ROOM],
                                  liquid->now.fields[FXI_LEVEL_VELOCITY], NULL},
                                 false,
                                 0};
    return step;
}

static fx_status fxi_level_substep(fxi_level_step *step, float speed, fx_error *error) {
    fx_levelset *liquid = step->liquid;
    step->quick = speed * step->basin.dt <= 1.001f * FX_QUICK_CFL * liquid->desc.domain.cell_size;
    FXI_TRY(fxi_choose_level_tiles(step, speed, error));
    FXI_TRY(fxi_advect_surface(step, error));
    FXI_TRY(fxi_advect_level_velocity(step, error));
    FXI_TRY(fxi_level_solids(step, error));
    FXI_TRY(fxi_renew_surface(step, error));
    fxi_each_level_tile(step, fxi_level_forces_tile);
    FXI_TRY(fxi_level_project(step, error));
    const fxi_level_state last = liquid->now;
    liquid->next.filled = false;
    liquid->next.dt = step->basin.dt;
    liquid->next.rate_dt = step->quick ? step->basin.dt : 0;
    liquid->now = liquid->next;
    liquid->next = last;
    return FX_OK;
}

/* m/s: the fastest of the emitters, and of the colliders that can reach the liquid. */
static float fxi_level_scene_speed(const fx_levelset *liquid, const fx_scene *scene, float start, float end) {
    const fx_cells cells =
        fxi_cells_join(fx_grid_extent(liquid->now.fields[FXI_LEVEL_SURFACE]), liquid->variant.least);
    float speed = 0;
    for (size_t c = 0; c < scene->collider_count && !fxi_cells_empty(cells); c++) {
        const fxi_sweep sweep = fxi_region_sweep(&scene->colliders[c].region, start, end);
        if (fxi_bounds_overlap(sweep.box, fxi_cells_bounds(cells, liquid->desc.domain.cell_size)))
            speed = fx_maxf(speed, sweep.speed);
    }
    for (size_t e = 0; e < scene->emitter_count; e++) {
        const fx_emitter *emitter = &scene->emitters[e];
        if (emitter->grip > 0 && fxi_time_on(emitter, start, end - start) > 0)
            speed = fx_maxf(speed, fx_v3_length(emitter->velocity));
    }
    return speed;
}

/* From report->advanced until `end`, in at most `most` more substeps; or as many as the shortest waves need, since
   the surface is moved explicitly. */
static fx_status fxi_level_run(fx_levelset *liquid, const fx_scene *scene, float end, int most,
                               fx_levelset_report *report, fx_error *error) {
    const fx_levelset_desc *desc = &liquid->desc;
    const float h = desc->domain.cell_size, stable = sqrtf(4 * fx_v3_length(desc->gravity) / h); /* 1/s */
    FXI_TRY(
        fxi_need_count("the number of substeps that dt needs", ceil((double)(stable * end)), 0, 1e6, error));
    FXI_TRY(fxi_scratch_reserve(&desc->host, &liquid->scratch, 4 * FXI_WIDE_FLOATS, error));
    for (int left = end > report->advanced; left > 0; left--, most--) {
        float speed;
        FXI_TRY(fxi_report_progress(&desc->host, report->advanced / end, error));
        FXI_TRY(fxi_summed_speed(liquid->advect, liquid->now.fields[FXI_LEVEL_VELOCITY], &speed, error));
        const float remaining = end - report->advanced,
                    fastest = fx_maxf(speed, fxi_level_scene_speed(liquid, scene, report->advanced, end));
        const int wanted = fxi_floor_cell(0.9999f * fastest * remaining / (desc->cfl * h)) + 1;
        left = fxi_maxi(fxi_mini(wanted, most), fxi_floor_cell(0.9999f * stable * remaining) + 1);
        report->substeps_capped = report->substeps_capped || left < wanted;
        fxi_level_step step = fxi_level_step_of(liquid, scene, remaining / (float)left, report);
        FXI_TRY(fxi_level_substep(&step, speed, error));
        report->advanced = left > 1 ? report->advanced + step.basin.dt : end;
        report->substeps++;
        report->cells = liquid->tiles.count * FXI_TILE_CELLS;
        if (liquid->variant.follow) FXI_TRY(liquid->variant.follow(liquid->variant.follower, &step, error));
    }
    report->volume = liquid->now.volume;
    report->eroded = liquid->now.eroded;
    return FX_OK;
}

FX_LINKAGE fx_status fx_levelset_step(fx_levelset *liquid, const fx_scene *scene, float dt,
                                      fx_levelset_report *report, fx_error *error) {
    const fx_scene empty = fx_scene_defaults();
    fx_levelset_report unwanted;
    if (!report) report = &unwanted;
    FXI_CLEAR(*report);
    FXI_NEED(liquid);
    FXI_TRY(fxi_need_step(scene, dt, error));
    return fxi_level_run(liquid, scene ? scene : &empty, dt, liquid->desc.max_substeps, report, error);
}

/* ---- Filling ---- */

typedef struct fxi_level_filling {
    const fx_levelset *liquid;
    fxi_placed placed;
} fxi_level_filling;

/* A face takes the region's velocity if it is in that, or nearer it than the liquid that was there. */
static void fxi_fill_velocity_tile(void *user, size_t tile, int worker) {
    const fxi_level_filling *job = (const fxi_level_filling *)user;
    fx_grid *const *fields = job->liquid->now.fields;
    const uint64_t key = job->liquid->tiles.keys[tile];
    const float h = job->liquid->desc.domain.cell_size;
    const fxi_view surface = fxi_grid_find(fields[FXI_LEVEL_SURFACE], 0, key);
    (void)worker;
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells faces = fxi_faces_off_walls(fields[FXI_LEVEL_VELOCITY], key, axis);
        const fxi_view velocity = fxi_grid_find(fields[FXI_LEVEL_VELOCITY], axis, key);
        FXI_EACH_VECTOR(faces) {
            const fxi_wide3 centres = fxi_row_positions(fxi_tile_cells(key), h, 0.5f, i, j, k);
            const fxi_ints taken =
                fxi_less(fxi_placed_distance(&job->placed, &centres, 0, FXI_LANES, (FXI_BAND + 1) * h),
                         fxi_max(fxi_get(surface, i, j, k), fxi_zero()));
            const fxi_wide own = fxi_face_velocity(&job->placed, job->placed.motion.angular_velocity, centres,
                                                   axis, h, fxi_mask_bits(taken));
            fxi_put(velocity, &faces, i, j, k, fxi_select(taken, own, fxi_get(velocity, i, j, k)));
        }
    }
    fxi_join_region(fields[FXI_LEVEL_SURFACE], key, &job->placed, 1);
}

FX_LINKAGE fx_status fx_levelset_fill(fx_levelset *liquid, const fx_region *region, fx_error *error) {
    FXI_NEED(liquid);
    FXI_NEED(region);
    FXI_TRY(fxi_need_region(region, error));
    const fx_domain *domain = &liquid->desc.domain;
    fxi_level_filling job = {liquid, fxi_place(region, 0)};
    FXI_TRY(fxi_list_region_tiles(&liquid->desc.host, domain, &job.placed, FXI_BAND * domain->cell_size,
                                  &liquid->tiles, error));
    FXI_TRY(fxi_grid_activate_tiles(liquid->now.fields[FXI_LEVEL_SURFACE], &liquid->tiles, error));
    FXI_TRY(fxi_grid_activate_tiles(liquid->now.fields[FXI_LEVEL_VELOCITY], &liquid->tiles, error));
    fx_parallel_for(&liquid->desc.host, liquid->tiles.count, fxi_fill_velocity_tile, &job);
    liquid->now.filled = true;
    liquid->now.rate_dt = 0;
    return FX_OK;
}

/* ---- The object ---- */

FX_LINKAGE fx_levelset_desc fx_levelset_defaults(void) {
    fx_levelset_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.gravity.y = -9.81f;
    desc.density = 1000;
    desc.volume_correction = 0.3f;
    desc.cfl = FX_QUICK_CFL;
    desc.max_substeps = 1000; /* a pocket that collapses needs very short ones, for a moment */
    desc.tolerance = 0.005f;
    desc.max_iterations = 100;
    return desc;
}

static fx_status fxi_need_levelset_desc(const fx_levelset_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_levelset_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_TRY(fxi_need_domain(&desc->domain, error));
    FXI_NEED_VEC3(desc, gravity);
    FXI_NEED_RANGE(desc, density, 1e-3f, 1e6f);
    FXI_NEED_RANGE(desc, volume_correction, 0, 1);
    FXI_NEED_RANGE(desc, cfl, 1e-3f, FX_QUICK_CFL);
    FXI_NEED_COUNT(desc, max_substeps, 1, 1e6);
    FXI_NEED_POSITIVE(desc, tolerance);
    FXI_NEED_COUNT(desc, max_iterations, 1, 1e6);
    return FX_OK;
}

static fx_status fxi_level_grid(const fx_levelset_desc *desc, bool staggered, float background,
                                fx_grid **grid, fx_error *error) {
    return fxi_grid_create_sparse(&desc->host, &desc->domain, staggered ? 3 : 1, staggered, background, grid,
                                  error);
}

static fx_status fxi_levelset_allocate(fx_levelset *liquid, fx_error *error) {
    const fx_levelset_desc *desc = &liquid->desc;
    const float air = FXI_BAND * desc->domain.cell_size,
                backgrounds[FXI_LEVEL_GRIDS] = {air, 0, 0, 0, 0, FX_FAR, 1, 0, 0, FX_FAR};
    for (int n = 0; n < 2 * FXI_LEVEL_FIELDS; n++) {
        const int field = n / 2;
        FXI_TRY(fxi_level_grid(desc, field >= FXI_LEVEL_VELOCITY, field <= FXI_LEVEL_LAST_SURFACE ? air : 0,
                               &(n % 2 ? &liquid->next : &liquid->now)->fields[field], error));
    }
    for (int grid = 0; grid < FXI_LEVEL_GRIDS; grid++)
        FXI_TRY(
            fxi_level_grid(desc, grid >= FXI_LEVEL_KNOWN, backgrounds[grid], &liquid->grids[grid], error));
    liquid->variant.arena = liquid->variant.most = fxi_cells_grow(desc->domain.cells, 2 * FXI_TILE_X);
    fx_advect_desc advection = fx_advect_defaults();
    advection.host = desc->host;
    FXI_CLEAR(advection.host.progress); /* the step reports that */
    FXI_TRY(fx_advect_create(&advection, &liquid->advect, error));
    return fx_pressure_create(&advection.host, &liquid->pressure, error);
}

FX_LINKAGE fx_status fx_levelset_create(const fx_levelset_desc *desc, fx_levelset **liquid, fx_error *error) {
    FXI_NEED(liquid);
    *liquid = NULL;
    FXI_TRY(fxi_need_levelset_desc(desc, error));
    fx_levelset *made;
    FXI_NEW(&desc->host, made, fx_levelset, 1);
    made->desc = *desc;
    const fx_status status = fxi_levelset_allocate(made, error);
    if (status == FX_OK) *liquid = made;
    if (status != FX_OK) fx_levelset_destroy(made);
    return status;
}

FX_LINKAGE void fx_levelset_destroy(fx_levelset *liquid) {
    if (!liquid) return;
    const fx_host *host = &liquid->desc.host;
    fxi_buffer *buffers[] = {&liquid->obstacles, &liquid->ledgers, &liquid->survey.results,
                             &liquid->scratch.buffer};
    for (size_t b = 0; b < sizeof buffers / sizeof(fxi_buffer *); b++) fxi_buffer_free(host, buffers[b]);
    for (int field = 0; field < FXI_LEVEL_FIELDS; field++) {
        fx_grid_destroy(liquid->now.fields[field]);
        fx_grid_destroy(liquid->next.fields[field]);
    }
    for (int grid = 0; grid < FXI_LEVEL_GRIDS; grid++) fx_grid_destroy(liquid->grids[grid]);
    fx_advect_destroy(liquid->advect);
    fx_pressure_destroy(liquid->pressure);
    fxi_keyset_free(host, &liquid->tiles);
    fxi_keyset_free(host, &liquid->solid_tiles);
    fxi_release(host, liquid);
}

FX_LINKAGE fx_levelset_desc fx_levelset_describe(const fx_levelset *liquid) {
    return liquid->desc;
}

FX_LINKAGE fx_status fx_levelset_configure(fx_levelset *liquid, const fx_levelset_desc *desc,
                                           fx_error *error) {
    FXI_NEED(liquid);
    FXI_TRY(fxi_need_levelset_desc(desc, error));
    FXI_TRY(fxi_need_unchanged(fxi_same_domain(&liquid->desc.domain, &desc->domain)
                                   ? fxi_changed_host(&liquid->desc.host, &desc->host)
                                   : "domain",
                               error));
    liquid->desc = *desc;
    return FX_OK;
}

FX_LINKAGE const fx_grid *fx_levelset_field(const fx_levelset *liquid, const char *name) {
    if (!liquid || !name) return NULL;
    return !strcmp(name, "velocity")  ? liquid->now.fields[FXI_LEVEL_VELOCITY]
           : !strcmp(name, "surface") ? liquid->now.fields[FXI_LEVEL_SURFACE]
                                      : NULL;
}

/* ---- Saved state ---- */

static void fxi_archive_levelset_desc(fxi_archive *archive, fx_levelset_desc *desc) {
    fxi_archive_section(archive, "DESC");
    fxi_archive_domain(archive, &desc->domain);
    FXI_ARCHIVE_32(archive, desc->gravity);
    FXI_ARCHIVE_32(archive, desc->density);
    FXI_ARCHIVE_32(archive, desc->volume_correction);
    FXI_ARCHIVE_32(archive, desc->cfl);
    FXI_ARCHIVE_32(archive, desc->tolerance);
    FXI_ARCHIVE_SMALL(archive, int, desc->max_substeps, INT32_MAX);
    FXI_ARCHIVE_SMALL(archive, int, desc->max_iterations, INT32_MAX);
    desc->host = archive->host;
}

static fx_status fxi_archive_level_state(fxi_archive *archive, fxi_level_state *state) {
    fxi_archive_section(archive, "TIME");
    FXI_ARCHIVE_SMALL(archive, bool, state->filled, 1);
    fxi_archive_amount(archive, &state->dt, FXI_HUGE);
    fxi_archive_amount(archive, &state->rate_dt, FXI_HUGE);
    FXI_ARCHIVE_64(archive, state->volume);
    FXI_ARCHIVE_64(archive, state->eroded);
    const double sum = state->volume + state->eroded;
    if (!fxi_finite_double(&sum)) fxi_archive_damaged(archive, "a volume is not finite");
    for (int field = 0; field < FXI_LEVEL_FIELDS; field++)
        FXI_TRY(fxi_archive_cells(archive, state->fields[field]));
    return FX_OK;
}

/* Loading makes *liquid, which the caller must destroy even after a failure. */
static fx_status fxi_archive_levelset(fxi_archive *archive, fx_levelset **liquid) {
    fx_levelset_desc desc = archive->loading ? fx_levelset_defaults() : (*liquid)->desc;
    fxi_archive_levelset_desc(archive, &desc);
    FXI_TRY(archive->status);
    if (archive->loading) FXI_TRY(fx_levelset_create(&desc, liquid, archive->error));
    return fxi_archive_level_state(archive, &(*liquid)->now);
}

FX_LINKAGE fx_status fx_levelset_save(const fx_levelset *liquid, const fx_stream *stream, fx_error *error) {
    FXI_NEED(liquid);
    fxi_archive archive;
    fx_levelset *saved = (fx_levelset *)liquid;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "LEVL", &liquid->desc.host, error));
    return fxi_archive_close(&archive, fxi_archive_levelset(&archive, &saved));
}

FX_LINKAGE fx_status fx_levelset_load(const fx_stream *stream, const fx_host *host, fx_levelset **liquid,
                                      fx_error *error) {
    FXI_NEED(liquid);
    *liquid = NULL;
    fxi_archive archive;
    fx_levelset *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "LEVL", host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_archive_levelset(&archive, &loaded));
    if (status == FX_OK) *liquid = loaded;
    if (status != FX_OK) fx_levelset_destroy(loaded);
    return status;
}

#endif /* FX_IMPLEMENTATION */

/*
MIT No Attribution

Copyright 2026 The fx authors

Permission is hereby granted, free of charge, to any person obtaining a copy of this software and
associated documentation files (the "Software"), to deal in the Software without restriction, including
without limitation the rights to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
copies of the Software, and to permit persons to whom the Software is furnished to do so.

THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR IMPLIED, INCLUDING BUT NOT
LIMITED TO THE WARRANTIES OF MERCHANTABILITY, FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO
EVENT SHALL THE AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER LIABILITY, WHETHER
IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM, OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE
USE OR OTHER DEALINGS IN THE SOFTWARE.
*/
