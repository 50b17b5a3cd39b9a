/* io_usd_write.h - writes text USD: a shot that ties caches together, and a mesh, points or instances of one frame.

Names are made into valid identifiers and paths are escaped. No time stamp or output path is written. */

#ifndef IO_USD_WRITE_H_INCLUDED
#define IO_USD_WRITE_H_INCLUDED

#include "io_scene.h"

/* The input's own conventions. A time code is a frame number. */
typedef struct io_usd_settings {
    int up_axis; /* 1 for y, 2 for z */
    double metres_per_unit;
    double frame_rate; /* frames a second */
    int first_frame, frame_count;
} io_usd_settings;

typedef struct io_usd_extent {
    fx_dvec3 lo, hi; /* file units */
} io_usd_extent;

typedef struct io_usd_field {
    const char *name; /* of the grid in the VDB files */
    bool vector;
} io_usd_field;

/* In `files`, a path relative to the shot, the last run of # stands for the frame as printf pads it:
   "dust.####.vdb" is dust.0012.vdb, and dust.-003.vdb. */
typedef struct io_usd_volume {
    const char *name;
    const char *files;
    const io_usd_field *fields;
    size_t field_count;
    const io_usd_extent *extents; /* one a frame */
    /* Optional: it has files and extents for only so many of the shot's frames, and is invisible in the others. Not for
       a shot that lists its frames. */
    int first_frame, frame_count;
} io_usd_volume;

/* Files from io_write_usd_mesh, _points or _instancer, one a frame, joined by value clips. */
typedef struct io_usd_sequence {
    const char *name;
    const char *files; /* "mud.####.usda" */
} io_usd_sequence;

/* Start from all zeros. Everything goes under the prim /fx. */
typedef struct io_usd_shot {
    io_usd_settings settings;
    const io_usd_volume *volumes;
    size_t volume_count;
    const io_usd_sequence *sequences;
    size_t sequence_count;
    const io_lens *lenses; /* optional: the camera, one a frame, in the file's axes and units */
    /* Optional: a USD file to show with the effects, absolute or relative to the shot. It becomes a sublayer,
       so its prims keep their paths and it needs no default prim. */
    const char *asset;
    /* Optional, for frames with steps or gaps: settings.frame_count rising numbers, in place of the run from
       settings.first_frame. */
    const int *frames;
    const io_usd_sequence *instancers;
    size_t instancer_count;
    /* The names of volumes and sequences that are listed but not shown, such as earlier versions. */
    const char *const *invisible;
    size_t invisible_count;
    const io_usd_sequence *point_sets;
    size_t point_set_count;
    /* Files that hold every frame, such as io_write_usd_marks's. `files` names one, and its default prim is used. */
    const io_usd_sequence *references;
    size_t reference_count;
} io_usd_shot;

fx_status io_write_usd_shot(const char *path, const io_usd_shot *shot, fx_error *error);

/* Writes the prim /mesh at one frame, with its normals and uvs, from its corners or else from the columns "normal"
   and "uv". The column "velocity" becomes `velocities`, "colour" `displayColor`, and the others primvars.
   `to_file` takes the mesh's metres to the file's axes and units, and may be NULL. Its translation is kept in
   doubles, apart from the points. */
fx_status io_write_usd_mesh(const char *path, const io_usd_settings *settings, int frame, const fx_mesh *mesh,
                            const fx_affine *to_file, fx_error *error);

/* Likewise writes a mesh's vertices alone, as the Points /points. "id" becomes `ids`, and "radius" `widths`. */
fx_status io_write_usd_points(const char *path, const io_usd_settings *settings, int frame,
                              const fx_mesh *mesh, const fx_affine *to_file, fx_error *error);

/* Copies of a few meshes. Each is scaled, turned and then moved. Start from all zeros. */
typedef struct io_usd_instances {
    const fx_mesh *const *prototypes; /* a shot takes them from its first frame, so keep them the same */
    size_t prototype_count;
    size_t count;
    const fx_vec3 *positions; /* m */
    /* The rest are optional. */
    const uint64_t *ids; /* USD's are signed, and have the same bits */
    const fx_quat *orientations;
    const fx_vec3 *scales;
    const uint32_t *prototype_indices;
    const fx_vec3 *velocities;         /* m/s */
    const fx_vec3 *angular_velocities; /* rad/s, in the axes of the positions */
    /* Optional: a file of this kind with the same prototypes, relative to this one, to refer to in place of repeating
       them. */
    const char *prototype_file;
} io_usd_instances;

/* Writes the PointInstancer /instancer at one frame. `to_file` is as above, but must scale every axis alike. Every
   attribute is written, whichever arrays are given: ids then count from 0, and the instances stand still. */
fx_status io_write_usd_instancer(const char *path, const io_usd_settings *settings, int frame,
                                 const io_usd_instances *instances, const fx_affine *to_file,
                                 fx_error *error);

#endif /* IO_USD_WRITE_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_USD_WRITE_IMPLEMENTED)
#define IO_USD_WRITE_IMPLEMENTED

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* ==== Names, paths and numbers ======================================================================== */

enum { IOUW_NAME_SIZE = 128 };

typedef struct iouw_name {
    char text[IOUW_NAME_SIZE];
} iouw_name;

/* What has been written so far, and the first thing that went wrong. */
typedef struct iouw_writer {
    io_output output;
    FILE *file;
    const io_usd_settings *settings;
    const int *frames; /* or NULL */
    const char *problem;
    fx_status status;
} iouw_writer;

static void iouw_fail(iouw_writer *out, fx_status status, const char *problem) {
    if (out->problem) return;
    out->problem = problem;
    out->status = status;
}

static bool iouw_is_taken(const io_names *taken, const char *name) {
    for (size_t i = 0; i < taken->count; i++) {
        if (strcmp(taken->items[i], name) == 0) return true;
    }
    return false;
}

