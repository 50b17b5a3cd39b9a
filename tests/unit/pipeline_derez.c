/* Shots of a derez: its fit, its stages and what runs again, each way to direct it, and its messages. */
#include "../../examples/io/io_json.h"
#include "../../examples/io/io_read.h"
#include "pipeline_desk.h"

#define LAST 15     /* the index of a shot's last frame */
#define VOLUME 0.04 /* m^3 of the pillar */

/* A pillar of 0.2 by 1 m, far from the origin, in centimetres with z up. It goes 1 cm along x in each frame. */
#define PILLAR(shape)                                                                                        \
    "#usda 1.0\n(\nmetersPerUnit = 0.01\nupAxis = \"Z\"\nstartTimeCode = 101\nendTimeCode = 116\n)\n"        \
    "def Mesh \"pillar\" {\n" shape                                                                          \
    "double3 xformOp:translate.timeSamples = {101: (500, 0, 50), 116: (515, 0, 50)}\n"                       \
    "float3 xformOp:scale = (20, 20, 100)\n"                                                                 \
    "uniform token[] xformOpOrder = [\"xformOp:translate\", \"xformOp:scale\"]\n}\n"
#define FROM_THE_TOP "[front]\nfrom = 502 0 100\nstart = 103\nspeed = 4\n"
#define RUN "fx run shot.ini -o bad "

/* `more` begins in [cubes]. */
static void begin_derez(const char *more) {
    char text[2048];
    snprintf(text, sizeof text,
             "[shot]\npreset = derez\ninput = pillar.usda\nend = 116\n[preview]\nenabled = "
             "no\n[chunks]\ncount = 0\n"
             "[cubes]\nsize = 10\nlevels = 2\n%s",
             more);
    desk_write("pillar.usda", PILLAR(DESK_CUBE));
    desk_write("shot.ini", text);
}

/* A figure that stands directly under a frame. */
static double headline(const char *folder, size_t index, const char *key) {
    const char *text = desk_shell("cat %s/report.json", folder).out;
    io_json report;
    CHECK_OK(io_json_parse(text, strlen(text), "report.json", &report, &test_error));
    const double value =
        io_json_number(io_json_get(io_json_at(io_json_get(&report, "frames"), index), key), NAN);
    io_json_free(&report);
    return value;
}

static double loose_share(const char *folder, size_t index) {
    return headline(folder, index, "loose_volume") / VOLUME;
}

/* In the file's axes and units. */
static fx_bounds box_of(const char *name) {
    io_scene scene;
    CHECK_OK(io_read_scene(test_scratch(name), NULL, &scene, &test_error));
    fx_bounds box = fx_bounds_empty();
    for (size_t part = 0; part < scene.part_count; part++) {
        const fx_mesh *mesh = scene.parts[part].mesh;
        const fx_affine to_file = io_scene_transform(&scene, part, scene.start);
        for (size_t v = 0; v < mesh->vertex_count; v++)
            box = fx_bounds_add(box, fx_v3_from(fx_affine_point(&to_file, fx_d3_from(mesh->positions[v]))));
    }
    io_scene_free(&scene);
    return box;
}

/* Round the loose pieces' middles at the last frame. */
static fx_bounds loose_box(const char *folder) {
    const char *text = desk_shell("cat %s/report.json", folder).out;
    io_json report;
    CHECK_OK(io_json_parse(text, strlen(text), "report.json", &report, &test_error));
    const io_json *cache = io_json_get(io_json_at(io_json_get(&report, "frames"), LAST), "derez_loose");
    float sides[6];
    for (size_t i = 0; i < 6; i++)
        sides[i] = (float)io_json_number(io_json_at(io_json_get(cache, i < 3 ? "min" : "max"), i % 3), NAN);
    io_json_free(&report);
    return fx_bounds_of(fx_v3(sides[0], sides[1], sides[2]), fx_v3(sides[3], sides[4], sides[5]));
}

