/* Splashes, stones and sand in clusters, and the pit of a derby. */
#include "pipeline_desk.h"

/* The front wheels go from z = 1.3 to 3.1, through the pit. The rear ones spin on dry ground, from -1.3 to 0.5. */
static void begin_derby(const char *more) {
    char text[2048];
    snprintf(
        text, sizeof text,
        "[shot]\npreset = derby\ninput = car.usda\nend = 10\n[gas]\ncell_size = 0.3\n[air]\nenabled = no\n"
        "[clusters]\nsize = 2.5\nstop = no\n[preview]\nenabled = no\n[output]\nusd = no\n"
        "[crowd]\ncopy = no\n[mud]\ncell_size = 0.1\n[clumps]\ncount_per_m2 = 0\n[pit]\npasses = 0\nposition "
        "= "
        "0.8 0 2.5\n"
        "heading = 90\nlength = 2\nwidth = 1.2\nlevel = 0.2\n%s",
        more);
    desk_write_car("car.usda", (desk_car){0});
    desk_write("shot.ini", text);
}

static const char *sums_of(const char *folder, const char *files) {
    const test_output listed = desk_shell("cd %s && cksum %s", folder, files);
    CHECK(listed.status == 0);
    return listed.out;
}

static bool same_files(const char *a, const char *b, const char *files) {
    return strcmp(sums_of(a, files), sums_of(b, files)) == 0;
}

TEST(derby_alone, "unit/pipeline/derby/a-cluster-alone-gives-the-same-bytes") {
    begin_derby("[sand]\nenabled = yes\ngrain_size = 0.06\n");
    desk_run("-o all --threads 2");
    desk_run("-o one --cluster c0r0");
    CHECK(same_files("all", "one", "clusters/c0r0/splash.* clusters/c0r0/stones.* clusters/c0r0/sand.*"));
    CHECK(strcmp(desk_shell("ls one/clusters").out, "c0r0\n") == 0 && desk_shell("ls one/mud.*").status != 0);
    const char *shot = desk_shell("cat all/shot.usda").out;
    CHECK_HAS(shot, "def PointInstancer \"stones\"");
    CHECK_HAS(shot, "def Points \"sand\"");
}

TEST(derby_resumed, "unit/pipeline/derby/a-resumed-run-gives-the-same-bytes") {
    begin_derby("[sand]\nenabled = yes\ngrain_size = 0.06\n[mesh]\nwindow = 1\n");
    desk_run("-o all");
    desk_run("-o parts --frames 6");
    CHECK(same_files("all", "parts", "mud.0006.ply"));
    CHECK_HAS(desk_run("-o parts"), "resuming");
    CHECK(same_files("all", "parts", "mud.*.ply stones.*.usda sand.*.usda"));
}

TEST(derby_locked, "unit/pipeline/derby/a-locked-base-is-kept-under-new-splashes") {
    begin_derby("");
    desk_run("-o out");
    const char *base = desk_inodes("out/mud_particles.*"), *stones = desk_inodes("out/clusters/*/stones.*"),
               *mesh = sums_of("out", "mud.0010.ply");
    desk_run("-o out --set tasks.locked=mud/simulate --set mud.viscosity=0.5");
    CHECK(strcmp(mesh, sums_of("out", "mud.0010.ply")) == 0);
    desk_run("-o out --set tasks.locked=mud/simulate --set mud.viscosity=0.5 --set splash.gain=3");
    CHECK(strcmp(mesh, sums_of("out", "mud.0010.ply")) != 0);
    CHECK(strcmp(base, desk_inodes("out/mud_particles.*")) == 0);
    CHECK(strcmp(stones, desk_inodes("out/clusters/*/stones.*")) == 0);
    const char *measure = "cat out/clusters/*/splash.*.pack | wc -c";
    const double drops = strtod(desk_shell("%s", measure).out, NULL);
    desk_run("-o out --set tasks.locked=mud/simulate --set mud.cell_size=0.07 --set splash.gain=3");
    CHECK_NEAR(strtod(desk_shell("%s", measure).out, NULL), drops,
               0.05 * drops); /* the base keeps its spacing */
}

