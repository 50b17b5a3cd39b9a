/* Shots of tread marks: what is written, where, and what a change redoes. */
#include "../../examples/io/io_json.h"
#include "../../examples/io/io_read.h"
#include "pipeline_desk.h"

#define COARSE "[tread]\ntexel_size = 0.03\ntile_size = 56\n"
#define NO_PICTURES "[preview]\nenabled = no\n"
#define STROKE "[mark.a]\npoints = 0 0 0, 2 0 0\n"

static void begin_tread(desk_car car, const char *more) {
    char text[2048];
    snprintf(text, sizeof text, "[shot]\npreset = tread\ninput = car.usda\n" COARSE NO_PICTURES "%s", more);
    desk_write_car("car.usda", car);
    desk_write("shot.ini", text);
}

static void begin_strokes(const char *more) {
    char text[2048];
    snprintf(text, sizeof text, "[shot]\npreset = tread\n" COARSE NO_PICTURES "%s", more);
    desk_write("shot.ini", text);
}

/* The checksums of a folder's tiles and USD. */
static const char *sums(const char *folder) {
    const test_output output = desk_shell("cd %s && cksum tiles/* tread.usda", folder);
    CHECK(output.status == 0);
    return output.out;
}

static long count_lines(const char *command) {
    return strtol(desk_shell("%s | wc -l", command).out, NULL, 10);
}

static io_json read_report(const char *folder) {
    const char *text = desk_shell("cat %s/report.json", folder).out;
    io_json report;
    CHECK_OK(io_json_parse(text, strlen(text), "report.json", &report, &test_error));
    return report;
}

static const io_json *tiles_of(const io_json *report) {
    return io_json_get(io_json_get(report, "tread"), "tiles");
}

static double entry(const io_json *array, size_t index) {
    return io_json_number(io_json_at(array, index), NAN);
}

/* The first tile whose matrix takes a point of the input into its picture, or NULL. */
static const io_json *tile_under(const io_json *report, fx_dvec3 p) {
    for (size_t i = 0; i < io_json_count(tiles_of(report)); i++) {
        const io_json *tile = io_json_at(tiles_of(report), i);
        bool inside = true;
        for (size_t r = 0; r < 3; r++) {
            const io_json *row = io_json_at(io_json_get(tile, "projection"), r);
            const double at = entry(row, 0) * p.x + entry(row, 1) * p.y + entry(row, 2) * p.z + entry(row, 3);
            inside = inside && (r < 2 ? at > 0 && at < 1 : fabs(at) < 0.1);
        }
        if (inside) return tile;
    }
    return NULL;
}

/* The least and the most of a file's vertices along a direction, over the parts whose paths hold `name`. */
static void span_of(const char *file, const char *name, fx_dvec3 direction, double span[2]) {
    io_scene scene;
    CHECK_OK(io_read_scene(test_scratch(file), NULL, &scene, &test_error));
    span[0] = HUGE_VAL;
    span[1] = -HUGE_VAL;
    for (size_t i = 0; i < scene.part_count; i++) {
        const fx_affine to_file = io_scene_transform(&scene, i, scene.end);
        for (size_t v = 0; strstr(scene.parts[i].path, name) && v < scene.parts[i].mesh->vertex_count; v++) {
            const fx_dvec3 p = fx_affine_point(&to_file, fx_d3_from(scene.parts[i].mesh->positions[v]));
            const double along = p.x * direction.x + p.y * direction.y + p.z * direction.z;
            span[0] = fmin(span[0], along);
            span[1] = fmax(span[1], along);
        }
    }
    io_scene_free(&scene);
}

