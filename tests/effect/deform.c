/* The barycentric deformer: exact under a rigid motion, and true to each point's own limb. */
#include "../dice_kit.h"

static fx_bvh *tree_of(const fx_mesh *mesh) {
    fx_bvh_desc desc = fx_bvh_defaults();
    desc.triangles = fx_mesh_triangles(mesh);
    fx_bvh *bvh;
    CHECK_OK(fx_bvh_create(&desc, &bvh, &test_error));
    return bvh;
}

static float angle_between(fx_quat a, fx_quat b) {
    return fx_v3_length(fx_quat_to_turn(fx_quat_multiply(a, fx_quat_inverse(b))));
}

/* The worst errors in position, orientation, velocity and spin. */
static void move_rigidly(const fx_mesh *rest, const fx_points *points, float angle, float *worst) {
    const fx_pose pose =
        fx_pose_of(fx_v3(1, -2, 0.5f), fx_quat_from_turn(fx_v3(0.6f * angle, 0, 0.8f * angle)));
    const fx_vec3 drift = fx_v3(3, 1, -2), spin = fx_v3(-1, 4, 2);
    fx_mesh *moved = dice_bend(rest, 0);
    fx_vec3 *velocities = DICE_COLUMN(fx_vec3, moved->vertices, "velocity");
    for (size_t v = 0; v < rest->vertex_count; v++) {
        moved->positions[v] = fx_pose_apply(pose, rest->positions[v]);
        velocities[v] = fx_v3_add(drift, fx_v3_cross(spin, moved->positions[v]));
    }
    fx_points *poses = dice_poses(rest, points, moved);
    for (size_t n = 0; n < fx_points_count(points); n++) {
        const fx_vec3 p = fx_pose_apply(pose, DICE_COLUMN(fx_vec3, points, "position")[n]);
        const float errors[4] = {fx_v3_distance(DICE_COLUMN(fx_vec3, poses, "position")[n], p),
                                 angle_between(DICE_COLUMN(fx_quat, poses, "orientation")[n], pose.rotation),
                                 fx_v3_distance(DICE_COLUMN(fx_vec3, poses, "velocity")[n],
                                                fx_v3_add(drift, fx_v3_cross(spin, p))),
                                 fx_v3_distance(DICE_COLUMN(fx_vec3, poses, "angular_velocity")[n], spin)};
        for (int k = 0; k < 4; k++) worst[k] = errors[k] <= worst[k] ? worst[k] : errors[k];
    }
    fx_points_destroy(poses);
    fx_mesh_destroy(moved);
}

TEST(deform_rigid, "effect/deform-rigid") {
    fx_mesh *rest = dice_limbs(2, 0.01f);
    fx_dice *dice = dice_up(rest, 1, 0, 1500);
    float worst[4] = {0};
    move_rigidly(rest, fx_dice_points(dice, 0), 1, worst);
    move_rigidly(rest, fx_dice_points(dice, 0), (float)FX_PI, worst);
    move_rigidly(rest, rest->vertices, 2, worst); /* points on the surface itself */
    kit_mesh *sheet = kit_new_mesh();             /* and points off a mesh with no inside */
    kit_add_box(sheet, fx_v3(0.5f, -1, -1), fx_v3(1, 1, 1));
    kit_remove(sheet, 2, 12);
    fx_mesh *flat = dice_mesh_of(sheet, false);
    move_rigidly(flat, rest->vertices, 2, worst);
    test_note("off by at most %.1e m, %.1e rad, %.1e m/s and %.1e rad/s", (double)worst[0], (double)worst[1],
              (double)worst[2], (double)worst[3]);
    CHECK(worst[0] < 2e-6f && worst[1] < 1e-4f && worst[2] < 2e-5f && worst[3] < 1e-3f);
    fx_dice_destroy(dice);
    fx_mesh_destroy(flat);
    fx_mesh_destroy(rest);
}

