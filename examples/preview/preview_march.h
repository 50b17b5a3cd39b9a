/* preview_march.h - private to the renderer: the light that smoke and fire add along a ray, and what they hide.

Light that has scattered many times is taken as further suns, each less directional and reaching deeper than
the last (Wrenninge, Kulla and Lundqvist 2013, Oz: The Great and Volumetric). */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_MARCH_IMPLEMENTED)
#define PREVIEW_MARCH_IMPLEMENTED

#include "preview_stage.h"

#define PVI_OPAQUE 0.01f /* a ray ends when less than this gets through */

/* The smoke before a surface. The pixel is `light` plus the surface's radiance times `clarity`. */
typedef struct pvi_veil {
    fx_vec3 light;
    float clarity;
    float from, to; /* m: it would be the same for a surface at any distance between these */
} pvi_veil;

/* Shares of each kind of light, at a point or summed along a ray through smoke of one colour. Colours are applied at
   the end. */
typedef struct pvi_gathered {
    float once, twice, often; /* sunlight, by how many times it has scattered */
    float sky, deep_sky;      /* sky light, and the part of it that has come through much smoke */
} pvi_gathered;

/* Henyey and Greenstein's phase function, scaled so that its mean is 1. */
static inline float pvi_phase(float cosine, float forwardness) {
    float spread = 1 + forwardness * forwardness - 2 * forwardness * cosine;
    return (1 - forwardness * forwardness) / (spread * sqrtf(spread));
}

PVI_HOT pvi_gathered pvi_light_at(const pvi_stage *stage, fx_vec3 p, float sky) {
    float depth = pvi_optical_depth(&stage->deep, 0, p), lit = pvi_sun_in_air(&stage->shadows, p);
    float reach = pvi_decay(0.6f * depth);
    pvi_gathered light;
    light.once = lit * reach * reach;
    light.twice = fx_lerpf(0.1f, 1, lit) * reach;
    light.often = fx_lerpf(0.4f, 1, lit) * (0.25f + 0.75f * sky) / (1 + depth * (0.16f + 0.01f * depth));
    light.sky = sky * (0.45f + 0.55f * sky); /* darker hollows give billows their shape */
    light.deep_sky = light.sky * (1 - sky);
    return light;
}

PVI_HOT void pvi_gather(pvi_gathered *sum, const pvi_gathered *light, float weight) {
    sum->once += weight * light->once;
    sum->twice += weight * light->twice;
    sum->often += weight * light->often;
    sum->sky += weight * light->sky;
    sum->deep_sky += weight * light->deep_sky;
}

static fx_vec3 pvi_scattered_light(const pvi_stage *stage, const pvi_gathered *sum, fx_vec3 colour,
                                   float cosine) {
    /* Each bounce deepens the smoke's hue. Its brightness is already in the colour. */
    float brightest = fx_maxf(fx_maxf(colour.x, colour.y), fx_maxf(colour.z, 1e-6f));
    fx_vec3 hue = fx_v3_lerp(pvi_grey(1), fx_v3_scale(colour, 1 / brightest), 0.6f);
    float sharp = 0.45f * pvi_phase(cosine, 0.5f) + 0.55f * pvi_phase(cosine, -0.2f);
    fx_vec3 sun = pvi_grey(0.62f * sharp * sum->once + 0.17f * pvi_phase(cosine, 0.12f) * sum->twice);
    sun = fx_v3_madd(sun, hue, 0.085f * brightest * sum->often);
    fx_vec3 sky = fx_v3_madd(pvi_grey(sum->sky - sum->deep_sky), hue, sum->deep_sky);
    fx_vec3 ambient = fx_v3_madd(fx_v3_scale(stage->sky.skylight, 0.68f), stage->bounce, 0.45f);
    return pvi_tint(colour, fx_v3_add(pvi_tint(sun, stage->sky.sunlight), pvi_tint(sky, ambient)));
}

typedef struct pvi_march {
    pvi_walk walk;
    pvi_veil veil;
    fx_vec3 colour;     /* of the last smoke */
    pvi_gathered sum;   /* what smoke of that colour has scattered, which is not yet in the veil */
    float distances;    /* m: the sum of each sample's, times how much of the view it hides */
    pvi_gathered light; /* the last that was looked up */
    float fresh_until;  /* m */
} pvi_march;

