/* fx farm without Slurm: its scripts and JSON, --submit against stand-ins for Slurm's programs, and a shared folder. */
#include "../../examples/io/io_json.h"
#include "pipeline_desk.h"

#define CLUSTERED "end = 6\n[clusters]\nlayout = path\nsize = 2\nstop = no\n"
/* Runs each job's script as Slurm would, from another folder. */
#define RUN_JOBS                                                                                             \
    "run_jobs() { (farm=$PWD/$1/farm; cd / && for script in \"$farm\"/shared.sh \"$farm\"/clusters.*.sh "    \
    "\"$farm\"/join.sh \"$farm\"/run.sh; do test -f \"$script\" || continue; "                               \
    "for i in $(seq 0 $(sed -n 's/^#SBATCH --array=0-\\([0-9]*\\).*/\\1/p' \"$script\" | grep . || echo "    \
    "0)); "                                                                                                  \
    "do SLURM_ARRAY_TASK_ID=$i sh \"$script\" || exit; done; done); }; "
#define SUMS                                                                                                 \
    "sums() { (cd \"$1\" && find * -name '*.vdb' -o -name '*.png' -o -name shot.usda | sort | xargs "        \
    "cksum); }; "

static test_output succeed(const char *command) {
    const test_output output = desk_shell(RUN_JOBS SUMS "set -e; %s", command);
    if (output.status != 0) test_fail(__FILE__, __LINE__, "%s: %s%s", command, output.out, output.err);
    return output;
}

static io_json read_json(const char *command) {
    const char *text = succeed(command).out;
    io_json json;
    CHECK_OK(io_json_parse(text, strlen(text), "tasks.json", &json, &test_error));
    return json;
}

/* The ids in out/farm/tasks.json, each followed by a space. */
static const char *task_ids(void) {
    return succeed("sed -n 's/.*\"id\": \"\\(.*\\)\",/\\1/p' out/farm/tasks.json | sort | tr '\\n' ' '").out;
}

static double memory_of(const char *id, const char *options) {
    char command[256];
    snprintf(command, sizeof command, "fx farm shot.ini -o out %s; cat out/farm/tasks.json", options);
    io_json json = read_json(command);
    const io_json *tasks = io_json_get(&json, "tasks");
    double megabytes = 0;
    for (size_t i = 0; i < io_json_count(tasks); i++) {
        if (strcmp(io_json_text(io_json_get(io_json_at(tasks, i), "id"), ""), id) == 0)
            megabytes = io_json_number(io_json_get(io_json_at(tasks, i), "memory_mb"), 0);
    }
    io_json_free(&json);
    CHECK(megabytes > 0);
    return megabytes;
}

/* ==== Scripts and JSON ================================================================================ */

TEST(farm_scripts, "unit/farm/scripts-give-a-run's-bytes-from-odd-paths") {
    desk_begin(CLUSTERED);
    desk_write_car("other.usda", (desk_car){.x = 0.5});
    desk_write("wall.usda", DESK_METRES DESK_MESH("wall", DESK_CUBE, "2, 0.5, 0", "1, 1, 3"));
    const test_output made = succeed(
        "odd=$(printf 'a \"b\" \\047c\\047 $(touch hit) `touch hit` %%j \\\\ \\r\\n#PBS d'); "
        "mkdir \"$odd\"; cd \"$odd\"; mv ../*.usda ../shot.ini .; "
        "set -- shot.ini --input other.usda --frames 4 --set \"collider.w'\\$x.File=wall.usda\"; "
        "fx run \"$@\" -o whole; fx farm \"$@\" -o out --threads 1 --set farm.array_size=2; run_jobs out; "
        "sums whole >../a; sums out >../b; cmp ../a ../b; test ! -e hit; "
        "if grep -q -e '^#PBS' -e \"$(printf '\\r')\\$\" out/farm/*.sh; then exit 1; fi; "
        "cat ../a out/farm/logs/cluster.1.log; fx farm \"$@\" -o out; ls out/farm");
    CHECK_HAS(made.out, "clusters/1/dust.0004.vdb");
    CHECK(!strstr(made.out, "dust.0005.vdb"));
    CHECK_HAS(made.out, "Cluster 1 is in");
    CHECK_HAS(made.err, "clusters.2.sh");
    CHECK_HAS(made.err, "Nothing is missing");
    CHECK_HAS(made.out, "\nlogs\nsubmit.sh\ntasks.json\n");
}

