/* Both rigging tools, and the bag's, on other people's meshes. */
#include "../../examples/io/io_read.h"
#include "../rig_kit.h"

/* Every part of a file as it is posed, scaled to half a metre across and set on y = 0. NULL if it has no triangles. */
static fx_mesh *read_whole(const char *path) {
    io_scene scene;
    CHECK_OK(io_read_scene(path, NULL, &scene, &test_error));
    fx_mesh_desc desc = fx_mesh_defaults();
    for (size_t p = 0; p < scene.part_count; p++) {
        desc.vertex_count += scene.parts[p].mesh->vertex_count;
        desc.triangle_count += scene.parts[p].mesh->triangle_count;
    }
    fx_mesh *whole = NULL;
    if (desc.triangle_count) CHECK_OK(fx_mesh_create(&desc, &whole, &test_error));
    fx_bounds box = fx_bounds_empty();
    for (size_t p = 0, vertex = 0, corner = 0; whole && p < scene.part_count; p++) {
        const fx_mesh *mesh = scene.parts[p].mesh;
        const fx_affine to_world = io_scene_transform(&scene, p, 0);
        for (size_t c = 0; c < 3 * mesh->triangle_count; c++)
            whole->indices[corner++] = (uint32_t)vertex + mesh->indices[c];
        for (size_t v = 0; v < mesh->vertex_count; v++, vertex++) {
            whole->positions[vertex] = fx_v3_from(fx_affine_point(&to_world, fx_d3_from(mesh->positions[v])));
            box = fx_bounds_add(box, whole->positions[vertex]);
        }
    }
    for (size_t v = 0; whole && v < whole->vertex_count; v++)
        whole->positions[v] =
            fx_v3_scale(fx_v3_sub(whole->positions[v], box.lo), 0.5f / fx_v3_distance(box.lo, box.hi));
    io_scene_free(&scene);
    return whole;
}

/* It is one piece, and is still one thing of about its size after a fall. Returns its error, and destroys it. */
static float judge(fx_rig *rig, int count) {
    CHECK(rig->part_count >= 1 && rig->part_count <= (size_t)count && rig_islands(rig) == 1);
    fx_rbd *world = rig_world();
    fx_placement placement = fx_placement_defaults();
    placement.pose.position.y = 0.2f;
    fx_rig_instance instance;
    fx_region bones[RIG_MOST_BONES];
    CHECK_OK(fx_rig_place(rig, &placement, world, &instance, &test_error));
    rig_run(world, true, test_is_long() ? 2 : 0.4f);
    CHECK_OK(fx_rig_bones(rig, instance, world, bones, &test_error));
    for (size_t n = 0; n < rig->bone_count; n++) {
        CHECK_BELOW(fx_v3_distance(bones[n].motion.pose.position, bones[0].motion.pose.position), 0.7);
        CHECK_NEAR(bones[n].motion.pose.position.y, 0.35, 0.36);
    }
    const float error = rig->fit_error;
    fx_rbd_destroy(world);
    fx_rig_destroy(rig);
    return error;
}

/* Gives each tool's error with few parts and with many. */
static void rig_all_ways(const fx_triangles *triangles, float errors[2][2]) {
    fx_rig_desc desc = fx_rig_defaults();
    fx_rig *rig;
    for (int n = 0; n < 4; n++) {
        desc.count = n % 2 == 0 ? 2 : test_is_long() ? 96 : 24;
        CHECK_OK((n < 2 ? fx_rig_fit : fx_rig_splat)(&desc, triangles, &rig, &test_error));
        errors[n / 2][n % 2] = judge(rig, desc.count);
    }
    const fx_bag_desc bag = fx_bag_defaults();
    CHECK_OK(fx_rig_bag(&bag, triangles, &rig, &test_error));
    judge(rig, bag.plates);
}

TEST(auto_rig, "effect/auto-rig/any-mesh") {
    const char *list = test_shell("find '%s' -type f | grep -Ei '[.](obj|ply|stl|glb|gltf|usda)$' | sort",
                                  test_input("meshes"))
                           .out;
    float sums[2][2] = {{0}};
    int meshes = 0, open = 0, level[2] = {0, 0};
    for (char path[IO_PATH_SIZE]; sscanf(list, "%4095[^\n]", path) == 1; list += strlen(path) + 1) {
        fx_mesh *mesh = read_whole(path);
        if (!mesh) continue;
        const fx_triangles triangles = fx_mesh_triangles(mesh);
        fx_topology topology;
        float errors[2][2];
        CHECK_OK(fx_triangles_topology(&triangles, NULL, &topology, NULL, &test_error));
        rig_all_ways(&triangles, errors);
        for (int tool = 0; tool < 2; tool++) {
            /* A box or a sheet is fitted at once, and more parts cannot better that. Those must stay within 1%. */
            level[tool] += errors[tool][1] >= errors[tool][0];
            CHECK_BELOW(errors[tool][1], fx_maxf(errors[tool][0], 0.005f));
            for (int n = 0; n < 2; n++) sums[tool][n] += errors[tool][n];
        }
        meshes++;
        open += topology.open_edges > 0;
        fx_mesh_destroy(mesh);
    }
    test_note("%d meshes, %d of them open", meshes, open);
    CHECK(meshes >= 18 && open >= 3);
    for (int tool = 0; tool < 2; tool++) {
        test_note(
            "%s: the mean error falls from %.2f%% to %.2f%% of the diagonal; on %d meshes it does not fall",
            tool ? "voxels" : "clusters", 200 * sums[tool][0] / (float)meshes,
            200 * sums[tool][1] / (float)meshes, level[tool]);
        CHECK_BELOW(sums[tool][1], 0.6f * sums[tool][0]);
    }
}

/* The error that a rig reports, measured again at the vertices with the base's own distances. */
TEST(fit_error, "effect/auto-rig/fit-error") {
    kit_mesh *bean = rig_egg(fx_v3(0.4f, 0.12f, 0.15f));
    for (fx_vec3 *p = bean->positions; p < bean->positions + bean->vertex_count; p++) p->y += 2 * p->x * p->x;
    const fx_triangles triangles = kit_triangles(bean);
    fx_rig_desc desc = fx_rig_defaults();
    for (int tool = 0; tool < 2; tool++) {
        float last = FX_FAR;
        for (desc.count = 1; desc.count <= 64; desc.count *= 8) {
            fx_rig *rig;
            fx_region bones[64];
            CHECK_OK((tool ? fx_rig_splat : fx_rig_fit)(&desc, &triangles, &rig, &test_error));
            fx_rig_rest(rig, bones);
            float sum = 0;
            for (size_t v = 0; v < bean->vertex_count; v++) {
                float least = FX_FAR, distance;
                for (size_t n = 0; n < rig->bone_count; n++) {
                    fx_region_distance(&bones[n], 0, &bean->positions[v], 1, 1, &distance);
                    least = fx_minf(least, distance);
                }
                sum += least * least;
            }
            const float measured = sqrtf(sum / (float)bean->vertex_count);
            test_note("%s, %zu parts: %.1f mm reported, %.1f mm at the vertices",
                      tool ? "voxels" : "clusters", rig->part_count, 1000 * rig->fit_error, 1000 * measured);
            CHECK_NEAR(rig->fit_error / measured, 1, 0.25);
            CHECK_BELOW(measured, 0.8f * last);
            last = measured;
            fx_rig_destroy(rig);
        }
    }
}
