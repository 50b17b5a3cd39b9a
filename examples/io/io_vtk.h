/* io_vtk.h - reads the points of a legacy VTK file, text or binary, and their attributes, as particles.

It follows "Simple Legacy Formats" and "VTK Legacy Reader/Writer Information Format" at docs.vtk.org. */

#ifndef IO_VTK_H_INCLUDED
#define IO_VTK_H_INCLUDED

#include "io_cloud.h"

/* Gives one part, or none if there are no points. `options` may be NULL. After a failure the scene is empty. */
fx_status io_read_vtk(const char *path, const io_read_options *options, io_scene *scene, fx_error *error);

#endif /* IO_VTK_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_VTK_IMPLEMENTED)
#define IO_VTK_IMPLEMENTED

#include <stdlib.h>
#include <string.h>

typedef struct ioi_vtk_type {
    const char *name;
    size_t bits;      /* of a binary value; 0 for a string */
    io_scalar stored; /* unless it is a bit or a 64-bit integer */
    fx_type column;
} ioi_vtk_type;

/* VTK writes its index type in 32 bits, and `long` as its machine has it, which is 64 on all but Windows. */
static const ioi_vtk_type ioi_vtk_types[] = {
    {"float", 32, IO_FLOAT, FX_FLOAT32},
    {"double", 64, IO_DOUBLE, FX_FLOAT64},
    {"bit", 1, IO_UINT8, FX_INT32},
    {"char", 8, IO_INT8, FX_INT32},
    {"signed_char", 8, IO_INT8, FX_INT32},
    {"unsigned_char", 8, IO_UINT8, FX_INT32},
    {"short", 16, IO_INT16, FX_INT32},
    {"unsigned_short", 16, IO_UINT16, FX_INT32},
    {"int", 32, IO_INT32, FX_INT32},
    {"unsigned_int", 32, IO_UINT32, FX_UINT64},
    {"long", 64, IO_INT32, FX_UINT64},
    {"unsigned_long", 64, IO_UINT32, FX_UINT64},
    {"vtkidtype", 32, IO_INT32, FX_INT32},
    {"vtktypeint8", 8, IO_INT8, FX_INT32},
    {"vtktypeuint8", 8, IO_UINT8, FX_INT32},
    {"vtktypeint16", 16, IO_INT16, FX_INT32},
    {"vtktypeuint16", 16, IO_UINT16, FX_INT32},
    {"vtktypeint32", 32, IO_INT32, FX_INT32},
    {"vtktypeuint32", 32, IO_UINT32, FX_UINT64},
    {"vtktypeint64", 64, IO_INT32, FX_UINT64},
    {"vtktypeuint64", 64, IO_UINT32, FX_UINT64},
    {"string", 0, IO_UINT8, FX_INT32},
    {"utf8_string", 0, IO_UINT8, FX_INT32},
};

typedef struct ioi_vtk {
    io_source *source;
    io_cloud cloud;
    bool is_binary;
    io_span line;      /* what is left of the last one */
    const char *owner; /* of the arrays that follow: NULL for the points */
    size_t tuples;     /* in each of those */
} ioi_vtk;

typedef struct ioi_vtk_array {
    io_span name;
    const ioi_vtk_type *type;
    size_t tuples, components;
} ioi_vtk_array;

/* ==== Words =========================================================================================== */

/* Empty at the end of the file. Binary data begins after the line of the last word. */
static io_span ioi_vtk_word(ioi_vtk *vtk) {
    io_span word = io_span_word(&vtk->line);
    if (word.at == word.end && io_source_line(vtk->source, &vtk->line)) word = io_span_word(&vtk->line);
    if (vtk->is_binary) vtk->source->line = 0;
    return word;
}

/* Takes the next word only if it is this one. */
static bool ioi_vtk_accept(ioi_vtk *vtk, const char *word) {
    const io_span line = vtk->line, rest = vtk->source->rest;
    size_t number = vtk->source->line;
    if (io_span_is(ioi_vtk_word(vtk), word)) return true;
    vtk->line = line;
    vtk->source->rest = rest;
    vtk->source->line = number;
    return false;
}

