/* io_obj.h - reads Wavefront OBJ, with colours from its .mtl files, and writes it.

Objects and groups become parts. io_sequence.h reads a file a frame. */

#ifndef IO_OBJ_H_INCLUDED
#define IO_OBJ_H_INCLUDED

#include "io_soup.h"

#define IO_OBJ_LIBRARY_LIMIT 1000 /* .mtl files that one OBJ may name */

/* `options` may be NULL. After a failure the scene is empty. */
fx_status io_read_obj(const char *path, const io_read_options *options, io_scene *scene, fx_error *error);

/* Adds `origin` to every position. Writes normals and uvs, from the mesh's corners or else from its vertex columns
   "normal" and "uv", and the column "colour". OBJ has no place for other columns, and groups are not written. */
fx_status io_write_obj(const char *path, const fx_mesh *mesh, fx_dvec3 origin, fx_error *error);

#endif /* IO_OBJ_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_OBJ_IMPLEMENTED)
#define IO_OBJ_IMPLEMENTED

#include <stdlib.h>
#include <string.h>

/* The highest number that a face gave for one kind of vertex data. It may come before the data does. */
typedef struct ioi_obj_reach {
    size_t number, line;
} ioi_obj_reach;

typedef struct ioi_obj {
    io_source *source;
    io_soup soup;
    char object[IO_NAME_SIZE], group[IO_NAME_SIZE];
    bool piece_is_chosen;
    io_table groups;    /* of this object: a piece, plus 1 */
    io_table materials; /* an index into soup.materials, where 0 is the grey of faces that name none */
    io_table defined;   /* 1 for a material that a library holds */
    io_table libraries; /* 1 once it has been tried */
    bool lacks_library;
    ioi_obj_reach vertices, uvs, normals;
} ioi_obj;

/* The next statement, without its comment, and joined to the lines that a backslash continues it on. */
static bool ioi_obj_statement(io_source *source, io_span *statement) {
    if (!io_source_line(source, statement)) return false;
    io_span more;
    while (statement->at[0] != '#' && statement->end[-1] == '\\') {
        source->bytes.data[statement->end - 1 - (const char *)source->bytes.data] = ' ';
        if (io_source_line(source, &more)) statement->end = more.end;
    }
    for (const char *c = statement->at; c < statement->end; c++) {
        if (*c == '#' && (c == statement->at || c[-1] == ' ' || c[-1] == '\t')) statement->end = c;
    }
    return true;
}

/* Up to `most` numbers, for data whose faults need not stop the read. Returns how many. */
static int ioi_obj_floats(io_span line, float *values, int most) {
    for (int count = 0; count < most; count++) {
        io_span word = io_span_word(&line);
        char *end = NULL;
        double value = word.at < word.end ? strtod(word.at, &end) : 0;
        if (end != word.end || !io_fits_float(value)) return count;
        values[count] = (float)value;
    }
    return most;
}

/* ==== Materials ======================================================================================= */

/* Finds a material, or adds a grey one: usemtl may come before mtllib. NULL after a failure. */
static io_material *ioi_obj_material(ioi_obj *obj, const char *name, uint32_t *index) {
    const io_material grey = {{0.5f, 0.5f, 0.5f}, 0.5f, 0};
    io_bytes *materials = &obj->soup.materials;
    size_t *number = io_table_at(&obj->materials, name);
    if (!materials->size) io_bytes_append(materials, &grey, sizeof grey);
    if (number && !*number && name[0]) {
        *number = materials->size / sizeof grey;
        io_bytes_append(materials, &grey, sizeof grey);
    }
    if (!number || materials->failed) {
        io_source_no_memory(obj->source);
        return NULL;
    }
    *index = (uint32_t)*number;
    return (io_material *)(void *)materials->data + *number;
}

static bool ioi_obj_use_material(ioi_obj *obj, io_span line) {
    char name[IO_NAME_SIZE];
    io_path_step(io_span_trim(line), name);
    return ioi_obj_material(obj, name, &obj->soup.material) != NULL;
}

static io_material *ioi_obj_define_material(ioi_obj *obj, io_span line) {
    char name[IO_NAME_SIZE];
    uint32_t index;
    io_path_step(io_span_trim(line), name);
    size_t *defined = io_table_at(&obj->defined, name);
    if (!defined) io_source_no_memory(obj->source);
    return defined ? ioi_obj_material(obj, name, &index) : NULL;
}

