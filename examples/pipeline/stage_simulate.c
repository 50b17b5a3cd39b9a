/* Steps an element to each frame whose cache is not current, from the nearest checkpoint. */
#include "clusters.h"
#include "pool.h"
#include "run.h"
#include <errno.h>
#include <string.h>

/* Between the checkpoints that are kept, one more moves along, so that a kill loses little. */
#define SPARE_SECONDS 5     /* of work, at least, between two of them */
#define SPARE_COST_RATIO 20 /* and this many times what the last one took */

typedef struct stepper {
    run *run;
    simulation *simulation;
    size_t warm_up;
    bool started;
    size_t steps;           /* that the solver has taken; the next one makes checkpoint number `steps` */
    size_t last;            /* the last step that this run needs */
    double unsaved_seconds; /* of work since the last checkpoint */
    double save_seconds;    /* that it took */
    double unclaimed;       /* s of starting, and of steps that made no cache; the next cache counts them */
    double spares_seconds;  /* that went on spares, which the checkpoint that replaces them counts */
    cli_progress progress;
} stepper;

static int frame_of(const stepper *s, size_t step) {
    return s->simulation->element->first_frame - (int)s->warm_up + (int)step;
}

static double crowd_of(const stepper *s) {
    return s->run->is_side_by_side ? fx_worker_count(&s->run->world.host) : 1;
}

static simulation *simulation_of(run *run, const element *element) {
    for (size_t i = 0; element && i < run->elements.count; i++) {
        if (run->elements.items[i] == element) return &run->simulations[i];
    }
    return NULL;
}

/* How many of its caches come no later than a frame. */
static size_t count_until(const element *element, int frame) {
    const int last = frame < element->last_frame ? frame : element->last_frame;
    if (element->kind->is_single) return 1;
    return last < element->first_frame ? 0 : (size_t)(last - element->first_frame) + 1;
}

static void plan_checkpoints(simulation *simulation) {
    const element *element = simulation->element;
    const size_t steps = (size_t)(element->warm_up + element->last_frame - element->first_frame) + 1;
    const char *place = element->cluster ? pool_text("clusters/%s/", element->cluster->facts->name) : "";
    simulation->checkpoints = task_make(simulation->caches.name, element->has_memory ? steps : 0, 0);
    for (size_t step = 0; step < simulation->checkpoints.count; step++) {
        simulation->checkpoints.results[step].name =
            pool_text("%scheckpoint.%s.%04d.state", place, element->name,
                      element->first_frame - element->warm_up + (int)step);
    }
}

void simulate_plan(run *run, size_t index) {
    simulation *simulation = &run->simulations[index];
    element *element = simulation->element = run->elements.items[index];
    const int last = run->world.start + (int)run->wanted - 1 + element->ahead;
    element->caches = &simulation->caches;
    element->folder = &run->folder;
    if (!element->has_own_frames) {
        element->first_frame = run->world.start;
        element->last_frame = run->world.end;
    }
    if (element->kind->write_batch) {
        batches_plan(run, simulation);
        return;
    }
    simulation->companion = simulation_of(run, element->companion);
    simulation->caches = task_make(element_task(element), count_until(element, element->last_frame),
                                   count_until(element, last));
    for (size_t i = 0; i < simulation->caches.count; i++)
        simulation->caches.results[i].name = element_file(element, element->first_frame + (int)i);
    plan_checkpoints(simulation);
    simulation->source = simulation_of(run, element->source);
    /* A short run's last frames must be those of a full run, so it needs the frames that they blend with. */
    int reach = last;
    for (const struct element *each = element; each->source; each = each->source) {
        task *caches = &simulation_of(run, each->source)->caches;
        reach += each->window;
        if (count_until(each->source, reach) > caches->wanted)
            caches->wanted = count_until(each->source, reach);
    }
}

void simulate_limit(simulation *simulation, int frame) {
    const size_t needed = count_until(simulation->element, frame);
    if (!simulation->frame_keys && needed < simulation->caches.wanted) simulation->caches.wanted = needed;
}

static const uint64_t *source_keys_of(const run *run, const element *element) {
    uint64_t *keys = element->source ? pool_array(run->frame_count, sizeof *keys) : NULL;
    for (size_t i = 0; keys && i < run->frame_count; i++)
        keys[i] = element_key(element->source, run->world.start + (int)i);
    return keys;
}

/* `keys` are of every step of `element`, which may be the one that this accompanies. */
static void key_caches(simulation *simulation, const element *element, const uint64_t *keys) {
    keys += element->warm_up + simulation->element->first_frame - element->first_frame;
    for (size_t i = 0; i < simulation->caches.count; i++) simulation->caches.results[i].key = keys[i];
}

