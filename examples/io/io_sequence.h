/* io_sequence.h - reads a file a frame, written as name.####.obj, as one deforming scene.

The first frame gives the parts. Others are read when they are needed, and must have the same faces. Vertices move
in straight lines between frames. Listing the folder needs POSIX's <dirent.h>. */

#ifndef IO_SEQUENCE_H_INCLUDED
#define IO_SEQUENCE_H_INCLUDED

#include "io_source.h"

#define IO_SEQUENCE_CACHE 4 /* frames held at once */

typedef fx_status io_reader(const char *path, const io_read_options *options, io_scene *scene,
                            fx_error *error);

/* The last run of # in the file's name stands for the frame number, padded with zeros to at least that width.
   `reader` reads one still frame, such as io_read_obj. `options` may be NULL. After a failure the scene is empty. */
fx_status io_read_sequence(const char *pattern, io_reader *reader, const io_read_options *options,
                           io_scene *scene, fx_error *error);

/* For sequences of any format: the frames that have a file, as rising ints, of which there is at least one; and
   the path of any frame. After a failure there is nothing to free. */
fx_status io_sequence_frames(const char *pattern, io_bytes *frames, fx_error *error);
fx_status io_sequence_path(const char *pattern, int frame, char path[IO_PATH_SIZE], fx_error *error);

#endif /* IO_SEQUENCE_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_SEQUENCE_IMPLEMENTED)
#define IO_SEQUENCE_IMPLEMENTED

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct ioi_sequence_slot {
    io_scene scene;
    int frame;
    uint64_t last_use; /* 0 if the slot is empty */
} ioi_sequence_slot;

typedef struct ioi_sequence {
    char pattern[IO_PATH_SIZE];
    /* bytes: where the file's name and the run of # begin, and the run's size */
    int name_at, number_at, width;
    io_reader *reader;
    io_bytes frames; /* int, rising */
    size_t count;
    double frame_rate;   /* frames a second; kept here because a caller may change the scene's */
    io_animator placing; /* the first frame's, which may move a far model back into place */
    ioi_sequence_slot cache[IO_SEQUENCE_CACHE];
    uint64_t uses;
} ioi_sequence;

static const int *ioi_sequence_frames(const ioi_sequence *sequence) {
    return (const int *)(const void *)sequence->frames.data;
}

static bool ioi_sequence_path(const ioi_sequence *sequence, int frame, char path[IO_PATH_SIZE]) {
    const char *tail = sequence->pattern + sequence->number_at + sequence->width;
    return snprintf(path, IO_PATH_SIZE, "%.*s%0*d%s", sequence->number_at, sequence->pattern, sequence->width,
                    frame, tail) < IO_PATH_SIZE;
}

/* ==== Finding the frames ============================================================================== */

static fx_status ioi_sequence_split(ioi_sequence *sequence, const char *pattern, fx_error *error) {
    const char *slash = strrchr(pattern, '/'), *name = slash ? slash + 1 : pattern;
    const char *last = strrchr(name, '#'), *first = last;
    if (!last) return io_fail(error, FX_INVALID, "%s: write the frame number as ####", pattern);
    if (snprintf(sequence->pattern, IO_PATH_SIZE, "%s", pattern) >= IO_PATH_SIZE) {
        return io_fail(error, FX_TOO_LARGE, "%.200s...: the path is over %d bytes long", pattern,
                       IO_PATH_SIZE - 1);
    }
    while (first > name && first[-1] == '#') first--;
    sequence->name_at = (int)(name - pattern);
    sequence->number_at = (int)(first - pattern);
    sequence->width = (int)(last - first) + 1;
    return FX_OK;
}

/* A file belongs if the pattern, given its number, spells its name. */
static void ioi_sequence_consider(ioi_sequence *sequence, const char *name) {
    char path[IO_PATH_SIZE];
    size_t head = (size_t)(sequence->number_at - sequence->name_at);
    long number = strlen(name) > head ? strtol(name + head, NULL, 10) : 0;
    if (number < -999999999 || number > 999999999) return;
    int frame = (int)number;
    if (!ioi_sequence_path(sequence, frame, path) || strcmp(path + sequence->name_at, name) != 0) return;
    io_bytes_append(&sequence->frames, &frame, sizeof frame);
}

