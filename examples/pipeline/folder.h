/* folder.h - the output folder: whose it is, which files in it fx wrote, and from what.

    DIR/NAME                a result; its name may have subfolders
    DIR/.fx/records/NAME    its key, the hash of its bytes, and its figures
    DIR/.fx/new/            the same two places, for results that are not yet published
    DIR/.fx/owner           the shot and its main asset
    DIR/.fx/lock            its bytes are locked while runs are at work

A result is written in new/, recorded, and then moved into place. While the folder holds results that the run
will replace, the new ones wait for folder_commit, so a run that fails leaves the earlier set whole and unmixed.

Runs that each make one part of a shot can share a folder, even from several machines. Such a run claims
FOLDER_SHARED, surveys and makes what all clusters read, and finishes that part; then it does the same for its cluster. */

#ifndef FOLDER_H_INCLUDED
#define FOLDER_H_INCLUDED

#include "../io/io_base.h"

#define RECORD_FIGURES 24

typedef struct record {
    uint64_t task;     /* the hash of its name */
    uint64_t key;      /* the hash of the settings and inputs that the file follows from */
    uint64_t contents; /* the hash of the file */
    double seconds;    /* that it took to make */
    double writing;    /* s, of those, that went on writing and hashing the file */
    double crowd;      /* how many results were being made at once; 0 is 1 */
    double memory;     /* bytes: the most that its cluster's solvers, or else the process, had held */
    double cell_size;  /* m, of its cluster or its element then, or 0 */
    fx_dvec3 origin;   /* m, of local space then */
    double figures[RECORD_FIGURES]; /* the task's own, which are stored by their places in its list */
} record;

typedef enum result_state {
    RESULT_ABSENT,
    RESULT_STALE,   /* made under another key */
    RESULT_DAMAGED, /* or deleted */
    RESULT_CURRENT
} result_state;

/* One file of a task. */
typedef struct result {
    const char *name;
    uint64_t task, key;
    result_state state;
    bool waiting;  /* in new/ */
    record record; /* all zero if it has none */
} result;

/* A file is the same if it has been edited or moved, but not both. */
typedef struct identity {
    char path[IO_PATH_SIZE];
    uint64_t contents;
} identity;

typedef struct owner {
    identity shot, asset;
} owner;

typedef enum folder_use {
    FOLDER_WHOLE, /* it excludes every other run */
    FOLDER_PART,  /* it excludes only whole runs */
    FOLDER_LOOK   /* it locks and writes nothing */
} folder_use;

#define FOLDER_SHARED "the shared tasks" /* the part that every cluster reads */

typedef struct folder {
    const char *path;
    const char *part; /* the one that is claimed, or NULL */
    folder_use use;   /* set it before folder_open */
    owner owner;
    int lock;        /* a file descriptor, or -1 */
    bool foreign;    /* it was another shot's, and is being taken over */
    bool holds_back; /* new results wait for folder_commit */
} folder;

/* Makes and locks the folder. Unless `overwrite`, it refuses one that belongs to another owner, or that has no
   owner but holds a file with one of these results' names. Call folder_close whatever this returns. */
fx_status folder_open(folder *folder, const char *path, const owner *owner, bool overwrite,
                      result *const *results, size_t count, fx_error *error);
void folder_close(folder *folder);

/* Waits until no other run is making the part, which is FOLDER_SHARED or a cluster. Survey it only after this. */
fx_status folder_claim(folder *folder, const char *part, fx_error *error);
/* Publishes those of the claimed part's results that wait, which changes their paths, removes its stale ones, and
   gives up the claim. Both of these do nothing unless the use is FOLDER_PART. */
fx_status folder_finish_part(folder *folder, result *const *results, size_t count, fx_error *error);

/* Sets the result's state from its record. With `afresh`, whatever is published counts as stale; without,
   a later release's record is refused. */
fx_status folder_look_up(const folder *folder, result *result, bool afresh, fx_error *error);
/* Reads the record of a published file in another run's folder. False if it has none. */
bool folder_peek(const char *path, const char *name, record *record);
/* Gives a result the key of its published file, if there is one, so that the file counts as current. */
void folder_adopt(const folder *folder, result *result);
/* Reads a current result's bytes, and marks it as damaged if they have changed. */
void folder_verify(const folder *folder, result *result);

/* Where a result is now. To make one, set `waiting`, write to this path, fill in the record's seconds and
   figures, and call folder_add, which adds the time that it takes to hash the file. */
const char *folder_path(const folder *folder, const result *result);
fx_status folder_add(folder *folder, result *result, fx_error *error);
fx_status folder_remove(const folder *folder, result *result, fx_error *error);

/* Publishes the current results that wait, and removes every other file that fx wrote, except those of the
   tasks in `kept`. It sorts `results`. Only for FOLDER_WHOLE. */
fx_status folder_commit(folder *folder, result **results, size_t count, const uint64_t *kept,
                        size_t kept_count, fx_error *error);

#endif
