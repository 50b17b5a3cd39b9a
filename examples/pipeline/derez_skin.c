/* What a skinned character adds to a derez: joints that the shot can name, their weights, and the bind pose. */
#include "derez.h"
#include "pattern.h"
#include "pool.h"
#include <string.h>

#define NAMES_LISTED 3   /* in a message */
#define AREA_CHANGE 1.25 /* the factor by which a bind pose's area may differ from the first pose's */

/* ==== Names =========================================================================================== */

/* A pattern with a slash goes by paths, and then picks only the top of what it covers. */
static bool is_named(const io_scene *scene, const io_joint *joint, const char *pattern) {
    if (!strchr(pattern, '/')) return pattern_matches(pattern, io_joint_name(joint));
    return pattern_matches(pattern, joint->path) &&
           !(joint->parent && pattern_matches(pattern, scene->joints[joint->parent - 1].path));
}

static const char *nearest_names(const io_scene *scene, const char *typed) {
    bool *listed = pool_array(scene->joint_count, sizeof *listed);
    const char *text = "";
    for (size_t n = 0; n < NAMES_LISTED && n < scene->joint_count; n++) {
        size_t best = 0, least = SIZE_MAX;
        for (size_t j = 0; j < scene->joint_count; j++) {
            cli_suggestion one = {.typed = typed};
            cli_offer(&one, io_joint_name(&scene->joints[j]));
            if (!listed[j] && one.distance < least) best = j, least = one.distance;
        }
        listed[best] = true;
        text = pool_text("%s%s%.60s", text, n ? ", " : "", io_joint_name(&scene->joints[best]));
    }
    return text;
}

fx_status derez_choose_joints(const derez *derez, const section *section, const char *key,
                              const char *patterns, bool **chosen, fx_error *error) {
    const asset *asset = derez->meshes.asset;
    const io_scene *scene = &asset->scene;
    *chosen = pool_array(scene->joint_count, sizeof **chosen);
    for (const char *pattern; (pattern = pattern_next(&patterns));) {
        if (!scene->joint_count)
            return shot_fail(error, section, key, "\"%.60s\" is no joint: %s has no skin", pattern,
                             asset->path);
        bool found = false;
        for (size_t j = 0; j < scene->joint_count; j++) {
            if (is_named(scene, &scene->joints[j], pattern)) found = (*chosen)[j] = true;
        }
        if (found) continue;
        return shot_fail(error, section, key,
                         "\"%.60s\" is no joint; the nearest are %s, and fx info lists all with their places",
                         pattern, nearest_names(scene, pool_text("%.100s", pattern)));
    }
    return FX_OK;
}

fx_status derez_find_joint(const derez *derez, const section *section, const char *key, const char *pattern,
                           size_t *joint, fx_error *error) {
    const io_scene *scene = &derez->meshes.asset->scene;
    bool *chosen;
    const fx_status status = derez_choose_joints(derez, section, key, pattern, &chosen, error);
    if (status != FX_OK) return status;
    size_t count = 0;
    const char *names = "";
    for (size_t j = 0; j < scene->joint_count; j++) {
        if (!chosen[j]) continue;
        *joint = j;
        if (count++ < NAMES_LISTED)
            names = pool_text("%s%s%.60s", names, *names ? ", " : "", io_joint_name(&scene->joints[j]));
    }
    if (count == 1) return FX_OK;
    if (count == 0) return shot_fail(error, section, key, "it needs a joint's name; fx info lists them");
    return shot_fail(error, section, key,
                     "\"%.60s\" picks %zu joints (%s%s); it must pick one, by name or by path", pattern,
                     count, names, count > NAMES_LISTED ? ", ..." : "");
}

/* ==== Poses and weights =============================================================================== */

/* Scale and mirroring are left out of the turn. */
fx_pose derez_joint_pose(const derez *derez, size_t joint, double frame) {
    const assets *assets = &derez->world->assets;
    const io_scene *scene = &derez->meshes.asset->scene;
    const fx_affine space = assets_file_to_local(assets, derez->meshes.asset),
                    own = scene->skinner.joint(scene, joint,
                                               derez_clip_time(derez, assets_file_time(assets, frame))),
                    local = fx_affine_multiply(&space, &own);
    const fx_vec3 x = fx_v3_unit(fx_v3_from(fx_affine_vector(&local, fx_d3(1, 0, 0)))),
                  z = fx_v3_unit(
                      fx_v3_cross(x, fx_v3_unit(fx_v3_from(fx_affine_vector(&local, fx_d3(0, 1, 0))))));
    return fx_pose_of(fx_v3_from(fx_affine_point(&local, fx_d3(0, 0, 0))),
                      fx_quat_from_axes(x, fx_v3_cross(z, x), z));
}

