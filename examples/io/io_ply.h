/* io_ply.h - reads PLY, ASCII or binary in either byte order, and writes it in binary.

A vertex's properties are columns of mesh->vertices: vx vy vz is "velocity", nx ny nz "normal", red green blue
"colour" (0 to 1), s t "uv", and NAME_0 NAME_1 ... is NAME. PLY has no 64-bit integers, so one that needs them is
two unsigned properties, NAME and NAME_high. */

#ifndef IO_PLY_H_INCLUDED
#define IO_PLY_H_INCLUDED

#include "io_soup.h"

#define IO_PLY_HEADER_LIMIT 4096 /* elements, and properties, in a header */

/* Gives one part, or none if there are no vertices. `options` may be NULL. After a failure the scene is empty. */
fx_status io_read_ply(const char *path, const io_read_options *options, io_scene *scene, fx_error *error);

/* Binary, with plain indexed triangles and every column of mesh->vertices. A set of points is a mesh with no
   triangles. What the mesh keeps by corner or by triangle (uvs, normals, groups) is not written. */
fx_status io_write_ply(const char *path, const fx_mesh *mesh, fx_error *error);
/* Adds `origin` to every position. Unless it is 0, x, y and z are doubles. */
fx_status io_write_ply_at(const char *path, const fx_mesh *mesh, fx_dvec3 origin, fx_error *error);

#endif /* IO_PLY_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_PLY_IMPLEMENTED)
#define IO_PLY_IMPLEMENTED

#include <stdlib.h>
#include <string.h>

/* Properties that make one column of floats. A column's first entry is the one that we write. */
typedef struct ioi_ply_vector {
    const char *column;
    int components;
    const char *properties[3];
} ioi_ply_vector;

static const ioi_ply_vector ioi_ply_vectors[] = {
    {"position", 3, {"x", "y", "z"}},
    {"velocity", 3, {"vx", "vy", "vz"}},
    {"velocity", 3, {"velocity_x", "velocity_y", "velocity_z"}},
    {"normal", 3, {"nx", "ny", "nz"}},
    {"colour", 3, {"red", "green", "blue"}},
    {"colour", 3, {"diffuse_red", "diffuse_green", "diffuse_blue"}},
    {"uv", 2, {"s", "t", NULL}},
    {"uv", 2, {"u", "v", NULL}},
    {"uv", 2, {"texture_u", "texture_v", NULL}},
};

enum { IOI_PLY_VECTORS = sizeof ioi_ply_vectors / sizeof *ioi_ply_vectors };
enum { IOI_PLY_COMPONENTS = 16 };               /* the most in a column */
enum { IOI_PLY_NAME_SIZE = FX_NAME_SIZE + 32 }; /* with room for suffixes */

/* By io_scalar: the original names, then the newer ones. */
static const char *const ioi_ply_types[] = {"char",  "uchar",  "short",   "ushort", "int",   "uint",
                                            "float", "double", "int8",    "uint8",  "int16", "uint16",
                                            "int32", "uint32", "float32", "float64"};

/* ==== Reading the header ============================================================================== */

typedef struct ioi_ply_property {
    io_span name;
    io_scalar type, count_type;
    bool is_list;
    bool is_taken; /* by a column or by the mesh */
} ioi_ply_property;

typedef struct ioi_ply_element {
    io_span name;
    size_t count;
    ioi_ply_property *properties;
    size_t property_count;
} ioi_ply_element;

typedef struct ioi_ply {
    io_source *source;
    bool has_format, is_text, is_big_endian;
    ioi_ply_element elements[IO_PLY_HEADER_LIMIT], *vertices;
    ioi_ply_property properties[IO_PLY_HEADER_LIMIT];
    size_t element_count, property_count;

    const ioi_ply_element *element; /* being read */
    size_t record;
    io_span line;   /* what is left of the record, in a text file */
    double *values; /* of each vertex, one for each property */
    io_soup soup;
    io_table column_names;
} ioi_ply;

