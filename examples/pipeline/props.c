#include "props.h"

#include "hash.h"
#include "pattern.h"
#include "pool.h"
#include <limits.h>
#include <string.h>

#define FIELD_CELLS_ALONG_LIMIT 1000 /* a larger mesh, such as a whole set, is left as triangles */

struct prop {
    const shot_prop *keys;
    fx_shape shape;
    float thickness; /* m */
    bool is_idle;    /* it is for other solvers */
    pick meshes;
    fx_bvh *bvh;
    fx_grid *field;          /* optional: stands in for it */
    fx_vec3 *before, *after; /* the vertices of meshes that move, at the two ends of a step */
};

/* ==== Shapes ========================================================================================== */

enum { RADIUS = 1, LENGTH = 2, SIZE = 4, PLACED = 8, MESHES = 16, MOVED = 32 };

static const struct {
    const char *name;
    unsigned needs, allows;
} shapes[] = {
    [SHAPE_SPHERE] = {"a sphere", RADIUS, PLACED | MOVED},
    [SHAPE_BOX] = {"a box", SIZE, PLACED | MOVED},
    [SHAPE_CYLINDER] = {"a cylinder", RADIUS | LENGTH, PLACED | MOVED},
    [SHAPE_CAPSULE] = {"a capsule", RADIUS | LENGTH, PLACED | MOVED},
    [SHAPE_MESH] = {"a mesh", 0, MESHES | MOVED},
    [SHAPE_EVERYWHERE] = {"a region with no radius, size or mesh", 0, 0},
};

static const struct {
    const char *key;
    unsigned group;
} shape_keys[] = {{"radius", RADIUS},        {"length", LENGTH},   {"size", SIZE},   {"position", PLACED},
                  {"follow_camera", PLACED}, {"rotation", PLACED}, {"file", MESHES}, {"parts", MESHES},
                  {"inside", MESHES},        {"offset", MOVED},    {"joint", PLACED}};

static bool picks_meshes(const shot_prop *keys) {
    return *keys->pick.file || *keys->pick.parts;
}

static int shape_of(const shot_prop *keys) {
    if (keys->shape != SHAPE_AUTO) return keys->shape;
    if (picks_meshes(keys)) return SHAPE_MESH;
    if (keys->size.count) return SHAPE_BOX;
    if (!isnan(keys->length)) return SHAPE_CYLINDER;
    return isnan(keys->radius) ? SHAPE_EVERYWHERE : SHAPE_SPHERE;
}

static fx_status check_shape(const shot_prop *keys, fx_error *error) {
    const section *head = &keys->pick.head;
    int shape = shape_of(keys);
    bool needs_bounds = head->kind == SECTION_COLLIDER || head->kind == SECTION_EMITTER;
    if ((shape == SHAPE_EVERYWHERE && needs_bounds) || (shape == SHAPE_MESH && !picks_meshes(keys))) {
        return shot_fail(error, head, NULL, "it needs a radius, a size, or the file or parts of a mesh");
    }
    for (size_t i = 0; i < COUNT_OF(shape_keys); i++) {
        bool given = shot_gives(head, shape_keys[i].key), needed = shapes[shape].needs & shape_keys[i].group;
        if (needed && !given)
            return shot_fail(error, head, shape_keys[i].key, "%s needs it", shapes[shape].name);
        if (given && !needed && !(shapes[shape].allows & shape_keys[i].group)) {
            return shot_fail(error, head, shape_keys[i].key, "it does not apply to %s", shapes[shape].name);
        }
    }
    return FX_OK;
}

static fx_shape make_shape(const assets *assets, const prop *prop) {
    const shot_prop *keys = prop->keys;
    double unit = assets->metres_per_unit;
    float radius = (float)(keys->radius * unit), half_length = (float)(keys->length * unit / 2);
    fx_vec3 half = assets_direction(assets, fx_d3_scale(curve_at(&keys->size, 0), unit / 2));
    switch (shape_of(keys)) {
    case SHAPE_SPHERE: return fx_shape_sphere(radius);
    case SHAPE_BOX: return fx_shape_box(fx_v3_max(half, fx_v3_scale(half, -1)));
    case SHAPE_CYLINDER: return fx_shape_cylinder(radius, half_length);
    case SHAPE_CAPSULE: return fx_shape_capsule(radius, half_length);
    case SHAPE_MESH: return fx_shape_mesh(prop->bvh);
    default: return fx_force_defaults().region.shape;
    }
}

