/* Clustered shots: the same bytes however they are run, and only the affected clusters made again. */
#include "../../examples/io/io_json.h"
#include "pipeline_desk.h"

/* Two cars, 40 m apart, each over two squares: c0r-1 and c0r0, c5r-1 and c5r0. The camera is far above them both. */
#define FIELD                                                                                                \
    "[shot]\ninput = car.usda\nquality = 0.3\nend = 6\n[vehicle.other]\nfile = other.usda\n"                 \
    "[camera]\nposition = 24 80 -80\ntarget = 24 0 0\n[preview]\nwidth = 32\nenabled = no\n"                 \
    "[air]\ncell_size = 0.8\n[clusters]\nsize = 8\nby_camera = no\n"

static void begin_field(const char *more) {
    char text[1024];
    snprintf(text, sizeof text, FIELD "%s\n", more);
    desk_write("shot.ini", text);
    desk_write_car("car.usda", (desk_car){.x = 4});
    desk_write_car("other.usda", (desk_car){.x = 44});
}

/* Of every file but the reports and checkpoints. */
static const char *sums(const char *folder) {
    const test_output listed = desk_shell(
        "cd '%s' && find . -name .fx -prune -o -type f -print | grep -E '(vdb|png|usda|pack|tmp)$' | "
        "sort | xargs cksum",
        folder);
    CHECK_HAS(listed.out, ".vdb");
    return listed.out;
}

static bool are_same(const char *a, const char *b) {
    return strcmp(sums(a), sums(b)) == 0;
}

static bool holds(const char *test) {
    return desk_shell("%s", test).status == 0;
}

static io_json read_report(const char *folder) {
    const char *text = desk_shell("cat '%s/report.json'", folder).out;
    io_json report;
    CHECK_OK(io_json_parse(text, strlen(text), "report.json", &report, &test_error));
    return report;
}

/* A number of the cluster at a place in the report's list; -1 if it has none. */
static double cluster_figure(const char *folder, size_t index, const char *key) {
    io_json report = read_report(folder);
    const double figure =
        io_json_number(io_json_get(io_json_at(io_json_get(&report, "clusters"), index), key), -1);
    io_json_free(&report);
    return figure;
}

/* kg in all the clusters, at the frame with this index. */
static double clustered_mass(const char *folder, size_t index) {
    io_json report = read_report(folder);
    const io_json *sums = io_json_get(io_json_at(io_json_get(&report, "frames"), index), "clusters");
    const double mass = io_json_number(io_json_get(io_json_get(sums, "dust"), "mass"), -1);
    io_json_free(&report);
    return mass;
}

TEST(pipeline_clusters_bytes, "unit/pipeline/clusters-have-the-same-bytes-however-they-are-run") {
    begin_field("[closeup]\ncell_size = 0.09\n[shot]\nstart = 3\nwarm_up = 1");
    desk_run("-o whole --threads 1 --set preview.enabled=yes");
    desk_run("-o parts --threads 2 --frames 2 --set preview.enabled=yes");
    CHECK(holds("test -e parts/clusters/c0r0/dust.0004.vdb && ! test -e parts/clusters/c0r0/dust.0005.vdb"));
    CHECK_HAS(desk_run("-o parts --threads 2 --set preview.enabled=yes"),
              "c0r0/dust/simulate: resuming after frame 4");
    CHECK(are_same("whole", "parts"));
    CHECK(!*desk_shell("find parts/clusters -name '*.state' -o -empty").out);

    desk_run("-o alone --cluster C0R-1");
    CHECK(strcmp(desk_shell("ls alone/clusters").out, "c0r-1\n") == 0);
    CHECK(are_same("whole/clusters/c0r-1", "alone/clusters/c0r-1"));
    CHECK(!holds("test -e alone/shot.usda"));
    desk_refused("fx run shot.ini -o alone --cluster c5r1",
                 "the nearest is c5r-1, and the 4 are c0r-1 c5r-1 c0r0");
}

