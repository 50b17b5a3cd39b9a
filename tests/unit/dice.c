/* Carriers and dicing: what they refuse, failed allocations, threads, and tangled meshes. */
#include "../dice_kit.h"

static fx_status try_dice(const fx_mesh *mesh, int levels, float cube_size, size_t cubes) {
    fx_dice_desc desc = fx_dice_defaults();
    desc.levels = levels;
    desc.cube_size = cube_size;
    desc.cubes = cubes;
    fx_dice *dice;
    const fx_status status = fx_dice_create(&desc, mesh, &dice, &test_error);
    CHECK((status == FX_OK) == (dice != NULL));
    fx_dice_destroy(dice);
    return status;
}

static bool cancel(void *user, float fraction) {
    (void)user;
    return fraction < 0.4f;
}

TEST(dice_refusals, "unit/dice-refusals") {
    fx_mesh *mesh = dice_limbs(1, 0), *empty = dice_blank(0, 0, false);
    CHECK_OK(try_dice(mesh, 1, 1, 0));
    CHECK_FAILS(try_dice(mesh, 1, 1.5f, 0), "a cube of 1.5 m is larger than the body, which is 1 m long");
    CHECK_FAILS(try_dice(mesh, 3, 0, 1), "ask for more cubes");
    CHECK_FAILS(try_dice(mesh, 3, 0.001f, 0), "the limits are 16000000");
    CHECK(try_dice(mesh, 1, 1e-30f, 0) == FX_TOO_LARGE);
    CHECK_FAILS(try_dice(mesh, 1, 0, FX_DICE_LIMIT + 1), "cubes is 16000001");
    CHECK_FAILS(try_dice(mesh, 4, 0.1f, 0), "levels is 4");
    CHECK_FAILS(try_dice(mesh, 1, -1, 0), "cube_size is -1");
    CHECK_FAILS(try_dice(NULL, 1, 0.1f, 0), "rest is NULL");
    CHECK_FAILS(try_dice(empty, 1, 0.1f, 0), "no triangles");

    fx_dice_desc desc = {0};
    fx_dice *dice;
    CHECK_FAILS(fx_dice_create(&desc, mesh, &dice, &test_error), "fx_dice_defaults");
    desc = fx_dice_defaults();
    desc.host.progress.report = cancel;
    CHECK(fx_dice_create(&desc, mesh, &dice, NULL) == FX_CANCELLED);

    for (size_t v = 0; v < mesh->vertex_count; v++) mesh->positions[v].y = 0;
    CHECK_FAILS(try_dice(mesh, 1, 0.1f, 0), "encloses no volume");
    mesh->positions[7].x = NAN;
    CHECK_FAILS(try_dice(mesh, 1, 0.1f, 0), "positions[7]");
    fx_mesh_destroy(empty);
    fx_mesh_destroy(mesh);
}

TEST(dice_frame_refusals, "unit/dice-frame-refusals") {
    fx_mesh *rest = dice_limbs(1, 0), *other = dice_limbs(2, 0.1f), *animated = dice_bend(rest, 1), *mesh;
    fx_dice *dice = dice_up(rest, 2, 0.2f, 0);
    fx_carrier *carrier;
    fx_points *poses;
    CHECK(!fx_dice_points(dice, 2));
    CHECK_FAILS(fx_dice_piece(dice, 0, 5, &mesh, &test_error), "index is 5");
    CHECK_OK(fx_carrier_create(rest, fx_dice_points(dice, 0), NULL, &carrier, &test_error));
    CHECK_FAILS(fx_carrier_move(carrier, other, &poses, &test_error),
                "the topology changes: the animated mesh has 1312");
    animated->indices[30]++;
    CHECK_FAILS(fx_carrier_move(carrier, animated, &poses, &test_error),
                "the topology changes: triangle 10 ");
    animated->indices[30]--;
    CHECK_OK(fx_carrier_move(carrier, animated, &poses, &test_error));

    fx_dice_frame frame = fx_dice_frame_defaults();
    CHECK_FAILS(fx_dice_intact_mesh(dice, &frame, &mesh, &test_error), "poses is NULL");
    frame.poses = poses;
    CHECK_FAILS(fx_dice_intact_mesh(dice, &frame, &mesh, &test_error), "animated is NULL");
    frame.animated = other;
    CHECK_FAILS(fx_dice_intact_mesh(dice, &frame, &mesh, &test_error), "the topology changes");
    frame.animated = animated;
    frame.level = 1;
    CHECK_FAILS(fx_dice_loose_mesh(dice, &frame, true, &mesh, &test_error),
                "there are 5 poses, but level 1 has 40");
    frame.level = 0;
    frame.carry = "glow";
    CHECK_FAILS(fx_dice_intact_mesh(dice, &frame, &mesh, &test_error), "no column \"glow\"");
    frame.carry = NULL;
    ((int32_t *)dice_add(poses, "stage", FX_INT32, 1))[3] = 2;
    CHECK_FAILS(fx_dice_intact_mesh(dice, &frame, &mesh, &test_error), "poses[3]: stage is 2");
    DICE_COLUMN(fx_vec3, poses, "velocity")[1].y = INFINITY;
    CHECK_FAILS(fx_dice_intact_mesh(dice, &frame, &mesh, &test_error), "poses[1]: velocity is inf");
    CHECK(!mesh);
    fx_points_destroy(poses);
    fx_carrier_destroy(carrier);
    fx_dice_destroy(dice);
    fx_mesh_destroy(animated);
    fx_mesh_destroy(other);
    fx_mesh_destroy(rest);
}

