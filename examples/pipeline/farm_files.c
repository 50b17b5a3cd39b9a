/* Writes DIR/farm: a Slurm script for each job, submit.sh, and tasks.json. */
#define _POSIX_C_SOURCE 200809L
#include "farm.h"

#include "../io/io_json.h"
#include "pool.h"
#include "sequence.h"
#include <string.h>
#include <sys/stat.h>

/* ==== Quoting ========================================================================================= */

/* One word for sh. The quotes close and open again after a line break, since sbatch refuses CR LF and takes a line
   that begins with #PBS for an option, wherever it stands. */
static void put_word(FILE *file, const char *before, const char *word) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";
    const char *quote = *word && !word[strspn(word, plain)] ? "" : "'";
    fprintf(file, "%s%s", before, quote);
    for (const char *c = word; *c; c++) {
        fputc(*c, file);
        if (*c == '\'') fputs("\\''", file);
        if (*c == '\n' || *c == '\r') fputs("''", file);
    }
    fputs(quote, file);
}

static void put_words(FILE *file, const char *const *words) {
    for (; *words; words++) put_word(file, " ", *words);
}

/* A directive has no way to hold a line break, so the log is also given on the command line. */
static void put_directive(FILE *file, const char *option, const char *value) {
    if (!*value || strpbrk(value, "\r\n")) return;
    fprintf(file, "#SBATCH --%s=\"", option);
    for (const char *c = value; *c; c++) {
        if (*c == '"' || *c == '\\') fputc('\\', file);
        fputc(*c, file);
    }
    fputs("\"\n", file);
}

/* ==== A job's script ================================================================================== */

static void put_directives(FILE *file, const farm *farm, const farm_job *job) {
    const shot_farm *keys = farm->shot->farm;
    put_directive(file, "job-name",
                  pool_text("fx.%.60s.%s", farm->shot->name, job->is_array ? "clusters" : job->tasks->id));
    put_directive(file, "partition", keys->partition);
    put_directive(file, "account", keys->account);
    if (keys->time_limit > 0) fprintf(file, "#SBATCH --time=%.0f\n", keys->time_limit);
    if (job->is_array) {
        fprintf(file, "#SBATCH --array=0-%zu%s\n", job->count - 1,
                keys->max_jobs > 0 ? pool_text("%%%.0f", keys->max_jobs) : "");
    }
    fprintf(file, "#SBATCH --ntasks=1\n#SBATCH --cpus-per-task=%d\n#SBATCH --mem=%.0fM\n", farm->cores,
            job->megabytes);
    fputs("#SBATCH --kill-on-invalid-dep=yes\n#SBATCH --open-mode=append\n", file);
    put_directive(file, "output", farm->slurm_log);
}

static void put_choice(FILE *file, const farm_task *task) {
    put_word(file, "task=", task->id);
    fputs("; set --", file);
    put_words(file, task->words);
}

static void put_job(FILE *file, const farm *farm, const farm_job *job) {
    fputs("#!/bin/sh\n", file);
    put_directives(file, farm, job);
    put_word(file, "\nlogs=", farm->logs);
    if (job->is_array) {
        fputs("\ncase $SLURM_ARRAY_TASK_ID in\n", file);
        for (size_t i = 0; i < job->count; i++) {
            fprintf(file, "%zu) ", i);
            put_choice(file, &job->tasks[i]);
            fputs(" ;;\n", file);
        }
        fprintf(file, "*) echo 'SLURM_ARRAY_TASK_ID must be from 0 to %zu' >&2; exit 2 ;;\nesac",
                job->count - 1);
    } else {
        fputc('\n', file);
        put_choice(file, job->tasks);
    }
    fputs("\nexec >\"$logs/$task.log\" 2>&1\n"
          "echo \"$task: job ${SLURM_JOB_ID-none} on $(uname -n)\"\n"
          "exec",
          file);
    put_words(file, farm->command);
    fputs(" \"$@\"\n", file);
}

/* ==== submit.sh and tasks.json ======================================================================== */

