#include "sea_setup.h"

#include "hash.h"
#include "pool.h"

#define CELLS_ALONG_HULL 56

/* Cells by which the domain and the region grow, so that a small change of course seldom moves their sides. */
#define SIDE_STEP 64
#define REGION_STEP 4

#define WAVE_CELL_LIMIT 2e7
#define REGION_CELL_LIMIT 1e8 /* under the level */

/* In hull lengths. */
#define ABSORBER 1.0f
#define ROOM_ASTERN 0.5f /* for the hollow behind a transom, and the crest that closes it */
#define ROOM_UNDER 0.1f
#define ROOM_OVER 8.0f /* it is a ceiling to spray, and costs nothing while it is empty */

#define WASH_THRUST 6.0f /* times the square of the speed, over the length */

/* ==== Settings ======================================================================================== */

fx_vec3 sea_middle(const sea_setup *setup, int frame) {
    const hull *hull = setup->world->hull;
    return fx_pose_apply(hull_course(hull, frame), fx_v3(0, 0, -ROOM_ASTERN * hull->length / 2));
}

fx_bounds sea_box(const sea_setup *setup) {
    const fx_domain *domain = &setup->desc.waves.domain;
    const int32_t *lo = domain->cells.lo, *hi = domain->cells.hi;
    return fx_bounds_of(fx_v3_scale(fx_v3((float)lo[0], 0, (float)lo[2]), domain->cell_size),
                        fx_v3_scale(fx_v3((float)hi[0], 0, (float)hi[2]), domain->cell_size));
}

/* The region keeps its size and axes, so it takes in the hull at each of its headings. */
static void fit_region(sea_setup *setup) {
    const hull *hull = setup->world->hull;
    const float h = setup->desc.waves.domain.cell_size, length = hull->length;
    setup->desc.rim = fx_maxf((float)setup->world->shot->sea->rim * length, 4 * h);
    fx_vec3 reach = fx_v3(0, 0, 0);
    float keel = 0;
    for (int frame = hull->first_frame; frame <= hull->last_frame; frame++) {
        const fx_bounds box = hull_at(hull, frame)->box;
        const fx_vec3 middle = sea_middle(setup, frame);
        reach = fx_v3_max(reach, fx_v3_max(fx_v3_sub(middle, box.lo), fx_v3_sub(box.hi, middle)));
        keel = fx_minf(keel, box.lo.y);
    }
    const float step = REGION_STEP * h;
    const fx_vec3 first = sea_middle(setup, hull->first_frame),
                  half = fx_v3(step * ceilf((reach.x + 2 * setup->desc.rim) / step), 0,
                               step * ceilf((reach.z + 2 * setup->desc.rim) / step));
    fx_bounds *region = &setup->desc.region;
    *region = fx_bounds_of(fx_v3_sub(first, half), fx_v3_add(first, half));
    region->lo.y = step * floorf((keel - fx_maxf(ROOM_UNDER * length, 5 * h)) / step + 0.25f);
    region->hi.y = fx_maxf(ROOM_OVER * length, 5 * h);
}

/* All that the region sweeps, and the hull's margin. */
static fx_bounds box_round_track(const sea_setup *setup) {
    const hull *hull = setup->world->hull;
    const fx_vec3 half = fx_v3_scale(fx_v3_sub(setup->desc.region.hi, setup->desc.region.lo), 0.5f);
    fx_bounds box = fx_bounds_empty();
    for (int frame = hull->first_frame; frame <= hull->last_frame; frame++) {
        const fx_vec3 middle = sea_middle(setup, frame);
        box = fx_bounds_join(box, fx_bounds_of(fx_v3_sub(middle, half), fx_v3_add(middle, half)));
        box = fx_bounds_join(box, fx_bounds_grow(hull_at(hull, frame)->box,
                                                 (float)setup->world->shot->sea->margin * hull->length));
    }
    return box;
}

