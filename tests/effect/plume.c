/* A hot puff rises round a solid ball. */
#include "../kit.h"

typedef struct plume {
    float height;     /* m, of the smoke's centre */
    double above;     /* the share of the smoke that is higher than the ball */
    float inside;     /* the densest smoke within the ball, in any frame */
    float divergence; /* 1/s, the largest in any frame */
} plume;

static const fx_vec3 ball_centre = {0, 0.9f, 0};
static const float ball_radius = 0.22f, tolerance = 0.005f;

static void inspect(fx_gas *gas, plume *found) {
    const fx_grid *density = fx_gas_field(gas, "density");
    const fx_domain *domain = &fx_grid_inspect(density)->domain;
    double total = 0;
    found->above = 0;
    EACH_CELL(domain->cells) {
        const fx_vec3 p = fx_domain_centre(domain, i, j, k);
        const float smoke = fx_grid_get(density, 0, i, j, k);
        total += smoke;
        found->above += p.y > ball_centre.y + ball_radius ? smoke : 0;
        if (fx_v3_distance(p, ball_centre) < ball_radius) found->inside = fx_maxf(found->inside, smoke);
        found->divergence = fx_maxf(
            found->divergence,
            fabsf(kit_divergence(fx_gas_field(gas, "velocity"), fx_gas_field(gas, "open"), NULL, i, j, k)));
    }
    found->above /= total;
    found->height = kit_measure(density).centre.y;
}

static plume run_plume(bool buoyant, bool solid) {
    fx_gas_desc desc =
        kit_still_gas(fx_v3(-0.7f, 0, -0.7f), fx_v3(0.7f, 2.6f, 0.7f), test_is_long() ? 0.02f : 0.05f);
    desc.domain.walls = FX_WALL_Y_LO;
    desc.buoyancy = buoyant ? fx_gas_defaults().buoyancy : 0;
    desc.tolerance = tolerance;
    fx_emitter puff = fx_emitter_defaults();
    puff.region.motion.pose.position = fx_v3(0, 0.3f, 0);
    puff.heating = 2400;
    fx_collider ball = fx_collider_defaults();
    ball.region.shape = fx_shape_sphere(ball_radius);
    ball.region.motion.pose.position = ball_centre;
    fx_gas *gas = kit_gas(&desc);
    plume found = {0};
    for (int frame = 0; frame < 32; frame++) {
        const fx_scene scene = kit_scene(frame < 3 ? &puff : NULL, solid ? &ball : NULL, NULL);
        CHECK(!kit_run(gas, &scene, 1, 1.0f / 24).iterations_capped);
        if (frame % 4 == 3) inspect(gas, &found);
    }
    fx_gas_destroy(gas);
    return found;
}

TEST(plume_test, "effect/plume") {
    const plume hot = run_plume(true, true), cold = run_plume(false, true), clear = run_plume(true, false);
    test_note("centre at %.2f m (%.2f without buoyancy); %.0f%% above the ball; divergence %.4f/s; density "
              "inside %g (%.2f without the ball)",
              hot.height, cold.height, 100 * hot.above, hot.divergence, hot.inside, clear.inside);
    CHECK(hot.above > 0.5 && hot.height > 1.1f);
    CHECK_NEAR(cold.height, 0.3, 0.05);
    CHECK_BELOW(hot.divergence, tolerance);
    CHECK(hot.inside == 0 && clear.inside > 0.1f);
}
