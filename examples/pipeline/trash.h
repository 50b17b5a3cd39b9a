/* trash.h - the state of a dump's trash, which element_trash.c steps. */

#ifndef TRASH_H_INCLUDED
#define TRASH_H_INCLUDED

#include "dump_cache.h"
#include "dump_scene.h"
#include "element.h"

/* A body's tag holds its piece, and above that its kind of row. A shred's is the sum of its own and its trash's. */
#define TAG_KIND_SHIFT 24
#define TAG_PIECE_MASK ((1u << TAG_KIND_SHIFT) - 1)

typedef struct simulated_trash {
    element element;
    const dump *dump;
    dump_scene scene;
    uint32_t *forms; /* of each rigid item */
    float *sizes;    /* m: each item's longest side */
    dump_cache cache;

    /* What is saved. */
    fx_rbd *rbd;
    fx_shredder *shredder; /* NULL if there is none */
    fx_points *pieces;     /* "id": each one's first body, or 0 before it comes and after it has gone */
    fx_points *steps;      /* "id": the newest body after each, which tells a shred's age */

    /* For the preview. */
    preview_mesh *prototypes;
    size_t prototype_count;
    model palette;
} simulated_trash;

static inline uint64_t *trash_ids(const fx_points *points) {
    return fx_points_find(points, "id")->data;
}

/* ==== In trash_world.c ================================================================================ */

/* The items' forms come first, so their numbers are the same in every run. */
fx_status trash_make_world(simulated_trash *self, fx_error *error);
fx_status trash_start(element *element, const fx_stream *saved, fx_error *error);
fx_status trash_save(const element *element, const fx_stream *stream, fx_error *error);
void trash_stop(element *element);
fx_status trash_add_piece(simulated_trash *self, size_t index, fx_error *error);

/* ==== In trash_rows.c ================================================================================= */

/* The world's columns, until it next changes. */
typedef struct body_view {
    size_t count;
    const fx_column *ids, *tags, *positions, *orientations, *velocities, *spins, *half_sizes;
} body_view;

body_view trash_view(fx_rbd *rbd);
fx_vec3 trash_vector_at(const fx_column *column, size_t body);
dump_row trash_row_at(const body_view *view, size_t body);
/* Drops what is spent or killed, fills the cache with the rest, and counts the pieces. */
fx_status trash_gather_rows(simulated_trash *self, double *pieces, fx_error *error);

#endif
