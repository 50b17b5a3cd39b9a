/* Edits of a finished gas simulation. */
#include "../kit.h"

#define FRAME (1.0f / 24)
#define CELL 0.07f

/* A plume, an edit of it, and the same change simulated in full. */
typedef struct trial {
    fx_gas *base, *rerun;
    fx_gas_edit *edit;
    fx_grid *cached; /* if not NULL, the edit sees the velocity as a cache holds it */
    fx_emitter source;
    fx_scene scene, changed;
    fx_gas_edit_report report;
    float escaped; /* the most in any step */
} trial;

static fx_gas_edit_desc plume_edit(fx_vec3 lo, fx_vec3 hi) {
    fx_gas_edit_desc desc = fx_gas_edit_defaults();
    desc.base.domain = fx_domain_box(fx_v3(-1.6f, 0, -1.1f), fx_v3(2.2f, 3.3f, 1.1f), CELL);
    desc.base.domain.walls = FX_WALL_Y_LO;
    desc.base.turbulence = 0.5f;
    desc.gas = desc.base;
    desc.region = fx_bounds_of(lo, hi);
    return desc;
}

static fx_gas_edit_desc mid_air_edit(void) {
    return plume_edit(fx_v3(-0.5f, 0.7f, -0.5f), fx_v3(0.5f, 1.5f, 0.5f));
}

static void begin(trial *t, const fx_gas_edit_desc *desc) {
    *t = (trial){.base = kit_gas(&desc->base), .rerun = kit_gas(&desc->gas), .source = fx_emitter_defaults()};
    t->source.region.motion.pose.position = fx_v3(0, 0.25f, 0);
    t->source.heating = 600;
    t->scene = t->changed = kit_scene(&t->source, NULL, NULL);
    CHECK_OK(fx_gas_edit_create(desc, &t->edit, &test_error));
}

static void end(trial *t) {
    fx_gas_destroy(t->base);
    fx_gas_destroy(t->rerun);
    fx_gas_edit_destroy(t->edit);
    fx_grid_destroy(t->cached);
}

/* At cell centres, to three figures, and only within two cells of smoke. */
static void cache_velocity(trial *t) {
    const fx_grid *u = fx_gas_field(t->base, "velocity"), *density = fx_gas_field(t->base, "density");
    const fx_cells cells = fx_grid_extent(density);
    fx_grid_clear(t->cached);
    EACH_CELL(cells) {
        float nearby = 0;
        for (int n = 0; n < 6; n++) {
            const int by = n % 2 ? 2 : -2;
            nearby +=
                fx_grid_get(density, 0, i + by * (n / 2 == 0), j + by * (n / 2 == 1), k + by * (n / 2 == 2));
        }
        for (int axis = 0; axis < 3 && nearby > 0.01f; axis++)
            kit_set(t->cached, axis, i, j, k,
                    roundf(1000 * fx_grid_sample(u, axis, kit_position(density, 0, i, j, k))) / 1000);
    }
}

static fx_gas_frame frame_of(const trial *t) {
    return (fx_gas_frame){.velocity = t->cached ? t->cached : fx_gas_field(t->base, "velocity"),
                          .density = fx_gas_field(t->base, "density"),
                          .temperature = fx_gas_field(t->base, "temperature")};
}

static void run(trial *t, int frames) {
    for (int n = 0; n < frames; n++) {
        kit_run(t->base, &t->scene, 1, FRAME);
        if (t->rerun) kit_run(t->rerun, &t->changed, 1, FRAME);
        if (t->cached) cache_velocity(t);
        const fx_gas_frame frame = frame_of(t);
        CHECK_OK(fx_gas_edit_step(t->edit, &frame, &t->scene, &t->changed, FRAME, &t->report, &test_error));
        t->escaped = fx_maxf(t->escaped, t->report.escaped);
    }
}

static void skip_rerun(trial *t) {
    fx_gas_destroy(t->rerun);
    t->rerun = NULL;
}

