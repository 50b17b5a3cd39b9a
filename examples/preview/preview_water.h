/* preview_water.h - private to the renderer: a second pass that lays water over the dry picture.

It finds which samples water covers, and how much of it each pixel looks through. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_WATER_IMPLEMENTED)
#define PREVIEW_WATER_IMPLEMENTED

#include "preview_optics.h"

#define PVI_FIRST_WET 0x80000000U /* the shape of water's first triangle; no other's is as large */
#define PVI_OPEN_SEA 0xFFFFFFFFU  /* the shape of the level sea past its mesh */
#define PVI_CROSSINGS 4

/* Where a pixel's middle ray meets water, nearest first. */
typedef struct pvi_crossings {
    float nearness[PVI_CROSSINGS]; /* 1/m; negative where it meets a triangle's back, and 0 past the last */
} pvi_crossings;

typedef struct pvi_water_pass {
    const pvi_stage *stage;
    const pvi_rectangle *dry_rectangles;
    pvi_rectangle *rectangles; /* one a triangle */
    pvi_samples *bands;        /* one band a worker */
    pvi_crossings *crossings;  /* likewise */
    const pvi_pixel *dry;
    pvi_pixel *pixels;
} pvi_water_pass;

/* ---- Rasterising ---- */

static inline void pvi_add_crossing(pvi_crossings *crossings, float nearness) {
    for (int i = 0; i < PVI_CROSSINGS; i++) {
        float held = crossings->nearness[i];
        if (fabsf(nearness) <= fabsf(held)) continue;
        crossings->nearness[i] = nearness;
        nearness = held;
    }
}

static void pvi_raster_water(const pvi_band *band, pvi_crossings *crossings, size_t index,
                             pvi_rectangle box) {
    const pvi_view *view = &band->stage->view;
    const pvi_triangle *triangle = &band->stage->geometry.clear.triangles[index];
    fx_vec3 edges[3];
    if (!pvi_triangle_edges(view, triangle->corners, box.left, box.top, edges)) return;
    float side =
        fx_v3_dot(pvi_face_normal(triangle), fx_v3_sub(view->eye, triangle->corners[0])) > 0 ? 1.0f : -1.0f;
    for (int y = box.top; y <= box.bottom; y++) {
        int span[2], first = (y - band->top) * band->stage->scene->width + box.left;
        pvi_row_span(edges, (float)(y - box.top), box.right - box.left + 1, span);
        for (int x = span[0]; x <= span[1]; x++) {
            pvi_cover_pixel(&band->pixels[first + x], edges, (float)x, (float)(y - box.top),
                            PVI_FIRST_WET + (uint32_t)index);
            fx_vec3 middle = fx_v3((float)x + 0.5f, (float)(y - box.top) + 0.5f, 1);
            float u = fx_v3_dot(edges[0], middle), v = fx_v3_dot(edges[1], middle),
                  w = fx_v3_dot(edges[2], middle);
            if ((u >= 0) & (v >= 0) & (w >= 0)) pvi_add_crossing(&crossings[first + x], side * (u + v + w));
        }
    }
}

/* The floor of a sea's mesh is half of its triangles, and is not really there. */
static bool pvi_is_sea_floor(const pvi_sea *sea, const pvi_triangle *triangle) {
    const fx_vec3 *p = triangle->corners;
    return sea->outskirt &&
           fx_maxf(p[0].y, fx_maxf(p[1].y, p[2].y)) < fx_lerpf(sea->floor, sea->level, 0.1f) &&
           pvi_face_normal(triangle).y < 0;
}

static void pvi_frame_water(void *job, size_t chunk, int worker) {
    const pvi_water_pass *pass = (const pvi_water_pass *)job;
    const pvi_shapes *clear = &pass->stage->geometry.clear;
    const pvi_rectangle none = {0, -1, 0, -1};
    (void)worker;
    for (size_t i = chunk * PVI_CHUNK; i < (chunk + 1) * PVI_CHUNK && i < clear->triangle_count; i++) {
        const pvi_triangle *triangle = &clear->triangles[i];
        pass->rectangles[i] = pvi_is_sea_floor(&pass->stage->sea, triangle)
                                  ? none
                                  : pvi_rectangle_round(pass->stage, triangle->corners, 3);
    }
}

/* ---- Pixels ---- */

