#include "surface_output.h"

#include "../io/io_usd_write.h"
#include "pool.h"
#include "surface_volume.h"
#include <ctype.h>
#include <limits.h>
#include <string.h>

static const struct {
    const char *extension, *name;
} formats[] = {[FORMAT_PLY] = {".ply", "PLY"},
               [FORMAT_OBJ] = {".obj", "OBJ"},
               [FORMAT_USD] = {".usda", "USD"},
               [FORMAT_VDB] = {".vdb", "a level set"}};

surface_format output_format(const char *path) {
    surface_format format = 0;
    while (format < FORMAT_UNKNOWN && !io_has_extension(path, formats[format].extension)) format++;
    return format;
}

/* ==== Names =========================================================================================== */

static fx_status find_range(surface_output *output, const surface_options *options, const feed *particles,
                            fx_error *error) {
    const io_particles *source = &particles->source;
    output->first = source->animated ? feed_search(particles, options->first_frame) : 0;
    output->end = source->animated ? feed_search(particles, options->last_frame + 1.0) : 1;
    if (output->first < output->end) return FX_OK;
    return io_fail(error, FX_INVALID, "%s: none of its frames, %d to %d, is among --frames", options->input,
                   source->frames[0], source->frames[source->frame_count - 1]);
}

/* USD's joiner is a file of its own, so either name gives the other. */
static const char *choose_pattern(surface_output *output, const char *typed, bool is_sequence) {
    if (output->format != FORMAT_USD) return typed;
    if (sequence_is_numbered(typed)) {
        output->joiner = sequence_unnumbered(typed, "surface");
        return typed;
    }
    if (!is_sequence) return typed;
    const char *extension = strrchr(typed, '.');
    output->joiner = typed;
    return pool_text("%.*s.####%s", (int)(extension - typed), typed, extension);
}

static bool usd_can_name(const char *name) {
    for (const char *c = name; *c; c++) {
        if (iscntrl((unsigned char)*c)) return false;
    }
    return !strstr(name, "@@@");
}

fx_status output_name(surface_output *output, const surface_options *options, const feed *particles,
                      bool *misuse, fx_error *error) {
    const io_particles *source = &particles->source;
    *output = (surface_output){.format = output_format(options->output)};
    fx_status status = find_range(output, options, particles, error);
    if (status != FX_OK) return status;
    const bool several = output->end - output->first > 1;
    const char *pattern = choose_pattern(output, options->output,
                                         sequence_is_numbered(options->input) || source->frame_count > 1);
    if (output->joiner && !usd_can_name(sequence_file_name(pattern)))
        return io_fail(error, FX_INVALID, "%s: USD cannot refer to a file of that name; choose another",
                       pattern);
    sequence *files = &output->sequence;
    *files = (sequence){options->input, pattern, sequence_is_numbered(pattern),
                        pool_array(source->frame_count, sizeof *files->files), source->frame_count};
    *misuse = files->numbered ? !source->animated : several;
    for (size_t i = 0; i < files->count && status == FX_OK; i++) {
        sequence_file *file = &files->files[i];
        const bool renumbered = !source->animated && options->first_frame != INT_MIN;
        *file = (sequence_file){
            renumbered ? options->first_frame : source->frames[i],
            sequence_is_numbered(options->input) ? feed_place(particles, i) : options->input, pattern};
        if (files->numbered) status = sequence_path(pattern, file->frame, &file->output, error);
    }
    return status;
}

void output_free(surface_output *output) {
    io_names_free(&output->left_out);
}

fx_status output_protect(const surface_output *output, const io_names *inputs, fx_error *error) {
    sequence_file file = {.output = output->joiner};
    const sequence joiner = {.files = &file, .count = output->joiner != NULL};
    fx_status status = sequence_protect(&output->sequence, inputs, error);
    return status == FX_OK ? sequence_protect(&joiner, inputs, error) : status;
}

/* ==== What a format holds ============================================================================= */

typedef struct choosing {
    surface_format format;
    const surface_names *names;
} choosing;

/* These three come this far whatever --carry says, since the surface needs them. */
static bool is_wanted(const choosing *job, const fx_column *column) {
    const bool shapes = surface_is_named(column, "velocity") || surface_is_named(column, "radius") ||
                        surface_is_named(column, "id");
    return shapes ? feed_carries(job->names, column->name)
                  : !(job->format == FORMAT_VDB && surface_is_named(column, "normal"));
}

static bool is_held(surface_format format, const fx_column *column) {
    if (format == FORMAT_VDB) return volume_holds(column);
    return format != FORMAT_OBJ || surface_is_named(column, "position") ||
           surface_is_named(column, "normal") ||
           (surface_is_named(column, "uv") && column->components == 2) ||
           (surface_is_named(column, "colour") && column->components == 3);
}

static bool is_written(const void *user, const fx_column *column) {
    const choosing *job = user;
    return is_wanted(job, column) && is_held(job->format, column);
}

static void warn_of_left_out(surface_output *output, const choosing *job, const fx_points *vertices) {
    const char *names = "";
    for (size_t c = 0; c < fx_points_column_count(vertices); c++) {
        const fx_column *column = fx_points_column(vertices, c);
        const size_t known = output->left_out.count;
        if (!is_wanted(job, column) || is_held(job->format, column)) continue;
        io_names_add(&output->left_out, "%s", column->name);
        if (output->left_out.count > known) names = surface_list(names, column->name);
    }
    if (!*names) return;
    cli_warn("%s: left out, since %s cannot hold them: %s. PLY and USD can", output->sequence.output,
             formats[job->format].name, names);
}

