/* shot.h - a shot's settings, read from its file and the command line.

shot_keys.c has each key's units, range, default and meaning. Where a key is "auto", a number is NaN and a
curve is empty. Everything lives in the pool. */

#ifndef SHOT_H_INCLUDED
#define SHOT_H_INCLUDED

#include "cli.h"
#include "curve.h"

#define SHOT_FRAME_LIMIT 100000   /* frames in a shot */
#define SHOT_SECTION_LIMIT 1000   /* sections of one kind */
#define SHOT_DEGREE (FX_PI / 180) /* rad; a shot gives angles in degrees */

typedef enum section_kind {
    SECTION_SHOT,
    SECTION_DUST,
    SECTION_GAS,
    SECTION_EDIT,
    SECTION_SWEETEN,
    SECTION_LIQUID,
    SECTION_MUD,
    SECTION_PIT,
    SECTION_POUR,
    SECTION_MESH,
    SECTION_CLUMPS,
    SECTION_SEA,
    SECTION_HULL,
    SECTION_FOAM,
    SECTION_OUTPUT,
    SECTION_CAMERA,
    SECTION_PREVIEW,
    SECTION_TASKS,
    SECTION_GROUND,
    SECTION_VEHICLE, /* from here on, a shot has any number of each, told apart by name */
    SECTION_PATH,
    SECTION_WHEEL,
    SECTION_COLLIDER,
    SECTION_EMITTER,
    SECTION_FORCE,
    SECTION_KILL,
    SECTION_KINDS
} section_kind;

/* The first member of each struct below. */
typedef struct section {
    section_kind kind;
    const char *name;                 /* "puff"; may be "" */
    const char *title;                /* "emitter.puff" */
    const char *place;                /* where it is first named */
    const struct ini_entry **entries; /* for each key of the table: what set it, or NULL */
    void *next;                       /* of its kind; the four kinds of prop share a list */
    bool edited;                      /* an [edit.SECTION] has added or changed it */
} section;

enum {
    PRESET_DUST,
    PRESET_TYRE_SMOKE,
    PRESET_SMOKE,
    PRESET_FIRE,
    PRESET_CLOUD,
    PRESET_MUD,
    PRESET_SAUCE,
    PRESET_WAKE,
    PRESET_KINDS
};
enum { UP_AUTO, UP_Y, UP_Z };
enum { DRIVE_AUTO, DRIVE_NO, DRIVE_YES };
enum { SHAPE_AUTO, SHAPE_SPHERE, SHAPE_BOX, SHAPE_CYLINDER, SHAPE_CAPSULE, SHAPE_MESH, SHAPE_EVERYWHERE };

typedef struct shot_settings {
    section head;
    int preset, up_axis;
    const char *input, *clip;
    double quality, start, end, frame_rate, warm_up, metres_per_unit, seed;
    curve forward;
} shot_settings;

typedef struct shot_dust {
    section head;
    curve gain;
    double rolling, slipping, sideways, braking, threshold, size, fling, lift, grip, heating, expansion,
        noise;
} shot_dust;

typedef struct shot_gas {
    section head;
    double cell_size, margin;
    curve domain_min, domain_max, wind, dissipation, turbulence;
    double drag, turbulence_size, turbulence_period, confinement, buoyancy, weight, cooling, cutoff;
    int vehicles_collide, advection;
    double vehicle_friction, ground_friction, cfl, max_substeps, tolerance, max_iterations;
    double viscosity, ignition, burn_rate, heat_release, soot_yield, burn_expansion, radiation;
} shot_gas;

typedef struct shot_edit {
    section head;
    int enabled, grow;
    const char *base;
    double start, upscale, border, threshold;
    curve region_min, region_max, limit_min, limit_max;
} shot_edit;

typedef struct shot_sweeten {
    section head;
    int enabled, method, noise;
    double upscale, steps, strength;
} shot_sweeten;

typedef struct shot_output {
    section head;
    int half, with_input, ply, usd;
    double threshold, velocity_reach, checkpoint_every;
} shot_output;

/* What the sections that pick things from a file begin with. */
typedef struct shot_pick {
    section head;
    const char *file, *parts;
} shot_pick;

/* [liquid], or [mud], which has more keys. */
typedef struct shot_liquid {
    section head;
    int transfer, body_collides;
    double cell_size, viscosity, density, gravity, surface_tension, calming, cfl, max_substeps,
        max_iterations, max_viscosity_iterations;
    double stiff_viscosity, reach, set_time, flow_speed, set_speed, chunk_viscosity, chunk_density,
        tyre_friction;
    curve max_speed, max_rise;
} shot_liquid;

