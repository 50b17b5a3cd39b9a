/* A derby, a wake and a dump give the same bytes on one thread and two, and after a kill. */
#include "pipeline_desk.h"

/* Every result but the report and the page, which hold times, and checkpoints, of which a resumed run has others. */
static const char *results_of(const char *folder) {
    const test_output sums = desk_shell("cd %s && find * -type f ! -name report.json ! -name index.html ! "
                                        "-name '*.state' | sort | xargs cksum",
                                        folder);
    CHECK(sums.status == 0);
    return sums.out;
}

static void check_same(const char *a, const char *b) {
    desk_write("a", results_of(a));
    desk_write("b", results_of(b));
    const test_output difference = desk_shell("diff a b");
    if (difference.status != 0) test_fail(__FILE__, __LINE__, "%s and %s differ: %s", a, b, difference.out);
}

/* `kinds` are results that the shot must have, up to a NULL. */
static void check_threads(const char *const *kinds) {
    desk_run("-o one --threads 1");
    desk_run("-o two --threads 2");
    const char *results = results_of("one");
    for (; *kinds; kinds++) CHECK_HAS(results, *kinds);
    check_same("one", "two");
}

/* Each run is killed as soon as one of `files` is there, and the next takes over. */
static void check_kills(const char *files) {
    desk_run("-o whole --threads 1");
    const test_output killed = desk_shell("for file in %s; do \"$FX\" run shot.ini -o cut --threads 1 & "
                                          "while kill -0 $! && ! test -e cut/$file; do :; done; kill -9 $!; "
                                          "wait $!; test $? = 137 || exit; done; ls cut",
                                          files);
    if (killed.status != 0 || strstr(killed.out, "index.html"))
        test_fail(__FILE__, __LINE__, "a run ended before it could be killed: %s", killed.err);
    const char *said = desk_run("-o cut --threads 1");
    CHECK(strstr(killed.err, "resuming after frame") || strstr(said, "resuming after frame"));
    check_same("whole", "cut");
    CHECK(!*desk_shell("find cut -name '*.tmp'").out);
}

#define COMMON "[output]\ncheckpoint_every = 2\n[preview]\nwidth = 32\n"

static void begin_derby(void) {
    desk_write_car("car.usda", (desk_car){0});
    desk_write(
        "shot.ini",
        "[shot]\npreset = derby\ninput = car.usda\nend = 8\n[gas]\ncell_size = 0.3\n[air]\ncell_size = 1\n"
        "[clusters]\nsize = 2.5\nstop = no\n[crowd]\ncopy = no\n[mud]\ncell_size = 0.1\n"
        "[pit]\npasses = 0\nposition = 0.8 0 2.5\nheading = 90\nlength = 2\nwidth = 1.2\nlevel = 0.2\n"
        "[tread]\ntexel_size = 0.05\ntile_size = 64\n" COMMON);
}

static void begin_wake(void) {
    desk_write("hull.usda", DESK_METRES DESK_MESH("barge", DESK_CUBE, "0, 0, 0", "1.2, 0.8, 4"));
    desk_write("shot.ini", "[shot]\npreset = wake\ninput = hull.usda\nend = 8\n[hull]\nspeed = 1: 5\n"
                           "[sea]\ncell_size = 0.25\nmargin = 0\nupscale = 1\nhorizon = 20\n" COMMON);
}

/* Rigid and soft cubes are tipped into the shredder, and burn. */
static void begin_dump(void) {
    desk_write("cube.usda", DESK_METRES DESK_MESH("cube", DESK_CUBE, "5, 0, 0", "0.3, 0.3, 0.3"));
    desk_write("shot.ini", "[shot]\npreset = dump\nend = 18\n[gas]\ncell_size = 0.25\n[burn]\ndelay = 0.1\n"
                           "[item.hard]\nfile = cube.usda\ncount = 4\nmaterial = rigid\nmass = 1\n"
                           "[item.soft]\nfile = cube.usda\ncount = 2\nmass = 1\n"
                           "[tip]\nposition = 0.7 0.2 0\ntilt = 90\nheight = 0.5\nspeed = 3\n" COMMON);
}

TEST(repeat_derby_threads, "unit/pipeline/repeat/derby-on-two-threads") {
    begin_derby();
    check_threads(
        (const char *[]){"mud.0008.ply", "dust.0008.vdb", "/splash.", "stones.", ".exr", ".png", NULL});
}

TEST(repeat_derby_killed, "unit/pipeline/repeat/derby-after-kills") {
    begin_derby();
    check_kills("mud_particles.0004.pack clusters/c0r0/dust.0004.vdb");
}

TEST(repeat_wake_threads, "unit/pipeline/repeat/wake-on-two-threads") {
    begin_wake();
    check_threads((const char *[]){"water.0008.ply", "water_spray.", "water_foam.", ".png", NULL});
}

TEST(repeat_wake_killed, "unit/pipeline/repeat/wake-after-a-kill") {
    begin_wake();
    check_kills("water.0003.pack");
}

TEST(repeat_dump_threads, "unit/pipeline/repeat/dump-on-two-threads") {
    begin_dump();
    check_threads(
        (const char *[]){"trash_rigid.", "trash_soft.", "trash_shreds.", "fire.0018.vdb", ".png", NULL});
    CHECK(desk_figure_of("one", "trash", 17, "shreds") > 0 && desk_figure_of("one", "fire", 17, "mass") > 0);
}

TEST(repeat_dump_killed, "unit/pipeline/repeat/dump-after-kills") {
    begin_dump();
    check_kills("trash.0011.pack fire.0013.vdb");
}
