/* A world's ground: the shot's meshes, a level plane, or what the tyres imply. */
#include "hash.h"
#include "pool.h"
#include "world.h"

/* At the origin's height. */
static fx_status make_level_ground(world *world, fx_error *error) {
    world->ground_is_flat = true;
    if (!world->traffic) return FX_OK; /* only tyres need it as a mesh */
    fx_bounds box = fx_bounds_grow(world->info->bounds, 1000 * world->subject_size);
    if (world->shot->clusters) {
        const float half = exp2f(ceilf(log2f(fx_v3_distance(box.lo, box.hi) / 4 + CLUSTERED_SPACING)));
        box = fx_bounds_of(fx_v3(-half, 0, -half), fx_v3(half, 0, half));
    }
    const fx_vec3 corners[] = {
        {box.lo.x, 0, box.lo.z}, {box.lo.x, 0, box.hi.z}, {box.hi.x, 0, box.hi.z}, {box.hi.x, 0, box.lo.z}};
    const uint32_t indices[] = {0, 1, 2, 0, 2, 3};
    fx_bvh_desc desc = fx_bvh_defaults();
    desc.triangles = fx_triangles_of(corners, 4, indices, 2);
    desc.inside = FX_INSIDE_BELOW;
    return fx_bvh_create(&desc, &world->ground, error);
}

static fx_status make_mesh_ground(world *world, const pick *meshes, fx_error *error) {
    assets *assets = &world->assets;
    double frame = world->traffic ? world->info->start * assets->frame_rate
                                  : meshes->asset->scene.start * assets->input->scene.frame_rate;
    if (meshes->moves)
        world_warn(world, pool_text("the ground moves, but is held as it is at frame %g", frame));
    fx_status status = pick_bvh(assets, meshes, frame, FX_INSIDE_BELOW, &world->host, &world->ground, error);
    if (status != FX_OK) return status;
    fx_bounds box = fx_bvh_bounds(world->ground);
    world->floor = box.lo.y;
    world->ground_is_flat = box.hi.y - box.lo.y < 1e-3f * world->subject_size;
    if (!world->ground_is_flat) return FX_OK;

    assets->origin.y += box.hi.y;
    world->floor = 0;
    fx_bvh_destroy(world->ground);
    world->ground = NULL;
    return pick_bvh(assets, meshes, frame, FX_INSIDE_BELOW, &world->host, &world->ground, error);
}

static void guess_height(world *world) {
    const double height = world->assets.origin.y / world->assets.metres_per_unit;
    world_guess(world, "ground.height", pool_text("%g", round(height * 1e3) / 1e3 + 0.0),
                "where the tyres touch");
}

fx_status world_make_ground(world *world, const pick *meshes, fx_error *error) {
    const shot_ground *ground = world->shot->ground;
    world->key = shot_hash(world->key, &ground->pick.head, 0);
    if (!meshes->asset && !isnan(ground->height)) {
        world->assets.origin.y = ground->height * world->assets.metres_per_unit;
        return make_level_ground(world, error);
    }
    /* Implied ground is at the mean of every tyre's contacts, so each vehicle would sway all the others. */
    if (!meshes->asset && world->shot->clusters && world->info->ground_is_flat) {
        guess_height(world);
        return make_level_ground(world, error);
    }
    if (!meshes->asset) return FX_OK;
    if (!isnan(ground->height))
        return shot_fail(error, &ground->pick.head, "height", "give meshes or a height, not both");
    world->key = hash_word(world->key, meshes->asset->contents);
    if (make_mesh_ground(world, meshes, error) == FX_OK) return FX_OK;
    return shot_fail(error, &ground->pick.head, NULL, "%s", error->text);
}

void world_take_implied_ground(world *world) {
    const fx_traffic_info *info = world->info;
    world->ground_is_flat = info->ground_is_flat;
    if (info->ground_is_flat) {
        guess_height(world);
        return;
    }
    world_guess(world, "ground.parts", "none", "the ground is an uneven sheet through the tyres' contacts");
    for (size_t i = 0; i < info->ground.vertex_count; i++) {
        world->floor = fx_minf(world->floor, fx_triangles_vertex(&info->ground, i).y);
    }
}

void world_note_ground(world *world, const pick *ground) {
    if (ground->asset || !isnan(world->shot->ground->height)) return;
    world->ground_is_flat = true;
    world_guess(world, "ground.height",
                pool_text("%g", world->assets.origin.y / world->assets.metres_per_unit + 0.0),
                world->derez        ? "the lowest that the body reaches"
                : world->shot->pour ? "under the colliders"
                                    : "the shot names no ground");
}

fx_status world_uneven_ground(const world *world, const fx_bvh **ground, fx_bvh **implied, fx_error *error) {
    *ground = world->ground_is_flat ? NULL : world->ground;
    if (world->ground_is_flat || world->ground) return FX_OK;
    fx_bvh_desc desc = fx_bvh_defaults();
    desc.triangles = world->info->ground;
    desc.inside = FX_INSIDE_BELOW;
    desc.host = world->host;
    const fx_status status = fx_bvh_create(&desc, implied, error);
    *ground = *implied;
    return status;
}