TEST(deform_bend, "effect/deform") {
    const float angle = 2;
    fx_mesh *rest = dice_limbs(2, 0.004f), *bent = dice_bend(rest, angle);
    fx_dice *dice = dice_up(rest, 1, 0.032f, 0);
    const fx_points *points = fx_dice_points(dice, 0);
    fx_points *poses = dice_poses(rest, points, bent);
    fx_bvh *before = tree_of(rest), *after = tree_of(bent);
    float strayed = 0, turned = 0, dragged = 0;
    size_t inside = 0;
    for (size_t n = 0; n < fx_points_count(points); n++) {
        const fx_vec3 p = DICE_COLUMN(fx_vec3, points, "position")[n],
                      now = DICE_COLUMN(fx_vec3, poses, "position")[n];
        if (DICE_COLUMN(fx_vec3, points, "anchor")[n].z > 0.102f) {
            dragged = fx_maxf(dragged, fx_v3_distance(p, now));
            continue;
        }
        const fx_quat turn = fx_quat_from_turn(fx_v3(0, 0, angle * fx_clampf((p.x - 0.35f) / 0.3f, 0, 1)));
        strayed = fx_maxf(strayed, fx_v3_distance(now, dice_bent(p, angle)));
        turned = fx_maxf(turned, angle_between(DICE_COLUMN(fx_quat, poses, "orientation")[n], turn));
        if (!fx_bvh_contains(before, 0, p) || fx_bvh_nearest(before, 0, p, 0.001f).found) continue;
        CHECK(fx_bvh_contains(after, 0, now));
        inside++;
    }
    test_note("bent by 2 rad, all %zu inner points stay in, within %.3f radii and %.2f rad of the true bend; "
              "the limb "
              "beside it moves %.1e m",
              inside, (double)(strayed / DICE_RADIUS), (double)turned, (double)dragged);
    CHECK(inside > 800 && strayed < 0.2f * DICE_RADIUS && turned < 0.25f && dragged < 1e-6f);
    fx_bvh_destroy(before);
    fx_bvh_destroy(after);
    fx_points_destroy(poses);
    fx_dice_destroy(dice);
    fx_mesh_destroy(bent);
    fx_mesh_destroy(rest);
}

TEST(deform_weights, "effect/deform-weights-stay-in-their-own-limb") {
    fx_mesh *rest = dice_limbs(2, 0.004f);
    fx_dice *dice = dice_up(rest, 1, 0.032f, 0);
    const fx_points *points = fx_dice_points(dice, 0);
    float *weights = calloc(rest->vertex_count + fx_points_count(points), sizeof *weights),
          *shares = weights + rest->vertex_count;
    for (size_t v = 0; v < rest->vertex_count; v++)
        weights[v] = rest->positions[v].z > 0.102f ? 0 : rest->positions[v].x;
    fx_carrier *carrier;
    CHECK_OK(fx_carrier_create(rest, points, NULL, &carrier, &test_error));
    CHECK_OK(fx_carrier_average(carrier, weights, shares, &test_error));
    for (size_t n = 0; n < fx_points_count(points); n++) {
        const fx_vec3 anchor = DICE_COLUMN(fx_vec3, points, "anchor")[n];
        CHECK_NEAR(shares[n], anchor.z > 0.102f ? 0 : anchor.x, anchor.z > 0.102f ? 1e-6 : 0.03);
    }
    fx_carrier_destroy(carrier);
    free(weights);
    fx_dice_destroy(dice);
    fx_mesh_destroy(rest);
}

/* The second box has a sliver in the first one's cells, whose control points therefore lie inside the first. */
TEST(deform_anchors, "effect/deform-anchors") {
    kit_mesh *shape = kit_new_mesh();
    kit_add_box(shape, fx_v3(0, 0, 0), fx_v3(0.3f, 0.3f, 0.194f));
    kit_add_box(shape, fx_v3(0, 0, 0.197f), fx_v3(0.3f, 0.3f, 0.4f));
    fx_mesh *rest = dice_mesh_of(shape, false), *parted = dice_mesh_of(shape, false);
    for (size_t v = rest->vertex_count / 2; v < rest->vertex_count; v++) parted->positions[v].x += 1;
    fx_dice *dice = dice_up(rest, 1, 0.1f, 0);
    const fx_points *points = fx_dice_points(dice, 0);
    fx_points *poses = dice_poses(rest, points, parted);
    size_t slivers = 0;
    for (size_t n = 0; n < fx_points_count(points); n++) {
        const fx_vec3 p = DICE_COLUMN(fx_vec3, points, "position")[n];
        const bool sliver = DICE_COLUMN(float, points, "volume")[n] < 1e-4f;
        slivers += sliver && p.z < 0.194f;
        CHECK_NEAR(DICE_COLUMN(fx_vec3, poses, "position")[n].x - p.x, sliver || p.z > 0.2f, 1e-6);
    }
    test_note("%zu points inside the wrong limb go with their own", slivers);
    CHECK(slivers == 9);
    fx_points_destroy(poses);
    fx_dice_destroy(dice);
    fx_mesh_destroy(parted);
    fx_mesh_destroy(rest);
}

