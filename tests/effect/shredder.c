/* Boxes are dropped on a shredder's rotors, with and without sticking. */
#include "../../fx_rbd.h"
#include "../kit.h"

#define DT (1.0f / 24)
#define SHRED_TAG 0x10000u
#define LANE 0.45f /* m: the z along which trash is fed, where a test keeps to one */

typedef struct mill {
    fx_shredder_desc desc;
    fx_rbd *rbd;
    fx_shredder *shredder;
    fx_rbd_report world;
    fx_shredder_report report;
    uint32_t dropped;
} mill;

static fx_body shred_body(void) {
    fx_body shred = fx_body_defaults();
    shred.shape = fx_shape_box(fx_v3(0.04f, 0.01f, 0.02f));
    shred.mass = 0.05f;
    shred.layers = 2;
    shred.meets = 0;
    shred.tag = SHRED_TAG;
    return shred;
}

static fx_shredder_desc mill_desc(float hold, float shreds_per_kg) {
    static fx_body shred;
    shred = shred_body();
    fx_shredder_desc desc = fx_shredder_defaults();
    desc.spin = 12;
    desc.hold = hold;
    desc.shreds = &shred;
    desc.shred_count = 1;
    desc.shreds_per_kg = shreds_per_kg;
    return desc;
}

static mill mill_open(fx_shredder_desc desc, int threads) {
    mill made = {.desc = desc};
    fx_rbd_desc world = fx_rbd_defaults();
    world.host.threads.count = threads;
    CHECK_OK(fx_rbd_create(&world, &made.rbd, &test_error));
    CHECK_OK(fx_shredder_create(&desc, made.rbd, &made.shredder, &test_error));
    fx_rbd_on_contact(made.rbd, fx_shredder_contact, made.shredder);
    return made;
}

static void mill_close(mill *m) {
    fx_shredder_destroy(m->shredder);
    fx_rbd_destroy(m->rbd);
}

/* The place is in the shredder's axes. Boxes are tagged from 1. */
static void mill_drop(mill *m, float x, float z) {
    const uint32_t n = ++m->dropped;
    fx_body box = fx_body_defaults();
    box.shape = fx_shape_box(fx_v3(0.15f, 0.08f + 0.07f * fx_random(1, n), 0.12f));
    box.pose.position = fx_pose_apply(m->desc.pose, fx_v3(x, 0.7f, z));
    box.pose.rotation = fx_quat_from_turn(fx_v3(0, 0, 3 * fx_random(2, n)));
    box.tag = n;
    CHECK_OK(fx_rbd_add(m->rbd, &box, NULL, &test_error));
}

static void mill_step(mill *m) {
    CHECK_OK(fx_rbd_step(m->rbd, NULL, DT, &m->world, &test_error));
    CHECK_OK(fx_shredder_update(m->shredder, m->rbd, DT, &m->report, &test_error));
}

static void mill_feed(mill *m, int frames) {
    for (int frame = 0; frame < frames; frame++) {
        if (frame % 4 == 0)
            mill_drop(m, 0.5f * fx_random(3, m->dropped) - 0.25f, LANE * (float)((int)(m->dropped % 3) - 1));
        mill_step(m);
    }
}

TEST(shredder_sticking, "effect/shredder") {
    const int frames = test_is_long() ? 480 : 120;
    size_t passed[2];
    for (int sticks = 0; sticks < 2; sticks++) {
        mill m = mill_open(mill_desc(sticks ? fx_shredder_defaults().hold : 0, 0), 1);
        mill_feed(&m, frames);
        for (int frame = 0; frame < 24; frame++) mill_step(&m);
        passed[sticks] = m.report.passed;
        test_note("%s sticking, %zu of %u boxes pass; %zu joints were made", sticks ? "with" : "without",
                  m.report.passed, m.dropped, m.report.stuck);
        CHECK((m.report.stuck > 0) == sticks);
        CHECK_NEAR(m.report.mass, m.report.passed, 1e-6);
        mill_close(&m);
    }
    CHECK(passed[1] >= (size_t)(0.8 * frames / 4));
    CHECK((double)passed[1] > 1.5 * (double)passed[0]);
}

/* The rotors stop with trash stuck to them, so no bite ends those joints. */
TEST(shredder_joints, "effect/shredder-lets-go") {
    mill m = mill_open(mill_desc(0.25f, 0), 1);
    mill_feed(&m, 48);
    for (int n = -1; n <= 1; n++) mill_drop(&m, 0.3f, LANE * (float)n);
    for (int frame = 0; frame < 24 && m.report.holding < 2; frame++) mill_step(&m);
    const size_t holding = m.report.holding;
    CHECK(holding >= 2 && m.world.joints == holding);
    CHECK_OK(fx_shredder_turn(m.shredder, m.rbd, 0, &test_error));
    int frames = 0;
    for (; m.world.joints && frames < 48; frames++) mill_step(&m);
    test_note("of %zu joints, the last %zu end within %.2f s", m.report.stuck, holding,
              (double)((float)frames * DT));
    CHECK(m.world.joints == 0 && m.report.holding == 0);
    CHECK_BELOW((float)frames * DT, m.desc.hold + 1.5f * DT);
    mill_close(&m);
}

