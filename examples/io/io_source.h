/* io_source.h - a geometry file that is being read: its messages, lines, words, numbers and names.

A reader's functions return false once they have failed, and the source keeps the first message. */

#ifndef IO_SOURCE_H_INCLUDED
#define IO_SOURCE_H_INCLUDED

#include "io_scene.h"

#define IO_WARNING_LIMIT 100 /* for one file; one more says that there are others */
#define IO_NAME_SIZE 256     /* longer names of objects are cut */

/* Borrowed bytes, up to but not including `end`. */
typedef struct io_span {
    const char *at, *end;
} io_span;

typedef struct io_source {
    const char *path;
    io_bytes bytes;
    io_span rest; /* what has not been read */
    size_t line;  /* the last one read; 0 leaves it out of messages */
    io_read_options options;
    io_scene *scene;
    fx_status status;
    fx_error *error;
} io_source;

/* Loads a file and has `parse` fill the scene. After a failure the scene is empty. */
fx_status io_source_read(const char *path, const io_read_options *options, io_scene *scene, fx_error *error,
                         bool (*parse)(io_source *source));
/* Likewise, for a format in which a file of no bytes is valid. */
fx_status io_source_read_any(const char *path, const io_read_options *options, io_scene *scene,
                             fx_error *error, bool (*parse)(io_source *source));
/* A source with no bytes, to fill a scene from what has been read already. `error` must not be NULL. */
io_source io_source_of(const char *path, io_scene *scene, fx_error *error);

/* A message gets the file and line in front. The first two return false. */
bool io_source_fail(io_source *source, fx_status status, const char *format, ...) IO_PRINTF(3, 4);
bool io_source_no_memory(io_source *source);
void io_source_warn(io_source *source, const char *format, ...) IO_PRINTF(2, 3);
/* Takes on the failure of a call that was given source->error. */
bool io_source_check(io_source *source, fx_status status);
/* Adds to the scene's list of attributes. */
bool io_source_attribute(io_source *source, const char *name);
/* Notes that a column comes from the file's attributes of these names. */
bool io_source_renamed(io_source *source, const char *column, const char *const *names, int count);
/* The path of a file that is named from the source's folder. */
void io_source_sibling(const io_source *source, io_span name, char path[IO_PATH_SIZE]);

/* ==== Text ============================================================================================ */

/* Refuses what is not text, such as UTF-16. `format` is for the message. */
bool io_source_is_text(io_source *source, const char *format);
/* The next line that is not blank, trimmed; false at the end. It may end in LF, CRLF or CR. */
bool io_source_line(io_source *source, io_span *line);
/* Takes a number, or three finite ones that fit floats, from a line. */
bool io_source_number(io_source *source, io_span *line, double *number);
bool io_source_point(io_source *source, io_span *line, fx_dvec3 *point);

io_span io_span_of(const char *text);
io_span io_span_trim(io_span span);
/* Takes the first word off; it is empty if none is left. */
io_span io_span_word(io_span *span);
/* Compares with a lower-case word, in any letter case. */
bool io_span_is(io_span span, const char *word);
/* For "%.*s": the size, but no more than a name's. */
int io_span_width(io_span span);
/* A word that was read as `number`, with all 64 bits if it is plain digits. A negative one wraps round. */
uint64_t io_span_integer(io_span word, double number);

FXI_INLINE size_t io_span_size(io_span span) {
    return (size_t)(span.end - span.at);
}

/* ==== Binary numbers ================================================================================== */

typedef enum io_scalar {
    IO_INT8,
    IO_UINT8,
    IO_INT16,
    IO_UINT16,
    IO_INT32,
    IO_UINT32,
    IO_FLOAT,
    IO_DOUBLE
} io_scalar;

/* An unsigned integer of up to 8 bytes. */
uint64_t io_bits_read(const void *bytes, size_t size, bool big_endian);
size_t io_scalar_size(io_scalar type);
double io_scalar_read(const void *bytes, io_scalar type, bool big_endian);
/* Whether a float can hold it. */
bool io_fits_float(double number);

/* One number of a column of any type. An integer that is out of range is clamped. FX_UINT64 counts as
   signed, since that is how it holds a file's negative integers. */
double io_column_get(const fx_column *column, size_t point, int component);
void io_column_set(const fx_column *column, size_t point, int component, double value);

/* ==== Names =========================================================================================== */

/* A hash table from names to numbers; all zero is empty. */
typedef struct io_table {
    struct io_table_entry *entries;
    size_t count, capacity;
} io_table;

