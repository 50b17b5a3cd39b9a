/* A libFuzzer target for edited ribbons in USD, whose primvars become columns.

    clang -g -O1 -fsanitize=fuzzer,address,undefined tests/fuzz/ribbons.c -lm -o build/fuzz_ribbons
    build/fuzz_ribbons -max_len=4096 -max_total_time=120 FOLDER_OF_SMALL_USDA_FILES */

#define _POSIX_C_SOURCE 200809L
#define IO_USD_STEP_LIMIT 300000 /* so that the fuzzer spends no time on bombs */
#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#include "../../examples/io/io_ribbons.h"
#include "input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = write_input("input.usda", data, size);
    const fx_affine same = fx_affine_identity();
    fx_mesh *mesh;
    if (io_read_ribbons(path, &same, &mesh, NULL) != FX_OK) return 0;
    for (size_t i = 0; i < 3 * mesh->triangle_count; i++) require(mesh->indices[i] < mesh->vertex_count);
    fx_mesh_destroy(mesh);
    return 0;
}