/* All the clouds at one place. */
typedef struct pvi_sample {
    float smoke, flame;     /* 1/m */
    fx_vec3 colour;         /* of the smoke */
    fx_vec3 glow;           /* each flame's radiance, times the extinction of its own cloud */
    const pvi_brick *brick; /* that of the thickest smoke, whose sky light serves for all */
    const pvi_track *track;
} pvi_sample;

static void pvi_sample_flame(const pvi_stage *stage, const pvi_track *track, const pvi_brick *brick,
                             float smoke, pvi_sample *sample) {
    const pvi_cloud *cloud = track->cloud;
    float heat = pvi_spline(cloud->heat[brick - cloud->bricks].values, track->at);
    float flame = pvi_flame_body(cloud->volume, heat);
    if (flame == 0) return;
    sample->flame += flame;
    sample->glow = fx_v3_madd(sample->glow, pvi_palette_colour(&stage->fires.palette, heat),
                              cloud->volume->glow * (smoke + flame));
}

PVI_HOT pvi_sample pvi_sample_walk(const pvi_stage *stage, pvi_walk *walk, float t) {
    pvi_sample sample = {0, 0, {0, 0, 0}, {0, 0, 0}, NULL, NULL};
    float thickest = 0;
    for (pvi_track *track = walk->tracks; track < walk->tracks + walk->count; track++) {
        const pvi_brick *brick = pvi_track_brick(track, t);
        if (!brick) continue;
        float smoke = pvi_brick_extinction(brick, track->at);
        if (track->cloud->heat) pvi_sample_flame(stage, track, brick, smoke, &sample);
        if (smoke < 1e-20f) continue;
        fx_vec3 colour = pvi_brick_colour(track->cloud, brick, track->at, smoke);
        sample.smoke += smoke;
        sample.colour = sample.brick ? fx_v3_lerp(sample.colour, colour, smoke / sample.smoke) : colour;
        if (smoke <= thickest) continue;
        thickest = smoke;
        sample.brick = brick;
        sample.track = track;
    }
    return sample;
}

/* Colours what has been gathered, and adds it to the veil. */
static void pvi_settle_light(const pvi_stage *stage, pvi_march *march) {
    float cosine = fx_v3_dot(march->walk.direction, stage->sky.sun);
    march->veil.light =
        fx_v3_add(march->veil.light, pvi_scattered_light(stage, &march->sum, march->colour, cosine));
    memset(&march->sum, 0, sizeof march->sum);
}

/* Takes in the light of smoke that hides a share `weight` of the view. */
PVI_HOT void pvi_scatter(const pvi_stage *stage, pvi_march *march, const pvi_sample *sample, float t,
                         float weight) {
    fx_vec3 p = fx_v3_madd(stage->view.eye, march->walk.direction, t), colour = sample->colour;
    if (weight > 0.006f ||
        t >= march->fresh_until) { /* faint haze makes do with the light of a few steps back */
        march->light = pvi_light_at(stage, p, pvi_brick_sky(sample->brick, sample->track->at));
        march->fresh_until = t + 2.5f * sample->track->cloud->stride;
    }
    if (colour.x != march->colour.x || colour.y != march->colour.y || colour.z != march->colour.z) {
        if (march->veil.clarity < 1) pvi_settle_light(stage, march);
        march->colour = colour;
    }
    pvi_gather(&march->sum, &march->light, weight);
    if (!stage->fires.lamp_count) return;
    march->veil.light =
        fx_v3_madd(march->veil.light, pvi_tint(colour, pvi_firelight_in_air(&stage->fires, p)), weight);
}

/* Takes in a stretch of that length, round the point `t` metres along. */
PVI_HOT void pvi_absorb(const pvi_stage *stage, pvi_march *march, const pvi_sample *sample, float t,
                        float length) {
    const float faint = 5e-5f; /* optical depth */
    float extinction = sample->smoke + sample->flame;
    if (extinction * length <= faint) return;
    float weight = march->veil.clarity * (1 - pvi_decay(extinction * length)), smoky = weight;
    if (sample->flame > 0) {
        march->veil.light = fx_v3_madd(march->veil.light, sample->glow, weight / extinction);
        smoky *= sample->smoke / extinction;
    }
    if (sample->smoke * length > faint) pvi_scatter(stage, march, sample, t, smoky);
    march->distances += weight * t;
    march->veil.clarity -= weight;
    march->veil.from = t;
}

