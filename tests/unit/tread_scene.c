/* The emitters and colliders of a step, bad input, and failed allocations. */
#include "tread_rig.h"

#define FRAME (1.0f / 24)

static fx_scene scene_at(fx_wake *wake, const fx_dust *dust, double time, float dt) {
    fx_scene scene;
    CHECK_OK(fx_wake_scene(wake, dust, time, dt, &scene, &test_error));
    return scene;
}

static double mass_of(const fx_scene *scene, uint32_t tag) {
    double mass = 0;
    for (size_t i = 0; i < scene->emitter_count; i++) {
        const fx_emitter *emitter = &scene->emitters[i];
        if (emitter->tag == tag) mass += emitter->rate * (emitter->end - emitter->start);
    }
    return mass;
}

static float distance_to(const fx_collider *collider, float time, fx_vec3 p) {
    float distance;
    fx_region_distance(&collider->region, time, &p, 1, 10, &distance);
    return distance;
}

/* The rear left wheel's first emitter, with its place taken from the contact. */
static fx_emitter rear_emitter(rig *r, float cell_size) {
    fx_traffic *traffic = rig_traffic(r);
    fx_wake *wake = rig_wake(traffic, cell_size, true);
    fx_dust dust = fx_dust_defaults();
    fx_scene scene = scene_at(wake, &dust, 1, FRAME);
    size_t i = 0;
    while (i < scene.emitter_count && scene.emitters[i].tag != 1 + RIG_RL) i++;
    CHECK(i < scene.emitter_count);
    fx_emitter emitter = scene.emitters[i];
    fx_vec3 *centre = &emitter.region.motion.pose.position;
    CHECK(emitter.region.shape.half_size.x >= cell_size);
    for (size_t c = 0; c < scene.collider_count; c++) {
        CHECK(distance_to(&scene.colliders[c], 0, *centre) > 0.5f * emitter.region.shape.half_size.x);
    }
    *centre = fx_v3_sub(*centre, rig_contact(r, RIG_RL, 1));
    fx_wake_destroy(wake);
    fx_traffic_destroy(traffic);
    return emitter;
}

TEST(throws, "unit/tread/dust-goes-where-the-tread-slides") {
    rig *r = rig_plain(5);
    r->cars[0].treads[RIG_RL] = 20;
    fx_emitter spinning = rear_emitter(r, 0.08f);
    CHECK(spinning.velocity.z < -5 && spinning.velocity.y > 2 &&
          spinning.region.motion.pose.position.z < -0.3f);
    r->cars[0].treads[RIG_RL] = 0;
    fx_emitter locked = rear_emitter(r, 0.25f);
    CHECK(locked.velocity.z > 2 && locked.region.motion.pose.position.z > 0.3f);
    r->cars[0].course = -0.6;
    r->cars[0].drift = 0.6;
    r->cars[0].treads[RIG_RL] = 5 * cos(0.6);
    fx_emitter drifting = rear_emitter(r, 0.08f);
    CHECK(drifting.velocity.x < -1 && drifting.region.motion.pose.position.x < -0.2f);
}

TEST(amounts, "unit/tread/rates-gains-and-presets") {
    rig *r = rig_plain(5);
    r->cars[0].treads[RIG_RL] = r->cars[0].treads[RIG_RR] = 15;
    fx_traffic *traffic = rig_traffic(r);
    fx_wake *wake = rig_wake(traffic, 0.1f, false);
    fx_dust dust = fx_dust_defaults(), smoke = fx_dust_tyre_smoke();
    const float gains[4] = {1, 0, 1, 2};
    dust.gains = gains;
    fx_scene scene = scene_at(wake, &dust, 2.5, 2); /* the animation ends 0.5 s in */
    double rolling = 0.5 * RIG_WIDTH * dust.rolling * 5,
           slipping = 0.5 * RIG_WIDTH * dust.slipping * (10 - dust.threshold);
    CHECK_NEAR(mass_of(&scene, 1), rolling, 1e-4);
    CHECK(mass_of(&scene, 2) == 0);
    CHECK_NEAR(mass_of(&scene, 3), rolling + slipping, 1e-3);
    CHECK_NEAR(mass_of(&scene, 4), 2 * (rolling + slipping), 1e-3);
    scene = scene_at(wake, &smoke, 1, FRAME);
    CHECK(mass_of(&scene, 1) == 0 && mass_of(&scene, 3) > 0 && scene.emitters[0].heating > 0);
    CHECK(scene_at(wake, &dust, -1, FRAME).emitter_count == 0 &&
          scene_at(wake, NULL, 1, FRAME).emitter_count == 0);
    fx_wake_destroy(wake);
    fx_traffic_destroy(traffic);
}

