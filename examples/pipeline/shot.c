#define _XOPEN_SOURCE 700
#include "shot.h"

#include "ini.h"
#include "pool.h"

#include "shot_dump.h"
#include "shot_keys.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

/* ==== Sections ======================================================================================== */

static section *new_section(const shot_reader *r, section_kind kind, const char *name, const char *place) {
    section *made = pool_array(1, section_types[kind].size);
    made->kind = kind;
    made->name = name;
    made->title = pool_text("%s%s%s", section_types[kind].name, *name ? "." : "", name);
    made->place = place;
    if (kind == SECTION_DUST) shot_dust_defaults(r->preset, (shot_dust *)made);
    section *plain = pool_array(1, section_types[kind].size);
    size_t count = 0;
    for (const shot_key *key = section_types[kind].keys; key->name; key++, count++) {
        const char *text = shot_default(key, r->preset);
        if (shot_has_key(kind, key) && text) shot_parse_value(made, key, text, NULL);
        if (shot_has_key(kind, key) && key->fallback) shot_parse_value(plain, key, key->fallback, NULL);
    }
    made->plain = plain;
    made->entries = pool_array(count, sizeof(const ini_entry *));
    return made;
}

static fx_status find_kind(const ini_entry *entry, section_kind *kind, fx_error *error) {
    cli_suggestion nearest = {.typed = entry->section};
    for (*kind = SECTION_SHOT; *kind < SECTION_KINDS; ++*kind) {
        if (strcmp(entry->section, section_types[*kind].name) != 0) {
            cli_offer(&nearest, section_types[*kind].name);
        } else if (*entry->name && *kind < SECTION_VEHICLE) {
            return io_fail(error, FX_INVALID, "%s: a shot has one [%s], which takes no name", entry->place,
                           entry->section);
        } else {
            return FX_OK;
        }
    }
    return io_fail(error, FX_INVALID, "%s: unknown section [%.60s]; the nearest is [%s]", entry->place,
                   entry->section, nearest.best);
}

/* Finds a section, or adds it to the end of its list. NULL if there are too many. */
static section *open_section(shot_reader *r, section_kind kind, const char *name, const char *place) {
    section **first = &r->lists[kind > SECTION_COLLIDER ? SECTION_COLLIDER : kind], *last = NULL;
    size_t count = 0;
    for (section *each = *first; each; last = each, each = each->next) {
        if (each->kind == kind && strcasecmp(each->name, name) == 0) return each;
        count += each->kind == kind;
    }
    if (count == SHOT_SECTION_LIMIT) return NULL;
    section *made = new_section(r, kind, name, place);
    if (last) {
        last->next = made;
    } else {
        *first = made;
    }
    return made;
}

static fx_status refuse_key(const section *section, const ini_entry *entry, fx_error *error) {
    cli_suggestion nearest = {.typed = entry->key};
    const char *elsewhere = "";
    for (const shot_key *key = section_types[section->kind].keys; key->name; key++) {
        if (shot_has_key(section->kind, key)) cli_offer(&nearest, key->name);
    }
    for (section_kind kind = SECTION_SHOT; kind < SECTION_KINDS && !*elsewhere; kind++) {
        if (shot_find_key(kind, entry->key))
            elsewhere = pool_text(", but [%s] has that key", section_types[kind].name);
    }
    return io_fail(error, FX_INVALID, "%s: unknown key \"%.60s\" in [%.80s]; the nearest is \"%s\"%s",
                   entry->place, entry->key, section->title, nearest.best, elsewhere);
}

static const char *beside(const char *shot_path, const char *path) {
    const char *slash = strrchr(shot_path, '/');
    if (!slash || !*path || *path == '/') return path;
    return pool_text("%.*s/%s", (int)(slash - shot_path), shot_path, path);
}

static fx_status set_key(shot_reader *r, section *section, const ini_entry *entry) {
    const shot_key *key = shot_find_key(section->kind, entry->key);
    if (!key) return refuse_key(section, entry, r->error);
    const ini_entry *earlier = section->entries[key - section_types[section->kind].keys];
    section->entries[key - section_types[section->kind].keys] = entry;
    if (earlier && entry->in_file && earlier->unwrapped == entry->unwrapped) {
        return shot_fail(r->error, section, key->name, "it is set twice; the first is at %s", earlier->place);
    }
    const char *text = key->type == KEY_FILE && entry->in_file ? beside(r->path, entry->value) : entry->value;
    if (shot_parse_value(section, key, text, r->error) == FX_OK) return FX_OK;
    return shot_fail(r->error, section, key->name, "%s", r->error->text);
}

