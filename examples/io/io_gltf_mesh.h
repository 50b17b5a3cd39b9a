/* io_gltf_mesh.h - private to io_gltf.h: reads a mesh's primitives once, and joins them into a part for each node. */

#ifndef IO_GLTF_MESH_H_INCLUDED
#define IO_GLTF_MESH_H_INCLUDED

#include "io_gltf_paint.h"
#include "io_gltf_pose.h"
#include "io_soup.h"

#endif /* IO_GLTF_MESH_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_GLTF_MESH_IMPLEMENTED)
#define IO_GLTF_MESH_IMPLEMENTED

enum { IOI_GLTF_POINTS = 0, IOI_GLTF_TRIANGLES = 4, IOI_GLTF_STRIP, IOI_GLTF_FAN };

/* The side of a primitive that posing does not need. Any array may be NULL. */
typedef struct ioi_gltf_surface {
    size_t mode, triangle_count;
    const uint32_t *indices;
    const float *normals, *uvs, *paint_uvs, *colours;
    int colour_components;
    const io_json *material;
} ioi_gltf_surface;

typedef struct ioi_gltf_model {
    bool is_read;
    ioi_gltf_mesh *mesh;
    ioi_gltf_surface *surfaces; /* one for each primitive */
    uint64_t vertex_count, triangle_count;
    size_t joint_count; /* that a skin must have */
    bool uvs, normals, colours;
} ioi_gltf_model;

/* ==== Reading primitives ============================================================================== */

static const float *ioi_gltf_attribute(ioi_gltf *gltf, const io_json *attributes, const char *name,
                                       int components, ioi_gltf_use use, size_t count) {
    const ioi_gltf_array *array = ioi_gltf_accessor(gltf, io_json_get(attributes, name), components, use);
    if (!array || array->count == count) return array ? array->floats : NULL;
    ioi_gltf_fail(gltf, "%s has %zu elements, but the primitive has %zu vertices", name, array->count, count);
    return NULL;
}

static void ioi_gltf_list_attributes(ioi_gltf *gltf, const io_json *attributes) {
    static const char *const names[][2] = {{"NORMAL", "normal"},   {"TEXCOORD_0", "uv"},
                                           {"COLOR_0", "colour"},  {"TANGENT", "tangent"},
                                           {"JOINTS_0", "joints"}, {"WEIGHTS_0", "weights"}};
    const size_t most = 1000; /* the list is searched at each addition */
    for (size_t i = 0; i < attributes->count && gltf->source->scene->attributes.count < most; i++) {
        const char *name = attributes->items[i].key;
        for (size_t k = 0; k < sizeof names / sizeof *names; k++) {
            if (strcmp(name, names[k][0]) == 0) name = names[k][1];
        }
        if (strcmp(name, "POSITION") != 0) io_source_attribute(gltf->source, name);
    }
}

static void ioi_gltf_read_morphs(ioi_gltf *gltf, const io_json *targets, ioi_gltf_mesh *mesh,
                                 ioi_gltf_primitive *primitive) {
    size_t count = io_json_count(targets);
    if (count == 0) return;
    if (mesh->morph_count && mesh->morph_count != count) {
        ioi_gltf_fail(gltf, "one primitive has %zu morph targets, and another %zu", mesh->morph_count, count);
        return;
    }
    mesh->morph_count = count;
    primitive->morphs = (const float **)ioi_gltf_zeros(gltf, gltf->kept, count, sizeof *primitive->morphs);
    for (size_t i = 0; primitive->morphs && i < count; i++) {
        primitive->morphs[i] = ioi_gltf_attribute(gltf, io_json_at(targets, i), "POSITION", 3, IOI_GLTF_SHAPE,
                                                  primitive->vertex_count);
    }
}

