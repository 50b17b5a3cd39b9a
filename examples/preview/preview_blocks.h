/* preview_blocks.h - private to the renderer: shading a band in small blocks of pixels.

Most blocks show one flat shape in even light. Their corners are shaded, and the other pixels take the corners'
colour, or where there is a texture, the corners' light. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_BLOCKS_IMPLEMENTED)
#define PREVIEW_BLOCKS_IMPLEMENTED

#include "preview_surface.h"

#define PVI_BLOCK 4 /* pixels along a side, which makes a lot; a shadow over two wide falls on some corner */

#define PVI_EVEN_COLOUR 0.04f /* the most that the corners' radiances may differ, as a share of the dimmest */
#define PVI_EVEN_LIGHT 0.08f  /* and their shares of the sun and the sky */

typedef struct pvi_block {
    const pvi_band *band;
    pvi_shader shader;
    pvi_pixel *pixels; /* the picture's */
    int left, top, width, height;
    uint32_t shape;
    /* At the corners, by rows: */
    float nearnesses[4]; /* 1/m */
    pvi_surface surfaces[4];
    pvi_exposure exposures[4];
} pvi_block;

static inline pvi_pixel *pvi_block_pixel(const pvi_block *block, int i, int j) {
    return &block->pixels[(block->top + j) * block->band->stage->scene->width + block->left + i];
}

static inline const pvi_samples *pvi_block_samples(const pvi_block *block, int i, int j) {
    return pvi_band_row(block->band, block->top + j) + block->left + i;
}

static inline fx_vec3 pvi_block_ray(const pvi_block *block, int i, int j) {
    return pvi_view_ray(&block->band->stage->view, (float)(block->left + i) + 0.5f,
                        (float)(block->top + j) + 0.5f);
}

static inline fx_vec3 pvi_corner_ray(const pvi_block *block, int corner) {
    return pvi_block_ray(block, (corner & 1) * (PVI_BLOCK - 1), (corner >> 1) * (PVI_BLOCK - 1));
}

/* Whether every sample shows one triangle, or none. */
static bool pvi_shows_one_shape(pvi_block *block) {
    const pvi_shapes *all = &block->band->stage->geometry.all;
    const uint32_t shape = block->shape = pvi_block_samples(block, 0, 0)->shapes[0];
    if (block->width < PVI_BLOCK || block->height < PVI_BLOCK) return false;
    if (shape > all->triangle_count && shape <= all->triangle_count + all->ball_count) return false;
    uint32_t others = 0;
    for (int j = 0; j < PVI_BLOCK; j++) {
        const pvi_samples *row = pvi_block_samples(block, 0, j);
        for (int i = 0; i < PVI_BLOCK; i++) {
            for (int k = 0; k < PVI_SAMPLES; k++) others |= row[i].shapes[k] ^ shape;
        }
    }
    return !others;
}

/* False if the plane cuts the triangle, or ends at the horizon, within the block. */
static bool pvi_measure_corners(pvi_block *block) {
    int in_sky = 0;
    for (int c = 0; c < 4; c++) {
        const int i = (c & 1) * (PVI_BLOCK - 1), j = (c >> 1) * (PVI_BLOCK - 1);
        const float x = (float)(block->left + i), y = (float)(block->top + j);
        const pvi_samples *samples = pvi_block_samples(block, i, j);
        float sum = 0;
        for (int k = 0; k < PVI_SAMPLES && block->shape; k++) {
            if (samples->nearness[k] <=
                pvi_plane_nearness(block->band->stage, x + pvi_sample_x[k], y + pvi_sample_y[k]))
                return false;
            sum += samples->nearness[k];
        }
        block->nearnesses[c] =
            block->shape ? sum / PVI_SAMPLES : pvi_plane_nearness(block->band->stage, x + 0.5f, y + 0.5f);
        in_sky += pvi_depth_of(block->nearnesses[c]) >= PVI_SKY_DEPTH;
    }
    return in_sky == 0 || in_sky == 4;
}

static bool pvi_shows_sky(const pvi_block *block) {
    return pvi_depth_of(block->nearnesses[0]) >= PVI_SKY_DEPTH;
}

PVI_FLAT void pvi_light_corners(pvi_block *block) {
    static const int order[4] = {0, 2, 3, 1}; /* each is beside the last, and the next block's first */
    const pvi_stage *stage = block->band->stage;
    for (int n = 0; n < 4; n++) {
        const int c = order[n];
        block->surfaces[c] =
            pvi_surface_at(stage, block->shape, pvi_corner_ray(block, c), pvi_depth_of(block->nearnesses[c]));
        block->exposures[c] = pvi_expose(stage, &block->surfaces[c], &block->shader.meter);
    }
}

