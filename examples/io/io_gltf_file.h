/* io_gltf_file.h - private to io_gltf.h: the GLB container, URIs, buffers and accessors. */

#ifndef IO_GLTF_FILE_H_INCLUDED
#define IO_GLTF_FILE_H_INCLUDED

#include "io_json.h"
#include "io_source.h"

#define IO_GLTF_NUMBER_LIMIT 1000000000 /* numbers in all the accessors that a scene uses */

#endif /* IO_GLTF_FILE_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_GLTF_FILE_IMPLEMENTED)
#define IO_GLTF_FILE_IMPLEMENTED

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define IOI_GLTF_NONE SIZE_MAX

/* A decoded accessor. Everything that uses one shares it. */
typedef struct ioi_gltf_array {
    size_t count;
    int components;
    float *floats;
    uint32_t *indices;
} ioi_gltf_array;

/* What is being read, for messages: "accessors[3]". */
typedef struct ioi_gltf_place {
    char text[64];
} ioi_gltf_place;

typedef struct ioi_gltf {
    io_source *source;
    io_json root;
    ioi_gltf_place place;
    io_span binary; /* a GLB's own buffer */
    io_span *buffers;
    ioi_gltf_array *arrays;
    size_t byte_count, number_count; /* in all buffers, and decoded from them */
    io_bytes *kept, temporary;       /* pointers to free with the scene, and once it has been read */
} ioi_gltf;

IO_PRINTF(2, 3) static bool ioi_gltf_fail(ioi_gltf *gltf, const char *format, ...) {
    char cause[400];
    va_list values;
    va_start(values, format);
    vsnprintf(cause, sizeof cause, format, values);
    va_end(values);
    io_source_fail(gltf->source, FX_INVALID, "%s%s%s", gltf->place.text, gltf->place.text[0] ? ": " : "",
                   cause);
    return false;
}

static bool ioi_gltf_ok(const ioi_gltf *gltf) {
    return gltf->source->status == FX_OK;
}

/* Puts `memory` in a list to be freed. NULL, with the source failed, if either is lacking. */
static void *ioi_gltf_own(ioi_gltf *gltf, io_bytes *list, void *memory) {
    void *slot = memory ? io_bytes_extend(list, sizeof memory) : NULL;
    if (slot) return *(void **)slot = memory;
    free(memory);
    io_source_no_memory(gltf->source);
    return NULL;
}

static void *ioi_gltf_zeros(ioi_gltf *gltf, io_bytes *list, size_t count, size_t size) {
    return ioi_gltf_own(gltf, list, calloc(count ? count : 1, size));
}

static void ioi_gltf_free_list(io_bytes *list) {
    for (size_t i = 0; i < list->size / sizeof(void *); i++) free(((void **)(void *)list->data)[i]);
    io_bytes_free(list);
}

/* ==== Fields ========================================================================================== */

static size_t ioi_gltf_count(const ioi_gltf *gltf, const char *list) {
    return io_json_count(io_json_get(&gltf->root, list));
}

static const io_json *ioi_gltf_item(const ioi_gltf *gltf, const char *list, size_t index) {
    return io_json_at(io_json_get(&gltf->root, list), index);
}

/* Likewise, and later messages name the item. */
static const io_json *ioi_gltf_enter(ioi_gltf *gltf, const char *list, size_t index) {
    snprintf(gltf->place.text, sizeof gltf->place.text, "%s[%zu]", list, index);
    return ioi_gltf_item(gltf, list, index);
}

/* A count, size or offset. A bad one fails the source and gives 0. */
static size_t ioi_gltf_size(ioi_gltf *gltf, const io_json *object, const char *key, size_t fallback) {
    const io_json *value = io_json_get(object, key);
    double number = io_json_number(value, -1);
    if (!value) return fallback;
    if (number >= 0 && number <= (double)IO_FILE_LIMIT && number == floor(number)) return (size_t)number;
    ioi_gltf_fail(gltf, "%s is not a whole number from 0 to %zu", key, IO_FILE_LIMIT);
    return 0;
}

/* An index into one of the file's lists. NONE if it is absent; a bad one also fails the source. */
static size_t ioi_gltf_index(ioi_gltf *gltf, const io_json *value, const char *list) {
    double number = io_json_number(value, -1);
    size_t count = ioi_gltf_count(gltf, list);
    if (number >= 0 && number < (double)count && number == floor(number)) return (size_t)number;
    if (value) ioi_gltf_fail(gltf, "it refers to %s[%g], but the file has %zu", list, number, count);
    return IOI_GLTF_NONE;
}

