/* preview_optics.h - private to the renderer: the colour of a place on water.

What it mirrors and what lies under it are looked up in the dry picture, which is the same view drawn without water. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_OPTICS_IMPLEMENTED)
#define PREVIEW_OPTICS_IMPLEMENTED

#include "preview_ripples.h"
#include "preview_surface.h"

#define PVI_CLARITY 9.0f /* detail sizes of water that dim what is behind them by about e */
#define PVI_MIRROR_RAYS 3
#define PVI_MIRROR_STEPS 12   /* along each */
#define PVI_SEA_HAZE 12000.0f /* detail sizes: the distance at which a sea has most of its haze */

/* The water along a pixel's middle ray. */
typedef struct pvi_passage {
    /* m of depth: through the nearest body of water, and through all before what is solid */
    float first, all;
} pvi_passage;

typedef struct pvi_wet_spot {
    pvi_surface surface;
    float x, y, depth; /* pixels, and m */
    float detail_size; /* m */
    float foam;        /* 0 to 1 */
    float wind;        /* 0 to 1 */
    pvi_passage passage;
} pvi_wet_spot;

/* NULL outside the picture. */
static inline const pvi_pixel *pvi_dry_pixel(const pvi_stage *stage, const pvi_pixel *dry, float x, float y) {
    const preview_scene *scene = stage->scene;
    if (!(x >= 0 && y >= 0 && x < (float)scene->width && y < (float)scene->height)) return NULL;
    return &dry[(int)y * scene->width + (int)x];
}

static inline const pvi_pixel *pvi_dry_pixel_at(const pvi_stage *stage, const pvi_pixel *dry, fx_vec3 place) {
    if (place.z < 1e-6f) return NULL;
    return pvi_dry_pixel(stage, dry, place.x / place.z + stage->view.middle[0],
                         place.y / place.z + stage->view.middle[1]);
}

/* ---- Over the surface ---- */

/* The metres along a ray at which it enters and leaves a box. False if it misses. */
static inline bool pvi_cross_box(fx_bounds box, fx_vec3 from, fx_vec3 direction, float range[2]) {
    fx_vec3 per = fx_v3(1 / (direction.x + 1e-12f), 1 / (direction.y + 1e-12f), 1 / (direction.z + 1e-12f));
    fx_vec3 a = pvi_tint(fx_v3_sub(box.lo, from), per), b = pvi_tint(fx_v3_sub(box.hi, from), per);
    fx_vec3 in = fx_v3_min(a, b), out = fx_v3_max(a, b);
    range[0] = fx_maxf(fx_maxf(in.x, in.y), fx_maxf(in.z, 0));
    range[1] = fx_minf(fx_minf(out.x, out.y), out.z);
    return range[0] < range[1];
}

/* The dry pixel of the prop that a ray from the water meets, or NULL. It has met one when it passes just behind it.
   `phase`, from 0 to 1, shifts its steps. */
static const pvi_pixel *pvi_mirrored_prop(const pvi_stage *stage, const pvi_pixel *dry, fx_vec3 from,
                                          fx_vec3 direction, const float range[2], float phase) {
    fx_bounds box = stage->geometry.props.bounds;
    float step = (range[1] - range[0]) / PVI_MIRROR_STEPS,
          thickness = 2 * step + 0.25f * (box.hi.y - box.lo.y);
    fx_vec3 place = pvi_view_place(&stage->view, fx_v3_madd(from, direction, range[0]));
    fx_vec3 stride =
        fx_v3_sub(pvi_view_place(&stage->view, fx_v3_madd(from, direction, range[0] + step)), place);
    for (int i = 1; i <= PVI_MIRROR_STEPS; i++) {
        fx_vec3 at = fx_v3_madd(place, stride, (float)i - phase);
        const pvi_pixel *pixel = pvi_dry_pixel_at(stage, dry, at);
        if (pixel && at.z > pixel->back_depth && at.z < pixel->back_depth + thickness) return pixel;
    }
    return NULL;
}

