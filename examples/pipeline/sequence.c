#define _POSIX_C_SOURCE 200809L
#include "sequence.h"

#include "../io/io_sequence.h"
#include "hash.h"
#include "pool.h"
#include "stored.h"
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

const char *sequence_file_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool sequence_is_numbered(const char *path) {
    return strchr(sequence_file_name(path), '#') != NULL;
}

/* The end of the mark for a frame that begins here, with its count of digits; or NULL. */
static const char *frame_mark_end(const char *at, int *digits) {
    static const char *const marks[][2] = {{"${F", "}"}, {"$F", ""}, {"%0", "d"}, {"%", "d"}};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        const char *before = marks[i][0], *after = marks[i][1];
        if (strncmp(at, before, strlen(before)) != 0) continue;
        const char *end = at + strlen(before);
        *digits = *end >= '1' && *end <= '9' ? *end++ - '0' : 1;
        if (*after ? *end == *after : !isalnum((unsigned char)*end)) return end + strlen(after);
    }
    return NULL;
}

const char *sequence_respell(const char *typed) {
    struct stat facts;
    if (!typed || sequence_is_numbered(typed) || stat(typed, &facts) == 0) return typed;
    for (const char *at = sequence_file_name(typed); *at; at++) {
        int digits = 0;
        const char *end = frame_mark_end(at, &digits);
        if (end) return pool_text("%.*s%.*s%s", (int)(at - typed), typed, digits, "#########", end);
    }
    return typed;
}

const char *sequence_unnumbered(const char *pattern, const char *name) {
    const char *own = sequence_file_name(pattern), *after = strrchr(own, '#') + 1, *before = after;
    while (before > own && before[-1] == '#') before--;
    if (before > own && strchr("._-", before[-1])) before--;
    return pool_text("%.*s%s%s", (int)(before - pattern), pattern, before == own ? name : "", after);
}

int sequence_check_usage(const char *command, const char *input, const char *output) {
    if (sequence_is_numbered(input) == sequence_is_numbered(output)) return CLI_DONE;
    return cli_misuse(
        command, "%s is a sequence, but %s is one file; write #### for the frame number in both",
        sequence_is_numbered(input) ? input : output, sequence_is_numbered(input) ? output : input);
}

/* ==== Listing ========================================================================================= */

fx_status sequence_path(const char *pattern, int frame, const char **path, fx_error *error) {
    char text[IO_PATH_SIZE];
    fx_status status = io_sequence_path(pattern, frame, text, error);
    if (status == FX_OK) *path = pool_text("%s", text);
    return status;
}

static fx_status list_frames(sequence *sequence, fx_error *error) {
    io_bytes frames;
    fx_status status = io_sequence_frames(sequence->input, &frames, error);
    sequence->count = frames.size / sizeof(int);
    sequence->files = pool_array(sequence->count, sizeof *sequence->files);
    for (size_t i = 0; i < sequence->count && status == FX_OK; i++) {
        sequence_file *file = &sequence->files[i];
        file->frame = ((const int *)(const void *)frames.data)[i];
        status = sequence_path(sequence->input, file->frame, &file->input, error);
        if (status == FX_OK) status = sequence_path(sequence->output, file->frame, &file->output, error);
    }
    io_bytes_free(&frames);
    return status;
}

static void warn_of_gaps(const sequence *sequence) {
    const int first = sequence->files[0].frame, last = sequence->files[sequence->count - 1].frame;
    size_t missing = (size_t)(last - first) + 1 - sequence->count, gap = 0;
    if (!missing) return;
    while (sequence->files[gap].frame == first + (int)gap) gap++;
    cli_warn("%s: no file for %zu of the frames %d to %d; the first is %d", sequence->input, missing, first,
             last, first + (int)gap);
}

/* ==== Keeping the inputs safe ========================================================================= */

typedef struct file_id {
    dev_t device;
    ino_t node;
    const char *path;
} file_id;

static bool identify(const char *path, file_id *id) {
    struct stat facts;
    if (stat(path, &facts) != 0) return false;
    *id = (file_id){facts.st_dev, facts.st_ino, path};
    return true;
}

static int compare_ids(const void *first, const void *second) {
    const file_id *a = first, *b = second;
    if (a->device != b->device) return a->device < b->device ? -1 : 1;
    return (a->node > b->node) - (a->node < b->node);
}

/* Each output is written under a name that ends in .tmp first, so that name counts too. */
static fx_status refuse_overwriting(const sequence *sequence, const char *const *paths, size_t count,
                                    fx_error *error) {
    file_id *inputs = pool_array(count, sizeof *inputs), output;
    for (size_t i = 0; i < count; i++) {
        const char *path = paths[i];
        if (!identify(path, &inputs[i]))
            return io_fail(error, FX_STREAM_FAILED, "%s: cannot open it: %s", path, strerror(errno));
    }
    qsort(inputs, count, sizeof *inputs, compare_ids);
    for (size_t i = 0; i < 2 * sequence->count; i++) {
        if (!identify(pool_text("%s%s", sequence->files[i / 2].output, i % 2 ? ".tmp" : ""), &output))
            continue;
        const file_id *same = bsearch(&output, inputs, count, sizeof *inputs, compare_ids);
        if (!same) continue;
        return io_fail(error, FX_INVALID, "%s: it would overwrite the input %s; choose another name with -o",
                       output.path, same->path);
    }
    return FX_OK;
}

