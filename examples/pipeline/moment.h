/* moment.h - what any geometry file or sequence holds at one time, for the commands that look at one.

A scene keeps one set of points and faces. So particles, and meshes that are made anew for each frame, are read at
the frame nearest the time. */

#ifndef MOMENT_H_INCLUDED
#define MOMENT_H_INCLUDED

#include "../io/io_particles.h"

#define MOMENT_FORMATS "USD, glTF, GLB, OBJ, PLY, STL, CSV, XYZ, VTK, bgeo, name.####.obj"
#define MOMENT_TIME_HELP "when to pose it: a frame over the frame rate (default: its start)"
#define MOMENT_CLIP_HELP "the glTF clip to play: its name, its number from 0, or all"

typedef struct moment {
    double time;    /* s: when to pose the scene, or of the frame that was read */
    io_scene scene; /* empty if there are `points` */

    fx_points *points; /* NULL unless it holds particles */
    io_particles particles;
} moment;

/* `time` is NaN for the start, and `clip` may be NULL. It prints the warnings. Call moment_free whatever this
   returns. */
fx_status moment_read(const char *path, const char *clip, double time, moment *moment, fx_error *error);
void moment_free(moment *moment);

#endif
