/* Topology, triangle queries and distance fields. */
#include "../kit.h"

static fx_topology topology_of(const kit_mesh *mesh) {
    const fx_triangles triangles = kit_triangles(mesh);
    fx_topology topology;
    CHECK_OK(fx_triangles_topology(&triangles, NULL, &topology, NULL, &test_error));
    return topology;
}

TEST(topology, "unit/triangles/topology") {
    kit_mesh *mesh = kit_new_mesh();
    kit_add_box(mesh, fx_v3(0, 0, 0), fx_v3(1, 1, 1));
    kit_add_ball(mesh, fx_v3(3, 0, 0), 1);
    fx_topology found = topology_of(mesh);
    CHECK(found.shells == 2 && found.welded_vertices == 8 + 2 + 13 * 28 &&
          found.open_edges + found.misoriented_edges == 0);
    kit_flip(mesh, 0, 1);
    CHECK(topology_of(mesh).misoriented_edges == 3);
    kit_remove(mesh, 0, 2);
    CHECK(topology_of(mesh).open_edges == 4);
    mesh->indices[4] = 9999;
    const fx_triangles broken = kit_triangles(mesh);
    CHECK_FAILS(fx_triangles_topology(&broken, NULL, &found, NULL, &test_error),
                "triangle 1 uses vertex 9999");
    mesh->positions[5].y = NAN;
    CHECK_FAILS(fx_triangles_topology(&broken, NULL, &found, NULL, &test_error), "positions[5]");
}

static float box_distance(fx_vec3 p, fx_vec3 lo, fx_vec3 hi) {
    const fx_vec3 past = fx_v3_max(fx_v3_sub(lo, p), fx_v3_sub(p, hi));
    return fx_v3_length(fx_v3_max(past, fx_v3(0, 0, 0))) +
           fx_minf(fx_maxf(past.x, fx_maxf(past.y, past.z)), 0);
}

TEST(queries, "unit/triangles/nearest-cast-and-contains") {
    kit_mesh *mesh = kit_new_mesh();
    kit_add_box(mesh, fx_v3(0, 0, 0), fx_v3(1, 1, 1));
    kit_add_ball(mesh, fx_v3(9, 0, 0), 1);
    kit_flip(mesh, 0, 12);
    fx_bvh *bvh = kit_bvh(mesh, FX_INSIDE_ENCLOSED);
    for (int n = 0; n < 2000; n++) {
        const fx_vec3 p = fx_v3(3 * fx_random(1, n) - 1, 3 * fx_random(2, n) - 1, 3 * fx_random(3, n) - 1);
        const float expected = box_distance(p, fx_v3(0, 0, 0), fx_v3(1, 1, 1));
        const fx_hit nearest = fx_bvh_nearest(bvh, 0, p, FX_FAR),
                     cast = fx_bvh_cast(bvh, 0, p, fx_v3(0.5f, 0.5f, 0.5f));
        CHECK_NEAR(nearest.distance, fabsf(expected), 1e-5);
        CHECK_NEAR(fx_v3_distance(p, nearest.position), nearest.distance, 1e-5);
        CHECK(fx_bvh_nearest(bvh, 0, p, 0.2f).found == (fabsf(expected) <= 0.2f));
        CHECK(fx_bvh_contains(bvh, 0, p) == (expected < 0) && cast.found == (expected > 0));
        CHECK(!cast.found || fx_v3_dot(cast.normal, fx_v3_sub(p, cast.position)) > 0);
    }
    /* Straight down through the pole, where 28 triangles meet. */
    CHECK_NEAR(fx_bvh_cast(bvh, 0, fx_v3(9, 3, 0), fx_v3(9, -3, 0)).distance, 2, 1e-5);
    fx_bvh_destroy(bvh);
}

TEST(deforming, "unit/triangles/deform-within-a-step") {
    kit_mesh *mesh = kit_new_mesh();
    kit_add_box(mesh, fx_v3(0, 0, 0), fx_v3(1, 1, 1));
    fx_vec3 tall[24];
    for (int v = 0; v < 24; v++)
        tall[v] = fx_v3(mesh->positions[v].x, 3 * mesh->positions[v].y, mesh->positions[v].z);
    fx_bvh *bvh = kit_bvh(mesh, FX_INSIDE_ENCLOSED);
    CHECK_OK(fx_bvh_deform(bvh, mesh->positions, tall, 0.5f, &test_error));
    const fx_hit top = fx_bvh_nearest(bvh, 0.25f, fx_v3(0.4f, 5, 0.7f), FX_FAR);
    CHECK_NEAR(top.position.y, 2, 1e-5);
    CHECK_NEAR(top.velocity.y, 4, 1e-5);
    CHECK(fx_bvh_nearest(bvh, 0.6f, fx_v3(0.4f, 5, 0.7f), FX_FAR).velocity.y == 0);
    CHECK(!fx_bvh_contains(bvh, 0.1f, fx_v3(0.5f, 1.9f, 0.5f)) &&
          fx_bvh_contains(bvh, 0.25f, fx_v3(0.5f, 1.9f, 0.5f)));
    fx_bvh_destroy(bvh);
}

