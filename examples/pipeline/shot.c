#define _XOPEN_SOURCE 700
#include "shot.h"

#include "hash.h"
#include "ini.h"
#include "pool.h"
#include "shot_derez.h"
#include "shot_dump.h"
#include "shot_keys.h"
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

typedef struct reader {
    const char *path;
    int preset;
    bool has_mud;
    section *lists[SECTION_KINDS];
    fx_error *error;
} reader;

static bool has_key(section_kind kind, const shot_key *key) {
    return key->sections >> kind & 1;
}

static const shot_key *table_of(section_kind kind) {
    return section_types[kind].keys;
}

static const shot_key *find_key(section_kind kind, const char *name) {
    for (const shot_key *key = table_of(kind); key->name; key++) {
        if (has_key(kind, key) && strcmp(key->name, name) == 0) return key;
    }
    return NULL;
}

static const ini_entry *entry_of(const section *section, const char *name) {
    const shot_key *key = name ? find_key(section->kind, name) : NULL;
    return key ? section->entries[key - table_of(section->kind)] : NULL;
}

bool shot_gives(const section *section, const char *key) {
    const ini_entry *entry = entry_of(section, key);
    return entry && *entry->value && strcasecmp(entry->value, "auto") != 0;
}

bool shot_edit_gives(const section *section, const char *key) {
    const ini_entry *entry = entry_of(section, key);
    return entry && entry->unwrapped;
}

fx_status shot_fail(fx_error *error, const section *section, const char *key, const char *format, ...) {
    char text[sizeof error->text];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    const ini_entry *entry = entry_of(section, key);
    return io_fail(error, FX_INVALID, "%s: %.80s%s%s: %s", entry ? entry->place : section->place,
                   section->title, key ? "." : "", key ? key : "", text);
}

/* ==== Values. A message here says what is wrong, and the caller adds where. =========================== */

static const char *plain_choice(const char *word) {
    static const char *const synonyms[][2] = {{"true", "yes"},
                                              {"on", "yes"},
                                              {"1", "yes"},
                                              {"false", "no"},
                                              {"off", "no"},
                                              {"0", "no"},
                                              {"tire-smoke", "tyre-smoke"}};
    char *plain = pool_text("%s", word);
    for (char *c = strpbrk(plain, "_ "); c; c = strpbrk(c, "_ ")) *c = '-';
    for (size_t i = 0; i < COUNT_OF(synonyms); i++) {
        if (strcasecmp(plain, synonyms[i][0]) == 0) return synonyms[i][1];
    }
    return plain;
}

static fx_status parse_choice(const shot_key *key, const char *text, int *choice, fx_error *error) {
    const char *word = plain_choice(text), *next = key->units;
    for (*choice = 0; *next; ++*choice) {
        size_t length = strcspn(next, "|");
        if (strlen(word) == length && strncasecmp(word, next, length) == 0) return FX_OK;
        next += length + (next[length] == '|');
    }
    return io_fail(error, FX_INVALID, "\"%.60s\" is not one of %s", text, key->units);
}

static size_t components_of(key_type type) {
    return type == KEY_VECTOR || type == KEY_KEYED_VECTOR || type == KEY_VECTOR_LIST ? 3 : 1;
}

static fx_status check_range(const shot_key *key, fx_dvec3 value, fx_error *error) {
    const double parts[3] = {value.x, value.y, value.z};
    for (size_t i = 0; i < components_of(key->type); i++) {
        if (parts[i] < key->low || parts[i] > key->high) {
            return io_fail(error, FX_INVALID, "%.10g is out of range; it must be from %g to %g", parts[i],
                           key->low, key->high);
        }
        if (key->type == KEY_WHOLE && parts[i] != floor(parts[i])) {
            return io_fail(error, FX_INVALID, "%.10g is not a whole number", parts[i]);
        }
    }
    return FX_OK;
}

static fx_status parse_curve(const shot_key *key, const char *text, curve *made, fx_error *error) {
    *made = (curve){0};
    if (strcasecmp(text, "auto") == 0 && key->fallback && strcmp(key->fallback, "auto") == 0) return FX_OK;
    fx_status status = curve_parse(text, components_of(key->type), made, error);
    if (status != FX_OK) return status;
    if (made->frames && key->type != KEY_KEYED && key->type != KEY_KEYED_VECTOR) {
        return io_fail(error, FX_INVALID, "it cannot be keyed over frames");
    }
    if (!made->frames && made->count > 1 && key->type != KEY_LIST && key->type != KEY_VECTOR_LIST) {
        return io_fail(error, FX_INVALID, "expected one value, not the %zu in \"%.60s\"", made->count, text);
    }
    for (size_t i = 0; i < made->count && status == FX_OK; i++)
        status = check_range(key, made->values[i], error);
    return status;
}