TEST(tread_results, "unit/pipeline/tread/tiles-follow-the-wheels") {
    begin_tread((desk_car){0}, "");
    CHECK(!strstr(desk_run("-o out"), "warning"));
    io_json report = read_report("out");
    const size_t tiles = io_json_count(tiles_of(&report));
    size_t versions = 0;
    for (size_t i = 0; i < tiles; i++)
        versions += io_json_count(io_json_get(io_json_at(tiles_of(&report), i), "frames"));
    test_note("%zu tiles in %zu versions, over %d frames", tiles, versions, DESK_FRAMES);
    CHECK(count_lines("ls out/tiles/tread_raw.*") == (long)tiles);
    CHECK(count_lines("ls out/tiles/tread_displacement.*") == (long)versions);
    CHECK(versions > tiles && versions < tiles * DESK_FRAMES * 3 / 4);
    const io_json *early = tile_under(&report, fx_d3(0.8, 0, -1.2)),
                  *late = tile_under(&report, fx_d3(0.8, 0, 3.1));
    CHECK(early && late && !tile_under(&report, fx_d3(0.8, 0, 5)) && !tile_under(&report, fx_d3(2.5, 0, 0)));
    CHECK(entry(io_json_get(early, "frames"), 0) <= 2 && entry(io_json_get(late, "frames"), 0) >= 7);
    io_json_free(&report);
    CHECK_HAS(desk_shell("cat out/shot.usda").out, "tread.usda@");
    CHECK(desk_shell("cd out; grep -o 'tiles/[^@]*' tread.usda | xargs ls").status == 0);
    desk_run("-o out --set tread.ground=asphalt --set tread.raw=no");
    CHECK(count_lines("ls out/tiles/*specular*") > 0 &&
          count_lines("ls out/tiles | grep -E 'raw|displ'") == 0);
    CHECK(desk_shell("cd out; grep -o 'tiles/[^@]*' tread.usda | xargs ls").status == 0);
    desk_run("-o out --set tread.enabled=no");
    CHECK(count_lines("find out -name 'tiles' -o -name 'tread*'") == 0);
}

TEST(tread_spaces, "unit/pipeline/tread/results-are-in-the-inputs-axes-and-units") {
    begin_tread((desk_car){.z_up = true, .units_per_metre = 100, .first_frame = 101, .x = 5000}, "");
    desk_run("-o out");
    io_json report = read_report("out");
    const io_json *tile = tile_under(&report, fx_d3(500080, -310, 0));
    CHECK(tile && entry(io_json_get(tile, "frames"), 0) > 105 && !tile_under(&report, fx_d3(500080, 400, 0)));
    CHECK_NEAR(io_json_number(io_json_get(io_json_get(&report, "tread"), "texel_size"), 0), 3, 1e-5);
    io_json_free(&report);
    double across[2], up[2];
    span_of("out/tread_ribbons.ply", "", fx_d3(1, 0, 0), across);
    span_of("out/tread_ribbons.ply", "", fx_d3(0, 0, 1), up);
    CHECK_NEAR((across[0] + across[1]) / 2, 500000, 1);
    CHECK_NEAR(up[1], 0, 1);
}

TEST(tread_slope, "unit/pipeline/tread/marks-and-patches-lie-on-the-ground") {
    static const char *const grounds[] = {"[mark.a]\npoints = -2 9 0, 2 9 1\n",
                                          "[mark.a]\npoints = -2 9 0, 2 9 1\n[ground]\nparts = */road\n"};
    const double climb = 12 * FX_PI / 180;
    for (int g = 0; g < 2; g++) {
        begin_tread(
            (desk_car){.climb = 12, .extras = g ? DESK_MESH("road", DESK_SQUARE, "0,0,0", "30,1,30") : NULL},
            grounds[g]);
        desk_run("-o out --overwrite");
        double ribbons[2], patches[2];
        span_of("out/tread_ribbons.ply", "", fx_d3(0, cos(climb), -sin(climb)), ribbons);
        span_of("out/tread.usda", "patch", fx_d3(0, cos(climb), -sin(climb)), patches);
        test_note("ribbons within %.4f m, patches within %.4f m", fmax(-ribbons[0], ribbons[1]),
                  fmax(-patches[0], patches[1]));
        CHECK_NEAR(ribbons[0], 0, 0.02);
        CHECK_NEAR(ribbons[1], 0, 0.02);
        /* Away from the tyres, the ground that they imply need not follow the slope. */
        CHECK(g == 0 || (patches[0] > 2e-3 && patches[1] < 4e-3)); /* just clear of the set's ground */
    }
}

TEST(tread_same, "unit/pipeline/tread/short-resumed-and-threaded-runs-agree") {
    begin_tread((desk_car){0}, "");
    desk_run("-o whole --threads 3");
    desk_run("-o parts --frames 5");
    CHECK(count_lines("ls parts/tiles/*.0005.exr") > 0 && count_lines("ls parts/tiles/*.0006.exr") == 0);
    CHECK(desk_shell("cd parts; for f in tiles/*; do cmp $f ../whole/$f || exit; done").status == 0);
    const char *said = desk_run("-o parts");
    CHECK(strstr(said, "tread/shade: to do") && !strstr(said, "shade: stale") && !strstr(said, "raw: stale"));
    CHECK(strcmp(sums("whole"), sums("parts")) == 0);
    desk_shell("set -- parts/tiles/*normal*; rm $1; echo >> $2");
    CHECK_HAS(desk_run("-o parts"), "tread/shade: deleted or damaged: 2 of");
    CHECK(strcmp(sums("whole"), sums("parts")) == 0);
}

