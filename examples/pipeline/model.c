#include "model.h"

#include "pool.h"
#include <string.h>

/* ==== Spaces ========================================================================================== */

/* A file that does not state its axes and units is taken to have the input's. */
fx_affine model_space(const assets *assets, const asset *asset) {
    struct assets own = *assets;
    own.origin = fx_d3(0, 0, 0);
    if (asset != assets->input && asset->scene.states_units) {
        own.up_axis = asset->scene.up_axis;
        own.metres_per_unit = asset->scene.metres_per_unit;
    }
    return assets_input_to_local(&own);
}

fx_affine model_fit(const fx_affine *space, fx_vec3 point, float scale) {
    const fx_affine fit = fx_affine_from(fx_d3_scale(fx_d3_from(point), -scale), fx_quat_identity(),
                                         fx_d3(scale, scale, scale));
    return fx_affine_multiply(&fit, space);
}

static fx_bounds bounds_of(const fx_vec3 *positions, size_t count) {
    fx_bounds box = fx_bounds_empty();
    for (size_t v = 0; v < count; v++) box = fx_bounds_add(box, positions[v]);
    return box;
}

fx_bounds model_bounds(const model *model) {
    return bounds_of(model->mesh->positions, model->mesh->vertex_count);
}

float model_longest_side(fx_bounds box) {
    const fx_vec3 sides = fx_v3_sub(box.hi, box.lo);
    return fx_maxf(sides.x, fx_maxf(sides.y, sides.z));
}

fx_status model_measure(const pick *pick, const fx_affine *space, fx_bounds *box, fx_error *error) {
    fx_vec3 *positions = pool_array(pick->vertex_count, sizeof *positions);
    const fx_status status = pick_pose_at(pick, pick->asset->scene.start, space, positions, error);
    *box = bounds_of(positions, pick->vertex_count);
    return status;
}

/* ==== Making ========================================================================================== */

static void paste_corners(const fx_mesh *from, fx_mesh *to, size_t first_vertex, size_t first_triangle,
                          uint32_t first_group) {
    for (size_t i = 0; i < 3 * from->triangle_count; i++)
        to->indices[3 * first_triangle + i] = (uint32_t)first_vertex + from->indices[i];
    for (size_t t = 0; to->groups && t < from->triangle_count; t++)
        to->groups[first_triangle + t] = first_group + (from->groups ? from->groups[t] : 0);
    if (to->uvs && from->uvs)
        memcpy(to->uvs + 6 * first_triangle, from->uvs, 6 * from->triangle_count * sizeof *to->uvs);
}

void model_paste(const model *from, fx_mesh *to, size_t first_vertex, size_t first_triangle,
                 uint32_t first_group) {
    paste_corners(from->mesh, to, first_vertex, first_triangle, first_group);
    const fx_column *colours = fx_points_find(to->vertices, "colour");
    for (size_t i = 0; colours && i < 3 * from->mesh->triangle_count; i++) {
        *(fx_vec3 *)fx_column_at(colours, first_vertex + from->mesh->indices[i], 0) =
            from->materials[from->mesh->groups[i / 3]].colour;
    }
}

static void swap(void *a, void *b, size_t size) {
    unsigned char spare[sizeof(fx_vec3)];
    memcpy(spare, a, size);
    memcpy(a, b, size);
    memcpy(b, spare, size);
}

/* Turns a part's normals, and its triangles too if the transform is a mirror. */
static void turn_part(const fx_mesh *from, const fx_affine *transform, fx_mesh *to, size_t first_triangle) {
    fx_affine inverse = fx_affine_identity();
    fx_affine_invert(transform, &inverse);
    const size_t first = 3 * first_triangle, end = first + 3 * from->triangle_count;
    for (size_t i = first; to->normals && i < end; i++)
        to->normals[i] = io_turn_normal(&inverse, from->normals[i - first]);
    for (size_t i = first; i < end && fx_affine_determinant(transform) < 0; i += 3) {
        swap(to->indices + i, to->indices + i + 1, sizeof *to->indices);
        if (to->uvs) swap(to->uvs + 2 * i, to->uvs + 2 * i + 2, 2 * sizeof *to->uvs);
        if (to->normals) swap(to->normals + i, to->normals + i + 1, sizeof *to->normals);
    }
}

/* Some files give uvs to vertices, and not to corners. */
static void spread_uvs(const fx_mesh *from, fx_mesh *to, size_t first_triangle) {
    const fx_column *uvs = from->uvs ? NULL : io_mesh_floats(from, "uv", 2);
    for (size_t i = 0; uvs && i < 6 * from->triangle_count; i++)
        to->uvs[6 * first_triangle + i] =
            *(const float *)fx_column_at(uvs, from->indices[i / 2], (int)(i % 2));
}

