#include "liquid_setup.h"

#include "hash.h"
#include "pool.h"

#define EARTH_GRAVITY 9.81    /* m/s^2 */
#define SAUCE_VISCOSITY 0.003 /* m^2/s */
#define CELLS_ALONG_EMITTER 6
#define CELLS_ALONG_LIMIT 5000
#define SPLASH_REACH 1.2f  /* vehicle lengths round a pit in which mud meets vehicles, */
#define LANDING_REACH 2.5f /* and in which it can land; past them it is gone */

/* A pour is fitted to a dish of this size. Over any other, lengths and gravity are scaled alike, and viscosity by
   the square, so that it looks the same and takes as many frames. */
#define DISH_SIZE 0.2 /* m */
#define CELLS_ALONG_DISH 80
#define STREAM_RADIUS 0.007 /* m */
#define STREAM_SPEED 0.3    /* m/s */
#define SPOUT_HEIGHT 0.09   /* m over the top */

/* ==== Settings ======================================================================================== */

static fx_status fit_cell_size(world *world, float *cell_size, fx_error *error) {
    const shot *shot = world->shot;
    if (world->pit) {
        *cell_size = world->pit->cell_size;
        return FX_OK;
    }
    const double length = world->subject_size,
                 fitted = length / (shot->pour ? CELLS_ALONG_DISH : CELLS_ALONG_EMITTER);
    const char *reason = pool_text("%s is %.3g m long; this is at a quality of 1",
                                   shot->pour ? "a collider" : "an emitter", length);
    *cell_size = (float)(world_fit(world, "liquid.cell_size", shot->liquid->cell_size, fitted, reason) /
                         shot->settings->quality);
    if (length / *cell_size <= CELLS_ALONG_LIMIT) return FX_OK;
    return shot_fail(error, &shot->liquid->head, "cell_size", "%.3g m would be %.0f cells; the limit is %d",
                     length, length / *cell_size, CELLS_ALONG_LIMIT);
}

/* Level ground is the floor itself. Under any other, the domain is open, so what misses the ground is gone. */
fx_domain liquid_domain(const world *world, float cell_size) {
    fx_domain domain = fx_domain_unbounded(cell_size);
    const bool has_floor = world->ground_is_flat && !world->pit;
    const float lowest = world->floor - (world->pit ? world->pit->depth : 0) - world->subject_size;
    domain.origin = world->assets.origin;
    domain.walls = has_floor ? FX_WALL_Y_LO : 0;
    domain.cells.lo[1] = has_floor ? 0 : (int32_t)fx_maxf(lowest / cell_size, (float)domain.cells.lo[1]);
    return domain;
}

static void set_liquid(world *world, fx_flip_desc *desc) {
    const shot_liquid *keys = world->shot->liquid;
    const double scale = world->shot->pour ? world->subject_size / DISH_SIZE : 1;
    const char *reason =
        pool_text("as for a thick sauce%s", world->shot->pour ? " over a dish of 0.2 m, scaled" : "");
    desc->host = world->host;
    desc->seed = (uint32_t)world->shot->settings->seed;
    desc->transfer = (fx_flip_transfer)keys->transfer;
    desc->gravity.y = (float)(isnan(keys->gravity) ? -EARTH_GRAVITY : -keys->gravity);
    if (world->shot->pour)
        desc->gravity.y =
            (float)-world_fit(world, "liquid.gravity", keys->gravity, EARTH_GRAVITY * scale, reason);
    desc->viscosity = (float)world_fit(world, pool_text("%s.viscosity", keys->head.title), keys->viscosity,
                                       SAUCE_VISCOSITY * scale * scale, reason);
    desc->density = (float)keys->density;
    desc->surface_tension = (float)keys->surface_tension;
    desc->calming = (float)keys->calming;
    desc->cfl = (float)keys->cfl;
    desc->max_substeps = (int)keys->max_substeps;
    desc->max_iterations = (int)keys->max_iterations;
    desc->max_viscosity_iterations = (int)keys->max_viscosity_iterations;
}

