/* What must hold of everything in fluid_subjects.c. Unlike trial_kit.h, it goes on from steps that stop part-way. */
#define _POSIX_C_SOURCE 200809L
#include "../state_kit.h"
#include "fluid_subject.h"

#include <signal.h>
#include <unistd.h>

/* ---- Inputs ---- */

#define LEVEL 0.2f /* m: of still liquid */

/* Two tiles, or a dozen. */
#define COARSE 0.1f
#define FINE 0.05f

static fx_domain box_of(float cell_size) {
    fx_domain domain = fx_domain_box(fx_v3(0, -0.2f, 0), fx_v3(0.8f, 0.6f, 0.6f), cell_size);
    domain.walls = FX_WALL_Y_LO | FX_WALL_X_LO;
    return domain;
}

/* A paddle ploughs past a source. */
static fluid_inputs inputs_of(const fluid_subject *subject, int variant, float cell_size) {
    fluid_inputs in;
    memset(&in, 0, sizeof in);
    in.domain = box_of(cell_size);
    in.dt = 0.4f * cell_size; /* about two substeps */
    in.region = fx_region_of(fx_shape_box(fx_v3(0.3f, 0.2f, 0.2f)), fx_v3(0.3f, LEVEL - 0.2f, 0.3f));
    in.scene.emitter = fx_emitter_defaults();
    in.scene.emitter.region = fx_region_of(fx_shape_sphere(0.12f), fx_v3(0.45f, LEVEL + 0.05f, 0.3f));
    in.scene.emitter.velocity.y = -0.5f;
    in.scene.emitter.grip = 5;
    in.scene.collider = fx_collider_defaults();
    in.scene.collider.region = fx_region_of(fx_shape_box(fx_v3(0.1f, 0.15f, 0.1f)), fx_v3(0, LEVEL, 0.25f));
    in.scene.collider.region.motion.velocity.x = 2.5f;
    in.scene.collider.region.motion.angular_velocity.y = 3;
    in.scene.collider.friction = 0.3f;
    in.scene.force = fx_force_defaults();
    in.scene.force.region = fx_region_of(fx_shape_sphere(0.3f), fx_v3(0.4f, LEVEL, 0.3f));
    in.scene.force.acceleration.z = 2;
    in.samples.wind = in.samples.speed = 0.1f;
    in.samples.value = 1;
    in.samples.position = fx_v3(0.3f, LEVEL, 0.3f);
    subject->prepare(&in, variant);
    return in;
}

static void lend_nothing(fx_region *region) {
    region->shape.field = NULL;
    region->shape.mesh = NULL;
    region->path = NULL;
}

static void put_in_pointers(const fluid_subject *subject, fluid_run *run) {
    fluid_inputs *in = &run->in;
    if (subject->domain_at) memcpy((char *)&in->desc + subject->domain_at, &in->domain, sizeof in->domain);
    if (subject->host_at) memcpy((char *)&in->desc + subject->host_at, &run->host, sizeof run->host);
    lend_nothing(&in->region);
    lend_nothing(&in->scene.emitter.region);
    lend_nothing(&in->scene.collider.region);
    lend_nothing(&in->scene.force.region);
    in->scene.force.function = NULL;
    if (subject->lend) subject->lend(run);
}

static fx_status make_grid(const fluid_run *run, int channels, float background, fx_grid **grid) {
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = run->in.domain;
    desc.channels = channels;
    desc.staggered = channels == 3;
    for (int channel = 0; channel < channels; channel++) desc.background[channel] = background;
    return fx_grid_create(&desc, grid, &test_error);
}

/* A churning flow, a blob and a level surface. */
static void write_grids(fluid_run *run, float cell_size) {
    const fx_domain box = box_of(cell_size);
    EACH_CELL(box.cells) {
        const fx_vec3 p = fx_domain_centre(&box, i, j, k);
        kit_set(run->velocity, 0, i, j, k, (j % 3 ? 4.0f : -5.0f) * cell_size);
        kit_set(run->velocity, 1, i, j, k, (i % 2 ? 4.0f : -5.0f) * cell_size);
        kit_set(run->field, 0, i, j, k, fx_maxf(1 - 4 * fx_v3_distance(p, fx_v3(0.4f, LEVEL, 0.3f)), 0));
        kit_set(run->surface, 0, i, j, k, p.y - LEVEL);
    }
    kit_set(run->velocity, 2, 3, 1, 3, run->in.samples.speed);
    kit_set(run->field, 0, 3, 1, 3, run->in.samples.value);
    kit_set(run->surface, 0, 3, 1, 3, run->in.samples.distance);
}

