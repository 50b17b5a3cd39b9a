/* Where a hull is at each frame, as driven and as animated. */
#include "hull.h"

#include "pool.h"
#include "world.h"

/* Times are in units of sqrt(length / gravity), so that a wake of any size looks alike. */
#define RUN_TIME 7
#define LAUNCH_TIME 1.5
#define LONGEST_RUN 8 /* s */
#define USUAL_FROUDE 0.8
#define TOP_SPEED 15   /* m/s */
#define USUAL_TRIM 2   /* degrees, at that Froude number and above */
#define HEEL_SHARE 0.6 /* of the bank that would balance a turn */

#define RIGID 0.003f /* of its length: a part that strays less from the body is of it */

static double time_unit(const hull *hull) {
    return sqrt(hull->length / HULL_GRAVITY);
}

double hull_own_end(const world *world) {
    const hull *hull = world->hull;
    const double run =
        world->start + ceil(fmin(RUN_TIME * time_unit(hull), LONGEST_RUN) * world->assets.frame_rate) - 1;
    return fmax(hull->driven ? run : world->start,
                hull->meshes.moves ? hull_file_frame(world, hull->meshes.asset->scene.end) : world->start);
}

/* ==== Driving ========================================================================================= */

/* A speed that is not keyed is reached smoothly, since a sudden start would throw a ring of its own. */
static float speed_at(const world *world, double cruising, double frame) {
    const curve *keyed = &world->shot->hull->speed;
    if (keyed->frames) return (float)curve_at(keyed, frame).x;
    const double share =
        fmin(world_time(world, frame - world->hull->first_frame) / (LAUNCH_TIME * time_unit(world->hull)), 1);
    return (float)(cruising * share * share * (3 - 2 * share));
}

static fx_quat attitude_at(const world *world, const hull_place *place, int frame) {
    const shot_hull *keys = world->shot->hull;
    const double froude = place->speed / sqrt(HULL_GRAVITY * world->hull->length),
                 sideways = place->speed * curve_at(&keys->turn_rate, frame).x * SHOT_DEGREE;
    const double trim = keys->trim.count ? curve_at(&keys->trim, frame).x
                                         : USUAL_TRIM * fmin(pow(froude / USUAL_FROUDE, 2), 1),
                 heel = keys->heel.count ? curve_at(&keys->heel, frame).x * SHOT_DEGREE
                                         : HEEL_SHARE * atan(sideways / HULL_GRAVITY);
    return fx_quat_multiply(fx_quat_multiply(hull_turn(place->heading),
                                             fx_quat_from_turn(fx_v3((float)(-trim * SHOT_DEGREE), 0, 0))),
                            fx_quat_from_turn(fx_v3(0, 0, (float)-heel)));
}

static void drive(world *world) {
    const shot_hull *keys = world->shot->hull;
    hull *hull = world->hull;
    const float dt = (float)world_time(world, 1);
    const double cruising =
        world_fit(world, "hull.speed", keys->speed.count ? keys->speed.values[0].x : (double)NAN,
                  fmin(USUAL_FROUDE * hull->length / time_unit(hull), TOP_SPEED), "the hull is driven");
    hull_place place = {.heading = hull->heading};
    for (int frame = hull->first_frame; frame <= hull->last_frame; frame++) {
        if (frame > hull->first_frame) {
            const float turn = (float)(curve_at(&keys->turn_rate, frame).x * SHOT_DEGREE) * dt;
            const fx_vec3 step = fx_v3(0, 0, speed_at(world, cruising, frame - 0.5) * dt);
            place.position =
                fx_v3_add(place.position, fx_quat_rotate(hull_turn(place.heading + turn / 2), step));
            place.heading += turn;
        }
        place.speed = speed_at(world, cruising, frame);
        place.drive = fx_pose_of(
            place.position, fx_quat_multiply(attitude_at(world, &place, frame), hull_turn(-hull->heading)));
        hull->track[frame - hull->first_frame] = place;
    }
}

/* ==== Following an animation ========================================================================== */

