/* Slabs, each on a thread of its own as if in a process of its own, against the whole. */
#include "../kit.h"
#include <pthread.h>

enum { MOST_SLABS = 4 };

/* Every call of a link is a meeting of all slabs. */
typedef struct meeting {
    pthread_mutex_t lock;
    pthread_cond_t opened;
    int count, waiting, round;
    bool broken;
    const void *brought[MOST_SLABS];
} meeting;

typedef struct member {
    meeting *meeting;
    fx_slab_desc desc;
    fx_slab *slab;
    const fx_scene *scene;
    int frames, iterations, calls_left; /* the link fails when the last reaches 0 */
    fx_gas_report report;
    fx_status status;
    fx_error error;
    kit_heap heap;
} member;

static bool meet(meeting *m, bool leaving) {
    pthread_mutex_lock(&m->lock);
    const int round = m->round;
    m->broken = m->broken || leaving;
    if (!m->broken && ++m->waiting == m->count) m->waiting = 0, m->round++;
    pthread_cond_broadcast(&m->opened);
    while (m->round == round && !m->broken) pthread_cond_wait(&m->opened, &m->lock);
    const bool met = m->round != round && !leaving;
    pthread_mutex_unlock(&m->lock);
    return met;
}

static bool halo(void *user, int to, const float *send, int from, float *receive, size_t count) {
    member *self = user;
    self->meeting->brought[self->desc.index] = to < 0 ? NULL : send;
    if (!meet(self->meeting, false)) return false;
    if (from >= 0) memcpy(receive, self->meeting->brought[from], count * sizeof *receive);
    return meet(self->meeting, false);
}

static bool sum(void *user, double *values, size_t count) {
    member *self = user;
    self->meeting->brought[self->desc.index] = values;
    if (--self->calls_left == 0 || !meet(self->meeting, false)) return false;
    double *totals = calloc(count, sizeof *totals);
    for (int slab = 0; slab < self->desc.count; slab++) {
        for (size_t n = 0; n < count; n++) totals[n] += ((const double *)self->meeting->brought[slab])[n];
    }
    const bool met = meet(self->meeting, false);
    memcpy(values, totals, count * sizeof *values);
    free(totals);
    return met;
}

static void *run_member(void *user) {
    member *self = user;
    for (int frame = 0; frame < self->frames && self->status == FX_OK; frame++) {
        self->status = fx_slab_step(self->slab, self->scene, 1.0f / 24, &self->report, &self->error);
        self->iterations += self->report.iterations;
    }
    if (self->status != FX_OK) meet(self->meeting, true);
    return NULL;
}

static void run_together(member *members, int frames) {
    meeting all = {
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, members->desc.count, 0, 0, false, {0}};
    pthread_t threads[MOST_SLABS];
    for (int n = 0; n < all.count; n++) {
        members[n].meeting = &all;
        members[n].frames = frames;
        CHECK(pthread_create(&threads[n], NULL, run_member, &members[n]) == 0);
    }
    for (int n = 0; n < all.count; n++) pthread_join(threads[n], NULL);
    for (int n = 0; n < all.count; n++) members[n].meeting = NULL;
}

static void make_slabs(member *members, const fx_slab_desc *desc, const fx_scene *scene) {
    for (int n = 0; n < desc->count; n++) {
        members[n] = (member){.desc = *desc, .scene = scene};
        members[n].desc.index = n;
        members[n].desc.link = (fx_slab_link){halo, sum, &members[n]};
        members[n].desc.gas.host = kit_host(&members[n].heap);
        members[n].desc.gas.host.threads.count = 1;
        CHECK_OK(fx_slab_create(&members[n].desc, &members[n].slab, &test_error));
    }
}

/* A burning jet along the axis crosses every cut, past a ball that straddles the middle one. */
typedef struct jet {
    fx_slab_desc desc;
    fx_emitter source;
    fx_collider ball;
    fx_scene scene;
} jet;

