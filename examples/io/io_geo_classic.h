/* io_geo_classic.h - the points of Houdini's classic text geometry, which begins PGEOMETRY. */

#ifndef IO_GEO_CLASSIC_H_INCLUDED
#define IO_GEO_CLASSIC_H_INCLUDED

#include "io_cloud.h"

bool io_geo_is_classic(const char *text);
/* Fills an empty cloud from cloud->source->rest. */
bool io_geo_read_classic(io_cloud *cloud);

#endif /* IO_GEO_CLASSIC_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_GEO_CLASSIC_IMPLEMENTED)
#define IO_GEO_CLASSIC_IMPLEMENTED

#include <stdlib.h>
#include <string.h>

typedef struct ioi_classic {
    io_source *source;
    io_span line; /* what is left of the one being read */
    size_t points, attributes;
} ioi_classic;

bool io_geo_is_classic(const char *text) {
    if (strncmp(text, "\xEF\xBB\xBF", 3) == 0) text += 3;
    return strncmp(text + strspn(text, " \t\r\n"), "PGEOMETRY", 9) == 0;
}

/* The brackets round a point's attributes count as blanks. */
static bool ioi_classic_is_gap(char c) {
    return (unsigned char)c <= ' ' || c == '(' || c == ')';
}

/* The next word, on whatever line. One in quotes may hold blanks. */
static bool ioi_classic_word(ioi_classic *file, io_span *word) {
    io_span *line = &file->line;
    *word = io_span_of("");
    for (;;) {
        while (line->at < line->end && ioi_classic_is_gap(*line->at)) line->at++;
        if (line->at < line->end) break;
        if (!io_source_line(file->source, line))
            return io_source_fail(file->source, FX_INVALID, "it is cut short");
    }
    word->at = line->at;
    for (bool quoted = false; line->at < line->end && (quoted || !ioi_classic_is_gap(*line->at));
         line->at++) {
        if (*line->at == '"') quoted = !quoted;
        if (*line->at == '\\' && line->at + 1 < line->end) line->at++;
    }
    word->end = line->at;
    return true;
}

static bool ioi_classic_number(ioi_classic *file, double *number) {
    io_span word;
    *number = 0;
    return ioi_classic_word(file, &word) && io_source_number(file->source, &word, number);
}

/* Whatever is counted takes at least a byte. */
static bool ioi_classic_count(ioi_classic *file, size_t *count) {
    double number;
    *count = 0;
    if (!ioi_classic_number(file, &number)) return false;
    if (!(number >= 0 && number <= (double)file->source->bytes.size) || number != floor(number))
        return io_source_fail(file->source, FX_INVALID, "a count of %g is wrong, or the file is cut short",
                              number);
    *count = (size_t)number;
    return true;
}

static bool ioi_classic_skip(ioi_classic *file, size_t words) {
    io_span unwanted;
    while (words && ioi_classic_word(file, &unwanted)) words--;
    return words == 0;
}

/* After the version come eight counts, each behind its name. */
static bool ioi_classic_header(ioi_classic *file) {
    static const char *const left_out[8] = {NULL, "primitives", "point groups", NULL,
                                            NULL, NULL,         NULL,           "detail attributes"};
    size_t counts[8];
    if (!ioi_classic_skip(file, 2)) return false;
    for (int i = 0; i < 8; i++) {
        if (!ioi_classic_skip(file, 1) || !ioi_classic_count(file, &counts[i])) return false;
        if (counts[i] && left_out[i])
            io_source_warn(file->source, "its %s are left out: only its points are read", left_out[i]);
    }
    file->points = counts[0];
    file->attributes = counts[4];
    return file->attributes == 0 || ioi_classic_skip(file, 1);
}

/* A name, a size and a type; then a default value, or for an index the strings that it chooses from. */
static bool ioi_classic_definition(ioi_classic *file, io_cloud *cloud, size_t *size) {
    io_span name, type;
    if (!ioi_classic_word(file, &name) || !ioi_classic_count(file, size) || !ioi_classic_word(file, &type))
        return false;
    const char *qualifier = (const char *)memchr(type.at, ':', io_span_size(type));
    if (qualifier) type.end = qualifier;
    const bool is_index = io_span_is(type, "index"), is_whole = is_index || io_span_is(type, "int");
    if (*size == 0 || *size > IO_COMPONENT_LIMIT ||
        !(is_whole || io_span_is(type, "float") || io_span_is(type, "vector"))) {
        return io_source_fail(file->source, FX_UNSUPPORTED,
                              "the attribute \"%.*s\" is not 1 to %d numbers; delete it, or save as .bgeo",
                              io_span_width(name), name.at, IO_COMPONENT_LIMIT);
    }
    size_t words = *size;
    if (is_index) {
        io_source_warn(file->source, "the strings of \"%.*s\" are left out, and their numbers kept",
                       io_span_width(name), name.at);
    }
    return (!is_index || ioi_classic_count(file, &words)) && ioi_classic_skip(file, words) &&
           io_cloud_add(cloud, name, is_whole ? FX_INT32 : FX_FLOAT32, (int)*size);
}

/* x, y, z, a weight, and then the attributes. */
static bool ioi_classic_point(ioi_classic *file, const fx_points *points, size_t index) {
    for (size_t c = 0; c <= file->attributes; c++) {
        const fx_column *column = fx_points_column(points, c);
        for (int k = 0; k < column->components + (c == 0); k++) {
            double number;
            if (!ioi_classic_number(file, &number)) return false;
            if (k < column->components) io_column_set(column, index, k, number);
        }
    }
    return true;
}

/* What lies between the points and the mark is not read. */
static bool ioi_classic_is_closed(io_source *source, io_span line) {
    do {
        for (io_span word = io_span_word(&line); word.at < word.end; word = io_span_word(&line)) {
            if (io_span_is(word, "endextra")) return true;
        }
    } while (io_source_line(source, &line));
    return io_source_fail(source, FX_INVALID,
                          "it is cut short: it does not end with beginExtra and endExtra");
}

bool io_geo_read_classic(io_cloud *cloud) {
    io_source *source = cloud->source;
    ioi_classic file = {source, io_span_of(""), 0, 0};
    size_t numbers = 4; /* for each point */
    bool ok = ioi_classic_header(&file) && io_cloud_resize(cloud, 0) &&
              io_cloud_add(cloud, io_span_of("position"), FX_FLOAT64, 3);
    for (size_t i = 0, size = 0; ok && i < file.attributes; i++, numbers += size)
        ok = ioi_classic_definition(&file, cloud, &size);
    if (ok && file.points > source->bytes.size / 2 / numbers)
        return io_source_fail(source, FX_INVALID, "it is cut short: its header claims %zu points",
                              file.points);
    ok = ok && io_cloud_resize(cloud, file.points);
    for (size_t i = 0; ok && i < file.points; i++) ok = ioi_classic_point(&file, cloud->points, i);
    return ok && ioi_classic_is_closed(source, file.line);
}

#endif /* IO_IMPLEMENTATION */
