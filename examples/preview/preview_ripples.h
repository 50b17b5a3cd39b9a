/* preview_ripples.h - private to the renderer: the detail on water that its mesh is too coarse for: wind ripples, and the
lace of foam. Places and blurs are measured in detail sizes. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_RIPPLES_IMPLEMENTED)
#define PREVIEW_RIPPLES_IMPLEMENTED

#include "preview_math.h"

#define PVI_RIPPLE_TRAINS 8

/* ---- Ripples ---- */

typedef struct pvi_ripples {
    fx_vec3 tilt;   /* to add to the surface's normal */
    float variance; /* of the slopes that are too fine to show */
} pvi_ripples;

/* Each train is noise drawn out into crests, which runs across them. They lie side by side so that compilers work on
   all at once. */
typedef struct pvi_trains {
    float root[PVI_RIPPLE_TRAINS];                            /* of the crests and troughs in a detail size */
    float cosine[PVI_RIPPLE_TRAINS], sine[PVI_RIPPLE_TRAINS]; /* of its heading */
    float slope[PVI_RIPPLE_TRAINS];
} pvi_trains;

/* `clock` is the time over sqrt(detail size / gravity). Each train keeps the speed of its wavelength in deep water, so
   the sum churns and does not slide. */
static pvi_ripples pvi_ripples_at(float x, float z, float blur, float clock, float strength) {
    static const pvi_trains trains = {{0.13f, 0.22f, 0.35f, 0.52f, 0.74f, 1.03f, 1.42f, 1.95f},
                                      {0.6f, 0.28f, 0.8f, -0.17f, 0.92f, 0.39f, -0.6f, 0.74f},
                                      {0.8f, 0.96f, 0.6f, 0.985f, 0.39f, 0.92f, 0.8f, 0.67f},
                                      {0.04f, 0.055f, 0.075f, 0.085f, 0.085f, 0.075f, 0.07f, 0.06f}};
    pvi_ripples ripples = {{0, 0, 0}, 0};
    if (!(strength > 0)) return ripples;
    strength *= 1 + 0.4f * pvi_ramp(150, 40, blur) * pvi_noise(x / 210 + z / 400, z / 130).y; /* gusts */
    float shown[PVI_RIPPLE_TRAINS], by_x[PVI_RIPPLE_TRAINS], by_z[PVI_RIPPLE_TRAINS];
    for (int i = 0; i < PVI_RIPPLE_TRAINS; i++)
        shown[i] = fx_clampf(1.4f - 1.3f * blur * trains.root[i] * trains.root[i], 0, 1);
    for (int i = 0; i < PVI_RIPPLE_TRAINS; i++) {
        float cosine = trains.cosine[i], sine = trains.sine[i], root = trains.root[i];
        float along = ((cosine * x + sine * z) * root - 0.56f * clock) * root,
              across = (cosine * z - sine * x) * root * root;
        /* Bent, or the noise's lattice would show as straight lines of no slope. */
        float bend = across * 0.31f - (float)pvi_floor(across * 0.31f) - 0.5f;
        fx_vec3 n = pvi_noise(along + 8 * bend * (0.5f - fabsf(bend)), 0.45f * across + 0.3f * along);
        float ahead = n.x + 0.3f * n.z, aside = 0.6f * n.z;
        by_x[i] = cosine * ahead - sine * aside;
        by_z[i] = sine * ahead + cosine * aside;
    }
    for (int i = 0; i < PVI_RIPPLE_TRAINS; i++) {
        float slope = strength * trains.slope[i];
        ripples.tilt = fx_v3_madd(ripples.tilt, fx_v3(by_x[i], 0, by_z[i]), slope * shown[i]);
        ripples.variance += 0.6f * slope * slope * (1 - shown[i] * shown[i]);
    }
    return ripples;
}

/* ---- Foam ---- */

/* From 0 on the walls between scattered cells to about 1 in their middles (Worley 1996, A Cellular Texture Basis
   Function). It is rounded off at the corners, as the holes in foam are. */
