/* Shots of a dump: what comes in and goes out, the user's own item and rig, and what runs again. */
#include "../../examples/io/io_read.h"
#include "../../examples/io/io_rig.h"
#include "pipeline_desk.h"

#define DECK 1.8 /* m high */
#define LAST 29  /* the index of a shot's last frame */

/* Four rigid cubes and two soft ones. `more` begins in [item.soft], and must open [tip]. */
static void begin_dump(const char *more) {
    char text[2048];
    snprintf(text, sizeof text,
             "[shot]\npreset = dump\nend = %d\n[preview]\nenabled = no\n[gas]\ncell_size = "
             "0.25\n[burn]\ndelay = 0.1\n"
             "[item.hard]\nfile = cube.usda\ncount = 4\nmaterial = rigid\nmass = 1\n"
             "[item.soft]\nfile = cube.usda\ncount = 2\nmass = 1\n%s",
             LAST + 1, more);
    desk_write("cube.usda", DESK_METRES DESK_MESH("cube", DESK_CUBE, "5, 0, 0", "0.3, 0.3, 0.3"));
    desk_write("shot.ini", text);
}

#define TIP_AT(place) "[tip]\nposition = " place "\ntilt = 90\nheight = 0.5\nspeed = 3\n"
#define INTO_SHREDDER TIP_AT("0.7 0.2 0")
#define ONTO_DECK TIP_AT("-3 0.2 0")

static double figure(const char *folder, size_t index, const char *key) {
    return desk_figure_of(folder, "trash", index, key);
}

/* Of an element at the last frame, in out/report.json. */
static fx_bounds last_box(const char *element) {
    const char *text = desk_shell("cat out/report.json").out;
    io_json report;
    CHECK_OK(io_json_parse(text, strlen(text), "report.json", &report, &test_error));
    const io_json *cache = io_json_get(io_json_at(io_json_get(&report, "frames"), LAST), element);
    float sides[6];
    for (size_t i = 0; i < 6; i++)
        sides[i] = (float)io_json_number(io_json_at(io_json_get(cache, i < 3 ? "min" : "max"), i % 3), NAN);
    io_json_free(&report);
    return fx_bounds_of(fx_v3(sides[0], sides[1], sides[2]), fx_v3(sides[3], sides[4], sides[5]));
}

typedef struct survey {
    size_t vertices;
    fx_bounds box; /* in the file's axes and units */
    double uv_sum;
} survey;

static survey survey_of(const char *name) {
    io_scene scene;
    CHECK_OK(io_read_scene(test_scratch(name), NULL, &scene, &test_error));
    survey made = {.box = fx_bounds_empty()};
    for (size_t part = 0; part < scene.part_count; part++) {
        const fx_mesh *mesh = scene.parts[part].mesh;
        const fx_affine to_file = io_scene_transform(&scene, part, scene.start);
        made.vertices += mesh->vertex_count;
        for (size_t v = 0; v < mesh->vertex_count; v++)
            made.box = fx_bounds_add(made.box,
                                     fx_v3_from(fx_affine_point(&to_file, fx_d3_from(mesh->positions[v]))));
        for (size_t i = 0; mesh->uvs && i < 6 * mesh->triangle_count; i++) made.uv_sum += mesh->uvs[i];
    }
    io_scene_free(&scene);
    return made;
}

TEST(dump_burns, "unit/pipeline/dump/trash-is-shredded-and-burns") {
    begin_dump(INTO_SHREDDER);
    CHECK(!strstr(desk_run("-o out"), "warning"));
    CHECK(figure("out", 0, "shreds") == 0 && desk_figure_of("out", "fire", 0, "mass") == 0);
    CHECK(figure("out", LAST, "shredded") > 2 && figure("out", LAST, "shreds") > 15);
    CHECK(figure("out", LAST, "pieces") <= 3);
    const desk_cloud heat = desk_read_grid("out/fire.0030.vdb", "temperature");
    CHECK(heat.peak > 300 && heat.centre.x > 0);
    const char *shot = desk_shell("cat out/shot.usda").out;
    CHECK_HAS(shot, "def PointInstancer \"trash_rigid\"");
    CHECK_HAS(shot, "def PointInstancer \"trash_shreds\"");
    CHECK_HAS(shot, "def Mesh \"trash_soft\"");
    CHECK_HAS(shot, "def Volume \"fire\"");

    desk_run("-o off --set shredder.enabled=no");
    CHECK(figure("off", LAST, "pieces") == 6);
    CHECK(!strstr(desk_shell("ls off").out, "fire") && !strstr(desk_shell("ls off").out, "shreds"));
}