static bool ioi_vtk_expected(ioi_vtk *vtk, const char *wanted, io_span found) {
    if (found.at == found.end)
        return io_source_fail(vtk->source, FX_INVALID, "it is cut short before %s", wanted);
    int width = 0;
    while (width < io_span_width(found) && width < 40 && found.at[width] > ' ' && found.at[width] <= '~')
        width++;
    return io_source_fail(vtk->source, FX_INVALID, "expected %s, not \"%.*s\"%s", wanted, width, found.at,
                          vtk->is_binary ? "; check the count and type of the array before it" : "");
}

static bool ioi_vtk_count(ioi_vtk *vtk, size_t *count) {
    io_span word = ioi_vtk_word(vtk);
    bool is_count = word.at < word.end && strspn(word.at, "0123456789") == io_span_size(word);
    double number = is_count ? strtod(word.at, NULL) : 0;
    *count = (size_t)fmin(number, (double)IO_FILE_LIMIT);
    if (number <= (double)IO_FILE_LIMIT) return is_count || ioi_vtk_expected(vtk, "a count", word);
    return io_source_fail(vtk->source, FX_TOO_LARGE, "a count is %g; the limit is %zu", number,
                          IO_FILE_LIMIT);
}

static const ioi_vtk_type *ioi_vtk_type_named(io_span name) {
    for (size_t i = 0; i < sizeof ioi_vtk_types / sizeof *ioi_vtk_types; i++) {
        if (io_span_is(name, ioi_vtk_types[i].name)) return &ioi_vtk_types[i];
    }
    return NULL;
}

static bool ioi_vtk_read_type(ioi_vtk *vtk, ioi_vtk_array *array) {
    io_span word = ioi_vtk_word(vtk);
    array->type = ioi_vtk_type_named(word);
    if (!array->type) ioi_vtk_expected(vtk, "a type such as float", word);
    return array->type != NULL;
}

/* Takes one line, which unlike those of io_source_line may be blank. */
static io_span ioi_vtk_any_line(io_source *source) {
    io_span line = {source->rest.at, source->rest.at + strcspn(source->rest.at, "\r\n")};
    source->rest.at = line.end + (line.end == source->rest.end ? 0 : strncmp(line.end, "\r\n", 2) ? 1 : 2);
    source->line++;
    return io_span_trim(line);
}

/* ==== Arrays ========================================================================================== */

static bool ioi_vtk_cut_short(ioi_vtk *vtk, const ioi_vtk_array *array) {
    return io_source_fail(vtk->source, FX_INVALID, "it is cut short: the %zu items of %.*s do not fit",
                          array->tuples, io_span_width(array->name), array->name.at);
}

/* Call it before anything is allocated for the array. */
static bool ioi_vtk_has_room(ioi_vtk *vtk, const ioi_vtk_array *array) {
    double bits = !array->type->bits ? 8 : vtk->is_binary ? (double)array->type->bits : 16;
    size_t left = io_span_size(vtk->source->rest) + (vtk->is_binary ? 0 : io_span_size(vtk->line) + 2);
    return (double)array->tuples * (double)array->components * bits <= 8 * (double)left ||
           ioi_vtk_cut_short(vtk, array);
}

/* A binary string begins with its size, whose two top bits say how many bytes that size takes. */
static bool ioi_vtk_skip_strings(ioi_vtk *vtk, const ioi_vtk_array *array) {
    io_span *rest = &vtk->source->rest;
    for (size_t i = 0; i < array->tuples * array->components; i++) {
        if (rest->at == rest->end) return ioi_vtk_cut_short(vtk, array);
        if (!vtk->is_binary) {
            ioi_vtk_any_line(vtk->source);
            continue;
        }
        size_t head = (size_t)8 >> ((unsigned char)*rest->at >> 6);
        if (head > io_span_size(*rest)) return ioi_vtk_cut_short(vtk, array);
        uint64_t size = io_bits_read(rest->at, head, true) & (((uint64_t)1 << (8 * head - 2)) - 1);
        if (size > io_span_size(*rest) - head) return ioi_vtk_cut_short(vtk, array);
        rest->at += head + size;
    }
    return true;
}