static fx_status load_meshes(world *world, prop *prop, fx_error *error) {
    const shot_pick *section = &prop->keys->pick;
    fx_status status = assets_pick(&world->assets, section, 0, &prop->meshes, error);
    if (status != FX_OK) return status;
    const io_scene *scene = &prop->meshes.asset->scene;
    double frame = scene->start * world->assets.input->scene.frame_rate;
    fx_inside inside = (fx_inside)prop->keys->inside;
    if (pick_bvh(&world->assets, &prop->meshes, frame, inside, &world->host, &prop->bvh, error) != FX_OK) {
        return shot_fail(error, &section->head, NULL, "%s", error->text);
    }
    if (section->head.kind != SECTION_RELEASE && section->head.kind != SECTION_DETACH)
        pick_heed_visibility(&prop->meshes);
    if (prop->meshes.moves) {
        prop->before = pool_array(prop->meshes.vertex_count, sizeof(fx_vec3));
        prop->after = pool_array(prop->meshes.vertex_count, sizeof(fx_vec3));
    }
    return FX_OK;
}

static fx_status load_prop(world *world, float thickness, prop *prop, fx_error *error) {
    const shot_prop *keys = prop->keys;
    fx_status status = check_shape(keys, error);
    if (status == FX_OK && picks_meshes(keys)) status = load_meshes(world, prop, error);
    if (status != FX_OK) return status;
    prop->shape = make_shape(&world->assets, prop);
    prop->thickness = prop->bvh ? thickness : 0;
    if (!isnan(keys->thickness)) prop->thickness = (float)(keys->thickness * world->assets.metres_per_unit);
    return FX_OK;
}

static bool affects(const shot *shot, const shot_prop *keys, const char *solver) {
    if (*keys->affects) return pattern_matches(keys->affects, solver);
    return keys->pick.head.kind != SECTION_EMITTER || strcmp(solver, "mud") != 0 ||
           strcmp(shot->element, "mud") == 0;
}

static fx_status check_axes(const world *world, const shot_prop *keys, fx_error *error) {
    const section *head = &keys->pick.head;
    if (head->kind != SECTION_FORCE) return FX_OK;
    if (keys->axes != AXES_VEHICLE && shot_gives(head, "vehicle"))
        return shot_fail(error, head, "vehicle", "it needs axes = vehicle");
    if (keys->axes != AXES_VEHICLE || keys->vehicle <= (double)world->info->vehicle_count) return FX_OK;
    return shot_fail(error, head, "vehicle", "there is no vehicle %g; the shot has %zu", keys->vehicle,
                     world->info->vehicle_count);
}

fx_status props_load(props *props, world *world, const camera *camera, const shot_prop *list,
                     const char *solver, float thickness, fx_error *error) {
    size_t count = 0;
    for (const shot_prop *each = list; each; each = each->pick.head.next) count++;
    *props = (struct props){.world = world, .camera = camera, .items = pool_array(count, sizeof(prop))};
    if (!io_names_add(&world->solvers, "%s", solver))
        return io_fail(error, FX_OUT_OF_MEMORY, "no memory for a name");
    fx_status status = FX_OK;
    for (const shot_prop *each = list; each && status == FX_OK; each = each->pick.head.next) {
        prop *made = &props->items[props->count++];
        made->keys = each;
        made->is_idle = each->affects && !affects(world->shot, each, solver);
        status = check_axes(world, each, error);
        if (status == FX_OK && !made->is_idle) status = load_prop(world, thickness, made, error);
    }
    return status;
}

static fx_status check_solver(const world *world, const shot_prop *keys, const char *pattern,
                              fx_error *error) {
    const char *known = "";
    for (size_t i = 0; i < world->solvers.count; i++) {
        if (pattern_matches(pattern, world->solvers.items[i])) return FX_OK;
        known = pool_text("%s%s%s", known, i ? ", " : "", world->solvers.items[i]);
    }
    return shot_fail(error, &keys->pick.head, "affects",
                     "\"%.60s\" is not simulated in this shot, which has %s", pattern,
                     *known ? known : "no solver");
}

fx_status props_check_solvers(const world *world, const shot_prop *list, fx_error *error) {
    fx_status status = FX_OK;
    for (const shot_prop *each = list; each; each = each->pick.head.next) {
        const char *rest = each->affects ? each->affects : "";
        for (const char *one = pattern_next(&rest); one && status == FX_OK; one = pattern_next(&rest))
            status = check_solver(world, each, one, error);
    }
    return status;
}

