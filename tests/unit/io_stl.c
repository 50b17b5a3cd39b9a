#include "scene_checks.h"

#define FACET                                                                                                \
    "facet normal 0 0 1\n outer loop\n  vertex 0 0 0\n  VERTEX 2e0 0 0\r\n  vertex 0 1 0\r "                 \
    "endloop\nendfacet\n"

static io_bytes binary_stl(uint32_t claimed) {
    const char header[80] = "solid but binary";
    const float facet[] = {0, 0, 1, 0, 0, 0, 2, 0, 0, 0, 1, 0};
    io_bytes bytes = {0};
    io_bytes_append(&bytes, header, sizeof header);
    put_bits(&bytes, claimed, 4, false);
    put_floats(&bytes, facet, 12, false);
    put_bits(&bytes, 0, 2, false);
    return bytes;
}

TEST(stl_text, "unit/stl/text") {
    io_scene scene = read_scene(write_text("a.STL", "\xEF\xBB\xBF\nSOLID tyre\n" FACET FACET
                                                    "endsolid tyre\nsolid tyre\n" FACET "endsolid"));
    CHECK(scene.part_count == 2 && strcmp(scene.parts[1].path, "/tyre_2") == 0);
    CHECK(scene.parts[0].mesh->vertex_count == 6 && scene.parts[0].mesh->triangle_count == 2);
    CHECK(facing_area(scene.parts[1].mesh->positions, scene.parts[1].mesh->indices) == 1);
    io_scene_free(&scene);
    const char *whole = "solid\n" FACET "endsolid";
    CHECK(count_readable_cuts("cut.stl", whole, strlen(whole)) == 0);
    CHECK_FAILS(try_text("a.stl", replaced(whole, "VERTEX", "vortex")), "a.stl:5: expected vertex");
}

TEST(stl_binary, "unit/stl/binary") {
    io_bytes good = binary_stl(1), huge = binary_stl(100000000);
    io_scene scene = read_scene(test_write("a.stl", good.data, good.size));
    CHECK(scene.part_count == 1 &&
          facing_area(scene.parts[0].mesh->positions, scene.parts[0].mesh->indices) == 1);
    CHECK(count_readable_cuts("cut.stl", good.data, good.size) == 0);
    CHECK_FAILS(try_file(test_write("a.stl", huge.data, huge.size)),
                "claims 100000000 facets, but it has room for 1");
    memset(good.data + 96, 0xFF, 4);
    CHECK_FAILS(try_file(test_write("a.stl", good.data, good.size)), "facet 0: a coordinate is");
    io_scene_free(&scene);
    io_bytes_free(&good);
    io_bytes_free(&huge);
}
