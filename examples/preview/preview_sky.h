/* preview_sky.h - private to the renderer: the sun, the sky and the far hills. They are painted, not computed.

Light is measured by the radiance of a white, matt surface that faces it. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_SKY_IMPLEMENTED)
#define PREVIEW_SKY_IMPLEMENTED

#include "preview_math.h"

typedef struct pvi_sky {
    fx_vec3 sun; /* unit, towards it */
    fx_vec3 sunlight, skylight;
    fx_vec3 horizon, low, zenith; /* radiances */
    bool has_scenery;             /* clouds and hills */
    bool is_at_sea;               /* there are no hills */
} pvi_sky;

static pvi_sky pvi_sky_of(const preview_scene *scene) {
    const pvi_sky outdoors = {{0, 0, 0},
                              {2.5f, 2.15f, 1.7f},
                              {0.30f, 0.39f, 0.56f},
                              {0.8f, 0.77f, 0.73f},
                              {0.23f, 0.43f, 0.8f},
                              {0.07f, 0.2f, 0.6f},
                              true,
                              false};
    const pvi_sky studio = {{0, 0, 0},
                            {1.9f, 1.76f, 1.55f},
                            {0.42f, 0.46f, 0.54f},
                            {0.10f, 0.115f, 0.145f},
                            {0.02f, 0.03f, 0.05f},
                            {0.7f, 0.76f, 0.88f},
                            false,
                            false};
    const pvi_sky night = {{0, 0, 0},
                           {1.3f, 1.5f, 1.7f},
                           {0.3f, 0.42f, 0.56f},
                           {0.018f, 0.036f, 0.056f},
                           {0.002f, 0.005f, 0.01f},
                           {0.5f, 0.75f, 1},
                           false,
                           false};
    pvi_sky sky = scene->ground == PREVIEW_STUDIO ? studio : scene->ground == PREVIEW_GRID ? night : outdoors;
    sky.sun = fx_v3_unit(scene->sun);
    return sky;
}

/* The clear sky along a unit direction. At and below the horizon it is the colour of the haze. */
static inline fx_vec3 pvi_clear_sky(const pvi_sky *sky, fx_vec3 direction) {
    float up = fx_maxf(direction.y, 0);
    fx_vec3 blue = fx_v3_lerp(sky->zenith, sky->low, pvi_decay(3.2f * up));
    fx_vec3 colour = fx_v3_lerp(blue, sky->horizon, pvi_decay(17 * up));
    float glow = 0.012f / (1.03f - fx_v3_dot(direction, sky->sun));
    return fx_v3_madd(colour, sky->sunlight, glow);
}

/* `pixel` is the angle that the result should be blurred over. */
static fx_vec3 pvi_add_clouds(const pvi_sky *sky, fx_vec3 colour, fx_vec3 direction, float pixel) {
    float reach = 1 / (direction.y + 0.09f); /* to a layer that curves down to the horizon */
    float blur = pixel * reach * reach;
    float cover =
        pvi_octaves(0.55f * reach * direction.x + 7, 0.9f * reach * direction.z + 3, blur, 5, 0.5f).y;
    float opacity = 0.6f * pvi_ramp(0.0f, 1.2f, cover) * pvi_ramp(0.01f, 0.12f, direction.y);
    return fx_v3_lerp(colour, fx_v3_scale(sky->horizon, 1.6f), opacity);
}

/* Two ranges, whose feet are lost in the haze. */
static fx_vec3 pvi_add_hills(fx_vec3 colour, fx_vec3 direction, float pixel) {
    for (int range = 0; range < 2 && direction.y < 0.06f; range++) {
        float scale = range ? 4.0f : 6.5f, shift = range ? 31.0f : 11.0f;
        float shape =
            pvi_octaves(scale * direction.x + shift, scale * direction.z, scale * pixel, 5, 0.42f).y;
        float crest = range ? 0.010f + 0.013f * shape : 0.024f + 0.018f * shape; /* radians */
        float cover = fx_clampf((crest - direction.y) / (1.5f * pixel) + 0.5f, 0, 1);
        float clarity = pvi_ramp(-0.002f, range ? 0.016f : 0.03f, direction.y) * (range ? 0.5f : 0.42f);
        fx_vec3 rock = range ? fx_v3(0.27f, 0.27f, 0.31f) : fx_v3(0.27f, 0.33f, 0.46f);
        colour = fx_v3_lerp(colour, rock, cover * clarity);
    }
    return colour;
}

static fx_vec3 pvi_backdrop(const pvi_sky *sky, fx_vec3 direction, float pixel) {
    fx_vec3 colour = pvi_clear_sky(sky, direction);
    if (!sky->has_scenery || direction.y <= 0) return colour;
    colour = pvi_add_clouds(sky, colour, direction, pixel);
    return sky->is_at_sea ? colour : pvi_add_hills(colour, direction, pixel);
}

#endif /* PREVIEW_IMPLEMENTATION */