static void pvi_march_finely(const pvi_stage *stage, pvi_march *march, float t, float length, int parts) {
    length /= (float)parts;
    for (int part = 0; part < parts; part++) {
        float middle = t + ((float)part + 0.5f) * length;
        pvi_sample sample = pvi_sample_walk(stage, &march->walk, middle);
        pvi_absorb(stage, march, &sample, middle, length);
    }
}

/* A step is split where the smoke is thick and in plain view, which is where it would show as a contour; and in
   flames, since their light changes far faster than their heat. */
PVI_HOT void pvi_march_step(const pvi_stage *stage, pvi_march *march, float t, float length) {
    pvi_sample sample = pvi_sample_walk(stage, &march->walk, t + 0.5f * length);
    float seen = sample.smoke * length * march->veil.clarity;
    if (seen > 0.12f || sample.flame > 0) {
        pvi_march_finely(stage, march, t, length, seen > 0.4f ? 4 : 2);
    } else {
        pvi_absorb(stage, march, &sample, t + 0.5f * length, length);
    }
}

/* ---- Whole rays ---- */

/* m: that of the finest cloud which is awake by `t`. */
static inline float pvi_walk_stride(const pvi_walk *walk, float t) {
    float stride = FX_FAR;
    for (int i = 0; i < walk->count; i++) {
        if (walk->tracks[i].wake <= t) stride = fx_minf(stride, walk->tracks[i].cloud->stride);
    }
    return stride;
}

/* Steps end at whole numbers of strides on every ray, so the edges of bricks leave no trace. Their length does not
   hang on the last sample, which lets the processor work on several at once. */
static void pvi_march_to(const pvi_stage *stage, pvi_march *march, float limit) {
    enum { RUN = 2 }; /* steps for each look at the clouds ahead */
    float t = 0, ahead = 2 * RUN * stage->clouds.longest_stride;
    while (march->veil.clarity > PVI_OPAQUE) {
        float wake = pvi_walk_on(&march->walk, t, ahead);
        if (wake >= FX_FAR) return;
        float stride = pvi_walk_stride(&march->walk, wake + ahead);
        int step = (int)fx_minf(wake / stride + 0.25f, 1e9f);
        t = fx_maxf(t, fx_minf((float)step * stride, wake));
        for (int run = 0; run < RUN && march->veil.clarity > PVI_OPAQUE; run++) {
            step += march->veil.clarity < 0.2f ? 2 : 1; /* little of it shows */
            float end = (float)step * stride;
            if (t >= limit || end <= t) {
                march->veil.to = fx_maxf(limit, t);
                return;
            }
            pvi_march_step(stage, march, t, fx_minf(end, limit) - t);
            t = end;
        }
    }
}

/* The veil along the ray from the eye through a pixel, out to `limit` metres. */
static pvi_veil pvi_march_ray(const pvi_stage *stage, int x, int y, fx_vec3 direction, float limit) {
    const pvi_veil clear = {{0, 0, 0}, 1, 0, FX_FAR};
    const pvi_gathered none = {0, 0, 0, 0, 0};
    pvi_march march;
    if (!pvi_start_walk(&march.walk, &stage->bins, x, y, stage->view.eye, direction)) return clear;
    march.veil = clear;
    march.colour = pvi_grey(0);
    march.sum = march.light = none;
    march.distances = march.fresh_until = 0;
    pvi_march_to(stage, &march, limit);
    if (march.veil.clarity == 1) return march.veil;
    pvi_settle_light(stage, &march);
    pvi_veil veil = march.veil;
    float hidden = 1 - veil.clarity;
    veil.light = fx_v3_lerp(fx_v3_scale(pvi_clear_sky(&stage->sky, direction), hidden), veil.light,
                            pvi_past_haze(stage, march.distances / hidden));
    /* Stretched so that a ray which ends early hides all that is behind it, and its end leaves no contour. */
    float clarity = fx_maxf(veil.clarity - PVI_OPAQUE, 0) / (1 - PVI_OPAQUE);
    veil.light = fx_v3_scale(veil.light, (1 - clarity) / hidden);
    veil.clarity = clarity;
    return veil;
}

#endif /* PREVIEW_IMPLEMENTATION */
