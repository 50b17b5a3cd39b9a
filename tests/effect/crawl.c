/* The doll of the dump shot crawls through a bed of trash, as a deforming mesh. Its hands and knees come down on things
that lie on the ground, and nothing can stop them. So the trash has soft surfaces, as in the shot: hard ones are now
and then squeezed out faster than the limits below. */
#include "../../examples/io/io_read.h"
#include "../../fx_rbd.h"
#include "../kit.h"

#define DT (1.0f / 24)
#define SPEED 0.8f  /* m/s */
#define STRIDE 0.6f /* m in one cycle of its animation, which lasts a second */
#define START (-1.6f)
#define STIFFNESS 4000.0f /* N/m */
#define GRAVITY 9.81f

static void pose_doll(const io_scene *doll, float time, kit_mesh *mesh) {
    const float gone = SPEED * time;
    mesh->vertex_count = mesh->count = 0;
    for (size_t part = 0; part < doll->part_count; part++) {
        const fx_mesh *own = doll->parts[part].mesh;
        fx_vec3 *positions = mesh->positions + mesh->vertex_count;
        CHECK_OK(io_scene_positions(doll, part, (double)fmodf(gone / STRIDE, 1), positions, &test_error));
        for (size_t v = 0; v < own->vertex_count; v++) positions[v].z += START + gone;
        for (size_t i = 0; i < 3 * own->triangle_count; i++)
            mesh->indices[3 * mesh->count + i] = (uint32_t)mesh->vertex_count + own->indices[i];
        mesh->vertex_count += own->vertex_count;
        mesh->count += own->triangle_count;
    }
}

/* Boxes, capsules and soft blocks, in a loose lattice. */
static void scatter_trash(fx_rbd *rbd, uint32_t count) {
    kit_mesh *block = kit_new_mesh();
    kit_add_box(block, fx_v3(-0.11f, -0.06f, -0.11f), fx_v3(0.11f, 0.06f, 0.11f));
    const fx_triangles triangles = kit_triangles(block);
    fx_rig_desc desc = fx_rig_defaults();
    desc.count = 4;
    fx_rig *rig;
    CHECK_OK(fx_rig_splat(&desc, &triangles, &rig, &test_error));
    float own_mass = 0;
    for (size_t i = 0; i < rig->part_count; i++) own_mass += rig->parts[i].mass;
    for (size_t i = 0; i < rig->part_count; i++) rig->parts[i].stiffness = STIFFNESS * own_mass; /* at 1 kg */
    for (uint32_t n = 0; n < count; n++) {
        fx_body body = fx_body_defaults();
        fx_placement placement = fx_placement_defaults();
        body.shape = n % 2 ? fx_shape_box(fx_v3(0.1f, 0.03f + 0.05f * fx_random(1, n), 0.07f))
                           : fx_shape_capsule(0.05f, 0.06f);
        body.pose.position = fx_v3(0.27f * ((float)(n % 5) - 2), 0.15f + 0.27f * (float)(n / 30 % 100),
                                   0.27f * (float)(n / 5 % 6));
        body.pose.rotation =
            fx_quat_from_turn(fx_v3(2 * fx_random(2, n), fx_random(3, n), 2 * fx_random(4, n)));
        body.mass = placement.mass = 0.3f + fx_random(5, n);
        body.stiffness = STIFFNESS;
        body.angular_damping = 3;
        placement.pose = body.pose;
        CHECK_OK(n % 7 ? fx_rbd_add(rbd, &body, NULL, &test_error)
                       : fx_rig_place(rig, &placement, rbd, NULL, &test_error));
    }
    fx_rig_destroy(rig);
}

typedef struct crawl {
    float limbs, fastest, rise; /* m/s: of the doll's vertices, of any body, and of any body upward */
    size_t moved, bodies;       /* by over 0.2 m, and in all */
} crawl;

static fx_vec3 place_of(fx_rbd *rbd, size_t body) {
    return *(const fx_vec3 *)fx_column_at(fx_points_find(fx_rbd_bodies(rbd), "position"), body, 0);
}