/* A slab that spins, so that its ends are fast. */
static void make_points(fluid_run *run, size_t count) {
    const fx_column columns[] = {fx_column_of("position", FX_FLOAT32, 3),
                                 fx_column_of("velocity", FX_FLOAT32, 3), fx_column_of("id", FX_UINT64, 1)};
    CHECK_OK(fx_points_create(count, NULL, &run->points, &test_error));
    for (int c = 0; c < 3; c++) CHECK_OK(fx_points_add(run->points, &columns[c], &test_error));
    fx_vec3 *positions = fx_points_column(run->points, 0)->data,
            *velocities = fx_points_column(run->points, 1)->data;
    for (size_t n = 0; n < count; n++) {
        const fx_vec3 p =
            fx_v3(0.6f * fx_random(1, n) - 0.3f, 0.1f * fx_random(2, n), 0.1f * fx_random(3, n));
        positions[n] = n ? fx_v3_add(p, fx_v3(0.4f, 0, 0.25f)) : run->in.samples.position;
        velocities[n] = n ? fx_v3_cross(fx_v3(0, 6, 0), p) : run->in.samples.velocity;
        ((uint64_t *)fx_points_column(run->points, 2)->data)[n] = n + 1;
    }
}

/* ---- One trial ---- */

typedef struct trial {
    const fluid_subject *subject;
    fluid_run run;
    kit_heap heap;
    size_t room;               /* bytes that it may hold at once; 0 is any */
    size_t reports, cancel_at; /* of progress, from 1 */
    size_t failures;           /* that it has gone on from */
    double energy;
    float cell_size; /* m, before any poison */
    bool empty;      /* nothing is filled, written or met */
    bool strayed;    /* one fell within a step, so the rest was divided up differently */
} trial;

/* For the messages of failures and hangs. */
static char trial_name[128];

