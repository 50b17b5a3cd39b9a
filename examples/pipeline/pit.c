/* Fits a pit to the vehicles that cross it. */
#include "hash.h"
#include "pool.h"
#include "world.h"

#define PIT_VEHICLES 1.5 /* its length */
#define RUN_UP 0.35f     /* vehicle lengths from the first one's middle to its edge */
#define SHOULDER 2.0f    /* wheel radii of mud outside the tracks */
#define SINKING 0.46     /* of a wheel's radius */
#define CELLS_ALONG_VEHICLE 80
#define CELLS_IN_RADIUS 7
#define ARENA_WIDTH 0.8  /* of its length */
#define ARENA_CELLS 0.6  /* as many along a vehicle, since splashes add the detail */
#define COLUMN_LIMIT 2e7 /* cells that it covers; the mud would then need over 50 GB */
#define AFTERMATH 0.45   /* s that the shot goes on for, once the vehicles have left */

/* ==== The user's files ================================================================================ */

static fx_status read_heights(pit *pit, const shot_pit *keys, fx_error *error) {
    io_bytes file = {0};
    fx_status status = io_read_file(keys->height_map, &file, error);
    if (status == FX_OK) status = io_decode_png(keys->height_map, file.data, file.size, &pit->heights, error);
    if (status == FX_OK) pit->key = hash_bytes(pit->key, file.data, file.size);
    io_bytes_free(&file);
    return status == FX_OK ? FX_OK : shot_fail(error, &keys->pick.head, "height_map", "%s", error->text);
}

fx_status pit_pick(world *world, fx_error *error) {
    static const char *const unused[] = {"height_map", "position", "heading", "length", "width", "roughness"};
    const shot_pit *keys = world->shot->pit;
    const shot_pick *clumps = &world->shot->clumps->pick;
    pit *pit = world->pit = pool_array(1, sizeof *pit);
    pick picked;
    if (*clumps->file || *clumps->parts) { /* now, so that no vehicle is looked for among them */
        fx_status status = assets_pick(&world->assets, clumps, USE_REGION, &picked, error);
        if (status != FX_OK) return status;
    }
    if (!*keys->pick.file && !*keys->pick.parts)
        return *keys->height_map ? read_heights(pit, keys, error) : FX_OK;
    for (size_t i = 0; i < COUNT_OF(unused); i++) {
        if (shot_gives(&keys->pick.head, unused[i]))
            return shot_fail(error, &keys->pick.head, unused[i], "it does not apply to a pit from a mesh");
    }
    return assets_pick(&world->assets, &keys->pick, USE_REGION, &pit->meshes, error);
}

static fx_status take_surface(world *world, pit *pit, fx_error *error) {
    fx_status status = pick_bvh(&world->assets, &pit->meshes, world->start, FX_INSIDE_BELOW, &world->host,
                                &pit->surface, error);
    if (status != FX_OK) return shot_fail(error, &world->shot->pit->pick.head, NULL, "%s", error->text);
    const fx_bounds box = fx_bvh_bounds(pit->surface);
    const fx_vec3 size = fx_v3_sub(box.hi, box.lo), middle = fx_v3_lerp(box.lo, box.hi, 0.5f);
    const float turn = size.z > size.x ? (float)-FX_PI / 2 : 0;
    pit->pose = fx_pose_of(fx_v3(middle.x, 0, middle.z), fx_quat_from_turn(fx_v3(0, turn, 0)));
    pit->length = fx_maxf(size.x, size.z);
    pit->width = fx_minf(size.x, size.z);
    /* Its heights count from the ground, so they follow from the world's. */
    pit->key = hash_bytes(hash_word(pit->key, pit->meshes.asset->contents), &box, sizeof box);
    if (pit->ground) pit->key = hash_word(pit->key, world->key);
    return FX_OK;
}

/* ==== Fitting ========================================================================================= */

/* A key in the input's units, as metres. */
static float fit_length(world *world, const char *key, double given, double metres, const char *reason) {
    const double unit = world->assets.metres_per_unit;
    return (float)(unit * world_fit(world, key, given, metres / unit, reason));
}

static fx_wheel_state wheel_at(const world *world, size_t wheel, int frame) {
    return fx_traffic_wheel(world->traffic, wheel, world_time(world, frame));
}

int pit_last_frame(const world *world) {
    return (int)fmin(fmax(world->info->end * world->assets.frame_rate, world->start),
                     world->start + SHOT_FRAME_LIMIT);
}

/* Where the first vehicle is after that many metres, or at its end. */
static fx_pose along_path(const world *world, float distance) {
    fx_pose pose = fx_traffic_vehicle(world->traffic, 0, world_time(world, world->start)).pose;
    for (int frame = world->start + 1; frame <= pit_last_frame(world) && distance > 0; frame++) {
        const fx_pose next = fx_traffic_vehicle(world->traffic, 0, world_time(world, frame)).pose;
        const float step = fx_v3_distance(pose.position, next.position);
        pose = fx_pose_of(fx_v3_lerp(pose.position, next.position, distance / fx_maxf(step, distance)),
                          next.rotation);
        distance -= step;
    }
    return pose;
}

