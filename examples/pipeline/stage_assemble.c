/* Writes the three files that tie a shot's caches and pictures together. */
#define _XOPEN_SOURCE 700
#include "clusters.h"
#include "gas_element.h"
#include "hash.h"
#include "liquid_element.h"
#include "pool.h"
#include "run.h"
#include <string.h>
#include <strings.h>

#define SMOKE_ANISOTROPY 0.12f /* the mean of the pictures' two lobes */
#define NEAREST 0.01           /* subject sizes from the camera */

static io_usd_look smoke_look(const world *world, const element *gas) {
    const shot_preview *keys = world->shot->preview;
    return (io_usd_look){.shading = IO_USD_SMOKE,
                         .material.colour = fx_v3_from(keys->colour.values[0]),
                         .extinction = (float)(keys->extinction * world->assets.metres_per_unit),
                         .anisotropy = SMOKE_ANISOTROPY,
                         .glow = gas->field_count > GAS_TEMPERATURE ? (float)keys->glow : 0,
                         .velocity_field = gas_grids[GAS_VELOCITY].name};
}

/* Adds an element's look to the shot's, which are `looks`. All clusters of one thing share theirs. */
static const io_usd_look *add_look(const world *world, const element *element, io_usd_look *looks,
                                   io_usd_shot *shot) {
    const bool is_volume = element->kind->prim == PRIM_VOLUME;
    const char *name = is_volume ? element->name : element->stem;
    for (size_t i = 0; i < shot->look_count; i++) {
        if (strcmp(looks[i].name, name) == 0) return &looks[i];
    }
    io_usd_look *look = &looks[shot->look_count++];
    *look = is_volume ? smoke_look(world, element) : element->usd_look;
    look->name = name;
    return look;
}

static io_usd_volume describe_volume(const simulation *simulation, const io_usd_look *look) {
    const element *element = simulation->element;
    io_usd_extent *extents = pool_array(simulation->caches.wanted, sizeof *extents);
    for (size_t i = 0; i < simulation->caches.wanted; i++) {
        const double *box = simulation->caches.results[i].record.figures + FIGURE_EXTENT;
        extents[i] = (io_usd_extent){{box[0], box[1], box[2]}, {box[3], box[4], box[5]}};
    }
    io_usd_volume volume = {.name = element->name,
                            .files = element_files(element),
                            .fields = element->fields,
                            .field_count = element->field_count,
                            .extents = extents,
                            .look = look};
    if (!element->cluster) return volume;
    volume.name = pool_text("%s_%s", element->name, element->cluster->facts->name);
    for (char *minus = strchr(volume.name, '-'); minus; minus = strchr(minus, '-')) *minus = 'm';
    volume.first_frame = element->first_frame;
    volume.frame_count = (int)simulation->caches.wanted;
    return volume;
}

static const char *sublayer_of(const run *run) {
    return run->world.shot->output->with_input ? run->folder.owner.asset.path : NULL;
}

static void list_effects(const run *run, io_usd_shot *shot) {
    const size_t room = run->elements.count;
    io_usd_look *looks = pool_array(room, sizeof *looks);
    io_usd_volume *volumes = pool_array(room, sizeof *volumes);
    io_usd_sequence *meshes = pool_array(4 * room, sizeof *meshes), *point_sets = meshes + room,
                    *instancers = point_sets + room, *references = instancers + room;
    *shot = (io_usd_shot){.volumes = volumes,
                          .sequences = meshes,
                          .point_sets = point_sets,
                          .instancers = instancers,
                          .references = references,
                          .looks = looks};
    for (size_t i = 0; i < run->elements.count; i++) {
        const element *element = run->elements.items[i];
        const element_prim prim = element->kind->prim;
        if (prim == PRIM_NONE || (element->cluster && element->caches->wanted == 0)) continue;
        /* Versions of one thing lie in one place, so a renderer is given only the last. */
        if (prim == PRIM_VOLUME && elements_replace(&run->elements, element)) continue;
        if (prim == PRIM_REFERENCE) {
            references[shot->reference_count++] =
                (io_usd_sequence){.name = element->stem, .files = element_file(element, 0)};
            continue;
        }
        const io_usd_sequence files = {element->stem, element_files(element),
                                       add_look(&run->world, element, looks, shot),
                                       element->is_proxy && run->set.count};
        if (prim == PRIM_MESH) meshes[shot->sequence_count++] = files;
        if (prim == PRIM_POINTS) point_sets[shot->point_set_count++] = files;
        if (prim == PRIM_INSTANCER) instancers[shot->instancer_count++] = files;
        if (prim == PRIM_VOLUME)
            volumes[shot->volume_count++] = describe_volume(&run->simulations[i], files.look);
    }
}

