/* io_vdb.h - writes grids as an OpenVDB file: sparse, zip-compressed, and the same bytes for the same values.

The file holds Tree_float_5_4_3 and Tree_vec3s_5_4_3 grids in format 224, which OpenVDB 4 and later read.
Each voxel's centre lies exactly on its cell's centre. io_vdb_read.h reads such files. */

#ifndef IO_VDB_H_INCLUDED
#define IO_VDB_H_INCLUDED

#include "io_deflate.h"

#define IO_VDB_REACH_LIMIT 64 /* cells */

typedef enum io_vdb_kind {
    IO_VDB_FOG,      /* one channel, written as it is: smoke's density */
    IO_VDB_SCALAR,   /* likewise, but not marked as fog: temperature */
    IO_VDB_DISTANCE, /* a level set, in metres; the background is the band's width. Written in file units. */
    IO_VDB_VELOCITY /* three channels in m/s, staggered or not. Written at cell centres, in file units a second. */
} io_vdb_kind;

/* Start from all zeros. A voxel is active where it differs from the background by more than `threshold`;
   the others are written as the background. */
typedef struct io_vdb_field {
    const char *name;
    const fx_grid *grid;
    io_vdb_kind kind;
    int channel;     /* the first one to write */
    float threshold; /* in the grid's units */
    bool half;       /* 16-bit floats: half the size, three digits, and cut off at +-65504 */
    /* Optional: the name of an earlier field with the same cell size. The active voxels are then those of that
       field and all within `reach` cells of them along each axis, whatever their values. */
    const char *near_to;
    int reach;
} io_vdb_field;

typedef struct io_vdb_summary {
    fx_dvec3 lo, hi;        /* file units: the box round all active voxels; both 0 if there are none */
    uint64_t active_voxels; /* of all fields */
    uint64_t bytes;
} io_vdb_summary;

/* `to_file` takes the grids' local metres to the file's axes and units, so it includes the domain's origin. If
   it only swaps, flips and evenly scales the axes, the voxels are reordered to lie along the file's own.
   `to_file`, `host` (for its threads) and `summary` may be NULL. */
fx_status io_write_vdb(const char *path, const io_vdb_field *fields, size_t count, const fx_affine *to_file,
                       const fx_host *host, io_vdb_summary *summary, fx_error *error);

#endif /* IO_VDB_H_INCLUDED */
