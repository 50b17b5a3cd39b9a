/* What must hold of guided gas and of body gas, beyond the properties of fluid_faults.c. */
#include "../kit.h"

static fx_body_gas_desc small_box(fx_host host, float cell_size) {
    fx_body_gas_desc desc = fx_body_gas_defaults();
    desc.gas.domain = fx_domain_box(fx_v3(-2, -0.5f, -1), fx_v3(1, 1.2f, 1), cell_size);
    desc.gas.host = host;
    desc.gas.wind = fx_v3(0.5f, 0, 1);
    desc.gas.field_count = 1;
    desc.gas.fields[0] = (fx_gas_field_desc){"dye", 0.2f};
    desc.world = fx_guide_gas_defaults().domain;
    desc.world.cell_size = 0.1f;
    desc.max_emitters = 20;
    return desc;
}

static fx_grid *swirl(void) {
    fx_grid *grid =
        kit_grid(fx_domain_box(fx_v3(-3, 0, -2), fx_v3(3, 2, 2), 0.4f), FX_STORAGE_SPARSE, 3, 0.2f);
    EACH_CELL(fx_grid_inspect(grid)->domain.cells) {
        kit_set(grid, 0, i, j, k, 0.3f * (float)k);
        kit_set(grid, 2, i, j, k, -0.3f * (float)i);
    }
    return grid;
}

/* Both kinds of solver meet the same shot, and the guided one takes what the other hands over. */
typedef struct pair {
    fx_body_gas *body;
    fx_gas *world;
} pair;

static pair make(fx_body_gas_desc desc) {
    pair made;
    CHECK_OK(fx_body_gas_create(&desc, &made.body, &test_error));
    desc.gas.domain.cells.lo[1] = 0;
    desc.gas.domain.walls = FX_WALL_Y_LO;
    made.world = kit_gas(&desc.gas);
    return made;
}

static void run_frame(pair both, const fx_grid *air, int frame) {
    fx_collider car = fx_collider_defaults();
    car.region.motion =
        (fx_motion){-(float)frame / 24, {{0, 0.3f, 0}, {0, 0, 0, 1}}, {3, 0, 0}, {0, 1, 0.2f}};
    fx_emitter emitter = fx_emitter_defaults();
    emitter.region.motion = car.region.motion;
    emitter.region.motion.pose.position.x = -0.6f;
    emitter.field_rates[0] = 1;
    const fx_force force = fx_force_defaults();
    fx_scene scene = kit_scene(&emitter, &car, &force);
    fx_guide guide = fx_guide_defaults();
    guide.velocity = air;
    fx_body_gas_report report;
    CHECK_OK(fx_body_gas_step(both.body, &car.region, &guide, &scene, 1.0f / 24, &report, &test_error));
    CHECK(report.handed > 0 && report.emitter_count <= 20);
    scene.emitters = report.emitters;
    scene.emitter_count = report.emitter_count;
    CHECK_OK(fx_gas_step_guided(both.world, &guide, &scene, 1.0f / 24, NULL, &test_error));
}

static kit_tape finish(pair both, int from, int to) {
    fx_grid *air = swirl();
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    for (int frame = from; frame < to; frame++) run_frame(both, air, frame);
    CHECK_OK(fx_body_gas_save(both.body, &stream, &test_error));
    CHECK_OK(fx_gas_save(both.world, &stream, &test_error));
    fx_body_gas_destroy(both.body);
    fx_gas_destroy(both.world);
    fx_grid_destroy(air);
    return tape;
}

static void check_same(const kit_tape *expected, kit_tape found) {
    CHECK(kit_same_bytes(expected, &found));
    io_bytes_free(&found.bytes);
}

TEST(same_bits, "property/body-gas/what-it-hands-over-has-the-same-bits-after-a-load") {
    kit_tape straight = finish(make(small_box((fx_host){.threads = {.count = 1}}, 0.12f)), 0, 8);
    check_same(&straight, finish(make(small_box((fx_host){.threads = {.count = 2}}, 0.12f)), 0, 8));
    kit_tape half = finish(make(small_box((fx_host){.threads = kit_backward_threads()}, 0.12f)), 0, 5);
    const fx_stream stream = kit_stream(&half);
    pair resumed;
    CHECK_OK(fx_body_gas_load(&stream, NULL, &resumed.body, &test_error));
    CHECK_OK(fx_gas_load(&stream, NULL, &resumed.world, &test_error));
    check_same(&straight, finish(resumed, 5, 8));
    half.at = 0;
    half.bytes.data[400] ^= 1;
    CHECK_FAILS(fx_body_gas_load(&stream, NULL, &resumed.body, &test_error), "saved state");
    io_bytes_free(&half.bytes);
    io_bytes_free(&straight.bytes);
}

TEST(no_guide, "property/body-gas/an-empty-guide-changes-no-bit") {
    const fx_emitter emitter = fx_emitter_defaults();
    const fx_scene scene = kit_scene(&emitter, NULL, NULL);
    const fx_guide empty = fx_guide_defaults();
    const pair plain = make(small_box((fx_host){0}, 0.2f)), guided = make(small_box((fx_host){0}, 0.2f));
    kit_run(plain.world, &scene, 4, 0.04f);
    for (int frame = 0; frame < 4; frame++)
        CHECK_OK(
            fx_gas_step_guided(guided.world, frame % 2 ? &empty : NULL, &scene, 0.04f, NULL, &test_error));
    kit_tape expected = finish(plain, 0, 0);
    check_same(&expected, finish(guided, 0, 0));
    io_bytes_free(&expected.bytes);
}

