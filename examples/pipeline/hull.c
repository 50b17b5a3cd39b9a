#include "hull.h"

#include "pool.h"
#include "world.h"

/* m: a hull outside this range is taken to be in other units than its file says. */
#define SHORTEST_HULL 0.5f
#define LONGEST_HULL 500.0f
#define USUAL_HULL 5.0

/* Times are in units of sqrt(length / gravity), so that a wake of any size looks alike. */
#define RUN_TIME 7
#define LAUNCH_TIME 1.5
#define LONGEST_RUN 8 /* s */
#define USUAL_FROUDE 0.8
#define TOP_SPEED 15   /* m/s */
#define USUAL_TRIM 2   /* degrees, at that Froude number and above */
#define HEEL_SHARE 0.6 /* of the bank that would balance a turn */

static fx_quat turn_to(float heading) {
    return fx_quat_from_turn(fx_v3(0, heading, 0));
}

static fx_vec3 middle_of(fx_bounds box) {
    return fx_v3((box.lo.x + box.hi.x) / 2, 0, (box.lo.z + box.hi.z) / 2);
}

static double time_unit(const hull *hull) {
    return sqrt(hull->length / HULL_GRAVITY);
}

double hull_seconds(const hull *hull) {
    return fmin(RUN_TIME * time_unit(hull), LONGEST_RUN);
}

/* ==== Fitting ========================================================================================= */

fx_status hull_pick(world *world, fx_error *error) {
    const shot_pick *keys = &world->shot->hull->pick;
    world->hull = pool_array(1, sizeof *world->hull);
    return assets_pick_rest(&world->assets, keys, USE_HULL, &world->hull->meshes, error);
}

/* A posed hull's vertices. */
typedef struct vertices {
    fx_vec3 *positions;
    size_t count;
} vertices;

static fx_bounds box_in(const vertices *all, fx_quat axes) {
    fx_bounds box = fx_bounds_empty();
    for (size_t v = 0; v < all->count; v++)
        box = fx_bounds_add(box, fx_quat_rotate(fx_quat_inverse(axes), all->positions[v]));
    return box;
}

static double file_frame(const world *world, double seconds) {
    return seconds * world->assets.input->scene.frame_rate;
}

/* Gives the box round it at a frame, in local axes. */
static fx_status pose_at(const world *world, double frame, const vertices *all, fx_bounds *box,
                         fx_error *error) {
    fx_status status = pick_pose(&world->assets, &world->hull->meshes, frame, all->positions, error);
    *box = box_in(all, fx_quat_identity());
    return status;
}

static fx_status pose_first(const world *world, const vertices *all, fx_bounds *box, fx_error *error) {
    return pose_at(world, file_frame(world, world->hull->meshes.asset->scene.start), all, box, error);
}

/* Twice, since the first is measured from an origin that may be far away. */
static fx_status centre_origin(world *world, const vertices *all, fx_bounds *box, fx_error *error) {
    fx_status status = pose_first(world, all, box, error);
    for (int pass = 0; pass < 2 && status == FX_OK; pass++) {
        world->assets.origin = fx_d3_add(world->assets.origin, fx_d3_from(middle_of(*box)));
        status = pose_first(world, all, box, error);
    }
    return status;
}

static fx_status fit_units(world *world, const vertices *all, fx_bounds *box, fx_error *error) {
    assets *assets = &world->assets;
    fx_status status = centre_origin(world, all, box, error);
    const float length = fx_maxf(box->hi.x - box->lo.x, box->hi.z - box->lo.z);
    if (status != FX_OK) return status;
    if (!(length > 0 && length < FX_FAR))
        return shot_fail(error, &world->shot->hull->pick.head, NULL, "its length is %g", length);
    if (!isnan(world->shot->settings->metres_per_unit) || (length >= SHORTEST_HULL && length <= LONGEST_HULL))
        return FX_OK;
    assets->metres_per_unit *= pow(10, round(log10(USUAL_HULL / length)));
    assets->origin = fx_d3(0, 0, 0);
    if (assets->input->scene.states_units) {
        world_guess(world, "shot.metres_per_unit", pool_text("%g", assets->metres_per_unit),
                    pool_text("in the file's own units, the hull would be %.3g m long", length));
    }
    return centre_origin(world, all, box, error);
}

/* The width of the quarter of it that is furthest along a heading. */
static float width_of_end(const vertices *all, float heading) {
    const fx_bounds box = box_in(all, turn_to(heading));
    fx_bounds end = fx_bounds_empty();
    for (size_t v = 0; v < all->count; v++) {
        const fx_vec3 p = fx_quat_rotate(turn_to(-heading), all->positions[v]);
        if (p.z >= fx_lerpf(box.lo.z, box.hi.z, 0.75f)) end = fx_bounds_add(end, p);
    }
    return end.hi.x - end.lo.x;
}

