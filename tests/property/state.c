/* Saved state of every kind: cut short, from a newer version, and with false counts and values. */
#include "../kit.h"
#include "../state_kit.h"

#define EACH_KIND for (const state_kind *kind = state_kinds; kind < state_kinds + STATE_KINDS; kind++)
#define EACH_PIECE(state)                                                                                    \
    for (size_t at = 0, length; (length = state_piece((state).data, (state).size, at)) > 0; at += length)

static io_bytes stored(const state_kind *kind) {
    char path[IO_PATH_SIZE];
    io_bytes state;
    snprintf(path, sizeof path, "tests/compat/1.0.0/stored/%s.state", kind->name);
    CHECK_OK(io_read_file(path, &state, &test_error));
    return state;
}

/* Loads within 32 MB, perhaps steps, and checks that nothing is left. */
static fx_status try_state(const state_kind *kind, const uint8_t *bytes, size_t size, bool steps) {
    state_budget budget = {.limit = 32 << 20, .reports = 8};
    const fx_host host = state_host(&budget);
    void *self;
    const fx_status status = state_load(kind, bytes, size, &host, &self, &test_error);
    if (budget.exceeded) test_fail(__FILE__, __LINE__, "%s: %s", kind->name, test_error.text);
    CHECK((status == FX_OK) == (self != NULL));
    if (self && steps) state_step(kind, self, bytes, size, &host);
    kind->destroy(self);
    CHECK(budget.live == 0);
    return status;
}

TEST(whole, "property/state/each-kind-loads-saves-and-steps") {
    EACH_KIND {
        io_bytes state = stored(kind);
        state_budget budget = {.limit = 32 << 20, .reports = 1000};
        const fx_host host = state_host(&budget);
        kit_tape tape = {0};
        const fx_stream stream = kit_stream(&tape);
        void *self;
        state_reseal(state.data, state.size);
        CHECK_OK(state_load(kind, state.data, state.size, &host, &self, &test_error));
        CHECK_OK(kind->save(self, &stream, &test_error));
        CHECK_OK(try_state(kind, tape.bytes.data, tape.bytes.size, false));
        if (state_step(kind, self, state.data, state.size, &host) != FX_OK)
            test_fail(__FILE__, __LINE__, "%s did not step", kind->name);
        kind->destroy(self);
        io_bytes_free(&tape.bytes);
        io_bytes_free(&state);
    }
}

TEST(cut_short, "property/state/cut-short-is-refused") {
    EACH_KIND {
        io_bytes state = stored(kind);
        EACH_PIECE(state) {
            const size_t ends[] = {at, at + 5, at + length / 2, at + length - 1};
            for (size_t n = 0; n < 4; n++) {
                CHECK_FAILS(try_state(kind, state.data, ends[n], false), "cut short");
                CHECK(test_error.status == FX_DAMAGED);
            }
        }
        io_bytes_free(&state);
    }
}

TEST(newer, "property/state/a-newer-version-is-refused-by-name") {
    EACH_KIND {
        io_bytes state = stored(kind);
        EACH_PIECE(state) {
            if (!state_is_header(state.data + at)) continue;
            state_put(state.data + at + STATE_VERSION_AT, 4, 1000);
            state_reseal(state.data, state.size);
            CHECK_FAILS(try_state(kind, state.data, state.size, false), "version 1000, newer than");
            CHECK(test_error.status == FX_UNSUPPORTED);
            state_put(state.data + at + STATE_VERSION_AT, 4, 1);
        }
        const state_kind *other = kind == state_kinds ? kind + 1 : state_kinds;
        CHECK_FAILS(try_state(other, state.data, state.size, false), "not saved state of the kind");
        io_bytes_free(&state);
    }
}