/* A few rays, spread up and down as ripples spread them, so that a reflection has a soft edge. */
static fx_vec3 pvi_mirror_props(const pvi_stage *stage, const pvi_pixel *dry, fx_vec3 from, fx_vec3 direction,
                                fx_vec3 sky) {
    fx_bounds box = stage->geometry.props.bounds;
    float range[2];
    if (pvi_is_empty(box)) return sky;
    if (!pvi_cross_box(fx_bounds_grow(box, 0.1f * (box.hi.y - box.lo.y)), from, direction, range)) return sky;
    fx_vec3 sum = sky, fan = fx_v3_madd(fx_v3_scale(stage->view.down, 0.09f), stage->view.right, 0.02f);
    for (int i = 0; i < PVI_MIRROR_RAYS; i++) {
        float phase = ((float)i + 0.5f) / PVI_MIRROR_RAYS;
        const pvi_pixel *prop =
            pvi_mirrored_prop(stage, dry, from, fx_v3_madd(direction, fan, phase - 0.5f), range, phase);
        if (!prop) continue;
        /* The water sees a prop's underside, and none of the sunlit top that the camera sees. */
        fx_vec3 dimmed = fx_v3_add(prop->back, prop->front);
        dimmed = fx_v3_scale(dimmed, 1 / (1 + fx_maxf(dimmed.x, fx_maxf(dimmed.y, dimmed.z))));
        sum = fx_v3_madd(sum, fx_v3_sub(dimmed, sky), 0.9f / PVI_MIRROR_RAYS);
    }
    return sum;
}

/* The facets of rough water that face the eye hide the others. So it mirrors higher sky than its mean normal would, and
   less of it, which keeps the far sea darker than the horizon. */
static fx_vec3 pvi_facing_normal(fx_vec3 normal, fx_vec3 view, float variance) {
    float seen = -fx_v3_dot(normal, view), floor = 0.02f + 1.5f * sqrtf(variance);
    float wanted = 0.5f * (seen + sqrtf(seen * seen + 4 * floor * floor));
    return fx_v3_unit(fx_v3_madd(normal, view, (seen - wanted) * pvi_ramp(0.8f, 0.2f, seen)));
}

/* An even sky gives water no shape from above, and a dark studio none at all. So it also mirrors a broad light, high
   behind the subject. It is in units of the skylight. */
static float pvi_softbox(const pvi_stage *stage, fx_vec3 direction) {
    fx_vec3 forward = stage->view.forward;
    if (stage->sky.has_scenery) {
        fx_vec3 lamp = fx_v3_unit(fx_v3_madd(fx_v3(forward.x, 0.55f, forward.z), stage->sky.sun, 0.45f));
        return 2.2f * pvi_ramp(0.3f, 0.75f, -forward.y) * pvi_ramp(0.72f, 1.05f, fx_v3_dot(direction, lamp));
    }
    fx_vec3 lamp = fx_v3_unit(fx_v3_madd(fx_v3(forward.x, 1.3f, forward.z), stage->sky.sun, 0.3f));
    return 11 * pvi_ramp(0.88f, 0.97f, fx_v3_dot(direction, lamp));
}

static fx_vec3 pvi_water_mirror(const pvi_stage *stage, const pvi_pixel *dry, const pvi_surface *surface,
                                fx_vec3 normal) {
    fx_vec3 direction = fx_v3_madd(surface->view, normal, -2 * fx_v3_dot(normal, surface->view));
    fx_vec3 sky = pvi_clear_sky(&stage->sky, fx_v3(direction.x, fx_maxf(direction.y, 0.04f), direction.z));
    sky = fx_v3_madd(sky, stage->sky.skylight, pvi_softbox(stage, direction));
    sky = fx_v3_lerp(stage->bounce, sky, pvi_ramp(-0.15f, 0.02f, direction.y));
    return pvi_mirror_props(stage, dry, surface->position, direction, sky);
}

/* The sun in a surface whose slopes have this variance (Cox and Munk's glitter), before the Fresnel share. */
static float pvi_glint(fx_vec3 normal, fx_vec3 view, fx_vec3 sun, float variance) {
    fx_vec3 half = fx_v3_unit(fx_v3_sub(sun, view));
    float along = fx_v3_dot(normal, half), spread = variance + 0.0008f;
    if (along < 0.5f) return 0;
    float steep = (1 / (along * along) - 1) / spread, turn = 1 + fx_v3_dot(half, view), square = turn * turn;
    float fresnel = 0.02f + 0.98f * square * square * turn;
    return fresnel * pvi_decay(steep) * pvi_ramp(12, 4, steep) /
           (4 * spread * fx_maxf(-fx_v3_dot(normal, view), 0.15f));
}

