/* A libFuzzer target for the packs in which tasks hand each other particles and meshes. */
#include "../../examples/pipeline/pack.h"
#include "input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = write_input("input.pack", data, size);
    fx_error error;
    fx_points *points;
    if (pack_read_points(path, &points, &error) != FX_OK) require_named(&error, path);
    fx_points_destroy(points);
    for (size_t part = 0; part < 3; part++) {
        fx_mesh *mesh;
        if (pack_read_mesh(path, part, &mesh, &error) != FX_OK) {
            require_named(&error, path);
        } else {
            for (size_t i = 0; i < 3 * mesh->triangle_count; i++)
                require(mesh->indices[i] < mesh->vertex_count);
        }
        fx_mesh_destroy(mesh);
    }
    remove("part");
    if (pack_extract(path, size % 4, "part", &error) != FX_OK) require_named(&error, path);
    return 0;
}
