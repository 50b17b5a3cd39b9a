/* 3D water inside a surface of waves. */
#include "../../fx_mesh.h"
#include "water.h"

#define CELL 0.1f

/* A walled tank, with the region in its middle. */
static fx_sea_desc channel(void) {
    fx_sea_desc desc = fx_sea_defaults();
    desc.waves.domain = fx_domain_box(fx_v3(-12, 0, -9.6f), fx_v3(12, 0, 9.6f), CELL);
    desc.waves.domain.walls = FX_WALL_ALL;
    desc.waves.damping = 0;
    desc.region = fx_bounds_of(fx_v3(-4.8f, -1.2f, -4), fx_v3(4.8f, 1.5f, 4));
    return desc;
}

static fx_sea *sea_of(const fx_sea_desc *desc) {
    fx_sea *sea;
    CHECK_OK(fx_sea_create(desc, &sea, &test_error));
    return sea;
}

static void sea_for(fx_sea *sea, const fx_scene *scene, int frames) {
    for (int frame = 0; frame < frames; frame++) {
        fx_water_report report;
        CHECK_OK(fx_sea_step(sea, scene, FRAME, &report, &test_error));
        CHECK(!report.liquid.iterations_capped && !report.liquid.substeps_capped);
    }
}

static float water_height(fx_sea *sea, float x, float z) {
    return height_above(fx_levelset_field(fx_water_liquid(fx_sea_water(sea)), "surface"), fx_v3(x, -0.5f, z));
}

static float wave_height(fx_waves *waves, float x, float z) {
    const fx_block heights = fx_waves_field(waves, "height");
    return *fx_block_at(&heights, 0, (int)floorf(x / CELL), 0, (int)floorf(z / CELL));
}

/* A packet of waves 2.4 m long, that runs along x from a place. */
static void launch(fx_waves *waves, float from) {
    const fx_block heights = fx_waves_field(waves, "height"), potentials = fx_waves_field(waves, "potential");
    const float wavenumber = 2 * (float)FX_PI / 2.4f;
    EACH_CELL(heights.cells) {
        const float x = ((float)i + 0.5f) * CELL - from, size = 0.02f * expf(-x * x / 3);
        *fx_block_at(&heights, 0, i, j, k) = size * cosf(wavenumber * x);
        *fx_block_at(&potentials, 0, i, j, k) = size * sqrtf(GRAVITY / wavenumber) * sinf(wavenumber * x);
    }
}

TEST(sea_enters, "effect/coupled-water/a-wave-from-outside-enters-and-passes-through") {
    fx_sea_desc desc = channel();
    const float reach = test_is_long() ? 4.8f : 2.4f;
    desc.region = fx_bounds_of(fx_v3(-reach, -0.8f, -2.4f), fx_v3(reach, 0.5f, 2.4f));
    desc.waves.domain = fx_domain_box(fx_v3(-12, 0, -3.2f), fx_v3(12, 0, 3.2f), CELL);
    desc.waves.domain.walls = FX_WALL_ALL;
    desc.rim = 1;
    fx_sea *sea = sea_of(&desc);
    fx_waves *alone;
    CHECK_OK(fx_waves_create(&desc.waves, &alone, &test_error));
    launch(fx_sea_waves(sea), -reach - 3.5f);
    launch(alone, -reach - 3.5f);
    float tallest[2][2] = {{0}}, miss = 0, back = 0;
    for (int frame = 0; frame < 50 * (int)reach + 150; frame++) {
        sea_for(sea, NULL, 1);
        CHECK_OK(fx_waves_step(alone, NULL, FRAME, NULL, &test_error));
        const float heights[2][2] = {
            {water_height(sea, 0.05f, 0.05f), wave_height(alone, 0.05f, 0.05f)},
            {wave_height(fx_sea_waves(sea), reach + 0.5f, 0), wave_height(alone, reach + 0.5f, 0)}};
        for (int n = 0; n < 4; n++)
            tallest[n / 2][n % 2] = fx_maxf(tallest[n / 2][n % 2], fabsf(heights[n / 2][n % 2]));
        miss = fx_maxf(miss, fabsf(heights[0][0] - heights[0][1]));
        back = fx_maxf(
            back, fabsf(wave_height(fx_sea_waves(sea), -reach - 1, 0) - wave_height(alone, -reach - 1, 0)));
    }
    test_note("it has %.2f of its true height in the middle, and is at most %.2f of that off; %.2f leaves, "
              "and %.2f comes back",
              tallest[0][0] / tallest[0][1], miss / tallest[0][1], tallest[1][0] / tallest[1][1],
              back / tallest[0][1]);
    CHECK_NEAR(tallest[0][0] / tallest[0][1], 1, 0.15);
    CHECK_NEAR(tallest[1][0] / tallest[1][1], 1, 0.2);
    CHECK_BELOW(back, 0.2 * tallest[0][1]);
    fx_waves_destroy(alone);
    fx_sea_destroy(sea);
}

