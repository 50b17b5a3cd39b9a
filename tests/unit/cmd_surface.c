/* fx surface, on small blocks of particles of our own, and on other programs' files. */
#include "../../examples/io/io_read.h"
#include "../../fx_mesh.h"
#include "pipeline_desk.h"

#define SPACING 0.1
#define SIDE 6 /* particles along each edge of a block */

/* ==== Particles ======================================================================================= */

/* All zero is a still block from the origin, with a "heat" that is its particles' first x. */
typedef struct block {
    fx_dvec3 corner;
    double speed;   /* along x; the block is where that has taken it since frame 1, at 24 a second */
    double jitter;  /* spacings, and another in each frame */
    double stray;   /* x of one more particle, which moves at 10 along y */
    double heat;    /* added */
    int side;       /* 0 for SIDE; -1 for no particles */
    const char *as; /* the names of the eight numbers after the position */
} block;

static const char usual_names[] = "vx vy vz id heat size mass age",
                  no_velocity[] = "a b c id heat size mass age",
                  nameless[] = "a b c number heat size mass age";

static void write_block(const char *name, block made, int frame) {
    const int side = made.side < 0 ? 0 : made.side ? made.side : SIDE, count = side * side * side;
    FILE *file = fopen(test_scratch(name), "w");
    CHECK(file);
    fprintf(file, "ply\nformat ascii 1.0\nelement vertex %d\n", count + (made.stray != 0));
    fputs("property double x\nproperty double y\nproperty double z\n", file);
    const char *names = made.as ? made.as : usual_names;
    for (int n = 0; n < 8; n++) {
        const int size = (int)strcspn(names, " ");
        fprintf(file, "property %s %.*s\n", n == 3 ? "int" : "float", size, names);
        names += size + (n < 7);
    }
    fputs("end_header\n", file);
    for (int row = 0; row < count; row++) {
        const int id = (row + 7 * frame) % count, at[3] = {id % side, id / side % side, id / side / side};
        double p[3];
        for (int a = 0; a < 3; a++)
            p[a] =
                SPACING * (at[a] + made.jitter * (fx_random((uint32_t)(3 * frame + a), (uint64_t)id) - 0.5));
        fprintf(file, "%.6f %.6f %.6f %g 0 0 %d %g 0.12 1 2\n",
                made.corner.x + p[0] + made.speed * (frame - 1) / 24, made.corner.y + p[1],
                made.corner.z + p[2], made.speed, id, made.heat + SPACING * at[0]);
    }
    if (made.stray != 0) fprintf(file, "%g 0 0 0 10 0 %d 0 0.12 1 2\n", made.stray, count);
    CHECK(fclose(file) == 0);
}

static void write_frames(const char *stem, block made, int first, int last) {
    for (int frame = first; frame <= last; frame++) {
        char name[64];
        snprintf(name, sizeof name, "%s.%04d.ply", stem, frame);
        write_block(name, made, frame);
    }
}

static const block still = {.side = SIDE}, shaking = {.speed = 2.4, .jitter = 0.5};

/* ==== Running and measuring =========================================================================== */

/* Returns what it said. */
static const char *expect(int status, const char *arguments) {
    const test_output output = desk_shell("fx surface %s", arguments);
    if (output.status != status || *output.out)
        test_fail(__FILE__, __LINE__, "%s: status %d: %s", arguments, output.status, output.err);
    return output.err;
}

static void says(int status, const char *arguments, const char *words) {
    const char *said = expect(status, arguments);
    CHECK_HAS(said, words);
}

static bool succeeds(const char *command) {
    return desk_shell("%s", command).status == 0;
}

typedef struct shape {
    size_t vertices, shells;
    double volume, area;
    fx_dvec3 lo, hi;
} shape;