static void set_jet(jet *jet, int axis, int length, uint32_t walls) {
    const float h = 0.05f;
    const fx_vec3 along = fx_v3((float)(axis == 0), (float)(axis == 1), (float)(axis == 2));
    fx_slab_desc *desc = &jet->desc;
    *desc = fx_slab_defaults();
    desc->axis = axis;
    desc->gas.domain = fx_domain_box(fx_v3(-0.4f, -0.4f, -0.4f), fx_v3(0.35f, 0.4f, 0.35f), h);
    desc->gas.domain.cells.lo[axis] = -length / 2;
    desc->gas.domain.cells.hi[axis] = length / 2;
    desc->gas.domain.walls = walls;
    desc->gas.tolerance = 1e-3f;
    desc->gas.ignition = 5;
    desc->gas.buoyancy = 0.002f;
    jet->source = fx_emitter_defaults();
    jet->source.region.shape =
        fx_shape_box(fx_v3_madd(fx_v3(0.12f, 0.12f, 0.12f), along, 0.27f * h * (float)length));
    jet->source.region.motion.pose.position = fx_v3(0.02f, -0.03f, 0.01f);
    jet->source.velocity = fx_v3_scale(along, 5);
    jet->source.grip = 30;
    jet->source.fuel_rate = 0.05f;
    jet->ball = fx_collider_defaults();
    jet->ball.region.shape = fx_shape_sphere(0.16f);
    jet->ball.region.motion.pose.position = fx_v3(0.1f, 0.08f, 0.04f);
    jet->ball.friction = 0.2f;
    jet->scene = kit_scene(&jet->source, &jet->ball, NULL);
}

/* The largest difference in a slab's own cells, as a share of the whole's largest value. */
static float mismatch(member *members, fx_gas *whole, const char *name) {
    const fx_grid *expected = fx_gas_field(whole, name);
    float miss = 0, most = 0;
    double cells = 0;
    for (int n = 0; n < members->desc.count; n++) {
        const fx_cells own = fx_slab_cells(members[n].slab);
        const fx_grid *found = fx_slab_field(members[n].slab, name);
        EACH_CELL(own) {
            cells++;
            for (int c = 0; c < fx_grid_inspect(expected)->channels; c++) {
                most = fx_maxf(most, fabsf(fx_grid_get(expected, c, i, j, k)));
                miss =
                    fx_maxf(miss, fabsf(fx_grid_get(found, c, i, j, k) - fx_grid_get(expected, c, i, j, k)));
            }
        }
    }
    EACH_CELL(members->desc.gas.domain.cells) cells--;
    CHECK(cells == 0 && most > 0);
    return miss / most;
}

static void compare(jet *jet, int count, int frames) {
    kit_heap heap = {0};
    jet->desc.count = count;
    jet->desc.gas.host = kit_host(&heap);
    fx_gas *whole = kit_gas(&jet->desc.gas);
    fx_gas_report report = {0};
    int iterations = 0;
    for (int frame = 0; frame < frames; frame++)
        iterations += (report = kit_run(whole, &jet->scene, 1, 1.0f / 24)).iterations;
    member members[MOST_SLABS];
    make_slabs(members, &jet->desc, &jet->scene);
    run_together(members, frames);
    for (int n = 0; n < count; n++) {
        test_error = members[n].error;
        CHECK_OK(members[n].status);
    }
    const float smoke = mismatch(members, whole, "density"), flow = mismatch(members, whole, "velocity");
    test_note("%d slabs along %c: density out by %.1e, velocity by %.1e; %d iterations against %d; %.2f of "
              "the memory",
              count, "xyz"[jet->desc.axis], smoke, flow, members -> iterations, iterations,
              (double)members[1].heap.peak / (double)heap.peak);
    CHECK_BELOW(smoke, 1e-3);
    CHECK_BELOW(flow, 1e-3);
    CHECK_NEAR(members->iterations, iterations, 0.03 * iterations);
    CHECK_NEAR(members[count - 1].report.mass / report.mass, 1, 1e-4);
    CHECK_NEAR(members[count - 1].report.trapped, report.trapped, 1e-4);
    CHECK(members[1].report.cells < report.cells && members[1].heap.peak < heap.peak);
    for (int n = 0; n < count; n++) fx_slab_destroy(members[n].slab);
    fx_gas_destroy(whole);
}

TEST(equal, "effect/split-domain/slabs-equal-the-whole") {
    const int frames = test_is_long() ? 8 : 4;
    jet jet;
    for (int count = 2; count <= 4; count *= 2) {
        set_jet(&jet, 2, 128, FX_WALL_Y_LO);
        compare(&jet, count, frames);
    }
    set_jet(&jet, 0, 150, 0);
    compare(&jet, 3, frames);
}

/* The fire swells gas that has no way out, so the slabs must agree on one pocket's balance. */
TEST(closed, "effect/split-domain/a-closed-box-and-a-sealed-end") {
    jet jet;
    set_jet(&jet, 1, 70, FX_WALL_ALL);
    compare(&jet, 4, 3);
    set_jet(&jet, 1, 70, FX_WALL_ALL & ~FX_WALL_Y_HI);
    jet.ball.region.shape = fx_shape_box(fx_v3(1, 0.1f, 1));
    jet.ball.region.motion.pose.position.y = 0.5f;
    compare(&jet, 4, 3);
}

