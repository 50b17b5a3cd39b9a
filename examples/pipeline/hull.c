/* Fits a shot to its hull: the units, the origin, the bow and the water's level. */
#include "hull.h"

#include "pool.h"
#include "world.h"

/* m: a hull outside this range is taken to be in other units than its file says. */
#define SHORTEST_HULL 0.5f
#define LONGEST_HULL 500.0f
#define USUAL_HULL 5.0

/* In its own sizes. A bob or a swim on the spot strays less, and comes back. */
#define STRAYS 0.5f
#define ARRIVES 0.05f

fx_quat hull_turn(float heading) {
    return fx_quat_from_turn(fx_v3(0, heading, 0));
}

fx_vec3 hull_middle(fx_bounds box) {
    return fx_v3((box.lo.x + box.hi.x) / 2, 0, (box.lo.z + box.hi.z) / 2);
}

double hull_file_frame(const world *world, double seconds) {
    return seconds * world->assets.input->scene.frame_rate;
}

double hull_file_start(const world *world) {
    return hull_file_frame(world, world->hull->meshes.asset->scene.start);
}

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

/* Gives the box round it at a frame, in local axes. */
static fx_status pose_at(const world *world, double frame, const vertices *all, fx_bounds *box,
                         fx_error *error) {
    fx_status status = pick_pose(&world->assets, &world->hull->meshes, frame, all->positions, error);
    *box = box_in(all, fx_quat_identity());
    return status;
}

static fx_status pose_first(const world *world, const vertices *all, fx_bounds *box, fx_error *error) {
    return pose_at(world, hull_file_start(world), all, box, error);
}

/* What a few frames of its animation show. */
typedef struct journey {
    fx_bounds swept;        /* m */
    fx_vec3 way;            /* m: in which it sets off; 0 if it does not */
    float furthest, ending; /* from where it began, in its own sizes */
} journey;

/* It leaves the vertices as they begin. */
static fx_status survey(const world *world, const vertices *all, journey *made, fx_error *error) {
    const pick *meshes = &world->hull->meshes;
    const io_scene *scene = &meshes->asset->scene;
    const int samples = meshes->moves ? 64 : 0;
    fx_bounds first, box;
    fx_status status = pose_first(world, all, &first, error);
    *made = (journey){.swept = first};
    for (int n = 1; n <= samples && status == FX_OK; n++) {
        status =
            pose_at(world, hull_file_frame(world, scene->start + (scene->end - scene->start) * n / samples),
                    all, &box, error);
        const fx_vec3 way = fx_v3_sub(fx_v3_lerp(box.lo, box.hi, 0.5f), fx_v3_lerp(first.lo, first.hi, 0.5f));
        if (made->furthest < 4 * ARRIVES) made->way = way;
        made->swept = fx_bounds_join(made->swept, box);
        made->ending = fx_v3_length(way) / fx_v3_distance(first.lo, first.hi);
        made->furthest = fx_maxf(made->ending, made->furthest);
    }
    return status == FX_OK ? pose_first(world, all, &first, error) : status;
}

/* If the parts that move go off by themselves, the others are scenery. */
static fx_status leave_scenery(world *world, vertices *all, fx_error *error) {
    hull *hull = world->hull;
    const pick whole = hull->meshes;
    pick moving = {.asset = whole.asset, .parts = pool_array(whole.count, sizeof(size_t))};
    for (size_t i = 0; i < whole.count; i++) {
        const io_part *part = &whole.asset->scene.parts[whole.parts[i]];
        if (part->moves || part->deforms) pick_add(&moving, whole.parts[i]);
    }
    if (*world->shot->hull->pick.parts || !moving.triangle_count || moving.count == whole.count) return FX_OK;
    hull->meshes = moving;
    all->count = moving.vertex_count;
    journey journey;
    fx_status status = survey(world, all, &journey, error);
    if (journey.furthest < STRAYS) {
        hull->meshes = whole;
        all->count = whole.vertex_count;
        return status;
    }
    for (size_t i = 0; i < whole.count; i++) whole.asset->uses[whole.parts[i]] &= (unsigned char)~USE_HULL;
    for (size_t i = 0; i < moving.count; i++) whole.asset->uses[moving.parts[i]] |= USE_HULL;
    world_guess(
        world, "hull.parts",
        pool_text("%s%s", whole.asset->scene.parts[moving.parts[0]].path, moving.count > 1 ? ", ..." : ""),
        "the parts that never move are scenery, which the water passes through");
    return status;
}

/* Twice, since the first is measured from an origin that may be far away. */
static fx_status centre_origin(world *world, const vertices *all, fx_bounds *box, fx_error *error) {
    fx_status status = pose_first(world, all, box, error);
    for (int pass = 0; pass < 2 && status == FX_OK; pass++) {
        world->assets.origin = fx_d3_add(world->assets.origin, fx_d3_from(hull_middle(*box)));
        status = pose_first(world, all, box, error);
    }
    return status;
}

