#include "scene_checks.h"

/* Single quotes stand for double ones. Each number in a comment is the accessor's. */
static const char model[] =
    "{'asset': {'version': '2.0'}, 'buffers': [{'uri': 'my%20data.bin', 'byteLength': 280}],\n"
    "'bufferViews': [{'buffer': 0, 'byteLength': 64, 'byteStride': 16}, {'buffer': 0, 'byteLength': 280}],\n"
    "'accessors': [\n"
    " {'bufferView': 0, 'componentType': 5126, 'count': 4, 'type': 'VEC3'},\n" /* 0 square */
    " {'bufferView': 1, 'byteOffset': 64, 'componentType': 5126, 'count': 2, 'type': 'SCALAR'},\n" /* 1 times */
    " {'bufferView': 1, 'byteOffset': 72, 'componentType': 5126, 'count': 2, 'type': 'VEC3'},\n" /* 2 places */
    " {'bufferView': 1, 'byteOffset': 96, 'componentType': 5126, 'count': 6, 'type': 'VEC3'},\n" /* 3 spline */
    " {'bufferView': 1, 'byteOffset': 168, 'componentType': 5126, 'count': 1, 'type': 'MAT4'},\n" /* 4 bind */
    " {'bufferView': 1, 'byteOffset': 232, 'componentType': 5126, 'count': 4, 'type': 'SCALAR'},\n" /* 5 frames */
    " {'bufferView': 1, 'byteOffset': 248, 'componentType': 5120, 'normalized': true, 'count': 2, 'type': "
    "'VEC4'},\n" /* 6 turns */
    " {'bufferView': 1, 'byteOffset': 256, 'componentType': 5121, 'normalized': true, 'count': 4, 'type': "
    "'VEC4'},\n" /* 7 weights */
    " {'bufferView': 1, 'byteOffset': 272, 'componentType': 5123, 'count': 3, 'type': 'SCALAR'},\n" /* 8 indices */
    " {'componentType': 5121, 'count': 4, 'type': 'VEC4'},\n"                       /* 9 joints */
    " {'componentType': 5126, 'count': 4, 'type': 'VEC3', 'sparse': {'count': 1,\n" /* 10 morph */
    "  'indices': {'bufferView': 1, 'byteOffset': 272, 'componentType': 5123}, 'values': {'bufferView': 1, "
    "'byteOffset': 84}}},\n"
    " {'bufferView': 0, 'componentType': 5126, 'count': 4, 'type': 'VEC2'}],\n" /* 11 uvs */
    "'materials': [{'pbrMetallicRoughness': {'baseColorFactor': [1, 0.5, 0.25, 1]}}],\n"
    "'meshes': [{'primitives': [{'attributes': {'POSITION': 0}, 'mode': 5, 'material': 0}]}],\n"
    "'nodes': [{'name': 'car', 'children': [1, 2, 3]}, {'name': 'a/b', 'mesh': 0},\n"
    " {'name': 'a/b', 'mesh': 0, 'translation': [0, 0, 5]}, {'mesh': 0, 'scale': [2, 2, 2]}],\n"
    "'animations': [{'name': 'drive', 'samplers': [{'input': 1, 'output': 2}],\n"
    " 'channels': [{'sampler': 0, 'target': {'node': 0, 'path': 'translation'}}]}]}";

