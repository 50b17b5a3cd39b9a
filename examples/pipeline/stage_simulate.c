/* Steps an element to each frame whose cache is not current, from the nearest checkpoint. */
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
    cli_progress progress;
} stepper;

static int frame_of(const stepper *s, size_t step) {
    return s->run->world.start - (int)s->warm_up + (int)step;
}

void simulate_plan(run *run, size_t index) {
    simulation *simulation = &run->simulations[index];
    const element *element = simulation->element = run->elements.items[index];
    if (element->kind->write_batch) {
        batches_plan(run, simulation);
        return;
    }
    for (size_t i = 0; i < index; i++) {
        if (run->elements.items[i] != element->source) continue;
        simulation->source = &run->simulations[i];
        /* A short run's last frames must be those of a full run, so it needs the frames that they blend with. */
        task *source = &run->simulations[i].caches;
        const size_t needed = run->wanted + (size_t)element->window;
        if (needed > source->wanted) source->wanted = needed < source->count ? needed : source->count;
    }
    const char *name = element_task(element);
    simulation->caches =
        element->kind->is_single ? task_make(name, 1, 1) : task_make(name, run->frame_count, run->wanted);
    for (size_t i = 0; i < simulation->caches.count; i++)
        simulation->caches.results[i].name = element_file(element, run->world.start + (int)i);
    simulation->checkpoints =
        task_make(name, element->has_memory ? (size_t)element->warm_up + run->frame_count : 0, 0);
    for (size_t step = 0; step < simulation->checkpoints.count; step++) {
        simulation->checkpoints.results[step].name = pool_text(
            "checkpoint.%s.%04d.state", element->name, run->world.start - element->warm_up + (int)step);
    }
}

const result *simulate_cache(const simulation *simulation, size_t index) {
    if (simulation->frame_keys) return NULL;
    return &simulation->caches.results[simulation->element->kind->is_single ? 0 : index];
}

void simulate_key(const run *run, simulation *simulation) {
    if (simulation->frame_keys) return;
    uint64_t *source_keys = simulation->source ? pool_array(run->frame_count, sizeof *source_keys) : NULL;
    for (size_t i = 0; source_keys && i < run->frame_count; i++)
        source_keys[i] = simulate_cache(simulation->source, i)->key;
    const uint64_t *keys = element_keys(simulation->element, &run->world, source_keys);
    for (size_t step = 0; step < simulation->checkpoints.count; step++)
        simulation->checkpoints.results[step].key = keys[step];
    for (size_t i = 0; i < simulation->caches.count; i++)
        simulation->caches.results[i].key = keys[(size_t)simulation->element->warm_up + i];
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
    checkpoint->record = (record){0};
    if (status == FX_OK) status = folder_add(&s->run->folder, checkpoint, error);
    s->save_seconds = cli_clock() - began;
    s->unsaved_seconds = 0;
    return status;
}

static bool is_kept(const stepper *s, size_t step) {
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
    bool overdue = s->unsaved_seconds > fmax(SPARE_SECONDS, SPARE_COST_RATIO * s->save_seconds);
    if (!is_kept(s, step) && step + 1 != s->warm_up + s->simulation->caches.wanted && !overdue) return FX_OK;
    fx_status status = save_checkpoint(s, checkpoint, error);
    return status == FX_OK ? drop_spares_before(s, step, error) : status;
}

/* ==== Steps =========================================================================================== */

static fx_status write_cache(const stepper *s, result *cache, const record *made, double began,
                             fx_error *error) {
    element *element = s->simulation->element;
    cache->waiting = true;
    cache->record = *made;
    fx_status status =
        element->kind->write(element, folder_path(&s->run->folder, cache), cache->record.figures, error);
    cache->record.seconds = cli_clock() - began;
    return status == FX_OK ? folder_add(&s->run->folder, cache, error) : status;
}

/* Frames grow dearer as the smoke spreads, so the time left goes by the latest and not by the mean. */
static void show_progress(stepper *s, size_t step, double seconds) {
    char detail[64];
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
        return io_fail(error, status, "%s: %s, frame %d: %s", s->run->world.shot->path, element->name, frame,
                       error->text);
    }
    result *cache = step < s->warm_up ? NULL : &s->simulation->caches.results[step - s->warm_up];
    if (cache && cache->state != RESULT_CURRENT) status = write_cache(s, cache, &made, began, error);
    double seconds = cli_clock() - began;
    s->unsaved_seconds += seconds;
    show_progress(s, step, seconds);
    return status == FX_OK && element->has_memory ? checkpoint_if_due(s, step, error) : status;
}

static const char **list_files(const folder *folder, const task *task) {
    const char **paths = pool_array(task->wanted, sizeof(const char *));
    for (size_t i = 0; i < task->wanted; i++) paths[i] = folder_path(folder, &task->results[i]);
    return paths;
}

fx_status simulate_run(run *run, simulation *simulation, fx_error *error) {
    if (simulation->frame_keys) return batches_run(run, simulation, error);
    const task *caches = &simulation->caches;
    element *element = simulation->element;
    if (simulation->source) element->source_files = list_files(&run->folder, &simulation->source->caches);
    stepper s = {.run = run,
                 .simulation = simulation,
                 .warm_up = (size_t)element->warm_up,
                 .progress = cli_progress_begin(caches->name)};
    for (size_t i = 0; i < caches->wanted; i++) {
        if (caches->results[i].state != RESULT_CURRENT) s.last = s.warm_up + i;
    }
    fx_status status = FX_OK;
    for (size_t i = 0; i < caches->wanted && status == FX_OK; i++) {
        if (caches->results[i].state == RESULT_CURRENT) continue;
        status = seek(&s, s.warm_up + i, error);
        while (status == FX_OK && s.steps <= s.warm_up + i) status = take_step(&s, error);
    }
    if (element->kind->stop) element->kind->stop(element);
    cli_progress_end();
    return status;
}
