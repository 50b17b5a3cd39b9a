/* What the mesh scenes measure, in doubles. */
#ifndef GEOMETRY_H_INCLUDED
#define GEOMETRY_H_INCLUDED

#include "bench.h"

#include <stdio.h>

static inline double dot(fx_dvec3 a, fx_dvec3 b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

static inline fx_dvec3 cross(fx_dvec3 a, fx_dvec3 b) {
    return fx_d3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

static inline void get_triangle(const fx_triangles *mesh, size_t t, fx_dvec3 *corners) {
    for (size_t c = 0; c < 3; c++)
        corners[c] = fx_d3_from(fx_triangles_vertex(mesh, mesh->indices[3 * t + c]));
}

static inline void print_mesh(const fx_triangles *mesh) {
    double volume = 0, area = 0;
    for (size_t t = 0; t < mesh->count; t++) {
        fx_dvec3 c[3];
        get_triangle(mesh, t, c);
        const fx_dvec3 normal = cross(fx_d3_sub(c[1], c[0]), fx_d3_sub(c[2], c[0]));
        volume += dot(c[0], normal) / 6;
        area += sqrt(dot(normal, normal)) / 2;
    }
    fx_topology topology;
    bench_check(fx_triangles_topology(mesh, NULL, &topology, NULL, &bench_error));
    printf(",\"vertices\":%zu,\"triangles\":%zu,\"volume\":%.6f,\"area\":%.5f,\"open_edges\":%zu,"
           "\"nonmanifold_edges\":%zu",
           mesh->vertex_count, mesh->count, volume, area, topology.open_edges, topology.nonmanifold_edges);
}

#endif
