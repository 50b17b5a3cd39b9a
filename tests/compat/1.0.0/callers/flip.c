/* A caller of fx_flip.h. */
#include "../../../../fx_flip.h"
#include "caller.h"

static fx_domain tank(void) {
    fx_domain domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(1, 0.8f, 0.4f), 0.1f);
    domain.walls = FX_WALL_ALL;
    return domain;
}

static fx_region dam(void) {
    return fx_region_of(fx_shape_box(fx_v3(0.15f, 0.2f, 0.2f)), fx_v3(0.15f, 0.2f, 0.2f));
}

static fx_status step_splash(fx_splash *splash, const fx_flip *flip, int frame) {
    fx_splash_base base = fx_splash_base_defaults();
    base.particles = fx_flip_particles(flip);
    base.frame = (uint64_t)frame + fx_points_count(fx_splash_particles(splash));
    return fx_splash_step(splash, &base, NULL, FRAME, NULL, &error);
}

static void call_on_top_of(const fx_flip *flip) {
    const fx_grid *surface = fx_flip_field(flip, "surface"), *velocity = fx_flip_field(flip, "velocity");
    fx_foam_desc white = fx_foam_defaults();
    fx_splash_desc fine = fx_splash_defaults();
    fx_foam *foam;
    fx_splash *splash;
    white.domain = fine.liquid.domain = tank();
    white.onset = 0;
    white.full = 0.01f;
    fine.base_spacing = 0.05f;
    fine.onset = 0;
    fine.full = 0.1f;
    OK(fx_foam_create(&white, &foam, &error));
    OK(fx_splash_create(&fine, &splash, &error));
    FOLLOW(foam, foam, 3, fx_foam_step(foam, surface, velocity, NULL, FRAME, NULL, &error),
           spread(fx_foam_particles(foam)));
    FOLLOW(splash, splash, 2, step_splash(splash, flip, frame), spread(fx_splash_particles(splash)));
    fx_splash_destroy(splash);
    fx_foam_destroy(foam);
}

static void call_particles(void) {
    const fx_region block = dam();
    fx_flip_desc liquid = fx_flip_defaults();
    fx_mud_desc thick = fx_mud_defaults();
    fx_spray_desc drops = fx_spray_defaults();
    fx_collider paddle = fx_collider_defaults();
    paddle.region = fx_region_of(fx_shape_sphere(0.15f), fx_v3(0.45f, 0.2f, 0.2f));
    paddle.region.motion.velocity = fx_v3(-1, 0, 0);
    const fx_scene stirring = scene_of(NULL, &paddle);
    fx_flip *flip;
    fx_mud *mud;
    fx_spray *spray;
    liquid.domain = thick.liquid.domain = drops.domain = tank();
    liquid.transfer = FX_TRANSFER_APIC;
    OK(fx_flip_create(&liquid, &flip, &error));
    OK(fx_mud_create(&thick, &mud, &error));
    OK(fx_spray_create(&drops, &spray, &error));
    OK(fx_flip_fill(flip, &block, NULL, &error));
    OK(fx_mud_fill(mud, &block, NULL, &error));
    OK(fx_spray_fill(spray, &block, NULL, &error));
    FOLLOW(flip, flip, 4, fx_flip_step(flip, NULL, FRAME, NULL, &error), spread(fx_flip_particles(flip)));
    FOLLOW(mud, mud, 3, fx_mud_step(mud, &stirring, FRAME, NULL, &error), spread(fx_mud_particles(mud)));
    FOLLOW(spray, spray, 3, fx_spray_step(spray, NULL, FRAME, NULL, &error),
           spread(fx_spray_particles(spray)));
    call_on_top_of(flip);
    fx_spray_destroy(spray);
    fx_mud_destroy(mud);
    fx_flip_destroy(flip);
}

static double depth_at(fx_water *water, fx_vec3 place) {
    return (double)fx_grid_sample(fx_levelset_field(fx_water_liquid(water), "surface"), 0, place);
}

static void call_water(void) {
    const fx_region block = dam();
    fx_water_desc closed = fx_water_defaults();
    fx_sea_desc open = fx_sea_defaults();
    fx_water *water;
    fx_sea *sea;
    closed.liquid.domain = tank();
    open.waves.domain = fx_domain_box(fx_v3(-2.5f, -1, -2.5f), fx_v3(2.5f, 1, 2.5f), 0.25f);
    open.region = fx_bounds_of(fx_v3(-1.5f, -1, -1.5f), fx_v3(1.5f, 1, 1.5f));
    open.rim = 0.5f;
    open.waves.absorber = 0.75f;
    OK(fx_water_create(&closed, &water, &error));
    OK(fx_sea_create(&open, &sea, &error));
    OK(fx_levelset_fill(fx_water_liquid(water), &block, &error));
    const fx_block height = fx_waves_field(fx_sea_waves(sea), "height");
    *fx_block_at(&height, 0, 0, 0, 0) = 0.1f;
    FOLLOW(water, water, 3, fx_water_step(water, NULL, FRAME, NULL, &error),
           depth_at(water, fx_v3(0.1f, 0.1f, 0.2f)));
    FOLLOW(sea, sea, 2, fx_sea_step(sea, NULL, FRAME, NULL, &error),
           depth_at(fx_sea_water(sea), fx_v3(0, -0.4f, 0)));
    fx_sea_destroy(sea);
    fx_water_destroy(water);
}

int main(int argc, char **argv) {
    begin(argc, argv, "flip");
    call_particles();
    call_water();
    return end();
}
