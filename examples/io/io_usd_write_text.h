/* io_usd_write_text.h - what every USD writer shares: its settings, and names, paths, numbers and layers as text. */

#ifndef IO_USD_WRITE_TEXT_H_INCLUDED
#define IO_USD_WRITE_TEXT_H_INCLUDED

#include "io_scene.h"

/* All that a prim's name may hold. It cannot begin with a digit. */
#define IO_USD_NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* The input's own conventions. A time code is a frame number. */
typedef struct io_usd_settings {
    int up_axis; /* 1 for y, 2 for z */
    double metres_per_unit;
    double frame_rate; /* frames a second */
    int first_frame, frame_count;
    int digits;          /* of a mesh's points and float columns; 0 is 9, which loses nothing */
    const fx_host *host; /* whose threads print long arrays; it may be NULL */
} io_usd_settings;

typedef struct io_usd_extent {
    fx_dvec3 lo, hi; /* file units */
} io_usd_extent;

#endif /* IO_USD_WRITE_TEXT_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_USD_WRITE_TEXT_IMPLEMENTED)
#define IO_USD_WRITE_TEXT_IMPLEMENTED

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* ==== Names, paths and numbers ======================================================================== */

enum { IOUW_NAME_SIZE = 128 };

typedef struct iouw_name {
    char text[IOUW_NAME_SIZE];
} iouw_name;

/* What has been written so far, and the first thing that went wrong. */
typedef struct iouw_writer {
    io_output output;
    FILE *file;
    io_bytes *text; /* or NULL; it takes the place of the file for the items of a list */
    const io_usd_settings *settings;
    const int *frames; /* or NULL */
    const char *problem;
    fx_status status;
} iouw_writer;

static void iouw_fail(iouw_writer *out, fx_status status, const char *problem) {
    if (out->problem) return;
    out->problem = problem;
    out->status = status;
}

static void iouw_put_text(iouw_writer *out, const char *text) {
    if (out->text) io_bytes_append(out->text, text, strlen(text));
    if (!out->text) fputs(text, out->file);
}

/* For at most three numbers. */
static void iouw_print(iouw_writer *out, const char *format, ...) IO_PRINTF(2, 3);
static void iouw_print(iouw_writer *out, const char *format, ...) {
    char text[128];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    iouw_put_text(out, text);
}

static bool iouw_is_taken(const io_names *taken, const char *name) {
    for (size_t i = 0; i < taken->count; i++) {
        if (strcmp(taken->items[i], name) == 0) return true;
    }
    return false;
}

/* An identifier like `wanted`, with room for a number. */
static iouw_name iouw_plain_name(const char *wanted) {
    iouw_name name = {{0}};
    size_t length = 0;
    if (!wanted[0] || (wanted[0] >= '0' && wanted[0] <= '9')) name.text[length++] = '_';
    for (const char *c = wanted; *c && length < IOUW_NAME_SIZE - 24; c++) {
        name.text[length++] = (char)(strchr(IO_USD_NAME_LETTERS, *c) ? *c : '_');
    }
    return name;
}

/* One that differs from those in `taken`, to which it is added. */
static iouw_name iouw_identifier(iouw_writer *out, const char *wanted, io_names *taken) {
    iouw_name name = iouw_plain_name(wanted);
    const size_t length = strlen(name.text);
    for (size_t number = 2; iouw_is_taken(taken, name.text); number++) {
        snprintf(name.text + length, IOUW_NAME_SIZE - length, "_%zu", number);
    }
    if (!io_names_add(taken, "%s", name.text)) iouw_fail(out, FX_OUT_OF_MEMORY, "no memory for its names");
    return name;
}

/* The size of the first character; 0 if it is a control character, or not UTF-8. */
static size_t iouw_printable_size(const char *text) {
    unsigned code;
    const size_t size = io_utf8_get(text, &code);
    return code < ' ' || (code >= 0x7F && code < 0xA0) ? 0 : size;
}