static void ioi_gltf_read_joints(ioi_gltf *gltf, const io_json *attributes, ioi_gltf_model *model,
                                 ioi_gltf_primitive *primitive) {
    for (size_t set = 0;; set++) {
        char name[32];
        snprintf(name, sizeof name, "JOINTS_%zu", set);
        const float *joints =
            ioi_gltf_attribute(gltf, attributes, name, 4, IOI_GLTF_SHAPE, primitive->vertex_count);
        snprintf(name, sizeof name, "WEIGHTS_%zu", set);
        const float *weights =
            ioi_gltf_attribute(gltf, attributes, name, 4, IOI_GLTF_SHAPE, primitive->vertex_count);
        if (!joints != !weights) ioi_gltf_fail(gltf, "it has only one of JOINTS_%zu and %s", set, name);
        if (joints && set == IOI_GLTF_JOINT_SETS)
            io_source_warn(gltf->source, "a vertex's joints past the first %zu are left out", 4 * set);
        if (!joints || !weights || set == IOI_GLTF_JOINT_SETS) return;
        for (size_t i = 0; i < 4 * primitive->vertex_count; i++) {
            size_t needed = joints[i] >= 0 && joints[i] < 1e9f ? (size_t)joints[i] + 1 : IOI_GLTF_NONE;
            if (weights[i] > 0 && needed > model->joint_count) model->joint_count = needed;
        }
        primitive->joints[set] = joints;
        primitive->weights[set] = weights;
        primitive->set_count++;
    }
}

static void ioi_gltf_read_triangles(ioi_gltf *gltf, const io_json *json, size_t vertex_count,
                                    ioi_gltf_surface *surface) {
    const ioi_gltf_array *indices =
        ioi_gltf_accessor(gltf, io_json_get(json, "indices"), 1, IOI_GLTF_INDICES);
    size_t count = indices ? indices->count : vertex_count;
    for (size_t i = 0; indices && i < count; i++) {
        if (indices->indices[i] < vertex_count) continue;
        ioi_gltf_fail(gltf, "index %zu is %u, but the primitive has %zu vertices", i,
                      (unsigned)indices->indices[i], vertex_count);
        return;
    }
    surface->indices = indices ? indices->indices : NULL;
    surface->mode = ioi_gltf_size(gltf, json, "mode", IOI_GLTF_TRIANGLES);
    if (surface->mode > IOI_GLTF_FAN) {
        ioi_gltf_fail(gltf, "mode %zu is not one of glTF's", surface->mode);
    } else if (surface->mode > IOI_GLTF_TRIANGLES) {
        surface->triangle_count = count < 3 ? 0 : count - 2;
    } else if (surface->mode == IOI_GLTF_TRIANGLES) {
        surface->triangle_count = count / 3;
        if (count % 3)
            io_source_warn(gltf->source, "%s: corners after the last whole triangle are left out",
                           gltf->place.text);
    } else if (surface->mode != IOI_GLTF_POINTS) {
        io_source_warn(gltf->source, "lines are left out; their vertices are kept");
    }
}

static void ioi_gltf_read_shading(ioi_gltf *gltf, const io_json *json, ioi_gltf_swatch *swatches,
                                  size_t count, ioi_gltf_surface *surface) {
    const io_json *attributes = io_json_get(json, "attributes");
    const io_json *colours =
        ioi_gltf_item(gltf, "accessors", ioi_gltf_link(gltf, attributes, "COLOR_0", "accessors"));
    surface->colour_components = ioi_gltf_components(colours) == 4 ? 4 : 3;
    surface->colours =
        ioi_gltf_attribute(gltf, attributes, "COLOR_0", surface->colour_components, IOI_GLTF_SHADING, count);
    surface->normals = ioi_gltf_attribute(gltf, attributes, "NORMAL", 3, IOI_GLTF_SHADING, count);
    surface->uvs = ioi_gltf_attribute(gltf, attributes, "TEXCOORD_0", 2, IOI_GLTF_SHADING, count);
    size_t material = ioi_gltf_link(gltf, json, "material", "materials");
    const ioi_gltf_place mesh = gltf->place;
    surface->material = ioi_gltf_enter(gltf, "materials", material);
    ioi_gltf_paint paint = ioi_gltf_read_paint(gltf, surface->material, swatches);
    gltf->place = mesh;
    char name[32];
    snprintf(name, sizeof name, "TEXCOORD_%zu", paint.uv_set);
    if (paint.swatch)
        surface->paint_uvs = ioi_gltf_attribute(gltf, attributes, name, 2, IOI_GLTF_SHADING, count);
}

