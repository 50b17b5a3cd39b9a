/* dump_scene.h - what trash meets in a step: the ground, the plant, the character, the shot's props and the wind. */

#ifndef DUMP_SCENE_H_INCLUDED
#define DUMP_SCENE_H_INCLUDED

#include "dump.h"
#include "props.h"

enum { LAYER_TRASH = 1, LAYER_SHREDS = 2, LAYER_BLOWN = 4 };

typedef struct dump_scene {
    const dump *dump;
    props props;
    fx_collider colliders[DUMP_BLOCK_LIMIT + 2];
    fx_scene scene; /* of the last step. Its emitters are the kill regions, among others. */

    fx_bvh *character;       /* NULL if there is none */
    fx_vec3 *before, *after; /* its vertices, at the two ends of that step */
    float character_speed;   /* m/s, of the fastest of those */
} dump_scene;

/* Call dump_scene_free whatever this returns. */
fx_status dump_scene_load(dump_scene *scene, world *world, const camera *camera, fx_error *error);
void dump_scene_free(dump_scene *scene);

/* Both are of the step that ends at `frame`. Setting also gives the world its wind. */
uint64_t dump_scene_hash(uint64_t hash, const dump_scene *scene, int frame);
fx_status dump_scene_set(dump_scene *scene, int frame, fx_rbd *rbd, fx_error *error);

#endif
