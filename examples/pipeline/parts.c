#include "parts.h"

#include "hash.h"
#include "pack.h"
#include "pool.h"
#include <stdlib.h>

parts parts_make(const layout *layout) {
    return (parts){pool_array(layout ? layout->count : 1, sizeof(element *)), 0};
}

void parts_add(parts *parts, element_list *list, element *part) {
    parts->items[parts->count++] = part;
    elements_add(list, part);
}

element part_head(const layout *layout, cluster *cluster, const element_kind *kind, const char *name) {
    const world *world = layout->world;
    element head = cluster_element(layout, cluster, kind, name,
                                   cluster->facts->stopped ? cluster->last_frame : world->end);
    if (head.last_frame < head.first_frame) return head;
    head.first_frame = cluster->first_frame > world->start ? cluster->first_frame : world->start;
    head.warm_up = head.first_frame - cluster->first_frame;
    return head;
}

uint32_t part_seed(const layout *layout, const cluster *cluster) {
    return (uint32_t)hash_word(cluster->facts->first_id, cluster_seed(layout, cluster));
}

uint64_t parts_hash(uint64_t hash, const parts *parts, int frame) {
    for (size_t i = 0; i < parts->count; i++) {
        if (element_cache(parts->items[i], frame))
            hash = hash_word(hash, element_key(parts->items[i], frame));
    }
    return hash;
}

fx_status parts_join(const parts *parts, int frame, const fx_points *first, fx_points **joined,
                     fx_error *error) {
    const fx_points **sets = (const fx_points **)calloc(parts->count + 1, sizeof(fx_points *));
    if (!sets) return io_fail(error, FX_OUT_OF_MEMORY, "no memory to join the clusters");
    size_t count = 0;
    fx_status status = FX_OK;
    sets[count++] = first;
    for (size_t i = 0; i < parts->count && status == FX_OK; i++) {
        const char *path = element_path(parts->items[i], frame);
        fx_points *read = NULL;
        if (path) status = pack_read_points(path, &read, error);
        if (read) sets[count++] = read;
    }
    if (status == FX_OK) status = fx_join_points(sets, count, NULL, joined, error);
    while (--count > 0) fx_points_destroy((fx_points *)sets[count]);
    free((void *)sets);
    return status;
}