TEST(pipeline_clusters_stages, "unit/pipeline/a-join-names-each-cluster-that-it-lacks") {
    begin_field("");
    desk_run("-o whole");
    desk_run("-o out --stage shared");
    CHECK(holds("test -e out/dust_air.0006.pack && ! test -e out/clusters"));
    desk_run("-o out --cluster c0r0");
    desk_run("-o out --cluster c5r0 --set cluster.c5r0.gain=2");
    desk_run("-o out --cluster c0r-1");
    desk_shell("echo x >> out/clusters/c0r-1/dust.0004.vdb");
    const test_output join = desk_shell("fx run shot.ini -o out --stage join");
    CHECK(join.status == 1 && !strstr(join.err, "cluster c0r0") && !holds("test -e out/shot.usda"));
    CHECK_HAS(join.err, "cluster c5r-1: clusters/c5r-1/dust/simulate: missing");
    CHECK_HAS(join.err, "cluster c5r0: clusters/c5r0/dust/simulate: stale");
    CHECK_HAS(join.err, "damaged: 1 of 5 files, from clusters/c0r-1/dust.0004.vdb");

    desk_run("-o out --cluster c5r0");
    desk_run("-o out --cluster c5r-1");
    CHECK_HAS(desk_run("-o out --cluster c0r-1"), "deleted or damaged");
    desk_run("-o out --stage join");
    CHECK(are_same("whole", "out"));
    desk_shell("rm out/clusters/c5r0/dust.0003.vdb");
    CHECK_HAS(desk_run("-o out"), "clusters/c5r0/dust/simulate: deleted or damaged: 1 of 5");
    CHECK(are_same("whole", "out"));
    CHECK(desk_shell("fx run shot.ini --stage all").status == 2);
    CHECK(desk_shell("fx run shot.ini --stage join --overwrite").status == 2);
}

TEST(pipeline_clusters_air, "unit/pipeline/a-cluster-never-follows-damaged-air") {
    begin_field("");
    desk_run("-o out --cluster c0r0");
    const char *before = sums("out");
    desk_shell("rm out/clusters/c0r0/*; : > out/dust_air.0003.pack; echo x >> out/dust_sources.pack");
    CHECK_HAS(desk_run("-o out --cluster c0r0"), "dust/air: deleted or damaged");
    CHECK(strcmp(before, sums("out")) == 0);
    desk_shell(
        "rm out/clusters/c0r0/*; printf wrong | dd of=out/dust_air.0003.pack bs=1 seek=60 conv=notrunc");
    desk_refused("fx run shot.ini -o out --cluster c0r0", "dust_air.0003.pack: it is damaged");
    desk_run("-o unguided --cluster c0r0 --set air.enabled=no");
    desk_run("-o out");
    CHECK(!are_same("out/clusters/c0r0", "unguided/clusters/c0r0"));
}

TEST(pipeline_clusters_kill, "unit/pipeline/a-killed-clustered-run-resumes") {
    begin_field("");
    desk_run("-o whole");
    CHECK_HAS(
        desk_shell("\"$FX\" run shot.ini -o cut --threads 1 2>/dev/null & while kill -0 $! && ! test -e "
                   "cut/clusters/c0r-1/dust.0003.vdb; do :; done; kill -9 $!; wait; ls cut/clusters/*")
            .out,
        "dust.0003.vdb");
    CHECK_HAS(desk_run("-o cut"), "dust/air: up to date");
    CHECK(are_same("whole", "cut"));
}

/* Moves one of the two cars with the air locked. */
static void check_move(const char *file, double x, const char *moved, const char *unmoved) {
    const char *files = desk_inodes(unmoved), *changed = desk_shell("cksum %s", moved).out;
    desk_write_car(file, (desk_car){.x = x});
    CHECK_HAS(desk_run("-o out --set tasks.locked=dust/air"), "dust/air: locked, so kept");
    CHECK(strstr(files, ".vdb") && strcmp(files, desk_inodes(unmoved)) == 0);
    CHECK(strcmp(changed, desk_shell("cksum %s", moved).out) != 0);
}

TEST(pipeline_clusters_move, "unit/pipeline/with-the-air-locked-a-moved-car-redoes-only-its-clusters") {
    begin_field("[closeup]\nvehicle = 2\ncell_size = 0.09");
    desk_run("-o out");
    check_move("car.usda", 4.37, "out/clusters/c0*/*", "out/clusters/c5*/* out/dust_closeup.*");
    check_move("other.usda", 43.2, "out/clusters/c5*/*", "out/clusters/c0*/*");
    CHECK_HAS(desk_run("-o out"), "clusters/c0r0/dust/simulate: stale");
}

TEST(pipeline_clusters_track, "unit/pipeline/a-guessed-track-holds-while-a-task-is-locked") {
    begin_field("layout = path");
    desk_run("-o out --set air.enabled=no");
    const char *track = desk_shell("cksum out/track.pack").out;
    desk_write_car("car.usda", (desk_car){.x = 5});
    desk_run("-o out --set air.enabled=no --set tasks.locked=clusters/2");
    CHECK(*track && strcmp(track, desk_shell("cksum out/track.pack").out) == 0);
    desk_run("-o out --set air.enabled=no");
    CHECK(strcmp(track, desk_shell("cksum out/track.pack").out) != 0);
    desk_run("-o out --set air.enabled=no --set 'clusters.track=0 0 0, 48 0 0'");
    CHECK(strcmp(desk_shell("ls out/clusters out/track.*").out, "out/clusters:\n0\n5\n") == 0);
}