/* ---- Under it ---- */

/* The water's hue, at its brightest. A short way through it takes out the red, but not yet the green. */
static fx_vec3 pvi_shallow_hue(fx_vec3 deep) {
    fx_vec3 hue = fx_v3_add(deep, pvi_grey(1e-4f));
    hue.y = fx_maxf(hue.y, fx_lerpf(hue.y, hue.z, 0.9f));
    return fx_v3_scale(hue, 1 / fx_maxf(hue.x, fx_maxf(hue.y, hue.z)));
}

/* Light is scattered back from some way down, so a shadow in water is faint and has no edge. */
static fx_vec3 pvi_light_in_water(const pvi_stage *stage, const pvi_wet_spot *spot, fx_vec3 normal,
                                  const pvi_exposure *exposure) {
    pvi_exposure inside = *exposure;
    fx_vec3 way = fx_v3_scale(fx_v3_madd(spot->surface.view, normal, -0.7f), spot->detail_size);
    float lit = exposure->sun;
    for (int i = 1; i <= 4; i++)
        lit += pvi_sun_in_air(&stage->shadows, fx_v3_madd(spot->surface.position, way, 1.3f * (float)i));
    inside.sun = fx_lerpf(0.3f, 1, lit / 5);
    return pvi_matt_light(stage, fx_v3_unit(fx_v3(normal.x, normal.y + 0.2f, normal.z)), &inside);
}

/* What is solid behind the surface, moved as the slope bends the ray. `path` is the water before it, in m of depth. */
static fx_vec3 pvi_refracted(const pvi_stage *stage, const pvi_pixel *dry, const pvi_wet_spot *spot,
                             fx_vec3 normal, float *path) {
    const pvi_view *view = &stage->view;
    const pvi_pixel *straight = pvi_dry_pixel(stage, dry, spot->x, spot->y);
    /* Only the top bends it: a wall of water would move all that is behind it, and show some things twice. */
    fx_vec3 slope = fx_v3_scale(fx_v3(normal.x, 0, normal.z), normal.y * normal.y);
    float shift = -0.4f * fx_minf(*path, 3 * spot->detail_size) / (spot->depth * view->pixel); /* pixels */
    const pvi_pixel *bent = pvi_dry_pixel(stage, dry, spot->x + shift * fx_v3_dot(slope, view->right),
                                          spot->y + shift * fx_v3_dot(slope, view->down));
    if (!bent || bent->front_depth < spot->depth) bent = straight; /* that is out of the water */
    bool is_submerged = *path > 0.9f * (straight->back_depth - spot->depth);
    if (is_submerged) *path = fx_maxf(bent->back_depth - spot->depth, 0);
    return fx_v3_add(bent->back, bent->front);
}

/* The light that comes up through the surface. */
static fx_vec3 pvi_water_body(const pvi_stage *stage, const pvi_pixel *dry, const pvi_wet_spot *spot,
                              fx_vec3 normal, const pvi_exposure *exposure) {
    fx_vec3 deep = pvi_saturate(spot->surface.material.colour), hue = pvi_shallow_hue(deep);
    fx_vec3 light = pvi_light_in_water(stage, spot, normal, exposure);
    float per_depth = spot->surface.distance / (spot->depth * PVI_CLARITY * spot->detail_size);
    float thin = pvi_decay(1.3f * spot->passage.first * per_depth), path = spot->passage.all;
    fx_vec3 body = pvi_tint(fx_v3_madd(deep, hue, 0.1f * thin), light);
    if (path * per_depth < 12) {
        fx_vec3 behind = pvi_refracted(stage, dry, spot, normal, &path);
        /* Light has to go down before it can come back. The little more marks the waterline. */
        path = path * per_depth * (0.7f + 0.8f * fabsf(spot->surface.view.y)) + 0.12f;
        fx_vec3 passed = fx_v3(pvi_decay(path * (3 - 2.1f * hue.x)), pvi_decay(path * (3 - 2.1f * hue.y)),
                               pvi_decay(path * (3 - 2.1f * hue.z)));
        body = fx_v3_add(body, pvi_tint(fx_v3_sub(behind, body), passed));
    }
    float bubbles =
        0.8f * spot->foam / (spot->foam + 0.4f); /* they reach further than the foam that they leave */
    return fx_v3_lerp(body, pvi_tint(fx_v3_madd(fx_v3(0.05f, 0.055f, 0.09f), hue, 0.17f), light), bubbles);
}

