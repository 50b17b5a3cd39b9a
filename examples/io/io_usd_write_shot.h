/* io_usd_write_shot.h - writes the USD layer that ties a shot's caches, materials, camera and set together. */

#ifndef IO_USD_WRITE_SHOT_H_INCLUDED
#define IO_USD_WRITE_SHOT_H_INCLUDED

#include "io_usd_write_look.h"

#define IO_USD_SHUTTER 0.5 /* frames for which the camera's is open */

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
    const io_usd_look *look; /* optional: one of the shot's */
} io_usd_volume;

/* Files from io_write_usd_mesh, _points or _instancer, one a frame, joined by value clips. */
typedef struct io_usd_sequence {
    const char *name;
    const char *files;       /* "mud.####.usda" */
    const io_usd_look *look; /* optional: one of the shot's */
    bool is_guide;           /* it is not for rendering */
} io_usd_sequence;

/* Start from all zeros. The effects and the camera go under the prim /fx. */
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
    const io_usd_look *looks; /* they go under /fx/materials */
    size_t look_count;
    io_usd_sequence set; /* optional: a file from io_write_usd_set, and the name of its root prim here */
    /* Prims of the asset or the set that are made invisible, by their paths, in strcmp's order. A path that
       can be no prim's, such as that of an instancer's instance, is passed over. */
    const char *const *hidden;
    size_t hidden_count;
    double clipping[2]; /* optional: the camera's nearest and furthest, in file units */
    int resolution[2];  /* optional: pixels across and down, for /Render/settings, which names the camera */
} io_usd_shot;

fx_status io_write_usd_shot(const char *path, const io_usd_shot *shot, fx_error *error);

#endif /* IO_USD_WRITE_SHOT_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_USD_WRITE_SHOT_IMPLEMENTED)
#define IO_USD_WRITE_SHOT_IMPLEMENTED

/* The shot that is being written. */
typedef struct iouw_shot {
    const io_usd_shot *shot;
    io_names prims, looks; /* those under /fx so far, and an identifier for each look */
} iouw_shot;

static void iouw_put_binding(iouw_writer *out, const iouw_shot *source, const io_usd_look *look) {
    if (!look || out->problem) return;
    fprintf(out->file, "        rel material:binding = </fx/materials/%s>\n",
            source->looks.items[look - source->shot->looks]);
}

/* ==== Effects ========================================================================================= */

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

