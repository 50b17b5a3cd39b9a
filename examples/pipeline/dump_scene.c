#include "dump_scene.h"

#include "hash.h"
#include "pool.h"

#define MESH_THICKNESS 0.01f /* m, of the props and the character */
#define EDGE_DRAG 0.04f      /* of the drag on a sheet's face: that on its edge */
#define GUST_FREQUENCY 1.5f  /* 1/s */

fx_status dump_scene_load(dump_scene *scene, world *world, const camera *camera, fx_error *error) {
    const fx_mesh *mesh = world->dump->character.model.mesh;
    *scene = (dump_scene){.dump = world->dump};
    const fx_status status = props_load(&scene->props, world, camera, world->shot->props,
                                        world->shot->element, MESH_THICKNESS, error);
    if (status != FX_OK || !mesh) return status;
    scene->before = pool_array(mesh->vertex_count, sizeof(fx_vec3));
    scene->after = pool_array(mesh->vertex_count, sizeof(fx_vec3));
    fx_bvh_desc desc = fx_bvh_defaults();
    desc.triangles = fx_mesh_triangles(mesh);
    desc.host = world->host;
    if (fx_bvh_create(&desc, &scene->character, error) == FX_OK) return FX_OK;
    return shot_fail(error, &scene->dump->keys->character->pick.head, NULL, "%s", error->text);
}

void dump_scene_free(dump_scene *scene) {
    props_free(&scene->props);
    fx_bvh_destroy(scene->character);
}

uint64_t dump_scene_hash(uint64_t hash, const dump_scene *scene, int frame) {
    const shot_dump *keys = scene->dump->keys;
    for (int end = frame - 1; end <= frame; end++)
        hash = dump_hash_character(shot_hash(hash, &keys->dozer->head, end), scene->dump, end);
    return props_hash(shot_hash(hash, &keys->wind->head, frame), &scene->props, frame);
}

static fx_status move_character(dump_scene *scene, int frame, fx_collider *collider, fx_error *error) {
    const dump *dump = scene->dump;
    const float dt = (float)world_time(dump->world, 1);
    fx_status status = dump_pose_character(dump, frame - 1, scene->before, error);
    if (status == FX_OK) status = dump_pose_character(dump, frame, scene->after, error);
    if (status != FX_OK) return status;
    scene->character_speed = 0;
    for (size_t v = 0; v < dump->character.model.mesh->vertex_count; v++)
        scene->character_speed =
            fx_maxf(scene->character_speed, fx_v3_distance(scene->before[v], scene->after[v]) / dt);
    *collider = fx_collider_defaults();
    collider->region.shape = fx_shape_mesh(scene->character);
    collider->region.thickness = MESH_THICKNESS;
    collider->friction = (float)dump->keys->character->friction;
    return fx_bvh_deform(scene->character, scene->before, scene->character_speed > 0 ? scene->after : NULL,
                         dt, error);
}

/* Only on what is blown, so that the pile can sleep. */
static fx_status set_wind(const dump *dump, int frame, fx_rbd *rbd, fx_error *error) {
    const shot_wind *keys = dump->keys->wind;
    fx_force_field fields[] = {fx_force_field_of(FX_FORCE_DRAG), fx_force_field_of(FX_FORCE_DRAG),
                               fx_force_field_of(FX_FORCE_NOISE)};
    fx_force_field *face = &fields[0], *edge = &fields[1], *gusts = &fields[2];
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        fields[i].vector = fx_v3_from(curve_at(&keys->velocity, frame));
        fields[i].meets = LAYER_BLOWN;
    }
    face->shaped = gusts->shaped = true;
    face->drag = (float)keys->drag;
    edge->drag = EDGE_DRAG * face->drag;
    gusts->vector =
        fx_v3(0, 0, 0); /* so that bags pass through them, and a keyed wind does not jerk them along */
    gusts->strength = (float)curve_at(&keys->gusts, frame).x;
    gusts->size = (float)keys->gust_size;
    gusts->frequency = GUST_FREQUENCY;
    gusts->seed = dump->seed;
    return fx_rbd_set_force_fields(rbd, fields, COUNT_OF(fields), error);
}

fx_status dump_scene_set(dump_scene *scene, int frame, fx_rbd *rbd, fx_error *error) {
    const dump *dump = scene->dump;
    fx_collider *next = scene->colliders;
    *next = fx_collider_defaults();
    next->region.shape = fx_shape_ground();
    next++->friction = (float)dump->keys->deck->friction;
    dump_block blocks[DUMP_BLOCK_LIMIT];
    for (size_t i = 0, count = dump_blocks(dump, frame, blocks); i < count; i++) {
        if (blocks[i].collides) *next++ = dump_block_collider(dump, &blocks[i]);
    }
    fx_status status = scene->character ? move_character(scene, frame, next++, error) : FX_OK;
    scene->scene = fx_scene_defaults();
    scene->scene.colliders = scene->colliders;
    scene->scene.collider_count = (size_t)(next - scene->colliders);
    if (status == FX_OK) status = props_join(&scene->props, frame, &scene->scene, error);
    return status == FX_OK ? set_wind(dump, frame, rbd, error) : status;
}
