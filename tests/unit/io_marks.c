/* The USD of tread marks, and ribbons on their way back from an editor. */
#include "../../examples/io/io_ribbons.h"
#include "../../examples/io/io_usd_marks.h"
#include "../test.h"

static const io_usd_settings settings = {2, 0.01, 24, 1, 10, 0, NULL};
static const fx_affine to_file = {{{100, 0, 0, 5000}, {0, 0, -100, 0}, {0, 100, 0, 0}}};

static fx_mesh *make_ribbons(void) {
    const fx_stroke_point points[] = {{1000.1, {-1, 0.5f, -1}, 1, 0, 0},
                                      {1000.7, {0, 0.5f, 0.3f}, 0.7f, 0.3f, -0.2f},
                                      {1001.3, {1, 0.5f, 0.6f}, 1, 1, 1}};
    fx_stroke stroke = fx_stroke_defaults();
    stroke.points = points;
    stroke.point_count = 3;
    fx_ribbons_desc desc = fx_ribbons_defaults();
    desc.strokes = &stroke;
    desc.stroke_count = 1;
    fx_mesh *ribbons = NULL;
    CHECK_OK(fx_ribbons_create(&desc, &ribbons, &test_error));
    return ribbons;
}

/* ---- Tiles ---- */

static fx_status describe(void *frames, size_t index, io_usd_tile *tile, fx_error *error) {
    if (!frames) return io_fail(error, FX_CANCELLED, "no frames for tile %zu", index);
    tile->frames = frames;
    tile->frame_count = index ? 2 : 0;
    return FX_OK;
}

static bool holds(const char *path, const char *phrase) {
    io_bytes file;
    CHECK_OK(io_read_file(path, &file, &test_error));
    const bool found = strstr((const char *)file.data, phrase);
    io_bytes_free(&file);
    return found;
}

/* Each patch lies on its tile's box, faces up, and has the projection's s and t. */
static void check_patches(const char *path, const io_usd_marks *usd) {
    io_scene scene;
    CHECK_OK(io_read_usd(path, NULL, &scene, &test_error));
    CHECK(scene.part_count == usd->tile_count - 1);
    for (size_t p = 0; p < scene.part_count; p++) {
        const fx_mesh *mesh = scene.parts[p].mesh;
        const fx_affine place = io_scene_transform(&scene, p, 0);
        fx_affine projection;
        CHECK(io_mark_projection(&usd->set, &usd->tiles[p + 1], &projection));
        fx_vec3 corners[3];
        for (size_t c = 0; c < 3; c++) {
            const fx_dvec3 at = fx_affine_point(&place, fx_d3_from(mesh->positions[mesh->indices[c]]));
            const fx_dvec3 st = fx_affine_point(&projection, at);
            CHECK_NEAR(at.z, 52, 1e-2);
            CHECK_NEAR(st.x, mesh->uvs[2 * c], 1e-5);
            CHECK_NEAR(st.y, mesh->uvs[2 * c + 1], 1e-5);
            CHECK_NEAR(fabs(st.x - 0.5), 0.5, 0.02);
            corners[c] = fx_v3_from(at);
        }
        CHECK(fx_v3_cross(fx_v3_sub(corners[1], corners[0]), fx_v3_sub(corners[2], corners[0])).z > 0);
    }
    io_scene_free(&scene);
}

TEST(usd_marks, "unit/usd-marks/patches-and-materials") {
    fx_marks_desc desc = fx_marks_defaults();
    fx_mesh *ribbons = make_ribbons();
    desc.ribbons = ribbons;
    fx_marks *marks = NULL;
    CHECK_OK(fx_marks_create(&desc, &marks, &test_error));
    const fx_marks_info *info = fx_marks_inspect(marks);
    CHECK(info->tile_count > 2);
    int frames[] = {3, 5};
    io_usd_marks usd = {settings,
                        {"a@b/t", fx_soil_sand(), to_file, info->start},
                        info->tiles,
                        info->tile_count,
                        describe,
                        frames,
                        {0.5f, 0.4f, 0.3f},
                        0.9f,
                        0.02f,
                        false,
                        false};
    const char *path = test_scratch("marks.usda");
    CHECK_OK(io_write_usd_marks(path, &usd, &test_error));
    check_patches(path, &usd);
    CHECK(holds(path, "5: @@@./a@b/t_displacement.0_0.0005.exr@@@") && !holds(path, "t_specular"));
    CHECK(holds(path, "3: \"inherited\"") && holds(path, "@@@./a@b/t_raw.0_0.exr@@@"));
    usd.set.soil = fx_soil_asphalt();
    CHECK_OK(io_write_usd_marks(path, &usd, &test_error));
    frames[1] = 3;
    CHECK_FAILS(io_write_usd_marks(path, &usd, &test_error), "frames do not rise");
    usd.user = NULL;
    CHECK_FAILS(io_write_usd_marks(path, &usd, &test_error), "no frames for tile 0");
    CHECK(holds(path, "t_specular.0_0.0005.exr") && !holds(path, "t_displacement") &&
          !holds(path, "t_normal"));
    fx_marks_destroy(marks);
    fx_mesh_destroy(ribbons);
}

/* ---- Ribbons ---- */

static double value_of(const fx_mesh *mesh, const char *name, size_t corner, int component) {
    return io_column_get(fx_points_find(mesh->vertices, name), mesh->indices[corner], component);
}

