/* preview_clump.h - small irregular clods, to draw or write as the prototypes of instances. */

#ifndef PREVIEW_CLUMP_H_INCLUDED
#define PREVIEW_CLUMP_H_INCLUDED

#include "preview_scene.h"

/* A closed clod of 128 triangles round the origin, whose furthest vertex is 1 m out; so an instance's scale is its
   radius. Each seed gives another shape. Free it with fx_mesh_destroy. */
fx_status preview_make_clump(uint32_t seed, fx_mesh **clump, fx_error *error);

#endif /* PREVIEW_CLUMP_H_INCLUDED */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_CLUMP_IMPLEMENTED)
#define PREVIEW_CLUMP_IMPLEMENTED

enum { PVI_CLUMP_SPLITS = 2, PVI_CLUMP_VERTICES = 66, PVI_CLUMP_TRIANGLES = 128, PVI_CLUMP_BREAKS = 7 };

/* The vertex of a unit sphere between two others, which is added if it is not among the first `*count`. */
static uint32_t pvi_vertex_between(fx_vec3 *vertices, uint32_t *count, uint32_t a, uint32_t b) {
    fx_vec3 middle = fx_v3_unit(fx_v3_add(vertices[a], vertices[b]));
    for (uint32_t i = 0; i < *count; i++) {
        if (fx_v3_distance(vertices[i], middle) < 1e-3f) return i;
    }
    vertices[*count] = middle;
    return (*count)++;
}

/* An octahedron, with each triangle split into four again and again. */
static void pvi_make_globe(fx_mesh *mesh) {
    static const fx_vec3 tips[6] = {{1, 0, 0}, {-1, 0, 0}, {0, 1, 0}, {0, -1, 0}, {0, 0, 1}, {0, 0, -1}};
    static const uint32_t faces[24] = {0, 2, 4, 2, 1, 4, 1, 3, 4, 3, 0, 4,
                                       2, 0, 5, 1, 2, 5, 3, 1, 5, 0, 3, 5};
    memcpy(mesh->positions, tips, sizeof tips);
    memcpy(mesh->indices, faces, sizeof faces);
    uint32_t vertices = 6;
    for (size_t split = 0, count = 8; split < PVI_CLUMP_SPLITS; split++, count *= 4) {
        for (size_t face = count;
             face-- > 0;) { /* backwards, so that none is overwritten before it is read */
            const uint32_t *v = mesh->indices + 3 * face;
            uint32_t m[3];
            for (int k = 0; k < 3; k++)
                m[k] = pvi_vertex_between(mesh->positions, &vertices, v[k], v[(k + 1) % 3]);
            const uint32_t four[12] = {v[0], m[0], m[2], v[1], m[1], m[0],
                                       v[2], m[2], m[1], m[0], m[1], m[2]};
            memcpy(mesh->indices + 12 * face, four, sizeof four);
        }
    }
}

/* A lump with a few flat faces, as where it broke from its neighbours. */
static fx_vec3 pvi_clump_vertex(fx_vec3 direction, uint32_t seed) {
    float radius = 1 + 0.5f * fx_noise(fx_v3_madd(fx_v3(0.3f, 0.4f, 0.6f), direction, 0.9f), seed);
    for (uint64_t i = 0; i < PVI_CLUMP_BREAKS; i++) {
        fx_vec3 normal = fx_v3_unit(fx_v3(fx_random(seed, 4 * i) - 0.5f, fx_random(seed, 4 * i + 1) - 0.5f,
                                          fx_random(seed, 4 * i + 2) - 0.5f));
        float along = fx_v3_dot(direction, normal),
              limit = fx_lerpf(0.55f, 0.85f, fx_random(seed, 4 * i + 3));
        if (radius * along > limit) radius = limit / along;
    }
    radius *= 1 + 0.2f * fx_noise(fx_v3_scale(direction, 2.7f), seed + 1);
    return fx_v3(radius * direction.x, 0.75f * radius * direction.y, 0.9f * radius * direction.z);
}

fx_status preview_make_clump(uint32_t seed, fx_mesh **clump, fx_error *error) {
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = PVI_CLUMP_VERTICES;
    desc.triangle_count = PVI_CLUMP_TRIANGLES;
    fx_status status = fx_mesh_create(&desc, clump, error);
    if (status != FX_OK) return status;
    pvi_make_globe(*clump);
    fx_vec3 *vertices = (*clump)->positions;
    float furthest = 0;
    for (int i = 0; i < PVI_CLUMP_VERTICES; i++) {
        vertices[i] = pvi_clump_vertex(vertices[i], seed);
        furthest = fx_maxf(furthest, fx_v3_length(vertices[i]));
    }
    for (int i = 0; i < PVI_CLUMP_VERTICES; i++) vertices[i] = fx_v3_scale(vertices[i], 1 / furthest);
    return FX_OK;
}

#endif /* PREVIEW_IMPLEMENTATION */
