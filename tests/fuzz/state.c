/* A libFuzzer target for every kind of saved state. It mends the checksums, loads, saves again and takes a short step.
   Run it with `tests/fuzz/run 300 state`. */
#include "../state_kit.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

static size_t discard(void *user, const void *bytes, size_t size) {
    (void)user, (void)bytes;
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const state_kind *kind = state_kind_of(data, size);
    if (!kind) return 0;
    uint8_t *bytes = malloc(size);
    if (!bytes) return 0;
    memcpy(bytes, data, size);
    state_reseal(bytes, size);

    state_budget budget = {.limit = 8 << 20, .reports = 8};
    const fx_host host = state_host(&budget);
    fx_error error = {FX_OK, ""};
    void *self;
    const fx_status status = state_load(kind, bytes, size, &host, &self, &error);
    if (status != error.status || (status == FX_OK) != (self != NULL)) abort();
    if (self) {
        if (kind->save(self, &(fx_stream){.write = discard}, &error) != FX_OK && !budget.exceeded) abort();
        state_step(kind, self, bytes, size, &host);
        kind->destroy(self);
    }
    if (budget.live) abort();
    free(bytes);
    return 0;
}

/* Most of a state is plain values, and few changes of bytes leave its chunks in order. So this picks a chunk, favours
   its start, where the counts and settings are, and keeps its length or empties it. One time in eight it leaves all to
   libFuzzer. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    size_t chunk = 0, room = 0, seen = 0;
    for (size_t at = 0, length; (length = state_piece(data, size, at)) > 0; at += length) {
        if (length < 16 + 4) continue;
        seen++;
        if (fx_random(seed, 8 + seen) * (float)seen < 1) chunk = at + 8, room = length - 16;
    }
    if (!room || seed % 8 == 0) return LLVMFuzzerMutate(data, size, max_size);
    if (seed % 32 == 1) return state_empty_chunk(data, size, chunk - 8);
    const size_t reach = fx_random(seed, 0) < 0.5f && room > 256 ? 256 : room;
    uint8_t *word = data + chunk + (size_t)((double)fx_random(seed, 1) * (double)(reach - 3)) / 4 * 4;
    const size_t choice = (size_t)(fx_random(seed, 2) * 2 * STATE_POISONS);
    if (choice < STATE_POISONS) {
        state_put(word, 4, state_poisons[choice]);
    } else if (choice % 2) {
        state_put(word, 4, state_get(word, 4) + (uint64_t)(fx_random(seed, 3) * 33) - 16);
    } else {
        LLVMFuzzerMutate(word, 4, 4);
    }
    return size;
}