TEST(farm_json, "unit/farm/json-lists-tasks-with-their-dependencies") {
    desk_begin(CLUSTERED "[farm]\nthreads = 3");
    io_json json =
        read_json("odd=$(printf 'a\"\\\\\\nb'); fx farm shot.ini -o \"$odd\"; cat \"$odd/farm/tasks.json\"");
    const io_json *tasks = io_json_get(&json, "tasks");
    const size_t count = io_json_count(tasks);
    CHECK(count >= 4);
    for (size_t i = 0; i < count; i++) {
        const io_json *task = io_json_at(tasks, i), *command = io_json_get(task, "command");
        const io_json *needs = io_json_get(task, "dependencies");
        CHECK(io_json_count(needs) == (i == 0 ? 0 : i + 1 < count ? 1 : count - 2));
        for (size_t k = 0; k < io_json_count(needs); k++) {
            const io_json *needed = io_json_at(tasks, i + 1 < count ? 0 : k + 1);
            CHECK(strcmp(io_json_at(needs, k)->text, io_json_get(needed, "id")->text) == 0);
        }
        CHECK(*io_json_at(command, 0)->text == '/' && *io_json_at(command, 2)->text == '/');
        CHECK_HAS(io_json_at(command, 4)->text, "/a\"\\\nb");
        CHECK_HAS(io_json_get(task, "log")->text, "/a\"\\\nb/farm/logs/");
        CHECK_NEAR(io_json_number(io_json_get(task, "cores"), 0), 3, 0);
    }
    io_json_free(&json);
}

TEST(farm_settings, "unit/farm/settings-reach-slurm-and-make-nothing-stale") {
    desk_begin(
        CLUSTERED
        "[farm]\npartition = 'a \"b\" \\c'\naccount = fx\ntime_limit = 90\nmax_jobs = 5\narray_size = 2");
    const char *text =
        succeed("fx farm shot.ini -o 'o%j' --threads 7; cat o*/farm/clusters.1.sh o*/farm/submit.sh").out;
    CHECK_HAS(text,
              "#SBATCH --partition=\"a \\\"b\\\" \\\\c\"\n#SBATCH --account=\"fx\"\n#SBATCH --time=90\n");
    CHECK_HAS(text, "#SBATCH --array=0-1%5\n");
    CHECK_HAS(text, "#SBATCH --cpus-per-task=7\n");
    CHECK_HAS(text, "/o%%j/farm/logs/slurm.log\"\n");
    CHECK_HAS(text, "clusters.2.sh \"--dependency=afterany:$job2,afterok:$job1\"");
    CHECK_HAS(text, "join.sh \"--dependency=afterok:$job2:$job3");
    desk_refused("fx farm shot.ini --set 'farm.account=a\nb'", "line break");
    desk_run("-o out");
    CHECK_HAS(succeed("fx farm shot.ini -o out --set farm.max_jobs=1 --set farm.threads=9").err,
              "Nothing is missing");
}

TEST(farm_missing, "unit/farm/jobs-are-only-what-is-missing-or-asked-for") {
    desk_begin(CLUSTERED);
    desk_run("-o out");
    succeed("echo >>out/clusters/2/dust.0006.vdb; fx farm shot.ini -o out --threads 1");
    CHECK(strcmp(task_ids(), "cluster.2 join ") == 0);
    succeed("run_jobs out; fx farm shot.ini -o out --cluster 1 --overwrite");
    CHECK(strcmp(task_ids(), "cluster.1 ") == 0);
    succeed("fx farm shot.ini -o out --set preview.exposure=1");
    CHECK(strcmp(task_ids(), "join ") == 0);
    desk_refused("fx farm shot.ini -o out --cluster 99", "99");

    desk_write_car("other.usda", (desk_car){.x = 0.5});
    desk_refused("fx farm shot.ini -o out --input other.usda", "another main asset");
    const char *before = succeed("sums out").out;
    CHECK(strcmp(succeed("fx farm shot.ini -o out --input other.usda --overwrite --threads 1; sums out").out,
                 before) == 0);
    CHECK(strcmp(succeed("grep -c -e --overwrite out/farm/tasks.json").out, "1\n") == 0);
    desk_run("-o whole --input other.usda");
    CHECK(strcmp(succeed("run_jobs out; sums out").out, succeed("sums whole").out) == 0);
}