TEST(derez_breaks_in_the_inputs_own_space, "unit/pipeline/derez/breaks-in-the-inputs-own-space") {
    begin_derez(FROM_THE_TOP);
    desk_run("-o out");
    for (size_t i = 0; i <= LAST; i += 5)
        CHECK_NEAR(headline("out", i, "intact_volume") + headline("out", i, "loose_volume"), VOLUME, 1e-5);
    CHECK(headline("out", 1, "cubes") == 0 && loose_share("out", 5) > 0.1 && loose_share("out", 5) < 0.9);
    CHECK(loose_share("out", LAST) > 0.99 && headline("out", LAST, "cubes") > 200);
    const fx_bounds before = box_of("out/derez_intact.0102.usda"), after = loose_box("out");
    CHECK(fx_v3_distance(before.lo, fx_v3(491, -10, 0)) < 0.01f &&
          fx_v3_distance(before.hi, fx_v3(511, 10, 100)) < 0.01f);
    CHECK(after.lo.z > 0 && after.lo.z < 3 && after.lo.x > 400 && after.hi.x < 620);
}

TEST(derez_later_stages_run_from_the_first, "unit/pipeline/derez/later-stages-run-from-the-first") {
    begin_derez(FROM_THE_TOP);
    desk_run("-o out --set cubes.stop_after=1");
    CHECK(desk_shell("ls out/derez_stage2*").status != 0 && headline("out", LAST, "cubes") < 100);
    const char *approved = desk_inodes("out/derez_stage1*");
    desk_run("-o out --frames 9");
    const char *messages = desk_run("-o out");
    CHECK_HAS(messages, "derez/stage2: resuming after frame 109");
    desk_run("-o whole");
    CHECK(desk_shell("diff -r -x .fx -x 'checkpoint*' -x report.json -x index.html out whole").status == 0);
    messages = desk_run("-o out --set cubes.delay=5");
    CHECK_HAS(messages, "derez/stage1: up to date");
    CHECK_HAS(messages, "derez/stage2: stale");
    CHECK(headline("out", LAST, "cubes") < 100 && strcmp(approved, desk_inodes("out/derez_stage1*")) == 0);
}

TEST(derez_a_locked_stage_keeps_its_timings, "unit/pipeline/derez/a-locked-stage-keeps-its-timings") {
    begin_derez(FROM_THE_TOP);
    desk_run("-o whole");
    desk_run("-o out --set cubes.stop_after=1");
    desk_run("-o out --set tasks.locked=derez/stage1 --set front.speed=40");
    CHECK(desk_shell("cmp out/derez_loose.0116.usda whole/derez_loose.0116.usda").status == 0);
    desk_refused("fx run shot.ini -o out --set tasks.locked=derez/stage1 --set cubes.size=7",
                 "of other cubes");
    desk_refused("fx run shot.ini -o out --set tasks.locked=derez/stage1 --set ground.height=-20",
                 "derez/stage1 cannot be kept, since the ground or the subject has moved by 0.2 m");
    desk_refused(
        "fx run shot.ini -o out --set tasks.locked=derez/stage1 --set shot.start=102 --set cubes.delay=1",
        "its stage began before shot.start");
    CHECK_HAS(desk_run("-o out --set tasks.locked=derez/stage1 --set shot.seed=2"), "derez/stage2: stale");
}

TEST(derez_bounds_release_and_detach, "unit/pipeline/derez/bounds-release-and-detach") {
    begin_derez("stop_after = 1\nvelocity = 0 2 0\n[release.blade]\nsize = 60 60 30\n"
                "position = 103: 505 -60 50, 107: 505 0 50\n");
    desk_run("-o held");
    desk_run("-o out --set detach.top.size=90,90,60 --set detach.top.position=505,0,90");
    CHECK(loose_share("out", 2) == 0 && loose_share("out", LAST) > 0.15 && loose_share("out", LAST) < 0.55);
    CHECK(box_of("held/derez_intact.0116.usda").hi.z > 99 && box_of("out/derez_intact.0116.usda").hi.z < 90);
    CHECK(loose_box("out").hi.y > 60);
}

TEST(derez_an_animated_mesh_is_a_bound, "unit/pipeline/derez/an-animated-mesh-is-a-bound") {
    begin_derez("stop_after = 1\n[release.other]\nfile = other.usda\noffset = 0 0 50\n");
    desk_write("other.usda", PILLAR(DESK_CUBE));
    desk_run("-o out");
    CHECK_NEAR(loose_share("out", LAST), 0.5, 0.11);
}

TEST(derez_forces_colliders_and_a_rag_doll, "unit/pipeline/derez/forces-colliders-and-a-rag-doll") {
    begin_derez("stop_after = 1\n" FROM_THE_TOP "[force.wind]\nacceleration = 0 30 0\n");
    desk_run("-o blown");
    desk_run("-o walled --set collider.wall.size=400,20,400 --set collider.wall.position=500,40,0");
    CHECK(loose_box("blown").hi.y > 100 && loose_box("walled").hi.y < 33);
    desk_run("-o limp --set front.enabled=no --set ragdoll.start=102 --set ragdoll.joints=500,0,50");
    CHECK(loose_share("limp", LAST) == 0 && box_of("limp/derez_intact.0116.usda").hi.y > 60);
}