static void ioi_vtk_binary_values(ioi_vtk *vtk, const ioi_vtk_array *array, const fx_column *to) {
    const ioi_vtk_type *type = array->type;
    const unsigned char *bytes = (const unsigned char *)vtk->source->rest.at;
    size_t count = array->tuples * array->components;
    vtk->source->rest.at += (count * type->bits + 7) / 8;
    for (size_t i = 0; to && i < count; i++) {
        const unsigned char *at = bytes + i * type->bits / 8;
        if (type->bits < 64 || type->stored == IO_DOUBLE) {
            io_column_set(to, i, 0,
                          type->bits == 1 ? *at >> (7 - i % 8) & 1 : io_scalar_read(at, type->stored, true));
        } else if (to->type == FX_UINT64) {
            ((uint64_t *)to->data)[i] = io_bits_read(at, 8, true);
        } else {
            io_column_set(to, i, 0, (double)(int64_t)io_bits_read(at, 8, true));
        }
    }
}

static bool ioi_vtk_text_values(ioi_vtk *vtk, const ioi_vtk_array *array, const fx_column *to) {
    for (size_t i = 0; i < array->tuples * array->components; i++) {
        io_span word = ioi_vtk_word(vtk), rest = word;
        double number;
        if (word.at == word.end) return ioi_vtk_cut_short(vtk, array);
        if (!io_source_number(vtk->source, &rest, &number)) return false;
        if (to && to->type == FX_UINT64) ((uint64_t *)to->data)[i] = io_span_integer(word, number);
        if (to && to->type != FX_UINT64) io_column_set(to, i, 0, number);
    }
    return true;
}

/* It ends at a blank line, though a component with no name is one too. */
static void ioi_vtk_skip_metadata(ioi_vtk *vtk, size_t components) {
    io_source *source = vtk->source;
    for (io_span line = ioi_vtk_any_line(source); line.at < line.end; line = ioi_vtk_any_line(source)) {
        size_t names = io_span_is(line, "component_names") ? components : 0;
        for (size_t i = 0; i < names && source->rest.at < source->rest.end; i++) ioi_vtk_any_line(source);
    }
}

/* Fills a packed column, or passes over the values if it is NULL. */
static bool ioi_vtk_values(ioi_vtk *vtk, const ioi_vtk_array *array, const fx_column *column) {
    fx_column flat = fx_column_of("", column ? column->type : FX_INT32, 1);
    flat.data = column ? column->data : NULL;
    bool ok = ioi_vtk_has_room(vtk, array);
    if (ok && !array->type->bits) {
        ok = ioi_vtk_skip_strings(vtk, array);
    } else if (ok && vtk->is_binary) {
        ioi_vtk_binary_values(vtk, array, column ? &flat : NULL);
    } else if (ok) {
        ok = ioi_vtk_text_values(vtk, array, column ? &flat : NULL);
    }
    if (ok && ioi_vtk_accept(vtk, "metadata")) ioi_vtk_skip_metadata(vtk, array->components);
    return ok;
}

/* A name has its blanks and odd bytes written as %20. */
static io_span ioi_vtk_decode(io_span name, char decoded[IO_NAME_SIZE]) {
    size_t size = 0;
    for (const char *c = name.at; c < name.end && size < IO_NAME_SIZE - 1; c++) {
        decoded[size++] = *c;
        if (*c != '%' || strspn(c + 1, "0123456789ABCDEFabcdef") < 2) continue;
        const char digits[] = {c[1], c[2], 0};
        decoded[size - 1] = (char)strtol(digits, NULL, 16);
        c += 2;
    }
    decoded[size] = 0;
    return io_span_of(decoded);
}

