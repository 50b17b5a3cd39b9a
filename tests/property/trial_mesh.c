/* Trials of fx_mesh.h. */
#include "../trial_kit.h"

/* A slab of water whose top is at y = 0.4 m, on cells that one tile holds. */
static fx_grid_desc pool_desc(trial *t) {
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = (fx_domain){.cell_size = 0.1f, .cells = {{1, 1, 1}, {7, 7, 7}}};
    desc.background[0] = 0.3f;
    desc.host = t->host;
    return desc;
}

static fx_status fill_pool(fx_grid *field, float first) {
    float values[6 * 6 * 6];
    for (int n = 0; n < 6 * 6 * 6; n++) values[n] = 0.1f * (float)(n / 6 % 6) - 0.25f;
    values[6 * 6 * 2 + 6 * 2 + 2] = first;
    return fx_grid_write(field, 0, (fx_cells){{1, 1, 1}, {7, 7, 7}}, values, &test_error);
}

static void destroy_slot(void *slot) {
    fx_grid_destroy(*(fx_grid **)slot);
}

TRIAL(fields, "property/trial/field", TRIAL_EXACT) {
    static fx_grid *field;
    fx_grid_desc desc = pool_desc(t);
    fx_collider collider = fx_collider_defaults();
    const fx_scene scene = kit_scene(NULL, &collider, NULL);
    const float value = trial_number(t, -0.05f), width = trial_number(t, 0.05f);
    SPOIL_FROM(desc.domain, cell_size, walls), SPOIL(desc.storage), SPOIL(desc.background[0]);
    SPOIL_FROM(collider.region.shape, kind, half_size), SPOIL(collider.region.motion.pose.position);
    DO(fx_grid_create(&desc, &field, &test_error));
    trial_own(t, &field, destroy_slot);
    DO(fill_pool(field, value));
    DO(fx_field_smooth(&field, width, &test_error));
    DO(fx_field_trim(&field, &scene, &test_error));
    NEW(mesh, mesh, fx_field_contour(field, true, &mesh, &test_error));
    trial_see_mesh(t, mesh);
}

TRIAL(horizon, "property/trial/horizon", TRIAL_EXACT) {
    const fx_grid_desc pool = pool_desc(t);
    fx_horizon_desc desc = fx_horizon_defaults();
    const float value = trial_number(t, -0.05f);
    desc.domain = pool.domain;
    desc.level = 0.4f;
    desc.host = t->host;
    SPOIL_FROM(desc, domain, contrast);
    NEW(grid, field, fx_grid_create(&pool, &field, &test_error));
    DO(fill_pool(field, value));
    NEW(mesh, contour, fx_field_contour(field, true, &contour, &test_error));
    trial_spoil_points(t, contour->vertices);
    NEW(mesh, sea, fx_horizon_mesh(&desc, contour, &sea, &test_error));
    trial_see(t, sea->positions, sea->vertex_count * sizeof(fx_vec3));
}

TRIAL(tags, "property/trial/tags", 0) {
    fx_points *particles = trial_particles(t), *before = trial_particles(t);
    fx_mesh *mesh = trial_box(t, fx_v3(0.3f, 0.2f, 0.2f), fx_v3(0.5f, 0.4f, 0.4f));
    fx_tag_desc desc = fx_tag_defaults();
    fx_projector projector = fx_projector_defaults();
    const float dt = trial_number(t, 0.04f), share = trial_number(t, 0.5f);
    desc.host = projector.host = t->host;
    SPOIL(desc.reach), SPOIL_FROM(projector, pose, depth);
    DO(fx_tag_velocity(before, NULL, dt, particles, NULL, &test_error));
    DO(fx_tag_rest(NULL, before, &test_error));
    DO(fx_tag_rest(before, particles, &test_error));
    DO(fx_tag_density(&desc, particles, "crowding", mesh->vertices, &test_error));
    NEW(points, key, fx_projector_key(&projector, before, &key, &test_error));
    DO(fx_tag_texture(&desc, particles, key, key, share, mesh->vertices, &test_error));
    trial_see_points(t, mesh->vertices);
    DO(fx_tag_attributes(&desc, particles, mesh->vertices, NULL, &test_error));
}