static fx_status fit_units(world *world, const vertices *all, fx_error *error) {
    assets *assets = &world->assets;
    fx_bounds box;
    fx_status status = centre_origin(world, all, &box, error);
    const float length = fx_maxf(box.hi.x - box.lo.x, box.hi.z - box.lo.z);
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
    return centre_origin(world, all, &box, error);
}

/* The width of the tenth of it that is furthest along a heading. */
static float width_of_end(const vertices *all, float heading) {
    const fx_bounds box = box_in(all, hull_turn(heading));
    fx_bounds end = fx_bounds_empty();
    for (size_t v = 0; v < all->count; v++) {
        const fx_vec3 p = fx_quat_rotate(hull_turn(-heading), all->positions[v]);
        if (p.z >= fx_lerpf(box.lo.z, box.hi.z, 0.9f)) end = fx_bounds_add(end, p);
    }
    return end.hi.x - end.lo.x;
}

/* Along the sides of the narrowest box round it in plan, to a degree; or along an axis, if that is all but as
   narrow. */
static float find_bow(const vertices *all) {
    float heading = 0, narrowest = FX_FAR;
    for (int degrees = 0; degrees < 180; degrees++) {
        const fx_bounds box = box_in(all, hull_turn((float)(degrees * SHOT_DEGREE)));
        const float width = (box.hi.x - box.lo.x) * (degrees % 90 ? 1.03f : 1);
        if (width < narrowest) heading = (float)(degrees * SHOT_DEGREE);
        narrowest = fx_minf(width, narrowest);
    }
    const float back = heading - (float)FX_PI;
    return width_of_end(all, heading) > 1.05f * width_of_end(all, back) ? back : heading;
}

static fx_status fit_heading(world *world, const vertices *all, const journey *journey, fx_error *error) {
    const shot_settings *settings = world->shot->settings;
    hull *hull = world->hull;
    const bool goes_along = !hull->driven && hypotf(journey->way.x, journey->way.z) > fabsf(journey->way.y);
    if (settings->forward.count || goes_along) {
        const fx_vec3 forward = settings->forward.count
                                    ? assets_direction(&world->assets, settings->forward.values[0])
                                    : journey->way;
        hull->heading = atan2f(forward.x, forward.z);
        if (forward.x != 0 || forward.z != 0) return FX_OK;
        return shot_fail(error, &settings->head, "forward", "it must not be straight up or down");
    }
    hull->heading = find_bow(all);
    const fx_affine to_input = assets_local_to_input(&world->assets);
    const fx_vec3 bow = fx_v3_unit(fx_v3_from(
        fx_affine_vector(&to_input, fx_d3_from(fx_quat_rotate(hull_turn(hull->heading), fx_v3(0, 0, 1))))));
    world_guess(world, "shot.forward",
                pool_text("%g %g %g", roundf(100 * bow.x) / 100 + 0.0, roundf(100 * bow.y) / 100 + 0.0,
                          roundf(100 * bow.z) / 100 + 0.0),
                "the bow is the narrower end of the hull's length");
    return FX_OK;
}

/* A boat is often modelled on its waterline. Anything else sinks in by a third of its height, or a tenth of its
   length. */
static void fit_level(world *world, fx_bounds swept) {
    assets *assets = &world->assets;
    const hull *hull = world->hull;
    const float draught = fx_minf((hull->box.hi.y - hull->box.lo.y) / 3, hull->length / 10);
    const bool crosses = swept.lo.y < -0.02f * hull->length && swept.hi.y > 0;
    const double given = world->shot->sea->level,
                 fitted = crosses ? 0 : (swept.lo.y + draught) / assets->metres_per_unit;
    assets->origin.y = (isnan(given) ? fitted : given) * assets->metres_per_unit;
    if (isnan(given))
        world_guess(world, "sea.level", pool_text("%.6g", fitted),
                    crosses ? "the hull crosses it" : "the hull floats there");
    if (assets->origin.y <= swept.lo.y) world_warn(world, "sea.level: the hull never reaches the water");
}

fx_status hull_fit(world *world, fx_error *error) {
    const int drive = world->shot->hull->drive;
    hull *hull = world->hull;
    vertices all = {pool_array(hull->meshes.vertex_count, sizeof(fx_vec3)), hull->meshes.vertex_count};
    journey journey;
    fx_status status = leave_scenery(world, &all, error);
    if (status == FX_OK) status = fit_units(world, &all, error);
    if (status == FX_OK) status = survey(world, &all, &journey, error);
    if (status != FX_OK) return status;
    hull->driven =
        drive == ANSWER_AUTO ? journey.furthest < STRAYS && journey.ending < ARRIVES : drive == ANSWER_YES;
    if (drive == ANSWER_AUTO && hull->meshes.moves)
        world_guess(world, "hull.drive", hull->driven ? "yes" : "no",
                    hull->driven ? "its animation is on the spot" : "its animation takes it along");
    status = fit_heading(world, &all, &journey, error);
    hull->box = box_in(&all, hull_turn(hull->heading));
    hull->length = world->subject_size =
        fx_maxf(hull->box.hi.z - hull->box.lo.z, hull->box.hi.x - hull->box.lo.x);
    fit_level(world, journey.swept);
    return status;
}