static void ioi_obj_material_property(ioi_obj *obj, io_material *material, io_span word, io_span line) {
    float v[3] = {0, 0, 0};
    int count = ioi_obj_floats(line, v, 3);
    float share = fx_clampf(v[0], 0, 1);
    if (io_span_is(word, "map_kd"))
        io_source_warn(obj->source, "textures are left out; colours come from Kd");
    if (io_span_is(word, "kd") && !count)
        io_source_warn(obj->source, "a Kd that is not red, green and blue is left out");
    if (!count) return;
    if (io_span_is(word, "kd")) {
        material->colour = count < 3 ? fx_v3(share, share, share)
                                     : fx_v3(share, fx_clampf(v[1], 0, 1), fx_clampf(v[2], 0, 1));
    }
    if (io_span_is(word, "ns")) material->roughness = 1 - sqrtf(fx_clampf(v[0] / 1000, 0, 1));
    if (io_span_is(word, "pr")) material->roughness = share;
    if (io_span_is(word, "pm")) material->metallic = share;
}

static void ioi_obj_parse_library(ioi_obj *obj, io_source *library) {
    io_material *material = NULL;
    io_span line;
    library->rest.at = (const char *)library->bytes.data;
    library->rest.end = library->rest.at + library->bytes.size;
    while (obj->source->status == FX_OK && ioi_obj_statement(library, &line)) {
        io_span word = io_span_word(&line);
        if (io_span_is(word, "newmtl")) {
            material = ioi_obj_define_material(obj, line);
        } else if (material) {
            ioi_obj_material_property(obj, material, word, line);
        }
    }
}

/* False if the file cannot be read. */
static bool ioi_obj_try_library(ioi_obj *obj, io_span name) {
    char path[IO_PATH_SIZE];
    io_source library;
    memset(&library, 0, sizeof library);
    io_source_sibling(obj->source, name, path);
    if (io_read_file(path, &library.bytes, NULL) != FX_OK) return false;
    ioi_obj_parse_library(obj, &library);
    io_bytes_free(&library.bytes);
    return io_names_add(&obj->source->scene->files, "%s", path) || io_source_no_memory(obj->source);
}

/* The format means a list of names, but exporters write one name with spaces, or its path on their machine. */
static bool ioi_obj_find_libraries(ioi_obj *obj, io_span line) {
    io_span base = {line.end, line.end};
    while (base.at > line.at && base.at[-1] != '/' && base.at[-1] != '\\') base.at--;
    if (ioi_obj_try_library(obj, line) || ioi_obj_try_library(obj, base)) return true;
    bool found = true;
    for (io_span name = io_span_word(&line); found && name.at < name.end; name = io_span_word(&line)) {
        found = ioi_obj_try_library(obj, name);
    }
    return found;
}

static bool ioi_obj_library(ioi_obj *obj, io_span line) {
    char name[IO_NAME_SIZE];
    line = io_span_trim(line);
    line.end = line.at + io_span_width(line);
    snprintf(name, sizeof name, "%.*s", io_span_width(line), line.at);
    size_t *tries = io_table_at(&obj->libraries, name);
    if (!tries) return io_source_no_memory(obj->source);
    if (obj->libraries.count > IO_OBJ_LIBRARY_LIMIT) {
        return io_source_fail(obj->source, FX_TOO_LARGE, "it names over %d material files",
                              IO_OBJ_LIBRARY_LIMIT);
    }
    if (++*tries == 1 && !ioi_obj_find_libraries(obj, line)) {
        io_source_warn(obj->source, "cannot read \"%s\", so its materials are grey", name);
        obj->lacks_library = true;
    }
    return obj->source->status == FX_OK;
}

static void ioi_obj_report_materials(ioi_obj *obj) {
    size_t named = obj->soup.materials.size / sizeof(io_material);
    size_t defined = obj->defined.count + 1; /* with the grey one */
    if (named <= defined || obj->lacks_library) return;
    io_source_warn(obj->source, "no .mtl file defines %zu of its materials, so they are grey",
                   named - defined);
}

/* ==== Geometry ======================================================================================== */