/* The nearest crossing goes in, whichever way its triangle is wound. `solid` is the depth of what stops the ray. */
static pvi_passage pvi_passage_of(const pvi_stage *stage, const pvi_crossings *crossings, fx_vec3 ray,
                                  float solid, float detail_size) {
    const float *nearness = crossings->nearness;
    const pvi_sea *sea = &stage->sea;
    bool is_bottomless = sea->outskirt && ray.y < 0 && solid >= PVI_SKY_DEPTH, is_in = false;
    pvi_passage passage = {FX_FAR, 0};
    float entry = 0;
    for (int i = 0; i < PVI_CROSSINGS && fabsf(nearness[i]) * solid > 1; i++) {
        float depth = 1 / fabsf(nearness[i]);
        bool enters = (nearness[i] > 0) == (nearness[0] > 0);
        if (enters == is_in) continue;
        if (!enters && sea->outskirt && stage->view.eye.y + ray.y * depth < sea->level - 3 * detail_size)
            break;
        if (!enters && passage.first >= FX_FAR) passage.first = depth - entry;
        if (!enters) passage.all += depth - entry;
        entry = depth;
        is_in = enters;
    }
    if (is_in || is_bottomless) passage.all += solid - entry;
    return passage;
}

/* Samples of a pixel that show water at about one depth. They are shaded once, at the one nearest the pixel's
   middle. */
typedef struct pvi_wet_fragment {
    int sample, count;
} pvi_wet_fragment;

static float pvi_foam_on(const pvi_triangle *triangle, const float weights[3]) {
    const pvi_coat *coat = triangle->coat;
    const uint32_t *vertices = coat->mesh->mesh->indices + 3 * (triangle - coat->first);
    float foam = 0;
    for (int k = 0; k < 3 && coat->foam; k++)
        foam += weights[k] * fx_clampf(*(const float *)fx_column_at(coat->foam, vertices[k], 0), 0, 1);
    return fx_clampf(foam, 0, 1);
}

static pvi_wet_spot pvi_wet_spot_at(const pvi_stage *stage, const pvi_samples *samples, int sample, float x,
                                    float y) {
    uint32_t shape = samples->shapes[sample];
    const pvi_triangle *triangle =
        shape == PVI_OPEN_SEA ? stage->sea.outskirt : &stage->geometry.clear.triangles[shape - PVI_FIRST_WET];
    pvi_wet_spot spot;
    spot.x = x + pvi_sample_x[sample];
    spot.y = y + pvi_sample_y[sample];
    spot.depth = pvi_depth_of(samples->nearness[sample]);
    spot.surface = pvi_surface_at(stage, 0, pvi_view_ray(&stage->view, spot.x, spot.y), spot.depth);
    spot.surface.material = *triangle->material;
    spot.surface.is_clear = true;
    spot.detail_size = triangle->coat->detail_size;
    spot.wind = triangle->coat->mesh->ripples;
    spot.foam = 0;
    if (shape == PVI_OPEN_SEA) return spot;
    float weights[3];
    pvi_orient_surface(triangle, &spot.surface, weights);
    spot.foam = pvi_foam_on(triangle, weights);
    return spot;
}

/* A bit for each sample that shows water. Those that show nothing, under the horizon, are given to the sea. */
static unsigned pvi_wet_samples(const pvi_stage *stage, pvi_samples *samples, float x, float y) {
    float height = stage->view.eye.y - stage->sea.level;
    unsigned wet = 0;
    for (int i = 0; i < PVI_SAMPLES; i++) {
        float s = x + pvi_sample_x[i], t = y + pvi_sample_y[i];
        if (!samples->shapes[i] && stage->sea.outskirt && height > 1e-6f) {
            float nearness = -pvi_view_ray(&stage->view, s, t).y / height;
            if (nearness * PVI_SKY_DEPTH < 10) continue;
            samples->shapes[i] = PVI_OPEN_SEA;
            samples->nearness[i] = nearness;
        }
        if (samples->shapes[i] < PVI_FIRST_WET) continue;
        float plane = pvi_plane_nearness(stage, s, t);
        if (samples->nearness[i] > plane || pvi_is_dug(stage, s, t, plane)) {
            wet |= 1U << i;
        } else {
            samples->shapes[i] = 0;
            samples->nearness[i] = 0;
        }
    }
    return wet;
}

/* One fragment, or a near one and a far one where a crest hides other water. */
static void pvi_find_wet_fragments(const pvi_samples *samples, unsigned wet, pvi_wet_fragment fragments[2]) {
    float nearest = 0, furthest = FX_FAR;
    for (int i = 0; i < PVI_SAMPLES; i++) {
        if (!(wet >> i & 1)) continue;
        nearest = fx_maxf(nearest, samples->nearness[i]);
        furthest = fx_minf(furthest, samples->nearness[i]);
    }
    float divide = furthest < 0.985f * nearest ? (nearest + furthest) / 2 : 0;
    memset(fragments, 0, 2 * sizeof *fragments);
    for (int i = 0; i < PVI_SAMPLES; i++) { /* they are listed from the middle outward */
        if (!(wet >> i & 1)) continue;
        pvi_wet_fragment *fragment = &fragments[samples->nearness[i] < divide];
        if (!fragment->count++) fragment->sample = i;
    }
}

