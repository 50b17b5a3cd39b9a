/* The character of a derez: its meshes, its animation, and the units, ground, frames and view that suit it. */
#include "derez.h"
#include "hash.h"
#include "pool.h"
#include <string.h>

/* m: a body outside this range is taken to be in other units than its file says. */
#define SHORTEST_BODY 0.1f
#define LONGEST_BODY 40.0f
#define USUAL_BODY 1.8

/* s, for a body of the usual size. */
#define LEAD_IN 0.25  /* before the front sets out */
#define SHORTEST 1.95 /* shot */

#define LOOKS 48        /* poses that are measured, over a stretch of animation */
#define CYCLE_GAP 0.02f /* of its size: the most that a vertex is off, where a cycle closes */
#define SPILL 0.2f      /* of its size: the floor round it that the camera takes in */

float derez_time(const derez *derez, double frame) {
    return (float)world_time(derez->world, frame - derez->world->start);
}

const char *derez_spell(const derez *derez, fx_vec3 position) {
    const fx_affine to_input = assets_local_to_input(&derez->world->assets);
    const fx_dvec3 p = fx_affine_point(&to_input, fx_d3_from(position));
    const double step =
        pow(10, floor(log10(derez->world->subject_size / derez->world->assets.metres_per_unit)) - 3);
    return pool_text("%.10g %.10g %.10g", round(p.x / step) * step + 0.0, round(p.y / step) * step + 0.0,
                     round(p.z / step) * step + 0.0);
}

/* ==== Animation ======================================================================================= */

double derez_clip_time(const derez *derez, double time) {
    const io_scene *scene = &derez->meshes.asset->scene;
    if (!derez->loops || time <= scene->end) return time;
    return scene->start + fmod(time - scene->start, scene->end - scene->start);
}

static fx_status pose_at(const derez *derez, double time, fx_vec3 *positions, fx_error *error) {
    const fx_affine space = assets_file_to_local(&derez->world->assets, derez->meshes.asset);
    return pick_pose_at(&derez->meshes, derez_clip_time(derez, time), &space, positions, error);
}

/* Velocity is taken across the frame; at an end of the animation, from the side that there is. */
fx_status derez_pose(derez *derez, double frame, fx_error *error) {
    const assets *assets = &derez->world->assets;
    const io_scene *scene = &derez->meshes.asset->scene;
    const double now = assets_file_time(assets, frame), half = assets_file_time(assets, 0.5);
    const double before = fabs(now - scene->start) < half / 2 ? now : now - half;
    const double after = fabs(now - scene->end) < half / 2 && before < now ? now : now + half;
    fx_vec3 *velocities = element_column(derez->animated->vertices, "velocity");
    fx_status status = pose_at(derez, now, derez->animated->positions, error);
    if (status == FX_OK) status = pose_at(derez, before, derez->spare, error);
    if (status == FX_OK) status = pose_at(derez, after, velocities, error);
    const float rate = (float)(assets->frame_rate * 2 * half / (after - before));
    for (size_t v = 0; v < derez->animated->vertex_count; v++)
        velocities[v] = fx_v3_scale(fx_v3_sub(velocities[v], derez->spare[v]), rate);
    return status;
}

fx_status derez_carry(derez *derez, double frame, fx_points **poses, fx_error *error) {
    *poses = NULL;
    const fx_status status = derez_pose(derez, frame, error);
    return status == FX_OK ? fx_carrier_move(derez->carrier, derez->animated, poses, error) : status;
}

/* The box round the body between two times in its file. */
static fx_status measure(const derez *derez, double from, double to, fx_bounds *box, fx_error *error) {
    fx_status status = FX_OK;
    *box = fx_bounds_empty();
    for (int look = 0; look <= (to > from ? LOOKS : 0) && status == FX_OK; look++) {
        status = pose_at(derez, from + (to - from) * look / LOOKS, derez->spare, error);
        for (size_t v = 0; v < derez->meshes.vertex_count; v++) *box = fx_bounds_add(*box, derez->spare[v]);
    }
    return status;
}

static fx_status fit_loop(derez *derez, fx_error *error) {
    const io_scene *scene = &derez->meshes.asset->scene;
    const int loop = derez->keys->body->loop;
    if (!(scene->end > scene->start) || loop == ANSWER_NO) return FX_OK;
    const fx_vec3 *last = derez->animated->positions;
    fx_status status = pose_at(derez, scene->start, derez->spare, error);
    if (status == FX_OK) status = pose_at(derez, scene->end, derez->animated->positions, error);
    float gap = 0;
    for (size_t v = 0; v < derez->meshes.vertex_count; v++)
        gap = fx_maxf(gap, fx_v3_distance(last[v], derez->spare[v]));
    derez->loops = loop == ANSWER_YES || gap < CYCLE_GAP * derez->world->subject_size;
    return status;
}

/* ==== Meshes ========================================================================================== */

