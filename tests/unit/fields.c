/* fx_mesh.h's calls on a field of one's own, and what a surfacer says of itself. */
#include "../effect/particles.h"

#define CELL 0.05f
#define BAND (3 * CELL)

/* A ball of 0.5 m at the origin, with ripples that are 0.2 m long, and a drop of 0.06 m at x = 0.8 m. */
static fx_grid *ball_and_drop(float ripple) {
    const fx_domain domain = fx_domain_box(fx_v3(-1, -1, -1), fx_v3(1.2f, 1, 1), CELL);
    fx_grid *field = kit_grid(domain, FX_STORAGE_SPARSE, 1, BAND);
    EACH_CELL(domain.cells) {
        const fx_vec3 p = fx_domain_centre(&domain, i, j, k);
        const float distance = fminf(fx_v3_length(p) - 0.5f + ripple * sinf(10 * (float)FX_PI * p.y),
                                     fx_v3_distance(p, fx_v3(0.8f, 0, 0)) - 0.06f);
        if (distance < BAND) kit_set(field, 0, i, j, k, fmaxf(distance, -BAND));
    }
    return field;
}

typedef struct measures {
    double volume, roughness; /* m^3; and m, of the ball */
    size_t shells;
    fx_bounds box;
} measures;

static measures measure(const fx_grid *field) {
    fx_mesh *mesh;
    CHECK_OK(fx_field_contour(field, false, &mesh, &test_error));
    measures found = {volume_of(mesh), 0, shells_of(mesh), fx_bounds_empty()};
    for (size_t v = 0; v < mesh->vertex_count; v++) {
        const fx_vec3 p = mesh->positions[v];
        found.box = fx_bounds_add(found.box, p);
        if (p.x < 0.6f) found.roughness += pow(fx_v3_length(p) - 0.5, 2) / (double)mesh->vertex_count;
    }
    found.roughness = sqrt(found.roughness);
    fx_mesh_destroy(mesh);
    return found;
}

TEST(smooth, "unit/field/smoothing-evens-bumps-keeps-volume-and-loses-drops") {
    fx_grid *field = ball_and_drop(0.02f);
    const measures before = measure(field);
    CHECK_FAILS(fx_field_smooth(&field, NAN, &test_error), "width");
    CHECK(measure(field).volume == before.volume);
    CHECK_OK(fx_field_smooth(&field, 0.08f, &test_error));
    const measures after = measure(field);
    test_note("ripples fall from %.1f to %.1f mm", 1000 * before.roughness, 1000 * after.roughness);
    CHECK_BELOW(after.roughness, before.roughness / 3);
    CHECK_NEAR(after.volume, before.volume, 0.02 * before.volume);
    CHECK(before.shells == 2 && after.shells == 1);
    fx_grid_destroy(field);
}

TEST(trim, "unit/field/trimming-takes-what-is-in-a-collider-at-time-0") {
    fx_grid *field = ball_and_drop(0);
    fx_collider ground = fx_collider_defaults();
    ground.region = fx_region_of(fx_shape_ground(), fx_v3(0, -1, 0));
    ground.region.motion.time = -1;
    ground.region.motion.velocity.y = 1.2f;
    const fx_scene scene = kit_scene(NULL, &ground, NULL);
    CHECK_OK(fx_field_trim(&field, &scene, &test_error));
    const measures cap = measure(field);
    CHECK(cap.shells == 1);
    CHECK_NEAR(cap.box.lo.y, 0.2, 0.002);
    CHECK_NEAR(cap.volume, FX_PI * 0.3 * 0.3 * (0.5 - 0.3 / 3), 0.004);
    fx_grid_destroy(field);
}

TEST(describe, "unit/surfacer/describes-what-it-fitted-to-its-first-frame") {
    const fx_surface_desc given = fx_surface_defaults();
    fx_surface_desc fitted = given;
    fx_points *many = add_lump(no_particles(), ball_of(0.9f, 0.3f, 1)),
              *few = add_lump(no_particles(), ball_of(0.4f, 0.3f, 1));
    CHECK(fx_points_count(many) > FX_SURFACE_SMALL_SET);
    CHECK_OK(fx_surface_fit(&fitted, many, &test_error));
    for (int is_few = 0; is_few < 2; is_few++) {
        fx_surfacer *surfacer;
        CHECK_OK(fx_surfacer_create(&given, &surfacer, &test_error));
        CHECK(fx_surfacer_describe(surfacer).radius == 0);
        CHECK_OK(fx_surfacer_push(surfacer, is_few ? few : many, 0.04f, &test_error));
        const fx_surface_desc told = fx_surfacer_describe(surfacer);
        CHECK(told.window == given.window && told.look.influence > 1);
        CHECK_NEAR(told.radius, fitted.radius, is_few ? 0.2 * fitted.radius : 0);
        CHECK_NEAR(told.cell_size, fitted.cell_size, is_few ? 0.2 * fitted.cell_size : 0);
        fx_surfacer_destroy(surfacer);
    }
    fx_points_destroy(many), fx_points_destroy(few);
}
