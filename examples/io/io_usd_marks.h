/* io_usd_marks.h - writes text USD that places the tiles of tread marks: for each, its projection, a patch of ground
and a UsdPreviewSurface material. It holds one tile at a time. */

#ifndef IO_USD_MARKS_H_INCLUDED
#define IO_USD_MARKS_H_INCLUDED

#include "io_marks.h"
#include "io_usd_write.h"

typedef struct io_usd_tile {
    /* rising: those in which its shaded maps were written. Before the first it is invisible. */
    const int *frames;
    size_t frame_count;
    /* Optional: the ground within the tile's box, in local metres, facing up. Only positions and indices are used.
       Without it the patch is level, at the middle of the box. */
    const fx_mesh *patch;
} io_usd_tile;

/* Start from all zeros. */
typedef struct io_usd_marks {
    io_usd_settings settings;
    io_mark_set set; /* its stem is relative to the USD file */
    const fx_mark_tile *tiles;
    size_t tile_count;
    /* Called for each tile in turn, on the calling thread, to fill in `tile`, which starts as zeros. What that points
       to must last until the next call. A tile with no frames is left out. */
    fx_status (*describe)(void *user, size_t index, io_usd_tile *tile, fx_error *error);
    void *user;
    fx_vec3 colour;   /* of the unmarked ground, linear */
    float roughness;  /* 0 to 1 */
    float lift;       /* m by which patches are raised, to show over a ground that stays in the scene */
    bool without_raw; /* the raw tiles are not written, so nothing may refer to them */
    /* the patches are not displaced, since their ruts would sink into a ground under them */
    bool over_ground;
} io_usd_marks;

/* Everything goes under the default prim /marks. List the file in a shot's `references`. */
fx_status io_write_usd_marks(const char *path, const io_usd_marks *marks, fx_error *error);

#endif /* IO_USD_MARKS_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_USD_MARKS_IMPLEMENTED)
#define IO_USD_MARKS_IMPLEMENTED

#define IOUM_REFLECTANCE 0.04 /* of most things that are not metal, seen face on */

/* The tile that is being written. */
typedef struct ioum_tile {
    const io_usd_marks *marks;
    const fx_mark_tile *tile;
    io_usd_tile given;
    char name[IOUW_NAME_SIZE];
    fx_affine to_local; /* from (s, t, r) */
    fx_dvec3 centre;    /* local: the origin of its prim, so that far points keep their digits */
} ioum_tile;

/* How each shaded map feeds the surface. */
static const struct {
    const char *input, *output_type, *output;
} ioum_feeds[IO_MARK_MAPS] = {{NULL, NULL, NULL},
                              {"color3f inputs:diffuseColor", "float3", "rgb"},
                              {"color3f inputs:specularColor", "float3", "rgb"},
                              {"float inputs:displacement", "float", "r"},
                              {"normal3f inputs:normal", "float3", "rgb"}};

static void ioum_put_file(iouw_writer *out, const ioum_tile *tile, io_mark_map map, int frame) {
    char path[IO_PATH_SIZE];
    if (!io_mark_path(&tile->marks->set, tile->tile, map, frame, path))
        iouw_fail(out, FX_TOO_LARGE, "a tile's file name is too long");
    iouw_put_asset(out, path);
}

/* ==== The material ==================================================================================== */

/* What a map's values are multiplied by; also the value of a factor's input where there is no map. */
static fx_dvec3 ioum_gain(const io_usd_marks *marks, io_mark_map map) {
    const double grey = map == IO_MARK_SPECULAR ? IOUM_REFLECTANCE : 1;
    return map == IO_MARK_ALBEDO ? fx_d3_from(marks->colour) : fx_d3(grey, grey, grey);
}