fx_status derez_pick(world *world, fx_error *error) {
    derez *derez = world->derez = pool_array(1, sizeof *derez);
    const shot_derez *keys = derez->keys = world->shot->derez;
    derez->world = world;
    if (!*world->shot->settings->input)
        return shot_fail(error, &world->shot->settings->head, "input",
                         "a derez needs a character; set it, or give --input");
    if (world->shot->settings->warm_up > 0)
        return shot_fail(
            error, &world->shot->settings->head, "warm_up",
            "a derez has none, since each stage reads every frame of the last; set shot.start earlier");
    fx_status status = FX_OK;
    if (*keys->rest->pick.file || *keys->rest->pick.parts)
        status = assets_pick(&world->assets, &keys->rest->pick, USE_COPIED, &derez->rest_meshes, error);
    if (status == FX_OK)
        status = assets_pick_rest(&world->assets, &keys->body->pick, USE_COPIED, &derez->meshes, error);
    for (size_t i = 0; i < derez->meshes.count && status == FX_OK; i++) {
        const io_part *part = &derez->meshes.asset->scene.parts[derez->meshes.parts[i]];
        if (!part->remeshes) continue;
        status =
            shot_fail(error, *keys->body->pick.file ? &keys->body->pick.head : &world->shot->settings->head,
                      *keys->body->pick.file ? "file" : "input",
                      "the topology of %s in %s changes with time; export it without remeshing, or leave it "
                      "out of body.parts",
                      part->path, derez->meshes.asset->path);
    }
    derez->spare = pool_array(derez->meshes.vertex_count, sizeof *derez->spare);
    return status;
}

static fx_status check_rest(const derez *derez, const fx_mesh *rest, fx_error *error) {
    const fx_mesh *body = derez->rest.mesh;
    const shot_pick *keys = &derez->keys->rest->pick;
    const char *key = *keys->file ? "file" : "parts", *advice = "only the vertices' positions may differ";
    if (rest->vertex_count != body->vertex_count || rest->triangle_count != body->triangle_count) {
        return shot_fail(
            error, &keys->head, key,
            "the topology changes: it has %zu vertices and %zu triangles, but the animated body has %zu "
            "and %zu; %s",
            rest->vertex_count, rest->triangle_count, body->vertex_count, body->triangle_count, advice);
    }
    if (memcmp(rest->indices, body->indices, 3 * body->triangle_count * sizeof *body->indices) == 0)
        return FX_OK;
    return shot_fail(error, &keys->head, key,
                     "the topology changes: its faces join other vertices than the animated body's; %s",
                     advice);
}

/* The body keeps its own uvs and materials. */
static fx_status take_rest_pose(derez *derez, fx_error *error) {
    const fx_affine space = assets_file_to_local(&derez->world->assets, derez->rest_meshes.asset);
    fx_mesh *body = derez->rest.mesh;
    model given = {0};
    fx_status status = model_of_pick(&derez->rest_meshes, &space, &given, error);
    if (status == FX_OK) status = check_rest(derez, given.mesh, error);
    if (status == FX_OK) memcpy(body->positions, given.mesh->positions, body->vertex_count * sizeof(fx_vec3));
    for (size_t i = 0; status == FX_OK && body->normals && i < 3 * body->triangle_count; i++) {
        const uint32_t *corners = body->indices + i - i % 3;
        const fx_vec3 *p = body->positions, face = fx_v3_cross(fx_v3_sub(p[corners[1]], p[corners[0]]),
                                                               fx_v3_sub(p[corners[2]], p[corners[0]]));
        body->normals[i] = given.mesh->normals ? given.mesh->normals[i] : fx_v3_unit(face);
    }
    fx_mesh_destroy(given.mesh);
    derez->key =
        hash_text(hash_word(derez->key, derez->rest_meshes.asset->contents), derez->keys->rest->pick.parts);
    return status;
}

/* Limbs that touch in the pose that is diced are fused, and they seldom do in a bind pose. */
static fx_status choose_rest_pose(derez *derez, fx_error *error) {
    const shot_rest *keys = derez->keys->rest;
    if (derez->rest_meshes.asset && keys->pose != POSE_AUTO)
        return shot_fail(error, &keys->pick.head, "pose", "give a pose, or a file or parts, not both");
    if (derez->rest_meshes.asset) return take_rest_pose(derez, error);
    if (keys->pose == POSE_FIRST) return FX_OK;
    const char *why_not = derez_take_bind_pose(derez, keys->pose == POSE_BIND);
    if (!why_not) derez->key = hash_text(derez->key, "bind");
    if (keys->pose == POSE_BIND)
        return why_not ? shot_fail(error, &keys->pick.head, "pose", "%s", why_not) : FX_OK;
    if (derez->meshes.asset->scene.joint_count)
        world_guess(derez->world, "rest.pose", why_not ? "first" : "bind",
                    why_not ? why_not : "the body is skinned");
    return FX_OK;
}

