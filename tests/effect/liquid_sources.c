/* What comes into a liquid, leaves it, and acts on it. */
#include "liquid.h"

TEST(tap_and_drain, "effect/liquid/a-tap-pours-its-rate-and-a-drain-takes-it-away") {
    const fx_flip_desc desc = tank_of(fx_v3(0.4f, 0.6f, 0.4f), 0.025f);
    fx_emitter emitters[2] = {fx_emitter_defaults(), fx_emitter_defaults()};
    emitters[0].region = region_of(fx_shape_sphere(0.05f), fx_v3(0.1f, 0.4f, 0.2f));
    emitters[0].velocity.y = -2;
    emitters[0].rate = 16;
    emitters[0].tag = 7;
    emitters[1].region = region_of(fx_shape_sphere(0.1f), fx_v3(0.4f, 0, 0.2f));
    emitters[1].rate = 0;
    emitters[1].drain = 1000;
    fx_scene scene = kit_scene(emitters, NULL, NULL);
    fx_flip *flip;
    CHECK_OK(fx_flip_create(&desc, &flip, &test_error));
    new_values(fx_flip_edit_particles(flip), "tag", FX_INT32, 1);
    flow_for(flip, &scene, 24, FRAME);
    const size_t count = count_of(flip);
    CHECK_NEAR((double)count * 1000 * pow(0.0125, 3), 16, 0.01);
    for (size_t n = 0; n < count; n++) CHECK(((int32_t *)values_of(fx_flip_particles(flip), "tag"))[n] == 7);
    emitters[0].end = 0;
    scene.emitter_count = 2;
    size_t drained = 0;
    for (int frame = 0; frame < 48; frame++) drained += flow_for(flip, &scene, 1, FRAME).drained;
    test_note("the drain takes %zu of %zu particles in 2 s", drained, count);
    CHECK(drained > count / 2 && drained + count_of(flip) == count);
    fx_flip_destroy(flip);
}

TEST(stream_rest, "effect/liquid/a-moving-spout-lays-an-unbroken-rest-space") {
    const fx_flip_desc desc = tank_of(fx_v3(1, 1, 1), 0.05f);
    fx_emitter spout = fx_emitter_defaults();
    spout.region = region_of(fx_shape_sphere(0.1f), fx_v3(0.5f, 0.8f, 0.5f));
    spout.region.motion.velocity.x = 1;
    spout.velocity = fx_v3(1, -1, 0);
    spout.rate = 30;
    const fx_scene scene = kit_scene(&spout, NULL, NULL);
    fx_flip *flip;
    CHECK_OK(fx_flip_create(&desc, &flip, &test_error));
    new_values(fx_flip_edit_particles(flip), "rest", FX_FLOAT32, 3);
    flow_for(flip, NULL, 48, FRAME);
    flow_for(flip, &scene, 1, FRAME);
    const fx_vec3 *rests = values_of(fx_flip_particles(flip), "rest");
    CHECK(count_of(flip) > 50);
    for (size_t n = 0; n < count_of(flip); n++)
        CHECK_BELOW(fx_v3_distance(rests[n], fx_v3(0.5f, 2.8f, 0.5f)), 0.17);
    fx_flip_destroy(flip);
}

static void pull_to_origin(void *user, float time, const fx_vec3 *positions, const fx_vec3 *velocities,
                           size_t count, fx_vec3 *accelerations) {
    (void)user, (void)time, (void)velocities;
    for (size_t n = 0; n < count; n++) accelerations[n].x -= 100 * positions[n].x;
}

TEST(spray, "effect/liquid/a-lone-drop-flies-freely-obeys-forces-and-joins-a-pool") {
    fx_flip_desc desc = tank_of(fx_v3(4, 2, 0.4f), 0.05f);
    desc.cfl = 0.2f;
    fx_flip *flip = liquid_in(&desc, block_to(4, 0.2f), NULL);
    fx_points *particles = fx_flip_edit_particles(flip);
    const size_t last = count_of(flip);
    CHECK_OK(fx_points_resize(particles, last + 1, &test_error));
    ((fx_vec3 *)values_of(particles, "position"))[last] = fx_v3(0.5f, 1, 0.2f);
    ((fx_vec3 *)values_of(particles, "velocity"))[last] = fx_v3(2, 1, 0);
    flow_for(flip, NULL, 1, 0.4f);
    CHECK_NEAR(bounds_of(flip).hi.y, 1 + 0.4 - GRAVITY * 0.08, 0.015);
    flow_for(flip, NULL, 1, 0.5f);
    CHECK_BELOW(bounds_of(flip).hi.y, 0.22);
    fx_flip_destroy(flip);

    desc.domain = fx_domain_unbounded(0.02f);
    desc.gravity.y = 0;
    fx_force force = fx_force_defaults();
    force.function = pull_to_origin;
    force.acceleration.z = 2;
    const fx_scene scene = kit_scene(NULL, NULL, &force);
    flip = liquid_in(&desc, region_of(fx_shape_sphere(0.05f), fx_v3(0.3f, 0, 0)), NULL);
    flow_for(flip, &scene, 50, (float)FX_PI / 500);
    CHECK_NEAR(centre_of(flip).x, -0.3, 0.01);
    CHECK_NEAR(centre_of(flip).z, FX_PI * FX_PI / 100, 0.005);
    fx_flip_destroy(flip);
}

