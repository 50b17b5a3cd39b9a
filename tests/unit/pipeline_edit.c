/* Edits of a gas in shot keys: each against its base, and against a full run with the same change. */
#include "pipeline_desk.h"

#define GUST_KEYS "size = 2 1 2\nposition = 0 1 0\nacceleration = 4: 0 0 0, 5: 12 0 0\n"
#define GUST "[edit.force.gust]\n" GUST_KEYS

static desk_cloud edit_with(const char *options) {
    char all[1024];
    snprintf(all, sizeof all, "-o out %s", options);
    desk_run(all);
    return desk_read_cloud("out/smoke_edit.0012.vdb");
}

/* The share of the difference between the base and a full run with `options` that the edit in out/ leaves. */
static double left_of_full_run(const char *options) {
    char all[1024];
    snprintf(all, sizeof all, "-o full --set edit.enabled=no %s", options);
    desk_run(all);
    const double change = desk_difference("out/smoke.0012.vdb", "full/smoke.0012.vdb"),
                 left = desk_difference("out/smoke_edit.0012.vdb", "full/smoke.0012.vdb");
    test_note("a full run changes %.0f%% of the density; the edit is %.1f%% from it", 100 * change,
              100 * left);
    CHECK(change > 0.1);
    return left / change;
}

TEST(edit_empty, "unit/pipeline/edit/an-empty-one-is-the-base") {
    desk_begin_plume("[edit]\n[gas]\nwind = 0.3 0 0.7");
    const char *same = "cd out; for f in smoke.*.vdb; do cmp $f smoke_edit${f#smoke} || exit; done";
    desk_run("-o out");
    CHECK(desk_shell("%s", same).status == 0);
    /* This one is simulated, on caches that are turned and scaled, but it touches nothing. */
    desk_run("-o out --set shot.up_axis=z --set shot.metres_per_unit=0.3 --set emitter.source.radius=1 "
             "--set emitter.source.position=0,0,1.3 --set output.half=no --set gas.wind=0.3,0.7,0 "
             "--set edit.kill.far.radius=1 --set edit.kill.far.position=4,0,1");
    CHECK(desk_figure_of("out", "smoke_edit", 11, "cells") > 0);
    CHECK(desk_shell("%s", same).status == 0);
}

TEST(edit_force, "unit/pipeline/edit/a-force-veers-it-as-a-full-run-would") {
    desk_begin_plume(GUST);
    const desk_cloud edited = edit_with(""), base = desk_read_cloud("out/smoke.0012.vdb");
    CHECK_BELOW(left_of_full_run("--set force.size=2,1,2 --set force.position=0,1,0 --set "
                                 "'force.acceleration=4: 0 0 0, 5: 12 0 0'"),
                0.2);
    const double shift = desk_read_cloud("full/smoke.0012.vdb").centre.x - base.centre.x;
    CHECK(shift > 0.05);
    CHECK_NEAR((edited.centre.x - base.centre.x) / shift, 1, 0.2);
    CHECK(desk_shell("cmp out/smoke.0004.vdb out/smoke_edit.0004.vdb").status == 0);
}

TEST(edit_adds, "unit/pipeline/edit/adds-smoke-and-velocity") {
    desk_begin_plume("[edit.emitter.puff]\nradius = 0.25\nposition = 1.5 0.5 0\nrate = 0.4\nheating = 0");
    CHECK(edit_with("").hi.x > 1.6);
    CHECK_NEAR(desk_figure_of("out", "smoke_edit", 11, "mass") - desk_figure_of("out", "smoke", 11, "mass"),
               0.2, 0.02);
    desk_begin_plume(
        "[edit.emitter.fan]\nradius = 0.4\nposition = 0 0.8 0\nrate = 0\nheating = 0\nvelocity = 0 0 -3");
    CHECK_BELOW(edit_with("").centre.z, desk_read_cloud("out/smoke.0012.vdb").centre.z - 0.1);
}

TEST(edit_lights, "unit/pipeline/edit/adds-grids-that-the-base-lacks") {
    desk_begin_plume("[edit]\nstart = 4\n[edit.emitter.source]\nfuel_rate = 0.1\nheating = 4000");
    edit_with("--set emitter.source.heating=0");
    CHECK(desk_read_grid("out/smoke_edit.0003.vdb", "temperature").sum == 0);
    CHECK_BELOW(desk_difference("out/smoke.0003.vdb", "out/smoke_edit.0003.vdb"), 1e-5);
    CHECK(desk_figure_of("out", "smoke_edit", 11, "burnt") > 0);
    CHECK(desk_read_grid("out/smoke_edit.0012.vdb", "temperature").peak > 1000);
}

TEST(edit_adds_object, "unit/pipeline/edit/adds-an-object") {
    desk_begin_plume("[edit.collider.lid]\nsize = 1 0.3 1\nposition = 0 0.95 0");
    edit_with("");
    CHECK_BELOW(left_of_full_run("--set collider.size=1,0.3,1 --set collider.position=0,0.95,0"), 0.3);
}