typedef struct shot_pit {
    shot_pick pick;
    const char *height_map;
    int pattern;
    curve position;
    double heading, length, width, level, depth, roughness, chunk_size, passes, tyre_width, speed;
} shot_pit;

typedef struct shot_pour {
    section head;
    curve position, flow;
    double radius, speed, sweep, period;
} shot_pour;

typedef struct shot_mesh {
    section head;
    double radius, cell_size, smoothing, slow_speed, fast_speed, fast_scale, fast_smoothing, window;
} shot_mesh;

typedef struct shot_clumps {
    shot_pick pick;
    double density, size, variation;
} shot_clumps;

typedef struct shot_sea {
    section head;
    int method;
    double level, cell_size, depth, damping, upscale, rim, margin, max_substeps, max_iterations, horizon,
        bend;
    curve domain_min, domain_max;
} shot_sea;

typedef struct shot_hull {
    shot_pick pick;
    int drive;
    double friction;
    curve speed, turn, trim, heel, wash;
} shot_hull;

typedef struct shot_foam {
    section head;
    int all_points;
    curve rate;
    double onset, cover, fade, max_particles;
} shot_foam;

typedef struct shot_camera {
    shot_pick pick;
    curve position, target, field_of_view, angle, distance, height;
    double vehicle;
} shot_camera;

typedef struct shot_preview {
    section head;
    int enabled, compare, ground;
    double width, height, aspect, extinction, glow, exposure, detail_size, ripples;
    curve colour, sun;
    const char *hide;
} shot_preview;

typedef struct shot_tasks {
    section head;
    const char *locked;
} shot_tasks;

typedef struct shot_ground {
    shot_pick pick;
    double height;
} shot_ground;

typedef struct shot_vehicle {
    shot_pick pick;
    const char *wheels, *body;
    double radius;
} shot_vehicle;

typedef struct shot_path {
    section head;
    double vehicle, start;
    curve points, speed, wheelspin, drift, lock;
} shot_path;

typedef struct shot_wheel {
    section head;
    const char *label, *parts;
    curve gain;
} shot_wheel;

/* A collider, an emitter, a force or a kill region. */
typedef struct shot_prop {
    shot_pick pick;
    int enabled, shape, inside, follow_camera;
    curve position, offset, rotation, size;
    double radius, length, thickness, softness, friction, noise, noise_size;
    curve rate, fuel_rate, heating, expansion, velocity, grip, acceleration, drain;
} shot_prop;

typedef struct shot {
    const char *path;    /* NULL if there is no file */
    const char *name;    /* the file's, without its folder and extension */
    const char *element; /* what its preset calls the gas or the liquid: "dust" */
    bool has_vehicles;   /* by its preset */
    const shot_settings *settings;
    const shot_dust *dust;
    const shot_gas *gas;
    const shot_liquid *liquid; /* NULL unless it is of particles */
    const shot_pit *pit;       /* NULL unless that is mud */
    const shot_pour *pour;     /* NULL unless the shot has that section */
    const shot_mesh *mesh;
    const shot_clumps *clumps;
    const shot_sea *sea; /* NULL except in a wake */
    const shot_hull *hull;
    const shot_foam *foam;
    const shot_output *output;
    const shot_camera *camera;
    const shot_preview *preview;
    const shot_tasks *tasks;
    const shot_ground *ground;
    const shot_vehicle *vehicles; /* these four are lists, and may be NULL */
    const shot_path *paths;
    const shot_wheel *wheels;
    const shot_prop *props;
    const shot_sweeten *sweeten; /* NULL unless the shot has that section, and it is enabled */
    const shot_edit *edit;       /* likewise */
    /* With an edit: the shot again, with each [edit.SECTION] laid over it. New props follow the old ones. */
    const struct shot *edited;
} shot;

/* `path` and `input`, which replaces shot.input, may each be NULL. `sets` are "section.key=value". */
fx_status shot_read(const char *path, const char *input, const cli_list *sets, shot *shot, fx_error *error);

/* Whether the shot gives a key, as opposed to leaving its default. */
bool shot_gives(const section *section, const char *key);
/* Whether an [edit.SECTION] does. */
bool shot_edit_gives(const section *section, const char *key);
/* Fails with "dust.ini:12: emitter.puff.rate: " and the text. A NULL key blames the section. */
fx_status shot_fail(fx_error *error, const section *section, const char *key, const char *format, ...)
    IO_PRINTF(4, 5);

/* Adds a section's values at one frame. Keys that the table calls unhashed count through what comes of them. */
uint64_t shot_hash(uint64_t hash, const section *section, double frame);

void shot_print_keys(void);

#endif
