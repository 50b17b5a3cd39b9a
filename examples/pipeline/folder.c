#define _POSIX_C_SOURCE 200809L
#include "folder.h"

#include "cli.h"
#include "hash.h"
#include "pool.h"
#include "sequence.h"
#include "stored.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define RECORDS "/.fx/records"
#define NEW_FILES "/.fx/new/files"
#define NEW_RECORDS "/.fx/new/records"

static const char *inside(const folder *folder, const char *place, const char *name) {
    return pool_text("%s%s/%s", folder->path, place, name);
}

static fx_status fail_at(const char *path, const char *verb, fx_error *error) {
    return io_fail(error, FX_STREAM_FAILED, "%s: cannot %s it: %s", path, verb, strerror(errno));
}

static bool exists(const char *path) {
    struct stat facts;
    return lstat(path, &facts) == 0;
}

static fx_status remove_file(const char *path, fx_error *error) {
    return unlink(path) == 0 || errno == ENOENT ? FX_OK : fail_at(path, "remove", error);
}

/* ==== Records and owners as files ===================================================================== */

static fx_status write_record(const char *path, const record *record, fx_error *error) {
    const uint64_t words[] = {record->task, record->key, record->contents, RECORD_FIGURES};
    const double numbers[] = {record->seconds,   record->writing,  record->crowd,    record->memory,
                              record->cell_size, record->origin.x, record->origin.y, record->origin.z};
    stored file = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++) stored_put(&file, words[i]);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) stored_put_number(&file, numbers[i]);
    for (size_t i = 0; i < RECORD_FIGURES; i++) stored_put_number(&file, record->figures[i]);
    return stored_write(&file, STORED_RECORD, path, error);
}

/* After a failure, it is all zeros. */
static fx_status load_record(const char *path, record *record, fx_error *error) {
    *record = (struct record){0};
    uint64_t figure_count;
    uint64_t *const words[] = {&record->task, &record->key, &record->contents, &figure_count};
    double *const numbers[] = {&record->seconds,   &record->writing,  &record->crowd,    &record->memory,
                               &record->cell_size, &record->origin.x, &record->origin.y, &record->origin.z};
    stored file;
    const fx_status status = stored_read(&file, STORED_RECORD, path, error);
    for (size_t i = 0; i < COUNT_OF(words); i++) *words[i] = stored_get(&file);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) *numbers[i] = stored_get_number(&file);
    for (size_t i = 0; i < figure_count && i < RECORD_FIGURES; i++)
        record->figures[i] = stored_get_number(&file);
    stored_free(&file);
    return status;
}

static fx_status write_owner(const folder *folder, fx_error *error) {
    const identity *const files[] = {&folder->owner.shot, &folder->owner.asset};
    stored file = {0};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        stored_put(&file, files[i]->contents);
        stored_put_text(&file, files[i]->path);
    }
    return stored_write(&file, STORED_OWNER, inside(folder, "/.fx", "owner"), error);
}

static fx_status load_owner(const folder *folder, owner *found, fx_error *error) {
    identity *const files[] = {&found->shot, &found->asset};
    stored file;
    const fx_status status = stored_read(&file, STORED_OWNER, inside(folder, "/.fx", "owner"), error);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        files[i]->contents = stored_get(&file);
        stored_get_text(&file, files[i]->path, sizeof files[i]->path);
    }
    stored_free(&file);
    return status;
}

static fx_status refuse_newer(const fx_error *cause, fx_error *error) {
    return io_fail(error, FX_UNSUPPORTED,
                   "%s; use that release, choose another folder with -o, or give --overwrite", cause->text);
}

/* ==== Locks =========================================================================================== */

/* Each is one byte of .fx/lock. The system drops them when their process ends, so a killed run leaves nothing to
   clear away. */
enum {
    BYTE_DOOR,    /* held while a run lets itself in */
    BYTE_RUN,     /* a whole run holds it alone, and partial ones together */
    BYTE_READERS, /* held together by those that read the shared part, and alone to replace it */
    BYTE_PARTS    /* from here on, by the hash of a part's name; two that collide merely take turns */
};