/* Whether OpenUSD takes it for the path of a prim. It is trusted with letters outside ASCII. */
static bool iouw_is_prim_path(const char *path) {
    for (const char *c = path; *c; c += iouw_printable_size(c)) {
        if (*c == '/' ? !c[1] || strchr("/0123456789", c[1])
                      : !strchr(IO_USD_NAME_LETTERS, *c) && iouw_printable_size(c) < 2)
            return false;
    }
    return *path == '/';
}

/* OpenUSD takes a backslash for a slash on every system. */
static bool iouw_is_asset_path(const char *path) {
    for (const char *c = path; *c; c += iouw_printable_size(c)) {
        if (!iouw_printable_size(c)) return false;
    }
#ifdef _WIN32
    return true;
#else
    return !strchr(path, '\\');
#endif
}

static void iouw_put_string(iouw_writer *out, const char *text) {
    fputc('"', out->file);
    for (size_t size; *text; text += size ? size : 1) {
        size = iouw_printable_size(text);
        if (*text == '"' || *text == '\\') fputc('\\', out->file);
        if (size) fwrite(text, 1, size, out->file);
        if (!size) fprintf(out->file, "\\x%02x", (unsigned char)*text);
    }
    fputc('"', out->file);
}

/* A path between @ signs. One that holds an @ goes between three, where only three in a row need escaping. */
static void iouw_put_asset(iouw_writer *out, const char *path) {
    const char *quote = strchr(path, '@') ? "@@@" : "@";
    bool anchored = path[0] == '/' || strncmp(path, "./", 2) == 0 || strncmp(path, "../", 3) == 0 ||
                    (path[0] && path[1] == ':'); /* a bare name would be looked for along a search path */
    fprintf(out->file, "%s%s", quote, anchored ? "" : "./");
    if (!iouw_is_asset_path(path)) {
        iouw_fail(out, FX_INVALID,
                  "USD cannot refer to a file whose name has a backslash or a control character, or is not "
                  "UTF-8; rename it");
    }
    for (const char *c = path; *c; c++) {
        bool three = strncmp(c, "@@@", 3) == 0;
        fprintf(out->file, three ? "\\@@%c" : "%c", *c);
        if (three) c += 2;
    }
    fputs(quote, out->file);
}

static void iouw_put_frame_asset(iouw_writer *out, const char *pattern, int frame) {
    const char *last = strrchr(pattern, '#'), *first = last;
    if (!last) {
        iouw_fail(out, FX_INVALID, "a sequence's file name needs # where the frame goes");
        return;
    }
    while (first > pattern && first[-1] == '#') first--;
    char path[IO_PATH_SIZE];
    int size = snprintf(path, sizeof path, "%.*s%0*d%s", (int)(first - pattern), pattern,
                        (int)(last - first + 1), frame, last + 1);
    if (size < 0 || size >= IO_PATH_SIZE) iouw_fail(out, FX_TOO_LARGE, "a sequence's file name is too long");
    iouw_put_asset(out, path);
}

static double iouw_printable(iouw_writer *out, double value) {
    if (!isfinite(value)) iouw_fail(out, FX_INVALID, "a value to be written is not finite");
    return value + 0.0; /* no "-0" */
}

/* The text's decimal mark follows the locale, which nothing in fx sets. */
static void iouw_put_number(iouw_writer *out, double value, int digits) {
    iouw_print(out, "%.*g", digits, iouw_printable(out, value));
}

enum { IOUW_FLOAT = 9, IOUW_DOUBLE = 15 }; /* digits */

/* One number bare, or several in brackets. */
static void iouw_put_tuple(iouw_writer *out, const double *values, int count, int digits) {
    for (int i = 0; i < count; i++) {
        iouw_put_text(out, i ? ", " : count > 1 ? "(" : "");
        iouw_put_number(out, values[i], digits);
    }
    if (count > 1) iouw_put_text(out, ")");
}

