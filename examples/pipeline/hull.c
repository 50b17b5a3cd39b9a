/* Fits a shot to its hull: the units, the origin, the bow and the water's level. */
#include "hull.h"

#include "pool.h"
#include "world.h"

/* m: a hull outside this range is taken to be in other units than its file says. */
#define SHORTEST_HULL 0.5f
#define LONGEST_HULL 500.0f
#define USUAL_HULL 5.0

/* Of its size. An animation that goes less far, such as a bob or a swim, is on the spot. */
#define SETS_OFF 0.25f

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

/* Twice, since the first is measured from an origin that may be far away. */
static fx_status centre_origin(world *world, const vertices *all, fx_bounds *box, fx_error *error) {
    fx_status status = pose_first(world, all, box, error);
    for (int pass = 0; pass < 2 && status == FX_OK; pass++) {
        world->assets.origin = fx_d3_add(world->assets.origin, fx_d3_from(hull_middle(*box)));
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

static fx_status fit_heading(world *world, const vertices *all, fx_bounds box, fx_error *error) {
    const shot_settings *settings = world->shot->settings;
    hull *hull = world->hull;
    if (settings->forward.count) {
        const fx_vec3 forward = assets_direction(&world->assets, settings->forward.values[0]);
        hull->heading = atan2f(forward.x, forward.z);
        if (forward.x != 0 || forward.z != 0) return FX_OK;
        return shot_fail(error, &settings->head, "forward", "it must not be straight up or down");
    }
    if (!hull->driven) return FX_OK;
    hull->heading = box.hi.x - box.lo.x > box.hi.z - box.lo.z ? (float)FX_PI / 2 : 0;
    if (width_of_end(all, hull->heading) > 1.05f * width_of_end(all, hull->heading - (float)FX_PI))
        hull->heading -= (float)FX_PI;
    const fx_affine to_input = assets_local_to_input(&world->assets);
    const fx_vec3 bow = fx_v3_unit(fx_v3_from(
        fx_affine_vector(&to_input, fx_d3_from(fx_quat_rotate(hull_turn(hull->heading), fx_v3(0, 0, 1))))));
    world_guess(world, "shot.forward",
                pool_text("%d %d %d", (int)roundf(bow.x), (int)roundf(bow.y), (int)roundf(bow.z)),
                "the bow is the narrower end of the hull's length");
    return FX_OK;
}

/* From a few frames of its animation: the box that it sweeps, and whether and which way it sets off. */
static fx_status sweep_roughly(world *world, const vertices *all, fx_bounds first, fx_bounds *swept,
                               fx_error *error) {
    hull *hull = world->hull;
    const io_scene *scene = &hull->meshes.asset->scene;
    const int samples = hull->meshes.moves ? 64 : 0;
    fx_status status = FX_OK;
    hull->driven = true;
    *swept = first;
    for (int n = 1; n <= samples && status == FX_OK; n++) {
        fx_bounds box;
        status =
            pose_at(world, hull_file_frame(world, scene->start + (scene->end - scene->start) * n / samples),
                    all, &box, error);
        *swept = fx_bounds_join(*swept, box);
        const fx_vec3 way = fx_v3_sub(fx_v3_lerp(box.lo, box.hi, 0.5f), fx_v3_lerp(first.lo, first.hi, 0.5f));
        if (!hull->driven || fx_v3_length(way) < SETS_OFF * fx_v3_distance(first.lo, first.hi)) continue;
        hull->driven = false;
        hull->heading = atan2f(way.x, way.z);
    }
    return status == FX_OK ? pose_first(world, all, &first, error) : status;
}

/* A boat is often modelled on its waterline. Anything else sinks in by a third of its height, or a tenth of its length. */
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
    hull *hull = world->hull;
    const vertices all = {pool_array(hull->meshes.vertex_count, sizeof(fx_vec3)), hull->meshes.vertex_count};
    fx_bounds box, swept;
    fx_status status = fit_units(world, &all, &box, error);
    if (status == FX_OK) status = sweep_roughly(world, &all, box, &swept, error);
    if (status == FX_OK) status = fit_heading(world, &all, box, error);
    if (status != FX_OK) return status;
    hull->box = box_in(&all, hull_turn(hull->heading));
    hull->length = world->subject_size =
        fx_maxf(hull->box.hi.z - hull->box.lo.z, hull->box.hi.x - hull->box.lo.x);
    fit_level(world, swept);
    hull->box.lo.y -= (float)world->assets.origin.y;
    hull->box.hi.y -= (float)world->assets.origin.y;
    return FX_OK;
}