static size_t ioi_gltf_link(ioi_gltf *gltf, const io_json *object, const char *key, const char *list) {
    return ioi_gltf_index(gltf, io_json_get(object, key), list);
}

/* Leaves `values` alone if the array is absent. One of another size fails the source. */
static void ioi_gltf_numbers(ioi_gltf *gltf, const io_json *object, const char *key, double *values,
                             size_t count) {
    const io_json *array = io_json_get(object, key);
    for (size_t i = 0; array && i < count; i++) {
        double number = io_json_number(io_json_at(array, i), HUGE_VAL);
        if (io_fits_float(number) && array->count == count) {
            values[i] = number;
        } else {
            ioi_gltf_fail(gltf, "expected %zu numbers in %s", count, key);
        }
    }
}

/* ==== URIs and buffers ================================================================================ */

/* The bytes of `text`, with each %XX replaced. */
static void ioi_gltf_unescape(const char *text, io_bytes *bytes) {
    io_bytes_extend(bytes, 0);
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte == '%' && text[1]) {
            const char digits[3] = {text[1], text[2], 0};
            if (strspn(digits, "0123456789abcdefABCDEF") == 2) {
                byte = (unsigned char)strtol(digits, NULL, 16);
                text += 2;
            }
        }
        io_bytes_append(bytes, &byte, 1);
    }
}

/* In place; false if it is not base64. */
static bool ioi_gltf_unbase64(io_bytes *bytes) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    size_t size = 0;
    unsigned bits = 0, held = 0;
    for (size_t i = 0; i < bytes->size && bytes->data[i] != '='; i++) {
        const char *digit = strchr(digits, bytes->data[i]);
        if (!digit || !*digit) return false;
        bits = (bits << 6 | (unsigned)(digit - digits)) & 0xFFFF;
        held += 6;
        if (held < 8) continue;
        held -= 8;
        bytes->data[size++] = (unsigned char)(bits >> held);
    }
    bytes->size = size;
    return true;
}

static fx_status ioi_gltf_load_sibling(ioi_gltf *gltf, const char *uri, io_bytes *bytes, fx_error *why) {
    char path[IO_PATH_SIZE];
    if (uri[0] == '/' || uri[0] == '\\' || uri[strcspn(uri, ":/")] == ':') {
        return io_fail(why, FX_UNSUPPORTED,
                       "\"%.200s\" is not a relative path; put the file beside this one, or export GLB", uri);
    }
    io_bytes name = {NULL, 0, 0, false};
    ioi_gltf_unescape(uri, &name);
    io_source_sibling(gltf->source, io_span_of(name.failed ? uri : (const char *)name.data), path);
    io_bytes_free(&name);
    fx_status status = io_read_file(path, bytes, why);
    if (status == FX_OK && !io_names_add(&gltf->source->scene->files, "%s", path))
        io_source_no_memory(gltf->source);
    return status;
}

/* The caller frees `bytes`, and decides whether a failure matters. */
static fx_status ioi_gltf_load(ioi_gltf *gltf, const char *uri, io_bytes *bytes, fx_error *why) {
    memset(bytes, 0, sizeof *bytes);
    if (strncmp(uri, "data:", 5) != 0) return ioi_gltf_load_sibling(gltf, uri, bytes, why);
    const char *comma = strchr(uri, ',');
    if (!comma) return io_fail(why, FX_INVALID, "its data URI has no comma");
    ioi_gltf_unescape(comma + 1, bytes);
    if (bytes->failed) return io_fail(why, FX_OUT_OF_MEMORY, "there is not enough memory for its data URI");
    if (comma - uri < 12 || strncmp(comma - 7, ";base64", 7) != 0 || ioi_gltf_unbase64(bytes)) return FX_OK;
    return io_fail(why, FX_INVALID, "its data URI is not base64");
}

