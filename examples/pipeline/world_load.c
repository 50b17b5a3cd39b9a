/* Fits a world to the shot's subject: its units and origin, and then its ground and frames. */
#include "crowd.h"
#include "derez.h"
#include "dump.h"
#include "hash.h"
#include "pool.h"
#include "props.h"
#include "tread.h"
#include "world.h"

/* m: a vehicle outside this range is taken to be in other units than its file says. */
#define SHORTEST_VEHICLE 0.15f
#define LONGEST_VEHICLE 40.0f
#define USUAL_VEHICLE 4.5

#define USUAL_DISH 0.2 /* m */

#define ORIGIN_SPACING 64 /* m: without vehicles, so that moving an emitter seldom moves the cells */
#define CLUSTERED_HEIGHT_STEP (1.0 / 256)

/* ==== Units and origin ================================================================================ */

/* Any place near the vehicles will do for the first search, which needs only to keep its floats small. */
static void set_rough_origin(world *world) {
    assets *assets = &world->assets;
    const traffic_part *first = &world->parts[0];
    const io_scene *scene = &first->asset->scene;
    fx_affine to_file = io_scene_transform(scene, first->part, scene->start);
    assets->origin = fx_d3(0, 0, 0);
    fx_affine to_world = assets_file_to_local(assets, first->asset);
    fx_dvec3 vertex = fx_d3_from(scene->parts[first->part].mesh->positions[0]);
    assets->origin = fx_affine_point(&to_world, fx_affine_point(&to_file, vertex));
}

static fx_status search(world *world, fx_error *error) {
    set_rough_origin(world);
    return vehicles_find(world, error);
}

static fx_status fit_up_axis(world *world, fx_error *error) {
    bool open = world->shot->settings->up_axis == UP_AUTO && !world->assets.input->scene.states_units;
    fx_status status = search(world, error);
    if (!open) return status;
    if (status == FX_INVALID) {
        fx_error second;
        world->assets.up_axis = 2;
        if (search(world, &second) == FX_OK) status = FX_OK;
    }
    world_guess(world, "shot.up_axis", world->assets.up_axis == 2 ? "z" : "y", "the file does not say");
    return status;
}

static fx_status fit_units(world *world, fx_error *error) {
    assets *assets = &world->assets;
    float length = world->subject_size;
    bool plausible = length >= SHORTEST_VEHICLE && length <= LONGEST_VEHICLE;
    if (!isnan(world->shot->settings->metres_per_unit)) return FX_OK;
    if (plausible && assets->input->scene.states_units) return FX_OK;
    if (!plausible) assets->metres_per_unit *= pow(10, round(log10(USUAL_VEHICLE / length)));
    world_guess(world, "shot.metres_per_unit", pool_text("%g", assets->metres_per_unit),
                plausible ? "the file does not say"
                          : pool_text("in the file's own units, a vehicle would be %.3g m long", length));
    return plausible ? FX_OK : search(world, error);
}

static double round_to(double value, double step) {
    return round(value / step) * step + 0.0;
}

/* Under the first vehicle's start, and on the lowest contact. For clusters and for tread marks alone it is rounded, so
   that moving a vehicle does not move everyone's cells or tiles. */
static void set_origin(world *world) {
    fx_vec3 start = fx_traffic_vehicle(world->traffic, 0, world->info->start).pose.position;
    start.y = world->info->ground_height;
    if (crowd_is_wanted(world) && !world->info->ground_is_flat) /* the copies stay level with its start */
        start.y = fx_traffic_wheel(world->traffic, 0, world->info->start).contact.y;
    fx_dvec3 *origin = &world->assets.origin;
    *origin = fx_d3_add(*origin, fx_d3_from(start));
    if (world->shot->clusters) origin->y = round_to(origin->y, CLUSTERED_HEIGHT_STEP);
    if (!world->shot->clusters && world->shot->settings->preset != PRESET_TREAD) return;
    origin->x = round_to(origin->x, CLUSTERED_SPACING);
    origin->z = round_to(origin->z, CLUSTERED_SPACING);
}

/* ==== Loading ========================================================================================= */

static fx_status pick_props(world *world, const shot_prop *props, fx_error *error) {
    fx_status status = FX_OK;
    for (const shot_prop *each = props; each && status == FX_OK; each = each->pick.head.next) {
        pick meshes;
        unsigned use = each->pick.head.kind == SECTION_COLLIDER ? USE_COLLIDER : USE_REGION;
        if (*each->pick.file || *each->pick.parts)
            status = assets_pick(&world->assets, &each->pick, use, &meshes, error);
    }
    return status;
}

