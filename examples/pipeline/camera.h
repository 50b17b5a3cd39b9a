/* camera.h - the shot's camera: one from a file, one keyed in the shot, or one that tracks the vehicles or
the hull, or frames the emitters. */

#ifndef CAMERA_H_INCLUDED
#define CAMERA_H_INCLUDED

#include "../preview/preview_scene.h"
#include "world.h"

/* It borrows the world, and the rest is in the pool. */
typedef struct camera {
    const world *world;
    const asset *asset; /* NULL unless it is from a file */
    size_t index;       /* among that file's cameras */

    size_t first_vehicle, vehicle_count; /* those that it tracks */
    double first_frame, last_frame;      /* of their motion; if nothing moves, both are the shot's first */
    float *headings;                     /* rad, for each of those frames, without jumps of a whole turn */
    float angle;                         /* rad from the nose to the left, unless the shot has its own */
} camera;

fx_status camera_fit(camera *camera, world *world, fx_error *error);

/* In local space, and in the input's. */
preview_camera camera_at(const camera *camera, double frame);
io_lens camera_lens(const camera *camera, double frame);
uint64_t camera_hash(uint64_t hash, const preview_camera *view);
/* In local space: it looks along its -z, with x to its right. */
fx_pose camera_pose(const camera *camera, double frame);
/* Towards one sun for the whole shot: from the side half-way through any motion, or behind a crowd's dust. */
fx_vec3 camera_sun(const camera *camera);
/* Width over height. */
float camera_aspect(const camera *camera);

#endif
