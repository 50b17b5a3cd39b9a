/* A foam ring falls, squashes and wobbles. The idea: a few rigid bodies in a mesh of springs look soft once they
drive the real geometry as bones. The bodies are on the left, and the skin that they move is on the right.

    cc -O2 examples/24_squishy.c -lm && ./a.out [FOLDER]

It writes squishy.0002.png, squishy.0004.png ... */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_mesh.h"
#include "../fx_rbd.h"
#include "preview/preview_render.h"
#include <string.h>

enum { ROUND = 48, TUBE = 20, PARTS = 24 };

static fx_status make_ring(fx_mesh **ring, fx_error *error) {
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = ROUND * TUBE;
    desc.triangle_count = 2 * desc.vertex_count;
    desc.groups = true;
    const fx_status status = fx_mesh_create(&desc, ring, error);
    for (uint32_t v = 0; v < desc.vertex_count && status == FX_OK; v++) {
        const uint32_t i = v / TUBE, j = v % TUBE, next = (i + 1) % ROUND * TUBE, beside = (j + 1) % TUBE;
        const float a = 2 * (float)FX_PI * (float)i / ROUND, b = 2 * (float)FX_PI * (float)j / TUBE;
        const float radius = 0.2f + 0.085f * cosf(b);
        const uint32_t quad[] = {v, next + j, next + beside, v, next + beside, i * TUBE + beside};
        (*ring)->positions[v] = fx_v3(radius * cosf(a), radius * sinf(a), 0.085f * sinf(b));
        memcpy((*ring)->indices + 6 * v, quad, sizeof quad);
        (*ring)->groups[2 * v] = (*ring)->groups[2 * v + 1] = i / 6 % 2;
    }
    return status;
}

/* A mesh with no triangles is drawn as balls. */
static fx_status make_balls(const fx_region *bones, size_t count, fx_mesh **balls, fx_error *error) {
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = 1;
    fx_status status = FX_OK;
    for (size_t n = 0; n < count && status == FX_OK; n++) {
        status = fx_mesh_create(&desc, &balls[n], error);
        if (status == FX_OK)
            balls[n]->positions[0] = fx_v3_add(bones[n].motion.pose.position, fx_v3(-0.9f, 0, 0));
    }
    return status;
}

static fx_status draw(const fx_skin *skin, const fx_region *bones, size_t count, const char *path,
                      fx_error *error) {
    const io_material paints[] = {{{0.8f, 0.1f, 0.05f}, 0.4f, 0}, {{0.8f, 0.8f, 0.75f}, 0.4f, 0}};
    fx_mesh *meshes[PARTS + 1] = {NULL};
    preview_mesh shown[PARTS + 1];
    fx_status status = make_balls(bones, count, meshes, error);
    if (status == FX_OK) status = fx_skin_mesh(skin, bones, count, 1, &meshes[count], error);
    for (size_t n = 0; n <= count; n++) {
        shown[n] = preview_mesh_of(meshes[n]);
        shown[n].materials = paints;
        shown[n].material_count = 2;
        if (n < count) shown[n].point_radius = bones[n].shape.half_size.x;
    }
    preview_scene picture = preview_scene_defaults();
    picture.ground = PREVIEW_STUDIO;
    const fx_bounds box = preview_mesh_bounds(&shown[count]);
    const fx_vec3 target = fx_v3((box.lo.x + box.hi.x) / 2 - 0.45f, 0.45f, (box.lo.z + box.hi.z) / 2);
    picture.camera = preview_look_at(fx_v3_add(target, fx_v3(0, 0.55f, 3.2f)), target, 0.7f);
    picture.meshes = shown;
    picture.mesh_count = count + 1;
    if (status == FX_OK) status = preview_render_png(&picture, path, error);
    for (size_t n = 0; n <= count; n++) fx_mesh_destroy(meshes[n]);
    return status;
}

static fx_status drop(const fx_rig *rig, const fx_skin *skin, const char *folder, fx_error *error) {
    fx_collider ground = fx_collider_defaults();
    ground.region.shape = fx_shape_ground();
    ground.friction = 0.6f;
    fx_scene scene = fx_scene_defaults();
    scene.colliders = &ground;
    scene.collider_count = 1;
    fx_placement placement = fx_placement_defaults();
    placement.pose = fx_pose_of(fx_v3(0, 0.9f, 0), fx_quat_from_turn(fx_v3(0.08f, 0.3f, 0)));

    const fx_rbd_desc desc = fx_rbd_defaults();
    fx_rbd *rbd = NULL;
    fx_rig_instance instance = {0, 0};
    fx_status status = fx_rbd_create(&desc, &rbd, error);
    if (status == FX_OK) status = fx_rig_place(rig, &placement, rbd, &instance, error);
    for (int frame = 1; frame <= 48 && status == FX_OK; frame++) {
        status = fx_rbd_step(rbd, &scene, 1.0f / 24, NULL, error);
        if (status != FX_OK || frame % 2 != 0) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/squishy.%04d.png", folder, frame);
        fx_region bones[PARTS];
        status = fx_rig_bones(rig, instance, rbd, bones, error);
        if (status == FX_OK) status = draw(skin, bones, rig->bone_count, path, error);
        if (status == FX_OK) puts(path);
    }
    fx_rbd_destroy(rbd);
    return status;
}

int main(int argc, char **argv) {
    fx_rig_desc rigging = fx_rig_defaults();
    rigging.count = PARTS;
    rigging.shapes = FX_RIG_SPHERES;
    rigging.material = fx_rig_material_of(FX_RIG_FOAM);
    rigging.material.modulus = 4e4f; /* Pa: firm enough that the hole stays open */
    rigging.material.damping_ratio = 0.5f;
    const fx_skin_desc binding = fx_skin_defaults();

    fx_mesh *ring = NULL;
    fx_rig *rig = NULL;
    fx_skin *skin = NULL;
    fx_error error;
    fx_status status = make_ring(&ring, &error);
    if (status == FX_OK) {
        const fx_triangles triangles = fx_mesh_triangles(ring);
        status = fx_rig_fit(&rigging, &triangles, &rig, &error);
    }
    if (status == FX_OK) {
        fx_region bones[PARTS];
        fx_rig_rest(rig, bones);
        status = fx_skin_create(&binding, ring, bones, rig->bone_count, &skin, &error);
    }
    if (status == FX_OK) status = drop(rig, skin, argc > 1 ? argv[1] : ".", &error);
    fx_skin_destroy(skin);
    fx_rig_destroy(rig);
    fx_mesh_destroy(ring);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
