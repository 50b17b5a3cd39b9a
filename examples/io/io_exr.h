/* io_exr.h - encodes linear values as zipped OpenEXR: a map of one channel in scan lines, or a texture of several in
mip-mapped tiles. Calls share nothing, so each thread may make its own. */

#ifndef IO_EXR_H_INCLUDED
#define IO_EXR_H_INCLUDED

#include "io_deflate.h"

typedef struct io_map {
    int width, height;
    const float *values; /* packed rows, the top one first */
    bool half;           /* 16-bit floats: half the size, three digits, and cut off at +-65504 */
} io_map;

/* Appends a whole file, whose channel is "Y", to `file`. */
fx_status io_encode_exr(const io_map *map, io_bytes *file, fx_error *error);

#define IO_CHANNEL_LIMIT 16

typedef struct io_channel {
    const char *name;    /* of 1 to 31 bytes; viewers show "R", "G" and "B", or "Y" */
    const float *values; /* as in a map */
    /* Optional: one a texel, none negative. A mip level is then the mean by weight, for values that mean nothing where
       these are 0. */
    const float *weights;
    /* 0, or a power of two to whose multiples values are rounded, so that they zip smaller and faster */
    float step;
    bool half;
} io_channel;

/* Start from all zeros. */
typedef struct io_texture {
    int width, height;
    const io_channel *channels; /* in any order */
    size_t channel_count;
    const fx_affine *projection; /* optional: the attribute "projection", a matrix for row vectors */
    const double *start;         /* optional: the attribute "startTime" */
} io_texture;

/* Appends a whole file to `file`. Lookups past its edges are clamped. */
fx_status io_encode_exr_texture(const io_texture *texture, io_bytes *file, fx_error *error);

#endif /* IO_EXR_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_EXR_IMPLEMENTED)
#define IO_EXR_IMPLEMENTED

#include "io_binary.h"

#include <stdlib.h>

enum { IOEXR_MAGIC = 20000630, IOEXR_VERSION = 2, IOEXR_TILED = 0x200, IOEXR_NAME_LIMIT = 31 };
enum { IOEXR_HALF = 1, IOEXR_FLOAT = 2, IOEXR_ZIP = 3, IOEXR_MIPMAP_ROUNDED_DOWN = 1 };
enum { IOEXR_BLOCK_ROWS = 16, IOEXR_TILE = 64 };
enum { IOEXR_RUN = 16 }; /* values in a loop of fixed length, which compilers turn into vectors */
#define IOEXR_SIDE_LIMIT (1 << 20)
#define IOEXR_NO_FRACTIONS 12582912.0f /* 1.5 x 2^23: floats round it are whole numbers */

/* A whole picture, or one mip level. */
typedef struct ioexr_level {
    size_t width, height, channel_count;
    io_channel channels[IO_CHANNEL_LIMIT]; /* by name, as the format wants them */
} ioexr_level;

/* The part of a level that is zipped as one: some scan lines, or a tile. */
typedef struct ioexr_block {
    size_t x, y, width, height;
} ioexr_block;

/* A block in which each channel has one value, and where its bytes are in the file. */
typedef struct ioexr_uniform {
    size_t width, height, at, size;
    uint32_t bits[IO_CHANNEL_LIMIT];
} ioexr_uniform;

typedef struct ioexr_writer {
    io_bytes *file;
    size_t start, entry; /* in it: the magic number, and the next entry of the table of blocks */
    io_deflater *deflater;
    uint8_t *scratch; /* room for a block twice */
    ioexr_uniform last;
} ioexr_writer;

static size_t ioexr_least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* ==== The header ====================================================================================== */

static void ioexr_begin_attribute(io_bytes *file, const char *name, const char *type, size_t size) {
    io_bytes_append(file, name, strlen(name) + 1);
    io_bytes_append(file, type, strlen(type) + 1);
    iobin_put(file, size, 4);
}

static void ioexr_put_number(io_bytes *file, const char *name, const char *type, uint64_t bits, size_t size) {
    ioexr_begin_attribute(file, name, type, size);
    iobin_put(file, bits, size);
}

