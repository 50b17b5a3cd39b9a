/* sweeten_cache.h - the VDB files of fx sweeten: which grids to take, how to bring them onto one lattice, and how
to write the fine ones among those that are kept. */

#ifndef SWEETEN_CACHE_H_INCLUDED
#define SWEETEN_CACHE_H_INCLUDED

#include "../io/io_vdb_read.h"

/* What holds for every frame. Names lie in the pool. */
typedef struct cache_plan {
    const char *fields[FX_FIELD_LIMIT];
    fx_grid_desc shapes[FX_FIELD_LIMIT]; /* their channels and backgrounds, for a frame that lacks one */
    size_t field_count;
    const char *velocity[3]; /* one vector grid, or three scalar ones */
    size_t velocity_count;   /* 0 for noise */
    fx_domain domain;        /* the lattice of the finest field, in file units */
    fx_affine to_file;       /* from positions on it */
    bool empty;              /* the fields had no active voxels, so a later frame would make a better plan */
} cache_plan;

/* What the user asked for: names with commas between them, or NULL for the usual ones. */
typedef struct cache_choice {
    const char *grids, *velocity;
    bool noise; /* so a velocity is not needed */
} cache_choice;

/* One input. Call cache_close whatever cache_open returns. */
typedef struct cache {
    io_bytes bytes;
    io_vdb vdb;
    const fx_host *host;
    fx_grid *fields[FX_FIELD_LIMIT], *velocity; /* from cache_load; the velocity is NULL for noise */
} cache;

fx_status cache_open(const char *path, const fx_host *host, cache *cache, fx_error *error);
void cache_close(cache *cache);

fx_status cache_make_plan(const cache *cache, const cache_choice *choice, cache_plan *plan, fx_error *error);
/* Says which grids are sweetened, by what velocity, and which are kept. */
void cache_announce(const cache *cache, const cache_plan *plan);

/* Puts the fields and the velocity on the plan's lattice, and turns the velocity to its axes. */
fx_status cache_load(cache *cache, const cache_plan *plan, fx_error *error);
/* Writes the input with `results` in place of its fields, each marked with `key`. */
fx_status cache_write(const cache *cache, const cache_plan *plan, const fx_grid *const *results, uint64_t key,
                      const char *path, fx_error *error);
/* Whether a file is whole, and was written with this key. */
bool cache_is_current(const char *path, uint64_t key, const fx_host *host);

#endif
