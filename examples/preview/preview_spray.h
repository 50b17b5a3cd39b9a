/* preview_spray.h - private to the renderer: a last pass that lays spray over the picture.

Most drops are far smaller than a pixel, and would fall between its samples. So each spreads its area over the pixels
round it, where the areas add up as an optical depth, in any order. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_SPRAY_IMPLEMENTED)
#define PREVIEW_SPRAY_IMPLEMENTED

#include "preview_surface.h"

#define PVI_WIDEST_DROP 32.0f /* pixels of radius: one that passes the lens is drawn no larger */
#define PVI_SPRAY_ROWS 32     /* in a band */

#define PVI_SHADE_SIDE 64 /* cells */

/* A drop as the camera sees it. */
typedef struct pvi_drop {
    float x, y, radius;     /* pixels; the radius is 0 if it is not seen */
    float depth;            /* m, of its near side */
    fx_vec3 sunlit, shaded; /* radiances: what the sun adds to it, and the rest */
} pvi_drop;

/* The drops before a pixel. */
typedef struct pvi_mist {
    float thickness;  /* optical */
    fx_vec3 radiance; /* this and the depth are sums, weighted by each drop's thickness */
    float depth;
} pvi_mist;

/* The spray's shadow on itself, without which a thick cloud of it is a flat white. */
typedef struct pvi_shade {
    pvi_chart chart;
    float *depths; /* optical, towards the sun: a cube of cells, with those along the light side by side */
} pvi_shade;

typedef struct pvi_spray_pass {
    const pvi_stage *stage;
    pvi_shade shade;
    pvi_drop *drops;
    pvi_mist *bands; /* one band a worker */
    pvi_pixel *pixels;
} pvi_spray_pass;

/* ---- Light ---- */

/* The first of the eight cells round a point, and how far it is towards the last. */
static inline float *pvi_shade_cell(const pvi_shade *shade, fx_vec3 p, fx_vec3 *part) {
    fx_vec3 at =
        fx_v3_min(fx_v3_max(pvi_chart_place(&shade->chart, p), pvi_grey(0)), pvi_grey(PVI_SHADE_SIDE - 2));
    int i = (int)at.x, j = (int)at.y, k = (int)at.z;
    *part = fx_v3_sub(at, fx_v3((float)i, (float)j, (float)k));
    return shade->depths + (i * PVI_SHADE_SIDE + j) * PVI_SHADE_SIDE + k;
}

static inline int pvi_shade_corner(int corner, fx_vec3 part, float *weight) {
    *weight = (corner & 4 ? part.x : 1 - part.x) * (corner & 2 ? part.y : 1 - part.y) *
              (corner & 1 ? part.z : 1 - part.z);
    return ((corner >> 2) * PVI_SHADE_SIDE + (corner >> 1 & 1)) * PVI_SHADE_SIDE + (corner & 1);
}

static void pvi_cast_shade(pvi_shade *shade, const pvi_shapes *clear, fx_vec3 sun) {
    shade->chart = pvi_chart_facing(sun);
    fx_bounds box = fx_bounds_empty();
    for (size_t i = 0; i < clear->ball_count; i++)
        box = fx_bounds_add(box, pvi_chart_turn(&shade->chart, clear->balls[i].centre));
    fx_vec3 size = fx_v3_sub(box.hi, box.lo);
    pvi_chart_cover(&shade->chart, box,
                    fx_maxf(fx_maxf(size.x, size.y), fx_maxf(size.z, 1e-3f)) / (PVI_SHADE_SIDE - 4));
    for (size_t i = 0; i < clear->ball_count; i++) {
        fx_vec3 part;
        float *cell = pvi_shade_cell(shade, clear->balls[i].centre, &part), weight;
        float radius = fx_minf(clear->balls[i].radius * shade->chart.per_metre, 0.5f);
        for (int corner = 0; corner < 8; corner++) {
            int at = pvi_shade_corner(corner, part, &weight);
            cell[at] += weight * (float)FX_PI * radius * radius;
        }
    }
    for (int line = 0; line < PVI_SHADE_SIDE * PVI_SHADE_SIDE; line++) {
        float *cells = shade->depths + line * PVI_SHADE_SIDE, before = 0;
        for (int k = PVI_SHADE_SIDE - 1; k >= 0; k--) {
            float own = cells[k];
            cells[k] = before;
            before += own;
        }
    }
}