static void iouw_put_volume(iouw_writer *out, iouw_shot *source, const io_usd_volume *volume) {
    const io_usd_shot *shot = source->shot;
    const iouw_name name = iouw_identifier(out, volume->name, &source->prims);
    fprintf(out->file, "    def Volume \"%s\"%s\n    {\n", name.text,
            volume->look ? " (\n        " IOUW_BINDING "\n    )" : "");
    iouw_put_binding(out, source, volume->look);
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
        fprintf(out->file, "\n        rel field:%s = </fx/%s/%s>\n", field.text, name.text, field.text);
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

/* Clips give only values. The reference to the first file declares the attributes, and is weaker than they. That
   file is also the manifest, without which a reader would open every frame. */
static void iouw_put_sequence(iouw_writer *out, iouw_shot *source, const io_usd_sequence *sequence,
                              const char *type, const char *root) {
    iouw_name name = iouw_identifier(out, sequence->name, &source->prims);
    fprintf(out->file, "    def %s \"%s\" (\n%s        prepend references = ", type, name.text,
            sequence->look ? "        " IOUW_BINDING "\n" : "");
    iouw_sample_file(out, sequence->files, 0);
    fprintf(out->file,
            "</%s>\n        clips = {\n            dictionary default = {\n"
            "                string primPath = \"/%s\"\n                asset[] assetPaths = [\n",
            root, root);
    for (int i = 0; i < out->settings->frame_count; i++) {
        fputs(i ? ",\n                    " : "                    ", out->file);
        iouw_sample_file(out, sequence->files, i);
    }
    fputs("\n                ]\n                asset manifestAssetPath = ", out->file);
    iouw_sample_file(out, sequence->files, 0);
    fputc('\n', out->file);
    iouw_put_clip_pairs(out, "active", false);
    iouw_put_clip_pairs(out, "times", true);
    fputs("            }\n        }\n    )\n    {\n", out->file);
    iouw_put_visibility(out, source->shot, sequence->name);
    iouw_put_binding(out, source, sequence->look);
    if (sequence->is_guide) fputs("        uniform token purpose = \"guide\"\n", out->file);
    fputs("    }\n\n", out->file);
}

static void iouw_put_reference(iouw_writer *out, iouw_shot *source, const io_usd_sequence *reference) {
    iouw_name name = iouw_identifier(out, reference->name, &source->prims);
    fprintf(out->file, "    def Xform \"%s\" (\n        prepend references = ", name.text);
    iouw_put_asset(out, reference->files);
    fputs("\n    )\n    {\n", out->file);
    iouw_put_visibility(out, source->shot, reference->name);
    fputs("    }\n\n", out->file);
}

static void iouw_put_effects(iouw_writer *out, iouw_shot *source) {
    const io_usd_shot *shot = source->shot;
    for (size_t i = 0; i < shot->volume_count; i++) iouw_put_volume(out, source, &shot->volumes[i]);
    for (size_t i = 0; i < shot->sequence_count; i++)
        iouw_put_sequence(out, source, &shot->sequences[i], "Mesh", "mesh");
    for (size_t i = 0; i < shot->point_set_count; i++)
        iouw_put_sequence(out, source, &shot->point_sets[i], "Points", "points");
    for (size_t i = 0; i < shot->instancer_count; i++)
        iouw_put_sequence(out, source, &shot->instancers[i], "PointInstancer", "instancer");
    for (size_t i = 0; i < shot->reference_count; i++) iouw_put_reference(out, source, &shot->references[i]);
}

static void iouw_put_looks(iouw_writer *out, iouw_shot *source) {
    const io_usd_shot *shot = source->shot;
    if (!shot->look_count) return;
    iouw_identifier(out, "materials", &source->prims);
    fputs("    def Scope \"materials\"\n    {\n", out->file);
    for (size_t i = 0; i < shot->look_count; i++) {
        const iouw_name name = iouw_identifier(out, shot->looks[i].name, &source->looks);
        iouw_put_look(out, &shot->looks[i], "/fx/materials", name.text);
    }
    fputs("    }\n\n", out->file);
}

/* ==== The camera ====================================================================================== */

/* A lens is measured in tenths of the stage's unit. Ours is on a film 36 mm wide. */
static double iouw_film_width(const iouw_writer *out) {
    return 0.036 * 10 / out->settings->metres_per_unit;
}

static void iouw_sample_focal_length(iouw_writer *out, const void *lenses, int index) {
    double angle = (double)((const io_lens *)lenses)[index].field_of_view;
    iouw_put_number(out, iouw_film_width(out) / 2 / tan(angle / 2), IOUW_FLOAT);
}

/* A camera takes no scale, which would stretch its clipping range. */
static void iouw_sample_camera_matrix(iouw_writer *out, const void *lenses, int index) {
    fx_affine pose = ((const io_lens *)lenses)[index].transform;
    for (int c = 0; c < 3; c++) {
        const double length = hypot(hypot(pose.m[0][c], pose.m[1][c]), pose.m[2][c]);
        for (int r = 0; r < 3; r++) pose.m[r][c] /= length;
    }
    iouw_put_matrix(out, &pose, IOUW_DOUBLE);
}

/* The shutter opens on the frame, so that all of it lies within that frame's files. */
static void iouw_put_camera(iouw_writer *out, const io_usd_shot *shot, const char *name) {
    const io_lens *lenses = shot->lenses;
    const double width = iouw_film_width(out), metre = 1 / out->settings->metres_per_unit;
    const double aspect = lenses[0].aspect > 0 ? (double)lenses[0].aspect : 16.0 / 9,
                 usual[] = {0.05 * metre, 10000 * metre};
    fprintf(out->file, "    def Camera \"%s\"\n    {\n        float2 clippingRange = ", name);
    iouw_put_tuple(out, shot->clipping[1] > 0 ? shot->clipping : usual, 2, 7);
    fprintf(out->file, "\n        float horizontalAperture = %.9g\n", width);
    fprintf(out->file, "        float verticalAperture = %.9g\n", width / aspect);
    fprintf(out->file, "        double shutter:open = 0\n        double shutter:close = %g\n",
            IO_USD_SHUTTER);
    iouw_put_samples(out, 2, "float focalLength", iouw_sample_focal_length, lenses);
    iouw_put_samples(out, 2, "matrix4d xformOp:transform", iouw_sample_camera_matrix, lenses);
    fputs("        uniform token[] xformOpOrder = [\"xformOp:transform\"]\n    }\n", out->file);
}

static void iouw_put_render_settings(iouw_writer *out, const io_usd_shot *shot, const char *camera) {
    fprintf(out->file,
            "\ndef Scope \"Render\"\n{\n    def RenderSettings \"settings\"\n    {\n"
            "        rel camera = </fx/%s>\n        uniform int2 resolution = (%d, %d)\n    }\n}\n",
            camera, shot->resolution[0], shot->resolution[1]);
}

/* ==== The set, and what is hidden ===================================================================== */

/* Whether a path is the prim that the first `length` bytes of `parent` name, or lies under it. */
static bool iouw_is_within(const char *path, const char *parent, size_t length) {
    return strncmp(path, parent, length) == 0 && (path[length] == '/' || !path[length]);
}

/* Overs for the hidden prims under a root prim whose body is open. Returns the number of the first path past those.
   Nothing within an instance can be overridden, so their ancestors stop being instances. */
static size_t iouw_put_hidden(iouw_writer *out, const io_usd_shot *shot, size_t next, size_t root_length) {
    const char *open = shot->hidden[next]; /* its first `length` bytes name the innermost open prim */
    size_t length = root_length;
    int depth = 1;
    for (;; next++) {
        const char *path = next < shot->hidden_count ? shot->hidden[next] : "";
        if (*path && !iouw_is_prim_path(path)) continue;
        while (depth > 1 && !iouw_is_within(path, open, length)) {
            fprintf(out->file, "%*s}\n", 4 * --depth, "");
            while (open[--length] != '/') continue;
        }
        if (!iouw_is_within(path, open, length)) return next;
        for (open = path; path[length]; depth++) {
            const size_t size = strcspn(path + length + 1, "/");
            fprintf(out->file, "%*sover \"%.*s\" (instanceable = false)\n%*s{\n", 4 * depth, "", (int)size,
                    path + length + 1, 4 * depth, "");
            length += size + 1;
        }
        fprintf(out->file, "%*stoken visibility = \"invisible\"\n", 4 * depth, "");
    }
}

static void iouw_put_set_and_hidden(iouw_writer *out, const io_usd_shot *shot) {
    char root[IOUW_NAME_SIZE + 1] = "";
    if (shot->set.files) {
        const iouw_name name = iouw_plain_name(shot->set.name);
        snprintf(root, sizeof root, "/%s", name.text);
        fprintf(out->file, "\ndef Xform \"%s\" (\n    prepend references = ", name.text);
        iouw_put_asset(out, shot->set.files);
        fputs("\n)\n{\n", out->file);
        size_t first = 0;
        while (first < shot->hidden_count && !iouw_is_within(shot->hidden[first], root, strlen(root)))
            first++;
        if (first < shot->hidden_count) iouw_put_hidden(out, shot, first, strlen(root));
        fputs("}\n", out->file);
    }
    for (size_t next = 0; next < shot->hidden_count;) {
        const char *path = shot->hidden[next];
        const size_t length = 1 + strcspn(path + 1, "/");
        /* The other roots have been written, and a layer cannot have one twice. */
        if (!iouw_is_prim_path(path) || iouw_is_within(root, path, length) ||
            iouw_is_within("/fx", path, length) || iouw_is_within("/Render", path, length)) {
            next++;
            continue;
        }
        fprintf(out->file, "\nover \"%.*s\" (instanceable = false)\n{\n", (int)length - 1, path + 1);
        next = iouw_put_hidden(out, shot, next, length);
        fputs("}\n", out->file);
    }
}

/* ==== The whole ======================================================================================= */

static void iouw_put_shot(iouw_writer *out, const io_usd_shot *shot) {
    const bool has_settings = shot->lenses && shot->resolution[0] > 0;
    iouw_begin_stage(out, "fx", iouw_frame(out, 0), iouw_frame(out, shot->settings.frame_count - 1));
    if (has_settings) fputs("    renderSettingsPrimPath = \"/Render/settings\"\n", out->file);
    if (shot->asset) {
        fputs("    subLayers = [", out->file);
        iouw_put_asset(out, shot->asset);
        fputs("]\n", out->file);
    }
    fputs(")\n\ndef Xform \"fx\"\n{\n", out->file);
    iouw_shot source = {shot, {NULL, 0}, {NULL, 0}};
    iouw_put_looks(out, &source);
    iouw_put_effects(out, &source);
    const iouw_name camera = iouw_identifier(out, "camera", &source.prims);
    if (shot->lenses) iouw_put_camera(out, shot, camera.text);
    fputs("}\n", out->file);
    iouw_put_set_and_hidden(out, shot);
    if (has_settings) iouw_put_render_settings(out, shot, camera.text);
    io_names_free(&source.prims);
    io_names_free(&source.looks);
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
    iouw_put_shot(&out, shot);
    return iouw_close(&out, error);
}

#endif /* IO_IMPLEMENTATION */
