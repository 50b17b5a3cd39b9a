/* What must hold of any run of surface waves. */
#include "../effect/liquid.h"

static fx_waves_desc harbour(fx_waves_method method, fx_host host) {
    fx_waves_desc desc = fx_waves_defaults();
    desc.domain = fx_domain_box(fx_v3(-3.4f, 0, -2), fx_v3(3.3f, 0, 1.7f), 0.1f);
    desc.domain.walls = FX_WALL_X_LO;
    desc.method = method;
    desc.host = host;
    return desc;
}

static kit_tape sail(fx_waves *waves, int from, int to) {
    fx_collider colliders[2] = {collider_of(fx_shape_sphere(0.4f), fx_v3(-3, 0.1f, 0)),
                                collider_of(fx_shape_cylinder(0.3f, 9), fx_v3(0, 0, 1))};
    const fx_emitter tap = fx_emitter_defaults();
    fx_scene scene = kit_scene(&tap, colliders, NULL);
    scene.collider_count = 2;
    colliders[0].region.motion.velocity.x = 5;
    for (int frame = from; frame < to; frame++) {
        fx_waves_desc desc = fx_waves_describe(waves);
        desc.depth = frame % 7 < 3 ? 0.4f : 9;
        colliders[0].region.motion.time = -FRAME * (float)frame;
        CHECK_OK(fx_waves_configure(waves, &desc, &test_error));
        CHECK_OK(fx_waves_step(waves, &scene, FRAME, NULL, &test_error));
    }
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    CHECK_OK(fx_waves_save(waves, &stream, &test_error));
    fx_waves_destroy(waves);
    return tape;
}

TEST(same_waves, "property/waves/same-bits-at-any-threads-and-after-a-load") {
    for (int method = FX_WAVES_EWAVE; method <= FX_WAVES_IWAVE; method++) {
        fx_waves_desc desc = harbour((fx_waves_method)method, (fx_host){.threads = {.count = 1}});
        fx_waves *waves;
        CHECK_OK(fx_waves_create(&desc, &waves, &test_error));
        kit_tape straight = sail(waves, 0, 36);
        desc.host.threads = kit_backward_threads();
        CHECK_OK(fx_waves_create(&desc, &waves, &test_error));
        kit_tape half = sail(waves, 0, 17);
        const fx_stream stream = kit_stream(&half);
        CHECK_OK(fx_waves_load(&stream, NULL, &waves, &test_error));
        kit_tape resumed = sail(waves, 17, 36);
        CHECK(kit_same_bytes(&straight, &resumed) && !kit_same_bytes(&straight, &half));
        half.bytes.data[half.bytes.size / 2] ^= 1;
        half.at = 0;
        CHECK_FAILS(fx_waves_load(&stream, NULL, &waves, &test_error), "damaged");
        io_bytes_free(&straight.bytes);
        io_bytes_free(&half.bytes);
        io_bytes_free(&resumed.bytes);
    }
}

TEST(starved_waves, "property/waves/each-allocation-may-fail-and-a-step-makes-none") {
    for (size_t n = 0; n < 40; n++) {
        kit_heap heap = {0, 1 + n / 2, 0, 0};
        const fx_waves_desc desc = harbour((fx_waves_method)(n % 2), kit_host(&heap));
        fx_waves *waves;
        const fx_status status = fx_waves_create(&desc, &waves, &test_error);
        const size_t calls = heap.calls;
        CHECK(status == (calls >= heap.refuse ? FX_OUT_OF_MEMORY : FX_OK) && (n < 38 || status == FX_OK));
        if (status == FX_OK) CHECK_OK(fx_waves_step(waves, NULL, FRAME, NULL, &test_error));
        fx_waves_destroy(waves);
        CHECK(heap.live == 0 && heap.calls == calls);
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
