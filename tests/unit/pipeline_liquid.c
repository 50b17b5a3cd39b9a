/* Shots of mud and sauce: the pit, the tasks, the meshes and the clumps. */
#include "../../examples/io/io_read.h"
#include "pipeline_desk.h"

/* The front wheels begin at z = 1.3, and end at 3.1. The pit lies round their last metre. */
#define MUD_SHOT                                                                                             \
    "[shot]\npreset = mud\ninput = car.usda\n[mud]\ncell_size = 0.08\n[preview]\nenabled = no\n"             \
    "[output]\nusd = no\n[mesh]\nwindow = 0\n[clumps]\ncount_per_m2 = 0\n[pit]\npasses = 0\n"
#define MUD_PIT "position = 0.8 0 2.75\nlength = 2\nwidth = 1.2\nlevel = 0.2\nroughness = 0\n"

static void begin_mud(const char *more) {
    char text[2048];
    snprintf(text, sizeof text, "%s%s", MUD_SHOT, more);
    desk_write_car("car.usda", (desk_car){0});
    desk_write("shot.ini", text);
}

/* A mesh as it was written. */
typedef struct written {
    io_scene scene;
    const fx_mesh *mesh;
    fx_affine to_file;
} written;

static written read_mesh(const char *name) {
    written made;
    fx_error error;
    if (io_read_scene(test_scratch(name), NULL, &made.scene, &error) || made.scene.part_count != 1)
        test_fail(__FILE__, __LINE__, "%s holds no mesh", name);
    made.mesh = made.scene.parts[0].mesh;
    made.to_file = io_scene_transform(&made.scene, 0, 0);
    return made;
}

/* The highest vertex within `reach` of a place; -1 if there is none. */
static double top_near(const char *name, double x, double z, double reach) {
    written file = read_mesh(name);
    double top = -1;
    for (size_t v = 0; v < file.mesh->vertex_count; v++) {
        const fx_dvec3 p = fx_affine_point(&file.to_file, fx_d3_from(file.mesh->positions[v]));
        if (hypot(p.x - x, p.z - z) < reach) top = fmax(top, p.y);
    }
    io_scene_free(&file.scene);
    return top;
}

static fx_dvec3 mean_of(const char *name, const char *attribute) {
    written file = read_mesh(name);
    const fx_column *column = fx_points_find(file.mesh->vertices, attribute);
    double sums[3] = {0};
    CHECK(column != NULL);
    for (size_t v = 0; column && v < file.mesh->vertex_count; v++) {
        for (int c = 0; c < column->components; c++)
            sums[c] += *(const float *)fx_column_at(column, v, c) / (double)file.mesh->vertex_count;
    }
    io_scene_free(&file.scene);
    return fx_d3(sums[0], sums[1], sums[2]);
}

TEST(mud_rut, "unit/pipeline/mud/a-wheel-leaves-a-rut") {
    begin_mud(MUD_PIT "[mud]\nbody_collides = no\n");
    CHECK(!strstr(desk_run("-o out"), "warning"));
    CHECK_NEAR(top_near("out/mud.0001.ply", 0.8, 2.6, 0.06), 0.22, 0.04);
    CHECK_BELOW(top_near("out/mud.0012.ply", 0.8, 2.6, 0.06), 0.15);
    CHECK_NEAR(mean_of("out/mud.0001.ply", "hardness").x, 1, 0.01);
    CHECK_BELOW(mean_of("out/mud.0012.ply", "hardness").x, 0.9);
    CHECK(mean_of("out/mud.0012.ply", "velocity").z > 0.05);
    CHECK_HAS(desk_shell("fx info out/mud.0012.ply").out, "\"closed\": true");
    CHECK_HAS(desk_shell("head -c 600 out/mud.0012.ply | grep -a 'int cell'").out, "cell");
}

static double splash_with(const char *setting) {
    char options[256];
    snprintf(options, sizeof options, "-o out --frames 9 --set pit.position=0.8,0,-0.2 --set %s", setting);
    desk_run(options);
    return top_near("out/mud.0009.ply", 0, 0, 99);
}

