/* preview_ground.h - private to the renderer: the look of dirt, asphalt and sand, with detail at every distance. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_GROUND_IMPLEMENTED)
#define PREVIEW_GROUND_IMPLEMENTED

#include "preview_math.h"

/* Some places on the ground. */
typedef struct pvi_places {
    pvi_lot x, z;    /* m, within PREVIEW_REACH */
    pvi_lot blur;    /* m: the width that a pixel covers there */
    pvi_lot pressed; /* 0 to 1: how far tyres have pressed the stones in */
    float sharpest;  /* m: the least blur */
} pvi_places;

typedef struct pvi_patches {
    pvi_lot3 colour;
    pvi_lot tilt_x, tilt_z; /* to add to the surface's normal */
} pvi_patches;

static fx_vec3 pvi_ground_colour(preview_ground ground) {
    if (ground == PREVIEW_DIRT) return fx_v3(0.17f, 0.113f, 0.074f);
    if (ground == PREVIEW_SAND) return fx_v3(0.36f, 0.27f, 0.165f);
    if (ground == PREVIEW_GRID) return fx_v3(0.016f, 0.024f, 0.034f);
    return ground == PREVIEW_ASPHALT ? fx_v3(0.062f, 0.062f, 0.066f) : fx_v3(0.17f, 0.175f, 0.185f);
}

/* Octaves of noise, each `gain` times as strong as the last. The first's features are `size` metres along x, and
   `stretch` times that along z. */
static pvi_lot3 pvi_ground_noise(const pvi_places *places, float size, float stretch, int octaves,
                                 float gain) {
    const float per_x = 1 / size, per_z = 1 / (size * stretch), per_blur = fx_maxf(per_x, per_z);
    pvi_lot3 sum;
    float strength = 1;
    memset(&sum, 0, sizeof sum);
    for (int i = 0; i < octaves && places->sharpest * per_blur * pvi_frequencies[i] < 0.94f; i++) {
        for (int n = 0; n < PVI_LOT; n++) {
            const fx_vec3 one = pvi_octave(i, places->x.at[n] * per_x, places->z.at[n] * per_z,
                                           places->blur.at[n] * per_blur);
            pvi_lot3_set(&sum, n, fx_v3_madd(pvi_lot3_at(&sum, n), one, strength));
        }
        strength *= gain;
    }
    return sum;
}

PVI_HOT float pvi_five_bits(uint32_t bits, int first) {
    return (float)(int)(bits >> first & 31) * (1.0f / 31);
}

/* 1 inside the unit circle and 0 outside it, over an edge that wide. */
PVI_HOT float pvi_disc(float x, float z, float edge) {
    const float square = x * x + z * z + 1e-12f;
    return pvi_ramp(1 + edge, 1 - edge, square * pvi_per_root(square));
}

/* At most one stone in each square of a lattice `spacing` metres wide, with the shadow that it casts. A share of the
   squares have one: `most`, and fewer where the ground is `smooth`. */
static void pvi_add_stones(pvi_patches *restrict patches, const pvi_places *restrict places, float spacing,
                           float most, const pvi_lot *restrict smooth, fx_vec3 sun) {
    const float per_metre = 1 / spacing;
    if (places->sharpest * per_metre > 0.5f) return;
    for (int n = 0; n < PVI_LOT; n++) {
        float x = (0.8f * places->x.at[n] + 0.6f * places->z.at[n]) * per_metre,
              z = (0.8f * places->z.at[n] - 0.6f * places->x.at[n]) * per_metre;
        const int i = pvi_floor(x), j = pvi_floor(z);
        const uint32_t bits = pvi_hash(i + 77, j);
        const float present = (float)(int)((float)(int)(bits >> 24) <= 255 * most * (1 - smooth->at[n]));
        const float size = pvi_five_bits(bits, 4), per_radius = 1 / (0.05f + 0.1f * size * size);
        x -= (float)i + 0.33f + 0.34f * pvi_five_bits(bits, 9);
        z -= (float)j + 0.33f + 0.34f * pvi_five_bits(bits, 14);
        const float out_x = (0.8f * x - 0.6f * z) * per_radius, out_z = (0.6f * x + 0.8f * z) * per_radius;
        const float soft = fx_minf(places->blur.at[n] * per_metre, 0.5f),
                    edge = 0.1f + 0.5f * soft * per_radius;
        const float strength =
            present * (1 - places->pressed.at[n]) * pvi_ramp(0.5f, 0.1f, soft) / (1 + 0.5f * edge * edge);
        const float shade = strength * pvi_disc(out_x + sun.x, out_z + sun.z, edge),
                    stone = strength * pvi_disc(out_x, out_z, edge);
        const fx_vec3 own = fx_v3_scale(fx_v3(0.2f, 0.155f, 0.115f), 0.7f + 0.7f * pvi_five_bits(bits, 19)),
                      shaded = fx_v3_scale(pvi_lot3_at(&patches->colour, n), 1 - 0.6f * shade);
        pvi_lot3_set(&patches->colour, n, fx_v3_lerp(shaded, own, stone));
        patches->tilt_x.at[n] += 0.7f * stone * out_x;
        patches->tilt_z.at[n] += 0.7f * stone * out_z;
    }
}

