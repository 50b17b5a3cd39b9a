/* fx sweeten, on small caches of our own and on files that OpenVDB wrote. */
#include "../../examples/io/io_vdb.h"
#include "../../examples/io/io_vdb_read.h"
#include "../kit.h"

#define CELL 0.1f
#define AMBIENT 293.0f /* K */

static const char *const methods[] = {"gridless", "selma", "wavelet --cell-size 0.05"};

/* ==== A ball of hot, coloured smoke in a wind full of eddies ========================================== */

typedef struct ball {
    float x;           /* m, of its centre */
    float eddy_speed;  /* m/s */
    bool has_velocity; /* whose wind is 3 m/s along x */
    const fx_affine *to_file;
} ball;

static const ball usual = {0, 2, true, NULL};

static fx_grid *centred_grid(int channels, float background) {
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = fx_domain_unbounded(CELL);
    desc.channels = channels;
    desc.background[0] = background;
    fx_grid *grid = NULL;
    CHECK_OK(fx_grid_create(&desc, &grid, &test_error));
    return grid;
}

static void write_ball(const char *name, ball made) {
    fx_grid *density = centred_grid(1, 0), *heat = centred_grid(1, AMBIENT), *colour = centred_grid(3, 0),
            *velocity = centred_grid(3, 0);
    const fx_cells box = {{-9, -9, -9}, {13, 9, 9}};
    EACH_CELL(box) {
        const fx_vec3 p = kit_position(density, 0, i, j, k);
        const float smoke = fx_clampf(2 - 3.5f * fx_v3_distance(p, fx_v3(made.x, 0, 0)), 0, 1);
        kit_set(density, 0, i, j, k, smoke);
        kit_set(heat, 0, i, j, k, AMBIENT + 100 * smoke);
        for (int a = 0; a < 3; a++) {
            const float eddy = sinf(9 * fx_v3_at(p, (a + 1) % 3)) + cosf(8 * fx_v3_at(p, (a + 2) % 3));
            kit_set(colour, a, i, j, k, smoke / (float)(a + 1));
            kit_set(velocity, a, i, j, k, (a == 0 ? 3.0f : 0.0f) + made.eddy_speed * eddy / 2);
        }
    }
    const io_vdb_field fields[] = {
        {.name = "density", .grid = density, .kind = IO_VDB_FOG},
        {.name = "temperature", .grid = heat, .kind = IO_VDB_SCALAR},
        {.name = "Cd", .grid = colour, .kind = IO_VDB_COLOUR, .half = true},
        {.name = "age", .grid = density, .kind = IO_VDB_SCALAR},
        {.name = "vel", .grid = velocity, .kind = IO_VDB_VELOCITY, .near_to = "density", .reach = 2}};
    CHECK_OK(io_write_vdb(test_scratch(name), fields, made.has_velocity ? 5 : 4, made.to_file, NULL, NULL,
                          &test_error));
    for (int f = 0; f < 3; f++) fx_grid_destroy((fx_grid *)fields[f].grid);
    fx_grid_destroy(velocity);
}

static void write_frames(int first, int last) {
    for (int frame = first; frame <= last; frame++) {
        char name[32];
        snprintf(name, sizeof name, "in.%04d.vdb", frame);
        write_ball(name, (ball){(float)(frame - 9) / 8, 2, true, NULL});
    }
}

/* ==== Running and measuring =========================================================================== */

static test_output in_scratch(const char *command) {
    return test_shell("FX=$(realpath '%s') && cd '%s' && %s", test_program(), test_scratch(""), command);
}

/* Returns what it said. */
static const char *sweeten(int status, const char *arguments, const char *more) {
    char command[1024];
    snprintf(command, sizeof command, "\"$FX\" sweeten %s %s", arguments, more);
    test_output output = in_scratch(command);
    if (output.status != status)
        test_fail(__FILE__, __LINE__, "%s: status %d: %s", command, output.status, output.err);
    CHECK(!*output.out);
    return output.err;
}

static void expect(int status, const char *arguments, const char *words) {
    const char *said = sweeten(status, arguments, "");
    if (!strstr(said, words)) test_fail(__FILE__, __LINE__, "%s: no \"%s\" in: %s", arguments, words, said);
}

static bool succeeds(const char *command) {
    return in_scratch(command).status == 0;
}

typedef struct measures {
    double voxel_size, background;
    double mass;      /* the integral of a channel less its background */
    double steepness; /* the integral of its slope squared along the first axis, over the mass */
    fx_dvec3 centre;  /* in the file */
    bool half;
} measures;

