/* Dicing: pieces are closed, add up to the body on every level, and fill their parents. */
#include "../dice_kit.h"

typedef struct figures {
    double volume; /* the worst level's error, over the body's volume */
    double family; /* the worst parent's, over a cube's */
    double folded; /* the share of cut area that faces the wrong way */
    size_t finest;
} figures;

/* Checks one piece against its control point, and returns the volume of its mesh. */
static double check_piece(fx_dice *dice, int level, size_t n, double *cut_areas) {
    const fx_points *points = fx_dice_points(dice, level);
    const float edge = fx_dice_inspect(dice)->cube_size / (float)(1 << level);
    const fx_vec3 half = DICE_COLUMN(fx_vec3, points, "half_size")[n];
    fx_mesh *mesh;
    CHECK_OK(fx_dice_piece(dice, level, n, &mesh, &test_error));
    CHECK(mesh->triangle_count > 0 && dice_is_closed(mesh));
    for (int axis = 0; axis < 3; axis++) {
        CHECK_NEAR(fx_v3_at(half, axis) / edge, 0.325, 0.176);
        for (size_t v = 0; v < mesh->vertex_count; v++)
            CHECK(fabsf(fx_v3_at(mesh->positions[v], axis)) < fx_v3_at(half, axis) + 0.003f * edge);
    }
    for (size_t t = 0; mesh->normals && t < mesh->triangle_count; t++) {
        const float area = fx_v3_dot(dice_area_normal(mesh, t), mesh->normals[3 * t]);
        if (mesh->groups[t] == fx_dice_inspect(dice)->cut_group) cut_areas[area < 0] += fabs((double)area);
    }
    const double volume = dice_volume(mesh);
    CHECK_NEAR(fmax(volume, 0), DICE_COLUMN(float, points, "volume")[n], 1e-3f * edge * edge * edge);
    if (DICE_COLUMN(int32_t, points, "whole")[n]) CHECK_NEAR(volume / pow(edge, 3), 1, 1e-3);
    fx_mesh_destroy(mesh);
    return volume;
}

static figures check_dice(fx_dice *dice, double volume) {
    const fx_dice_info info = *fx_dice_inspect(dice);
    figures worst = {0};
    double *above = NULL, cut_areas[2] = {1e-30, 0};
    uint64_t last_id = 0;
    for (int level = 0; level < info.levels; level++) {
        const fx_points *points = fx_dice_points(dice, level);
        const int32_t *parents = level ? DICE_COLUMN(int32_t, points, "parent") : NULL;
        const size_t count = fx_points_count(points);
        double *volumes = calloc(count, sizeof *volumes), sum = 0;
        for (size_t n = 0; n < count; n++) {
            sum += volumes[n] = check_piece(dice, level, n, cut_areas);
            CHECK(DICE_COLUMN(uint64_t, points, "id")[n] > last_id);
            last_id = DICE_COLUMN(uint64_t, points, "id")[n];
            if (!level) continue;
            CHECK(n ? parents[n] == parents[n - 1] || parents[n] == parents[n - 1] + 1 : parents[0] == 0);
            CHECK(n < 8 || parents[n] != parents[n - 8]);
            above[parents[n]] -= volumes[n];
        }
        if (level) CHECK((size_t)parents[count - 1] + 1 == worst.finest);
        for (size_t n = 0; n < worst.finest; n++)
            worst.family =
                fmax(worst.family, fabs(above[n]) / pow(2.0 * (double)info.cube_size / (1 << level), 3));
        worst.volume = fmax(worst.volume, fabs(sum / volume - 1));
        worst.finest = count;
        free(above);
        above = volumes;
    }
    free(above);
    worst.folded = cut_areas[1] / cut_areas[0];
    CHECK_BELOW(worst.volume, 0.01);
    CHECK_BELOW(worst.family, 1e-3);
    CHECK_BELOW(worst.folded, 1e-6);
    return worst;
}

static size_t count_bonds(fx_dice *dice) {
    size_t count;
    fx_dice_bonds(dice, &count);
    return count;
}

/* How many pieces the bonds join to the given one. */
static size_t count_reached(fx_dice *dice, size_t start) {
    size_t count, reached = 1;
    const uint32_t *bonds = fx_dice_bonds(dice, &count);
    bool *seen = calloc(fx_points_count(fx_dice_points(dice, 0)), sizeof *seen);
    seen[start] = true;
    for (size_t before = 0; before < reached;) {
        before = reached;
        for (const uint32_t *bond = bonds; bond < bonds + 2 * count; bond += 2) {
            reached += seen[bond[0]] != seen[bond[1]];
            seen[bond[0]] = seen[bond[1]] = seen[bond[0]] || seen[bond[1]];
        }
    }
    free(seen);
    return reached;
}

