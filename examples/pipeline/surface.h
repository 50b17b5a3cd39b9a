/* surface.h - what the parts of fx surface share: the options, and the space that the work is done in.

    cmd_surface.c        options, and the order of the steps
    surface_feed.c       particles a frame at a time, under the names that fx_mesh.h knows
    surface_plan.c       what is fitted or guessed, once for the sequence
    surface_colliders.c  meshes to trim by
    surface_tags.c       helpers, foam, rest positions and the projected texture
    surface_frames.c     which frames are stale, and meshing those
    surface_output.c     the formats; surface_volume.c makes the level set

All of it is in the particles' own axes and units, about their origin. */

#ifndef SURFACE_H_INCLUDED
#define SURFACE_H_INCLUDED

#include "cli.h"

/* Names of attributes, as typed, or NULL for the usual ones. "none" leaves one out. */
typedef struct surface_names {
    const char *velocity, *radius, *id;
    const char *carry, *linear; /* patterns */
    const char *replaced;       /* likewise: those that an option makes anew */
} surface_names;

typedef struct surface_look_options {
    double scale;                /* of the radii */
    double influence, smoothing; /* scaled radii */
} surface_look_options;

/* Lengths are in the particles' units. Where nothing else is said, 0 or NULL is an option that was not given. */
typedef struct surface_options {
    const char *input, *output;
    int first_frame, last_frame; /* INT_MIN and INT_MAX for all */
    surface_names names;

    double radius, cell_size, min_size;
    surface_look_options look, fast;
    double slow_speed, fast_speed; /* units a second */
    bool keep_blobs;
    int window; /* frames on each side */

    const char *helpers, *foam;
    double helper_reach, foam_reach;
    bool rest;
    int rest_frame;                     /* INT_MIN for the first */
    double texture_size, texture_depth; /* units */
    int texture_every;                  /* frames from a key to the next */

    cli_list colliders;
    const char *ground, *parts;
    double thickness;

    double frame_rate; /* frame numbers a second */
    double time_step;  /* s from a stored frame to the next */
    int up_axis;       /* 1 for y, 2 for z */
    double metres_per_unit;
    fx_host host;
} surface_options;

typedef struct surface_space {
    fx_dvec3 origin; /* units: add it to a position to get the file's */
    int up_axis;     /* 1 for y, 2 for z */
    double metres_per_unit;
    double frame_rate;            /* frame numbers a second */
    double time_step;             /* s from a stored frame to the next */
    bool knows_units, knows_time; /* from the file or an option; otherwise they are guesses */
} surface_space;

/* From another file's axes and units to the particles' file's. They are matched up only if both are known. */
fx_affine surface_from_file(const surface_space *space, bool states_units, int up_axis,
                            double metres_per_unit);
/* Turns y to the particles' up. */
fx_quat surface_upright(const surface_space *space);

/* Puts a file's name before an error of a header's, which knows none. */
fx_status surface_blame(fx_status status, const char *file, fx_error *error);
/* Adds to a list of names for a message, which starts as "" and is cut short if it grows long. */
const char *surface_list(const char *list, const char *name);

/* The columns that `keep` picks, borrowed from `points`. The caller destroys the view, even after a failure. */
typedef bool surface_filter(const void *user, const fx_column *column);
fx_status surface_view(const fx_points *points, surface_filter *keep, const void *user, fx_points **view,
                       fx_error *error);
bool surface_is_named(const fx_column *column, const char *name);

#endif
