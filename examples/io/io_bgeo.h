/* io_bgeo.h - reads the points of Houdini's geometry as particles, in whichever form the file's first bytes show.

Houdini's own .bgeo and .geo are JSON (io_geo.h). The classic binary form, version 5 of SideFX's GPD format, is read
here: Partio and many solvers write it as .bgeo, and Houdini as .bhclassic. Its text twin is in io_geo_classic.h. Any of
them may be gzipped, or in the Blosc container of a .sc file (io_geo_unpack.h). */

#ifndef IO_BGEO_H_INCLUDED
#define IO_BGEO_H_INCLUDED

#include "io_geo.h"
#include "io_geo_classic.h"
#include "io_geo_unpack.h"

/* Gives one part, or none if there are no points. `options` may be NULL. After a failure the scene is empty. */
fx_status io_read_bgeo(const char *path, const io_read_options *options, io_scene *scene, fx_error *error);

#endif /* IO_BGEO_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_BGEO_IMPLEMENTED)
#define IO_BGEO_IMPLEMENTED

#include <stdlib.h>
#include <string.h>

/* The header's numbers, in order. */
enum {
    IOI_BGEO_VERSION,
    IOI_BGEO_POINTS,
    IOI_BGEO_PRIMITIVES,
    IOI_BGEO_POINT_GROUPS,
    IOI_BGEO_PRIMITIVE_GROUPS,
    IOI_BGEO_POINT_ATTRIBUTES,
    IOI_BGEO_VERTEX_ATTRIBUTES,
    IOI_BGEO_PRIMITIVE_ATTRIBUTES,
    IOI_BGEO_DETAIL_ATTRIBUTES,
    IOI_BGEO_COUNTS
};

enum { IOI_BGEO_FLOAT = 0, IOI_BGEO_INT = 1, IOI_BGEO_INDEX = 4, IOI_BGEO_VECTOR = 5 };

/* Every value is a big-endian word of four bytes. A point is x, y, z, a weight, and then its attributes. */
typedef struct ioi_bgeo_attribute {
    io_span name;
    size_t type, size, offset; /* the last two in words */
} ioi_bgeo_attribute;

typedef struct ioi_bgeo {
    io_source *source;
    size_t counts[IOI_BGEO_COUNTS];
    ioi_bgeo_attribute attributes[IO_CLOUD_COLUMN_LIMIT]; /* the position comes first */
    uint64_t point_size;                                  /* words */
} ioi_bgeo;

static bool ioi_bgeo_take(io_source *source, uint64_t size, io_span *taken) {
    taken->at = taken->end = source->rest.at;
    if (size > io_span_size(source->rest))
        return io_source_fail(source, FX_INVALID, "it is cut short before its first point");
    taken->end = source->rest.at += size;
    return true;
}

static bool ioi_bgeo_number(io_source *source, size_t size, size_t *number) {
    io_span bytes;
    bool ok = ioi_bgeo_take(source, size, &bytes);
    *number = ok ? (size_t)io_bits_read(bytes.at, size, true) : 0;
    return ok;
}

/* Two bytes, unless they are all ones: then the four that follow. */
static bool ioi_bgeo_size(io_source *source, size_t *size) {
    return ioi_bgeo_number(source, 2, size) && (*size != 0xFFFF || ioi_bgeo_number(source, 4, size));
}

static bool ioi_bgeo_string(io_source *source, io_span *text) {
    size_t size;
    return ioi_bgeo_size(source, &size) && ioi_bgeo_take(source, size, text);
}

static bool ioi_bgeo_header(ioi_bgeo *bgeo) {
    io_source *source = bgeo->source;
    source->rest.at += 5;
    for (int i = 0; i < IOI_BGEO_COUNTS; i++) {
        if (!ioi_bgeo_number(source, 4, &bgeo->counts[i])) return false;
    }
    if (bgeo->counts[IOI_BGEO_VERSION] != 5) {
        return io_source_fail(source, FX_UNSUPPORTED,
                              "it is version %zu of classic bgeo, not 5; save it again from Houdini",
                              bgeo->counts[IOI_BGEO_VERSION]);
    }
    return bgeo->counts[IOI_BGEO_POINT_ATTRIBUTES] < IO_CLOUD_COLUMN_LIMIT ||
           io_source_fail(source, FX_TOO_LARGE, "it has over %d attributes", IO_CLOUD_COLUMN_LIMIT);
}

/* A name, a size and a type; then a default value, or for an index the strings that it chooses from. */
static bool ioi_bgeo_definition(io_source *source, ioi_bgeo_attribute *attribute) {
    io_span unwanted, *name = &attribute->name;
    size_t strings;
    if (!ioi_bgeo_string(source, name) || !ioi_bgeo_size(source, &attribute->size) ||
        !ioi_bgeo_number(source, 4, &attribute->type))
        return false;
    if (attribute->type <= IOI_BGEO_INT || attribute->type == IOI_BGEO_VECTOR)
        return ioi_bgeo_take(source, 4 * (uint64_t)attribute->size, &unwanted);
    if (attribute->type != IOI_BGEO_INDEX) {
        return io_source_fail(
            source, FX_UNSUPPORTED,
            "the attribute \"%.*s\" has type %zu, which is not read; delete it before saving",
            io_span_width(*name), name->at, attribute->type);
    }
    io_source_warn(source, "the strings of \"%.*s\" are left out, and their numbers kept",
                   io_span_width(*name), name->at);
    bool ok = ioi_bgeo_number(source, 4, &strings);
    for (size_t i = 0; ok && i < strings; i++) ok = ioi_bgeo_string(source, &unwanted);
    return ok;
}

