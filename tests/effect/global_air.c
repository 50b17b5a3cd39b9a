/* One coarse simulation of a whole shot's air guides its clusters. */
#include "../cluster_kit.h"

enum { STEPS = 40 };

/* Car 0 stands and smokes at x = -1, and the wind takes its dust over the border at x = 0. Cars 1 and 2 drive along z
   on the other side, out of its cluster's reach. Its dust is also the first of the user's fields. */
static fx_sources *record_traffic(void) {
    const fx_sources_desc desc = fx_sources_defaults();
    fx_sources *sources = NULL;
    CHECK_OK(fx_sources_create(&desc, &sources, &test_error));
    fx_collider bodies[2];
    fx_emitter wheels[3];
    fx_scene scene = kit_scene(wheels, bodies, NULL);
    scene.collider_count = 2;
    scene.emitter_count = 3;
    for (int step = 0; step < STEPS; step++) {
        for (uint32_t car = 0; car < 3; car++) {
            const float z = 8 * (float)step * KIT_DT + 5 - 4.5f * (float)car;
            wheels[car] = fx_emitter_defaults();
            wheels[car].region.shape = fx_shape_sphere(0.5f);
            wheels[car].region.motion.pose.position = fx_v3(-1, 0.6f, 8);
            wheels[car].heating = 0;
            wheels[car].field_rates[0] = car == 0 ? wheels[car].rate : 0;
            wheels[car].tag = 256 * car + 1;
            if (car == 0) continue;
            bodies[car - 1] = fx_collider_defaults();
            bodies[car - 1].region.shape = fx_shape_box(fx_v3(0.8f, 0.6f, 1.2f));
            bodies[car - 1].region.motion =
                (fx_motion){0, {{2, 0.6f, z}, {0, 0, 0, 1}}, {0, 0, 8}, {0, 0, 0}};
            bodies[car - 1].friction = 0.3f;
            bodies[car - 1].tag = 256 * car;
            wheels[car].region.motion = bodies[car - 1].region.motion;
            wheels[car].region.motion.pose.position.z -= 1.8f;
        }
        CHECK_OK(fx_sources_record(sources, &scene, &test_error));
    }
    return sources;
}

static fx_gas *windy(fx_gas_desc desc) {
    desc.wind = fx_v3(2.5f, 0, 0);
    desc.field_count = 1;
    desc.fields[0] = (fx_gas_field_desc){"first", desc.dissipation};
    return kit_gas(&desc);
}

static fx_gas *fine_gas(void) {
    fx_gas_desc desc = fx_gas_defaults();
    desc.domain = fx_domain_box(fx_v3(-100, 0, -100), fx_v3(100, 8, 100), test_is_long() ? 0.125f : 0.2f);
    desc.domain.walls = FX_WALL_Y_LO;
    desc.extent = FX_GAS_TILES;
    desc.tolerance = 0.1f;
    return windy(desc);
}

/* The air's velocity after each step, as a cache would hold it. */
static void cache_air(const fx_sources *sources, kit_tape *tape) {
    const fx_stream stream = kit_stream(tape);
    fx_gas *air = windy(fx_guide_gas_defaults());
    fx_feed *feed = kit_feed(sources, NULL, 0);
    for (size_t step = 0; step < STEPS; step++) {
        fx_scene scene;
        CHECK_OK(fx_feed_scene(feed, step, NULL, &scene, &test_error));
        kit_step_gas(air, &scene);
        CHECK_OK(fx_grid_save(fx_gas_field(air, "velocity"), &stream, &test_error));
    }
    fx_feed_destroy(feed);
    fx_gas_destroy(air);
}

typedef struct follower {
    fx_gas *gas;
    kit_tape *air; /* or NULL */
} follower;

static void step_follower(void *user, const fx_scene *scene) {
    const follower *run = user;
    fx_guide guide = fx_guide_defaults();
    fx_grid *velocity = NULL;
    const fx_stream stream = kit_stream(run->air);
    if (run->air) CHECK_OK(fx_grid_load(&stream, NULL, &velocity, &test_error));
    guide.velocity = velocity;
    CHECK_OK(fx_gas_step_guided(run->gas, &guide, scene, KIT_DT, NULL, &test_error));
    fx_grid_destroy(velocity);
}

