/* What must hold of the level set, water, foam and the sea, beyond the properties of fluid_faults.c. */
#include "../effect/water.h"

enum { LEVEL_SET, WATER, SEA, KINDS };

/* One of the three liquids, with its foam. */
typedef struct rig {
    fx_levelset *level;
    fx_water *water;
    fx_sea *sea;
    fx_foam *foam;
} rig;

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        const fx_status tried = (call);                                                                      \
        if (tried != FX_OK) return tried;                                                                    \
    } while (0)

static const fx_grid *rig_field(const rig *it, const char *name) {
    return it->sea ? fx_sea_field(it->sea, name)
                   : fx_levelset_field(it->water ? fx_water_liquid(it->water) : it->level, name);
}

static fx_status make_rig(int kind, fx_host host, rig *it) {
    fx_sea_desc sea = fx_sea_defaults();
    fx_water_desc water = fx_water_defaults();
    fx_foam_desc foam = fx_foam_defaults();
    const fx_region pool = region_of(fx_shape_ground(), fx_v3(0, 0, 0)),
                    rain = region_of(fx_shape_sphere(0.2f), fx_v3(1.1f, 0.4f, 0));
    *it = (rig){0};
    sea.waves.domain = fx_domain_box(fx_v3(-1.5f, 0, -1.3f), fx_v3(2.2f, 0, 1.4f), 0.1f);
    sea.region = fx_bounds_of(fx_v3(-1, -0.5f, -0.9f), fx_v3(1, 1, 0.9f));
    sea.rim = 0.3f;
    water.liquid.domain = fx_domain_box(sea.region.lo, sea.region.hi, 0.1f);
    water.liquid.domain.walls = FX_WALL_ALL;
    water.liquid.volume_correction = kind == WATER ? 0 : 0.1f;
    sea.waves.host = water.liquid.host = foam.host = host;
    if (kind == LEVEL_SET) TRY(fx_levelset_create(&water.liquid, &it->level, &test_error));
    if (kind == WATER) TRY(fx_water_create(&water, &it->water, &test_error));
    if (kind == SEA) TRY(fx_sea_create(&sea, &it->sea, &test_error));
    if (kind != SEA)
        TRY(fx_levelset_fill(it->water ? fx_water_liquid(it->water) : it->level, &pool, &test_error));
    if (kind == SEA) TRY(fx_spray_fill(fx_water_spray(fx_sea_water(it->sea)), &rain, NULL, &test_error));
    foam.domain = fx_grid_inspect(rig_field(it, "surface"))->domain;
    foam.rate = 40;
    return fx_foam_create(&foam, &it->foam, &test_error);
}

static void free_rig(rig *it) {
    fx_levelset_destroy(it->level);
    fx_water_destroy(it->water);
    fx_sea_destroy(it->sea);
    fx_foam_destroy(it->foam);
}

/* A ball dives in. */
static fx_status run_rig(rig *it, int first, int end, size_t *handed) {
    for (int frame = first; frame < end; frame++) {
        fx_collider ball = collider_of(fx_shape_sphere(0.25f), fx_v3(-0.3f, 0.25f, 0));
        ball.region.motion.velocity = fx_v3(3, -4, 0);
        ball.region.motion.time = -FRAME * (float)frame;
        const fx_scene scene = kit_scene(NULL, &ball, NULL);
        fx_water_report report = {0};
        if (it->level) TRY(fx_levelset_step(it->level, &scene, FRAME, NULL, &test_error));
        if (it->water) TRY(fx_water_step(it->water, &scene, FRAME, &report, &test_error));
        if (it->sea) TRY(fx_sea_follow(it->sea, fx_v3(0.07f * (float)frame, 0, 0), &test_error));
        if (it->sea) TRY(fx_sea_step(it->sea, &scene, FRAME, &report, &test_error));
        TRY(fx_foam_step(it->foam, rig_field(it, "surface"), rig_field(it, "velocity"), &scene, FRAME, NULL,
                         &test_error));
        if (handed) *handed += it->water ? report.shed : report.rejoined;
    }
    return FX_OK;
}

static kit_tape save_rig(const rig *it) {
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    if (it->level) CHECK_OK(fx_levelset_save(it->level, &stream, &test_error));
    if (it->water) CHECK_OK(fx_water_save(it->water, &stream, &test_error));
    if (it->sea) CHECK_OK(fx_sea_save(it->sea, &stream, &test_error));
    CHECK_OK(fx_foam_save(it->foam, &stream, &test_error));
    return tape;
}

