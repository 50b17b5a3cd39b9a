/* The preview's water and spray, measured on small pictures. */
#include "../../examples/preview/preview_render.h"
#include "../test.h"

enum { SIDE = 48, MIDDLE = SIDE / 2 }; /* pixels */
#include "preview_shot.h"
enum { RED, GREEN, BLUE };

static const io_material deep = {{0.004f, 0.02f, 0.05f}, 0, 0}, red = {{0.9f, 0.05f, 0.05f}, 1, 0};

static fx_mesh *make_points(size_t vertices, size_t triangles) {
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = vertices;
    desc.triangle_count = triangles;
    fx_mesh *mesh = NULL;
    CHECK_OK(fx_mesh_create(&desc, &mesh, &test_error));
    return mesh;
}

/* Closed, with flat faces, round the y axis. */
static fx_mesh *make_slab(float half, float bottom, float top) {
    static const uint32_t indices[36] = {0, 4, 6, 0, 6, 2, 1, 3, 7, 1, 7, 5, 0, 1, 5, 0, 5, 4,
                                         2, 6, 7, 2, 7, 3, 0, 2, 3, 0, 3, 1, 4, 5, 7, 4, 7, 6};
    fx_mesh *mesh = make_points(8, 12);
    for (int i = 0; i < 8; i++)
        mesh->positions[i] = fx_v3(i & 1 ? half : -half, i & 2 ? top : bottom, i & 4 ? half : -half);
    memcpy(mesh->indices, indices, sizeof indices);
    return mesh;
}

static void fill_column(fx_mesh *mesh, const char *name, int components, float value) {
    fx_column column = fx_column_of(name, FX_FLOAT32, components);
    if (!fx_points_find(mesh->vertices, name)) CHECK_OK(fx_points_add(mesh->vertices, &column, &test_error));
    float *values = (float *)fx_points_find(mesh->vertices, name)->data;
    for (size_t i = 0; i < mesh->vertex_count * (size_t)components; i++) values[i] = value;
}

static preview_mesh painted(const fx_mesh *mesh, const io_material *paint, preview_finish finish) {
    preview_mesh shown = preview_mesh_of(mesh);
    shown.materials = paint;
    shown.material_count = 1;
    shown.finish = finish;
    shown.detail_size = 0.1f;
    return shown;
}

/* It looks at the origin along -z and from above, with the sun behind it and to its right. */
static preview_scene seen_from(const preview_mesh *meshes, size_t count, float height, float back) {
    preview_scene scene = preview_scene_defaults();
    scene.width = scene.height = SIDE;
    scene.has_plane = false;
    scene.sun = fx_v3(1, 1, 0.5f);
    scene.camera = preview_look_at(fx_v3(0, height, back), fx_v3(0, 0, 0), 0.4f);
    scene.meshes = meshes;
    scene.mesh_count = count;
    return scene;
}

/* Over the 4 by 4 pixels that the dither repeats in. */
static double level(shot taken, int x, int y, int channel) {
    int sum = 0;
    for (int i = 0; i < 16; i++) sum += taken.rgb[y - 2 + i / 4][x - 2 + i % 4][channel];
    return sum / 16.0;
}

static double middle(preview_scene scene, int channel) {
    return level(take(scene), MIDDLE, MIDDLE, channel);
}

/* The mean of how far `a` is from `b` in red, in some rows. */
static double difference(shot a, shot b, int top, int end) {
    int sum = 0;
    for (int i = top * SIDE; i < end * SIDE; i++)
        sum += abs(a.rgb[i / SIDE][i % SIDE][RED] - b.rgb[i / SIDE][i % SIDE][RED]);
    return (double)sum / ((end - top) * SIDE);
}

TEST(water_fresnel, "unit/preview/water/mirrors-more-at-a-grazing-angle-and-glints") {
    fx_mesh *sea = make_slab(3000, -1, 0);
    const preview_mesh shown = painted(sea, &deep, PREVIEW_WATER);
    const double steep = middle(seen_from(&shown, 1, 10, 3), RED),
                 grazing = middle(seen_from(&shown, 1, 1, 10), RED);
    preview_scene against_the_sun = seen_from(&shown, 1, 5, 10);
    const double dull = middle(against_the_sun, RED);
    against_the_sun.sun = fx_v3(0, 5, -10);
    CHECK(steep < 50 && grazing > steep + 80);
    CHECK(middle(against_the_sun, RED) > dull + 120);
    fx_mesh_destroy(sea);
}