/* Dices a shape on three levels, checks it, and returns it. */
static fx_dice *check_shape(const kit_mesh *shape, float cube_size, double volume) {
    fx_mesh *mesh = dice_mesh_of(shape, true);
    fx_dice *dice = dice_up(mesh, 3, cube_size, 0);
    check_dice(dice, volume > 0 ? volume : dice_volume(mesh));
    fx_mesh_destroy(mesh);
    return dice;
}

TEST(dice_limb, "effect/dice") {
    fx_mesh *mesh = dice_limbs(1, 0);
    const size_t asked = test_is_long() ? 500000 : 10000;
    fx_dice *dice = dice_up(mesh, 3, 0, asked);
    const figures got = check_dice(dice, dice_volume(mesh));
    test_note("%zu cubes for %zu asked; volume off by %.1e, a parent by %.1e of a cube", got.finest, asked,
              got.volume, got.family);
    CHECK_NEAR((double)got.finest / (double)asked, 1, 0.15);
    CHECK(fx_dice_inspect(dice)->closing == FX_CLOSED_ALREADY);
    fx_dice_destroy(dice);
    fx_mesh_destroy(mesh);
}

TEST(dice_planes, "effect/dice-faces-on-planes") {
    for (int far = 0; far < 2; far++) {
        kit_mesh *shape = kit_new_mesh();
        const fx_vec3 lo = fx_v3(far ? 100.1f : 0, 0, 0);
        kit_add_box(shape, lo, fx_v3_add(lo, fx_v3(0.4f, 0.3f, 0.2f)));
        if (far) kit_flip(shape, 0, shape->count);
        fx_dice *dice = check_shape(shape, 0.1f, 0.024);
        for (int level = 0; level < 3; level++)
            CHECK(fx_points_count(fx_dice_points(dice, level)) == 24u << 3 * level);
        CHECK(count_bonds(dice) == 3 * 3 * 2 + 4 * 2 * 2 + 4 * 3 * 1);
        fx_dice_destroy(dice);
    }
    /* An octahedron's faces and edges pass through the lattice's corners. */
    kit_mesh *shape = kit_new_mesh();
    for (int v = 0; v < 6; v++) {
        const float s = v % 2 ? -2.0f : 2.0f;
        shape->positions[shape->vertex_count++] =
            fx_v3(v / 2 == 0 ? s : 0, v / 2 == 1 ? s : 0, v / 2 == 2 ? s : 0);
    }
    for (uint32_t t = 0; t < 8; t++) /* half of them face inward */
        memcpy(&shape->indices[3 * shape->count++], (uint32_t[]){t & 1, 2 + (t >> 1 & 1), 4 + (t >> 2)}, 12);
    fx_dice *dice = check_shape(shape, 1, 32.0 / 3);
    CHECK(fx_points_count(fx_dice_points(dice, 0)) == 32);
    fx_dice_destroy(dice);
}

TEST(dice_gap, "effect/dice-gap") {
    fx_mesh *mesh = dice_limbs(2, 0.004f);
    fx_dice *dice = dice_up(mesh, 3, 0.09f, 0); /* five cells across, so the gap is within the middle one */
    check_dice(dice, dice_volume(mesh));
    const fx_points *points = fx_dice_points(dice, 0);
    const fx_vec3 *anchors = DICE_COLUMN(fx_vec3, points, "anchor"),
                  *at = DICE_COLUMN(fx_vec3, points, "position");
    size_t count, shared = 0, reached = count_reached(dice, 0);
    const uint32_t *bonds = fx_dice_bonds(dice, &count);
    for (const uint32_t *bond = bonds; bond < bonds + 2 * count; bond += 2)
        CHECK(bond[0] < bond[1] && (anchors[bond[0]].z < 0.102f) == (anchors[bond[1]].z < 0.102f));
    for (size_t n = 0; n < fx_points_count(points); n++) shared += fabsf(at[n].z - 0.102f) < 0.045f;
    test_note("%zu pieces share cells across a gap of 0.04 cubes; bonds reach %zu of %zu", shared, reached,
              fx_points_count(points));
    CHECK(shared == 2 * 12 * 3 && 2 * reached == fx_points_count(points));
    fx_dice_destroy(dice);
    fx_mesh_destroy(mesh);
}

