/* io_png.h - writes 8-bit PNG, filtered and compressed; reads every colour type and depth, interlaced or not. */

#ifndef IO_PNG_H_INCLUDED
#define IO_PNG_H_INCLUDED

#include "io_deflate.h"

#define IO_PIXEL_LIMIT ((size_t)1 << 27) /* in one picture: twice 8192 by 8192 */

typedef struct io_image {
    int width, height;
    int channels;          /* 1 grey, 2 grey and alpha, 3 RGB, 4 RGBA */
    unsigned char *pixels; /* sRGB, alpha not multiplied in; packed rows, the top one first */
} io_image;

fx_status io_write_png(const char *path, const io_image *image, fx_error *error);

/* Always gives four channels of 8 bits. `name` is for messages. */
fx_status io_decode_png(const char *name, const void *data, size_t size, io_image *image, fx_error *error);
void io_image_free(io_image *image);

#endif /* IO_PNG_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_PNG_IMPLEMENTED)
#define IO_PNG_IMPLEMENTED

#include <stdlib.h>
#include <string.h>

/* ==== What both directions share ====================================================================== */

enum { IOPNG_NONE, IOPNG_LEFT, IOPNG_UP, IOPNG_AVERAGE, IOPNG_PAETH, IOPNG_FILTERS };
enum { IOPNG_GREY = 0, IOPNG_RGB = 2, IOPNG_PALETTE = 3, IOPNG_GREY_ALPHA = 4, IOPNG_RGBA = 6 };

static const uint8_t iopng_signature[8] = {0x89, 'P', 'N', 'G', '\r', '\n', 0x1a, '\n'};

static inline int iopng_paeth(int left, int up, int corner) {
    int to_left = abs(up - corner), to_up = abs(left - corner), to_corner = abs(left + up - 2 * corner);
    int other = to_up <= to_corner ? up : corner;
    return to_left <= to_up && to_left <= to_corner ? left : other;
}

/* What a filter expects byte i of a row to be. `step` is the bytes in a pixel. */
static inline int iopng_predict(int filter, const uint8_t *row, const uint8_t *above, size_t i, size_t step) {
    int left = i >= step ? row[i - step] : 0;
    switch (filter) {
    case IOPNG_LEFT: return left;
    case IOPNG_UP: return above[i];
    case IOPNG_AVERAGE: return (left + above[i]) / 2;
    case IOPNG_PAETH: return iopng_paeth(left, above[i], i >= step ? above[i - step] : 0);
    default: return 0;
    }
}

/* ==== Writing ========================================================================================= */

static void iopng_store(uint8_t *at, uint32_t value) {
    for (int i = 0; i < 4; i++) at[i] = (uint8_t)(value >> (24 - 8 * i));
}

/* The filter that leaves the smallest differences, judged on every fifth byte, which visits each channel. */
static int iopng_choose_filter(const uint8_t *row, const uint8_t *above, size_t size, size_t step) {
    int best = IOPNG_NONE;
    uint64_t least = UINT64_MAX;
    for (int filter = 0; filter < IOPNG_FILTERS; filter++) {
        uint64_t cost = 0;
        for (size_t i = 0; i < size; i += 5) {
            unsigned difference = (uint8_t)(row[i] - iopng_predict(filter, row, above, i, step));
            cost += difference < 128 ? difference : 256 - difference;
        }
        if (cost < least) best = filter;
        if (cost < least) least = cost;
    }
    return best;
}

static void iopng_compress_pixels(const io_image *image, io_bytes *png) {
    size_t step = (size_t)image->channels, size = step * (size_t)image->width, height = (size_t)image->height;
    uint8_t *filtered =
        (uint8_t *)calloc(height + 1, size + 1); /* the spare row is the zeros above the first */
    io_deflater *deflater = io_deflater_create();
    png->failed = png->failed || !filtered || !deflater;
    for (size_t y = 0; y < height && !png->failed; y++) {
        const uint8_t *row = image->pixels + y * size,
                      *above = y ? row - size : filtered + height * (size + 1);
        uint8_t *out = filtered + y * (size + 1);
        int filter = iopng_choose_filter(row, above, size, step);
        *out++ = (uint8_t)filter;
        for (size_t i = 0; i < size; i++)
            out[i] = (uint8_t)(row[i] - iopng_predict(filter, row, above, i, step));
    }
    if (!png->failed) io_deflate(deflater, filtered, height * (size + 1), png);
    io_deflater_destroy(deflater);
    free(filtered);
}