static off_t byte_of(const char *part) {
    return BYTE_PARTS + (off_t)(hash_text(0, part) >> 34);
}

static bool set_lock(const folder *folder, int command, short type, off_t byte) {
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    return fcntl(folder->lock, command, &range) == 0;
}

static fx_status wait_for_lock(const folder *folder, short type, off_t byte, fx_error *error) {
    if (set_lock(folder, F_SETLKW, type, byte)) return FX_OK;
    return fail_at(inside(folder, "/.fx", "lock"), "lock", error);
}

static fx_status wait_aloud(const folder *folder, off_t byte, const char *activity, fx_error *error) {
    if (set_lock(folder, F_SETLK, F_WRLCK, byte)) return FX_OK;
    cli_note("%s: waiting for another run, which is %s", folder->path, activity);
    return wait_for_lock(folder, F_WRLCK, byte, error);
}

static fx_status lock_run(const folder *folder, short type, fx_error *error) {
    if (set_lock(folder, F_SETLK, type, BYTE_RUN)) return FX_OK;
    if (errno != EACCES && errno != EAGAIN) return fail_at(inside(folder, "/.fx", "lock"), "lock", error);
    return io_fail(error, FX_INVALID,
                   "%s: another run is at work in it; wait, or choose another folder with -o", folder->path);
}

/* It leaves the door locked. */
static fx_status enter(folder *folder, fx_error *error) {
    const char *path = inside(folder, "/.fx", "lock");
    folder->lock = open(path, O_RDWR | O_CREAT, 0666);
    if (folder->lock < 0) return fail_at(path, "write", error);
    fx_status status = wait_for_lock(folder, F_WRLCK, BYTE_DOOR, error);
    return status == FX_OK ? lock_run(folder, folder->use == FOLDER_PART ? F_RDLCK : F_WRLCK, error) : status;
}

/* ==== Opening ========================================================================================= */

static bool is_same(const identity *a, const identity *b) {
    return a->contents == b->contents || strncmp(a->path, b->path, sizeof a->path) == 0;
}

/* Whose the folder is, if it is marked as another's; otherwise NULL. */
static const char *other_owner(const owner *found, const owner *ours) {
    if (!is_same(&found->shot, &ours->shot))
        return pool_text("the results of another shot, %.200s", found->shot.path);
    if (is_same(&found->asset, &ours->asset)) return NULL;
    return pool_text("results for another main asset, %.200s", found->asset.path);
}

/* Emptying the folder by hand leaves the records behind, but nothing to protect. */
static bool holds_results(const folder *folder) {
    DIR *listing = opendir(pool_text("%s%s", folder->path, RECORDS));
    if (!listing) return true;
    bool any = false;
    for (struct dirent *entry = readdir(listing); entry && !any; entry = readdir(listing)) {
        any = entry->d_name[0] != '.' && exists(inside(folder, "", entry->d_name));
    }
    closedir(listing);
    return any;
}

static const char *find_clash(const folder *folder, result *const *results, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (exists(inside(folder, "", results[i]->name))) {
            return pool_text("%s, with no record of which shot made it", results[i]->name);
        }
    }
    return NULL;
}

static fx_status check_owner(folder *folder, bool overwrite, result *const *results, size_t count,
                             fx_error *error) {
    owner found;
    fx_error cause;
    const fx_status status = load_owner(folder, &found, &cause);
    if (status == FX_UNSUPPORTED && !overwrite) return refuse_newer(&cause, error);
    const bool owned = status == FX_OK;
    const char *other = owned ? other_owner(&found, &folder->owner) : NULL;
    folder->foreign = folder->holds_back = false;
    if (owned && !other) return FX_OK;
    const char *obstacle = other && holds_results(folder) ? other : find_clash(folder, results, count);
    folder->foreign = folder->holds_back = other || obstacle;
    if (!obstacle || overwrite) return FX_OK;
    return io_fail(error, FX_INVALID, "%s: it holds %s; choose another folder with -o, or give --overwrite",
                   folder->path, obstacle);
}

