#define _POSIX_C_SOURCE 200809L
#include "cli.h"

#include "../../fx_advect.h"
#include "hash.h"
#include "pool.h"
#include "sequence.h"
#include "stored.h"

#include "sweeten_cache.h"
#include <limits.h>
#include <string.h>
#include <strings.h>

#define RECIPE 1 /* raise it when the same options give other results, so that old ones count as stale */
#define LEAST_TRAVEL 0.3f /* coarse voxels that show as detail */

static const char *const method_names[] = {
    [FX_SWEETEN_GRIDLESS] = "gridless", [FX_SWEETEN_SELMA] = "selma", [FX_SWEETEN_WAVELET] = "wavelet", NULL};

typedef struct request {
    const char *input, *output, *method;
    cache_choice choice;
    double cell_size, strength, frame_rate;
    int steps, seed;
    fx_host host;
} request;

typedef struct job {
    const fx_host *host;
    sequence sequence;
    cache_plan plan;
    fx_sweetener_desc desc;
    fx_sweetener *sweetener;
    float travel;           /* the most of any frame */
    uint64_t *keys;         /* of each file: the hash of all that its result follows from */
    bool *stale, *wanted;   /* whether it must be written, and whether it must be worked out */
    const char *checkpoint; /* or NULL */
    sequence_progress progress;
} job;

/* ==== Planning ======================================================================================== */

/* A simulation often starts with empty frames, whose grids and transforms say nothing of the rest. */
static fx_status make_plan(job *job, const cache_choice *choice, fx_error *error) {
    for (size_t i = 0;; i++) {
        cache cache;
        fx_status status = cache_open(job->sequence.files[i].input, job->host, &cache, error);
        bool opened = status == FX_OK;
        if (opened) status = cache_make_plan(&cache, choice, &job->plan, error);
        bool settled = !opened || !job->plan.empty || i + 1 == job->sequence.count;
        if (settled && status == FX_OK) cache_announce(&cache, &job->plan);
        cache_close(&cache);
        if (settled) return status;
    }
}

static void announce_settings(const fx_sweetener_desc *desc) {
    const float coarse = desc->domain.cell_size;
    cli_note("method %s%s, cell size %g (from %g), %d steps, strength %g, %g frames a second (--frame-rate)",
             method_names[desc->method], desc->noise ? " with noise" : "", (double)desc->cell_size,
             (double)coarse, desc->steps, (double)desc->strength, (double)desc->frame_rate);
    if (desc->cell_size > coarse) cli_warn("--cell-size is larger than the input's, so detail is lost");
}

static uint64_t hash_settings(const fx_sweetener_desc *desc, const cache_plan *plan) {
    const double numbers[] = {RECIPE,
                              (double)desc->cell_size,
                              desc->steps,
                              (double)desc->strength,
                              (double)desc->frame_rate,
                              desc->seed,
                              desc->noise,
                              (double)plan->domain.cell_size,
                              (double)plan->field_count};
    uint64_t hash = hash_bytes(hash_bytes(0, numbers, sizeof numbers), &plan->to_file, sizeof plan->to_file);
    hash = hash_text(hash, method_names[desc->method]);
    for (size_t f = 0; f < plan->field_count; f++) hash = hash_text(hash, plan->fields[f]);
    for (size_t i = 0; i < plan->velocity_count; i++) hash = hash_text(hash, plan->velocity[i]);
    return hash;
}

static fx_status find_stale(job *job, fx_error *error) {
    const size_t count = job->sequence.count;
    const uint64_t settings = hash_settings(&job->desc, &job->plan);
    cli_progress progress = cli_progress_begin("checking");
    job->keys = pool_array(count, sizeof *job->keys);
    job->stale = pool_array(count, sizeof *job->stale);
    job->wanted = pool_array(count, sizeof *job->wanted);
    for (size_t i = 0; i < count; i++) {
        const sequence_file *file = &job->sequence.files[i];
        bool follows = i > 0 && job->desc.method == FX_SWEETEN_WAVELET;
        job->keys[i] = hash_number(follows ? job->keys[i - 1] : settings, file->frame);
        fx_status status = hash_file(file->input, &job->keys[i], error);
        if (status != FX_OK) return status;
        job->wanted[i] = job->stale[i] = !cache_is_current(file->output, job->keys[i], job->host);
        cli_progress_update(&progress, (double)(i + 1) / (double)count, file->input);
    }
    return FX_OK;
}

/* ==== Checkpoints, for a method that remembers ======================================================== */

static fx_status save_checkpoint(const job *job, size_t index, fx_error *error) {
    io_output output;
    fx_status status = io_output_open(&output, job->checkpoint, error);
    if (status != FX_OK) return status;
    const fx_stream stream = io_stream(output.file);
    fwrite(stored_stamp(STORED_SWEETEN).text, STAMP_SIZE, 1, output.file);
    fwrite(&job->keys[index], sizeof *job->keys, 1, output.file);
    return io_output_close(&output, fx_sweetener_save(job->sweetener, &stream, error), error);
}

