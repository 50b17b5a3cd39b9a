/* Trials of fx_rbd.h. */
#include "../rbd_kit.h"
#include "../trial_kit.h"

/* A default world, as `rbd`. */
#define MAKE_WORLD()                                                                                         \
    fx_rbd_desc world = fx_rbd_defaults();                                                                   \
    world.host = t->host;                                                                                    \
    NEW(rbd, rbd, fx_rbd_create(&world, &rbd, &test_error))

static void spoil_body(trial *t, fx_body *body) {
    SPOIL_FROM(body->shape, kind, half_size);
    SPOIL_FROM(*body, form, angular_velocity);
    SPOIL_FROM(*body, mass, weld);
    body->keyframed = trial_flag(t, false);
}

static void run_world(trial *t, fx_rbd *rbd, const fx_collider *collider, const fx_force_field *wind,
                      float dt) {
    const fx_scene scene = kit_scene(NULL, collider, NULL);
    for (int half = 0; half < 2; half++) {
        if (half) rbd = trial_resume(t, "RIGD", rbd);
        DO(fx_rbd_set_force_fields(rbd, wind, wind != NULL, &test_error));
        DO(fx_rbd_step(rbd, &scene, dt, NULL, &test_error));
    }
    trial_see_points(t, fx_rbd_bodies(rbd));
}

TRIAL(bodies, "property/trial/rbd-bodies", TRIAL_RESUMES) {
    fx_rbd_desc desc = fx_rbd_defaults();
    fx_vec3 corners[4] = {{0, 0, 0}, {0.4f, 0, 0}, {0, 0.4f, 0}, {0, 0, 0.4f}};
    fx_solid solids[2] = {fx_solid_hull(corners, trial_few(t, 4)), fx_solid_of(fx_shape_capsule(0.1f, 0.1f))};
    fx_body under = rbd_body(rbd_cube(0.5f), 0, 0.25f, 0), over = rbd_body(rbd_cube(0.5f), 0, 0.6f, 0);
    fx_collider ground = rbd_collider(fx_shape_ground());
    const size_t count = trial_few(t, 2);
    desc.host = t->host;
    SPOIL_FROM(desc, origin, first_id), SPOIL(corners[1]), SPOIL(solids[1].pose);
    SPOIL_FROM(solids[1].shape, kind, half_size), SPOIL(over.scale), SPOIL(ground.friction);
    spoil_body(t, &under);
    trial_spoil_region(t, &ground.region);
    NEW(rbd, rbd, fx_rbd_create(&desc, &rbd, &test_error));
    DO(fx_rbd_add_form(rbd, solids, count, &over.form, &test_error));
    DO(fx_rbd_add(rbd, &under, NULL, &test_error));
    DO(fx_rbd_add(rbd, &over, NULL, &test_error));
    run_world(t, rbd, &ground, NULL, trial_number(t, RBD_STEP));
}

TRIAL(joints, "property/trial/rbd-joints", TRIAL_RESUMES) {
    const fx_body a = rbd_body(rbd_cube(0.5f), 0, 0.25f, 0),
                  b = rbd_body(fx_shape_sphere(0.2f), 0.6f, 0.3f, 0);
    const fx_collider ground = rbd_collider(fx_shape_ground());
    fx_joint joint = rbd_joint(1, 2, fx_v3(0.3f, 0.3f, 0));
    joint.linear[1] = joint.angular[2] = fx_joint_spring(100, 1);
    joint.angular[0] = fx_joint_range(-1, 1);
    SPOIL_FROM(joint, a, lifetime);
    MAKE_WORLD();
    DO(fx_rbd_add(rbd, &a, NULL, &test_error));
    DO(fx_rbd_add(rbd, &b, NULL, &test_error));
    DO(fx_rbd_join(rbd, &joint, NULL, &test_error));
    run_world(t, rbd, &ground, NULL, RBD_STEP);
}