static bool stop_half_way(void *user, float fraction) {
    (void)user;
    return fraction < 0.4f;
}

/* The second emitter lies outside the box, and the third is another car's. */
TEST(cancel, "property/body-gas/a-cancel-loses-no-smoke") {
    fx_body_gas_desc desc = small_box((fx_host){.progress = {stop_half_way, NULL}}, 0.12f);
    desc.gas.dissipation = 0;
    desc.vehicle = 0;
    fx_body_gas *gas;
    CHECK_OK(fx_body_gas_create(&desc, &gas, &test_error));
    fx_emitter emitters[3] = {fx_emitter_defaults(), fx_emitter_defaults(), fx_emitter_defaults()};
    emitters[1].region.motion.pose.position.z = 9;
    emitters[2].tag = 257;
    fx_scene scene = kit_scene(emitters, NULL, NULL);
    scene.emitter_count = 3;
    fx_region car = fx_collider_defaults().region;
    car.motion.velocity.x = 20;
    fx_body_gas_report report;
    CHECK(fx_body_gas_step(gas, &car, NULL, &scene, 0.1f, &report, NULL) == FX_CANCELLED);
    CHECK(report.gas.advanced > 0 && report.gas.advanced < 0.1f);
    CHECK_NEAR(fx_body_gas_pose(gas).position.x, 20 * report.gas.advanced, 1e-5);
    CHECK_NEAR(report.handed + kit_measure(fx_body_gas_field(gas, "density")).total,
               2 * emitters[0].rate * report.gas.advanced, 1e-5);
    CHECK(report.emitters[report.emitter_count - 1].region.motion.pose.position.z == 9);
    fx_body_gas_destroy(gas);
}

static void check_bad_guides(pair both, const fx_region *car) {
    fx_guide guide = fx_guide_defaults();
    fx_domain domain = fx_domain_unbounded(0.5f);
    domain.origin.x = 5;
    fx_grid *grids[] = {kit_grid(domain, FX_STORAGE_SPARSE, 1, 0), kit_grid(domain, FX_STORAGE_SPARSE, 3, 0),
                        swirl()};
    const char *causes[] = {"number of channels is 1", "the origin of the guide",
                            "the guide holds a value that is not finite"};
    kit_set(grids[2], 0, 0, 0, 0, NAN);
    for (int n = 0; n < 3; n++) {
        guide.velocity = grids[n];
        CHECK_FAILS(fx_gas_step_guided(both.world, &guide, NULL, 0.1f, NULL, &test_error), causes[n]);
        CHECK_FAILS(fx_body_gas_step(both.body, car, &guide, NULL, 0.1f, NULL, &test_error), causes[n]);
        fx_grid_destroy(grids[n]);
    }
    guide = fx_guide_defaults();
    guide.rate = -1;
    CHECK_FAILS(fx_gas_step_guided(both.world, &guide, NULL, 0.1f, NULL, &test_error), "rate is -1");
    guide.cookie = 0;
    CHECK_FAILS(fx_gas_step_guided(both.world, &guide, NULL, 0.1f, NULL, &test_error), "fx_guide_defaults");
}

TEST(bad_input, "property/body-gas/bad-input-is-named-and-changes-nothing") {
    const fx_body_gas_desc good = small_box((fx_host){0}, 0.2f);
    kit_tape before = finish(make(good), 0, 2);
    const pair both = make(good);
    fx_grid *air = swirl();
    for (int frame = 0; frame < 2; frame++) run_frame(both, air, frame);
    fx_body_gas_desc bad[7] = {good, good, good, good, good, good, good};
    const char *causes[] = {"fade is",           "world.cell_size is 0", "-y side",      "gas.advection is 2",
                            "max_emitters is 3", "domain has changed",   "vehicle is -2"};
    bad[0].fade = NAN;
    bad[1].world = fx_body_gas_defaults().world;
    bad[2].gas.domain.walls = FX_WALL_Y_LO;
    bad[3].gas.advection = FX_GAS_QUICK;
    bad[4].max_emitters = 3;
    bad[5].gas.domain.cell_size *= 2;
    bad[6].vehicle = -2;
    for (int n = 0; n < 7; n++)
        CHECK_FAILS(fx_body_gas_configure(both.body, &bad[n], &test_error), causes[n]);
    fx_region car = fx_collider_defaults().region;
    check_bad_guides(both, &car);
    CHECK_FAILS(fx_body_gas_step(both.body, NULL, NULL, NULL, 0.1f, NULL, &test_error), "vehicle is NULL");
    CHECK_FAILS(fx_body_gas_step(both.body, &car, NULL, NULL, -1, NULL, &test_error), "dt is -1");
    car.motion.pose.rotation.w = 0;
    CHECK_FAILS(fx_body_gas_step(both.body, &car, NULL, NULL, 0.1f, NULL, &test_error), "pose.rotation");
    check_same(&before, finish(both, 0, 0));
    io_bytes_free(&before.bytes);
    fx_grid_destroy(air);
}
