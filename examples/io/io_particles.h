/* io_particles.h - particles from any format that we read, a frame at a time.

A source is one file; a sequence written as name.####.ext; or a USD file, whose Points prims are joined. Unlike
in an io_scene, the count and the order of the points may change from frame to frame.

    io_particles source;
    fx_status status = io_particles_open("splash.####.vtk", &source, &error);
    for (size_t i = 0; status == FX_OK && i < source.frame_count; i++) {
        fx_points *points;
        status = io_particles_read(&source, i, &points, &error);
        if (status == FX_OK) use(points, source.frames[i], source.origin);
    }
    io_particles_close(&source);

Everything is in the file's own axes and units. Columns are packed. These have one name and type in every format,
and only the first is always there; any other attribute keeps its own name:

    "position"   3 FX_FLOAT32, finite, relative to `origin`
    "velocity"   3 FX_FLOAT32, finite, in units a second
    "radius"     1 FX_FLOAT32, finite
    "id"         1 FX_UINT64, FX_MIX_NEAREST
    "colour"     3 FX_FLOAT32, 0 to 1 */

#ifndef IO_PARTICLES_H_INCLUDED
#define IO_PARTICLES_H_INCLUDED

#include "io_read.h"
#include "io_usd_points.h"

#define IO_PARTICLES_FRAME_LIMIT 1000000 /* frames in a USD file */

typedef struct io_particles {
    int *frames;        /* the frames' numbers, rising; a lone still file has the one frame 1 */
    size_t frame_count; /* at least 1 */
    int frame_step;     /* the commonest step, as 10000 in 60000, 70000, 80000; a larger one is a gap */
    bool animated;      /* the numbers are the source's own: it is a sequence, or USD with time samples */

    double frame_rate; /* frames a second; 24 if the source has none */
    bool states_frame_rate;
    int up_axis; /* 1 for y, 2 for z */
    double metres_per_unit;
    bool states_units; /* false where the two above are only our defaults */

    /* Add it to a position to get the file's. It is 0 unless most of the first particles are far from 0. */
    fx_dvec3 origin;

    io_names files;    /* what the source is made of; in a sequence, files.items[i] holds frame i */
    io_names warnings; /* a sentence for each gap and each thing left out; reading a frame may append more */
    struct ioi_particles *state;
} io_particles;

/* Lists the frames, and reads the first that has particles to fix the origin. After a failure the source is
   empty, and closing it does no harm. */
fx_status io_particles_open(const char *path, io_particles *source, fx_error *error);

/* Reads frames[index], in any order. The points belong to the source, and last until the next read or the
   close; columns may be added, and values changed. A frame with no particles is no error, and may have no column
   but "position". A position, velocity or radius that is not finite is an error that gives the point's index. */
fx_status io_particles_read(io_particles *source, size_t index, fx_points **points, fx_error *error);

/* What the file calls a column of the frame that was read last, as "pscale" or "vx,vy,vz"; NULL if the same. */
const char *io_particles_own_name(const io_particles *source, const char *column);

void io_particles_close(io_particles *source);

#endif /* IO_PARTICLES_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_PARTICLES_IMPLEMENTED)
#define IO_PARTICLES_IMPLEMENTED

#include <stdlib.h>
#include <string.h>

struct ioi_particles {
    char path[IO_PATH_SIZE];
    const io_format *format;
    bool is_one_stage; /* one USD file holds every frame */
    io_scene stage;    /* that file, or the last of a sequence of them that was read */
    io_scene frame;    /* the last one read: one part, or none */
    fx_points *none;   /* stands in for that part */
    size_t fresh;      /* 1 + the index of `frame` if the caller has not had it yet; or 0 */
    io_table warned;   /* warnings, without the file's name */
};

static fx_status ioi_particles_no_memory(const char *path, fx_error *error) {
    return io_fail(error, FX_OUT_OF_MEMORY, "%s: out of memory", path);
}

/* Every file of a sequence is apt to have the same faults, so only the first to have each is named. */
static bool ioi_particles_warn(io_particles *source, const char *path, const io_names *warnings) {
    for (size_t i = 0; i < warnings->count && source->warnings.count < 2 * IO_WARNING_LIMIT; i++) {
        const char *text = warnings->items[i];
        size_t *uses =
            io_table_at(&source->state->warned, text + (strstr(text, path) == text ? strlen(path) : 0));
        if (!uses || (++*uses == 1 && !io_names_add(&source->warnings, "%s", text))) return false;
    }
    return true;
}