TRIAL(winds, "property/trial/rbd-fields", TRIAL_RESUMES) {
    const fx_body leaf = rbd_body(rbd_cube(0.5f), 0.3f, 1, 0);
    fx_force_field wind = fx_force_field_of(FX_FORCE_UNIFORM);
    wind.vector = fx_v3(0, 1, 0);
    SPOIL(wind.kind), SPOIL_FROM(wind, softness, seed);
    trial_spoil_region(t, &wind.region);
    for (int kind = 0; kind < FX_FORCE_GRID && t->status == FX_OK; kind++, wind.kind++) {
        MAKE_WORLD();
        DO(fx_rbd_add(rbd, &leaf, NULL, &test_error));
        run_world(t, rbd, NULL, &wind, RBD_STEP / 2);
    }
}

static void see_rig(trial *t, const fx_rig *rig) {
    for (size_t n = 0; n < rig->part_count; n++) SEE(rig->parts[n].pose), SEE(rig->parts[n].mass);
    for (size_t n = 0; n < rig->link_count; n++) SEE(rig->links[n].linear), SEE(rig->links[n].angular);
}

TRIAL(rigging, "property/trial/rig", TRIAL_EXACT) {
    const fx_triangles box = fx_mesh_triangles(trial_box(t, fx_v3(0, 0, 0), fx_v3(0.6f, 0.3f, 0.3f)));
    fx_rig_desc desc = fx_rig_defaults();
    desc.count = 2;
    desc.iterations = 1;
    desc.shapes = FX_RIG_SPHERES;
    desc.host = t->host;
    SPOIL_FROM(desc, count, material);
    NEW(rig, voxels, fx_rig_splat(&desc, &box, &voxels, &test_error));
    NEW(rig, fitted, fx_rig_fit(&desc, &box, &fitted, &test_error));
    see_rig(t, voxels), see_rig(t, fitted);
}

TRIAL(bagging, "property/trial/bag", TRIAL_EXACT) {
    const fx_triangles box = fx_mesh_triangles(trial_box(t, fx_v3(0, 0, 0), fx_v3(0.6f, 0.3f, 0.3f)));
    fx_bag_desc desc = fx_bag_defaults();
    desc.plates = 8;
    desc.lumps = 1;
    desc.host = t->host;
    SPOIL_FROM(desc, plates, filling);
    NEW(rig, bag, fx_rig_bag(&desc, &box, &bag, &test_error));
    see_rig(t, bag);
}

TRIAL(placing, "property/trial/rig-place", TRIAL_RESUMES) {
    fx_placement placement = fx_placement_defaults();
    fx_rig_instance instance;
    fx_region bones[2];
    size_t links = 1;
    SPOIL_FROM(placement, pose, tag), SPOIL(links);
    MAKE_WORLD();
    NEW(rig, rig, fx_rig_create(2, links, &t->host, &rig, &test_error));
    rig->parts[1].pose.position.x = 0.5f;
    spoil_body(t, &rig->parts[0]);
    if (links) {
        rig->links[0] = rbd_joint(1, 2, fx_v3(0.25f, 0, 0));
        SPOIL_FROM(rig->links[0], a, linear[0]);
    }
    DO(fx_rig_place(rig, &placement, rbd, &instance, &test_error));
    DO(fx_rig_bones(rig, instance, rbd, bones, &test_error));
    SEE(bones[1].motion);
    run_world(t, rbd, NULL, NULL, RBD_STEP);
    fx_rig_remove(rig, instance, rbd);
}