fx_status derez_weigh_cubes(const derez *derez, size_t joint, float *shares, fx_error *error) {
    const pick *meshes = &derez->meshes;
    const io_scene *scene = &meshes->asset->scene;
    bool *below = pool_array(scene->joint_count, sizeof *below);
    for (size_t j = 0; j < scene->joint_count; j++) {
        for (size_t at = j + 1; at && !below[j]; at = scene->joints[at - 1].parent)
            below[j] = at == joint + 1;
    }
    float *weights = pool_array(meshes->vertex_count, sizeof *weights);
    for (size_t i = 0, first = 0; i < meshes->count; i++) {
        const io_part *part = &scene->parts[meshes->parts[i]];
        if (part->skin) scene->skinner.weigh(scene, meshes->parts[i], below, weights + first);
        first += part->mesh->vertex_count;
    }
    return fx_carrier_average(derez->carrier, weights, shares, error);
}

/* ==== The bind pose =================================================================================== */

static bool has_one_skin(const pick *meshes) {
    const io_part *parts = meshes->asset->scene.parts;
    for (size_t i = 0; i < meshes->count; i++) {
        if (!parts[meshes->parts[i]].skin || parts[meshes->parts[i]].skin != parts[meshes->parts[0]].skin)
            return false;
    }
    return true;
}

static fx_bounds box_round(const fx_vec3 *positions, size_t count) {
    fx_bounds box = fx_bounds_empty();
    for (size_t v = 0; v < count; v++) box = fx_bounds_add(box, positions[v]);
    return box;
}

/* Of the 24 turns that take axes to axes, the one that brings `from` nearest to `to`. */
static fx_affine best_quarter_turn(const fx_vec3 *from, const fx_vec3 *to, size_t count) {
    fx_dvec3 mean = fx_d3(0, 0, 0);
    for (size_t v = 0; v < count; v++)
        mean = fx_d3_add(mean, fx_d3_scale(fx_d3_from(to[v]), 1 / (double)count));
    fx_affine best = fx_affine_identity();
    double most = -HUGE_VAL;
    for (int n = 0; n < 6 * 6 * 6; n++) {
        const int ways[3] = {n % 6, n / 6 % 6, n / 36};
        fx_affine turn = {{{0}}};
        for (int row = 0; row < 3; row++) turn.m[row][ways[row] % 3] = ways[row] < 3 ? 1 : -1;
        if (fx_affine_determinant(&turn) < 0.5) continue;
        double fit = 0;
        for (size_t v = 0; v < count; v++) {
            const fx_dvec3 a = fx_affine_vector(&turn, fx_d3_from(from[v])),
                           b = fx_d3_sub(fx_d3_from(to[v]), mean);
            fit += a.x * b.x + a.y * b.y + a.z * b.z;
        }
        if (fit > most) best = turn, most = fit;
    }
    return best;
}

/* A file need not bind a body upright, and its lowest cubes are its supports. Quarter turns stand it where the first
   pose stands, and keep the lattice square to it as it was modelled. */
static void stand_like(const fx_mesh *first, fx_vec3 *bound) {
    const size_t count = first->vertex_count;
    const fx_affine turn = best_quarter_turn(bound, first->positions, count);
    for (size_t v = 0; v < count; v++) bound[v] = fx_v3_from(fx_affine_vector(&turn, fx_d3_from(bound[v])));
    const fx_bounds from = box_round(bound, count), to = box_round(first->positions, count);
    fx_vec3 shift = fx_v3_sub(fx_v3_lerp(to.lo, to.hi, 0.5f), fx_v3_lerp(from.lo, from.hi, 0.5f));
    shift.y = to.lo.y - from.lo.y;
    for (size_t v = 0; v < count; v++) bound[v] = fx_v3_add(bound[v], shift);
}

static double area_of(const fx_mesh *mesh, const fx_vec3 *p) {
    double twice = 0;
    for (const uint32_t *c = mesh->indices; c < mesh->indices + 3 * mesh->triangle_count; c += 3)
        twice += (double)fx_v3_length(fx_v3_cross(fx_v3_sub(p[c[1]], p[c[0]]), fx_v3_sub(p[c[2]], p[c[0]])));
    return twice / 2;
}

const char *derez_take_bind_pose(derez *derez, bool whatever_its_size) {
    const pick *meshes = &derez->meshes;
    const io_scene *scene = &meshes->asset->scene;
    if (!has_one_skin(meshes)) return "the body's meshes are not all bound in one skin";
    const fx_affine space = assets_file_to_local(&derez->world->assets, meshes->asset);
    fx_mesh *body = derez->rest.mesh;
    fx_vec3 *bound = derez->spare;
    for (size_t i = 0, first = 0; i < meshes->count; i++) {
        scene->skinner.bind_pose(scene, meshes->parts[i], bound + first);
        first += scene->parts[meshes->parts[i]].mesh->vertex_count;
    }
    for (size_t v = 0; v < body->vertex_count; v++)
        bound[v] = fx_v3_from(fx_affine_vector(&space, fx_d3_from(bound[v])));
    const double ratio = area_of(body, bound) / area_of(body, body->positions);
    if (!whatever_its_size && !(ratio < AREA_CHANGE && ratio > 1 / AREA_CHANGE))
        return pool_text("the bind pose has %.2g times its area", ratio);
    stand_like(body, bound);
    memcpy(body->positions, bound, body->vertex_count * sizeof *bound);
    return NULL;
}
