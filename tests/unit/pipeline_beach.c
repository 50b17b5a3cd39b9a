/* Shots of a car on a beach: what is written, where, and what an edit redoes. */
#include "../../examples/io/io_read.h"
#include "pipeline_desk.h"

static void begin_beach(desk_car car, const char *more) {
    char text[2048];
    snprintf(text, sizeof text,
             "[shot]\npreset = beach\ninput = car.usda\nquality = 0.35\nend = 6\n[gas]\ncell_size = 0.12\n"
             "[preview]\nenabled = no\n%s",
             more);
    desk_write_car("car.usda", car);
    desk_write("shot.ini", text);
}

/* Of a frame's grains, in its file's axes and units. */
typedef struct spray {
    size_t count;
    fx_bounds box;
    fx_vec3 velocity; /* the mean */
    float lowest;     /* along the `up` that was asked for */
} spray;

static spray spray_of(const char *name, fx_vec3 up) {
    io_scene scene;
    CHECK_OK(io_read_scene(test_scratch(name), NULL, &scene, &test_error));
    CHECK(scene.part_count == 1);
    const fx_mesh *mesh = scene.parts[0].mesh;
    const fx_affine to_file = io_scene_transform(&scene, 0, 0);
    const fx_column *velocities = fx_points_find(mesh->vertices, "velocity");
    spray made = {mesh->vertex_count, fx_bounds_empty(), {0, 0, 0}, FX_FAR};
    for (size_t v = 0; v < made.count; v++) {
        const fx_vec3 p = fx_v3_from(fx_affine_point(&to_file, fx_d3_from(mesh->positions[v])));
        made.box = fx_bounds_add(made.box, p);
        made.lowest = fx_minf(made.lowest, fx_v3_dot(p, up));
        made.velocity = fx_v3_madd(made.velocity, *(const fx_vec3 *)fx_column_at(velocities, v, 0),
                                   1 / (float)made.count);
    }
    io_scene_free(&scene);
    return made;
}

static const fx_vec3 y_up = {0, 1, 0};

TEST(beach_results, "unit/pipeline/beach/a-car-throws-sand-stones-and-dust") {
    begin_beach((desk_car){0}, "");
    CHECK(!strstr(desk_run("-o out"), "warning"));
    const spray sand = spray_of("out/sand.0006.usda", y_up);
    test_note("%zu grains at %.1f m/s, from %.3f to %.2f m up", sand.count, sand.velocity.z, sand.lowest,
              sand.box.hi.y);
    CHECK(sand.count > 50 && sand.velocity.z < -1 && sand.box.hi.y > 0.3f && sand.lowest > -1e-3f);
    CHECK_NEAR(desk_figure_of("out", "sand", 5, "written"), sand.count, 0);
    CHECK(desk_figure_of("out", "sand", 5, "grains") > 2 * (double)sand.count);
    CHECK(desk_figure_of("out", "stones", 5, "stones") > 20 && desk_read_cloud("out/dust.0006.vdb").sum > 0);
    const char *shot = desk_shell("cat out/shot.usda").out;
    CHECK_HAS(shot, "def Points \"sand\"");
    CHECK_HAS(shot, "def PointInstancer \"stones\"");
    CHECK_HAS(shot, "def Volume \"dust\"");
    desk_run("-o out --frames 1 --set sand.buried=yes");
    CHECK_NEAR(desk_figure_of("out", "sand", 0, "written"), desk_figure_of("out", "sand", 0, "grains"), 0);
}

TEST(beach_spaces, "unit/pipeline/beach/results-are-in-the-inputs-axes-and-units") {
    begin_beach((desk_car){.z_up = true, .units_per_metre = 100, .first_frame = 101, .x = 5000}, "");
    desk_run("-o out --set shot.end=104");
    const spray sand = spray_of("out/sand.0104.usda", fx_v3(0, 0, 1));
    CHECK(sand.box.hi.z > 20 && sand.lowest > -0.1f && sand.velocity.y > 100);
    CHECK_NEAR((sand.box.lo.x + sand.box.hi.x) / 2, 500000, 40);
}