static fx_status fit_domain(sea_setup *setup, float h, fx_error *error) {
    const world *world = setup->world;
    const shot_sea *keys = world->shot->sea;
    fx_bounds box;
    fx_status status =
        assets_box(&world->assets, &keys->head, "domain", &keys->domain_min, &keys->domain_max, &box, error);
    if (status != FX_OK) return status;
    if (!keys->domain_min.count) box = box_round_track(setup);
    box = fx_bounds_grow(box, setup->desc.waves.absorber);
    fx_domain *domain = &setup->desc.waves.domain;
    double sides[3] = {0};
    for (int axis = 0; axis < 3; axis += 2) {
        const double lo = SIDE_STEP * floor((double)fx_v3_at(box.lo, axis) / (SIDE_STEP * h)),
                     hi = SIDE_STEP * ceil((double)fx_v3_at(box.hi, axis) / (SIDE_STEP * h));
        sides[axis] = hi - lo;
        domain->cells.lo[axis] = (int32_t)fmin(fmax(lo, -FX_CELL_LIMIT), FX_CELL_LIMIT);
        domain->cells.hi[axis] = (int32_t)fmin(fmax(hi, -FX_CELL_LIMIT), FX_CELL_LIMIT);
    }
    if (sides[0] * sides[2] <= WAVE_CELL_LIMIT && fmax(sides[0], sides[2]) <= FX_WAVES_SIDE_LIMIT)
        return FX_OK;
    return shot_fail(
        error, &keys->head, "cell_size",
        "at %.3g m, the sea would be %.0f by %.0f cells; the limits are %d a side and %.0f in all. Raise it, "
        "or give a smaller sea.domain_min and domain_max",
        h, sides[0], sides[2], FX_WAVES_SIDE_LIMIT, WAVE_CELL_LIMIT);
}

static fx_status check_region(const sea_setup *setup, fx_error *error) {
    const shot_sea *keys = setup->world->shot->sea;
    const float h = setup->desc.waves.domain.cell_size;
    fx_vec3 cells = fx_v3_scale(fx_v3_sub(setup->desc.region.hi, setup->desc.region.lo), 1 / h);
    cells.y = -setup->desc.region.lo.y / h;
    if (keys->depth < 4 * h)
        return shot_fail(error, &keys->head, "depth", "it must be at least 4 cells, or %.3g m", 4 * h);
    if ((double)cells.x * cells.y * cells.z <= REGION_CELL_LIMIT) return FX_OK;
    return shot_fail(error, &keys->head, "cell_size",
                     "at %.3g m, the 3D region would be %.0f by %.0f by %.0f cells; the limit is %.0f in all",
                     h, cells.x, cells.y, cells.z, REGION_CELL_LIMIT);
}

static void warn_of_doubts(const sea_setup *setup, world *world) {
    const shot_sea *keys = world->shot->sea;
    const fx_bounds sea = fx_bounds_grow(sea_box(setup), -setup->desc.waves.absorber);
    for (int frame = world->start; frame <= world->end && keys->domain_min.count; frame++) {
        const fx_bounds box = hull_at(world->hull, frame)->box;
        if (box.lo.x > sea.lo.x && box.hi.x < sea.hi.x && box.lo.z > sea.lo.z && box.hi.z < sea.hi.z)
            continue;
        const char *text = pool_text("at frame %d the hull is out of that box, where its wake dies", frame);
        world_warn(world, pool_text("sea.domain_min, domain_max: %s", text));
        break;
    }
    if (world->shot->output->with_input && !world->shot->output->set && world->hull->driven)
        world_warn(world, "output.with_input: the input's hull is not driven in shot.usda; hide it there, "
                          "and use /fx/hull");
}

static void set_sea(sea_setup *setup, float h) {
    const world *world = setup->world;
    const shot_sea *keys = world->shot->sea;
    fx_waves_desc *waves = &setup->desc.waves;
    waves->domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(0, 0, 0), h);
    waves->domain.origin = world->assets.origin;
    waves->method = (fx_waves_method)keys->method;
    waves->host = world->host;
    waves->gravity = (float)HULL_GRAVITY;
    waves->depth = isnan(keys->depth) ? FX_FAR : (float)keys->depth;
    waves->damping = (float)keys->damping;
    waves->absorber = ABSORBER * world->hull->length;
    setup->desc.water.upscale = (int)keys->upscale;
    setup->desc.water.liquid.max_substeps = (int)keys->max_substeps;
    setup->desc.water.liquid.max_iterations = (int)keys->max_iterations;
    setup->desc.water.spray.seed = (uint32_t)world->shot->settings->seed;
}

