/* Plans a shot's tasks, and runs all of them, a stage or one cluster. */
#define _XOPEN_SOURCE 700
#include "run.h"

#include "clusters.h"
#include "pattern.h"
#include "pool.h"
#include <string.h>
#include <strings.h>

#define EVERY_STAGE (-1)

/* ==== Planning, which leaves the folder alone ========================================================= */

static const char *folder_of(const run_request *request, const shot *shot) {
    return request->folder ? request->folder : pool_text("out/%s", shot->name);
}

/* Whatever a cluster or a shared element is made from must be there before them. */
static void share_sources(run *run) {
    for (size_t i = run->elements.count; i-- > 0;) {
        const simulation *each = &run->simulations[i];
        if (each->source && each->element->stage != STAGE_JOIN && each->source->element->stage == STAGE_JOIN)
            each->source->element->stage = STAGE_SHARED;
    }
}

static fx_status plan(run *run, const run_request *request, fx_error *error) {
    if (!request->overwrite) run->world.earlier = run->folder.path;
    run->frame_count = run->wanted = (size_t)(run->world.end - run->world.start) + 1;
    if (request->frames > 0 && (size_t)request->frames < run->wanted) run->wanted = (size_t)request->frames;
    fx_status status = camera_fit(&run->camera, &run->world, error);
    if (status != FX_OK) return status;
    status = elements_make(&run->world, &run->camera, run->world.start + (int)run->wanted - 1, &run->elements,
                           error);
    if (status != FX_OK) return status;
    run->simulations = pool_array(run->elements.count, sizeof(simulation));
    for (size_t i = 0; i < run->elements.count; i++) simulate_plan(run, i);
    share_sources(run);
    set_plan(run);
    status = preview_plan(run, error);
    return status == FX_OK ? assemble_plan(run, error) : status;
}

/* Of one stage or all. With `only`, that cluster's tasks are among them, and no other's. */
static task_list list_tasks(run *run, int stage, const cluster *only) {
    const size_t room = 2 * run->elements.count + 3;
    task_list list = {.tasks = pool_array(room, sizeof(task *)),
                      .keyed = pool_array(room, sizeof(simulation *))};
    for (simulation *each = run->simulations; each < run->simulations + run->elements.count; each++) {
        const element *element = each->element;
        const bool in_stage = stage == EVERY_STAGE || (int)element->stage == stage;
        if (only && element->cluster ? element->cluster != only : !in_stage) continue;
        list.keyed[list.count] = each;
        list.tasks[list.count++] = &each->caches;
        list.tasks[list.count++] = &each->checkpoints;
    }
    if (stage == EVERY_STAGE || stage == STAGE_JOIN) {
        list.tasks[list.count++] = &run->pictures;
        list.tasks[list.count++] = &run->set;
        list.tasks[list.count++] = &run->assembly;
    }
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
            /* A stale checkpoint must never be resumed. */
            list->tasks[i]->locked = list->keyed[i] || list->tasks[i]->wanted > 0;
            any = true;
        }
        if (any) continue;
        return shot_fail(error, &keys->head, "locked", "\"%.100s\" is no task; the nearest is %s", pattern,
                         nearest.best);
    }
    return FX_OK;
}

/* ==== Running ========================================================================================= */

#define ORIGIN_SLACK 0.002 /* of the subject's size */

/* Packs are in local space, so what is made of locked ones would move with its origin. */
static fx_status check_kept_space(const run *run, const simulation *simulation, fx_error *error) {
    const task *caches = &simulation->caches;
    const char *extension = simulation->element->kind->extension;
    if (!caches->kept || !caches->wanted || !extension || strcmp(extension, "pack") != 0) return FX_OK;
    const float moved =
        fx_v3_length(fx_v3_from(fx_d3_sub(run->world.assets.origin, caches->results[0].record.origin)));
    if (moved <= ORIGIN_SLACK * run->world.subject_size) return FX_OK;
    return shot_fail(
        error, &run->world.shot->tasks->head, "locked",
        "%s cannot be kept, since the ground or the subject has moved by %.3g m; unlock it, or undo the edit",
        caches->name, moved);
}

