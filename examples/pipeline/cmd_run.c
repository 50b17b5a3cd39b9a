#define _XOPEN_SOURCE 700
#include "dump.h"
#include "hash.h"
#include "pattern.h"
#include "pool.h"
#include "run.h"
#include "sequence.h"
#include "tread.h"
#include <stdlib.h>
#include <string.h>

typedef struct request {
    const char *shot, *folder, *input, *cluster;
    int frames, threads;
    bool overwrite;
    cli_list sets;
} request;

/* Every task, in the order of the stages, and all their results. */
typedef struct task_list {
    task *tasks[2 * ELEMENT_LIMIT + 2];
    size_t count;
    result **results;
    size_t result_count;
} task_list;

/* ==== Planning, which leaves the folder alone ========================================================= */

static const char *folder_of(const request *request, const shot *shot) {
    return request->folder ? request->folder : pool_text("out/%s", shot->name);
}

static fx_status plan(run *run, const request *request, fx_error *error) {
    if (!request->overwrite) run->world.earlier = folder_of(request, run->world.shot);
    run->frame_count = run->wanted = (size_t)(run->world.end - run->world.start) + 1;
    if (request->frames > 0 && (size_t)request->frames < run->wanted) run->wanted = (size_t)request->frames;
    fx_status status = camera_fit(&run->camera, &run->world, error);
    if (status != FX_OK) return status;
    status = elements_make(&run->world, &run->camera, run->world.start + (int)run->wanted - 1, &run->elements,
                           error);
    for (size_t i = 0; i < run->elements.count && status == FX_OK; i++) simulate_plan(run, i);
    if (status == FX_OK) status = preview_plan(run, error);
    return status == FX_OK ? assemble_plan(run, error) : status;
}

static task_list list_tasks(run *run) {
    task_list list = {0};
    for (size_t i = 0; i < run->elements.count; i++) {
        list.tasks[list.count++] = &run->simulations[i].caches;
        list.tasks[list.count++] = &run->simulations[i].checkpoints;
    }
    list.tasks[list.count++] = &run->pictures;
    list.tasks[list.count++] = &run->assembly;
    for (size_t i = 0; i < list.count; i++) list.result_count += list.tasks[i]->count;
    result **next = list.results = pool_array(list.result_count, sizeof(result *));
    for (size_t i = 0; i < list.count; i++) {
        for (size_t k = 0; k < list.tasks[i]->count; k++) *next++ = &list.tasks[i]->results[k];
    }
    return list;
}

static fx_status lock_tasks(const task_list *list, const shot_tasks *keys, fx_error *error) {
    const char *patterns = keys->locked;
    for (const char *pattern = pattern_next(&patterns); pattern; pattern = pattern_next(&patterns)) {
        cli_suggestion nearest = {.typed = pattern};
        bool any = false;
        for (size_t i = 0; i < list->count; i++) {
            cli_offer(&nearest, list->tasks[i]->name);
            if (!pattern_matches(pattern, list->tasks[i]->name)) continue;
            list->tasks[i]->locked =
                list->tasks[i]->wanted > 0; /* a stale checkpoint must never be resumed */
            any = true;
        }
        if (any) continue;
        return shot_fail(error, &keys->head, "locked", "\"%.100s\" is no task; the nearest is %s", pattern,
                         nearest.best);
    }
    return FX_OK;
}

/* A sequence's name is no file, so it stays as it was typed. */
static void identify(const char *path, uint64_t contents, identity *identity) {
    char *full = realpath(path, NULL);
    snprintf(identity->path, sizeof identity->path, "%s", full ? full : path);
    identity->contents = contents;
    free(full);
}

/* Its base would be replaced by copies of itself, and lose the records that say how it was simulated. */
static fx_status check_base(const shot *shot, const char *path, fx_error *error) {
    if (!shot->edit || !*shot->edit->base) return FX_OK;
    identity base, results;
    identify(shot->edit->base, 0, &base);
    identify(path, 0, &results);
    if (strcmp(base.path, results.path) != 0) return FX_OK;
    return shot_fail(
        error, &shot->edit->head, "base",
        "it is the folder that this run writes to; leave the key out, or choose another with -o");
}

