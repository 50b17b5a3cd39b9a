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

/* Shares of each kind of light, at a point or summed along a ray through one cloud. Colours are applied at the end. */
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
    float depth = pvi_optical_depth(&stage->deep.sun, p), lit = pvi_sun_in_air(&stage->shadows, p);
    float reach = pvi_decay(0.6f * depth);
    pvi_gathered light;
    light.once = lit * reach * reach;
    light.twice = fx_lerpf(0.1f, 1, lit) * reach;
    light.often = fx_lerpf(0.4f, 1, lit) * (0.4f + 0.6f * sky) / (1 + depth * (0.12f + 0.01f * depth));
    light.sky = sky;
    light.deep_sky = sky * (1 - sky);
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
    fx_vec3 direction; /* unit */
    int count;
    pvi_track tracks[PREVIEW_VOLUME_LIMIT];
    pvi_gathered sums[PREVIEW_VOLUME_LIMIT];
    pvi_veil veil;
    pvi_gathered light; /* the last that was looked up */
    float fresh_until;  /* m */
} pvi_march;

/* Takes in a stretch of one cloud, of that optical depth, round the point `t` metres along. */
PVI_HOT void pvi_absorb(const pvi_stage *stage, pvi_march *march, int cloud, const pvi_brick *brick, float t,
                        float depth) {
    float weight = march->veil.clarity * (1 - pvi_decay(depth));
    if (weight > 0.006f ||
        t >= march->fresh_until) { /* faint haze makes do with the light of a few steps back */
        fx_vec3 p = fx_v3_madd(stage->view.eye, march->direction, t);
        march->light = pvi_light_at(stage, p, pvi_brick_sky(brick, march->tracks[cloud].at));
        march->fresh_until = t + 2.5f * stage->stride;
    }
    pvi_gather(&march->sums[cloud], &march->light, weight);
    march->veil.clarity -= weight;
    march->veil.from = t;
}

static void pvi_march_finely(const pvi_stage *stage, pvi_march *march, int cloud, float t, float length,
                             int parts) {
    pvi_track *track = &march->tracks[cloud];
    length /= (float)parts;
    for (int part = 0; part < parts; part++) {
        float middle = t + ((float)part + 0.5f) * length;
        const pvi_brick *brick = pvi_track_brick(track, middle);
        if (brick)
            pvi_absorb(stage, march, cloud, brick, middle, length * pvi_brick_extinction(brick, track->at));
    }
}

/* A step is split where the smoke is thick and in plain view, which is where it would show as a contour. */
PVI_HOT void pvi_march_step(const pvi_stage *stage, pvi_march *march, int cloud, float t, float length) {
    pvi_track *track = &march->tracks[cloud];
    float middle = t + 0.5f * length;
    const pvi_brick *brick = pvi_track_brick(track, middle);
    float depth = brick ? length * pvi_brick_extinction(brick, track->at) : 0;
    float seen = depth * march->veil.clarity;
    if (seen > 0.12f) {
        pvi_march_finely(stage, march, cloud, t, length, seen > 0.4f ? 4 : 2);
    } else if (depth > 5e-5f) {
        pvi_absorb(stage, march, cloud, brick, middle, depth);
    }
}

/* ---- Clouds with heat or tint. Their colour changes along a ray, so each sample goes straight into the veil. ---- */

typedef struct pvi_sample {
    const pvi_brick *brick; /* NULL in clear air */
    float smoke, flame;     /* 1/m */
    float heat;             /* K above the air */
} pvi_sample;

PVI_HOT pvi_sample pvi_sample_track(pvi_track *track, float t) {
    const pvi_cloud *cloud = track->cloud;
    pvi_sample sample = {pvi_track_brick(track, t), 0, 0, 0};
    if (!sample.brick) return sample;
    sample.smoke = pvi_brick_extinction(sample.brick, track->at);
    if (!cloud->heat) return sample;
    sample.heat = pvi_spline(cloud->heat[sample.brick - cloud->bricks].values, track->at);
    sample.flame = pvi_flame_body(cloud->volume, sample.heat);
    return sample;
}

/* The radiance of thick smoke like the sample's, from the sun, the sky and the fires. */
static fx_vec3 pvi_lit_smoke(const pvi_stage *stage, const pvi_march *march, const pvi_track *track,
                             const pvi_sample *sample, float t) {
    fx_vec3 p = fx_v3_madd(stage->view.eye, march->direction, t);
    fx_vec3 colour = pvi_brick_colour(track->cloud, sample->brick, track->at, sample->smoke);
    pvi_gathered light = pvi_light_at(stage, p, pvi_brick_sky(sample->brick, track->at));
    fx_vec3 daylit = pvi_scattered_light(stage, &light, colour, fx_v3_dot(march->direction, stage->sky.sun));
    return fx_v3_add(daylit, pvi_tint(colour, pvi_firelight_in_air(&stage->fires, p)));
}