/* ==== Writing ========================================================================================= */

static io_usd_settings usd_settings(const surface_space *space) {
    return (io_usd_settings){space->up_axis, space->metres_per_unit, space->frame_rate, 0, 1};
}

static fx_status write_format(const surface_output *output, const surface_plan *plan,
                              const sequence_file *file, const fx_mesh *mesh, fx_error *error) {
    const fx_affine to_file = fx_affine_from(plan->space.origin, fx_quat_identity(), fx_d3(1, 1, 1));
    const io_usd_settings settings = usd_settings(&plan->space);
    const float cell_size = plan->desc.cell_size > 0 ? plan->desc.cell_size : 1;
    switch (output->format) {
    case FORMAT_PLY:
        if (to_file.m[0][3] == 0 && to_file.m[1][3] == 0 && to_file.m[2][3] == 0)
            return io_write_ply(file->output, mesh, error);
        return io_fail(error, FX_UNSUPPORTED, "%s: it lies too far from 0 for floats; write .usda",
                       file->output);
    case FORMAT_OBJ:
        return io_fail(error, FX_UNSUPPORTED, "%s: there is no writer for OBJ; write .ply", file->output);
    case FORMAT_USD: return io_write_usd_mesh(file->output, &settings, file->frame, mesh, &to_file, error);
    default: return volume_write(file->output, mesh, cell_size, &to_file, &plan->desc.host, error);
    }
}

fx_status output_write(surface_output *output, const surface_plan *plan, size_t index, const fx_mesh *mesh,
                       fx_error *error) {
    const choosing job = {output->format, &plan->options->names};
    fx_mesh view = *mesh;
    view.vertices = NULL;
    warn_of_left_out(output, &job, mesh->vertices);
    fx_status status = surface_view(mesh->vertices, is_written, &job, &view.vertices, error);
    if (status == FX_OK) status = sequence_make_folder(&output->sequence, error);
    if (status == FX_OK) status = write_format(output, plan, &output->sequence.files[index], &view, error);
    fx_points_destroy(view.vertices);
    return status;
}

/* ==== Joining USD frames ============================================================================== */

/* Three marks let a name hold one or two. */
static void put_clip(FILE *file, const sequence_file *frame) {
    const char *name = sequence_file_name(frame->output), *mark = strchr(name, '@') ? "@@@" : "@";
    fprintf(file, "%s./%s%s", mark, name, mark);
}

/* Pairs of a frame and its clip's place in the list, or of a frame and the clip's own time. */
static void put_pairs(FILE *file, const sequence_file *frames, size_t count, bool times) {
    fprintf(file, "            double2[] %s = [", times ? "times" : "active");
    for (size_t i = 0; i < count; i++)
        fprintf(file, "%s(%d, %d)", i ? ", " : "", frames[i].frame, times ? frames[i].frame : (int)i);
    fputs("]\n", file);
}

/* Unlike a shot's, these frames may go up in steps and have gaps. Clips give only values: the reference to the first
   file declares the attributes. */
static void put_joiner(FILE *file, const surface_space *space, const sequence_file *frames, size_t count) {
    fprintf(file,
            "#usda 1.0\n(\n    defaultPrim = \"surface\"\n    upAxis = \"%s\"\n    metersPerUnit = %.15g\n"
            "    startTimeCode = %d\n    endTimeCode = %d\n    timeCodesPerSecond = %.17g\n"
            "    framesPerSecond = %.17g\n)\n\ndef Mesh \"surface\" (\n    prepend references = ",
            space->up_axis == 2 ? "Z" : "Y", space->metres_per_unit, frames[0].frame, frames[count - 1].frame,
            space->frame_rate, space->frame_rate);
    put_clip(file, &frames[0]);
    fputs("</mesh>\n    clips = {\n        dictionary default = {\n            string primPath = \"/mesh\"\n"
          "            asset[] assetPaths = [",
          file);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? ",\n                " : "\n                ", file);
        put_clip(file, &frames[i]);
    }
    fputs("\n            ]\n", file);
    put_pairs(file, frames, count, false);
    put_pairs(file, frames, count, true);
    fputs("        }\n    }\n)\n{\n}\n", file);
}

fx_status output_join(const surface_output *output, const surface_plan *plan, const bool *current,
                      fx_error *error) {
    if (!output->joiner) return FX_OK;
    sequence_file *frames = pool_array(output->sequence.count, sizeof *frames);
    size_t count = 0;
    for (size_t i = 0; i < output->sequence.count; i++) {
        if (current[i]) frames[count++] = output->sequence.files[i];
    }
    if (!count)
        return io_fail(error, FX_STREAM_FAILED, "%s: the frames that it would join are gone", output->joiner);
    io_output joiner;
    fx_status status = io_output_open(&joiner, output->joiner, error);
    if (status != FX_OK) return status;
    put_joiner(joiner.file, &plan->space, frames, count);
    return io_output_close(&joiner, FX_OK, error);
}
