/* A libFuzzer target for the VDB reader. Seed it with any small .vdb files:

    clang -g -O1 -fsanitize=fuzzer,address,undefined tests/fuzz/vdb.c -lm -o fuzz-vdb && ./fuzz-vdb CORPUS */
#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#include "../../examples/io/io_vdb_read.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    io_vdb vdb;
    fx_error error;
    if (io_decode_vdb("fuzz", data, size, size % 4 ? NULL : "vel", NULL, &vdb, &error) != FX_OK) return 0;
    for (size_t i = 0; i < vdb.grid_count; i++) {
        /* A few tiles can rightly expand to gigabytes, which a fuzzer would report. */
        if (vdb.grids[i].tree && vdb.grids[i].tree->tiles.size > 16 * sizeof(iovr_tile)) continue;
        fx_grid *grid = NULL;
        fx_affine to_file;
        io_vdb_to_grid(&vdb, &vdb.grids[i], NULL, &grid, &to_file, &error);
        fx_grid_destroy(grid);
    }
    io_vdb_free(&vdb);
    return 0;
}