static fx_status parse_number(const shot_key *key, const char *text, double *number, fx_error *error) {
    curve made;
    fx_status status = parse_curve(key, text, &made, error);
    *number = made.count ? made.values[0].x : (double)NAN;
    return status;
}

static fx_status parse_value(section *section, const shot_key *key, const char *text, fx_error *error) {
    void *field = (char *)section + key->offset;
    switch (key->type) {
    case KEY_NUMBER:
    case KEY_WHOLE: return parse_number(key, text, field, error);
    case KEY_CHOICE: return parse_choice(key, text, field, error);
    case KEY_TEXT:
    case KEY_FILE: *(const char **)field = text; return FX_OK;
    default: return parse_curve(key, text, field, error);
    }
}

/* ==== Sections ======================================================================================== */

static section *new_section(const reader *r, section_kind kind, const char *name, const char *place) {
    section *made = pool_array(1, section_types[kind].size);
    made->kind = kind;
    made->name = name;
    made->title = pool_text("%s%s%s", section_types[kind].name, *name ? "." : "", name);
    made->place = place;
    if (kind == SECTION_DUST) shot_dust_defaults(r->preset, (shot_dust *)made);
    section *plain = pool_array(1, section_types[kind].size);
    size_t count = 0;
    for (const shot_key *key = table_of(kind); key->name; key++, count++) {
        const char *text = shot_default(key, r->preset);
        if (has_key(kind, key) && text) parse_value(made, key, text, NULL);
        if (has_key(kind, key) && key->fallback) parse_value(plain, key, key->fallback, NULL);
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
static section *open_section(reader *r, section_kind kind, const char *name, const char *place) {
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
    for (const shot_key *key = table_of(section->kind); key->name; key++) {
        if (has_key(section->kind, key)) cli_offer(&nearest, key->name);
    }
    for (section_kind kind = SECTION_SHOT; kind < SECTION_KINDS && !*elsewhere; kind++) {
        if (find_key(kind, entry->key))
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

static fx_status set_key(reader *r, section *section, const ini_entry *entry) {
    const shot_key *key = find_key(section->kind, entry->key);
    if (!key) return refuse_key(section, entry, r->error);
    const ini_entry *earlier = section->entries[key - table_of(section->kind)];
    section->entries[key - table_of(section->kind)] = entry;
    if (earlier && entry->in_file && earlier->unwrapped == entry->unwrapped) {
        return shot_fail(r->error, section, key->name, "it is set twice; the first is at %s", earlier->place);
    }
    const char *text = key->type == KEY_FILE && entry->in_file ? beside(r->path, entry->value) : entry->value;
    if (parse_value(section, key, text, r->error) == FX_OK) return FX_OK;
    return shot_fail(r->error, section, key->name, "%s", r->error->text);
}

static fx_status check_kind(const reader *r, section_kind kind, const ini_entry *entry) {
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

static fx_status apply(reader *r, const ini_entry *entry) {
    section_kind kind = SECTION_SHOT;
    fx_status status = find_kind(entry, &kind, r->error);
    if (status == FX_OK) status = check_kind(r, kind, entry);
    if (status != FX_OK) return status;
    section *section = open_section(r, kind, entry->name, entry->place);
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
static bool is_optional(const reader *r, section_kind kind) {
    if (kind == SECTION_TREAD) return r->preset != PRESET_TREAD && !r->lists[SECTION_MARK];
    if (kind == SECTION_SPLASH) return r->preset != PRESET_DERBY;
    if (kind == SECTION_CLUSTERS || kind == SECTION_CROWD)
        return r->preset != PRESET_RACE && r->preset != PRESET_DERBY;
    return kind == SECTION_CLOSEUP || kind == SECTION_EDIT || kind == SECTION_SWEETEN || kind == SECTION_POUR;
}

/* Under a preset with no mud of its own, naming [mud] or [pit] adds it. */
static fx_status find_mud(reader *r) {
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
static fx_status apply_all(reader *r, const ini *ini, bool with_changes) {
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
        if (parse_choice(find_key(SECTION_SHOT, "preset"), entry->value, &preset, NULL) != FX_OK)
            preset = PRESET_DUST;
    }
    return preset;
}

static const char *stem_of(const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path, *dot = strrchr(name, '.');
    return dot && dot > name ? pool_text("%.*s", (int)(dot - name), name) : name;
}

static const shot_dump *gather_dump(const reader *r) {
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

static const shot_derez *gather_derez(const reader *r) {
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
static void gather_tread(const reader *r, shot *shot) {
    static const char *const looks[] = {
        [SOIL_DIRT] = "dirt", [SOIL_SAND] = "sand", [SOIL_ASPHALT] = "asphalt"};
    const shot_tread *tread = (const shot_tread *)r->lists[SECTION_TREAD];
    section *preview = r->lists[SECTION_PREVIEW];
    shot->wraps = (const shot_wraps *)r->lists[SECTION_WRAPS];
    shot->marks = (const shot_mark *)r->lists[SECTION_MARK];
    if (tread && tread->ground != SOIL_AUTO && !shot_gives(preview, "ground"))
        parse_value(preview, find_key(SECTION_PREVIEW, "ground"), looks[tread->ground], NULL);
    if (!tread || !tread->enabled) return;
    shot->tread = tread;
    const bool needs_none = (shot->marks || *tread->ribbons) && !shot->vehicles && !shot->paths;
    if (r->preset == PRESET_TREAD && needs_none && (!*shot->settings->input || !tread->vehicles))
        shot->has_vehicles = false;
}

static void gather_mud(const reader *r, shot *shot) {
    const shot_splash *splash = (const shot_splash *)r->lists[SECTION_SPLASH];
    shot->liquid = (const shot_liquid *)r->lists[SECTION_MUD];
    shot->pit = (const shot_pit *)r->lists[SECTION_PIT];
    shot->splash = splash && splash->enabled ? splash : NULL;
}

static void gather_clusters(const reader *r, shot *shot) {
    const shot_clusters *clusters = (const shot_clusters *)r->lists[SECTION_CLUSTERS];
    const shot_closeup *closeup = (const shot_closeup *)r->lists[SECTION_CLOSEUP];
    shot->clusters = clusters && clusters->enabled ? clusters : NULL;
    shot->air = (const shot_air *)r->lists[SECTION_AIR];
    shot->closeup = closeup && closeup->enabled ? closeup : NULL;
    shot->overrides = (const shot_cluster *)r->lists[SECTION_CLUSTER];
}

/* With clusters switched off, their sections lie idle; with none at all, they would be a mistake that does nothing. */
static fx_status check_clusters(const reader *r, const ini *ini, const shot *shot) {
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

static void gather(const reader *r, shot *shot) {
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

/* The changes are read even when the edit is off, so that a mistake in them is not left for later. */
static fx_status read_edited(const reader *plain, const ini *ini, shot *shot) {
    reader r = {.path = plain->path, .preset = plain->preset, .error = plain->error};
    fx_status status = apply_all(&r, ini, true);
    if (status != FX_OK || !shot->edit) return status;
    struct shot *edited = pool_array(1, sizeof *edited);
    *edited = *shot;
    gather(&r, edited);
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
    reader r = {.path = path ? path : input, .preset = find_preset(&ini), .error = error};
    if (status == FX_OK) status = apply_all(&r, &ini, false);
    if (status != FX_OK) return status;

    shot_settings *settings = (shot_settings *)r.lists[SECTION_SHOT];
    if (input) settings->input = input;
    if (r.preset == PRESET_DUMP && *settings->input) open_section(&r, SECTION_ITEM, SHOT_INPUT_ITEM, r.path);
    *shot = (struct shot){.path = path, .name = stem_of(r.path), .input_is_swapped = input != NULL};
    gather(&r, shot);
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

static uint64_t hash_list(uint64_t hash, const curve *list) {
    for (size_t i = 0; i < list->count; i++) hash = hash_vector(hash, list->values[i]);
    return hash_word(hash, list->count);
}

/* By its word, so that a release may add others before it. */
static uint64_t hash_choice(uint64_t hash, const shot_key *key, int choice) {
    const char *word = key->units;
    for (; choice > 0; choice--) word += strcspn(word, "|") + 1;
    return hash_bytes(hash, word, strcspn(word, "|"));
}

static uint64_t hash_value(uint64_t hash, const shot_key *key, const void *field, double frame) {
    switch (key->type) {
    case KEY_NUMBER:
    case KEY_WHOLE: return hash_number(hash, *(const double *)field);
    case KEY_CHOICE: return hash_choice(hash, key, *(const int *)field);
    case KEY_TEXT: return hash_text(hash, *(const char *const *)field);
    case KEY_FILE: return hash;
    case KEY_KEYED:
    case KEY_KEYED_VECTOR:
        return hash_vector(hash_word(hash, ((const curve *)field)->count > 0), curve_at(field, frame));
    default: return hash_list(hash, field);
    }
}

/* Keys at their defaults are left out, and the rest count in any order. So a release that adds a key leaves earlier
   releases' results current. */
uint64_t shot_hash(uint64_t hash, const section *section, double frame) {
    uint64_t sum = 0;
    for (const shot_key *key = table_of(section->kind); key->name; key++) {
        if (!has_key(section->kind, key) || key->unhashed) continue;
        const uint64_t name = hash_text(0, key->name),
                       own = hash_value(name, key, (const char *)section + key->offset, frame);
        if (!key->fallback || own != hash_value(name, key, (const char *)section->plain + key->offset, frame))
            sum += own;
    }
    return hash_word(hash_text(hash, section_types[section->kind].name), sum);
}

uint64_t shot_hash_key(uint64_t hash, const section *section, const char *name) {
    const shot_key *key = find_key(section->kind, name);
    return hash_value(hash, key, (const char *)section + key->offset, 0);
}
