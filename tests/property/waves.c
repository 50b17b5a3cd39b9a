/* What must hold of any run of surface waves, beyond the properties of fluid_faults.c. */
#include "../effect/liquid.h"

static fx_waves_desc harbour(fx_waves_method method, fx_host host) {
    fx_waves_desc desc = fx_waves_defaults();
    desc.domain = fx_domain_box(fx_v3(-3.4f, 0, -2), fx_v3(3.3f, 0, 1.7f), 0.1f);
    desc.domain.walls = FX_WALL_X_LO;
    desc.method = method;
    desc.host = host;
    return desc;
}

TEST(steady_waves, "property/waves/a-step-allocates-nothing") {
    for (int method = FX_WAVES_EWAVE; method <= FX_WAVES_IWAVE; method++) {
        kit_heap heap = {0};
        const fx_waves_desc desc = harbour((fx_waves_method)method, kit_host(&heap));
        fx_waves *waves;
        CHECK_OK(fx_waves_create(&desc, &waves, &test_error));
        heap.refuse = heap.calls + 1;
        CHECK_OK(fx_waves_step(waves, NULL, FRAME, NULL, &test_error));
        fx_waves_destroy(waves);
    }
}

TEST(bad_waves, "property/waves/bad-input-is-named-and-long-steps-are-cut") {
    fx_waves_desc desc = harbour(FX_WAVES_IWAVE, (fx_host){0});
    fx_collider boat = collider_of(fx_shape_sphere(0.4f), fx_v3(0, 0, 0));
    const fx_scene scene = kit_scene(NULL, &boat, NULL);
    fx_waves *waves;
    fx_waves_report report;
    CHECK_OK(fx_waves_create(&desc, &waves, &test_error));
    CHECK_OK(fx_waves_step(waves, NULL, 2, &report, &test_error));
    CHECK(report.substeps > 30 && !report.substeps_capped);
    boat.region.motion.velocity.x = 100;
    CHECK_OK(fx_waves_step(waves, &scene, FRAME, &report, &test_error));
    CHECK(report.substeps == desc.max_substeps && report.substeps_capped);
    CHECK_FAILS(fx_waves_step(waves, NULL, 1e9f, NULL, &test_error), "substeps");
    fx_waves_field(waves, "height").data[5] = NAN;
    CHECK_FAILS(fx_waves_step(waves, NULL, FRAME, NULL, &test_error), "not finite");
    CHECK(!fx_waves_field(waves, "foam").data);
    desc.method = FX_WAVES_EWAVE;
    CHECK_FAILS(fx_waves_configure(waves, &desc, &test_error), "method");
    fx_waves_destroy(waves);
    desc.domain = fx_domain_unbounded(1);
    CHECK_FAILS(fx_waves_create(&desc, &waves, &test_error), "cells along x");
}