static void put_pit(world *world, pit *pit, fx_vec3 place, fx_vec3 way, const char *where, const char *how) {
    const shot_pit *keys = world->shot->pit;
    const double heading =
        isnan(keys->heading) ? round(atan2f(-way.z, way.x) / SHOT_DEGREE) + 0.0 : keys->heading;
    if (keys->position.count) place = assets_position(&world->assets, keys->position.values[0]);
    place.y = 0;
    pit->pose = fx_pose_of(place, fx_quat_from_turn(fx_v3(0, (float)(heading * SHOT_DEGREE), 0)));
    const fx_affine to_input = assets_local_to_input(&world->assets);
    const fx_dvec3 at = fx_affine_point(&to_input, fx_d3_from(pit_to_local(pit, fx_v3(0, 0, 0))));
    if (!keys->position.count)
        world_guess(world, "pit.position", pool_text("%.3f %.3f %.3f", at.x, at.y, at.z), where);
    if (isnan(keys->heading)) world_guess(world, "pit.heading", pool_text("%g", heading), how);
}

/* In the middle of all their paths or, if none passes there, on the nearest. */
static void fit_arena_place(world *world, pit *pit) {
    if (world->crowd) {
        put_pit(world, pit, world->crowd->centre, fx_v3(1, 0, 0), "where the crowd's routes cross",
                "along the first vehicle's");
        return;
    }
    const fx_vec3 middle = fx_v3_lerp(world->info->bounds.lo, world->info->bounds.hi, 0.5f);
    fx_pose nearest = along_path(world, 0);
    for (int frame = world->start; frame <= pit_last_frame(world); frame++) {
        for (size_t v = 0; v < world->info->vehicle_count; v++) {
            const fx_pose pose = fx_traffic_vehicle(world->traffic, v, world_time(world, frame)).pose;
            if (fx_v3_distance(pose.position, middle) < fx_v3_distance(nearest.position, middle))
                nearest = pose;
        }
    }
    const bool is_crossed = fx_v3_distance(nearest.position, middle) < pit->length / 3;
    put_pit(world, pit, is_crossed ? middle : nearest.position,
            fx_quat_rotate(nearest.rotation, fx_v3(0, 0, 1)),
            is_crossed ? "in the middle of the vehicles' paths" : "on the path that is nearest their middle",
            "along the nearest path");
}

static void fit_place(world *world, pit *pit) {
    const float half = pit->length / 2,
                middle = fx_minf(RUN_UP * world->subject_size + half, world->info->vehicles[0].travel / 2);
    const fx_pose there = along_path(world, middle);
    fx_vec3 way =
        fx_v3_sub(along_path(world, middle + half).position, along_path(world, middle - half).position);
    if (fx_v3_length(way) < 0.1f * half) way = fx_quat_rotate(there.rotation, fx_v3(0, 0, 1));
    put_pit(world, pit, there.position, way, "on the first vehicle's path", "along that path");
}

bool pit_holds(const pit *pit, fx_vec3 place) {
    return fabsf(place.x) <= pit->length / 2 && fabsf(place.z) <= pit->width / 2;
}

/* What the wheels do over the pit. */
typedef struct crossing {
    /* m: the furthest that tyres run from its middle line; only the first vehicle's, if it is the subject */
    float spread;
    float pressed; /* m: the furthest that any is under the ground */
    int last;      /* the last frame in which one is over it; before the start if none is */
} crossing;

static crossing follow_wheels(const world *world, const pit *pit) {
    crossing found = {0, 0, world->start - 1};
    for (int frame = world->start; frame <= pit_last_frame(world); frame++) {
        for (size_t w = 0; w < world->info->wheel_count; w++) {
            const fx_wheel *wheel = &world->info->wheels[w];
            const fx_wheel_state state = wheel_at(world, w, frame);
            const fx_vec3 place = fx_pose_undo(pit->pose, state.pose.position);
            if (!pit_holds(pit, place)) continue;
            if ((wheel->vehicle == 0 || !pit->is_subject) && fabsf(place.x) < pit->length / 4)
                found.spread = fx_maxf(found.spread, fabsf(place.z) + wheel->width / 2);
            found.pressed = fx_maxf(found.pressed, -state.clearance);
            found.last = frame;
        }
    }
    return found;
}

