/* io_polygon.h - cuts a polygon into triangles.

A polygon becomes the fan (0, i, i + 1) unless that fan folds over, seen along the polygon's normal. Then its
ears are clipped (Meisters 1975, Polygons Have Ears), which gives concave and keyhole shapes their true area. */

#ifndef IO_POLYGON_H_INCLUDED
#define IO_POLYGON_H_INCLUDED

#include "io_base.h"

#define IO_POLYGON_EFFORT 2000 /* tests for each corner of a polygon, after which the rest becomes a fan */

/* The polygon's corner i is at positions[vertices[i]], for `count` >= 3 corners. Always writes count - 2
   triangles to `corners`, as three corner numbers each (0 to count - 1), wound as the polygon is. Returns false
   if effort or memory ran out, so that triangles may overlap: worth a warning. */
bool io_polygon_triangulate(const fx_vec3 *positions, const uint32_t *vertices, size_t count,
                            uint32_t *corners);

#endif /* IO_POLYGON_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_POLYGON_IMPLEMENTED)
#define IO_POLYGON_IMPLEMENTED

#include <stdlib.h>

typedef struct ioi_corner {
    double x, y; /* in the polygon's plane, where it runs anticlockwise */
    uint32_t before, after;
    bool clipped;
} ioi_corner;

/* A corner that is not convex. Only these can lie inside an ear. */
typedef struct ioi_dent {
    double x;
    uint32_t corner;
} ioi_dent;

typedef struct ioi_outline {
    ioi_corner *corners;
    ioi_dent *dents; /* sorted by x */
    size_t dent_count;
    int64_t effort; /* tests left */
} ioi_outline;

