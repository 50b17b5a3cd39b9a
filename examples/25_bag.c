/* A plastic bag blows along the ground. The idea: the bag is a shell of thin plates, and each feels the wind only on
its broad side. So it sails, stalls and tumbles, with no air simulated.

    cc -O2 examples/25_bag.c -lm && ./a.out [FOLDER]

It writes bag.0024.png, bag.0048.png ... Each shows the last second, as a strobe would. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_mesh.h"
#include "../fx_rbd.h"
#include "preview/preview_render.h"
#include <string.h>

enum { AROUND = 48, UP = 30, PLATES = 72, FLASHES = 4 };

/* A creased tube that is sealed along the bottom, and rises to a handle at each side. */
static fx_status make_bag(fx_mesh **bag, fx_error *error) {
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = AROUND * (UP + 1);
    desc.triangle_count = 2 * AROUND * UP;
    desc.groups = true;
    const fx_status status = fx_mesh_create(&desc, bag, error);
    for (uint32_t v = 0; v < desc.vertex_count && status == FX_OK; v++) {
        const uint32_t row = v / AROUND, next = row * AROUND + (v + 1) % AROUND;
        const float angle = 2 * (float)FX_PI * (float)(v % AROUND) / AROUND, up = (float)row / UP;
        const float top = 0.4f + 0.16f * fx_minf(2 * powf(cosf(angle), 8), 1);
        const fx_vec3 p = fx_v3(0.2f * cosf(angle), up * top, 0.12f * sinf(angle) * sqrtf(up * (1.7f - up)));
        const float crease = 0.03f * fabsf(fx_noise(fx_v3(22 * p.x, 7 * p.y, 9 * p.z), 1));
        (*bag)->positions[v] = fx_v3_madd(p, fx_v3(cosf(angle), 0, sinf(angle)), crease * fx_minf(8 * up, 1));
        if (row == UP) continue;
        const uint32_t quad[] = {v, v + AROUND, next + AROUND, v, next + AROUND, next};
        memcpy((*bag)->indices + 6 * v, quad, sizeof quad);
        (*bag)->groups[2 * v] = (*bag)->groups[2 * v + 1] = row / 4 == 3;
    }
    return status;
}

static fx_status start_wind(fx_rbd *rbd, fx_error *error) {
    fx_force_field fields[] = {fx_force_field_of(FX_FORCE_DRAG), fx_force_field_of(FX_FORCE_NOISE)};
    fields[0].vector = fx_v3(2.2f, 0.9f, 0); /* the updraught nearly bears it */
    fields[0].drag = 25;
    fields[1].vector = fx_v3(2, 0, 0);
    fields[1].strength = 20;
    fields[1].size = 0.5f;
    fields[1].frequency = 2;
    fields[0].shaped = fields[1].shaped = true;
    return fx_rbd_set_force_fields(rbd, fields, 2, error);
}

static fx_status draw(fx_mesh *const *flashes, const char *path, fx_error *error) {
    const io_material paints[] = {{{0.85f, 0.85f, 0.85f}, 0.25f, 0}, {{0.7f, 0.05f, 0.04f}, 0.25f, 0}};
    preview_mesh shown[FLASHES];
    fx_bounds box = fx_bounds_empty();
    for (int n = 0; n < FLASHES; n++) {
        shown[n] = preview_mesh_of(flashes[n]);
        shown[n].materials = paints;
        shown[n].material_count = 2;
        box = fx_bounds_join(box, preview_mesh_bounds(&shown[n]));
    }
    box.lo.y = 0;
    preview_scene picture = preview_scene_defaults();
    picture.ground = PREVIEW_ASPHALT;
    picture.camera = preview_frame_box(box, fx_v3(0, -0.25f, -1), 0.6f, 16.0f / 9);
    picture.sun = preview_sun_for(&picture.camera);
    picture.meshes = shown;
    picture.mesh_count = FLASHES;
    return preview_render_png(&picture, path, error);
}

static fx_status blow(const fx_rig *rig, const fx_skin *skin, const char *folder, fx_error *error) {
    fx_collider ground = fx_collider_defaults();
    ground.region.shape = fx_shape_ground();
    ground.friction = 0.5f;
    fx_scene scene = fx_scene_defaults();
    scene.colliders = &ground;
    scene.collider_count = 1;
    fx_placement placement = fx_placement_defaults();
    placement.pose.position.y = 1;

    const fx_rbd_desc desc = fx_rbd_defaults();
    fx_rbd *rbd = NULL;
    fx_rig_instance instance = {0, 0};
    fx_mesh *flashes[FLASHES] = {NULL};
    fx_status status = fx_rbd_create(&desc, &rbd, error);
    if (status == FX_OK) status = start_wind(rbd, error);
    if (status == FX_OK) status = fx_rig_place(rig, &placement, rbd, &instance, error);
    for (int n = 0; n < 6 * FLASHES && status == FX_OK; n++) {
        fx_region bones[PLATES];
        fx_mesh_destroy(flashes[n % FLASHES]);
        flashes[n % FLASHES] = NULL;
        status = fx_rbd_step(rbd, &scene, 1.0f / FLASHES, NULL, error);
        if (status == FX_OK) status = fx_rig_bones(rig, instance, rbd, bones, error);
        if (status == FX_OK)
            status = fx_skin_mesh(skin, bones, rig->bone_count, 1, &flashes[n % FLASHES], error);
        if (status != FX_OK || (n + 1) % FLASHES != 0) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/bag.%04d.png", folder, (n + 1) * 24 / FLASHES);
        status = draw(flashes, path, error);
        if (status == FX_OK) puts(path);
    }
    for (int n = 0; n < FLASHES; n++) fx_mesh_destroy(flashes[n]);
    fx_rbd_destroy(rbd);
    return status;
}

int main(int argc, char **argv) {
    fx_bag_desc rigging = fx_bag_defaults();
    rigging.plates = PLATES;
    const fx_skin_desc binding = fx_skin_defaults();

    fx_mesh *bag = NULL;
    fx_rig *rig = NULL;
    fx_skin *skin = NULL;
    fx_error error;
    fx_status status = make_bag(&bag, &error);
    if (status == FX_OK) {
        const fx_triangles triangles = fx_mesh_triangles(bag);
        status = fx_rig_bag(&rigging, &triangles, &rig, &error);
    }
    if (status == FX_OK) {
        fx_region bones[PLATES];
        fx_rig_rest(rig, bones);
        status = fx_skin_create(&binding, bag, bones, rig->bone_count, &skin, &error);
    }
    if (status == FX_OK) status = blow(rig, skin, argc > 1 ? argv[1] : ".", &error);
    fx_skin_destroy(skin);
    fx_rig_destroy(rig);
    fx_mesh_destroy(bag);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
