/* A libFuzzer target for VDB: reading a file, making grids of it, and taking a grid out unchanged. */
#include "../../examples/io/io_vdb_read.h"
#include "input.h"

/* A few tiles can rightly expand to gigabytes. Running out of this many bytes is quicker, and tests that too. */
#define GRID_BYTES (8 << 20)

static void *allocate(void *left, size_t size) {
    if (size > *(size_t *)left) return NULL;
    *(size_t *)left -= size;
    return malloc(size);
}

static void release(void *left, void *memory, size_t size) {
    (void)left;
    (void)size;
    free(memory);
}

static void use_grid(const io_vdb *vdb, const io_vdb_grid *source, const uint8_t *data) {
    size_t left = GRID_BYTES;
    const fx_host host = {.allocator = {allocate, release, &left}};
    fx_grid *grid = NULL;
    fx_affine to_file;
    fx_error error;
    if (io_vdb_to_grid(vdb, source, &host, &grid, &to_file, &error) != FX_OK) require_named(&error, "input");
    fx_grid_destroy(grid);
    io_bytes record;
    if (io_vdb_extract(vdb, source, data, &record, &error) != FX_OK) require_named(&error, "input");
    io_bytes_free(&record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    io_vdb vdb;
    fx_error error;
    if (io_decode_vdb("input", data, size, size % 4 ? NULL : "vel", NULL, &vdb, &error) != FX_OK) {
        require_named(&error, "input");
        return 0;
    }
    for (size_t i = 0; i < vdb.grid_count; i++) use_grid(&vdb, &vdb.grids[i], data);
    io_vdb_free(&vdb);
    return 0;
}
