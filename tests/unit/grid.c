/* Vectors, noise, grids and point sets. */
#include "../kit.h"

TEST(rotations, "unit/grid/rotations-agree") {
    for (uint64_t id = 0; id < 200; id++) {
        const fx_vec3 turn = fx_v3(3.6f * fx_random(1, id) - 1.8f, 3.6f * fx_random(2, id) - 1.8f,
                                   3.6f * fx_random(3, id) - 1.8f);
        const fx_quat q = fx_quat_from_turn(turn);
        const fx_quat again =
            fx_quat_from_axes(fx_quat_rotate(q, fx_v3(1, 0, 0)), fx_quat_rotate(q, fx_v3(0, 1, 0)),
                              fx_quat_rotate(q, fx_v3(0, 0, 1)));
        CHECK_BELOW(fx_v3_distance(fx_quat_to_turn(again), turn), 1e-4);
        CHECK_BELOW(fx_v3_distance(fx_quat_to_turn(fx_quat_slerp(fx_quat_identity(), q, 0.25f)),
                                   fx_v3_scale(turn, 0.25f)),
                    1e-4);
        const fx_affine placed = fx_affine_from(fx_d3(1, 2, 3), q, fx_d3(2, 2, 2));
        const fx_dvec3 moved = fx_affine_point(&placed, fx_d3(1, 0, 1));
        CHECK_BELOW(
            fx_v3_distance(fx_v3_from(moved), fx_pose_apply(fx_pose_of(fx_v3(1, 2, 3), q), fx_v3(2, 0, 2))),
            1e-5);
        fx_affine inverse;
        CHECK(fx_affine_invert(&placed, &inverse));
        CHECK_BELOW(fx_v3_distance(fx_v3_from(fx_affine_point(&inverse, moved)), fx_v3(1, 0, 1)), 1e-6);
    }
}

TEST(noise, "unit/grid/noise-is-smooth-centred-and-seeded") {
    double sum = 0, squares = 0, across_seeds = 0, steepest = 0;
    const int count = 20000;
    for (int n = 0; n < count; n++) {
        const fx_vec3 p =
            fx_v3(80 * fx_random(1, n) - 40, 80 * fx_random(2, n) - 40, 80 * fx_random(3, n) - 40);
        const double value = fx_noise(p, 7);
        sum += value;
        squares += value * value;
        across_seeds += value * fx_noise(p, 8);
        steepest = fmax(steepest, fabs(fx_noise(fx_v3_add(p, fx_v3(0.01f, 0.01f, 0.01f)), 7) - value));
    }
    CHECK_NEAR(sum / count, 0, 0.01);
    CHECK_NEAR(sqrt(squares / count), 0.3, 0.05);
    CHECK_NEAR(across_seeds / squares, 0, 0.03);
    CHECK_BELOW(steepest, 0.08);
}

static float slope(fx_vec3 p) {
    return 1 + 2 * p.x - 3 * p.y + 0.5f * p.z;
}

static fx_grid *sloping_grid(fx_storage storage, int channels) {
    fx_grid *grid = kit_grid(fx_domain_box(fx_v3(-1.1f, -0.3f, 0.2f), fx_v3(1.0f, 0.9f, 1.3f), 0.1f), storage,
                             channels, 9);
    const fx_cells more = {{-13, -5, 0}, {13, 11, 15}};
    for (int c = 0; c < channels; c++)
        EACH_CELL(more) kit_set(grid, c, i, j, k, slope(kit_position(grid, c, i, j, k)));
    return grid;
}

TEST(sampling, "unit/grid/samples-a-slope-exactly") {
    for (int variant = 0; variant < 4; variant++) {
        const int channels = variant / 2 ? 3 : 1;
        fx_grid *grid = sloping_grid(variant % 2 ? FX_STORAGE_DENSE : FX_STORAGE_SPARSE, channels);
        for (int n = 0; n < 2000; n++) {
            const fx_vec3 p =
                fx_v3(1.9f * fx_random(1, n) - 1, fx_random(2, n) - 0.2f, 0.9f * fx_random(3, n) + 0.3f);
            CHECK_NEAR(fx_grid_sample(grid, n % channels, p), slope(p), 1e-5);
        }
        CHECK(fx_grid_sample(grid, 0, fx_v3(5, 0, 0.5f)) == 9 && fx_grid_get(grid, 0, -12, 0, 5) == 9);
        CHECK(fx_grid_sample(grid, 0, fx_v3(NAN, INFINITY, -1e30f)) == 9);
        fx_grid_destroy(grid);
    }
}

TEST(blocks, "unit/grid/blocks-cover-the-stored-cells-once") {
    for (int dense = 0; dense < 2; dense++) {
        fx_grid *grid = sloping_grid(dense ? FX_STORAGE_DENSE : FX_STORAGE_SPARSE, 1);
        int cells = 0;
        for (size_t b = 0; b < fx_grid_block_count(grid); b++) {
            const fx_block block = fx_grid_block(grid, b);
            EACH_CELL(block.cells)
                cells += fx_block_at(&block, 0, i, j, k)[0] == slope(kit_position(grid, 0, i, j, k));
        }
        CHECK(cells == 21 * 12 * 11 && (fx_grid_block_count(grid) == 1) == dense);
        const fx_cells box = {{-20, 2, 3}, {17, 5, 14}};
        float values[37 * 3 * 11], *value = values;
        fx_grid_read(grid, 0, box, values);
        EACH_CELL(box) CHECK(*value++ == fx_grid_get(grid, 0, i, j, k));
        fx_grid_clear(grid);
        CHECK(fx_grid_get(grid, 0, 0, 0, 5) == 9);
        fx_grid_destroy(grid);
    }
}

