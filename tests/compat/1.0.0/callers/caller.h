/* What the callers share. Each is run as `caller FOLDER`, and checks its figures against those in the folder, whose
   saved states it loads and goes on from. `caller FOLDER --record` wrote them. */
#ifndef CALLER_H_INCLUDED
#define CALLER_H_INCLUDED

#include "../../../../fx_grid.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FRAME (1.0f / 24)
/* How far a figure may be from the recorded one, as a share of it. */
#define STORED 1e-5 /* what was loaded */
#define ROUGHLY 0.1 /* what was simulated */

static fx_error error;

static const char *folder;
static bool recording;
static FILE *figures;

static inline void need(bool holds, const char *what, const char *why) {
    if (holds) return;
    fprintf(stderr, "%s: %s\n", what, why);
    exit(1);
}

#define OK(call) need((call) == FX_OK, #call, error.text)

static inline FILE *open_stored(const char *name, const char *extension) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s.%s", folder, name, extension);
    FILE *file = fopen(path, recording ? "w+b" : "rb");
    need(file != NULL, path, "it cannot be opened");
    return file;
}

static inline void begin(int argc, char **argv, const char *name) {
    need(argc > 1, name, "give the folder of stored results");
    folder = argv[1];
    recording = argc > 2 && strcmp(argv[2], "--record") == 0;
    figures = open_stored(name, "txt");
}

static inline int end(void) {
    return fclose(figures) != 0;
}

static inline void figure(const char *name, double value, double tolerance) {
    char line[256], why[128];
    if (recording) {
        need(value != 0, name, "a figure of 0 shows nothing");
        fprintf(figures, "%.9g %s\n", value, name);
        return;
    }
    need(fgets(line, sizeof line, figures) && strstr(line, name), name, "it was not recorded");
    const double was = strtod(line, NULL);
    snprintf(why, sizeof why, "it is %.9g, and was %.9g", value, was);
    need(fabs(value - was) <= tolerance * fabs(was), name, why);
}

static inline size_t write_file(void *file, const void *bytes, size_t size) {
    return fwrite(bytes, 1, size, (FILE *)file);
}

static inline size_t read_file(void *file, void *bytes, size_t size) {
    return fread(bytes, 1, size, (FILE *)file);
}

/* Swaps an object for the stored one. `save` and `load` are calls on `stream`. */
#define SWAP_BY(kind, object, save, load)                                                                    \
    do {                                                                                                     \
        FILE *file = open_stored(#kind, "state");                                                            \
        const fx_stream stream = {write_file, read_file, file};                                              \
        if (recording) OK(save);                                                                             \
        need(fseek(file, 0, SEEK_SET) == 0, #kind, "its state cannot be read");                              \
        fx_##kind##_destroy(object);                                                                         \
        OK(load);                                                                                            \
        need(fgetc(file) == EOF && fclose(file) == 0, #kind, "some of its state was not read");              \
    } while (0)

#define SWAP(kind, object)                                                                                   \
    SWAP_BY(kind, object, fx_##kind##_save(object, &stream, &error),                                         \
            fx_##kind##_load(&stream, NULL, &(object), &error))

/* The course of every solver: `step` runs `frames` times, the stored state is loaded, and it runs twice more. */
#define FOLLOW(kind, object, frames, step, measure)                                                          \
    do {                                                                                                     \
        for (int frame = 0; frame < (frames); frame++) OK(step);                                             \
        figure(#kind " as run", measure, ROUGHLY);                                                           \
        SWAP(kind, object);                                                                                  \
        figure(#kind " as loaded", measure, STORED);                                                         \
        for (int frame = 0; frame < 2; frame++) OK(step);                                                    \
        figure(#kind " as resumed", measure, ROUGHLY);                                                       \
    } while (0)

/* The integral of channel 0's excess over the background, each part times its height plus a metre. */
static inline double moment(const fx_grid *grid) {
    const fx_grid_desc *desc = fx_grid_inspect(grid);
    const fx_cells box = fx_grid_extent(grid);
    double sum = 0;
    for (int32_t k = box.lo[2]; k < box.hi[2]; k++) {
        for (int32_t j = box.lo[1]; j < box.hi[1]; j++) {
            for (int32_t i = box.lo[0]; i < box.hi[0]; i++) {
                sum += (double)((fx_grid_get(grid, 0, i, j, k) - desc->background[0]) *
                                (1 + fx_domain_centre(&desc->domain, i, j, k).y));
            }
        }
    }
    return sum * pow((double)desc->domain.cell_size, 3);
}

/* The sum of the points' distances from a place a metre under the origin. */
static inline double spread(const fx_points *points) {
    const fx_column *positions = fx_points_find(points, "position");
    double sum = 0;
    for (size_t n = 0; n < fx_points_count(points); n++) {
        const fx_vec3 p =
            fx_v3(*(float *)fx_column_at(positions, n, 0), *(float *)fx_column_at(positions, n, 1),
                  *(float *)fx_column_at(positions, n, 2));
        sum += (double)fx_v3_distance(p, fx_v3(0, -1, 0));
    }
    return sum;
}

static inline double volume(const fx_mesh *mesh) {
    double sum = 0;
    for (const uint32_t *at = mesh->indices; at < mesh->indices + 3 * mesh->triangle_count; at += 3)
        sum += (double)fx_v3_dot(mesh->positions[at[0]],
                                 fx_v3_cross(mesh->positions[at[1]], mesh->positions[at[2]]));
    return sum / 6;
}

static inline fx_mesh *make_box(fx_vec3 lo, fx_vec3 hi) {
    static const uint32_t faces[36] = {0, 4, 6, 0, 6, 2, 1, 3, 7, 1, 7, 5, 0, 1, 5, 0, 5, 4,
                                       2, 6, 7, 2, 7, 3, 0, 2, 3, 0, 3, 1, 4, 5, 7, 4, 7, 6};
    fx_mesh_desc desc = fx_mesh_defaults();
    fx_mesh *mesh;
    desc.vertex_count = 8;
    desc.triangle_count = 12;
    OK(fx_mesh_create(&desc, &mesh, &error));
    for (int n = 0; n < 8; n++) mesh->positions[n] = fx_bounds_corner(fx_bounds_of(lo, hi), n);
    memcpy(mesh->indices, faces, sizeof faces);
    return mesh;
}

/* Either may be NULL. */
static inline fx_scene scene_of(const fx_emitter *emitter, const fx_collider *collider) {
    fx_scene scene = fx_scene_defaults();
    scene.emitters = emitter;
    scene.emitter_count = emitter != NULL;
    scene.colliders = collider;
    scene.collider_count = collider != NULL;
    return scene;
}

#endif