static pvi_pixel pvi_shade_wet_pixel(const pvi_water_pass *pass, pvi_samples *samples,
                                     const pvi_crossings *crossings, int column, int row,
                                     pvi_shader *shader) {
    const pvi_stage *stage = pass->stage;
    const pvi_pixel *dry = &pass->dry[row * stage->scene->width + column];
    float x = (float)column, y = (float)row;
    unsigned wet = pvi_wet_samples(stage, samples, x, y);
    if (!wet) return *dry;
    pvi_pixel pixel = {{0, 0, 0}, {0, 0, 0}, 0, 0, 0};
    if (wet != (1U << PVI_SAMPLES) - 1) {
        pvi_fragment solids[PVI_SAMPLES];
        pvi_shade_fragments(shader, solids, pvi_find_fragments(stage, samples, wet, x, y, solids), x, y,
                            &pixel);
        pvi_shade_ground(stage, &shader->ground);
    }
    pvi_wet_fragment fragments[2];
    pvi_find_wet_fragments(samples, wet, fragments);
    for (int i = 0; i < 2 && fragments[i].count; i++) {
        pvi_wet_spot spot = pvi_wet_spot_at(stage, samples, fragments[i].sample, x, y);
        spot.passage = pvi_passage_of(stage, crossings, pvi_view_ray(&stage->view, x + 0.5f, y + 0.5f),
                                      dry->back_depth, spot.detail_size);
        float share = (float)fragments[i].count / PVI_SAMPLES;
        if (pixel.back_depth == 0) pixel.back_depth = pixel.front_depth = spot.depth;
        pvi_add_layer(&pixel, fx_v3_scale(pvi_shade_water(stage, pass->dry, &spot, &shader->meter), share),
                      share, spot.depth);
    }
    return pixel;
}

static void pvi_draw_wet_band(void *job, size_t index, int worker) {
    const pvi_water_pass *pass = (const pvi_water_pass *)job;
    const pvi_stage *stage = pass->stage;
    int width = stage->scene->width, top = (int)index * PVI_BAND_ROWS;
    size_t size = (size_t)width * PVI_BAND_ROWS;
    pvi_band band = {stage, top, pvi_min(top + PVI_BAND_ROWS, stage->scene->height) - 1,
                     pass->bands + (size_t)worker * size};
    pvi_crossings *crossings = pass->crossings + (size_t)worker * size;
    memset(crossings, 0, size * sizeof *crossings);
    pvi_raster_band(&band, pass->dry_rectangles);
    for (size_t i = 0; i < stage->geometry.clear.triangle_count; i++) {
        pvi_rectangle box = pass->rectangles[i];
        if (pvi_clip_to_band(&band, &box)) pvi_raster_water(&band, crossings, i, box);
    }
    for (int y = band.top; y <= band.bottom; y++) {
        pvi_shader shader;
        pvi_start_shader(&shader, stage);
        for (int x = 0; x < width; x++) {
            int at = (y - top) * width + x;
            pass->pixels[y * width + x] =
                pvi_shade_wet_pixel(pass, &band.pixels[at], &crossings[at], x, y, &shader);
        }
    }
}

/* Replaces the dry picture in `pixels`, whose rectangles and bands it uses again. False if there is no memory. */
static bool pvi_draw_water(const pvi_stage *stage, const pvi_rectangle *rectangles, pvi_samples *bands,
                           pvi_pixel **pixels) {
    const preview_scene *scene = stage->scene;
    size_t count = stage->geometry.clear.triangle_count, width = (size_t)scene->width,
           height = (size_t)scene->height;
    if (!count) return true;
    pvi_water_pass pass = {stage, rectangles, NULL, bands, NULL, *pixels, NULL};
    pass.rectangles = (pvi_rectangle *)calloc(count, sizeof *pass.rectangles);
    pass.crossings = (pvi_crossings *)calloc((size_t)fx_worker_count(&scene->host) * width * PVI_BAND_ROWS,
                                             sizeof *pass.crossings);
    pass.pixels = (pvi_pixel *)calloc(width * height, sizeof *pass.pixels);
    bool made = pass.rectangles && pass.crossings && pass.pixels;
    if (made) {
        fx_parallel_for(&scene->host, (count + PVI_CHUNK - 1) / PVI_CHUNK, pvi_frame_water, &pass);
        fx_parallel_for(&scene->host, (height + PVI_BAND_ROWS - 1) / PVI_BAND_ROWS, pvi_draw_wet_band, &pass);
    }
    free(pass.rectangles);
    free(pass.crossings);
    free(*pixels);
    *pixels = pass.pixels;
    return made;
}

#endif /* PREVIEW_IMPLEMENTATION */