static void put_submission(FILE *file, const farm *farm) {
    put_word(file, "#!/bin/sh\n# Submits the jobs, and does not wait for them.\nset -e\nfarm=", farm->folder);
    put_word(file, "\nlog=", farm->slurm_log);
    fputs("\n\nsubmit() {\n"
          "    id=$(sbatch --parsable --output=\"$log\" ${2:+\"$2\"} \"$farm/$1\")\n"
          "    id=${id%%;*}\n"
          "    echo \"$1 is job $id\"\n"
          "}\n\n",
          file);
    const char **ids = pool_array(farm->job_count, sizeof *ids);
    for (size_t i = 0; i < farm->job_count; i++) {
        const char *dependency = farm_dependency(farm, i, ids);
        fprintf(file, "submit %s%s\njob%zu=$id\n", farm->jobs[i].script,
                dependency ? pool_text(" \"%s\"", dependency) : "", i + 1);
        ids[i] = pool_text("$job%zu", i + 1);
    }
    if (farm->job_count == 0) fputs("echo 'Nothing is missing.'\n", file);
}

static void put_string(FILE *file, const char *before, const char *text) {
    fputs(before, file);
    io_json_write_string(file, text);
}

static void put_task(FILE *file, const farm *farm, const farm_task *task) {
    put_string(file, "\n    {\"id\": ", task->id);
    fputs(",\n     \"command\": [", file);
    for (const char **word = farm->command; *word; word++)
        put_string(file, word == farm->command ? "" : ", ", *word);
    for (const char *const *word = task->words; *word; word++) put_string(file, ", ", *word);
    fputs("],\n     \"dependencies\": [", file);
    size_t count = 0;
    for (const farm_task *other = farm->tasks; other->stage < task->stage; other++) {
        if (farm_follows(farm, task->stage, other->stage)) put_string(file, count++ ? ", " : "", other->id);
    }
    fprintf(file, "],\n     \"memory_mb\": %.0f, \"cores\": %d", task->megabytes, farm->cores);
    put_string(file, ", \"log\": ", task->log);
    fputc('}', file);
}

static void put_tasks(FILE *file, const farm *farm) {
    put_string(file, "{\n  \"shot\": ", farm->shot->name);
    fputs(",\n  \"tasks\": [", file);
    for (size_t i = 0; i < farm->task_count; i++) {
        if (i > 0) fputc(',', file);
        put_task(file, farm, &farm->tasks[i]);
    }
    fputs("\n  ]\n}\n", file);
}

/* ==== The folder ====================================================================================== */

static fx_status open_file(io_output *output, const farm *farm, const char *name, fx_error *error) {
    return io_output_open(output, pool_text("%s/%s", farm->folder, name), error);
}

/* Whoever may read it may run it. Where modes cannot be set, `sh` and sbatch still take it. */
static fx_status close_script(io_output *output, fx_error *error) {
    struct stat facts;
    if (fstat(fileno(output->file), &facts) == 0)
        fchmod(fileno(output->file), facts.st_mode | (facts.st_mode & 0444) >> 2);
    return io_output_close(output, FX_OK, error);
}

/* Those of an earlier plan, which this one may not have. */
static void remove_scripts(const farm *farm) {
    static const char *const names[] = {"submit", "shared", "join", "run"};
    for (size_t i = 0; i < COUNT_OF(names); i++) remove(pool_text("%s/%s.sh", farm->folder, names[i]));
    size_t array = 1;
    while (remove(pool_text("%s/clusters.%zu.sh", farm->folder, array)) == 0) array++;
}

fx_status farm_write(const farm *farm, fx_error *error) {
    const sequence logs = {.output = pool_text("%s/", farm->logs)};
    fx_status status = sequence_make_folder(&logs, error);
    if (status != FX_OK) return status;
    remove_scripts(farm);
    io_output output;
    for (size_t i = 0; i < farm->job_count; i++) {
        status = open_file(&output, farm, farm->jobs[i].script, error);
        if (status != FX_OK) return status;
        put_job(output.file, farm, &farm->jobs[i]);
        status = close_script(&output, error);
        if (status != FX_OK) return status;
    }
    status = open_file(&output, farm, "tasks.json", error);
    if (status != FX_OK) return status;
    put_tasks(output.file, farm);
    status = io_output_close(&output, FX_OK, error);
    if (status == FX_OK) status = open_file(&output, farm, "submit.sh", error);
    if (status != FX_OK) return status;
    put_submission(output.file, farm);
    return close_script(&output, error);
}