TRIAL(shredding, "property/trial/shredder", TRIAL_RESUMES) {
    fx_shredder_desc desc = fx_shredder_defaults();
    fx_body can = rbd_body(rbd_cube(0.1f), 0, 0.05f, 0), shred = rbd_body(rbd_cube(0.02f), 0, 0, 0);
    const float spin = trial_number(t, 20), dt = trial_number(t, RBD_STEP);
    can.velocity.y = -8;
    shred.layers = 2;
    desc.length = 0.3f;
    desc.discs = desc.teeth = desc.max_shreds = 2;
    desc.shreds = &shred;
    desc.shred_count = trial_few(t, 1);
    desc.host = t->host;
    SPOIL_FROM(desc, pose, tag), SPOIL_FROM(desc, shreds_per_kg, seed), SPOIL(shred.mass), SPOIL(can.mass);
    MAKE_WORLD();
    NEW(shredder, shredder, fx_shredder_create(&desc, rbd, &shredder, &test_error));
    NEW(mesh, rotor, fx_shredder_mesh(&desc, &rotor, &test_error));
    DO(fx_rbd_add(rbd, &can, NULL, &test_error));
    DO(fx_shredder_turn(shredder, rbd, spin, &test_error));
    for (int step = 0; step < 3; step++) {
        if (step == 1) rbd = trial_resume(t, "RIGD", rbd), shredder = trial_resume(t, "SHRD", shredder);
        fx_rbd_on_contact(rbd, fx_shredder_contact, shredder);
        DO(fx_rbd_step(rbd, NULL, RBD_STEP, NULL, &test_error));
        DO(fx_shredder_update(shredder, rbd, dt, NULL, &test_error));
    }
    trial_see_mesh(t, rotor);
    trial_see_points(t, fx_rbd_bodies(rbd));
}

TRIAL(tipping, "property/trial/tip", TRIAL_EXACT) {
    fx_tip tip = fx_tip_defaults();
    fx_vec3 halves[3] = {{0.3f, 0.1f, 0.2f}, {2, 2, 2}, {0.1f, 0.4f, 0.1f}};
    fx_motion motions[3];
    const size_t count = trial_few(t, 3);
    SPOIL_FROM(tip, pose, seed), SPOIL(halves[0]);
    DO(fx_tip_pack(&tip, halves, count, motions, &test_error));
    for (size_t n = 0; n < count; n++) SEE(motions[n]);
}

TRIAL(burning, "property/trial/burn", TRIAL_EXACT) {
    fx_points *things = trial_particles(t);
    float *ages = trial_column(t, things, "age", FX_FLOAT32, 1);
    fx_burn burn = fx_burn_defaults();
    fx_emitter hearths[27];
    size_t count;
    for (size_t n = 0; n < fx_points_count(things); n++) ages[n] = burn.delay + burn.duration / 2;
    burn.host = t->host;
    SPOIL_FROM(burn, delay, seed);
    if (fx_points_count(things)) SPOIL(ages[0]);
    DO(fx_burn_emitters(&burn, things, hearths, &count, &test_error));
    for (size_t n = 0; n < count; n++) SEE(hearths[n].region.motion), SEE(hearths[n].fuel_rate);
}

static fx_emitter thrower(trial *t) {
    fx_emitter emitter = fx_emitter_defaults();
    emitter.particle_rate = 100;
    emitter.velocity = fx_v3(1, 2, 0);
    trial_spoil_emitter(t, &emitter);
    return emitter;
}

TRIAL(throwing, "property/trial/debris", 0) {
    const fx_emitter emitter = thrower(t);
    const fx_scene scene = kit_scene(&emitter, NULL, NULL);
    fx_debris debris = fx_debris_defaults();
    const float dt = trial_number(t, 0.04f);
    double time = 1;
    uint32_t shape = 1;
    MAKE_WORLD();
    DO(fx_debris_add_forms(rbd, &debris.first_form, &test_error));
    SPOIL_FROM(debris, first_form, seed), SPOIL(debris.body.friction), SPOIL(time), SPOIL(shape);
    DO(fx_debris_throw(&debris, rbd, &scene, time, dt, NULL, &test_error));
    NEW(mesh, stone, fx_debris_mesh(shape, &t->host, &stone, &test_error));
    trial_see_points(t, fx_rbd_bodies(rbd));
}