static bool ioi_ply_format(ioi_ply *ply, io_span line) {
    io_span word = io_span_word(&line);
    ply->is_text = io_span_is(word, "ascii");
    ply->is_big_endian = io_span_is(word, "binary_big_endian");
    ply->has_format = ply->is_text || ply->is_big_endian || io_span_is(word, "binary_little_endian");
    return ply->has_format || io_source_fail(ply->source, FX_UNSUPPORTED,
                                             "the format \"%.*s\" is not ascii, "
                                             "binary_little_endian or binary_big_endian",
                                             io_span_width(word), word.at);
}

static bool ioi_ply_add_element(ioi_ply *ply, io_span line) {
    ioi_ply_element *element = &ply->elements[ply->element_count++];
    double count;
    element->name = io_span_word(&line);
    element->properties = &ply->properties[ply->property_count];
    if (!io_source_number(ply->source, &line, &count)) return false;
    if (!(count >= 0 && count == floor(count)))
        return io_source_fail(ply->source, FX_INVALID, "%g is not a count", count);
    if (count > IO_VERTEX_LIMIT) {
        return io_source_fail(ply->source, FX_TOO_LARGE, "it claims %.0f of an element; the limit is %d",
                              count, IO_VERTEX_LIMIT);
    }
    element->count = (size_t)count;
    if (!ply->vertices && io_span_is(element->name, "vertex")) ply->vertices = element;
    if (!io_span_is(element->name, "tristrips")) return true;
    return io_source_fail(ply->source, FX_UNSUPPORTED, "triangle strips are not read; export it with faces");
}

static bool ioi_ply_type(ioi_ply *ply, io_span word, io_scalar *type) {
    for (int i = 0; i < 2 * (IO_DOUBLE + 1); i++) {
        *type = (io_scalar)(i % (IO_DOUBLE + 1));
        if (io_span_is(word, ioi_ply_types[i])) return true;
    }
    return io_source_fail(ply->source, FX_UNSUPPORTED,
                          "\"%.*s\" is not a type of PLY; use int, uint, float or double",
                          io_span_width(word), word.at);
}

static bool ioi_ply_add_property(ioi_ply *ply, io_span line) {
    if (!ply->element_count)
        return io_source_fail(ply->source, FX_INVALID, "a property comes before any element");
    ioi_ply_property *property = &ply->properties[ply->property_count++];
    ply->elements[ply->element_count - 1].property_count++;
    io_span word = io_span_word(&line);
    property->is_list = io_span_is(word, "list");
    if (property->is_list && !ioi_ply_type(ply, io_span_word(&line), &property->count_type)) return false;
    if (!ioi_ply_type(ply, property->is_list ? io_span_word(&line) : word, &property->type)) return false;
    property->name = io_span_trim(line);
    return io_span_size(property->name) || io_source_fail(ply->source, FX_INVALID, "a property has no name");
}

static bool ioi_ply_header_line(ioi_ply *ply, io_span line) {
    io_span word = io_span_word(&line);
    if (ply->element_count == IO_PLY_HEADER_LIMIT || ply->property_count == IO_PLY_HEADER_LIMIT) {
        return io_source_fail(ply->source, FX_TOO_LARGE, "it has over %d elements or properties",
                              IO_PLY_HEADER_LIMIT);
    }
    if (io_span_is(word, "format")) return ioi_ply_format(ply, line);
    if (io_span_is(word, "element")) return ioi_ply_add_element(ply, line);
    if (io_span_is(word, "property")) return ioi_ply_add_property(ply, line);
    if (io_span_is(word, "comment") || io_span_is(word, "obj_info")) return true;
    return io_source_fail(ply->source, FX_INVALID,
                          "expected element, property, comment or end_header, not \"%.*s\"",
                          io_span_width(word), word.at);
}