/* Makes the folder of a file with this name in each place that a result passes through. */
static fx_status make_folders(const folder *folder, const char *name, fx_error *error) {
    static const char *const places[] = {RECORDS, NEW_FILES, NEW_RECORDS, ""};
    fx_status status = FX_OK;
    for (size_t i = 0; i < COUNT_OF(places) && status == FX_OK; i++) {
        const sequence files = {.output = inside(folder, places[i], name)};
        status = sequence_make_folder(&files, error);
    }
    return status;
}

/* Neighbours in the list mostly share one. */
static fx_status make_subfolders(const folder *folder, result *const *results, size_t count,
                                 fx_error *error) {
    const char *last = "";
    fx_status status = FX_OK;
    for (size_t i = 0; i < count && status == FX_OK; i++) {
        const char *name = results[i]->name;
        if (strncmp(name, last, (size_t)(sequence_file_name(name) - name)) == 0) continue;
        status = make_folders(folder, name, error);
        last = name;
    }
    return status;
}

static fx_status take_over(folder *folder, fx_error *error);

fx_status folder_open(folder *folder, const char *path, const owner *owner, bool overwrite,
                      result *const *results, size_t count, fx_error *error) {
    *folder = (struct folder){.path = path, .use = folder->use, .owner = *owner, .lock = -1};
    struct stat facts;
    if (stat(path, &facts) == 0 && !S_ISDIR(facts.st_mode)) {
        return io_fail(error, FX_INVALID, "%s: it is a file; -o names a folder", path);
    }
    /* Checked twice: first so that a refused folder is not touched, and then under the lock. Where there is a lock
       file, the first may have seen another run half way in. */
    fx_status status = check_owner(folder, overwrite, results, count, error);
    if (folder->use == FOLDER_LOOK) return status;
    if (status == FX_OK || exists(inside(folder, "/.fx", "lock"))) status = make_folders(folder, "", error);
    if (status == FX_OK) status = enter(folder, error);
    if (status == FX_OK) status = check_owner(folder, overwrite, results, count, error);
    if (status == FX_OK && folder->foreign && folder->use == FOLDER_PART) status = take_over(folder, error);
    if (status == FX_OK) status = make_subfolders(folder, results, count, error);
    if (status == FX_OK && !folder->foreign) status = write_owner(folder, error);
    return status == FX_OK ? wait_for_lock(folder, F_UNLCK, BYTE_DOOR, error) : status;
}

void folder_close(folder *folder) {
    if (folder->lock >= 0) close(folder->lock);
    folder->lock = -1;
}

/* ==== Results ========================================================================================= */

const char *folder_path(const folder *folder, const result *result) {
    return inside(folder, result->waiting ? NEW_FILES : "", result->name);
}

static const char *record_path(const folder *folder, const result *result) {
    return inside(folder, result->waiting ? NEW_RECORDS : RECORDS, result->name);
}

/* It fails only if the record is a later release's, which then counts as stale. */
static fx_status read_record(const folder *folder, result *result, fx_error *error) {
    const fx_status status = load_record(record_path(folder, result), &result->record, error);
    result->state = status == FX_STREAM_FAILED ? RESULT_ABSENT : RESULT_DAMAGED;
    if (status == FX_UNSUPPORTED) result->state = RESULT_STALE;
    if (status == FX_OK) result->state = result->record.key == result->key ? RESULT_CURRENT : RESULT_STALE;
    return status == FX_UNSUPPORTED ? status : FX_OK;
}

fx_status folder_look_up(const folder *folder, result *found, bool afresh, fx_error *error) {
    fx_error cause;
    found->waiting = false;
    if (read_record(folder, found, &cause) != FX_OK && !afresh) return refuse_newer(&cause, error);
    if (afresh && found->state != RESULT_ABSENT) found->state = RESULT_STALE;
    if (found->state == RESULT_CURRENT) return FX_OK;
    result unpublished = *found;
    unpublished.waiting = true;
    read_record(folder, &unpublished, NULL);
    if (unpublished.state == RESULT_CURRENT) *found = unpublished;
    return FX_OK;
}

