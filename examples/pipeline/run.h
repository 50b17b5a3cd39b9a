/* run.h - one `fx run`, and its three stages, each in a file stage_NAME.c.

Planning names and keys a stage's files, and checks its settings. It writes nothing. */

#ifndef RUN_H_INCLUDED
#define RUN_H_INCLUDED

#include "element.h"
#include "task.h"

#define RUN_ELEMENT_LIMIT 8

typedef struct simulation {
    element *element;
    task caches;      /* one for each frame of the shot */
    task checkpoints; /* one for each frame from the warm-up's first; few are ever written */
} simulation;

typedef struct run {
    world world;
    camera camera;
    size_t frame_count, wanted; /* the shot's frames, and how many of them this run is to reach */
    simulation simulations[RUN_ELEMENT_LIMIT];
    size_t simulation_count;
    task pictures, assembly;
    folder folder;
} run;

void simulate_plan(const run *run, simulation *simulation);
fx_status simulate_run(run *run, simulation *simulation, fx_error *error);

/* The later stages are keyed once the earlier are surveyed, since a lock changes those stages' keys. */
fx_status preview_plan(run *run, fx_error *error);
void preview_key(run *run);
fx_status preview_run(run *run, fx_error *error);

fx_status assemble_plan(run *run, fx_error *error);
void assemble_key(run *run);
fx_status assemble_run(run *run, fx_error *error);

/* In report.c: two of the files that assembling writes. */
fx_status report_write_json(const run *run, const char *path, fx_error *error);
fx_status report_write_page(const run *run, const char *path, fx_error *error);

#endif
