/* Binding and skinning. */
#include "../rig_kit.h"

enum { BONES = 6 };

static void scatter_bones(fx_region bones[BONES]) {
    for (int n = 0; n < BONES; n++) {
        bones[n] = fx_region_of(
            n % 2 ? fx_shape_box(fx_v3(0.1f, 0.05f, 0.08f)) : fx_shape_capsule(0.08f, 0.05f), fx_v3(0, 0, 0));
        bones[n].motion.pose = fx_pose_of(fx_v3(0.12f * (float)n - 0.3f, 0.15f + 0.1f * fx_random(1, n), 0),
                                          fx_quat_from_turn(fx_v3(fx_random(2, n), (float)n, 1)));
    }
}

static fx_skin *bind(const fx_mesh *mesh, const fx_region *bones) {
    const fx_skin_desc desc = fx_skin_defaults();
    fx_skin *skin;
    CHECK_OK(fx_skin_create(&desc, mesh, bones, BONES, &skin, &test_error));
    return skin;
}

static fx_mesh *posed(const fx_skin *skin, const fx_region *bones, float scale) {
    fx_mesh *mesh;
    CHECK_OK(fx_skin_mesh(skin, bones, BONES, scale, &mesh, &test_error));
    return mesh;
}

static const fx_vec3 *vectors(const fx_mesh *mesh, const char *name) {
    return fx_points_find(mesh->vertices, name)->data;
}

TEST(rigid, "unit/skin/follows-a-rigid-motion-at-any-scale") {
    fx_mesh *mesh = rig_mesh(rig_egg(fx_v3(0.4f, 0.2f, 0.2f)));
    fx_region bones[BONES];
    scatter_bones(bones);
    fx_skin *skin = bind(mesh, bones);
    const fx_pose move = fx_pose_of(fx_v3(3, -1, 2), fx_quat_from_turn(fx_v3(2, 1, -2)));
    for (int n = 0; n < BONES; n++) {
        fx_pose *pose = &bones[n].motion.pose;
        const fx_quat q = fx_quat_multiply(move.rotation, pose->rotation);
        pose->position = fx_pose_apply(move, fx_v3_scale(pose->position, 2.5f));
        pose->rotation = n % 2 ? q : fx_q4(-q.x, -q.y, -q.z, -q.w); /* the same turn */
    }
    fx_mesh *moved = posed(skin, bones, 2.5f);
    for (size_t corner = 0; corner < 3 * mesh->triangle_count; corner++) {
        const uint32_t v = mesh->indices[corner];
        CHECK(moved->indices[corner] == v && moved->groups[corner / 3] == mesh->groups[corner / 3]);
        CHECK_BELOW(
            fx_v3_distance(moved->positions[v], fx_pose_apply(move, fx_v3_scale(mesh->positions[v], 2.5f))),
            1e-5);
        CHECK_BELOW(
            fx_v3_distance(moved->normals[corner], fx_quat_rotate(move.rotation, mesh->normals[corner])),
            1e-5);
    }
    CHECK(rig_same_floats(moved->uvs, mesh->uvs, 6 * mesh->triangle_count));
    fx_mesh_destroy(moved);
    fx_skin_destroy(skin);
    fx_mesh_destroy(mesh);
}