fx_status props_sample_meshes(props *props, float cell_size, fx_error *error) {
    for (prop *each = props->items; each < props->items + props->count; each++) {
        const section *head = &each->keys->pick.head;
        if (head->kind != SECTION_COLLIDER || !each->bvh || each->meshes.moves || each->field) continue;
        fx_sdf_desc desc = fx_sdf_defaults();
        desc.cell_size = cell_size;
        desc.band = 4 + ceilf(each->thickness / cell_size);
        desc.host = props->world->host;
        const fx_bounds box = fx_bvh_bounds(each->bvh);
        const bool is_vast = fx_v3_distance(box.lo, box.hi) > FIELD_CELLS_ALONG_LIMIT * cell_size;
        if (is_vast || desc.band > 16 || each->keys->inside != FX_INSIDE_ENCLOSED) continue;
        if (fx_sdf_create(&desc, each->bvh, &each->field, error) != FX_OK)
            return shot_fail(error, head, NULL, "%s", error->text);
        each->shape = fx_shape_field(each->field);
    }
    return FX_OK;
}

void props_free(props *props) {
    for (size_t i = 0; i < props->count; i++) {
        fx_bvh_destroy(props->items[i].bvh);
        fx_grid_destroy(props->items[i].field);
    }
    io_bytes_free(&props->colliders);
    io_bytes_free(&props->emitters);
    io_bytes_free(&props->forces);
}

/* ==== At a frame ====================================================================================== */

static float number_at(const curve *curve, int frame) {
    return (float)curve_at(curve, frame).x;
}

static bool acts(const props *props, const prop *prop, int frame) {
    const shot_prop *keys = prop->keys;
    if (!keys->enabled || prop->is_idle || !pick_is_shown(&props->world->assets, &prop->meshes, frame))
        return false;
    switch (keys->pick.head.kind) {
    case SECTION_EMITTER:
        return number_at(&keys->rate, frame) > 0 || number_at(&keys->fuel_rate, frame) > 0 ||
               number_at(&keys->heating, frame) != 0 || number_at(&keys->expansion, frame) != 0 ||
               (keys->velocity.count && number_at(&keys->grip, frame) > 0);
    case SECTION_FORCE: return fx_v3_length(fx_v3_from(curve_at(&keys->acceleration, frame))) > 0;
    case SECTION_KILL: return number_at(&keys->drain, frame) > 0;
    case SECTION_RELEASE:
    case SECTION_DETACH: return false; /* they set timings, and no solver meets them */
    default: return true;
    }
}

static fx_pose pose_at(const props *props, const shot_prop *keys, int frame) {
    const assets *assets = &props->world->assets;
    fx_dvec3 angles = fx_d3_scale(curve_at(&keys->rotation, frame), SHOT_DEGREE);
    const fx_dvec3 turns[] = {{angles.x, 0, 0}, {0, angles.y, 0}, {0, 0, angles.z}};
    const fx_dvec3 offset = curve_at(&keys->offset, frame);
    fx_pose pose = fx_pose_of(assets_displacement(assets, offset), fx_quat_identity());
    if (!(shapes[shape_of(keys)].allows & PLACED)) return pose;
    for (size_t i = 0; i < COUNT_OF(turns); i++) {
        pose.rotation =
            fx_quat_multiply(fx_quat_from_turn(assets_direction(assets, turns[i])), pose.rotation);
    }
    fx_dvec3 position = fx_d3_add(curve_at(&keys->position, frame), offset);
    pose.position = assets_position(assets, position);
    if (keys->follow_camera && props->camera) {
        pose.position =
            fx_v3_add(camera_at(props->camera, frame).position, assets_displacement(assets, position));
    }
    return pose;
}

/* In local space. The keys that another kind of prop lacks are 0. */
static fx_vec3 acceleration_at(const props *props, const shot_prop *keys, int frame) {
    const world *world = props->world;
    const fx_dvec3 given = curve_at(&keys->acceleration, frame);
    if (keys->axes == AXES_CAMERA && props->camera)
        return fx_quat_rotate(camera_pose(props->camera, frame).rotation, fx_v3_from(given));
    if (keys->axes != AXES_VEHICLE) return assets_direction(&world->assets, given);
    const fx_pose pose =
        fx_traffic_vehicle(world->traffic, (size_t)keys->vehicle - 1, world_time(world, frame)).pose;
    return fx_quat_rotate(pose.rotation, fx_v3_from(fx_d3(-given.x, given.y, -given.z))); /* it faces its z */
}

