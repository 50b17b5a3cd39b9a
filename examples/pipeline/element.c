#include "element.h"

#include "beach_element.h"
#include "clusters.h"
#include "derez.h"
#include "dump_element.h"
#include "element_wraps.h"
#include "gas_element.h"
#include "hash.h"
#include "liquid_element.h"
#include "pattern.h"
#include "pool.h"
#include "props.h"
#include "sea_element.h"
#include "tread.h"
#include <string.h>

/* A gas is simulated or brought in from an earlier run, then perhaps edited, and then perhaps sweetened. */
static fx_status add_gas(world *world, const camera *camera, int last_frame, element_list *list,
                         fx_error *error) {
    const shot *shot = world->shot;
    if (shot->clusters) return cluster_gas_elements(list, error);
    element **latest = &list->items[list->count++];
    fx_status status = element_gas(world, camera, latest, error);
    if (status == FX_OK && shot->edit && *shot->edit->base)
        status = element_import(last_frame, latest, error);
    if (status == FX_OK && shot->edit) {
        const element *base = *latest;
        latest = &list->items[list->count++];
        status = element_edit(world, camera, base, latest, error);
    }
    if (status == FX_OK && shot->sweeten)
        status = element_sweeten(*latest, &list->items[list->count++], error);
    return status;
}

static fx_status add_solvers(world *world, const camera *camera, int last_frame, element_list *list,
                             fx_error *error) {
    const int preset = world->shot->settings->preset;
    if (preset == PRESET_TREAD) return FX_OK;
    if (world->dump) return dump_elements(world, camera, list, error);
    if (world->derez) return derez_elements(world, camera, list, error);
    if (world->shot->sea) return sea_elements(world, camera, list, error);
    fx_status status = world->shot->liquid ? liquid_elements(world, camera, list, error) : FX_OK;
    if (status != FX_OK || preset == PRESET_MUD || preset == PRESET_SAUCE) return status;
    status = add_gas(world, camera, last_frame, list, error);
    return status == FX_OK && world->shot->sand ? beach_elements(world, camera, list, error) : status;
}

static fx_status add_wraps(const world *world, element_list *list, fx_error *error) {
    const shot_wraps *keys = world->shot->wraps;
    const shot_output *output = world->shot->output;
    const wraps_choice choice = {keys->wheels, keys->wheel_wraps,     keys->body_wraps, keys->deforming,
                                 keys->spin,   (int)keys->resolution, output->usd,      output->ply};
    if (!choice.wheels && !choice.wheel_wraps && !choice.body_wraps) return FX_OK;
    if (wraps_elements(world, &choice, list, error) == FX_OK) return FX_OK;
    return shot_fail(error, &keys->head, NULL, "%s", error->text);
}

fx_status elements_make(world *world, const camera *camera, int last_frame, element_list *list,
                        fx_error *error) {
    *list = (element_list){.items = pool_array(ELEMENT_LIMIT, sizeof(element *)), .room = ELEMENT_LIMIT};
    const shot *shot = world->shot;
    fx_status status = shot->clusters ? layout_make(world, camera, list, error) : FX_OK;
    if (status == FX_OK) status = add_solvers(world, camera, last_frame, list, error);
    if (status == FX_OK && shot->tread) status = tread_elements(world, last_frame, list, error);
    if (status == FX_OK)
        status = props_check_solvers(world, (shot->edited ? shot->edited : shot)->props, error);
    return status == FX_OK ? add_wraps(world, list, error) : status;
}

void elements_free(element_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i]->kind->destroy) list->items[i]->kind->destroy(list->items[i]);
    }
    layout_free(list->layout);
    *list = (element_list){0};
}

void elements_add(element_list *list, element *added) {
    if (list->count + ELEMENT_LIMIT >= list->room) {
        list->room = 2 * (list->count + ELEMENT_LIMIT);
        element **items = pool_array(list->room, sizeof(element *));
        memcpy((void *)items, (const void *)list->items, list->count * sizeof(element *));
        list->items = items;
    }
    list->items[list->count++] = added;
}

const result *element_cache(const element *element, int frame) {
    if (element->kind->write_batch) return NULL;
    if (element->kind->is_single) return element->caches->results;
    if (frame < element->first_frame || frame > element->last_frame) return NULL;
    return &element->caches->results[frame - element->first_frame];
}

uint64_t element_key(const element *element, int frame) {
    const result *cache = element_cache(element, frame);
    return cache ? cache->key : 0;
}

const char *element_path(const element *element, int frame) {
    const result *cache = element_cache(element, frame);
    return cache ? folder_path(element->folder, cache) : NULL;
}

bool elements_replace(const element_list *list, const element *element) {
    for (size_t i = 0; i < list->count; i++) {
        if (list->items[i]->source == element && !list->items[i]->kind->is_product) return true;
    }
    return false;
}

const char *element_task(const element *element) {
    return pool_text("%s/%s", element->subject, element->kind->task);
}

static const char *stem_of(const element *element) {
    return element->stem ? element->stem : element->name;
}

const char *element_file(const element *element, int frame) {
    if (element->kind->is_single) return pool_text("%s.%s", stem_of(element), element->kind->extension);
    return pool_text("%s.%04d.%s", stem_of(element), frame, element->kind->extension);
}

bool element_peek_locked(const element *element, const world *world, int frame, record *made) {
    return world->earlier && pattern_matches(world->shot->tasks->locked, element_task(element)) &&
           folder_peek(world->earlier, element_file(element, frame), made);
}

const char *element_files(const element *element) {
    return pool_text("%s.####.%s", stem_of(element), element->kind->extension);
}

/* With memory, a key chains on from the one before, so a change leaves every frame before its first effect current. */
uint64_t *element_keys(const element *element, const world *world, const uint64_t *source_keys) {
    const bool own = element->has_own_frames;
    const int first = (own ? element->first_frame : world->start) - element->warm_up,
              last = own ? element->last_frame : world->end;
    const uint64_t base = own ? world_space_key(world) : world->key;
    uint64_t *keys = pool_array((size_t)(last - first) + 1, sizeof *keys);
    for (int frame = first; frame <= last; frame++) {
        bool chained = element->has_memory && frame > first;
        uint64_t key = chained ? keys[frame - first - 1] : hash_number(base, frame);
        if (element->kind->is_single) key = 1;
        /* A warm-up begins from a single source too. */
        if (source_keys && frame < world->start && element->source->kind->is_single)
            key = hash_word(key, source_keys[0]);
        for (int read = frame - element->window; source_keys && read <= frame + element->window; read++) {
            if (read >= world->start && read <= world->end)
                key = hash_word(key, source_keys[read - world->start]);
        }
        keys[frame - first] = element->kind->hash(element, key, frame);
    }
    return keys;
}

/* What the input states, even where we simulated in other units, so that a host treats the two files alike. */
io_usd_settings element_usd_settings(const world *world, size_t frame_count) {
    const assets *assets = &world->assets;
    const io_scene *input = &assets->input->scene;
    return (io_usd_settings){.up_axis = input->states_units ? input->up_axis : assets->up_axis,
                             .metres_per_unit =
                                 input->states_units ? input->metres_per_unit : assets->metres_per_unit,
                             .frame_rate = assets->frame_rate,
                             .first_frame = world->start,
                             .frame_count = (int)frame_count,
                             .host = &world->host};
}
