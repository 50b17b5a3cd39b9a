/* A libFuzzer target for rigs: whatever is read can be written, and reads back. */

#include "../../examples/io/io_rig.h"
#include "input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *input = write_input("input.rig", data, size);
    fx_rig *rig, *again;
    fx_error error;
    if (io_read_rig(input, &rig, &error) != FX_OK) {
        require(!rig);
        require_named(&error, input);
        return 0;
    }
    remove(input);
    require(io_write_rig(input, rig, &error) == FX_OK);
    require(io_read_rig(input, &again, &error) == FX_OK);
    require(again->part_count == rig->part_count && again->bone_count == rig->bone_count &&
            again->link_count == rig->link_count);
    fx_rig_destroy(again);
    fx_rig_destroy(rig);
    return 0;
}