/* From the name, so that other sections can come and go without changing this one's noise. */
static uint32_t seed_of(const props *props, const shot_prop *keys) {
    return (uint32_t)hash_text((uint64_t)props->world->shot->settings->seed, keys->pick.head.name);
}

/* By its keys where it can be, since each build rounds poses in its own way. */
static uint64_t hash_step(uint64_t hash, const props *props, const prop *prop, int frame) {
    const shot_prop *keys = prop->keys;
    const curve *moves[] = {&keys->position, &keys->offset, &keys->rotation};
    hash = shot_hash(hash_word(hash, seed_of(props, keys)), &keys->pick.head, frame);
    for (size_t m = 0; m < COUNT_OF(moves); m++) hash = hash_vector(hash, curve_at(moves[m], frame - 1));
    if (keys->follow_camera) {
        const fx_pose poses[] = {pose_at(props, keys, frame - 1), pose_at(props, keys, frame)};
        hash = hash_bytes(hash, poses, sizeof poses);
    }
    if (keys->axes == AXES_CAMERA || keys->axes == AXES_VEHICLE)
        hash = hash_vector(hash, fx_d3_from(acceleration_at(props, keys, frame)));
    return hash_word(hash, prop->bvh ? prop->meshes.asset->contents : 0);
}

static uint64_t hash_prop(uint64_t hash, const props *props, const prop *prop, int frame) {
    return acts(props, prop, frame) ? hash_step(hash, props, prop, frame) : hash;
}

uint64_t props_hash(uint64_t hash, const props *props, int frame) {
    for (size_t i = 0; i < props->count; i++) hash = hash_prop(hash, props, &props->items[i], frame);
    return hash;
}

uint64_t props_hash_bounds(uint64_t hash, const props *props, int frame) {
    for (const prop *each = props->items; each < props->items + props->count; each++) {
        const section_kind kind = each->keys->pick.head.kind;
        if (each->keys->enabled && (kind == SECTION_RELEASE || kind == SECTION_DETACH))
            hash = hash_step(hash, props, each, frame);
    }
    return hash;
}

static fx_region region_at(const props *props, const prop *prop, int frame) {
    fx_pose from = pose_at(props, prop->keys, frame - 1), to = pose_at(props, prop->keys, frame);
    fx_motion motion = fx_motion_between(from, 0, to, (float)world_time(props->world, 1));
    return (fx_region){.shape = prop->shape, .thickness = prop->thickness, .motion = motion};
}

static fx_status move_meshes(const props *props, const prop *prop, int frame, fx_error *error) {
    if (!prop->meshes.moves) return FX_OK;
    return pick_deform(&props->world->assets, &prop->meshes, frame, prop->before, prop->after, prop->bvh,
                       error);
}

fx_status props_region(props *props, size_t index, int frame, fx_region *region, fx_error *error) {
    *region = region_at(props, &props->items[index], frame);
    return move_meshes(props, &props->items[index], frame, error);
}

static float softness_of(const props *props, const shot_prop *keys) {
    return (float)(keys->softness * props->world->assets.metres_per_unit);
}

static void add_collider(props *props, const prop *prop, int frame) {
    fx_collider collider = fx_collider_defaults();
    collider.region = region_at(props, prop, frame);
    collider.tag = props->tag;
    collider.friction = (float)prop->keys->friction;
    io_bytes_append(&props->colliders, &collider, sizeof collider);
}

/* A kill region is an emitter with only a drain; the keys that a section lacks are 0. */
static void add_emitter(props *props, const prop *prop, int frame) {
    const shot_prop *keys = prop->keys;
    fx_emitter emitter = fx_emitter_defaults();
    emitter.region = region_at(props, prop, frame);
    emitter.tag = props->tag;
    emitter.softness = softness_of(props, keys);
    emitter.noise = (float)keys->noise;
    if (keys->noise > 0) emitter.noise_size = (float)keys->noise_size;
    emitter.seed = seed_of(props, keys);
    emitter.rate = number_at(&keys->rate, frame);
    emitter.fuel_rate = number_at(&keys->fuel_rate, frame);
    emitter.heating = number_at(&keys->heating, frame);
    emitter.expansion = number_at(&keys->expansion, frame);
    emitter.drain = number_at(&keys->drain, frame);
    emitter.velocity = assets_direction(&props->world->assets, curve_at(&keys->velocity, frame));
    emitter.grip = keys->velocity.count ? number_at(&keys->grip, frame) : 0;
    io_bytes_append(&props->emitters, &emitter, sizeof emitter);
}

