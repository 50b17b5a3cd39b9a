/* What must hold of any splash, beyond the properties of fluid_faults.c. */
#include "../effect/liquid.h"

/* A slab that spins, so that its ends are fast. */
static fx_points *spinning_base(void) {
    const fx_flip_desc desc = tank_of(fx_v3(2, 1, 1), 0.1f);
    fx_region slab = region_of(fx_shape_box(fx_v3(0.6f, 0.1f, 0.1f)), fx_v3(1, 0.2f, 0.5f));
    fx_points *base;
    slab.motion.angular_velocity.y = 4;
    fx_flip *flip = liquid_in(&desc, slab, NULL);
    CHECK_OK(fx_splash_match_base(fx_flip_particles(flip), 0.05f, NULL, &base, &test_error));
    fx_flip_destroy(flip);
    return base;
}

static fx_splash_desc small_splash(fx_host host) {
    fx_splash_desc desc = fx_splash_defaults();
    desc.liquid.domain = tank_of(fx_v3(2, 1, 1), 0.1f).domain;
    desc.liquid.max_substeps = 1;
    desc.liquid.host = host;
    desc.base_spacing = 0.05f;
    desc.soak_time = 0.05f;
    desc.kick = 0.3f;
    return desc;
}

static fx_status splash_frame(fx_splash *splash, const fx_points *particles, int frame) {
    const fx_collider ball = collider_of(fx_shape_sphere(0.2f), fx_v3(0.4f, 0.3f, 0.8f));
    fx_emitter drain = fx_emitter_defaults(); /* it has a rate too, which must pour nothing */
    drain.region = region_of(fx_shape_sphere(0.2f), fx_v3(1.5f, 0.3f, 0.3f));
    drain.drain = 9;
    drain.rate = 1000;
    const fx_scene scene = kit_scene(&drain, &ball, NULL);
    fx_splash_base base = fx_splash_base_defaults();
    base.particles = particles;
    base.frame = (uint64_t)frame;
    return fx_splash_step(splash, &base, &scene, 0.03f, NULL, &test_error);
}

static kit_tape run_out(fx_splash *splash, const fx_points *base, int from, int to) {
    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    for (int frame = from; frame < to; frame++) CHECK_OK(splash_frame(splash, base, frame));
    CHECK(fx_points_count(fx_splash_particles(splash)) > 100);
    CHECK_OK(fx_splash_save(splash, &stream, &test_error));
    fx_splash_destroy(splash);
    return tape;
}

static fx_splash *splash_on(fx_host host) {
    const fx_splash_desc desc = small_splash(host);
    fx_splash *splash;
    CHECK_OK(fx_splash_create(&desc, &splash, &test_error));
    return splash;
}

static void check_same_tape(const kit_tape *expected, kit_tape found) {
    CHECK(kit_same_bytes(expected, &found));
    io_bytes_free(&found.bytes);
}

TEST(bad_splash, "property/splash/bad-values-are-named-and-change-nothing") {
    fx_points *base = spinning_base(), *bare, *matched;
    kit_tape straight = run_out(splash_on((fx_host){0}), base, 0, 2);
    fx_splash *splash = splash_on((fx_host){0}), *none;
    fx_splash_desc desc = fx_splash_describe(splash);
    float *fields[] = {&desc.base_spacing, &desc.full, &desc.rate, &desc.cohesion, &desc.soak_time};
    const char *const names[] = {"base_spacing", "full", "rate", "cohesion", "soak_time"};
    for (int n = 0; n < 5; n++) {
        *fields[n] = n % 2 ? NAN : -1;
        CHECK_FAILS(fx_splash_create(&desc, &none, &test_error), names[n]);
        CHECK_FAILS(fx_splash_configure(splash, &desc, &test_error), names[n]);
        desc = fx_splash_describe(splash);
    }
    desc.base_spacing = 0.1f;
    CHECK_FAILS(fx_splash_configure(splash, &desc, &test_error), "base_spacing");
    CHECK_OK(splash_frame(splash, base, 0));
    CHECK_OK(fx_points_create(1, NULL, &bare, &test_error));
    CHECK_FAILS(fx_splash_step(splash, &(fx_splash_base){0}, NULL, 1, NULL, &test_error),
                "fx_splash_base_defaults");
    CHECK_FAILS(splash_frame(splash, NULL, 1), "particles");
    CHECK_FAILS(splash_frame(splash, bare, 1), "position");
    CHECK_FAILS(fx_splash_match_base(bare, 1, NULL, &matched, &test_error), "position");
    CHECK_FAILS(fx_splash_match_base(base, 0, NULL, &matched, &test_error), "radius");
    float *velocity = values_of(base, "velocity"), kept = *velocity;
    *velocity = NAN;
    CHECK_FAILS(splash_frame(splash, base, 1), "base[0]: velocity");
    *velocity = kept;
    check_same_tape(&straight, run_out(splash, base, 1, 2));
    io_bytes_free(&straight.bytes);
    fx_points_destroy(bare);
    fx_points_destroy(base);
}