static fx_gas *run(const fx_sources *sources, const fx_clusters *clusters, fx_vec3 place, kit_tape *air) {
    const size_t index = clusters ? fx_clusters_owner(clusters, STEPS - 1, place, 0) : 0;
    follower cluster = {fine_gas(), air};
    CHECK(!clusters || fx_clusters_at(clusters, index)->start == 0);
    if (air) air->at = 0;
    kit_play(sources, clusters, index, NULL, step_follower, &cluster);
    return cluster.gas;
}

/* m/s: the mean over a cube of a metre. */
static fx_vec3 broad_velocity(const fx_grid *velocity, fx_vec3 p) {
    const fx_cells around = {{-2, -2, -2}, {3, 3, 3}};
    fx_vec3 sum = {0, 0, 0};
    EACH_CELL(around)
        sum = fx_v3_add(
            sum, fx_grid_sample_vector(velocity, fx_v3_madd(p, fx_v3((float)i, (float)j, (float)k), 0.2f)));
    return fx_v3_scale(sum, 1.0f / 125);
}

typedef struct comparison {
    double mismatch; /* m/s, RMS, between the broad velocities of two gases where their dust mingles */
    double detail;   /* m/s, RMS, of what the second has at smaller scales there */
} comparison;

static comparison compare(fx_gas *a, fx_gas *b) {
    const fx_cells places = {{0, 1, 10}, {12, 5, 36}};
    double mismatch = 0, detail = 0, count = 0;
    EACH_CELL(places) {
        const fx_vec3 p = fx_v3(0.4f * (float)i, 0.4f * (float)j, 0.4f * (float)k);
        if (fx_grid_sample(fx_gas_field(a, "density"), 0, p) < 1e-3f ||
            fx_grid_sample(fx_gas_field(b, "density"), 0, p) < 1e-3f)
            continue;
        const fx_grid *second = fx_gas_field(b, "velocity");
        const fx_vec3 broad = broad_velocity(second, p);
        mismatch += pow(fx_v3_distance(broad_velocity(fx_gas_field(a, "velocity"), p), broad), 2);
        detail += pow(fx_v3_distance(fx_grid_sample_vector(second, p), broad), 2);
        count++;
    }
    CHECK(count > 10);
    return (comparison){sqrt(mismatch / count), sqrt(detail / count)};
}

/* m: how far along the road car 0's dust has been swept, of that which has crossed into the cars' lane. */
static double drift(fx_gas *gas) {
    const fx_grid *dust = fx_gas_field(gas, "first");
    const fx_cells cells = fx_grid_extent(dust);
    double moment = 0, mass = 0;
    EACH_CELL(cells) {
        const fx_vec3 p = kit_position(dust, 0, i, j, k);
        const double density = p.x > 1 ? fx_grid_get(dust, 0, i, j, k) : 0;
        moment += density * (p.z - 8);
        mass += density;
    }
    return moment / mass;
}

TEST(global_air, "effect/global-air") {
    fx_sources *sources = record_traffic();
    fx_clusters_desc layout = kit_layout(sources, 32);
    layout.feather = layout.overlap = 0.2f;
    fx_clusters *clusters = kit_clusters(&layout);
    kit_tape air = {0};
    cache_air(sources, &air);
    comparison found[2];
    double swept[2];
    for (int guided = 0; guided < 2; guided++) {
        fx_gas *left = run(sources, clusters, fx_v3(-1, 0, 8), guided ? &air : NULL),
               *right = run(sources, clusters, fx_v3(2, 0, 8), guided ? &air : NULL);
        found[guided] = compare(left, right);
        swept[guided] = drift(left);
        fx_gas_destroy(left);
        fx_gas_destroy(right);
    }
    fx_gas *single = run(sources, NULL, fx_v3(0, 0, 0), NULL);
    const double whole = drift(single);
    test_note("two clusters differ by %.2f m/s, and by %.2f unguided; small eddies %.2f m/s, and %.2f",
              found[1].mismatch, found[0].mismatch, found[1].detail, found[0].detail);
    test_note("a neighbour's wake sweeps dust %.2f m: %.2f in a single run, %.2f unguided", swept[1], whole,
              swept[0]);
    CHECK_BELOW(found[1].mismatch, (test_is_long() ? 0.33 : 0.5) * found[0].mismatch);
    CHECK(found[1].detail > 0.7 * found[0].detail);
    /* A wake on coarse cells is broader, so it catches more of the dust. */
    CHECK(swept[1] > 0.6 * whole && swept[1] < 2.5 * whole && fabs(swept[0]) < 0.25 * whole);
    fx_gas_destroy(single);
    io_bytes_free(&air.bytes);
    fx_clusters_destroy(clusters);
    fx_sources_destroy(sources);
}

