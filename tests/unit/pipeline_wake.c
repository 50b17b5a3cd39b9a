/* Shots of a hull on open water: how it is fitted and driven, and what is written. */
#include "../../examples/io/io_read.h"
#include "pipeline_desk.h"

/* A barge of 4 m along z, on its waterline. */
#define BARGE DESK_MESH("barge", DESK_CUBE, "0, 0, 0", "1.2, 0.8, 4")

static void begin_wake(const char *model, const char *more) {
    char text[2048];
    snprintf(text, sizeof text,
             "[shot]\npreset = wake\ninput = hull.usda\nend = 10\n[sea]\ncell_size = 0.25\nmargin = "
             "0\nupscale = 1\n"
             "horizon = 20\n[preview]\nenabled = no\n%s",
             more);
    desk_write("hull.usda", model);
    desk_write("shot.ini", text);
}

/* Of a mesh's vertices, in its file's axes and units. */
typedef struct survey {
    size_t count;
    fx_bounds box;
    fx_vec3 crest, velocity; /* the highest along y, and the mean */
    float foam;              /* the most */
    fx_vec3 race;            /* the vertex that is fastest along z */
} survey;

static survey survey_of(const char *name) {
    io_scene scene;
    CHECK_OK(io_read_scene(test_scratch(name), NULL, &scene, &test_error));
    survey made = {.box = fx_bounds_empty(), .crest = {0, -FX_FAR, 0}};
    for (size_t part = 0; part < scene.part_count; part++) {
        const fx_mesh *mesh = scene.parts[part].mesh;
        const fx_affine to_file = io_scene_transform(&scene, part, 0);
        const fx_column *velocities = fx_points_find(mesh->vertices, "velocity"),
                        *foam = fx_points_find(mesh->vertices, "foam");
        float fastest = 0;
        made.count = mesh->vertex_count;
        for (size_t v = 0; v < mesh->vertex_count; v++) {
            const fx_vec3 p = fx_v3_from(fx_affine_point(&to_file, fx_d3_from(mesh->positions[v])));
            made.box = fx_bounds_add(made.box, p);
            if (p.y > made.crest.y) made.crest = p;
            if (foam) made.foam = fx_maxf(made.foam, *(const float *)fx_column_at(foam, v, 0));
            if (velocities && *(const float *)fx_column_at(velocities, v, 2) > fastest) {
                fastest = *(const float *)fx_column_at(velocities, v, 2);
                made.race = p;
            }
            if (velocities)
                made.velocity = fx_v3_madd(made.velocity, *(const fx_vec3 *)fx_column_at(velocities, v, 0),
                                           1 / (float)made.count);
        }
    }
    io_scene_free(&scene);
    return made;
}

TEST(wake_results, "unit/pipeline/wake/a-hull-raises-waves-foam-and-spray") {
    begin_wake(DESK_METRES BARGE, "[hull]\nspeed = 1: 6\n");
    CHECK(!strstr(desk_run("-o out"), "warning"));
    const survey water = survey_of("out/water.0010.ply"), hull = survey_of("out/hull.0010.usda"),
                 spray = survey_of("out/water_spray.0010.ply");
    CHECK_NEAR(hull.box.hi.z, 2 + 6 * 10 / 24.0, 0.05);
    CHECK(water.crest.y > 0.3 && fabsf(water.crest.z - hull.box.hi.z) < 1 && water.foam > 0.5 &&
          water.velocity.z > 0.1);
    CHECK(water.box.hi.x > 80 && water.box.lo.z < -80);
    CHECK(spray.count > 20 && spray.velocity.z > 1 && spray.box.lo.y > -0.6);
    CHECK_HAS(desk_shell("fx info out/water.0010.ply").out, "\"closed\": true");
    CHECK_HAS(desk_shell("cat out/shot.usda").out, "def Points \"water_spray\"");
    CHECK(desk_shell("test -s out/water_height.0010.exr -a -s out/water_foam.0010.exr").status == 0);

    desk_run("-o out --set foam.all_points=yes");
    CHECK(survey_of("out/water_spray.0010.ply").count > 2 * spray.count);
    desk_run("-o out --set kill.lens.size=99,2,99 --set kill.lens.position=0,1.7,0");
    CHECK(spray.box.hi.y > 0.9 && survey_of("out/water_spray.0010.ply").box.hi.y < 0.75);
    desk_run("-o out --set foam.rate=0");
    CHECK(survey_of("out/water.0010.ply").foam == 0);
    desk_run("-o out --set hull.speed=0");
    CHECK_BELOW(survey_of("out/water.0010.ply").crest.y, 0.01);
}