static void pvi_absorb_sample(const pvi_stage *stage, pvi_march *march, const pvi_track *track,
                              const pvi_sample *sample, float t, float length) {
    const float faint = 5e-5f; /* optical depth */
    float extinction = sample->smoke + sample->flame;
    if (extinction * length <= faint) return;
    fx_vec3 radiance = {0, 0, 0};
    if (sample->smoke * length > faint) {
        radiance = fx_v3_scale(pvi_lit_smoke(stage, march, track, sample, t), sample->smoke / extinction);
    }
    if (sample->flame > 0) {
        radiance = fx_v3_madd(radiance, pvi_palette_colour(&stage->fires.palette, sample->heat),
                              track->cloud->volume->glow);
    }
    float weight = march->veil.clarity * (1 - pvi_decay(extinction * length));
    march->veil.light = fx_v3_madd(march->veil.light, radiance, weight);
    march->veil.clarity -= weight;
    march->veil.from = t;
}

/* A step is split in flames too, since their light changes far faster than their heat. */
static void pvi_march_in_colour(const pvi_stage *stage, pvi_march *march, int cloud, float t, float length) {
    pvi_track *track = &march->tracks[cloud];
    pvi_sample sample = pvi_sample_track(track, t + 0.5f * length);
    if (!sample.brick) return;
    float seen = sample.smoke * length * march->veil.clarity;
    int parts = seen > 0.4f ? 4 : seen > 0.12f || sample.flame > 0 ? 2 : 1;
    length /= (float)parts;
    for (int part = 0; part < parts; part++) {
        float middle = t + ((float)part + 0.5f) * length;
        if (parts > 1) sample = pvi_sample_track(track, middle);
        if (sample.brick) pvi_absorb_sample(stage, march, track, &sample, middle, length);
    }
}

/* ---- Whole rays ---- */

static inline bool pvi_is_plain(const pvi_cloud *cloud) {
    return !cloud->heat && !cloud->tint;
}

/* Steps lie at the same distances on every ray, so the edges of bricks leave no trace. Their length does not
   hang on the last sample, which lets the processor work on several at once. */
static void pvi_march_to(const pvi_stage *stage, pvi_march *march, float limit) {
    float stride = stage->stride, per_stride = 1 / stride;
    for (int step = 0; march->veil.clarity > PVI_OPAQUE; step++) {
        float wake = pvi_first_wake(march->tracks, march->count);
        if (wake >= FX_FAR) return;
        if (wake > (float)(step + 1) * stride) step = pvi_max(step, (int)fx_minf(wake * per_stride, 1e9f));
        float t = (float)step * stride;
        if (t >= limit || step >= 1000000000) {
            march->veil.to = fx_maxf(limit, t);
            return;
        }
        float length = stride;
        if (march->veil.clarity < 0.2f) { /* little of it shows */
            length *= 2;
            step++;
        }
        for (int i = 0; i < march->count; i++) {
            if (pvi_is_plain(march->tracks[i].cloud)) {
                pvi_march_step(stage, march, i, t, fx_minf(length, limit - t));
            } else {
                pvi_march_in_colour(stage, march, i, t, fx_minf(length, limit - t));
            }
        }
    }
}

/* The veil along a ray from the eye, out to `limit` metres. */
static pvi_veil pvi_march_ray(const pvi_stage *stage, fx_vec3 direction, float limit) {
    const pvi_veil clear = {{0, 0, 0}, 1, 0, FX_FAR};
    pvi_march march;
    march.count = pvi_start_tracks(&stage->clouds, stage->view.eye, direction, march.tracks);
    if (!march.count) return clear;
    march.direction = direction;
    march.veil = clear;
    march.fresh_until = 0;
    memset(&march.light, 0, sizeof march.light);
    memset(march.sums, 0, (size_t)march.count * sizeof *march.sums);
    pvi_march_to(stage, &march, limit);
    pvi_veil veil = march.veil;
    for (int i = 0; i < march.count && veil.clarity < 1; i++) {
        fx_vec3 colour = pvi_saturate(march.tracks[i].cloud->volume->colour);
        float cosine = fx_v3_dot(direction, stage->sky.sun);
        veil.light = fx_v3_add(veil.light, pvi_scattered_light(stage, &march.sums[i], colour, cosine));
    }
    /* Stretched so that a ray which ends early hides all that is behind it, and its end leaves no contour. */
    float clarity = fx_maxf(veil.clarity - PVI_OPAQUE, 0) / (1 - PVI_OPAQUE);
    if (veil.clarity < 1) veil.light = fx_v3_scale(veil.light, (1 - clarity) / (1 - veil.clarity));
    veil.clarity = clarity;
    return veil;
}

#endif /* PREVIEW_IMPLEMENTATION */
