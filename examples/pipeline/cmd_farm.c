/* fx farm: writes what is missing of a shot as jobs, and can see them through Slurm. */
#define _POSIX_C_SOURCE 200809L
#include "farm.h"

#include "pool.h"
#include <string.h>
#include <unistd.h>

#define ARRAY_SIZE 1000 /* Slurm's default MaxArraySize allows it */

static size_t array_size(const shot_farm *keys, bool submit) {
    size_t size = keys->array_size > 0 ? (size_t)keys->array_size : ARRAY_SIZE;
    if (submit) slurm_limit_array(&size);
    return size;
}

static void announce(const farm *farm, const run_outline *outline) {
    for (size_t i = 0; i < farm->job_count; i++) {
        const farm_job *job = &farm->jobs[i];
        const char *what =
            job->count > 1 ? pool_text("%zu of the %zu clusters, each", job->count, outline->cluster_count)
                           : pool_text("%s,", job->tasks->title);
        cli_note("%s: %s with %d core%s and %.0f MB", job->script, what, farm->cores,
                 farm->cores == 1 ? "" : "s", job->megabytes);
    }
}

/* ==== How the tasks ended ============================================================================= */

static bool is_done(const run_outline *outline, const farm_task *task) {
    if (task->stage != FARM_CLUSTERS)
        return task->stage == FARM_SHARED ? outline->shared.done : outline->join.done;
    for (size_t i = 0; i < outline->cluster_count; i++) {
        if (strcmp(outline->clusters[i].id, task->part->id) == 0) return outline->clusters[i].done;
    }
    return false;
}

/* Where Slurm no longer knows how a task ended, the folder does. */
static fx_status settle_forgotten(const farm *farm, run_request request, farm_result *results,
                                  fx_error *error) {
    run_outline outline = {0};
    request.overwrite = false;
    for (size_t i = 0; i < farm->task_count; i++) {
        if (results[i].outcome != FARM_FORGOTTEN) continue;
        fx_status status = outline.folder ? FX_OK : run_survey(&request, farm->shot, &outline, error);
        if (status != FX_OK) return status;
        results[i] = (farm_result){is_done(&outline, &farm->tasks[i]) ? FARM_DONE : FARM_FAILED,
                                   "its results are missing"};
    }
    return FX_OK;
}

static void name_failure(const farm_task *task, const farm_result *result) {
    const char *advice = strcmp(result->state, "OUT_OF_MEMORY") == 0 ? ": raise farm.memory_factor"
                         : strcmp(result->state, "TIMEOUT") == 0     ? ": raise farm.time_limit"
                                                                     : "";
    const char *log = access(task->log, F_OK) == 0 ? pool_text("its log is %s", task->log)
                                                   : pool_text("it left no log at %s", task->log);
    cli_note("%s failed (%s%s); %s", task->title, result->state, advice, log);
}

/* Only the first stage that has failures is to blame. */
static fx_status judge(const farm *farm, const farm_result *results, bool overwrote, fx_error *error) {
    const farm_task *first = NULL;
    size_t failed = 0;
    for (size_t i = 0; i < farm->task_count && (!first || farm->tasks[i].stage == first->stage); i++) {
        if (results[i].outcome == FARM_DONE) continue;
        name_failure(&farm->tasks[i], &results[i]);
        if (failed++ == 0) first = &farm->tasks[i];
    }
    if (!first) return FX_OK;
    const bool is_last = first->stage == farm->tasks[farm->task_count - 1].stage;
    return io_fail(error, FX_INVALID, "%s failed%s; run fx farm again%s to do only what is missing",
                   failed > 1 ? pool_text("%zu clusters", failed) : first->title,
                   is_last ? "" : ", so what follows has not run", overwrote ? ", without --overwrite," : "");
}

/* ==== The command ===================================================================================== */

static fx_status submit_jobs(const farm *farm, const run_request *request, const char *folder,
                             fx_error *error) {
    const double began = cli_clock();
    farm_result *results = pool_array(farm->task_count, sizeof *results);
    fx_status status = slurm_run(farm, results, error);
    if (status == FX_OK) status = settle_forgotten(farm, *request, results, error);
    if (status == FX_OK) status = judge(farm, results, request->overwrite, error);
    if (status == FX_OK) cli_note("The results are in %s, after %.1f s.", folder, cli_clock() - began);
    return status;
}

static fx_status farm_shot(const run_request *request, const shot *shot, bool submit, fx_error *error) {
    run_outline outline;
    farm farm;
    fx_status status = run_survey(request, shot, &outline, error);
    if (status == FX_OK) status = farm_plan(&farm, request, shot, &outline, error);
    if (status != FX_OK) return status;
    farm_group(&farm, array_size(shot->farm, submit && farm.task_count > 2));
    status = farm_write(&farm, error);
    if (status != FX_OK) return status;
    announce(&farm, &outline);
    if (farm.task_count == 0) {
        cli_note("Nothing is missing from %s, so there are no jobs.", outline.folder);
    } else if (submit) {
        return submit_jobs(&farm, request, outline.folder, error);
    } else {
        cli_note("The jobs are in %s/farm. Run submit.sh there, or give --submit; tasks.json is for other "
                 "farm managers.",
                 outline.folder);
    }
    return FX_OK;
}

int cmd_farm(int argc, char **argv) {
    run_request request = {.shot = ""};
    bool submit = false;
    cli_option options[CLI_OPTION_LIMIT];
    size_t count = run_options(&request, options);
    for (size_t i = 0; i < count; i++) {
        if (options[i].value == &request.threads)
            options[i].help = "cores for each job (default: farm.threads)";
    }
    options[count++] = (cli_option){.name = "--submit",
                                    .kind = CLI_FLAG,
                                    .value = &submit,
                                    .help = "submits the jobs to Slurm, waits, and names any that fail"};
    const cli_command command = {
        .name = "farm",
        .summary =
            "Writes what `fx run` would do as Slurm jobs in DIR/farm: the shared stage, an array of "
            "clusters,\n"
            "then the join. tasks.json there has the same for other farm managers. Run again, it gives only\n"
            "what is missing. The shot's [farm] section has the jobs' settings.",
        .options = options,
        .option_count = count,
        .more_help = shot_print_keys};
    int exit_status = CLI_DONE;
    if (!cli_parse(&command, argc, argv, &exit_status)) return exit_status;

    shot shot;
    fx_error error;
    request.shot = shot_find(request.shot);
    fx_status status = shot_read(request.shot, request.input, &request.sets, &shot, &error);
    if (status == FX_OK) status = farm_shot(&request, &shot, submit, &error);
    return cli_finish(status, &error);
}