/* By how far each body goes from frame to frame, which is what an audience sees. */
static void watch(fx_rbd *rbd, fx_vec3 *places, crawl *seen) {
    for (size_t i = 0; i < seen->bodies; i++) {
        const fx_vec3 velocity = fx_v3_scale(fx_v3_sub(place_of(rbd, i), places[i]), 1 / DT);
        seen->fastest = fx_maxf(seen->fastest, fx_v3_length(velocity));
        seen->rise = fx_maxf(seen->rise, velocity.y);
        places[i] = place_of(rbd, i);
    }
}

static crawl crawl_through(const io_scene *doll, uint32_t count, bool collides) {
    static fx_vec3 before[KIT_VERTICES], settled[KIT_VERTICES], places[KIT_VERTICES];
    fx_rbd_desc desc = fx_rbd_defaults();
    desc.max_step = 0.0105f;
    fx_rbd *rbd;
    CHECK_OK(fx_rbd_create(&desc, &rbd, &test_error));
    scatter_trash(rbd, count);
    kit_mesh *mesh = kit_new_mesh();
    pose_doll(doll, 0, mesh);
    fx_bvh *skin = kit_bvh(mesh, FX_INSIDE_ENCLOSED);
    fx_collider colliders[] = {fx_collider_defaults(), fx_collider_defaults()};
    colliders[0].region.shape = fx_shape_ground();
    colliders[0].friction = 0.7f;
    colliders[1].region.shape = fx_shape_mesh(skin);
    colliders[1].friction = 0.8f;
    fx_scene scene = kit_scene(NULL, colliders, NULL);
    for (int frame = 0; frame < 48; frame++) CHECK_OK(fx_rbd_step(rbd, &scene, DT, NULL, &test_error));

    crawl seen = {.bodies = fx_points_count(fx_rbd_bodies(rbd))};
    for (size_t i = 0; i < seen.bodies; i++) places[i] = settled[i] = place_of(rbd, i);
    scene.collider_count += collides;
    for (int frame = 1; frame <= 108; frame++) {
        memcpy(before, mesh->positions, sizeof before);
        pose_doll(doll, (float)frame * DT, mesh);
        for (size_t v = 0; v < mesh->vertex_count; v++)
            seen.limbs = fx_maxf(seen.limbs, fx_v3_distance(before[v], mesh->positions[v]) / DT);
        CHECK_OK(fx_bvh_deform(skin, before, mesh->positions, DT, &test_error));
        CHECK_OK(fx_rbd_step(rbd, &scene, DT, NULL, &test_error));
        watch(rbd, places, &seen);
    }
    for (size_t i = 0; i < seen.bodies; i++)
        seen.moved += fx_v3_distance(settled[i], place_of(rbd, i)) > 0.2f;
    fx_bvh_destroy(skin);
    fx_rbd_destroy(rbd);
    return seen;
}

/* A free body that a limb strikes can leave at twice its speed, and no faster. */
TEST(crawl_launches_nothing, "effect/crawl") {
    io_scene doll;
    CHECK_OK(io_read_scene("examples/shots/crawler.usda", NULL, &doll, &test_error));
    const uint32_t count = test_is_long() ? 360 : 90;
    const crawl seen = crawl_through(&doll, count, true), without = crawl_through(&doll, count, false);
    io_scene_free(&doll);
    test_note("limbs reach %.2f m/s, and move %zu of %zu bodies (%zu move without them)", (double)seen.limbs,
              seen.moved, seen.bodies, without.moved);
    test_note("the fastest body goes at %.2f m/s; the fastest rise is %.2f m/s, a hop of %.2f m",
              (double)seen.fastest, (double)seen.rise, (double)(seen.rise * seen.rise / (2 * GRAVITY)));
    CHECK(seen.moved > without.moved + seen.bodies / 5);
    CHECK_BELOW(seen.fastest, 2 * seen.limbs);
    CHECK_BELOW(seen.rise, seen.limbs);
}
