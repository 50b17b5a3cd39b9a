/* dump_cache.h - one frame of a dump's bodies as a pack, and the instances and meshes that are made from that. */

#ifndef DUMP_CACHE_H_INCLUDED
#define DUMP_CACHE_H_INCLUDED

#include "../io/io_usd_write.h"
#include "dump.h"

/* What a row stands for. A soft piece has a row for each bone, in order, and a rigid piece has one. */
enum { ROW_PIECE, ROW_ROTOR, ROW_SHRED /* plus the number of its shape */ };

typedef struct dump_row {
    fx_motion motion;
    uint64_t id;
    int32_t kind;
    int32_t piece; /* that it is of, or for a shred that it came from */
    float age;     /* s, of a shred */
} dump_row;

/* Free the bytes whatever became of it. */
typedef struct dump_cache {
    const dump *dump;
    int frame;
    io_bytes rows;
} dump_cache;

static inline dump_row *dump_rows(const dump_cache *cache) {
    return (dump_row *)(void *)cache->rows.data;
}

static inline size_t dump_row_count(const dump_cache *cache) {
    return cache->rows.size / sizeof(dump_row);
}

/* Lends its rows as points, which the caller destroys even after a failure. */
fx_status dump_cache_points(const dump_cache *cache, fx_points **points, fx_error *error);
fx_status dump_cache_write(const dump_cache *cache, const char *path, fx_error *error);
/* It refuses one that was simulated with other items. */
fx_status dump_cache_read(const dump *dump, const char *path, dump_cache *cache, fx_error *error);

/* Which things to take from a cache. */
enum { SHOW_CROWD = 1, SHOW_HEROES = 2, SHOW_SHREDS = 4, SHOW_PLANT = 8 };

typedef struct dump_choice {
    unsigned show;
    const dump_item *hero; /* optional: one more item */
} dump_choice;

/* The prototypes of a choice's instances; and every material of every item's looks. Both are in the pool. */
model_list dump_prototypes(const dump *dump, dump_choice choice);
model dump_palette(const dump *dump);

/* The rigid things that are chosen, but for their prototypes. *storage holds the arrays. Destroy it, or the mesh,
   even after a failure. */
fx_status dump_instances(const dump_cache *cache, dump_choice choice, fx_points **storage,
                         io_usd_instances *instances, fx_error *error);
/* The soft ones as one mesh, with a "velocity", a "colour" and each one's number as "piece". Its groups index the
   palette. */
fx_status dump_soft_mesh(const dump_cache *cache, dump_choice choice, fx_mesh **mesh, fx_error *error);
/* With a "velocity" and a "colour". */
fx_status dump_character_mesh(const dump *dump, int frame, fx_mesh **mesh, fx_error *error);

#endif
