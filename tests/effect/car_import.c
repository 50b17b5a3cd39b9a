/* The Car Import Module: wheels and bodies as they are and shrinkwrapped, deforming or not, spinning or not. */
#include "../wrap_kit.h"

enum { WRAPPED = FX_WRAP_SHRUNK, DEFORMING = FX_WRAP_DEFORMING, SPINNING = FX_WRAP_SPINNING };

static void check_topology(fx_wraps *wraps) {
    size_t meshes = 0;
    for (size_t model = RIG_RR; model <= RIG_BODY; model++) {
        fx_mesh *firsts[2] = {wrap_mesh(wraps, model, 0, 0), wrap_mesh(wraps, model, WRAPPED, 0)};
        wrap_check_closed(firsts[1]);
        for (uint32_t form = 0; form < 8; form++, meshes++) {
            fx_mesh *mesh = wrap_mesh(wraps, model, form, 0.05 + 0.13 * form),
                    *first = firsts[form & WRAPPED];
            CHECK(mesh->vertex_count == first->vertex_count && mesh->triangle_count == first->triangle_count);
            CHECK(memcmp(mesh->indices, first->indices, 3 * mesh->triangle_count * sizeof(uint32_t)) == 0);
            fx_mesh_destroy(mesh);
        }
        fx_mesh_destroy(firsts[0]);
        fx_mesh_destroy(firsts[1]);
    }
    test_note("%zu meshes at other times and in every form have the first frame's topology", meshes);
}

/* The static wrap is the control: it must let the deforming source through, or stand far off it. */
static void check_enclosure(fx_wraps *wraps, size_t model, double time, float mark) {
    fx_mesh *source = wrap_mesh(wraps, model, DEFORMING | SPINNING, time);
    fx_mesh *wrap = wrap_mesh(wraps, model, WRAPPED | DEFORMING, time),
            *stiff = wrap_mesh(wraps, model, WRAPPED, time);
    wrap_fit fit = wrap_measure(wrap, source), control = wrap_measure(stiff, source);
    test_note("%s at %.2f s: %.2f mm of it outside its wrap, whose median gap is %.1f mm; static wrap: %.0f "
              "mm outside",
              model == RIG_BODY ? "body" : "tyre", time, 1e3 * fit.outside, 1e3 * fit.median_gap,
              1e3 * control.outside);
    wrap_check_closed(wrap);
    CHECK(fit.outside == 0 && control.outside > 0.01f);
    CHECK_BELOW(fit.median_gap, mark);
    fx_mesh_destroy(source);
    fx_mesh_destroy(wrap);
    fx_mesh_destroy(stiff);
}

static void check_hollows(fx_wraps *wraps) {
    static const struct {
        const char *name;
        fx_vec3 point;
        bool inside;
    } places[] = {{"bed", {0, 0.95f, -1.4f}, false},
                  {"air over the bonnet", {0, 1.2f, 1.4f}, false},
                  {"wheel arch", {0.75f, 0.5f, 1.3f}, false},
                  {"cabin, which has no floor", {0, 1, 0.1f}, true}};
    fx_mesh *wrap = wrap_mesh(wraps, RIG_BODY, WRAPPED, 0);
    fx_bvh *solid = wrap_bvh(wrap, FX_INSIDE_ENCLOSED);
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        bool inside = fx_bvh_contains(solid, 0, places[i].point);
        test_note("the %s: %s", places[i].name, inside ? "solid" : "open");
        CHECK(inside == places[i].inside);
    }
    fx_bvh_destroy(solid);
    fx_mesh_destroy(wrap);
}

TEST(wraps_enclose, "effect/car-import/wraps") {
    rig *r = wrap_pickup(5);
    fx_traffic *traffic = rig_traffic(r);
    const int resolution = test_is_long() ? 64 : 32;
    fx_wraps *wraps = wrap_make(traffic, &r->desc, resolution);
    check_topology(wraps);
    check_hollows(wraps);
    const float body_face = 4.2f / (float)resolution,
                wheel_face = (float)(2 * FX_PI * RIG_RADIUS / resolution);
    check_enclosure(wraps, RIG_BODY, 0.5, 0.3f * body_face);
    check_enclosure(wraps, RIG_FL, 0.5, 0.3f * wheel_face);
    check_enclosure(wraps, RIG_RR, 0.77, 0.3f * wheel_face);
    fx_wraps_destroy(wraps);
    fx_traffic_destroy(traffic);
}

