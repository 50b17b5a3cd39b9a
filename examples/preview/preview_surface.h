/* preview_surface.h - private to the renderer: the colour of what is solid in each pixel. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_SURFACE_IMPLEMENTED)
#define PREVIEW_SURFACE_IMPLEMENTED

#include "preview_finish.h"
#include "preview_ground_light.h"
#include "preview_raster.h"

#define PVI_SKY_DEPTH 1e12f  /* m */
#define PVI_SAME_DEPTH 0.03f /* depths that differ by less than this share have the same smoke before them */

/* At a silhouette the two sides have different smoke before them, so a pixel keeps them apart. */
typedef struct pvi_pixel {
    fx_vec3 back, front;           /* radiances, each times its share of the pixel */
    float back_depth, front_depth; /* m */
    float front_share;
} pvi_pixel;

/* ---- Surfaces ---- */

static void pvi_apply_finish(const pvi_stage *stage, const pvi_triangle *triangle, size_t index,
                             const float weights[3], pvi_surface *surface) {
    pvi_spot spot = pvi_spot_on(triangle, index, weights, surface->distance * stage->view.pixel);
    const preview_mesh *mesh = triangle->coat->mesh;
    pvi_look look = mesh->finish == PREVIEW_MUD ? pvi_mud_look(&spot, triangle->material)
                                                : pvi_sauce_look(&spot, triangle->material);
    if (mesh->is_sunken &&
        mesh->finish == PREVIEW_MUD) { /* it dries into the bank, so that there is no seam */
        float shore = pvi_shore(&stage->geometry.pit, surface->position);
        look.material.colour =
            fx_v3_lerp(look.material.colour, pvi_dampen(pvi_ground_colour(stage->scene->ground), 1), shore);
        look.material.roughness = fx_lerpf(look.material.roughness, 0.9f, shore);
    }
    surface->is_murky = true;
    surface->material = look.material;
    if (pvi_is_in_reach(look.tilt)) surface->normal = fx_v3_unit(fx_v3_add(surface->normal, look.tilt));
}

/* Glass passes its light on best through the faces that are turned to the eye and to the sky. */
static void pvi_apply_glow(const pvi_coat *coat, size_t index, const float weights[3], pvi_surface *surface) {
    const float seen = -fx_v3_dot(surface->face, surface->view), upward = 0.5f + 0.5f * surface->face.y;
    const float passed = 0.08f + 0.7f * seen * seen * seen * seen + 0.5f * upward * upward * upward;
    for (size_t k = 0; coat->glow && k < 3; k++) {
        const fx_vec3 own = pvi_column_vector(coat->glow, coat->mesh->mesh->indices[3 * index + k]);
        if (pvi_is_in_reach(own))
            surface->glow = fx_v3_madd(surface->glow, fx_v3_max(own, pvi_grey(0)), weights[k] * passed);
    }
}

/* Gives it the triangle's normals at its position, and finds the corners' weights there. */
PVI_HOT void pvi_orient_surface(const pvi_triangle *triangle, pvi_surface *surface, float weights[3]) {
    const fx_vec3 *p = triangle->corners;
    fx_vec3 face = fx_v3_unit(pvi_face_normal(triangle)), normal = {0, 0, 0};
    float sum = 0;
    for (int i = 0; i < 3; i++) {
        fx_vec3 a = fx_v3_sub(p[(i + 1) % 3], surface->position),
                b = fx_v3_sub(p[(i + 2) % 3], surface->position);
        weights[i] = fx_maxf(fx_v3_dot(fx_v3_cross(a, b), face), 1e-30f);
        sum += weights[i];
    }
    for (int i = 0; i < 3; i++) {
        weights[i] /= sum;
        normal = fx_v3_madd(normal, triangle->normals[i], weights[i]);
    }
    surface->face = fx_v3_scale(face, fx_v3_dot(face, surface->view) > 0 ? -1.0f : 1.0f);
    normal = fx_v3_unit(normal);
    float agreement = fx_v3_dot(normal, surface->face);
    surface->normal =
        fabsf(agreement) > 0.1f ? fx_v3_scale(normal, agreement > 0 ? 1.0f : -1.0f) : surface->face;
}