static fx_grid *edited(const trial *t, const char *name) {
    fx_grid *result;
    CHECK_OK(fx_gas_edit_apply(t->edit, name, fx_gas_field(t->base, name), &result, &test_error));
    return result;
}

/* The sum over the first grid's domain of |a - b|, in a's cells. */
static double gap(const fx_grid *a, const fx_grid *b) {
    const fx_grid_desc *desc = fx_grid_inspect(a);
    const bool alike = desc->domain.cell_size == fx_grid_inspect(b)->domain.cell_size;
    double sum = 0;
    for (int c = 0; c < desc->channels; c++) {
        EACH_CELL(desc->domain.cells)
            sum += fabsf(
                fx_grid_get(a, c, i, j, k) -
                (alike ? fx_grid_get(b, c, i, j, k) : fx_grid_sample(b, c, kit_position(a, c, i, j, k))));
    }
    return sum;
}

/* How far the edit's smoke is from the re-run's, as a share of how far the base's is. */
static double miss(const trial *t) {
    fx_grid *result = edited(t, "density");
    const fx_grid *wanted = fx_gas_field(t->rerun, "density");
    const double share = gap(wanted, result) / gap(wanted, fx_gas_field(t->base, "density"));
    CHECK(kit_measure(result).least >= 0);
    fx_grid_destroy(result);
    test_note("%.3f of the base's difference from a re-run is left", share);
    return share;
}

TEST(edit_empty, "effect/iterate/an-empty-edit-returns-the-base-exactly") {
    const fx_gas_advection schemes[] = {FX_GAS_MACCORMACK, FX_GAS_QUICK, FX_GAS_FLIP};
    for (int s = 0; s < 3; s++) {
        fx_gas_edit_desc desc = plume_edit(fx_v3(-0.1f, 0.3f, -0.3f), fx_v3(0.5f, 1, 0.3f));
        desc.base.extent = desc.gas.extent = FX_GAS_TILES;
        desc.base.advection = desc.gas.advection = schemes[s];
        trial t;
        begin(&t, &desc);
        skip_rerun(&t);
        run(&t, 10);
        const char *names[] = {"density", "temperature", "velocity"};
        for (int n = 0; n < 3; n++) {
            fx_grid *result = edited(&t, names[n]);
            CHECK(gap(result, fx_gas_field(t.base, names[n])) == 0 && kit_energy(result) > 0);
            fx_grid_destroy(result);
        }
        CHECK(!t.report.grew && t.escaped == 0 && t.report.gas.mass > 0);
        end(&t);
    }
}

static fx_force side_force(void) {
    fx_force force = fx_force_defaults();
    force.region.shape = fx_shape_box(fx_v3(0.5f, 0.4f, 0.5f));
    force.region.motion.pose.position = fx_v3(0, 1.1f, 0);
    force.softness = 0.15f;
    force.acceleration = fx_v3(5, 0, 0);
    return force;
}

/* The largest step from one cell to the next, up or across. */
static float steepest(const fx_grid *a, const fx_grid *b) {
    float most = 0;
    EACH_CELL(fx_grid_inspect(a)->domain.cells) {
        const float here = fx_grid_get(a, 0, i, j, k) - fx_grid_get(b, 0, i, j, k);
        most = fx_maxf(most, fabsf(fx_grid_get(a, 0, i + 1, j, k) - fx_grid_get(b, 0, i + 1, j, k) - here));
        most = fx_maxf(most, fabsf(fx_grid_get(a, 0, i, j + 1, k) - fx_grid_get(b, 0, i, j + 1, k) - here));
    }
    return most;
}

