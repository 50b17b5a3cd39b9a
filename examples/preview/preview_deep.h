/* preview_deep.h - private to the renderer: how much smoke lies between any point and the sun or the sky.

Rays from a light record their optical depth at each step (Lokovic and Veach 2000, Deep Shadow Maps). One map
serves all volumes of about one cell size, and depths from the maps add. So volumes shadow each other, the ground and the
meshes, and a fine one keeps its detail without making all the rest as costly. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_DEEP_IMPLEMENTED)
#define PREVIEW_DEEP_IMPLEMENTED

#include "preview_walk.h"

#define PVI_DEEP_SKY_MAPS 4
#define PVI_GRADES 3                /* of cell size, each twice the last */
#define PVI_DEEP_SIDE_LIMIT 1500.0f /* rays across a map, and steps along a ray */
#define PVI_DEEP_STEPS 1.5f         /* through smoke in the sun's map, for each pixel of the picture */

/* A ray keeps only its steps from the first smoke to the last. */
typedef struct pvi_deep_ray {
    int32_t first, last; /* steps */
    uint32_t offset;     /* of the first one's depth, in its row */
} pvi_deep_ray;

typedef struct pvi_deep_map {
    pvi_chart chart; /* a step is as long as a texel is wide */
    pvi_bins bins;
    int top; /* texels: the height at which the rays start */
    pvi_deep_ray *rays;
    io_bytes *rows; /* floats: optical depths. Each row starts with a 0, for its rays that meet nothing. */
} pvi_deep_map;

/* Some of the clouds. */
typedef struct pvi_grade {
    const pvi_cloud *clouds[PREVIEW_VOLUME_LIMIT];
    int count;
    float finest;                             /* m, of their cells */
    float cells;                              /* of that size, that they fill together */
    pvi_deep_map maps[1 + PVI_DEEP_SKY_MAPS]; /* the sun's, then the sky's */
} pvi_grade;

typedef struct pvi_deep_shadows {
    pvi_grade grades[PVI_GRADES];
} pvi_deep_shadows;

PVI_HOT float pvi_total_extinction(pvi_walk *walk, float t) {
    float sum = 0;
    for (pvi_track *track = walk->tracks; track < walk->tracks + walk->count; track++) {
        const pvi_brick *brick = pvi_track_brick(track, t);
        if (brick) sum += pvi_rough_extinction(brick, track->at);
    }
    return sum;
}

static pvi_deep_ray pvi_trace_deep_ray(const pvi_deep_map *map, pvi_walk *walk, io_bytes *row) {
    float depths[(int)PVI_DEEP_SIDE_LIMIT + 8], depth = 0;
    pvi_deep_ray ray = {0, 0, 0};
    for (int step = 0; step < map->top; step++) {
        float t = ((float)step + 0.5f) * map->chart.texel, wake = pvi_walk_on(walk, t, 0);
        if (wake > t) {
            step = pvi_max(step, pvi_floor(fx_minf(wake * map->chart.per_metre, (float)map->top + 1) - 0.5f));
            continue;
        }
        float extinction = pvi_total_extinction(walk, t);
        if (extinction == 0) continue;
        if (depth == 0) ray.first = ray.last = step;
        while (ray.last <= step) depths[ray.last++] = depth;
        depth += extinction * map->chart.texel + 1e-20f;
        depths[ray.last] = depth;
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
        pvi_walk walk;
        if (pvi_start_walk(&walk, &map->bins, x, (int)y, origin, fx_v3_scale(chart->towards, -1)))
            map->rays[(int)y * chart->width + x] = pvi_trace_deep_ray(map, &walk, &map->rows[y]);
    }
}

/* m between the sun's rays: from half a cell for a small puff to two for a long trail, or more if cells are
   very many. It goes in steps, so that from frame to frame the rays mostly stay where they were. */
static float pvi_deep_spacing(const pvi_grade *grade, float pixels) {
    float widest = fx_maxf(2, cbrtf(grade->cells / (5 * pixels + 1e6f)));
    float spacing = fx_clampf(cbrtf(grade->cells / (PVI_DEEP_STEPS * pixels)), 0.5f, widest);
    return grade->finest * roundf(4 * spacing) / 4;
}

