/* What holds for any sand: the same bits however it is run, and no harm from a failure. */
#include "../sand_kit.h"

typedef struct yard {
    fx_sand *sand;
    fx_grid *floor;
} yard;

static fx_status lay_yard(fx_host host, float grain_size, yard *made) {
    static const fx_vec3 tracks[] = {{0, 0, 0}, {0.1f, 0, 0}, {0.2f, 0, 0}, {0.3f, 0, 0}, {0.4f, 0, 0}};
    fx_sand_desc desc = fx_sand_defaults();
    desc.grain_size = grain_size;
    desc.sleep_time = 0.05f;
    desc.host = host;
    fx_sand_bed bed = fx_sand_bed_defaults();
    bed.tracks = tracks;
    bed.track_count = 5;
    bed.margin = 0.5f;
    made->floor = NULL;
    const fx_status status = fx_sand_create(&desc, &made->sand, &test_error);
    return status == FX_OK ? fx_sand_lay(made->sand, &bed, &made->floor, &test_error) : status;
}

/* A ball ploughs, while one emitter pours and another drains. */
static fx_status step_yard(const yard *on, int frame) {
    fx_collider solids[] = {sand_solid(fx_shape_field(on->floor), fx_v3(0, 0, 0), 1),
                            sand_solid(fx_shape_sphere(0.2f), fx_v3(-0.1f, 0.14f, 0), 1)};
    solids[1].region.motion.velocity.x = 2;
    solids[1].region.motion.time = -(float)frame * SAND_FRAME;
    fx_emitter emitters[] = {fx_emitter_defaults(), fx_emitter_defaults()};
    emitters[0].region.motion.pose.position = fx_v3(0.4f, 0.3f, 0);
    emitters[0].particle_rate = 700;
    emitters[0].velocity.y = -2;
    emitters[1].region.motion.pose.position = fx_v3(0, 0, 0.4f);
    emitters[1].drain = 5;
    fx_scene scene = sand_scene(solids, 2);
    scene.emitters = emitters;
    scene.emitter_count = 2;
    return fx_sand_step(on->sand, &scene, SAND_FRAME, NULL, &test_error);
}

static void clear_yard(const yard *done) {
    fx_sand_destroy(done->sand);
    fx_grid_destroy(done->floor);
}

static kit_tape save(const fx_sand *sand) {
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    CHECK_OK(fx_sand_save(sand, &stream, &test_error));
    return tape;
}

/* It is saved and loaded before each frame from `first_reload` on. */
static kit_tape run_out(fx_threads threads, int first_reload) {
    const fx_host host = {.threads = threads};
    yard on;
    CHECK_OK(lay_yard(host, 0.02f, &on));
    for (int frame = 0; frame < 6; frame++) {
        if (frame >= first_reload) {
            kit_tape tape = save(on.sand);
            const fx_stream stream = kit_stream(&tape);
            fx_sand_destroy(on.sand);
            CHECK_OK(fx_sand_load(&stream, &host, &on.sand, &test_error));
            io_bytes_free(&tape.bytes);
        }
        CHECK_OK(step_yard(&on, frame));
    }
    const kit_tape end = save(on.sand);
    clear_yard(&on);
    return end;
}

TEST(same_sand_bits, "property/sand/same-bits-at-any-threads-and-after-a-load") {
    kit_tape tapes[] = {run_out((fx_threads){.count = 1}, 99), run_out((fx_threads){.count = 2}, 99),
                        run_out(kit_backward_threads(), 0)};
    CHECK(kit_same_bytes(&tapes[0], &tapes[1]) && kit_same_bytes(&tapes[0], &tapes[2]));
    const fx_stream stream = kit_stream(&tapes[0]);
    fx_sand *sand;
    tapes[0].bytes.data[tapes[0].bytes.size / 2] ^= 1;
    CHECK_FAILS(fx_sand_load(&stream, NULL, &sand, &test_error), "damaged");
    for (int t = 0; t < 3; t++) io_bytes_free(&tapes[t].bytes);
}

static bool has_each_id_once(const fx_sand *sand) {
    bool seen[2000] = {0};
    for (size_t i = 0; i < sand_count(sand); i++) {
        const uint64_t id =
            *(const uint64_t *)fx_column_at(fx_points_find(fx_sand_particles(sand), "id"), i, 0);
        if (id >= 2000 || seen[id]) return false;
        seen[id] = true;
    }
    return true;
}

TEST(sand_allocations, "property/sand/any-allocation-can-fail") {
    for (size_t refuse = 1;; refuse++) {
        kit_heap heap = {0, refuse, 0, 0};
        yard on;
        fx_status status = lay_yard(kit_host(&heap), 0.06f, &on);
        if (status != FX_OK) CHECK(!on.floor && (!on.sand || sand_count(on.sand) == 0));
        const size_t laid = status == FX_OK ? sand_count(on.sand) : 0;
        if (laid) status = step_yard(&on, 0);
        CHECK(status == FX_OK || status == FX_OUT_OF_MEMORY);
        if (laid && status != FX_OK) CHECK_OK(step_yard(&on, 0));
        if (laid) CHECK(sand_count(on.sand) > laid && has_each_id_once(on.sand));
        clear_yard(&on);
        CHECK(heap.live == 0);
        if (heap.calls < refuse) break;
    }
}

static bool stop_half_way(void *user, float fraction) {
    *(float *)user = fraction;
    return fraction < 0.5f;
}

TEST(sand_cancel, "property/sand/a-cancel-leaves-a-whole-pass") {
    float reached = 0;
    fx_sand_desc desc = fx_sand_defaults();
    desc.host.progress = (fx_progress){stop_half_way, &reached};
    fx_sand *sand = sand_make(&desc);
    const fx_collider mould = fx_collider_defaults();
    CHECK(fx_sand_fill(sand, &mould.region, NULL, false, &test_error) == FX_CANCELLED &&
          sand_count(sand) == 0);
    const fx_vec3 place = {0, 0, 0};
    CHECK_OK(fx_sand_add(sand, &place, NULL, 1, &test_error));
    CHECK(fx_sand_step(sand, NULL, 0.2f, NULL, &test_error) == FX_CANCELLED);
    CHECK(reached < 0.6f);
    CHECK_NEAR(point_vector(fx_sand_particles(sand), "velocity", 0).y, -9.81f * 0.2f * reached, 1e-3);
    fx_sand_destroy(sand);
}

TEST(sand_steady, "property/sand/a-steady-step-allocates-nothing") {
    kit_heap heap = {0};
    fx_sand_desc desc = fx_sand_defaults();
    desc.sleep_time = 0;
    desc.host = kit_host(&heap);
    fx_sand *sand = sand_make(&desc);
    const fx_collider ground = sand_solid(fx_shape_ground(), fx_v3(0, 0, 0), 1);
    const fx_scene scene = sand_scene(&ground, 1);
    sand_fill(sand, fx_shape_box(fx_v3(0.2f, 0.04f, 0.2f)), fx_v3(0, 0, 0), &scene, false);
    sand_run(sand, &scene, 3);
    const size_t calls = heap.calls;
    sand_run(sand, &scene, 3);
    CHECK(heap.calls == calls);
    fx_sand_destroy(sand);
}
