/* Renders a picture of each frame from the caches on disk, so that it shows what a renderer will be given. */
#include "../io/io_png.h"
#include "../io/io_vdb_read.h"
#include "../preview/preview_render.h"
#include "hash.h"
#include "pattern.h"
#include "pool.h"
#include "run.h"
#include "scenery.h"

#define USUAL_WIDTH 960 /* pixels */

static int clamp_size(double pixels) {
    return (int)fmin(fmax(round(pixels), 9), PREVIEW_SIZE_LIMIT);
}

/* One sun for the whole shot, placed for the view half-way through the vehicles' motion. */
static fx_vec3 fit_sun(const run *run) {
    const curve *sun = &run->world.shot->preview->sun;
    if (sun->count) return assets_direction(&run->world.assets, sun->values[0]);
    preview_camera view = camera_at(&run->camera, (run->camera.first_frame + run->camera.last_frame) / 2);
    return preview_sun_for(&view);
}

/* All of a picture but its meshes and volumes. */
static preview_scene set_scene(const run *run, int frame) {
    const world *world = &run->world;
    const shot_preview *keys = world->shot->preview;
    double aspect = camera_aspect(&run->camera), width = keys->width;
    if (isnan(width))
        width = isnan(keys->height) ? USUAL_WIDTH * world->shot->settings->quality : keys->height * aspect;
    preview_scene scene = preview_scene_defaults();
    scene.width = clamp_size(width);
    scene.height = clamp_size(width / aspect);
    scene.camera = camera_at(&run->camera, frame);
    scene.ground = (preview_ground)keys->ground;
    scene.plane_height = world->floor - 1e-3f * world->vehicle_length; /* under any ground that is a mesh */
    scene.sun = fit_sun(run);
    scene.exposure = (float)keys->exposure;
    scene.host = world->host;
    return scene;
}

/* ==== Planning ======================================================================================== */

static fx_status check_hidden(const world *world, fx_error *error) {
    const shot_preview *keys = world->shot->preview;
    const char *patterns = keys->hide;
    for (const char *pattern = pattern_next(&patterns); pattern; pattern = pattern_next(&patterns)) {
        const asset *each = world->assets.input;
        while (each && assets_check_patterns(each, &keys->head, "hide", pattern, error) != FX_OK)
            each = each->next;
        if (!each) return FX_INVALID;
    }
    return FX_OK;
}

static fx_status check_view(const run *run, int frame, fx_error *error) {
    if (fx_v3_length(camera_at(&run->camera, frame).forward) > 0) return FX_OK;
    return shot_fail(error, &run->world.shot->camera->pick.head, NULL, "at frame %d it looks in no direction",
                     frame);
}

fx_status preview_plan(run *run, fx_error *error) {
    const shot_preview *keys = run->world.shot->preview;
    run->pictures =
        task_make("shot/preview", keys->enabled ? run->frame_count : 0, keys->enabled ? run->wanted : 0);
    for (size_t i = 0; i < run->pictures.count; i++) {
        run->pictures.results[i].name = pool_text("preview.%04d.png", run->world.start + (int)i);
    }
    if (keys->sun.count && fx_v3_length(fit_sun(run)) == 0)
        return shot_fail(error, &keys->head, "sun", "it has no direction");
    fx_status status = check_hidden(&run->world, error);
    for (size_t i = 0; i < run->wanted && status == FX_OK; i++)
        status = check_view(run, run->world.start + (int)i, error);
    return status;
}

/* Which parts of which files are drawn. */
static uint64_t hash_scenery(const world *world) {
    const asset *input = world->assets.input;
    uint64_t hash = hash_bytes(world->key, input->uses, input->scene.part_count);
    for (const asset *each = input; each; each = each->next) {
        for (size_t i = 0; i < each->scene.part_count; i++) {
            unsigned uses = each->uses[i];
            if (uses & ~(unsigned)USE_REGION)
                hash = hash_word(hash_word(hash_word(hash, each->contents), i), uses);
        }
    }
    return hash;
}

