/* Gridless advection and SELMA, against advection on the grid. */
#include "../kit.h"

/* One semi-Lagrangian step, in place. */
static void advect_on_grid(fx_grid **field, const fx_grid *velocity, float dt) {
    fx_advect_desc desc = fx_advect_defaults();
    desc.scheme = FX_ADVECT_SEMI_LAGRANGIAN;
    fx_advect *advect;
    fx_grid *next = kit_grid(fx_grid_inspect(*field)->domain, FX_STORAGE_SPARSE, 1, 0);
    CHECK_OK(fx_advect_create(&desc, &advect, &test_error));
    CHECK_OK(fx_advect_field(advect, *field, velocity, dt, next, &test_error));
    fx_advect_destroy(advect);
    fx_grid_destroy(*field);
    *field = next;
}

static float slotted_disc(fx_vec3 p) {
    return hypotf(p.x - 50, p.y - 75) < 15 && !(fabsf(p.x - 50) < 2.5f && p.y < 85) ? 1 : 0;
}

/* Zalesak's disc goes a quarter of the way round, so that (x, y) came from (y, 100 - x). */
TEST(gridless, "effect/gridless/keeps-a-slotted-disc") {
    enum { STEPS = 40 };
    const fx_domain domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(100, 100, 0), 1);
    fx_grid *velocity = kit_grid(domain, FX_STORAGE_DENSE, 3, 0),
            *disc = kit_grid(domain, FX_STORAGE_SPARSE, 1, 0),
            *blurred = kit_grid(domain, FX_STORAGE_SPARSE, 1, 0);
    EACH_CELL(domain.cells) {
        const fx_vec3 p = fx_domain_centre(&domain, i, j, k);
        kit_set(velocity, 0, i, j, k, 50 - p.y);
        kit_set(velocity, 1, i, j, k, p.x - 50);
        kit_set(disc, 0, i, j, k, slotted_disc(p));
        kit_set(blurred, 0, i, j, k, slotted_disc(p));
    }
    fx_flow_step steps[STEPS];
    for (int s = 0; s < STEPS; s++) {
        steps[s] = (fx_flow_step){velocity, (float)FX_PI / 2 / STEPS};
        advect_on_grid(&blurred, velocity, steps[s].dt);
    }
    fx_selma_desc desc = fx_selma_defaults();
    desc.domain = domain;
    desc.field = disc;
    desc.max_stretch = 1000; /* the trace alone: flow through the open sides tears the map, and would bake */
    fx_selma *selma;
    CHECK_OK(fx_selma_create(&desc, &selma, &test_error));
    for (int s = 0; s < STEPS; s++) CHECK_OK(fx_selma_step(selma, velocity, steps[s].dt, NULL, &test_error));
    double area = 0, mapped_error = 0, traced_error = 0, grid_error = 0;
    EACH_CELL(domain.cells) {
        const fx_vec3 p = fx_domain_centre(&domain, i, j, k);
        const float exact = slotted_disc(fx_v3(p.y, 100 - p.x, 0));
        float value;
        CHECK_OK(fx_gridless_sample(disc, steps, 0, &p, 1, &value, &test_error));
        CHECK(value == slotted_disc(p));
        CHECK_OK(fx_gridless_sample(disc, steps, STEPS, &p, 1, &value, &test_error));
        area += exact;
        traced_error += fabsf(value - exact);
        grid_error += fabsf(fx_grid_get(blurred, 0, i, j, k) - exact);
        fx_selma_sample(selma, &p, 1, &value);
        mapped_error += fabsf(value - exact);
    }
    test_note("error, as a share of the disc: %.4f gridless, %.4f by SELMA, %.4f on the grid",
              traced_error / area, mapped_error / area, grid_error / area);
    fx_selma_destroy(selma);
    CHECK(traced_error < 0.01 * area && mapped_error < 0.02 * area && grid_error > 0.3 * area);
    steps[3].velocity = disc;
    CHECK_FAILS(fx_gridless_sample(disc, steps, STEPS, NULL, 0, NULL, &test_error), "steps[3]");
    fx_grid_destroy(velocity);
    fx_grid_destroy(disc);
    fx_grid_destroy(blurred);
}

static fx_grid *centred_grid(float cell_size, int channels) {
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = fx_domain_unbounded(cell_size);
    desc.channels = channels;
    fx_grid *grid;
    CHECK_OK(fx_grid_create(&desc, &grid, &test_error));
    return grid;
}

/* A cube of colour, and swirls round it. */
static void make_swirled_cube(fx_grid **colour, fx_grid **velocity) {
    const fx_cells cube = {{0, 0, 0}, {10, 10, 10}};
    fx_swirl swirls = fx_swirl_defaults();
    swirls.size = 0.3f;
    swirls.reach = 0.6f;
    *colour = centred_grid(0.1f, 3);
    *velocity = centred_grid(0.1f, 3);
    EACH_CELL(cube) kit_set(*colour, (i + j + k) % 3, i, j, k, 1);
    CHECK_OK(fx_swirl_fill(&swirls, *colour, *velocity, &test_error));
}

