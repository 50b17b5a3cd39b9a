/* Transforms, meshes, materials, cameras and skins from USD. */
#include "usd_scenes.h"

/* Where the ops take a point, at a time code. */
static fx_dvec3 moved_by(const char *ops, const char *order, double code, fx_dvec3 point) {
    char text[8000];
    snprintf(text, sizeof text,
             USDA "def Xform 'A' {%s def Mesh 'M' {%s %s\n token[] xformOpOrder = [%s] } }", MOVED(100),
             TRIANGLE, ops, order);
    io_scene scene = usd_scene(text);
    point = usd_place(&scene, "/A/M", code / 24, point);
    io_scene_free(&scene);
    return fx_d3(point.x - 100, point.y, point.z);
}

TEST(usd_ops, "unit/usd/xform-ops") {
    const fx_dvec3 p = {1, 2, 3};
    fx_dvec3 q = moved_by("float3 xformOp:rotateXYZ = (90, 90, 0)", "'xformOp:rotateXYZ'", 0, p);
    CHECK_BELOW(usd_miss(q, 2, -3, -1), 1e-12);
    q = moved_by("float3 xformOp:rotateZYX = (90, 90, 0)", "'xformOp:rotateZYX'", 0, p);
    CHECK_BELOW(usd_miss(q, 3, 1, 2), 1e-12);
    q = moved_by("float3 xformOp:translate:pivot = (1, 1, 1)\n half3 xformOp:scale = (2, 3, 4)",
                 "'xformOp:translate:pivot', 'xformOp:scale', '!invert!xformOp:translate:pivot'", 0, p);
    CHECK_BELOW(usd_miss(q, 1, 4, 9), 1e-12);
    q = moved_by("double xformOp:translateY = 5\n double xformOp:scaleZ = 2",
                 "'xformOp:scaleZ', '!resetXformStack!', 'xformOp:translateY'", 0, p);
    CHECK_BELOW(usd_miss(q, -99, 7, 3), 1e-12);
    CHECK_FAILS(usd_try(USDA "def Mesh 'M' {" TRIANGLE "token[] xformOpOrder = ['xformOp:rotateXX'] }"),
                "/M: xformOpOrder names \"xformOp:rotateXX\"");
    CHECK_FAILS(usd_try(USDA "def Mesh 'M' {" TRIANGLE MOVED(nan) "}"), "not finite");
}

TEST(usd_subframes, "unit/usd/op-values-are-interpolated") {
    const fx_dvec3 x = {1, 0, 0};
    const char *spin = "float xformOp:rotateZ.timeSamples = {1: 0, 2: 360, 3: 450, 4: None, 5: 180}";
    CHECK_BELOW(usd_miss(moved_by(spin, "'xformOp:rotateZ'", 1.75, x), 0, -1, 0), 1e-12);
    CHECK_BELOW(usd_miss(moved_by(spin, "'xformOp:rotateZ'", 3.5, x), 0, 1, 0), 1e-12);
    CHECK_BELOW(usd_miss(moved_by(spin, "'xformOp:rotateZ'", 4.5, x), 1, 0, 0), 1e-12);
    CHECK_BELOW(usd_miss(moved_by(spin, "'xformOp:rotateZ'", 99, x), -1, 0, 0), 1e-12);
    const char *orient =
        "quatd xformOp:orient.timeSamples = {0: (1, 0, 0, 0), 4: (-0.5, 0, 0, -0.8660254037844386)}";
    CHECK_BELOW(usd_miss(moved_by(orient, "'xformOp:orient'", 1, x), sqrt(0.75), 0.5, 0), 1e-12);
}

/* A mirrored wheel, with its axle at (3, 0, 0) in its own space, turns 100 degrees and goes 1 along y a frame. */
TEST(usd_matrices, "unit/usd/baked-wheel-keeps-its-size-and-axle") {
    char ops[6000] = "matrix4d xformOp:transform.timeSamples = {";
    const double step = 100 * FX_PI / 180;
    for (int i = 0; i < 12; i++) {
        double c = cos(i * step), s = sin(i * step);
        snprintf(ops + strlen(ops), sizeof ops - strlen(ops),
                 "%d: ((%.17g, %.17g, 0, 0), (%.17g, %.17g, 0, 0), (0, 0, -2, 0), (%.17g, %.17g, 0, 1))%s", i,
                 c, s, -s, c, -3 * c, i - 3 * s, i < 11 ? "," : "}");
    }
    fx_dvec3 rim = moved_by(ops, "'xformOp:transform'", 4.25, fx_d3(4, 0, 1));
    CHECK_BELOW(usd_miss(rim, cos(4.25 * step), 4.25 + sin(4.25 * step), -2), 1e-3);
}