/* An identifier like `wanted` that differs from those in `taken`, to which it is added. */
static iouw_name iouw_identifier(iouw_writer *out, const char *wanted, io_names *taken) {
    iouw_name name = {{0}};
    size_t length = 0;
    if (!wanted[0] || (wanted[0] >= '0' && wanted[0] <= '9')) name.text[length++] = '_';
    for (const char *c = wanted; *c && length < IOUW_NAME_SIZE - 24; c++) {
        bool plain = (*c >= 'a' && *c <= 'z') || (*c >= 'A' && *c <= 'Z') || (*c >= '0' && *c <= '9');
        name.text[length++] = (char)(plain ? *c : '_');
    }
    for (size_t number = 2; iouw_is_taken(taken, name.text); number++) {
        snprintf(name.text + length, IOUW_NAME_SIZE - length, "_%zu", number);
    }
    if (!io_names_add(taken, "%s", name.text)) iouw_fail(out, FX_OUT_OF_MEMORY, "no memory for its names");
    return name;
}

static void iouw_put_string(iouw_writer *out, const char *text) {
    fputc('"', out->file);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c == '"' || *c == '\\') fputc('\\', out->file);
        fprintf(out->file, *c < ' ' ? "\\x%02x" : "%c", *c);
    }
    fputc('"', out->file);
}

/* A path between @ signs. One that holds an @ goes between three, where only three in a row need escaping. */
static void iouw_put_asset(iouw_writer *out, const char *path) {
    const char *quote = strchr(path, '@') ? "@@@" : "@";
    bool anchored = path[0] == '/' || strncmp(path, "./", 2) == 0 || strncmp(path, "../", 3) == 0 ||
                    (path[0] && path[1] == ':'); /* a bare name would be looked for along a search path */
    fprintf(out->file, "%s%s", quote, anchored ? "" : "./");
    for (const char *c = path; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == 0x7f) {
            iouw_fail(out, FX_INVALID,
                      "USD cannot refer to a file with a control character in its name; rename it");
        }
        bool three = strncmp(c, "@@@", 3) == 0;
        fprintf(out->file, three ? "\\@@%c" : "%c", *c);
        if (three) c += 2;
    }
    fputs(quote, out->file);
}

static void iouw_put_frame_asset(iouw_writer *out, const char *pattern, int frame) {
    const char *last = strrchr(pattern, '#'), *first = last;
    if (!last) {
        iouw_fail(out, FX_INVALID, "a sequence's file name needs # where the frame goes");
        return;
    }
    while (first > pattern && first[-1] == '#') first--;
    char path[IO_PATH_SIZE];
    int size = snprintf(path, sizeof path, "%.*s%0*d%s", (int)(first - pattern), pattern,
                        (int)(last - first + 1), frame, last + 1);
    if (size < 0 || size >= IO_PATH_SIZE) iouw_fail(out, FX_TOO_LARGE, "a sequence's file name is too long");
    iouw_put_asset(out, path);
}

/* The text's decimal mark follows the locale, which nothing in fx sets. */
static void iouw_put_number(iouw_writer *out, double value, int digits) {
    if (!isfinite(value)) iouw_fail(out, FX_INVALID, "a value to be written is not finite");
    fprintf(out->file, "%.*g", digits, value + 0.0); /* no "-0" */
}

enum { IOUW_FLOAT = 9, IOUW_DOUBLE = 15 }; /* digits */

/* One number bare, or several in brackets. */
static void iouw_put_tuple(iouw_writer *out, const double *values, int count, int digits) {
    for (int i = 0; i < count; i++) {
        fputs(i ? ", " : count > 1 ? "(" : "", out->file);
        iouw_put_number(out, values[i], digits);
    }
    if (count > 1) fputc(')', out->file);
}

static void iouw_put_vector(iouw_writer *out, fx_dvec3 v, int digits) {
    const double values[] = {v.x, v.y, v.z};
    iouw_put_tuple(out, values, 3, digits);
}

/* The nearest float on one side: -1 below, 1 above. */
static double iouw_round_outward(double value, int side) {
    float nearest = (float)value;
    return (double)(((double)nearest - value) * side < 0 ? nextafterf(nearest, (float)side * FX_FAR)
                                                         : nearest);
}

static void iouw_put_extent(iouw_writer *out, io_usd_extent extent) {
    for (int side = -1; side <= 1; side += 2) {
        fx_dvec3 p = side < 0 ? extent.lo : extent.hi;
        fputs(side < 0 ? "[" : ", ", out->file);
        p = fx_d3(iouw_round_outward(p.x, side), iouw_round_outward(p.y, side),
                  iouw_round_outward(p.z, side));
        iouw_put_vector(out, p, IOUW_FLOAT);
    }
    fputc(']', out->file);
}

/* ==== Layers ========================================================================================== */

static fx_status iouw_open(iouw_writer *out, const char *path, const io_usd_settings *settings,
                           fx_error *error) {
    memset(out, 0, sizeof *out);
    out->settings = settings;
    bool valid = (settings->up_axis == 1 || settings->up_axis == 2) && settings->metres_per_unit > 0 &&
                 settings->frame_rate > 0 && isfinite(settings->metres_per_unit * settings->frame_rate);
    if (!valid) {
        return io_fail(error, FX_INVALID,
                       "%s: USD needs up axis 1 or 2, and a unit and a frame rate above 0; not %d, %g and %g",
                       path, settings->up_axis, settings->metres_per_unit, settings->frame_rate);
    }
    fx_status status = io_output_open(&out->output, path, error);
    out->file = out->output.file;
    return status;
}

static fx_status iouw_close(iouw_writer *out, fx_error *error) {
    if (out->problem) io_fail(error, out->status, "%s: %s", out->output.path, out->problem);
    return io_output_close(&out->output, out->status, error);
}

