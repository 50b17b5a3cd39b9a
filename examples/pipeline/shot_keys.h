/* shot_keys.h - the one table of a shot's sections and keys, which reading, hashing and --help all follow. */

#ifndef SHOT_KEYS_H_INCLUDED
#define SHOT_KEYS_H_INCLUDED

#include "shot.h"

typedef enum key_type {
    KEY_NUMBER,       /* double */
    KEY_WHOLE,        /* double */
    KEY_CHOICE,       /* int: which of the words in `units`, counted from 0 */
    KEY_TEXT,         /* const char * */
    KEY_FILE,         /* const char *, resolved against the shot's folder. Its contents are what is hashed. */
    KEY_VECTOR,       /* curve, as are the rest */
    KEY_KEYED,        /* a number, or numbers keyed over frames */
    KEY_KEYED_VECTOR, /* likewise a vector */
    KEY_LIST,
    KEY_VECTOR_LIST
} key_type;

typedef struct shot_key {
    const char *name;
    size_t offset;
    unsigned sections; /* a bit for each section_kind that has it */
    key_type type;
    const char *units;
    double low, high;
    const char *fallback; /* the default; NULL where fx_tread.h has it */
    const char *help;
    bool unhashed;
} shot_key;

typedef struct section_type {
    const char *name;
    size_t size;
} section_type;

/* A default that differs under a preset. */
typedef struct preset_value {
    section_kind section;
    const char *key, *value;
} preset_value;

typedef struct shot_preset {
    const char *name, *element;
    bool has_vehicles;
    unsigned sections;          /* a bit for each section_kind that applies */
    const preset_value *values; /* up to one with a NULL key */
} shot_preset;

extern const shot_preset shot_presets[PRESET_KINDS];
extern const section_type section_types[SECTION_KINDS];
extern const shot_key shot_keys[];
extern const size_t shot_key_count;

/* As it would be written in a shot; NULL where fx_tread.h has it. */
const char *shot_default(const shot_key *key, int preset);
/* Fills the keys whose defaults are fx_tread.h's. */
void shot_dust_defaults(int preset, shot_dust *dust);

#endif