/* How a front wheel's highest vertex has turned about the axle, and the axle about the upright. */
static void measure_turns(const rig *r, fx_wraps *wraps, uint32_t form, double time, double *turn,
                          double *steer) {
    fx_mesh *before = wrap_mesh(wraps, RIG_FL, form, 0), *after = wrap_mesh(wraps, RIG_FL, form, time);
    size_t top = 0;
    for (size_t v = 0; v < before->vertex_count; v++)
        top = before->positions[v].y > before->positions[top].y ? v : top;
    fx_vec3 hub = fx_v3(RIG_HALF_TRACK, RIG_RADIUS, RIG_HALF_BASE),
            from = fx_v3_sub(before->positions[top], hub);
    hub.z += (float)(r->cars[0].speed * time);
    fx_vec3 axle = fx_v3(0, 0, 0);
    for (size_t v = 0; v < before->vertex_count; v++)
        axle = fx_v3_madd(axle, fx_v3_sub(after->positions[v], hub),
                          before->positions[v].x - (float)RIG_HALF_TRACK);
    *steer = atan2f(-axle.z, axle.x);
    fx_vec3 to =
        fx_quat_rotate(fx_quat_from_turn(fx_v3(0, (float)-*steer, 0)), fx_v3_sub(after->positions[top], hub));
    *turn = atan2f(to.z, to.y) - atan2f(from.z, from.y);
    fx_mesh_destroy(before);
    fx_mesh_destroy(after);
}

TEST(despun, "effect/car-import/spin") {
    rig *r = rig_plain(2);
    r->cars[0].weave = 0.4;
    r->desc.end = 1;
    fx_traffic *traffic = rig_traffic(r);
    fx_wraps *wraps = wrap_make(traffic, &r->desc, 32);
    for (uint32_t form = 0; form < 8; form++) {
        double turn, steer;
        measure_turns(r, wraps, form, 0.25, &turn, &steer);
        if (form & WRAPPED && form & DEFORMING)
            test_note("%s: steers %.2f degrees and turns %.2f", form & SPINNING ? "spinning" : "despun",
                      steer * RIG_DEGREES, turn * RIG_DEGREES);
        CHECK_NEAR(steer, 0.4 * sin(1.5), 2e-3);
        CHECK_NEAR(turn, form & SPINNING ? 0.5 / RIG_RADIUS : 0, 2e-3);
    }
    fx_wraps_destroy(wraps);
    fx_traffic_destroy(traffic);
}

/* The most by which a form's lowest point misses the road, on keys and between them. */
static float road_error(fx_wraps *wraps, uint32_t form, float road) {
    float worst = 0;
    for (int i = 0; i < 7; i++) {
        fx_mesh *mesh = wrap_mesh(wraps, RIG_RL, form, i * 3.3 / 24);
        float lowest = FX_FAR;
        for (size_t v = 0; v < mesh->vertex_count; v++) lowest = fx_minf(lowest, mesh->positions[v].y);
        worst = fx_maxf(worst, fabsf(lowest - road));
        fx_mesh_destroy(mesh);
    }
    return worst;
}