/* The mean difference from fx_gridless_sample, also at cells that the render chose not to store. */
static double render_miss(const fx_grid *colour, const fx_grid *velocity, float map_cell_size) {
    const fx_flow_step steps[] = {
        {velocity, 0.04f}, {velocity, 0.01f}, {velocity, 0.02f}, {velocity, 0.02f}, {velocity, 0.03f}};
    fx_gridless_desc desc = fx_gridless_defaults();
    desc.steps = steps;
    desc.step_count = 5;
    desc.map_cell_size = map_cell_size;
    fx_grid *fine = centred_grid(0.04f, 3);
    CHECK_OK(fx_gridless_render(&desc, &colour, &fine, 1, &test_error));
    CHECK_FAILS(fx_gridless_render(&desc, &velocity, (fx_grid **)&velocity, 1, &test_error), "another grid");
    const fx_cells slab = {{-12, -12, 10}, {37, 37, 16}};
    double miss = 0, total = 0;
    EACH_CELL(slab) {
        const fx_vec3 p = kit_position(fine, 0, i, j, k);
        float values[3];
        CHECK_OK(fx_gridless_sample(colour, steps, 5, &p, 1, values, &test_error));
        for (int c = 0; c < 3; c++) miss += fabsf(fx_grid_get(fine, c, i, j, k) - values[c]);
        total += values[0] + values[1] + values[2];
    }
    fx_grid_destroy(fine);
    return miss / total;
}

TEST(gridless_render, "effect/gridless/into-a-finer-grid") {
    fx_grid *colour, *velocity;
    make_swirled_cube(&colour, &velocity);
    const double traced = render_miss(colour, velocity, 0), mapped = render_miss(colour, velocity, 0.04f);
    test_note("difference from single samples: %.1e traced, %.1e through a map", traced, mapped);
    CHECK(traced < 1e-4 && mapped < 0.1 && mapped > 10 * traced);
    fx_grid_destroy(colour);
    fx_grid_destroy(velocity);
}

TEST(gridless_nan, "property/gridless/refuses-a-velocity-that-is-not-finite") {
    fx_grid *colour, *velocity, *result = centred_grid(0.1f, 3);
    make_swirled_cube(&colour, &velocity);
    kit_set(velocity, 1, 5, 5, 5, NAN);
    const fx_grid *field = colour;
    const fx_flow_step step = {velocity, 0.04f};
    fx_gridless_desc desc = fx_gridless_defaults();
    desc.steps = &step;
    desc.step_count = 1;
    CHECK_FAILS(fx_gridless_render(&desc, &field, &result, 1, &test_error), "steps[0]: velocity holds");
    CHECK_FAILS(fx_eddies_fill(velocity, result, &test_error), "not finite");
    fx_grid_destroy(colour);
    fx_grid_destroy(velocity);
    fx_grid_destroy(result);
}

/* A shear has no eddies but near the edge of what is known, and ripples from cell to cell are nothing else. */
TEST(eddies, "effect/gridless/eddies-are-the-velocity-less-its-mean") {
    fx_grid *velocity = centred_grid(0.1f, 3), *eddies = centred_grid(0.1f, 3);
    const fx_cells known = {{0, 0, 0}, {20, 20, 20}};
    EACH_CELL(known) {
        kit_set(velocity, 0, i, j, k, 5);
        kit_set(velocity, 1, i, j, k, 0.1f * (float)i);
        kit_set(velocity, 2, i, j, k, j % 2 ? 1 : -1);
    }
    CHECK_OK(fx_eddies_fill(velocity, eddies, &test_error));
    EACH_CELL(known) CHECK_NEAR(fx_grid_get(eddies, 0, i, j, k), 0, 1e-4);
    CHECK_NEAR(fx_grid_get(eddies, 1, 10, 9, 10), 0, 1e-4);
    CHECK_NEAR(fx_grid_get(eddies, 2, 10, 9, 10), 1, 0.05);
    CHECK(fx_grid_get(eddies, 2, 10, 21, 10) == 0);
    CHECK_FAILS(fx_eddies_fill(velocity, velocity, &test_error), "another grid");
    fx_grid_destroy(velocity);
    fx_grid_destroy(eddies);
}

