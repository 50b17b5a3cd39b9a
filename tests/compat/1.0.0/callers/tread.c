/* A caller of fx_tread.h. */
#include "../../../../fx_tread.h"
#include "caller.h"

static fx_affine place(void *user, size_t part, double time) {
    (void)user, (void)time;
    return fx_affine_from(fx_d3(part % 2 ? 0.8 : -0.8, 0.3, part / 2 ? 1.3 : -1.3), fx_quat_identity(),
                          fx_d3(0.1, 0.3, 0.3));
}

static void call_wake(const fx_traffic *traffic) {
    const fx_dust dust = fx_dust_defaults();
    fx_wake_desc desc = fx_wake_defaults();
    fx_wake *wake;
    fx_scene scene;
    double mass = 0;
    desc.cell_size = 0.1f;
    OK(fx_wake_create(&desc, traffic, &wake, &error));
    OK(fx_wake_scene(wake, &dust, 0.5, FRAME, &scene, &error));
    for (const fx_emitter *each = scene.emitters; each < scene.emitters + scene.emitter_count; each++)
        mass += (double)(each->rate * (fx_minf(each->end, FRAME) - fx_maxf(each->start, 0)));
    figure("dust", mass, ROUGHLY);
    fx_wake_destroy(wake);
}

static void call_marks(const fx_traffic *traffic) {
    enum { SIDE = 64, TEXELS = SIDE * SIDE };
    static float signals[FX_SIGNAL_COUNT * TEXELS], shades[FX_SHADE_COUNT * TEXELS];
    const fx_soil soil = fx_soil_defaults();
    fx_ribbons_desc strips = fx_ribbons_defaults();
    fx_marks_desc desc = fx_marks_defaults();
    fx_mesh *ribbons;
    fx_marks *marks;
    double covered = 0, darkened = 0;
    strips.traffic = traffic;
    strips.end = 1;
    OK(fx_ribbons_create(&strips, &ribbons, &error));
    desc.ribbons = ribbons;
    desc.texel_size = 0.02f;
    desc.tile_size = SIDE;
    desc.border = 0;
    OK(fx_marks_create(&desc, &marks, &error));
    const fx_marks_info *info = fx_marks_inspect(marks);
    for (size_t tile = 0; tile < info->tile_count; tile++) {
        OK(fx_marks_bake(marks, info->tiles[tile].window, (double)FX_FAR, signals, &error));
        OK(fx_soil_shade(&soil, signals, TEXELS, shades, &error));
        for (int n = 0; n < TEXELS; n++) {
            covered += (double)signals[FX_SIGNAL_PRESENCE * TEXELS + n];
            darkened += (double)(1 - shades[FX_SHADE_ALBEDO * TEXELS + n]);
        }
    }
    figure("covered", covered, ROUGHLY);
    figure("darkened", darkened, ROUGHLY);
    fx_marks_destroy(marks);
    fx_mesh_destroy(ribbons);
}

int main(int argc, char **argv) {
    begin(argc, argv, "tread");
    fx_vec3 rim[32];
    uint32_t tread[96];
    for (uint32_t i = 0; i < 32; i++) {
        const float angle = (float)i * (float)FX_PI / 16;
        rim[i] = fx_v3(i % 2 ? 1.0f : -1.0f, cosf(angle), sinf(angle));
        for (uint32_t k = 0; k < 3; k++) tread[3 * i + k] = (i + k) % 32;
    }
    fx_part parts[4];
    for (int i = 0; i < 4; i++) parts[i] = fx_part_of("tyre", fx_triangles_of(rim, 32, tread, 32));
    const fx_route route = fx_route_defaults();
    fx_traffic_desc desc = fx_traffic_defaults();
    fx_traffic *traffic;
    desc.parts = parts;
    desc.part_count = 4;
    desc.transform = place;
    OK(fx_traffic_create(&desc, &traffic, &error));
    OK(fx_traffic_drive(traffic, 0, &route, &error));
    figure("radius", (double)fx_traffic_inspect(traffic)->wheels[0].radius, 0.01);
    figure("speed", (double)fx_traffic_wheel(traffic, 0, 0.5).speed, ROUGHLY);
    call_wake(traffic);
    call_marks(traffic);
    fx_traffic_destroy(traffic);
    return end();
}
