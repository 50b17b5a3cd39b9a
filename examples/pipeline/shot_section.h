/* shot_section.h - the kinds of section that a shot has, and what the struct of each begins with. */

#ifndef SHOT_SECTION_H_INCLUDED
#define SHOT_SECTION_H_INCLUDED

#include "cli.h"
#include "curve.h"

typedef enum section_kind {
    SECTION_SHOT,
    SECTION_DUST,
    SECTION_GAS,
    SECTION_EDIT,
    SECTION_SWEETEN,
    SECTION_LIQUID,
    SECTION_MUD,
    SECTION_PIT,
    SECTION_POUR,
    SECTION_MESH,
    SECTION_CLUMPS,
    SECTION_SPLASH,
    SECTION_SEA,
    SECTION_HULL,
    SECTION_FOAM,
    SECTION_SAND,
    SECTION_STONES,
    SECTION_TREAD,
    SECTION_WRAPS,
    SECTION_CROWD,
    SECTION_TRASH,
    SECTION_DECK,
    SECTION_TIP,
    SECTION_WIND,
    SECTION_DOZER,
    SECTION_SHREDDER,
    SECTION_BURN,
    SECTION_CHARACTER,
    SECTION_BODY,
    SECTION_REST,
    SECTION_CUBES,
    SECTION_FRONT,
    SECTION_CHUNKS,
    SECTION_RAGDOLL,
    SECTION_CLUSTERS,
    SECTION_AIR,
    SECTION_CLOSEUP,
    SECTION_OUTPUT,
    SECTION_CAMERA,
    SECTION_PREVIEW,
    SECTION_TASKS,
    SECTION_FARM,
    SECTION_GROUND,
    SECTION_VEHICLE, /* from here on, a shot has any number of each, told apart by name */
    SECTION_PATH,
    SECTION_WHEEL,
    SECTION_MARK,
    SECTION_ITEM,
    SECTION_LIMB,
    SECTION_CLUSTER,
    SECTION_COLLIDER,
    SECTION_EMITTER,
    SECTION_FORCE,
    SECTION_KILL,
    SECTION_RELEASE,
    SECTION_DETACH,
    SECTION_KINDS
} section_kind;

/* Of a key that takes auto, no or yes. */
enum { ANSWER_AUTO, ANSWER_NO, ANSWER_YES };

/* The first member of each section's struct. */
typedef struct section {
    section_kind kind;
    const char *name;                 /* "puff"; may be "" */
    const char *title;                /* "emitter.puff" */
    const char *place;                /* where it is first named */
    const struct ini_entry **entries; /* for each key of the table: what set it, or NULL */
    const struct section *plain;      /* the same kind, with the table's own defaults */
    void *next;                       /* of its kind; all kinds of prop share a list */
    bool edited;                      /* an [edit.SECTION] has added or changed it */
} section;

/* What the sections that pick things from a file begin with. */
typedef struct shot_pick {
    section head;
    const char *file, *parts;
} shot_pick;

#endif
