/* Submits a farm's jobs and follows them, through sbatch, squeue, scancel and scontrol. None needs accounting. */
#define _POSIX_C_SOURCE 200809L
#include "farm.h"

#include "pool.h"
#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define LONGEST_PAUSE 20 /* s between two looks at the queue; a young submission gets shorter ones */
#define PATIENCE 20      /* looks in a row that may fail, as they do while Slurm restarts */

extern char **environ;

static volatile sig_atomic_t interrupted;

/* ==== Slurm's programs ================================================================================ */

/* In a process group of its own, so that Ctrl-C cannot stop sbatch between making a job and naming it. */
static int spawn(const char *const *words, const int ends[2], pid_t *child) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addclose(&actions, ends[0]);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    int failure = posix_spawnp(child, words[0], &actions, &attributes, (char *const *)words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static void read_text(int descriptor, io_bytes *text) {
    char block[4096];
    for (ssize_t size; (size = read(descriptor, block, sizeof block)) > 0;)
        io_bytes_append(text, block, (size_t)size);
}

/* Runs a program, whose messages go to our stderr. FX_INVALID means that it ran and failed. Free `printed` whatever
   this returns. */
static fx_status call(const char *const *words, io_bytes *printed, fx_error *error) {
    int ends[2], ending = 0;
    pid_t child = 0;
    *printed = (io_bytes){0};
    io_bytes_extend(printed, 0); /* so that no output is an empty text */
    if (pipe(ends) != 0) return io_fail(error, FX_STREAM_FAILED, "cannot make a pipe: %s", strerror(errno));
    const int failure = spawn(words, ends, &child);
    close(ends[1]);
    read_text(ends[0], printed);
    close(ends[0]);
    if (failure) {
        return io_fail(error, FX_STREAM_FAILED,
                       "cannot run %s: %s; --submit needs Slurm's programs on the PATH, and other farm "
                       "managers can take farm/tasks.json",
                       words[0], strerror(failure));
    }
    if (waitpid(child, &ending, 0) == child && ending == 0 && !printed->failed) return FX_OK;
    return io_fail(error, FX_INVALID, "%s failed", words[0]);
}

static void lower_to(size_t *size, const char *settings, const char *name) {
    const char *found = strstr(settings, name);
    if (!found) return;
    found += strlen(name);
    const size_t limit = strtoul(found + strspn(found, " ="), NULL, 10);
    if (limit > 0 && limit < *size) *size = limit;
}

/* Where scontrol does not answer, sbatch will say what is wrong. */
void slurm_limit_array(size_t *size) {
    io_bytes printed;
    if (call((const char *[]){"scontrol", "show", "config", NULL}, &printed, NULL) == FX_OK) {
        lower_to(size, (const char *)printed.data, "\nMaxArraySize");
        lower_to(size, (const char *)printed.data, "max_array_tasks");
    }
    io_bytes_free(&printed);
}

/* ==== Submitting ====================================================================================== */

typedef struct submission {
    const farm *farm;
    farm_result *results;
    const char **ids; /* of the jobs so far */
    size_t count;
    const char *reasons; /* for waiting, that need not be mentioned again; each is between spaces */
} submission;

static fx_status refusal(const farm *farm, const farm_job *job, fx_error *error) {
    return io_fail(
        error, FX_INVALID,
        "sbatch refused %s, for the reason above; it asks for %.0f MB and %d core%s, and [farm] sets "
        "memory_factor, threads, partition, account and time_limit",
        job->script, job->megabytes, farm->cores, farm->cores == 1 ? "" : "s");
}

static fx_status submit_next(submission *s, fx_error *error) {
    const farm_job *job = &s->farm->jobs[s->count];
    const char *script = pool_text("%s/%s", s->farm->folder, job->script);
    const char *dependency = farm_dependency(s->farm, s->count, s->ids);
    const char *words[6] = {"sbatch", "--parsable", pool_text("--output=%s", s->farm->slurm_log)};
    words[3] = dependency;
    words[dependency ? 4 : 3] = script;
    for (size_t i = 0; i < job->count; i++) remove(job->tasks[i].log);
    io_bytes printed;
    fx_status status = call(words, &printed, error);
    const unsigned long id = status == FX_OK ? strtoul((const char *)printed.data, NULL, 10) : 0;
    io_bytes_free(&printed);
    if (status == FX_INVALID) return refusal(s->farm, job, error);
    if (status != FX_OK) return status;
    if (id == 0) return io_fail(error, FX_INVALID, "sbatch took %s, but gave no job id", job->script);
    s->ids[s->count++] = pool_text("%lu", id);
    cli_note("%s is job %lu", job->script, id);
    return FX_OK;
}

static void cancel_all(const submission *s) {
    const char **words = pool_array(s->count + 3, sizeof *words), *list = "";
    words[0] = "scancel";
    words[1] = "--quiet";
    for (size_t i = 0; i < s->count; i++) list = pool_text("%.2000s %s", list, words[i + 2] = s->ids[i]);
    io_bytes printed;
    if (call(words, &printed, NULL) == FX_OK) {
        cli_note("Cancelled these jobs:%s", list);
    } else {
        cli_warn("the jobs may still be queued; to end them, run: scancel%s", list);
    }
    io_bytes_free(&printed);
}

/* ==== Following ======================================================================================= */

static bool is_among(const char *word, const char *list) {
    char spaced[80];
    snprintf(spaced, sizeof spaced, " %s ", word);
    return strstr(list, spaced) != NULL;
}

static farm_outcome outcome_of(const char *state, const char *reason) {
    if (strcmp(state, "COMPLETED") == 0) return FARM_DONE;
    if (is_among(state, " BOOT_FAIL CANCELLED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT "))
        return FARM_FAILED;
    if (strcmp(state, "PENDING") != 0) return FARM_RUNNING;
    return strcmp(reason, "DependencyNeverSatisfied") == 0 ? FARM_STRANDED : FARM_WAITING;
}

/* Slurm may accept a job that its partition cannot run, and keep it for ever. */
static fx_status check_reason(submission *s, const farm_job *job, const char *reason, fx_error *error) {
    if (is_among(reason, " BadConstraints PartitionConfig PartitionNodeLimit PartitionTimeLimit ")) {
        return io_fail(
            error, FX_INVALID,
            "%s can never start, since it asks for more than its partition allows (%s); [farm] sets "
            "memory_factor, threads, partition and time_limit",
            job->script, reason);
    }
    if (is_among(reason, s->reasons)) return FX_OK;
    cli_note("%s is waiting in the queue (%s)", job->script, reason);
    s->reasons = pool_text("%s%s ", s->reasons, reason);
    return FX_OK;
}

/* A line has a job's id, its index in an array, its state and the reason for that. */
static fx_status read_line(submission *s, const char *line, fx_error *error) {
    char id[32], index[32], reason[64] = "None";
    farm_result seen;
    if (sscanf(line, "%31s %31s %31s %63[^\n]", id, index, seen.state, reason) < 3) return FX_OK;
    seen.outcome = outcome_of(seen.state, reason);
    for (size_t i = 0; i < s->count; i++) {
        const farm_job *job = &s->farm->jobs[i];
        char *end = NULL;
        const size_t task = strtoul(index, &end, 10);
        if (strcmp(id, s->ids[i]) != 0 || (job->is_array && *end) || task >= job->count) continue;
        s->results[job->tasks + task - s->farm->tasks] = seen;
        if (seen.outcome == FARM_WAITING) return check_reason(s, job, reason, error);
    }
    return FX_OK;
}

static fx_status read_queue(submission *s, char *text, fx_error *error) {
    for (size_t i = 0; i < s->farm->task_count; i++) {
        if (s->results[i].outcome <= FARM_RUNNING) s->results[i] = (farm_result){.outcome = FARM_FORGOTTEN};
    }
    fx_status status = FX_OK;
    for (const char *line = strtok(text, "\n"); line && status == FX_OK; line = strtok(NULL, "\n"))
        status = read_line(s, line, error);
    return status;
}

/* It asks for all of the user's jobs, since squeue fails when it is asked for one that it has forgotten. */
static fx_status look(submission *s, int *failures, fx_error *error) {
    static const char *const words[] = {
        "squeue", "--me", "--all", "--noheader", "--array", "--states=all", "--format=%F %K %T %r", NULL};
    io_bytes printed;
    fx_status status = call(words, &printed, error);
    *failures = status == FX_OK ? 0 : *failures + 1;
    if (status == FX_OK) {
        status = read_queue(s, (char *)printed.data, error);
    } else if (status == FX_INVALID) {
        status = *failures < PATIENCE ? FX_OK
                                      : io_fail(error, status, "squeue failed %d times in a row", PATIENCE);
    }
    io_bytes_free(&printed);
    return status;
}

static size_t count_outcome(const submission *s, farm_outcome outcome) {
    size_t count = 0;
    for (size_t i = 0; i < s->farm->task_count; i++) count += s->results[i].outcome == outcome;
    return count;
}

/* Returns how many tasks have not ended. */
static size_t show_progress(const submission *s, cli_progress *progress) {
    const size_t all = s->farm->task_count, running = count_outcome(s, FARM_RUNNING);
    const size_t waiting = count_outcome(s, FARM_WAITING), ended = all - running - waiting;
    if (ended == all) return 0;
    char detail[160];
    snprintf(detail, sizeof detail, "%zu of %zu tasks ended, %zu failed, %zu running, %zu waiting", ended,
             all, count_outcome(s, FARM_FAILED), running, waiting);
    cli_progress_update(progress, ((double)ended + 0.5 * (double)running) / (double)all, detail);
    return running + waiting;
}

static void pause_for(double seconds) {
    const struct timespec span = {(time_t)seconds, (long)(1e9 * fmod(seconds, 1))};
    nanosleep(&span, NULL);
}

static fx_status follow(submission *s, fx_error *error) {
    /* Each of these would hide jobs from squeue, which would then seem to have ended. */
    static const char *const filters[] = {"SQUEUE_ACCOUNT", "SQUEUE_LICENSES", "SQUEUE_NAMES",
                                          "SQUEUE_PARTITION", "SQUEUE_QOS"};
    for (size_t i = 0; i < COUNT_OF(filters); i++) unsetenv(filters[i]);
    cli_progress progress = cli_progress_begin("farm");
    fx_status status = FX_OK;
    for (int failures = 0; !interrupted;) {
        status = look(s, &failures, error);
        if (status != FX_OK || show_progress(s, &progress) == 0) break;
        if (!interrupted)
            pause_for(fmin(0.25 + (cli_clock() - progress.started) / 20 + failures, LONGEST_PAUSE));
    }
    cli_progress_end();
    return status;
}

static void note_interrupt(int number) {
    interrupted = number;
}

/* A second one ends the program at once. */
static void on_interrupt(void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

fx_status slurm_run(const farm *farm, farm_result *results, fx_error *error) {
    submission s = {.farm = farm,
                    .results = results,
                    .reasons = " None Dependency JobArrayTaskLimit ",
                    .ids = pool_array(farm->job_count, sizeof(const char *))};
    fx_status status = FX_OK;
    on_interrupt(note_interrupt);
    while (s.count < farm->job_count && status == FX_OK && !interrupted) status = submit_next(&s, error);
    if (status == FX_OK) status = follow(&s, error);
    if (interrupted)
        status = io_fail(error, FX_CANCELLED, "interrupted; run fx farm again to do what is missing");
    if (s.count > 0 && (status != FX_OK || count_outcome(&s, FARM_STRANDED) > 0)) cancel_all(&s);
    on_interrupt(SIG_DFL);
    return status;
}