static void pvi_plan_deep_map(pvi_deep_map *map, const pvi_grade *grade, fx_vec3 light, float spacing) {
    map->chart = pvi_chart_facing(light);
    fx_bounds box = fx_bounds_empty();
    for (int i = 0; i < grade->count; i++)
        box = fx_bounds_join(box, pvi_cloud_bounds(grade->clouds[i], &map->chart));
    float texel = fx_maxf(spacing, fx_v3_distance(box.lo, box.hi) / PVI_DEEP_SIDE_LIMIT);
    /* Rays keep their places as the smoke grows, so its shadows do not crawl from frame to frame. */
    fx_vec3 past = fx_v3(fmodf(box.lo.x, texel), fmodf(box.lo.y, texel), fmodf(box.lo.z, texel));
    box.lo = fx_v3_sub(box.lo, past);
    pvi_chart_cover(&map->chart, box, texel);
    map->top = pvi_min((int)((box.hi.z - map->chart.low.z) / texel) + 1, (int)PVI_DEEP_SIDE_LIMIT + 7);
}

static fx_bounds pvi_project_for_light(const void *lens, fx_vec3 centre, float radius) {
    const pvi_deep_map *map = (const pvi_deep_map *)lens;
    fx_vec3 at = pvi_chart_place(&map->chart, centre);
    fx_vec3 half = fx_v3(radius * map->chart.per_metre, radius * map->chart.per_metre, radius);
    at.z = ((float)map->top - at.z) * map->chart.texel;
    return fx_bounds_of(fx_v3_sub(at, half), fx_v3_add(at, half));
}

