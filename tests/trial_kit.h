/* Trials: a short, proper use of some calls, which is run again and again with one thing wrong. Each allocation fails
   in turn, each report of progress cancels, each word of input is poisoned, and settings are drawn at random. */
#ifndef TRIAL_KIT_H_INCLUDED
#define TRIAL_KIT_H_INCLUDED

#include "../fx_mesh.h"
#include "../fx_tread.h"
#include "kit.h"
#include "state_kit.h"

enum { TRIAL_THINGS = 64, TRIAL_MEMORY = 24 << 20, TRIAL_PATIENCE = 300 };

/* What is to go wrong. Counts are from 1, and 0 is nothing. */
typedef struct trial_plan {
    size_t allocation, report, word;
    uint32_t poison;
    uint32_t seed; /* of random settings */
    float share;   /* of the words that get one */
    bool resumes;  /* solvers are replaced by saved and loaded copies */
} trial_plan;

typedef struct trial {
    trial_plan plan;
    fx_host host;
    state_budget budget;
    size_t allocations, reports, words; /* so far */
    const char *spoiled;                /* the input that the plan changed last */
    fx_status status;
    uint64_t digest; /* of all results */
    bool not_finite;
    size_t thing_count;
    struct {
        void *self;
        void (*destroy)(void *self);
    } things[TRIAL_THINGS];
} trial;

typedef void trial_function(trial *t);

/* ---- Inputs ---- */

FXI_INLINE uint32_t trial_random_word(const trial *t, uint32_t word) {
    const float u = fx_random(t->plan.seed + 1, t->words);
    float value;
    if (word && word < 0x10000) return (uint32_t)(u * (float)(2 * word + 2));
    memcpy(&value, &word, 4);
    value = word ? value * powf(10, 2 * u - 1) : 2 * u - 0.5f;
    memcpy(&word, &value, 4);
    return word;
}

FXI_INLINE void trial_spoil(trial *t, const char *name, void *start, const void *end) {
    for (char *at = start; at + 4 <= (const char *)end; at += 4) {
        uint32_t word;
        memcpy(&word, at, 4);
        const bool poisoned = ++t->words == t->plan.word;
        if (!poisoned && fx_random(t->plan.seed, t->words) >= t->plan.share) continue;
        word = poisoned ? t->plan.poison : trial_random_word(t, word);
        memcpy(at, &word, 4);
        t->spoiled = name;
    }
}

