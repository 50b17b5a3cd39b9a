#include "surface_output.h"

#include "../io/io_usd_write.h"
#include "pool.h"
#include "surface_volume.h"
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

const char *output_extension(surface_format format) {
    return formats[format].extension;
}

/* ==== Names =========================================================================================== */

static fx_status find_range(surface_output *output, const surface_options *options, const feed *particles,
                            fx_error *error) {
    const io_particles *source = &particles->source;
    output->first = source->animated ? feed_search(particles, options->first_frame) : 0;
    output->end = source->animated ? feed_search(particles, options->last_frame + 1.0) : 1;
    if (output->first < output->end) return FX_OK;
    return io_fail(error, FX_INVALID, "%s: none of its frames, %d to %d, is among --range", options->input,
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

fx_status output_name(surface_output *output, const surface_options *options, const feed *particles,
                      bool *misuse, fx_error *error) {
    const io_particles *source = &particles->source;
    *output = (surface_output){.format = output_format(options->output)};
    fx_status status = find_range(output, options, particles, error);
    if (status != FX_OK) return status;
    const bool several = output->end - output->first > 1;
    const char *pattern = choose_pattern(output, options->output,
                                         sequence_is_numbered(options->input) || source->frame_count > 1);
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
    const int floats = column->type == FX_FLOAT32 ? column->components : 0;
    return format != FORMAT_OBJ || surface_is_named(column, "position") ||
           surface_is_named(column, "normal") || (surface_is_named(column, "uv") && floats == 2) ||
           (surface_is_named(column, "colour") && floats == 3);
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

static io_usd_settings usd_settings(const surface_plan *plan) {
    return (io_usd_settings){.up_axis = plan->space.up_axis,
                             .metres_per_unit = plan->space.metres_per_unit,
                             .frame_rate = plan->space.frame_rate,
                             .host = &plan->desc.host};
}

static fx_status write_format(const surface_output *output, const surface_plan *plan,
                              const sequence_file *file, const fx_mesh *mesh, fx_error *error) {
    const fx_affine to_file = fx_affine_from(plan->space.origin, fx_quat_identity(), fx_d3(1, 1, 1));
    const io_usd_settings settings = usd_settings(plan);
    const float cell_size = plan->desc.cell_size > 0 ? plan->desc.cell_size : 1;
    switch (output->format) {
    case FORMAT_PLY: return io_write_ply_at(file->output, mesh, plan->space.origin, error);
    case FORMAT_OBJ: return io_write_obj(file->output, mesh, plan->space.origin, error);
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

fx_status output_join(const surface_output *output, const surface_plan *plan, const bool *current,
                      fx_error *error) {
    if (!output->joiner) return FX_OK;
    int *frames = pool_array(output->sequence.count, sizeof *frames);
    const io_usd_sequence clips = {.name = "surface", .files = sequence_file_name(output->sequence.output)};
    io_usd_shot shot = {
        .settings = usd_settings(plan), .sequences = &clips, .sequence_count = 1, .frames = frames};
    for (size_t i = 0; i < output->sequence.count; i++) {
        if (current[i]) frames[shot.settings.frame_count++] = output->sequence.files[i].frame;
    }
    return io_write_usd_shot(output->joiner, &shot, error);
}
