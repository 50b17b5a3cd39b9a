/* Meshes and shrinkwraps: velocities, sharing, refusals and failed allocations. */
#include "../kit.h"
#include "../wrap_kit.h"

#define EVERY_FORM (FX_WRAP_SHRUNK | FX_WRAP_DEFORMING | FX_WRAP_SPINNING)

TEST(source_returns, "unit/tread/wraps/deforming-meshes-are-the-source") {
    rig *r = wrap_pickup(5);
    fx_traffic *traffic = rig_traffic(r);
    fx_wraps *wraps = wrap_make(traffic, &r->desc, 16);
    static fx_vec3 truth[RIG_VERTICES];
    for (size_t wheel = 0; wheel < 4; wheel++) {
        double time = (double)(wheel * 8) / 24;
        fx_mesh *mesh = wrap_mesh(wraps, wheel, FX_WRAP_DEFORMING | FX_WRAP_SPINNING, time);
        CHECK_OK(wrap_deform(r, wheel, time, truth, &test_error));
        CHECK(mesh->triangle_count == r->parts[wheel].triangles.count);
        for (size_t i = 0; i < 3 * mesh->triangle_count; i++)
            CHECK_BELOW(fx_v3_distance(mesh->positions[mesh->indices[i]],
                                       truth[r->parts[wheel].triangles.indices[i]]),
                        1e-4);
        fx_mesh_destroy(mesh);
    }
    fx_wraps_destroy(wraps);
    fx_traffic_destroy(traffic);
}

/* The root mean square of velocity less change of position, in m/s. */
static double velocity_error(fx_wraps *wraps, size_t model, uint32_t form, double time) {
    fx_mesh *before = wrap_mesh(wraps, model, form, time - 0.004), *now = wrap_mesh(wraps, model, form, time),
            *after = wrap_mesh(wraps, model, form, time + 0.004);
    const fx_column *velocities = fx_points_find(now->vertices, "velocity");
    double sum = 0;
    for (size_t v = 0; v < now->vertex_count; v++) {
        fx_vec3 seen = fx_v3_scale(fx_v3_sub(after->positions[v], before->positions[v]), 1 / 0.008f);
        sum += pow(fx_v3_distance(seen, *(const fx_vec3 *)fx_column_at(velocities, v, 0)), 2) /
               (double)now->vertex_count;
    }
    fx_mesh_destroy(before);
    fx_mesh_destroy(now);
    fx_mesh_destroy(after);
    return sqrt(sum);
}

TEST(velocities, "unit/tread/wraps/velocities") {
    rig *r = wrap_pickup(5);
    r->cars[0].weave = 0.3;
    r->cars[0].turn_rate = 0.5;
    fx_traffic *traffic = rig_traffic(r);
    fx_wraps *wraps = wrap_make(traffic, &r->desc, 16);
    for (uint32_t form = 0; form < 8; form++) {
        double wheel = velocity_error(wraps, RIG_FL, form, 2.5 / 24),
               body = velocity_error(wraps, RIG_BODY, form, 2.5 / 24);
        test_note("form %u: %.3f and %.3f m/s", form, wheel, body);
        /* Velocities leave out the swelling that keeps the source within a deforming wrap. */
        CHECK_BELOW(fmax(wheel, body), form & FX_WRAP_SHRUNK && form & FX_WRAP_DEFORMING ? 0.25 : 0.05);
    }
    fx_wraps_destroy(wraps);
    fx_traffic_destroy(traffic);
}

static fx_affine lift_hatch(void *user, size_t part, double time) {
    fx_affine pose = rig_transform(user, part, time);
    if (part == RIG_BODY + 1) pose.m[1][3] += 0.2 * time;
    return pose;
}

static float top_of_body(fx_wraps *wraps, uint32_t form) {
    fx_mesh *mesh = wrap_mesh(wraps, RIG_BODY, form, 1);
    float top = -FX_FAR;
    for (size_t v = 0; v < mesh->vertex_count; v++) top = fx_maxf(top, mesh->positions[v].y);
    fx_mesh_destroy(mesh);
    return top;
}

TEST(hatch, "unit/tread/wraps/moving-parts-bend-a-body-until-it-is-driven") {
    rig *r = rig_plain(3);
    rig_part(r, RIG_BODY);
    rig_box(r, rig_at(0, 1.35, -0.8), 0.8, 0.1, 0.8);
    r->desc.transform = lift_hatch;
    r->desc.end = 1;
    fx_traffic *traffic = rig_traffic(r);
    for (int driven = 0; driven < 2; driven++) {
        fx_route route = fx_route_defaults();
        if (driven) CHECK_OK(fx_traffic_drive(traffic, 0, &route, &test_error));
        fx_wraps *wraps = wrap_make(traffic, &r->desc, 24);
        for (uint32_t form = 0; form < 2; form++)
            CHECK_NEAR(top_of_body(wraps, form | FX_WRAP_DEFORMING) - top_of_body(wraps, form),
                       driven ? 0 : 0.2, 0.02);
        fx_wraps_destroy(wraps);
    }
    fx_traffic_destroy(traffic);
}