TEST(velocities, "unit/skin/velocities-are-how-the-vertices-move") {
    fx_mesh *mesh = rig_mesh(rig_egg(fx_v3(0.4f, 0.2f, 0.2f))), *at[3];
    fx_region bones[BONES];
    scatter_bones(bones);
    fx_skin *skin = bind(mesh, bones);
    for (int n = 0; n < BONES; n++) {
        bones[n].motion.velocity = fx_v3(fx_random(4, n), -1, 0.3f * (float)n);
        bones[n].motion.angular_velocity = fx_v3(2, (float)n - 3, 4 * fx_random(5, n));
    }
    for (int frame = 0; frame < 3; frame++) {
        fx_region now[BONES];
        for (int n = 0; n < BONES; n++) {
            now[n] = bones[n];
            now[n].motion = fx_region_motion(&bones[n], 0.2f + 0.002f * (float)frame);
        }
        at[frame] = posed(skin, now, 1.5f);
    }
    for (size_t v = 0; v < mesh->vertex_count; v++) {
        const fx_vec3 moved = fx_v3_scale(fx_v3_sub(at[2]->positions[v], at[0]->positions[v]), 1 / 0.004f);
        CHECK_BELOW(fx_v3_distance(moved, vectors(at[1], "velocity")[v]), 1e-3);
    }
    for (int frame = 0; frame < 3; frame++) fx_mesh_destroy(at[frame]);
    fx_skin_destroy(skin);
    fx_mesh_destroy(mesh);
}

TEST(smooth, "unit/skin/has-no-step-between-bones-and-a-far-bone-has-no-hold") {
    kit_mesh *line = kit_new_mesh();
    for (; line->vertex_count < 1000; line->vertex_count++)
        line->positions[line->vertex_count] = fx_v3(0.0008f * (float)line->vertex_count - 0.4f, 0.4f, 0);
    fx_mesh *mesh = rig_mesh(line);
    fx_region bones[BONES];
    scatter_bones(bones);
    fx_skin *skin = bind(mesh, bones);
    bones[0].motion.pose.position.z += 1;
    fx_mesh *moved = posed(skin, bones, 1);
    for (size_t v = 1; v < 1000; v++) CHECK_NEAR(moved->positions[v].z, moved->positions[v - 1].z, 0.01);
    CHECK(moved->positions[0].z > 0.5f && moved->positions[999].z == 0);
    fx_mesh_destroy(moved);
    fx_skin_destroy(skin);
    fx_mesh_destroy(mesh);
}

TEST(columns, "unit/skin/keeps-columns-and-turns-the-vertices-normals") {
    fx_mesh *mesh = rig_mesh(rig_egg(fx_v3(0.4f, 0.2f, 0.2f)));
    fx_vec3 *corner_normals = mesh->normals;
    mesh->normals = NULL;
    const fx_column columns[] = {fx_column_of("normal", FX_FLOAT32, 3),
                                 fx_column_of("colour", FX_FLOAT32, 3)};
    for (int c = 0; c < 2; c++) {
        CHECK_OK(fx_points_add(mesh->vertices, &columns[c], &test_error));
        fx_vec3 *values = fx_points_find(mesh->vertices, columns[c].name)->data;
        for (size_t v = 0; v < mesh->vertex_count; v++) values[v] = fx_v3(1, 0, 0);
    }
    fx_region bones[BONES];
    scatter_bones(bones);
    fx_skin *skin = bind(mesh, bones);
    const fx_quat quarter = fx_quat_from_turn(fx_v3(0, 0, (float)FX_PI / 2));
    for (int n = 0; n < BONES; n++)
        bones[n].motion.pose.rotation = fx_quat_multiply(quarter, bones[n].motion.pose.rotation);
    fx_mesh *moved = posed(skin, bones, 1);
    const uint32_t v = mesh->indices[100];
    CHECK_NEAR(vectors(moved, "normal")[v].y, 1, 1e-5);
    CHECK(vectors(moved, "colour")[v].x == 1);
    mesh->normals = corner_normals;
    fx_mesh_destroy(moved);
    fx_skin_destroy(skin);
    fx_mesh_destroy(mesh);
}

