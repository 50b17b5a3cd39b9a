/* preview_ripples.h - private to the renderer: the detail on water that its mesh is too coarse for: wind ripples, and the
lace of foam. Places and blurs are measured in detail sizes. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_RIPPLES_IMPLEMENTED)
#define PREVIEW_RIPPLES_IMPLEMENTED

#include "preview_math.h"

#define PVI_RIPPLE_TRAINS 7

/* ---- Ripples ---- */

typedef struct pvi_ripples {
    fx_vec3 tilt;   /* to add to the surface's normal */
    float variance; /* of the slopes that are too fine to show */
} pvi_ripples;

/* Noise drawn out into crests, which runs across them. */
typedef struct pvi_train {
    float size;         /* from a crest to a trough */
    float cosine, sine; /* of its heading */
    float slope;
} pvi_train;

/* `clock` is the time over sqrt(detail size / gravity). Each train keeps the speed of its wavelength in deep water, so
   the sum churns and does not slide. */
static pvi_ripples pvi_ripples_at(float x, float z, float blur, float clock, float strength) {
    static const pvi_train trains[PVI_RIPPLE_TRAINS] = {
        {70, 0.6f, 0.8f, 0.04f},        {27, 0.28f, 0.96f, 0.05f},    {11, 0.8f, 0.6f, 0.065f},
        {5.3f, -0.17f, 0.985f, 0.075f}, {2.9f, 0.92f, 0.39f, 0.075f}, {1.5f, 0.39f, 0.92f, 0.07f},
        {0.8f, -0.6f, 0.8f, 0.055f}};
    pvi_ripples ripples = {{0, 0, 0}, 0};
    if (!(strength > 0)) return ripples;
    float gust = 1 + 0.45f * pvi_ramp(150, 40, blur) * pvi_noise(x / 210 + z / 400, z / 130).y;
    for (int i = 0; i < PVI_RIPPLE_TRAINS; i++) {
        const pvi_train *train = &trains[i];
        float slope = train->slope * strength * (i < 2 ? 1 : gust), per_size = 1 / train->size;
        float shown = pvi_ramp(1.1f, 0.3f, blur * per_size);
        ripples.variance += 0.6f * slope * slope * (1 - shown * shown);
        if (shown <= 0) continue;
        float along = (train->cosine * x + train->sine * z) * per_size - 0.56f * clock * sqrtf(per_size);
        float across = (train->cosine * z - train->sine * x) * per_size;
        /* Bent, or the noise's lattice would show as straight lines of no slope. */
        float bend = across * 0.31f - (float)pvi_floor(across * 0.31f) - 0.5f;
        fx_vec3 n = pvi_noise(along + 8 * bend * (0.5f - fabsf(bend)), 0.45f * across + 0.3f * along);
        n = fx_v3(n.x + 0.3f * n.z, 0, 0.6f * n.z);
        n = fx_v3(train->cosine * n.x - train->sine * n.z, 0, train->sine * n.x + train->cosine * n.z);
        ripples.tilt = fx_v3_madd(ripples.tilt, n, slope * shown);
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
    if (share < 0.004f) return froth;
    fx_vec3 patches = pvi_octaves(x / 6, z / 6, blur / 6, 3, 0.7f);
    fx_vec3 grain = pvi_octaves(x / 0.8f, z / 0.8f, blur / 0.8f, 2, 0.8f);
    share = fx_clampf(share + share * (1 - share) * (0.9f * patches.y + 0.35f * grain.y), 0, 1);
    x += 0.45f * patches.x + 0.12f * grain.x;
    z += 0.45f * patches.z + 0.12f * grain.z;
    float coarse = pvi_web(x / 3.4f, z / 3.4f, blur / 3.4f, share);
    float fine = fx_lerpf(share, coarse, 0.7f);
    froth.cover = fx_lerpf(fine, pvi_web(0.6f * x + 0.8f * z, 0.8f * x - 0.6f * z, blur, fine), 0.7f);
    froth.tilt = fx_v3(0.1f * (patches.x + grain.x), 0, 0.1f * (patches.z + grain.z));
    return froth;
}

#endif /* PREVIEW_IMPLEMENTATION */
