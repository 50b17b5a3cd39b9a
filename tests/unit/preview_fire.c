/* Black-body colour, flames and tinted smoke in the preview, and in fx preview. */
#include "../../examples/io/io_png.h"
#include "../../examples/io/io_vdb.h"
#include "../../examples/preview/preview_blackbody.h"
#include "../../examples/preview/preview_render.h"
#include "../kit.h"

/* ==== Black bodies ==================================================================================== */

TEST(locus, "unit/preview/black-body-lies-on-the-planckian-locus") {
    /* K, and CIE 1931 x and y. 2856 K is illuminant A. */
    const double known[][3] = {{1000, 0.6528, 0.3444}, {1500, 0.5857, 0.3931}, {2000, 0.5267, 0.4133},
                               {2856, 0.4476, 0.4074}, {4000, 0.3805, 0.3768}, {6500, 0.3135, 0.3237},
                               {10000, 0.2807, 0.2884}};
    double worst = 0;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        fx_dvec3 xyz = preview_blackbody_xyz(known[i][0]);
        double sum = xyz.x + xyz.y + xyz.z, off = hypot(xyz.x / sum - known[i][1], xyz.y / sum - known[i][2]);
        CHECK_BELOW(off, 0.005);
        worst = fmax(worst, off);
    }
    test_note("furthest from the locus: %.4f", worst);
    /* The candela was once defined by the black body at which platinum freezes. */
    CHECK_NEAR(preview_blackbody_xyz(2042).y, 6e5, 0.02 * 6e5);
}

TEST(palette, "unit/preview/flame-colour-brightens-and-whitens") {
    fx_vec3 cooler = preview_flame_colour(800);
    CHECK(cooler.x > 5 * cooler.y);
    for (int kelvin = 900; kelvin <= 6000; kelvin += 100) {
        fx_vec3 hotter = preview_flame_colour((float)kelvin);
        CHECK(hotter.x > cooler.x && hotter.y / hotter.x >= 0.999f * cooler.y / cooler.x);
        cooler = hotter;
    }
    CHECK(cooler.z > 0.8f * cooler.x);
    const float dark[] = {600, 0, -1, NAN};
    for (int i = 0; i < 4; i++) CHECK(fx_v3_length(preview_flame_colour(dark[i])) == 0);
    CHECK(isfinite(preview_flame_colour(INFINITY).x));
}

/* ==== Pictures ======================================================================================== */

enum { SIDE = 48 }; /* pixels */
#include "preview_shot.h"

static const fx_vec3 eye = {0, 2, 9}, middle = {0, 1.2f, 0};

static fx_grid *make_grid(int channels, float cell_size, float background) {
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = fx_domain_unbounded(cell_size);
    desc.channels = channels;
    desc.background[0] = background;
    fx_grid *grid = NULL;
    CHECK_OK(fx_grid_create(&desc, &grid, &test_error));
    return grid;
}

/* A ball of radius 0.8 m. */
static fx_grid *fill_ball(fx_grid *grid, int channel, fx_vec3 centre, float value) {
    const fx_domain *domain = &fx_grid_inspect(grid)->domain;
    fx_bounds box = fx_bounds_grow(fx_bounds_of(centre, centre), 1);
    fx_cells cells = fx_domain_box(box.lo, box.hi, domain->cell_size).cells;
    EACH_CELL(cells) {
        if (fx_v3_distance(fx_domain_centre(domain, i, j, k), centre) < 0.8f)
            kit_set(grid, channel, i, j, k, value);
    }
    return grid;
}

static fx_grid *make_ball(fx_vec3 centre, float value) {
    return fill_ball(make_grid(1, 0.1f, 0), 0, centre, value);
}

/* Grey smoke. The volume owns its grids. */
static preview_volume make_fire(fx_vec3 smoke_centre, float heat) {
    preview_volume volume = preview_volume_of(make_ball(smoke_centre, 1));
    volume.temperature = make_ball(middle, heat);
    volume.colour = fx_v3(0.3f, 0.3f, 0.3f);
    volume.extinction = 3;
    return volume;
}

static void free_fire(const preview_volume *volume) {
    fx_grid_destroy((fx_grid *)volume->density);
    fx_grid_destroy((fx_grid *)volume->temperature);
    fx_grid_destroy((fx_grid *)volume->tint);
}

static preview_scene scene_of(const preview_volume *volume, fx_vec3 target, float field_of_view) {
    preview_scene scene = preview_scene_defaults();
    scene.width = scene.height = SIDE;
    scene.ground = PREVIEW_STUDIO;
    scene.camera = preview_look_at(eye, target, field_of_view);
    scene.volumes = volume;
    scene.volume_count = 1;
    return scene;
}

