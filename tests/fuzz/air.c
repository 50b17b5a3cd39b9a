/* A libFuzzer target for the cache of the global air, which checks itself. */
#include "../../examples/pipeline/element_air.c" /* NOLINT(bugprone-suspicious-include): its layout is private */
#include "input.h"

/* So that mutations get past them. */
static void mend_hashes(io_bytes *file) {
    if (file->size < STAMP_SIZE + sizeof(file_head)) return;
    file_head *head = (void *)(file->data + STAMP_SIZE);
    if (head->block_count > (file->size - STAMP_SIZE - sizeof *head) / sizeof(file_block)) return;
    file_block *blocks = (void *)(head + 1);
    const uint8_t *values = (const void *)(blocks + head->block_count);
    const size_t room = file->size - (size_t)(values - file->data);
    for (file_block *block = blocks; block < blocks + head->block_count; block++) {
        if (block->offset <= room && is_within_file(block->cells, (double)(room - block->offset)))
            block->hash =
                hash_bytes(0, values + block->offset, 3 * regrid_cell_count(block->cells) * sizeof(int16_t));
    }
    head->seal = seal_of(head, blocks);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const air self;
    static const fx_host host;
    io_bytes file = {0};
    io_bytes_append(&file, data, size);
    mend_hashes(&file);
    reader r = {.file = fopen(write_input("input.pack", file.data, size), "rb")};
    require(r.file != NULL);
    fx_grid *velocity = NULL;
    fx_error error;
    const fx_stream stream = io_stream(r.file);
    if (stored_read_stamp(STORED_AIR, &stream, &error) == FX_OK && read_index(&r, (double)size))
        read_blocks(&r, &self, fx_bounds_of(fx_v3(-50, -50, -50), fx_v3(50, 50, 50)), &host, &velocity,
                    &error);
    fclose(r.file);
    fx_grid_destroy(velocity);
    io_bytes_free(&r.index);
    io_bytes_free(&r.packed);
    io_bytes_free(&r.values);
    io_bytes_free(&file);
    return 0;
}
