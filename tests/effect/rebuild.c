/* Rebuilding a frame: what is intact is one seamless mesh, and loose points get their pieces. */
#include "../dice_kit.h"

/* A body whose pieces are posed by the deformer on the finest level, for a test to release. */
typedef struct breaking {
    fx_dice *dice;
    fx_points *poses;
    fx_dice_frame frame;
    int32_t *stages, *fallen;
    size_t count;
} breaking;

static breaking begin(const fx_mesh *rest, const fx_mesh *animated, int levels, float cube_size) {
    breaking b = {.dice = dice_up(rest, levels, cube_size, 2000), .frame = fx_dice_frame_defaults()};
    b.frame.level = levels - 1;
    b.frame.animated = animated;
    b.frame.poses = b.poses = dice_poses(rest, fx_dice_points(b.dice, levels - 1), animated);
    b.stages = dice_add(b.poses, "stage", FX_INT32, 1);
    b.fallen = dice_add(b.poses, "fallen", FX_INT32, 1);
    b.count = fx_points_count(b.poses);
    return b;
}

static void end(breaking *b) {
    fx_points_destroy(b->poses);
    fx_dice_destroy(b->dice);
}

/* Where a pose's ancestor on level 0 is at rest. */
static fx_vec3 home_of(const breaking *b, size_t n) {
    for (int level = b->frame.level; level > 0; level--)
        n = (size_t)DICE_COLUMN(int32_t, fx_dice_points(b->dice, level), "parent")[n];
    return DICE_COLUMN(fx_vec3, fx_dice_points(b->dice, 0), "position")[n];
}

static fx_mesh *intact_of(const breaking *b) {
    fx_mesh *mesh;
    CHECK_OK(fx_dice_intact_mesh(b->dice, &b->frame, &mesh, &test_error));
    return mesh;
}

static double area_of(const fx_mesh *mesh, uint32_t group) {
    double area = 0;
    for (size_t t = 0; t < mesh->triangle_count; t++)
        if (mesh->groups[t] == group) area += (double)fx_v3_length(dice_area_normal(mesh, t));
    return area;
}

static fx_topology topology_of(const fx_mesh *mesh) {
    const fx_triangles triangles = fx_mesh_triangles(mesh);
    fx_topology topology;
    CHECK_OK(fx_triangles_topology(&triangles, NULL, &topology, NULL, &test_error));
    CHECK(topology.open_edges == 0 && topology.misoriented_edges == 0 && dice_is_closed(mesh));
    return topology;
}

/* For a limb, or pieces of it, at rest. */
static void check_looks(const fx_mesh *mesh) {
    for (size_t corner = 0; corner < 3 * mesh->triangle_count; corner++) {
        const fx_vec3 p = mesh->positions[mesh->indices[corner]];
        const uint32_t group = mesh->groups[corner / 3];
        if (group == 2) {
            CHECK(fabsf(mesh->uvs[2 * corner] - 0.5f) < 0.501f);
            CHECK(fx_v3_dot(mesh->normals[corner], dice_area_normal(mesh, corner / 3)) > -1e-8f);
            continue;
        }
        CHECK(group == 0 ? p.x < 0.5001f : group == 1 && p.x > 0.4999f);
        CHECK(fabsf(mesh->uvs[2 * corner] - p.x) < 1e-4f && fabsf(mesh->uvs[2 * corner + 1] - p.y) < 1e-4f);
        if (p.x > 0.001f && p.x < 0.999f)
            CHECK_BELOW(fx_v3_distance(mesh->normals[corner], fx_v3_unit(fx_v3(0, p.y, p.z))), 1e-3);
    }
}

