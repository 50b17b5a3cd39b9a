/* A libFuzzer target for sequences. Form feeds split the input into the OBJ files of frames 1, 2, 4 and 8. */
#include "../../examples/io/io_read.h"
#include "input.h"

static void write_frames(const uint8_t *data, size_t size) {
    static const char *const paths[] = {"input.1.obj", "input.2.obj", "input.4.obj", "input.8.obj"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        const uint8_t *feed = size ? memchr(data, '\f', size) : NULL;
        write_input(paths[i], data, feed ? (size_t)(feed - data) : size);
        if (!feed) continue;
        size -= (size_t)(feed + 1 - data);
        data = feed + 1;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    write_frames(data, size);
    io_scene scene;
    fx_error error;
    if (io_read_scene("input.#.obj", NULL, &scene, &error) != FX_OK) {
        require_named(&error, "input.");
        return 0;
    }
    for (size_t part = 0; part < scene.part_count; part++) {
        fx_vec3 *positions = malloc(scene.parts[part].mesh->vertex_count * sizeof *positions);
        for (int step = 0; step < 6; step++) {
            if (io_scene_positions(&scene, part, step / 16.0, positions, &error) != FX_OK)
                require_named(&error, "input.");
        }
        free(positions);
    }
    io_scene_free(&scene);
    return 0;
}