void simulate_key(const run *run, simulation *simulation) {
    const element *element = simulation->element;
    if (simulation->frame_keys || (simulation->source && simulation->source->companion == simulation)) return;
    const uint64_t *keys = element_keys(element, &run->world, source_keys_of(run, element));
    for (size_t step = 0; step < simulation->checkpoints.count; step++)
        simulation->checkpoints.results[step].key = keys[step];
    key_caches(simulation, element, keys);
    if (simulation->companion) key_caches(simulation->companion, element, keys);
}

/* ==== Checkpoints ===================================================================================== */

static fx_status load_checkpoint(const stepper *s, result *checkpoint, fx_error *error) {
    const char *path = folder_path(&s->run->folder, checkpoint);
    folder_verify(&s->run->folder, checkpoint);
    if (checkpoint->state != RESULT_CURRENT) return io_fail(error, FX_DAMAGED, "it is deleted or damaged");
    FILE *file = fopen(path, "rb");
    if (!file) return io_fail(error, FX_STREAM_FAILED, "cannot open it: %s", strerror(errno));
    fx_stream stream = io_stream(file);
    fx_status status = s->simulation->element->kind->start(s->simulation->element, &stream, error);
    fclose(file);
    return status;
}

/* Takes the solver as near to a step as a checkpoint can, unless it is nearer already. */
static fx_status seek(stepper *s, size_t step, fx_error *error) {
    element *element = s->simulation->element;
    if (!element->has_memory) {
        s->steps = step;
        return FX_OK;
    }
    for (size_t steps = step; steps > s->steps; steps--) {
        result *checkpoint = &s->simulation->checkpoints.results[steps - 1];
        if (checkpoint->state != RESULT_CURRENT) continue;
        s->started = load_checkpoint(s, checkpoint, error) == FX_OK;
        s->steps = s->started ? steps : 0;
        if (s->started) {
            cli_note("%s: resuming after frame %d", s->simulation->caches.name, frame_of(s, steps - 1));
            return FX_OK;
        }
        cli_warn("%s: %s; going back further", folder_path(&s->run->folder, checkpoint), error->text);
        checkpoint->state = RESULT_DAMAGED;
    }
    if (s->started) return FX_OK;
    s->started = true;
    return element->kind->start(element, NULL, error);
}

static fx_status save_checkpoint(stepper *s, result *checkpoint, fx_error *error) {
    double began = cli_clock();
    io_output output;
    checkpoint->waiting = true;
    fx_status status = io_output_open(&output, folder_path(&s->run->folder, checkpoint), error);
    if (status != FX_OK) return status;
    fx_stream stream = io_stream(output.file);
    status = s->simulation->element->kind->save(s->simulation->element, &stream, error);
    status = io_output_close(&output, status, error);
    const double seconds = s->spares_seconds + cli_clock() - began;
    checkpoint->record = (record){.seconds = seconds, .writing = seconds, .crowd = crowd_of(s)};
    if (status == FX_OK) status = folder_add(&s->run->folder, checkpoint, error);
    s->save_seconds = cli_clock() - began;
    s->unsaved_seconds = 0;
    return status;
}

/* A cluster is small and one of many, so it keeps none. */
static bool is_kept(const stepper *s, size_t step) {
    if (s->simulation->element->cluster) return false;
    return (step + 1) % (size_t)s->run->world.shot->output->checkpoint_every == 0;
}

static fx_status drop_spares_before(const stepper *s, size_t step, fx_error *error) {
    fx_status status = FX_OK;
    for (size_t i = 0; i < step && status == FX_OK; i++) {
        result *checkpoint = &s->simulation->checkpoints.results[i];
        if (checkpoint->state != RESULT_CURRENT || is_kept(s, i)) continue;
        status = folder_remove(&s->run->folder, checkpoint, error);
    }
    return status;
}

/* The run's last frame gets one too, for a later run with more frames. */
static fx_status checkpoint_if_due(stepper *s, size_t step, fx_error *error) {
    result *checkpoint = &s->simulation->checkpoints.results[step];
    if (s->simulation->element->cluster && step + 1 == s->simulation->checkpoints.count)
        return drop_spares_before(s, step, error);
    bool overdue = s->unsaved_seconds > fmax(SPARE_SECONDS, SPARE_COST_RATIO * s->save_seconds);
    if (!is_kept(s, step) && step + 1 != s->warm_up + s->simulation->caches.wanted && !overdue) return FX_OK;
    fx_status status = save_checkpoint(s, checkpoint, error);
    s->spares_seconds = is_kept(s, step) ? 0 : checkpoint->record.seconds;
    return status == FX_OK ? drop_spares_before(s, step, error) : status;
}