/* A fine ripple on still air, under a guide that blows steadily and whose cells are too large to show the ripple. */
TEST(guide_scales, "effect/global-air/large-scales-follow-and-small-ones-stay") {
    const fx_gas_desc desc = kit_still_gas(fx_v3(0, 0, 0), fx_v3(3.2f, 1.6f, 1.6f), 0.1f);
    fx_grid *breeze = kit_grid(fx_domain_unbounded(0.4f), FX_STORAGE_SPARSE, 3, 0.5f);
    fx_guide guide = fx_guide_defaults();
    guide.velocity = breeze;
    guide.rate = 100 * logf(2);
    fx_gas *gas = kit_gas(&desc);
    fx_grid *velocity = fx_gas_field(gas, "velocity");
    const fx_cells faces = {{0, 0, 0}, {33, 16, 16}};
    EACH_CELL(faces) kit_set(velocity, 0, i, j, k, 0.1f * sinf((float)FX_PI * ((float)k + 0.5f) / 4));
    CHECK_OK(fx_gas_step_guided(gas, &guide, NULL, 0.01f, NULL, &test_error));
    const float crest = fx_grid_get(velocity, 0, 16, 8, 9), trough = fx_grid_get(velocity, 0, 16, 8, 5);
    test_note("half the way to 0.5 m/s is %.3f; %.0f%% of the ripple is left", (crest + trough) / 2,
              (crest - trough) / 0.00185f);
    CHECK_NEAR((crest + trough) / 2, 0.25, 0.02);
    CHECK_NEAR(crest - trough, 0.185, 0.01);
    fx_gas_destroy(gas);
    fx_grid_destroy(breeze);
}

/* With a rate of 0, only what comes in can set the gas moving. */
TEST(guide_inflow, "effect/global-air/new-air-has-the-guides-velocity") {
    fx_grid *breeze = kit_grid(fx_domain_unbounded(0.5f), FX_STORAGE_SPARSE, 3, 2);
    fx_gas_desc desc = kit_still_gas(fx_v3(-50, -50, -50), fx_v3(50, 50, 50), 0.2f);
    desc.extent = FX_GAS_TILES;
    fx_gas *gas = kit_gas(&desc);
    desc.wind = fx_v3(2, 2, 2);
    fx_gas *blown = kit_gas(&desc);
    fx_guide guide = fx_guide_defaults();
    guide.velocity = breeze;
    guide.rate = 0;
    const fx_emitter source = fx_emitter_defaults();
    const fx_scene scene = kit_scene(&source, NULL, NULL);
    for (int step = 0; step < 24; step++)
        CHECK_OK(fx_gas_step_guided(gas, &guide, &scene, KIT_DT, NULL, &test_error));
    kit_run(blown, &scene, 24, KIT_DT);
    const fx_vec3 centre = kit_measure(fx_gas_field(gas, "density")).centre,
                  wanted = kit_measure(fx_gas_field(blown, "density")).centre;
    test_note("smoke drifts %.2f m, and %.2f in as strong a wind", fx_v3_length(centre),
              fx_v3_length(wanted));
    CHECK_BELOW(fx_v3_distance(centre, wanted), 0.05f * fx_v3_length(wanted));
    fx_gas_destroy(blown);
    fx_gas_destroy(gas);
    fx_grid_destroy(breeze);
}