static void check_veer(bool from_cache) {
    const fx_gas_edit_desc desc = mid_air_edit();
    const fx_force force = side_force();
    trial t;
    begin(&t, &desc);
    if (from_cache) {
        fx_grid_desc centred = fx_grid_defaults();
        centred.domain = desc.base.domain;
        centred.channels = 3;
        CHECK_OK(fx_grid_create(&centred, &t.cached, &test_error));
    }
    run(&t, 20);
    t.changed = kit_scene(&t.source, NULL, &force);
    run(&t, 16);
    fx_grid *result = edited(&t, "density");
    const fx_grid *base = fx_gas_field(t.base, "density"), *rerun = fx_gas_field(t.rerun, "density");
    const kit_moments found = kit_measure(result), wanted = kit_measure(rerun);
    const float start = kit_measure(base).centre.x, seam = steepest(result, base) / steepest(rerun, base);
    test_note("shift %.3f m, a re-run's %.3f; mass %.3f of its; steepest change %.2f of its",
              found.centre.x - start, wanted.centre.x - start, found.total / wanted.total, seam);
    CHECK(wanted.centre.x - start > 2 * CELL);
    CHECK_NEAR(found.centre.x - start, wanted.centre.x - start, 0.2 * (wanted.centre.x - start));
    CHECK_NEAR(found.total, wanted.total, 0.05 * wanted.total);
    CHECK_BELOW(seam, 1.25);
    CHECK_BELOW(miss(&t), 0.4);
    CHECK(t.escaped == 0 && fx_gas_edit_describe(t.edit).region.hi.x > 0.9f);
    fx_grid_destroy(result);
    end(&t);
}

TEST(edit_force, "effect/iterate/a-side-force-shifts-the-smoke-as-a-re-run-does") {
    check_veer(false);
}

TEST(edit_cached, "effect/iterate/a-cache-with-velocity-only-near-the-smoke-will-do") {
    check_veer(true);
}

/* Smoke is added everywhere, so the result less the base is the edit's weight. */
TEST(edit_border, "effect/iterate/a-held-region-fades-out-and-reports-what-escapes") {
    fx_gas_edit_desc desc = mid_air_edit();
    desc.limit = fx_bounds_empty();
    const fx_force force = side_force();
    trial t;
    begin(&t, &desc);
    skip_rerun(&t);
    run(&t, 20);
    CHECK(t.escaped == 0);
    t.changed = kit_scene(&t.source, NULL, &force);
    run(&t, 14);
    test_note("%.2f of the change escaped", t.report.escaped);
    CHECK(t.report.escaped > 0.2f && fx_gas_edit_describe(t.edit).region.hi.x == 0.5f);

    fx_grid *before = edited(&t, "density"), *density = fx_gas_edit_field(t.edit, "density");
    for (int i = 0; i < 16; i++) kit_set(density, 0, i, 15, 0, fx_grid_get(density, 0, i, 15, 0) + 1);
    fx_grid *after = edited(&t, "density");
    float weight = 1;
    for (int i = 0; i < 16; i++) {
        const float next = fx_grid_get(after, 0, i, 15, 0) - fx_grid_get(before, 0, i, 15, 0);
        CHECK(next < weight + 1e-5f && next > weight - 0.4f && (i > 6 || next > 0.999f));
        weight = next;
    }
    CHECK(weight == 0);
    fx_grid_destroy(before);
    fx_grid_destroy(after);
    end(&t);
}

TEST(edit_objects, "effect/iterate/an-object-is-added-or-moved") {
    fx_collider ball = fx_collider_defaults(), moved = ball;
    ball.region.motion.pose.position = fx_v3(-0.2f, 1, 0);
    moved.region.motion.pose.position = fx_v3(0.15f, 1, 0);
    for (int was_there = 0; was_there < 2; was_there++) {
        const fx_gas_edit_desc desc = mid_air_edit();
        trial t;
        begin(&t, &desc);
        t.scene = kit_scene(&t.source, was_there ? &ball : NULL, NULL);
        t.changed = kit_scene(&t.source, &moved, NULL);
        run(&t, 30);
        CHECK_BELOW(miss(&t), 0.3);
        end(&t);
    }
}