/* The name's number, which starts at 0 and can be changed until the next call; NULL if memory ran out. */
size_t *io_table_at(io_table *table, const char *name);
/* Adds _2, _3 and so on to a name until the table has not seen it. It needs room for 12 more bytes. */
bool io_table_make_unique(io_table *table, char *name);
void io_table_free(io_table *table);

/* As io_names_add, without its search, for a name that is known to be new. */
bool io_names_append(io_names *names, const char *name);

/* Copies a name as one step of a part's path: cut to fit, and with its slashes replaced. */
void io_path_step(io_span name, char step[IO_NAME_SIZE]);

#endif /* IO_SOURCE_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_SOURCE_IMPLEMENTED)
#define IO_SOURCE_IMPLEMENTED

#include <float.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static bool ioi_source_begin(io_source *source, bool may_be_empty) {
    const char *text = (const char *)source->bytes.data;
    double rate = source->options.frame_rate;
    source->rest.at = text;
    source->rest.end = text + source->bytes.size;
    if (!(rate >= 0 && rate <= 1e6))
        return io_source_fail(source, FX_INVALID, "a frame rate of %g is out of range", rate);
    if (rate > 0) source->scene->frame_rate = rate;
    if (source->bytes.size == 0 && !may_be_empty) return io_source_fail(source, FX_INVALID, "it is empty");
    if (strncmp(text, "version https://git-lfs", 23) == 0) {
        return io_source_fail(source, FX_INVALID,
                              "it is a Git LFS pointer; fetch the file with git lfs pull");
    }
    return io_names_add(&source->scene->files, "%s", source->path) || io_source_no_memory(source);
}

io_source io_source_of(const char *path, io_scene *scene, fx_error *error) {
    io_source source;
    memset(&source, 0, sizeof source);
    source.path = path;
    source.scene = scene;
    source.error = error;
    io_scene_init(scene);
    return source;
}

static fx_status ioi_source_read(const char *path, const io_read_options *options, io_scene *scene,
                                 fx_error *error, bool (*parse)(io_source *source), bool may_be_empty) {
    fx_error unwanted;
    io_source source = io_source_of(path, scene, error ? error : &unwanted);
    if (options) source.options = *options;
    source.status = io_read_file(path, &source.bytes, error);
    if (source.status == FX_OK && ioi_source_begin(&source, may_be_empty)) parse(&source);
    io_bytes_free(&source.bytes);
    if (source.status != FX_OK) io_scene_free(scene);
    return source.status;
}

fx_status io_source_read(const char *path, const io_read_options *options, io_scene *scene, fx_error *error,
                         bool (*parse)(io_source *source)) {
    return ioi_source_read(path, options, scene, error, parse, false);
}

fx_status io_source_read_any(const char *path, const io_read_options *options, io_scene *scene,
                             fx_error *error, bool (*parse)(io_source *source)) {
    return ioi_source_read(path, options, scene, error, parse, true);
}

bool io_source_fail(io_source *source, fx_status status, const char *format, ...) {
    if (source->status != FX_OK) return false;
    char cause[sizeof source->error->text], place[32] = "";
    va_list values;
    va_start(values, format);
    vsnprintf(cause, sizeof cause, format, values);
    va_end(values);
    if (source->line) snprintf(place, sizeof place, ":%zu", source->line);
    source->status = io_fail(source->error, status, "%s%s: %s", source->path, place, cause);
    return false;
}

bool io_source_no_memory(io_source *source) {
    return io_source_fail(source, FX_OUT_OF_MEMORY, "there is not enough memory to read it");
}

void io_source_warn(io_source *source, const char *format, ...) {
    io_names *warnings = &source->scene->warnings;
    char text[1024] = "it has more warnings than are listed";
    if (warnings->count > IO_WARNING_LIMIT) return;
    va_list values;
    va_start(values, format);
    if (warnings->count < IO_WARNING_LIMIT) vsnprintf(text, sizeof text, format, values);
    va_end(values);
    if (!io_names_add(warnings, "%s: %s", source->path, text)) io_source_no_memory(source);
}

bool io_source_check(io_source *source, fx_status status) {
    return status == FX_OK || io_source_fail(source, status, "%s", source->error->text);
}

bool io_source_attribute(io_source *source, const char *name) {
    return io_names_add(&source->scene->attributes, "%s", name) || io_source_no_memory(source);
}

bool io_source_renamed(io_source *source, const char *column, const char *const *names, int count) {
    char list[IO_NAME_SIZE] = "";
    for (int i = 0; i < count; i++) {
        size_t size = strlen(list);
        snprintf(list + size, sizeof list - size, "%s%s", i ? "," : "", names[i]);
    }
    return strcmp(list, column) == 0 || io_names_add(&source->scene->renamed, "%s=%s", column, list) ||
           io_source_no_memory(source);
}