static void fit_outline(world *world, pit *pit, float radius) {
    const shot_pit *keys = world->shot->pit;
    pit->length = fit_length(world, "pit.length", keys->length, PIT_VEHICLES * world->subject_size,
                             "from the vehicle's");
    if (pit->is_arena) {
        fit_arena_place(world, pit);
        pit->width =
            fit_length(world, "pit.width", keys->width, ARENA_WIDTH * pit->length, "from its length");
        return;
    }
    fit_place(world, pit);
    pit->width = fx_maxf(pit->length, world->subject_size); /* as far as to look for tracks */
    const float tracks = fx_maxf(follow_wheels(world, pit).spread, world->info->vehicles[0].box.hi.x / 2);
    pit->width = fit_length(world, "pit.width", keys->width, 2 * (tracks + SHOULDER * radius),
                            "to take in the tracks");
}

/* Mud that is squeezed between a tyre and the bed has nowhere to go, and is lost. */
static void fit_depth(world *world, pit *pit, float pressed) {
    pit->depth =
        fit_length(world, "pit.depth", world->shot->pit->depth,
                   pressed + fmax(1.6 * pit->cell_size, 0.8 * pit->level), "to leave mud under the tyres");
    if (pit->depth >= pressed + pit->cell_size) return;
    world_warn(
        world,
        pool_text(
            "pit.depth leaves under a cell of mud beneath the tyres, which will bury it; %.3g is enough",
            1.01 * (pressed + pit->cell_size) / world->assets.metres_per_unit));
}

static void fit_end(world *world, int last_crossing) {
    if (last_crossing < world->start) world_warn(world, "no wheel crosses the pit; see pit.position");
    const double end = last_crossing + ceil(AFTERMATH * world->assets.frame_rate);
    if (!world->pit->is_subject) return;
    if (last_crossing < world->start || !isnan(world->shot->settings->end) || end >= world->end) return;
    world->end = (int)end;
    world_guess(world, "shot.end", pool_text("%d", world->end), "soon after the vehicles have left the pit");
}

fx_status pit_fit(world *world, fx_error *error) {
    const shot *shot = world->shot;
    pit *pit = world->pit;
    const float radius = world->info->wheels[0].radius;
    pit->is_subject = shot->settings->preset == PRESET_MUD;
    pit->is_arena = shot->settings->preset == PRESET_DERBY;
    const double cell_size = fx_maxf(radius / CELLS_IN_RADIUS, world->subject_size / CELLS_ALONG_VEHICLE) /
                             (pit->is_arena ? ARENA_CELLS : 1);
    pit->cell_size = (float)(world_fit(world, "mud.cell_size", shot->liquid->cell_size, cell_size,
                                       "from the vehicle and its wheels, at a quality of 1") /
                             shot->settings->quality);
    pit->level =
        fit_length(world, "pit.level", shot->pit->level, SINKING * radius, "from the wheels' radius");
    pit->roughness = (float)shot->pit->roughness;
    pit->seed = (uint32_t)shot->settings->seed;
    fx_status status = world_uneven_ground(world, &pit->ground, &pit->implied, error);
    if (status == FX_OK && pit->meshes.asset) status = take_surface(world, pit, error);
    if (status != FX_OK) return status;
    if (!pit->surface) fit_outline(world, pit, radius);
    const double along = pit->length / pit->cell_size, across = pit->width / pit->cell_size;
    if (fmin(along, across) < 4 || along * across > COLUMN_LIMIT) {
        return shot_fail(
            error, &shot->liquid->head, "cell_size",
            "the pit would be %.0f by %.0f cells; each must be 4 or more, and the area at most %g", along,
            across, COLUMN_LIMIT);
    }
    const crossing wheels = follow_wheels(world, pit);
    fit_depth(world, pit, wheels.pressed);
    fit_end(world, wheels.last);
    const float sizes[] = {pit->cell_size, pit->length, pit->width, pit->level, pit->depth, pit->roughness};
    pit->key = hash_word(hash_bytes(pit->key, sizes, sizeof sizes), pit->seed);
    return pit->surface ? FX_OK : pit_stop_at_walls(world, error);
}

float pit_dryness(const world *world, size_t wheel, double time) {
    return world->pit ? 1 - pit_cover(world->pit, fx_traffic_wheel(world->traffic, wheel, time).contact) : 1;
}

float pit_dustiness(const world *world, size_t wheel, double time) {
    const pit *pit = world->pit;
    if (!pit || world->shot->pit->damp == 0) return pit_dryness(world, wheel, time);
    const fx_vec3 place = fx_pose_undo(pit->pose, fx_traffic_wheel(world->traffic, wheel, time).contact);
    const float away = hypotf(fx_maxf(fabsf(place.x) - pit->length / 2, 0),
                              fx_maxf(fabsf(place.z) - pit->width / 2, 0)),
                share = fx_minf(away / ((float)world->shot->pit->damp * world->subject_size), 1);
    return share * share;
}

void pit_free(pit *pit) {
    if (!pit) return;
    io_image_free(&pit->heights);
    fx_bvh_destroy(pit->surface);
    fx_bvh_destroy(pit->implied);
}
