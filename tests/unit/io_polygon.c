#include "scene_checks.h"

enum { MOST = 40000 };
static fx_vec3 outline[MOST];
static uint32_t order[MOST], corners[3 * MOST];

/* Cuts the outline from corner `first` on. */
static bool cut(size_t count, size_t first, bool backwards) {
    for (size_t i = 0; i < count; i++) order[i] = (uint32_t)((first + (backwards ? count - i : i)) % count);
    bool exact = io_polygon_triangulate(outline, order, count, corners);
    for (size_t i = 0; i < 3 * (count - 2); i++) {
        CHECK(corners[i] < count);
        corners[i] = order[corners[i]];
    }
    return exact;
}

/* The signed areas of any cut add up to the polygon's, so a cut is right if none is turned over. */
static void check_cut(size_t count, size_t first, bool backwards) {
    double area = 0, covered = 0;
    CHECK(cut(count, first, backwards));
    for (size_t i = 0; i < count; i++)
        area += (double)fx_v3_cross(outline[i], outline[(i + 1) % count]).z / 2;
    for (size_t i = 0; i + 2 < count; i++) covered += fabs(facing_area(outline, &corners[3 * i]));
    CHECK_NEAR(covered, area, 1e-4 * area);
}

static void check_every_start(const float (*points)[2], size_t count) {
    for (size_t i = 0; i < count; i++) outline[i] = fx_v3(points[i][0], points[i][1], 0);
    for (size_t i = 0; i < 2 * count; i++) check_cut(count, i / 2, i % 2);
}

static void make_star(size_t count, uint32_t seed, float roughness) {
    for (size_t i = 0; i < count; i++) {
        float angle = 2 * (float)FX_PI * (float)i / (float)count, radius = 1 - roughness * fx_random(seed, i);
        outline[i] = fx_v3(radius * cosf(angle), radius * sinf(angle), 0);
    }
}

TEST(polygon_fan, "unit/polygon/convex-and-warped-are-fans") {
    make_star(7, 0, 0);
    for (uint32_t i = 0; i < 7; i++) outline[i].z = 0.2f * (float)(i % 2);
    CHECK(cut(7, 0, false));
    for (uint32_t i = 0; i < 5; i++)
        CHECK(corners[3 * i] == 0 && corners[3 * i + 1] == i + 1 && corners[3 * i + 2] == i + 2);
}

TEST(polygon_concave, "unit/polygon/concave-and-keyhole") {
    const float dart[][2] = {{0, 0}, {2, 1}, {4, 0}, {2, 4}};
    const float comb[][2] = {{0, 0}, {2, 0}, {5, 0}, {5, 3}, {4, 3}, {4, 1}, {3, 1}, {3, 3},
                             {3, 3}, {2, 3}, {2, 1}, {1, 1}, {1, 3}, {0, 3}, {0, 1}};
    const float two_holes[][2] = {{0, 0}, {1, 1}, {1, 2}, {2, 2}, {2, 1}, {1, 1}, {0, 0}, {5, 0},
                                  {5, 3}, {4, 2}, {4, 1}, {3, 1}, {3, 2}, {4, 2}, {5, 3}, {0, 3}};
    check_every_start(dart, sizeof dart / sizeof *dart);
    check_every_start(comb, sizeof comb / sizeof *comb);
    check_every_start(two_holes, sizeof two_holes / sizeof *two_holes);
    for (uint32_t seed = 0; seed < 300; seed++) {
        make_star(5 + seed, seed, 0.9f);
        check_cut(5 + seed, seed, seed % 2);
    }
}

TEST(polygon_huge, "unit/polygon/huge") {
    make_star(MOST, 1, 0.01f);
    check_cut(MOST, 0, false);
    for (size_t i = 0; i < MOST / 4; i++) outline[i] = fx_v3(fx_random(1, i), fx_random(2, i), 0);
    CHECK(!cut(MOST / 4, 0, false)); /* a scribble has no ears: it gives up, and says so */
}
