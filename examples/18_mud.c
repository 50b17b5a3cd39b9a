/* A spinning tyre crosses old tracks in a pit. The idea: mud is stiff until it is worked, and stiffens again; so it
splashes, keeps its ruts, and costs nothing where it lies. Its mesh is shaded by the particles' hardness, cell and
rest position, and clumps ride on it.

    cc -O2 examples/18_mud.c -lm && ./a.out [FOLDER]

It writes mud.0000.png, mud.0004.png ... Add -fopenmp for threads. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_flip.h"
#include "../fx_mesh.h"
#include "preview/preview_clump.h"
#include "preview/preview_render.h"
#include "preview/preview_tyre.h"
#include <stdlib.h>

#define CELL 0.03f   /* m */
#define GROUND 0.18f /* m above the pit's floor */
enum { SHAPES = 4, MOST_CLUMPS = 2000, FRAMES = 32, EVERY = 4 };

static const io_material mud_paint = {{0.09f, 0.053f, 0.028f}, 0, 0};
static fx_error error;

static void check(fx_status status) {
    if (status == FX_OK) return;
    fprintf(stderr, "%s\n", error.text);
    exit(1);
}

static preview_mesh muddy(const fx_mesh *mesh, float detail_size) {
    preview_mesh shown = preview_mesh_of(mesh);
    shown.materials = &mud_paint;
    shown.material_count = 1;
    shown.finish = PREVIEW_MUD;
    shown.detail_size = detail_size;
    return shown;
}

/* Riders keep their order, so each has the same shape and size in every picture. */
static preview_instances clumps_on(const fx_points *riders, const preview_mesh *shapes) {
    static fx_vec3 scales[MOST_CLUMPS];
    static uint32_t kinds[MOST_CLUMPS];
    preview_instances clumps = preview_instances_of(shapes, SHAPES);
    clumps.count = fx_points_count(riders) < MOST_CLUMPS ? fx_points_count(riders) : MOST_CLUMPS;
    for (uint32_t i = 0; i < clumps.count; i++) {
        scales[i] = fx_v3_scale(fx_v3(1, 1, 1), 0.012f + 0.04f * powf(fx_random(1, i), 5));
        kinds[i] = i % SHAPES;
    }
    clumps.positions = (const fx_vec3 *)fx_points_find(riders, "position")->data;
    clumps.orientations = (const fx_quat *)fx_points_find(riders, "orientation")->data;
    clumps.scales = scales;
    clumps.prototype_indices = kinds;
    return clumps;
}

static void draw(const fx_points *particles, fx_points **riders, const preview_mesh *shapes,
                 preview_mesh tyre, const char *path) {
    fx_surface_desc surface = fx_surface_defaults();
    surface.radius = 0.35f * CELL;
    surface.slow_speed = 0.3f; /* m/s: what lies is smoothed, and what flies is not */
    surface.fast_speed = 1;
    surface.fast.scale = 1;
    fx_mesh *mesh;
    check(fx_surface_mesh(&surface, particles, NULL, &mesh, &error));
    fx_riders_desc scatter = fx_riders_defaults();
    scatter.density = 150;
    const fx_tag_desc hold = fx_tag_defaults();
    if (!*riders) check(fx_riders_scatter(&scatter, mesh, riders, &error));
    check(fx_riders_follow(&hold, particles, mesh, EVERY / 24.0f, *riders, &error));

    preview_mesh meshes[] = {muddy(mesh, 0.04f), tyre};
    meshes[0].is_sunken = true;
    const preview_instances clumps = clumps_on(*riders, shapes);
    preview_scene picture = preview_scene_defaults();
    picture.plane_height = GROUND;
    picture.camera = preview_look_at(fx_v3(3.6f, 2.3f, 1.9f), fx_v3(0.1f, 0.15f, 0), 0.8f);
    picture.sun = fx_v3(-0.5f, 0.85f, -1);
    picture.meshes = meshes;
    picture.mesh_count = 2;
    picture.instance_sets = &clumps;
    picture.instance_set_count = 1;
    check(preview_render_png(&picture, path, &error));
    fx_mesh_destroy(mesh);
}

