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
    const char *tyre_smoke; /* the default under that preset, if it differs */
    bool unhashed;
} shot_key;

typedef struct section_type {
    const char *name;
    size_t size;
} section_type;

extern const section_type section_types[SECTION_KINDS];
extern const shot_key shot_keys[];
extern const size_t shot_key_count;

/* Fills the keys whose defaults are fx_tread.h's. */
void shot_dust_defaults(int preset, shot_dust *dust);

#endif