TEST(water_depth, "unit/preview/water/what-is-under-it-fades-with-depth") {
    fx_mesh *sea = make_slab(3000, -1, 0), *plate = make_slab(0.5f, -0.1f, 0);
    preview_mesh shown[2] = {painted(sea, &deep, PREVIEW_WATER), painted(plate, &red, PREVIEW_PLAIN)};
    const double open = middle(seen_from(shown, 1, 10, 0), RED), depths[4] = {-0.1, 0.05, 0.4, 8};
    double seen[4];
    for (int i = 0; i < 4; i++) {
        shown[1].transform.m[1][3] = -depths[i];
        seen[i] = middle(seen_from(shown, 2, 10, 0), RED);
    }
    CHECK(seen[0] > seen[1] && seen[1] > seen[2] + 30 && seen[2] > seen[3] + 30);
    CHECK_NEAR(seen[3], open, 2);
    fx_mesh_destroy(sea);
    fx_mesh_destroy(plate);
}

TEST(water_thin, "unit/preview/water/a-sheet-is-lighter-and-greener-and-casts-no-shadow") {
    fx_mesh *sea = make_slab(3000, -1, 0), *sheet = make_slab(0.5f, 1, 1.1f);
    const preview_mesh shown[2] = {painted(sheet, &deep, PREVIEW_WATER), painted(sea, &deep, PREVIEW_WATER)};
    const shot over_sea = take(seen_from(shown, 2, 10, 0));
    const double greens[2] = {level(over_sea, MIDDLE, MIDDLE, GREEN), level(over_sea, 4, MIDDLE, GREEN)};
    CHECK(greens[0] > greens[1] + 25);
    CHECK(greens[0] / level(over_sea, MIDDLE, MIDDLE, BLUE) >
          0.1 + greens[1] / level(over_sea, 4, MIDDLE, BLUE));
    preview_scene on_land = seen_from(shown, 1, 10, 0);
    on_land.has_plane = true;
    const shot wet = take(on_land);
    on_land.mesh_count = 0;
    CHECK(level(wet, 11, 18, RED) == level(take(on_land), 11, 18, RED));
    CHECK(level(wet, MIDDLE, MIDDLE, RED) > level(over_sea, MIDDLE, MIDDLE, RED) + 30);
    fx_mesh_destroy(sea);
    fx_mesh_destroy(sheet);
}

TEST(water_hull, "unit/preview/water/mirrors-a-hull-and-takes-a-faint-shadow") {
    fx_mesh *sea = make_slab(3000, -1, 0), *hull = make_slab(0.5f, 0, 1.5f);
    const preview_mesh shown[2] = {painted(sea, &deep, PREVIEW_WATER), painted(hull, &red, PREVIEW_PLAIN)};
    const shot low = take(seen_from(shown, 2, 1.5f, 10)), bare = take(seen_from(shown, 1, 1.5f, 10));
    CHECK(level(low, MIDDLE, 33, RED) > level(low, MIDDLE, 33, BLUE) + 20);
    CHECK(level(bare, MIDDLE, 33, RED) < level(bare, MIDDLE, 33, BLUE));
    const double shaded = level(take(seen_from(shown, 2, 10, 0)), 11, 18, BLUE),
                 lit = level(take(seen_from(shown, 1, 10, 0)), 11, 18, BLUE);
    CHECK(shaded < lit - 5 && shaded > 0.6 * lit);
    fx_mesh_destroy(sea);
    fx_mesh_destroy(hull);
}

TEST(water_foam, "unit/preview/water/foam-whitens-it-in-patches") {
    fx_mesh *sea = make_slab(3000, -1, 0);
    const preview_mesh shown = painted(sea, &deep, PREVIEW_WATER);
    const preview_scene scene = seen_from(&shown, 1, 5, 0);
    const shot clear = take(scene);
    double last = -1;
    for (int quarter = 0; quarter <= 4; quarter++) {
        fill_column(sea, "foam", 1, (float)quarter / 4);
        const shot taken = take(scene);
        int white = 0, dark = 0;
        for (int i = 0; i < SIDE * SIDE; i++) {
            white += taken.rgb[i / SIDE][i % SIDE][RED] > 195;
            dark += taken.rgb[i / SIDE][i % SIDE][RED] < 130;
        }
        const double change = difference(taken, clear, 0, SIDE);
        CHECK(quarter ? change > last + 10 : change == 0);
        if (quarter == 2) CHECK(white > SIDE * SIDE / 8 && dark > SIDE * SIDE / 8);
        if (quarter == 4) CHECK(white > 0.95 * SIDE * SIDE);
        last = change;
    }
    fx_mesh_destroy(sea);
}

