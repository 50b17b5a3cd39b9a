/* preview_shadow.h - private to the renderer: how much of the sun and the sky the meshes hide.

Both come from shadow maps. The sun's are filtered over a width that grows with the distance to the blocker
(Fernando 2005, Percentage-Closer Soft Shadows). The sky is many faint suns, each with a small map.

Rows, texels and taps are taken in loops of a fixed length with no branches, which compilers turn into vectors. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_SHADOW_IMPLEMENTED)
#define PREVIEW_SHADOW_IMPLEMENTED

#include "preview_instances.h"

#define PVI_SUN_RADIUS 0.022f /* radians: five times the real one, as through haze */
#define PVI_SKY_MAPS 32
#define PVI_TAPS 16           /* that are read at once: all of the sun's, or half of the sky's maps */
#define PVI_RUN 8             /* rows or texels that are drawn at once */
#define PVI_SKETCH_FROM 20000 /* triangles: the sky's maps draw fewer than this as they are */

enum {
    PVI_PROP_SUN_MAP,
    PVI_COARSE_SUN_MAP, /* the props again, for smoke, which blurs the shadows that fall in it */
    PVI_TERRAIN_SUN_MAP,
    PVI_FIRST_SKY_MAP,
    PVI_MAPS = PVI_FIRST_SKY_MAP + PVI_SKY_MAPS
};

typedef struct pvi_shadow_map {
    pvi_chart chart;
    const pvi_shapes *shapes;
    float top;        /* texels: nothing is higher */
    float ball_reach; /* texels: a copy of a smaller radius is drawn as a ball */
    float *heights;   /* texels, of what is nearest the light; NULL if there are no shapes */
} pvi_shadow_map;

/* The charts of some of the sky's maps, side by side. */
typedef struct pvi_charts {
    float axes[3][3][PVI_TAPS]; /* across, along and towards; each by x, y and z */
    float low[3][PVI_TAPS], per_metre[PVI_TAPS];
    float last[2][PVI_TAPS]; /* the last column and row that have another after them */
} pvi_charts;

typedef struct pvi_shadows {
    pvi_shadow_map maps[PVI_MAPS];
    pvi_charts sky[PVI_SKY_MAPS / PVI_TAPS];
    float taps[2][PVI_TAPS];   /* x and y, spread evenly over the unit disc */
    float search[2][PVI_TAPS]; /* the same, but with the first at its centre */
    pvi_shapes sketch;         /* the props for the sky's maps, with triangles of its own */
} pvi_shadows;

/* ---- Drawing the maps ---- */

/* Where a triangle begins and ends in each of some rows. */
typedef struct pvi_spans {
    float from[PVI_RUN], to[PVI_RUN];
} pvi_spans;

/* Widens them by where an edge crosses their rows. */
PVI_HOT void pvi_cross_rows(fx_vec3 a, fx_vec3 b, int first, pvi_spans *spans) {
    const float slope = (b.x - a.x) / (fabsf(b.y - a.y) > 1e-12f ? b.y - a.y : 1);
    for (int i = 0; i < PVI_RUN; i++) {
        const float y = (float)(first + i), x = a.x + slope * (y - a.y);
        const float slack = (a.y <= y) == (b.y <= y) ? -FX_FAR : 1e-3f;
        spans->from[i] = fx_minf(spans->from[i], x - slack);
        spans->to[i] = fx_maxf(spans->to[i], x + slack);
    }
}

/* Raises a row's texels to the line through `start`, but not over `highest`. It stores, unchanged, up to a run past
   `to`. */
PVI_HOT void pvi_raise_span(float *row, float from, float to, fx_vec3 start, float by_x, float highest) {
    int first = (int)from;
    do {
        float *run = row + first;
        for (int i = 0; i < PVI_RUN; i++) {
            const float x = (float)(first + i);
            const float cap = ((x >= from) & (x <= to)) ? highest : -FX_FAR;
            run[i] = fx_maxf(run[i], fx_minf(start.z + by_x * (x - start.x), cap));
        }
        first += PVI_RUN;
    } while ((float)first <= to);
}

