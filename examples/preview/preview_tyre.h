/* preview_tyre.h - a wheel to draw in place of a cylinder collider. */

#ifndef PREVIEW_TYRE_H_INCLUDED
#define PREVIEW_TYRE_H_INCLUDED

#include "preview_scene.h"

/* Its axle is y, as fx_shape_cylinder's is; both sizes are in metres. Group 0 is the tyre, with lugs on its
   shoulders, and group 1 the hub. Free it with fx_mesh_destroy. */
fx_status preview_make_tyre(float radius, float width, fx_mesh **tyre, fx_error *error);

#endif /* PREVIEW_TYRE_H_INCLUDED */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_TYRE_IMPLEMENTED)
#define PREVIEW_TYRE_IMPLEMENTED

enum { PVI_TYRE_RINGS = 14, PVI_TYRE_SPOKES = 96 };

/* For a radius and a half width of 1. */
static fx_vec3 pvi_tyre_vertex(uint32_t ring, uint32_t spoke) {
    static const float outline[PVI_TYRE_RINGS / 2][2] = {
        {0, 0.7f}, {0.5f, 0.5f}, {0.56f, 0.85f}, {0.72f, 1}, {0.88f, 0.98f}, {0.99f, 0.8f}, {1, 0.15f}};
    bool upper = ring >= PVI_TYRE_RINGS / 2;
    const float *at = outline[upper ? PVI_TYRE_RINGS - 1 - ring : ring];
    bool groove = at[0] > 0.9f && (spoke / 2 + upper) % 2;
    float radius = at[0] - (groove ? 0.05f : 0), angle = 2 * (float)FX_PI * (float)spoke / PVI_TYRE_SPOKES;
    return fx_v3(radius * cosf(angle), upper ? at[1] : -at[1], radius * sinf(angle));
}

fx_status preview_make_tyre(float radius, float width, fx_mesh **tyre, fx_error *error) {
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = (size_t)PVI_TYRE_RINGS * PVI_TYRE_SPOKES;
    desc.triangle_count = 2 * (desc.vertex_count - PVI_TYRE_SPOKES);
    desc.groups = true;
    fx_status status = fx_mesh_create(&desc, tyre, error);
    for (uint32_t v = 0; status == FX_OK && v < desc.vertex_count; v++) {
        uint32_t ring = v / PVI_TYRE_SPOKES, next = ring * PVI_TYRE_SPOKES + (v + 1) % PVI_TYRE_SPOKES;
        fx_vec3 p = pvi_tyre_vertex(ring, v % PVI_TYRE_SPOKES);
        (*tyre)->positions[v] = fx_v3(radius * p.x, width / 2 * p.y, radius * p.z);
        if (ring == PVI_TYRE_RINGS - 1) continue;
        const uint32_t two[6] = {v,    v + PVI_TYRE_SPOKES, next,
                                 next, v + PVI_TYRE_SPOKES, next + PVI_TYRE_SPOKES};
        memcpy((*tyre)->indices + 6 * v, two, sizeof two);
        (*tyre)->groups[2 * v] = (*tyre)->groups[2 * v + 1] = ring < 2 || ring >= PVI_TYRE_RINGS - 3;
    }
    return status;
}

#endif /* PREVIEW_IMPLEMENTATION */