TEST(edit_writes, "effect/iterate/density-and-velocity-are-added") {
    const fx_gas_edit_desc desc = mid_air_edit();
    const fx_cells puff = {{-5, 13, -2}, {-1, 17, 2}};
    trial t;
    begin(&t, &desc);
    run(&t, 16);
    for (int n = 0; n < 4; n++) {
        const char *name = n % 2 ? "velocity" : "density";
        fx_grid *field = n / 2 ? fx_gas_field(t.rerun, name) : fx_gas_edit_field(t.edit, name);
        EACH_CELL(puff) kit_set(field, 0, i, j, k, fx_grid_get(field, 0, i, j, k) + 2);
    }
    run(&t, 10);
    CHECK_BELOW(miss(&t), 0.2);
    end(&t);
}

TEST(edit_dynamics, "effect/iterate/dynamics-change-in-the-region-alone") {
    fx_gas_edit_desc desc = plume_edit(fx_v3(-2, 1.2f, -2), fx_v3(3, 4, 2));
    desc.limit = fx_bounds_empty();
    desc.gas.dissipation = 8;
    trial t;
    begin(&t, &desc);
    skip_rerun(&t);
    run(&t, 36);
    fx_grid *result = edited(&t, "density");
    const fx_grid *base = fx_gas_field(t.base, "density");
    double sums[2][2] = {{0}};
    EACH_CELL(desc.base.domain.cells) {
        if (j > 12 && j < 20) continue;
        sums[j > 12][0] += fx_grid_get(base, 0, i, j, k);
        sums[j > 12][1] += fx_grid_get(result, 0, i, j, k);
    }
    test_note("%.2f of the smoke is left in the region", sums[1][1] / sums[1][0]);
    CHECK(sums[0][1] == sums[0][0] && sums[1][0] > 0.1 * sums[0][0] && sums[1][1] < 0.2 * sums[1][0]);
    fx_grid_destroy(result);
    end(&t);
}

TEST(edit_resolution, "effect/iterate/finer-cells-come-nearer-to-a-fine-run") {
    fx_gas_edit_desc desc = plume_edit(fx_v3(-0.6f, 0, -0.6f), fx_v3(0.6f, 1, 0.6f));
    desc.upscale = 2;
    desc.base.extent = desc.gas.extent = FX_GAS_TILES;
    trial t;
    begin(&t, &desc);
    skip_rerun(&t);
    desc.gas.domain = fx_grid_inspect(fx_gas_edit_field(t.edit, "density"))->domain;
    CHECK(desc.gas.domain.cell_size == CELL / 2);
    t.rerun = kit_gas(&desc.gas);
    run(&t, 18);
    CHECK_BELOW(miss(&t), 0.3);
    end(&t);
}

TEST(edit_flat, "effect/iterate/finer-cells-in-2d-keep-the-density") {
    fx_gas_edit_desc desc = plume_edit(fx_v3(-0.6f, 0, -0.6f), fx_v3(0.6f, 1, 0.6f));
    desc.base.domain.cells.lo[2] = 0;
    desc.base.domain.cells.hi[2] = 1;
    desc.gas = desc.base;
    desc.upscale = 3;
    trial t;
    begin(&t, &desc);
    run(&t, 6);
    fx_grid *result = edited(&t, "density");
    const kit_moments base = kit_measure(fx_gas_field(t.base, "density"));
    CHECK_NEAR(kit_measure(result).most / base.most, 1, 0.15);
    CHECK_NEAR(t.report.gas.mass / base.total, 1, 0.05);
    fx_grid_destroy(result);
    end(&t);
}

/* A trail far longer than the region, half buried in the ground. */
TEST(edit_trail, "effect/iterate/an-emitter-that-crosses-the-region-gives-it-only-its-share") {
    fx_gas_edit_desc desc = plume_edit(fx_v3(-0.5f, 0, -0.5f), fx_v3(0.5f, 0.8f, 0.5f));
    desc.base.domain.cells = desc.gas.domain.cells = (fx_cells){{-96, 0, -8}, {96, 16, 8}};
    desc.limit = fx_bounds_empty();
    fx_collider ground = fx_collider_defaults();
    ground.region.shape = fx_shape_ground();
    ground.region.motion.pose.position.y = 0.25f;
    trial t;
    begin(&t, &desc);
    t.source.region.shape = fx_shape_box(fx_v3(6, 0.2f, 0.2f));
    t.source.heating = 100;
    fx_emitter thicker = t.source;
    thicker.rate *= 3;
    t.scene = kit_scene(&t.source, &ground, NULL);
    t.changed = kit_scene(&thicker, &ground, NULL);
    run(&t, 4);
    fx_grid *result = edited(&t, "density");
    CHECK_NEAR(kit_measure(result).most / kit_measure(fx_gas_field(t.rerun, "density")).most, 1, 0.1);
    CHECK_BELOW(t.report.gas.emitted, 0.5 * thicker.rate * FRAME);
    fx_grid_destroy(result);
    end(&t);
}