static fx_status survey(run *run, const task_list *list, bool afresh, fx_error *error) {
    const double began = cli_clock();
    fx_status status = FX_OK;
    for (size_t i = 0; i < list->count && status == FX_OK; i++) {
        task *each = list->tasks[i];
        if (run->folder.foreign) each->locked = false; /* a lock does not adopt another shot's results */
        if (list->keyed[i]) simulate_key(run, list->keyed[i]);
        if (list->keyed[i] && list->keyed[i]->element->cluster && each->locked)
            clusters_fit_locked(run, list->keyed[i]);
        if (each == &run->pictures) preview_key(run);
        if (each == &run->set) set_key(run);
        if (each == &run->assembly) assemble_key(run);
        bool holds_back = run->folder.holds_back;
        status = task_survey(each, &run->folder, afresh, error);
        if (status == FX_OK && list->keyed[i]) status = check_kept_space(run, list->keyed[i], error);
        /* More frames always make these stale, and should appear as they are made. */
        if (each == &run->set || each == &run->assembly) run->folder.holds_back = holds_back;
    }
    run->planning += cli_clock() - began;
    return status;
}

static fx_status commit(run *run, const task_list *list, fx_error *error) {
    uint64_t *locked = pool_array(list->count, sizeof *locked);
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        if (list->tasks[i]->locked) locked[count++] = task_id(list->tasks[i]);
    }
    return folder_commit(&run->folder, list->results, list->result_count, locked, count, error);
}

/* A cluster's task is named only if there is more to say than that it is new or up to date. */
static void announce(const task_list *list, bool counts_clusters) {
    size_t fresh = 0, done = 0;
    for (size_t i = 0; i < list->count; i++) {
        const task *each = list->tasks[i];
        const element *element = list->keyed[i] ? list->keyed[i]->element : NULL;
        const bool is_counted = counts_clusters && element && element->cluster && each->wanted && !each->kept;
        if (element && element->source && element->source->companion == element &&
            (task_is_new(each) || task_is_done(each)))
            continue;
        if (is_counted && task_is_new(each)) {
            fresh++;
        } else if (is_counted && task_is_done(each)) {
            done++;
        } else {
            task_announce(each);
        }
    }
    if (fresh + done > 0) cli_note("clusters: %zu tasks are new, and %zu are up to date", fresh, done);
}

static fx_status run_stage(run *run, element_stage stage, fx_error *error) {
    fx_status status = FX_OK;
    for (size_t i = 0; i < run->elements.count && status == FX_OK; i++) {
        if (run->elements.items[i]->stage == stage) status = simulate_run(run, &run->simulations[i], error);
    }
    return status;
}

bool run_asks_for(const run_request *request, const char *stage) {
    return request->stage && strcasecmp(request->stage, stage) == 0;
}

static fx_status make_the_rest(run *run, fx_error *error) {
    fx_status status = clusters_run(run, NULL, error);
    if (status == FX_OK) status = run_stage(run, STAGE_JOIN, error);
    if (status == FX_OK) status = preview_run(run, error);
    run->folder.holds_back = true; /* the set and the assembly appear together */
    if (status == FX_OK) status = set_run(run, error);
    return status == FX_OK ? assemble_run(run, error) : status;
}

/* A run that has the folder to itself. Starting afresh with the shared stage drops all that comes after it. */
static fx_status run_whole(run *run, const run_request *request, const task_list *list, fx_error *error) {
    fx_status status = guard_open_folder(run, request->overwrite, list, error);
    if (status == FX_OK) status = survey(run, list, request->overwrite, error);
    if (status == FX_OK && run_asks_for(request, "join")) status = clusters_check(run, error);
    if (status != FX_OK) return status;
    world_announce(&run->world);
    announce(list, true);
    status = run_stage(run, STAGE_SHARED, error);
    if (status == FX_OK && !run_asks_for(request, "shared")) status = make_the_rest(run, error);
    return status == FX_OK ? commit(run, list, error) : status;
}

