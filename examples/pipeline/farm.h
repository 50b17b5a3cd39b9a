/* farm.h - what is missing of a shot, as jobs for a render farm. Every task is one `fx run`, and all is in the pool. */

#ifndef FARM_H_INCLUDED
#define FARM_H_INCLUDED

#include "run.h"

#define MEGABYTE 1048576.0 /* as Slurm counts */

/* A task needs all those of the nearest earlier stage that has any. */
typedef enum farm_stage { FARM_SHARED, FARM_CLUSTERS, FARM_JOIN } farm_stage;

typedef struct farm_task {
    const char *id;       /* "shared", "cluster.7", "join" or "run" */
    const char *title;    /* for messages: "cluster 7" */
    const char *log;      /* a full path */
    const char *words[4]; /* that it adds to the farm's command, up to a NULL */
    const run_part *part;
    double megabytes; /* whole ones */
    farm_stage stage;
} farm_task;

/* One script: a task, or an array of clusters. */
typedef struct farm_job {
    const char *script; /* its name in the farm's folder */
    const farm_task *tasks;
    size_t count;
    double megabytes; /* the most that any of them needs */
    bool is_array;
} farm_job;

typedef struct farm {
    const shot *shot;
    const char *folder;    /* the full path of DIR/farm */
    const char *logs;      /* and of DIR/farm/logs */
    const char *slurm_log; /* where Slurm itself writes, as a pattern for sbatch --output */
    const char **command;  /* what every task's begins with, up to a NULL */
    int cores;
    farm_task *tasks; /* by stage */
    size_t task_count;
    farm_job *jobs; /* likewise */
    size_t job_count;
} farm;

/* ==== farm_plan.c ===================================================================================== */

fx_status farm_plan(farm *farm, const run_request *request, const shot *shot, const run_outline *outline,
                    fx_error *error);
/* Makes the jobs, with at most so many clusters in an array. */
void farm_group(farm *farm, size_t array_size);
/* Whether one stage directly follows another. */
bool farm_follows(const farm *farm, farm_stage later, farm_stage earlier);
/* sbatch's option for a job's dependencies, given the ids of the jobs before it; NULL if it has none. */
const char *farm_dependency(const farm *farm, size_t job, const char *const *ids);

/* ==== farm_memory.c =================================================================================== */

/* Bytes that a part is unlikely to exceed. Call it once the shot is planned. */
double farm_memory(const shot *shot, const run_outline *outline, const run_part *part);

/* ==== farm_files.c ==================================================================================== */

/* Replaces the scripts and tasks.json. */
fx_status farm_write(const farm *farm, fx_error *error);

/* ==== farm_slurm.c ==================================================================================== */

typedef enum farm_outcome {
    FARM_WAITING,
    FARM_RUNNING,
    FARM_DONE,
    FARM_FAILED,
    FARM_STRANDED, /* a task that it needs has failed */
    FARM_FORGOTTEN /* it ended, and Slurm dropped it before we saw how */
} farm_outcome;

typedef struct farm_result {
    farm_outcome outcome;
    char state[32]; /* Slurm's word for it: "OUT_OF_MEMORY" */
} farm_result;

/* Lowers *size to the largest job array that Slurm allows. */
void slurm_limit_array(size_t *size);
/* Submits the jobs and waits until all have ended, with a result for each task. If it fails or is interrupted, it
   cancels them. */
fx_status slurm_run(const farm *farm, farm_result *results, fx_error *error);

#endif
