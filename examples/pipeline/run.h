/* run.h - one `fx run`, and its three stages, each in a file stage_NAME.c.

Planning names a stage's files and checks its settings; it writes nothing. A stage is keyed once those before it are
surveyed, since a lock changes their keys. */

#ifndef RUN_H_INCLUDED
#define RUN_H_INCLUDED

#include "element.h"
#include "task.h"

typedef struct simulation {
    element *element;
    const struct simulation *source; /* that of the element's source, or NULL */
    task caches;          /* one for each frame of the shot, a single one, or those that the element lists */
    task checkpoints;     /* if the element has memory, one for each of its steps; few are ever written */
    uint64_t *frame_keys; /* if it lists its files: for each frame, the hash of those up to it */
} simulation;

typedef struct run {
    world world;
    camera camera;
    size_t frame_count, wanted; /* the shot's frames, and how many of them this run is to reach */
    element_list elements;
    simulation simulations[ELEMENT_LIMIT]; /* one for each of those */
    task pictures, assembly;
    folder folder;
} run;

void simulate_plan(run *run, size_t index);
/* The cache that serves the frame with this index; NULL if the element lists its files. */
const result *simulate_cache(const simulation *simulation, size_t index);
void simulate_key(const run *run, simulation *simulation);
fx_status simulate_run(run *run, simulation *simulation, fx_error *error);

/* In stage_batches.c: what those do for an element that lists its files. */
void batches_plan(const run *run, simulation *simulation);
fx_status batches_run(run *run, simulation *simulation, fx_error *error);

fx_status preview_plan(run *run, fx_error *error);
void preview_key(run *run);
fx_status preview_run(run *run, fx_error *error);

/* "fire, fire_sweetened": what the views of a picture show, from the left. NULL if there is only one. */
const char *preview_caption(const run *run);

fx_status assemble_plan(run *run, fx_error *error);
void assemble_key(run *run);
fx_status assemble_run(run *run, fx_error *error);

/* In report.c: two of the files that assembling writes. */
fx_status report_write_json(const run *run, const char *path, fx_error *error);
fx_status report_write_page(const run *run, const char *path, fx_error *error);

#endif