static io_bytes model_data(void) {
    const float square[] = {0, 0, 0, NAN, 1, 0, 0, NAN, 0, 1, 0, NAN, 1, 1, 0, NAN}; /* with padding */
    const float times[] = {1, 3}, places[] = {0, 0, 0, 8, 0, 0};
    const float spline[] = {9, 9, 9, 0, 0, 0, 0, 4, 0, 0, 0, 2, 8, 0, 0, 9, 9, 9};
    const float bind[] = {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, -7, 0, 1};
    const float frames[] = {1 / 30.0f, 2 / 30.0f, 3 / 30.0f, 7 / 30.0f};
    const signed char turns[] = {0, 0, 0, 127, 0, 0, -90, -90}; /* a quarter turn about z, by its far side */
    const unsigned char weights[] = {255, 0, 0, 0, 100, 100, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0};
    io_bytes bytes = {0};
    put_floats(&bytes, square, 16, false);
    put_floats(&bytes, times, 2, false);
    put_floats(&bytes, places, 6, false);
    put_floats(&bytes, spline, 18, false);
    put_floats(&bytes, bind, 16, false);
    put_floats(&bytes, frames, 4, false);
    io_bytes_append(&bytes, turns, sizeof turns);
    io_bytes_append(&bytes, weights, sizeof weights);
    put_bits(&bytes, 0x000000020003U, 8, false);
    return bytes;
}

static const char *with_double_quotes(const char *text) {
    static char json[8192];
    snprintf(json, sizeof json, "%s", text);
    for (char *c = strchr(json, '\''); c; c = strchr(c, '\'')) *c = '"';
    return json;
}

static const char *write_model(const char *text) {
    io_bytes data = model_data();
    test_write("my data.bin", data.data, data.size);
    io_bytes_free(&data);
    return write_text("a.gltf", with_double_quotes(text));
}

static fx_dvec3 vertex_of(const char *text, size_t vertex, double time) {
    io_scene scene = read_scene(write_model(text));
    fx_dvec3 position = posed_vertex(&scene, 0, vertex, time);
    io_scene_free(&scene);
    return position;
}

TEST(gltf_nodes, "unit/gltf/instances-and-paths") {
    io_scene scene = read_scene(write_model(model));
    const char *paths[] = {"/car/a_b", "/car/a_b_2", "/car/node_3"};
    CHECK(scene.part_count == 3 && scene.files.count == 2 && scene.warnings.count == 0);
    for (size_t i = 0; i < 3; i++)
        CHECK(strcmp(scene.parts[i].path, paths[i]) == 0 && scene.parts[i].moves && !scene.parts[i].deforms);
    CHECK(scene.animated && scene.start == 1 && scene.end == 3 && scene.frame_rate == 24);
    CHECK_POINT(posed_vertex(&scene, 1, 3, 2), 5, 1, 5);
    CHECK_POINT(posed_vertex(&scene, 2, 3, 0), 2, 2, 0);
    CHECK_POINT(posed_vertex(&scene, 2, 3, 9), 10, 2, 0);
    CHECK_POINT(fx_d3_from(scene.parts[0].materials[0].colour), 1, 0.5, 0.25);
    io_scene_free(&scene);
}

TEST(gltf_modes, "unit/gltf/strips-fans-and-indices") {
    const struct {
        const char *mode;
        size_t count;
        uint32_t indices[6];
    } cases[] = {{"'mode': 5", 2, {0, 1, 2, 1, 3, 2}},
                 {"'mode': 6", 2, {1, 2, 0, 2, 3, 0}},
                 {"'indices': 8", 1, {3, 2, 0}},
                 {"'mode': 0", 0, {0}}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        io_scene scene = read_scene(write_model(replaced(model, "'mode': 5", cases[i].mode)));
        const fx_mesh *mesh = scene.parts[0].mesh;
        CHECK(mesh->vertex_count == 4 && mesh->triangle_count == cases[i].count);
        for (size_t k = 0; k < 3 * cases[i].count; k++) CHECK(mesh->indices[k] == cases[i].indices[k]);
        io_scene_free(&scene);
    }
}