static pvi_patches pvi_dirt(const pvi_places *places, fx_vec3 sun) {
    const pvi_lot3 drifts = pvi_ground_noise(places, 17, 1, 4, 0.7f),
                   clods = pvi_ground_noise(places, 0.7f, 1, 5, 0.95f);
    const fx_vec3 colour = pvi_ground_colour(PREVIEW_DIRT);
    const pvi_lot nowhere = {{0}};
    pvi_lot sand; /* pale and smooth, between rough patches */
    pvi_patches patches;
    for (int n = 0; n < PVI_LOT; n++) {
        sand.at[n] = pvi_ramp(-1.1f, 1.1f, drifts.y.at[n] + 0.25f * clods.y.at[n]);
        const fx_vec3 shade = fx_v3_lerp(fx_v3(0.85f, 0.84f, 0.84f), fx_v3(1.15f, 1.16f, 1.16f), sand.at[n]);
        pvi_lot3_set(&patches.colour, n, fx_v3_scale(pvi_tint(colour, shade), 1 + 0.06f * clods.y.at[n]));
        patches.tilt_x.at[n] = clods.x.at[n] * fx_lerpf(-0.05f, -0.02f, sand.at[n]);
        patches.tilt_z.at[n] = clods.z.at[n] * fx_lerpf(-0.05f, -0.02f, sand.at[n]);
    }
    pvi_add_stones(&patches, places, 0.11f, 0.45f, &sand, sun);
    pvi_add_stones(&patches, places, 0.37f, 0.16f, &nowhere, sun);
    return patches;
}

static pvi_patches pvi_asphalt(const pvi_places *places) {
    const pvi_lot3 wear = pvi_ground_noise(places, 11, 1, 5, 0.7f),
                   grit = pvi_ground_noise(places, 0.14f, 1, 4, 1.45f);
    const fx_vec3 colour = pvi_ground_colour(PREVIEW_ASPHALT);
    pvi_patches patches;
    for (int n = 0; n < PVI_LOT; n++) {
        pvi_lot3_set(&patches.colour, n,
                     fx_v3_scale(colour, 1 + 0.17f * wear.y.at[n] + 0.06f * grit.y.at[n]));
        patches.tilt_x.at[n] = -0.015f * grit.x.at[n];
        patches.tilt_z.at[n] = -0.015f * grit.z.at[n];
    }
    return patches;
}

/* Dry sand, with damp patches and the ripples that wind leaves. */
static pvi_patches pvi_sand(const pvi_places *places) {
    pvi_places by_wind = *places;
    for (int n = 0; n < PVI_LOT; n++) {
        by_wind.x.at[n] = 0.8f * places->x.at[n] + 0.6f * places->z.at[n];
        by_wind.z.at[n] = 0.8f * places->z.at[n] - 0.6f * places->x.at[n];
    }
    const pvi_lot3 damp = pvi_ground_noise(places, 19, 7.0f / 19, 3, 0.6f),
                   ripples = pvi_ground_noise(&by_wind, 0.13f, 0.6f / 0.13f, 1, 1),
                   grit = pvi_ground_noise(places, 0.05f, 1, 2, 1.3f);
    const fx_vec3 colour = pvi_ground_colour(PREVIEW_SAND);
    pvi_patches patches;
    for (int n = 0; n < PVI_LOT; n++) {
        const float slope = -0.035f * ripples.x.at[n] * pvi_ramp(-1, 1, damp.y.at[n]);
        pvi_lot3_set(&patches.colour, n,
                     fx_v3_scale(colour, 1 + 0.08f * damp.y.at[n] + 0.04f * grit.y.at[n]));
        patches.tilt_x.at[n] = 0.8f * slope;
        patches.tilt_z.at[n] = 0.6f * slope;
    }
    return patches;
}

/* m to the nearest multiple of half a metre. */
static inline float pvi_to_seam(float x) {
    return fabsf(x - 0.5f * (float)pvi_floor(2 * x + 0.5f));
}

/* Brightest at the origin, as if in a pool of light. The grid has tiles of half a metre, with pale seams. */
static pvi_patches pvi_floor_of(preview_ground ground, const pvi_places *places) {
    const fx_vec3 colour = pvi_ground_colour(ground),
                  seam_colour = ground == PREVIEW_GRID ? fx_v3(0.05f, 0.2f, 0.3f) : pvi_grey(0);
    pvi_patches patches;
    for (int n = 0; n < PVI_LOT; n++) {
        const float x = places->x.at[n], z = places->z.at[n], blur = places->blur.at[n];
        const float pool = 0.3f + 0.9f / (1 + (x * x + z * z) / 30), width = 0.004f + 1.7f * blur;
        const float line = pvi_ramp(width, 0, fx_minf(pvi_to_seam(x), pvi_to_seam(z))) * 0.004f / width;
        /* Far off, the seams give way to their mean, before they can beat against the rows of pixels. */
        const float seam = fx_lerpf(line, 0.016f, pvi_ramp(0.015f, 0.06f, blur));
        pvi_lot3_set(&patches.colour, n, fx_v3_madd(fx_v3_scale(colour, pool), seam_colour, seam));
        patches.tilt_x.at[n] = patches.tilt_z.at[n] = 0;
    }
    return patches;
}

static pvi_patches pvi_ground_patches(preview_ground ground, const pvi_places *places, fx_vec3 sun) {
    if (ground == PREVIEW_DIRT) return pvi_dirt(places, sun);
    if (ground == PREVIEW_ASPHALT) return pvi_asphalt(places);
    return ground == PREVIEW_SAND ? pvi_sand(places) : pvi_floor_of(ground, places);
}

#endif /* PREVIEW_IMPLEMENTATION */