/* ==== One frame ======================================================================================= */

static bool ioi_particles_join_part(io_cloud *cloud, const io_scene *scene, size_t part, size_t first) {
    const fx_mesh *mesh = scene->parts[part].mesh;
    const fx_affine place = io_scene_transform(scene, part, 0);
    for (size_t c = 0; c < fx_points_column_count(mesh->vertices); c++) {
        const fx_column *from = fx_points_column(mesh->vertices, c);
        bool is_position = from->data == mesh->positions;
        const fx_column *to =
            io_cloud_share(cloud, from->name, is_position ? FX_FLOAT64 : from->type, from->components);
        if (to && !is_position)
            memcpy(fx_column_at(to, first, 0), from->data, mesh->vertex_count * to->stride);
        for (size_t i = 0; to && is_position && i < mesh->vertex_count; i++)
            ((fx_dvec3 *)to->data)[first + i] = fx_affine_point(&place, fx_d3_from(mesh->positions[i]));
    }
    if (mesh->triangle_count)
        io_source_warn(cloud->source, "its faces are left out: its vertices are the particles");
    return cloud->source->status == FX_OK;
}

/* Takes the vertices of a mesh format's parts as particles. */
static bool ioi_particles_join(io_cloud *cloud, const io_scene *scene) {
    size_t count = 0;
    for (size_t i = 0; i < scene->part_count; i++) count += scene->parts[i].mesh->vertex_count;
    bool ok = io_cloud_resize(cloud, count);
    for (size_t i = 0, first = 0; ok && i < scene->part_count; first += scene->parts[i++].mesh->vertex_count)
        ok = ioi_particles_join_part(cloud, scene, i, first);
    return ok;
}

static fx_status ioi_particles_from_mesh(io_particles *source, const char *path, fx_error *error) {
    io_scene scene;
    fx_status status = source->state->format->reader(path, NULL, &scene, error);
    if (status != FX_OK) return status;
    io_source reading = io_source_of(path, &source->state->frame, error);
    io_cloud cloud = {&reading, NULL, {NULL, 0, 0}};
    if (!ioi_particles_warn(source, path, &scene.warnings)) io_source_no_memory(&reading);
    bool ok = ioi_particles_join(&cloud, &scene);
    for (size_t i = 0; ok && i < scene.renamed.count; i++)
        ok =
            io_names_append(&reading.scene->renamed, scene.renamed.items[i]) || io_source_no_memory(&reading);
    io_scene_free(&scene);
    if (ok) io_cloud_finish(&cloud);
    io_cloud_free(&cloud);
    return reading.status;
}

static fx_status ioi_particles_open_stage(io_particles *source, const char *path, fx_error *error) {
    io_scene *stage = &source->state->stage;
    io_scene_free(stage);
    fx_status status = io_usd_points_open(path, stage, error);
    if (status != FX_OK) return status;
    if (!source->states_units) { /* in a sequence, the first file's count */
        source->up_axis = stage->up_axis;
        source->metres_per_unit = stage->metres_per_unit;
        source->states_units = true;
        source->frame_rate = stage->frame_rate;
        source->states_frame_rate = stage->states_frame_rate;
    }
    return ioi_particles_warn(source, path, &stage->warnings) ? FX_OK : ioi_particles_no_memory(path, error);
}

/* `label` names the frame in messages. */
static fx_status ioi_particles_from_usd(io_particles *source, size_t index, const char *label,
                                        fx_error *error) {
    struct ioi_particles *state = source->state;
    fx_status status = state->is_one_stage ? FX_OK : ioi_particles_open_stage(source, label, error);
    if (status != FX_OK) return status;
    io_source reading = io_source_of(label, &state->frame, error);
    double time = source->frames[index] / state->stage.frame_rate;
    io_usd_points_read(&state->stage, fmin(fmax(time, state->stage.start), state->stage.end), &reading);
    return reading.status;
}

