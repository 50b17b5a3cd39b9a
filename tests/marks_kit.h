/* What the tests of ribbons and marks share. */
#ifndef MARKS_KIT_H_INCLUDED
#define MARKS_KIT_H_INCLUDED

#include "kit.h"
#include "unit/tread_rig.h"

FXI_INLINE fx_mesh *kit_ribbons(const fx_ribbons_desc *desc) {
    fx_mesh *ribbons = NULL;
    CHECK_OK(fx_ribbons_create(desc, &ribbons, &test_error));
    return ribbons;
}

FXI_INLINE float kit_left_rear_only(void *user, size_t wheel, double time) {
    (void)user, (void)time;
    return wheel == RIG_RL ? 1.0f : 0.0f;
}

/* Of a rig's left rear wheel, or of all four. */
FXI_INLINE fx_mesh *kit_rig_ribbons(rig *r, bool all) {
    fx_traffic *traffic = rig_traffic(r);
    fx_ribbons_desc desc = fx_ribbons_defaults();
    desc.traffic = traffic;
    desc.gain = all ? NULL : kit_left_rear_only;
    fx_mesh *ribbons = kit_ribbons(&desc);
    fx_traffic_destroy(traffic);
    return ribbons;
}

/* Each pair of points is a straight stroke. */
FXI_INLINE fx_mesh *kit_straight_strokes(const fx_stroke_point *points, size_t count) {
    fx_stroke strokes[4];
    for (size_t i = 0; i < count; i++) {
        strokes[i] = fx_stroke_defaults();
        strokes[i].points = points + 2 * i;
        strokes[i].point_count = 2;
    }
    fx_ribbons_desc desc = fx_ribbons_defaults();
    desc.strokes = strokes;
    desc.stroke_count = count;
    return kit_ribbons(&desc);
}

FXI_INLINE float kit_float_at(const fx_mesh *mesh, const char *name, size_t vertex, int component) {
    return *(const float *)fx_column_at(fx_points_find(mesh->vertices, name), vertex, component);
}

/* It takes the ribbons, and destroys them. */
FXI_INLINE fx_marks *kit_marks(fx_marks_desc desc, fx_mesh *ribbons) {
    fx_marks *marks = NULL;
    desc.ribbons = ribbons;
    CHECK_OK(fx_marks_create(&desc, &marks, &test_error));
    fx_mesh_destroy(ribbons);
    return marks;
}

/* A baked window. Free its signals. */
typedef struct kit_sheet {
    fx_mark_window window;
    size_t texels;
    float *signals;
} kit_sheet;

FXI_INLINE kit_sheet kit_bake(const fx_marks *marks, fx_mark_window window, double time) {
    kit_sheet sheet = {window, (size_t)window.width * (size_t)window.height, NULL};
    sheet.signals = malloc(FX_SIGNAL_COUNT * sheet.texels * sizeof(float));
    CHECK_OK(fx_marks_bake(marks, window, time, sheet.signals, &test_error));
    return sheet;
}

FXI_INLINE float kit_texel(const kit_sheet *sheet, fx_signal signal, int i, int j) {
    return sheet
        ->signals[signal * sheet->texels + (size_t)(j - sheet->window.j) * (size_t)sheet->window.width +
                  (size_t)(i - sheet->window.i)];
}

/* One signal at a place, for marks of the default texel size. */
FXI_INLINE float kit_signal(const fx_marks *marks, fx_signal signal, double x, double z, double time) {
    const double texel = (double)fx_marks_defaults().texel_size;
    const fx_mark_window window = {(int32_t)floor(x / texel), (int32_t)floor(z / texel), 1, 1};
    float signals[FX_SIGNAL_COUNT];
    CHECK_OK(fx_marks_bake(marks, window, time, signals, &test_error));
    return signals[signal];
}

#define EACH_TEXEL(window)                                                                                   \
    for (int j = (window).j; j < (window).j + (window).height; j++)                                          \
        for (int i = (window).i; i < (window).i + (window).width; i++)

#endif