/* Its rig is three loose balls, of which only the middle one falls on the rotors. */
TEST(dump_torn, "unit/pipeline/dump/a-torn-piece-is-dropped") {
    begin_dump("rig = torn.rig\n" INTO_SHREDDER "width = 0.3\n");
    fx_rig *rig;
    CHECK_OK(fx_rig_create(3, 0, NULL, &rig, &test_error));
    for (int i = 0; i < 3; i++) {
        rig->parts[i].shape = fx_shape_sphere(0.15f);
        rig->parts[i].pose.position = fx_v3_scale(fx_v3(2, 2, 0), (float)(i - 1));
    }
    CHECK_OK(io_write_rig(test_scratch("torn.rig"), rig, &test_error));
    fx_rig_destroy(rig);
    desk_run("-o out --set item.hard.count=0 --set item.soft.count=1 --set burn.enabled=no");
    CHECK(figure("out", 0, "pieces") == 1 && figure("out", LAST, "pieces") == 0);
    CHECK(figure("out", LAST, "shredded") > 0 && figure("out", LAST, "shredded") < 0.6);
}

TEST(dump_resumes, "unit/pipeline/dump/resumes-to-the-same-bytes") {
    begin_dump(INTO_SHREDDER);
    desk_run("-o whole");
    desk_run("-o parts --frames 11 --threads 2");
    CHECK(figure("parts", 10, "shreds") > 0);
    CHECK_HAS(desk_run("-o parts"), "trash/simulate: resuming after frame 11");
    CHECK(desk_same_results("whole", "parts"));
    /* However late it starts, it is the same take. */
    desk_run("-o late --set shot.start=29");
    CHECK(desk_shell("cmp whole/trash_shreds.0030.usda late/trash_shreds.0030.usda").status == 0);
}

TEST(dump_tasks, "unit/pipeline/dump/an-edit-redoes-only-what-follows-from-it") {
    begin_dump(ONTO_DECK "[dozer]\nposition = 1: -7 0 0\n");
    const char *const small = "-o out --frames 8 --set preview.enabled=yes --set preview.width=32";
    desk_run(small);
    const char *said = desk_shell("fx run shot.ini %s --set item.hard.colours=1,0,0", small).err;
    CHECK_HAS(said, "trash/simulate: up to date");
    CHECK_HAS(said, "fire/simulate: up to date");
    CHECK_HAS(said, "trash/rigid: stale: 8 of 8");
    CHECK_HAS(said, "shot/preview: stale: 8 of 8");
    said = desk_run("-o out --frames 8 --set burn.heating=100");
    CHECK_HAS(said, "trash/simulate: up to date");
    CHECK_HAS(said, "fire/simulate: stale: 8 of 8");
    CHECK_HAS(desk_run("-o out --frames 8 --set 'dozer.position=5: -7 0 0, 30: -6 0 0'"),
              "trash/simulate: stale: 3 of 8");
    desk_refused(
        "fx run shot.ini -o out --frames 8 --set tasks.locked=trash/simulate --set item.soft.bodies=1 "
        "--set item.soft.colours=0,1,0 2>&1 | grep error >&2; exit 1",
        "it was simulated with other items");
}

TEST(dump_notes, "unit/pipeline/dump/the-dozer-wind-and-props-have-their-effect") {
    begin_dump("blown = yes\n" ONTO_DECK
               "[wind]\nend = 1\nfrom = -6 3 0\nspread = 0 0 2\n[shredder]\nenabled = no\n");
    desk_run("-o out");
    const fx_bounds heap = last_box("trash_rigid"), bags = last_box("trash_soft");
    CHECK_NEAR(heap.lo.y, DECK + 0.15, 0.03);
    desk_run("-o out --set 'wind.velocity=-4 1 0' --set 'dozer.position=10: -4 0 0, 30: -2 0 0'");
    CHECK(last_box("trash_soft").hi.x < bags.lo.x - 3);
    CHECK(last_box("trash_rigid").hi.x > heap.hi.x + 0.5f);
    desk_run("-o out --set 'collider.step.size=4 0.2 4' --set 'collider.step.position=-3 1.9 0' --set "
             "'tip.position=-3 0.4 0'");
    CHECK_NEAR(last_box("trash_rigid").lo.y, heap.lo.y + 0.2f, 0.03);
    desk_run("-o out --set 'force.lift.acceleration=0 25 0'");
    CHECK(last_box("trash_rigid").lo.y > heap.lo.y + 1);
    desk_run("-o out --set 'kill.pit.size=40 3 40' --set 'kill.pit.position=0 1 0' --set item.soft.count=0");
    CHECK(figure("out", LAST, "pieces") == 0);
}

TEST(dump_character, "unit/pipeline/dump/a-character-crawls-and-is-watched") {
    begin_dump(TIP_AT("-3 0.2 1") "[character]\nfile = crawler.usda\nposition = 12: -4.3 0 1, 30: -3.6 0 "
                                  "1\n[shredder]\nenabled = no\n");
    desk_shell("cp $TOP/examples/shots/crawler.usda .");
    CHECK(!strstr(desk_run("-o out"), "warning"));
    CHECK(figure("out", 5, "character_speed") == 0 && figure("out", LAST, "character_speed") > 0.9);
    CHECK(figure("out", LAST, "stirred") > 0);
    const fx_bounds box = survey_of("out/trash_character.0030.usda").box;
    CHECK_NEAR((box.lo.x + box.hi.x) / 2, -3.6, 0.15);
    CHECK_NEAR(box.lo.y, DECK, 0.03);
    CHECK(box.hi.x - box.lo.x > 1.5f * (box.hi.z - box.lo.z)); /* it faces the way that it goes */
    CHECK_HAS(desk_run("-o out --set 'character.position=20: -3 -2 1, 24: -3 1 1'"), "rose at over 3 m/s");
}

