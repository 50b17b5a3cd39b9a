#include "scene_checks.h"

static const char text_ply[] =
    "ply\r\nformat ascii 1.0\ncomment a square\n\n"
    "element face 1\nproperty list uchar int vertex_index\nproperty list uint8 float32 texcoord\nproperty "
    "uchar flag\n"
    "element vertex 4\nproperty int id\nproperty float X\nproperty float Y\nproperty double Z\n"
    "property uchar red\nproperty uchar green\nproperty uchar blue\nproperty short heat\n"
    "element edge 1\nproperty int a\nend_header\n"
    "4 0 1 2 3 8 0 0 1 0 1 1 0 1 7\n"
    "10 0 0 0 255 0 51 -1\n11 2 0 0 0 0 0 -2\r\n\n12 2 1 0 0 0 0 -3\r13 0 1 0 0 0 0 -4\n5";

static const void *column_data(const io_scene *scene, const char *name, fx_type type, int components) {
    const fx_column *column = fx_points_find(scene->parts[0].mesh->vertices, name);
    CHECK(column && column->type == type && column->components == components);
    CHECK(strcmp(name, "position") == 0 || any_contains(&scene->attributes, name));
    return column->data;
}

TEST(ply_text, "unit/ply/text") {
    io_scene scene = read_scene(write_text("a.ply", text_ply));
    const fx_mesh *mesh = scene.parts[0].mesh;
    CHECK(mesh->vertex_count == 4 && mesh->triangle_count == 2 &&
          facing_area(mesh->positions, mesh->indices + 3) == 1);
    CHECK(mesh->uvs[10] == 0 && mesh->uvs[11] == 1);
    CHECK(((const uint64_t *)column_data(&scene, "id", FX_UINT64, 1))[3] == 13);
    CHECK(((const int32_t *)column_data(&scene, "heat", FX_INT32, 1))[3] == -4);
    CHECK_POINT(fx_d3_from(*(const fx_vec3 *)column_data(&scene, "colour", FX_FLOAT32, 3)), 1, 0, 0.2);
    CHECK(any_contains(&scene.warnings, "face are left out: flag") && any_contains(&scene.warnings, "edge"));
    io_scene_free(&scene);
    CHECK(count_readable_cuts("cut.ply", text_ply, strlen(text_ply)) == 0);
}

/* The header's lines end in CR, and the first byte after it is an LF. */
TEST(ply_binary, "unit/ply/both-byte-orders") {
    for (int big = 0; big < 2; big++) {
        const char *header = "ply\rformat binary_little_endian 1.0\relement vertex 1\rproperty char tag\r"
                             "property list ushort short near\rproperty float x\rproperty float y\rproperty "
                             "float z\rend_header\r\n";
        const float position[] = {1, -2, 3.5f};
        io_bytes bytes = {0};
        if (big) header = replaced(header, "little", "big");
        io_bytes_append(&bytes, header, strlen(header));
        put_bits(&bytes, 2, 2, big);
        put_bits(&bytes, 0x01020304, 4, big);
        put_floats(&bytes, position, 3, big);
        io_scene scene = read_scene(test_write("a.ply", bytes.data, bytes.size));
        CHECK_POINT(posed_vertex(&scene, 0, 0, 0), 1, -2, 3.5);
        CHECK(*(const int32_t *)column_data(&scene, "tag", FX_INT32, 1) == '\n' &&
              scene.parts[0].mesh->triangle_count == 0);
        CHECK(count_readable_cuts("cut.ply", bytes.data, bytes.size) == 0);
        io_scene_free(&scene);
        io_bytes_free(&bytes);
    }
}

