/* A weight on a chain knocks down a wall. The idea: bodies and joints are plain descriptions that are added to a world.
The wall sleeps until it is struck, and the chain is only ball joints.

    cc -O2 examples/23_bodies.c -lm && ./a.out [FOLDER]

It writes bodies.0006.png, bodies.0012.png ... */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_rbd.h"
#include "preview/preview_cube.h"
#include "preview/preview_render.h"

enum { COURSES = 14, ACROSS = 12, BRICKS = COURSES * ACROSS, LINKS = 8 };

static fx_status build_wall(fx_rbd *rbd, fx_error *error) {
    fx_body brick = fx_body_defaults();
    brick.shape = fx_shape_box(fx_v3(0.1f, 0.1f, 0.195f));
    brick.mass = 25;
    fx_status status = FX_OK;
    for (int n = 0; n < BRICKS && status == FX_OK; n++) {
        const int course = n / ACROSS;
        brick.pose.position = fx_v3(0, 0.1f + 0.2f * (float)course,
                                    0.4f * (float)(n % ACROSS) + 0.1f * (float)(course % 2) - 2.2f);
        status = fx_rbd_add(rbd, &brick, NULL, error);
    }
    return status;
}

/* It starts level, and its last link is the weight. */
static fx_status hang_chain(fx_rbd *rbd, fx_error *error) {
    fx_body link = fx_body_defaults();
    fx_joint joint = fx_joint_defaults();
    for (int axis = 0; axis < 3; axis++) joint.angular[axis] = fx_joint_spring(0, 5);
    fx_status status = FX_OK;
    for (int n = 0; n <= LINKS && status == FX_OK; n++) {
        link.shape = fx_shape_box(n < LINKS ? fx_v3(0.2f, 0.04f, 0.04f) : fx_v3(0.35f, 0.35f, 0.35f));
        link.mass = n < LINKS ? 60 : 500;
        joint.a = joint.b; /* at first 0, the world */
        joint.frame.position = fx_v3(-0.4f - 0.4f * (float)n, 4.9f, 0);
        link.pose.position = fx_v3_sub(joint.frame.position, fx_v3(link.shape.half_size.x, 0, 0));
        status = fx_rbd_add(rbd, &link, &joint.b, error);
        if (status == FX_OK) status = fx_rbd_join(rbd, &joint, NULL, error);
    }
    return status;
}

static fx_status draw(const fx_points *bodies, const fx_mesh *cube, const char *path, fx_error *error) {
    static const io_material paints[] = {
        {{0.45f, 0.13f, 0.07f}, 0.9f, 0}, {{0.55f, 0.22f, 0.1f}, 0.9f, 0}, {{0.08f, 0.08f, 0.09f}, 0.4f, 0}};
    static preview_mesh shown[BRICKS + LINKS + 1];
    for (size_t n = 0; n < fx_points_count(bodies); n++) {
        const fx_vec3 *at = (const fx_vec3 *)fx_column_at(fx_points_find(bodies, "position"), n, 0);
        const fx_quat *turn = (const fx_quat *)fx_column_at(fx_points_find(bodies, "orientation"), n, 0);
        const fx_vec3 *half = (const fx_vec3 *)fx_column_at(fx_points_find(bodies, "half_size"), n, 0);
        shown[n] = preview_mesh_of(cube);
        shown[n].transform = fx_affine_from(fx_d3_from(*at), *turn, fx_d3_from(*half));
        shown[n].materials = &paints[n < BRICKS ? fx_random(1, n) < 0.5f : 2];
        shown[n].material_count = 1;
    }
    preview_scene picture = preview_scene_defaults();
    picture.width = 640;
    picture.ground = PREVIEW_STUDIO;
    picture.camera = preview_look_at(fx_v3(8, 3.5f, 11), fx_v3(0.5f, 2.1f, 0), 0.5f);
    picture.meshes = shown;
    picture.mesh_count = fx_points_count(bodies);
    return preview_render_png(&picture, path, error);
}

int main(int argc, char **argv) {
    fx_collider ground = fx_collider_defaults();
    ground.region.shape = fx_shape_ground();
    ground.friction = 0.8f;
    fx_scene scene = fx_scene_defaults();
    scene.colliders = &ground;
    scene.collider_count = 1;
    fx_rbd_desc desc = fx_rbd_defaults();
    desc.substeps = 12; /* for a heavy weight on light links */

    fx_rbd *rbd = NULL;
    fx_mesh *cube = NULL;
    fx_error error;
    fx_status status = fx_rbd_create(&desc, &rbd, &error);
    if (status == FX_OK) status = build_wall(rbd, &error);
    if (status == FX_OK) status = hang_chain(rbd, &error);
    if (status == FX_OK) status = preview_make_cube(&cube, &error);
    for (int frame = 1; frame <= 72 && status == FX_OK; frame++) {
        fx_rbd_report report;
        status = fx_rbd_step(rbd, &scene, 1.0f / 24, &report, &error);
        if (status != FX_OK || frame % 6 != 0) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/bodies.%04d.png", argc > 1 ? argv[1] : ".", frame);
        status = draw(fx_rbd_bodies(rbd), cube, path, &error);
        if (status == FX_OK) printf("%s: %d of %d awake\n", path, (int)report.awake, (int)report.bodies);
    }
    fx_mesh_destroy(cube);
    fx_rbd_destroy(rbd);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