static void iouw_put_stage(iouw_writer *out, const char *root, int first, int last, const char *sublayer) {
    const io_usd_settings *settings = out->settings;
    fprintf(out->file, "#usda 1.0\n(\n    defaultPrim = \"%s\"\n", root);
    fprintf(out->file, "    upAxis = \"%s\"\n", settings->up_axis == 2 ? "Z" : "Y");
    fprintf(out->file, "    metersPerUnit = %.15g\n", settings->metres_per_unit);
    fprintf(out->file, "    startTimeCode = %d\n    endTimeCode = %d\n", first, last);
    fprintf(out->file, "    timeCodesPerSecond = %.17g\n", settings->frame_rate);
    fprintf(out->file, "    framesPerSecond = %.17g\n", settings->frame_rate);
    if (sublayer) {
        fputs("    subLayers = [", out->file);
        iouw_put_asset(out, sublayer);
        fputs("]\n", out->file);
    }
    fputs(")\n\n", out->file);
}

static int iouw_frame(const iouw_writer *out, int index) {
    return out->frames ? out->frames[index] : out->settings->first_frame + index;
}

/* Writes the value of an attribute at the shot's frame number `index`, counted from 0. */
typedef void iouw_sampler(iouw_writer *out, const void *source, int index);

static void iouw_put_samples(iouw_writer *out, int depth, const char *attribute, iouw_sampler *put,
                             const void *source) {
    fprintf(out->file, "%*s%s.timeSamples = {\n", 4 * depth, "", attribute);
    for (int i = 0; i < out->settings->frame_count; i++) {
        fprintf(out->file, "%*s%d: ", 4 * depth + 4, "", iouw_frame(out, i));
        put(out, source, i);
        fputs(",\n", out->file);
    }
    fprintf(out->file, "%*s}\n", 4 * depth, "");
}

/* ==== The shot ======================================================================================== */

static void iouw_sample_extent(iouw_writer *out, const void *extents, int index) {
    iouw_put_extent(out, ((const io_usd_extent *)extents)[index]);
}

static void iouw_sample_file(iouw_writer *out, const void *pattern, int index) {
    iouw_put_frame_asset(out, (const char *)pattern, iouw_frame(out, index));
}

static void iouw_put_field(iouw_writer *out, const io_usd_field *field, const char *name, const char *files) {
    fprintf(out->file, "\n        def OpenVDBAsset \"%s\"\n        {\n            token fieldName = ", name);
    iouw_put_string(out, field->name);
    fprintf(out->file, "\n            token fieldDataType = \"%s\"\n", field->vector ? "float3" : "float");
    if (field->vector) fputs("            token vectorDataRoleHint = \"Vector\"\n", out->file);
    iouw_put_samples(out, 3, "asset filePath", iouw_sample_file, files);
    fputs("        }\n", out->file);
}

static void iouw_put_visibility(iouw_writer *out, const io_usd_shot *shot, const char *element) {
    for (size_t i = 0; i < shot->invisible_count; i++) {
        if (strcmp(shot->invisible[i], element) != 0) continue;
        fputs("        token visibility = \"invisible\"\n", out->file);
        return;
    }
}

static void iouw_put_life(iouw_writer *out, const io_usd_volume *volume) {
    const int end = volume->first_frame + volume->frame_count;
    fputs("        token visibility.timeSamples = {\n", out->file);
    if (volume->first_frame > out->settings->first_frame)
        fprintf(out->file, "            %d: \"invisible\",\n", volume->first_frame - 1);
    fprintf(out->file, "            %d: \"inherited\",\n", volume->first_frame);
    if (end < out->settings->first_frame + out->settings->frame_count)
        fprintf(out->file, "            %d: \"invisible\",\n", end);
    fputs("        }\n", out->file);
}

static void iouw_put_volume(iouw_writer *out, const io_usd_shot *shot, const io_usd_volume *volume,
                            const char *name) {
    fprintf(out->file, "    def Volume \"%s\"\n    {\n", name);
    io_usd_settings life = shot->settings;
    if (volume->frame_count > 0) {
        iouw_put_life(out, volume);
        life.first_frame = volume->first_frame;
        life.frame_count = volume->frame_count;
    } else {
        iouw_put_visibility(out, shot, volume->name);
    }
    const io_usd_settings *whole = out->settings;
    if (volume->frame_count > 0) out->settings = &life;
    if (volume->extents) iouw_put_samples(out, 2, "float3[] extent", iouw_sample_extent, volume->extents);
    io_names taken = {NULL, 0};
    for (size_t f = 0; f < volume->field_count; f++) {
        iouw_name field = iouw_identifier(out, volume->fields[f].name, &taken);
        fprintf(out->file, "\n        rel field:%s = </fx/%s/%s>\n", field.text, name, field.text);
        iouw_put_field(out, &volume->fields[f], field.text, volume->files);
    }
    out->settings = whole;
    io_names_free(&taken);
    fputs("    }\n\n", out->file);
}

/* Pairs of a frame and the clip's number, or of a frame and the clip's own time. */
static void iouw_put_clip_pairs(iouw_writer *out, const char *key, bool is_time) {
    fprintf(out->file, "                double2[] %s = [", key);
    for (int i = 0; i < out->settings->frame_count; i++) {
        fprintf(out->file, "%s(%d, %d)", i ? ", " : "", iouw_frame(out, i), is_time ? iouw_frame(out, i) : i);
    }
    fputs("]\n", out->file);
}

/* Clips give only values. The reference to the first file declares the attributes, and is weaker than they. */
static void iouw_put_sequence(iouw_writer *out, const io_usd_shot *shot, const io_usd_sequence *sequence,
                              const char *type, const char *root, io_names *taken) {
    iouw_name name = iouw_identifier(out, sequence->name, taken);
    fprintf(out->file, "    def %s \"%s\" (\n        prepend references = ", type, name.text);
    iouw_sample_file(out, sequence->files, 0);
    fprintf(out->file,
            "</%s>\n        clips = {\n            dictionary default = {\n"
            "                string primPath = \"/%s\"\n                asset[] assetPaths = [\n",
            root, root);
    for (int i = 0; i < out->settings->frame_count; i++) {
        fputs(i ? ",\n                    " : "                    ", out->file);
        iouw_sample_file(out, sequence->files, i);
    }
    fputs("\n                ]\n", out->file);
    iouw_put_clip_pairs(out, "active", false);
    iouw_put_clip_pairs(out, "times", true);
    fputs("            }\n        }\n    )\n    {\n", out->file);
    iouw_put_visibility(out, shot, sequence->name);
    fputs("    }\n\n", out->file);
}