static float signed_area(const fx_mesh *mesh) {
    float area = 0;
    for (const uint32_t *at = mesh->indices; at < mesh->indices + 3 * mesh->triangle_count; at += 3) {
        fx_vec3 a = mesh->positions[at[0]], b = mesh->positions[at[1]], c = mesh->positions[at[2]];
        area += fabsf(fx_v3_cross(fx_v3_sub(b, a), fx_v3_sub(c, a)).z) / 2;
        CHECK(fx_v3_cross(fx_v3_sub(b, a), fx_v3_sub(c, a)).z < 0);
    }
    return -area;
}

TEST(usd_faces, "unit/usd/concave-left-handed-faces-with-holes") {
    io_scene scene = usd_scene(
        USDA "def Mesh 'M' { token orientation = 'leftHanded'\n int[] holeIndices = [0]\n"
             "point3f[] points = [(0, 0, 0), (2, 1, 0), (4, 0, 0), (2, 3, 0)]\n"
             "int[] faceVertexCounts = [3, 4]\n int[] faceVertexIndices = [0, 2, 1, 0, 1, 2, 3]\n"
             "normal3f[] normals = [(1, 0, 0), (0, 0, -2)] (interpolation = 'uniform')\n"
             "texCoord2f[] primvars:map = [(4, 0), (2, 3), (0, 0), (2, 1)] (interpolation = 'faceVarying')\n"
             "int[] primvars:map:indices = [0, 0, 0, 2, 3, 0, 1]\n float[] primvars:wet = [1] }");
    const fx_mesh *mesh = scene.parts[0].mesh;
    CHECK(mesh->triangle_count == 2 && signed_area(mesh) == -4);
    for (size_t i = 0; i < 6; i++) {
        fx_vec3 position = mesh->positions[mesh->indices[i]];
        CHECK(mesh->uvs[2 * i] == position.x && mesh->uvs[2 * i + 1] == position.y &&
              mesh->normals[i].z == -1);
    }
    CHECK(scene.attributes.count == 3 && any_contains(&scene.attributes, "wet"));
    io_scene_free(&scene);
}

TEST(usd_bad_meshes, "unit/usd/bad-meshes") {
    CHECK_FAILS(usd_try(USDA "def Mesh 'M' {" TRIANGLE "int[] faceVertexIndices = [0, 1, 3] }"),
                "/M: faceVertexIndices");
    CHECK_FAILS(usd_try(USDA "def Mesh 'M' {" TRIANGLE "int[] faceVertexCounts = [4] }"), "adds up to 4");
    CHECK_FAILS(usd_try(USDA "def Mesh 'M' {" TRIANGLE "int[] faceVertexCounts = [4, -1] }"), "holds -1");
    CHECK_FAILS(usd_try(USDA "def Mesh 'M' { float2[] points = [(1, 2)] }"), "wrong type");
    CHECK_FAILS(usd_try(USDA "def Points 'M' { point3f[] points = [(1, inf, 2)] }"), "not finite");
    io_scene scene = usd_scene(USDA "def Mesh 'M' {" TRIANGLE "normal3f[] normals = [(0, 0, 1)] }");
    CHECK(!scene.parts[0].mesh->normals && any_contains(&scene.warnings, "normals is left out"));
    io_scene_free(&scene);
}

TEST(usd_point_cache, "unit/usd/point-cache") {
    io_scene scene =
        usd_scene(USDA "(framesPerSecond = 10; startTimeCode = 0; endTimeCode = 40) def Points 'P' {\n"
                       "point3f[] points = [(9, 9, 9)]\n vector3f[] velocities = [(4, 0, 0)]\n"
                       "point3f[] points.timeSamples = {10: [(0, 0, 0)], 20: [(4, 0, 0)]} }");
    fx_vec3 position;
    CHECK_OK(io_scene_positions(&scene, 0, 1.25, &position, &test_error));
    CHECK(position.x == 1 && scene.parts[0].deforms && !scene.parts[0].moves);
    CHECK(scene.frame_rate == 10 && scene.states_frame_rate && scene.start == 0 && scene.end == 4);
    CHECK(*(float *)fx_points_find(scene.parts[0].mesh->vertices, "velocity")->data == 4);
    io_scene_free(&scene);
}

