/* The body of the libFuzzer targets for glTF, OBJ, PLY and STL. Each defines READER, and includes this.

The input is written to a file named "input", so an OBJ can be its own material library. */

#include "../../examples/io/io_gltf.h"
#include "../../examples/io/io_obj.h"
#include "../../examples/io/io_ply.h"
#include "../../examples/io/io_stl.h"
#include "input.h"

static void check_part(const io_scene *scene, size_t index) {
    const io_part *part = &scene->parts[index];
    const fx_mesh *mesh = part->mesh;
    require(part->material_count > 0 && mesh->vertex_count > 0);
    for (size_t i = 0; i < index && i < 100; i++) require(strcmp(scene->parts[i].path, part->path) != 0);
    for (size_t i = 0; i < 3 * mesh->triangle_count; i++) {
        require(mesh->indices[i] < mesh->vertex_count);
        require(!mesh->groups || mesh->groups[i / 3] < part->material_count);
    }
    for (size_t i = 0; i < mesh->vertex_count; i++) require(isfinite(mesh->positions[i].x));
    fx_vec3 *positions = malloc(mesh->vertex_count * sizeof *positions);
    for (int i = -1; positions && i < 5; i++) {
        double time = scene->start + (scene->end - scene->start) * i / 3;
        io_scene_positions(scene, index, time, positions, NULL);
        io_scene_transform(scene, index, time);
    }
    free(positions);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *input = write_input("input", data, size);
    const io_read_options options = {size % 2 ? "all" : NULL, 0};
    io_scene scene;
    fx_error error;
    if (READER(input, &options, &scene, &error) != FX_OK) {
        require_named(&error, input);
        return 0;
    }
    for (size_t i = 0; i < scene.part_count; i++) check_part(&scene, i);
    for (size_t i = 0; i < scene.camera_count; i++) io_scene_lens(&scene, i, scene.end);
    io_scene_free(&scene);
    return 0;
}