/* The index of the file to go on from: past the checkpoint, if that is sound and comes before `first_stale`. */
static size_t load_checkpoint(job *job, size_t first_stale) {
    FILE *file = fopen(job->checkpoint, "rb");
    if (!file) return 0;
    const fx_stream stream = io_stream(file);
    uint64_t key = 0;
    fx_error error;
    fx_status status = stored_read_stamp(STORED_SWEETEN, &stream, &error);
    size_t next = status == FX_OK && fread(&key, sizeof key, 1, file) == 1 ? first_stale : 0;
    while (next > 0 && job->keys[next - 1] != key) next--;
    fx_sweetener *loaded = NULL;
    if (next > 0) status = fx_sweetener_load(&stream, &job->desc.host, &loaded, &error);
    if (loaded) {
        fx_sweetener_destroy(job->sweetener);
        job->sweetener = loaded;
    }
    if (status != FX_OK) {
        cli_warn("%s: %s; starting from the first frame", job->checkpoint, error.text);
        next = 0;
    }
    fclose(file);
    return next;
}

/* Every frame from the checkpoint to the last stale one must be worked out, even if it is not written. */
static void resume(job *job) {
    size_t first = 0, end = job->sequence.count;
    while (first < end && !job->stale[first]) first++;
    while (end > first && !job->stale[end - 1]) end--;
    job->checkpoint = sequence_side_path(&job->sequence, "checkpoint");
    if (first == end) return;
    for (size_t i = load_checkpoint(job, first); i < end; i++) job->wanted[i] = true;
}

/* ==== The work ======================================================================================== */

static fx_status sweeten_cache(job *job, const cache *cache, const sequence_file *file, fx_error *error) {
    fx_sweetener_report report;
    const fx_status status =
        fx_sweetener_frame(job->sweetener, file->frame, cache->velocity,
                           (const fx_grid *const *)cache->fields, job->plan.field_count, &report, error);
    if (status != FX_OK) return io_fail(error, status, "%s: %s", file->input, error->text);
    job->travel = fx_maxf(job->travel, report.travel);
    return FX_OK;
}

static fx_status sweeten_file(job *job, size_t index, fx_error *error) {
    const sequence_file *file = &job->sequence.files[index];
    cache cache;
    fx_status status = cache_open(file->input, job->host, &cache, error);
    if (status == FX_OK) status = cache_load(&cache, &job->plan, error);
    if (status == FX_OK) status = sweeten_cache(job, &cache, file, error);
    if (status == FX_OK) status = sequence_make_folder(&job->sequence, error);
    const fx_grid *results[FX_FIELD_LIMIT];
    for (int f = 0; f < FX_FIELD_LIMIT; f++) results[f] = fx_sweetener_field(job->sweetener, f);
    if (status == FX_OK && job->stale[index])
        status = cache_write(&cache, &job->plan, results, job->keys[index], file->output, error);
    cache_close(&cache);
    return status == FX_OK && job->checkpoint ? save_checkpoint(job, index, error) : status;
}

static fx_status sweeten_files(job *job, fx_error *error) {
    size_t written = 0, worked = 0;

    job->progress = sequence_progress_begin("sweeten", &job->sequence, job->wanted);
    for (size_t i = 0; i < job->sequence.count; i++) {
        if (!job->wanted[i]) continue;
        sequence_progress_next(&job->progress, &job->sequence.files[i]);
        fx_status status = sweeten_file(job, i, error);
        if (status != FX_OK) return status;
        written += job->stale[i];
        worked++;
    }
    if (worked && !job->plan.empty && job->travel < LEAST_TRAVEL && job->desc.strength >= 1) {
        cli_warn("%s: the velocity's eddies move it by only %.2g voxels, which adds little detail; add "
                 "--noise, or raise --strength",
                 job->sequence.input, (double)job->travel);
    }
    cli_note("%s: %zu written, %zu up to date%s", job->sequence.output, written,
             job->sequence.count - written,
             worked > written ? pool_text(" (%zu of them worked out again)", worked - written) : "");
    return FX_OK;
}

static fx_status make_sweetener(job *job, const request *asked, fx_sweeten_method method, fx_error *error) {
    fx_sweetener_desc desc = fx_sweetener_defaults();
    desc.domain = job->plan.domain;
    desc.method = method;
    desc.cell_size = (float)asked->cell_size;
    desc.steps = asked->steps;
    desc.strength = (float)asked->strength;
    desc.frame_rate = (float)asked->frame_rate;
    desc.noise = asked->choice.noise;
    desc.seed = (uint32_t)asked->seed;
    desc.host = asked->host;
    desc.host.progress = (fx_progress){sequence_progress_report, &job->progress};
    const fx_status status = fx_sweetener_create(&desc, &job->sweetener, error);
    if (status != FX_OK) return io_fail(error, status, "%s: %s", asked->input, error->text);
    job->desc = fx_sweetener_describe(job->sweetener);
    return FX_OK;
}