TEST(far_apart, "unit/grid/sparse-memory-ignores-the-box") {
    kit_heap heap = {0};
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = fx_domain_unbounded(0.001f);
    desc.host = kit_host(&heap);
    fx_grid *grid;
    CHECK_OK(fx_grid_create(&desc, &grid, &test_error));
    kit_set(grid, 0, -3999999, 5, 3999999, 1);
    kit_set(grid, 0, 3999999, -3999999, 0, 2);
    CHECK(fx_grid_get(grid, 0, -3999999, 5, 3999999) == 1 && fx_grid_get(grid, 0, 3999999, -3999999, 0) == 2);
    CHECK_BELOW(heap.peak, 50000);
    CHECK_FAILS(fx_grid_activate(grid, desc.domain.cells, &test_error), "the limit is");
    fx_grid_destroy(grid);
    CHECK(heap.live == 0);
}

TEST(bad_grids, "unit/grid/refuses-bad-descriptions") {
    fx_grid *grid;
    fx_grid_desc desc = {0};
    CHECK_FAILS(fx_grid_create(&desc, &grid, &test_error), "fx_grid_defaults()");
    desc = fx_grid_defaults();
    CHECK_FAILS(fx_grid_create(&desc, &grid, &test_error), "domain.cell_size is 0; it must be > 0");
    CHECK(fx_grid_create(&desc, &grid, NULL) == FX_INVALID && grid == NULL);
    desc.domain = fx_domain_box(fx_v3(0, 1, 0), fx_v3(1, 0, 1), 0.1f);
    CHECK_FAILS(fx_grid_create(&desc, &grid, &test_error), "along y");
    desc.domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(1, 1, NAN), 0.1f);
    CHECK_FAILS(fx_grid_create(&desc, &grid, &test_error), "along z");
    desc.domain = fx_domain_unbounded(1);
    desc.storage = FX_STORAGE_DENSE;
    CHECK_FAILS(fx_grid_create(&desc, &grid, &test_error), "the limit is");
    desc.staggered = true;
    CHECK_FAILS(fx_grid_create(&desc, &grid, &test_error), "a staggered grid has 3");
}

TEST(grid_state, "unit/grid/saves-and-loads") {
    for (int dense = 0; dense < 2; dense++) {
        fx_grid *grid = sloping_grid(dense ? FX_STORAGE_DENSE : FX_STORAGE_SPARSE, 3), *loaded;
        kit_tape tape = {0};
        const fx_stream stream = kit_stream(&tape);
        CHECK_OK(fx_grid_save(grid, &stream, &test_error));
        CHECK_OK(fx_grid_load(&stream, NULL, &loaded, &test_error));
        CHECK(tape.at == tape.bytes.size);
        const fx_cells all = {{-13, -5, 0}, {13, 11, 15}};
        for (int c = 0; c < 3; c++)
            EACH_CELL(all) CHECK(fx_grid_get(loaded, c, i, j, k) == fx_grid_get(grid, c, i, j, k));
        fx_grid_destroy(loaded);
        fx_grid_destroy(grid);
        io_bytes_free(&tape.bytes);
    }
}

TEST(columns, "unit/grid/points-own-borrow-and-save-columns") {
    struct {
        double mass;
        int32_t label;
    } mine[3] = {{1.5, 7}, {2.5, 8}, {3.5, 9}};
    fx_points *points, *loaded;
    fx_column id = fx_column_of("id", FX_UINT64, 1), mass = fx_column_of("mass", FX_FLOAT64, 1);
    CHECK(id.mixing == FX_MIX_NEAREST && mass.mixing == FX_MIX_BLEND);
    mass.data = &mine[0].mass;
    mass.stride = sizeof *mine;
    CHECK_OK(fx_points_create(1, NULL, &points, &test_error));
    CHECK_OK(fx_points_add(points, &id, &test_error));
    *(uint64_t *)fx_column_at(fx_points_find(points, "id"), 0, 0) = 1ull << 50;
    CHECK_OK(fx_points_resize(points, 3, &test_error));
    CHECK_OK(fx_points_add(points, &mass, &test_error));
    CHECK_FAILS(fx_points_add(points, &mass, &test_error), "\"mass\" already");
    CHECK_FAILS(fx_points_resize(points, 4, &test_error), "lent for 3");

    kit_tape tape = {0};
    const fx_stream stream = kit_stream(&tape);
    CHECK_OK(fx_points_save(points, &stream, &test_error));
    CHECK_OK(fx_points_load(&stream, NULL, &loaded, &test_error));
    const uint64_t *ids = fx_points_find(loaded, "id")->data;
    CHECK(fx_points_count(loaded) == 3 && ids[0] == 1ull << 50 && ids[2] == 0);
    CHECK(*(double *)fx_column_at(fx_points_column(loaded, 1), 2, 0) == 3.5);
    fx_points_destroy(loaded);
    fx_points_destroy(points);
    io_bytes_free(&tape.bytes);
}
