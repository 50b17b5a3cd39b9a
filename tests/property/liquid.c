/* What must hold of any run of liquid or mud, beyond the properties of fluid_faults.c. */
#include "../effect/liquid.h"

static fx_mud *small_pit(fx_host host, fx_flip_transfer transfer, fx_status *status) {
    fx_mud_desc desc = fx_mud_defaults();
    const fx_region bed = region_of(fx_shape_ground(), fx_v3(0, 0.3f, 0));
    fx_mud *mud;
    desc.liquid.domain = fx_domain_box(fx_v3(-0.5f, 0, -0.2f), fx_v3(6, 2, 0.2f), 0.1f);
    desc.liquid.domain.walls = FX_WALL_Y_LO | FX_WALL_Z_LO;
    desc.liquid.host = host;
    desc.liquid.transfer = transfer;
    desc.liquid.surface_tension = 5;
    *status = fx_mud_create(&desc, &mud, &test_error);
    if (*status == FX_OK) *status = fx_mud_fill(mud, &bed, NULL, &test_error);
    return mud;
}

/* A paddle ploughs toward sleeping mud, under a tap and past a drain. A frame is one substep. */
static fx_status busy_mud_frame(fx_mud *mud, int frame) {
    const float dt = 0.01f;
    fx_emitter emitters[2] = {fx_emitter_defaults(), fx_emitter_defaults()};
    emitters[0].region = region_of(fx_shape_sphere(0.15f), fx_v3(0.5f, 0.5f, 0));
    emitters[0].rate = 900;
    emitters[0].grip = 10;
    emitters[1].region = region_of(fx_shape_sphere(0.2f), fx_v3(0.2f, 0.3f, 0));
    emitters[1].rate = 0;
    emitters[1].drain = 9;
    fx_collider paddle = collider_of(fx_shape_box(fx_v3(0.1f, 0.2f, 0.15f)), fx_v3(-0.5f, 0.4f, 0));
    paddle.region.motion = (fx_motion){-dt * (float)frame, paddle.region.motion.pose, {6, 0, 0}, {0, 3, 0}};
    paddle.friction = 0.3f;
    fx_scene scene = kit_scene(emitters, &paddle, NULL);
    scene.emitter_count = 2;
    fx_mud_desc desc = fx_mud_describe(mud);
    desc.liquid.max_substeps = 1;
    desc.liquid.gravity.x = (float)(frame % 3);
    CHECK_OK(fx_mud_configure(mud, &desc, &test_error));
    return fx_mud_step(mud, &scene, dt, NULL, &test_error);
}

static kit_tape run_out(fx_mud *mud, int from, int to) {
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    for (int frame = from; frame < to; frame++) CHECK_OK(busy_mud_frame(mud, frame));
    CHECK_OK(fx_mud_save(mud, &stream, &test_error));
    fx_mud_destroy(mud);
    return tape;
}

static void check_same_tape(const kit_tape *expected, kit_tape found) {
    CHECK(kit_same_bytes(expected, &found));
    io_bytes_free(&found.bytes);
}

TEST(same_liquid_bits, "property/mud/sleeping-and-waking-keep-the-same-bits") {
    for (int n = FX_TRANSFER_FLIP; n <= FX_TRANSFER_APIC; n++) {
        const fx_flip_transfer transfer = (fx_flip_transfer)n;
        fx_status status;
        kit_tape straight = run_out(small_pit((fx_host){.threads = {.count = 1}}, transfer, &status), 0, 40);
        check_same_tape(&straight,
                        run_out(small_pit((fx_host){.threads = {.count = 2}}, transfer, &status), 0, 40));
        kit_tape half =
            run_out(small_pit((fx_host){.threads = kit_backward_threads()}, transfer, &status), 0, 20);
        const fx_stream stream = kit_stream(&half);
        fx_mud *resumed;
        CHECK_OK(fx_mud_load(&stream, NULL, &resumed, &test_error));
        check_same_tape(&straight, run_out(resumed, 20, 40));
        io_bytes_free(&half.bytes);
        io_bytes_free(&straight.bytes);
    }
}

static bool stop_half_way(void *user, float fraction) {
    (void)user;
    return fraction < 0.5f;
}

TEST(cancelled_liquid,
     "property/liquid/a-cancel-leaves-a-whole-substep-and-a-steady-step-allocates-nothing") {
    kit_heap heap = {0};
    fx_flip_desc desc = tank_of(fx_v3(1, 0.5f, 0.5f), 1.0f / 16);
    desc.host = kit_host(&heap);
    desc.viscosity = 0.01f;
    fx_flip *flip = liquid_in(&desc, block_to(0.7f, 0.3f), NULL);
    flow_for(flip, NULL, 4, FRAME);
    const size_t calls = heap.calls;
    flow_for(flip, NULL, 12, FRAME);
    CHECK(heap.calls == calls);
    fx_flip_report report;
    desc.host.progress.report = stop_half_way;
    CHECK_OK(fx_flip_configure(flip, &desc, &test_error));
    CHECK(fx_flip_step(flip, NULL, 1, &report, &test_error) == FX_CANCELLED && report.advanced >= 0.5f &&
          report.advanced < 0.6f);
    fx_flip_destroy(flip);
}