/* ---- The whole ---- */

/* Light goes some way into foam, and so round its lumps. */
static fx_vec3 pvi_foam_radiance(const pvi_stage *stage, fx_vec3 normal, const pvi_exposure *exposure) {
    pvi_exposure soft = *exposure;
    soft.sun = fx_lerpf(0.12f, 1, exposure->sun);
    soft.sky = fx_lerpf(0.3f, 1, exposure->sky);
    fx_vec3 light = pvi_matt_light(
        stage, fx_v3_unit(fx_v3_madd(fx_v3(normal.x, normal.y + 0.25f, normal.z), stage->sky.sun, 0.2f)),
        &soft);
    return pvi_tint(fx_v3(0.58f, 0.64f, 0.68f), light);
}

/* Never all of it, so that the horizon stays a line. */
static fx_vec3 pvi_sea_haze(const pvi_stage *stage, const pvi_wet_spot *spot, fx_vec3 radiance) {
    float far = spot->surface.distance / (PVI_SEA_HAZE * spot->detail_size);
    return fx_v3_lerp(radiance, pvi_clear_sky(&stage->sky, spot->surface.view), 0.5f * far / (far + 0.5f));
}

static fx_vec3 pvi_shade_water(const pvi_stage *stage, const pvi_pixel *dry, const pvi_wet_spot *spot,
                               pvi_meter *meter) {
    const pvi_surface *surface = &spot->surface;
    const pvi_exposure exposure = pvi_expose(stage, surface, meter);

    fx_vec3 p = fx_v3_scale(surface->position, 1 / spot->detail_size);
    p = fx_v3_min(fx_v3_max(p, pvi_grey(-1e7f)), pvi_grey(1e7f));
    float slant = fx_maxf(fabsf(fx_v3_dot(surface->normal, surface->view)), 1e-3f);
    float blur = surface->distance * stage->view.pixel / spot->detail_size * fx_maxf(0.55f / slant, 1);
    float clock = fx_clampf(stage->scene->time * sqrtf(9.81f / spot->detail_size), -1e8f, 1e8f);
    pvi_ripples ripples = pvi_ripples_at(p.x, p.z, blur, clock, spot->wind * fx_maxf(surface->normal.y, 0));
    pvi_froth froth = pvi_froth_on(p, surface->normal, blur, spot->foam);

    fx_vec3 normal = fx_v3_unit(fx_v3_madd(fx_v3_add(surface->normal, ripples.tilt), froth.tilt, spot->foam));
    fx_vec3 facing = pvi_facing_normal(normal, surface->view, ripples.variance);
    float turn = 1 - fx_clampf(-fx_v3_dot(facing, surface->view), 0, 1), square = turn * turn;
    float fresnel = 0.035f + 0.965f * square * square * turn; /* Schlick's, raised a little head on */
    fx_vec3 radiance = fx_v3_lerp(pvi_water_body(stage, dry, spot, normal, &exposure),
                                  pvi_water_mirror(stage, dry, surface, facing), fresnel);
    /* A glint many times brighter than white would fill its pixel, however little of it it covers. */
    float glint = fx_minf(pvi_glint(normal, surface->view, stage->sky.sun, ripples.variance), 1.2f);
    radiance = fx_v3_madd(radiance, stage->sky.sunlight, glint * exposure.sun);
    if (froth.cover > 0) { /* squared, since thin foam lets most light through */
        fx_vec3 white = pvi_foam_radiance(stage, fx_v3_add(surface->normal, froth.tilt), &exposure);
        radiance = fx_v3_lerp(radiance, white, froth.cover * (0.4f + 0.6f * froth.cover));
    }
    return pvi_sea_haze(stage, spot, radiance);
}

#endif /* PREVIEW_IMPLEMENTATION */