static fx_status load_rig(int kind, kit_tape tape, const fx_host *host, rig *it) {
    const fx_stream stream = kit_stream(&tape);
    *it = (rig){0};
    if (kind == LEVEL_SET) TRY(fx_levelset_load(&stream, host, &it->level, &test_error));
    if (kind == WATER) TRY(fx_water_load(&stream, host, &it->water, &test_error));
    if (kind == SEA) TRY(fx_sea_load(&stream, host, &it->sea, &test_error));
    return fx_foam_load(&stream, host, &it->foam, &test_error);
}

TEST(same_water, "property/water/spray-and-foam-from-a-dive-keep-the-same-bits") {
    for (int kind = 0; kind < KINDS; kind++) {
        rig straight, broken;
        size_t handed = 0;
        CHECK_OK(make_rig(kind, (fx_host){.threads.count = 1}, &straight));
        CHECK_OK(run_rig(&straight, 0, 8, &handed));
        CHECK((kind == LEVEL_SET || handed > 0) && fx_points_count(fx_foam_particles(straight.foam)) > 0);
        CHECK_OK(make_rig(kind, (fx_host){.threads = kit_backward_threads()}, &broken));
        CHECK_OK(run_rig(&broken, 0, 5, NULL));
        kit_tape half = save_rig(&broken);
        free_rig(&broken);
        CHECK_OK(load_rig(kind, half, &(fx_host){.threads.count = 1}, &broken));
        CHECK_OK(run_rig(&broken, 5, 8, NULL));
        kit_tape ends[2] = {save_rig(&straight), save_rig(&broken)};
        CHECK(kit_same_bytes(&ends[0], &ends[1]));
        free_rig(&straight);
        free_rig(&broken);
        for (kit_tape cut = half; (cut.bytes.size = cut.bytes.size * 2 / 3) > 0; free_rig(&broken))
            CHECK(load_rig(kind, cut, NULL, &broken) == FX_DAMAGED);
        for (int n = 0; n < 3; n++) io_bytes_free(n < 2 ? &ends[n].bytes : &half.bytes);
    }
}

static bool give_up(void *user, float fraction) {
    return fraction < *(float *)user;
}

TEST(cancelled_water, "property/water/a-cancel-stops-at-a-substep-and-a-steady-step-allocates-nothing") {
    for (int kind = 0; kind < KINDS; kind++) {
        kit_heap heap = {0};
        fx_host host = kit_host(&heap);
        float limit = 0.4f;
        host.threads.count = 1;
        host.progress = (fx_progress){give_up, &limit};
        rig it;
        fx_water_report report;
        CHECK_OK(make_rig(kind, host, &it));
        for (int step = 0; step < 5; step++) {
            const size_t calls = heap.calls;
            const fx_status status = it.level
                                         ? fx_levelset_step(it.level, NULL, 0.5f, &report.liquid, &test_error)
                                     : it.water ? fx_water_step(it.water, NULL, 0.5f, &report, &test_error)
                                                : fx_sea_step(it.sea, NULL, 0.5f, &report, &test_error);
            CHECK(status == (step ? FX_OK : FX_CANCELLED));
            CHECK_NEAR(report.liquid.advanced, step ? 0.5 : 0.23, 0.04);
            CHECK(step < 3 || heap.calls == calls);
            limit = 2;
        }
        free_rig(&it);
    }
}

