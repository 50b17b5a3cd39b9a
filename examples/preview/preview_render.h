/* preview_render.h - a small CPU renderer for meshes, points, water, smoke and fire. Copy all of its folder.

    preview_scene scene = preview_scene_defaults();
    preview_volume smoke = preview_volume_of(fx_gas_field(gas, "density"));
    scene.volumes = &smoke;
    scene.volume_count = 1;
    scene.camera = preview_look_at(fx_v3(0, 2, 8), fx_v3(0, 1, 0), 0.8f);
    preview_picture picture;
    if (preview_render(&scene, &picture, &error) == FX_OK) show(picture.rgb);
    preview_picture_free(&picture);
*/

#ifndef PREVIEW_RENDER_H_INCLUDED
#define PREVIEW_RENDER_H_INCLUDED

#include "preview_scene.h"

typedef struct preview_picture {
    int width, height;
    unsigned char *rgb; /* sRGB, three bytes a pixel, top row first */
} preview_picture;

/* The same bytes at any thread count. After a failure the picture is empty. */
fx_status preview_render(const preview_scene *scene, preview_picture *picture, fx_error *error);
void preview_picture_free(preview_picture *picture);
/* Renders and writes in one call. */
fx_status preview_render_png(const preview_scene *scene, const char *path, fx_error *error);

/* For other renderers. Light is measured by the radiance of a white, matt surface that faces it. */
typedef struct preview_lights {
    fx_vec3 sunlight, skylight;
} preview_lights;

preview_lights preview_lights_of(const preview_scene *scene);
io_material preview_ground_material(preview_ground ground);

#endif /* PREVIEW_RENDER_H_INCLUDED */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_RENDER_IMPLEMENTED)
#define PREVIEW_RENDER_IMPLEMENTED

#include "../io/io_png.h"
#include "preview_blocks.h"
#include "preview_bloom.h"
#include "preview_film.h"
#include "preview_march.h"
#include "preview_spray.h"
#include "preview_water.h"

/* Smoke is smooth over a few pixels, so it is marched on a lattice of them and blended between. A pixel at a
   silhouette, where the lattice saw another depth or a hard edge of smoke, gets a ray of its own. */
typedef struct pvi_lattice {
    int shift; /* its nodes are 1 << shift pixels apart */
    int width, height;
    pvi_veil *veils; /* NULL if there is no smoke */
} pvi_lattice;

typedef struct pvi_frame {
    pvi_stage stage;
    pvi_film film;
    pvi_rectangle *rectangles; /* one a shape */
    pvi_samples *bands;        /* one band a worker */
    pvi_pixel *pixels;
    pvi_lattice lattice;
    unsigned char *rgb;
} pvi_frame;

static void pvi_frame_shapes(void *job, size_t chunk, int worker) {
    const pvi_frame *frame = (const pvi_frame *)job;
    const size_t count = pvi_shape_count(&frame->stage.geometry);
    (void)worker;
    for (size_t i = chunk * PVI_CHUNK; i < (chunk + 1) * PVI_CHUNK && i < count; i++)
        frame->rectangles[i] = pvi_shape_rectangle(&frame->stage, i);
}

static void pvi_draw_band(void *job, size_t index, int worker) {
    pvi_frame *frame = (pvi_frame *)job;
    int width = frame->stage.scene->width, top = (int)index * PVI_BAND_ROWS;
    pvi_band band = {&frame->stage, top, pvi_min(top + PVI_BAND_ROWS, frame->stage.scene->height) - 1,
                     frame->bands + (size_t)worker * (size_t)width * PVI_BAND_ROWS};
    pvi_raster_band(&band, frame->rectangles);
    pvi_shade_band(&band, frame->pixels);
}

/* Its range comes back as depths, widened to take in the slope of a surface. */
static pvi_veil pvi_veil_at(const pvi_stage *stage, int x, int y, float depth) {
    fx_vec3 ray = pvi_view_ray(&stage->view, (float)x + 0.5f, (float)y + 0.5f);
    float length = fx_v3_length(ray);
    pvi_veil veil = pvi_march_ray(stage, x, y, fx_v3_scale(ray, 1 / length), depth * length);
    veil.from *= (1 - PVI_SAME_DEPTH) / length;
    veil.to *= (1 + PVI_SAME_DEPTH) / length;
    return veil;
}