static fx_status check_kind(const shot_reader *r, section_kind kind, const ini_entry *entry) {
    bool of_tyres = kind == SECTION_DUST || kind == SECTION_WHEEL;
    bool of_vehicles = of_tyres || kind == SECTION_VEHICLE || kind == SECTION_PATH;
    if (of_vehicles && !shot_presets[r->preset]->has_vehicles) {
        return io_fail(r->error, FX_INVALID, "%s: [%s] is for vehicles, and the preset %s has none",
                       entry->place, entry->section, shot_presets[r->preset]->name);
    }
    if (!(shot_presets[r->preset]->sections >> kind & 1)) {
        const bool wants_both = r->preset == PRESET_MUD && (kind == SECTION_DUST || kind == SECTION_GAS);
        return io_fail(r->error, FX_INVALID, "%s: [%s] does not apply under the preset %s%s", entry->place,
                       entry->section, shot_presets[r->preset]->name,
                       wants_both ? "; for both, give the preset dust a [mud] section" : "");
    }
    if (!entry->unwrapped || of_tyres || kind == SECTION_GAS || kind >= SECTION_COLLIDER) return FX_OK;
    return io_fail(r->error, FX_INVALID,
                   "%s: an edit cannot change [%s]; it can change gas, dust, wheel, collider, emitter, force "
                   "and kill",
                   entry->place, entry->section);
}

static fx_status apply(shot_reader *r, const ini_entry *entry) {
    section_kind kind = SECTION_SHOT;
    fx_status status = find_kind(entry, &kind, r->error);
    if (status == FX_OK) status = check_kind(r, kind, entry);
    if (status != FX_OK) return status;
    const bool is_flag =
        strncmp(entry->place, "--", 2) == 0; /* and so no place to look for what [shot] lacks */
    section *section =
        open_section(r, kind, entry->name, kind == SECTION_SHOT && is_flag ? r->path : entry->place);
    if (!section) {
        return io_fail(r->error, FX_TOO_LARGE, "%s: a shot may have %d [%s] sections", entry->place,
                       SHOT_SECTION_LIMIT, entry->section);
    }
    if (entry->unwrapped && !section->edited) {
        section->edited = true;
        section->title = pool_text("edit.%s", section->title);
        section->place = entry->place;
    }
    return entry->key ? set_key(r, section, entry) : FX_OK;
}

static bool is_a_change(const ini_entry *entry) {
    return strcmp(entry->section, section_types[SECTION_EDIT].name) == 0 && *entry->name;
}

/* Whether a shot that does not name the section goes without it. */
static bool is_optional(const shot_reader *r, section_kind kind) {
    if (kind == SECTION_TREAD) return r->preset != PRESET_TREAD && !r->lists[SECTION_MARK];
    if (kind == SECTION_SPLASH) return r->preset != PRESET_DERBY;
    if (kind == SECTION_CLUSTERS || kind == SECTION_CROWD)
        return r->preset != PRESET_RACE && r->preset != PRESET_DERBY;
    return kind == SECTION_CLOSEUP || kind == SECTION_EDIT || kind == SECTION_SWEETEN || kind == SECTION_POUR;
}

/* Under a preset with no mud of its own, naming [mud] or [pit] adds it. */
static fx_status find_mud(shot_reader *r) {
    static const section_kind of_mud[] = {SECTION_SPLASH, SECTION_CLUMPS, SECTION_MESH};
    r->has_mud = r->preset == PRESET_MUD || r->preset == PRESET_DERBY || r->lists[SECTION_MUD] ||
                 r->lists[SECTION_PIT];
    for (size_t i = 0; i < COUNT_OF(of_mud) && !r->has_mud; i++) {
        const section *named = r->lists[of_mud[i]];
        if (named && shot_presets[r->preset]->sections & IN(MUD))
            return shot_fail(r->error, named, NULL, "it needs mud; add a [mud] section, which may be empty");
    }
    return FX_OK;
}

/* Reads the shot as it was before any edit, or with the edit's changes laid over that. */
static fx_status apply_all(shot_reader *r, const ini *ini, bool with_changes) {
    fx_status status = FX_OK;
    for (const ini_entry *entry = ini->first; entry && status == FX_OK; entry = entry->next) {
        if (is_a_change(entry)) {
            status = check_kind(r, SECTION_EDIT, entry);
            open_section(r, SECTION_EDIT, "", entry->place);
        } else {
            status = apply(r, entry);
        }
    }
    for (const ini_entry *entry = ini->first; entry && with_changes && status == FX_OK; entry = entry->next) {
        if (is_a_change(entry)) status = apply(r, ini_unwrap(entry));
    }
    if (status == FX_OK) status = find_mud(r);
    for (section_kind kind = SECTION_SHOT; kind < SECTION_VEHICLE; kind++) {
        if (!is_optional(r, kind)) open_section(r, kind, "", r->path);
    }
    return status;
}

/* ==== The shot ======================================================================================== */

