/* surface_output.h - the files that fx surface writes: their names, and what each format holds. */

#ifndef SURFACE_OUTPUT_H_INCLUDED
#define SURFACE_OUTPUT_H_INCLUDED

#include "sequence.h"
#include "surface_plan.h"

typedef enum surface_format { FORMAT_PLY, FORMAT_OBJ, FORMAT_USD, FORMAT_VDB, FORMAT_UNKNOWN } surface_format;

surface_format output_format(const char *path);
const char *output_extension(surface_format format);

typedef struct surface_output {
    surface_format format;
    /* a file for each of the particles' frames; if it is not numbered, all have one name */
    sequence sequence;
    size_t first, end;  /* the indices that are asked for */
    const char *joiner; /* the USD file that joins the frames, or NULL */
    io_names left_out;  /* attributes that have been warned of */
} surface_output;

/* Names the files. Sets *misuse, and leaves the error to the caller, if the output's name does not suit the input. */
fx_status output_name(surface_output *output, const surface_options *options, const feed *particles,
                      bool *misuse, fx_error *error);
void output_free(surface_output *output);

/* Refuses to go on if a file that will be written is one of these. */
fx_status output_protect(const surface_output *output, const io_names *inputs, fx_error *error);

fx_status output_write(surface_output *output, const surface_plan *plan, size_t index, const fx_mesh *mesh,
                       fx_error *error);
/* Writes the joiner, if there is one. `current` says for each frame whether its file belongs. */
fx_status output_join(const surface_output *output, const surface_plan *plan, const bool *current,
                      fx_error *error);

#endif