static void ioi_gltf_read_primitive(ioi_gltf *gltf, const io_json *json, ioi_gltf_swatch *swatches,
                                    ioi_gltf_model *model) {
    const io_json *attributes = io_json_get(json, "attributes");
    const ioi_gltf_array *positions =
        ioi_gltf_accessor(gltf, io_json_get(attributes, "POSITION"), 3, IOI_GLTF_SHAPE);
    if (!positions) {
        io_source_warn(gltf->source, "%s: a primitive without positions is left out", gltf->place.text);
        return;
    }
    ioi_gltf_surface *surface = &model->surfaces[model->mesh->primitive_count];
    ioi_gltf_primitive *primitive = &model->mesh->primitives[model->mesh->primitive_count++];
    primitive->vertex_count = positions->count;
    primitive->positions = positions->floats;
    ioi_gltf_list_attributes(gltf, attributes);
    ioi_gltf_read_morphs(gltf, io_json_get(json, "targets"), model->mesh, primitive);
    ioi_gltf_read_joints(gltf, attributes, model, primitive);
    ioi_gltf_read_triangles(gltf, json, positions->count, surface);
    ioi_gltf_read_shading(gltf, json, swatches, positions->count, surface);
    model->vertex_count += positions->count;
    model->triangle_count += surface->triangle_count;
    model->uvs |= surface->uvs != NULL;
    model->normals |= surface->normals != NULL;
    model->colours |= surface->colours != NULL;
}

static bool ioi_gltf_within_limit(ioi_gltf *gltf, uint64_t vertex_count, uint64_t triangle_count) {
    if (vertex_count <= IO_VERTEX_LIMIT && triangle_count <= IO_VERTEX_LIMIT) return ioi_gltf_ok(gltf);
    return io_source_fail(gltf->source, FX_TOO_LARGE,
                          "with its instances it has over %d vertices or triangles", IO_VERTEX_LIMIT);
}

static bool ioi_gltf_read_model(ioi_gltf *gltf, size_t index, ioi_gltf_swatch *swatches,
                                ioi_gltf_model *model) {
    const io_json *primitives = io_json_get(ioi_gltf_enter(gltf, "meshes", index), "primitives");
    size_t count = io_json_count(primitives);
    model->is_read = true;
    model->mesh = (ioi_gltf_mesh *)ioi_gltf_zeros(gltf, gltf->kept, 1, sizeof *model->mesh);
    model->surfaces =
        (ioi_gltf_surface *)ioi_gltf_zeros(gltf, &gltf->temporary, count, sizeof *model->surfaces);
    if (!model->mesh || !model->surfaces) return false;
    model->mesh->primitives =
        (ioi_gltf_primitive *)ioi_gltf_zeros(gltf, gltf->kept, count, sizeof(ioi_gltf_primitive));
    if (!model->mesh->primitives) return false;
    for (size_t i = 0; i < count; i++) {
        ioi_gltf_read_primitive(gltf, io_json_at(primitives, i), swatches, model);
        if (!ioi_gltf_within_limit(gltf, model->vertex_count, model->triangle_count)) return false;
    }
    return true;
}

/* ==== Filling a part ================================================================================== */

