/* What particles give to vertices. */
#include "particles.h"

/* Stretches along x at the same volume, and then turns. */
static fx_vec3 deformed(fx_vec3 rest, bool undo) {
    const fx_quat turn = fx_quat_from_turn(fx_v3(0.5f, 0.3f, 1));
    const float s = undo ? 1 / 1.25f : 1.25f;
    const fx_vec3 p = undo ? fx_quat_rotate(fx_quat_inverse(turn), rest) : rest,
                  q = {p.x * s * s, p.y / s, p.z / s};
    return undo ? q : fx_quat_rotate(turn, q);
}

static fx_points *deformed_ball(fx_mixing mixing, uint32_t seed) {
    fx_points *ball = add_lump(no_particles(), ball_of(0.6f, 0.6f, seed));
    fx_vec3 *rest = add_column(ball, "rest", FX_FLOAT32, 3, mixing),
            *positions = column_data(ball, "position");
    uint64_t *ids = add_column(ball, "id", FX_UINT64, 1, FX_MIX_NEAREST);
    double *times = add_column(ball, "birth", FX_FLOAT64, 1, FX_MIX_BLEND);
    for (size_t n = 0; n < fx_points_count(ball); n++) {
        rest[n] = positions[n];
        positions[n] = deformed(rest[n], false);
        ids[n] = ((uint64_t)1 << 60) + 1000 * n;
        times[n] = 1e9 + 0.25;
    }
    return ball;
}

static float rest_miss(const fx_mesh *mesh) {
    const fx_vec3 *rest = column_data(mesh->vertices, "rest");
    float miss = 0;
    for (size_t v = 0; v < mesh->vertex_count; v++)
        miss = fx_maxf(miss, fx_v3_distance(rest[v], deformed(mesh->positions[v], true)));
    return miss / SPACING;
}

TEST(rest_positions, "effect/rest-coordinates/stay-with-the-material") {
    fx_surface_desc desc = fx_surface_defaults();
    const fx_tag_desc tagging = fx_tag_defaults();
    fx_points *linear = deformed_ball(FX_MIX_LINEAR, 1), *mean = deformed_ball(FX_MIX_BLEND, 1),
              *helpers = deformed_ball(FX_MIX_LINEAR, 2);
    fx_mesh *fitted = mesh_of(&desc, linear), *averaged = mesh_of(&desc, mean);
    desc.attributes = false;
    fx_mesh *later = mesh_of(&desc, linear);
    size_t missed = 1;
    CHECK(!fx_points_find(later->vertices, "rest"));
    CHECK_OK(fx_tag_attributes(&tagging, helpers, later->vertices, &missed, &test_error));
    test_note("at most %.2f spacings off, and %.2f from helper particles; a mean is %.2f off",
              rest_miss(fitted), rest_miss(later), rest_miss(averaged));
    CHECK(rest_miss(fitted) < 0.5f && rest_miss(later) < 0.5f && rest_miss(averaged) > 0.5f && missed == 0);
    fx_mesh *meshes[] = {fitted, averaged, later};
    fx_points *sets[] = {linear, mean, helpers};
    for (int n = 0; n < 3; n++) {
        fx_mesh_destroy(meshes[n]);
        fx_points_destroy(sets[n]);
    }
}

TEST(nearest_ids, "effect/rest-coordinates/ids-take-the-nearest-value") {
    const fx_surface_desc desc = fx_surface_defaults();
    fx_points *ball = deformed_ball(FX_MIX_LINEAR, 1);
    fx_mesh *mesh = mesh_of(&desc, ball);
    const fx_vec3 *positions = column_data(ball, "position");
    const uint64_t *ids = column_data(mesh->vertices, "id");
    for (size_t v = 0; v < mesh->vertex_count; v++) {
        const uint64_t number = ids[v] - ((uint64_t)1 << 60);
        CHECK(number % 1000 == 0 && number / 1000 < fx_points_count(ball));
        const float own = fx_v3_distance(positions[number / 1000], mesh->positions[v]);
        for (size_t n = 0; n < fx_points_count(ball); n++)
            CHECK(fx_v3_distance(positions[n], mesh->positions[v]) > own - 1e-5f);
        CHECK(((const double *)column_data(mesh->vertices, "birth"))[v] == 1e9 + 0.25);
    }
    fx_mesh_destroy(mesh);
    fx_points_destroy(ball);
}