static bool ioi_ply_header(ioi_ply *ply) {
    io_source *source = ply->source;
    io_span line;
    if (!io_source_line(source, &line) || !io_span_is(line, "ply")) {
        return io_source_fail(source, FX_INVALID,
                              "it does not begin with \"ply\", so it is not PLY, or is UTF-16");
    }
    bool ends_in_cr = source->rest.at[-1] == '\r';
    while (io_source_line(source, &line)) {
        if (!io_span_is(line, "end_header")) {
            if (!ioi_ply_header_line(ply, line)) return false;
            continue;
        }
        if (!ply->has_format) return io_source_fail(source, FX_INVALID, "its header has no format line");
        if (ply->is_text) return true;
        if (ends_in_cr && memcmp(source->rest.at - 2, "\r\n", 2) == 0)
            source->rest.at--; /* that LF is data */
        source->line = 0;
        return true;
    }
    return io_source_fail(source, FX_INVALID, "it ends before end_header, so it is cut short");
}

static ioi_ply_property *ioi_ply_find(const ioi_ply_element *element, const char *name, bool is_list) {
    for (size_t i = 0; i < element->property_count; i++) {
        ioi_ply_property *property = &element->properties[i];
        if (!property->is_taken && property->is_list == is_list && io_span_is(property->name, name))
            return property;
    }
    return NULL;
}

/* ==== Reading records ================================================================================= */

static bool ioi_ply_bad_record(ioi_ply *ply, const char *before, double value, const char *after) {
    io_span name = ply->element->name;
    return io_source_fail(ply->source, FX_INVALID, "%.*s %zu: %s %.10g%s", io_span_width(name), name.at,
                          ply->record, before, value, after);
}

static bool ioi_ply_cut_short(ioi_ply *ply) {
    return ioi_ply_bad_record(ply, "the file is cut short; its header claims", (double)ply->element->count,
                              " of them");
}

static bool ioi_ply_value(ioi_ply *ply, io_scalar type, double *value) {
    io_span *rest = &ply->source->rest;
    if (ply->is_text) return io_source_number(ply->source, &ply->line, value);
    *value = 0;
    if (io_span_size(*rest) < io_scalar_size(type)) return ioi_ply_cut_short(ply);
    *value = io_scalar_read(rest->at, type, ply->is_big_endian);
    rest->at += io_scalar_size(type);
    return true;
}

static bool ioi_ply_add_corner(ioi_ply *ply, double vertex) {
    if (!(vertex >= 0 && vertex < (double)ply->vertices->count && vertex == floor(vertex))) {
        return ioi_ply_bad_record(ply, "there is no vertex", vertex, "; they count from 0");
    }
    io_soup_corner corner = {(uint32_t)vertex, IO_SOUP_NONE, IO_SOUP_NONE};
    io_bytes_append(&ply->soup.corners, &corner, sizeof corner);
    return true;
}

static bool ioi_ply_list(ioi_ply *ply, const ioi_ply_property *property) {
    bool is_uvs = property->is_taken && io_span_is(property->name, "texcoord");
    double count, value;
    if (!ioi_ply_value(ply, property->count_type, &count)) return false;
    if (!(count >= 0 && count <= IO_VERTEX_LIMIT && count == floor(count))) {
        return ioi_ply_bad_record(ply, "a list claims", count, " items");
    }
    for (size_t i = 0; i < (size_t)count; i++) {
        if (!ioi_ply_value(ply, property->type, &value)) return false;
        if (is_uvs) {
            float coordinate = io_fits_float(value) ? (float)value : 0;
            io_bytes_append(&ply->soup.uvs, &coordinate, sizeof coordinate);
        } else if (property->is_taken && !ioi_ply_add_corner(ply, value)) {
            return false;
        }
    }
    return true;
}