/* Makes every kind of result, and writes them to the tape if there is one. */
static fx_status make_all(fx_host host, const fx_mesh *rest, const fx_mesh *animated, float cube_size,
                          kit_tape *tape) {
    fx_dice_desc desc = fx_dice_defaults();
    desc.levels = 2;
    desc.cube_size = cube_size;
    desc.host = host;
    fx_dice *dice = NULL;
    fx_carrier *carrier = NULL;
    fx_points *poses = NULL, *loose = NULL;
    fx_mesh *meshes[4] = {NULL};
    const fx_column stage = fx_column_of("stage", FX_INT32, 1);
    fx_status status = fx_dice_create(&desc, rest, &dice, &test_error);
    if (!status) status = fx_carrier_create(rest, fx_dice_points(dice, 1), &host, &carrier, &test_error);
    if (!status) status = fx_carrier_move(carrier, animated, &poses, &test_error);
    fx_dice_frame frame = fx_dice_frame_defaults();
    frame.animated = animated;
    frame.level = 1;
    frame.poses = poses;
    frame.carry = "volume";
    if (!status) status = fx_dice_intact_mesh(dice, &frame, &meshes[0], &test_error);
    if (!status) status = fx_points_add(poses, &stage, &test_error);
    for (size_t n = 0; !status && n < fx_points_count(poses); n++) {
        int32_t *stages = DICE_COLUMN(int32_t, poses, "stage");
        stages[n] = DICE_COLUMN(int32_t, fx_dice_points(dice, 1), "parent")[n] % 3;
    }
    fx_dice_report report;
    if (!status) status = fx_dice_measure(dice, &frame, &report, &test_error);
    if (!status) status = fx_dice_intact_mesh(dice, &frame, &meshes[1], &test_error);
    if (!status) status = fx_dice_loose_mesh(dice, &frame, true, &meshes[2], &test_error);
    if (!status) status = fx_dice_piece(dice, 1, 0, &meshes[3], &test_error);
    if (!status) status = fx_dice_loose_points(dice, &frame, &loose, &test_error);
    const fx_stream stream = kit_stream(tape);
    if (tape && !status) status = fx_points_save(loose, &stream, &test_error);
    for (int m = 0; m < 4; m++) {
        CHECK(status || m == 0 || dice_is_closed(meshes[m]));
        if (tape && !status) status = fx_points_save(meshes[m]->vertices, &stream, &test_error);
        if (tape && !status) stream.write(tape, meshes[m]->indices, 12 * meshes[m]->triangle_count);
        fx_mesh_destroy(meshes[m]);
    }
    fx_points_destroy(loose);
    fx_points_destroy(poses);
    fx_carrier_destroy(carrier);
    fx_dice_destroy(dice);
    return status;
}

/* An open box and a closed one, which overlap if they are less than 1 apart. */
static fx_mesh *two_boxes(float apart, bool dressed) {
    kit_mesh *shape = kit_new_mesh();
    kit_add_box(shape, fx_v3(0, 0, 0), fx_v3(1, 1, 1));
    kit_remove(shape, 0, 2);
    kit_add_box(shape, fx_v3(apart, 0.2f, 0.2f), fx_v3(apart + 1, 0.9f, 0.9f));
    return dice_mesh_of(shape, dressed);
}