TEST(rebuild_before, "effect/rebuild-before-release") {
    fx_mesh *rest = dice_limbs(1, 0), *bent = dice_bend(rest, 1);
    breaking b = begin(rest, bent, 2, 0.1f);
    fx_mesh *mesh = intact_of(&b);
    const size_t corners = 3 * rest->triangle_count, bytes = rest->vertex_count * sizeof(fx_vec3);
    CHECK(mesh->vertex_count == rest->vertex_count && mesh->triangle_count == rest->triangle_count);
    CHECK(!memcmp(mesh->positions, bent->positions, bytes) &&
          !memcmp(mesh->indices, rest->indices, 4 * corners));
    CHECK(!memcmp(mesh->uvs, rest->uvs, 8 * corners) && !memcmp(mesh->groups, rest->groups, 4 * corners / 3));
    CHECK(!memcmp(DICE_COLUMN(void, mesh->vertices, "velocity"),
                  DICE_COLUMN(void, bent->vertices, "velocity"), bytes));
    float worst = 0;
    for (size_t corner = 0; corner < corners; corner++) {
        const fx_vec3 p = rest->positions[rest->indices[corner]];
        const fx_vec3 normal = fx_v3_unit(fx_v3_sub(dice_bent(p, 1), dice_bent(fx_v3(p.x, 0, 0), 1)));
        worst = fx_maxf(worst, fx_v3_distance(mesh->normals[corner], normal));
    }
    test_note("the input, bit for bit; its rest normals are turned to within %.3f rad", (double)worst);
    CHECK_BELOW(worst, 0.1);
    fx_mesh_destroy(mesh);
    end(&b);
    fx_mesh_destroy(bent);
    fx_mesh_destroy(rest);
}

TEST(rebuild_front, "effect/rebuild") {
    fx_mesh *rest = dice_limbs(1, 0);
    breaking b = begin(rest, rest, 3, 0.1f);
    const double volume = dice_volume(rest), outer = area_of(rest, 0) + area_of(rest, 1);
    double worst = 0;
    for (int step = 1; step <= 13; step += 2) {
        for (size_t n = 0; n < b.count; n++)
            b.stages[n] = (int32_t)fx_clampf((float)step - floorf(10 * home_of(&b, n).x), 0, 3);
        fx_mesh *intact = intact_of(&b), *loose;
        fx_dice_report report;
        CHECK_OK(fx_dice_loose_mesh(b.dice, &b.frame, true, &loose, &test_error));
        CHECK_OK(fx_dice_measure(b.dice, &b.frame, &report, &test_error));
        CHECK(topology_of(intact).shells == (step < 10) && topology_of(intact).nonmanifold_edges == 0);
        CHECK(dice_is_closed(loose));
        check_looks(intact);
        check_looks(loose);
        CHECK_NEAR(area_of(intact, 2), step < 10 ? volume : 0,
                   1e-5); /* one cross-section, and no inner faces */
        CHECK_NEAR(area_of(intact, 0) + area_of(intact, 1) + area_of(loose, 0) + area_of(loose, 1), outer,
                   1e-3);
        CHECK_NEAR(report.loose_volume / volume, fmin(step / 10.0, 1), 1e-3);
        CHECK_NEAR(dice_volume(intact), report.intact_volume, 1e-3 * volume);
        CHECK_NEAR(report.intact_volume + report.loose_volume, volume, 1e-3 * volume);
        CHECK(step < 13 || (report.loose_pieces == b.count && report.intact_pieces == 0));
        worst = fmax(worst, fabs((dice_volume(intact) + dice_volume(loose)) / volume - 1));
        fx_mesh_destroy(intact);
        fx_mesh_destroy(loose);
    }
    test_note("as the front passes, the meshes' volumes add up to within %.1e", worst);
    CHECK_BELOW(worst, 1e-3);
    end(&b);
    fx_mesh_destroy(rest);
}