static void ioum_put_texture(iouw_writer *out, const ioum_tile *tile, io_mark_map map) {
    const fx_dvec3 gain = ioum_gain(tile->marks, map);
    const double scale[] = {gain.x, gain.y, gain.z, 1};
    fprintf(out->file,
            "            def Shader \"%s\"\n            {\n"
            "                uniform token info:id = \"UsdUVTexture\"\n"
            "                float2 inputs:st.connect = </marks/%s/material/st.outputs:result>\n"
            "                token inputs:sourceColorSpace = \"raw\"\n"
            "                token inputs:wrapS = \"clamp\"\n"
            "                token inputs:wrapT = \"clamp\"\n"
            "                float4 inputs:scale = ",
            iomk_names[map], tile->name);
    iouw_put_tuple(out, scale, 4, 6);
    fputs("\n                asset inputs:file = ", out->file); /* for programs that read no time samples */
    ioum_put_file(out, tile, map, tile->given.frames[tile->given.frame_count - 1]);
    fputs("\n                asset inputs:file.timeSamples = {\n", out->file);
    for (size_t i = 0; i < tile->given.frame_count; i++) {
        fprintf(out->file, "                    %d: ", tile->given.frames[i]);
        ioum_put_file(out, tile, map, tile->given.frames[i]);
        fputs(",\n", out->file);
    }
    fprintf(out->file, "                }\n                %s outputs:%s\n            }\n",
            ioum_feeds[map].output_type, ioum_feeds[map].output);
}

static void ioum_put_surface(iouw_writer *out, const ioum_tile *tile) {
    fputs("            def Shader \"surface\"\n            {\n"
          "                uniform token info:id = \"UsdPreviewSurface\"\n"
          "                int inputs:useSpecularWorkflow = 1\n"
          "                float inputs:roughness = ",
          out->file);
    iouw_put_number(out, (double)tile->marks->roughness, 6);
    for (int map = IO_MARK_ALBEDO; map < IO_MARK_MAPS; map++) {
        if (map == IO_MARK_DISPLACEMENT && tile->marks->over_ground) continue;
        if (io_mark_has_map(&tile->marks->set, (io_mark_map)map)) {
            fprintf(out->file, "\n                %s.connect = </marks/%s/material/%s.outputs:%s>",
                    ioum_feeds[map].input, tile->name, iomk_names[map], ioum_feeds[map].output);
        } else if (map <= IO_MARK_SPECULAR) {
            fprintf(out->file, "\n                %s = ", ioum_feeds[map].input);
            iouw_put_vector(out, ioum_gain(tile->marks, (io_mark_map)map), 6);
        }
    }
    fputs("\n                token outputs:surface\n                token outputs:displacement\n            "
          "}\n",
          out->file);
}

static void ioum_put_material(iouw_writer *out, const ioum_tile *tile) {
    fprintf(
        out->file,
        "        def Material \"material\"\n        {\n"
        "            token outputs:surface.connect = </marks/%s/material/surface.outputs:surface>\n"
        "            token outputs:displacement.connect = </marks/%s/material/surface.outputs:displacement>\n"
        "            def Shader \"st\"\n            {\n"
        "                uniform token info:id = \"UsdPrimvarReader_float2\"\n"
        "                string inputs:varname = \"st\"\n"
        "                float2 outputs:result\n            }\n",
        tile->name, tile->name);
    ioum_put_surface(out, tile);
    for (int map = IO_MARK_ALBEDO; map < IO_MARK_MAPS; map++) {
        if (io_mark_has_map(&tile->marks->set, (io_mark_map)map))
            ioum_put_texture(out, tile, (io_mark_map)map);
    }
    fputs("        }\n", out->file);
}

/* ==== The patch and the projector ===================================================================== */

/* In the file's axes and units, from the tile's centre. */
static fx_vec3 ioum_point(const ioum_tile *tile, fx_vec3 local) {
    fx_dvec3 offset = fx_d3_sub(fx_d3_from(local), tile->centre);
    offset.y += (double)tile->marks->lift;
    return fx_v3_from(fx_affine_vector(&tile->marks->set.to_file, offset));
}

