/* Dices the body, and fills in its control points from the shot: matter, the front, bounds, chunks, limbs, the table. */
#include "derez.h"
#include "hash.h"
#include "pool.h"
#include <string.h>

/* For a body of the usual size; each is scaled by its pace. */
#define CROSSING 1.15 /* s for the front to reach its farthest cube */
#define DELAY 0.11    /* s */
#define BURST 0.4     /* m/s */
#define SCATTER 0.3   /* m/s */
#define CRUMBLE 0.4   /* m/s */

#define RAG_SIZE 0.1        /* of the body's size */
#define WOUND_HEIGHT 0.74f  /* of its height: where the front starts */
#define PROP_THICKNESS 0.1f /* of the largest cubes' edge */

fx_cubes derez_cubes(const derez *derez, int level) {
    fx_cubes cubes = {fx_dice_points(derez->dice, level), NULL, 0};
    if (level == 0) cubes.bonds = fx_dice_bonds(derez->dice, &cubes.bond_count);
    return cubes;
}

/* ==== Dicing ========================================================================================== */

static void tell_of_closing(derez *derez) {
    const fx_dice_info info = *fx_dice_inspect(derez->dice);
    if (info.closing == FX_CLOSED_ALREADY) return;
    world_warn(derez->world,
               pool_text("%s: the body has %zu open edges and %zu shell(s), so it was closed for dicing: %s",
                         derez->meshes.asset->path, info.topology.open_edges, info.topology.shells,
                         info.closing == FX_CLOSED_BY_PATCHES
                             ? "its holes were patched"
                             : "one new surface was wrapped round them all"));
}

static fx_status dice(derez *derez, fx_error *error) {
    world *world = derez->world;
    const shot_cubes *keys = derez->keys->cubes;
    const double quality = world->shot->settings->quality, unit = world->assets.metres_per_unit;
    const double length = model_longest_side(model_bounds(&derez->rest)) / unit;
    if (!isnan(keys->size) && shot_gives(&keys->head, "count"))
        return shot_fail(error, &keys->head, "size", "give a size or a count, not both");
    if (keys->size / quality > length) {
        return shot_fail(error, &keys->head, "size",
                         "a cube of %g is larger than the body, which is %.4g long in the input's units",
                         keys->size / quality, length);
    }
    fx_dice_desc desc = fx_dice_defaults();
    desc.levels = (int)keys->levels;
    desc.cube_size = isnan(keys->size) ? 0 : (float)(keys->size * unit / quality);
    desc.cubes = (size_t)ceil(keys->count * quality * quality * quality);
    desc.host = world->host;
    const fx_status status = fx_dice_create(&desc, derez->rest.mesh, &derez->dice, error);
    if (status == FX_INVALID) return io_fail(error, status, "%s: %s", derez->meshes.asset->path, error->text);
    if (status != FX_OK)
        return shot_fail(error, &keys->head, isnan(keys->size) ? "count" : "size", "%s", error->text);
    if (isnan(keys->size))
        world_guess(world, "cubes.size",
                    pool_text("%.3g", fx_dice_inspect(derez->dice)->cube_size * quality / unit),
                    pool_text("that gives %zu large cubes and %zu small ones",
                              fx_points_count(derez_cubes(derez, 0).points),
                              fx_points_count(derez_cubes(derez, desc.levels - 1).points)));
    tell_of_closing(derez);
    return fx_carrier_create(derez->rest.mesh, derez_cubes(derez, 0).points, &world->host, &derez->carrier,
                             error);
}

static void fit_matter(derez *derez) {
    world *world = derez->world;
    const shot_cubes *keys = derez->keys->cubes;
    const char *why = "by the body's size";
    fx_derez_matter *matter = &derez->matter;
    *matter = fx_derez_matter_defaults();
    matter->density = (float)keys->density;
    matter->friction = (float)keys->friction;
    matter->restitution = (float)keys->restitution;
    matter->burst = (float)world_fit(world, "cubes.burst", keys->burst, BURST * derez->pace, why);
    matter->scatter = (float)world_fit(world, "cubes.scatter", keys->scatter, SCATTER * derez->pace, why);
    matter->delay = (float)world_fit(world, "cubes.delay", keys->delay, DELAY * derez->pace, why);
    matter->delay_spread = (float)keys->delay_spread;
    matter->seed = (uint32_t)world->shot->settings->seed;
}

/* ==== Places on the body ============================================================================== */