static fx_status deform_all(void *user, size_t part, double time, fx_vec3 *positions, fx_error *error) {
    const rig *r = user;
    for (part = 0; part <= RIG_BODY; positions += r->parts[part++].triangles.vertex_count)
        CHECK_OK(rig_deform(user, part, time, positions, error));
    return FX_OK;
}

TEST(one_mesh, "unit/tread/wraps/a-whole-car-in-one-point-cache") {
    rig *r = rig_plain(4);
    r->keys = RIG_POINT_CACHE;
    r->squash = 0.15;
    uint32_t *index = r->indices, base = 0;
    for (size_t part = 0; part <= RIG_BODY; base += (uint32_t)r->parts[part++].triangles.vertex_count) {
        for (size_t i = 0; i < 3 * r->parts[part].triangles.count; i++) *index++ += base;
    }
    fx_part whole = fx_part_of("car", fx_triangles_of(NULL, r->vertex_count, r->indices, r->index_count / 3));
    whole.deforms = true;
    fx_traffic_desc desc = r->desc;
    desc.parts = &whole;
    desc.part_count = 1;
    desc.deform = deform_all;
    desc.end = 0.5;
    fx_traffic *traffic = NULL;
    CHECK_OK(fx_traffic_create(&desc, &traffic, &test_error));
    CHECK_NEAR(fx_traffic_wheel(traffic, RIG_RR, 0.3).spin, 1.2 / RIG_RADIUS, 0.01);
    fx_wraps *wraps = wrap_make(traffic, &desc, 24);
    for (size_t model = 0; model <= RIG_BODY; model++) {
        fx_mesh *source = wrap_mesh(wraps, model, FX_WRAP_DEFORMING | FX_WRAP_SPINNING, 0.3),
                *wrap = wrap_mesh(wraps, model, EVERY_FORM, 0.3);
        CHECK(source->triangle_count == r->parts[model].triangles.count);
        wrap_check_closed(wrap);
        CHECK(wrap_measure(wrap, source).outside == 0);
        fx_mesh_destroy(source);
        fx_mesh_destroy(wrap);
    }
    fx_wraps_destroy(wraps);
    fx_traffic_destroy(traffic);
}

TEST(no_body, "unit/tread/wraps/no-body") {
    rig *r = rig_plain(4);
    r->desc.part_count = 4;
    fx_traffic *traffic = rig_traffic(r);
    fx_wake_desc desc = fx_wake_defaults();
    desc.cell_size = 0.3f;
    desc.wraps = wrap_make(traffic, &r->desc, 8);
    fx_mesh *mesh = wrap_mesh(desc.wraps, RIG_BODY, EVERY_FORM, 1);
    CHECK(mesh->vertex_count == 0 && mesh->triangle_count == 0);
    fx_wake *wake = NULL;
    fx_scene scene;
    CHECK_OK(fx_wake_create(&desc, traffic, &wake, &test_error));
    CHECK_OK(fx_wake_scene(wake, NULL, 1, 0.04f, &scene, &test_error));
    CHECK(scene.collider_count == 5);
    fx_wake_destroy(wake);
    fx_mesh_destroy(mesh);
    fx_wraps_destroy(desc.wraps);
    fx_traffic_destroy(traffic);
}

TEST(copies, "unit/tread/wraps/copies-share-their-colliders") {
    for (int way = 0; way < 4; way++) {
        rig *r = rig_plain(4);
        r->cars[1].start = fx_d3(30, 0, 7);
        r->cars[1].course = 1;
        rig_add_car(r, 1);
        bool same = way < 2;
        if (!same) r->vertices[r->vertex_count - 6].y += 0.1f;
        fx_traffic *traffic = rig_traffic(r);
        fx_wake_desc desc = fx_wake_defaults();
        desc.cell_size = 0.15f;
        desc.wraps = way % 2 ? wrap_make(traffic, &r->desc, 16) : NULL;
        fx_wake *wake = NULL;
        fx_scene scene;
        CHECK_OK(fx_wake_create(&desc, traffic, &wake, &test_error));
        CHECK_OK(fx_wake_scene(wake, NULL, 1, 0.04f, &scene, &test_error));
        const fx_shape *first = &scene.colliders[0].region.shape;
        CHECK(first->field && (first->field == scene.colliders[1].region.shape.field) == same);
        CHECK(scene.colliders[2].region.shape.mesh == scene.colliders[6].region.shape.mesh);
        fx_wake_destroy(wake);
        fx_wraps_destroy(desc.wraps);
        fx_traffic_destroy(traffic);
    }
}

static fx_status spoil_late_frames(void *user, size_t part, double time, fx_vec3 *positions,
                                   fx_error *error) {
    fx_status status = wrap_deform(user, part, time, positions, error);
    if (time > 0.9) positions[1].x = NAN;
    return status;
}

