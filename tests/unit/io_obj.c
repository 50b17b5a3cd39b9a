#include "scene_checks.h"

#define TRIANGLE "v 0 0 0\nv 1 0 0\nv 0 1 0\n"

static const char car[] = "\xEF\xBB\xBF# saved in C:\\cars\\\r\n"
                          "mtllib C:\\cars\\my car.mtl\r\n\r\n"
                          "o body\r"
                          "V 0 0 0\nv 2 0 0\nv 2 1 0 # a corner\nv\t0 1 0\nv 9 9 9\nvt 0.25 0.5\nvn 0 0 3\n"
                          "usemtl red paint\nf 1/1/1 2/1/1\\\r\n3/1/1 4/1/1\n"
                          "g roof\nusemtl\nf 1 3 4\n"
                          "o wheel\n" TRIANGLE "usemtl rubber\nf -3 -2 -1\n"
                          "o wheel\ng left/rim\nf 9//1 10//1 11//1\n" TRIANGLE;

TEST(obj_parts, "unit/obj/parts-and-materials") {
    write_text("my car.mtl", "newmtl rubber\r\nKd 0.1\r\nnewmtl red paint\r\n\tKd 1 0 0.5\r\nPm 1\r\n");
    io_scene scene = read_scene(write_text("car.OBJ", car));
    const char *paths[] = {"/body", "/wheel", "/wheel/left_rim", "/points"};
    const size_t vertices[] = {4, 3, 3, 1}, triangles[] = {3, 1, 1, 0};
    CHECK(scene.part_count == 4 && scene.warnings.count == 0 && scene.files.count == 2 &&
          !scene.states_units);
    for (size_t i = 0; i < 4; i++) {
        CHECK(strcmp(scene.parts[i].path, paths[i]) == 0);
        CHECK(scene.parts[i].mesh->vertex_count == vertices[i] &&
              scene.parts[i].mesh->triangle_count == triangles[i]);
    }
    const io_part *body = &scene.parts[0];
    CHECK(body->material_count == 2 && body->mesh->groups[1] == 0 && body->mesh->groups[2] == 1);
    CHECK_POINT(fx_d3_from(body->materials[0].colour), 1, 0, 0.5);
    CHECK(body->materials[0].metallic == 1 && body->mesh->uvs[1] == 0.5f);
    CHECK_POINT(fx_d3_from(scene.parts[1].materials[0].colour), 0.1, 0.1, 0.1);
    for (size_t i = 0; i < 9; i++) CHECK_POINT(fx_d3_from(body->mesh->normals[i]), 0, 0, 1);
    io_scene_free(&scene);
}

TEST(obj_warnings, "unit/obj/nothing-is-dropped-silently") {
    io_scene scene =
        read_scene(write_text("a.obj", "mtllib gone.mtl\n" TRIANGLE "v 1 1 1 0.5 0.25 0\n"
                                       "vn -1.#IND 0 0\nl 1 2\nf 1 2\nf 1/5 2/5 3/5\nsurf 0 1\nshine 1\n"));
    const char *words[] = {"gone.mtl", "normals", "lines are", "three corners", "uv 5", "free-form", "shine"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) CHECK(any_contains(&scene.warnings, words[i]));
    CHECK(scene.part_count == 1 && scene.parts[0].mesh->vertex_count == 4 &&
          scene.parts[0].mesh->triangle_count == 1);
    const fx_vec3 *colours = fx_points_find(scene.parts[0].mesh->vertices, "colour")->data;
    CHECK(colours[2].y == 1 && colours[3].y == 0.25f);
    io_scene_free(&scene);
}

TEST(obj_far, "unit/obj/far-from-the-origin") {
    io_scene scene =
        read_scene(write_text("a.obj", "v 665171.374 5648340.499 0\nv 665172.001 5648340.502 1\n"));
    CHECK_POINT(posed_vertex(&scene, 0, 1, 0), 665172.001, 5648340.502, 1);
    io_scene_free(&scene);
}

