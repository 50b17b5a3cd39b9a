/* A jittering drop in flight, meshed frame by frame and with blending. The idea: noise differs from frame to frame
and the shape does not, so a mean over frames, taken along the flow, leaves the shape.

    cc -O2 examples/16_coherence.c -lm && ./a.out [FOLDER]

It writes coherence.png, with every frame of the flight: unblended behind, and blended in front. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_mesh.h"
#include "preview/preview_render.h"

enum { SIDE = 20, COUNT = SIDE * SIDE * SIDE, WINDOW = 3, SHOWN = 6, FRAMES = SHOWN + 2 * WINDOW };
static const float frame_time = 1.0f / 24;

/* A lattice within a ball. Each frame it moves by more than its own width, and is shaken afresh. */
static size_t fly(int frame, fx_vec3 *positions, fx_vec3 *velocities) {
    const float time = frame_time * ((float)frame - 0.5f * (FRAMES - 1)); /* s from the top of the arc */
    const fx_vec3 centre = fx_v3(5.5f * time, 0.17f - 4.9f * time * time, 0);
    size_t count = 0;
    for (int n = 0; n < COUNT; n++) {
        const int i = n % SIDE, j = n / SIDE % SIDE, k = n / SIDE / SIDE;
        const uint64_t draw = (uint64_t)frame * COUNT + (uint64_t)n;
        const fx_vec3 p = fx_v3((float)i - 9.5f, (float)j - 9.5f, (float)k - 9.5f),
                      shake = fx_v3(fx_random(1, draw) - 0.5f, fx_random(2, draw) - 0.5f,
                                    fx_random(3, draw) - 0.5f);
        if (fx_v3_length(p) > 9.5f) continue;
        positions[count] = fx_v3_madd(centre, fx_v3_madd(p, shake, 1.5f), 0.01f);
        velocities[count++] = fx_v3(5.5f, -9.8f * time, 0);
    }
    return count;
}

/* Only the frames in the window are ever held, however long the sequence. */
static fx_status mesh_flight(int window, fx_mesh **meshes, fx_error *error) {
    static fx_vec3 positions[COUNT], velocities[COUNT];
    fx_column columns[2] = {fx_column_of("position", FX_FLOAT32, 3), fx_column_of("velocity", FX_FLOAT32, 3)};
    columns[0].data = positions;
    columns[1].data = velocities;
    fx_surface_desc desc = fx_surface_defaults();
    desc.window = window;

    fx_points *particles = NULL;
    fx_surfacer *surfacer = NULL;
    fx_status status = fx_points_create(fly(0, positions, velocities), NULL, &particles, error);
    for (int c = 0; c < 2 && status == FX_OK; c++) status = fx_points_add(particles, &columns[c], error);
    if (status == FX_OK) status = fx_surfacer_create(&desc, &surfacer, error);
    for (int frame = 0; frame <= FRAMES && status == FX_OK; frame++) {
        fly(frame, positions, velocities);
        status = fx_surfacer_push(surfacer, frame < FRAMES ? particles : NULL, frame_time, error);
        while (status == FX_OK && fx_surfacer_ready(surfacer))
            status = fx_surfacer_pull(surfacer, NULL, meshes++, error);
    }
    fx_surfacer_destroy(surfacer);
    fx_points_destroy(particles);
    return status;
}

int main(int argc, char **argv) {
    const io_material paint = {{0.05f, 0.25f, 0.6f}, 0.15f, 0};
    fx_mesh *meshes[2][FRAMES] = {{NULL}};
    fx_error error;
    fx_status status = mesh_flight(WINDOW, meshes[0], &error);
    if (status == FX_OK) status = mesh_flight(0, meshes[1], &error);

    preview_mesh shown[2 * SHOWN];
    for (int n = 0; n < 2 * SHOWN; n++) {
        shown[n] = preview_mesh_of(meshes[n % 2][WINDOW + n / 2]);
        shown[n].transform.m[2][3] = n % 2 ? -0.25 : 0.25;
        shown[n].materials = &paint;
        shown[n].material_count = 1;
    }
    preview_scene picture = preview_scene_defaults();
    picture.width = 1200;
    picture.ground = PREVIEW_STUDIO;
    picture.camera = preview_look_at(fx_v3(0, 2.2f, 3.5f), fx_v3(0, 0.12f, 0), 0.38f);
    picture.meshes = shown;
    picture.mesh_count = 2 * SHOWN;
    char path[IO_PATH_SIZE + 1];
    snprintf(path, sizeof path, "%s/coherence.png", argc > 1 ? argv[1] : ".");
    if (status == FX_OK) status = preview_render_png(&picture, path, &error);
    for (int n = 0; n < 2 * FRAMES; n++) fx_mesh_destroy(meshes[n % 2][n / 2]);
    fprintf(status == FX_OK ? stdout : stderr, "%s\n", status == FX_OK ? path : error.text);
    return status != FX_OK;
}
