/* Hands the shot's parts and paths to fx_tread.h. */
#include "crowd.h"
#include "hash.h"
#include "pattern.h"
#include "pool.h"
#include "world.h"
#include <string.h>

#define VEHICLES_ANNOUNCED 4 /* report.json lists every wheel */

static const io_part *source_of(const world *world, size_t part) {
    return &world->parts[part].asset->scene.parts[world->parts[part].part];
}

const char *world_wheel_path(const world *world, size_t wheel) {
    return source_of(world, world->info->wheels[wheel].part)->path;
}

/* ==== Picking ========================================================================================= */

/* Without a pattern, it takes whatever has no other use. */
static void take_parts(world *world, asset *from, const shot_vehicle *section) {
    const char *patterns = section ? section->pick.parts : "";
    world->key = hash_word(world->key, from->contents);
    for (size_t i = 0; i < from->scene.part_count; i++) {
        const io_part *part = &from->scene.parts[i];
        bool wanted = *patterns ? pattern_matches(patterns, part->path) : from->uses[i] == 0;
        if (!wanted || from->uses[i] & USE_VEHICLE || part->mesh->triangle_count == 0) continue;
        from->uses[i] |= USE_VEHICLE;
        world->parts[world->part_count++] = (traffic_part){from, i, section};
        world->key = hash_word(world->key, i);
    }
}

static fx_status open_section(world *world, const shot_vehicle *section, asset **from, fx_error *error) {
    const struct section *head = &section->pick.head;
    fx_status status = assets_open(&world->assets, &section->pick, from, error);
    if (status == FX_OK) status = assets_check_patterns(*from, head, "parts", section->pick.parts, error);
    if (status == FX_OK) status = assets_check_patterns(*from, head, "wheels", section->wheels, error);
    if (status == FX_OK) status = assets_check_patterns(*from, head, "body", section->body, error);
    return status;
}

fx_status vehicles_pick(world *world, fx_error *error) {
    asset *from = world->assets.input;
    bool input_is_picked = false;
    for (const shot_vehicle *each = world->shot->vehicles; each; each = each->pick.head.next) {
        fx_status status = open_section(world, each, &from, error);
        if (status != FX_OK) return status;
        input_is_picked = input_is_picked || from == world->assets.input;
    }
    world->parts = pool_array(assets_part_count(&world->assets), sizeof *world->parts);
    if (!input_is_picked) take_parts(world, world->assets.input, NULL);
    for (const shot_vehicle *each = world->shot->vehicles; each; each = each->pick.head.next) {
        assets_open(&world->assets, &each->pick, &from, error); /* it is open already */
        take_parts(world, from, each);
        world->key = shot_hash(world->key, &each->pick.head, 0);
    }
    if (world->part_count > 0) return FX_OK;
    return io_fail(error, FX_INVALID, "%s: it has no meshes to find wheels in", world->assets.input->path);
}

/* ==== Finding ========================================================================================= */

static double file_time(const world *world, double time) {
    return assets_file_time(&world->assets, time * world->assets.frame_rate);
}

static fx_affine place_part(void *user, size_t part, double time) {
    const world *world = user;
    const traffic_part *source = &world->parts[part];
    assets unshifted = world->assets; /* fx_tread.h subtracts the origin itself */
    unshifted.origin = fx_d3(0, 0, 0);
    fx_affine to_world = assets_file_to_local(&unshifted, source->asset);
    fx_affine to_file = io_scene_transform(&source->asset->scene, source->part, file_time(world, time));
    return fx_affine_multiply(&to_world, &to_file);
}

static fx_status deform_part(void *user, size_t part, double time, fx_vec3 *positions, fx_error *error) {
    const world *world = user;
    const traffic_part *source = &world->parts[part];
    return io_scene_positions(&source->asset->scene, source->part, file_time(world, time), positions, error);
}

static fx_part describe_part(const world *world, size_t index) {
    const io_part *source = source_of(world, index);
    const shot_vehicle *section = world->parts[index].section;
    fx_part part = fx_part_of(source->path, fx_mesh_triangles(source->mesh));
    part.deforms = source->deforms;
    if (!section) return part;
    if (pattern_matches(section->wheels, source->path)) part.role = FX_PART_WHEEL;
    if (pattern_matches(section->body, source->path)) part.role = FX_PART_BODY;
    if (!isnan(section->radius)) part.radius = (float)(section->radius * world->assets.metres_per_unit);
    return part;
}

bool vehicles_animated(const world *world) {
    for (size_t i = 0; i < world->part_count; i++) {
        if (source_of(world, i)->moves || source_of(world, i)->deforms) return true;
    }
    return false;
}