static void iouw_put_vector(iouw_writer *out, fx_dvec3 v, int digits) {
    iouw_print(out, "(%.*g, %.*g, %.*g)", digits, iouw_printable(out, v.x), digits, iouw_printable(out, v.y),
               digits, iouw_printable(out, v.z));
}

/* USD's vectors are rows. `digits` are for the axes; the translation has a few more. */
static void iouw_put_matrix(iouw_writer *out, const fx_affine *matrix, int digits) {
    for (int c = 0; c < 4; c++) {
        const double row[] = {matrix->m[0][c], matrix->m[1][c], matrix->m[2][c], c == 3 ? 1.0 : 0.0};
        fputs(c ? ", " : "(", out->file);
        iouw_put_tuple(out, row, 4, c == 3 && digits + 4 < IOUW_DOUBLE ? digits + 4 : digits);
    }
    fputc(')', out->file);
}

/* The nearest float on one side: -1 below, 1 above. */
static double iouw_round_outward(double value, int side) {
    float nearest = (float)value;
    return (double)(((double)nearest - value) * side < 0 ? nextafterf(nearest, (float)side * FX_FAR)
                                                         : nearest);
}

static void iouw_put_extent(iouw_writer *out, io_usd_extent extent) {
    for (int side = -1; side <= 1; side += 2) {
        fx_dvec3 p = side < 0 ? extent.lo : extent.hi;
        fputs(side < 0 ? "[" : ", ", out->file);
        p = fx_d3(iouw_round_outward(p.x, side), iouw_round_outward(p.y, side),
                  iouw_round_outward(p.z, side));
        iouw_put_vector(out, p, IOUW_FLOAT);
    }
    fputc(']', out->file);
}

/* ==== Lists =========================================================================================== */

/* Printing numbers is most of a writer's work. So threads print a list's items in chunks, which are written in
   order. */
enum { IOUW_CHUNK = 512, IOUW_CHUNKS = 128 }; /* items in one; and chunks that are held at once */

/* It is called on any thread, and must leave out->file alone. */
typedef void iouw_printer(iouw_writer *out, const void *source, size_t index);

typedef struct iouw_chunk {
    io_bytes text;
    const char *problem;
    fx_status status;
} iouw_chunk;

typedef struct iouw_list {
    const io_usd_settings *settings;
    iouw_printer *put;
    const void *source;
    size_t count, first; /* of the items: all, and the first of the chunks that are held */
    iouw_chunk chunks[IOUW_CHUNKS];
} iouw_list;

static void iouw_print_chunk(void *user, size_t index, int worker) {
    iouw_list *list = (iouw_list *)user;
    io_bytes text = list->chunks[index].text; /* a copy, so that threads share no cache line */
    iouw_writer out;
    memset(&out, 0, sizeof out);
    out.text = &text;
    out.settings = list->settings;
    text.size = 0;
    (void)worker;
    const size_t first = list->first + index * IOUW_CHUNK;
    for (size_t i = first; i < first + IOUW_CHUNK && i < list->count; i++) {
        if (i) iouw_put_text(&out, ", ");
        list->put(&out, list->source, i);
    }
    if (text.failed) iouw_fail(&out, FX_OUT_OF_MEMORY, "no memory for its text");
    const iouw_chunk printed = {text, out.problem, out.status};
    list->chunks[index] = printed;
}

