/* One plume in every advection scheme. The idea: the less energy a scheme loses, the more eddies it keeps.

    cc -O2 examples/05_advection.c -lm && ./a.out [FOLDER]

In advection.png, from the left: semi-Lagrangian, MacCormack, QUICK, FLIP and reflection. There is no confinement or added
turbulence, so every swirl is the scheme's own. The domain is one cell thick, which makes it 2D. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#include "../fx_fluid.h"
#include "io/io_png.h"

enum { WIDTH = 192, HEIGHT = 320, SCHEMES = FX_GAS_REFLECTION + 1, FRAMES = 84 };
static const float pixel_size = 0.008f; /* m */
static unsigned char pixels[HEIGHT][SCHEMES * WIDTH];

static void draw(const fx_grid *density, int panel) {
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            const float smoke = fx_grid_sample(
                density, 0, fx_v3_scale(fx_v3((float)x - WIDTH / 2.0f, (float)y, 0), pixel_size));
            pixels[HEIGHT - 1 - y][panel * WIDTH + x] = (unsigned char)(255 * sqrtf(1 - expf(-smoke)));
        }
    }
}

static fx_status simulate(fx_gas_advection advection, fx_error *error) {
    const float half_width = WIDTH * pixel_size / 2;
    fx_gas_desc desc = fx_gas_defaults();
    desc.domain =
        fx_domain_box(fx_v3(-half_width, 0, 0), fx_v3(half_width, HEIGHT * pixel_size, 0), 2 * pixel_size);
    desc.domain.walls = FX_WALL_ALL & ~FX_WALL_Y_HI;
    desc.advection = advection;
    desc.confinement = desc.turbulence = 0;
    desc.cfl = 2;

    fx_emitter source = fx_emitter_defaults();
    source.region = fx_region_of(fx_shape_sphere(0.12f), fx_v3(0, 0.25f, 0));
    source.rate = 0.002f; /* kg/s, into a slice one cell thick */
    source.heating = 160; /* K/s */
    source.noise = 0.15f;
    fx_scene scene = fx_scene_defaults();
    scene.emitters = &source;
    scene.emitter_count = 1;

    fx_gas *gas = NULL;
    int substeps = 0;
    fx_status status = fx_gas_create(&desc, &gas, error);
    for (int frame = 0; frame < FRAMES && status == FX_OK; frame++) {
        fx_gas_report report;
        status = fx_gas_step(gas, &scene, 1.0f / 24, &report, error);
        substeps += report.substeps;
    }
    if (status == FX_OK) draw(fx_gas_field(gas, "density"), (int)advection);
    if (status == FX_OK) printf("panel %d: %d substeps\n", (int)advection + 1, substeps);
    fx_gas_destroy(gas);
    return status;
}

int main(int argc, char **argv) {
    char path[IO_PATH_SIZE + 1];
    snprintf(path, sizeof path, "%s/advection.png", argc > 1 ? argv[1] : ".");
    fx_error error;
    fx_status status = FX_OK;
    for (int scheme = 0; scheme < SCHEMES && status == FX_OK; scheme++)
        status = simulate((fx_gas_advection)scheme, &error);
    const io_image image = {SCHEMES * WIDTH, HEIGHT, 1, pixels[0]};
    if (status == FX_OK) status = io_write_png(path, &image, &error);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
