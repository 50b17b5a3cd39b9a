/* Boxes go through a shredder. The idea: fast teeth only bat trash away, so a contact callback sticks it to them for a
moment, and they drag it in. What passes is swapped for shreds that were made beforehand.

    cc -O2 examples/24_shredder.c -lm && ./a.out [FOLDER]

It writes shredder.0012.png, shredder.0024.png ... Add -fopenmp for threads. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_rbd.h"
#include "preview/preview_render.h"
#include <string.h>

enum { COLOURS = 3, ROTOR = COLOURS }; /* tags; a shred inherits that of its box */

/* Every body is a cube of its own size and colour, or else a rotor. */
static fx_status draw(const fx_points *bodies, const fx_mesh *rotor, const char *path, fx_error *error) {
    static const io_material paints[] = {
        {{0.6f, 0.1f, 0.04f}, 0.7f, 0}, {{0.6f, 0.4f, 0.1f}, 0.7f, 0}, {{0.05f, 0.2f, 0.5f}, 0.7f, 0}};
    static const io_material steels[] = {
        {{0.05f, 0.05f, 0.05f}, 0.6f, 0}, {{0.2f, 0.2f, 0.2f}, 0.4f, 0}, {{0.6f, 0.6f, 0.6f}, 0.3f, 0}};
    uint32_t faces[] = {0, 4, 6, 0, 6, 2, 1, 3, 7, 1, 7, 5, 0, 1, 5, 0, 5, 4,
                        2, 6, 7, 2, 7, 3, 0, 2, 3, 0, 3, 1, 4, 5, 7, 4, 7, 6};
    fx_mesh_desc size = fx_mesh_defaults();
    size.vertex_count = 8;
    size.triangle_count = 12;
    fx_mesh *cube;
    fx_status status = fx_mesh_create(&size, &cube, error);
    if (status != FX_OK) return status;
    for (int n = 0; n < 8; n++)
        cube->positions[n] = fx_bounds_corner(fx_bounds_of(fx_v3(-1, -1, -1), fx_v3(1, 1, 1)), n);
    memcpy(cube->indices, faces, sizeof faces);
    preview_mesh looks[COLOURS + 2];
    for (int tag = 0; tag < COLOURS + 2; tag++) {
        looks[tag] = preview_mesh_of(tag < ROTOR ? cube : rotor);
        looks[tag].materials = tag < ROTOR ? &paints[tag] : steels;
        looks[tag].material_count = tag < ROTOR ? 1 : 3;
    }

    preview_instances sets[2]; /* the rotors, which were added first; and the rest */
    for (size_t n = 0; n < 2; n++) {
        sets[n] = preview_instances_of(looks, COLOURS + 2);
        sets[n].count = n ? fx_points_count(bodies) - 2 : 2;
        sets[n].positions = (const fx_vec3 *)fx_points_find(bodies, "position")->data + 2 * n;
        sets[n].orientations = (const fx_quat *)fx_points_find(bodies, "orientation")->data + 2 * n;
        sets[n].prototype_indices = (const uint32_t *)fx_points_find(bodies, "tag")->data + 2 * n;
    }
    sets[1].scales = (const fx_vec3 *)fx_points_find(bodies, "half_size")->data + 2;
    preview_scene picture = preview_scene_defaults();
    picture.width = 640;
    picture.ground = PREVIEW_STUDIO;
    picture.camera = preview_look_at(fx_v3(2, 2.9f, 4.5f), fx_v3(0, 0.9f, 0), 0.6f);
    picture.instance_sets = sets;
    picture.instance_set_count = 2;
    status = preview_render_png(&picture, path, error);
    fx_mesh_destroy(cube);
    return status;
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
    desc.shreds_per_kg = 30;
    desc.max_shreds = 30;
    desc.tag = ROTOR; /* try desc.hold = 0 */

    fx_rbd *rbd = NULL;
    fx_shredder *shredder = NULL;
    fx_mesh *rotor = NULL;
    fx_shredder_report report;
    fx_error error;
    fx_status status = fx_rbd_create(&world, &rbd, &error);
    if (status == FX_OK) status = fx_shredder_create(&desc, rbd, &shredder, &error);
    if (status == FX_OK) status = fx_shredder_mesh(&desc, &rotor, &error);
    if (status == FX_OK) fx_rbd_on_contact(rbd, fx_shredder_contact, shredder);
    for (uint32_t frame = 1; frame <= 96 && status == FX_OK; frame++) {
        if (frame % 2) status = drop_box(rbd, frame / 2, &error);
        if (status == FX_OK) status = fx_rbd_step(rbd, &scene, 1.0f / 24, NULL, &error);
        if (status == FX_OK) status = fx_shredder_update(shredder, rbd, 1.0f / 24, &report, &error);
        if (status != FX_OK || frame % 12 != 0) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/shredder.%04u.png", argc > 1 ? argv[1] : ".", (unsigned)frame);
        status = draw(fx_rbd_bodies(rbd), rotor, path, &error);
        if (status == FX_OK)
            printf("%s: %zu boxes have made %zu shreds\n", path, report.passed, report.shreds);
    }
    fx_mesh_destroy(rotor);
    fx_shredder_destroy(shredder);
    fx_rbd_destroy(rbd);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
