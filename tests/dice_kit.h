/* What the tests of carriers and dicing share: bodies, their motions, and measures of a mesh. */
#ifndef DICE_KIT_H_INCLUDED
#define DICE_KIT_H_INCLUDED

#include "../examples/io/io_read.h"
#include "../fx_mesh.h"
#include "kit.h"

#define DICE_COLUMN(type, points, name) ((type *)fx_points_find(points, name)->data)

static inline void *dice_add(fx_points *points, const char *name, fx_type type, int components) {
    const fx_column column = fx_column_of(name, type, components);
    CHECK_OK(fx_points_add(points, &column, &test_error));
    return fx_points_find(points, name)->data;
}

static inline fx_mesh *dice_blank(size_t vertices, size_t triangles, bool dressed) {
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = vertices;
    desc.triangle_count = triangles;
    desc.uvs = desc.normals = desc.groups = dressed;
    fx_mesh *mesh;
    CHECK_OK(fx_mesh_create(&desc, &mesh, &test_error));
    dice_add(mesh->vertices, "velocity", FX_FLOAT32, 3);
    return mesh;
}

static inline fx_mesh *dice_mesh_of(const kit_mesh *shape, bool dressed) {
    fx_mesh *mesh = dice_blank(shape->vertex_count, shape->count, dressed);
    memcpy(mesh->positions, shape->positions, shape->vertex_count * sizeof(fx_vec3));
    memcpy(mesh->indices, shape->indices, 3 * shape->count * sizeof(uint32_t));
    return mesh;
}

enum { DICE_RINGS = 41, DICE_AROUND = 16, DICE_LIMB_VERTICES = DICE_RINGS * DICE_AROUND };
#define DICE_RADIUS 0.1f /* m */

/* One or two round limbs from x = 0 to 1, `gap` apart along z. A corner's uv is its x and y, and its normal points
   away from the limb's axis. Triangles past x = 0.5 are of group 1. */
static inline fx_mesh *dice_limbs(int count, float gap) {
    kit_mesh *shape = kit_new_mesh();
    for (uint32_t v = 0; v < (uint32_t)count * DICE_LIMB_VERTICES; v++) {
        const uint32_t ring = v / DICE_AROUND % DICE_RINGS, k = v % DICE_AROUND,
                       limb = v / DICE_LIMB_VERTICES;
        const uint32_t next = v - k + (k + 1) % DICE_AROUND;
        const float angle = 2 * (float)FX_PI * (float)k / DICE_AROUND,
                    z = (float)limb * (2 * DICE_RADIUS + gap);
        shape->positions[shape->vertex_count++] =
            fx_v3((float)ring / (DICE_RINGS - 1), DICE_RADIUS * cosf(angle), z + DICE_RADIUS * sinf(angle));
        const uint32_t faces[4][3] = {{v, next, next + DICE_AROUND},
                                      {v, next + DICE_AROUND, v + DICE_AROUND},
                                      {v - k, next, v},
                                      {v - k, v, next}};
        const bool fan = k > 0 && k + 1 < DICE_AROUND, last = ring + 1 == DICE_RINGS;
        const bool wanted[4] = {!last, !last, fan && ring == 0, fan && last};
        for (int f = 0; f < 4; f++)
            if (wanted[f]) memcpy(&shape->indices[3 * shape->count++], faces[f], sizeof faces[f]);
    }
    fx_mesh *mesh = dice_mesh_of(shape, true);
    for (size_t corner = 0; corner < 3 * shape->count; corner++) {
        const uint32_t v = mesh->indices[corner];
        const fx_vec3 p = mesh->positions[v];
        mesh->uvs[2 * corner] = p.x;
        mesh->uvs[2 * corner + 1] = p.y;
        mesh->normals[corner] = fx_v3_unit(fx_v3(0, p.y, mesh->positions[v % DICE_LIMB_VERTICES].z));
        if (p.x > 0.51f) mesh->groups[corner / 3] = 1;
    }
    return mesh;
}

/* Bends a limb up by `angle` about an elbow from x = 0.35 to 0.65. */
static inline fx_vec3 dice_bent(fx_vec3 p, float angle) {
    const float radius = 0.3f / angle, turn = fx_clampf(p.x - 0.35f, 0, 0.3f) / radius;
    const float past = p.x - fx_clampf(p.x, 0.35f, 0.65f);
    return fx_v3(0.35f + (radius - p.y) * sinf(turn) + past * cosf(turn),
                 radius - (radius - p.y) * cosf(turn) + past * sinf(turn), p.z);
}

