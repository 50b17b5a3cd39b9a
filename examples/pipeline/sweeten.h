/* sweeten.h - finer grids for the frames of a finished gas simulation, by the methods of fx_advect.h.

It knows no files. Lengths may be in any one unit, with velocities in that unit a second. */

#ifndef SWEETEN_H_INCLUDED
#define SWEETEN_H_INCLUDED

#include "../io/io_base.h"

#define SWEETEN_STEP_LIMIT 32
#define SWEETEN_STRENGTH_LIMIT 100
#define SWEETEN_MEMORY_LIMIT 17179869184.0 /* bytes, 16 GiB, that one frame's fine grids may need */

typedef enum sweeten_method {
    SWEETEN_GRIDLESS, /* each fine voxel is traced back through the frame's eddies */
    SWEETEN_SELMA,    /* likewise, but through a map of half the cell size, which makes finer voxels cheap */
    SWEETEN_WAVELET   /* fine fields go on from frame to frame, with eddies too small for the grid */
} sweeten_method;

/* "gridless", "selma", "wavelet" and NULL. */
extern const char *const sweeten_method_names[];

typedef struct sweeten_desc {
    sweeten_method method;
    float voxel_size; /* of the results; 0 is half the fields', or a quarter for wavelet turbulence */
    int steps;        /* of each trace, or of wavelet turbulence on its first frame; 0 is the usual */
    float strength;   /* scales the detail */
    float frame_rate; /* frames a second */
    bool noise;       /* adds a noise field to the velocity */
    uint32_t seed;
    fx_host host;
} sweeten_desc;

/* All zero but `desc` is a sweetener that has seen no frame. */
typedef struct sweetener {
    sweeten_desc desc;
    /* Of the last frame: sparse, each with its field's channels and background. */
    fx_grid *results[FX_FIELD_LIMIT];
    float travel; /* coarse cells that its eddies move a field over all steps, in root mean square */
    /* Private. */
    struct fx_wavelet *wavelet;
    int frame;
} sweetener;

sweeten_desc sweeten_defaults(void);
/* The same with the voxel size and the steps filled in, for fields of this cell size. */
sweeten_desc sweeten_resolve(sweeten_desc desc, float cell_size);

/* Makes the results for 1 to FX_FIELD_LIMIT centred fields. They and `velocity` (staggered or not) share one
   domain, which stays the same from frame to frame. With a NULL velocity, a noise field stands in. Frames come in
   rising order. After a failure, only sweeten_free may be called. */
fx_status sweeten_frame(sweetener *sweetener, int frame, const fx_grid *const *fields, size_t count,
                        const fx_grid *velocity, fx_error *error);
void sweeten_free(sweetener *sweetener);

/* Whether a frame's results depend on the frames before it. If not, there is nothing to save or load. */
bool sweeten_has_memory(const sweeten_desc *desc);
/* Save after a frame, and load into a sweetener with the same `desc`: the next frames then have the same bits. */
fx_status sweeten_save(const sweetener *sweetener, const fx_stream *stream, fx_error *error);
fx_status sweeten_load(sweetener *sweetener, const fx_stream *stream, fx_error *error);

#endif