/* In a full box, empties some cells into others. Gives those that are still nearly empty after a while. */
static size_t gaps_left(bool reseed, size_t *reseeded) {
    enum { SIDE = 16 };
    fx_flip_desc desc = tank_of(fx_v3(1, 1, 1), 1.0f / SIDE);
    desc.reseed = reseed;
    desc.volume_correction = desc.gravity.y = 0;
    desc.first_id = 1000000;
    fx_flip *flip = liquid_in(&desc, block_to(1, 1), NULL);
    const size_t count = count_of(flip);
    fx_points *particles = fx_flip_edit_particles(flip);
    double *origins = new_values(particles, "origin", FX_FLOAT64, 1);
    for (size_t n = 0; n < count; n++) {
        fx_vec3 *p = (fx_vec3 *)values_of(particles, "position") + n;
        origins[n] = (double)((uint64_t *)values_of(particles, "id"))[n];
        if ((int)(SIDE * p->x) % 8 == 2 && (int)(SIDE * p->y) % 4 == 1 && (int)(SIDE * p->z) % 4 == 1)
            p->x += 3.0f / SIDE;
    }
    *reseeded = 0;
    for (int frame = 0; frame < 4; frame++) *reseeded += flow_for(flip, NULL, 1, FRAME).reseeded;
    CHECK(count_of(flip) == count);
    int held[SIDE][SIDE][SIDE] = {{{0}}};
    bool *seen = calloc(count + *reseeded, sizeof *seen);
    for (size_t n = 0; n < count; n++) {
        const uint64_t id = ((uint64_t *)values_of(particles, "id"))[n], number = id - desc.first_id;
        const double origin = ((double *)values_of(particles, "origin"))[n];
        const fx_vec3 cell = fx_v3_scale(positions_of(flip)[n], SIDE);
        CHECK(number < count + *reseeded && !seen[number] &&
              (number < count ? origin == (double)id : origin >= 1e6));
        seen[number] = true;
        held[(int)cell.x][(int)cell.y][(int)cell.z]++;
    }
    size_t gaps = 0;
    EACH_CELL(desc.domain.cells) gaps += held[i][j][k] < 2;
    free(seen);
    fx_flip_destroy(flip);
    return gaps;
}

TEST(reseeding, "effect/liquid/reseeding-fills-gaps-and-keeps-ids-and-attributes") {
    size_t reseeded, none;
    const size_t with = gaps_left(true, &reseeded), without = gaps_left(false, &none);
    test_note("%zu cells are nearly empty after %zu particles were replaced, and %zu with none", with,
              reseeded, without);
    CHECK(with == 0 && without == 32 && none == 0);
}

TEST(splat, "effect/liquid/the-transfer-alone-keeps-momentum") {
    const fx_flip_desc desc = tank_of(fx_v3(1, 1, 1), 0.05f);
    fx_region ball = region_of(fx_shape_sphere(0.3f), fx_v3(0.4f, 0.2f, 0.5f));
    ball.motion.velocity = fx_v3(1, 0, 2);
    ball.motion.angular_velocity.y = 3;
    fx_flip *flip = liquid_in(&desc, ball, NULL);
    const fx_advect_desc plain = fx_advect_defaults();
    fx_advect *advect;
    fx_grid *velocity = kit_grid(desc.domain, FX_STORAGE_SPARSE, 3, 0),
            *weights = kit_grid(desc.domain, FX_STORAGE_SPARSE, 3, 0);
    CHECK_OK(fx_advect_create(&plain, &advect, &test_error));
    CHECK_OK(fx_advect_splat(advect, fx_flip_particles(flip), "velocity", velocity, weights, &test_error));
    double momentum = 0, total = 0;
    EACH_CELL(desc.domain.cells)
        momentum += fx_grid_get(velocity, 2, i, j, k) * fx_grid_get(weights, 2, i, j, k);
    for (size_t n = 0; n < count_of(flip); n++) total += velocities_of(flip)[n].z;
    CHECK_NEAR(momentum, total, 1e-4 * total);
    CHECK_NEAR(fx_grid_sample(velocity, 2, fx_v3(0.5f, 0.2f, 0.5f)), 1.7, 0.01);
    CHECK_FAILS(fx_advect_splat(advect, fx_flip_particles(flip), "id", velocity, weights, &test_error),
                "\"id\" has 1 components");
    fx_advect_destroy(advect);
    fx_grid_destroy(velocity);
    fx_grid_destroy(weights);
    fx_flip_destroy(flip);
}
