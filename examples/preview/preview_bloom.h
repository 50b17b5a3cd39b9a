/* preview_bloom.h - private to the renderer: the halo that a lens puts round what is bright. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_BLOOM_IMPLEMENTED)
#define PREVIEW_BLOOM_IMPLEMENTED

#include "preview_surface.h"

#define PVI_BLOOM_ONSET 0.6f  /* radiance */
#define PVI_BLOOM_WIDTH 0.02f /* of the picture's */

/* A decaying mean, there and back. */
static void pvi_smear(fx_vec3 *line, size_t count, size_t stride, float share) {
    for (int way = 0; way < 2; way++) {
        fx_vec3 mean = {0, 0, 0};
        for (size_t i = 0; i < count; i++) {
            fx_vec3 *at = line + (way ? count - 1 - i : i) * stride;
            *at = mean = fx_v3_max(fx_v3_lerp(mean, *at, share), pvi_grey(1e-9f)); /* never denormal */
        }
    }
}

/* False if there is no memory. */
static bool pvi_add_bloom(const preview_scene *scene, pvi_pixel *pixels) {
    const size_t width = (size_t)scene->width, height = (size_t)scene->height;
    fx_vec3 *halo = (fx_vec3 *)calloc(width * height, sizeof *halo);
    if (!halo) return false;
    for (size_t i = 0; i < width * height; i++) {
        const fx_vec3 seen = fx_v3_add(pixels[i].back, pixels[i].front);
        halo[i] = fx_v3_scale(
            seen, pvi_ramp(PVI_BLOOM_ONSET, 2 * PVI_BLOOM_ONSET, fx_maxf(seen.x, fx_maxf(seen.y, seen.z))));
    }
    const float share = 1 / (1 + PVI_BLOOM_WIDTH * (float)width / 2);
    for (int pass = 0; pass < 2; pass++) { /* one would leave a star */
        for (size_t y = 0; y < height; y++) pvi_smear(halo + y * width, width, 1, share);
        for (size_t x = 0; x < width; x++) pvi_smear(halo + x, height, width, share);
    }
    for (size_t i = 0; i < width * height; i++)
        pixels[i].back = fx_v3_madd(pixels[i].back, halo[i], fx_minf(scene->bloom, 1));
    free(halo);
    return true;
}

#endif /* PREVIEW_IMPLEMENTATION */