/* It heads where it goes. Where it is all but still, it heads as it last did, or first will. */
static void find_headings(const world *world) {
    const hull *hull = world->hull;
    bool has_moved = false;
    for (int frame = hull->first_frame; frame <= hull->last_frame; frame++) {
        hull_place *place = &hull->track[frame - hull->first_frame];
        const fx_vec3 way = fx_v3_sub(hull_at(hull, frame + 2)->position, hull_at(hull, frame - 2)->position);
        const float last = frame > hull->first_frame ? place[-1].heading : hull->heading;
        place->speed = fx_v3_length(way) / (float)world_time(world, 4);
        place->heading = last;
        if (place->speed < 0.1 * hull->length / time_unit(hull)) continue;
        place->heading += remainderf(atan2f(way.x, way.z) - last, 2 * (float)FX_PI);
        for (hull_place *earlier = hull->track; !has_moved && earlier < place; earlier++)
            earlier->heading = place->heading;
        has_moved = true;
    }
}

/* With a bow that is given, it heads as its body turns, and so can go astern. */
static void turn_headings(const hull *hull) {
    const fx_vec3 bow = fx_quat_rotate(hull_turn(hull->heading), fx_v3(0, 0, 1));
    float last = hull->heading;
    for (hull_place *place = hull->track; place <= hull_at(hull, hull->last_frame); place++) {
        const fx_vec3 now = fx_quat_rotate(place->move.rotation, bow);
        last += remainderf(atan2f(now.x, now.z) - last, 2 * (float)FX_PI);
        place->speed *= cosf(place->heading - last);
        place->heading = last;
    }
}

static fx_status refuse_drive(const world *world, fx_error *error) {
    static const char *const unused[] = {"speed", "turn_rate", "trim", "heel"};
    const section *head = &world->shot->hull->pick.head;
    for (size_t i = 0; i < COUNT_OF(unused); i++) {
        if (shot_gives(head, unused[i]))
            return shot_fail(error, head, unused[i],
                             "the hull goes by its own animation; to drive it too, set hull.drive = yes");
    }
    return FX_OK;
}

/* The part whose transform is the body's: of those that do not deform, the largest. */
static size_t find_lead(const pick *meshes, const fx_vec3 *positions) {
    size_t lead = meshes->parts[0];
    float largest = 0;
    for (size_t i = 0; i < meshes->count; i++) {
        const io_part *part = &meshes->asset->scene.parts[meshes->parts[i]];
        fx_bounds box = fx_bounds_empty();
        for (size_t v = 0; v < part->mesh->vertex_count; v++) box = fx_bounds_add(box, *positions++);
        if (part->deforms || !part->mesh->triangle_count || fx_v3_distance(box.lo, box.hi) <= largest)
            continue;
        largest = fx_v3_distance(box.lo, box.hi);
        lead = meshes->parts[i];
    }
    return lead;
}

/* In local space, from the animation's start to a frame. Any scaling is left out. */
static fx_pose move_of(const world *world, size_t part, int frame) {
    const asset *asset = world->hull->meshes.asset;
    const fx_affine to_local = assets_file_to_local(&world->assets, asset),
                    first = io_scene_transform(&asset->scene, part, asset->scene.start),
                    now = io_scene_transform(&asset->scene, part, assets_file_time(&world->assets, frame)),
                    from = fx_affine_multiply(&to_local, &first), to = fx_affine_multiply(&to_local, &now);
    fx_affine back = fx_affine_identity();
    fx_affine_invert(&from, &back);
    const fx_affine move = fx_affine_multiply(&to, &back);
    const fx_vec3 z = fx_v3_unit(fx_v3_from(fx_affine_vector(&move, fx_d3(0, 0, 1)))),
                  x = fx_v3_unit(fx_v3_cross(fx_v3_from(fx_affine_vector(&move, fx_d3(0, 1, 0))), z));
    return fx_pose_of(fx_v3_from(fx_affine_point(&move, fx_d3(0, 0, 0))),
                      fx_v3_length(x) > 0 ? fx_quat_from_axes(x, fx_v3_cross(z, x), z) : fx_quat_identity());
}

