/* preview_bloom.h - private to the renderer: the halo that a lens puts round what is bright. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_BLOOM_IMPLEMENTED)
#define PREVIEW_BLOOM_IMPLEMENTED

#include "preview_surface.h"

#define PVI_BLOOM_ONSET 0.6f  /* radiance */
#define PVI_BLOOM_WIDTH 0.02f /* of the picture's */

/* rows or columns that are smeared together, so that no one waits for its own last step */
#define PVI_BLOOM_LINES 16

typedef struct pvi_bloom {
    pvi_pixel *pixels;
    fx_vec3 *halo;
    size_t width, height;
    float share, gain;
    bool is_upright; /* the lines are columns now */
} pvi_bloom;

/* A decaying mean along each of some lines, there and back. */
static void pvi_smear(void *job, size_t group, int worker) {
    const pvi_bloom bloom = *(const pvi_bloom *)job;
    const size_t length = bloom.is_upright ? bloom.height : bloom.width,
                 along = bloom.is_upright ? bloom.width : 1, across = bloom.is_upright ? 1 : bloom.width,
                 first = group * PVI_BLOOM_LINES,
                 left = (bloom.is_upright ? bloom.width : bloom.height) - first;
    (void)worker;
    for (int way = 0; way < 2; way++) {
        fx_vec3 means[PVI_BLOOM_LINES] = {{0, 0, 0}};
        for (size_t i = 0; i < length; i++) {
            fx_vec3 *at = bloom.halo + first * across + (way ? length - 1 - i : i) * along;
            for (size_t k = 0; k < PVI_BLOOM_LINES && k < left; k++) /* never denormal */
                at[k * across] = means[k] =
                    fx_v3_max(fx_v3_lerp(means[k], at[k * across], bloom.share), pvi_grey(1e-9f));
        }
    }
}

static void pvi_pick_bright(void *job, size_t row, int worker) {
    const pvi_bloom *bloom = (const pvi_bloom *)job;
    (void)worker;
    for (size_t i = row * bloom->width; i < (row + 1) * bloom->width; i++) {
        const fx_vec3 seen = fx_v3_add(bloom->pixels[i].back, bloom->pixels[i].front);
        bloom->halo[i] = fx_v3_scale(
            seen, pvi_ramp(PVI_BLOOM_ONSET, 2 * PVI_BLOOM_ONSET, fx_maxf(seen.x, fx_maxf(seen.y, seen.z))));
    }
}

static void pvi_add_halo(void *job, size_t row, int worker) {
    const pvi_bloom *bloom = (const pvi_bloom *)job;
    (void)worker;
    for (size_t i = row * bloom->width; i < (row + 1) * bloom->width; i++)
        bloom->pixels[i].back = fx_v3_madd(bloom->pixels[i].back, bloom->halo[i], bloom->gain);
}

/* False if there is no memory. */
static bool pvi_add_bloom(const preview_scene *scene, pvi_pixel *pixels) {
    const size_t width = (size_t)scene->width, height = (size_t)scene->height;
    pvi_bloom bloom = {pixels, (fx_vec3 *)calloc(width * height, sizeof(fx_vec3)), width,
                       height, 1 / (1 + PVI_BLOOM_WIDTH * (float)width / 2),       fx_minf(scene->bloom, 1),
                       false};
    if (!bloom.halo) return false;
    fx_parallel_for(&scene->host, height, pvi_pick_bright, &bloom);
    for (int pass = 0; pass < 4; pass++) { /* once each way would leave a star */
        bloom.is_upright = pass % 2 == 1;
        const size_t lines = bloom.is_upright ? width : height;
        fx_parallel_for(&scene->host, (lines + PVI_BLOOM_LINES - 1) / PVI_BLOOM_LINES, pvi_smear, &bloom);
    }
    fx_parallel_for(&scene->host, height, pvi_add_halo, &bloom);
    free(bloom.halo);
    return true;
}

#endif /* PREVIEW_IMPLEMENTATION */