/* The share of the sun that reaches a drop. Other drops scatter it and do not absorb it, so it falls off slowly. */
static float pvi_sun_in_spray(const pvi_spray_pass *pass, fx_vec3 p) {
    fx_vec3 part;
    const float *cell = pvi_shade_cell(&pass->shade, p, &part);
    float depth = 0, weight;
    for (int corner = 0; corner < 8; corner++) {
        int at = pvi_shade_corner(corner, part, &weight);
        depth += weight * cell[at];
    }
    float past_smoke = pvi_decay(0.8f * pvi_optical_depth(&pass->stage->deep, 0, p));
    return pvi_sun_in_air(&pass->stage->shadows, p) * past_smoke / (1 + 1.2f * depth);
}

/* ---- Drops ---- */

static pvi_drop pvi_drop_of(const pvi_spray_pass *pass, const pvi_ball *ball) {
    const pvi_stage *stage = pass->stage;
    const pvi_view *view = &stage->view;
    fx_vec3 at = pvi_view_place(view, ball->centre);
    pvi_drop drop;
    memset(&drop, 0, sizeof drop);
    if (at.z <= ball->radius + 1e-6f) return drop;
    drop.x = at.x / at.z + view->middle[0];
    drop.y = at.y / at.z + view->middle[1];
    drop.radius = fx_minf(ball->radius / (at.z * view->pixel), PVI_WIDEST_DROP);
    drop.depth = at.z - ball->radius;
    /* Drops throw most of the sun's light onward, so spray is brightest against it. */
    float onward = fx_maxf(fx_v3_dot(fx_v3_unit(fx_v3_sub(ball->centre, view->eye)), stage->sky.sun), 0);
    float lit = pvi_sun_in_spray(pass, ball->centre);
    drop.sunlit = fx_v3_scale(pvi_tint(stage->sky.sunlight, fx_v3(0.9f, 0.97f, 1)),
                              fx_lerpf(0.1f, 1, lit) * (0.5f + 0.5f * onward * onward));
    drop.shaded = fx_v3_madd(fx_v3_scale(stage->sky.skylight, 0.85f), stage->bounce, 0.3f);
    return drop;
}

static void pvi_frame_drops(void *job, size_t chunk, int worker) {
    const pvi_spray_pass *pass = (const pvi_spray_pass *)job;
    const pvi_shapes *clear = &pass->stage->geometry.clear;
    (void)worker;
    for (size_t i = chunk * PVI_CHUNK; i < (chunk + 1) * PVI_CHUNK && i < clear->ball_count; i++)
        pass->drops[i] = pvi_drop_of(pass, &clear->balls[i]);
}

/* The optical thickness that a drop gives a pixel whose middle is (dx, dy) from its own. A small one's is a tent, whose
   sum is the same wherever it falls, so it does not sparkle as it moves. A large one's is a disc. */
static inline float pvi_drop_thickness(float radius, float dx, float dy) {
    float tent = fx_maxf(1 - fabsf(dx), 0) * fx_maxf(1 - fabsf(dy), 0) * (float)FX_PI * radius * radius;
    if (radius <= 0.6f) return tent;
    float disc = fx_clampf(radius + 0.5f - sqrtf(dx * dx + dy * dy), 0, 1);
    return fx_lerpf(tent, 0.9f * disc, pvi_ramp(0.6f, 1.2f, radius));
}