/* In square brackets. */
static void iouw_put_list(iouw_writer *out, size_t count, iouw_printer *put, const void *source) {
    iouw_list list = {out->settings, put, source, count, 0, {{{NULL, 0, 0, false}, NULL, FX_OK}}};
    fputc('[', out->file);
    for (; list.first < count && !out->problem; list.first += (size_t)IOUW_CHUNKS * IOUW_CHUNK) {
        const size_t left = (count - list.first + IOUW_CHUNK - 1) / IOUW_CHUNK;
        const size_t held = left < IOUW_CHUNKS ? left : (size_t)IOUW_CHUNKS;
        fx_parallel_for(out->settings->host, held, iouw_print_chunk, &list);
        for (const iouw_chunk *each = list.chunks; each < list.chunks + held; each++) {
            if (each->problem) iouw_fail(out, each->status, each->problem);
            if (!each->problem) fwrite(each->text.data, 1, each->text.size, out->file);
        }
    }
    fputc(']', out->file);
    for (size_t i = 0; i < IOUW_CHUNKS; i++) io_bytes_free(&list.chunks[i].text);
}

/* ==== Layers ========================================================================================== */

static fx_status iouw_open(iouw_writer *out, const char *path, const io_usd_settings *settings,
                           fx_error *error) {
    memset(out, 0, sizeof *out);
    out->settings = settings;
    bool valid = (settings->up_axis == 1 || settings->up_axis == 2) && settings->metres_per_unit > 0 &&
                 settings->frame_rate > 0 && isfinite(settings->metres_per_unit * settings->frame_rate);
    if (!valid) {
        return io_fail(error, FX_INVALID,
                       "%s: USD needs up axis 1 or 2, and a unit and a frame rate above 0; not %d, %g and %g",
                       path, settings->up_axis, settings->metres_per_unit, settings->frame_rate);
    }
    fx_status status = io_output_open(&out->output, path, error);
    out->file = out->output.file;
    return status;
}

static fx_status iouw_close(iouw_writer *out, fx_error *error) {
    if (out->problem) io_fail(error, out->status, "%s: %s", out->output.path, out->problem);
    return io_output_close(&out->output, out->status, error);
}

/* The caller may add metadata, and must close the bracket. */
static void iouw_begin_stage(iouw_writer *out, const char *root, int first, int last) {
    const io_usd_settings *settings = out->settings;
    fprintf(out->file, "#usda 1.0\n(\n    defaultPrim = \"%s\"\n", root);
    fprintf(out->file, "    upAxis = \"%s\"\n", settings->up_axis == 2 ? "Z" : "Y");
    fprintf(out->file, "    metersPerUnit = %.15g\n", settings->metres_per_unit);
    fprintf(out->file, "    startTimeCode = %d\n    endTimeCode = %d\n", first, last);
    fprintf(out->file, "    timeCodesPerSecond = %.17g\n", settings->frame_rate);
    fprintf(out->file, "    framesPerSecond = %.17g\n", settings->frame_rate);
}

static void iouw_put_stage(iouw_writer *out, const char *root, int first, int last) {
    iouw_begin_stage(out, root, first, last);
    fputs(")\n\n", out->file);
}

static int iouw_frame(const iouw_writer *out, int index) {
    return out->frames ? out->frames[index] : out->settings->first_frame + index;
}

/* Writes the value of an attribute at the shot's frame number `index`, counted from 0. */
typedef void iouw_sampler(iouw_writer *out, const void *source, int index);

static void iouw_put_samples(iouw_writer *out, int depth, const char *attribute, iouw_sampler *put,
                             const void *source) {
    fprintf(out->file, "%*s%s.timeSamples = {\n", 4 * depth, "", attribute);
    for (int i = 0; i < out->settings->frame_count; i++) {
        fprintf(out->file, "%*s%d: ", 4 * depth + 4, "", iouw_frame(out, i));
        put(out, source, i);
        fputs(",\n", out->file);
    }
    fprintf(out->file, "%*s}\n", 4 * depth, "");
}

static fx_status iouw_check_frames(const char *path, const io_usd_settings *settings, fx_error *error) {
    const int first = settings->first_frame, count = settings->frame_count;
    if (count >= 1 && first <= INT_MAX - count) return FX_OK;
    return io_fail(error, FX_INVALID, "%s: a shot cannot have %d frames from frame %d", path, count, first);
}

#endif /* IO_IMPLEMENTATION */