TEST(water_ripples, "unit/preview/water/ripples-move-with-time-and-fade-far-off") {
    fx_mesh *sea = make_slab(3000, -1, 0);
    preview_mesh shown = painted(sea, &deep, PREVIEW_WATER);
    double changes[3];
    for (int i = 0; i < 3; i++) {
        shown.ripples = i ? 1 : 0;
        preview_scene scene = i < 2 ? seen_from(&shown, 1, 2, 6) : seen_from(&shown, 1, 600, 1800);
        const shot before = take(scene);
        scene.time = 0.5f;
        changes[i] = difference(take(scene), before, 0, SIDE);
    }
    CHECK(changes[0] == 0 && changes[1] > 4 && changes[2] < 0.2);
    fx_mesh_destroy(sea);
}

TEST(water_horizon, "unit/preview/water/a-sea-goes-on-past-its-mesh-to-a-clean-horizon") {
    fx_mesh *small = make_slab(300, -1, 0), *vast = make_slab(1e6f, -1, 0);
    preview_mesh shown = painted(small, &deep, PREVIEW_WATER);
    shown.ripples = 1;
    preview_scene scene = seen_from(&shown, 1, 20, 0);
    scene.camera.forward = fx_v3(0, 0, -1);
    scene.camera.up = fx_v3(0, 1, 0);
    const shot near = take(scene);
    shown.mesh = vast;
    CHECK_BELOW(difference(near, take(scene), 0, SIDE), 0.5);
    CHECK(near.rgb[MIDDLE - 1][MIDDLE][RED] > near.rgb[MIDDLE][MIDDLE][RED] + 25);
    CHECK(near.rgb[MIDDLE][MIDDLE][RED] > near.rgb[MIDDLE + 6][MIDDLE][RED] + 10); /* haze */
    fx_mesh_destroy(small);
    fx_mesh_destroy(vast);
}

TEST(spray_small, "unit/preview/spray/a-drop-under-a-pixel-shows-wherever-it-falls") {
    fx_mesh *sea = make_slab(3000, -1, 0), *drop = make_points(1, 0);
    preview_mesh shown[2] = {painted(sea, &deep, PREVIEW_WATER), painted(drop, NULL, PREVIEW_SPRAY)};
    shown[1].point_radius = 0.008f; /* a tenth of a pixel */
    const preview_scene scene = seen_from(shown, 2, 10, 0);
    const shot bare = take(seen_from(shown, 1, 10, 0));
    double least = 1e9, most = 0;
    for (int i = 0; i < 12; i++) {
        drop->positions[0] = fx_v3(0.013f * (float)i, 0.5f, 0.007f * (float)i);
        const double added = difference(take(scene), bare, 0, SIDE) * SIDE * SIDE;
        least = fmin(least, added);
        most = fmax(most, added);
    }
    CHECK(least > 15 && most < 1.3 * least);
    fill_column(drop, "radius", 1, 0.3f);
    CHECK(level(take(scene), MIDDLE + 2, MIDDLE + 1, RED) > 170);
    drop->positions[0].y = -0.4f;
    CHECK(difference(take(scene), bare, 0, SIDE) == 0);
    fx_mesh_destroy(sea);
    fx_mesh_destroy(drop);
}

static fx_mesh *make_mist(size_t count) {
    fx_mesh *mist = make_points(count, 0);
    for (size_t i = 0; i < count; i++) {
        const double n = (double)i;
        mist->positions[i] = fx_v3((float)fmod(0.8191725 * n, 1) * 2 - 1, (float)fmod(0.6710436 * n, 1) + 1,
                                   (float)fmod(0.5497005 * n, 1) * 2 - 1);
    }
    return mist;
}

TEST(spray_shade, "unit/preview/spray/a-cloud-shades-itself") {
    fx_mesh *mist = make_mist(20000);
    preview_mesh shown = painted(mist, NULL, PREVIEW_SPRAY);
    shown.point_radius = 0.02f;
    preview_scene scene = seen_from(&shown, 1, 10, 0);
    scene.sun = fx_v3(1, 0, 0);
    const shot taken = take(scene);
    CHECK(level(taken, 34, MIDDLE, RED) > level(taken, 14, MIDDLE, RED) + 15);
    fx_mesh_destroy(mist);
}