/* It must be closed. */
static shape measure(const char *name) {
    io_scene scene;
    shape found = {.lo = {1e30, 1e30, 1e30}, .hi = {-1e30, -1e30, -1e30}};
    CHECK_OK(io_read_scene(test_scratch(name), NULL, &scene, &test_error));
    CHECK(scene.part_count == 1);
    const fx_mesh *mesh = scene.parts[0].mesh;
    const fx_affine place = io_scene_transform(&scene, 0, scene.start);
    const fx_triangles triangles = fx_mesh_triangles(mesh);
    fx_topology topology;
    CHECK_OK(fx_triangles_topology(&triangles, NULL, &topology, NULL, &test_error));
    CHECK(topology.open_edges == 0 && topology.misoriented_edges == 0);
    found.vertices = mesh->vertex_count;
    found.shells = topology.shells;
    for (size_t v = 0; v < mesh->vertex_count; v++) {
        const fx_dvec3 p = fx_affine_point(&place, fx_d3_from(mesh->positions[v]));
        found.lo = fx_d3(fmin(found.lo.x, p.x), fmin(found.lo.y, p.y), fmin(found.lo.z, p.z));
        found.hi = fx_d3(fmax(found.hi.x, p.x), fmax(found.hi.y, p.y), fmax(found.hi.z, p.z));
    }
    for (const uint32_t *t = mesh->indices; t < mesh->indices + 3 * mesh->triangle_count; t += 3) {
        const fx_vec3 a = mesh->positions[t[0]];
        const fx_vec3 n =
            fx_v3_cross(fx_v3_sub(mesh->positions[t[1]], a), fx_v3_sub(mesh->positions[t[2]], a));
        found.volume += fx_v3_dot(fx_v3_sub(a, mesh->positions[0]), n) / 6;
        found.area += fx_v3_length(n) / 2;
    }
    io_scene_free(&scene);
    return found;
}

/* Of in.ply. */
static shape shape_with(const char *options) {
    char arguments[256];
    snprintf(arguments, sizeof arguments, "in.ply -o out.ply %s", options);
    expect(0, arguments);
    return measure("out.ply");
}

/* An attribute at the vertex that is nearest to a place, and where that vertex is. */
typedef struct probe {
    bool found;
    float value[3];
    fx_vec3 at;
} probe;

static probe look_at(const char *name, const char *attribute, fx_vec3 place) {
    io_scene scene;
    CHECK_OK(io_read_scene(test_scratch(name), NULL, &scene, &test_error));
    const fx_mesh *mesh = scene.parts[0].mesh;
    size_t best = 0;
    for (size_t v = 0; v < mesh->vertex_count; v++) {
        if (fx_v3_distance(mesh->positions[v], place) < fx_v3_distance(mesh->positions[best], place))
            best = v;
    }
    const fx_column *column = fx_points_find(mesh->vertices, attribute);
    probe result = {.found = column != NULL, .at = mesh->positions[best]};
    for (int c = 0; column && column->type == FX_FLOAT32 && c < column->components && c < 3; c++)
        result.value[c] = *(const float *)fx_column_at(column, best, c);
    io_scene_free(&scene);
    return result;
}

static const fx_vec3 top = {0.25f, 0.55f, 0.25f}; /* of a block at the origin */

/* ==== One file ======================================================================================== */

TEST(surface_fits, "unit/surface-command/fits-itself-and-carries-attributes") {
    write_block("in.ply", (block){.speed = 3}, 1);
    says(0, "in.ply -o new/out.ply", "(fitted), cell size");
    CHECK_NEAR(measure("new/out.ply").volume, pow(SIDE * SPACING, 3), 0.04);
    const probe heat = look_at("new/out.ply", "heat", top);
    CHECK_NEAR(heat.value[0], heat.at.x, 0.01);
    CHECK_NEAR(look_at("new/out.ply", "velocity", top).value[0], 3, 1e-5);
    CHECK_NEAR(look_at("new/out.ply", "normal", top).value[1], 1, 0.02);
    CHECK(strcmp(desk_shell("ls -A new").out, "out.ply\n") == 0);
    expect(0, "in.ply -o threads.ply --threads 3");
    CHECK(succeeds("cmp new/out.ply threads.ply"));
}

TEST(surface_look, "unit/surface-command/options-change-the-look") {
    write_block("in.ply", shaking, 1);
    const shape usual = shape_with("");
    CHECK(shape_with("--radius 0.12").volume > 1.3 * usual.volume);
    CHECK(shape_with("--radius-scale 1.7").volume > 1.3 * usual.volume);
    CHECK(shape_with("--radii size").volume > 1.3 * usual.volume);
    CHECK(shape_with("--cell-size 0.0125").vertices > 3 * usual.vertices);
    CHECK(shape_with("--smoothing 0 --influence 1.3").area > 1.1 * shape_with("--smoothing 0").area);
    CHECK(shape_with("--smoothing 0 --influence 1.3").area >
          1.1 * shape_with("--smoothing 2 --influence 1.3").area);
    write_block("in.ply", (block){.as = "vx vy vz id heat radius mass age"}, 1);
    CHECK(shape_with("").volume > 1.3 * shape_with("--radius 0.07").volume);
    CHECK(shape_with("").volume > 1.3 * shape_with("--radii none").volume);
}