TRIAL(grains, "property/trial/sand", TRIAL_RESUMES) {
    const fx_emitter emitter = thrower(t);
    fx_collider ground = rbd_collider(fx_shape_ground());
    const fx_scene scene = kit_scene(&emitter, &ground, NULL);
    fx_sand_desc desc = fx_sand_defaults();
    fx_region heap = fx_region_of(fx_shape_sphere(0.03f), fx_v3(0, 0.02f, 0));
    fx_vec3 place = {0, 0.06f, 0}, velocity = {0, -1, 0};
    const bool asleep = trial_flag(t, false);
    const float dt = trial_number(t, 0.005f);
    desc.host = t->host;
    SPOIL_FROM(desc, origin, first_id), SPOIL(place), SPOIL(velocity), SPOIL(ground.friction);
    SPOIL_FROM(heap.shape, kind, half_size), SPOIL(heap.motion.pose.position);
    trial_spoil_region(t, &ground.region);
    NEW(sand, sand, fx_sand_create(&desc, &sand, &test_error));
    DO(fx_sand_fill(sand, &heap, &scene, asleep, &test_error));
    DO(fx_sand_add(sand, &place, &velocity, 1, &test_error));
    if (fx_points_count(fx_sand_particles(sand)) > 1000) return;
    DO(fx_sand_step(sand, &scene, dt, NULL, &test_error));
    sand = trial_resume(t, "SAND", sand);
    DO(fx_sand_configure(sand, &desc, &test_error));
    DO(fx_sand_step(sand, &scene, dt, NULL, &test_error));
    trial_see_points(t, fx_sand_particles(sand));
}

TRIAL(beds, "property/trial/sand-bed", 0) {
    fx_sand_desc desc = fx_sand_defaults();
    fx_sand_bed bed = fx_sand_bed_defaults();
    fx_vec3 tracks[2] = {{0.2f, 0, 0.1f}, {0.21f, 0, 0.1f}};
    desc.host = t->host;
    bed.tracks = tracks;
    bed.track_count = trial_few(t, 2);
    bed.width = 0.06f;
    bed.depth = bed.margin = 0.03f;
    SPOIL(tracks[1]), SPOIL_FROM(bed, width, margin);
    trial_spoil_region(t, &bed.ground);
    NEW(sand, sand, fx_sand_create(&desc, &sand, &test_error));
    NEW(grid, floor, fx_sand_lay(sand, &bed, &floor, &test_error));
    trial_see_points(t, fx_sand_particles(sand));
}

/* A row of cubes, which serve as their own poses; two to each parent. */
static fx_points *cube_row(trial *t, size_t count, float edge) {
    fx_points *points = trial_points(t, count);
    fx_vec3 *positions = trial_column(t, points, "position", FX_FLOAT32, 3),
            *halves = trial_column(t, points, "half_size", FX_FLOAT32, 3);
    fx_quat *turns = trial_column(t, points, "orientation", FX_FLOAT32, 4);
    float *volumes = trial_column(t, points, "volume", FX_FLOAT32, 1);
    uint64_t *ids = trial_column(t, points, "id", FX_UINT64, 1);
    int32_t *parents = trial_column(t, points, "parent", FX_INT32, 1);
    trial_column(t, points, "velocity", FX_FLOAT32, 3);
    trial_column(t, points, "angular_velocity", FX_FLOAT32, 3);
    for (size_t n = 0; n < count; n++) {
        positions[n] = fx_v3(0, edge * ((float)n + 0.5f), 0);
        halves[n] = fx_v3(edge / 2, edge / 2, edge / 2);
        turns[n] = fx_quat_identity();
        volumes[n] = edge * edge * edge;
        ids[n] = 100 * count + n;
        parents[n] = (int32_t)n / 2;
    }
    return points;
}