static bool ioi_vtk_attribute(ioi_vtk *vtk, const ioi_vtk_array *array) {
    char decoded[IO_NAME_SIZE];
    io_span name = ioi_vtk_decode(array->name, decoded);
    const char *cause = vtk->owner                                    ? vtk->owner
                        : array->tuples != vtk->tuples                ? "it has not one item for each point"
                        : !array->type->bits                          ? "it is text"
                        : array->components - 1 >= IO_COMPONENT_LIMIT ? "it has no components, or over 16"
                                                                      : NULL;
    if (cause) io_source_warn(vtk->source, "\"%s\" is left out: %s", decoded, cause);
    if (cause || !ioi_vtk_has_room(vtk, array)) return cause && ioi_vtk_values(vtk, array, NULL);
    const fx_column *column = io_cloud_add(&vtk->cloud, name, array->type->column, (int)array->components);
    return column && ioi_vtk_values(vtk, array, column);
}

/* ==== Sections ======================================================================================== */

static bool ioi_vtk_points(ioi_vtk *vtk, io_span keyword) {
    ioi_vtk_array array = {keyword, NULL, 0, 3};
    if (vtk->cloud.points) return io_source_fail(vtk->source, FX_INVALID, "it has POINTS twice");
    if (!ioi_vtk_count(vtk, &array.tuples) || !ioi_vtk_read_type(vtk, &array)) return false;
    if (!array.type->bits) return io_source_fail(vtk->source, FX_INVALID, "its POINTS are text");
    if (!ioi_vtk_has_room(vtk, &array) || !io_cloud_resize(&vtk->cloud, array.tuples)) return false;
    const fx_column *column =
        io_cloud_add(&vtk->cloud, io_span_of("position"),
                     array.type->stored == IO_FLOAT && vtk->is_binary ? FX_FLOAT32 : FX_FLOAT64, 3);
    return column && ioi_vtk_values(vtk, &array, column);
}

/* Version 5 has offsets and indices apart. Before it, each cell is its size and then its indices. */
static bool ioi_vtk_cells(ioi_vtk *vtk, io_span keyword) {
    ioi_vtk_array first = {keyword, NULL, 0, 1},
                  second = {keyword, ioi_vtk_type_named(io_span_of("int")), 0, 1};
    if (!ioi_vtk_count(vtk, &first.tuples) || !ioi_vtk_count(vtk, &second.tuples)) return false;
    if (second.tuples && !io_span_is(keyword, "vertices") && !io_span_is(keyword, "cells")) {
        io_source_warn(vtk->source, "its %.*s are left out: only its points are read", io_span_width(keyword),
                       keyword.at);
    }
    if (!ioi_vtk_accept(vtk, "offsets")) return ioi_vtk_values(vtk, &second, NULL);
    if (!ioi_vtk_read_type(vtk, &first) || !ioi_vtk_values(vtk, &first, NULL)) return false;
    if (!ioi_vtk_accept(vtk, "connectivity")) return ioi_vtk_expected(vtk, "CONNECTIVITY", ioi_vtk_word(vtk));
    return ioi_vtk_read_type(vtk, &second) && ioi_vtk_values(vtk, &second, NULL);
}

static bool ioi_vtk_cell_types(ioi_vtk *vtk, io_span keyword) {
    enum { POLY_VERTEX = 2 }; /* the last kind of cell that is only points */
    ioi_vtk_array array = {keyword, ioi_vtk_type_named(io_span_of("int")), 0, 1};
    if (!ioi_vtk_count(vtk, &array.tuples) || !ioi_vtk_has_room(vtk, &array)) return false;
    fx_column kinds = fx_column_of("", FX_INT32, 1);
    kinds.data = calloc(array.tuples + 1, kinds.stride);
    if (!kinds.data) return io_source_no_memory(vtk->source);
    bool ok = ioi_vtk_values(vtk, &array, &kinds), has_shapes = false;
    for (size_t i = 0; i < array.tuples; i++)
        has_shapes = has_shapes || io_column_get(&kinds, i, 0) > POLY_VERTEX;
    if (has_shapes) io_source_warn(vtk->source, "its CELLS are left out: only its points are read");
    free(kinds.data);
    return ok;
}