/* In centimetres with z up, and 5 m long. */
#define TOY                                                                                                  \
    "#usda 1.0\n(\nmetersPerUnit = 0.01\nupAxis = \"Z\"\n)\n" DESK_MESH(                                     \
        "toy",                                                                                               \
        DESK_CUBE "texCoord2f[] primvars:st = [(0,0),(1,0),(1,1),(0,1),(.5,0),(.5,1),(.25,1),(0,.75)] "      \
                  "(interpolation = \"vertex\")\n",                                                          \
        "0, 0, 0", "500, 200, 200")

TEST(dump_input, "unit/pipeline/dump/the-input-is-an-item-with-its-uvs-and-a-rig") {
    begin_dump(ONTO_DECK "[item.input]\ncount = 1\nvariation = 1\n[shredder]\nenabled = no\n");
    desk_write("toy.usda", TOY);
    CHECK_HAS(desk_run("-o out --input toy.usda"), "guessed item.input.size: 0.7");
    const survey toy = survey_of("out/trash_hero_input.0030.usda");
    CHECK(toy.vertices == 8 && toy.uv_sum > 0);
    CHECK_NEAR(toy.uv_sum, survey_of("toy.usda").uv_sum, 1e-6);
    CHECK(toy.box.lo.z > 170 && toy.box.hi.z < 330 && toy.box.lo.x > -500 && toy.box.hi.x < -100);

    desk_shell("cp out/input.rig mine.rig");
    desk_run("-o again --input toy.usda --set item.input.rig=mine.rig");
    CHECK(
        desk_shell("cmp out/trash.0030.pack again/trash.0030.pack && cmp mine.rig again/input.rig").status ==
        0);
    fx_rig *rig;
    CHECK_OK(io_read_rig(test_scratch("mine.rig"), &rig, &test_error));
    rig->parts[0].mass *= 3;
    CHECK_OK(io_write_rig(test_scratch("mine.rig"), rig, &test_error));
    fx_rig_destroy(rig);
    CHECK_HAS(desk_run("-o again --input toy.usda --set item.input.rig=mine.rig"), "trash/simulate: stale");
    CHECK(desk_shell("cmp out/trash.0030.pack again/trash.0030.pack").status == 1);
    desk_refused("fx run shot.ini -o out --input toy.usda --set item.input.rig=out/input.rig", "move it out");
    desk_shell("cp mine.rig out/input.rig");
    desk_refused("fx run shot.ini -o out --input toy.usda", "input.rig: it has been edited");
    CHECK(desk_shell("cmp mine.rig out/input.rig").status == 0);
    CHECK_HAS(
        desk_run("-o large --frames 1 --input toy.usda --set item.input.count=10000 --set shot.end=1000"),
        "may take 18 GB");
}

TEST(dump_refuses, "unit/pipeline/dump/bad-keys-are-refused") {
    static const char *const cases[][2] = {
        {"trash.gain=0", "needs an [item.NAME]"},
        {"trash.gain=1000 --set item.hard.count=1000", "the limit is 200000"},
        {"item.soft.method=hull", "a hull cannot bend"},
        {"item.soft.method=fit --set item.soft.lumps=2", "only a bag has them"},
        {"item.soft.rig=none.rig", "item.soft.rig: none.rig"},
        {"item.soft.rig=cube.usda", "item.soft.rig: cube.usda"},
        {"item.soft.rig=none.rig --set item.soft.bodies=3", "does not apply to a saved rig"},
        {"item.soft.parts=ball", "matches no part"},
        {"item.input.count=2", "it has no model"},
        {"item.hard.file=flat.usda", "item.hard: "},
        {"'item.a/b.file=cube.usda' --set 'item.a/b.hero=yes'", "letters, digits or underscores"},
        {"wind.end=0", "before wind.start"},
        {"shredder.radius=1", "need a deck.height of 3.2 m"},
        {"character.file=cube.usda --set character.carry=no --set character.size=2", "carry = no"},
        {"ground.height=1", "does not apply under the preset dump"},
    };
    begin_dump(ONTO_DECK);
    desk_write("flat.usda", DESK_METRES DESK_MESH("flat", DESK_SQUARE, "0, 0, 0", "0.3, 0.3, 0.3"));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char command[256];
        snprintf(command, sizeof command, "fx run shot.ini -o out --set %s", cases[i][0]);
        desk_refused(command, cases[i][1]);
    }
    CHECK(desk_shell("test -e out").status != 0);
}