static void pvi_march_row(void *job, size_t row, int worker) {
    pvi_frame *frame = (pvi_frame *)job;
    const preview_scene *scene = frame->stage.scene;
    const pvi_lattice *lattice = &frame->lattice;
    (void)worker;
    for (int column = 0; column < lattice->width; column++) {
        int x = pvi_min(column << lattice->shift, scene->width - 1);
        int y = pvi_min((int)row << lattice->shift, scene->height - 1);
        float depth = frame->pixels[y * scene->width + x].back_depth;
        lattice->veils[(int)row * lattice->width + column] = pvi_veil_at(&frame->stage, x, y, depth);
    }
}

/* One side of a pixel, seen through the smoke before it. */
static fx_vec3 pvi_veiled(const pvi_frame *frame, int x, int y, fx_vec3 radiance, float share, float depth) {
    const pvi_lattice *lattice = &frame->lattice;
    if (!lattice->veils) return radiance;
    const pvi_veil *first = lattice->veils + (y >> lattice->shift) * lattice->width + (x >> lattice->shift);
    int between = (1 << lattice->shift) - 1, columns = 1 + (x & between), rows = 1 + (y & between);
    pvi_veil sum = {{0, 0, 0}, 0, 0, 0};
    int count = 0;
    float dimmest = 1, clearest = 0;
    for (int j = 0; j < rows; j++) {
        for (int i = 0; i < columns; i++) {
            const pvi_veil *node = first + j * lattice->width + i;
            if (depth < node->from || depth > node->to) continue;
            sum.light = fx_v3_add(sum.light, node->light);
            sum.clarity += node->clarity;
            dimmest = fx_minf(dimmest, node->clarity);
            clearest = fx_maxf(clearest, node->clarity);
            count++;
        }
    }
    if (!count || clearest - dimmest > 0.3f) {
        sum = pvi_veil_at(&frame->stage, x, y, depth);
        count = 1;
    }
    fx_vec3 seen = fx_v3_madd(fx_v3_scale(radiance, sum.clarity), sum.light, share);
    return fx_v3_scale(seen, 1 / (float)count);
}

static void pvi_finish_row(void *job, size_t row, int worker) {
    pvi_frame *frame = (pvi_frame *)job;
    int width = frame->stage.scene->width, y = (int)row;
    (void)worker;
    for (int x = 0; x < width; x++) {
        const pvi_pixel *pixel = &frame->pixels[y * width + x];
        fx_vec3 seen = pvi_veiled(frame, x, y, pixel->back, 1 - pixel->front_share, pixel->back_depth);
        if (pixel->front_share > 0) {
            seen = fx_v3_add(seen,
                             pvi_veiled(frame, x, y, pixel->front, pixel->front_share, pixel->front_depth));
        }
        pvi_develop(&frame->film, seen, x, y, frame->rgb + 3 * (y * width + x));
    }
}

/* Every other pixel will do, unless even the nearest cells are too small for that. */
static bool pvi_make_lattice(pvi_lattice *lattice, const pvi_stage *stage) {
    if (pvi_is_empty(stage->clouds.bounds)) return true;
    for (int i = 0; i < stage->clouds.count; i++) {
        const pvi_cloud *cloud = &stage->clouds.items[i];
        if (cloud->brick_count && cloud->cell > 2 * pvi_pixel_at(&stage->view, cloud)) lattice->shift = 1;
    }
    lattice->width = (stage->scene->width >> lattice->shift) + 1;
    lattice->height = (stage->scene->height >> lattice->shift) + 1;
    lattice->veils = (pvi_veil *)calloc((size_t)lattice->width * (size_t)lattice->height, sizeof(pvi_veil));
    return lattice->veils != NULL;
}

