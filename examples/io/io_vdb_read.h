/* io_vdb_read.h - reads OpenVDB files of formats 222 to 225 (OpenVDB 1.2 to 13).

It takes scalar and vector grids of floats, doubles, halves and integers; plain, zip or Blosc; with tiles and
instances; under any linear transform. Values become floats. Masks, points and frustums are left out. */

#ifndef IO_VDB_READ_H_INCLUDED
#define IO_VDB_READ_H_INCLUDED

#include "io_deflate.h"

#define IO_VDB_GRID_LIMIT 4096 /* grids in a file */
#define IO_VDB_VOXEL_LIMIT                                                                                   \
    ((uint64_t)1 << 30) /* voxels in a file's leaves, or in a grid with its tiles expanded */

typedef struct io_vdb_tree io_vdb_tree;

typedef struct io_vdb_grid {
    char *name;
    char value_type[FX_NAME_SIZE]; /* "float", "vec3s", "int32" ... */
    char grid_class[FX_NAME_SIZE]; /* "fog volume", "level set", "staggered" or "unknown" */
    const char *left_out;          /* NULL; or why the grid was not read, and then all below is 0 */
    int channels;                  /* 1 or 3 */
    float background[3];
    fx_affine transform;    /* from a voxel's index to its centre, in the file's axes and units */
    uint64_t active_voxels; /* those of tiles included */
    double active_sum[3];   /* of each channel over them */
    fx_cells bounds;        /* indices: the box round them; lo == hi if there are none */
    io_vdb_tree *tree;      /* the reader's own */
} io_vdb_grid;

typedef struct io_vdb {
    char *path;
    io_vdb_grid *grids; /* in the file's order; names may repeat */
    size_t grid_count;
} io_vdb;

/* With a name in `only`, other grids are skipped where the file allows, which is quicker. `only` and `host`
   (for its threads) may be NULL. After a failure there is nothing to free. */
fx_status io_read_vdb(const char *path, const char *only, const fx_host *host, io_vdb *vdb, fx_error *error);
/* The same from memory. `name` is for messages. */
fx_status io_decode_vdb(const char *name, const void *data, size_t size, const char *only,
                        const fx_host *host, io_vdb *vdb, fx_error *error);
void io_vdb_free(io_vdb *vdb);

/* The first grid of that name that was read, or NULL. */
const io_vdb_grid *io_vdb_find(const io_vdb *vdb, const char *name);

/* Makes a sparse, unbounded fx_grid whose cell (i, j, k) is voxel (i, j, k), with the file's values. Its cell
   size is in file units, and `to_file` takes its local positions to the file's: for cubic voxels along the
   file's axes, as io_write_vdb writes them, that is only a translation. */
fx_status io_vdb_to_grid(const io_vdb *vdb, const io_vdb_grid *source, const fx_host *host, fx_grid **grid,
                         fx_affine *to_file, fx_error *error);

#endif /* IO_VDB_READ_H_INCLUDED */