TEST(no_memory, "property/state/each-allocation-of-a-load-may-fail") {
    EACH_KIND {
        io_bytes state = stored(kind);
        fx_status status = FX_OUT_OF_MEMORY;
        for (size_t refuse = 1; status != FX_OK; refuse++) {
            kit_heap heap = {.refuse = refuse};
            const fx_host host = kit_host(&heap);
            void *self;
            status = state_load(kind, state.data, state.size, &host, &self, &test_error);
            CHECK(status == (heap.calls < refuse ? FX_OK : FX_OUT_OF_MEMORY) && !status == !!self);
            kind->destroy(self);
            CHECK(heap.live == 0);
        }
        io_bytes_free(&state);
    }
}

static fx_status try_word(const state_kind *kind, io_bytes state, size_t at, uint32_t word, bool steps) {
    const uint64_t kept = state_get(state.data + at, 4);
    state_put(state.data + at, 4, word);
    state_reseal(state.data, state.size);
    const fx_status status = try_state(kind, state.data, state.size, steps);
    state_put(state.data + at, 4, kept);
    return status;
}

/* Counts and domains lie at the starts of chunks, and are small there. */
static size_t inflate_counts(const state_kind *kind, io_bytes state) {
    size_t refused = 0, last_tag = 0;
    EACH_PIECE(state) {
        const bool repeats = memcmp(state.data + at, state.data + last_tag, 4) == 0;
        last_tag = at;
        for (size_t word = at + 8; word + 12 <= at + length && word < at + 104 && !repeats; word += 4) {
            const uint64_t count = state_get(state.data + word, 4);
            if (count == 0 || count > 10000) continue;
            refused += try_word(kind, state, word, 3000000, false) != FX_OK;
            refused += try_word(kind, state, word, 90000000, false) != FX_OK;
        }
    }
    return refused;
}

TEST(huge_counts, "property/state/huge-counts-are-refused-in-little-memory") {
    EACH_KIND {
        io_bytes state = stored(kind);
        CHECK(inflate_counts(kind, state) > 0);
        io_bytes_free(&state);
    }
}

TEST(kept, "property/state/values-that-no-solver-could-hold-are-refused") {
    const uint32_t nan = 0xffffffffu, minus_one = 0xbf800000u;
    const uint32_t vast = 0x7f000000u; /* the upper half of a double of 1e303 */
    const struct {
        const char *kind, *tag;
        uint32_t byte, word;
    } cases[] = {{"flip", "TIME", 4, vast},       {"gas", "TIME", 4, vast},         {"sand", "PAST", 4, vast},
                 {"derez", "DESC", 4, vast},      {"rbd", "TOUC", 24, nan},         {"sand", "GRNS", 16, nan},
                 {"sand", "GRNS", 28, 0},         {"water", "TIME", 12, minus_one}, {"gas", "RATE", 0, nan},
                 {"waves", "SEAS", 0, minus_one}, {"selma", "FADE", 0, minus_one}};
    for (size_t n = 0; n < sizeof cases / sizeof *cases; n++) {
        const state_kind *kind = state_kinds;
        while (strcmp(kind->name, cases[n].kind) != 0) kind++;
        io_bytes state = stored(kind);
        size_t chunk = 0;
        EACH_PIECE(state) if (!chunk && memcmp(state.data + at, cases[n].tag, 4) == 0) chunk = at;
        CHECK_FAILS(try_word(kind, state, chunk + 8 + cases[n].byte, cases[n].word, true), "out of range");
        io_bytes_free(&state);
    }
}

TEST(emptied, "property/state/an-emptied-grid-or-array-is-refused-or-survived") {
    size_t tried = 0, loaded = 0;
    EACH_KIND {
        io_bytes state = stored(kind);
        EACH_PIECE(state) {
            io_bytes copy = stored(kind);
            const size_t size = state_empty_chunk(copy.data, copy.size, at);
            state_reseal(copy.data, size);
            if (size < copy.size) tried++, loaded += try_state(kind, copy.data, size, true) == FX_OK;
            io_bytes_free(&copy);
        }
        io_bytes_free(&state);
    }
    test_note("%zu of %zu load", loaded, tried);
    CHECK(loaded > 0 && loaded < tried);
}