TEST(gltf_keys, "unit/gltf/interpolation") {
    const char *step = replaced(model, "'output': 2", "'output': 2, 'interpolation': 'STEP'");
    CHECK_POINT(vertex_of(step, 0, 2.99), 0, 0, 0);
    CHECK_POINT(vertex_of(step, 0, 3), 8, 0, 0);
    /* A quarter of the way, Hermite's weights are 5/32 for the end, and 9/64 and -3/64 for the tangents. */
    const char *cubic = replaced(model, "'output': 2", "'output': 3, 'interpolation': 'CUBICSPLINE'");
    CHECK_POINT(vertex_of(cubic, 0, 1.5), 8 * 5 / 32.0, 2 * 4 * 9 / 64.0, 2 * 2 * -3 / 64.0);
    CHECK_POINT(vertex_of(cubic, 0, 4), 8, 0, 0);
    const char *turn = replaced(replaced(model, "'output': 2", "'output': 6"), "'path': 'translation'",
                                "'path': 'rotation'");
    CHECK_BELOW(distance_between(vertex_of(turn, 1, 1.5), fx_d3(cos(FX_PI / 8), sin(FX_PI / 8), 0)), 0.002);
}

static const char *morphing_model(const char *sampler) {
    const char *text = replaced(model, "'mode': 5", "'mode': 5, 'targets': [{'POSITION': 10}]");
    text = replaced(text, "'node': 0, 'path': 'translation'", "'node': 1, 'path': 'weights'");
    return replaced(text, "'input': 1, 'output': 2", sampler);
}

TEST(gltf_morphs, "unit/gltf/sparse-morph") {
    const char *text = morphing_model("'input': 1, 'output': 1");
    io_scene scene = read_scene(write_model(replaced(text, "'scale': [2, 2, 2]", "'weights': [0.5]")));
    CHECK(scene.parts[0].deforms && !scene.parts[0].moves && !scene.parts[2].deforms);
    CHECK_POINT(posed_vertex(&scene, 0, 3, 2), 17, 1, 0);
    CHECK_POINT(posed_vertex(&scene, 0, 2, 2), 0, 1, 0);
    CHECK_POINT(posed_vertex(&scene, 2, 3, 2), 5, 1, 0);
    io_scene_free(&scene);
}

TEST(gltf_rate, "unit/gltf/frame-rate") {
    const char *path = write_model(morphing_model("'input': 5, 'output': 5"));
    io_scene scene = read_scene(path);
    CHECK(scene.frame_rate == 30 && scene.start == 1 / 30.0 && scene.end == 7 / 30.0);
    io_scene_free(&scene);
    const io_read_options options = {NULL, 25};
    CHECK_OK(io_read_scene(path, &options, &scene, &test_error));
    CHECK(scene.frame_rate == 25);
    io_scene_free(&scene);
}

TEST(gltf_skin, "unit/gltf/skin") {
    const char *text = replaced(model, "{'POSITION': 0}", "{'POSITION': 0, 'JOINTS_0': 9, 'WEIGHTS_0': 7}");
    text = replaced(text, "'nodes'", "'skins': [{'joints': [3], 'inverseBindMatrices': 4}], 'nodes'");
    text = replaced(text, "'mesh': 0}", "'mesh': 0, 'skin': 0, 'translation': [50, 0, 0]}");
    CHECK_POINT(vertex_of(text, 1, 2), 4 + 2 * 1, 2 * -7,
                0); /* by the joint alone, with its weights made whole */
    CHECK_FAILS(try_file(write_model(replaced(text, "'joints': [3]", "'joints': []"))),
                "a joint past the 0 of its skin");
}

static fx_dvec3 clip_vertex(const char *path, const char *clip, bool warns) {
    const io_read_options options = {clip, 0};
    io_scene scene;
    CHECK_OK(io_read_scene(path, &options, &scene, &test_error));
    CHECK(scene.clips.count == 2 && (scene.warnings.count > 0) == warns);
    fx_dvec3 position = posed_vertex(&scene, 0, 0, 2);
    io_scene_free(&scene);
    return position;
}