static void check_same(const char *path, const fx_affine *to_local, const fx_mesh *ribbons,
                       double tolerance) {
    fx_mesh *read = NULL;
    CHECK_OK(io_read_ribbons(path, to_local, &read, &test_error));
    CHECK(read->vertex_count == ribbons->vertex_count && read->triangle_count == ribbons->triangle_count);
    for (size_t i = 0; i < fx_points_column_count(ribbons->vertices); i++) {
        const fx_column *column = fx_points_column(ribbons->vertices, i);
        const fx_column *other = fx_points_find(read->vertices, column->name);
        CHECK(other && other->type == column->type);
        for (size_t c = 0; c < 3 * ribbons->triangle_count; c++) {
            for (int k = 0; k < column->components; k++)
                CHECK_NEAR(value_of(read, column->name, c, k), value_of(ribbons, column->name, c, k),
                           strcmp(column->name, "position") == 0 ? tolerance : 1e-300);
        }
    }
    fx_mesh_destroy(read);
}

TEST(ribbons_round_trip, "unit/ribbon-files/lose-nothing") {
    fx_mesh *ribbons = make_ribbons();
    const fx_affine same = fx_affine_identity();
    fx_affine to_local;
    CHECK(fx_affine_invert(&to_file, &to_local));
    CHECK_OK(io_write_ply(test_scratch("r.ply"), ribbons, &test_error));
    check_same(test_scratch("r.ply"), &same, ribbons, 1e-300);
    CHECK_OK(io_write_usd_mesh(test_scratch("r.usda"), &settings, 1, ribbons, &to_file, &test_error));
    check_same(test_scratch("r.usda"), &to_local, ribbons, 1e-6);
    fx_mesh_destroy(ribbons);
}

static fx_status read_text(const char *name, const char *text, fx_mesh **ribbons) {
    const fx_affine same = fx_affine_identity();
    return io_read_ribbons(test_write(name, text, strlen(text)), &same, ribbons, &test_error);
}

#define PLY(properties, rows)                                                                                \
    "ply\r\nformat ascii 1.0\r\nelement vertex 4\r\nproperty float x\r\nproperty float y\r\nproperty float " \
    "z\r\n" properties "element face 1\r\nproperty list uchar uint vertex_indices\r\nend_header\r\n" rows    \
    "4 0 1 2 3\r\n"
#define QUAD(name, more)                                                                                     \
    "def Mesh \"" name                                                                                       \
    "\" {\nint[] faceVertexCounts = [3, 3]\nint[] faceVertexIndices = [0, 1, 2, 0, 2, 3]\n"                  \
    "point3f[] points = [(0, 0, 0), (0, 0, 1), (1, 0, 1), (1, 0, 0)]\n"                                      \
    "float[] primvars:time = [0, 1, 2, 3] (interpolation = \"varying\")\n"                                   \
    "texCoord2f[] primvars:UVMap = [(0, 0), (1, 0), (1, 1), (0, 1), (7, 0)] (interpolation = "               \
    "\"faceVarying\")\n"                                                                                     \
    "int[] primvars:UVMap:indices = [0, 1, 2, 4, 2, 3]\n" more "}\n"

TEST(ribbons_as_saved, "unit/ribbon-files/as-editors-save-them") {
    fx_mesh *read = NULL;
    CHECK_OK(read_text(
        "a.PLY",
        PLY("property float u\r\nproperty float v\r\nproperty float time\r\nproperty float wheel\r\n",
            "0 0 0 0 0 5 2.0\r\n0 0 1 1 0 5 2\r\n1 0 1 1 1 5 2\r\n1 0 0 0 1 5 2\r\n"),
        &read));
    CHECK(read->triangle_count == 2 && value_of(read, "time", 0, 0) == 5 &&
          value_of(read, "wheel", 0, 0) == 2);
    CHECK(value_of(read, "load", 0, 0) == 1 && value_of(read, "slip", 0, 0) == 0);
    fx_mesh_destroy(read);
    CHECK_OK(read_text("b.usda",
                       "#usda 1.0\n" QUAD("a", "")
                           QUAD("b", "float primvars:load = 0.5\n"
                                     "double3 xformOp:translate = (10, 0, 0)\n"
                                     "uniform token[] xformOpOrder = [\"xformOp:translate\"]\n"),
                       &read));
    CHECK(read->triangle_count == 4 && read->vertex_count == 10); /* each has a seam in its uvs */
    CHECK(value_of(read, "uv", 6, 0) == 0 && value_of(read, "uv", 9, 0) == 7);
    CHECK(value_of(read, "position", 9, 0) == 10 && value_of(read, "time", 11, 0) == 3);
    CHECK(value_of(read, "load", 0, 0) == 1 && value_of(read, "load", 9, 0) == 0.5);
    fx_mesh_destroy(read);
}

TEST(ribbons_refused, "unit/ribbon-files/name-what-is-missing") {
    fx_mesh *read = NULL;
    CHECK_FAILS(
        read_text("a.ply",
                  PLY("property float s\nproperty float t\n", "0 0 0 0 0\n0 0 1 1 0\n1 0 1 1 1\n1 0 0 0 1\n"),
                  &read),
        "no \"time\"");
    CHECK_FAILS(
        read_text("b.ply", PLY("property float time\n", "0 0 0 0\n0 0 1 0\n1 0 1 1\n1 0 0 1\n"), &read),
        "no \"uv\"");
    CHECK_FAILS(
        read_text("c.usda",
                  "#usda 1.0\n" QUAD("a", "float[] primvars:slip = [0, 1] (interpolation = \"uniform\")\n"),
                  &read),
        "\"slip\" must be one finite number on each point");
    CHECK(!read);
}