/* The ground and props pick first, so that vehicles are not looked for among them. An edit picks last, so that it
   changes nothing for its base. */
static fx_status pick_parts(world *world, pick *ground, fx_error *error) {
    const shot *shot = world->shot;
    const shot_pick *section = &shot->ground->pick;
    fx_status status = FX_OK;
    if (*section->file || *section->parts)
        status = assets_pick(&world->assets, section, USE_GROUND, ground, error);
    if (status == FX_OK) status = pick_props(world, shot->props, error);
    if (status == FX_OK && shot->derez) status = derez_pick(world, error);
    if (status == FX_OK && shot->sea) status = hull_pick(world, error);
    if (status == FX_OK && shot->pit) status = pit_pick(world, error);
    if (status == FX_OK && shot->has_vehicles) status = vehicles_pick(world, error);
    return status == FX_OK && shot->edited ? pick_props(world, shot->edited->props, error) : status;
}

static fx_status measure_emitters(world *world, fx_error *error) {
    const shot_pour *pour = world->shot->pour;
    fx_status status = props_measure(world, pour ? SECTION_COLLIDER : SECTION_EMITTER, &world->emitters,
                                     &world->subject_size, error);
    if (status != FX_OK || world->subject_size > 0) return status;
    if (pour) return shot_fail(error, &pour->head, NULL, "it needs a [collider.NAME] to pour over");
    return shot_fail(error, &world->shot->settings->head, "preset",
                     "a shot without vehicles needs an [emitter.NAME], with a radius, a size or a mesh");
}

static void set_origin_near_emitters(world *world, bool on_meshes) {
    fx_dvec3 place = fx_d3_scale(fx_d3_from(fx_v3_lerp(world->emitters.lo, world->emitters.hi, 0.5f)),
                                 1.0 / ORIGIN_SPACING);
    place = fx_d3(round(place.x) + 0.0, on_meshes ? round(place.y) + 0.0 : 0, round(place.z) + 0.0);
    world->assets.origin = fx_d3_scale(place, ORIGIN_SPACING);
}

/* Under the middle of what is poured over, which stands on the ground. */
static void set_origin_under_colliders(world *world) {
    const fx_vec3 middle = fx_v3_lerp(world->emitters.lo, world->emitters.hi, 0.5f);
    world->assets.origin = fx_d3_from(fx_v3(middle.x, world->emitters.lo.y, middle.z));
}

static void note_axes(world *world) {
    const shot *shot = world->shot;
    if (world->assets.input->scene.states_units) return;
    if (shot->settings->up_axis == UP_AUTO) world_guess(world, "shot.up_axis", "y", "the file does not say");
    if (isnan(shot->settings->metres_per_unit))
        world_guess(world, "shot.metres_per_unit", pool_text("%g", world->assets.metres_per_unit),
                    "the file does not say");
}

/* What is poured over is likelier the size of a dish than of a building. */
static fx_status fit_dish_units(world *world, fx_error *error) {
    if (world->assets.input->scene.states_units || !isnan(world->shot->settings->metres_per_unit))
        return FX_OK;
    world->assets.metres_per_unit *= pow(10, round(log10(USUAL_DISH / world->subject_size)));
    return measure_emitters(world, error);
}

static fx_status fit_to_emitters(world *world, const pick *ground, fx_error *error) {
    fx_status status = measure_emitters(world, error);
    if (status == FX_OK && world->shot->pour) status = fit_dish_units(world, error);
    if (status != FX_OK) return status;
    if (world->shot->pour) {
        set_origin_under_colliders(world);
    } else {
        set_origin_near_emitters(world, ground->asset);
    }
    world->key = world_hash_space(world->key, &world->assets);
    world_note_ground(world, ground);
    note_axes(world);
    status = world_make_ground(world, ground, error);
    if (status == FX_OK) status = measure_emitters(world, error); /* from the new origin */
    if (status == FX_OK && world->emitters.hi.y <= world->floor)
        return shot_fail(error, &world->shot->ground->pick.head, "height",
                         "every emitter begins under the ground");
    if (status == FX_OK) status = world_fit_start(world, error);
    return status == FX_OK ? world_fit_end(world, error) : status;
}

