/* preview_finish.h - private to the renderer: the looks of mud and sauce, with detail laid in rest space.

Bumps are the slope of a noise in rest space, carried to the surface, so they stretch with the material. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_FINISH_IMPLEMENTED)
#define PREVIEW_FINISH_IMPLEMENTED

#include "preview_instances.h"

/* What a finish knows of a place on a triangle. Rest space is measured in detail sizes. */
typedef struct pvi_spot {
    fx_vec3 rest;
    fx_vec3 stretch[3]; /* the gradient of each of its coordinates along the surface, a detail size */
    float blur;         /* how much of it a pixel covers */
    float hardness;     /* 0 to 1 */
    float tint;         /* -1 to 1, of the cell */
} pvi_spot;

typedef struct pvi_look {
    io_material material;
    fx_vec3 tilt; /* to add to the surface's normal */
} pvi_look;

typedef struct pvi_grain {
    float value;   /* within about +-1 */
    fx_vec3 slope; /* in rest space */
} pvi_grain;

/* Noise in a solid: two planes of pvi_noise, blended. `size` is its features' in rest space; it fades out where they
   are finer than a pixel. The slope is for a height of one size. */
static pvi_grain pvi_grain_at(const pvi_spot *spot, float size) {
    static const fx_vec3 axes[3] = {
        {0.8f, 0.36f, -0.48f}, {0, 0.8f, 0.6f}, {0.6f, -0.48f, 0.64f}}; /* hide the lattice */
    pvi_grain grain = {0, {0, 0, 0}};
    float strength = pvi_ramp(1.1f, 0.4f, spot->blur / size);
    fx_vec3 p = fx_v3_scale(spot->rest, 1 / size);
    if (!(strength > 0) || !pvi_is_in_reach(p)) return grain;
    float x = fx_v3_dot(p, axes[0]), y = fx_v3_dot(p, axes[1]), z = fx_v3_dot(p, axes[2]);
    int layer = pvi_floor(y);
    float t = y - (float)layer;
    fx_vec3 low = pvi_noise(x + 37 * (float)(layer & 255), z),
            high = pvi_noise(x + 37 * (float)((layer + 1) & 255), z);
    fx_vec3 mixed = fx_v3_scale(fx_v3_lerp(low, high, t * t * (3 - 2 * t)), strength);
    grain.value = mixed.y;
    grain.slope =
        pvi_copy_vector(axes, fx_v3(mixed.x, 6 * t * (1 - t) * (high.y - low.y) * strength, mixed.z));
    return grain;
}

static float pvi_coat_hardness(const pvi_coat *coat, size_t vertex) {
    return coat->hardness ? fx_clampf(*(const float *)fx_column_at(coat->hardness, vertex, 0), 0, 1) : 1;
}

static float pvi_coat_tint(const pvi_coat *coat, size_t vertex) {
    return coat->cell ? pvi_signed_hash(*(const int32_t *)fx_column_at(coat->cell, vertex, 0), 5) : 0;
}

/* `weights` are the corners', and sum to 1. `pixel` is in metres. */
static pvi_spot pvi_spot_on(const pvi_triangle *triangle, size_t index, const float weights[3], float pixel) {
    const pvi_coat *coat = triangle->coat;
    const uint32_t *vertices = coat->mesh->mesh->indices + 3 * index;
    const fx_vec3 *p = triangle->corners;
    fx_vec3 face = pvi_face_normal(triangle), rests[3];
    face = fx_v3_scale(face, 1 / fx_maxf(fx_v3_dot(face, face), 1e-30f));
    pvi_spot spot;
    memset(&spot, 0, sizeof spot);
    for (int k = 0; k < 3; k++) {
        rests[k] = coat->rest ? pvi_column_vector(coat->rest, vertices[k]) : coat->first[index].corners[k];
        spot.rest = fx_v3_madd(spot.rest, rests[k], weights[k] / coat->detail_size);
        spot.hardness += weights[k] * pvi_coat_hardness(coat, vertices[k]);
        spot.tint += weights[k] * pvi_coat_tint(coat, vertices[k]);
    }
    float most = 0;
    for (int c = 0; c < 3; c++) {
        for (int k = 1; k < 3; k++) {
            fx_vec3 rise =
                fx_v3_cross(face, fx_v3_sub(p[(k + 2) % 3], p[(k + 1) % 3])); /* of the corner's weight */
            spot.stretch[c] = fx_v3_madd(spot.stretch[c], rise, fx_v3_at(fx_v3_sub(rests[k], rests[0]), c));
        }
        most = fx_maxf(most, fx_v3_length(spot.stretch[c]));
    }
    /* Where the liquid has been stirred, rest space is crushed; bumps there would be cliffs. */
    for (int c = 0; c < 3; c++) spot.stretch[c] = fx_v3_scale(spot.stretch[c], 1 / fx_maxf(most, 1));
    spot.blur = pixel * most / coat->detail_size;
    return spot;
}

/* From dirty water, pale and smooth, to clods with dull tops and dark, wet hollows. */
static pvi_look pvi_mud_look(const pvi_spot *spot, const io_material *material) {
    pvi_grain patches = pvi_grain_at(spot, 4.3f), lumps = pvi_grain_at(spot, 1),
              grit = pvi_grain_at(spot, 0.37f);
    float hard = pvi_ramp(0.1f, 0.9f, spot->hardness), height = lumps.value + 0.5f * grit.value;
    float clods = hard * pvi_ramp(-1.1f, 0.1f, patches.value + 0.5f * spot->tint);
    fx_vec3 water = pvi_tint(material->colour, fx_v3(1.5f, 1.55f, 1.5f));
    fx_vec3 solid = fx_v3_scale(material->colour, 0.8f + clods * (0.1f + 0.35f * height));
    fx_vec3 tint = fx_v3_madd(pvi_grey(1), fx_v3(0.26f, 0.24f, 0.18f), spot->tint * fx_lerpf(0.4f, 1, hard));
    fx_vec3 slope = fx_v3_scale(lumps.slope, 0.03f + 0.07f * hard + 0.22f * clods);
    slope = fx_v3_madd(slope, grit.slope, 0.2f * clods);
    pvi_look look;
    look.material.colour = pvi_tint(fx_v3_lerp(water, solid, hard), tint);
    look.material.roughness = 0.12f + 0.12f * hard + 0.4f * clods * pvi_ramp(-0.9f, 0.3f, height);
    look.material.metallic = 0;
    look.tilt = fx_v3_scale(pvi_copy_vector(spot->stretch, slope), -1);
    return look;
}

/* Marbled, as with caramel, and finely flecked. Both keep the sauce's own hue and have soft edges: stirring crumples rest
   space, and any other colour then looks like mould. */
static pvi_look pvi_sauce_look(const pvi_spot *spot, const io_material *material) {
    pvi_grain swirls = pvi_grain_at(spot, 3.1f), pulp = pvi_grain_at(spot, 1),
              flecks = pvi_grain_at(spot, 0.45f);
    float pale = pvi_ramp(-0.1f, 0.9f, swirls.value), fleck = pvi_ramp(0.45f, 0.8f, flecks.value);
    fx_vec3 colour = fx_v3_scale(material->colour, 0.85f + 0.1f * pulp.value - 0.3f * fleck);
    colour = fx_v3_lerp(colour, fx_v3(0.62f, 0.27f, 0.05f), 0.3f * pale);
    pvi_look look = {{colour, 0.16f, 0}, fx_v3_scale(pvi_copy_vector(spot->stretch, pulp.slope), -0.015f)};
    return look;
}

#endif /* PREVIEW_IMPLEMENTATION */