static fx_status set_mud(const shot_liquid *keys, fx_mud_desc *desc, fx_error *error) {
    desc->stiff_viscosity = (float)keys->stiff_viscosity;
    desc->reach = (float)keys->reach;
    desc->set_time = (float)keys->set_time;
    desc->flow_speed = (float)keys->flow_speed;
    desc->set_speed = (float)keys->set_speed;
    desc->chunk_viscosity = (float)keys->chunk_viscosity;
    desc->chunk_density = (float)keys->chunk_density;
    if (desc->liquid.viscosity >= 1e-9f && desc->liquid.viscosity <= desc->stiff_viscosity) return FX_OK;
    return shot_fail(error, &keys->head, "viscosity",
                     "it is %g; it must be above 0, and at most stiff_viscosity, %g", desc->liquid.viscosity,
                     keys->stiff_viscosity);
}

static void fit_pour(liquid_setup *setup, world *world) {
    const shot_pour *keys = world->shot->pour;
    const double scale = world->subject_size / DISH_SIZE, unit = world->assets.metres_per_unit;
    setup->pour_radius = (float)(unit * world_fit(world, "pour.radius", keys->radius,
                                                  STREAM_RADIUS * scale / unit, "from the colliders' size"));
    setup->pour_speed = (float)world_fit(world, "pour.speed", keys->speed, STREAM_SPEED * scale, "likewise");
    if (!keys->position.count) world_guess(world, "pour.position", "over the middle", "of the colliders");
}

fx_status liquid_setup_load(liquid_setup *setup, world *world, const camera *camera, fx_error *error) {
    const shot *shot = world->shot;
    *setup = (liquid_setup){.world = world, .desc = fx_mud_defaults()};
    float cell_size = 0;
    fx_status status = fit_cell_size(world, &cell_size, error);
    if (status != FX_OK) return status;
    setup->desc.liquid.domain = liquid_domain(world, cell_size);
    set_liquid(world, &setup->desc.liquid);
    if (shot->pour) fit_pour(setup, world);
    if (shot->pit) status = set_mud(shot->liquid, &setup->desc, error);
    if (status == FX_OK)
        status = props_load(&setup->props, world, camera, shot->props, shot->pit ? "mud" : shot->element,
                            cell_size / 2, error);
    setup->props.tag = FX_TAG_SCENERY;
    return status;
}

void liquid_setup_free(liquid_setup *setup) {
    props_free(&setup->props);
    fx_wake_destroy(setup->wake);
    fx_grid_destroy(setup->bed);
    io_bytes_free(&setup->colliders);
}

fx_mud_desc liquid_settings(const liquid_setup *setup, int frame) {
    const shot_liquid *keys = setup->world->shot->liquid;
    fx_mud_desc desc = setup->desc;
    desc.max_speed = (float)curve_at(&keys->max_speed, frame).x;
    desc.max_rise = (float)curve_at(&keys->max_rise, frame).x;
    return desc;
}

/* ==== A step ========================================================================================== */

static fx_pose spout_at(const world *world, int frame) {
    const shot_pour *keys = world->shot->pour;
    const fx_bounds box = world->emitters;
    fx_vec3 place = fx_v3_lerp(box.lo, box.hi, 0.5f);
    place.y = box.hi.y + (float)(SPOUT_HEIGHT / DISH_SIZE) * world->subject_size;
    if (keys->position.count) place = assets_position(&world->assets, curve_at(&keys->position, frame));
    const double angle = 2 * FX_PI * world_time(world, frame - world->start) / keys->period;
    place.x += (float)(keys->sweep * sin(angle)) * (box.hi.x - box.lo.x) / 2;
    place.z += (float)(keys->sweep * cos(angle)) * (box.hi.z - box.lo.z) / 2;
    return fx_pose_of(place, fx_quat_identity());
}

static fx_emitter make_spout(const liquid_setup *setup, int frame) {
    const world *world = setup->world;
    const float radius = setup->pour_radius,
                speed = setup->pour_speed * (float)curve_at(&world->shot->pour->gain, frame).x;
    fx_emitter spout = fx_emitter_defaults();
    spout.region.shape = fx_shape_cylinder(radius, radius);
    spout.region.motion =
        fx_motion_between(spout_at(world, frame - 1), 0, spout_at(world, frame), (float)world_time(world, 1));
    spout.velocity = fx_v3_add(spout.region.motion.velocity, fx_v3(0, -speed, 0));
    spout.rate = setup->desc.liquid.density * (float)FX_PI * radius * radius * speed; /* a full stream */
    spout.noise = 0;
    spout.grip = speed > 0 ? 1000 : 0;
    return spout;
}