/* ==== Steps =========================================================================================== */

/* NULL unless the run wants that frame's, and lacks it. */
static result *cache_to_make(const simulation *simulation, int frame) {
    if (!simulation || frame < simulation->element->first_frame) return NULL;
    const size_t index = (size_t)(frame - simulation->element->first_frame);
    result *cache = index < simulation->caches.wanted ? &simulation->caches.results[index] : NULL;
    return cache && cache->state != RESULT_CURRENT ? cache : NULL;
}

static bool makes_a_cache(const stepper *s, size_t step) {
    return cache_to_make(s->simulation, frame_of(s, step)) ||
           cache_to_make(s->simulation->companion, frame_of(s, step));
}

static fx_status write_cache(stepper *s, const simulation *simulation, int frame, const record *made,
                             fx_error *error) {
    element *element = simulation->element;
    result *cache = cache_to_make(simulation, frame);
    if (!cache) return FX_OK;
    const double began = cli_clock();
    cache->waiting = true;
    cache->record = *made;
    fx_status status =
        element->kind->write(element, folder_path(&s->run->folder, cache), cache->record.figures, error);
    cache->record.writing = cli_clock() - began;
    cache->record.seconds = s->unclaimed + cache->record.writing;
    cache->record.crowd = crowd_of(s);
    s->unclaimed = 0;
    cache->record.memory = element->cluster ? (double)element->cluster->peak_bytes : cli_memory();
    cache->record.origin = s->run->world.assets.origin;
    cache->record.cell_size =
        element->cluster ? (double)element->cluster->facts->cell_size : element->cell_size;
    return status == FX_OK ? folder_add(&s->run->folder, cache, error) : status;
}

/* Frames grow dearer as the smoke spreads, so the time left goes by the latest and not by the mean. */
static void show_progress(stepper *s, size_t step, double seconds) {
    char detail[64];
    if (s->run->is_side_by_side) return;
    double gone = cli_clock() - s->progress.started, left = seconds * (double)(s->last - step);
    snprintf(detail, sizeof detail, "frame %d of %d", frame_of(s, step), frame_of(s, s->last));
    cli_progress_update(&s->progress, gone / (gone + left), detail);
}

static fx_status take_step(stepper *s, fx_error *error) {
    element *element = s->simulation->element;
    size_t step = s->steps++;
    int frame = frame_of(s, step);
    double began = cli_clock();
    record made = {0};
    fx_status status = element->kind->step ? element->kind->step(element, frame, made.figures, error) : FX_OK;
    if (status != FX_OK) {
        return io_fail(error, status, "%s: %s, frame %d: %s", s->run->world.shot->path,
                       element->cluster ? element->stem : element->name, frame, error->text);
    }
    s->unclaimed += cli_clock() - began;
    status = write_cache(s, s->simulation, frame, &made, error);
    if (status == FX_OK && s->simulation->companion)
        status = write_cache(s, s->simulation->companion, frame, &(record){0}, error);
    double seconds = cli_clock() - began;
    s->unsaved_seconds += seconds;
    show_progress(s, step, seconds);
    return status == FX_OK && element->has_memory ? checkpoint_if_due(s, step, error) : status;
}

static const char **list_files(const run *run, const element *element) {
    const char **paths = pool_array(run->frame_count, sizeof(const char *));
    for (size_t i = 0; i < run->frame_count; i++) paths[i] = element_path(element, run->world.start + (int)i);
    return paths;
}

fx_status simulate_run(run *run, simulation *simulation, fx_error *error) {
    if (simulation->frame_keys) return batches_run(run, simulation, error);
    element *element = simulation->element;
    if (element->source) element->source_files = list_files(run, element->source);
    stepper s = {.run = run,
                 .simulation = simulation,
                 .warm_up = (size_t)element->warm_up,
                 .progress = cli_progress_begin(simulation->caches.name)};
    const size_t steps = s.warm_up + simulation->caches.wanted;
    for (size_t step = 0; step < steps; step++) {
        if (makes_a_cache(&s, step)) s.last = step;
    }
    fx_status status = FX_OK;
    for (size_t step = 0; step < steps && status == FX_OK; step++) {
        if (!makes_a_cache(&s, step)) continue;
        const double began = cli_clock();
        status = seek(&s, step, error);
        s.unclaimed += cli_clock() - began;
        while (status == FX_OK && s.steps <= step) status = take_step(&s, error);
    }
    if (element->kind->stop) element->kind->stop(element);
    if (!run->is_side_by_side) cli_progress_end();
    return status;
}
