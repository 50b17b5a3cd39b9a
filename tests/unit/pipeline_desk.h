/* What the tests of `fx run` and `fx wheels` share: a box on wheels, a tiny shot, and ways to read the results. */
#ifndef PIPELINE_DESK_H_INCLUDED
#define PIPELINE_DESK_H_INCLUDED

#include "../../examples/io/io_png.h"
#include "../../examples/io/io_vdb_read.h"
#include "../test.h"

#define DESK_SPEED 4.0   /* m/s, along its own z, from z = 0 */
#define DESK_RADIUS 0.35 /* m; the hubs are at x = +-0.8 and z = +-1.3 */
#define DESK_FRAMES 12

/* All zero is y up, in metres, from frame 1 at 24 a second. Its rear wheels spin at three times its speed. */
typedef struct desk_car {
    bool z_up, still;
    double units_per_metre, frame_rate;
    int first_frame;
    double x;            /* m, of its track */
    double climb;        /* degrees by which it and its extras are tilted, nose up */
    double claimed_unit; /* m: a metersPerUnit that is not the true one */
    const char *extras;  /* more prims, in metres with y up */
} desk_car;

/* A unit cube and a level unit square, as the insides of a Mesh prim. */
#define DESK_CUBE                                                                                            \
    "point3f[] points = [(-.5,-.5,-.5),(.5,-.5,-.5),(.5,.5,-.5),(-.5,.5,-.5),(-.5,-.5,.5),(.5,-.5,.5),"      \
    "(.5,.5,.5),(-.5,.5,.5)]\nint[] faceVertexCounts = [4,4,4,4,4,4]\n"                                      \
    "int[] faceVertexIndices = [0,3,2,1,4,5,6,7,0,1,5,4,2,3,7,6,1,2,6,5,0,4,7,3]\n"
#define DESK_SQUARE                                                                                          \
    "point3f[] points = [(-.5,0,-.5),(-.5,0,.5),(.5,0,.5),(.5,0,-.5)]\nint[] faceVertexCounts = [4]\n"       \
    "int[] faceVertexIndices = [0,1,2,3]\n"
#define DESK_METRES "#usda 1.0\n(\nmetersPerUnit = 1\n)\n" /* begins a file of such prims */
#define DESK_MESH(name, shape, at, size)                                                                     \
    "def Mesh \"" name "\" {\n" shape "double3 xformOp:translate = (" at ")\nfloat3 xformOp:scale = (" size  \
    ")\nuniform token[] xformOpOrder = [\"xformOp:translate\", \"xformOp:scale\"]\n}\n"

void desk_write_car(const char *name, desk_car car);
void desk_write(const char *name, const char *text);
/* Writes car.usda, and shot.ini: a coarse shot of it with small pictures, followed by `more` from line 5. */
void desk_begin(const char *more);
/* Writes shot.ini: 12 frames of a coarse plume over the origin, with no input and no pictures; `more` from line 13. */
void desk_begin_plume(const char *more);

/* Runs a command in the test's folder. In it, fx is the program, $FX its path, and $TOP the repository.
   Runs take one thread unless they ask for more, since tiny ones are quicker so on a busy machine. */
test_output desk_shell(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* `fx run shot.ini` with these options, which must succeed. Returns its messages. */
const char *desk_run(const char *options);
/* The command must exit with 1 and print one error, with these words in it. */
void desk_refused(const char *command, const char *words);
/* Whether two folders have the same caches, pictures and shot.usda. */
bool desk_same_results(const char *a, const char *b);
/* Which files they are, which a rewrite changes even if the bytes are the same. */
const char *desk_inodes(const char *files);

/* A figure of the dust in a folder's report.json, at the frame with this index. */
double desk_figure(const char *folder, size_t index, const char *key);
double desk_figure_of(const char *folder, const char *element, size_t index, const char *key);

/* The density of a cache, in its file's axes and units. */
typedef struct desk_cloud {
    double sum, peak; /* over its voxels */
    fx_dvec3 centre;  /* of mass */
    fx_dvec3 lo, hi;  /* of its voxels' centres */
    double voxel_size;
} desk_cloud;

/* It also checks that the velocity reaches past that. */
desk_cloud desk_read_cloud(const char *name);
/* The same of any scalar grid. */
desk_cloud desk_read_grid(const char *name, const char *grid);
/* The sum of the differences of two caches' densities over that of the first's, sampled at the second's voxels. */
double desk_difference(const char *first, const char *second);

/* RGBA; free it with io_image_free. */
io_image desk_read_picture(const char *name);

#define CHECK_HAS(text, words)                                                                               \
    (strstr(text, words) ? (void)0 : test_fail(__FILE__, __LINE__, "\"%s\" is not in: %s", words, text))

#endif
