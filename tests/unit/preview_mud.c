/* The preview's finishes, instances and pits, measured on small pictures. */
#include "../../examples/preview/preview_clump.h"
#include "../../examples/preview/preview_render.h"
#include "../../examples/preview/preview_tyre.h"
#include "../test.h"

enum { SIDE = 48 }; /* pixels */
#include "preview_shot.h"

static const io_material brown = {{0.2f, 0.1f, 0.05f}, 0.5f, 0}, blue = {{0, 0, 0.9f}, 1, 0};

/* A level square round the y axis, of `cells` by `cells` pairs of triangles. */
static fx_mesh *make_square(float half, float height, uint32_t cells) {
    fx_mesh_desc desc = fx_mesh_defaults();
    uint32_t row = cells + 1;
    desc.vertex_count = (size_t)row * row;
    desc.triangle_count = 2 * (size_t)cells * cells;
    fx_mesh *mesh = NULL;
    CHECK_OK(fx_mesh_create(&desc, &mesh, &test_error));
    for (uint32_t v = 0; v < row * row; v++) {
        uint32_t i = v % row, j = v / row;
        mesh->positions[v] =
            fx_v3(half * (2 * (float)i / (float)cells - 1), height, half * (2 * (float)j / (float)cells - 1));
        const uint32_t two[6] = {v, v + row, v + 1, v + 1, v + row, v + row + 1};
        if (i < cells && j < cells) memcpy(mesh->indices + 6 * (j * cells + i), two, sizeof two);
    }
    return mesh;
}

static void *add_column(fx_mesh *mesh, const char *name, fx_type type, int components) {
    fx_column column = fx_column_of(name, type, components);
    CHECK_OK(fx_points_add(mesh->vertices, &column, &test_error));
    return fx_points_find(mesh->vertices, name)->data;
}

static preview_mesh painted(const fx_mesh *mesh, const io_material *paint, preview_finish finish) {
    preview_mesh shown = preview_mesh_of(mesh);
    shown.materials = paint;
    shown.material_count = 1;
    shown.finish = finish;
    return shown;
}

/* It sees a square `width` metres wide at y = 0, with x to the right. The sun is at 45 degrees over +x. */
static preview_scene from_above(const preview_mesh *meshes, size_t count, float width) {
    preview_scene scene = preview_scene_defaults();
    scene.width = scene.height = SIDE;
    scene.ground = PREVIEW_STUDIO;
    scene.sun = fx_v3(1, 1, 0);
    scene.camera = preview_look_at(fx_v3(0, 10, 0), fx_v3(0, 0, 0), 2 * atanf(width / 20));
    scene.meshes = meshes;
    scene.mesh_count = count;
    return scene;
}

/* The mean difference in red between `a`, and `b` moved left by some pixels. */
static double difference(const shot *a, const shot *b, int shift) {
    int sum = 0;
    for (int y = 0; y < SIDE; y++) {
        for (int x = 0; x + shift < SIDE; x++) sum += abs(a->rgb[y][x][0] - b->rgb[y][x + shift][0]);
    }
    return (double)sum / (SIDE * (SIDE - shift));
}

static double brightness(const shot *taken) {
    static const shot black;
    return difference(taken, &black, 0);
}

static bool is_blue(const unsigned char rgb[3]) {
    return rgb[2] > rgb[0] + 40;
}

TEST(mud_by_hardness_and_cell, "unit/preview/mud-shades-by-hardness-and-cell") {
    fx_mesh *square = make_square(1, 0.01f, 1);
    float *hardness = add_column(square, "hardness", FX_FLOAT32, 1);
    int32_t *cells = add_column(square, "cell", FX_INT32, 1);
    preview_mesh mud = painted(square, &brown, PREVIEW_MUD);
    shot soft = take(from_above(&mud, 1, 0.48f));
    for (int v = 0; v < 4; v++) hardness[v] = 1;
    shot hard = take(from_above(&mud, 1, 0.48f));
    CHECK_BELOW(brightness(&hard), brightness(&soft) - 15);
    CHECK_BELOW(3 * difference(&soft, &soft, 2), difference(&hard, &hard, 2));
    double least = 255, most = 0;
    for (int32_t cell = 1; cell <= 4; cell++) {
        for (int v = 0; v < 4; v++) cells[v] = cell;
        shot tinted = take(from_above(&mud, 1, 0.48f));
        least = fmin(least, brightness(&tinted));
        most = fmax(most, brightness(&tinted));
    }
    CHECK_BELOW(least, most - 8);
    fx_mesh_destroy(square);
}

