/* Points a shot at those of its sections that apply. */
#include "pool.h"
#include "shot_derez.h"
#include "shot_dump.h"
#include "shot_keys.h"

static const shot_dump *gather_dump(const shot_reader *r) {
    shot_dump *dump = pool_array(1, sizeof *dump);
    dump->items = (const shot_item *)r->lists[SECTION_ITEM];
    dump->trash = (const shot_trash *)r->lists[SECTION_TRASH];
    dump->deck = (const shot_deck *)r->lists[SECTION_DECK];
    dump->tip = (const shot_tip *)r->lists[SECTION_TIP];
    dump->wind = (const shot_wind *)r->lists[SECTION_WIND];
    dump->dozer = (const shot_dozer *)r->lists[SECTION_DOZER];
    dump->shredder = (const shot_shredder *)r->lists[SECTION_SHREDDER];
    dump->burn = (const shot_burn *)r->lists[SECTION_BURN];
    dump->character = (const shot_character *)r->lists[SECTION_CHARACTER];
    return dump;
}

static const shot_derez *gather_derez(const shot_reader *r) {
    shot_derez *derez = pool_array(1, sizeof *derez);
    derez->body = (const shot_body *)r->lists[SECTION_BODY];
    derez->rest = (const shot_rest *)r->lists[SECTION_REST];
    derez->cubes = (const shot_cubes *)r->lists[SECTION_CUBES];
    derez->front = (const shot_front *)r->lists[SECTION_FRONT];
    derez->chunks = (const shot_chunks *)r->lists[SECTION_CHUNKS];
    derez->ragdoll = (const shot_ragdoll *)r->lists[SECTION_RAGDOLL];
    derez->limbs = (const shot_limb *)r->lists[SECTION_LIMB];
    return derez;
}

/* The marks' ground is also that of the pictures, unless those have their own. */
static void gather_tread(const shot_reader *r, shot *shot) {
    static const char *const looks[] = {
        [SOIL_DIRT] = "dirt", [SOIL_SAND] = "sand", [SOIL_ASPHALT] = "asphalt"};
    const shot_tread *tread = (const shot_tread *)r->lists[SECTION_TREAD];
    section *preview = r->lists[SECTION_PREVIEW];
    shot->wraps = (const shot_wraps *)r->lists[SECTION_WRAPS];
    shot->marks = (const shot_mark *)r->lists[SECTION_MARK];
    if (tread && tread->ground != SOIL_AUTO && !shot_gives(preview, "ground"))
        shot_parse_value(preview, shot_find_key(SECTION_PREVIEW, "ground"), looks[tread->ground], NULL);
    if (!tread || !tread->enabled) return;
    shot->tread = tread;
    const bool needs_none = (shot->marks || *tread->ribbons) && !shot->vehicles && !shot->paths;
    if (r->preset == PRESET_TREAD && needs_none && (!*shot->settings->input || !tread->vehicles))
        shot->has_vehicles = false;
}

static void gather_mud(const shot_reader *r, shot *shot) {
    const shot_splash *splash = (const shot_splash *)r->lists[SECTION_SPLASH];
    shot->liquid = (const shot_liquid *)r->lists[SECTION_MUD];
    shot->pit = (const shot_pit *)r->lists[SECTION_PIT];
    shot->splash = splash && splash->enabled ? splash : NULL;
}

static void gather_clusters(const shot_reader *r, shot *shot) {
    const shot_clusters *clusters = (const shot_clusters *)r->lists[SECTION_CLUSTERS];
    const shot_closeup *closeup = (const shot_closeup *)r->lists[SECTION_CLOSEUP];
    shot->clusters = clusters && clusters->enabled ? clusters : NULL;
    shot->air = (const shot_air *)r->lists[SECTION_AIR];
    shot->closeup = closeup && closeup->enabled ? closeup : NULL;
    shot->overrides = (const shot_cluster *)r->lists[SECTION_CLUSTER];
}

void shot_gather(const shot_reader *r, shot *shot) {
    const shot_sweeten *sweeten = (const shot_sweeten *)r->lists[SECTION_SWEETEN];
    const shot_edit *edit = (const shot_edit *)r->lists[SECTION_EDIT];
    shot->sweeten = sweeten && sweeten->enabled ? sweeten : NULL;
    shot->edit = edit && edit->enabled ? edit : NULL;
    shot->element = shot_presets[r->preset]->element;
    shot->has_vehicles = shot_presets[r->preset]->has_vehicles;
    shot->settings = (const shot_settings *)r->lists[SECTION_SHOT];
    shot->dust = (const shot_dust *)r->lists[SECTION_DUST];
    shot->gas = (const shot_gas *)r->lists[SECTION_GAS];
    if (r->preset == PRESET_SAUCE) shot->liquid = (const shot_liquid *)r->lists[SECTION_LIQUID];
    if (r->has_mud) gather_mud(r, shot);
    if (r->preset == PRESET_WAKE) shot->sea = (const shot_sea *)r->lists[SECTION_SEA];
    if (r->preset == PRESET_BEACH || r->preset == PRESET_DERBY) {
        shot->sand = (const struct shot_sand *)r->lists[SECTION_SAND];
        shot->stones = (const struct shot_stones *)r->lists[SECTION_STONES];
    }
    if (r->preset == PRESET_DUMP) shot->dump = gather_dump(r);
    if (r->preset == PRESET_DEREZ) shot->derez = gather_derez(r);
    shot->hull = (const shot_hull *)r->lists[SECTION_HULL];
    shot->foam = (const shot_foam *)r->lists[SECTION_FOAM];
    shot->pour = (const shot_pour *)r->lists[SECTION_POUR];
    shot->mesh = (const shot_mesh *)r->lists[SECTION_MESH];
    shot->clumps = (const shot_clumps *)r->lists[SECTION_CLUMPS];
    shot->output = (const shot_output *)r->lists[SECTION_OUTPUT];
    shot->camera = (const shot_camera *)r->lists[SECTION_CAMERA];
    shot->preview = (const shot_preview *)r->lists[SECTION_PREVIEW];
    shot->tasks = (const shot_tasks *)r->lists[SECTION_TASKS];
    shot->farm = (const shot_farm *)r->lists[SECTION_FARM];
    shot->ground = (const shot_ground *)r->lists[SECTION_GROUND];
    shot->vehicles = (const shot_vehicle *)r->lists[SECTION_VEHICLE];
    shot->crowd = (const shot_crowd *)r->lists[SECTION_CROWD];
    shot->paths = (const shot_path *)r->lists[SECTION_PATH];
    shot->wheels = (const shot_wheel *)r->lists[SECTION_WHEEL];
    shot->props = (const shot_prop *)r->lists[SECTION_COLLIDER];
    gather_tread(r, shot);
    gather_clusters(r, shot);
}
