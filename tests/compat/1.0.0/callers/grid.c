/* A caller of fx_grid.h. */
#include "caller.h"

static void call_fields(const fx_bvh *bvh) {
    fx_sdf_desc desc = fx_sdf_defaults();
    fx_grid *field;
    desc.cell_size = 0.125f;
    OK(fx_sdf_create(&desc, bvh, &field, &error));
    figure("distance", (double)fx_grid_sample(field, 0, fx_v3(0.7f, 0.1f, 0)), 0.01);
    SWAP(grid, field);
    figure("grid as loaded", moment(field), STORED);
    fx_grid_destroy(field);
}

static void call_points(void) {
    fx_emitter emitter = fx_emitter_defaults();
    fx_births births = {1, 0};
    const fx_column label = fx_column_of("label", FX_INT32, 2);
    fx_points *points;
    emitter.particle_rate = 100;
    emitter.velocity = fx_v3(0, 2, 0);
    OK(fx_points_create(0, NULL, &points, &error));
    OK(fx_emitter_particles(&emitter, 0, 0.5f, &births, points, &error));
    OK(fx_points_add(points, &label, &error));
    *(int32_t *)fx_column_at(fx_points_find(points, "label"), 7, 1) = -5;
    figure("points as born", spread(points), ROUGHLY);
    SWAP(points, points);
    figure("points as loaded", spread(points), STORED);
    figure("label", *(int32_t *)fx_column_at(fx_points_find(points, "label"), 7, 1), 0);
    fx_points_destroy(points);
}

static void call_scene(const fx_bvh *bvh) {
    const fx_emitter emitter = fx_emitter_defaults();
    fx_collider collider = fx_collider_defaults();
    collider.region = fx_region_of(fx_shape_mesh(bvh), fx_v3(0, 2, 0));
    collider.region.motion.velocity = fx_v3(1, 0, 0);
    const fx_scene scene = scene_of(&emitter, &collider);
    const fx_vec3 place = {3, 2, 0};
    fx_scene *loaded = NULL;
    float distance;
    SWAP_BY(scene, loaded, fx_scene_save(&scene, NULL, &stream, &error),
            fx_scene_load(&stream, NULL, &loaded, &error));
    fx_region_distance(&loaded->colliders[0].region, 1, &place, 1, 10, &distance);
    figure("distance to the loaded collider", (double)distance, STORED);
    figure("the loaded emitter's rate", (double)loaded->emitters[0].rate, STORED);
    fx_scene_destroy(loaded);
}

int main(int argc, char **argv) {
    begin(argc, argv, "grid");
    fx_mesh *box = make_box(fx_v3(-0.5f, -0.5f, -0.5f), fx_v3(0.5f, 0.5f, 0.5f));
    fx_bvh_desc desc = fx_bvh_defaults();
    fx_bvh *bvh;
    desc.triangles = fx_mesh_triangles(box);
    OK(fx_bvh_create(&desc, &bvh, &error));
    figure("cast", (double)fx_bvh_cast(bvh, 0, fx_v3(2, 0.1f, 0.2f), fx_v3(0, 0.1f, 0.2f)).distance, 1e-4);
    call_fields(bvh);
    call_points();
    call_scene(bvh);
    fx_bvh_destroy(bvh);
    fx_mesh_destroy(box);
    return end();
}