/* Returns the newest body, and grows the box round those after `seen`, in the shredder's axes. */
static uint64_t watch_shreds(mill *m, uint64_t seen, fx_bounds *box, size_t *counts) {
    const fx_points *bodies = fx_rbd_bodies(m->rbd);
    for (size_t i = 0; i < fx_points_count(bodies); i++) {
        const uint64_t id = *(const uint64_t *)fx_column_at(fx_points_find(bodies, "id"), i, 0);
        fx_body body;
        CHECK_OK(fx_rbd_get(m->rbd, id, &body, &test_error));
        if (id <= seen || body.tag < SHRED_TAG) continue;
        CHECK(body.tag - SHRED_TAG >= 1 && body.tag - SHRED_TAG <= m->dropped);
        counts[body.tag - SHRED_TAG]++;
        *box = fx_bounds_add(*box, fx_pose_undo(m->desc.pose, body.pose.position));
        seen = id;
    }
    return seen;
}

/* A long shredder, moved and turned, is fed near one end. Every other box misses it. */
TEST(shredder_shreds, "effect/shredder-shreds-where-trash-passes") {
    enum { BOXES = 12 };
    fx_shredder_desc desc = mill_desc(0.25f, 10);
    desc.length = 3;
    desc.discs = 10;
    desc.pose = fx_pose_of(fx_v3(5, 2, -3), fx_quat_from_turn(fx_v3(0, 1, 0)));
    mill m = mill_open(desc, 1);
    for (int frame = 0; frame < 12; frame++) mill_step(&m);
    CHECK(m.report.shreds == 0 && m.world.bodies == 2);
    fx_bounds box = fx_bounds_empty();
    size_t counts[BOXES + 1] = {0};
    uint64_t seen = 0;
    for (int frame = 0; frame < 8 * BOXES + 36; frame++) {
        if (frame % 8 == 0 && m.dropped < BOXES) mill_drop(&m, m.dropped % 2 ? 2 : 0.05f, 2 * LANE);
        mill_step(&m);
        seen = watch_shreds(&m, seen, &box, counts);
    }
    test_note("%zu boxes fed at z = %.2f m give %zu shreds, first seen from z = %.2f to %.2f m",
              m.report.passed, (double)(2 * LANE), m.report.shreds, (double)box.lo.z, (double)box.hi.z);
    CHECK(m.report.passed == BOXES / 2);
    for (size_t n = 1; n <= BOXES; n++) CHECK(counts[n] == (n % 2 ? 10u : 0u));
    CHECK(box.lo.z > 2 * LANE - 0.45f && box.hi.z < 2 * LANE + 0.45f);
    CHECK(box.lo.x > -0.5f && box.hi.x < 0.5f && box.lo.y > -0.5f && box.hi.y < 0.7f);
    mill_close(&m);
}

/* ==== State, and faults =============================================================================== */

static kit_tape mill_save(const mill *m) {
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    CHECK_OK(fx_shredder_save(m->shredder, &stream, &test_error));
    CHECK_OK(fx_rbd_save(m->rbd, &stream, &test_error));
    return tape;
}

TEST(shredder_resumes, "unit/shredder/resumes-bit-for-bit") {
    mill whole = mill_open(mill_desc(0.25f, 10), 1);
    mill_feed(&whole, 30);
    while (!whole.report.holding && whole.dropped < 50) mill_feed(&whole, 3);
    CHECK(whole.report.holding && whole.report.passed);
    kit_tape tape = mill_save(&whole);
    mill resumed = {.desc = whole.desc, .dropped = whole.dropped};
    const fx_stream stream = kit_stream(&tape);
    const fx_host host = {.threads = kit_backward_threads()};
    CHECK_OK(fx_shredder_load(&stream, &host, &resumed.shredder, &test_error));
    CHECK_OK(fx_rbd_load(&stream, &host, &resumed.rbd, &test_error));
    fx_rbd_on_contact(resumed.rbd, fx_shredder_contact, resumed.shredder);
    mill_feed(&whole, 24);
    mill_feed(&resumed, 24);
    kit_tape ends[] = {mill_save(&whole), mill_save(&resumed)};
    CHECK(kit_same_bytes(&ends[0], &ends[1]));

    fx_shredder *none = NULL;
    tape.at = 0;
    tape.bytes.data[100] ^= 1;
    CHECK_FAILS(fx_shredder_load(&stream, NULL, &none, &test_error), "damaged");
    CHECK(!none);
    io_bytes_free(&tape.bytes);
    for (size_t i = 0; i < 2; i++) io_bytes_free(&ends[i].bytes);
    mill_close(&whole);
    mill_close(&resumed);
}

