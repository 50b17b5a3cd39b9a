/* fx_flip.h 1.0.0 - liquids that live on particles: FLIP and APIC, viscosity, mud and its splashes, SPH spray,
foam, and water that joins a level set to spray and to waves.

Copy this file with fx_fluid.h, fx_advect.h and fx_grid.h, whose opening comment gives the conventions and switches.
fx_mesh.h turns the particles into a surface.

EXAMPLE: half a second of a dam break

    #define FX_IMPLEMENTATION
    #include "fx_flip.h"
    #include <stdio.h>

    int main(void) {
        fx_flip_desc desc = fx_flip_defaults();
        desc.domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(2, 1, 0.5f), 0.05f);
        desc.domain.walls = FX_WALL_ALL;
        const fx_region water = fx_region_of(fx_shape_box(fx_v3(0.25f, 0.3f, 0.25f)), fx_v3(0.25f, 0.3f, 0.25f));

        fx_flip *flip = NULL;
        fx_flip_report report;
        fx_error error;
        if (fx_flip_create(&desc, &flip, &error) || fx_flip_fill(flip, &water, NULL, &error) ||
            fx_flip_step(flip, NULL, 0.5f, &report, &error)) {
            puts(error.text);
        } else {
            printf("%d particles at up to %.1f m/s\n", (int)fx_points_count(fx_flip_particles(flip)), report.max_speed);
        }
        fx_flip_destroy(flip);
        return 0;
    }

LIMITS
    Air is empty space: it has no pressure, and bubbles collapse. Liquid that is under half a cell thick has no
    pressure either, and flies freely. No particle passes through the face of a collider, however thin or fast, though
    a few may at a sharp crease of a sheet. Pressure sees only walls that are two cells thick, and liquid loses volume
    against thinner ones. Liquid does not push colliders: if it has nowhere to go, it is compressed, and then buried.
    Nor do they suck it: a cavity opens behind one that outruns the depth's pressure. Surface tension needs drops of 3
    cells in radius or more, and stirs them a little. A domain that is one cell thick is a 2D simulation. Spray makes up
    only for what a level set loses, and not for what it gains. A sea's waves are linear, so keep whatever breaks well
    inside its region; and damp them a little, since the exchange adds some energy. A splash adds to its base's volume
    until it soaks away, and passes through pieces of the base that are under a cell of it thick.

PAPERS
    Zhu and Bridson 2005, Animating Sand as a Fluid. Jiang, Schroeder, Selle, Teran and Stomakhin 2015, The Affine
    Particle-In-Cell Method. Batty and Bridson 2008, Accurate Viscous Free Surfaces for Buckling, Coiling, and
    Rotating Liquids. Kugelstadt, Longva, Thuerey and Bender 2019, Implicit Density Projection for Volume Conserving
    Liquids. Marshall, Speltz, Gladstone, Rost and Reisch 2017, Racing to the Finish Line: Effects Challenges on
    Cars 3. Ihmsen, Cornelis, Solenthaler, Horvath and Teschner 2014, Implicit Incompressible SPH. Tessendorf, Fluid
    Simulation in the Movies.

CONTENTS
    1 Viscosity: the implicit stage
    2 Particles (private): sorting, sleeping
    3 Fields (private): solids, the transfer, the surface, forces, pressure, parting, volume
    4 Motion (private): collisions, reseeding, emitters, moving
    5 Liquid: settings, filling, the step, saved state
    6 Mud: hardness, chunks, pre-roll
    7 Spray: neighbours, solids, forces, pressure
    8 Water: tracers, shedding, rejoining
    9 Foam: births, the texture, moving
    10 Sea: the region, sounding, the exchanges, one surface
    11 Splashes: the base as a field and a collider, births

The licence is at the end of the file. */

#include "fx_fluid.h"
#if FX_HEADERS_VERSION != 10000 || FXI_FLUID_VERSION != 10000
#error "fx_flip.h and the headers that it includes are from different versions of fx"
#endif

#ifndef FX_FLIP_H_INCLUDED
#define FX_FLIP_H_INCLUDED

#ifdef __cplusplus
extern "C" {
#endif

/* ==== 1 Viscosity ===================================================================================== */

/* One implicit step of viscosity with a free surface. The grids share the velocity's domain. */
typedef struct fx_viscous_flow {
    uint32_t cookie;
    fx_grid *velocity; /* staggered, m/s: in and out */
    /* Staggered, background 0: the liquid round each face, in any one unit. Below 0 the face is solid: it keeps its
       velocity, and the liquid sticks to it. -1 puts the solid's surface there, and -0.5 half way to the next face. */
    const fx_grid *mass;
    const fx_grid *viscosity; /* m^2/s, background 0 */
    uint32_t no_slip;         /* FX_WALL_ bits: the walls that the liquid sticks to */
    float dt;                 /* s */
    /* The residual to leave, in the 2-norm, as a share of the momentum; or of a thousandth of the first residual, if
       that is more. */
    float tolerance;
    int max_iterations;
} fx_viscous_flow;

typedef struct fx_viscosity_report {
    int iterations;
    bool converged; /* or floats can hold no better answer, as when very thick liquid flies free */
    float residual; /* as the tolerance; measured from the result */
} fx_viscosity_report;

/* Conjugate gradients over all three components together. It holds the scratch. */
typedef struct fx_viscosity fx_viscosity;

FX_LINKAGE fx_viscous_flow fx_viscous_flow_defaults(void);
FX_LINKAGE fx_status fx_viscosity_create(const fx_host *host, fx_viscosity **viscosity, fx_error *error);
FX_LINKAGE void fx_viscosity_destroy(fx_viscosity *viscosity);

/* It keeps momentum, and leaves a rigid motion as it is. Running out of iterations is no error: see the report, which
   may be NULL. After a cancel, the velocity is part of the way there. */
FX_LINKAGE fx_status fx_viscosity_solve(fx_viscosity *viscosity, const fx_viscous_flow *flow,
                                        fx_viscosity_report *report, fx_error *error);

/* ==== 5 Liquid ======================================================================================== */

typedef enum fx_flip_transfer {
    FX_TRANSFER_FLIP, /* particles keep the detail that the grid cannot hold: splashy */
    FX_TRANSFER_APIC /* they keep the velocity's gradient instead: smooth, and it holds spin. 36 more bytes each. */
} fx_flip_transfer;

typedef struct fx_flip_desc {
    uint32_t cookie;

    /* Fixed when the solver is made. */
    fx_domain domain; /* must be set. It may be vast; liquid that leaves by an open side is gone. */
    fx_flip_transfer transfer;
    int particles_across; /* a cell, along each axis: 1 to 4. All particles have one volume. */
    uint64_t first_id;    /* above 0; start each cluster's far apart */
    fx_host host;

    /* May change between steps. */
    fx_vec3 gravity;         /* m/s^2 */
    float density;           /* kg/m^3 */
    float viscosity;         /* m^2/s: 0 for water, 0.01 for honey. Viscous liquid sticks to colliders. */
    uint32_t no_slip;        /* FX_WALL_ bits: and to these walls */
    float surface_tension;   /* N/m: 0.072 for water, where it shows in drops under a centimetre */
    float calming;           /* 1/s: how fast the detail, or the gradient, that particles keep dies */
    float volume_correction; /* 0 to 1: the share of any crowding or thinning that a substep undoes */
    bool reseed;  /* fill gaps inside the liquid with new particles, in place of ones that are crowded */
    float jitter; /* 0 to 1 spacings, of what fx_flip_fill places. It hides rows; a still pool wants 0. */
    uint32_t seed;
    float cfl; /* cells that liquid or a collider may move in one substep */
    int max_substeps;
    float tolerance; /* 1/s: the largest divergence to leave */
    int max_iterations;
    float viscosity_tolerance; /* see fx_viscous_flow */
    int max_viscosity_iterations;
} fx_flip_desc;

typedef struct fx_flip_report {
    float advanced; /* s: all of dt, unless the step failed or was cancelled */
    int substeps;
    bool substeps_capped;   /* max_substeps was too few */
    float cfl;              /* the most cells moved in a substep */
    int iterations;         /* of the pressure solves, in all */
    bool iterations_capped; /* one stopped short of its tolerance */
    float residual;         /* 1/s: the largest divergence that one left */
    float trapped;          /* 1/s: see fx_pressure_report */
    int viscosity_iterations;
    bool viscosity_capped; /* a solve stopped short of its tolerance, so the liquid was runnier than asked */
    float viscosity_residual; /* the largest */
    size_t born;              /* particles, from emitters */
    size_t drained, escaped;  /* particles lost to drains, and through open sides */
    size_t buried;            /* and those found over half a cell inside a collider */
    size_t reseeded;          /* particles replaced */
    size_t thin_contacts; /* particles stopped by a wall too thin for pressure to see: give it a thickness */
    float max_speed;      /* m/s, of any particle at the end */
    size_t awake;         /* particles that the last substep worked on */
    size_t cells;         /* and the cells that it stored */
} fx_flip_report;

typedef struct fx_flip fx_flip;

FX_LINKAGE fx_flip_desc fx_flip_defaults(void); /* water */
FX_LINKAGE fx_status fx_flip_create(const fx_flip_desc *desc, fx_flip **flip, fx_error *error);
FX_LINKAGE void fx_flip_destroy(fx_flip *flip);

/* To change settings, edit the solver's description and hand it back. */
FX_LINKAGE fx_flip_desc fx_flip_describe(const fx_flip *flip);
FX_LINKAGE fx_status fx_flip_configure(fx_flip *flip, const fx_flip_desc *desc, fx_error *error);

/* Appends particles that fill a region and move as it does, but for where the colliders of `scene` are; that may be
   NULL. Both are taken at time 0. It does not look for liquid that is there already. */
FX_LINKAGE fx_status fx_flip_fill(fx_flip *flip, const fx_region *region, const fx_scene *scene,
                                  fx_error *error);

/* The particles have a "position", a "velocity" and an "id", and with FX_TRANSFER_APIC "affine_x", "affine_y" and
   "affine_z". Their order changes at every step. Columns that you add go with them, and these have a meaning:

       "viscosity", "density"   1 FX_FLOAT32   in place of the description's, which filled and poured ones get
       "rest"                   3 FX_FLOAT32   where it began; for a stream, how far up the spout it was at time 0
       "tag"                    1 FX_INT32     of the emitter that it came from

   Any other starts at 0. Call fx_flip_edit_particles after each step at which you will change values, add columns (not
   lent ones) or resize the set. What you add is all 0, so set its "density" yourself. The next step checks the values,
   and gives a new id to each particle whose id is 0. Ids count up from first_id, so keep any of your own clear of
   them. Columns move at each step, fill or edit, so look them up again. */
FX_LINKAGE const fx_points *fx_flip_particles(const fx_flip *flip);
FX_LINKAGE fx_points *fx_flip_edit_particles(fx_flip *flip);

/* Advances by dt seconds. `scene` and `report` may be NULL. After a failure or a cancel, the solver stands at its
   last whole substep, report->advanced seconds on.

   An emitter pours `rate` kg/s at its `velocity`. For a full, even stream, make that rate the density times the
   cross-section times the speed, and give it a `grip` of some hundreds. One with a `drain` takes liquid away. */
FX_LINKAGE fx_status fx_flip_step(fx_flip *flip, const fx_scene *scene, float dt, fx_flip_report *report,
                                  fx_error *error);

/* Of the last substep, and not saved: "velocity" (staggered, m/s), which moved the particles; and "surface" (m),
   negative in the liquid and a distance within a cell of its edge. They last until the next step. Any other
   name gives NULL. */
FX_LINKAGE const fx_grid *fx_flip_field(const fx_flip *flip, const char *name);

/* The state holds the settings, but not the host or the scene. */
FX_LINKAGE fx_status fx_flip_save(const fx_flip *flip, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_flip_load(const fx_stream *stream, const fx_host *host, fx_flip **flip,
                                  fx_error *error);

/* ==== 6 Mud =========================================================================================== */

/* A liquid that starts stiff, is freed where a moving collider works it, and stiffens again. Stiff mud that has come
   to rest is set: it holds still, the rest flows over it as over a solid, and it costs next to nothing. */
typedef struct fx_mud_desc {
    uint32_t cookie;
    fx_flip_desc liquid;   /* its viscosity, above 0, is that of mud that has just been freed */
    float stiff_viscosity; /* m^2/s, no less than that */
    float reach;           /* m round a moving collider in which mud is freed; at least 3 cells are */
    float set_time;        /* s from free to stiff; FX_FAR is never */
    float flow_speed; /* m/s: past this it stiffens less, down to a tenth as fast; so a splash stays wet */
    float set_speed;  /* m/s: stiff mud that stays slower than this sets; 0 is never */

    /* Mud is divided into Voronoi cells as it is placed, and each has a viscosity and a density of its own. */
    float chunk_size;      /* m */
    float chunk_viscosity; /* the most by which a cell's is multiplied or divided; 1 is even */
    float chunk_density;   /* 0 to 0.9: the most by which it differs, as a share */

    /* Limits on splashing, for a base run that is to keep its tracks. */
    float max_speed; /* m/s; FX_FAR is none */
    float max_rise;  /* m/s against gravity, likewise */
} fx_mud_desc;

typedef struct fx_mud fx_mud;

/* These are as their namesakes above. The particles also have a "viscosity", a "density" and a "rest", and:

       "hardness"   1 FX_FLOAT32   from 0 for freed to 1 for stiff. It and the cell decide the viscosity.
       "settled"    1 FX_FLOAT32   it counts up to 1, at which the particle is set
       "cell"       1 FX_INT32     the id of its Voronoi cell

   What fx_mud_fill places is stiff, and set if it is slower than set_speed. What an emitter pours is free. To free
   mud by an edit, lower both its "hardness" and its "settled". */
FX_LINKAGE fx_mud_desc fx_mud_defaults(void);
FX_LINKAGE fx_status fx_mud_create(const fx_mud_desc *desc, fx_mud **mud, fx_error *error);
FX_LINKAGE void fx_mud_destroy(fx_mud *mud);
FX_LINKAGE fx_mud_desc fx_mud_describe(const fx_mud *mud);
FX_LINKAGE fx_status fx_mud_configure(fx_mud *mud, const fx_mud_desc *desc, fx_error *error);
FX_LINKAGE fx_status fx_mud_fill(fx_mud *mud, const fx_region *region, const fx_scene *scene,
                                 fx_error *error);
FX_LINKAGE const fx_points *fx_mud_particles(const fx_mud *mud);
FX_LINKAGE fx_points *fx_mud_edit_particles(fx_mud *mud);
FX_LINKAGE fx_status fx_mud_step(fx_mud *mud, const fx_scene *scene, float dt, fx_flip_report *report,
                                 fx_error *error);
FX_LINKAGE fx_status fx_mud_save(const fx_mud *mud, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_mud_load(const fx_stream *stream, const fx_host *host, fx_mud **mud, fx_error *error);

/* Sets all of it, where it is. */
FX_LINKAGE void fx_mud_lock(fx_mud *mud);

typedef enum fx_preroll_pattern {
    FX_PREROLL_LANES,    /* along the pit's length */
    FX_PREROLL_WEAVE,    /* the same, swerving */
    FX_PREROLL_CROSSING, /* through its middle, from all sides */
    FX_PREROLL_EIGHTS    /* figures of eight */
} fx_preroll_pattern;

typedef struct fx_preroll {
    uint32_t cookie;
    fx_preroll_pattern pattern;
    fx_bounds pit; /* m, with y up; must be set. Tyres come down from its top, and roll along its bottom. */
    int passes;    /* of one tyre each */
    float tyre_radius, tyre_width; /* m */
    float speed;                   /* m/s */
    float settle_time;             /* s that the mud may flow for after the last pass */
    uint32_t seed;
} fx_preroll;

/* Makes a shot's start: drives tyres through the mud, lets it settle, and locks it. The colliders of `scene`, which
   may be NULL, stand still as at time 0; hold a deforming mesh still yourself, or it will work the mud. After a
   failure or a cancel, the mud is part of the way there. */
FX_LINKAGE fx_preroll fx_preroll_defaults(void);
FX_LINKAGE fx_status fx_mud_preroll(fx_mud *mud, const fx_preroll *preroll, const fx_scene *scene,
                                    fx_error *error);

/* ==== 7 Spray ========================================================================================= */

/* Smoothed particle hydrodynamics, for drops and sheets that are too fine for a grid. Each particle stands for a cube
   of liquid half a cell wide, and feels those within a cell. */
typedef struct fx_spray_desc {
    uint32_t cookie;

    /* Fixed when the solver is made. */
    fx_domain domain; /* must be set, and be 3D. It may be vast; spray that leaves by an open side is gone. */
    uint64_t first_id; /* above 0 */
    fx_host host;

    /* May change between steps. */
    fx_vec3 gravity;       /* m/s^2 */
    float density;         /* kg/m^3 */
    float viscosity;       /* m^2/s; it is explicit, so much of it takes many substeps */
    float surface_tension; /* N/m, roughly: the cohesion of drops, which look best above water's */
    fx_vec3 wind;          /* m/s */
    float drag; /* 1/s: how fast a lone particle takes the wind's velocity; one in a crowd is sheltered */
    uint32_t seed;
    float cfl; /* cells that a particle or a collider may move in one substep */
    int max_substeps;
    float tolerance; /* the mean compression to leave, as a share of the density */
    int max_iterations;
} fx_spray_desc;

typedef struct fx_spray fx_spray;

/* These are as their namesakes for fx_flip. The particles' "viscosity" and "density" have no meaning here, nor has an
   emitter's grip. In the report, the iterations and the residual are those of the compression, and `viscosity_capped`
   tells that substeps were too long for all of the viscosity. */
FX_LINKAGE fx_spray_desc fx_spray_defaults(void);
FX_LINKAGE fx_status fx_spray_create(const fx_spray_desc *desc, fx_spray **spray, fx_error *error);
FX_LINKAGE void fx_spray_destroy(fx_spray *spray);
FX_LINKAGE fx_spray_desc fx_spray_describe(const fx_spray *spray);
FX_LINKAGE fx_status fx_spray_configure(fx_spray *spray, const fx_spray_desc *desc, fx_error *error);
FX_LINKAGE fx_status fx_spray_fill(fx_spray *spray, const fx_region *region, const fx_scene *scene,
                                   fx_error *error);
FX_LINKAGE const fx_points *fx_spray_particles(const fx_spray *spray);
FX_LINKAGE fx_points *fx_spray_edit_particles(fx_spray *spray);
FX_LINKAGE fx_status fx_spray_step(fx_spray *spray, const fx_scene *scene, float dt, fx_flip_report *report,
                                   fx_error *error);
FX_LINKAGE fx_status fx_spray_save(const fx_spray *spray, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_spray_load(const fx_stream *stream, const fx_host *host, fx_spray **spray,
                                   fx_error *error);

/* ==== 8 Water ========================================================================================= */

/* A level set whose erosion becomes spray. Tracers ride under its surface, and those that it leaves behind fly on as
   SPH particles, with that liquid's mass and momentum. Spray that lands gives both back. */
typedef struct fx_water_desc {
    uint32_t cookie;
    /* in 3D. With no volume_correction, the spray is just what the level set loses. */
    fx_levelset_desc liquid;
    fx_spray_desc spray; /* its domain, host, gravity and density are taken from the liquid */
    int upscale;         /* the spray's cells along one of the liquid's, 1 to 3 */
} fx_water_desc;

typedef struct fx_water_report {
    fx_levelset_report liquid; /* what has become spray does not count as eroded */
    fx_flip_report spray;
    size_t shed, rejoined; /* particles */
} fx_water_report;

typedef struct fx_water fx_water;

FX_LINKAGE fx_water_desc fx_water_defaults(void);
FX_LINKAGE fx_status fx_water_create(const fx_water_desc *desc, fx_water **water, fx_error *error);
FX_LINKAGE void fx_water_destroy(fx_water *water);

/* Its two parts, to fill, configure, edit and read; but step and save only the whole. */
FX_LINKAGE fx_levelset *fx_water_liquid(fx_water *water);
FX_LINKAGE fx_spray *fx_water_spray(fx_water *water);

/* As fx_levelset_step; emitters pour only liquid, and drains take spray too. After a cancel it stands at its last whole
   substep. So it does after a failure, but the spray may then have missed that one. */
FX_LINKAGE fx_status fx_water_step(fx_water *water, const fx_scene *scene, float dt, fx_water_report *report,
                                   fx_error *error);

FX_LINKAGE fx_status fx_water_save(const fx_water *water, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_water_load(const fx_stream *stream, const fx_host *host, fx_water **water,
                                   fx_error *error);

/* ==== 9 Foam ========================================================================================== */

typedef enum fx_foam_kind {
    FX_FOAM_BUBBLE,   /* rises through the liquid */
    FX_FOAM_FLOATING, /* rides on its surface, and fades */
    FX_FOAM_SPRAY     /* flies */
} fx_foam_kind;

/* White water for any liquid, with y up. It is born where the surface is churned, and does not act on the liquid. */
typedef struct fx_foam_desc {
    uint32_t cookie;

    /* Fixed when the solver is made. */
    fx_domain domain;  /* the liquid's; must be set */
    int upscale;       /* the texture's cells along one of those, 1 to 8 */
    uint64_t first_id; /* above 0 */
    fx_host host;

    /* May change between steps. Churn is how much the velocity changes across a cell, over sqrt(gravity cell_size). */
    float gravity;     /* m/s^2 */
    float onset, full; /* the churn at which foam begins, and at which it has its full rate */
    float rate;        /* particles a second, from each cell of the surface */
    float cover;       /* the share of a cell's area that one whitens in the texture, when it first floats */
    float fade;        /* 1/s, of floating foam and of the texture */
    float rise;        /* m/s, of bubbles */
    float drag;        /* 1/s, on spray */
    size_t max_particles;
    uint32_t seed;
} fx_foam_desc;

typedef struct fx_foam_report {
    size_t born, counts[3]; /* the second is by kind, at the end */
    bool births_capped;     /* by max_particles */
} fx_foam_report;

typedef struct fx_foam fx_foam;

FX_LINKAGE fx_foam_desc fx_foam_defaults(void);
FX_LINKAGE fx_status fx_foam_create(const fx_foam_desc *desc, fx_foam **foam, fx_error *error);
FX_LINKAGE void fx_foam_destroy(fx_foam *foam);
FX_LINKAGE fx_foam_desc fx_foam_describe(const fx_foam *foam);
FX_LINKAGE fx_status fx_foam_configure(fx_foam *foam, const fx_foam_desc *desc, fx_error *error);

/* Call it after each step of an fx_flip, an fx_levelset or an fx_sea, with the same scene and dt, and with its fields
   of these names. Foam dies in colliders and drains, and past the domain. `scene` and `report` may be NULL. A step that
   fails changes nothing. */
FX_LINKAGE fx_status fx_foam_step(fx_foam *foam, const fx_grid *surface, const fx_grid *velocity,
                                  const fx_scene *scene, float dt, fx_foam_report *report, fx_error *error);

/* They have a "position", a "velocity", an "id", a "kind" (FX_INT32), an "age" (s afloat), and a "strength" that fades
   from 1. They last until the next step. */
FX_LINKAGE const fx_points *fx_foam_particles(const fx_foam *foam);

/* Foam as seen from above, carried by the uppermost surface: layers of it, so 1 - exp(-value) is white. It is one cell
   thick, so sample it at any y. It lasts until the next step. */
FX_LINKAGE const fx_grid *fx_foam_texture(const fx_foam *foam);

FX_LINKAGE fx_status fx_foam_save(const fx_foam *foam, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_foam_load(const fx_stream *stream, const fx_host *host, fx_foam **foam,
                                  fx_error *error);

/* ==== 10 Sea ========================================================================================== */

/* Open water: a region of 3D water inside a surface of waves. Round its rim and under it, the water is held to the
   waves; within that, the waves are held to the water. */
typedef struct fx_sea_desc {
    uint32_t cookie;
    fx_waves_desc waves; /* must have its domain; with FX_WAVES_IWAVE, one with open sides */
    /* its domain, host, gravity and density are taken from the waves; it has no volume_correction */
    fx_water_desc water;
    /* m; must be set. It reaches from under the deepest hull to over the highest splash, and two rims past the objects
       on every side. */
    fx_bounds region;
    float rim; /* m; 0 is 16 cells. Waves of over four times this partly come back. */
} fx_sea_desc;

typedef struct fx_sea fx_sea;

FX_LINKAGE fx_sea_desc fx_sea_defaults(void);
FX_LINKAGE fx_status fx_sea_create(const fx_sea_desc *desc, fx_sea **sea, fx_error *error);
FX_LINKAGE void fx_sea_destroy(fx_sea *sea);

/* Its parts, to configure, edit and read; but step and save only the whole. The first step fills the region from the
   waves, so write any swell to those before it. The level and the volume_correction cannot change. */
FX_LINKAGE fx_waves *fx_sea_waves(fx_sea *sea);
FX_LINKAGE fx_water *fx_sea_water(fx_sea *sea);

/* Through the next step, the region's middle goes steadily to this x and z, or as near as the domain allows. */
FX_LINKAGE fx_status fx_sea_follow(fx_sea *sea, fx_vec3 middle, fx_error *error);
FX_LINKAGE fx_bounds fx_sea_region(const fx_sea *sea);

/* As fx_water_step, but water comes and goes, so none is reported as eroded. Colliders and emitters that are not wholly
   within the region also act on the waves, as does spray that lands outside it. After a failure, the waves may be a
   substep ahead. */
FX_LINKAGE fx_status fx_sea_step(fx_sea *sea, const fx_scene *scene, float dt, fx_water_report *report,
                                 fx_error *error);

/* "surface" and "velocity", as fx_levelset_field gives them, but of the water and the waves as one. They are of the
   last step, which may be of no length, and are not saved. Far from the region, the velocity is stored only near the
   surface. */
FX_LINKAGE const fx_grid *fx_sea_field(const fx_sea *sea, const char *name);

FX_LINKAGE fx_status fx_sea_save(const fx_sea *sea, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_sea_load(const fx_stream *stream, const fx_host *host, fx_sea **sea, fx_error *error);

/* ==== 11 Splashes ===================================================================================== */

/* A finer, runnier liquid over a base that has been simulated already, such as approved mud. Its drops are born from
   the base's surface where that moves fast, collide with the base, and soak away where they come to rest. The base does
   not feel them, so several splashes can share it and run independently. */
typedef struct fx_splash_desc {
    uint32_t cookie;

    /* Fixed when the solver is made. */
    /* FX_TRANSFER_FLIP in 3D, with particles 1 to 16 times as close as the base's; cells 3/4 as wide as the base's suit
       the defaults. Keep first_id clear of the base's ids. */
    fx_flip_desc liquid;
    float base_spacing; /* m between the base's particles; must be set */

    /* May change between steps, as may what fx_flip_configure allows. */
    /* m/s: the base's speed at which births begin, and at which they have their full rate */
    float onset, full;
    float rate; /* 1/s: the volume that is born from a particle at the base's surface, over its own */
    float kick; /* the most that a drop outruns the base by, as a share of the base's speed up to `full` */
    float sheet_size; /* m of the base that throw alike, and so make one sheet or finger */
    float scatter;    /* 0 to 1: the share of its speed by which a drop strays from its sheet */
    float cohesion;   /* m/s^2 with which drops draw together, into sheets and strands */
    float radius;     /* spacings, of a typical drop, for meshing */
    float grip;       /* 1/s: how fast a drop takes the velocity of what it lies on */
    float rest_speed; /* m/s: one that slides slower than this soaks away, */
    float soak_time;  /* s: and shrinks to nothing in this time */
} fx_splash_desc;

/* Whether a birth is this splash's. Its place and id are the same in every splash that has the same settings, so
   fx_clusters_owner can answer. It is called only on the thread that called fx. */
typedef bool fx_birth_filter(void *user, fx_vec3 position, uint64_t id);

/* The base at the end of a step. It is only read, and only during the call. */
typedef struct fx_splash_base {
    uint32_t cookie;
    /* with a "position", a "velocity" and an "id"; perhaps a "rest" and a "cell" */
    const fx_points *particles;
    uint64_t frame;        /* a number that differs from step to step, but not from splash to splash */
    fx_birth_filter *owns; /* NULL takes every birth */
    void *user;
} fx_splash_base;

typedef struct fx_splash fx_splash;

FX_LINKAGE fx_splash_desc fx_splash_defaults(void);
FX_LINKAGE fx_splash_base fx_splash_base_defaults(void);
FX_LINKAGE fx_status fx_splash_create(const fx_splash_desc *desc, fx_splash **splash, fx_error *error);
FX_LINKAGE void fx_splash_destroy(fx_splash *splash);
FX_LINKAGE fx_splash_desc fx_splash_describe(const fx_splash *splash);
FX_LINKAGE fx_status fx_splash_configure(fx_splash *splash, const fx_splash_desc *desc, fx_error *error);

/* As fx_flip_step, but of the scene's emitters only drains act, and what has soaked away counts as drained. Drops are
   born at the end, so a step that fails has none. */
FX_LINKAGE fx_status fx_splash_step(fx_splash *splash, const fx_splash_base *base, const fx_scene *scene,
                                    float dt, fx_flip_report *report, fx_error *error);

/* They have a "position", a "velocity", an "id", a "radius" (m), a "hardness" of 0, and the "rest" and "cell" of the
   base where they were born. They last until the next step. */
FX_LINKAGE const fx_points *fx_splash_particles(const fx_splash *splash);

/* Copies a base's particles with just those columns, and one radius (m). fx_join_points can then join it to its
   splashes, to be meshed as one. `host` may be NULL. */
FX_LINKAGE fx_status fx_splash_match_base(const fx_points *base, float radius, const fx_host *host,
                                          fx_points **matched, fx_error *error);

FX_LINKAGE fx_status fx_splash_save(const fx_splash *splash, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_splash_load(const fx_stream *stream, const fx_host *host, fx_splash **splash,
                                    fx_error *error);

#ifdef __cplusplus
}
#endif
#endif /* FX_FLIP_H_INCLUDED */

/* ######## IMPLEMENTATION ############################################################################## */

#if defined(FX_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(FXI_FLIP_IMPLEMENTED)
#define FXI_FLIP_IMPLEMENTED

/* ==== 1 Viscosity ===================================================================================== */

/* Batty and Bridson's system is (M + K) u' = M u. K sums six stresses. That of axes a and b, at the index n, is

       c (u_a[n] - u_a[n - e_b] + u_b[n] - u_b[n - e_a]),

   on an edge if they differ and at the centre below n if they do not. c is viscosity dt / cell_size^2, times the mass
   there. That mass is held to twice the least of its faces', so a face with no liquid needs no unknown. */

#define FXI_STRESS_FLOATS (FXI_FACE_PLANE * (FXI_TILE_Z + 1) + 15)
#define FXI_LEAST_MASS 1e-6f

typedef struct fxi_viscous_tile {
    fx_cells rows; /* a box round its unknowns, in its own coordinates */
    uint32_t around[27];
    float stresses[6][FXI_STRESS_FLOATS];
    float masses[3][FXI_TILE_CELLS],
        inverses[3][FXI_TILE_CELLS]; /* of the diagonal; 0 where there is no unknown */
    float residuals[3][FXI_TILE_CELLS], momenta[3][FXI_TILE_CELLS], products[3][FXI_TILE_CELLS];
} fxi_viscous_tile;

struct fx_viscosity {
    fx_host host;
    const fx_viscous_flow *flow; /* during a call */
    fx_grid *direction;          /* of the search; its tiles are those that have liquid */
    fxi_keyset keys;
    fxi_buffer tiles;
    fxi_buffer tallies; /* two a tile */
    fxi_survey survey;
    fxi_scratch scratch;
    float scale; /* for the pass that is running */
};

/* The numbers of a tile and the 26 round it, x fastest; or FXI_NONE. */
static void fxi_find_around(const fxi_keyset *tiles, uint64_t key, uint32_t *around) {
    for (int n = 0; n < 27; n++)
        around[n] = fxi_keyset_find(
            tiles,
            fxi_key_step(fxi_key_step(fxi_key_step(key, 0, n % 3 - 1), 1, n / 3 % 3 - 1), 2, n / 9 - 1));
}

FXI_INLINE int fxi_stress_between(int a, int b) {
    return a == b ? a : 2 + a + b;
}

FXI_INLINE fxi_view fxi_stress_view(const fxi_viscous_tile *tile, int a, int b) {
    return fxi_view_of((float *)tile->stresses[fxi_stress_between(a, b)], FXI_FACE_ROW, FXI_FACE_PLANE);
}

FXI_INLINE fxi_viscous_tile *fxi_viscous_tile_at(const fx_viscosity *solver, size_t index) {
    return (fxi_viscous_tile *)solver->tiles.data + index;
}

static void fxi_viscous_tally(const fx_viscosity *solver, size_t index, fxi_wide first, fxi_wide second) {
    fxi_tally *tallies = (fxi_tally *)solver->tallies.data;
    tallies[index] = fxi_tally_of(first, fxi_zero());
    tallies[solver->keys.count + index] = fxi_tally_of(second, fxi_zero());
}

static double fxi_viscous_total(const fx_viscosity *solver, size_t which) {
    return fxi_total((const fxi_tally *)solver->tallies.data + which * solver->keys.count, solver->keys.count)
        .sum;
}

static void fxi_viscous_pass(fx_viscosity *solver, fx_loop_body *body, float scale) {
    solver->scale = scale;
    fx_parallel_for(&solver->host, solver->keys.count, body, solver);
}

/* ---- Assembly ---- */

/* A tile's masses and one more all round, with the domain's walls written in as solids. */
static fxi_view fxi_masses_with_walls(const fx_viscous_flow *flow, uint64_t key, int axis, float *buffer) {
    const fx_domain *domain = &flow->mass->desc.domain;
    const fx_cells around = fxi_cells_grow(fxi_whole_tile(), 1), tile = fxi_tile_cells(key),
                   inside = fxi_cells_relative(domain->cells, tile);
    fxi_view masses = fxi_grid_window(flow->mass, axis, fxi_cells_grow(tile, 1), buffer, false);
    masses.data = fxi_at(masses, 1, 1, 1);
    for (int side = 0; side < 6; side++) {
        const int across = side / 2;
        const bool sticks = (flow->no_slip >> side & 1) && !fxi_is_flat(domain, across);
        if (!fxi_is_wall(domain, across, side % 2) || (across != axis && !sticks)) continue;
        fx_cells wall = around;
        wall.lo[across] = side % 2 ? inside.hi[across] : inside.lo[across] - (across != axis);
        wall.hi[across] = wall.lo[across] + 1;
        wall = fxi_cells_clip(wall, around);
        FXI_EACH_CELL(wall) *fxi_at(masses, i, j, k) = across == axis ? -1 : -0.5f;
    }
    return masses;
}

/* Over those of four values that are above 0. */
FXI_KERNEL fxi_wide fxi_mean_of_positive(const fxi_wide *values) {
    fxi_wide sum = fxi_zero(), count = fxi_zero();
    for (int n = 0; n < 4; n++) {
        sum = fxi_add(sum, fxi_max(values[n], fxi_zero()));
        count = fxi_add(count, fxi_where(fxi_positive(values[n]), fxi_splat(1)));
    }
    return fxi_over(sum, count);
}

/* The mass between four faces, over the share of the way to a solid's face that is liquid. */
FXI_KERNEL fxi_wide fxi_stress_mass(const fxi_wide *masses) {
    fxi_wide least = fxi_splat(FX_FAR), theta = fxi_splat(1);
    for (int n = 0; n < 4; n++) {
        const fxi_ints solid = fxi_less(masses[n], fxi_zero());
        least = fxi_select(solid, least, fxi_min(masses[n], least));
        theta = fxi_select(solid, fxi_min(fxi_abs(masses[n]), theta), theta);
    }
    least = fxi_where(fxi_less(fxi_splat(FXI_LEAST_MASS), least), least);
    return fxi_div(fxi_min(fxi_mean_of_positive(masses), fxi_scale(least, 2)),
                   fxi_max(theta, fxi_splat(0.25f)));
}

static void fxi_assemble_stress(const fxi_view *masses, fxi_view viscosities, int a, int b, float scale,
                                fxi_viscous_tile *tile) {
    const fx_cells rows = fxi_cells(0, 0, 0, 1, FXI_TILE_Y + 1, FXI_TILE_Z + 1);
    const fxi_view below = fxi_shifted(viscosities, a, -1);
    FXI_EACH_ROW(rows) {
        for (int32_t next = 0; next <= FXI_TILE_X; next += FXI_LANES) {
            const int32_t i = fxi_mini(next, FXI_TILE_X + 1 - FXI_LANES);
            const fxi_wide faces[4] = {
                fxi_get(masses[a], i, j, k), fxi_get(fxi_shifted(masses[a], b, -1), i, j, k),
                fxi_get(masses[b], i, j, k), fxi_get(fxi_shifted(masses[b], a, -1), i, j, k)};
            fxi_wide viscosity = fxi_max(fxi_get(below, i, j, k), fxi_zero());
            if (a != b) {
                const fxi_wide cells[4] = {viscosity, fxi_get(fxi_shifted(below, b, -1), i, j, k),
                                           fxi_get(viscosities, i, j, k),
                                           fxi_get(fxi_shifted(viscosities, b, -1), i, j, k)};
                viscosity = fxi_mean_of_positive(cells);
            }
            fxi_store(fxi_at(fxi_stress_view(tile, a, b), i, j, k),
                      fxi_mul(fxi_scale(viscosity, scale), fxi_stress_mass(faces)));
        }
    }
}

static void fxi_assemble_diagonal(fxi_view masses, fx_cells part, int a, fxi_viscous_tile *tile) {
    const fx_cells whole = fxi_whole_tile();
    FXI_EACH_VECTOR(whole) {
        const fxi_wide mass = fxi_get(masses, i, j, k);
        const fxi_ints unknown =
            fxi_and(fxi_less(fxi_splat(FXI_LEAST_MASS), mass), fxi_row_within(&part, i, j, k));
        fxi_wide diagonal = mass;
        for (int b = 0; b < 3; b++) {
            const fxi_view stress = fxi_stress_view(tile, a, b);
            diagonal = fxi_madd(
                diagonal, fxi_add(fxi_get(stress, i, j, k), fxi_get(fxi_shifted(stress, b, 1), i, j, k)),
                fxi_splat(a == b ? 2 : 1));
        }
        fxi_store(tile->masses[a] + fxi_tile_offset(i, j, k), fxi_where(unknown, mass));
        fxi_store(tile->inverses[a] + fxi_tile_offset(i, j, k),
                  fxi_where(unknown, fxi_over(fxi_splat(1), diagonal)));
        if (fxi_any(unknown))
            tile->rows = fxi_cells_join(tile->rows, fxi_cells(i, j, k, i + FXI_LANES, j + 1, k + 1));
    }
}

static void fxi_assemble_viscous_tile(void *user, size_t index, int worker) {
    const fx_viscosity *solver = (const fx_viscosity *)user;
    const fx_viscous_flow *flow = solver->flow;
    const uint64_t key = solver->keys.keys[index];
    const float h = flow->velocity->desc.domain.cell_size;
    float *scratch = fxi_scratch_of(&solver->scratch, worker);
    fxi_viscous_tile *tile = fxi_viscous_tile_at(solver, index);
    const fxi_view viscosities = fxi_grid_halo(flow->viscosity, 0, key, FX_WALL_ALL, scratch);
    fxi_view masses[3];
    for (int a = 0; a < 3; a++)
        masses[a] = fxi_masses_with_walls(flow, key, a, scratch + (a + 1) * FXI_HALO_FLOATS);
    for (int a = 0; a < 3; a++) {
        for (int b = a; b < 3; b++) fxi_assemble_stress(masses, viscosities, a, b, flow->dt / (h * h), tile);
    }
    fxi_find_around(&solver->keys, key, tile->around);
    tile->rows = fxi_no_cells();
    for (int a = 0; a < 3; a++)
        fxi_assemble_diagonal(masses[a], fxi_tile_part(key, fxi_channel_cells(flow->velocity, a)), a, tile);
    fxi_grid_fill_tile(solver->direction, index, solver->direction->desc.background);
}

/* ---- Conjugate gradients ---- */

/* What the stresses on two sides of a face, along b, take from it. */
FXI_KERNEL fxi_wide fxi_stress_drop(const fxi_viscous_tile *tile, const fxi_view *u, int a, int b, int32_t i,
                                    int32_t j, int32_t k) {
    const fxi_view c = fxi_stress_view(tile, a, b), above = fxi_shifted(u[b], b, 1);
    const fxi_wide own = fxi_get(u[a], i, j, k);
    fxi_wide lower = fxi_sub(own, fxi_get(fxi_shifted(u[a], b, -1), i, j, k)),
             upper = fxi_sub(own, fxi_get(fxi_shifted(u[a], b, 1), i, j, k));
    lower = fxi_add(
        lower, a == b ? lower : fxi_sub(fxi_get(u[b], i, j, k), fxi_get(fxi_shifted(u[b], a, -1), i, j, k)));
    upper = fxi_add(upper,
                    a == b ? upper
                           : fxi_sub(fxi_get(fxi_shifted(above, a, -1), i, j, k), fxi_get(above, i, j, k)));
    return fxi_madd(fxi_mul(lower, fxi_get(c, i, j, k)), upper, fxi_get(fxi_shifted(c, b, 1), i, j, k));
}

/* Sets one component's products to (M + K) u, and gives their sum with u. */
FXI_KERNEL fxi_wide fxi_apply_stresses(fxi_viscous_tile *tile, const fxi_view *u, int a) {
    const fx_cells rows = tile->rows;
    fxi_wide energy = fxi_zero();
    FXI_EACH_VECTOR_WITHIN(rows) {
        const fxi_wide mass = fxi_load(tile->masses[a] + fxi_tile_offset(i, j, k)),
                       own = fxi_get(u[a], i, j, k);
        const fxi_wide force =
            fxi_add(fxi_add(fxi_stress_drop(tile, u, a, 0, i, j, k), fxi_stress_drop(tile, u, a, 1, i, j, k)),
                    fxi_stress_drop(tile, u, a, 2, i, j, k));
        const fxi_wide product = fxi_where(fxi_positive(mass), fxi_madd(force, mass, own));
        fxi_store(tile->products[a] + fxi_tile_offset(i, j, k), product);
        energy = fxi_madd(energy, product, own);
    }
    return energy;
}

static fxi_wide fxi_apply_viscous(fxi_viscous_tile *tile, const fxi_view *u) {
    return fxi_add(fxi_add(fxi_apply_stresses(tile, u, 0), fxi_apply_stresses(tile, u, 1)),
                   fxi_apply_stresses(tile, u, 2));
}

/* As fxi_grid_halo, for the rows with unknowns. It runs in every iteration, so it looks nothing up. */
static fxi_view fxi_direction_with_halo(const fx_viscosity *solver, const fxi_viscous_tile *tile, int a,
                                        float *buffer) {
    const ptrdiff_t row = FXI_TILE_X + 8, plane = row * (FXI_TILE_Y + 2);
    const fxi_view halo = fxi_view_of(buffer + 8 + row + plane, row, plane);
    const fx_cells rows = fxi_cells_grow(tile->rows, 1);
    for (int n = 0; n < 9; n++) {
        const int32_t y = (n % 3 - 1) * FXI_TILE_Y, z = (n / 3 - 1) * FXI_TILE_Z;
        const uint32_t *line = tile->around + 3 * n;
        const fx_cells part =
            fxi_cells_clip(rows, fxi_cells(0, y, z, FXI_TILE_X, y + FXI_TILE_Y, z + FXI_TILE_Z));
        const fxi_view left = fxi_grid_tile(solver->direction, a, line[0]),
                       middle = fxi_grid_tile(solver->direction, a, line[1]),
                       right = fxi_grid_tile(solver->direction, a, line[2]);
        FXI_EACH_ROW(part) {
            memcpy(fxi_at(halo, 0, j, k), fxi_at(middle, 0, j - y, k - z), FXI_TILE_X * sizeof(float));
            *fxi_at(halo, -1, j, k) = *fxi_at(left, FXI_TILE_X - 1, j - y, k - z);
            *fxi_at(halo, FXI_TILE_X, j, k) = *fxi_at(right, 0, j - y, k - z);
        }
    }
    return halo;
}

static void fxi_viscous_residual_tile(void *user, size_t index, int worker) {
    const fx_viscosity *solver = (const fx_viscosity *)user;
    fxi_viscous_tile *tile = fxi_viscous_tile_at(solver, index);
    const fx_cells rows = tile->rows;
    fxi_wide weighted = fxi_zero(), squared = fxi_zero();
    fxi_view u[3];
    for (int a = 0; a < 3; a++)
        u[a] = fxi_grid_halo(solver->flow->velocity, a, solver->keys.keys[index], FX_WALL_ALL,
                             fxi_scratch_of(&solver->scratch, worker) + a * FXI_HALO_FLOATS);
    fxi_apply_viscous(tile, u);
    for (int a = 0; a < 3; a++) {
        FXI_EACH_VECTOR_WITHIN(rows) {
            const int32_t at = fxi_tile_offset(i, j, k);
            const fxi_wide residual =
                fxi_sub(fxi_load(tile->momenta[a] + at), fxi_load(tile->products[a] + at));
            fxi_store(tile->residuals[a] + at, residual);
            weighted = fxi_madd(weighted, fxi_mul(residual, residual), fxi_load(tile->inverses[a] + at));
            squared = fxi_madd(squared, residual, residual);
        }
    }
    fxi_viscous_tally(solver, index, weighted, squared);
}

static void fxi_viscous_momentum_tile(void *user, size_t index, int worker) {
    const fx_viscosity *solver = (const fx_viscosity *)user;
    fxi_viscous_tile *tile = fxi_viscous_tile_at(solver, index);
    const fx_cells rows = tile->rows;
    fxi_wide squared = fxi_zero();
    (void)worker;
    for (int a = 0; a < 3; a++) {
        const fxi_view velocity = fxi_grid_find(solver->flow->velocity, a, solver->keys.keys[index]);
        FXI_EACH_VECTOR_WITHIN(rows) {
            const int32_t at = fxi_tile_offset(i, j, k);
            const fxi_wide momentum = fxi_mul(fxi_load(tile->masses[a] + at), fxi_get(velocity, i, j, k));
            fxi_store(tile->momenta[a] + at, momentum);
            squared = fxi_madd(squared, momentum, momentum);
        }
    }
    fxi_viscous_tally(solver, index, fxi_zero(), squared);
}

static void fxi_viscous_turn_tile(void *user, size_t index, int worker) {
    const fx_viscosity *solver = (const fx_viscosity *)user;
    const fxi_viscous_tile *tile = fxi_viscous_tile_at(solver, index);
    const fx_cells rows = tile->rows;
    const float beta = solver->scale;
    (void)worker;
    for (int a = 0; a < 3; a++) {
        const fxi_view direction = fxi_grid_tile(solver->direction, a, index);
        FXI_EACH_VECTOR_WITHIN(rows) {
            const int32_t at = fxi_tile_offset(i, j, k);
            fxi_store(fxi_at(direction, i, j, k),
                      fxi_madd(fxi_scale(fxi_get(direction, i, j, k), beta),
                               fxi_load(tile->residuals[a] + at), fxi_load(tile->inverses[a] + at)));
        }
    }
}

static void fxi_viscous_product_tile(void *user, size_t index, int worker) {
    const fx_viscosity *solver = (const fx_viscosity *)user;
    fxi_viscous_tile *tile = fxi_viscous_tile_at(solver, index);
    fxi_view u[3];
    for (int a = 0; a < 3; a++)
        u[a] = fxi_direction_with_halo(solver, tile, a,
                                       fxi_scratch_of(&solver->scratch, worker) + a * FXI_HALO_FLOATS);
    fxi_viscous_tally(solver, index, fxi_apply_viscous(tile, u), fxi_zero());
}

static void fxi_viscous_advance_tile(void *user, size_t index, int worker) {
    const fx_viscosity *solver = (const fx_viscosity *)user;
    fxi_viscous_tile *tile = fxi_viscous_tile_at(solver, index);
    const fx_cells rows = tile->rows;
    const fxi_wide alpha = fxi_splat(solver->scale);
    fxi_wide weighted = fxi_zero(), squared = fxi_zero();
    (void)worker;
    for (int a = 0; a < 3; a++) {
        const fxi_view direction = fxi_grid_tile(solver->direction, a, index),
                       velocity = fxi_grid_find(solver->flow->velocity, a, solver->keys.keys[index]);
        FXI_EACH_VECTOR_WITHIN(rows) {
            const int32_t at = fxi_tile_offset(i, j, k);
            const fxi_wide residual =
                fxi_sub(fxi_load(tile->residuals[a] + at), fxi_mul(alpha, fxi_load(tile->products[a] + at)));
            fxi_store(fxi_at(velocity, i, j, k),
                      fxi_madd(fxi_get(velocity, i, j, k), alpha, fxi_get(direction, i, j, k)));
            fxi_store(tile->residuals[a] + at, residual);
            weighted = fxi_madd(weighted, fxi_mul(residual, residual), fxi_load(tile->inverses[a] + at));
            squared = fxi_madd(squared, residual, residual);
        }
    }
    fxi_viscous_tally(solver, index, weighted, squared);
}

/* From the residual that the last pass left, until its square is `goal`. */
static fx_status fxi_viscous_iterate(fx_viscosity *solver, double goal, int *iterations, fx_error *error) {
    const int limit = solver->flow->max_iterations;
    for (double last = 0; fxi_viscous_total(solver, 1) > goal && *iterations < limit; ++*iterations) {
        const double weighted = fxi_viscous_total(solver, 0);
        FXI_TRY(fxi_report_progress(&solver->host, (float)*iterations / (float)limit, error));
        fxi_viscous_pass(solver, fxi_viscous_turn_tile, last > 0 ? (float)(weighted / last) : 0);
        fxi_viscous_pass(solver, fxi_viscous_product_tile, 0);
        const double energy = fxi_viscous_total(solver, 0);
        if (!fxi_finite_double(&energy) || energy <= 0) break;
        fxi_viscous_pass(solver, fxi_viscous_advance_tile, (float)(weighted / energy));
        last = weighted;
    }
    return FX_OK;
}

/* The square of the true residual. */
static fx_status fxi_viscous_measure(fx_viscosity *solver, double *residual, fx_error *error) {
    fxi_viscous_pass(solver, fxi_viscous_residual_tile, 0);
    *residual = fxi_viscous_total(solver, 1);
    if (fxi_finite_double(residual)) return FX_OK;
    return FXI_FAIL(error, FX_INVALID,
                    "velocity, mass or viscosity holds a value that is huge or not finite");
}

/* Rounding makes the running residual drift from the true one, so this measures that and goes on while it helps.
   When it no longer does, floats can hold no better answer, and the solve has converged. */
static fx_status fxi_viscous_converge(fx_viscosity *solver, fx_viscosity_report *report, fx_error *error) {
    const fx_viscous_flow *flow = solver->flow;
    fxi_viscous_pass(solver, fxi_viscous_momentum_tile, 0);
    double momentum = fxi_viscous_total(solver, 1), residual;
    FXI_TRY(fxi_viscous_measure(solver, &residual, error));
    momentum = fmax(momentum, 1e-6 * residual); /* for still liquid that a solid drags */
    const double goal = momentum * (double)flow->tolerance * (double)flow->tolerance;
    report->converged = residual <= goal;
    while (!report->converged && report->iterations < flow->max_iterations) {
        const double before = residual;
        FXI_TRY(fxi_viscous_iterate(solver, 0.5 * goal, &report->iterations, error));
        FXI_TRY(fxi_viscous_measure(solver, &residual, error));
        report->converged =
            residual <= goal || (!(residual < 0.5 * before) && report->iterations < flow->max_iterations);
    }
    report->residual = momentum > 0 ? (float)sqrt(residual / momentum) : 0;
    return FX_OK;
}

/* ---- The stage ---- */

static fx_status fxi_need_viscous_flow(const fx_viscous_flow *flow, fx_error *error) {
    FXI_NEED_DEFAULTS(flow, fx_viscous_flow_defaults);
    FXI_NEED(flow->velocity);
    const fx_domain *domain = &flow->velocity->desc.domain;
    FXI_TRY(fxi_need_grid("velocity", flow->velocity, domain, 3, true, error));
    FXI_TRY(fxi_need_grid("mass", flow->mass, domain, 3, true, error));
    FXI_TRY(fxi_need_grid("viscosity", flow->viscosity, domain, 1, false, error));
    FXI_TRY(fxi_need_background("the background of mass", flow->mass, NULL, error));
    FXI_NEED_COUNT(flow, no_slip, 0, FX_WALL_ALL);
    FXI_NEED_RANGE(flow, dt, 0, FXI_HUGE);
    FXI_NEED_POSITIVE(flow, tolerance);
    FXI_NEED_COUNT(flow, max_iterations, 1, INT32_MAX);
    return FX_OK;
}

static fx_status fxi_viscous_reserve(fx_viscosity *solver, fx_error *error) {
    const fx_viscous_flow *flow = solver->flow;
    const fx_domain *domain = &flow->velocity->desc.domain;
    const fx_host *host = &solver->host;
    if (!solver->direction || !fxi_same_domain(domain, &solver->direction->desc.domain)) {
        fx_grid_destroy(solver->direction);
        FXI_TRY(fxi_grid_create_sparse(host, domain, 3, true, 0, &solver->direction, error));
    }
    fxi_keyset_clear(&solver->keys);
    FXI_TRY(fxi_tiles_add_occupied(host, &solver->survey, &solver->keys, flow->mass, 0, flow->mass->range,
                                   error));
    FXI_TRY(fxi_grid_retile(solver->direction, &solver->keys, error));
    FXI_TRY(fxi_reserve(host, &solver->tiles, solver->keys.count, sizeof(fxi_viscous_tile), error));
    FXI_TRY(fxi_reserve(host, &solver->tallies, 2 * solver->keys.count, sizeof(fxi_tally), error));
    FXI_TRY(fxi_scratch_reserve(host, &solver->scratch, 4 * FXI_HALO_FLOATS, error));
    return fxi_grid_activate_tiles(flow->velocity, &solver->keys, error);
}

FX_LINKAGE fx_viscous_flow fx_viscous_flow_defaults(void) {
    fx_viscous_flow flow;
    FXI_CLEAR(flow);
    flow.cookie = FXI_COOKIE(flow);
    flow.no_slip = FX_WALL_ALL;
    flow.tolerance = 1e-4f;
    flow.max_iterations = 2000;
    return flow;
}

FX_LINKAGE fx_status fx_viscosity_create(const fx_host *host, fx_viscosity **viscosity, fx_error *error) {
    FXI_NEED(viscosity);
    *viscosity = NULL;
    const fx_host own = fxi_host_or_default(host);
    FXI_TRY(fxi_need_host(&own, error));
    FXI_NEW(&own, *viscosity, fx_viscosity, 1);
    (*viscosity)->host = own;
    return FX_OK;
}

FX_LINKAGE void fx_viscosity_destroy(fx_viscosity *viscosity) {
    if (!viscosity) return;
    const fx_host *host = &viscosity->host;
    fx_grid_destroy(viscosity->direction);
    fxi_keyset_free(host, &viscosity->keys);
    fxi_buffer_free(host, &viscosity->tiles);
    fxi_buffer_free(host, &viscosity->tallies);
    fxi_buffer_free(host, &viscosity->survey.results);
    fxi_buffer_free(host, &viscosity->scratch.buffer);
    fxi_release(host, viscosity);
}

FX_LINKAGE fx_status fx_viscosity_solve(fx_viscosity *viscosity, const fx_viscous_flow *flow,
                                        fx_viscosity_report *report, fx_error *error) {
    fx_viscosity_report own = {0, false, 0};
    FXI_NEED(viscosity);
    FXI_TRY(fxi_need_viscous_flow(flow, error));
    viscosity->flow = flow;
    FXI_TRY(fxi_viscous_reserve(viscosity, error));
    fxi_viscous_pass(viscosity, fxi_assemble_viscous_tile, 0);
    FXI_TRY(fxi_viscous_converge(viscosity, &own, error));
    if (report) *report = own;
    return FX_OK;
}

/* ==== 2 Particles ===================================================================================== */

/* Sleeping particles come first, a tile at a time, and nothing reads them. The rest are sorted at each substep, by
   tile and then by cell. */

#define FXI_SPEED_LIMIT 1e6f /* m/s */

/* A collider or an emitter may be faster still, but a particle that took its speed could not be loaded again. */
static fx_vec3 fxi_within_speed_limit(fx_vec3 v) {
    const fx_vec3 most = fx_v3(FXI_SPEED_LIMIT, FXI_SPEED_LIMIT, FXI_SPEED_LIMIT);
    return fx_v3_min(fx_v3_max(v, fx_v3_scale(most, -1)), most);
}

typedef struct fxi_particle_run {
    uint64_t key;
    size_t count;
    bool sleeps;
} fxi_particle_run;

/* One tile's waking particles. */
typedef struct fxi_crowd {
    fx_cells moving; /* round those that have not settled */
    float speed;     /* m/s: the fastest, before the substep and then after it */
    bool any_settled;
    uint32_t drained, escaped, buried, reseeded, thin_contacts;
    uint16_t counts[FXI_TILE_CELLS]; /* in each cell; they wrap round */
} fxi_crowd;

/* The columns that have a meaning, from the first waking particle on. All but three may be NULL. */
typedef struct fxi_liquid_columns {
    fx_vec3 *position, *velocity, *affine[3], *rest;
    uint64_t *id;
    float *viscosity, *density, *settled;
    int32_t *tag;
} fxi_liquid_columns;

enum {
    /* Staggered */
    FXI_LIQUID_VELOCITY,
    FXI_LIQUID_CHANGE, /* the particles' own velocity; and later, what they gain */
    FXI_LIQUID_MASS,   /* in cells of liquid of the description's density */
    FXI_LIQUID_PUSH,   /* what pressure has added to the velocity */
    FXI_LIQUID_KNOWN,  /* values to spread, and FX_FAR where there are none; or a copy of the velocity */
    FXI_LIQUID_DENSITY,
    FXI_LIQUID_OPEN, /* these four, and the room, are as in fxi_basin */
    FXI_LIQUID_OUTLINE,
    FXI_LIQUID_GRIP,
    FXI_LIQUID_GAP,
    /* Two channels */
    FXI_LIQUID_MATTER, /* density times volume, and volume, in cells */
    FXI_LIQUID_SOFT,   /* viscosity times volume, and volume, of what has not settled */
    /* One channel */
    FXI_LIQUID_ROOM,
    FXI_LIQUID_FILL, /* volume over room */
    FXI_LIQUID_SURFACE,
    FXI_LIQUID_SPARE,
    FXI_LIQUID_GRID_COUNT
};

typedef struct fxi_liquid_step fxi_liquid_step;

/* What a variant of the solver adds. All is 0 for the plain one, and any function may be NULL. */
typedef struct fxi_liquid_variant {
    void *owner;
    /* New particles, numbered as in the whole set. */
    void (*adopt)(void *owner, size_t first, size_t end);
    /* A tile's particles, once they have moved. With this, they can settle. */
    void (*tend)(void *owner, const fxi_liquid_step *step, size_t bin, fx_bounds box);
    /* In place of all the fields, it sets the step's `velocities`. */
    fx_status (*solve)(fxi_liquid_step *step, fx_error *error);
    /* Adds solids and forces of its own to a tile, once the colliders have been drawn. */
    void (*shape)(const fxi_liquid_step *step, size_t tile, float *scratch);
    float reach;      /* m from a moving collider within which `tend` may unsettle them */
    float least_rate; /* substeps a second */
} fxi_liquid_variant;

struct fx_flip {
    fx_flip_desc desc;
    fx_points *particles;
    size_t asleep;
    bool edited;
    double clock;            /* s */
    uint64_t next_id, draws; /* the second counts the places that emitters have tried */
    fxi_liquid_variant variant;

    fxi_liquid_columns columns;
    fxi_buffer runs; /* fxi_particle_run, of the sleepers */
    size_t run_count;
    fxi_bins bins;
    fxi_buffer crowds, spare, obstacles, births;
    fxi_keyset tiles, solid_tiles;
    fx_grid *grids[FXI_LIQUID_GRID_COUNT];
    fx_pressure *pressure;
    fx_viscosity *viscosity;
    fxi_survey survey;
    fxi_scratch scratch;
};

struct fxi_liquid_step {
    fx_flip *flip;
    const fx_scene *scene;
    fx_flip_report *report;
    float start, dt;           /* s */
    float speed;               /* m/s: no particle will move faster than it did by more than this */
    const fx_vec3 *velocities; /* m/s at which they fly, if a variant has found those */
    fx_projection projection;
    float scale; /* for the pass that is running */
    size_t birth_count;
    uint64_t draws;
};

FXI_INLINE fxi_crowd *fxi_crowd_at(const fx_flip *flip, size_t bin) {
    return (fxi_crowd *)flip->crowds.data + bin;
}

FXI_INLINE size_t fxi_first_of_bin(const fx_flip *flip, size_t bin) {
    return ((const uint32_t *)flip->bins.firsts.data)[bin];
}

FXI_INLINE const fxi_obstacle *fxi_obstacle_at(const fx_flip *flip, size_t collider) {
    return (const fxi_obstacle *)flip->obstacles.data + collider;
}

FXI_INLINE int32_t fxi_particles_along(const fx_flip_desc *desc, int axis) {
    return fxi_is_flat(&desc->domain, axis) ? 1 : desc->particles_across;
}

FXI_INLINE int32_t fxi_particles_in_cell(const fx_flip_desc *desc) {
    return fxi_particles_along(desc, 0) * fxi_particles_along(desc, 1) * fxi_particles_along(desc, 2);
}

/* m that particles keep from solids: a little under their own half width. */
FXI_INLINE float fxi_particle_margin(const fx_flip_desc *desc) {
    return 0.45f * desc->domain.cell_size / (float)desc->particles_across;
}

/* ---- Columns ---- */

static const char *fxi_affine_name(int axis) {
    return axis == 0 ? "affine_x" : axis == 1 ? "affine_y" : "affine_z";
}

static void *fxi_waking_data(const fx_flip *flip, const char *name) {
    const fx_column *column = fx_points_find(flip->particles, name);
    return column ? fx_column_at(column, flip->asleep, 0) : NULL;
}

/* Again whenever the set has been resized, or particles have woken. */
static void fxi_find_liquid_columns(fx_flip *flip) {
    fxi_liquid_columns *columns = &flip->columns;
    columns->position = (fx_vec3 *)fxi_waking_data(flip, "position");
    columns->velocity = (fx_vec3 *)fxi_waking_data(flip, "velocity");
    columns->rest = (fx_vec3 *)fxi_waking_data(flip, "rest");
    columns->id = (uint64_t *)fxi_waking_data(flip, "id");
    columns->viscosity = (float *)fxi_waking_data(flip, "viscosity");
    columns->density = (float *)fxi_waking_data(flip, "density");
    columns->tag = (int32_t *)fxi_waking_data(flip, "tag");
    columns->settled = flip->variant.tend ? (float *)fxi_waking_data(flip, "settled") : NULL;
    for (int axis = 0; axis < 3 && flip->desc.transfer == FX_TRANSFER_APIC; axis++)
        columns->affine[axis] = (fx_vec3 *)fxi_waking_data(flip, fxi_affine_name(axis));
}

static fx_column fxi_packed_floats(void *data, int components) {
    fx_column column = fx_column_of("", FX_FLOAT32, components);
    column.data = data;
    return column;
}

static void fxi_copy_particle(const fx_points *particles, size_t from, size_t to) {
    for (size_t c = 0; c < particles->column_count; c++)
        fxi_column_copy(fx_points_column(particles, c), from, fx_points_column(particles, c), to);
}

static fx_status fxi_need_particle_floats(const fx_points *particles, const char *name, int components,
                                          bool needed, float lo, float hi, fx_error *error) {
    const fx_column *column;
    FXI_TRY(fxi_find_floats(particles, name, components, needed, &column, error));
    return fxi_need_values("particles", column, particles->count, lo, hi, error);
}

/* These add columns, or check those that were loaded or edited. */
static fx_status fxi_require_moving_columns(fx_points *particles, fx_error *error) {
    FXI_TRY(fxi_points_require(particles, "position", FX_FLOAT32, 3, error));
    FXI_TRY(fxi_points_require(particles, "velocity", FX_FLOAT32, 3, error));
    return fxi_points_require(particles, "id", FX_UINT64, 1, error);
}

static fx_status fxi_require_rest_and_cell(fx_points *particles, fx_error *error) {
    fx_column rest = fx_column_of("rest", FX_FLOAT32, 3);
    rest.mixing = FX_MIX_LINEAR;
    if (!fx_points_find(particles, "rest")) FXI_TRY(fx_points_add(particles, &rest, error));
    return fxi_points_require(particles, "cell", FX_INT32, 1, error);
}

/* Checks what the user may have changed. */
static fx_status fxi_accept_edits(fx_flip *flip, fx_error *error) {
    const fx_points *particles = flip->particles;
    const fx_column *tags = fx_points_find(particles, "tag"), *ids = fx_points_find(particles, "id");
    const float limit = FX_CELL_LIMIT * flip->desc.domain.cell_size;
    if (!flip->edited) return FX_OK;
    for (size_t c = 0; c < particles->column_count; c++) {
        if (fxi_columns(particles)[c].owned.data) continue;
        return FXI_FAIL(error, FX_INVALID,
                        "the column \"%s\" is lent; the solver must own those of its particles",
                        fx_points_column(particles, c)->name);
    }
    FXI_NEED(ids);
    FXI_TRY(fxi_need_column(ids, FX_UINT64, 1, error));
    if (tags) FXI_TRY(fxi_need_column(tags, FX_INT32, 1, error));
    FXI_TRY(fxi_need_particle_floats(particles, "position", 3, true, -limit, limit, error));
    FXI_TRY(
        fxi_need_particle_floats(particles, "velocity", 3, true, -FXI_SPEED_LIMIT, FXI_SPEED_LIMIT, error));
    FXI_TRY(fxi_need_particle_floats(particles, "viscosity", 1, false, 0, 1e6f, error));
    FXI_TRY(fxi_need_particle_floats(particles, "density", 1, false, 1e-3f, 1e6f, error));
    FXI_TRY(fxi_need_particle_floats(particles, "rest", 3, false, -FXI_HUGE, FXI_HUGE, error));
    for (int axis = 0; axis < 3 && flip->desc.transfer == FX_TRANSFER_APIC; axis++)
        FXI_TRY(
            fxi_need_particle_floats(particles, fxi_affine_name(axis), 3, true, -FXI_HUGE, FXI_HUGE, error));
    for (uint64_t *id = (uint64_t *)ids->data, *end = id + particles->count; id < end; id++) {
        if (*id == 0) *id = flip->next_id++;
    }
    flip->edited = false;
    return FX_OK;
}

/* Room for any one column of so many particles. */
static fx_status fxi_reserve_spare(fx_flip *flip, size_t count, fx_error *error) {
    size_t widest = 0;
    for (size_t c = 0; c < flip->particles->column_count; c++) {
        if (fx_points_column(flip->particles, c)->stride > widest)
            widest = fx_points_column(flip->particles, c)->stride;
    }
    return fxi_reserve_blank(&flip->desc.host, &flip->spare, count, widest, error);
}

/* ---- Sorting ---- */

typedef struct fxi_sorting {
    fx_flip *flip;
    char *data;    /* of one column, from the first waking particle on */
    size_t stride; /* bytes */
} fxi_sorting;

/* Reorders a bin's list by cell. It is stable, so to sort twice is to sort once. */
static void fxi_order_bin(void *user, size_t index, int worker) {
    const fx_flip *flip = (const fx_flip *)user;
    const size_t first = fxi_first_of_bin(flip, index), count = fxi_first_of_bin(flip, index + 1) - first;
    uint32_t *order = (uint32_t *)flip->bins.order.data + first,
             *cells = (uint32_t *)flip->bins.homes.data + first,
             *sorted = (uint32_t *)flip->spare.data + first, next[FXI_TILE_CELLS] = {0};
    fxi_crowd *crowd = fxi_crowd_at(flip, index);
    (void)worker;
    FXI_CLEAR(*crowd);
    for (size_t n = 0; n < count; n++) next[cells[n] = ((const uint16_t *)flip->bins.cells.data)[order[n]]]++;
    for (uint32_t cell = 0, start = 0; cell < FXI_TILE_CELLS; cell++) {
        const uint32_t size = next[cell];
        crowd->counts[cell] = (uint16_t)size;
        next[cell] = start;
        start += size;
    }
    for (size_t n = 0; n < count; n++) sorted[next[cells[n]]++] = order[n];
    memcpy(order, sorted, count * sizeof *order);
}

/* `stride` is a constant wherever this is inlined. */
FXI_KERNEL void fxi_gather_items(char *to, const char *from, fxi_bin bin, size_t stride) {
    const size_t ahead = 64; /* items: they come from too many places for the processor to follow */
    for (size_t n = 0; n < bin.count; n++) {
        if (n + ahead < bin.count) fxi_prefetch((from + bin.points[n + ahead] * stride));
        memcpy(to + n * stride, from + bin.points[n] * stride, stride);
    }
}

static void fxi_gather_bin(void *user, size_t index, int worker) {
    const fxi_sorting *job = (const fxi_sorting *)user;
    const fxi_bin bin = fxi_bin_of(&job->flip->bins, index);
    char *to = (char *)job->flip->spare.data + fxi_first_of_bin(job->flip, index) * job->stride;
    (void)worker;
    switch (job->stride) {
    case 4: fxi_gather_items(to, job->data, bin, 4); break;
    case 8: fxi_gather_items(to, job->data, bin, 8); break;
    case 12: fxi_gather_items(to, job->data, bin, 12); break;
    default: fxi_gather_items(to, job->data, bin, job->stride); break;
    }
}

static void fxi_return_bin(void *user, size_t index, int worker) {
    const fxi_sorting *job = (const fxi_sorting *)user;
    const size_t offset = fxi_first_of_bin(job->flip, index) * job->stride;
    (void)worker;
    memcpy(job->data + offset, (char *)job->flip->spare.data + offset,
           fxi_bin_of(&job->flip->bins, index).count * job->stride);
}

/* Once its particles are in their places. */
static void fxi_survey_bin(void *user, size_t index, int worker) {
    const fx_flip *flip = (const fx_flip *)user;
    const fxi_liquid_columns *columns = &flip->columns;
    const size_t end = fxi_first_of_bin(flip, index + 1);
    fxi_crowd *crowd = fxi_crowd_at(flip, index);
    fx_bounds around = fx_bounds_empty();
    float square = 0;
    (void)worker;
    for (size_t n = fxi_first_of_bin(flip, index); n < end; n++) {
        ((uint32_t *)flip->bins.order.data)[n] = (uint32_t)n;
        if (columns->settled && columns->settled[n] >= 1) {
            crowd->any_settled = true;
            continue;
        }
        around = fx_bounds_add(around, columns->position[n]);
        square = fx_maxf(square, fx_v3_dot(columns->velocity[n], columns->velocity[n]));
    }
    fx_domain near_tile = flip->desc.domain; /* which an edit may have put outside the domain */
    near_tile.cells = fxi_cells_grow(fxi_tile_cells(flip->bins.tiles.keys[index]), 1);
    crowd->moving = fx_domain_cells(&near_tile, around);
    crowd->speed = sqrtf(square);
}

static fx_status fxi_sort_particles(fx_flip *flip, fx_error *error) {
    const fx_host *host = &flip->desc.host;
    const size_t count = flip->particles->count - flip->asleep;
    fxi_find_liquid_columns(flip);
    const fx_column positions = fxi_packed_floats(flip->columns.position, 3);
    flip->bins.notes_cells = true;
    FXI_TRY(fxi_bins_fill(host, &flip->bins, &positions, count, flip->desc.domain.cell_size, error));
    const size_t bins = flip->bins.tiles.count;
    FXI_TRY(fxi_reserve(host, &flip->crowds, bins + 1, sizeof(fxi_crowd), error));
    FXI_TRY(fxi_reserve_spare(flip, count, error));
    fx_parallel_for(host, bins, fxi_order_bin, flip);
    for (size_t c = 0; c < flip->particles->column_count; c++) {
        const fx_column *column = fx_points_column(flip->particles, c);
        fxi_sorting job = {flip, (char *)fx_column_at(column, flip->asleep, 0), column->stride};
        fx_parallel_for(host, bins, fxi_gather_bin, &job);
        fx_parallel_for(host, bins, fxi_return_bin, &job);
    }
    fx_parallel_for(host, bins, fxi_survey_bin, flip);
    return FX_OK;
}

/* ---- Sleeping ---- */

/* Cells round the moving particles that get fields: one for their weights, one that they look ahead, and one more. */
#define FXI_LIQUID_MARGIN 3

static fx_status fxi_choose_liquid_tiles(fx_flip *flip, fx_error *error) {
    fxi_keyset_clear(&flip->tiles);
    for (size_t bin = 0; bin < flip->bins.tiles.count; bin++) {
        const fx_cells near_cells = fxi_cells_grow(fxi_crowd_at(flip, bin)->moving, FXI_LIQUID_MARGIN);
        FXI_TRY(fxi_tiles_add(&flip->desc.host, &flip->tiles,
                              fxi_cells_clip(near_cells, flip->grids[FXI_LIQUID_VELOCITY]->range), error));
    }
    fxi_keyset_sort(&flip->tiles);
    return FX_OK;
}

/* Whether the substep may touch the settled particles of a tile, or of one within `slack` cells. */
static bool fxi_is_disturbed(const fxi_liquid_step *step, uint64_t key, int32_t slack) {
    const fx_flip *flip = step->flip;
    const fx_cells cells = fxi_cells_grow(fxi_tile_cells(key), slack), range = fxi_tiles_touching(cells);
    const fx_bounds box = fxi_cells_bounds(cells, flip->desc.domain.cell_size);
    FXI_EACH_CELL(range)
        if (fxi_keyset_find(&flip->tiles, fxi_key(i, j, k)) != FXI_NONE) return true;
    for (size_t c = 0; c < step->scene->collider_count; c++) {
        const fxi_obstacle *obstacle = fxi_obstacle_at(flip, c);
        const fx_bounds reached = fx_bounds_grow(box, flip->variant.reach + obstacle->sweep.speed * step->dt);
        if (obstacle->sweep.moves && fxi_bounds_overlap(reached, obstacle->sweep.box) &&
            fxi_placed_may_touch(&obstacle->after, reached))
            return true;
    }
    for (size_t e = 0; e < step->scene->emitter_count; e++) {
        const fx_emitter *emitter = &step->scene->emitters[e];
        if (emitter->drain > 0 &&
            fxi_bounds_overlap(box, fx_region_bounds(&emitter->region, step->start, step->start + step->dt)))
            return true;
    }
    return false;
}

/* Slides the runs that sleep to the front of a column, and puts the others after them. */
static void fxi_partition_column(const fx_column *column, const fxi_particle_run *runs, size_t count,
                                 char *spare) {
    char *from = (char *)column->data, *to = from;
    size_t waking = 0;
    for (const fxi_particle_run *run = runs; run < runs + count; from += run->count * column->stride, run++) {
        const size_t size = run->count * column->stride;
        if (!run->sleeps || to != from) memmove(run->sleeps ? to : spare + waking, from, size);
        if (run->sleeps) to += size;
        if (!run->sleeps) waking += size;
    }
    memcpy(to, spare, waking);
}

/* Marks the runs, of which the bins' follow the sleepers', and gives the particles that would then be awake. */
static size_t fxi_mark_runs(const fxi_liquid_step *step, size_t first) {
    const fx_flip *flip = step->flip;
    fxi_particle_run *runs = (fxi_particle_run *)flip->runs.data;
    size_t awake = 0;
    for (size_t r = first; r < flip->run_count + flip->bins.tiles.count; r++) {
        const size_t bin = r - flip->run_count;
        if (r >= flip->run_count) {
            runs[r].key = flip->bins.tiles.keys[bin];
            runs[r].count = fxi_bin_of(&flip->bins, bin).count;
        }
        runs[r].sleeps = (r < flip->run_count || fxi_cells_empty(fxi_crowd_at(flip, bin)->moving)) &&
                         !fxi_is_disturbed(step, runs[r].key, FXI_TILE_Y);
        if (!runs[r].sleeps) awake += runs[r].count;
    }
    return awake;
}

/* Wakes what is disturbed, with some slack, and lets the rest sleep. That moves much memory, so it waits until a
   sleeper is needed, or a quarter of the waking particles could sleep. */
static fx_status fxi_wake_and_sleep(fxi_liquid_step *step, fx_error *error) {
    fx_flip *flip = step->flip;
    const size_t total = flip->run_count + flip->bins.tiles.count,
                 awake = flip->particles->count - flip->asleep;
    if (!flip->columns.settled) return FX_OK;
    FXI_TRY(fxi_reserve(&flip->desc.host, &flip->runs, total, sizeof(fxi_particle_run), error));
    fxi_particle_run *runs = (fxi_particle_run *)flip->runs.data;
    bool due = fxi_mark_runs(step, flip->run_count) < awake - awake / 4;
    for (size_t r = 0; r < flip->run_count && !due; r++) due = fxi_is_disturbed(step, runs[r].key, 0);
    if (!due) return FX_OK;
    const size_t waking = fxi_mark_runs(step, 0);
    FXI_TRY(fxi_reserve_spare(flip, waking, error));
    for (size_t c = 0; c < flip->particles->column_count; c++)
        fxi_partition_column(fx_points_column(flip->particles, c), runs, total, (char *)flip->spare.data);
    flip->asleep = flip->particles->count - waking;
    flip->run_count = 0;
    for (size_t r = 0; r < total; r++) {
        if (runs[r].sleeps) runs[flip->run_count++] = runs[r];
    }
    return fxi_sort_particles(flip, error);
}

/* ==== 3 Fields ======================================================================================== */

/* Everything comes from the particles' trilinear weights. Their sum at a cell's centre is the share of it that is
   liquid, and the surface is where that is a half. So the surface holds the particles' own volume, and moves as
   smoothly as they do. */

static void fxi_each_liquid_tile(fxi_liquid_step *step, fx_loop_body *body, float scale) {
    step->scale = scale;
    fx_parallel_for(&step->flip->desc.host, step->flip->tiles.count, body, step);
}

/* For the grids that have all of the tiles, in their order. */
FXI_KERNEL fxi_view fxi_liquid_view(const fx_flip *flip, int grid, int channel, size_t tile) {
    return fxi_grid_tile(flip->grids[grid], channel, tile);
}

FXI_INLINE fx_cells fxi_free_faces(const fx_flip *flip, size_t tile, int axis) {
    return fxi_faces_off_walls(flip->grids[FXI_LIQUID_VELOCITY], flip->tiles.keys[tile], axis);
}

FXI_INLINE fx_cells fxi_own_cells(const fx_flip *flip, size_t tile) {
    return fxi_tile_part(flip->tiles.keys[tile], flip->desc.domain.cells);
}

FXI_INLINE bool fxi_is_viscous(const fx_flip *flip) {
    return flip->desc.viscosity > 0 || flip->columns.viscosity;
}

static bool fxi_uses_grid(const fx_flip *flip, int grid) {
    if (grid == FXI_LIQUID_DENSITY) return flip->columns.density != NULL;
    if (grid == FXI_LIQUID_SOFT) return flip->columns.viscosity != NULL;
    return grid < FXI_LIQUID_OPEN || grid > FXI_LIQUID_GAP;
}

/* Blurs a window at the start of the scratch, whose values may be already `times_room`. Open cells count for far
   more, so the result goes on into solids. */
static void fxi_blur_over_room(const fx_flip *flip, uint64_t key, fxi_view values, int32_t halo,
                               fxi_taps taps, bool times_room, float *scratch) {
    float *weights = scratch + FXI_WIDE_FLOATS;
    const fxi_view room = fxi_wide_window(flip->grids[FXI_LIQUID_ROOM], 0, key, halo, weights);
    const ptrdiff_t size = values.plane * (FXI_TILE_Z + 2 * halo);
    for (ptrdiff_t n = 0; n < size; n += FXI_LANES) {
        const fxi_wide open = fxi_load(weights + n), cube = fxi_mul(open, fxi_mul(open, open)),
                       trust = fxi_mul(cube, open);
        fxi_store(scratch + n, fxi_mul(fxi_load(scratch + n), times_room ? cube : trust));
        fxi_store(weights + n, trust);
    }
    fxi_blur_window(values, halo, taps, weights + FXI_WIDE_FLOATS);
    fxi_blur_window(room, halo, taps, weights + FXI_WIDE_FLOATS);
    for (ptrdiff_t n = 0; n < size; n += FXI_LANES)
        fxi_store(scratch + n, fxi_over(fxi_load(scratch + n), fxi_load(weights + n)));
}

/* ---- From the particles ---- */

static void fxi_clear_liquid_tile(void *user, size_t tile, int worker) {
    const fx_flip *flip = ((const fxi_liquid_step *)user)->flip;
    const int cleared[] = {FXI_LIQUID_CHANGE, FXI_LIQUID_MASS, FXI_LIQUID_PUSH, FXI_LIQUID_MATTER,
                           FXI_LIQUID_SOFT};
    (void)worker;
    for (int n = 0; n < 5; n++) {
        if (fxi_uses_grid(flip, cleared[n]))
            fxi_grid_fill_tile(flip->grids[cleared[n]], tile, flip->grids[cleared[n]]->desc.background);
    }
}

static void fxi_count_softness(void *user, size_t bin, int worker) {
    const fx_flip *flip = (const fx_flip *)user;
    (void)worker;
    for (size_t n = fxi_first_of_bin(flip, bin); n < fxi_first_of_bin(flip, bin + 1); n++)
        ((float *)flip->spare.data)[n] = flip->columns.settled[n] < 1 ? 1.0f : 0.0f;
}

static void fxi_splat_liquid(fx_flip *flip) {
    const fxi_liquid_columns *from = &flip->columns;
    const float volume = 1 / (float)fxi_particles_in_cell(&flip->desc);
    const fx_column positions = fxi_packed_floats(from->position, 3),
                    velocities = fxi_packed_floats(from->velocity, 3),
                    densities = fxi_packed_floats(from->density, 1),
                    viscosities = fxi_packed_floats(from->viscosity, 1),
                    softness = fxi_packed_floats(flip->spare.data, 1);
    fx_column slopes[3];
    fxi_splat_channel channels[FXI_SPLAT_LIMIT];
    for (int axis = 0; axis < 3; axis++) {
        slopes[axis] = fxi_packed_floats(from->affine[axis], 3);
        channels[axis] = fxi_splat_channel_of(&velocities, axis, flip->grids[FXI_LIQUID_CHANGE],
                                              flip->grids[FXI_LIQUID_MASS]);
        channels[axis].masses = from->density ? &densities : NULL;
        channels[axis].mass_scale = from->density ? volume / flip->desc.density : volume;
        channels[axis].slopes = from->affine[axis] ? &slopes[axis] : NULL;
    }
    channels[3] = fxi_splat_channel_of(from->density ? &densities : NULL, 0, flip->grids[FXI_LIQUID_MATTER],
                                       flip->grids[FXI_LIQUID_MATTER]);
    channels[4] =
        fxi_splat_channel_of(&viscosities, 0, flip->grids[FXI_LIQUID_SOFT], flip->grids[FXI_LIQUID_SOFT]);
    channels[3].channels[1] = channels[4].channels[1] = 1;
    channels[3].mass_scale = channels[4].mass_scale = volume;
    channels[4].masses = from->settled ? &softness : NULL;
    if (from->settled) fx_parallel_for(&flip->desc.host, flip->bins.tiles.count, fxi_count_softness, flip);
    fxi_splat_particles(&flip->desc.host, &flip->scratch, &flip->bins, &positions, channels,
                        from->viscosity ? 5 : 4);
}

static void fxi_average_faces_tile(void *user, size_t tile, int worker) {
    const fx_flip *flip = ((const fxi_liquid_step *)user)->flip;
    const fx_cells whole = fxi_whole_tile();
    (void)worker;
    for (int axis = 0; axis < 3; axis++) {
        const fxi_view sums = fxi_liquid_view(flip, FXI_LIQUID_CHANGE, axis, tile),
                       masses = fxi_liquid_view(flip, FXI_LIQUID_MASS, axis, tile),
                       known = fxi_liquid_view(flip, FXI_LIQUID_KNOWN, axis, tile);
        FXI_EACH_VECTOR(whole) {
            const fxi_wide mass = fxi_get(masses, i, j, k);
            fxi_store(fxi_at(known, i, j, k),
                      fxi_select(fxi_less(fxi_splat(FXI_LEAST_MASS), mass),
                                 fxi_over(fxi_get(sums, i, j, k), mass), fxi_splat(FX_FAR)));
        }
    }
}

/* Also applies gravity. */
static void fxi_extend_faces_tile(void *user, size_t tile, int worker) {
    const fxi_liquid_step *step = (const fxi_liquid_step *)user;
    const fx_flip *flip = step->flip;
    const fx_cells whole = fxi_whole_tile();
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells faces = fxi_free_faces(flip, tile, axis);
        const fxi_view spread = fxi_spread_known(flip->grids[FXI_LIQUID_KNOWN], tile, axis,
                                                 fxi_scratch_of(&flip->scratch, worker)),
                       own = fxi_liquid_view(flip, FXI_LIQUID_CHANGE, axis, tile),
                       velocity = fxi_liquid_view(flip, FXI_LIQUID_VELOCITY, axis, tile);
        const float fall = fx_v3_at(flip->desc.gravity, axis) * step->dt;
        FXI_EACH_VECTOR(whole) {
            const fxi_ints is_free = fxi_row_within(&faces, i, j, k);
            fxi_store(fxi_at(own, i, j, k), fxi_where(is_free, fxi_get(spread, i, j, k)));
            fxi_store(fxi_at(velocity, i, j, k),
                      fxi_where(is_free, fxi_offset(fxi_get(spread, i, j, k), fall)));
        }
    }
}

static fx_status fxi_liquid_to_grid(fxi_liquid_step *step, fx_error *error) {
    fx_flip *flip = step->flip;
    for (int grid = 0; grid < FXI_LIQUID_GRID_COUNT; grid++) {
        if (fxi_uses_grid(flip, grid)) FXI_TRY(fxi_grid_retile(flip->grids[grid], &flip->tiles, error));
    }
    fxi_each_liquid_tile(step, fxi_clear_liquid_tile, 0);
    fxi_splat_liquid(flip);
    fxi_each_liquid_tile(step, fxi_average_faces_tile, 0);
    fxi_each_liquid_tile(step, fxi_extend_faces_tile, 0);
    return FX_OK;
}

/* ---- Solids and forces ---- */

/* The particles were where they are at the start of the substep, so the solids are taken then too. */
static fxi_basin fxi_liquid_basin(const fxi_liquid_step *step) {
    fx_grid *const *grids = step->flip->grids;
    const fxi_basin basin = {step->scene,
                             step->start,
                             step->dt,
                             fxi_obstacle_at(step->flip, 0),
                             grids[FXI_LIQUID_VELOCITY],
                             grids[FXI_LIQUID_OPEN],
                             grids[FXI_LIQUID_OUTLINE],
                             grids[FXI_LIQUID_GRIP],
                             grids[FXI_LIQUID_GAP],
                             grids[FXI_LIQUID_ROOM],
                             grids[FXI_LIQUID_CHANGE],
                             grids[FXI_LIQUID_MASS]};
    return basin;
}

static fx_status fxi_liquid_obstacles(const fxi_liquid_step *step, fx_error *error) {
    return fxi_place_obstacles(step->flip->grids[FXI_LIQUID_VELOCITY], step->scene, step->start, step->dt,
                               &step->flip->obstacles, error);
}

static bool fxi_is_obstructed(const fxi_liquid_step *step, uint64_t key) {
    const fx_flip *flip = step->flip;
    if (!flip->variant.shape)
        return step->scene->collider_count && fxi_keyset_find(&flip->solid_tiles, key) != FXI_NONE;
    /* With that, every tile is among the solids'. */
    for (size_t c = 0; c < step->scene->collider_count; c++) {
        if (fxi_obstacle_touches(fxi_obstacle_at(flip, c), key, flip->desc.domain.cell_size)) return true;
    }
    return false;
}

/* A face is closed where settled particles make up most of the liquid, and a third of the space. */
static void fxi_close_settled_faces(const fx_flip *flip, size_t tile, float *scratch) {
    const uint64_t key = flip->tiles.keys[tile];
    const fxi_view all = fxi_grid_halo(flip->grids[FXI_LIQUID_MATTER], 1, key, FX_WALL_ALL, scratch),
                   soft = fxi_grid_halo(flip->grids[FXI_LIQUID_SOFT], 1, key, FX_WALL_ALL,
                                        scratch + FXI_HALO_FLOATS);
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells faces = fxi_free_faces(flip, tile, axis);
        const fxi_view open = fxi_grid_find(flip->grids[FXI_LIQUID_OPEN], axis, key),
                       outline = fxi_grid_find(flip->grids[FXI_LIQUID_OUTLINE], axis, key),
                       gaps = fxi_grid_find(flip->grids[FXI_LIQUID_GAP], axis, key);
        FXI_EACH_VECTOR(faces) {
            const fxi_wide loose = fxi_sum_across(soft, axis, i, j, k),
                           settled = fxi_sub(fxi_sum_across(all, axis, i, j, k), loose);
            const fxi_ints closed = fxi_less(fxi_max(loose, fxi_splat(0.67f)), settled);
            fxi_put(open, &faces, i, j, k, fxi_select(closed, fxi_zero(), fxi_get(open, i, j, k)));
            fxi_put(outline, &faces, i, j, k, fxi_select(closed, fxi_zero(), fxi_get(outline, i, j, k)));
            fxi_put(gaps, &faces, i, j, k,
                    fxi_select(closed, fxi_splat(FXI_HELD_GAP), fxi_get(gaps, i, j, k)));
        }
    }
}

static void fxi_solids_tile(void *user, size_t tile, int worker) {
    const fxi_liquid_step *step = (const fxi_liquid_step *)user;
    const fx_flip *flip = step->flip;
    const fxi_basin basin = fxi_liquid_basin(step);
    float *scratch = fxi_scratch_of(&flip->scratch, worker);
    fxi_draw_solids(&basin, flip->tiles.keys[tile], scratch);
    if (flip->columns.settled) fxi_close_settled_faces(flip, tile, scratch);
    if (flip->variant.shape) flip->variant.shape(step, tile, scratch);
}

static fx_status fxi_liquid_solids(fxi_liquid_step *step, fx_error *error) {
    const fxi_basin basin = fxi_liquid_basin(step);
    const bool anywhere = step->flip->columns.settled || step->flip->variant.shape;
    FXI_TRY(fxi_tile_solids(&basin, anywhere ? fxi_no_cells() : fx_domain_unbounded(1).cells,
                            &step->flip->solid_tiles, error));
    fxi_each_liquid_tile(step, fxi_solids_tile, 0);
    return FX_OK;
}

static void fxi_liquid_forces_tile(void *user, size_t tile, int worker) {
    const fxi_basin basin = fxi_liquid_basin((const fxi_liquid_step *)user);
    (void)worker;
    fxi_drive_tile(&basin, basin.velocity->tiles.keys[tile]);
}

/* ---- The surface ---- */

static void fxi_face_densities(const fx_flip *flip, size_t tile, float *scratch) {
    const uint64_t key = flip->tiles.keys[tile];
    const fxi_view masses = fxi_grid_halo(flip->grids[FXI_LIQUID_MATTER], 0, key, FX_WALL_ALL, scratch),
                   volumes = fxi_grid_halo(flip->grids[FXI_LIQUID_MATTER], 1, key, FX_WALL_ALL,
                                           scratch + FXI_HALO_FLOATS);
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells faces = fxi_tile_part(key, fxi_channel_cells(flip->grids[FXI_LIQUID_DENSITY], axis));
        FXI_EACH_VECTOR(faces) {
            const fxi_wide mass = fxi_scale(fxi_sum_across(masses, axis, i, j, k), 1 / flip->desc.density);
            fxi_put(
                fxi_liquid_view(flip, FXI_LIQUID_DENSITY, axis, tile), &faces, i, j, k,
                fxi_div(fxi_offset(mass, 1e-9f), fxi_offset(fxi_sum_across(volumes, axis, i, j, k), 1e-9f)));
        }
    }
}

/* The distance is the inverse of fxi_share_beyond. A cell that is partly solid has too few particles to go by: an error
   of its own would stand as a head of pressure, and drive a fountain. So it follows the open cells beside it. */
static void fxi_liquid_surface_tile(void *user, size_t tile, int worker) {
    const fx_flip *flip = ((const fxi_liquid_step *)user)->flip;
    const uint64_t key = flip->tiles.keys[tile];
    const fx_cells part = fxi_own_cells(flip, tile);
    const float h = flip->desc.domain.cell_size;
    float *scratch = fxi_scratch_of(&flip->scratch, worker);
    const bool solid = fxi_is_obstructed((const fxi_liquid_step *)user, key);
    const fxi_view volumes = fxi_liquid_view(flip, FXI_LIQUID_MATTER, 1, tile),
                   rooms = fxi_liquid_view(flip, FXI_LIQUID_ROOM, 0, tile),
                   around =
                       solid ? fxi_wide_window(flip->grids[FXI_LIQUID_MATTER], 1, key, 2, scratch) : volumes;
    if (solid)
        fxi_blur_over_room(flip, key, around, 2, fxi_level_taps(flip->desc.gravity, 0.002f), true, scratch);
    FXI_EACH_VECTOR(part) {
        const fxi_wide room = fxi_get(rooms, i, j, k),
                       trust = fxi_clamp(fxi_scale(fxi_offset(room, -0.6f), 2.5f), 0, 1);
        const fxi_wide fill =
            fxi_lerp(fxi_get(around, i, j, k), fxi_over(fxi_get(volumes, i, j, k), room), trust);
        const fxi_wide lean = fxi_clamp(fxi_offset(fxi_scale(fill, -2), 1), -1, 1),
                       size = fxi_scale(fxi_offset(fxi_sqrt(fxi_sub(fxi_splat(1), fxi_abs(lean))), -1), -h);
        fxi_put(fxi_liquid_view(flip, FXI_LIQUID_FILL, 0, tile), &part, i, j, k, fill);
        fxi_put(fxi_liquid_view(flip, FXI_LIQUID_SURFACE, 0, tile), &part, i, j, k,
                fxi_select(fxi_less(lean, fxi_zero()),
                           fxi_min(fxi_scale(size, -1), fxi_splat(-FXI_LEAST_THETA * h)), size));
    }
    if (flip->columns.density) fxi_face_densities(flip, tile, scratch);
}

/* ---- Surface tension ---- */

/* 1 in the liquid and 0 outside, blurred with a variance of one cell. */
static fxi_view fxi_blurred_liquid(const fx_flip *flip, uint64_t key, float *scratch) {
    const fxi_view inside = fxi_wide_window(flip->grids[FXI_LIQUID_SURFACE], 0, key, 4, scratch);
    for (ptrdiff_t n = 0; n < inside.plane * (FXI_TILE_Z + 8); n += FXI_LANES)
        fxi_store(scratch + n, fxi_wetness(fxi_load(scratch + n), flip->desc.domain.cell_size));
    fxi_blur_over_room(flip, key, inside, 4, fxi_even_taps(2.0f / 3, 1.0f / 6), false, scratch);
    return inside;
}

/* 1/cells: the sum of the surface's two curvatures, above 0 round a drop, once interpolated to it. It blends two
   measures: the bend of the blur's level, and how far the blur has sunk below a half. The first is the more exact, but
   alone it would let bumps that are too small for it grow. */
static float fxi_curvature_at(fxi_view fill, const float *at) {
    const ptrdiff_t s[3] = {1, fill.row, fill.plane};
    float slope[3], square = 0, sum = 0;
    for (int a = 0; a < 3; a++) {
        slope[a] = (at[s[a]] - at[-s[a]]) / 2;
        square += slope[a] * slope[a];
    }
    for (int a = 0; a < 3; a++) {
        const int b = (a + 1) % 3;
        sum += (square - slope[a] * slope[a]) * (at[s[a]] - 2 * at[0] + at[-s[a]]) -
               slope[a] * slope[b] *
                   (at[s[a] + s[b]] - at[s[a] - s[b]] - at[s[b] - s[a]] + at[-s[a] - s[b]]) / 2;
    }
    const float bend = fx_clampf(-sum / (square * sqrtf(square) + 1e-6f), -1, 1);
    return fx_lerpf(bend, (0.5f - *at) / 0.19f, 0.1f + 0.15f * bend * bend);
}

/* Ghost fluid: the pressure on the surface is tension times curvature, and what that gives each face that the surface
   crosses is known before the solve. */
static void fxi_tension_tile(void *user, size_t tile, int worker) {
    const fxi_liquid_step *step = (const fxi_liquid_step *)user;
    const fx_flip *flip = step->flip;
    const uint64_t key = flip->tiles.keys[tile];
    const float h = flip->desc.domain.cell_size,
                kick = flip->desc.surface_tension * step->dt / (flip->desc.density * h * h);
    float *scratch = fxi_scratch_of(&flip->scratch, worker);
    const fxi_view surface =
        fxi_grid_halo(flip->grids[FXI_LIQUID_SURFACE], 0, key, FX_WALL_ALL, scratch + 3 * FXI_WIDE_FLOATS);
    fxi_view fill = fxi_view_of(NULL, 0, 0);
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells faces = fxi_free_faces(flip, tile, axis);
        FXI_EACH_CELL(faces) {
            const float below = *fxi_at(fxi_shifted(surface, axis, -1), i, j, k),
                        above = *fxi_at(surface, i, j, k);
            if ((below < 0) == (above < 0)) continue;
            if (!fill.data) fill = fxi_blurred_liquid(flip, key, scratch);
            const float t = below / (below - above),
                        curvature =
                            fx_lerpf(fxi_curvature_at(fill, fxi_at(fxi_shifted(fill, axis, -1), i, j, k)),
                                     fxi_curvature_at(fill, fxi_at(fill, i, j, k)), t);
            const float density =
                flip->columns.density
                    ? *fxi_at(fxi_liquid_view(flip, FXI_LIQUID_DENSITY, axis, tile), i, j, k)
                    : 1;
            *fxi_at(fxi_liquid_view(flip, FXI_LIQUID_VELOCITY, axis, tile), i, j, k) +=
                (below < 0 ? -kick : kick) * curvature /
                (density * fx_maxf(below < 0 ? t : 1 - t, FXI_LEAST_THETA));
        }
    }
}

/* ---- Pressure ---- */

/* Keeps a copy of the velocity, and scales it. */
static void fxi_keep_velocity_tile(void *user, size_t tile, int worker) {
    const fxi_liquid_step *step = (const fxi_liquid_step *)user;
    const fx_cells whole = fxi_whole_tile();
    (void)worker;
    for (int axis = 0; axis < 3; axis++) {
        const fxi_view velocity = fxi_liquid_view(step->flip, FXI_LIQUID_VELOCITY, axis, tile),
                       kept = fxi_liquid_view(step->flip, FXI_LIQUID_KNOWN, axis, tile);
        FXI_EACH_VECTOR(whole) {
            fxi_store(fxi_at(kept, i, j, k), fxi_get(velocity, i, j, k));
            fxi_store(fxi_at(velocity, i, j, k), fxi_scale(fxi_get(velocity, i, j, k), step->scale));
        }
    }
}

/* Puts that copy back, and in its place what the solve has added to the open faces of the liquid's cells. */
static void fxi_find_push_tile(void *user, size_t tile, int worker) {
    const fxi_liquid_step *step = (const fxi_liquid_step *)user;
    const fx_flip *flip = step->flip;
    const uint64_t key = flip->tiles.keys[tile];
    const fx_cells whole = fxi_whole_tile();
    const fxi_view surface =
        fxi_grid_halo(flip->grids[FXI_LIQUID_SURFACE], 0, key, FX_WALL_X_LO | FX_WALL_Y_LO | FX_WALL_Z_LO,
                      fxi_scratch_of(&flip->scratch, worker));
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells faces = fxi_free_faces(flip, tile, axis);
        const fxi_view velocity = fxi_liquid_view(flip, FXI_LIQUID_VELOCITY, axis, tile),
                       known = fxi_liquid_view(flip, FXI_LIQUID_KNOWN, axis, tile),
                       open = fxi_grid_find(flip->grids[FXI_LIQUID_OPEN], axis, key);
        FXI_EACH_VECTOR(whole) {
            const fxi_wide before = fxi_get(known, i, j, k),
                           depth = fxi_min(fxi_get(surface, i, j, k),
                                           fxi_get(fxi_shifted(surface, axis, -1), i, j, k));
            const fxi_ints solved =
                fxi_and(fxi_and(fxi_less(depth, fxi_zero()), fxi_positive(fxi_get(open, i, j, k))),
                        fxi_row_within(&faces, i, j, k));
            const fxi_wide push = fxi_sub(fxi_get(velocity, i, j, k), fxi_scale(before, step->scale));
            fxi_store(fxi_at(known, i, j, k), fxi_select(solved, push, fxi_splat(FX_FAR)));
            fxi_store(fxi_at(velocity, i, j, k), before);
        }
    }
}

/* The faces round the liquid, in air and in solids, keep the particles' own velocity and are pushed as their
   neighbours are. So liquid slides along solids, and spins without a drag at its surface. */
static void fxi_apply_push_tile(void *user, size_t tile, int worker) {
    const fxi_liquid_step *step = (const fxi_liquid_step *)user;
    const fx_flip *flip = step->flip;
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells faces = fxi_free_faces(flip, tile, axis);
        const fxi_view spread = fxi_spread_known(flip->grids[FXI_LIQUID_KNOWN], tile, axis,
                                                 fxi_scratch_of(&flip->scratch, worker)),
                       velocity = fxi_liquid_view(flip, FXI_LIQUID_VELOCITY, axis, tile),
                       total = fxi_liquid_view(flip, FXI_LIQUID_PUSH, axis, tile),
                       gaps = fxi_grid_find(flip->grids[FXI_LIQUID_GAP], axis, flip->tiles.keys[tile]);
        FXI_EACH_VECTOR(faces) {
            const fxi_wide push = fxi_get(spread, i, j, k);
            fxi_put(velocity, &faces, i, j, k,
                    fxi_where(fxi_less(fxi_splat(FXI_HELD_GAP), fxi_get(gaps, i, j, k)),
                              fxi_add(fxi_get(velocity, i, j, k), push)));
            fxi_put(total, &faces, i, j, k, fxi_madd(fxi_get(total, i, j, k), push, fxi_splat(step->scale)));
        }
    }
}

static fx_status fxi_liquid_prepare(fxi_liquid_step *step, fx_error *error) {
    fx_flip *flip = step->flip;
    fx_projection *projection = &step->projection;
    fxi_each_liquid_tile(step, fxi_liquid_surface_tile, 0);
    *projection = fx_projection_defaults();
    projection->velocity = flip->grids[FXI_LIQUID_VELOCITY];
    projection->open = flip->grids[FXI_LIQUID_OPEN];
    projection->solid_velocity = flip->grids[FXI_LIQUID_OUTLINE];
    projection->density = flip->columns.density ? flip->grids[FXI_LIQUID_DENSITY] : NULL;
    projection->surface = flip->grids[FXI_LIQUID_SURFACE];
    projection->tolerance = flip->desc.tolerance;
    projection->max_iterations = flip->desc.max_iterations;
    return fx_pressure_prepare(flip->pressure, projection, error);
}

static fx_status fxi_liquid_project(fxi_liquid_step *step, bool with_tension, fx_error *error) {
    fx_flip_report *report = step->report;
    fx_pressure_report solve;
    fxi_each_liquid_tile(step, fxi_keep_velocity_tile, 1);
    if (with_tension && step->flip->desc.surface_tension > 0) fxi_each_liquid_tile(step, fxi_tension_tile, 0);
    FXI_TRY(fx_pressure_project(step->flip->pressure, &step->projection, &solve, error));
    fxi_each_liquid_tile(step, fxi_find_push_tile, 1);
    fxi_each_liquid_tile(step, fxi_apply_push_tile, 1);
    report->iterations += solve.iterations;
    report->iterations_capped = report->iterations_capped || !solve.converged;
    report->residual = fx_maxf(report->residual, solve.residual);
    report->trapped = fx_maxf(report->trapped, solve.trapped);
    return FX_OK;
}

/* ---- Parting from solids ---- */

static bool fxi_meets_moving_obstacle(const fxi_liquid_step *step, uint64_t key) {
    for (size_t c = 0; c < step->scene->collider_count; c++) {
        const fxi_obstacle *obstacle = fxi_obstacle_at(step->flip, c);
        if (obstacle->sweep.moves && fxi_obstacle_touches(obstacle, key, step->flip->desc.domain.cell_size))
            return true;
    }
    return false;
}

static void fxi_clear_spare_tile(void *user, size_t tile, int worker) {
    fx_grid *spare = ((const fxi_liquid_step *)user)->flip->grids[FXI_LIQUID_SPARE];
    (void)worker;
    fxi_grid_fill_tile(spare, tile, spare->desc.background);
}

/* Puts the velocity back, and makes air of the cells at moving solids whose impulse is below `scale`. */
static void fxi_part_tile(void *user, size_t tile, int worker) {
    const fxi_liquid_step *step = (const fxi_liquid_step *)user;
    const fx_flip *flip = step->flip;
    const fx_cells part = fxi_own_cells(flip, tile);
    const fxi_view surface = fxi_liquid_view(flip, FXI_LIQUID_SURFACE, 0, tile),
                   room = fxi_liquid_view(flip, FXI_LIQUID_ROOM, 0, tile),
                   impulse = fxi_liquid_view(flip, FXI_LIQUID_SPARE, 0, tile);
    const fxi_wide air = fxi_splat(flip->desc.domain.cell_size / 4);
    (void)worker;
    for (int axis = 0; axis < 3; axis++)
        fxi_copy_rows(fxi_liquid_view(flip, FXI_LIQUID_VELOCITY, axis, tile),
                      fxi_liquid_view(flip, FXI_LIQUID_KNOWN, axis, tile), FXI_TILE_X, FXI_TILE_Y,
                      FXI_TILE_Z);
    if (!fxi_meets_moving_obstacle(step, flip->tiles.keys[tile])) return;
    FXI_EACH_VECTOR(part) {
        const fxi_ints parts = fxi_and(fxi_less(fxi_get(room, i, j, k), fxi_splat(0.99f)),
                                       fxi_less(fxi_get(impulse, i, j, k), fxi_splat(step->scale)));
        fxi_put(surface, &part, i, j, k, fxi_select(parts, air, fxi_get(surface, i, j, k)));
    }
}

/* A moving solid may push liquid, but not suck it along; or a tyre would draw its rut shut behind it. A rough solve
   finds where it would, and air is let in there. */
static fx_status fxi_liquid_part_from_solids(fxi_liquid_step *step, fx_error *error) {
    fx_flip *flip = step->flip;
    fx_projection trial = step->projection;
    bool met = false;
    for (size_t t = 0; t < flip->solid_tiles.count && !met; t++)
        met = fxi_meets_moving_obstacle(step, flip->solid_tiles.keys[t]);
    if (!met) return FX_OK;
    trial.impulse = flip->grids[FXI_LIQUID_SPARE];
    trial.max_iterations = 3;
    fxi_each_liquid_tile(step, fxi_clear_spare_tile, 0);
    fxi_each_liquid_tile(step, fxi_keep_velocity_tile, 1);
    FXI_TRY(fx_pressure_project(flip->pressure, &trial, NULL, error));
    /* The weight of half a cell, so that the solve's own error parts nothing. */
    fxi_each_liquid_tile(step, fxi_part_tile,
                         -0.5f * (fx_v3_length(flip->desc.gravity) + 1) * flip->desc.domain.cell_size *
                             step->dt);
    return fx_pressure_prepare(flip->pressure, &step->projection, error);
}

/* ---- Viscosity ---- */

#define FXI_STUCK_GAP 0.05f /* cells: a face nearer a solid than this is part of it */

/* Gives the solids' faces their velocity and their mark, and the cells their viscosity. */
static void fxi_stick_tile(void *user, size_t tile, int worker) {
    const fx_flip *flip = ((const fxi_liquid_step *)user)->flip;
    const uint64_t key = flip->tiles.keys[tile];
    const fx_cells part = fxi_own_cells(flip, tile);
    (void)worker;
    FXI_EACH_VECTOR(part) {
        fxi_wide viscosity = fxi_splat(flip->desc.viscosity);
        if (flip->columns.viscosity)
            viscosity = fxi_over(fxi_get(fxi_liquid_view(flip, FXI_LIQUID_SOFT, 0, tile), i, j, k),
                                 fxi_get(fxi_liquid_view(flip, FXI_LIQUID_SOFT, 1, tile), i, j, k));
        fxi_put(fxi_liquid_view(flip, FXI_LIQUID_SPARE, 0, tile), &part, i, j, k, viscosity);
    }
    for (int axis = 0; axis < 3 && fxi_keyset_find(&flip->solid_tiles, key) != FXI_NONE; axis++) {
        const fx_cells faces = fxi_free_faces(flip, tile, axis);
        const fxi_view gaps = fxi_grid_find(flip->grids[FXI_LIQUID_GAP], axis, key),
                       grip = fxi_grid_find(flip->grids[FXI_LIQUID_GRIP], axis, key),
                       velocity = fxi_liquid_view(flip, FXI_LIQUID_VELOCITY, axis, tile),
                       masses = fxi_liquid_view(flip, FXI_LIQUID_MASS, axis, tile);
        FXI_EACH_VECTOR(faces) {
            const fxi_wide gap = fxi_get(gaps, i, j, k);
            const fxi_ints stuck = fxi_less(gap, fxi_splat(FXI_STUCK_GAP)),
                           collider = fxi_less(fxi_splat(FXI_HELD_GAP), gap);
            const fxi_wide mark =
                fxi_select(collider, fxi_clamp(fxi_sub(fxi_splat(-1), gap), -1, -0.25f), fxi_splat(-1));
            fxi_put(masses, &faces, i, j, k, fxi_select(stuck, mark, fxi_get(masses, i, j, k)));
            fxi_put(
                velocity, &faces, i, j, k,
                fxi_select(stuck, fxi_where(collider, fxi_get(grip, i, j, k)), fxi_get(velocity, i, j, k)));
        }
    }
}

/* Particles read the solids' faces too. Those take the solid's velocity only as far as the liquid is viscous, or a
   trace of viscosity would drag a whole cell of it. */
static void fxi_unstick_tile(void *user, size_t tile, int worker) {
    const fxi_liquid_step *step = (const fxi_liquid_step *)user;
    const fx_flip *flip = step->flip;
    const uint64_t key = flip->tiles.keys[tile];
    const float h = flip->desc.domain.cell_size;
    if (fxi_keyset_find(&flip->solid_tiles, key) == FXI_NONE) return;
    const fxi_view viscosities = fxi_grid_halo(flip->grids[FXI_LIQUID_SPARE], 0, key, FX_WALL_ALL,
                                               fxi_scratch_of(&flip->scratch, worker));
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells faces = fxi_free_faces(flip, tile, axis);
        const fxi_view velocity = fxi_liquid_view(flip, FXI_LIQUID_VELOCITY, axis, tile);
        FXI_EACH_VECTOR(faces) {
            const fxi_wide u = fxi_get(velocity, i, j, k),
                           own = fxi_get(fxi_liquid_view(flip, FXI_LIQUID_KNOWN, axis, tile), i, j, k),
                           drag =
                               fxi_scale(fxi_sum_across(viscosities, axis, i, j, k), 8 * step->dt / (h * h));
            const fxi_ints stuck =
                fxi_less(fxi_get(fxi_liquid_view(flip, FXI_LIQUID_MASS, axis, tile), i, j, k), fxi_zero());
            fxi_put(velocity, &faces, i, j, k, fxi_select(stuck, fxi_lerp(u, own, fxi_decay(drag)), u));
        }
    }
}

/* Between two projections. Without the first, viscosity would bear the liquid's weight as a solid does, and a thick
   pool would neither level nor rest. */
static fx_status fxi_liquid_viscosity(fxi_liquid_step *step, fx_error *error) {
    fx_flip *flip = step->flip;
    fx_flip_report *report = step->report;
    fx_viscosity_report solve;
    fx_viscous_flow flow = fx_viscous_flow_defaults();
    if (!fxi_is_viscous(flip)) return FX_OK;
    flow.velocity = flip->grids[FXI_LIQUID_VELOCITY];
    flow.mass = flip->grids[FXI_LIQUID_MASS];
    flow.viscosity = flip->grids[FXI_LIQUID_SPARE];
    flow.no_slip = flip->desc.no_slip;
    flow.dt = step->dt;
    flow.tolerance = flip->desc.viscosity_tolerance;
    flow.max_iterations = flip->desc.max_viscosity_iterations;
    fxi_each_liquid_tile(step, fxi_keep_velocity_tile, 1);
    fxi_each_liquid_tile(step, fxi_stick_tile, 0);
    FXI_TRY(fx_viscosity_solve(flip->viscosity, &flow, &solve, error));
    fxi_each_liquid_tile(step, fxi_unstick_tile, 0);
    report->viscosity_iterations += solve.iterations;
    report->viscosity_capped = report->viscosity_capped || !solve.converged;
    report->viscosity_residual = fx_maxf(report->viscosity_residual, solve.residual);
    return fxi_liquid_project(step, false, error);
}

/* ---- Volume ---- */

/* A particle's new velocity is this, plus the share `scale` of its old one. */
static void fxi_find_gain_tile(void *user, size_t tile, int worker) {
    const fxi_liquid_step *step = (const fxi_liquid_step *)user;
    const fx_cells whole = fxi_whole_tile();
    const fxi_wide kept = fxi_splat(-step->scale);
    (void)worker;
    for (int axis = 0; axis < 3; axis++) {
        const fxi_view velocity = fxi_liquid_view(step->flip, FXI_LIQUID_VELOCITY, axis, tile),
                       change = fxi_liquid_view(step->flip, FXI_LIQUID_CHANGE, axis, tile);
        FXI_EACH_VECTOR(whole)
            fxi_store(fxi_at(change, i, j, k),
                      fxi_madd(fxi_get(velocity, i, j, k), fxi_get(change, i, j, k), kept));
    }
}

#define FXI_LEAST_ROOM 0.2f /* a cell with less is closed, or nearly */

/* The least fill of the 27 cells round each, leaving out solids. */
static fxi_view fxi_least_fill(const fx_flip *flip, uint64_t key, float *scratch) {
    const fxi_view fill = fxi_wide_window(flip->grids[FXI_LIQUID_FILL], 0, key, 1, scratch);
    const ptrdiff_t size = fill.plane * (FXI_TILE_Z + 2), strides[3] = {1, fill.row, fill.plane};
    fxi_wide_window(flip->grids[FXI_LIQUID_ROOM], 0, key, 1, scratch + FXI_WIDE_FLOATS);
    for (ptrdiff_t n = 0; n < size; n += FXI_LANES)
        fxi_store(scratch + n,
                  fxi_select(fxi_less(fxi_load(scratch + FXI_WIDE_FLOATS + n), fxi_splat(FXI_LEAST_ROOM)),
                             fxi_splat(1), fxi_load(scratch + n)));
    /* In place, each pass leaves its result one stride back. */
    for (int axis = 0; axis < 3; axis++) {
        const ptrdiff_t s = strides[axis];
        for (float *at = scratch; at + 2 * s + FXI_LANES <= scratch + size; at += FXI_LANES)
            fxi_store(at, fxi_min(fxi_min(fxi_load(at), fxi_load(at + s)), fxi_load(at + 2 * s)));
    }
    return fxi_view_of(fxi_at(fill, -1, -1, -1), fill.row, fill.plane);
}

/* Closed cells cannot be corrected, so what they hold past their room is shared out among the open cells round them.
   Otherwise the liquid could gain or lose an eighth of a cell along every solid. */
static fxi_view fxi_excess_of_closed(const fx_flip *flip, uint64_t key, float *scratch) {
    float *open = scratch + FXI_WIDE_FLOATS, *spare = open + FXI_WIDE_FLOATS;
    const fxi_view excess = fxi_wide_window(flip->grids[FXI_LIQUID_MATTER], 1, key, 4, scratch),
                   shares = fxi_wide_window(flip->grids[FXI_LIQUID_ROOM], 0, key, 4, open);
    const ptrdiff_t size = excess.plane * (FXI_TILE_Z + 8);
    for (ptrdiff_t n = 0; n < size; n += FXI_LANES) {
        const fxi_ints closed = fxi_less(fxi_load(open + n), fxi_splat(FXI_LEAST_ROOM));
        fxi_store(scratch + n, fxi_where(closed, fxi_sub(fxi_load(scratch + n), fxi_load(open + n))));
        fxi_store(open + n, fxi_select(closed, fxi_zero(), fxi_splat(1)));
    }
    fxi_blur_window(shares, 4, fxi_even_taps(0.5f, 0), spare);
    for (ptrdiff_t n = 0; n < size; n += FXI_LANES)
        fxi_store(scratch + n, fxi_over(fxi_load(scratch + n), fxi_load(open + n)));
    fxi_blur_window(excess, 4, fxi_even_taps(0.5f, 0), spare);
    return excess;
}

/* Deep cells should be just full. One near the surface should hold at least what a level surface gives a cell under
   its emptiest neighbour; and since less is known of it, it may also hold a little too much. */
static void fxi_find_excess_tile(void *user, size_t tile, int worker) {
    const fxi_liquid_step *step = (const fxi_liquid_step *)user;
    const fx_flip *flip = step->flip;
    const fx_cells part = fxi_own_cells(flip, tile);
    const uint64_t key = flip->tiles.keys[tile];
    float *scratch = fxi_scratch_of(&flip->scratch, worker);
    const bool solid = fxi_is_obstructed(step, key);
    const fxi_view least = fxi_least_fill(flip, key, scratch),
                   shared = solid ? fxi_excess_of_closed(flip, key, scratch + FXI_WIDE_FLOATS) : least;
    FXI_EACH_VECTOR(part) {
        const fxi_wide volume = fxi_get(fxi_liquid_view(flip, FXI_LIQUID_MATTER, 1, tile), i, j, k),
                       room = fxi_get(fxi_liquid_view(flip, FXI_LIQUID_ROOM, 0, tile), i, j, k),
                       lack = fxi_sub(fxi_splat(1),
                                      fxi_share_beyond(fxi_sqrt(fxi_scale(fxi_get(least, i, j, k), 2))));
        fxi_wide excess = fxi_sub(volume, room);
        if (solid)
            excess =
                fxi_where(fxi_less(fxi_splat(FXI_LEAST_ROOM), room),
                          fxi_madd(excess, fxi_get(shared, i, j, k), fxi_offset(fxi_scale(lack, -2), 1)));
        const fxi_wide allowed = fxi_min(fxi_max(excess, fxi_scale(lack, -1)), fxi_scale(lack, 0.5f));
        fxi_wide wanted = fxi_clamp(fxi_sub(excess, allowed), -0.5f, 1);
        if (flip->columns.settled)
            wanted = fxi_mul(
                wanted, fxi_over(fxi_get(fxi_liquid_view(flip, FXI_LIQUID_SOFT, 1, tile), i, j, k), volume));
        fxi_put(fxi_liquid_view(flip, FXI_LIQUID_SPARE, 0, tile), &part, i, j, k,
                fxi_scale(wanted, step->scale));
    }
}

/* Kugelstadt et al.: a second, rough solve, whose flow moves the particles and is not kept in their velocity. So it
   adds no bounce. */
static fx_status fxi_liquid_correct_volume(fxi_liquid_step *step, fx_error *error) {
    fx_flip *flip = step->flip;
    fx_projection projection = step->projection;
    fxi_each_liquid_tile(step, fxi_find_gain_tile,
                         flip->desc.transfer == FX_TRANSFER_FLIP ? expf(-flip->desc.calming * step->dt) : 0);
    if (flip->desc.volume_correction == 0) return FX_OK;
    projection.solid_velocity = NULL;
    projection.divergence = flip->grids[FXI_LIQUID_SPARE];
    /* So that a sliver of a step does not need a flow that looks like a blow-up. */
    const float dt = fx_maxf(step->dt, 1000 * flip->desc.domain.cell_size / FXI_SPEED_LIMIT);
    projection.tolerance = fx_clampf(0.01f / dt, 1e-6f, FXI_HUGE);
    projection.max_iterations = 2;
    fxi_each_liquid_tile(step, fxi_find_excess_tile, flip->desc.volume_correction / dt);
    fxi_each_liquid_tile(step, fxi_keep_velocity_tile, 0);
    FXI_TRY(fx_pressure_project(flip->pressure, &projection, NULL, error));
    fxi_each_liquid_tile(step, fxi_find_push_tile, 0);
    fxi_each_liquid_tile(step, fxi_apply_push_tile, 0);
    return FX_OK;
}

/* ==== 4 Motion ======================================================================================== */

/* A vector of particles on their way through a substep. Lanes past `count` repeat the first. */
typedef struct fxi_drops {
    size_t first; /* among the waking */
    int count;
    fxi_wide3 from, to; /* m */
    fxi_wide3 velocity; /* m/s */
    fxi_wide late;      /* the share of the substep that has gone by at `from`: 0 but for the newborn */
    uint32_t live;      /* lanes that are not settled or lost */
    uint32_t lost;
} fxi_drops;

FXI_KERNEL fxi_wide fxi_load_some(const float *from, int count) {
    if (count == FXI_LANES) return fxi_load(from);
    fxi_wide values = fxi_splat(*from);
    for (int l = 1; l < count; l++) FXI_LANE(values, l) = from[l];
    return values;
}

FXI_INLINE void fxi_lose_drops(fxi_drops *drops, uint32_t lanes, uint32_t *count) {
    *count += fxi_bit_count(lanes & drops->live);
    drops->lost |= lanes & drops->live;
    drops->live &= ~lanes;
}

/* ---- Collisions ---- */

#define FXI_NORMAL_STEP 0.02f /* cells. Nearer a sheet than this, a normal may point to its other side. */

static fxi_wide3 fxi_obstacle_normals(const fxi_placed *placed, fxi_wide3 p, fxi_wide distance, float h) {
    fxi_wide slopes[3];
    for (int axis = 0; axis < 3; axis++) {
        const fxi_wide3 beside = fxi_w3_minus(p, fx_v3_scale(fxi_unit_axis(axis), FXI_NORMAL_STEP * h));
        slopes[axis] = fxi_sub(distance, fxi_placed_distance(placed, &beside, 0, FXI_LANES, 2 * h));
    }
    const fxi_wide3 slope = fxi_w3(slopes[0], slopes[1], slopes[2]);
    return fxi_w3_scale(slope, fxi_over(fxi_splat(1), fxi_w3_length(slope)));
}

static fxi_wide3 fxi_obstacle_velocities(const fxi_placed *placed, const fxi_wide3 *p, uint32_t lanes) {
    fx_vec3 velocities[FXI_LANES];
    for (int l = 0; l < FXI_LANES; l++)
        velocities[l] = lanes >> l & 1 ? fxi_placed_velocity(placed, fxi_lane3(p, l)) : fx_v3(0, 0, 0);
    return fxi_load3(velocities, FXI_LANES);
}

/* Where points would be at the end of the substep, had they moved with the collider's outline. */
static fxi_wide3 fxi_carried_by(const fxi_obstacle *obstacle, fxi_wide3 p, uint32_t lanes, float dt) {
    const fx_shape *shape = &obstacle->before.region->shape;
    const fx_motion *before = &obstacle->before.motion;
    const bool round =
        shape->kind == FX_SHAPE_SPHERE || shape->kind == FX_SHAPE_CAPSULE || shape->kind == FX_SHAPE_CYLINDER;
    fx_pose after = obstacle->after.motion.pose;
    fx_vec3 points[FXI_LANES];
    if (obstacle->sweep.speed == 0) return p;
    if (round)
        after.rotation = fx_quat_multiply(
            fx_quat_from_turn(fx_v3_scale(fxi_outline_turning(shape, before), dt)), before->pose.rotation);
    for (int l = 0; l < FXI_LANES; l++) {
        points[l] = fx_pose_undo(before->pose, fxi_lane3(&p, l));
        if (shape->kind == FX_SHAPE_MESH && shape->mesh->top_speed > 0 && lanes >> l & 1)
            points[l] = fx_v3_madd(points[l],
                                   fx_bvh_nearest(shape->mesh, before->time, points[l], FX_FAR).velocity, dt);
        points[l] = fx_pose_apply(after, points[l]);
    }
    return fxi_load3(points, FXI_LANES);
}

/* Takes away the speed into a surface, and with Coulomb's friction some of that along it. */
static void fxi_rebound(fxi_drops *drops, const fxi_placed *placed, float friction, fxi_wide3 normal,
                        uint32_t lanes) {
    const fxi_wide3 slip = fxi_w3_sub(drops->velocity, fxi_obstacle_velocities(placed, &drops->to, lanes));
    const fxi_wide outward = fxi_dot(slip, normal), blow = fxi_max(fxi_scale(outward, -1), fxi_zero());
    const fxi_wide3 sideways = fxi_w3_along(slip, normal, fxi_scale(outward, -1));
    const fxi_wide braked =
        fxi_min(fxi_over(fxi_scale(blow, friction), fxi_w3_length(sideways)), fxi_splat(1));
    const fxi_wide3 v =
        fxi_w3_along(fxi_w3_along(drops->velocity, normal, blow), sideways, fxi_scale(braked, -1));
    const float most = FXI_SPEED_LIMIT;
    drops->velocity =
        fxi_w3(fxi_clamp(v.x, -most, most), fxi_clamp(v.y, -most, most), fxi_clamp(v.z, -most, most));
}

/* Walks from `at` toward the drops' ends, sliding along what it meets, and gives the last normals, or 0. No stride
   is as long as the way to the collider's middle, so none can pass it. */
static fxi_wide3 fxi_slide(const fx_flip *flip, const fxi_obstacle *obstacle, fxi_wide3 at, fxi_wide distance,
                           float reach, fxi_drops *drops) {
    const float h = flip->desc.domain.cell_size, margin = fxi_particle_margin(&flip->desc);
    const float leeway = fx_minf(obstacle->depth, reach) - FXI_NORMAL_STEP * h;
    fxi_wide3 left = fxi_w3_sub(drops->to, at), normals = fxi_splat3(fx_v3(0, 0, 0));
    for (int stride = 0; stride < 64; stride++) {
        const fxi_wide safe = fxi_scale(fxi_max(fxi_offset(distance, leeway), fxi_zero()), 0.8f),
                       share = fxi_min(fxi_div(safe, fxi_max(fxi_w3_length(left), fxi_splat(1e-20f))),
                                       fxi_splat(1));
        at = fxi_w3_along(at, left, share);
        left = fxi_w3_along(left, left, fxi_scale(share, -1));
        distance = fxi_placed_distance(&obstacle->after, &at, 0, FXI_LANES, reach);
        const fxi_ints touching = fxi_less(distance, fxi_splat(0.99f * margin));
        const bool pushed = (fxi_mask_bits(touching) & drops->live) != 0;
        if (pushed) {
            const fxi_wide3 normal = fxi_w3_scale(fxi_obstacle_normals(&obstacle->after, at, distance, h),
                                                  fxi_where(touching, fxi_splat(1)));
            at = fxi_w3_along(at, normal, fxi_sub(fxi_splat(margin), distance));
            left = fxi_w3_along(left, normal, fxi_max(fxi_scale(fxi_dot(left, normal), -1), fxi_zero()));
            normals = fxi_w3_along(normal, normals, fxi_select(touching, fxi_zero(), fxi_splat(1)));
        }
        if (!(fxi_mask_bits(fxi_less(fxi_splat(1e-4f * h), fxi_w3_length(left))) & drops->live)) break;
        /* In a corner, the push from one wall leaves the other as near as it was. */
        if (pushed) distance = fxi_placed_distance(&obstacle->after, &at, 0, FXI_LANES, reach);
    }
    drops->to = at;
    return normals;
}

/* Gives whether any drop touched it. */
static bool fxi_collide_drops(const fxi_liquid_step *step, size_t collider, fxi_drops *drops,
                              fxi_crowd *crowd) {
    const fxi_obstacle *obstacle = fxi_obstacle_at(step->flip, collider);
    const float h = step->flip->desc.domain.cell_size, margin = fxi_particle_margin(&step->flip->desc);
    const fxi_wide travel =
        fxi_offset(fxi_w3_length(fxi_w3_sub(drops->to, drops->from)), obstacle->sweep.speed * step->dt);
    const float reach = fxi_lane_max(travel) + 2 * h;
    const fxi_wide clearance = fxi_placed_distance(&obstacle->after, &drops->to, 0, FXI_LANES, reach);
    const uint32_t close =
        fxi_mask_bits(fxi_less(clearance, fxi_max(travel, fxi_splat(0.99f * margin)))) & drops->live;
    if (!close) return false;
    const fxi_wide3 carried = fxi_carried_by(obstacle, drops->from, drops->live, step->dt),
                    start = fxi_w3_along(carried, fxi_w3_sub(drops->from, carried), drops->late);
    const fxi_wide distance = fxi_placed_distance(&obstacle->after, &start, 0, FXI_LANES, reach);
    fxi_lose_drops(drops, fxi_mask_bits(fxi_less(distance, fxi_splat(-0.5f * h))), &crowd->buried);
    /* Straight through a sheet the two sides are equal, so rounding must not decide. */
    const fxi_ints may_cross = fxi_less(fxi_add(distance, clearance),
                                        fxi_offset(fxi_w3_length(fxi_w3_sub(drops->to, start)), 0.05f * h));
    if (!(fxi_mask_bits(fxi_or(may_cross, fxi_less(clearance, fxi_splat(0.99f * margin)))) & drops->live))
        return false;
    const fxi_wide3 normal = fxi_slide(step->flip, obstacle, start, distance, reach, drops);
    const uint32_t touched = fxi_mask_bits(fxi_positive(fxi_dot(normal, normal))) & drops->live;
    if (!touched) return false;
    fxi_rebound(drops, &obstacle->after, step->scene->colliders[collider].friction, normal, touched);
    if (obstacle->depth >= h) return true;
    const fxi_wide3 behind = fxi_carried(drops->to, normal, -margin - 1.5f * h);
    crowd->thin_contacts += fxi_bit_count(
        touched & fxi_mask_bits(fxi_less(fxi_splat(0.1f * h),
                                         fxi_placed_distance(&obstacle->after, &behind, 0, FXI_LANES, h))));
    return true;
}

/* Walls hold the drops in, and open sides lose them. */
FXI_KERNEL void fxi_confine_along(const fx_flip *flip, int axis, fxi_wide *to, fxi_wide *velocity,
                                  fxi_ints *outside) {
    const fx_domain *domain = &flip->desc.domain;
    const float margin = fxi_is_flat(domain, axis) ? domain->cell_size / 2 : fxi_particle_margin(&flip->desc),
                lo = (float)domain->cells.lo[axis] * domain->cell_size,
                hi = (float)domain->cells.hi[axis] * domain->cell_size;
    const fxi_wide held = fxi_clamp(*to, fxi_is_wall(domain, axis, 0) ? lo + margin : -FX_FAR,
                                    fxi_is_wall(domain, axis, 1) ? hi - margin : FX_FAR);
    *velocity = fxi_select(fxi_positive(fxi_mul(fxi_sub(*to, held), *velocity)), fxi_zero(), *velocity);
    *to = held;
    *outside = fxi_or(*outside, fxi_or(fxi_less(held, fxi_splat(lo)), fxi_less(fxi_splat(hi), held)));
}

FXI_KERNEL uint32_t fxi_confine_drops(const fx_flip *flip, fxi_drops *drops) {
    fxi_ints outside = fxi_int_zero();
    fxi_confine_along(flip, 0, &drops->to.x, &drops->velocity.x, &outside);
    fxi_confine_along(flip, 1, &drops->to.y, &drops->velocity.y, &outside);
    fxi_confine_along(flip, 2, &drops->to.z, &drops->velocity.z, &outside);
    return fxi_mask_bits(outside);
}

/* What the particles of one tile may meet. If there are too many to list, all are tried. */
enum { FXI_NEAR_OBSTACLES = 32 };
typedef struct fxi_surroundings {
    size_t count;
    uint32_t colliders[FXI_NEAR_OBSTACLES];
    fxi_crowd *crowd;
} fxi_surroundings;

static fxi_surroundings fxi_surroundings_of(const fxi_liquid_step *step, fx_bounds box, fxi_crowd *crowd) {
    fxi_surroundings near_box;
    FXI_CLEAR(near_box);
    near_box.crowd = crowd;
    for (size_t c = 0; c < step->scene->collider_count; c++) {
        const fxi_obstacle *obstacle = fxi_obstacle_at(step->flip, c);
        const fx_bounds reached = fx_bounds_grow(box, obstacle->sweep.speed * step->dt);
        if (!fxi_bounds_overlap(reached, obstacle->sweep.box)) continue;
        if (fxi_bounded(box) && !fxi_placed_may_touch(&obstacle->after, reached)) continue;
        if (near_box.count == FXI_NEAR_OBSTACLES) {
            near_box.count = step->scene->collider_count;
            break;
        }
        near_box.colliders[near_box.count++] = (uint32_t)c;
    }
    return near_box;
}

FXI_INLINE size_t fxi_nearby_collider(const fxi_surroundings *near_box, size_t n) {
    return near_box->count > FXI_NEAR_OBSTACLES ? n : near_box->colliders[n];
}

/* One collider may push a drop into another, so where there are several it goes round twice. */
static void fxi_land_drops(const fxi_liquid_step *step, fxi_surroundings *near_box, fxi_drops *drops) {
    const fxi_liquid_columns *columns = &step->flip->columns;
    uint32_t outside = fxi_confine_drops(step->flip, drops);
    bool touched = true;
    for (size_t round = 0; round < 2 && round < near_box->count && touched; round++) {
        touched = false;
        for (size_t n = 0; n < near_box->count; n++) {
            touched =
                fxi_collide_drops(step, fxi_nearby_collider(near_box, n), drops, near_box->crowd) || touched;
        }
        if (touched) outside = fxi_confine_drops(step->flip, drops);
    }
    fxi_lose_drops(drops, outside, &near_box->crowd->escaped);
    fxi_store3(columns->position + drops->first, &drops->to, drops->live);
    fxi_store3(columns->velocity + drops->first, &drops->velocity, drops->live);
    for (uint32_t left = drops->lost; left; left &= left - 1)
        columns->position[drops->first + (size_t)fxi_lowest_bit(left)].x = FX_FAR;
}

FXI_INLINE bool fxi_is_lost(const fx_flip *flip, size_t particle) {
    return flip->columns.position[particle].x == FX_FAR;
}

FXI_KERNEL fxi_drops fxi_drops_at(const fx_flip *flip, size_t first, size_t end) {
    fxi_drops drops;
    drops.first = first;
    drops.count = fxi_lanes_left(end - first);
    drops.live = (1u << drops.count) - 1;
    drops.lost = 0;
    drops.late = fxi_zero();
    if (flip->columns.settled)
        drops.live &=
            fxi_mask_bits(fxi_less(fxi_load_some(flip->columns.settled + first, drops.count), fxi_splat(1)));
    drops.to = drops.from = fxi_load3(flip->columns.position + first, drops.count);
    drops.velocity = fxi_load3(flip->columns.velocity + first, drops.count);
    return drops;
}

/* ---- Drains ---- */

static void fxi_drain_bin(const fxi_liquid_step *step, const fx_emitter *drain, size_t bin, fx_bounds box) {
    const fx_flip *flip = step->flip;
    const float on = fxi_time_on(drain, step->start, step->dt);
    const fxi_placed placed = fxi_place(&drain->region, step->start + step->dt);
    const uint32_t seed = (uint32_t)fxi_mix_bits((uint64_t)fmod(flip->clock * 1e9, 1e18) + flip->desc.seed +
                                                 (uint64_t)(drain - step->scene->emitters));
    if (drain->drain == 0 || on <= 0 || !fxi_placed_may_touch(&placed, box)) return;
    for (size_t n = fxi_first_of_bin(flip, bin); n < fxi_first_of_bin(flip, bin + 1); n++) {
        if (fxi_is_lost(flip, n) || fx_random(seed, flip->columns.id[n]) < expf(-drain->drain * on)) continue;
        if (fxi_placed_distance_to(&placed, flip->columns.position[n], flip->desc.domain.cell_size) >= 0)
            continue;
        flip->columns.position[n].x = FX_FAR;
        fxi_crowd_at(flip, bin)->drained++;
    }
}

/* Points a scene at copies of its drains, which pour nothing and grip nothing, and at no other emitter. */
static fx_status fxi_keep_only_drains(const fx_host *host, fxi_buffer *copies, fx_scene *scene,
                                      fx_error *error) {
    size_t kept = 0;
    FXI_TRY(fxi_reserve(host, copies, scene->emitter_count, sizeof(fx_emitter), error));
    fx_emitter *drains = (fx_emitter *)copies->data;
    for (size_t e = 0; e < scene->emitter_count; e++) {
        drains[kept] = scene->emitters[e];
        drains[kept].rate = drains[kept].grip = 0;
        if (drains[kept].drain > 0) kept++;
    }
    scene->emitters = drains;
    scene->emitter_count = kept;
    return FX_OK;
}

/* ---- Reseeding ---- */

#define FXI_RESEED_LIMIT 8 /* in a tile, in a substep */

static bool fxi_is_deep_gap(const fx_flip *flip, int32_t x, int32_t y, int32_t z) {
    const fx_cells around =
        fxi_cells_clip(fxi_cells(x - 1, y - 1, z - 1, x + 2, y + 2, z + 2), flip->desc.domain.cells);
    float fill = 0;
    FXI_EACH_CELL(around) fill += fx_minf(fx_grid_get(flip->grids[FXI_LIQUID_FILL], 0, i, j, k), 1);
    return (double)fill > 0.75 * fxi_cells_count(around) &&
           fx_grid_get(flip->grids[FXI_LIQUID_ROOM], 0, x, y, z) > 0.99f;
}

/* The new particle is a copy of one from the next cell, but for its id and its place. */
static void fxi_replace_particle(const fx_flip *flip, size_t victim, size_t parent, fx_vec3 place) {
    const fxi_liquid_columns *columns = &flip->columns;
    fxi_copy_particle(flip->particles, flip->asleep + parent, flip->asleep + victim);
    if (columns->rest)
        columns->rest[victim] = fx_v3_add(columns->rest[victim], fx_v3_sub(place, columns->position[victim]));
    columns->position[victim] = place;
    columns->id[victim] = 0; /* until the end of the substep */
}

/* Each new particle takes the place of one from a crowded cell of the same tile, so the volume cannot change. */
static void fxi_reseed_bin(const fx_flip *flip, size_t bin) {
    fxi_crowd *crowd = fxi_crowd_at(flip, bin);
    const fx_cells tile = fxi_tile_cells(flip->bins.tiles.keys[bin]),
                   part = fxi_tile_part(flip->bins.tiles.keys[bin], crowd->moving);
    const bool flat_x = fxi_is_flat(&flip->desc.domain, 0);
    const int32_t usual = fxi_particles_in_cell(&flip->desc), stride = flat_x ? FXI_TILE_X : 1;
    size_t starts[FXI_TILE_CELLS + 1] = {fxi_first_of_bin(flip, bin)}, victims[FXI_RESEED_LIMIT];
    uint32_t spare = 0;
    if (crowd->any_settled || fxi_bin_of(&flip->bins, bin).count > UINT16_MAX) return;
    for (int cell = 0; cell < FXI_TILE_CELLS; cell++) {
        starts[cell + 1] = starts[cell] + crowd->counts[cell];
        if (2 * crowd->counts[cell] > 3 * usual + 2 && spare < FXI_RESEED_LIMIT)
            victims[spare++] = starts[cell] + 1;
    }
    FXI_EACH_CELL(part) {
        const int32_t cell = fxi_tile_offset(i, j, k),
                      beside = (flat_x ? j : i) ? cell - stride : cell + stride;
        if (crowd->reseeded == spare) return;
        if (4 * crowd->counts[cell] >= usual || !crowd->counts[beside]) continue;
        if (!fxi_is_deep_gap(flip, tile.lo[0] + i, tile.lo[1] + j, tile.lo[2] + k)) continue;
        fxi_replace_particle(
            flip, victims[crowd->reseeded], starts[beside],
            fx_domain_centre(&flip->desc.domain, tile.lo[0] + i, tile.lo[1] + j, tile.lo[2] + k));
        crowd->reseeded++;
    }
}

/* ---- Moving ---- */

#define FXI_NEAR_FLOATS ((FXI_TILE_X + 7) * (FXI_TILE_Y + 7) * (FXI_TILE_Z + 7))
#define FXI_LIQUID_SCRATCH (10 * FXI_NEAR_FLOATS) /* which is more than any other stage needs */

/* The fields round one tile's particles. */
typedef struct fxi_currents {
    fxi_flow_probe change, velocity, push;
    fxi_probe fill;
    bool has_edge; /* some particles may be loose */
} fxi_currents;

static fxi_currents fxi_currents_in(const fx_flip *flip, fx_cells cells, float *scratch) {
    fxi_currents near_cells;
    near_cells.fill = fxi_probe_of(flip->grids[FXI_LIQUID_FILL], 0, cells, scratch, FXI_NEAR_FLOATS);
    const fx_cells samples =
        fxi_cells(0, 0, 0, (int32_t)near_cells.fill.extent[0] + 1, (int32_t)near_cells.fill.extent[1] + 1,
                  (int32_t)near_cells.fill.extent[2] + 1);
    float least = 1;
    FXI_EACH_CELL(samples) least = fx_minf(least, *fxi_at(near_cells.fill.window, i, j, k));
    near_cells.has_edge = least < 0.45f;
    for (int axis = 0; axis < 3; axis++) {
        float *buffer = scratch + (1 + 3 * axis) * FXI_NEAR_FLOATS;
        near_cells.change.axes[axis] =
            fxi_probe_of(flip->grids[FXI_LIQUID_CHANGE], axis, cells, buffer, FXI_NEAR_FLOATS);
        near_cells.velocity.axes[axis] =
            fxi_probe_of(flip->grids[FXI_LIQUID_VELOCITY], axis, fxi_cells_grow(cells, 1),
                         buffer + FXI_NEAR_FLOATS, FXI_NEAR_FLOATS);
        if (!near_cells.has_edge) continue;
        near_cells.push.axes[axis] = fxi_probe_of(flip->grids[FXI_LIQUID_PUSH], axis, cells,
                                                  buffer + 2 * FXI_NEAR_FLOATS, FXI_NEAR_FLOATS);
    }
    return near_cells;
}

/* A difference between samples, per metre. Between the last sample and a wall, the field is level. */
FXI_KERNEL fxi_wide fxi_slope_within(const fxi_probe *probe, int axis, fxi_wide metres, fxi_wide difference) {
    const float per_metre = 1 / probe->grid->desc.domain.cell_size;
    const fxi_wide index = fxi_madd(fxi_splat(-probe->corner[axis]), metres, fxi_splat(per_metre));
    return fxi_where(fxi_and(fxi_positive(index), fxi_less(index, fxi_splat(probe->extent[axis]))),
                     fxi_scale(difference, per_metre));
}

/* APIC: one component of the velocity; its gradient goes to the particles. */
static fxi_wide fxi_sample_affine(const fx_flip *flip, const fxi_probe *probe, const fxi_drops *drops,
                                  float kept) {
    fxi_scatter places;
    fxi_probe_locate(probe, &drops->from, &places);
    const fxi_cube cube = fxi_probe_scattered(probe, &places);
    fxi_wide along_x[4], slopes_x[4];
    for (int n = 0; n < 4; n++) {
        slopes_x[n] = fxi_sub(cube.v[2 * n + 1], cube.v[2 * n]);
        along_x[n] = fxi_madd(cube.v[2 * n], slopes_x[n], cube.t.x);
    }
    const fxi_wide near_plane = fxi_lerp(along_x[0], along_x[1], cube.t.y),
                   far_plane = fxi_lerp(along_x[2], along_x[3], cube.t.y);
    const fxi_wide3 slope =
        fxi_w3(fxi_slope_within(probe, 0, drops->from.x,
                                fxi_lerp(fxi_lerp(slopes_x[0], slopes_x[1], cube.t.y),
                                         fxi_lerp(slopes_x[2], slopes_x[3], cube.t.y), cube.t.z)),
               fxi_slope_within(
                   probe, 1, drops->from.y,
                   fxi_lerp(fxi_sub(along_x[1], along_x[0]), fxi_sub(along_x[3], along_x[2]), cube.t.z)),
               fxi_slope_within(probe, 2, drops->from.z, fxi_sub(far_plane, near_plane)));
    const fxi_wide3 calmed = fxi_w3_scale(slope, fxi_splat(kept));
    fxi_store3(flip->columns.affine[probe->channel] + drops->first, &calmed, drops->live);
    return fxi_lerp(near_plane, far_plane, cube.t.z);
}

/* From 0 for a particle in the liquid, to 1 for spray, which pressure must not hold up. Viscosity and tension tie it
   down. */
static fxi_wide fxi_looseness(const fxi_liquid_step *step, const fxi_currents *currents,
                              const fxi_drops *drops) {
    const fx_flip *flip = step->flip;
    const float h = flip->desc.domain.cell_size,
                cohesion = flip->desc.surface_tension /
                           (flip->desc.density * h * h * (fx_v3_length(flip->desc.gravity) + 1e-3f));
    const fxi_wide loose = fxi_clamp(
                       fxi_offset(fxi_scale(fxi_probe_sample(&currents->fill, &drops->from), -4), 1.8f), 0,
                       1),
                   viscosity = flip->columns.viscosity
                                   ? fxi_load_some(flip->columns.viscosity + drops->first, drops->count)
                                   : fxi_splat(flip->desc.viscosity);
    return fxi_div(fxi_mul(loose, loose),
                   fxi_offset(fxi_scale(viscosity, 6 * step->dt / (h * h)), 1 + cohesion));
}

/* By the midpoint rule. A particle looks at most a cell ahead, so that at any speed it reads only cells that are near
   liquid; a faster one tends to fly straight, as spray does. */
static void fxi_advect_drops(const fxi_liquid_step *step, const fxi_currents *currents, fxi_drops *drops) {
    const fx_flip *flip = step->flip;
    const float h = flip->desc.domain.cell_size;
    const fxi_wide loose = currents->has_edge ? fxi_looseness(step, currents, drops) : fxi_zero();
    fxi_wide3 v;
    if (flip->desc.transfer == FX_TRANSFER_APIC) {
        v = fxi_w3(fxi_sample_affine(flip, &currents->change.axes[0], drops, step->scale),
                   fxi_sample_affine(flip, &currents->change.axes[1], drops, step->scale),
                   fxi_sample_affine(flip, &currents->change.axes[2], drops, step->scale));
    } else {
        v = fxi_carried(fxi_flow_at(&currents->change, drops->from), drops->velocity, step->scale);
    }
    if (fxi_any(fxi_positive(loose)))
        v = fxi_w3_along(v, fxi_flow_at(&currents->push, drops->from), fxi_scale(loose, -1));
    const fxi_wide ahead =
        fxi_min(fxi_div(fxi_splat(h), fxi_offset(fxi_w3_length(v), 1e-20f)), fxi_splat(step->dt / 2));
    const fxi_wide3 u = fxi_flow_at(&currents->velocity, fxi_w3_along(drops->from, v, ahead));
    drops->velocity = v;
    drops->to = fxi_carried(drops->from, fxi_w3_along(u, fxi_w3_sub(v, u), loose), step->dt);
}

/* Bounds how far a particle can go, and stops a run that has blown up before it spoils the state. */
static fx_status fxi_need_sane_flow(fxi_liquid_step *step, fxi_tally speeds, fx_error *error) {
    step->speed = 2 * speeds.most;
    if (fxi_finite_double(&speeds.sum) && speeds.most < FXI_SPEED_LIMIT / 4) return FX_OK;
    return FXI_FAIL(error, FX_TOO_LARGE,
                    "the liquid has reached %g m/s; check the forces and colliders, or allow more substeps",
                    (double)speeds.most);
}

static fx_status fxi_liquid_measure_flow(fxi_liquid_step *step, fx_error *error) {
    fx_flip *flip = step->flip;
    fxi_tally total;
    FXI_TRY(
        fxi_grid_measure(&flip->desc.host, &flip->survey, flip->grids[FXI_LIQUID_VELOCITY], &total, error));
    return fxi_need_sane_flow(step, total, error);
}

static void fxi_flow_bin(const fxi_liquid_step *step, size_t bin, fxi_surroundings near_box, float *scratch) {
    const fx_flip *flip = step->flip;
    const size_t end = fxi_first_of_bin(flip, bin + 1);
    if (flip->desc.reseed) fxi_reseed_bin(flip, bin);
    const fxi_currents currents = fxi_currents_in(flip, fxi_crowd_at(flip, bin)->moving, scratch);
    for (size_t first = fxi_first_of_bin(flip, bin); first < end; first += FXI_LANES) {
        fxi_drops drops = fxi_drops_at(flip, first, end);
        if (!drops.live) continue;
        fxi_advect_drops(step, &currents, &drops);
        fxi_land_drops(step, &near_box, &drops);
    }
}

static void fxi_fly_bin(const fxi_liquid_step *step, size_t bin, fxi_surroundings near_box) {
    const size_t end = fxi_first_of_bin(step->flip, bin + 1);
    for (size_t first = fxi_first_of_bin(step->flip, bin); first < end; first += FXI_LANES) {
        fxi_drops drops = fxi_drops_at(step->flip, first, end);
        drops.velocity = fxi_load3(step->velocities + first, drops.count);
        drops.to = fxi_carried(drops.from, drops.velocity, step->dt);
        fxi_land_drops(step, &near_box, &drops);
    }
}

static float fxi_top_particle_speed(const fx_flip *flip, size_t first, size_t end) {
    fxi_wide squares = fxi_zero();
    for (; first < end; first += FXI_LANES) {
        const fxi_wide3 v = fxi_load3(flip->columns.velocity + first, fxi_lanes_left(end - first));
        squares = fxi_max(fxi_dot(v, v), squares);
    }
    return sqrtf(fxi_lane_max(squares));
}

static void fxi_move_bin(void *user, size_t bin, int worker) {
    const fxi_liquid_step *step = (const fxi_liquid_step *)user;
    const fx_flip *flip = step->flip;
    const float h = flip->desc.domain.cell_size;
    const size_t end = fxi_first_of_bin(flip, bin + 1);
    fxi_crowd *crowd = fxi_crowd_at(flip, bin);
    const fx_bounds box = fx_bounds_grow(fxi_cells_bounds(fxi_tile_cells(flip->bins.tiles.keys[bin]), h),
                                         h + step->dt * (crowd->speed + step->speed));
    if (step->velocities) {
        fxi_fly_bin(step, bin, fxi_surroundings_of(step, box, crowd));
    } else if (!fxi_cells_empty(crowd->moving)) {
        fxi_flow_bin(step, bin, fxi_surroundings_of(step, box, crowd),
                     fxi_scratch_of(&flip->scratch, worker));
    }
    for (size_t e = 0; e < step->scene->emitter_count; e++)
        fxi_drain_bin(step, &step->scene->emitters[e], bin, box);
    if (flip->variant.tend) flip->variant.tend(flip->variant.owner, step, bin, box);
    crowd->speed = fxi_top_particle_speed(flip, fxi_first_of_bin(flip, bin), end);
}

/* ---- Emitters ---- */

typedef struct fxi_birth {
    fx_vec3 position; /* m */
    float time;       /* s from the start of the step */
    const fx_emitter *emitter;
} fxi_birth;

/* Points that never clump, as random ones do: the multiples of 1/g, 1/g^2 and 1/g^3, where g^4 = g + 1. */
static fx_vec3 fxi_even_point(uint64_t n, fx_bounds box) {
    const uint64_t steps[3] = {0xd1b54a32d192ed03ull, 0xabc98388fb8fac03ull, 0x8cb92ba72f3d8dd7ull};
    float t[3];
    for (int axis = 0; axis < 3; axis++) t[axis] = (float)(n * steps[axis] >> 40) / 16777216.0f;
    return fx_v3(fx_lerpf(box.lo.x, box.hi.x, t[0]), fx_lerpf(box.lo.y, box.hi.y, t[1]),
                 fx_lerpf(box.lo.z, box.hi.z, t[2]));
}

/* If every try misses, as on a sheet, the nearest serves. */
static fx_vec3 fxi_even_birthplace(fxi_liquid_step *step, const fx_emitter *emitter, fx_bounds local,
                                   float time) {
    const fxi_placed placed = fxi_place(&emitter->region, time);
    fx_vec3 best = placed.motion.pose.position;
    float least = FX_FAR;
    for (int attempt = 0; attempt < 256 && least > 0; attempt++) {
        const fx_vec3 p = fx_pose_apply(placed.motion.pose, fxi_even_point(++step->draws, local));
        const float distance = fxi_placed_distance_to(&placed, p, FX_FAR);
        if (distance < least) best = p;
        least = fx_minf(distance, least);
    }
    return best;
}

/* The count goes by the solver's clock, so no fraction of a particle need be carried over. */
static fx_status fxi_plan_births(fxi_liquid_step *step, const fx_emitter *emitter, fx_error *error) {
    fx_flip *flip = step->flip;
    const float on = fx_maxf(emitter->start, step->start),
                duration = fx_minf(emitter->end, step->start + step->dt) - on;
    if (emitter->rate == 0 || duration <= 0) return FX_OK;
    const fx_bounds local =
        fx_bounds_grow(fxi_shape_bounds(&emitter->region.shape), emitter->region.thickness);
    if (!fxi_bounded(local))
        return FXI_FAIL(error, FX_INVALID, "its shape is empty or endless; liquid needs a finite one");
    const double rate = (double)emitter->rate * fxi_particles_in_cell(&flip->desc) /
                        ((double)flip->desc.density * pow((double)flip->desc.domain.cell_size, 3)),
                 began = flip->clock + (double)(on - step->start),
                 due = floor(rate * (began + (double)duration)) - floor(rate * began);
    FXI_TRY(fxi_need_count("the number of particles",
                           (double)(flip->particles->count + step->birth_count) + due, 0, FXI_POINT_LIMIT,
                           error));
    FXI_TRY(fxi_reserve(&flip->desc.host, &flip->births, step->birth_count + (size_t)due, sizeof(fxi_birth),
                        error));
    for (size_t n = 0; n < (size_t)due; n++) {
        const float time = on + duration * (float)(((double)n + 0.5) / due);
        const fxi_birth birth = {fxi_even_birthplace(step, emitter, local, time), time, emitter};
        ((fxi_birth *)flip->births.data)[step->birth_count++] = birth;
    }
    return FX_OK;
}

/* Finds the births and makes room for them, so that nothing after this can fail. */
static fx_status fxi_liquid_plan_births(fxi_liquid_step *step, fx_error *error) {
    fx_flip *flip = step->flip;
    const size_t count = flip->particles->count;
    step->draws = flip->draws;
    for (size_t e = 0; e < step->scene->emitter_count; e++)
        FXI_TRY(
            fxi_blame_item(fxi_plan_births(step, &step->scene->emitters[e], error), "emitters", e, error));
    FXI_TRY(fx_points_resize(flip->particles, count + step->birth_count, error));
    flip->particles->count = count;
    fxi_find_liquid_columns(flip);
    return FX_OK;
}

/* `particle` counts among the waking, and is all zero. */
static void fxi_begin_particle(fx_flip *flip, size_t particle, fx_vec3 position, fx_vec3 velocity,
                               fx_vec3 rest) {
    const fxi_liquid_columns *columns = &flip->columns;
    columns->position[particle] = position;
    columns->velocity[particle] = fxi_within_speed_limit(velocity);
    columns->id[particle] = flip->next_id++;
    if (columns->rest) columns->rest[particle] = rest;
    if (columns->viscosity) columns->viscosity[particle] = flip->desc.viscosity;
    if (columns->density) columns->density[particle] = flip->desc.density;
}

/* Each flies from its birthplace until the end of the substep. */
static void fxi_give_births(const fxi_liquid_step *step, fxi_crowd *crowd) {
    fx_flip *flip = step->flip;
    const fxi_birth *births = (const fxi_birth *)flip->births.data;
    const size_t first = flip->particles->count - flip->asleep, end = first + step->birth_count;
    FXI_CLEAR(*crowd);
    fxi_surroundings everywhere = fxi_surroundings_of(step, fxi_everywhere(), crowd);
    for (size_t n = 0; n < step->birth_count; n++) {
        const fx_emitter *emitter = births[n].emitter;
        const fx_vec3 outflow =
            fx_v3_sub(emitter->velocity, fx_region_motion(&emitter->region, births[n].time).velocity);
        const float born = (float)flip->clock + births[n].time - step->start;
        fxi_begin_particle(flip, first + n, births[n].position, emitter->velocity,
                           fx_v3_madd(births[n].position, outflow, -born));
        if (flip->columns.tag) flip->columns.tag[first + n] = (int32_t)emitter->tag;
    }
    for (size_t n = first; n < end; n += FXI_LANES) {
        fxi_drops drops = fxi_drops_at(flip, n, end);
        fxi_wide flight = fxi_zero();
        for (int l = 0; l < drops.count; l++)
            FXI_LANE(flight, l) = step->start + step->dt - births[n - first + (size_t)l].time;
        drops.to = fxi_w3_along(drops.from, drops.velocity, flight);
        drops.late = fxi_offset(fxi_scale(flight, -1 / step->dt), 1);
        fxi_land_drops(step, &everywhere, &drops);
    }
    flip->particles->count += step->birth_count;
    crowd->speed = fxi_top_particle_speed(flip, first, end);
    if (flip->variant.adopt)
        flip->variant.adopt(flip->variant.owner, flip->asleep + first, flip->asleep + end);
}

/* ---- The end of a substep ---- */

/* From the last, so that the particle that fills each gap is one that stays. */
static void fxi_close_ranks(fx_flip *flip, size_t first, size_t end) {
    for (size_t n = end; n-- > first;) {
        if (flip->columns.id[n] == 0) flip->columns.id[n] = flip->next_id++;
        if (!fxi_is_lost(flip, n)) continue;
        if (--flip->particles->count > flip->asleep + n)
            fxi_copy_particle(flip->particles, flip->particles->count, flip->asleep + n);
    }
}

/* The only stage that changes the state. The newborn count as one more bin. */
static void fxi_liquid_commit(fxi_liquid_step *step) {
    fx_flip *flip = step->flip;
    fx_flip_report *report = step->report;
    const size_t bins = flip->bins.tiles.count;
    step->scale = expf(-flip->desc.calming * step->dt);
    fx_parallel_for(&flip->desc.host, bins, fxi_move_bin, step);
    fxi_give_births(step, fxi_crowd_at(flip, bins));
    report->awake = fxi_first_of_bin(flip, bins);
    report->born += step->birth_count;
    report->max_speed = 0;
    for (size_t bin = bins + 1; bin-- > 0;) {
        const fxi_crowd *crowd = fxi_crowd_at(flip, bin);
        if (crowd->drained || crowd->escaped || crowd->buried || crowd->reseeded)
            fxi_close_ranks(flip, fxi_first_of_bin(flip, bin),
                            bin < bins ? fxi_first_of_bin(flip, bin + 1) : report->awake + step->birth_count);
        report->drained += crowd->drained;
        report->escaped += crowd->escaped;
        report->buried += crowd->buried;
        report->reseeded += crowd->reseeded;
        report->thin_contacts += crowd->thin_contacts;
        report->max_speed = fx_maxf(report->max_speed, crowd->speed);
    }
    flip->draws = step->draws;
    flip->clock += (double)step->dt;
}

/* ==== 5 Liquid ======================================================================================== */

/* ---- Settings ---- */

FX_LINKAGE fx_flip_desc fx_flip_defaults(void) {
    const fx_viscous_flow flow = fx_viscous_flow_defaults();
    fx_flip_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.particles_across = 2;
    desc.first_id = 1;
    desc.gravity.y = -9.81f;
    desc.density = 1000;
    desc.no_slip = FX_WALL_ALL;
    desc.calming = 3;
    desc.volume_correction = 0.5f;
    desc.reseed = true;
    desc.jitter = 0.8f;
    desc.cfl = 2;
    desc.max_substeps = 64;
    desc.tolerance = 0.01f;
    desc.max_iterations = 100;
    desc.viscosity_tolerance = flow.tolerance;
    desc.max_viscosity_iterations = flow.max_iterations;
    return desc;
}

static fx_status fxi_need_flip_desc(const fx_flip_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_flip_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_TRY(fxi_need_domain(&desc->domain, error));
    FXI_NEED_COUNT(desc, transfer, FX_TRANSFER_FLIP, FX_TRANSFER_APIC);
    FXI_NEED_COUNT(desc, particles_across, 1, 4);
    FXI_NEED_COUNT(desc, first_id, 1, (double)UINT64_MAX);
    FXI_NEED_VEC3(desc, gravity);
    FXI_NEED_RANGE(desc, density, 1e-3f, 1e6f);
    FXI_NEED_RANGE(desc, viscosity, 0, 1e6f);
    FXI_NEED_COUNT(desc, no_slip, 0, FX_WALL_ALL);
    FXI_NEED_RANGE(desc, surface_tension, 0, 1e6f);
    FXI_NEED_RANGE(desc, calming, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, volume_correction, 0, 1);
    FXI_NEED_RANGE(desc, jitter, 0, 1);
    FXI_NEED_POSITIVE(desc, cfl);
    FXI_NEED_COUNT(desc, max_substeps, 1, INT32_MAX);
    FXI_NEED_POSITIVE(desc, tolerance);
    FXI_NEED_COUNT(desc, max_iterations, 1, INT32_MAX);
    FXI_NEED_POSITIVE(desc, viscosity_tolerance);
    FXI_NEED_COUNT(desc, max_viscosity_iterations, 1, INT32_MAX);
    return FX_OK;
}

static float fxi_liquid_background(const fx_flip *flip, int grid) {
    if (grid == FXI_LIQUID_KNOWN || grid == FXI_LIQUID_GAP) return FX_FAR;
    if (grid == FXI_LIQUID_OPEN || grid == FXI_LIQUID_DENSITY) return 1;
    return grid == FXI_LIQUID_SURFACE ? flip->desc.domain.cell_size : 0;
}

static fx_status fxi_flip_allocate(fx_flip *flip, fx_error *error) {
    const fx_host *host = &flip->desc.host;
    FXI_TRY(fx_points_create(0, host, &flip->particles, error));
    FXI_TRY(fxi_require_moving_columns(flip->particles, error));
    for (int axis = 0; axis < 3 && flip->desc.transfer == FX_TRANSFER_APIC; axis++)
        FXI_TRY(fxi_points_require(flip->particles, fxi_affine_name(axis), FX_FLOAT32, 3, error));
    for (int grid = 0; grid < FXI_LIQUID_GRID_COUNT; grid++) {
        const int channels = grid < FXI_LIQUID_MATTER ? 3 : grid < FXI_LIQUID_ROOM ? 2 : 1;
        FXI_TRY(fxi_grid_create_sparse(host, &flip->desc.domain, channels, channels == 3,
                                       fxi_liquid_background(flip, grid), &flip->grids[grid], error));
    }
    fx_host quiet = *host; /* the step reports the progress */
    FXI_CLEAR(quiet.progress);
    FXI_TRY(fx_pressure_create(&quiet, &flip->pressure, error));
    return fx_viscosity_create(&quiet, &flip->viscosity, error);
}

FX_LINKAGE fx_status fx_flip_create(const fx_flip_desc *desc, fx_flip **flip, fx_error *error) {
    FXI_NEED(flip);
    *flip = NULL;
    FXI_TRY(fxi_need_flip_desc(desc, error));
    fx_flip *made;
    FXI_NEW(&desc->host, made, fx_flip, 1);
    made->desc = *desc;
    made->next_id = desc->first_id;
    const fx_status status = fxi_flip_allocate(made, error);
    if (status == FX_OK) *flip = made;
    if (status != FX_OK) fx_flip_destroy(made);
    return status;
}

FX_LINKAGE void fx_flip_destroy(fx_flip *flip) {
    if (!flip) return;
    const fx_host *host = &flip->desc.host;
    fxi_buffer *buffers[] = {&flip->runs,   &flip->crowds,         &flip->spare,         &flip->obstacles,
                             &flip->births, &flip->survey.results, &flip->scratch.buffer};
    for (size_t b = 0; b < sizeof buffers / sizeof(fxi_buffer *); b++) fxi_buffer_free(host, buffers[b]);
    for (int grid = 0; grid < FXI_LIQUID_GRID_COUNT; grid++) fx_grid_destroy(flip->grids[grid]);
    fx_points_destroy(flip->particles);
    fxi_bins_free(host, &flip->bins);
    fxi_keyset_free(host, &flip->tiles);
    fxi_keyset_free(host, &flip->solid_tiles);
    fx_pressure_destroy(flip->pressure);
    fx_viscosity_destroy(flip->viscosity);
    fxi_release(host, flip);
}

FX_LINKAGE fx_flip_desc fx_flip_describe(const fx_flip *flip) {
    return flip->desc;
}

static const char *fxi_changed_liquid_setting(const fx_flip_desc *a, const fx_flip_desc *b) {
    if (!fxi_same_domain(&a->domain, &b->domain)) return "domain";
    if (a->transfer != b->transfer) return "transfer";
    if (a->particles_across != b->particles_across) return "particles_across";
    if (a->first_id != b->first_id) return "first_id";
    return fxi_changed_host(&a->host, &b->host);
}

FX_LINKAGE fx_status fx_flip_configure(fx_flip *flip, const fx_flip_desc *desc, fx_error *error) {
    FXI_NEED(flip);
    FXI_TRY(fxi_need_flip_desc(desc, error));
    FXI_TRY(fxi_need_unchanged(fxi_changed_liquid_setting(&flip->desc, desc), error));
    flip->desc = *desc;
    return FX_OK;
}

FX_LINKAGE const fx_points *fx_flip_particles(const fx_flip *flip) {
    return flip->particles;
}

FX_LINKAGE fx_points *fx_flip_edit_particles(fx_flip *flip) {
    flip->edited = true;
    flip->asleep = flip->run_count = 0;
    return flip->particles;
}

FX_LINKAGE const fx_grid *fx_flip_field(const fx_flip *flip, const char *name) {
    if (!flip || !name) return NULL;
    return !strcmp(name, "velocity")  ? flip->grids[FXI_LIQUID_VELOCITY]
           : !strcmp(name, "surface") ? flip->grids[FXI_LIQUID_SURFACE]
                                      : NULL;
}

/* ---- Filling ---- */

typedef struct fxi_filling {
    fx_flip *flip;
    fxi_placed placed;
    const fx_scene *scene;
    size_t first; /* of the new particles; SIZE_MAX while they are only counted */
} fxi_filling;

/* A vector of the lattice's points, from the one at index (i, j, k) along x; and how each is shaken. */
static fxi_wide3 fxi_lattice_points(const fx_flip_desc *desc, int32_t i, int32_t j, int32_t k,
                                    fxi_wide3 *shakes) {
    const int32_t index[3] = {i, j, k};
    const uint64_t row = fxi_mix_bits(fxi_mix_bits((uint64_t)(uint32_t)j << 32 | (uint32_t)k) + desc->seed);
    fxi_wide p[3], shake[3];
    for (int axis = 0; axis < 3; axis++) {
        const float spacing = desc->domain.cell_size / (float)fxi_particles_along(desc, axis);
        p[axis] = fxi_scale(fxi_offset(axis ? fxi_splat((float)index[axis]) : fxi_ramp(i), 0.5f), spacing);
        shake[axis] = fxi_zero();
        for (int l = 0; l < FXI_LANES && !fxi_is_flat(&desc->domain, axis); l++)
            FXI_LANE(shake[axis], l) =
                desc->jitter * spacing * (fx_random((uint32_t)axis, row + (uint32_t)(i + l)) - 0.5f);
    }
    *shakes = fxi_w3(shake[0], shake[1], shake[2]);
    return fxi_w3(p[0], p[1], p[2]);
}

/* Shakes points, but not through a thin collider, and gives those of `lanes` that are clear of all. */
static uint32_t fxi_shake_clear(const fxi_filling *job, fxi_wide3 *p, fxi_wide3 shakes, uint32_t lanes) {
    const float h = job->flip->desc.domain.cell_size;
    fxi_wide room = fxi_splat(h);
    for (size_t c = 0; c < job->scene->collider_count && lanes; c++) {
        const fxi_obstacle *obstacle = fxi_obstacle_at(job->flip, c);
        if (obstacle->depth >= h) continue;
        const fxi_wide distance = fxi_placed_distance(&obstacle->before, p, 0, FXI_LANES, h);
        room = fxi_min(fxi_offset(distance, obstacle->depth - FXI_NORMAL_STEP * h), room);
        lanes &= fxi_mask_bits(fxi_positive(room));
    }
    *p = fxi_w3_along(*p, shakes, fxi_clamp(fxi_over(room, fxi_w3_length(shakes)), 0, 1));
    for (size_t c = 0; c < job->scene->collider_count && lanes; c++)
        lanes &= fxi_mask_bits(
            fxi_positive(fxi_placed_distance(&fxi_obstacle_at(job->flip, c)->before, p, 0, FXI_LANES, h)));
    return lanes;
}

/* Counts a tile's points into the spare buffer, or writes them from there on. */
static void fxi_fill_liquid_tile(void *user, size_t tile, int worker) {
    const fxi_filling *job = (const fxi_filling *)user;
    const fx_flip *flip = job->flip;
    const float h = flip->desc.domain.cell_size;
    fx_cells lattice = fxi_cells_clip(fxi_tile_cells(flip->solid_tiles.keys[tile]), flip->desc.domain.cells);
    const fxi_wide3 down = fxi_splat3(fx_v3_unit(flip->desc.gravity));
    size_t *counts = (size_t *)flip->spare.data, count = 0;
    (void)worker;
    for (int axis = 0; axis < 3; axis++) {
        lattice.lo[axis] *= fxi_particles_along(&flip->desc, axis);
        lattice.hi[axis] *= fxi_particles_along(&flip->desc, axis);
    }
    FXI_EACH_VECTOR_WITHIN(lattice) {
        fxi_wide3 shakes, p = fxi_lattice_points(&flip->desc, i, j, k, &shakes);
        const fxi_wide depth = fxi_scale(fxi_placed_distance(&job->placed, &p, 0, FXI_LANES, 2 * h), -1 / h);
        uint32_t lanes = fxi_mask_bits(fxi_and(fxi_positive(depth), fxi_within(0, 0, lattice.hi[0] - i)));
        const fxi_wide shallow = fxi_clamp(fxi_sub(fxi_splat(2), depth), 0, 1); /* there it stays level */
        shakes = fxi_w3_along(shakes, down, fxi_scale(fxi_mul(fxi_dot(shakes, down), shallow), -1));
        for (lanes = fxi_shake_clear(job, &p, shakes, lanes); lanes; lanes &= lanes - 1, count++) {
            if (job->first != SIZE_MAX)
                flip->columns.position[job->first + counts[tile] + count] =
                    fxi_lane3(&p, fxi_lowest_bit(lanes));
        }
    }
    if (job->first == SIZE_MAX) counts[tile] = count;
}

/* Gives the particles that have been placed the region's motion. If that is too fast, it takes them away again. */
static fx_status fxi_launch_filling(const fxi_filling *job, size_t count, fx_error *error) {
    fx_flip *flip = job->flip;
    const fx_motion *motion = &job->placed.motion;
    float speed = 0;
    for (size_t n = job->first; n < job->first + count; n++)
        speed = fx_maxf(speed, fx_v3_length(fxi_motion_velocity(motion, flip->columns.position[n])));
    const fx_status status = fxi_need_range("the region's speed", &speed, 0, FXI_SPEED_LIMIT, error);
    if (status != FX_OK) {
        flip->particles->count -= count;
        return status;
    }
    for (size_t n = job->first; n < job->first + count; n++) {
        const fx_vec3 p = flip->columns.position[n];
        fxi_begin_particle(flip, n, p, fxi_motion_velocity(motion, p), p);
        for (int axis = 0; axis < 3 && flip->columns.affine[axis]; axis++)
            flip->columns.affine[axis][n] = fx_v3_cross(fxi_unit_axis(axis), motion->angular_velocity);
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_flip_fill(fx_flip *flip, const fx_region *region, const fx_scene *scene,
                                  fx_error *error) {
    const fx_scene empty = fx_scene_defaults();
    FXI_NEED(flip);
    FXI_NEED(region);
    FXI_TRY(fxi_need_region(region, error));
    FXI_TRY(fxi_need_scene(scene ? scene : &empty, error));
    FXI_TRY(fxi_accept_edits(flip, error));
    fxi_filling job = {flip, fxi_place(region, 0), scene ? scene : &empty, SIZE_MAX};
    fxi_liquid_step at_rest;
    FXI_CLEAR(at_rest);
    at_rest.flip = flip;
    at_rest.scene = job.scene;
    FXI_TRY(fxi_liquid_obstacles(&at_rest, error));
    FXI_TRY(fxi_list_region_tiles(&flip->desc.host, &flip->desc.domain, &job.placed, 0, &flip->solid_tiles,
                                  error));
    const size_t tiles = flip->solid_tiles.count, before = flip->particles->count;
    FXI_TRY(fxi_reserve(&flip->desc.host, &flip->spare, tiles, sizeof(size_t), error));
    fx_parallel_for(&flip->desc.host, tiles, fxi_fill_liquid_tile, &job);
    size_t total = 0;
    for (size_t *count = (size_t *)flip->spare.data, *end = count + tiles; count < end; count++) {
        total += *count;
        *count = total - *count;
    }
    FXI_TRY(fx_points_resize(flip->particles, before + total, error));
    fxi_find_liquid_columns(flip);
    job.first = before - flip->asleep;
    fx_parallel_for(&flip->desc.host, tiles, fxi_fill_liquid_tile, &job);
    FXI_TRY(fxi_launch_filling(&job, total, error));
    if (flip->variant.adopt) flip->variant.adopt(flip->variant.owner, before, before + total);
    return FX_OK;
}

/* ---- The step ---- */

/* m/s: the fastest of the particles, of emitters, and of the colliders that can reach any liquid in the time left. */
static float fxi_liquid_speed(const fx_flip *flip, const fx_scene *scene, float start, float end) {
    const fxi_particle_run *runs = (const fxi_particle_run *)flip->runs.data;
    fx_cells cells = fxi_tiles_extent(&flip->bins.tiles);
    float speed = 0;
    for (size_t bin = 0; bin < flip->bins.tiles.count; bin++)
        speed = fx_maxf(speed, fxi_crowd_at(flip, bin)->speed);
    for (size_t r = 0; r < flip->run_count; r++) cells = fxi_cells_join(cells, fxi_tile_cells(runs[r].key));
    const fx_bounds liquid =
        fx_bounds_grow(fxi_cells_bounds(cells, flip->desc.domain.cell_size), speed * (end - start));
    for (size_t c = 0; c < scene->collider_count && !fxi_cells_empty(cells); c++) {
        const fxi_sweep sweep = fxi_region_sweep(&scene->colliders[c].region, start, end);
        if (fxi_bounds_overlap(sweep.box, liquid)) speed = fx_maxf(speed, sweep.speed);
    }
    for (size_t e = 0; e < scene->emitter_count; e++) {
        const fx_emitter *emitter = &scene->emitters[e];
        if (emitter->rate > 0 && emitter->start < end && emitter->end > start)
            speed = fx_maxf(speed, fx_v3_length(emitter->velocity));
    }
    return speed;
}

/* Substeps a second. The surface is moved explicitly, so its shortest waves set a limit too: those of gravity, and
   those of tension. */
static float fxi_substep_rate(const fx_flip_desc *desc, float speed) {
    const float h = desc->domain.cell_size;
    return fx_maxf(speed / (desc->cfl * h), sqrtf(1.5f * fx_v3_length(desc->gravity) / h +
                                                  4 * desc->surface_tension / (desc->density * h * h * h)));
}

static fx_status fxi_liquid_solve(fxi_liquid_step *step, fx_error *error) {
    FXI_TRY(fxi_choose_liquid_tiles(step->flip, error));
    FXI_TRY(fxi_wake_and_sleep(step, error));
    FXI_TRY(fxi_liquid_to_grid(step, error));
    FXI_TRY(fxi_liquid_solids(step, error));
    fxi_each_liquid_tile(step, fxi_liquid_forces_tile, 0);
    FXI_TRY(fxi_liquid_prepare(step, error));
    FXI_TRY(fxi_liquid_part_from_solids(step, error));
    FXI_TRY(fxi_liquid_project(step, true, error));
    FXI_TRY(fxi_liquid_viscosity(step, error));
    FXI_TRY(fxi_liquid_correct_volume(step, error));
    return fxi_liquid_measure_flow(step, error);
}

static fx_status fxi_liquid_substep(fxi_liquid_step *step, fx_error *error) {
    FXI_TRY(fxi_liquid_obstacles(step, error));
    FXI_TRY((step->flip->variant.solve ? step->flip->variant.solve : fxi_liquid_solve)(step, error));
    FXI_TRY(fxi_liquid_plan_births(step, error));
    fxi_liquid_commit(step);
    return FX_OK;
}

static fx_status fxi_liquid_run(fx_flip *flip, const fx_scene *scene, float dt, fx_flip_report *report,
                                fx_error *error) {
    const fx_flip_desc *desc = &flip->desc;
    FXI_TRY(fxi_scratch_reserve(&desc->host, &flip->scratch, FXI_LIQUID_SCRATCH, error));
    for (int left = dt > 0; left > 0; left--) {
        FXI_TRY(fxi_report_progress(&desc->host, report->advanced / dt, error));
        FXI_TRY(fxi_sort_particles(flip, error));
        const float remaining = dt - report->advanced,
                    speed = fxi_liquid_speed(flip, scene, report->advanced, dt);
        const int wanted =
            fxi_floor_cell(0.9999f * fx_maxf(fxi_substep_rate(desc, speed), flip->variant.least_rate) *
                           remaining) +
            1;
        left = fxi_clampi(wanted, 1, desc->max_substeps - report->substeps);
        report->substeps_capped = report->substeps_capped || left < wanted;
        fxi_liquid_step step;
        FXI_CLEAR(step);
        step.flip = flip;
        step.scene = scene;
        step.report = report;
        step.start = report->advanced;
        step.dt = remaining / (float)left;
        FXI_TRY(fxi_liquid_substep(&step, error));
        report->advanced = step.start + step.dt;
        report->substeps++;
        report->cfl = fx_maxf(report->cfl, speed * step.dt / desc->domain.cell_size);
        report->cells = flip->tiles.count * FXI_TILE_CELLS;
    }
    report->advanced = dt;
    return FX_OK;
}

FX_LINKAGE fx_status fx_flip_step(fx_flip *flip, const fx_scene *scene, float dt, fx_flip_report *report,
                                  fx_error *error) {
    const fx_scene empty = fx_scene_defaults();
    fx_flip_report unwanted;
    if (!report) report = &unwanted;
    FXI_CLEAR(*report);
    FXI_NEED(flip);
    FXI_TRY(fxi_need_step(scene, dt, error));
    FXI_TRY(fxi_accept_edits(flip, error));
    return fxi_liquid_run(flip, scene ? scene : &empty, dt, report, error);
}

/* ---- Saved state ---- */

static void fxi_archive_flip_desc(fxi_archive *archive, fx_flip_desc *desc) {
    float *numbers[] = {&desc->density, &desc->viscosity,         &desc->surface_tension,
                        &desc->calming, &desc->volume_correction, &desc->jitter,
                        &desc->cfl,     &desc->tolerance,         &desc->viscosity_tolerance};
    int *counts[] = {&desc->particles_across, &desc->max_substeps, &desc->max_iterations,
                     &desc->max_viscosity_iterations};
    fxi_archive_section(archive, "DESC");
    fxi_archive_domain(archive, &desc->domain);
    for (size_t n = 0; n < sizeof numbers / sizeof *numbers; n++) FXI_ARCHIVE_32(archive, *numbers[n]);
    for (size_t n = 0; n < sizeof counts / sizeof *counts; n++)
        FXI_ARCHIVE_SMALL(archive, int, *counts[n], INT32_MAX);
    FXI_ARCHIVE_SMALL(archive, fx_flip_transfer, desc->transfer, FX_TRANSFER_APIC);
    FXI_ARCHIVE_SMALL(archive, bool, desc->reseed, 1);
    FXI_ARCHIVE_64(archive, desc->first_id);
    FXI_ARCHIVE_32(archive, desc->gravity);
    FXI_ARCHIVE_32(archive, desc->no_slip);
    FXI_ARCHIVE_32(archive, desc->seed);
    desc->host = archive->host;
}

static fx_status fxi_list_sleepers(fx_flip *flip, size_t asleep, fx_error *error) {
    const fx_vec3 *positions = (const fx_vec3 *)fx_points_find(flip->particles, "position")->data;
    for (fxi_particle_run *run = NULL; flip->asleep < asleep; flip->asleep++, run->count++) {
        const fxi_particle_run next = {
            fxi_key_of_point(positions[flip->asleep], 1 / flip->desc.domain.cell_size), 0, true};
        if (run && run->key == next.key) continue;
        FXI_TRY(fxi_reserve(&flip->desc.host, &flip->runs, flip->run_count + 1, sizeof next, error));
        run = (fxi_particle_run *)flip->runs.data + flip->run_count++;
        *run = next;
    }
    return FX_OK;
}

static fx_status fxi_archive_liquid(fxi_archive *archive, fx_flip *flip) {
    fxi_archive_section(archive, "TIME");
    fxi_archive_clock(archive, &flip->clock);
    FXI_ARCHIVE_64(archive, flip->next_id);
    FXI_ARCHIVE_64(archive, flip->draws);
    const size_t asleep = fxi_archive_count(archive, flip->asleep, FXI_POINT_LIMIT);
    if (!archive->loading) return fxi_archive_points(archive, &flip->particles);
    fx_points_destroy(flip->particles);
    flip->particles = NULL;
    FXI_TRY(fxi_archive_points(archive, &flip->particles));
    if (asleep > (flip->variant.tend ? flip->particles->count : 0) || flip->clock < 0)
        fxi_archive_damaged(archive, "the clock or the count of sleepers is wrong");
    FXI_TRY(archive->status);
    flip->edited = true;
    FXI_TRY(fxi_accept_edits(flip, archive->error));
    return fxi_list_sleepers(flip, asleep, archive->error);
}

/* Loading makes *flip, which the caller must destroy even after a failure. */
static fx_status fxi_archive_flip(fxi_archive *archive, fx_flip **flip) {
    fx_flip_desc desc = archive->loading ? fx_flip_defaults() : (*flip)->desc;
    fxi_archive_flip_desc(archive, &desc);
    FXI_TRY(archive->status);
    if (archive->loading) FXI_TRY(fx_flip_create(&desc, flip, archive->error));
    return fxi_archive_liquid(archive, *flip);
}

FX_LINKAGE fx_status fx_flip_save(const fx_flip *flip, const fx_stream *stream, fx_error *error) {
    FXI_NEED(flip);
    fxi_archive archive;
    fx_flip *saved = (fx_flip *)flip;
    FXI_TRY(fxi_accept_edits(saved, error));
    FXI_TRY(fxi_archive_open(&archive, stream, false, "FLIP", &flip->desc.host, error));
    return fxi_archive_close(&archive, fxi_archive_flip(&archive, &saved));
}

FX_LINKAGE fx_status fx_flip_load(const fx_stream *stream, const fx_host *host, fx_flip **flip,
                                  fx_error *error) {
    FXI_NEED(flip);
    *flip = NULL;
    fxi_archive archive;
    fx_flip *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "FLIP", host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_archive_flip(&archive, &loaded));
    if (status == FX_OK) *flip = loaded;
    if (status != FX_OK) fx_flip_destroy(loaded);
    return status;
}

/* ==== 6 Mud =========================================================================================== */

struct fx_mud {
    fx_mud_desc desc;
    fx_flip *liquid;
    bool placing; /* new particles are from fx_mud_fill */
};

#define FXI_SETTLING_TIME 0.1f /* s; long enough that nothing sets at the top of its flight */

/* ---- Chunks and hardness ---- */

/* The sites are one to a cube of a lattice, so the nearest is in one of 27, or very nearly always. */
static int32_t fxi_voronoi_cell(fx_vec3 p, uint32_t seed) {
    const int32_t x = fxi_floor_cell(p.x), y = fxi_floor_cell(p.y), z = fxi_floor_cell(p.z);
    const fx_cells around = fxi_cells(x - 1, y - 1, z - 1, x + 2, y + 2, z + 2);
    float least = FX_FAR;
    uint64_t nearest = 0;
    FXI_EACH_CELL(around) {
        const uint64_t bits = fxi_mix_bits(((uint64_t)(uint32_t)i << 32 | (uint32_t)j) +
                                           fxi_mix_bits((uint64_t)seed << 32 | (uint32_t)k));
        const fx_vec3 within = fx_v3((float)(bits & 0x3ff), (float)(bits >> 10 & 0x3ff),
                                     (float)(bits >> 20 & 0x3ff)),
                      way =
                          fx_v3_sub(fx_v3_madd(fx_v3((float)i, (float)j, (float)k), within, 1.0f / 1024), p);
        if (fx_v3_dot(way, way) < least) nearest = bits;
        least = fx_minf(fx_v3_dot(way, way), least);
    }
    return (int32_t)(nearest >> 33);
}

/* Mud's own columns, from the first waking particle on. */
typedef struct fxi_mud_columns {
    const fx_mud *mud;
    float *hardness;
    int32_t *cell;
    size_t first, end; /* of a loop over new particles */
} fxi_mud_columns;

static fxi_mud_columns fxi_mud_columns_of(const fx_mud *mud) {
    const fxi_mud_columns columns = {mud, (float *)fxi_waking_data(mud->liquid, "hardness"),
                                     (int32_t *)fxi_waking_data(mud->liquid, "cell"), 0, 0};
    return columns;
}

/* Viscosity goes from free to stiff by equal factors, since that is how it is felt. */
static void fxi_derive_consistency(const fxi_mud_columns *own, size_t n) {
    const fx_mud_desc *desc = &own->mud->desc;
    const fxi_liquid_columns *columns = &own->mud->liquid->columns;
    const uint64_t cell = (uint32_t)own->cell[n];
    columns->viscosity[n] = desc->liquid.viscosity *
                            powf(desc->stiff_viscosity / desc->liquid.viscosity, own->hardness[n]) *
                            powf(desc->chunk_viscosity, 2 * fx_random(1, cell) - 1);
    columns->density[n] = desc->liquid.density * (1 + desc->chunk_density * (2 * fx_random(2, cell) - 1));
}

static void fxi_adopt_batch(void *user, size_t batch, int worker) {
    const fxi_mud_columns *own = (const fxi_mud_columns *)user;
    const fx_mud *mud = own->mud;
    const fxi_liquid_columns *columns = &mud->liquid->columns;
    (void)worker;
    for (size_t n = own->first + batch * FXI_BATCH; n < own->end && n < own->first + (batch + 1) * FXI_BATCH;
         n++) {
        own->cell[n] =
            fxi_voronoi_cell(fx_v3_scale(columns->rest[n], 1 / mud->desc.chunk_size), mud->desc.liquid.seed);
        own->hardness[n] = mud->placing ? 1.0f : 0.0f;
        columns->settled[n] =
            mud->placing && fx_v3_length(columns->velocity[n]) < mud->desc.set_speed ? 1.0f : 0.0f;
        fxi_derive_consistency(own, n);
    }
}

static void fxi_adopt_mud(void *owner, size_t first, size_t end) {
    const fx_mud *mud = (const fx_mud *)owner;
    fxi_mud_columns own = fxi_mud_columns_of(mud);
    own.first = first - mud->liquid->asleep;
    own.end = end - mud->liquid->asleep;
    fx_parallel_for(&mud->desc.liquid.host, (end - first + FXI_BATCH - 1) / FXI_BATCH, fxi_adopt_batch, &own);
}

/* The most hardness that moving colliders leave a vector of particles: none within half of the reach. It is also
   measured from where they will be after another such substep, so that they never meet set mud. */
static fxi_wide fxi_hardness_left(const fxi_liquid_step *step, const fxi_surroundings *near_box,
                                  const fxi_wide3 *p) {
    const float reach = step->flip->variant.reach;
    fxi_wide left = fxi_splat(1);
    for (size_t n = 0; n < near_box->count; n++) {
        const fxi_obstacle *obstacle = fxi_obstacle_at(step->flip, fxi_nearby_collider(near_box, n));
        const fx_shape *shape = &obstacle->after.region->shape;
        if (!obstacle->sweep.moves) continue;
        const float bulge = shape->kind == FX_SHAPE_MESH ? shape->mesh->top_speed * step->dt : 0,
                    limit = 1.01f * (reach + bulge);
        fxi_wide distance = fxi_placed_distance(&obstacle->after, p, 0, FXI_LANES, limit);
        if (obstacle->sweep.speed > 0)
            distance = fxi_min(fxi_placed_distance(&obstacle->ahead, p, 0, FXI_LANES, limit), distance);
        left = fxi_min(fxi_offset(fxi_scale(fxi_offset(distance, -bulge), 2 / reach), -1), left);
    }
    return fxi_max(left, fxi_zero());
}

static fx_vec3 fxi_limit_splash(const fx_mud_desc *desc, fx_vec3 velocity) {
    const fx_vec3 down = fx_v3_unit(desc->liquid.gravity);
    velocity = fx_v3_madd(velocity, down, fx_maxf(-fx_v3_dot(velocity, down) - desc->max_rise, 0));
    const float speed = fx_v3_length(velocity);
    return speed > desc->max_speed ? fx_v3_scale(velocity, desc->max_speed / speed) : velocity;
}

static void fxi_stop_particle(const fxi_liquid_columns *columns, size_t n) {
    columns->settled[n] = 1;
    columns->velocity[n] = fx_v3(0, 0, 0);
    for (int axis = 0; axis < 3 && columns->affine[axis]; axis++) columns->affine[axis][n] = fx_v3(0, 0, 0);
}

static void fxi_age_particle(const fxi_mud_columns *own, size_t n, float hardness_left, float dt) {
    const fx_mud_desc *desc = &own->mud->desc;
    const fxi_liquid_columns *columns = &own->mud->liquid->columns;
    if (columns->settled[n] >= 1 && hardness_left >= 1) return;
    columns->velocity[n] = fxi_limit_splash(desc, columns->velocity[n]);
    const float speed = fx_v3_length(columns->velocity[n]),
                pace = fx_clampf(2 - speed / desc->flow_speed, 0.1f, 1);
    own->hardness[n] = fx_minf(own->hardness[n] + pace * dt / desc->set_time, hardness_left);
    const bool resting = own->hardness[n] >= 1 && speed < desc->set_speed;
    columns->settled[n] = resting ? columns->settled[n] + dt / FXI_SETTLING_TIME : 0;
    if (columns->settled[n] >= 1) fxi_stop_particle(columns, n);
    fxi_derive_consistency(own, n);
}

static void fxi_tend_mud(void *owner, const fxi_liquid_step *step, size_t bin, fx_bounds box) {
    const fx_flip *flip = step->flip;
    const fxi_mud_columns own = fxi_mud_columns_of((const fx_mud *)owner);
    const fxi_surroundings near_box =
        fxi_surroundings_of(step, fx_bounds_grow(box, flip->variant.reach), NULL);
    const size_t end = fxi_first_of_bin(flip, bin + 1);
    for (size_t first = fxi_first_of_bin(flip, bin); first < end; first += FXI_LANES) {
        const int count = fxi_lanes_left(end - first);
        fxi_wide3 p = fxi_load3(flip->columns.position + first, count);
        p.x = fxi_min(p.x, fxi_splat(box.hi.x)); /* for those that are lost */
        const fxi_wide left = fxi_hardness_left(step, &near_box, &p);
        for (int l = 0; l < count; l++)
            fxi_age_particle(&own, first + (size_t)l, FXI_LANE(left, l), step->dt);
    }
}

/* ---- The object ---- */

FX_LINKAGE fx_mud_desc fx_mud_defaults(void) {
    fx_mud_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.liquid = fx_flip_defaults();
    desc.liquid.density = 1600;
    desc.liquid.viscosity = 0.005f;
    desc.liquid.calming = 10;
    desc.liquid.viscosity_tolerance = 1e-3f;
    desc.stiff_viscosity = 3;
    desc.reach = 0.1f;
    desc.set_time = 0.1f;
    desc.flow_speed = 1;
    desc.set_speed = 0.05f;
    desc.chunk_size = 0.12f;
    desc.chunk_viscosity = 4;
    desc.chunk_density = 0.15f;
    desc.max_speed = desc.max_rise = FX_FAR;
    return desc;
}

static fx_status fxi_need_mud_desc(const fx_mud_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_mud_defaults);
    FXI_TRY(fxi_need_flip_desc(&desc->liquid, error));
    FXI_NEED_RANGE(desc, liquid.viscosity, 1e-9f, 1e4f);
    FXI_NEED_RANGE(desc, liquid.density, 1, 1e5f);
    FXI_NEED_RANGE(desc, stiff_viscosity, desc->liquid.viscosity, 1e4f);
    FXI_NEED_RANGE(desc, reach, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, set_time, 1 / FXI_HUGE, FX_FAR);
    FXI_NEED_RANGE(desc, flow_speed, 1 / FXI_HUGE, FX_FAR);
    FXI_NEED_RANGE(desc, set_speed, 0, FXI_HUGE);
    FXI_NEED_POSITIVE(desc, chunk_size);
    FXI_NEED_RANGE(desc, chunk_viscosity, 1, 50);
    FXI_NEED_RANGE(desc, chunk_density, 0, 0.9f);
    FXI_NEED_RANGE(desc, max_speed, 0, FX_FAR);
    FXI_NEED_RANGE(desc, max_rise, 0, FX_FAR);
    return FX_OK;
}

static void fxi_take_mud_desc(fx_mud *mud, const fx_mud_desc *desc) {
    const fxi_liquid_variant variant = {
        mud, fxi_adopt_mud, fxi_tend_mud, NULL, NULL, fx_maxf(desc->reach, 3 * desc->liquid.domain.cell_size),
        0};
    mud->desc = *desc;
    mud->liquid->variant = variant;
}

/* Adds them, or checks those that were loaded or edited. */
static fx_status fxi_require_mud_columns(fx_points *particles, fx_error *error) {
    const char *const floats[] = {"viscosity", "density", "hardness", "settled"};
    for (int n = 0; n < 4; n++) FXI_TRY(fxi_points_require(particles, floats[n], FX_FLOAT32, 1, error));
    FXI_TRY(fxi_require_rest_and_cell(particles, error));
    FXI_TRY(fxi_need_particle_floats(particles, "hardness", 1, true, 0, 1, error));
    return fxi_need_particle_floats(particles, "settled", 1, true, 0, 1, error);
}

static fx_status fxi_mud_allocate(fx_mud *mud, fx_error *error) {
    FXI_TRY(fx_flip_create(&mud->desc.liquid, &mud->liquid, error));
    fxi_take_mud_desc(mud, &mud->desc);
    return fxi_require_mud_columns(mud->liquid->particles, error);
}

FX_LINKAGE fx_status fx_mud_create(const fx_mud_desc *desc, fx_mud **mud, fx_error *error) {
    FXI_NEED(mud);
    *mud = NULL;
    FXI_TRY(fxi_need_mud_desc(desc, error));
    fx_mud *made;
    FXI_NEW(&desc->liquid.host, made, fx_mud, 1);
    made->desc = *desc;
    const fx_status status = fxi_mud_allocate(made, error);
    if (status == FX_OK) *mud = made;
    if (status != FX_OK) fx_mud_destroy(made);
    return status;
}

FX_LINKAGE void fx_mud_destroy(fx_mud *mud) {
    if (!mud) return;
    fx_flip_destroy(mud->liquid);
    fxi_release(&mud->desc.liquid.host, mud);
}

FX_LINKAGE fx_mud_desc fx_mud_describe(const fx_mud *mud) {
    return mud->desc;
}

FX_LINKAGE fx_status fx_mud_configure(fx_mud *mud, const fx_mud_desc *desc, fx_error *error) {
    FXI_NEED(mud);
    FXI_TRY(fxi_need_mud_desc(desc, error));
    FXI_TRY(fx_flip_configure(mud->liquid, &desc->liquid, error));
    fxi_take_mud_desc(mud, desc);
    return FX_OK;
}

static fx_status fxi_need_mud(const fx_mud *mud, fx_error *error) {
    FXI_NEED(mud);
    return mud->liquid->edited ? fxi_require_mud_columns(mud->liquid->particles, error) : FX_OK;
}

FX_LINKAGE fx_status fx_mud_fill(fx_mud *mud, const fx_region *region, const fx_scene *scene,
                                 fx_error *error) {
    FXI_TRY(fxi_need_mud(mud, error));
    mud->placing = true;
    const fx_status status = fx_flip_fill(mud->liquid, region, scene, error);
    mud->placing = false;
    return status;
}

FX_LINKAGE const fx_points *fx_mud_particles(const fx_mud *mud) {
    return fx_flip_particles(mud->liquid);
}

FX_LINKAGE fx_points *fx_mud_edit_particles(fx_mud *mud) {
    return fx_flip_edit_particles(mud->liquid);
}

FX_LINKAGE fx_status fx_mud_step(fx_mud *mud, const fx_scene *scene, float dt, fx_flip_report *report,
                                 fx_error *error) {
    if (report) FXI_CLEAR(*report);
    FXI_TRY(fxi_need_mud(mud, error));
    return fx_flip_step(mud->liquid, scene, dt, report, error);
}

FX_LINKAGE void fx_mud_lock(fx_mud *mud) {
    const fxi_mud_columns own = fxi_mud_columns_of(mud);
    fxi_find_liquid_columns(mud->liquid);
    for (size_t n = 0; n < mud->liquid->particles->count - mud->liquid->asleep; n++) {
        own.hardness[n] = 1;
        fxi_stop_particle(&mud->liquid->columns, n);
        fxi_derive_consistency(&own, n);
    }
}

/* ---- Pre-roll ---- */

#define FXI_PREROLL_STEP (1.0f / 48) /* s */

/* Where a pass is at the share `s` of its way, in a square from -1 to 1 whose x is the pit's length. */
static fx_vec3 fxi_pattern_at(const fx_preroll *preroll, int pass, float s) {
    const float turn = 2 * (float)FX_PI, along = 2 * s - 1,
                chance = fx_random(preroll->seed, 2 * (uint64_t)pass),
                phase = turn * fx_random(preroll->seed, 2 * (uint64_t)pass + 1),
                share = ((float)pass + 0.25f + 0.5f * chance) / (float)preroll->passes,
                lane = 1.6f * share - 0.8f;
    switch (preroll->pattern) {
    case FX_PREROLL_LANES: return fx_v3(along, 0, lane + 0.06f * sinf(phase + 2 * along));
    case FX_PREROLL_WEAVE: return fx_v3(along, 0, 0.6f * lane + 0.4f * sinf(phase + 3.5f * along));
    case FX_PREROLL_CROSSING:
        return fx_v3(along * cosf(turn / 2 * share) + 0.15f * sinf(phase), 0,
                     along * sinf(turn / 2 * share) + 0.15f * cosf(phase));
    default:
        return fx_v3_scale(fx_v3(sinf(phase + turn * s), 0, sinf(2 * (phase + turn * s))),
                           0.5f + 0.35f * share);
    }
}

/* The place of the tyre's middle. It sinks in over the first tenth of its way, and rises over the last. */
static fx_vec3 fxi_tyre_place(const fx_preroll *preroll, int pass, float s) {
    const fx_vec3 middle = fxi_bounds_middle(preroll->pit), half = fx_v3_sub(preroll->pit.hi, middle),
                  p = fxi_pattern_at(preroll, pass, s);
    const float lifted = fx_maxf(10 * fabsf(s - 0.5f) - 4, 0),
                y = fx_lerpf(preroll->pit.lo.y, preroll->pit.hi.y, lifted * lifted);
    return fx_v3(middle.x + half.x * (half.x >= half.z ? p.x : p.z), y + preroll->tyre_radius,
                 middle.z + half.z * (half.x >= half.z ? p.z : p.x));
}

/* Its motion through the next step, which moves `s` on. */
static fx_motion fxi_tyre_motion(const fx_preroll *preroll, int pass, float *s) {
    fx_pose poses[2];
    fx_vec3 axle = {0, 0, 0};
    for (int end = 0; end < 2; end++) {
        const fx_vec3 at = fxi_tyre_place(preroll, pass, *s),
                      way = fx_v3_sub(fxi_tyre_place(preroll, pass, *s + 1e-3f), at), up = {0, 1, 0},
                      side = fx_v3_unit(fx_v3_cross(up, way));
        poses[end] = fx_pose_of(at, fx_quat_from_axes(up, side, fx_v3_cross(up, side)));
        if (end) break;
        axle = side;
        *s += fx_clampf(1e-3f * preroll->speed * FXI_PREROLL_STEP / fx_maxf(fx_v3_length(way), 1e-9f), 1e-6f,
                        0.1f);
    }
    fx_motion motion = fx_motion_between(poses[0], 0, poses[1], FXI_PREROLL_STEP);
    motion.angular_velocity =
        fx_v3_madd(motion.angular_velocity, axle, preroll->speed / preroll->tyre_radius);
    return motion;
}

/* `colliders` are the scene's, and then room for the tyre. */
static fx_status fxi_roll_tyres(fx_mud *mud, const fx_preroll *preroll, fx_collider *colliders, size_t count,
                                fx_error *error) {
    fx_scene scene = fx_scene_defaults();
    scene.colliders = colliders;
    scene.collider_count = count + 1;
    colliders[count] = fx_collider_defaults();
    colliders[count].region.shape = fx_shape_cylinder(preroll->tyre_radius, preroll->tyre_width / 2);
    for (int pass = 0; pass < preroll->passes; pass++) {
        for (float s = 0; s < 1;) {
            FXI_TRY(fxi_report_progress(&mud->desc.liquid.host, ((float)pass + s) / (float)preroll->passes,
                                        error));
            colliders[count].region.motion = fxi_tyre_motion(preroll, pass, &s);
            FXI_TRY(fx_mud_step(mud, &scene, FXI_PREROLL_STEP, NULL, error));
        }
    }
    scene.collider_count = count;
    fx_flip_report report;
    report.cells = 1;
    for (int step = 0; (float)step * FXI_PREROLL_STEP < preroll->settle_time && report.cells; step++) {
        FXI_TRY(fxi_report_progress(&mud->desc.liquid.host, 1, error));
        FXI_TRY(fx_mud_step(mud, &scene, FXI_PREROLL_STEP, &report, error));
    }
    fx_mud_lock(mud);
    return FX_OK;
}

FX_LINKAGE fx_preroll fx_preroll_defaults(void) {
    fx_preroll preroll;
    FXI_CLEAR(preroll);
    preroll.cookie = FXI_COOKIE(preroll);
    preroll.pattern = FX_PREROLL_WEAVE;
    preroll.passes = 4;
    preroll.tyre_radius = 0.33f;
    preroll.tyre_width = 0.24f;
    preroll.speed = 3;
    preroll.settle_time = 3;
    return preroll;
}

static fx_status fxi_need_preroll(const fx_preroll *preroll, fx_error *error) {
    FXI_NEED_DEFAULTS(preroll, fx_preroll_defaults);
    FXI_NEED_COUNT(preroll, pattern, FX_PREROLL_LANES, FX_PREROLL_EIGHTS);
    FXI_NEED_VEC3(preroll, pit.lo);
    FXI_NEED_VEC3(preroll, pit.hi);
    const fx_vec3 size = fx_v3_sub(preroll->pit.hi, preroll->pit.lo);
    if (size.x <= 0 || size.y <= 0 || size.z <= 0)
        return FXI_FAIL(error, FX_INVALID, "pit is %g by %g by %g; each must be > 0", (double)size.x,
                        (double)size.y, (double)size.z);
    FXI_NEED_COUNT(preroll, passes, 0, 1000);
    FXI_NEED_POSITIVE(preroll, tyre_radius);
    FXI_NEED_POSITIVE(preroll, tyre_width);
    FXI_NEED_RANGE(preroll, speed, 0.01f, 1000);
    FXI_NEED_RANGE(preroll, settle_time, 0, 3600);
    return FX_OK;
}

FX_LINKAGE fx_status fx_mud_preroll(fx_mud *mud, const fx_preroll *preroll, const fx_scene *scene,
                                    fx_error *error) {
    const size_t count = scene ? scene->collider_count : 0;
    FXI_TRY(fxi_need_mud(mud, error));
    FXI_TRY(fxi_need_preroll(preroll, error));
    if (scene) FXI_TRY(fxi_need_scene(scene, error));
    fx_collider *colliders;
    FXI_NEW(&mud->desc.liquid.host, colliders, fx_collider, count + 1);
    for (size_t c = 0; c < count; c++) {
        const fx_pose pose = fx_region_motion(&scene->colliders[c].region, 0).pose;
        colliders[c] = scene->colliders[c];
        colliders[c].region.motion = fx_motion_between(pose, 0, pose, 0);
        colliders[c].region.path_count = 0;
    }
    FXI_CLEAR(mud->liquid->desc.host.progress); /* it is told of the whole, and not of each step */
    const fx_status status = fxi_roll_tyres(mud, preroll, colliders, count, error);
    mud->liquid->desc.host = mud->desc.liquid.host;
    fxi_release(&mud->desc.liquid.host, colliders);
    return status;
}

/* ---- Saved state ---- */

/* Loading makes *mud, which the caller must destroy even after a failure. */
static fx_status fxi_archive_mud(fxi_archive *archive, fx_mud **mud) {
    fx_mud_desc desc = archive->loading ? fx_mud_defaults() : (*mud)->desc;
    float *numbers[] = {&desc.stiff_viscosity, &desc.reach,      &desc.set_time,        &desc.flow_speed,
                        &desc.set_speed,       &desc.chunk_size, &desc.chunk_viscosity, &desc.chunk_density,
                        &desc.max_speed,       &desc.max_rise};
    fxi_archive_flip_desc(archive, &desc.liquid);
    fxi_archive_section(archive, "MUD ");
    for (size_t n = 0; n < sizeof numbers / sizeof *numbers; n++) FXI_ARCHIVE_32(archive, *numbers[n]);
    FXI_TRY(archive->status);
    if (!archive->loading) return fxi_archive_liquid(archive, (*mud)->liquid);
    FXI_TRY(fx_mud_create(&desc, mud, archive->error));
    FXI_TRY(fxi_archive_liquid(archive, (*mud)->liquid));
    return fxi_require_mud_columns((*mud)->liquid->particles, archive->error);
}

FX_LINKAGE fx_status fx_mud_save(const fx_mud *mud, const fx_stream *stream, fx_error *error) {
    FXI_TRY(fxi_need_mud(mud, error));
    fxi_archive archive;
    fx_mud *saved = (fx_mud *)mud;
    FXI_TRY(fxi_accept_edits(mud->liquid, error));
    FXI_TRY(fxi_archive_open(&archive, stream, false, "MUD ", &mud->desc.liquid.host, error));
    return fxi_archive_close(&archive, fxi_archive_mud(&archive, &saved));
}

FX_LINKAGE fx_status fx_mud_load(const fx_stream *stream, const fx_host *host, fx_mud **mud,
                                 fx_error *error) {
    FXI_NEED(mud);
    *mud = NULL;
    fxi_archive archive;
    fx_mud *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "MUD ", host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_archive_mud(&archive, &loaded));
    if (status == FX_OK) *mud = loaded;
    if (status != FX_OK) fx_mud_destroy(loaded);
    return status;
}

/* ==== 7 Spray ========================================================================================= */

/* Implicit incompressible SPH (Ihmsen et al.), with the cubic spline. Lengths are in cells, which is the kernel's
   reach, and densities are shares of the liquid's. The particles' store, collisions and emitters are the liquid's. */

#define FXI_SPRAY_VOLUME 0.125f   /* cells, of a particle */
#define FXI_SPRAY_PAIR_LIMIT 1000 /* neighbours a particle, in the mean; the liquid has 30 */

typedef struct fxi_spray_pair {
    uint32_t other;
    float slope; /* times the way from the other, it is the gradient of volume times the kernel */
} fxi_spray_pair;

typedef struct fxi_droplet {
    size_t first_pair;
    uint32_t pair_count;
    float density;
    float exposure;     /* from 0 inside the liquid to 1 for a lone particle */
    fx_vec3 wall_slope; /* the gradient of the share of its kernel that is in solids */
    float wall_rate;    /* m/s: that, dotted with those solids' velocities */
    float stiffness;    /* the diagonal: how much its own pressure relieves it */
    float excess;       /* m/s: the rate of compression that pressure must undo */
} fxi_droplet;

struct fx_spray {
    fx_spray_desc desc;
    fx_flip *liquid;
    fxi_buffer starts;      /* uint32_t: where each cell of each bin begins, and where the last ends */
    fxi_buffer coordinates; /* float: all x, all y, and all z; each with a vector to spare */
    fxi_buffer droplets, pairs, tallies;
    fxi_buffer pressures;          /* float, m/s: times dt, over the density and the cell size */
    fxi_buffer velocities, pushes; /* fx_vec3, m/s: without pressure, and what that adds */
};

typedef struct fxi_spray_step {
    const fx_spray *spray;
    const fxi_liquid_step *step;
    float *x, *y, *z; /* cells */
    fxi_droplet *droplets;
    fxi_spray_pair *pairs; /* NULL while they are only counted */
    float *pressures;
    fx_vec3 *velocities, *pushes;
    float viscosity; /* m^2/s that the substep can take */
} fxi_spray_step;

/* From the other of a pair to the particle. */
FXI_KERNEL fx_vec3 fxi_pair_way(const fxi_spray_step *job, size_t n, const fxi_spray_pair *pair) {
    return fx_v3(job->x[n] - job->x[pair->other], job->y[n] - job->y[pair->other],
                 job->z[n] - job->z[pair->other]);
}

#define FXI_EACH_PAIR(job, n)                                                                                \
    for (const fxi_spray_pair *pair = (job)->pairs + (job)->droplets[n].first_pair,                          \
                              *last = pair + (job)->droplets[n].pair_count;                                  \
         pair < last; pair++)

#define FXI_EACH_OF_BIN(flip, bin)                                                                           \
    for (size_t n = fxi_first_of_bin(flip, bin), end = fxi_first_of_bin(flip, (bin) + 1); n < end; n++)

/* ---- Neighbours ---- */

static void fxi_index_spray_bin(void *user, size_t bin, int worker) {
    const fxi_spray_step *job = (const fxi_spray_step *)user;
    const fx_flip *flip = job->spray->liquid;
    uint32_t *starts = (uint32_t *)job->spray->starts.data + bin * (FXI_TILE_CELLS + 1);
    (void)worker;
    starts[0] = (uint32_t)fxi_first_of_bin(flip, bin);
    for (int cell = 0; cell < FXI_TILE_CELLS; cell++)
        starts[cell + 1] = starts[cell] + fxi_crowd_at(flip, bin)->counts[cell];
    ((fxi_tally *)job->spray->tallies.data)[bin].most =
        (float)(fxi_first_of_bin(flip, bin + 1) - starts[FXI_TILE_CELLS]);
    FXI_EACH_OF_BIN(flip, bin) {
        const fx_vec3 p = fx_v3_scale(flip->columns.position[n], 1 / flip->desc.domain.cell_size);
        job->x[n] = p.x;
        job->y[n] = p.y;
        job->z[n] = p.z;
    }
}

/* The particles in the 27 cells round one. Three cells in a row are one run, unless a tile ends among them. */
typedef struct fxi_cell_runs {
    int count;
    uint32_t first[18], end[18];
} fxi_cell_runs;

static fxi_cell_runs fxi_runs_round(const fx_spray *spray, const uint32_t *around, int32_t i, int32_t j,
                                    int32_t k) {
    fxi_cell_runs runs;
    runs.count = 0;
    for (int row = 0; row < 9; row++) {
        const int32_t y = j + row % 3 - 1 + FXI_TILE_Y, z = k + row / 3 - 1 + FXI_TILE_Z;
        for (int32_t x = i - 1 + FXI_TILE_X, stop = x + 3, next; x < stop; x = next) {
            const uint32_t bin = around[x / FXI_TILE_X + 3 * (y / FXI_TILE_Y) + 9 * (z / FXI_TILE_Z)];
            next = fxi_mini(stop, (x / FXI_TILE_X + 1) * FXI_TILE_X);
            if (bin == FXI_NONE) continue;
            const uint32_t *starts = (const uint32_t *)spray->starts.data +
                                     (size_t)bin * (FXI_TILE_CELLS + 1) +
                                     fxi_tile_offset(x % FXI_TILE_X, y % FXI_TILE_Y, z % FXI_TILE_Z);
            runs.first[runs.count] = starts[0];
            runs.end[runs.count] = starts[next - x];
            runs.count += starts[0] < starts[next - x];
        }
    }
    return runs;
}

/* Counts a particle's neighbours; or lists them, and sums its density. */
static void fxi_find_pairs(const fxi_spray_step *job, const fxi_cell_runs *runs, size_t n) {
    const float scale = FXI_SPRAY_VOLUME * 8 / (float)FX_PI;
    fxi_droplet *droplet = &job->droplets[n];
    fxi_wide density = fxi_zero();
    uint32_t count = 0;
    for (int r = 0; r < runs->count; r++) {
        for (uint32_t m = runs->first[r]; m < runs->end[r]; m += FXI_LANES) {
            const fxi_wide3 way =
                fxi_w3_minus(fxi_w3(fxi_load(job->x + m), fxi_load(job->y + m), fxi_load(job->z + m)),
                             fx_v3(job->x[n], job->y[n], job->z[n]));
            const fxi_wide square = fxi_dot(way, way);
            const fxi_ints within = fxi_and(fxi_less(square, fxi_splat(1)),
                                            fxi_less(fxi_ramp(0), fxi_splat((float)(runs->end[r] - m))));
            uint32_t lanes = fxi_mask_bits(fxi_and(within, fxi_positive(square)));
            if (!job->pairs) {
                count += fxi_bit_count(lanes);
                continue;
            }
            const fxi_wide q = fxi_sqrt(square), outer = fxi_where(within, fxi_sub(fxi_splat(1), q)),
                           inner = fxi_max(fxi_offset(outer, -0.5f), fxi_zero()),
                           outer_square = fxi_scale(fxi_mul(outer, outer), 2 * scale),
                           inner_square = fxi_scale(fxi_mul(inner, inner), 8 * scale),
                           slope = fxi_over(fxi_scale(fxi_sub(inner_square, outer_square), 3), q);
            density = fxi_add(density, fxi_sub(fxi_mul(outer_square, outer), fxi_mul(inner_square, inner)));
            for (; lanes; lanes &= lanes - 1) {
                const fxi_spray_pair pair = {m + (uint32_t)fxi_lowest_bit(lanes),
                                             FXI_LANE(slope, fxi_lowest_bit(lanes))};
                job->pairs[droplet->first_pair + count++] = pair;
            }
        }
    }
    droplet->pair_count = count;
    droplet->density = (float)fxi_lane_sum(density);
    droplet->exposure = fx_clampf((0.97f - droplet->density) / (0.97f - scale), 0, 1);
}

static void fxi_pair_bin(void *user, size_t bin, int worker) {
    const fxi_spray_step *job = (const fxi_spray_step *)user;
    const fxi_keyset *tiles = &job->spray->liquid->bins.tiles;
    const uint32_t *starts = (const uint32_t *)job->spray->starts.data + bin * (FXI_TILE_CELLS + 1);
    uint32_t around[27];
    (void)worker;
    fxi_find_around(tiles, tiles->keys[bin], around);

    for (int32_t cell = 0; cell < FXI_TILE_CELLS; cell++) {
        if (starts[cell] == starts[cell + 1]) continue;
        const fxi_cell_runs runs = fxi_runs_round(job->spray, around, cell % FXI_TILE_X,
                                                  cell / FXI_TILE_X % FXI_TILE_Y, cell / FXI_TILE_PLANE);
        for (size_t n = starts[cell]; n < starts[cell + 1]; n++) fxi_find_pairs(job, &runs, n);
    }
}

static void fxi_spray_pass(fxi_spray_step *job, fx_loop_body *body) {
    fx_parallel_for(&job->spray->desc.host, job->spray->liquid->bins.tiles.count, body, job);
}

static fxi_tally fxi_spray_total(const fxi_spray_step *job) {
    return fxi_total((const fxi_tally *)job->spray->tallies.data, job->spray->liquid->bins.tiles.count);
}

static fx_status fxi_spray_reserve(fx_spray *spray, fxi_spray_step *job, fx_error *error) {
    const fx_host *host = &spray->desc.host;
    const size_t count = spray->liquid->particles->count, bins = spray->liquid->bins.tiles.count,
                 room = count + FXI_LANES;
    FXI_TRY(fxi_reserve(host, &spray->starts, bins, (FXI_TILE_CELLS + 1) * sizeof(uint32_t), error));
    FXI_TRY(fxi_reserve(host, &spray->tallies, bins, sizeof(fxi_tally), error));
    FXI_TRY(fxi_reserve(host, &spray->coordinates, room, 3 * sizeof(float), error));
    FXI_TRY(fxi_reserve(host, &spray->droplets, count, sizeof(fxi_droplet), error));
    FXI_TRY(fxi_reserve(host, &spray->pressures, count, sizeof(float), error));
    FXI_TRY(fxi_reserve(host, &spray->velocities, count, sizeof(fx_vec3), error));
    FXI_TRY(fxi_reserve(host, &spray->pushes, count, sizeof(fx_vec3), error));
    memset(spray->tallies.data, 0, bins * sizeof(fxi_tally));
    for (size_t axis = 0; axis < 3; axis++)
        fxi_fill((float *)spray->coordinates.data + axis * room + count, FXI_LANES, 0);
    job->x = (float *)spray->coordinates.data;
    job->y = job->x + room;
    job->z = job->y + room;
    job->droplets = (fxi_droplet *)spray->droplets.data;
    job->pressures = (float *)spray->pressures.data;
    job->velocities = (fx_vec3 *)spray->velocities.data;
    job->pushes = (fx_vec3 *)spray->pushes.data;
    return FX_OK;
}

static fx_status fxi_spray_neighbours(fx_spray *spray, fxi_spray_step *job, fx_error *error) {
    const size_t count = spray->liquid->particles->count;
    size_t total = 0;
    fxi_spray_pass(job, fxi_index_spray_bin);
    const bool wrapped = fxi_spray_total(job).most > 0;
    if (!wrapped) fxi_spray_pass(job, fxi_pair_bin);
    for (size_t n = 0; n < count && !wrapped; n++) {
        job->droplets[n].first_pair = total;
        total += job->droplets[n].pair_count;
    }
    if (wrapped || total / FXI_SPRAY_PAIR_LIMIT > count)
        return FXI_FAIL(error, FX_TOO_LARGE,
                        "the spray is over 30 times as dense as liquid; use smaller cells, or a lower rate");
    FXI_TRY(fxi_reserve(&spray->desc.host, &spray->pairs, total, sizeof(fxi_spray_pair), error));
    job->pairs = (fxi_spray_pair *)spray->pairs.data;
    fxi_spray_pass(job, fxi_pair_bin);
    return FX_OK;
}

/* ---- Solids ---- */

/* A solid `gap` cells away adds to the density. Half a spacing off, that is what the missing liquid would add. It is
   over twice as steep, since only the particle's own pressure acts across it; any less, and particles pile up on
   walls. */
static void fxi_add_wall(fxi_droplet *droplet, float gap, fx_vec3 normal, fx_vec3 velocity) {
    const float reach = 5.0f / 12, steepness = 5.4f, overlap = fx_clampf(reach - gap, 0, reach),
                slope = -2 * steepness * overlap;
    droplet->density += steepness * overlap * overlap;
    droplet->wall_slope = fx_v3_madd(droplet->wall_slope, normal, slope);
    droplet->wall_rate += slope * fx_v3_dot(normal, velocity);
}

static void fxi_add_domain_walls(const fxi_spray_step *job, size_t n) {
    const fx_domain *domain = &job->spray->desc.domain;
    const float at[3] = {job->x[n], job->y[n], job->z[n]};
    job->droplets[n].wall_slope = fx_v3(0, 0, 0);
    job->droplets[n].wall_rate = 0;
    for (int side = 0; side < 6; side++) {
        const int axis = side / 2;
        const float gap =
            side % 2 ? (float)domain->cells.hi[axis] - at[axis] : at[axis] - (float)domain->cells.lo[axis];
        if (gap < 1 && fxi_is_wall(domain, axis, side % 2))
            fxi_add_wall(&job->droplets[n], gap, fx_v3_scale(fxi_unit_axis(axis), side % 2 ? -1.0f : 1.0f),
                         fx_v3(0, 0, 0));
    }
}

static void fxi_add_collider_walls(const fxi_spray_step *job, const fxi_placed *placed,
                                   const fxi_drops *drops) {
    const float h = job->spray->desc.domain.cell_size;
    const fxi_wide distance = fxi_placed_distance(placed, &drops->from, 0, FXI_LANES, 2 * h);
    uint32_t lanes = fxi_mask_bits(fxi_less(distance, fxi_splat(h))) & drops->live;
    if (!lanes) return;
    const fxi_wide3 normals = fxi_obstacle_normals(placed, drops->from, distance, h),
                    velocities = fxi_obstacle_velocities(placed, &drops->from, lanes);
    for (; lanes; lanes &= lanes - 1) {
        const int l = fxi_lowest_bit(lanes);
        fxi_add_wall(&job->droplets[drops->first + (size_t)l], FXI_LANE(distance, l) / h,
                     fxi_lane3(&normals, l), fxi_lane3(&velocities, l));
    }
}

/* ---- Forces ---- */

static void fxi_force_drops(const fxi_spray_step *job, const fx_force *force, const fxi_drops *drops) {
    const fxi_liquid_step *step = job->step;
    const fxi_liquid_columns *columns = &step->flip->columns;
    const float h = job->spray->desc.domain.cell_size, time = step->start + step->dt / 2;
    const fxi_placed placed = fxi_place(&force->region, time);
    const fxi_wide share = fxi_coverage(
        fxi_placed_distance(&placed, &drops->from, 0, FXI_LANES, force->softness + h), h, force->softness);
    fx_vec3 accelerations[FXI_LANES];
    if (!fxi_any(fxi_positive(share))) return;
    for (int l = 0; l < FXI_LANES; l++) accelerations[l] = force->acceleration;
    if (force->function)
        force->function(force->user, time, columns->position + drops->first, columns->velocity + drops->first,
                        (size_t)drops->count, accelerations);
    for (int l = 0; l < drops->count; l++) {
        fx_vec3 *velocity = &job->velocities[drops->first + (size_t)l];
        if (fxi_sane_vec3(&accelerations[l]))
            *velocity = fx_v3_madd(*velocity, accelerations[l], FXI_LANE(share, l) * step->dt);
    }
}

/* Viscosity and cohesion act along each pair, so they keep momentum and spin. Cohesion pushes under half a cell and
   pulls beyond; its strength is that for which such a force gives the surface tension, pi / 8 n^2 times the integral of
   r^4 f. It acts only near the surface, since inside it would lock the particles like a crystal. */
static fx_vec3 fxi_droplet_velocity(const fxi_spray_step *job, size_t n) {
    const fx_spray_desc *desc = &job->spray->desc;
    const fx_vec3 *velocities = job->step->flip->columns.velocity, own = velocities[n];
    const float h = desc->domain.cell_size, dt = job->step->dt, drag = 10 * job->viscosity * dt / (h * h),
                pull = 8 * FXI_SPRAY_VOLUME * 168 / (float)FX_PI * desc->surface_tension * dt /
                       (desc->density * h * h),
                exposure = job->droplets[n].exposure;
    fx_vec3 gain = fx_v3_scale(desc->gravity, dt);
    FXI_EACH_PAIR(job, n) {
        const fx_vec3 way = fxi_pair_way(job, n, pair);
        const float square = fx_v3_dot(way, way), q = sqrtf(square);
        const float bared = fx_minf(4 * (exposure + job->droplets[pair->other].exposure), 1);
        gain = fx_v3_madd(gain, way,
                          drag * pair->slope * fx_v3_dot(fx_v3_sub(own, velocities[pair->other]), way) /
                                  (square + 0.01f) -
                              pull * bared * (q - 0.5f) * (1 - q));
    }
    return fx_v3_lerp(desc->wind, fx_v3_add(own, gain), 1 / (1 + desc->drag * exposure * dt));
}

static void fxi_drive_spray_bin(void *user, size_t bin, int worker) {
    const fxi_spray_step *job = (const fxi_spray_step *)user;
    const fx_flip *flip = job->step->flip;
    const fx_bounds box = fxi_cells_bounds(fxi_cells_grow(fxi_tile_cells(flip->bins.tiles.keys[bin]), 1),
                                           flip->desc.domain.cell_size);
    const fxi_surroundings near_box = fxi_surroundings_of(job->step, box, NULL);
    const size_t last = fxi_first_of_bin(flip, bin + 1);
    (void)worker;
    for (size_t first = fxi_first_of_bin(flip, bin); first < last; first += FXI_LANES) {
        const fxi_drops drops = fxi_drops_at(flip, first, last);
        for (size_t n = first; n < first + (size_t)drops.count; n++) {
            job->velocities[n] = fxi_droplet_velocity(job, n);
            fxi_add_domain_walls(job, n);
        }
        for (size_t c = 0; c < near_box.count; c++)
            fxi_add_collider_walls(job, &fxi_obstacle_at(flip, fxi_nearby_collider(&near_box, c))->before,
                                   &drops);
        for (size_t f = 0; f < job->step->scene->force_count; f++)
            fxi_force_drops(job, &job->step->scene->forces[f], &drops);
    }
}

/* ---- Pressure ---- */

/* m/s: the cell size times how fast a particle's density would grow, were all to move so and solids to stand. */
static float fxi_squeeze_of(const fxi_spray_step *job, size_t n, const fx_vec3 *velocities) {
    float rate = fx_v3_dot(velocities[n], job->droplets[n].wall_slope);
    FXI_EACH_PAIR(job, n)
        rate += pair->slope *
                fx_v3_dot(fx_v3_sub(velocities[n], velocities[pair->other]), fxi_pair_way(job, n, pair));
    return rate;
}

/* Particles that are born overlapping must part gently, so only so much of a crowding is undone in a second. */
static void fxi_measure_excess_bin(void *user, size_t bin, int worker) {
    const fxi_spray_step *job = (const fxi_spray_step *)user;
    const float h = job->spray->desc.domain.cell_size, most = 10; /* 1/s */
    (void)worker;
    FXI_EACH_OF_BIN(job->step->flip, bin) {
        fxi_droplet *droplet = &job->droplets[n];
        fx_vec3 slope = droplet->wall_slope;
        float squares = 0;
        FXI_EACH_PAIR(job, n) {
            const fx_vec3 part = fx_v3_scale(fxi_pair_way(job, n, pair), pair->slope);
            slope = fx_v3_add(slope, part);
            squares += fx_v3_dot(part, part);
        }
        droplet->stiffness = fx_v3_dot(slope, slope) + squares + 1e-3f;
        droplet->excess = h * fx_minf((droplet->density - 1) / job->step->dt, most) +
                          fxi_squeeze_of(job, n, job->velocities) - droplet->wall_rate;
        job->pressures[n] = 0;
        job->pushes[n] = fx_v3(0, 0, 0);
    }
}

/* One sweep of relaxed Jacobi. Pressure never pulls. It tallies the compression that the last left. */
static void fxi_relax_spray_bin(void *user, size_t bin, int worker) {
    const fxi_spray_step *job = (const fxi_spray_step *)user;
    fxi_tally tally = {0, 0};
    (void)worker;
    FXI_EACH_OF_BIN(job->step->flip, bin) {
        const float left = job->droplets[n].excess + fxi_squeeze_of(job, n, job->pushes);
        job->pressures[n] = fx_maxf(job->pressures[n] + 0.5f * left / job->droplets[n].stiffness, 0);
        tally.sum += (double)fx_maxf(left, 0);
    }
    ((fxi_tally *)job->spray->tallies.data)[bin] = tally;
}

static void fxi_push_spray_bin(void *user, size_t bin, int worker) {
    const fxi_spray_step *job = (const fxi_spray_step *)user;
    (void)worker;
    FXI_EACH_OF_BIN(job->step->flip, bin) {
        fx_vec3 push = fx_v3_scale(job->droplets[n].wall_slope, -job->pressures[n]);
        FXI_EACH_PAIR(job, n)
            push = fx_v3_madd(push, fxi_pair_way(job, n, pair),
                              -pair->slope * (job->pressures[n] + job->pressures[pair->other]));
        job->pushes[n] = push;
    }
}

static void fxi_finish_spray_bin(void *user, size_t bin, int worker) {
    const fxi_spray_step *job = (const fxi_spray_step *)user;
    fxi_tally tally = {0, 0};
    (void)worker;
    FXI_EACH_OF_BIN(job->step->flip, bin) {
        job->velocities[n] = fx_v3_add(job->velocities[n], job->pushes[n]);
        tally.sum += (double)fx_v3_length(job->velocities[n]);
        tally.most = fx_maxf(tally.most, fx_v3_length(job->velocities[n]));
    }
    ((fxi_tally *)job->spray->tallies.data)[bin] = tally;
}

static void fxi_spray_pressure(fxi_spray_step *job, fx_flip_report *report) {
    const fx_spray_desc *desc = &job->spray->desc;
    const double scale =
        (double)(job->step->dt / desc->domain.cell_size) / fmax((double)job->step->flip->particles->count, 1);
    float compression;
    int iterations = 0;
    fxi_spray_pass(job, fxi_measure_excess_bin);
    do {
        fxi_spray_pass(job, fxi_relax_spray_bin);
        compression = (float)(fxi_spray_total(job).sum * scale);
        if (compression > 0 || iterations) fxi_spray_pass(job, fxi_push_spray_bin);
    } while (++iterations < desc->max_iterations && compression > (iterations < 3 ? 0 : desc->tolerance));
    report->iterations += iterations;
    report->iterations_capped = report->iterations_capped || compression > desc->tolerance;
    report->residual = fx_maxf(report->residual, compression);
}

/* Substeps a second that each m^2/s needs. */
FXI_INLINE float fxi_spray_viscous_rate(const fx_spray_desc *desc) {
    return 100 / (desc->domain.cell_size * desc->domain.cell_size);
}

static fx_status fxi_spray_solve(fxi_liquid_step *step, fx_error *error) {
    fx_spray *spray = (fx_spray *)step->flip->variant.owner;
    fxi_spray_step job;
    FXI_CLEAR(job);
    job.spray = spray;
    job.step = step;
    job.viscosity =
        fx_minf(spray->desc.viscosity, 1.001f / (fxi_spray_viscous_rate(&spray->desc) * step->dt));
    step->report->viscosity_capped = step->report->viscosity_capped || job.viscosity < spray->desc.viscosity;
    FXI_TRY(fxi_spray_reserve(spray, &job, error));
    FXI_TRY(fxi_spray_neighbours(spray, &job, error));
    fxi_spray_pass(&job, fxi_drive_spray_bin);
    fxi_spray_pressure(&job, step->report);
    fxi_spray_pass(&job, fxi_finish_spray_bin);
    step->velocities = job.velocities;
    return fxi_need_sane_flow(step, fxi_spray_total(&job), error);
}

/* ---- The object ---- */

FX_LINKAGE fx_spray_desc fx_spray_defaults(void) {
    const fx_flip_desc water = fx_flip_defaults();
    fx_spray_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.first_id = water.first_id;
    desc.gravity = water.gravity;
    desc.density = water.density;
    desc.viscosity = 0.0003f;
    desc.surface_tension = 1;
    desc.drag = 0.5f;
    desc.cfl = 0.4f;
    desc.max_substeps = 64;
    desc.tolerance = 0.001f;
    desc.max_iterations = 100;
    return desc;
}

static fx_status fxi_need_room_for_spray(const fx_domain *domain, fx_error *error) {
    for (int axis = 0; axis < 3; axis++) {
        if (fxi_is_flat(domain, axis))
            return FXI_FAIL(error, FX_INVALID, "the domain is one cell thick along %c; spray needs 3D",
                            "xyz"[axis]);
    }
    return FX_OK;
}

/* The description of the liquid that holds its particles. */
static fx_status fxi_spray_as_liquid(const fx_spray_desc *desc, fx_flip_desc *liquid, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_spray_defaults);
    FXI_NEED_VEC3(desc, wind);
    FXI_NEED_RANGE(desc, drag, 0, FXI_HUGE);
    *liquid = fx_flip_defaults();
    liquid->domain = desc->domain;
    liquid->first_id = desc->first_id;
    liquid->host = desc->host;
    liquid->gravity = desc->gravity;
    liquid->density = desc->density;
    liquid->viscosity = desc->viscosity;
    liquid->surface_tension = desc->surface_tension;
    liquid->seed = desc->seed;
    liquid->cfl = desc->cfl;
    liquid->max_substeps = desc->max_substeps;
    liquid->tolerance = desc->tolerance;
    liquid->max_iterations = desc->max_iterations;
    liquid->jitter = 0.02f; /* more would start it crowded */
    liquid->reseed = false;
    FXI_TRY(fxi_need_flip_desc(liquid, error));
    return fxi_need_room_for_spray(&desc->domain, error);
}

static void fxi_take_spray_desc(fx_spray *spray, const fx_spray_desc *desc) {
    const float h = desc->domain.cell_size;
    fxi_liquid_variant *variant = &spray->liquid->variant;
    spray->desc = *desc;
    variant->owner = spray;
    variant->solve = fxi_spray_solve;
    variant->least_rate = fx_maxf(desc->viscosity * fxi_spray_viscous_rate(desc),
                                  sqrtf(50 * fx_v3_length(desc->gravity) / h +
                                        400 * desc->surface_tension / (desc->density * h * h * h)));
}

FX_LINKAGE fx_status fx_spray_create(const fx_spray_desc *desc, fx_spray **spray, fx_error *error) {
    fx_flip_desc liquid;
    FXI_NEED(spray);
    *spray = NULL;
    FXI_TRY(fxi_spray_as_liquid(desc, &liquid, error));
    fx_spray *made;
    FXI_NEW(&desc->host, made, fx_spray, 1);
    const fx_status status = fx_flip_create(&liquid, &made->liquid, error);
    if (status != FX_OK) {
        fxi_release(&desc->host, made);
        return status;
    }
    fxi_take_spray_desc(made, desc);
    *spray = made;
    return FX_OK;
}

FX_LINKAGE void fx_spray_destroy(fx_spray *spray) {
    if (!spray) return;
    fxi_buffer *buffers[] = {&spray->starts,  &spray->coordinates, &spray->droplets,   &spray->pairs,
                             &spray->tallies, &spray->pressures,   &spray->velocities, &spray->pushes};
    for (size_t b = 0; b < sizeof buffers / sizeof(fxi_buffer *); b++)
        fxi_buffer_free(&spray->desc.host, buffers[b]);
    fx_flip_destroy(spray->liquid);
    fxi_release(&spray->desc.host, spray);
}

FX_LINKAGE fx_spray_desc fx_spray_describe(const fx_spray *spray) {
    return spray->desc;
}

FX_LINKAGE fx_status fx_spray_configure(fx_spray *spray, const fx_spray_desc *desc, fx_error *error) {
    fx_flip_desc liquid;
    FXI_NEED(spray);
    FXI_TRY(fxi_spray_as_liquid(desc, &liquid, error));
    FXI_TRY(fx_flip_configure(spray->liquid, &liquid, error));
    fxi_take_spray_desc(spray, desc);
    return FX_OK;
}

FX_LINKAGE fx_status fx_spray_fill(fx_spray *spray, const fx_region *region, const fx_scene *scene,
                                   fx_error *error) {
    FXI_NEED(spray);
    return fx_flip_fill(spray->liquid, region, scene, error);
}

FX_LINKAGE const fx_points *fx_spray_particles(const fx_spray *spray) {
    return fx_flip_particles(spray->liquid);
}

FX_LINKAGE fx_points *fx_spray_edit_particles(fx_spray *spray) {
    return fx_flip_edit_particles(spray->liquid);
}

FX_LINKAGE fx_status fx_spray_step(fx_spray *spray, const fx_scene *scene, float dt, fx_flip_report *report,
                                   fx_error *error) {
    if (report) FXI_CLEAR(*report);
    FXI_NEED(spray);
    return fx_flip_step(spray->liquid, scene, dt, report, error);
}

static void fxi_archive_spray_desc(fxi_archive *archive, fx_spray_desc *desc) {
    float *numbers[] = {&desc->density, &desc->viscosity, &desc->surface_tension,
                        &desc->drag,    &desc->cfl,       &desc->tolerance};
    fxi_archive_section(archive, "DESC");
    fxi_archive_domain(archive, &desc->domain);
    for (size_t n = 0; n < sizeof numbers / sizeof *numbers; n++) FXI_ARCHIVE_32(archive, *numbers[n]);
    FXI_ARCHIVE_64(archive, desc->first_id);
    FXI_ARCHIVE_32(archive, desc->gravity);
    FXI_ARCHIVE_32(archive, desc->wind);
    FXI_ARCHIVE_32(archive, desc->seed);
    FXI_ARCHIVE_SMALL(archive, int, desc->max_substeps, INT32_MAX);
    FXI_ARCHIVE_SMALL(archive, int, desc->max_iterations, INT32_MAX);
    desc->host = archive->host;
}

/* Loading makes *spray, which the caller must destroy even after a failure. */
static fx_status fxi_archive_spray(fxi_archive *archive, fx_spray **spray) {
    fx_spray_desc desc = archive->loading ? fx_spray_defaults() : (*spray)->desc;
    fxi_archive_spray_desc(archive, &desc);
    FXI_TRY(archive->status);
    if (archive->loading) FXI_TRY(fx_spray_create(&desc, spray, archive->error));
    return fxi_archive_liquid(archive, (*spray)->liquid);
}

FX_LINKAGE fx_status fx_spray_save(const fx_spray *spray, const fx_stream *stream, fx_error *error) {
    FXI_NEED(spray);
    fxi_archive archive;
    fx_spray *saved = (fx_spray *)spray;
    FXI_TRY(fxi_accept_edits(spray->liquid, error));
    FXI_TRY(fxi_archive_open(&archive, stream, false, "SPRY", &spray->desc.host, error));
    return fxi_archive_close(&archive, fxi_archive_spray(&archive, &saved));
}

FX_LINKAGE fx_status fx_spray_load(const fx_stream *stream, const fx_host *host, fx_spray **spray,
                                   fx_error *error) {
    FXI_NEED(spray);
    *spray = NULL;
    fxi_archive archive;
    fx_spray *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "SPRY", host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_archive_spray(&archive, &loaded));
    if (status == FX_OK) *spray = loaded;
    if (status != FX_OK) fx_spray_destroy(loaded);
    return status;
}

/* ==== 8 Water ========================================================================================= */

/* Each tracer stands for one particle's volume, so a surface that falls back uncovers just the volume that it loses.
   That volume fades out across a cell, and so do they: each has a level of its own, at which it counts as uncovered.
   They are laid afresh at each step and every few substeps, and are no part of the state. */

#define FXI_TRACER_DEPTH 1.25f /* cells */
#define FXI_TRACER_LIFE 8      /* substeps */
#define FXI_WELL_OUT 0.15f     /* cells */

typedef struct fxi_tracer {
    fx_vec3 position, velocity;
    float distance; /* m out of the liquid; FX_FAR once it is spent */
    float level;    /* m, likewise */
} fxi_tracer;

/* The tracers that were laid in one tile. */
typedef struct fxi_shoal {
    size_t first, count;
    uint64_t draws;
    fx_bounds box; /* m, round them */
    bool exposed;  /* some are out of the liquid */
} fxi_shoal;

struct fx_water {
    fx_host host;
    fx_levelset *liquid;
    fx_spray *spray;
    int upscale;
    fx_cells nursery; /* where spray may be born */
    bool keeps_books; /* the level set's count of what has eroded can be trusted */

    fx_water_report *report; /* during a step */
    int tracer_age;          /* substeps */
    size_t shoal_count;
    fxi_buffer tracers, shoals, ranks, exposed, drains;
};

typedef struct fxi_tracing {
    const fx_water *water;
    const fx_grid *surface, *velocity; /* as the substep found them */
    float dt;                          /* s */
} fxi_tracing;

FXI_INLINE fxi_shoal *fxi_shoal_at(const fx_water *water, size_t index) {
    return (fxi_shoal *)water->shoals.data + index;
}

/* m^3 */
FXI_INLINE double fxi_drop_volume(const fx_water *water) {
    return (double)FXI_SPRAY_VOLUME * pow((double)water->spray->desc.domain.cell_size, 3);
}

/* The spray is to be just what the level set loses. */
FXI_INLINE bool fxi_is_exact(const fx_water *water) {
    return water->keeps_books && water->liquid->desc.volume_correction == 0;
}

/* ---- Tracers ---- */

/* The lanes of a row that get tracers. Liquid that is nearly still does not erode. */
FXI_KERNEL uint32_t fxi_cells_to_trace(const fxi_tracing *job, uint64_t key, int32_t i, int32_t j,
                                       int32_t k) {
    const fx_levelset *liquid = job->water->liquid;
    const fx_cells part = fxi_tile_part(key, job->water->nursery);
    const float h = liquid->desc.domain.cell_size;
    const fxi_wide distance = fxi_get(fxi_grid_find(job->surface, 0, key), i, j, k);
    const fxi_ints near_surface = fxi_and(fxi_less(distance, fxi_splat(h)),
                                          fxi_less(fxi_splat(-(FXI_TRACER_DEPTH + 0.25f) * h), distance));
    if (!fxi_any(near_surface)) return 0;
    const fxi_wide3 u = fxi_w3(fxi_get(fxi_grid_find(job->velocity, 0, key), i, j, k),
                               fxi_get(fxi_grid_find(job->velocity, 1, key), i, j, k),
                               fxi_get(fxi_grid_find(job->velocity, 2, key), i, j, k));
    const fxi_ints moving = fxi_less(fxi_splat(0.1f * fx_v3_length(liquid->desc.gravity) * h), fxi_dot(u, u)),
                   open = fxi_less(fxi_splat(0.5f),
                                   fxi_get(fxi_grid_find(liquid->grids[FXI_LEVEL_ROOM], 0, key), i, j, k));
    return fxi_mask_bits(
        fxi_and(fxi_and(near_surface, fxi_row_within(&part, i, j, k)), fxi_and(moving, open)));
}

/* As cells. */
static void fxi_count_tracers_tile(void *user, size_t tile, int worker) {
    const fxi_tracing *job = (const fxi_tracing *)user;
    const fx_cells whole = fxi_whole_tile();
    fxi_shoal *shoal = fxi_shoal_at(job->water, tile);
    (void)worker;
    shoal->count = 0;
    FXI_EACH_VECTOR(whole)
        shoal->count += fxi_bit_count(fxi_cells_to_trace(job, job->surface->tiles.keys[tile], i, j, k));
}

/* One to each cube of the spray's lattice, if it is under its level. */
static void fxi_lay_tracers_in(const fxi_tracing *job, const fxi_probe *surface, const fxi_flow_probe *flow,
                               fx_vec3 corner, fxi_shoal *shoal) {
    const float h = job->surface->desc.domain.cell_size;
    const int across = 2 * job->water->upscale, count = across * across * across;
    fxi_tracer *tracers = (fxi_tracer *)job->water->tracers.data + shoal->first;
    for (int first = 0; first < count; first += FXI_LANES) {
        const int lanes = fxi_mini(count - first, FXI_LANES);
        fx_vec3 places[FXI_LANES];
        fxi_wide levels = fxi_zero();
        for (int l = 0, n = first; l < lanes; l++, n++) {
            const int y = n / across % across, z = n / across / across;
            const fx_vec3 cube = fx_v3((float)(n % across), (float)y, (float)z);
            places[l] =
                fx_v3_madd(corner, fx_v3_add(cube, fxi_random_vec3(++shoal->draws)), h / (float)across);
            FXI_LANE(levels, l) = h * (fx_random(1, shoal->draws) - 0.5f);
        }
        const fxi_wide3 p = fxi_load3(places, lanes);
        const fxi_wide distance = fxi_probe_sample(surface, &p);
        uint32_t under = fxi_mask_bits(fxi_and(fxi_less(distance, levels),
                                               fxi_less(fxi_splat(-FXI_TRACER_DEPTH * h), distance))) &
                         ((1u << lanes) - 1);
        if (!under) continue;
        const fxi_wide3 u = fxi_flow_at(flow, p);
        for (; under; under &= under - 1) {
            const int l = fxi_lowest_bit(under);
            const fxi_tracer tracer = {places[l], fxi_lane3(&u, l), 0, FXI_LANE(levels, l)};
            shoal->box = fx_bounds_add(shoal->box, tracer.position);
            tracers[shoal->count++] = tracer;
        }
    }
}

static void fxi_lay_tracers_tile(void *user, size_t tile, int worker) {
    const fxi_tracing *job = (const fxi_tracing *)user;
    const uint64_t key = job->surface->tiles.keys[tile];
    const fx_cells whole = fxi_whole_tile(), cells = fxi_tile_cells(key);
    float *scratch = fxi_scratch_of(&job->water->spray->liquid->scratch, worker);
    fxi_shoal *shoal = fxi_shoal_at(job->water, tile);
    if (shoal->count == 0) return;
    const fxi_flow_probe flow = fxi_flow_probe_of(job->velocity, cells, scratch);
    const fxi_probe surface =
        fxi_probe_of(job->surface, 0, cells, scratch + 3 * FXI_PROBE_FLOATS, FXI_PROBE_FLOATS);
    shoal->count = 0;
    shoal->draws = fxi_mix_bits(key + shoal->first) + job->water->spray->desc.seed;
    shoal->box = fx_bounds_empty();
    FXI_EACH_VECTOR(whole) {
        const fxi_wide3 corners = fxi_row_positions(cells, job->surface->desc.domain.cell_size, 0, i, j, k);
        for (uint32_t left = fxi_cells_to_trace(job, key, i, j, k); left; left &= left - 1)
            fxi_lay_tracers_in(job, &surface, &flow, fxi_lane3(&corners, fxi_lowest_bit(left)), shoal);
    }
}

static fx_status fxi_lay_tracers(fx_water *water, fxi_tracing *job, fx_error *error) {
    const fx_host *host = &water->liquid->desc.host;
    const size_t tiles = job->surface->tiles.count, across = 2 * (size_t)water->upscale;
    size_t total = 0;
    FXI_TRY(fxi_reserve(host, &water->shoals, tiles, sizeof(fxi_shoal), error));
    fx_parallel_for(host, tiles, fxi_count_tracers_tile, job);
    for (size_t tile = 0; tile < tiles; tile++) {
        fxi_shoal_at(water, tile)->first = total;
        total += fxi_shoal_at(water, tile)->count * across * across * across;
    }
    FXI_TRY(fxi_need_count("the number of tracers", (double)total, 0, FXI_POINT_LIMIT, error));
    FXI_TRY(fxi_reserve(host, &water->tracers, total, sizeof(fxi_tracer), error));
    fx_parallel_for(host, tiles, fxi_lay_tracers_tile, job);
    water->shoal_count = tiles;
    return FX_OK;
}

/* By the midpoint rule, in the velocity that moved the surface; and then it measures them against the new one. */
static void fxi_move_shoal(void *user, size_t index, int worker) {
    const fxi_tracing *job = (const fxi_tracing *)user;
    const fx_domain *domain = &job->surface->desc.domain;
    float *scratch = fxi_scratch_of(&job->water->spray->liquid->scratch, worker);
    fxi_shoal *shoal = fxi_shoal_at(job->water, index);
    fxi_tracer *tracers = (fxi_tracer *)job->water->tracers.data + shoal->first;
    shoal->exposed = false;
    if (shoal->count == 0) return;
    const fx_cells cells = fx_domain_cells(domain, fx_bounds_grow(shoal->box, domain->cell_size));
    const fxi_flow_probe flow = fxi_flow_probe_of(job->velocity, cells, scratch);
    const fxi_probe surface = fxi_probe_of(job->water->liquid->now.fields[FXI_LEVEL_SURFACE], 0, cells,
                                           scratch + 3 * FXI_PROBE_FLOATS, FXI_PROBE_FLOATS);
    size_t kept = 0;
    shoal->box = fx_bounds_empty();
    for (size_t first = 0; first < shoal->count; first += FXI_LANES) {
        const int lanes = fxi_lanes_left(shoal->count - first);
        fx_vec3 middles[FXI_LANES], starts[FXI_LANES];
        for (int l = 0; l < lanes; l++) {
            starts[l] = tracers[first + (size_t)l].position;
            middles[l] = fx_v3_madd(starts[l], tracers[first + (size_t)l].velocity, job->dt / 2);
        }
        const fxi_wide3 u = fxi_flow_at(&flow, fxi_load3(middles, lanes)),
                        ends = fxi_carried(fxi_load3(starts, lanes), u, job->dt);
        const fxi_wide distance = fxi_probe_sample(&surface, &ends);
        for (int l = 0; l < lanes; l++) {
            /* Further out there is no velocity to ride on. */
            if (tracers[first + (size_t)l].distance > 1.5f * domain->cell_size) continue;
            const fxi_tracer moved = {fxi_lane3(&ends, l), fxi_lane3(&u, l), FXI_LANE(distance, l),
                                      tracers[first + (size_t)l].level};
            shoal->box = fx_bounds_add(shoal->box, moved.position);
            shoal->exposed = shoal->exposed || moved.distance > 0;
            tracers[kept++] = moved;
        }
    }
    shoal->count = kept;
}

/* ---- Shedding ---- */

/* Not if a collider or a drain is what uncovered it. */
static bool fxi_may_shed(const fx_water *water, const fxi_basin *basin, fx_vec3 p) {
    const float h = water->liquid->desc.domain.cell_size;
    if (fxi_bounds_distance_squared(fxi_cells_bounds(water->nursery, h), p) > 0 ||
        fx_grid_sample(basin->room, 0, p) < 0.6f)
        return false;
    for (size_t e = 0; e < basin->scene->emitter_count; e++) {
        const fx_emitter *emitter = &basin->scene->emitters[e];
        const fxi_placed placed = fxi_place(&emitter->region, basin->start + basin->dt);
        if (fxi_time_on(emitter, basin->start, basin->dt) > 0 &&
            fxi_placed_distance_to(&placed, p, 2 * h) < h)
            return false;
    }
    return true;
}

/* Lists the tracers that are out of the liquid, and over `least` cells past their level; the furthest first. */
static fx_status fxi_list_exposed(fx_water *water, float least, size_t *count, fx_error *error) {
    const fx_host *host = &water->liquid->desc.host;
    const fxi_tracer *tracers = (const fxi_tracer *)water->tracers.data;
    *count = 0;
    for (const fxi_shoal *shoal = fxi_shoal_at(water, 0), *end = shoal + water->shoal_count; shoal < end;
         shoal++) {
        if (!shoal->exposed) continue;
        FXI_TRY(fxi_reserve(host, &water->ranks, 2 * (*count + shoal->count), sizeof(uint64_t), error));
        FXI_TRY(fxi_reserve(host, &water->exposed, 2 * (*count + shoal->count), sizeof(uint32_t), error));
        for (size_t n = shoal->first; n < shoal->first + shoal->count; n++) {
            const float past =
                (tracers[n].distance - tracers[n].level) / water->liquid->desc.domain.cell_size;
            if (tracers[n].distance <= 0 || past <= least) continue;
            ((uint64_t *)water->ranks.data)[*count] = (uint64_t)(128 * fx_maxf(FXI_BAND + 1 - past, 0));
            ((uint32_t *)water->exposed.data)[(*count)++] = (uint32_t)n;
        }
    }
    fxi_sort((uint64_t *)water->ranks.data, (uint32_t *)water->exposed.data, *count);
    return FX_OK;
}

/* A tracer can also stray out while the level set loses nothing. So where nothing else corrects the volume, just as
   many are shed as have eroded; and elsewhere, those that are well out. */
static fx_status fxi_shed_spray(fx_water *water, const fxi_basin *basin, fx_error *error) {
    fx_levelset *liquid = water->liquid;
    fx_flip *drops = water->spray->liquid;
    const bool exact = fxi_is_exact(water);
    const size_t first = drops->particles->count;
    const double due = exact ? floor(liquid->now.eroded / fxi_drop_volume(water)) : FXI_POINT_LIMIT;
    size_t exposed, count = 0;
    if (due <= 0) return FX_OK;
    FXI_TRY(fxi_list_exposed(water, exact ? -1 : FXI_WELL_OUT, &exposed, error));
    FXI_TRY(fx_points_resize(drops->particles, first + (size_t)fmin((double)exposed, due), error));
    fxi_find_liquid_columns(drops);
    for (size_t n = 0; n < exposed && (double)count < due; n++) {
        fxi_tracer *tracer = (fxi_tracer *)water->tracers.data + ((const uint32_t *)water->exposed.data)[n];
        if (fxi_may_shed(water, basin, tracer->position))
            fxi_begin_particle(drops, first + count++, tracer->position,
                               fx_v3_madd(tracer->velocity, liquid->desc.gravity, basin->dt),
                               tracer->position);
        tracer->distance = FX_FAR;
    }
    drops->particles->count = first + count;
    liquid->now.eroded -= (double)count * fxi_drop_volume(water);
    water->report->shed += count;
    return FX_OK;
}

/* ---- Rejoining ---- */

/* The 27 samples of a channel round a point, with weights that fall off to 0; those that are not stored are left
   out. */
typedef struct fxi_footprint {
    int count;
    float *values[27], weights[27];
    fx_vec3 places[27]; /* m */
} fxi_footprint;

static void fxi_find_footprint(fx_grid *grid, int channel, fx_vec3 p, fxi_footprint *footprint) {
    const float h = grid->desc.domain.cell_size;
    const fx_vec3 shift = fx_v3_scale(fxi_unit_axis(channel), grid->desc.staggered ? h / 2 : 0);
    const fx_vec3 at = fx_v3_scale(fx_v3_add(p, shift), 1 / h);
    const int32_t x = fxi_floor_cell(at.x), y = fxi_floor_cell(at.y), z = fxi_floor_cell(at.z);
    fx_cells stored = fxi_channel_cells(grid, channel);
    stored.lo[channel] += grid->desc.staggered && fxi_is_wall(&grid->desc.domain, channel, 0);
    const fx_cells around = fxi_cells_clip(fxi_cells(x - 1, y - 1, z - 1, x + 2, y + 2, z + 2), stored);
    footprint->count = 0;
    FXI_EACH_CELL(around) {
        const fxi_view tile =
            fxi_grid_find(grid, channel, fxi_key(fxi_tile_of(i, 0), fxi_tile_of(j, 1), fxi_tile_of(k, 2)));
        const int n = footprint->count;
        footprint->places[n] = fx_v3_sub(fx_domain_centre(&grid->desc.domain, i, j, k), shift);
        footprint->weights[n] = 1.5f - fx_v3_distance(footprint->places[n], p) / h;
        footprint->values[n] = fxi_at(tile, i & (FXI_TILE_X - 1), j & (FXI_TILE_Y - 1), k & (FXI_TILE_Z - 1));
        footprint->count += tile.row != 0 && footprint->weights[n] > 0;
    }
}

/* Swells the surface round a drop by `cells` of liquid. What that misses is then counted as eroded. */
static void fxi_give_volume(fx_grid *surface, fx_vec3 p, float cells) {
    const float h = surface->desc.domain.cell_size;
    fxi_footprint footprint;
    float area = 0.5f * cells;
    fxi_find_footprint(surface, 0, p, &footprint);
    for (int n = 0; n < footprint.count; n++)
        area += footprint.weights[n] * fx_maxf(1 - fabsf(*footprint.values[n]) / h, 0);
    for (int n = 0; n < footprint.count; n++)
        *footprint.values[n] -= h * fx_minf(footprint.weights[n] * cells / area, 0.25f);
}

/* A plastic collision with the liquid round it, which already holds the drop's volume. */
static void fxi_give_momentum(fx_grid *const *fields, fx_vec3 p, fx_vec3 velocity, float cells) {
    const float h = fields[FXI_LEVEL_SURFACE]->desc.domain.cell_size;
    for (int axis = 0; axis < 3; axis++) {
        fxi_footprint footprint;
        float mass = 0, momentum = 0;
        fxi_find_footprint(fields[FXI_LEVEL_VELOCITY], axis, p, &footprint);
        for (int n = 0; n < footprint.count; n++) {
            const float wet =
                fx_clampf(0.5f - fx_grid_sample(fields[FXI_LEVEL_SURFACE], 0, footprint.places[n]) / h, 0, 1);
            mass += footprint.weights[n] * wet;
            momentum += footprint.weights[n] * wet * *footprint.values[n];
        }
        if (mass <= 0) continue;
        const float kick = cells * (fx_v3_at(velocity, axis) - momentum / mass) / fx_maxf(mass, 1.5f * cells);
        for (int n = 0; n < footprint.count; n++) *footprint.values[n] += footprint.weights[n] * kick;
    }
}

static void fxi_rejoin_spray(fx_water *water) {
    fxi_level_state *liquid = &water->liquid->now;
    fx_flip *drops = water->spray->liquid;
    const float cells = FXI_SPRAY_VOLUME / (float)(water->upscale * water->upscale * water->upscale);
    fxi_find_liquid_columns(drops);
    for (size_t n = 0; n < drops->particles->count; n++) {
        const fx_vec3 p = drops->columns.position[n];
        if (fx_grid_sample(liquid->fields[FXI_LEVEL_SURFACE], 0, p) >= 0) continue;
        const bool swollen =
            liquid->eroded < -fxi_drop_volume(water); /* so it holds this drop's volume already */
        if (!swollen || !fxi_is_exact(water)) {
            fxi_give_volume(liquid->fields[FXI_LEVEL_SURFACE], p, cells);
            liquid->volume += fxi_drop_volume(water);
        } else {
            liquid->eroded += fxi_drop_volume(water);
        }
        fxi_give_momentum(liquid->fields, p, drops->columns.velocity[n], cells);
        drops->columns.position[n].x = FX_FAR;
        water->report->rejoined++;
    }
    fxi_close_ranks(drops, 0, drops->particles->count);
}

/* ---- The step ---- */

static fx_status fxi_fly_spray(fx_water *water, const fxi_basin *basin, fx_error *error) {
    fx_flip_report *report = &water->report->spray;
    fx_scene scene = *basin->scene;
    const int before = report->substeps;
    if (water->spray->liquid->particles->count == 0) return FX_OK;
    FXI_TRY(fxi_keep_only_drains(&water->host, &water->drains, &scene, error));
    report->advanced = basin->start;
    report->substeps = 0;
    const fx_status status =
        fxi_liquid_run(water->spray->liquid, &scene, basin->start + basin->dt, report, error);
    report->substeps += before;
    return status;
}

/* After each of the level set's substeps. The state that it started from is then its `next`. */
static fx_status fxi_follow_level_set(void *owner, const fxi_level_step *step, fx_error *error) {
    fx_water *water = (fx_water *)owner;
    const fx_host *host = &water->liquid->desc.host;
    fx_grid *const *before = water->liquid->next.fields;
    fxi_tracing job = {water, before[FXI_LEVEL_SURFACE], before[FXI_LEVEL_VELOCITY], step->basin.dt};
    FXI_TRY(fxi_scratch_reserve(host, &water->spray->liquid->scratch, 4 * FXI_PROBE_FLOATS, error));
    if (water->tracer_age++ % FXI_TRACER_LIFE == 0) FXI_TRY(fxi_lay_tracers(water, &job, error));
    fx_parallel_for(host, water->shoal_count, fxi_move_shoal, &job);
    FXI_TRY(fxi_fly_spray(water, &step->basin, error));
    fxi_rejoin_spray(water);
    return fxi_shed_spray(water, &step->basin, error);
}

/* `report` is not NULL. */
static fx_status fxi_begin_water_step(fx_water *water, const fx_scene *scene, float dt,
                                      fx_water_report *report, fx_error *error) {
    FXI_TRY(fxi_need_step(scene, dt, error));
    water->report = report;
    water->tracer_age = 0;
    return fxi_accept_edits(water->spray->liquid, error);
}

/* As fxi_level_run. */
static fx_status fxi_water_run(fx_water *water, const fx_scene *scene, float end, int most, fx_error *error) {
    const fx_scene empty = fx_scene_defaults();
    fxi_level_variant *variant = &water->liquid->variant;
    variant->follower = water;
    variant->follow = fxi_follow_level_set;
    const fx_status status =
        fxi_level_run(water->liquid, scene ? scene : &empty, end, most, &water->report->liquid, error);
    variant->follow = NULL;
    water->report->spray.advanced = water->report->liquid.advanced;
    return status;
}

FX_LINKAGE fx_status fx_water_step(fx_water *water, const fx_scene *scene, float dt, fx_water_report *report,
                                   fx_error *error) {
    fx_water_report unwanted;
    if (!report) report = &unwanted;
    FXI_CLEAR(*report);
    FXI_NEED(water);
    FXI_TRY(fxi_begin_water_step(water, scene, dt, report, error));
    return fxi_water_run(water, scene, dt, water->liquid->desc.max_substeps, error);
}

/* ---- The object ---- */

FX_LINKAGE fx_water_desc fx_water_defaults(void) {
    fx_water_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.liquid = fx_levelset_defaults();
    desc.spray = fx_spray_defaults();
    desc.spray.cfl = 0.8f;
    desc.spray.tolerance = 0.01f;
    desc.upscale = 1;
    return desc;
}

static fx_domain fxi_finer_domain(fx_domain domain, int upscale) {
    domain.cell_size /= (float)upscale;
    for (int axis = 0; axis < 3; axis++) {
        domain.cells.lo[axis] = fxi_clampi(domain.cells.lo[axis] * upscale, -FX_CELL_LIMIT, FX_CELL_LIMIT);
        domain.cells.hi[axis] = fxi_clampi(domain.cells.hi[axis] * upscale, -FX_CELL_LIMIT, FX_CELL_LIMIT);
    }
    return domain;
}

static fx_status fxi_water_allocate(fx_water *water, const fx_water_desc *desc, fx_error *error) {
    const fx_domain *domain = &desc->liquid.domain;
    FXI_TRY(fxi_need_room_for_spray(domain, error));
    FXI_TRY(fx_levelset_create(&desc->liquid, &water->liquid, error));
    water->upscale = desc->upscale;
    water->keeps_books = true;
    water->nursery = domain->cells;
    for (int axis = 0; axis < 3; axis++) {
        water->nursery.lo[axis] += fxi_is_wall(domain, axis, 0) ? 0 : 3;
        water->nursery.hi[axis] -= fxi_is_wall(domain, axis, 1) ? 0 : 3;
    }
    fx_spray_desc spray = desc->spray;
    spray.domain = fxi_finer_domain(*domain, desc->upscale);
    spray.host = desc->liquid.host;
    spray.gravity = desc->liquid.gravity;
    spray.density = desc->liquid.density;
    FXI_CLEAR(spray.host.progress); /* the liquid reports that */
    return fx_spray_create(&spray, &water->spray, error);
}

FX_LINKAGE fx_status fx_water_create(const fx_water_desc *desc, fx_water **water, fx_error *error) {
    FXI_NEED(water);
    *water = NULL;
    FXI_NEED_DEFAULTS(desc, fx_water_defaults);
    FXI_TRY(fxi_need_levelset_desc(&desc->liquid, error));
    FXI_NEED_COUNT(desc, upscale, 1, 3);
    fx_water *made;
    FXI_NEW(&desc->liquid.host, made, fx_water, 1);
    made->host = desc->liquid.host;
    const fx_status status = fxi_water_allocate(made, desc, error);
    if (status == FX_OK) *water = made;
    if (status != FX_OK) fx_water_destroy(made);
    return status;
}

FX_LINKAGE void fx_water_destroy(fx_water *water) {
    if (!water) return;
    fxi_buffer *buffers[] = {&water->tracers, &water->shoals, &water->ranks, &water->exposed, &water->drains};
    for (size_t b = 0; b < sizeof buffers / sizeof(fxi_buffer *); b++)
        fxi_buffer_free(&water->host, buffers[b]);
    fx_levelset_destroy(water->liquid);
    fx_spray_destroy(water->spray);
    fxi_release(&water->host, water);
}

FX_LINKAGE fx_levelset *fx_water_liquid(fx_water *water) {
    return water->liquid;
}

FX_LINKAGE fx_spray *fx_water_spray(fx_water *water) {
    return water->spray;
}

/* `water` is NULL while loading. */
static fx_water_desc fxi_archive_water_desc(fxi_archive *archive, const fx_water *water) {
    fx_water_desc desc = fx_water_defaults();
    if (water) {
        desc.liquid = water->liquid->desc;
        desc.spray = water->spray->desc;
        desc.upscale = water->upscale;
    }
    fxi_archive_levelset_desc(archive, &desc.liquid);
    FXI_ARCHIVE_SMALL(archive, int, desc.upscale, 3);
    fxi_archive_spray_desc(archive, &desc.spray);
    return desc;
}

/* Into one that was made from `desc`. Its parts may have been configured since they were first made. */
static fx_status fxi_archive_water_state(fxi_archive *archive, fx_water_desc desc, fx_water *water) {
    desc.liquid.host = water->liquid->desc.host;
    desc.spray.host = water->spray->desc.host;
    if (archive->loading) FXI_TRY(fx_levelset_configure(water->liquid, &desc.liquid, archive->error));
    if (archive->loading) FXI_TRY(fx_spray_configure(water->spray, &desc.spray, archive->error));
    FXI_TRY(fxi_archive_level_state(archive, &water->liquid->now));
    return fxi_archive_liquid(archive, water->spray->liquid);
}

/* Loading makes *water, which the caller must destroy even after a failure. */
static fx_status fxi_archive_water(fxi_archive *archive, fx_water **water) {
    const fx_water_desc desc = fxi_archive_water_desc(archive, *water);
    FXI_TRY(archive->status);
    if (archive->loading) FXI_TRY(fx_water_create(&desc, water, archive->error));
    return fxi_archive_water_state(archive, desc, *water);
}

FX_LINKAGE fx_status fx_water_save(const fx_water *water, const fx_stream *stream, fx_error *error) {
    FXI_NEED(water);
    fxi_archive archive;
    fx_water *saved = (fx_water *)water;
    FXI_TRY(fxi_accept_edits(water->spray->liquid, error));
    FXI_TRY(fxi_archive_open(&archive, stream, false, "WATR", &water->host, error));
    return fxi_archive_close(&archive, fxi_archive_water(&archive, &saved));
}

FX_LINKAGE fx_status fx_water_load(const fx_stream *stream, const fx_host *host, fx_water **water,
                                   fx_error *error) {
    FXI_NEED(water);
    *water = NULL;
    fxi_archive archive;
    fx_water *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "WATR", host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_archive_water(&archive, &loaded));
    if (status == FX_OK) *water = loaded;
    if (status != FX_OK) fx_water_destroy(loaded);
    return status;
}

/* ==== 9 Foam ========================================================================================== */

#define FXI_FOAM_NEWBORN (-1) /* a kind that lasts until it is first moved */
#define FXI_FOAM_LAYER 0.75f  /* cells on each side of the surface in which foam floats */
/* a strength under which a particle is gone; the texture lasts to a tenth of that */
#define FXI_FAINTEST_FOAM 0.05f

typedef struct fxi_foam_columns {
    fx_vec3 *position, *velocity;
    uint64_t *id;
    int32_t *kind;
    float *age, *strength;
} fxi_foam_columns;

/* One tile's births. */
typedef struct fxi_brood {
    size_t first, count;
    uint16_t counts[FXI_TILE_CELLS];
} fxi_brood;

struct fx_foam {
    fx_foam_desc desc;
    fx_points *particles;
    fx_grid *texture;
    uint64_t next_id, steps;

    fxi_foam_columns columns;
    fx_grid *carried; /* the next texture */
    /* the surface's velocity: centred on the liquid's cells, and staggered on the texture's */
    fx_grid *drift, *stream;
    fx_advect *advect;
    fxi_bins bins;
    fxi_keyset tiles;
    fxi_buffer broods, obstacles;
    fxi_survey survey;
    fxi_scratch scratch;
};

typedef struct fxi_foam_step {
    fx_foam *foam;
    const fx_grid *surface, *velocity;
    const fx_scene *scene;
    float dt;    /* s */
    float share; /* of the births that there is room for */
    size_t first_born;
    fx_cells tiles; /* round the surface's */
} fxi_foam_step;

static void fxi_find_foam_columns(fx_foam *foam) {
    const fx_points *particles = foam->particles;
    const fxi_foam_columns columns = {(fx_vec3 *)fx_points_find(particles, "position")->data,
                                      (fx_vec3 *)fx_points_find(particles, "velocity")->data,
                                      (uint64_t *)fx_points_find(particles, "id")->data,
                                      (int32_t *)fx_points_find(particles, "kind")->data,
                                      (float *)fx_points_find(particles, "age")->data,
                                      (float *)fx_points_find(particles, "strength")->data};
    foam->columns = columns;
}

/* m/s: the unit of churn. */
FXI_INLINE float fxi_churn_speed(const fx_foam_desc *desc) {
    return sqrtf(desc->gravity * desc->domain.cell_size);
}

/* ---- Births ---- */

/* m/s: the size of the strain, times the cell's. Flight and spin have none. */
FXI_KERNEL fxi_wide fxi_churn_at(const fxi_view *u, int32_t i, int32_t j, int32_t k) {
    fxi_wide square = fxi_zero();
    for (int a = 0; a < 3; a++) {
        const int b = (a + 1) % 3;
        const fxi_wide stretch = fxi_sub(fxi_get(fxi_shifted(u[a], a, 1), i, j, k), fxi_get(u[a], i, j, k)),
                       shear = fxi_scale(fxi_add(fxi_sub(fxi_get(fxi_shifted(u[a], b, 1), i, j, k),
                                                         fxi_get(fxi_shifted(u[a], b, -1), i, j, k)),
                                                 fxi_sub(fxi_get(fxi_shifted(u[b], a, 1), i, j, k),
                                                         fxi_get(fxi_shifted(u[b], a, -1), i, j, k))),
                                         0.35f);
        square = fxi_madd(fxi_madd(square, stretch, stretch), shear, shear);
    }
    return fxi_sqrt(square);
}

static void fxi_count_brood(void *user, size_t tile, int worker) {
    const fxi_foam_step *step = (const fxi_foam_step *)user;
    const fx_foam_desc *desc = &step->foam->desc;
    const uint64_t key = step->surface->tiles.keys[tile],
                   draws = fxi_mix_bits(key + fxi_mix_bits(step->foam->steps));
    const fx_cells part = fxi_tile_part(key, desc->domain.cells);
    const fxi_view surface = fxi_grid_tile(step->surface, 0, tile);
    const float most = fx_minf(step->share * desc->rate * step->dt, UINT16_MAX - 1);
    fxi_brood *brood = (fxi_brood *)step->foam->broods.data + tile;
    fxi_view u[3] = {{NULL, 0, 0}};
    brood->count = 0;
    FXI_EACH_VECTOR(part) {
        const fxi_wide distance = fxi_get(surface, i, j, k);
        const fxi_ints top = fxi_and(fxi_less(distance, fxi_zero()),
                                     fxi_less(fxi_splat(-0.95f * desc->domain.cell_size), distance));
        if (!fxi_any(top)) continue;
        for (int axis = u[0].data ? 3 : 0; axis < 3; axis++)
            u[axis] =
                fxi_deep_halo(step->velocity, axis, key,
                              fxi_scratch_of(&step->foam->scratch, worker) + axis * FXI_DEEP_HALO_FLOATS);
        const fxi_wide churn = fxi_scale(fxi_churn_at(u, i, j, k), 1 / fxi_churn_speed(desc)),
                       due = fxi_scale(fxi_clamp(fxi_scale(fxi_offset(churn, -desc->onset),
                                                           1 / (desc->full - desc->onset)),
                                                 0, 1),
                                       most);
        for (uint32_t left = fxi_mask_bits(fxi_and(top, fxi_positive(due))); left; left &= left - 1) {
            const int32_t cell = fxi_tile_offset(i + fxi_lowest_bit(left), j, k);
            const uint16_t count = (uint16_t)(FXI_LANE(due, fxi_lowest_bit(left)) +
                                              fx_random(desc->seed, draws + (uint64_t)cell));
            if (count && !brood->count) FXI_CLEAR(brood->counts);
            brood->counts[cell] = count;
            brood->count += count;
        }
    }
}

/* They are scattered for up to two cells round, so some start in the air. Their velocity is what they have on top of
   the liquid's. */
static void fxi_bear_brood(void *user, size_t tile, int worker) {
    const fxi_foam_step *step = (const fxi_foam_step *)user;
    const fx_foam *foam = step->foam;
    const fxi_brood *brood = (const fxi_brood *)foam->broods.data + tile;
    const fx_cells whole = fxi_whole_tile(), cells = fxi_tile_cells(step->surface->tiles.keys[tile]);
    const fx_vec3 half = {0.5f, 0.5f, 0.5f};
    size_t n = step->first_born + brood->first;
    (void)worker;
    if (brood->count == 0) return;
    FXI_EACH_CELL(whole) {
        for (const size_t end = n + brood->counts[fxi_tile_offset(i, j, k)]; n < end; n++) {
            const uint64_t id = foam->next_id + (n - step->first_born),
                           draw = fxi_mix_bits(id) + foam->desc.seed;
            const fx_vec3 way =
                fx_v3_sub(fx_v3_add(fxi_random_vec3(draw), fxi_random_vec3(draw + 1)), fx_v3_scale(half, 2));
            foam->columns.position[n] = fx_v3_madd(
                fx_domain_centre(&foam->desc.domain, cells.lo[0] + i, cells.lo[1] + j, cells.lo[2] + k), way,
                2 * foam->desc.domain.cell_size);
            foam->columns.velocity[n] = fx_v3_scale(
                fx_v3_add(way, fx_v3_sub(fxi_random_vec3(draw + 2), half)), fxi_churn_speed(&foam->desc));
            foam->columns.id[n] = id;
            foam->columns.kind[n] = FXI_FOAM_NEWBORN;
            foam->columns.strength[n] = 1;
        }
    }
}

static size_t fxi_count_births(fxi_foam_step *step) {
    size_t total = 0;
    fx_parallel_for(&step->foam->desc.host, step->surface->tiles.count, fxi_count_brood, step);
    for (size_t tile = 0; tile < step->surface->tiles.count; tile++) {
        fxi_brood *brood = (fxi_brood *)step->foam->broods.data + tile;
        brood->first = total;
        total += brood->count;
    }
    return total;
}

/* If there is not room for all, they are thinned evenly. */
static fx_status fxi_bear_foam(fxi_foam_step *step, fx_foam_report *report, fx_error *error) {
    fx_foam *foam = step->foam;
    const size_t room =
        foam->desc.max_particles > step->first_born ? foam->desc.max_particles - step->first_born : 0;
    FXI_TRY(
        fxi_reserve(&foam->desc.host, &foam->broods, step->surface->tiles.count, sizeof(fxi_brood), error));
    for (step->share = 1; (report->born = fxi_count_births(step)) > room; report->births_capped = true)
        step->share *= 0.9f * (float)room / (float)report->born;
    FXI_TRY(fx_points_resize(foam->particles, step->first_born + report->born, error));
    fxi_find_foam_columns(foam);
    fx_parallel_for(&foam->desc.host, step->surface->tiles.count, fxi_bear_brood, step);
    return FX_OK;
}

/* ---- The texture ---- */

/* The velocity of each column's uppermost liquid. */
static void fxi_find_drift_tile(void *user, size_t tile, int worker) {
    const fxi_foam_step *step = (const fxi_foam_step *)user;
    fx_grid *drift = step->foam->drift;
    const uint64_t flat = drift->tiles.keys[tile];
    const fx_cells part = fxi_tile_part(flat, drift->desc.domain.cells);
    float *scratch = fxi_scratch_of(&step->foam->scratch, worker);
    const fxi_view found = fxi_grid_tile(drift, 1, tile);
    fxi_grid_fill_tile(drift, tile, drift->desc.background);
    for (int32_t y = step->tiles.hi[1] - 1; y >= step->tiles.lo[1]; y--) {
        const uint64_t key = fxi_key_step(flat, 1, y);
        const fxi_view surface = fxi_grid_find(step->surface, 0, key);
        if (surface.row == 0) continue;
        const fxi_view u[2] = {
            fxi_grid_halo(step->velocity, 0, key, FX_WALL_X_HI, scratch),
            fxi_grid_halo(step->velocity, 2, key, FX_WALL_Z_HI, scratch + FXI_HALO_FLOATS)};
        FXI_EACH_VECTOR(part) {
            for (int32_t row = FXI_TILE_Y - 1; row >= 0; row--) {
                const fxi_wide first = fxi_where(fxi_less(fxi_get(surface, i, row, k), fxi_zero()),
                                                 fxi_sub(fxi_splat(0.5f), fxi_get(found, i, j, k)));
                for (int axis = 0; axis < 3; axis++) {
                    const fxi_view out = fxi_grid_tile(drift, axis, tile);
                    fxi_put(out, &part, i, j, k,
                            fxi_madd(fxi_get(out, i, j, k), first,
                                     axis == 1 ? fxi_splat(1)
                                               : fxi_sum_across(fxi_shifted(u[axis / 2], axis, 1), axis, i,
                                                                row, k)));
                }
            }
        }
    }
}

static void fxi_find_stream_tile(void *user, size_t tile, int worker) {
    const fx_foam *foam = ((const fxi_foam_step *)user)->foam;
    const uint64_t key = foam->stream->tiles.keys[tile];
    float *scratch = fxi_scratch_of(&foam->scratch, worker);
    const fxi_view fine = fxi_packed_tile(scratch + FXI_MAGNIFY_FLOATS, 0);
    fxi_grid_fill_tile(foam->stream, tile, foam->stream->desc.background);
    for (int axis = 0; axis < 3; axis += 2) {
        const fx_cells faces = fxi_faces_off_walls(foam->stream, key, axis);
        fxi_magnify(foam->drift, axis, key, foam->stream->desc.domain.cell_size, axis, scratch, fine);
        FXI_EACH_VECTOR(faces)
            fxi_put(fxi_grid_tile(foam->stream, axis, tile), &faces, i, j, k, fxi_get(fine, i, j, k));
    }
}

/* The cells of a flat grid that lie under a box. */
static fx_cells fxi_cells_under(const fx_grid *flat, fx_cells cells, float cell_size) {
    fx_bounds box = fxi_cells_bounds(cells, cell_size);
    box.lo.y = box.hi.y = 0;
    return fx_domain_cells(&flat->desc.domain, box);
}

/* Into `carried`, which also gets room for what may come to float in this step. */
static fx_status fxi_carry_texture(fxi_foam_step *step, float speed, fx_error *error) {
    fx_foam *foam = step->foam;
    const fx_host *host = &foam->desc.host;
    const float h = foam->desc.domain.cell_size, texel = foam->texture->desc.domain.cell_size;
    fxi_keyset_clear(&foam->tiles);
    FXI_TRY(fxi_tiles_add_occupied(
        host, &foam->survey, &foam->tiles, foam->texture,
        fxi_mini(fxi_floor_cell(speed * step->dt / texel), 32 * foam->desc.upscale) + 1, foam->texture->range,
        error));
    for (size_t bin = 0; bin < foam->bins.tiles.count; bin++)
        FXI_TRY(fxi_tiles_add(
            host, &foam->tiles,
            fxi_cells_under(foam->texture, fxi_cells_grow(fxi_tile_cells(foam->bins.tiles.keys[bin]), 2), h),
            error));
    fxi_keyset_sort(&foam->tiles);
    FXI_TRY(fxi_grid_retile(foam->carried, &foam->tiles, error));
    FXI_TRY(fxi_grid_retile(foam->stream, &foam->tiles, error));
    fx_grid_clear(foam->drift);
    for (size_t tile = 0; tile < foam->tiles.count; tile++)
        FXI_TRY(fx_grid_activate(
            foam->drift,
            fxi_cells_under(foam->drift,
                            fxi_cells_grow(fxi_tile_cells(foam->tiles.keys[tile]), foam->desc.upscale),
                            texel),
            error));
    step->tiles = fxi_tiles_touching(fx_grid_extent(step->surface));
    fx_parallel_for(host, foam->drift->tiles.count, fxi_find_drift_tile, step);
    fx_parallel_for(host, foam->tiles.count, fxi_find_stream_tile, step);
    return fxi_advect_tiles(foam->advect, foam->texture, foam->stream, step->dt, foam->carried, error);
}

static void fxi_fade_texture_tile(void *user, size_t tile, int worker) {
    const fxi_foam_step *step = (const fxi_foam_step *)user;
    const fx_grid *texture = step->foam->texture;
    const fx_cells part = fxi_tile_part(texture->tiles.keys[tile], texture->range);
    const fxi_view view = fxi_grid_tile(texture, 0, tile);
    const float kept = expf(-step->foam->desc.fade * step->dt);
    (void)worker;
    FXI_EACH_VECTOR(part) {
        const fxi_wide value = fxi_scale(fxi_get(view, i, j, k), kept);
        fxi_store(fxi_at(view, i, j, k),
                  fxi_where(fxi_less(fxi_splat(FXI_FAINTEST_FOAM / 10), value), value));
    }
}

static void fxi_whiten(const fx_foam *foam, fx_vec3 p) {
    fxi_footprint footprint;
    float total = 0;
    fxi_find_footprint(foam->texture, 0, fx_v3(p.x, foam->texture->desc.domain.cell_size / 2, p.z),
                       &footprint);
    for (int n = 0; n < footprint.count; n++) total += footprint.weights[n];
    for (int n = 0; n < footprint.count; n++)
        *footprint.values[n] += foam->desc.cover * (float)(foam->desc.upscale * foam->desc.upscale) *
                                footprint.weights[n] / total;
}

/* ---- Moving ---- */

/* What a bin's particles may meet. */
typedef struct fxi_foam_waters {
    fxi_flow_probe flow;
    fxi_probe surface;
    fx_bounds box; /* m */
} fxi_foam_waters;

/* Puts the lanes that float on the surface, by one of Newton's steps. */
static fxi_wide3 fxi_float_foam(const fxi_probe *surface, fxi_wide3 p, fxi_wide distance, float h) {
    fxi_wide slopes[3];
    for (int axis = 0; axis < 3; axis++) {
        const fx_vec3 way = fx_v3_scale(fxi_unit_axis(axis), h / 4);
        const fxi_wide3 ahead = fxi_w3_minus(p, fx_v3_scale(way, -1)), behind = fxi_w3_minus(p, way);
        slopes[axis] = fxi_sub(fxi_probe_sample(surface, &ahead), fxi_probe_sample(surface, &behind));
    }
    const fxi_wide3 slope = fxi_w3_scale(fxi_w3(slopes[0], slopes[1], slopes[2]), fxi_splat(2 / h));
    const fxi_ints floats = fxi_less(fxi_abs(distance), fxi_splat(FXI_FOAM_LAYER * h));
    return fxi_w3_along(p, slope,
                        fxi_where(floats, fxi_div(fxi_scale(distance, -1),
                                                  fxi_max(fxi_dot(slope, slope), fxi_splat(0.25f)))));
}

/* Takes back as much of `rise`, in m, as has carried bubbles past the surface, and gives their distances. Or else a
   long step would throw them over the floating layer, again and again. */
static fxi_wide fxi_surface_bubbles(const fxi_probe *surface, fxi_wide3 *p, fxi_wide rise, float h) {
    for (;;) {
        const fxi_wide distance = fxi_probe_sample(surface, p),
                       back = fxi_where(fxi_less(fxi_splat(FXI_FOAM_LAYER * h / 2), distance),
                                        fxi_min(distance, rise));
        if (!fxi_any(fxi_positive(back))) return distance;
        p->y = fxi_sub(p->y, back);
        rise = fxi_sub(rise, back);
    }
}

/* The lanes that are in a collider or a drain. */
static uint32_t fxi_lost_foam(const fxi_foam_step *step, const fxi_foam_waters *waters, const fxi_wide3 *p) {
    const float h = step->foam->desc.domain.cell_size;
    uint32_t lanes = 0;
    for (size_t c = 0; c < step->scene->collider_count; c++) {
        const fxi_obstacle *obstacle = (const fxi_obstacle *)step->foam->obstacles.data + c;
        if (fxi_bounds_overlap(obstacle->sweep.box, waters->box))
            lanes |= fxi_mask_bits(
                fxi_less(fxi_placed_distance(&obstacle->before, p, 0, FXI_LANES, h), fxi_splat(-h / 4)));
    }
    for (size_t e = 0; e < step->scene->emitter_count; e++) {
        const fx_emitter *emitter = &step->scene->emitters[e];
        if (emitter->drain == 0 || fxi_time_on(emitter, 0, step->dt) <= 0) continue;
        const fxi_placed placed = fxi_place(&emitter->region, step->dt);
        lanes |= fxi_mask_bits(fxi_less(fxi_placed_distance(&placed, p, 0, FXI_LANES, h), fxi_zero()));
    }
    return lanes;
}

/* The fields are those at the end of the step, so each looks for its velocity where it expects to be then. */
static void fxi_move_foam_lanes(const fxi_foam_step *step, const fxi_foam_waters *waters,
                                const uint32_t *points, int lanes) {
    const fx_foam_desc *desc = &step->foam->desc;
    const fxi_foam_columns *columns = &step->foam->columns;
    const float dt = step->dt, h = desc->domain.cell_size;
    fx_vec3 places[FXI_LANES];
    fxi_wide rise = fxi_zero();
    for (int l = 0; l < lanes; l++)
        places[l] = fx_v3_madd(columns->position[points[l]], columns->velocity[points[l]],
                               columns->kind[points[l]] == FXI_FOAM_NEWBORN ? 0 : dt);
    const fxi_wide3 u = fxi_flow_at(&waters->flow, fxi_load3(places, lanes));
    for (int l = 0; l < lanes; l++) {
        const int32_t kind = columns->kind[points[l]];
        const fx_vec3 before = columns->velocity[points[l]];
        fx_vec3 after = fx_v3_add(
            fxi_lane3(&u, l),
            kind == FXI_FOAM_NEWBORN ? before : fx_v3(0, kind == FX_FOAM_BUBBLE ? desc->rise : 0, 0));
        if (kind == FX_FOAM_SPRAY)
            after = fx_v3_scale(fx_v3(before.x, before.y - desc->gravity * dt, before.z),
                                1 / (1 + desc->drag * dt));
        if (kind != FXI_FOAM_NEWBORN) places[l] = fx_v3_madd(places[l], fx_v3_sub(after, before), dt / 2);
        if (kind == FX_FOAM_BUBBLE) FXI_LANE(rise, l) = fx_minf(desc->rise * dt, 64 * h);
        columns->velocity[points[l]] = after;
    }
    fxi_wide3 moved = fxi_load3(places, lanes);
    const fxi_wide distance = fxi_surface_bubbles(&waters->surface, &moved, rise, h);
    const fxi_wide3 ends = fxi_float_foam(&waters->surface, moved, distance, h);
    const uint32_t buried = fxi_lost_foam(step, waters, &ends);
    for (int l = 0; l < lanes; l++) {
        const float out = FXI_LANE(distance, l) / (FXI_FOAM_LAYER * h);
        const int32_t kind = out >= 1 ? FX_FOAM_SPRAY : out <= -1 ? FX_FOAM_BUBBLE : FX_FOAM_FLOATING;
        if ((kind != FX_FOAM_SPRAY && columns->kind[points[l]] == FXI_FOAM_NEWBORN) ||
            (kind == FX_FOAM_FLOATING && columns->kind[points[l]] == FX_FOAM_BUBBLE))
            columns->velocity[points[l]] = fxi_lane3(&u, l);
        columns->kind[points[l]] = kind;
        columns->position[points[l]] = fxi_lane3(&ends, l);
        if (buried >> l & 1) columns->strength[points[l]] = 0;
    }
}

static void fxi_move_foam_bin(void *user, size_t index, int worker) {
    const fxi_foam_step *step = (const fxi_foam_step *)user;
    const fx_foam *foam = step->foam;
    const fxi_bin bin = fxi_bin_of(&foam->bins, index);
    float *scratch = fxi_scratch_of(&foam->scratch, worker);
    fxi_foam_waters waters;
    waters.box = fx_bounds_empty();
    for (const uint32_t *n = bin.points; n < bin.points + bin.count; n++)
        waters.box =
            fx_bounds_add(fx_bounds_add(waters.box, foam->columns.position[*n]),
                          fx_v3_madd(foam->columns.position[*n], foam->columns.velocity[*n], step->dt));
    waters.box = fx_bounds_grow(waters.box,
                                2 * foam->desc.domain.cell_size + foam->desc.gravity * step->dt * step->dt);
    const fx_cells cells = fx_domain_cells(&foam->desc.domain, waters.box);
    /* A few are sampled sooner than windows are copied. */
    const size_t capacity = bin.count < 32 ? 0 : FXI_PROBE_FLOATS;
    for (int axis = 0; axis < 3; axis++)
        waters.flow.axes[axis] =
            fxi_probe_of(step->velocity, axis, cells, scratch + axis * FXI_PROBE_FLOATS, capacity);
    waters.surface = fxi_probe_of(step->surface, 0, cells, scratch + 3 * FXI_PROBE_FLOATS, capacity);
    for (size_t first = 0; first < bin.count; first += FXI_LANES)
        fxi_move_foam_lanes(step, &waters, bin.points + first, fxi_lanes_left(bin.count - first));
}

/* Whitens the texture, fades what floats, and closes the ranks. */
static void fxi_age_foam(fx_foam *foam, float dt, fx_foam_report *report) {
    const fxi_foam_columns *columns = &foam->columns;
    const fx_bounds domain = fxi_cells_bounds(foam->desc.domain.cells, foam->desc.domain.cell_size);
    const float kept = expf(-foam->desc.fade * dt);
    for (size_t n = foam->particles->count; n-- > 0;) {
        if (columns->strength[n] < FXI_FAINTEST_FOAM ||
            !(fxi_bounds_distance_squared(domain, columns->position[n]) <= 0)) {
            if (--foam->particles->count > n) fxi_copy_particle(foam->particles, foam->particles->count, n);
            continue;
        }
        report->counts[columns->kind[n]]++;
        if (columns->kind[n] != FX_FOAM_FLOATING) continue;
        if (columns->age[n] == 0) fxi_whiten(foam, columns->position[n]);
        columns->age[n] += dt;
        columns->strength[n] *= kept;
    }
}

/* ---- The step ---- */

/* All that can fail. It leaves the newborn at the end of the particles. */
static fx_status fxi_plan_foam(fxi_foam_step *step, fx_foam_report *report, fx_error *error) {
    fx_foam *foam = step->foam;
    const fx_host *host = &foam->desc.host;
    float speed;
    FXI_TRY(fxi_top_speed(host, &foam->survey, step->velocity, &speed, error));
    FXI_TRY(fxi_need_range("the largest velocity", &speed, 0, FXI_SPEED_LIMIT, error));
    FXI_TRY(fxi_need_finite_grid("surface", host, &foam->survey, step->surface, error));
    FXI_TRY(fxi_scratch_reserve(host, &foam->scratch, 4 * FXI_PROBE_FLOATS, error));
    FXI_TRY(fxi_place_obstacles(foam->stream, step->scene, step->dt, 0, &foam->obstacles, error));
    FXI_TRY(fxi_bear_foam(step, report, error));
    FXI_TRY(fxi_bins_fill(host, &foam->bins, fx_points_find(foam->particles, "position"),
                          foam->particles->count, foam->desc.domain.cell_size, error));
    return fxi_carry_texture(step, speed, error);
}

FX_LINKAGE fx_status fx_foam_step(fx_foam *foam, const fx_grid *surface, const fx_grid *velocity,
                                  const fx_scene *scene, float dt, fx_foam_report *report, fx_error *error) {
    const fx_scene empty = fx_scene_defaults();
    fx_foam_report unwanted;
    if (!report) report = &unwanted;
    FXI_CLEAR(*report);
    FXI_NEED(foam);
    FXI_TRY(fxi_need_step(scene, dt, error));
    FXI_TRY(fxi_need_grid("surface", surface, &foam->desc.domain, 1, false, error));
    FXI_TRY(fxi_need_grid("velocity", velocity, &foam->desc.domain, 3, true, error));
    if (dt == 0) return FX_OK;
    fxi_foam_step step = {
        foam, surface, velocity, scene ? scene : &empty, dt, 1, foam->particles->count, fxi_no_cells()};
    const fx_status status = fxi_plan_foam(&step, report, error);
    if (status != FX_OK) {
        foam->particles->count = step.first_born;
        return status;
    }
    fxi_swap_grids(&foam->texture, &foam->carried);
    fx_parallel_for(&foam->desc.host, foam->texture->tiles.count, fxi_fade_texture_tile, &step);
    fx_parallel_for(&foam->desc.host, foam->bins.tiles.count, fxi_move_foam_bin, &step);
    fxi_age_foam(foam, dt, report);
    foam->next_id += report->born;
    foam->steps++;
    return FX_OK;
}

/* ---- The object ---- */

FX_LINKAGE fx_foam_desc fx_foam_defaults(void) {
    fx_foam_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.upscale = 2;
    desc.first_id = 1;
    desc.gravity = 9.81f;
    desc.onset = 0.5f;
    desc.full = 1.5f;
    desc.rate = 200;
    desc.cover = 0.05f;
    desc.fade = 0.7f;
    desc.rise = 0.4f;
    desc.drag = 1;
    desc.max_particles = 2000000;
    return desc;
}

static fx_status fxi_need_foam_desc(const fx_foam_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_foam_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_TRY(fxi_need_domain(&desc->domain, error));
    FXI_NEED_COUNT(desc, upscale, 1, 8);
    FXI_NEED_COUNT(desc, first_id, 1, (double)UINT64_MAX);
    FXI_NEED_RANGE(desc, gravity, 1e-6f, 1e6f);
    FXI_NEED_RANGE(desc, onset, 0, 1000);
    FXI_NEED_RANGE(desc, full, desc->onset + 0.001f, FXI_HUGE);
    FXI_NEED_RANGE(desc, rate, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, cover, 0, 1000);
    FXI_NEED_RANGE(desc, fade, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, rise, 0, FXI_SPEED_LIMIT);
    FXI_NEED_RANGE(desc, drag, 0, FXI_HUGE);
    FXI_NEED_COUNT(desc, max_particles, 0, FXI_POINT_LIMIT);
    return FX_OK;
}

/* Adds them, or checks those that were loaded. */
static fx_status fxi_require_foam_columns(fx_points *particles, fx_error *error) {
    FXI_TRY(fxi_require_moving_columns(particles, error));
    FXI_TRY(fxi_points_require(particles, "kind", FX_INT32, 1, error));
    FXI_TRY(fxi_points_require(particles, "age", FX_FLOAT32, 1, error));
    FXI_TRY(fxi_points_require(particles, "strength", FX_FLOAT32, 1, error));
    FXI_TRY(fxi_need_particle_floats(particles, "position", 3, true, -FXI_HUGE, FXI_HUGE, error));
    return fxi_need_particle_floats(particles, "velocity", 3, true, -FXI_HUGE, FXI_HUGE, error);
}

static fx_domain fxi_flat_domain(fx_domain domain) {
    domain.cells.lo[1] = 0;
    domain.cells.hi[1] = 1;
    return domain;
}

static fx_status fxi_foam_allocate(fx_foam *foam, fx_error *error) {
    const fx_host *host = &foam->desc.host;
    const fx_domain coarse = fxi_flat_domain(foam->desc.domain),
                    fine = fxi_flat_domain(fxi_finer_domain(coarse, foam->desc.upscale));
    fx_advect_desc advection = fx_advect_defaults();
    advection.host = *host;
    FXI_TRY(fx_advect_create(&advection, &foam->advect, error));
    FXI_TRY(fxi_grid_create_sparse(host, &fine, 1, false, 0, &foam->texture, error));
    FXI_TRY(fxi_grid_create_sparse(host, &fine, 1, false, 0, &foam->carried, error));
    FXI_TRY(fxi_grid_create_sparse(host, &fine, 3, true, 0, &foam->stream, error));
    FXI_TRY(fxi_grid_create_sparse(host, &coarse, 3, false, 0, &foam->drift, error));
    FXI_TRY(fx_points_create(0, host, &foam->particles, error));
    return fxi_require_foam_columns(foam->particles, error);
}

FX_LINKAGE fx_status fx_foam_create(const fx_foam_desc *desc, fx_foam **foam, fx_error *error) {
    FXI_NEED(foam);
    *foam = NULL;
    FXI_TRY(fxi_need_foam_desc(desc, error));
    fx_foam *made;
    FXI_NEW(&desc->host, made, fx_foam, 1);
    made->desc = *desc;
    made->next_id = desc->first_id;
    const fx_status status = fxi_foam_allocate(made, error);
    if (status == FX_OK) *foam = made;
    if (status != FX_OK) fx_foam_destroy(made);
    return status;
}

FX_LINKAGE void fx_foam_destroy(fx_foam *foam) {
    if (!foam) return;
    const fx_host *host = &foam->desc.host;
    fxi_buffer *buffers[] = {&foam->broods, &foam->obstacles, &foam->survey.results, &foam->scratch.buffer};
    fx_grid *grids[] = {foam->texture, foam->carried, foam->drift, foam->stream};
    for (int n = 0; n < 4; n++) fxi_buffer_free(host, buffers[n]);
    for (int n = 0; n < 4; n++) fx_grid_destroy(grids[n]);
    fx_points_destroy(foam->particles);
    fx_advect_destroy(foam->advect);
    fxi_bins_free(host, &foam->bins);
    fxi_keyset_free(host, &foam->tiles);
    fxi_release(host, foam);
}

FX_LINKAGE fx_foam_desc fx_foam_describe(const fx_foam *foam) {
    return foam->desc;
}

static const char *fxi_changed_foam_setting(const fx_foam_desc *a, const fx_foam_desc *b) {
    if (!fxi_same_domain(&a->domain, &b->domain)) return "domain";
    if (a->upscale != b->upscale) return "upscale";
    if (a->first_id != b->first_id) return "first_id";
    return fxi_changed_host(&a->host, &b->host);
}

FX_LINKAGE fx_status fx_foam_configure(fx_foam *foam, const fx_foam_desc *desc, fx_error *error) {
    FXI_NEED(foam);
    FXI_TRY(fxi_need_foam_desc(desc, error));
    FXI_TRY(fxi_need_unchanged(fxi_changed_foam_setting(&foam->desc, desc), error));
    foam->desc = *desc;
    return FX_OK;
}

FX_LINKAGE const fx_points *fx_foam_particles(const fx_foam *foam) {
    return foam->particles;
}

FX_LINKAGE const fx_grid *fx_foam_texture(const fx_foam *foam) {
    return foam->texture;
}

/* Loading makes *foam, which the caller must destroy even after a failure. */
static fx_status fxi_archive_foam(fxi_archive *archive, fx_foam **foam) {
    fx_foam_desc desc = archive->loading ? fx_foam_defaults() : (*foam)->desc;
    float *numbers[] = {&desc.gravity, &desc.onset, &desc.full, &desc.rate,
                        &desc.cover,   &desc.fade,  &desc.rise, &desc.drag};
    fxi_archive_section(archive, "DESC");
    fxi_archive_domain(archive, &desc.domain);
    for (size_t n = 0; n < sizeof numbers / sizeof *numbers; n++) FXI_ARCHIVE_32(archive, *numbers[n]);
    FXI_ARCHIVE_SMALL(archive, int, desc.upscale, 8);
    FXI_ARCHIVE_SMALL(archive, size_t, desc.max_particles, FXI_POINT_LIMIT);
    FXI_ARCHIVE_64(archive, desc.first_id);
    FXI_ARCHIVE_32(archive, desc.seed);
    desc.host = archive->host;
    FXI_TRY(archive->status);
    if (archive->loading) FXI_TRY(fx_foam_create(&desc, foam, archive->error));
    FXI_ARCHIVE_64(archive, (*foam)->next_id);
    FXI_ARCHIVE_64(archive, (*foam)->steps);
    FXI_TRY(fxi_archive_cells(archive, (*foam)->texture));
    if (!archive->loading) return fxi_archive_points(archive, &(*foam)->particles);
    fx_points_destroy((*foam)->particles);
    (*foam)->particles = NULL;
    FXI_TRY(fxi_archive_points(archive, &(*foam)->particles));
    return fxi_require_foam_columns((*foam)->particles, archive->error);
}

FX_LINKAGE fx_status fx_foam_save(const fx_foam *foam, const fx_stream *stream, fx_error *error) {
    FXI_NEED(foam);
    fxi_archive archive;
    fx_foam *saved = (fx_foam *)foam;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "FOAM", &foam->desc.host, error));
    return fxi_archive_close(&archive, fxi_archive_foam(&archive, &saved));
}

FX_LINKAGE fx_status fx_foam_load(const fx_stream *stream, const fx_host *host, fx_foam **foam,
                                  fx_error *error) {
    FXI_NEED(foam);
    *foam = NULL;
    fxi_archive archive;
    fx_foam *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "FOAM", host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_archive_foam(&archive, &loaded));
    if (status == FX_OK) *foam = loaded;
    if (status != FX_OK) fx_foam_destroy(loaded);
    return status;
}

/* ==== 10 Sea ========================================================================================== */

/* The water's domain is the whole sea, and the region is its arena; so to move that resamples nothing. A few cells
   round the arena and under it hold the waves' own surface and flow, and their faces are closed to pressure. */

#define FXI_GHOST_CELLS 3

/* The waves' potential at each depth, in a window round the arena. */
typedef struct fxi_sounding {
    fx_waves *window; /* for its transforms; it is never stepped */
    int32_t margin;   /* cells from its sides to the arena's */
    size_t layers;    /* an even number, from the domain's floor to just over the level */
    float *decays;    /* of each mode, in each layer */
    float *values;    /* each layer; and then the height, the modes and two to work in */
    float depth;      /* m: the sea's, when the decays were found */
    float highest;    /* m above the level */
} fxi_sounding;

struct fx_sea {
    fx_host host;
    fx_waves *waves;
    fx_water *water;
    fx_bounds first_region; /* m, cut off at the first depth */
    float level;            /* m */
    float rim;              /* m */
    fx_vec3 middle, goal;   /* m */
    fx_cells filled;        /* the arena as of the water's last substep */

    fxi_sounding sounding;
    float interval; /* s between exchanges */
    fx_grid *surface, *velocity;
    fxi_keyset tiles;
    fxi_buffer colliders, emitters; /* for the waves */
};

FXI_INLINE fx_cells fxi_arena_of(const fx_sea *sea) {
    return sea->water->liquid->variant.arena;
}

/* 1/s: about the frequency of the shortest waves that the cells hold well. */
FXI_INLINE float fxi_sea_rate(const fx_sea *sea) {
    return sqrtf(sea->waves->desc.gravity / sea->waves->desc.domain.cell_size);
}

/* How far a row of columns is inside the arena, in rims. Each is at least 0. */
FXI_KERNEL fxi_wide fxi_rims_inside(const fx_sea *sea, int32_t x, int32_t z) {
    const fx_cells arena = fxi_arena_of(sea);
    const fxi_wide along =
        fxi_min(fxi_ramp(x - arena.lo[0]), fxi_sub(fxi_splat((float)(arena.hi[0] - 1)), fxi_ramp(x)));
    return fxi_scale(fxi_clamp(along, 0, (float)fxi_maxi(fxi_mini(z - arena.lo[2], arena.hi[2] - 1 - z), 0)),
                     sea->waves->desc.domain.cell_size / sea->rim);
}

/* m, within the band. */
FXI_KERNEL fxi_wide fxi_distance_to_waves(const fx_sea *sea, fxi_wide height, int32_t y) {
    const float h = sea->waves->desc.domain.cell_size;
    return fxi_clamp(fxi_sub(fxi_splat(((float)y + 0.5f) * h - sea->level), height), -FXI_BAND * h,
                     FXI_BAND * h);
}

/* ---- The region ---- */

/* Puts the arena round a point, or as near as it fits. */
static void fxi_place_arena(fx_sea *sea, fx_vec3 middle) {
    fxi_level_variant *variant = &sea->water->liquid->variant;
    const fx_domain *domain = &sea->water->liquid->desc.domain;
    fx_cells *nursery = &sea->water->nursery;
    for (int axis = 0; axis < 3; axis += 2) {
        const int32_t size = variant->arena.hi[axis] - variant->arena.lo[axis];
        variant->arena.lo[axis] = fxi_clampi(
            fxi_floor_cell(fx_v3_at(middle, axis) / domain->cell_size - (float)(size - 1) / 2),
            domain->cells.lo[axis] + FXI_GHOST_CELLS, domain->cells.hi[axis] - FXI_GHOST_CELLS - size);
        variant->arena.hi[axis] = variant->arena.lo[axis] + size;
    }
    sea->middle = middle;
    variant->most = fxi_cells_clip(fxi_cells_grow(variant->arena, FXI_GHOST_CELLS), domain->cells);
    *nursery = fxi_cells_grow(variant->arena, -fxi_floor_cell(sea->rim / domain->cell_size));
    nursery->lo[1] = variant->arena.lo[1];
    nursery->hi[1] = variant->arena.hi[1];
}

FX_LINKAGE fx_status fx_sea_follow(fx_sea *sea, fx_vec3 middle, fx_error *error) {
    FXI_NEED(sea);
    FXI_TRY(fxi_need_vec3("middle", &middle, error));
    sea->goal = middle;
    return FX_OK;
}

FX_LINKAGE fx_bounds fx_sea_region(const fx_sea *sea) {
    return fxi_cells_bounds(fxi_arena_of(sea), sea->waves->desc.domain.cell_size);
}

/* ---- Sounding ---- */

FXI_INLINE size_t fxi_layer_floats(const fxi_sounding *sounding) {
    return fxi_lots_of(sounding->window->rows) * FXI_LANES * sounding->window->stride;
}

FXI_INLINE float *fxi_sounded_layer(const fxi_sounding *sounding, size_t layer) {
    return sounding->values + layer * fxi_layer_floats(sounding);
}

/* A layer as a view of one tile, which has no extent along y. */
static fxi_view fxi_sounded_view(const fx_sea *sea, size_t layer, fx_cells tile) {
    const fxi_sounding *sounding = &sea->sounding;
    const fx_cells at = fxi_cells_relative(tile, fxi_cells_grow(fxi_arena_of(sea), sounding->margin));
    fxi_view view = fxi_view_of(fxi_sounded_layer(sounding, layer), 0, (ptrdiff_t)sounding->window->stride);
    view.data = fxi_at(view, at.lo[0], 0, at.lo[2]);
    return view;
}

/* Over the level, a mode goes on in a straight line. */
static void fxi_find_decays(void *user, size_t layer, int worker) {
    const fx_sea *sea = (const fx_sea *)user;
    const fxi_sounding *sounding = &sea->sounding;
    const fx_waves *window = sounding->window;
    const fx_domain *domain = &sea->water->liquid->desc.domain;
    const double h = (double)domain->cell_size, depth = (double)sounding->depth,
                 y = (domain->cells.lo[1] + (double)layer + 0.5) * h - (double)sea->level;
    (void)worker;
    for (size_t n = 0; n < window->rows * window->stride; n++) {
        const size_t row = n / window->stride;
        const double k = FX_PI / h *
                         hypot((double)(n % window->stride) / (double)window->width,
                               (double)row / (double)window->rows),
                     decay = y > 0 ? 1 + y * k * tanh(k * depth)
                                   : (exp(k * y) + exp(-k * (2 * depth + y))) / (1 + exp(-2 * k * depth));
        sounding->decays[layer * fxi_layer_floats(sounding) + n] =
            decay < 1e-9 ? 0 : (float)(fmin(decay, 10) / fxi_transform_gain(window));
    }
}

static void fxi_copy_window_row(void *user, size_t row, int worker) {
    const fx_sea *sea = (const fx_sea *)user;
    const fxi_sounding *sounding = &sea->sounding;
    const fx_waves *waves = sea->waves, *window = sounding->window;
    const fx_cells at =
        fxi_cells_relative(fxi_cells_grow(fxi_arena_of(sea), sounding->margin), waves->desc.domain.cells);
    const size_t from = (size_t)fxi_mirrored(at.lo[2] + (ptrdiff_t)row, waves->rows),
                 to = row * window->stride;
    float *heights = fxi_sounded_layer(sounding, sounding->layers) + to,
          *potentials = fxi_sounded_layer(sounding, sounding->layers + 2) + to;
    fxi_tally tally = {0, 0};
    (void)worker;
    for (ptrdiff_t i = 0, x = at.lo[0]; i < (ptrdiff_t)window->width; i++, x++) {
        const ptrdiff_t column = x >= 0 && x < (ptrdiff_t)waves->width ? x : fxi_mirrored(x, waves->width);
        heights[i] = fxi_wave_row(waves, FXI_WAVE_HEIGHT, from)[column];
        potentials[i] = fxi_wave_row(waves, FXI_WAVE_POTENTIAL, from)[column];
        tally.most = fx_maxf(tally.most, heights[i]);
    }
    fxi_fill(potentials + fxi_layer_floats(sounding), window->stride, 0);
    ((fxi_tally *)window->tallies.data)[row] = tally;
}

/* Two layers share each transform, as its two parts. */
static fxi_wave_pass fxi_pass_over_layers(const fxi_sounding *sounding, size_t first, bool inverse) {
    const fxi_wave_pass pass = {sounding->window,
                                fxi_sounded_layer(sounding, first),
                                fxi_sounded_layer(sounding, first + 1),
                                0,
                                inverse,
                                false};
    return pass;
}

static void fxi_sound_columns(void *user, size_t lot, int worker) {
    const fxi_sounding *sounding = (const fxi_sounding *)user;
    const fx_waves *window = sounding->window;
    const fxi_wave_pass source = fxi_pass_over_layers(sounding, sounding->layers + 2, false);
    const size_t floats = fxi_layer_floats(sounding), first = lot * FXI_LANES;
    fxi_complex *a = (fxi_complex *)(void *)fxi_scratch_of(&window->scratch, worker);
    const fxi_complex *z = fxi_column_modes(&source, lot, a);
    float *modes = fxi_sounded_layer(sounding, sounding->layers + 1);
    for (size_t n = 0, at = first; n < window->rows; n++, at += window->stride)
        fxi_store(modes + at, z[n].re);
    for (size_t layer = 0; layer < sounding->layers; layer += 2) {
        const fxi_wave_pass pair = fxi_pass_over_layers(sounding, layer, true);
        const float *decays = sounding->decays + layer * floats;
        for (size_t n = 0, at = first; n < window->rows; n++, at += window->stride)
            a[n] = fxi_complex_of(fxi_mul(fxi_load(modes + at), fxi_load(decays + at)),
                                  fxi_mul(fxi_load(modes + at), fxi_load(decays + floats + at)));
        fxi_columns_from_modes(&pair, lot, a, a + window->along_z.padded);
    }
}

static void fxi_sound_rows(void *user, size_t index, int worker) {
    const fxi_sounding *sounding = (const fxi_sounding *)user;
    const size_t lots = fxi_lots_of(sounding->window->rows);
    fxi_wave_pass pair = fxi_pass_over_layers(sounding, 2 * (index / lots), true);
    fxi_transform_rows(&pair, index % lots, worker);
}

static void fxi_sound_waves(fx_sea *sea) {
    fxi_sounding *sounding = &sea->sounding;
    const fx_waves *window = sounding->window;
    fxi_wave_pass source = fxi_pass_over_layers(sounding, sounding->layers + 2, false);
    if (sounding->depth != sea->waves->desc.depth) {
        sounding->depth = sea->waves->desc.depth;
        fx_parallel_for(&sea->host, sounding->layers, fxi_find_decays, sea);
    }
    fx_parallel_for(&sea->host, window->rows, fxi_copy_window_row, sea);
    sounding->highest = fxi_total((const fxi_tally *)window->tallies.data, window->rows).most;
    fx_parallel_for(&sea->host, fxi_lots_of(window->rows), fxi_transform_rows, &source);
    fx_parallel_for(&sea->host, fxi_lots_of(window->width), fxi_sound_columns, sounding);
    fx_parallel_for(&sea->host, sounding->layers / 2 * fxi_lots_of(window->rows), fxi_sound_rows, sounding);
}

/* ---- From the waves to the water ---- */

/* The share of their own values that a row of cells keep through a substep. */
FXI_KERNEL fxi_wide fxi_kept_in_rim(const fx_sea *sea, float dt, fx_cells tile, int32_t i, int32_t k) {
    const fxi_wide outward =
        fxi_max(fxi_sub(fxi_splat(1), fxi_rims_inside(sea, tile.lo[0] + i, tile.lo[2] + k)), fxi_zero());
    return fxi_decay(fxi_scale(fxi_mul(outward, outward), 2 * fxi_sea_rate(sea) * dt));
}

static void fxi_surround_faces(const fx_sea *sea, const fxi_basin *basin, uint64_t key, int axis) {
    const fx_levelset *liquid = sea->water->liquid;
    const fx_cells tile = fxi_tile_cells(key), faces = fxi_faces_off_walls(basin->velocity, key, axis),
                   ghosts = fxi_tile_part(key, liquid->variant.most);
    fx_cells inner = fxi_arena_of(sea), old = fxi_cells_clip(inner, sea->filled);
    inner.lo[axis]++;
    old.lo[axis]++;
    inner = fxi_tile_part(key, inner);
    old = fxi_tile_part(key, old);
    const fxi_view velocity = fxi_grid_find(basin->velocity, axis, key),
                   open = fxi_grid_find(basin->open, axis, key),
                   outline = fxi_grid_find(basin->outline, axis, key),
                   gaps = fxi_grid_find(basin->gap, axis, key);
    FXI_EACH_ROW(faces) {
        const size_t layer = (size_t)fxi_clampi(tile.lo[1] + j - liquid->desc.domain.cells.lo[1], 1,
                                                (int32_t)sea->sounding.layers - 1);
        const fxi_view own = fxi_sounded_view(sea, layer, tile),
                       before =
                           axis == 1 ? fxi_sounded_view(sea, layer - 1, tile) : fxi_shifted(own, axis, -1);
        for (int32_t i = 0; i < FXI_TILE_X; i += FXI_LANES) {
            const fxi_wide flow =
                fxi_where(fxi_row_within(&ghosts, i, j, k),
                          fxi_scale(fxi_sub(fxi_get(own, i, j, k), fxi_get(before, i, j, k)),
                                    1 / liquid->desc.domain.cell_size));
            fxi_put(velocity, &faces, i, j, k,
                    fxi_lerp(flow, fxi_get(velocity, i, j, k),
                             fxi_where(fxi_row_within(&old, i, j, k),
                                       fxi_kept_in_rim(sea, basin->dt, tile, i, k))));
            if (open.row == 0) continue;
            const fxi_ints solved = fxi_row_within(&inner, i, j, k);
            fxi_put(open, &faces, i, j, k, fxi_where(solved, fxi_get(open, i, j, k)));
            fxi_put(outline, &faces, i, j, k, fxi_select(solved, fxi_get(outline, i, j, k), flow));
            fxi_put(gaps, &faces, i, j, k,
                    fxi_select(solved, fxi_get(gaps, i, j, k), fxi_splat(FXI_HELD_GAP)));
        }
    }
}

/* Cells that have only now come into the arena are the waves', as are the ghosts. Past those is air. */
static void fxi_surround_tile(void *owner, const fxi_level_step *step, uint64_t key) {
    const fx_sea *sea = (const fx_sea *)owner;
    const fx_levelset *liquid = step->liquid;
    const fx_cells tile = fxi_tile_cells(key), part = fxi_tile_part(key, liquid->desc.domain.cells),
                   ghosts = fxi_tile_part(key, liquid->variant.most),
                   old = fxi_tile_part(key, fxi_cells_clip(fxi_arena_of(sea), sea->filled));
    const fx_grid *grid = liquid->next.fields[FXI_LEVEL_SURFACE];
    if (fxi_cells_equal(fxi_cells_clip(old, fxi_tile_part(key, fxi_cells_grow(sea->water->nursery, -1))),
                        fxi_whole_tile()))
        return;
    const fxi_view surface = fxi_grid_find(grid, 0, key),
                   heights = fxi_sounded_view(sea, sea->sounding.layers, tile);
    FXI_EACH_VECTOR(part) {
        const fxi_wide waves =
            fxi_select(fxi_row_within(&ghosts, i, j, k),
                       fxi_distance_to_waves(sea, fxi_get(heights, i, j, k), tile.lo[1] + j),
                       fxi_splat(grid->desc.background[0]));
        fxi_put(surface, &part, i, j, k,
                fxi_lerp(waves, fxi_get(surface, i, j, k),
                         fxi_where(fxi_row_within(&old, i, j, k),
                                   fxi_kept_in_rim(sea, step->basin.dt, tile, i, k))));
    }
    for (int axis = 0; axis < 3; axis++) fxi_surround_faces(sea, &step->basin, key, axis);
}

/* ---- From the water to the waves ---- */

/* The share of the way between two centres that is liquid. */
FXI_KERNEL fxi_wide fxi_wet_between(fxi_wide a, fxi_wide b) {
    const fxi_wide size = fxi_add(fxi_abs(a), fxi_abs(b));
    return fxi_over(fxi_scale(fxi_sub(size, fxi_add(a, b)), 0.5f), size);
}

/* Draws the waves' height toward the water in each column; their potential then follows by itself. Where a collider
   cuts the surface, the water has no height to give. A firmer hold would sum the water's steepness into a false
   potential. */
static void fxi_hold_waves_column(void *user, size_t index, int worker) {
    const fx_sea *sea = (const fx_sea *)user;
    const fx_levelset *liquid = sea->water->liquid;
    const fx_cells arena = fxi_arena_of(sea), range = fxi_tiles_touching(arena);
    const int32_t across = range.hi[0] - range.lo[0];
    const uint64_t lowest =
        fxi_key(range.lo[0] + (int32_t)index % across, range.lo[1], range.lo[2] + (int32_t)index / across);
    const float h = liquid->desc.domain.cell_size;
    const fx_cells corner = fxi_tile_cells(lowest),
                   at = fxi_cells_relative(corner, sea->waves->desc.domain.cells);
    float depths[FXI_TILE_Z][FXI_TILE_X] = {{0}}, solids[FXI_TILE_Z][FXI_TILE_X] = {{0}};
    for (int32_t up = 0; up < range.hi[1] - range.lo[1]; up++) {
        const uint64_t key = fxi_key_step(lowest, 1, up);
        const fx_cells part = fxi_tile_part(key, arena);
        const fxi_view room = fxi_grid_find(liquid->grids[FXI_LEVEL_ROOM], 0, key);
        if (room.row == 0) continue;
        const fxi_view surface = fxi_grid_halo(liquid->now.fields[FXI_LEVEL_SURFACE], 0, key, FX_WALL_Y_LO,
                                               fxi_scratch_of(&liquid->scratch, worker));
        FXI_EACH_VECTOR(part) {
            const float over = (float)(corner.lo[1] + up * FXI_TILE_Y + j) + 0.5f - sea->level / h;
            const fxi_wide solid = fxi_sub(fxi_splat(1), fxi_get(room, i, j, k));
            fxi_accumulate(depths[k] + i,
                           fxi_lerp(fxi_wet_between(fxi_get(surface, i, j - 1, k), fxi_get(surface, i, j, k)),
                                    fxi_splat(over < 0 ? 1 : 0), solid));
            if (fabsf(over) < 3) fxi_accumulate(solids[k] + i, solid);
        }
    }
    fx_cells columns = fxi_tile_part(lowest, arena);
    columns.hi[1] = columns.lo[1] + 1;
    FXI_EACH_CELL(columns) {
        const fxi_wide rims = fxi_rims_inside(sea, corner.lo[0] + i, corner.lo[2] + k);
        const float hold = fx_clampf(2 * FXI_LANE(rims, 0) - 1.5f, 0, 1) * fx_maxf(1 - solids[k][i], 0);
        float *height =
            fxi_wave_row(sea->waves, FXI_WAVE_HEIGHT, (size_t)(at.lo[2] + (ptrdiff_t)k)) + at.lo[0] + i;
        *height = fx_lerpf(((float)arena.lo[1] - 0.5f + depths[k][i]) * h - sea->level, *height,
                           1 / (1 + hold * fxi_sea_rate(sea) * sea->interval));
    }
}

/* Spray that comes down outside the arena raises the waves by its volume. */
static void fxi_rain_on_waves(fx_sea *sea) {
    fx_flip *drops = sea->water->spray->liquid;
    const fx_block heights = fx_waves_field(sea->waves, "height");
    const float h = sea->waves->desc.domain.cell_size;
    const fx_bounds region = fx_sea_region(sea);
    fxi_find_liquid_columns(drops);
    for (size_t n = 0; n < drops->particles->count; n++) {
        const fx_vec3 p = drops->columns.position[n];
        float *height = fx_block_at(
            &heights, 0, fxi_clampi(fxi_floor_cell(p.x / h), heights.cells.lo[0], heights.cells.hi[0] - 1), 0,
            fxi_clampi(fxi_floor_cell(p.z / h), heights.cells.lo[2], heights.cells.hi[2] - 1));
        if (fxi_bounds_distance_squared(region, p) == 0 || p.y > sea->level + *height) continue;
        *height += (float)fxi_drop_volume(sea->water) / (h * h);
        drops->columns.position[n].x = FX_FAR;
        sea->water->report->rejoined++;
    }
    fxi_close_ranks(drops, 0, drops->particles->count);
}

/* ---- One surface ---- */

#define FXI_UNDER_FLOATS ((FXI_TILE_X + 1) * (FXI_TILE_Z + 1))

/* A wave field as a view of one tile, which has no extent along y. It is copied, with the cells before it along x and
   z; the domain's sides repeat. */
static fxi_view fxi_waves_under(const fx_waves *waves, int field, fx_cells tile, float *buffer) {
    const fx_cells at = fxi_cells_relative(tile, waves->desc.domain.cells),
                   box = fxi_cells(-1, 0, -1, FXI_TILE_X, 1, FXI_TILE_Z);
    const fxi_view view = fxi_view_of(buffer + FXI_TILE_X + 2, 0, FXI_TILE_X + 1);
    FXI_EACH_CELL(box)
        *fxi_at(view, i, j, k) =
            fxi_wave_row(waves, field,
                         (size_t)fxi_clampi(at.lo[2] + k, 0,
                                            (int32_t)waves->rows -
                                                1))[fxi_clampi(at.lo[0] + i, 0, (int32_t)waves->width - 1)];
    return view;
}

/* The waves give way to the water across the outer half of the rim, where the two are all but the same. */
FXI_KERNEL fxi_wide fxi_water_share(const fx_sea *sea, fx_cells tile, int32_t i, int32_t k) {
    return fxi_clamp(fxi_scale(fxi_rims_inside(sea, tile.lo[0] + i, tile.lo[2] + k), 2), 0,
                     fxi_cells_empty(sea->filled) ? 0 : 1);
}

static void fxi_join_sea_surface(const fx_sea *sea, size_t index, fxi_view heights) {
    const uint64_t key = sea->tiles.keys[index];
    const fx_cells tile = fxi_tile_cells(key), part = fxi_tile_part(key, sea->surface->desc.domain.cells);
    const fxi_view own = fxi_grid_find(sea->water->liquid->now.fields[FXI_LEVEL_SURFACE], 0, key),
                   joined = fxi_grid_tile(sea->surface, 0, index);
    FXI_EACH_VECTOR(part) {
        const fxi_wide waves = fxi_distance_to_waves(sea, fxi_get(heights, i, j, k), tile.lo[1] + j);
        fxi_put(joined, &part, i, j, k,
                fxi_lerp(waves, fxi_get(own, i, j, k), fxi_water_share(sea, tile, i, k)));
    }
}

/* The waves rise as their height did since the last exchange, and flow along the slope of their potential. */
static void fxi_join_sea_velocity(const fx_sea *sea, size_t index, fxi_view heights) {
    const uint64_t key = sea->tiles.keys[index];
    const fx_cells tile = fxi_tile_cells(key);
    float buffers[2][FXI_UNDER_FLOATS];
    const fxi_view potentials = fxi_waves_under(sea->waves, FXI_WAVE_POTENTIAL, tile, buffers[0]),
                   last = fxi_waves_under(sea->waves, FXI_WAVE_SPARE, tile, buffers[1]);
    fxi_grid_fill_tile(sea->velocity, index, sea->velocity->desc.background);
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells faces = fxi_faces_off_walls(sea->velocity, key, axis);
        const fxi_view own = fxi_grid_find(sea->water->liquid->now.fields[FXI_LEVEL_VELOCITY], axis, key),
                       joined = fxi_grid_tile(sea->velocity, axis, index);
        FXI_EACH_VECTOR(faces) {
            const fxi_wide waves =
                axis == 1 ? fxi_over(fxi_sub(fxi_get(heights, i, j, k), fxi_get(last, i, j, k)),
                                     fxi_splat(sea->interval))
                          : fxi_scale(fxi_sub(fxi_get(potentials, i, j, k),
                                              fxi_get(fxi_shifted(potentials, axis, -1), i, j, k)),
                                      1 / sea->surface->desc.domain.cell_size);
            fxi_put(joined, &faces, i, j, k,
                    fxi_lerp(waves, fxi_get(own, i, j, k), fxi_water_share(sea, tile, i, k)));
        }
    }
}

static void fxi_join_sea_tile(void *user, size_t index, int worker) {
    const fx_sea *sea = (const fx_sea *)user;
    float buffer[FXI_UNDER_FLOATS];
    const fxi_view heights =
        fxi_waves_under(sea->waves, FXI_WAVE_HEIGHT, fxi_tile_cells(sea->tiles.keys[index]), buffer);
    (void)worker;
    fxi_join_sea_surface(sea, index, heights);
    fxi_join_sea_velocity(sea, index, heights);
}

/* The cells of a column of tiles that are within the band of the waves. */
static fx_cells fxi_band_of_waves(const fx_sea *sea, int32_t x, int32_t z) {
    const fx_domain *domain = &sea->surface->desc.domain;
    fx_cells band = fxi_tile_cells(fxi_key(x, 0, z));
    const fx_cells columns = fxi_cells_relative(fxi_cells_clip(band, fxi_flat_domain(*domain).cells),
                                                fxi_flat_domain(*domain).cells);
    float least = FX_FAR, most = -FX_FAR;
    FXI_EACH_CELL(columns) {
        least = fx_minf(least, fxi_wave_row(sea->waves, FXI_WAVE_HEIGHT, (size_t)k)[i]);
        most = fx_maxf(most, fxi_wave_row(sea->waves, FXI_WAVE_HEIGHT, (size_t)k)[i]);
    }
    band.lo[1] = fxi_clampi(fxi_floor_cell((sea->level + least) / domain->cell_size - 2.5f),
                            domain->cells.lo[1], domain->cells.hi[1] - 1);
    band.hi[1] = fxi_clampi(fxi_floor_cell((sea->level + most) / domain->cell_size + 3.5f), band.lo[1] + 1,
                            domain->cells.hi[1]);
    return band;
}

static fx_status fxi_join_sea(fx_sea *sea, fx_error *error) {
    const fx_cells range = fxi_tiles_touching(sea->surface->desc.domain.cells),
                   columns = fxi_cells(range.lo[0], 0, range.lo[2], range.hi[0], 1, range.hi[2]);
    fxi_keyset_clear(&sea->tiles);
    FXI_EACH_CELL(columns)
        FXI_TRY(fxi_tiles_add(&sea->host, &sea->tiles, fxi_band_of_waves(sea, i, k), error));
    FXI_TRY(fxi_keyset_add_all(&sea->host, &sea->tiles,
                               &sea->water->liquid->now.fields[FXI_LEVEL_SURFACE]->tiles, error));
    FXI_TRY(fxi_grid_retile(sea->surface, &sea->tiles, error));
    FXI_TRY(fxi_grid_retile(sea->velocity, &sea->tiles, error));
    fx_parallel_for(&sea->host, sea->tiles.count, fxi_join_sea_tile, sea);
    FXI_EACH_CELL(columns) {
        const int32_t band = fxi_tile_of(fxi_band_of_waves(sea, i, k).lo[1], 1);
        for (int32_t y = range.lo[1]; y < band; y++)
            FXI_TRY(fxi_grid_add_deep(sea->surface, fxi_key(i, y, k), error));
    }
    return FX_OK;
}

FX_LINKAGE const fx_grid *fx_sea_field(const fx_sea *sea, const char *name) {
    if (!sea || !name) return NULL;
    return !strcmp(name, "velocity") ? sea->velocity : !strcmp(name, "surface") ? sea->surface : NULL;
}

/* ---- The step ---- */

static bool fxi_leaves_region(const fx_sea *sea, const fx_region *region, float start, float end) {
    const fx_bounds box = fx_region_bounds(region, start, end), arena = fx_sea_region(sea);
    return box.lo.x < arena.lo.x || box.hi.x > arena.hi.x || box.lo.z < arena.lo.z || box.hi.z > arena.hi.z;
}

static fx_status fxi_step_sea_waves(fx_sea *sea, const fx_scene *scene, float start, fx_error *error) {
    fx_waves *waves = sea->waves;
    fx_scene outer = fx_scene_defaults();
    fx_waves_report report;
    FXI_TRY(fxi_reserve(&sea->host, &sea->colliders, scene->collider_count, sizeof(fx_collider), error));
    FXI_TRY(fxi_reserve(&sea->host, &sea->emitters, scene->emitter_count, sizeof(fx_emitter), error));
    outer.colliders = (const fx_collider *)sea->colliders.data;
    outer.emitters = (const fx_emitter *)sea->emitters.data;
    for (size_t c = 0; c < scene->collider_count; c++) {
        if (fxi_leaves_region(sea, &scene->colliders[c].region, start, start + sea->interval))
            ((fx_collider *)sea->colliders.data)[outer.collider_count++] = scene->colliders[c];
    }
    for (size_t e = 0; e < scene->emitter_count; e++) {
        if (fxi_leaves_region(sea, &scene->emitters[e].region, start, start + sea->interval))
            ((fx_emitter *)sea->emitters.data)[outer.emitter_count++] = scene->emitters[e];
    }
    memcpy(waves->fields[FXI_WAVE_SPARE], waves->fields[FXI_WAVE_HEIGHT],
           waves->rows * waves->stride * sizeof(float));
    FXI_CLEAR(report);
    return fxi_waves_run(waves, &outer, start, sea->interval, &report, error);
}

/* max_substeps caps them, but not below the substeps that the water needs to be stable. So each is short, and the
   progress callback is never long unheard. */
static fx_status fxi_count_exchanges(const fx_sea *sea, float dt, int *count, fx_error *error) {
    const float wanted = 0.9999f * 4 * fxi_sea_rate(sea) * dt;
    FXI_TRY(fxi_need_count("the number of substeps that dt needs", ceil((double)wanted / 2), 0, 1e6, error));
    *count = fxi_maxi(fxi_mini(fxi_floor_cell(wanted) + 1, sea->water->liquid->desc.max_substeps),
                      fxi_floor_cell(wanted / 2) + 1);
    if (dt == 0) *count = 0;
    return FX_OK;
}

/* One exchange each way, which ends at `end`. */
static fx_status fxi_sea_substep(fx_sea *sea, const fx_scene *scene, float end, int most, fx_error *error) {
    fxi_level_variant *variant = &sea->water->liquid->variant;
    const fx_cells range = fxi_tiles_touching(variant->arena);
    FXI_TRY(fxi_step_sea_waves(sea, scene, sea->water->report->liquid.advanced, error));
    fxi_sound_waves(sea);
    variant->least = variant->most;
    variant->least.hi[1] =
        fxi_clampi(fxi_floor_cell((sea->level + sea->sounding.highest) / sea->waves->desc.domain.cell_size) +
                       FXI_BAND + 1,
                   variant->most.lo[1], variant->most.hi[1]);
    FXI_TRY(fxi_water_run(sea->water, scene, end, most, error));
    sea->filled = variant->arena;
    fx_parallel_for(&sea->host, (size_t)(range.hi[0] - range.lo[0]) * (size_t)(range.hi[2] - range.lo[2]),
                    fxi_hold_waves_column, sea);
    fxi_rain_on_waves(sea);
    return FX_OK;
}

FX_LINKAGE fx_status fx_sea_step(fx_sea *sea, const fx_scene *scene, float dt, fx_water_report *report,
                                 fx_error *error) {
    const fx_scene empty = fx_scene_defaults();
    fx_water_report unwanted;
    bool masked;
    if (!report) report = &unwanted;
    FXI_CLEAR(*report);
    FXI_NEED(sea);
    FXI_TRY(fxi_need_unchanged(sea->waves->desc.level != sea->level ? "level" : NULL, error));
    FXI_TRY(fxi_need_unchanged(sea->water->liquid->desc.volume_correction > 0 ? "volume_correction" : NULL,
                               error));
    if (sea->water->liquid->desc.gravity.y != -sea->waves->desc.gravity)
        return FXI_FAIL(error, FX_INVALID, "the waves' gravity is %g, but the liquid's is %g; change both",
                        (double)sea->waves->desc.gravity, (double)-sea->water->liquid->desc.gravity.y);
    FXI_TRY(fxi_need_finite_waves(sea->waves, &masked, error));
    FXI_TRY(fxi_begin_water_step(sea->water, scene, dt, report, error));
    const fx_vec3 from = sea->middle;
    const int most = sea->water->liquid->desc.max_substeps;
    int count;
    FXI_TRY(fxi_count_exchanges(sea, dt, &count, error));
    if (count) sea->interval = dt / (float)count;
    for (int n = 1; n <= count; n++) {
        FXI_TRY(fxi_report_progress(&sea->host, report->liquid.advanced / dt, error));
        fxi_place_arena(sea, fx_v3_lerp(from, sea->goal, (float)n / (float)count));
        FXI_TRY(fxi_sea_substep(sea, scene ? scene : &empty, n < count ? (float)n * sea->interval : dt,
                                most / count, error));
    }
    report->liquid.eroded = 0;
    return fxi_join_sea(sea, error);
}

/* ---- The object ---- */

FX_LINKAGE fx_sea_desc fx_sea_defaults(void) {
    fx_sea_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.waves = fx_waves_defaults();
    desc.water = fx_water_defaults();
    return desc;
}

/* Gives the first arena. */
static fx_status fxi_need_sea_desc(const fx_sea_desc *desc, float rim, fx_cells *arena, fx_error *error) {
    const fx_domain *domain = &desc->waves.domain;
    const float h = domain->cell_size, level = desc->waves.level;
    FXI_NEED_VEC3(desc, region.lo);
    FXI_NEED_VEC3(desc, region.hi);
    if (desc->waves.method == FX_WAVES_IWAVE && domain->walls & ~(uint32_t)(FX_WALL_Y_LO | FX_WALL_Y_HI))
        return FXI_FAIL(error, FX_INVALID,
                        "FX_WAVES_IWAVE needs open sides: its long waves lag the water's, and between walls "
                        "they would grow");
    FXI_TRY(fxi_need_range("rim, in cells,", &rim, 2, FX_WAVES_SIDE_LIMIT, error));
    *arena = fx_domain_box(fx_v3_max(desc->region.lo, fx_v3(-FX_FAR, level - desc->waves.depth, -FX_FAR)),
                           desc->region.hi, h)
                 .cells;
    for (int axis = 0; axis < 3; axis += 2)
        FXI_TRY(fxi_need_count(axis ? "the region's count of cells along z"
                                    : "the region's count of cells along x",
                               (double)arena->hi[axis] - arena->lo[axis], ceil(2 * (double)rim) + 2,
                               domain->cells.hi[axis] - domain->cells.lo[axis] - 2 * FXI_GHOST_CELLS, error));
    FXI_TRY(fxi_need_count("the region's count of cells under the level",
                           floor((double)(level / h) - arena->lo[1] + 0.01), 4, 1024, error));
    return fxi_need_count("the region's count of cells over the level",
                          floor(arena->hi[1] - (double)(level / h) + 0.01), 4, FX_CELL_LIMIT, error);
}

/* The window is mirrored at its sides, which bends the flow there; so they are as far off as the arena is deep. */
static fx_status fxi_sounding_allocate(fx_sea *sea, fx_cells arena, fx_error *error) {
    fxi_sounding *sounding = &sea->sounding;
    fx_waves_desc window = sea->waves->desc;
    const int32_t under = fxi_floor_cell(sea->level / window.domain.cell_size) - arena.lo[1];
    sounding->margin = fxi_maxi(under, FXI_TILE_X + FXI_GHOST_CELLS + 1);
    sounding->layers = (size_t)(under + FXI_GHOST_CELLS + 3) / 2 * 2;
    window.method = FX_WAVES_EWAVE;
    window.domain.cells = fxi_cells_grow(arena, sounding->margin);
    for (int axis = 0; axis < 3; axis += 2) {
        int32_t size = window.domain.cells.hi[axis] - window.domain.cells.lo[axis];
        while (size % 16 || fxi_padded_length((size_t)size) != (size_t)size) size++;
        window.domain.cells.hi[axis] = window.domain.cells.lo[axis] + size;
    }
    FXI_TRY(fx_waves_create(&window, &sounding->window, error));
    FXI_NEW(&sea->host, sounding->decays, float, sounding->layers *fxi_layer_floats(sounding));
    FXI_NEW(&sea->host, sounding->values, float, (sounding->layers + 4) * fxi_layer_floats(sounding));
    return FX_OK;
}

static fx_status fxi_sea_allocate(fx_sea *sea, const fx_sea_desc *desc, fx_error *error) {
    fx_waves_desc waves = desc->waves;
    fx_water_desc water = desc->water;
    fx_cells arena;
    FXI_CLEAR(waves.host.progress); /* the sea reports that */
    FXI_TRY(fxi_need_sea_desc(desc, sea->rim / waves.domain.cell_size, &arena, error));
    FXI_TRY(fx_waves_create(&waves, &sea->waves, error));
    water.liquid.domain = waves.domain;
    water.liquid.domain.cells.lo[1] = arena.lo[1] - FXI_GHOST_CELLS;
    water.liquid.domain.cells.hi[1] = arena.hi[1];
    water.liquid.domain.walls = FX_WALL_ALL;
    water.liquid.host = waves.host;
    water.liquid.gravity = fx_v3(0, -waves.gravity, 0);
    water.liquid.density = waves.density;
    water.liquid.volume_correction = 0;
    FXI_TRY(fx_water_create(&water, &sea->water, error));
    fxi_level_variant *variant = &sea->water->liquid->variant;
    sea->water->keeps_books = false;
    variant->arena = arena;
    variant->surrounder = sea;
    variant->surround = fxi_surround_tile;
    sea->goal = fxi_bounds_middle(fx_sea_region(sea));
    fxi_place_arena(sea, sea->goal);
    FXI_TRY(fxi_level_grid(&water.liquid, false, FXI_BAND * waves.domain.cell_size, &sea->surface, error));
    FXI_TRY(fxi_level_grid(&water.liquid, true, 0, &sea->velocity, error));
    return fxi_sounding_allocate(sea, arena, error);
}

FX_LINKAGE fx_status fx_sea_create(const fx_sea_desc *desc, fx_sea **sea, fx_error *error) {
    FXI_NEED(sea);
    *sea = NULL;
    FXI_NEED_DEFAULTS(desc, fx_sea_defaults);
    FXI_TRY(fxi_need_waves_desc(&desc->waves, error));
    FXI_NEED_RANGE(desc, rim, 0, FXI_HUGE);
    fx_sea *made;
    FXI_NEW(&desc->waves.host, made, fx_sea, 1);
    made->host = desc->waves.host;
    made->first_region = desc->region;
    made->first_region.lo.y = fx_maxf(desc->region.lo.y, desc->waves.level - desc->waves.depth);
    made->level = desc->waves.level;
    made->rim = desc->rim > 0 ? desc->rim : 16 * desc->waves.domain.cell_size;
    const fx_status status = fxi_sea_allocate(made, desc, error);
    if (status == FX_OK) *sea = made;
    if (status != FX_OK) fx_sea_destroy(made);
    return status;
}

FX_LINKAGE void fx_sea_destroy(fx_sea *sea) {
    if (!sea) return;
    fx_waves_destroy(sea->waves);
    fx_water_destroy(sea->water);
    fx_waves_destroy(sea->sounding.window);
    fxi_release(&sea->host, sea->sounding.decays);
    fxi_release(&sea->host, sea->sounding.values);
    fx_grid_destroy(sea->surface);
    fx_grid_destroy(sea->velocity);
    fxi_keyset_free(&sea->host, &sea->tiles);
    fxi_buffer_free(&sea->host, &sea->colliders);
    fxi_buffer_free(&sea->host, &sea->emitters);
    fxi_release(&sea->host, sea);
}

FX_LINKAGE fx_waves *fx_sea_waves(fx_sea *sea) {
    return sea->waves;
}

FX_LINKAGE fx_water *fx_sea_water(fx_sea *sea) {
    return sea->water;
}

/* Loading makes *sea, which the caller must destroy even after a failure. */
static fx_status fxi_archive_sea(fxi_archive *archive, fx_sea **sea) {
    fx_sea_desc desc = fx_sea_defaults();
    if (*sea) {
        desc.waves = (*sea)->waves->desc;
        desc.region = (*sea)->first_region;
        desc.rim = (*sea)->rim;
    }
    fxi_archive_waves_desc(archive, &desc.waves);
    FXI_ARCHIVE_32(archive, desc.region);
    FXI_ARCHIVE_32(archive, desc.rim);
    desc.water = fxi_archive_water_desc(archive, *sea ? (*sea)->water : NULL);
    FXI_TRY(fxi_archive_expect_waves(archive, desc.waves.domain.cells));
    if (archive->loading) {
        const float depth = desc.waves.depth;
        desc.waves.depth = FX_FAR; /* it may have changed, and must not cut the region again */
        FXI_TRY(fx_sea_create(&desc, sea, archive->error));
        desc.waves = (*sea)->waves->desc;
        desc.waves.depth = depth;
        FXI_TRY(fx_waves_configure((*sea)->waves, &desc.waves, archive->error));
    }
    FXI_ARCHIVE_32(archive, (*sea)->middle);
    FXI_ARCHIVE_32(archive, (*sea)->goal);
    FXI_ARCHIVE_32(archive, (*sea)->filled);
    if (!fxi_sane_vec3(&(*sea)->middle) || !fxi_sane_vec3(&(*sea)->goal))
        fxi_archive_damaged(archive, "the region's place is not finite");
    FXI_TRY(archive->status);
    if (archive->loading) fxi_place_arena(*sea, (*sea)->middle);
    FXI_TRY(fxi_archive_waves_state(archive, (*sea)->waves));
    return fxi_archive_water_state(archive, desc.water, (*sea)->water);
}

FX_LINKAGE fx_status fx_sea_save(const fx_sea *sea, const fx_stream *stream, fx_error *error) {
    FXI_NEED(sea);
    fxi_archive archive;
    fx_sea *saved = (fx_sea *)sea;
    FXI_TRY(fxi_accept_edits(sea->water->spray->liquid, error));
    FXI_TRY(fxi_archive_open(&archive, stream, false, "SEA ", &sea->host, error));
    return fxi_archive_close(&archive, fxi_archive_sea(&archive, &saved));
}

FX_LINKAGE fx_status fx_sea_load(const fx_stream *stream, const fx_host *host, fx_sea **sea,
                                 fx_error *error) {
    FXI_NEED(sea);
    *sea = NULL;
    fxi_archive archive;
    fx_sea *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "SEA ", host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_archive_sea(&archive, &loaded));
    if (status == FX_OK) *sea = loaded;
    if (status != FX_OK) fx_sea_destroy(loaded);
    return status;
}

/* ==== 11 Splashes ===================================================================================== */

/* The base is known only at the end of a step. Its particles near the splash are taken back along their velocities to
   each substep, and weighed onto cells two spacings wide. Its surface is where those are half full. */

#define FXI_BASE_SURFACE 0.5f
#define FXI_BASE_TOUCH 0.3f  /* a drop lies on the base from this fill, which is a fifth of a cell out */
#define FXI_BASE_DEEP 0.8f   /* a particle of the base that has more is not at its surface */
#define FXI_BROOD_LIMIT 1000 /* drops from one particle in a step */

typedef struct fxi_base_columns {
    const fx_column *position, *velocity, *id, *rest, *cell, *hardness; /* the last three may be NULL */
} fxi_base_columns;

typedef struct fxi_splash_birth {
    uint64_t id;   /* hashed from its parent's, the frame, and its place in the brood */
    size_t parent; /* among the base's particles */
    fx_vec3 normal;
} fxi_splash_birth;

struct fx_splash {
    fx_splash_desc desc;
    fx_flip *liquid;

    /* Of the step that is running: */
    float dt; /* s */
    fxi_base_columns base;
    size_t nearby, birth_count;
    fxi_buffer ends, velocities, places; /* fx_vec3, of the nearby particles; the last is at a substep */
    fxi_buffer births, drains;
    fxi_bins bins;
    fxi_keyset tiles;
    fx_grid *flow, *fill; /* velocity times fill, and fill; each has a channel for each axis */
};

FXI_INLINE float fxi_drop_spacing(const fx_splash_desc *desc) {
    return desc->liquid.domain.cell_size / (float)desc->liquid.particles_across;
}

/* ---- The base as a field ---- */

static fx_status fxi_find_base_columns(const fx_points *particles, fxi_base_columns *base, fx_error *error) {
    FXI_NEED(particles);
    FXI_TRY(fxi_find_floats(particles, "position", 3, true, &base->position, error));
    FXI_TRY(fxi_find_floats(particles, "velocity", 3, true, &base->velocity, error));
    FXI_TRY(fxi_find_floats(particles, "rest", 3, false, &base->rest, error));
    FXI_TRY(fxi_find_floats(particles, "hardness", 1, false, &base->hardness, error));
    base->id = fx_points_find(particles, "id");
    base->cell = fx_points_find(particles, "cell");
    if (!base->id) return FXI_FAIL(error, FX_INVALID, "the points have no column \"id\"");
    FXI_TRY(fxi_need_column(base->id, FX_UINT64, 1, error));
    return base->cell ? fxi_need_column(base->cell, FX_INT32, 1, error) : FX_OK;
}

static fx_status fxi_need_splash_base(fx_splash *splash, const fx_splash_base *base, fx_error *error) {
    const float limit = FX_CELL_LIMIT * splash->desc.liquid.domain.cell_size / 2;
    FXI_NEED_DEFAULTS(base, fx_splash_base_defaults);
    FXI_TRY(fxi_find_base_columns(base->particles, &splash->base, error));
    const size_t count = base->particles->count;
    FXI_TRY(fxi_need_values("base", splash->base.position, count, -limit, limit, error));
    FXI_TRY(fxi_need_values("base", splash->base.rest, count, -FXI_HUGE / 2, FXI_HUGE / 2, error));
    return fxi_need_values("base", splash->base.velocity, count, -FXI_SPEED_LIMIT / 100,
                           FXI_SPEED_LIMIT / 100, error);
}

/* Keeps those of the base's particles that have any weight in a box, at any time in the step. */
static fx_status fxi_gather_base(fx_splash *splash, size_t count, fx_bounds box, fx_error *error) {
    const fx_host *host = &splash->desc.liquid.host;
    box = fx_bounds_grow(box, 6 * splash->desc.base_spacing);
    splash->nearby = 0;
    FXI_TRY(fxi_reserve(host, &splash->ends, count, sizeof(fx_vec3), error));
    FXI_TRY(fxi_reserve(host, &splash->velocities, count, sizeof(fx_vec3), error));
    for (size_t n = 0; n < count; n++) {
        const fx_vec3 end = fxi_column_vec3(splash->base.position, n),
                      velocity = fxi_column_vec3(splash->base.velocity, n);
        if (!fxi_bounds_overlap(
                box, fx_bounds_add(fx_bounds_of(end, end), fx_v3_madd(end, velocity, -splash->dt))))
            continue;
        ((fx_vec3 *)splash->ends.data)[splash->nearby] = end;
        ((fx_vec3 *)splash->velocities.data)[splash->nearby++] = velocity;
    }
    return fxi_reserve(host, &splash->places, splash->nearby, sizeof(fx_vec3), error);
}

static void fxi_clear_base_tile(void *user, size_t tile, int worker) {
    const fx_splash *splash = (const fx_splash *)user;
    (void)worker;
    fxi_grid_fill_tile(splash->flow, tile, splash->flow->desc.background);
    fxi_grid_fill_tile(splash->fill, tile, splash->fill->desc.background);
}

static fx_status fxi_tile_base(fx_splash *splash, fx_error *error) {
    const fx_host *host = &splash->desc.liquid.host;
    fxi_keyset_clear(&splash->tiles);
    for (size_t bin = 0; bin < splash->bins.tiles.count; bin++) {
        const fxi_bin own = fxi_bin_of(&splash->bins, bin);
        fx_bounds box = fx_bounds_empty();
        for (size_t n = 0; n < own.count; n++)
            box = fx_bounds_add(box, ((const fx_vec3 *)splash->places.data)[own.points[n]]);
        box = fx_bounds_grow(box, splash->fill->desc.domain.cell_size);
        FXI_TRY(fxi_tiles_add(host, &splash->tiles, fx_domain_cells(&splash->fill->desc.domain, box), error));
    }
    FXI_TRY(fxi_grid_retile(splash->flow, &splash->tiles, error));
    FXI_TRY(fxi_grid_retile(splash->fill, &splash->tiles, error));
    fx_parallel_for(host, splash->tiles.count, fxi_clear_base_tile, splash);
    return FX_OK;
}

/* As it was `earlier` seconds before the end of the step. */
static fx_status fxi_weigh_base(fx_splash *splash, float earlier, fx_error *error) {
    const fx_host *host = &splash->desc.liquid.host;
    const fx_column places = fxi_packed_floats(splash->places.data, 3),
                    velocities = fxi_packed_floats(splash->velocities.data, 3);
    fxi_splat_channel channels[3];
    for (size_t n = 0; n < splash->nearby; n++)
        ((fx_vec3 *)places.data)[n] = fx_v3_madd(((const fx_vec3 *)splash->ends.data)[n],
                                                 ((const fx_vec3 *)velocities.data)[n], -earlier);
    FXI_TRY(fxi_bins_fill(host, &splash->bins, &places, splash->nearby, splash->fill->desc.domain.cell_size,
                          error));
    FXI_TRY(fxi_tile_base(splash, error));
    for (int axis = 0; axis < 3; axis++) {
        channels[axis] = fxi_splat_channel_of(&velocities, axis, splash->flow, splash->fill);
        channels[axis].mass_scale = 0.125f;
    }
    fxi_splat_particles(host, &splash->liquid->scratch, &splash->bins, &places, channels, 3);
    return FX_OK;
}

/* It points out of the base, and is how much the fill falls in a cell. */
static fx_vec3 fxi_base_slope(const fx_splash *splash, fx_vec3 p) {
    float falls[3];
    for (int axis = 0; axis < 3; axis++) {
        const fx_vec3 half = fx_v3_scale(fxi_unit_axis(axis), splash->desc.base_spacing);
        falls[axis] = fx_grid_sample(splash->fill, 0, fx_v3_sub(p, half)) -
                      fx_grid_sample(splash->fill, 0, fx_v3_add(p, half));
    }
    return fx_v3(falls[0], falls[1], falls[2]);
}

/* ---- The base as a collider ---- */

/* To pressure, the faces in the base are a solid's, and move as it does there. */
static void fxi_close_base_faces(const fx_splash *splash, size_t tile) {
    const fx_flip *flip = splash->liquid;
    const uint64_t key = flip->tiles.keys[tile];
    const fx_cells corner = fxi_tile_cells(key);
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells faces = fxi_free_faces(flip, tile, axis);
        const fxi_view masses = fxi_liquid_view(flip, FXI_LIQUID_MASS, axis, tile),
                       open = fxi_grid_find(flip->grids[FXI_LIQUID_OPEN], axis, key),
                       outline = fxi_grid_find(flip->grids[FXI_LIQUID_OUTLINE], axis, key);
        FXI_EACH_CELL(faces) {
            if (*fxi_at(masses, i, j, k) < 0.05f) continue; /* no cell beside it is liquid */
            const fx_vec3 p = fx_v3_madd(
                fx_domain_centre(&flip->desc.domain, corner.lo[0] + i, corner.lo[1] + j, corner.lo[2] + k),
                fxi_unit_axis(axis), -flip->desc.domain.cell_size / 2);
            const float fill = fx_grid_sample(splash->fill, 0, p);
            if (fill < FXI_BASE_SURFACE) continue;
            *fxi_at(open, i, j, k) = 0;
            *fxi_at(outline, i, j, k) = fx_grid_sample(splash->flow, axis, p) / fill;
        }
    }
}

/* Surface tension needs a surface, and spray that is thinner than its cells has none. So it is drawn toward where there
   is more of it, until pressure stops it. */
static void fxi_draw_drops_together(const fx_splash *splash, size_t tile, float dt, float *scratch) {
    const fx_flip *flip = splash->liquid;
    const fxi_view volumes =
        fxi_grid_halo(flip->grids[FXI_LIQUID_MATTER], 1, flip->tiles.keys[tile], FX_WALL_ALL, scratch);
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells faces = fxi_free_faces(flip, tile, axis);
        const fxi_view velocity = fxi_liquid_view(flip, FXI_LIQUID_VELOCITY, axis, tile);
        FXI_EACH_VECTOR(faces) {
            const fxi_wide above = fxi_get(volumes, i, j, k),
                           below = fxi_get(fxi_shifted(volumes, axis, -1), i, j, k),
                           pull = fxi_div(fxi_sub(above, below), fxi_offset(fxi_add(above, below), 0.1f));
            fxi_put(velocity, &faces, i, j, k,
                    fxi_madd(fxi_get(velocity, i, j, k), pull, fxi_splat(splash->desc.cohesion * dt)));
        }
    }
}

static void fxi_shape_splash_tile(const fxi_liquid_step *step, size_t tile, float *scratch) {
    const fx_splash *splash = (const fx_splash *)step->flip->variant.owner;
    fxi_close_base_faces(splash, tile);
    fxi_draw_drops_together(splash, tile, step->dt, scratch);
}

/* A drop that lies on something takes its velocity. Gives whether it has come to rest there. */
static bool fxi_cling(const fx_splash *splash, size_t n, fx_vec3 ground, float dt) {
    fx_vec3 *velocity = &splash->liquid->columns.velocity[n];
    *velocity = fxi_within_speed_limit(fx_v3_lerp(ground, *velocity, expf(-splash->desc.grip * dt)));
    return fx_v3_distance(*velocity, ground) < splash->desc.rest_speed;
}

/* Takes a drop in the base back along a way, if the surface is on it. */
static bool fxi_back_out_of_base(const fx_splash *splash, fx_vec3 *position, float fill, fx_vec3 way) {
    const int strides = fxi_mini(fxi_floor_cell(fx_v3_length(way) / splash->desc.base_spacing) + 1, 64);
    for (int stride = 1; stride <= strides; stride++) {
        const float share = (float)stride / (float)strides,
                    next = fx_grid_sample(splash->fill, 0, fx_v3_madd(*position, way, -share));
        if (next <= FXI_BASE_SURFACE) {
            const float past = (FXI_BASE_SURFACE - next) / (fill - next) / (float)strides;
            *position = fx_v3_madd(*position, way, past - share);
            return true;
        }
        fill = next;
    }
    return false;
}

/* By the way that it came; or, if its neighbours have pushed it in, by the shortest. One that is deeper stays in. */
static void fxi_leave_base(const fx_splash *splash, fx_vec3 *position, float fill, fx_vec3 travel) {
    if (fxi_back_out_of_base(splash, position, fill, fx_v3_scale(travel, 1.5f))) return;
    const fx_vec3 inward = fx_v3_sub(fx_v3_scale(fx_v3_unit(splash->desc.liquid.gravity), 0.2f),
                                     fxi_base_slope(splash, *position));
    fxi_back_out_of_base(splash, position, fill,
                         fx_v3_scale(fx_v3_unit(inward), 4 * splash->desc.base_spacing));
}

/* One that is on its way out, as the newborn are, is let go. */
static bool fxi_meet_base(const fx_splash *splash, size_t n, float dt) {
    fx_vec3 *position = &splash->liquid->columns.position[n],
            *velocity = &splash->liquid->columns.velocity[n];
    const float fill = fx_grid_sample(splash->fill, 0, *position);
    if (fill < FXI_BASE_TOUCH) return false;
    const fx_vec3 flow = fx_v3_scale(fx_grid_sample_vector(splash->flow, *position), 1 / fill),
                  slip = fx_v3_sub(*velocity, flow);
    if (fill > FXI_BASE_SURFACE) fxi_leave_base(splash, position, fill, fx_v3_scale(slip, dt));
    const fx_vec3 slope = fxi_base_slope(splash, *position), normal = fx_v3_unit(slope);
    const float outward = fx_v3_dot(slip, normal);
    if (fx_v3_length(slope) < 0.1f) {
        *velocity = flow; /* it is deep inside */
    } else if (outward > splash->desc.rest_speed) {
        return false;
    } else if (fill > FXI_BASE_SURFACE && outward < 0) {
        *velocity = fx_v3_madd(*velocity, normal, -outward);
    }
    return fxi_cling(splash, n, flow, dt);
}

static bool fxi_is_at_wall(const fx_domain *domain, fx_vec3 p, float reach) {
    const fx_bounds inner = fx_bounds_grow(fxi_cells_bounds(domain->cells, domain->cell_size), -reach);
    for (int axis = 0; axis < 3; axis++) {
        if (fxi_is_wall(domain, axis, 0) && fx_v3_at(p, axis) < fx_v3_at(inner.lo, axis)) return true;
        if (fxi_is_wall(domain, axis, 1) && fx_v3_at(p, axis) > fx_v3_at(inner.hi, axis)) return true;
    }
    return false;
}

/* Gives the lanes that have come to rest, on the base, a wall or a collider. */
static uint32_t fxi_land_splash(const fx_splash *splash, const fxi_surroundings *near_box, fxi_drops drops,
                                float dt) {
    const fx_flip *flip = splash->liquid;
    const float reach = 2 * fxi_particle_margin(&flip->desc);
    uint32_t resting = 0;
    for (size_t c = 0; c < near_box->count; c++) {
        const fxi_placed *placed = &fxi_obstacle_at(flip, fxi_nearby_collider(near_box, c))->after;
        const fxi_wide distance = fxi_placed_distance(placed, &drops.from, 0, FXI_LANES, 2 * reach);
        for (uint32_t left = fxi_mask_bits(fxi_less(distance, fxi_splat(reach))) & drops.live; left;
             left &= left - 1) {
            const int l = fxi_lowest_bit(left);
            if (fxi_cling(splash, drops.first + (size_t)l,
                          fxi_placed_velocity(placed, fxi_lane3(&drops.from, l)), dt))
                resting |= 1u << l;
        }
    }
    for (uint32_t left = drops.live; left; left &= left - 1) {
        const int l = fxi_lowest_bit(left);
        const size_t n = drops.first + (size_t)l;
        if (fxi_meet_base(splash, n, dt)) resting |= 1u << l;
        if (fxi_is_at_wall(&flip->desc.domain, flip->columns.position[n], reach) &&
            fxi_cling(splash, n, fx_v3(0, 0, 0), dt))
            resting |= 1u << l;
    }
    return resting;
}

static void fxi_tend_splash(void *owner, const fxi_liquid_step *step, size_t bin, fx_bounds box) {
    const fx_splash *splash = (const fx_splash *)owner;
    const fx_flip *flip = step->flip;
    const fxi_surroundings near_box = fxi_surroundings_of(step, box, NULL);
    const size_t end = fxi_first_of_bin(flip, bin + 1);
    const float shrinkage =
        splash->desc.radius * fxi_drop_spacing(&splash->desc) * step->dt / splash->desc.soak_time;
    float *radii = (float *)fxi_waking_data(flip, "radius");
    for (size_t first = fxi_first_of_bin(flip, bin); first < end; first += FXI_LANES) {
        fxi_drops drops = fxi_drops_at(flip, first, end);
        drops.live &= fxi_mask_bits(fxi_less(drops.from.x, fxi_splat(FX_FAR)));
        drops.from.x = fxi_min(drops.from.x, fxi_splat(box.hi.x)); /* for those that are lost */
        for (uint32_t left = fxi_land_splash(splash, &near_box, drops, step->dt); left; left &= left - 1) {
            const size_t n = first + (size_t)fxi_lowest_bit(left);
            radii[n] -= shrinkage;
            if (radii[n] > 0) continue;
            flip->columns.position[n].x = FX_FAR;
            fxi_crowd_at(flip, bin)->drained++;
        }
    }
}

static fx_status fxi_splash_solve(fxi_liquid_step *step, fx_error *error) {
    fx_splash *splash = (fx_splash *)step->flip->variant.owner;
    FXI_TRY(fxi_weigh_base(splash, splash->dt - step->start - step->dt, error));
    return fxi_liquid_solve(step, error);
}

/* ---- Births ---- */

/* From 0 to 1. It goes by the rest position, so one piece of the base goes on feeding one sheet. */
static float fxi_vigour_at(const fx_splash *splash, fx_vec3 rest) {
    const fx_vec3 p = fx_v3_scale(rest, 1 / splash->desc.sheet_size);
    return fx_clampf(0.5f + 1.2f * fx_noise(p, splash->desc.liquid.seed), 0, 1);
}

FXI_INLINE fx_vec3 fxi_base_rest(const fxi_base_columns *base, size_t n) {
    return fxi_column_vec3(base->rest ? base->rest : base->position, n);
}

/* The drops that a particle has in this step, if it is at the surface. */
static size_t fxi_brood_size(const fx_splash *splash, size_t parent, uint64_t id) {
    const fx_splash_desc *desc = &splash->desc;
    const float speed = fx_v3_length(fxi_column_vec3(splash->base.velocity, parent));
    if (speed <= desc->onset) return 0;
    const float finer = desc->base_spacing / fxi_drop_spacing(desc),
                share = fx_minf((speed - desc->onset) / (desc->full - desc->onset), 1),
                vigour = fxi_vigour_at(splash, fxi_base_rest(&splash->base, parent)),
                due = desc->rate * splash->dt * finer * finer * finer * share * 3 * vigour * vigour;
    return (size_t)fx_minf(due + fx_random(desc->liquid.seed, id), FXI_BROOD_LIMIT);
}

/* Lists the births that are this splash's, and gives the box round their parents. */
static fx_status fxi_claim_births(fx_splash *splash, const fx_splash_base *base, fx_bounds *box,
                                  fx_error *error) {
    const uint64_t frame = fxi_mix_bits(base->frame + 1);
    splash->birth_count = 0;
    for (size_t n = 0; n < base->particles->count; n++) {
        const uint64_t family = fxi_mix_bits(*(const uint64_t *)fx_column_at(splash->base.id, n, 0) + frame);
        const fx_vec3 position = fxi_column_vec3(splash->base.position, n);
        for (size_t child = fxi_brood_size(splash, n, family); child > 0; child--) {
            const fxi_splash_birth birth = {fxi_mix_bits(family + child), n, {0, 0, 0}};
            if (base->owns && !base->owns(base->user, position, birth.id)) continue;
            FXI_TRY(fxi_reserve(&splash->desc.liquid.host, &splash->births, splash->birth_count + 1,
                                sizeof birth, error));
            ((fxi_splash_birth *)splash->births.data)[splash->birth_count++] = birth;
            *box = fx_bounds_add(*box, position);
        }
    }
    return FX_OK;
}

/* The base's underside lies on its bed, and is no surface. */
static void fxi_keep_surface_births(fx_splash *splash) {
    fxi_splash_birth *births = (fxi_splash_birth *)splash->births.data;
    const fx_vec3 down = fx_v3_unit(splash->desc.liquid.gravity);
    size_t kept = 0, parent = SIZE_MAX;
    fx_vec3 slope = {0, 0, 0};
    bool exposed = false;
    for (size_t b = 0; b < splash->birth_count; b++) {
        if (births[b].parent != parent) {
            parent = births[b].parent;
            const fx_vec3 p = fxi_column_vec3(splash->base.position, parent);
            slope = fxi_base_slope(splash, p);
            exposed = fx_grid_sample(splash->fill, 0, p) < FXI_BASE_DEEP && fx_v3_dot(slope, down) < 0.3f;
        }
        births[b].normal = fx_v3_scale(slope, 1 / fx_maxf(fx_v3_length(slope), 0.3f));
        if (exposed) births[kept++] = births[b];
    }
    splash->birth_count = kept;
}

/* Within 1 of 0 along each axis. */
static fx_vec3 fxi_random_offset(uint32_t seed, uint64_t id) {
    return fx_v3(2 * fx_random(seed, id) - 1, 2 * fx_random(seed + 1, id) - 1,
                 2 * fx_random(seed + 2, id) - 1);
}

/* Each has left its parent at some time in the step, so that no frame leaves a band of them. */
static void fxi_bear_drops(fx_splash *splash) {
    const fx_splash_desc *desc = &splash->desc;
    const fxi_base_columns *base = &splash->base;
    fx_flip *flip = splash->liquid;
    const fx_vec3 down = fx_v3_unit(desc->liquid.gravity);
    float *radii = (float *)fxi_waking_data(flip, "radius"),
          *hardness = (float *)fxi_waking_data(flip, "hardness");
    int32_t *cells = (int32_t *)fxi_waking_data(flip, "cell");
    for (size_t b = 0; b < splash->birth_count; b++) {
        const fxi_splash_birth *birth = (const fxi_splash_birth *)splash->births.data + b;
        const size_t n = flip->particles->count++;
        const fx_vec3 velocity = fxi_column_vec3(base->velocity, birth->parent),
                      rest = fxi_base_rest(base, birth->parent),
                      offset = fx_v3_scale(fxi_random_offset(1, birth->id), desc->base_spacing / 2),
                      way =
                          fx_v3_unit(fx_v3_sub(fx_v3_madd(fx_v3_unit(velocity), birth->normal, 0.5f), down));
        const float speed = fx_minf(fx_v3_length(velocity), desc->full),
                    vigour = fxi_vigour_at(splash, fx_v3_add(rest, offset));
        const fx_vec3 gain = fx_v3_madd(fx_v3_scale(way, desc->kick * vigour * speed),
                                        fxi_random_offset(4, birth->id), desc->scatter * speed),
                      start = fx_v3_add(fxi_column_vec3(base->position, birth->parent), offset);
        fxi_begin_particle(flip, n, fx_v3_madd(start, gain, splash->dt * fx_random(7, birth->id)),
                           fx_v3_add(velocity, gain), fx_v3_add(rest, offset));
        radii[n] = desc->radius * fxi_drop_spacing(desc) * (0.8f + 0.4f * fx_random(8, birth->id));
        hardness[n] = 0;
        cells[n] = base->cell ? *(const int32_t *)fx_column_at(base->cell, birth->parent, 0) : 0;
    }
}

/* ---- The step ---- */

/* Where the drops are, and may fly to in the step. */
static fx_bounds fxi_splash_range(const fx_splash *splash) {
    const fx_flip *flip = splash->liquid;
    fx_bounds box = fx_bounds_empty();
    for (size_t n = 0; n < flip->particles->count; n++)
        box = fx_bounds_add(fx_bounds_add(box, flip->columns.position[n]),
                            fx_v3_madd(flip->columns.position[n], flip->columns.velocity[n], 2 * splash->dt));
    return box;
}

/* Finds the births and makes room for them, and leaves the base's nearby particles for the substeps. */
static fx_status fxi_plan_splash(fx_splash *splash, const fx_splash_base *base, fx_error *error) {
    fx_flip *flip = splash->liquid;
    const size_t count = flip->particles->count;
    fxi_find_liquid_columns(flip);
    fx_bounds box = fxi_splash_range(splash);
    FXI_TRY(fxi_scratch_reserve(&flip->desc.host, &flip->scratch, FXI_LIQUID_SCRATCH, error));
    FXI_TRY(fxi_claim_births(splash, base, &box, error));
    FXI_TRY(fxi_gather_base(splash, base->particles->count, box, error));
    FXI_TRY(fxi_weigh_base(splash, 0, error));
    fxi_keep_surface_births(splash);
    FXI_TRY(fx_points_resize(flip->particles, count + splash->birth_count, error));
    flip->particles->count = count;
    return FX_OK;
}

FX_LINKAGE fx_status fx_splash_step(fx_splash *splash, const fx_splash_base *base, const fx_scene *scene,
                                    float dt, fx_flip_report *report, fx_error *error) {
    fx_flip_report unwanted;
    if (!report) report = &unwanted;
    FXI_CLEAR(*report);
    FXI_NEED(splash);
    FXI_TRY(fxi_need_step(scene, dt, error));
    FXI_TRY(fxi_need_splash_base(splash, base, error));
    if (dt == 0) return FX_OK;
    fx_scene own = scene ? *scene : fx_scene_defaults();
    splash->dt = dt;
    FXI_TRY(fxi_keep_only_drains(&splash->desc.liquid.host, &splash->drains, &own, error));
    FXI_TRY(fxi_plan_splash(splash, base, error));
    FXI_TRY(fxi_liquid_run(splash->liquid, &own, dt, report, error));
    fxi_bear_drops(splash);
    report->born = splash->birth_count;
    return FX_OK;
}

/* ---- The object ---- */

FX_LINKAGE fx_splash_desc fx_splash_defaults(void) {
    fx_splash_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.liquid = fx_flip_defaults();
    desc.liquid.first_id = (uint64_t)1 << 38;
    desc.liquid.density = 1200;
    desc.liquid.reseed = false;

    desc.liquid.particles_across = 3;
    desc.liquid.calming = 50;
    desc.liquid.cfl = 4;
    desc.liquid.tolerance = 0.1f;
    desc.onset = 0.7f;
    desc.full = 2.2f;
    desc.rate = 12;
    desc.kick = 1.6f;
    desc.sheet_size = 0.3f;
    desc.scatter = 0.02f;
    desc.cohesion = 12;
    desc.radius = 0.9f;
    desc.grip = 20;
    desc.rest_speed = 0.5f;
    desc.soak_time = 0.25f;
    return desc;
}

FX_LINKAGE fx_splash_base fx_splash_base_defaults(void) {
    fx_splash_base base;
    FXI_CLEAR(base);
    base.cookie = FXI_COOKIE(base);
    return base;
}

static fx_status fxi_need_splash_desc(const fx_splash_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_splash_defaults);
    FXI_TRY(fxi_need_flip_desc(&desc->liquid, error));
    FXI_TRY(fxi_need_room_for_spray(&desc->liquid.domain, error));
    FXI_NEED_COUNT(desc, liquid.transfer, FX_TRANSFER_FLIP, FX_TRANSFER_FLIP);
    const float spacing = fxi_drop_spacing(desc);
    FXI_NEED_RANGE(desc, base_spacing, 0.999f * spacing, 16 * spacing);
    FXI_NEED_RANGE(desc, onset, 0, FXI_SPEED_LIMIT);
    FXI_NEED_RANGE(desc, full, desc->onset * 1.001f + 0.001f, FXI_HUGE);
    FXI_NEED_RANGE(desc, rate, 0, 1e6f);
    FXI_NEED_RANGE(desc, kick, 0, 10);
    FXI_NEED_POSITIVE(desc, sheet_size);
    FXI_NEED_RANGE(desc, scatter, 0, 1);
    FXI_NEED_RANGE(desc, cohesion, 0, 1e6f);
    FXI_NEED_RANGE(desc, radius, 0.01f, 10);
    FXI_NEED_RANGE(desc, grip, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, rest_speed, 0, FXI_HUGE);
    FXI_NEED_POSITIVE(desc, soak_time);
    return FX_OK;
}

/* Adds them, or checks those that were loaded. */
static fx_status fxi_require_splash_columns(fx_points *particles, fx_error *error) {
    FXI_TRY(fxi_require_moving_columns(particles, error));
    FXI_TRY(fxi_require_rest_and_cell(particles, error));
    FXI_TRY(fxi_points_require(particles, "hardness", FX_FLOAT32, 1, error));
    FXI_TRY(fxi_points_require(particles, "radius", FX_FLOAT32, 1, error));
    return fxi_need_particle_floats(particles, "radius", 1, true, 0, FXI_HUGE, error);
}

static fx_status fxi_splash_allocate(fx_splash *splash, fx_error *error) {
    const fx_host *host = &splash->desc.liquid.host;
    const fx_domain coarse = fx_domain_unbounded(2 * splash->desc.base_spacing);
    FXI_TRY(fx_flip_create(&splash->desc.liquid, &splash->liquid, error));
    fxi_liquid_variant *variant = &splash->liquid->variant;
    variant->owner = splash;
    variant->tend = fxi_tend_splash;
    variant->solve = fxi_splash_solve;
    variant->shape = fxi_shape_splash_tile;
    FXI_TRY(fxi_grid_create_sparse(host, &coarse, 3, false, 0, &splash->flow, error));
    FXI_TRY(fxi_grid_create_sparse(host, &coarse, 3, false, 0, &splash->fill, error));
    return fxi_require_splash_columns(splash->liquid->particles, error);
}

FX_LINKAGE fx_status fx_splash_create(const fx_splash_desc *desc, fx_splash **splash, fx_error *error) {
    FXI_NEED(splash);
    *splash = NULL;
    FXI_TRY(fxi_need_splash_desc(desc, error));
    fx_splash *made;
    FXI_NEW(&desc->liquid.host, made, fx_splash, 1);
    made->desc = *desc;
    const fx_status status = fxi_splash_allocate(made, error);
    if (status == FX_OK) *splash = made;
    if (status != FX_OK) fx_splash_destroy(made);
    return status;
}

FX_LINKAGE void fx_splash_destroy(fx_splash *splash) {
    if (!splash) return;
    const fx_host *host = &splash->desc.liquid.host;
    fxi_buffer *buffers[] = {&splash->ends, &splash->velocities, &splash->places, &splash->births,
                             &splash->drains};
    for (size_t b = 0; b < sizeof buffers / sizeof(fxi_buffer *); b++) fxi_buffer_free(host, buffers[b]);
    fxi_bins_free(host, &splash->bins);
    fxi_keyset_free(host, &splash->tiles);
    fx_grid_destroy(splash->flow);
    fx_grid_destroy(splash->fill);
    fx_flip_destroy(splash->liquid);
    fxi_release(host, splash);
}

FX_LINKAGE fx_splash_desc fx_splash_describe(const fx_splash *splash) {
    return splash->desc;
}

FX_LINKAGE fx_status fx_splash_configure(fx_splash *splash, const fx_splash_desc *desc, fx_error *error) {
    FXI_NEED(splash);
    FXI_TRY(fxi_need_splash_desc(desc, error));
    FXI_TRY(
        fxi_need_unchanged(desc->base_spacing != splash->desc.base_spacing ? "base_spacing" : NULL, error));
    FXI_TRY(fx_flip_configure(splash->liquid, &desc->liquid, error));
    splash->desc = *desc;
    return FX_OK;
}

FX_LINKAGE const fx_points *fx_splash_particles(const fx_splash *splash) {
    return splash->liquid->particles;
}

FX_LINKAGE fx_status fx_splash_match_base(const fx_points *base, float radius, const fx_host *host,
                                          fx_points **matched, fx_error *error) {
    FXI_NEED(matched);
    *matched = NULL;
    fxi_base_columns from;
    fx_points *made;
    FXI_NEED(base);
    FXI_TRY(fxi_find_base_columns(base, &from, error));
    FXI_TRY(fxi_need_positive("radius", &radius, error));
    FXI_TRY(fx_points_create(base->count, host, &made, error));
    const fx_status status = fxi_require_splash_columns(made, error);
    if (status != FX_OK) {
        fx_points_destroy(made);
        return status;
    }
    /* In the order in which those were added. */
    const fx_column *sources[] = {from.position, from.velocity,
                                  from.id,       from.rest ? from.rest : from.position,
                                  from.cell,     from.hardness};
    for (size_t c = 0; c < sizeof sources / sizeof(fx_column *); c++) {
        const fx_column *to = fx_points_column(made, c);
        for (size_t n = 0; sources[c] && n < base->count; n++) fxi_column_copy(sources[c], n, to, n);
    }
    float *radii = (float *)fx_points_find(made, "radius")->data;
    for (size_t n = 0; n < base->count; n++) radii[n] = radius;
    *matched = made;
    return FX_OK;
}

/* ---- Saved state ---- */

/* Loading makes *splash, which the caller must destroy even after a failure. */
static fx_status fxi_archive_splash(fxi_archive *archive, fx_splash **splash) {
    fx_splash_desc desc = archive->loading ? fx_splash_defaults() : (*splash)->desc;
    float *numbers[] = {&desc.base_spacing, &desc.onset,      &desc.full,       &desc.rate,
                        &desc.kick,         &desc.sheet_size, &desc.scatter,    &desc.cohesion,
                        &desc.radius,       &desc.grip,       &desc.rest_speed, &desc.soak_time};
    fxi_archive_flip_desc(archive, &desc.liquid);
    fxi_archive_section(archive, "SPLA");
    for (size_t n = 0; n < sizeof numbers / sizeof *numbers; n++) FXI_ARCHIVE_32(archive, *numbers[n]);
    FXI_TRY(archive->status);
    if (!archive->loading) return fxi_archive_liquid(archive, (*splash)->liquid);
    FXI_TRY(fx_splash_create(&desc, splash, archive->error));
    FXI_TRY(fxi_archive_liquid(archive, (*splash)->liquid));
    if ((*splash)->liquid->asleep || fx_points_find((*splash)->liquid->particles, "settled"))
        fxi_archive_damaged(archive, "a splash has no sleepers");
    FXI_TRY(archive->status);
    return fxi_require_splash_columns((*splash)->liquid->particles, archive->error);
}

FX_LINKAGE fx_status fx_splash_save(const fx_splash *splash, const fx_stream *stream, fx_error *error) {
    FXI_NEED(splash);
    fxi_archive archive;
    fx_splash *saved = (fx_splash *)splash;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "SPLA", &splash->desc.liquid.host, error));
    return fxi_archive_close(&archive, fxi_archive_splash(&archive, &saved));
}

FX_LINKAGE fx_status fx_splash_load(const fx_stream *stream, const fx_host *host, fx_splash **splash,
                                    fx_error *error) {
    FXI_NEED(splash);
    *splash = NULL;
    fxi_archive archive;
    fx_splash *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "SPLA", host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_archive_splash(&archive, &loaded));
    if (status == FX_OK) *splash = loaded;
    if (status != FX_OK) fx_splash_destroy(loaded);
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
