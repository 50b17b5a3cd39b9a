/* A ball plunges into a tank. The idea: a liquid needs no particles; its surface can be the zero of a signed distance,
which the flow carries, and which parts and joins by itself.

    cc -O2 examples/20_level_set.c -lm && ./a.out [FOLDER]

It writes plunge.0004.png, plunge.0008.png ... Add -fopenmp for threads. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_fluid.h"
#include "../fx_mesh.h"
#include "preview/preview_render.h"

static const float radius = 0.15f, dt = 1.0f / 48; /* m, s */

static fx_status draw(const fx_levelset *liquid, fx_vec3 centre, const char *path, fx_error *error) {
    const io_material deep = {{0.01f, 0.07f, 0.13f}, 0, 0}, paint = {{0.8f, 0.25f, 0.03f}, 0.3f, 0};
    fx_mesh_desc point = fx_mesh_defaults();
    point.vertex_count = 1;
    fx_mesh *water = NULL, *ball = NULL;
    fx_status status = fx_field_contour(fx_levelset_field(liquid, "surface"), true, &water, error);
    if (status == FX_OK) status = fx_mesh_create(&point, &ball, error);
    if (status == FX_OK) ball->positions[0] = centre;
    preview_mesh shown[2] = {preview_mesh_of(water), preview_mesh_of(ball)};
    shown[0].finish = PREVIEW_WATER;
    shown[0].materials = &deep;
    shown[0].detail_size = 0.1f;
    shown[1].materials = &paint;
    shown[1].point_radius = radius;
    shown[0].material_count = shown[1].material_count = 1;
    preview_scene picture = preview_scene_defaults();
    picture.ground = PREVIEW_STUDIO;
    picture.camera = preview_look_at(fx_v3(1.5f, 2, 3.4f), fx_v3(0, 0.38f, 0), 0.7f);
    picture.meshes = shown;
    picture.mesh_count = 2;
    if (status == FX_OK) status = preview_render_png(&picture, path, error);
    fx_mesh_destroy(water);
    fx_mesh_destroy(ball);
    return status;
}

int main(int argc, char **argv) {
    fx_levelset_desc desc = fx_levelset_defaults();
    desc.domain = fx_domain_box(fx_v3(-0.7f, 0, -0.5f), fx_v3(0.7f, 3, 0.5f), 0.0167f);
    desc.domain.walls = FX_WALL_ALL;

    fx_collider ball = fx_collider_defaults();
    fx_motion *motion = &ball.region.motion;
    fx_region pool = ball.region;
    pool.shape = fx_shape_ground();
    pool.motion.pose.position.y = 0.5f;
    ball.region.shape = fx_shape_sphere(radius);
    motion->pose.position.y = 0.7f;
    fx_scene scene = fx_scene_defaults();
    scene.colliders = &ball;
    scene.collider_count = 1;

    fx_levelset *liquid = NULL;
    fx_error error;
    fx_status status = fx_levelset_create(&desc, &liquid, &error);
    if (status == FX_OK) status = fx_levelset_fill(liquid, &pool, &error);
    for (int frame = 1; frame <= 36 && status == FX_OK; frame++) {
        motion->velocity.y =
            fx_maxf(-2.5f, 12 * (radius - motion->pose.position.y)); /* it slows to the floor */
        status = fx_levelset_step(liquid, &scene, dt, NULL, &error);
        motion->pose.position.y += dt * motion->velocity.y;
        if (status != FX_OK || frame % 4 != 0) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/plunge.%04d.png", argc > 1 ? argv[1] : ".", frame);
        status = draw(liquid, motion->pose.position, path, &error);
        if (status == FX_OK) puts(path);
    }
    fx_levelset_destroy(liquid);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