TEST(gltf_clips, "unit/gltf/clips") {
    const char *text = replaced(model, "'animations': [",
                                "'animations': [{'samplers': [{'input': 1, 'output': 3, "
                                "'interpolation': 'CUBICSPLINE'}], 'channels': [{'sampler': 0, 'target': "
                                "{'node': 1, 'path': 'translation'}}]},");
    const char *path = write_model(text);
    CHECK_POINT(clip_vertex(path, NULL, false), 8, 1, -0.5);
    CHECK_POINT(clip_vertex(path, "drive", false), 4, 0, 0);
    CHECK_POINT(clip_vertex(path, "1", false), 4, 0, 0);
    write_model(replaced(text, "'node': 1", "'node': 0"));
    CHECK_POINT(clip_vertex(path, NULL, true), 4, 1, -0.5);
    CHECK_POINT(clip_vertex(path, "all", true), 4, 0, 0);
    const io_read_options options = {"Drive", 0};
    io_scene scene;
    CHECK_FAILS(io_read_scene(path, &options, &scene, &test_error), "one of 0, drive");
}

TEST(gltf_camera, "unit/gltf/camera") {
    const char *text =
        replaced(model, "'nodes'", "'cameras': [{'perspective': {'yfov': 1, 'aspectRatio': 2}}], 'nodes'");
    io_scene scene =
        read_scene(write_model(replaced(text, "'mesh': 0, 'translation'", "'camera': 0, 'translation'")));
    CHECK(scene.camera_count == 1 && strcmp(scene.cameras[0].path, "/car/a_b_2") == 0);
    io_lens lens = io_scene_lens(&scene, 0, 2);
    CHECK_NEAR(tanf(lens.field_of_view / 2), 2 * tan(0.5), 1e-6);
    CHECK_POINT(fx_affine_point(&lens.transform, fx_d3(0, 0, 0)), 4, 0, 5);
    io_scene_free(&scene);
}

TEST(gltf_palette, "unit/gltf/palette-texture") {
    const char *text = replaced(model, "{'POSITION': 0}", "{'POSITION': 0, 'TEXCOORD_0': 11}");
    text = replaced(text, "'nodes'", "'textures': [{'source': 0}], 'images': [{'uri': 'a.png'}], 'nodes'");
    const char *path = write_model(
        replaced(text, "'baseColorFactor'", "'baseColorTexture': {'index': 0}, 'baseColorFactor'"));
    io_scene scene = read_scene(path);
    CHECK(any_contains(&scene.warnings, "a.png") && scene.parts[0].material_count == 1);
    io_scene_free(&scene);

    unsigned char pixels[] = {188, 0, 0, 9, 9, 9, 99, 99, 99, 0, 255, 255};
    const io_image image = {2, 2, 3, pixels};
    CHECK_OK(io_write_png(test_scratch("a.png"), &image, &test_error));
    scene = read_scene(path);
    const io_part *part = &scene.parts[0];
    CHECK(scene.warnings.count == 0 && part->material_count == 2);
    CHECK_NEAR(part->materials[part->mesh->groups[0]].colour.x, 0.503, 0.001);
    CHECK_POINT(fx_d3_from(part->materials[part->mesh->groups[1]].colour), 0, 0.5, 0.25);
    io_scene_free(&scene);
}

TEST(gltf_data_uri, "unit/gltf/data-uri") {
    const char *text = "{'asset': {'version': '2.0'}, 'buffers': [{'uri': 'data:;base64,/v8DAAAB/w%3D%3D', "
                       "'byteLength': 6}],"
                       "'bufferViews': [{'buffer': 0, 'byteLength': 6}], 'nodes': [{'mesh': 0}],"
                       "'accessors': [{'bufferView': 0, 'componentType': 5122, 'count': 1, 'type': 'VEC3'}],"
                       "'extensionsRequired': ['KHR_mesh_quantization'], 'meshes': [{'primitives': "
                       "[{'attributes': {'POSITION': 0}, 'mode': 0}]}]}";
    CHECK_POINT(vertex_of(text, 0, 0), -2, 3, 256);
    CHECK_FAILS(try_file(write_model(replaced(text, "/v8", "/*8"))),
                "buffers[0]: its data URI is not base64");
}