TEST(wake_resume, "unit/pipeline/wake/a-resumed-run-has-the-same-bytes-and-a-note-keeps-earlier-frames") {
    begin_wake(DESK_METRES BARGE,
               "[hull]\nspeed = 1: 5\n[preview]\nwidth = 48\n[output]\ncheckpoint_every = 3\n");
    desk_run("-o whole --set preview.enabled=yes --set shot.end=6 --threads 2");
    desk_run("-o parts --set preview.enabled=yes --set shot.end=4");
    CHECK_HAS(desk_run("-o parts --set preview.enabled=yes --set shot.end=6"), "resuming after frame 4");
    CHECK(desk_shell("cd whole && for f in *.ply *.usda *.exr *.png; do cmp $f ../parts/$f || exit 1; done")
              .status == 0);
    CHECK_HAS(desk_run("-o parts --set shot.end=6 --set hull.wash=4:1,5:0"), "from water.0005.pack");
    CHECK(desk_shell("cmp -s whole/water.0006.ply parts/water.0006.ply").status == 1);
}

TEST(wake_drive, "unit/pipeline/wake/a-still-model-is-floated-and-driven-bow-first") {
    /* In centimetres with z up, high and far from the origin; its bow is toward -x. */
    begin_wake("#usda 1.0\n(\nmetersPerUnit = 0.01\nupAxis = \"Z\"\n)\n" DESK_MESH(
                   "stern", DESK_CUBE, "500100, 0, 1000", "200, 120, 90")
                   DESK_MESH("bow", DESK_CUBE, "499900, 0, 1000", "200, 40, 90"),
               "[hull]\nspeed = 1: 4.8\ntrim = 0\n");
    const char *said = desk_run("-o out --frames 5");
    CHECK(strstr(said, "shot.forward: -1 0 0") && strstr(said, "sea.level: 985 "));
    CHECK_NEAR(survey_of("out/hull.0005.usda").box.lo.x, 499800 - 100, 1);
    const survey water = survey_of("out/water.0005.ply");
    CHECK(water.box.hi.z > 995 && water.box.hi.z < 1150 && water.velocity.x < -5);
    desk_run("-o out --frames 5 --set shot.forward=1,0,0 --set hull.turn_rate=90");
    const survey turned = survey_of("out/hull.0005.usda");
    CHECK(turned.box.hi.x > 500270 && turned.box.hi.y > 120 && turned.box.lo.y > -100);
}

#define ANIMATED "#usda 1.0\n(\nmetersPerUnit = 1\nstartTimeCode = 1\nendTimeCode = 13\n)\n"
#define MOVING(name, to, inside)                                                                             \
    "def Xform \"" name "\" {\ndouble3 xformOp:translate.timeSamples = {1: (0, 0, 0), 13: (" to ")}\n"       \
    "uniform token[] xformOpOrder = [\"xformOp:translate\"]\n" inside "}\n"

TEST(wake_animation, "unit/pipeline/wake/an-animation-is-kept-and-driven-only-if-it-goes-nowhere") {
    begin_wake(ANIMATED MOVING("boat", "-2.5, 0, 0", BARGE), "");
    desk_run("-o out");
    const survey water = survey_of("out/water.0010.ply");
    CHECK(water.velocity.x < -0.1 && fabsf(water.crest.x + 2.5f) < 1);
    CHECK(desk_shell("ls out/hull.*").status != 0);
    desk_refused("fx run shot.ini -o out --set hull.speed=3", "own animation");

    begin_wake(
        ANIMATED BARGE MOVING("oar", "0, 0, -1.5", DESK_MESH("blade", DESK_CUBE, "2.2, 0, 1", "3, 0.8, 0.5")),
        "");
    const char *said = desk_run("-o oar --set hull.speed=0");
    CHECK_HAS(said, "hull.drive: yes");
    CHECK_HAS(said, "/oar/blade, move by themselves");
    const survey rowed = survey_of("oar/water.0010.ply");
    CHECK(rowed.crest.y > 0.1 && rowed.crest.x > 0.6 && rowed.velocity.z < 0);
    desk_run("-o oar --set hull.speed=1:2.4 --set hull.parts=barge --set hull.trim=0");
    CHECK_NEAR(survey_of("oar/hull.0010.usda").box.hi.z, 3, 0.01);
}