TEST(detail_follows_rest, "unit/preview/detail-moves-and-stretches-with-rest") {
    fx_mesh *square = make_square(1, 0.01f, 1);
    fx_vec3 *rest = add_column(square, "rest", FX_FLOAT32, 3);
    memcpy(rest, square->positions, 4 * sizeof *rest);
    for (int finish = PREVIEW_MUD; finish <= PREVIEW_SAUCE; finish++) {
        preview_mesh shown = painted(square, &brown, (preview_finish)finish);
        shot before = take(from_above(&shown, 1, 0.48f));
        shown.transform.m[0][3] = 0.08; /* 8 pixels */
        shot moved = take(from_above(&shown, 1, 0.48f));
        CHECK_BELOW(5 * difference(&before, &moved, 8), difference(&before, &moved, 0));
        shown.transform.m[0][0] = 4;
        shot stretched = take(from_above(&shown, 1, 0.48f));
        CHECK_BELOW(2 * difference(&stretched, &stretched, 1), difference(&before, &before, 1));
        shown = painted(square, &brown, (preview_finish)finish);
        shown.detail_size = 0.4f;
        shot coarse = take(from_above(&shown, 1, 0.48f));
        CHECK_BELOW(2 * difference(&coarse, &coarse, 1), difference(&before, &before, 1));
    }
    fx_mesh_destroy(square);
}

TEST(bad_finish, "unit/preview/finish-refuses-bad-input") {
    fx_mesh *square = make_square(1, 0.01f, 1);
    preview_mesh mud = painted(square, &brown, PREVIEW_MUD);
    ((fx_vec3 *)add_column(square, "rest", FX_FLOAT32, 3))->x = NAN;
    *(float *)add_column(square, "hardness", FX_FLOAT32, 1) = NAN;
    CHECK_OK(try_render(from_above(&mud, 1, 3)));
    add_column(square, "cell", FX_FLOAT32, 1);
    CHECK_FAILS(try_render(from_above(&mud, 1, 3)), "\"cell\" to hold 1 FX_INT32");
    mud.detail_size = -1;
    CHECK_FAILS(try_render(from_above(&mud, 1, 3)), "detail_size is -1");
    fx_mesh_destroy(square);
}

TEST(instances_match_meshes, "unit/preview/instances-look-like-meshes") {
    fx_mesh *clump = NULL, *tyre = NULL;
    CHECK_OK(preview_make_clump(1, &clump, &test_error));
    CHECK_OK(preview_make_tyre(1, 0.6f, &tyre, &test_error));
    const preview_mesh prototypes[] = {painted(clump, &brown, PREVIEW_PLAIN),
                                       painted(tyre, &blue, PREVIEW_PLAIN)};
    fx_vec3 positions[] = {{0.5f, 0.8f, -0.7f}, {0, 0.9f, 0.8f}};
    const fx_vec3 scales[] = {{0.5f, 0.5f, 0.5f}, {0.9f, 0.4f, 0.6f}};
    const fx_quat turns[] = {fx_quat_from_turn(fx_v3(1, 0, 0)), fx_quat_from_turn(fx_v3(0, 0.7f, 0.3f))};
    uint32_t kinds[] = {1, 0};
    preview_instances set = {prototypes, 2, 2, positions, turns, scales, kinds, fx_affine_identity()};
    set.transform.m[0][3] = 0.25;
    preview_mesh meshes[] = {prototypes[1], prototypes[0]};
    for (int i = 0; i < 2; i++) {
        meshes[i].transform = fx_affine_from(fx_d3_from(positions[i]), turns[i], fx_d3_from(scales[i]));
        meshes[i].transform.m[0][3] += 0.25;
    }
    preview_scene scene = from_above(NULL, 0, 4);
    shot bare = take(scene), placed = take(from_above(meshes, 2, 4));
    scene.instance_sets = &set;
    scene.instance_set_count = 1;
    shot instanced = take(scene);
    CHECK_BELOW(30 * difference(&instanced, &placed, 0), difference(&bare, &placed, 0));
    kinds[1] = 2;
    CHECK_FAILS(try_render(scene), "instance 1 uses prototype 2 of 2");
    positions[0].y = NAN;
    CHECK_FAILS(try_render(scene), "instance 0 must be finite");
    fx_mesh_destroy(clump);
    fx_mesh_destroy(tyre);
}