TEST(beach_slope, "unit/pipeline/beach/the-ground-need-not-be-level") {
    static const char *const grounds[] = {"", "[ground]\nparts = */road\n"};
    const float climb = 12 * (float)FX_PI / 180;
    for (int g = 0; g < 2; g++) {
        begin_beach(
            (desk_car){.climb = 12, .extras = g ? DESK_MESH("road", DESK_SQUARE, "0,0,0", "30,1,30") : NULL},
            grounds[g]);
        desk_run("-o out --overwrite --set sand.gain=0 --set sand.sink=0.12 --set sand.depth=0.2 --set "
                 "stones.enabled=no");
        const spray sand = spray_of("out/sand.0006.usda", fx_v3(0, cosf(climb), -sinf(climb)));
        CHECK(sand.count > 10);
        CHECK_NEAR(sand.lowest, 0, 0.02);
    }
}

TEST(beach_resume, "unit/pipeline/beach/a-resumed-run-is-the-same") {
    begin_beach((desk_car){0}, "[output]\ncheckpoint_every = 3\n");
    desk_run("-o whole --threads 2");
    desk_run("-o parts --frames 3");
    const char *said = desk_run("-o parts");
    CHECK_HAS(said, "sand/simulate: to do: 3 of 6");
    CHECK(desk_shell(
              "for f in sand.0006.usda stones.0006.usda shot.usda; do cmp whole/$f parts/$f || exit; done")
              .status == 0);
}

TEST(beach_edits, "unit/pipeline/beach/an-edit-redoes-only-its-own-element") {
    begin_beach((desk_car){0}, "");
    desk_run("-o out --frames 2");
    const double stones = desk_figure_of("out", "stones", 1, "stones");
    const char *said = desk_run("-o out --frames 2 --set stones.gain=3 --set dust.gain=2");
    CHECK(strstr(said, "stones/simulate: stale") && !strstr(said, "sand/simulate: stale"));
    CHECK_NEAR(desk_figure_of("out", "stones", 1, "stones"), 3 * stones, 0.5 * stones);
    said = desk_run("-o out --frames 2 --set stones.gain=3 --set dust.gain=2 --set sand.sink=0.05");
    CHECK(strstr(said, "sand/simulate: stale") && !strstr(said, "stones/simulate: stale") &&
          !strstr(said, "dust/simulate: stale"));
    desk_run("-o out --frames 2 --set wheel.RL.gain=0 --set wheel.RR.gain=0");
    CHECK(desk_figure_of("out", "stones", 1, "stones") == 0);
    desk_run("-o bare --frames 1 --set sand.enabled=no --set stones.enabled=no");
    CHECK(desk_shell("ls bare | grep -E 'sand|stones'").status == 1);
}

TEST(beach_props, "unit/pipeline/beach/a-kill-region-takes-grains-and-stones") {
    begin_beach((desk_car){0}, "[kill.all]\nradius = 50\ndrain = 3: 0, 4: 1000\n");
    desk_run("-o out --frames 5");
    CHECK(desk_figure_of("out", "sand", 1, "grains") > 500);
    CHECK_BELOW(desk_figure_of("out", "sand", 4, "grains"), 20);
    CHECK_NEAR(desk_figure_of("out", "stones", 4, "stones"), desk_figure_of("out", "stones", 4, "born"), 0);
}

TEST(beach_pictures, "unit/pipeline/beach/sand-and-stones-are-drawn") {
    static const char *const options[] = {"", "--set sand.enabled=no", "--set stones.enabled=no"};
    begin_beach((desk_car){0}, "[stones]\nsize = 0.2\n");
    for (int i = 0; i < 3; i++) {
        char text[256];
        snprintf(text, sizeof text, "-o out --frames 2 --set preview.enabled=yes --set preview.width=64 %s",
                 options[i]);
        desk_run(text);
        CHECK(desk_shell("cp out/preview.0002.png %d.png; cmp 0.png %d.png", i, i).status == (i > 0));
    }
}

TEST(beach_refusals, "unit/pipeline/beach/impossible-sand-is-refused") {
    begin_beach((desk_car){0}, "");
    desk_refused("fx run shot.ini -o out --set sand.grain_size=0.0001", "too fine");
    desk_refused("fx run shot.ini -o out --set sand.grain_size=2", "does not fit");
    desk_refused("fx run shot.ini -o out --set sand.sink=0.2 --set sand.depth=0.1", "sand.depth");
    desk_refused("fx run shot.ini -o out --set sand.fricton=1", "friction");
}
