/* The contour of open water, thinned and carried to the horizon. */
#include "../../fx_mesh.h"
#include "../kit.h"

#define CELL 0.1f
#define LEVEL 0.33f

/* A packet of steep waves at the origin, which a cell's centre cuts; and a drop over it. */
static float packet_height(fx_vec3 p) {
    return LEVEL + 0.2f * expf(-(p.x * p.x + p.z * p.z) / 2) * sinf(3 * p.x + p.z);
}

static fx_horizon_desc horizon_of(fx_vec3 lo, fx_vec3 hi) {
    fx_horizon_desc desc = fx_horizon_defaults();
    desc.domain = fx_domain_box(lo, hi, CELL);
    desc.level = LEVEL;
    desc.distance = 100;
    return desc;
}

/* With a line of foam across calm water. */
static fx_mesh *contour_of(const fx_domain *domain) {
    fx_grid *field = kit_grid(*domain, FX_STORAGE_DENSE, 1, 4 * CELL);
    EACH_CELL(domain->cells) {
        const fx_vec3 p = fx_domain_centre(domain, i, j, k);
        kit_set(field, 0, i, j, k,
                fx_minf(p.y - packet_height(p), fx_v3_distance(p, fx_v3(-5, 0.8f, 0)) - 0.12f));
    }
    fx_mesh *contour;
    const fx_column column = fx_column_of("foam", FX_FLOAT32, 1);
    CHECK_OK(fx_field_contour(field, true, &contour, &test_error));
    CHECK_OK(fx_points_add(contour->vertices, &column, &test_error));
    float *foam = fx_points_find(contour->vertices, "foam")->data;
    for (size_t v = 0; v < contour->vertex_count; v++)
        foam[v] = fx_maxf(1 - fabsf(contour->positions[v].x - 6.05f) / 0.3f, 0);
    fx_grid_destroy(field);
    return contour;
}

static fx_hit hit_from_above(const fx_bvh *bvh, float x, float z) {
    return fx_bvh_cast(bvh, 0, fx_v3(x, 2, z), fx_v3(x, -2, z));
}

/* Triangles of the top that face down, but for the drop's. */
static size_t count_folds(const fx_mesh *mesh) {
    size_t folds = 0;
    for (size_t t = 0; t < mesh->triangle_count; t++) {
        const uint32_t *corner = mesh->indices + 3 * t;
        const fx_vec3 a = mesh->positions[corner[0]], b = mesh->positions[corner[1]],
                      c = mesh->positions[corner[2]];
        folds += fx_minf(a.y, fx_minf(b.y, c.y)) > 0 && a.y < 0.6f &&
                 fx_v3_cross(fx_v3_sub(b, a), fx_v3_sub(c, a)).y < 0;
    }
    return folds;
}

TEST(horizon, "effect/coupled-water/the-mesh-is-thinned-and-reaches-the-horizon-with-no-crack-or-fold") {
    const fx_horizon_desc desc = horizon_of(fx_v3(-9.3f, -0.4f, -6.7f), fx_v3(11.4f, 1.2f, 7.2f));
    fx_mesh *contour = contour_of(&desc.domain), *mesh;
    CHECK_OK(fx_horizon_mesh(&desc, contour, &mesh, &test_error));
    fx_topology topology;
    fx_bvh_desc triangles = fx_bvh_defaults();
    fx_bvh *bvh;
    triangles.triangles = fx_mesh_triangles(mesh);
    CHECK_OK(fx_triangles_topology(&triangles.triangles, NULL, &topology, NULL, &test_error));
    CHECK(topology.open_edges == 0 && topology.misoriented_edges == 0 && topology.nonmanifold_edges == 0);
    CHECK(topology.shells == 2 && count_folds(mesh) == 0);
    CHECK_OK(fx_bvh_create(&triangles, &bvh, &test_error));
    float miss = 0;
    for (uint64_t n = 0; n < 4000; n++) {
        const fx_vec3 p =
            fx_v3_scale(fx_v3(fx_random(1, n) - 0.5f, 0, fx_random(2, n) - 0.5f), n % 4 ? 8 : 200);
        const fx_hit hit = hit_from_above(bvh, p.x, p.z);
        CHECK(hit.found);
        if (hit.position.y < 0.6f) miss = fx_maxf(miss, fabsf(hit.position.y - packet_height(p)));
    }
    const fx_hit white = hit_from_above(bvh, 6.05f, 3.02f);
    const float *foam = fx_points_find(mesh->vertices, "foam")->data;
    float whiteness = 0;
    for (size_t c = 0; c < 3; c++)
        whiteness += white.weights[c] * foam[mesh->indices[3 * (size_t)white.triangle + c]];
    test_note("%zu triangles of %zu; at most %.3f cells off", mesh->triangle_count, contour->triangle_count,
              miss / CELL);
    CHECK(mesh->triangle_count < contour->triangle_count / 8 && miss < 0.06f * CELL && whiteness > 0.95f);
    CHECK(hit_from_above(bvh, -5, 0).position.y > 0.85f && fx_bvh_bounds(bvh).lo.y == LEVEL - desc.depth);
    fx_bvh_destroy(bvh);
    fx_mesh_destroy(mesh);
    fx_mesh_destroy(contour);
}

TEST(bad_horizon, "property/horizon/bad-values-are-named-and-failed-allocations-leak-nothing") {
    fx_horizon_desc desc = horizon_of(fx_v3(-1, -0.4f, -1), fx_v3(1, 1.2f, 1));
    fx_mesh *contour = contour_of(&desc.domain), *mesh = NULL;
    kit_heap heap = {0};
    desc.host = kit_host(&heap);
    for (fx_status status = FX_OUT_OF_MEMORY; status != FX_OK;) {
        CHECK(status == FX_OUT_OF_MEMORY && !mesh && heap.live == 0);
        heap = (kit_heap){.refuse = heap.refuse + 1};
        status = fx_horizon_mesh(&desc, contour, &mesh, &test_error);
    }
    fx_mesh_destroy(mesh);
    desc.bend = -1;
    CHECK_FAILS(fx_horizon_mesh(&desc, contour, &mesh, &test_error), "bend is -1");
    desc = fx_horizon_defaults();
    desc.domain = fx_domain_unbounded(CELL);
    CHECK_FAILS(fx_horizon_mesh(&desc, contour, &mesh, &test_error), "count of cells along x");
    desc = horizon_of(fx_v3(5, -0.4f, 5), fx_v3(6, 1.2f, 6)); /* not the contour's */
    CHECK_OK(fx_horizon_mesh(&desc, contour, &mesh, &test_error));
    fx_mesh_destroy(mesh);
    contour->indices[4] = UINT32_MAX;
    CHECK_FAILS(fx_horizon_mesh(&desc, contour, &mesh, &test_error), "an index is");
    contour->positions[3].x = NAN;
    CHECK_FAILS(fx_horizon_mesh(&desc, contour, &mesh, &test_error), "vertices[3]");
    fx_mesh_destroy(contour);
}
