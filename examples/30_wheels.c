/* A car launches, drifts and brakes, and raises dust. The idea: nothing says which meshes are wheels; fx_tread.h finds
them, measures how they slip, and returns a scene of emitters and colliders, which any solver can take.

    cc -O2 examples/30_wheels.c -lm && ./a.out [FOLDER]

It prints a rear wheel's slip, and writes wheels.0016.png, wheels.0032.png ... Add -fopenmp for threads. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_fluid.h"
#include "../fx_tread.h"
#include "preview/preview_render.h"

enum { PARTS = 5, BODY = 4, SIDES = 24 };

/* A closed prism along x, round an outline in y and z: a circle for a tyre, or a car's side. */
static fx_triangles prism(bool is_body) {
    static const float side[SIDES / 2][2] = {{0.3f, 2},      {0.68f, 2},    {0.85f, 1.7f},  {0.95f, 0.9f},
                                             {1.35f, 0.35f}, {1.4f, -0.4f}, {1.32f, -1.2f}, {0.95f, -1.7f},
                                             {0.9f, -2},     {0.4f, -2},    {0.3f, -1.7f},  {0.3f, 0}};
    static fx_vec3 positions[2][2 * SIDES + 2];
    static uint32_t indices[2][12 * SIDES];
    const uint32_t sides = is_body ? SIDES / 2 : SIDES;
    for (uint32_t n = 0; n < 2 * sides; n++) {
        const uint32_t i = n / 2, next = (n + 2) % (2 * sides), hub = 2 * sides + n % 2;
        const float x = (n % 2 ? 1.0f : -1.0f) * (is_body ? 0.7f : 0.13f),
                    turn = (float)i * (float)FX_PI / 12;
        positions[is_body][n] =
            is_body ? fx_v3(x, side[i][0], side[i][1]) : fx_v3(x, 0.35f * sinf(turn), 0.35f * cosf(turn));
        positions[is_body][hub] = fx_v3(x, is_body ? 0.6f : 0, 0);
        const uint32_t left[6] = {n, next, hub, n, n + 1, next}, right[6] = {next, n, hub, n, next, next - 1};
        for (uint32_t k = 0; k < 6; k++) indices[is_body][6 * n + k] = n % 2 ? right[k] : left[k];
    }
    return fx_triangles_of(positions[is_body], 2 * sides + 2, indices[is_body], 4 * sides);
}

/* An animation would depend on the time. This model stands still, and is driven afterwards. */
static fx_affine place(void *user, size_t part, double time) {
    (void)user, (void)time;
    const fx_dvec3 hub = fx_d3(part % 2 ? 0.85 : -0.85, 0.35, part / 2 ? 1.3 : -1.3);
    return fx_affine_from(part == BODY ? fx_d3(0, 0, 0) : hub, fx_quat_identity(), fx_d3(1, 1, 1));
}

static fx_status draw(const fx_traffic *traffic, fx_wraps *wraps, fx_gas *gas, double time, const char *path,
                      fx_error *error) {
    const io_material paints[2] = {{.colour = {0.02f, 0.02f, 0.02f}, .roughness = 0.8f},
                                   {.colour = {0.55f, 0.04f, 0.02f}, .roughness = 0.3f}};
    fx_mesh *meshes[PARTS] = {NULL};
    preview_mesh car[PARTS];
    fx_status status = fx_wraps_body(wraps, 0, 0, time, &meshes[BODY], error);
    for (size_t i = 0; i < PARTS && status == FX_OK; i++) {
        if (i != BODY) status = fx_wraps_wheel(wraps, i, FX_WRAP_SPINNING, time, &meshes[i], error);
        car[i] = preview_mesh_of(meshes[i]);
        car[i].materials = &paints[i == BODY];
        car[i].material_count = 1;
    }
    preview_volume dust = preview_volume_of(fx_gas_field(gas, "density"));
    dust.extinction = 14; /* m^2/kg */
    const fx_pose pose = fx_traffic_vehicle(traffic, 0, time).pose;
    preview_scene picture = preview_scene_defaults();
    picture.camera = preview_look_at(fx_pose_apply(pose, fx_v3(12, 2.2f, 6)),
                                     fx_pose_apply(pose, fx_v3(0, 0.6f, -2.2f)), 0.8f);
    picture.sun = preview_sun_for(&picture.camera);
    picture.meshes = car;
    picture.mesh_count = PARTS;
    picture.volumes = &dust;
    picture.volume_count = 1;
    if (status == FX_OK) status = preview_render_png(&picture, path, error);
    for (int i = 0; i < PARTS; i++) fx_mesh_destroy(meshes[i]);
    return status;
}

int main(int argc, char **argv) {
    fx_part parts[PARTS];
    for (int i = 0; i < PARTS; i++) parts[i] = fx_part_of("part", prism(i == BODY));
    fx_traffic_desc model = fx_traffic_defaults();
    model.parts = parts;
    model.part_count = PARTS;
    model.transform = place;
    model.forward = fx_v3(0, 0, 1);
    fx_wraps_desc shapes = fx_wraps_defaults();
    shapes.source = &model;

    fx_gas_desc air = fx_gas_defaults();
    air.domain = fx_domain_box(fx_v3(-60, 0, -60), fx_v3(60, 6, 60), 0.11f);
    air.domain.walls = FX_WALL_Y_LO;
    air.extent = FX_GAS_TILES;
    air.turbulence = 8;     /* m/s^2 */
    air.dissipation = 0.5f; /* 1/s */
    fx_wake_desc sampling = fx_wake_defaults();
    sampling.cell_size = air.domain.cell_size;
    const fx_route route = fx_route_defaults();
    const fx_dust dust = fx_dust_defaults();

    fx_traffic *traffic = NULL;
    fx_wraps *wraps = NULL;
    fx_wake *wake = NULL;
    fx_gas *gas = NULL;
    fx_error error;
    bool failed = fx_traffic_create(&model, &traffic, &error) ||
                  fx_traffic_drive(traffic, 0, &route, &error) ||
                  fx_wraps_create(&shapes, traffic, &wraps, &error) ||
                  fx_wake_create(&sampling, traffic, &wake, &error) || fx_gas_create(&air, &gas, &error);
    for (int frame = 1; frame <= 80 && !failed; frame++) {
        fx_scene scene;
        failed = fx_wake_scene(wake, &dust, (frame - 1) / 24.0, 1.0f / 24, &scene, &error) ||
                 fx_gas_step(gas, &scene, 1.0f / 24, NULL, &error);
        if (failed || frame % 16 != 0) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/wheels.%04d.png", argc > 1 ? argv[1] : ".", frame);
        failed = draw(traffic, wraps, gas, frame / 24.0, path, &error);
        const fx_wheel_state wheel = fx_traffic_wheel(traffic, 2, frame / 24.0);
        printf("frame %d: %s has a slip ratio of %.2f, at %.2f rad\n", frame,
               fx_traffic_inspect(traffic)->wheels[2].label, (double)wheel.slip_ratio,
               (double)wheel.slip_angle);
    }
    fx_gas_destroy(gas);
    fx_wake_destroy(wake);
    fx_wraps_destroy(wraps);
    fx_traffic_destroy(traffic);
    if (failed) fprintf(stderr, "%s\n", error.text);
    return failed;
}