fx_status sea_setup_load(sea_setup *setup, world *world, const camera *camera, fx_error *error) {
    const shot *shot = world->shot;
    *setup = (sea_setup){.world = world, .desc = fx_sea_defaults()};
    const float h =
        (float)(world_fit(
                    world, "sea.cell_size", shot->sea->cell_size, world->hull->length / CELLS_ALONG_HULL,
                    pool_text("the hull is %.3g m long; this is at a quality of 1", world->hull->length)) /
                shot->settings->quality);
    set_sea(setup, h);
    fit_region(setup);
    fx_status status = check_region(setup, error);
    if (status == FX_OK) status = fit_domain(setup, h, error);
    if (status == FX_OK) warn_of_doubts(setup, world);
    return status == FX_OK
               ? props_load(&setup->props, world, camera, shot->props, shot->element, h / 2, error)
               : status;
}

void sea_setup_free(sea_setup *setup) {
    props_free(&setup->props);
    fx_grid_destroy(setup->body);
    fx_bvh_destroy(setup->loose);
}

fx_foam_desc sea_foam_settings(const sea_setup *setup, const fx_sea *sea, int frame) {
    const shot_foam *keys = setup->world->shot->foam;
    fx_foam_desc desc = fx_foam_defaults();
    desc.domain = fx_grid_inspect(fx_sea_field(sea, "surface"))->domain;
    desc.host = setup->world->host;
    desc.seed = (uint32_t)setup->world->shot->settings->seed;
    desc.full += (float)keys->onset - desc.onset;
    desc.onset = (float)keys->onset;
    desc.rate = (float)curve_at(&keys->rate, frame).x;
    desc.cover = (float)keys->cover;
    desc.fade = (float)keys->fade;
    desc.max_particles = (size_t)keys->max_particles;
    return desc;
}

/* ==== A step ========================================================================================== */

static uint64_t hash_place(uint64_t hash, const hull_place *place) {
    const fx_vec3 points[] = {place->position, place->box.lo, place->box.hi};
    const fx_pose poses[] = {place->drive, place->move};
    hash = hash_bytes(hash_bytes(hash, points, sizeof points), poses, sizeof poses);
    return hash_number(hash_number(hash, place->heading), place->speed);
}

uint64_t sea_hash(uint64_t hash, const sea_setup *setup, int frame) {
    const world *world = setup->world;
    const shot *shot = world->shot;
    const fx_domain *domain = &setup->desc.waves.domain;
    hash = hash_bytes(hash_number(hash, domain->cell_size), &domain->cells, sizeof domain->cells);
    hash =
        hash_bytes(hash_number(hash, shot->settings->seed), &setup->desc.region, sizeof setup->desc.region);
    hash = shot_hash(shot_hash(shot_hash(hash, &shot->sea->head, frame), &shot->foam->head, frame),
                     &shot->hull->pick.head, frame);
    hash = hash_word(hash_number(hash, shot->output->half), world->hull->meshes.asset->contents);
    hash = hash_bytes(hash, world->hull->body.parts, world->hull->body.count * sizeof(size_t));
    hash = hash_bytes(hash, world->hull->loose.parts, world->hull->loose.count * sizeof(size_t));
    hash = hash_place(hash_place(hash, hull_at(world->hull, frame - 1)), hull_at(world->hull, frame));
    return props_hash(hash, &setup->props, frame);
}