TEST(mud_splash, "unit/pipeline/mud/limits-cut-a-spinning-wheels-splash") {
    begin_mud(MUD_PIT "[mud]\nbody_collides = no\n");
    const double splash = splash_with("mud.max_rise=9");
    CHECK(splash > 0.5);
    CHECK_BELOW(splash_with("mud.max_rise=0.2"), splash - 0.1);
}

TEST(mud_body, "unit/pipeline/mud/the-body-ploughs-what-it-meets") {
    begin_mud("position = 0 0 2.7\nlength = 1\nwidth = 0.6\nlevel = 0.8\nroughness = 0\n");
    desk_run("-o out --frames 8");
    CHECK(mean_of("out/mud.0008.ply", "velocity").z > 0.2);
    desk_run("-o out --frames 8 --set mud.body_collides=no");
    CHECK_NEAR(mean_of("out/mud.0008.ply", "velocity").z, 0, 0.02);
}

TEST(mud_tasks, "unit/pipeline/mud/an-edit-redoes-only-what-follows-from-it") {
    begin_mud(MUD_PIT);
    desk_run("-o out --frames 2");
    const char *said = desk_run("-o out --frames 2 --set mesh.smoothing=2");
    CHECK(strstr(said, "mud/simulate: up to date") && strstr(said, "mud/mesh: stale") &&
          strstr(said, "mud/ply: stale"));
    said = desk_run("-o out --frames 2 --set mud.viscosity=0.1");
    CHECK(strstr(said, "mud/preroll: up to date") && strstr(said, "mud/simulate: stale"));
    desk_refused("fx run shot.ini -o out --set tasks.locked=mud/preroll --set shot.quality=0.9 2>&1 | grep "
                 "error >&2; exit 1",
                 "the pre-roll has cells of 0.08 m");
    desk_write_car("car.usda", (desk_car){.x = 0.25});
    said = desk_run("-o out --frames 2 --set mud.viscosity=0.1");
    CHECK(strstr(said, "mud/preroll: up to date") && strstr(said, "mud/simulate: stale"));
}

TEST(mud_preroll, "unit/pipeline/mud/the-pre-roll-leaves-its-pattern") {
    begin_mud(MUD_PIT "pattern = lanes\n");
    desk_run("-o out --frames 1");
    const double flat = top_near("out/mud.0001.ply", 0.8, 2.75, 0.06);
    CHECK_HAS(desk_run("-o out --frames 1 --set pit.passes=1"), "mud/preroll: stale");
    double lowest = flat;
    for (int across = -3; across <= 3; across++)
        lowest = fmin(lowest, top_near("out/mud.0001.ply", 0.8 + 0.05 * across, 2.75, 0.05));
    CHECK_BELOW(lowest, flat - 0.03);
    desk_run("-o other --frames 1 --set pit.passes=1 --set pit.pattern=crossing");
    CHECK(desk_shell("cmp -s out/mud.0001.ply other/mud.0001.ply").status == 1);
}

TEST(mud_resume, "unit/pipeline/mud/a-resumed-run-has-the-same-bytes") {
    begin_mud(MUD_PIT);
    const char *blended = "--set mesh.window=1 --set clumps.count_per_m2=20 --set shot.end=8";
    const char *const runs[] = {"-o whole", "-o parts --frames 5", "-o parts"}, *said = "";
    for (size_t i = 0; i < 3; i++) {
        char options[256];
        snprintf(options, sizeof options, "%s %s", runs[i], blended);
        said = desk_run(options);
    }
    CHECK(strstr(said, "mud/simulate: resuming after frame 7") && strstr(said, "mud/scatter: resuming"));
    CHECK(desk_shell("cd whole && for f in *.ply *.usda; do cmp $f ../parts/$f || exit 1; done").status == 0);
    desk_run("-o parts --set shot.end=8");
    CHECK(desk_shell("cmp -s whole/mud.0007.ply parts/mud.0007.ply").status == 1);
}