/* Any other result that has changed is taken to be damaged, and is made again. */
static fx_status check_unedited(const char *path, const char *name, fx_error *error) {
    const char *file = pool_text("%s/%s", path, name);
    record made;
    uint64_t contents = 0;
    if (!folder_peek(path, name, &made)) return FX_OK;
    if (hash_file(file, &contents, NULL) != FX_OK || contents == made.contents) return FX_OK;
    return io_fail(error, FX_INVALID,
                   "%s: it has been edited, and this run would replace it; move it out and name it in "
                   "the shot, or give --overwrite",
                   file);
}

/* A shot that no longer has marks would remove their ribbons. */
static fx_status check_edited(const run *run, const char *path, fx_error *error) {
    fx_status status = run->world.shot->tread ? FX_OK : check_unedited(path, TREAD_RIBBONS_FILE, error);
    for (size_t i = 0; i < run->elements.count && status == FX_OK; i++) {
        if (run->elements.items[i]->kind->is_editable)
            status = check_unedited(path, run->simulations[i].caches.results[0].name, error);
    }
    return status;
}

/* The run would replace its own input. */
static fx_status check_outside(const section *section, const char *key, const char *file, const char *path,
                               const char *name, fx_error *error) {
    identity given, written;
    identify(file, 0, &given);
    identify(pool_text("%s/%s", path, name ? name : sequence_file_name(given.path)), 0, &written);
    if (!*file || strcmp(given.path, written.path) != 0) return FX_OK;
    return shot_fail(error, section, key,
                     "it is in the folder that this run writes to, where it would be replaced; move it out");
}

static fx_status check_inputs(const run *run, const char *path, fx_error *error) {
    const dump *dump = run->world.dump;
    const shot_tread *tread = run->world.shot->tread;
    fx_status status =
        tread ? check_outside(&tread->head, "ribbons", tread->ribbons, path, TREAD_RIBBONS_FILE, error)
              : FX_OK;
    for (size_t i = 0; dump && i < dump->item_count && status == FX_OK; i++) {
        const shot_item *keys = dump->items[i].keys;
        status = check_outside(&keys->pick.head, "rig", keys->rig, path, NULL, error);
    }
    return status;
}

static fx_status open_folder(run *run, const request *request, const task_list *list, fx_error *error) {
    const shot *shot = run->world.shot;
    const asset *input = run->world.assets.input;
    uint64_t contents = 0;
    fx_status status = hash_file(shot->path, &contents, error);
    if (status != FX_OK) return status;
    owner owner = {0};
    identify(shot->path, contents, &owner.shot);
    identify(input->path, input->contents, &owner.asset);
    const char *path = folder_of(request, shot);
    status = check_base(shot, path, error);
    if (status == FX_OK) status = check_inputs(run, path, error);
    if (status == FX_OK && !request->overwrite) status = check_edited(run, path, error);
    if (status != FX_OK) return status;
    return folder_open(&run->folder, path, &owner, request->overwrite, list->results, list->result_count,
                       error);
}

/* ==== Running ========================================================================================= */

static fx_status survey(run *run, const task_list *list, bool afresh, fx_error *error) {
    fx_status status = FX_OK;
    for (size_t i = 0; i < list->count && status == FX_OK; i++) {
        task *each = list->tasks[i];
        if (run->folder.foreign) each->locked = false; /* a lock does not adopt another shot's results */
        for (size_t k = 0; k < run->elements.count; k++) {
            if (each == &run->simulations[k].caches) simulate_key(run, &run->simulations[k]);
        }
        if (each == &run->pictures) preview_key(run);
        if (each == &run->assembly) assemble_key(run);
        bool holds_back = run->folder.holds_back;
        status = task_survey(each, &run->folder, afresh, error);
        /* More frames always make the assembly stale, and should appear as they are made. */
        if (each == &run->assembly) run->folder.holds_back = holds_back;
    }
    return status;
}

static fx_status commit(run *run, const task_list *list, fx_error *error) {
    uint64_t locked[COUNT_OF(list->tasks)];
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (list->tasks[i]->locked) locked[count++] = task_id(list->tasks[i]);
    }
    return folder_commit(&run->folder, list->results, list->result_count, locked, count, error);
}

