/* What the tests of clusters share: toy cars, and the one template that runs any solver. */
#ifndef CLUSTER_KIT_H_INCLUDED
#define CLUSTER_KIT_H_INCLUDED

#include "../fx_cluster.h"
#include "kit.h"

#define KIT_DT (1.0f / 24)
enum { KIT_CARS = 64 };

/* Where a car is on the ground at a time. */
typedef fx_vec3 kit_course(size_t car, float time);

/* Each car is a ball, with an emitter of 1 kg/s and 240 particles/s behind it as its wheel 1. */
FXI_INLINE fx_sources *kit_sources(kit_course *course, size_t cars, int steps) {
    const fx_sources_desc desc = fx_sources_defaults();
    fx_sources *sources = NULL;
    CHECK_OK(fx_sources_create(&desc, &sources, &test_error));
    fx_collider bodies[KIT_CARS];
    fx_emitter wheels[KIT_CARS];
    fx_scene scene = kit_scene(wheels, bodies, NULL);
    scene.collider_count = scene.emitter_count = cars;
    for (int step = 0; step < steps; step++) {
        for (size_t car = 0; car < cars; car++) {
            const fx_pose from = {course(car, (float)step * KIT_DT), fx_quat_identity()};
            const fx_pose to = {course(car, (float)(step + 1) * KIT_DT), fx_quat_identity()};
            const fx_motion motion = fx_motion_between(from, 0, to, KIT_DT);
            bodies[car] = fx_collider_defaults();
            bodies[car].region = (fx_region){.shape = fx_shape_sphere(0.4f), .motion = motion};
            bodies[car].region.motion.pose.position.y = 0.5f;
            bodies[car].tag = (uint32_t)(256 * car);
            wheels[car] = fx_emitter_defaults();
            wheels[car].region = (fx_region){.shape = fx_shape_sphere(0.3f), .motion = motion};
            wheels[car].region.motion.pose.position =
                fx_v3_madd(from.position, fx_v3_unit(motion.velocity), -0.8f);
            wheels[car].region.motion.pose.position.y = 0.35f;
            wheels[car].rate = 1;
            wheels[car].particle_rate = 240;
            wheels[car].heating = wheels[car].noise = 0;
            wheels[car].velocity = fx_v3(0, 1, 0);
            wheels[car].grip = 10;
            wheels[car].tag = bodies[car].tag + 1;
        }
        CHECK_OK(fx_sources_record(sources, &scene, &test_error));
    }
    return sources;
}

FXI_INLINE fx_clusters_desc kit_layout(const fx_sources *sources, float size) {
    fx_clusters_desc desc = fx_clusters_defaults();
    desc.sources = sources;
    desc.size = size;
    desc.feather = desc.overlap = size / 4;
    desc.cell_size = test_is_long() ? 0.1f : 0.2f;
    return desc;
}

FXI_INLINE fx_clusters *kit_clusters(const fx_clusters_desc *desc) {
    fx_clusters *clusters = NULL;
    CHECK_OK(fx_clusters_create(desc, &clusters, &test_error));
    return clusters;
}

FXI_INLINE fx_feed *kit_feed(const fx_sources *sources, const fx_clusters *clusters, size_t cluster) {
    fx_feed_desc desc = fx_feed_defaults();
    desc.clusters = clusters;
    desc.cluster = cluster;
    fx_feed *feed = NULL;
    CHECK_OK(fx_feed_create(&desc, sources, &feed, &test_error));
    return feed;
}

typedef void kit_stepper(void *solver, const fx_scene *scene);

/* Runs a cluster or, with no clusters, the whole shot. */
FXI_INLINE void kit_play(const fx_sources *sources, const fx_clusters *clusters, size_t index,
                         const fx_feed_notes *notes, kit_stepper *stepper, void *solver) {
    const fx_cluster *cluster = fx_clusters_at(clusters, index);
    fx_feed *feed = kit_feed(sources, clusters, index);
    for (size_t step = cluster ? cluster->start : 0;
         step < (cluster ? cluster->end : fx_sources_count(sources)); step++) {
        fx_scene scene;
        CHECK_OK(fx_feed_scene(feed, step, notes, &scene, &test_error));
        stepper(solver, &scene);
    }
    fx_feed_destroy(feed);
}

FXI_INLINE void kit_step_gas(void *gas, const fx_scene *scene) {
    CHECK_OK(fx_gas_step(gas, scene, KIT_DT, NULL, &test_error));
}

FXI_INLINE fx_gas *kit_open_air(float cell_size) {
    fx_gas_desc desc = kit_still_gas(fx_v3(-100, 0, -100), fx_v3(100, 8, 100), cell_size);
    desc.domain.walls = FX_WALL_Y_LO;
    desc.extent = FX_GAS_TILES;
    desc.dissipation = 0.2f;
    desc.tolerance = 0.1f;
    return kit_gas(&desc);
}

#endif
