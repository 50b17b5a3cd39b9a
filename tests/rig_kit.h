/* What the tests of rigs and skins share. */
#ifndef RIG_KIT_H_INCLUDED
#define RIG_KIT_H_INCLUDED

#include "../fx_mesh.h"
#include "../fx_rbd.h"
#include "kit.h"

enum { RIG_MOST_BONES = 256 };

/* An ellipsoid that stands on y = 0, as kit_new_mesh's mesh. */
static inline kit_mesh *rig_egg(fx_vec3 radii) {
    kit_mesh *egg = kit_new_mesh();
    kit_add_ball(egg, fx_v3(0, 1, 0), 1);
    for (fx_vec3 *p = egg->positions; p < egg->positions + egg->vertex_count; p++)
        *p = fx_v3(p->x * radii.x, p->y * radii.y, p->z * radii.z);
    return egg;
}

/* With uvs, normals and groups that differ from place to place. */
static inline fx_mesh *rig_mesh(const kit_mesh *shape) {
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = shape->vertex_count;
    desc.triangle_count = shape->count;
    desc.uvs = desc.normals = desc.groups = true;
    fx_mesh *mesh;
    CHECK_OK(fx_mesh_create(&desc, &mesh, &test_error));
    memcpy(mesh->positions, shape->positions, shape->vertex_count * sizeof(fx_vec3));
    for (size_t corner = 0; corner < 3 * shape->count; corner++) {
        mesh->indices[corner] = shape->indices[corner];
        mesh->normals[corner] =
            fx_v3_unit(fx_v3_sub(mesh->positions[mesh->indices[corner]], fx_v3(0, 0.1f, 0)));
        mesh->uvs[2 * corner] = fx_random(1, corner);
        mesh->uvs[2 * corner + 1] = fx_random(2, corner);
        mesh->groups[corner / 3] = (uint32_t)(corner % 5);
    }
    return mesh;
}

static inline fx_rbd *rig_world(void) {
    const fx_rbd_desc desc = fx_rbd_defaults();
    fx_rbd *world;
    CHECK_OK(fx_rbd_create(&desc, &world, &test_error));
    return world;
}

static inline void rig_run(fx_rbd *world, bool has_ground, float seconds) {
    fx_collider ground = fx_collider_defaults();
    ground.region.shape = fx_shape_ground();
    ground.friction = 0.5f;
    const fx_scene scene = kit_scene(NULL, has_ground ? &ground : NULL, NULL);
    CHECK_OK(fx_rbd_step(world, &scene, seconds, NULL, &test_error));
}

/* A skinned rig, alone in a world. */
typedef struct rig_thing {
    fx_rig *rig;
    fx_mesh *rest, *now;
    fx_skin *skin;
    fx_rbd *world;
    fx_rig_instance instance;
    fx_region bones[RIG_MOST_BONES];
} rig_thing;

/* Brings `bones` and `now` up to date, and returns the skin's box. */
static inline fx_bounds rig_look(rig_thing *thing) {
    fx_mesh_destroy(thing->now);
    CHECK_OK(fx_rig_bones(thing->rig, thing->instance, thing->world, thing->bones, &test_error));
    CHECK_OK(fx_skin_mesh(thing->skin, thing->bones, thing->rig->bone_count, thing->instance.scale,
                          &thing->now, &test_error));
    fx_bounds box = fx_bounds_empty();
    for (size_t v = 0; v < thing->now->vertex_count; v++) box = fx_bounds_add(box, thing->now->positions[v]);
    return box;
}

/* It takes the rig over. */
static inline void rig_begin(rig_thing *thing, fx_rig *rig, const kit_mesh *shape, fx_placement placement) {
    const fx_skin_desc desc = fx_skin_defaults();
    CHECK(rig->bone_count <= RIG_MOST_BONES);
    thing->rig = rig;
    thing->rest = rig_mesh(shape);
    thing->now = NULL;
    thing->world = rig_world();
    fx_rig_rest(rig, thing->bones);
    CHECK_OK(fx_skin_create(&desc, thing->rest, thing->bones, rig->bone_count, &thing->skin, &test_error));
    CHECK_OK(fx_rig_place(rig, &placement, thing->world, &thing->instance, &test_error));
}

static inline void rig_end(rig_thing *thing) {
    fx_rbd_destroy(thing->world);
    fx_skin_destroy(thing->skin);
    fx_mesh_destroy(thing->now);
    fx_mesh_destroy(thing->rest);
    fx_rig_destroy(thing->rig);
}

/* How many sets of parts hang together by links. */
static inline size_t rig_islands(const fx_rig *rig) {
    static size_t island[FX_RIG_PART_LIMIT + 1];
    size_t count = rig->part_count;
    for (size_t n = 0; n <= rig->part_count; n++) island[n] = n;
    for (size_t l = 0; l < rig->link_count; l++) {
        const size_t a = island[rig->links[l].a], b = island[rig->links[l].b];
        count -= a != b;
        for (size_t n = 1; n <= rig->part_count; n++) island[n] = island[n] == b ? a : island[n];
    }
    return count;
}

static inline float rig_mass(const fx_rig *rig) {
    float mass = 0;
    for (size_t n = 0; n < rig->part_count; n++) mass += rig->parts[n].mass;
    return mass;
}

static inline bool rig_same_floats(const void *a, const void *b, size_t count) {
    for (size_t n = 0; n < count; n++) {
        if (((const float *)a)[n] != ((const float *)b)[n]) return false;
    }
    return true;
}

/* In all that a placement does not replace. */
static inline void rig_check_same(const fx_rig *a, const fx_rig *b) {
    CHECK(a->part_count == b->part_count && a->link_count == b->link_count && a->bone_count == b->bone_count);
    CHECK(a->fit_error == b->fit_error);
    for (const fx_body *p = a->parts, *q = b->parts; p < a->parts + a->part_count; p++, q++) {
        CHECK(p->shape.kind == q->shape.kind && p->group == q->group && p->keyframed == q->keyframed);
        CHECK(rig_same_floats(&p->shape.half_size, &q->shape.half_size, 3) &&
              rig_same_floats(&p->pose, &q->pose, 7));
        CHECK(p->mass == q->mass && p->friction == q->friction && p->restitution == q->restitution);
        CHECK(p->stiffness == q->stiffness && p->damping_ratio == q->damping_ratio &&
              p->exposure == q->exposure);
        CHECK(p->linear_damping == q->linear_damping && p->angular_damping == q->angular_damping);
        CHECK(rig_same_floats(&p->shaper, &q->shaper, 3));
    }
    for (const fx_joint *p = a->links, *q = b->links; p < a->links + a->link_count; p++, q++) {
        CHECK(p->a == q->a && p->b == q->b && p->collides == q->collides &&
              rig_same_floats(&p->frame, &q->frame, 7));
        CHECK(rig_same_floats(p->linear, q->linear, 18) && rig_same_floats(p->angular, q->angular, 18));
        CHECK(p->break_force == q->break_force && p->break_torque == q->break_torque &&
              p->lifetime == q->lifetime);
    }
}

#endif