static int ioi_sequence_order(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

static fx_status ioi_sequence_list(ioi_sequence *sequence, fx_error *error) {
    char path[IO_PATH_SIZE + 1];
    snprintf(path, sizeof path, "%.*s.", sequence->name_at, sequence->pattern);
    DIR *folder = opendir(path);
    if (!folder)
        return io_fail(error, FX_STREAM_FAILED, "%s: cannot open its folder: %s", sequence->pattern,
                       strerror(errno));
    for (struct dirent *entry = readdir(folder); entry; entry = readdir(folder))
        ioi_sequence_consider(sequence, entry->d_name);
    closedir(folder);
    if (sequence->frames.failed)
        return io_fail(error, FX_OUT_OF_MEMORY, "%s: out of memory", sequence->pattern);
    sequence->count = sequence->frames.size / sizeof(int);
    if (sequence->count == 0) {
        ioi_sequence_path(sequence, 1, path);
        return io_fail(error, FX_STREAM_FAILED,
                       "%s: no file matches; frame 1 would be %s. Write one # for each digit",
                       sequence->pattern, path + sequence->name_at);
    }
    qsort(sequence->frames.data, sequence->count, sizeof(int), ioi_sequence_order);
    return FX_OK;
}

fx_status io_sequence_frames(const char *pattern, io_bytes *frames, fx_error *error) {
    ioi_sequence sequence;
    memset(&sequence, 0, sizeof sequence);
    fx_status status = ioi_sequence_split(&sequence, pattern, error);
    if (status == FX_OK) status = ioi_sequence_list(&sequence, error);
    if (status != FX_OK) io_bytes_free(&sequence.frames);
    *frames = sequence.frames;
    return status;
}

fx_status io_sequence_path(const char *pattern, int frame, char path[IO_PATH_SIZE], fx_error *error) {
    ioi_sequence sequence;
    memset(&sequence, 0, sizeof sequence);
    fx_status status = ioi_sequence_split(&sequence, pattern, error);
    if (status != FX_OK || ioi_sequence_path(&sequence, frame, path)) return status;
    return io_fail(error, FX_TOO_LARGE, "%.200s...: the path is over %d bytes long", pattern,
                   IO_PATH_SIZE - 1);
}

static bool ioi_sequence_report_gaps(const ioi_sequence *sequence, io_scene *scene) {
    const int *frames = ioi_sequence_frames(sequence);
    size_t missing = (size_t)(frames[sequence->count - 1] - frames[0]) + 1 - sequence->count, gap = 0;
    if (missing == 0) return true;
    while (frames[gap + 1] == frames[gap] + 1) gap++;
    return io_names_add(&scene->warnings,
                        "%s: frame %d is missing (%zu in all); vertices move in straight lines across gaps",
                        sequence->pattern, frames[gap] + 1, missing);
}

static bool ioi_sequence_report_files(const ioi_sequence *sequence, io_names *files) {
    for (size_t i = 1; i < sequence->count; i++) {
        char path[IO_PATH_SIZE];
        ioi_sequence_path(sequence, ioi_sequence_frames(sequence)[i], path);
        if (!io_names_append(files, path)) return false;
    }
    return true;
}

/* ==== Posing ========================================================================================== */

/* A polygon may be cut another way in another pose, and exporters that triangulate do the same. Most corners
   then stay in their triangle, whereas hardly any do if the points are in a new order. */
static bool ioi_sequence_same_faces(const fx_mesh *a, const fx_mesh *b) {
    size_t kept = 0;
    for (size_t i = 0; i < 3 * a->triangle_count; i++) {
        const uint32_t *other = &b->indices[i - i % 3];
        kept += a->indices[i] == other[0] || a->indices[i] == other[1] || a->indices[i] == other[2];
    }
    return a->triangle_count == 0 || 2 * kept > 3 * a->triangle_count;
}

static fx_status ioi_sequence_match(const io_scene *first, const io_scene *frame, const char *path,
                                    fx_error *error) {
    const char *advice = "a sequence must keep its topology, so export it without remeshing or culling";
    if (frame->part_count != first->part_count) {
        return io_fail(error, FX_INVALID, "%s: it has %zu parts, but the first frame has %zu; %s", path,
                       frame->part_count, first->part_count, advice);
    }
    for (size_t i = 0; i < first->part_count; i++) {
        const fx_mesh *a = first->parts[i].mesh, *b = frame->parts[i].mesh;
        if (a->vertex_count != b->vertex_count || a->triangle_count != b->triangle_count) {
            return io_fail(error, FX_INVALID,
                           "%s: %s has %zu points and %zu triangles, but %zu and %zu in the first frame; %s",
                           path, frame->parts[i].path, b->vertex_count, b->triangle_count, a->vertex_count,
                           a->triangle_count, advice);
        }
        if (!ioi_sequence_same_faces(a, b)) {
            return io_fail(error, FX_INVALID,
                           "%s: %s joins its points in another way than in the first frame; %s", path,
                           frame->parts[i].path, advice);
        }
    }
    return FX_OK;
}

/* Reads a frame, unless it is held, in place of the one that was used longest ago. */
static fx_status ioi_sequence_fetch(const io_scene *scene, int frame, const io_scene **fetched,
                                    fx_error *error) {
    ioi_sequence *sequence = (ioi_sequence *)scene->animator.state;
    ioi_sequence_slot *slot = NULL, *oldest = sequence->cache;
    for (ioi_sequence_slot *at = sequence->cache; at < sequence->cache + IO_SEQUENCE_CACHE; at++) {
        if (at->last_use && at->frame == frame) slot = at;
        if (at->last_use < oldest->last_use) oldest = at;
    }
    *fetched = slot ? &slot->scene : &oldest->scene;
    if (!slot) {
        char path[IO_PATH_SIZE];
        slot = oldest;
        slot->frame = frame;
        slot->last_use = 0;
        io_scene_free(&slot->scene);
        ioi_sequence_path(sequence, frame, path);
        fx_status status = sequence->reader(path, NULL, &slot->scene, error);
        if (status == FX_OK) status = ioi_sequence_match(scene, &slot->scene, path, error);
        if (status != FX_OK) return status;
    }
    slot->last_use = ++sequence->uses;
    return FX_OK;
}

static fx_affine ioi_sequence_transform(const io_scene *scene, size_t part, double time) {
    io_scene first = *scene;
    first.animator = ((const ioi_sequence *)scene->animator.state)->placing;
    return io_scene_transform(&first, part, time);
}

/* Moves `positions` a share of the way to a frame's. */
static fx_status ioi_sequence_blend(const io_scene *scene, size_t part, int frame, float share,
                                    fx_vec3 *positions, fx_error *error) {
    const io_scene *other;
    fx_status status = ioi_sequence_fetch(scene, frame, &other, error);
    if (status != FX_OK) return status;
    fx_affine ours = io_scene_transform(scene, part, 0), theirs = io_scene_transform(other, part, 0);
    for (int axis = 0; axis < 3; axis++) theirs.m[axis][3] -= ours.m[axis][3]; /* both only translate */
    const fx_mesh *mesh = other->parts[part].mesh;
    for (size_t i = 0; i < mesh->vertex_count; i++) {
        fx_vec3 target = fx_v3_from(fx_affine_point(&theirs, fx_d3_from(mesh->positions[i])));
        positions[i] = share < 1 ? fx_v3_lerp(positions[i], target, share) : target;
    }
    return FX_OK;
}

static fx_status ioi_sequence_deform(const io_scene *scene, size_t part, double time, fx_vec3 *positions,
                                     fx_error *error) {
    const ioi_sequence *sequence = (const ioi_sequence *)scene->animator.state;
    const int *frames = ioi_sequence_frames(sequence);
    double frame = time * sequence->frame_rate;
    if (fabs(frame - round(frame)) < 1e-4) frame = round(frame); /* so that a whole frame needs one file */
    size_t before = 0, after = sequence->count;
    while (after - before > 1) {
        size_t middle = (before + after) / 2;
        *(frames[middle] <= frame ? &before : &after) = middle;
    }
    fx_status status = ioi_sequence_blend(scene, part, frames[before], 1, positions, error);
    if (status != FX_OK || after == sequence->count || !(frame > frames[before])) return status;
    double share = (frame - frames[before]) / (frames[after] - frames[before]);
    return ioi_sequence_blend(scene, part, frames[after], (float)share, positions, error);
}

static void ioi_sequence_destroy(void *state) {
    ioi_sequence *sequence = (ioi_sequence *)state;
    if (sequence->placing.destroy) sequence->placing.destroy(sequence->placing.state);
    for (int i = 0; i < IO_SEQUENCE_CACHE; i++) io_scene_free(&sequence->cache[i].scene);
    io_bytes_free(&sequence->frames);
    free(sequence);
}

/* The scene, which holds the first frame, takes over the sequence. */
static fx_status ioi_sequence_animate(ioi_sequence *sequence, io_scene *scene, fx_error *error) {
    const io_animator animator = {sequence, ioi_sequence_transform, ioi_sequence_deform,
                                  NULL,     ioi_sequence_destroy,   NULL};
    sequence->placing = scene->animator;
    sequence->frame_rate = scene->frame_rate;
    scene->animator = animator;
    scene->animated = sequence->count > 1;
    scene->start = ioi_sequence_frames(sequence)[0] / scene->frame_rate;
    scene->end = ioi_sequence_frames(sequence)[sequence->count - 1] / scene->frame_rate;
    for (size_t i = 0; i < scene->part_count; i++) scene->parts[i].deforms = scene->animated;
    if (ioi_sequence_report_files(sequence, &scene->files) && ioi_sequence_report_gaps(sequence, scene))
        return FX_OK;
    io_fail(error, FX_OUT_OF_MEMORY, "%s: out of memory", sequence->pattern);
    io_scene_free(scene);
    return FX_OUT_OF_MEMORY;
}

fx_status io_read_sequence(const char *pattern, io_reader *reader, const io_read_options *options,
                           io_scene *scene, fx_error *error) {
    char path[IO_PATH_SIZE];
    io_scene_init(scene);
    ioi_sequence *sequence = (ioi_sequence *)calloc(1, sizeof *sequence);
    if (!sequence) return io_fail(error, FX_OUT_OF_MEMORY, "%s: out of memory", pattern);
    sequence->reader = reader;
    fx_status status = ioi_sequence_split(sequence, pattern, error);
    if (status == FX_OK) status = ioi_sequence_list(sequence, error);
    if (sequence->count) {
        ioi_sequence_path(sequence, ioi_sequence_frames(sequence)[0], path);
        status = reader(path, options, scene, error);
    }
    if (status == FX_OK && sequence->count) return ioi_sequence_animate(sequence, scene, error);
    ioi_sequence_destroy(sequence);
    return status;
}

#endif /* IO_IMPLEMENTATION */