/* Sets a place from the vertices that the file has there, and marks each part that has strayed from the body. */
static void settle(const hull *hull, const fx_vec3 *first, const fx_vec3 *now, fx_pose move,
                   hull_place *place, bool *is_loose) {
    if (!hull->driven) place->drive = fx_pose_of(fx_v3(0, 0, 0), fx_quat_identity());
    place->move = fx_pose_of(fx_pose_apply(place->drive, move.position),
                             fx_quat_multiply(place->drive.rotation, move.rotation));
    place->box = fx_bounds_empty();
    for (size_t i = 0; i < hull->meshes.count; i++) {
        for (size_t left = hull->meshes.asset->scene.parts[hull->meshes.parts[i]].mesh->vertex_count;
             left > 0; left--, first++, now++) {
            place->box = fx_bounds_add(place->box, fx_pose_apply(place->drive, *now));
            is_loose[i] |= fx_v3_distance(fx_pose_apply(move, *first), *now) > RIGID * hull->length;
        }
    }
    if (!hull->driven) place->position = hull_middle(place->box);
}

static pick parts_that_are(const pick *meshes, const bool *is_loose, bool loose) {
    pick made = {.asset = meshes->asset, .parts = pool_array(meshes->count, sizeof(size_t))};
    for (size_t i = 0; i < meshes->count; i++) {
        if (is_loose[i] == loose) pick_add(&made, meshes->parts[i]);
    }
    return made;
}

static fx_status trace(world *world, fx_error *error) {
    hull *hull = world->hull;
    const pick *meshes = &hull->meshes;
    fx_vec3 *first = pool_array(meshes->vertex_count, sizeof *first),
            *now = meshes->moves ? pool_array(meshes->vertex_count, sizeof *now) : first;
    bool *is_loose = pool_array(meshes->count, sizeof *is_loose);
    fx_status status = pick_pose(&world->assets, meshes, hull_file_start(world), first, error);
    const size_t lead = find_lead(meshes, first);
    for (int frame = hull->first_frame; frame <= hull->last_frame && status == FX_OK; frame++) {
        if (meshes->moves) status = pick_pose(&world->assets, meshes, frame, now, error);
        settle(hull, first, now, move_of(world, lead, frame), &hull->track[frame - hull->first_frame],
               is_loose);
    }
    hull->body = parts_that_are(meshes, is_loose, false);
    hull->loose = parts_that_are(meshes, is_loose, true);
    if (hull->body.count && hull->loose.count && !*world->shot->hull->pick.parts) {
        world_guess(world, "hull.parts", "*",
                    pool_text("some, such as %s, move by themselves; it is faster without them",
                              meshes->asset->scene.parts[hull->loose.parts[0]].path));
    }
    return status;
}

/* ==== The track ======================================================================================= */

fx_status hull_follow(world *world, fx_error *error) {
    hull *hull = world->hull;
    hull->first_frame = world->start - (int)world->shot->settings->warm_up - 1;
    hull->last_frame = (int)fmax(world->end, fmin(hull_own_end(world), world->start + SHOT_FRAME_LIMIT));
    hull->track = pool_array((size_t)(hull->last_frame - hull->first_frame) + 1, sizeof *hull->track);
    fx_status status = hull->driven ? FX_OK : refuse_drive(world, error);
    if (hull->driven) drive(world);
    if (status == FX_OK) status = trace(world, error);
    if (!hull->driven) find_headings(world);
    if (!hull->driven && hull->body.count && world->shot->settings->forward.count) turn_headings(hull);
    return status;
}

const hull_place *hull_at(const hull *hull, int frame) {
    return &hull->track[(int)fmin(fmax(frame, hull->first_frame), hull->last_frame) - hull->first_frame];
}

fx_pose hull_course(const hull *hull, double frame) {
    const hull_place *before = hull_at(hull, (int)floor(frame)),
                     *after = hull_at(hull, (int)floor(frame) + 1);
    const float share = (float)(frame - floor(frame));
    return fx_pose_of(fx_v3_lerp(before->position, after->position, share),
                      hull_turn(fx_lerpf(before->heading, after->heading, share)));
}

void hull_carry(const hull *hull, int frame, fx_affine *transform) {
    const fx_pose move = hull_at(hull, frame)->drive;
    const fx_affine drive = fx_affine_from(fx_d3_from(move.position), move.rotation, fx_d3(1, 1, 1));
    *transform = fx_affine_multiply(&drive, transform);
}