#define CHECK_REFUSES(change, words)                                                                         \
    do {                                                                                                     \
        fx_shredder_desc desc = fx_shredder_defaults();                                                      \
        fx_body shred = shred_body();                                                                        \
        desc.shreds = &shred;                                                                                \
        desc.shred_count = 1;                                                                                \
        change;                                                                                              \
        CHECK_FAILS(fx_shredder_create(&desc, m.rbd, &none, &test_error), words);                            \
    } while (0)

TEST(shredder_refuses, "unit/shredder/refuses-bad-settings") {
    mill m = mill_open(fx_shredder_defaults(), 1);
    fx_shredder *none = NULL;
    CHECK_REFUSES(desc.cookie = 0, "fx_shredder_defaults");
    CHECK_REFUSES(desc.radius = 0, "radius is 0");
    CHECK_REFUSES(desc.length = -1, "length is -1");
    CHECK_REFUSES(desc.hold = NAN, "hold is");
    CHECK_REFUSES(desc.teeth = 9, "teeth is 9");
    CHECK_REFUSES(desc.pose.rotation.w = 0, "rotation");
    CHECK_REFUSES(desc.shreds = NULL, "shreds is NULL");
    CHECK_REFUSES(shred.layers = 3, "shreds[0]: layers is 0x3");
    CHECK_REFUSES(shred.mass = 0, "shreds[0]: mass is 0");
    CHECK(!none && fx_points_count(fx_rbd_bodies(m.rbd)) == 2);
    CHECK_FAILS(fx_shredder_turn(m.shredder, m.rbd, -1, &test_error), "spin is -1");
    CHECK_FAILS(fx_shredder_update(m.shredder, m.rbd, NAN, NULL, &test_error), "dt is");
    mill_close(&m);
}

TEST(shredder_memory, "unit/shredder/survives-each-failed-allocation") {
    for (size_t refuse = 1;; refuse++) {
        kit_heap heap = {.refuse = refuse};
        mill m = {.desc = mill_desc(0.25f, 40)};
        fx_rbd_desc world = fx_rbd_defaults();
        m.desc.host = world.host = kit_host(&heap);
        fx_body box = fx_body_defaults();
        box.pose.position.y = 0.56f;
        fx_status status = fx_rbd_create(&world, &m.rbd, NULL);
        if (status == FX_OK) status = fx_shredder_create(&m.desc, m.rbd, &m.shredder, NULL);
        if (status == FX_OK) status = fx_rbd_add(m.rbd, &box, NULL, NULL);
        if (status == FX_OK) fx_rbd_on_contact(m.rbd, fx_shredder_contact, m.shredder);
        for (int frame = 0; frame < 16 && status == FX_OK; frame++) {
            status = fx_rbd_step(m.rbd, NULL, DT, NULL, NULL);
            if (status == FX_OK) status = fx_shredder_update(m.shredder, m.rbd, DT, &m.report, NULL);
        }
        mill_close(&m);
        CHECK(heap.live == 0);
        CHECK(status == (heap.calls < refuse ? FX_OK : FX_OUT_OF_MEMORY));
        if (status != FX_OK) continue;
        CHECK(m.report.passed == 1 && m.report.shreds == 16);
        break;
    }
}

TEST(shredder_drawing, "unit/shredder/draws-a-closed-rotor") {
    const fx_shredder_desc desc = fx_shredder_defaults();
    fx_mesh *mesh;
    fx_topology topology;
    CHECK_OK(fx_shredder_mesh(&desc, &mesh, &test_error));
    const fx_triangles triangles = fx_mesh_triangles(mesh);
    CHECK_OK(fx_triangles_topology(&triangles, NULL, &topology, NULL, &test_error));
    CHECK(topology.open_edges == 0 && topology.misoriented_edges == 0);
    CHECK(topology.shells == (size_t)(1 + desc.discs + desc.discs * desc.teeth));
    float reach = 0, volumes[3] = {0};
    for (size_t t = 0; t < mesh->triangle_count; t++) {
        const uint32_t *corners = mesh->indices + 3 * t;
        const fx_vec3 p = mesh->positions[corners[0]];
        reach = fx_maxf(reach, hypotf(p.x, p.y));
        volumes[mesh->groups[t]] +=
            fx_v3_dot(p, fx_v3_cross(mesh->positions[corners[1]], mesh->positions[corners[2]]));
    }
    CHECK_NEAR(reach, desc.radius, 1e-5);
    CHECK(volumes[0] > 0 && volumes[1] > 0 && volumes[2] > 0);
    fx_mesh_destroy(mesh);
}
