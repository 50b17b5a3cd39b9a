/* preview_stage.h - private to the renderer: a scene checked, gathered and lit, ready for the camera's rays. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_STAGE_IMPLEMENTED)
#define PREVIEW_STAGE_IMPLEMENTED

#include "preview_deep.h"
#include "preview_fire.h"
#include "preview_ground.h"
#include "preview_shadow.h"
#include "preview_sky.h"

#define PVI_SEA_WIDTH 4000 /* detail sizes */

/* Pixel (x, y) covers the square from there to (x + 1, y + 1), and y runs down the picture. */
typedef struct pvi_view {
    fx_vec3 eye;                  /* m */
    fx_vec3 right, down, forward; /* unit */
    float pixel;                  /* radians, at the middle of the picture */
    float middle[2];              /* pixels */
} pvi_view;

/* Water so wide that it is taken to have no floor, and to go on level to the horizon. */
typedef struct pvi_sea {
    const pvi_triangle *outskirt; /* one of its far triangles; NULL if there is no sea */
    float level, floor;           /* m: the y of its far surface, and of its mesh's lowest point */
} pvi_sea;

typedef struct pvi_stage {
    const preview_scene *scene;
    pvi_view view;
    pvi_sky sky;
    fx_vec3 bounce;       /* the radiance of open ground */
    fx_vec3 smoke_colour; /* of the largest volume; it tints the light under the smoke */
    float haze_reach;     /* m: how far one can see */
    pvi_geometry geometry;
    pvi_shadows shadows;
    pvi_clouds clouds;
    pvi_bins bins; /* of the pixels; none if there is no smoke */
    pvi_deep_shadows deep;
    pvi_fires fires;
    pvi_sea sea;
} pvi_stage;

/* Its forward part is 1, so a point `depth` times as far along it is that deep in the view. */
static inline fx_vec3 pvi_view_ray(const pvi_view *view, float x, float y) {
    fx_vec3 ray = fx_v3_madd(view->forward, view->right, (x - view->middle[0]) * view->pixel);
    return fx_v3_madd(ray, view->down, (y - view->middle[1]) * view->pixel);
}

/* Pixels right and down from the middle, each times the depth; and the depth in metres. */
static inline fx_vec3 pvi_view_place(const pvi_view *view, fx_vec3 p) {
    fx_vec3 from_eye = fx_v3_sub(p, view->eye);
    return fx_v3(fx_v3_dot(from_eye, view->right) / view->pixel,
                 fx_v3_dot(from_eye, view->down) / view->pixel, fx_v3_dot(from_eye, view->forward));
}

static pvi_view pvi_view_of(const preview_scene *scene) {
    pvi_view view;
    view.eye = scene->camera.position;
    view.forward = fx_v3_unit(scene->camera.forward);
    view.right = fx_v3_unit(fx_v3_cross(view.forward, fx_v3_unit(scene->camera.up)));
    view.down = fx_v3_cross(view.forward, view.right);
    view.middle[0] = (float)scene->width / 2;
    view.middle[1] = (float)scene->height / 2;
    view.pixel = tanf(scene->camera.field_of_view / 2) / view.middle[0];
    return view;
}

static fx_status pvi_refuse_vector(fx_error *error, const char *name, fx_vec3 v, const char *rule) {
    return io_fail(error, FX_INVALID, "%s is (%g, %g, %g); it must %s", name, (double)v.x, (double)v.y,
                   (double)v.z, rule);
}

static bool pvi_is_direction(fx_vec3 v) {
    return fx_v3_length(fx_v3_unit(v)) > 0.5f;
}

static fx_status pvi_check_camera(const preview_camera *camera, fx_error *error) {
    if (!pvi_is_in_reach(camera->position)) {
        return pvi_refuse_vector(error, "camera.position", camera->position, "be within 1e7 m of the origin");
    }
    if (!pvi_is_direction(camera->forward)) {
        return pvi_refuse_vector(error, "camera.forward", camera->forward, "be a direction");
    }
    if (!(fx_v3_length(fx_v3_cross(fx_v3_unit(camera->forward), fx_v3_unit(camera->up))) > 1e-4f)) {
        return pvi_refuse_vector(error, "camera.up", camera->up, "point across camera.forward");
    }
    if (!(camera->field_of_view >= 0.001f && camera->field_of_view <= 3.1f)) {
        return io_fail(error, FX_INVALID, "camera.field_of_view is %g; it must be from 0.001 to 3.1 radians",
                       (double)camera->field_of_view);
    }
    return FX_OK;
}