static bool ioi_gltf_load_buffer(ioi_gltf *gltf, size_t index) {
    const io_json *buffer = ioi_gltf_enter(gltf, "buffers", index);
    const char *uri = io_json_text(io_json_get(buffer, "uri"), NULL);
    size_t size = ioi_gltf_size(gltf, buffer, "byteLength", 0);
    io_span *span = &gltf->buffers[index];
    if (uri) {
        io_bytes bytes;
        fx_error why;
        if (ioi_gltf_load(gltf, uri, &bytes, &why) != FX_OK) {
            io_bytes_free(&bytes);
            return io_source_fail(gltf->source, why.status, "%s: %s", gltf->place.text, why.text);
        }
        span->at = (const char *)ioi_gltf_own(gltf, &gltf->temporary, bytes.data);
        if (!span->at) return false;
        span->end = span->at + bytes.size;
    } else if (index == 0) {
        *span = gltf->binary;
    }
    if (!span->at) return true; /* as for a compressed stream's stand-in; it fails only if it is used */
    if (io_span_size(*span) < size) {
        return ioi_gltf_fail(gltf, "it is cut short: it has %zu of its %zu bytes", io_span_size(*span), size);
    }
    gltf->byte_count += io_span_size(*span);
    if (gltf->byte_count <= IO_FILE_LIMIT) return ioi_gltf_ok(gltf);
    return io_source_fail(gltf->source, FX_TOO_LARGE, "its buffers have over %zu bytes", IO_FILE_LIMIT);
}

static bool ioi_gltf_load_buffers(ioi_gltf *gltf) {
    size_t count = ioi_gltf_count(gltf, "buffers");
    gltf->buffers = (io_span *)ioi_gltf_zeros(gltf, &gltf->temporary, count, sizeof *gltf->buffers);
    gltf->arrays = (ioi_gltf_array *)ioi_gltf_zeros(gltf, gltf->kept, ioi_gltf_count(gltf, "accessors"),
                                                    sizeof *gltf->arrays);
    if (!gltf->buffers || !gltf->arrays) return false;
    for (size_t i = 0; i < count; i++) {
        if (!ioi_gltf_load_buffer(gltf, i)) return false;
    }
    return true;
}

/* The bytes of the view that `user` names, and its stride if it has one. */
static bool ioi_gltf_view(ioi_gltf *gltf, const io_json *user, io_span *bytes, size_t *stride) {
    size_t index = ioi_gltf_link(gltf, user, "bufferView", "bufferViews");
    const io_json *view = ioi_gltf_item(gltf, "bufferViews", index);
    size_t buffer = ioi_gltf_link(gltf, view, "buffer", "buffers");
    size_t offset = ioi_gltf_size(gltf, view, "byteOffset", 0),
           size = ioi_gltf_size(gltf, view, "byteLength", 0);
    *stride = ioi_gltf_size(gltf, view, "byteStride", 0);
    *bytes = io_span_of("");
    if (buffer == IOI_GLTF_NONE || !gltf->buffers[buffer].at)
        return ioi_gltf_fail(gltf, "it has no buffer with data");
    if (offset + size > io_span_size(gltf->buffers[buffer])) {
        return ioi_gltf_fail(gltf, "bufferViews[%zu] reaches past the end of its buffer", index);
    }
    bytes->at = gltf->buffers[buffer].at + offset;
    bytes->end = bytes->at + size;
    return ioi_gltf_ok(gltf);
}

/* ==== Accessors ======================================================================================= */

/* Elements in a buffer, known to lie inside it. */
typedef struct ioi_gltf_run {
    const char *at;
    size_t stride; /* bytes */
    io_scalar type;
} ioi_gltf_run;

static bool ioi_gltf_scalar(ioi_gltf *gltf, const io_json *object, io_scalar *type) {
    size_t code = ioi_gltf_size(gltf, object, "componentType", 0);
    *type = IO_FLOAT;
    if (code < 5120 || code > 5126)
        return ioi_gltf_fail(gltf, "componentType %zu is not one of glTF's", code);
    *type = (io_scalar)(code - 5120); /* both follow OpenGL's order */
    return true;
}

static bool ioi_gltf_find_run(ioi_gltf *gltf, const io_json *object, size_t count, int components,
                              ioi_gltf_run *run) {
    io_span bytes;
    size_t offset = ioi_gltf_size(gltf, object, "byteOffset", 0),
           size = io_scalar_size(run->type) * (size_t)components;
    if (!ioi_gltf_view(gltf, object, &bytes, &run->stride)) return false;
    if (run->stride == 0) run->stride = size;
    if (run->stride < size)
        return ioi_gltf_fail(gltf, "a stride of %zu is less than its elements' %zu bytes", run->stride, size);
    uint64_t reach = offset + (count ? (uint64_t)(count - 1) * run->stride + size : 0);
    if (reach > io_span_size(bytes)) {
        return ioi_gltf_fail(gltf, "its %zu elements do not fit in a view of %zu bytes", count,
                             io_span_size(bytes));
    }
    run->at = bytes.at + offset;
    return true;
}

