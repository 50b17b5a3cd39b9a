/* The VDB writer, checked through our reader. tests/interop has OpenVDB check it too. */
#include "../../examples/io/io_vdb.h"
#include "../../examples/io/io_vdb_read.h"
#include "../test.h"

#define CELL 0.25f

static const fx_affine z_up_centimetres = {{{100, 0, 0, 1e6}, {0, 0, -100, -250}, {0, 100, 0, 30}}};

static fx_grid *make_grid(int channels, bool staggered, float background) {
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = fx_domain_unbounded(CELL);
    desc.channels = channels;
    desc.staggered = staggered;
    desc.background[0] = background;
    fx_grid *grid = NULL;
    CHECK_OK(fx_grid_create(&desc, &grid, &test_error));
    return grid;
}

static void set_cell(fx_grid *grid, int channel, int32_t i, int32_t j, int32_t k, float value) {
    const fx_cells cell = {{i, j, k}, {i + 1, j + 1, k + 1}};
    CHECK_OK(fx_grid_write(grid, channel, cell, &value, &test_error));
}

static fx_grid *make_cloud(int side) {
    fx_grid *grid = make_grid(1, false, 0);
    for (int i = 0; i < side * side * side; i++) {
        int x = i % side - 5, y = i / side % side - 3, z = i / side / side - 6;
        set_cell(grid, 0, x, y, z, fx_maxf(0, fx_noise(fx_v3((float)x / 5, (float)y / 5, (float)z / 5), 1)));
    }
    return grid;
}

static io_vdb_field field_of(const char *name, const fx_grid *grid, io_vdb_kind kind) {
    io_vdb_field field = {.name = name, .grid = grid, .kind = kind};
    return field;
}

static io_vdb write_and_read(const io_vdb_field *fields, size_t count, const fx_affine *to_file) {
    io_vdb vdb;
    CHECK_OK(io_write_vdb(test_scratch("a.vdb"), fields, count, to_file, NULL, NULL, &test_error));
    CHECK_OK(io_read_vdb(test_scratch("a.vdb"), NULL, NULL, &vdb, &test_error));
    CHECK(vdb.grid_count == count);
    return vdb;
}

static fx_grid *grid_of(const io_vdb *vdb, size_t index, fx_affine *to_file) {
    fx_grid *grid = NULL;
    CHECK_OK(io_vdb_to_grid(vdb, &vdb->grids[index], NULL, &grid, to_file, &test_error));
    return grid;
}

static void check_same_point(fx_dvec3 a, fx_dvec3 b, double tolerance) {
    CHECK_NEAR(a.x, b.x, tolerance);
    CHECK_NEAR(a.y, b.y, tolerance);
    CHECK_NEAR(a.z, b.z, tolerance);
}