fx_status sequence_open(const char *input, const char *output, sequence *sequence, fx_error *error) {
    *sequence = (struct sequence){.input = input, .output = output, .numbered = sequence_is_numbered(input)};
    if (sequence->numbered) {
        fx_status status = list_frames(sequence, error);
        if (status != FX_OK) return status;
        warn_of_gaps(sequence);
    } else {
        sequence->count = 1;
        sequence->files = pool_array(1, sizeof *sequence->files);
        sequence->files[0] = (sequence_file){0, input, output};
    }
    const char **inputs = pool_array(sequence->count, sizeof *inputs);
    for (size_t i = 0; i < sequence->count; i++) inputs[i] = sequence->files[i].input;
    return refuse_overwriting(sequence, inputs, sequence->count, error);
}

fx_status sequence_protect(const sequence *sequence, const io_names *inputs, fx_error *error) {
    return refuse_overwriting(sequence, (const char *const *)inputs->items, inputs->count, error);
}

/* ==== The outputs' folder ============================================================================= */

static fx_status make_folder_of(const char *file, fx_error *error) {
    char *path = pool_text("%s", file);
    file_id unused;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        if (!identify(path, &unused) && mkdir(path, 0777) != 0 && errno != EEXIST)
            return io_fail(error, FX_STREAM_FAILED, "%s: cannot make it: %s", path, strerror(errno));
        *slash = '/';
    }
    return FX_OK;
}

fx_status sequence_make_folder(const sequence *sequence, fx_error *error) {
    return make_folder_of(sequence->output, error);
}

const char *sequence_side_path(const sequence *sequence, const char *extension) {
    const char *name = sequence_file_name(sequence->output);
    return pool_text("%.*s.%s.%s", (int)(name - sequence->output), sequence->output, name, extension);
}

/* ==== Records ========================================================================================= */

typedef struct sequence_seal {
    uint64_t settings;
    uint64_t contents; /* the hash of the file, begun from its key */
} sequence_seal;

static const char *record_path(const sequence *sequence, const sequence_file *file) {
    return pool_text("%s/%d", sequence_side_path(sequence, "records"), file->frame);
}

fx_status sequence_record(const sequence *sequence, const sequence_file *file, uint64_t settings,
                          uint64_t key, fx_error *error) {
    const char *path = record_path(sequence, file);
    sequence_seal seal = {settings, key};
    fx_status status = hash_file(file->output, &seal.contents, error);
    if (status == FX_OK) status = make_folder_of(path, error);
    if (status != FX_OK) return status;
    stored record = {0};
    stored_put(&record, seal.settings);
    stored_put(&record, seal.contents);
    return stored_write(&record, STORED_SEQUENCE, path, error);
}

static fx_status read_record(const sequence *sequence, const sequence_file *file, sequence_seal *seal,
                             fx_error *error) {
    stored record;
    const fx_status status = stored_read(&record, STORED_SEQUENCE, record_path(sequence, file), error);
    seal->settings = stored_get(&record);
    seal->contents = stored_get(&record);
    stored_free(&record);
    return status;
}

fx_status sequence_check_record(const sequence *sequence, const sequence_file *file, fx_error *error) {
    sequence_seal seal;
    fx_error cause;
    if (read_record(sequence, file, &seal, &cause) != FX_UNSUPPORTED) return FX_OK;
    return io_fail(error, FX_UNSUPPORTED, "%s; use that release, or choose another name with -o", cause.text);
}

bool sequence_has_settings(const sequence *sequence, const sequence_file *file, uint64_t settings) {
    sequence_seal seal;
    file_id unused;
    return identify(file->output, &unused) && read_record(sequence, file, &seal, NULL) == FX_OK &&
           seal.settings == settings;
}

bool sequence_has_key(const sequence *sequence, const sequence_file *file, uint64_t key) {
    sequence_seal seal;
    return read_record(sequence, file, &seal, NULL) == FX_OK &&
           hash_file(file->output, &key, NULL) == FX_OK && key == seal.contents;
}

/* ==== Progress ======================================================================================== */

static double size_of(const sequence_file *file) {
    struct stat facts;
    return stat(file->input, &facts) == 0 ? (double)facts.st_size + 1 : 1;
}

sequence_progress sequence_progress_begin(const char *label, const sequence *sequence, const bool *wanted) {
    sequence_progress progress = {.shown = cli_progress_begin(label), .numbered = sequence->numbered};
    for (size_t i = 0; i < sequence->count; i++)
        progress.total += wanted[i] ? size_of(&sequence->files[i]) : 0;
    return progress;
}

void sequence_progress_next(sequence_progress *progress, const sequence_file *file) {
    progress->done += progress->size;
    progress->file = file;
    progress->size = size_of(file);
    sequence_progress_report(progress, 0);
}

bool sequence_progress_report(void *progress, float fraction) {
    sequence_progress *self = progress;
    char detail[32] = "one file";
    if (self->numbered) snprintf(detail, sizeof detail, "frame %d", self->file->frame);
    cli_progress_update(&self->shown, (self->done + (double)fraction * self->size) / self->total, detail);
    return true;
}
