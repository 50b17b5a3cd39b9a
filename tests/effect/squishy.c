/* A few bodies in a mesh of springs drive a mesh as bones. */
#include "../rig_kit.h"

#define HEIGHT 0.3f /* m, of every shape here */

typedef fx_status rigging_tool(const fx_rig_desc *, const fx_triangles *, fx_rig **, fx_error *);

static kit_mesh *cube(void) {
    kit_mesh *mesh = kit_new_mesh();
    kit_add_box(mesh, fx_v3(-HEIGHT / 2, 0, -HEIGHT / 2), fx_v3(HEIGHT / 2, HEIGHT, HEIGHT / 2));
    return mesh;
}

/* A ball that is pushed most of the way out to a cube, so that it has a top to bear a load. */
static kit_mesh *cushion(void) {
    kit_mesh *mesh = rig_egg(fx_v3(1, 1, 1));
    for (fx_vec3 *p = mesh->positions; p < mesh->positions + mesh->vertex_count; p++) {
        const float y = p->y - 1, size = powf(powf(p->x, 6) + powf(y, 6) + powf(p->z, 6), 1.0f / 6);
        *p = fx_v3(0.2f * p->x / size, HEIGHT / 2 * (y / size + 1), 0.18f * p->z / size);
    }
    return mesh;
}

static void begin(rig_thing *thing, const kit_mesh *shape, rigging_tool *tool, int count,
                  fx_rig_material material, fx_placement placement) {
    const fx_triangles triangles = kit_triangles(shape);
    fx_rig_desc desc = fx_rig_defaults();
    desc.count = count;
    desc.material = material;
    fx_rig *rig;
    CHECK_OK(tool(&desc, &triangles, &rig, &test_error));
    rig_begin(thing, rig, shape, placement);
}

static float height_after(rig_thing *thing, float seconds) {
    rig_run(thing->world, true, seconds);
    const fx_bounds box = rig_look(thing);
    return (box.hi.y - box.lo.y) / thing->instance.scale;
}

typedef struct squash {
    float loaded, after; /* the skin's loss of height, as a share of it */
} squash;

/* Lays a slab on top that can only slide up and down, and lifts it off again. Ends the thing. */
static squash press(rig_thing *thing, float mass) {
    fx_rbd_desc desc = fx_rbd_describe(thing->world);
    desc.max_step = 1.0f / 240; /* the slab is far heavier than a part */
    CHECK_OK(fx_rbd_configure(thing->world, &desc, &test_error));
    const float scale = thing->instance.scale, before = height_after(thing, 0.8f);
    fx_body slab = fx_body_defaults();
    slab.shape = fx_shape_box(fx_v3(0.4f * scale, 0.1f, 0.4f * scale));
    slab.pose.position.y = 1.03f * scale * before + 0.1f;
    slab.mass = mass;
    fx_joint guide = fx_joint_defaults();
    guide.frame = slab.pose;
    guide.linear[1] = fx_joint_spring(0, 40 * mass);
    CHECK_OK(fx_rbd_add(thing->world, &slab, &guide.b, &test_error));
    CHECK_OK(fx_rbd_join(thing->world, &guide, NULL, &test_error));
    squash result;
    result.loaded = 1 - height_after(thing, 1.2f) / before;
    CHECK_OK(fx_rbd_remove(thing->world, guide.b, &test_error));
    result.after = 1 - height_after(thing, 0.8f) / before;
    rig_end(thing);
    return result;
}

static squash squash_of(const kit_mesh *shape, rigging_tool *tool, int count, fx_rig_preset preset,
                        float mass) {
    rig_thing thing;
    begin(&thing, shape, tool, count, fx_rig_material_of(preset), fx_placement_defaults());
    return press(&thing, mass);
}

TEST(rest_pose, "effect/squishy/rest-pose") {
    for (int tool = 0; tool < 2; tool++) {
        rig_thing thing;
        begin(&thing, cushion(), tool ? fx_rig_fit : fx_rig_splat, 12, fx_rig_material_of(FX_RIG_FOAM),
              fx_placement_defaults());
        const fx_mesh *rest = thing.rest;
        CHECK_OK(fx_skin_mesh(thing.skin, thing.bones, thing.rig->bone_count, 1, &thing.now, &test_error));
        CHECK(rig_same_floats(thing.now->positions, rest->positions, 3 * rest->vertex_count));
        CHECK(rig_same_floats(thing.now->normals, rest->normals, 9 * rest->triangle_count));
        CHECK(rig_same_floats(thing.now->uvs, rest->uvs, 6 * rest->triangle_count));

        /* The springs are slack there, too. */
        fx_rbd_desc desc = fx_rbd_describe(thing.world);
        desc.gravity = fx_v3(0, 0, 0);
        CHECK_OK(fx_rbd_configure(thing.world, &desc, &test_error));
        rig_run(thing.world, false, 1);
        rig_look(&thing);
        float drift = 0;
        for (size_t v = 0; v < rest->vertex_count; v++)
            drift = fx_maxf(drift, fx_v3_distance(thing.now->positions[v], rest->positions[v]));
        test_note("%s: exact at rest, and within %.1e m after a weightless second",
                  tool ? "clusters" : "voxels", drift);
        CHECK_BELOW(drift, 1e-5);
        rig_end(&thing);
    }
}