void io_source_sibling(const io_source *source, io_span name, char path[IO_PATH_SIZE]) {
    const char *slash = strrchr(source->path, '/');
    int folder = slash ? (int)(slash - source->path) + 1 : 0;
    int size = io_span_size(name) < IO_PATH_SIZE ? (int)io_span_size(name) : IO_PATH_SIZE;
    if (snprintf(path, IO_PATH_SIZE, "%.*s%.*s", folder, source->path, size, name.at) <= folder) return;
    for (char *c = strchr(path + folder, '\\'); c; c = strchr(c, '\\')) *c = '/'; /* saved on Windows */
}

/* ==== Text ============================================================================================ */

static bool ioi_source_is_blank(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r') || c == 0x1A; /* the last ends a DOS file */
}

bool io_source_is_text(io_source *source, const char *format) {
    if (!memchr(source->rest.at, 0, io_span_size(source->rest))) return true;
    return io_source_fail(source, FX_INVALID,
                          "it holds zero bytes, so it is damaged, not %s, or UTF-16; save text as UTF-8",
                          format);
}

bool io_source_line(io_source *source, io_span *line) {
    io_span *rest = &source->rest;
    while (rest->at < rest->end) {
        if (strncmp(rest->at, "\xEF\xBB\xBF", 3) == 0) rest->at += 3; /* joined files have several */
        line->at = rest->at;
        while (rest->at < rest->end && *rest->at != '\n' && *rest->at != '\r') rest->at++;
        line->end = rest->at;
        if (rest->at < rest->end) rest->at += rest->at[0] == '\r' && rest->at[1] == '\n' ? 2 : 1;
        source->line++;
        *line = io_span_trim(*line);
        if (line->at < line->end) return true;
    }
    return false;
}

bool io_source_number(io_source *source, io_span *line, double *number) {
    io_span word = io_span_word(line);
    char *end;
    *number = 0;
    if (word.at == word.end)
        return io_source_fail(source, FX_INVALID, "the line ends where a number should be");
    *number = strtod(word.at, &end);
    if (end == word.end) return true;
    return io_source_fail(source, FX_INVALID, "\"%.*s\" is not a number%s", io_span_width(word), word.at,
                          *end == ',' ? "; write decimals with a point, and spaces between numbers" : "");
}

bool io_source_point(io_source *source, io_span *line, fx_dvec3 *point) {
    double xyz[3];
    for (int axis = 0; axis < 3; axis++) {
        if (!io_source_number(source, line, &xyz[axis])) return false;
        if (!io_fits_float(xyz[axis]))
            return io_source_fail(source, FX_INVALID, "a coordinate is %g", xyz[axis]);
    }
    *point = fx_d3(xyz[0], xyz[1], xyz[2]);
    return true;
}

io_span io_span_of(const char *text) {
    io_span span = {text, text + strlen(text)};
    return span;
}

io_span io_span_trim(io_span span) {
    while (span.at < span.end && ioi_source_is_blank(span.at[0])) span.at++;
    while (span.at < span.end && ioi_source_is_blank(span.end[-1])) span.end--;
    return span;
}

io_span io_span_word(io_span *span) {
    *span = io_span_trim(*span);
    io_span word = {span->at, span->at};
    while (word.end < span->end && !ioi_source_is_blank(*word.end)) word.end++;
    span->at = word.end;
    return word;
}

bool io_span_is(io_span span, const char *word) {
    for (; span.at < span.end && *word; span.at++, word++) {
        if (*span.at + (*span.at >= 'A' && *span.at <= 'Z' ? 'a' - 'A' : 0) != *word) return false;
    }
    return span.at == span.end && !*word;
}

int io_span_width(io_span span) {
    return io_span_size(span) < IO_NAME_SIZE ? (int)io_span_size(span) : IO_NAME_SIZE - 1;
}

static uint64_t ioi_source_wrap(double number) {
    return (uint64_t)(int64_t)fmin(fmax(number, -9e18), 9e18);
}

uint64_t io_span_integer(io_span word, double number) {
    char *end;
    uint64_t exact = strtoull(word.at, &end, 10);
    return end == word.end ? exact : ioi_source_wrap(number);
}

/* ==== Binary numbers ================================================================================== */

size_t io_scalar_size(io_scalar type) {
    static const size_t sizes[] = {1, 1, 2, 2, 4, 4, 4, 8};
    return sizes[type];
}