static void add_force(props *props, const prop *prop, int frame) {
    fx_force force = fx_force_defaults();
    force.region = region_at(props, prop, frame);
    force.softness = softness_of(props, prop->keys);
    force.acceleration = acceleration_at(props, prop->keys, frame);
    io_bytes_append(&props->forces, &force, sizeof force);
}

static void restart(io_bytes *array, const void *items, size_t size) {
    array->size = 0;
    io_bytes_append(array, items, size);
}

fx_status props_join(props *props, int frame, fx_scene *scene, fx_error *error) {
    restart(&props->colliders, scene->colliders, scene->collider_count * sizeof(fx_collider));
    restart(&props->emitters, scene->emitters, scene->emitter_count * sizeof(fx_emitter));
    restart(&props->forces, scene->forces, scene->force_count * sizeof(fx_force));
    for (const prop *each = props->items; each < props->items + props->count; each++) {
        if (!acts(props, each, frame)) continue;
        const fx_status status = move_meshes(props, each, frame, error);
        if (status != FX_OK) return status;
        switch (each->keys->pick.head.kind) {
        case SECTION_COLLIDER: add_collider(props, each, frame); break;
        case SECTION_FORCE: add_force(props, each, frame); break;
        default: add_emitter(props, each, frame);
        }
    }
    if (props->colliders.failed || props->emitters.failed || props->forces.failed) {
        return io_fail(error, FX_OUT_OF_MEMORY, "no memory for the colliders, emitters and forces");
    }
    scene->colliders = (const void *)props->colliders.data;
    scene->collider_count = props->colliders.size / sizeof(fx_collider);
    scene->emitters = (const void *)props->emitters.data;
    scene->emitter_count = props->emitters.size / sizeof(fx_emitter);
    scene->forces = (const void *)props->forces.data;
    scene->force_count = props->forces.size / sizeof(fx_force);
    return FX_OK;
}

/* ==== Where they are ================================================================================== */

static fx_bounds bounds_at(const props *props, const prop *prop, int frame) {
    const fx_region region = region_at(props, prop, frame);
    return fx_region_bounds(&region, 0, (float)world_time(props->world, 1));
}

fx_status props_measure(world *world, section_kind kind, fx_bounds *box, float *longest, fx_error *error) {
    const int before_every_key = INT_MIN / 2;
    const props without_camera = {.world = world}; /* which is fitted to what this finds */
    *box = fx_bounds_empty();
    *longest = 0;
    fx_status status = FX_OK;
    for (const shot_prop *each = world->shot->props; each && status == FX_OK; each = each->pick.head.next) {
        if (each->pick.head.kind != kind || !each->enabled) continue;
        prop one = {.keys = each};
        status = load_prop(world, 0, &one, error);
        if (status == FX_OK) {
            const fx_bounds own = bounds_at(&without_camera, &one, before_every_key);
            const fx_vec3 sides = fx_v3_sub(own.hi, own.lo);
            *box = fx_bounds_join(*box, own);
            *longest = fx_maxf(fx_maxf(*longest, sides.x), fx_maxf(sides.y, sides.z));
        }
        fx_bvh_destroy(one.bvh);
    }
    return status;
}

/* Returns whether it acts everywhere, and then leaves the box alone. */
static bool take_in(const props *props, const prop *prop, int frame, fx_bounds *box) {
    if (!acts(props, prop, frame)) return false;
    if (shape_of(prop->keys) == SHAPE_EVERYWHERE) return true;
    *box = fx_bounds_join(*box, bounds_at(props, prop, frame));
    return false;
}

bool props_changes(const props *base, const props *edited, int frame, fx_bounds *box) {
    bool everywhere = false;
    for (size_t i = 0; i < edited->count; i++) {
        const prop *before = i < base->count ? &base->items[i] : NULL, *after = &edited->items[i];
        if (before && hash_prop(0, base, before, frame) == hash_prop(0, edited, after, frame)) continue;
        if (before && take_in(base, before, frame, box)) everywhere = true;
        if (take_in(edited, after, frame, box)) everywhere = true;
    }
    return everywhere;
}
