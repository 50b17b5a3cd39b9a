/* What must hold of any run of gas, beyond the properties of fluid_faults.c. */
#include "../kit.h"

static fx_gas_desc busy_gas(fx_host host) {
    fx_gas_desc desc = fx_gas_defaults();
    desc.domain = fx_domain_box(fx_v3(-9, -0.3f, -9), fx_v3(9, 9, 9), 0.12f);
    desc.domain.walls = FX_WALL_Y_LO;
    desc.extent = FX_GAS_TILES;
    desc.host = host;
    desc.cfl = 1;
    desc.max_substeps = 8;
    desc.viscosity = 0.01f;
    desc.ignition = 5;
    desc.field_count = 1;
    desc.fields[0] = (fx_gas_field_desc){"dye", 0.2f};
    return desc;
}

/* A paddle stirs a source, and the wind turns. */
static fx_status busy_frame(fx_gas *gas, int frame, fx_gas_report *report) {
    fx_emitter emitter = fx_emitter_defaults();
    emitter.field_rates[0] = emitter.expansion = 1;
    emitter.grip = 5;
    emitter.fuel_rate = 0.005f;
    fx_collider paddle = fx_collider_defaults();
    paddle.region.shape = fx_shape_box(fx_v3(0.5f, 0.2f, 0.1f));
    paddle.region.motion = (fx_motion){
        -(float)frame / 24, fx_pose_of(fx_v3(0.3f, 0.3f, 0), fx_quat_identity()), {0, 0, 0}, {0, 7, 0}};
    paddle.friction = 0.3f;
    fx_gas_desc desc = fx_gas_describe(gas);
    desc.wind.x = 0.2f * (float)(frame % 5);
    CHECK_OK(fx_gas_configure(gas, &desc, &test_error));
    const fx_scene scene = kit_scene(&emitter, &paddle, NULL);
    return fx_gas_step(gas, &scene, 1.0f / 24, report, &test_error);
}

static kit_tape state_of(const fx_gas *gas) {
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    CHECK_OK(fx_gas_save(gas, &stream, &test_error));
    return tape;
}

static kit_tape finish(fx_gas *gas, int from, int to) {
    for (int frame = from; frame < to; frame++) CHECK_OK(busy_frame(gas, frame, NULL));
    const kit_tape tape = state_of(gas);
    fx_gas_destroy(gas);
    return tape;
}

static void check_same(const kit_tape *expected, kit_tape found) {
    CHECK(kit_same_bytes(expected, &found));
    io_bytes_free(&found.bytes);
}

TEST(same_place, "property/gas/storage-and-origin-change-nothing") {
    fx_gas *gas[2];
    fx_gas_desc desc = busy_gas((fx_host){0});
    desc.domain.cells = (fx_cells){{-19, -3, -9}, {18, 15, 10}};
    desc.extent = FX_GAS_WHOLE;
    for (int n = 0; n < 2; n++) {
        desc.storage = n ? FX_STORAGE_DENSE : FX_STORAGE_SPARSE;
        desc.domain.origin.x = n * 1e4;
        gas[n] = kit_gas(&desc);
        for (int frame = 0; frame < 8; frame++) CHECK_OK(busy_frame(gas[n], frame, NULL));
    }
    CHECK(fx_grid_block_count(fx_gas_field(gas[1], "density")) == 1 &&
          kit_measure(fx_gas_field(gas[1], "density")).most > 0.5f);
    EACH_CELL(desc.domain.cells)
        CHECK(fx_grid_get(fx_gas_field(gas[0], "density"), 0, i, j, k) ==
              fx_grid_get(fx_gas_field(gas[1], "density"), 0, i, j, k));
    fx_gas_destroy(gas[0]);
    fx_gas_destroy(gas[1]);
}

TEST(steady, "property/gas/a-steady-step-allocates-nothing") {
    kit_heap heap = {0};
    fx_gas_desc desc = busy_gas(kit_host(&heap));
    desc.domain.cells = (fx_cells){{-8, -3, -8}, {8, 6, 8}};
    fx_gas *gas = kit_gas(&desc);
    for (int frame = 0; frame < 12; frame++) CHECK_OK(busy_frame(gas, frame, NULL));
    const size_t calls = heap.calls;
    for (int frame = 12; frame < 24; frame++) CHECK_OK(busy_frame(gas, frame, NULL));
    CHECK(heap.calls == calls);
    fx_gas_destroy(gas);
}

static fx_status make_and_reload_a_field(const kit_mesh *mesh, const fx_host *host) {
    fx_bvh_desc solid = fx_bvh_defaults();
    fx_sdf_desc sampling = fx_sdf_defaults();
    solid.triangles = kit_triangles(mesh);
    solid.host = sampling.host = *host;
    sampling.cell_size = 0.2f;
    fx_bvh *bvh = NULL;
    fx_grid *field = NULL;
    fx_scene *loaded = NULL;
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    fx_status status = fx_bvh_create(&solid, &bvh, NULL);
    if (status == FX_OK) status = fx_sdf_create(&sampling, bvh, &field, NULL);
    fx_collider collider = fx_collider_defaults();
    fx_emitter emitter = fx_emitter_defaults();
    collider.region.shape = fx_shape_field(field);
    emitter.region.shape = fx_shape_mesh(bvh);
    const fx_scene scene = kit_scene(&emitter, &collider, NULL);
    if (status == FX_OK) status = fx_scene_save(&scene, host, &stream, NULL);
    if (status == FX_OK) status = fx_scene_load(&stream, host, &loaded, NULL);
    fx_scene_destroy(loaded);
    fx_grid_destroy(field);
    fx_bvh_destroy(bvh);
    io_bytes_free(&tape.bytes);
    return status;
}

