/* io_base.h - what every file format needs: errors that name the file, whole-file reads, safe writes.

Each header in this folder is a drop-in, like the fx headers: copy it with the headers that it includes, and
define IO_IMPLEMENTATION in one source file. They use malloc, and never call setlocale. Numbers go through strtod and
printf, so a host that sets a locale must leave LC_NUMERIC as "C" while it calls them. */

#ifndef IO_BASE_H_INCLUDED
#define IO_BASE_H_INCLUDED

#include "../../fx_grid.h"
#include <stdio.h>

#ifdef __GNUC__
#define IO_PRINTF(format_at, values_at) __attribute__((format(printf, format_at, values_at)))
#else
#define IO_PRINTF(format_at, values_at)
#endif

#define IO_FILE_LIMIT ((size_t)2047 << 20) /* bytes in one file that we read */
#define IO_PATH_SIZE 4096

/* Sets the error, if there is one, and returns `status`. Begin the text with the file, then the place:
   "car.usda:12: expected a number". */
fx_status io_fail(fx_error *error, fx_status status, const char *format, ...) IO_PRINTF(3, 4);

/* A growing array of bytes; all zero is empty. A 0 follows the last byte, so text can go to strtod. Once an
   append has run out of memory, `failed` stays set and later ones do nothing, so check once at the end. */
typedef struct io_bytes {
    unsigned char *data;
    size_t size, capacity;
    bool failed;
} io_bytes;

/* Makes room for `size` more bytes and returns them, unset, or NULL. */
void *io_bytes_extend(io_bytes *bytes, size_t size);
void io_bytes_append(io_bytes *bytes, const void *data, size_t size);
void io_bytes_free(io_bytes *bytes);

fx_status io_read_file(const char *path, io_bytes *bytes, fx_error *error);

/* A file that appears whole or not at all: it is written as PATH.tmp, and renamed when it is closed. */
typedef struct io_output {
    FILE *file;
    char path[IO_PATH_SIZE], temporary[IO_PATH_SIZE + 4];
} io_output;

fx_status io_output_open(io_output *output, const char *path, fx_error *error);
/* Reports any failed write to `file`. If that or `status` is a failure, PATH is left as it was. */
fx_status io_output_close(io_output *output, fx_status status, fx_error *error);
fx_status io_write_file(const char *path, const void *data, size_t size, fx_error *error);

/* The size of the character that `bytes` begin with, and its code; 0 and the first byte if it is not UTF-8. */
size_t io_utf8_get(const char *bytes, unsigned *code);

/* For writers: the mesh's vertex column of this name, if it is `components` floats; or NULL. */
const fx_column *io_mesh_floats(const fx_mesh *mesh, const char *name, int components);

/* A unit normal after a transform, which is given by its inverse. */
fx_vec3 io_turn_normal(const fx_affine *inverse, fx_vec3 normal);

/* By how much a transform scales lengths; the geometric mean, if it is uneven. */
FXI_INLINE double io_scale_of(const fx_affine *transform) {
    return cbrt(fabs(fx_affine_determinant(transform)));
}

/* For saving and loading solver state. */
fx_stream io_stream(FILE *file);

#endif /* IO_BASE_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_BASE_IMPLEMENTED)
#define IO_BASE_IMPLEMENTED

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

fx_status io_fail(fx_error *error, fx_status status, const char *format, ...) {
    if (error) {
        char text[sizeof error->text]; /* so that a caller can quote the old text in the new */
        va_list values;
        va_start(values, format);
        vsnprintf(text, sizeof text, format, values);
        va_end(values);
        memcpy(error->text, text, sizeof text);
        error->status = status;
    }
    return status;
}

void *io_bytes_extend(io_bytes *bytes, size_t size) {
    bytes->failed = bytes->failed || size > SIZE_MAX / 2 - 64 - bytes->size;
    if (bytes->failed) return NULL;
    if (bytes->size + size >= bytes->capacity) {
        size_t capacity = bytes->size + size + bytes->size / 2 + 64;
        unsigned char *data = (unsigned char *)realloc(bytes->data, capacity);
        bytes->failed = !data;
        if (!data) return NULL;
        bytes->data = data;
        bytes->capacity = capacity;
    }
    bytes->size += size;
    bytes->data[bytes->size] = 0;
    return bytes->data + bytes->size - size;
}

void io_bytes_append(io_bytes *bytes, const void *data, size_t size) {
    void *room = io_bytes_extend(bytes, size);
    if (room && size) memcpy(room, data, size);
}

void io_bytes_free(io_bytes *bytes) {
    free(bytes->data);
    memset(bytes, 0, sizeof *bytes);
}