/* Where decoded numbers go: one of the two arrays. */
typedef struct ioi_gltf_target {
    float *floats;
    uint32_t *indices;
    int components;
    bool normalized;
} ioi_gltf_target;

static void ioi_gltf_copy_element(const ioi_gltf_run *run, size_t from, const ioi_gltf_target *target,
                                  size_t to) {
    static const double full[] = {127, 255, 32767, 65535, 2147483647, 4294967295.0};
    for (size_t k = 0; k < (size_t)target->components; k++) {
        double value =
            io_scalar_read(run->at + from * run->stride + k * io_scalar_size(run->type), run->type, false);
        if (target->normalized && run->type < IO_FLOAT) value = fmax(value / full[run->type], -1);
        if (target->floats) target->floats[to * (size_t)target->components + k] = (float)value;
        if (target->indices)
            target->indices[to] = value >= 0 && value < UINT32_MAX ? (uint32_t)value : UINT32_MAX;
    }
}

static bool ioi_gltf_apply_sparse(ioi_gltf *gltf, const io_json *sparse, io_scalar type, size_t count,
                                  const ioi_gltf_target *target) {
    const io_json *listed = io_json_get(sparse, "indices");
    size_t changes = ioi_gltf_size(gltf, sparse, "count", 0);
    ioi_gltf_run indices = {"", 0, IO_UINT32}, values = {"", 0, type};
    if (changes > count)
        return ioi_gltf_fail(gltf, "it replaces %zu elements, but has only %zu", changes, count);
    if (!ioi_gltf_scalar(gltf, listed, &indices.type) ||
        !ioi_gltf_find_run(gltf, listed, changes, 1, &indices) ||
        !ioi_gltf_find_run(gltf, io_json_get(sparse, "values"), changes, target->components, &values)) {
        return false;
    }
    for (size_t i = 0; i < changes; i++) {
        double index = io_scalar_read(indices.at + i * indices.stride, indices.type, false);
        if (!(index >= 0 && index < (double)count))
            return ioi_gltf_fail(gltf, "it replaces element %.0f of %zu", index, count);
        ioi_gltf_copy_element(&values, i, target, (size_t)index);
    }
    return true;
}

static bool ioi_gltf_decode(ioi_gltf *gltf, const io_json *accessor, bool as_indices, ioi_gltf_array *array) {
    const io_json *sparse = io_json_get(accessor, "sparse");
    bool stored = io_json_get(accessor, "bufferView") != NULL; /* if not, it starts as zeros */
    ioi_gltf_run run = {"", 0, IO_FLOAT};
    array->count = ioi_gltf_size(gltf, accessor, "count", 0);
    if (!ioi_gltf_scalar(gltf, accessor, &run.type)) return false;
    if (stored && !ioi_gltf_find_run(gltf, accessor, array->count, array->components, &run)) return false;
    if (array->count > gltf->byte_count + 65536) {
        return ioi_gltf_fail(gltf, "it claims %zu elements, but the buffers have only %zu bytes",
                             array->count, gltf->byte_count);
    }
    if (array->count > (IO_GLTF_NUMBER_LIMIT - gltf->number_count) / (size_t)array->components) {
        return io_source_fail(gltf->source, FX_TOO_LARGE, "its accessors hold over %d numbers",
                              IO_GLTF_NUMBER_LIMIT);
    }
    gltf->number_count += array->count * (size_t)array->components;

    ioi_gltf_target target = {NULL, NULL, array->components,
                              io_json_number(io_json_get(accessor, "normalized"), 0) != 0};
    void *data = ioi_gltf_zeros(gltf, as_indices ? &gltf->temporary : gltf->kept, array->count,
                                4 * (size_t)array->components);
    if (!data) return false;
    if (as_indices) {
        target.indices = array->indices = (uint32_t *)data;
    } else {
        target.floats = array->floats = (float *)data;
    }
    for (size_t i = 0; stored && i < array->count; i++) ioi_gltf_copy_element(&run, i, &target, i);
    return !sparse || ioi_gltf_apply_sparse(gltf, sparse, run.type, array->count, &target);
}

static int ioi_gltf_components(const io_json *accessor) {
    const char *type = io_json_text(io_json_get(accessor, "type"), "");
    if (strcmp(type, "SCALAR") == 0) return 1;
    if (strcmp(type, "MAT4") == 0) return 16;
    return strncmp(type, "VEC", 3) == 0 && type[3] >= '2' && type[3] <= '4' ? type[3] - '0' : 0;
}