/* `own` is the triangle itself, or for an instance's, the prototype's. */
static void pvi_meet_triangle(const pvi_stage *stage, const pvi_triangle *triangle, const pvi_triangle *own,
                              pvi_surface *surface) {
    float weights[3];
    pvi_orient_surface(triangle, surface, weights);
    surface->is_ground = !triangle->material;
    if (triangle->material) surface->material = *triangle->material;
    if (!triangle->material || !triangle->coat || triangle->coat->mesh->finish == PREVIEW_WATER) return;
    const size_t index = (size_t)(own - triangle->coat->first);
    if (triangle->coat->mesh->finish == PREVIEW_GLOWING) {
        pvi_apply_glow(triangle->coat, index, weights, surface);
    } else {
        pvi_apply_finish(stage, triangle, index, weights, surface);
    }
}

/* Shape 0 is the plane. */
PVI_HOT pvi_surface pvi_surface_at(const pvi_stage *stage, uint32_t shape, fx_vec3 ray, float depth) {
    const pvi_shapes *all = &stage->geometry.all;
    float length = fx_v3_length(ray);
    pvi_surface surface = {fx_v3_madd(stage->view.eye, ray, depth),
                           {0, 1, 0},
                           {0, 1, 0},
                           fx_v3_scale(ray, 1 / length),
                           depth * length,
                           true,
                           false,
                           {{0, 0, 0}, 0, 0},
                           false,
                           {0, 0, 0}};
    if (shape > all->triangle_count + all->ball_count) {
        size_t index = shape - 1 - all->triangle_count - all->ball_count;
        const pvi_copy *copy = pvi_find_copy(&stage->geometry.props, index);
        pvi_triangle placed = pvi_copy_triangle(copy, index - copy->first);
        pvi_meet_triangle(stage, &placed, &copy->prototype->triangles[index - copy->first], &surface);
    } else if (shape > all->triangle_count) {
        const pvi_ball *ball = &all->balls[shape - 1 - all->triangle_count];
        surface.face = surface.normal = fx_v3_unit(fx_v3_sub(surface.position, ball->centre));
        surface.is_ground = !ball->material;
        surface.is_murky = !ball->material;
        if (ball->material) surface.material = *ball->material;
        /* Grains of the ground light each other, so they are shaded much as it is. */
        if (!ball->material) surface.normal = fx_v3_unit(fx_v3_add(surface.face, fx_v3(0, 1.2f, 0)));
    } else if (shape) {
        pvi_meet_triangle(stage, &all->triangles[shape - 1], &all->triangles[shape - 1], &surface);
    }
    return surface;
}

/* What shades a run of pixels that lie near each other. All but the stage starts as zeros. */
typedef struct pvi_shader {
    const pvi_stage *stage;
    pvi_meter meter;
    pvi_ground_queue ground;
} pvi_shader;

static void pvi_start_shader(pvi_shader *shader, const pvi_stage *stage) {
    memset(shader, 0, sizeof *shader);
    shader->stage = stage;
}

/* Adds a share of a surface's radiance to `sum`; the ground's may wait in its queue. */
PVI_HOT void pvi_add_surface(pvi_shader *shader, const pvi_surface *surface, const pvi_exposure *exposure,
                             float share, fx_vec3 *sum) {
    const pvi_stage *stage = shader->stage;
    const float clarity = pvi_past_haze(stage, surface->distance);
    fx_vec3 own = surface->glow;
    if (!surface->is_ground) own = fx_v3_add(own, pvi_shade_material(stage, surface, exposure));
    *sum = fx_v3_madd(*sum, fx_v3_lerp(pvi_clear_sky(&stage->sky, surface->view), own, clarity), share);
    if (surface->is_ground) pvi_queue_ground(stage, &shader->ground, surface, exposure, share * clarity, sum);
}

