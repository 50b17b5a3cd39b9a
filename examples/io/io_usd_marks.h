/* io_usd_marks.h - writes text USD that places the tiles of tread marks: for each, its projection, a patch of ground
and a UsdPreviewSurface material. It holds one tile at a time. */

#ifndef IO_USD_MARKS_H_INCLUDED
#define IO_USD_MARKS_H_INCLUDED

#include "io_marks.h"
#include "io_usd_write.h"

typedef struct io_usd_tile {
    const int *frames; /* rising: those in which its shaded maps were written. Before the first it is invisible. */
    size_t frame_count;
    /* Optional: the ground within the tile's box, in local metres, facing up. Only positions and indices are used.
       Without it the patch is level, at the middle of the box. */
    const fx_mesh *patch;
} io_usd_tile;

/* Start from all zeros. */
typedef struct io_usd_marks {
    io_usd_settings settings;
    io_mark_set set; /* its stem is relative to the USD file */
    const fx_mark_tile *tiles;
    size_t tile_count;
    /* Called for each tile in turn, on the calling thread, to fill in `tile`, which starts as zeros. What that points
       to must last until the next call. A tile with no frames is left out. */
    fx_status (*describe)(void *user, size_t index, io_usd_tile *tile, fx_error *error);
    void *user;
    fx_vec3 colour;  /* of the unmarked ground, linear */
    float roughness; /* 0 to 1 */
    float lift;      /* m by which patches are raised, to show over a ground that stays in the scene */
} io_usd_marks;

/* Everything goes under the default prim /marks. List the file in a shot's `references`. */
fx_status io_write_usd_marks(const char *path, const io_usd_marks *marks, fx_error *error);

#endif /* IO_USD_MARKS_H_INCLUDED */
