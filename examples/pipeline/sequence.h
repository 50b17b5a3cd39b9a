/* sequence.h - the files of a command that turns each input into an output: one file, or a file a frame.

A run of # in a file's name stands for the frame number, as in name.####.vdb. */

#ifndef SEQUENCE_H_INCLUDED
#define SEQUENCE_H_INCLUDED

#include "cli.h"

typedef struct sequence_file {
    int frame; /* 0 for a single file */
    const char *input, *output;
} sequence_file;

/* It lies in the pool. */
typedef struct sequence {
    const char *input, *output; /* as they were typed */
    bool numbered;
    sequence_file *files; /* by rising frame; at least one */
    size_t count;
} sequence;

bool sequence_is_numbered(const char *path);
/* The path with # in place of Houdini's $F4, ${F4} or $F, or of printf's %04d or %d, unless a file has that very name.
   NULL gives NULL. */
const char *sequence_respell(const char *typed);
/* The path of one frame, in the pool. */
fx_status sequence_path(const char *pattern, int frame, const char **path, fx_error *error);
/* The pattern less its number and the mark before that: name.ext for name.####.ext. `name` stands in for no name. */
const char *sequence_unnumbered(const char *pattern, const char *name);
/* A path less its folder. */
const char *sequence_file_name(const char *path);

/* CLI_DONE, or CLI_USAGE after a message: both names must be numbered, or neither. */
int sequence_check_usage(const char *command, const char *input, const char *output);

/* Lists the inputs, and warns of gaps. It refuses an output that is one of the inputs, under whatever name. */
fx_status sequence_open(const char *input, const char *output, sequence *sequence, fx_error *error);
/* Likewise refuses an output that is one of these other inputs. */
fx_status sequence_protect(const sequence *sequence, const io_names *inputs, fx_error *error);
/* Makes the folder of the outputs, and any above it. */
fx_status sequence_make_folder(const sequence *sequence, fx_error *error);
/* The path of a hidden file that belongs to the outputs, such as a checkpoint. */
const char *sequence_side_path(const sequence *sequence, const char *extension);

/* For outputs whose format has no place for a key, a hidden folder beside them holds a record of each: the hash of
   the settings, and one of the file's bytes with its own key. Runs on different frames can share the folder. */
fx_status sequence_record(const sequence *sequence, const sequence_file *file, uint64_t settings,
                          uint64_t key, fx_error *error);
/* Refuses a record that a later release wrote. */
fx_status sequence_check_record(const sequence *sequence, const sequence_file *file, fx_error *error);
/* Whether the output is there, and recorded with these settings. This is quick. */
bool sequence_has_settings(const sequence *sequence, const sequence_file *file, uint64_t settings);
/* Whether it was recorded with this key, and has not changed since. */
bool sequence_has_key(const sequence *sequence, const sequence_file *file, uint64_t key);

/* Time left, if the work on a frame goes by the size of its input. */
typedef struct sequence_progress {
    cli_progress shown;
    const sequence_file *file; /* at work */
    bool numbered;
    double total, done, size; /* bytes: to do, done, and of `file` */
} sequence_progress;

/* `wanted` says for each file whether there will be work on it. */
sequence_progress sequence_progress_begin(const char *label, const sequence *sequence, const bool *wanted);
void sequence_progress_next(sequence_progress *progress, const sequence_file *file);
/* For fx_progress.report, with the share of the present file that is done. */
bool sequence_progress_report(void *progress, float fraction);

#endif