static fx_status make_meshes(derez *derez, fx_error *error) {
    const fx_affine space = assets_file_to_local(&derez->world->assets, derez->meshes.asset);
    const fx_column velocity = fx_column_of("velocity", FX_FLOAT32, 3);
    fx_mesh_desc size = fx_mesh_defaults();
    size.vertex_count = derez->meshes.vertex_count;
    size.triangle_count = derez->meshes.triangle_count;
    fx_status status = model_of_pick(&derez->meshes, &space, &derez->rest, error);
    if (status == FX_OK) status = choose_rest_pose(derez, error);
    if (status == FX_OK) status = fx_mesh_create(&size, &derez->animated, error);
    if (status != FX_OK) return status;
    memcpy(derez->animated->indices, derez->rest.mesh->indices, 3 * size.triangle_count * sizeof(uint32_t));
    return fx_points_add(derez->animated->vertices, &velocity, error);
}

/* ==== The world ======================================================================================= */

static fx_status fit_units(world *world, fx_bounds *box, fx_error *error) {
    assets *assets = &world->assets;
    const double start = world->derez->meshes.asset->scene.start;
    const fx_status status = measure(world->derez, start, start, box, error);
    const float length = model_longest_side(*box);
    if (status != FX_OK) return status;
    if (!(length > 0 && length < FX_FAR))
        return shot_fail(error, &world->derez->keys->body->pick.head, NULL, "it is %g m long", length);
    if (!isnan(world->shot->settings->metres_per_unit)) return FX_OK;
    const bool plausible = length >= SHORTEST_BODY && length <= LONGEST_BODY;
    if (plausible && assets->input->scene.states_units) return FX_OK;
    if (!plausible) assets->metres_per_unit *= pow(10, round(log10(USUAL_BODY / length)));
    world_guess(world, "shot.metres_per_unit", pool_text("%g", assets->metres_per_unit),
                plausible ? "the file does not say"
                          : pool_text("in the file's own units, the body would be %.3g m long", length));
    return measure(world->derez, start, start, box, error);
}

/* The origin is under the body as it begins, and as low as it ever reaches. */
fx_status derez_place(world *world, fx_error *error) {
    const io_scene *scene = &world->derez->meshes.asset->scene;
    fx_bounds first, all;
    fx_status status = fit_units(world, &first, error);
    if (status == FX_OK) status = measure(world->derez, scene->start, scene->end, &all, error);
    if (status != FX_OK) return status;
    const pick *meshes = &world->derez->meshes;
    world->derez->key = hash_bytes(meshes->asset->contents, meshes->parts, meshes->count * sizeof(size_t));
    /* The body stands in the key for the origin, which each build rounds in its own way. */
    world->key = hash_word(world_hash_space(world->key, &world->assets), world->derez->key);
    const fx_vec3 middle = fx_v3_lerp(first.lo, first.hi, 0.5f);
    world->assets.origin = fx_d3(middle.x, all.lo.y, middle.z);
    world->subject_size = model_longest_side(first);
    world->derez->pace = sqrt(world->subject_size / USUAL_BODY);
    return FX_OK;
}

/* A clip may end before the body has had time to fall. */
static void lengthen(derez *derez) {
    world *world = derez->world;
    const double frames = (SHORTEST - LEAD_IN) * derez->pace * world->assets.frame_rate;
    const double end = fmin(floor(derez->front_start + frames), world->start + SHOT_FRAME_LIMIT - 1);
    if (isnan(world->shot->settings->end) && end > world->end) {
        world->end = (int)end;
        world_guess(world, "shot.end", pool_text("%d", world->end), "the body needs until then to fall");
    }
    const io_scene *scene = &derez->meshes.asset->scene;
    if (derez->keys->body->loop == ANSWER_AUTO && scene->animated &&
        assets_file_time(&world->assets, world->end - 0.5) > scene->end) {
        world_guess(world, "body.loop", derez->loops ? "yes" : "no",
                    derez->loops ? "its animation is a cycle"
                                 : "its animation is no cycle, so its last pose is held");
    }
}

fx_status derez_load(world *world, fx_error *error) {
    derez *derez = world->derez;
    const assets *assets = &world->assets;
    const double second = derez->pace * assets->frame_rate, given = derez->keys->front->start;
    derez->front_start = isnan(given) ? world->start + ceil(LEAD_IN * second) : given;
    if (derez->front_start < world->start)
        return shot_fail(error, &derez->keys->front->head, "start", "it is before the shot's first frame, %d",
                         world->start);
    fx_status status = make_meshes(derez, error);
    if (status == FX_OK) status = fit_loop(derez, error);
    if (status == FX_OK) status = derez_face_limb(derez, error);
    derez->key = hash_word(hash_number(derez->key, world->start), derez->loops);
    lengthen(derez);
    fx_bounds *view = &world->emitters;
    if (status == FX_OK)
        status = measure(derez, assets_file_time(assets, derez->front_start),
                         assets_file_time(assets, derez->front_start + 1.75 * second), view, error);
    const fx_vec3 spill = fx_v3(SPILL * world->subject_size, 0, SPILL * world->subject_size);
    *view = fx_bounds_of(fx_v3_sub(view->lo, spill), fx_v3_add(view->hi, spill));
    return status;
}

void derez_free(derez *derez) {
    if (!derez) return;
    props_free(&derez->props);
    fx_carrier_destroy(derez->carrier);
    fx_dice_destroy(derez->dice);
    fx_mesh_destroy(derez->animated);
    fx_mesh_destroy(derez->rest.mesh);
}