TEST(dice_hollows, "effect/dice-hollows") {
    /* Cavities that make holes in caps, that lie within one cell, and that hold an island. */
    kit_mesh *shape = kit_new_mesh();
    kit_add_box(shape, fx_v3(0, 0, 0), fx_v3(2, 2, 2));
    kit_add_box(shape, fx_v3(0.3f, 0.3f, 0.6f), fx_v3(0.4f, 0.45f, 1.4f));
    kit_add_box(shape, fx_v3(0.55f, 0.3f, 0.6f), fx_v3(0.9f, 0.9f, 1.4f));
    kit_add_box(shape, fx_v3(1.3f, 1.3f, 1.3f), fx_v3(1.4f, 1.4f, 1.4f));
    kit_flip(shape, 12, 48);
    kit_add_box(shape, fx_v3(0.6f, 0.4f, 0.7f), fx_v3(0.8f, 0.8f, 1.3f));
    fx_dice *dice = check_shape(shape, 1, 0);
    CHECK(fx_points_count(fx_dice_points(dice, 0)) == 10 && count_bonds(dice) == 13);
    fx_dice_destroy(dice);
}

TEST(dice_open, "effect/dice-closing") {
    kit_mesh *shape = kit_new_mesh();
    kit_add_box(shape, fx_v3(0, 0, 0), fx_v3(1, 1, 1));
    kit_remove(shape, 6, 8);
    fx_dice *dice = check_shape(shape, 0.3f, 1);
    CHECK(fx_dice_inspect(dice)->closing == FX_CLOSED_BY_PATCHES &&
          fx_dice_inspect(dice)->topology.open_edges == 4);
    fx_dice_destroy(dice);

    kit_add_box(shape, fx_v3(0.5f, 0.25f, 0.25f), fx_v3(1.5f, 0.75f, 0.75f));
    fx_mesh *mesh = dice_mesh_of(shape, false);
    dice = dice_up(mesh, 1, 0.3f, 0);
    CHECK(fx_dice_inspect(dice)->closing == FX_CLOSED_BY_WRAPPING);
    test_note("the union of two boxes, one open, is off by %.1e", check_dice(dice, 1.125).volume);
    fx_dice_destroy(dice);
    fx_mesh_destroy(mesh);
}

/* What the mesh encloses, by counting points of a lattice. */
static double enclosed_volume(const fx_mesh *mesh) {
    fx_bvh_desc desc = fx_bvh_defaults();
    desc.triangles = fx_mesh_triangles(mesh);
    fx_bvh *bvh;
    CHECK_OK(fx_bvh_create(&desc, &bvh, &test_error));
    const fx_bounds box = fx_bvh_bounds(bvh);
    const fx_vec3 size = fx_v3_sub(box.hi, box.lo);
    const int samples = 100000;
    double inside = 0;
    for (int n = 0; n < samples; n++) {
        const fx_vec3 at =
            fx_v3((float)fmod(n * 0.8191725134, 1) * size.x, (float)fmod(n * 0.6710436067, 1) * size.y,
                  (float)fmod(n * 0.5497004779, 1) * size.z);
        inside += fx_bvh_contains(bvh, 0, fx_v3_add(box.lo, at));
    }
    fx_bvh_destroy(bvh);
    return inside / samples * (double)(size.x * size.y * size.z);
}

TEST(dice_real, "effect/dice-characters") {
    for (size_t n = 0; n < sizeof dice_characters / sizeof *dice_characters; n++) {
        const bool robot = strstr(dice_characters[n], "robot");
        fx_mesh *mesh = dice_character(dice_characters[n], 0);
        fx_dice *dice = dice_up(mesh, robot && !test_is_long() ? 2 : 3, 0, test_is_long() ? 500000 : 4000);
        CHECK(fx_dice_inspect(dice)->closing == (robot ? FX_CLOSED_BY_WRAPPING : FX_CLOSED_ALREADY));
        const figures got = check_dice(dice, robot ? enclosed_volume(mesh) : dice_volume(mesh));
        const size_t pieces = fx_points_count(fx_dice_points(dice, 0)),
                     reached = count_reached(dice, pieces / 2);
        test_note("%s: %zu cubes; volume off by %.1e, a parent by %.1e of a cube; bonds reach %zu of %zu",
                  dice_characters[n], got.finest, got.volume, got.family, reached, pieces);
        CHECK(robot ? 10 * reached > 9 * pieces : reached == pieces); /* the robot's eyebrows float */
        fx_dice_destroy(dice);
        fx_mesh_destroy(mesh);
    }
}