TEST(surface_blobs, "unit/surface-command/false-blobs") {
    write_block("in.ply", (block){.side = 1, .stray = 0.5}, 1);
    CHECK(shape_with("--radius 0.07 --influence 4 --smoothing 0 --cell-size 0.02").shells == 2);
    CHECK(shape_with("--radius 0.07 --influence 4 --smoothing 0 --cell-size 0.02 --no-blob-fix").shells == 3);
}

TEST(surface_fast, "unit/surface-command/slow-and-fast") {
    write_block("in.ply", (block){.stray = 2}, 1);
    CHECK(shape_with("--smoothing 2").shells == 1);
    const shape kept = shape_with("--smoothing 2 --fast-speed 5");
    CHECK(kept.shells == 2);
    CHECK(shape_with("--smoothing 2 --fast-speed 5 --fast-scale 2").hi.x > kept.hi.x + 0.05);
    CHECK(shape_with("--smoothing 2 --fast-speed 5 --fast-smoothing 3").shells == 1);
    CHECK(shape_with("--smoothing 2 --fast-speed 13 --slow-speed 1").shells == 2);
    CHECK(shape_with("--smoothing 2 --fast-speed 13 --slow-speed 11").shells == 1);
    says(0, "in.ply -o out.ply --fast-speed 5 --fast-influence 5", "influence 5,");
    says(1, "in.ply -o out.ply --fast-speed 5 --velocity none", "--fast-speed needs velocities");
}

TEST(surface_names, "unit/surface-command/attribute-names") {
    write_block("in.ply", (block){.speed = 3, .as = nameless}, 1);
    expect(0, "in.ply -o out.ply --velocity b,a,c --id number --carry 'vel*,id,heat' --linear heat");
    CHECK_NEAR(look_at("out.ply", "velocity", top).value[1], 3, 1e-5);
    CHECK(look_at("out.ply", "id", top).found && !look_at("out.ply", "mass", top).found);
    const probe side = look_at("out.ply", "heat", fx_v3(0.6f, 0.25f, 0.25f));
    CHECK_NEAR(side.value[0], side.at.x, 0.005); /* a mean would stop at 0.5 */
    expect(0, "in.ply -o out.ply --velocity a,b,c --carry none");
    CHECK(!look_at("out.ply", "velocity", top).found && !look_at("out.ply", "heat", top).found);
    says(1, "in.ply -o out.ply --velocity speed",
         "in.ply: it has no attribute \"speed\" for the velocity; it has");
    says(1, "in.ply -o out.ply --velocity a,b", "the velocity needs 3");
    says(1, "in.ply -o out.ply --id size", "particle 0: \"size\" is 0.12");
    says(1, "in.ply -o out.ply --carry hate", "--carry hate matches no attribute");
    write_block("in.ply", (block){.speed = 3}, 1);
    expect(0, "in.ply -o out.ply --velocity vx,vy,vz");
    CHECK_NEAR(look_at("out.ply", "velocity", top).value[0], 3, 1e-5);
}

TEST(surface_typos, "unit/surface-command/a-name-must-be-the-files-own") {
    desk_write("in.csv", "x,y,z,V.x,V.y,V.z,pscale,idp\n0,0,0,1,2,3,0.1,7\n");
    expect(0, "in.csv -o out.ply --velocity 'v.x, v.y, v.z' --radii pscale --id idp");
    expect(0, "in.csv -o out.ply --velocity velocity --radii radius --id id");
    says(1, "in.csv -o out.ply --radii psclae", "velocity (V.x,V.y,V.z), radius (pscale)");
    says(1, "in.csv -o out.ply --velocity vel", "no attribute \"vel\"");
    says(1, "in.csv -o out.ply --velocity V.x,V.y,V.q", "no attribute");
    says(1, "in.csv -o out.ply --id ids", "no attribute \"ids\"");
    desk_write("in.usda",
               "#usda 1.0\ndef Points \"p\" {\npoint3f[] points = [(0,0,0)]\nfloat[] widths = [1]\n"
               "vector3f[] velocities = [(1,0,0)]\nint64[] ids = [4]\n}\n");
    expect(0, "in.usda -o out.ply --velocity velocities --radii widths --id ids");
}