static measures measure(const char *file, const char *name, int channel) {
    io_vdb vdb;
    fx_grid *grid = NULL;
    fx_affine to_file;
    CHECK_OK(io_read_vdb(test_scratch(file), name, NULL, &vdb, &test_error));
    const io_vdb_grid *source = io_vdb_find(&vdb, name);
    CHECK(source);
    CHECK_OK(io_vdb_to_grid(&vdb, source, NULL, &grid, &to_file, &test_error));
    measures found = {io_vdb_cell_size(source), source->background[channel], .half = source->half};
    EACH_CELL(source->bounds) {
        const double value = fx_grid_get(grid, channel, i, j, k), excess = value - found.background;
        found.mass += excess;
        found.steepness += pow((fx_grid_get(grid, channel, i + 1, j, k) - value) / found.voxel_size, 2);
        found.centre =
            fx_d3_add(found.centre, fx_d3_scale(fx_affine_point(&source->transform, fx_d3(i, j, k)), excess));
    }
    found.centre = fx_d3_scale(found.centre, 1 / found.mass);
    found.steepness /= found.mass;
    found.mass *= pow(found.voxel_size, 3);
    fx_grid_destroy(grid);
    io_vdb_free(&vdb);
    return found;
}

static double steepness_with(const char *options) {
    sweeten(0, "in.vdb -o out.vdb --grids density", options);
    return measure("out.vdb", "density", 0).steepness;
}

static void check_same_shape(measures after, measures before) {
    CHECK_NEAR(after.mass / before.mass, 1, 0.1);
    CHECK_BELOW(fx_v3_length(fx_v3_from(fx_d3_sub(after.centre, before.centre))), 0.6 * before.voxel_size);
}

/* ==== Results ========================================================================================= */

TEST(sweeten_adds_detail, "unit/sweeten/each-method-adds-detail-and-keeps-the-shape") {
    write_ball("in.vdb", usual);
    const measures before = measure("in.vdb", "density", 0);
    const double plain = steepness_with("--strength 0");
    double last = 0;
    for (int m = 0; m < 3; m++) {
        sweeten(0, "in.vdb -o out.vdb --grids density --method", methods[m]);
        const measures after = measure("out.vdb", "density", 0);
        test_note("%s: %.2f times as steep as interpolation, %.3f of the mass", methods[m],
                  after.steepness / plain, after.mass / before.mass);
        CHECK_NEAR(after.voxel_size, CELL / 2, 1e-7);
        CHECK(after.steepness > 1.2 * plain && after.steepness != last);
        check_same_shape(after, before);
        last = after.steepness;
    }
}

TEST(sweeten_obeys_options, "unit/sweeten/options") {
    write_ball("in.vdb", usual);
    const double usually = steepness_with("");
    CHECK(steepness_with("--steps 1") < 0.8 * usually && steepness_with("--strength 0.25") < 0.8 * usually);
    CHECK_NEAR(steepness_with("--frame-rate 96") / steepness_with("--strength 0.25"), 1, 1e-3);
    CHECK(steepness_with("--noise") != usually);
    CHECK(steepness_with("--method wavelet --cell-size 0.05 --steps 1") !=
          steepness_with("--method wavelet --cell-size 0.05 --steps 1 --seed 1"));
    for (int m = 0; m < 3; m += 2) {
        steepness_with(m ? "--cell-size 0.07 --method wavelet" : "--cell-size 0.07");
        CHECK_NEAR(measure("out.vdb", "density", 0).voxel_size, 0.07, 1e-7);
        check_same_shape(measure("out.vdb", "density", 0), measure("in.vdb", "density", 0));
    }
    CHECK_NEAR(measure("out.vdb", "temperature", 0).voxel_size, CELL, 1e-7);
    CHECK(strstr(in_scratch("\"$FX\" sweeten --help").out, "--cell-size SIZE"));
}

TEST(sweeten_takes_other_grids, "unit/sweeten/temperature-and-colour-follow-and-the-rest-is-kept") {
    write_ball("in.vdb", usual);
    for (int m = 0; m < 3; m += 2) {
        const char *said = sweeten(0, "in.vdb -o out.vdb --method", methods[m]);
        CHECK(strstr(said, "sweetening \"density\", \"temperature\", \"Cd\"") &&
              strstr(said, "keeping \"age\", \"vel\""));
        const measures density = measure("out.vdb", "density", 0),
                       heat = measure("out.vdb", "temperature", 0), blue = measure("out.vdb", "Cd", 2);
        CHECK(heat.background == AMBIENT && blue.half && !density.half);
        CHECK_NEAR(heat.steepness / density.steepness, 100, 1);
        CHECK_NEAR(blue.steepness / density.steepness, 1.0 / 3, 0.003);
        CHECK(measure("out.vdb", "age", 0).steepness == measure("in.vdb", "age", 0).steepness);
        CHECK(measure("out.vdb", "vel", 0).mass == measure("in.vdb", "vel", 0).mass);
    }
}