TEST(pipeline_clusters_override, "unit/pipeline/an-override-changes-one-cluster-alone") {
    begin_field("");
    desk_run("-o out");
    const char *others = desk_inodes("out/*.pack out/clusters/c0*/* out/clusters/c5r0/*");
    const desk_cloud plain = desk_read_cloud("out/clusters/c5r-1/dust.0006.vdb");
    desk_run("-o out --set cluster.c5r-1.gain=2");
    CHECK_NEAR(desk_read_cloud("out/clusters/c5r-1/dust.0006.vdb").sum / plain.sum, 2, 0.2);
    desk_run("-o out --set cluster.c5r-1.seed=7");
    CHECK(desk_read_cloud("out/clusters/c5r-1/dust.0006.vdb").sum != plain.sum);
    desk_run("-o out --set cluster.C5R-1.cell_size=0.06");
    CHECK_NEAR(desk_read_cloud("out/clusters/c5r-1/dust.0006.vdb").voxel_size, 0.2, 1e-6);
    desk_run("-o out --set cluster.c5r-1.enabled=no");
    CHECK(!holds("test -e out/clusters/c5r-1") && holds("grep -q 'not enabled' out/report.json"));
    CHECK(strcmp(others, desk_inodes("out/*.pack out/clusters/c0*/* out/clusters/c5r0/*")) == 0);
}

TEST(pipeline_clusters_gains, "unit/pipeline/a-gain-leaves-the-emission-cache-and-a-locked-cluster") {
    begin_field("");
    desk_run("-o out");
    const char *kept = desk_inodes("out/dust_sources.pack out/clusters/c0r0/*");
    const double mass = desk_read_cloud("out/clusters/c0r-1/dust.0006.vdb").sum;
    const char *said =
        desk_run("-o out --set wheel.2.gain=0 --set dust.gain=2 --set tasks.locked=clusters/c0r0");
    CHECK_HAS(said, "dust/sources: up to date");
    CHECK_HAS(said, "clusters/c0r0/dust/simulate: locked, so kept");
    CHECK(strcmp(kept, desk_inodes("out/dust_sources.pack out/clusters/c0r0/*")) == 0);
    CHECK(desk_read_grid("out/clusters/c5r-1/dust.0006.vdb", "density").sum == 0);
    CHECK_NEAR(desk_read_cloud("out/clusters/c0r-1/dust.0006.vdb").sum / mass, 2, 0.2);

    said = desk_run("-o out --set dust.gain=3 --set shot.end=7 --set tasks.locked=clusters/c0r0");
    CHECK_HAS(said, "is locked with frames 2 to 6, but the shot would now give it 2 to 7");
    desk_run(
        "-o out --set clusters.linger=0 --set 'camera.target=24 200 0' --set tasks.locked=clusters/c0r0");
    CHECK(holds("grep -q c0r0/dust.0006.vdb out/shot.usda && ! grep -q c0r-1 out/shot.usda"));
}

TEST(pipeline_clusters_mass, "unit/pipeline/clusters-and-a-close-up-hold-the-mass-of-one-gas") {
    begin_field(
        "[gas]\ncell_size = 0.07\ncutoff = 0.0001\n[emitter.bonfire]\nradius = 0.6\nposition = 24 1 3\n"
        "rate = 1\n[wheel.1]\ngain = 1.5");
    desk_run("-o one --set clusters.enabled=no");
    desk_run("-o cut");
    desk_run("-o close --set closeup.cell_size=0.06");
    const double one = desk_figure("one", 5, "mass"),
                 close = desk_figure_of("close", "dust_closeup", 5, "mass");
    test_note("%.3f kg whole, %.3f cut, %.3f with %.3f of it in the close-up", one, clustered_mass("cut", 5),
              clustered_mass("close", 5) + close, close);
    CHECK_NEAR(clustered_mass("cut", 5) / one, 1, 0.1);
    CHECK_NEAR((clustered_mass("close", 5) + close) / one, 1, 0.1);
    CHECK(close > 0.1 * one && desk_read_cloud("close/clusters/c0r-1/dust.0006.vdb").sum > 0);
}