TEST(wake_guesses, "unit/pipeline/wake/scenery-a-slow-hull-and-a-slanting-one-are-told-apart") {
    begin_wake(ANIMATED MOVING("boat", "0, 0, 3", BARGE)
                   DESK_MESH("ocean", DESK_SQUARE, "0, 0, 0", "800, 1, 800"),
               "");
    const char *said = desk_run("-o a --frames 1");
    CHECK(strstr(said, "hull.parts: /boat/barge (") && !strstr(said, "metres_per_unit"));
    desk_write("hull.usda", ANIMATED MOVING("boat", "0, 0, 0.4", BARGE));
    CHECK_HAS(desk_run("-o b --frames 1"), "hull.drive: no");
    desk_run("-o b --frames 1 --set hull.drive=yes --set hull.speed=3");
    desk_write("hull.usda", DESK_METRES "def Xform \"boat\" {\nfloat xformOp:rotateY = 30\n"
                                        "uniform token[] xformOpOrder = [\"xformOp:rotateY\"]\n" BARGE "}\n");
    CHECK_HAS(desk_run("-o c --frames 1 --set shot.input= --set hull.file=hull.usda"),
              "shot.forward: 0.5 0 0.87 ");
}

TEST(wake_astern, "unit/pipeline/wake/going-astern-the-race-is-still-at-the-stern") {
    begin_wake(ANIMATED MOVING("boat", "0, 0, -2", BARGE), "[hull]\nwash = 10\n");
    desk_run("-o ahead --frames 4");
    desk_run("-o astern --frames 4 --set shot.forward=0,0,1");
    CHECK(survey_of("ahead/water.0004.ply").race.z > 0 && survey_of("astern/water.0004.ply").race.z < -1);
}

TEST(wake_props, "unit/pipeline/wake/a-collider-is-no-part-of-the-hull-and-makes-waves-of-its-own") {
    begin_wake(DESK_METRES BARGE DESK_MESH("buoy", DESK_CUBE, "6, 0.5, 0", "1, 1, 1"),
               "[hull]\nspeed = 0\n[collider.buoy]\nparts = buoy\noffset = 1: 0 0 0, 10: 0 -0.2 0\n");
    desk_run("-o out");
    const survey water = survey_of("out/water.0010.ply");
    CHECK(water.crest.y > 0.03 && fabsf(water.crest.x - 6) < 1 && survey_of("out/hull.0010.usda").count == 8);
}

TEST(wake_refusals, "unit/pipeline/wake/what-cannot-be-run-is-refused-by-name") {
    begin_wake(DESK_METRES BARGE, "");
    desk_refused("fx run shot.ini --set shot.input=", "a wake needs a hull");
    desk_refused("fx run shot.ini --set hull.parts=brage", "the nearest is \"/barge\"");
    desk_refused("fx run shot.ini --set sea.cell_size=0.001", "the 3D region would be");
    desk_refused("fx run shot.ini --set sea.margin=1000", "the sea would be");
    desk_refused("fx run shot.ini --set sea.depth=0.5", "at least 4 cells");
    desk_refused("fx run shot.ini --set sea.domain_min=0,0,0", "give both");
    desk_refused("fx run shot.ini --set shot.forward=0,1,0", "straight up");
    desk_refused("fx run shot.ini --set ground.height=0", "does not apply under the preset wake");
    CHECK_HAS(desk_run("-o out --frames 1 --set sea.level=-3"), "never reaches the water");
    CHECK_HAS(desk_run("-o out --frames 1 --set sea.domain_min=50,0,50 --set sea.domain_max=60,0,60"),
              "at frame 1 the hull is out");
    desk_write("hull.usda", DESK_METRES DESK_MESH("speck", DESK_CUBE, "0, 0, 0", "0, 1, 0"));
    desk_refused("fx run shot.ini", "its length is 0");
}