/* The shared stage, or with `only` that cluster. */
static fx_status run_part_of(run *run, const run_request *request, const cluster *only, fx_error *error) {
    const task_list list = list_tasks(run, only ? STAGE_CLUSTER : STAGE_SHARED, only);
    fx_status status = folder_claim(&run->folder, only ? only->facts->name : FOLDER_SHARED, error);
    if (status == FX_OK) status = survey(run, &list, request->overwrite, error);
    if (status != FX_OK) return status;
    announce(&list, false);
    status = only ? clusters_run(run, only, error) : run_stage(run, STAGE_SHARED, error);
    return status == FX_OK ? folder_finish_part(&run->folder, list.results, list.result_count, error)
                           : status;
}

/* One cluster needs the shared results only as far as its own frames go. */
static void trim_shared(run *run, const cluster *only) {
    int last = run->elements.layout->first_frame - 1, window = 0;
    for (size_t i = 0; i < run->elements.count; i++) {
        const element *each = run->elements.items[i];
        const int reach = each->first_frame + (int)each->caches->wanted - 1 + each->window;
        if (each->cluster == only && each->caches->wanted && reach > last) last = reach;
        if (each->stage == STAGE_SHARED) window += each->window;
    }
    for (simulation *each = run->simulations; each < run->simulations + run->elements.count; each++) {
        if (each->element->stage != STAGE_SHARED) continue;
        if (each->element->kind->checks_itself) each->caches.size_figure = FIGURE_OWN;
        simulate_limit(each, last + window);
    }
}

/* A run that shares the folder with others. */
static fx_status run_in_part(run *run, const run_request *request, const cluster *only, fx_error *error) {
    if (only) trim_shared(run, only);
    const task_list list = list_tasks(run, STAGE_SHARED, only);
    run->folder.use = FOLDER_PART;
    fx_status status = guard_open_folder(run, request->overwrite, &list, error);
    if (status != FX_OK) return status;
    world_announce(&run->world);
    status = run_part_of(run, request, NULL, error);
    return status == FX_OK && only ? run_part_of(run, request, only, error) : status;
}

/* Loads and plans. Call run_free whatever this returns. */
static fx_status prepare(run *run, const run_request *request, const shot *shot, task_list *list,
                         cluster **only, fx_error *error) {
    *run = (struct run){.folder = {.path = folder_of(request, shot), .lock = -1}};
    *only = NULL;
    if (request->cluster && !shot->clusters) {
        io_fail(error, FX_INVALID,
                "%s: this shot has no clusters, so none is called \"%.60s\"; leave out --cluster", shot->path,
                request->cluster);
        return FX_INVALID;
    }
    const double began = cli_clock();
    fx_status status = world_load(&run->world, shot, request->threads, true, error);
    run->reading = cli_clock() - began;
    if (status == FX_OK) status = plan(run, request, error);
    run->planning = cli_clock() - began - run->reading;
    if (status == FX_OK && request->cluster)
        status = layout_find(run->elements.layout, request->cluster, shot->path, only, error);
    if (status != FX_OK) return status;
    *list = list_tasks(run, EVERY_STAGE, NULL);
    status = guard_locked_clusters(&run->world, list, error);
    return status == FX_OK ? lock_tasks(list, shot->tasks, error) : status;
}

static void run_free(run *run) {
    folder_close(&run->folder);
    elements_free(&run->elements);
    world_free(&run->world);
}