TEST(colliders, "unit/tread/colliders") {
    rig *r = rig_plain(50);
    r->parts[4].role = FX_PART_SCENERY;
    rig_part(r, RIG_BODY); /* loose panels, with no floor and no ends */
    rig_box(r, rig_at(0, 1.2, 0), 1.4, 0.002, 4);
    rig_box(r, rig_at(0.71, 0.75, 0), 0.002, 0.9, 4);
    rig_box(r, rig_at(-0.71, 0.75, 0), 0.002, 0.9, 4);
    fx_traffic *traffic = rig_traffic(r);
    fx_wake *wake = rig_wake(traffic, 0.1f, true);
    fx_scene scene = scene_at(wake, NULL, 1, FRAME);
    CHECK(scene.collider_count == 6 && scene.colliders[0].tag == 0 &&
          scene.colliders[5].tag == FX_TAG_SCENERY);
    const float late = 0.035f, z = 50 * (1 + late);
    CHECK(distance_to(&scene.colliders[0], late, fx_v3(0, 0.7f, z + 1.5f)) < -0.1f);
    CHECK_NEAR(distance_to(&scene.colliders[0], late, fx_v3(0, 0.2f, z)), 0.1, 0.02);
    CHECK_NEAR(distance_to(&scene.colliders[0], late, fx_v3(0, 1.3f, z)), 0.1, 0.02);
    const fx_collider *wheel = &scene.colliders[1 + RIG_FL];
    fx_vec3 ends[2] = {{0.8f, 0, z + 1.3f}, {0.8f, 0.66f, z + 1.3f}}, velocities[2];
    CHECK(wheel->tag == 1);
    CHECK_NEAR(distance_to(wheel, late, fx_v3(1, 0.5f, z + 1.3f)), 0.2 - RIG_WIDTH / 2, 1e-3);
    fx_region_velocity(&wheel->region, late, ends, 2, velocities);
    CHECK_BELOW(fx_v3_length(velocities[0]), 0.1);
    CHECK_NEAR(velocities[1].z, 100, 0.1);
    fx_wake_destroy(wake);
    fx_traffic_destroy(traffic);
}

static fx_status refuse_vertices(void *user, size_t part, double time, fx_vec3 *positions, fx_error *error) {
    if (time < 1) return rig_deform(user, part, time, positions, error);
    snprintf(error->text, sizeof error->text, "a frame is missing");
    return error->status = FX_STREAM_FAILED;
}

static bool cancel_late(void *user, float fraction) {
    (void)user;
    return fraction < 0.8f;
}

static void check_refused(const rig *r, const char *words) {
    fx_traffic *traffic = NULL;
    CHECK_FAILS(fx_traffic_create(&r->desc, &traffic, &test_error), words);
    CHECK(fx_traffic_create(&r->desc, &traffic, NULL) != FX_OK && !traffic);
}

TEST(bad_traffic, "unit/tread/bad-traffic") {
    rig *r = rig_empty(5);
    check_refused(r, "no wheels found in 0 parts");
    rig_plain(5)->desc.cookie = 0;
    check_refused(r, "fx_traffic_defaults");
    rig_plain(5)->desc.frame_rate = 0;
    check_refused(r, "frame_rate is 0");
    rig_plain(5)->desc.end = -1;
    check_refused(r, "end is -1");
    rig_plain(5)->desc.end = 1e8;
    check_refused(r, "the limit is 1000000");
    rig_plain(5)->parts[2].radius = -1;
    check_refused(r, "parts[2]: radius is -1");
    rig_plain(5)->indices[7] = 9999;
    check_refused(r, "part \"thing\"");
    rig_plain(5)->vertices[7].y = NAN;
    check_refused(r, "part \"thing\"");
    rig_plain(5)->mounts[1].m[0][0] = INFINITY;
    check_refused(r, "the transform of part \"thing\" at 0 s is not finite");
    rig_plain(5)->desc.host.progress.report = cancel_late;
    check_refused(r, "cancelled");
    rig_plain(5)->parts[0].deforms = true;
    r->desc.deform = NULL;
    check_refused(r, "deform is NULL");
    r->desc.deform = refuse_vertices;
    check_refused(r, "a frame is missing");
}

