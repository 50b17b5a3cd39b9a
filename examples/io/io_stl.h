/* io_stl.h - reads STL, ASCII or binary. Each solid is a part, with three vertices a facet. */

#ifndef IO_STL_H_INCLUDED
#define IO_STL_H_INCLUDED

#include "io_soup.h"

/* `options` may be NULL. After a failure the scene is empty. */
fx_status io_read_stl(const char *path, const io_read_options *options, io_scene *scene, fx_error *error);

#endif /* IO_STL_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_STL_IMPLEMENTED)
#define IO_STL_IMPLEMENTED

#include <string.h>

enum { IOI_STL_HEADER = 84, IOI_STL_FACET = 50 }; /* bytes */

static void ioi_stl_add_corner(io_soup *soup, fx_dvec3 position) {
    io_soup_corner corner = {(uint32_t)(soup->positions.size / sizeof position), IO_SOUP_NONE, IO_SOUP_NONE};
    io_bytes_append(&soup->positions, &position, sizeof position);
    io_bytes_append(&soup->corners, &corner, sizeof corner);
}

static bool ioi_stl_binary_facet(io_source *source, io_soup *soup, size_t facet) {
    const unsigned char *at =
        source->bytes.data + IOI_STL_HEADER + facet * IOI_STL_FACET + 12; /* past the normal */
    for (int corner = 0; corner < 3; corner++) {
        double xyz[3];
        for (int axis = 0; axis < 3; axis++, at += 4) {
            xyz[axis] = io_scalar_read(at, IO_FLOAT, false);
            if (io_fits_float(xyz[axis])) continue;
            return io_source_fail(source, FX_INVALID, "facet %zu: a coordinate is %g", facet, xyz[axis]);
        }
        ioi_stl_add_corner(soup, fx_d3(xyz[0], xyz[1], xyz[2]));
    }
    return io_soup_end_face(soup, source);
}

static bool ioi_stl_binary(io_source *source, io_soup *soup) {
    if (source->bytes.size < IOI_STL_HEADER) {
        return io_source_fail(source, FX_INVALID,
                              "it does not begin with \"solid\", and is too short for binary STL");
    }
    size_t count = (size_t)io_scalar_read(source->bytes.data + IOI_STL_HEADER - 4, IO_UINT32, false);
    size_t room = source->bytes.size - IOI_STL_HEADER;
    if (count > room / IOI_STL_FACET || (count == 0 && room)) {
        return io_source_fail(source, FX_INVALID,
                              "its header claims %zu facets, but it has room for %zu; it is cut "
                              "short, not STL, or UTF-16 text",
                              count, room / IOI_STL_FACET);
    }
    room -= count * IOI_STL_FACET;
    if (room) io_source_warn(source, "%zu bytes after the last facet are left out", room);
    for (size_t facet = 0; facet < count; facet++) {
        if (!ioi_stl_binary_facet(source, soup, facet)) return false;
    }
    return true;
}

static bool ioi_stl_unexpected(io_source *source, io_span word, const char *expected) {
    return io_source_fail(source, FX_INVALID, "expected %s, not \"%.*s\"", expected, io_span_width(word),
                          word.at);
}

/* From after the line "facet normal ...". The normal is not needed: the corners' order says the same. */
static bool ioi_stl_text_facet(io_source *source, io_soup *soup) {
    io_span line;
    while (io_source_line(source, &line)) {
        io_span word = io_span_word(&line);
        fx_dvec3 position;
        if (io_span_is(word, "endfacet")) return io_soup_end_face(soup, source);
        if (io_span_is(word, "outer") || io_span_is(word, "endloop")) continue;
        if (!io_span_is(word, "vertex"))
            return ioi_stl_unexpected(source, word, "vertex, endloop or endfacet");
        if (!io_source_point(source, &line, &position)) return false;
        ioi_stl_add_corner(soup, position);
    }
    return io_source_fail(source, FX_INVALID, "it ends inside a facet, so it is cut short");
}

static bool ioi_stl_begin_solid(io_source *source, io_soup *soup, io_span name) {
    char path[1 + IO_NAME_SIZE] = "/";
    io_path_step(io_span_trim(name), path + 1);
    return io_soup_add_piece(soup, source, path[1] ? path : "/mesh");
}

static bool ioi_stl_text(io_source *source, io_soup *soup) {
    bool ok = true, ended = false;
    io_span line;
    while (ok && io_source_line(source, &line)) {
        io_span word = io_span_word(&line);
        ended = io_span_is(word, "endsolid");
        if (io_span_is(word, "solid")) {
            ok = ioi_stl_begin_solid(source, soup, line);
        } else if (io_span_is(word, "facet")) {
            ok = ioi_stl_text_facet(source, soup);
        } else if (!ended) {
            ok = ioi_stl_unexpected(source, word, "solid, facet or endsolid");
        }
    }
    return ok &&
           (ended || io_source_fail(source, FX_INVALID, "it ends without endsolid, so it is cut short"));
}

/* A binary file may begin with "solid" too, but the top byte of its count is a control character. */
static bool ioi_stl_is_text(const io_source *source) {
    io_source ahead = *source;
    io_span line;
    unsigned char top = source->bytes.size < IOI_STL_HEADER ? ' ' : source->bytes.data[IOI_STL_HEADER - 1];
    return top >= '\t' && io_source_line(&ahead, &line) && io_span_is(io_span_word(&line), "solid");
}

static bool ioi_stl_parse(io_source *source) {
    io_soup soup;
    memset(&soup, 0, sizeof soup);
    bool ok = ioi_stl_is_text(source) ? ioi_stl_text(source, &soup) : ioi_stl_binary(source, &soup);
    ok = ok && io_soup_finish(&soup, source);
    io_soup_free(&soup);
    return ok;
}

fx_status io_read_stl(const char *path, const io_read_options *options, io_scene *scene, fx_error *error) {
    return io_source_read(path, options, scene, error, ioi_stl_parse);
}

#endif /* IO_IMPLEMENTATION */