static fx_grid *field_of(const kit_mesh *mesh, fx_inside inside, float cell_size) {
    fx_bvh *bvh = kit_bvh(mesh, inside);
    fx_sdf_desc desc = fx_sdf_defaults();
    desc.cell_size = cell_size;
    desc.clip.lo.y = -3;
    fx_grid *field;
    CHECK_OK(fx_sdf_create(&desc, bvh, &field, &test_error));
    fx_bvh_destroy(bvh);
    return field;
}

/* The largest difference from a formula, in cells, round the cube from -1 to 2. */
static float worst_error(const kit_mesh *mesh, float (*exact)(fx_vec3), float cell_size) {
    fx_grid *field = field_of(mesh, FX_INSIDE_ENCLOSED, cell_size);
    const fx_domain around = fx_domain_box(fx_v3(-1, -1, -1), fx_v3(2, 2, 2), cell_size);
    float worst = 0;
    EACH_CELL(around.cells) {
        const float expected =
            fx_clampf(exact(fx_domain_centre(&around, i, j, k)), -3 * cell_size, 3 * cell_size);
        worst = fx_maxf(worst, fabsf(fx_grid_get(field, 0, i, j, k) - expected) / cell_size);
    }
    fx_grid_destroy(field);
    return worst;
}

static float big_box(fx_vec3 p) {
    return box_distance(p, fx_v3(-0.75f, -0.75f, -0.75f), fx_v3(1.75f, 1.75f, 1.75f));
}

TEST(closed_box, "unit/sdf/closed-flipped-and-mixed-meshes-are-exact") {
    kit_mesh *mesh = kit_new_mesh();
    kit_add_box(mesh, fx_v3(-0.75f, -0.75f, -0.75f), fx_v3(1.75f, 1.75f, 1.75f));
    CHECK_BELOW(worst_error(mesh, big_box, 0.04f), 1e-3);
    CHECK_BELOW(worst_error(mesh, big_box, 0.5f), 1e-3); /* faces, edges and corners lie on cell centres */
    kit_flip(mesh, 0, 12);
    CHECK_BELOW(worst_error(mesh, big_box, 0.07f), 1e-3);
    kit_flip(mesh, 3, 8);
    CHECK_BELOW(worst_error(mesh, big_box, 0.07f), 1e-3);
}

TEST(overlaps, "unit/sdf/buried-faces-are-not-surface") {
    kit_mesh *mesh = kit_new_mesh();
    kit_add_box(mesh, fx_v3(-0.75f, -0.75f, -0.75f), fx_v3(0.8f, 1.75f, 1.75f));
    kit_add_box(mesh, fx_v3(0.3f, -0.75f, -0.75f), fx_v3(1.75f, 1.75f, 1.75f));
    kit_add_ball(mesh, fx_v3(0.5f, 0.5f, 0.5f), 0.8f);
    CHECK_BELOW(worst_error(mesh, big_box, 0.07f), 0.6);
}

static float hollow_box(fx_vec3 p) {
    return fx_maxf(big_box(p), -box_distance(p, fx_v3(0, 0, 0), fx_v3(1, 1, 1)));
}

TEST(cavity, "unit/sdf/an-inward-shell-is-a-cavity") {
    kit_mesh *mesh = kit_new_mesh();
    kit_add_box(mesh, fx_v3(-0.75f, -0.75f, -0.75f), fx_v3(1.75f, 1.75f, 1.75f));
    kit_add_box(mesh, fx_v3(0, 0, 0), fx_v3(1, 1, 1));
    kit_flip(mesh, 12, 24);
    CHECK_BELOW(worst_error(mesh, hollow_box, 0.07f), 1.1);
    kit_flip(mesh, 0, 24);
    CHECK_BELOW(worst_error(mesh, hollow_box, 0.07f), 1.1);
}

