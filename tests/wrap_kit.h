/* A badly made, deforming pickup, and ways to judge a shrinkwrap. */
#ifndef WRAP_KIT_H_INCLUDED
#define WRAP_KIT_H_INCLUDED

#include "unit/tread_rig.h"

/* A loose sheet from a corner along two sides. It faces whichever way that gives. */
FXI_INLINE void wrap_panel(rig *r, fx_vec3 corner, fx_vec3 u, fx_vec3 v) {
    fx_triangles *mesh = &r->parts[r->desc.part_count - 1].triangles;
    const uint32_t quad[6] = {0, 1, 3, 0, 3, 2};
    for (int i = 0; i < 4; i++)
        r->vertices[r->vertex_count++] =
            fx_v3_madd(fx_v3_madd(corner, u, (float)(i & 1)), v, (float)(i >> 1));
    for (int k = 0; k < 6; k++) r->indices[r->index_count++] = (uint32_t)mesh->vertex_count + quad[k];
    mesh->vertex_count += 4;
    mesh->count += 2;
}

/* The tyres bulge over their flats, and the bonnet's nose rises and falls by 0.15 m. */
FXI_INLINE fx_status wrap_deform(void *user, size_t part, double time, fx_vec3 *positions, fx_error *error) {
    const rig *r = user;
    fx_status status = rig_deform(user, part, time, positions, error);
    for (size_t i = 0; i < r->parts[part].triangles.vertex_count; i++) {
        fx_vec3 own = fx_triangles_vertex(&r->parts[part].triangles, i);
        if (part == RIG_BODY + 1) positions[i].y += 0.15f * (float)sin(FX_PI * time) * (own.z - 0.8f) / 1.3f;
        if (part < RIG_BODY) positions[i].x += own.x * (float)r->squash * fx_maxf(2 - 10 * positions[i].y, 0);
    }
    return status;
}

/* A point cache, one second long. The body is loose, overlapping panels with no floor and a crack in its roof. */
FXI_INLINE rig *wrap_pickup(double speed) {
    rig *r = rig_empty(speed);
    for (int wheel = 0; wheel < 4; wheel++) {
        rig_part(r, wheel);
        rig_tyre(r, rig_at(0, 0, 0), RIG_RADIUS, 36, 0);
        rig_cylinder(r, rig_at(0, 0, 0), 0.21, 0.14, 12);
    }
    rig_part(r, RIG_BODY);
    const fx_vec3 across = fx_v3(1.8f, 0, 0);
    rig_box(r, rig_at(0, 0.5, 0), 1.1, 0.4, 4.2);
    for (int side = 0; side < 2; side++) {
        float x = side ? 0.9f : -0.9f;
        wrap_panel(r, fx_v3(x, 0.3f, -0.6f), fx_v3(0, 1.3f, 0), fx_v3(0, 0, 1.4f));
        wrap_panel(r, fx_v3(x, 0.75f, 0.7f), fx_v3(0, 0.25f, 0), fx_v3(0, 0, 1.4f));
        wrap_panel(r, fx_v3(x, 0.75f, -2.1f), fx_v3(0, 0.45f, 0), fx_v3(0, 0, 1.6f));
        wrap_panel(r, fx_v3(-0.9f, 0.3f, side ? 0.8f : -0.6f), across, fx_v3(0, 1.3f, 0));
        wrap_panel(r, fx_v3(-0.9f, 1.6f, side ? 0.18f : -0.6f), across, fx_v3(0, 0, 0.62f));
        wrap_panel(r, fx_v3(-0.9f, 0.75f, side ? 2.1f : -2.1f), across, fx_v3(0, side ? 0.25f : 0.45f, 0));
    }
    wrap_panel(r, fx_v3(-0.9f, 0.75f, -2.1f), across, fx_v3(0, 0, 1.5f));
    rig_part(r, RIG_BODY);
    wrap_panel(r, fx_v3(-0.9f, 1, 0.8f), across, fx_v3(0, 0, 1.3f));
    r->keys = RIG_POINT_CACHE;
    r->squash = 0.2;
    r->desc.deform = wrap_deform;
    r->desc.end = 1;
    return r;
}

