/* A wheel spins up on gravel. The idea: an emitter says only how many, where and how fast, so what feeds dust to a gas
can as well throw rigid stones. Here one is made from the tread's slip; fx_tread.h makes them from a car's animation.

    cc -O2 examples/28_stones.c -lm && ./a.out [FOLDER]

It writes stones.0008.png, stones.0016.png ... */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_rbd.h"
#include "preview/preview_render.h"
#include "preview/preview_tyre.h"

#define RADIUS 0.33f /* m */
#define WIDTH 0.22f
enum { MOST_STONES = 1000 };

static fx_status draw(fx_rbd *rbd, uint32_t first_form, const preview_mesh *shapes, const preview_mesh *tyre,
                      const char *path, fx_error *error) {
    static fx_vec3 positions[MOST_STONES], scales[MOST_STONES];
    static fx_quat orientations[MOST_STONES];
    static uint32_t forms[MOST_STONES];
    const fx_points *bodies = fx_rbd_bodies(rbd);
    preview_instances stones = {shapes,       FX_DEBRIS_SHAPES, 0,     positions,
                                orientations, scales,           forms, fx_affine_identity()};
    for (size_t i = 0; i < fx_points_count(bodies) && i < MOST_STONES; i++, stones.count++) {
        fx_body stone;
        const fx_status found = fx_rbd_get(
            rbd, *(const uint64_t *)fx_column_at(fx_points_find(bodies, "id"), i, 0), &stone, error);
        if (found != FX_OK) return found;
        positions[i] = stone.pose.position;
        orientations[i] = stone.pose.rotation;
        scales[i] = fx_v3(stone.scale, stone.scale, stone.scale);
        forms[i] = stone.form - first_form;
    }
    preview_scene picture = preview_scene_defaults();
    picture.ground = PREVIEW_SAND;
    picture.camera = preview_look_at(fx_v3(0.2f, 1.4f, 4.6f), fx_v3(-1.2f, 0.3f, 0), 0.9f);
    picture.meshes = tyre;
    picture.mesh_count = 1;
    picture.instance_sets = &stones;
    picture.instance_set_count = 1;
    return preview_render_png(&picture, path, error);
}

/* Behind the contact. `slip` is in m/s. */
static fx_emitter spray_of(float slip) {
    fx_emitter spray = fx_emitter_defaults();
    spray.region = fx_region_of(fx_shape_sphere(WIDTH / 2), fx_v3(-RADIUS, WIDTH / 2, 0));
    spray.particle_rate = 250 * WIDTH * slip; /* for each square metre of tread that slides */
    spray.velocity = fx_v3_scale(fx_v3(-0.8f, 0.6f, 0), 0.6f * slip);
    return spray;
}

static fx_status run(fx_rbd *rbd, const preview_mesh *shapes, preview_mesh tyre, const char *folder,
                     fx_error *error) {
    fx_debris debris = fx_debris_defaults();
    fx_collider colliders[] = {fx_collider_defaults(), fx_collider_defaults()};
    colliders[0].region.shape = fx_shape_ground();
    colliders[0].friction = colliders[1].friction = 1;
    fx_region *wheel = &colliders[1].region;
    wheel->shape = fx_shape_cylinder(RADIUS, WIDTH / 2);
    wheel->motion.pose = fx_pose_of(fx_v3(0, RADIUS, 0), fx_quat_from_turn(fx_v3((float)FX_PI / 2, 0, 0)));
    fx_emitter spray;
    fx_scene scene = fx_scene_defaults();
    scene.colliders = colliders;
    scene.collider_count = 2;
    scene.emitters = &spray;
    scene.emitter_count = 1;

    const float dt = 1.0f / 24;
    fx_status status = fx_debris_add_forms(rbd, &debris.first_form, error);
    for (int frame = 0; frame < 96 && status == FX_OK; frame++) {
        const float slip = frame < 48 ? 8 * sinf((float)FX_PI * (float)frame / 48) : 0;
        wheel->motion.angular_velocity.z = -slip / RADIUS;
        spray = spray_of(slip);
        status = fx_rbd_step(rbd, &scene, dt, NULL, error);
        if (status == FX_OK) status = fx_debris_throw(&debris, rbd, &scene, frame / 24.0, dt, NULL, error);
        wheel->motion.pose = fx_region_motion(wheel, dt).pose;
        if (status != FX_OK || frame % 8 != 7) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/stones.%04d.png", folder, frame + 1);
        tyre.transform = fx_affine_from(fx_d3_from(wheel->motion.pose.position), wheel->motion.pose.rotation,
                                        fx_d3(1, 1, 1));
        status = draw(rbd, debris.first_form, shapes, &tyre, path, error);
        if (status == FX_OK) puts(path);
    }
    return status;
}

int main(int argc, char **argv) {
    const io_material paints[] = {{{0.03f, 0.03f, 0.03f}, 0.8f, 0}, {{0.16f, 0.15f, 0.14f}, 0.7f, 0}};
    fx_mesh *meshes[FX_DEBRIS_SHAPES + 1] = {NULL};
    preview_mesh shown[FX_DEBRIS_SHAPES + 1];
    fx_rbd_desc desc = fx_rbd_defaults();
    desc.max_step = 1.0f / 120; /* stones are small */
    fx_rbd *rbd = NULL;
    fx_error error;
    fx_status status = fx_rbd_create(&desc, &rbd, &error);
    for (uint32_t s = 0; s <= FX_DEBRIS_SHAPES && status == FX_OK; s++) {
        const bool is_stone = s < FX_DEBRIS_SHAPES;
        status = is_stone ? fx_debris_mesh(s, NULL, &meshes[s], &error)
                          : preview_make_tyre(RADIUS, WIDTH, &meshes[s], &error);
        shown[s] = preview_mesh_of(meshes[s]);
        shown[s].materials = &paints[is_stone];
        shown[s].material_count = 1;
    }
    if (status == FX_OK) status = run(rbd, shown, shown[FX_DEBRIS_SHAPES], argc > 1 ? argv[1] : ".", &error);
    for (size_t s = 0; s <= FX_DEBRIS_SHAPES; s++) fx_mesh_destroy(meshes[s]);
    fx_rbd_destroy(rbd);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
