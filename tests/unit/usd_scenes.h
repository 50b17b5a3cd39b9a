/* What the tests of the USD reader share. */
#ifndef USD_SCENES_H_INCLUDED
#define USD_SCENES_H_INCLUDED

#include "../../examples/io/io_usd.h"
#include "scene_checks.h"

#define USDA "#usda 1.0\n"
#define TRIANGLE                                                                                             \
    " int[] faceVertexCounts = [3]\n int[] faceVertexIndices = [0, 1, 2]\n"                                  \
    " point3f[] points = [(0, 0, 0), (1, 0, 0), (0, 1, 0)]\n"
#define MOVED(x)                                                                                             \
    " double3 xformOp:translate = (" #x ", 0, 0)\n token[] xformOpOrder = ['xformOp:translate']\n"

static inline io_scene usd_scene(const char *text) {
    io_scene scene;
    CHECK_OK(io_read_usd(write_text("main.usda", text), NULL, &scene, &test_error));
    return scene;
}

static inline fx_status usd_try(const char *text) {
    io_scene scene;
    fx_status status = io_read_usd(write_text("main.usda", text), NULL, &scene, &test_error);
    io_scene_free(&scene);
    return status;
}

static inline size_t usd_part(const io_scene *scene, const char *path) {
    for (size_t i = 0; i < scene->part_count; i++) {
        if (strcmp(scene->parts[i].path, path) == 0) return i;
    }
    test_fail(__FILE__, __LINE__, "there is no part %s", path);
}

/* Where a point of a part's own space lies in the world. */
static inline fx_dvec3 usd_place(const io_scene *scene, const char *path, double time, fx_dvec3 point) {
    fx_affine transform = io_scene_transform(scene, usd_part(scene, path), time);
    return fx_affine_point(&transform, point);
}

static inline double usd_x(const io_scene *scene, const char *path, double time) {
    return usd_place(scene, path, time, fx_d3(0, 0, 0)).x;
}

static inline double usd_miss(fx_dvec3 point, double x, double y, double z) {
    return fabs(point.x - x) + fabs(point.y - y) + fabs(point.z - z);
}

#endif