static void iouw_put_reference(iouw_writer *out, const io_usd_shot *shot, const io_usd_sequence *reference,
                               io_names *taken) {
    iouw_name name = iouw_identifier(out, reference->name, taken);
    fprintf(out->file, "    def Xform \"%s\" (\n        prepend references = ", name.text);
    iouw_put_asset(out, reference->files);
    fputs("\n    )\n    {\n", out->file);
    iouw_put_visibility(out, shot, reference->name);
    fputs("    }\n\n", out->file);
}

/* A lens is measured in tenths of the stage's unit. Ours is on a film 36 mm wide. */
static double iouw_film_width(const iouw_writer *out) {
    return 0.036 * 10 / out->settings->metres_per_unit;
}

static void iouw_sample_focal_length(iouw_writer *out, const void *lenses, int index) {
    double angle = (double)((const io_lens *)lenses)[index].field_of_view;
    iouw_put_number(out, iouw_film_width(out) / 2 / tan(angle / 2), IOUW_FLOAT);
}

/* USD's vectors are rows. A camera takes no scale, which would stretch its clipping range. */
static void iouw_sample_camera_matrix(iouw_writer *out, const void *lenses, int index) {
    const double(*m)[4] = ((const io_lens *)lenses)[index].transform.m;
    for (int c = 0; c < 4; c++) {
        double length = c == 3 ? 1 : sqrt(m[0][c] * m[0][c] + m[1][c] * m[1][c] + m[2][c] * m[2][c]);
        const double row[] = {m[0][c] / length, m[1][c] / length, m[2][c] / length, c == 3};
        fputs(c ? ", " : "(", out->file);
        iouw_put_tuple(out, row, 4, IOUW_DOUBLE);
    }
    fputc(')', out->file);
}

static void iouw_put_camera(iouw_writer *out, const io_lens *lenses, const char *name) {
    double width = iouw_film_width(out), metre = 1 / out->settings->metres_per_unit;
    double aspect = lenses[0].aspect > 0 ? (double)lenses[0].aspect : 16.0 / 9;
    fprintf(out->file, "    def Camera \"%s\"\n    {\n", name);
    fprintf(out->file, "        float2 clippingRange = (%.7g, %.7g)\n", 0.05 * metre, 10000 * metre);
    fprintf(out->file, "        float horizontalAperture = %.9g\n", width);
    fprintf(out->file, "        float verticalAperture = %.9g\n", width / aspect);
    iouw_put_samples(out, 2, "float focalLength", iouw_sample_focal_length, lenses);
    iouw_put_samples(out, 2, "matrix4d xformOp:transform", iouw_sample_camera_matrix, lenses);
    fputs("        uniform token[] xformOpOrder = [\"xformOp:transform\"]\n    }\n", out->file);
}

static fx_status iouw_check_frames(const char *path, const io_usd_settings *settings, fx_error *error) {
    const int first = settings->first_frame, count = settings->frame_count;
    if (count >= 1 && first <= INT_MAX - count) return FX_OK;
    return io_fail(error, FX_INVALID, "%s: a shot cannot have %d frames from frame %d", path, count, first);
}

fx_status io_write_usd_shot(const char *path, const io_usd_shot *shot, fx_error *error) {
    const int count = shot->settings.frame_count;
    if (iouw_check_frames(path, &shot->settings, error) != FX_OK) return FX_INVALID;
    for (int i = 1; shot->frames && i < count; i++) {
        if (shot->frames[i] > shot->frames[i - 1]) continue;
        return io_fail(error, FX_INVALID, "%s: frame %d cannot follow frame %d", path, shot->frames[i],
                       shot->frames[i - 1]);
    }
    iouw_writer out;
    fx_status status = iouw_open(&out, path, &shot->settings, error);
    if (status != FX_OK) return status;
    out.frames = shot->frames;
    iouw_put_stage(&out, "fx", iouw_frame(&out, 0), iouw_frame(&out, count - 1), shot->asset);
    fputs("def Xform \"fx\"\n{\n", out.file);
    io_names taken = {NULL, 0};
    for (size_t i = 0; i < shot->volume_count; i++) {
        iouw_name name = iouw_identifier(&out, shot->volumes[i].name, &taken);
        iouw_put_volume(&out, shot, &shot->volumes[i], name.text);
    }
    for (size_t i = 0; i < shot->sequence_count; i++)
        iouw_put_sequence(&out, shot, &shot->sequences[i], "Mesh", "mesh", &taken);
    for (size_t i = 0; i < shot->point_set_count; i++)
        iouw_put_sequence(&out, shot, &shot->point_sets[i], "Points", "points", &taken);
    for (size_t i = 0; i < shot->instancer_count; i++)
        iouw_put_sequence(&out, shot, &shot->instancers[i], "PointInstancer", "instancer", &taken);
    for (size_t i = 0; i < shot->reference_count; i++)
        iouw_put_reference(&out, shot, &shot->references[i], &taken);
    if (shot->lenses) {
        iouw_name name = iouw_identifier(&out, "camera", &taken);
        iouw_put_camera(&out, shot->lenses, name.text);
    }
    io_names_free(&taken);
    fputs("}\n", out.file);
    return iouw_close(&out, error);
}

/* ==== A mesh, or points =============================================================================== */

typedef struct iouw_mesh {
    const fx_mesh *mesh;
    int frame;
    fx_affine to_file;
    fx_affine inverse;       /* whose transpose turns normals */
    const fx_column *column; /* the one being written */
    bool is_still;           /* its arrays are defaults, which hold at every frame */
    bool is_points;
} iouw_mesh;