/* ==== Formats ========================================================================================= */

/* In the file's coordinates. */
static float sample_vdb(const char *file, const char *name, fx_dvec3 place) {
    io_vdb vdb;
    fx_grid *grid = NULL;
    fx_affine to_file, from_file;
    CHECK_OK(io_read_vdb(test_scratch(file), name, NULL, &vdb, &test_error));
    const io_vdb_grid *source = io_vdb_find(&vdb, name);
    CHECK(source && (strcmp(source->grid_class, "level set") == 0) == (strcmp(name, "surface") == 0));
    CHECK_OK(io_vdb_to_grid(&vdb, source, NULL, &grid, &to_file, &test_error));
    CHECK(fx_affine_invert(&to_file, &from_file));
    const float value = fx_grid_sample(grid, 0, fx_v3_from(fx_affine_point(&from_file, place)));
    fx_grid_destroy(grid);
    io_vdb_free(&vdb);
    return value;
}

TEST(surface_formats, "unit/surface-command/every-format-keeps-survey-coordinates") {
    const fx_dvec3 far = {665171.37, 5648340.49, 233.51};
    write_block("near.ply", (block){.speed = 3}, 1);
    write_block("in.ply", (block){.corner = far, .speed = 3}, 1);
    expect(0, "near.ply -o usual.ply");
    const shape usual = measure("usual.ply");
    CHECK(!strstr(expect(0, "in.ply -o out.ply"), "warning"));
    CHECK(!strstr(expect(0, "in.ply -o out.usda"), "warning"));
    says(0, "in.ply -o out.OBJ", "OBJ cannot hold them: id, velocity, heat");
    const char *const names[] = {"out.ply", "out.usda", "out.OBJ"};
    for (int i = 0; i < 3; i++) {
        const shape found = measure(names[i]);
        CHECK_NEAR(found.volume, usual.volume, 0.003);
        CHECK_NEAR(found.lo.x - far.x, usual.lo.x, 0.005);
        CHECK_NEAR(found.hi.y - far.y, usual.hi.y, 0.005);
    }
    says(0, "in.ply -o out.vdb", "a level set cannot hold them: id.");
    for (int step = -2; step <= 2; step++) {
        const fx_dvec3 place = fx_d3_add(far, fx_d3(0.25, usual.hi.y + 0.02 * step, 0.25));
        CHECK_NEAR(sample_vdb("out.vdb", "surface", place), 0.02 * step, 0.004);
        CHECK_NEAR(sample_vdb("out.vdb", "vel", place), 3, 1e-4);
        CHECK_NEAR(sample_vdb("out.vdb", "heat", place), 0.25, 0.02);
    }
}

TEST(surface_strays, "unit/surface-command/a-stray-particle-changes-nothing-else") {
    write_block("in.ply", still, 1);
    expect(0, "in.ply -o alone.vdb --radius 0.07 --cell-size 0.05");
    write_block("in.ply", (block){.stray = 50000}, 1);
    expect(0, "in.ply -o out.vdb --radius 0.07 --cell-size 0.05");
    CHECK(sample_vdb("out.vdb", "surface", fx_d3(50000, 0, 0)) < 0);
    for (int n = 0; n < 8; n++) {
        const fx_dvec3 edge = {0.07 * n, 0.53, 0.52};
        CHECK_NEAR(sample_vdb("out.vdb", "surface", edge), sample_vdb("alone.vdb", "surface", edge), 1e-3);
    }
    write_block("in.ply", (block){.stray = 1e9}, 1);
    says(0, "in.ply -o out.ply", "particle 216 is millions of cells from the others");
    CHECK(measure("out.ply").hi.x < 1);
}

TEST(surface_empty, "unit/surface-command/no-particles-and-nans") {
    write_block("in.ply", (block){.side = -1}, 1);
    says(0, "in.ply -o out.ply --rest --texture 1 --foam in.ply --fast-speed 1", "it has no particles");
    CHECK(succeeds("grep -aq 'element face 0' out.ply"));
    CHECK(
        succeeds("for e in obj usda vdb; do fx surface in.ply -o out.$e && test -f out.$e || exit 1; done"));
    write_block("in.ply", (block){.side = 1}, 1);
    says(1, "in.ply -o out.ply", "give --radius");
    write_block("in.ply", still, 1);
    CHECK(succeeds("sed '19s/^[^ ]*/nan/' in.ply > bad.ply && sed '19s/2$/nan/' in.ply > odd.ply"));
    says(1, "bad.ply -o never.ply", "bad.ply: vertex 3");
    CHECK(!succeeds("ls never*"));
    says(0, "odd.ply -o out.usda", "odd.ply: particle 3: \"age\" is a NaN");
}