/* The list runs c0r-1, c5r-1, c0r0, c5r0. */
TEST(pipeline_clusters_camera, "unit/pipeline/the-camera-sizes-and-stops-clusters") {
    begin_field("detail = 60");
    const char *look = "-o out --set clusters.by_camera=yes --set 'camera.position=-8 2 0' "
                       "--set 'camera.target=4: 4 0 0, 5: -20 2 0'";
    char more[256];
    snprintf(more, sizeof more, "%s --set cluster.c0r0.keep_running=yes", look);
    desk_run(more);
    CHECK(cluster_figure("out", 1, "cell_size") > 2 * cluster_figure("out", 0, "cell_size"));
    CHECK_NEAR(desk_read_cloud("out/clusters/c5r-1/dust.0004.vdb").voxel_size,
               cluster_figure("out", 1, "cell_size"), 1e-5);
    CHECK(cluster_figure("out", 0, "last_frame") == 4 && cluster_figure("out", 2, "last_frame") == 6);
    CHECK(cluster_figure("out", 0, "peak_bytes") > 1e4 && cluster_figure("out", 0, "seconds") > 0);
    CHECK(holds("grep -q '5: \"invisible\"' out/shot.usda && ! test -e out/clusters/c0r-1/dust.0005.vdb"));
    CHECK(holds("grep '\"name\":\"c5r-1\"' out/index.html | grep -q 'stopped out of view'"));

    snprintf(more, sizeof more, "%s --cluster c5r-1", look);
    desk_shell("rm -r out");
    desk_run(more);
    CHECK(holds("test -e out/dust_air.0004.pack && ! test -e out/dust_air.0005.pack"));
}

TEST(pipeline_clusters_linger, "unit/pipeline/a-lingering-cluster-fades-out-before-it-ends") {
    desk_begin("");
    desk_run(
        "-o out --set shot.end=26 --set preview.enabled=no --set air.enabled=no --set clusters.linger=0.5 "
        "--set clusters.stop=no");
    CHECK(clustered_mass("out", 16) > 0.8 * clustered_mass("out", 11));
    CHECK(clustered_mass("out", 23) < 0.02 * clustered_mass("out", 11));
    CHECK(holds("ls out/clusters/*/dust.0024.vdb && ! ls out/clusters/*/dust.0025.vdb"));
}

TEST(pipeline_clusters_many, "unit/pipeline/a-shot-has-more-clusters-than-any-fixed-list") {
    begin_field("");
    desk_run("-o out --frames 3 --set clusters.size=0.15 --set clusters.feather=0.07 --set air.enabled=no "
             "--set shot.quality=0.12 --set preview.enabled=yes --threads 2");
    CHECK(atoi(desk_shell("grep -c 'def Volume' out/shot.usda").out) > 24);
}

TEST(pipeline_clusters_refusals, "unit/pipeline/mistakes-in-clusters-are-refused") {
    static const char *const cases[][2] = {
        {"cluster.c0r7.gain=2", "cluster.c0r7: no cluster is called \"c0r7\"; the nearest is c0r0"},
        {"cluster.c0r0.cell_size=0.0002", "cluster.c0r0.cell_size: a vehicle of 4 m would be"},
        {"clusters.feather=5", "clusters.feather: it is over half the size"},
        {"clusters.track=1,2,3", "clusters.track: it needs two points or more"},
        {"closeup.vehicle=3", "closeup.vehicle: the shot has only 2"},
        {"closeup.cell_size=0.0002", "closeup.cell_size: its box would have"},
        {"clusters.layout=path --set clusters.vehicle=3", "clusters.vehicle: the shot has only 2"},
        {"sweeten.upscale=2", "sweeten: it does not apply to clusters"},
        {"tasks.locked=clusters/c9r9", "is no task"},
    };
    begin_field("");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char command[256];
        snprintf(command, sizeof command, "fx run shot.ini -o out --set %s", cases[i][0]);
        desk_refused(command, cases[i][1]);
    }
    desk_begin("[closeup]");
    desk_refused("fx run shot.ini -o out", "shot.ini:5: [closeup] needs a [clusters] section");
    CHECK(!holds("test -e out"));
}

TEST(pipeline_clusters_orphans, "unit/pipeline/an-edit-that-would-spoil-a-locked-result-is-refused") {
    begin_field("[closeup]\ncell_size = 0.09");
    desk_run("-o out --frames 2");
    desk_refused("fx run shot.ini -o out --set tasks.locked=dust/simulate --set clusters.layout=path",
                 "is locked, but the shot no longer has it");
    desk_refused("fx run shot.ini -o out --set tasks.locked=dust/closeup --set closeup.vehicle=2",
                 "is of vehicle 1");
    desk_refused("fx run shot.ini -o out --set closeup.cell_size=20", "under 3 cells across");
    CHECK(holds("test -e out/clusters/c0r0/dust.0002.vdb"));
}