TEST(bad_use, "unit/tread/bad-routes-and-dust") {
    fx_traffic *traffic = rig_traffic(rig_plain(5));
    fx_waypoint points[2] = {{{0, 0, 0}, 0, 0, 0, 0}, {{0, 5, 0}, 0, 0, 0, 0}};
    fx_route route = fx_route_defaults();
    CHECK_FAILS(fx_traffic_drive(traffic, 1, &route, &test_error), "vehicle is 1");
    route.points = points;
    route.point_count = 1;
    CHECK_FAILS(fx_traffic_drive(traffic, 0, &route, &test_error), "point_count is 1");
    route.point_count = 2;
    CHECK_FAILS(fx_traffic_drive(traffic, 0, &route, &test_error), "points[1]: speed is 0");
    points[1].speed = 1e-5f;
    CHECK_FAILS(fx_traffic_drive(traffic, 0, &route, &test_error), "they must differ");
    points[1].position.x = 100;
    CHECK_FAILS(fx_traffic_drive(traffic, 0, &route, &test_error), "the limit is");
    CHECK_NEAR(fx_traffic_wheel(traffic, 0, 1).speed, 5, 1e-3);

    fx_wake_desc desc = fx_wake_defaults();
    fx_wake *wake = NULL;
    CHECK_FAILS(fx_wake_create(&desc, traffic, &wake, &test_error), "cell_size is 0");
    wake = rig_wake(traffic, 0.2f, false);
    fx_dust dust = fx_dust_defaults();
    const float gains[4] = {1, 1, -2, 1};
    fx_scene scene;
    CHECK_FAILS(fx_wake_scene(wake, &dust, 0, 0, &scene, &test_error), "dt is 0");
    CHECK_FAILS(fx_wake_scene(wake, &dust, NAN, 1, &scene, &test_error), "time is");
    dust.gains = gains;
    CHECK_FAILS(fx_wake_scene(wake, &dust, 0, 1, &scene, &test_error), "gains[2]");
    fx_wake_destroy(wake);
    fx_traffic_destroy(traffic);
}

typedef struct budget {
    long calls, failing, live;
} budget;

static void *take(void *user, size_t size) {
    budget *b = user;
    if (b->calls++ == b->failing) return NULL;
    b->live++;
    return malloc(size);
}

static void give_back(void *user, void *memory, size_t size) {
    (void)size;
    ((budget *)user)->live--;
    free(memory);
}

static fx_status use_everything(const rig *r, fx_traffic **traffic, fx_wake **wake) {
    fx_wake_desc desc = fx_wake_defaults();
    desc.cell_size = 0.6f;
    desc.host = r->desc.host;
    fx_route route = fx_route_defaults();
    fx_dust dust = fx_dust_defaults();
    fx_scene scene;
    fx_status status = fx_traffic_create(&r->desc, traffic, &test_error);
    if (status) return status;
    status = fx_wake_create(&desc, *traffic, wake, &test_error);
    if (status == FX_OK) status = fx_wake_scene(*wake, &dust, 0, FRAME, &scene, &test_error);
    if (status == FX_OK) status = fx_traffic_drive(*traffic, 0, &route, &test_error);
    if (status) CHECK_NEAR(fx_traffic_wheel(*traffic, 0, 0.04).speed, 5, 0.2);
    return status;
}

TEST(allocations, "unit/tread/each-allocation-fails") {
    rig *r = rig_plain(5);
    r->cars[0].bank = 0.1;
    r->desc.end = 2.0 / 24;
    r->keys = RIG_POINT_CACHE;
    for (int i = 0; i < 5; i++) r->parts[i].deforms = true;
    budget b = {0, 0, 0};
    r->desc.host.allocator = (fx_allocator){take, give_back, &b};
    for (fx_status status = FX_OUT_OF_MEMORY; status; b.failing++) {
        fx_traffic *traffic = NULL;
        fx_wake *wake = NULL;
        b.calls = 0;
        status = use_everything(r, &traffic, &wake);
        CHECK(status == (b.calls > b.failing ? FX_OUT_OF_MEMORY : FX_OK));
        fx_wake_destroy(wake);
        fx_traffic_destroy(traffic);
        CHECK(b.live == 0);
    }
    test_note("%ld allocations", b.calls);
}