TEST(water_threads, "unit/preview/water/is-the-same-in-any-order-of-work") {
    fx_mesh *sea = make_slab(3000, -1, 0), *hull = make_slab(0.5f, -0.3f, 0.5f), *mist = make_mist(9000);
    preview_mesh shown[3] = {painted(sea, &deep, PREVIEW_WATER), painted(hull, &red, PREVIEW_PLAIN),
                             painted(mist, NULL, PREVIEW_SPRAY)};
    shown[0].ripples = 1;
    fill_column(sea, "foam", 1, 0.3f);
    preview_scene scene = seen_from(shown, 3, 3, 10);
    const shot usual = take(scene);
    scene.host.threads = kit_backward_threads();
    const shot backwards = take(scene);
    CHECK(memcmp(&usual, &backwards, sizeof usual) == 0);
    fx_mesh_destroy(sea);
    fx_mesh_destroy(hull);
    fx_mesh_destroy(mist);
}

TEST(water_refuses, "unit/preview/water/bad-settings-and-columns-are-named") {
    fx_mesh *sea = make_slab(3000, -1, 0), *mist = make_mist(10);
    preview_mesh shown[2] = {painted(sea, &deep, PREVIEW_WATER), painted(mist, NULL, PREVIEW_SPRAY)};
    preview_scene scene = seen_from(shown, 2, 3, 10);
    scene.time = NAN;
    CHECK_FAILS(try_render(scene), "time is");
    scene.time = 0;
    shown[0].ripples = 2;
    CHECK_FAILS(try_render(scene), "mesh 0: ripples is 2");
    shown[0].ripples = 1;
    mist->positions[3].x = INFINITY;
    CHECK_FAILS(try_render(scene), "mesh 1: vertex 3");
    fill_column(mist, "radius", 2, 1);
    CHECK_FAILS(try_render(scene), "\"radius\" to hold 1 FX_FLOAT32");
    fill_column(sea, "foam", 3, 1);
    CHECK_FAILS(try_render(scene), "\"foam\" to hold 1 FX_FLOAT32");
    fx_mesh_destroy(sea);
    fx_mesh_destroy(mist);
}

TEST(water_survives, "unit/preview/water/odd-values-and-views-are-survived") {
    fx_mesh *sea = make_slab(3000, -1, 0), *mist = make_mist(50), *nothing = make_points(0, 0);
    preview_mesh shown[3] = {painted(sea, &deep, PREVIEW_WATER), painted(mist, NULL, PREVIEW_SPRAY),
                             painted(nothing, NULL, PREVIEW_SPRAY)};
    const shot bare = take(seen_from(shown, 1, 3, 10));
    const float odd[5] = {NAN, -1, -INFINITY, INFINITY, 1e30f}, sizes[5] = {1e-38f, 1e-9f, 0, 1, 1e7f};
    for (int i = 0; i < 5; i++) {
        fill_column(sea, "foam", 1, odd[i]);
        fill_column(mist, "radius", 1, odd[i]);
        const shot taken = take(seen_from(shown, 3, 3, 10));
        if (i < 3) CHECK(difference(taken, bare, 0, SIDE) == 0);
    }
    fill_column(sea, "foam", 1, 0.5f);
    fill_column(mist, "radius", 1, 0.3f);
    shown[0].ripples = 1;
    for (int i = 0; i < 20; i++) { /* under the slab, in it, on it and among the drops */
        const float heights[4] = {-3, -0.5f, 0, 1.5f};
        preview_scene scene = seen_from(shown, 3, heights[i % 4], 0.5f);
        shown[0].detail_size = sizes[i / 4];
        scene.time = 1e7f;
        CHECK_OK(try_render(scene));
    }
    fill_column(sea, "normal", 3, NAN);
    CHECK_OK(try_render(seen_from(shown, 3, 3, 10)));
    shown[0].finish = PREVIEW_SPRAY;
    shown[1].finish = PREVIEW_WATER;
    const shot swapped = take(seen_from(shown, 2, 3, 10));
    shown[0].finish = shown[1].finish = PREVIEW_PLAIN;
    CHECK(difference(swapped, take(seen_from(shown, 2, 3, 10)), 0, SIDE) == 0);
    fx_mesh_destroy(sea);
    fx_mesh_destroy(mist);
    fx_mesh_destroy(nothing);
}