/* "v x y z", perhaps with a weight, which only curves use, or with "r g b". */
static bool ioi_obj_vertex(ioi_obj *obj, io_span line) {
    io_soup *soup = &obj->soup;
    const fx_vec3 white = {1, 1, 1};
    fx_dvec3 position;
    float colour[3];
    if (!io_source_point(obj->source, &line, &position)) return false;
    bool coloured = ioi_obj_floats(line, colour, 3) == 3;
    if (coloured || soup->colours.size) {
        size_t earlier = soup->positions.size / sizeof position;
        for (size_t i = soup->colours.size / sizeof white; i < earlier; i++)
            io_bytes_append(&soup->colours, &white, sizeof white);
        io_bytes_append(&soup->colours, coloured ? (const void *)colour : &white, sizeof white);
    }
    io_bytes_append(&soup->positions, &position, sizeof position);
    return !soup->positions.failed || io_source_no_memory(obj->source);
}

/* A uv or a normal. Exporters write NaN in many spellings for the normal of a face that has no area. */
static bool ioi_obj_vector(ioi_obj *obj, io_span line, io_bytes *list, int size) {
    float values[3] = {0, 0, 0};
    int count = ioi_obj_floats(line, values, size);
    if (count < (size == 2 ? 1 : 3)) {
        io_source_warn(obj->source, "%s that are not finite numbers are replaced",
                       size == 2 ? "uvs" : "normals");
        memset(values, 0, sizeof values);
    }
    io_bytes_append(list, values, (size_t)size * sizeof *values);
    return true;
}

/* Takes one number and its slash off "v/vt/vn". A negative one counts back from the `count` seen so far. */
static bool ioi_obj_index(ioi_obj *obj, io_span *word, size_t count, ioi_obj_reach *reach, uint32_t *index) {
    *index = IO_SOUP_NONE;
    if (word->at < word->end && *word->at != '/') {
        char *end;
        long long number = strtoll(word->at, &end, 10);
        if (end == word->at || end > word->end || (end < word->end && *end != '/')) return false;
        word->at = end;
        if (number < 0) number += (long long)count + 1;
        if (number > 0 && number <= IO_VERTEX_LIMIT) *index = (uint32_t)number - 1;
        if (*index != IO_SOUP_NONE && (size_t)number > reach->number) {
            reach->number = (size_t)number;
            reach->line = obj->source->line;
        }
    }
    if (word->at < word->end) word->at++;
    return true;
}

static bool ioi_obj_corner(ioi_obj *obj, io_span word) {
    io_soup *soup = &obj->soup;
    io_soup_corner corner;
    io_span rest = word;
    if (!ioi_obj_index(obj, &rest, soup->positions.size / sizeof(fx_dvec3), &obj->vertices, &corner.vertex) ||
        !ioi_obj_index(obj, &rest, soup->uvs.size / sizeof(float[2]), &obj->uvs, &corner.uv) ||
        !ioi_obj_index(obj, &rest, soup->normals.size / sizeof(fx_vec3), &obj->normals, &corner.normal) ||
        rest.at != rest.end) {
        return io_source_fail(obj->source, FX_INVALID, "\"%.*s\" is not a corner such as 7, 7/2 or 7/2/5",
                              io_span_width(word), word.at);
    }
    if (corner.vertex == IO_SOUP_NONE) {
        return io_source_fail(obj->source, FX_INVALID,
                              "the corner \"%.*s\" names no vertex; they count from 1, or back from -1",
                              io_span_width(word), word.at);
    }
    io_bytes_append(&soup->corners, &corner, sizeof corner);
    return true;
}

/* Waits for a face, since exporters name groups that hold only vertices. */
static bool ioi_obj_choose_piece(ioi_obj *obj) {
    size_t *piece = io_table_at(&obj->groups, obj->group);
    if (!piece) return io_source_no_memory(obj->source);
    if (!*piece) {
        char path[2 * IO_NAME_SIZE + 2];
        bool both = obj->object[0] && obj->group[0];
        snprintf(path, sizeof path, "/%s%s%s", obj->object, both ? "/" : "", obj->group);
        if (!io_soup_add_piece(&obj->soup, obj->source, path[1] ? path : "/mesh")) return false;
        *piece = (size_t)obj->soup.piece + 1;
    }
    obj->soup.piece = (uint32_t)(*piece - 1);
    obj->piece_is_chosen = true;
    return true;
}