static fx_status pvi_draw_frame(pvi_frame *frame, fx_error *error) {
    const preview_scene *scene = frame->stage.scene;
    size_t width = (size_t)scene->width, height = (size_t)scene->height;
    size_t shapes = pvi_shape_count(&frame->stage.geometry);
    size_t workers = (size_t)fx_worker_count(&scene->host);
    frame->rectangles = (pvi_rectangle *)calloc(shapes + 1, sizeof *frame->rectangles);
    frame->bands = (pvi_samples *)calloc(workers * width * PVI_BAND_ROWS, sizeof *frame->bands);
    frame->pixels = (pvi_pixel *)calloc(width * height, sizeof *frame->pixels);
    frame->rgb = (unsigned char *)calloc(width * height, 3);
    if (!frame->rectangles || !frame->bands || !frame->pixels || !frame->rgb ||
        !pvi_make_lattice(&frame->lattice, &frame->stage)) {
        return io_fail(error, FX_OUT_OF_MEMORY, "no memory for a picture of %zux%zu pixels", width, height);
    }
    pvi_load_film(&frame->film, scene->exposure);
    fx_parallel_for(&scene->host, (shapes + PVI_CHUNK - 1) / PVI_CHUNK, pvi_frame_shapes, frame);
    fx_parallel_for(&scene->host, (height + PVI_BAND_ROWS - 1) / PVI_BAND_ROWS, pvi_draw_band, frame);
    if (!pvi_draw_water(&frame->stage, frame->rectangles, frame->bands, &frame->pixels) ||
        !pvi_draw_spray(&frame->stage, frame->pixels)) {
        return io_fail(error, FX_OUT_OF_MEMORY, "no memory to draw the water and its spray");
    }
    if (scene->bloom > 0 && !pvi_add_bloom(scene, frame->pixels))
        return io_fail(error, FX_OUT_OF_MEMORY, "no memory for the bloom");
    fx_parallel_for(&scene->host, (size_t)frame->lattice.height, pvi_march_row, frame);
    fx_parallel_for(&scene->host, height, pvi_finish_row, frame);
    return FX_OK;
}

static void pvi_free_frame(pvi_frame *frame) {
    pvi_clear_stage(&frame->stage);
    free(frame->rectangles);
    free(frame->bands);
    free(frame->pixels);
    free(frame->lattice.veils);
    free(frame->rgb);
    free(frame);
}

fx_status preview_render(const preview_scene *scene, preview_picture *picture, fx_error *error) {
    memset(picture, 0, sizeof *picture);
    fx_status status = pvi_check_scene(scene, error);
    if (status != FX_OK) return status;
    pvi_frame *frame = (pvi_frame *)calloc(1, sizeof *frame);
    if (!frame) return io_fail(error, FX_OUT_OF_MEMORY, "no memory for a picture");
    status = pvi_set_stage(&frame->stage, scene, error);
    if (status == FX_OK) status = pvi_draw_frame(frame, error);
    if (status == FX_OK) {
        picture->width = scene->width;
        picture->height = scene->height;
        picture->rgb = frame->rgb;
        frame->rgb = NULL;
    }
    pvi_free_frame(frame);
    return status;
}

preview_lights preview_lights_of(const preview_scene *scene) {
    const pvi_sky sky = pvi_sky_of(scene);
    const preview_lights lights = {sky.sunlight, sky.skylight};
    return lights;
}

io_material preview_ground_material(preview_ground ground) {
    const io_material material = {pvi_ground_colour(ground), ground == PREVIEW_ASPHALT ? 0.7f : 0.9f, 0};
    return material;
}

void preview_picture_free(preview_picture *picture) {
    free(picture->rgb);
    memset(picture, 0, sizeof *picture);
}

fx_status preview_render_png(const preview_scene *scene, const char *path, fx_error *error) {
    preview_picture picture;
    fx_status status = preview_render(scene, &picture, error);
    io_image image = {picture.width, picture.height, 3, picture.rgb};
    if (status == FX_OK) status = io_write_png(path, &image, error);
    preview_picture_free(&picture);
    return status;
}

#endif /* PREVIEW_IMPLEMENTATION */
