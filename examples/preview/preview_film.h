/* preview_film.h - private to the renderer: from radiance to sRGB bytes, with a film's toe and shoulder. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_FILM_IMPLEMENTED)
#define PREVIEW_FILM_IMPLEMENTED

#include "preview_math.h"

#define PVI_FILM_STEPS 1024
#define PVI_FILM_WHITE 16.0f /* radiance */

typedef struct pvi_film {
    float gain;
    float levels[PVI_FILM_STEPS + 2]; /* 0 to 255, by the square root of radiance, as the eye needs them */
} pvi_film;

/* A sigmoid over the logarithm of radiance. It leaves middle grey where it is. */
static float pvi_film_curve(float radiance) {
    const float contrast = 1.48f, grey = 0.18f;
    float response = powf(radiance / grey, contrast);
    return response / (response + 1 / grey - 1);
}

static void pvi_load_film(pvi_film *film, float exposure) {
    film->gain = exp2f(exposure) / PVI_FILM_WHITE;
    for (int i = 0; i < PVI_FILM_STEPS + 2; i++) {
        float root = (float)i / PVI_FILM_STEPS;
        float shown = pvi_film_curve(root * root * PVI_FILM_WHITE) / pvi_film_curve(PVI_FILM_WHITE);
        film->levels[i] =
            255 * (shown < 0.0031308f ? 12.92f * shown : 1.055f * powf(shown, 1 / 2.4f) - 0.055f);
    }
}

static inline unsigned char pvi_film_level(const pvi_film *film, float radiance, float dither) {
    float at = sqrtf(fx_clampf(radiance * film->gain, 0, 1)) * PVI_FILM_STEPS;
    int step = (int)at;
    return (unsigned char)fx_minf(
        fx_lerpf(film->levels[step], film->levels[step + 1], at - (float)step) + dither, 255);
}

/* Rounds by an ordered dither, which hides bands in the sky and still compresses. */
static inline void pvi_develop(const pvi_film *film, fx_vec3 radiance, int x, int y, unsigned char rgb[3]) {
    static const unsigned char order[4][4] = {{0, 8, 2, 10}, {12, 4, 14, 6}, {3, 11, 1, 9}, {15, 7, 13, 5}};
    float dither = ((float)order[y & 3][x & 3] + 0.5f) / 16;
    rgb[0] = pvi_film_level(film, radiance.x, dither);
    rgb[1] = pvi_film_level(film, radiance.y, dither);
    rgb[2] = pvi_film_level(film, radiance.z, dither);
}

#endif /* PREVIEW_IMPLEMENTATION */
