/* Tread marks from an animation alone. A car launches with wheelspin, drifts and brakes. The idea: ribbons record
where each tyre touched and how it slipped, and any window of the ground can then be baked at any moment.

    cc -O2 examples/31_tread_marks.c -lm && ./a.out [FOLDER]

It writes the track from above as marks.dirt.png, marks.sand.png and marks.asphalt.png. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#include "../fx_tread.h"
#include "io/io_png.h"

enum { WIDTH = 1280, HEIGHT = 1520, TEXELS = WIDTH * HEIGHT };
#define TEXEL 0.006f /* m */

static fx_affine place_wheel(void *user, size_t part, double time) {
    (void)user, (void)time;
    const fx_dvec3 hub = fx_d3(part % 2 ? 0.8 : -0.8, 0.33, part / 2 ? 1.3 : -1.3);
    return fx_affine_from(hub, fx_quat_identity(), fx_d3(0.12, 0.33, 0.33));
}

/* Four bare tyres are all the car that marks need. */
static fx_status drive(fx_traffic **traffic, fx_error *error) {
    fx_vec3 rim[64];
    uint32_t tread[3 * 64];
    for (uint32_t i = 0; i < 64; i++) {
        const float angle = (float)i * (float)FX_PI / 32;
        rim[i] = fx_v3(i % 2 ? 1.0f : -1.0f, cosf(angle), sinf(angle));
        for (uint32_t k = 0; k < 3; k++) tread[3 * i + k] = (i + k) % 64;
    }
    fx_part parts[4];
    for (int i = 0; i < 4; i++) parts[i] = fx_part_of("tyre", fx_triangles_of(rim, 64, tread, 64));
    fx_traffic_desc desc = fx_traffic_defaults();
    desc.parts = parts;
    desc.part_count = 4;
    desc.transform = place_wheel;
    desc.forward = fx_v3(0, 0, 1);
    const fx_waypoint points[] = {{{1.4f, 0, 1.8f}, 0, 6, 0, 0},
                                  {{1.5f, 0, 3.2f}, 3, 0, 0, 0},
                                  {{2.4f, 0, 5.8f}, 5, 0, 0, 0},
                                  {{4.2f, 0, 7.4f}, 5, 2, 0.5f, 0},
                                  {{6.0f, 0, 7.8f}, 0, 0, 0.3f, 1}};
    fx_route route = fx_route_defaults();
    route.points = points;
    route.point_count = sizeof points / sizeof points[0];
    const fx_status status = fx_traffic_create(&desc, traffic, error);
    return status == FX_OK ? fx_traffic_drive(*traffic, 0, &route, error) : status;
}

/* Lights the displaced ground from low on the left. */
static fx_status write_picture(const float *shades, fx_vec3 colour, const char *path, fx_error *error) {
    static unsigned char pixels[3 * TEXELS];
    const float *height = shades + FX_SHADE_DISPLACEMENT * TEXELS;
    const fx_vec3 sun = fx_v3_unit(fx_v3(-1, 0.9f, -0.6f));
    for (size_t i = 0; i < TEXELS; i++) {
        const float left = height[i % WIDTH ? i - 1 : i], behind = height[i < WIDTH ? i : i - WIDTH];
        const fx_vec3 normal = fx_v3_unit(fx_v3(left - height[i], TEXEL, behind - height[i]));
        const float light =
            shades[FX_SHADE_ALBEDO * TEXELS + i] * (0.3f + fx_maxf(fx_v3_dot(normal, sun), 0));
        for (int c = 0; c < 3; c++)
            pixels[3 * i + (size_t)c] = (unsigned char)(255 * sqrtf(fx_minf(light * fx_v3_at(colour, c), 1)));
    }
    const io_image image = {WIDTH, HEIGHT, 3, pixels};
    return io_write_png(path, &image, error);
}

static fx_status draw(fx_marks_desc desc, fx_soil soil, fx_vec3 colour, const char *path, fx_error *error) {
    static float signals[FX_SIGNAL_COUNT * TEXELS], shades[FX_SHADE_COUNT * TEXELS];
    const fx_mark_window window = {0, 0, WIDTH, HEIGHT};
    desc.texel_size = TEXEL;
    fx_marks *marks;
    fx_status status = fx_marks_create(&desc, &marks, error);
    if (status == FX_OK) status = fx_marks_bake(marks, window, (double)FX_FAR, signals, error);
    if (status == FX_OK) status = fx_soil_shade(&soil, signals, TEXELS, shades, error);
    if (status == FX_OK) status = write_picture(shades, colour, path, error);
    if (status == FX_OK)
        printf("%s: a renderer would need %zu tiles\n", path, fx_marks_inspect(marks)->tile_count);
    fx_marks_destroy(marks);
    return status;
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        fx_marks_desc marks;
        fx_pattern_kind pattern;
        fx_soil soil;
        fx_vec3 colour;
    } grounds[] = {{"dirt", fx_marks_defaults(), FX_PATTERN_KNOBS, fx_soil_defaults(), {0.36f, 0.22f, 0.12f}},
                   {"sand", fx_marks_defaults(), FX_PATTERN_CHEVRON, fx_soil_sand(), {0.66f, 0.52f, 0.3f}},
                   {"asphalt", fx_marks_rubber(), FX_PATTERN_ROAD, fx_soil_asphalt(), {0.17f, 0.17f, 0.18f}}};
    fx_traffic *traffic = NULL;
    fx_mesh *ribbons = NULL;
    fx_error error;
    fx_status status = drive(&traffic, &error);
    fx_ribbons_desc tracing = fx_ribbons_defaults();
    tracing.traffic = traffic;
    if (status == FX_OK) status = fx_ribbons_create(&tracing, &ribbons, &error);
    for (int i = 0; i < 3 && status == FX_OK; i++) {
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/marks.%s.png", argc > 1 ? argv[1] : ".", grounds[i].name);
        fx_marks_desc desc = grounds[i].marks;
        desc.ribbons = ribbons;
        desc.pattern.kind = grounds[i].pattern;
        status = draw(desc, grounds[i].soil, grounds[i].colour, path, &error);
    }
    fx_mesh_destroy(ribbons);
    fx_traffic_destroy(traffic);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