uint64_t io_bits_read(const void *bytes, size_t size, bool big_endian) {
    uint64_t bits = 0;
    for (size_t i = 0; i < size; i++)
        bits = bits << 8 | ((const unsigned char *)bytes)[big_endian ? i : size - 1 - i];
    return bits;
}

double io_scalar_read(const void *bytes, io_scalar type, bool big_endian) {
    uint64_t bits = io_bits_read(bytes, io_scalar_size(type), big_endian);
    uint32_t low = (uint32_t)bits;
    float single;
    double wide;
    memcpy(&single, &low, sizeof single);
    memcpy(&wide, &bits, sizeof wide);
    switch (type) {
    case IO_INT8: return (int8_t)low;
    case IO_INT16: return (int16_t)low;
    case IO_INT32: return (int32_t)low;
    case IO_FLOAT: return (double)single;
    case IO_DOUBLE: return wide;
    default: return low;
    }
}

bool io_fits_float(double number) {
    return fabs(number) <= (double)FLT_MAX;
}

double io_column_get(const fx_column *column, size_t point, int component) {
    const void *at = fx_column_at(column, point, component);
    switch (column->type) {
    case FX_FLOAT32: return (double)*(const float *)at;
    case FX_FLOAT64: return *(const double *)at;
    case FX_INT32: return *(const int32_t *)at;
    default: return (double)*(const int64_t *)at;
    }
}

void io_column_set(const fx_column *column, size_t point, int component, double value) {
    void *at = fx_column_at(column, point, component);
    switch (column->type) {
    case FX_FLOAT32: *(float *)at = (float)value; break;
    case FX_FLOAT64: *(double *)at = value; break;
    case FX_INT32: *(int32_t *)at = (int32_t)fmin(fmax(value, INT32_MIN), INT32_MAX); break;
    case FX_UINT64: *(uint64_t *)at = ioi_source_wrap(value); break;
    }
}

/* ==== Names =========================================================================================== */

struct io_table_entry {
    char *name; /* NULL if the entry is free */
    size_t number;
};

static struct io_table_entry *ioi_table_find(const io_table *table, const char *name) {
    uint64_t hash = 0xCBF29CE484222325U; /* FNV-1a */
    for (const char *c = name; *c; c++) hash = (hash ^ (unsigned char)*c) * 0x100000001B3U;
    for (hash ^= hash >> 32;; hash++) {
        struct io_table_entry *entry = &table->entries[hash & (table->capacity - 1)];
        if (!entry->name || strcmp(entry->name, name) == 0) return entry;
    }
}

static bool ioi_table_grow(io_table *table) {
    io_table grown = {NULL, table->count, table->capacity ? 2 * table->capacity : 16};
    grown.entries = (struct io_table_entry *)calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries) return false;
    for (size_t i = 0; i < table->capacity; i++) {
        if (table->entries[i].name) *ioi_table_find(&grown, table->entries[i].name) = table->entries[i];
    }
    free(table->entries);
    *table = grown;
    return true;
}

size_t *io_table_at(io_table *table, const char *name) {
    if (2 * table->count >= table->capacity && !ioi_table_grow(table)) return NULL;
    struct io_table_entry *entry = ioi_table_find(table, name);
    if (!entry->name) {
        entry->name = ioi_copy_text(name);
        if (!entry->name) return NULL;
        table->count++;
    }
    return &entry->number;
}

bool io_table_make_unique(io_table *table, char *name) {
    size_t size = strlen(name);
    for (;;) {
        name[size] = 0;
        size_t *uses = io_table_at(table, name);
        if (!uses || ++*uses == 1) return uses != NULL;
        snprintf(name + size, 12, "_%u", (unsigned)*uses);
        uses = io_table_at(table, name);
        if (!uses || ++*uses == 1) return uses != NULL;
    }
}

void io_table_free(io_table *table) {
    for (size_t i = 0; i < table->capacity; i++) free(table->entries[i].name);
    free(table->entries);
    memset(table, 0, sizeof *table);
}

bool io_names_append(io_names *names, const char *name) {
    char **items = (char **)ioi_room_for_one(names->items, names->count, sizeof *items);
    if (!items) return false;
    names->items = items;
    items[names->count] = ioi_copy_text(name);
    return items[names->count++] != NULL;
}

void io_path_step(io_span name, char step[IO_NAME_SIZE]) {
    snprintf(step, IO_NAME_SIZE, "%.*s", io_span_width(name), name.at);
    for (char *c = strchr(step, '/'); c; c = strchr(c, '/')) *c = '_';
}

#endif /* IO_IMPLEMENTATION */
