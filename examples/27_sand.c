/* A column of sand collapses, and a spinning wheel then cuts through the heap. The idea: friction alone makes loose
grains stand in a slope, and those that have come to rest sleep until something stirs them.

    cc -O2 examples/27_sand.c -lm && ./a.out [FOLDER]

It writes sand.0001.png, sand.0007.png ... Add -fopenmp for threads. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_rbd.h"
#include "preview/preview_render.h"
#include "preview/preview_tyre.h"

#define RADIUS 0.3f /* m, of the wheel */
#define WIDTH 0.16f

static fx_status draw(const fx_sand *sand, const fx_mesh *tyre, fx_pose pose, const char *path,
                      fx_error *error) {
    const fx_points *grains = fx_sand_particles(sand);
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = fx_points_count(grains);
    fx_mesh *cloud;
    const fx_status made = fx_mesh_create(&desc, &cloud, error);
    if (made != FX_OK) return made;
    const fx_column *positions = fx_points_find(grains, "position");
    for (size_t i = 0; i < desc.vertex_count; i++)
        cloud->positions[i] = *(const fx_vec3 *)fx_column_at(positions, i, 0);
    const io_material paints[] = {{{0.6f, 0.42f, 0.2f}, 1, 0}, {{0.03f, 0.03f, 0.03f}, 0.7f, 0}};
    preview_mesh shown[] = {preview_mesh_of(cloud), preview_mesh_of(tyre)};
    for (int i = 0; i < 2; i++) {
        shown[i].materials = &paints[i];
        shown[i].material_count = 1;
    }
    shown[0].point_radius = fx_sand_describe(sand).grain_size / 2;
    shown[1].transform = fx_affine_from(fx_d3_from(pose.position), pose.rotation, fx_d3(1, 1, 1));
    preview_scene picture = preview_scene_defaults();
    picture.width = 720;
    picture.height = 405;
    picture.ground = PREVIEW_STUDIO;
    picture.camera = preview_look_at(fx_v3(-2.4f, 1.5f, 2.4f), fx_v3(0, 0.25f, 0), 0.75f);
    picture.sun = preview_sun_for(&picture.camera);
    picture.meshes = shown;
    picture.mesh_count = 2;
    const fx_status status = preview_render_png(&picture, path, error);
    fx_mesh_destroy(cloud);
    return status;
}

int main(int argc, char **argv) {
    fx_sand_desc desc = fx_sand_defaults();
    desc.grain_size = 0.018f;
    desc.firmness = 50;
    fx_collider colliders[] = {fx_collider_defaults(), fx_collider_defaults()};
    colliders[0].region.shape = fx_shape_ground();
    colliders[0].friction = 1;
    fx_region column = colliders[0].region;
    column.shape = fx_shape_cylinder(0.26f, 0.36f);
    column.motion.pose.position.y = 0.36f;

    fx_region *wheel = &colliders[1].region;
    wheel->shape = fx_shape_cylinder(RADIUS, WIDTH / 2);
    wheel->motion.pose =
        fx_pose_of(fx_v3(0, RADIUS + 0.04f, -2.6f), fx_quat_from_turn(fx_v3(0, 0, (float)FX_PI / 2)));
    wheel->motion.velocity.z = 1.5f;
    wheel->motion.angular_velocity.x = 5 / RADIUS;
    colliders[1].friction = 2;
    fx_scene scene = fx_scene_defaults();
    scene.colliders = colliders;
    scene.collider_count = 2;

    fx_sand *sand = NULL;
    fx_mesh *tyre = NULL;
    fx_error error;
    fx_status status = preview_make_tyre(RADIUS, WIDTH, &tyre, &error);
    if (status == FX_OK) status = fx_sand_create(&desc, &sand, &error);
    if (status == FX_OK) status = fx_sand_fill(sand, &column, NULL, false, &error);
    for (int frame = 1; frame <= 67 && status == FX_OK; frame++) {
        fx_sand_report report;
        status = fx_sand_step(sand, &scene, 1.0f / 24, &report, &error);
        wheel->motion.time -= 1.0f / 24; /* times count from the start of each step */
        if (status != FX_OK || frame % 6 != 1) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/sand.%04d.png", argc > 1 ? argv[1] : ".", frame);
        status = draw(sand, tyre, fx_region_motion(wheel, 0).pose, path, &error);
        if (status == FX_OK) printf("%s: %zu of %zu grains are awake\n", path, report.awake, report.grains);
    }
    fx_sand_destroy(sand);
    fx_mesh_destroy(tyre);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