TEST(tread_kill, "unit/pipeline/tread/a-killed-run-resumes") {
    begin_tread((desk_car){0}, "");
    desk_run("-o whole");
    const test_output killed =
        desk_shell("\"$FX\" run shot.ini -o cut --threads 1 --set preview.enabled=yes 2>/dev/null & "
                   "while kill -0 $! && ! ls cut/tiles/*.0002.exr >/dev/null 2>&1; do :; done; "
                   "kill -9 $!; wait $!; echo $?");
    CHECK_HAS(killed.out, "137\n");
    CHECK_HAS(desk_run("-o cut"), "tread/raw: up to date");
    CHECK(strcmp(sums("whole"), sums("cut")) == 0);
    CHECK(count_lines("find cut -name '*.tmp' -o -path '*/new/*' -type f") == 0);
}

TEST(tread_mute, "unit/pipeline/tread/muting-bakes-only-the-tiles-that-it-touches") {
    static const char mute[] = "--set 'wheel.FL.marks=8: 1, 9: 0'";
    char options[128];
    begin_tread((desk_car){0}, "");
    desk_run("-o out");
    desk_shell("ls -i out/tiles > before");
    snprintf(options, sizeof options, "-o out %s", mute);
    desk_run(options);
    const long kept = count_lines("ls -i out/tiles | grep -Fxf before"), all = count_lines("cat before");
    test_note("%ld of %ld files are kept", kept, all);
    CHECK(kept < all && kept > all * 3 / 4);
    CHECK(count_lines("ls -i out/tiles | grep -vFxf before | grep -E '\\.-[0-9]+_|000[1-6].exr'") == 0);
    snprintf(options, sizeof options, "-o fresh %s", mute);
    desk_run(options);
    CHECK(strcmp(sums("out"), sums("fresh")) == 0);
    const char *said = desk_run("-o fresh --set 'wheel.FL.gain=8: 1, 9: 0' --set tread.rut=0.02");
    CHECK(strstr(said, "tread/raw: up to date") && strstr(said, "tread/shade: stale"));
    CHECK_HAS(desk_run("-o out --set tread.gain=0"), "nothing leaves a mark");
}

TEST(tread_keys, "unit/pipeline/tread/each-key-changes-the-tiles") {
    static const char *const sets[] = {"tread.ground=sand",
                                       "tread.rut=0.03",
                                       "tread.print=0.03",
                                       "tread.berm=0.03",
                                       "tread.albedo=0.2",
                                       "tread.specular=0.2",
                                       "tread.pattern=chevron",
                                       "tread.repeats=3",
                                       "tread.image=half.png",
                                       "tread.presence_slip=0.2",
                                       "tread.presence_spin=-0.5",
                                       "tread.blur_slip=0: 1, 1: 0",
                                       "tread.blur_spin=1",
                                       "tread.noise_slip=1",
                                       "tread.noise_spin=1",
                                       "tread.noise_size=0.1",
                                       "tread.clearance=0.1",
                                       "shot.quality=0.5",
                                       "shot.seed=2",
                                       "mark.a.load=0.5",
                                       "mark.a.width=0.3",
                                       "mark.a.radius=1",
                                       "mark.a.spin=-1",
                                       "mark.a.end=2"};
    unsigned char pixels[] = {0, 255, 255, 255};
    CHECK_OK(io_write_png(test_scratch("half.png"), &(io_image){2, 2, 1, pixels}, &test_error));
    begin_strokes("[mark.a]\npoints = 0.1 0 0.3, 0.5 0 0.3\nslip = 0, 1\n");
    desk_run("-o plain");
    const char *plain = sums("plain");
    for (size_t i = 0; i < sizeof sets / sizeof *sets; i++) {
        char options[128];
        snprintf(options, sizeof options, "-o out --set '%s'", sets[i]);
        desk_shell("rm -rf out; cp -r plain out");
        desk_run(options);
        if (strcmp(plain, sums("out")) == 0) test_fail(__FILE__, __LINE__, "%s changes nothing", sets[i]);
    }
}

TEST(tread_strokes, "unit/pipeline/tread/marks-need-no-input") {
    begin_strokes("[mark.a]\npoints = 1000 5 0, 1002 5 0, 1004 5 0\nstart = 11\nend = 19\n");
    CHECK_HAS(desk_run("-o out"), "Frames 11 to 19");
    io_json report = read_report("out");
    const io_json *middle = tile_under(&report, fx_d3(1002, 0, 0));
    CHECK(middle && !tile_under(&report, fx_d3(1002, 0, 2)));
    CHECK_NEAR(entry(io_json_get(middle, "frames"), 0), 14, 1);
    io_json_free(&report);
}

