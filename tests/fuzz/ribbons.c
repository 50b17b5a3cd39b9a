/* A libFuzzer target for edited ribbons in USD, whose primvars become columns. */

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