TEST(far_vertices, "effect/rest-coordinates/a-vertex-out-of-reach-looks-further-and-is-counted") {
    fx_tag_desc desc = fx_tag_defaults();
    desc.reach = 0.1f;
    fx_points *helper = no_particles(), *vertices = no_particles();
    add_particle(helper, fx_v3(0, 0, 0), fx_v3(7, 0, 0));
    for (int n = 0; n < 3; n++) add_particle(vertices, fx_v3(0.05f + 0.5f * (float)n, 0, 0), fx_v3(1, 1, 1));
    size_t missed;
    CHECK_OK(fx_tag_attributes(&desc, helper, vertices, &missed, &test_error));
    const fx_vec3 *found = column_data(vertices, "velocity");
    CHECK(missed == 1 && found[0].x == 7 && found[1].x == 7 && fx_v3_length(found[2]) == 0);
    fx_points_destroy(helper);
    fx_points_destroy(vertices);
}

TEST(foam, "effect/foam-density/matches-a-known-density-and-is-0-away-from-it") {
    const fx_surface_desc desc = fitted_desc();
    const fx_tag_desc tagging = fx_tag_defaults();
    fx_points *pool = add_lump(no_particles(), (lump){.half_size = {2, 0.3f, 0.5f}, .jitter = 0.5f});
    fx_points *foam =
        add_lump(no_particles(), (lump){.centre = {-2, 0, 0}, .half_size = {2.4f, 1.6f, 2}, .jitter = 0.5f});
    fx_vec3 *positions = column_data(foam, "position");
    for (size_t n = 0; n < fx_points_count(foam); n++) positions[n] = fx_v3_scale(positions[n], 0.5f);
    fx_mesh *mesh = mesh_of(&desc, pool);
    CHECK_OK(fx_tag_density(&tagging, foam, "foam", mesh->vertices, &test_error));
    const float *density = column_data(mesh->vertices, "foam"), known = 8 / (SPACING * SPACING * SPACING);
    double sum = 0, count = 0, squares = 0;
    for (size_t v = 0; v < mesh->vertex_count; v++) {
        if (mesh->positions[v].x > 0.35f) CHECK(density[v] == 0);
        if (mesh->positions[v].x > 0) continue;
        sum += density[v];
        count++;
        squares += pow(density[v] / known - 1, 2);
    }
    test_note("%.3f of the known density, with a scatter of %.3f", sum / count / known,
              sqrt(squares / count));
    CHECK_NEAR(sum / count, known, 0.02 * known);
    CHECK_BELOW(sqrt(squares / count), 0.1);
    fx_mesh_destroy(mesh);
    fx_points_destroy(pool);
    fx_points_destroy(foam);
}

/* A round pool that turns about y, faster toward its rim. */
static fx_vec3 swirled(fx_vec3 p, float frames) {
    return fx_quat_rotate(fx_quat_from_turn(fx_v3(0, 0.04f * frames * (1 + hypotf(p.x, p.z)), 0)), p);
}

/* Its rows are in another order in every frame. */
static fx_points *swirled_pool(int frame) {
    fx_points *start = add_lump(no_particles(),
                                (lump){.half_size = {1.2f, 0.5f, 1.2f}, .radius = 1.2f, .jitter = 0.5f}),
              *pool = no_particles();
    const size_t count = fx_points_count(start);
    for (size_t n = 0; n < count; n++)
        add_particle(pool,
                     swirled(((fx_vec3 *)column_data(start, "position"))[(n + 77 * (size_t)frame) % count],
                             (float)frame),
                     fx_v3(0, 0, 0));
    int32_t *ids = add_column(pool, "id", FX_INT32, 1, FX_MIX_NEAREST);
    for (size_t n = 0; n < count; n++) ids[n] = (int32_t)((n + 77 * (size_t)frame) % count);
    fx_points_destroy(start);
    return pool;
}