TEST(usd_materials, "unit/usd/materials-across-a-reference") {
    write_text("asset.usda", USDA
               "def 'A' { color3f[] primvars:displayColor = [(0, 0, 1)]\n"
               "def Material 'paint' { color3f inputs:tint = (1, 0, 0)\n token outputs:surface.connect = "
               "<S.outputs:surface>\n"
               "  def Shader 'S' { token info:id = 'UsdPreviewSurface'\n float inputs:metallic = 1\n"
               "    float inputs:roughness = 0.25\n color3f inputs:diffuseColor.connect = "
               "</A/paint.inputs:tint> } }\n"
               "def Material 'decal' { token outputs:surface.connect = <S.outputs:surface>\n"
               "  def Shader 'S' { token info:id = 'UsdPreviewSurface'\n color3f "
               "inputs:diffuseColor.connect = <../T.outputs:rgb> }\n"
               "  def Shader 'T' { asset inputs:file = @gone.png@ } }\n"
               "def Mesh 'M' {" TRIANGLE "rel material:binding = </A/decal>\n"
               "  def GeomSubset 'door' { int[] indices = [0]\n rel material:binding = </A/paint> } }\n"
               "def Mesh 'lost' {" TRIANGLE "rel material:binding = </A/nothing> } }");
    io_scene scene = usd_scene(USDA "def 'car' (references = @asset.usda@</A>) {}");
    const io_part *part = &scene.parts[usd_part(&scene, "/car/M")];
    CHECK(part->material_count == 2 && part->mesh->groups[0] == 1 && part->materials[0].colour.z == 1);
    io_material paint = part->materials[1];
    CHECK(paint.colour.x == 1 && paint.colour.z == 0 && paint.roughness == 0.25f && paint.metallic == 1);
    CHECK(any_contains(&scene.warnings, "gone.png is missing") &&
          any_contains(&scene.warnings, "/car/nothing is missing"));
    io_scene_free(&scene);
}

TEST(usd_camera, "unit/usd/camera") {
    io_scene scene =
        usd_scene(USDA "def Camera 'C' { float horizontalAperture = 36\n float verticalAperture = 24\n"
                       "float focalLength.timeSamples = {0: 10, 24: 26}\n" MOVED(5) "}");
    io_lens lens = io_scene_lens(&scene, 0, 0.5);
    CHECK_NEAR(lens.field_of_view, FX_PI / 2, 1e-6);
    CHECK(lens.aspect == 1.5f && lens.transform.m[0][3] == 5);
    io_scene_free(&scene);
}

#define AT_X(x) "((1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (" #x ", 0, 0, 1))"
#define ARM(indices)                                                                                         \
    USDA                                                                                                     \
        "def SkelRoot 'R' { rel skel:skeleton = <S>\n rel skel:animationSource = <A>\n"                      \
        "def Skeleton 'S' { token[] joints = ['a', 'a/b']\n" MOVED(10) "matrix4d[] bindTransforms = [" AT_X( \
            0) ", " AT_X(1) "]\n"                                                                            \
                            "  matrix4d[] restTransforms = [" AT_X(0) ", " AT_X(                             \
                                1) "] }\n"                                                                   \
                                   "def SkelAnimation 'A' { token[] joints = ['a/b']\n float3[] "            \
                                   "translations = [(1, 0, 0)]\n"                                            \
                                   "  half3[] scales = [(1, 1, 1)]\n quatf[] rotations.timeSamples = {0: "   \
                                   "[(1, 0, 0, 0)], 48: [(0, 0, 0, 1)]} }\n"                                 \
                                   "def Points 'P' { point3f[] points = [(2, 0, 0)]\n token[] skel:joints "  \
                                   "= ['a/b', 'a']\n" MOVED(77) "  matrix4d "                                \
                                                                "primvars:skel:geomBindTransform = " AT_X(   \
                                                                    1) "\n"                                  \
                                                                       "  int[] primvars:skel:jointIndices " \
                                                                       "= " indices                          \
                                                                       " (elementSize = 2; interpolation = " \
                                                                       "'vertex')\n"                         \
                                                                       "  float[] "                          \
                                                                       "primvars:skel:jointWeights = "       \
                                                                       "[0.75, 0.25] (elementSize = 2; "     \
                                                                       "interpolation = 'vertex') } }"

TEST(usd_skin, "unit/usd/skin") {
    io_scene scene = usd_scene(ARM("[0, 1]"));
    fx_vec3 position;
    CHECK_OK(io_scene_positions(&scene, 0, 1, &position, &test_error));
    CHECK_BELOW(usd_miss(usd_place(&scene, "/R/P", 1, fx_d3_from(position)), 11.5, 1.5, 0), 1e-6);
    io_scene_free(&scene);
    CHECK_FAILS(usd_try(ARM("[0, 2]")), "joint 2");
    CHECK_FAILS(usd_try(ARM("[0]")), "needs 2 of each");
}
