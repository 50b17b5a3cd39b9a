/* USD Points prims as particles. tests/interop compares them with OpenUSD's. */
#include "particle_checks.h"

static const char spray[] =
    "#usda 1.0\n(\nupAxis = \"Z\"\nmetersPerUnit = 1\ntimeCodesPerSecond = 20\nframesPerSecond = 10\n)\n"
    "def Xform \"far\" {\n"
    "double3 xformOp:translate = (665171, 5648340, 0)\nfloat3 xformOp:scale = (2, 2, 2)\n"
    "uniform token[] xformOpOrder = [\"xformOp:translate\", \"xformOp:scale\"]\n"
    "def Points \"spray\" {\n"
    "point3f[] points.timeSamples = {2: [], 4: [(0.001, 0, 0)], 8: [(1, 0, 0), (2, 0, 0)]}\n"
    "vector3f[] velocities.timeSamples = {2: [], 4: [(0, 10, 0)], 8: [(0, 0, 0), (1, 2, 3)]}\n"
    "int64[] ids.timeSamples = {2: [], 4: [7], 8: [9, 5000000000]}\n"
    "float[] widths = [0.5] (interpolation = \"constant\")\n"
    "color3f[] primvars:displayColor = [(1, 0, 0), (0, 1, 0)] (interpolation = \"vertex\")\n"
    "int[] primvars:displayColor:indices.timeSamples = {4: [0], 8: [0, 1]}\n"
    "double3[] primvars:position = [(9, 9, 9)]\nstring primvars:label = \"a\"\n"
    "}\n}\n"
    "def Mesh \"floor\" {}\n";

TEST(usd_points, "unit/usd-points/come-and-go") {
    particles all = open_particles(write_text("a.usda", spray));
    const io_particles *source = &all.source;
    CHECK(source->frame_count == 4 && source->frames[0] == 1 && source->animated && source->frame_rate == 10);
    CHECK(source->up_axis == 2 && source->states_units && fx_points_count(all.points) == 0);
    CHECK(read_frame(&all, 3) == 2 && id_of(&all, 1) == 5000000000U);
    CHECK_POINT(place_of(&all, 1), 665175, 5648340, 0);
    CHECK_POINT(vector_of(&all, "velocity", 1), 2, 4, 6);
    CHECK_POINT(vector_of(&all, "colour", 1), 0, 1, 0);
    CHECK(value_of(&all, "radius", FX_FLOAT32, 1) == 0.5 &&
          column_of(&all, "primvars:position", FX_FLOAT64, 3));
    CHECK(read_frame(&all, 2) == 1 && id_of(&all, 0) == 7);
    CHECK_POINT(place_of(&all, 0), 665171.002, 5648342, 0);
    CHECK(source->warnings.count == 2 && any_contains(&source->warnings, "primvars:label is left out"));
    CHECK(any_contains(&source->warnings, "a Mesh is left out"));
    io_particles_close(&all.source);
}

TEST(usd_points_between, "unit/usd-points/between-samples-without-velocities") {
    const char *text = "#usda 1.0\ndef Points \"a\" {\nint64[] ids.timeSamples = {1: [4], 3: [4]}\n"
                       "point3f[] points.timeSamples = {1: [(0, 0, 0)], 3: [(2, 0, 0)]}\n}\n";
    for (int same = 0; same < 2; same++) {
        particles all = open_particles(write_text("a.usda", same ? text : replaced(text, "[4]", "[5]")));
        CHECK(read_frame(&all, 1) == 1 && place_of(&all, 0).x == same);
        CHECK(any_contains(&all.source.warnings, "stands still between samples") == !same);
        io_particles_close(&all.source);
    }
}

TEST(usd_points_joined, "unit/usd-points/prims-are-joined") {
    particles all = open_particles(write_text(
        "a.usda", "#usda 1.0\ndef Points \"a\" {\npoint3f[] points = [(1, 0, 0)]\nint64[] ids = [0]\n"
                  "float[] widths = [1]\n}\n"
                  "def Points \"b\" {\npoint3f[] points = [(2, 0, 0)]\nfloat[] primvars:heat = [3]\n}\n"));
    CHECK(fx_points_count(all.points) == 2 && !all.source.animated && all.source.frames[0] == 1);
    CHECK(place_of(&all, 1).x == 2 && id_of(&all, 0) == 0 && id_of(&all, 1) == (uint64_t)1 << 40);
    CHECK(value_of(&all, "heat", FX_FLOAT32, 0) == 0 && value_of(&all, "heat", FX_FLOAT32, 1) == 3);
    CHECK(!fx_points_find(all.points, "radius") &&
          any_contains(&all.source.warnings, "/b: it has no widths"));
    io_particles_close(&all.source);
}

TEST(usd_points_sequence, "unit/usd-points/a-file-a-frame") {
    write_text("a.7.usda",
               "#usda 1.0\ndef Points \"a\" {\npoint3f[] points.timeSamples = {7: [(7, 0, 0)]}\n}\n");
    write_text("a.8.usda", "#usda 1.0\ndef Points \"a\" {\npoint3f[] points = [(8, 0, 0), (9, 0, 0)]\n}\n");
    particles all = open_particles(test_scratch("a.#.usda"));
    CHECK(all.source.frames[1] == 8 && all.source.metres_per_unit == 0.01 && place_of(&all, 0).x == 7);
    CHECK(read_frame(&all, 1) == 2 && place_of(&all, 1).x == 9);
    io_particles_close(&all.source);
}

TEST(usd_points_refusals, "unit/usd-points/refusals") {
    static const char *const cases[][3] = {
        {"(2, 0, 0)", "(2, nan, 0)",
         "a.usda, frame 4: particle 1, counting from 0: its position holds a NaN"},
        {"[7]", "[7, 8]", "/far/spray has 2 ids for 1 points"},
        {"def Points", "def Scope", "no Points prim"},
        {"float[] widths = [0.5]", "float2[] widths = [(1, 1)]", "each element of widths"},
        {"8: [9,", "8e9: [9,", "the limit is 1000000 frames"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        CHECK_FAILS(try_particles(write_text("a.usda", replaced(spray, cases[i][0], cases[i][1]))),
                    cases[i][2]);
}
