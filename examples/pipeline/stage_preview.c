/* Renders a picture of each frame from the caches on disk, so that it shows what a renderer will be given.

A picture has a view for each version of the elements, side by side: as simulated, as edited, as sweetened. */
#include "../io/io_png.h"
#include "../preview/preview_render.h"
#include "hash.h"
#include "pattern.h"
#include "pool.h"
#include "run.h"
#include "scenery.h"

#define USUAL_WIDTH 960.0 /* pixels: a view fits in these */
#define USUAL_HEIGHT 720.0
#define PRINT_LIMIT 8 /* pictures that wait to be written, and so the most that a kill loses */
#define DEREZ_BLOOM 0.3f
#define LOW_SUN 0.7f /* of its usual slope, to bring out the relief of tread marks */

static int clamp_size(double pixels) {
    return (int)fmin(fmax(round(pixels), 9), PREVIEW_SIZE_LIMIT);
}

static fx_vec3 fit_sun(const run *run) {
    const curve *sun = &run->world.shot->preview->sun;
    if (sun->count) return assets_direction(&run->world.assets, sun->values[0]);
    fx_vec3 towards = camera_sun(&run->camera);
    if (run->world.shot->settings->preset == PRESET_TREAD) towards.y *= LOW_SUN;
    return towards;
}

preview_scene preview_setting(const run *run, int frame) {
    const world *world = &run->world;
    const shot_preview *keys = world->shot->preview;
    double aspect = camera_aspect(&run->camera), width = keys->width;
    if (isnan(width))
        width = isnan(keys->height)
                    ? fmin(USUAL_WIDTH, USUAL_HEIGHT * aspect) * world->shot->settings->quality
                    : keys->height * aspect;
    preview_scene scene = preview_scene_defaults();
    scene.width = clamp_size(width);
    scene.height = clamp_size(width / aspect);
    scene.camera = camera_at(&run->camera, frame);
    scene.ground = (preview_ground)keys->ground;
    scene.plane_height = world->floor - 1e-3f * world->subject_size; /* under any ground that is a mesh */
    scene.has_plane = !world->hull;
    scene.time = (float)world_time(world, frame - world->start);
    scene.sun = fit_sun(run);
    scene.exposure = (float)keys->exposure;
    scene.bloom = world->derez ? DEREZ_BLOOM : 0;
    scene.host = world->host;
    return scene;
}

/* ==== Views =========================================================================================== */

static int version_of(const element *element) {
    int version = 0;
    for (; element->source && !element->kind->is_product; element = element->source) version++;
    return version;
}

static int last_version(const run *run) {
    int last = 0;
    for (size_t i = 0; i < run->elements.count; i++) {
        if (version_of(run->elements.items[i]) > last) last = version_of(run->elements.items[i]);
    }
    return last;
}

static int first_version(const run *run) {
    return run->world.shot->preview->compare ? 0 : last_version(run);
}

/* An element with fewer versions than another shows its last in the remaining views. */
static bool is_shown(const run *run, const element *element, int version) {
    if (!element->kind->look) return false;
    return version_of(element) == version ||
           (version_of(element) < version && !elements_replace(&run->elements, element));
}

const char *preview_caption(const run *run) {
    if (run->pictures.wanted == 0 || first_version(run) == last_version(run)) return NULL;
    const char *text = "";
    for (int version = 0; version <= last_version(run); version++) {
        const char *mark = version ? ", " : "";
        for (size_t i = 0; i < run->elements.count; i++) {
            if (!is_shown(run, run->elements.items[i], version)) continue;
            text = pool_text("%s%s%s", text, mark, run->elements.items[i]->name);
            mark = " and ";
        }
    }
    return text;
}

/* An edit is the first version after the simulation. */
static const shot_prop *props_in_view(const run *run, int version, int frame) {
    const shot *shot = run->world.shot;
    return shot->edit && version > 0 && !(frame < shot->edit->start) ? shot->edited->props : shot->props;
}