TRIAL(riders, "property/trial/riders", 0) {
    const fx_points *particles = trial_particles(t);
    fx_mesh *mesh = trial_box(t, fx_v3(0.2f, 0.2f, 0.2f), fx_v3(0.6f, 0.4f, 0.6f));
    fx_vec3 *normals = trial_column(t, mesh->vertices, "normal", FX_FLOAT32, 3);
    fx_riders_desc desc = fx_riders_defaults();
    fx_tag_desc tagging = fx_tag_defaults();
    const float dt = trial_number(t, 0.04f);
    for (size_t n = 0; n < mesh->vertex_count; n++) normals[n] = fx_v3(0, 1, 0);
    desc.host = tagging.host = t->host;
    SPOIL_FROM(desc, density, seed), SPOIL(tagging.reach), SPOIL(normals[12]);
    NEW(points, riders, fx_riders_scatter(&desc, mesh, &riders, &test_error));
    DO(fx_riders_follow(&tagging, particles, mesh, dt, riders, &test_error));
    trial_spoil_points(t, riders);
    DO(fx_riders_follow(&tagging, particles, mesh, dt, riders, &test_error));
    if (fx_points_count(riders)) SEE(*(fx_vec3 *)fx_points_find(riders, "position")->data);
}

static fx_surface_desc coarse_surface(trial *t) {
    fx_surface_desc desc = fx_surface_defaults();
    desc.cell_size = 0.1f;
    desc.slow_speed = 1;
    desc.fast_speed = 2;
    desc.window = 1;
    desc.min_size = 0.05f;
    desc.own_radii = trial_flag(t, true);
    desc.fix_blobs = trial_flag(t, false);
    desc.attributes = false;
    desc.host = t->host;
    SPOIL_FROM(desc, radius, cell_size), SPOIL_FROM(desc, look, min_size);
    return desc;
}

TRIAL(surfaces, "property/trial/surface", TRIAL_EXACT) {
    const fx_points *particles = trial_particles(t);
    fx_surface_desc desc = coarse_surface(t);
    DO(fx_surface_fit(&desc, particles, &test_error));
    NEW(mesh, mesh, fx_surface_mesh(&desc, particles, NULL, &mesh, &test_error));
    trial_see_mesh(t, mesh);
}

TRIAL(sequences, "property/trial/surfacer", TRIAL_EXACT) {
    const fx_points *particles = trial_particles(t);
    const fx_surface_desc desc = coarse_surface(t);
    const float dt = trial_number(t, 0.01f);
    NEW(surfacer, surfacer, fx_surfacer_create(&desc, &surfacer, &test_error));
    DO(fx_surfacer_push(surfacer, particles, dt, &test_error));
    if (!fx_surfacer_ready(surfacer)) DO(fx_surfacer_push(surfacer, particles, dt, &test_error));
    if (!fx_surfacer_ready(surfacer)) DO(fx_surfacer_push(surfacer, NULL, dt, &test_error));
    NEW(mesh, mesh, fx_surfacer_pull(surfacer, NULL, &mesh, &test_error));
    trial_see_mesh(t, mesh);
}

TRIAL(skins, "property/trial/skin", TRIAL_EXACT) {
    const fx_mesh *box = trial_box(t, fx_v3(-1, 0, 0), fx_v3(1, 0.4f, 0.4f));
    fx_region bones[2] = {fx_region_of(fx_shape_sphere(0.3f), fx_v3(-0.6f, 0.2f, 0.2f)),
                          fx_region_of(fx_shape_capsule(0.2f, 0.1f), fx_v3(0.6f, 0.2f, 0.2f))};
    fx_skin_desc desc = fx_skin_defaults();
    const size_t count = trial_few(t, 2);
    const float scale = trial_number(t, 2);
    fx_vec3 positions[24];
    desc.host = t->host;
    SPOIL_FROM(desc, influences, blend);
    trial_spoil_region(t, &bones[0]);
    NEW(skin, skin, fx_skin_create(&desc, box, bones, count, &skin, &test_error));
    trial_spoil_region(t, &bones[1]);
    DO(fx_skin_deform(skin, bones, count, scale, positions, NULL, NULL, &test_error));
    NEW(mesh, mesh, fx_skin_mesh(skin, bones, count, scale, &mesh, &test_error));
    SEE(positions);
    trial_see_mesh(t, mesh);
}

