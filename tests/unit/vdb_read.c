/* The VDB reader, against files that OpenVDB wrote and figures that it measured. */
#include "../../examples/io/io_vdb_read.h"
#include "../test.h"

enum { FILE_NAME, GRID, TYPE, CLASS, BACKGROUND = 6, VOXELS, LO, HI, SUM, MOMENT, NEGATIVE, WORLD, COLUMNS };

static io_vdb read_volume(const char *name, const char *only) {
    char relative[256];
    snprintf(relative, sizeof relative, "volumes/%s", name);
    io_vdb vdb;
    CHECK_OK(io_read_vdb(test_input(relative), only, NULL, &vdb, &test_error));
    return vdb;
}

/* Compares numbers with a cell of the table, such as "1,2,3". */
static void check_list(const double *values, int count, char *text) {
    for (int i = 0; i < count; i++, text++) {
        double expected = strtod(text, &text);
        CHECK_NEAR(values[i], expected, 1e-8 * fabs(expected));
    }
}

static void check_figures(const io_vdb_grid *grid, char **row) {
    CHECK(!grid->left_out && strcmp(grid->name, row[GRID]) == 0);
    CHECK(strcmp(grid->value_type, row[TYPE]) == 0 && strcmp(grid->grid_class, row[CLASS]) == 0);
    CHECK(grid->active_voxels == strtoull(row[VOXELS], NULL, 10));
    check_list(grid->active_sum, grid->channels, row[SUM]);
    const fx_cells *box = &grid->bounds;
    const fx_dvec3 p = fx_affine_point(&grid->transform, fx_d3(1, 2, 3));
    check_list((const double[]){grid->background[0]}, 1, row[BACKGROUND]);
    check_list((const double[]){p.x, p.y, p.z}, 3, row[WORLD]);
    if (!grid->active_voxels) return;
    check_list((const double[]){box->lo[0], box->lo[1], box->lo[2]}, 3, row[LO]);
    check_list((const double[]){box->hi[0] - 1, box->hi[1] - 1, box->hi[2] - 1}, 3, row[HI]);
}

/* The table's moment is over active voxels. An fx_grid does not mark them, but a level set's others are plus or
   minus its background, and those of fog are 0. */
static void check_voxels(const io_vdb *vdb, const io_vdb_grid *source, char **row) {
    fx_grid *grid = NULL;
    fx_affine to_file;
    fx_status status = io_vdb_to_grid(vdb, source, NULL, &grid, &to_file, &test_error);
    if (strtod(row[NEGATIVE], NULL) > (double)IO_VDB_VOXEL_LIMIT) {
        CHECK_FAILS(status, "tiles expand to");
        return;
    }
    CHECK_OK(status);
    double moment = 0, inside = 0;
    const fx_cells *box = &source->bounds;
    for (int32_t k = box->lo[2]; k < box->hi[2]; k++) {
        for (int32_t j = box->lo[1]; j < box->hi[1]; j++) {
            for (int32_t i = box->lo[0]; i < box->hi[0]; i++) {
                float value = fx_grid_get(grid, 0, i, j, k);
                bool flat = fabsf(value) == source->background[0];
                moment += flat ? 0 : (double)value * (i + 2 * j + 3 * k);
                inside += flat && value < 0;
            }
        }
    }
    CHECK_NEAR(moment, strtod(row[MOMENT], NULL), 1e-6 * fabs(moment));
    CHECK_NEAR(inside, strtod(row[NEGATIVE], NULL), 0);
    fx_dvec3 p =
        fx_affine_point(&to_file, fx_d3_from(fx_domain_centre(&fx_grid_inspect(grid)->domain, 1, 2, 3)));
    CHECK_NEAR(p.x, strtod(row[WORLD], NULL), 1e-6);
    fx_grid_destroy(grid);
}

TEST(vdb_matches_openvdb, "unit/vdb/read-expected") {
    io_bytes table;
    CHECK_OK(io_read_file(test_input("volumes/expected.tsv"), &table, &test_error));
    io_vdb vdb = {0};
    size_t next = 0, rows = 0;
    for (char *cell = strtok(strchr((char *)table.data, '\n'), "\t\n"); cell; rows++) {
        char *row[COLUMNS];
        for (int c = 0; c < COLUMNS; c++, cell = strtok(NULL, "\t\n")) row[c] = cell;
        if (next == vdb.grid_count) {
            io_vdb_free(&vdb);
            vdb = read_volume(row[FILE_NAME], NULL);
            next = 0;
        }
        CHECK(next < vdb.grid_count);
        check_figures(&vdb.grids[next], row);
        check_voxels(&vdb, &vdb.grids[next++], row);
    }
    CHECK(rows > 10 && next == vdb.grid_count);
    test_note("%zu grids", rows);
    io_vdb_free(&vdb);
    io_bytes_free(&table);
}

TEST(vdb_skips_grids, "unit/vdb/read-only-one-grid") {
    io_vdb vdb = read_volume("v10_blosc_multi.vdb", "vel");
    CHECK(io_vdb_find(&vdb, "vel")->active_voxels == 1365 && !io_vdb_find(&vdb, "density"));
    io_vdb_free(&vdb);
    vdb = read_volume("v10_blosc_multi.vdb", "density_moved"); /* an instance of "density" */
    CHECK(io_vdb_find(&vdb, "density_moved")->active_voxels == 2327);
    io_vdb_free(&vdb);
}

TEST(vdb_survives_damage, "unit/vdb/read-damaged") {
    const char *const names[] = {"volumes/v13_blosc_half.vdb", "volumes/v13_zip_stream_codes.vdb"};
    for (int n = 0; n < 2; n++) {
        io_bytes file;
        CHECK_OK(io_read_file(test_input(names[n]), &file, &test_error));
        for (size_t at = 8; at < file.size; at += file.size / 97) {
            io_vdb vdb;
            CHECK_FAILS(io_decode_vdb("a.vdb", file.data, at, NULL, NULL, &vdb, &test_error), "cut short");
            file.data[at] ^= 0x55;
            fx_status status = io_decode_vdb("a.vdb", file.data, file.size, NULL, NULL, &vdb, &test_error);
            CHECK(status == FX_OK || strstr(test_error.text, "a.vdb: byte "));
            for (size_t i = 0; i < vdb.grid_count; i++) {
                io_bytes record;
                io_vdb_extract(&vdb, &vdb.grids[i], file.data, &record, NULL);
                io_bytes_free(&record);
            }
            file.data[at] ^= 0x55;
            io_vdb_free(&vdb);
        }
        io_bytes_free(&file);
    }
}
