/* "Make it veer to the right." The idea: an edit follows only the difference that it makes to a finished run, and
only in a region, which grows with the smoke that has changed.

    cc -O2 examples/10_iterate.c -lm && ./a.out [FOLDER]

It writes iterate.0040.png, iterate.0050.png ... with last night's run on the left. Add -fopenmp for threads. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_fluid.h"
#include "preview/preview_render.h"

static fx_status draw(fx_gas_edit *edit, const fx_grid *base, const char *path, fx_error *error) {
    fx_grid *edited;
    fx_status status = fx_gas_edit_apply(edit, "density", base, &edited, error);
    preview_volume smoke[2] = {preview_volume_of(base), preview_volume_of(edited)};
    for (int side = 0; side < 2; side++) {
        smoke[side].transform.m[0][3] = side ? 0.5 : -1.7;
        smoke[side].colour = fx_v3(0.7f, 0.7f, 0.72f);
        smoke[side].extinction = 28; /* m^2/kg */
    }
    preview_scene picture = preview_scene_defaults();
    picture.camera = preview_look_at(fx_v3(0, 0.7f, 9), fx_v3(0, 1.7f, 0), 0.7f);
    picture.volumes = smoke;
    picture.volume_count = 2;
    if (status == FX_OK) status = preview_render_png(&picture, path, error);
    fx_grid_destroy(edited);
    return status;
}

int main(int argc, char **argv) {
    fx_gas_edit_desc desc = fx_gas_edit_defaults();
    desc.base.domain = fx_domain_box(fx_v3(-2, 0, -2), fx_v3(4, 5, 2), 0.035f);
    desc.base.domain.walls = FX_WALL_Y_LO;
    desc.base.extent = FX_GAS_TILES;
    desc.base.turbulence = 1; /* m/s^2 */
    desc.base.turbulence_size = 0.2f;
    desc.gas = desc.base;

    fx_emitter source = fx_emitter_defaults();
    source.region.motion.pose.position = fx_v3(0, 0.15f, 0);
    source.rate = 0.2f;   /* kg/s */
    source.heating = 700; /* K/s */
    fx_scene last_night = fx_scene_defaults();
    last_night.emitters = &source;
    last_night.emitter_count = 1;

    fx_force gust = fx_force_defaults();
    gust.region = fx_region_of(fx_shape_box(fx_v3(0.8f, 0.45f, 0.8f)), fx_v3(0, 1.5f, 0));
    gust.softness = 0.2f;
    gust.acceleration = fx_v3(4, 0, 0);
    fx_scene today = last_night;
    today.forces = &gust;
    today.force_count = 1;
    desc.region = fx_region_bounds(&gust.region, 0, 0);

    fx_gas *base = NULL;
    fx_gas_edit *edit = NULL;
    fx_error error;
    fx_status status = fx_gas_create(&desc.base, &base, &error);
    if (status == FX_OK) status = fx_gas_edit_create(&desc, &edit, &error);
    for (int frame = 1; frame <= 60 && status == FX_OK; frame++) {
        /* The base runs alongside to keep this short. In a pipeline, its frames come from a cache. */
        const fx_gas_frame cached = {.velocity = fx_gas_field(base, "velocity"),
                                     .density = fx_gas_field(base, "density"),
                                     .temperature = fx_gas_field(base, "temperature")};
        status = fx_gas_step(base, &last_night, 1.0f / 24, NULL, &error);
        if (status == FX_OK)
            status = fx_gas_edit_step(edit, &cached, &last_night, frame > 24 ? &today : &last_night,
                                      1.0f / 24, NULL, &error);
        if (status != FX_OK || frame < 40 || frame % 10 != 0) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/iterate.%04d.png", argc > 1 ? argv[1] : ".", frame);
        status = draw(edit, cached.density, path, &error);
        if (status == FX_OK) puts(path);
    }
    fx_gas_edit_destroy(edit);
    fx_gas_destroy(base);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