static void pvi_shadow_triangle(pvi_shadow_map *map, const fx_vec3 corners[3]) {
    const pvi_chart *chart = &map->chart;
    fx_vec3 a = pvi_chart_place(chart, corners[0]), b = pvi_chart_place(chart, corners[1]);
    fx_vec3 c = pvi_chart_place(chart, corners[2]);
    fx_vec3 low = fx_v3_min(a, fx_v3_min(b, c)), high = fx_v3_max(a, fx_v3_max(b, c));
    int rows[2], columns[2];
    pvi_texel_range(low.y, high.y, chart->height, rows);
    pvi_texel_range(low.x - 1e-3f, high.x + 1e-3f, chart->width, columns);
    if ((rows[0] > rows[1]) | (columns[0] > columns[1])) return;
    fx_vec3 normal = fx_v3_cross(fx_v3_sub(b, a), fx_v3_sub(c, a));
    if (fabsf(normal.z) < 1e-12f) return;
    float by_x = -normal.x / normal.z, by_y = -normal.y / normal.z;
    const float last = (float)(chart->width - 1);
    for (int first = rows[0]; first <= rows[1]; first += PVI_RUN) {
        pvi_spans spans;
        for (int i = 0; i < PVI_RUN; i++) spans.from[i] = last, spans.to[i] = -1;
        pvi_cross_rows(a, b, first, &spans);
        pvi_cross_rows(b, c, first, &spans);
        pvi_cross_rows(c, a, first, &spans);
        for (int i = 0, y = first; i < PVI_RUN && y <= rows[1]; i++, y++) {
            pvi_raise_span(map->heights + y * chart->width, fx_maxf(spans.from[i], 0),
                           fx_minf(spans.to[i], last), fx_v3(a.x, (float)y, a.z + by_y * ((float)y - a.y)),
                           by_x, high.z);
        }
    }
}

/* A disc through its centre, so that a ball never shadows its own lit side. */
static void pvi_shadow_ball(pvi_shadow_map *map, const pvi_ball *ball) {
    fx_vec3 at = pvi_chart_place(&map->chart, ball->centre);
    float radius = ball->radius * map->chart.per_metre;
    int rows[2], columns[2];
    pvi_texel_range(at.y - radius, at.y + radius, map->chart.height, rows);
    for (int y = rows[0]; y <= rows[1]; y++) {
        float half = sqrtf(fx_maxf(radius * radius - ((float)y - at.y) * ((float)y - at.y), 0));
        float *row = map->heights + y * map->chart.width;
        pvi_texel_range(at.x - half, at.x + half, map->chart.width, columns);
        for (int x = columns[0]; x <= columns[1]; x++) row[x] = fx_maxf(row[x], at.z);
    }
}

static void pvi_shadow_copy(pvi_shadow_map *map, const pvi_copy *copy) {
    if (copy->ball.radius < map->ball_reach * map->chart.texel) {
        pvi_shadow_ball(map, &copy->ball);
        return;
    }
    for (size_t i = 0; i < copy->prototype->triangle_count; i++) {
        fx_vec3 corners[3];
        pvi_copy_corners(copy, i, corners);
        pvi_shadow_triangle(map, corners);
    }
}

/* Whole runs, with one to spare. */
static size_t pvi_map_floats(const pvi_chart *chart) {
    return ((size_t)chart->width * (size_t)chart->height / PVI_RUN + 2) * PVI_RUN;
}

static void pvi_draw_shadow_map(void *shadows, size_t index, int worker) {
    pvi_shadow_map *map = &((pvi_shadows *)shadows)->maps[index];
    (void)worker;
    if (!map->heights) return;
    for (size_t first = 0, count = pvi_map_floats(&map->chart); first < count; first += PVI_RUN) {
        float *run = map->heights + first;
        for (int i = 0; i < PVI_RUN; i++) run[i] = -FX_FAR;
    }
    const pvi_shapes *shapes = map->shapes;
    for (size_t i = 0; i < shapes->triangle_count; i++)
        pvi_shadow_triangle(map, shapes->triangles[i].corners);
    for (size_t i = 0; i < shapes->ball_count; i++) pvi_shadow_ball(map, &shapes->balls[i]);
    for (size_t i = 0; i < shapes->copy_count; i++) pvi_shadow_copy(map, &shapes->copies[i]);
}