TEST(bad_water, "property/water/bad-values-are-named") {
    fx_sea_desc desc = fx_sea_defaults();
    fx_sea *sea;
    desc.waves.domain = fx_domain_box(fx_v3(-5, 0, -5), fx_v3(5, 0, 5), 0.1f);
    CHECK_FAILS(fx_sea_create(&desc, &sea, &test_error), "count of cells along x is 1");
    desc.region = fx_bounds_of(fx_v3(-2, -1, -6), fx_v3(2, 1, 6));
    CHECK_FAILS(fx_sea_create(&desc, &sea, &test_error), "count of cells along z is 120");
    desc.region = fx_bounds_of(fx_v3(-2, 0, -2), fx_v3(2, 1, 2));
    CHECK_FAILS(fx_sea_create(&desc, &sea, &test_error), "under the level is 0");
    desc.region.lo.y = -1;
    desc.water.liquid.cfl = 2;
    CHECK_FAILS(fx_sea_create(&desc, &sea, &test_error), "cfl is 2");
    desc.water.liquid.cfl = 0.5f;
    fx_sea_desc tank = desc;
    tank.waves.method = FX_WAVES_IWAVE;
    tank.waves.domain.walls = FX_WALL_X_LO;
    CHECK_FAILS(fx_sea_create(&tank, &sea, &test_error), "FX_WAVES_IWAVE needs open sides");
    CHECK_OK(fx_sea_create(&desc, &sea, &test_error));
    CHECK_FAILS(fx_sea_follow(sea, fx_v3(NAN, 0, 0), &test_error), "middle is");
    CHECK_FAILS(fx_sea_step(sea, NULL, -1, NULL, &test_error), "dt is -1");
    CHECK_OK(fx_sea_step(sea, NULL, 0, NULL, &test_error));
    CHECK_NEAR(height_above(fx_sea_field(sea, "surface"), fx_v3(0, -1, 0)), 0, 1e-5);
    *fx_waves_field(fx_sea_waves(sea), "height").data = NAN;
    CHECK_FAILS(fx_sea_step(sea, NULL, FRAME, NULL, &test_error), "not finite");
    desc.waves.gravity = 1.6f;
    CHECK_OK(fx_waves_configure(fx_sea_waves(sea), &desc.waves, &test_error));
    CHECK_FAILS(fx_sea_step(sea, NULL, FRAME, NULL, &test_error), "change both");
    fx_sea_destroy(sea);
    fx_water_desc flat = fx_water_defaults();
    fx_water *water;
    flat.liquid = basin_of(fx_v3(1, 1, 0), 0.1f);
    CHECK_FAILS(fx_water_create(&flat, &water, &test_error), "needs 3D");
    flat.liquid.domain = fx_domain_unbounded(0.1f);
    CHECK_OK(fx_water_create(&flat, &water, &test_error));
    const fx_region ocean = region_of(fx_shape_ground(), fx_v3(0, 0, 0));
    CHECK_FAILS(fx_levelset_fill(fx_water_liquid(water), &ocean, &test_error), "cells to fill");
    fx_water_destroy(water);
}

TEST(long_sea, "property/sea/a-long-step-with-few-substeps-can-be-cancelled") {
    fx_sea_desc desc = fx_sea_defaults();
    float limit = 1e-4f;
    desc.waves.domain = fx_domain_box(fx_v3(-1, 0, -1), fx_v3(1, 0, 1), 0.1f);
    desc.waves.host.progress = (fx_progress){give_up, &limit};
    desc.water.liquid.max_substeps = 1;
    desc.region = fx_bounds_of(fx_v3(-0.4f, -0.4f, -0.4f), fx_v3(0.4f, 0.4f, 0.4f));
    desc.rim = 0.2f;
    fx_sea *sea;
    fx_water_report report;
    CHECK_OK(fx_sea_create(&desc, &sea, &test_error));
    CHECK(fx_sea_step(sea, NULL, 20, &report, &test_error) == FX_CANCELLED && report.liquid.advanced < 0.1f);
    CHECK_FAILS(fx_sea_step(sea, NULL, 1e11f, NULL, &test_error), "substeps that dt needs");
    fx_sea_destroy(sea);
}

TEST(tidal_sea, "property/water/a-sea-loads-after-its-depth-has-changed") {
    for (int deeper = 0; deeper < 2; deeper++) {
        fx_sea_desc desc = fx_sea_defaults();
        desc.waves.domain = fx_domain_box(fx_v3(-2, 0, -2), fx_v3(2, 0, 2), 0.1f);
        desc.waves.depth = deeper ? 0.5f : 5;
        desc.region = fx_bounds_of(fx_v3(-1, -0.8f, -1), fx_v3(1, 0.5f, 1));
        desc.rim = 0.3f;
        fx_sea *sea, *loaded;
        kit_tape tape = {0};
        const fx_stream stream = kit_stream(&tape);
        CHECK_OK(fx_sea_create(&desc, &sea, &test_error));
        desc.waves.depth = deeper ? 5 : 0.5f;
        CHECK_OK(fx_waves_configure(fx_sea_waves(sea), &desc.waves, &test_error));
        CHECK_OK(fx_sea_save(sea, &stream, &test_error));
        CHECK_OK(fx_sea_load(&stream, NULL, &loaded, &test_error));
        CHECK(fx_sea_region(loaded).lo.y == fx_sea_region(sea).lo.y &&
              fx_waves_describe(fx_sea_waves(loaded)).depth == desc.waves.depth);
        fx_sea_destroy(sea);
        fx_sea_destroy(loaded);
        io_bytes_free(&tape.bytes);
    }
}
