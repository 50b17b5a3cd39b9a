/* fx preview, as a user runs it. */
#include "../../examples/io/io_png.h"
#include "../test.h"

enum { WIDTH = 96, HEIGHT = 64 };

typedef struct shot {
    unsigned char rgba[HEIGHT][WIDTH][4];
} shot;

static shot preview(const char *input, const char *options) {
    const char *path = test_scratch("picture.png");
    test_output run = test_shell("'%s' preview '%s' -o '%s' --size %dx%d %s", test_program(), input, path,
                                 WIDTH, HEIGHT, options);
    if (run.status != 0) test_fail(__FILE__, __LINE__, "%s", run.err);
    io_bytes bytes;
    io_image image;
    CHECK_OK(io_read_file(path, &bytes, &test_error));
    CHECK_OK(io_decode_png(path, bytes.data, bytes.size, &image, &test_error));
    CHECK(image.width == WIDTH && image.height == HEIGHT);
    shot taken;
    memcpy(taken.rgba, image.pixels, sizeof taken.rgba);
    io_image_free(&image);
    io_bytes_free(&bytes);
    return taken;
}

/* The share of pixels that plainly differ. */
static double changed(shot a, shot b) {
    int count = 0;
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) count += abs(a.rgba[y][x][1] - b.rgba[y][x][1]) > 12;
    }
    return (double)count / (WIDTH * HEIGHT);
}

static const char *write_wedge(const char *name, const char *vertices) {
    char text[256];
    int size = snprintf(text, sizeof text, "%sf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n", vertices);
    return test_write(name, text, (size_t)size);
}

TEST(any_units, "unit/preview/command-frames-any-units-and-axes") {
    const char *metres = write_wedge("m.obj", "v 0 0 0\nv 2 0 0\nv 0 3 0\nv 0 0 1\n");
    const char *far = write_wedge("mm.obj", "v 90000 0 0\nv 92000 0 0\nv 90000 0 3000\nv 90000 -1000 0\n");
    CHECK_BELOW(changed(preview(metres, ""), preview(far, "--up-axis z")), 0.003);
    CHECK(changed(preview(metres, ""), preview(far, "")) > 0.05);
    CHECK(changed(preview(metres, ""), preview(metres, "--turn 120")) > 0.05);
}

TEST(posed, "unit/preview/command-poses-at-a-time") {
    const char *fox = test_input("characters/Fox/Fox.gltf");
    CHECK(changed(preview(fox, "--clip Run --time 0"), preview(fox, "--clip Run --time 0.5")) > 0.02);
}

static const char *write_words(const char *name, const char *text) {
    return test_write(name, text, strlen(text));
}

TEST(particles, "unit/preview/command-draws-the-nearest-frame-of-particles") {
    write_words("p.024.csv", "x,y,z\n0,0,0\n1,0,0\n");
    const char *second = write_words("p.048.csv", "x,y,z\n0,0,0\n0,1,0\n0,1,1\n");
    const char *all = test_scratch("p.###.csv");
    CHECK(changed(preview(all, "--time 1.8"), preview(second, "")) == 0);
    CHECK(changed(preview(all, "--time 1.8"), preview(all, "")) > 0);
    test_output run =
        test_shell("'%s' preview '%s' --size 8x8 -o '%s'", test_program(), all, test_scratch("a.png"));
    CHECK(run.status == 0 && !strstr(run.err, "missing"));
}

static int count_red(shot taken) {
    int count = 0;
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) count += taken.rgba[y][x][0] > taken.rgba[y][x][1] + 40;
    }
    return count;
}

#define PLY_TRIANGLE(colour)                                                                                 \
    "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\n"        \
    "property uchar red\nproperty uchar green\nproperty uchar blue\nelement face 1\n"                        \
    "property list uchar int vertex_indices\nend_header\n0 0 0 " colour "\n1 0 0 " colour "\n0 1 0 " colour  \
    "\n3 0 1 2\n"

TEST(coloured, "unit/preview/command-draws-the-colours-of-points-and-vertices") {
    CHECK(count_red(preview(write_words("red.ply", PLY_TRIANGLE("255 0 0")), "")) > 200);
    CHECK(count_red(preview(write_words("grey.ply", PLY_TRIANGLE("90 90 90")), "")) == 0);
    CHECK(count_red(preview(write_words("red.csv", "x,y,z,red,green,blue\n0,0,0,0,1,0\n1,0,0,1,0,0\n"), "")) >
          0);
    CHECK(count_red(preview(write_words("green.csv", "x,y,z,red,green,blue\n0,0,0,0,1,0\n1,0,0,0,1,0\n"),
                            "")) == 0);
}

TEST(remeshed, "unit/preview/command-draws-every-frame-of-a-changing-mesh") {
    write_words("m.1.obj", "# nothing yet\n");
    write_words("m.2.obj", "v 0 0 0\nv 2 0 0\nv 0 1 0\nf 1 2 3\n");
    const char *third = write_wedge("m.3.obj", "v 0 0 0\nv 2 0 0\nv 0 3 0\nv 0 0 1\n");
    const char *all = test_scratch("m.#.obj");
    CHECK(changed(preview(all, "--time 0.125"), preview(third, "")) == 0);
    CHECK(changed(preview(all, ""), preview(third, "")) > 0.05);
}

TEST(volumes, "unit/preview/command-draws-volumes") {
    const char *file = test_input("volumes/v10_blosc_multi.vdb");
    CHECK(changed(preview(file, ""), preview(file, "--grid density --threads 1")) == 0);
    CHECK(changed(preview(file, ""), preview(file, "--grid empty")) > 0.1);
    CHECK(changed(preview(test_input("volumes/v10_blosc_levelset.vdb"), ""), preview(file, "--grid empty")) >
          0.1);
    test_output run =
        test_shell("'%s' preview '%s' --grid smoke -o '%s'", test_program(), file, test_scratch("a.png"));
    CHECK(run.status == 1 && strstr(run.err, "no grid \"smoke\""));
}

TEST(misuse, "unit/preview/command-explains-what-is-wrong") {
    const char *sizes[] = {"0x10", "100", "10x10x10", "9000x10", "-4x4", "99999999999999999999x1"};
    for (int i = 0; i < 6; i++) {
        test_output run = test_shell("'%s' preview a.obj -o a.png --size '%s'", test_program(), sizes[i]);
        CHECK(run.status == 2 && strstr(run.err, "--size"));
    }
    test_output jpeg = test_shell("'%s' preview a.obj -o a.jpg", test_program());
    CHECK(jpeg.status == 2 && strstr(jpeg.err, ".png"));
    test_output missing =
        test_shell("'%s' preview absent.obj -o '%s'", test_program(), test_scratch("a.png"));
    CHECK(missing.status == 1 && strstr(missing.err, "absent.obj"));
}