static bool pvi_make_deep_map(pvi_deep_map *map, const pvi_grade *grade, fx_vec3 light, float spacing,
                              const fx_host *host) {
    pvi_plan_deep_map(map, grade, light, spacing);
    if (!pvi_make_bins(&map->bins, map->chart.width, map->chart.height)) return false;
    for (int i = 0; i < grade->count; i++)
        pvi_bin_cloud(&map->bins, grade->clouds[i], pvi_project_for_light, map, NULL);
    if (!pvi_sort_bins(&map->bins)) return false;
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

static void pvi_grade_clouds(pvi_deep_shadows *deep, const pvi_clouds *clouds) {
    const pvi_cloud *end = clouds->items + clouds->count;
    float finest = FX_FAR;
    for (const pvi_cloud *cloud = clouds->items; cloud < end; cloud++) {
        if (cloud->brick_count) finest = fx_minf(finest, cloud->cell);
    }
    for (const pvi_cloud *cloud = clouds->items; cloud < end; cloud++) {
        if (!cloud->brick_count) continue;
        pvi_grade *grade = &deep->grades[pvi_min((int)log2f(1.01f * cloud->cell / finest), PVI_GRADES - 1)];
        grade->clouds[grade->count++] = cloud;
    }
}

/* Bricks in one place count once, so that shadows are the same however the smoke is shared among volumes. */
static bool pvi_measure_grade(pvi_grade *grade) {
    enum { MARKS = 1 << 22 }; /* a hash table; a clash only makes the count a little low */
    unsigned char *marks = (unsigned char *)calloc(MARKS / 8, 1);
    if (!marks) return false;
    grade->finest = FX_FAR;
    for (int i = 0; i < grade->count; i++) grade->finest = fx_minf(grade->finest, grade->clouds[i]->cell);
    for (int i = 0; i < grade->count; i++) {
        const pvi_cloud *cloud = grade->clouds[i];
        float cells = powf(PVI_BRICK * cloud->cell / grade->finest, 3);
        for (size_t brick = 0; brick < cloud->brick_count; brick++) {
            fx_vec3 p =
                fx_v3_scale(pvi_brick_point(cloud, brick, pvi_grey(0.47f)), 1 / (PVI_BRICK * grade->finest));
            p = fx_v3_min(fx_v3_max(p, pvi_grey(-1e9f)), pvi_grey(1e9f));
            uint32_t mark =
                pvi_hash((int)(pvi_hash(pvi_floor(p.x), pvi_floor(p.y)) >> 1), pvi_floor(p.z)) >> 10;
            if (!(marks[mark / 8] >> mark % 8 & 1)) grade->cells += cells;
            marks[mark / 8] |= (unsigned char)(1 << mark % 8);
        }
    }
    free(marks);
    return true;
}

static bool pvi_cast_deep_shadows(pvi_deep_shadows *deep, const pvi_clouds *clouds, fx_vec3 sun,
                                  const preview_scene *scene) {
    static const fx_vec3 sky[PVI_DEEP_SKY_MAPS] = {
        {0.05f, 1, 0.03f}, {0.8f, 0.55f, 0.3f}, {-0.66f, 0.55f, 0.54f}, {-0.14f, 0.55f, -0.84f}};
    pvi_grade_clouds(deep, clouds);
    float cells = 0;
    for (pvi_grade *grade = deep->grades; grade < deep->grades + PVI_GRADES; grade++) {
        if (grade->count && !pvi_measure_grade(grade)) return false;
        cells += grade->cells;
    }
    for (pvi_grade *grade = deep->grades; grade < deep->grades + PVI_GRADES; grade++) {
        if (!grade->count) continue;
        float spacing = pvi_deep_spacing(grade, (float)(scene->width * scene->height) * grade->cells / cells);
        for (int i = 0; i <= PVI_DEEP_SKY_MAPS; i++) {
            fx_vec3 light = i ? fx_v3_unit(sky[i - 1]) : sun;
            if (!pvi_make_deep_map(&grade->maps[i], grade, light, i ? 2.2f * spacing : spacing, &scene->host))
                return false;
        }
    }
    return true;
}

static void pvi_free_deep_map(pvi_deep_map *map) {
    for (int y = 0; map->rows && y < map->chart.height; y++) io_bytes_free(&map->rows[y]);
    free(map->rows);
    free(map->rays);
    pvi_free_bins(&map->bins);
}

static void pvi_free_deep_shadows(pvi_deep_shadows *deep) {
    for (int grade = 0; grade < PVI_GRADES; grade++) {
        for (int i = 0; i <= PVI_DEEP_SKY_MAPS; i++) pvi_free_deep_map(&deep->grades[grade].maps[i]);
    }
}

/* ---- Reading the maps ---- */

static inline float pvi_ray_depth(const pvi_deep_ray *ray, const io_bytes *row, int step, float past) {
    const float *depths = (const float *)(const void *)row->data + ray->offset;
    int length = ray->last - ray->first, at = step - ray->first;
    return fx_lerpf(depths[pvi_min(pvi_max(at, 0), length)], depths[pvi_min(pvi_max(at + 1, 0), length)],
                    past);
}

PVI_HOT float pvi_depth_in_map(const pvi_deep_map *map, fx_vec3 p) {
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

/* The optical depth from a point to the sun (0), or to a part of the sky (1 and up). */
PVI_HOT float pvi_optical_depth(const pvi_deep_shadows *deep, int light, fx_vec3 p) {
    float depth = 0;
    for (int grade = 0; grade < PVI_GRADES; grade++)
        depth += pvi_depth_in_map(&deep->grades[grade].maps[light], p);
    return depth;
}

/* The share of sky light that gets to a point. Smoke scatters more than it absorbs, so light falls off as it
   does by diffusion, far more slowly than a beam would. */
static float pvi_sky_past_smoke(const pvi_deep_shadows *deep, fx_vec3 p) {
    float sum = 0;
    for (int i = 0; i < PVI_DEEP_SKY_MAPS; i++) sum += 1 / (1 + 0.8f * pvi_optical_depth(deep, 1 + i, p));
    return sum / PVI_DEEP_SKY_MAPS;
}

#endif /* PREVIEW_IMPLEMENTATION */