/* The same for what a ray meets. `given` is the light there, or NULL to measure it. */
PVI_FLAT void pvi_add_radiance(pvi_shader *shader, uint32_t shape, fx_vec3 ray, float depth,
                               const pvi_exposure *given, float share, fx_vec3 *sum) {
    const pvi_stage *stage = shader->stage;
    if (depth >= PVI_SKY_DEPTH) {
        *sum = fx_v3_madd(*sum, pvi_backdrop(&stage->sky, fx_v3_unit(ray), stage->view.pixel), share);
        return;
    }
    const pvi_surface surface = pvi_surface_at(stage, shape, ray, depth);
    const pvi_exposure exposure = given ? *given : pvi_expose(stage, &surface, &shader->meter);
    pvi_add_surface(shader, &surface, &exposure, share, sum);
}

/* ---- Pixels ---- */

/* 1/m. The plane is seen only from above, and gives way to a mesh that lies in it. */
static inline float pvi_plane_nearness(const pvi_stage *stage, float x, float y) {
    float height = stage->view.eye.y - stage->scene->plane_height;
    if (!stage->scene->has_plane || height < 1e-6f) return 0;
    return fx_maxf(-0.99999f * pvi_view_ray(&stage->view, x, y).y / height, 0);
}

/* Whether the plane is dug away where a ray meets it, at that nearness. */
static inline bool pvi_is_dug(const pvi_stage *stage, float x, float y, float nearness) {
    const pvi_pit *pit = &stage->geometry.pit;
    if (!pit->inside) return false;
    return pvi_inside_pit(pit, fx_v3_madd(stage->view.eye, pvi_view_ray(&stage->view, x, y), 1 / nearness)) >
           pvi_bank_top(pit) - pit->cell;
}

static inline float pvi_depth_of(float nearness) {
    return nearness > 2 / PVI_SKY_DEPTH ? 1 / nearness : PVI_SKY_DEPTH;
}

/* The samples of a pixel that show one shape. It is shaded once, at their middle. */
typedef struct pvi_fragment {
    uint32_t shape;
    float x, y, nearness, count; /* sums over its samples */
    float adopted;               /* samples of like shapes, which take its colour */
} pvi_fragment;

/* Whether two shapes are triangles of one smooth surface. */
static inline bool pvi_are_one_surface(const pvi_stage *stage, uint32_t shape, uint32_t other) {
    const pvi_shapes *all = &stage->geometry.all;
    if (!shape || !other || shape > all->triangle_count || other > all->triangle_count) return false;
    const pvi_triangle *a = &all->triangles[shape - 1], *b = &all->triangles[other - 1];
    if (a->coat || b->coat) return a->coat == b->coat && a->coat->mesh->finish != PREVIEW_GLOWING;
    if (fx_v3_dot(a->normals[0], b->normals[0]) < 0.9f) return false;
    if (!a->material || !b->material) return a->material == b->material;
    const fx_vec3 apart = fx_v3_sub(a->material->colour, b->material->colour);
    return fx_v3_dot(apart, apart) < 1e-6f && a->material->roughness == b->material->roughness &&
           a->material->metallic == b->material->metallic;
}

/* A smooth mesh may have a triangle to each sample. Those at about one depth are shaded as one. */
static int pvi_merge_fragments(const pvi_stage *stage, pvi_fragment *fragments, int count) {
    int kept = 1;
    for (int i = 1; i < count; i++) {
        const pvi_fragment fresh = fragments[i];
        const float nearness = fresh.nearness / fresh.count, slack = 2 * stage->view.pixel * nearness;
        int at = 0;
        while (at < kept && !(fabsf(fragments[at].nearness / fragments[at].count - nearness) <= slack &&
                              pvi_are_one_surface(stage, fragments[at].shape, fresh.shape)))
            at++;
        if (at < kept) {
            fragments[at].adopted += fresh.count;
        } else {
            fragments[kept++] = fresh;
        }
    }
    return kept;
}