static fx_status run(const request *asked, fx_sweeten_method method, fx_error *error) {
    job job = {.host = &asked->host};
    fx_status status = sequence_open(asked->input, asked->output, &job.sequence, error);
    if (status == FX_OK) status = make_plan(&job, &asked->choice, error);
    if (status == FX_OK) status = make_sweetener(&job, asked, method, error);
    if (status != FX_OK) return status;
    announce_settings(&job.desc);
    status = find_stale(&job, error);
    if (status == FX_OK && job.sequence.numbered && method == FX_SWEETEN_WAVELET) resume(&job);
    if (status == FX_OK) status = sweeten_files(&job, error);
    fx_sweetener_destroy(job.sweetener);
    return status;
}

/* ==== Options ========================================================================================= */

static bool parse(int argc, char **argv, request *asked, int *status) {
    /* clang-format off */
    const cli_option options[] = {
        OPTION_TEXT("DENSITY.vdb", NULL, &asked->input, "one file, or a sequence written as name.####.vdb"),
        {.name = "-o", .placeholder = "OUTPUT.vdb", .kind = CLI_TEXT, .value = &asked->output, .required = true,
         .help = "likewise"},
        OPTION_TEXT("--method", "NAME", &asked->method, "gridless, selma or wavelet (default: gridless)"),
        OPTION_NUMBER("--cell-size", "SIZE", &asked->cell_size, 1e-20, 1e20, "in the file's units (default: half the input's; a quarter for wavelet)"),
        OPTION_INTEGER("--steps", &asked->steps, 1, FX_SWEETEN_STEP_LIMIT, "more draw finer wisps (default: 4)"),
        OPTION_NUMBER("--strength", "X", &asked->strength, 0, FX_SWEETEN_STRENGTH_LIMIT, "scales the detail (default: 1)"),
        OPTION_TEXT("--grids", "A,B", &asked->choice.grids, "which to sweeten (default: density, temperature, flame, Cd and the like)"),
        OPTION_TEXT("--velocity", "NAME", &asked->choice.velocity, "a vector grid, three scalars as X,Y,Z, or none (default: vel, velocity or v)"),
        OPTION_FLAG("--noise", &asked->choice.noise, "adds a noise field, which a cache without a velocity needs"),
        OPTION_NUMBER("--frame-rate", "RATE", &asked->frame_rate, 1e-3, 1e6, "the cache's frames a second (default: 24)"),
        OPTION_INTEGER("--seed", &asked->seed, 0, INT_MAX, "picks another pattern of noise (default: 0)"),
        OPTION_THREADS(&asked->host.threads.count),
    };
    /* clang-format on */
    const cli_command command = {
        .name = "sweeten",
        .summary =
            "Adds fine detail to a finished gas simulation, ours or another program's. Grids that are not\n"
            "sweetened are kept. Run again, it skips the frames that are up to date.",
        .options = options,
        .option_count = COUNT_OF(options)};
    return cli_parse(&command, argc, argv, status);
}

static int check_request(const request *asked, fx_sweeten_method *method) {
    const char *extension = strrchr(asked->output, '.');
    if (!extension || strcasecmp(extension, ".vdb") != 0)
        return cli_misuse("sweeten", "-o is %s; it must end in .vdb", asked->output);
    if (!asked->choice.noise && asked->choice.velocity && strcmp(asked->choice.velocity, "none") == 0)
        return cli_misuse("sweeten", "--velocity none needs --noise");
    for (*method = 0; method_names[*method]; ++*method) {
        if (strcasecmp(asked->method, method_names[*method]) == 0)
            return sequence_check_usage("sweeten", asked->input, asked->output);
    }
    return cli_misuse("sweeten", "--method is \"%s\"; it must be gridless, selma or wavelet", asked->method);
}

int cmd_sweeten(int argc, char **argv) {
    const fx_sweetener_desc usual = fx_sweetener_defaults();
    request asked = {.input = "",
                     .output = "",
                     .method = method_names[usual.method],
                     .steps = usual.steps,
                     .strength = (double)usual.strength,
                     .frame_rate = (double)usual.frame_rate};
    fx_sweeten_method method = usual.method;
    int exit_status = CLI_DONE;
    if (!parse(argc, argv, &asked, &exit_status)) return exit_status;
    asked.input = sequence_respell(asked.input);
    asked.output = sequence_respell(asked.output);
    exit_status = check_request(&asked, &method);
    if (exit_status != CLI_DONE) return exit_status;
    fx_error error;
    return cli_finish(run(&asked, method, &error), &error);
}