TEST(edit_moves_object, "unit/pipeline/edit/moves-or-removes-an-object") {
    desk_write("lid.usda", DESK_METRES DESK_MESH("lid", DESK_CUBE, "0,1,0", "0.8,0.2,0.8"));
    desk_begin_plume("[collider.lid]\nfile = lid.usda");
    edit_with("--set edit.collider.lid.offset=0.6,0,0");
    CHECK_BELOW(left_of_full_run("--set collider.lid.offset=0.6,0,0"), 0.3);
    edit_with("--set edit.collider.lid.enabled=no");
    CHECK_BELOW(left_of_full_run("--set collider.lid.enabled=no"), 0.3);
}

static bool halves_differ(const char *options) {
    desk_run(options);
    io_image picture = desk_read_picture("out/preview.0001.png");
    const size_t half = 2 * (size_t)picture.width;
    bool differ = false;
    for (size_t y = 0; y < (size_t)picture.height; y++)
        differ =
            differ || memcmp(picture.pixels + 2 * y * half, picture.pixels + (2 * y + 1) * half, half) != 0;
    io_image_free(&picture);
    return differ;
}

TEST(edit_drawn, "unit/pipeline/edit/draws-an-object-where-each-version-has-it") {
    desk_write("lid.usda", DESK_METRES DESK_MESH("lid", DESK_CUBE, "0,2,0", "0.8,0.4,0.8"));
    desk_begin_plume("extinction = 0\nglow = 0\n[collider.lid]\nfile = lid.usda\n[edit]");
    CHECK(!halves_differ("-o out --frames 1 --set preview.enabled=yes"));
    CHECK(halves_differ("-o out --frames 1 --set preview.enabled=yes --set edit.collider.lid.offset=1,0,0"));
    CHECK(halves_differ("-o out --frames 1 --set preview.enabled=yes --set edit.collider.lid.enabled=no"));
}

TEST(edit_dynamics, "unit/pipeline/edit/changes-the-dynamics-everywhere-or-in-a-box") {
    desk_begin_plume("[edit.gas]\ndissipation = 6");
    edit_with("");
    CHECK_BELOW(left_of_full_run("--set gas.dissipation=6"), 0.1);
    const desk_cloud half = edit_with(
        "--set edit.region_min=0.1,0,-2 --set edit.region_max=2,4,2 --set edit.grow=no --set edit.border=1");
    CHECK_BELOW(half.centre.x, desk_read_cloud("out/smoke.0012.vdb").centre.x - 0.03);
}

TEST(edit_refines, "unit/pipeline/edit/refines") {
    desk_begin_plume("[edit]\nupscale = 2\nstart = 8");
    CHECK_NEAR(edit_with("").voxel_size, 0.05, 1e-6);
    CHECK_NEAR(desk_read_cloud("out/smoke_edit.0007.vdb").voxel_size, 0.05, 1e-6);
    CHECK_BELOW(desk_difference("out/smoke.0007.vdb", "out/smoke_edit.0007.vdb"), 0.002);
    CHECK(desk_difference("out/smoke.0012.vdb", "out/smoke_edit.0012.vdb") > 0.02);
    CHECK_NEAR(desk_figure_of("out", "smoke_edit", 11, "mass") / desk_figure_of("out", "smoke", 11, "mass"),
               1, 0.1);
    desk_run("-o out --frames 2 --set sweeten.upscale=2");
    CHECK_NEAR(desk_read_grid("out/smoke_sweetened.0002.vdb", "density").voxel_size, 0.025, 1e-6);
}

TEST(edit_escapes, "unit/pipeline/edit/warns-when-changed-smoke-escapes") {
    desk_begin_plume("[edit.force]\nsize = 0.6 0.4 0.6\nposition = 0 0.5 0\nacceleration = 20 0 0");
    CHECK(!strstr(desk_run("-o out"), "escaped"));
    CHECK_HAS(desk_run("-o out --set edit.grow=no"), "of the changed smoke escaped");
    CHECK_HAS(desk_run("-o out --set edit.limit_min=-1,0,-1 --set edit.limit_max=1,0.7,1"),
              "of the changed smoke escaped");
    CHECK_HAS(desk_shell("cat out/report.json").out, "of the changed smoke escaped");
}

TEST(edit_tasks, "unit/pipeline/edit/resumes-and-is-redone-alone") {
    desk_begin_plume(GUST "[edit.collider.ball]\nradius = 0.2\nposition = 6: 1.2 1 0, 12: 2.4 1 0");
    desk_run("-o whole");
    desk_run("-o cut --frames 8");
    CHECK_HAS(desk_run("-o cut"), "smoke/edit: resuming after frame 8");
    CHECK(desk_same_results("whole", "cut"));

    const char *base = desk_inodes("cut/smoke.*.vdb");
    const char *said = desk_run("-o cut --set 'edit.force.gust.acceleration=4: 0 0 0, 5: -9 0 0'");
    CHECK_HAS(said, "smoke/simulate: up to date");
    CHECK_HAS(said, "smoke/edit: stale: 8 of 12 files, from smoke_edit.0005.vdb");
    CHECK(strcmp(base, desk_inodes("cut/smoke.*.vdb")) == 0);
}

