/* Which opinion wins, and what happens to arcs that lead nowhere. */
#include "usd_scenes.h"

/* Each arc offers a different x. They are taken away from the strongest down. */
TEST(usd_strength, "unit/usd/strength-of-arcs") {
    static const char *const arcs[] = {"inherits = </I>\n", "variantSets = 'v'\n", "references = </R>\n",
                                       "payload = </P>\n", "specializes = </S>\n"};
    for (size_t first = 0; first < 5; first++) {
        char listed[200] = "", text[2000];
        for (size_t i = 5; i-- > first;)
            snprintf(listed + strlen(listed), sizeof listed - strlen(listed), "%s", arcs[i]);
        snprintf(text, sizeof text,
                 USDA "class 'I' {%s} over 'R' {%s} over 'P' {%s} class 'S' {%s}\n"
                      "def Mesh 'M' (variants = {string v = 'a'}\n %s) {" TRIANGLE
                      "variantSet 'v' = {'a' {%s}}}",
                 MOVED(0), MOVED(2), MOVED(3), MOVED(4), listed, MOVED(1));
        io_scene scene = usd_scene(text);
        CHECK_NEAR(usd_x(&scene, "/M", 0), first, 0);
        io_scene_free(&scene);
    }
}

TEST(usd_list_edits, "unit/usd/sublayers-edit-lists") {
    write_text("weak.usda", USDA "over 'A' {" MOVED(1) "} over 'B' {" MOVED(2) "} over 'C' {" MOVED(
                                3) "}\n"
                                   "def Mesh 'deleted' (references = [</A>, </B>]) {" TRIANGLE "}\n"
                                   "def Mesh 'prepended' (references = </A>) {" TRIANGLE "}\n"
                                   "def Mesh 'appended' (references = [</A>, </B>]) {" TRIANGLE "}\n"
                                   "def Mesh 'cleared' (references = </A>) {" TRIANGLE "}");
    io_scene scene = usd_scene(USDA "(subLayers = [@./x/../weak.usda@])\n"
                                    "over 'deleted' (delete references = </A>) {}\n"
                                    "over 'prepended' (prepend references = [</C>, </B>]) {}\n"
                                    "over 'appended' (append references = </A>) {}\n"
                                    "over 'cleared' (references = None) {}");
    CHECK(usd_x(&scene, "/deleted", 0) == 2 && usd_x(&scene, "/prepended", 0) == 3);
    CHECK(usd_x(&scene, "/appended", 0) == 2 && usd_x(&scene, "/cleared", 0) == 0);
    CHECK(scene.files.count == 2 && strstr(scene.files.items[0], "main.usda"));
    io_scene_free(&scene);
}

TEST(usd_time_offsets, "unit/usd/time-offsets-and-rates") {
    write_text("fast.usda", USDA "(timeCodesPerSecond = 48; defaultPrim = 'M') def Mesh 'M' {" TRIANGLE
                                 "double3 xformOp:translate.timeSamples = {48: (1, 0, 0), 0: (0, 0, 0)}\n"
                                 "token[] xformOpOrder = ['xformOp:translate'] }");
    io_scene scene = usd_scene(USDA "(subLayers = [@fast.usda@ (offset = 24)])\n"
                                    "def 'slow' (references = @fast.usda@ (offset = 12; scale = 4)) {}");
    CHECK_NEAR(usd_x(&scene, "/M", 1.5), 0.5, 1e-12);
    CHECK_NEAR(usd_x(&scene, "/slow", 1.5), 0.25, 1e-12);
    CHECK(scene.animated && scene.start == 0.5 && scene.end == 4.5 && scene.metres_per_unit == 0.01);
    io_scene_free(&scene);
}