/* The stretch of time through every file in which a vehicle's part moves. */
static void set_range(const world *world, fx_traffic_desc *desc) {
    double to_simulation = world->assets.input->scene.frame_rate / world->assets.frame_rate;
    bool first = true;
    for (size_t i = 0; i < world->part_count; i++) {
        const io_scene *scene = &world->parts[i].asset->scene;
        if (!source_of(world, i)->moves && !source_of(world, i)->deforms) continue;
        desc->start = fmin(first ? HUGE_VAL : desc->start, scene->start * to_simulation);
        desc->end = fmax(first ? -HUGE_VAL : desc->end, scene->end * to_simulation);
        first = false;
    }
}

static void measure(world *world) {
    world->info = fx_traffic_inspect(world->traffic);
    world->subject_size = 0;
    for (size_t i = 0; i < world->info->vehicle_count; i++) {
        fx_bounds box = world->info->vehicles[i].box;
        world->subject_size = fx_maxf(world->subject_size, box.hi.z - box.lo.z);
    }
}

fx_status vehicles_find(world *world, fx_error *error) {
    fx_part *parts = pool_array(world->part_count, sizeof *parts);
    for (size_t i = 0; i < world->part_count; i++) parts[i] = describe_part(world, i);
    fx_traffic_desc desc = fx_traffic_defaults();
    desc.parts = parts;
    desc.part_count = world->part_count;
    desc.transform = place_part;
    desc.deform = deform_part;
    desc.user = world;
    set_range(world, &desc);
    desc.frame_rate = world->assets.frame_rate;
    desc.origin = world->assets.origin;
    desc.ground = world->ground;
    desc.forward = assets_direction(&world->assets, curve_at(&world->shot->settings->forward, 0));
    desc.host = world->host;

    world->traffic_source = desc;
    fx_traffic_destroy(world->traffic);
    world->traffic = NULL;
    fx_status status = fx_traffic_create(&desc, &world->traffic, error);
    if (status != FX_OK) {
        return io_fail(error, status, "%s: %s%s", world->parts[0].asset->path, error->text,
                       status == FX_INVALID ? " (the key vehicle.wheels names them)" : "");
    }
    measure(world);
    return FX_OK;
}

/* ==== Driving ========================================================================================= */

static fx_status check_path(const world *world, const shot_path *path, fx_error *error) {
    const curve *lists[] = {&path->speed, &path->wheelspin, &path->drift, &path->lock};
    const char *const keys[] = {"speed", "wheelspin", "drift", "lock"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        if (!shot_gives(&path->head, keys[i])) continue;
        if (path->points.count == 0)
            return shot_fail(error, &path->head, keys[i], "it needs points to go with");
        if (lists[i]->count == 1 || lists[i]->count == path->points.count) continue;
        return shot_fail(error, &path->head, keys[i], "it has %zu values for %zu points", lists[i]->count,
                         path->points.count);
    }
    for (const shot_path *other = world->shot->paths; other != path; other = other->head.next) {
        if (other->vehicle != path->vehicle) continue;
        return shot_fail(error, &path->head, "vehicle", "[%.80s] drives that one already", other->head.title);
    }
    if (path->vehicle <= (double)world->info->vehicle_count) return FX_OK;
    return shot_fail(error, &path->head, "vehicle", "there is no vehicle %g; the shot has %zu", path->vehicle,
                     world->info->vehicle_count);
}

static fx_status drive_path(world *world, const shot_path *path, fx_error *error) {
    fx_status status = check_path(world, path, error);
    if (status != FX_OK) return status;
    fx_waypoint *points = pool_array(path->points.count, sizeof *points);
    for (size_t i = 0; i < path->points.count; i++) {
        points[i].position = assets_position(&world->assets, path->points.values[i]);
        points[i].speed = curve_item(&path->speed, i);
        points[i].wheelspin = curve_item(&path->wheelspin, i);
        points[i].drift = curve_item(&path->drift, i) * (float)SHOT_DEGREE;
        points[i].lock = curve_item(&path->lock, i);
    }
    fx_route route = fx_route_defaults();
    route.points = path->points.count ? points : NULL;
    route.point_count = path->points.count;
    route.start = world_time(world, isnan(path->start) ? world->start : path->start);
    world->key = hash_number(shot_hash(world->key, &path->head, 0), route.start);
    if (fx_traffic_drive(world->traffic, (size_t)path->vehicle - 1, &route, error) == FX_OK) return FX_OK;
    return shot_fail(error, &path->head, NULL, "%s", error->text);
}