TRIAL(carriers, "property/trial/carrier", TRIAL_EXACT) {
    const fx_mesh *rest = trial_box(t, fx_v3(0, 0, 0), fx_v3(1, 1, 1)),
                  *animated = trial_box(t, fx_v3(0, 0, 0), fx_v3(1, 2, 1));
    fx_points *points = trial_particles(t);
    fx_vec3 *velocities = trial_column(t, animated->vertices, "velocity", FX_FLOAT32, 3);
    SPOIL(velocities[0]);
    DO(fx_points_resize(points, fx_points_count(points) > 2 ? 2 : fx_points_count(points), &test_error));
    NEW(carrier, carrier, fx_carrier_create(rest, points, &t->host, &carrier, &test_error));
    NEW(points, poses, fx_carrier_move(carrier, animated, &poses, &test_error));
    trial_see_points(t, poses);
    float weights[24] = {1}, shares[2] = {0};
    SPOIL(weights[0]);
    DO(fx_carrier_average(carrier, weights, shares, &test_error));
    SEE(shares);
}

static fx_points *poses_of(trial *t, const fx_points *cubes) {
    fx_points *poses = trial_points(t, fx_points_count(cubes));
    fx_vec3 *positions = trial_column(t, poses, "position", FX_FLOAT32, 3);
    fx_quat *turns = trial_column(t, poses, "orientation", FX_FLOAT32, 4);
    int32_t *stages = trial_column(t, poses, "stage", FX_INT32, 1);
    trial_column(t, poses, "velocity", FX_FLOAT32, 3);
    trial_column(t, poses, "angular_velocity", FX_FLOAT32, 3);
    trial_column(t, poses, "fallen", FX_INT32, 1);
    for (size_t n = 0; n < fx_points_count(poses); n++) {
        positions[n] = *(fx_vec3 *)fx_column_at(fx_points_find(cubes, "position"), n, 0);
        turns[n] = fx_quat_identity();
        stages[n] = n == 0;
    }
    trial_spoil_points(t, poses);
    return poses;
}

TRIAL(dicing, "property/trial/dice", TRIAL_EXACT) {
    fx_dice_desc desc = fx_dice_defaults();
    fx_dice_frame frame = fx_dice_frame_defaults();
    fx_dice_report report;
    size_t piece = 0;
    frame.animated = trial_box(t, fx_v3(0, 0, 0), fx_v3(0.7f, 0.3f, 0.3f));
    desc.cube_size = 0.4f;
    desc.host = t->host;
    SPOIL_FROM(desc, levels, cubes), SPOIL(frame.level), SPOIL(piece);
    NEW(dice, dice, fx_dice_create(&desc, frame.animated, &dice, &test_error));
    if (fx_points_count(fx_dice_points(dice, 0)) > 1000) return;
    frame.poses = poses_of(t, fx_dice_points(dice, 0));
    NEW(mesh, one, fx_dice_piece(dice, frame.level, piece, &one, &test_error));
    DO(fx_dice_measure(dice, &frame, &report, &test_error));
    NEW(mesh, intact, fx_dice_intact_mesh(dice, &frame, &intact, &test_error));
    NEW(mesh, loose, fx_dice_loose_mesh(dice, &frame, true, &loose, &test_error));
    NEW(points, instances, fx_dice_loose_points(dice, &frame, &instances, &test_error));
    trial_see_mesh(t, one), trial_see_mesh(t, intact), trial_see_mesh(t, loose);
    trial_see_points(t, instances);
}
