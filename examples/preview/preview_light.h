/* preview_light.h - private to the renderer: the light that reaches a surface, and what a material makes of it.

Highlights follow Walter et al. 2007, Microfacet Models for Refraction through Rough Surfaces. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_LIGHT_IMPLEMENTED)
#define PREVIEW_LIGHT_IMPLEMENTED

#include "preview_stage.h"

typedef struct pvi_surface {
    fx_vec3 position;     /* m */
    fx_vec3 face, normal; /* unit, on the camera's side: the true normal, and the smooth one */
    fx_vec3 view;         /* unit, from the camera */
    float distance;       /* m */
    bool is_ground;
    bool is_clear;        /* the sun passes through it */
    io_material material; /* unless it is ground */
    bool is_murky;        /* it mirrors little, and takes the blue out of the sky */
    fx_vec3 glow;         /* the radiance that it gives off */
} pvi_surface;

/* The shares of sun and sky light that reach a surface. */
typedef struct pvi_exposure {
    float sun, sky;
    fx_vec3 glow; /* sunlight that the smoke overhead passes on, and firelight */
} pvi_exposure;

/* Shadows are costly, and the sky's are smooth, so the next pixel or triangle may use the last. All zero is none. */
typedef struct pvi_meter {
    fx_vec3 position, face; /* where they were measured */
    float past_meshes, past_smoke;
    /* Another triangle in the same pixel may use the sun's shadow again too. */
    fx_vec3 sun_position, sun_face;
    float sun_past_meshes;
} pvi_meter;

/* Whether light that was measured there, on that face, will do for a surface within so many pixels. */
PVI_HOT bool pvi_is_alike(const pvi_stage *stage, const pvi_surface *surface, fx_vec3 position, fx_vec3 face,
                          float pixels) {
    const fx_vec3 apart = fx_v3_sub(surface->position, position);
    const float reach = pixels * surface->distance * stage->view.pixel;
    return fx_v3_dot(face, surface->face) >= 0.9f && fx_v3_dot(apart, apart) <= reach * reach;
}

static pvi_exposure pvi_expose(const pvi_stage *stage, const pvi_surface *surface, pvi_meter *meter) {
    const fx_vec3 p = surface->position;
    const float pixels = meter->past_meshes > 0.97f ? 4.5f : 1.7f; /* it changes fast only near a mesh */
    if (!pvi_is_alike(stage, surface, meter->position, meter->face, pixels)) {
        meter->position = p;
        meter->face = surface->face;
        meter->past_meshes = pvi_sky_past_meshes(&stage->shadows, p, surface->face);
        meter->past_smoke = pvi_sky_past_smoke(&stage->deep, p);
    }
    const bool is_turned_away = !surface->is_clear && fx_v3_dot(surface->face, stage->sky.sun) < 0 &&
                                fx_v3_dot(surface->normal, stage->sky.sun) < 0;
    if (!is_turned_away && !pvi_is_alike(stage, surface, meter->sun_position, meter->sun_face, 0.8f)) {
        meter->sun_position = p;
        meter->sun_face = surface->face;
        meter->sun_past_meshes = pvi_sun_past_meshes(&stage->shadows, p, surface->face);
    }
    const float depth = pvi_optical_depth(&stage->deep, 0, p), beam = pvi_decay(0.8f * depth);
    pvi_exposure exposure;
    exposure.sun = is_turned_away ? 0 : beam * meter->sun_past_meshes;
    exposure.sky = meter->past_meshes * meter->past_smoke;
    float passed =
        0.12f * (1 - beam) / (1 + 0.15f * depth) + 0.16f * (1 - meter->past_smoke) * meter->past_smoke;
    exposure.glow =
        fx_v3_scale(pvi_tint(stage->sky.sunlight, stage->smoke_colour), passed * meter->past_meshes);
    if (stage->fires.lamp_count) {
        exposure.glow = fx_v3_add(exposure.glow, pvi_firelight_on(&stage->fires, p, surface->normal));
    }
    return exposure;
}