static fx_status pvi_check_scene(const preview_scene *scene, fx_error *error) {
    if (pvi_min(scene->width, scene->height) < 1 ||
        pvi_max(scene->width, scene->height) > PREVIEW_SIZE_LIMIT) {
        return io_fail(error, FX_INVALID,
                       "the picture's size is %dx%d; each side must be from 1 to %d pixels", scene->width,
                       scene->height, PREVIEW_SIZE_LIMIT);
    }
    if (scene->volume_count > PREVIEW_VOLUME_LIMIT) {
        return io_fail(error, FX_TOO_LARGE, "there are %zu volumes; the limit is %d", scene->volume_count,
                       PREVIEW_VOLUME_LIMIT);
    }
    if (!(fabsf(scene->exposure) <= 20)) {
        return io_fail(error, FX_INVALID, "exposure is %g; it must be within 20 stops",
                       (double)scene->exposure);
    }
    if (!(fabsf(scene->time) <= 1e7f)) {
        return io_fail(error, FX_INVALID, "time is %g; it must be within 1e7 s", (double)scene->time);
    }
    if (scene->has_plane && !(fabsf(scene->plane_height) <= PREVIEW_REACH)) {
        return io_fail(error, FX_INVALID, "plane_height is %g; it must be within 1e7 m of the origin",
                       (double)scene->plane_height);
    }
    fx_status status = pvi_check_camera(&scene->camera, error);
    if (status != FX_OK || pvi_is_direction(scene->sun)) return status;
    return pvi_refuse_vector(error, "sun", scene->sun, "be a direction");
}

typedef struct pvi_sky_job {
    const pvi_stage *stage;
    pvi_cloud *cloud;
} pvi_sky_job;

static void pvi_light_brick(void *user, size_t brick, int worker) {
    enum { ROW = PVI_SKY_NODES };
    const pvi_sky_job *job = (const pvi_sky_job *)user;
    (void)worker;
    if (job->cloud->burns ? pvi_brick_is_clear(job->cloud, brick) : !job->cloud->in_view[brick]) return;
    for (int node = 0; node < ROW * ROW * ROW; node++) {
        const int32_t at[3] = {node % ROW, node / ROW % ROW, node / (ROW * ROW)};
        fx_vec3 p = pvi_brick_point(job->cloud, brick, fx_v3_scale(pvi_cell_corner(at), 1.0f / (ROW - 1)));
        float open = pvi_sky_past_meshes(&job->stage->shadows, p, fx_v3(0, 1, 0));
        job->cloud->bricks[brick].sky[node] =
            pvi_sky_past_smoke(&job->stage->deep, p) * fx_lerpf(0.3f, 1, open);
    }
}

/* The air clears for a distant subject, which would otherwise be lost in it. */
static float pvi_haze_reach(const pvi_stage *stage) {
    fx_bounds subject = stage->geometry.props.bounds;
    for (int i = 0; i < stage->clouds.count; i++) {
        if (fx_grid_block_count(stage->clouds.items[i].volume->density))
            subject = fx_bounds_join(subject, stage->clouds.items[i].box);
    }
    float distance = pvi_is_empty(subject) ? 0 : pvi_distance_to_box(subject, stage->view.eye);
    return fx_maxf(stage->sky.has_scenery ? 340.0f : 70.0f, 12 * distance);
}

/* The share of a thing's light that comes through the haze from that many metres away. */
static inline float pvi_past_haze(const pvi_stage *stage, float distance) {
    float reaches = distance / stage->haze_reach;
    return pvi_decay(reaches * reaches / (reaches + 0.12f));
}

/* ---- Clouds in the view ---- */