/* These offer plain numbers to the plan: no pointers, bools, or lengths of the caller's arrays. */
#define SPOIL(value) trial_spoil(t, #value, &(value), &(value) + 1)
#define SPOIL_FROM(object, first, last)                                                                      \
    trial_spoil(t, #object "." #first, &(object).first, &(object).last + 1)

/* The length of an array, which the plan may cut to nothing or nearly so. */
FXI_INLINE size_t trial_few(trial *t, size_t count) {
    uint32_t word = 0xffff;
    trial_spoil(t, "a count", &word, &word + 1);
    return word == 0xffff ? count : word % 3 < count ? word % 3 : 0;
}

FXI_INLINE bool trial_flag(trial *t, bool usual) {
    return usual == (trial_few(t, 3) == 3);
}

FXI_INLINE float trial_number(trial *t, float usual) {
    trial_spoil(t, "an argument", &usual, &usual + 1);
    return usual;
}

FXI_INLINE void trial_spoil_region(trial *t, fx_region *region) {
    SPOIL_FROM(region->shape, kind, half_size);
    SPOIL_FROM(*region, thickness, motion);
}

FXI_INLINE void trial_spoil_emitter(trial *t, fx_emitter *emitter) {
    trial_spoil_region(t, &emitter->region);
    SPOIL_FROM(*emitter, start, fuel_rate);
    SPOIL_FROM(*emitter, particle_rate, grip);
}

/* Each column's first point. */
FXI_INLINE void trial_spoil_points(trial *t, const fx_points *points) {
    for (size_t c = 0; c < fx_points_column_count(points) && fx_points_count(points); c++) {
        const fx_column *column = fx_points_column(points, c);
        trial_spoil(t, column->name, column->data, fx_column_at(column, 0, column->components));
    }
}

/* ---- Calls ---- */

/* Whether to make a call again, because it met the one fault that was planned. */
FXI_INLINE bool trial_repeats(trial *t, fx_status status) {
    t->status = status;
    CHECK(status == FX_OK || (test_error.status == status && test_error.text[0]));
    const bool planned = (status == FX_OUT_OF_MEMORY && t->plan.allocation && !t->budget.exceeded) ||
                         (status == FX_CANCELLED && t->plan.report);
    if (planned) t->plan.allocation = t->plan.report = 0;
    return planned;
}

/* Ends the trial if the call is refused. Give the call &test_error. */
#define DO(call)                                                                                             \
    do {                                                                                                     \
        do {                                                                                                 \
            test_error.status = FX_OK;                                                                       \
        } while (trial_repeats(t, call));                                                                    \
        if (t->status != FX_OK) return;                                                                      \
    } while (0)

FXI_INLINE void trial_own(trial *t, void *self, void (*destroy)(void *)) {
    CHECK(self && t->thing_count < TRIAL_THINGS);
    t->things[t->thing_count].self = self;
    t->things[t->thing_count++].destroy = destroy;
}

/* For a call that makes `name`, which is destroyed when the trial ends. */
#define MAKE(kind, name, call)                                                                               \
    DO(call);                                                                                                \
    trial_own(t, name, state_destroy_##kind)
#define NEW(kind, name, call)                                                                                \
    fx_##kind *(name) = NULL;                                                                                \
    MAKE(kind, name, call)

/* clang-format off */
#define TRIAL_KIND(kind) FXI_INLINE void state_destroy_##kind(void *self) { fx_##kind##_destroy(self); }
TRIAL_KIND(mesh) TRIAL_KIND(bvh) TRIAL_KIND(surfacer) TRIAL_KIND(skin) TRIAL_KIND(carrier) TRIAL_KIND(dice)
TRIAL_KIND(rig) TRIAL_KIND(clusters) TRIAL_KIND(feed) TRIAL_KIND(traffic) TRIAL_KIND(wraps) TRIAL_KIND(wake)
TRIAL_KIND(marks)
    /* clang-format on */

    /* Whatever a solver has come to hold, it must save and load, unless memory runs out. */
    FXI_INLINE void *trial_resume(trial *t, const char *letters, void *self) {
    uint8_t header[STATE_HEADER];
    memcpy(header + STATE_KIND_AT, letters, 4);
    const state_kind *kind = state_kind_of(header, sizeof header);
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    fx_status status;
    if (!t->plan.resumes) return self;
    do {
        void *loaded = NULL;
        tape.bytes.size = tape.at = 0;
        status = kind->save(self, &stream, &test_error);
        if (status == FX_OK) status = kind->load(&stream, &t->host, &loaded, &test_error);
        if (status == FX_OK) trial_own(t, self = loaded, kind->destroy);
    } while (trial_repeats(t, status));
    io_bytes_free(&tape.bytes);
    if (!t->budget.exceeded) CHECK_OK(status);
    return self;
}

/* ---- Results ---- */

FXI_INLINE void trial_see(trial *t, const void *floats, size_t size) {
    for (size_t n = 0; n < size / sizeof(float); n++) t->not_finite |= !isfinite(((const float *)floats)[n]);
    t->digest = state_checksum(t->digest, floats, size);
}

#define SEE(floats) trial_see(t, &(floats), sizeof(floats))

FXI_INLINE void trial_see_points(trial *t, const fx_points *points) {
    for (size_t c = 0; c < fx_points_column_count(points); c++) {
        const fx_column *column = fx_points_column(points, c);
        for (size_t n = 0; n < fx_points_count(points) && column->type == FX_FLOAT32; n++)
            trial_see(t, fx_column_at(column, n, 0), (size_t)column->components * sizeof(float));
    }
}

FXI_INLINE void trial_see_mesh(trial *t, const fx_mesh *mesh) {
    for (size_t n = 0; n < 3 * mesh->triangle_count; n++) CHECK(mesh->indices[n] < mesh->vertex_count);
    trial_see_points(t, mesh->vertices);
}

/* ---- Things to try calls on, which the plan leaves alone unless they are offered to it ---- */

FXI_INLINE fx_mesh *trial_box(trial *t, fx_vec3 lo, fx_vec3 hi) {
    kit_mesh *box = kit_new_mesh();
    fx_mesh_desc desc = fx_mesh_defaults();
    fx_mesh *mesh;
    kit_add_box(box, lo, hi);
    desc.vertex_count = box->vertex_count;
    desc.triangle_count = trial_few(t, box->count);
    desc.host = t->host;
    while (trial_repeats(t, fx_mesh_create(&desc, &mesh, &test_error))) continue;
    trial_own(t, mesh, state_destroy_mesh);
    memcpy(mesh->positions, box->positions, desc.vertex_count * sizeof(fx_vec3));
    memcpy(mesh->indices, box->indices, 3 * desc.triangle_count * sizeof(uint32_t));
    SPOIL(mesh->positions[1]);
    if (desc.triangle_count) SPOIL(mesh->indices[1]);
    return mesh;
}

FXI_INLINE fx_points *trial_points(trial *t, size_t count) {
    fx_points *points;
    while (trial_repeats(t, fx_points_create(count, &t->host, &points, &test_error))) continue;
    trial_own(t, points, state_destroy_points);
    return points;
}

FXI_INLINE void *trial_column(trial *t, fx_points *points, const char *name, fx_type type, int components) {
    const fx_column column = fx_column_of(name, type, components);
    while (trial_repeats(t, fx_points_add(points, &column, &test_error))) continue;
    CHECK_OK(t->status);
    return fx_points_find(points, name)->data;
}

/* A block of 3 x 3 x 3 particles, 0.1 m apart. */
FXI_INLINE fx_points *trial_particles(trial *t) {
    fx_points *points = trial_points(t, trial_few(t, 27));
    fx_vec3 *positions = trial_column(t, points, "position", FX_FLOAT32, 3),
            *velocities = trial_column(t, points, "velocity", FX_FLOAT32, 3);
    float *radii = trial_column(t, points, "radius", FX_FLOAT32, 1);
    uint64_t *ids = trial_column(t, points, "id", FX_UINT64, 1);
    for (size_t n = 0; n < fx_points_count(points); n++) {
        const size_t cell[3] = {3 + n % 3, 2 + n / 3 % 3, 2 + n / 9};
        positions[n] = fx_v3_scale(fx_v3((float)cell[0], (float)cell[1], (float)cell[2]), 0.1f);
        velocities[n] = fx_v3(0.1f * (float)n, 0, 0);
        radii[n] = 0.08f;
        ids[n] = n + 1;
    }
    trial_spoil_points(t, points);
    return points;
}

/* ---- Running ---- */

FXI_INLINE void *trial_allocate(void *user, size_t size) {
    trial *t = user;
    return ++t->allocations == t->plan.allocation ? NULL : state_allocate(&t->budget, size);
}

FXI_INLINE void trial_release(void *user, void *memory, size_t size) {
    state_release(&((trial *)user)->budget, memory, size);
}

FXI_INLINE bool trial_report(void *user, float fraction) {
    trial *t = user;
    t->not_finite |= !(fraction >= 0 && fraction <= 1.001f);
    return ++t->reports != t->plan.report && t->reports < TRIAL_PATIENCE;
}

FXI_INLINE trial trial_run(trial_function *function, trial_plan plan) {
    trial t = {.plan = plan, .budget = {.limit = TRIAL_MEMORY}, .spoiled = "nothing"};
    t.host = (fx_host){{trial_allocate, trial_release, &t}, {.count = 1}, {trial_report, &t}};
    function(&t);
    if (t.not_finite)
        test_fail(__FILE__, __LINE__, "a result is not finite after word %zu (%s) became 0x%x, or at seed %u",
                  plan.word, t.spoiled, plan.poison, plan.seed);
    while (t.thing_count--) t.things[t.thing_count].destroy(t.things[t.thing_count].self);
    CHECK(t.budget.live == 0);
    return t;
}

enum {
    TRIAL_EXACT = 1,  /* a call that is made again after a fault gives what it would have */
    TRIAL_RESUMES = 2 /* it calls trial_resume */
};

FXI_INLINE void trial_bad_input(trial_function *function, int traits, trial_plan plan) {
    const trial unbroken = trial_run(function, plan);
    if (!(traits & TRIAL_RESUMES) || unbroken.status != FX_OK) return;
    plan.resumes = true;
    const trial resumed = trial_run(function, plan);
    CHECK(resumed.budget.exceeded || (resumed.status == FX_OK && resumed.digest == unbroken.digest));
}

FXI_INLINE void trial_fault(trial_function *function, int traits, trial_plan plan, const trial *plain) {
    plan.resumes = true;
    const trial t = trial_run(function, plan);
    CHECK_OK(t.status);
    CHECK(!t.plan.allocation && !t.plan.report);
    CHECK(!(traits & TRIAL_EXACT) || t.digest == plain->digest);
}

/* A long test gives every word every poison. A short one gives it two, which differ from word to word. */
FXI_INLINE void trial_all(trial_function *function, int traits) {
    const trial plain = trial_run(function, (trial_plan){.resumes = true});
    CHECK_OK(plain.status);
    CHECK(plain.digest != 0);
    trial_bad_input(function, traits, (trial_plan){0});
    for (size_t n = 1; n <= plain.allocations; n++)
        trial_fault(function, traits, (trial_plan){.allocation = n}, &plain);
    for (size_t n = 1; n <= plain.reports; n++)
        trial_fault(function, traits, (trial_plan){.report = n}, &plain);
    for (size_t word = 1; word <= plain.words; word++) {
        for (size_t p = 0; p < STATE_POISONS; p++) {
            if (test_is_long() || p == 0 || p == 1 + word % (STATE_POISONS - 1))
                trial_bad_input(function, traits, (trial_plan){.word = word, .poison = state_poisons[p]});
        }
    }
    for (uint32_t seed = 1; seed <= (test_is_long() ? 200 : 20); seed++)
        trial_bad_input(function, traits, (trial_plan){.seed = 2 * seed, .share = 4 / (float)plain.words});
    test_note("%zu allocations, %zu reports, %zu words", plain.allocations, plain.reports, plain.words);
}

/* TRIAL(sdf, "property/trial/sdf", TRIAL_EXACT) { ... } */
#define TRIAL(function, name, traits)                                                                        \
    static void function(trial *t);                                                                          \
    TEST(test_##function, name) {                                                                            \
        trial_all(function, traits);                                                                         \
    }                                                                                                        \
    static void function(trial *t)

#endif
