/* A plume whose state is its characteristic map, and which is bent half way through. The idea: when each cell
knows where its smoke came from, moving the smoke is as simple as displacing a surface.

    cc -O2 examples/11_map_gas.c -lm && ./a.out [FOLDER]

It writes map.0036.png, and the next frame and a later one after the bend. Add -fopenmp for threads. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_fluid.h"
#include "preview/preview_render.h"

/* A wave along x that grows with height. It has no divergence, so the smoke keeps its mass. */
static fx_status bend(fx_map_gas *gas, fx_error *error) {
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain =
        fx_domain_box(fx_v3(-2, 0, 0), fx_v3(2, 4, 0.1f), 0.1f); /* one cell thick: alike all along z */
    desc.storage = FX_STORAGE_DENSE;
    desc.channels = 3;
    fx_grid *displacement;
    fx_status status = fx_grid_create(&desc, &displacement, error);
    if (status != FX_OK) return status;
    const fx_block all = fx_grid_block(displacement, 0);
    for (int j = all.cells.lo[1]; j < all.cells.hi[1]; j++) {
        const float height = fx_domain_centre(&desc.domain, 0, j, 0).y;
        for (int i = all.cells.lo[0]; i < all.cells.hi[0]; i++)
            *fx_block_at(&all, 0, i, j, 0) = 0.35f * fx_minf(height, 1) * sinf(4 * height);
    }
    status = fx_map_gas_displace(gas, displacement, error);
    fx_grid_destroy(displacement);
    return status;
}

static fx_status draw(fx_map_gas *gas, const char *path, fx_error *error) {
    preview_volume smoke = preview_volume_of(fx_map_gas_field(gas, "density"));
    smoke.colour = fx_v3(0.7f, 0.7f, 0.72f);
    smoke.extinction = 28; /* m^2/kg */
    preview_scene picture = preview_scene_defaults();
    picture.width = 540;
    picture.height = 720;
    picture.camera = preview_look_at(fx_v3(0, 0.7f, 5.5f), fx_v3(0, 1.5f, 0), 0.5f);
    picture.volumes = &smoke;
    picture.volume_count = 1;
    return preview_render_png(&picture, path, error);
}

int main(int argc, char **argv) {
    fx_map_gas_desc desc = fx_map_gas_defaults();
    desc.gas.domain = fx_domain_box(fx_v3(-1.5f, 0, -1.5f), fx_v3(1.5f, 4, 1.5f), 0.035f);
    desc.gas.domain.walls = FX_WALL_Y_LO;
    desc.gas.extent = FX_GAS_TILES;
    desc.gas.confinement = 0; /* eddies last without it */
    desc.gas.turbulence = 0.5f;
    desc.max_volume_error = 0.3f;

    fx_emitter source = fx_emitter_defaults();
    source.region = fx_region_of(fx_shape_sphere(0.18f), fx_v3(0, 0.15f, 0));
    source.rate = 0.2f;    /* kg/s */
    source.heating = 1000; /* K/s */
    fx_scene scene = fx_scene_defaults();
    scene.emitters = &source;
    scene.emitter_count = 1;

    fx_map_gas *gas = NULL;
    fx_error error;
    fx_status status = fx_map_gas_create(&desc, &gas, &error);
    for (int frame = 1; frame <= 46 && status == FX_OK; frame++) {
        fx_map_gas_report report;
        status = fx_map_gas_step(gas, &scene, 1.0f / 24, &report, &error);
        if (status == FX_OK && frame == 37) status = bend(gas, &error);
        if (status != FX_OK || (frame != 36 && frame != 37 && frame != 46)) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/map.%04d.png", argc > 1 ? argv[1] : ".", frame);
        status = draw(gas, path, &error);
        if (status == FX_OK)
            printf("%s: |det - 1| is at most %.2f; %d restarts in %d substeps\n", path,
                   (double)report.volume_error, report.restarts, report.gas.substeps);
    }
    fx_map_gas_destroy(gas);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