static fx_status ioi_particles_load(io_particles *source, size_t index, fx_error *error) {
    struct ioi_particles *state = source->state;
    char label[IO_PATH_SIZE + 32];
    snprintf(label, sizeof label, source->animated ? "%s, frame %d" : "%s", state->path,
             source->frames[index]);
    const char *path = state->is_one_stage ? label : source->files.items[index];
    state->fresh = 0;
    io_scene_free(&state->frame);
    fx_status status =
        state->format->content == IO_PARTICLES ? state->format->reader(path, NULL, &state->frame, error)
        : state->format->content == IO_MESH    ? ioi_particles_from_mesh(source, path, error)
                                               : ioi_particles_from_usd(source, index, path, error);
    if (status != FX_OK) return status;
    if (!ioi_particles_warn(source, path, &state->frame.warnings))
        return ioi_particles_no_memory(path, error);
    state->fresh = index + 1;
    return FX_OK;
}

/* Each frame is read about an origin of its own. */
static fx_dvec3 ioi_particles_origin(const io_scene *frame) {
    fx_affine place = io_scene_transform(frame, 0, 0);
    return fx_affine_point(&place, fx_d3(0, 0, 0));
}

static fx_status ioi_particles_none(struct ioi_particles *state, fx_points **points, fx_error *error) {
    const fx_column position = fx_column_of("position", FX_FLOAT32, 3);
    fx_points_destroy(state->none); /* the caller may have added columns */
    if (fx_points_create(0, NULL, &state->none, NULL) != FX_OK ||
        fx_points_add(state->none, &position, NULL) != FX_OK) {
        return ioi_particles_no_memory(state->path, error);
    }
    *points = state->none;
    return FX_OK;
}

fx_status io_particles_read(io_particles *source, size_t index, fx_points **points, fx_error *error) {
    struct ioi_particles *state = source->state;
    fx_error unwanted;
    *points = NULL;
    if (index >= source->frame_count) {
        return io_fail(error, FX_INVALID, "%s: there is no frame at index %zu; it has %zu",
                       state ? state->path : "a closed source", index, source->frame_count);
    }
    fx_status status =
        state->fresh == index + 1 ? FX_OK : ioi_particles_load(source, index, error ? error : &unwanted);
    state->fresh = 0;
    if (status != FX_OK) return status;
    if (!state->frame.part_count) return ioi_particles_none(state, points, error);
    fx_mesh *mesh = state->frame.parts[0].mesh;
    fx_dvec3 shift = fx_d3_sub(ioi_particles_origin(&state->frame), source->origin);
    for (size_t i = 0; i < mesh->vertex_count; i++)
        mesh->positions[i] = fx_v3_from(fx_d3_add(fx_d3_from(mesh->positions[i]), shift));
    *points = mesh->vertices;
    return FX_OK;
}

const char *io_particles_own_name(const io_particles *source, const char *column) {
    const io_names *renamed = &source->state->frame.renamed;
    size_t size = strlen(column);
    for (size_t i = 0; i < renamed->count; i++) {
        const char *item = renamed->items[i];
        if (strncmp(item, column, size) == 0 && item[size] == '=') return item + size + 1;
    }
    return NULL;
}

/* ==== Listing the frames ============================================================================== */

/* The commonest step, and the shortest of those that tie; 0 if memory ran out. */
static int ioi_particles_step(const int *frames, size_t count) {
    int *steps = (int *)calloc(count, sizeof *steps), best = 1;
    if (!steps) return 0;
    for (size_t i = 1; i < count; i++) steps[i - 1] = frames[i] - frames[i - 1];
    qsort(steps, count - 1, sizeof *steps, ioi_sequence_order);
    for (size_t i = 0, run = 0, longest = 0; i + 1 < count; i++) {
        run = i && steps[i] == steps[i - 1] ? run + 1 : 1;
        if (run <= longest) continue;
        longest = run;
        best = steps[i];
    }
    free(steps);
    return best;
}

static bool ioi_particles_report_step(io_particles *source, int before, int after) {
    const char *path = source->state->path;
    io_names *warnings = &source->warnings;
    int step = source->frame_step;
    if (warnings->count >= IO_WARNING_LIMIT)
        return io_names_add(warnings, "%s: it has more gaps than are listed", path);
    if ((after - before) % step) {
        return io_names_add(warnings, "%s: frame %d is followed by %d, though most are %d apart", path,
                            before, after, step);
    }
    if (before + step == after - step)
        return io_names_add(warnings, "%s: frame %d is missing", path, after - step);
    return io_names_add(warnings, "%s: frames %d to %d are missing", path, before + step, after - step);
}