TEST(ply_faults, "unit/ply/faults") {
    const char *cases[][3] = {
        {"vertex 4", "vertex 199999999", "claims 199999999 of the element vertex"},
        {"vertex 4", "vertex 99999999999999", "the limit is 200000000"},
        {"vertex 4", "vertex -4", "a.ply:9: -4 is not a count"},
        {"4 0 1 2 3", "4 0 1 2 4", "a.ply:21: face 0: there is no vertex 4"},
        {"4 0 1 2 3", "4000000000 0 1 2 3", "a list claims"},
        {"51 -1", "51 -1 6", "more values"},
        {"11 2 0", "11 inf 0", "vertex 1: a coordinate is inf"},
        {"float X", "float W", "x, y and z"},
        {"short", "int64", "\"int64\" is not a type"},
        {"edge", "tristrips", "export it with faces"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        CHECK_FAILS(try_text("a.ply", replaced(text_ply, cases[i][0], cases[i][1])), cases[i][2]);
    }
}

static fx_mesh *make_triangle(void) {
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = 3;
    desc.triangle_count = 1;
    fx_mesh *mesh;
    CHECK_OK(fx_mesh_create(&desc, &mesh, &test_error));
    for (uint32_t i = 0; i < 3; i++) {
        mesh->indices[i] = 2 - i;
        mesh->positions[i] = fx_v3((float)i, (float)(i * i), 0.1f);
    }
    return mesh;
}

static void lend(fx_mesh *mesh, const char *name, fx_type type, int components, void *data, size_t size) {
    fx_column column = fx_column_of(name, type, components);
    column.data = data;
    column.stride = size / mesh->vertex_count;
    column.component_stride = column.stride / (size_t)components;
    CHECK_OK(fx_points_add(mesh->vertices, &column, &test_error));
}

static bool same_bytes(const void *a, const void *b, size_t size) {
    return memcmp(a, b, size) == 0;
}

TEST(ply_round_trip, "unit/ply/round-trip") {
    float velocities[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    uint64_t ids[] = {1, 0xFEDCBA9876543211U, 3};
    double pairs[] = {0.1, 0.2, 0.3, 0.4, 0.5, 1e300};
    int32_t labels[] = {-1, 0, INT32_MIN};
    fx_mesh *mesh = make_triangle();
    lend(mesh, "velocity", FX_FLOAT32, 3, velocities, sizeof velocities);
    lend(mesh, "id", FX_UINT64, 1, ids, sizeof ids);
    lend(mesh, "wet\nend_header", FX_FLOAT64, 2, pairs, sizeof pairs);
    lend(mesh, "x", FX_INT32, 1, labels, sizeof labels);
    CHECK_OK(io_write_ply(test_scratch("a.ply"), mesh, &test_error));
    mesh->indices[1] = 3;
    CHECK_FAILS(io_write_ply(test_scratch("a.ply"), mesh, &test_error), "triangle 0 uses vertex 3");

    io_scene scene = read_scene(test_scratch("a.ply"));
    CHECK(scene.warnings.count == 0 && scene.attributes.count == 4 && scene.parts[0].mesh->indices[0] == 2);
    CHECK(same_bytes(scene.parts[0].mesh->positions, mesh->positions, 3 * sizeof(fx_vec3)));
    CHECK(same_bytes(column_data(&scene, "velocity", FX_FLOAT32, 3), velocities, sizeof velocities));
    CHECK(same_bytes(column_data(&scene, "id", FX_UINT64, 1), ids, sizeof ids));
    CHECK(same_bytes(column_data(&scene, "wet_end_header", FX_FLOAT64, 2), pairs, sizeof pairs));
    CHECK(same_bytes(column_data(&scene, "x_2", FX_INT32, 1), labels, sizeof labels));
    io_scene_free(&scene);
    fx_mesh_destroy(mesh);
}

TEST(ply_empty, "unit/ply/empty-mesh") {
    fx_mesh_desc desc = fx_mesh_defaults();
    fx_mesh *mesh;
    CHECK_OK(fx_mesh_create(&desc, &mesh, &test_error));
    CHECK_OK(io_write_ply(test_scratch("a.ply"), mesh, &test_error));
    CHECK_FAILS(io_write_ply(test_scratch("absent/a.ply"), mesh, &test_error), "cannot write");
    io_scene scene = read_scene(test_scratch("a.ply"));
    CHECK(scene.part_count == 0 && scene.warnings.count == 0);
    io_scene_free(&scene);
    fx_mesh_destroy(mesh);
}