#define NAME_TRIAL(...) snprintf(trial_name, sizeof trial_name, __VA_ARGS__)
#define REQUIRE(condition)                                                                                   \
    ((condition) ? (void)0                                                                                   \
                 : (alarm(0), test_fail(__FILE__, __LINE__, "%s: %s; the last error was \"%s\"", trial_name, \
                                        #condition, test_error.text)))

static void report_hang(int number) {
    (void)number;
    _exit(write(STDOUT_FILENO, trial_name, strlen(trial_name)) < 0 || write(STDOUT_FILENO, " hangs\n", 7) < 0
              ? 2
              : 1);
}

static void *allocate_within_room(void *user, size_t size) {
    trial *t = user;
    if (t->room && (size > t->room || t->heap.live + size > t->room)) return NULL;
    return kit_host(&t->heap).allocator.allocate(&t->heap, size);
}

static void release(void *user, void *memory, size_t size) {
    trial *t = user;
    kit_host(&t->heap).allocator.release(&t->heap, memory, size);
}

static bool hear_progress(void *user, float fraction) {
    trial *t = user;
    REQUIRE(fraction >= 0 && fraction <= 1);
    return ++t->reports != t->cancel_at;
}

static trial trial_of(const fluid_subject *subject, int variant, float cell_size) {
    return (trial){
        .subject = subject,
        .run = {.in = inputs_of(subject, variant, cell_size), .variant = variant, .host.threads.count = 1},
        .cell_size = cell_size};
}

/* It fails only if the domain has been poisoned. */
static fx_status begin(trial *t) {
    fluid_run *run = &t->run;
    fx_status status = FX_OK;
    signal(SIGALRM, report_hang);
    alarm(120);
    test_error = (fx_error){0};
    run->host.allocator = (fx_allocator){allocate_within_room, release, t};
    run->host.progress = (fx_progress){hear_progress, t};
    if (t->subject->takes & TAKES_SAMPLES) {
        status = make_grid(run, 3, run->in.samples.wind, &run->velocity);
        if (status == FX_OK) status = make_grid(run, 1, 0, &run->field);
        if (status == FX_OK) status = make_grid(run, 1, 1, &run->surface);
        if (status == FX_OK && !t->empty) write_grids(run, t->cell_size);
        make_points(run, t->empty ? 0 : (size_t)(0.05f / powf(t->cell_size, 3)));
    }
    put_in_pointers(t->subject, run);
    return status;
}

static void destroy(trial *t) {
    if (t->subject->destroy) t->subject->destroy(&t->run);
    t->run.object = NULL;
    for (int g = 0; g < 3; g++) {
        fx_grid_destroy(t->run.grids[g]);
        t->run.grids[g] = NULL;
    }
}

static void end(trial *t) {
    destroy(t);
    fx_grid_destroy(t->run.velocity);
    fx_grid_destroy(t->run.field);
    fx_grid_destroy(t->run.surface);
    fx_points_destroy(t->run.points);
    alarm(0);
    REQUIRE(t->heap.live == 0);
}

static fx_status create(trial *t) {
    const fx_status status = t->subject->create(&t->run);
    if (status != FX_OK) destroy(t);
    return status;
}

static fx_status fill(trial *t) {
    return t->subject->fill && !t->empty ? t->subject->fill(&t->run) : FX_OK;
}

/* What is left of this frame. The second emitter is a drain. */
static fx_status step(trial *t, float done) {
    fluid_run *run = &t->run;
    const fluid_inputs kept = run->in;
    const float now = run->frame || done > 0 ? (float)run->frame * run->in.dt + done : 0;
    fx_emitter emitters[2] = {run->in.scene.emitter, fx_emitter_defaults()};
    emitters[1].region = fx_region_of(fx_shape_sphere(0.1f), fx_v3(0.3f, 0, 0.45f));
    emitters[1].rate = emitters[1].heating = 0;
    emitters[1].drain = 9;
    fx_scene scene = kit_scene(emitters, &run->in.scene.collider, &run->in.scene.force);
    scene.emitter_count = 2;
    run->in.scene.collider.region.motion.time -= now;
    run->in.region.motion.time -= now;
    run->advanced = 0;
    const fx_status status = t->subject->step(run, t->empty ? NULL : &scene, run->in.dt - done);
    run->in = kept;
    return status;
}

static fx_status save(trial *t, kit_tape *tape) {
    const fx_stream stream = kit_stream(tape);
    io_bytes_free(&tape->bytes);
    return t->subject->save ? t->subject->save(&t->run, &stream)
                            : fx_grid_save(t->run.grids[0], &stream, &test_error);
}

static fx_status load(trial *t, kit_tape tape) {
    const fx_stream stream = kit_stream(&tape);
    destroy(t);
    const fx_status status = t->subject->load(&t->run, &stream);
    REQUIRE((status == FX_OK) == (t->run.object != NULL));
    return status;
}

static double energy_of(trial *t) {
    return t->subject->energy ? t->subject->energy(&t->run) : kit_energy(t->run.grids[0]);
}

/* Whether a call met the one fault that the trial has in store, and said so. Any other failure ends the test. */
static bool met_fault(trial *t, fx_status status) {
    if (status == FX_OK) return false;
    t->failures++;
    REQUIRE(status == (t->cancel_at ? FX_CANCELLED : FX_OUT_OF_MEMORY) && t->failures == 1);
    REQUIRE(test_error.status == status &&
            strstr(test_error.text, t->cancel_at ? "cancelled" : "out of memory"));
    return true;
}

#define PERSIST(t, call) while (met_fault(t, call))

static void play_frame(trial *t) {
    const float dt = t->run.in.dt;
    for (float done = 0; met_fault(t, step(t, done));) {
        done = t->run.advanced;
        REQUIRE(done >= 0 && done <= dt);
        t->strayed = t->subject->part_way || (done > 0 && done < dt);
    }
    t->run.frame++;
}

/* Goes on from any fault, and gives the last state. If it can, it saves and loads before frame `reload`. */
static kit_tape play(trial *t, int frames, int reload) {
    kit_tape tape = {0};
    REQUIRE(begin(t) == FX_OK);
    PERSIST(t, create(t)) {
    }
    PERSIST(t, fill(t)) {
    }
    while (t->run.frame < frames) {
        if (t->run.frame == reload && t->subject->load) {
            PERSIST(t, save(t, &tape)) {
            }
            PERSIST(t, load(t, tape)) {
            }
        }
        play_frame(t);
    }
    t->energy = energy_of(t);
    REQUIRE(isfinite(t->energy));
    PERSIST(t, save(t, &tape)) {
    }
    end(t);
    return tape;
}

/* The energy is of results, some of which are not saved. */
static void require_same(const trial *t, const trial *whole, const kit_tape *expected, kit_tape found) {
    REQUIRE(t->strayed || (kit_same_bytes(expected, &found) && t->energy == whole->energy));
    io_bytes_free(&found.bytes);
}

static int variants_of(const fluid_subject *subject) {
    return subject->variants ? subject->variants : 1;
}

static bool is_tried(const fluid_subject *subject, size_t number) {
    return test_is_long() || subject->thinning == 0 || number % (size_t)subject->thinning == 0;
}

/* ---- The same bits ---- */

static size_t write_some(void *user, const void *bytes, size_t size) {
    size_t *room = user;
    (void)bytes;
    size = size < *room ? size : *room;
    *room -= size;
    return size;
}

static void check_broken_streams(const fluid_subject *subject, kit_tape tape) {
    trial t = trial_of(subject, 0, COARSE);
    size_t room = SIZE_MAX;
    const fx_stream disk = {write_some, NULL, &room};
    REQUIRE(begin(&t) == FX_OK && load(&t, tape) == FX_OK && subject->save(&t.run, &disk) == FX_OK);
    for (size_t size = SIZE_MAX - room; size > 0; size /= 4) {
        room = size - 1;
        REQUIRE(subject->save(&t.run, &disk) == FX_STREAM_FAILED);
    }
    for (kit_tape cut = tape; cut.bytes.size-- > 0; cut.bytes.size /= 4) {
        REQUIRE(load(&t, cut) == FX_DAMAGED);
        tape.bytes.data[cut.bytes.size] ^= 16;
        REQUIRE(load(&t, tape) != FX_OK);
        tape.bytes.data[cut.bytes.size] ^= 16;
    }
    end(&t);
}

void fluid_check_same_bits(const fluid_subject *subject) {
    const int frames = test_is_long() ? 12 : 4;
    for (int variant = 0; variant < variants_of(subject); variant++) {
        trial whole = trial_of(subject, variant, FINE), t = whole;
        NAME_TRIAL("variant %d", variant);
        kit_tape straight = play(&whole, frames, -1);
        REQUIRE(whole.energy > 0);
        t.run.host.threads = kit_backward_threads();
        NAME_TRIAL("variant %d, with the backward job system", variant);
        require_same(&t, &whole, &straight, play(&t, frames, -1));
        t = trial_of(subject, variant, FINE);
        t.run.host.threads.count = 2;
        NAME_TRIAL("variant %d, at two threads and after a load", variant);
        require_same(&t, &whole, &straight, play(&t, frames, frames / 2));
        NAME_TRIAL("a broken stream");
        if (subject->load && variant == 0) check_broken_streams(subject, straight);
        io_bytes_free(&straight.bytes);
    }
}

/* ---- Allocations and cancels ---- */

/* After a refusal it is destroyed at once. */
static void give_up(trial *t) {
    REQUIRE(begin(t) == FX_OK);
    if (!met_fault(t, create(t)) && !met_fault(t, fill(t))) met_fault(t, step(t, 0));
    end(t);
}

void fluid_check_allocations(const fluid_subject *subject) {
    for (int variant = 0; variant < variants_of(subject); variant++) {
        trial whole = trial_of(subject, variant, COARSE), first = whole;
        NAME_TRIAL("variant %d", variant);
        kit_tape straight = play(&whole, 2, 1);
        give_up(&first);
        REQUIRE(whole.heap.calls > 0);
        for (size_t call = 1; call <= whole.heap.calls; call++) {
            if (!is_tried(subject, call + (size_t)variant)) continue;
            trial t = trial_of(subject, variant, COARSE);
            t.heap.refuse = call;
            trial quitter = t;
            NAME_TRIAL("variant %d, allocation %zu of %zu", variant, call, whole.heap.calls);
            require_same(&t, &whole, &straight, play(&t, 2, 1));
            REQUIRE(t.failures == 1);
            if (call <= first.heap.calls) give_up(&quitter);
        }
        io_bytes_free(&straight.bytes);
    }
}

void fluid_check_cancels(const fluid_subject *subject) {
    for (int variant = 0; variant < variants_of(subject); variant++) {
        trial whole = trial_of(subject, variant, COARSE);
        NAME_TRIAL("variant %d", variant);
        kit_tape straight = play(&whole, 2, -1);
        REQUIRE(variant > 0 || subject->cancels == (whole.reports > 0));
        for (size_t call = 1; call <= whole.reports; call++) {
            trial t = trial_of(subject, variant, COARSE);
            t.cancel_at = call;
            NAME_TRIAL("variant %d, progress call %zu of %zu", variant, call, whole.reports);
            require_same(&t, &whole, &straight, play(&t, 2, -1));
            REQUIRE(t.failures == 1 && t.reports >= call);
        }
        io_bytes_free(&straight.bytes);
    }
}

/* ---- Poison ---- */

enum { WORDS = sizeof(fluid_inputs) / 4 };

static bool is_taken(const fluid_subject *subject, size_t at) {
    if (at < offsetof(fluid_inputs, extra)) return at < subject->desc_size;
    if (at < offsetof(fluid_inputs, domain)) return at - offsetof(fluid_inputs, extra) < subject->extra_size;
    if (at < offsetof(fluid_inputs, region)) return true;
    if (at < offsetof(fluid_inputs, scene)) return subject->takes & TAKES_REGION;
    return subject->takes & (at < offsetof(fluid_inputs, samples) ? TAKES_SCENE : TAKES_SAMPLES);
}

static void poison(trial *t, size_t word, uint32_t bits) {
    static const struct {
        const char *name;
        size_t at;
    } parts[] = {{"desc", 0},
                 {"extra", offsetof(fluid_inputs, extra)},
                 {"domain", offsetof(fluid_inputs, domain)},
                 {"dt", offsetof(fluid_inputs, dt)},
                 {"region", offsetof(fluid_inputs, region)},
                 {"emitter", offsetof(fluid_inputs, scene.emitter)},
                 {"collider", offsetof(fluid_inputs, scene.collider)},
                 {"force", offsetof(fluid_inputs, scene.force)},
                 {"samples", offsetof(fluid_inputs, samples)}};
    size_t part = sizeof parts / sizeof *parts - 1, length = strlen(trial_name);
    float real;
    while (parts[part].at > 4 * word) part--;
    memcpy(&real, &bits, 4);
    memcpy((char *)&t->run.in + 4 * word, &bits, 4);
    snprintf(trial_name + length, sizeof trial_name - length, ", %s + %zu = %g or %d", parts[part].name,
             4 * word - parts[part].at, (double)real, (int)bits);
}

/* Whatever it is given, a call ends, and says why if it fails. What is left is finite, and loads if it is saved. Memory
   and progress calls are rationed, as a host would do, since a setting may fairly ask for a week's work. Gives whether
   it ended just as `clean` did. */
static bool survives(trial *t, const trial *clean) {
    kit_tape tape = {0};
    t->room = 2 * clean->heap.peak + (1 << 20);
    t->cancel_at = clean->reports + 8;
    fx_status status = begin(t);
    if (status == FX_OK) status = create(t);
    const bool made = status == FX_OK;
    if (status == FX_OK) status = fill(t);
    for (; t->run.frame < 2 && status == FX_OK; t->run.frame++) status = step(t, 0);
    REQUIRE(status == FX_OK || (test_error.status == status && test_error.text[0]));
    t->room = 0;
    if (made && (t->subject->load || status == FX_OK)) t->energy = energy_of(t);
    REQUIRE(isfinite(t->energy) || (t->subject->spreads_nan && !isfinite(t->run.in.samples.value)));
    if (made && t->subject->load && (status != FX_INVALID || t->run.frame > 1))
        REQUIRE(save(t, &tape) == FX_OK && load(t, tape) == FX_OK);
    io_bytes_free(&tape.bytes);
    end(t);
    return status == FX_OK && t->energy == clean->energy;
}

static trial poison_trial(const fluid_subject *subject, size_t number) {
    const int variant = (int)(number % (size_t)variants_of(subject));
    NAME_TRIAL("variant %d", variant);
    return trial_of(subject, variant, COARSE);
}

/* Words in which it does not are padding, pointers, or the ends of names. */
static bool nan_matters(const fluid_subject *subject, const trial *clean, size_t first, size_t end) {
    trial t = poison_trial(subject, first / 3);
    bool any = false;
    for (size_t word = first; word < end && word < WORDS; word++) {
        if (!is_taken(subject, 4 * word)) continue;
        poison(&t, word, state_poisons[0]);
        any = true;
    }
    return any && !survives(&t, &clean[t.run.variant]);
}

static void check_empty(const fluid_subject *subject) {
    for (int n = 0; n < 2; n++) {
        trial t = trial_of(subject, 0, COARSE);
        NAME_TRIAL(n ? "nothing in it" : "nothing in it, for no time");
        t.empty = true;
        if (n == 0 && subject->needs_time) continue;
        t.run.in.dt *= (float)n;
        kit_tape tape = play(&t, 2, 1);
        io_bytes_free(&tape.bytes);
    }
}

void fluid_check_poison(const fluid_subject *subject) {
    enum { MOST_VARIANTS = 4, BLOCK = 8 };
    trial clean[MOST_VARIANTS];
    size_t live[WORDS], live_count = 0;
    check_empty(subject);
    CHECK(variants_of(subject) <= MOST_VARIANTS);
    for (int variant = 0; variant < variants_of(subject); variant++) {
        clean[variant] = poison_trial(subject, (size_t)variant);
        kit_tape tape = play(&clean[variant], 2, -1);
        io_bytes_free(&tape.bytes);
    }
    for (size_t word = 0; word < WORDS; word++) {
        if (word % BLOCK == 0 && !nan_matters(subject, clean, word, word + BLOCK)) {
            word += BLOCK - 1;
        } else if (is_tried(subject, word) && nan_matters(subject, clean, word, word + 1)) {
            live[live_count++] = word;
        }
    }
    for (size_t n = 0; n < live_count * STATE_POISONS; n++) {
        if (!test_is_long() && fx_random(1, n) * STATE_POISONS > 1.5f) continue;
        trial t = poison_trial(subject, n / STATE_POISONS + n);
        poison(&t, live[n / STATE_POISONS], state_poisons[n % STATE_POISONS]);
        survives(&t, &clean[t.run.variant]);
    }
    for (uint32_t seed = 0; seed < (test_is_long() ? 2 : 1) * live_count; seed++) {
        trial t = poison_trial(subject, seed);
        for (uint64_t n = 0; n < 6; n += 2)
            poison(&t, live[(size_t)(fx_random(seed, n) * (float)live_count)],
                   state_poisons[1 + (int)(fx_random(seed, n + 1) * STATE_PLAUSIBLE)]);
        survives(&t, &clean[t.run.variant]);
    }
}

/* ---- Configuring ---- */

static float *float_at(fluid_desc *desc, size_t at) {
    return (float *)(void *)((char *)desc + at);
}

/* A setting that is configured acts just as one that it was made with, and a refusal changes nothing. */
void fluid_check_configure(const fluid_subject *subject) {
    trial plain = trial_of(subject, 0, COARSE), made = plain, t = plain;
    const float old = *float_at(&plain.run.in.desc, subject->knob_at);
    *float_at(&made.run.in.desc, subject->knob_at) = old / 4;
    NAME_TRIAL("configure");
    kit_tape tapes[] = {play(&plain, 2, -1), play(&made, 2, -1), {{0}, 0}};
    REQUIRE(made.energy != plain.energy);

    REQUIRE(begin(&t) == FX_OK && create(&t) == FX_OK);
    fluid_desc desc = subject->describe(&t.run);
    REQUIRE(*float_at(&desc, subject->knob_at) == old);
    *float_at(&desc, subject->knob_at) = old / 4;
    REQUIRE(subject->configure(&t.run, &desc) == FX_OK && fill(&t) == FX_OK);
    while (t.run.frame < 2) {
        desc = subject->describe(&t.run);
        REQUIRE(*float_at(&desc, subject->knob_at) == old / 4 && subject->configure(&t.run, &desc) == FX_OK);
        *float_at(&desc, subject->knob_at) = NAN;
        REQUIRE(subject->configure(&t.run, &desc) == FX_INVALID && strstr(test_error.text, "nan"));
        *float_at(&desc, subject->knob_at) = old;
        *float_at(&desc, subject->domain_at + offsetof(fx_domain, cell_size)) *= 0.9f;
        REQUIRE(subject->configure(&t.run, &desc) == FX_INVALID && strstr(test_error.text, "domain"));
        play_frame(&t);
    }
    REQUIRE(save(&t, &tapes[2]) == FX_OK && kit_same_bytes(&tapes[1], &tapes[2]));
    end(&t);
    for (int n = 0; n < 3; n++) io_bytes_free(&tapes[n].bytes);
}