TEST(rebuild_animated, "effect/rebuild-animated") {
    fx_mesh *rest = dice_limbs(1, 0), *bent = dice_bend(rest, 1.5f);
    breaking b = begin(rest, bent, 1, 0.04f);
    float *release = dice_add(fx_dice_points(b.dice, 0), "release", FX_FLOAT32, 1);
    for (size_t n = 0; n < b.count; n++) {
        release[n] = home_of(&b, n).x;
        b.stages[n] = fx_random(1, n) < 0.4f;
    }
    b.frame.carry = "release";
    fx_mesh *mesh = intact_of(&b);
    topology_of(mesh);
    fx_bvh_desc desc = fx_bvh_defaults();
    desc.triangles = fx_mesh_triangles(bent);
    fx_bvh *bvh;
    CHECK_OK(fx_bvh_create(&desc, &bvh, &test_error));
    float off = 0;
    for (size_t corner = 0; corner < 3 * mesh->triangle_count; corner++) {
        if (mesh->groups[corner / 3] == 2) continue;
        const uint32_t v = mesh->indices[corner];
        const fx_hit hit = fx_bvh_nearest(bvh, 0, mesh->positions[v], FX_FAR);
        fx_vec3 velocity = DICE_COLUMN(fx_vec3, mesh->vertices, "velocity")[v];
        for (size_t c = 0; c < 3; c++) {
            const uint32_t source = bent->indices[3 * hit.triangle + c];
            velocity = fx_v3_madd(velocity, DICE_COLUMN(fx_vec3, bent->vertices, "velocity")[source],
                                  -hit.weights[c]);
        }
        off = fx_maxf(off, hit.distance);
        CHECK_BELOW(fx_v3_length(velocity), 1e-4);
        CHECK_NEAR(DICE_COLUMN(float, mesh->vertices, "release")[v], mesh->uvs[2 * corner], 0.021);
    }
    test_note("with two pieces in five gone, outer faces are within %.1e m of the animation", (double)off);
    CHECK_BELOW(off, 1e-5);
    fx_bvh_destroy(bvh);
    fx_mesh_destroy(mesh);
    end(&b);
    fx_mesh_destroy(bent);
    fx_mesh_destroy(rest);
}

TEST(rebuild_fallen, "effect/rebuild-fallen") {
    fx_mesh *rest = dice_limbs(1, 0);
    breaking b = begin(rest, rest, 2, 0.1f);
    const fx_vec3 elbow = fx_v3(0.7f, 0, 0);
    const fx_quat turn = fx_quat_from_turn(fx_v3(0, 0, 0.6f));
    /* The second tenth is gone. What is past it drops by a metre, and its end swings about a joint. */
    for (size_t n = 0; n < b.count; n++) {
        const float x = home_of(&b, n).x;
        fx_vec3 *p = &DICE_COLUMN(fx_vec3, b.poses, "position")[n];
        b.stages[n] = x > 0.1f && x < 0.2f;
        b.fallen[n] = x > 0.2f;
        if (x > 0.7f) *p = fx_v3_add(elbow, fx_quat_rotate(turn, fx_v3_sub(*p, elbow)));
        if (x > 0.7f) DICE_COLUMN(fx_quat, b.poses, "orientation")[n] = turn;
        if (x > 0.2f) p->y -= 1;
        if (x > 0.2f) DICE_COLUMN(fx_vec3, b.poses, "velocity")[n].y = -4;
    }
    fx_mesh *mesh = intact_of(&b);
    CHECK(topology_of(mesh).shells == 2);
    float reach = 0;
    for (size_t v = 0; v < mesh->vertex_count; v++) {
        const fx_vec3 p = mesh->positions[v];
        CHECK((p.y < -0.5f) == (p.x > 0.15f));
        CHECK_NEAR(DICE_COLUMN(fx_vec3, mesh->vertices, "velocity")[v].y, p.x > 0.15f ? -4 : 0, 1e-5);
        reach = fx_maxf(reach, p.x);
    }
    test_note("a jointed part falls as one shell; cut faces are %.3f cross-sections",
              area_of(mesh, 2) / dice_volume(rest));
    CHECK_NEAR(area_of(mesh, 2) / dice_volume(rest), 2, 1e-3);
    CHECK_NEAR(reach, 0.7f + 0.3f * cosf(0.6f) + 0.1f * sinf(0.6f), 1e-4);
    fx_mesh_destroy(mesh);
    end(&b);
    fx_mesh_destroy(rest);
}