typedef struct nearness {
    fx_vec3 nearest;
    size_t cube;
    fx_bounds box;
} nearness;

static nearness search(const fx_points *cubes, fx_vec3 place) {
    const fx_vec3 *positions = element_column(cubes, "position");
    nearness found = {positions[0], 0, fx_bounds_empty()};
    for (size_t i = 0; i < fx_points_count(cubes); i++) {
        found.box = fx_bounds_add(found.box, positions[i]);
        if (fx_v3_distance(positions[i], place) < fx_v3_distance(found.nearest, place))
            found.nearest = positions[i], found.cube = i;
    }
    return found;
}

/* fx_rbd.h would refuse it too, but in local metres. */
static fx_status check_near(const derez *derez, const fx_points *cubes, fx_vec3 place, const section *section,
                            const char *key, const char *when, fx_error *error) {
    const nearness found = search(cubes, place);
    const float gap = fx_v3_distance(found.nearest, place), edge = fx_dice_inspect(derez->dice)->cube_size;
    if (gap <= fx_maxf(3 * edge, fx_v3_distance(found.box.lo, found.box.hi) / 10)) return FX_OK;
    return shot_fail(error, section, key,
                     "%s is %.3g off the body %s, in the input's units; the nearest cube is at %s",
                     derez_spell(derez, place), gap / derez->world->assets.metres_per_unit, when,
                     derez_spell(derez, found.nearest));
}

/* It goes back with the cube that is nearest to it, so any rest pose will do. */
fx_status derez_joint_at_rest(derez *derez, size_t joint, fx_vec3 *place, size_t *cube, fx_error *error) {
    const fx_vec3 posed = derez_joint_pose(derez, joint, derez->world->start).position;
    fx_points *poses;
    const fx_status status = derez_carry(derez, derez->world->start, &poses, error);
    if (status == FX_OK) {
        const nearness found = search(poses, posed);
        const fx_pose pose =
            fx_pose_of(found.nearest, ((const fx_quat *)element_column(poses, "orientation"))[found.cube]);
        const fx_vec3 *at_rest = element_column(derez_cubes(derez, 0).points, "position");
        *place = fx_v3_add(at_rest[found.cube], fx_pose_undo(pose, posed));
        *cube = found.cube;
    }
    fx_points_destroy(poses);
    return status;
}

/* Whether a key that takes either is in numbers, not names. */
static bool gives_places(const char *text) {
    return text[strspn(text, "0123456789+-.eE \t,:()[]")] == 0;
}

static fx_status read_places(const section *section, const char *key, const char *text, curve *places,
                             fx_error *error) {
    if (curve_parse(text, 3, places, error) != FX_OK)
        return shot_fail(error, section, key, "%s", error->text);
    return places->frames ? shot_fail(error, section, key, "it cannot be keyed over frames") : FX_OK;
}

static fx_status place_ragdoll_by_numbers(derez *derez, const shot_ragdoll *keys, fx_error *error) {
    curve places = {0};
    const fx_status status = read_places(&keys->head, "joints", keys->joints, &places, error);
    derez->joints = pool_array(places.count, sizeof *derez->joints);
    for (size_t j = 0; j < places.count && status == FX_OK; j++)
        derez->joints[derez->joint_count++] = assets_position(&derez->world->assets, places.values[j]);
    return status;
}

static fx_status place_ragdoll_by_names(derez *derez, const shot_ragdoll *keys, fx_error *error) {
    const size_t count = derez->meshes.asset->scene.joint_count;
    bool *chosen;
    fx_status status = derez_choose_joints(derez, &keys->head, "joints", keys->joints, &chosen, error);
    derez->joints = pool_array(count, sizeof *derez->joints);
    for (size_t j = 0, cube; j < count && status == FX_OK && derez->joint_count <= FX_DEREZ_JOINT_LIMIT;
         j++) {
        if (chosen[j])
            status = derez_joint_at_rest(derez, j, &derez->joints[derez->joint_count++], &cube, error);
    }
    return status;
}