const shot_prop *preview_props(const run *run, int frame) {
    return props_in_view(run, last_version(run), frame);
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

uint64_t preview_hash_scenery(const world *world) {
    const asset *input = world->assets.input;
    uint64_t hash = hash_bytes(hash_word(world->key, input->contents), input->uses, input->scene.part_count);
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
    uint64_t shared = shot_hash(preview_hash_scenery(&run->world), &run->world.shot->preview->head, 0);
    for (size_t i = 0; i < run->pictures.count; i++) {
        preview_scene scene = preview_setting(run, run->world.start + (int)i);
        uint64_t key = hash_number(hash_number(shared, scene.width), scene.height);
        key = camera_hash(hash_vector(key, fx_d3_from(scene.sun)), &scene.camera);
        for (size_t k = 0; k < run->elements.count; k++) {
            const simulation *each = &run->simulations[k];
            if (!each->element->kind->look) continue;
            const uint64_t shown = each->frame_keys ? each->frame_keys[i]
                                                    : element_key(each->element, run->world.start + (int)i);
            if (each->element->cluster && shown == 0) continue;
            key = hash_word(key, shown + each->element->look_key);
        }
        run->pictures.results[i].key = hash_number(key, run->world.start + (int)i);
    }
}

/* ==== Rendering ======================================================================================= */

/* What every view is set up in: the arrays have room for each element. */
typedef struct easel {
    scenery scenery;
    element_look *looks;
    preview_volume *volumes;
    preview_instances *instances;
} easel;

static fx_status render_view(const run *run, easel *easel, size_t index, int version, preview_picture *view,
                             fx_error *error) {
    const int frame = run->world.start + (int)index;
    element_look *looks = easel->looks;
    preview_volume *volumes = easel->volumes;
    preview_instances *instances = easel->instances;
    scenery *scenery = &easel->scenery;
    preview_scene scene = preview_setting(run, frame);
    fx_status status = scenery_pose(scenery, props_in_view(run, version, frame), frame, error);
    for (size_t i = 0; i < run->elements.count && status == FX_OK; i++) {
        const element *element = run->elements.items[i];
        if (!is_shown(run, element, version) || (element->cluster && !element_cache(element, frame)))
            continue;
        looks[i].frame = frame;
        looks[i].scene = &scene;
        status = element->kind->look(element, element_path(element, frame), &looks[i], error);
        if (looks[i].marks) scene.marks = looks[i].marks;
        if (looks[i].volume.density) volumes[scene.volume_count++] = looks[i].volume;
        if (looks[i].mesh.mesh) scenery->meshes[scenery->count++] = looks[i].mesh;
        if (looks[i].spray.mesh) scenery->meshes[scenery->count++] = looks[i].spray;
        if (looks[i].instances.count) instances[scene.instance_set_count++] = looks[i].instances;
    }
    scene.meshes = scenery->meshes;
    scene.mesh_count = scenery->count;
    scene.volumes = volumes;
    scene.instance_sets = instances;
    if (status == FX_OK) status = preview_render(&scene, view, error);
    for (size_t i = 0; i < run->elements.count; i++) {
        for (size_t g = 0; g < COUNT_OF(looks[i].grids); g++) fx_grid_destroy(looks[i].grids[g]);
        fx_mesh_destroy(looks[i].surface);
        fx_mesh_destroy(looks[i].drops);
        fx_points_destroy(looks[i].points);
        looks[i] = (element_look){0};
    }
    return status;
}

/* A picture that has been rendered. Compressing one takes one thread, so a few are held, and written side by side. */
typedef struct print {
    result *picture;
    const char *path;
    preview_picture views[ELEMENT_LIMIT];
    int view_count;
    fx_status status;
    fx_error error;
} print;

static void write_print(void *prints, size_t index, int worker) {
    print *self = (print *)prints + index;
    const preview_picture *views = self->views;
    const size_t row = 3 * (size_t)views[0].width;
    io_bytes rgb = {0};
    (void)worker;
    for (size_t y = 0; y < (size_t)views[0].height; y++) {
        for (int v = 0; v < self->view_count; v++) io_bytes_append(&rgb, views[v].rgb + y * row, row);
    }
    const io_image image = {self->view_count * views[0].width, views[0].height, 3, rgb.data};
    self->status = rgb.failed ? io_fail(&self->error, FX_OUT_OF_MEMORY, "%s: no memory for it", self->path)
                              : io_write_png(self->path, &image, &self->error);
    io_bytes_free(&rgb);
}

static void free_print(print *self) {
    for (int v = 0; v < self->view_count; v++) preview_picture_free(&self->views[v]);
}

/* It frees them. */
static fx_status write_prints(run *run, print *prints, size_t count, fx_error *error) {
    const double began = cli_clock();
    fx_parallel_for(&run->world.host, count, write_print, prints);
    const double seconds = cli_clock() - began;
    fx_status status = FX_OK;
    for (print *each = prints; each < prints + count; each++) {
        free_print(each);
        each->picture->record.seconds += seconds / (double)count;
        if (status != FX_OK) continue;
        status = each->status == FX_OK ? folder_add(&run->folder, each->picture, error)
                                       : io_fail(error, each->status, "%s", each->error.text);
    }
    return status;
}

static fx_status render_print(run *run, easel *easel, size_t index, double began, print *made,
                              fx_error *error) {
    result *picture = &run->pictures.results[index];
    picture->waiting = true;
    *made = (print){.picture = picture,
                    .path = folder_path(&run->folder, picture),
                    .view_count = last_version(run) - first_version(run) + 1};
    fx_status status = FX_OK;
    for (int v = 0; v < made->view_count && status == FX_OK; v++)
        status = render_view(run, easel, index, first_version(run) + v, &made->views[v], error);
    picture->record = (record){.seconds = cli_clock() - began, .memory = cli_memory()};
    if (status == FX_OK) return FX_OK;
    free_print(made);
    return io_fail(error, status, "%s: %s", picture->name, error->text);
}

fx_status preview_run(run *run, fx_error *error) {
    const task *pictures = &run->pictures;
    size_t needed = 0, made = 0, held = 0;
    for (size_t i = 0; i < pictures->wanted; i++) needed += pictures->results[i].state != RESULT_CURRENT;
    if (needed == 0) return FX_OK;
    cli_progress progress = cli_progress_begin(pictures->name);
    const size_t count = run->elements.count;
    easel easel = {.looks = pool_array(count, sizeof(element_look)),
                   .volumes = pool_array(count, sizeof(preview_volume)),
                   .instances = pool_array(count, sizeof(preview_instances))};
    const size_t room = (size_t)fmin(fx_worker_count(&run->world.host), PRINT_LIMIT);
    print *prints = pool_array(room, sizeof *prints);
    double began = cli_clock(); /* the first picture's time includes loading the scenery */
    fx_status status = scenery_load(&easel.scenery, &run->world, 2 * count, error);
    for (size_t i = 0; i < pictures->wanted && status == FX_OK; i++) {
        if (pictures->results[i].state == RESULT_CURRENT) continue;
        status = render_print(run, &easel, i, began, &prints[held], error);
        held += status == FX_OK;
        if (++made == needed || held == room || status != FX_OK) {
            const fx_status written = write_prints(run, prints, held, status == FX_OK ? error : NULL);
            if (status == FX_OK) status = written;
            held = 0;
        }
        began = cli_clock();
        cli_progress_update(&progress, (double)made / (double)needed, pictures->results[i].name);
    }
    scenery_free(&easel.scenery);
    cli_progress_end();
    return status;
}