/* `covered` has a bit for each sample to leave out, and one at least must remain. */
PVI_HOT int pvi_find_fragments(const pvi_stage *stage, const pvi_samples *samples, unsigned covered, float x,
                               float y, pvi_fragment fragments[PVI_SAMPLES]) {
    int count = 0;
    for (int i = 0; i < PVI_SAMPLES; i++) {
        if (covered >> i & 1) continue;
        float plane = pvi_plane_nearness(stage, x + pvi_sample_x[i], y + pvi_sample_y[i]);
        bool hidden = samples->shapes[i] && samples->nearness[i] <= plane;
        if (hidden && pvi_is_dug(stage, x + pvi_sample_x[i], y + pvi_sample_y[i], plane)) plane = 0;
        pvi_fragment fresh = {samples->nearness[i] > plane ? samples->shapes[i] : 0, 0, 0, 0, 0, 0};
        int at = 0;
        while (at < count && fragments[at].shape != fresh.shape) at++;
        if (at == count) fragments[count++] = fresh;
        fragments[at].x += pvi_sample_x[i];
        fragments[at].y += pvi_sample_y[i];
        fragments[at].nearness += fx_maxf(samples->nearness[i], plane);
        fragments[at].count++;
    }
    return pvi_merge_fragments(stage, fragments, count);
}

/* `pixel` starts as all zeros. */
static void pvi_shade_fragments(pvi_shader *shader, const pvi_fragment *fragments, int count, float x,
                                float y, pvi_pixel *pixel) {
    float depths[PVI_SAMPLES], back = 0, front = FX_FAR;
    for (int i = 0; i < count; i++) {
        depths[i] = pvi_depth_of(fragments[i].nearness / fragments[i].count);
        back = fx_maxf(back, depths[i]);
        front = fx_minf(front, depths[i]);
    }
    pixel->back_depth = back;
    pixel->front_depth = front;
    const float divide = fx_minf(2 / (1 / front + 1 / back), back * (1 - PVI_SAME_DEPTH));
    for (int i = 0; i < count; i++) {
        const pvi_fragment *fragment = &fragments[i];
        const fx_vec3 ray = pvi_view_ray(&shader->stage->view, x + fragment->x / fragment->count,
                                         y + fragment->y / fragment->count);
        const float share = (fragment->count + fragment->adopted) / PVI_SAMPLES;
        pvi_add_radiance(shader, fragment->shape, ray, depths[i], NULL, share,
                         depths[i] < divide ? &pixel->front : &pixel->back);
        if (depths[i] < divide) pixel->front_share += share;
    }
}

/* Fills a share of a pixel that is still empty. `radiance` is already times that share. */
static void pvi_add_layer(pvi_pixel *pixel, fx_vec3 radiance, float share, float depth) {
    bool has_front = pixel->front_share > 0;
    float divide = has_front ? 2 / (1 / pixel->front_depth + 1 / pixel->back_depth)
                             : pixel->back_depth * (1 - PVI_SAME_DEPTH);
    if (depth < divide) {
        if (share > pixel->front_share) pixel->front_depth = depth;
        pixel->front = fx_v3_add(pixel->front, radiance);
        pixel->front_share += share;
    } else if (depth * (1 - PVI_SAME_DEPTH) > pixel->back_depth) { /* all that it had is in front */
        pvi_pixel behind = {radiance, fx_v3_add(pixel->front, pixel->back), depth,
                            has_front ? pixel->front_depth : pixel->back_depth, 1 - share};
        *pixel = behind;
    } else {
        pixel->back = fx_v3_add(pixel->back, radiance);
    }
}

/* `pixel` starts as all zeros. */
static void pvi_shade_pixel(pvi_shader *shader, const pvi_samples *samples, float x, float y,
                            pvi_pixel *pixel) {
    const pvi_stage *stage = shader->stage;
    uint32_t any = 0;
    for (int i = 0; i < PVI_SAMPLES; i++) any |= samples->shapes[i];
    if (any) {
        pvi_fragment fragments[PVI_SAMPLES];
        int count = pvi_find_fragments(stage, samples, 0, x, y, fragments);
        pvi_shade_fragments(shader, fragments, count, x, y, pixel);
        return;
    }
    /* The plane has faded into the sky by the horizon, so that edge needs no samples. */
    float depth = pvi_depth_of(pvi_plane_nearness(stage, x + 0.5f, y + 0.5f));
    fx_vec3 ray = pvi_view_ray(&stage->view, x + 0.5f, y + 0.5f);
    pvi_add_radiance(shader, 0, ray, depth, NULL, 1, &pixel->back);
    pixel->back_depth = pixel->front_depth = depth;
}

#endif /* PREVIEW_IMPLEMENTATION */
