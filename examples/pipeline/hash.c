#include "hash.h"

#include <errno.h>
#include <string.h>

/* Each step is one to one in both arguments, so a change of one word always shows. */
uint64_t hash_word(uint64_t hash, uint64_t word) {
    const uint64_t golden = 0x9e3779b97f4a7c15u; /* 2^64 over the golden ratio */
    hash = (hash + word + 1) * golden;
    hash = (hash ^ hash >> 32) * golden;
    return hash ^ hash >> 29;
}

uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    const unsigned char *next = bytes;
    size_t left = size;
    uint64_t word = 0;
    for (; left >= sizeof word; left -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = hash_word(hash, word);
    }
    for (; left > 0; left--) hash = hash_word(hash, *next++);
    return hash_word(hash, size);
}

uint64_t hash_text(uint64_t hash, const char *text) {
    return hash_bytes(hash, text, strlen(text));
}

uint64_t hash_number(uint64_t hash, double number) {
    return hash_bytes(hash, &number, sizeof number);
}

uint64_t hash_vector(uint64_t hash, fx_dvec3 vector) {
    return hash_number(hash_number(hash_number(hash, vector.x), vector.y), vector.z);
}

fx_status hash_file(const char *path, uint64_t *hash, fx_error *error) {
    FILE *file = fopen(path, "rb");
    if (!file) return io_fail(error, FX_STREAM_FAILED, "%s: cannot open it: %s", path, strerror(errno));
    unsigned char chunk[1 << 16];
    size_t size = sizeof chunk;
    while (size == sizeof chunk) {
        size = fread(chunk, 1, sizeof chunk, file);
        *hash = hash_bytes(*hash, chunk, size);
    }
    fx_status status = FX_OK;
    if (ferror(file))
        status = io_fail(error, FX_STREAM_FAILED, "%s: cannot read it: %s", path, strerror(errno));
    fclose(file);
    return status;
}