typedef struct echo {
    /* m: the tallest waves near the ball in the first 5 s and after; and past the region */
    float leaving, returning, outside;
} echo;

/* A ball bobs once, in the middle of one or the other. */
static echo bob(fx_sea *sea, fx_levelset *tank) {
    fx_collider ball = collider_of(fx_shape_sphere(0.5f), fx_v3(0, 0.2f, 0));
    const fx_scene scene = kit_scene(NULL, &ball, NULL);
    echo heard = {0, 0, 0};
    for (int frame = 0; frame < (test_is_long() ? 12 : 8) * 24; frame++) {
        const float turn = 2 * (float)FX_PI * ((float)frame + 0.5f) / 24;
        ball.region.motion.velocity.y = frame < 48 ? -0.6f * sinf(turn) * sinf(turn / 4) : 0;
        if (sea) sea_for(sea, &scene, 1);
        if (tank) level_for(tank, &scene, 1, FRAME);
        ball.region.motion.pose.position.y += FRAME * ball.region.motion.velocity.y;
        const fx_grid *surface = sea ? fx_sea_field(sea, "surface") : fx_levelset_field(tank, "surface");
        float *tallest = frame < 5 * 24 ? &heard.leaving : &heard.returning;
        *tallest = fx_maxf(*tallest, fabsf(height_above(surface, fx_v3(1.2f, -0.3f, 0))));
        if (sea) heard.outside = fx_maxf(heard.outside, fabsf(height_above(surface, fx_v3(4.8f, -0.3f, 0))));
    }
    return heard;
}

/* What is there later counts as reflected, though some of it is only short waves that are slow to leave. */
TEST(sea_leaves, "effect/coupled-water/a-wave-leaves-and-little-comes-back") {
    fx_sea_desc desc = channel();
    desc.waves.domain.walls = 0;
    desc.waves.absorber = 4;
    const float reach = test_is_long() ? 3.2f : 2.4f;
    desc.region = fx_bounds_of(fx_v3(-reach, -0.8f, -reach), fx_v3(reach, 0.4f, reach));
    desc.rim = reach / 3;
    fx_levelset_desc tank = fx_levelset_defaults();
    tank.domain = fx_domain_box(desc.region.lo, desc.region.hi, CELL);
    tank.domain.walls = FX_WALL_ALL;
    fx_sea *sea = sea_of(&desc);
    fx_levelset *liquid = level_set_in(&tank, region_of(fx_shape_ground(), fx_v3(0, 0, 0)));
    const echo coupled = bob(sea, NULL), walled = bob(NULL, liquid);
    test_note("%.2f of its height comes back, and %.2f from walls; four times as far out, it has %.2f",
              coupled.returning / coupled.leaving, walled.returning / walled.leaving,
              coupled.outside / coupled.leaving);
    CHECK(coupled.returning < 0.2f * coupled.leaving && walled.returning > 0.5f * walled.leaving);
    CHECK_NEAR(coupled.leaving / walled.leaving, 1, 0.2); /* the tank has a floor, and the sea has none */
    CHECK(coupled.outside > 0.25f * coupled.leaving &&
          coupled.outside < 0.55f * coupled.leaving); /* a ring that did not disperse would have a half */
    fx_levelset_destroy(liquid);
    fx_sea_destroy(sea);
}

/* The largest second difference of the joined surface's height, along x and z, in a box; in cells. */
static float sharpest_bend(const fx_grid *surface, fx_bounds box, fx_bounds but) {
    float most = 0;
    const fx_cells cells =
        fx_domain_box(fx_v3(box.lo.x, 0, box.lo.z), fx_v3(box.hi.x, 0, box.hi.z), CELL).cells;
    EACH_CELL(cells) {
        const fx_vec3 p = fx_v3(((float)i + 0.5f) * CELL, -0.6f, ((float)k + 0.5f) * CELL);
        if (p.x > but.lo.x && p.x < but.hi.x && p.z > but.lo.z && p.z < but.hi.z) continue;
        for (int axis = 0; axis < 2; axis++) {
            const fx_vec3 way = fx_v3(axis ? 0 : CELL, 0, axis ? CELL : 0);
            most =
                fx_maxf(most, fabsf(height_above(surface, fx_v3_add(p, way)) +
                                    height_above(surface, fx_v3_sub(p, way)) - 2 * height_above(surface, p)));
        }
    }
    return most / CELL;
}

