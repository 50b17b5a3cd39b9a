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
    "id"         1 FX_UINT64, FX_NEAREST
    "colour"     3 FX_FLOAT32, 0 to 1 */

#ifndef IO_PARTICLES_H_INCLUDED
#define IO_PARTICLES_H_INCLUDED

#include "io_read.h"

#define IO_PARTICLES_FRAME_LIMIT 1000000 /* frames in a USD file */

typedef struct io_particles {
    int *frames;        /* the frames' numbers, rising; a lone still file has the one frame 1 */
    size_t frame_count; /* at least 1 */
    int frame_step;     /* from one number to the next, as 10000 in 60000, 70000; a larger step is a gap */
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

void io_particles_close(io_particles *source);

#endif /* IO_PARTICLES_H_INCLUDED */