bool folder_peek(const char *path, const char *name, record *record) {
    return load_record(pool_text("%s%s/%s", path, RECORDS, name), record, NULL) == FX_OK;
}

void folder_adopt(const folder *folder, result *result) {
    result->waiting = false;
    if (read_record(folder, result, NULL) == FX_OK && result->state == RESULT_STALE)
        result->key = result->record.key;
}

void folder_verify(const folder *folder, result *result) {
    uint64_t contents = 0;
    if (result->state != RESULT_CURRENT) return;
    if (hash_file(folder_path(folder, result), &contents, NULL) != FX_OK ||
        contents != result->record.contents) {
        result->state = RESULT_DAMAGED;
    }
}

/* The record goes first, so that a kill between the two never leaves a file that fx does not know as its own. */
static fx_status publish(const folder *folder, result *result, fx_error *error) {
    const char *old_record = record_path(folder, result), *old_file = folder_path(folder, result);
    result->waiting = false;
    const char *file = folder_path(folder, result);
    if (rename(old_record, record_path(folder, result)) == 0 && rename(old_file, file) == 0) return FX_OK;
    return fail_at(file, "write", error);
}

fx_status folder_add(folder *folder, result *result, fx_error *error) {
    record *record = &result->record;
    record->task = result->task;
    record->key = result->key;
    record->contents = 0;
    const double began = cli_clock();
    fx_status status = hash_file(folder_path(folder, result), &record->contents, error);
    const double hashing = cli_clock() - began;
    record->seconds += hashing;
    record->writing += hashing;
    if (status == FX_OK) status = write_record(record_path(folder, result), record, error);
    if (status != FX_OK) return status;
    result->state = RESULT_CURRENT;
    return folder->holds_back ? FX_OK : publish(folder, result, error);
}

fx_status folder_remove(const folder *folder, result *result, fx_error *error) {
    result->state = RESULT_ABSENT;
    fx_status status = remove_file(folder_path(folder, result), error);
    return status == FX_OK ? remove_file(record_path(folder, result), error) : status;
}

/* ==== Committing ====================================================================================== */

typedef struct keepers {
    result **results; /* by name */
    size_t count;
    const uint64_t *tasks;
    size_t task_count;
} keepers;

static int compare_names(const void *a, const void *b) {
    return strcmp((*(result *const *)a)->name, (*(result *const *)b)->name);
}

static bool is_kept(const folder *folder, const keepers *keep, result *file) {
    result **known = bsearch(&file, keep->results, keep->count, sizeof(result *), compare_names);
    if (known && (*known)->state == RESULT_CURRENT) return true;
    read_record(folder, file, NULL);
    for (size_t i = 0; i < keep->task_count && file->state != RESULT_DAMAGED; i++) {
        if (file->record.task == keep->tasks[i]) return true;
    }
    return false;
}

typedef struct subfolder {
    const char *name; /* "" or "tiles/" */
    struct subfolder *next, *previous;
} subfolder;