/* It sees to the far corners of the set's plane, or of a sea. */
static void describe_camera(const run *run, io_usd_shot *shot) {
    const world *world = &run->world;
    const preview_scene scene = preview_setting(run, world->start);
    const double size = world->subject_size / world->assets.metres_per_unit;
    io_lens *lenses = pool_array(run->wanted, sizeof *lenses);
    for (size_t i = 0; i < run->wanted; i++) lenses[i] = camera_lens(&run->camera, world->start + (int)i);
    shot->lenses = lenses;
    shot->clipping[0] = NEAREST * size;
    shot->clipping[1] = 4 * size * fmax(SET_REACH, world->shot->sea ? world->shot->sea->horizon : 0);
    shot->resolution[0] = scene.width;
    shot->resolution[1] = scene.height;
}

static fx_status write_usd(const run *run, const char *path, fx_error *error) {
    io_usd_shot shot;
    list_effects(run, &shot);
    describe_camera(run, &shot);
    shot.settings = element_usd_settings(&run->world, run->wanted);
    shot.asset = sublayer_of(run);
    if (run->set.count) shot.set = (io_usd_sequence){.name = set_root(run), .files = run->set.results->name};
    shot.hidden = set_doubles(run, &shot.hidden_count);
    return io_write_usd_shot(path, &shot, error);
}

static const struct {
    const char *name;
    fx_status (*write)(const run *run, const char *path, fx_error *error);
} files[] = {{"shot.usda", write_usd}, {"report.json", report_write_json}, {"index.html", report_write_page}};

fx_status assemble_plan(run *run, fx_error *error) {
    run->assembly = task_make("shot/assemble", COUNT_OF(files), COUNT_OF(files));
    for (size_t i = 0; i < COUNT_OF(files); i++) run->assembly.results[i].name = files[i].name;
    const shot *shot = run->world.shot;
    const char *extension = strrchr(shot->settings->input, '.');
    if (!shot->output->with_input || (extension && strncasecmp(extension, ".usd", 4) == 0)) return FX_OK;
    return shot_fail(error, &shot->output->head, "with_input", "it needs a USD input, not \"%s\"",
                     shot->settings->input);
}

static uint64_t hash_results(uint64_t hash, const task *task) {
    for (size_t i = 0; i < task->wanted; i++) hash = hash_word(hash, task->results[i].key);
    return hash_word(hash, task->wanted);
}

void assemble_key(run *run) {
    const world *world = &run->world;
    uint64_t key =
        hash_text(hash_text(world->key, world->shot->name), sublayer_of(run) ? sublayer_of(run) : "");
    for (size_t i = 0; i < run->elements.count; i++) key = hash_results(key, &run->simulations[i].caches);
    for (size_t i = 0; i < run->wanted; i++) {
        preview_camera view = camera_at(&run->camera, world->start + (int)i);
        key = camera_hash(key, &view);
    }
    for (const guess *each = world->guesses; each; each = each->next) key = hash_text(key, each->value);
    key = shot_hash(hash_results(key, &run->set), &world->shot->preview->head, 0);
    key = hash_vector(key, fx_d3_from(liquid_material(world).colour));
    if (run->elements.layout) key = report_hash_clusters(key, run);
    key = hash_number(hash_results(key, &run->pictures), camera_aspect(&run->camera));
    for (size_t i = 0; i < run->assembly.count; i++) run->assembly.results[i].key = key;
}

/* Figures that flag a solver's trouble become warnings, in the report too. */
static void warn_of_figures(world *world, const simulation *simulation) {
    const element_kind *kind = simulation->element->kind;
    for (size_t k = 0; k < kind->figure_count; k++) {
        size_t frames = 0;
        for (size_t i = 0; i < simulation->caches.wanted && kind->figures[k].warning; i++) {
            frames +=
                simulation->caches.results[i].record.figures[FIGURE_OWN + k] > kind->figures[k].tolerated;
        }
        if (frames == 0) continue;
        const char *text =
            pool_text("%s: in %zu frames, %s",
                      simulation->element->cluster ? simulation->element->stem : simulation->element->name,
                      frames, kind->figures[k].warning);
        cli_warn("%s", text);
        world_warn(world, text);
    }
}

fx_status assemble_run(run *run, fx_error *error) {
    for (size_t i = 0; i < run->elements.count; i++) warn_of_figures(&run->world, &run->simulations[i]);
    fx_status status = FX_OK;
    for (size_t i = 0; i < COUNT_OF(files) && status == FX_OK; i++) {
        result *file = &run->assembly.results[i];
        if (file->state == RESULT_CURRENT) continue;
        double began = cli_clock();
        file->waiting = true;
        status = files[i].write(run, folder_path(&run->folder, file), error);
        file->record = (record){.seconds = cli_clock() - began};
        if (status == FX_OK) status = folder_add(&run->folder, file, error);
    }
    return status;
}