static float stripes(const float *uv) {
    return sinf(2 * (float)FX_PI * uv[0]) * cosf(2 * (float)FX_PI * uv[1]);
}

enum { PERIOD = 8 };

/* The shade at some points of the top that go with the flow; and the weight on the underside. */
static float shade(fx_points *const *keys, int frame, bool fade, float *shades) {
    const fx_tag_desc desc = fx_tag_defaults();
    fx_points *pool = swirled_pool(frame), *marks = no_particles();
    for (uint64_t n = 0; n <= PROBES; n++) {
        const fx_vec3 p = random_offset(5, n);
        add_particle(marks, swirled(fx_v3(p.x, n < PROBES ? 0.51f : -0.51f, p.z), (float)frame),
                     fx_v3(0, 0, 0));
    }
    CHECK_OK(fx_tag_texture(&desc, pool, keys[frame / PERIOD], keys[frame / PERIOD + 1],
                            fade ? (float)(frame % PERIOD) / PERIOD : 0, marks, &test_error));
    const float *uv = column_data(marks, "uv"), *next = column_data(marks, "uv_next"),
                *weights = column_data(marks, "uv_weights");
    for (int n = 0; n < PROBES; n++) {
        CHECK_NEAR(weights[2 * n] + weights[2 * n + 1], 1, 1e-3);
        shades[n] = weights[2 * n] * stripes(uv + 2 * n) + weights[2 * n + 1] * stripes(next + 2 * n);
    }
    const float underside = weights[2 * PROBES] + weights[2 * PROBES + 1];
    fx_points_destroy(pool);
    fx_points_destroy(marks);
    return underside;
}

TEST(projected, "effect/projected-texture/follows-the-flow-with-no-jump-at-a-key") {
    const fx_projector projector = fx_projector_defaults();
    fx_points *keys[3];
    for (int k = 0; k < 3; k++) {
        fx_points *pool = swirled_pool(k * PERIOD);
        CHECK_OK(fx_projector_key(&projector, pool, &keys[k], &test_error));
        CHECK(fx_points_count(keys[k]) < fx_points_count(pool) / 2);
        fx_points_destroy(pool);
    }
    float shades[2][PROBES], slide[PROBES];
    for (uint64_t n = 0; n < PROBES; n++)
        slide[n] = stripes((float[]){random_offset(5, n).x, -random_offset(5, n).z});
    CHECK(shade(keys, PERIOD - 1, false, shades[0]) == 0);
    shade(keys, PERIOD, false, shades[1]);
    const double drift = rms_difference(shades[0], slide), cut = rms_difference(shades[0], shades[1]);
    double at_key = 0, between = 0;
    for (int frame = PERIOD - 3; frame <= PERIOD + 1; frame++) {
        shade(keys, frame, true, shades[frame % 2]);
        const double change = frame > PERIOD - 3 ? rms_difference(shades[0], shades[1]) : 0;
        if (frame == PERIOD) at_key = change;
        if (frame != PERIOD) between = fmax(between, change);
    }
    test_note("the pattern drifts %.3f from its liquid; it changes by %.3f at a key, %.3f between, and %.3f "
              "with no fade",
              drift, at_key, between, cut);
    CHECK(drift < 0.03 && at_key < 1.2 * between && cut > 5 * at_key);
    for (int k = 0; k < 3; k++) fx_points_destroy(keys[k]);
}

