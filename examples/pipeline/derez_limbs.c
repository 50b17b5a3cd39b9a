/* The limbs that a derez takes off whole: which cubes they are, when they go, and when they break. */
#include "derez.h"
#include "pool.h"

#define GAP 0.03 /* of the body's size */
#define PUSH 0.6 /* m/s, for a body of the usual size */

/* In seconds; with nothing to release that cube, when the front would set out. */
static float fit_start(derez *derez, const shot_limb *keys, size_t cube_at_joint) {
    const float release =
        ((const float *)element_column(derez_cubes(derez, 0).points, "release"))[cube_at_joint];
    if (!isnan(keys->start)) return derez_time(derez, keys->start);
    const double frame = release < FX_FAR
                             ? derez->world->start + (double)release * derez->world->assets.frame_rate
                             : derez->front_start;
    world_guess(
        derez->world, pool_text("%s.start", keys->head.title), pool_text("%.10g", round(10 * frame) / 10),
        release < FX_FAR ? "the cube at its joint is released then" : "nothing else releases its joint");
    return derez_time(derez, round(10 * frame) / 10);
}

/* The middle of some cubes, by volume. */
typedef struct middle {
    fx_vec3 position, velocity;
    float volume; /* m^3 */
} middle;

static middle middle_of(const derez *derez, const fx_points *poses, const float *shares, bool of_limb) {
    const float *volumes = element_column(derez_cubes(derez, 0).points, "volume");
    const fx_vec3 *positions = element_column(poses, "position"),
                  *velocities = element_column(poses, "velocity");
    middle found = {0};
    for (size_t i = 0; i < fx_points_count(poses); i++) {
        if ((shares[i] > 0.5f) != of_limb || !(volumes[i] > 0)) continue;
        found.volume += volumes[i];
        found.position = fx_v3_lerp(found.position, positions[i], volumes[i] / found.volume);
        found.velocity = fx_v3_lerp(found.velocity, velocities[i], volumes[i] / found.volume);
    }
    return found;
}

/* Level, and away from the rest of the body. */
static fx_vec3 fit_push(derez *derez, const shot_limb *keys, fx_vec3 away) {
    const assets *assets = &derez->world->assets;
    if (keys->velocity.count) return assets_direction(assets, keys->velocity.values[0]);
    const fx_affine to_input = assets_local_to_input(assets);
    const fx_dvec3 way = fx_affine_vector(&to_input, fx_d3_from(fx_v3_unit(fx_v3(away.x, 0, away.z)))),
                   exact = fx_d3_scale(way, PUSH * derez->pace * assets->metres_per_unit),
                   push = fx_d3(round(100 * exact.x) / 100, round(100 * exact.y) / 100,
                                round(100 * exact.z) / 100);
    world_guess(derez->world, pool_text("%s.velocity", keys->head.title),
                pool_text("%g %g %g", push.x + 0.0, push.y + 0.0, push.z + 0.0), "away from the body");
    return assets_direction(assets, push);
}

/* How long it takes to fall freely to the ground. A stage needs its timings before it runs, so this is a forecast. */
static double time_fall(const derez *derez, const middle *limb, fx_vec3 push) {
    const double gravity = derez->keys->cubes->gravity, rise = limb->velocity.y + push.y,
                 height = fx_maxf(limb->position.y - derez->world->floor, 0);
    return gravity > 0 ? (rise + sqrt(rise * rise + 2 * gravity * height)) / gravity : FX_FAR;
}

/* Sets its push and hold, from how it stands as it comes off. */
static fx_status fit_flight(derez *derez, const shot_limb *keys, fx_derez_limb *limb, fx_error *error) {
    const world *world = derez->world;
    fx_points *poses;
    const fx_status status =
        derez_carry(derez, world->start + limb->start * world->assets.frame_rate, &poses, error);
    if (status == FX_OK) {
        const middle own = middle_of(derez, poses, limb->shares, true),
                     rest = middle_of(derez, poses, limb->shares, false);
        limb->push = fit_push(derez, keys, fx_v3_sub(own.position, rest.position));
        limb->shatters = keys->breaks == BREAKS_LANDING;
        const double fall = limb->shatters ? time_fall(derez, &own, limb->push) : 0;
        if (keys->breaks != BREAKS_NEVER) limb->hold = (float)fmin(fall + keys->hold, FX_FAR);
    }
    fx_points_destroy(poses);
    return status;
}

static fx_status sever(derez *derez, const shot_limb *keys, fx_error *error) {
    const world *world = derez->world;
    const fx_cubes cubes = derez_cubes(derez, 0);
    if (keys->start < world->start)
        return shot_fail(error, &keys->head, "start", "it is before the shot's first frame, %d",
                         world->start);
    if (keys->breaks == BREAKS_NEVER && keys->hold > 0)
        return shot_fail(error, &keys->head, "hold", "the limb never breaks; set breaks too");
    float *shares = pool_array(fx_points_count(cubes.points), sizeof *shares);
    size_t joint, cube;
    fx_vec3 place;
    fx_status status = derez_find_joint(derez, &keys->head, "joint", keys->joint, &joint, error);
    if (status == FX_OK) status = derez_joint_at_rest(derez, joint, &place, &cube, error);
    if (status == FX_OK) status = derez_weigh_cubes(derez, joint, shares, error);
    if (status != FX_OK) return status;
    fx_derez_limb limb = fx_derez_limb_defaults();
    limb.shares = shares;
    limb.start = fit_start(derez, keys, cube);
    limb.gap = (float)(isnan(keys->gap) ? GAP * (double)world->subject_size
                                        : keys->gap * world->assets.metres_per_unit);
    status = fit_flight(derez, keys, &limb, error);
    if (status != FX_OK) return status;
    if (fx_derez_sever(&limb, &cubes, error) == FX_OK) return FX_OK;
    return shot_fail(error, &keys->head, "joint", "%s", error->text);
}

static const shot_limb *first_limb(const derez *derez) {
    const shot_limb *each = derez->keys->limbs;
    while (each && !each->enabled) each = each->head.next;
    return each;
}

bool derez_has_limbs(const derez *derez) {
    return first_limb(derez) != NULL;
}

fx_status derez_face_limb(derez *derez, fx_error *error) {
    const shot_limb *keys = first_limb(derez);
    if (!keys) return FX_OK;
    size_t joint;
    fx_status status = derez_find_joint(derez, &keys->head, "joint", keys->joint, &joint, error);
    if (status == FX_OK) status = derez_pose(derez, derez->front_start, error);
    if (status != FX_OK) return status;
    fx_vec3 mean = fx_v3(0, 0, 0);
    for (size_t v = 0; v < derez->animated->vertex_count; v++)
        mean = fx_v3_lerp(mean, derez->animated->positions[v], 1 / (float)(v + 1));
    const fx_vec3 way = fx_v3_sub(derez_joint_pose(derez, joint, derez->front_start).position, mean);
    derez->world->side = fx_v3_unit(fx_v3(way.x, 0, way.z));
    return FX_OK;
}

fx_status derez_sever_limbs(derez *derez, fx_error *error) {
    fx_status status = FX_OK;
    for (const shot_limb *each = derez->keys->limbs; each && status == FX_OK; each = each->head.next) {
        if (each->enabled) status = sever(derez, each, error);
    }
    return status;
}