/* Returns where the chunk starts, for iopng_end_chunk. */
static size_t iopng_begin_chunk(io_bytes *png, const char *type) {
    size_t start = png->size;
    io_bytes_extend(png, 4);
    io_bytes_append(png, type, 4);
    return start;
}

static void iopng_end_chunk(io_bytes *png, size_t start, const io_crc_table *table) {
    size_t size = png->size - start - 8;
    uint8_t *crc = (uint8_t *)io_bytes_extend(png, 4);
    if (!crc) return;
    iopng_store(png->data + start, (uint32_t)size);
    iopng_store(crc, io_crc(table, png->data + start + 4, size + 4));
}

static void iopng_encode(const io_image *image, io_bytes *png) {
    static const uint8_t colour_types[] = {IOPNG_GREY, IOPNG_GREY_ALPHA, IOPNG_RGB, IOPNG_RGBA};
    uint8_t header[13] = {0};
    iopng_store(header, (uint32_t)image->width);
    iopng_store(header + 4, (uint32_t)image->height);
    header[8] = 8;
    header[9] = colour_types[image->channels - 1];
    io_crc_table table;
    io_crc_make_table(&table);

    io_bytes_append(png, iopng_signature, sizeof iopng_signature);
    size_t start = iopng_begin_chunk(png, "IHDR");
    io_bytes_append(png, header, sizeof header);
    iopng_end_chunk(png, start, &table);
    start = iopng_begin_chunk(png, "IDAT");
    iopng_compress_pixels(image, png);
    iopng_end_chunk(png, start, &table);
    iopng_end_chunk(png, iopng_begin_chunk(png, "IEND"), &table);
}

static fx_status iopng_refuse_size(const char *name, double width, double height, fx_error *error) {
    return io_fail(error, width < 1 || height < 1 ? FX_INVALID : FX_TOO_LARGE,
                   "%s: the picture is %.0f by %.0f; it must have 1 to %zu pixels", name, width, height,
                   IO_PIXEL_LIMIT);
}

fx_status io_write_png(const char *path, const io_image *image, fx_error *error) {
    if (image->width < 1 || image->height < 1 ||
        (size_t)image->width > IO_PIXEL_LIMIT / (size_t)image->height) {
        return iopng_refuse_size(path, image->width, image->height, error);
    }
    if (image->channels < 1 || image->channels > 4 || !image->pixels) {
        return io_fail(error, FX_INVALID, "%s: the picture needs pixels of 1 to 4 channels, not %d", path,
                       image->pixels ? image->channels : 0);
    }
    io_bytes png = {NULL, 0, 0, false};
    iopng_encode(image, &png);
    fx_status status = png.failed
                           ? io_fail(error, FX_OUT_OF_MEMORY, "%s: no memory to compress the picture", path)
                           : io_write_file(path, png.data, png.size, error);
    io_bytes_free(&png);
    return status;
}

/* ==== Reading ========================================================================================= */

typedef struct iopng_file {
    uint32_t width, height;
    unsigned depth, colour_type, samples; /* bits in a sample; IOPNG_GREY...; samples in a pixel */
    bool interlaced, ended;
    uint8_t palette[256][4];
    size_t palette_size;
    bool keyed;
    unsigned key[3]; /* the grey or the colour that is transparent */
    io_bytes compressed;
} iopng_file;

/* The pixels from (x, y) on, dx and dy apart. A file that is not interlaced has one pass. */
typedef struct iopng_pass {
    size_t x, y, dx, dy;
    size_t columns, rows, row_size;
} iopng_pass;

