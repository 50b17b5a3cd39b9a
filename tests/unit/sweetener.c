/* fx_sweetener, without files. tests/unit/cmd_sweeten.c measures the detail that each method adds. */
#include "../kit.h"

#define CELL 0.1f

typedef struct frame {
    fx_grid *density, *velocity;
} frame;

static fx_domain box(void) {
    return fx_domain_box(fx_v3(-0.6f, -0.6f, -0.6f), fx_v3(0.6f, 0.6f, 0.6f), CELL);
}

/* A ball of smoke among small eddies. */
static frame make_frame(void) {
    const fx_domain domain = box();
    const frame made = {kit_grid(domain, FX_STORAGE_SPARSE, 1, 0), kit_grid(domain, FX_STORAGE_SPARSE, 3, 0)};
    EACH_CELL(domain.cells) {
        const fx_vec3 p = fx_domain_centre(&domain, i, j, k);
        if (fx_v3_length(p) < 0.3f) kit_set(made.density, 0, i, j, k, 1);
        for (int a = 0; a < 3; a++)
            kit_set(made.velocity, a, i, j, k, 0.2f * sinf(12 * fx_v3_at(p, (a + 1) % 3)));
    }
    return made;
}

static void free_frame(frame made) {
    fx_grid_destroy(made.density);
    fx_grid_destroy(made.velocity);
}

static fx_sweetener_desc describe(fx_sweeten_method method) {
    fx_sweetener_desc desc = fx_sweetener_defaults();
    desc.domain = box();
    desc.method = method;
    desc.cell_size = 0.06f; /* which wavelet turbulence must resample to */
    desc.steps = 1;
    return desc;
}

static fx_sweetener *create(fx_sweetener_desc desc) {
    fx_sweetener *made;
    CHECK_OK(fx_sweetener_create(&desc, &made, &test_error));
    return made;
}

static fx_status sweeten(fx_sweetener *sweetener, int32_t number, frame from) {
    const fx_grid *field = from.density;
    return fx_sweetener_frame(sweetener, number, from.velocity, &field, 1, NULL, &test_error);
}

static bool same_results(const fx_sweetener *a, const fx_sweetener *b) {
    kit_tape tapes[2] = {0};
    for (int i = 0; i < 2; i++) {
        const fx_stream stream = kit_stream(&tapes[i]);
        CHECK_OK(fx_grid_save(fx_sweetener_field(i ? b : a, 0), &stream, &test_error));
    }
    const bool same = kit_same_bytes(&tapes[0], &tapes[1]);
    for (int i = 0; i < 2; i++) io_bytes_free(&tapes[i].bytes);
    return same;
}

TEST(sweetener_methods, "unit/sweetener/each-method-stirs-the-smoke-where-it-is") {
    const frame from = make_frame();
    const fx_grid *field = from.density;
    for (fx_sweeten_method method = FX_SWEETEN_GRIDLESS; method <= FX_SWEETEN_WAVELET; method++) {
        fx_sweetener_desc desc = describe(method);
        fx_sweetener *stirred = create(desc);
        fx_sweetener_report report;
        CHECK_OK(fx_sweetener_frame(stirred, 1, from.velocity, &field, 1, &report, &test_error));
        CHECK(report.travel > 0.03f && report.travel < 0.3f && !fx_sweetener_field(stirred, 1));
        const fx_grid *fine = fx_sweetener_field(stirred, 0);
        CHECK_NEAR(fx_grid_inspect(fine)->domain.cell_size, 0.06, 1e-7);
        CHECK_NEAR(kit_measure(fine).total / kit_measure(field).total, 1, 0.1);
        CHECK_BELOW(fx_v3_length(kit_measure(fine).centre), 0.3f * CELL);

        desc.strength = 0;
        fx_sweetener *plain = create(desc);
        CHECK_OK(sweeten(plain, 1, from));
        CHECK(!same_results(plain, stirred));
        fx_sweetener_destroy(plain);
        fx_sweetener_destroy(stirred);

        desc.cell_size = 0;
        plain = create(desc);
        CHECK(fx_sweetener_describe(plain).cell_size == CELL / (method == FX_SWEETEN_WAVELET ? 4 : 2));
        fx_sweetener_destroy(plain);
    }
    free_frame(from);
}

