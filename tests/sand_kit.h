/* What the tests of sand and debris share. */
#ifndef SAND_KIT_H_INCLUDED
#define SAND_KIT_H_INCLUDED

#include "../fx_rbd.h"
#include "kit.h"

#define SAND_FRAME (1.0f / 24) /* s */

FXI_INLINE fx_sand *sand_make(const fx_sand_desc *desc) {
    fx_sand *sand = NULL;
    CHECK_OK(fx_sand_create(desc, &sand, &test_error));
    return sand;
}

FXI_INLINE fx_collider sand_solid(fx_shape shape, fx_vec3 at, float friction) {
    fx_collider solid = fx_collider_defaults();
    solid.region.shape = shape;
    solid.region.motion.pose.position = at;
    solid.friction = friction;
    return solid;
}

FXI_INLINE fx_scene sand_scene(const fx_collider *colliders, size_t count) {
    fx_scene scene = fx_scene_defaults();
    scene.colliders = colliders;
    scene.collider_count = count;
    return scene;
}

FXI_INLINE void sand_fill(fx_sand *sand, fx_shape shape, fx_vec3 at, const fx_scene *scene, bool asleep) {
    const fx_collider mould = sand_solid(shape, at, 0);
    CHECK_OK(fx_sand_fill(sand, &mould.region, scene, asleep, &test_error));
}

/* The last step's report. */
FXI_INLINE fx_sand_report sand_run(fx_sand *sand, const fx_scene *scene, int frames) {
    fx_sand_report report = {0};
    for (int frame = 0; frame < frames; frame++)
        CHECK_OK(fx_sand_step(sand, scene, SAND_FRAME, &report, &test_error));
    return report;
}

FXI_INLINE size_t sand_count(const fx_sand *sand) {
    return fx_points_count(fx_sand_particles(sand));
}

FXI_INLINE fx_vec3 point_vector(const fx_points *points, const char *name, size_t point) {
    return *(const fx_vec3 *)fx_column_at(fx_points_find(points, name), point, 0);
}

FXI_INLINE fx_vec3 sand_place(const fx_sand *sand, size_t grain) {
    return point_vector(fx_sand_particles(sand), "position", grain);
}

FXI_INLINE fx_bounds sand_box(const fx_sand *sand) {
    fx_bounds box = fx_bounds_empty();
    for (size_t i = 0; i < sand_count(sand); i++) box = fx_bounds_add(box, sand_place(sand, i));
    return box;
}

FXI_INLINE fx_vec3 point_mean(const fx_points *points, const char *name) {
    fx_dvec3 sum = {0, 0, 0};
    for (size_t i = 0; i < fx_points_count(points); i++)
        sum = fx_d3_add(sum, fx_d3_from(point_vector(points, name, i)));
    return fx_v3_from(fx_d3_scale(sum, 1 / (double)fx_points_count(points)));
}

#endif
