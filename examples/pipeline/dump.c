#include "dump.h"

#include "hash.h"
#include "pool.h"

fx_vec3 dump_place(const dump *dump, fx_dvec3 given) {
    return fx_v3_from(fx_d3(given.x, given.y + dump->keys->deck->height, given.z));
}

/* What a camera should take in: the pile, the tip's mouth, the shredder and the fire at its foot. */
static fx_bounds action_of(const dump *dump) {
    const fx_vec3 mouth = dump_tip_pose(dump).position;
    const float reach = (float)dump->keys->tip->width, side = 0.25f * (float)dump->keys->deck->width;
    fx_bounds box =
        fx_bounds_of(fx_v3(0, 0, -side), fx_v3(1.9f * (float)dump->keys->deck->height, 1, 1.2f * side));
    return fx_bounds_add(box, fx_v3(mouth.x - 0.5f * reach, 0.9f * mouth.y, 0));
}

static void hash_settings(dump *dump) {
    const shot_dump *keys = dump->keys;
    const section *const fixed[] = {&keys->trash->head, &keys->deck->head, &keys->tip->head};
    dump->key = hash_number(hash_word(dump->key, dump->seed), dump->world->shot->settings->quality);
    for (size_t i = 0; i < COUNT_OF(fixed); i++) dump->key = shot_hash(dump->key, fixed[i], 0);
    const shot_burn *burn = keys->burn;
    dump->look_key = hash_number(dump->look_key, burn->enabled ? burn->delay + burn->duration / 2 : -1);
}

/* The character picks first, so that the input's item is what it leaves. */
fx_status dump_load(world *world, fx_error *error) {
    dump *made = world->dump = pool_array(1, sizeof *made);
    *made = (dump){.world = world, .keys = world->shot->dump, .seed = (uint32_t)world->shot->settings->seed};
    fx_status status = dump_load_character(made, world, error);
    if (status == FX_OK) status = dump_load_items(made, world, error);
    if (status == FX_OK) status = dump_load_shreds(made, world, error);
    if (status == FX_OK) status = dump_load_plant(made, error);
    if (status == FX_OK) status = dump_plan_pieces(made, error);
    hash_settings(made);
    world->emitters = action_of(made);
    world->subject_size = (float)made->keys->shredder->length;
    return status;
}

static void free_models(const model_list *list) {
    for (size_t i = 0; i < list->count; i++) fx_mesh_destroy(list->items[i].mesh);
}

void dump_free(dump *dump) {
    if (!dump) return;
    for (size_t i = 0; i < dump->item_count; i++) {
        fx_mesh_destroy(dump->items[i].model.mesh);
        fx_rig_destroy(dump->items[i].rig);
        fx_skin_destroy(dump->items[i].skin);
    }
    fx_mesh_destroy(dump->character.model.mesh);
    free_models(&dump->looks);
    free_models(&dump->shred_looks);
    free_models(&dump->plant_looks);
}