static void ioum_put_vertices(iouw_writer *out, const ioum_tile *tile, const fx_vec3 *positions,
                              size_t count) {
    fx_bounds box = fx_bounds_empty();
    fputs("            point3f[] points = [", out->file);
    for (size_t i = 0; i < count; i++) {
        const fx_vec3 point = ioum_point(tile, positions[i]);
        box = fx_bounds_add(box, point);
        if (i) fputs(", ", out->file);
        iouw_put_vector(out, fx_d3_from(point), IOUW_FLOAT);
    }
    const io_usd_extent extent = {fx_d3_from(box.lo), fx_d3_from(box.hi)};
    fputs("]\n            float3[] extent = ", out->file);
    iouw_put_extent(out, extent);
    fputs("\n            texCoord2f[] primvars:st = [", out->file);
    for (size_t i = 0; i < count; i++) {
        const fx_dvec3 projected = fx_affine_point(&tile->tile->projection, fx_d3_from(positions[i]));
        const double st[] = {projected.x, projected.y};
        if (i) fputs(", ", out->file);
        iouw_put_tuple(out, st, 2, 7);
    }
    fputs("] (\n                interpolation = \"vertex\"\n            )\n", out->file);
}

static void ioum_put_faces(iouw_writer *out, const ioum_tile *tile, const uint32_t *indices,
                           size_t triangles) {
    if (fx_affine_determinant(&tile->marks->set.to_file) < 0)
        fputs("            uniform token orientation = \"leftHanded\"\n", out->file);
    fputs("            int[] faceVertexCounts = [", out->file);
    for (size_t i = 0; i < triangles; i++) fputs(i ? ", 3" : "3", out->file);
    fputs("]\n            int[] faceVertexIndices = [", out->file);
    for (size_t i = 0; i < 3 * triangles; i++) fprintf(out->file, "%s%" PRIu32, i ? ", " : "", indices[i]);
    fputs("]\n", out->file);
}

static void ioum_put_patch(iouw_writer *out, const ioum_tile *tile) {
    static const uint32_t square[] = {0, 1, 2, 0, 2, 3};
    const fx_mesh *patch = tile->given.patch;
    if (patch && !patch->triangle_count) return; /* there is no ground here */
    const fx_vec3 lo = tile->tile->box.lo, hi = tile->tile->box.hi;
    const float y = (lo.y + hi.y) / 2;
    const fx_vec3 corners[] = {{lo.x, y, lo.z}, {lo.x, y, hi.z}, {hi.x, y, hi.z}, {hi.x, y, lo.z}};
    fprintf(out->file,
            "        def Mesh \"patch\" (\n"
            "            prepend apiSchemas = [\"MaterialBindingAPI\", \"CoordSysAPI:tread\"]\n        )\n   "
            "     {\n"
            "            rel material:binding = </marks/%s/material>\n"
            "            rel coordSys:tread:binding = </marks/%s/projector>\n"
            "            uniform token subdivisionScheme = \"none\"\n",
            tile->name, tile->name);
    ioum_put_faces(out, tile, patch ? patch->indices : square, patch ? patch->triangle_count : 2);
    ioum_put_vertices(out, tile, patch ? patch->positions : corners, patch ? patch->vertex_count : 4);
    fputs("        }\n", out->file);
}

/* An orthographic camera a metre over the marks, whose picture is the tile. Its film is in tenths of a unit. */
static void ioum_put_projector(iouw_writer *out, const ioum_tile *tile) {
    const fx_affine frame = fx_affine_multiply(&tile->marks->set.to_file, &tile->to_local);
    const double depth = (double)(tile->tile->box.hi.y - tile->tile->box.lo.y) + 2;
    fx_affine pose;
    double lengths[3];
    for (int c = 0; c < 3; c++) {
        lengths[c] = hypot(hypot(frame.m[0][c], frame.m[1][c]), frame.m[2][c]);
        for (int r = 0; r < 3; r++) pose.m[r][c] = frame.m[r][c] / lengths[c];
    }
    for (int r = 0; r < 3; r++) pose.m[r][3] = frame.m[r][2] * depth / 2;
    fprintf(out->file,
            "        def Camera \"projector\"\n        {\n"
            "            token projection = \"orthographic\"\n"
            "            float horizontalAperture = %.9g\n            float verticalAperture = %.9g\n"
            "            float2 clippingRange = (%.7g, %.7g)\n"
            "            uniform token[] xformOpOrder = [\"xformOp:transform\"]\n"
            "            matrix4d xformOp:transform = ",
            10 * lengths[0], 10 * lengths[1], 0.01 * lengths[2], depth * lengths[2]);
    iouw_put_matrix(out, &pose, IOUW_DOUBLE);
    fputs("\n        }\n", out->file);
}