TEST(flat_eddies, "effect/gridless/eddies-are-found-in-2d") {
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(2, 2, 0), 0.1f);
    desc.channels = 3;
    fx_grid *velocity = kit_grid(desc.domain, FX_STORAGE_SPARSE, 3, 0), *eddies;
    CHECK_OK(fx_grid_create(&desc, &eddies, &test_error));
    EACH_CELL(desc.domain.cells) kit_set(velocity, 0, i, j, k, j % 2 ? 6 : 4);
    CHECK_OK(fx_eddies_fill(velocity, eddies, &test_error));
    CHECK_NEAR(fx_grid_get(eddies, 0, 10, 9, 0), 1, 0.05);
    fx_grid_destroy(velocity);
    fx_grid_destroy(eddies);
}

TEST(swirls, "effect/gridless/swirls-have-the-asked-speed-and-no-divergence") {
    fx_grid *field = centred_grid(4, 1), *velocity = centred_grid(0.1f, 3);
    fx_swirl swirls = fx_swirl_defaults();
    swirls.size = 0.39f; /* one octave */
    swirls.speed = 3;
    kit_set(field, 0, 0, 0, 0, 1);
    CHECK_OK(fx_swirl_fill(&swirls, field, velocity, &test_error));
    const fx_cells box = {{0, 0, 0}, {40, 40, 40}};
    double speed = 0, divergence = 0, shear = 0;
    EACH_CELL(box) {
        float out = 0;
        for (int a = 0; a < 3; a++) {
            const float change = fx_grid_get(velocity, a, i + (a == 0), j + (a == 1), k + (a == 2)) -
                                 fx_grid_get(velocity, a, i - (a == 0), j - (a == 1), k - (a == 2));
            out += change;
            shear += change * change;
            speed += pow(fx_grid_get(velocity, a, i, j, k), 2);
        }
        divergence += out * out;
    }
    test_note("%.2f m/s; divergence is %.2f of the stretching", sqrt(speed / 64000),
              sqrt(divergence / shear));
    CHECK_NEAR(sqrt(speed / 64000), 3, 0.15);
    CHECK_BELOW(sqrt(divergence / shear), 0.35);
    fx_grid_destroy(field);
    fx_grid_destroy(velocity);
}

/* LeVeque's deformation, without its factor of cos(pi t / 3). */
static fx_vec3 swirl(fx_vec3 p) {
    const float pi = (float)FX_PI, x = sinf(pi * p.x), y = sinf(pi * p.y), z = sinf(pi * p.z);
    const float xx = sinf(2 * pi * p.x), yy = sinf(2 * pi * p.y), zz = sinf(2 * pi * p.z);
    return fx_v3(2 * x * x * yy * zz, -xx * y * y * zz, -xx * yy * z * z);
}

static float ball(fx_vec3 p) {
    return fx_clampf(0.5f + 48 * (0.15f - fx_v3_distance(p, fx_v3(0.35f, 0.35f, 0.35f))), 0, 1);
}

/* The factor only changes the pace, so the flow up to t is the steady one for the factor's integral. */
static float exact_ball(fx_vec3 p, double time) {
    const float dt = (float)(-3 / FX_PI * sin(FX_PI * time / 3) / 24);
    for (int step = 0; step < 24; step++) {
        const fx_vec3 a = swirl(p), b = swirl(fx_v3_madd(p, a, dt / 2)), c = swirl(fx_v3_madd(p, b, dt / 2)),
                      d = swirl(fx_v3_madd(p, c, dt));
        p = fx_v3_madd(p, fx_v3_madd(fx_v3_add(a, d), fx_v3_add(b, c), 2), dt / 6);
    }
    return ball(p);
}

typedef struct deformation {
    fx_domain domain;
    fx_grid *steady, *velocity, *field;
} deformation;

static deformation deformation_of(int cells) {
    deformation scene = {fx_domain_box(fx_v3(0, 0, 0), fx_v3(1, 1, 1), 1.0f / (float)cells), NULL, NULL,
                         NULL};
    scene.domain.walls = FX_WALL_ALL;
    scene.steady = kit_grid(scene.domain, FX_STORAGE_DENSE, 3, 0);
    scene.velocity = kit_grid(scene.domain, FX_STORAGE_DENSE, 3, 0);
    scene.field = kit_grid(scene.domain, FX_STORAGE_SPARSE, 1, 0);
    EACH_CELL(scene.domain.cells) {
        for (int c = 0; c < 3; c++)
            kit_set(scene.steady, c, i, j, k, fx_v3_at(swirl(kit_position(scene.steady, c, i, j, k)), c));
        kit_set(scene.field, 0, i, j, k, ball(fx_domain_centre(&scene.domain, i, j, k)));
    }
    return scene;
}

static void set_time(deformation *scene, double time) {
    const fx_block from = fx_grid_block(scene->steady, 0), to = fx_grid_block(scene->velocity, 0);
    const float pace = (float)cos(FX_PI * time / 3);
    for (int c = 0; c < 3; c++)
        EACH_CELL(to.cells) *fx_block_at(&to, c, i, j, k) = pace * *fx_block_at(&from, c, i, j, k);
}