typedef void iouw_item(iouw_writer *out, const iouw_mesh *source, size_t index);

/* What changes is a time sample, since value clips ignore defaults. */
static void iouw_begin_value(iouw_writer *out, const char *attribute, int frame, bool is_still) {
    fprintf(out->file, "    %s%s", attribute, is_still ? " = " : ".timeSamples = {\n");
    if (!is_still) fprintf(out->file, "        %d: ", frame);
}

static void iouw_end_value(iouw_writer *out, bool is_still) {
    fputs(is_still ? "\n" : ",\n    }\n", out->file);
}

static void iouw_put_array(iouw_writer *out, const iouw_mesh *source, const char *attribute,
                           const char *interpolation, size_t count, iouw_item *put) {
    if (interpolation) {
        fprintf(out->file, "    %s (\n        interpolation = \"%s\"\n    )\n", attribute, interpolation);
    }
    iouw_begin_value(out, attribute, source->frame, source->is_still);
    fputc('[', out->file);
    for (size_t i = 0; i < count; i++) {
        if (i) fputs(", ", out->file);
        put(out, source, i);
    }
    fputc(']', out->file);
    iouw_end_value(out, source->is_still);
}

/* The mesh's corner to write in a place: a mirror would turn triangles inside out, so they are reversed. */
static size_t iouw_corner(const iouw_mesh *source, size_t index) {
    return fx_affine_determinant(&source->to_file) < 0 ? index - index % 3 + 2 - index % 3 : index;
}

static void iouw_item_three(iouw_writer *out, const iouw_mesh *source, size_t index) {
    (void)source, (void)index;
    fputc('3', out->file);
}

static void iouw_item_index(iouw_writer *out, const iouw_mesh *source, size_t index) {
    fprintf(out->file, "%" PRIu32, source->mesh->indices[iouw_corner(source, index)]);
}

static void iouw_item_group(iouw_writer *out, const iouw_mesh *source, size_t index) {
    fprintf(out->file, "%" PRIu32, source->mesh->groups[index]);
}

static fx_dvec3 iouw_point(const iouw_mesh *source, size_t index) {
    return fx_d3_from(
        fx_v3_from(fx_affine_vector(&source->to_file, fx_d3_from(source->mesh->positions[index]))));
}

static void iouw_item_point(iouw_writer *out, const iouw_mesh *source, size_t index) {
    iouw_put_vector(out, iouw_point(source, index), IOUW_FLOAT);
}

static fx_vec3 iouw_column_vector(const iouw_mesh *source, size_t index) {
    float v[3];
    for (int c = 0; c < 3; c++) memcpy(&v[c], fx_column_at(source->column, index, c), sizeof v[c]);
    return fx_v3(v[0], v[1], v[2]);
}

static void iouw_put_normal(iouw_writer *out, const iouw_mesh *source, fx_vec3 normal) {
    iouw_put_vector(out, fx_d3_from(io_turn_normal(&source->inverse, normal)), 5);
}

static void iouw_item_normal(iouw_writer *out, const iouw_mesh *source, size_t index) {
    iouw_put_normal(out, source, source->mesh->normals[iouw_corner(source, index)]);
}

static void iouw_item_vertex_normal(iouw_writer *out, const iouw_mesh *source, size_t index) {
    iouw_put_normal(out, source, iouw_column_vector(source, index));
}

static void iouw_item_uv(iouw_writer *out, const iouw_mesh *source, size_t index) {
    const float *uv = source->mesh->uvs + 2 * iouw_corner(source, index);
    const double values[] = {(double)uv[0], (double)uv[1]};
    iouw_put_tuple(out, values, 2, IOUW_FLOAT);
}

static void iouw_item_colour(iouw_writer *out, const iouw_mesh *source, size_t index) {
    iouw_put_vector(out, fx_d3_from(iouw_column_vector(source, index)), 6);
}

static void iouw_item_velocity(iouw_writer *out, const iouw_mesh *source, size_t index) {
    iouw_put_vector(out, fx_affine_vector(&source->to_file, fx_d3_from(iouw_column_vector(source, index))),
                    7);
}

static void iouw_item_width(iouw_writer *out, const iouw_mesh *source, size_t index) {
    iouw_put_number(out,
                    2 * io_scale_of(&source->to_file) *
                        (double)*(const float *)fx_column_at(source->column, index, 0),
                    5);
}

/* USD's are signed, and have the same bits. */
static void iouw_item_id(iouw_writer *out, const iouw_mesh *source, size_t index) {
    fprintf(out->file, "%" PRId64, *(const int64_t *)fx_column_at(source->column, index, 0));
}

static void iouw_put_component(iouw_writer *out, fx_type type, const void *at) {
    switch (type) {
    case FX_FLOAT32: iouw_put_number(out, (double)*(const float *)at, IOUW_FLOAT); break;
    case FX_FLOAT64: iouw_put_number(out, *(const double *)at, 17); break;
    case FX_INT32: fprintf(out->file, "%" PRId32, *(const int32_t *)at); break;
    case FX_UINT64: fprintf(out->file, "%" PRIu64, *(const uint64_t *)at); break;
    }
}

/* USD has tuples of 2 to 4, but not of 64-bit integers. Other columns are flat, with an elementSize. */
static bool iouw_is_tuple(const fx_column *column) {
    return column->components > 1 && column->components <= 4 && column->type != FX_UINT64;
}

static void iouw_item_column(iouw_writer *out, const iouw_mesh *source, size_t index) {
    const fx_column *column = source->column;
    for (int c = 0; c < column->components; c++) {
        fputs(c ? ", " : iouw_is_tuple(column) ? "(" : "", out->file);
        iouw_put_component(out, column->type, fx_column_at(column, index, c));
    }
    if (iouw_is_tuple(column)) fputc(')', out->file);
}