static fx_status ioi_read_open_file(FILE *file, const char *path, io_bytes *bytes, fx_error *error) {
    fgetc(file); /* a folder opens, and fails only here */
    long size = ferror(file) || fseek(file, 0, SEEK_END) ? -1 : ftell(file);
    if (size < 0 || fseek(file, 0, SEEK_SET)) {
        return io_fail(error, FX_STREAM_FAILED, "%s: cannot read it: %s", path, strerror(errno));
    }
    if ((size_t)size > IO_FILE_LIMIT) {
        return io_fail(error, FX_TOO_LARGE, "%s: it has %ld bytes; the limit is %zu", path, size,
                       IO_FILE_LIMIT);
    }
    void *data = io_bytes_extend(bytes, (size_t)size);
    if (!data) return io_fail(error, FX_OUT_OF_MEMORY, "%s: no memory for its %ld bytes", path, size);
    if (fread(data, 1, (size_t)size, file) != (size_t)size) {
        return io_fail(error, FX_STREAM_FAILED, "%s: it ended while it was being read", path);
    }
    return FX_OK;
}

fx_status io_read_file(const char *path, io_bytes *bytes, fx_error *error) {
    memset(bytes, 0, sizeof *bytes);
    FILE *file = fopen(path, "rb");
    if (!file) return io_fail(error, FX_STREAM_FAILED, "%s: cannot open it: %s", path, strerror(errno));
    fx_status status = ioi_read_open_file(file, path, bytes, error);
    fclose(file);
    if (status != FX_OK) io_bytes_free(bytes);
    return status;
}

fx_status io_output_open(io_output *output, const char *path, fx_error *error) {
    output->file = NULL;
    if (snprintf(output->path, sizeof output->path, "%s", path) >= IO_PATH_SIZE) {
        return io_fail(error, FX_TOO_LARGE, "%.200s...: the path is over %d bytes long", path,
                       IO_PATH_SIZE - 1);
    }
    snprintf(output->temporary, sizeof output->temporary, "%s.tmp", output->path);
    output->file = fopen(output->temporary, "wb");
    if (!output->file)
        return io_fail(error, FX_STREAM_FAILED, "%s: cannot write it: %s", path, strerror(errno));
    return FX_OK;
}

fx_status io_output_close(io_output *output, fx_status status, fx_error *error) {
    bool written = !ferror(output->file);
    written = fclose(output->file) == 0 && written;
    output->file = NULL;
    if (written && status == FX_OK) written = rename(output->temporary, output->path) == 0;
    if (!written) {
        status = io_fail(error, FX_STREAM_FAILED, "%s: cannot write it: %s", output->path, strerror(errno));
    }
    if (status != FX_OK) remove(output->temporary);
    return status;
}

fx_status io_write_file(const char *path, const void *data, size_t size, fx_error *error) {
    io_output output;
    fx_status status = io_output_open(&output, path, error);
    if (status != FX_OK) return status;
    if (size) fwrite(data, 1, size, output.file);
    return io_output_close(&output, FX_OK, error);
}

size_t io_utf8_get(const char *bytes, unsigned *code) {
    const unsigned char *text = (const unsigned char *)bytes;
    static const unsigned least[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = text[0];
    if (text[0] < 0x80) return 1;
    if (text[0] < 0xC0 || text[0] >= 0xF8) return 0;
    size_t size = text[0] < 0xE0 ? 2 : text[0] < 0xF0 ? 3 : 4;
    unsigned value = text[0] & (0x7FU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xC0) != 0x80) return 0;
        value = value << 6 | (text[i] & 0x3FU);
    }
    if (value < least[size] || value > 0x10FFFF || (value >= 0xD800 && value < 0xE000)) return 0;
    *code = value;
    return size;
}

const fx_column *io_mesh_floats(const fx_mesh *mesh, const char *name, int components) {
    const fx_column *column = fx_points_find(mesh->vertices, name);
    return column && column->type == FX_FLOAT32 && column->components == components ? column : NULL;
}

fx_vec3 io_turn_normal(const fx_affine *inverse, fx_vec3 normal) {
    const fx_dvec3 n = fx_d3_from(normal);
    const double(*m)[4] = inverse->m;
    float turned[3];
    for (int c = 0; c < 3; c++) turned[c] = (float)(m[0][c] * n.x + m[1][c] * n.y + m[2][c] * n.z);
    return fx_v3_unit(fx_v3(turned[0], turned[1], turned[2]));
}

static size_t ioi_stream_write(void *file, const void *bytes, size_t size) {
    return fwrite(bytes, 1, size, (FILE *)file);
}

static size_t ioi_stream_read(void *file, void *bytes, size_t size) {
    return fread(bytes, 1, size, (FILE *)file);
}

fx_stream io_stream(FILE *file) {
    fx_stream stream = {ioi_stream_write, ioi_stream_read, file};
    return stream;
}

#endif /* IO_IMPLEMENTATION */
