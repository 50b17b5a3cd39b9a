/* shot.h - a shot's settings, read from its file and the command line.

The files keys_TOPIC.c have each key's units, range, default and meaning. Where a key is "auto", a number is NaN
and a curve is empty. Everything lives in the pool. */

#ifndef SHOT_H_INCLUDED
#define SHOT_H_INCLUDED

#include "shot_cluster.h"
#include "shot_gas.h"
#include "shot_liquid.h"
#include "shot_sea.h"
#include "shot_tread.h"
#include "shot_vehicle.h"

#define SHOT_FRAME_LIMIT 100000   /* frames in a shot */
#define SHOT_SECTION_LIMIT 1000   /* sections of one kind */
#define SHOT_DEGREE (FX_PI / 180) /* rad; a shot gives angles in degrees */

enum {
    PRESET_DUST,
    PRESET_TYRE_SMOKE,
    PRESET_SMOKE,
    PRESET_FIRE,
    PRESET_CLOUD,
    PRESET_MUD,
    PRESET_SAUCE,
    PRESET_WAKE,
    PRESET_BEACH,
    PRESET_DUMP,
    PRESET_DEREZ,
    PRESET_TREAD,
    PRESET_DERBY,
    PRESET_RACE,
    PRESET_KINDS
};
enum { UP_AUTO, UP_Y, UP_Z };
enum { AXES_INPUT, AXES_CAMERA, AXES_VEHICLE };
enum { SHAPE_AUTO, SHAPE_SPHERE, SHAPE_BOX, SHAPE_CYLINDER, SHAPE_CAPSULE, SHAPE_MESH, SHAPE_EVERYWHERE };

typedef struct shot_settings {
    section head;
    int preset, up_axis;
    const char *input, *clip;
    double quality, start, end, frame_rate, warm_up, metres_per_unit, seed;
    curve forward;
} shot_settings;

typedef struct shot_output {
    section head;
    int half, with_input, set, ply, usd;
    double cutoff, velocity_reach, checkpoint_every;
} shot_output;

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

/* Only `fx farm` reads it, and no result is keyed by it. */
typedef struct shot_farm {
    section head;
    const char *partition, *account;
    double time_limit, threads, max_jobs, memory_factor, array_size;
} shot_farm;

typedef struct shot_ground {
    shot_pick pick;
    double height;
} shot_ground;

/* A collider, an emitter, a force, a kill region or a derez's bound. */
typedef struct shot_prop {
    shot_pick pick;
    const char *affects;
    const char *joint; /* that a bound rides on */
    int enabled, shape, inside, follow_camera, axes;
    curve position, offset, rotation, size;
    double radius, length, thickness, softness, friction, noise, noise_size, start, vehicle;
    curve rate, fuel_rate, heating, expansion, velocity, grip, acceleration, drain;
} shot_prop;

typedef struct shot {
    const char *path;      /* NULL if there is no file */
    const char *name;      /* the file's, without its folder and extension */
    const char *element;   /* what its preset calls the gas or the liquid: "dust" */
    bool has_vehicles;     /* by its preset, unless it has only marks that are drawn or read */
    bool input_is_swapped; /* by --input */
    const shot_settings *settings;
    const shot_dust *dust;
    const shot_gas *gas;
    const shot_liquid *liquid; /* NULL unless it is of particles */
    const shot_pit *pit;       /* NULL unless that is mud */
    const shot_pour *pour;     /* NULL unless the shot has that section */
    const shot_mesh *mesh;
    const shot_clumps *clumps;
    const shot_splash *splash; /* NULL unless mud has that section, and it is enabled */
    const shot_sea *sea;       /* NULL except in a wake */
    const shot_hull *hull;
    const shot_foam *foam;
    const struct shot_sand *sand; /* these two are NULL except on a beach or in a derby; see shot_beach.h */
    const struct shot_stones *stones;
    const struct shot_dump *dump;   /* NULL except in a dump; see shot_dump.h */
    const struct shot_derez *derez; /* NULL except in a derez; see shot_derez.h */
    const shot_tread *tread;        /* NULL unless it has tread marks */
    const shot_clusters *clusters;  /* NULL unless it is clustered */
    const shot_air *air;
    const shot_closeup *closeup;   /* NULL unless the shot has that section, and it is enabled */
    const shot_cluster *overrides; /* a list, or NULL */
    const shot_crowd *crowd;       /* NULL unless the shot has that section */
    const shot_wraps *wraps;
    const shot_output *output;
    const shot_camera *camera;
    const shot_preview *preview;
    const shot_tasks *tasks;
    const shot_farm *farm;
    const shot_ground *ground;
    const shot_vehicle *vehicles; /* these five are lists, and may be NULL */
    const shot_path *paths;
    const shot_wheel *wheels;
    const shot_mark *marks;
    const shot_prop *props;
    const shot_sweeten *sweeten; /* NULL unless the shot has that section, and it is enabled */
    const shot_edit *edit;       /* likewise */
    /* With an edit: the shot again, with each [edit.SECTION] laid over it. New props follow the old ones. */
    const struct shot *edited;
} shot;

/* A bare name that is no file here may be one of the shots that come with the program. */
const char *shot_find(const char *name);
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
/* Adds one of its keys, which cannot be keyed over frames. */
uint64_t shot_hash_key(uint64_t hash, const section *section, const char *key);

void shot_print_keys(void);

#endif