static fx_status place_ragdoll(derez *derez, fx_error *error) {
    const shot_ragdoll *keys = derez->keys->ragdoll;
    if (!shot_gives(&keys->head, "joints")) return FX_OK;
    fx_status status = gives_places(keys->joints) ? place_ragdoll_by_numbers(derez, keys, error)
                                                  : place_ragdoll_by_names(derez, keys, error);
    if (derez->joint_count > FX_DEREZ_JOINT_LIMIT)
        return shot_fail(error, &keys->head, "joints", "there are more than the limit of %d",
                         FX_DEREZ_JOINT_LIMIT);
    for (size_t j = 0; j < derez->joint_count && status == FX_OK; j++)
        status = check_near(derez, derez_cubes(derez, 0).points, derez->joints[j], &keys->head, "joints",
                            "in its rest pose", error);
    return status;
}

/* ==== The front ======================================================================================= */

static fx_vec3 fit_start_point(derez *derez, const fx_points *poses) {
    const fx_bounds box = search(poses, fx_v3(0, 0, 0)).box;
    fx_vec3 wound = fx_v3_lerp(box.lo, box.hi, 0.5f);
    wound.y = fx_lerpf(box.lo.y, box.hi.y, WOUND_HEIGHT);
    wound = search(poses, fx_v3_madd(wound, fx_v3(1, 0, 1), 0.06f * derez->world->subject_size)).nearest;
    world_guess(derez->world, "front.from", derez_spell(derez, wound), "high on the body");
    return wound;
}

static fx_status find_start_point(derez *derez, const fx_points *poses, fx_vec3 *from, fx_error *error) {
    const shot_front *keys = derez->keys->front;
    if (!shot_gives(&keys->head, "from")) {
        *from = fit_start_point(derez, poses);
        return FX_OK;
    }
    if (!gives_places(keys->from)) {
        size_t joint;
        const fx_status status = derez_find_joint(derez, &keys->head, "from", keys->from, &joint, error);
        if (status == FX_OK) *from = derez_joint_pose(derez, joint, derez->front_start).position;
        return status;
    }
    curve places;
    const fx_status status = read_places(&keys->head, "from", keys->from, &places, error);
    if (status != FX_OK) return status;
    *from = assets_position(&derez->world->assets, places.values[0]);
    return places.count == 1
               ? FX_OK
               : shot_fail(error, &keys->head, "from", "expected one place, not %zu", places.count);
}

/* A trial at 1 m/s finds the longest way through the body. */
static fx_status fit_speed(derez *derez, fx_derez_front front, float *speed, fx_error *error) {
    const fx_cubes cubes = derez_cubes(derez, 0);
    front.start = 0;
    front.speed = 1;
    front.reach = FX_FAR;
    fx_status status = fx_derez_spread(&front, &cubes, error);
    const float *releases = element_column(cubes.points, "release");
    float longest = derez->world->subject_size / 2;
    for (size_t i = 0; i < fx_points_count(cubes.points) && status == FX_OK; i++)
        longest = fx_maxf(longest, releases[i]);
    *speed = (float)world_fit(derez->world, "front.speed", NAN, longest / (CROSSING * derez->pace),
                              pool_text("to cross the body in %.2g s", CROSSING * derez->pace));
    return status == FX_OK ? fx_derez_prepare(&derez->matter, &cubes, error) : status;
}

static fx_status spread(derez *derez, const fx_points *poses, fx_error *error) {
    world *world = derez->world;
    const shot_front *keys = derez->keys->front;
    const fx_cubes cubes = derez_cubes(derez, 0);
    fx_derez_front front = fx_derez_front_defaults();
    front.poses = poses;
    fx_status status = find_start_point(derez, poses, &front.from, error);
    if (status != FX_OK) return status;
    front.start = derez_time(derez, derez->front_start);
    front.speed = (float)keys->speed;
    front.reach = isnan(keys->reach) ? FX_FAR : (float)(keys->reach * world->assets.metres_per_unit);
    front.noise = (float)keys->noise;
    front.noise_size = (float)(isnan(keys->noise_size) ? RAG_SIZE * world->subject_size : keys->noise_size);
    front.seed = derez->matter.seed;
    if (isnan(keys->start))
        world_guess(world, "front.start", pool_text("%g", derez->front_start), "soon after the shot's");
    status = check_near(derez, poses, front.from, &keys->head, "from",
                        pool_text("at frame %g", derez->front_start), error);
    if (status == FX_OK && isnan(keys->speed)) status = fit_speed(derez, front, &front.speed, error);
    return status == FX_OK ? fx_derez_spread(&front, &cubes, error) : status;
}

static bool has_bound(const derez *derez, section_kind kind) {
    for (const shot_prop *each = derez->world->shot->props; each; each = each->pick.head.next) {
        if (each->pick.head.kind == kind && each->enabled) return true;
    }
    return false;
}

