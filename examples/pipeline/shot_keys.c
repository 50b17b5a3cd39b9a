#include "shot_keys.h"

#include "shot_beach.h"
#include "shot_derez.h"
#include "shot_dump.h"
#include <string.h>

const section_type section_types[SECTION_KINDS] = {
    [SECTION_SHOT] = {"shot", sizeof(shot_settings), common_keys},
    [SECTION_DUST] = {"dust", sizeof(shot_dust), vehicle_keys},
    [SECTION_GAS] = {"gas", sizeof(shot_gas), gas_keys},
    [SECTION_EDIT] = {"edit", sizeof(shot_edit), gas_keys},
    [SECTION_SWEETEN] = {"sweeten", sizeof(shot_sweeten), gas_keys},
    [SECTION_LIQUID] = {"liquid", sizeof(shot_liquid), liquid_keys},
    [SECTION_MUD] = {"mud", sizeof(shot_liquid), liquid_keys},
    [SECTION_PIT] = {"pit", sizeof(shot_pit), liquid_keys},
    [SECTION_POUR] = {"pour", sizeof(shot_pour), liquid_keys},
    [SECTION_MESH] = {"mesh", sizeof(shot_mesh), liquid_keys},
    [SECTION_CLUMPS] = {"clumps", sizeof(shot_clumps), liquid_keys},
    [SECTION_SPLASH] = {"splash", sizeof(shot_splash), liquid_keys},
    [SECTION_SEA] = {"sea", sizeof(shot_sea), sea_keys},
    [SECTION_HULL] = {"hull", sizeof(shot_hull), sea_keys},
    [SECTION_FOAM] = {"foam", sizeof(shot_foam), sea_keys},
    [SECTION_SAND] = {"sand", sizeof(shot_sand), beach_keys},
    [SECTION_STONES] = {"stones", sizeof(shot_stones), beach_keys},
    [SECTION_TREAD] = {"tread", sizeof(shot_tread), tread_keys},
    [SECTION_WRAPS] = {"wraps", sizeof(shot_wraps), tread_keys},
    [SECTION_CROWD] = {"crowd", sizeof(shot_crowd), vehicle_keys},
    [SECTION_TRASH] = {"trash", sizeof(shot_trash), dump_keys},
    [SECTION_DECK] = {"deck", sizeof(shot_deck), dump_keys},
    [SECTION_TIP] = {"tip", sizeof(shot_tip), dump_keys},
    [SECTION_WIND] = {"wind", sizeof(shot_wind), dump_keys},
    [SECTION_DOZER] = {"dozer", sizeof(shot_dozer), dump_keys},
    [SECTION_SHREDDER] = {"shredder", sizeof(shot_shredder), dump_keys},
    [SECTION_BURN] = {"burn", sizeof(shot_burn), dump_keys},
    [SECTION_CHARACTER] = {"character", sizeof(shot_character), dump_keys},
    [SECTION_BODY] = {"body", sizeof(shot_body), derez_keys},
    [SECTION_REST] = {"rest", sizeof(shot_rest), derez_keys},
    [SECTION_CUBES] = {"cubes", sizeof(shot_cubes), derez_keys},
    [SECTION_FRONT] = {"front", sizeof(shot_front), derez_keys},
    [SECTION_CHUNKS] = {"chunks", sizeof(shot_chunks), derez_keys},
    [SECTION_RAGDOLL] = {"ragdoll", sizeof(shot_ragdoll), derez_keys},
    [SECTION_CLUSTERS] = {"clusters", sizeof(shot_clusters), cluster_keys},
    [SECTION_AIR] = {"air", sizeof(shot_air), cluster_keys},
    [SECTION_CLOSEUP] = {"closeup", sizeof(shot_closeup), cluster_keys},
    [SECTION_CLUSTER] = {"cluster", sizeof(shot_cluster), cluster_keys},
    [SECTION_OUTPUT] = {"output", sizeof(shot_output), common_keys},
    [SECTION_CAMERA] = {"camera", sizeof(shot_camera), common_keys},
    [SECTION_PREVIEW] = {"preview", sizeof(shot_preview), common_keys},
    [SECTION_TASKS] = {"tasks", sizeof(shot_tasks), common_keys},
    [SECTION_FARM] = {"farm", sizeof(shot_farm), common_keys},
    [SECTION_GROUND] = {"ground", sizeof(shot_ground), common_keys},
    [SECTION_VEHICLE] = {"vehicle", sizeof(shot_vehicle), vehicle_keys},
    [SECTION_PATH] = {"path", sizeof(shot_path), vehicle_keys},
    [SECTION_WHEEL] = {"wheel", sizeof(shot_wheel), vehicle_keys},
    [SECTION_MARK] = {"mark", sizeof(shot_mark), tread_keys},
    [SECTION_ITEM] = {"item", sizeof(shot_item), dump_keys},
    [SECTION_LIMB] = {"limb", sizeof(shot_limb), derez_keys},
    [SECTION_COLLIDER] = {"collider", sizeof(shot_prop), common_keys},
    [SECTION_EMITTER] = {"emitter", sizeof(shot_prop), common_keys},
    [SECTION_FORCE] = {"force", sizeof(shot_prop), common_keys},
    [SECTION_KILL] = {"kill", sizeof(shot_prop), common_keys},
    [SECTION_RELEASE] = {"release", sizeof(shot_prop), common_keys},
    [SECTION_DETACH] = {"detach", sizeof(shot_prop), common_keys},
};

