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

/* How a texel of a mip level comes from the four below it. */
typedef enum io_mip_filter {
    IO_MIP_MEAN,
    IO_MIP_WEIGHTED /* their mean by the texture's weights, for what means nothing where those are 0 */
} io_mip_filter;

typedef struct io_channel {
    const char *name;    /* of 1 to 31 bytes; viewers show "R", "G" and "B", or "Y" */
    const float *values; /* as in a map */
    bool half;
    io_mip_filter filter;
} io_channel;

/* Start from all zeros. */
typedef struct io_texture {
    int width, height;
    const io_channel *channels; /* in any order */
    size_t channel_count;
    const float *weights;        /* one a texel, none negative; only IO_MIP_WEIGHTED needs them */
    const fx_affine *projection; /* optional: the attribute "projection", a matrix for row vectors */
    const double *start;         /* optional: the attribute "startTime" */
} io_texture;

/* Appends a whole file to `file`. Lookups past its edges are clamped. */
fx_status io_encode_exr_texture(const io_texture *texture, io_bytes *file, fx_error *error);

#endif /* IO_EXR_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_EXR_IMPLEMENTED)
#define IO_EXR_IMPLEMENTED

#include "io_binary.h"

enum { IOEXR_MAGIC = 20000630, IOEXR_HALF = 1, IOEXR_FLOAT = 2, IOEXR_ZIP = 3, IOEXR_BLOCK_ROWS = 16 };
#define IOEXR_SIDE_LIMIT (1 << 20)

static void ioexr_begin_attribute(io_bytes *file, const char *name, const char *type, size_t size) {
    io_bytes_append(file, name, strlen(name) + 1);
    io_bytes_append(file, type, strlen(type) + 1);
    iobin_put(file, size, 4);
}

static void ioexr_put_number(io_bytes *file, const char *name, const char *type, uint64_t bits, size_t size) {
    ioexr_begin_attribute(file, name, type, size);
    iobin_put(file, bits, size);
}

static void ioexr_put_window(io_bytes *file, const char *name, const io_map *map) {
    ioexr_begin_attribute(file, name, "box2i", 16);
    iobin_put(file, 0, 8);
    iobin_put(file, (uint64_t)map->width - 1, 4);
    iobin_put(file, (uint64_t)map->height - 1, 4);
}

static void ioexr_put_header(io_bytes *file, const io_map *map) {
    /* Its type; flags; and a sample at every pixel, along x and along y. */
    const uint32_t channel[] = {map->half ? IOEXR_HALF : IOEXR_FLOAT, 0, 1, 1};
    iobin_put(file, IOEXR_MAGIC, 4);
    iobin_put(file, 2, 4); /* the version */
    ioexr_begin_attribute(file, "channels", "chlist", sizeof "Y" + sizeof channel + 1);
    io_bytes_append(file, "Y", sizeof "Y");
    for (size_t i = 0; i < 4; i++) iobin_put(file, channel[i], 4);
    iobin_put(file, 0, 1);
    ioexr_put_number(file, "compression", "compression", IOEXR_ZIP, 1);
    ioexr_put_window(file, "dataWindow", map);
    ioexr_put_window(file, "displayWindow", map);
    ioexr_put_number(file, "lineOrder", "lineOrder", 0, 1);
    ioexr_put_number(file, "pixelAspectRatio", "float", iobin_float_bits(1), 4);
    ioexr_put_number(file, "screenWindowCenter", "v2f", 0, 8);
    ioexr_put_number(file, "screenWindowWidth", "float", iobin_float_bits(1), 4);
    iobin_put(file, 0, 1);
}

/* What is zipped is the even bytes and then the odd ones, each as its difference from the one before. A block that this
   does not shorten is stored as it was. `scratch` has room for it twice. */
static void ioexr_put_block(io_bytes *file, const io_map *map, int top, io_deflater *deflater,
                            uint8_t *scratch) {
    const int rows = map->height - top < IOEXR_BLOCK_ROWS ? map->height - top : IOEXR_BLOCK_ROWS;
    const size_t width = map->half ? 2 : 4, count = (size_t)rows * (size_t)map->width, size = count * width;
    const float *values = map->values + (size_t)top * (size_t)map->width;
    uint8_t *plain = scratch, *mixed = scratch + size;
    for (size_t i = 0; i < count; i++)
        iobin_store(plain + i * width, map->half ? iobin_half_bits(values[i]) : iobin_float_bits(values[i]),
                    width);
    for (size_t i = 0; i < size; i++) mixed[i / 2 + i % 2 * (size / 2)] = plain[i];
    for (size_t i = size; i-- > 1;) mixed[i] = (uint8_t)(mixed[i] - mixed[i - 1] + 128);
    iobin_put(file, (uint64_t)top, 8); /* and room for its size */
    const size_t start = file->size;
    io_deflate(deflater, mixed, size, file);
    if (!file->failed && file->size - start >= size) {
        file->size = start;
        io_bytes_append(file, plain, size);
    }
    if (!file->failed) iobin_store(file->data + start - 4, file->size - start, 4);
}

fx_status io_encode_exr(const io_map *map, io_bytes *file, fx_error *error) {
    if (map->width < 1 || map->height < 1 || map->width > IOEXR_SIDE_LIMIT ||
        map->height > IOEXR_SIDE_LIMIT) {
        return io_fail(error, FX_INVALID, "a map of %d by %d; each side must be from 1 to %d", map->width,
                       map->height, IOEXR_SIDE_LIMIT);
    }
    const size_t start = file->size, blocks = ((size_t)map->height + IOEXR_BLOCK_ROWS - 1) / IOEXR_BLOCK_ROWS;
    ioexr_put_header(file, map);
    const size_t table = file->size;
    io_bytes_extend(file, 8 * blocks);
    io_deflater *deflater = io_deflater_create();
    uint8_t *scratch = (uint8_t *)malloc((size_t)map->width * IOEXR_BLOCK_ROWS * 2 * 4);
    if (!deflater || !scratch) file->failed = true;
    for (size_t block = 0; block < blocks && !file->failed; block++) {
        iobin_store(file->data + table + 8 * block, file->size - start, 8);
        ioexr_put_block(file, map, (int)block * IOEXR_BLOCK_ROWS, deflater, scratch);
    }
    free(scratch);
    io_deflater_destroy(deflater);
    return file->failed
               ? io_fail(error, FX_OUT_OF_MEMORY, "no memory for a map of %d by %d", map->width, map->height)
               : FX_OK;
}

#endif /* IO_IMPLEMENTATION */