TEST(wrap_refusals, "unit/tread/wraps/bad-arguments") {
    rig *r = wrap_pickup(5);
    fx_traffic *traffic = rig_traffic(r), *other = rig_traffic(r);
    fx_traffic_desc source = r->desc;
    fx_wraps_desc desc = fx_wraps_defaults(), zeros = {0};
    fx_wraps *wraps = NULL;
    CHECK_FAILS(fx_wraps_create(&zeros, traffic, &wraps, &test_error), "fx_wraps_defaults");
    CHECK_FAILS(fx_wraps_create(&desc, traffic, &wraps, &test_error), "source");
    desc.source = &source;
    CHECK_FAILS(fx_wraps_create(&desc, NULL, &wraps, &test_error), "traffic");
    desc.resolution = 257;
    CHECK_FAILS(fx_wraps_create(&desc, traffic, &wraps, &test_error), "resolution is 257");
    desc.resolution = 8;
    source.part_count = 3;
    CHECK_FAILS(fx_wraps_create(&desc, traffic, &wraps, &test_error), "part 3");
    source = r->desc;
    r->parts[1].triangles.vertex_count--;
    CHECK_FAILS(fx_wraps_create(&desc, traffic, &wraps, &test_error), "part 1");
    r->parts[1].triangles.vertex_count++;
    CHECK(!wraps);

    source.deform = spoil_late_frames;
    wraps = wrap_make(traffic, &source, 8);
    fx_mesh *mesh = NULL;
    CHECK_FAILS(fx_wraps_wheel(NULL, 0, 0, 0, &mesh, &test_error), "wraps");
    CHECK_FAILS(fx_wraps_wheel(wraps, 4, 0, 0, &mesh, &test_error), "wheel is 4");
    CHECK_FAILS(fx_wraps_body(wraps, 1, 0, 0, &mesh, &test_error), "vehicle is 1");
    CHECK_FAILS(fx_wraps_wheel(wraps, 0, 8, 0, &mesh, &test_error), "form is 8");
    CHECK_FAILS(fx_wraps_wheel(wraps, 0, 0, NAN, &mesh, &test_error), "time is");
    CHECK_FAILS(fx_wraps_wheel(wraps, 0, 0, 0, NULL, &test_error), "mesh");
    CHECK_FAILS(fx_wraps_body(wraps, 0, EVERY_FORM, 1, &mesh, &test_error), "is not finite");
    CHECK(!mesh);
    fx_mesh_destroy(wrap_mesh(wraps, RIG_BODY, EVERY_FORM, 0.5));

    fx_wake_desc sampling = fx_wake_defaults();
    sampling.cell_size = 0.2f;
    sampling.wraps = wraps;
    fx_wake *wake = NULL;
    CHECK_FAILS(fx_wake_create(&sampling, other, &wake, &test_error), "another traffic");
    fx_wraps_destroy(wraps);
    fx_traffic_destroy(traffic);
    fx_traffic_destroy(other);
}

/* Each call that fails for want of memory is made again, and must then work. */
#define TWICE(call) CHECK_OK((call) == FX_OUT_OF_MEMORY ? (call) : FX_OK)

TEST(wrap_memory, "unit/tread/wraps/each-allocation-fails") {
    rig *r = rig_empty(5);
    rig_part(r, RIG_FL)->role = FX_PART_WHEEL;
    rig_cylinder(r, rig_at(0, 0, 0), RIG_RADIUS, 0.32, 12);
    rig_part(r, RIG_BODY)->role = FX_PART_BODY;
    wrap_panel(r, fx_v3(0, 0.8f, 0), fx_v3(0.2f, 0, 0), fx_v3(0, 0, 1.5f));
    r->keys = RIG_POINT_CACHE;
    r->squash = 0.15;
    fx_traffic *traffic = rig_traffic(r);
    fx_mesh *expected = NULL;
    kit_heap first_heap = {0};
    size_t refuse = 0;
    for (; refuse <= first_heap.calls; refuse++) {
        kit_heap heap = {.refuse = refuse};
        fx_wraps_desc desc = fx_wraps_defaults();
        fx_wake_desc sampling = fx_wake_defaults();
        desc.source = &r->desc;
        desc.resolution = 8;
        desc.host = sampling.host = kit_host(refuse ? &heap : &first_heap);
        sampling.cell_size = 0.3f;
        fx_wake *wake = NULL;
        fx_mesh *mesh = NULL;
        fx_scene scene;
        TWICE(fx_wraps_create(&desc, traffic, &sampling.wraps, &test_error));
        TWICE(fx_wraps_wheel(sampling.wraps, 0, EVERY_FORM, 0.3, &mesh, &test_error));
        TWICE(fx_wake_create(&sampling, traffic, &wake, &test_error));
        TWICE(fx_wake_scene(wake, NULL, 0.3, 0.04f, &scene, &test_error));
        if (!expected) expected = mesh;
        CHECK(memcmp(mesh->positions, expected->positions, mesh->vertex_count * sizeof(fx_vec3)) == 0);
        if (mesh != expected) fx_mesh_destroy(mesh);
        fx_wake_destroy(wake);
        fx_wraps_destroy(sampling.wraps);
        CHECK(heap.live == 0);
    }
    test_note("%zu allocations", refuse - 1);
    fx_mesh_destroy(expected);
    fx_traffic_destroy(traffic);
}