TEST(starved_base, "property/base/each-allocation-may-fail") {
    kit_mesh *mesh = kit_new_mesh();
    kit_add_box(mesh, fx_v3(0, 0, 0), fx_v3(1, 1, 1));
    kit_remove(mesh, 0, 1);
    for (size_t refuse = 1;; refuse++) {
        kit_heap heap = {0, refuse, 0, 0};
        const fx_host host = kit_host(&heap);
        const fx_status status = make_and_reload_a_field(mesh, &host);
        CHECK(heap.live == 0 && status == (heap.calls >= refuse ? FX_OUT_OF_MEMORY : FX_OK));
        if (status == FX_OK) break;
    }
}

static bool stop_half_way(void *user, float fraction) {
    (void)user;
    return fraction < 0.4f;
}

TEST(cancel, "property/gas/a-cancel-leaves-whole-substeps") {
    fx_gas_desc desc = busy_gas((fx_host){.progress = {stop_half_way, NULL}});
    fx_gas *gas = kit_gas(&desc);
    fx_gas_report report;
    CHECK(busy_frame(gas, 0, &report) == FX_CANCELLED && report.substeps > 0 && report.advanced < 1.0f / 24);
    CHECK_NEAR(kit_measure(fx_gas_field(gas, "density")).total, fx_emitter_defaults().rate * report.advanced,
               1e-3);
    fx_gas_destroy(gas);
}

TEST(damage, "property/gas/damaged-state-is-refused") {
    fx_gas_desc desc = busy_gas((fx_host){0});
    desc.domain.cells = (fx_cells){{-1, -1, -1}, {2, 1, 1}};
    kit_tape tape = finish(kit_gas(&desc), 0, 1);
    const fx_stream stream = kit_stream(&tape);
    const size_t size = tape.bytes.size;
    fx_gas *gas;
    for (size_t at = 0; at < size; at++) {
        tape.at = 0;
        tape.bytes.data[at] ^= (unsigned char)(1 << at % 8);
        CHECK_FAILS(fx_gas_load(&stream, NULL, &gas, &test_error), "saved state");
        CHECK(at < 13 || at > 15 || strstr(test_error.text, "newer than"));
        tape.bytes.data[at] ^= (unsigned char)(1 << at % 8);
        tape.at = 0;
        tape.bytes.size = at;
        CHECK_FAILS(fx_gas_load(&stream, NULL, &gas, &test_error), "cut short");
        tape.bytes.size = size;
    }
    io_bytes_free(&tape.bytes);
}

TEST(bad_settings, "property/gas/bad-input-is-named-and-changes-nothing") {
    fx_gas_desc desc = busy_gas((fx_host){0});
    fx_gas *gas = kit_gas(&desc);
    CHECK_OK(fx_gas_step(gas, NULL, 0.1f, NULL, &test_error));
    CHECK_OK(busy_frame(gas, 0, NULL));
    kit_tape before = state_of(gas);
    desc.cooling = NAN;
    CHECK_FAILS(fx_gas_configure(gas, &desc, &test_error), "cooling is");
    desc = fx_gas_describe(gas);
    desc.domain.cell_size *= 2;
    CHECK_FAILS(fx_gas_configure(gas, &desc, &test_error), "domain has changed");
    desc.fields[0] = (fx_gas_field_desc){"density", 0};
    CHECK_FAILS(fx_gas_configure(gas, &desc, &test_error), "fields[0]: name is \"density\"");
    fx_emitter emitter = fx_emitter_defaults();
    const fx_scene scene = kit_scene(&emitter, NULL, NULL);
    CHECK_FAILS(fx_gas_step(gas, &scene, -1, NULL, &test_error), "dt is -1");
    CHECK_FAILS(fx_gas_step(gas, &scene, 1e-42f, NULL, &test_error), "dt is 1"); /* 1 / dt is infinite */
    emitter.region.motion.velocity.y = INFINITY;
    CHECK_FAILS(fx_gas_step(gas, &scene, 1, NULL, &test_error), "emitters[0]: velocity is (0, inf, 0)");
    CHECK(fx_gas_field(gas, "colour") == NULL);
    check_same(&before, finish(gas, 0, 0));
    io_bytes_free(&before.bytes);
}

TEST(bad_fields, "property/gas/a-nan-in-any-field-is-named") {
    const char *names[] = {"velocity", "density", "temperature", "fuel", "dye"};
    for (int n = 0; n < 5; n++) {
        const fx_gas_desc desc = busy_gas((fx_host){0});
        fx_gas *gas = kit_gas(&desc);
        kit_set(fx_gas_field(gas, names[n]), 0, 1, 1, 1, NAN);
        CHECK_FAILS(busy_frame(gas, 0, NULL), names[n]);
        fx_gas_destroy(gas);
    }
}