static void say_what_is_made(const run *run, const run_request *request, const cluster *only,
                             double seconds) {
    size_t files = 0;
    for (size_t i = 0; only && i < run->elements.count; i++)
        files += run->elements.items[i]->cluster == only ? run->simulations[i].caches.wanted : 0;
    if (only && files == 0) {
        cli_note("Cluster %s has nothing in these frames: it is later, out of view or not enabled.",
                 only->facts->name);
    } else if (only) {
        cli_note("Cluster %s is in %s/clusters/%s, after %.1f s.", only->facts->name, run->folder.path,
                 only->facts->name, seconds);
    } else if (run_asks_for(request, "shared")) {
        cli_note("What the clusters share is in %s, after %.1f s.", run->folder.path, seconds);
    } else {
        cli_note("Frames %d to %d are in %s, after %.1f s; see index.html there.", run->world.start,
                 run->world.start + (int)run->wanted - 1, run->folder.path, seconds);
    }
}

fx_status run_shot(const run_request *request, const shot *shot, fx_error *error) {
    const double began = cli_clock();
    run run;
    task_list list = {0};
    cluster *only = NULL;
    fx_status status = prepare(&run, request, shot, &list, &only, error);
    const bool in_part = only || (run_asks_for(request, "shared") && !request->overwrite);
    if (status == FX_OK)
        status = in_part ? run_in_part(&run, request, only, error) : run_whole(&run, request, &list, error);
    if (status == FX_OK) say_what_is_made(&run, request, only, cli_clock() - began);
    run_free(&run);
    return status;
}

/* ==== An outline, for a farm ========================================================================== */

static void add_to_part(run_part *part, const task *task, double base_bytes) {
    part->done = part->done && task_is_done(task);
    if (task_memory(task) > 0) part->peak_bytes = fmax(part->peak_bytes, base_bytes + task_memory(task));
    if (!part->cluster || task->wanted == 0) return;
    const double then = task->results[task->wanted - 1].record.cell_size;
    part->is_measured = part->is_measured && then > 0 && then <= (double)part->cluster->cell_size;
}

static run_part *outline_clusters(const run *run) {
    const layout *layout = run->elements.layout;
    const size_t count = layout ? layout->count : 0,
                 end = layout ? layout->step_count - (run->frame_count - run->wanted) : 0;
    run_part *parts = pool_array(count, sizeof *parts);
    for (size_t i = 0; i < count; i++) {
        fx_cluster *copy = pool_array(1, sizeof *copy);
        *copy = *layout->items[i].facts;
        if (copy->end > end) copy->end = end > copy->start ? end : copy->start;
        parts[i] = (run_part){.id = copy->name, .done = true, .is_measured = true, .cluster = copy};
    }
    return parts;
}

/* A cluster's records count only its solvers, so what planning took is added. */
static void make_outline(const run *run, const cluster *only, run_outline *outline) {
    const double planning = cli_memory();
    run_part *clusters = outline_clusters(run);
    *outline = (run_outline){.folder = run->folder.path,
                             .shared = {.id = "shared", .done = true},
                             .join = {.id = "join", .done = true},
                             .clusters = only ? &clusters[only->index] : clusters,
                             .cluster_count = run->elements.layout ? run->elements.layout->count : 0,
                             .frame_rate = run->world.assets.frame_rate};
    if (only) outline->cluster_count = 1;
    for (size_t i = 0; i < run->elements.count; i++) {
        const element *each = run->elements.items[i];
        if (each->cluster) add_to_part(&clusters[each->cluster->index], each->caches, planning);
        if (!each->cluster)
            add_to_part(each->stage == STAGE_SHARED ? &outline->shared : &outline->join, each->caches, 0);
    }
    add_to_part(&outline->join, &run->pictures, 0);
    add_to_part(&outline->join, &run->set, 0);
    add_to_part(&outline->join, &run->assembly, 0);
}

fx_status run_survey(const run_request *request, const shot *shot, run_outline *outline, fx_error *error) {
    run run;
    task_list list = {0};
    cluster *only = NULL;
    fx_status status = prepare(&run, request, shot, &list, &only, error);
    run.folder.use = FOLDER_LOOK;
    if (status == FX_OK) status = guard_open_folder(&run, request->overwrite, &list, error);
    if (status == FX_OK) status = survey(&run, &list, request->overwrite, error);
    if (status == FX_OK) make_outline(&run, only, outline);
    run_free(&run);
    return status;
}
