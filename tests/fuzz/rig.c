/* A libFuzzer target for rigs: whatever is read can be written, and reads back.

    clang -g -O1 -fsanitize=fuzzer,address,undefined tests/fuzz/rig.c -lm -o fuzz-rig
    ./fuzz-rig -max_len=4096 -max_total_time=60 FOLDER_OF_SMALL_RIGS */

#define _POSIX_C_SOURCE 200809L
#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#include "../../examples/io/io_rig.h"
#include "input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *input = write_input("input.rig", data, size);
    fx_rig *rig, *again;
    fx_error error;
    if (io_read_rig(input, &rig, &error) != FX_OK) {
        require(!rig && strncmp(error.text, input, strlen(input)) == 0);
        return 0;
    }
    remove(input);
    require(io_write_rig(input, rig, &error) == FX_OK && io_read_rig(input, &again, &error) == FX_OK);
    require(again->part_count == rig->part_count && again->bone_count == rig->bone_count &&
            again->link_count == rig->link_count);
    fx_rig_destroy(again);
    fx_rig_destroy(rig);
    return 0;
}
