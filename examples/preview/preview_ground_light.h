/* preview_ground_light.h - private to the renderer: lighting the ground and its marks, a lot of places at a time. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_GROUND_LIGHT_IMPLEMENTED)
#define PREVIEW_GROUND_LIGHT_IMPLEMENTED

#include "preview_light.h"
#include "preview_pages.h"

typedef struct pvi_exposures {
    pvi_lot sun, sky;
    pvi_lot3 glow;
} pvi_exposures;

PVI_HOT pvi_exposure pvi_exposure_at(const pvi_exposures *lot, int n) {
    const pvi_exposure exposure = {lot->sun.at[n], lot->sky.at[n], pvi_lot3_at(&lot->glow, n)};
    return exposure;
}

/* Places that wait to be shaded. It starts as all zeros, and those past `count` keep old values. */
typedef struct pvi_ground_queue {
    int count;
    pvi_places places;
    pvi_lot3 normal;
    pvi_exposures light;
    pvi_lot damp;
    pvi_lot albedo; /* a factor */
    pvi_lot3 sheen; /* the radiance that marks add or take away */
    pvi_lot weight; /* of each one's radiance, in */
    fx_vec3 *sums[PVI_LOT];
} pvi_ground_queue;

static inline float pvi_slant(const pvi_surface *surface) {
    return fx_maxf(fabsf(fx_v3_dot(surface->face, surface->view)), 1e-3f);
}

/* m. A pixel's footprint is long and thin. Blurring by its length would smear the ground, so this is between. */
static inline float pvi_ground_blur(const pvi_stage *stage, const pvi_surface *surface) {
    return surface->distance * stage->view.pixel / sqrtf(pvi_slant(surface));
}

PVI_HOT void pvi_clear_marks(pvi_ground_queue *queue, int n) {
    pvi_lot3_set(&queue->sheen, n, pvi_grey(0));
    queue->albedo.at[n] = 1;
    queue->places.pressed.at[n] = 0;
}

/* Changes the queue's place `n` by the marks there. The ground's own colour includes its usual sheen, so only what
   the marks add or take away is counted. */
PVI_APART void pvi_apply_marks(const pvi_stage *stage, const pvi_surface *surface, pvi_ground_queue *queue,
                               int n) {
    const float roughness = 0.7f, head_on = 0.03f;
    float mark[PVI_MARK_VALUES];
    if (!pvi_filter_marks(stage->scene->marks, surface->position, surface->view,
                          surface->distance * stage->view.pixel, pvi_slant(surface), mark))
        return;
    const float grazing = 1 - fx_clampf(-fx_v3_dot(surface->normal, surface->view), 0, 1),
                highlight = pvi_highlight(surface->normal, surface->view, stage->sky.sun, roughness);
    const float sun = queue->light.sun.at[n] *= 1 + mark[PVI_MARK_SUN],
                sky = queue->light.sky.at[n] *= 1 + mark[PVI_MARK_SKY];
    const fx_vec3 sheen = fx_v3_madd(fx_v3_scale(stage->sky.sunlight, highlight * sun), stage->sky.skylight,
                                     grazing * grazing * sky);
    pvi_lot3_set(&queue->sheen, n, fx_v3_scale(sheen, head_on * mark[PVI_MARK_SPECULAR]));
    queue->albedo.at[n] = 1 + mark[PVI_MARK_ALBEDO];
    queue->places.pressed.at[n] = mark[PVI_MARK_PRESSED];
}

static void pvi_settle_places(pvi_places *places) {
    for (int n = 0; n < PVI_LOT; n++) {
        places->x.at[n] = fx_clampf(places->x.at[n], -PREVIEW_REACH, PREVIEW_REACH);
        places->z.at[n] = fx_clampf(places->z.at[n], -PREVIEW_REACH, PREVIEW_REACH);
    }
    places->sharpest = FX_FAR;
    for (int n = 0; n < PVI_LOT; n++) places->sharpest = fx_minf(places->sharpest, places->blur.at[n]);
}

/* Adds each place's radiance to its sum, and empties the queue. */
PVI_APART void pvi_shade_ground(const pvi_stage *stage, pvi_ground_queue *queue) {
    if (!queue->count) return;
    pvi_settle_places(&queue->places);
    const pvi_patches patches = pvi_ground_patches(stage->scene->ground, &queue->places, stage->sky.sun);
    pvi_lot3 radiances;
    for (int n = 0; n < PVI_LOT; n++) {
        const pvi_exposure exposure = pvi_exposure_at(&queue->light, n);
        const fx_vec3 bent = fx_v3_madd(pvi_lot3_at(&queue->normal, n),
                                        fx_v3(patches.tilt_x.at[n], 0, patches.tilt_z.at[n]),
                                        1 - 0.7f * queue->places.pressed.at[n]),
                      normal = fx_v3_scale(bent, pvi_per_root(fx_v3_dot(bent, bent) + 1e-12f)),
                      colour = pvi_dampen(pvi_lot3_at(&patches.colour, n), queue->damp.at[n]),
                      matt = fx_v3_scale(pvi_tint(colour, pvi_matt_light(stage, normal, &exposure)),
                                         queue->albedo.at[n]),
                      seen =
                          fx_v3_max(fx_v3_add(matt, pvi_lot3_at(&queue->sheen, n)), fx_v3_scale(matt, 0.5f));
        pvi_lot3_set(&radiances, n, fx_v3_scale(seen, queue->weight.at[n]));
    }
    for (int n = 0; n < queue->count; n++)
        *queue->sums[n] = fx_v3_add(*queue->sums[n], pvi_lot3_at(&radiances, n));
    queue->count = 0;
}

/* `sum` gets its radiance times `weight`, now or by the next pvi_shade_ground. */
static void pvi_queue_ground(const pvi_stage *stage, pvi_ground_queue *queue, const pvi_surface *surface,
                             const pvi_exposure *exposure, float weight, fx_vec3 *sum) {
    const int n = queue->count++;
    queue->places.x.at[n] = surface->position.x;
    queue->places.z.at[n] = surface->position.z;
    queue->places.blur.at[n] = pvi_ground_blur(stage, surface);
    pvi_lot3_set(&queue->normal, n, surface->normal);
    pvi_lot3_set(&queue->light.glow, n, exposure->glow);
    queue->light.sun.at[n] = exposure->sun;
    queue->light.sky.at[n] = exposure->sky;
    /* Grains have been dug up, and are damper than the ground's surface. */
    queue->damp.at[n] = surface->is_murky ? 0.55f : pvi_dampness(&stage->geometry.pit, surface->position);
    pvi_clear_marks(queue, n);
    queue->weight.at[n] = weight;
    queue->sums[n] = sum;
    if (stage->scene->marks && !surface->is_murky) pvi_apply_marks(stage, surface, queue, n);
    if (queue->count == PVI_LOT) pvi_shade_ground(stage, queue);
}

#endif /* PREVIEW_IMPLEMENTATION */