TEST(hooke, "effect/squishy/a-cube-follows-hooke") {
    const float mass = 8,
                expected = mass * 9.81f / (HEIGHT * HEIGHT * fx_rig_material_of(FX_RIG_FOAM).modulus);
    for (int side = 2; side <= 4; side++) {
        const squash foam = squash_of(cube(), fx_rig_splat, side * side * side, FX_RIG_FOAM, mass);
        test_note("%d voxels: squashed %.1f%% (%.1f%% in theory), and %.2f%% afterwards", side * side * side,
                  100 * foam.loaded, 100 * expected, 100 * foam.after);
        CHECK_NEAR(foam.loaded / expected, 1, 0.15);
        CHECK_NEAR(foam.after, 0, 0.005);
    }
    const squash rigid = squash_of(cube(), fx_rig_splat, 8, FX_RIG_RIGID, mass);
    test_note("rigid: %.2f%%", 100 * rigid.loaded);
    CHECK_NEAR(rigid.loaded, 0, 0.005);
}

TEST(counts, "effect/squishy/hero-and-background") {
    const squash few = squash_of(cushion(), fx_rig_fit, 8, FX_RIG_FOAM, 12);
    const squash many = squash_of(cushion(), fx_rig_fit, test_is_long() ? 128 : 48, FX_RIG_FOAM, 12);
    test_note(
        "a cushion squashes %.1f%% in the background and %.1f%% as a hero; %.2f%% and %.2f%% afterwards",
        100 * few.loaded, 100 * many.loaded, 100 * few.after, 100 * many.after);
    CHECK(few.loaded > 0.1f);
    CHECK_NEAR(few.loaded / many.loaded, 1, 0.25);
    CHECK_NEAR(few.after, 0, 0.01);
    CHECK_NEAR(many.after, 0, 0.01);
}

TEST(scales, "effect/squishy/a-scaled-copy-is-of-the-same-foam") {
    rig_thing thing;
    fx_placement placement = fx_placement_defaults();
    placement.scale = 2;
    begin(&thing, cube(), fx_rig_splat, 8, fx_rig_material_of(FX_RIG_FOAM), placement);
    const float large = press(&thing, 32).loaded,
                small = squash_of(cube(), fx_rig_splat, 8, FX_RIG_FOAM, 8).loaded;
    test_note("at one pressure, %.1f%% as rigged and %.1f%% at twice the size", 100 * small, 100 * large);
    CHECK_NEAR(large / small, 1, 0.08);
}

TEST(dents, "effect/squishy/metal-dents") {
    float left[2];
    for (int yields = 0; yields < 2; yields++) {
        fx_rig_material metal = fx_rig_material_of(FX_RIG_METAL);
        if (!yields) metal.yield_strain = FX_FAR;
        fx_placement placement = fx_placement_defaults();
        placement.velocity.y = -9;
        rig_thing thing;
        begin(&thing, cube(), fx_rig_splat, 8, metal, placement);
        left[yields] = 1 - height_after(&thing, 3) / HEIGHT;
        rig_end(&thing);
    }
    test_note("a can that lands at 9 m/s stays %.1f%% shorter; without yield, %.2f%%", 100 * left[1],
              100 * left[0]);
    CHECK(left[1] > 0.05f);
    CHECK_NEAR(left[0], 0, 0.005);
}

/* Its springs are far too stiff for the default step. They may act softer, but must not shake. */
TEST(stiff, "effect/squishy/a-stiff-hero-comes-to-rest") {
    fx_placement placement = fx_placement_defaults();
    placement.velocity.y = -3;
    rig_thing thing;
    begin(&thing, cushion(), fx_rig_fit, 96, fx_rig_material_of(FX_RIG_METAL), placement);
    const float height = height_after(&thing, 4);
    float fastest = 0;
    for (size_t n = 0; n < thing.rig->bone_count; n++)
        fastest = fx_maxf(fastest, fx_v3_length(thing.bones[n].motion.velocity));
    test_note("after 4 s its fastest part moves at %.4f m/s, and it is %.3f m high", fastest, height);
    CHECK_BELOW(fastest, 0.02);
    CHECK_NEAR(height, HEIGHT, 0.05);
    rig_end(&thing);
}