void preview_key(run *run) {
    uint64_t shared = shot_hash(hash_scenery(&run->world), &run->world.shot->preview->head, 0);
    for (size_t i = 0; i < run->pictures.count; i++) {
        preview_scene scene = set_scene(run, run->world.start + (int)i);
        uint64_t key = hash_number(hash_number(shared, scene.width), scene.height);
        key = hash_bytes(hash_vector(key, fx_d3_from(scene.sun)), &scene.camera, sizeof scene.camera);
        for (size_t k = 0; k < run->simulation_count; k++)
            key = hash_word(key, run->simulations[k].caches.results[i].key);
        run->pictures.results[i].key = hash_number(key, run->world.start + (int)i);
    }
}

/* ==== Rendering ======================================================================================= */

static fx_status read_volume(const run *run, const result *cache, fx_grid **grid, preview_volume *volume,
                             fx_error *error) {
    const world *world = &run->world;
    const char *path = folder_path(&run->folder, cache);
    io_vdb vdb;
    fx_status status = io_read_vdb(path, "density", &world->host, &vdb, error);
    if (status != FX_OK) return status;
    const io_vdb_grid *density = io_vdb_find(&vdb, "density");
    fx_affine to_input = fx_affine_identity(), to_local = assets_input_to_local(&world->assets);
    status = density ? io_vdb_to_grid(&vdb, density, &world->host, grid, &to_input, error)
                     : io_fail(error, FX_DAMAGED, "%s: it has no grid called density", path);
    io_vdb_free(&vdb);
    *volume = preview_volume_of(*grid);
    volume->transform = fx_affine_multiply(&to_local, &to_input);
    volume->colour = fx_v3_from(world->shot->preview->colour.values[0]);
    volume->extinction = (float)world->shot->preview->extinction;
    return status;
}

static fx_status render(const preview_scene *scene, const char *path, fx_error *error) {
    preview_picture picture;
    fx_status status = preview_render(scene, &picture, error);
    if (status != FX_OK) return io_fail(error, status, "%s: %s", path, error->text);
    const io_image image = {picture.width, picture.height, 3, picture.rgb};
    status = io_write_png(path, &image, error);
    preview_picture_free(&picture);
    return status;
}

static fx_status make_picture(run *run, scenery *scenery, size_t index, fx_error *error) {
    double began = cli_clock();
    int frame = run->world.start + (int)index;
    fx_grid *grids[RUN_ELEMENT_LIMIT] = {0};
    preview_volume volumes[RUN_ELEMENT_LIMIT];
    fx_status status = scenery_pose(scenery, frame, error);
    for (size_t i = 0; i < run->simulation_count && status == FX_OK; i++) {
        status = read_volume(run, &run->simulations[i].caches.results[index], &grids[i], &volumes[i], error);
    }
    preview_scene scene = set_scene(run, frame);
    scene.meshes = scenery->meshes;
    scene.mesh_count = scenery->count;
    scene.volumes = volumes;
    scene.volume_count = run->simulation_count;
    result *picture = &run->pictures.results[index];
    picture->waiting = true;
    if (status == FX_OK) status = render(&scene, folder_path(&run->folder, picture), error);
    for (size_t i = 0; i < run->simulation_count; i++) fx_grid_destroy(grids[i]);
    picture->record = (record){.seconds = cli_clock() - began};
    return status == FX_OK ? folder_add(&run->folder, picture, error) : status;
}

fx_status preview_run(run *run, fx_error *error) {
    const task *pictures = &run->pictures;
    size_t needed = 0, made = 0;
    for (size_t i = 0; i < pictures->wanted; i++) needed += pictures->results[i].state != RESULT_CURRENT;
    if (needed == 0) return FX_OK;
    cli_progress progress = cli_progress_begin(pictures->name);
    scenery scenery;
    fx_status status = scenery_load(&scenery, &run->world, error);
    for (size_t i = 0; i < pictures->wanted && status == FX_OK; i++) {
        if (pictures->results[i].state == RESULT_CURRENT) continue;
        status = make_picture(run, &scenery, i, error);
        cli_progress_update(&progress, (double)++made / (double)needed, pictures->results[i].name);
    }
    scenery_free(&scenery);
    cli_progress_end();
    return status;
}