static bool ioi_vtk_data(ioi_vtk *vtk, io_span keyword) {
    size_t points = vtk->cloud.points ? fx_points_count(vtk->cloud.points) : 0;
    vtk->owner = io_span_is(keyword, "cell_data") ? "it belongs to cells; convert it to point data" : NULL;
    if (!ioi_vtk_count(vtk, &vtk->tuples)) return false;
    if (vtk->owner || (vtk->cloud.points && vtk->tuples == points)) return true;
    return io_source_fail(vtk->source, FX_INVALID, "POINT_DATA is for %zu points, but %zu come before it",
                          vtk->tuples, points);
}

static bool ioi_vtk_field(ioi_vtk *vtk, io_span keyword) {
    ioi_vtk_array array = {keyword, NULL, 0, 0};
    size_t count;
    ioi_vtk_word(vtk); /* the field's name */
    bool ok = ioi_vtk_count(vtk, &count);
    for (size_t i = 0; ok && i < count; i++) {
        array.name = ioi_vtk_word(vtk);
        if (io_span_is(array.name, "null_array")) continue;
        ok = ioi_vtk_count(vtk, &array.components) && ioi_vtk_count(vtk, &array.tuples) &&
             ioi_vtk_read_type(vtk, &array) && ioi_vtk_attribute(vtk, &array);
    }
    return ok;
}

static bool ioi_vtk_scalars(ioi_vtk *vtk, io_span keyword) {
    ioi_vtk_array array = {keyword, NULL, vtk->tuples, 1};
    array.name = ioi_vtk_word(vtk);
    if (!ioi_vtk_read_type(vtk, &array)) return false;
    bool has_count = vtk->line.at < vtk->line.end;
    bool has_table = has_count && ioi_vtk_accept(vtk, "lookup_table");
    if (has_count && !has_table && !ioi_vtk_count(vtk, &array.components)) return false;
    if (has_table || ioi_vtk_accept(vtk, "lookup_table")) ioi_vtk_word(vtk); /* its name */
    return ioi_vtk_attribute(vtk, &array);
}

/* COLOR_SCALARS and LOOKUP_TABLE are bytes in a binary file, and 0 to 1 in text. */
static bool ioi_vtk_colours(ioi_vtk *vtk, io_span keyword) {
    ioi_vtk_array array = {
        keyword, ioi_vtk_type_named(io_span_of(vtk->is_binary ? "unsigned_char" : "float")), vtk->tuples, 4};
    bool is_table = io_span_is(keyword, "lookup_table");
    array.name = ioi_vtk_word(vtk);
    if (!ioi_vtk_count(vtk, is_table ? &array.tuples : &array.components)) return false;
    if (is_table) {
        io_source_warn(vtk->source, "its LOOKUP_TABLE is left out");
        return ioi_vtk_values(vtk, &array, NULL);
    }
    if (array.components == 3 && !vtk->owner) array.name = io_span_of("colour");
    return ioi_vtk_attribute(vtk, &array);
}

static bool ioi_vtk_dimensions(ioi_vtk *vtk, io_span keyword) {
    size_t size;
    (void)keyword;
    for (int axis = 0; axis < 3; axis++) {
        if (!ioi_vtk_count(vtk, &size)) return false;
    }
    return true;
}

typedef struct ioi_vtk_section {
    const char *keyword;
    bool (*read)(ioi_vtk *vtk, io_span keyword); /* NULL for a plain attribute: a name and a type */
    size_t components;                           /* of such an attribute; 0 if it follows the name */
} ioi_vtk_section;