uint64_t liquid_hash(uint64_t hash, const liquid_setup *setup, int frame) {
    const world *world = setup->world;
    const fx_flip_desc *desc = &setup->desc.liquid;
    const float fitted[] = {desc->domain.cell_size, desc->viscosity, desc->gravity.y, setup->pour_radius,
                            setup->pour_speed};
    hash = shot_hash(hash_word(hash_bytes(hash, fitted, sizeof fitted), desc->seed),
                     &world->shot->liquid->head, frame);
    if (world->pit)
        hash = hash_bytes(hash_word(hash, world->pit->key), &world->pit->pose, sizeof world->pit->pose);
    if (world->shot->pour) {
        const fx_pose spouts[] = {spout_at(world, frame - 1), spout_at(world, frame)};
        hash = shot_hash(hash_bytes(hash, spouts, sizeof spouts), &world->shot->pour->head, frame);
    }
    return props_hash(hash, &setup->props, frame);
}

static fx_status prepare(liquid_setup *setup, fx_error *error) {
    const world *world = setup->world;
    fx_wake_desc desc = fx_wake_defaults();
    desc.cell_size = setup->desc.liquid.domain.cell_size;
    desc.bodies = world->shot->liquid->body_collides;
    desc.ground = false; /* the pit's bed is that */
    desc.friction = (float)world->shot->liquid->tyre_friction;
    desc.wraps = world->wraps;
    desc.independent = world->shot->clusters != NULL;
    desc.host = world->host;
    setup->prepared = true;
    fx_status status = props_sample_meshes(&setup->props, desc.cell_size, error);
    if (status != FX_OK || !world->pit) return status;
    status = fx_wake_create(&desc, world->traffic, &setup->wake, error);
    if (status != FX_OK) return status;
    return pit_field(world->pit, PIT_PLACED_BED, LANDING_REACH * world->subject_size, &world->host,
                     &setup->bed, error);
}

static bool is_near_pit(const world *world, const fx_collider *collider) {
    const fx_bounds swept = fx_region_bounds(&collider->region, 0, (float)world_time(world, 1));
    const fx_vec3 middle = fx_v3_lerp(swept.lo, swept.hi, 0.5f),
                  place = fx_pose_undo(world->pit->pose, middle);
    const float margin = SPLASH_REACH * world->subject_size + fx_v3_distance(middle, swept.hi);
    return fabsf(place.x) < world->pit->length / 2 + margin &&
           fabsf(place.z) < world->pit->width / 2 + margin;
}

static fx_status add_ground(liquid_setup *setup, fx_scene *scene, fx_error *error) {
    const world *world = setup->world;
    fx_collider ground = fx_collider_defaults();
    ground.region.shape = world->pit ? fx_shape_field(setup->bed) : fx_shape_mesh(world->ground);
    ground.friction = 1;
    ground.tag = FX_TAG_SCENERY;
    if (world->pit) ground.region.motion.pose = world->pit->pose;
    setup->colliders.size = 0;
    for (size_t i = 0; i < scene->collider_count; i++) {
        fx_collider collider = scene->colliders[i];
        if (collider.tag % 256 == 0) collider.friction = 0; /* a body, which has no tread */
        if (!world->pit || is_near_pit(world, &collider))
            io_bytes_append(&setup->colliders, &collider, sizeof collider);
    }
    io_bytes_append(&setup->colliders, &ground, sizeof ground);
    if (setup->colliders.failed) return io_fail(error, FX_OUT_OF_MEMORY, "no memory for the colliders");
    scene->colliders = (const fx_collider *)setup->colliders.data;
    scene->collider_count = setup->colliders.size / sizeof ground;
    return FX_OK;
}

fx_status liquid_scene(liquid_setup *setup, int frame, fx_scene *scene, fx_error *error) {
    const world *world = setup->world;
    *scene = fx_scene_defaults();
    fx_status status = setup->prepared ? FX_OK : prepare(setup, error);
    if (status == FX_OK && setup->wake)
        status = fx_wake_scene(setup->wake, NULL, world_time(world, frame - 1), (float)world_time(world, 1),
                               scene, error);
    if (status == FX_OK && (world->pit || !world->ground_is_flat)) status = add_ground(setup, scene, error);
    if (world->shot->pour) {
        setup->spout = make_spout(setup, frame);
        scene->emitters = &setup->spout;
        scene->emitter_count = 1;
    }
    return status == FX_OK ? props_join(&setup->props, frame, scene, error) : status;
}