static void iouw_put_primvar(iouw_writer *out, const iouw_mesh *source, const char *name) {
    static const char *const types[] = {"float", "double", "int", "uint64"};
    const fx_column *column = source->column;
    char attribute[IOUW_NAME_SIZE + 32];
    bool tuple = iouw_is_tuple(column);
    snprintf(attribute, sizeof attribute, "%s%.0d[] primvars:%s", types[column->type],
             tuple ? column->components : 0, name);
    fprintf(out->file, "    %s (\n        interpolation = \"vertex\"\n", attribute);
    if (!tuple && column->components > 1)
        fprintf(out->file, "        elementSize = %d\n", column->components);
    fputs("    )\n", out->file);
    iouw_put_array(out, source, attribute, NULL, source->mesh->vertex_count, iouw_item_column);
}

/* Writes the column under USD's own name for it, if there is one that the mesh's corners have not taken. */
static bool iouw_put_usual_column(iouw_writer *out, const iouw_mesh *source) {
    const fx_mesh *mesh = source->mesh;
    const fx_column *column = source->column;
    size_t count = mesh->vertex_count;
    if (column == io_mesh_floats(mesh, "velocity", 3)) {
        iouw_put_array(out, source, "vector3f[] velocities", NULL, count, iouw_item_velocity);
    } else if (column == io_mesh_floats(mesh, "normal", 3) && !mesh->normals) {
        iouw_put_array(out, source, "normal3f[] normals", "vertex", count, iouw_item_vertex_normal);
    } else if (column == io_mesh_floats(mesh, "uv", 2) && !mesh->uvs) {
        iouw_put_array(out, source, "texCoord2f[] primvars:st", "vertex", count, iouw_item_column);
    } else if (column == io_mesh_floats(mesh, "colour", 3)) {
        iouw_put_array(out, source, "color3f[] primvars:displayColor", "vertex", count, iouw_item_colour);
    } else if (source->is_points && column == io_mesh_floats(mesh, "radius", 1)) {
        iouw_put_array(out, source, "float[] widths", "vertex", count, iouw_item_width);
    } else if (source->is_points && !strcmp(column->name, "id") && column->type == FX_UINT64) {
        iouw_put_array(out, source, "int64[] ids", NULL, count, iouw_item_id);
    } else {
        return strcmp(column->name, "position") == 0;
    }
    return true;
}

static void iouw_put_columns(iouw_writer *out, iouw_mesh *source) {
    /* These mean something to USD, so a column of the same name gets a number. */
    static const char *const reserved[] = {"st",      "group",        "normals",
                                           "indices", "displayColor", "displayOpacity"};
    io_names taken = {NULL, 0};
    for (size_t i = 0; i < sizeof reserved / sizeof *reserved; i++) iouw_identifier(out, reserved[i], &taken);
    const fx_points *vertices = source->mesh->vertices;
    for (size_t i = 0; i < fx_points_column_count(vertices); i++) {
        source->column = fx_points_column(vertices, i);
        if (iouw_put_usual_column(out, source)) continue;
        iouw_name name = iouw_identifier(out, source->column->name, &taken);
        iouw_put_primvar(out, source, name.text);
    }
    io_names_free(&taken);
}

/* In the file's axes and units, before any translation. */
static fx_bounds iouw_mesh_bounds(const iouw_mesh *source) {
    fx_bounds box = fx_bounds_empty();
    for (size_t i = 0; i < source->mesh->vertex_count; i++)
        box = fx_bounds_add(box, fx_v3_from(iouw_point(source, i)));
    return box;
}

static void iouw_put_bounds(iouw_writer *out, fx_bounds box, int frame, bool is_still) {
    if (box.lo.x > box.hi.x) box.lo = box.hi = fx_v3(0, 0, 0);
    io_usd_extent extent = {fx_d3_from(box.lo), fx_d3_from(box.hi)};
    iouw_begin_value(out, "float3[] extent", frame, is_still);
    iouw_put_extent(out, extent);
    iouw_end_value(out, is_still);
}

static void iouw_put_translation(iouw_writer *out, const fx_affine *to_file, int frame) {
    iouw_begin_value(out, "double3 xformOp:translate", frame, false);
    iouw_put_vector(out, fx_affine_point(to_file, fx_d3(0, 0, 0)), IOUW_DOUBLE);
    iouw_end_value(out, false);
    fputs("    uniform token[] xformOpOrder = [\"xformOp:translate\"]\n", out->file);
}

static void iouw_put_mesh(iouw_writer *out, iouw_mesh *source, const char *name) {
    const fx_mesh *mesh = source->mesh;
    fprintf(out->file, "def Mesh \"%s\"\n{\n    uniform token subdivisionScheme = \"none\"\n", name);
    iouw_put_bounds(out, iouw_mesh_bounds(source), source->frame, source->is_still);
    if (!source->is_still) iouw_put_translation(out, &source->to_file, source->frame);
    size_t faces = mesh->triangle_count, corners = 3 * faces;
    iouw_put_array(out, source, "int[] faceVertexCounts", NULL, faces, iouw_item_three);
    iouw_put_array(out, source, "int[] faceVertexIndices", NULL, corners, iouw_item_index);
    iouw_put_array(out, source, "point3f[] points", NULL, mesh->vertex_count, iouw_item_point);
    if (mesh->normals)
        iouw_put_array(out, source, "normal3f[] normals", "faceVarying", corners, iouw_item_normal);
    if (mesh->uvs)
        iouw_put_array(out, source, "texCoord2f[] primvars:st", "faceVarying", corners, iouw_item_uv);
    if (mesh->groups) iouw_put_array(out, source, "int[] primvars:group", "uniform", faces, iouw_item_group);
    iouw_put_columns(out, source);
    fputs("}\n", out->file);
}