/* ==== Tiles =========================================================================================== */

static void ioum_put_attributes(iouw_writer *out, const ioum_tile *tile, const fx_affine *projection) {
    const io_mark_set *set = &tile->marks->set;
    const int first = tile->given.frames[0];
    if (first > out->settings->first_frame) {
        fprintf(out->file, "        token visibility.timeSamples = {\n            %d: \"invisible\",\n",
                out->settings->first_frame);
        fprintf(out->file, "            %d: \"inherited\",\n        }\n", first);
    }
    fputs("        uniform token[] xformOpOrder = [\"xformOp:translate\"]\n"
          "        double3 xformOp:translate = ",
          out->file);
    iouw_put_vector(out, fx_affine_point(&set->to_file, tile->centre), IOUW_DOUBLE);
    fputs("\n        matrix4d primvars:tread:projection = ", out->file);
    iouw_put_matrix(out, projection, IOUW_DOUBLE);
    fputc('\n', out->file);
    if (tile->marks->without_raw) return;
    fputs("        asset primvars:tread:raw = ", out->file);
    ioum_put_file(out, tile, IO_MARK_RAW, 0);
    fputc('\n', out->file);
}

static void ioum_put_tile(iouw_writer *out, ioum_tile *tile) {
    const long column = tile->tile->column, row = tile->tile->row;
    fx_affine projection;
    if (!io_mark_projection(&tile->marks->set, tile->tile, &projection) ||
        !fx_affine_invert(&tile->tile->projection, &tile->to_local)) {
        iouw_fail(out, FX_INVALID, "a tile's projection, or the transform to the file's axes, is singular");
        return;
    }
    for (size_t i = 1; i < tile->given.frame_count; i++) {
        if (tile->given.frames[i] <= tile->given.frames[i - 1])
            iouw_fail(out, FX_INVALID, "a tile's frames do not rise");
    }
    tile->centre = fx_affine_point(&tile->to_local, fx_d3(0.5, 0.5, 0));
    snprintf(tile->name, sizeof tile->name, "tile_%s%ld_%s%ld", column < 0 ? "m" : "", labs(column),
             row < 0 ? "m" : "", labs(row));
    fprintf(out->file, "\n    def Xform \"%s\"\n    {\n", tile->name);
    ioum_put_attributes(out, tile, &projection);
    ioum_put_projector(out, tile);
    ioum_put_patch(out, tile);
    ioum_put_material(out, tile);
    fputs("    }\n", out->file);
}

fx_status io_write_usd_marks(const char *path, const io_usd_marks *marks, fx_error *error) {
    const io_usd_settings *settings = &marks->settings;
    iouw_writer out;
    fx_status status = iouw_check_frames(path, settings, error);
    if (status == FX_OK) status = iouw_open(&out, path, settings, error);
    if (status != FX_OK) return status;
    iouw_put_stage(&out, "marks", settings->first_frame, iouw_frame(&out, settings->frame_count - 1));
    fputs("def Xform \"marks\"\n{\n    double primvars:tread:startTime = ", out.file);
    iouw_put_number(&out, marks->set.start, IOUW_DOUBLE);
    fputc('\n', out.file);
    for (size_t i = 0; i < marks->tile_count && !out.problem; i++) {
        ioum_tile tile;
        memset(&tile, 0, sizeof tile);
        tile.marks = marks;
        tile.tile = &marks->tiles[i];
        status = marks->describe(marks->user, i, &tile.given, error);
        if (status != FX_OK) return io_output_close(&out.output, status, error);
        if (tile.given.frame_count) ioum_put_tile(&out, &tile);
    }
    fputs("}\n", out.file);
    return iouw_close(&out, error);
}

#endif /* IO_IMPLEMENTATION */