static void ioexr_put_text(io_bytes *file, const char *name, const char *text) {
    ioexr_begin_attribute(file, name, "string", strlen(text));
    io_bytes_append(file, text, strlen(text));
}

static void ioexr_put_window(io_bytes *file, const char *name, const ioexr_level *level) {
    ioexr_begin_attribute(file, name, "box2i", 16);
    iobin_put(file, 0, 8);
    iobin_put(file, level->width - 1, 4);
    iobin_put(file, level->height - 1, 4);
}

static void ioexr_put_channels(io_bytes *file, const ioexr_level *level) {
    size_t size = 1;
    for (size_t c = 0; c < level->channel_count; c++) size += strlen(level->channels[c].name) + 1 + 16;
    ioexr_begin_attribute(file, "channels", "chlist", size);
    for (size_t c = 0; c < level->channel_count; c++) {
        const io_channel *channel = &level->channels[c];
        /* Its type; flags; and a sample at every pixel, along x and along y. */
        const uint32_t fields[] = {channel->half ? IOEXR_HALF : IOEXR_FLOAT, 0, 1, 1};
        io_bytes_append(file, channel->name, strlen(channel->name) + 1);
        for (size_t i = 0; i < 4; i++) iobin_put(file, fields[i], 4);
    }
    iobin_put(file, 0, 1);
}

/* What every file must state. */
static void ioexr_begin_header(io_bytes *file, const ioexr_level *level, uint32_t version) {
    iobin_put(file, IOEXR_MAGIC, 4);
    iobin_put(file, version, 4);
    ioexr_put_channels(file, level);
    ioexr_put_number(file, "compression", "compression", IOEXR_ZIP, 1);
    ioexr_put_window(file, "dataWindow", level);
    ioexr_put_window(file, "displayWindow", level);
    ioexr_put_number(file, "lineOrder", "lineOrder", 0, 1);
    ioexr_put_number(file, "pixelAspectRatio", "float", iobin_float_bits(1), 4);
    ioexr_put_number(file, "screenWindowCenter", "v2f", 0, 8);
    ioexr_put_number(file, "screenWindowWidth", "float", iobin_float_bits(1), 4);
}

static void ioexr_put_texture_attributes(io_bytes *file, const io_texture *texture) {
    ioexr_begin_attribute(file, "tiles", "tiledesc", 9);
    iobin_put(file, IOEXR_TILE, 4);
    iobin_put(file, IOEXR_TILE, 4);
    iobin_put(file, IOEXR_MIPMAP_ROUNDED_DOWN, 1);
    ioexr_put_text(file, "textureformat", "Plain Texture");
    ioexr_put_text(file, "wrapmodes", "clamp,clamp");
    if (texture->start) ioexr_put_number(file, "startTime", "double", iobin_double_bits(*texture->start), 8);
    if (!texture->projection) return;
    ioexr_begin_attribute(file, "projection", "m44d", 128);
    for (int row = 0; row < 4; row++) {
        for (int column = 0; column < 3; column++)
            iobin_put(file, iobin_double_bits(texture->projection->m[column][row]), 8);
        iobin_put(file, iobin_double_bits(row == 3), 8);
    }
}

/* ==== Blocks ========================================================================================== */

/* Ends the header, and makes room for the table and for blocks of up to `samples` values. */
static void ioexr_begin_blocks(ioexr_writer *out, size_t count, size_t samples) {
    iobin_put(out->file, 0, 1);
    out->entry = out->file->size;
    io_bytes_extend(out->file, 8 * count);
    out->deflater = io_deflater_create();
    out->scratch = (uint8_t *)malloc((2 * samples + IOEXR_RUN) * 4);
    if (!out->deflater || !out->scratch) out->file->failed = true;
}

static fx_status ioexr_end_blocks(ioexr_writer *out, const ioexr_level *level, fx_error *error) {
    free(out->scratch);
    io_deflater_destroy(out->deflater);
    if (!out->file->failed) return FX_OK;
    return io_fail(error, FX_OUT_OF_MEMORY, "no memory for a map of %zu by %zu", level->width, level->height);
}

