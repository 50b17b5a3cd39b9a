/* preview_math.h - private to the renderer: the arithmetic of its inner loops, and noise for textures. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_MATH_IMPLEMENTED)
#define PREVIEW_MATH_IMPLEMENTED

#include "preview_scene.h"
#include <stdlib.h>
#include <string.h>

#define PVI_GOLDEN_ANGLE 2.39996323f /* radians: points turned by it never line up */

/* For the insides of the hottest loops, which compilers find too long to inline: a call passes vectors through
   memory. */
#ifdef __GNUC__
#define PVI_HOT static inline __attribute__((always_inline))
#define PVI_FLAT static __attribute__((flatten))   /* all that it calls is inlined */
#define PVI_APART static __attribute__((noinline)) /* but for these */
#else
#define PVI_HOT static inline
#define PVI_FLAT static
#define PVI_APART static
#endif

static inline int pvi_min(int a, int b) {
    return a < b ? a : b;
}

static inline int pvi_max(int a, int b) {
    return a > b ? a : b;
}

/* floorf is a call on machines without SSE4. */
static inline int pvi_floor(float x) {
    int whole = (int)x;
    return whole - (x < (float)whole);
}

/* Rises smoothly from 0 at `from` to 1 at `to`, which may lie on either side. */
static inline float pvi_ramp(float from, float to, float x) {
    float t = fx_clampf((x - from) * (1 / (to - from)), 0, 1);
    return t * t * (3 - 2 * t);
}

/* exp(-x) for x >= 0, within 0.002. */
static inline float pvi_decay(float x) {
    x = fx_minf(x, 1e4f);
    float root = 1 / (1 + x * (0.5f + x * (0.12f + x * 0.03f)));
    return root * root;
}

static inline fx_vec3 pvi_grey(float value) {
    return fx_v3(value, value, value);
}

static inline fx_vec3 pvi_tint(fx_vec3 a, fx_vec3 b) {
    return fx_v3(a.x * b.x, a.y * b.y, a.z * b.z);
}

/* NaN becomes 0. */
static inline fx_vec3 pvi_saturate(fx_vec3 colour) {
    return fx_v3_min(fx_v3_max(colour, pvi_grey(0)), pvi_grey(1));
}

static inline bool pvi_is_in_reach(fx_vec3 p) {
    return fabsf(p.x) <= PREVIEW_REACH && fabsf(p.y) <= PREVIEW_REACH && fabsf(p.z) <= PREVIEW_REACH;
}

static inline float pvi_distance_to_box(fx_bounds box, fx_vec3 p) {
    return fx_v3_distance(p, fx_v3_min(fx_v3_max(p, box.lo), box.hi));
}

/* ---- Four floats at once ---- */

#if defined(__GNUC__) && !defined(FX_NO_SIMD)
typedef float pvi_quad __attribute__((vector_size(16)));

static inline pvi_quad pvi_quad_madd(pvi_quad a, pvi_quad b, float s) {
    return a + b * s;
}

static inline float pvi_quad_dot3(pvi_quad a, const float b[3]) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}
#else
typedef struct pvi_quad {
    float lane[4];
} pvi_quad;

static inline pvi_quad pvi_quad_madd(pvi_quad a, pvi_quad b, float s) {
    for (int i = 0; i < 4; i++) a.lane[i] += b.lane[i] * s;
    return a;
}

static inline float pvi_quad_dot3(pvi_quad a, const float b[3]) {
    return a.lane[0] * b[0] + a.lane[1] * b[1] + a.lane[2] * b[2];
}
#endif

static inline pvi_quad pvi_quad_load(const float *values) {
    pvi_quad quad;
    memcpy(&quad, values, sizeof quad);
    return quad;
}

/* ---- Lots: values side by side, for loops with no branches, which compilers turn into vectors ---- */

#define PVI_LOT 16

typedef struct pvi_lot {
    float at[PVI_LOT];
} pvi_lot;

typedef struct pvi_lot3 {
    pvi_lot x, y, z;
} pvi_lot3;

PVI_HOT fx_vec3 pvi_lot3_at(const pvi_lot3 *lot, int n) {
    return fx_v3(lot->x.at[n], lot->y.at[n], lot->z.at[n]);
}

PVI_HOT void pvi_lot3_set(pvi_lot3 *lot, int n, fx_vec3 v) {
    lot->x.at[n] = v.x, lot->y.at[n] = v.y, lot->z.at[n] = v.z;
}

/* 1 / sqrt(x), within 5e-6. sqrtf may set errno, which keeps a loop out of vectors. */
PVI_HOT float pvi_per_root(float x) {
    uint32_t bits;
    float guess;
    memcpy(&bits, &x, sizeof bits);
    bits = 0x5f375a86U - (bits >> 1);
    memcpy(&guess, &bits, sizeof guess);
    guess *= 1.5f - 0.5f * x * guess * guess;
    return guess * (1.5f - 0.5f * x * guess * guess);
}

/* ---- A map's place, as a distant light sees it ---- */

typedef struct pvi_chart {
    fx_vec3 across, along, towards; /* unit; the last points at the light */
    fx_vec3 low;                    /* m, in those axes: where texel (0, 0) and height 0 lie */
    float texel, per_metre;         /* m, and its inverse */
    int width, height;              /* texels */
} pvi_chart;