TEST(farm_unclustered, "unit/farm/a-shot-without-clusters-is-one-job") {
    desk_begin_plume("");
    succeed("fx farm shot.ini -o out --frames 3 --threads 1; run_jobs out");
    CHECK(strcmp(task_ids(), "run ") == 0);
    desk_run("-o whole --frames 3");
    CHECK(desk_same_results("out", "whole"));
    desk_refused("fx farm shot.ini -o out --cluster 1", "no clusters");
}

TEST(farm_memory, "unit/farm/memory-follows-cells-records-and-the-factor") {
    desk_begin(CLUSTERED "by_camera = no");
    const double plain = memory_of("cluster.1", ""), fine = memory_of("cluster.1", "--set shot.quality=4");
    CHECK(fine > 2 * plain);
    CHECK(memory_of("cluster.1", "--set farm.memory_factor=10") > 5 * plain);
    desk_run("-o out --cluster 1");
    CHECK(memory_of("cluster.1", "--set shot.quality=4") >
          2 * plain); /* a rough run's record does not lower it */
}

/* ==== --submit ======================================================================================== */

/* Stand-ins: sbatch numbers the jobs from 1, and squeue prints the file `queue`. Only they are on fx's PATH. */
static void begin_submitting(const char *queue) {
    desk_begin(CLUSTERED);
    desk_write("queue", queue);
    desk_write("sbatch",
               "#!/bin/sh\nread n <count; n=$((n + 1)); echo $n >count; echo \"sbatch $*\" >>calls\n"
               "[ ! -e refuse.$n ] && echo \"$n;site\"\n");
    desk_write("squeue", "#!/bin/sh\n[ -e interrupt ] && kill -INT $PPID\n"
                         "while read line; do echo \"$line\"; done <queue\n");
    desk_write("scancel", "#!/bin/sh\necho \"scancel $*\" >>calls\n");
    desk_write("scontrol", "#!/bin/sh\nprintf 'A = 1\\nMaxArraySize            = 2\\n'\n");
    succeed("mkdir bin; mv sbatch squeue scancel scontrol bin; chmod +x bin/*");
}

static test_output submit(void) {
    return desk_shell(
        "echo 0 >count; : >calls; PATH=$PWD/bin \"$FX\" farm shot.ini -o out --submit; status=$?; "
        "cat calls; exit $status");
}

TEST(farm_failure, "unit/farm/submit-names-a-failed-cluster-and-cancels-the-join") {
    begin_submitting("1 N/A COMPLETED None\n2 0 COMPLETED None\n2 1 OUT_OF_MEMORY None\n3 0 COMPLETED None\n"
                     "3 1 COMPLETED None\n4 N/A PENDING DependencyNeverSatisfied\n77 N/A RUNNING None\n");
    const test_output failed = submit();
    CHECK(failed.status == 1);
    CHECK_HAS(failed.err, "failed (OUT_OF_MEMORY: raise farm.memory_factor)");
    CHECK_HAS(failed.err, "/out/farm/logs/cluster.");
    CHECK(!strstr(failed.err, "the join failed"));
    CHECK_HAS(failed.out, "--dependency=afterok:2:3 ");
    CHECK_HAS(failed.out, "scancel --quiet 1 2 3 4\n");
}

