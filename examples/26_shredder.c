/* Boxes go through a shredder. The idea: fast teeth only bat trash away, so a contact callback sticks it to them for a
moment, and they drag it in. What passes is swapped for shreds that were made beforehand.

    cc -O2 examples/26_shredder.c -lm && ./a.out [FOLDER]

It writes shredder.0012.png, shredder.0024.png ... Add -fopenmp for threads. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_rbd.h"
#include "preview/preview_cube.h"
#include "preview/preview_render.h"

enum { BOXES = 48, SHREDS = 30 };      /* from each */
enum { COLOURS = 3, ROTOR = COLOURS }; /* tags; a shred inherits that of its box */

/* Every body is a cube of its own size and colour, or else a rotor. */
static fx_status draw(fx_rbd *rbd, const fx_mesh *cube, const fx_mesh *rotor, const char *path,
                      fx_error *error) {
    static const io_material paints[] = {{{0.6f, 0.1f, 0.04f}, 0.7f, 0}, {{0.6f, 0.4f, 0.1f}, 0.7f, 0},
                                         {{0.05f, 0.2f, 0.5f}, 0.7f, 0}, {{0.05f, 0.05f, 0.05f}, 0.6f, 0},
                                         {{0.2f, 0.2f, 0.2f}, 0.4f, 0},  {{0.6f, 0.6f, 0.6f}, 0.3f, 0}};
    static preview_mesh shown[2 + BOXES * (1 + SHREDS)];
    const fx_points *bodies = fx_rbd_bodies(rbd);
    for (size_t n = 0; n < fx_points_count(bodies); n++) {
        fx_body body;
        const uint64_t id = *(const uint64_t *)fx_column_at(fx_points_find(bodies, "id"), n, 0);
        if (fx_rbd_get(rbd, id, &body, error) != FX_OK) return error->status;
        const bool is_rotor = body.tag >= ROTOR;
        shown[n] = preview_mesh_of(is_rotor ? rotor : cube);
        shown[n].transform = fx_affine_from(fx_d3_from(body.pose.position), body.pose.rotation,
                                            is_rotor ? fx_d3(1, 1, 1) : fx_d3_from(body.shape.half_size));
        shown[n].materials = &paints[is_rotor ? ROTOR : body.tag];
        shown[n].material_count = 3;
    }
    preview_scene picture = preview_scene_defaults();
    picture.width = 640;
    picture.ground = PREVIEW_STUDIO;
    picture.camera = preview_look_at(fx_v3(1.2f, 2.6f, 4.5f), fx_v3(0, 0.9f, 0), 0.65f);
    picture.meshes = shown;
    picture.mesh_count = fx_points_count(bodies);
    return preview_render_png(&picture, path, error);
}

static fx_status drop_box(fx_rbd *rbd, uint32_t number, fx_error *error) {
    fx_body box = fx_body_defaults();
    box.shape = fx_shape_box(fx_v3(0.14f, 0.08f + 0.1f * fx_random(1, number), 0.12f));
    box.pose.position = fx_v3(0.4f * fx_random(2, number) - 0.2f, 2.1f, 0.5f * (float)(number % 3) - 0.5f);
    box.pose.rotation = fx_quat_from_turn(fx_v3(fx_random(3, number), 0, 3 * fx_random(4, number)));
    box.tag = number % COLOURS;
    return fx_rbd_add(rbd, &box, NULL, error);
}

int main(int argc, char **argv) {
    fx_collider ground = fx_collider_defaults();
    ground.region.shape = fx_shape_ground();
    ground.friction = 0.8f;
    fx_scene scene = fx_scene_defaults();
    scene.colliders = &ground;
    scene.collider_count = 1;
    const fx_rbd_desc world = fx_rbd_defaults();
    fx_shredder_desc desc = fx_shredder_defaults();
    desc.pose.position = fx_v3(0, 1.1f, 0);
    desc.shreds_per_kg = SHREDS;
    desc.max_shreds = SHREDS;
    desc.tag = ROTOR;
    desc.hold = 0.25f; /* s; try 0 */

    fx_rbd *rbd = NULL;
    fx_shredder *shredder = NULL;
    fx_mesh *cube = NULL, *rotor = NULL;
    fx_shredder_report report;
    fx_error error;
    fx_status status = fx_rbd_create(&world, &rbd, &error);
    if (status == FX_OK) status = fx_shredder_create(&desc, rbd, &shredder, &error);
    if (status == FX_OK) status = fx_shredder_mesh(&desc, &rotor, &error);
    if (status == FX_OK) status = preview_make_cube(&cube, &error);
    if (status == FX_OK) fx_rbd_on_contact(rbd, fx_shredder_contact, shredder);
    for (uint32_t frame = 1; frame <= 2 * BOXES && status == FX_OK; frame++) {
        if (frame % 2) status = drop_box(rbd, frame / 2, &error);
        if (status == FX_OK) status = fx_rbd_step(rbd, &scene, 1.0f / 24, NULL, &error);
        if (status == FX_OK) status = fx_shredder_update(shredder, rbd, 1.0f / 24, &report, &error);
        if (status != FX_OK || frame % 12 != 0) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/shredder.%04u.png", argc > 1 ? argv[1] : ".", (unsigned)frame);
        status = draw(rbd, cube, rotor, path, &error);
        if (status == FX_OK)
            printf("%s: %zu boxes have made %zu shreds\n", path, report.passed, report.shreds);
    }
    fx_mesh_destroy(cube);
    fx_mesh_destroy(rotor);
    fx_shredder_destroy(shredder);
    fx_rbd_destroy(rbd);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
