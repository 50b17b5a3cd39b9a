/* picture.h - what `fx preview` draws: one picture of a geometry file or a volume, framed and lit with no set-up.

Whatever its units, the subject is scaled to the size of a car and stood on the ground at the origin. */

#ifndef PICTURE_H_INCLUDED
#define PICTURE_H_INCLUDED

#include "../io/io_vdb_read.h"
#include "../preview/preview_render.h"
#include "cli.h"

#define SUBJECT_SIZE 5.0 /* m, across its box's diagonal */

typedef struct picture_request {
    const char *input, *output, *size, *clip, *up;
    const char *grid, *colour, *temperature; /* names of grids */
    double kelvin;                           /* K for each unit of the temperature grid; NaN to guess */
    double glow;
    double time; /* s; NaN for the animation's start */
    double turn; /* degrees */
    preview_scene scene;
} picture_request;

/* In picture_geometry.c and picture_volume.c. Each reads the input and writes the picture. */
fx_status picture_of_geometry(picture_request *asked, fx_error *error);
fx_status picture_of_volume(picture_request *asked, fx_error *error);

/* ==== Framing, in picture.c =========================================================================== */

bool picture_is_empty(fx_bounds box);
fx_affine picture_upright(const picture_request *asked, int up_axis);
/* The map that scales a box and stands it on the origin. The box is moved with it. */
fx_affine picture_stand(fx_bounds *box);
/* A three-quarter view from the front (+z), or from the side (+x) for a thing that is thin that way. */
void picture_frame(picture_request *asked, fx_bounds box);

/* ==== A volume's grids, in picture_grids.c ============================================================ */

/* A density grid, with the sums over its cells of the density and of its square. */
typedef struct picture_smoke {
    fx_grid *grid;
    double sum, squares;
} picture_smoke;

/* What is drawn. The grids share the smoke's cells. */
typedef struct picture_volume {
    const io_vdb_grid *source; /* of the smoke */
    fx_affine to_file;
    picture_smoke smoke;
    fx_grid *temperature, *tint; /* either may be NULL */
} picture_volume;

bool picture_is_level_set(const io_vdb_grid *grid);
fx_status picture_make_smoke(const io_vdb_grid *source, const fx_grid *values, picture_smoke *made,
                             fx_error *error);
fx_status picture_add_layers(const picture_request *asked, const io_vdb *vdb, picture_volume *drawn,
                             fx_error *error);
/* Above the background. Values that are not finite are passed over. */
float picture_peak(const fx_grid *grid);

#endif