static fx_status drive_all(world *world, fx_error *error) {
    fx_route route = fx_route_defaults();
    route.start = world_time(world, world->start);
    world->key = hash_number(world->key, route.start);
    world_guess(world, "path.points", "launch, drift and brake", "the model has no animation");
    for (size_t i = 0; i < world->info->vehicle_count; i++) {
        fx_status status = fx_traffic_drive(world->traffic, i, &route, error);
        if (status != FX_OK) return io_fail(error, status, "%s: %s", world->assets.input->path, error->text);
    }
    return FX_OK;
}

fx_status vehicles_drive(world *world, bool drive_still, fx_error *error) {
    const shot_path *paths = world->shot->paths;
    const bool copied = crowd_is_wanted(world);
    if (!copied) crowd_note_kept(world);
    world->driven = copied || paths || (drive_still && !vehicles_animated(world));
    fx_status status = copied                    ? crowd_make(world, error)
                       : world->driven && !paths ? drive_all(world, error)
                                                 : FX_OK;
    for (const shot_path *each = paths; each && status == FX_OK; each = each->head.next) {
        status = drive_path(world, each, error);
    }
    measure(world);
    return status;
}

fx_status vehicles_wrap(world *world, fx_error *error) {
    const shot_wraps *keys = world->shot->wraps;
    if (!keys->collide) return FX_OK;
    fx_wraps_desc desc = fx_wraps_defaults();
    desc.source = &world->traffic_source;
    desc.resolution = (int)keys->resolution;
    desc.host = world->host;
    world->key = hash_number(world->key, desc.resolution);
    return fx_wraps_create(&desc, world->traffic, &world->wraps, error);
}

/* ==== Describing ====================================================================================== */

static void describe_vehicle(world *world, const fx_vehicle *vehicle) {
    const char *paths = "", *radii = "";
    bool wheels_given = false, radius_given = false;
    for (size_t i = vehicle->first_wheel; i < vehicle->first_wheel + vehicle->wheel_count; i++) {
        const fx_wheel *wheel = &world->info->wheels[i];
        const shot_vehicle *section = world->parts[wheel->part].section;
        const char *comma = i > vehicle->first_wheel ? ", " : "";
        paths = pool_text("%s%s%s %s", paths, comma, world->wheel_names[i], world_wheel_path(world, i));
        radii = pool_text("%s%s%s %.4g", radii, comma, world->wheel_names[i],
                          wheel->radius / world->assets.metres_per_unit);
        wheels_given = section && *section->wheels;
        radius_given = section && !isnan(section->radius);
    }
    if (!wheels_given) world_guess(world, "vehicle.wheels", paths, "by shape and motion");
    if (!radius_given) world_guess(world, "vehicle.radius", radii, "measured");
}

/* The air passes through such meshes, which would otherwise go unsaid. */
static void describe_scenery(world *world) {
    bool *taken = pool_array(world->part_count, sizeof *taken);
    for (size_t i = 0; i < world->info->piece_count; i++) taken[world->info->pieces[i].part] = true;
    size_t count = 0, first = 0;
    for (size_t i = 0; i < world->part_count; i++) {
        const traffic_part *part = &world->parts[i];
        if (!taken[i] && !(part->asset->uses[part->part] & USE_GROUND) && count++ == 0) first = i;
    }
    if (count == 0) return;
    world_guess(world, "vehicle.parts",
                pool_text("all but %zu, such as %s", count, source_of(world, first)->path),
                "those are scenery, unless ground.parts or collider.parts picks them");
}

void vehicles_describe(world *world) {
    const fx_traffic_info *info = world->info;
    world->wheel_names = pool_array(info->wheel_count, sizeof(const char *));
    for (size_t i = 0; i < info->wheel_count; i++) {
        const fx_wheel *wheel = &info->wheels[i];
        world->wheel_names[i] = info->vehicle_count > 1
                                    ? pool_text("%zu/%s", wheel->vehicle + 1, wheel->label)
                                    : pool_text("%s", wheel->label);
    }
    const size_t models = world->crowd ? world->model_count : info->vehicle_count;
    for (size_t i = 0; i < models && i < info->vehicle_count && i < VEHICLES_ANNOUNCED; i++) {
        describe_vehicle(world, &info->vehicles[i]);
    }
    describe_scenery(world);
    if (!world->driven && info->vehicle_count == 1 && info->vehicles[0].travel == 0) {
        world_guess(world, "path.points", "none", "it stays where it is; --set path.vehicle=1 drives it");
    }
}
