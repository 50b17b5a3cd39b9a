/* task.h - one stage of one element: a list of files, each keyed by all that it follows from. */

#ifndef TASK_H_INCLUDED
#define TASK_H_INCLUDED

#include "folder.h"

typedef struct task {
    const char *name; /* "dust/simulate" */
    result *results;
    size_t count;  /* for the whole shot */
    size_t wanted; /* the first so many are this run's; the others stay if they are current */
    bool locked;
    size_t size_figure; /* optional: the figure that holds a file's size, if only that is to be checked */
    bool kept;          /* it is locked, and has results that the shot would no longer give */
} task;

task task_make(const char *name, size_t count, size_t wanted);
uint64_t task_id(const task *task);

/* Finds the state of every result, and reads the wanted ones to check them. A locked task takes the keys of
   the results that it has, and fails if it needs others that it can no longer make. */
fx_status task_survey(task *task, folder *folder, bool afresh, fx_error *error);
void task_announce(const task *task);
/* Of its wanted results: whether all are current, and whether none was ever made. */
bool task_is_done(const task *task);
bool task_is_new(const task *task);
/* "stale: 3 of 24 files, from dust.0012.vdb", with `absent` as the word for those never made; "" if it is done. */
const char *task_lacks(const task *task, const char *absent);
/* Bytes: the most that any of its records holds, even a stale one. */
double task_memory(const task *task);

/* That its wanted results took to make, in whichever run. */
double task_seconds(const task *task);

#endif