/* It decides the other keys' defaults, so it is read ahead of them. A wrong one is reported in its turn. */
static int find_preset(const ini *ini) {
    int preset = PRESET_DUST;
    for (const ini_entry *entry = ini->first; entry; entry = entry->next) {
        if (!entry->key || strcmp(entry->section, "shot") != 0 || strcmp(entry->key, "preset") != 0) continue;
        if (shot_parse_choice(shot_find_key(SECTION_SHOT, "preset"), entry->value, &preset, NULL) != FX_OK)
            preset = PRESET_DUST;
    }
    return preset;
}

static const char *stem_of(const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path, *dot = strrchr(name, '.');
    return dot && dot > name ? pool_text("%.*s", (int)(dot - name), name) : name;
}

/* With clusters switched off, their sections lie idle; with none at all, they would be a mistake that does nothing. */
static fx_status check_clusters(const shot_reader *r, const ini *ini, const shot *shot) {
    const section *version = shot->edit ? &shot->edit->head : shot->sweeten ? &shot->sweeten->head : NULL;
    if (shot->clusters && version) {
        return shot_fail(
            r->error, version, NULL,
            "it does not apply to clusters; use a [cluster.ID], or fx sweeten on a cluster's files");
    }
    for (const ini_entry *entry = ini->first; entry && !r->lists[SECTION_CLUSTERS]; entry = entry->next) {
        section_kind kind = SECTION_SHOT;
        if (is_a_change(entry) || find_kind(entry, &kind, NULL) != FX_OK || !(CLUSTERED >> kind & 1))
            continue;
        return io_fail(r->error, FX_INVALID, "%s: [%s] needs a [clusters] section", entry->place,
                       entry->section);
    }
    return FX_OK;
}

/* The changes are read even when the edit is off, so that a mistake in them is not left for later. */
static fx_status read_edited(const shot_reader *plain, const ini *ini, shot *shot) {
    shot_reader r = {.path = plain->path, .preset = plain->preset, .error = plain->error};
    fx_status status = apply_all(&r, ini, true);
    if (status != FX_OK || !shot->edit) return status;
    struct shot *edited = pool_array(1, sizeof *edited);
    *edited = *shot;
    shot_gather(&r, edited);
    edited->settings = shot->settings;
    shot->edited = edited;
    return FX_OK;
}

const char *shot_find(const char *name) {
    static const char *const folders[] = {"share/fx/shots",
                                          "examples/shots"}; /* beside bin, or beside build */
    char *program = strchr(name, '/') || access(name, F_OK) == 0 ? NULL : realpath("/proc/self/exe", NULL);
    const char *found = name;
    for (int up = 0; program && up < 2 && strrchr(program, '/'); up++) *strrchr(program, '/') = 0;
    for (size_t i = 0; program && *name && found == name && i < COUNT_OF(folders); i++) {
        const char *path = pool_text("%s/%s/%s", program, folders[i], name);
        if (access(path, F_OK) == 0) found = path;
    }
    free(program);
    if (found != name) cli_note("using %s", found);
    return found;
}

fx_status shot_read(const char *path, const char *input, const cli_list *sets, shot *shot, fx_error *error) {
    ini ini = {0};
    fx_status status = path ? ini_read(&ini, path, error) : FX_OK;
    for (size_t i = 0; i < sets->count && status == FX_OK; i++) status = ini_set(&ini, sets->items[i], error);
    shot_reader r = {.path = path ? path : input, .preset = find_preset(&ini), .error = error};
    if (status == FX_OK) status = apply_all(&r, &ini, false);
    if (status != FX_OK) return status;

    shot_settings *settings = (shot_settings *)r.lists[SECTION_SHOT];
    if (input) settings->input = input;
    if (r.preset == PRESET_DUMP && *settings->input) open_section(&r, SECTION_ITEM, SHOT_INPUT_ITEM, r.path);
    *shot = (struct shot){.path = path, .name = stem_of(r.path), .input_is_swapped = input != NULL};
    shot_gather(&r, shot);
    if (r.preset == PRESET_TREAD && shot->has_vehicles && !*settings->input) {
        return shot_fail(
            error, &settings->head, "input",
            "it is not set; set it, give --input, or draw marks with no vehicle in a [mark.NAME]");
    }
    if (r.preset == PRESET_MUD && shot->wheels && !r.lists[SECTION_TREAD])
        return shot_fail(error, &shot->wheels->head, NULL,
                         "under the preset mud, it applies only to a [tread]");
    if (shot->has_vehicles && !*settings->input) {
        return shot_fail(error, &settings->head, "input",
                         "it is not set; set it, give --input, or choose a preset without vehicles: smoke, "
                         "fire, cloud or sauce");
    }
    if (shot->sea && !*settings->input) settings->input = shot->hull->pick.file;
    if (shot->sea && !*settings->input)
        return shot_fail(error, &settings->head, "input", "a wake needs a hull; set it, or give --input");
    status = check_clusters(&r, &ini, shot);
    return status == FX_OK ? read_edited(&r, &ini, shot) : status;
}