static bool ioexr_is_level(const float *values, size_t count) {
    return memcmp(values, values + 1, (count - 1) * sizeof *values) == 0;
}

static bool ioexr_is_uniform(const ioexr_level *level, ioexr_block block, ioexr_uniform *uniform) {
    memset(uniform, 0, sizeof *uniform);
    uniform->width = block.width;
    uniform->height = block.height;
    for (size_t c = 0; c < level->channel_count; c++) {
        const float *first = level->channels[c].values + block.y * level->width + block.x;
        if (!ioexr_is_level(first, block.width)) return false;
        for (size_t y = 1; y < block.height; y++) {
            if (memcmp(first, first + y * level->width, block.width * sizeof *first) != 0) return false;
        }
        uniform->bits[c] = iobin_float_bits(*first);
    }
    return true;
}

/* Rounds to whole steps, and to the bits of a half or a float. */
static void ioexr_convert_run(const io_channel *channel, const float *values, uint8_t *bytes) {
    const float step = channel->step, per_step = step > 0 ? 1 / step : 0;
    float rounded[IOEXR_RUN];
    memcpy(rounded, values, sizeof rounded);
    if (step > 0) {
        for (size_t k = 0; k < IOEXR_RUN; k++) {
            const float whole = rounded[k] * per_step + IOEXR_NO_FRACTIONS;
            rounded[k] = (whole - IOEXR_NO_FRACTIONS) * step;
        }
    }
    uint16_t halves[IOEXR_RUN];
    for (size_t k = 0; k < IOEXR_RUN; k++) halves[k] = iobin_half_bits(rounded[k]);
    if (channel->half) {
        for (size_t k = 0; k < IOEXR_RUN; k++) iobin_store(bytes + 2 * k, halves[k], 2);
    } else {
        for (size_t k = 0; k < IOEXR_RUN; k++) iobin_store(bytes + 4 * k, iobin_float_bits(rounded[k]), 4);
    }
}

/* Returns where it ends, and may write a run past that. */
static uint8_t *ioexr_gather_row(const io_channel *channel, const float *row, size_t count, uint8_t *at) {
    const size_t size = channel->half ? 2 : 4, whole = count - count % IOEXR_RUN;
    for (size_t x = 0; x < whole; x += IOEXR_RUN) ioexr_convert_run(channel, row + x, at + size * x);
    if (whole < count) {
        float rest[IOEXR_RUN] = {0};
        memcpy(rest, row + whole, (count - whole) * sizeof *row);
        ioexr_convert_run(channel, rest, at + size * whole);
    }
    return at + size * count;
}

/* Each row holds one channel after another. Returns the bytes in all. */
static size_t ioexr_gather(const ioexr_level *level, ioexr_block block, uint8_t *plain) {
    uint8_t *at = plain;
    for (size_t y = block.y; y < block.y + block.height; y++) {
        for (size_t c = 0; c < level->channel_count; c++) {
            const io_channel *channel = &level->channels[c];
            at = ioexr_gather_row(channel, channel->values + y * level->width + block.x, block.width, at);
        }
    }
    return (size_t)(at - plain);
}

/* What is zipped is the even bytes and then the odd ones, each as its difference from the one before. */
static void ioexr_predict(const uint8_t *plain, size_t size, uint8_t *mixed) {
    const size_t pairs = size / 2;
    size_t i = 1;
    mixed[0] = plain[0];
    mixed[pairs] = (uint8_t)(plain[1] - plain[size - 2] + 128);
    for (; i + IOEXR_RUN <= pairs; i += IOEXR_RUN) {
        uint8_t even[IOEXR_RUN], odd[IOEXR_RUN];
        const uint8_t *before = plain + 2 * i - 2;
        for (size_t k = 0; k < IOEXR_RUN; k++) {
            even[k] = (uint8_t)(before[2 * k + 2] - before[2 * k] + 128);
            odd[k] = (uint8_t)(before[2 * k + 3] - before[2 * k + 1] + 128);
        }
        memcpy(mixed + i, even, sizeof even);
        memcpy(mixed + pairs + i, odd, sizeof odd);
    }
    for (i *= 2; i < size; i++) mixed[i / 2 + i % 2 * pairs] = (uint8_t)(plain[i] - plain[i - 2] + 128);
}

