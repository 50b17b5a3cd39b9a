#include "task.h"

#include "cli.h"
#include "hash.h"
#include "pool.h"
#include <sys/stat.h>

task task_make(const char *name, size_t count, size_t wanted) {
    task made = {
        .name = name, .results = pool_array(count, sizeof(result)), .count = count, .wanted = wanted};
    for (size_t i = 0; i < count; i++) made.results[i].task = task_id(&made);
    return made;
}

uint64_t task_id(const task *task) {
    return hash_text(0, task->name);
}

static size_t count_state(const task *task, result_state state, const char **first) {
    size_t count = 0;
    for (size_t i = 0; i < task->wanted; i++) {
        if (task->results[i].state == state && count++ == 0) *first = task->results[i].name;
    }
    return count;
}

double task_seconds(const task *task) {
    double seconds = 0;
    for (size_t i = 0; i < task->wanted; i++) {
        if (task->results[i].state == RESULT_CURRENT) seconds += task->results[i].record.seconds;
    }
    return seconds;
}

static void keep_published(task *task, const folder *folder, result *found) {
    uint64_t key = found->key;
    folder_adopt(folder, found);
    task->kept = task->kept || found->key != key;
}

static fx_status check_kept(const task *task, const folder *folder, fx_error *error) {
    for (size_t i = 0; i < task->wanted; i++) {
        if (task->results[i].state == RESULT_CURRENT) continue;
        return io_fail(
            error, FX_INVALID,
            "%s/%s: it is missing or damaged, but %s is locked and the shot has changed since; take it out "
            "of tasks.locked, or undo the edit",
            folder->path, task->results[i].name, task->name);
    }
    return FX_OK;
}

static void verify(const task *task, const folder *folder, result *each) {
    struct stat facts;
    if (!task->size_figure || each->state != RESULT_CURRENT) {
        folder_verify(folder, each);
    } else if (stat(folder_path(folder, each), &facts) != 0 ||
               (double)facts.st_size != each->record.figures[task->size_figure]) {
        each->state = RESULT_DAMAGED;
    }
}

fx_status task_survey(task *task, folder *folder, bool afresh, fx_error *error) {
    for (size_t i = 0; i < task->count; i++) {
        result *each = &task->results[i];
        if (task->locked) keep_published(task, folder, each);
        const fx_status status = folder_look_up(folder, each, afresh && !task->locked, error);
        if (status != FX_OK) return status;
        if (i < task->wanted) verify(task, folder, each);
        if (each->state == RESULT_STALE || each->waiting) folder->holds_back = true;
    }
    return task->kept ? check_kept(task, folder, error) : FX_OK;
}

bool task_is_done(const task *task) {
    const char *first = NULL;
    return count_state(task, RESULT_CURRENT, &first) == task->wanted;
}

bool task_is_new(const task *task) {
    const char *first = NULL;
    return count_state(task, RESULT_ABSENT, &first) == task->wanted;
}

double task_memory(const task *task) {
    double most = 0;
    for (size_t i = 0; i < task->count; i++) most = fmax(most, task->results[i].record.memory);
    return most;
}

const char *task_lacks(const task *task, const char *absent) {
    const struct {
        result_state state;
        const char *word;
    } states[] = {{RESULT_STALE, "stale"}, {RESULT_DAMAGED, "deleted or damaged"}, {RESULT_ABSENT, absent}};
    const char *text = "";
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        const char *first = "";
        size_t count = count_state(task, states[i].state, &first);
        if (count == 0) continue;
        text = pool_text("%s%s%s: %zu of %zu files, from %s", text, *text ? "; " : "", states[i].word, count,
                         task->wanted, first);
    }
    return text;
}

void task_announce(const task *task) {
    const char *text = task_lacks(task, "to do");
    if (task->locked && !*text) text = pool_text("up to date, and locked: %zu file(s) kept", task->wanted);
    if (task->kept) text = "locked, so kept, though the shot has changed";
    if (task->wanted > 0) cli_note("%s: %s", task->name, *text ? text : "up to date");
}