TEST(tread_edit, "unit/pipeline/tread/edited-ribbons-are-baked-and-never-lost") {
    begin_tread((desk_car){0}, "");
    desk_run("-o out --frames 2");
    desk_write(
        "out/tread_ribbons.ply",
        "ply\nformat ascii 1.0\nelement vertex 4\nproperty float x\nproperty float y\nproperty float z\n"
        "property float s\nproperty float t\nproperty float time\nelement face 1\n"
        "property list uchar int vertex_indices\nend_header\n"
        "9 0 0 0 1 0.1\n9 0 1 1 1 0.2\n9.3 0 1 1 0 0.2\n9.3 0 0 0 0 0.1\n4 0 1 2 3\n");
    desk_refused("fx run shot.ini -o out", "it has been edited");
    desk_refused("fx run shot.ini -o out --set tread.enabled=no", "it has been edited");
    desk_refused("fx run shot.ini -o out --overwrite --set tread.ribbons=out/tread_ribbons.ply",
                 "move it out");
    CHECK(desk_shell("mv out/tread_ribbons.ply mine.ply").status == 0);
    desk_run("-o out --set tread.ribbons=mine.ply");
    io_json report = read_report("out");
    CHECK(tile_under(&report, fx_d3(9.1, 0, 0.5)) && !tile_under(&report, fx_d3(0.8, 0, 0)));
    io_json_free(&report);
    begin_strokes("");
    CHECK_HAS(desk_run("-o alone --set tread.ribbons=mine.ply"), "Frames 2 to 5");
}

/* About another origin than 0, a position can come back a float's last digit off. */
TEST(tread_round_trip, "unit/pipeline/tread/unedited-ribbons-give-the-same-tiles") {
    begin_strokes("[mark.a]\npoints = 0 0 0, 1 0 1, 2 0 0\nslip = 0, 1, 0\nspin = -0.5\nload = 0.7\nend = 3\n"
                  "[camera]\nposition = 0 3 3\ntarget = 0 0 0\n");
    desk_run("-o out");
    desk_run("-o again --set tread.ribbons=out/tread_ribbons.ply");
    CHECK(strcmp(sums("out"), sums("again")) == 0);
}

TEST(tread_locks, "unit/pipeline/tread/locks-keep-the-marks") {
    static const char *const locks[] = {"tread", "tread/ribbons"};
    begin_tread((desk_car){0}, "");
    desk_run("-o out");
    const char *before = sums("out"), *names = desk_shell("ls out/tiles").out;
    CHECK_HAS(desk_run("-o out --set tasks.locked=tread --set tread.rut=0.05"),
              "tread/shade: locked, so kept");
    for (int i = 0; i < 2; i++) {
        char options[256];
        snprintf(options, sizeof options,
                 "-o out --set tasks.locked=%s --set wheel.FL.marks=0 --set 'mark.a.points=5 0 0, 7 0 0'",
                 locks[i]);
        CHECK_HAS(desk_run(options), "tread/ribbons: locked, so kept");
        CHECK(i ? strcmp(names, desk_shell("ls out/tiles").out) == 0 : strcmp(before, sums("out")) == 0);
    }
    desk_write_car("car.usda", (desk_car){.x = 1.3});
    desk_run("-o out --set tasks.locked=tread");
    CHECK(strcmp(names, desk_shell("ls out/tiles").out) == 0);
    desk_refused("fx run shot.ini -o out --set tasks.locked=tread --set shot.quality=2", "is locked");
    desk_refused("fx run shot.ini -o out --set tasks.locked=tread/shade --set tread.gain=0", "lock that too");
}

TEST(tread_beside, "unit/pipeline/tread/joins-a-dust-shot-and-writes-wraps") {
    desk_begin("end = 3\n");
    desk_run("-o out --set preview.enabled=no");
    const char *said =
        desk_run("-o out --set preview.enabled=no --set tread.texel_size=0.02 --set tread.tile_size=64 "
                 "--set wheel.RL.marks=0 --set wraps.wheel_wraps=yes --set wraps.resolution=8");
    CHECK(strstr(said, "dust/simulate: up to date") && strstr(said, "tread/shade: to do"));
    const char *shot = desk_shell("cat out/shot.usda").out;
    CHECK(strstr(shot, "def Volume \"dust\"") && strstr(shot, "tread.usda@") && strstr(shot, "wheel_wraps"));
    const double mass = desk_read_cloud("out/dust.0003.vdb").sum;
    desk_run("-o out --set preview.enabled=no --set wraps.collide=yes --set wraps.resolution=8");
    CHECK(desk_read_cloud("out/dust.0003.vdb").sum != mass);
}

