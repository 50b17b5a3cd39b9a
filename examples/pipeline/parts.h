/* parts.h - particles that are simulated in parts, one for each cluster, and then joined: splashes, stones and sand. */

#ifndef PARTS_H_INCLUDED
#define PARTS_H_INCLUDED

#include "clusters.h"

typedef struct parts {
    const element **items;
    size_t count;
} parts;

/* With room for one in each cluster; or, with a NULL layout, for just one. */
parts parts_make(const layout *layout);
void parts_add(parts *parts, element_list *list, element *part);

/* As cluster_element, but it has caches from its first step, and outlasts the dust's lingering: particles do not fade.
   Leave it out if its last frame is before its first. */
element part_head(const layout *layout, cluster *cluster, const element_kind *kind, const char *name);
/* Neighbours are fed the same emitters, and must not throw the same things from them. */
uint32_t part_seed(const layout *layout, const cluster *cluster);

uint64_t parts_hash(uint64_t hash, const parts *parts, int frame);
/* `first`, and then each part's cache of a frame. `first` may be empty, but gives the columns. */
fx_status parts_join(const parts *parts, int frame, const fx_points *first, fx_points **joined,
                     fx_error *error);

#endif
