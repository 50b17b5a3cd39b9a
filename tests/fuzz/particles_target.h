/* The body of the libFuzzer targets for particles. Each defines EXTENSION, and includes this. */

#include "../../examples/io/io_particles.h"
#include "input.h"
#include <float.h>

/* What io_particles.h promises of a column, if it is there. */
static void check_floats(const fx_points *points, const char *name, int components, double least,
                         double most) {
    const fx_column *column = fx_points_find(points, name);
    if (!column) return;
    require(column->type == FX_FLOAT32 && column->components == components);
    const float *values = column->data;
    for (size_t i = 0; i < fx_points_count(points) * (size_t)components; i++)
        require((double)values[i] >= least && (double)values[i] <= most);
}

static void check_frame(const fx_points *points) {
    const fx_column *ids = fx_points_find(points, "id");
    require(fx_points_find(points, "position") != NULL);
    require(!ids || (ids->type == FX_UINT64 && ids->components == 1 && ids->mixing == FX_MIX_NEAREST));
    check_floats(points, "position", 3, -FLT_MAX, FLT_MAX);
    check_floats(points, "velocity", 3, -FLT_MAX, FLT_MAX);
    check_floats(points, "radius", 1, -FLT_MAX, FLT_MAX);
    check_floats(points, "colour", 3, 0, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *input = write_input("input" EXTENSION, data, size);
    io_particles source;
    fx_error error;
    fx_status status = io_particles_open(input, &source, &error);
    for (size_t i = 0; status == FX_OK && i < source.frame_count; i += 1 + source.frame_count / 8) {
        fx_points *points;
        status = io_particles_read(&source, i, &points, &error);
        if (status == FX_OK) check_frame(points);
    }
    if (status != FX_OK) require_named(&error, input);
    io_particles_close(&source);
    return 0;
}