TEST(usd_variants, "unit/usd/nested-variants-follow-stronger-layers") {
    write_text(
        "asset.usda",
        USDA "def 'A' (variantSets = 'outer'; variants = {string outer = 'a'}) { variantSet 'outer' = {\n"
             "'a' { def Mesh 'M' {" TRIANGLE MOVED(
                 1) "} }\n"
                    "'b' (variantSets = 'inner'; variants = {string inner = 'c'}) { variantSet 'inner' = {\n"
                    "  'c' { def Mesh 'M' {" TRIANGLE MOVED(2) "} } 'd' { def Mesh 'M' {" TRIANGLE MOVED(
                        3) "} } } } } }");
    io_scene scene = usd_scene(
        USDA
        "def 'a' (references = @asset.usda@</A>) {}\n"
        "def 'c' (references = @asset.usda@</A>; variants = {string outer = 'b'}) {}\n"
        "def 'd' (references = @asset.usda@</A>; variants = {string outer = 'b'; string inner = 'd'}) {}\n"
        "def 'typo' (references = @asset.usda@</A>; variants = {string outer = 'z'}) {}");
    CHECK(usd_x(&scene, "/a/M", 0) == 1 && usd_x(&scene, "/c/M", 0) == 2 && usd_x(&scene, "/d/M", 0) == 3);
    CHECK(scene.part_count == 3 &&
          any_contains(&scene.warnings, "/typo: the variant set \"outer\" has no variant \"z\""));
    io_scene_free(&scene);
}

TEST(usd_classes, "unit/usd/classes-stay-live-and-instances-ignore-overrides") {
    write_text("asset.usda",
               USDA "class 'C' {} def 'A' (inherits = </C>) { def Mesh 'M' {" TRIANGLE MOVED(1) "} }");
    io_scene scene = usd_scene(USDA "class 'C' { over 'M' {" MOVED(
        2) "} }\n"
           "def 'plain' (references = @asset.usda@</A>) { over 'M' {" MOVED(
               3) "} }\n"
                  "def 'instance' (references = @asset.usda@</A>; instanceable = true) { over 'M' {" MOVED(
                      3) "} }");
    CHECK(usd_x(&scene, "/plain/M", 0) == 3 && usd_x(&scene, "/instance/M", 0) == 2);
    io_scene_free(&scene);
}

TEST(usd_ancestral_class, "unit/usd/a-class-reaches-a-reference-to-its-heirs-child") {
    write_text("asset.usda", USDA "def 'A' (inherits = </C>) { def Mesh 'M' {" TRIANGLE MOVED(1) "} }");
    io_scene scene =
        usd_scene(USDA "class 'C' { over 'M' {" MOVED(2) "} } def 'M' (references = @asset.usda@</A/M>) {}");
    CHECK(usd_x(&scene, "/M", 0) == 2);
    io_scene_free(&scene);
}

TEST(usd_hidden, "unit/usd/what-is-not-drawn") {
    io_scene scene =
        usd_scene(USDA "over Mesh 'undefined' {" TRIANGLE "} class Mesh 'abstract' {" TRIANGLE "}\n"
                       "def Mesh 'off' (active = false; references = @missing.usda@) {" TRIANGLE "}\n"
                       "def Xform 'hidden' { token visibility = 'invisible'\n"
                       "  def Mesh 'M' {" TRIANGLE "} def Camera 'eye' {} }\n"
                       "def Scope 'proxy' { token purpose = 'proxy'\n def Mesh 'M' {" TRIANGLE "} }\n"
                       "def Mesh 'guide' { token purpose = 'guide'\n" TRIANGLE "}\n"
                       "def Mesh 'shown' { token purpose = 'render'\n" TRIANGLE "}");
    CHECK(scene.part_count == 1 && usd_part(&scene, "/shown") == 0);
    CHECK(scene.camera_count == 1 && scene.warnings.count == 0);
    io_scene_free(&scene);
}