TEST(nearer_instance_wins, "unit/preview/nearer-instance-hides-a-further-one") {
    fx_mesh *square = make_square(1, 0, 1);
    const preview_mesh prototypes[] = {painted(square, &brown, PREVIEW_PLAIN),
                                       painted(square, &blue, PREVIEW_PLAIN)};
    const uint32_t kinds[] = {0, 1};
    for (int on_top = 0; on_top < 2; on_top++) {
        const fx_vec3 positions[] = {{0, 1, 0}, {0, on_top ? 1.01f : 0.99f, 0}};
        preview_instances set = {prototypes, 2, 2, positions, NULL, NULL, kinds, fx_affine_identity()};
        preview_scene scene = from_above(NULL, 0, 1);
        scene.instance_sets = &set;
        scene.instance_set_count = 1;
        shot taken = take(scene);
        CHECK(is_blue(taken.rgb[SIDE / 2][SIDE / 2]) == on_top);
    }
    fx_mesh_destroy(square);
}

TEST(clumps_are_closed, "unit/preview/clumps-are-closed-and-differ") {
    fx_mesh *a = NULL, *b = NULL;
    CHECK_OK(preview_make_clump(1, &a, &test_error));
    CHECK_OK(preview_make_clump(2, &b, &test_error));
    fx_vec3 area = {0, 0, 0};
    for (size_t i = 0; i < 3 * a->triangle_count; i += 3) {
        fx_vec3 p = a->positions[a->indices[i]], q = a->positions[a->indices[i + 1]],
                r = a->positions[a->indices[i + 2]];
        fx_vec3 normal = fx_v3_cross(fx_v3_sub(q, p), fx_v3_sub(r, p));
        CHECK(fx_v3_dot(normal, p) > 0 && fx_v3_length(p) < 1.0001f);
        area = fx_v3_add(area, normal);
    }
    CHECK_BELOW(fx_v3_length(area), 1e-4);
    float apart = 0;
    for (size_t v = 0; v < a->vertex_count; v++)
        apart = fx_maxf(apart, fx_v3_distance(a->positions[v], b->positions[v]));
    CHECK_BELOW(0.1, apart);
    fx_mesh_destroy(a);
    fx_mesh_destroy(b);
}

TEST(sunken_mesh, "unit/preview/plane-gives-way-to-a-sunken-mesh") {
    fx_mesh *square = make_square(1, -0.15f, 1);
    preview_mesh pool = painted(square, &blue, PREVIEW_PLAIN);
    shot covered = take(from_above(&pool, 1, 4));
    pool.is_sunken = true;
    shot dug = take(from_above(&pool, 1, 4));
    const int middle = SIDE / 2, rim = SIDE / 4;
    CHECK(!is_blue(covered.rgb[middle][middle]) && is_blue(dug.rgb[middle][middle]));
    CHECK(!is_blue(dug.rgb[rim][middle]));                                  /* the bank buries its edge */
    CHECK_BELOW(dug.rgb[rim][middle][0], covered.rgb[rim][middle][0] - 10); /* and is damp */
    CHECK_NEAR(dug.rgb[1][middle][0], covered.rgb[1][middle][0], 1);
    fx_mesh_destroy(square);
}

TEST(fine_mesh_hides_sky, "unit/preview/fine-mesh-hides-the-sky-as-a-coarse-one-does") {
    shot shots[2];
    for (uint32_t fine = 0; fine < 2; fine++) {
        fx_mesh *roof = make_square(1, 0.4f, fine ? 250 : 1);
        preview_mesh shown = painted(roof, &brown, PREVIEW_PLAIN);
        preview_scene scene = from_above(&shown, 1, 1);
        scene.camera = preview_look_at(fx_v3(0, 0.3f, 0), fx_v3(0, 0, 0), 2);
        shots[fine] = take(scene);
        fx_mesh_destroy(roof);
    }
    CHECK_BELOW(difference(&shots[0], &shots[1], 0), 3);
}