TEST(derez_a_table_is_read_back_by_id, "unit/pipeline/derez/a-table-is-read-back-by-id") {
    begin_derez("stop_after = 1\n" FROM_THE_TOP);
    desk_run("-o out");
    /* As a spreadsheet might save it: sorted, with semicolons, capitals and CRLF. */
    desk_shell(
        "(head -1 out/derez_points.csv | tr a-z A-Z; tail -n +2 out/derez_points.csv | sort -r) | tr , ';' | "
        "sed 's/$/\\r/' >same.csv");
    CHECK_HAS(desk_run("-o out --set cubes.table=same.csv"), "derez/stage1: up to date");
    desk_run("-o slow --set cubes.table=same.csv --set front.speed=1");
    CHECK(desk_shell("cmp out/derez_loose.0116.usda slow/derez_loose.0116.usda").status == 0);
    desk_shell("awk -F, -v OFS=, 'NR == 2 {$9 = 3} 1' out/derez_points.csv >delayed.csv");
    CHECK_HAS(desk_run("-o out --set cubes.table=delayed.csv"), "derez/stage1: up to date");
    desk_shell("awk -F, -v OFS=, 'NR > 1 && $4 < 50 {$6 = 1e9} {print $1, $2, $3, $4, $6}' "
               "out/derez_points.csv >half.csv");
    desk_run("-o out --set cubes.table=half.csv");
    CHECK_NEAR(loose_share("out", LAST), 0.5, 0.11);
    desk_write("bad.csv", "id,x,y,z\n99999,500,0,50\n");
    desk_refused(RUN "--set cubes.table=bad.csv", "cubes.table: bad.csv: id 99999: no cube has that id");
    desk_shell("awk -F, -v OFS=, 'NR == 2 {$12 = -1} 1' out/derez_points.csv >bad.csv");
    desk_refused(RUN "--set cubes.table=bad.csv", "its mass is -1");
    for (int last = 15; last <= 16; last++) {
        desk_shell("cut -d, -f1-4,15-%d out/derez_points.csv >bad.csv", last);
        desk_refused(RUN "--set cubes.table=bad.csv", "it needs all of kick_x, kick_y and kick_z, or none");
    }
    desk_shell("cp half.csv out/derez_points.csv");
    desk_refused("fx run shot.ini -o out", "it has been edited");
}

TEST(derez_each_note_makes_it_stale, "unit/pipeline/derez/each-note-makes-the-first-stage-stale") {
    const char *notes[] = {"shot.quality=1.2",
                           "cubes.burst=2",
                           "cubes.gravity=3",
                           "front.noise=0",
                           "chunks.count=3",
                           "ragdoll.start=101",
                           "release.blade.position=505,0,60",
                           "detach.top.size=9,9,9",
                           "body.loop=yes"};
    begin_derez("stop_after = 1\n" FROM_THE_TOP
                "[release.blade]\nsize = 60 60 30\nposition = 505 0 30\n[output]\nusd = no\nset = no\n");
    desk_run("-o first --frames 2");
    for (size_t n = 0; n < sizeof notes / sizeof *notes; n++) {
        const test_output output =
            desk_shell("rm -rf out; cp -R first out; fx run shot.ini -o out --frames 2 --set %s", notes[n]);
        CHECK_HAS(output.err, "derez/stage1: stale");
    }
    CHECK_HAS(desk_run("-o first --frames 2 --set shot.end=120"), "derez/stage1: up to date");
    desk_run("-o first --frames 2 --set release.blade.enabled=no");
    CHECK_HAS(desk_run("-o first --frames 2 --set release.blade.enabled=no --set shot.seed=3"),
              "derez/stage1: stale");
    desk_shell("cp pillar.usda set.usda");
    desk_run(
        "-o units --frames 2 --input set.usda --set body.file=pillar.usda --set shot.metres_per_unit=0.01");
    desk_shell("sed 's/metersPerUnit = 0.01/metersPerUnit = 0.0101/' pillar.usda >set.usda");
    CHECK_HAS(desk_run("-o units --frames 2 --input set.usda --set body.file=pillar.usda --set "
                       "shot.metres_per_unit=0.01"),
              "derez/stage1: stale");
}

