/* For the libFuzzer targets whose reader takes a path. They define _POSIX_C_SOURCE first. */
#ifndef FUZZ_INPUT_H_INCLUDED
#define FUZZ_INPUT_H_INCLUDED

#include "../../examples/io/io_base.h"
#include <stdlib.h>

static char folder[] = "/tmp/fx-fuzz-XXXXXX", input_path[sizeof folder + 32];

static void clean_up(void) {
    remove(input_path);
    remove(folder);
}

static void require(bool promise) {
    if (!promise) abort();
}

/* Writes a file in a new folder, under the same name every time, and returns its path. */
static const char *write_input(const char *name, const uint8_t *data, size_t size) {
    if (!input_path[0]) {
        require(mkdtemp(folder) != NULL);
        snprintf(input_path, sizeof input_path, "%s/%s", folder, name);
        atexit(clean_up);
    }
    remove(input_path); /* a rename over an old file waits for the disk */
    require(io_write_file(input_path, data, size, NULL) == FX_OK);
    return input_path;
}

#endif