TEST(farm_forgotten, "unit/farm/submit-asks-the-folder-about-jobs-that-slurm-forgot") {
    begin_submitting("");
    const test_output failed = submit();
    CHECK(failed.status == 1);
    CHECK_HAS(failed.err, "the shared stage failed (its results are missing)");
    succeed("printf '#!/bin/sh\\n\"%s\" run shot.ini -o out\\n' \"$FX\" >bin/squeue");
    CHECK(submit().status == 0);
}

TEST(farm_stopped, "unit/farm/submit-leaves-no-jobs-when-it-is-stopped") {
    begin_submitting("1 N/A PENDING PartitionTimeLimit\n");
    const test_output stuck = submit();
    CHECK_HAS(stuck.err, "shared.sh can never start");
    CHECK_HAS(stuck.out, "scancel --quiet 1 2 3 4\n");

    desk_write("queue", "1 N/A PENDING Priority\n");
    desk_write("interrupt", "");
    const test_output interrupted = submit();
    CHECK_HAS(interrupted.err, "Cancelled these jobs: 1 2 3 4\nfx: error: interrupted");
    CHECK_HAS(interrupted.out, "scancel --quiet 1 2 3 4\n");

    desk_write("refuse.2", "");
    const test_output refused = submit();
    CHECK_HAS(refused.err, "sbatch refused clusters.1.sh");
    CHECK_HAS(refused.out, "scancel --quiet 1\n");
    CHECK(stuck.status == 1 && interrupted.status == 1 && refused.status == 1);
    desk_refused("PATH=$PWD/none \"$FX\" farm shot.ini -o out --submit", "cannot run sbatch");
}

/* ==== One folder, many runs =========================================================================== */

TEST(farm_together, "unit/farm/clusters-started-together-make-everything-once") {
    desk_begin(CLUSTERED);
    desk_run("-o whole");
    const test_output together =
        succeed("n=0; for id in $(ls whole/clusters) 1 1; do n=$((n + 1)); "
                "fx run shot.ini -o out --cluster $id 2>log.$n & all=\"$all $!\"; done; "
                "for each in $all; do wait $each; done; fx run shot.ini -o out --stage join; "
                "cat log.* | grep -c 'dust/air: to do'; cat log.* | grep -c 'clusters/1/.*: to do'");
    CHECK(strcmp(together.out, "1\n1\n") == 0);
    CHECK(strcmp(succeed("sums out").out, succeed("sums whole").out) == 0);
}

TEST(farm_killed, "unit/farm/a-cluster-excludes-only-whole-runs-and-may-be-killed") {
    desk_begin("end = 60\n[clusters]\nlayout = path\nsize = 4\nstop = no\n[preview]\nenabled = no");
    const test_output cut = desk_shell(
        "\"$FX\" run shot.ini -o out --cluster 1 2>/dev/null & "
        "while kill -0 $! && ! test -e out/clusters/1/dust.0003.vdb; do :; done; kill -STOP $!; "
        "fx run shot.ini -o out; fx run shot.ini -o out --cluster 2; kill -9 $!; wait $!; echo $?");
    CHECK_HAS(cut.err, "another run is at work");
    CHECK_HAS(cut.err, "Cluster 2 is in");
    CHECK_HAS(cut.out, "137\n");
    succeed("fx run shot.ini -o out --cluster 1; fx run shot.ini -o whole --cluster 1");
    CHECK(strcmp(succeed("sums out/clusters/1").out, succeed("sums whole/clusters/1").out) == 0);
}

TEST(farm_takes_over, "unit/farm/a-cluster-that-overwrites-another-shot-clears-it-out") {
    desk_begin(CLUSTERED);
    desk_run("-o out");
    desk_write_car("other.usda", (desk_car){.x = 0.5});
    desk_write("out/notes.txt", "mine");
    desk_refused("fx run shot.ini -o out --input other.usda --cluster 1", "another main asset");
    desk_run("-o out --input other.usda --cluster 1 --overwrite");
    desk_run("-o fresh --input other.usda --cluster 1");
    CHECK(strcmp(succeed("test -f out/notes.txt; sums out").out, succeed("sums fresh").out) == 0);
    CHECK_HAS(desk_run("-o out --input other.usda --cluster 2"), "Cluster 2 is in");
}