TEST(derby_shares, "unit/pipeline/derby/clusters-have-between-them-what-one-run-has") {
    static const char *const figures[][2] = {
        {"stones", "stones"}, {"sand", "written"}, {"mud_surface", "triangles"}};
    begin_derby("[sand]\nenabled = yes\ngrain_size = 0.04\n[stones]\ngain = 4\n");
    desk_run("-o cut --set clusters.size=2");
    desk_run("-o whole --set clusters.enabled=no");
    CHECK(strtol(desk_shell("find cut -name splash.0010.pack -size +1k | wc -l").out, NULL, 10) >= 2);
    for (int f = 0; f < 3; f++) {
        const double cut = desk_figure_of("cut", figures[f][0], 9, figures[f][1]),
                     whole = desk_figure_of("whole", figures[f][0], 9, figures[f][1]);
        test_note("%s: %.0f in clusters, and %.0f in one run", figures[f][0], cut, whole);
        CHECK(whole > 100 && fabs(cut / whole - 1) < 0.15);
    }
    desk_run("-o whole --set clusters.enabled=no --set splash.gain=0");
    CHECK(desk_figure_of("cut", "mud_surface", 9, "triangles") >
          200 + desk_figure_of("whole", "mud_surface", 9, "triangles"));
}

TEST(derby_beds, "unit/pipeline/derby/each-grain-of-the-bed-is-written-once") {
    begin_derby("[sand]\nenabled = yes\ngrain_size = 0.04\nburied = yes\ngain = 0\n[splash]\nenabled = no\n");
    desk_run("-o cut --set shot.end=12");
    desk_run("-o whole --set shot.end=12 --set clusters.enabled=no");
    const double whole = desk_figure_of("whole", "sand", 11, "written");
    test_note("%.0f grains in clusters, and %.0f in one bed", desk_figure_of("cut", "sand", 11, "written"),
              whole);
    CHECK_NEAR(desk_figure_of("cut", "sand", 11, "written"), whole, 0.005 * whole);
}

TEST(derby_pit, "unit/pipeline/derby/the-pit-mutes-dust-stones-and-marks") {
    begin_derby("[splash]\nenabled = no\n[tread]\ntexel_size = 0.05\n");
    const char *options = "--set clusters.enabled=no --set shot.end=3 --set mud.cell_size=0.2";
    CHECK(desk_shell("fx run shot.ini -o dry %s --set 'pit.position=9 0 0'", options).status == 0);
    CHECK(desk_shell(
              "fx run shot.ini -o wet %s --set 'pit.position=0 0 0.6' --set pit.length=7 --set pit.width=4",
              options)
              .status == 0);
    CHECK(desk_figure_of("dry", "stones", 2, "stones") > 10 &&
          desk_figure_of("wet", "stones", 2, "stones") == 0);
    CHECK(desk_figure("dry", 2, "mass") > 0 &&
          desk_figure("wet", 2, "mass") < 1e-4 * desk_figure("dry", 2, "mass"));
    CHECK(!strstr(desk_shell("grep -a 'element face' dry/tread_ribbons.ply").out, "face 0"));
    CHECK_HAS(desk_shell("grep -a 'element face' wet/tread_ribbons.ply").out, "face 0");
}

TEST(mud_splash, "unit/pipeline/derby/a-mud-shot-takes-splashes-with-no-clusters") {
    desk_write_car("car.usda", (desk_car){0});
    desk_write("shot.ini",
               "[shot]\npreset = mud\ninput = car.usda\nend = 8\n[mud]\ncell_size = 0.1\n[splash]\n"
               "[preview]\nenabled = no\n[output]\nusd = no\n[pit]\npasses = 0\nposition = 0.8 0 2.5\nlength "
               "= 2\nwidth = 1.2\n");
    desk_run("-o out");
    CHECK(desk_figure_of("out", "splash", 0, "drops") == 0 &&
          desk_figure_of("out", "splash", 7, "drops") > 100);
}

TEST(derby_refusals, "unit/pipeline/derby/bad-splash-keys-are-refused-before-the-mud-runs") {
    begin_derby("");
    desk_refused("fx run shot.ini -o out --set splash.onset=5", "full");
    desk_refused("fx run shot.ini -o out --set splash.upscale=100", "splash.upscale");
    CHECK(desk_shell("ls out").status != 0);
}