/* Every other triangle of a strip is turned over, so that all face the same way. */
static size_t ioi_gltf_corner_vertex(const ioi_gltf_surface *surface, size_t triangle, size_t corner) {
    size_t at = 3 * triangle + corner;
    if (surface->mode == IOI_GLTF_STRIP) at = triangle + (triangle % 2 && corner ? 3 - corner : corner);
    if (surface->mode == IOI_GLTF_FAN) at = corner == 2 ? 0 : triangle + corner + 1;
    return surface->indices ? surface->indices[at] : at;
}

/* Where the next primitive goes in a part. */
typedef struct ioi_gltf_filling {
    fx_mesh *mesh;
    fx_vec3 *colours; /* or NULL */
    size_t vertex, triangle;
    io_bytes materials;
} ioi_gltf_filling;

static void ioi_gltf_fill_triangle(ioi_gltf_filling *to, const ioi_gltf_surface *surface, size_t triangle,
                                   ioi_gltf_paint *paint) {
    fx_mesh *mesh = to->mesh;
    double uvs[6] = {0};
    for (size_t corner = 0; corner < 3; corner++) {
        size_t vertex = ioi_gltf_corner_vertex(surface, triangle, corner), at = 3 * to->triangle + corner;
        mesh->indices[at] = (uint32_t)(to->vertex + vertex);
        if (mesh->normals && surface->normals) mesh->normals[at] = ioi_gltf_vec3(surface->normals, vertex);
        if (mesh->uvs && surface->uvs) {
            mesh->uvs[2 * at] = surface->uvs[2 * vertex];
            mesh->uvs[2 * at + 1] = 1 - surface->uvs[2 * vertex + 1]; /* v points up, as in OBJ and USD */
        }
        for (size_t k = 0; surface->paint_uvs && k < 2; k++)
            uvs[2 * corner + k] = (double)surface->paint_uvs[2 * vertex + k];
    }
    uint32_t colour = paint->swatch && surface->paint_uvs ? ioi_gltf_pick_colour(paint, uvs) : 0;
    mesh->groups[to->triangle++] = (uint32_t)(to->materials.size / sizeof(io_material)) + colour;
}

static void ioi_gltf_fill_colours(ioi_gltf_filling *to, const ioi_gltf_surface *surface, size_t count) {
    for (size_t i = 0; to->colours && i < count; i++) {
        const float *colour =
            surface->colours ? &surface->colours[i * (size_t)surface->colour_components] : NULL;
        to->colours[to->vertex + i] = colour ? ioi_gltf_vec3(colour, 0) : fx_v3(1, 1, 1);
    }
}

/* All but the positions and the normals' lengths, which depend on the pose. */
static bool ioi_gltf_fill_part(ioi_gltf *gltf, const ioi_gltf_model *model, ioi_gltf_swatch *swatches,
                               io_part *part) {
    ioi_gltf_filling to = {part->mesh, NULL, 0, 0, {NULL, 0, 0, false}};
    if (model->colours)
        to.colours = (fx_vec3 *)io_source_add_column(gltf->source, part->mesh, "colour", FX_FLOAT32, 3);
    for (size_t k = 0; k < model->mesh->primitive_count; k++) {
        const ioi_gltf_surface *surface = &model->surfaces[k];
        ioi_gltf_paint paint = ioi_gltf_read_paint(gltf, surface->material, swatches);
        for (size_t i = 0; i < surface->triangle_count; i++) ioi_gltf_fill_triangle(&to, surface, i, &paint);
        ioi_gltf_fill_colours(&to, surface, model->mesh->primitives[k].vertex_count);
        ioi_gltf_add_materials(&paint, &to.materials);
        to.vertex += model->mesh->primitives[k].vertex_count;
    }
    free(part->materials);
    part->materials = (io_material *)(void *)to.materials.data;
    part->material_count = to.materials.size / sizeof(io_material);
    return to.materials.failed ? io_source_no_memory(gltf->source) : ioi_gltf_ok(gltf);
}

#endif /* IO_IMPLEMENTATION */