static shot wide_shot(const preview_volume *volume) {
    return take(scene_of(volume, middle, 0.5f));
}

/* The mean levels, 0 to 255, of the middle 4 by 4 pixels. */
static fx_vec3 centre_of(shot taken) {
    fx_vec3 sum = {0, 0, 0};
    for (int i = 0; i < 16; i++) {
        const unsigned char *rgb = taken.rgb[SIDE / 2 - 2 + i / 4][SIDE / 2 - 2 + i % 4];
        sum = fx_v3_add(sum, fx_v3(rgb[0], rgb[1], rgb[2]));
    }
    return fx_v3_scale(sum, 1.0f / 16);
}

static fx_vec3 colour_at(const preview_volume *volume, fx_vec3 point) {
    return centre_of(take(scene_of(volume, point, 0.1f)));
}

/* In levels, over all pixels and channels. */
static double mean_difference(shot a, shot b) {
    const unsigned char *first = (const unsigned char *)&a, *second = (const unsigned char *)&b;
    double sum = 0;
    for (size_t i = 0; i < sizeof a; i++) sum += abs(first[i] - second[i]);
    return sum / sizeof a;
}

TEST(hotter, "unit/preview/hotter-flames-are-brighter-and-whiter") {
    const float heats[] = {650, 850, 1100, 3200};
    fx_vec3 seen[4];
    for (int i = 0; i < 4; i++) {
        preview_volume fire = make_fire(middle, heats[i]);
        fire.colour = fx_v3(0, 0, 0); /* so that no daylight is mixed in */
        seen[i] = colour_at(&fire, middle);
        test_note("%.0f K above the air: %.0f %.0f %.0f", heats[i], seen[i].x, seen[i].y, seen[i].z);
        CHECK(seen[i].x >= seen[i].y && seen[i].y >= seen[i].z);
        CHECK(i == 0 || (seen[i].y > seen[i - 1].y + 10 && seen[i].z > seen[i - 1].z));
        free_fire(&fire);
    }
    CHECK(seen[0].x > seen[0].y + 50 && seen[3].z > 240);
}

TEST(unlit, "unit/preview/no-glow-when-cold-or-turned-off") {
    preview_volume warm = make_fire(middle, 350), hot = make_fire(middle, 800), plain = hot;
    plain.temperature = NULL;
    CHECK(mean_difference(wide_shot(&warm), wide_shot(&plain)) == 0);
    CHECK(mean_difference(wide_shot(&hot), wide_shot(&plain)) > 3);
    float usual = colour_at(&hot, middle).y;
    hot.glow = 4;
    CHECK(colour_at(&hot, middle).y > usual + 30);
    hot.glow = 0;
    CHECK(mean_difference(wide_shot(&hot), wide_shot(&plain)) == 0);
    free_fire(&warm);
    free_fire(&hot);
}

TEST(clean_flame, "unit/preview/flames-show-without-smoke") {
    preview_volume fire = preview_volume_of(make_grid(1, 0.1f, 0));
    fire.temperature = make_ball(middle, 1500);
    fx_vec3 seen = colour_at(&fire, middle);
    CHECK(seen.x > 220 && seen.z < 130);
    CHECK_NEAR(preview_volume_bounds(&fire).hi.y, 2, 0.01);
    free_fire(&fire);
}

TEST(firelight, "unit/preview/flames-light-smoke-and-ground") {
    const fx_vec3 lit[] = {{1.3f, 1.2f, 0.6f}, {-0.5f, 0, 1}}; /* smoke beside the flame, and the floor */
    preview_volume fire = make_fire(fx_v3(1.8f, 1.2f, 0), 2000), out = fire;
    out.glow = 0;
    for (int i = 0; i < 2; i++) {
        fx_vec3 gain = fx_v3_sub(colour_at(&fire, lit[i]), colour_at(&out, lit[i]));
        test_note("%s gains %.0f %.0f %.0f", i ? "ground" : "smoke", gain.x, gain.y, gain.z);
        CHECK(gain.x > 15 && gain.x > gain.z + 10);
    }
    free_fire(&fire);
}

TEST(sooty, "unit/preview/smoke-hides-a-flame-behind-it") {
    preview_volume fire = make_fire(fx_v3(0, 1.4f, 2), 1500);
    fire.colour = fx_v3(0, 0, 0);
    fire.extinction = 10;
    CHECK_BELOW(colour_at(&fire, middle).x, 10);
    fire.extinction = 0;
    CHECK(colour_at(&fire, middle).x > 220);
    free_fire(&fire);
}