static const ioi_vtk_section ioi_vtk_sections[] = {
    {"points", ioi_vtk_points, 0},
    {"dimensions", ioi_vtk_dimensions, 0},
    {"vertices", ioi_vtk_cells, 0},
    {"lines", ioi_vtk_cells, 0},
    {"polygons", ioi_vtk_cells, 0},
    {"triangle_strips", ioi_vtk_cells, 0},
    {"cells", ioi_vtk_cells, 0},
    {"cell_types", ioi_vtk_cell_types, 0},
    {"point_data", ioi_vtk_data, 0},
    {"cell_data", ioi_vtk_data, 0},
    {"field", ioi_vtk_field, 0},
    {"scalars", ioi_vtk_scalars, 0},
    {"color_scalars", ioi_vtk_colours, 0},
    {"lookup_table", ioi_vtk_colours, 0},
    {"vectors", NULL, 3},
    {"normals", NULL, 3},
    {"tensors", NULL, 9},
    {"tensors6", NULL, 6},
    {"global_ids", NULL, 1},
    {"pedigree_ids", NULL, 1},
    {"edge_flags", NULL, 1},
    {"texture_coordinates", NULL, 0},
};

static bool ioi_vtk_read_section(ioi_vtk *vtk, io_span keyword) {
    for (size_t i = 0; i < sizeof ioi_vtk_sections / sizeof *ioi_vtk_sections; i++) {
        const ioi_vtk_section *section = &ioi_vtk_sections[i];
        if (!io_span_is(keyword, section->keyword)) continue;
        if (section->read) return section->read(vtk, keyword);
        ioi_vtk_array array = {ioi_vtk_word(vtk), NULL, vtk->tuples, section->components};
        return (array.components || ioi_vtk_count(vtk, &array.components)) &&
               ioi_vtk_read_type(vtk, &array) && ioi_vtk_attribute(vtk, &array);
    }
    return ioi_vtk_expected(vtk, "a keyword such as POINT_DATA or SCALARS", keyword);
}

static bool ioi_vtk_header(ioi_vtk *vtk) {
    io_source *source = vtk->source;
    io_span line = {NULL, NULL};
    if (!io_source_line(source, &vtk->line) || !ioi_vtk_accept(vtk, "#") || !ioi_vtk_accept(vtk, "vtk")) {
        return io_source_fail(
            source, FX_UNSUPPORTED,
            "it does not begin with \"# vtk DataFile\"; if it is XML, save it as legacy VTK");
    }
    vtk->line.at = vtk->line.end;
    /* The title may be blank, or may itself be the name of an encoding. */
    for (int i = 0; i < 2 && io_source_line(source, &line); i++) {
        if (!io_span_is(line, "ascii") && !io_span_is(line, "binary")) continue;
        if (!ioi_vtk_accept(vtk, "dataset")) continue;
        io_span kind = ioi_vtk_word(vtk);
        vtk->is_binary = io_span_is(line, "binary");
        if (io_span_is(kind, "polydata") || io_span_is(kind, "unstructured_grid") ||
            io_span_is(kind, "structured_grid"))
            return vtk->is_binary || io_source_is_text(source, "text VTK");
        return io_source_fail(source, FX_UNSUPPORTED,
                              "the data set \"%.*s\" has no list of points; save it as POLYDATA",
                              io_span_width(kind), kind.at);
    }
    return io_source_fail(source, FX_INVALID, "expected a title, then ASCII or BINARY, then DATASET");
}

static bool ioi_vtk_parse(io_source *source) {
    ioi_vtk vtk = {source,         {source, NULL, {NULL, 0, 0}},   false,
                   io_span_of(""), "it belongs to the whole file", 0};
    bool ok = ioi_vtk_header(&vtk);
    while (ok) {
        io_span keyword = ioi_vtk_word(&vtk);
        if (keyword.at == keyword.end) break;
        ok = ioi_vtk_read_section(&vtk, keyword);
    }
    if (ok && !vtk.cloud.points)
        ok = io_source_fail(source, FX_INVALID, "it has no POINTS, so it may be cut short");
    ok = ok && io_cloud_finish(&vtk.cloud);
    io_cloud_free(&vtk.cloud);
    return ok;
}

fx_status io_read_vtk(const char *path, const io_read_options *options, io_scene *scene, fx_error *error) {
    return io_source_read(path, options, scene, error, ioi_vtk_parse);
}

#endif /* IO_IMPLEMENTATION */