TEST(surface_usage, "unit/surface-command/wrong-usage-and-safe-inputs") {
    write_frames("in", still, 1, 2);
    CHECK_HAS(desk_shell("fx surface --help").out, "--fast-smoothing");
    says(2, "in.0001.ply -o out.abc", "it must end in .ply");
    says(2, "in.####.ply -o out.ply", "is a sequence");
    says(2, "in.0001.ply -o out.####.ply", "is a sequence");
    says(2, "in.0001.ply -o out.ply --slow-speed 1", "needs --fast-speed");
    says(2, "in.####.ply -o out.####.ply --range 2:1", "--range");
    says(1, "in.####.ply -o out.####.ply --range 5:", "none of its frames, 1 to 2");
    says(1, "in.0001.ply -o out.ply --cell-size 0.001", "raise --cell-size");
    CHECK(succeeds("cksum in.* > sums && ln in.0002.ply link.ply"));
    says(1, "in.0001.ply -o ./in.0001.ply", "would overwrite the input");
    says(1, "in.####.ply -o link.ply --range 1", "would overwrite the input in.0002.ply");
    says(1, "in.0001.ply -o in.0002.ply --foam in.0002.ply", "would overwrite the input");
    CHECK(succeeds("cksum in.* | cmp - sums"));
    desk_refused("ulimit -f 4; fx surface in.0001.ply -o full.ply", "full.ply: cannot write it");
    CHECK(!succeeds("ls full*"));
}

/* ==== Sequences ======================================================================================= */

/* The mean step in the height of the top, where it moves with the block, from frame to frame. */
static double flicker(const char *options) {
    char text[256];
    snprintf(text, sizeof text, "in.####.ply -o out.####.ply --smoothing 0 --window 2 %s", options);
    expect(0, text);
    double sum = 0, last = 0;
    for (int frame = 2; frame <= 7; frame++) {
        snprintf(text, sizeof text, "out.%04d.ply", frame);
        const double area = measure(text).area;
        sum += frame > 2 ? fabs(area - last) : 0;
        last = area;
    }
    return sum;
}

TEST(surface_blends, "unit/surface-command/blends-frames") {
    write_frames("in", shaking, 1, 8);
    const double raw = flicker("--window 0");
    CHECK_BELOW(flicker(""), 0.6 * raw);
    write_frames("in", (block){.speed = 2.4, .jitter = 0.5, .as = nameless}, 1, 8);
    says(0, "in.####.ply -o out.####.ply", "no velocities and no ids, so frames are not blended");
    CHECK_BELOW(flicker("--velocity a,b,c"), 0.6 * raw);
}

TEST(surface_ids, "unit/surface-command/velocities-from-ids-and-the-time-step") {
    write_frames("in", (block){.speed = 2.4, .as = no_velocity}, 1, 3);
    says(0, "in.####.ply -o out.####.ply", "velocities from ids");
    CHECK_NEAR(look_at("out.0001.ply", "velocity", top).value[0], 2.4, 1e-3);
    expect(0, "in.####.ply -o out.####.ply --time-step 0.5");
    CHECK_NEAR(look_at("out.0002.ply", "velocity", top).value[0], 0.2, 1e-3);
    expect(0, "in.####.ply -o out.####.ply --frame-rate 48");
    CHECK_NEAR(look_at("out.0003.ply", "velocity", top).value[0], 4.8, 1e-3);
    CHECK(!strstr(expect(0, "in.####.ply -o out.####.ply --velocity a,b,c"), "warning"));
    CHECK(succeeds("mv in.0003.ply twos.0002.ply && mv in.0001.ply twos.0001.ply"));
    says(0, "twos.####.ply -o twos.####.obj --velocity a,b,c", "about 0.083 s apart");
}

TEST(surface_gaps, "unit/surface-command/a-gap-is-named-and-not-blended-across") {
    write_frames("in", shaking, 1, 2);
    expect(0, "in.####.ply -o short.####.ply");
    write_frames("in", shaking, 4, 5);
    const char *said = expect(0, "in.####.ply -o out.####.ply");
    CHECK_HAS(said, "warning: in.####.ply");
    CHECK_HAS(said, "frame 3");
    CHECK(succeeds("cmp short.0002.ply out.0002.ply && test -f out.0005.ply && ! test -f out.0003.ply"));
    expect(0, "in.####.ply -o out.usda");
    CHECK_HAS(desk_shell("cat out.usda").out, "active = [(1, 0), (2, 1), (4, 2), (5, 3)]");
}