/* The shot lasts while its marks are drawn. */
static fx_status fit_to_marks(world *world, const pick *ground, fx_error *error) {
    double frames[2];
    fx_status status = tread_measure(world, &world->emitters, frames, error);
    if (status != FX_OK) return status;
    world->subject_size = fx_v3_distance(world->emitters.lo, world->emitters.hi);
    set_origin_near_emitters(world, ground->asset);
    world->key = world_hash_space(world->key, &world->assets);
    world_note_ground(world, ground);
    note_axes(world);
    status = world_make_ground(world, ground, error);
    if (status == FX_OK)
        status = tread_measure(world, &world->emitters, frames, error); /* from the new origin */
    const fx_bounds heights = world->ground ? fx_bvh_bounds(world->ground) : (fx_bounds){0};
    world->emitters.lo.y = fx_clampf(world->emitters.lo.y, heights.lo.y, heights.hi.y);
    world->emitters.hi.y = fx_clampf(world->emitters.hi.y, heights.lo.y, heights.hi.y);
    return status == FX_OK ? world_fit_frames_to(world, frames[0], frames[1], error) : status;
}

static fx_status fit_to_hull(world *world, fx_error *error) {
    fx_status status = hull_fit(world, error);
    if (status != FX_OK) return status;
    world->key = world_hash_space(world->key, &world->assets);
    world->ground_is_flat = true;
    note_axes(world);
    status = world_fit_start(world, error);
    if (status == FX_OK) status = world_fit_end(world, error);
    return status == FX_OK ? hull_follow(world, error) : status;
}

static fx_status fit_to_dump(world *world, fx_error *error) {
    const fx_affine to_metres = assets_input_to_local(&world->assets);
    world->assets.origin = fx_affine_point(&to_metres, world->shot->dump->deck->position.values[0]);
    world->key = world_hash_space(world->key, &world->assets);
    world->ground_is_flat = true;
    note_axes(world);
    fx_status status = world_fit_start(world, error);
    if (status == FX_OK) status = world_fit_end(world, error);
    return status == FX_OK ? dump_load(world, error) : status;
}

static fx_status fit_to_body(world *world, const pick *ground, fx_error *error) {
    fx_status status = derez_place(world, error);
    if (status != FX_OK) return status;
    world_note_ground(world, ground);
    if (!world->assets.input->scene.states_units && world->shot->settings->up_axis == UP_AUTO)
        world_guess(world, "shot.up_axis", "y", "the file does not say");
    status = world_make_ground(world, ground, error);
    if (status == FX_OK) status = world_fit_start(world, error);
    if (status == FX_OK) status = world_fit_end(world, error);
    return status == FX_OK ? derez_load(world, error) : status;
}

static fx_status fit_to_vehicles(world *world, pick *ground, bool drive_still, fx_error *error) {
    fx_status status = fit_up_axis(world, error);
    if (status == FX_OK) status = fit_units(world, error);
    if (status == FX_OK) status = ground_guess(world, ground, error);
    if (status != FX_OK) return status;
    set_origin(world);
    status = world_make_ground(world, ground, error);
    if (status == FX_OK) status = vehicles_find(world, error);
    if (status == FX_OK) status = world_fit_start(world, error);
    if (status == FX_OK) status = vehicles_drive(world, drive_still, error);
    if (status == FX_OK) status = world_fit_end(world, error);
    if (status == FX_OK) status = vehicles_wrap(world, error);
    if (status != FX_OK) return status;
    vehicles_describe(world);
    if (world->shot->clusters)
        world->subject_size = (float)world_two_digits(world->subject_size); /* no animation sways it */
    if (!world->ground) world_take_implied_ground(world);
    return world->pit ? pit_fit(world, error) : FX_OK;
}

fx_status world_load(world *world, const shot *shot, int threads, bool drive_still, fx_error *error) {
    static const fx_traffic_info no_traffic;
    *world = (struct world){.shot = shot, .info = &no_traffic, .host.threads.count = threads};
    world->key = shot_hash(0, &shot->settings->head, 0);
    pick ground = {0};
    fx_status status = assets_load(&world->assets, shot, error);
    if (status == FX_OK) status = pick_parts(world, &ground, error);
    if (status != FX_OK) return status;
    if (shot->sea) return fit_to_hull(world, error);
    if (shot->dump) return fit_to_dump(world, error);
    if (shot->derez) return fit_to_body(world, &ground, error);
    if (shot->tread && !shot->has_vehicles) return fit_to_marks(world, &ground, error);
    return shot->has_vehicles ? fit_to_vehicles(world, &ground, drive_still, error)
                              : fit_to_emitters(world, &ground, error);
}
