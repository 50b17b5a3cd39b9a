/* preview_deep.h - private to the renderer: how much smoke lies between any point and the sun or the sky.

Rays from a light record their optical depth at each step (Lokovic and Veach 2000, Deep Shadow Maps). One map
serves all volumes, so they shadow each other, and the same map shadows the ground and the meshes. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_DEEP_IMPLEMENTED)
#define PREVIEW_DEEP_IMPLEMENTED

#include "preview_bricks.h"

#define PVI_DEEP_SKY_MAPS 4
#define PVI_DEEP_SIDE_LIMIT 1500.0f /* rays across a map, and steps along a ray */
#define PVI_DEEP_STEPS 1.5f         /* through smoke in the sun's map, for each pixel of the picture */

/* A ray keeps only its steps from the first smoke to the last. */
typedef struct pvi_deep_ray {
    int32_t first, last; /* steps */
    uint32_t offset;     /* of the first one's depth, in its row */
} pvi_deep_ray;

typedef struct pvi_deep_map {
    pvi_chart chart; /* a step is as long as a texel is wide */
    const pvi_clouds *clouds;
    int top; /* texels: the height at which the rays start */
    pvi_deep_ray *rays;
    io_bytes *rows; /* floats: optical depths. Each row starts with a 0, for its rays that meet nothing. */
} pvi_deep_map;

typedef struct pvi_deep_shadows {
    pvi_deep_map sun, sky[PVI_DEEP_SKY_MAPS];
} pvi_deep_shadows;

PVI_HOT float pvi_total_extinction(pvi_track *tracks, int count, float t) {
    float sum = 0;
    for (int i = 0; i < count; i++) {
        const pvi_brick *brick = pvi_track_brick(&tracks[i], t);
        if (brick) sum += pvi_rough_extinction(brick, tracks[i].at);
    }
    return sum;
}

static pvi_deep_ray pvi_trace_deep_ray(const pvi_deep_map *map, fx_vec3 origin, io_bytes *row) {
    pvi_track tracks[PREVIEW_VOLUME_LIMIT];
    int count = pvi_start_tracks(map->clouds, origin, fx_v3_scale(map->chart.towards, -1), tracks);
    float depths[(int)PVI_DEEP_SIDE_LIMIT + 8], depth = 0;
    pvi_deep_ray ray = {0, 0, 0};
    for (int step = 0; step < map->top; step++) {
        float extinction = pvi_total_extinction(tracks, count, ((float)step + 0.5f) * map->chart.texel);
        if (extinction > 0) {
            if (depth == 0) ray.first = ray.last = step;
            while (ray.last <= step) depths[ray.last++] = depth;
            depth += extinction * map->chart.texel + 1e-20f;
            depths[ray.last] = depth;
        } else {
            float wake = fx_minf(pvi_first_wake(tracks, count) * map->chart.per_metre, (float)map->top + 1);
            step = pvi_max(step, pvi_floor(wake - 0.5f));
        }
    }
    if (depth == 0) return ray;
    ray.offset = (uint32_t)(row->size / sizeof(float));
    io_bytes_append(row, depths + ray.first, (size_t)(ray.last - ray.first + 1) * sizeof(float));
    return ray;
}

static void pvi_trace_deep_row(void *job, size_t y, int worker) {
    pvi_deep_map *map = (pvi_deep_map *)job;
    const pvi_chart *chart = &map->chart;
    const float zero = 0;
    (void)worker;
    io_bytes_append(&map->rows[y], &zero, sizeof zero);
    fx_vec3 start = fx_v3_scale(chart->towards, chart->low.z + (float)map->top * chart->texel);
    start = fx_v3_madd(start, chart->along, chart->low.y + (float)y * chart->texel);
    for (int x = 0; x < chart->width; x++) {
        fx_vec3 origin = fx_v3_madd(start, chart->across, chart->low.x + (float)x * chart->texel);
        map->rays[(int)y * chart->width + x] = pvi_trace_deep_ray(map, origin, &map->rows[y]);
    }
}

/* m between the sun's rays: from half a cell for a small puff to two for a long trail, or more if cells are
   very many. It goes in steps, so that from frame to frame the rays mostly stay where they were. */
static float pvi_deep_spacing(const pvi_clouds *clouds, float pixels) {
    float cells = 0;
    for (int i = 0; i < clouds->count; i++) {
        cells +=
            (float)clouds->items[i].brick_count * powf(PVI_BRICK * clouds->items[i].cell / clouds->cell, 3);
    }
    float spacing =
        fx_clampf(cbrtf(cells / (PVI_DEEP_STEPS * pixels)), 0.5f, fx_maxf(2, cbrtf(cells / 1e7f)));
    return clouds->cell * roundf(4 * spacing) / 4;
}

