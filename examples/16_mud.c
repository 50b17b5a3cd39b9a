/* A spinning tyre crosses old tracks in a pit. The idea: mud is stiff until it is worked, and stiffens again; so it
splashes, keeps its ruts, and costs nothing where it lies.

    cc -O2 examples/16_mud.c -lm && ./a.out [FOLDER]

It writes mud.0000.png, mud.0006.png ... Add -fopenmp for threads. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_flip.h"
#include "../fx_mesh.h"
#include "preview/preview_render.h"

#define CELL 0.025f /* m */

static fx_status draw(const fx_points *particles, const char *path, fx_error *error) {
    fx_surface_desc surface = fx_surface_defaults();
    surface.radius = 0.35f * CELL;
    surface.slow_speed = 0.3f; /* m/s: what lies is smoothed, and what flies is not */
    surface.fast_speed = 1;
    surface.fast.scale = 1;
    surface.attributes = false;
    const io_material paint = {{0.09f, 0.05f, 0.025f}, 0.3f, 0};
    fx_mesh *mesh;
    const fx_status meshed = fx_surface_mesh(&surface, particles, NULL, &mesh, error);
    if (meshed != FX_OK) return meshed;
    preview_mesh shown = preview_mesh_of(mesh);
    shown.materials = &paint;
    shown.material_count = 1;
    preview_scene picture = preview_scene_defaults();
    picture.plane_height = 0.1f;
    picture.camera = preview_look_at(fx_v3(1.5f, 2.6f, 4.5f), fx_v3(0, 0.25f, 0), 0.68f);
    picture.meshes = &shown;
    picture.mesh_count = 1;
    const fx_status status = preview_render_png(&picture, path, error);
    fx_mesh_destroy(mesh);
    return status;
}

static fx_status make_pit(fx_mud **mud, fx_error *error) {
    fx_mud_desc desc = fx_mud_defaults();
    desc.liquid.domain = fx_domain_box(fx_v3(-9, 0, -9), fx_v3(9, 9, 9), CELL);
    desc.liquid.domain.walls = FX_WALL_Y_LO;
    fx_region pit = fx_collider_defaults().region;
    pit.shape = fx_shape_box(fx_v3(1.6f, 0.15f, 0.8f));
    fx_preroll tracks = fx_preroll_defaults();
    tracks.pit = fx_bounds_of(fx_v3(-1.6f, 0.08f, -0.7f), fx_v3(1.6f, 0.2f, 0.7f));
    tracks.passes = 2;
    fx_status status = fx_mud_create(&desc, mud, error);
    if (status == FX_OK) status = fx_mud_fill(*mud, &pit, NULL, error);
    return status == FX_OK ? fx_mud_preroll(*mud, &tracks, NULL, error) : status;
}

int main(int argc, char **argv) {
    fx_collider tyre = fx_collider_defaults();
    tyre.region.shape = fx_shape_cylinder(0.33f, 0.12f);
    tyre.region.motion.pose =
        fx_pose_of(fx_v3(-2, 0.38f, 0), fx_quat_from_turn(fx_v3((float)FX_PI / 2, 0, 0)));
    tyre.region.motion.velocity = fx_v3(4, 0, 0);
    tyre.region.motion.angular_velocity = fx_v3(0, 0, -25); /* twice what rolling needs */
    tyre.friction = 0.5f;
    fx_scene scene = fx_scene_defaults();
    scene.colliders = &tyre;
    scene.collider_count = 1;

    fx_mud *mud = NULL;
    fx_error error;
    fx_status status = make_pit(&mud, &error);
    for (int frame = 0; frame <= 48 && status == FX_OK; frame++) {
        fx_flip_report report;
        status = fx_mud_step(mud, &scene, 1.0f / 24, &report, &error);
        tyre.region.motion.time -= 1.0f / 24; /* a motion's time counts from the start of each step */
        if (status != FX_OK || frame % 6 != 0) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/mud.%04d.png", argc > 1 ? argv[1] : ".", frame);
        status = draw(fx_mud_particles(mud), path, &error);
        if (status == FX_OK)
            printf("%s: %zu of %zu particles awake\n", path, report.awake,
                   fx_points_count(fx_mud_particles(mud)));
    }
    fx_mud_destroy(mud);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
