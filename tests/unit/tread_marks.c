#include "../marks_kit.h"

static const fx_stroke_point kilometre[] = {{0, {0, 0, 0}, 1, 0, 0}, {1, {600, 0, 800}, 1, 0, 0}};

TEST(bad_strokes, "unit/marks/bad-strokes") {
    fx_stroke_point points[] = {{1, {0, 0, 0}, 1, 0, 0}, {0, {0, 0, 1}, 1, 0, 0}};
    fx_stroke stroke = fx_stroke_defaults();
    fx_ribbons_desc desc = fx_ribbons_defaults();
    desc.strokes = &stroke;
    desc.stroke_count = 1;
    fx_mesh *ribbons;
    CHECK_FAILS(fx_ribbons_create(&desc, &ribbons, &test_error), "strokes[0]: point_count is 0");
    stroke.points = points;
    stroke.point_count = 2;
    CHECK_FAILS(fx_ribbons_create(&desc, &ribbons, &test_error), "points[1]: time is 0 s");
    points[1].time = 1;
    points[1].slip = NAN;
    CHECK_FAILS(fx_ribbons_create(&desc, &ribbons, &test_error), "points[1]: slip is");
    points[1].slip = 0;
    points[1].position.x = 1e9f;
    CHECK_FAILS(fx_ribbons_create(&desc, &ribbons, &test_error), "cross-sections");
    points[1].position = points[0].position;
    fx_marks *marks = kit_marks(fx_marks_defaults(), kit_ribbons(&desc));
    CHECK(fx_marks_inspect(marks)->tile_count == 0 &&
          kit_signal(marks, FX_SIGNAL_PRESENCE, 0, 0, FX_FAR) == 0);
    fx_marks_destroy(marks);
}

TEST(bad_marks, "unit/marks/bad-settings") {
    fx_marks_desc good = fx_marks_defaults(), desc = good;
    fx_marks *marks;
    CHECK_FAILS(fx_marks_create(&desc, &marks, &test_error), "ribbons is NULL");
    fx_mesh *ribbons = kit_straight_strokes(kilometre, 1);
    good.ribbons = ribbons;
    desc = good, desc.border = 200;
    CHECK_FAILS(fx_marks_create(&desc, &marks, &test_error), "border is 200");
    desc = good, desc.blur.slip.at[1] = 0;
    CHECK_FAILS(fx_marks_create(&desc, &marks, &test_error), "blur.slip has 1 at 0");
    const float bright = 255;
    desc = good, desc.pattern = (fx_tread_pattern){FX_PATTERN_IMAGE, 0, &bright, 1, 1};
    CHECK_FAILS(fx_marks_create(&desc, &marks, &test_error), "pattern.values is 255");
    *(float *)fx_column_at(fx_points_find(ribbons->vertices, "load"), 5, 0) = INFINITY;
    CHECK_FAILS(fx_marks_create(&good, &marks, &test_error), "\"load\" is inf at vertex 5");
    fx_mesh_destroy(ribbons);
}

/* The size that the message offers fits, and is not needlessly coarse. */
TEST(limit, "unit/marks/tile-limit") {
    fx_marks_desc desc = fx_marks_defaults();
    fx_mesh *ribbons = kit_straight_strokes(kilometre, 1);
    desc.ribbons = ribbons;
    desc.texel_size = 1e-9f;
    fx_marks *marks;
    CHECK(fx_marks_create(&desc, &marks, &test_error) == FX_TOO_LARGE && !marks);
    desc.texel_size = strtof(strrchr(test_error.text, ';') + 1, NULL);
    marks = kit_marks(desc, ribbons);
    CHECK(fx_marks_inspect(marks)->tile_count > FX_MARK_TILE_LIMIT / 2);
    fx_marks_destroy(marks);
}

