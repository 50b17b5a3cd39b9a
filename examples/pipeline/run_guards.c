/* Refuses a run that would replace or remove what it should not: its own inputs, an edit, or an approved cluster. */
#define _XOPEN_SOURCE 700
#include "dump.h"
#include "hash.h"
#include "pattern.h"
#include "pool.h"
#include "run.h"
#include "sequence.h"
#include "tread.h"
#include <dirent.h>
#include <stdlib.h>
#include <string.h>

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

fx_status guard_open_folder(run *run, bool overwrite, const task_list *list, fx_error *error) {
    const shot *shot = run->world.shot;
    const asset *input = run->world.assets.input;
    uint64_t contents = 0;
    fx_status status = hash_file(shot->path, &contents, error);
    if (status != FX_OK) return status;
    owner owner = {0};
    identify(shot->path, contents, &owner.shot);
    identify(input->path, input->contents, &owner.asset);
    const char *path = run->folder.path;
    status = check_base(shot, path, error);
    if (status == FX_OK) status = check_inputs(run, path, error);
    if (status == FX_OK && !overwrite) status = check_edited(run, path, error);
    if (status != FX_OK) return status;
    return folder_open(&run->folder, path, &owner, overwrite, list->results, list->result_count, error);
}

static bool has_task(const task_list *list, uint64_t id) {
    for (size_t i = 0; i < list->count; i++) {
        if (task_id(list->tasks[i]) == id) return true;
    }
    return false;
}

/* The name of a locked task that has results in a cluster's folder but is not among the run's, or NULL. */
static const char *find_orphan(const world *world, const task_list *list, const char *cluster) {
    DIR *listing = opendir(pool_text("%s/%s", world->earlier, cluster));
    const char *orphan = NULL, *last = "";
    for (struct dirent *entry; listing && !orphan && (entry = readdir(listing));) {
        const char *name =
            pool_text("%s/%.*s/simulate", cluster, (int)strcspn(entry->d_name, "."), entry->d_name);
        record made;
        if (strcmp(name, last) == 0 || !pattern_matches(world->shot->tasks->locked, name) ||
            !folder_peek(world->earlier, pool_text("%s/%s", cluster, entry->d_name), &made) ||
            made.task != hash_text(0, name))
            continue;
        if (!has_task(list, made.task)) orphan = name;
        last = name;
    }
    if (listing) closedir(listing);
    return orphan;
}

/* An approved cluster that the shot no longer has would be swept away with all else that is stale. */
fx_status guard_locked_clusters(const world *world, const task_list *list, fx_error *error) {
    const shot_tasks *keys = world->shot->tasks;
    DIR *listing = world->earlier && *keys->locked ? opendir(pool_text("%s/clusters", world->earlier)) : NULL;
    const char *orphan = NULL;
    for (struct dirent *entry; listing && !orphan && (entry = readdir(listing));) {
        if (entry->d_name[0] != '.')
            orphan = find_orphan(world, list, pool_text("clusters/%s", entry->d_name));
    }
    if (listing) closedir(listing);
    if (!orphan) return FX_OK;
    return shot_fail(error, &keys->head, "locked",
                     "%s is locked, but the shot no longer has it, so its files would be removed; unlock it, "
                     "or undo the edit",
                     orphan);
}