TEST(tags_refuse, "unit/tags/bad-arguments-are-named-and-change-nothing") {
    const fx_tag_desc desc = fx_tag_defaults();
    const fx_projector projector = fx_projector_defaults();
    fx_points *pool = swirled_pool(0), *marks = no_particles(), *key, *other;
    add_particle(marks, fx_v3(0, 0.5f, 0), fx_v3(7, 0, 0));
    add_particle(marks, fx_v3(0, 0.5f, 0), fx_v3(7, 0, 0));
    add_column(marks, "id", FX_UINT64, 1, FX_MIX_NEAREST);
    CHECK_FAILS(fx_tag_attributes(&desc, pool, marks, NULL, &test_error), "\"id\" has 1 components");
    CHECK(((fx_vec3 *)column_data(marks, "velocity"))->x == 7);

    CHECK_OK(fx_projector_key(&projector, pool, &key, &test_error));
    CHECK_FAILS(fx_tag_texture(&desc, pool, key, pool, 0, marks, &test_error), "no column \"uv\"");
    CHECK(fx_points_column_count(marks) == 3);

    ((fx_vec3 *)column_data(marks, "position"))[1].z = NAN;
    CHECK_FAILS(fx_tag_density(&desc, pool, "foam", marks, &test_error), "vertices[1]: position is nan");
    CHECK_FAILS(fx_tag_velocity(pool, NULL, 1, marks, NULL, &test_error), "particles[1]: position is nan");
    CHECK_FAILS(fx_tag_velocity(NULL, marks, 1, pool, NULL, &test_error), "after[1]: position is nan");

    ((int32_t *)column_data(pool, "id"))[900] = 5;
    CHECK_FAILS(fx_projector_key(&projector, pool, &other, &test_error),
                "particles 5 and 900 have the same id");
    fx_points_destroy(key);
    fx_points_destroy(marks);
    fx_points_destroy(pool);
}

TEST(velocity_by_id, "unit/tags/velocity-comes-from-ids-in-any-order") {
    fx_points *frames[3] = {swirled_pool(0), swirled_pool(1), swirled_pool(2)};
    int32_t *ids = column_data(frames[1], "id");
    size_t missed;
    ids[0] = -5;
    for (int sides = 1; sides < 4; sides++) {
        CHECK_OK(fx_tag_velocity(sides & 1 ? frames[0] : NULL, sides & 2 ? frames[2] : NULL, 0.5f, frames[1],
                                 &missed, &test_error));
        const fx_vec3 *p = column_data(frames[1], "position"), *found = column_data(frames[1], "velocity");
        CHECK(missed == 1 && fx_v3_length(found[0]) == 0);
        for (size_t n = 1; n < fx_points_count(frames[1]); n++)
            CHECK_BELOW(fx_v3_distance(found[n],
                                       fx_v3_scale(fx_v3_sub(swirled(p[n], 0.1f), swirled(p[n], -0.1f)), 10)),
                        sides == 3 ? 1e-3 : 2e-2);
    }
    ids[3] = -5;
    CHECK_FAILS(fx_tag_velocity(frames[1], NULL, 1, frames[2], NULL, &test_error),
                "particles 0 and 3 have the same id");
    for (int f = 0; f < 3; f++) fx_points_destroy(frames[f]);
}

TEST(rest_by_id, "unit/tags/rest-positions-are-handed-on-by-id") {
    fx_points *frames[3] = {swirled_pool(0), swirled_pool(1), swirled_pool(2)};
    ((int32_t *)column_data(frames[1], "id"))[0] = ((int32_t *)column_data(frames[2], "id"))[0] = -5;
    CHECK_FAILS(fx_tag_rest(frames[0], frames[1], &test_error), "rest");
    for (int f = 0; f < 3; f++) CHECK_OK(fx_tag_rest(f ? frames[f - 1] : NULL, frames[f], &test_error));
    const fx_vec3 *now = column_data(frames[2], "position"), *rests = column_data(frames[2], "rest");
    size_t as_first = 0;
    CHECK(fx_v3_distance(rests[0], *(fx_vec3 *)column_data(frames[1], "position")) ==
          0); /* where it was born */
    for (size_t n = 1; n < fx_points_count(frames[2]); n++)
        as_first += fx_v3_distance(swirled(rests[n], 2), now[n]) < 1e-4f;
    CHECK(as_first + 2 >= fx_points_count(frames[2]) &&
          fx_points_find(frames[2], "rest")->mixing == FX_MIX_LINEAR);
    for (int f = 0; f < 3; f++) fx_points_destroy(frames[f]);
}