/* `mists` holds the rows from `top` up to `end`. */
static void pvi_splat_drop(const pvi_spray_pass *pass, const pvi_drop *drop, pvi_mist *mists, int top,
                           int end) {
    const pvi_stage *stage = pass->stage;
    float reach = fx_maxf(drop->radius + 0.5f, 1), round = 0.6f * pvi_ramp(0.8f, 2.5f, drop->radius) / reach;
    float sun_x = round * fx_v3_dot(stage->sky.sun, stage->view.right),
          sun_y = round * fx_v3_dot(stage->sky.sun, stage->view.down);
    int width = stage->scene->width, columns[2], rows[2];
    pvi_texel_range(drop->x - 0.5f - reach, drop->x - 0.5f + reach, width, columns);
    pvi_texel_range(drop->y - 0.5f - reach, drop->y - 0.5f + reach, end, rows);
    for (int y = pvi_max(rows[0], top); y <= rows[1]; y++) {
        for (int x = columns[0]; x <= columns[1]; x++) {
            const pvi_pixel *pixel = &pass->pixels[y * width + x];
            if (drop->depth >= pixel->back_depth) continue;
            float dx = (float)x + 0.5f - drop->x, dy = (float)y + 0.5f - drop->y;
            float thickness = pvi_drop_thickness(drop->radius, dx, dy);
            if (drop->depth >= pixel->front_depth) thickness *= fx_maxf(1 - pixel->front_share, 0);
            pvi_mist *mist = &mists[(y - top) * width + x];
            mist->thickness += thickness;
            mist->depth += thickness * drop->depth;
            mist->radiance =
                fx_v3_madd(mist->radiance,
                           fx_v3_madd(drop->shaded, drop->sunlit, 1 + sun_x * dx + sun_y * dy), thickness);
        }
    }
}

static void pvi_lay_mist(pvi_pixel *pixel, const pvi_mist *mist) {
    if (mist->thickness < 1e-6f) return;
    float clarity = pvi_decay(mist->thickness), share = 1 - clarity;
    pixel->back = fx_v3_scale(pixel->back, clarity);
    pixel->front = fx_v3_scale(pixel->front, clarity);
    pixel->front_share *= clarity;
    pvi_add_layer(pixel, fx_v3_scale(mist->radiance, share / mist->thickness), share,
                  mist->depth / mist->thickness);
}

static void pvi_draw_spray_band(void *job, size_t index, int worker) {
    const pvi_spray_pass *pass = (const pvi_spray_pass *)job;
    const preview_scene *scene = pass->stage->scene;
    int top = (int)index * PVI_SPRAY_ROWS, end = pvi_min(top + PVI_SPRAY_ROWS, scene->height);
    size_t size = (size_t)scene->width * PVI_SPRAY_ROWS;
    pvi_mist *mists = pass->bands + (size_t)worker * size;
    memset(mists, 0, size * sizeof *mists);
    for (size_t i = 0; i < pass->stage->geometry.clear.ball_count; i++) {
        const pvi_drop *drop = &pass->drops[i];
        float reach = drop->radius + 1;
        if ((drop->radius > 0) & (drop->y + reach > (float)top) & (drop->y - reach < (float)end))
            pvi_splat_drop(pass, drop, mists, top, end);
    }
    for (int i = 0; i < (end - top) * scene->width; i++)
        pvi_lay_mist(&pass->pixels[top * scene->width + i], &mists[i]);
}

/* False if there is no memory. */
static bool pvi_draw_spray(const pvi_stage *stage, pvi_pixel *pixels) {
    const preview_scene *scene = stage->scene;
    size_t count = stage->geometry.clear.ball_count, workers = (size_t)fx_worker_count(&scene->host);
    if (!count) return true;
    pvi_spray_pass pass;
    pass.stage = stage;
    pass.pixels = pixels;
    pass.shade.depths =
        (float *)calloc((size_t)PVI_SHADE_SIDE * PVI_SHADE_SIDE * PVI_SHADE_SIDE, sizeof(float));
    pass.drops = (pvi_drop *)calloc(count, sizeof *pass.drops);
    pass.bands = (pvi_mist *)calloc(workers * (size_t)scene->width * PVI_SPRAY_ROWS, sizeof *pass.bands);
    bool made = pass.shade.depths && pass.drops && pass.bands;
    if (made) {
        pvi_cast_shade(&pass.shade, &stage->geometry.clear, stage->sky.sun);
        fx_parallel_for(&scene->host, (count + PVI_CHUNK - 1) / PVI_CHUNK, pvi_frame_drops, &pass);
        fx_parallel_for(&scene->host, ((size_t)scene->height + PVI_SPRAY_ROWS - 1) / PVI_SPRAY_ROWS,
                        pvi_draw_spray_band, &pass);
    }
    free(pass.shade.depths);
    free(pass.drops);
    free(pass.bands);
    return made;
}

#endif /* PREVIEW_IMPLEMENTATION */
