/* shot_keys.h - the tables of a shot's sections and keys, which reading, hashing and --help all follow.

Each topic has its keys and presets in a file, keys_TOPIC.c. */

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

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is that in which tables read best */
typedef struct shot_key {
    const char *name;
    size_t offset;
    uint64_t sections; /* a bit for each section_kind that has it */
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
    const shot_key *keys; /* the table that holds all of its keys, among others */
} section_type;

/* A default that differs under a preset. */
typedef struct preset_value {
    section_kind section;
    const char *key, *value;
} preset_value;

typedef struct shot_preset {
    const char *name, *element;
    bool has_vehicles;
    uint64_t sections;          /* a bit for each section_kind that applies */
    const preset_value *values; /* up to one with a NULL key */
} shot_preset;

extern const shot_preset *const shot_presets[PRESET_KINDS];
extern const section_type section_types[SECTION_KINDS];

/* As it would be written in a shot; NULL where fx_tread.h has it. */
const char *shot_default(const shot_key *key, int preset);
/* Fills the keys whose defaults are fx_tread.h's. */
void shot_dust_defaults(int preset, shot_dust *dust);

/* ==== For shot.c ====================================================================================== */

/* In shot_values.c. A message says what is wrong with a value, and the caller adds where. */
bool shot_has_key(section_kind kind, const shot_key *key);
const shot_key *shot_find_key(section_kind kind, const char *name);
fx_status shot_parse_value(section *section, const shot_key *key, const char *text, fx_error *error);
fx_status shot_parse_choice(const shot_key *key, const char *text, int *choice, fx_error *error);

/* The sections that have been read, a list of each kind. */
typedef struct shot_reader {
    const char *path;
    int preset;
    bool has_mud;
    section *lists[SECTION_KINDS];
    fx_error *error;
} shot_reader;

/* In shot_gather.c. */
void shot_gather(const shot_reader *r, shot *shot);

/* ==== For the topics' files =========================================================================== */

/* Each ends at a key with no name. */
extern const shot_key common_keys[], vehicle_keys[], gas_keys[], liquid_keys[], sea_keys[], beach_keys[],
    dump_keys[], derez_keys[], tread_keys[], cluster_keys[];
/* Under any preset that may have mud, unless it has its own. */
extern const preset_value any_mud_values[];
extern const shot_preset dust_preset, tyre_smoke_preset, smoke_preset, fire_preset, cloud_preset, mud_preset,
    sauce_preset, wake_preset, beach_preset, dump_preset, derez_preset, tread_preset, derby_preset,
    race_preset;

#define IN(kind) (UINT64_C(1) << SECTION_##kind)
#define PROPS (IN(COLLIDER) | IN(EMITTER) | IN(FORCE) | IN(KILL))
#define BOUNDS (IN(RELEASE) | IN(DETACH))
#define ANY_SHOT                                                                                             \
    (IN(SHOT) | IN(OUTPUT) | IN(CAMERA) | IN(PREVIEW) | IN(TASKS) | IN(FARM) | IN(GROUND) | PROPS)
#define GAS_SHOT (ANY_SHOT | IN(GAS) | IN(EDIT) | IN(SWEETEN))
#define VEHICLES (IN(VEHICLE) | IN(PATH) | IN(WHEEL) | IN(TREAD) | IN(MARK) | IN(WRAPS) | IN(CROWD))
#define CLUSTERED (IN(CLUSTERS) | IN(AIR) | IN(CLOSEUP) | IN(CLUSTER))
#define MUDDY (IN(MUD) | IN(PIT) | IN(MESH) | IN(CLUMPS) | IN(SPLASH))
#define TYRE_SHOT (GAS_SHOT | VEHICLES | IN(DUST) | CLUSTERED | MUDDY)

#define KEY(kinds, type, field) .name = #field, offsetof(type, field), (kinds)
#define FILE_KEY(kinds) KEY(kinds, shot_pick, file), KEY_FILE, "file", 0, 0, ""
#define SWITCH KEY_CHOICE, "no|yes", 0, 0
#define ANSWER KEY_CHOICE, "auto|no|yes", 0, 0, "auto"
#define PATTERNS KEY_TEXT, "patterns", 0, 0
#define PLACE "input units", -1e12, 1e12
#define LENGTH "input units", 1e-9, 1e12
#define FRAME "frame", -1e7, 1e7

#endif
