/* surface_tags.h - what fx surface adds to a finished mesh: the attributes of helper particles, the density of foam,
rest positions and a projected texture. */

#ifndef SURFACE_TAGS_H_INCLUDED
#define SURFACE_TAGS_H_INCLUDED

#include "surface_plan.h"

typedef struct texture_key {
    fx_points *points; /* or NULL */
    size_t index;      /* of the tracers' frame */
} texture_key;

typedef struct tags {
    const surface_plan *plan;
    feed helpers, foam;
    feed *tracers; /* that rest positions and the texture follow: the helpers, or else the surface's own */
    fx_tag_desc tracing, foaming;

    size_t rest_origin; /* the index of the tracers' rest frame */
    fx_points *resting; /* the tracers of frame `rest_index`, with their "rest"; or NULL */
    size_t rest_index;
    texture_key keys[2]; /* before and after */
} tags;

/* Call tags_close whatever this returns. */
fx_status tags_open(tags *tags, const surface_plan *plan, feed *particles, fx_error *error);
void tags_close(tags *tags);

/* Adds what holds for every frame to a hash; and what holds for one. */
uint64_t tags_hash_settings(const tags *tags, uint64_t hash);
fx_status tags_hash(tags *tags, int frame, uint64_t *hash, fx_error *error);

/* Gives the vertices their new columns. */
fx_status tags_apply(tags *tags, int frame, fx_points *vertices, fx_error *error);

#endif