TEST(edit_last_night, "unit/pipeline/edit/takes-its-base-from-an-earlier-run") {
    desk_begin_plume(GUST "[shot]\nwarm_up = 2");
    desk_run("-o night --set edit.enabled=no");
    desk_run("-o together");
    desk_shell("cp -R night before");
    const char *said = desk_run("-o today --set edit.base=night");
    CHECK(strstr(said, "smoke/import: to do") && !strstr(said, "smoke/simulate"));
    CHECK(desk_same_results("together", "today"));
    CHECK_NEAR(desk_figure_of("today", "smoke", 11, "mass") / desk_figure_of("night", "smoke", 11, "mass"), 1,
               0.001);
    CHECK(desk_shell("diff -r night before").status == 0);
    CHECK_HAS(desk_run("-o today --set edit.base=before"), "smoke/edit: up to date");
}

TEST(edit_misfit, "unit/pipeline/edit/a-base-that-does-not-fit-is-refused") {
    static const char *const misfits[][2] = {
        {"--frames 4", "edit.base: night/smoke.0004.vdb: cannot"},
        {"--set shot.quality=2", "night/smoke.0003.vdb: grid \"density\" has voxels of 0.1 m"},
        {"--set ground.height=0.03", "grid \"density\" lies between this shot's cells"},
        {"--set gas.domain_min=0,0,0 --set gas.domain_max=2,2,2", "grid \"density\" reaches past"},
        {"--set emitter.source.fuel_rate=1", "it has no scalar grid \"fuel\""},
        {"--set 'gas.turbulence=1: 2, 2: 3'", "night/smoke.0002.vdb: it was simulated from other keys"},
        {"--set edit.base=nowhere", "nowhere/smoke.0001.vdb"},
        {"-o ./night/", "it is the folder that this run writes to"},
    };
    desk_begin_plume("[edit]\nbase = night");
    desk_run("-o night --frames 3 --set edit.enabled=no");
    for (size_t i = 0; i < sizeof misfits / sizeof *misfits; i++) {
        char command[256];
        snprintf(command, sizeof command, "fx run shot.ini %s %s", i ? "--frames 3" : "", misfits[i][0]);
        desk_refused(command, misfits[i][1]);
    }
    CHECK(desk_shell("test -e out").status == 1);
    desk_refused("echo spoilt >night/smoke.0002.vdb; fx run shot.ini --frames 3", "night/smoke.0002.vdb");

    desk_begin_plume("[edit]\n[tasks]\nlocked = smoke/simulate");
    desk_run("-o locked --frames 2");
    desk_refused("fx run shot.ini -o locked --frames 2 --set shot.quality=2", "has voxels of 0.1 m");
}

TEST(edit_mistakes, "unit/pipeline/edit/mistakes-are-named") {
    static const char *const mistakes[][2] = {
        {"[edit.camera]", "shot.ini:13: an edit cannot change [camera]"},
        {"[edit.forse.gust]", "the nearest is [force]"},
        {"[edit.gas]\ncell_size = 0.05", "shot.ini:14: edit.gas.cell_size: an edit keeps its base's cells"},
        {"[edit.gas]\ndrag = 1\ndrag = 2", "edit.gas.drag: it is set twice"},
        {"[edit.emitter.sorce]\nrate = 2", "shot.ini:13: edit.emitter.sorce: it needs a radius"},
        {"[edit]\nregion_min = 0 0 0", "give both region_min and region_max"},
        {"[edit]\nregion_min = 0 -3 0\nregion_max = 1 -2 1",
         "edit.region_min: the box is flat, or lies under"},
    };
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
        desk_begin_plume(mistakes[i][0]);
        desk_refused("fx run shot.ini -o out", mistakes[i][1]);
    }
}

TEST(edit_dust, "unit/pipeline/edit/dust-can-be-its-base") {
    desk_begin("end = 8\n[edit.wheel.RL]\ngain = 3: 1, 4: 4");
    desk_write_car("car.usda", (desk_car){.z_up = true, .units_per_metre = 100});
    desk_run("-o out --set preview.enabled=no");
    desk_run("-o full --set preview.enabled=no --set edit.enabled=no --set 'wheel.RL.gain=3: 1, 4: 4'");
    const double change = desk_difference("out/dust.0008.vdb", "full/dust.0008.vdb");
    CHECK(change > 0.3);
    CHECK_BELOW(desk_difference("out/dust_edit.0008.vdb", "full/dust.0008.vdb"), 0.1 * change);
}