TEST(tinted, "unit/preview/tint-colours-each-cell") {
    const fx_vec3 left = {-1.8f, 1.2f, 0}, right = {1.8f, 1.2f, 0};
    preview_volume volume =
        preview_volume_of(fill_ball(fill_ball(make_ball(middle, 1), 0, left, 1), 0, right, 1));
    volume.extinction = 3;
    preview_volume green = volume, plain = volume;
    green.colour = fx_v3(0, 0.7f, 0);
    volume.tint = fill_ball(fill_ball(make_grid(3, 0.1f, 0), 1, left, 0.7f), 2, right, 0.7f);
    fx_vec3 blue = colour_at(&volume, right);
    CHECK(blue.z > blue.x + 50 && blue.z > blue.y + 50);
    /* A tint is the same as that colour, and where it is blank the volume's own shows. */
    CHECK_BELOW(fx_v3_distance(colour_at(&volume, left), colour_at(&green, left)), 6);
    CHECK_BELOW(fx_v3_distance(colour_at(&volume, middle), colour_at(&plain, middle)), 6);
    free_fire(&volume);
}

TEST(wild, "unit/preview/wild-fire-is-the-same-on-any-threads") {
    const float values[] = {NAN, INFINITY, -INFINITY, 1e30f, -5};
    fx_grid *heat = make_ball(middle, 1500), *tint = make_grid(3, 0.1f, 0);
    preview_volume fire = preview_volume_of(make_ball(middle, 1));
    fire.temperature = heat;
    fire.tint = tint;
    for (int i = 0; i < 5; i++) {
        kit_set(heat, 0, i, 12, 0, values[i]);
        kit_set(tint, i % 3, i, 12, 0, values[i]);
    }
    preview_scene scene = scene_of(&fire, middle, 0.5f);
    shot first = take(scene);
    CHECK(first.rgb[SIDE - 1][0][0] > 100 &&
          centre_of(first).x > 220); /* a NaN in a lamp would blacken both */
    scene.host.threads = kit_backward_threads();
    CHECK(mean_difference(first, take(scene)) == 0);
    free_fire(&fire);
}

static void check_refused(const fx_grid *temperature, float glow, const fx_grid *tint, const char *words) {
    preview_volume volume = preview_volume_of(make_ball(middle, 1));
    volume.temperature = temperature;
    volume.glow = glow;
    volume.tint = tint;
    preview_scene scene = scene_of(&volume, middle, 0.5f);
    preview_picture picture;
    CHECK_FAILS(preview_render(&scene, &picture, &test_error), words);
    CHECK(!picture.rgb);
    free_fire(&volume);
}

TEST(refused, "unit/preview/bad-fire-is-refused") {
    check_refused(make_ball(middle, 1500), -1, NULL, "glow is -1");
    check_refused(make_ball(middle, 1500), NAN, NULL, "glow is");
    check_refused(make_grid(1, 0.1f, 293), 1, NULL, "temperature's background is 293");
    check_refused(make_grid(1, 0.2f, 0), 1, NULL, "temperature's cell size is 0.2");
    check_refused(NULL, 1, make_grid(1, 0.1f, 0), "tint needs 3 channels");
    check_refused(NULL, 1, kit_grid(fx_domain_unbounded(0.1f), FX_STORAGE_SPARSE, 3, 0), "tint is staggered");
}

/* ==== The command ===================================================================================== */

/* A ball of smoke and one more grid, which this destroys. */
static const char *write_with(const char *file, const char *name, fx_grid *grid) {
    fx_grid *density = make_ball(middle, 1);
    io_vdb_kind kind = fx_grid_inspect(grid)->channels == 3 ? IO_VDB_VELOCITY : IO_VDB_SCALAR;
    const io_vdb_field fields[] = {{.name = "density", .grid = density},
                                   {.name = name, .grid = grid, .kind = kind}};
    const char *path = test_scratch(file);
    CHECK_OK(io_write_vdb(path, fields, 2, NULL, NULL, NULL, &test_error));
    fx_grid_destroy(density);
    fx_grid_destroy(grid);
    return path;
}

static test_output run_preview(const char *input, const char *options) {
    return test_shell("'%s' preview '%s' -o '%s' --size %dx%d %s", test_program(), input,
                      test_scratch("picture.png"), SIDE, SIDE, options);
}