FXI_INLINE fx_wraps *wrap_make(const fx_traffic *traffic, const fx_traffic_desc *source, int resolution) {
    fx_wraps_desc desc = fx_wraps_defaults();
    desc.source = source;
    desc.resolution = resolution;
    fx_wraps *wraps = NULL;
    CHECK_OK(fx_wraps_create(&desc, traffic, &wraps, &test_error));
    return wraps;
}

/* One of the first car's four wheels, or RIG_BODY. */
FXI_INLINE fx_mesh *wrap_mesh(fx_wraps *wraps, size_t model, uint32_t form, double time) {
    fx_mesh *mesh = NULL;
    CHECK_OK(model == RIG_BODY ? fx_wraps_body(wraps, 0, form, time, &mesh, &test_error)
                               : fx_wraps_wheel(wraps, model, form, time, &mesh, &test_error));
    return mesh;
}

FXI_INLINE fx_bvh *wrap_bvh(const fx_mesh *mesh, fx_inside inside) {
    fx_bvh_desc desc = fx_bvh_defaults();
    desc.triangles = fx_mesh_triangles(mesh);
    desc.inside = inside;
    fx_bvh *bvh = NULL;
    CHECK_OK(fx_bvh_create(&desc, &bvh, &test_error));
    return bvh;
}

/* Closed, manifold and facing outward. */
FXI_INLINE void wrap_check_closed(const fx_mesh *wrap) {
    fx_triangles triangles = fx_mesh_triangles(wrap);
    fx_topology topology;
    CHECK_OK(fx_triangles_topology(&triangles, NULL, &topology, NULL, &test_error));
    CHECK(topology.open_edges == 0 && topology.misoriented_edges == 0 && topology.nonmanifold_edges == 0);
    double volume = 0;
    for (size_t t = 0; t < wrap->triangle_count; t++) {
        fx_vec3 p[3];
        for (size_t k = 0; k < 3; k++)
            p[k] = fx_v3_sub(wrap->positions[wrap->indices[3 * t + k]], wrap->positions[0]);
        volume += fx_v3_dot(p[0], fx_v3_cross(p[1], p[2]));
    }
    CHECK(volume > 0);
}

typedef struct wrap_fit {
    float outside; /* m: the farthest that a sample of the source lies outside the wrap */
    /* m from the wrap's vertices to the source; nine in ten are within the second */
    float median_gap, large_gap;
} wrap_fit;

FXI_INLINE int wrap_rising(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* The samples are each triangle's corners, and random points on its edges and within it. */
FXI_INLINE wrap_fit wrap_measure(const fx_mesh *wrap, const fx_mesh *source) {
    fx_bvh *solid = wrap_bvh(wrap, FX_INSIDE_ENCLOSED), *sheets = wrap_bvh(source, FX_INSIDE_NOTHING);
    wrap_fit fit = {0, 0, 0};
    size_t samples = (test_is_long() ? 60000 : 3000) + 3 * source->triangle_count;
    for (size_t i = 0; i < samples; i++) {
        size_t round = i / (3 * source->triangle_count);
        const uint32_t *corners = &source->indices[3 * (i / 3 % source->triangle_count)];
        fx_vec3 p = source->positions[corners[i % 3]];
        if (round > 0)
            p = fx_v3_lerp(p, source->positions[corners[(i + 1) % 3]], (float)fmod((double)i * 0.618034, 1));
        if (round % 3 == 2)
            p = fx_v3_lerp(p, source->positions[corners[(i + 2) % 3]], (float)fmod((double)i * 0.754878, 1));
        if (!fx_bvh_contains(solid, 0, p))
            fit.outside = fx_maxf(fit.outside, fx_bvh_nearest(solid, 0, p, 1e6f).distance);
    }
    float *gaps = malloc(wrap->vertex_count * sizeof *gaps);
    CHECK(gaps);
    for (size_t v = 0; v < wrap->vertex_count; v++)
        gaps[v] = fx_bvh_nearest(sheets, 0, wrap->positions[v], 1e6f).distance;
    qsort(gaps, wrap->vertex_count, sizeof *gaps, wrap_rising);
    fit.median_gap = gaps[wrap->vertex_count / 2];
    fit.large_gap = gaps[wrap->vertex_count * 9 / 10];
    free(gaps);
    fx_bvh_destroy(solid);
    fx_bvh_destroy(sheets);
    return fit;
}

#endif