static float pvi_cell_hollow(float x, float z) {
    int i = pvi_floor(x), j = pvi_floor(z);
    float s = x - (float)i, t = z - (float)j, first = 9, second = 9;
    for (int row = -1; row <= 1; row++) {
        for (int column = -1; column <= 1; column++) {
            uint32_t bits = pvi_hash(i + column, j + row);
            float dx = (float)column + (float)(int)(bits >> 22) / 1024 - s;
            float dz = (float)row + (float)(int)(bits >> 12 & 1023) / 1024 - t;
            float square = dx * dx + dz * dz;
            second = fx_minf(second, fx_maxf(first, square));
            first = fx_minf(first, square);
        }
    }
    first = sqrtf(first);
    return 0.9f * (sqrtf(second) - first) + 0.55f * (0.75f - first);
}

/* What holes of one size leave of foam that should cover `share`. Those finer than the blur give way to their mean. */
static float pvi_web(float x, float z, float blur, float share) {
    float shown = pvi_ramp(0.7f, 0.2f, blur);
    if (shown <= 0) return share;
    float edge = share * (0.55f + 0.5f * share * share) + 0.02f, soft = 0.1f + 0.25f * share + 0.7f * blur;
    float web = pvi_ramp(edge + soft, edge - soft, pvi_cell_hollow(x, z)) * fx_minf(6 * share, 1);
    return fx_lerpf(share, fx_lerpf(web, 1, pvi_ramp(0.8f, 1, share)), shown);
}

typedef struct pvi_froth {
    float cover;  /* 0 to 1 */
    fx_vec3 tilt; /* of its lumps */
} pvi_froth;

/* Foam that covers `share` on average: patches, which open into lace as they thin. */
static pvi_froth pvi_froth_at(float x, float z, float blur, float share) {
    pvi_froth froth = {0, {0, 0, 0}};

    fx_vec3 patches = pvi_octaves(x / 6, z / 6, blur / 6, 3, 0.7f);
    fx_vec3 grain = pvi_octaves(x / 0.8f, z / 0.8f, blur / 0.8f, 3, 0.9f);
    share = fx_clampf(share + share * (1 - share) * (0.7f * patches.y + 0.25f * grain.y), 0, 1);
    x += 0.45f * patches.x + 0.12f * grain.x;
    z += 0.45f * patches.z + 0.12f * grain.z;
    float coarse = pvi_web(x / 3.4f, z / 3.4f, blur / 3.4f, share);
    float fine = fx_lerpf(share, coarse, 0.55f);
    froth.cover = fx_lerpf(fine, pvi_web(0.6f * x + 0.8f * z, 0.8f * x - 0.6f * z, blur, fine), 0.75f);
    froth.cover = fx_clampf(froth.cover * (1 + (0.45f - 0.35f * share) * grain.y), 0, 1);
    froth.tilt = fx_v3(0.16f * patches.x + 0.1f * grain.x, 0, 0.16f * patches.z + 0.1f * grain.z);
    return froth;
}

/* It is laid on from above, or on a steep face from the side, so that it is not drawn out. */
static pvi_froth pvi_froth_on(fx_vec3 p, fx_vec3 normal, float blur, float share) {
    pvi_froth sum = {0, {0, 0, 0}};
    if (share < 0.004f) return sum;
    float top = pvi_ramp(0.5f, 0.7f, fabsf(normal.y)),
          end = pvi_ramp(-0.15f, 0.15f, fabsf(normal.x) - fabsf(normal.z));
    const float weights[3] = {top, (1 - top) * end, (1 - top) * (1 - end)};
    const float places[3][2] = {{p.x, p.z}, {p.y, p.z}, {p.x, p.y}};
    for (int i = 0; i < 3; i++) {
        if (weights[i] <= 0) continue;
        pvi_froth froth = pvi_froth_at(places[i][0], places[i][1], blur, share);
        sum.cover += weights[i] * froth.cover;
        sum.tilt = fx_v3_madd(sum.tilt, froth.tilt, weights[i]);
    }
    return sum;
}

#endif /* PREVIEW_IMPLEMENTATION */