/* Texels are `texel` metres wide, if that puts between `fewest` and four times as many across the shapes. */
static bool pvi_plan_shadow_map(pvi_shadow_map *map, const pvi_shapes *shapes, fx_vec3 light, float texel,
                                float fewest) {
    map->shapes = shapes;
    map->ball_reach = 1.5f;
    if (pvi_is_empty(shapes->bounds)) return true;
    map->chart = pvi_chart_facing(light);
    fx_bounds box = fx_bounds_empty();
    for (int i = 0; i < 8; i++)
        box = fx_bounds_add(box, pvi_chart_turn(&map->chart, fx_bounds_corner(shapes->bounds, i)));
    float size = fx_maxf(fx_v3_distance(shapes->bounds.lo, shapes->bounds.hi), 1e-6f);
    size =
        fx_maxf(size, fx_maxf(box.hi.x - box.lo.x, box.hi.y - box.lo.y)); /* rounding, far from the origin */
    pvi_chart_cover(&map->chart, box, fx_clampf(texel, size / (4 * fewest), size / fewest));
    map->top = (box.hi.z - map->chart.low.z) * map->chart.per_metre;
    map->heights = (float *)malloc(pvi_map_floats(&map->chart) * sizeof(float));
    return map->heights != NULL;
}

/* The middle of a point's cell, on a lattice that starts at `low`, under the point on every axis. */
static inline fx_vec3 pvi_snap(fx_vec3 p, fx_vec3 low, float cell) {
    fx_vec3 at = fx_v3_scale(fx_v3_sub(p, low), 1 / cell);
    return fx_v3_madd(low, fx_v3((float)(int)at.x + 0.5f, (float)(int)at.y + 0.5f, (float)(int)at.z + 0.5f),
                      cell);
}

/* A fine mesh has many triangles to a texel of the sky's maps. With its corners snapped to a lattice of that size,
   most have no area, and the rest still join up (Rossignac and Borrel's vertex clustering). */
static bool pvi_sketch_props(pvi_shadows *shadows, const pvi_shapes *props) {
    if (props->triangle_count < PVI_SKETCH_FROM) return true;
    pvi_shapes *sketch = &shadows->sketch;
    *sketch = *props;
    sketch->triangle_count = 0;
    sketch->triangles = (pvi_triangle *)calloc(props->triangle_count, sizeof *sketch->triangles);
    if (!sketch->triangles) return false;
    float cell = shadows->maps[PVI_FIRST_SKY_MAP].chart.texel;
    for (size_t i = 0; i < props->triangle_count; i++) {
        pvi_triangle *snapped = &sketch->triangles[sketch->triangle_count];
        for (int k = 0; k < 3; k++)
            snapped->corners[k] = pvi_snap(props->triangles[i].corners[k], props->bounds.lo, cell);
        fx_vec3 normal = fx_v3_scale(pvi_face_normal(snapped), 1 / (cell * cell));
        sketch->triangle_count += fx_v3_dot(normal, normal) > 0.25f;
    }
    for (int i = PVI_FIRST_SKY_MAP; i < PVI_MAPS; i++) shadows->maps[i].shapes = sketch;
    return true;
}

static void pvi_file_chart(pvi_charts *charts, int lane, const pvi_chart *chart) {
    const fx_vec3 axes[3] = {chart->across, chart->along, chart->towards};
    for (int a = 0; a < 3; a++) {
        for (int c = 0; c < 3; c++) charts->axes[a][c][lane] = fx_v3_at(axes[a], c);
        charts->low[a][lane] = fx_v3_at(chart->low, a);
    }
    charts->per_metre[lane] = chart->per_metre;
    charts->last[0][lane] = (float)(chart->width - 2);
    charts->last[1][lane] = (float)(chart->height - 2);
}

