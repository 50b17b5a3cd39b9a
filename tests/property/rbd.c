/* Whatever is in a world: threads change nothing, nor does saving, nor a failed allocation; and nothing crashes. */
#include "../rbd_kit.h"

/* Sticks some of what reports to what it meets, for a while. */
static fx_status stick(void *user, fx_rbd *rbd, const fx_contact *contact, fx_error *error) {
    (void)user;
    if (!contact->is_new || (contact->a + contact->b) % 3) return FX_OK;
    fx_joint joint = rbd_joint(contact->a, contact->b, contact->position);
    joint.lifetime = 0.1f;
    return fx_rbd_join(rbd, &joint, NULL, error);
}

static fx_status add_jumbled(fx_rbd *rbd, int n, int side, uint64_t *last) {
    const int row = n / side, layer = row / side;
    const fx_shape shapes[] = {fx_shape_sphere(0.12f), rbd_cube(0.2f), fx_shape_capsule(0.06f, 0.06f)};
    fx_body body = rbd_body(shapes[n % 3], 0.3f * (float)(n % side), 0.15f + 0.28f * (float)layer,
                            0.3f * (float)(row % side));
    body.form = n % 11 < 2 ? (uint32_t)(n % 11 + 1) : 0;
    body.pose.rotation = fx_quat_from_turn(fx_v3(fx_random(1, (uint64_t)n), fx_random(2, (uint64_t)n), 0));
    body.restitution = n % 7 ? 0 : 0.4f;
    body.stiffness = n % 13 ? 0 : 3000;
    body.reports = n % 5 == 0;
    body.keyframed = n == 4;
    body.weld = n % 17 > 13 ? (uint32_t)(n / 17 + 1) : 0;
    fx_joint joint = rbd_joint(*last, 0, body.pose.position);
    const fx_status status = fx_rbd_add(rbd, &body, last, &test_error);
    if (status != FX_OK || n % 4 != 1) return status;
    joint.b = *last;
    joint.linear[n % 3] = fx_joint_spring(400, 5);
    joint.angular[0] = fx_joint_range(-0.5f, 0.5f);
    joint.linear[0].yield = 5;
    joint.break_force = n % 8 == 1 ? 60 : FX_FAR;
    return fx_rbd_join(rbd, &joint, NULL, &test_error);
}

static fx_status equip(fx_rbd *rbd) {
    fx_force_field gusts = fx_force_field_of(FX_FORCE_NOISE);
    gusts.region.shape = fx_shape_sphere(0.5f);
    fx_rbd_on_contact(rbd, stick, NULL);
    return fx_rbd_set_force_fields(rbd, &gusts, 1, &test_error);
}

/* Some of everything. */
static fx_status make_jumble(const fx_host *host, int count, fx_rbd **rbd) {
    const fx_vec3 corners[] = {
        {0.15f, 0, 0}, {-0.1f, 0.1f, 0}, {-0.1f, -0.1f, 0.1f}, {0, -0.1f, -0.12f}, {0, 0.1f, 0.1f}};
    fx_solid solids[] = {fx_solid_hull(corners, 5), fx_solid_of(fx_shape_sphere(0.07f))};
    solids[1].pose.position.y = 0.06f;
    fx_rbd_desc desc = fx_rbd_defaults();
    desc.sleep_time = 0.05f;
    desc.sleep_speed = 0.5f;
    desc.host = *host;
    uint32_t form;
    uint64_t last = 0;
    fx_status status = fx_rbd_create(&desc, rbd, &test_error);
    for (size_t parts = 1; parts <= 2 && status == FX_OK; parts++)
        status = fx_rbd_add_form(*rbd, solids, parts, &form, &test_error);
    for (int n = 0; n < count && status == FX_OK; n++)
        status = add_jumbled(*rbd, n, (int)sqrt(count / 2.5), &last);
    return status == FX_OK ? equip(*rbd) : status;
}

static fx_status step_jumble(fx_rbd *rbd, int step, fx_rbd_report *report) {
    fx_collider colliders[] = {rbd_collider(fx_shape_ground()), rbd_collider(fx_shape_cylinder(0.2f, 0.3f))};
    colliders[1].region.motion =
        (fx_motion){-RBD_STEP * (float)step, {{-0.3f, 0.3f, 0}, {0, 0, 0, 1}}, {1, 0, 0}, {0, 5, 0}};
    fx_scene scene = fx_scene_defaults();
    scene.colliders = colliders;
    scene.collider_count = 2;
    if (step % 8 == 7 && fx_rbd_has(rbd, (uint64_t)step))
        CHECK_OK(fx_rbd_remove(rbd, (uint64_t)step, &test_error));
    return fx_rbd_step(rbd, &scene, RBD_STEP, report, &test_error);
}