static bool pvi_light_is_even(const pvi_block *block) {
    const pvi_exposure *e = block->exposures;
    float most = 0;
    for (int c = 1; c < 4; c++)
        most = fx_maxf(most, fx_maxf(fabsf(e[c].sun - e[0].sun), fabsf(e[c].sky - e[0].sky)));
    return most <= PVI_EVEN_LIGHT;
}

/* ---- Blending ---- */

PVI_HOT pvi_lot pvi_spread(float a, float b, float c, float d) {
    pvi_lot lot;
    for (int n = 0; n < PVI_LOT; n++) {
        const float s = (float)(n & 3) * (1.0f / 3), t = (float)(n >> 2) * (1.0f / 3);
        lot.at[n] = fx_lerpf(fx_lerpf(a, b, s), fx_lerpf(c, d, s), t);
    }
    return lot;
}

PVI_HOT pvi_lot3 pvi_spread3(fx_vec3 a, fx_vec3 b, fx_vec3 c, fx_vec3 d) {
    const pvi_lot3 lot = {pvi_spread(a.x, b.x, c.x, d.x), pvi_spread(a.y, b.y, c.y, d.y),
                          pvi_spread(a.z, b.z, c.z, d.z)};
    return lot;
}

PVI_HOT pvi_exposures pvi_spread_light(const pvi_block *block) {
    const pvi_exposure *e = block->exposures;
    const pvi_exposures light = {pvi_spread(e[0].sun, e[1].sun, e[2].sun, e[3].sun),
                                 pvi_spread(e[0].sky, e[1].sky, e[2].sky, e[3].sky),
                                 pvi_spread3(e[0].glow, e[1].glow, e[2].glow, e[3].glow)};
    return light;
}

/* Starts the block's pixels with a radiance at each corner, and returns their depths. */
static pvi_lot pvi_fill_block(const pvi_block *block, const fx_vec3 corners[4]) {
    const float *at = block->nearnesses;
    const pvi_lot3 radiances = pvi_spread3(corners[0], corners[1], corners[2], corners[3]);
    pvi_lot depths = pvi_spread(at[0], at[1], at[2], at[3]);
    for (int n = 0; n < PVI_LOT; n++)
        depths.at[n] = fx_minf(1 / fx_maxf(depths.at[n], 1e-20f), PVI_SKY_DEPTH);
    for (int n = 0; n < PVI_LOT; n++) {
        pvi_pixel *pixel = pvi_block_pixel(block, n % PVI_BLOCK, n / PVI_BLOCK);
        pixel->back = pvi_lot3_at(&radiances, n);
        pixel->back_depth = pixel->front_depth = depths.at[n];
    }
    return depths;
}

/* For the sky and plain materials. False if the corners' colours differ too much. */
PVI_FLAT bool pvi_blend_colour(pvi_block *block) {
    const pvi_stage *stage = block->band->stage;
    fx_vec3 corners[4] = {{0, 0, 0}}, low = pvi_grey(FX_FAR), high = pvi_grey(0);
    for (int c = 0; c < 4; c++) {
        if (pvi_shows_sky(block)) {
            corners[c] = pvi_backdrop(&stage->sky, fx_v3_unit(pvi_corner_ray(block, c)), stage->view.pixel);
        } else {
            pvi_add_surface(&block->shader, &block->surfaces[c], &block->exposures[c], 1, &corners[c]);
        }
        low = fx_v3_min(low, corners[c]);
        high = fx_v3_max(high, corners[c]);
    }
    const fx_vec3 excess = fx_v3_madd(high, low, -1 - PVI_EVEN_COLOUR);
    if (fx_maxf(excess.x, fx_maxf(excess.y, excess.z)) > 0) return false;
    pvi_fill_block(block, corners);
    return true;
}

static void pvi_blend_light(pvi_block *block) {
    const fx_vec3 dark[4] = {{0, 0, 0}};
    const pvi_lot depths = pvi_fill_block(block, dark);
    const pvi_exposures light = pvi_spread_light(block);
    for (int n = 0; n < PVI_LOT; n++) {
        const int i = n % PVI_BLOCK, j = n / PVI_BLOCK;
        const pvi_exposure exposure = pvi_exposure_at(&light, n);
        pvi_add_radiance(&block->shader, block->shape, pvi_block_ray(block, i, j), depths.at[n], &exposure, 1,
                         &pvi_block_pixel(block, i, j)->back);
    }
}