static bool ioi_obj_face(ioi_obj *obj, io_span line) {
    if (!obj->piece_is_chosen && !ioi_obj_choose_piece(obj)) return false;
    for (io_span word = io_span_word(&line); word.at < word.end; word = io_span_word(&line)) {
        if (!ioi_obj_corner(obj, word)) return false;
    }
    return io_soup_end_face(&obj->soup, obj->source);
}

static bool ioi_obj_group(ioi_obj *obj, io_span name) {
    io_path_step(io_span_trim(name), obj->group);
    obj->piece_is_chosen = false;
    return true;
}

static bool ioi_obj_object(ioi_obj *obj, io_span name) {
    io_path_step(io_span_trim(name), obj->object);
    io_table_free(&obj->groups);
    return ioi_obj_group(obj, io_span_of(""));
}

/* A face or a normal may be faulty anywhere, but one that the file's very end leaves short was cut. */
static bool ioi_obj_is_cut(const io_source *source, io_span word, io_span line) {
    if (line.end + strspn(line.end, " \t") != source->rest.end) return false;
    io_span_word(&line);
    io_span_word(&line);
    return (io_span_is(word, "f") || io_span_is(word, "vn")) && !io_span_size(io_span_trim(line));
}

static bool ioi_obj_obey(ioi_obj *obj, io_span line) {
    io_span word = io_span_word(&line);
    if (ioi_obj_is_cut(obj->source, word, line))
        return io_source_fail(obj->source, FX_INVALID, "it is cut short in the middle of this line");
    if (io_span_is(word, "v")) return ioi_obj_vertex(obj, line);
    if (io_span_is(word, "f")) return ioi_obj_face(obj, line);
    if (io_span_is(word, "vt")) return ioi_obj_vector(obj, line, &obj->soup.uvs, 2);
    if (io_span_is(word, "vn")) return ioi_obj_vector(obj, line, &obj->soup.normals, 3);
    if (io_span_is(word, "g")) return ioi_obj_group(obj, line);
    if (io_span_is(word, "o")) return ioi_obj_object(obj, line);
    if (io_span_is(word, "usemtl")) return ioi_obj_use_material(obj, line);
    if (io_span_is(word, "mtllib")) return ioi_obj_library(obj, line);
    if (io_span_is(word, "l")) {
        io_source_warn(obj->source, "lines are left out; their vertices are kept");
    } else if (io_span_is(word, "surf") || io_span_is(word, "curv")) {
        io_source_warn(obj->source, "free-form curves and surfaces are left out; export them as polygons");
    } else if (!io_span_is(word, "") && !io_span_is(word, "s") && !io_span_is(word, "p")) {
        io_source_warn(obj->source, "lines that begin \"%.*s\" are left out", io_span_width(word), word.at);
    }
    return true;
}

static bool ioi_obj_check_reach(ioi_obj *obj) {
    io_source *source = obj->source;
    size_t count = obj->soup.positions.size / sizeof(fx_dvec3);
    source->line = count ? obj->vertices.line : 0;
    /* Comments alone are an empty mesh. With anything that we could not use, it is more likely not OBJ. */
    if (count == 0 && (source->scene->warnings.count || obj->vertices.number))
        return io_source_fail(source, FX_INVALID, "it has no vertices (lines that begin \"v\")");
    if (count == 0) io_source_warn(source, "it has no vertices");
    if (obj->vertices.number > count) {
        return io_source_fail(source, FX_INVALID, "a face uses vertex %zu, but there are only %zu",
                              obj->vertices.number, count);
    }
    if (obj->uvs.number > obj->soup.uvs.size / sizeof(float[2])) {
        io_source_warn(source, "line %zu uses uv %zu, which is missing", obj->uvs.line, obj->uvs.number);
    }
    if (obj->normals.number > obj->soup.normals.size / sizeof(fx_vec3)) {
        io_source_warn(source, "line %zu uses normal %zu, which is missing", obj->normals.line,
                       obj->normals.number);
    }
    return true;
}