static fx_status make_body(sea_setup *setup, fx_error *error) {
    const world *world = setup->world;
    fx_sdf_desc desc = fx_sdf_defaults();
    desc.cell_size = setup->desc.waves.domain.cell_size;
    desc.band = 5;
    desc.host = world->host;
    fx_bvh *bvh = NULL;
    fx_status status = pick_bvh(&world->assets, &world->hull->body, hull_file_start(world),
                                FX_INSIDE_ENCLOSED, &world->host, &bvh, error);
    if (status == FX_OK) status = fx_sdf_create(&desc, bvh, &setup->body, error);
    fx_bvh_destroy(bvh);
    return status;
}

static fx_status prepare(sea_setup *setup, fx_error *error) {
    const world *world = setup->world;
    const pick *loose = &world->hull->loose;
    setup->prepared = true;
    setup->before = pool_array(loose->vertex_count, sizeof(fx_vec3));
    setup->after = pool_array(loose->vertex_count, sizeof(fx_vec3));
    fx_status status = world->hull->body.triangle_count ? make_body(setup, error) : FX_OK;
    if (status == FX_OK && loose->triangle_count)
        status = pick_bvh(&world->assets, loose, hull_file_start(world), FX_INSIDE_ENCLOSED, &world->host,
                          &setup->loose, error);
    if (status != FX_OK) return shot_fail(error, &world->shot->hull->pick.head, NULL, "%s", error->text);
    return props_sample_meshes(&setup->props, setup->desc.waves.domain.cell_size, error);
}

static fx_collider make_collider(const sea_setup *setup, fx_shape shape, fx_pose from, fx_pose to) {
    fx_collider made = fx_collider_defaults();
    made.region.shape = shape;
    made.region.thickness = setup->desc.waves.domain.cell_size / 4;
    made.region.motion = fx_motion_between(from, 0, to, (float)world_time(setup->world, 1));
    made.friction = (float)setup->world->shot->hull->friction;
    return made;
}

/* A propeller drives water astern and up, from just behind the hull. */
static fx_force make_wash(const sea_setup *setup, int frame) {
    const hull *hull = setup->world->hull;
    const float speed = hull_at(hull, frame)->speed, radius = (hull->box.hi.x - hull->box.lo.x) / 5;
    const fx_vec3 screw = fx_v3(0, hull_at(hull, frame)->box.lo.y, (hull->box.lo.z - hull->box.hi.z) / 2);
    fx_pose poses[2];
    for (int n = 0; n < 2; n++)
        poses[n] = fx_pose_of(fx_pose_apply(hull_course(hull, frame - 1 + n), screw), fx_quat_identity());
    fx_force wash = fx_force_defaults();
    wash.region.shape = fx_shape_sphere(radius);
    wash.region.motion = fx_motion_between(poses[0], 0, poses[1], (float)world_time(setup->world, 1));
    wash.acceleration = fx_v3_scale(fx_quat_rotate(hull_course(hull, frame).rotation, fx_v3(0, 0.2f, -1)),
                                    (float)curve_at(&setup->world->shot->hull->wash, frame).x * WASH_THRUST *
                                        speed * fabsf(speed) / hull->length);
    return wash;
}

fx_status sea_scene(sea_setup *setup, int frame, fx_scene *scene, fx_error *error) {
    const world *world = setup->world;
    const hull_place *from = hull_at(world->hull, frame - 1), *to = hull_at(world->hull, frame);
    fx_status status = setup->prepared ? FX_OK : prepare(setup, error);
    if (status == FX_OK && setup->loose)
        status = pick_deform(&world->assets, &world->hull->loose, frame, setup->before, setup->after,
                             setup->loose, error);
    if (status != FX_OK) return status;
    *scene = fx_scene_defaults();
    scene->colliders = setup->colliders;
    if (setup->body)
        setup->colliders[scene->collider_count++] =
            make_collider(setup, fx_shape_field(setup->body), from->move, to->move);
    if (setup->loose)
        setup->colliders[scene->collider_count++] =
            make_collider(setup, fx_shape_mesh(setup->loose), from->drive, to->drive);
    setup->wash = make_wash(setup, frame);
    scene->forces = &setup->wash;
    scene->force_count = fx_v3_length(setup->wash.acceleration) > 0;
    return props_join(&setup->props, frame, scene, error);
}
