/* A rolling ring falls apart into cubes. The idea: fx_mesh.h turns a mesh into control points and back again, and fx_rbd.h
moves only those points. When each cube goes is just a column on them, which a front fills in and which you can edit.

    cc -O2 examples/29_derez.c -lm && ./a.out [FOLDER]

It writes derez.0008.png, derez.0016.png ... Add -fopenmp for threads. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_mesh.h"
#include "../fx_rbd.h"
#include "preview/preview_render.h"

enum { ALONG = 48, ROUND = 12, FRAMES = 40 };

/* The animation: any will do that keeps its triangles. */
static fx_status make_ring(float time, fx_mesh **ring, fx_error *error) {
    fx_mesh_desc size = fx_mesh_defaults();
    size.vertex_count = (size_t)ALONG * ROUND;
    size.triangle_count = 2 * size.vertex_count;
    const fx_status status = fx_mesh_create(&size, ring, error);
    for (uint32_t v = 0; v < size.vertex_count && status == FX_OK; v++) {
        const uint32_t i = v / ROUND, j = v % ROUND, next = (i + 1) % ALONG * ROUND, up = (j + 1) % ROUND;
        const float a = 2 * (float)FX_PI * (float)i / ALONG - time, b = 2 * (float)FX_PI * (float)j / ROUND;
        const float reach = 0.5f + 0.12f * cosf(b);
        (*ring)->positions[v] =
            fx_v3(0.62f * time + reach * cosf(a), 0.62f + reach * sinf(a), 0.12f * sinf(b));
        const uint32_t corners[] = {v, next + j, next + up, v, next + up, i * ROUND + up};
        for (uint32_t k = 0; k < 6; k++) (*ring)->indices[6 * v + k] = corners[k];
    }
    return status;
}

static fx_status draw(fx_dice *dice, const fx_dice_frame *frame, const char *path, fx_error *error) {
    static const io_material paints[] = {{{0.03f, 0.04f, 0.05f}, 0.3f, 0},
                                         {{0.2f, 0.7f, 1}, 0.3f, 0.3f}}; /* skin, cuts */
    fx_mesh *intact = NULL, *loose = NULL;
    fx_status status = fx_dice_intact_mesh(dice, frame, &intact, error);
    if (status == FX_OK) status = fx_dice_loose_mesh(dice, frame, true, &loose, error);
    preview_mesh shown[] = {preview_mesh_of(intact), preview_mesh_of(loose)};
    shown[0].materials = shown[1].materials = paints;
    shown[0].material_count = shown[1].material_count = 2;
    preview_scene picture = preview_scene_defaults();
    picture.width = 640;
    picture.ground = PREVIEW_GRID;
    picture.camera = preview_look_at(fx_v3(1.5f, 1.3f, 3), fx_v3(0.55f, 0.45f, 0), 0.65f);
    picture.meshes = shown;
    picture.mesh_count = 2;
    if (status == FX_OK) status = preview_render_png(&picture, path, error);
    fx_mesh_destroy(intact);
    fx_mesh_destroy(loose);
    return status;
}

/* The large cubes go as a front reaches them, and their children a little later. */
static fx_status start(fx_dice *dice, const fx_points *guide, fx_derez *stages[2], fx_error *error) {
    fx_derez_desc large = fx_derez_defaults(), small = fx_derez_defaults();
    large.cubes.points = fx_dice_points(dice, 0);
    large.cubes.bonds = fx_dice_bonds(dice, &large.cubes.bond_count);
    small.stage = 2;
    small.cubes.points = fx_dice_points(dice, 1);
    small.parents = large.cubes.points;
    fx_derez_matter matter = fx_derez_matter_defaults();
    matter.burst = matter.scatter = 0.4f; /* m/s */
    fx_derez_front front = fx_derez_front_defaults();
    front.from = fx_v3(0, 1.12f, 0);
    front.speed = 1.3f; /* m/s; try 5 */
    fx_status status = fx_derez_prepare(&matter, &large.cubes, error);
    if (status == FX_OK) status = fx_derez_spread(&front, &large.cubes, error);
    if (status == FX_OK) status = fx_derez_inherit(&matter, small.parents, small.cubes.points, error);
    if (status == FX_OK) status = fx_derez_create(&large, guide, &stages[0], error);
    return status == FX_OK ? fx_derez_create(&small, fx_derez_poses(stages[0]), &stages[1], error) : status;
}

int main(int argc, char **argv) {
    fx_collider ground = fx_collider_defaults();
    ground.region.shape = fx_shape_ground();
    ground.friction = 0.5f;
    fx_scene scene = fx_scene_defaults();
    scene.colliders = &ground;
    scene.collider_count = 1;
    fx_dice_desc dicing = fx_dice_defaults();
    dicing.levels = 2;

    fx_mesh *ring = NULL;
    fx_dice *dice = NULL;
    fx_carrier *carrier = NULL;
    fx_points *guide = NULL;
    fx_derez *stages[2] = {NULL, NULL};
    fx_error error;
    fx_status status = make_ring(0, &ring, &error);
    if (status == FX_OK) status = fx_dice_create(&dicing, ring, &dice, &error);
    if (status == FX_OK) status = fx_carrier_create(ring, fx_dice_points(dice, 0), NULL, &carrier, &error);
    if (status == FX_OK) status = fx_carrier_move(carrier, ring, &guide, &error);
    if (status == FX_OK) status = start(dice, guide, stages, &error);
    for (int frame = 1; frame <= FRAMES && status == FX_OK; frame++) {
        fx_mesh_destroy(ring);
        fx_points_destroy(guide);
        guide = NULL;
        status = make_ring((float)frame / 24, &ring, &error);
        if (status == FX_OK) status = fx_carrier_move(carrier, ring, &guide, &error);
        if (status == FX_OK) status = fx_derez_step(stages[0], guide, &scene, 1.0f / 24, NULL, &error);
        if (status == FX_OK)
            status = fx_derez_step(stages[1], fx_derez_poses(stages[0]), &scene, 1.0f / 24, NULL, &error);
        if (status != FX_OK || frame % 8 != 0) continue;
        fx_dice_frame now = fx_dice_frame_defaults();
        now.animated = ring;
        now.level = 1;
        now.poses = fx_derez_poses(stages[1]);
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/derez.%04d.png", argc > 1 ? argv[1] : ".", frame);
        status = draw(dice, &now, path, &error);
        if (status == FX_OK) puts(path);
    }
    fx_derez_destroy(stages[0]);
    fx_derez_destroy(stages[1]);
    fx_points_destroy(guide);
    fx_carrier_destroy(carrier);
    fx_dice_destroy(dice);
    fx_mesh_destroy(ring);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