TEST(surface_usd_points, "unit/surface-command/usd-points-keep-their-frames-axes-and-units") {
    desk_write("in.usda", "#usda 1.0\n(\nupAxis = \"Z\"\nmetersPerUnit = 0.01\ntimeCodesPerSecond = 30\n"
                          "startTimeCode = 101\nendTimeCode = 102\n)\ndef Points \"drop\" {\n"
                          "point3f[] points.timeSamples = {101: [(0, 0, 50)], 102: [(10, 0, 50)]}\n"
                          "int64[] ids = [7]\nfloat[] widths = [8]\n}\n");
    expect(0, "in.usda -o out.####.ply");
    CHECK_NEAR(measure("out.0102.ply").hi.z, 54, 1);
    CHECK_NEAR(look_at("out.0101.ply", "velocity", top).value[0], 300, 0.01);
    expect(0, "in.usda -o out.usda");
    CHECK_HAS(desk_shell("cat out.usda").out,
              "upAxis = \"Z\"\n    metersPerUnit = 0.01\n    startTimeCode = 101\n"
              "    endTimeCode = 102\n    timeCodesPerSecond = 30\n");
    says(2, "in.usda -o out.ply", "in.usda is a sequence");
    says(1, "in.usda -o in.####.usda", "in.usda: it would overwrite the input");
}

TEST(surface_fit_once, "unit/surface-command/one-fit-for-any-range") {
    write_frames("in", (block){.side = -1}, 1, 1);
    write_frames("in", (block){.side = 2}, 2, 2);
    write_frames("in", shaking, 3, 6);
    says(0, "in.####.ply -o all.####.ply --rest --texture 1 --texture-every 2", "from frame 3");
    CHECK(succeeds("grep -aq 'property float heat' all.0001.ply"));
    expect(0, "in.####.ply -o part.####.ply --rest --texture 1 --texture-every 2 --range 5:");
    expect(0, "in.####.ply -o one.ply --rest --texture 1 --texture-every 2 --range 4");
    CHECK(succeeds("cmp all.0005.ply part.0005.ply && cmp all.0004.ply one.ply && ! test -f part.0004.ply"));
}

TEST(surface_resumes, "unit/surface-command/resumes-and-redoes-what-is-stale") {
    const char *again = "in.####.ply -o out/m.####.usda";
    block made = {.speed = 2.4, .jitter = 0.5, .as = no_velocity};
    write_frames("in", made, 1, 5);
    says(0, again, "5 written, 0 up to date");
    says(0, again, "0 written, 5 up to date");
    write_frames("in", made, 6, 8);
    says(0, again, "5 written, 3 up to date"); /* frame 5 has a new velocity, and 4 is blended with it */
    CHECK(succeeds("cd out && rm m.0002.usda && echo >> m.0007.usda && echo killed > m.0002.usda.tmp"));
    says(0, again, "2 written, 6 up to date");
    made.heat = 1;
    write_frames("in", made, 1, 1);
    says(0, again, "2 written, 6 up to date");
    expect(0, "in.####.ply -o whole/m.####.usda");
    CHECK(succeeds("diff -r out whole"));
    says(0, "in.####.ply -o out/m.####.usda --range 3:4 --smoothing 1", "6 other files, from frame 1");
    CHECK_HAS(desk_shell("cat out/m.usda").out, "active = [(3, 0), (4, 1)]");
    says(0, again, "2 written, 6 up to date");
    CHECK(succeeds("diff -r out whole"));
}

