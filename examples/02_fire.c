/* A pool of oil burns. The idea: fuel is one more field, which turns into heat and soot where it is hot enough.

    cc -O2 examples/02_fire.c -lm && ./a.out [FOLDER]

It writes fire.0012.png, fire.0024.png ... into the folder, or the current one. Add -fopenmp for threads. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_fluid.h"
#include "preview/preview_render.h"

/* Nothing paints the flames: they are the soot, glowing as a black body at the gas's temperature. */
static fx_status draw(fx_gas *gas, const char *path, fx_error *error) {
    preview_volume fire = preview_volume_of(fx_gas_field(gas, "density"));
    fire.temperature = fx_gas_field(gas, "temperature");
    fire.colour = fx_v3(0.06f, 0.06f, 0.06f);
    fire.extinction = 70; /* m^2/kg */
    fire.glow = 1.5f;

    preview_scene picture = preview_scene_defaults();
    picture.width = 480;
    picture.height = 720;
    picture.camera = preview_look_at(fx_v3(0, 1, 5), fx_v3(0, 1.3f, 0), 0.41f);
    picture.ground = PREVIEW_ASPHALT;
    picture.exposure = -1; /* for the flames, as a photographer would */
    picture.volumes = &fire;
    picture.volume_count = 1;
    return preview_render_png(&picture, path, error);
}

static fx_gas_desc burning_gas(void) {
    fx_gas_desc desc = fx_gas_defaults();
    desc.domain = fx_domain_box(fx_v3(-0.89f, 0, -0.67f), fx_v3(0.89f, 3.1f, 0.67f), 0.028f);
    desc.domain.walls = FX_WALL_Y_LO;
    desc.cfl = 6;          /* flames are fast, and long steps blur them less */
    desc.tolerance = 0.1f; /* 1/s, which is plenty for gas that swells anyway */

    desc.ignition = 300;      /* K above the air */
    desc.burn_rate = 4;       /* 1/s: lower makes taller flames */
    desc.heat_release = 8000; /* K per kg/m^3: higher makes them whiter */
    desc.soot_yield = 0.5f;
    desc.burn_expansion = 1; /* m^3/kg: higher makes a fireball */
    desc.radiation = 1200;   /* K/s: it evens out the core, and lets the soot go dark */

    desc.buoyancy = 0.012f; /* the default suits warm air, and would lift a flame at 6 g */
    desc.cooling = 1.4f;
    desc.dissipation = 0.4f;
    desc.confinement = 5; /* this and the small, quick turbulence tear the flame into tongues */
    desc.turbulence = 9;
    desc.turbulence_size = 0.2f;
    desc.turbulence_period = 0.3f;
    return desc;
}

int main(int argc, char **argv) {
    fx_emitter pool = fx_emitter_defaults();
    pool.region = fx_region_of(fx_shape_cylinder(0.45f, 0.05f), fx_v3(0, 0.05f, 0));
    pool.rate = 0;          /* all the smoke comes from burning */
    pool.fuel_rate = 0.17f; /* kg/s */
    pool.heating = 2500;    /* K/s, which lights it */
    pool.noise = 1;         /* each rich patch is the root of a tongue */
    pool.noise_size = 0.12f;

    fx_scene scene = fx_scene_defaults();
    scene.emitters = &pool;
    scene.emitter_count = 1;

    const fx_gas_desc desc = burning_gas();
    fx_gas *gas = NULL;
    fx_error error;
    fx_status status = fx_gas_create(&desc, &gas, &error);
    for (int frame = 1; frame <= 72 && status == FX_OK; frame++) {
        fx_gas_report report;
        status = fx_gas_step(gas, &scene, 1.0f / 24, &report, &error);
        if (status != FX_OK || frame % 12 != 0) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/fire.%04d.png", argc > 1 ? argv[1] : ".", frame);
        status = draw(gas, path, &error);
        if (status == FX_OK) printf("%s: burning %.2f kg/s\n", path, report.burnt * 24);
    }
    fx_gas_destroy(gas);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
