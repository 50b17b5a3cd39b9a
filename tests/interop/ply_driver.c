/* ply_driver IN OUT.ply: writes the first part of any geometry file as PLY, with a velocity and a large id. */
#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#include "../../examples/io/io_read.h"

static fx_status add_columns(fx_mesh *mesh, fx_error *error) {
    fx_column velocity = fx_column_of("velocity", FX_FLOAT32, 3), id = fx_column_of("id", FX_UINT64, 1);
    fx_status status = fx_points_add(mesh->vertices, &velocity, error);
    if (status == FX_OK) status = fx_points_add(mesh->vertices, &id, error);
    for (size_t i = 0; status == FX_OK && i < mesh->vertex_count; i++) {
        *(fx_vec3 *)fx_column_at(fx_points_find(mesh->vertices, "velocity"), i, 0) = fx_v3(1, 2, 3);
        *(uint64_t *)fx_column_at(fx_points_find(mesh->vertices, "id"), i, 0) = ((uint64_t)1 << 60) + i;
    }
    return status;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    io_scene scene;
    fx_error error = {FX_INVALID, "it has no parts"};
    bool ok = io_read_scene(argv[1], NULL, &scene, &error) == FX_OK && scene.part_count > 0 &&
              add_columns(scene.parts[0].mesh, &error) == FX_OK &&
              io_write_ply(argv[2], scene.parts[0].mesh, &error) == FX_OK;
    if (!ok) fprintf(stderr, "%s\n", error.text);
    io_scene_free(&scene);
    return !ok;
}