static bool ioi_obj_parse(io_source *source) {
    ioi_obj obj;
    io_span line;
    memset(&obj, 0, sizeof obj);
    obj.source = source;
    bool ok = io_source_is_text(source, "OBJ");
    while (ok && ioi_obj_statement(source, &line)) ok = ioi_obj_obey(&obj, line);
    ok = ok && ioi_obj_check_reach(&obj) && io_soup_finish(&obj.soup, source);
    if (ok) ioi_obj_report_materials(&obj);
    io_soup_free(&obj.soup);
    io_table_free(&obj.groups);
    io_table_free(&obj.materials);
    io_table_free(&obj.defined);
    io_table_free(&obj.libraries);
    return ok;
}

fx_status io_read_obj(const char *path, const io_read_options *options, io_scene *scene, fx_error *error) {
    return io_source_read(path, options, scene, error, ioi_obj_parse);
}

/* ==== Writing ========================================================================================= */

/* Normals or uvs. */
typedef struct ioi_obj_layer {
    fx_column column; /* its data is NULL if the mesh has none */
    bool by_corner;
} ioi_obj_layer;

static ioi_obj_layer ioi_obj_layer_of(const fx_mesh *mesh, void *by_corner, const char *name,
                                      int components) {
    const fx_column *by_vertex = io_mesh_floats(mesh, name, components);
    ioi_obj_layer layer = {fx_column_of(name, FX_FLOAT32, components), by_corner != NULL};
    layer.column.data = by_corner;
    if (!by_corner && by_vertex) layer.column = *by_vertex;
    return layer;
}

static void ioi_obj_end_line(FILE *file, const fx_column *column, size_t index, int digits) {
    for (int k = 0; column && k < column->components; k++)
        fprintf(file, " %.*g", digits, io_column_get(column, index, k) + 0.0); /* no "-0" */
    fputc('\n', file);
}

static void ioi_obj_put_layer(FILE *file, const fx_mesh *mesh, const char *keyword,
                              const ioi_obj_layer *layer, int digits) {
    size_t count = layer->by_corner ? 3 * mesh->triangle_count : mesh->vertex_count;
    for (size_t i = 0; layer->column.data && i < count; i++) {
        fputs(keyword, file);
        ioi_obj_end_line(file, &layer->column, i, digits);
    }
}

static void ioi_obj_put_faces(FILE *file, const fx_mesh *mesh, const ioi_obj_layer *uvs,
                              const ioi_obj_layer *normals) {
    for (size_t i = 0; i < 3 * mesh->triangle_count; i++) {
        size_t vertex = (size_t)mesh->indices[i] + 1;
        fprintf(file, i % 3 ? " %zu" : "f %zu", vertex);
        if (uvs->column.data) fprintf(file, "/%zu", uvs->by_corner ? i + 1 : vertex);
        if (normals->column.data)
            fprintf(file, uvs->column.data ? "/%zu" : "//%zu", normals->by_corner ? i + 1 : vertex);
        if (i % 3 == 2) fputc('\n', file);
    }
}

fx_status io_write_obj(const char *path, const fx_mesh *mesh, fx_dvec3 origin, fx_error *error) {
    io_output output;
    fx_status status = io_mesh_check(path, mesh, origin, error);
    if (status == FX_OK) status = io_output_open(&output, path, error);
    if (status != FX_OK) return status;
    const ioi_obj_layer uvs = ioi_obj_layer_of(mesh, mesh->uvs, "uv", 2),
                        normals = ioi_obj_layer_of(mesh, mesh->normals, "normal", 3);
    const fx_column *colours = io_mesh_floats(mesh, "colour", 3);
    int digits = origin.x != 0 || origin.y != 0 || origin.z != 0 ? 15 : 9;
    /* The comment also keeps the file of an empty mesh from looking like a failed write. */
    fprintf(output.file, "# %zu vertices, %zu triangles\n", mesh->vertex_count, mesh->triangle_count);
    for (size_t i = 0; i < mesh->vertex_count; i++) {
        fx_dvec3 p = fx_d3_add(origin, fx_d3_from(mesh->positions[i]));
        fprintf(output.file, "v %.*g %.*g %.*g", digits, p.x, digits, p.y, digits, p.z);
        ioi_obj_end_line(output.file, colours, i, 5);
    }
    ioi_obj_put_layer(output.file, mesh, "vt", &uvs, 9);
    ioi_obj_put_layer(output.file, mesh, "vn", &normals, 5);
    ioi_obj_put_faces(output.file, mesh, &uvs, &normals);
    return io_output_close(&output, FX_OK, error);
}

#endif /* IO_IMPLEMENTATION */