TEST(damaged_liquid, "property/liquid/state-loads-whole-and-damage-is-refused") {
    fx_flip_desc desc = tank_of(fx_v3(1, 1, 0), 0.25f);
    desc.transfer = FX_TRANSFER_APIC;
    fx_flip *flip = liquid_in(&desc, block_to(0.5f, 0.5f), NULL), *loaded;
    new_values(fx_flip_edit_particles(flip), "mine", FX_FLOAT64, 2);
    flow_for(flip, NULL, 3, FRAME);
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    CHECK_OK(fx_flip_save(flip, &stream, &test_error));
    CHECK_OK(fx_flip_load(&stream, NULL, &loaded, &test_error));
    flow_for(flip, NULL, 3, FRAME);
    flow_for(loaded, NULL, 3, FRAME);
    CHECK(fx_points_find(fx_flip_particles(loaded), "mine") &&
          fx_v3_distance(centre_of(flip), centre_of(loaded)) == 0);
    fx_flip_destroy(loaded);
    for (size_t byte = 0; byte < tape.bytes.size; byte += 7) {
        tape.bytes.data[byte] ^= 16;
        tape.at = 0;
        CHECK(fx_flip_load(&stream, NULL, &loaded, &test_error) != FX_OK && !loaded);
        tape.bytes.data[byte] ^= 16;
    }
    io_bytes_free(&tape.bytes);
    fx_flip_destroy(flip);
}

TEST(bad_liquid, "property/liquid/bad-values-are-named-and-a-short-solve-says-so") {
    fx_flip_desc desc = tank_of(fx_v3(1, 1, 0), 1.0f / 32);
    fx_flip *flip = liquid_in(&desc, block_to(0.5f, 0.5f), NULL);
    const char *const names[] = {"viscosity", "density"};
    for (int n = 0; n < 2; n++) {
        float *values = new_values(fx_flip_edit_particles(flip), names[n], FX_FLOAT32, 1);
        for (size_t p = 0; p < count_of(flip); p++) values[p] = 2;
        for (int nan = 0; nan < 2; nan++) {
            char words[64];
            snprintf(words, sizeof words, "particles[37]: %s is %s", names[n], nan ? "nan" : "-1");
            values[37] = nan ? NAN : -1;
            CHECK_FAILS(fx_flip_step(flip, NULL, FRAME, NULL, &test_error), words);
        }
        values[37] = 2;
    }
    fx_flip_report report;
    desc.max_iterations = desc.max_viscosity_iterations = 1;
    CHECK_OK(fx_flip_configure(flip, &desc, &test_error));
    CHECK_OK(fx_flip_step(flip, NULL, FRAME, &report, &test_error));
    CHECK(report.iterations_capped && report.viscosity_capped &&
          report.viscosity_residual > desc.viscosity_tolerance);
    desc.transfer = FX_TRANSFER_APIC;
    CHECK_FAILS(fx_flip_configure(flip, &desc, &test_error), "transfer");
    fx_emitter flood = fx_emitter_defaults();
    flood.rate = 1e12f;
    const fx_scene scene = kit_scene(&flood, NULL, NULL);
    CHECK_FAILS(fx_flip_step(flip, &scene, FRAME, NULL, &test_error), "emitters[0]: the number of particles");
    fx_flip_destroy(flip);
    desc.domain = fx_domain_unbounded(0.01f);
    const fx_region sea = region_of(fx_shape_ground(), fx_v3(0, 0, 0));
    CHECK_OK(fx_flip_create(&desc, &flip, &test_error));
    CHECK_FAILS(fx_flip_fill(flip, &sea, NULL, &test_error), "the number of cells to fill");
    fx_flip_destroy(flip);
}

TEST(fast_liquid, "property/liquid/no-particle-is-given-a-speed-that-would-not-load") {
    fx_flip_desc desc = tank_of(fx_v3(1, 1, 1), 0.25f);
    fx_region rushing = block_to(0.5f, 0.5f);
    desc.max_substeps = 1;
    fx_flip *flip = liquid_in(&desc, rushing, NULL), *loaded;
    const size_t count = count_of(flip);
    rushing.motion.angular_velocity.y = 1e11f;
    CHECK_FAILS(fx_flip_fill(flip, &rushing, NULL, &test_error), "the region's speed");
    CHECK(count_of(flip) == count);
    fx_flip_destroy(flip);

    fx_emitter tap = fx_emitter_defaults();
    tap.rate = 2000;
    tap.velocity.x = 1e7f;
    const fx_scene scene = kit_scene(&tap, NULL, NULL);
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    desc.domain = fx_domain_unbounded(0.25f);
    CHECK_OK(fx_flip_create(&desc, &flip, &test_error));
    CHECK(flow_for(flip, &scene, 1, 0.01f).born > 0 && count_of(flip) > 0);
    CHECK_OK(fx_flip_save(flip, &stream, &test_error));
    CHECK_OK(fx_flip_load(&stream, NULL, &loaded, &test_error));
    io_bytes_free(&tape.bytes);
    fx_flip_destroy(flip);
    fx_flip_destroy(loaded);
}