TEST(schemes, "effect/split-domain/other-schemes-and-viscosity") {
    jet jet;
    set_jet(&jet, 2, 64, FX_WALL_Y_LO);
    jet.desc.gas.advection = FX_GAS_QUICK;
    compare(&jet, 2, 2);
    jet.desc.gas.advection = FX_GAS_REFLECTION;
    jet.desc.gas.viscosity = 0.1f;
    compare(&jet, 2, 3);
}

static kit_tape state_of(const member *member) {
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    CHECK_OK(fx_slab_save(member->slab, &stream, &test_error));
    return tape;
}

TEST(resume, "property/slabs/a-broken-link-is-named-and-saved-states-go-on") {
    jet jet;
    set_jet(&jet, 2, 48, 0);
    jet.desc.count = 2;
    member straight[2], broken[2];
    kit_tape halfway[2];
    make_slabs(straight, &jet.desc, &jet.scene);
    run_together(straight, 4);
    make_slabs(broken, &jet.desc, &jet.scene);
    run_together(broken, 2);
    for (int n = 0; n < 2; n++) halfway[n] = state_of(&broken[n]);
    broken[1].calls_left = 12;
    run_together(broken, 2);
    CHECK(broken[0].status == FX_STREAM_FAILED && strstr(broken[1].error.text, "link.sum failed in slab 1"));
    for (int n = 0; n < 2; n++) {
        const fx_stream stream = kit_stream(&halfway[n]);
        fx_slab_destroy(broken[n].slab);
        CHECK(broken[n].heap.live == 0);
        CHECK_OK(broken[n].status = fx_slab_load(&stream, &broken[n].desc.gas.host, &broken[n].desc.link,
                                                 &broken[n].slab, &test_error));
    }
    run_together(broken, 2);
    for (int n = 0; n < 2; n++) {
        kit_tape tapes[] = {state_of(&straight[n]), state_of(&broken[n]), halfway[n]};
        CHECK(kit_same_bytes(&tapes[0], &tapes[1]));
        for (int t = 0; t < 3; t++) io_bytes_free(&tapes[t].bytes);
        fx_slab_destroy(straight[n].slab);
        fx_slab_destroy(broken[n].slab);
    }
}

TEST(starved, "property/slabs/each-allocation-may-fail") {
    jet jet;
    set_jet(&jet, 2, 20, FX_WALL_ALL);
    jet.desc.count = 2;
    jet.desc.gas.domain.cells = (fx_cells){{0, 0, 0}, {3, 3, 20}};
    for (size_t later = 1, failed = 1; failed; later++) {
        member members[2];
        make_slabs(members, &jet.desc, &jet.scene);
        kit_heap *heap = &members[0].heap;
        heap->refuse = heap->calls + later;
        run_together(members, 1);
        failed = heap->calls >= heap->refuse;
        CHECK(members[0].status == (failed ? FX_OUT_OF_MEMORY : FX_OK));
        for (int n = 0; n < 2; n++) fx_slab_destroy(members[n].slab);
        CHECK(heap->live == 0);
    }
}

TEST(refusals, "property/slabs/bad-settings-are-named") {
    jet jet;
    fx_slab *slab;
    set_jet(&jet, 2, 48, 0);
    CHECK_FAILS(fx_slab_create(&jet.desc, &slab, &test_error), "link.halo is NULL");
    jet.desc.link = (fx_slab_link){halo, sum, NULL};
    CHECK_OK(fx_slab_create(&jet.desc, &slab, &test_error));
    fx_slab_desc changed = fx_slab_describe(slab);
    changed.link.user = &jet;
    CHECK_FAILS(fx_slab_configure(slab, &changed, &test_error), "link has changed");
    changed.axis = 1;
    CHECK_FAILS(fx_slab_configure(slab, &changed, &test_error), "axis, index and count are fixed");
    fx_slab_destroy(slab);
    jet.desc.count = 4;
    CHECK_FAILS(fx_slab_create(&jet.desc, &slab, &test_error), "room for 3 slabs");
    jet.desc.gas.advection = FX_GAS_FLIP;
    CHECK_FAILS(fx_slab_create(&jet.desc, &slab, &test_error), "FX_GAS_FLIP");
    jet.desc.gas.cfl = 4;
    CHECK_FAILS(fx_slab_create(&jet.desc, &slab, &test_error), "cfl is 4");
}
