/* Tread marks in the preview: their filter, and the memory that they take. */
#include "../../examples/preview/preview_marks.h"
#include "../../examples/preview/preview_render.h"
#include "../test.h"

typedef struct track {
    fx_mesh *ribbons;
    fx_marks *marks;
    preview_marks *drawn;
} track;

/* Along x from 0, in sand. */
static track lay_track(float length) {
    const fx_stroke_point points[] = {{0, {0, 0, 0}, 1, 0, 0}, {0, {length, 0, 0}, 1, 0, 0}};
    track made;
    fx_stroke stroke = fx_stroke_defaults();
    stroke.points = points;
    stroke.point_count = 2;
    fx_ribbons_desc ribbons = fx_ribbons_defaults();
    ribbons.strokes = &stroke;
    ribbons.stroke_count = 1;
    CHECK_OK(fx_ribbons_create(&ribbons, &made.ribbons, &test_error));
    fx_marks_desc marks = fx_marks_defaults();
    marks.ribbons = made.ribbons;
    marks.pattern.kind = FX_PATTERN_CHEVRON;
    marks.texel_size = 0.008f;
    CHECK_OK(fx_marks_create(&marks, &made.marks, &test_error));
    const preview_marks_desc drawn = {made.marks, made.ribbons, marks.texel_size, fx_soil_sand()};
    CHECK_OK(preview_marks_create(&drawn, &made.drawn, &test_error));
    return made;
}

static void free_track(track *track) {
    preview_marks_destroy(track->drawn);
    fx_marks_destroy(track->marks);
    fx_mesh_destroy(track->ribbons);
}

static preview_scene look_at(const track *track, fx_vec3 from, fx_vec3 target, float field_of_view) {
    preview_scene scene = preview_scene_defaults();
    scene.width = scene.height = 48;
    scene.ground = PREVIEW_SAND;
    scene.sun = fx_v3(1, 0.4f, 0.5f);
    scene.camera = preview_look_at(from, target, field_of_view);
    CHECK_OK(preview_marks_prepare(track->drawn, &scene, 1, &test_error));
    scene.marks = track->drawn;
    return scene;
}

/* What the marks do to the green of a pixel on the track, at its least and its most as the camera slides along. */
static void measure_flicker(const track *track, float height, int range[2]) {
    range[0] = 255;
    range[1] = -255;
    for (int step = 0; step < 12; step++) {
        const float x = 3 + 0.013f * (float)step;
        preview_scene scene = look_at(track, fx_v3(x, height, 0.04f), fx_v3(x, 0, 0.04f), 0.3f);
        preview_picture marked, bare;
        CHECK_OK(preview_render(&scene, &marked, &test_error));
        scene.marks = NULL;
        CHECK_OK(preview_render(&scene, &bare, &test_error));
        const int at = 3 * (23 * 48 + 24) + 1, change = marked.rgb[at] - bare.rgb[at];
        range[0] = change < range[0] ? change : range[0];
        range[1] = change > range[1] ? change : range[1];
        preview_picture_free(&marked);
        preview_picture_free(&bare);
    }
}

TEST(marks_filter, "unit/preview/marks/lugs-show-close-by-and-do-not-shimmer-afar") {
    track track = lay_track(6);
    int close[2], distant[2];
    measure_flicker(&track, 1, close);
    measure_flicker(&track, 30, distant);
    test_note("a pixel varies by %d levels at 1 m, and by %d at 30 m", close[1] - close[0],
              distant[1] - distant[0]);
    CHECK(close[1] - close[0] > 40 && distant[1] - distant[0] <= 4 && distant[1] < -2);
    free_track(&track);
}

TEST(marks_memory, "unit/preview/marks/memory-does-not-grow-with-the-track") {
    size_t bytes[2];
    for (int i = 0; i < 2; i++) {
        track track = lay_track(i ? 100 : 10);
        look_at(&track, fx_v3(-1, 1, 0), fx_v3(3, 0, 0), 0.8f);
        bytes[i] = preview_marks_bytes(track.drawn);
        look_at(&track, fx_v3(-2, 1, 0), fx_v3(-5, 0, 0), 0.8f);
        CHECK(preview_marks_bytes(track.drawn) == 0);
        free_track(&track);
    }
    test_note("%zu bytes for 10 m, %zu for 100 m", bytes[0], bytes[1]);
    CHECK(bytes[0] > 0 && (double)bytes[1] < 1.2 * (double)bytes[0]);
}