/* Scalars go to `values`, if that is not NULL, and lists that are taken go to the soup. */
static bool ioi_ply_record(ioi_ply *ply, double *values) {
    if (ply->is_text && !io_source_line(ply->source, &ply->line)) return ioi_ply_cut_short(ply);
    for (size_t i = 0; i < ply->element->property_count; i++) {
        const ioi_ply_property *property = &ply->element->properties[i];
        double unwanted;
        bool ok = property->is_list ? ioi_ply_list(ply, property)
                                    : ioi_ply_value(ply, property->type, values ? &values[i] : &unwanted);
        if (!ok) return false;
    }
    if (ply->line.at == ply->line.end) return true;
    return ioi_ply_bad_record(ply, "the line has more values than its", (double)ply->element->property_count,
                              " properties need");
}

static bool ioi_ply_face(ioi_ply *ply) {
    io_soup *soup = &ply->soup;
    size_t first = soup->corners.size / sizeof(io_soup_corner), first_uv = soup->uvs.size / sizeof(float[2]);
    if (!ioi_ply_record(ply, NULL)) return false;
    size_t count = soup->corners.size / sizeof(io_soup_corner) - first;
    if (soup->uvs.size == (first_uv + count) * sizeof(float[2])) {
        io_soup_corner *corners = (io_soup_corner *)(void *)soup->corners.data;
        for (size_t i = 0; i < count; i++) corners[first + i].uv = (uint32_t)(first_uv + i);
    } else {
        soup->uvs.size = first_uv * sizeof(float[2]);
    }
    return io_soup_end_face(soup, ply->source);
}

static bool ioi_ply_take_face_lists(ioi_ply *ply, const ioi_ply_element *element) {
    ioi_ply_property *indices = ioi_ply_find(element, "vertex_indices", true);
    ioi_ply_property *uvs = ioi_ply_find(element, "texcoord", true);
    if (!indices) indices = ioi_ply_find(element, "vertex_index", true);
    if (!indices) {
        ply->source->line = 0;
        return io_source_fail(ply->source, FX_INVALID, "its header gives faces no list named vertex_indices");
    }
    indices->is_taken = true;
    if (uvs) uvs->is_taken = true;
    return true;
}

static bool ioi_ply_has_room(ioi_ply *ply, const ioi_ply_element *element) {
    size_t least = 0, left = io_span_size(ply->source->rest) + ply->is_text; /* the last line need not end */
    for (size_t i = 0; i < element->property_count; i++) {
        const ioi_ply_property *property = &element->properties[i];
        least += ply->is_text ? 2 : io_scalar_size(property->is_list ? property->count_type : property->type);
    }
    if (least == 0 || element->count <= left / least) return true;
    return io_source_fail(ply->source, FX_INVALID,
                          "it is cut short: its header claims %zu of the element %.*s, "
                          "and at most %zu fit",
                          element->count, io_span_width(element->name), element->name.at, left / least);
}

static bool ioi_ply_read_element(ioi_ply *ply, const ioi_ply_element *element) {
    bool is_face = io_span_is(element->name, "face");
    double *values = NULL;
    ply->element = element;
    if (element->count == 0 || element->property_count == 0) return true;
    if (!ioi_ply_has_room(ply, element) || (is_face && !ioi_ply_take_face_lists(ply, element))) return false;
    if (element == ply->vertices) {
        values = ply->values = (double *)calloc(element->count, element->property_count * sizeof *values);
        if (!values) return io_source_no_memory(ply->source);
    }
    for (ply->record = 0; ply->record < element->count; ply->record++) {
        if (!(is_face ? ioi_ply_face(ply) : ioi_ply_record(ply, values))) return false;
        if (values) values += element->property_count;
    }
    return true;
}

/* ==== Making columns ================================================================================== */

static double ioi_ply_vertex_value(const ioi_ply *ply, size_t vertex, const ioi_ply_property *property) {
    return ply
        ->values[vertex * ply->vertices->property_count + (size_t)(property - ply->vertices->properties)];
}