static bool pvi_cast_shadows(pvi_shadows *shadows, const pvi_geometry *geometry, fx_vec3 sun,
                             const fx_host *host) {
    pvi_shadow_map *maps = shadows->maps;
    bool made = pvi_plan_shadow_map(&maps[PVI_PROP_SUN_MAP], &geometry->props, sun, 0.008f, 700) &&
                pvi_plan_shadow_map(&maps[PVI_COARSE_SUN_MAP], &geometry->props, sun, 0.07f, 70) &&
                pvi_plan_shadow_map(&maps[PVI_TERRAIN_SUN_MAP], &geometry->terrain, sun, 0.1f, 300);
    for (int i = 0; i < PVI_SKY_MAPS && made; i++) {
        float up = fx_lerpf(0.08f, 1, ((float)i + 0.5f) / PVI_SKY_MAPS), out = sqrtf(1 - up * up);
        float angle = PVI_GOLDEN_ANGLE * (float)i;
        fx_vec3 light = fx_v3(out * cosf(angle), up, out * sinf(angle));
        made = pvi_plan_shadow_map(&maps[PVI_FIRST_SKY_MAP + i], &geometry->props, light, 0.05f, 110);
        maps[PVI_FIRST_SKY_MAP + i].ball_reach = 3; /* the sky's shadows show no outline */
        pvi_file_chart(&shadows->sky[i / PVI_TAPS], i % PVI_TAPS, &maps[PVI_FIRST_SKY_MAP + i].chart);
    }
    for (int i = 0; i < PVI_TAPS; i++) {
        float radius = sqrtf(((float)i + 0.5f) / PVI_TAPS);
        shadows->taps[0][i] = radius * cosf(PVI_GOLDEN_ANGLE * (float)i);
        shadows->taps[1][i] = radius * sinf(PVI_GOLDEN_ANGLE * (float)i);
        for (int axis = 0; axis < 2; axis++) shadows->search[axis][i] = i ? shadows->taps[axis][i] : 0;
    }
    made = made && pvi_sketch_props(shadows, &geometry->props);
    if (made) fx_parallel_for(host, PVI_MAPS, pvi_draw_shadow_map, shadows);
    return made;
}

static void pvi_free_shadows(pvi_shadows *shadows) {
    for (int i = 0; i < PVI_MAPS; i++) free(shadows->maps[i].heights);
    free(shadows->sketch.triangles);
}

/* ---- Reading them ---- */

PVI_HOT float pvi_lit_between(const float pair[2], float height, float share) {
    return fx_lerpf((float)(int)(pair[0] < height), (float)(int)(pair[1] < height), share);
}

/* The share of the four texels round a place in the map that leave it lit. */
PVI_HOT float pvi_lit_at(const pvi_shadow_map *map, fx_vec3 at) {
    if (!pvi_chart_holds(&map->chart, at)) return 1;
    int x = (int)at.x, y = (int)at.y;
    const float *row = map->heights + y * map->chart.width + x, *next = row + map->chart.width;
    float s = at.x - (float)x;
    return fx_lerpf(pvi_lit_between(row, at.z, s), pvi_lit_between(next, at.z, s), at.y - (float)y);
}

/* Places in maps, in texels. One outside its map is moved to the border, which is clear. */
typedef struct pvi_taps {
    float x[PVI_TAPS], y[PVI_TAPS], z[PVI_TAPS];
} pvi_taps;

PVI_HOT float pvi_sum_taps(const float values[PVI_TAPS]) {
    float sums[4];
    for (int i = 0; i < 4; i++) sums[i] = (values[i] + values[i + 4]) + (values[i + 8] + values[i + 12]);
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}

/* Reads a tap's row or texel so that its loop stays plain loads. Gather instructions are slower on many
   processors. */
PVI_HOT int pvi_one_by_one(const int *index) {
    return *(const volatile int *)index;
}