/* A block that zipping does not shorten is stored as it was. */
static void ioexr_zip(ioexr_writer *out, const ioexr_level *level, ioexr_block block) {
    const size_t size = ioexr_gather(level, block, out->scratch), start = out->file->size;
    ioexr_predict(out->scratch, size, out->scratch + size);
    io_deflate(out->deflater, out->scratch + size, size, out->file);
    if (out->file->failed || out->file->size - start < size) return;
    out->file->size = start;
    io_bytes_append(out->file, out->scratch, size);
}

static bool ioexr_repeat(ioexr_writer *out, const ioexr_uniform *uniform) {
    const ioexr_uniform *last = &out->last;
    if (uniform->width != last->width || uniform->height != last->height ||
        memcmp(uniform->bits, last->bits, sizeof last->bits) != 0)
        return false;
    void *copy = io_bytes_extend(out->file, last->size);
    if (copy) memcpy(copy, out->file->data + last->at, last->size);
    return true;
}

/* `place` is the numbers that say which block it is. Empty space is zipped once, and then copied. */
static void ioexr_put_block(ioexr_writer *out, const ioexr_level *level, ioexr_block block,
                            const size_t *place, size_t numbers) {
    io_bytes *file = out->file;
    if (file->failed) return;
    iobin_store(file->data + out->entry, file->size - out->start, 8);
    out->entry += 8;
    for (size_t i = 0; i < numbers; i++) iobin_put(file, place[i], 4);
    iobin_put(file, 0, 4); /* room for its size */
    const size_t start = file->size;
    ioexr_uniform uniform;
    const bool is_uniform = ioexr_is_uniform(level, block, &uniform);
    if (!is_uniform || !ioexr_repeat(out, &uniform)) ioexr_zip(out, level, block);
    if (file->failed) return;
    iobin_store(file->data + start - 4, file->size - start, 4);
    uniform.at = start;
    uniform.size = file->size - start;
    if (is_uniform) out->last = uniform;
}

/* ==== Mip levels ====================================================================================== */

/* The texels along one axis that a texel of the next level covers, and their shares. It is two, or parts of three
   where the side is odd, so that no level shifts. */
typedef struct ioexr_taps {
    size_t at[3];
    float share[3];
} ioexr_taps;

static size_t ioexr_half_side(size_t side) {
    return side > 1 ? side / 2 : 1;
}

static ioexr_taps ioexr_taps_of(size_t side, size_t index) {
    const size_t half = side / 2;
    ioexr_taps taps = {
        {2 * index, ioexr_least(2 * index + 1, side - 1), ioexr_least(2 * index + 2, side - 1)},
        {0.5f, 0.5f, 0}};
    if (side % 2 == 0 || side == 1) return taps;
    taps.share[0] = (float)(half - index) / (float)side;
    taps.share[1] = (float)half / (float)side;
    taps.share[2] = (float)(index + 1) / (float)side;
    return taps;
}

static float ioexr_weighed(const float *values, const float *weights, size_t at) {
    return weights ? values[at] * weights[at] : values[at];
}

static float ioexr_mean_of_any(const ioexr_level *level, const float *values, const float *weights, size_t x,
                               size_t y) {
    const ioexr_taps across = ioexr_taps_of(level->width, x), down = ioexr_taps_of(level->height, y);
    const float first = ioexr_weighed(values, weights, down.at[0] * level->width + across.at[0]);
    float change = 0; /* from the first, so that equal values stay exact */
    for (int j = 0; j < 3; j++) {
        for (int i = 0; i < 3; i++) {
            const float value = ioexr_weighed(values, weights, down.at[j] * level->width + across.at[i]);
            change += down.share[j] * across.share[i] * (value - first);
        }
    }
    return first + change;
}

