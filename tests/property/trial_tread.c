/* Trials of fx_tread.h. */
#include "../trial_kit.h"
#include "../unit/tread_rig.h"

/* A plain car, which rolls for three frames. */
static rig *short_drive(trial *t) {
    rig *r = rig_empty(5);
    for (int wheel = 0; wheel < 4; wheel++) {
        rig_part(r, wheel);
        rig_cylinder(r, rig_at(0, 0, 0), RIG_RADIUS, RIG_WIDTH, 12);
    }
    rig_part(r, RIG_BODY);
    rig_box(r, rig_at(0, 0.55, 0), 1.4, 0.6, 4.2);
    r->desc.end = 0.125;
    r->desc.host = t->host;
    return r;
}

/* One for all the trials that only read it, since finding wheels costs more than they do. */
static const fx_traffic *shared_traffic(trial *t, const fx_traffic_desc **source) {
    static fx_traffic *traffic;
    rig *r = short_drive(t);
    r->desc.host = (fx_host){0};
    if (!traffic) traffic = rig_traffic(r);
    if (source) *source = &r->desc;
    return traffic;
}

static void see_traffic(trial *t, const fx_traffic *traffic) {
    const fx_traffic_info *info = fx_traffic_inspect(traffic);
    const fx_wheel_state wheel = fx_traffic_wheel(traffic, 0, info->end);
    const fx_motion motion = fx_traffic_vehicle(traffic, 0, info->start);
    SEE(wheel.pose), SEE(wheel.contact), SEE(wheel.slip_velocity), SEE(motion), SEE(info->bounds);
}

TRIAL(finding, "property/trial/traffic", TRIAL_EXACT) {
    rig *r = short_drive(t);
    double time = 0.1;
    r->desc.part_count = trial_few(t, 5);
    r->parts[0].triangles.count = trial_few(t, r->parts[0].triangles.count);
    r->parts[0].deforms = trial_flag(t, false);
    SPOIL_FROM(r->desc, start, origin), SPOIL(r->desc.forward), SPOIL(r->parts[0].role), SPOIL(time);
    SPOIL(r->parts[0].radius), SPOIL(r->vertices[13]), SPOIL(r->indices[80]), SPOIL(r->mounts[0].m[0]);
    SPOIL(r->mounts[4].m[1]);
    NEW(traffic, traffic, fx_traffic_create(&r->desc, &traffic, &test_error));
    see_traffic(t, traffic);
    fx_traffic_wheel(traffic, 1, time), fx_traffic_vehicle(traffic, 0, time),
        fx_traffic_piece(traffic, 0, time);
}

TRIAL(driving, "property/trial/drive", TRIAL_EXACT) {
    const rig *r = short_drive(t);
    fx_waypoint points[3] = {
        {{0, 0, 0}, 10, 0, 0, 0}, {{0, 0, 1}, 10, 1, 0.1f, 0}, {{0.3f, 0, 2}, 8, 0, 0, 1}};
    fx_route route = fx_route_defaults();
    size_t vehicle = 0;
    route.points = points;
    route.point_count = trial_few(t, 3);
    SPOIL(points[1]), SPOIL(route.start), SPOIL(vehicle);
    NEW(traffic, traffic, fx_traffic_create(&r->desc, &traffic, &test_error));
    DO(fx_traffic_drive(traffic, vehicle, &route, &test_error));
    see_traffic(t, traffic);
}

TRIAL(crowding, "property/trial/crowd", TRIAL_EXACT) {
    const rig *r = short_drive(t);
    fx_crowd_desc desc = fx_crowd_defaults();
    desc.count = 2;
    desc.lead_in = desc.duration = 0.1;
    SPOIL_FROM(desc, pattern, seed);
    NEW(traffic, models, fx_traffic_create(&r->desc, &models, &test_error));
    NEW(traffic, crowd, fx_crowd_create(&desc, models, &crowd, &test_error));
    see_traffic(t, crowd);
}

TRIAL(wrapping, "property/trial/wraps", TRIAL_EXACT) {
    fx_wraps_desc desc = fx_wraps_defaults();
    const fx_traffic *traffic = shared_traffic(t, &desc.source);
    uint32_t form = FX_WRAP_SHRUNK | FX_WRAP_DEFORMING;
    size_t index = 0;
    double time = 0.1;
    desc.resolution = 8;
    desc.host = t->host;
    SPOIL(desc.resolution), SPOIL(form), SPOIL(index), SPOIL(time);
    NEW(wraps, wraps, fx_wraps_create(&desc, traffic, &wraps, &test_error));
    NEW(mesh, wheel, fx_wraps_wheel(wraps, index, form, time, &wheel, &test_error));
    NEW(mesh, body, fx_wraps_body(wraps, index, form, time, &body, &test_error));
    trial_see_mesh(t, wheel), trial_see_mesh(t, body);
}

