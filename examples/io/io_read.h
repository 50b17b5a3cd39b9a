/* io_read.h - reads geometry in any format that we know, chosen by the file's extension. */

#ifndef IO_READ_H_INCLUDED
#define IO_READ_H_INCLUDED

#include "io_gltf.h"
#include "io_obj.h"
#include "io_ply.h"
#include "io_sequence.h"
#include "io_stl.h"
#include "io_usd.h"

/* Text USD, glTF, GLB, OBJ, PLY or STL, or a sequence of one of the last three written as name.####.obj. `options`
   may be NULL. Free the scene with io_scene_free; after a failure it is empty. */
fx_status io_read_scene(const char *path, const io_read_options *options, io_scene *scene, fx_error *error);

/* In any letter case. Give the extension in lower case, with its dot: ".vdb". */
bool io_has_extension(const char *path, const char *extension);

#endif /* IO_READ_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_READ_IMPLEMENTED)
#define IO_READ_IMPLEMENTED

#include <string.h>

typedef struct ioi_format {
    const char *extension;
    io_reader *reader;
    bool is_still; /* a file holds one frame, so there may be a sequence */
} ioi_format;

/* The USD reader itself names the binary forms that it cannot read. */
static const ioi_format ioi_formats[] = {
    {".usda", io_read_usd, false}, {".usd", io_read_usd, false},   {".usdc", io_read_usd, false},
    {".usdz", io_read_usd, false}, {".gltf", io_read_gltf, false}, {".glb", io_read_gltf, false},
    {".obj", io_read_obj, true},   {".ply", io_read_ply, true},    {".stl", io_read_stl, true},
};

static const char *const ioi_foreign_formats[][2] = {
    {".abc", "Alembic"},
    {".fbx", "FBX"},
    {".dae", "COLLADA"},
    {".blend", "Blender's own format"},
    {".ma", "Maya's own format"},
    {".mb", "Maya's own format"},
    {".max", "3ds Max's own format"},
    {".3ds", "3DS"},
    {".c4d", "Cinema 4D's own format"},
    {".hip", "Houdini's own format"},
    {".bgeo", "Houdini geometry"},
    {".bgeo.sc", "Houdini geometry"},
    {".geo", "Houdini geometry"},
    {".3mf", "3MF"},
    {".step", "STEP"},
    {".stp", "STEP"},
    {".vtk", "VTK"},
    {".drc", "Draco"},
};

bool io_has_extension(const char *path, const char *extension) {
    size_t size = strlen(path), tail = strlen(extension);
    return size >= tail && io_span_is(io_span_of(path + size - tail), extension);
}

static fx_status ioi_refuse_format(const char *path, fx_error *error) {
    for (size_t i = 0; i < sizeof ioi_foreign_formats / sizeof *ioi_foreign_formats; i++) {
        if (!io_has_extension(path, ioi_foreign_formats[i][0])) continue;
        return io_fail(error, FX_UNSUPPORTED, "%s: %s is not read; export it as text USD (.usda) or glTF",
                       path, ioi_foreign_formats[i][1]);
    }
    const char *cause = io_has_extension(path, ".vdb") ? "it is a volume, not geometry"
                                                       : "its extension is not one that is read";
    return io_fail(error, FX_UNSUPPORTED, "%s: %s; give a .usda, .usd, .gltf, .glb, .obj, .ply or .stl file",
                   path, cause);
}

/* A file may really have a # in its name. */
static bool ioi_names_sequence(const char *path) {
    const char *mark = strrchr(path, '#');
    if (!mark || strchr(mark, '/')) return false;
    FILE *file = fopen(path, "rb");
    bool exists = file != NULL;
    if (file) fclose(file);
    return !exists;
}

static fx_status ioi_read_format(const ioi_format *format, const char *path, const io_read_options *options,
                                 io_scene *scene, fx_error *error) {
    if (!ioi_names_sequence(path)) return format->reader(path, options, scene, error);
    if (format->is_still) return io_read_sequence(path, format->reader, options, scene, error);
    return io_fail(error, FX_UNSUPPORTED,
                   "%s: only OBJ, PLY and STL are read as sequences; export the animation as one file", path);
}

fx_status io_read_scene(const char *path, const io_read_options *options, io_scene *scene, fx_error *error) {
    io_scene_init(scene);
    for (size_t i = 0; i < sizeof ioi_formats / sizeof *ioi_formats; i++) {
        if (!io_has_extension(path, ioi_formats[i].extension)) continue;
        fx_status status = ioi_read_format(&ioi_formats[i], path, options, scene, error);
        if (status != FX_OK || !options || !options->clip || scene->clips.count) return status;
        if (io_names_add(&scene->warnings, "%s: it has no clips, so \"%s\" is not used", path, options->clip))
            return FX_OK;
        io_scene_free(scene);
        return io_fail(error, FX_OUT_OF_MEMORY, "%s: out of memory", path);
    }
    return ioi_refuse_format(path, error);
}

#endif /* IO_IMPLEMENTATION */