static fx_status fit_heading(world *world, const vertices *all, fx_bounds box, fx_error *error) {
    const shot_settings *settings = world->shot->settings;
    hull *hull = world->hull;
    if (settings->forward.count) {
        const fx_vec3 forward = assets_direction(&world->assets, settings->forward.values[0]);
        hull->heading = atan2f(forward.x, forward.z);
        if (forward.x != 0 || forward.z != 0) return FX_OK;
        return shot_fail(error, &settings->head, "forward", "it must not be straight up or down");
    }
    hull->heading = box.hi.x - box.lo.x > box.hi.z - box.lo.z ? (float)FX_PI / 2 : 0;
    if (width_of_end(all, hull->heading) > 1.05f * width_of_end(all, hull->heading - (float)FX_PI))
        hull->heading -= (float)FX_PI;
    if (hull->meshes.moves) return FX_OK;
    const fx_affine to_input = assets_local_to_input(&world->assets);
    const fx_vec3 bow = fx_v3_unit(fx_v3_from(
        fx_affine_vector(&to_input, fx_d3_from(fx_quat_rotate(turn_to(hull->heading), fx_v3(0, 0, 1))))));
    world_guess(world, "shot.forward",
                pool_text("%d %d %d", (int)roundf(bow.x), (int)roundf(bow.y), (int)roundf(bow.z)),
                "the bow is the narrower end of the hull's length");
    return FX_OK;
}

/* The box that an animation sweeps, from a few of its frames. */
static fx_status sweep_roughly(const world *world, const vertices *all, fx_bounds *swept, fx_error *error) {
    const io_scene *scene = &world->hull->meshes.asset->scene;
    const int samples = world->hull->meshes.moves ? 16 : 0;
    fx_status status = FX_OK;
    for (int n = 1; n <= samples && status == FX_OK; n++) {
        fx_bounds box;
        status = pose_at(world, file_frame(world, scene->start + (scene->end - scene->start) * n / samples),
                         all, &box, error);
        *swept = fx_bounds_join(*swept, box);
    }
    return status;
}

/* A boat is often modelled on its waterline. Anything else sinks in by a third of its height, or a tenth of its length. */
static fx_status fit_level(world *world, const vertices *all, fx_bounds box, fx_error *error) {
    assets *assets = &world->assets;
    const float length = world->hull->length, draught = fx_minf((box.hi.y - box.lo.y) / 3, length / 10);
    fx_status status = sweep_roughly(world, all, &box, error);
    const bool crosses = box.lo.y < -0.02f * length && box.hi.y > 0;
    const double given = world->shot->sea->level,
                 fitted = crosses ? 0 : (box.lo.y + draught) / assets->metres_per_unit;
    assets->origin.y = (isnan(given) ? fitted : given) * assets->metres_per_unit;
    if (isnan(given))
        world_guess(world, "sea.level", pool_text("%.6g", fitted),
                    crosses ? "the hull crosses it" : "the hull floats there");
    if (assets->origin.y <= box.lo.y) world_warn(world, "sea.level: the hull never reaches the water");
    return status;
}

fx_status hull_fit(world *world, fx_error *error) {
    hull *hull = world->hull;
    const vertices all = {pool_array(hull->meshes.vertex_count, sizeof(fx_vec3)), hull->meshes.vertex_count};
    fx_bounds box;
    fx_status status = fit_units(world, &all, &box, error);
    if (status == FX_OK) status = fit_heading(world, &all, box, error);
    if (status != FX_OK) return status;
    hull->box = box_in(&all, turn_to(hull->heading));
    hull->length = world->subject_size =
        fx_maxf(hull->box.hi.z - hull->box.lo.z, hull->box.hi.x - hull->box.lo.x);
    status = fit_level(world, &all, box, error);
    hull->box.lo.y -= (float)world->assets.origin.y;
    hull->box.hi.y -= (float)world->assets.origin.y;
    return status;
}

