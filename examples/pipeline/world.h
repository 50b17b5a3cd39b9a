/* world.h - a shot fitted to its files: its subject, ground and frames, which every element and picture shares.

The subject is the shot's vehicles or, under a preset that has none, its hull, its emitters or what it pours over. Sizes are
guessed from it. Nothing here but the length of a hull's track depends on the shot's last frame, so a shot can be made longer and keep its results. */

#ifndef WORLD_H_INCLUDED
#define WORLD_H_INCLUDED

#include "../../fx_tread.h"
#include "hull.h"
#include "pit.h"

/* A value that the shot left open. Setting the key overrides it. */
typedef struct guess {
    const char *key, *value, *reason;
    struct guess *next;
} guess;

/* Where one of the traffic's parts came from. */
typedef struct traffic_part {
    const asset *asset;
    size_t part;
    const shot_vehicle *section; /* may be NULL */
} traffic_part;

typedef struct world {
    const shot *shot;
    fx_host host;
    assets assets;

    /* m: the longest vehicle, or the longest side of a hull, an emitter or what is poured over */
    float subject_size;
    /* m: round those as they begin, or round a dump, a body or marks; only without vehicles */
    fx_bounds emitters;
    fx_vec3 side; /* a level unit vector to the side of a body that should be seen; 0 if any will do */

    traffic_part *parts;
    size_t part_count;
    fx_traffic *traffic;            /* NULL without vehicles, */
    const fx_traffic_info *info;    /* and then this counts none */
    fx_traffic_desc traffic_source; /* what it was made from, for fx_wraps */
    fx_wraps *wraps;                /* NULL unless they are the vehicles' colliders */
    const char **wheel_names;       /* "RL"; with several vehicles, "2/RL" */
    bool driven;                    /* a path has replaced some animation */
    const fx_crowd_desc *crowd;     /* NULL unless the vehicles are copies, */
    size_t model_count;             /* of this many */

    fx_bvh *ground;      /* NULL where it is only implied: by the tyres, or without any as level */
    bool ground_is_flat; /* at a local height of 0 */
    float floor;         /* m: the ground's lowest point */

    pit *pit;            /* NULL except in a mud shot */
    hull *hull;          /* NULL except in a wake */
    struct dump *dump;   /* NULL except in a dump */
    struct derez *derez; /* NULL except in a derez */

    int start, end;      /* the frames that are written */
    uint64_t key;        /* the hash of all that places the origin, the vehicles and the ground */
    const char *earlier; /* optional: the folder of results that a run goes on from */
    guess *guesses;
    io_names warnings;
    io_names solvers; /* the names of those that meet the shot's props */
} world;

/* With `drive_still`, a model that has no animation is given a path. Call world_free whatever this returns. */
fx_status world_load(world *world, const shot *shot, int threads, bool drive_still, fx_error *error);
void world_free(world *world);

/* The hash of the origin, units and floor alone, for a key that must owe nothing to far-off vehicles. */
uint64_t world_space_key(const world *world);

/* Lends the ground, or NULL if it is flat. One that the tyres only imply is made as *implied, for the caller to
   destroy. */
fx_status world_uneven_ground(const world *world, const fx_bvh **ground, fx_bvh **implied, fx_error *error);

/* The simulation's time at a frame, in seconds. */
double world_time(const world *world, double frame);
const char *world_wheel_path(const world *world, size_t wheel);

void world_guess(world *world, const char *key, const char *value, const char *reason);
double world_two_digits(double value);
/* `given`, unless that is NaN; then `fitted` to two digits, which is noted as a guess. */
double world_fit(world *world, const char *key, double given, double fitted, const char *reason);
void world_warn(world *world, const char *text);
/* Prints the files' warnings, its own and its guesses, once the shot is known to be sound. */
void world_announce(world *world);

/* ==== The steps of world_load, which is in world_load.c =============================================== */

#define CLUSTERED_SPACING 1024 /* m */

/* With vehicles, the key holds the whole input. Without, a change to its scenery must leave the gas alone. */
uint64_t world_hash_space(uint64_t hash, const assets *assets);

/* In world_ground.c. The second is for a ground that is left to the tyres, and the third notes a guess at one. */
fx_status world_make_ground(world *world, const pick *meshes, fx_error *error);
void world_take_implied_ground(world *world);
void world_note_ground(world *world, const pick *ground);

/* In world_frames.c. The third goes by frames that are given; `first` may be NaN. */
fx_status world_fit_start(world *world, fx_error *error);
fx_status world_fit_end(world *world, fx_error *error);
fx_status world_fit_frames_to(world *world, double first, double last, fx_error *error);

/* In vehicles.c. */
fx_status vehicles_pick(world *world, fx_error *error);
/* Finds the vehicles afresh, in the present units, origin and ground. */
fx_status vehicles_find(world *world, fx_error *error);
fx_status vehicles_drive(world *world, bool drive_still, fx_error *error);
fx_status vehicles_wrap(world *world, fx_error *error);
void vehicles_describe(world *world);
bool vehicles_animated(const world *world);
/* In ground_guess.c. Unless the shot gives a ground, it picks the still meshes that the tyres run on, if there are
   any. */
fx_status ground_guess(world *world, pick *ground, fx_error *error);

#endif
