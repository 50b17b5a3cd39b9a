/* A thread of honey coils. The idea: a free surface bears no stress, so a thick liquid can turn without being sheared,
and buckles as a rope does.

    cc -O2 examples/14_coil.c -lm && ./a.out [FOLDER]

It writes coil.0012.png, coil.0024.png ... Add -fopenmp for threads. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_flip.h"
#include "../fx_mesh.h"
#include "preview/preview_render.h"

static fx_status draw(const fx_points *particles, float cell_size, const char *path, fx_error *error) {
    fx_surface_desc surface = fx_surface_defaults();
    surface.radius = 0.35f * cell_size;
    surface.look.smoothing = 3;
    const io_material paint = {{0.7f, 0.32f, 0.02f}, 0.15f, 0};
    fx_mesh *mesh;
    const fx_status meshed = fx_surface_mesh(&surface, particles, NULL, &mesh, error);
    if (meshed != FX_OK) return meshed;
    preview_mesh shown = preview_mesh_of(mesh);
    shown.materials = &paint;
    shown.material_count = 1;
    preview_scene picture = preview_scene_defaults();
    picture.width = 480;
    picture.ground = PREVIEW_STUDIO;
    picture.camera = preview_look_at(fx_v3(0, 0.4f, 0.8f), fx_v3(0, 0.1f, 0), 0.3f);
    picture.meshes = &shown;
    picture.mesh_count = 1;
    const fx_status status = preview_render_png(&picture, path, error);
    fx_mesh_destroy(mesh);
    return status;
}

int main(int argc, char **argv) {
    fx_flip_desc desc = fx_flip_defaults();
    desc.domain = fx_domain_box(fx_v3(-1, 0, -1), fx_v3(1, 1, 1), 0.004f);
    desc.domain.walls = FX_WALL_Y_LO;
    desc.transfer = FX_TRANSFER_APIC; /* which keeps the turning of the thread */
    desc.density = 1400;
    desc.viscosity = 0.3f;

    const float radius = 0.01f, speed = 0.3f;
    fx_emitter tap = fx_emitter_defaults();
    tap.region = fx_region_of(fx_shape_cylinder(radius, radius), fx_v3(0, 0.25f, 0));
    tap.velocity = fx_v3(0, -speed, 0);
    tap.rate = desc.density * (float)FX_PI * radius * radius * speed; /* kg/s: a full stream */
    tap.grip = 1000;
    fx_scene scene = fx_scene_defaults();
    scene.emitters = &tap;
    scene.emitter_count = 1;

    fx_flip *flip = NULL;
    fx_error error;
    fx_status status = fx_flip_create(&desc, &flip, &error);
    for (int frame = 1; frame <= 72 && status == FX_OK; frame++) {
        status = fx_flip_step(flip, &scene, 1.0f / 24, NULL, &error);
        if (status != FX_OK || frame % 12 != 0) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/coil.%04d.png", argc > 1 ? argv[1] : ".", frame);
        status = draw(fx_flip_particles(flip), desc.domain.cell_size, path, &error);
        if (status == FX_OK) puts(path);
    }
    fx_flip_destroy(flip);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