TEST(rebuild_instances, "effect/rebuild-instances") {
    fx_mesh *rest = dice_limbs(1, 0), *bent = dice_bend(rest, 1), *all, *clipped;
    breaking b = begin(rest, bent, 3, 0.1f);
    for (size_t n = 0; n < b.count; n++) b.stages[n] = (int32_t)(4 * home_of(&b, n).x);
    fx_points *loose;
    CHECK_OK(fx_dice_loose_points(b.dice, &b.frame, &loose, &test_error));
    CHECK_OK(fx_dice_loose_mesh(b.dice, &b.frame, true, &all, &test_error));
    CHECK_OK(fx_dice_loose_mesh(b.dice, &b.frame, false, &clipped, &test_error));
    size_t v = 0, whole = 0, counts[3] = {0};
    for (size_t n = 0; n < fx_points_count(loose); n++) {
        const int level = DICE_COLUMN(int32_t, loose, "level")[n];
        const size_t index = (size_t)DICE_COLUMN(int32_t, loose, "index")[n];
        CHECK(DICE_COLUMN(uint64_t, loose, "id")[n] ==
              DICE_COLUMN(uint64_t, fx_dice_points(b.dice, level), "id")[index]);
        fx_mesh *piece;
        CHECK_OK(fx_dice_piece(b.dice, level, index, &piece, &test_error));
        for (size_t k = 0; k < piece->vertex_count; k++, v++) {
            const fx_vec3 arm =
                fx_quat_rotate(DICE_COLUMN(fx_quat, loose, "orientation")[n], piece->positions[k]);
            const fx_vec3 swing = fx_v3_cross(DICE_COLUMN(fx_vec3, loose, "angular_velocity")[n], arm);
            CHECK_BELOW(
                fx_v3_distance(all->positions[v], fx_v3_add(DICE_COLUMN(fx_vec3, loose, "position")[n], arm)),
                1e-6);
            CHECK_BELOW(fx_v3_distance(DICE_COLUMN(fx_vec3, all->vertices, "velocity")[v],
                                       fx_v3_add(DICE_COLUMN(fx_vec3, loose, "velocity")[n], swing)),
                        1e-6);
        }
        whole += (size_t)DICE_COLUMN(int32_t, loose, "whole")[n];
        counts[level]++;
        fx_mesh_destroy(piece);
    }
    test_note("%zu, %zu and %zu pieces of each level show; %zu are whole", counts[0], counts[1], counts[2],
              whole);
    CHECK(counts[0] && counts[1] && counts[2] && whole && v == all->vertex_count);
    CHECK(clipped->triangle_count + 12 * whole == all->triangle_count);
    fx_points_destroy(loose);
    fx_mesh_destroy(all);
    fx_mesh_destroy(clipped);
    end(&b);
    fx_mesh_destroy(bent);
    fx_mesh_destroy(rest);
}

TEST(rebuild_real, "effect/rebuild-characters") {
    for (size_t k = 0; k < sizeof dice_characters / sizeof *dice_characters; k++) {
        fx_mesh *rest = dice_character(dice_characters[k], 0),
                *posed = dice_character(dice_characters[k], 0.5);
        breaking b = begin(rest, posed, 1, 0);
        fx_mesh *before = intact_of(&b);
        CHECK(!memcmp(before->positions, posed->positions, posed->vertex_count * sizeof(fx_vec3)));
        for (size_t n = 0; n < b.count; n++) b.stages[n] = n < b.count / 3 || fx_random(1, n) < 0.1f;
        fx_mesh *after = intact_of(&b);
        topology_of(after);
        fx_dice_report report;
        CHECK_OK(fx_dice_measure(b.dice, &b.frame, &report, &test_error));
        CHECK_NEAR((report.intact_volume + report.loose_volume) / fx_dice_inspect(b.dice)->volume, 1, 1e-3);
        const double ratio = dice_volume(after) / report.intact_volume;
        test_note("%s: closed; posed, the intact part has %.3f of its rest volume", dice_characters[k],
                  ratio);
        CHECK_NEAR(ratio, 1, 0.1);
        fx_mesh_destroy(before);
        fx_mesh_destroy(after);
        end(&b);
        fx_mesh_destroy(posed);
        fx_mesh_destroy(rest);
    }
}