TRIAL(waking, "property/trial/wake", TRIAL_EXACT) {
    const fx_traffic *traffic = shared_traffic(t, NULL);
    fx_wake_desc desc = fx_wake_defaults();
    fx_dust dust = fx_dust_defaults();
    float gains[4] = {1, 1, 1, 1};
    const float dt = trial_number(t, 0.04f);
    double time = 0.05;
    fx_scene scene;
    desc.cell_size = 1;
    desc.host = t->host;
    dust.gains = gains;
    SPOIL(desc.cell_size), SPOIL_FROM(desc, friction, sink), SPOIL(time);
    SPOIL_FROM(dust, rolling, seed), SPOIL(dust.particles), SPOIL(gains[2]);
    NEW(wake, wake, fx_wake_create(&desc, traffic, &wake, &test_error));
    DO(fx_wake_scene(wake, &dust, time, dt, &scene, &test_error));
    for (size_t n = 0; n < scene.emitter_count; n++)
        SEE(scene.emitters[n].rate), SEE(scene.emitters[n].velocity), SEE(scene.emitters[n].region.motion);
}

static fx_ribbons_desc one_stroke(trial *t, fx_stroke *stroke, fx_stroke_point *points) {
    fx_ribbons_desc desc = fx_ribbons_defaults();
    for (int n = 0; n < 3; n++)
        points[n] = (fx_stroke_point){n, {0.3f * (float)n, 0, 0.02f * (float)(n * n)}, 1, 0.2f, 0};
    *stroke = fx_stroke_defaults();
    stroke->points = points;
    stroke->point_count = trial_few(t, 3);
    desc.strokes = stroke;
    desc.stroke_count = trial_few(t, 1);
    desc.host = t->host;
    return desc;
}

TRIAL(ribbons, "property/trial/ribbons", TRIAL_EXACT) {
    fx_stroke stroke;
    fx_stroke_point points[3];
    fx_ribbons_desc desc = one_stroke(t, &stroke, points);
    desc.traffic = shared_traffic(t, NULL);
    SPOIL_FROM(desc, start, end), SPOIL(desc.tolerance), SPOIL_FROM(stroke, width, radius);
    SPOIL(points[1]), SPOIL(points[2].time);
    NEW(mesh, mesh, fx_ribbons_create(&desc, &mesh, &test_error));
    trial_see_mesh(t, mesh);
}

static void bake_and_shade(trial *t, const fx_marks *marks) {
    fx_mark_window window = {2, -2, 4, 4};
    fx_soil soil = fx_soil_defaults();
    float signals[16 * FX_SIGNAL_COUNT], shades[16 * FX_SHADE_COUNT];
    double time = 2;
    size_t tile = 0;
    SPOIL_FROM(window, i, j), SPOIL_FROM(soil, rut, specular), SPOIL(time), SPOIL(tile);
    fx_marks_change(marks, tile, 0, time);
    DO(fx_marks_bake(marks, window, time, signals, &test_error));
    DO(fx_soil_shade(&soil, signals, 16, shades, &test_error));
    SEE(signals), SEE(shades);
}

TRIAL(marking, "property/trial/marks", TRIAL_EXACT) {
    fx_stroke stroke;
    fx_stroke_point points[3];
    const fx_ribbons_desc drawing = one_stroke(t, &stroke, points);
    fx_marks_desc desc = fx_marks_defaults();
    float image[4] = {0, 1, 1, 0};
    desc.pattern = (fx_tread_pattern){FX_PATTERN_IMAGE, 0, image, (int)trial_few(t, 2), 2};
    desc.texel_size = 0.03f;
    desc.tile_size = 16;
    desc.border = 1;
    desc.host = t->host;
    SPOIL_FROM(desc.pattern, kind, repeats), SPOIL(image[1]), SPOIL_FROM(desc, noise_size, border);
    SPOIL_FROM(desc.presence.slip, count, at[1]), SPOIL(desc.blur.slip.value[1]),
        SPOIL(desc.noise.spin.count);
    NEW(mesh, mesh, fx_ribbons_create(&drawing, &mesh, &test_error));
    trial_spoil_points(t, mesh->vertices);
    if (mesh->triangle_count) SPOIL(mesh->indices[0]);
    desc.ribbons = mesh;
    NEW(marks, marks, fx_marks_create(&desc, &marks, &test_error));
    bake_and_shade(t, marks);
}