static bool ioi_bgeo_definitions(ioi_bgeo *bgeo) {
    const ioi_bgeo_attribute position = {io_span_of("position"), IOI_BGEO_FLOAT, 3, 0};
    bgeo->attributes[0] = position;
    bgeo->point_size = 4;
    for (size_t i = 1; i <= bgeo->counts[IOI_BGEO_POINT_ATTRIBUTES]; i++) {
        if (!ioi_bgeo_definition(bgeo->source, &bgeo->attributes[i])) return false;
        bgeo->attributes[i].offset = (size_t)bgeo->point_size;
        bgeo->point_size += bgeo->attributes[i].size;
    }
    size_t room = (size_t)(io_span_size(bgeo->source->rest) / 4 / bgeo->point_size);
    return bgeo->counts[IOI_BGEO_POINTS] <= room ||
           io_source_fail(bgeo->source, FX_INVALID,
                          "it is cut short: its header claims %zu points, and %zu fit",
                          bgeo->counts[IOI_BGEO_POINTS], room);
}

static bool ioi_bgeo_column(const ioi_bgeo *bgeo, const ioi_bgeo_attribute *attribute, io_cloud *cloud) {
    if (attribute->size == 0 || attribute->size > IO_COMPONENT_LIMIT) {
        io_source_warn(bgeo->source, "\"%.*s\" is left out: it has no components, or over %d",
                       io_span_width(attribute->name), attribute->name.at, IO_COMPONENT_LIMIT);
        return true;
    }
    bool is_whole = attribute->type == IOI_BGEO_INT || attribute->type == IOI_BGEO_INDEX;
    const fx_column *column =
        io_cloud_add(cloud, attribute->name, is_whole ? FX_INT32 : FX_FLOAT32, (int)attribute->size);
    for (size_t i = 0; column && i < bgeo->counts[IOI_BGEO_POINTS]; i++) {
        const char *at = bgeo->source->rest.at + 4 * (i * bgeo->point_size + attribute->offset);
        for (int k = 0; k < column->components; k++, at += 4)
            io_column_set(column, i, k, io_scalar_read(at, is_whole ? IO_INT32 : IO_FLOAT, true));
    }
    return column != NULL;
}

static void ioi_bgeo_report_left_out(const ioi_bgeo *bgeo) {
    const size_t *counts = bgeo->counts;
    const char *const names[] = {"primitives", "point groups", "detail attributes"};
    const size_t found[] = {counts[IOI_BGEO_PRIMITIVES], counts[IOI_BGEO_POINT_GROUPS],
                            counts[IOI_BGEO_DETAIL_ATTRIBUTES]};
    for (int i = 0; i < 3; i++) {
        if (found[i]) io_source_warn(bgeo->source, "its %s are left out: only its points are read", names[i]);
    }
}

/* What lies between the points and the mark is not read. */
static bool ioi_bgeo_is_closed(const ioi_bgeo *bgeo) {
    const io_span rest = bgeo->source->rest;
    const uint64_t points_size = 4 * bgeo->point_size * bgeo->counts[IOI_BGEO_POINTS];
    return (io_span_size(rest) >= points_size + 2 && rest.end[-1] == '\xFF') ||
           io_source_fail(bgeo->source, FX_INVALID,
                          "it is cut short: it lacks the mark that ends a .bgeo file");
}

static bool ioi_bgeo_read_classic(io_cloud *cloud) {
    ioi_bgeo *bgeo = (ioi_bgeo *)calloc(1, sizeof *bgeo);
    if (!bgeo) return io_source_no_memory(cloud->source);
    bgeo->source = cloud->source;
    bool ok = ioi_bgeo_header(bgeo) && ioi_bgeo_definitions(bgeo) && ioi_bgeo_is_closed(bgeo) &&
              io_cloud_resize(cloud, bgeo->counts[IOI_BGEO_POINTS]);
    for (size_t i = 0; ok && i <= bgeo->counts[IOI_BGEO_POINT_ATTRIBUTES]; i++)
        ok = ioi_bgeo_column(bgeo, &bgeo->attributes[i], cloud);
    if (ok) ioi_bgeo_report_left_out(bgeo);
    free(bgeo);
    return ok;
}

static bool ioi_bgeo_read_any(io_cloud *cloud) {
    io_source *source = cloud->source;
    const size_t stored_size = source->bytes.size;
    if (!io_geo_unpack(source)) return false;
    if (io_geo_is_json(source->rest.at)) return io_geo_read(cloud, stored_size);
    if (io_geo_is_classic(source->rest.at)) return io_geo_read_classic(cloud);
    if (strncmp(source->rest.at, "BgeoV", 5) == 0) return ioi_bgeo_read_classic(cloud);
    return io_source_fail(source, FX_UNSUPPORTED,
                          "it does not begin as Houdini's geometry does; save it as .bgeo.sc, .bgeo or .geo");
}

static bool ioi_bgeo_parse(io_source *source) {
    io_cloud cloud = {source, NULL, {NULL, 0, 0}};
    bool ok = ioi_bgeo_read_any(&cloud);
    io_bytes_free(&source->bytes); /* to make room, since finishing copies the columns */
    ok = ok && io_cloud_finish(&cloud);
    io_cloud_free(&cloud);
    return ok;
}

fx_status io_read_bgeo(const char *path, const io_read_options *options, io_scene *scene, fx_error *error) {
    return io_source_read(path, options, scene, error, ioi_bgeo_parse);
}

#endif /* IO_IMPLEMENTATION */