TEST(mud_fit, "unit/pipeline/mud/the-pit-is-laid-under-the-car-in-its-own-axes") {
    begin_mud("");
    const char *options = "-o out --overwrite --frames 1 --set mud.cell_size=0.15";
    desk_run(options);
    const fx_dvec3 place = mean_of("out/mud.0001.ply", "position"),
                   rest = mean_of("out/mud.0001.ply", "rest");
    CHECK(fabs(place.x) < 0.3 && fabs(place.z - 0.9) < 0.3);
    desk_write_car("car.usda",
                   (desk_car){.z_up = true, .units_per_metre = 100, .first_frame = 1001, .x = 30});
    desk_run(options);
    const fx_dvec3 turned = mean_of("out/mud.1001.ply", "position");
    CHECK_NEAR(turned.x, 3000 + 100 * place.x, 2);
    CHECK_NEAR(turned.y, -100 * place.z, 2);
    CHECK_NEAR(turned.z, 100 * place.y, 2);
    CHECK_NEAR(mean_of("out/mud.1001.ply", "rest").y, -100 * rest.z, 2);
}

TEST(mud_slope, "unit/pipeline/mud/the-pit-follows-a-slope") {
    begin_mud(MUD_PIT);
    desk_write_car("car.usda", (desk_car){.climb = 10});
    desk_run("-o out --frames 1");
    CHECK_NEAR(top_near("out/mud.0001.ply", 0.8, 3.1, 0.06) - top_near("out/mud.0001.ply", 0.8, 2.4, 0.06),
               0.12, 0.04);
}

TEST(mud_own_pit, "unit/pipeline/mud/the-pit-can-be-a-height-map-or-a-mesh") {
    begin_mud(MUD_PIT);
    unsigned char ramp[] = {0, 0, 255, 255};
    CHECK(io_write_png(test_scratch("map.png"), &(io_image){4, 1, 1, ramp}, NULL) == FX_OK);
    desk_run("-o out --frames 1 --set pit.height_map=map.png");
    CHECK_BELOW(top_near("out/mud.0001.ply", 0.8, 2.35, 0.06), 0.06);
    CHECK(top_near("out/mud.0001.ply", 0.8, 3.15, 0.06) > 0.17);
    desk_refused("fx run shot.ini -o out --set pit.height_map=car.usda", "pit.height_map: car.usda");

    begin_mud("file = heap.usda\n");
    desk_write("heap.usda", DESK_METRES DESK_MESH("heap", DESK_SQUARE, "0.8,0.3,3", "1,1,1.5"));
    desk_run("-o mesh --frames 1");
    CHECK_NEAR(top_near("mesh/mud.0001.ply", 1.1, 3.5, 0.06), 0.32, 0.04);
    CHECK(top_near("mesh/mud.0001.ply", 1.6, 3, 0.1) == -1);
    desk_refused("fx run shot.ini -o mesh --set pit.length=3", "does not apply to a pit from a mesh");
}

TEST(mud_forms, "unit/pipeline/mud/forms-and-clumps-are-chosen-by-keys") {
    begin_mud(MUD_PIT);
    desk_run("-o out --frames 1");
    CHECK(desk_shell("test -s out/mud.0001.ply && ! grep -q mud out/shot.usda").status == 0);
    desk_write("rock.usda", DESK_METRES DESK_MESH("rock", DESK_CUBE, "5,5,5", "3,3,3"));
    desk_run("-o out --frames 1 --set output.usd=yes --set output.ply=no --set clumps.count_per_m2=20 --set "
             "clumps.file=rock.usda");
    CHECK(desk_shell("test ! -e out/mud.0001.ply && grep -q mud.0001.usda out/shot.usda").status == 0);
    CHECK(desk_shell("grep -q PointInstancer out/shot.usda").status == 0);
    CHECK(desk_shell("grep -q '(0.57735.*, 0.57735.*, 0.57735' out/mud_clumps.0001.usda").status == 0);
    CHECK_NEAR(desk_figure_of("out", "mud_riders", 0, "clumps"), 35, 15);
}

TEST(mud_picture, "unit/pipeline/mud/the-camera-finds-the-pit") {
    begin_mud(MUD_PIT);
    desk_run("-o out --frames 1 --set preview.enabled=yes --set preview.width=64 --set "
             "preview.colour=0,0.5,0 --set preview.hide=*");
    io_image picture = desk_read_picture("out/preview.0001.png");
    int greens = 0;
    for (const unsigned char *p = picture.pixels; p < picture.pixels + 4 * picture.width * picture.height;
         p += 4)
        greens += p[1] > p[0] + 20 && p[1] > p[2] + 20;
    io_image_free(&picture);
    CHECK(greens >= 20);
}