static void deformation_free(deformation *scene) {
    fx_grid_destroy(scene->steady);
    fx_grid_destroy(scene->velocity);
    fx_grid_destroy(scene->field);
}

static fx_selma_desc selma_for(const deformation *scene) {
    fx_selma_desc desc = fx_selma_defaults();
    desc.domain = scene->domain;
    desc.field = scene->field;
    return desc;
}

/* SELMA's error over the grid's, at random points. */
static double error_ratio(const fx_selma *selma, const fx_grid *field, double time) {
    double mapped = 0, on_grid = 0;
    for (int n = 0; n < (test_is_long() ? 400000 : 40000); n++) {
        const fx_vec3 p = fx_v3(fx_random(1, n), fx_random(2, n), fx_random(3, n));
        const float exact = exact_ball(p, time);
        float value;
        fx_selma_sample(selma, &p, 1, &value);
        mapped += fabsf(value - exact);
        on_grid += fabsf(fx_grid_sample(field, 0, p) - exact);
    }
    return mapped / on_grid;
}

TEST(selma, "effect/selma/keeps-more-than-the-grid") {
    deformation scene = deformation_of(48);
    const fx_selma_desc desc = selma_for(&scene);
    const float dt = 1.0f / 48;
    fx_selma *selma;
    CHECK_OK(fx_selma_create(&desc, &selma, &test_error));
    for (int step = 1, bakes = 0; step <= 144; step++) {
        fx_selma_report report;
        set_time(&scene, (step - 0.5) * dt);
        CHECK_OK(fx_selma_step(selma, scene.velocity, dt, &report, &test_error));
        advect_on_grid(&scene.field, scene.velocity, dt);
        bakes += report.baked;
        if (step != 24 && step != 72 && step != 144) continue;
        const double ratio = error_ratio(selma, scene.field, step * (double)dt);
        test_note("t = %.1f: %.2f of semi-Lagrangian's error, after %d bakes", step * (double)dt, ratio,
                  bakes);
        CHECK_BELOW(ratio, step == 24 ? 0.5 : 0.7);
    }
    fx_selma_destroy(selma);
    deformation_free(&scene);
}

/* The largest change of any sample from one step to the next, while the flow stands still after a bake. */
static float pop_after_a_bake(float fade) {
    enum { POINTS = 20000 };
    static fx_vec3 points[POINTS];
    static float before[POINTS], after[POINTS];
    deformation scene = deformation_of(24);
    fx_selma_desc desc = selma_for(&scene);
    desc.fade = fade;
    desc.max_stretch = 2;
    fx_selma *selma;
    fx_selma_report report = {0, false};
    CHECK_OK(fx_selma_create(&desc, &selma, &test_error));
    for (int step = 0; step < 100 && !report.baked; step++)
        CHECK_OK(fx_selma_step(selma, scene.steady, 0.02f, &report, &test_error));
    CHECK(report.baked);
    for (int n = 0; n < POINTS; n++) points[n] = fx_v3(fx_random(1, n), fx_random(2, n), fx_random(3, n));
    float pop = 0;
    for (int step = 0; step < 15; step++) {
        fx_selma_sample(selma, points, POINTS, before);
        CHECK_OK(fx_selma_step(selma, scene.velocity, 0.02f, NULL, &test_error));
        fx_selma_sample(selma, points, POINTS, after);
        for (int n = 0; n < POINTS; n++) pop = fx_maxf(pop, fabsf(after[n] - before[n]));
    }
    fx_selma_destroy(selma);
    deformation_free(&scene);
    return pop;
}

TEST(selma_pop, "effect/selma/a-bake-does-not-pop") {
    const float faded = pop_after_a_bake(fx_selma_defaults().fade), sudden = pop_after_a_bake(0);
    test_note("largest change in a step: %.3f, and %.3f without the fade", faded, sudden);
    CHECK(faded < 0.05f && sudden > 10 * faded);
}

TEST(selma_still, "property/selma/a-step-of-no-time-moves-nothing") {
    deformation scene = deformation_of(10);
    const fx_selma_desc desc = selma_for(&scene);
    const fx_vec3 p = {0.45f, 0.33f, 0.35f};
    float before, after;
    fx_selma *selma;
    CHECK_OK(fx_selma_create(&desc, &selma, &test_error));
    CHECK_OK(fx_selma_step(selma, scene.steady, 0.02f, NULL, &test_error));
    fx_selma_sample(selma, &p, 1, &before);
    CHECK_OK(fx_selma_step(selma, scene.steady, 0, NULL, &test_error));
    fx_selma_sample(selma, &p, 1, &after);
    CHECK(before > 0 && after == before);
    fx_selma_destroy(selma);
    deformation_free(&scene);
}