PVI_HOT fx_vec3 pvi_matt_light(const pvi_stage *stage, fx_vec3 normal, const pvi_exposure *exposure) {
    float facing = fx_maxf(fx_v3_dot(normal, stage->sky.sun), 0), upward = 0.5f + 0.5f * normal.y;
    fx_vec3 light = fx_v3_madd(exposure->glow, stage->sky.sunlight, facing * exposure->sun);
    light = fx_v3_madd(light, stage->sky.skylight, upward * exposure->sky * (1.3f - 0.3f * normal.y));
    light = fx_v3_madd(light, stage->bounce, (1 - upward) * fx_lerpf(0.15f, 1, exposure->sky));
    return fx_v3_madd(light, stage->bounce,
                      0.25f * exposure->sky * (1 - exposure->sky)); /* off what hides the sky */
}

/* What a surface mirrors: the sky, or the ground with the meshes' shadow on it. */
static fx_vec3 pvi_surroundings(const pvi_stage *stage, fx_vec3 p, fx_vec3 direction, float roughness) {
    float blur = 0.015f + roughness * roughness * roughness;
    fx_vec3 sky = pvi_backdrop(&stage->sky, direction, 0.004f + 0.3f * blur), ground = stage->bounce;
    if (direction.y < 0 && stage->scene->has_plane) {
        float way = fx_clampf((stage->scene->plane_height - p.y) / direction.y, 0, 1000);
        float lit = pvi_sun_in_air(&stage->shadows, fx_v3_madd(p, direction, way));
        ground = fx_v3_scale(ground, fx_lerpf(fx_minf(0.3f + 3 * blur, 1), 1, lit));
    }
    sky = fx_v3_lerp(sky, stage->sky.skylight, roughness * roughness);
    return fx_v3_lerp(ground, sky, pvi_ramp(-blur, blur, direction.y));
}

static float pvi_highlight(fx_vec3 normal, fx_vec3 view, fx_vec3 sun, float roughness) {
    fx_vec3 half = fx_v3_unit(fx_v3_sub(sun, view));
    float width = roughness * roughness + 0.02f, along = fx_v3_dot(normal, half);
    float spread = along * along * (width * width - 1) + 1;
    float lit = fx_maxf(fx_v3_dot(normal, sun), 0), seen = fx_maxf(-fx_v3_dot(normal, view), 0.02f);
    float unmasked = 0.5f / fx_lerpf(2 * lit * seen, lit + seen, fx_minf(width, 1));
    return width * width / (spread * spread) * unmasked * lit;
}

static fx_vec3 pvi_shade_material(const pvi_stage *stage, const pvi_surface *surface,
                                  const pvi_exposure *exposure) {
    fx_vec3 colour = pvi_saturate(surface->material.colour), normal = surface->normal;
    float roughness = fx_clampf(surface->material.roughness, 0, 1);
    float metallic = fx_clampf(surface->material.metallic, 0, 1);
    float seen = fx_clampf(-fx_v3_dot(normal, surface->view), 0, 1), grazing = (1 - seen) * (1 - seen);
    float shine = surface->is_murky ? 0.035f : 0.085f;
    fx_vec3 head_on = fx_v3_lerp(pvi_grey(fx_lerpf(shine, 0.02f, roughness)), colour, metallic);
    float fresnel = grazing * grazing * (1 - roughness) * (1 - roughness);
    fx_vec3 mirrored =
        pvi_surroundings(stage, surface->position, fx_v3_madd(surface->view, normal, 2 * seen), roughness);
    if (surface->is_murky)
        mirrored =
            fx_v3_scale(fx_v3_lerp(mirrored, fx_v3_scale(fx_v3(1.1f, 0.95f, 0.75f), mirrored.y), 0.7f), 0.7f);
    mirrored = fx_v3_scale(pvi_tint(mirrored, fx_v3_lerp(head_on, pvi_grey(1), fresnel)),
                           fx_lerpf(0.1f, 1, exposure->sky));
    float highlight = pvi_highlight(normal, surface->view, stage->sky.sun, roughness) * exposure->sun;
    fx_vec3 gloss = fx_v3_madd(mirrored, pvi_tint(head_on, stage->sky.sunlight), highlight);
    fx_vec3 matt = pvi_tint(colour, pvi_matt_light(stage, normal, exposure));
    /* A glint many times brighter than white would fill its pixel, however little of it it covers. */
    return fx_v3_min(fx_v3_madd(gloss, matt, (1 - metallic) * (1 - fresnel)), pvi_grey(3));
}

#endif /* PREVIEW_IMPLEMENTATION */