/* It must say `words`. */
static shot preview(const char *input, const char *options, const char *words) {
    test_output run = run_preview(input, options);
    if (run.status != 0 || !strstr(run.err, words)) test_fail(__FILE__, __LINE__, "%s", run.err);
    io_bytes bytes;
    io_image image;
    CHECK_OK(io_read_file(test_scratch("picture.png"), &bytes, &test_error));
    CHECK_OK(io_decode_png("picture.png", bytes.data, bytes.size, &image, &test_error));
    shot taken;
    for (int i = 0; i < SIDE * SIDE; i++) memcpy(taken.rgb[i / SIDE][i % SIDE], image.pixels + 4 * i, 3);
    io_image_free(&image);
    io_bytes_free(&bytes);
    return taken;
}

TEST(guess, "unit/preview/command-guesses-the-unit-of-temperature") {
    const char *kelvin = write_with("kelvin.vdb", "temperature", make_ball(middle, 2000));
    const char *normalised = write_with("one.vdb", "Temperature", make_ball(middle, 4));
    const char *absolute =
        write_with("absolute.vdb", "temperature", fill_ball(make_grid(1, 0.1f, 293), 0, middle, 2293));
    shot flame = preview(kelvin, "", "looks like kelvin"), smoke = preview(kelvin, "--glow 0", "");
    CHECK(centre_of(flame).x > 250 && centre_of(smoke).x < 230);
    CHECK(mean_difference(smoke, preview(kelvin, "--grid density", "")) == 0);
    CHECK(mean_difference(smoke, flame) > 10);
    CHECK_BELOW(mean_difference(flame, preview(normalised, "", "500 K a unit (a guess")), 0.1);
    CHECK_BELOW(mean_difference(flame, preview(absolute, "", "2000 K above the air")), 0.1);
    CHECK(mean_difference(smoke, preview(normalised, "--kelvin 1", "as asked")) == 0);
}

TEST(warm, "unit/preview/command-keeps-warm-smoke-white") {
    const char *warm = write_with("warm.vdb", "temperature", make_ball(middle, 480));
    CHECK_BELOW(mean_difference(preview(warm, "", ""), preview(warm, "--glow 0", "")), 2);
}

TEST(other_cells, "unit/preview/command-lines-up-grids-of-other-sizes") {
    const fx_vec3 above = {0.4f, 2.2f, 0};
    const char *same = write_with("same.vdb", "temperature", make_ball(above, 1500));
    const char *finer = write_with("finer.vdb", "heat", fill_ball(make_grid(1, 0.07f, 0), 0, above, 1500));
    shot flame = preview(same, "", "");
    CHECK_BELOW(mean_difference(flame, preview(finer, "--grid density --temperature heat", "\"heat\"")), 2);
    CHECK(mean_difference(flame, preview(finer, "", "")) > 10);
    fx_grid *vast = make_grid(1, 1000, 0);
    kit_set(vast, 0, 0, 0, 0, 1500);
    test_output run = run_preview(write_with("vast.vdb", "temperature", vast), "");
    CHECK(run.status == 1 && strstr(run.err, "the limit is"));
}

TEST(coloured, "unit/preview/command-colours-smoke") {
    const char *usual = write_with("usual.vdb", "Cd", fill_ball(make_grid(3, 0.1f, 0), 1, middle, 0.7f));
    const char *other = write_with("other.vdb", "dye", fill_ball(make_grid(3, 0.1f, 0), 1, middle, 0.7f));
    shot green = preview(usual, "", "\"Cd\"");
    CHECK(centre_of(green).y > centre_of(green).x + 50);
    CHECK(mean_difference(green, preview(other, "--colour dye", "\"dye\"")) == 0);
    const char *scalar = write_with("scalar.vdb", "Cd", make_ball(middle, 1));
    CHECK(mean_difference(preview(other, "", ""), preview(scalar, "", "is ignored")) == 0);
}

TEST(fire_misuse, "unit/preview/command-explains-bad-fire-options") {
    const char *file = write_with("a.vdb", "heat", make_ball(middle, 1500));
    test_output absent = run_preview(file, "--temperature flame"),
                scalar = run_preview(file, "--colour heat");
    CHECK(absent.status == 1 && strstr(absent.err, "no scalar grid \"flame\""));
    CHECK(scalar.status == 1 && strstr(scalar.err, "no vector grid \"heat\""));
    CHECK(run_preview(file, "--kelvin 0").status == 2 && run_preview(file, "--glow -1").status == 2);
    preview(file, "--kelvin 2", "--kelvin is ignored");
}