TEST(dice_memory, "unit/dice-failed-allocations") {
    fx_mesh *rest = two_boxes(1.1f, true), *animated = two_boxes(1.2f, false);
    memset(rest->indices + 30, 0,
           36 * sizeof(uint32_t)); /* leaves the open box, and triangles with no area */
    memset(animated->indices + 30, 0, 36 * sizeof(uint32_t));
    kit_heap heap = {0};
    for (size_t refuse = 1; heap.calls >= heap.refuse; refuse++) {
        heap = (kit_heap){.refuse = refuse};
        const fx_status status = make_all(kit_host(&heap), rest, animated, 0.5f, NULL);
        CHECK(status == (heap.calls >= refuse ? FX_OUT_OF_MEMORY : FX_OK) && heap.live == 0);
    }
    fx_mesh_destroy(animated);
    fx_mesh_destroy(rest);
}

TEST(dice_wrapping_memory, "unit/dice-failed-allocations-wrapping") {
    fx_mesh *rest = two_boxes(0.5f, true);
    for (size_t refuse = 40; refuse < 100; refuse += 9) { /* a wrapping is too slow to try them all */
        kit_heap heap = {.refuse = refuse};
        CHECK(make_all(kit_host(&heap), rest, rest, 0.5f, NULL) == FX_OUT_OF_MEMORY && heap.live == 0);
    }
    fx_mesh_destroy(rest);
}

TEST(dice_threads, "unit/dice-threads") {
    for (int wrapped = 0; wrapped < 2; wrapped++) {
        fx_mesh *rest = wrapped ? two_boxes(0.5f, true) : dice_limbs(1, 0);
        fx_mesh *animated = wrapped ? two_boxes(0.6f, false) : dice_bend(rest, 1);
        kit_tape one = {0}, many = {0};
        kit_heap heap = {0};
        fx_host host = kit_host(&heap);
        host.threads = kit_backward_threads();
        CHECK_OK(make_all((fx_host){.threads.count = 1}, rest, animated, wrapped ? 0.5f : 0.07f, &one));
        CHECK_OK(make_all(host, rest, animated, wrapped ? 0.5f : 0.07f, &many));
        CHECK(one.bytes.size > 0 && kit_same_bytes(&one, &many) && heap.live == 0);
        free(one.bytes.data);
        free(many.bytes.data);
        fx_mesh_destroy(animated);
        fx_mesh_destroy(rest);
    }
}

/* A limb whose vertices are thrown about, onto the lattice or off it, at any scale, and with triangles missing. */
TEST(dice_tangles, "unit/dice-tangles") {
    for (uint32_t seed = 0; seed < 12; seed++) {
        fx_mesh *rest = dice_limbs(1, 0);
        const float scale = powf(1000, (float)(seed % 3) - 1),
                    spread = 0.02f + 0.1f * fx_random(seed, 1u << 30);
        for (size_t n = 0; n < 3 * rest->vertex_count; n++) {
            float *x = (float *)rest->positions + n;
            *x += spread * (fx_random(seed, n) - 0.5f);
            *x = scale * (seed % 2 ? roundf(*x * 40) / 40 : *x);
        }
        for (size_t n = 0; seed % 4 > 1 && n < rest->triangle_count; n += 37)
            rest->indices[3 * n] = rest->indices[3 * n + 1];
        fx_dice *dice = dice_up(rest, 3, 0.1f * scale, 0);
        size_t above = 0;
        for (int level = 0; level < 3; level++) {
            const fx_points *points = fx_dice_points(dice, level);
            double volume = 0;
            size_t parents = 0;
            for (size_t n = 0; n < fx_points_count(points); n++) {
                fx_mesh *piece;
                CHECK_OK(fx_dice_piece(dice, level, n, &piece, &test_error));
                CHECK(dice_is_closed(piece) && DICE_COLUMN(float, points, "volume")[n] > 0);
                parents += level && (size_t)DICE_COLUMN(int32_t, points, "parent")[n] == parents;
                volume += dice_volume(piece);
                fx_mesh_destroy(piece);
            }
            CHECK_NEAR(volume / fx_dice_inspect(dice)->volume, 1, 1e-3);
            CHECK(parents == above);
            above = fx_points_count(points);
        }
        fx_dice_destroy(dice);
        fx_mesh_destroy(rest);
    }
}