TEST(far_liquid, "property/liquid/storage-follows-the-liquid-and-the-origin-changes-nothing") {
    fx_vec3 centres[2];
    size_t peaks[2];
    for (int vast = 0; vast < 2; vast++) {
        kit_heap heap = {0};
        const float size = vast ? 5000 : 2;
        fx_flip_desc desc = fx_flip_defaults();
        desc.domain = fx_domain_box(fx_v3(-size, 0, -size), fx_v3(size, size, size), 0.05f);
        desc.domain.walls = FX_WALL_Y_LO;
        desc.domain.origin.x = vast * 1e4;
        desc.host = kit_host(&heap);
        fx_flip *flip = liquid_in(&desc, region_of(fx_shape_sphere(0.2f), fx_v3(0, 0.3f, 0)), NULL);
        flow_for(flip, NULL, 6, FRAME);
        centres[vast] = centre_of(flip);
        peaks[vast] = heap.peak;
        fx_flip_destroy(flip);
    }
    CHECK(fx_v3_distance(centres[0], centres[1]) < 1e-5f && (double)peaks[1] < 1.2 * (double)peaks[0]);
}

TEST(odd_steps, "property/liquid/a-step-may-be-a-sliver-or-an-age") {
    fx_flip_desc desc = tank_of(fx_v3(1, 1, 0), 1.0f / 12);
    fx_flip *flip = liquid_in(&desc, block_to(0.5f, 0.5f), NULL);
    flow_for(flip, NULL, 4, FRAME);
    const fx_vec3 centre = centre_of(flip);
    flow_for(flip, NULL, 1, 1e-9f);
    CHECK_BELOW(fx_v3_distance(centre, centre_of(flip)), 1e-6);
    fx_flip_destroy(flip);
    fx_emitter drain = fx_emitter_defaults();
    drain.rate = desc.gravity.y = 0;
    drain.drain = 1e-12f;
    const fx_scene scene = kit_scene(&drain, NULL, NULL);
    flip = liquid_in(&desc, block_to(0.5f, 0.5f), NULL);
    CHECK(flow_for(flip, &scene, 2, 1e12f).drained > 0);
    fx_flip_destroy(flip);
}

TEST(strays, "property/liquid/particles-put-outside-are-held-by-walls-or-escape") {
    const float h = 0.125f, end = FX_CELL_LIMIT * h;
    const fx_vec3 places[] = {{-0.01f, 0.1f, 0.1f}, {50, -50, 3}, {end, end, end}, {-end, -end, -end}};
    for (int walled = 0; walled < 2; walled++) {
        fx_flip_desc desc = tank_of(fx_v3(1, 1, 1), h);
        desc.domain.walls = walled ? FX_WALL_ALL : 0;
        fx_flip *flip = liquid_in(&desc, region_of(fx_shape_sphere(0.2f), fx_v3(0.5f, 0.5f, 0.5f)), NULL);
        memcpy(values_of(fx_flip_edit_particles(flip), "position"), places, sizeof places);
        CHECK(flow_for(flip, NULL, 1, FRAME).escaped == (walled ? 0 : 4));
        CHECK(bounds_of(flip).lo.x > 0 && bounds_of(flip).hi.x < 1);
        fx_flip_destroy(flip);
    }
}

TEST(flat_reseeding, "property/liquid/a-gap-is-reseeded-whichever-axis-is-flat") {
    for (int flat = 0; flat < 3; flat++) {
        const fx_vec3 size = fx_v3(flat == 0 ? 0 : 1, flat == 1 ? 0 : 1, flat == 2 ? 0 : 1);
        fx_flip_desc desc = tank_of(size, 0.125f);
        desc.gravity.y = 0;
        fx_flip *flip = liquid_in(&desc, block_to(1, 1), NULL);
        const fx_vec3 gap = fx_domain_centre(&desc.domain, 2 * (flat != 0), 2 * (flat != 1), 2 * (flat != 2)),
                      way = fx_v3_scale(size, 0.375f);
        fx_vec3 *positions = values_of(fx_flip_edit_particles(flip), "position");
        for (size_t n = 0; n < count_of(flip); n++) {
            if (fx_v3_distance(positions[n], gap) < 0.075f) positions[n] = fx_v3_add(gap, way);
        }
        CHECK(flow_for(flip, NULL, 1, FRAME).reseeded == 1);
        fx_flip_destroy(flip);
    }
}