/* The mean difference of two pictures over some columns, in levels of 255. */
static double difference(const char *first, const char *second, int from, int to) {
    io_image a = desk_read_picture(first), b = desk_read_picture(second);
    double sum = 0;
    for (int y = 0; y < a.height; y++) {
        for (int i = 4 * (y * a.width + from); i < 4 * (y * a.width + to); i++)
            sum += abs(a.pixels[i] - b.pixels[i]);
    }
    sum /= 3.0 * a.height * (to - from);
    io_image_free(&a);
    io_image_free(&b);
    return sum;
}

TEST(tread_pictures, "unit/pipeline/tread/pictures-show-marks-grow-on-each-ground") {
    static const char *const grounds[] = {"dirt", "sand", "asphalt"};
    begin_strokes("width = 64\n" STROKE
                  "slip = 1\nstart = 2\nend = 4\n[camera]\nposition = 1 2.5 1\ntarget = 1 0 0\n");
    for (int g = 0; g < 3; g++) {
        char options[128];
        snprintf(options, sizeof options,
                 "-o out --set preview.enabled=yes --set shot.start=1 --set tread.ground=%s", grounds[g]);
        desk_run(options);
        const double behind = difference("out/preview.0001.png", "out/preview.0003.png", 4, 28);
        test_note("%s changes by %.2f levels behind the mark's head", grounds[g], behind);
        CHECK(behind > 0.5 && difference("out/preview.0001.png", "out/preview.0003.png", 38, 64) == 0);
        CHECK(difference("out/preview.0001.png", "out/preview.0004.png", 38, 60) > 0.5);
    }
    desk_shell("mv out/preview.0004.png last.png");
    desk_run("-o out --set preview.enabled=yes --set shot.start=1 --set tread.ground=asphalt --threads 2");
    CHECK(desk_shell("cmp out/preview.0004.png last.png").status == 0);
}

TEST(tread_limit, "unit/pipeline/tread/too-many-tiles-are-refused-with-a-size-that-fits") {
    begin_strokes("[mark.a]\npoints = 0 0 0, 300 0 0\nstart = 2\n");
    const char *const run = "fx run shot.ini -o out --set shot.quality=4 --set shot.start=1 --set shot.end=1";
    const test_output refused = desk_shell("%s --set tread.texel_size=0.0001", run);
    CHECK_HAS(refused.err, "tread.texel_size: at 0.0001 m and a quality of 4");
    CHECK(refused.status == 1 && desk_shell("test -e out").status == 1);
    const double fits = strtod(strrchr(refused.err, ';') + 1, NULL);
    test_note("%g m fits", fits);
    CHECK(desk_shell("%s --set tread.texel_size=%g", run, fits).status == 0);
    CHECK(desk_shell("%s --set tread.texel_size=%g", run, fits / 2).status == 1);
}

TEST(tread_refusals, "unit/pipeline/tread/bad-keys-are-refused") {
    static const char *const cases[][2] = {{"tread.ground=gravel", "is not one of"},
                                           {"tread.image=none.png", "tread.image: none.png"},
                                           {"tread.image=shot.ini", "tread.image: shot.ini"},
                                           {"tread.image=a.png --set tread.pattern=road", "not both"},
                                           {"tread.ribbons=car.usda", "tread.ribbons: car.usda"},
                                           {"'tread.blur_slip=0: 0, 24: 1'", "keyed over slip, from 0 to 1"},
                                           {"tread.tile_size=4", "out of range"},
                                           {"mark.b.load=1", "mark.b.points: it needs two or more"},
                                           {"'mark.b.points=1 0 1, 1 0 1'", "all in one place"},
                                           {"'mark.a.slip=0, 1, 0'", "3 values for 2 points"},
                                           {"mark.a.start=5 --set mark.a.end=2", "before its start"},
                                           {"wheel.RL.marks=0", "picks no wheel"},
                                           {"wraps.wheels=yes", "wraps"},
                                           {"gas.wind=1,0,0", "does not apply under the preset tread"}};
    begin_strokes(STROKE);
    desk_write_car("car.usda", (desk_car){0});
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char command[256];
        snprintf(command, sizeof command, "fx run shot.ini -o out --set %s", cases[i][0]);
        desk_refused(command, cases[i][1]);
    }
    begin_strokes("");
    desk_refused("fx run shot.ini -o out", "[mark.NAME]");
    CHECK(desk_shell("test -e out").status == 1);
}