/* The first words of each chunk, and one from its midst. Settings are left to the tests of each solver. */
TEST(poisoned, "property/state/poisoned-values-are-refused-or-survived") {
    size_t cases = 0, tried = 0, loaded = 0;
    EACH_KIND {
        io_bytes state = stored(kind);
        EACH_PIECE(state) {
            const size_t words = (length - 16) / 4;
            for (size_t n = 0; n < 24 * STATE_POISONS && memcmp(state.data + at, "DESC", 4) != 0; n++) {
                const size_t word = n % 24 < 20 ? n % 24 : (size_t)(fx_random(1, cases) * (float)words);
                if (fx_random(2, ++cases) > (test_is_long() ? 0.25f : 0.005f) || word >= words) continue;
                loaded += try_word(kind, state, at + 8 + 4 * word, state_poisons[n / 24], true) == FX_OK;
                tried++;
            }
        }
        io_bytes_free(&state);
    }
    test_note("%zu of %zu load", loaded, tried);
    CHECK(loaded > 0 && loaded < tried);
}

static fx_domain tall_domain(int32_t height) {
    return (fx_domain){.cell_size = 0.1f, .cells = {{0, 0, 0}, {16, height, 8}}};
}

TEST(dense, "property/state/a-dense-domain-is-not-made-on-trust") {
    fx_gas_desc desc = fx_gas_defaults();
    fx_gas *gas;
    kit_tape tapes[2] = {0};
    const fx_stream streams[2] = {kit_stream(&tapes[0]), kit_stream(&tapes[1])};
    desc.domain = tall_domain(8);
    desc.storage = FX_STORAGE_DENSE;
    CHECK_OK(fx_gas_create(&desc, &gas, &test_error));
    CHECK_OK(fx_gas_save(gas, &streams[0], &test_error));
    CHECK_OK(fx_grid_save(fx_gas_field(gas, "density"), &streams[1], &test_error));
    for (int n = 0; n < 2; n++) {
        const io_bytes state = tapes[n].bytes;
        CHECK(inflate_counts(state_kind_of(state.data, state.size), state) > 0);
        io_bytes_free(&tapes[n].bytes);
    }
    fx_gas_destroy(gas);
}

/* These are large enough that the loader reads ahead, which must not take any of the next state. */
TEST(large, "property/state/large-states-share-a-stream") {
    const fx_column wide = fx_column_of("wide", FX_FLOAT64, 16), last = fx_column_of("last", FX_FLOAT64, 16);
    fx_grid *grid = kit_grid(tall_domain(2400), FX_STORAGE_DENSE, 1, 0), *loaded_grid;
    fx_points *points, *loaded;
    kit_tape tape = {0}, again = {0};
    const fx_stream stream = kit_stream(&tape), second = kit_stream(&again);
    CHECK_OK(fx_points_create(20000, NULL, &points, &test_error));
    CHECK_OK(fx_points_add(points, &wide, &test_error));
    CHECK_OK(fx_points_add(points, &last, &test_error));
    for (size_t n = 0; n < 20000; n++)
        *(double *)fx_column_at(fx_points_column(points, n % 2), n, 5) = (double)n;
    kit_set(grid, 0, 3, 2399, 7, 5);
    CHECK_OK(fx_points_save(points, &stream, &test_error));
    CHECK_OK(fx_grid_save(grid, &stream, &test_error));

    CHECK_OK(fx_points_load(&stream, NULL, &loaded, &test_error));
    CHECK_OK(fx_grid_load(&stream, NULL, &loaded_grid, &test_error));
    CHECK_OK(fx_points_save(loaded, &second, &test_error));
    CHECK_OK(fx_grid_save(loaded_grid, &second, &test_error));
    CHECK(tape.at == tape.bytes.size && kit_same_bytes(&tape, &again));
    fx_points_destroy(points), fx_points_destroy(loaded);
    fx_grid_destroy(grid), fx_grid_destroy(loaded_grid);
    io_bytes_free(&tape.bytes), io_bytes_free(&again.bytes);
}
