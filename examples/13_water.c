/* A dam breaks over a ball. The idea: particles carry the liquid and its detail, and a grid round them keeps it
from being squeezed.

    cc -O2 examples/13_water.c -lm && ./a.out [FOLDER]

It writes water.0006.png, water.0012.png ... Add -fopenmp for threads. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_flip.h"
#include "../fx_mesh.h"
#include "preview/preview_render.h"

static fx_status draw(const fx_points *particles, const fx_region *ball, const char *path, fx_error *error) {
    fx_surface_desc surface = fx_surface_defaults();
    surface.look.smoothing = 3;
    fx_mesh *mesh;
    const fx_status meshed = fx_surface_mesh(&surface, particles, NULL, &mesh, error);
    if (meshed != FX_OK) return meshed;
    const io_material deep = {{0.01f, 0.09f, 0.17f}, 0, 0}, paint = {{0.8f, 0.25f, 0.03f}, 0.3f, 0};
    fx_vec3 centre = ball->motion.pose.position;
    const fx_mesh point = {.positions = &centre, .vertex_count = 1};
    preview_mesh shown[2] = {preview_mesh_of(mesh), preview_mesh_of(&point)};
    shown[0].finish = PREVIEW_WATER;
    shown[0].materials = &deep;
    shown[1].materials = &paint;
    shown[1].point_radius = ball->shape.half_size.x;
    shown[0].material_count = shown[1].material_count = 1;
    preview_scene picture = preview_scene_defaults();
    picture.ground = PREVIEW_STUDIO;
    picture.camera = preview_look_at(fx_v3(1.6f, 2.4f, 4.5f), fx_v3(0, 0.35f, 0), 0.62f);
    picture.meshes = shown;
    picture.mesh_count = 2;
    const fx_status status = preview_render_png(&picture, path, error);
    fx_mesh_destroy(mesh);
    return status;
}

int main(int argc, char **argv) {
    fx_flip_desc desc = fx_flip_defaults();
    desc.domain =
        fx_domain_box(fx_v3(-1.2f, 0, -0.5f), fx_v3(1.2f, 9, 0.5f), 0.025f); /* empty cells cost nothing */
    desc.domain.walls = FX_WALL_ALL;

    fx_collider ball = fx_collider_defaults();
    ball.region = fx_region_of(fx_shape_sphere(0.2f), fx_v3(0.3f, 0.18f, 0));
    fx_scene scene = fx_scene_defaults();
    scene.colliders = &ball;
    scene.collider_count = 1;
    const fx_region water = fx_region_of(fx_shape_box(fx_v3(0.6f, 0.7f, 1)), fx_v3(-1.2f, 0, 0));

    fx_flip *flip = NULL;
    fx_error error;
    fx_status status = fx_flip_create(&desc, &flip, &error);
    if (status == FX_OK) status = fx_flip_fill(flip, &water, &scene, &error);
    for (int frame = 1; frame <= 30 && status == FX_OK; frame++) {
        status = fx_flip_step(flip, &scene, 1.0f / 24, NULL, &error);
        if (status != FX_OK || frame % 6 != 0) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/water.%04d.png", argc > 1 ? argv[1] : ".", frame);
        status = draw(fx_flip_particles(flip), &ball.region, path, &error);
        if (status == FX_OK) puts(path);
    }
    fx_flip_destroy(flip);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