TEST(surface_settings, "unit/surface-command/every-setting-makes-results-stale") {
    static const char *const changes[] = {
        "--radius 0.08",         "--radius-scale 1.1",    "--cell-size 0.07",   "--influence 3",
        "--smoothing 0.5",       "--no-blob-fix",         "--window 2",         "--frame-rate 30",
        "--fast-speed 3",        "--slow-speed 1",        "--fast-scale 1",     "--fast-influence 3",
        "--fast-smoothing 1",    "--carry heat",          "--linear heat",      "--rest",
        "--rest-frame 2",        "--texture 1",           "--texture-every 1",  "--texture-depth 1",
        "--helpers in.####.ply", "--helper-reach 0.3",    "--foam in.####.ply", "--foam-reach 0.2",
        "--up-axis z",           "--metres-per-unit 0.01"};
    char arguments[1024] = "in.####.ply -o out.####.ply";
    write_frames("in", (block){.speed = 1, .side = 3}, 1, 2);
    expect(0, arguments);
    for (size_t i = 0; i < sizeof changes / sizeof *changes; i++) {
        const size_t used = strlen(arguments);
        snprintf(arguments + used, sizeof arguments - used, " %s", changes[i]);
        says(0, arguments, "2 written");
    }
    says(0, arguments, "0 written");
}

/* ==== Tags ============================================================================================ */

TEST(surface_rest, "unit/surface-command/rest-positions") {
    write_frames("in", (block){.side = -1}, 1, 1);
    write_frames("in", (block){.speed = 2.4}, 2, 4);
    expect(0, "in.####.ply -o out.####.ply --rest");
    probe rest = look_at("out.0004.ply", "rest", fx_v3(0.9f, 0.25f, 0.25f));
    CHECK_NEAR(rest.value[0], rest.at.x - 0.2, 0.005); /* they were born at frame 2 */
    expect(0, "in.####.ply -o out.####.ply --rest-frame 3");
    rest = look_at("out.0002.ply", "rest", top);
    CHECK_NEAR(rest.value[0], rest.at.x + 0.1, 0.005);
    says(1, "in.####.ply -o out.####.ply --rest --id none", "--rest follows particles by their ids");
    says(1, "in.####.ply -o out.####.ply --rest-frame 9", "it has no frame 9");
}

TEST(surface_texture, "unit/surface-command/projected-texture") {
    write_frames("in", (block){.speed = 2.4}, 1, 5);
    expect(0, "in.####.ply -o out.####.ply --texture 2 --texture-every 4");
    const probe uv = look_at("out.0002.ply", "uv", top);
    CHECK_NEAR(uv.value[0], (uv.at.x - 0.1) / 2, 0.005);
    CHECK_NEAR(uv.value[1], -uv.at.z / 2, 0.005);
    CHECK_NEAR(look_at("out.0002.ply", "uv_next", top).value[0], (uv.at.x + 0.3) / 2, 0.005);
    CHECK_NEAR(look_at("out.0002.ply", "uv_weights", top).value[1], 0.25, 1e-3);
    const fx_vec3 bottom = {0.25f, 0, 0.25f}, front = {0.25f, 0.1f, 0.55f};
    CHECK(look_at("out.0001.ply", "uv_weights", bottom).value[0] == 0);
    expect(0, "in.0001.ply -o deep.ply --texture 2 --texture-depth 1");
    CHECK_NEAR(look_at("deep.ply", "uv_weights", bottom).value[0], 1, 1e-3);
    write_block("own.ply", (block){.as = "vx vy vz id uv size mass age"}, 1);
    says(0, "own.ply -o z.ply --texture 2 --up-axis z", "its own \"uv\" gives way");
    const probe turned = look_at("z.ply", "uv", front);
    CHECK_NEAR(turned.value[1], turned.at.y / 2, 0.005);
}

TEST(surface_helpers, "unit/surface-command/helpers-and-foam") {
    write_frames("in", (block){.speed = 2.4}, 1, 3);
    write_frames("help", (block){.heat = 7, .side = 8, .as = "vx vy vz id dye size mass age"}, 1, 3);
    write_frames("foam", (block){.corner = {-0.25, 0.05, -0.25}, .side = 11}, 2, 3);
    const char *all =
        "in.####.ply -o out.####.ply --helpers help.####.ply --foam foam.####.ply --foam-reach 0.2 --rest";
    says(0, all, "it has no frame 1, so that has no foam");
    const probe dye = look_at("out.0002.ply", "dye", top);
    CHECK_NEAR(dye.value[0], 7 + dye.at.x, 0.01);
    CHECK_NEAR(look_at("out.0002.ply", "rest", top).value[0], dye.at.x, 0.005); /* the helpers are still */
    CHECK_NEAR(look_at("out.0002.ply", "velocity", top).value[0], 2.4, 1e-4);
    CHECK_NEAR(look_at("out.0002.ply", "foam", top).value[0], pow(SPACING, -3), 50);
    const probe none = look_at("out.0001.ply", "foam", top);
    CHECK(none.found && none.value[0] == 0);
    write_frames("foam", still, 2, 2);
    says(0, all, "1 written");
    write_frames("help", still, 3, 3);
    says(0, all, "1 written");
    CHECK(succeeds("rm help.0003.ply"));
    says(1, all, "help.####.ply: it has no frame 3");
}