TEST(usd_warnings, "unit/usd/what-is-not-read-is-named") {
    io_scene scene = usd_scene(
        USDA
        "(relocates = { </a/b>: </a/c> }) def Cube 'one' {} def Cube 'two' {} def BasisCurves 'hair' {}\n"
        "def PointInstancer 'crowd' { def Mesh 'prototype' {" TRIANGLE "} }\n"
        "def 'clipped' (clips = { dictionary default = { asset[] assetPaths = [@a.usda@] } }) {}\n"
        "def Material 'look' (references = @gone.usda@) {}\n"
        "def 'typeless' {" MOVED(1) "def Mesh 'blinks' {" TRIANGLE
                                    "  token visibility.timeSamples = {1: 'invisible', 2: 'inherited'}\n"
                                    "  double xformOp:rotateX.spline = { 1: 0, 2: 90 }\n token[] "
                                    "xformOpOrder = ['xformOp:rotateX'] } }\n"
                                    "def Points 'grows' { point3f[] points.timeSamples = {1: [(0, 0, 0)], 2: "
                                    "[(0, 0, 0), (1, 1, 1)]} }");
    static const char *const expected[] = {"relocates",
                                           "/one and 1 more: Cube",
                                           "BasisCurves",
                                           "PointInstancer",
                                           "value clips",
                                           "gone.usda",
                                           "/typeless: its xform ops",
                                           "animated visibility",
                                           "spline",
                                           "/grows: its topology changes"};
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++)
        CHECK(any_contains(&scene.warnings, expected[i]));
    CHECK(scene.part_count == 2 && !scene.animated);
    io_scene_free(&scene);
}

TEST(usd_broken_arcs, "unit/usd/broken-arcs") {
    write_text("asset.usda", USDA "def 'A' {}");
    CHECK_FAILS(usd_try(USDA "def 'a' (references = @gone.usda@) {}"), "gone.usda: cannot open it");
    CHECK_FAILS(usd_try(USDA "def 'a' (payload = @gone.usda@) {}"), "main.usda: /a refers to");
    CHECK_FAILS(usd_try(USDA "(subLayers = [@gone.usda@])"), "main.usda: its sublayer");
    CHECK_FAILS(usd_try(USDA "def 'a' (references = @asset.usda@) {}"), "no defaultPrim");
    CHECK_FAILS(usd_try(USDA "def 'a' (references = @asset.usda@</B>) {}"), "has no such prim");
    CHECK_FAILS(usd_try(USDA "def 'a' (references = @asset.usda@</A> (scale = 0)) {}"), "time scale");
    CHECK_FAILS(usd_try(USDA
                        "class 'A' { point3f[] points.timeSamples = {0: [(0, 0, 0)], 1e20: [(1, 0, 0)]} }\n"
                        "def Points 'a' (references = </A> (scale = 1e20)) {}"),
                "out of range");
}

TEST(usd_cycles, "unit/usd/cycles") {
    write_text("back.usda", USDA "def 'B' (references = @main.usda@</a>) {}");
    CHECK_FAILS(usd_try(USDA "def 'a' (references = @back.usda@</B>) {}"), "cycle");
    CHECK_FAILS(usd_try(USDA "(subLayers = [@./main.usda@])"), "cycle");
    CHECK_FAILS(usd_try(USDA "def 'a' { def 'b' (references = </a>) {} }"), "cycle");
    CHECK_FAILS(usd_try(USDA "def 'a' (inherits = </b>) {} def 'b' (inherits = </a>) {}"), "cycle");
    CHECK_FAILS(usd_try(USDA "def 'a' (references = </b/x>) {} def 'b' (references = </a/y>) {}"), "cycle");
}

/* Forty levels that each refer twice to the next would make a million million nodes. */
TEST(usd_bomb, "unit/usd/references-that-multiply") {
    char text[8000] = USDA "def 'top' (references = </L0>) {} class 'L40' {}\n";
    for (int i = 0; i < 40; i++) {
        snprintf(text + strlen(text), sizeof text - strlen(text),
                 "class 'L%d' (references = [</L%d>, </L%d> (offset = 1)]) {}\n", i, i + 1, i + 1);
    }
    CHECK_FAILS(usd_try(text), "/top: its references multiply");
}