static kit_tape tape_of(const fx_rbd *rbd) {
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    CHECK_OK(fx_rbd_save(rbd, &stream, &test_error));
    return tape;
}

/* Destroys both. */
static void check_same(fx_rbd *a, fx_rbd *b) {
    kit_tape tapes[] = {tape_of(a), tape_of(b)};
    CHECK(kit_same_bytes(&tapes[0], &tapes[1]));
    for (int n = 0; n < 2; n++) io_bytes_free(&tapes[n].bytes);
    fx_rbd_destroy(a);
    fx_rbd_destroy(b);
}

TEST(threads, "property/rbd/threads-change-nothing") {
    const fx_host hosts[] = {{.threads = {.count = 1}},
                             {.threads = kit_backward_threads()},
                             {.threads = {.count = 1}},
                             {.threads = {.count = 2}}};
    for (int pair = 0; pair < 2; pair++) {
        fx_rbd *worlds[2];
        for (int n = 0; n < 2; n++) {
            CHECK_OK(make_jumble(&hosts[2 * pair + n], 4200, &worlds[n]));
            for (int step = 0; step < 4; step++) CHECK_OK(step_jumble(worlds[n], step + 5, NULL));
        }
        check_same(worlds[0], worlds[1]);
    }
}

TEST(resume, "property/rbd/a-resumed-run-is-the-unbroken-one") {
    const fx_host host = {0};
    fx_rbd *unbroken, *resumed;
    CHECK_OK(make_jumble(&host, 90, &unbroken));
    CHECK_OK(make_jumble(&host, 90, &resumed));
    size_t broken = 0, expired = 0, asleep = 0;
    for (int step = 0; step < 100; step++) {
        fx_rbd_report report;
        CHECK_OK(step_jumble(unbroken, step, &report));
        CHECK_OK(step_jumble(resumed, step, NULL));
        broken += report.broken, expired += report.expired, asleep += report.awake + 1 < report.bodies;
        kit_tape tape = tape_of(resumed);
        const fx_stream stream = kit_stream(&tape);
        fx_rbd_destroy(resumed);
        CHECK_OK(fx_rbd_load(&stream, NULL, &resumed, &test_error));
        CHECK_OK(equip(resumed));
        io_bytes_free(&tape.bytes);
    }
    CHECK(broken && expired && asleep);
    check_same(unbroken, resumed);
}

TEST(allocations, "property/rbd/each-allocation-fails-in-turn") {
    for (size_t refuse = 1;; refuse++) {
        kit_heap heap = {.refuse = refuse};
        const fx_host hosts[] = {kit_host(&heap), {.threads = {.count = 1}}};
        fx_rbd *worlds[2];
        const fx_status made = make_jumble(&hosts[0], 24, &worlds[0]);
        CHECK(made == FX_OK || made == FX_OUT_OF_MEMORY);
        CHECK_OK(make_jumble(&hosts[1], 24, &worlds[1]));
        for (int n = 0; n < 2 && made == FX_OK; n++) {
            fx_rbd_on_contact(worlds[n], NULL, NULL);
            for (int step = 0; step < 10; step++) {
                if (step_jumble(worlds[n], step, NULL) != FX_OK) CHECK_OK(step_jumble(worlds[n], step, NULL));
            }
        }
        const bool reached = heap.calls >= refuse;
        heap.refuse = 0;
        if (made == FX_OK) check_same(worlds[0], worlds[1]);
        for (int n = 0; n < 2 && made != FX_OK; n++) fx_rbd_destroy(worlds[n]);
        CHECK(heap.live == 0);
        if (!reached) break;
    }
}

TEST(steady, "property/rbd/a-steady-step-allocates-nothing") {
    kit_heap heap = {0};
    fx_rbd_desc desc = rbd_wakeful(RBD_GRAVITY);
    desc.host = kit_host(&heap);
    fx_rbd *rbd = rbd_world(desc);
    EACH_CELL(((fx_cells){{0, 0, 0}, {12, 3, 12}}))
        rbd_add(rbd, rbd_body(rbd_cube(1), (float)i, (float)j + 0.5f, (float)k));
    rbd_run_on_ground(rbd, 0.1f);
    const size_t calls = heap.calls;
    rbd_run_on_ground(rbd, 0.2f);
    CHECK(heap.calls == calls);
    fx_rbd_destroy(rbd);
}

