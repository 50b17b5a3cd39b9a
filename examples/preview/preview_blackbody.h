/* preview_blackbody.h - the colour of a hot body: Planck's law, seen by the CIE 1931 standard observer.

The matching functions are the fit of Wyman, Sloan and Shirley 2013, Simple Analytic Approximations to the CIE
XYZ Color Matching Functions, with a red tail of our own. */

#ifndef PREVIEW_BLACKBODY_H_INCLUDED
#define PREVIEW_BLACKBODY_H_INCLUDED

#include "preview_scene.h"

/* CIE XYZ at an absolute temperature above 0. Y is the luminance in cd/m^2. */
fx_dvec3 preview_blackbody_xyz(double kelvin);
/* What a thick flame at that absolute temperature gives off with a glow of 1: linear sRGB, where sunlit white
   is about 2. The hue is the black body's as film records it, and the range of brightness is squeezed to fit
   one picture. */
fx_vec3 preview_flame_colour(float kelvin);

#endif /* PREVIEW_BLACKBODY_H_INCLUDED */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_BLACKBODY_IMPLEMENTED)
#define PREVIEW_BLACKBODY_IMPLEMENTED

#include "preview_math.h"

#define PVI_PALETTE_STEPS 256
#define PVI_PALETTE_STEP 25.0f /* K */

/* A bell whose two sides have their own widths. All are in nm. */
static double pvi_lobe(double wavelength, double peak, double below, double above) {
    double off = (wavelength - peak) / (wavelength < peak ? below : above);
    return exp(-0.5 * off * off);
}

static fx_dvec3 pvi_colour_match(double nm) {
    /* Bells die too fast in the deep red, where an ember gives much of its light, and would turn it yellow.
       There the eye sees one hue, which fades exponentially. */
    const double deep_red = 660; /* nm */
    if (nm >= deep_red) return fx_d3_scale(fx_d3(0.17, 0.0625, 0), exp((deep_red - nm) / 15));
    return fx_d3(1.056 * pvi_lobe(nm, 599.8, 37.9, 31.0) + 0.362 * pvi_lobe(nm, 442.0, 16.0, 26.7) -
                     0.065 * pvi_lobe(nm, 501.1, 20.4, 26.2),
                 0.821 * pvi_lobe(nm, 568.8, 46.9, 40.5) + 0.286 * pvi_lobe(nm, 530.9, 16.3, 31.1),
                 1.217 * pvi_lobe(nm, 437.0, 11.8, 36.0) + 0.681 * pvi_lobe(nm, 459.0, 26.0, 13.8));
}

/* W/m^2/sr for each nm of the spectrum. */
static double pvi_planck(double nm, double kelvin) {
    const double first = 1.191043e20, second = 1.438777e7; /* 2 h c^2 and h c / k, for wavelengths in nm */
    return first / (nm * nm * nm * nm * nm * expm1(second / (nm * kelvin)));
}

fx_dvec3 preview_blackbody_xyz(double kelvin) {
    const int step = 10;         /* nm */
    const double efficacy = 683; /* lm/W */
    fx_dvec3 sum = {0, 0, 0};
    for (int nm = 380; nm <= 780; nm += step) {
        sum = fx_d3_add(sum, fx_d3_scale(pvi_colour_match(nm), pvi_planck(nm, kelvin)));
    }
    return fx_d3_scale(sum, efficacy * step);
}

/* With a luminance of 1. Below 1900 K the hue lies just outside sRGB, and is clipped to it. */
static fx_vec3 pvi_hue_of(fx_dvec3 xyz) {
    double x = xyz.x / xyz.y, z = xyz.z / xyz.y;
    fx_dvec3 rgb = fx_d3(3.2406 * x - 1.5372 - 0.4986 * z, -0.9689 * x + 1.8758 + 0.0415 * z,
                         0.0557 * x - 0.2040 + 1.0570 * z);
    return fx_v3_max(fx_v3_from(rgb), pvi_grey(0));
}

/* Each layer of a film sees a little of its neighbour's light. Without that, the tips of flames are crimson,
   and their cores stay lemon however bright they are. */
static fx_vec3 pvi_cross_talk(fx_vec3 hue) {
    return fx_v3(hue.x, hue.y + 0.06f * hue.x, hue.z + 0.008f * hue.x + 0.03f * hue.y);
}

/* From 800 K to 2500 K luminance grows nearly a billion times. A power of it leaves about ten stops, over which
   the film's shoulder fills red, then green, then blue: red, orange, yellow, white. */
fx_vec3 preview_flame_colour(float kelvin) {
    const double squeeze = 0.35, unit = 1.0e3; /* the power; and the cd/m^2 that it takes to 1 */
    const float first_glow = PVI_AIR + PVI_DARK_HEAT;
    if (!(kelvin > first_glow)) return pvi_grey(0);
    fx_dvec3 xyz = preview_blackbody_xyz((double)fx_minf(kelvin, 1e6f));
    float brightness = (float)pow(xyz.y / unit, squeeze) * pvi_ramp(first_glow, first_glow + 150, kelvin);
    return fx_v3_scale(pvi_cross_talk(pvi_hue_of(xyz)), brightness);
}

/* Flame colours by heat, which is kelvin above the air. */
typedef struct pvi_palette {
    fx_vec3 colours[PVI_PALETTE_STEPS + 2];
} pvi_palette;

static void pvi_mix_palette(pvi_palette *palette) {
    for (int i = 0; i < PVI_PALETTE_STEPS + 2; i++) {
        palette->colours[i] = preview_flame_colour(PVI_AIR + (float)i * PVI_PALETTE_STEP);
    }
}

PVI_HOT fx_vec3 pvi_palette_colour(const pvi_palette *palette, float heat) {
    float at = fx_clampf(heat * (1 / PVI_PALETTE_STEP), 0, PVI_PALETTE_STEPS);
    int step = (int)at;
    return fx_v3_lerp(palette->colours[step], palette->colours[step + 1], at - (float)step);
}

#endif /* PREVIEW_IMPLEMENTATION */