/* ==== Colliders ======================================================================================= */

/* A box 2 across, in centimetres with z up, whose top is at `first` at frame 1 and at `last` at frame 3. */
static void write_lift(double first, double last) {
    char text[2048];
    snprintf(
        text, sizeof text,
        "#usda 1.0\n(\nupAxis = \"Z\"\nmetersPerUnit = 0.01\ntimeCodesPerSecond = 24\nstartTimeCode = 1\n"
        "endTimeCode = 3\n)\ndef Mesh \"lift\" {\n" DESK_CUBE
        "double3 xformOp:translate.timeSamples = {1: (0, 0, %g), 3: (0, 0, %g)}\n"
        "float3 xformOp:scale = (200, 200, 200)\n"
        "uniform token[] xformOpOrder = [\"xformOp:translate\", \"xformOp:scale\"]\n}\n" DESK_MESH(
            "room", DESK_CUBE, "0, 0, 0", "900, 900, 900"),
        100 * (first - 1), 100 * (last - 1));
    desk_write("set.usda", text);
}

TEST(surface_colliders, "unit/surface-command/trims-by-animated-colliders") {
    const char *trimmed = "in.####.ply -o out.####.ply --collider set.usda --parts lift --metres-per-unit 1";
    write_frames("in", still, 1, 3);
    write_lift(0.1, 0.3);
    expect(0, trimmed);
    CHECK_NEAR(measure("out.0001.ply").lo.y, 0.1, 0.005);
    CHECK_NEAR(measure("out.0002.ply").lo.y, 0.2, 0.005);
    write_lift(0.1, 0.4);
    says(0, trimmed, "2 written, 1 up to date");
    expect(0, "in.0001.ply -o one.ply --collider set.usda --parts lift --metres-per-unit 1 --range 3 "
              "--thickness 0.02");
    CHECK_NEAR(measure("one.ply").lo.y, 0.42, 0.005);
    says(0, "in.0001.ply -o one.ply --collider set.usda", "give no surface");
    says(1, "in.0001.ply -o one.ply --collider set.usda --parts cup", "it has /lift, /room");
    says(1, "in.0001.ply -o set.usda --collider set.usda", "would overwrite the input");
}

TEST(surface_ground, "unit/surface-command/trims-by-the-ground") {
    write_block("in.ply", (block){.corner = {20000, 30000, 0}}, 1);
    desk_write("ground.obj",
               "v 19990 29990 .2\nv 20010 29990 .2\nv 20010 30010 .2\nv 19990 30010 .2\nf 1 2 3 4\n");
    const shape cut = shape_with("--ground ground.obj --up-axis z");
    CHECK_NEAR(cut.lo.z, 0.2, 0.005);
    CHECK(cut.hi.z > 0.5);
}

/* ==== Other programs' files =========================================================================== */

TEST(surface_inputs, "unit/surface-command/other-programs-files") {
    static const char *const names[] = {"dam_break_frame_9_6859_particles.bgeo",
                                        "double_dam_break_26.csv",
                                        "double_dam_break_26.ply",
                                        "double_dam_break_frame_01_4732_particles.vtk",
                                        "double_dam_break_frame_26_4732_particles.vtk",
                                        "free_particles_125_particles.vtk",
                                        "gpl3_granudrum/particles_60000.vtk",
                                        "hilbert_46843_particles.bgeo",
                                        "points_agisoft.xyz",
                                        "reindeer.bgeo",
                                        "simple_partanim_16.0017.bgeo",
                                        "simple_partanim_16.0017.geo"};
    CHECK(
        test_shell("ln -s \"$(realpath '%s')\" '%s'", test_input("particles"), test_scratch("from")).status ==
        0);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char arguments[256];
        snprintf(arguments, sizeof arguments, "from/%s -o out.ply", names[i]);
        expect(0, arguments);
        CHECK(measure("out.ply").volume > 0);
    }
    says(0, "from/gpl3_granudrum/particles_#####.vtk -o drum.#.ply --time-step 0.1", "3 written");
    CHECK(measure("drum.70000.ply").volume > 0);
}
