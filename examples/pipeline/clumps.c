#include "clumps.h"

#include "../preview/preview_clump.h"
#include "element.h"
#include "hash.h"
#include "pack.h"
#include "pool.h"

#define OWN_SHAPES 5
#define USUAL_SIZE 0.4 /* of the pit's level */

static void normalise(fx_mesh *mesh) {
    fx_bounds box = fx_bounds_empty();
    for (size_t v = 0; v < mesh->vertex_count; v++) box = fx_bounds_add(box, mesh->positions[v]);
    const fx_vec3 middle = fx_v3_lerp(box.lo, box.hi, 0.5f);
    float radius = 1e-20f;
    for (size_t v = 0; v < mesh->vertex_count; v++)
        radius = fx_maxf(radius, fx_v3_distance(middle, mesh->positions[v]));
    for (size_t v = 0; v < mesh->vertex_count; v++)
        mesh->positions[v] = fx_v3_scale(fx_v3_sub(mesh->positions[v], middle), 1 / radius);
}

static fx_status take_shapes(clumps *clumps, world *world, fx_error *error) {
    pick all;
    fx_status status = assets_pick(&world->assets, &world->shot->clumps->pick, 0, &all, error);
    if (status != FX_OK) return status;
    assets unshifted = world->assets; /* a model lies near its file's origin, and not near the shot's */
    unshifted.origin = fx_d3(0, 0, 0);
    clumps->key = all.asset->contents;
    clumps->prototypes = pool_array(all.count, sizeof(fx_mesh *));
    for (size_t i = 0; i < all.count && status == FX_OK; i++) {
        const fx_mesh *mesh = all.asset->scene.parts[all.parts[i]].mesh;
        if (mesh->triangle_count == 0) continue;
        const pick one = {all.asset, &all.parts[i], 1, mesh->vertex_count, mesh->triangle_count,
                          false,     false};
        fx_mesh **made = &clumps->prototypes[clumps->count++];
        status = pick_mesh(&unshifted, &one, world->start, made, error);
        if (status == FX_OK) normalise(*made);
    }
    return status;
}

static fx_status make_shapes(clumps *clumps, fx_error *error) {
    clumps->prototypes = pool_array(OWN_SHAPES, sizeof(fx_mesh *));
    fx_status status = FX_OK;
    for (; clumps->count < OWN_SHAPES && status == FX_OK; clumps->count++)
        status = preview_make_clump((uint32_t)clumps->count, &clumps->prototypes[clumps->count], error);
    return status;
}

fx_status clumps_load(clumps *clumps, world *world, fx_error *error) {
    const shot_clumps *keys = world->shot->clumps;
    *clumps =
        (struct clumps){.size = (float)world_fit(world, "clumps.size", keys->size,
                                                 USUAL_SIZE * world->pit->level, "from the pit's level"),
                        .variation = (float)keys->variation,
                        .seed = (uint32_t)world->shot->settings->seed};
    fx_status status = *keys->pick.file || *keys->pick.parts ? take_shapes(clumps, world, error)
                                                             : make_shapes(clumps, error);
    clumps->key =
        shot_hash(hash_word(hash_number(clumps->key, clumps->size), clumps->seed), &keys->pick.head, 0);
    return status;
}

void clumps_free(clumps *clumps) {
    for (size_t i = 0; i < clumps->count; i++) fx_mesh_destroy(clumps->prototypes[i]);
    clumps->count = 0;
}

fx_status clumps_read(const clumps *clumps, const char *path, fx_points **riders, io_usd_instances *instances,
                      fx_error *error) {
    const fx_column added[] = {fx_column_of("scale", FX_FLOAT32, 3), fx_column_of("shape", FX_INT32, 1)};
    fx_status status = pack_read_points(path, riders, error);
    for (size_t c = 0; c < COUNT_OF(added) && status == FX_OK; c++)
        status = fx_points_add(*riders, &added[c], error);
    if (status != FX_OK) return status;
    fx_vec3 *scales = element_column(*riders, "scale");
    uint32_t *shapes = element_column(*riders, "shape");
    *instances = element_instances(*riders, "shape");
    instances->prototypes = (const fx_mesh *const *)clumps->prototypes;
    instances->prototype_count = clumps->count;
    for (size_t i = 0; instances->ids && i < instances->count; i++) {
        const float chance =
            fx_random(clumps->seed, 2 * instances->ids[i]); /* squared below: most are small */
        const float radius = clumps->size / 2 * powf(clumps->variation, 2 * chance * chance - 1);
        scales[i] = fx_v3(radius, radius, radius);
        shapes[i] =
            (uint32_t)((double)fx_random(clumps->seed, 2 * instances->ids[i] + 1) * (double)clumps->count);
    }
    return FX_OK;
}
