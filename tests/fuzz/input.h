/* What the libFuzzer targets share. tests/fuzz/run builds them, and links each with the whole program. */
#ifndef FUZZ_INPUT_H_INCLUDED
#define FUZZ_INPUT_H_INCLUDED

#include "../../examples/io/io_base.h"
#include <stdlib.h>
#include <string.h>

static inline void require(bool promise) {
    if (!promise) abort();
}

/* A message begins with the file that it is about. */
static inline void require_named(const fx_error *error, const char *path) {
    if (strncmp(error->text, path, strlen(path)) == 0) return;
    fprintf(stderr, "the message does not begin with %s: %s\n", path, error->text);
    abort();
}

/* For a reader that takes a path, which this returns. tests/fuzz/run starts each target in a folder of its own. */
static inline const char *write_input(const char *path, const void *data, size_t size) {
    remove(path); /* a rename over an old file waits for the disk */
    require(io_write_file(path, data, size, NULL) == FX_OK);
    return path;
}

static inline void put_number(io_bytes *bytes, uint64_t number, size_t size, bool big_endian) {
    for (size_t i = 0; i < size; i++) {
        const uint8_t byte = (uint8_t)(number >> 8 * (big_endian ? size - 1 - i : i));
        io_bytes_append(bytes, &byte, 1);
    }
}

#endif
