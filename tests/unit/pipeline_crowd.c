/* The keys of [crowd], its camera and paint, and derby.ini. */
#include "pipeline_desk.h"

#define MARKS                                                                                                \
    "[shot]\npreset = tread\ninput = car.usda\n[tread]\nenabled = no\n[preview]\nwidth = 96\n"               \
    "[crowd]\nlead_in = 0\nduration = 0.1\n"

static void begin_crowd(desk_car car) {
    desk_write_car("car.usda", car);
    desk_write("shot.ini", MARKS);
}

/* What `fx wheels` says of the wheels whose names match. */
static const char *wheels(const char *options, const char *pattern) {
    const test_output output = desk_shell("fx wheels shot.ini %s | grep -E '%s'", options, pattern);
    CHECK(output.status == 0);
    return output.out;
}

static int count_lines(const char *text) {
    int count = 0;
    for (; *text; text++) count += *text == '\n';
    return count;
}

static double speed_in(const char *row) {
    for (int column = 0; column < 7; column++) row = strchr(row, ',') + 1;
    return strtod(row, NULL);
}

TEST(crowd_keys, "unit/pipeline/crowd/keys") {
    begin_crowd((desk_car){.z_up = true, .units_per_metre = 100});
    CHECK(count_lines(wheels("", "^1,.*RL")) == 7);
    CHECK(count_lines(wheels("--set crowd.pattern=derby", "^1,.*RL")) == 14);
    CHECK(count_lines(wheels("--set crowd.count=30", "^1,.*RL")) == 30);
    CHECK(count_lines(wheels("--set crowd.copy=no", "^1,RL")) == 1);
    CHECK(count_lines(wheels("--set shot.end=20", ",1/RL")) == 20);
    CHECK_NEAR(speed_in(wheels("--set crowd.speed=20", "^2,1/RL")), 20, 4);
    CHECK(strcmp(wheels("", ",3/"), wheels("--set crowd.count=4", ",3/")) == 0);
    CHECK(strcmp(wheels("", ",3/"), wheels("--set crowd.seed=1", ",3/")) != 0);
    desk_refused("fx wheels shot.ini --set crowd.count=0", "crowd.count");
    desk_refused("fx wheels shot.ini --set crowd.count=10000 --set crowd.duration=9000", "too many keys");
}

TEST(crowd_several, "unit/pipeline/crowd/several") {
    begin_crowd((desk_car){0});
    desk_write_car("other.usda", (desk_car){.x = 6});
    CHECK(count_lines(wheels("--set vehicle.b.file=other.usda", "^1,.*RL")) == 2);
    CHECK_NEAR(speed_in(wheels("--set vehicle.b.file=other.usda", "^2,2/RL")), DESK_SPEED, 0.01);
    CHECK(count_lines(wheels("--set vehicle.b.file=other.usda --set crowd.copy=yes", "^1,.*RL")) == 7);
}

TEST(crowd_swapped, "unit/pipeline/crowd/input") {
    begin_crowd((desk_car){0});
    desk_write_car("still.usda", (desk_car){.still = true});
    CHECK_HAS(desk_run("-o a --frames 1 --input still.usda"), "1/FL");
    CHECK_HAS(desk_run("-o b --frames 1 --input car.usda --set crowd.copy=yes"), "1/FL");
    const char *kept = desk_run("-o c --frames 1 --input car.usda");
    CHECK_HAS(kept, "crowd.copy: no");
    CHECK(!strstr(kept, "1/FL"));
}

#define STRAY "--set path.a.vehicle=3 --set 'path.a.points=0 0 30, 40 0 30'"

TEST(crowd_redirected, "unit/pipeline/crowd/redirected") {
    begin_crowd((desk_car){.still = true});
    CHECK(strcmp(wheels("", ",[124567]/"), wheels(STRAY, ",[124567]/")) == 0);
    CHECK(strcmp(wheels("", ",3/"), wheels(STRAY, ",3/")) != 0);
    desk_run("-o a --set preview.enabled=no");
    desk_run("-o b --set preview.enabled=no " STRAY);
    CHECK(desk_shell("grep -q Camera a/shot.usda && cmp a/shot.usda b/shot.usda").status == 0);
}

static int count_red_pixels(const char *name) {
    io_image picture = desk_read_picture(name);
    int count = 0;
    for (size_t i = 0; i < (size_t)picture.width * (size_t)picture.height; i++) {
        const unsigned char *pixel = picture.pixels + 4 * i;
        count += pixel[0] > 90 && pixel[0] > 2.2 * pixel[1];
    }
    io_image_free(&picture);
    return count;
}

TEST(crowd_painted, "unit/pipeline/crowd/paint") {
    begin_crowd((desk_car){0});
    desk_run("-o one --frames 1 --set crowd.count=1");
    desk_run("-o two --frames 1 --set crowd.count=2 --set camera.vehicle=2");
    CHECK(count_red_pixels("one/preview.0001.png") == 0);
    CHECK(count_red_pixels("two/preview.0001.png") > 50);
}

TEST(crowd_derby_shot, "unit/pipeline/crowd/derby") {
    const test_output run = desk_shell(
        "fx run $TOP/examples/shots/derby.ini -o out --frames 2 --set shot.quality=0.25 --set crowd.count=3 "
        "--set crowd.start=-32 --set crowd.lead_in=0 --set shot.warm_up=0 --set pit.passes=0 --set "
        "preview.width=32 "
        "--set tread.texel_size=0.1 --set mud.cell_size=0.05");
    CHECK_HAS(run.err, "Frames 1 to 2 are in");
    CHECK(desk_shell("cd out && ls preview.0002.png mud.0002.usda stones.0002.usda tread.usda "
                     "clusters/*/dust.0002.vdb")
              .status == 0);
}