TEST(sweetener_memory, "unit/sweetener/wavelet-turbulence-resumes-and-forgets-after-a-gap") {
    const frame from = make_frame();
    fx_sweetener *unbroken = create(describe(FX_SWEETEN_WAVELET)),
                 *fresh = create(describe(FX_SWEETEN_WAVELET)), *loaded;
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    CHECK_OK(sweeten(unbroken, 1, from));
    CHECK_OK(fx_sweetener_save(unbroken, &stream, &test_error));
    CHECK_OK(fx_sweetener_load(&stream, NULL, &loaded, &test_error));
    fx_sweetener *const all[] = {unbroken, loaded, fresh};
    for (int i = 0; i < 3; i++) CHECK_OK(sweeten(all[i], 3, from));
    CHECK(same_results(unbroken, loaded) && !same_results(unbroken, fresh));
    for (int i = 1; i < 3; i++) CHECK_OK(sweeten(all[i], 8, from));
    CHECK(same_results(loaded, fresh));

    const fx_grid *two[] = {from.density, from.density};
    CHECK_OK(fx_sweetener_frame(loaded, 9, NULL, two, 2, NULL, &test_error));
    CHECK(kit_measure(fx_sweetener_field(loaded, 1)).total > 0);
    for (int i = 0; i < 3; i++) fx_sweetener_destroy(all[i]);
    io_bytes_free(&tape.bytes);
    free_frame(from);
}

/* Two frames, of which one that fails is tried again. */
static fx_sweetener *sweeten_twice(fx_sweetener_desc desc, frame from) {
    fx_sweetener *made;
    if (fx_sweetener_create(&desc, &made, &test_error) != FX_OK) made = create(desc);
    for (int32_t number = 1; number <= 3; number += 2) {
        const fx_status status = sweeten(made, number, from);
        if (status == FX_OK) continue;
        CHECK(status == FX_OUT_OF_MEMORY && !fx_sweetener_field(made, 0));
        CHECK_OK(sweeten(made, number, from));
    }
    return made;
}

TEST(sweetener_allocations, "unit/sweetener/a-frame-that-runs-out-of-memory-can-be-tried-again") {
    const frame from = make_frame();
    for (fx_sweeten_method method = FX_SWEETEN_SELMA; method <= FX_SWEETEN_WAVELET; method++) {
        kit_heap whole = {0};
        fx_sweetener_desc desc = describe(method);
        desc.host = kit_host(&whole);
        desc.host.threads.count = 1;
        fx_sweetener *unbroken = sweeten_twice(desc, from);
        const size_t calls = whole.calls, stride = test_is_long() ? 1 : calls / 4;
        for (size_t refuse = 1; refuse <= calls; refuse += stride) {
            kit_heap heap = {.refuse = refuse};
            desc.host.allocator = kit_host(&heap).allocator;
            fx_sweetener *broken = sweeten_twice(desc, from);
            CHECK(same_results(broken, unbroken));
            fx_sweetener_destroy(broken);
            CHECK(heap.live == 0);
        }
        fx_sweetener_destroy(unbroken);
    }
    free_frame(from);
}

TEST(sweetener_arguments, "unit/sweetener/bad-arguments-are-refused-and-change-nothing") {
    fx_sweetener *made;
    fx_sweetener_desc desc = fx_sweetener_defaults();
    CHECK_FAILS(fx_sweetener_create(&desc, &made, &test_error), "domain.cell_size");
    desc = describe(FX_SWEETEN_WAVELET);
    desc.cell_size = 0.001f;
    CHECK_FAILS(fx_sweetener_create(&desc, &made, &test_error), "the least is 0.00625");
    desc.cell_size = 1;
    CHECK_FAILS(fx_sweetener_create(&desc, &made, &test_error), "no refinement");
    desc = describe(FX_SWEETEN_GRIDLESS);
    desc.steps = FX_SWEETEN_STEP_LIMIT + 1;
    CHECK_FAILS(fx_sweetener_create(&desc, &made, &test_error), "steps is 33");

    const frame from = make_frame();
    made = create(describe(FX_SWEETEN_GRIDLESS));
    CHECK_OK(sweeten(made, 1, from));
    const fx_grid *result = fx_sweetener_field(made, 0);
    CHECK_FAILS(fx_sweetener_frame(made, 2, NULL, &result, 0, NULL, &test_error), "count is 0");
    CHECK_FAILS(fx_sweetener_frame(made, 2, NULL, &result, 1, NULL, &test_error), "one of the results");
    CHECK_FAILS(sweeten(made, 2, (frame){NULL, from.velocity}), "fields[0]");
    CHECK_FAILS(sweeten(made, 2, (frame){from.density, from.density}), "velocity has 1");
    CHECK(fx_sweetener_field(made, 0) == result);
    kit_set(from.velocity, 0, 0, 0, 0, NAN);
    CHECK(sweeten(made, 2, from) == FX_INVALID);
    fx_sweetener_destroy(made);
    free_frame(from);
}