/* Twice the vector area of the fan's triangle (0, i, i + 1). */
static fx_dvec3 ioi_fan_area(const fx_vec3 *positions, const uint32_t *vertices, size_t i) {
    fx_dvec3 apex = fx_d3_from(positions[vertices[0]]);
    fx_dvec3 a = fx_d3_sub(fx_d3_from(positions[vertices[i]]), apex);
    fx_dvec3 b = fx_d3_sub(fx_d3_from(positions[vertices[i + 1]]), apex);
    return fx_d3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

static bool ioi_fan_folds(const fx_vec3 *positions, const uint32_t *vertices, size_t count, fx_dvec3 normal) {
    double rounding = 1e-7 * (normal.x * normal.x + normal.y * normal.y + normal.z * normal.z);
    double folded = 0;
    for (size_t i = 1; i + 1 < count; i++) {
        fx_dvec3 area = ioi_fan_area(positions, vertices, i);
        folded -= fmin(area.x * normal.x + area.y * normal.y + area.z * normal.z, 0);
    }
    return folded > rounding && isfinite(folded);
}

/* Drops the normal's largest axis, which rounds nothing. */
static void ioi_outline_flatten(ioi_outline *outline, const fx_vec3 *positions, const uint32_t *vertices,
                                size_t count, fx_dvec3 normal) {
    const double along[3] = {normal.x, normal.y, normal.z};
    int axis = fabs(along[1]) > fabs(along[0]) ? 1 : 0;
    if (fabs(along[2]) > fabs(along[axis])) axis = 2;
    for (size_t i = 0; i < count; i++) {
        ioi_corner *corner = &outline->corners[i];
        corner->x = (double)fx_v3_at(positions[vertices[i]], (axis + 1) % 3);
        corner->y = (double)fx_v3_at(positions[vertices[i]], (axis + 2) % 3) * (along[axis] < 0 ? -1 : 1);
        corner->before = (uint32_t)((i + count - 1) % count);
        corner->after = (uint32_t)((i + 1) % count);
    }
}

/* Positive for a left turn. */
static double ioi_corner_turn(const ioi_corner *a, const ioi_corner *b, const ioi_corner *c) {
    return (b->x - a->x) * (c->y - a->y) - (b->y - a->y) * (c->x - a->x);
}

static bool ioi_corners_meet(const ioi_corner *a, const ioi_corner *b) {
    return a->x == b->x && a->y == b->y;
}

static int ioi_dent_order(const void *first, const void *second) {
    const ioi_dent *a = (const ioi_dent *)first, *b = (const ioi_dent *)second;
    if (a->x != b->x) return a->x < b->x ? -1 : 1;
    return a->corner < b->corner ? -1 : 1;
}

static void ioi_outline_find_dents(ioi_outline *outline, size_t count) {
    const ioi_corner *all = outline->corners;
    for (uint32_t i = 0; i < count; i++) {
        const ioi_dent dent = {all[i].x, i};
        if (ioi_corner_turn(&all[all[i].before], &all[i], &all[all[i].after]) > 0) continue;
        outline->dents[outline->dent_count++] = dent;
    }
    qsort(outline->dents, outline->dent_count, sizeof *outline->dents, ioi_dent_order);
}

static size_t ioi_outline_first_dent(const ioi_outline *outline, double x) {
    size_t lo = 0, hi = outline->dent_count;
    while (lo < hi) {
        size_t middle = (lo + hi) / 2;
        if (outline->dents[middle].x < x) {
            lo = middle + 1;
        } else {
            hi = middle;
        }
    }
    return lo;
}

/* A keyhole visits the ends of its slit twice, so a dent on one of the ear's own corners does not count. */
static bool ioi_outline_is_ear(ioi_outline *outline, const ioi_corner *b) {
    const ioi_corner *a = &outline->corners[b->before], *c = &outline->corners[b->after];
    if (ioi_corners_meet(a, b) || ioi_corners_meet(b, c) || ioi_corners_meet(c, a)) return true;
    if (ioi_corner_turn(a, b, c) <= 0) return false;
    double left = fmin(a->x, fmin(b->x, c->x)), right = fmax(a->x, fmax(b->x, c->x));
    size_t i = ioi_outline_first_dent(outline, left);
    for (; i < outline->dent_count && outline->dents[i].x <= right; i++) {
        const ioi_corner *p = &outline->corners[outline->dents[i].corner];
        outline->effort--;
        if (p->clipped || ioi_corners_meet(p, a) || ioi_corners_meet(p, b) || ioi_corners_meet(p, c))
            continue;
        if (ioi_corner_turn(a, b, p) >= 0 && ioi_corner_turn(b, c, p) >= 0 && ioi_corner_turn(c, a, p) >= 0) {
            return false;
        }
    }
    return true;
}

/* The next ear from `start` on. A polygon that crosses itself may have none: it loses its flattest corner. */
static uint32_t ioi_outline_next_ear(ioi_outline *outline, uint32_t start) {
    const ioi_corner *all = outline->corners;
    uint32_t at = start, flattest = start;
    double least = HUGE_VAL;
    do {
        if (--outline->effort < 0 || ioi_outline_is_ear(outline, &all[at])) return at;
        double turn = fabs(ioi_corner_turn(&all[all[at].before], &all[at], &all[all[at].after]));
        if (turn < least) {
            least = turn;
            flattest = at;
        }
        at = all[at].after;
    } while (at != start);
    return flattest;
}

static void ioi_outline_clip(ioi_outline *outline, size_t count, uint32_t *triangles) {
    ioi_corner *all = outline->corners;
    uint32_t at = 1;
    for (size_t i = 0; i + 2 < count; i++) {
        at = ioi_outline_next_ear(outline, at);
        uint32_t before = all[at].before, after = all[at].after;
        triangles[3 * i] = before;
        triangles[3 * i + 1] = at;
        triangles[3 * i + 2] = after;
        all[at].clipped = true;
        all[before].after = after;
        all[after].before = before;
        at = outline->effort < 0 ? after : all[after].after; /* skipping one keeps ears small and quick */
    }
}

bool io_polygon_triangulate(const fx_vec3 *positions, const uint32_t *vertices, size_t count,
                            uint32_t *corners) {
    for (size_t i = 0; i + 2 < count; i++) {
        corners[3 * i] = 0;
        corners[3 * i + 1] = (uint32_t)i + 1;
        corners[3 * i + 2] = (uint32_t)i + 2;
    }
    if (count <= 3) return true;
    fx_dvec3 normal = fx_d3(0, 0, 0);
    for (size_t i = 1; i + 1 < count; i++) normal = fx_d3_add(normal, ioi_fan_area(positions, vertices, i));
    if (!ioi_fan_folds(positions, vertices, count, normal)) return true;

    ioi_outline outline = {NULL, NULL, 0, (int64_t)count * IO_POLYGON_EFFORT};
    outline.corners = (ioi_corner *)calloc(count, sizeof *outline.corners);
    outline.dents = (ioi_dent *)calloc(count, sizeof *outline.dents);
    bool allocated = outline.corners && outline.dents;
    if (allocated) {
        ioi_outline_flatten(&outline, positions, vertices, count, normal);
        ioi_outline_find_dents(&outline, count);
        ioi_outline_clip(&outline, count, corners);
    }
    free(outline.corners);
    free(outline.dents);
    return allocated && outline.effort >= 0;
}

#endif /* IO_IMPLEMENTATION */