/* IOEXR_RUN means, from two rows that are `side` apart. */
static void ioexr_halve_run(const float *values, const float *weights, size_t side, float *halved) {
    float sums[2 * IOEXR_RUN];
    if (weights) {
        for (size_t k = 0; k < sizeof sums / sizeof *sums; k++)
            sums[k] = values[k] * weights[k] + values[side + k] * weights[side + k];
    } else {
        for (size_t k = 0; k < sizeof sums / sizeof *sums; k++) sums[k] = values[k] + values[side + k];
    }
    for (size_t k = 0; k < IOEXR_RUN; k++) halved[k] = 0.25f * (sums[2 * k] + sums[2 * k + 1]);
}

/* The means of the values, times their weights if there are any. */
static void ioexr_halve(const ioexr_level *level, const float *values, const float *weights, float *halved) {
    const size_t side = level->width, width = ioexr_half_side(side), height = ioexr_half_side(level->height);
    const size_t in_runs = side % 2 || level->height % 2 ? 0 : width - width % IOEXR_RUN;
    for (size_t y = 0; y < height; y++, halved += width) {
        for (size_t x = 0; x < in_runs; x += IOEXR_RUN) {
            const size_t at = 2 * (y * side + x);
            ioexr_halve_run(values + at, weights ? weights + at : NULL, side, halved + x);
        }
        for (size_t x = in_runs; x < width; x++) halved[x] = ioexr_mean_of_any(level, values, weights, x, y);
    }
}

/* Replaces a level by the next, whose planes go to `room`, two a channel at most. Returns what is left of that. */
static float *ioexr_next_level(ioexr_level *level, float *room) {
    const size_t width = ioexr_half_side(level->width), height = ioexr_half_side(level->height);
    const size_t texels = width * height;
    const float *weights = NULL, *halved = NULL; /* the last channel's, which the next may share */
    for (size_t c = 0; c < level->channel_count; c++, room += texels) {
        io_channel *channel = &level->channels[c];
        if (channel->weights && channel->weights != weights) {
            weights = channel->weights;
            ioexr_halve(level, weights, NULL, room);
            halved = room;
            room += texels;
        }
        ioexr_halve(level, channel->values, channel->weights, room);
        channel->values = room;
        if (!channel->weights) continue;
        for (size_t i = 0; i < texels; i++) room[i] = halved[i] > 0 ? room[i] / halved[i] : 0;
        channel->weights = halved;
    }
    level->width = width;
    level->height = height;
    return room;
}

/* ==== Files =========================================================================================== */

static fx_status ioexr_check_size(int width, int height, fx_error *error) {
    if (width >= 1 && height >= 1 && width <= IOEXR_SIDE_LIMIT && height <= IOEXR_SIDE_LIMIT) return FX_OK;
    return io_fail(error, FX_INVALID, "a map of %d by %d; each side must be from 1 to %d", width, height,
                   IOEXR_SIDE_LIMIT);
}

fx_status io_encode_exr(const io_map *map, io_bytes *file, fx_error *error) {
    if (ioexr_check_size(map->width, map->height, error) != FX_OK) return FX_INVALID;
    const ioexr_level level = {
        (size_t)map->width, (size_t)map->height, 1, {{"Y", map->values, NULL, 0, map->half}}};
    ioexr_writer out = {file, file->size, 0, NULL, NULL, {0, 0, 0, 0, {0}}};
    ioexr_begin_header(file, &level, IOEXR_VERSION);
    ioexr_begin_blocks(&out, (level.height + IOEXR_BLOCK_ROWS - 1) / IOEXR_BLOCK_ROWS,
                       level.width * IOEXR_BLOCK_ROWS);
    for (size_t y = 0; y < level.height; y += IOEXR_BLOCK_ROWS) {
        const ioexr_block block = {0, y, level.width, ioexr_least(level.height - y, IOEXR_BLOCK_ROWS)};
        ioexr_put_block(&out, &level, block, &y, 1);
    }
    return ioexr_end_blocks(&out, &level, error);
}