static fx_status do_tasks(run *run, const task_list *list, fx_error *error) {
    world_announce(&run->world);
    for (size_t i = 0; i < list->count; i++) task_announce(list->tasks[i]);
    fx_status status = FX_OK;
    for (size_t i = 0; i < run->elements.count && status == FX_OK; i++) {
        status = simulate_run(run, &run->simulations[i], error);
    }
    if (status == FX_OK) status = preview_run(run, error);
    if (status == FX_OK) status = assemble_run(run, error);
    return status == FX_OK ? commit(run, list, error) : status;
}

static fx_status run_planned(run *run, const request *request, fx_error *error) {
    task_list list = list_tasks(run);
    fx_status status = lock_tasks(&list, run->world.shot->tasks, error);
    if (status == FX_OK) status = open_folder(run, request, &list, error);
    if (status == FX_OK) status = survey(run, &list, request->overwrite, error);
    return status == FX_OK ? do_tasks(run, &list, error) : status;
}

static fx_status run_shot(const request *request, const shot *shot, fx_error *error) {
    if (request->cluster) {
        return io_fail(error, FX_INVALID,
                       "%s: this shot has no clusters, so none is called \"%.60s\"; leave out --cluster",
                       shot->path, request->cluster);
    }
    double began = cli_clock();
    run run = {.folder.lock = -1};
    fx_status status = world_load(&run.world, shot, request->threads, true, error);
    if (status == FX_OK) status = plan(&run, request, error);
    if (status == FX_OK) status = run_planned(&run, request, error);
    if (status == FX_OK) {
        cli_note("Frames %d to %d are in %s, after %.1f s; see index.html there.", run.world.start,
                 run.world.start + (int)run.wanted - 1, run.folder.path, cli_clock() - began);
    }
    folder_close(&run.folder);
    elements_free(&run.elements);
    world_free(&run.world);
    return status;
}

int cmd_run(int argc, char **argv) {
    request request = {.shot = ""};
    const cli_option options[] = {
        {.name = "SHOT.ini", .kind = CLI_TEXT, .value = &request.shot, .help = "its keys are below"},
        {.name = "-o",
         .placeholder = "DIR",
         .kind = CLI_TEXT,
         .value = &request.folder,
         .help = "where the results go; by default, out/SHOT"},
        {.name = "--input",
         .placeholder = "FILE",
         .kind = CLI_TEXT,
         .value = &request.input,
         .help = "replaces the main asset, and the shot fits itself to it"},
        {.name = "--frames",
         .placeholder = "N",
         .kind = CLI_INTEGER,
         .value = &request.frames,
         .help = "stops after the first N frames",
         .low = 1,
         .high = 1e9},
        {.name = "--set",
         .placeholder = "SECTION.KEY=VALUE",
         .kind = CLI_LIST,
         .value = &request.sets,
         .help = "overrides a key of the shot"},
        {.name = "--cluster",
         .placeholder = "ID",
         .kind = CLI_TEXT,
         .value = &request.cluster,
         .help = "runs one cluster, in a shot that has them"},
        {.name = "--threads",
         .placeholder = "N",
         .kind = CLI_INTEGER,
         .value = &request.threads,
         .help = "by default, one a core; results do not depend on it",
         .low = 1,
         .high = FX_THREAD_LIMIT},
        {.name = "--overwrite",
         .kind = CLI_FLAG,
         .value = &request.overwrite,
         .help = "starts afresh, even in a folder that holds another shot's results"},
    };
    const cli_command command = {.name = "run",
                                 .summary = "Simulates a shot, and writes its caches, pictures, shot.usda, "
                                            "report.json and index.html. Run again,\n"
                                            "it does only what is missing or what an edit has made stale.",
                                 .options = options,
                                 .option_count = COUNT_OF(options),
                                 .more_help = shot_print_keys};
    int exit_status = CLI_DONE;
    if (!cli_parse(&command, argc, argv, &exit_status)) return exit_status;

    shot shot;
    fx_error error;
    fx_status status = shot_read(request.shot, request.input, &request.sets, &shot, &error);
    if (status == FX_OK) status = run_shot(&request, &shot, &error);
    return cli_finish(status, &error);
}