static bool ioi_ply_take_vector(ioi_ply *ply, const ioi_ply_vector *vector, ioi_ply_property **properties) {
    for (int i = 0; i < vector->components; i++) {
        properties[i] = ioi_ply_find(ply->vertices, vector->properties[i], false);
        if (!properties[i]) return false;
    }
    for (int i = 0; i < vector->components; i++) properties[i]->is_taken = true;
    return true;
}

static bool ioi_ply_positions(ioi_ply *ply) {
    ioi_ply_property *axes[3] = {NULL, NULL, NULL};
    ply->source->line = 0;
    ply->element = ply->vertices;
    if (!ioi_ply_take_vector(ply, &ioi_ply_vectors[0], axes)) {
        return io_source_fail(ply->source, FX_INVALID, "its vertices lack one of the properties x, y and z");
    }
    for (ply->record = 0; ply->record < ply->vertices->count; ply->record++) {
        for (int axis = 0; axis < 3; axis++) {
            double value = ioi_ply_vertex_value(ply, ply->record, axes[axis]);
            if (!io_fits_float(value)) return ioi_ply_bad_record(ply, "a coordinate is", value, "");
            io_bytes_append(&ply->soup.positions, &value, sizeof value);
        }
    }
    return true;
}

/* Returns the column's data, or NULL after a failure. */
static void *ioi_ply_column(ioi_ply *ply, io_span name, fx_type type, ioi_ply_property **properties,
                            int count) {
    char unique[IOI_PLY_NAME_SIZE];
    snprintf(unique, FX_NAME_SIZE - 6, "%.*s", io_span_width(name), name.at);
    if (!io_table_make_unique(&ply->column_names, unique)) io_source_no_memory(ply->source);
    void *data = io_source_add_column(ply->source, ply->source->scene->parts[0].mesh, unique, type, count);
    fx_column column = fx_column_of(unique, type, count);
    column.data = data;
    for (int k = 0; data && k < count; k++) {
        io_scalar stored = properties[k]->type;
        double full = !io_span_is(name, "colour") ? 1
                      : stored == IO_UINT16       ? 65535
                      : stored < IO_FLOAT         ? 255
                                                  : 1;
        properties[k]->is_taken = true;
        for (size_t i = 0; i < ply->vertices->count; i++)
            io_column_set(&column, i, k, ioi_ply_vertex_value(ply, i, properties[k]) / full);
    }
    return data;
}

/* Whether the property `offset` places after `first` has the same type, and is named `stem` and `suffix`. */
static bool ioi_ply_follows(const ioi_ply *ply, const ioi_ply_property *first, int offset, io_span stem,
                            const char *suffix) {
    if (offset >= ply->vertices->properties + ply->vertices->property_count - first) return false;
    const ioi_ply_property *next = first + offset;
    size_t size = io_span_size(stem);
    if (next->is_list || next->is_taken || next->type != first->type || io_span_size(next->name) <= size)
        return false;
    io_span tail = {next->name.at + size, next->name.end};
    return memcmp(next->name.at, stem.at, size) == 0 && io_span_is(tail, suffix);
}

/* Gathers NAME_0, NAME_1 ... and shortens `name` to NAME; or gives just the first property. */
static int ioi_ply_gather(const ioi_ply *ply, ioi_ply_property *first, io_span *name,
                          ioi_ply_property **properties) {
    io_span stem = {name->at, io_span_size(*name) > 2 ? name->end - 2 : name->end};
    int count = 0;
    for (; count < IOI_PLY_COMPONENTS; count++) {
        char suffix[16];
        snprintf(suffix, sizeof suffix, "_%d", count);
        if (!ioi_ply_follows(ply, first, count, stem, suffix)) break;
        properties[count] = first + count;
    }
    properties[0] = first;
    if (count > 1) *name = stem;
    return count > 1 ? count : 1;
}