TEST(deform_rates, "effect/deform-rates") {
    fx_mesh *rest = dice_limbs(1, 0);
    fx_dice *dice = dice_up(rest, 1, 0.05f, 0);
    fx_points *poses[3];
    for (int k = 0; k < 3; k++) {
        fx_mesh *bent = dice_bend(rest, 1 + 0.01f * (float)(k - 1));
        poses[k] = dice_poses(rest, fx_dice_points(dice, 0), bent);
        fx_mesh_destroy(bent);
    }
    float velocity = 0, spin = 0;
    for (size_t n = 0; n < fx_points_count(poses[0]); n++) {
        const fx_vec3 step = fx_v3_sub(DICE_COLUMN(fx_vec3, poses[2], "position")[n],
                                       DICE_COLUMN(fx_vec3, poses[0], "position")[n]);
        const fx_quat turn =
            fx_quat_multiply(DICE_COLUMN(fx_quat, poses[2], "orientation")[n],
                             fx_quat_inverse(DICE_COLUMN(fx_quat, poses[0], "orientation")[n]));
        velocity = fx_maxf(
            velocity, fx_v3_distance(fx_v3_scale(step, 50), DICE_COLUMN(fx_vec3, poses[1], "velocity")[n]));
        spin = fx_maxf(spin, fx_v3_distance(fx_v3_scale(fx_quat_to_turn(turn), 50),
                                            DICE_COLUMN(fx_vec3, poses[1], "angular_velocity")[n]));
    }
    test_note("velocities match the poses' own change within %.1e m/s and %.1e rad/s", (double)velocity,
              (double)spin);
    CHECK(velocity < 1e-3f && spin < 1e-2f);
    for (int k = 0; k < 3; k++) fx_points_destroy(poses[k]);
    fx_dice_destroy(dice);
    fx_mesh_destroy(rest);
}

TEST(deform_real, "effect/deform-characters") {
    for (size_t k = 0; k < sizeof dice_characters / sizeof *dice_characters; k++) {
        if (strstr(dice_characters[k], ".obj")) continue; /* one file of a sequence does not move */
        fx_mesh *rest = dice_character(dice_characters[k], 0),
                *posed = dice_character(dice_characters[k], 0.5);
        fx_dice *dice = dice_up(rest, 1, 0, test_is_long() ? 8000 : 1000);
        const fx_points *points = fx_dice_points(dice, 0);
        fx_points *poses = dice_poses(rest, points, posed);
        fx_bvh *after = tree_of(posed);
        size_t whole = 0, out = 0;
        float furthest = 0;
        for (size_t n = 0; n < fx_points_count(points); n++) {
            const fx_vec3 now = DICE_COLUMN(fx_vec3, poses, "position")[n];
            const bool is_whole = DICE_COLUMN(int32_t, points, "whole")[n];
            whole += is_whole;
            if (fx_bvh_contains(after, 0, now)) continue;
            out += is_whole;
            furthest = fx_maxf(furthest, fx_bvh_nearest(after, 0, now, FX_FAR).distance /
                                             fx_dice_inspect(dice)->cube_size);
        }
        test_note("%s: %zu of %zu whole cubes leave the body; no point is over %.2f cubes outside",
                  dice_characters[k], out, whole, (double)furthest);
        CHECK(100 * out <= whole && furthest < 1);
        fx_bvh_destroy(after);
        fx_points_destroy(poses);
        fx_dice_destroy(dice);
        fx_mesh_destroy(posed);
        fx_mesh_destroy(rest);
    }
}