TEST(sweeten_keeps_axes, "unit/sweeten/a-turned-cache-in-centimetres-gives-the-same") {
    const fx_affine to_file =
        fx_affine_from(fx_d3(1e5, -20, 7), fx_quat_from_turn(fx_v3(0.4f, 1, 2)), fx_d3(100, 100, 100));
    write_ball("in.vdb", usual);
    write_ball("turned.vdb", (ball){0, 2, true, &to_file});
    steepness_with("");
    sweeten(0, "turned.vdb -o turned-out.vdb --grids density", "");
    const measures plain = measure("out.vdb", "density", 0), turned = measure("turned-out.vdb", "density", 0);
    CHECK_NEAR(turned.steepness * 1e4 / plain.steepness, 1, 1e-3);
    CHECK_BELOW(fx_v3_length(fx_v3_from(fx_d3_sub(turned.centre, fx_affine_point(&to_file, plain.centre)))),
                0.01);
}

TEST(sweeten_offers_noise, "unit/sweeten/without-a-velocity-it-offers-noise") {
    write_ball("in.vdb", (ball){0, 0, false, NULL});
    expect(1, "in.vdb -o out.vdb", "in.vdb: it has no velocity grid. Give --noise");
    CHECK(succeeds("test ! -e out.vdb"));
    const double plain = steepness_with("--noise --strength 0"), noisy = steepness_with("--noise");
    CHECK(noisy > 1.2 * plain);
    check_same_shape(measure("out.vdb", "density", 0), measure("in.vdb", "density", 0));
    CHECK(steepness_with("--noise --seed 1") != noisy);

    write_ball("in.vdb", (ball){0, 0, true, NULL});
    expect(0, "in.vdb -o out.vdb", "adds little detail; add --noise");
    write_ball("in.vdb", usual);
    CHECK(steepness_with("--noise --velocity none") == noisy);
}

TEST(sweeten_survives_speed, "unit/sweeten/a-wild-velocity-stays-near") {
    write_ball("in.vdb", (ball){0, 1e12f, true, NULL});
    steepness_with("");
    CHECK_NEAR(measure("out.vdb", "density", 0).mass / measure("in.vdb", "density", 0).mass, 1, 0.5);
}

TEST(sweeten_real_files, "unit/sweeten/files-from-openvdb") {
    CHECK(test_shell("ln -s \"$(realpath '%s')\" '%s'", test_input("volumes"), test_scratch("v")).status ==
          0);
    expect(0, "v/v10_blosc_multi.vdb -o out.vdb",
           "keeping \"heat\", \"id\", \"vel\", \"density_moved\", \"empty\"");
    check_same_shape(measure("out.vdb", "heat", 0), measure("v/v10_blosc_multi.vdb", "heat", 0));
    expect(0, "v/v10_blosc_multi.vdb -o out.vdb --grids density,density_moved",
           "resampling \"density_moved\"");
    check_same_shape(measure("out.vdb", "density_moved", 0),
                     measure("v/v10_blosc_multi.vdb", "density_moved", 0));
    expect(0, "v/v13_blosc_halfgrid.vdb -o out.vdb --noise", "1 written");
    check_same_shape(measure("out.vdb", "density", 0), measure("v/v13_blosc_halfgrid.vdb", "density", 0));
    CHECK(measure("out.vdb", "density", 0).half);
    expect(1, "v/v10_blosc_multi.vdb -o out.vdb --grids id", "\"id\": it holds integers");
    expect(1, "v/v13_blosc_half.vdb -o out.vdb", "it has no fog to sweeten");
    expect(1, "v/v13_blosc_half.vdb -o out.vdb --grids surface", "it is a level set");
    expect(1, "v/v13_zip_stream_codes.vdb -o out.vdb --noise", "its tiles expand to");
}

/* ==== Refusals ======================================================================================== */

TEST(sweeten_refuses, "unit/sweeten/refusals") {
    write_ball("in.vdb", usual);
    CHECK(succeeds("head -c 2000 in.vdb > cut.vdb"));
    expect(2, "in.vdb", "-o is missing");
    expect(2, "in.vdb -o out.ply", "must end in .vdb");
    expect(2, "in.vdb -o out.####.vdb", "out.####.vdb is a sequence, but in.vdb is one file");
    expect(2, "in.####.vdb -o out.vdb", "in.####.vdb is a sequence");
    expect(2, "in.vdb -o out.vdb --method sugar", "gridless, selma or wavelet");
    expect(2, "in.vdb -o out.vdb --steps 1000000", "--steps is 1000000");
    expect(2, "in.vdb -o out.vdb --cell-size 0", "--cell-size is 0");
    expect(2, "in.vdb -o out.vdb --velocity none", "needs --noise");
    expect(1, "absent.vdb -o out.vdb", "absent.vdb: cannot open it");
    expect(1, "in.####.vdb -o out.####.vdb", "no file matches");
    expect(1, "cut.vdb -o out.vdb", "cut.vdb: byte");
    expect(1, "in.vdb -o out.vdb --grids density,soot", "no grid \"soot\"; it has \"density\"");
    expect(1, "in.vdb -o out.vdb --grids vel", "it is the velocity");
    expect(1, "in.vdb -o out.vdb --velocity age", "it is no vector");
    expect(1, "in.vdb -o out.vdb --velocity age,age", "one name or three");
    expect(1, "in.vdb -o out.vdb --cell-size 1e-5", "GiB; the limit is 16");
    expect(1, "in.vdb -o out.vdb --cell-size 0.005 --method wavelet", "the least is 0.00625");
    expect(1, "in.vdb -o out.vdb --cell-size 5", "no refinement of 0.1");
    expect(1, "in.vdb -o in.vdb/out.vdb", "in.vdb/out.vdb: cannot write it");
    CHECK(strcmp(in_scratch("ls -A | grep vdb").out, "cut.vdb\nin.vdb\n") == 0);
}