TEST(obj_faults, "unit/obj/faults") {
    CHECK_FAILS(try_text("a.obj", TRIANGLE "f 1 2 4\n\n"),
                "a.obj:4: a face uses vertex 4, but there are only 3");
    CHECK_FAILS(try_text("a.obj", TRIANGLE "f 0 1 2\n"), "count from 1");
    CHECK_FAILS(try_text("a.obj", TRIANGLE "f -4 1 99999999999999999999\n"), "\"-4\" names no vertex");
    CHECK_FAILS(try_text("a.obj", TRIANGLE "f 1 2 3.5\n"), "\"3.5\" is not a corner");
    CHECK_FAILS(try_text("a.obj", "v 0,5 0 0\n"), "decimals with a point");
    CHECK_FAILS(try_text("a.obj", "\r\nv 0 0\r\nv 1 1 1"), "a.obj:2: the line ends");
    CHECK_FAILS(try_text("a.obj", "v 0 nan 0\n"), "a coordinate is nan");
    CHECK_FAILS(try_text("a.obj", "<html>Not found</html>"), "no vertices");
    CHECK_FAILS(try_file(test_write("a.obj", "\xFF\xFEv\0 \0", 6)), "UTF-16");
    CHECK(count_readable_cuts("cut.obj", car, strlen(car)) < strlen(car)); /* OBJ does not mark its end */
}

static void write_frame(int frame, double x, const char *rest) {
    char name[32], text[256];
    snprintf(name, sizeof name, "run.%04d.obj", frame);
    snprintf(text, sizeof text, "v %.3f 0 0\nv %.3f 0 0\nv %.3f 1 0\n%s", x, x + 1, x, rest);
    write_text(name, text);
}

TEST(obj_sequence, "unit/obj/sequence") {
    const double far = 1e7; /* where floats are 1 apart */
    for (int frame = -1; frame <= 9; frame++) {
        if (frame != 5) write_frame(frame, far + 0.125 * frame * frame, "f 1 2 3\n");
    }
    write_text("run.12.obj", "padded in another way");
    io_scene scene;
    const io_read_options options = {NULL, 10};
    CHECK_OK(io_read_scene(test_scratch("run.####.obj"), &options, &scene, &test_error));
    CHECK(scene.animated && scene.parts[0].deforms && scene.start == -0.1 && scene.end == 0.9);
    CHECK(scene.files.count == 10 && any_contains(&scene.warnings, "frame 5 is missing"));
    const double cases[][2] = {{-5, 1},   {0.3, 9}, {0.25, 6.5}, {0.5, 26},
                               {0.9, 81}, {7, 81},  {0, 0},      {0.3, 9}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        CHECK_POINT(posed_vertex(&scene, 0, 2, cases[i][0]), far + 0.125 * cases[i][1], 1, 0);
    }
    io_scene_free(&scene);
    CHECK_FAILS(try_file(test_scratch("walk.##.obj")), "frame 1 would be walk.01.obj");
}

TEST(obj_sequence_changes, "unit/obj/sequence-that-changes") {
    write_frame(1, 0, TRIANGLE "f 1 2 3\n");
    write_frame(2, 0, "f 1 2 3\n");
    write_frame(3, 0, TRIANGLE "f 4 5 6\n");
    write_frame(4, 0, "f 1 2 x\n");
    io_scene scene = read_scene(test_scratch("run.####.obj")); /* later frames are read only when needed */
    fx_vec3 positions[6];
    CHECK_FAILS(io_scene_positions(&scene, 0, 2 / 24.0, positions, &test_error),
                "run.0002.obj: /mesh has 3 points");
    CHECK_FAILS(io_scene_positions(&scene, 0, 3 / 24.0, positions, &test_error), "run.0003.obj: /mesh joins");
    CHECK_FAILS(io_scene_positions(&scene, 0, 4 / 24.0, positions, &test_error), "run.0004.obj:4:");
    CHECK_OK(io_scene_positions(&scene, 0, 1 / 24.0, positions, &test_error));
    io_scene_free(&scene);
}