static pvi_chart pvi_chart_facing(fx_vec3 light) {
    pvi_chart chart;
    memset(&chart, 0, sizeof chart);
    chart.towards = light;
    chart.across = fx_v3_unit(fx_v3_cross(fabsf(light.y) < 0.99f ? fx_v3(0, 1, 0) : fx_v3(0, 0, 1), light));
    chart.along = fx_v3_cross(light, chart.across);
    return chart;
}

static inline fx_vec3 pvi_chart_turn(const pvi_chart *chart, fx_vec3 v) {
    return fx_v3(fx_v3_dot(v, chart->across), fx_v3_dot(v, chart->along), fx_v3_dot(v, chart->towards));
}

/* Covers a box, given in the chart's own axes, with a clear border. */
static void pvi_chart_cover(pvi_chart *chart, fx_bounds box, float texel) {
    chart->texel = texel;
    chart->per_metre = 1 / texel;
    chart->low = fx_v3_sub(box.lo, pvi_grey(2 * texel));
    chart->width = (int)((box.hi.x - box.lo.x) / texel) + 6;
    chart->height = (int)((box.hi.y - box.lo.y) / texel) + 6;
}

/* Column, row and height towards the light, all in texels. */
static inline fx_vec3 pvi_chart_place(const pvi_chart *chart, fx_vec3 p) {
    return fx_v3_scale(fx_v3_sub(pvi_chart_turn(chart, p), chart->low), chart->per_metre);
}

static inline bool pvi_chart_holds(const pvi_chart *chart, fx_vec3 at) {
    return at.x >= 0 && at.y >= 0 && at.x < (float)(chart->width - 1) && at.y < (float)(chart->height - 1);
}

/* The texels from `low` to `high` that lie in a map `size` wide. */
PVI_HOT void pvi_texel_range(float low, float high, int size, int range[2]) {
    range[0] = -pvi_floor(-fx_clampf(low, 0, (float)size));
    range[1] = pvi_floor(fx_clampf(high, -1, (float)(size - 1)));
}

/* ---- Noise on a plane. fx_noise would cost several times as much, and has no slope. ---- */

static inline uint32_t pvi_hash(int i, int j) {
    uint32_t bits = (uint32_t)i * 0x9E3779B1U + (uint32_t)j * 0x85EBCA77U;
    bits = (bits ^ bits >> 15) * 0x2C1B3C6DU;
    return (bits ^ bits >> 13) * 0x297A2D39U;
}

static inline float pvi_signed_hash(int i, int j) {
    return (float)(int)(pvi_hash(i, j) >> 8) * (2.0f / 16777216) - 1;
}

/* The slope along x, the value within +-1, and the slope along z. */
PVI_HOT fx_vec3 pvi_noise(float x, float z) {
    int i = pvi_floor(x), j = pvi_floor(z);
    float s = x - (float)i, t = z - (float)j;
    float u = s * s * (3 - 2 * s), v = t * t * (3 - 2 * t);
    float base = pvi_signed_hash(i, j);
    float by_x = pvi_signed_hash(i + 1, j) - base, by_z = pvi_signed_hash(i, j + 1) - base;
    float twist = pvi_signed_hash(i + 1, j + 1) - base - by_x - by_z;
    return fx_v3(6 * s * (1 - s) * (by_x + twist * v), base + by_x * u + (by_z + twist * u) * v,
                 6 * t * (1 - t) * (by_z + twist * u));
}

#define PVI_OCTAVES 8 /* they lie side by side, so that compilers work on all at once */

static const float pvi_frequencies[PVI_OCTAVES] = {1, 2.3f, 5.29f, 12.167f, 27.9841f},
                   pvi_cosines[PVI_OCTAVES] = {0.8f, 0.28f, -0.352f, -0.8432f, -0.99712f},
                   pvi_sines[PVI_OCTAVES] = {0.6f, 0.96f, 0.936f, 0.5376f, -0.07584f};

/* Like pvi_noise. It is turned so that the octaves' lattices do not line up, and fades out where it is finer than
   `blur`, so that a distant texture does not sparkle. Slopes are in the octave's own units. */
PVI_HOT fx_vec3 pvi_octave(int octave, float x, float z, float blur) {
    const float cosine = pvi_cosines[octave], sine = pvi_sines[octave], frequency = pvi_frequencies[octave];
    const fx_vec3 n = pvi_noise((cosine * x + sine * z) * frequency, (cosine * z - sine * x) * frequency);
    return fx_v3_scale(fx_v3(cosine * n.x - sine * n.z, n.y, sine * n.x + cosine * n.z),
                       fx_clampf(1.5f - 1.6f * blur * frequency, 0, 1));
}

/* Up to five octaves at one place, each `gain` times as strong as the last. */
PVI_HOT fx_vec3 pvi_octaves(float x, float z, float blur, int count, float gain) {
    fx_vec3 sum = {0, 0, 0};
    if (!(blur < 0.94f)) return sum;
    float values[PVI_OCTAVES], by_x[PVI_OCTAVES], by_z[PVI_OCTAVES];
    for (int i = 0; i < PVI_OCTAVES; i++) {
        const float used =
            (float)(int)((i < count) & (blur * pvi_frequencies[i] < 0.94f)); /* others may overflow */
        const fx_vec3 one = pvi_octave(i, used * x, used * z, blur);
        by_x[i] = one.x, values[i] = one.y, by_z[i] = one.z;
    }
    for (int i = count - 1; i >= 0; i--) sum = fx_v3_madd(fx_v3(by_x[i], values[i], by_z[i]), sum, gain);
    return sum;
}

#endif /* PREVIEW_IMPLEMENTATION */