/* Whether a cloud can be seen, or can shade or light what is. Nothing in the scene is lower than `lowest`. */
static bool pvi_cloud_matters(const pvi_stage *stage, const pvi_cloud *cloud, float lowest) {
    const pvi_view *view = &stage->view;
    fx_vec3 sun = stage->sky.sun;
    if (cloud->burns || sun.y < 0.05f || !pvi_is_in_reach(cloud->box.lo) || !pvi_is_in_reach(cloud->box.hi))
        return true;
    float height = cloud->box.hi.y - lowest;
    fx_bounds shaded = cloud->box; /* from the sky, whose lowest light comes at a slope of two in three */
    shaded.lo = fx_v3(shaded.lo.x - 1.6f * height, lowest, shaded.lo.z - 1.6f * height);
    shaded.hi = fx_v3_add(shaded.hi, fx_v3(1.6f * height, 0, 1.6f * height));
    unsigned past_sides = 15;
    for (int i = 0; i < 16; i++) {
        fx_vec3 p = fx_bounds_corner(i < 8 ? shaded : cloud->box, i % 8);
        p = pvi_view_place(view, i < 8 ? p : fx_v3_madd(p, sun, (lowest - p.y) / sun.y));
        float across = view->middle[0] * p.z, down = view->middle[1] * p.z;
        past_sides &= (p.x > across ? 1U : 0U) | (p.x < -across ? 2U : 0U) | (p.y > down ? 4U : 0U) |
                      (p.y < -down ? 8U : 0U);
    }
    return !past_sides;
}

static float pvi_lowest_level(const pvi_stage *stage) {
    float lowest = fx_minf(fx_minf(stage->geometry.props.bounds.lo.y, stage->geometry.terrain.bounds.lo.y),
                           stage->geometry.clear.bounds.lo.y);
    for (int i = 0; i < stage->clouds.count; i++) lowest = fx_minf(lowest, stage->clouds.items[i].box.lo.y);
    return stage->scene->has_plane ? fx_minf(lowest, stage->scene->plane_height) : lowest;
}

static fx_status pvi_blame_volume(fx_status status, ptrdiff_t index, fx_error *error) {
    return io_fail(error, status, "volume %td: %s", index, error ? error->text : "");
}

static fx_status pvi_gather_clouds(pvi_stage *stage, fx_error *error) {
    const preview_scene *scene = stage->scene;
    pvi_clouds *clouds = &stage->clouds;
    clouds->bounds = fx_bounds_empty();
    for (size_t i = 0; i < scene->volume_count; i++) {
        fx_status status =
            scene->volumes[i].density ? pvi_add_cloud(clouds, &scene->volumes[i], error) : FX_OK;
        if (status != FX_OK) return pvi_blame_volume(status, (ptrdiff_t)i, error);
    }
    float lowest = pvi_lowest_level(stage);
    for (pvi_cloud *cloud = clouds->items; cloud < clouds->items + clouds->count; cloud++) {
        if (!pvi_cloud_matters(stage, cloud, lowest)) continue;
        fx_status status = pvi_fill_cloud(clouds, cloud, &scene->host, error);
        if (status != FX_OK) return pvi_blame_volume(status, cloud->volume - scene->volumes, error);
    }
    return FX_OK;
}

/* m: a pixel's width where a cloud is nearest. */
static float pvi_pixel_at(const pvi_view *view, const pvi_cloud *cloud) {
    return pvi_distance_to_box(cloud->box, view->eye) * fx_maxf(view->pixel, 1e-5f);
}

static fx_bounds pvi_project_for_camera(const void *lens, fx_vec3 centre, float radius) {
    const pvi_view *view = (const pvi_view *)lens;
    fx_vec3 at = pvi_view_place(view, centre);
    if (at.z + radius <= 0) return fx_bounds_empty();
    float front = fx_maxf(at.z - radius, 1e-6f * radius), back = at.z + radius, half = radius / view->pixel;
    float distance = fx_v3_distance(centre, view->eye);
    fx_vec3 lo = fx_v3_sub(at, pvi_grey(half)), hi = fx_v3_add(at, pvi_grey(half));
    return fx_bounds_of(fx_v3(view->middle[0] + lo.x / (lo.x < 0 ? front : back),
                              view->middle[1] + lo.y / (lo.y < 0 ? front : back), distance - radius),
                        fx_v3(view->middle[0] + hi.x / (hi.x > 0 ? front : back),
                              view->middle[1] + hi.y / (hi.y > 0 ? front : back), distance + radius));
}

/* A cloud's stride is a little over a cell, unless cells are far smaller than a pixel or than the space that it
   spans. */