TEST(vdb_places_a_voxel, "unit/vdb/one-voxel-lies-on-its-cell") {
    const fx_affine transforms[] = {
        fx_affine_identity(),
        z_up_centimetres,
        fx_affine_from(fx_d3(1, 2, 3), fx_quat_from_turn(fx_v3(0.3f, 1, 0)), fx_d3(1, 2, 3)),
        {{{1, 1, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}}};
    fx_grid *grid = make_grid(1, false, 0);
    set_cell(grid, 0, -4097, 9, 3999999, 2);
    const fx_dvec3 centre = fx_d3_scale(fx_d3(-4096.5, 9.5, 3999999.5), CELL);
    for (size_t t = 0; t < sizeof transforms / sizeof *transforms; t++) {
        io_vdb_field field = field_of("density", grid, IO_VDB_FOG);
        io_vdb vdb = write_and_read(&field, 1, &transforms[t]);
        const io_vdb_grid *read = io_vdb_find(&vdb, "density");
        CHECK(read->active_voxels == 1 && read->active_sum[0] == 2 &&
              strcmp(read->grid_class, "fog volume") == 0);
        fx_dvec3 index = fx_d3(read->bounds.lo[0], read->bounds.lo[1], read->bounds.lo[2]);
        check_same_point(fx_affine_point(&read->transform, index), fx_affine_point(&transforms[t], centre),
                         1e-6);
        io_vdb_free(&vdb);
    }
    fx_grid_destroy(grid);
}

TEST(vdb_keeps_values, "unit/vdb/round-trip") {
    fx_grid *grid = make_cloud(20);
    for (int half = 0; half < 2; half++) {
        io_vdb_field field = field_of("density", grid, IO_VDB_FOG);
        field.half = half;
        field.threshold = 0.01f;
        io_vdb vdb = write_and_read(&field, 1, &z_up_centimetres);
        fx_affine to_file;
        fx_grid *back = grid_of(&vdb, 0, &to_file);
        check_same_point(fx_affine_point(&to_file, fx_d3(1, 2, 3)), fx_d3(1e6 + 1, -248, 33), 1e-6);
        for (int i = 0; i < 24 * 24 * 24; i++) {
            int x = i % 24 - 7, y = i / 24 % 24 - 5, z = i / 24 / 24 - 8;
            float value = fx_grid_get(grid, 0, x, y, z);
            CHECK_NEAR(fx_grid_get(back, 0, x, -1 - z, y), value > 0.01f ? value : 0,
                       half ? value / 2048 : 0);
        }
        fx_grid_destroy(back);
        io_vdb_free(&vdb);
    }
    fx_grid_destroy(grid);
}

TEST(vdb_rounds_halves, "unit/vdb/half-floats") {
    const float given[] = {1 + 1.0f / 2048, 1 + 3.0f / 2048, -1e6f, 0x3p-24f, 0x1.ffep-15f, 1e-9f};
    const float kept[] = {1, 1 + 1.0f / 512, -65504, 0x3p-24f, 0x1p-14f, 0};
    fx_grid *grid = make_grid(1, false, 0);
    for (int i = 0; i < 6; i++) set_cell(grid, 0, i, 0, 0, given[i]);
    io_vdb_field field = field_of("heat", grid, IO_VDB_SCALAR);
    field.half = true;
    io_vdb vdb = write_and_read(&field, 1, NULL);
    fx_affine to_file;
    fx_grid *back = grid_of(&vdb, 0, &to_file);
    for (int i = 0; i < 6; i++) CHECK_NEAR(fx_grid_get(back, 0, i, 0, 0), kept[i], 0);
    fx_grid_destroy(back);
    fx_grid_destroy(grid);
    io_vdb_free(&vdb);
}

TEST(vdb_centres_faces, "unit/vdb/staggered-velocity") {
    fx_grid *grid = make_grid(3, true, 0);
    set_cell(grid, 2, 0, 0, 0, 4); /* a face on a leaf's edge, shared by two cells */
    io_vdb_field field = field_of("vel", grid, IO_VDB_VELOCITY);
    io_vdb vdb = write_and_read(&field, 1, &z_up_centimetres);
    const io_vdb_grid *vel = &vdb.grids[0];
    CHECK(vel->active_voxels == 2 && vel->bounds.lo[1] == -1 && vel->bounds.hi[1] == 1);
    check_same_point(fx_d3(vel->active_sum[0], vel->active_sum[1], vel->active_sum[2]), fx_d3(0, -400, 0), 0);
    io_vdb_free(&vdb);
    fx_grid_destroy(grid);
}

TEST(vdb_dilates, "unit/vdb/velocity-reaches-past-density") {
    fx_grid *density = make_grid(1, false, 0), *air = make_grid(3, true, 5);
    set_cell(density, 0, 7, -8, 130, 1);
    set_cell(density, 0, 500, 3, 4, 1);
    io_vdb_field fields[] = {field_of("density", density, IO_VDB_FOG), field_of("vel", air, IO_VDB_VELOCITY)};
    fields[1].near_to = "density";
    for (int reach = 0; reach < 20; reach++) {
        fields[1].reach = reach;
        io_vdb vdb = write_and_read(fields, 2, &z_up_centimetres);
        double voxels = 2 * pow(2 * reach + 1, 3);
        CHECK_NEAR(vdb.grids[1].active_voxels, voxels, 0);
        CHECK_NEAR(vdb.grids[1].active_sum[0], 500 * voxels, 0);
        for (int a = 0; a < 3; a++) CHECK(vdb.grids[1].bounds.lo[a] == vdb.grids[0].bounds.lo[a] - reach);
        io_vdb_free(&vdb);
    }
    fx_grid_destroy(density);
    fx_grid_destroy(air);
}

TEST(vdb_stays_in_the_domain, "unit/vdb/dense-grid-and-summary") {
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = fx_domain_box(fx_v3(-0.75f, 0, 0), fx_v3(2, 1, 0.5f), CELL);
    desc.domain.walls = FX_WALL_ALL;
    desc.storage = FX_STORAGE_DENSE;
    desc.channels = 2;
    fx_grid *grid = NULL;
    CHECK_OK(fx_grid_create(&desc, &grid, &test_error));
    for (int i = 0; i < 11 * 4 * 2; i++) set_cell(grid, 1, i % 11 - 3, i / 11 % 4, i / 44, 1);
    io_vdb_field fields[] = {field_of("none", grid, IO_VDB_FOG), field_of("full", grid, IO_VDB_FOG)};
    fields[1].channel = 1;
    io_vdb_summary summary;
    CHECK_OK(io_write_vdb(test_scratch("a.vdb"), fields, 2, &z_up_centimetres, NULL, &summary, &test_error));
    CHECK(summary.active_voxels == 11 * 4 * 2);
    check_same_point(summary.lo, fx_d3(1e6 - 75, -300, 30), 1e-6);
    check_same_point(summary.hi, fx_d3(1e6 + 200, -250, 130), 1e-6);
    fx_grid_destroy(grid);
}

/* A job system that gives the pieces out backwards, to three workers in turn. */
static void run_backwards(void *user, fx_task *task, void *job, int pieces) {
    (void)user;
    for (int piece = pieces - 1; piece >= 0; piece--) task(job, piece, piece % 3);
}

TEST(vdb_is_deterministic, "unit/vdb/same-bytes-at-any-thread-count") {
    const fx_host hosts[] = {
        {.threads = {1, NULL, NULL}}, {.threads = {2, NULL, NULL}}, {.threads = {3, run_backwards, NULL}}};
    fx_grid *grid = make_cloud(40);
    io_vdb_field field = field_of("density", grid, IO_VDB_FOG);
    io_bytes files[3];
    for (int h = 0; h < 3; h++) {
        CHECK_OK(io_write_vdb(test_scratch("a.vdb"), &field, 1, NULL, &hosts[h], NULL, &test_error));
        CHECK_OK(io_read_file(test_scratch("a.vdb"), &files[h], &test_error));
        CHECK(files[h].size == files[0].size && memcmp(files[h].data, files[0].data, files[0].size) == 0);
    }
    for (int h = 0; h < 3; h++) io_bytes_free(&files[h]);
    fx_grid_destroy(grid);
}

TEST(vdb_is_cut_short, "unit/vdb/cut-short-at-every-byte") {
    fx_grid *grid = make_grid(1, false, 0);
    for (int i = 0; i < 400; i++) set_cell(grid, 0, i % 10, i / 10 % 8, i / 80, (float)(i % 7));
    io_vdb_field field = field_of("density", grid, IO_VDB_FOG);
    io_bytes file;
    CHECK_OK(io_write_vdb(test_scratch("a.vdb"), &field, 1, NULL, NULL, NULL, &test_error));
    CHECK_OK(io_read_file(test_scratch("a.vdb"), &file, &test_error));
    for (size_t size = 1; size < file.size; size++) {
        void *copy = malloc(size); /* of just that size, so that a sanitizer sees any overrun */
        CHECK(copy);
        io_vdb vdb;
        fx_status status =
            io_decode_vdb("a.vdb", memcpy(copy, file.data, size), size, NULL, NULL, &vdb, &test_error);
        free(copy);
        CHECK_FAILS(status, size < 8 ? "not an OpenVDB file" : "cut short");
    }
    io_bytes_free(&file);
    fx_grid_destroy(grid);
}

static void check_refused(const io_vdb_field *fields, size_t count, const fx_affine *to_file,
                          const char *words) {
    CHECK_FAILS(io_write_vdb(test_scratch("a.vdb"), fields, count, to_file, NULL, NULL, &test_error), words);
    io_bytes file;
    CHECK_FAILS(io_read_file(test_scratch("a.vdb"), &file, &test_error), "cannot open");
}

TEST(vdb_refuses_bad_fields, "unit/vdb/bad-arguments") {
    fx_grid *grid = make_cloud(4);
    io_vdb_field fields[] = {field_of("a", grid, IO_VDB_FOG), field_of("a", grid, IO_VDB_VELOCITY)};
    const fx_affine flat = {{{0}}};
    check_refused(fields, 1, &flat, "singular");
    check_refused(fields, 2, NULL, "an earlier one has its name");
    fields[1].name = "b";
    check_refused(fields, 2, NULL, "too few channels");
    fields[1].kind = IO_VDB_SCALAR;
    fields[1].near_to = "c";
    check_refused(fields, 2, NULL, "no earlier field");
    fx_block block = fx_grid_block(grid, 0);
    block.data[0] = NAN;
    check_refused(fields, 1, NULL, "\"a\" is not finite near cell");
    fx_grid_destroy(grid);
}

TEST(vdb_keeps_colour, "unit/vdb/colour-is-not-turned-or-scaled") {
    fx_grid *grid = make_grid(3, false, 0);
    for (int c = 0; c < 3; c++) set_cell(grid, c, 1, 2, 3, (float)c + 1);
    io_vdb_field field = field_of("Cd", grid, IO_VDB_COLOUR);
    field.key = "made from this";
    io_vdb vdb = write_and_read(&field, 1, &z_up_centimetres);
    for (int c = 0; c < 3; c++) CHECK_NEAR(vdb.grids[0].active_sum[c], c + 1, 0);
    CHECK(strcmp(vdb.grids[0].key, field.key) == 0);
    io_vdb_free(&vdb);
    fx_grid_destroy(grid);
}

static void check_same_grid(const io_vdb_grid *a, const io_vdb_grid *b) {
    CHECK(strcmp(a->name, b->name) == 0 && strcmp(a->value_type, b->value_type) == 0);
    CHECK(strcmp(a->grid_class, b->grid_class) == 0 && a->half == b->half);
    CHECK(a->active_voxels == b->active_voxels && a->active_sum[0] == b->active_sum[0]);
    check_same_point(fx_affine_point(&a->transform, fx_d3(1, 2, 3)),
                     fx_affine_point(&b->transform, fx_d3(1, 2, 3)), 0);
}

/* In reverse, so that an instance comes before the grid whose tree it shared. */
TEST(vdb_copies_grids, "unit/vdb/copies-are-unchanged") {
    const char *const names[] = {"volumes/v10_blosc_multi.vdb", "volumes/v13_blosc_half.vdb",
                                 "volumes/v13_zip_stream_codes.vdb"};
    for (int n = 0; n < 3; n++) {
        io_bytes file, records[8];
        io_vdb_field fields[8];
        io_vdb vdb;
        CHECK_OK(io_read_file(test_input(names[n]), &file, &test_error));
        CHECK_OK(io_decode_vdb(names[n], file.data, file.size, NULL, NULL, &vdb, &test_error));
        const size_t count = vdb.grid_count;
        CHECK(count <= 8);
        for (size_t i = 0; i < count; i++) {
            const io_vdb_grid *grid = &vdb.grids[count - 1 - i];
            CHECK_OK(io_vdb_extract(&vdb, grid, file.data, &records[i], &test_error));
            fields[i] = (io_vdb_field){.name = grid->name, .kind = IO_VDB_COPY, .copy = &records[i]};
        }
        io_vdb copy = write_and_read(fields, count, &z_up_centimetres);
        for (size_t i = 0; i < count; i++) {
            check_same_grid(&copy.grids[i], &vdb.grids[count - 1 - i]);
            io_bytes_free(&records[i]);
        }
        io_vdb_free(&copy);
        io_vdb_free(&vdb);
        io_bytes_free(&file);
    }
}