static float cup(fx_vec3 p) {
    return fx_maxf(box_distance(p, fx_v3(0, 0, 0), fx_v3(1, 1, 1)),
                   -box_distance(p, fx_v3(0.2f, 0.2f, 0.2f), fx_v3(0.8f, 2, 0.8f)));
}

/* A cup that will not fill is the usual complaint about flipped normals and missing faces. */
TEST(cups, "unit/sdf/a-cup-keeps-its-sign-when-flipped-or-holed") {
    for (int variant = 0; variant < 4; variant++) {
        kit_mesh *mesh = kit_new_mesh();
        kit_add_box(mesh, fx_v3(0, 0, 0), fx_v3(1, 0.2f, 1));
        kit_add_box(mesh, fx_v3(0, 0.1f, 0), fx_v3(0.2f, 1, 1));
        kit_add_box(mesh, fx_v3(0.8f, 0.1f, 0), fx_v3(1, 1, 1));
        kit_add_box(mesh, fx_v3(0.1f, 0.1f, 0), fx_v3(0.9f, 1, 0.2f));
        kit_add_box(mesh, fx_v3(0.1f, 0.1f, 0.8f), fx_v3(0.9f, 1, 1));
        if (variant & 1) kit_flip(mesh, 0, mesh->count);
        if (variant & 2) kit_remove(mesh, 12, 14);
        fx_grid *field = field_of(mesh, FX_INSIDE_ENCLOSED, 0.04f);
        const fx_domain around = fx_domain_box(fx_v3(-0.3f, -0.3f, -0.3f), fx_v3(1.3f, 1.3f, 1.3f), 0.04f);
        EACH_CELL(around.cells) {
            const float expected = cup(fx_domain_centre(&around, i, j, k));
            if (fabsf(expected) <= 0.04f || (fx_grid_get(field, 0, i, j, k) < 0) == (expected < 0)) continue;
            test_fail(__FILE__, __LINE__, "cup %d has the wrong sign in cell (%d, %d, %d)", variant, i, j, k);
        }
        fx_grid_destroy(field);
    }
}

TEST(holed, "unit/sdf/a-hole-is-bridged-without-a-jump") {
    kit_mesh *mesh = kit_new_mesh();
    kit_add_box(mesh, fx_v3(-0.75f, -0.75f, -0.75f), fx_v3(1.75f, 1.75f, 1.75f));
    kit_remove(mesh, 4, 6);
    CHECK_BELOW(worst_error(mesh, big_box, 0.07f), 1);
}

TEST(terrain, "unit/sdf/terrain-is-solid-below-and-a-sheet-nowhere") {
    kit_mesh *mesh = kit_new_mesh();
    kit_add_box(mesh, fx_v3(-2, 0.33f, -2), fx_v3(2, 1, 2));
    kit_remove(mesh, 6, 12);
    kit_remove(mesh, 0, 4);
    fx_grid *ground = field_of(mesh, FX_INSIDE_BELOW, 0.1f), *sheet = field_of(mesh, FX_INSIDE_NOTHING, 0.1f);
    CHECK_NEAR(fx_grid_sample(ground, 0, fx_v3(0.3f, 0.2f, 0.3f)), -0.13, 1e-4);
    CHECK_NEAR(fx_grid_sample(ground, 0, fx_v3(0.3f, -2.5f, 0.1f)), -0.3, 1e-4);
    CHECK_NEAR(fx_grid_sample(sheet, 0, fx_v3(0.3f, 0.2f, 0.3f)), 0.13, 1e-4);
    float below;
    fx_grid_read(ground, 0, (fx_cells){{0, -31, 0}, {1, -30, 1}}, &below);
    CHECK(below > 0); /* past the clip */
    fx_grid_destroy(ground);
    fx_grid_destroy(sheet);
}

TEST(sdf_limits, "unit/sdf/empty-and-oversized") {
    kit_mesh *mesh = kit_new_mesh();
    fx_grid *field = field_of(mesh, FX_INSIDE_ENCLOSED, 0.1f);
    CHECK(fx_grid_block_count(field) == 0);
    fx_grid_destroy(field);
    kit_add_box(mesh, fx_v3(0, 0, 0), fx_v3(1, 1, 1));
    fx_bvh *bvh = kit_bvh(mesh, FX_INSIDE_ENCLOSED);
    fx_sdf_desc desc = fx_sdf_defaults();
    desc.cell_size = 1e-6f;
    CHECK_FAILS(fx_sdf_create(&desc, bvh, &field, &test_error), "use a larger cell_size");
    fx_bvh_destroy(bvh);
}
