/* io_usd_write.h - writes text USD: a shot that ties caches together, and a mesh of one frame.

Names are made into valid identifiers and paths are escaped. No time stamp or output path is written. */

#ifndef IO_USD_WRITE_H_INCLUDED
#define IO_USD_WRITE_H_INCLUDED

#include "io_scene.h"

/* The input's own conventions. A time code is a frame number. */
typedef struct io_usd_settings {
    int up_axis; /* 1 for y, 2 for z */
    double metres_per_unit;
    double frame_rate; /* frames a second */
    int first_frame, frame_count;
} io_usd_settings;

typedef struct io_usd_extent {
    fx_dvec3 lo, hi; /* file units */
} io_usd_extent;

typedef struct io_usd_field {
    const char *name; /* of the grid in the VDB files */
    bool vector;
} io_usd_field;

/* In `files`, a path relative to the shot, the last run of # stands for the frame as printf pads it:
   "dust.####.vdb" is dust.0012.vdb, and dust.-003.vdb. */
typedef struct io_usd_volume {
    const char *name;
    const char *files;
    const io_usd_field *fields;
    size_t field_count;
    const io_usd_extent *extents; /* one a frame */
} io_usd_volume;

/* Files from io_write_usd_mesh, one a frame, joined by value clips. */
typedef struct io_usd_sequence {
    const char *name;
    const char *files; /* "mud.####.usda" */
} io_usd_sequence;

/* Start from all zeros. Everything goes under the prim /fx. */
typedef struct io_usd_shot {
    io_usd_settings settings;
    const io_usd_volume *volumes;
    size_t volume_count;
    const io_usd_sequence *sequences;
    size_t sequence_count;
    const io_lens *lenses; /* optional: the camera, one a frame, in the file's axes and units */
    /* Optional: a USD file to show with the effects, absolute or relative to the shot. It becomes a sublayer,
       so its prims keep their paths and it needs no default prim. */
    const char *asset;
} io_usd_shot;

fx_status io_write_usd_shot(const char *path, const io_usd_shot *shot, fx_error *error);

/* Writes the prim /mesh at one frame, with its normals and uvs. The column "velocity" becomes `velocities`, and
   the others primvars. `to_file` takes the mesh's metres to the file's axes and units, and may be NULL. Its
   translation is kept in doubles, apart from the points. */
fx_status io_write_usd_mesh(const char *path, const io_usd_settings *settings, int frame, const fx_mesh *mesh,
                            const fx_affine *to_file, fx_error *error);

#endif /* IO_USD_WRITE_H_INCLUDED */
