/* A coarse plume, and the same plume with wavelet turbulence. The idea: approve the motion on a cheap grid, and
add the eddies that it was too coarse for afterwards.

    cc -O2 examples/09_wavelet.c -lm && ./a.out [FOLDER]

It writes wavelet.0016.png, wavelet.0032.png ... with the coarse smoke on the left. Add -fopenmp for threads. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_fluid.h"
#include "preview/preview_render.h"

static fx_status draw(const fx_grid *coarse, const fx_grid *fine, const char *path, fx_error *error) {
    preview_volume smoke[2] = {preview_volume_of(coarse), preview_volume_of(fine)};
    for (int side = 0; side < 2; side++) {
        smoke[side].transform.m[0][3] = side ? 0.9 : -0.9;
        smoke[side].colour = fx_v3(0.7f, 0.7f, 0.72f);
        smoke[side].extinction = 28; /* m^2/kg */
    }
    preview_scene picture = preview_scene_defaults();
    picture.width = 800;
    picture.height = 640;
    picture.camera = preview_look_at(fx_v3(-0.2f, 0.7f, 7), fx_v3(-0.2f, 1.25f, 0), 0.52f);
    picture.volumes = smoke;
    picture.volume_count = 2;
    return preview_render_png(&picture, path, error);
}

int main(int argc, char **argv) {
    fx_gas_desc desc = fx_gas_defaults();
    desc.domain = fx_domain_box(fx_v3(-1.5f, 0, -1.5f), fx_v3(1.5f, 4, 1.5f), 0.055f);
    desc.domain.walls = FX_WALL_Y_LO;
    desc.extent = FX_GAS_TILES;
    fx_wavelet_desc detail = fx_wavelet_defaults();
    detail.domain = desc.domain;
    detail.upscale = 4;
    detail.strength = 3;
    detail.speed_strength = 0.5f;

    fx_emitter source = fx_emitter_defaults();
    source.region = fx_region_of(fx_shape_sphere(0.2f), fx_v3(0, 0.15f, 0));
    source.rate = 0.2f;   /* kg/s */
    source.heating = 700; /* K/s */
    fx_scene scene = fx_scene_defaults();
    scene.emitters = &source;
    scene.emitter_count = 1;

    fx_gas *gas = NULL;
    fx_wavelet *wavelet = NULL;
    fx_error error;
    fx_status status = fx_gas_create(&desc, &gas, &error);
    if (status == FX_OK) status = fx_wavelet_create(&detail, &wavelet, &error);
    for (int frame = 1; frame <= 48 && status == FX_OK; frame++) {
        /* These could as well come from a cache: nothing flows back into the simulation. */
        const fx_grid *velocity = fx_gas_field(gas, "velocity"), *density = fx_gas_field(gas, "density");
        status = fx_gas_step(gas, &scene, 1.0f / 24, NULL, &error);
        if (status == FX_OK)
            status = fx_wavelet_step(wavelet, velocity, &density, &scene, 1.0f / 24, NULL, &error);
        if (status != FX_OK || frame % 16 != 0) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/wavelet.%04d.png", argc > 1 ? argv[1] : ".", frame);
        status = draw(density, fx_wavelet_field(wavelet, 0), path, &error);
        if (status == FX_OK) puts(path);
    }
    fx_wavelet_destroy(wavelet);
    fx_gas_destroy(gas);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