TEST(gltf_binary, "unit/gltf/glb") {
    const char *json = with_double_quotes(replaced(model, "'uri': 'my%20data.bin',", ""));
    io_bytes data = model_data(), glb = {0};
    io_bytes_append(&glb, "glTF\2\0\0", 8);
    put_bits(&glb, 28 + strlen(json) + data.size, 4, false);
    put_bits(&glb, strlen(json), 4, false);
    io_bytes_append(&glb, "JSON", 4);
    io_bytes_append(&glb, json, strlen(json));
    put_bits(&glb, data.size, 4, false);
    io_bytes_append(&glb, "BIN", 4);
    io_bytes_append(&glb, data.data, data.size);
    io_scene scene = read_scene(test_write("a.GLB", glb.data, glb.size));
    CHECK_POINT(posed_vertex(&scene, 1, 3, 2), 5, 1, 5);
    CHECK(count_readable_cuts("cut.glb", glb.data, glb.size) == 0);
    CHECK(count_readable_cuts("cut.gltf", json, strlen(json)) == 0);
    io_scene_free(&scene);
    io_bytes_free(&data);
    io_bytes_free(&glb);
}

TEST(gltf_faults, "unit/gltf/faults") {
    const char *cases[][3] = {
        {"'2.0'", "'1.0'", "export it as glTF 2.0"},
        {"'nodes'", "'extensionsRequired': ['KHR_draco_mesh_compression'], 'nodes'", "without Draco"},
        {"'nodes'", "'extensionsRequired': ['EXT_meshopt_compression'], 'nodes'", "without meshopt"},
        {"my%20data", "gone", "gone.bin: cannot open it"},
        {"my%20data", "file:///data", "not a relative path"},
        {"280", "281", "it has 280 of its 281 bytes"},
        {"64, 'byteStride'", "640, 'byteStride'", "past the end of its buffer"},
        {"'count': 4", "'count': 2000000000", "accessors[0]: its 2000000000 elements do not fit"},
        {"'count': 4", "'count': 1e30", "count is not a whole number"},
        {"'bufferView': 0, 'componentType': 5126, 'count': 4", "'componentType': 5126, 'count': 1e8",
         "it claims 100000000"},
        {"'byteStride': 16", "'byteStride': 12", "element 1 is not finite"},
        {"'POSITION': 0", "'POSITION': 1", "wrong type for POSITION"},
        {"'POSITION': 0}", "'POSITION': 2}, 'indices': 8", "meshes[0]: index 0 is 3"},
        {"[1, 2, 3]", "[0, 1]", "loop"},
        {"[1, 2, 3]", "[1, 1]", "already has a parent"},
        {"[1, 2, 3]", "[4]", "nodes[0]: it refers to nodes[4]"},
        {"[1, 0.5,", "[null, 0.5,", "materials[0]: expected 4 numbers in baseColorFactor"},
        {"[0, 0, 5]", "[0, 5]", "expected 3 numbers in translation"},
        {"'output': 2", "'output': 3", "6 values, but its 2 keys need 2"},
        {"'input': 1, 'output': 2", "'input': 8, 'output': 2", "3 keys"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        CHECK_FAILS(try_file(write_model(replaced(model, cases[i][0], cases[i][1]))), cases[i][2]);
    }
}

TEST(gltf_instance_limit, "unit/gltf/too-many-instances") {
    io_bytes text = {0};
    const char *head =
        "{\"asset\": {\"version\": \"2.0\"}, \"meshes\": [{\"primitives\": [{\"attributes\": {\"POSITION\": "
        "0}}]}],"
        "\"accessors\": [{\"componentType\": 5126, \"count\": 60000, \"type\": \"VEC3\"}], \"nodes\": [";
    io_bytes_append(&text, head, strlen(head));
    for (int i = 0; i < 4000; i++) io_bytes_append(&text, "{\"mesh\": 0},", 12);
    io_bytes_append(&text, "{}]}", 4);
    CHECK_FAILS(try_file(test_write("a.gltf", text.data, text.size)), "over 200000000 vertices");
    io_bytes_free(&text);
}
