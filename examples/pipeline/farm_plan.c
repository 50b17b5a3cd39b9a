/* Turns the missing parts of a shot into tasks that work from any folder, and groups those into jobs. */
#define _XOPEN_SOURCE 700
#include "farm.h"

#include "ini.h"
#include "pool.h"
#include "shot_keys.h"
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* ==== The command ===================================================================================== */

static fx_status resolve(const char *path, const char **full, fx_error *error) {
    char *found = realpath(path, NULL);
    if (!found) return io_fail(error, FX_STREAM_FAILED, "%s: cannot find it: %s", path, strerror(errno));
    *full = pool_text("%s", found);
    free(found);
    return FX_OK;
}

/* Links stay as they are: a shot's files are beside the name that it was given by. */
static const char *from(const char *here, const char *path) {
    return *path == '/' ? path : pool_text("%s/%s", here, path);
}

static bool names_a_file(const ini_entry *entry) {
    if (strcmp(entry->section, section_types[SECTION_EDIT].name) == 0 && *entry->name)
        entry = ini_unwrap(entry);
    for (int kind = 0; kind < SECTION_KINDS; kind++) {
        if (strcmp(section_types[kind].name, entry->section) != 0) continue;
        for (const shot_key *key = section_types[kind].keys; key->name; key++) {
            if (key->sections >> kind & 1 && strcmp(key->name, entry->key) == 0) return key->type == KEY_FILE;
        }
    }
    return false;
}

static const char *setting_from(const char *here, const char *setting) {
    ini read = {0};
    if (ini_set(&read, setting, NULL) != FX_OK || !*read.first->value || !names_a_file(read.first))
        return setting;
    const char *path = from(here, read.first->value);
    const bool would_be_trimmed = strchr(" \t", path[strlen(path) - 1]) != NULL;
    const char *quote = !would_be_trimmed ? "" : strchr(path, '"') ? "'" : "\"";
    return pool_text("%.*s=%s%s%s", (int)strcspn(setting, "="), setting, quote, path, quote);
}

/* In a log's name Slurm expands %, unless there is a backslash anywhere; and then it expands those. */
static const char *as_pattern(const char *path) {
    const char special = strchr(path, '\\') ? '\\' : '%';
    char *pattern = pool_array(2 * strlen(path) + 1, 1), *end = pattern;
    for (; *path; path++) {
        if (*path == special) *end++ = special;
        *end++ = *path;
    }
    return pattern;
}

static const char **add_option(const char **next, const char *name, const char *value) {
    next[0] = name;
    next[1] = value;
    return next + 2;
}

static fx_status make_command(farm *farm, const run_request *request, const char *results, fx_error *error) {
    const char **next = farm->command = pool_array(2 * request->sets.count + 12, sizeof(const char *));
    const char *here = "";
    fx_status status = resolve("/proc/self/exe", next++, error);
    if (status == FX_OK) status = resolve(".", &here, error);
    if (status != FX_OK) return status;
    next = add_option(next, "run", from(here, request->shot));
    next = add_option(next, "-o", from(here, results));
    if (request->input) next = add_option(next, "--input", from(here, request->input));
    if (request->frames) next = add_option(next, "--frames", pool_text("%d", request->frames));
    for (size_t i = 0; i < request->sets.count; i++)
        next = add_option(next, "--set", setting_from(here, request->sets.items[i]));
    add_option(next, "--threads", pool_text("%d", farm->cores));
    farm->folder = pool_text("%s/farm", from(here, results));
    farm->logs = pool_text("%s/logs", farm->folder);
    farm->slurm_log = as_pattern(pool_text("%s/slurm.log", farm->logs));
    return FX_OK;
}

/* ==== Tasks =========================================================================================== */

static double megabytes_of(const farm *farm, const run_outline *outline, const run_part *part) {
    return ceil(farm_memory(farm->shot, outline, part) * farm->shot->farm->memory_factor / MEGABYTE);
}

static farm_task *add_task(farm *farm, const run_outline *outline, const run_part *part, farm_stage stage,
                           const char *id, const char *title) {
    farm_task *task = &farm->tasks[farm->task_count++];
    *task = (farm_task){.id = id,
                        .title = title,
                        .log = pool_text("%s/%s.log", farm->logs, id),
                        .part = part,
                        .megabytes = megabytes_of(farm, outline, part),
                        .stage = stage};
    return task;
}

static farm_task *add_cluster(farm *farm, const run_outline *outline, const run_part *part) {
    char *id = pool_text("cluster.%s", part->id);
    for (char *slash = strchr(id, '/'); slash; slash = strchr(slash, '/')) *slash = '.';
    farm_task *task = add_task(farm, outline, part, FARM_CLUSTERS, id, pool_text("cluster %s", part->id));
    add_option(task->words, "--cluster", part->id);
    return task;
}