/* A copy with only positions and triangles, whose first limb is bent, and bending on at 1 rad/s. */
static inline fx_mesh *dice_bend(const fx_mesh *rest, float angle) {
    fx_mesh *mesh = dice_blank(rest->vertex_count, rest->triangle_count, false);
    memcpy(mesh->indices, rest->indices, 3 * rest->triangle_count * sizeof(uint32_t));
    memcpy(mesh->positions, rest->positions, rest->vertex_count * sizeof(fx_vec3));
    fx_vec3 *velocities = DICE_COLUMN(fx_vec3, mesh->vertices, "velocity");
    for (size_t v = 0; angle > 0 && v < DICE_LIMB_VERTICES; v++) {
        const fx_vec3 p = rest->positions[v];
        mesh->positions[v] = dice_bent(p, angle);
        velocities[v] = fx_v3_scale(fx_v3_sub(dice_bent(p, angle + 0.01f), dice_bent(p, angle - 0.01f)), 50);
    }
    return mesh;
}

static const char *const dice_characters[] = {
    "characters/CesiumMan.glb",       "characters/CesiumMan_usd/CesiumMan.usda", "characters/Fox/Fox.gltf",
    "characters/fox_walk_cache.usda", "characters/fox_run_obj/fox_run.0001.obj", "characters/robot.glb"};

/* All the parts of a file at one time, as one mesh. */
static inline fx_mesh *dice_character(const char *name, double time) {
    io_scene scene;
    CHECK_OK(io_read_scene(test_input(name), NULL, &scene, &test_error));
    size_t vertices = 0, triangles = 0;
    for (size_t part = 0; part < scene.part_count; part++) {
        vertices += scene.parts[part].mesh->vertex_count;
        triangles += scene.parts[part].mesh->triangle_count;
    }
    fx_mesh *mesh = dice_blank(vertices, triangles, false);
    vertices = triangles = 0;
    for (size_t part = 0; part < scene.part_count; part++) {
        const fx_mesh *own = scene.parts[part].mesh;
        const fx_affine transform = io_scene_transform(&scene, part, time);
        CHECK_OK(io_scene_positions(&scene, part, time, mesh->positions + vertices, &test_error));
        for (size_t v = vertices; v < vertices + own->vertex_count; v++)
            mesh->positions[v] = fx_v3_from(fx_affine_point(&transform, fx_d3_from(mesh->positions[v])));
        for (size_t c = 0; c < 3 * own->triangle_count; c++)
            mesh->indices[3 * triangles + c] = own->indices[c] + (uint32_t)vertices;
        vertices += own->vertex_count;
        triangles += own->triangle_count;
    }
    io_scene_free(&scene);
    return mesh;
}

/* A `cube_size` of 0 asks for so many cubes. */
static inline fx_dice *dice_up(const fx_mesh *rest, int levels, float cube_size, size_t cubes) {
    fx_dice_desc desc = fx_dice_defaults();
    desc.levels = levels;
    desc.cube_size = cube_size;
    desc.cubes = cubes;
    fx_dice *dice;
    CHECK_OK(fx_dice_create(&desc, rest, &dice, &test_error));
    return dice;
}

static inline fx_points *dice_poses(const fx_mesh *rest, const fx_points *points, const fx_mesh *animated) {
    fx_carrier *carrier;
    fx_points *poses;
    CHECK_OK(fx_carrier_create(rest, points, NULL, &carrier, &test_error));
    CHECK_OK(fx_carrier_move(carrier, animated, &poses, &test_error));
    fx_carrier_destroy(carrier);
    return poses;
}

static inline fx_vec3 dice_area_normal(const fx_mesh *mesh, size_t t) {
    const uint32_t *v = mesh->indices + 3 * t;
    const fx_vec3 *p = mesh->positions;
    return fx_v3_scale(fx_v3_cross(fx_v3_sub(p[v[1]], p[v[0]]), fx_v3_sub(p[v[2]], p[v[0]])), 0.5f);
}

static inline double dice_volume(const fx_mesh *mesh) {
    double volume = 0;
    for (size_t t = 0; t < mesh->triangle_count; t++) {
        const fx_vec3 arm = fx_v3_sub(mesh->positions[mesh->indices[3 * t]], mesh->positions[0]);
        volume += (double)fx_v3_dot(arm, dice_area_normal(mesh, t)) / 3;
    }
    return volume;
}

/* Whether every edge is used as often one way as the other, by the vertices' numbers and with no welding. */
static inline bool dice_is_closed(const fx_mesh *mesh) {
    uint64_t balance = 0;
    for (size_t corner = 0; corner < 3 * mesh->triangle_count; corner++) {
        const uint64_t a = mesh->indices[corner], b = mesh->indices[corner - corner % 3 + (corner + 1) % 3];
        uint64_t hash = (a < b ? a << 32 | b : b << 32 | a) * 0x9e3779b97f4a7c15ull;
        hash = (hash ^ hash >> 31) * 0xbf58476d1ce4e5b9ull;
        balance += a < b ? hash ^ hash >> 29 : 0 - (hash ^ hash >> 29);
    }
    return balance == 0;
}

#endif