static bool ioi_ply_plain_column(ioi_ply *ply, ioi_ply_property *first) {
    ioi_ply_property *properties[IOI_PLY_COMPONENTS];
    io_span name = first->name;
    int count = ioi_ply_gather(ply, first, &name, properties);
    fx_type type = first->type == IO_DOUBLE ? FX_FLOAT64 : first->type == IO_FLOAT ? FX_FLOAT32 : FX_INT32;
    if (type == FX_INT32 && (first->type == IO_UINT32 || io_span_is(name, "id"))) type = FX_UINT64;
    void *data = ioi_ply_column(ply, name, type, properties, count);
    if (!data || first->type != IO_UINT32 || !ioi_ply_follows(ply, first, count, first->name, "_high"))
        return data != NULL;
    for (int k = 0; k < count && ioi_ply_follows(ply, first + k, count, first[k].name, "_high"); k++) {
        first[count + k].is_taken = true;
        for (size_t i = 0; i < ply->vertices->count; i++) {
            uint64_t high =
                (uint64_t)fmin(fmax(ioi_ply_vertex_value(ply, i, first + count + k), 0), UINT32_MAX);
            ((uint64_t *)data)[i * (size_t)count + (size_t)k] |= high << 32;
        }
    }
    return true;
}

static bool ioi_ply_columns(ioi_ply *ply) {
    char position[IOI_PLY_NAME_SIZE] = "position";
    if (!io_table_make_unique(&ply->column_names, position)) return io_source_no_memory(ply->source);
    for (int i = 1; i < IOI_PLY_VECTORS; i++) {
        const ioi_ply_vector *vector = &ioi_ply_vectors[i];
        ioi_ply_property *properties[3];
        if (!ioi_ply_take_vector(ply, vector, properties)) continue;
        if (!ioi_ply_column(ply, io_span_of(vector->column), FX_FLOAT32, properties, vector->components) ||
            !io_source_renamed(ply->source, vector->column, vector->properties, vector->components))
            return false;
    }
    for (size_t i = 0; i < ply->vertices->property_count; i++) {
        ioi_ply_property *property = &ply->vertices->properties[i];
        if (!property->is_taken && !property->is_list && !ioi_ply_plain_column(ply, property)) return false;
    }
    return true;
}

static void ioi_ply_report_left_out(ioi_ply *ply, const ioi_ply_element *element) {
    char names[512] = "";
    for (size_t i = 0; element->count && i < element->property_count; i++) {
        io_span name = element->properties[i].name;
        size_t used = strlen(names);
        if (element->properties[i].is_taken) continue;
        snprintf(names + used, sizeof names - used, "%s%.*s", used ? ", " : "", io_span_width(name), name.at);
    }
    if (!names[0]) return;
    io_source_warn(ply->source, "these properties of the element %.*s are left out: %s",
                   io_span_width(element->name), element->name.at, names);
}

static bool ioi_ply_read_all(ioi_ply *ply) {
    io_source *source = ply->source;
    if (!ioi_ply_header(ply)) return false;
    if (!ply->vertices) return io_source_fail(source, FX_INVALID, "its header has no vertex element");
    for (size_t i = 0; i < ply->element_count; i++) {
        if (!ioi_ply_read_element(ply, &ply->elements[i])) return false;
    }
    if (io_span_size(io_span_trim(source->rest))) {
        io_source_warn(source, "%zu bytes past what its header describes are left out",
                       io_span_size(source->rest));
    }
    if (!ioi_ply_positions(ply) || !io_soup_finish(&ply->soup, source)) return false;
    if (ply->vertices->count && !ioi_ply_columns(ply)) return false;
    for (size_t i = 0; i < ply->element_count; i++) ioi_ply_report_left_out(ply, &ply->elements[i]);
    return true;
}