/* The pixels' footprints lie within the corners' box, widened by half its diagonal. */
static bool pvi_may_be_marked(const pvi_block *block) {
    const preview_marks *marks = block->band->stage->scene->marks;
    fx_bounds box = fx_bounds_empty();
    for (int c = 0; c < 4 && marks; c++) box = fx_bounds_add(box, block->surfaces[c].position);
    return marks && pvi_marks_may_lie_in(marks, fx_bounds_grow(box, 0.5f * fx_v3_distance(box.lo, box.hi)));
}

/* A block of the plane is a whole queue. Only its texture and marks are found pixel by pixel. */
static void pvi_blend_plane(const pvi_block *block) {
    const pvi_stage *stage = block->band->stage;
    fx_vec3 haze[4], rays[4];
    float clarity[4], blur[4], damp[4];
    for (int c = 0; c < 4; c++) {
        const pvi_surface *corner = &block->surfaces[c];
        rays[c] = pvi_corner_ray(block, c);
        clarity[c] = pvi_past_haze(stage, corner->distance);
        haze[c] = fx_v3_scale(pvi_clear_sky(&stage->sky, corner->view), 1 - clarity[c]);
        blur[c] = pvi_ground_blur(stage, corner);
        damp[c] = pvi_dampness(&stage->geometry.pit, corner->position);
    }
    const pvi_lot depths = pvi_fill_block(block, haze);
    const pvi_lot3 ray = pvi_spread3(rays[0], rays[1], rays[2], rays[3]);
    pvi_ground_queue queue;
    queue.count = PVI_LOT;
    queue.places.blur = pvi_spread(blur[0], blur[1], blur[2], blur[3]);
    queue.light = pvi_spread_light(block);
    queue.damp = pvi_spread(damp[0], damp[1], damp[2], damp[3]);
    queue.weight = pvi_spread(clarity[0], clarity[1], clarity[2], clarity[3]);
    for (int n = 0; n < PVI_LOT; n++) {
        queue.places.x.at[n] = stage->view.eye.x + ray.x.at[n] * depths.at[n];
        queue.places.z.at[n] = stage->view.eye.z + ray.z.at[n] * depths.at[n];
        pvi_lot3_set(&queue.normal, n, fx_v3(0, 1, 0));
        pvi_clear_marks(&queue, n);
    }
    const bool may_be_marked = pvi_may_be_marked(block);
    for (int n = 0; n < PVI_LOT; n++) {
        queue.sums[n] = &pvi_block_pixel(block, n % PVI_BLOCK, n / PVI_BLOCK)->back;
        if (!may_be_marked) continue;
        const pvi_surface surface = pvi_surface_at(stage, 0, pvi_lot3_at(&ray, n), depths.at[n]);
        pvi_apply_marks(stage, &surface, &queue, n);
    }
    pvi_shade_ground(stage, &queue);
}

/* False if the block must be shaded pixel by pixel. */
static bool pvi_blend_block(pvi_block *block) {
    if (!pvi_shows_one_shape(block) || !pvi_measure_corners(block)) return false;
    if (pvi_shows_sky(block)) return pvi_blend_colour(block);
    pvi_light_corners(block);
    if (!block->surfaces[0].is_ground && !block->surfaces[0].is_murky && pvi_blend_colour(block)) return true;
    if (!pvi_light_is_even(block)) return false;
    if (block->shape) {
        pvi_blend_light(block);
    } else {
        pvi_blend_plane(block);
    }
    return true;
}

/* Up and down the columns by turns, so that each pixel can use the sky light of the last. */
static void pvi_shade_each_pixel(pvi_block *block) {
    for (int i = 0; i < block->width; i++) {
        for (int n = 0; n < block->height; n++) {
            const int j = i & 1 ? block->height - 1 - n : n;
            pvi_shade_pixel(&block->shader, pvi_block_samples(block, i, j), (float)(block->left + i),
                            (float)(block->top + j), pvi_block_pixel(block, i, j));
        }
    }
}

/* `pixels` are the whole picture's, and start as all zeros. */
static void pvi_shade_band(const pvi_band *band, pvi_pixel *pixels) {
    const int width = band->stage->scene->width;
    pvi_block block;
    block.band = band;
    block.pixels = pixels;
    pvi_start_shader(&block.shader, band->stage);
    for (block.top = band->top; block.top <= band->bottom; block.top += PVI_BLOCK) {
        block.height = pvi_min(PVI_BLOCK, band->bottom + 1 - block.top);
        for (block.left = 0; block.left < width; block.left += PVI_BLOCK) {
            block.width = pvi_min(PVI_BLOCK, width - block.left);
            if (!pvi_blend_block(&block)) pvi_shade_each_pixel(&block);
        }
    }
    pvi_shade_ground(band->stage, &block.shader.ground);
}

#endif /* PREVIEW_IMPLEMENTATION */