static bool is_folder(const char *path) {
    struct stat facts;
    return lstat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

/* The folders in it join the end of the list, after `*last`. */
static fx_status sweep_subfolder(const folder *folder, const char *place, const keepers *keep,
                                 const subfolder *here, subfolder **last, fx_error *error) {
    const char *path = inside(folder, place, here->name);
    DIR *listing = opendir(path);
    if (!listing) return fail_at(path, "list", error);
    fx_status status = FX_OK;
    for (struct dirent *entry = readdir(listing); entry && status == FX_OK; entry = readdir(listing)) {
        result file = {.name = pool_text("%s%s", here->name, entry->d_name), .waiting = !keep};
        if (entry->d_name[0] == '.' || (keep && is_kept(folder, keep, &file))) continue;
        if (is_folder(inside(folder, place, file.name))) {
            subfolder *found = (*last)->next = pool_array(1, sizeof *found);
            *found = (subfolder){pool_text("%s/", file.name), NULL, *last};
            *last = found;
        } else {
            status = folder_remove(folder, &file, error);
        }
    }
    closedir(listing);
    return status;
}

/* Removes each result that is named in `place`, and the subfolders that this empties. With `keep`, they are published
   ones, and some stay. */
static fx_status sweep(const folder *folder, const char *place, const keepers *keep, fx_error *error) {
    subfolder top = {"", NULL, NULL}, *last = &top;
    fx_status status = FX_OK;
    for (const subfolder *each = &top; each && status == FX_OK; each = each->next)
        status = sweep_subfolder(folder, place, keep, each, &last, error);
    for (; last != &top; last = last->previous) {
        if (rmdir(inside(folder, place, last->name)) == 0 && keep) rmdir(inside(folder, "", last->name));
    }
    return status;
}

static fx_status sweep_all(const folder *folder, const keepers *keep, fx_error *error) {
    fx_status status = sweep(folder, RECORDS, keep, error);
    if (status == FX_OK) status = sweep(folder, NEW_RECORDS, NULL, error);
    return status == FX_OK ? sweep(folder, NEW_FILES, NULL, error) : status;
}

static fx_status publish_all(const folder *folder, result *const *results, size_t count, fx_error *error) {
    fx_status status = FX_OK;
    for (size_t i = 0; i < count && status == FX_OK; i++) {
        if (results[i]->state == RESULT_CURRENT && results[i]->waiting)
            status = publish(folder, results[i], error);
    }
    return status;
}

fx_status folder_commit(folder *folder, result **results, size_t count, const uint64_t *kept,
                        size_t kept_count, fx_error *error) {
    fx_status status = folder->foreign ? write_owner(folder, error) : FX_OK;
    if (status == FX_OK) status = publish_all(folder, results, count, error);
    qsort(results, count, sizeof(result *), compare_names);
    const keepers keep = {results, count, kept, kept_count};
    return status == FX_OK ? sweep_all(folder, &keep, error) : status;
}

/* ==== Parts =========================================================================================== */

/* No partial run ends the whole shot, so the first clears out the other shot's results as it comes in. */
static fx_status take_over(folder *folder, fx_error *error) {
    result *none = NULL;
    const keepers nothing = {.results = &none};
    fx_status status = lock_run(folder, F_WRLCK, error);
    if (status == FX_OK) status = sweep_all(folder, &nothing, error);
    folder->foreign = folder->holds_back = false;
    return status == FX_OK ? lock_run(folder, F_RDLCK, error) : status;
}

fx_status folder_claim(folder *folder, const char *part, fx_error *error) {
    if (folder->use != FOLDER_PART) return FX_OK;
    folder->part = part;
    return wait_aloud(folder, byte_of(part), pool_text("at work on %s", part), error);
}

/* The record is read again, since a spare checkpoint that has come and gone may have hidden a stale one. */
static fx_status remove_if_stale(const folder *folder, result *found, fx_error *error) {
    if (found->state == RESULT_CURRENT) return FX_OK;
    const bool was_stale = found->state == RESULT_STALE;
    result published = *found;
    published.waiting = false;
    read_record(folder, &published, NULL);
    if (!was_stale && published.state != RESULT_STALE) return FX_OK;
    found->state = RESULT_ABSENT;
    return folder_remove(folder, &published, error);
}

fx_status folder_finish_part(folder *folder, result *const *results, size_t count, fx_error *error) {
    if (folder->use != FOLDER_PART) return FX_OK;
    const bool shared = strcmp(folder->part, FOLDER_SHARED) == 0;
    fx_status status = FX_OK;
    if (shared && folder->holds_back)
        status = wait_aloud(folder, BYTE_READERS, "reading the shared results that this one replaces", error);
    if (status == FX_OK) status = publish_all(folder, results, count, error);
    for (size_t i = 0; i < count && status == FX_OK && folder->holds_back; i++)
        status = remove_if_stale(folder, results[i], error);
    if (status == FX_OK && shared) status = wait_for_lock(folder, F_RDLCK, BYTE_READERS, error);
    if (status == FX_OK) status = wait_for_lock(folder, F_UNLCK, byte_of(folder->part), error);
    folder->part = NULL;
    folder->holds_back = false;
    return status;
}
