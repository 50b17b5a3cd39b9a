/* Runs the clusters: one after another on all the threads or, if there are many, side by side on one each. Each frees its
   solvers as it ends, so the memory is that of those at work. */
#include "clusters.h"
#include "pool.h"
#include "run.h"
#include <stdlib.h>

#define CLUSTERS_PER_THREAD 2 /* with fewer, threads would stand idle while the largest finishes */

typedef struct job {
    cluster *cluster;
    simulation **simulations; /* those of its rigs that have work to do, in order */
    size_t count;
    double cost; /* in no unit */
    fx_status status;
    fx_error error;
} job;

typedef struct crew {
    run *run;
    job *jobs;
    size_t count, next, finished;
    bool has_failed;
    cli_progress progress;
} crew;

static int dearest_first(const void *a, const void *b) {
    const job *first = a, *second = b;
    if (first->cost != second->cost) return first->cost < second->cost ? 1 : -1;
    return first->cluster->index < second->cluster->index ? -1 : 1;
}

static crew list_jobs(run *run, const cluster *only) {
    const layout *layout = run->elements.layout;
    crew crew = {.run = run, .jobs = pool_array(layout->count, sizeof(job))};
    for (simulation *each = run->simulations; each < run->simulations + run->elements.count; each++) {
        cluster *cluster = each->element->cluster;
        if (!cluster || (only && cluster != only) || task_is_done(&each->caches)) continue;
        job *job = &crew.jobs[cluster->index];
        if (!job->cluster) job->simulations = pool_array(ELEMENT_LIMIT, sizeof(simulation *));
        job->cluster = cluster;
        job->simulations[job->count++] = each;
        job->cost +=
            (double)each->caches.wanted * sqrt(cluster->facts->mass) / pow(cluster->facts->cell_size, 3);
    }
    for (size_t i = 0; i < layout->count; i++) {
        if (crew.jobs[i].cluster) crew.jobs[crew.count++] = crew.jobs[i];
    }
    qsort(crew.jobs, crew.count, sizeof(job), dearest_first);
    return crew;
}

/* Notes that `done` has ended, if it is not NULL. Returns NULL when there is no more to start. */
static job *next_job(crew *crew, const job *done) {
    job *next = NULL;
#ifdef _OPENMP
#pragma omp critical(crew)
#endif
    {
        crew->has_failed = crew->has_failed || (done && done->status != FX_OK);
        if (done) {
            crew->finished++;
            cli_progress_update(&crew->progress, (double)crew->finished / (double)crew->count,
                                pool_text("%zu of %zu", crew->finished, crew->count));
        }
        if (!crew->has_failed && crew->next < crew->count) next = &crew->jobs[crew->next++];
    }
    return next;
}

static void work(void *user, size_t index, int worker) {
    crew *crew = user;
    (void)index;
    (void)worker;
    for (job *job = next_job(crew, NULL); job; job = next_job(crew, job)) {
        if (crew->run->is_side_by_side) job->cluster->host.threads.count = 1;
        for (size_t i = 0; i < job->count && job->status == FX_OK; i++) {
            job->cluster->peak_bytes = job->cluster->bytes;
            job->status = simulate_run(crew->run, job->simulations[i], &job->error);
        }
    }
}

fx_status clusters_run(run *run, const cluster *only, fx_error *error) {
    if (!run->elements.layout) return FX_OK;
    crew crew = list_jobs(run, only);
    const size_t threads = (size_t)fx_worker_count(&run->world.host);
    crew.progress = cli_progress_begin("clusters");
    run->is_side_by_side = threads > 1 && crew.count >= CLUSTERS_PER_THREAD * threads;
    fx_parallel_for(&run->world.host, run->is_side_by_side ? threads : 1, work, &crew);
    run->is_side_by_side = false;
    cli_progress_end();
    for (size_t i = 0; i < crew.count; i++) {
        if (crew.jobs[i].status != FX_OK)
            return io_fail(error, crew.jobs[i].status, "%s", crew.jobs[i].error.text);
    }
    return FX_OK;
}

void clusters_fit_locked(run *run, simulation *simulation) {
    task *caches = &simulation->caches;
    element *element = simulation->element;
    size_t first = caches->count, end = 0;
    bool has_changed = false;
    for (size_t i = 0; i < caches->count; i++) {
        record made;
        if (!folder_peek(run->folder.path, caches->results[i].name, &made)) continue;
        if (i < first) first = i;
        end = i + 1;
        has_changed = has_changed || made.key != caches->results[i].key;
    }
    if (!has_changed || (first == 0 && end >= caches->wanted)) return;
    const int from = element->first_frame + (int)first, to = element->first_frame + (int)end - 1;
    const char *text = pool_text("%s is locked with frames %d to %d, but the shot would now give it %d to %d",
                                 caches->name, from, to, element->first_frame, element->last_frame);
    world_warn(&run->world, text);
    element->first_frame = from;
    element->last_frame = to;
    caches->results += first;
    caches->count = end - first;
    caches->wanted = caches->wanted < first ? 0 : (caches->wanted < end ? caches->wanted : end) - first;
}

fx_status clusters_check(const run *run, fx_error *error) {
    const char *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < run->elements.count; i++) {
        const element *each = run->elements.items[i];
        if (each->stage == STAGE_JOIN || task_is_done(each->caches)) continue;
        const char *part =
            each->cluster ? pool_text("cluster %s", each->cluster->facts->name) : "the shared stage";
        cli_note("%s: %s: %s", part, each->caches->name, task_lacks(each->caches, "missing"));
        if (count++ == 0) first = part;
    }
    if (count == 0) return FX_OK;
    return io_fail(
        error, FX_INVALID,
        "%s: cannot join without %s%s; make %s with --cluster or --stage shared, or run the whole shot",
        run->folder.path, first, count > 1 ? " and the others named above" : "", count > 1 ? "them" : "it");
}