static uint32_t iopng_load(const uint8_t *at) {
    return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

static const char *iopng_take_header(iopng_file *file, const uint8_t *data, size_t size) {
    static const uint8_t samples[] = {1, 0, 3, 1, 2, 0, 4};
    static const uint8_t depths[] = {31, 0, 24, 15, 24, 0, 24}; /* each type's allowed depths, added up */
    if (size != 13 || file->samples) return "the header is malformed or repeated";
    unsigned depth = data[8], type = data[9];
    if (type > IOPNG_RGBA || depth & (depth - 1) || !(depth & depths[type]) || data[10] || data[11] ||
        data[12] > 1) {
        return "the header's colour type, depth or method does not exist";
    }
    file->width = iopng_load(data);
    file->height = iopng_load(data + 4);
    file->depth = depth;
    file->colour_type = type;
    file->samples = samples[type];
    file->interlaced = data[12];
    return NULL;
}

static void iopng_take_palette(iopng_file *file, const uint8_t *data, size_t size) {
    file->palette_size = size / 3 < 256 ? size / 3 : 256;
    for (size_t i = 0; i < file->palette_size; i++) {
        memcpy(file->palette[i], data + 3 * i, 3);
        file->palette[i][3] = 255;
    }
}

static void iopng_take_transparency(iopng_file *file, const uint8_t *data, size_t size) {
    if (file->colour_type == IOPNG_PALETTE) {
        for (size_t i = 0; i < size && i < 256; i++) file->palette[i][3] = data[i];
    } else if (file->samples % 2 && size == 2 * (size_t)file->samples) {
        file->keyed = true;
        for (size_t c = 0; c < file->samples; c++)
            file->key[c] = (unsigned)data[2 * c] << 8 | data[2 * c + 1];
    }
}

static const char *iopng_take_chunk(iopng_file *file, const uint8_t *type, size_t size) {
    const uint8_t *data = type + 4;
    if (memcmp(type, "IHDR", 4) == 0) return iopng_take_header(file, data, size);
    if (!file->samples) return "the header does not come first";
    if (memcmp(type, "PLTE", 4) == 0) {
        iopng_take_palette(file, data, size);
    } else if (memcmp(type, "tRNS", 4) == 0) {
        iopng_take_transparency(file, data, size);
    } else if (memcmp(type, "IDAT", 4) == 0) {
        io_bytes_append(&file->compressed, data, size);
    } else if (memcmp(type, "IEND", 4) == 0) {
        file->ended = true;
    } else if (!(type[0] & 0x20)) { /* a capital letter marks a chunk that cannot be ignored */
        return "a chunk that the picture needs is of an unknown type";
    }
    return NULL;
}

static fx_status iopng_take_chunks(iopng_file *file, const char *name, const uint8_t *bytes, size_t size,
                                   fx_error *error) {
    if (size < sizeof iopng_signature || memcmp(bytes, iopng_signature, sizeof iopng_signature) != 0) {
        return io_fail(error, FX_UNSUPPORTED, "%s: it is not a PNG picture; save it as one", name);
    }
    io_crc_table table;
    io_crc_make_table(&table);
    for (size_t at = sizeof iopng_signature, length; !file->ended; at += 12 + length) {
        if (size - at < 12 || iopng_load(bytes + at) > size - at - 12) {
            return io_fail(error, FX_DAMAGED, "%s: byte %zu: the picture is cut short", name, at);
        }
        length = iopng_load(bytes + at);
        bool whole = io_crc(&table, bytes + at + 4, length + 4) == iopng_load(bytes + at + 8 + length);
        const char *problem =
            whole ? iopng_take_chunk(file, bytes + at + 4, length) : "a chunk fails its checksum";
        if (problem) return io_fail(error, FX_DAMAGED, "%s: byte %zu: %s", name, at, problem);
    }
    return FX_OK;
}

static iopng_pass iopng_pass_of(const iopng_file *file, int index) {
    static const uint8_t adam7[7][4] = {{0, 0, 8, 8}, {4, 0, 8, 8}, {0, 4, 4, 8}, {2, 0, 4, 4},
                                        {0, 2, 2, 4}, {1, 0, 2, 2}, {0, 1, 1, 2}};
    static const uint8_t whole[4] = {0, 0, 1, 1};
    const uint8_t *layout = file->interlaced ? adam7[index] : whole;
    iopng_pass pass = {layout[0], layout[1], layout[2], layout[3], 0, 0, 0};
    pass.columns = (file->width + pass.dx - 1 - pass.x) / pass.dx;
    pass.rows = pass.columns ? (file->height + pass.dy - 1 - pass.y) / pass.dy : 0;
    pass.row_size = (size_t)(((uint64_t)pass.columns * file->samples * file->depth + 7) / 8);
    return pass;
}

static unsigned iopng_sample(const uint8_t *row, size_t index, unsigned depth) {
    if (depth == 16) return (unsigned)row[2 * index] << 8 | row[2 * index + 1];
    return (unsigned)row[index * depth / 8] >> (8 - depth - index * depth % 8) & ((1u << depth) - 1);
}

/* False for an index past the palette. */
static bool iopng_expand_pixel(const iopng_file *file, const uint8_t *row, size_t column, uint8_t *rgba) {
    if (file->colour_type == IOPNG_PALETTE) {
        unsigned index = iopng_sample(row, column, file->depth);
        memcpy(rgba, file->palette[index & 255], 4);
        return index < file->palette_size;
    }
    uint8_t values[4] = {0};
    unsigned most = (1u << file->depth) - 1;
    bool hidden = file->keyed;
    for (unsigned c = 0; c < file->samples; c++) {
        unsigned sample = iopng_sample(row, column * file->samples + c, file->depth);
        values[c] = (uint8_t)(most == 255 ? sample : (sample * 255 + most / 2) / most);
        hidden = hidden && sample == file->key[c];
    }
    for (int c = 0; c < 3; c++) rgba[c] = values[file->samples < 3 ? 0 : c];
    rgba[3] = file->samples == 2 ? values[1] : file->samples == 4 ? values[3] : hidden ? 0 : 255;
    return true;
}

/* Undoes the filters of `rows` in place. `above` is a row of zeros. */
static const char *iopng_expand_pass(const iopng_file *file, const iopng_pass *pass, uint8_t *rows,
                                     const uint8_t *above, uint8_t *pixels) {
    size_t step = (file->samples * file->depth + 7) / 8;
    for (size_t r = 0; r < pass->rows; r++) {
        uint8_t *row = rows + r * (pass->row_size + 1) + 1;
        int filter = row[-1];
        if (filter >= IOPNG_FILTERS) return "a row's filter does not exist";
        for (size_t i = 0; i < pass->row_size; i++) {
            row[i] = (uint8_t)(row[i] + iopng_predict(filter, row, above, i, step));
        }
        uint8_t *first = pixels + 4 * ((pass->y + r * pass->dy) * file->width + pass->x);
        for (size_t c = 0; c < pass->columns; c++) {
            if (!iopng_expand_pixel(file, row, c, first + 4 * c * pass->dx))
                return "a colour is not in the palette";
        }
        above = row;
    }
    return NULL;
}

static fx_status iopng_expand(const iopng_file *file, const char *name, io_image *image, fx_error *error) {
    if (!file->width || !file->height || (uint64_t)file->width * file->height > IO_PIXEL_LIMIT) {
        return iopng_refuse_size(name, file->width, file->height, error);
    }
    image->width = (int)file->width;
    image->height = (int)file->height;
    image->channels = 4;
    int pass_count = file->interlaced ? 7 : 1;
    iopng_pass passes[7];
    size_t starts[8] = {0};
    for (int p = 0; p < pass_count; p++) {
        passes[p] = iopng_pass_of(file, p);
        starts[p + 1] = starts[p] + passes[p].rows * (passes[p].row_size + 1);
    }
    size_t size = starts[pass_count];
    if (size / 1032 > file->compressed.size && !file->compressed.failed) { /* deflate's greatest ratio */
        return io_fail(error, FX_DAMAGED, "%s: it has too little data for a picture of its size", name);
    }
    uint8_t *rows = (uint8_t *)calloc(size + passes[pass_count - 1].row_size + 1, 1); /* and a row of zeros */
    image->pixels = (uint8_t *)calloc((size_t)file->width * file->height, 4);
    if (!rows || !image->pixels || file->compressed.failed) {
        free(rows);
        return io_fail(error, FX_OUT_OF_MEMORY, "%s: no memory for its pixels", name);
    }
    const char *problem = io_inflate(file->compressed.data, file->compressed.size, rows, size);
    for (int p = 0; p < pass_count && !problem; p++) {
        problem = iopng_expand_pass(file, &passes[p], rows + starts[p], rows + size, image->pixels);
    }
    free(rows);
    return problem ? io_fail(error, FX_DAMAGED, "%s: %s", name, problem) : FX_OK;
}

fx_status io_decode_png(const char *name, const void *data, size_t size, io_image *image, fx_error *error) {
    iopng_file file;
    memset(&file, 0, sizeof file);
    memset(image, 0, sizeof *image);
    fx_status status = iopng_take_chunks(&file, name, (const uint8_t *)data, size, error);
    if (status == FX_OK) status = iopng_expand(&file, name, image, error);
    if (status != FX_OK) io_image_free(image);
    io_bytes_free(&file.compressed);
    return status;
}

void io_image_free(io_image *image) {
    free(image->pixels);
    memset(image, 0, sizeof *image);
}

#endif /* IO_IMPLEMENTATION */