static fx_status time_by_front(derez *derez, fx_error *error) {
    const shot_front *keys = derez->keys->front;
    if (keys->enabled == ANSWER_NO) return FX_OK;
    if (keys->enabled == ANSWER_AUTO && !shot_gives(&keys->head, "from") &&
        (has_bound(derez, SECTION_RELEASE) || derez_has_limbs(derez))) {
        world_guess(derez->world, "front.enabled", "no",
                    "the shot has a release bound or a limb, and no start point");
        return FX_OK;
    }
    fx_points *poses = NULL;
    fx_status status = derez_carry(derez, derez->front_start, &poses, error);
    if (status == FX_OK) status = spread(derez, poses, error);
    fx_points_destroy(poses);
    return status;
}

/* ==== Bounds and chunks =============================================================================== */

/* Carries a bound through the step that ends at `frame`. Its position counts from the joint, in the input's axes as
   the shot begins. */
static fx_status ride(const derez *derez, const shot_prop *keys, int frame, fx_motion *motion,
                      fx_error *error) {
    if (keys->follow_camera)
        return shot_fail(error, &keys->pick.head, "joint", "a shape follows a joint or the camera, not both");
    size_t joint;
    const fx_status status = derez_find_joint(derez, &keys->pick.head, "joint", keys->joint, &joint, error);
    if (status != FX_OK) return status;
    const float step = (float)world_time(derez->world, 1);
    const fx_vec3 zero = assets_position(&derez->world->assets, fx_d3(0, 0, 0));
    const fx_quat undo = fx_quat_inverse(derez_joint_pose(derez, joint, derez->world->start).rotation);
    fx_pose ends[2];
    for (int end = 0; end < 2; end++) {
        const float time = (float)end * step;
        const fx_vec3 offset = fx_v3_sub(fx_v3_madd(motion->pose.position, motion->velocity, time), zero);
        const fx_quat own = fx_quat_multiply(fx_quat_from_turn(fx_v3_scale(motion->angular_velocity, time)),
                                             motion->pose.rotation);
        fx_pose carrier = derez_joint_pose(derez, joint, frame - 1 + end);
        carrier.rotation = fx_quat_multiply(carrier.rotation, undo);
        ends[end] = fx_pose_of(fx_pose_apply(carrier, offset), fx_quat_multiply(carrier.rotation, own));
    }
    *motion = fx_motion_between(ends[0], 0, ends[1], step);
    return FX_OK;
}

/* Over the step that ends at `frame`. Nothing can lose its support before the first release, so by default a detach
   bound waits for that, and a part that never had any stays up until then. */
static fx_status sweep_step(derez *derez, section_kind kind, double earliest, int frame,
                            fx_points *const ends[2], fx_error *error) {
    fx_status status = FX_OK;
    size_t index = 0;
    for (const shot_prop *each = derez->world->shot->props; each && status == FX_OK;
         each = each->pick.head.next, index++) {
        const double start = isnan(each->start) ? earliest : each->start;
        if (each->pick.head.kind != kind || !each->enabled || frame <= start) continue;
        fx_region bound;
        status = props_region(&derez->props, index, frame, &bound, error);
        if (status == FX_OK && *each->joint && ride(derez, each, frame, &bound.motion, error) != FX_OK)
            return FX_INVALID;
        if (status == FX_OK)
            status = fx_derez_sweep(&bound, kind == SECTION_RELEASE ? "release" : "detach", ends[0], ends[1],
                                    derez_time(derez, frame - 1), (float)world_time(derez->world, 1),
                                    derez_cubes(derez, 0).points, error);
        if (status != FX_OK) shot_fail(error, &each->pick.head, NULL, "%s", error->text);
    }
    return status;
}

static uint64_t hash_times(const derez *derez, section_kind kind) {
    const fx_points *points = derez_cubes(derez, 0).points;
    return hash_bytes(0, element_column(points, kind == SECTION_RELEASE ? "release" : "detach"),
                      fx_points_count(points) * sizeof(float));
}