TEST(refusals, "unit/skin/refusals") {
    fx_mesh *mesh = rig_mesh(rig_egg(fx_v3(0.4f, 0.2f, 0.2f))), *moved;
    fx_region bones[BONES];
    scatter_bones(bones);
    fx_skin *good = bind(mesh, bones), *skin;
    fx_skin_desc desc = fx_skin_defaults();
    CHECK_FAILS(fx_skin_create(&desc, NULL, bones, BONES, &skin, &test_error), "mesh is NULL");
    CHECK_FAILS(fx_skin_create(&desc, mesh, bones, 0, &skin, &test_error), "bone_count is 0");
    CHECK_FAILS(fx_skin_mesh(good, bones, 2, 1, &moved, &test_error),
                "bone_count is 2, but the skin was bound to 6");
    CHECK_FAILS(fx_skin_mesh(good, bones, BONES, -1, &moved, &test_error), "scale is -1");
    bones[3].motion.velocity.y = NAN;
    CHECK_FAILS(fx_skin_mesh(good, bones, BONES, 1, &moved, &test_error), "bones[3]: velocity");
    bones[1].shape = fx_shape_ground();
    CHECK_FAILS(fx_skin_create(&desc, mesh, bones, BONES, &skin, &test_error), "bones[1]: shape.kind");
    mesh->indices[4] = 1000000;
    CHECK_FAILS(fx_skin_create(&desc, mesh, bones, BONES, &skin, &test_error),
                "triangle 1 uses vertex 1000000");
    desc.influences = 9;
    CHECK_FAILS(fx_skin_create(&desc, mesh, bones, BONES, &skin, &test_error), "influences is 9");
    desc.cookie = 0;
    CHECK_FAILS(fx_skin_create(&desc, mesh, bones, BONES, &skin, &test_error), "fx_skin_defaults");
    CHECK(!skin && !moved);
    fx_skin_destroy(good);
    fx_mesh_destroy(mesh);
}

TEST(memory, "unit/skin/survives-any-failed-allocation-and-deforms-without-one") {
    fx_mesh *mesh = rig_mesh(rig_egg(fx_v3(0.4f, 0.2f, 0.2f)));
    fx_region bones[BONES];
    scatter_bones(bones);
    fx_status status = FX_OUT_OF_MEMORY;
    for (size_t refuse = 1; status != FX_OK; refuse++) {
        kit_heap heap = {0, refuse, 0, 0};
        fx_skin_desc desc = fx_skin_defaults();
        desc.host = kit_host(&heap);
        desc.host.threads = kit_backward_threads();
        fx_skin *skin;
        fx_mesh *moved = NULL;
        status = fx_skin_create(&desc, mesh, bones, BONES, &skin, &test_error);
        if (status == FX_OK) status = fx_skin_mesh(skin, bones, BONES, 1, &moved, &test_error);
        CHECK(status == FX_OK ? heap.calls < refuse : status == FX_OUT_OF_MEMORY && !moved);
        if (moved) {
            const size_t calls = heap.calls;
            CHECK_OK(
                fx_skin_deform(skin, bones, BONES, 2, moved->positions, NULL, moved->normals, &test_error));
            CHECK(heap.calls == calls);
        }
        fx_mesh_destroy(moved);
        fx_skin_destroy(skin);
        CHECK(heap.live == 0);
    }
    fx_mesh_destroy(mesh);
}

TEST(foreign_mesh, "unit/skin/a-mesh-that-was-filled-in-by-hand-is-refused") {
    fx_vec3 corners[3] = {{0, 0, 0}, {1, 0, 0}, {0, 1, 0}};
    uint32_t indices[3] = {0, 1, 2};
    const fx_mesh mesh = {.positions = corners, .vertex_count = 3, .triangle_count = 1, .indices = indices};
    const fx_region bone = fx_region_of(fx_shape_sphere(1), corners[0]);
    const fx_skin_desc skinning = fx_skin_defaults();
    const fx_dice_desc dicing = fx_dice_defaults();
    const fx_riders_desc riding = fx_riders_defaults();
    const char *why = "did not come from fx_mesh_create";
    fx_skin *skin;
    fx_dice *dice;
    fx_points *riders;
    CHECK_FAILS(fx_skin_create(&skinning, &mesh, &bone, 1, &skin, &test_error), why);
    CHECK_FAILS(fx_dice_create(&dicing, &mesh, &dice, &test_error), why);
    CHECK_FAILS(fx_riders_scatter(&riding, &mesh, &riders, &test_error), why);
}