TEST(mud_notes, "unit/pipeline/mud/mistakes-are-named") {
    begin_mud(MUD_PIT);
    desk_refused("fx run shot.ini --set gas.wind=1,0,0", "[gas] does not apply under the preset mud");
    desk_refused("fx run shot.ini --set mud.viscosity=0", "mud.viscosity: it is 0");
    desk_refused("fx run shot.ini --set mud.cell_size=1", "the pit would be 2 by 1 cells");
    CHECK_HAS(desk_run("-o out --frames 1 --set pit.depth=0.01"), "leaves under a cell of mud");
    CHECK_HAS(desk_run("-o out --frames 1 --set pit.position=9,0,0"), "no wheel crosses the pit");
    CHECK_HAS(desk_run("-o out --frames 3 --set collider.size=1,1,1 --set 'collider.position=1: 0.8 0.8 "
                       "2.75, 3: 0.8 0 2.75'"),
              "buried in a collider");
}

/* ==== Sauce =========================================================================================== */

#define SAUCE_SHOT                                                                                           \
    "[shot]\npreset = sauce\ninput = block.usda\nend = 10\nquality = 0.3\n[collider]\nparts = *\n"           \
    "[pour]\nsweep = 0\n[preview]\nenabled = no\n[output]\nusd = no\n"

TEST(sauce_pour, "unit/pipeline/sauce/a-pour-fits-itself-to-the-mesh") {
    desk_write("shot.ini", SAUCE_SHOT);
    desk_write("block.usda", DESK_METRES DESK_MESH("block", DESK_CUBE, "0,0.05,0", "0.2,0.1,0.2"));
    CHECK(!strstr(desk_run("-o small"), "warning"));
    const fx_dvec3 small = mean_of("small/sauce.0010.ply", "position");
    CHECK(small.y > 0.1 &&
          top_near("small/sauce.0010.ply", 0.025, 0, 0.005) > 0.1);    /* it has spread on top */
    CHECK(mean_of("small/sauce.0010.ply", "rest").y > small.y + 0.08); /* and remembers the stream */

    desk_write("block.usda", DESK_METRES DESK_MESH("block", DESK_CUBE, "50,7.5,0", "2,1,2"));
    desk_run("-o large");
    const fx_dvec3 large = mean_of("large/sauce.0010.ply", "position");
    CHECK_NEAR(large.x, 50, 0.05);
    CHECK_NEAR(large.y, 7 + 10 * small.y, 0.05);

    desk_write("block.obj", "v 0 0 0\nv 200 0 0\nv 0 0 200\nv 0 100 0\nf 1 2 3\nf 1 4 2\nf 1 3 4\nf 2 4 3\n");
    CHECK_HAS(desk_run("-o bare --input block.obj --frames 1"), "shot.metres_per_unit: 0.001");
}

TEST(sauce_notes, "unit/pipeline/sauce/flow-is-keyed-and-trouble-is-reported") {
    desk_write("shot.ini", SAUCE_SHOT "[mesh]\nwindow = 0\n");
    desk_write("block.usda", DESK_METRES DESK_MESH("block", DESK_CUBE, "0,0.05,0", "0.2,0.1,0.2"));
    const char *said =
        desk_run("-o out --set 'pour.gain=2: 0, 3: 1' --set liquid.max_viscosity_iterations=1");
    CHECK_HAS(said, "a viscosity solve did not converge");
    CHECK(desk_figure_of("out", "sauce_particles", 1, "particles") == 0);
    CHECK(desk_figure_of("out", "sauce_particles", 3, "particles") > 0);
    desk_write("block.usda", DESK_METRES DESK_MESH("sheet", DESK_SQUARE, "0,0.1,0", "0.2,1,0.2"));
    CHECK_HAS(
        desk_run("-o out --set ground.height=0 --set collider.inside=nothing --set collider.thickness=0"),
        "under two cells thick");
}