static fx_status make_room(const pick *pick, model *made, fx_error *error) {
    fx_mesh_desc size = fx_mesh_defaults();
    size.vertex_count = pick->vertex_count;
    size.triangle_count = pick->triangle_count;
    size.groups = size.normals = true;
    *made = (model){0};
    for (size_t i = 0; i < pick->count; i++) {
        const io_part *part = &pick->asset->scene.parts[pick->parts[i]];
        size.uvs = size.uvs || part->mesh->uvs || io_mesh_floats(part->mesh, "uv", 2);
        size.normals = size.normals && part->mesh->normals && !part->deforms;
        made->material_count += part->material_count;
    }
    made->materials = pool_array(made->material_count, sizeof *made->materials);
    return fx_mesh_create(&size, &made->mesh, error);
}

fx_status model_of_pick(const pick *pick, const fx_affine *space, model *made, fx_error *error) {
    const io_scene *scene = &pick->asset->scene;
    const fx_status status = make_room(pick, made, error);
    if (status != FX_OK) return status;
    size_t vertices = 0, triangles = 0, groups = 0;
    for (size_t i = 0; i < pick->count; i++) {
        const io_part *part = &scene->parts[pick->parts[i]];
        const fx_affine to_file = io_scene_transform(scene, pick->parts[i], scene->start),
                        transform = fx_affine_multiply(space, &to_file);
        paste_corners(part->mesh, made->mesh, vertices, triangles, (uint32_t)groups);
        spread_uvs(part->mesh, made->mesh, triangles);
        turn_part(part->mesh, &transform, made->mesh, triangles);
        memcpy(made->materials + groups, part->materials, part->material_count * sizeof *part->materials);
        vertices += part->mesh->vertex_count;
        triangles += part->mesh->triangle_count;
        groups += part->material_count;
    }
    return pick_pose_at(pick, scene->start, space, made->mesh->positions, error);
}

fx_status model_prism(uint32_t sides, fx_vec3 half_size, model *made, fx_error *error) {
    fx_mesh_desc size = fx_mesh_defaults();
    size.vertex_count = 2 * (size_t)sides;
    size.triangle_count = 4 * (size_t)sides - 4;
    size.groups = true;
    *made = (model){NULL, pool_array(1, sizeof(io_material)), 1};
    made->materials[0] = (io_material){{0.5f, 0.5f, 0.5f}, 0.7f, 0};
    const fx_status status = fx_mesh_create(&size, &made->mesh, error);
    if (status != FX_OK) return status;
    uint32_t *corner = made->mesh->indices;
    for (uint32_t n = 0; n < sides; n++) {
        const float half_step = (float)FX_PI / (float)sides, angle = (float)(2 * n + 1) * half_step;
        const float x = half_size.x * sinf(angle) / cosf(half_step),
                    z = half_size.z * cosf(angle) / cosf(half_step);
        made->mesh->positions[n] = fx_v3(x, -half_size.y, z);
        made->mesh->positions[sides + n] = fx_v3(x, half_size.y, z);
        const uint32_t next = (n + 1) % sides;
        const uint32_t wall_and_ends[] = {n,    next, sides + next, n,         sides + next, sides + n, 0,
                                          next, n,    sides,        sides + n, sides + next};
        const size_t count = n && next ? 12 : 6;
        memcpy(corner, wall_and_ends, count * sizeof *corner);
        corner += count;
    }
    return FX_OK;
}

fx_status model_painted(const model *from, const fx_vec3 *colour, model *made, fx_error *error) {
    const fx_mesh *mesh = from->mesh;
    fx_mesh_desc size = fx_mesh_defaults();
    size.vertex_count = mesh->vertex_count;
    size.triangle_count = mesh->triangle_count;
    size.uvs = mesh->uvs;
    size.normals = mesh->normals;
    size.groups = true;
    *made = (model){NULL, pool_array(from->material_count, sizeof(io_material)), from->material_count};
    memcpy(made->materials, from->materials, from->material_count * sizeof(io_material));
    if (colour) made->materials[0].colour = *colour;
    const fx_column colours = fx_column_of("colour", FX_FLOAT32, 3);
    fx_status status = fx_mesh_create(&size, &made->mesh, error);
    if (status == FX_OK) status = fx_points_add(made->mesh->vertices, &colours, error);
    if (status != FX_OK) return status;
    model_paste(&(model){from->mesh, made->materials, made->material_count}, made->mesh, 0, 0, 0);
    memcpy(made->mesh->positions, mesh->positions, mesh->vertex_count * sizeof(fx_vec3));
    if (mesh->normals) memcpy(made->mesh->normals, mesh->normals, 3 * mesh->triangle_count * sizeof(fx_vec3));
    return FX_OK;
}

preview_mesh model_shown(const model *model) {
    preview_mesh shown = preview_mesh_of(model->mesh);
    shown.materials = model->materials;
    shown.material_count = model->material_count;
    return shown;
}
