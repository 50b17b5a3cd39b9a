/* world.h - a shot fitted to its files: vehicles, ground and frames, which every element and picture shares.

Nothing here depends on the shot's last frame, so a shot can be made longer and keep its results. */

#ifndef WORLD_H_INCLUDED
#define WORLD_H_INCLUDED

#include "../../fx_tread.h"
#include "assets.h"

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

    traffic_part *parts;
    size_t part_count;
    fx_traffic *traffic;
    const fx_traffic_info *info;
    const char **wheel_names; /* "RL"; with several vehicles, "2/RL" */
    float vehicle_length;     /* m, of the longest */
    bool driven;              /* a path has replaced some animation */

    fx_bvh *ground;      /* NULL where the tyres imply it */
    bool ground_is_flat; /* at a local height of 0 */
    float floor;         /* m: the ground's lowest point */

    int start, end; /* the frames that are written */
    uint64_t key;   /* the hash of all that places the vehicles and the ground */
    guess *guesses;
    io_names warnings;
} world;

/* With `drive_still`, a model that has no animation is given a path. Call world_free whatever this returns. */
fx_status world_load(world *world, const shot *shot, int threads, bool drive_still, fx_error *error);
void world_free(world *world);

/* The simulation's time at a frame, in seconds. */
double world_time(const world *world, double frame);
const char *world_wheel_path(const world *world, size_t wheel);

void world_guess(world *world, const char *key, const char *value, const char *reason);
void world_warn(world *world, const char *text);
/* Prints the files' warnings, its own and its guesses, once the shot is known to be sound. */
void world_announce(world *world);

/* In vehicles.c; the steps of world_load. */
fx_status vehicles_pick(world *world, fx_error *error);
/* Finds the vehicles afresh, in the present units, origin and ground. */
fx_status vehicles_find(world *world, fx_error *error);
fx_status vehicles_drive(world *world, bool drive_still, fx_error *error);
void vehicles_describe(world *world);
bool vehicles_animated(const world *world);

#endif