static bool ioi_ply_parse(io_source *source) {
    ioi_ply *ply = (ioi_ply *)calloc(1, sizeof *ply);
    if (!ply) return io_source_no_memory(source);
    ply->source = source;
    bool ok = ioi_ply_read_all(ply);
    io_soup_free(&ply->soup);
    io_table_free(&ply->column_names);
    free(ply->values);
    free(ply);
    return ok;
}

fx_status io_read_ply(const char *path, const io_read_options *options, io_scene *scene, fx_error *error) {
    return io_source_read(path, options, scene, error, ioi_ply_parse);
}

/* ==== Writing ========================================================================================= */

/* One property in the file: a component of a column, or half of one. */
typedef struct ioi_ply_field {
    const fx_column *column;
    int component;
    bool is_high;
    io_scalar stored;
} ioi_ply_field;

typedef struct ioi_ply_writer {
    FILE *file;
    const fx_mesh *mesh;
    double origin[3];
    io_bytes fields; /* ioi_ply_field */
    io_bytes buffer;
    io_table names;
} ioi_ply_writer;

static uint64_t ioi_ply_bits(const fx_column *column, size_t vertex, int component) {
    uint64_t wide = 0;
    uint32_t narrow = 0;
    bool is_wide = column->type == FX_FLOAT64 || column->type == FX_UINT64;
    memcpy(is_wide ? (void *)&wide : &narrow, fx_column_at(column, vertex, component), is_wide ? 8 : 4);
    return wide | narrow;
}

static bool ioi_ply_needs_high(const fx_column *column, size_t count) {
    for (size_t i = 0; column->type == FX_UINT64 && i < count; i++) {
        for (int k = 0; k < column->components; k++) {
            if (ioi_ply_bits(column, i, k) >> 32) return true;
        }
    }
    return false;
}

static void ioi_ply_field_name(const ioi_ply_field *field, char name[IOI_PLY_NAME_SIZE]) {
    const fx_column *column = field->column;
    const char *stem = column->name;
    char number[16] = "";
    if (column->components > 1) snprintf(number, sizeof number, "_%d", field->component);
    for (int i = IOI_PLY_VECTORS; i--;) {
        const ioi_ply_vector *vector = &ioi_ply_vectors[i];
        if (strcmp(column->name, vector->column) != 0 || column->components != vector->components) continue;
        stem = vector->properties[field->component];
        number[0] = 0;
    }
    snprintf(name, IOI_PLY_NAME_SIZE, "%s%s%s", stem, number, field->is_high ? "_high" : "");
    for (char *c = name; *c; c++) {
        if ((unsigned char)*c <= ' ' || (unsigned char)*c > '~') *c = '_'; /* a header is words of ASCII */
    }
}

/* Colours are bytes, which is all that many programs read. */
static io_scalar ioi_ply_stored(const ioi_ply_writer *writer, const fx_column *column) {
    static const io_scalar stored[] = {IO_FLOAT, IO_DOUBLE, IO_INT32, IO_UINT32}; /* by fx_type */
    bool is_far = writer->origin[0] != 0 || writer->origin[1] != 0 || writer->origin[2] != 0;
    if (is_far && strcmp(column->name, "position") == 0) return IO_DOUBLE;
    return column == io_mesh_floats(writer->mesh, "colour", 3) ? IO_UINT8 : stored[column->type];
}