/* ==== The track ======================================================================================= */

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
                 sideways = place->speed * curve_at(&keys->turn, frame).x * SHOT_DEGREE;
    const double trim = keys->trim.count ? curve_at(&keys->trim, frame).x
                                         : USUAL_TRIM * fmin(pow(froude / USUAL_FROUDE, 2), 1),
                 heel = keys->heel.count ? curve_at(&keys->heel, frame).x * SHOT_DEGREE
                                         : HEEL_SHARE * atan(sideways / HULL_GRAVITY);
    return fx_quat_multiply(fx_quat_multiply(turn_to(place->heading),
                                             fx_quat_from_turn(fx_v3((float)(-trim * SHOT_DEGREE), 0, 0))),
                            fx_quat_from_turn(fx_v3(0, 0, (float)-heel)));
}

static void drive(world *world) {
    const shot_hull *keys = world->shot->hull;
    hull *hull = world->hull;
    const float dt = (float)world_time(world, 1);
    const double cruising = world_fit(
        world, "hull.speed", keys->speed.count ? keys->speed.values[0].x : (double)NAN,
        fmin(USUAL_FROUDE * hull->length / time_unit(hull), TOP_SPEED), "the hull has no animation");
    hull_place place = {.heading = hull->heading};
    for (int frame = hull->first_frame; frame <= hull->last_frame; frame++) {
        if (frame > hull->first_frame) {
            const float turn = (float)(curve_at(&keys->turn, frame).x * SHOT_DEGREE) * dt;
            const fx_vec3 step = fx_v3(0, 0, speed_at(world, cruising, frame - 0.5) * dt);
            place.position =
                fx_v3_add(place.position, fx_quat_rotate(turn_to(place.heading + turn / 2), step));
            place.heading += turn;
        }
        place.speed = speed_at(world, cruising, frame);
        const fx_pose pose = fx_pose_of(place.position, attitude_at(world, &place, frame));
        place.move = fx_pose_of(pose.position, fx_quat_multiply(pose.rotation, turn_to(-hull->heading)));
        place.box = fx_bounds_empty();
        for (int corner = 0; corner < 8; corner++)
            place.box = fx_bounds_add(place.box, fx_pose_apply(pose, fx_bounds_corner(hull->box, corner)));
        hull->track[frame - hull->first_frame] = place;
    }
}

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

static fx_status trace(world *world, fx_error *error) {
    static const char *const unused[] = {"speed", "turn", "trim", "heel"};
    const section *head = &world->shot->hull->pick.head;
    hull *hull = world->hull;
    for (size_t i = 0; i < COUNT_OF(unused); i++) {
        if (shot_gives(head, unused[i]))
            return shot_fail(error, head, unused[i], "it does not apply to a hull that is animated");
    }
    const vertices all = {pool_array(hull->meshes.vertex_count, sizeof(fx_vec3)), hull->meshes.vertex_count};
    fx_status status = FX_OK;
    for (int frame = hull->first_frame; frame <= hull->last_frame && status == FX_OK; frame++) {
        hull_place *place = &hull->track[frame - hull->first_frame];
        status = pose_at(world, frame, &all, &place->box, error);
        place->position = middle_of(place->box);
        place->move = fx_pose_of(fx_v3(0, 0, 0), fx_quat_identity());
    }
    find_headings(world);
    return status;
}

fx_status hull_follow(world *world, fx_error *error) {
    hull *hull = world->hull;
    const double own_end = hull->meshes.moves
                               ? file_frame(world, hull->meshes.asset->scene.end)
                               : world->start + ceil(hull_seconds(hull) * world->assets.frame_rate) - 1;
    hull->first_frame = world->start - (int)world->shot->settings->warm_up - 1;
    hull->last_frame = (int)fmax(world->end, fmin(own_end, world->start + SHOT_FRAME_LIMIT));
    hull->track = pool_array((size_t)(hull->last_frame - hull->first_frame) + 1, sizeof *hull->track);
    if (hull->meshes.moves) return trace(world, error);
    drive(world);
    return FX_OK;
}

const hull_place *hull_at(const hull *hull, int frame) {
    return &hull->track[(int)fmin(fmax(frame, hull->first_frame), hull->last_frame) - hull->first_frame];
}

fx_pose hull_course(const hull *hull, double frame) {
    const hull_place *before = hull_at(hull, (int)floor(frame)),
                     *after = hull_at(hull, (int)floor(frame) + 1);
    const float share = (float)(frame - floor(frame));
    return fx_pose_of(fx_v3_lerp(before->position, after->position, share),
                      turn_to(fx_lerpf(before->heading, after->heading, share)));
}

void hull_carry(const hull *hull, int frame, fx_affine *transform) {
    const fx_pose move = hull_at(hull, frame)->move;
    const fx_affine drive = fx_affine_from(fx_d3_from(move.position), move.rotation, fx_d3(1, 1, 1));
    *transform = fx_affine_multiply(&drive, transform);
}