TEST(derez_a_rest_pose_is_what_is_diced, "unit/pipeline/derez/a-rest-pose-is-what-is-diced") {
    begin_derez("stop_after = 1\n" FROM_THE_TOP "[rest]\nfile = rest.usda\n");
    desk_write("rest.usda", DESK_METRES DESK_MESH("rest", DESK_CUBE, "0, 0, 0", "0.2, 0.2, 1.5"));
    desk_run("-o out");
    CHECK_NEAR(headline("out", 0, "intact_volume"), 1.5 * VOLUME, 1e-5);
    CHECK_NEAR(box_of("out/derez_intact.0101.usda").hi.z, 100, 0.01);
    desk_write("rest.usda", DESK_METRES DESK_MESH("rest", DESK_SQUARE, "0, 0, 0", "1, 1, 1"));
    desk_refused(RUN, "rest.file: the topology changes: it has 4 vertices");
}

TEST(derez_mistakes_are_named_in_the_shots_units,
     "unit/pipeline/derez/mistakes-are-named-in-the-shots-units") {
    begin_derez(FROM_THE_TOP);
    desk_refused(RUN "--set front.from=500,300,50", "front.from: 500 300 50 is 29");
    desk_refused(RUN "--set cubes.size=150",
                 "cubes.size: a cube of 150 is larger than the body, which is 100 long");
    desk_refused(RUN "--set ragdoll.joints=0,0,0", "ragdoll.joints: 0 0 0 is");
    desk_refused(RUN "--set front.start=50", "front.start: it is before the shot's first frame, 101");
    desk_shell("printf 'v 0 0 0\\nv 1 0 0\\nv 0 1 0\\nv 0 0 1\\nf 1 3 2\\nf 1 2 4\\nf 1 4 3\\n' | tee "
               "a.1.obj >a.2.obj; "
               "echo 'f 2 3 4' >>a.1.obj");
    desk_refused("fx run $TOP/examples/shots/derez.ini -o bad --input 'a.#.obj'", "topology");
    desk_write(
        "pillar.usda",
        PILLAR(DESK_CUBE "int[] faceVertexCounts.timeSamples = {101: [4,4,4,4,4,4], 102: [4,4,4,4,4,3]}\n"));
    desk_refused(RUN, "shot.input: the topology of /pillar in pillar.usda changes with time");
}

TEST(derez_the_front_glows, "unit/pipeline/derez/the-front-glows") {
    const char *shot =
        "$TOP/examples/shots/derez.ini --set cubes.count=150 --set cubes.levels=1 --set output.usd=no "
        "--set preview.width=48 --set front.start=1 --frames 3";
    double blue[2] = {0, 0};
    for (int glow = 0; glow < 2; glow++) {
        CHECK(desk_shell("fx run %s -o out --set preview.glow=%d", shot, glow).status == 0);
        io_image picture = desk_read_picture("out/preview.0003.png");
        for (int i = 0; i < picture.width * picture.height; i++)
            blue[glow] += picture.pixels[4 * i + 2] > 170;
        io_image_free(&picture);
    }
    CHECK(blue[1] > blue[0] + 3);
}

TEST(derez_fits_itself_to_other_characters, "unit/pipeline/derez/fits-itself-to-other-characters") {
    static const char *const names[] = {"fox_run_obj/fox_run.####.obj",
                                        "fox_walk_cache.usda",
                                        "Fox/Fox.gltf",
                                        "CesiumMan.glb",
                                        "CesiumMan_usd/CesiumMan.usda",
                                        "robot.glb"};
    for (size_t i = 0; i < (test_is_long() ? sizeof names / sizeof *names : 1); i++) {
        char name[128];
        snprintf(name, sizeof name, "characters/%s", names[i]);
        const test_output run = desk_shell(
            "fx run $TOP/examples/shots/derez.ini -o out --overwrite --input '%s/%s' --set cubes.count=200 "
            "--set cubes.levels=1 --set output.usd=no --set preview.enabled=no",
            test_input("."), name);
        CHECK(run.status == 0 &&
              !strstr(run.err, "closed for dicing") == (strcmp(names[i], "robot.glb") != 0));
        const size_t last = (size_t)strtol(desk_shell("ls out/derez_stage1.* | wc -l").out, NULL, 10) - 1;
        CHECK(headline("out", last, "loose_volume") > 0.9 * headline("out", 0, "intact_volume"));
    }
}