TEST(sea_follows, "effect/coupled-water/it-follows-a-hull-and-leaves-a-wake-and-foam-in-one-surface") {
    fx_sea_desc desc = channel();
    desc.region = fx_bounds_of(fx_v3(-10.2f, -0.9f, -2.4f), fx_v3(-3.8f, 1.2f, 2.4f));
    desc.rim = 1;
    fx_sea *sea = sea_of(&desc);
    fx_foam_desc froth = fx_foam_defaults();
    fx_foam *foam;
    froth.domain = fx_grid_inspect(fx_sea_field(sea, "surface"))->domain;
    CHECK_OK(fx_foam_create(&froth, &foam, &test_error));
    fx_collider ball = collider_of(fx_shape_sphere(0.5f), fx_v3(-6, 0.15f, 0));
    const fx_scene scene = kit_scene(NULL, &ball, NULL);
    fx_motion *motion = &ball.region.motion;
    for (int frame = 0; frame < 84; frame++) {
        motion->velocity.x = fx_minf(0.1f * (float)frame, 2.5f);
        CHECK_OK(fx_sea_follow(sea, fx_v3(motion->pose.position.x + FRAME * motion->velocity.x - 1, 0, 0),
                               &test_error));
        sea_for(sea, &scene, 1);
        CHECK_OK(fx_foam_step(foam, fx_sea_field(sea, "surface"), fx_sea_field(sea, "velocity"), &scene,
                              FRAME, NULL, &test_error));
        motion->pose.position.x += FRAME * motion->velocity.x;
    }
    const fx_bounds region = fx_sea_region(sea);
    const fx_grid *surface = fx_sea_field(sea, "surface");
    float wake = 0, ahead = 0, white = 0;
    for (int n = 0; n < 30; n++) {
        wake = fx_maxf(wake, fabsf(height_above(surface, fx_v3(region.lo.x - CELL * (float)n, -0.6f, 2))));
        ahead = fx_maxf(ahead, fabsf(height_above(surface, fx_v3(region.hi.x + CELL * (float)n, -0.6f, 2))));
        white = fx_maxf(white, fx_grid_sample(fx_foam_texture(foam), 0,
                                              fx_v3(region.lo.x - 0.5f, 0, CELL * (float)(n - 15))));
    }
    const float seam =
                    sharpest_bend(surface, fx_bounds_grow(region, CELL), fx_bounds_grow(region, -2 * CELL)),
                beside =
                    sharpest_bend(surface, fx_bounds_grow(region, 6 * CELL), fx_bounds_grow(region, CELL));
    test_note("the wake is %.3f m high astern of the region, and %.3f ahead; foam there is %.2f; the seam "
              "bends by %.3f cells, and the waves beside it by %.3f",
              wake, ahead, white, seam, beside);
    CHECK_NEAR((region.lo.x + region.hi.x) / 2, motion->pose.position.x - 1, CELL);
    CHECK(wake > 0.01f && ahead < 0.3f * wake && white > 0.02f && seam < 1.5f * beside);
    fx_mesh *mesh;
    fx_topology topology;
    CHECK_OK(fx_field_contour(surface, false, &mesh, &test_error));
    const fx_triangles triangles = fx_mesh_triangles(mesh);
    CHECK_OK(fx_triangles_topology(&triangles, NULL, &topology, NULL, &test_error));
    CHECK(topology.open_edges == 0);
    for (size_t v = 0; v < mesh->vertex_count; v++) {
        const fx_vec3 p = mesh->positions[v];
        const bool at_side = fabsf(p.x) > 11.9f || fabsf(p.z) > 9.5f || p.y < -1.1f;
        CHECK(at_side || fabsf(p.y) < 0.3f || fx_v3_distance(p, motion->pose.position) < 2.5f);
    }
    fx_mesh_destroy(mesh);
    fx_foam_destroy(foam);
    fx_sea_destroy(sea);
}

static fx_sea *pond(void) {
    fx_sea_desc desc = channel();
    desc.waves.domain = fx_domain_box(fx_v3(-6.4f, 0, -3.2f), fx_v3(6.4f, 0, 3.2f), CELL);
    desc.waves.domain.walls = FX_WALL_ALL;
    desc.region = fx_bounds_of(fx_v3(-2, -1.2f, -2), fx_v3(2, 1.6f, 2));
    desc.rim = 0.6f;
    desc.water.upscale = 2;
    return sea_of(&desc);
}

/* The largest difference of two grids within a box, where the first is near its surface. */
static float widest_gap(const fx_grid *a, const fx_grid *b, fx_bounds box) {
    float most = 0;
    EACH_CELL(fx_domain_box(box.lo, box.hi, CELL).cells) {
        if (fabsf(fx_grid_get(a, 0, i, j, k)) < 2 * CELL)
            most = fx_maxf(most, fabsf(fx_grid_get(a, 0, i, j, k) - fx_grid_get(b, 0, i, j, k)));
    }
    return most;
}