TEST(edit_cost, "effect/iterate/cost-follows-the-region") {
    size_t cells[2], bytes[2];
    for (int vast = 0; vast < 2; vast++) {
        fx_gas_edit_desc desc = mid_air_edit();
        kit_heap heap = {0};
        desc.base.host = kit_host(&heap);
        if (vast) desc.base.domain.cells.hi[0] = desc.base.domain.cells.hi[2] = 2000;
        desc.gas = desc.base;
        fx_grid *velocity = kit_grid(desc.base.domain, FX_STORAGE_SPARSE, 3, 0),
                *density = kit_grid(desc.base.domain, FX_STORAGE_SPARSE, 1, 0);
        const fx_gas_frame frame = {.velocity = velocity, .density = density};
        fx_gas_edit *edit;
        fx_gas_edit_report report;
        CHECK_OK(fx_gas_edit_create(&desc, &edit, &test_error));
        CHECK_OK(fx_gas_edit_step(edit, &frame, NULL, NULL, FRAME, &report, &test_error));
        cells[vast] = report.gas.cells;
        bytes[vast] = heap.peak;
        fx_gas_edit_destroy(edit);
        fx_grid_destroy(velocity);
        fx_grid_destroy(density);
    }
    test_note("%zu cells of 85,000, and %zu of 200 million", cells[0], cells[1]);
    CHECK(cells[0] > 0 && cells[0] < 40000 && cells[1] == cells[0] && bytes[1] < 1.1 * (double)bytes[0]);
}

TEST(edit_refuses, "property/edit/refuses-a-base-that-does-not-fit-by-name") {
    fx_gas_edit_desc desc = plume_edit(fx_v3(5, 5, 5), fx_v3(6, 6, 6));
    fx_gas_edit *edit;
    CHECK_FAILS(fx_gas_edit_create(&desc, &edit, &test_error), "region holds none");
    desc = mid_air_edit();
    desc.gas.domain.cell_size = 1;
    CHECK_FAILS(fx_gas_edit_create(&desc, &edit, &test_error), "domain differs");
    fx_grid *other = kit_grid(desc.gas.domain, FX_STORAGE_SPARSE, 1, 0), *result;
    desc = mid_air_edit();
    trial t;
    begin(&t, &desc);
    fx_gas_frame frame = frame_of(&t);
    frame.temperature = other;
    CHECK_FAILS(fx_gas_edit_step(t.edit, &frame, NULL, NULL, FRAME, NULL, &test_error),
                "the base's temperature has another domain: its cell_size is 1");
    frame = frame_of(&t);
    frame.velocity = NULL;
    CHECK_FAILS(fx_gas_edit_step(t.edit, &frame, NULL, NULL, FRAME, NULL, &test_error),
                "the base's velocity is NULL");
    frame = frame_of(&t);
    kit_set(fx_gas_field(t.base, "density"), 0, 0, 15, 0, NAN);
    CHECK_FAILS(fx_gas_edit_step(t.edit, &frame, NULL, NULL, 0, NULL, &test_error),
                "density holds a value that is not finite");
    CHECK_FAILS(fx_gas_edit_apply(t.edit, "smoke", frame.density, &result, &test_error), "\"smoke\"");
    desc.upscale = 2;
    CHECK_FAILS(fx_gas_edit_configure(t.edit, &desc, &test_error), "upscale has changed");
    fx_grid_destroy(other);
    end(&t);
}