/* Four banks round a pit, with old tracks in it. */
static fx_mud *make_pit(fx_collider banks[4]) {
    for (int i = 0; i < 4; i++) {
        const float side = i % 2 ? -1.0f : 1.0f;
        banks[i] = fx_collider_defaults();
        banks[i].region = fx_region_of(fx_shape_box(fx_v3(4, GROUND, 4)),
                                       i < 2 ? fx_v3(5.5f * side, 0, 0) : fx_v3(0, 0, 4.8f * side));
    }
    fx_scene scene = fx_scene_defaults();
    scene.colliders = banks;
    scene.collider_count = 4;
    fx_mud_desc desc = fx_mud_defaults();
    desc.liquid.domain = fx_domain_box(fx_v3(-9, 0, -9), fx_v3(9, 9, 9), CELL);
    desc.liquid.domain.walls = FX_WALL_Y_LO;
    desc.liquid.viscosity = 0.0005f; /* m^2/s, once it is freed */
    desc.set_time = 0.3f;            /* s */
    fx_region pit = fx_region_of(fx_shape_box(fx_v3(1.5f, 0.135f, 0.8f)), fx_v3(0, 0, 0));
    fx_preroll tracks = fx_preroll_defaults();
    tracks.pit = fx_bounds_of(fx_v3(-1.4f, 0.06f, -0.7f), fx_v3(1.4f, 0.2f, 0.7f));
    tracks.passes = 2;
    tracks.speed = 1; /* m/s: slow, so that they press and do not splash */
    fx_mud *mud;
    check(fx_mud_create(&desc, &mud, &error));
    check(fx_mud_fill(mud, &pit, &scene, &error));
    check(fx_mud_preroll(mud, &tracks, &scene, &error));
    return mud;
}

/* The tyre drops into the pit and climbs out, spinning faster than rolling needs. */
static fx_pose tyre_at(int frame) {
    const float seconds = (float)frame / 24, x = 5 * seconds - 2;
    const float y = 0.33f + fx_clampf(0.4f * (fabsf(x) - 1), 0.025f, GROUND);
    const fx_quat upright = fx_quat_from_turn(fx_v3((float)FX_PI / 2, 0, 0));
    return fx_pose_of(fx_v3(x, y, 0),
                      fx_quat_multiply(fx_quat_from_turn(fx_v3(0, 0, -30 * seconds)), upright));
}

int main(int argc, char **argv) {
    fx_mesh *clods[SHAPES], *wheel;
    preview_mesh shapes[SHAPES];
    for (uint32_t i = 0; i < SHAPES; i++) {
        check(preview_make_clump(i, &clods[i], &error));
        shapes[i] = muddy(clods[i], 1);
    }
    check(preview_make_tyre(0.33f, 0.24f, &wheel, &error));
    const io_material rubber_and_steel[] = {{{0.035f, 0.028f, 0.022f}, 0.8f, 0},
                                            {{0.5f, 0.5f, 0.5f}, 0.4f, 0.6f}};
    preview_mesh tyre = preview_mesh_of(wheel);
    tyre.materials = rubber_and_steel;
    tyre.material_count = 2;

    fx_collider colliders[5] = {fx_collider_defaults()};
    colliders[0].region.shape = fx_shape_cylinder(0.33f, 0.12f);
    colliders[0].friction = 2;
    fx_mud *mud = make_pit(colliders + 1);
    fx_scene scene = fx_scene_defaults();
    scene.colliders = colliders;
    scene.collider_count = 5;
    fx_points *riders = NULL;
    for (int frame = 0; frame <= FRAMES; frame++) {
        const fx_pose pose = tyre_at(frame + 1);
        colliders[0].region.motion = fx_motion_between(tyre_at(frame), 0, pose, 1.0f / 24);
        fx_flip_report report;
        check(fx_mud_step(mud, &scene, 1.0f / 24, &report, &error));
        if (frame % EVERY != 0) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/mud.%04d.png", argc > 1 ? argv[1] : ".", frame);
        tyre.transform = fx_affine_from(fx_d3_from(pose.position), pose.rotation, fx_d3(1, 1, 1));
        draw(fx_mud_particles(mud), &riders, shapes, tyre, path);
        printf("%s: %zu of %zu particles awake\n", path, report.awake,
               fx_points_count(fx_mud_particles(mud)));
    }
    fx_points_destroy(riders);
    fx_mud_destroy(mud);
    fx_mesh_destroy(wheel);
    for (int i = 0; i < SHAPES; i++) fx_mesh_destroy(clods[i]);
    return 0;
}