static int ioexr_by_name(const void *a, const void *b) {
    return strcmp(((const io_channel *)a)->name, ((const io_channel *)b)->name);
}

static fx_status ioexr_first_level(const io_texture *texture, ioexr_level *level, fx_error *error) {
    const size_t count = texture->channel_count;
    if (!texture->channels || count < 1 || count > IO_CHANNEL_LIMIT) {
        return io_fail(error, FX_INVALID, "a texture has %zu channels; it must have from 1 to %d",
                       texture->channels ? count : 0, IO_CHANNEL_LIMIT);
    }
    for (size_t c = 0; c < count; c++) {
        const io_channel *channel = &texture->channels[c];
        if (!channel->values || !channel->name || !channel->name[0] ||
            strlen(channel->name) > IOEXR_NAME_LIMIT)
            return io_fail(error, FX_INVALID, "channel %zu needs values, and a name of 1 to %d bytes", c,
                           IOEXR_NAME_LIMIT);
        level->channels[c] = *channel;
    }
    qsort(level->channels, count, sizeof *level->channels, ioexr_by_name);
    for (size_t c = 1; c < count; c++) {
        if (ioexr_by_name(&level->channels[c - 1], &level->channels[c]) == 0)
            return io_fail(error, FX_INVALID, "two channels are named %s", level->channels[c].name);
    }
    level->width = (size_t)texture->width;
    level->height = (size_t)texture->height;
    level->channel_count = count;
    return ioexr_check_size(texture->width, texture->height, error);
}

typedef struct ioexr_pyramid {
    size_t levels, tiles;
    size_t texels; /* of all levels but the first */
} ioexr_pyramid;

static ioexr_pyramid ioexr_pyramid_of(size_t width, size_t height) {
    ioexr_pyramid pyramid = {0, 0, 0};
    for (;;) {
        pyramid.levels++;
        pyramid.tiles += (width + IOEXR_TILE - 1) / IOEXR_TILE * ((height + IOEXR_TILE - 1) / IOEXR_TILE);
        if (width == 1 && height == 1) return pyramid;
        width = ioexr_half_side(width);
        height = ioexr_half_side(height);
        pyramid.texels += width * height;
    }
}

static void ioexr_put_tiles(ioexr_writer *out, const ioexr_level *level, size_t number) {
    for (size_t y = 0; y < level->height; y += IOEXR_TILE) {
        for (size_t x = 0; x < level->width; x += IOEXR_TILE) {
            const ioexr_block block = {x, y, ioexr_least(level->width - x, IOEXR_TILE),
                                       ioexr_least(level->height - y, IOEXR_TILE)};
            const size_t place[] = {x / IOEXR_TILE, y / IOEXR_TILE, number, number};
            ioexr_put_block(out, level, block, place, 4);
        }
    }
}

fx_status io_encode_exr_texture(const io_texture *texture, io_bytes *file, fx_error *error) {
    ioexr_level first = {0, 0, 0, {{NULL, NULL, NULL, 0, false}}};
    if (ioexr_first_level(texture, &first, error) != FX_OK) return FX_INVALID;
    const ioexr_pyramid pyramid = ioexr_pyramid_of(first.width, first.height);
    ioexr_writer out = {file, file->size, 0, NULL, NULL, {0, 0, 0, 0, {0}}};
    ioexr_begin_header(file, &first, IOEXR_VERSION | IOEXR_TILED);
    ioexr_put_texture_attributes(file, texture);
    ioexr_begin_blocks(&out, pyramid.tiles, first.channel_count * IOEXR_TILE * IOEXR_TILE);
    float *mips = (float *)malloc((pyramid.texels * first.channel_count * 2 + 1) * sizeof *mips),
          *room = mips;
    if (!mips) file->failed = true;
    ioexr_level level = first;
    for (size_t number = 0; number < pyramid.levels && !file->failed; number++) {
        if (number) room = ioexr_next_level(&level, room);
        ioexr_put_tiles(&out, &level, number);
    }
    free(mips);
    return ioexr_end_blocks(&out, &first, error);
}

#endif /* IO_IMPLEMENTATION */