static bool ioi_gltf_all_finite(ioi_gltf *gltf, const ioi_gltf_array *array) {
    for (size_t i = 0; i < array->count * (size_t)array->components; i++) {
        if (isfinite(array->floats[i])) continue;
        return ioi_gltf_fail(gltf, "element %zu is not finite", i / (size_t)array->components);
    }
    return true;
}

typedef enum ioi_gltf_use {
    IOI_GLTF_SHAPE,   /* floats that must be finite */
    IOI_GLTF_SHADING, /* floats that need not be: exporters leave NaN in normals */
    IOI_GLTF_INDICES
} ioi_gltf_use;

/* The accessor that `link` names. NULL if there is no link, or after a failure. */
static const ioi_gltf_array *ioi_gltf_accessor(ioi_gltf *gltf, const io_json *link, int components,
                                               ioi_gltf_use use) {
    size_t index = ioi_gltf_index(gltf, link, "accessors");
    if (index == IOI_GLTF_NONE || !ioi_gltf_ok(gltf)) return NULL;
    ioi_gltf_array *array = &gltf->arrays[index];
    array->components = ioi_gltf_components(ioi_gltf_item(gltf, "accessors", index));
    if (array->components != components || components == 0) {
        ioi_gltf_fail(gltf, "accessors[%zu] has the wrong type for %.60s", index, link->key);
        return NULL;
    }
    if (use == IOI_GLTF_INDICES ? array->indices != NULL : array->floats != NULL) return array;
    const ioi_gltf_place user = gltf->place;
    bool ok = ioi_gltf_decode(gltf, ioi_gltf_enter(gltf, "accessors", index), use == IOI_GLTF_INDICES, array);
    ok = ok && (use != IOI_GLTF_SHAPE || ioi_gltf_all_finite(gltf, array));
    gltf->place = user;
    return ok && ioi_gltf_ok(gltf) ? array : NULL;
}

/* ==== The container =================================================================================== */

static size_t ioi_glb_word(const char *at) {
    return (size_t)io_scalar_read(at, IO_UINT32, false);
}

static bool ioi_glb_split(ioi_gltf *gltf, io_span *json) {
    io_span rest = gltf->source->rest;
    if (io_span_size(rest) < 20) return ioi_gltf_fail(gltf, "it is cut short inside its GLB header");
    size_t version = ioi_glb_word(rest.at + 4), size = ioi_glb_word(rest.at + 8);
    if (version != 2)
        return io_source_fail(gltf->source, FX_UNSUPPORTED, "it is GLB version %zu; export it as glTF 2.0",
                              version);
    if (size > io_span_size(rest))
        return ioi_gltf_fail(gltf, "it is cut short: it has %zu of its %zu bytes", io_span_size(rest), size);
    json->at = NULL;
    for (size_t at = 12; at + 8 <= size;) {
        const char *header = rest.at + at;
        size_t length = ioi_glb_word(header);
        if (length > size - at - 8)
            return ioi_gltf_fail(gltf, "the chunk at byte %zu reaches past the file's end", at);
        io_span chunk = {header + 8, header + 8 + length};
        if (!json->at && memcmp(header + 4, "JSON", 4) == 0) *json = chunk;
        if (!gltf->binary.at && memcmp(header + 4, "BIN", 4) == 0) gltf->binary = chunk;
        at += 8 + length;
    }
    if (!json->at) return ioi_gltf_fail(gltf, "it has no JSON chunk");
    while (json->end > json->at && json->end[-1] == 0) json->end--; /* some pad with zeros, not spaces */
    return true;
}

static bool ioi_gltf_open(ioi_gltf *gltf) {
    io_source *source = gltf->source;
    io_span json = source->rest;
    if (!(strncmp(json.at, "glTF", 4) == 0 ? ioi_glb_split(gltf, &json) : io_source_is_text(source, "glTF")))
        return false;
    source->status = io_json_parse(json.at, io_span_size(json), source->path, &gltf->root, source->error);
    if (source->status != FX_OK) return false;
    const char *version = io_json_text(io_json_get(io_json_get(&gltf->root, "asset"), "version"), NULL);
    if (!version) return ioi_gltf_fail(gltf, "it has no asset.version, so it is not glTF");
    if (version[0] == '2' && (version[1] == '.' || !version[1])) return true;
    return io_source_fail(source, FX_UNSUPPORTED, "it is glTF version %.20s; export it as glTF 2.0", version);
}

#endif /* IO_IMPLEMENTATION */
