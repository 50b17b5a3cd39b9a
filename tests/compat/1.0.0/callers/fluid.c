/* A caller of fx_fluid.h. */
#include "../../../../fx_fluid.h"
#include "caller.h"

static fx_gas_desc small_gas(void) {
    fx_gas_desc desc = fx_gas_defaults();
    desc.domain = fx_domain_box(fx_v3(-0.5f, -0.5f, -0.5f), fx_v3(0.5f, 1, 0.5f), 0.125f);
    return desc;
}

static void call_edit(fx_gas *base, const fx_scene *scene) {
    fx_emitter stronger = scene->emitters[0];
    stronger.rate *= 3;
    const fx_scene edited = scene_of(&stronger, NULL);
    fx_gas_edit_desc desc = fx_gas_edit_defaults();
    fx_gas_frame finished = {0};
    fx_gas_edit *edit;
    desc.base = desc.gas = fx_gas_describe(base);
    desc.upscale = 1;
    desc.region = fx_bounds_of(fx_v3(-0.3f, -0.3f, -0.3f), fx_v3(0.3f, 0.5f, 0.3f));
    finished.velocity = fx_gas_field(base, "velocity");
    finished.density = fx_gas_field(base, "density");
    OK(fx_gas_edit_create(&desc, &edit, &error));
    OK(fx_gas_edit_step(edit, &finished, scene, &edited, 0, NULL, &error));
    FOLLOW(gas_edit, edit, 2, fx_gas_edit_step(edit, &finished, scene, &edited, FRAME, NULL, &error),
           moment(fx_gas_edit_field(edit, "density")));
    fx_gas_edit_destroy(edit);
}

static void call_gas(const fx_scene *scene) {
    fx_gas_desc desc = small_gas();
    fx_gas *gas;
    desc.field_count = 1;
    snprintf(desc.fields[0].name, FX_NAME_SIZE, "dye");
    OK(fx_gas_create(&desc, &gas, &error));
    desc.wind = fx_v3(0.2f, 0, 0);
    OK(fx_gas_configure(gas, &desc, &error));
    FOLLOW(gas, gas, 6, fx_gas_step(gas, scene, FRAME, NULL, &error), moment(fx_gas_field(gas, "density")));
    figure("wind", (double)fx_gas_describe(gas).wind.x, STORED);
    figure("dye", moment(fx_gas_field(gas, "dye")), ROUGHLY);
    call_edit(gas, scene);
    fx_gas_destroy(gas);
}

static bool swap_with_nobody(void *user, int to, const float *send, int from, float *receive, size_t count) {
    (void)user, (void)send, (void)receive, (void)count;
    return to < 0 && from < 0;
}

static bool sum_alone(void *user, double *values, size_t count) {
    (void)user, (void)values, (void)count;
    return true;
}

static void call_slab(const fx_scene *scene) {
    fx_slab_desc desc = fx_slab_defaults();
    fx_slab *slab;
    desc.gas = small_gas();
    desc.gas.domain.cells.hi[1] = desc.gas.domain.cells.lo[1] + 20;
    desc.gas.cfl = FX_SLAB_CFL;
    desc.axis = desc.count = 1;
    desc.link.halo = swap_with_nobody;
    desc.link.sum = sum_alone;
    OK(fx_slab_create(&desc, &slab, &error));
    OK(fx_slab_step(slab, scene, 0.2f, NULL, &error));
    SWAP_BY(slab, slab, fx_slab_save(slab, &stream, &error),
            fx_slab_load(&stream, NULL, &desc.link, &slab, &error));
    figure("slab as loaded", moment(fx_slab_field(slab, "density")), STORED);
    OK(fx_slab_step(slab, scene, FRAME, NULL, &error));
    figure("slab as resumed", moment(fx_slab_field(slab, "density")), ROUGHLY);
    fx_slab_destroy(slab);
}

static void call_variants(const fx_scene *scene) {
    const fx_region car = fx_region_of(fx_shape_box(fx_v3(0.2f, 0.2f, 0.2f)), fx_v3(0, 0, 0));
    fx_map_gas_desc mapped = fx_map_gas_defaults();
    fx_body_gas_desc carried = fx_body_gas_defaults();
    fx_map_gas *map;
    fx_body_gas *body;
    mapped.gas.domain = carried.gas.domain = small_gas().domain;
    carried.world = fx_domain_unbounded(0.25f);
    carried.border = 0.125f;
    OK(fx_map_gas_create(&mapped, &map, &error));
    OK(fx_body_gas_create(&carried, &body, &error));
    FOLLOW(map_gas, map, 4, fx_map_gas_step(map, scene, FRAME, NULL, &error),
           moment(fx_map_gas_field(map, "density")));
    FOLLOW(body_gas, body, 4, fx_body_gas_step(body, &car, NULL, scene, FRAME, NULL, &error),
           moment(fx_body_gas_field(body, "density")));
    fx_body_gas_destroy(body);
    fx_map_gas_destroy(map);
}

static double wave_energy(fx_waves *waves) {
    double energy;
    OK(fx_waves_energy(waves, &energy, &error));
    return energy;
}

static void call_water(void) {
    const fx_region drop = fx_region_of(fx_shape_sphere(0.3f), fx_v3(0, 0.5f, 0));
    fx_waves_desc surface = fx_waves_defaults();
    fx_levelset_desc body = fx_levelset_defaults();
    fx_waves *waves;
    fx_levelset *liquid;
    surface.domain = body.domain = fx_domain_box(fx_v3(-0.5f, 0, -0.5f), fx_v3(0.5f, 1, 0.5f), 0.1f);
    surface.domain.walls = body.domain.walls = FX_WALL_ALL;
    OK(fx_waves_create(&surface, &waves, &error));
    OK(fx_levelset_create(&body, &liquid, &error));
    const fx_block height = fx_waves_field(waves, "height");
    *fx_block_at(&height, 0, 1, 0, 2) = 0.02f;
    OK(fx_levelset_fill(liquid, &drop, &error));
    FOLLOW(waves, waves, 4, fx_waves_step(waves, NULL, FRAME, NULL, &error), wave_energy(waves));
    FOLLOW(levelset, liquid, 3, fx_levelset_step(liquid, NULL, FRAME, NULL, &error),
           (double)fx_grid_sample(fx_levelset_field(liquid, "surface"), 0, fx_v3(0, 0.3f, 0)));
    fx_levelset_destroy(liquid);
    fx_waves_destroy(waves);
}

int main(int argc, char **argv) {
    begin(argc, argv, "fluid");
    fx_emitter emitter = fx_emitter_defaults();
    emitter.field_rates[0] = 0.5f;
    const fx_scene scene = scene_of(&emitter, NULL);
    call_gas(&scene);
    call_slab(&scene);
    call_variants(&scene);
    call_water();
    return end();
}
