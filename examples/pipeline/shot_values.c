/* A section's keys: whether the shot gives them, reading their values, and hashing those. */
#define _POSIX_C_SOURCE 200809L
#include "hash.h"
#include "ini.h"
#include "pool.h"
#include "shot_keys.h"
#include <stdarg.h>
#include <string.h>
#include <strings.h>

bool shot_has_key(section_kind kind, const shot_key *key) {
    return key->sections >> kind & 1;
}

const shot_key *shot_find_key(section_kind kind, const char *name) {
    for (const shot_key *key = section_types[kind].keys; key->name; key++) {
        if (shot_has_key(kind, key) && strcmp(key->name, name) == 0) return key;
    }
    return NULL;
}

static const ini_entry *entry_of(const section *section, const char *name) {
    const shot_key *key = name ? shot_find_key(section->kind, name) : NULL;
    return key ? section->entries[key - section_types[section->kind].keys] : NULL;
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

fx_status shot_parse_choice(const shot_key *key, const char *text, int *choice, fx_error *error) {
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

fx_status shot_parse_value(section *section, const shot_key *key, const char *text, fx_error *error) {
    void *field = (char *)section + key->offset;
    switch (key->type) {
    case KEY_NUMBER:
    case KEY_WHOLE: return parse_number(key, text, field, error);
    case KEY_CHOICE: return shot_parse_choice(key, text, field, error);
    case KEY_TEXT:
    case KEY_FILE: *(const char **)field = text; return FX_OK;
    default: return parse_curve(key, text, field, error);
    }
}

/* ==== Hashes ========================================================================================== */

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
    for (const shot_key *key = section_types[section->kind].keys; key->name; key++) {
        if (!shot_has_key(section->kind, key) || key->unhashed) continue;
        const uint64_t name = hash_text(0, key->name),
                       own = hash_value(name, key, (const char *)section + key->offset, frame);
        if (!key->fallback || own != hash_value(name, key, (const char *)section->plain + key->offset, frame))
            sum += own;
    }
    return hash_word(hash_text(hash, section_types[section->kind].name), sum);
}

uint64_t shot_hash_key(uint64_t hash, const section *section, const char *name) {
    const shot_key *key = shot_find_key(section->kind, name);
    return hash_value(hash, key, (const char *)section + key->offset, 0);
}