static fx_status time_by_bounds(derez *derez, section_kind kind, double earliest, fx_error *error) {
    if (!has_bound(derez, kind)) return FX_OK;
    fx_points *ends[2] = {NULL, NULL};
    fx_status status = derez_carry(derez, derez->world->start, &ends[1], error);
    for (int frame = derez->world->start + 1; frame <= derez->world->end && status == FX_OK; frame++) {
        fx_points_destroy(ends[0]);
        ends[0] = ends[1];
        status = derez_carry(derez, frame, &ends[1], error);
        const uint64_t before = hash_times(derez, kind);
        if (status == FX_OK) status = sweep_step(derez, kind, earliest, frame, ends, error);
        if (hash_times(derez, kind) != before && frame > derez->last_swept) derez->last_swept = frame;
    }
    fx_points_destroy(ends[0]);
    fx_points_destroy(ends[1]);
    return status;
}

static double first_release(const derez *derez) {
    const fx_points *points = derez_cubes(derez, 0).points;
    const float *releases = element_column(points, "release");
    float first = FX_FAR;
    for (size_t i = 0; i < fx_points_count(points); i++) first = fx_minf(first, releases[i]);
    return derez->world->start + first * derez->world->assets.frame_rate;
}

static fx_status make_chunks(derez *derez, fx_error *error) {
    const shot_chunks *keys = derez->keys->chunks;
    const fx_cubes cubes = derez_cubes(derez, 0);
    if (keys->count == 0) return FX_OK;
    fx_derez_chunks chunks = fx_derez_chunks_defaults();
    chunks.count = (size_t)fmin(keys->count, (double)fx_points_count(cubes.points));
    chunks.hold = (float)keys->hold;
    chunks.crumble = (float)world_fit(derez->world, "chunks.crumble", keys->crumble, CRUMBLE * derez->pace,
                                      "by the body's size");
    chunks.seed = derez->matter.seed;
    return fx_derez_chunk(&chunks, &cubes, error);
}

/* Bounds count only until they have done their work, so that the shot can be lengthened. */
static void hash_plan(derez *derez) {
    const shot_derez *keys = derez->keys;
    const section *sections[] = {&keys->cubes->head, &keys->front->head, &keys->chunks->head,
                                 &keys->ragdoll->head};
    const shot_settings *settings = derez->world->shot->settings;
    uint64_t key = hash_number(hash_number(derez->key, settings->quality), settings->seed);
    for (size_t s = 0; s < COUNT_OF(sections); s++) key = shot_hash(key, sections[s], 0);
    for (const shot_limb *each = keys->limbs; each; each = each->head.next) {
        if (each->enabled) key = shot_hash(key, &each->head, 0);
    }
    for (int frame = derez->world->start + 1; frame <= derez->last_swept; frame++)
        key = props_hash_bounds(key, &derez->props, frame);
    derez->points_key = key;
    derez->delays_key = hash_number(
        hash_number(hash_number(0, keys->cubes->delay), keys->cubes->delay_spread), settings->seed);
}

fx_status derez_plan(derez *derez, const camera *camera, fx_error *error) {
    world *world = derez->world;
    derez->stages = (int)fmin(derez->keys->cubes->levels, derez->keys->cubes->stop_after);
    derez->last_swept = world->start;
    fx_status status = dice(derez, error);
    if (status != FX_OK) return status;
    const fx_cubes cubes = derez_cubes(derez, 0);
    fit_matter(derez);
    status = props_load(&derez->props, world, camera, world->shot->props, world->shot->element,
                        PROP_THICKNESS * fx_dice_inspect(derez->dice)->cube_size, error);
    if (status == FX_OK) status = place_ragdoll(derez, error);
    if (status == FX_OK) status = fx_derez_prepare(&derez->matter, &cubes, error);
    if (status == FX_OK) status = time_by_front(derez, error);
    if (status == FX_OK) status = time_by_bounds(derez, SECTION_RELEASE, world->start, error);
    if (status == FX_OK) status = make_chunks(derez, error);
    if (status == FX_OK) status = derez_sever_limbs(derez, error);
    if (status == FX_OK) status = time_by_bounds(derez, SECTION_DETACH, first_release(derez) - 1, error);
    if (status == FX_OK) hash_plan(derez);
    if (status == FX_OK && *derez->keys->cubes->table) status = derez_read_table(derez, error);
    if (status == FX_OK && first_release(derez) > world->end)
        world_warn(world, "no cube is released before the shot ends; see [front] and [release.NAME]");
    for (int level = 1; level < derez->stages && status == FX_OK; level++)
        status = fx_derez_inherit(&derez->matter, derez_cubes(derez, level - 1).points,
                                  derez_cubes(derez, level).points, error);
    return status;
}