/* pvi_lit_at for each tap. Tap i is in maps[i * step]. */
PVI_HOT void pvi_lit_at_taps(const pvi_shadow_map *maps, ptrdiff_t step, const pvi_taps *taps,
                             float lit[PVI_TAPS]) {
    int columns[PVI_TAPS], rows[PVI_TAPS];
    float pairs[PVI_TAPS][2], next_pairs[PVI_TAPS][2];
    for (int i = 0; i < PVI_TAPS; i++) columns[i] = (int)taps->x[i], rows[i] = (int)taps->y[i];
    for (int i = 0; i < PVI_TAPS; i++) {
        const pvi_shadow_map *map = maps + i * step;
        const float *texel = map->heights + (pvi_one_by_one(&rows[i]) * map->chart.width + columns[i]);
        memcpy(pairs[i], texel, sizeof pairs[i]);
        memcpy(next_pairs[i], texel + map->chart.width, sizeof next_pairs[i]);
    }
    for (int i = 0; i < PVI_TAPS; i++) {
        const float s = taps->x[i] - (float)columns[i], t = taps->y[i] - (float)rows[i], z = taps->z[i];
        lit[i] = fx_lerpf(pvi_lit_between(pairs[i], z, s), pvi_lit_between(next_pairs[i], z, s), t);
    }
}

/* They lie on the receiver's own plane, so that a sloping surface does not shadow itself. */
PVI_HOT void pvi_spread_taps(const float disc[2][PVI_TAPS], const pvi_chart *chart, fx_vec3 at, fx_vec3 slope,
                             float radius, pvi_taps *taps) {
    const float last_x = (float)(chart->width - 2), last_y = (float)(chart->height - 2);
    for (int i = 0; i < PVI_TAPS; i++) {
        const float x = disc[0][i] * radius, y = disc[1][i] * radius;
        taps->x[i] = fx_clampf(at.x + x, 0, last_x);
        taps->y[i] = fx_clampf(at.y + y, 0, last_y);
        taps->z[i] = at.z + slope.x * x + slope.y * y;
    }
}

/* Returns how many taps are blocked, and sets the sum of the heights of what blocks them. */
PVI_HOT int pvi_count_blockers(const pvi_shadow_map *map, const pvi_taps *taps, float *gap) {
    int texels[PVI_TAPS], blockers = 0;
    float gaps[PVI_TAPS];
    for (int i = 0; i < PVI_TAPS; i++)
        texels[i] = (int)(taps->y[i] + 0.5f) * map->chart.width + (int)(taps->x[i] + 0.5f);
    for (int i = 0; i < PVI_TAPS; i++) gaps[i] = map->heights[pvi_one_by_one(&texels[i])];
    for (int i = 0; i < PVI_TAPS; i++) {
        blockers += gaps[i] > taps->z[i];
        gaps[i] = fx_maxf(gaps[i] - taps->z[i], 0);
    }
    *gap = pvi_sum_taps(gaps);
    return blockers;
}

static float pvi_soft_shadow(const pvi_shadows *shadows, const pvi_shadow_map *map, fx_vec3 p,
                             fx_vec3 normal) {
    if (!map->heights) return 1;
    fx_vec3 facing = pvi_chart_turn(&map->chart, normal);
    fx_vec3 at = fx_v3_madd(pvi_chart_place(&map->chart, p), facing, 2);
    fx_vec3 slope = fx_v3_scale(facing, -1 / fx_maxf(facing.z, 0.15f));
    float search = fx_clampf((map->top - at.z) * PVI_SUN_RADIUS, 1, 24), gaps = 0;
    if (at.x < -search || at.x > (float)map->chart.width + search) return 1;
    if (at.y < -search || at.y > (float)map->chart.height + search) return 1;
    pvi_taps taps;
    pvi_spread_taps(shadows->search, &map->chart, at, slope, search, &taps);
    const int blockers = pvi_count_blockers(map, &taps, &gaps);
    if (blockers == 0 || blockers == PVI_TAPS) return blockers ? 0.0f : 1.0f;
    float radius = fx_clampf(gaps / (float)blockers * PVI_SUN_RADIUS, 1, search), lit[PVI_TAPS];
    pvi_spread_taps(shadows->taps, &map->chart, at, slope, radius, &taps);
    pvi_lit_at_taps(map, 0, &taps, lit);
    return pvi_sum_taps(lit) / PVI_TAPS;
}

