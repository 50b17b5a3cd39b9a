/* What the tests of the geometry readers share. */
#ifndef SCENE_CHECKS_H_INCLUDED
#define SCENE_CHECKS_H_INCLUDED

#include "../../examples/io/io_read.h"
#include "../test.h"

#define CHECK_POINT(point, ex, ey, ez) CHECK_NEAR(distance_between(point, fx_d3(ex, ey, ez)), 0, 1e-5)

static inline double distance_between(fx_dvec3 a, fx_dvec3 b) {
    return hypot(hypot(a.x - b.x, a.y - b.y), a.z - b.z);
}

static inline const char *write_text(const char *name, const char *text) {
    return test_write(name, text, strlen(text));
}

static inline io_scene read_scene(const char *path) {
    io_scene scene;
    CHECK_OK(io_read_scene(path, NULL, &scene, &test_error));
    return scene;
}

/* For files that should be refused. */
static inline fx_status try_file(const char *path) {
    io_scene scene;
    fx_status status = io_read_scene(path, NULL, &scene, &test_error);
    CHECK(status == FX_OK || (scene.part_count == 0 && strstr(test_error.text, path) == test_error.text));
    io_scene_free(&scene);
    return status;
}

static inline fx_status try_text(const char *name, const char *text) {
    return try_file(write_text(name, text));
}

/* A copy of the text with the first `old` replaced. Valid until the next call, to which it may be given. */
static inline const char *replaced(const char *text, const char *old, const char *with) {
    static char result[8192];
    char copy[sizeof result];
    const char *at = strstr(text, old);
    CHECK(at);
    CHECK(snprintf(copy, sizeof copy, "%.*s%s%s", (int)(at - text), text, with, at + strlen(old)) <
          (int)sizeof copy);
    return memcpy(result, copy, sizeof result);
}

/* Reads the file cut short at every byte, and returns how many of those were taken. */
static inline size_t count_readable_cuts(const char *name, const void *bytes, size_t size) {
    const char *path = test_scratch(name);
    size_t readable = 0;
    for (size_t cut = 0; cut < size; cut++) {
        remove(path); /* replacing a file makes some file systems wait for the disk */
        CHECK_OK(io_write_file(path, bytes, cut, &test_error));
        readable += try_file(path) == FX_OK;
    }
    return readable;
}

static inline bool any_contains(const io_names *names, const char *words) {
    for (size_t i = 0; i < names->count; i++) {
        if (strstr(names->items[i], words)) return true;
    }
    return false;
}

static inline fx_dvec3 posed_vertex(const io_scene *scene, size_t part, size_t vertex, double time) {
    fx_vec3 positions[64];
    CHECK(part < scene->part_count && scene->parts[part].mesh->vertex_count <= 64);
    CHECK(vertex < scene->parts[part].mesh->vertex_count);
    CHECK_OK(io_scene_positions(scene, part, time, positions, &test_error));
    fx_affine transform = io_scene_transform(scene, part, time);
    return fx_affine_point(&transform, fx_d3_from(positions[vertex]));
}

/* Of a triangle seen from +z: negative if it is clockwise. */
static inline double facing_area(const fx_vec3 *positions, const uint32_t *corners) {
    fx_vec3 apex = positions[corners[0]];
    return (double)fx_v3_cross(fx_v3_sub(positions[corners[1]], apex), fx_v3_sub(positions[corners[2]], apex))
               .z /
           2;
}

/* Appends the low bytes of a number. */
static inline void put_bits(io_bytes *bytes, uint64_t bits, size_t size, bool big_endian) {
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)(bits >> 8 * (big_endian ? size - 1 - i : i));
        io_bytes_append(bytes, &byte, 1);
    }
}

static inline void put_floats(io_bytes *bytes, const float *values, size_t count, bool big_endian) {
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        put_bits(bytes, bits, sizeof bits, big_endian);
    }
}

#endif