const shot_preset *const shot_presets[PRESET_KINDS] = {
    &dust_preset,  &tyre_smoke_preset, &smoke_preset, &fire_preset,  &cloud_preset,
    &mud_preset,   &sauce_preset,      &wake_preset,  &beach_preset, &dump_preset,
    &derez_preset, &tread_preset,      &derby_preset, &race_preset};

static const char *find_value(const preset_value *values, const shot_key *key) {
    for (const preset_value *each = values; each->key; each++) {
        if (key->sections >> each->section & 1 && strcmp(key->name, each->key) == 0) return each->value;
    }
    return NULL;
}

const char *shot_default(const shot_key *key, int preset) {
    const char *value = find_value(shot_presets[preset]->values, key);
    if (!value && shot_presets[preset]->sections & IN(MUD)) value = find_value(any_mud_values, key);
    return value ? value : key->fallback;
}

/* ==== Help ============================================================================================ */

static void print_heading(uint64_t sections) {
    printf("\n");
    for (int kind = 0; kind < SECTION_KINDS; kind++) {
        if (!(sections >> kind & 1)) continue;
        printf("[%s%s]%s", section_types[kind].name, kind >= SECTION_VEHICLE ? ".NAME" : "",
               sections >> kind > 1 ? " " : "\n");
    }
}

static void spell_default(const shot_key *key, int preset, char *text, size_t size) {
    if (key->fallback) {
        snprintf(text, size, "%s", shot_default(key, preset));
        return;
    }
    shot_dust dust;
    double number = 0;
    shot_dust_defaults(preset, &dust);
    memcpy(&number, (const char *)&dust + key->offset, sizeof number);
    snprintf(text, size, "%.4g", number);
}

static void print_key(const shot_key *key) {
    char dust[64], other[64];
    spell_default(key, PRESET_DUST, dust, sizeof dust);
    printf("  %-17s = %-8s ; %s (%s", key->name, dust, key->help, key->units);
    const bool is_limited = key->low < key->high && (key->low > -1e6 || key->high < 1e6) && key->high < 1e12;
    if (is_limited) printf("%s%g to %g", *key->units ? ", " : "", key->low, key->high);
    if (key->type == KEY_KEYED || key->type == KEY_KEYED_VECTOR) printf("; keyable");
    for (int preset = PRESET_DUST + 1; preset < PRESET_KINDS; preset++) {
        spell_default(key, preset, other, sizeof other);
        if (shot_presets[preset]->sections & key->sections && strcmp(dust, other) != 0)
            printf("; %s: %s", shot_presets[preset]->name, other);
    }
    printf(")\n");
}

void shot_print_keys(void) {
    static const shot_key *const tables[] = {common_keys, vehicle_keys, gas_keys,  liquid_keys,
                                             sea_keys,    beach_keys,   dump_keys, derez_keys,
                                             tread_keys,  cluster_keys};
    printf("\nThe keys of a shot, with their defaults. A keyable one also takes \"FRAME: VALUE, FRAME: "
           "VALUE\".\n");
    for (size_t t = 0; t < COUNT_OF(tables); t++) {
        for (const shot_key *key = tables[t]; key->name; key++) {
            if (key == tables[t] || key->sections != key[-1].sections) print_heading(key->sections);
            print_key(key);
        }
    }
}
