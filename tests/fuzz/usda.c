/* A libFuzzer target for the USD reader: parsing, composing and posing.

The input is written to input.usda, and may refer to itself by that name. */

#include "../../examples/io/io_usd.h"
#include "input.h"

static void pose(const io_scene *scene, size_t part, double time) {
    const fx_mesh *mesh = scene->parts[part].mesh;
    fx_vec3 *positions = malloc(mesh->vertex_count * sizeof *positions);
    if (!positions || io_scene_positions(scene, part, time, positions, NULL) != FX_OK) abort();
    free(positions);
    io_scene_transform(scene, part, time);
    io_scene_is_shown(scene, part, time);
    for (size_t i = 0; i < 3 * mesh->triangle_count; i++) {
        if (mesh->indices[i] >= mesh->vertex_count) abort();
        if (mesh->groups && mesh->groups[i / 3] >= scene->parts[part].material_count) abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *path = write_input("input.usda", data, size);
    io_scene scene;
    const double moment = (double)(size % 16) / 48;
    if (io_read_usd_moment(path, moment, &scene, NULL) == FX_OK) {
        for (size_t part = 0; part < scene.part_count; part++) pose(&scene, part, moment);
        io_scene_free(&scene);
    }
    fx_error error;
    if (io_read_usd(path, NULL, &scene, &error) != FX_OK) {
        require(strstr(error.text, path) != NULL);
        return 0;
    }
    for (int step = -1; step < 5; step++) {
        double time = scene.start + (scene.end - scene.start) * step / 3;
        for (size_t part = 0; part < scene.part_count; part++) pose(&scene, part, time);
        for (size_t camera = 0; camera < scene.camera_count; camera++) io_scene_lens(&scene, camera, time);
    }
    io_scene_free(&scene);
    return 0;
}