static void pvi_plan_deep_map(pvi_deep_map *map, fx_vec3 light, float spacing) {
    map->chart = pvi_chart_facing(light);
    fx_bounds box = fx_bounds_empty();
    for (int i = 0; i < map->clouds->count; i++) {
        box = fx_bounds_join(box, pvi_cloud_bounds(&map->clouds->items[i], &map->chart));
    }
    float texel = fx_maxf(spacing, fx_v3_distance(box.lo, box.hi) / PVI_DEEP_SIDE_LIMIT);
    /* Rays keep their places as the smoke grows, so its shadows do not crawl from frame to frame. */
    fx_vec3 past = fx_v3(fmodf(box.lo.x, texel), fmodf(box.lo.y, texel), fmodf(box.lo.z, texel));
    box.lo = fx_v3_sub(box.lo, past);
    pvi_chart_cover(&map->chart, box, texel);
    map->top = pvi_min((int)((box.hi.z - map->chart.low.z) / texel) + 1, (int)PVI_DEEP_SIDE_LIMIT + 7);
}

static bool pvi_make_deep_map(pvi_deep_map *map, const pvi_clouds *clouds, fx_vec3 light, float spacing,
                              const fx_host *host) {
    map->clouds = clouds;
    pvi_plan_deep_map(map, light, spacing);
    size_t height = (size_t)map->chart.height;
    map->rays = (pvi_deep_ray *)calloc((size_t)map->chart.width * height, sizeof *map->rays);
    map->rows = (io_bytes *)calloc(height, sizeof *map->rows);
    if (!map->rays || !map->rows) return false;
    fx_parallel_for(host, height, pvi_trace_deep_row, map);
    for (size_t y = 0; y < height; y++) {
        if (map->rows[y].failed) return false;
    }
    return true;
}

static bool pvi_cast_deep_shadows(pvi_deep_shadows *deep, const pvi_clouds *clouds, fx_vec3 sun,
                                  const preview_scene *scene) {
    static const fx_vec3 sky[PVI_DEEP_SKY_MAPS] = {
        {0.05f, 1, 0.03f}, {0.8f, 0.55f, 0.3f}, {-0.66f, 0.55f, 0.54f}, {-0.14f, 0.55f, -0.84f}};
    if (pvi_is_empty(clouds->bounds)) return true;
    float spacing = pvi_deep_spacing(clouds, (float)(scene->width * scene->height));
    bool made = pvi_make_deep_map(&deep->sun, clouds, sun, spacing, &scene->host);
    for (int i = 0; i < PVI_DEEP_SKY_MAPS && made; i++) {
        made = pvi_make_deep_map(&deep->sky[i], clouds, fx_v3_unit(sky[i]), 2.2f * spacing, &scene->host);
    }
    return made;
}

static void pvi_free_deep_map(pvi_deep_map *map) {
    for (int y = 0; map->rows && y < map->chart.height; y++) io_bytes_free(&map->rows[y]);
    free(map->rows);
    free(map->rays);
}

static void pvi_free_deep_shadows(pvi_deep_shadows *deep) {
    pvi_free_deep_map(&deep->sun);
    for (int i = 0; i < PVI_DEEP_SKY_MAPS; i++) pvi_free_deep_map(&deep->sky[i]);
}

/* ---- Reading the maps ---- */

static inline float pvi_ray_depth(const pvi_deep_ray *ray, const io_bytes *row, int step, float past) {
    const float *depths = (const float *)(const void *)row->data + ray->offset;
    int length = ray->last - ray->first, at = step - ray->first;
    return fx_lerpf(depths[pvi_min(pvi_max(at, 0), length)], depths[pvi_min(pvi_max(at + 1, 0), length)],
                    past);
}

/* The optical depth from a point to the map's light. */
PVI_HOT float pvi_optical_depth(const pvi_deep_map *map, fx_vec3 p) {
    if (!map->rays) return 0;
    fx_vec3 at = pvi_chart_place(&map->chart, p);
    if (!pvi_chart_holds(&map->chart, at)) return 0;
    float steps = fx_clampf((float)map->top - at.z, 0, (float)map->top);
    int x = (int)at.x, y = (int)at.y, step = (int)steps;
    float s = at.x - (float)x, past = steps - (float)step;
    const pvi_deep_ray *a = map->rays + y * map->chart.width + x, *b = a + map->chart.width;
    const io_bytes *row = map->rows + y;
    return fx_lerpf(
        fx_lerpf(pvi_ray_depth(a, row, step, past), pvi_ray_depth(a + 1, row, step, past), s),
        fx_lerpf(pvi_ray_depth(b, row + 1, step, past), pvi_ray_depth(b + 1, row + 1, step, past), s),
        at.y - (float)y);
}

/* The share of sky light that gets to a point. Smoke scatters more than it absorbs, so light falls off as it
   does by diffusion, far more slowly than a beam would. */
static float pvi_sky_past_smoke(const pvi_deep_shadows *deep, fx_vec3 p) {
    float sum = 0;
    for (int i = 0; i < PVI_DEEP_SKY_MAPS; i++) sum += 1 / (1 + 0.8f * pvi_optical_depth(&deep->sky[i], p));
    return sum / PVI_DEEP_SKY_MAPS;
}

#endif /* PREVIEW_IMPLEMENTATION */