static uint64_t ioi_ply_field_bits(const ioi_ply_writer *writer, const ioi_ply_field *field, size_t vertex) {
    uint64_t bits = ioi_ply_bits(field->column, vertex, field->component);
    if (field->column->type != FX_FLOAT32 || field->stored == IO_FLOAT)
        return field->is_high ? bits >> 32 : bits;
    double value = io_column_get(field->column, vertex, field->component);
    if (field->stored == IO_UINT8) return (uint64_t)round(255 * fmin(fmax(value, 0), 1));
    value += writer->origin[field->component];
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static void ioi_ply_declare(ioi_ply_writer *writer, const fx_column *column) {
    int halves = ioi_ply_needs_high(column, writer->mesh->vertex_count) ? 2 : 1;
    for (int i = 0; i < halves * column->components; i++) {
        ioi_ply_field field = {column, i % column->components, i >= column->components,
                               ioi_ply_stored(writer, column)};
        char name[IOI_PLY_NAME_SIZE];
        ioi_ply_field_name(&field, name);
        if (!io_table_make_unique(&writer->names, name)) writer->fields.failed = true;
        io_bytes_append(&writer->fields, &field, sizeof field);
        fprintf(writer->file, "property %s %s\n", ioi_ply_types[field.stored], name);
    }
}

static void ioi_ply_write_header(ioi_ply_writer *writer) {
    const fx_mesh *mesh = writer->mesh;
    fprintf(writer->file, "ply\nformat binary_little_endian 1.0\nelement vertex %zu\n", mesh->vertex_count);
    for (size_t i = 0; i < fx_points_column_count(mesh->vertices); i++)
        ioi_ply_declare(writer, fx_points_column(mesh->vertices, i));
    fprintf(writer->file, "element face %zu\nproperty list uchar int vertex_indices\nend_header\n",
            mesh->triangle_count);
}

static void ioi_ply_flush(ioi_ply_writer *writer) {
    if (writer->buffer.size) fwrite(writer->buffer.data, 1, writer->buffer.size, writer->file);
    writer->buffer.size = 0;
}

static void ioi_ply_put(ioi_ply_writer *writer, uint64_t bits, size_t size) {
    unsigned char *bytes = (unsigned char *)io_bytes_extend(&writer->buffer, size);
    for (size_t i = 0; bytes && i < size; i++) bytes[i] = (unsigned char)(bits >> 8 * i);
    if (writer->buffer.size >= 65536) ioi_ply_flush(writer);
}

static void ioi_ply_write_records(ioi_ply_writer *writer) {
    const fx_mesh *mesh = writer->mesh;
    const ioi_ply_field *fields = (const ioi_ply_field *)(const void *)writer->fields.data;
    for (size_t vertex = 0; vertex < mesh->vertex_count; vertex++) {
        for (size_t i = 0; i < writer->fields.size / sizeof *fields; i++)
            ioi_ply_put(writer, ioi_ply_field_bits(writer, &fields[i], vertex),
                        io_scalar_size(fields[i].stored));
    }
    for (size_t i = 0; i < 3 * mesh->triangle_count; i++) {
        if (i % 3 == 0) ioi_ply_put(writer, 3, 1);
        ioi_ply_put(writer, mesh->indices[i], 4);
    }
    ioi_ply_flush(writer);
}

fx_status io_write_ply(const char *path, const fx_mesh *mesh, fx_error *error) {
    return io_write_ply_at(path, mesh, fx_d3(0, 0, 0), error);
}

fx_status io_write_ply_at(const char *path, const fx_mesh *mesh, fx_dvec3 origin, fx_error *error) {
    io_output output;
    fx_status status = io_mesh_check(path, mesh, origin, error);
    if (status == FX_OK) status = io_output_open(&output, path, error);
    if (status != FX_OK) return status;
    ioi_ply_writer writer;
    memset(&writer, 0, sizeof writer);
    writer.file = output.file;
    writer.mesh = mesh;
    memcpy(writer.origin, &origin, sizeof writer.origin);
    ioi_ply_write_header(&writer);
    ioi_ply_write_records(&writer);
    if (writer.fields.failed || writer.buffer.failed)
        status = io_fail(error, FX_OUT_OF_MEMORY, "%s: out of memory", path);
    io_bytes_free(&writer.fields);
    io_bytes_free(&writer.buffer);
    io_table_free(&writer.names);
    return io_output_close(&output, status, error);
}

#endif /* IO_IMPLEMENTATION */
