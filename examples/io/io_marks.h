/* io_marks.h - the tiles of tread marks as OpenEXR textures: their names, and what their channels hold.

A tile has one raw file, as it stands at the end, and a file of each shaded map for each frame that changes it. Calls
share nothing, so each thread may encode a tile of its own. */

#ifndef IO_MARKS_H_INCLUDED
#define IO_MARKS_H_INCLUDED

#include "../../fx_tread.h"
#include "../../draft/tread_marks.h"
#include "io_exr.h"

typedef enum io_mark_map {
    IO_MARK_RAW,          /* every signal, by name */
    IO_MARK_ALBEDO,       /* Y: a factor */
    IO_MARK_SPECULAR,     /* Y: a factor */
    IO_MARK_DISPLACEMENT, /* Y: upward, in the file's units */
    IO_MARK_NORMAL,       /* R, G and B: from -1 to 1, along s, t and up */
    IO_MARK_MAPS
} io_mark_map;

/* What the files of all tiles share. */
typedef struct io_mark_set {
    const char *stem; /* how their paths begin, such as "tiles/tread" */
    fx_soil soil;
    fx_affine to_file; /* from local metres to the file's axes and units; it must scale every axis alike */
    double start;      /* s: fx_marks_info.start */
} io_mark_set;

/* Whether the soil changes a map, so that it needs files. The raw one always does. */
bool io_mark_has_map(const io_mark_set *set, io_mark_map map);

/* STEM_albedo.COLUMN_ROW.FRAME.exr and so on, or STEM_raw.COLUMN_ROW.exr. False if that is too long. */
bool io_mark_path(const io_mark_set *set, const fx_mark_tile *tile, io_mark_map map, int frame,
                  char path[IO_PATH_SIZE]);

/* Appends a whole file to `file`. `planes` is the tile's window: from fx_marks_bake for the raw map, and from
   fx_soil_shade for the others. */
fx_status io_encode_mark(const io_mark_set *set, const fx_mark_tile *tile, io_mark_map map, const float *planes,
                         io_bytes *file, fx_error *error);

#endif /* IO_MARKS_H_INCLUDED */