static fx_status ioi_particles_list_sequence(io_particles *source, const char *pattern, fx_error *error) {
    io_bytes frames;
    fx_status status = io_sequence_frames(pattern, &frames, error);
    if (status != FX_OK) return status;
    source->frames = (int *)(void *)frames.data;
    source->frame_count = frames.size / sizeof(int);
    source->animated = true;
    source->frame_step = ioi_particles_step(source->frames, source->frame_count);
    bool ok = source->frame_step > 0;
    for (size_t i = 0; ok && i < source->frame_count; i++) {
        char path[IO_PATH_SIZE];
        const int *frame = &source->frames[i];
        io_sequence_path(pattern, *frame, path, NULL); /* it fitted when the folder was listed */
        ok = io_names_append(&source->files, path);
        if (ok && i && *frame - frame[-1] != source->frame_step)
            ok = ioi_particles_report_step(source, frame[-1], *frame);
    }
    return ok ? FX_OK : ioi_particles_no_memory(pattern, error);
}

static fx_status ioi_particles_list_run(io_particles *source, int first, size_t count, const io_names *files,
                                        fx_error *error) {
    source->frames = (int *)calloc(count, sizeof *source->frames);
    bool ok = source->frames != NULL;
    for (size_t i = 0; ok && i < count; i++) source->frames[source->frame_count++] = first + (int)i;
    for (size_t i = 0; ok && i < files->count; i++) ok = io_names_append(&source->files, files->items[i]);
    return ok ? FX_OK : ioi_particles_no_memory(source->state->path, error);
}

/* Every whole frame of the file's range. */
static fx_status ioi_particles_list_stage(io_particles *source, const char *path, fx_error *error) {
    const io_scene *stage = &source->state->stage;
    fx_status status = ioi_particles_open_stage(source, path, error);
    if (status != FX_OK) return status;
    source->state->is_one_stage = true;
    source->animated = stage->animated;
    double first = stage->animated ? ceil(stage->start * stage->frame_rate - 1e-4) : 1;
    double last = stage->animated ? fmax(first, floor(stage->end * stage->frame_rate + 1e-4)) : 1;
    if (!(last - first < IO_PARTICLES_FRAME_LIMIT && fabs(first) < 1e9)) {
        return io_fail(error, FX_TOO_LARGE,
                       "%s: it runs from frame %g to %g; the limit is %d frames, below 10^9", path, first,
                       last, IO_PARTICLES_FRAME_LIMIT);
    }
    return ioi_particles_list_run(source, (int)first, (size_t)(last - first) + 1, &stage->files, error);
}

static fx_status ioi_particles_open(const char *path, io_particles *source, fx_error *error) {
    struct ioi_particles *state = source->state;
    snprintf(state->path, sizeof state->path, "%s", path);
    state->format = io_format_of(path);
    bool is_usd = state->format && state->format->reader == io_read_usd;
    if (!state->format || (state->format->content == IO_ANIMATION && !is_usd))
        return io_refuse_format(path, true, error);
    char *name = state->path;
    const io_names lone = {&name, 1};
    fx_status status = io_names_sequence(path) ? ioi_particles_list_sequence(source, path, error)
                       : is_usd                ? ioi_particles_list_stage(source, path, error)
                                               : ioi_particles_list_run(source, 1, 1, &lone, error);
    for (size_t i = 0; status == FX_OK && i < source->frame_count && !state->frame.part_count; i++)
        status = ioi_particles_load(source, i, error);
    if (status == FX_OK && state->frame.part_count) source->origin = ioi_particles_origin(&state->frame);
    return status;
}

fx_status io_particles_open(const char *path, io_particles *source, fx_error *error) {
    fx_error unwanted;
    memset(source, 0, sizeof *source);
    source->state = (struct ioi_particles *)calloc(1, sizeof *source->state);
    if (!source->state) return ioi_particles_no_memory(path, error);
    source->frame_step = source->up_axis = 1;
    source->frame_rate = 24;
    source->metres_per_unit = 1;
    fx_status status = io_check_frame_mark(path, error);
    if (status == FX_OK) status = ioi_particles_open(path, source, error ? error : &unwanted);
    if (status != FX_OK) io_particles_close(source);
    return status;
}

void io_particles_close(io_particles *source) {
    if (source->state) {
        io_scene_free(&source->state->stage);
        io_scene_free(&source->state->frame);
        fx_points_destroy(source->state->none);
        io_table_free(&source->state->warned);
    }
    free(source->state);
    free(source->frames);
    io_names_free(&source->files);
    io_names_free(&source->warnings);
    memset(source, 0, sizeof *source);
}

#endif /* IO_IMPLEMENTATION */