/* The share of the sun that reaches a surface. */
static float pvi_sun_past_meshes(const pvi_shadows *shadows, fx_vec3 p, fx_vec3 normal) {
    float lit = pvi_soft_shadow(shadows, &shadows->maps[PVI_PROP_SUN_MAP], p, normal);
    return lit > 0 ? lit * pvi_soft_shadow(shadows, &shadows->maps[PVI_TERRAIN_SUN_MAP], p, normal) : 0;
}

/* The same for a point in the air. */
static inline float pvi_sun_in_air(const pvi_shadows *shadows, fx_vec3 p) {
    float lit = 1;
    for (int i = PVI_COARSE_SUN_MAP; i <= PVI_TERRAIN_SUN_MAP; i++) {
        const pvi_shadow_map *map = &shadows->maps[i];
        if (!map->heights) continue;
        fx_vec3 at = pvi_chart_place(&map->chart, p);
        lit *= pvi_lit_at(map, fx_v3(at.x, at.y, at.z + 1));
    }
    return lit;
}

PVI_HOT float pvi_along_axis(const pvi_charts *charts, int axis, int lane, fx_vec3 v) {
    return v.x * charts->axes[axis][0][lane] + v.y * charts->axes[axis][1][lane] +
           v.z * charts->axes[axis][2][lane];
}

/* Places a point in each of the charts, and weighs each by how squarely the surface faces its light. */
PVI_HOT void pvi_place_in_sky(const pvi_charts *charts, fx_vec3 p, fx_vec3 normal, pvi_taps *taps,
                              float weights[PVI_TAPS]) {
    for (int i = 0; i < PVI_TAPS; i++) {
        const float scale = charts->per_metre[i];
        taps->x[i] =
            fx_clampf((pvi_along_axis(charts, 0, i, p) - charts->low[0][i]) * scale, 0, charts->last[0][i]);
        taps->y[i] =
            fx_clampf((pvi_along_axis(charts, 1, i, p) - charts->low[1][i]) * scale, 0, charts->last[1][i]);
        taps->z[i] = (pvi_along_axis(charts, 2, i, p) - charts->low[2][i]) * scale + 0.5f;
        weights[i] = fx_maxf(pvi_along_axis(charts, 2, i, normal), 0);
    }
}

/* The share of its sky light that a surface gets. */
static float pvi_sky_past_meshes(const pvi_shadows *shadows, fx_vec3 p, fx_vec3 normal) {
    const pvi_shadow_map *maps = shadows->maps + PVI_FIRST_SKY_MAP;
    if (!maps->heights) return 1;
    fx_bounds box = maps->shapes->bounds;
    float reach = 2 * fx_maxf(box.hi.y - p.y, 0) + maps->chart.texel;
    float nearness = pvi_ramp(reach, 0.3f * reach, pvi_distance_to_box(box, p));
    if (nearness <= 0) return 1;
    p = fx_v3_madd(p, normal, 1.2f * maps->chart.texel);
    float lit = 0.01f, all = 0.03f; /* an underside sees no sky, and is taken as mostly hidden */
    for (int first = 0; first < PVI_SKY_MAPS; first += PVI_TAPS) {
        pvi_taps taps;
        float weights[PVI_TAPS], shares[PVI_TAPS];
        pvi_place_in_sky(&shadows->sky[first / PVI_TAPS], p, normal, &taps, weights);
        pvi_lit_at_taps(maps + first, 1, &taps, shares);
        for (int i = 0; i < PVI_TAPS; i++) shares[i] *= weights[i];
        lit += pvi_sum_taps(shares);
        all += pvi_sum_taps(weights);
    }
    return fx_lerpf(1, lit / all, nearness);
}

#endif /* PREVIEW_IMPLEMENTATION */
