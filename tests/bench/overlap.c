#include "overlap.h"

#include <stdio.h>
#include <stdlib.h>

exact_solid exact_of(fx_shape shape, fx_pose pose, uint32_t group) {
    return (exact_solid){fx_affine_from(fx_d3_from(pose.position), pose.rotation, fx_d3(1, 1, 1)),
                         fx_d3_from(shape.half_size), shape.kind == FX_SHAPE_SPHERE, group};
}

static fx_dvec3 column_of(const exact_solid *solid, int c) {
    return fx_d3(solid->axes.m[0][c], solid->axes.m[1][c], solid->axes.m[2][c]);
}

static double dot(fx_dvec3 a, fx_dvec3 b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

static fx_dvec3 spans_along(const exact_solid *box, fx_dvec3 v) {
    return fx_d3(fabs(dot(column_of(box, 0), v)), fabs(dot(column_of(box, 1), v)),
                 fabs(dot(column_of(box, 2), v)));
}

static double ball_depth(const exact_solid *ball, const exact_solid *other) {
    const fx_dvec3 offset = fx_d3_sub(column_of(ball, 3), column_of(other, 3));
    if (other->round) return ball->half.x + other->half.x - sqrt(dot(offset, offset));
    const fx_dvec3 past = fx_d3_sub(spans_along(other, offset), other->half),
                   out = fx_d3(fmax(past.x, 0), fmax(past.y, 0), fmax(past.z, 0));
    return ball->half.x - sqrt(dot(out, out)) - fmin(fmax(past.x, fmax(past.y, past.z)), 0);
}

/* m: the shortest move that parts two solids; 0 or less if they are apart. */
static double depth_of(const exact_solid *a, const exact_solid *b) {
    if (a->round || b->round) return a->round ? ball_depth(a, b) : ball_depth(b, a);
    const fx_dvec3 offset = fx_d3_sub(column_of(b, 3), column_of(a, 3));
    double least = 1e30;
    for (int n = 0; n < 15 && least > 0; n++) {
        const fx_dvec3 u = column_of(a, n % 3), v = column_of(b, n < 6 ? n % 3 : n / 3 - 2);
        const fx_dvec3 axis =
            n < 3   ? u
            : n < 6 ? v
                    : fx_d3(u.y * v.z - u.z * v.y, u.z * v.x - u.x * v.z, u.x * v.y - u.y * v.x);
        const double length = sqrt(dot(axis, axis));
        const double width = dot(a->half, spans_along(a, axis)) + dot(b->half, spans_along(b, axis));
        if (length > 1e-6) least = fmin(least, (width - fabs(dot(offset, axis))) / length);
    }
    return least;
}

static int by_x(const void *a, const void *b) {
    const double first = ((const exact_solid *)a)->axes.m[0][3],
                 second = ((const exact_solid *)b)->axes.m[0][3];
    return (first > second) - (first < second);
}

void print_overlaps(exact_solid *solids, size_t count, const fx_collider *walls, size_t wall_count,
                    double unit) {
    double *depths = bench_allocate(count, sizeof *depths), reach = 0, sum = 0, most = 0;
    for (size_t i = 0; i < count; i++) reach = fmax(reach, 2 * sqrt(dot(solids[i].half, solids[i].half)));
    qsort(solids, count, sizeof *solids, by_x);
    for (size_t i = 0; i < count; i++) {
        const exact_solid *own = solids + i;
        for (size_t j = i + 1; j < count && solids[j].axes.m[0][3] < own->axes.m[0][3] + reach; j++) {
            if (fabs(solids[j].axes.m[2][3] - own->axes.m[2][3]) > reach ||
                (own->group && own->group == solids[j].group))
                continue;
            const double depth = depth_of(own, solids + j);
            depths[i] = fmax(depths[i], depth);
            depths[j] = fmax(depths[j], depth);
        }
        for (const fx_collider *c = walls; c < walls + wall_count; c++) {
            const exact_solid wall = exact_of(c->region.shape, c->region.motion.pose, 0);
            depths[i] = fmax(depths[i], depth_of(own, &wall));
        }
        sum += depths[i];
        most = fmax(most, depths[i]);
    }
    printf(",\"pen_mean\":%.4g,\"pen_max\":%.4g", sum / (double)count / unit, most / unit);
    free(depths);
}