/* The largest start first, and so an array holds clusters of like size. */
static int compare_clusters(const void *a, const void *b) {
    const farm_task *x = a, *y = b;
    if (x->megabytes != y->megabytes) return x->megabytes > y->megabytes ? -1 : 1;
    return (x->part > y->part) - (x->part < y->part);
}

static void plan_stages(farm *farm, const run_outline *outline, bool overwrite) {
    if (overwrite || !outline->shared.done) {
        farm_task *task =
            add_task(farm, outline, &outline->shared, FARM_SHARED, "shared", "the shared stage");
        add_option(task->words, "--stage", "shared");
    }
    const size_t first = farm->task_count;
    for (size_t i = 0; i < outline->cluster_count; i++) {
        if (!outline->clusters[i].done) add_cluster(farm, outline, &outline->clusters[i]);
    }
    qsort(farm->tasks + first, farm->task_count - first, sizeof(farm_task), compare_clusters);
    if (farm->task_count > 0 || !outline->join.done)
        add_option(add_task(farm, outline, &outline->join, FARM_JOIN, "join", "the join")->words, "--stage",
                   "join");
}

/* Its job also makes whatever shared results it needs. */
static void plan_one_cluster(farm *farm, const run_outline *outline) {
    if (outline->clusters->done) return;
    farm_task *task = add_cluster(farm, outline, outline->clusters);
    if (!outline->shared.done)
        task->megabytes = fmax(task->megabytes, megabytes_of(farm, outline, &outline->shared));
}

static fx_status check_name(const shot_farm *keys, const char *key, const char *name, fx_error *error) {
    if (!strpbrk(name, "\r\n")) return FX_OK;
    return shot_fail(error, &keys->head, key, "it has a line break, which no name in Slurm can");
}

fx_status farm_plan(farm *farm, const run_request *request, const shot *shot, const run_outline *outline,
                    fx_error *error) {
    const shot_farm *keys = shot->farm;
    *farm = (struct farm){.shot = shot,
                          .cores = request->threads ? request->threads : (int)keys->threads,
                          .tasks = pool_array(outline->cluster_count + 2, sizeof(farm_task))};
    fx_status status = check_name(keys, "partition", keys->partition, error);
    if (status == FX_OK) status = check_name(keys, "account", keys->account, error);
    if (status == FX_OK) status = make_command(farm, request, outline->folder, error);
    if (status != FX_OK) return status;
    if (request->cluster) {
        plan_one_cluster(farm, outline);
    } else if (outline->cluster_count > 0) {
        plan_stages(farm, outline, request->overwrite);
    } else if (!outline->join.done) {
        add_task(farm, outline, &outline->join, FARM_JOIN, "run", "the run");
    }
    /* The first task clears the way for the others, which would otherwise each make the shared results again. */
    if (request->overwrite) farm->tasks[0].words[farm->tasks[0].words[0] ? 2 : 0] = "--overwrite";
    return FX_OK;
}

/* ==== Jobs ============================================================================================ */

void farm_group(farm *farm, size_t array_size) {
    farm->jobs = pool_array(farm->task_count, sizeof(farm_job));
    farm_job *job = NULL;
    size_t arrays = 0;
    for (size_t i = 0; i < farm->task_count; i++) {
        const farm_task *task = &farm->tasks[i];
        if (!job || job->tasks->stage != task->stage || job->count == array_size) {
            job = &farm->jobs[farm->job_count++];
            job->tasks = task;
            job->is_array = task->stage == FARM_CLUSTERS;
            job->script =
                job->is_array ? pool_text("clusters.%zu.sh", ++arrays) : pool_text("%s.sh", task->id);
        }
        job->count++;
        job->megabytes = fmax(job->megabytes, task->megabytes);
    }
}

bool farm_follows(const farm *farm, farm_stage later, farm_stage earlier) {
    const bool has_clusters = farm->task_count > 2; /* between a shared task and the join */
    return later == earlier + 1 || (later > earlier && !has_clusters);
}

const char *farm_dependency(const farm *farm, size_t job, const char *const *ids) {
    const farm_stage stage = farm->jobs[job].tasks->stage;
    size_t size = 1;
    for (size_t i = 0; i < job; i++) size += strlen(ids[i]) + 1;
    char *needed = pool_array(size, 1), *end = needed;
    for (size_t i = 0; i < job; i++) {
        if (farm_follows(farm, stage, farm->jobs[i].tasks->stage)) end += sprintf(end, ":%s", ids[i]);
    }
    /* Slurm caps each array by itself, so under a cap they take turns. */
    const bool takes_turn =
        job > 0 && farm->jobs[job - 1].tasks->stage == stage && farm->shot->farm->max_jobs > 0;
    if (!takes_turn) return *needed ? pool_text("--dependency=afterok%s", needed) : NULL;
    return pool_text("--dependency=afterany:%s%s%s", ids[job - 1], *needed ? ",afterok" : "", needed);
}
