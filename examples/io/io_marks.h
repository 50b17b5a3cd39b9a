/* io_marks.h - the tiles of tread marks as OpenEXR textures: their names, and what their channels hold.

A tile has one raw file, as it stands at the end, and a file of each shaded map for each frame that changes it. Calls
share nothing, so each thread may encode a tile of its own. */

#ifndef IO_MARKS_H_INCLUDED
#define IO_MARKS_H_INCLUDED

#include "../../fx_tread.h"
#include "io_exr.h"

/* Values are rounded to these, which makes the files several times smaller. */
#define IO_MARK_STEP (1.0f / 256)          /* of a factor, or of a signal that is not a time */
#define IO_MARK_TIME_STEP (1.0f / 4096)    /* s */
#define IO_MARK_HEIGHT_STEP (1.0f / 16384) /* m, at most */
#define IO_MARK_NORMAL_STEP (1.0f / 128)

typedef enum io_mark_map {
    IO_MARK_RAW,          /* every signal by name, and presence, slip and birth again as R, G and B */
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
fx_status io_encode_mark(const io_mark_set *set, const fx_mark_tile *tile, io_mark_map map,
                         const float *planes, io_bytes *file, fx_error *error);

/* From the file's axes and units to the tile's (s, t, r). False if `to_file` is singular. */
bool io_mark_projection(const io_mark_set *set, const fx_mark_tile *tile, fx_affine *projection);

#endif /* IO_MARKS_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_MARKS_IMPLEMENTED)
#define IO_MARKS_IMPLEMENTED

#include <stdlib.h>

static const char *const iomk_names[IO_MARK_MAPS] = {"raw", "albedo", "specular", "displacement", "normal"};
static const char *const iomk_colours[] = {"R", "G", "B"};

bool io_mark_has_map(const io_mark_set *set, io_mark_map map) {
    const fx_soil *soil = &set->soil;
    if (map == IO_MARK_ALBEDO) return soil->albedo != 1;
    if (map == IO_MARK_SPECULAR) return soil->specular != 1;
    return map == IO_MARK_RAW || soil->rut != 0 || soil->print != 0 || soil->berm != 0;
}

bool io_mark_path(const io_mark_set *set, const fx_mark_tile *tile, io_mark_map map, int frame,
                  char path[IO_PATH_SIZE]) {
    char when[16] = "";
    if (map != IO_MARK_RAW) snprintf(when, sizeof when, ".%04d", frame);
    return snprintf(path, IO_PATH_SIZE, "%s_%s.%ld_%ld%s.exr", set->stem, iomk_names[map], (long)tile->column,
                    (long)tile->row, when) < IO_PATH_SIZE;
}

bool io_mark_projection(const io_mark_set *set, const fx_mark_tile *tile, fx_affine *projection) {
    fx_affine to_local;
    if (!fx_affine_invert(&set->to_file, &to_local)) return false;
    *projection = fx_affine_multiply(&tile->projection, &to_local);
    return true;
}

static size_t iomk_texels(const fx_mark_tile *tile) {
    return (size_t)tile->window.width * (size_t)tile->window.height;
}

/* Times are floats, since a half is a frame out after a minute. They are set on berms too. Returns the number of
   channels, as do those below. */
static size_t iomk_raw(const float *signals, size_t texels, float *marked, io_channel *channels) {
    static const char *const names[FX_SIGNAL_COUNT] = {"presence", "print", "berm", "slip",
                                                       "spin",     "birth", "first"};
    const float *presence = signals + FX_SIGNAL_PRESENCE * texels, *berm = signals + FX_SIGNAL_BERM * texels;
    for (size_t i = 0; i < texels; i++) marked[i] = presence[i] + berm[i];
    for (size_t s = 0; s < FX_SIGNAL_COUNT; s++) {
        const bool is_time = s == FX_SIGNAL_BIRTH || s == FX_SIGNAL_FIRST;
        const float *weights = s == FX_SIGNAL_SLIP || s == FX_SIGNAL_SPIN ? presence : NULL;
        const io_channel channel = {names[s], signals + s * texels, is_time ? marked : weights,
                                    is_time ? IO_MARK_TIME_STEP : IO_MARK_STEP, !is_time};
        channels[s] = channel;
    }
    /* Many programs read only colours. */
    static const fx_signal shown[] = {FX_SIGNAL_PRESENCE, FX_SIGNAL_SLIP, FX_SIGNAL_BIRTH};
    for (size_t c = 0; c < 3; c++) {
        channels[FX_SIGNAL_COUNT + c] = channels[shown[c]];
        channels[FX_SIGNAL_COUNT + c].name = iomk_colours[c];
    }
    return FX_SIGNAL_COUNT + 3;
}

static size_t iomk_grey(const float *values, float step, io_channel *channels) {
    const io_channel channel = {"Y", values, NULL, step, true};
    channels[0] = channel;
    return 1;
}

static size_t iomk_displacement(const float *metres, size_t texels, float scale, float *room,
                                io_channel *channels) {
    for (size_t i = 0; i < texels; i++) room[i] = scale * metres[i];
    return iomk_grey(room, ldexpf(IO_MARK_HEIGHT_STEP, ilogbf(scale)), channels);
}

/* From the slope between each texel's neighbours. Rows run against t. */
static size_t iomk_normals(const fx_mark_tile *tile, const float *heights, float *room,
                           io_channel *channels) {
    const size_t width = (size_t)tile->window.width, height = (size_t)tile->window.height,
                 texels = width * height;
    const float per_two_texels = (float)(tile->projection.m[0][0] * tile->window.width / 2);
    for (size_t y = 0; y < height; y++) {
        const float *row = heights + y * width, *above = y ? row - width : row,
                    *below = y + 1 < height ? row + width : row;
        for (size_t x = 0, at = y * width; x < width; x++, at++) {
            const float s = (row[x - (x > 0)] - row[x + (x + 1 < width)]) * per_two_texels;
            const float t = (below[x] - above[x]) * per_two_texels;
            const float up = s == 0 && t == 0 ? 1 : 1 / sqrtf(1 + s * s + t * t);
            room[at] = s * up;
            room[texels + at] = t * up;
            room[2 * texels + at] = up;
        }
    }
    for (size_t c = 0; c < 3; c++) {
        const io_channel channel = {iomk_colours[c], room + c * texels, NULL, IO_MARK_NORMAL_STEP, true};
        channels[c] = channel;
    }
    return 3;
}

/* `room` holds three planes. */
static size_t iomk_channels(const io_mark_set *set, const fx_mark_tile *tile, io_mark_map map,
                            const float *planes, float *room, io_channel *channels) {
    const size_t texels = iomk_texels(tile);
    const float *heights = planes + FX_SHADE_DISPLACEMENT * texels;
    switch (map) {
    case IO_MARK_RAW: return iomk_raw(planes, texels, room, channels);
    case IO_MARK_ALBEDO: return iomk_grey(planes + FX_SHADE_ALBEDO * texels, IO_MARK_STEP, channels);
    case IO_MARK_SPECULAR: return iomk_grey(planes + FX_SHADE_SPECULAR * texels, IO_MARK_STEP, channels);
    case IO_MARK_DISPLACEMENT:
        return iomk_displacement(heights, texels, (float)io_scale_of(&set->to_file), room, channels);
    case IO_MARK_NORMAL: return iomk_normals(tile, heights, room, channels);
    default: return 0;
    }
}

fx_status io_encode_mark(const io_mark_set *set, const fx_mark_tile *tile, io_mark_map map,
                         const float *planes, io_bytes *file, fx_error *error) {
    fx_affine projection;
    if (!io_mark_projection(set, tile, &projection))
        return io_fail(error, FX_INVALID, "the transform to the file's axes is singular");
    float *room = (float *)malloc(3 * iomk_texels(tile) * sizeof *room);
    if (!room)
        return io_fail(error, FX_OUT_OF_MEMORY, "no memory for a tile of %zu texels", iomk_texels(tile));
    io_channel channels[IO_CHANNEL_LIMIT];
    const io_texture texture = {tile->window.width, tile->window.height,
                                channels,           iomk_channels(set, tile, map, planes, room, channels),
                                &projection,        map == IO_MARK_RAW ? &set->start : NULL};
    const fx_status status = io_encode_exr_texture(&texture, file, error);
    free(room);
    return status;
}

#endif /* IO_IMPLEMENTATION */
