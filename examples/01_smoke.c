/* A hot plume rises round a ball. The idea: a solver, a scene of emitters and colliders, and a step a frame.

    cc -O2 examples/01_smoke.c -lm && ./a.out [FOLDER]

It writes smoke.0012.png, smoke.0024.png ... into the folder, or the current one. Add -fopenmp for threads. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_fluid.h"
#include "preview/preview_render.h"

/* A set of one point is drawn as a ball. */
static fx_status draw(fx_gas *gas, const fx_region *ball, const char *path, fx_error *error) {
    fx_vec3 centre = ball->motion.pose.position;
    const fx_mesh point = {.positions = &centre, .vertex_count = 1};
    const io_material paint = {.colour = {0.55f, 0.04f, 0.02f}, .roughness = 0.2f};
    preview_mesh solid = preview_mesh_of(&point);
    solid.point_radius = ball->shape.half_size.x;
    solid.materials = &paint;
    solid.material_count = 1;

    preview_volume smoke = preview_volume_of(fx_gas_field(gas, "density"));
    smoke.colour = fx_v3(0.7f, 0.7f, 0.72f);
    smoke.extinction = 28; /* m^2/kg */

    preview_scene picture = preview_scene_defaults();
    picture.width = 540;
    picture.height = 720;
    picture.camera = preview_look_at(fx_v3(0, 0.7f, 5.5f), fx_v3(0, 1.5f, 0), 0.5f);
    picture.meshes = &solid;
    picture.mesh_count = 1;
    picture.volumes = &smoke;
    picture.volume_count = 1;
    return preview_render_png(&picture, path, error);
}

int main(int argc, char **argv) {
    fx_gas_desc desc = fx_gas_defaults();
    desc.domain = fx_domain_box(fx_v3(-1.5f, 0, -1.5f), fx_v3(1.5f, 4, 1.5f), 0.028f);
    desc.domain.walls = FX_WALL_Y_LO;
    desc.extent = FX_GAS_TILES; /* simulate only near the smoke */
    desc.turbulence = 1;        /* m/s^2 */
    desc.turbulence_size = 0.2f;

    fx_emitter source = fx_emitter_defaults();
    source.region = fx_region_of(fx_shape_sphere(0.18f), fx_v3(0, 0.15f, 0));
    source.rate = 0.2f;    /* kg/s */
    source.heating = 1000; /* K/s */
    fx_collider ball = fx_collider_defaults();
    ball.region = fx_region_of(fx_shape_sphere(0.3f), fx_v3(0.03f, 1.1f, 0.12f));

    fx_scene scene = fx_scene_defaults();
    scene.emitters = &source;
    scene.emitter_count = 1;
    scene.colliders = &ball;
    scene.collider_count = 1;

    fx_gas *gas = NULL;
    fx_error error;
    fx_status status = fx_gas_create(&desc, &gas, &error);
    for (int frame = 1; frame <= 60 && status == FX_OK; frame++) {
        fx_gas_report report;
        status = fx_gas_step(gas, &scene, 1.0f / 24, &report, &error);
        if (status != FX_OK || frame % 12 != 0) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/smoke.%04d.png", argc > 1 ? argv[1] : ".", frame);
        status = draw(gas, &ball.region, path, &error);
        if (status == FX_OK) printf("%s: %.2f kg of smoke in %zu cells\n", path, report.mass, report.cells);
    }
    fx_gas_destroy(gas);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