TEST(squashed, "effect/car-import/squash") {
    float patches[2];
    for (int soft = 0; soft < 2; soft++) {
        rig *r = wrap_pickup(5);
        r->squash = soft ? 0.2 : 0;
        fx_traffic *traffic = rig_traffic(r);
        fx_wheel_state state = fx_traffic_wheel(traffic, RIG_RL, 0.5);
        patches[soft] = state.patch_length;
        CHECK_NEAR(fx_traffic_inspect(traffic)->wheels[RIG_RL].radius, RIG_RADIUS, 0.01 * RIG_RADIUS);
        CHECK_NEAR(state.pose.position.y, RIG_RADIUS, 0.01 * RIG_RADIUS);
        CHECK_NEAR(state.spin, 2.5 / RIG_RADIUS, 0.01);
        fx_wraps *wraps = wrap_make(traffic, &r->desc, 32);
        for (uint32_t form = 0; form < 8 && soft; form++) {
            float miss = road_error(wraps, form, 0.2f * (float)RIG_RADIUS);
            test_note("%s %s %s: lowest point within %.1f mm of the road",
                      form & SPINNING ? "spinning" : "despun", form & DEFORMING ? "deforming" : "static",
                      form & WRAPPED ? "wrap" : "tyre", 1e3 * miss);
            /* The hub is fitted to a hundredth of a radius, and a wrap stands off by a little more. */
            CHECK(form & DEFORMING ? miss < (form & WRAPPED ? 0.04 : 0.01) * RIG_RADIUS : miss > 0.06f);
        }
        fx_wraps_destroy(wraps);
        fx_traffic_destroy(traffic);
    }
    test_note("contact patch: %.0f mm round, %.0f mm squashed by a fifth, whose chord is %.0f mm",
              1e3 * patches[0], 1e3 * patches[1], 1200 * RIG_RADIUS);
    CHECK_NEAR(patches[1], 1.2 * RIG_RADIUS, 0.01);
    CHECK(patches[0] > 0 && patches[1] > 3 * patches[0]);
}

/* The distance from a point that travels with the car to one of a scene's colliders, in the middle of the step. */
static float collider_distance(const fx_scene *scene, uint32_t tag, fx_vec3 p) {
    float distance = FX_FAR;
    p.z += 5 * (0.5f + 1.0f / 48);
    for (size_t i = 0; i < scene->collider_count; i++) {
        if (scene->colliders[i].tag == tag)
            fx_region_distance(&scene->colliders[i].region, 1.0f / 48, &p, 1, 1, &distance);
    }
    return distance;
}

TEST(wraps_collide, "effect/car-import/colliders") {
    rig *r = wrap_pickup(5);
    fx_traffic *traffic = rig_traffic(r);
    fx_wraps *wraps = wrap_make(traffic, &r->desc, 32);
    const fx_dust dust = fx_dust_defaults();
    for (int wrapped = 0; wrapped < 2; wrapped++) {
        fx_wake_desc desc = fx_wake_defaults();
        desc.cell_size = 0.1f;
        desc.wraps = wrapped ? wraps : NULL;
        fx_wake *wake = NULL;
        fx_scene scene;
        CHECK_OK(fx_wake_create(&desc, traffic, &wake, &test_error));
        CHECK_OK(fx_wake_scene(wake, &dust, 0.5, 1.0f / 24, &scene, &test_error));
        CHECK(scene.collider_count == 6 && scene.emitter_count == 12);
        float flat = collider_distance(&scene, 1 + RIG_RL, fx_v3(0.8f, 0.03f, -1.3f));
        float bonnet = collider_distance(&scene, 0, fx_v3(0, 1.08f, 1.8f));
        test_note(
            "%s: 36 mm under the tyre's flat is at %.0f mm, and a point in the raised bonnet at %.0f mm",
            wrapped ? "wraps" : "plain", 1e3 * flat, 1e3 * bonnet);
        CHECK(wrapped ? flat > 0.02f && bonnet < 0 : flat < 0 && bonnet > 0);
        CHECK(collider_distance(&scene, 1 + RIG_RL, fx_v3(0.8f, 0.6f, -1.3f)) < 0);
        fx_vec3 top = fx_v3(0.8f, 0.66f, -1.3f + 2.5f), velocity;
        fx_region_velocity(&scene.colliders[1 + RIG_RL].region, 0, &top, 1, &velocity);
        CHECK_NEAR(velocity.z, 10, 0.1);
        fx_wake_destroy(wake);
    }
    fx_wraps_destroy(wraps);
    fx_traffic_destroy(traffic);
}