TEST(sea_splashes, "effect/coupled-water/a-splash-is-in-the-joined-surface-and-sheds-spray") {
    fx_sea *sea = pond();
    fx_collider ball = collider_of(fx_shape_sphere(0.4f), fx_v3(0, 0.5f, 0));
    ball.region.motion.velocity.y = -4;
    const fx_scene scene = kit_scene(NULL, &ball, NULL);
    const fx_levelset *liquid = fx_water_liquid(fx_sea_water(sea));
    const fx_bounds middle = fx_bounds_of(fx_v3(-1.2f, -1, -1.2f), fx_v3(1.2f, 1.5f, 1.2f));
    size_t shed = 0, rejoined = 0;
    float crown = 0;
    for (int frame = 0; frame < 30; frame++) {
        fx_water_report report;
        if (frame == 6) ball.region.motion.velocity.y = 0;
        CHECK_OK(fx_sea_step(sea, &scene, FRAME, &report, &test_error));
        ball.region.motion.pose.position.y += FRAME * ball.region.motion.velocity.y;
        shed += report.shed;
        rejoined += report.rejoined;
        CHECK_BELOW(widest_gap(fx_levelset_field(liquid, "surface"), fx_sea_field(sea, "surface"), middle),
                    1e-5);
        crown = fx_maxf(crown, height_above(fx_sea_field(sea, "surface"), fx_v3(0.55f, -0.9f, 0)) -
                                   wave_height(fx_sea_waves(sea), 0.55f, 0));
    }
    test_note("%zu drops are shed, and %zu land; the crown stands %.2f m over the waves", shed, rejoined,
              crown);
    CHECK(shed > 50 && rejoined > shed / 2 && crown > 0.03f);
    fx_sea_destroy(sea);
}

TEST(sea_outside, "effect/coupled-water/outside-the-region-spray-and-colliders-act-on-the-waves") {
    fx_sea *sea = pond();
    const fx_region cloud = region_of(fx_shape_box(fx_v3(0.2f, 0.1f, 0.2f)), fx_v3(5, 0.2f, 0));
    const fx_block heights = fx_waves_field(fx_sea_waves(sea), "height");
    CHECK_OK(fx_spray_fill(fx_water_spray(fx_sea_water(sea)), &cloud, NULL, &test_error));
    sea_for(sea, NULL, 8);
    double volume = 0;
    EACH_CELL(heights.cells) volume += *fx_block_at(&heights, 0, i, j, k) * CELL * CELL;
    CHECK_NEAR(volume, 0.4 * 0.2 * 0.4, 0.002);

    fx_collider ball = collider_of(fx_shape_sphere(0.4f), fx_v3(-5, 0.4f, 0));
    ball.region.motion.velocity.y = -1;
    const fx_scene scene = kit_scene(NULL, &ball, NULL);
    CHECK_OK(fx_sea_step(sea, &scene, 0.3f, NULL, &test_error));
    const fx_vec3 beside = fx_v3(-4.55f, 0, 0.05f),
                  flow = fx_grid_sample_vector(fx_sea_field(sea, "velocity"), beside);
    CHECK(wave_height(fx_sea_waves(sea), -5, 0) > 0.03f && flow.x > 0.02f && flow.y > 0.02f);
    CHECK_OK(fx_sea_step(sea, NULL, 0, NULL, &test_error));
    CHECK(fx_grid_sample_vector(fx_sea_field(sea, "velocity"), beside).y == flow.y);
    fx_sea_destroy(sea);
}

TEST(sea_rests, "effect/coupled-water/a-calm-sea-stays-calm-under-a-moving-region") {
    for (int method = FX_WAVES_EWAVE; method <= FX_WAVES_IWAVE; method++) {
        fx_sea_desc desc = channel();
        desc.waves.method = (fx_waves_method)method;
        desc.waves.domain.walls = method == FX_WAVES_IWAVE ? 0 : FX_WALL_ALL;
        desc.waves.level = 0.237f;
        fx_sea *sea = sea_of(&desc);
        for (int frame = 1; frame <= 8; frame++) {
            CHECK_OK(fx_sea_follow(sea, fx_v3((float)frame, 0, -0.13f * (float)frame), &test_error));
            sea_for(sea, NULL, 1);
        }
        CHECK_NEAR(fx_sea_region(sea).hi.x, 12 - 3 * CELL, 1e-3);
        for (int n = -110; n < 110; n++)
            CHECK_NEAR(height_above(fx_sea_field(sea, "surface"), fx_v3(CELL * (float)n, -0.6f, -2)), 0.237,
                       0.002 * CELL);
        fx_sea_destroy(sea);
    }
}