TRIAL(timing, "property/trial/derez-timing", TRIAL_EXACT) {
    uint32_t bonds[6] = {0, 1, 1, 2, 2, 3};
    float shares[4] = {0, 0, 1, 1};
    const fx_cubes cubes = {cube_row(t, trial_few(t, 4), 0.2f), bonds, trial_few(t, 3)};
    fx_derez_matter matter = fx_derez_matter_defaults();
    fx_derez_front front = fx_derez_front_defaults();
    fx_derez_chunks chunks = fx_derez_chunks_defaults();
    fx_derez_limb limb = fx_derez_limb_defaults();
    fx_region bound = fx_region_of(fx_shape_sphere(0.2f), fx_v3(0, 0.7f, 0));
    const float start = trial_number(t, 0), dt = trial_number(t, 0.04f);
    limb.shares = shares;
    front.leaps = trial_flag(t, true);
    SPOIL_FROM(matter, density, seed), SPOIL(front.from), SPOIL_FROM(front, start, seed), SPOIL(bonds[1]);
    SPOIL_FROM(chunks, count, seed), SPOIL(limb.start), SPOIL_FROM(limb, gap, push), SPOIL(shares[2]);
    trial_spoil_region(t, &bound);
    DO(fx_derez_prepare(&matter, &cubes, &test_error));
    trial_spoil_points(t, cubes.points);
    DO(fx_derez_spread(&front, &cubes, &test_error));
    DO(fx_derez_sweep(&bound, "release", cubes.points, cubes.points, start, dt, cubes.points, &test_error));
    DO(fx_derez_chunk(&chunks, &cubes, &test_error));
    DO(fx_derez_sever(&limb, &cubes, &test_error));
    trial_see(t, fx_points_find(cubes.points, "cut")->data, fx_points_count(cubes.points) * sizeof(float));
}

static void run_second_stage(trial *t, const fx_points *parents, const fx_points *guide) {
    const fx_derez_matter matter = fx_derez_matter_defaults();
    fx_derez_desc desc = fx_derez_defaults();
    desc.stage = 2;
    desc.cubes.points = cube_row(t, 8, 0.1f);
    desc.parents = parents;
    desc.start = 1;
    desc.host = t->host;
    SPOIL(*(int32_t *)fx_points_find(desc.cubes.points, "parent")->data);
    DO(fx_derez_inherit(&matter, parents, desc.cubes.points, &test_error));
    NEW(derez, derez, fx_derez_create(&desc, guide, &derez, &test_error));
    derez = trial_resume(t, "DREZ", derez);
    DO(fx_derez_step(derez, guide, NULL, 0.005f, NULL, &test_error));
    trial_see_points(t, fx_derez_poses(derez));
}

TRIAL(stages, "property/trial/derez-stages", TRIAL_RESUMES) {
    const uint32_t bonds[6] = {0, 1, 1, 2, 2, 3};
    const fx_derez_matter matter = fx_derez_matter_defaults();
    const float dt = trial_number(t, 0.005f);
    fx_derez_desc desc = fx_derez_defaults();
    fx_vec3 knee = {0, 0.6f, 0};
    fx_points *cubes = cube_row(t, 4, 0.2f);
    desc.cubes = (fx_cubes){cubes, bonds, 3};
    desc.joints = &knee;
    desc.joint_count = 1;
    desc.ragdoll = 0.003f;
    desc.host = t->host;
    DO(fx_derez_prepare(&matter, &desc.cubes, &test_error));
    *(float *)fx_points_find(cubes, "release")->data = *(float *)fx_points_find(cubes, "cut")->data = 0;
    trial_spoil_points(t, cubes);
    SPOIL(desc.stage), SPOIL_FROM(desc, start, velocity), SPOIL_FROM(desc, swing, quality), SPOIL(knee);
    NEW(derez, derez, fx_derez_create(&desc, cubes, &derez, &test_error));
    DO(fx_derez_step(derez, cubes, NULL, dt, NULL, &test_error));
    derez = trial_resume(t, "DREZ", derez);
    DO(fx_derez_step(derez, cubes, NULL, dt, NULL, &test_error));
    trial_see_points(t, fx_derez_poses(derez));
    run_second_stage(t, cubes, fx_derez_poses(derez));
}