TEST(damage, "property/rbd/damaged-state-is-refused") {
    const fx_host host = {0};
    fx_rbd *rbd, *loaded;
    CHECK_OK(make_jumble(&host, 12, &rbd));
    for (int step = 0; step < 6; step++) CHECK_OK(step_jumble(rbd, step, NULL));
    kit_tape tape = tape_of(rbd);
    const fx_stream stream = kit_stream(&tape);
    for (size_t at = 0; at < tape.bytes.size; at += 13) {
        tape.at = 0;
        tape.bytes.data[at] ^= 0x10;
        CHECK(fx_rbd_load(&stream, NULL, &loaded, &test_error) != FX_OK && !loaded);
        tape.bytes.data[at] ^= 0x10;
    }
    fx_status status = FX_OUT_OF_MEMORY;
    for (size_t refuse = 1; status == FX_OUT_OF_MEMORY; refuse++) {
        kit_heap heap = {.refuse = refuse};
        const fx_host counting = kit_host(&heap);
        tape.at = 0;
        status = fx_rbd_load(&stream, &counting, &loaded, &test_error);
        fx_rbd_destroy(loaded);
        CHECK(heap.live == 0);
    }
    CHECK(status == FX_OK);
    io_bytes_free(&tape.bytes);
    fx_rbd_destroy(rbd);
}

static bool cancel_half_way(void *user, float fraction) {
    (void)user;
    return fraction < 0.5f;
}

TEST(cancel, "property/rbd/a-cancelled-step-stands-at-a-whole-pass") {
    fx_rbd_desc desc = rbd_wakeful(RBD_GRAVITY);
    desc.host.progress.report = cancel_half_way;
    fx_rbd *rbd = rbd_world(desc);
    const uint64_t id = rbd_add(rbd, fx_body_defaults());
    fx_rbd_report report;
    CHECK(fx_rbd_step(rbd, NULL, 1, &report, &test_error) == FX_CANCELLED && report.passes == 30);
    CHECK_NEAR(rbd_get(rbd, id).velocity.y, -RBD_GRAVITY / 2, 1e-3);
    fx_rbd_destroy(rbd);
}

/* From 10^-range to 10^range, evenly in the exponent. */
static float wild(uint32_t seed, uint64_t *draws, float range) {
    return powf(10, range * (2 * fx_random(seed, (*draws)++) - 1));
}

static fx_vec3 wild_vector(uint32_t seed, uint64_t *draws, float range) {
    const float x = wild(seed, draws, range), y = wild(seed, draws, range);
    return fx_v3(x, -y, wild(seed, draws, range));
}

TEST(extremes, "property/rbd/extreme-bodies-stay-finite") {
    for (uint32_t seed = 0; seed < 150; seed++) {
        const float range = 1 + (float)(seed % 5);
        uint64_t draws = 0, last = 0;
        fx_rbd *rbd = rbd_world(fx_rbd_defaults());
        const uint32_t stone = rbd_stone_form(rbd, seed, 6, 1);
        for (int n = 0; n < 12; n++) {
            const fx_vec3 size = wild_vector(seed, &draws, range);
            fx_body body = rbd_body(n % 3 == 0   ? fx_shape_sphere(size.x)
                                    : n % 3 == 1 ? fx_shape_capsule(size.x, size.z)
                                                 : fx_shape_box(fx_v3(size.x, -size.y, size.z)),
                                    0, 0, 0);
            body.form = n % 5 ? 0 : stone;
            body.scale = wild(seed, &draws, 3);
            if (n % 4) body.pose.position = wild_vector(seed, &draws, range);
            body.velocity = wild_vector(seed, &draws, 2 * range);
            body.angular_velocity = wild_vector(seed, &draws, 2 * range);
            body.mass = wild(seed, &draws, 2 * range);
            body.stiffness = n % 2 ? wild(seed, &draws, 2 * range) : 0;
            body.restitution = (float)(n % 3) / 2;
            body.keyframed = n == 7;
            fx_joint joint = rbd_joint(last, 0, wild_vector(seed, &draws, range));
            last = joint.b = rbd_add(rbd, body);
            joint.linear[1] = joint.angular[n % 3] = fx_joint_spring(wild(seed, &draws, 2 * range), 0);
            if (n % 3 == 1) rbd_join(rbd, joint);
        }
        rbd_run_on_ground(rbd, 0.1f);
        kit_tape tape = tape_of(rbd);
        const fx_stream stream = kit_stream(&tape);
        fx_rbd *loaded;
        CHECK_OK(fx_rbd_load(&stream, NULL, &loaded, &test_error)); /* which checks every body and joint */
        io_bytes_free(&tape.bytes);
        check_same(rbd, loaded);
    }
}