static bool pvi_view_clouds(pvi_stage *stage) {
    pvi_clouds *clouds = &stage->clouds;
    if (pvi_is_empty(clouds->bounds)) return true;
    if (!pvi_make_bins(&stage->bins, stage->scene->width, stage->scene->height)) return false;
    for (pvi_cloud *cloud = clouds->items; cloud < clouds->items + clouds->count; cloud++) {
        if (!cloud->brick_count) continue;
        cloud->stride = fx_maxf(fx_maxf(1.5f * cloud->cell, 0.5f * pvi_pixel_at(&stage->view, cloud)),
                                fx_v3_distance(cloud->box.lo, cloud->box.hi) / 20000);
        clouds->longest_stride = fx_maxf(clouds->longest_stride, cloud->stride);
        pvi_bin_cloud(&stage->bins, cloud, pvi_project_for_camera, &stage->view, cloud->in_view);
    }
    return pvi_sort_bins(&stage->bins);
}

static fx_vec3 pvi_main_colour(const pvi_clouds *clouds) {
    const pvi_cloud *largest = clouds->items;
    for (int i = 1; i < clouds->count; i++) {
        if (clouds->items[i].brick_count > largest->brick_count) largest = &clouds->items[i];
    }
    return clouds->count ? pvi_mean_colour(largest) : pvi_grey(0);
}

/* ---- The whole stage ---- */

/* Its level is that of the highest corner in its outer half, where no wave is meshed. */
static pvi_sea pvi_find_sea(const pvi_shapes *clear) {
    pvi_sea sea = {NULL, -FX_FAR, clear->bounds.lo.y};
    fx_vec3 middle = fx_v3_lerp(clear->bounds.lo, clear->bounds.hi, 0.5f);
    fx_vec3 size = fx_v3_sub(clear->bounds.hi, clear->bounds.lo);
    for (size_t i = 0; i < clear->triangle_count; i++) {
        const pvi_triangle *triangle = &clear->triangles[i];
        if (fx_minf(size.x, size.z) < PVI_SEA_WIDTH * triangle->coat->detail_size) continue;
        for (int k = 0; k < 3; k++) {
            fx_vec3 p = triangle->corners[k];
            bool is_outer = fabsf(p.x - middle.x) > size.x / 4 || fabsf(p.z - middle.z) > size.z / 4;
            if (!is_outer || p.y <= sea.level) continue;
            sea.outskirt = triangle;
            sea.level = p.y;
        }
    }
    return sea;
}

static fx_status pvi_set_stage(pvi_stage *stage, const preview_scene *scene, fx_error *error) {
    stage->scene = scene;
    stage->view = pvi_view_of(scene);
    stage->sky = pvi_sky_of(scene);
    fx_vec3 daylight = fx_v3_madd(stage->sky.skylight, stage->sky.sunlight, fx_maxf(stage->sky.sun.y, 0));
    stage->bounce = pvi_tint(pvi_ground_colour(scene->ground), daylight);
    fx_status status = pvi_gather_geometry(&stage->geometry, scene, error);
    if (status == FX_OK) status = pvi_gather_instances(&stage->geometry, scene, error);
    if (status == FX_OK) status = pvi_gather_clouds(stage, error);
    if (status != FX_OK) return status;
    if (!scene->has_plane) stage->sea = pvi_find_sea(&stage->geometry.clear);
    if (stage->sea.outskirt) {
        stage->sky.is_at_sea = true;
        stage->bounce = fx_v3_madd(pvi_tint(pvi_saturate(stage->sea.outskirt->material->colour), daylight),
                                   stage->sky.skylight, 0.3f);
    }
    stage->smoke_colour = pvi_main_colour(&stage->clouds);
    stage->haze_reach = pvi_haze_reach(stage);
    if (!pvi_view_clouds(stage) ||
        !pvi_cast_shadows(&stage->shadows, &stage->geometry, stage->sky.sun, &scene->host) ||
        !pvi_cast_deep_shadows(&stage->deep, &stage->clouds, stage->sky.sun, scene)) {
        return io_fail(error, FX_OUT_OF_MEMORY, "no memory for the picture's shadows");
    }
    for (int i = 0; i < stage->clouds.count; i++) {
        pvi_sky_job job = {stage, &stage->clouds.items[i]};
        fx_parallel_for(&scene->host, job.cloud->brick_count, pvi_light_brick, &job);
    }
    pvi_light_fires(&stage->fires, &stage->clouds);
    return FX_OK;
}

static void pvi_clear_stage(pvi_stage *stage) {
    pvi_free_deep_shadows(&stage->deep);
    pvi_free_bins(&stage->bins);
    pvi_free_clouds(&stage->clouds);
    pvi_free_shadows(&stage->shadows);
    pvi_free_geometry(&stage->geometry);
}

#endif /* PREVIEW_IMPLEMENTATION */