/* One hand-made triangle, facing down, with only the columns that are needed, in other types. */
TEST(edited, "unit/marks/edited-ribbons") {
    fx_mesh_desc shape = fx_mesh_defaults();
    shape.vertex_count = 3;
    shape.triangle_count = 1;
    fx_mesh *mesh;
    CHECK_OK(fx_mesh_create(&shape, &mesh, &test_error));
    mesh->positions[1].x = mesh->positions[2].z = 1;
    mesh->indices[1] = 1;
    mesh->indices[2] = 2;
    double uvs[] = {0, 0, 0, 1, 1, 0};
    int32_t times[] = {10, 10, 12};
    fx_column uv = fx_column_of("uv", FX_FLOAT64, 2), time = fx_column_of("time", FX_INT32, 1);
    uv.data = uvs;
    time.data = times;
    CHECK_OK(fx_points_add(mesh->vertices, &uv, &test_error));
    fx_marks_desc desc = fx_marks_defaults();
    desc.ribbons = mesh;
    fx_marks *marks;
    CHECK_FAILS(fx_marks_create(&desc, &marks, &test_error), "need \"time\"");
    CHECK_OK(fx_points_add(mesh->vertices, &time, &test_error));
    marks = kit_marks(desc, mesh);
    CHECK_NEAR(kit_signal(marks, FX_SIGNAL_BIRTH, 0.3, 0.5, FX_FAR), 1, 0.01);
    CHECK(kit_signal(marks, FX_SIGNAL_PRESENCE, 0.3, 0.5, 11.1) > 0.7f);
    CHECK(kit_signal(marks, FX_SIGNAL_PRESENCE, 0.3, 0.5, 10.9) == 0);
    fx_marks_destroy(marks);
}

static float mute_second_second(void *user, size_t wheel, double time) {
    return time > 1 && time < 2 ? 0 : kit_left_rear_only(user, wheel, time);
}

TEST(muting, "unit/marks/muting") {
    fx_traffic *traffic = rig_traffic(rig_plain(4));
    fx_ribbons_desc desc = fx_ribbons_defaults();
    desc.traffic = traffic;
    desc.gain = mute_second_second;
    fx_marks *marks = kit_marks(fx_marks_defaults(), kit_ribbons(&desc));
    for (int step = 0; step < 30; step++) {
        const double time = 0.05 + 0.1 * step, z = 4 * time - RIG_HALF_BASE;
        CHECK((kit_signal(marks, FX_SIGNAL_PRESENCE, RIG_HALF_TRACK, z, FX_FAR) == 0) == (step / 10 == 1));
        CHECK(kit_signal(marks, FX_SIGNAL_PRESENCE, -RIG_HALF_TRACK, z, FX_FAR) == 0);
    }
    fx_marks_destroy(marks);
    fx_traffic_destroy(traffic);
}

TEST(no_memory, "unit/marks/out-of-memory") {
    const fx_stroke_point points[] = {{0, {0, 0, 0}, 1, 0, 0}, {1, {6, 0, 8}, 1, 0, 0}};
    fx_stroke stroke = fx_stroke_defaults();
    stroke.points = points;
    stroke.point_count = 2;
    fx_status status = FX_OUT_OF_MEMORY;
    size_t refuse = 0;
    while (status != FX_OK) {
        kit_heap heap = {.refuse = ++refuse};
        fx_ribbons_desc tracing = fx_ribbons_defaults();
        fx_marks_desc desc = fx_marks_defaults();
        tracing.host = desc.host = kit_host(&heap);
        tracing.strokes = &stroke;
        tracing.stroke_count = 1;
        fx_mesh *ribbons;
        fx_marks *marks = NULL;
        status = fx_ribbons_create(&tracing, &ribbons, &test_error);
        desc.ribbons = ribbons;
        if (status == FX_OK) status = fx_marks_create(&desc, &marks, &test_error);
        CHECK(status == FX_OK || status == FX_OUT_OF_MEMORY);
        fx_marks_destroy(marks);
        fx_mesh_destroy(ribbons);
        CHECK(heap.live == 0);
    }
    CHECK(refuse > 15);
}