static void iouw_put_points(iouw_writer *out, iouw_mesh *source) {
    const fx_mesh *mesh = source->mesh;
    const fx_column *radii = io_mesh_floats(mesh, "radius", 1);
    float largest = 0;
    for (size_t i = 0; radii && i < mesh->vertex_count; i++)
        largest = fx_maxf(largest, *(const float *)fx_column_at(radii, i, 0));
    fputs("def Points \"points\"\n{\n", out->file);
    iouw_put_bounds(out,
                    fx_bounds_grow(iouw_mesh_bounds(source), largest * (float)io_scale_of(&source->to_file)),
                    source->frame, false);
    iouw_put_translation(out, &source->to_file, source->frame);
    iouw_put_array(out, source, "point3f[] points", NULL, mesh->vertex_count, iouw_item_point);
    iouw_put_columns(out, source);
    fputs("}\n", out->file);
}

static fx_status iouw_write_frame(const char *path, const io_usd_settings *settings, int frame,
                                  const fx_mesh *mesh, const fx_affine *to_file, bool is_points,
                                  fx_error *error) {
    iouw_mesh source = {
        mesh, frame, to_file ? *to_file : fx_affine_identity(), fx_affine_identity(), NULL, false, is_points};
    if (!fx_affine_invert(&source.to_file, &source.inverse)) {
        return io_fail(error, FX_INVALID, "%s: the transform to the file's axes is singular", path);
    }
    iouw_writer out;
    fx_status status = iouw_open(&out, path, settings, error);
    if (status != FX_OK) return status;
    iouw_put_stage(&out, is_points ? "points" : "mesh", frame, frame, NULL);
    if (is_points) {
        iouw_put_points(&out, &source);
    } else {
        iouw_put_mesh(&out, &source, "mesh");
    }
    return iouw_close(&out, error);
}

fx_status io_write_usd_mesh(const char *path, const io_usd_settings *settings, int frame, const fx_mesh *mesh,
                            const fx_affine *to_file, fx_error *error) {
    return iouw_write_frame(path, settings, frame, mesh, to_file, false, error);
}

fx_status io_write_usd_points(const char *path, const io_usd_settings *settings, int frame,
                              const fx_mesh *mesh, const fx_affine *to_file, fx_error *error) {
    return iouw_write_frame(path, settings, frame, mesh, to_file, true, error);
}

/* ==== Instances ======================================================================================= */

/* The file's axes are ours turned by `turn` and scaled by `scale`, which is negative for a mirror. Prototypes take
   the scale and orientations the turn, so an instance's own scales stay on its own axes. */
typedef struct iouw_instancer {
    const io_usd_instances *set;
    int frame;
    fx_quat turn;
    double scale;
} iouw_instancer;

typedef void iouw_instance_item(iouw_writer *out, const iouw_instancer *source, size_t index);

/* False if the transform shears, or scales unevenly. */
static bool iouw_split_transform(const fx_affine *to_file, iouw_instancer *source) {
    source->scale = cbrt(fx_affine_determinant(to_file));
    fx_vec3 axes[3];
    for (int c = 0; c < 3; c++) {
        fx_dvec3 axis = fx_affine_vector(to_file, fx_d3(c == 0, c == 1, c == 2));
        axes[c] = fx_v3_from(fx_d3_scale(axis, 1 / source->scale));
        /* Unit axes that span a unit volume are at right angles. */
        if (!(fabsf(fx_v3_length(axes[c]) - 1) < 1e-5f)) return false;
    }
    source->turn = fx_quat_from_axes(axes[0], axes[1], axes[2]);
    return true;
}

static fx_dvec3 iouw_turned(const iouw_instancer *source, const fx_vec3 *vectors, size_t index,
                            double scale) {
    return fx_d3_scale(fx_d3_from(vectors ? fx_quat_rotate(source->turn, vectors[index]) : fx_v3(0, 0, 0)),
                       scale);
}

static fx_quat iouw_orientation(const iouw_instancer *source, size_t index) {
    const fx_quat *own = source->set->orientations;
    return own ? fx_quat_multiply(source->turn, own[index]) : source->turn;
}

static fx_vec3 iouw_scale(const iouw_instancer *source, size_t index) {
    return source->set->scales ? source->set->scales[index] : fx_v3(1, 1, 1);
}

static uint32_t iouw_prototype(const io_usd_instances *set, size_t index) {
    return set->prototype_indices ? set->prototype_indices[index] : 0;
}

static void iouw_instance_id(iouw_writer *out, const iouw_instancer *source, size_t index) {
    fprintf(out->file, "%" PRId64, (int64_t)(source->set->ids ? source->set->ids[index] : index));
}

static void iouw_instance_prototype(iouw_writer *out, const iouw_instancer *source, size_t index) {
    fprintf(out->file, "%" PRIu32, iouw_prototype(source->set, index));
}

static void iouw_instance_position(iouw_writer *out, const iouw_instancer *source, size_t index) {
    iouw_put_vector(out, iouw_turned(source, source->set->positions, index, source->scale), IOUW_FLOAT);
}

/* USD puts the real part first, and keeps halves. */
static void iouw_instance_orientation(iouw_writer *out, const iouw_instancer *source, size_t index) {
    fx_quat q = iouw_orientation(source, index);
    const double values[] = {(double)q.w, (double)q.x, (double)q.y, (double)q.z};
    iouw_put_tuple(out, values, 4, 5);
}

static void iouw_instance_scale(iouw_writer *out, const iouw_instancer *source, size_t index) {
    iouw_put_vector(out, fx_d3_from(iouw_scale(source, index)), 7);
}

static void iouw_instance_velocity(iouw_writer *out, const iouw_instancer *source, size_t index) {
    iouw_put_vector(out, iouw_turned(source, source->set->velocities, index, source->scale), 7);
}

/* Degrees a second. */
static void iouw_instance_spin(iouw_writer *out, const iouw_instancer *source, size_t index) {
    iouw_put_vector(out, iouw_turned(source, source->set->angular_velocities, index, 180 / FX_PI), 7);
}