TEST(sweeten_spares_input, "unit/sweeten/the-input-is-never-overwritten") {
    write_frames(9, 10);
    CHECK(succeeds(
        "cp in.0009.vdb copy && ln -s . here && ln in.0009.vdb a.vdb.tmp && ln -s in.0009.vdb b.10.vdb"));
    expect(1, "in.0009.vdb -o here/in.0009.vdb", "would overwrite the input in.0009.vdb");
    expect(1, "in.0009.vdb -o a.vdb", "would overwrite");
    expect(1, "in.####.vdb -o ./in.####.vdb", "would overwrite");
    expect(1, "in.####.vdb -o b.#.vdb", "b.10.vdb: it would overwrite the input in.0009.vdb");
    CHECK(succeeds("cmp copy in.0009.vdb && test ! -e b.9.vdb"));
}

/* ==== Sequences ======================================================================================= */

#define FRAMES "in.####.vdb --grids density -o "
#define WAVELET " --method wavelet --cell-size 0.05 --steps 1"

TEST(sweeten_resumes, "unit/sweeten/a-sequence-redoes-only-what-is-stale") {
    write_frames(8, 9);
    write_frames(11, 11);
    expect(0, FRAMES "deep/whole/a.###.vdb --threads 1",
           "no file for 1 of the frames 8 to 11; the first is 10");
    CHECK(strcmp(in_scratch("ls -A deep/whole").out, "a.008.vdb\na.009.vdb\na.011.vdb\n") == 0);
    check_same_shape(measure("deep/whole/a.011.vdb", "density", 0), measure("in.0011.vdb", "density", 0));
    CHECK(succeeds(
        "cp -r deep/whole part && rm part/a.008.vdb && head -c 9000 deep/whole/a.011.vdb > part/a.011.vdb"));
    expect(0, FRAMES "part/a.###.vdb --threads 3", "2 written, 1 up to date\n");
    CHECK(succeeds("diff -r deep/whole part"));
    write_ball("in.0009.vdb", (ball){0, 1, true, NULL});
    expect(0, FRAMES "part/a.###.vdb", "1 written, 2 up to date\n");
    expect(0, "'in.$F4.vdb' --grids density -o 'part/a.${F3}.vdb'", "3 up to date\n");
    expect(0, FRAMES "part/a.###.vdb --steps 2", "3 written");
}

TEST(sweeten_resumes_wavelet, "unit/sweeten/wavelet-goes-on-from-its-checkpoint") {
    write_frames(8, 9);
    CHECK(succeeds("echo broken > in.0010.vdb"));
    expect(1, FRAMES "part/a.#.vdb" WAVELET, "in.0010.vdb: byte");
    write_frames(10, 11);
    expect(0, FRAMES "part/a.#.vdb --threads 3" WAVELET, "2 written, 2 up to date\n");
    expect(0, FRAMES "whole/a.#.vdb --threads 1" WAVELET, "4 written");
    CHECK(succeeds("diff -r whole part"));
    check_same_shape(measure("part/a.11.vdb", "density", 0), measure("in.0011.vdb", "density", 0));

    CHECK(succeeds("rm part/a.9.vdb"));
    expect(0, FRAMES "part/a.#.vdb" WAVELET, "1 written, 3 up to date (1 of them worked out again)");
    CHECK(succeeds("rm part/a.11.vdb && truncate -s 999 part/.a.#.vdb.checkpoint"));
    expect(0, FRAMES "part/a.#.vdb" WAVELET, "starting from the first frame");
    CHECK(succeeds("diff -r whole part"));

    write_ball("in.0009.vdb", (ball){0, 1, true, NULL});
    expect(0, FRAMES "part/a.#.vdb" WAVELET, "3 written");
    CHECK(measure("part/a.11.vdb", "density", 0).mass != measure("whole/a.11.vdb", "density", 0).mass);
}
