/* preview_shadow.h - private to the renderer: how much of the sun and the sky the meshes hide.

Both come from shadow maps. The sun's are filtered over a width that grows with the distance to the blocker
(Fernando 2005, Percentage-Closer Soft Shadows). The sky is many faint suns, each with a small map. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_SHADOW_IMPLEMENTED)
#define PREVIEW_SHADOW_IMPLEMENTED

#include "preview_instances.h"

#define PVI_SUN_RADIUS 0.022f /* radians: five times the real one, as through haze */
#define PVI_SKY_MAPS 32
#define PVI_SUN_TAPS 16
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
    float top;      /* texels: nothing is higher */
    float *heights; /* texels, of what is nearest the light; NULL if there are no shapes */
} pvi_shadow_map;

typedef struct pvi_shadows {
    pvi_shadow_map maps[PVI_MAPS];
    float taps[PVI_SUN_TAPS][2]; /* spread evenly over the unit disc */
    pvi_shapes sketch;           /* the props for the sky's maps, with triangles of its own */
} pvi_shadows;

/* ---- Drawing the maps ---- */

/* Widens a span by where an edge crosses row y. */
static inline void pvi_cross_row(fx_vec3 a, fx_vec3 b, float y, float span[2]) {
    if ((a.y <= y) == (b.y <= y)) return;
    float x = a.x + (b.x - a.x) * (y - a.y) / (b.y - a.y);
    span[0] = fx_minf(span[0], x - 1e-3f);
    span[1] = fx_maxf(span[1], x + 1e-3f);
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
    for (int y = rows[0]; y <= rows[1]; y++) {
        float span[2] = {FX_FAR, -FX_FAR}, *row = map->heights + y * chart->width;
        pvi_cross_row(a, b, (float)y, span);
        pvi_cross_row(b, c, (float)y, span);
        pvi_cross_row(c, a, (float)y, span);
        pvi_texel_range(span[0], span[1], chart->width, columns);
        for (int x = columns[0]; x <= columns[1]; x++) {
            float height = a.z + by_x * ((float)x - a.x) + by_y * ((float)y - a.y);
            row[x] = fx_maxf(row[x], fx_minf(height, high.z));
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

/* One that covers only a texel or two is drawn as a ball. */
static void pvi_shadow_copy(pvi_shadow_map *map, const pvi_copy *copy) {
    if (copy->ball.radius < 1.5f * map->chart.texel) {
        pvi_shadow_ball(map, &copy->ball);
        return;
    }
    for (size_t i = 0; i < copy->prototype->triangle_count; i++) {
        fx_vec3 corners[3];
        pvi_copy_corners(copy, i, corners);
        pvi_shadow_triangle(map, corners);
    }
}

static void pvi_draw_shadow_map(void *shadows, size_t index, int worker) {
    pvi_shadow_map *map = &((pvi_shadows *)shadows)->maps[index];
    (void)worker;
    if (!map->heights) return;
    for (int i = 0; i < map->chart.width * map->chart.height; i++) map->heights[i] = -FX_FAR;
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
    map->heights = (float *)malloc((size_t)map->chart.width * (size_t)map->chart.height * sizeof(float));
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
    }
    for (int i = 0; i < PVI_SUN_TAPS; i++) {
        float radius = sqrtf(((float)i + 0.5f) / PVI_SUN_TAPS);
        shadows->taps[i][0] = radius * cosf(PVI_GOLDEN_ANGLE * (float)i);
        shadows->taps[i][1] = radius * sinf(PVI_GOLDEN_ANGLE * (float)i);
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

/* The share of the four texels round a place in the map that leave it lit. */
PVI_HOT float pvi_lit_at(const pvi_shadow_map *map, fx_vec3 at) {
    if (!pvi_chart_holds(&map->chart, at)) return 1;
    int x = (int)at.x, y = (int)at.y;
    const float *row = map->heights + y * map->chart.width + x, *next = row + map->chart.width;
    float s = at.x - (float)x;
    return fx_lerpf(fx_lerpf((float)(row[0] < at.z), (float)(row[1] < at.z), s),
                    fx_lerpf((float)(next[0] < at.z), (float)(next[1] < at.z), s), at.y - (float)y);
}

/* A tap on the receiver's own plane, so that a sloping surface does not shadow itself. */
static inline fx_vec3 pvi_tap(fx_vec3 at, fx_vec3 slope, const float tap[2], float radius) {
    float x = tap[0] * radius, y = tap[1] * radius;
    return fx_v3(at.x + x, at.y + y, at.z + slope.x * x + slope.y * y);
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
    int blockers = 0;
    for (int i = 0; i < PVI_SUN_TAPS; i++) {
        fx_vec3 tap = pvi_tap(at, slope, shadows->taps[i], i ? search : 0);
        if (!pvi_chart_holds(&map->chart, tap)) continue;
        float gap = map->heights[(int)(tap.y + 0.5f) * map->chart.width + (int)(tap.x + 0.5f)] - tap.z;
        gaps += fx_maxf(gap, 0);
        blockers += gap > 0;
    }
    if (blockers == 0 || blockers == PVI_SUN_TAPS) return blockers ? 0.0f : 1.0f;
    float radius = fx_clampf(gaps / (float)blockers * PVI_SUN_RADIUS, 1, search), lit = 0;
    for (int i = 0; i < PVI_SUN_TAPS; i++)
        lit += pvi_lit_at(map, pvi_tap(at, slope, shadows->taps[i], radius));
    return lit / PVI_SUN_TAPS;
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
    for (int i = 0; i < PVI_SKY_MAPS; i++) {
        float weight = fx_v3_dot(normal, maps[i].chart.towards);
        if (weight <= 0) continue;
        fx_vec3 at = pvi_chart_place(&maps[i].chart, p);
        lit += weight * pvi_lit_at(&maps[i], fx_v3(at.x, at.y, at.z + 0.5f));
        all += weight;
    }
    return fx_lerpf(1, lit / all, nearness);
}

#endif /* PREVIEW_IMPLEMENTATION */