static void iouw_put_instance_array(iouw_writer *out, const iouw_instancer *source, const char *attribute,
                                    iouw_instance_item *put) {
    iouw_begin_value(out, attribute, source->frame, false);
    fputc('[', out->file);
    for (size_t i = 0; i < source->set->count; i++) {
        if (i) fputs(", ", out->file);
        put(out, source, i);
    }
    fputc(']', out->file);
    iouw_end_value(out, false);
}

/* Round the instances, from each prototype's own box. */
static fx_bounds iouw_instance_bounds(const iouw_instancer *source, const fx_bounds *boxes) {
    fx_bounds box = fx_bounds_empty();
    for (size_t i = 0; i < source->set->count; i++) {
        const fx_bounds own = boxes[iouw_prototype(source->set, i)];
        if (own.lo.x > own.hi.x) continue;
        fx_pose pose = fx_pose_of(fx_v3_from(iouw_turned(source, source->set->positions, i, source->scale)),
                                  iouw_orientation(source, i));
        fx_vec3 scale = iouw_scale(source, i);
        for (int corner = 0; corner < 8; corner++) {
            fx_vec3 p = fx_bounds_corner(own, corner);
            p = fx_v3(p.x * scale.x, p.y * scale.y, p.z * scale.z);
            fx_vec3 placed = fx_pose_apply(pose, p);
            float slack = 0.003f * fx_v3_length(p); /* for an orientation rounded to halves */
            box = fx_bounds_join(box, fx_bounds_grow(fx_bounds_of(placed, placed), slack));
        }
    }
    return box;
}

/* They are the instancer's children, so they are drawn only as instances. Returns the box round all of those. */
static fx_bounds iouw_put_prototypes(iouw_writer *out, const iouw_instancer *source) {
    const double s = source->scale;
    iouw_mesh mesh = {NULL,
                      source->frame,
                      fx_affine_from(fx_d3(0, 0, 0), fx_quat_identity(), fx_d3(s, s, s)),
                      fx_affine_identity(),
                      NULL,
                      true,
                      false};
    fx_affine_invert(&mesh.to_file, &mesh.inverse);
    const io_usd_instances *set = source->set;
    if (!set->prototype_file) {
        fputs("    rel prototypes = [", out->file);
        for (size_t i = 0; i < set->prototype_count; i++)
            fprintf(out->file, "%s</instancer/prototype_%zu>", i ? ", " : "", i);
        fputs("]\n", out->file);
    }
    fx_bounds *boxes = (fx_bounds *)calloc(set->prototype_count, sizeof *boxes);
    if (!boxes) {
        iouw_fail(out, FX_OUT_OF_MEMORY, "no memory for its prototypes");
        return fx_bounds_empty();
    }
    for (size_t i = 0; i < set->prototype_count; i++) {
        char name[IOUW_NAME_SIZE];
        snprintf(name, sizeof name, "prototype_%zu", i);
        mesh.mesh = set->prototypes[i];
        if (!set->prototype_file) iouw_put_mesh(out, &mesh, name);
        boxes[i] = iouw_mesh_bounds(&mesh);
    }
    const fx_bounds box = iouw_instance_bounds(source, boxes);
    free(boxes);
    return box;
}

static fx_status iouw_check_instances(const char *path, const io_usd_instances *set, fx_error *error) {
    if (!set->prototype_count || !set->prototypes || (set->count && !set->positions)) {
        return io_fail(error, FX_INVALID, "%s: instances need positions and at least one prototype", path);
    }
    for (size_t i = 0; i < set->prototype_count; i++) {
        if (!set->prototypes[i]) return io_fail(error, FX_INVALID, "%s: prototype %zu is NULL", path, i);
    }
    for (size_t i = 0; i < set->count; i++) {
        if (iouw_prototype(set, i) < set->prototype_count) continue;
        return io_fail(error, FX_INVALID, "%s: instance %zu uses prototype %" PRIu32 " of %zu", path, i,
                       iouw_prototype(set, i), set->prototype_count);
    }
    return FX_OK;
}

fx_status io_write_usd_instancer(const char *path, const io_usd_settings *settings, int frame,
                                 const io_usd_instances *instances, const fx_affine *to_file,
                                 fx_error *error) {
    const fx_affine place = to_file ? *to_file : fx_affine_identity();
    iouw_instancer source = {instances, frame, fx_quat_identity(), 1};
    if (!iouw_split_transform(&place, &source)) {
        return io_fail(error, FX_INVALID, "%s: the transform to the file's axes must scale every axis alike",
                       path);
    }
    iouw_writer out;
    fx_status status = iouw_check_instances(path, instances, error);
    if (status == FX_OK) status = iouw_open(&out, path, settings, error);
    if (status != FX_OK) return status;
    iouw_put_stage(&out, "instancer", frame, frame, NULL);
    fputs("def PointInstancer \"instancer\"", out.file);
    if (instances->prototype_file) {
        fputs(" (\n    prepend references = ", out.file);
        iouw_put_asset(&out, instances->prototype_file);
        fputs("</instancer>\n)", out.file);
    }
    fputs("\n{\n", out.file);
    iouw_put_translation(&out, &place, frame);
    iouw_put_instance_array(&out, &source, "int64[] ids", iouw_instance_id);
    iouw_put_instance_array(&out, &source, "int[] protoIndices", iouw_instance_prototype);
    iouw_put_instance_array(&out, &source, "point3f[] positions", iouw_instance_position);
    iouw_put_instance_array(&out, &source, "quath[] orientations", iouw_instance_orientation);
    iouw_put_instance_array(&out, &source, "float3[] scales", iouw_instance_scale);
    iouw_put_instance_array(&out, &source, "vector3f[] velocities", iouw_instance_velocity);
    iouw_put_instance_array(&out, &source, "vector3f[] angularVelocities", iouw_instance_spin);
    iouw_put_bounds(&out, iouw_put_prototypes(&out, &source), frame, false);
    fputs("}\n", out.file);
    return iouw_close(&out, error);
}

#endif /* IO_IMPLEMENTATION */
