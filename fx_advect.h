/* fx_advect.h 1.0.0 - moves fields through a velocity field.

Copy this file with fx_grid.h, whose opening comment gives the conventions and switches.

EXAMPLE: a speck carried by a steady wind

    #define FX_IMPLEMENTATION
    #include "fx_advect.h"
    #include <stdio.h>

    int main(void) {
        fx_grid_desc dye = fx_grid_defaults();
        dye.domain = fx_domain_unbounded(0.1f);
        fx_grid_desc wind = dye;
        wind.channels = 3;
        wind.staggered = true;
        wind.background[0] = 2; // m/s along x, everywhere
        fx_advect_desc desc = fx_advect_defaults();

        const fx_cells speck = {{0, 0, 0}, {1, 1, 1}};
        const float one = 1;
        fx_grid *before = NULL, *after = NULL, *velocity = NULL;
        fx_advect *advect = NULL;
        fx_error error;
        if (fx_grid_create(&dye, &before, &error) || fx_grid_create(&dye, &after, &error) ||
            fx_grid_create(&wind, &velocity, &error) || fx_advect_create(&desc, &advect, &error) ||
            fx_grid_write(before, 0, speck, &one, &error) ||
            fx_advect_field(advect, before, velocity, 1.5f, after, &error)) {
            puts(error.text);
        } else {
            printf("3 m downwind: %.1f\n", fx_grid_get(after, 0, 30, 0, 0));
        }
        fx_advect_destroy(advect);
        fx_grid_destroy(velocity);
        fx_grid_destroy(after);
        fx_grid_destroy(before);
        return 0;
    }

LIMITS
    The grid schemes are stable at any time step, and make no new maxima or minima. Neither conserves a field's
    sum exactly. Each traces a straight line, so keep a step to a few cells where the flow curves. A sparse
    result is laid out for the fastest speed anywhere, so a very long step costs memory too. fx_advect_field and
    fx_advect_quick refuse a velocity that is not finite, but spend no pass on the field: a NaN in that spreads.

PAPERS
    Stam 1999, Stable Fluids. Selle, Fedkiw, Kim, Liu and Rossignac 2008, An Unconditionally Stable
    MacCormack Method. Leonard 1979, A Stable and Accurate Convective Modelling Procedure Based on Quadratic
    Upstream Interpolation. Zhu and Bridson 2005, Animating Sand as a Fluid. Cook and DeRose 2005,
    Wavelet Noise. Kim, Thuerey, James and Gross 2008, Wavelet Turbulence for Fluid Simulation. Bridson, Hourihan
    and Nordenstam 2007, Curl-Noise for Procedural Fluid Flow. Tessendorf, Fluid Simulation in the Movies.

CONTENTS
    1 Tracing (private)   2 Sampling (private)   3 Schemes (private)   4 The advection stage
    5 QUICK   6 Particle transfers   7 Gridless advection   8 SELMA   9 Wavelet turbulence   10 Sweetening

The licence is at the end of the file. */

#include "fx_grid.h"
#if FX_HEADERS_VERSION != 10000
#error "fx_advect.h and fx_grid.h are from different versions of fx"
#endif

#ifndef FX_ADVECT_H_INCLUDED
#define FX_ADVECT_H_INCLUDED
#define FXI_ADVECT_VERSION 10000

#ifdef __cplusplus
extern "C" {
#endif

/* ==== 4 The advection stage =========================================================================== */

typedef enum fx_advect_scheme {
    FX_ADVECT_SEMI_LAGRANGIAN, /* first order: soft and cheap */
    FX_ADVECT_MACCORMACK       /* second order: keeps edges and swirls, at a little over twice the cost */
} fx_advect_scheme;

typedef struct fx_advect_desc {
    uint32_t cookie;
    fx_advect_scheme scheme;
    fx_host host;
} fx_advect_desc;

/* Holds a scheme's scratch, so that a steady run allocates nothing. */
typedef struct fx_advect fx_advect;

FX_LINKAGE fx_advect_desc fx_advect_defaults(void); /* MacCormack */
FX_LINKAGE fx_status fx_advect_create(const fx_advect_desc *desc, fx_advect **advect, fx_error *error);
FX_LINKAGE void fx_advect_destroy(fx_advect *advect);

/* Sets `result` to `field` carried for dt seconds through `velocity` (staggered, m/s), which may be the
   field itself. All three share one domain, and `result` is another grid with the field's channels.
   A sparse result of centred values grows and shrinks to hold what is not background. A sparse, staggered
   result keeps its own cells, since they say where the fluid is; if it has none, it takes the field's.
   If memory runs out, the result's values are unspecified. */
FX_LINKAGE fx_status fx_advect_field(fx_advect *advect, const fx_grid *field, const fx_grid *velocity,
                                     float dt, fx_grid *result, fx_error *error);

/* ==== 5 QUICK ========================================================================================= */

/* the most that (|u| + |v| + |w|) dt / cell_size may be; it is unstable from 0.588 */
#define FX_QUICK_CFL 0.5f

/* How fast advection changed a field in one step, which Adams-Bashforth 2 needs in the next. */
typedef struct fx_tendency {
    fx_grid *rate; /* per second; laid out like the field, with a background of 0 */
    float dt;      /* s: the step's length, or 0 if there has been none */
} fx_tendency;

/* As fx_advect_field, by third-order upwind differences and Adams-Bashforth 2. It reads `last` and sets `next`;
   swap the two for the next step. A centred field is limited, so that it makes no new extremes. A step
   past FX_QUICK_CFL is refused, with the longest that would do. */
FX_LINKAGE fx_status fx_advect_quick(fx_advect *advect, const fx_grid *field, const fx_grid *velocity,
                                     float dt, const fx_tendency *last, fx_tendency *next, fx_grid *result,
                                     fx_error *error);

/* ==== 6 Particle transfers ============================================================================ */

/* Sets a grid to the mean of a column of the particles, which has one FX_FLOAT32 a channel, by trilinear weights.
   `weights` is another grid of the same layout, and gets their sums; the mean is 0 where that is. Both have a
   background of 0, and a sparse one is given the cells it needs. For the way back, sample the grid. If memory runs
   out, their values are unspecified. */
FX_LINKAGE fx_status fx_advect_splat(fx_advect *advect, const fx_points *particles, const char *column,
                                     fx_grid *means, fx_grid *weights, fx_error *error);

/* ==== 7 Gridless advection ============================================================================ */

/* One step of a flow. The velocity (m/s) has three channels, staggered or not, and any cell size. */
typedef struct fx_flow_step {
    const fx_grid *velocity;
    float dt; /* s */
} fx_flow_step;

/* What `field` would be at some points after the steps, which come in order of time. Each point is traced
   back through all of them and the field is read once, so nothing blurs; the cost grows with the steps.
   `values` gets the field's channels for each point. All grids share one origin. Call it from any thread. */
FX_LINKAGE fx_status fx_gridless_sample(const fx_grid *field, const fx_flow_step *steps, size_t step_count,
                                        const fx_vec3 *points, size_t count, float *values, fx_error *error);

typedef struct fx_gridless_desc {
    uint32_t cookie;
    const fx_flow_step *steps;
    size_t step_count;
    /* m. Above 0, the traces' ends are kept on cells of this size, as in SELMA. The steps then cost the same however
       fine the results are, but the flow must be smooth across those cells, or the fields swell. */
    float map_cell_size;
    fx_host host;
} fx_gridless_desc;

/* The same into sparse grids, which share one domain of any cell size, and get cells only where the flow can
   take the fields. Each is centred, with its field's channels and background. */
FX_LINKAGE fx_gridless_desc fx_gridless_defaults(void);
FX_LINKAGE fx_status fx_gridless_render(const fx_gridless_desc *desc, const fx_grid *const *fields,
                                        fx_grid *const *results, size_t count, fx_error *error);

/* Swirls with no divergence, for a field that came with no velocity. */
typedef struct fx_swirl {
    uint32_t cookie;
    float size;  /* m, of the largest; halves of that are added, down to two of the velocity's cells */
    float speed; /* m/s, of the largest, in root mean square */
    float phase; /* the pattern is a new one when this has grown by about 1 */
    float reach; /* m round the field's values that get a velocity */
    uint32_t seed;
} fx_swirl;

/* Replaces `velocity`, a sparse grid of three centred channels that has the field's origin. */
FX_LINKAGE fx_swirl fx_swirl_defaults(void);
FX_LINKAGE fx_status fx_swirl_fill(const fx_swirl *swirl, const fx_grid *field, fx_grid *velocity,
                                   fx_error *error);

/* Replaces `eddies`, likewise sparse and centred, by a velocity on its domain less its mean over nine cells. Steps
   through those curl a finished frame where it is, and do not carry it on to a later one. Where the velocity holds
   just its background, as a cache does away from the smoke, it counts as unknown. */
FX_LINKAGE fx_status fx_eddies_fill(const fx_grid *velocity, fx_grid *eddies, fx_error *error);

/* ==== 8 SELMA ========================================================================================= */

/* Semi-Lagrangian mapping: the end of each cell's trace is kept on a grid, so a sample costs the same after
   any number of steps, and it is the map that blurs, not the field. When the map is stretched too far, the
   field is baked through it and the map starts again, while the old pair fades out. */
typedef struct fx_selma_desc {
    uint32_t cookie;
    fx_domain domain;     /* the velocity's, all of which the map covers; must be set */
    const fx_grid *field; /* copied; centred, with the same origin. Finer cells keep more through a bake. */
    float max_stretch;    /* the gradient of the map's displacement at which it starts again */
    float fade;           /* s over which the old pair gives way; there is no other bake meanwhile */
    fx_host host;
} fx_selma_desc;

typedef struct fx_selma_report {
    float stretch; /* before any bake */
    bool baked;
} fx_selma_report;

typedef struct fx_selma fx_selma;

FX_LINKAGE fx_selma_desc fx_selma_defaults(void);
FX_LINKAGE fx_status fx_selma_create(const fx_selma_desc *desc, fx_selma **selma, fx_error *error);
FX_LINKAGE void fx_selma_destroy(fx_selma *selma);

/* `velocity` is staggered, in m/s, and best taken at the middle of the step. `report` may be NULL, and dt 0.
   A step that fails changes nothing. */
FX_LINKAGE fx_status fx_selma_step(fx_selma *selma, const fx_grid *velocity, float dt,
                                   fx_selma_report *report, fx_error *error);
/* `values` gets the field's channels for each point. */
FX_LINKAGE void fx_selma_sample(const fx_selma *selma, const fx_vec3 *points, size_t count, float *values);

FX_LINKAGE fx_status fx_selma_save(const fx_selma *selma, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_selma_load(const fx_stream *stream, const fx_host *host, fx_selma **selma,
                                   fx_error *error);

/* ==== 9 Wavelet turbulence ============================================================================ */

/* Finer fields for a finished simulation. They are carried by its velocity, plus noise in the octaves that its
   grid was too coarse for, and only where there is something to carry. */
typedef struct fx_wavelet_desc {
    uint32_t cookie;
    fx_domain domain; /* the coarse simulation's; must be set */
    int upscale;      /* fine cells along a coarse one, 1 to 16; each doubling adds an octave */
    int field_count;
    int channels[FX_FIELD_LIMIT]; /* of each field */
    float strength;               /* 1 goes on from the coarse grid's smallest eddies, at Kolmogorov's rate */
    float speed_strength; /* more noise, as a share of the speed, which also breaks up flow that is smooth */
    uint32_t seed;
    float cfl; /* fine cells that a field may move in one substep */
    int max_substeps;
    fx_host host;
} fx_wavelet_desc;

typedef struct fx_wavelet_report {
    int substeps;
    bool substeps_capped;
    size_t cells;  /* fine ones that were visited */
    size_t resets; /* coarse cells whose texture was stretched too far; they gave no noise in this step */
} fx_wavelet_report;

typedef struct fx_wavelet fx_wavelet;

FX_LINKAGE fx_wavelet_desc fx_wavelet_defaults(void); /* one field of one channel, twice as fine */
FX_LINKAGE fx_status fx_wavelet_create(const fx_wavelet_desc *desc, fx_wavelet **wavelet, fx_error *error);
FX_LINKAGE void fx_wavelet_destroy(fx_wavelet *wavelet);

/* `velocity` (m/s, staggered or not) and `fields` are on the coarse domain. The fields are as they stand at the
   end of the step, with a background of 0. The fine ones are held to them over a few coarse cells, and so take on
   their sources and losses; a first step is plain interpolation. With NULL, the fine fields are only carried.
   The colliders of `scene` stay clear of noise and of the fields. `scene` and `report` may be NULL, and dt 0.
   A step that fails changes no field. */
FX_LINKAGE fx_status fx_wavelet_step(fx_wavelet *wavelet, const fx_grid *velocity,
                                     const fx_grid *const *fields, const fx_scene *scene, float dt,
                                     fx_wavelet_report *report, fx_error *error);

/* A fine field, or NULL; and the last step's fine velocity, which is not saved. Both last until the next step. */
FX_LINKAGE const fx_grid *fx_wavelet_field(const fx_wavelet *wavelet, int index);
FX_LINKAGE const fx_grid *fx_wavelet_velocity(const fx_wavelet *wavelet);

FX_LINKAGE fx_status fx_wavelet_save(const fx_wavelet *wavelet, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_wavelet_load(const fx_stream *stream, const fx_host *host, fx_wavelet **wavelet,
                                     fx_error *error);

/* ==== 10 Sweetening =================================================================================== */

#define FX_SWEETEN_STEP_LIMIT 32      /* of a description's `steps` */
#define FX_SWEETEN_STRENGTH_LIMIT 100 /* and `strength` */

typedef enum fx_sweeten_method {
    FX_SWEETEN_GRIDLESS, /* each fine cell is traced back through the frame's eddies */
    FX_SWEETEN_SELMA,  /* likewise, but through a map of half the cell size, which makes finer cells cheap */
    FX_SWEETEN_WAVELET /* fine fields go on from frame to frame, with eddies too small for the grid */
} fx_sweeten_method;

/* The three methods above, tuned, for the frames of a finished gas. Lengths may be in any one unit, with velocities in
   that unit a second. */
typedef struct fx_sweetener_desc {
    uint32_t cookie;
    fx_domain domain; /* the coarse simulation's; must be set */
    fx_sweeten_method method;
    /* m, of the results: up to 4 coarse cells, and for wavelet turbulence at least a 16th of one. 0 is half of one, or
       for that a quarter. */
    float cell_size;
    int steps;        /* of each trace, or of wavelet turbulence on its first frame; more draw finer wisps */
    float strength;   /* scales the detail */
    float frame_rate; /* frames a second */
    bool noise;       /* adds swirls to the velocity */
    uint32_t seed;
    fx_host host;
} fx_sweetener_desc;

typedef struct fx_sweetener_report {
    float travel; /* coarse cells that the eddies move a field, in root mean square; under 0.3 hardly shows */
} fx_sweetener_report;

typedef struct fx_sweetener fx_sweetener;

FX_LINKAGE fx_sweetener_desc fx_sweetener_defaults(void); /* gridless, at 24 frames a second */
FX_LINKAGE fx_status fx_sweetener_create(const fx_sweetener_desc *desc, fx_sweetener **sweetener,
                                         fx_error *error);
FX_LINKAGE void fx_sweetener_destroy(fx_sweetener *sweetener);
/* with its cell size filled in */
FX_LINKAGE fx_sweetener_desc fx_sweetener_describe(const fx_sweetener *sweetener);

/* Makes a frame's results from 1 to FX_FIELD_LIMIT centred fields. They and `velocity` (m/s, staggered or not) are on
   the coarse domain; with a NULL velocity, swirls stand in. Only wavelet turbulence remembers: it goes on from a frame
   of the same fields that was 1 to 4 earlier, and otherwise starts afresh. Each frame allocates its grids, and one that
   would need over 16 GiB is refused. A frame that fails leaves no results, and can be tried again. `report` may be
   NULL. */
FX_LINKAGE fx_status fx_sweetener_frame(fx_sweetener *sweetener, int32_t frame, const fx_grid *velocity,
                                        const fx_grid *const *fields, size_t count,
                                        fx_sweetener_report *report, fx_error *error);
/* A result, or NULL: sparse, with its field's channels and background. It lasts until the next frame, and is not
   saved. */
FX_LINKAGE const fx_grid *fx_sweetener_field(const fx_sweetener *sweetener, int index);

FX_LINKAGE fx_status fx_sweetener_save(const fx_sweetener *sweetener, const fx_stream *stream,
                                       fx_error *error);
FX_LINKAGE fx_status fx_sweetener_load(const fx_stream *stream, const fx_host *host, fx_sweetener **sweetener,
                                       fx_error *error);

#ifdef __cplusplus
}
#endif
#endif /* FX_ADVECT_H_INCLUDED */

/* ######## IMPLEMENTATION ############################################################################## */

#if defined(FX_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(FXI_ADVECT_IMPLEMENTED)
#define FXI_ADVECT_IMPLEMENTED

struct fx_advect {
    fx_advect_desc desc;
    fx_grid *forward;               /* MacCormack's first pass */
    fxi_buffer own_memory, *memory; /* for that; a solver may lend what is idle while it advects */
    fxi_keyset tiles;
    fxi_survey survey;
    fxi_scratch scratch;
    fxi_bins bins;           /* of particles */
    fxi_buffer firsts;       /* size_t: where each tile's particles go */
    fx_grid *sums, *weights; /* of what particles give each face */
};

/* A field on its way through the flow. */
typedef struct fxi_advection {
    const fx_advect *advect;
    const fx_grid *field, *velocity;
    float step;      /* s/m: dt over the cell size, which turns a velocity into cells */
    fx_grid *result; /* of this pass */
} fxi_advection;

#define FXI_WINDOW_FLOATS 32768 /* a tile whose traces span more is sampled from the grid, cell by cell */
#define FXI_TRACE_FLOATS (3 * (FXI_TILE_CELLS + FXI_HALO_FLOATS))
#define FXI_ADVECT_SCRATCH (FXI_TRACE_FLOATS + 2 * FXI_WINDOW_FLOATS)

/* ==== 1 Tracing ======================================================================================= */

/* How far the flow carries each sample of one tile in a step. All channels share the tile's copy of the velocity. */
typedef struct fxi_trace {
    fx_cells tile, part; /* `part` is the channel's samples, in the tile's own coordinates */
    /* with a halo: all round for a staggered field, and otherwise above along its own axis */
    fxi_view flow[3];
    float *shift[3]; /* cells */
    float least[3], most[3];
    int channel; /* that has been traced, or -1 */
} fxi_trace;

/* One component of velocity at a channel's samples is the mean of up to four faces. */
static void fxi_trace_axis(const fxi_advection *job, int axis, fxi_trace *trace) {
    const int own = job->field->desc.staggered ? trace->channel : -1;
    const bool across = own >= 0 && own != axis;
    const fxi_view a = trace->flow[axis], b = fxi_shifted(a, axis, own != axis);
    const fxi_view c = fxi_shifted(a, own, -across), d = fxi_shifted(b, own, -across);
    const fx_cells part = trace->part;
    const bool whole_rows = part.hi[0] - part.lo[0] == FXI_TILE_X;
    const float step = job->step / 4, limit = 2.0f * FX_CELL_LIMIT;
    float *shifts = trace->shift[axis];
    fxi_wide least = fxi_splat(limit), most = fxi_splat(-limit);
    FXI_EACH_VECTOR(part) {
        const fxi_wide sum = fxi_add(fxi_add(fxi_get(a, i, j, k), fxi_get(b, i, j, k)),
                                     fxi_add(fxi_get(c, i, j, k), fxi_get(d, i, j, k)));
        fxi_wide shift = fxi_clamp(fxi_scale(sum, step), -limit, limit);
        if (!whole_rows) shift = fxi_where(fxi_within(i, part.lo[0], part.hi[0]), shift);
        fxi_store(shifts + fxi_tile_offset(i, j, k), shift);
        least = fxi_min(shift, least);
        most = fxi_max(shift, most);
    }
    trace->least[axis] = fxi_lane_min(least);
    trace->most[axis] = fxi_lane_max(most);
}

/* Takes FXI_TRACE_FLOATS of scratch. */
static fxi_trace fxi_trace_begin(const fxi_advection *job, uint64_t key, float *scratch) {
    fxi_trace trace;
    FXI_CLEAR(trace);
    trace.tile = fxi_tile_cells(key);
    trace.channel = -1;
    for (int axis = 0; axis < 3; axis++) {
        const uint32_t sides = job->field->desc.staggered ? (uint32_t)FX_WALL_ALL : fxi_upper_side(axis);
        trace.shift[axis] = scratch + axis * (FXI_TILE_CELLS + FXI_HALO_FLOATS);
        trace.flow[axis] = fxi_grid_halo(job->velocity, axis, key, sides, trace.shift[axis] + FXI_TILE_CELLS);
    }
    return trace;
}

/* Returns whether the channel has samples in the tile. The channels of a centred field share one trace. */
static bool fxi_trace_channel(const fxi_advection *job, int channel, fxi_trace *trace) {
    const bool is_known = trace->channel >= 0 && !job->field->desc.staggered;
    trace->channel = channel;
    trace->part = fxi_cells_clip(fxi_cells_relative(fxi_channel_cells(job->field, channel), trace->tile),
                                 fxi_whole_tile());
    if (fxi_cells_empty(trace->part)) return false;
    for (int axis = 0; axis < 3 && !is_known; axis++) fxi_trace_axis(job, axis, trace);
    return true;
}

/* ==== 2 Sampling ====================================================================================== */

/* Reads a channel at the ends of a tile's traces, followed backward or forward. */
typedef struct fxi_sampler {
    const fx_grid *grid;
    int channel;
    float direction; /* -1 or 1 */
    fx_cells limits; /* of the samples, both ends included, in the tile's coordinates */
    bool limited;    /* some trace may pass them */
    fxi_view window; /* every cell that the traces reach, from `corner` on; its data is NULL if too many */
    int32_t corner[3];
} fxi_sampler;

static fx_cells fxi_cells_reached(const fxi_trace *trace, float direction, bool and_start) {
    fx_cells box = trace->part;
    box.lo[0] = 0;
    box.hi[0] = FXI_TILE_X;
    for (int axis = 0; axis < 3; axis++) {
        const int32_t a = fxi_floor_cell(direction * trace->least[axis]),
                      b = fxi_floor_cell(direction * trace->most[axis]);
        box.lo[axis] += fxi_mini(fxi_mini(a, b), and_start ? 0 : a);
        box.hi[axis] += fxi_maxi(fxi_maxi(a, b), and_start ? 0 : a) + 1;
    }
    return box;
}

static fxi_sampler fxi_sampler_of(const fxi_advection *job, const fxi_trace *trace, const fx_grid *grid,
                                  float direction, float *buffer) {
    const int channel = trace->channel;
    fxi_sampler sampler;
    FXI_CLEAR(sampler);
    sampler.grid = grid;
    sampler.channel = channel;
    sampler.direction = direction;
    sampler.limits = fxi_cells_relative(fxi_sampling_limits(job->field, channel), trace->tile);
    fx_cells box = fxi_cells_reached(trace, direction, false);
    sampler.limited = !fxi_cells_equal(fxi_cells_clip(box, sampler.limits), box);
    if (sampler.limited) box = fxi_cells_reached(trace, direction, true); /* a trace may be cut short */
    if (grid == job->velocity &&
        fxi_cells_equal(fxi_cells_clip(box, fxi_cells_grow(fxi_whole_tile(), 1)), box)) {
        sampler.window = trace->flow[channel]; /* most of a flow moves less than a cell */
        return sampler;
    }
    box.lo[0] &= ~3; /* rows copy fastest in fours */
    box.hi[0] = (box.hi[0] + 3) & ~3;
    if (fxi_cells_count(box) > FXI_WINDOW_FLOATS) return sampler;
    for (int axis = 0; axis < 3; axis++) {
        sampler.corner[axis] = box.lo[axis];
        box.lo[axis] += trace->tile.lo[axis];
        box.hi[axis] += trace->tile.lo[axis];
    }
    sampler.window = fxi_grid_window(grid, channel, box, buffer, true);
    return sampler;
}

FXI_KERNEL void fxi_load_corners(const float *first, ptrdiff_t row, ptrdiff_t plane, fxi_wide *v) {
    v[0] = fxi_load(first);
    v[1] = fxi_load(first + 1);
    v[2] = fxi_load(first + row);
    v[3] = fxi_load(first + row + 1);
    v[4] = fxi_load(first + plane);
    v[5] = fxi_load(first + plane + 1);
    v[6] = fxi_load(first + plane + row);
    v[7] = fxi_load(first + plane + row + 1);
}

FXI_KERNEL void fxi_select_corners(fxi_ints mask, const fxi_wide *other, fxi_wide *v) {
    v[0] = fxi_select(mask, other[0], v[0]);
    v[1] = fxi_select(mask, other[1], v[1]);
    v[2] = fxi_select(mask, other[2], v[2]);
    v[3] = fxi_select(mask, other[3], v[3]);
    v[4] = fxi_select(mask, other[4], v[4]);
    v[5] = fxi_select(mask, other[5], v[5]);
    v[6] = fxi_select(mask, other[6], v[6]);
    v[7] = fxi_select(mask, other[7], v[7]);
}

/* Neighbouring lanes mostly move by the same whole number of cells. So there is no gather: each distinct
   offset costs eight plain loads, and serves all the lanes that have it. */
FXI_KERNEL void fxi_corners_from_window(const float *home, fxi_view window, fxi_ints offset, fxi_wide *v) {
    const int32_t first = FXI_LANE(offset, 0);
    fxi_load_corners(home + first, window.row, window.plane, v);
    for (uint32_t left = FXI_ALL_LANES & ~fxi_mask_bits(fxi_int_equal(offset, fxi_int_splat(first))); left;) {
        const int32_t next = FXI_LANE(offset, fxi_lowest_bit(left));
        const fxi_ints same = fxi_int_equal(offset, fxi_int_splat(next));
        fxi_wide other[8];
        fxi_load_corners(home + next, window.row, window.plane, other);
        fxi_select_corners(same, other, v);
        left &= ~fxi_mask_bits(same);
    }
}

static void fxi_corners_from_grid(const fxi_sampler *sampler, const int32_t *cell, const int32_t *whole,
                                  float *corners) {
    for (int l = 0; l < FXI_LANES; l++) {
        const int32_t first[3] = {cell[0] + l + whole[l], cell[1] + whole[FXI_LANES + l],
                                  cell[2] + whole[2 * FXI_LANES + l]};
        float eight[8];
        fxi_grid_corners(sampler->grid, sampler->channel, 1, first, eight);
        for (int c = 0; c < 8; c++) corners[c * FXI_LANES + l] = eight[c];
    }
}

/* Splits a trace into whole cells and a fraction. Nothing here depends on where in the world the tile is. */
FXI_KERNEL fxi_ints fxi_split_shift(const fxi_sampler *sampler, const fxi_trace *trace, int axis, int32_t at,
                                    fxi_wide index, fxi_wide *fraction) {
    fxi_wide shift = fxi_scale(fxi_load(trace->shift[axis] + at), sampler->direction);
    if (sampler->limited) {
        const fxi_wide lo = fxi_sub(fxi_splat((float)sampler->limits.lo[axis]), index);
        const fxi_wide hi = fxi_sub(fxi_splat((float)sampler->limits.hi[axis]), index);
        shift = fxi_min(fxi_max(shift, fxi_min(lo, fxi_zero())), fxi_max(hi, fxi_zero()));
    }
    const fxi_ints whole = fxi_floor(shift);
    *fraction = fxi_sub(shift, fxi_to_floats(whole));
    return whole;
}

FXI_KERNEL fxi_cube fxi_sample_cube(const fxi_sampler *sampler, const fxi_trace *trace, int32_t i, int32_t j,
                                    int32_t k) {
    const int32_t at = fxi_tile_offset(i, j, k);
    const fxi_view window = sampler->window;
    fxi_cube cube;
    const fxi_ints x = fxi_split_shift(sampler, trace, 0, at, fxi_ramp(i), &cube.t.x);
    const fxi_ints y = fxi_split_shift(sampler, trace, 1, at, fxi_splat((float)j), &cube.t.y);
    const fxi_ints z = fxi_split_shift(sampler, trace, 2, at, fxi_splat((float)k), &cube.t.z);
    if (window.data) {
        const ptrdiff_t start = i - sampler->corner[0] + (j - sampler->corner[1]) * window.row +
                                (k - sampler->corner[2]) * window.plane;
        const fxi_ints offset = fxi_int_add(
            fxi_int_add(x, fxi_int_splat((int32_t)start)),
            fxi_int_add(fxi_int_scale(y, (uint32_t)window.row), fxi_int_scale(z, (uint32_t)window.plane)));
        fxi_corners_from_window(window.data, window, offset, cube.v);
    } else {
        const int32_t cell[3] = {trace->tile.lo[0] + i, trace->tile.lo[1] + j, trace->tile.lo[2] + k};
        const fxi_ints shifts[3] = {x, y, z};
        int32_t whole[3 * FXI_LANES];
        float corners[8 * FXI_LANES];
        memcpy(whole, shifts, sizeof whole);
        fxi_corners_from_grid(sampler, cell, whole, corners);
        for (int c = 0; c < 8; c++) cube.v[c] = fxi_load(corners + c * FXI_LANES);
    }
    return cube;
}

typedef struct fxi_span {
    fxi_wide least, most;
} fxi_span;

/* The far side does not count where it has no weight: at a wall, what lies there is only background. */
FXI_KERNEL fxi_span fxi_span_both(fxi_span first, fxi_span second, fxi_wide t) {
    const fxi_ints counts = fxi_positive(t);
    const fxi_span both = {fxi_select(counts, fxi_min(first.least, second.least), first.least),
                           fxi_select(counts, fxi_max(first.most, second.most), first.most)};
    return both;
}

FXI_KERNEL fxi_span fxi_span_square(const fxi_wide *v, fxi_wide3 t) {
    const fxi_span a = {v[0], v[0]}, b = {v[1], v[1]}, c = {v[2], v[2]}, d = {v[3], v[3]};
    return fxi_span_both(fxi_span_both(a, b, t.x), fxi_span_both(c, d, t.x), t.y);
}

FXI_KERNEL fxi_span fxi_span_cube(const fxi_cube *cube) {
    return fxi_span_both(fxi_span_square(cube->v, cube->t), fxi_span_square(cube->v + 4, cube->t), cube->t.z);
}

FXI_KERNEL fxi_ints fxi_outside_cube(const fxi_cube *cube, fxi_wide value) {
    const fxi_span span = fxi_span_cube(cube);
    return fxi_or(fxi_less(value, span.least), fxi_less(span.most, value));
}

/* Reads one channel at any points of a box, as fx_grid_sample does. */
typedef struct fxi_probe {
    const fx_grid *grid;
    int channel;
    fxi_view window; /* its data is NULL if the box has too many cells */
    float corner[3]; /* cells from local 0 to the window's first sample */
    float extent[3]; /* cells from that to its last */
} fxi_probe;

/* For points in `cells`; others read as if moved into them. `buffer` has room for `capacity` floats. */
FXI_PRIVATE fxi_probe fxi_probe_of(const fx_grid *grid, int channel, fx_cells cells, float *buffer,
                                   size_t capacity) {
    const fx_cells limits = fxi_sampling_limits(grid, channel);
    fxi_probe probe = {grid, channel, {NULL, 0, 0}, {0}, {0}};
    for (int axis = 0; axis < 3; axis++) {
        const int32_t first = fxi_clampi(cells.lo[axis] - 1, limits.lo[axis], limits.hi[axis]);
        const int32_t last = fxi_clampi(cells.hi[axis], limits.lo[axis], limits.hi[axis]);
        probe.corner[axis] = (float)first + (grid->desc.staggered && axis == channel ? 0 : 0.5f);
        probe.extent[axis] = (float)(last - first);
        cells.lo[axis] = first;
        cells.hi[axis] = last + 2;
    }
    if (fxi_cells_count(cells) <= (double)capacity)
        probe.window = fxi_grid_window(grid, channel, cells, buffer, false);
    return probe;
}

FXI_KERNEL fxi_ints fxi_probe_index(const fxi_probe *probe, int axis, fxi_wide metres, fxi_wide *fraction) {
    const fxi_wide index = fxi_clamp(
        fxi_madd(fxi_splat(-probe->corner[axis]), metres, fxi_splat(1 / probe->grid->desc.domain.cell_size)),
        0, probe->extent[axis]);
    const fxi_ints whole = fxi_truncate(index);
    *fraction = fxi_sub(index, fxi_to_floats(whole));
    return whole;
}

/* Floats into the window, of the cubes that hold the points. */
FXI_KERNEL fxi_ints fxi_probe_offsets(const fxi_probe *probe, const fxi_wide3 *p, fxi_wide3 *t) {
    const fxi_ints x = fxi_probe_index(probe, 0, p->x, &t->x), y = fxi_probe_index(probe, 1, p->y, &t->y),
                   z = fxi_probe_index(probe, 2, p->z, &t->z);
    return fxi_int_add(x, fxi_int_add(fxi_int_scale(y, (uint32_t)probe->window.row),
                                      fxi_int_scale(z, (uint32_t)probe->window.plane)));
}

/* Where a vector of points lie in a probe's window, which it must have. */
typedef struct fxi_scatter {
    int32_t offsets[FXI_LANES];
    fxi_wide3 t;
} fxi_scatter;

FXI_KERNEL void fxi_probe_locate(const fxi_probe *probe, const fxi_wide3 *p, fxi_scatter *places) {
    const fxi_ints offsets = fxi_probe_offsets(probe, p, &places->t);
    memcpy(places->offsets, &offsets, sizeof offsets);
}

FXI_KERNEL fxi_cube fxi_probe_scattered(const fxi_probe *probe, const fxi_scatter *places) {
    const ptrdiff_t row = probe->window.row, plane = probe->window.plane;
    const float *at[FXI_LANES];
    fxi_cube cube;
    cube.t = places->t;
    FXI_UNROLLED(int l = 0; l < FXI_LANES; l++) at[l] = probe->window.data + places->offsets[l];
    fxi_gather_pairs(at, 0, cube.v);
    fxi_gather_pairs(at, row, cube.v + 2);
    fxi_gather_pairs(at, plane, cube.v + 4);
    fxi_gather_pairs(at, plane + row, cube.v + 6);
    return cube;
}

static fxi_wide fxi_probe_located(const fxi_probe *probe, const fxi_scatter *places) {
    const fxi_cube cube = fxi_probe_scattered(probe, places);
    return fxi_interpolate(&cube);
}

FXI_PRIVATE fxi_wide fxi_probe_sample(const fxi_probe *probe, const fxi_wide3 *p) {
    if (!probe->window.data) return fxi_grid_sample_lanes(probe->grid, probe->channel, p, FXI_ALL_LANES);
    fxi_scatter places;
    fxi_probe_locate(probe, p, &places);
    return fxi_probe_located(probe, &places);
}

#define FXI_PROBE_FLOATS 16384

/* All three components of a velocity. It takes three times FXI_PROBE_FLOATS of scratch. */
typedef struct fxi_flow_probe {
    fxi_probe axes[3];
} fxi_flow_probe;

static fxi_flow_probe fxi_flow_probe_of(const fx_grid *velocity, fx_cells cells, float *scratch) {
    const size_t capacity = FXI_PROBE_FLOATS;
    fxi_flow_probe flow;
    for (int axis = 0; axis < 3; axis++)
        flow.axes[axis] = fxi_probe_of(velocity, axis, cells, scratch + (size_t)axis * capacity, capacity);
    return flow;
}

/* All three are located first, so that none waits for its own addresses. */
FXI_KERNEL fxi_wide3 fxi_flow_at(const fxi_flow_probe *flow, fxi_wide3 p) {
    const fxi_probe *axes = flow->axes;
    if (!axes[0].window.data || !axes[1].window.data || !axes[2].window.data)
        return fxi_w3(fxi_probe_sample(&axes[0], &p), fxi_probe_sample(&axes[1], &p),
                      fxi_probe_sample(&axes[2], &p));
    fxi_scatter places[3];
    FXI_UNROLLED(int axis = 0; axis < 3; axis++) fxi_probe_locate(&axes[axis], &p, &places[axis]);
    return fxi_w3(fxi_probe_located(&axes[0], &places[0]), fxi_probe_located(&axes[1], &places[1]),
                  fxi_probe_located(&axes[2], &places[2]));
}

FXI_KERNEL fxi_wide3 fxi_carried(fxi_wide3 p, fxi_wide3 velocity, float dt) {
    const fxi_wide t = fxi_splat(dt);
    return fxi_w3(fxi_madd(p.x, velocity.x, t), fxi_madd(p.y, velocity.y, t), fxi_madd(p.z, velocity.z, t));
}

/* Where the samples of a finer lattice fall among a grid's, along one axis. */
typedef struct fxi_rungs {
    int32_t below[FXI_TILE_X];
    float fraction[FXI_TILE_X];
} fxi_rungs;

#define FXI_MAGNIFY_FLOATS (2 * FXI_HALO_FLOATS)

/* Interpolates a channel at one tile of a lattice that is no coarser, an axis at a time. The samples are at the
   cells' centres, or at their lower faces along `face_axis` if that is not -1. */
static void fxi_magnify(const fx_grid *grid, int channel, uint64_t key, float cell_size, int face_axis,
                        float *scratch, fxi_view out) {
    const fx_cells tile = fxi_tile_cells(key), limits = fxi_sampling_limits(grid, channel),
                   whole = fxi_whole_tile();
    const double ratio = (double)cell_size / (double)grid->desc.domain.cell_size;
    fxi_rungs rungs[3];
    fx_cells box;
    for (int axis = 0; axis < 3; axis++) {
        const double shift =
            (axis == face_axis ? 0 : 0.5) * ratio - (grid->desc.staggered && axis == channel ? 0 : 0.5);
        for (int32_t n = 0; n < fxi_tile_side(axis); n++) {
            const double index = fmin(fmax((tile.lo[axis] + n) * ratio + shift, limits.lo[axis]),
                                      limits.hi[axis]),
                         below = floor(index);
            if (n == 0) box.lo[axis] = (int32_t)below;
            box.hi[axis] = (int32_t)below + 2;
            rungs[axis].below[n] = (int32_t)below - box.lo[axis];
            rungs[axis].fraction[n] = (float)(index - below);
        }
    }
    const fxi_view coarse = fxi_grid_window(grid, channel, box, scratch, true);
    const fxi_view rows =
        fxi_view_of(scratch + FXI_HALO_FLOATS, FXI_TILE_X, FXI_TILE_X * (box.hi[1] - box.lo[1]));
    const fx_cells stretched = fxi_cells(0, 0, 0, FXI_TILE_X, box.hi[1] - box.lo[1], box.hi[2] - box.lo[2]);
    FXI_EACH_CELL(stretched) {
        const float *pair = fxi_at(coarse, rungs[0].below[i], j, k);
        *fxi_at(rows, i, j, k) = fx_lerpf(pair[0], pair[1], rungs[0].fraction[i]);
    }
    FXI_EACH_VECTOR(whole) {
        const int32_t y = rungs[1].below[j], z = rungs[2].below[k];
        const fxi_wide t = fxi_splat(rungs[1].fraction[j]);
        fxi_store(fxi_at(out, i, j, k),
                  fxi_lerp(fxi_lerp(fxi_get(rows, i, y, z), fxi_get(rows, i, y + 1, z), t),
                           fxi_lerp(fxi_get(rows, i, y, z + 1), fxi_get(rows, i, y + 1, z + 1), t),
                           fxi_splat(rungs[2].fraction[k])));
    }
}

/* ==== 3 Schemes ======================================================================================= */

/* One channel of the tile two along x, which is soon to be read, and of those that hold its halo. Fetching them during
   this tile's arithmetic hides most of the wait for memory. */
typedef struct fxi_upcoming {
    fxi_view own, beside[4];
} fxi_upcoming;

static fxi_upcoming fxi_upcoming_after(const fx_grid *grid, int channel, uint64_t key) {
    fxi_upcoming next;
    key = fxi_key_step(key, 0, 2);
    next.own = fxi_grid_find(grid, channel, key);
    for (int side = 0; side < 4; side++)
        next.beside[side] = fxi_grid_find(grid, channel, fxi_key_step(key, 1 + side / 2, side % 2 ? 1 : -1));
    return next;
}

FXI_KERNEL void fxi_fetch_upcoming(const fxi_upcoming *next, int32_t i, int32_t j, int32_t k) {
    if (i > 0) return;
    fxi_prefetch(fxi_at(next->own, 0, j, k));
    if (j == 0) fxi_prefetch(fxi_at(next->beside[0], 0, FXI_TILE_Y - 1, k));
    if (j == 2) fxi_prefetch(fxi_at(next->beside[1], 0, 0, k));
    if (j == 4) fxi_prefetch(fxi_at(next->beside[2], 0, k, FXI_TILE_Z - 1));
    if (j == 6) fxi_prefetch(fxi_at(next->beside[3], 0, k, 0));
}

static void fxi_semi_lagrangian_tile(void *user, size_t tile, int worker) {
    const fxi_advection *job = (const fxi_advection *)user;
    const uint64_t key = job->result->tiles.keys[tile];
    float *scratch = fxi_scratch_of(&job->advect->scratch, worker);
    fxi_trace trace = fxi_trace_begin(job, key, scratch);
    if (!fxi_cells_equal(fxi_tile_part(key, job->result->desc.domain.cells), fxi_whole_tile()))
        fxi_grid_fill_tile(job->result, tile, job->result->desc.background);
    for (int channel = 0; channel < job->field->desc.channels; channel++) {
        if (!fxi_trace_channel(job, channel, &trace)) continue;
        const fxi_sampler back = fxi_sampler_of(job, &trace, job->field, -1, scratch + FXI_TRACE_FLOATS);
        const fxi_view result = fxi_grid_tile(job->result, channel, tile);
        const fxi_upcoming next = fxi_upcoming_after(job->field, channel, key);
        FXI_EACH_VECTOR(trace.part) {
            fxi_fetch_upcoming(&next, i, j, k);
            const fxi_cube cube = fxi_sample_cube(&back, &trace, i, j, k);
            fxi_put(result, &trace.part, i, j, k, fxi_interpolate(&cube));
        }
    }
}

/* Carrying the first pass back again should give the field; half of the miss is that pass's own error.
   Where the correction would make a new extreme, the first pass stands (Selle et al.). */
static void fxi_maccormack_tile(void *user, size_t tile, int worker) {
    const fxi_advection *job = (const fxi_advection *)user;
    const uint64_t key = job->result->tiles.keys[tile];
    float *scratch = fxi_scratch_of(&job->advect->scratch, worker), *windows = scratch + FXI_TRACE_FLOATS;
    fxi_trace trace = fxi_trace_begin(job, key, scratch);
    for (int channel = 0; channel < job->field->desc.channels; channel++) {
        if (!fxi_trace_channel(job, channel, &trace)) continue;
        const fxi_sampler back = fxi_sampler_of(job, &trace, job->field, -1, windows),
                          ahead = fxi_sampler_of(job, &trace, job->advect->forward, 1,
                                                 windows + FXI_WINDOW_FLOATS);
        const fxi_view field = fxi_grid_find(job->field, channel, key),
                       forward = fxi_grid_tile(job->advect->forward, channel, tile),
                       result = fxi_grid_tile(job->result, channel, tile);
        const fxi_upcoming next = fxi_upcoming_after(job->field, channel, key),
                           next_forward = fxi_upcoming_after(job->advect->forward, channel, key);
        FXI_EACH_VECTOR(trace.part) {
            fxi_fetch_upcoming(&next_forward, i, j, k);
            fxi_fetch_upcoming(&next, i, j, k);
            const fxi_cube returned = fxi_sample_cube(&ahead, &trace, i, j, k);
            const fxi_wide first = fxi_get(forward, i, j, k),
                           miss = fxi_sub(fxi_get(field, i, j, k), fxi_interpolate(&returned));
            const fxi_wide second = fxi_madd(first, miss, fxi_splat(0.5f));
            const fxi_cube source = fxi_sample_cube(&back, &trace, i, j, k);
            fxi_put(result, &trace.part, i, j, k,
                    fxi_select(fxi_outside_cube(&source, second), first, second));
        }
    }
}

/* ==== 4 The advection stage =========================================================================== */

/* Fills the tiles that `result` already has. */
FXI_PRIVATE fx_status fxi_advect_tiles(fx_advect *advect, const fx_grid *field, const fx_grid *velocity,
                                       float dt, fx_grid *result, fx_error *error) {
    const fx_host *host = &advect->desc.host;
    const size_t tiles = result->tiles.count;
    FXI_TRY(fxi_scratch_reserve(host, &advect->scratch, FXI_ADVECT_SCRATCH, error));
    fxi_advection job = {advect, field, velocity, dt / field->desc.domain.cell_size, result}, first = job;
    if (advect->desc.scheme == FX_ADVECT_SEMI_LAGRANGIAN) {
        fx_parallel_for(host, tiles, fxi_semi_lagrangian_tile, &job);
        return FX_OK;
    }
    if (!advect->forward)
        FXI_TRY(fxi_grid_create_sparse(host, &result->desc.domain, 1, false, 0, &advect->forward, error));
    FXI_TRY(fxi_grid_borrow(advect->forward, result, advect->memory, error));
    first.result = advect->forward;
    fx_parallel_for(host, tiles, fxi_semi_lagrangian_tile, &first);
    fx_parallel_for(host, tiles, fxi_maccormack_tile, &job);
    return FX_OK;
}

/* Gives a sparse result the tiles within `reach` cells of the field. */
static fx_status fxi_advect_spread(fx_advect *advect, const fx_grid *field, int32_t reach, fx_grid *result,
                                   fx_error *error) {
    if (result->desc.storage == FX_STORAGE_DENSE) return FX_OK;
    fxi_keyset_clear(&advect->tiles);
    FXI_TRY(fxi_tiles_add_occupied(&advect->desc.host, &advect->survey, &advect->tiles, field, reach,
                                   result->range, error));
    fxi_keyset_sort(&advect->tiles);
    return fxi_grid_retile(result, &advect->tiles, error);
}

/* For a centred field, in a flow whose largest component is `speed`. */
FXI_PRIVATE fx_status fxi_advect_centred(fx_advect *advect, const fx_grid *field, const fx_grid *velocity,
                                         float speed, float dt, fx_grid *result, fx_error *error) {
    const int32_t reach = fxi_floor_cell(speed * fabsf(dt) / field->desc.domain.cell_size) + 1;
    FXI_TRY(fxi_advect_spread(advect, field, reach, result, error));
    return fxi_advect_tiles(advect, field, velocity, dt, result, error);
}

static fx_status fxi_need_finite_grid(const char *name, const fx_host *host, fxi_survey *survey,
                                      const fx_grid *grid, fx_error *error) {
    fxi_tally total;
    FXI_TRY(fxi_grid_measure(host, survey, grid, &total, error));
    return fxi_need_finite_total(name, &total, error);
}

/* That of `model`; or without one, 0. */
static fx_status fxi_need_background(const char *name, const fx_grid *grid, const fx_grid *model,
                                     fx_error *error) {
    for (int channel = 0; channel < grid->desc.channels; channel++) {
        const float wanted = model ? model->desc.background[channel] : 0;
        FXI_TRY(fxi_need_range(name, &grid->desc.background[channel], wanted, wanted, error));
    }
    return FX_OK;
}

/* The largest component of a velocity, stored or background. It refuses one that is not finite. */
FXI_PRIVATE fx_status fxi_top_speed(const fx_host *host, fxi_survey *survey, const fx_grid *velocity,
                                    float *speed, fx_error *error) {
    fxi_tally total;
    FXI_TRY(fxi_grid_measure(host, survey, velocity, &total, error));
    FXI_TRY(fxi_need_finite_total("velocity", &total, error));
    *speed = total.most;
    for (int axis = 0; axis < 3; axis++) *speed = fx_maxf(*speed, fabsf(velocity->desc.background[axis]));
    return FX_OK;
}

FX_LINKAGE fx_advect_desc fx_advect_defaults(void) {
    fx_advect_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.scheme = FX_ADVECT_MACCORMACK;
    return desc;
}

FX_LINKAGE fx_status fx_advect_create(const fx_advect_desc *desc, fx_advect **advect, fx_error *error) {
    FXI_NEED(advect);
    *advect = NULL;
    FXI_NEED_DEFAULTS(desc, fx_advect_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_NEED_COUNT(desc, scheme, FX_ADVECT_SEMI_LAGRANGIAN, FX_ADVECT_MACCORMACK);
    FXI_NEW(&desc->host, *advect, fx_advect, 1);
    (*advect)->desc = *desc;
    (*advect)->memory = &(*advect)->own_memory;
    return FX_OK;
}

FX_LINKAGE void fx_advect_destroy(fx_advect *advect) {
    if (!advect) return;
    const fx_host *host = &advect->desc.host;
    fx_grid_destroy(advect->forward);
    fxi_buffer_free(host, &advect->own_memory);
    fx_grid_destroy(advect->sums);
    fx_grid_destroy(advect->weights);
    fxi_bins_free(host, &advect->bins);
    fxi_buffer_free(host, &advect->firsts);
    fxi_keyset_free(host, &advect->tiles);
    fxi_buffer_free(host, &advect->survey.results);
    fxi_buffer_free(host, &advect->scratch.buffer);
    fxi_release(host, advect);
}

static fx_status fxi_need_advection(const fx_grid *field, const fx_grid *velocity, float dt,
                                    const fx_grid *result, fx_error *error) {
    FXI_NEED(field);
    FXI_TRY(fxi_need_grid("velocity", velocity, &field->desc.domain, 3, true, error));
    FXI_TRY(fxi_need_grid("result", result, &field->desc.domain, field->desc.channels, field->desc.staggered,
                          error));
    if (result == field || result == velocity)
        return FXI_FAIL(error, FX_INVALID, "result is one of the inputs; it must be another grid");
    FXI_TRY(fxi_need_background("the result's background", result, field, error));
    return fxi_need_range("dt", &dt, -FXI_HUGE, FXI_HUGE, error);
}

FX_LINKAGE fx_status fx_advect_field(fx_advect *advect, const fx_grid *field, const fx_grid *velocity,
                                     float dt, fx_grid *result, fx_error *error) {
    FXI_NEED(advect);
    FXI_TRY(fxi_need_advection(field, velocity, dt, result, error));
    float speed;
    FXI_TRY(fxi_top_speed(&advect->desc.host, &advect->survey, velocity, &speed, error));
    if (!field->desc.staggered) return fxi_advect_centred(advect, field, velocity, speed, dt, result, error);
    if (result->tiles.count == 0) FXI_TRY(fxi_grid_retile(result, &field->tiles, error));
    return fxi_advect_tiles(advect, field, velocity, dt, result, error);
}

/* ==== 5 QUICK ========================================================================================= */

typedef struct fxi_quick {
    const fx_advect *advect;
    const fx_grid *field, *velocity;
    const fx_tendency *last, *next;
    fx_grid *result;
} fxi_quick;

#define FXI_DEEP_HALO_FLOATS ((FXI_TILE_X + 8) * (FXI_TILE_Y + 4) * (FXI_TILE_Z + 4))

/* The sample just past a wall mirrors the one before it; flow toward the wall changes its sign. */
static void fxi_mirror_wall(const fx_grid *field, int channel, uint64_t key, int axis, int upper,
                            fxi_view view) {
    const fx_cells local = fxi_cells_relative(field->desc.domain.cells, fxi_tile_cells(key));
    const int normal = field->desc.staggered && axis == channel;
    const int32_t ghost = upper ? local.hi[axis] + normal : local.lo[axis] - 1;
    if (!fxi_is_wall(&field->desc.domain, axis, upper) || ghost < -2 || ghost > fxi_tile_side(axis) + 1)
        return;
    const fxi_view image = fxi_shifted(view, axis, (upper ? -1 : 1) * (1 + normal));
    fx_cells layer = fxi_whole_tile();
    layer.lo[axis] = ghost;
    layer.hi[axis] = ghost + 1;
    FXI_EACH_CELL(layer) *fxi_at(view, i, j, k) = (normal ? -1.0f : 1.0f) * *fxi_at(image, i, j, k);
}

/* A tile with two more cells on every side. */
static fxi_view fxi_deep_halo(const fx_grid *field, int channel, uint64_t key, float *buffer) {
    fx_cells box = fxi_cells_grow(fxi_tile_cells(key), 2);
    box.lo[0] -= 2; /* rows copy fastest in fours */
    box.hi[0] += 2;
    fxi_view view = fxi_grid_window(field, channel, box, buffer, false);
    view.data = fxi_at(view, 4, 2, 2);
    for (int side = 0; side < 6; side++) fxi_mirror_wall(field, channel, key, side / 2, side % 2, view);
    return view;
}

/* A face's value less its upwind cell's, from the differences across the face and behind that cell. */
FXI_KERNEL fxi_wide fxi_quick_rise(fxi_wide across, fxi_wide behind, bool limited) {
    const fxi_wide rise = fxi_madd(fxi_scale(behind, 0.125f), across, fxi_splat(0.375f));
    if (!limited) return rise;
    return fxi_min(fxi_max(rise, fxi_min(fxi_max(across, behind), fxi_zero())),
                   fxi_max(fxi_min(across, behind), fxi_zero()));
}

/* What the flow through a sample's two faces along one axis takes from it, times the cell size. Each face
   counts only its difference from the sample, so a flow that swells does not change an even field. */
FXI_KERNEL fxi_wide fxi_quick_loss(fxi_view q, int axis, fxi_wide lower, fxi_wide upper, bool limited,
                                   int32_t i, int32_t j, int32_t k) {
    const fxi_wide own = fxi_get(q, i, j, k), before = fxi_get(fxi_shifted(q, axis, -1), i, j, k),
                   after = fxi_get(fxi_shifted(q, axis, 1), i, j, k);
    const fxi_wide a = fxi_sub(before, fxi_get(fxi_shifted(q, axis, -2), i, j, k)), b = fxi_sub(own, before),
                   c = fxi_sub(after, own), d = fxi_sub(fxi_get(fxi_shifted(q, axis, 2), i, j, k), after);
    const fxi_ints enters = fxi_positive(lower), leaves = fxi_positive(upper);
    const fxi_wide below = fxi_quick_rise(b, fxi_select(enters, a, c), limited),
                   above = fxi_quick_rise(c, fxi_select(leaves, b, d), limited);
    return fxi_madd(fxi_mul(upper, fxi_select(leaves, above, fxi_sub(c, above))), lower,
                    fxi_select(enters, fxi_sub(b, below), below));
}

FXI_KERNEL void fxi_quick_axis(const fxi_quick *job, size_t tile, int channel, int axis, fxi_view q,
                               float *buffer) {
    const uint64_t key = job->result->tiles.keys[tile];
    const fx_cells part = fxi_tile_part(key, fxi_channel_cells(job->field, channel));
    const bool staggered = job->field->desc.staggered;
    const fxi_view u = fxi_grid_halo(
        job->velocity, axis, key, fxi_upper_side(axis) | (staggered ? fxi_lower_side(channel) : 0), buffer);
    const fxi_view beside = fxi_shifted(u, channel, -staggered),
                   rate = fxi_grid_tile(job->next->rate, channel, tile);
    const fxi_wide scale = fxi_splat(-0.5f / job->field->desc.domain.cell_size);
    FXI_EACH_VECTOR(part) {
        const fxi_wide lower = fxi_add(fxi_get(u, i, j, k), fxi_get(beside, i, j, k));
        const fxi_wide upper = fxi_add(fxi_get(fxi_shifted(u, axis, 1), i, j, k),
                                       fxi_get(fxi_shifted(beside, axis, 1), i, j, k));
        fxi_put(rate, &part, i, j, k,
                fxi_madd(axis ? fxi_get(rate, i, j, k) : fxi_zero(),
                         fxi_quick_loss(q, axis, lower, upper, !staggered, i, j, k), scale));
    }
}

/* Limited faces are not enough: Adams-Bashforth overshoots in time as well. */
FXI_KERNEL fxi_wide fxi_within_neighbours(fxi_view q, fxi_wide value, int32_t i, int32_t j, int32_t k) {
    fxi_wide least = fxi_get(q, i, j, k), most = least;
    for (int axis = 0; axis < 3; axis++) {
        const fxi_wide before = fxi_get(fxi_shifted(q, axis, -1), i, j, k),
                       after = fxi_get(fxi_shifted(q, axis, 1), i, j, k);
        least = fxi_min(fxi_min(before, after), least);
        most = fxi_max(fxi_max(before, after), most);
    }
    return fxi_min(fxi_max(value, least), most);
}

static void fxi_adams_bashforth(const fxi_quick *job, size_t tile, int channel, fxi_view q) {
    const uint64_t key = job->result->tiles.keys[tile];
    const fx_cells part = fxi_tile_part(key, fxi_channel_cells(job->field, channel));
    const float dt = job->next->dt;
    /* After a much shorter step, the trend is mostly rounding: start again, with Euler. */
    const bool has_trend = job->last->dt > dt / 8;
    const fxi_wide trend = fxi_splat(has_trend ? dt * dt / job->last->dt / 2 : 0);
    const fxi_view rate = fxi_grid_tile(job->next->rate, channel, tile),
                   result = fxi_grid_tile(job->result, channel, tile);
    const fxi_view last = has_trend ? fxi_grid_find(job->last->rate, channel, key) : rate;
    FXI_EACH_VECTOR(part) {
        const fxi_wide now = fxi_get(rate, i, j, k);
        const fxi_wide value = fxi_madd(fxi_madd(fxi_get(q, i, j, k), now, fxi_splat(dt)),
                                        fxi_sub(now, fxi_get(last, i, j, k)), trend);
        fxi_put(result, &part, i, j, k,
                job->field->desc.staggered ? value : fxi_within_neighbours(q, value, i, j, k));
    }
}

static void fxi_quick_tile(void *user, size_t tile, int worker) {
    const fxi_quick *job = (const fxi_quick *)user;
    const uint64_t key = job->result->tiles.keys[tile];
    float *scratch = fxi_scratch_of(&job->advect->scratch, worker), *halo = scratch + FXI_DEEP_HALO_FLOATS;
    for (int channel = 0; channel < job->field->desc.channels; channel++) {
        if (fxi_cells_empty(fxi_tile_part(key, fxi_channel_cells(job->field, channel)))) continue;
        const fxi_view q = fxi_deep_halo(job->field, channel, key, scratch);
        fxi_quick_axis(job, tile, channel, 0, q, halo);
        fxi_quick_axis(job, tile, channel, 1, q, halo);
        fxi_quick_axis(job, tile, channel, 2, q, halo);
        fxi_adams_bashforth(job, tile, channel, q);
    }
}

/* Fills the tiles that `result` already has. next->dt must be set. */
FXI_PRIVATE fx_status fxi_quick_tiles(fx_advect *advect, const fx_grid *field, const fx_grid *velocity,
                                      const fx_tendency *last, const fx_tendency *next, fx_grid *result,
                                      fx_error *error) {
    fxi_quick job = {advect, field, velocity, last, next, result};
    FXI_TRY(fxi_scratch_reserve(&advect->desc.host, &advect->scratch, FXI_ADVECT_SCRATCH, error));
    FXI_TRY(fxi_grid_retile(next->rate, &result->tiles, error));
    fx_parallel_for(&advect->desc.host, result->tiles.count, fxi_quick_tile, &job);
    return FX_OK;
}

/* The same, but that it lays out a centred result. */
FXI_PRIVATE fx_status fxi_quick_step(fx_advect *advect, const fx_grid *field, const fx_grid *velocity,
                                     const fx_tendency *last, const fx_tendency *next, fx_grid *result,
                                     fx_error *error) {
    if (!field->desc.staggered) FXI_TRY(fxi_advect_spread(advect, field, 1, result, error));
    return fxi_quick_tiles(advect, field, velocity, last, next, result, error);
}

static void fxi_summed_speed_tile(void *user, size_t tile, int worker) {
    const fxi_survey *survey = (const fxi_survey *)user;
    const fx_cells part = fxi_tile_part(survey->grid->tiles.keys[tile], survey->grid->range);
    const fxi_view u = fxi_grid_tile(survey->grid, 0, tile), v = fxi_grid_tile(survey->grid, 1, tile),
                   w = fxi_grid_tile(survey->grid, 2, tile);
    fxi_wide most = fxi_zero();
    (void)worker;
    FXI_EACH_VECTOR(part)
        most = fxi_max(fxi_add(fxi_abs(fxi_get(u, i, j, k)),
                               fxi_add(fxi_abs(fxi_get(v, i, j, k)), fxi_abs(fxi_get(w, i, j, k)))),
                       most);
    ((fxi_tally *)survey->results.data)[tile] = fxi_tally_of(fxi_zero(), most);
}

/* m/s: the largest |u| + |v| + |w|, which is what limits QUICK's step. */
FXI_PRIVATE fx_status fxi_summed_speed(fx_advect *advect, const fx_grid *velocity, float *speed,
                                       fx_error *error) {
    fxi_survey *survey = &advect->survey;
    const float *wind = velocity->desc.background;
    FXI_TRY(
        fxi_reserve(&advect->desc.host, &survey->results, velocity->tiles.count, sizeof(fxi_tally), error));
    survey->grid = velocity;
    fx_parallel_for(&advect->desc.host, velocity->tiles.count, fxi_summed_speed_tile, survey);
    *speed = fx_maxf(fxi_total((const fxi_tally *)survey->results.data, velocity->tiles.count).most,
                     fabsf(wind[0]) + fabsf(wind[1]) + fabsf(wind[2]));
    return FX_OK;
}

static fx_status fxi_need_tendency(const char *name, const fx_grid *rate, const fx_grid *result,
                                   fx_error *error) {
    FXI_TRY(fxi_need_grid(name, rate, &result->desc.domain, result->desc.channels, result->desc.staggered,
                          error));
    FXI_TRY(fxi_need_background("a rate's background", rate, NULL, error));
    if (rate->desc.storage == result->desc.storage) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "%s has another storage than the result", name);
}

static fx_status fxi_need_quick(const fxi_quick *job, float dt, fx_error *error) {
    const fx_tendency *last = job->last, *next = job->next;
    FXI_TRY(fxi_need_advection(job->field, job->velocity, dt, job->result, error));
    FXI_TRY(fxi_need_positive("dt", &dt, error));
    FXI_NEED(last);
    FXI_NEED(next);
    FXI_TRY(fxi_need_range("last->dt", &last->dt, 0, FXI_HUGE, error));
    FXI_TRY(fxi_need_tendency("last->rate", last->rate, job->result, error));
    FXI_TRY(fxi_need_tendency("next->rate", next->rate, job->result, error));
    const bool shared = next->rate == last->rate || next->rate == job->field || next->rate == job->velocity ||
                        next->rate == job->result || last->rate == job->result;
    return shared ? FXI_FAIL(error, FX_INVALID, "a rate is one of the other grids; each must be its own")
                  : FX_OK;
}

FX_LINKAGE fx_status fx_advect_quick(fx_advect *advect, const fx_grid *field, const fx_grid *velocity,
                                     float dt, const fx_tendency *last, fx_tendency *next, fx_grid *result,
                                     fx_error *error) {
    const fxi_quick job = {advect, field, velocity, last, next, result};
    float speed;
    FXI_NEED(advect);
    FXI_TRY(fxi_need_quick(&job, dt, error));
    FXI_TRY(fxi_need_finite_grid("velocity", &advect->desc.host, &advect->survey, velocity, error));
    FXI_TRY(fxi_summed_speed(advect, velocity, &speed, error));
    const float reach = FX_QUICK_CFL * field->desc.domain.cell_size;
    if (speed * dt > 1.001f * reach) {
        return FXI_FAIL(error, FX_INVALID, "dt is %g; in this flow, QUICK's CFL limit allows %g", (double)dt,
                        (double)(reach / speed));
    }
    if (field->desc.staggered && result->tiles.count == 0)
        FXI_TRY(fxi_grid_retile(result, &field->tiles, error));
    next->dt = dt;
    return fxi_quick_step(advect, field, velocity, last, next, result, error);
}

/* ==== 6 Particle transfers ============================================================================ */

/* ---- From particles to a grid ---- */

/* Adds up w b a in one channel and w b in another, w being the trilinear weight. */
typedef struct fxi_splat_channel {
    const fx_column *values; /* a, in one `component`; or NULL for 1 */
    const fx_column *masses; /* b over `mass_scale`; or NULL for 1 */
    const fx_column *slopes; /* APIC: a's gradient, per metre; or NULL */
    fx_grid *grids[2];       /* the cells that they store get the sums */
    int channels[2], component;
    float mass_scale;
} fxi_splat_channel;

FXI_PRIVATE fxi_splat_channel fxi_splat_channel_of(const fx_column *values, int channel, fx_grid *sums,
                                                   fx_grid *weights) {
    const fxi_splat_channel made = {values, NULL, NULL, {sums, weights}, {channel, channel}, channel, 1};
    return made;
}

/* A block has a tile's samples and one more all round. Each keeps both sums for itself and, apart, for the next
   along x; so a particle adds to four aligned groups of four, and no two such groups overlap. */
enum { FXI_SPLAT_ROW = FXI_TILE_X + 3, FXI_SPLAT_PLANE = FXI_SPLAT_ROW * (FXI_TILE_Y + 2) };
enum { FXI_SPLAT_FLOATS = 4 * FXI_SPLAT_PLANE * (FXI_TILE_Z + 2), FXI_SPLAT_LIMIT = 5, FXI_BATCH = 128 };

typedef struct fxi_splatting {
    const fxi_bins *bins;
    const fx_column *positions;
    const fxi_splat_channel *channels;
    int count, colour;
    const fxi_scratch *scratch;
} fxi_splatting;

/* Some particles of one tile. */
typedef struct fxi_batch {
    const uint32_t *points;                      /* or NULL if they follow each other in the set */
    size_t first, count;                         /* in that list, or in the set */
    fx_cells box;                                /* the block's */
    const fx_column *value_source, *mass_source; /* that these hold */
    float at[3][FXI_BATCH];                      /* cells from the block's corner */
    float values[FX_CHANNEL_LIMIT][FXI_BATCH], masses[1][FXI_BATCH], slopes[3][FXI_BATCH];
    float ends[FXI_BATCH][4], rows[4][FXI_BATCH]; /* what each adds along x, and the weights across it */
    int32_t groups[FXI_BATCH];
} fxi_batch;

/* Each component into an array of its own, in whole vectors. Without a column, the first is all 1. */
static void fxi_gather_batch(const fxi_batch *batch, const fx_column *column, float (*arrays)[FXI_BATCH]) {
    if (!column) fxi_fill(arrays[0], FXI_BATCH, 1);
    for (size_t n = 0; column && n < batch->count; n += FXI_LANES) {
        const int count = fxi_lanes_left(batch->count - n);
        if (column->components == 3) {
            const fxi_wide3 v = fxi_column_load3(column, batch->points, batch->first + n, count);
            fxi_store(arrays[0] + n, v.x);
            fxi_store(arrays[1] + n, v.y);
            fxi_store(arrays[2] + n, v.z);
            continue;
        }
        for (int c = 0; c < column->components; c++) {
            fxi_store(arrays[c] + n, fxi_zero());
            for (size_t l = n; l < n + (size_t)count; l++)
                arrays[c][l] = fxi_column_float(
                    column, batch->points ? batch->points[batch->first + l] : batch->first + l, c);
        }
    }
}

/* Past the last sample before a wall, all the weight goes to that sample; so none is lost, as none is in sampling. */
static void fxi_weigh_batch(fxi_batch *batch, const fxi_splat_channel *channel) {
    const fx_grid_desc *desc = &channel->grids[0]->desc;
    const fx_cells limits =
        fxi_cells_relative(fxi_sampling_limits(channel->grids[0], channel->channels[0]), batch->box);
    float shifts[3] = {-0.5f, -0.5f, -0.5f};
    if (desc->staggered) shifts[channel->channels[0]] = 0;
    for (size_t n = 0; n < batch->count; n += FXI_LANES) {
        fxi_wide t[3], value = fxi_load(batch->values[channel->component] + n), lean = fxi_zero();
        fxi_ints whole[3];
        FXI_UNROLLED(int axis = 0; axis < 3; axis++) {
            const fxi_wide at = fxi_clamp(fxi_offset(fxi_load(batch->at[axis] + n), shifts[axis]),
                                          (float)limits.lo[axis], (float)limits.hi[axis]);
            whole[axis] = fxi_truncate(fxi_clamp(at, 0, (float)fxi_tile_side(axis)));
            t[axis] = fxi_sub(at, fxi_to_floats(whole[axis]));
            if (!channel->slopes) continue;
            const fxi_wide slope = fxi_scale(fxi_load(batch->slopes[axis] + n), desc->domain.cell_size);
            fxi_store(batch->slopes[axis] + n, slope);
            value = fxi_sub(value, fxi_mul(slope, t[axis]));
            if (axis == 0) lean = slope;
        }
        const fxi_ints group = fxi_int_add(whole[0], fxi_int_add(fxi_int_scale(whole[1], FXI_SPLAT_ROW),
                                                                 fxi_int_scale(whole[2], FXI_SPLAT_PLANE)));
        const fxi_wide mass = fxi_scale(fxi_load(batch->masses[0] + n), channel->mass_scale),
                       upper = fxi_mul(mass, t[0]), lower = fxi_sub(mass, upper), both = fxi_mul(t[1], t[2]);
        memcpy(batch->groups + n, &group, sizeof group);
        fxi_wide ends[4] = {fxi_mul(lower, value), lower, fxi_mul(upper, fxi_add(value, lean)), upper};
        fxi_store_transposed(batch->ends[n], ends);
        fxi_store(batch->rows[0] + n, fxi_mul(fxi_sub(fxi_splat(1), t[1]), fxi_sub(fxi_splat(1), t[2])));
        fxi_store(batch->rows[1] + n, fxi_sub(t[1], both));
        fxi_store(batch->rows[2] + n, fxi_sub(t[2], both));
        fxi_store(batch->rows[3] + n, both);
    }
}

/* Fixed counts and local arrays, so that compilers make one short vector of each group. */
FXI_KERNEL void fxi_add_to_group(float *group, const float *ends, const float *leans, float lean,
                                 float weight) {
    float sums[4];
    memcpy(sums, group, sizeof sums);
    for (int n = 0; n < 4; n++) sums[n] += weight * (leans ? ends[n] + lean * leans[n] : ends[n]);
    memcpy(group, sums, sizeof sums);
}

/* `affine` is a constant in each caller, so each gets a loop of its own. */
FXI_KERNEL void fxi_add_batch(const fxi_batch *batch, float *block, bool affine) {
    for (size_t n = 0; n < batch->count; n++) {
        float ends[4];
        memcpy(ends, batch->ends[n], sizeof ends);
        const float masses[4] = {ends[1], 0, ends[3], 0}, *leans = affine ? masses : NULL;
        const float y = affine ? batch->slopes[1][n] : 0, z = affine ? batch->slopes[2][n] : 0;
        float *group = block + 4 * batch->groups[n];
        fxi_add_to_group(group, ends, NULL, 0, batch->rows[0][n]);
        fxi_add_to_group(group + 4 * FXI_SPLAT_ROW, ends, leans, y, batch->rows[1][n]);
        fxi_add_to_group(group + 4 * FXI_SPLAT_PLANE, ends, leans, z, batch->rows[2][n]);
        fxi_add_to_group(group + 4 * (FXI_SPLAT_ROW + FXI_SPLAT_PLANE), ends, leans, y + z,
                         batch->rows[3][n]);
    }
}

static void fxi_splat_batch(fxi_batch *batch, const fxi_splat_channel *channel, float *block) {
    if (channel->values != batch->value_source) fxi_gather_batch(batch, channel->values, batch->values);
    if (channel->masses != batch->mass_source) fxi_gather_batch(batch, channel->masses, batch->masses);
    if (channel->slopes) fxi_gather_batch(batch, channel->slopes, batch->slopes);
    batch->value_source = channel->values;
    batch->mass_source = channel->masses;
    fxi_weigh_batch(batch, channel);
    if (channel->slopes) {
        fxi_add_batch(batch, block, true);
    } else {
        fxi_add_batch(batch, block, false);
    }
}

static void fxi_merge_into_tile(const fxi_splat_channel *channel, uint64_t key, fx_cells box, fx_cells used,
                                const float *block) {
    const fxi_view sums = fxi_grid_find(channel->grids[0], channel->channels[0], key),
                   weights = fxi_grid_find(channel->grids[1], channel->channels[1], key);
    const fx_cells part = fxi_tile_part(key, used), corner = fxi_cells_relative(fxi_tile_cells(key), box);
    if (sums.row == 0 || weights.row == 0) return;
    FXI_EACH_ROW(part) {
        const float *row = block + 4 * (corner.lo[0] + (corner.lo[1] + j) * FXI_SPLAT_ROW +
                                        (corner.lo[2] + k) * FXI_SPLAT_PLANE);
        int32_t i = part.lo[0];
        for (; i + FXI_LANES <= part.hi[0]; i += FXI_LANES) {
            fxi_wide four[4]; /* what the last cell keeps for each, and then its own */
            fxi_load_transposed(row + 4 * i - 2, 4, four);
            fxi_store(fxi_at(sums, i, j, k), fxi_add(fxi_get(sums, i, j, k), fxi_add(four[2], four[0])));
            fxi_store(fxi_at(weights, i, j, k),
                      fxi_add(fxi_get(weights, i, j, k), fxi_add(four[3], four[1])));
        }
        for (; i < part.hi[0]; i++) {
            *fxi_at(sums, i, j, k) += row[4 * i] + row[4 * i - 2];
            *fxi_at(weights, i, j, k) += row[4 * i + 1] + row[4 * i - 1];
        }
    }
}

/* Adds the `used` samples of a block to the grids, and clears them. */
static void fxi_merge_block(const fxi_splat_channel *channel, fx_cells box, fx_cells used, float *block) {
    const fx_cells stored = fxi_cells_clip(used, fxi_channel_cells(channel->grids[0], channel->channels[0])),
                   range = fxi_tiles_touching(stored), local = fxi_cells_relative(used, box);
    FXI_EACH_CELL(range) fxi_merge_into_tile(channel, fxi_key(i, j, k), box, stored, block);
    FXI_EACH_ROW(local)
        fxi_fill(block + 4 * (j * FXI_SPLAT_ROW + k * FXI_SPLAT_PLANE), 4 * (FXI_TILE_X + 1), 0);
}

/* Gives the box round the batch, in cells from the block's corner. */
static fx_bounds fxi_locate_batch(fxi_batch *batch, const fx_column *positions, float cell_size) {
    float lo[3], hi[3];
    fxi_gather_batch(batch, positions, batch->at);
    for (int axis = 0; axis < 3; axis++) {
        fxi_wide least = fxi_splat(FX_FAR), most = fxi_zero();

        for (size_t n = 0; n < batch->count; n += FXI_LANES) {
            const fxi_wide at = fxi_offset(fxi_scale(fxi_load(batch->at[axis] + n), 1 / cell_size),
                                           (float)-batch->box.lo[axis]);
            fxi_store(batch->at[axis] + n, at);
            least = fxi_min(at, least);
            most = fxi_max(at, most);
        }
        lo[axis] = fxi_lane_min(least);
        hi[axis] = fxi_lane_max(most);
    }
    return fx_bounds_of(fx_v3(lo[0], lo[1], lo[2]), fx_v3(hi[0], hi[1], hi[2]));
}

/* Tiles of one colour are two apart, so they write to no cell in common. */
static void fxi_splat_tile(void *user, size_t tile, int worker) {
    const fxi_splatting *job = (const fxi_splatting *)user;
    const uint64_t key = job->bins->tiles.keys[tile];
    if ((fxi_key_at(key, 0) & 1) + 2 * (fxi_key_at(key, 1) & 1) + 4 * (fxi_key_at(key, 2) & 1) != job->colour)
        return;
    const fx_grid *grid = job->channels->grids[0];
    if (fxi_keyset_find(&grid->tiles, key) == FXI_NONE) return;
    const fxi_bin bin = fxi_bin_of(job->bins, tile);
    const fx_cells box = fxi_cells_grow(fxi_tile_cells(key), 1);
    float *blocks = fxi_scratch_of(job->scratch, worker) + 4;
    fx_bounds around = fx_bounds_empty();
    fxi_batch batch;
    const fx_column none = *job->positions;                                           /* no channel's */
    const bool in_a_row = bin.points[bin.count - 1] - bin.points[0] == bin.count - 1; /* a bin's list rises */
    batch.points = in_a_row ? NULL : bin.points;
    batch.box = box;
    for (size_t first = 0; first < bin.count; first += FXI_BATCH) {
        batch.value_source = batch.mass_source = &none;
        batch.first = in_a_row ? bin.points[first] : first;
        batch.count = bin.count - first < FXI_BATCH ? bin.count - first : (size_t)FXI_BATCH;
        around =
            fx_bounds_join(around, fxi_locate_batch(&batch, job->positions, grid->desc.domain.cell_size));
        for (int c = 0; c < job->count; c++)
            fxi_splat_batch(&batch, &job->channels[c], blocks + c * FXI_SPLAT_FLOATS);
    }
    fx_cells used = box; /* all of it, if a wall may have pulled some in from afar */
    const fx_cells domain = fxi_cells_relative(grid->desc.domain.cells, box);
    for (int axis = 0; axis < 3; axis++) {
        if (fx_v3_at(around.lo, axis) < (float)domain.lo[axis] ||
            fx_v3_at(around.hi, axis) >= (float)domain.hi[axis])
            continue;
        used.lo[axis] = box.lo[axis] +
                        fxi_clampi(fxi_floor_cell(fx_v3_at(around.lo, axis) - 0.5f), 0, fxi_tile_side(axis));
        used.hi[axis] =
            box.lo[axis] + fxi_clampi(fxi_floor_cell(fx_v3_at(around.hi, axis)), 0, fxi_tile_side(axis)) + 2;
    }
    for (int c = 0; c < job->count; c++)
        fxi_merge_block(&job->channels[c], box, used, blocks + c * FXI_SPLAT_FLOATS);
}

static void fxi_clear_blocks(void *user, size_t owner, int worker) {
    const fxi_splatting *job = (const fxi_splatting *)user;
    (void)worker;
    fxi_fill(fxi_scratch_of(job->scratch, (int)owner), (size_t)job->count * FXI_SPLAT_FLOATS, 0);
}

/* Adds to as many as FXI_SPLAT_LIMIT pairs of channels. A particle whose own tile the first grid lacks is left out. */
FXI_PRIVATE void fxi_splat_particles(const fx_host *host, const fxi_scratch *scratch, const fxi_bins *bins,
                                     const fx_column *positions, const fxi_splat_channel *channels,
                                     int count) {
    fxi_splatting job = {bins, positions, channels, count, 0, scratch};
    fx_parallel_for(host, (size_t)fx_worker_count(host), fxi_clear_blocks, &job);
    for (; job.colour < 8; job.colour++) fx_parallel_for(host, bins->tiles.count, fxi_splat_tile, &job);
}

static void fxi_divide_tile(void *user, size_t tile, int worker) {
    fx_grid *const *pair = (fx_grid *const *)user;
    const fx_cells whole = fxi_whole_tile();
    (void)worker;
    for (int channel = 0; channel < pair[0]->desc.channels; channel++) {
        const fxi_view sums = fxi_grid_tile(pair[0], channel, tile),
                       weights = fxi_grid_find(pair[1], channel, pair[0]->tiles.keys[tile]);
        FXI_EACH_VECTOR(whole)
            fxi_store(fxi_at(sums, i, j, k), fxi_over(fxi_get(sums, i, j, k), fxi_get(weights, i, j, k)));
    }
}

static fx_status fxi_need_splat_grids(const fx_grid *means, const fx_grid *weights, fx_error *error) {
    FXI_NEED(means);
    const fx_grid_desc *desc = &means->desc;
    FXI_TRY(fxi_need_grid("weights", weights, &desc->domain, desc->channels, desc->staggered, error));
    if (means == weights) return FXI_FAIL(error, FX_INVALID, "weights is the means; it must be another grid");
    FXI_TRY(fxi_need_background("the background of means", means, NULL, error));
    return fxi_need_background("the background of weights", weights, NULL, error);
}

FX_LINKAGE fx_status fx_advect_splat(fx_advect *advect, const fx_points *particles, const char *column,
                                     fx_grid *means, fx_grid *weights, fx_error *error) {
    const fx_column *positions, *values;
    FXI_NEED(advect);
    FXI_NEED(particles);
    FXI_NEED(column);
    FXI_TRY(fxi_need_splat_grids(means, weights, error));
    const fx_host *host = &advect->desc.host;
    const float h = means->desc.domain.cell_size;
    FXI_TRY(fxi_find_positions("particles", particles, FX_CELL_LIMIT * h, &positions, error));
    FXI_TRY(fxi_find_floats(particles, column, means->desc.channels, true, &values, error));
    FXI_TRY(fxi_need_values("particles", values, particles->count, -FXI_HUGE, FXI_HUGE, error));
    FXI_TRY(fxi_scratch_reserve(host, &advect->scratch, FXI_ADVECT_SCRATCH, error));
    FXI_TRY(fxi_bins_fill(host, &advect->bins, positions, particles->count, h, error));
    fxi_keyset_clear(&advect->tiles);
    for (size_t t = 0; t < advect->bins.tiles.count; t++)
        FXI_TRY(fxi_tiles_add(host, &advect->tiles,
                              fxi_cells_grow(fxi_tile_cells(advect->bins.tiles.keys[t]), 1), error));
    fx_grid *pair[2] = {means, weights};
    fxi_splat_channel channels[FX_CHANNEL_LIMIT];
    for (int n = 0; n < 2; n++) {
        fx_grid_clear(pair[n]);
        FXI_TRY(fxi_grid_activate_tiles(pair[n], &advect->tiles, error));
    }
    for (int c = 0; c < means->desc.channels; c++)
        channels[c] = fxi_splat_channel_of(values, c, means, weights);
    fxi_splat_particles(host, &advect->scratch, &advect->bins, positions, channels, means->desc.channels);
    fx_parallel_for(host, means->tiles.count, fxi_divide_tile, pair);
    return FX_OK;
}

/* ---- Markers ---- */

/* FLIP, for a fluid that fills its cells. Between steps a particle keeps only the part of its velocity that
   the grid could not hold, so whatever happens to the grid meanwhile reaches it unblurred. */

typedef struct fxi_marker {
    fx_vec3 position; /* m */
    fx_vec3 velocity; /* m/s: that part, but all of it during a step */
} fxi_marker;

typedef struct fxi_markers {
    fxi_buffer buffer;
    size_t count;
} fxi_markers;

#define FXI_MARKERS_FEWEST 3 /* in a cell; more are seeded */
#define FXI_MARKERS_MOST 8   /* and the rest are dropped */
/* of the part that the grid cannot hold, lost in each cell travelled; it calms noise */
#define FXI_PIC_SHARE 0.03f

typedef struct fxi_transfer {
    fx_advect *advect;
    const fxi_markers *before;
    fxi_markers *after;
    const fx_grid *velocity; /* that moves them */
    fx_grid *result;         /* holds a first estimate, which stands where there are none */
    float speed, dt;         /* m/s, the velocity's largest component; and s */
    uint64_t seed;
} fxi_transfer;

FXI_INLINE fxi_marker *fxi_marker_at(const fxi_markers *markers, size_t index) {
    return (fxi_marker *)markers->buffer.data + index;
}

static fx_column fxi_marker_column(const fxi_markers *markers, size_t offset) {
    fx_column column = fx_column_of("", FX_FLOAT32, 3);
    if (markers->count) column.data = (char *)markers->buffer.data + offset;
    column.stride = sizeof(fxi_marker);
    return column;
}

static fx_status fxi_bin_markers(const fxi_transfer *job, const fxi_markers *markers, fx_error *error) {
    const fx_column positions = fxi_marker_column(markers, offsetof(fxi_marker, position));
    return fxi_bins_fill(&job->advect->desc.host, &job->advect->bins, &positions, markers->count,
                         job->result->desc.domain.cell_size, error);
}

/* ---- Seeding and moving markers ---- */

/* Three numbers from 0 to 1. */
FXI_INLINE fx_vec3 fxi_random_vec3(uint64_t id) {
    const uint64_t bits = fxi_mix_bits(id);
    return fx_v3_scale(
        fx_v3((float)(bits & 0xffff), (float)(bits >> 16 & 0xffff), (float)(bits >> 32 & 0xffff)),
        1.0f / 65536);
}

static fxi_marker fxi_new_marker(const fxi_transfer *job, int32_t i, int32_t j, int32_t k, uint64_t number) {
    const fx_vec3 within = fxi_random_vec3(fxi_mix_bits(job->seed + number) + (uint32_t)i +
                                           ((uint64_t)(uint32_t)j << 21) + ((uint64_t)(uint32_t)k << 42));
    const fxi_marker marker = {fx_v3_scale(fx_v3_add(fx_v3((float)i, (float)j, (float)k), within),
                                           job->result->desc.domain.cell_size),
                               {0, 0, 0}};
    return marker;
}

/* Lists one tile's markers, thinned and topped up, and returns how many. With a NULL list it only counts. */
static size_t fxi_reseed(const fxi_transfer *job, uint64_t key, fxi_marker *list) {
    const fxi_bin bin = fxi_bin_of(&job->advect->bins, fxi_keyset_find(&job->advect->bins.tiles, key));
    const fx_cells tile = fxi_tile_cells(key), part = fxi_tile_part(key, job->result->desc.domain.cells);
    unsigned char held[FXI_TILE_CELLS] = {0};
    size_t count = 0;
    for (size_t n = 0; n < bin.count; n++) {
        const fxi_marker *marker = fxi_marker_at(job->before, bin.points[n]);
        const fx_vec3 cell = fx_v3_scale(marker->position, 1 / job->result->desc.domain.cell_size);
        const int32_t i = fxi_floor_cell(cell.x) - tile.lo[0], j = fxi_floor_cell(cell.y) - tile.lo[1],
                      k = fxi_floor_cell(cell.z) - tile.lo[2];
        if (!fxi_cells_contain(part, i, j, k) || held[fxi_tile_offset(i, j, k)] == FXI_MARKERS_MOST) continue;
        held[fxi_tile_offset(i, j, k)]++;
        if (list) list[count] = *marker;
        count++;
    }
    FXI_EACH_CELL(part) {
        for (uint64_t n = held[fxi_tile_offset(i, j, k)]; n < FXI_MARKERS_FEWEST; n++, count++) {
            if (list) list[count] = fxi_new_marker(job, tile.lo[0] + i, tile.lo[1] + j, tile.lo[2] + k, n);
        }
    }
    return count;
}

static void fxi_count_markers_tile(void *user, size_t tile, int worker) {
    const fxi_transfer *job = (const fxi_transfer *)user;
    (void)worker;
    ((size_t *)job->advect->firsts.data)[tile + 1] = fxi_reseed(job, job->result->tiles.keys[tile], NULL);
}

/* Gives each marker its whole velocity, and moves it by the midpoint rule. */
static void fxi_move_markers_tile(void *user, size_t tile, int worker) {
    const fxi_transfer *job = (const fxi_transfer *)user;
    const uint64_t key = job->result->tiles.keys[tile];
    const float step = job->dt / job->result->desc.domain.cell_size;
    fxi_marker *markers = fxi_marker_at(job->after, ((const size_t *)job->advect->firsts.data)[tile]);
    const size_t count = fxi_reseed(job, key, markers);
    const fxi_flow_probe flow = fxi_flow_probe_of(
        job->velocity, fxi_cells_grow(fxi_tile_cells(key), fxi_floor_cell(job->speed * step / 2) + 1),
        fxi_scratch_of(&job->advect->scratch, worker));
    for (size_t first = 0; first < count; first += FXI_LANES) {
        const int lanes = fxi_lanes_left(count - first);
        fx_vec3 starts[FXI_LANES];
        for (int l = 0; l < lanes; l++) starts[l] = markers[first + (size_t)l].position;
        const fxi_wide3 start = fxi_load3(starts, lanes), u = fxi_flow_at(&flow, start);
        const fxi_wide3 end =
            fxi_carried(start, fxi_flow_at(&flow, fxi_carried(start, u, job->dt / 2)), job->dt);
        const fxi_wide kept =
            fxi_div(fxi_splat(1), fxi_offset(fxi_scale(fxi_sqrt(fxi_dot(u, u)), FXI_PIC_SHARE * step), 1));
        for (int l = 0; l < lanes; l++) {
            fxi_marker *marker = markers + first + l;
            marker->velocity = fx_v3_madd(fxi_lane3(&u, l), marker->velocity, FXI_LANE(kept, l));
            marker->position = fxi_lane3(&end, l);
        }
    }
}

static fx_status fxi_move_markers(fxi_transfer *job, fx_error *error) {
    const fx_host *host = &job->advect->desc.host;
    const size_t tiles = job->result->tiles.count;
    FXI_TRY(fxi_bin_markers(job, job->before, error));
    FXI_TRY(fxi_reserve(host, &job->advect->firsts, tiles + 1, sizeof(size_t), error));
    fx_parallel_for(host, tiles, fxi_count_markers_tile, job);
    size_t *firsts = (size_t *)job->advect->firsts.data;
    firsts[0] = 0;
    for (size_t t = 0; t < tiles; t++) firsts[t + 1] += firsts[t];
    FXI_TRY(fxi_need_count("the number of FLIP particles", (double)firsts[tiles], 0, FXI_POINT_LIMIT, error));
    FXI_TRY(fxi_reserve(host, &job->after->buffer, firsts[tiles], sizeof(fxi_marker), error));
    job->after->count = firsts[tiles];
    fx_parallel_for(host, tiles, fxi_move_markers_tile, job);
    return FX_OK;
}

/* ---- Markers to the grid and back ---- */

/* A tile's faces, less those at an edge where air may come in. Markers are seeded from the grid, so only the first
   estimate knows the velocity of that air. */
static fx_cells fxi_faces_for_markers(const fx_grid *velocity, int channel, uint64_t key) {
    const fx_domain *domain = &velocity->desc.domain;
    const fx_cells tile = fxi_tile_cells(key);
    fx_cells faces = fxi_channel_cells(velocity, channel);
    for (int axis = 0; axis < 3; axis++) {
        const bool before = fxi_keyset_find(&velocity->tiles, fxi_key_step(key, axis, -1)) != FXI_NONE,
                   after = fxi_keyset_find(&velocity->tiles, fxi_key_step(key, axis, 1)) != FXI_NONE;
        faces.lo[axis] += !fxi_is_wall(domain, axis, 0);
        faces.hi[axis] -= !fxi_is_wall(domain, axis, 1);
        if (!before && tile.lo[axis] > faces.lo[axis]) faces.lo[axis] = tile.lo[axis] + 1;
        if (!after && tile.hi[axis] < faces.hi[axis]) faces.hi[axis] = tile.hi[axis] - 1;
    }
    return fxi_tile_part(key, faces);
}

static void fxi_average_splats_tile(void *user, size_t tile, int worker) {
    const fxi_transfer *job = (const fxi_transfer *)user;
    const float trust = 0.01f; /* the first estimate's weight */
    (void)worker;
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells part = fxi_faces_for_markers(job->result, axis, job->result->tiles.keys[tile]);
        const fxi_view sums = fxi_grid_tile(job->advect->sums, axis, tile),
                       weights = fxi_grid_tile(job->advect->weights, axis, tile),
                       result = fxi_grid_tile(job->result, axis, tile);
        FXI_EACH_VECTOR(part) {
            const fxi_wide sum = fxi_madd(fxi_get(sums, i, j, k), fxi_get(result, i, j, k), fxi_splat(trust));
            fxi_put(result, &part, i, j, k, fxi_div(sum, fxi_offset(fxi_get(weights, i, j, k), trust)));
        }
    }
}

/* Takes from each marker what the grid now holds. */
static void fxi_keep_detail_tile(void *user, size_t tile, int worker) {
    const fxi_transfer *job = (const fxi_transfer *)user;
    const fxi_bin bin = fxi_bin_of(&job->advect->bins, tile);
    const fxi_flow_probe flow =
        fxi_flow_probe_of(job->result, fxi_tile_cells(job->advect->bins.tiles.keys[tile]),
                          fxi_scratch_of(&job->advect->scratch, worker));
    for (size_t first = 0; first < bin.count; first += FXI_LANES) {
        const int lanes = fxi_lanes_left(bin.count - first);
        const uint32_t *points = bin.points + first;
        fx_vec3 positions[FXI_LANES];
        for (int l = 0; l < lanes; l++) positions[l] = fxi_marker_at(job->after, points[l])->position;
        const fxi_wide3 held = fxi_flow_at(&flow, fxi_load3(positions, lanes));
        for (int l = 0; l < lanes; l++) {
            fx_vec3 *velocity = &fxi_marker_at(job->after, points[l])->velocity;
            *velocity = fx_v3_sub(*velocity, fxi_lane3(&held, l));
        }
    }
}

static fx_status fxi_blank_like(const fx_host *host, const fx_grid *model, fx_grid **grid, fx_error *error) {
    if (!*grid) FXI_TRY(fxi_grid_create_sparse(host, &model->desc.domain, 3, true, 0, grid, error));
    fx_grid_clear(*grid);
    return fxi_grid_activate_tiles(*grid, &model->tiles, error);
}

/* Carries a velocity through itself on markers, into the tiles that the result has. */
FXI_PRIVATE fx_status fxi_flip_step(fxi_transfer *job, fx_error *error) {
    fx_advect *advect = job->advect;
    const fx_host *host = &advect->desc.host;
    FXI_TRY(fxi_scratch_reserve(host, &advect->scratch, FXI_ADVECT_SCRATCH, error));
    FXI_TRY(fxi_move_markers(job, error));
    FXI_TRY(fxi_bin_markers(job, job->after, error));
    FXI_TRY(fxi_blank_like(host, job->result, &advect->sums, error));
    FXI_TRY(fxi_blank_like(host, job->result, &advect->weights, error));
    const fx_column positions = fxi_marker_column(job->after, offsetof(fxi_marker, position)),
                    velocities = fxi_marker_column(job->after, offsetof(fxi_marker, velocity));
    fxi_splat_channel channels[3];
    for (int axis = 0; axis < 3; axis++)
        channels[axis] = fxi_splat_channel_of(&velocities, axis, advect->sums, advect->weights);
    fxi_splat_particles(host, &advect->scratch, &advect->bins, &positions, channels, 3);
    fx_parallel_for(host, job->result->tiles.count, fxi_average_splats_tile, job);
    fx_parallel_for(host, advect->bins.tiles.count, fxi_keep_detail_tile, job);
    return FX_OK;
}

/* In lots, so that a damaged count cannot ask for more memory than the stream has bytes. */
FXI_PRIVATE fx_status fxi_archive_markers(fxi_archive *archive, fxi_markers *markers) {
    fxi_archive_section(archive, "FLIP");
    const size_t count = fxi_archive_count(archive, markers->count, FXI_POINT_LIMIT), lot = 4096;
    for (size_t done = 0; done < count && archive->status == FX_OK; done += lot) {
        const size_t end = count - done < lot ? count : done + lot;
        FXI_TRY(fxi_reserve(&archive->host, &markers->buffer, end, sizeof(fxi_marker), archive->error));
        fxi_archive_numbers(archive, fxi_marker_at(markers, done), (end - done) * sizeof(fxi_marker),
                            sizeof(float));
    }
    if (archive->loading) markers->count = count;
    return archive->status;
}

/* ==== 7 Gridless advection ============================================================================ */

static fx_status fxi_need_origin(const char *name, const fx_grid *grid, const fx_domain *domain,
                                 fx_error *error) {
    const fx_dvec3 gap = fx_d3_sub(grid->desc.domain.origin, domain->origin);
    if (gap.x == 0 && gap.y == 0 && gap.z == 0) return FX_OK;
    return FXI_FAIL(error, FX_INVALID,
                    "the origin of %s is (%g, %g, %g) away from the others'; they must share one", name,
                    gap.x, gap.y, gap.z);
}

static fx_status fxi_need_flow_step(const fx_flow_step *step, const fx_grid *field, fx_error *error) {
    FXI_NEED(step->velocity);
    FXI_NEED_RANGE(step, dt, -FXI_HUGE, FXI_HUGE);
    FXI_TRY(fxi_need_count("the velocity's number of channels", step->velocity->desc.channels, 3, 3, error));
    return fxi_need_origin("velocity", step->velocity, &field->desc.domain, error);
}

/* By the midpoint rule. An Euler step would spiral out of every vortex. */
static fx_vec3 fxi_trace_back(const fx_flow_step *step, fx_vec3 p) {
    const fx_vec3 middle = fx_v3_madd(p, fx_grid_sample_vector(step->velocity, p), -step->dt / 2);
    return fx_v3_madd(p, fx_grid_sample_vector(step->velocity, middle), -step->dt);
}

FX_LINKAGE fx_status fx_gridless_sample(const fx_grid *field, const fx_flow_step *steps, size_t step_count,
                                        const fx_vec3 *points, size_t count, float *values, fx_error *error) {
    FXI_NEED(field);
    if (step_count) FXI_NEED(steps);
    if (count) FXI_NEED(points);
    if (count) FXI_NEED(values);
    for (size_t s = 0; s < step_count; s++)
        FXI_TRY(fxi_blame_item(fxi_need_flow_step(&steps[s], field, error), "steps", s, error));
    for (size_t n = 0; n < count; n++) {
        fx_vec3 p = points[n];
        for (size_t s = step_count; s-- > 0;) p = fxi_trace_back(&steps[s], p);
        for (int channel = 0; channel < field->desc.channels; channel++)
            *values++ = fx_grid_sample(field, channel, p);
    }
    return FX_OK;
}

/* ---- Where a flow can take a field ---- */

/* Boxes round a field's values, which grow with the flow that is near each. */
typedef struct fxi_reach {
    fxi_survey survey;
    fxi_buffer boxes; /* fx_bounds */
    size_t count;
} fxi_reach;

static void fxi_reach_free(const fx_host *host, fxi_reach *reach) {
    fxi_buffer_free(host, &reach->survey.results);
    fxi_buffer_free(host, &reach->boxes);
}

/* Interpolation reaches half a cell past each value. */
static fx_status fxi_reach_add(const fx_host *host, fxi_reach *reach, const fx_grid *field, fx_error *error) {
    const float h = field->desc.domain.cell_size;
    FXI_TRY(fxi_reserve(host, &reach->survey.results, field->tiles.count, sizeof(fx_cells), error));
    FXI_TRY(fxi_reserve(host, &reach->boxes, reach->count + field->tiles.count, sizeof(fx_bounds), error));
    reach->survey.grid = field;
    fx_parallel_for(host, field->tiles.count, fxi_find_occupied, &reach->survey);
    for (size_t t = 0; t < field->tiles.count; t++) {
        const fx_cells cells = ((const fx_cells *)reach->survey.results.data)[t];
        if (!fxi_cells_empty(cells))
            ((fx_bounds *)reach->boxes.data)[reach->count++] =
                fx_bounds_grow(fxi_cells_bounds(cells, h), h / 2);
    }
    return FX_OK;
}

static void fxi_velocity_range_tile(void *user, size_t tile, int worker) {
    const fxi_survey *survey = (const fxi_survey *)user;
    const fx_cells part = fxi_tile_part(survey->grid->tiles.keys[tile], survey->grid->range);
    float lo[3], hi[3];
    (void)worker;
    for (int axis = 0; axis < 3; axis++) {
        const fxi_view u = fxi_grid_tile(survey->grid, axis, tile);
        fxi_wide least = fxi_zero(), most = fxi_zero();
        FXI_EACH_VECTOR(part) {
            least = fxi_min(fxi_get(u, i, j, k), least);
            most = fxi_max(fxi_get(u, i, j, k), most);
        }
        lo[axis] = fxi_lane_min(least);
        hi[axis] = fxi_lane_max(most);
    }
    ((fx_bounds *)survey->results.data)[tile] =
        fx_bounds_of(fx_v3(lo[0], lo[1], lo[2]), fx_v3(hi[0], hi[1], hi[2]));
}

/* A box round 0 and the velocities in a box of space. */
static fx_bounds fxi_velocities_in(const fxi_survey *survey, fx_bounds box) {
    const fx_grid *velocity = survey->grid;
    const fx_domain *domain = &velocity->desc.domain;
    const fx_cells tiles =
        fxi_tiles_touching(fx_domain_cells(domain, fx_bounds_grow(box, domain->cell_size)));
    const fx_bounds *ranges = (const fx_bounds *)survey->results.data;
    const float *wind = velocity->desc.background;
    fx_bounds range =
        fx_bounds_add(fx_bounds_of(fx_v3(0, 0, 0), fx_v3(0, 0, 0)), fx_v3(wind[0], wind[1], wind[2]));
    if (fxi_cells_count(tiles) > (double)velocity->tiles.count) {
        for (size_t t = 0; t < velocity->tiles.count; t++) range = fx_bounds_join(range, ranges[t]);
        return range;
    }
    FXI_EACH_CELL(tiles) {
        const uint32_t tile = fxi_keyset_find(&velocity->tiles, fxi_key(i, j, k));
        if (tile != FXI_NONE) range = fx_bounds_join(range, ranges[tile]);
    }
    return range;
}

/* `scatter` is a share of the speed, in any direction. */
static fx_bounds fxi_box_carried(fx_bounds box, fx_bounds velocities, float dt, float scatter) {
    const fx_vec3 a = fx_v3_scale(velocities.lo, dt), b = fx_v3_scale(velocities.hi, dt),
                  lo = fx_v3_min(a, b), hi = fx_v3_max(a, b);
    const fx_vec3 way = fx_v3_max(hi, fx_v3_scale(lo, -1));
    return fx_bounds_grow(fx_bounds_of(fx_v3_add(box.lo, lo), fx_v3_add(box.hi, hi)),
                          scatter * fx_maxf(way.x, fx_maxf(way.y, way.z)));
}

/* A trace may start in faster flow than it ends in, so each box looks again from where it first gets to. */
static fx_status fxi_reach_carry(const fx_host *host, fxi_reach *reach, const fx_flow_step *step,
                                 float scatter, fx_error *error) {
    fx_bounds *boxes = (fx_bounds *)reach->boxes.data;
    FXI_TRY(fxi_reserve(host, &reach->survey.results, step->velocity->tiles.count, sizeof(fx_bounds), error));
    reach->survey.grid = step->velocity;
    fx_parallel_for(host, step->velocity->tiles.count, fxi_velocity_range_tile, &reach->survey);
    for (size_t b = 0; b < reach->count; b++) {
        const fx_bounds first =
            fxi_box_carried(boxes[b], fxi_velocities_in(&reach->survey, boxes[b]), step->dt, 0);
        boxes[b] = fxi_box_carried(boxes[b], fxi_velocities_in(&reach->survey, first), step->dt, scatter);
    }
    return FX_OK;
}

/* The tiles of a domain that lie within `margin` metres of the boxes. */
static fx_status fxi_reach_tiles(const fx_host *host, const fxi_reach *reach, const fx_domain *domain,
                                 float margin, fxi_keyset *tiles, fx_error *error) {
    fxi_keyset_clear(tiles);
    for (size_t b = 0; b < reach->count; b++)
        FXI_TRY(fxi_tiles_add(
            host, tiles,
            fx_domain_cells(domain, fx_bounds_grow(((const fx_bounds *)reach->boxes.data)[b], margin)),
            error));
    fxi_keyset_sort(tiles);
    return FX_OK;
}

/* ---- Into grids ---- */

/* Where a tile's cells came from. It takes FXI_TRACES_FLOATS of scratch, and keeps them. */
typedef struct fxi_traces {
    fx_cells part;
    fxi_view ends[3]; /* m */
    float *windows;
} fxi_traces;

#define FXI_TRACES_FLOATS (3 * FXI_TILE_CELLS + 3 * FXI_PROBE_FLOATS)

FXI_KERNEL fxi_wide3 fxi_get3(const fxi_view *views, int32_t i, int32_t j, int32_t k) {
    return fxi_w3(fxi_get(views[0], i, j, k), fxi_get(views[1], i, j, k), fxi_get(views[2], i, j, k));
}

FXI_KERNEL void fxi_put3(const fxi_view *views, const fx_cells *part, int32_t i, int32_t j, int32_t k,
                         fxi_wide3 v) {
    fxi_put(views[0], part, i, j, k, v.x);
    fxi_put(views[1], part, i, j, k, v.y);
    fxi_put(views[2], part, i, j, k, v.z);
}

static fxi_traces fxi_traces_of(const fx_domain *domain, uint64_t key, float *scratch) {
    fxi_traces traces = {
        fxi_tile_part(key, domain->cells),
        {fxi_packed_tile(scratch, 0), fxi_packed_tile(scratch, 1), fxi_packed_tile(scratch, 2)},
        scratch + 3 * FXI_TILE_CELLS};
    const fx_cells whole = fxi_whole_tile();
    FXI_EACH_VECTOR(traces.part)
        fxi_put3(traces.ends, &whole, i, j, k,
                 fxi_row_positions(fxi_tile_cells(key), domain->cell_size, 0.5f, i, j, k));
    return traces;
}

/* The cells of a grid's lattice that the ends lie in. */
static fx_cells fxi_traces_cells(const fxi_traces *traces, const fx_grid *grid) {
    fx_cells cells;
    for (int axis = 0; axis < 3; axis++) {
        fxi_wide least = fxi_splat(FX_FAR), most = fxi_splat(-FX_FAR);
        FXI_EACH_VECTOR(traces->part) {
            least = fxi_min(fxi_get(traces->ends[axis], i, j, k), least);
            most = fxi_max(fxi_get(traces->ends[axis], i, j, k), most);
        }
        cells.lo[axis] = fxi_floor_cell(fxi_lane_min(least) / grid->desc.domain.cell_size);
        cells.hi[axis] =
            fxi_maxi(fxi_floor_cell(fxi_lane_max(most) / grid->desc.domain.cell_size), cells.lo[axis]) + 1;
    }
    return cells;
}

/* Adds `scale` times a grid's vector at the ends of `at` to the ends of `traces`. */
static void fxi_traces_move(const fxi_traces *traces, const fxi_traces *at, const fx_grid *grid,
                            float scale) {
    const fxi_flow_probe flow = fxi_flow_probe_of(grid, fxi_traces_cells(at, grid), traces->windows);
    const fx_cells whole = fxi_whole_tile();
    FXI_EACH_VECTOR(traces->part)
        fxi_put3(traces->ends, &whole, i, j, k,
                 fxi_carried(fxi_get3(traces->ends, i, j, k), fxi_flow_at(&flow, fxi_get3(at->ends, i, j, k)),
                             scale));
}

/* By the midpoint rule. `spare` has room for three tiles. */
static void fxi_traces_step_back(const fxi_traces *traces, const fx_flow_step *step, float *spare) {
    fxi_traces middle = *traces;
    memcpy(spare, traces->ends[0].data, 3 * FXI_TILE_CELLS * sizeof *spare);
    for (int axis = 0; axis < 3; axis++) middle.ends[axis] = fxi_packed_tile(spare, axis);
    fxi_traces_move(&middle, traces, step->velocity, -step->dt / 2);
    fxi_traces_move(traces, &middle, step->velocity, -step->dt);
}

/* Fills a tile of `result` with the field at the ends. */
static void fxi_traces_read(const fxi_traces *traces, const fx_grid *field, const fx_grid *result,
                            size_t tile) {
    const fx_cells cells = fxi_traces_cells(traces, field);
    for (int channel = 0; channel < field->desc.channels; channel++) {
        const fxi_probe probe = fxi_probe_of(field, channel, cells, traces->windows, 3 * FXI_PROBE_FLOATS);
        const fxi_view out = fxi_grid_tile(result, channel, tile);
        FXI_EACH_VECTOR(traces->part) {
            const fxi_wide3 p = fxi_get3(traces->ends, i, j, k);
            fxi_put(out, &traces->part, i, j, k, fxi_probe_sample(&probe, &p));
        }
    }
}

/* Fills a tile of a map with the way from each centre to its end. */
static void fxi_traces_keep(const fxi_traces *traces, const fx_grid *map, size_t tile) {
    const fxi_view out[3] = {fxi_grid_tile(map, 0, tile), fxi_grid_tile(map, 1, tile),
                             fxi_grid_tile(map, 2, tile)};
    FXI_EACH_VECTOR(traces->part) {
        const fxi_wide3 centre = fxi_row_positions(fxi_tile_cells(map->tiles.keys[tile]),
                                                   map->desc.domain.cell_size, 0.5f, i, j, k);
        fxi_put3(out, &traces->part, i, j, k, fxi_carried(fxi_get3(traces->ends, i, j, k), centre, -1));
    }
}

typedef struct fxi_rendering {
    const fx_gridless_desc *desc;
    const fx_grid *const *fields;
    fx_grid *const *results;
    size_t count, step, first_tile;
    fx_grid *map, *next_map; /* or NULL */
    fxi_reach reach;
    fxi_keyset tiles;
    fxi_scratch scratch;
} fxi_rendering;

#define FXI_STEPS_IN_LINK 4 /* that are traced before the map is read, since each reading blurs it */

static void fxi_extend_traces_tile(void *user, size_t tile, int worker) {
    const fxi_rendering *job = (const fxi_rendering *)user;
    float *scratch = fxi_scratch_of(&job->scratch, worker);
    const fxi_traces traces = fxi_traces_of(&job->map->desc.domain, job->next_map->tiles.keys[tile], scratch);
    const size_t end = job->step + FXI_STEPS_IN_LINK;
    for (size_t s = end < job->desc->step_count ? end : job->desc->step_count; s-- > job->step;)
        fxi_traces_step_back(&traces, &job->desc->steps[s], scratch + FXI_TRACES_FLOATS);
    if (job->step > 0) fxi_traces_move(&traces, &traces, job->map, 1);
    fxi_traces_keep(&traces, job->next_map, tile);
}

/* Past the map, a cell comes from itself; but the fields are not there, and never were. */
static fx_status fxi_render_map(fxi_rendering *job, fx_error *error) {
    const fx_host *host = &job->desc->host;
    const fx_domain *fine = &job->results[0]->desc.domain;
    fx_domain domain = fx_domain_unbounded(job->desc->map_cell_size);
    domain.origin = fine->origin;
    FXI_TRY(fxi_grid_create_sparse(host, &domain, 3, false, 0, &job->map, error));
    FXI_TRY(fxi_grid_create_sparse(host, &domain, 3, false, 0, &job->next_map, error));
    FXI_TRY(fxi_reach_tiles(host, &job->reach, &domain, 2 * domain.cell_size, &job->tiles, error));
    for (job->step = 0; job->step < job->desc->step_count; job->step += FXI_STEPS_IN_LINK) {
        FXI_TRY(fxi_report_progress(host, 0.5f * (float)job->step / (float)job->desc->step_count, error));
        FXI_TRY(fxi_grid_retile(job->next_map, &job->tiles, error));
        fx_parallel_for(host, job->tiles.count, fxi_extend_traces_tile, job);
        fxi_swap_grids(&job->map, &job->next_map);
    }
    return FX_OK;
}

static void fxi_render_tile(void *user, size_t index, int worker) {
    const fxi_rendering *job = (const fxi_rendering *)user;
    const size_t tile = job->first_tile + index;
    float *scratch = fxi_scratch_of(&job->scratch, worker);
    const fxi_traces traces = fxi_traces_of(&job->results[0]->desc.domain, job->tiles.keys[tile], scratch);
    if (job->map) fxi_traces_move(&traces, &traces, job->map, 1);
    for (size_t s = job->map ? 0 : job->desc->step_count; s-- > 0;)
        fxi_traces_step_back(&traces, &job->desc->steps[s], scratch + FXI_TRACES_FLOATS);
    for (size_t f = 0; f < job->count; f++) fxi_traces_read(&traces, job->fields[f], job->results[f], tile);
}

static fx_status fxi_render(fxi_rendering *job, fx_error *error) {
    const fx_host *host = &job->desc->host;
    const size_t lot = 2048;
    FXI_TRY(fxi_scratch_reserve(host, &job->scratch, FXI_TRACES_FLOATS + 3 * FXI_TILE_CELLS, error));
    for (size_t f = 0; f < job->count; f++) {
        FXI_TRY(fxi_blame_item(fxi_need_finite_grid("it", host, &job->reach.survey, job->fields[f], error),
                               "fields", f, error));
        FXI_TRY(fxi_reach_add(host, &job->reach, job->fields[f], error));
    }
    for (size_t s = 0; s < job->desc->step_count; s++) {
        const fx_flow_step *step = &job->desc->steps[s];
        if (s == 0 || step->velocity != step[-1].velocity)
            FXI_TRY(fxi_blame_item(
                fxi_need_finite_grid("velocity", host, &job->reach.survey, step->velocity, error), "steps", s,
                error));
        FXI_TRY(fxi_reach_carry(host, &job->reach, step, 0, error));
    }
    if (job->desc->map_cell_size > 0) FXI_TRY(fxi_render_map(job, error));
    FXI_TRY(fxi_reach_tiles(host, &job->reach, &job->results[0]->desc.domain, 0, &job->tiles, error));
    for (size_t f = 0; f < job->count; f++) FXI_TRY(fxi_grid_retile(job->results[f], &job->tiles, error));
    for (; job->first_tile < job->tiles.count; job->first_tile += lot) {
        const size_t left = job->tiles.count - job->first_tile;
        const float done = (float)job->first_tile / (float)job->tiles.count;
        FXI_TRY(fxi_report_progress(host, job->map ? 0.5f + done / 2 : done, error));
        fx_parallel_for(host, left < lot ? left : lot, fxi_render_tile, job);
    }
    return FX_OK;
}

static fx_status fxi_need_sparse(const char *name, const fx_grid *grid, fx_error *error) {
    return grid->desc.storage == FX_STORAGE_SPARSE
               ? FX_OK
               : FXI_FAIL(error, FX_INVALID, "%s is dense; it must be sparse", name);
}

static fx_status fxi_need_rendered(const fxi_rendering *job, size_t index, fx_error *error) {
    const fx_grid *field = job->fields[index], *result = job->results[index];
    FXI_NEED(field);
    FXI_NEED(result);
    FXI_TRY(fxi_need_grid("the result", result, &job->results[0]->desc.domain, field->desc.channels, false,
                          error));
    FXI_TRY(fxi_need_sparse("the result", result, error));
    FXI_TRY(fxi_need_origin("the field", field, &result->desc.domain, error));
    FXI_TRY(fxi_need_background("the result's background", result, field, error));
    bool is_input = false;
    for (size_t f = 0; f < job->count; f++) is_input = is_input || result == job->fields[f];
    for (size_t s = 0; s < job->desc->step_count; s++) {
        FXI_TRY(fxi_blame_item(fxi_need_flow_step(&job->desc->steps[s], field, error), "steps", s, error));
        is_input = is_input || result == job->desc->steps[s].velocity;
    }
    return is_input ? FXI_FAIL(error, FX_INVALID, "the result is one of the inputs; it must be another grid")
                    : FX_OK;
}

FX_LINKAGE fx_gridless_desc fx_gridless_defaults(void) {
    fx_gridless_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    return desc;
}

FX_LINKAGE fx_status fx_gridless_render(const fx_gridless_desc *desc, const fx_grid *const *fields,
                                        fx_grid *const *results, size_t count, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_gridless_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_NEED_RANGE(desc, map_cell_size, 0, FXI_HUGE);
    if (desc->step_count) FXI_NEED(desc->steps);
    if (count == 0) return FX_OK;
    FXI_NEED(fields);
    FXI_NEED(results);
    fxi_rendering job;
    FXI_CLEAR(job);
    job.desc = desc;
    job.fields = fields;
    job.results = results;
    job.count = count;
    for (size_t f = 0; f < count; f++)
        FXI_TRY(fxi_blame_item(fxi_need_rendered(&job, f, error), "fields", f, error));
    const fx_status status = fxi_render(&job, error);
    for (size_t f = 0; f < count && status != FX_OK; f++) fx_grid_clear(results[f]);
    fx_grid_destroy(job.map);
    fx_grid_destroy(job.next_map);
    fxi_reach_free(&desc->host, &job.reach);
    fxi_keyset_free(&desc->host, &job.tiles);
    fxi_buffer_free(&desc->host, &job.scratch.buffer);
    return status;
}

/* ---- Swirls ---- */

#define FXI_KOLMOGOROV 0.56123f /* 2^(-5/6): each octave's velocity over that of the one before */

typedef struct fxi_swirling {
    const fx_swirl *swirl;
    fx_grid *velocity;
} fxi_swirling;

/* The slope along one axis of one component of a potential, which drifts its own way with the phase. */
static fxi_wide fxi_potential_slope(const fxi_wide3 *p, int component, int axis, float phase, uint32_t seed) {
    const fx_vec3 drift = fx_v3_madd(fx_v3(0.37f, 0.61f, 0.13f), fxi_unit_axis(component), phase),
                  nudge = fx_v3_scale(fxi_unit_axis(axis), 0.05f);
    const fxi_wide3 before = fxi_w3_minus(*p, fx_v3_add(drift, nudge)),
                    after = fxi_w3_minus(*p, fx_v3_sub(drift, nudge));
    return fxi_scale(fxi_sub(fxi_noise(&after, seed + (uint32_t)component),
                             fxi_noise(&before, seed + (uint32_t)component)),
                     10);
}

static void fxi_swirl_tile(void *user, size_t tile, int worker) {
    const fxi_swirling *job = (const fxi_swirling *)user;
    const uint64_t key = job->velocity->tiles.keys[tile];
    const fx_cells part = fxi_tile_part(key, job->velocity->range);
    const float h = job->velocity->desc.domain.cell_size, typical_curl = 1.82f; /* measured */
    float size = job->swirl->size, speed = job->swirl->speed / typical_curl;
    (void)worker;
    fxi_grid_fill_tile(job->velocity, tile, job->velocity->desc.background);
    for (uint32_t octave = 0; octave == 0 || (size >= 2 * h && octave < 8); octave++) {
        const uint32_t seed = 24 * job->swirl->seed + 3 * octave;
        for (int axis = 0; axis < 3; axis++) {
            const fxi_view u = fxi_grid_tile(job->velocity, axis, tile);
            const int b = (axis + 1) % 3, c = (axis + 2) % 3;
            FXI_EACH_VECTOR(part) {
                const fxi_wide3 p = fxi_row_positions(fxi_tile_cells(key), h / size, 0.5f, i, j, k);
                const fxi_wide curl = fxi_sub(fxi_potential_slope(&p, c, b, job->swirl->phase, seed),
                                              fxi_potential_slope(&p, b, c, job->swirl->phase, seed));
                fxi_put(u, &part, i, j, k, fxi_madd(fxi_get(u, i, j, k), curl, fxi_splat(speed)));
            }
        }
        size /= 2;
        speed *= FXI_KOLMOGOROV;
    }
}

FX_LINKAGE fx_swirl fx_swirl_defaults(void) {
    fx_swirl swirl;
    FXI_CLEAR(swirl);
    swirl.cookie = FXI_COOKIE(swirl);
    swirl.size = swirl.reach = 0.25f;
    swirl.speed = 1;
    return swirl;
}

FX_LINKAGE fx_status fx_swirl_fill(const fx_swirl *swirl, const fx_grid *field, fx_grid *velocity,
                                   fx_error *error) {
    FXI_NEED_DEFAULTS(swirl, fx_swirl_defaults);
    FXI_NEED_POSITIVE(swirl, size);
    FXI_NEED_RANGE(swirl, speed, 0, FXI_HUGE);
    FXI_NEED_RANGE(swirl, phase, -FXI_HUGE, FXI_HUGE);
    FXI_NEED_RANGE(swirl, reach, 0, FXI_HUGE);
    FXI_NEED(field);
    FXI_NEED(velocity);
    FXI_TRY(fxi_need_grid("velocity", velocity, &velocity->desc.domain, 3, false, error));
    FXI_TRY(fxi_need_sparse("velocity", velocity, error));
    FXI_TRY(fxi_need_origin("velocity", velocity, &field->desc.domain, error));
    const fx_host *host = &velocity->desc.host;
    fxi_swirling job = {swirl, velocity};
    fxi_keyset tiles = {NULL, NULL, 0, 0};
    fxi_reach reach;
    FXI_CLEAR(reach);
    fx_status status = fxi_reach_add(host, &reach, field, error);
    if (status == FX_OK)
        status = fxi_reach_tiles(host, &reach, &velocity->desc.domain, swirl->reach, &tiles, error);
    if (status == FX_OK) status = fxi_grid_retile(velocity, &tiles, error);
    if (status == FX_OK) fx_parallel_for(host, tiles.count, fxi_swirl_tile, &job);
    fxi_keyset_free(host, &tiles);
    fxi_reach_free(host, &reach);
    return status;
}

/* ---- Eddies ---- */

/* Filters a packed box in place along each axis, by symmetric taps from the middle outward. Only cells at least
   `radius` from its sides come out right. */
static void fxi_filter_box(float *values, fx_cells box, const float *taps, int radius, float *spare) {
    const ptrdiff_t row = box.hi[0] - box.lo[0], strides[3] = {1, row, row * (box.hi[1] - box.lo[1])},
                    count = (ptrdiff_t)fxi_cells_count(box);
    for (int axis = 0; axis < 3; axis++) {
        const ptrdiff_t edge = radius * strides[axis];
        memcpy(spare, values, (size_t)count * sizeof *values);
        for (ptrdiff_t n = edge; n < count - edge; n += FXI_LANES) {
            if (n + FXI_LANES > count - edge) n = count - edge - FXI_LANES;
            fxi_wide sum = fxi_scale(fxi_load(spare + n), taps[0]);
            for (int tap = 1; tap <= radius; tap++)
                sum = fxi_madd(sum,
                               fxi_add(fxi_load(spare + n - tap * strides[axis]),
                                       fxi_load(spare + n + tap * strides[axis])),
                               fxi_splat(taps[tap]));
            fxi_store(values + n, sum);
        }
    }
}

/* A packed box round a tile, as a view whose cell (0, 0, 0) is the tile's corner. */
static fxi_view fxi_tile_in_box(float *values, int32_t halo) {
    const fxi_view box =
        fxi_view_of(values, FXI_TILE_X + 2 * halo, (FXI_TILE_X + 2 * halo) * (FXI_TILE_Y + 2 * halo));
    return fxi_view_of(fxi_at(box, halo, halo, halo), box.row, box.plane);
}

FXI_INLINE bool fxi_is_flat(const fx_domain *domain, int axis) {
    return domain->cells.hi[axis] - domain->cells.lo[axis] == 1;
}

enum { FXI_EDDY_RADIUS = 4, FXI_EDDY_HALO = FXI_EDDY_RADIUS + 1 };
#define FXI_EDDY_FLOATS 10240 /* room for a tile with that halo and one more layer */

typedef struct fxi_eddying {
    const fx_grid *velocity, *eddies;
    fxi_scratch scratch;
} fxi_eddying;

/* The velocity less its background at the centres round a tile, and 1 where that is known. The cells beside an
   unknown one are not, since interpolation has slowed them. */
static void fxi_read_known_velocity(const fx_grid *velocity, uint64_t key, float *u, float *known,
                                    float *spare) {
    const fx_cells box = fxi_cells_grow(fxi_tile_cells(key), FXI_EDDY_HALO),
                   local = fxi_cells_relative(box, box),
                   inner = fxi_cells_grow(fxi_whole_tile(), FXI_EDDY_RADIUS);
    const size_t count = (size_t)fxi_cells_count(box);
    for (int axis = 0; axis < 3; axis++) {
        fx_cells faces = box;
        faces.hi[axis]++;
        const fxi_view lower = fxi_grid_window(velocity, axis, faces, spare, true),
                       upper = fxi_shifted(lower, axis, velocity->desc.staggered);
        float *out = u + axis * FXI_EDDY_FLOATS;
        FXI_EACH_CELL(local)
            *out++ =
                (*fxi_at(lower, i, j, k) + *fxi_at(upper, i, j, k)) / 2 - velocity->desc.background[axis];
    }
    for (size_t n = 0; n < count; n++)
        spare[n] = u[n] != 0 || u[n + FXI_EDDY_FLOATS] != 0 || u[n + 2 * FXI_EDDY_FLOATS] != 0 ? 1.0f : 0.0f;
    const fxi_view given = fxi_tile_in_box(spare, FXI_EDDY_HALO);
    fxi_fill(known, count, 0);
    FXI_EACH_CELL(inner) {
        float all = *fxi_at(given, i, j, k);
        for (int side = 0; side < 6; side++) {
            if (!fxi_is_flat(&velocity->desc.domain, side / 2))
                all *= *fxi_at(fxi_shifted(given, side / 2, side % 2 ? 1 : -1), i, j, k);
        }
        *fxi_at(fxi_tile_in_box(known, FXI_EDDY_HALO), i, j, k) = all;
    }
}

static void fxi_eddies_tile(void *user, size_t tile, int worker) {
    static const float tent[FXI_EDDY_RADIUS + 1] = {0.2f, 0.16f, 0.12f, 0.08f, 0.04f};
    const fxi_eddying *job = (const fxi_eddying *)user;
    const uint64_t key = job->eddies->tiles.keys[tile];
    const fx_cells box = fxi_cells_grow(fxi_whole_tile(), FXI_EDDY_HALO),
                   part = fxi_tile_part(key, job->eddies->range);
    const size_t count = (size_t)fxi_cells_count(box);
    float *u = fxi_scratch_of(&job->scratch, worker), *known = u + 3 * FXI_EDDY_FLOATS,
          *weights = known + FXI_EDDY_FLOATS, *sums = weights + FXI_EDDY_FLOATS,
          *spare = sums + FXI_EDDY_FLOATS;
    fxi_read_known_velocity(job->velocity, key, u, known, spare);
    memcpy(weights, known, count * sizeof *known);
    fxi_filter_box(weights, box, tent, FXI_EDDY_RADIUS, spare);
    for (int axis = 0; axis < 3; axis++, u += FXI_EDDY_FLOATS) {
        for (size_t n = 0; n < count; n++) sums[n] = u[n] * known[n];
        fxi_filter_box(sums, box, tent, FXI_EDDY_RADIUS, spare);
        FXI_EACH_VECTOR(part) {
            const fxi_wide mean =
                fxi_div(fxi_get(fxi_tile_in_box(sums, FXI_EDDY_HALO), i, j, k),
                        fxi_max(fxi_get(fxi_tile_in_box(weights, FXI_EDDY_HALO), i, j, k), fxi_splat(1e-6f)));
            fxi_put(fxi_grid_tile(job->eddies, axis, tile), &part, i, j, k,
                    fxi_mul(fxi_sub(fxi_get(fxi_tile_in_box(u, FXI_EDDY_HALO), i, j, k), mean),
                            fxi_get(fxi_tile_in_box(known, FXI_EDDY_HALO), i, j, k)));
        }
    }
}

FX_LINKAGE fx_status fx_eddies_fill(const fx_grid *velocity, fx_grid *eddies, fx_error *error) {
    FXI_NEED(velocity);
    FXI_TRY(fxi_need_count("the velocity's number of channels", velocity->desc.channels, 3, 3, error));
    FXI_TRY(fxi_need_grid("eddies", eddies, &velocity->desc.domain, 3, false, error));
    FXI_TRY(fxi_need_sparse("eddies", eddies, error));
    if (eddies == velocity)
        return FXI_FAIL(error, FX_INVALID, "eddies is the velocity; it must be another grid");
    const fx_host *host = &eddies->desc.host;
    fxi_eddying job = {velocity, eddies, {{NULL, 0}, 0}};
    fxi_survey survey;
    FXI_CLEAR(survey);
    fx_status status = fxi_need_finite_grid("velocity", host, &survey, velocity, error);
    fxi_buffer_free(host, &survey.results);
    if (status == FX_OK) status = fxi_scratch_reserve(host, &job.scratch, 7 * FXI_EDDY_FLOATS, error);
    if (status == FX_OK) status = fxi_grid_retile(eddies, &velocity->tiles, error);
    if (status == FX_OK) fx_parallel_for(host, eddies->tiles.count, fxi_eddies_tile, &job);
    fxi_buffer_free(host, &job.scratch.buffer);
    return status;
}

/* ==== 8 SELMA ========================================================================================= */

/* A field as it was at some moment, and how far each cell's content has come since. */
typedef struct fxi_mapped {
    fx_grid *field;
    fx_grid *map; /* m: from each centre back to where it was */
    fx_grid *next_map;
} fxi_mapped;

struct fx_selma {
    fx_selma_desc desc;
    fxi_mapped young, old;
    float old_share; /* of a sample: 1 just after a bake, falling to 0 */
    fx_grid *midway;
    fx_advect *advect;
    fxi_keyset tiles;
    fxi_buffer tallies;
    fxi_scratch scratch;
};

typedef struct fxi_selma_pass {
    fx_selma *selma;
    fx_grid *grid; /* being written or measured */
} fxi_selma_pass;

static void fxi_mapped_add(const fx_grid *field, const fx_grid *map, fx_vec3 p, float share, float *values) {
    p = fx_v3_add(p, fx_grid_sample_vector(map, p));
    for (int channel = 0; channel < field->desc.channels; channel++)
        values[channel] += share * fx_grid_sample(field, channel, p);
}

FX_LINKAGE void fx_selma_sample(const fx_selma *selma, const fx_vec3 *points, size_t count, float *values) {
    const size_t channels = (size_t)selma->young.field->desc.channels;
    if (count) memset(values, 0, count * channels * sizeof *values);
    for (size_t n = 0; n < count; n++, values += channels) {
        fxi_mapped_add(selma->young.field, selma->young.map, points[n], 1 - selma->old_share, values);
        if (selma->old_share > 0)
            fxi_mapped_add(selma->old.field, selma->old.map, points[n], selma->old_share, values);
    }
}

/* One step of a flow, as a map needs it. */
typedef struct fxi_map_flow {
    fx_advect *advect;
    const fx_grid *velocity;
    const fx_grid *midway; /* the velocity half a step back along each trace */
    float dt;
    fx_grid *map; /* being written */
} fxi_map_flow;

/* Fills the tiles that `midway` has. */
static fx_status fxi_find_midway(fx_advect *advect, const fx_grid *velocity, float dt, fx_grid *midway,
                                 fx_error *error) {
    for (int axis = 0; axis < 3; axis++)
        fxi_grid_set_background(midway, axis, velocity->desc.background[axis]);
    advect->desc.scheme = FX_ADVECT_SEMI_LAGRANGIAN;
    const fx_status status = fxi_advect_tiles(advect, velocity, velocity, dt / 2, midway, error);
    advect->desc.scheme = FX_ADVECT_MACCORMACK;
    return status;
}

/* Adds this step's own trace to a map that has been carried along it. */
static void fxi_extend_map_tile(void *user, size_t tile, int worker) {
    const fxi_map_flow *flow = (const fxi_map_flow *)user;
    const uint64_t key = flow->map->tiles.keys[tile];
    const fx_cells part = fxi_tile_part(key, flow->map->range);
    for (int axis = 0; axis < 3; axis++) {
        const fxi_view map = fxi_grid_tile(flow->map, axis, tile);
        const fxi_view u = fxi_grid_halo(flow->midway, axis, key, fxi_upper_side(axis),
                                         fxi_scratch_of(&flow->advect->scratch, worker));
        FXI_EACH_VECTOR(part) {
            const fxi_wide both = fxi_add(fxi_get(u, i, j, k), fxi_get(fxi_shifted(u, axis, 1), i, j, k));
            fxi_put(map, &part, i, j, k, fxi_madd(fxi_get(map, i, j, k), both, fxi_splat(-flow->dt / 2)));
        }
    }
}

/* MacCormack takes the plain velocity: its correction bends the trace already, and would do so twice. */
static fx_status fxi_carry_map(fxi_map_flow flow, const fx_grid *map, fx_grid *result, fx_error *error) {
    flow.map = result;
    FXI_TRY(fxi_advect_tiles(flow.advect, map, flow.velocity, flow.dt, result, error));
    fx_parallel_for(&flow.advect->desc.host, result->tiles.count, fxi_extend_map_tile, &flow);
    return FX_OK;
}

static void fxi_map_stretch_tile(void *user, size_t tile, int worker) {
    const fxi_selma_pass *pass = (const fxi_selma_pass *)user;
    const uint64_t key = pass->grid->tiles.keys[tile];
    const uint32_t sides = FX_WALL_X_HI | FX_WALL_Y_HI | FX_WALL_Z_HI;
    fxi_wide most = fxi_zero();
    for (int channel = 0; channel < 3; channel++) {
        const fxi_view map =
            fxi_grid_halo(pass->grid, channel, key, sides, fxi_scratch_of(&pass->selma->scratch, worker));
        for (int axis = 0; axis < 3; axis++) {
            fx_cells pairs = pass->grid->range;
            pairs.hi[axis]--;
            const fx_cells part = fxi_tile_part(key, pairs);
            FXI_EACH_VECTOR(part) {
                const fxi_wide change =
                    fxi_abs(fxi_sub(fxi_get(fxi_shifted(map, axis, 1), i, j, k), fxi_get(map, i, j, k)));
                most = fxi_max(fxi_where(fxi_within(i, part.lo[0], part.hi[0]), change), most);
            }
        }
    }
    ((fxi_tally *)pass->selma->tallies.data)[tile] = fxi_tally_of(fxi_zero(), most);
}

static void fxi_bake_tile(void *user, size_t tile, int worker) {
    const fxi_selma_pass *pass = (const fxi_selma_pass *)user;
    const fxi_traces traces = fxi_traces_of(&pass->grid->desc.domain, pass->grid->tiles.keys[tile],
                                            fxi_scratch_of(&pass->selma->scratch, worker));
    fxi_traces_move(&traces, &traces, pass->selma->young.next_map, 1);
    fxi_traces_read(&traces, pass->selma->young.field, pass->grid, tile);
}

/* Into the old pair, which no longer shows. */
static fx_status fxi_selma_bake(fx_selma *selma, fx_error *error) {
    const fx_domain *domain = &selma->desc.domain;
    fxi_selma_pass pass = {selma, selma->old.field};
    fxi_keyset_clear(&selma->tiles);
    FXI_TRY(fxi_keyset_add_all(&selma->desc.host, &selma->tiles, &selma->young.field->tiles, error));
    FXI_TRY(fxi_tiles_add(
        &selma->desc.host, &selma->tiles,
        fx_domain_cells(&pass.grid->desc.domain, fxi_cells_bounds(domain->cells, domain->cell_size)), error));
    FXI_TRY(fxi_grid_retile(pass.grid, &selma->tiles, error));
    fx_parallel_for(&selma->desc.host, pass.grid->tiles.count, fxi_bake_tile, &pass);
    fx_grid *map = selma->old.next_map;
    for (size_t tile = 0; tile < map->tiles.count; tile++)
        fxi_grid_fill_tile(map, tile, map->desc.background);
    return FX_OK;
}

static fxi_mapped fxi_mapped_stepped(fxi_mapped mapped) {
    const fxi_mapped stepped = {mapped.field, mapped.next_map, mapped.map};
    return stepped;
}

FX_LINKAGE fx_status fx_selma_step(fx_selma *selma, const fx_grid *velocity, float dt,
                                   fx_selma_report *report, fx_error *error) {
    FXI_NEED(selma);
    FXI_TRY(fxi_need_grid("velocity", velocity, &selma->desc.domain, 3, true, error));
    FXI_TRY(fxi_need_range("dt", &dt, 0, FXI_HUGE, error));
    const fx_host *host = &selma->desc.host;
    const size_t tiles = selma->young.map->tiles.count;
    const float old_share = dt < selma->desc.fade ? fx_maxf(selma->old_share - dt / selma->desc.fade, 0) : 0;
    FXI_TRY(fxi_scratch_reserve(host, &selma->scratch, FXI_TRACES_FLOATS, error));
    FXI_TRY(fxi_reserve(host, &selma->tallies, tiles, sizeof(fxi_tally), error));
    const fxi_map_flow flow = {selma->advect, velocity, selma->midway, dt, NULL};
    FXI_TRY(fxi_need_finite_grid("velocity", host, &selma->advect->survey, velocity, error));
    FXI_TRY(fxi_find_midway(selma->advect, velocity, dt, selma->midway, error));
    FXI_TRY(fxi_carry_map(flow, selma->young.map, selma->young.next_map, error));
    if (old_share > 0) FXI_TRY(fxi_carry_map(flow, selma->old.map, selma->old.next_map, error));
    fxi_selma_pass pass = {selma, selma->young.next_map};
    fx_parallel_for(host, tiles, fxi_map_stretch_tile, &pass);
    const float stretch =
        fxi_total((const fxi_tally *)selma->tallies.data, tiles).most / selma->desc.domain.cell_size;
    const fx_selma_report done = {stretch, old_share == 0 && stretch > selma->desc.max_stretch};
    if (done.baked) FXI_TRY(fxi_selma_bake(selma, error));

    const fxi_mapped young = fxi_mapped_stepped(selma->young), old = fxi_mapped_stepped(selma->old);
    selma->young = done.baked ? old : young;
    selma->old = done.baked ? young : old;
    selma->old_share = done.baked ? 1 : old_share;
    if (report) *report = done;
    return FX_OK;
}

FX_LINKAGE fx_selma_desc fx_selma_defaults(void) {
    fx_selma_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.max_stretch = 4;
    desc.fade = 0.25f;
    return desc;
}

static fx_status fxi_selma_make_grid(const fx_selma *selma, bool staggered, fx_grid **grid, fx_error *error) {
    FXI_TRY(fxi_grid_create_sparse(&selma->desc.host, &selma->desc.domain, 3, staggered, 0, grid, error));
    return fx_grid_activate(*grid, (*grid)->range, error);
}

static fx_status fxi_selma_build(fx_selma *selma, const fx_grid *field, fx_error *error) {
    fx_advect_desc stage = fx_advect_defaults();
    fx_grid_desc copy = field->desc;
    stage.host = copy.host = selma->desc.host;
    copy.storage = FX_STORAGE_SPARSE;
    FXI_TRY(fx_advect_create(&stage, &selma->advect, error));
    FXI_TRY(fxi_need_finite_grid("field", &stage.host, &selma->advect->survey, field, error));
    FXI_TRY(fxi_selma_make_grid(selma, true, &selma->midway, error));
    for (int pair = 0; pair < 2; pair++) {
        fxi_mapped *mapped = pair ? &selma->old : &selma->young;
        FXI_TRY(fx_grid_create(&copy, &mapped->field, error));
        FXI_TRY(fxi_selma_make_grid(selma, false, &mapped->map, error));
        FXI_TRY(fxi_selma_make_grid(selma, false, &mapped->next_map, error));
    }
    return fxi_grid_copy(field, selma->young.field, error);
}

FX_LINKAGE fx_status fx_selma_create(const fx_selma_desc *desc, fx_selma **selma, fx_error *error) {
    FXI_NEED(selma);
    *selma = NULL;
    FXI_NEED_DEFAULTS(desc, fx_selma_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_TRY(fxi_need_domain(&desc->domain, error));
    FXI_NEED(desc->field);
    FXI_TRY(fxi_need_grid("field", desc->field, &desc->field->desc.domain, desc->field->desc.channels, false,
                          error));
    FXI_TRY(fxi_need_origin("field", desc->field, &desc->domain, error));
    FXI_NEED_POSITIVE(desc, max_stretch);
    FXI_NEED_RANGE(desc, fade, 0, FXI_HUGE);
    fx_selma *made;
    FXI_NEW(&desc->host, made, fx_selma, 1);
    made->desc = *desc;
    made->desc.field = NULL;
    fx_status status = fxi_selma_build(made, desc->field, error);
    if (status == FX_OK) *selma = made;
    if (status != FX_OK) fx_selma_destroy(made);
    return status;
}

FX_LINKAGE void fx_selma_destroy(fx_selma *selma) {
    if (!selma) return;
    const fx_host *host = &selma->desc.host;
    fx_grid *grids[] = {selma->young.field, selma->young.map,    selma->young.next_map, selma->old.field,
                        selma->old.map,     selma->old.next_map, selma->midway};
    for (int g = 0; g < 7; g++) fx_grid_destroy(grids[g]);
    fx_advect_destroy(selma->advect);
    fxi_keyset_free(host, &selma->tiles);
    fxi_buffer_free(host, &selma->tallies);
    fxi_buffer_free(host, &selma->scratch.buffer);
    fxi_release(host, selma);
}

/* Loading makes *selma, which the caller must destroy even after a failure. */
static fx_status fxi_archive_selma(fxi_archive *archive, fx_selma **selma) {
    fx_selma_desc desc = archive->loading ? fx_selma_defaults() : (*selma)->desc;
    fx_grid *field = archive->loading ? NULL : (*selma)->young.field;
    fxi_archive_section(archive, "DESC");
    fxi_archive_domain(archive, &desc.domain);
    FXI_ARCHIVE_32(archive, desc.max_stretch);
    FXI_ARCHIVE_32(archive, desc.fade);
    fx_status status = fxi_archive_grid(archive, &field);
    desc.field = field;
    desc.host = archive->host;
    if (status == FX_OK) status = fxi_archive_expect_cells(archive, desc.domain.cells);
    if (archive->loading && status == FX_OK) status = fx_selma_create(&desc, selma, archive->error);
    if (archive->loading) fx_grid_destroy(field);
    FXI_TRY(status);
    FXI_TRY(fxi_archive_cells(archive, (*selma)->young.map));
    fxi_archive_section(archive, "FADE");
    fxi_archive_amount(archive, &(*selma)->old_share, 1);
    if ((*selma)->old_share == 0) return FX_OK;
    FXI_TRY(fxi_archive_cells(archive, (*selma)->old.field));
    return fxi_archive_cells(archive, (*selma)->old.map);
}

FX_LINKAGE fx_status fx_selma_save(const fx_selma *selma, const fx_stream *stream, fx_error *error) {
    FXI_NEED(selma);
    fxi_archive archive;
    fx_selma *saved = (fx_selma *)selma;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "SELM", &selma->desc.host, error));
    return fxi_archive_close(&archive, fxi_archive_selma(&archive, &saved));
}

FX_LINKAGE fx_status fx_selma_load(const fx_stream *stream, const fx_host *host, fx_selma **selma,
                                   fx_error *error) {
    FXI_NEED(selma);
    *selma = NULL;
    fxi_archive archive;
    fx_selma *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "SELM", host, error));
    fx_status status = fxi_archive_close(&archive, fxi_archive_selma(&archive, &loaded));
    if (status == FX_OK) *selma = loaded;
    if (status != FX_OK) fx_selma_destroy(loaded);
    return status;
}

/* ==== 9 Wavelet turbulence ============================================================================ */

enum {
    FXI_TEXTURE,      /* coarse, m: from each centre to its place in the noise */
    FXI_NEXT_TEXTURE, /* that, after this step's resets */
    FXI_GUIDE,        /* that before them, and then the noise's amplitude in m/s */
    FXI_SHRUNK,       /* a fine channel's mean over each coarse cell */
    FXI_GAINS,        /* the share of it to take away, and what to add */
    FXI_FINE_VELOCITY,
    FXI_WAVELET_GRIDS
};

struct fx_wavelet {
    fx_wavelet_desc desc;
    fx_domain fine;
    float *noise;
    fx_grid *grids[FXI_WAVELET_GRIDS];
    fx_grid *now[FX_FIELD_LIMIT], *next[FX_FIELD_LIMIT], *between[FX_FIELD_LIMIT];
    fx_advect *advect;
    fxi_reach reach;
    fxi_keyset tiles, coarse_tiles;
    fxi_buffer tallies;
};

typedef struct fxi_wavelet_step {
    fx_wavelet *wavelet;
    const fx_grid *velocity, *const *fields;
    const fx_scene *scene;
    float dt;
    int field, channel; /* that a loop is working on */
    fx_wavelet_report report;
} fxi_wavelet_step;

static float *fxi_wavelet_scratch(const fxi_wavelet_step *step, int worker) {
    return fxi_scratch_of(&step->wavelet->advect->scratch, worker);
}

/* ---- The noise tile ---- */

/* Three noises side by side, four floats a sample. A row goes on past its end, so that it reads whole. */
#define FXI_NOISE_SIDE 64
#define FXI_NOISE_SAMPLES (FXI_NOISE_SIDE * FXI_NOISE_SIDE * FXI_NOISE_SIDE)
#define FXI_NOISE_ROW (4 * (FXI_NOISE_SIDE + 4))

/* Leaves in one periodic line only what a line of half as many samples can hold (Cook and DeRose). */
static void fxi_keep_coarse_band(float *line, int stride) {
    static const float analysis[16] = {0.655340f,  0.033979f,  -0.243780f, -0.025936f, 0.103311f,  0.011655f,
                                       -0.044412f, -0.005040f, 0.019120f,  0.002172f,  -0.008233f, -0.000938f,
                                       0.003545f,  0.000410f,  -0.001528f, 0.000334f};
    enum { HALF = FXI_NOISE_SIDE / 2, WRAP = FXI_NOISE_SIDE - 1 };
    float coarse[HALF] = {0};
    for (int n = 0; n < HALF; n++) {
        for (int tap = 0; tap < 16; tap++)
            coarse[n] += analysis[tap] * (line[((2 * n + FXI_NOISE_SIDE - tap) & WRAP) * stride] +
                                          line[((2 * n + 1 + tap) & WRAP) * stride]);
    }
    for (int n = 0; n < FXI_NOISE_SIDE; n++)
        line[n * stride] = 0.75f * coarse[n / 2] + 0.25f * coarse[(n / 2 + (n % 2 ? 1 : HALF - 1)) % HALF];
}

/* White noise less its coarse band. `band` is scratch for FXI_NOISE_SAMPLES. */
static void fxi_make_noise(uint32_t seed, float *band, float *noise) {
    const int side = FXI_NOISE_SIDE, strides[3] = {1, side, side * side};
    for (int n = 0; n < FXI_NOISE_SAMPLES; n++) band[n] = fx_random(seed, (uint64_t)n) - 0.5f;
    for (int axis = 0; axis < 3; axis++) {
        for (int n = 0; n < side * side; n++)
            fxi_keep_coarse_band(band + n % side * strides[(axis + 1) % 3] +
                                     n / side * strides[(axis + 2) % 3],
                                 strides[axis]);
    }
    for (int n = 0; n < FXI_NOISE_SAMPLES; n++) band[n] = fx_random(seed, (uint64_t)n) - 0.5f - band[n];
    /* Even and odd samples differ in variance, so a copy is added an odd way off. */
    const fx_cells all = fxi_cells(0, 0, 0, side + 4, side, side);
    const int off = side / 2 + 1;
    FXI_EACH_CELL(all) {
        noise[4 * i + FXI_NOISE_ROW * (j + side * k)] =
            band[i % side + side * (j + side * k)] +
            band[(i + off) % side + side * ((j + off) % side + side * ((k + off) % side))];
    }
}

/* A quadratic B-spline's three weights and their slopes along one axis, for each lane. */
typedef struct fxi_spline {
    int32_t first[FXI_LANES];
    float weights[3][FXI_LANES], slopes[3][FXI_LANES];
} fxi_spline;

FXI_KERNEL void fxi_spline_at(fxi_wide x, fxi_spline *spline) {
    x = fxi_clamp(x, -1e9f, 1e9f);
    const fxi_ints whole = fxi_floor(x), first = fxi_and(whole, fxi_int_splat(FXI_NOISE_SIDE - 1));
    const fxi_wide t = fxi_sub(x, fxi_to_floats(whole)), s = fxi_sub(fxi_splat(1), t);
    memcpy(spline->first, &first, sizeof first);
    fxi_store(spline->weights[0], fxi_scale(fxi_mul(s, s), 0.5f));
    fxi_store(spline->weights[1], fxi_madd(fxi_splat(0.5f), s, t));
    fxi_store(spline->weights[2], fxi_scale(fxi_mul(t, t), 0.5f));
    fxi_store(spline->slopes[0], fxi_sub(t, fxi_splat(1)));
    fxi_store(spline->slopes[1], fxi_sub(s, t));
    fxi_store(spline->slopes[2], t);
}

/* One lane's curl. The vectors run along a row of the tile, over three samples of all three noises. */
FXI_KERNEL fx_vec3 fxi_noise_curl(const float *noise, const fxi_spline *x, const fxi_spline *y,
                                  const fxi_spline *z, int l) {
    float value[16], along_y[16], along_z[16];
    for (int at = 0; at < 12; at += FXI_LANES) {
        fxi_wide sum = fxi_zero(), dy = fxi_zero(), dz = fxi_zero();
        for (int k = 0; k < 3; k++) {
            const float *plane = noise + at + 4 * x->first[l] +
                                 ((z->first[l] + k) & (FXI_NOISE_SIDE - 1)) * FXI_NOISE_SIDE * FXI_NOISE_ROW;
            const fxi_wide a = fxi_load(plane + y->first[l] * FXI_NOISE_ROW),
                           b = fxi_load(plane + ((y->first[l] + 1) & (FXI_NOISE_SIDE - 1)) * FXI_NOISE_ROW),
                           c = fxi_load(plane + ((y->first[l] + 2) & (FXI_NOISE_SIDE - 1)) * FXI_NOISE_ROW);
            const fxi_wide level =
                fxi_madd(fxi_madd(fxi_scale(a, y->weights[0][l]), b, fxi_splat(y->weights[1][l])), c,
                         fxi_splat(y->weights[2][l]));
            const fxi_wide slope =
                fxi_madd(fxi_madd(fxi_scale(a, y->slopes[0][l]), b, fxi_splat(y->slopes[1][l])), c,
                         fxi_splat(y->slopes[2][l]));
            sum = fxi_madd(sum, level, fxi_splat(z->weights[k][l]));
            dy = fxi_madd(dy, slope, fxi_splat(z->weights[k][l]));
            dz = fxi_madd(dz, level, fxi_splat(z->slopes[k][l]));
        }
        fxi_store(value + at, sum);
        fxi_store(along_y + at, dy);
        fxi_store(along_z + at, dz);
    }
    fx_vec3 curl = {0, 0, 0};
    for (int i = 0; i < 3; i++) {
        const float weight = x->weights[i][l], slope = x->slopes[i][l];
        curl.x += weight * (along_y[4 * i + 2] - along_z[4 * i + 1]);
        curl.y += weight * along_z[4 * i] - slope * value[4 * i + 2];
        curl.z += slope * value[4 * i + 1] - weight * along_y[4 * i];
    }
    return curl;
}

/* At points in samples, for the lanes whose bits are set; the others get 0. */
static fxi_wide3 fxi_wavelet_noise(const float *noise, const fxi_wide3 *p, float frequency, uint32_t lanes) {
    fxi_spline x, y, z;
    float curls[3][FXI_LANES] = {{0}};
    fxi_spline_at(fxi_scale(p->x, frequency), &x);
    fxi_spline_at(fxi_scale(p->y, frequency), &y);
    fxi_spline_at(fxi_scale(p->z, frequency), &z);
    for (; lanes; lanes &= lanes - 1) {
        const int l = fxi_lowest_bit(lanes);
        const fx_vec3 curl = fxi_noise_curl(noise, &x, &y, &z, l);
        curls[0][l] = curl.x;
        curls[1][l] = curl.y;
        curls[2][l] = curl.z;
    }
    return fxi_w3(fxi_load(curls[0]), fxi_load(curls[1]), fxi_load(curls[2]));
}

/* Scales the tile so that its curl has a root mean square of 1. */
static void fxi_normalise_noise(float *noise) {
    const int count = 8192;
    double sum = 0;
    for (int n = 0; n < count; n++) {
        const uint64_t id = (uint64_t)n;
        const fxi_wide3 p = fxi_splat3(fx_v3(fx_random(1, id), fx_random(2, id), fx_random(3, id)));
        const fxi_wide3 curl = fxi_wavelet_noise(noise, &p, FXI_NOISE_SIDE, 1);
        sum += (double)fx_v3_dot(fxi_lane3(&curl, 0), fxi_lane3(&curl, 0));
    }
    const float scale = sum > 0 ? (float)sqrt(count / sum) : 0;
    for (int n = 0; n < FXI_NOISE_ROW * FXI_NOISE_SIDE * FXI_NOISE_SIDE; n++) noise[n] *= scale;
}

/* In 2D, only the potential across the plane swirls within it. */
static fx_status fxi_wavelet_make_noise(fx_wavelet *wavelet, fx_error *error) {
    const fx_wavelet_desc *desc = &wavelet->desc;
    float *band;
    FXI_NEW(&desc->host, wavelet->noise, float, FXI_NOISE_ROW *FXI_NOISE_SIDE *FXI_NOISE_SIDE);
    FXI_NEW(&desc->host, band, float, FXI_NOISE_SAMPLES);
    for (int axis = 0; axis < 3; axis++) {
        if (fxi_is_flat(&desc->domain, (axis + 1) % 3) || fxi_is_flat(&desc->domain, (axis + 2) % 3))
            continue;
        fxi_make_noise(3 * desc->seed + (uint32_t)axis, band, wavelet->noise + axis);
    }
    fxi_release(&desc->host, band);
    fxi_normalise_noise(wavelet->noise);
    return FX_OK;
}

/* ---- On the coarse grid: texture and energy ---- */

static void fxi_carry_texture_tile(void *user, size_t tile, int worker) {
    const fxi_wavelet_step *step = (const fxi_wavelet_step *)user;
    fx_grid *const *grids = step->wavelet->grids;
    const fx_flow_step flow = {step->velocity, step->dt};
    float *scratch = fxi_wavelet_scratch(step, worker);
    const fxi_traces traces =
        fxi_traces_of(&step->wavelet->desc.domain, grids[FXI_GUIDE]->tiles.keys[tile], scratch);
    fxi_traces_step_back(&traces, &flow, scratch + FXI_TRACES_FLOATS);
    fxi_traces_move(&traces, &traces, grids[FXI_TEXTURE], 1);
    fxi_traces_keep(&traces, grids[FXI_GUIDE], tile);
}

/* Whether all roots of z^3 + a z^2 + b z + c are smaller than 2, by Jury's test, which needs no roots. */
FXI_INLINE bool fxi_roots_under_two(float a, float b, float c) {
    a /= 2;
    b /= 4;
    c /= 8;
    return fabsf(a + c) < 1 + b && fabsf(b - a * c) < 1 - c * c;
}

/* Whether all eigenvalues of the texture's Jacobian have sizes between 1/2 and 2. Beside a side of the domain,
   or in 2D, the differences are one-sided or 0. */
static bool fxi_texture_holds(const fxi_view *texture, const fx_cells *domain, float h, int32_t i, int32_t j,
                              int32_t k) {
    fx_vec3 columns[3];
    for (int axis = 0; axis < 3; axis++) {
        const int32_t at = axis == 0   ? i
                           : axis == 1 ? j
                                       : k,
                      back = at > domain->lo[axis], on = at + 1 < domain->hi[axis];
        float change[3];
        for (int c = 0; c < 3; c++)
            change[c] = *fxi_at(fxi_shifted(texture[c], axis, on), i, j, k) -
                        *fxi_at(fxi_shifted(texture[c], axis, -back), i, j, k);
        columns[axis] = fx_v3_madd(fxi_unit_axis(axis), fx_v3(change[0], change[1], change[2]),
                                   1 / (h * (float)fxi_maxi(back + on, 1)));
    }
    const fx_vec3 x = columns[0], y = columns[1], z = columns[2];
    const float trace = x.x + y.y + z.z, determinant = fx_v3_dot(x, fx_v3_cross(y, z));
    const float minors = x.x * y.y - x.y * y.x + y.y * z.z - y.z * z.y + z.z * x.x - z.x * x.z;
    return determinant > 0.125f && fxi_roots_under_two(-trace, minors, -determinant) &&
           fxi_roots_under_two(-minors / determinant, trace / determinant, -1 / determinant);
}

enum { FXI_ENERGY_LAYERS = 4, FXI_ENERGY_HALO = FXI_ENERGY_LAYERS + 3 };
#define FXI_ENERGY_FLOATS 16384 /* room for a tile with that halo and one more */
#define FXI_UNKNOWN (-1.0f)

static bool fxi_in_solid(const fx_scene *scene, float time, fx_vec3 p, float reach) {
    float distance = 1;
    for (size_t c = 0; c < scene->collider_count && distance >= 0; c++)
        fx_region_distance(&scene->colliders[c].region, time, &p, 1, reach, &distance);
    return distance < 0;
}

static bool fxi_solids_touch(const fx_scene *scene, float time, fx_bounds box) {
    for (size_t c = 0; c < scene->collider_count; c++) {
        const fxi_placed placed = fxi_place(&scene->colliders[c].region, time);
        if (fxi_placed_may_touch(&placed, box)) return true;
    }
    return false;
}

/* u^2 / 2 round a tile. It is unknown in solids, and where the velocity is just its background, as it is past
   the domain's sides and where a cache has none. */
static void fxi_read_energy(const fxi_wavelet_step *step, uint64_t key, float *energy, float *spare) {
    const fx_grid *velocity = step->velocity;
    const fx_domain *domain = &velocity->desc.domain;
    const fx_cells box = fxi_cells_grow(fxi_tile_cells(key), FXI_ENERGY_HALO),
                   local = fxi_cells_relative(box, box);
    const bool near_solids =
        fxi_solids_touch(step->scene, step->dt, fxi_cells_bounds(box, domain->cell_size));
    const size_t count = (size_t)fxi_cells_count(box);
    float *known = spare + FXI_ENERGY_FLOATS;
    fxi_fill(energy, count, 0);
    fxi_fill(known, count, 0);
    for (int axis = 0; axis < 3; axis++) {
        fx_cells faces = box;
        faces.hi[axis]++;
        const fxi_view lower = fxi_grid_window(velocity, axis, faces, spare, true),
                       upper = fxi_shifted(lower, axis, velocity->desc.staggered);
        size_t n = 0;
        FXI_EACH_CELL(local) {
            const float u = (*fxi_at(lower, i, j, k) + *fxi_at(upper, i, j, k)) / 2;
            known[n] += fabsf(u - velocity->desc.background[axis]);
            energy[n++] += u * u / 2;
        }
    }
    FXI_EACH_CELL(box) {
        const bool unknown =
            *known++ == 0 || !fxi_cells_contain(domain->cells, i, j, k) ||
            (near_solids &&
             fxi_in_solid(step->scene, step->dt, fx_domain_centre(domain, i, j, k), domain->cell_size));
        if (unknown) *energy = FXI_UNKNOWN;
        energy++;
    }
}

/* Fills unknown cells from their neighbours, a layer at a time, so that the edge of a solid is no eddy. */
static void fxi_extend_energy(float *energy, size_t count, float *spare) {
    for (int layer = 1; layer <= FXI_ENERGY_LAYERS; layer++) {
        const fx_cells inner = fxi_cells_grow(fxi_whole_tile(), FXI_ENERGY_HALO - layer);
        const fxi_view before = fxi_tile_in_box(spare, FXI_ENERGY_HALO),
                       after = fxi_tile_in_box(energy, FXI_ENERGY_HALO);
        memcpy(spare, energy, count * sizeof *energy);
        FXI_EACH_CELL(inner) {
            if (*fxi_at(before, i, j, k) >= 0) continue;
            float sum = 0, known = 0;
            for (int n = 0; n < 6; n++) {
                const float beside = *fxi_at(fxi_shifted(before, n / 2, n % 2 ? 1 : -1), i, j, k);
                sum += fx_maxf(beside, 0);
                known += beside >= 0 ? 1.0f : 0.0f;
            }
            if (known > 0) *fxi_at(after, i, j, k) = sum / known;
        }
    }
    for (size_t n = 0; n < count; n++) energy[n] = fx_maxf(energy[n], 0);
}

/* The energy's top band is what a half-band filter takes from it. Unlike down- and upsampling, that does not
   depend on which cells are even. */
static void fxi_amplitude_tile(void *user, size_t tile, int worker) {
    static const float half_band[4] = {0.5f, 9.0f / 32, 0, -1.0f / 32};
    const fxi_wavelet_step *step = (const fxi_wavelet_step *)user;
    const fx_wavelet_desc *desc = &step->wavelet->desc;
    const fx_grid *guide = step->wavelet->grids[FXI_GUIDE];
    const fx_cells box = fxi_cells_grow(fxi_whole_tile(), FXI_ENERGY_HALO),
                   part = fxi_tile_part(guide->tiles.keys[tile], guide->range);
    const size_t count = (size_t)fxi_cells_count(box);
    float *energy = fxi_wavelet_scratch(step, worker), *smooth = energy + FXI_ENERGY_FLOATS;
    fxi_read_energy(step, guide->tiles.keys[tile], energy, smooth);
    fxi_extend_energy(energy, count, smooth);
    memcpy(smooth, energy, count * sizeof *energy);
    fxi_filter_box(smooth, box, half_band, 3, smooth + FXI_ENERGY_FLOATS);
    FXI_EACH_VECTOR(part) {
        const fxi_wide all = fxi_get(fxi_tile_in_box(energy, FXI_ENERGY_HALO), i, j, k);
        const fxi_wide top =
            fxi_abs(fxi_sub(all, fxi_get(fxi_tile_in_box(smooth, FXI_ENERGY_HALO), i, j, k)));
        const fxi_wide from_eddies =
            fxi_scale(fxi_sqrt(fxi_scale(top, 2)), desc->strength * FXI_KOLMOGOROV / 2);
        fxi_put(fxi_grid_tile(guide, 3, tile), &part, i, j, k,
                fxi_madd(from_eddies, fxi_sqrt(fxi_scale(all, 2)), fxi_splat(desc->speed_strength)));
    }
}

static void fxi_reset_texture_tile(void *user, size_t tile, int worker) {
    const fxi_wavelet_step *step = (const fxi_wavelet_step *)user;
    fx_grid *const *grids = step->wavelet->grids;
    const fx_domain *domain = &step->wavelet->desc.domain;
    const uint64_t key = grids[FXI_GUIDE]->tiles.keys[tile];
    const fx_cells part = fxi_tile_part(key, domain->cells);
    fx_cells known = fxi_cells_relative(domain->cells, fxi_tile_cells(key));
    fxi_view texture[3];
    fxi_tally resets = {0, 0};
    for (int axis = 0; axis < 3; axis++) {
        texture[axis] = fxi_grid_halo(grids[FXI_GUIDE], axis, key, FX_WALL_ALL,
                                      fxi_wavelet_scratch(step, worker) + axis * FXI_HALO_FLOATS);
        if (fxi_keyset_find(&grids[FXI_GUIDE]->tiles, fxi_key_step(key, axis, -1)) == FXI_NONE)
            known.lo[axis] = part.lo[axis];
        if (fxi_keyset_find(&grids[FXI_GUIDE]->tiles, fxi_key_step(key, axis, 1)) == FXI_NONE)
            known.hi[axis] = part.hi[axis];
    }
    FXI_EACH_CELL(part) {
        const bool holds = fxi_texture_holds(texture, &known, domain->cell_size, i, j, k);
        for (int axis = 0; axis < 3; axis++)
            *fxi_at(fxi_grid_tile(grids[FXI_NEXT_TEXTURE], axis, tile), i, j, k) =
                holds ? *fxi_at(texture[axis], i, j, k) : 0;
        if (!holds) *fxi_at(fxi_grid_tile(grids[FXI_GUIDE], 3, tile), i, j, k) = 0;
        resets.sum += !holds;
    }
    ((fxi_tally *)step->wavelet->tallies.data)[tile] = resets;
}

static fx_status fxi_wavelet_guide(fxi_wavelet_step *step, fx_error *error) {
    fx_wavelet *wavelet = step->wavelet;
    const fx_host *host = &wavelet->desc.host;
    const size_t tiles = wavelet->coarse_tiles.count;
    for (int g = FXI_NEXT_TEXTURE; g <= FXI_GAINS; g++)
        FXI_TRY(fxi_grid_retile(wavelet->grids[g], &wavelet->coarse_tiles, error));
    FXI_TRY(fxi_reserve(host, &wavelet->tallies, tiles, sizeof(fxi_tally), error));
    fx_parallel_for(host, tiles, fxi_carry_texture_tile, step);
    fx_parallel_for(host, tiles, fxi_amplitude_tile, step);
    fx_parallel_for(host, tiles, fxi_reset_texture_tile, step);
    step->report.resets = (size_t)fxi_total((const fxi_tally *)wavelet->tallies.data, tiles).sum;
    return FX_OK;
}

/* ---- On the fine grid: velocity and advection ---- */

/* Makes a tile's values 0 inside the colliders. */
FXI_PRIVATE void fxi_clear_solids(const fx_scene *scene, float time, const fx_domain *domain, uint64_t key,
                                  const fxi_view *values, int count) {
    const float h = domain->cell_size;
    const fx_cells tile = fxi_tile_cells(key), part = fxi_tile_part(key, domain->cells);
    for (size_t c = 0; c < scene->collider_count; c++) {
        const fxi_placed placed = fxi_place(&scene->colliders[c].region, time);
        if (!fxi_placed_may_touch(&placed, fxi_cells_bounds(tile, h))) continue;
        FXI_EACH_VECTOR(part) {
            const fxi_wide3 p = fxi_row_positions(tile, h, 0.5f, i, j, k);
            const fxi_ints inside = fxi_less(fxi_placed_distance(&placed, &p, 0, FXI_LANES, h), fxi_zero());
            for (int n = 0; n < count; n++)
                fxi_store(fxi_at(values[n], i, j, k),
                          fxi_select(inside, fxi_zero(), fxi_get(values[n], i, j, k)));
        }
    }
}

/* The first octave has two samples of noise to a coarse cell, and the last no more than one to a fine cell. */
static void fxi_add_octaves(const fx_wavelet *wavelet, uint64_t key, const fxi_view *guide,
                            const fxi_view *velocity) {
    const fx_cells part = fxi_tile_part(key, wavelet->fine.cells), whole = fxi_whole_tile();
    FXI_EACH_VECTOR(part) {
        fxi_wide amplitude = fxi_get(guide[3], i, j, k);
        const uint32_t lanes = fxi_mask_bits(fxi_positive(amplitude));
        const fxi_wide3 p =
            fxi_carried(fxi_row_positions(fxi_tile_cells(key), wavelet->fine.cell_size, 0.5f, i, j, k),
                        fxi_get3(guide, i, j, k), 1);
        fxi_wide3 u = fxi_get3(velocity, i, j, k);
        for (int samples = 2; samples <= wavelet->desc.upscale && lanes; samples *= 2) {
            const fxi_wide3 noise =
                fxi_wavelet_noise(wavelet->noise, &p, (float)samples / wavelet->desc.domain.cell_size, lanes);
            u = fxi_w3(fxi_madd(u.x, noise.x, amplitude), fxi_madd(u.y, noise.y, amplitude),
                       fxi_madd(u.z, noise.z, amplitude));
            amplitude = fxi_scale(amplitude, FXI_KOLMOGOROV);
        }
        fxi_put3(velocity, &whole, i, j, k, u);
    }
}

/* The noise at a cell's centre serves its three lower faces. */
static void fxi_fine_velocity_tile(void *user, size_t tile, int worker) {
    const fxi_wavelet_step *step = (const fxi_wavelet_step *)user;
    const fx_wavelet *wavelet = step->wavelet;
    const fx_grid *fine = wavelet->grids[FXI_FINE_VELOCITY];
    const uint64_t key = fine->tiles.keys[tile];
    float *scratch = fxi_wavelet_scratch(step, worker);
    fxi_view views[7];
    for (int n = 0; n < 7; n++) {
        views[n] = fxi_packed_tile(scratch + FXI_MAGNIFY_FLOATS, n);
        fxi_magnify(n < 3 ? step->velocity : wavelet->grids[FXI_GUIDE], n < 3 ? n : n - 3, key,
                    wavelet->fine.cell_size, n < 3 ? n : -1, scratch, views[n]);
    }
    fxi_clear_solids(step->scene, step->dt, &wavelet->fine, key, &views[6], 1);
    fxi_add_octaves(wavelet, key, views + 3, views);
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells part = fxi_tile_part(key, fxi_channel_cells(fine, axis));
        FXI_EACH_VECTOR(part)
            fxi_put(fxi_grid_tile(fine, axis, tile), &part, i, j, k, fxi_get(views[axis], i, j, k));
    }
}

static fx_status fxi_wavelet_advect(fxi_wavelet_step *step, fx_error *error) {
    fx_wavelet *wavelet = step->wavelet;
    const fx_wavelet_desc *desc = &wavelet->desc;
    fx_grid *velocity = wavelet->grids[FXI_FINE_VELOCITY];
    float speed = 0;
    FXI_TRY(fxi_grid_retile(velocity, &wavelet->tiles, error));
    for (int axis = 0; axis < 3; axis++)
        fxi_grid_set_background(velocity, axis, step->velocity->desc.background[axis]);
    fx_parallel_for(&desc->host, wavelet->tiles.count, fxi_fine_velocity_tile, step);
    FXI_TRY(fxi_top_speed(&desc->host, &wavelet->advect->survey, velocity, &speed, error));
    const int wanted = fxi_floor_cell(speed * step->dt / (desc->cfl * wavelet->fine.cell_size)) + 1,
              substeps = fxi_mini(wanted, desc->max_substeps);
    step->report.substeps = substeps;
    step->report.substeps_capped = substeps < wanted;
    for (int n = 0; n < substeps; n++) {
        FXI_TRY(fxi_report_progress(&desc->host, (float)(n + 1) / (float)(substeps + 1), error));
        for (int f = 0; f < desc->field_count; f++) {
            if (n > 0) fxi_swap_grids(&wavelet->between[f], &wavelet->next[f]);
            FXI_TRY(fxi_grid_retile(wavelet->next[f], &wavelet->tiles, error));
            FXI_TRY(fxi_advect_tiles(wavelet->advect, n ? wavelet->between[f] : wavelet->now[f], velocity,
                                     step->dt / (float)substeps, wavelet->next[f], error));
        }
    }
    return FX_OK;
}

/* ---- Following the coarse fields ---- */

static void fxi_shrink_tile(void *user, size_t tile, int worker) {
    const fxi_wavelet_step *step = (const fxi_wavelet_step *)user;
    const fx_wavelet *wavelet = step->wavelet;
    const fx_grid *shrunk = wavelet->grids[FXI_SHRUNK];
    const fx_cells cells = fxi_tile_cells(shrunk->tiles.keys[tile]),
                   part = fxi_tile_part(shrunk->tiles.keys[tile], shrunk->range);
    const int32_t n = wavelet->desc.upscale, width = FXI_TILE_X * n;
    float *rows = fxi_wavelet_scratch(step, worker), count = 1;
    for (int axis = 0; axis < 3; axis++) count *= fxi_is_flat(&wavelet->fine, axis) ? 1 : (float)n;
    FXI_EACH_ROW(part) {
        const int32_t x = n * cells.lo[0], y = n * (cells.lo[1] + j), z = n * (cells.lo[2] + k);
        fx_grid_read(wavelet->next[step->field], step->channel, fxi_cells(x, y, z, x + width, y + n, z + n),
                     rows);
        for (int32_t at = width; at < width * n * n; at += FXI_LANES)
            fxi_store(rows + at % width, fxi_add(fxi_load(rows + at % width), fxi_load(rows + at)));
        for (int32_t i = part.lo[0]; i < part.hi[0]; i++) {
            float sum = 0;
            for (int32_t at = n * i; at < n * (i + 1); at++) sum += rows[at];
            *fxi_at(fxi_grid_tile(shrunk, 0, tile), i, j, k) = sum / count;
        }
    }
}

/* Where the fine field has too much, all of it is scaled down, which keeps its detail. Where it has too little,
   the coarse field fills in. Values below 0 can only be shifted. */
static void fxi_gains_tile(void *user, size_t tile, int worker) {
    static const float binomial[3] = {0.375f, 0.25f, 0.0625f};
    const fxi_wavelet_step *step = (const fxi_wavelet_step *)user;
    const fx_grid *gains = step->wavelet->grids[FXI_GAINS], *coarse = step->fields[step->field];
    const uint64_t key = gains->tiles.keys[tile];
    const fx_cells box = fxi_cells_grow(fxi_tile_cells(key), 2), part = fxi_tile_part(key, gains->range);
    float *wants = fxi_wavelet_scratch(step, worker), *haves = wants + FXI_DEEP_HALO_FLOATS;
    fx_grid_read(coarse, step->channel, box, wants);
    fx_grid_read(step->wavelet->grids[FXI_SHRUNK], 0, box, haves);
    fxi_filter_box(wants, box, binomial, 2, haves + FXI_DEEP_HALO_FLOATS);
    fxi_filter_box(haves, box, binomial, 2, haves + FXI_DEEP_HALO_FLOATS);
    FXI_EACH_CELL(part) {
        const float want = *fxi_at(fxi_tile_in_box(wants, 2), i, j, k),
                    have = *fxi_at(fxi_tile_in_box(haves, 2), i, j, k);
        const float own = *fxi_at(fxi_grid_find(coarse, step->channel, key), i, j, k);
        const bool signs = want < 0 || have < 0;
        *fxi_at(fxi_grid_tile(gains, 0, tile), i, j, k) = signs || have <= want ? 0 : 1 - want / have;
        *fxi_at(fxi_grid_tile(gains, 1, tile), i, j, k) = have == 0     ? own
                                                          : signs       ? want - have
                                                          : have < want ? own * (1 - have / want)
                                                                        : 0;
    }
}

static void fxi_apply_gains_tile(void *user, size_t tile, int worker) {
    const fxi_wavelet_step *step = (const fxi_wavelet_step *)user;
    const fx_wavelet *wavelet = step->wavelet;
    const uint64_t key = wavelet->tiles.keys[tile];
    const fx_cells part = fxi_tile_part(key, wavelet->fine.cells);
    const fxi_view values = fxi_grid_tile(wavelet->next[step->field], step->channel, tile);
    float *scratch = fxi_wavelet_scratch(step, worker);
    const fxi_view loss = fxi_packed_tile(scratch + FXI_MAGNIFY_FLOATS, 0),
                   gain = fxi_packed_tile(scratch + FXI_MAGNIFY_FLOATS, 1);
    fxi_magnify(wavelet->grids[FXI_GAINS], 0, key, wavelet->fine.cell_size, -1, scratch, loss);
    fxi_magnify(wavelet->grids[FXI_GAINS], 1, key, wavelet->fine.cell_size, -1, scratch, gain);
    FXI_EACH_VECTOR(part) {
        const fxi_wide kept = fxi_sub(fxi_splat(1), fxi_get(loss, i, j, k));
        fxi_put(values, &part, i, j, k, fxi_madd(fxi_get(gain, i, j, k), fxi_get(values, i, j, k), kept));
    }
}

static void fxi_clear_solids_tile(void *user, size_t tile, int worker) {
    const fxi_wavelet_step *step = (const fxi_wavelet_step *)user;
    const fx_grid *field = step->wavelet->next[step->field];
    fxi_view views[FX_CHANNEL_LIMIT];
    (void)worker;
    for (int channel = 0; channel < field->desc.channels; channel++)
        views[channel] = fxi_grid_tile(field, channel, tile);
    fxi_clear_solids(step->scene, step->dt, &step->wavelet->fine, field->tiles.keys[tile], views,
                     field->desc.channels);
}

static void fxi_wavelet_follow(fxi_wavelet_step *step) {
    const fx_wavelet *wavelet = step->wavelet;
    const fx_host *host = &wavelet->desc.host;
    for (step->field = 0; step->field < wavelet->desc.field_count; step->field++) {
        for (step->channel = 0; step->fields && step->channel < wavelet->desc.channels[step->field];
             step->channel++) {
            fx_parallel_for(host, wavelet->coarse_tiles.count, fxi_shrink_tile, step);
            fx_parallel_for(host, wavelet->coarse_tiles.count, fxi_gains_tile, step);
            fx_parallel_for(host, wavelet->tiles.count, fxi_apply_gains_tile, step);
        }
        if (step->scene->collider_count)
            fx_parallel_for(host, wavelet->tiles.count, fxi_clear_solids_tile, step);
    }
}

/* ---- The step ---- */

static fx_status fxi_wavelet_choose_tiles(fxi_wavelet_step *step, fx_error *error) {
    fx_wavelet *wavelet = step->wavelet;
    const fx_wavelet_desc *desc = &wavelet->desc;
    const fx_flow_step flow = {step->velocity, step->dt};
    const float scatter =
        desc->speed_strength + desc->strength * FXI_KOLMOGOROV / 4; /* typical of the noise */
    wavelet->reach.count = 0;
    for (int f = 0; f < desc->field_count; f++)
        FXI_TRY(fxi_reach_add(&desc->host, &wavelet->reach, wavelet->now[f], error));
    FXI_TRY(fxi_reach_carry(&desc->host, &wavelet->reach, &flow, scatter, error));
    for (int f = 0; step->fields && f < desc->field_count; f++)
        FXI_TRY(fxi_reach_add(&desc->host, &wavelet->reach, step->fields[f], error));
    FXI_TRY(fxi_reach_tiles(&desc->host, &wavelet->reach, &wavelet->fine, wavelet->fine.cell_size,
                            &wavelet->tiles, error));
    fxi_keyset_clear(&wavelet->coarse_tiles);
    for (size_t t = 0; t < wavelet->tiles.count; t++) {
        const fx_cells cells = fxi_cells_clip(fxi_tile_cells(wavelet->tiles.keys[t]), wavelet->fine.cells);
        const fx_bounds box =
            fx_bounds_grow(fxi_cells_bounds(cells, wavelet->fine.cell_size), desc->domain.cell_size / 2);
        FXI_TRY(
            fxi_tiles_add(&desc->host, &wavelet->coarse_tiles, fx_domain_cells(&desc->domain, box), error));
        step->report.cells += (size_t)fxi_cells_count(cells);
    }
    return FX_OK;
}

static fx_status fxi_need_wavelet_field(fx_wavelet *wavelet, const fx_grid *field, int index,
                                        fx_error *error) {
    FXI_TRY(fxi_need_grid("it", field, &wavelet->desc.domain, wavelet->desc.channels[index], false, error));
    FXI_TRY(fxi_need_background("its background", field, NULL, error));
    return fxi_need_finite_grid("it", &wavelet->desc.host, &wavelet->advect->survey, field, error);
}

static fx_status fxi_need_wavelet_step(const fxi_wavelet_step *step, fx_error *error) {
    fx_wavelet *wavelet = step->wavelet;
    const fx_grid *velocity = step->velocity;
    FXI_NEED(wavelet);
    FXI_NEED(velocity);
    FXI_NEED_RANGE(step, dt, 0, FXI_HUGE);
    FXI_TRY(fxi_need_grid("velocity", velocity, &wavelet->desc.domain, 3, velocity->desc.staggered, error));
    for (int f = 0; step->fields && f < wavelet->desc.field_count; f++)
        FXI_TRY(fxi_blame_item(fxi_need_wavelet_field(wavelet, step->fields[f], f, error), "fields",
                               (size_t)f, error));
    FXI_TRY(fxi_need_scene(step->scene, error));
    return fxi_need_finite_grid("velocity", &wavelet->desc.host, &wavelet->advect->survey, velocity, error);
}

FX_LINKAGE fx_status fx_wavelet_step(fx_wavelet *wavelet, const fx_grid *velocity,
                                     const fx_grid *const *fields, const fx_scene *scene, float dt,
                                     fx_wavelet_report *report, fx_error *error) {
    const fx_scene empty = fx_scene_defaults();
    fxi_wavelet_step step = {wavelet, velocity, fields, scene ? scene : &empty, dt, 0, 0, {0, false, 0, 0}};
    FXI_TRY(fxi_need_wavelet_step(&step, error));
    FXI_TRY(fxi_scratch_reserve(&wavelet->desc.host, &wavelet->advect->scratch, FXI_ADVECT_SCRATCH, error));
    FXI_TRY(fxi_wavelet_choose_tiles(&step, error));
    FXI_TRY(fxi_wavelet_guide(&step, error));
    FXI_TRY(fxi_wavelet_advect(&step, error));
    fxi_wavelet_follow(&step);
    fxi_swap_grids(&wavelet->grids[FXI_TEXTURE], &wavelet->grids[FXI_NEXT_TEXTURE]);
    for (int f = 0; f < wavelet->desc.field_count; f++) fxi_swap_grids(&wavelet->now[f], &wavelet->next[f]);
    if (report) *report = step.report;
    return FX_OK;
}

/* ---- Making and saving ---- */

FX_LINKAGE fx_wavelet_desc fx_wavelet_defaults(void) {
    fx_wavelet_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.upscale = 2;
    desc.field_count = 1;
    for (int f = 0; f < FX_FIELD_LIMIT; f++) desc.channels[f] = 1;
    desc.strength = 4;
    desc.cfl = 5;
    desc.max_substeps = 8;
    return desc;
}

static fx_status fxi_need_wavelet_desc(const fx_wavelet_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_wavelet_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_TRY(fxi_need_domain(&desc->domain, error));
    FXI_NEED_COUNT(desc, upscale, 1, 16);
    FXI_NEED_COUNT(desc, field_count, 1, FX_FIELD_LIMIT);
    for (int f = 0; f < desc->field_count; f++) FXI_NEED_COUNT(desc, channels[f], 1, FX_CHANNEL_LIMIT);
    FXI_NEED_RANGE(desc, strength, 0, 1000);
    FXI_NEED_RANGE(desc, speed_strength, 0, 1000);
    FXI_NEED_POSITIVE(desc, cfl);
    FXI_NEED_COUNT(desc, max_substeps, 1, 1e4);
    return FX_OK;
}

/* The same space in cells that are `factor` times smaller, as far as the lattice goes. 2D stays 2D. */
FXI_PRIVATE fx_domain fxi_domain_refined(const fx_domain *domain, int factor) {
    fx_domain fine = *domain;
    fine.cell_size /= (float)factor;
    for (int axis = 0; axis < 3; axis++) {
        fine.cells.lo[axis] = fxi_maxi(domain->cells.lo[axis] * factor, -FX_CELL_LIMIT);
        fine.cells.hi[axis] = fxi_is_flat(domain, axis)
                                  ? fine.cells.lo[axis] + 1
                                  : fxi_mini(domain->cells.hi[axis] * factor, FX_CELL_LIMIT);
    }
    return fine;
}

static fx_status fxi_wavelet_build(fx_wavelet *wavelet, fx_error *error) {
    const fx_wavelet_desc *desc = &wavelet->desc;
    const int channels[FXI_WAVELET_GRIDS] = {3, 3, 4, 1, 2, 3};
    fx_advect_desc stage = fx_advect_defaults();
    stage.host = desc->host;
    wavelet->fine = fxi_domain_refined(&desc->domain, desc->upscale);
    FXI_TRY(fx_advect_create(&stage, &wavelet->advect, error));
    for (int g = 0; g < FXI_WAVELET_GRIDS; g++) {
        const bool is_fine = g == FXI_FINE_VELOCITY;
        FXI_TRY(fxi_grid_create_sparse(&desc->host, is_fine ? &wavelet->fine : &desc->domain, channels[g],
                                       is_fine, 0, &wavelet->grids[g], error));
    }
    for (int f = 0; f < desc->field_count; f++) {
        fx_grid **grids[] = {&wavelet->now[f], &wavelet->next[f], &wavelet->between[f]};
        for (int g = 0; g < 3; g++)
            FXI_TRY(fxi_grid_create_sparse(&desc->host, &wavelet->fine, desc->channels[f], false, 0, grids[g],
                                           error));
    }
    return fxi_wavelet_make_noise(wavelet, error);
}

FX_LINKAGE fx_status fx_wavelet_create(const fx_wavelet_desc *desc, fx_wavelet **wavelet, fx_error *error) {
    FXI_NEED(wavelet);
    *wavelet = NULL;
    FXI_TRY(fxi_need_wavelet_desc(desc, error));
    fx_wavelet *made;
    FXI_NEW(&desc->host, made, fx_wavelet, 1);
    made->desc = *desc;
    const fx_status status = fxi_wavelet_build(made, error);
    if (status == FX_OK) *wavelet = made;
    if (status != FX_OK) fx_wavelet_destroy(made);
    return status;
}

FX_LINKAGE void fx_wavelet_destroy(fx_wavelet *wavelet) {
    if (!wavelet) return;
    const fx_host *host = &wavelet->desc.host;
    for (int g = 0; g < FXI_WAVELET_GRIDS; g++) fx_grid_destroy(wavelet->grids[g]);
    for (int f = 0; f < FX_FIELD_LIMIT; f++) {
        fx_grid_destroy(wavelet->now[f]);
        fx_grid_destroy(wavelet->next[f]);
        fx_grid_destroy(wavelet->between[f]);
    }
    fx_advect_destroy(wavelet->advect);
    fxi_reach_free(host, &wavelet->reach);
    fxi_keyset_free(host, &wavelet->tiles);
    fxi_keyset_free(host, &wavelet->coarse_tiles);
    fxi_buffer_free(host, &wavelet->tallies);
    fxi_release(host, wavelet->noise);
    fxi_release(host, wavelet);
}

FX_LINKAGE const fx_grid *fx_wavelet_field(const fx_wavelet *wavelet, int index) {
    return wavelet && index >= 0 && index < wavelet->desc.field_count ? wavelet->now[index] : NULL;
}

FX_LINKAGE const fx_grid *fx_wavelet_velocity(const fx_wavelet *wavelet) {
    return wavelet ? wavelet->grids[FXI_FINE_VELOCITY] : NULL;
}

/* Loading makes *wavelet, which the caller must destroy even after a failure. */
static fx_status fxi_archive_wavelet(fxi_archive *archive, fx_wavelet **wavelet) {
    fx_wavelet_desc desc = archive->loading ? fx_wavelet_defaults() : (*wavelet)->desc;
    fxi_archive_section(archive, "DESC");
    fxi_archive_domain(archive, &desc.domain);
    FXI_ARCHIVE_SMALL(archive, int, desc.upscale, INT32_MAX);
    FXI_ARCHIVE_SMALL(archive, int, desc.max_substeps, INT32_MAX);
    FXI_ARCHIVE_SMALL(archive, int, desc.field_count, FX_FIELD_LIMIT);
    for (int f = 0; f < desc.field_count; f++)
        FXI_ARCHIVE_SMALL(archive, int, desc.channels[f], FX_CHANNEL_LIMIT);
    FXI_ARCHIVE_32(archive, desc.strength);
    FXI_ARCHIVE_32(archive, desc.speed_strength);
    FXI_ARCHIVE_32(archive, desc.seed);
    FXI_ARCHIVE_32(archive, desc.cfl);
    FXI_TRY(archive->status);
    desc.host = archive->host;
    if (archive->loading) FXI_TRY(fx_wavelet_create(&desc, wavelet, archive->error));
    for (int f = 0; f < desc.field_count; f++) FXI_TRY(fxi_archive_cells(archive, (*wavelet)->now[f]));
    return fxi_archive_cells(archive, (*wavelet)->grids[FXI_TEXTURE]);
}

FX_LINKAGE fx_status fx_wavelet_save(const fx_wavelet *wavelet, const fx_stream *stream, fx_error *error) {
    FXI_NEED(wavelet);
    fxi_archive archive;
    fx_wavelet *saved = (fx_wavelet *)wavelet;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "WAVL", &wavelet->desc.host, error));
    return fxi_archive_close(&archive, fxi_archive_wavelet(&archive, &saved));
}

FX_LINKAGE fx_status fx_wavelet_load(const fx_stream *stream, const fx_host *host, fx_wavelet **wavelet,
                                     fx_error *error) {
    FXI_NEED(wavelet);
    *wavelet = NULL;
    fxi_archive archive;
    fx_wavelet *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "WAVL", host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_archive_wavelet(&archive, &loaded));
    if (status == FX_OK) *wavelet = loaded;
    if (status != FX_OK) fx_wavelet_destroy(loaded);
    return status;
}

/* ==== 10 Sweetening =================================================================================== */

#define FXI_SWEETEN_BYTES 17179869184.0 /* 16 GiB */
#define FXI_SWEETEN_UPSCALE 16          /* the most, of wavelet turbulence */
#define FXI_SWEETEN_COARSENING 4        /* a cell size past this many coarse cells is a mistake of units */
#define FXI_SWEETEN_GAP 4               /* frames */
#define FXI_SWEETEN_MARGIN 4            /* cells round the fields that get a flow */
#define FXI_SWEETEN_GAIN 2.0f           /* on the eddies, at a strength of 1 */
/* Cells a frame. With these limits, a wrong unit or a wild cell cannot make the work endless. */
#define FXI_SWEETEN_EDDY_LIMIT 1.5f
#define FXI_SWEETEN_WHOLE_LIMIT 16.0f
#define FXI_SWEETEN_NOISE_PACE 0.18f /* before the gain */
#define FXI_SWEETEN_NOISE_SIZE 4.0f  /* cells */

struct fx_sweetener {
    fx_sweetener_desc desc;
    fx_grid *results[FX_FIELD_LIMIT];
    fx_wavelet *wavelet;
    int32_t frame;   /* that the wavelet's fields have reached */
    bool unfinished; /* that frame failed after they had */
};

/* The grids of one frame. All but the first have three centred channels, and lie round the fields. */
enum {
    FXI_FLOW_MARKS,  /* 1 wherever a field has a value */
    FXI_FLOW_NOISE,  /* empty if there is none */
    FXI_FLOW_OWN,    /* the velocity's eddies */
    FXI_FLOW_EDDIES, /* those two, times the gain. They curl the fields where they are, */
    FXI_FLOW_WHOLE,  /* whereas the velocity, with the noise, carries them on; only for wavelet turbulence */
    FXI_FLOW_GRIDS
};

typedef struct fxi_sweetening fxi_sweetening;
typedef void fxi_cell_rule(const fxi_sweetening *job, int32_t i, int32_t j, int32_t k, float *values);

struct fxi_sweetening {
    fx_sweetener *sweetener;
    const fx_sweetener_desc *desc;
    const fx_grid *const *fields;
    size_t count;
    const fx_grid *velocity; /* or NULL */
    fx_grid *flow[FXI_FLOW_GRIDS];
    /* Of the fill that is running. */
    fxi_cell_rule *rule;
    const fx_grid *from;
    fx_grid *to;
    int32_t frame;
    float gain, cell_a_frame; /* the second is a speed */
};

/* ---- Grids made a cell at a time ---- */

/* Empty, sparse and centred. A NULL background is 0. */
static fx_status fxi_sweeten_grid(const fxi_sweetening *job, const fx_domain *domain, int channels,
                                  const float *background, fx_grid **grid, fx_error *error) {
    FXI_TRY(fxi_grid_create_sparse(&job->desc->host, domain, channels, false, 0, grid, error));
    for (int c = 0; background && c < channels; c++) fxi_grid_set_background(*grid, c, background[c]);
    return FX_OK;
}

/* Round the cells of a block that differ from the background. */
static fx_cells fxi_block_values(const fx_grid *grid, size_t index) {
    const fx_block block = fx_grid_block(grid, index);
    fx_cells box = {{0, 0, 0}, {0, 0, 0}};
    for (int c = 0; c < grid->desc.channels; c++) {
        FXI_EACH_CELL(block.cells) {
            const fx_cells cell = {{i, j, k}, {i + 1, j + 1, k + 1}};
            if (*fx_block_at(&block, c, i, j, k) != grid->desc.background[c]) box = fxi_cells_join(box, cell);
        }
    }
    return box;
}

/* Stores the cells within `margin` (m) of another grid's values, which reach half a cell when they are interpolated. */
static fx_status fxi_cover_values(fx_grid *grid, const fx_grid *source, float margin, fx_error *error) {
    const float size = source->desc.domain.cell_size;
    for (size_t b = 0; b < fx_grid_block_count(source); b++) {
        const fx_cells cells = fxi_block_values(source, b);
        if (fxi_cells_empty(cells)) continue;
        const fx_bounds wide = fx_bounds_grow(fxi_cells_bounds(cells, 1), 0.5f),
                        box = fx_bounds_of(fx_v3_scale(wide.lo, size), fx_v3_scale(wide.hi, size));
        FXI_TRY(
            fx_grid_activate(grid, fx_domain_cells(&grid->desc.domain, fx_bounds_grow(box, margin)), error));
    }
    return FX_OK;
}

static void fxi_fill_block_by_rule(void *user, size_t index, int worker) {
    const fxi_sweetening *job = (const fxi_sweetening *)user;
    const fx_block block = fx_grid_block(job->to, index);
    (void)worker;
    FXI_EACH_CELL(block.cells) {
        float values[FX_CHANNEL_LIMIT] = {0};
        job->rule(job, i, j, k, values);
        for (int c = 0; c < job->to->desc.channels; c++) *fx_block_at(&block, c, i, j, k) = values[c];
    }
}

static void fxi_fill_by_rule(fxi_sweetening *job, fx_grid *grid, fxi_cell_rule *rule) {
    job->to = grid;
    job->rule = rule;
    fx_parallel_for(&job->desc->host, fx_grid_block_count(grid), fxi_fill_block_by_rule, job);
}

static void fxi_shift_cell(const fxi_sweetening *job, int32_t i, int32_t j, int32_t k, float *values) {
    const fx_grid_desc *from = &job->from->desc;
    for (int c = 0; c < from->channels; c++)
        values[c] = fx_grid_get(job->from, c, i, j, k) - from->background[c] + job->to->desc.background[c];
}

/* A copy with another background, and all its values moved by as much. */
static fx_status fxi_with_background(fxi_sweetening *job, const fx_grid *grid, const float *background,
                                     fx_grid **made, fx_error *error) {
    FXI_TRY(fxi_sweeten_grid(job, &grid->desc.domain, grid->desc.channels, background, made, error));
    FXI_TRY(fxi_cover_values(*made, grid, 0, error));
    job->from = grid;
    fxi_fill_by_rule(job, *made, fxi_shift_cell);
    return FX_OK;
}

/* An empty grid like `model`, on the results' cells, over the space of a domain. */
static fx_status fxi_fine_grid(const fxi_sweetening *job, const fx_domain *over, const fx_grid *model,
                               fx_grid **grid, fx_error *error) {
    const fx_cells *cells = &over->cells;
    const fx_vec3 lo = fx_domain_centre(over, cells->lo[0], cells->lo[1], cells->lo[2]),
                  hi = fx_domain_centre(over, cells->hi[0] - 1, cells->hi[1] - 1, cells->hi[2] - 1);
    fx_domain fine = fx_domain_unbounded(job->desc->cell_size);
    fine.cells = fx_domain_cells(&fine, fx_bounds_grow(fx_bounds_of(lo, hi), 0.49f * over->cell_size));
    fine.origin = over->origin;
    fine.walls = over->walls;
    return fxi_sweeten_grid(job, &fine, model->desc.channels, model->desc.background, grid, error);
}

/* ---- A frame's flow ---- */

static fx_vec3 fxi_centred_vector(const fx_grid *grid, int32_t i, int32_t j, int32_t k) {
    float v[3];
    for (int a = 0; a < 3; a++) {
        v[a] = fx_grid_get(grid, a, i, j, k);
        if (grid->desc.staggered)
            v[a] = (v[a] + fx_grid_get(grid, a, i + (a == 0), j + (a == 1), k + (a == 2))) / 2;
    }
    return fx_v3(v[0], v[1], v[2]);
}

static void fxi_mark_cell(const fxi_sweetening *job, int32_t i, int32_t j, int32_t k, float *values) {
    for (size_t f = 0; f < job->count && values[0] == 0; f++) {
        const fx_grid *field = job->fields[f];
        for (int c = 0; c < field->desc.channels; c++) {
            if (fx_grid_get(field, c, i, j, k) != field->desc.background[c]) values[0] = 1;
        }
    }
}

/* Its limit is smooth, since a kink in the flow would show as a crease. */
static void fxi_eddy_cell(const fxi_sweetening *job, int32_t i, int32_t j, int32_t k, float *values) {
    const fx_vec3 sum = fx_v3_add(fxi_centred_vector(job->flow[FXI_FLOW_NOISE], i, j, k),
                                  fxi_centred_vector(job->flow[FXI_FLOW_OWN], i, j, k)),
                  eddy = fx_v3_scale(sum, job->gain);
    const double speed = hypot(hypot((double)eddy.x, (double)eddy.y), (double)eddy.z);
    const float share = (float)(1 / hypot(1.0, speed / (double)(FXI_SWEETEN_EDDY_LIMIT * job->cell_a_frame)));
    for (int a = 0; a < 3; a++) values[a] = fx_v3_at(eddy, a) * share;
}

/* This limit is hard, since the fine fields must keep up with the coarse ones wherever they can. */
static float fxi_bearable(const fxi_sweetening *job, float speed) {
    const float limit = FXI_SWEETEN_WHOLE_LIMIT * job->cell_a_frame;
    return fx_clampf(speed, -limit, limit);
}

static void fxi_whole_cell(const fxi_sweetening *job, int32_t i, int32_t j, int32_t k, float *values) {
    const fx_vec3 own = job->velocity ? fxi_centred_vector(job->velocity, i, j, k) : fx_v3(0, 0, 0),
                  whole = fx_v3_madd(own, fxi_centred_vector(job->flow[FXI_FLOW_NOISE], i, j, k), job->gain);
    for (int a = 0; a < 3; a++) values[a] = fxi_bearable(job, fx_v3_at(whole, a));
}

static fx_status fxi_flow_mark(fxi_sweetening *job, fx_error *error) {
    fx_grid **marks = &job->flow[FXI_FLOW_MARKS];
    FXI_TRY(fxi_sweeten_grid(job, &job->desc->domain, 1, NULL, marks, error));
    for (size_t f = 0; f < job->count; f++) FXI_TRY(fxi_cover_values(*marks, job->fields[f], 0, error));
    fxi_fill_by_rule(job, *marks, fxi_mark_cell);
    return FX_OK;
}

/* The noise stays in its place, and changes over about a second. */
static fx_status fxi_flow_noise(fxi_sweetening *job, fx_error *error) {
    const fx_sweetener_desc *desc = job->desc;
    FXI_TRY(fxi_sweeten_grid(job, &desc->domain, 3, NULL, &job->flow[FXI_FLOW_NOISE], error));
    if (job->velocity && !desc->noise) return FX_OK;
    fx_swirl swirl = fx_swirl_defaults();
    swirl.size = FXI_SWEETEN_NOISE_SIZE * desc->domain.cell_size;
    swirl.speed = FXI_SWEETEN_NOISE_PACE * job->cell_a_frame;
    swirl.reach = FXI_SWEETEN_MARGIN * desc->domain.cell_size;
    swirl.phase =
        (float)(job->frame % 100000) / desc->frame_rate; /* a larger one would lose the cells to rounding */
    swirl.seed = desc->seed;
    return fx_swirl_fill(&swirl, job->flow[FXI_FLOW_MARKS], job->flow[FXI_FLOW_NOISE], error);
}

static fx_status fxi_flow_fill(fxi_sweetening *job, int which, const float *background, fxi_cell_rule *rule,
                               fx_error *error) {
    const fx_domain *domain = &job->desc->domain;
    FXI_TRY(fxi_sweeten_grid(job, domain, 3, background, &job->flow[which], error));
    FXI_TRY(fxi_cover_values(job->flow[which], job->flow[FXI_FLOW_MARKS],
                             FXI_SWEETEN_MARGIN * domain->cell_size, error));
    fxi_fill_by_rule(job, job->flow[which], rule);
    return FX_OK;
}

static fx_status fxi_flow_make(fxi_sweetening *job, fx_error *error) {
    FXI_TRY(fxi_flow_mark(job, error));
    FXI_TRY(fxi_flow_noise(job, error));
    FXI_TRY(fxi_sweeten_grid(job, &job->desc->domain, 3, NULL, &job->flow[FXI_FLOW_OWN], error));
    if (job->velocity) FXI_TRY(fx_eddies_fill(job->velocity, job->flow[FXI_FLOW_OWN], error));
    FXI_TRY(fxi_flow_fill(job, FXI_FLOW_EDDIES, NULL, fxi_eddy_cell, error));
    if (job->desc->method != FX_SWEETEN_WAVELET) return FX_OK;
    float wind[FX_CHANNEL_LIMIT] = {0};
    for (int a = 0; job->velocity && a < 3; a++)
        wind[a] = fxi_bearable(job, job->velocity->desc.background[a]);
    return fxi_flow_fill(job, FXI_FLOW_WHOLE, wind, fxi_whole_cell, error);
}

static fx_status fxi_flow_measure(const fxi_sweetening *job, fx_sweetener_report *report, fx_error *error) {
    const fx_grid *eddies = job->flow[FXI_FLOW_EDDIES];
    double squares = 0, moving = 0;
    for (size_t b = 0; b < fx_grid_block_count(eddies); b++) {
        const fx_block block = fx_grid_block(eddies, b);
        FXI_EACH_CELL(block.cells) {
            double own = 0;
            for (int a = 0; a < 3; a++) {
                const double speed = (double)*fx_block_at(&block, a, i, j, k);
                own += speed * speed;
            }
            squares += own;
            moving += own > 0 ? 1 : 0;
        }
    }
    report->travel = (float)sqrt(squares / fmax(moving, 1.0)) / job->cell_a_frame * (float)job->desc->steps;
    if (fxi_finite(&report->travel)) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "the velocity is too large to work with");
}

/* ---- The methods ---- */

static fx_status fxi_sweeten_trace(const fxi_sweetening *job, fx_error *error) {
    const fx_sweetener_desc *desc = job->desc;
    const fx_grid *eddies = job->flow[FXI_FLOW_EDDIES];
    fx_grid **results = job->sweetener->results;
    fx_domain stirred = desc->domain; /* nothing gets past the eddies, however many the steps */
    if (fx_grid_block_count(eddies)) stirred.cells = fx_grid_extent(eddies);
    stirred.walls = 0;
    for (size_t f = 0; f < job->count; f++)
        FXI_TRY(fxi_fine_grid(job, &stirred, job->fields[f], &results[f], error));

    const fx_flow_step step = {eddies, 1 / desc->frame_rate};
    fx_flow_step steps[FX_SWEETEN_STEP_LIMIT];
    for (int s = 0; s < desc->steps; s++) steps[s] = step;
    fx_gridless_desc trace = fx_gridless_defaults();
    trace.steps = steps;
    trace.step_count = (size_t)desc->steps;
    /* The coarser the map, the more the smoke swells; but one as fine as the results would save nothing. */
    if (desc->method == FX_SWEETEN_SELMA)
        trace.map_cell_size = fx_maxf(desc->domain.cell_size / 2, 2 * desc->cell_size);
    trace.host = desc->host;
    return fx_gridless_render(&trace, job->fields, results, job->count, error);
}

static int fxi_sweeten_upscale(const fx_sweetener_desc *desc) {
    return (int)fx_clampf(ceilf(desc->domain.cell_size / desc->cell_size - 1e-3f), 2, FXI_SWEETEN_UPSCALE);
}

/* For work that is one of several in a frame, each of which would report from 0 again. */
static fx_host fxi_without_progress(fx_host host) {
    FXI_CLEAR(host.progress);
    return host;
}

/* A first frame is interpolated, and then stirred where it stands. */
static fx_status fxi_wavelet_begin(const fxi_sweetening *job, const fx_grid *const *fields,
                                   fx_wavelet **wavelet, fx_error *error) {
    const fx_sweetener_desc *own = job->desc;
    fx_wavelet_desc desc = fx_wavelet_defaults();
    desc.domain = own->domain;
    desc.upscale = fxi_sweeten_upscale(own);
    desc.field_count = (int)job->count;
    for (size_t f = 0; f < job->count; f++) desc.channels[f] = job->fields[f]->desc.channels;
    desc.strength = 3 * own->strength;
    desc.speed_strength = 0.3f * own->strength;
    desc.seed = own->seed;
    desc.host = fxi_without_progress(own->host);
    FXI_TRY(fx_wavelet_create(&desc, wavelet, error));
    for (int s = 0; s <= own->steps; s++) {
        const float dt = s ? 1 / own->frame_rate : 0;
        FXI_TRY(fx_wavelet_step(*wavelet, job->flow[FXI_FLOW_EDDIES], fields, NULL, dt, NULL, error));
        FXI_TRY(fxi_report_progress(&own->host, (float)s / (float)(own->steps + 1), error));
    }
    return FX_OK;
}

static fx_status fxi_wavelet_restart(const fxi_sweetening *job, const fx_grid *const *fields,
                                     fx_error *error) {
    fx_sweetener *sweetener = job->sweetener;
    fx_wavelet_destroy(sweetener->wavelet);
    sweetener->wavelet = NULL;
    fx_wavelet *made = NULL;
    const fx_status status = fxi_wavelet_begin(job, fields, &made, error);
    if (status == FX_OK) sweetener->wavelet = made;
    if (status != FX_OK) fx_wavelet_destroy(made);
    sweetener->frame = job->frame;
    return status;
}

static fx_status fxi_wavelet_go_on(const fxi_sweetening *job, const fx_grid *const *fields, fx_error *error) {
    fx_sweetener *sweetener = job->sweetener;
    const int32_t gap = job->frame - sweetener->frame;
    for (int32_t s = 1; s <= gap; s++) {
        FXI_TRY(fx_wavelet_step(sweetener->wavelet, job->flow[FXI_FLOW_WHOLE], fields, NULL,
                                1 / job->desc->frame_rate, NULL, error));
        sweetener->frame++;
        FXI_TRY(fxi_report_progress(&job->desc->host, (float)s / (float)(gap + 1), error));
    }
    return FX_OK;
}

static bool fxi_wavelet_follows(const fxi_sweetening *job) {
    const fx_sweetener *sweetener = job->sweetener;
    const int64_t gap = (int64_t)job->frame - sweetener->frame;
    if (!sweetener->wavelet || gap < (sweetener->unfinished ? 0 : 1) || gap > FXI_SWEETEN_GAP) return false;
    const fx_wavelet_desc *last = &sweetener->wavelet->desc;
    bool alike = (size_t)last->field_count == job->count;
    for (size_t f = 0; alike && f < job->count; f++)
        alike = last->channels[f] == job->fields[f]->desc.channels;
    return alike;
}

/* A fine field with its background again, and on the results' cells if it has others. Gridless advection through no
   steps is plain interpolation. */
static fx_status fxi_wavelet_collect(fxi_sweetening *job, size_t index, fx_error *error) {
    fx_grid **result = &job->sweetener->results[index];
    const fx_grid *fine = fx_wavelet_field(job->sweetener->wavelet, (int)index);
    FXI_TRY(fxi_with_background(job, fine, job->fields[index]->desc.background, result, error));
    if (fabsf(fine->desc.domain.cell_size / job->desc->cell_size - 1) < 1e-5f) return FX_OK;
    fx_grid *finer = *result;
    const fx_grid *source = finer;
    fx_gridless_desc plain = fx_gridless_defaults();
    plain.host = fxi_without_progress(job->desc->host);
    *result = NULL;
    fx_status status = fxi_fine_grid(job, &finer->desc.domain, finer, result, error);
    if (status == FX_OK) status = fx_gridless_render(&plain, &source, result, 1, error);
    fx_grid_destroy(finer);
    return status;
}

/* Wavelet turbulence takes fields with a background of 0. */
static fx_status fxi_sweeten_stir(fxi_sweetening *job, fx_error *error) {
    fx_grid *fields[FX_FIELD_LIMIT] = {NULL};
    fx_status status = FX_OK;
    for (size_t f = 0; f < job->count && status == FX_OK; f++)
        status = fxi_with_background(job, job->fields[f], NULL, &fields[f], error);
    if (status == FX_OK) {
        const bool follows = fxi_wavelet_follows(job);
        job->sweetener->unfinished = true;
        status =
            (follows ? fxi_wavelet_go_on : fxi_wavelet_restart)(job, (const fx_grid *const *)fields, error);
    }
    for (size_t f = 0; f < job->count; f++) fx_grid_destroy(fields[f]);
    for (size_t f = 0; f < job->count && status == FX_OK; f++) status = fxi_wavelet_collect(job, f, error);
    if (status == FX_OK) job->sweetener->unfinished = false;
    return status;
}

/* ---- The object ---- */

FX_LINKAGE fx_sweetener_desc fx_sweetener_defaults(void) {
    fx_sweetener_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.steps = 4;
    desc.strength = 1;
    desc.frame_rate = 24;
    return desc;
}

static fx_status fxi_need_sweeten_desc(const fx_sweetener_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_sweetener_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_TRY(fxi_need_domain(&desc->domain, error));
    FXI_NEED_COUNT(desc, method, FX_SWEETEN_GRIDLESS, FX_SWEETEN_WAVELET);
    FXI_NEED_COUNT(desc, steps, 1, FX_SWEETEN_STEP_LIMIT);
    FXI_NEED_RANGE(desc, strength, 0, FX_SWEETEN_STRENGTH_LIMIT);
    FXI_NEED_POSITIVE(desc, frame_rate);
    FXI_NEED_RANGE(desc, cell_size, 0, FXI_HUGE);
    const double coarse = (double)desc->domain.cell_size, fine = (double)desc->cell_size;
    if (fine > FXI_SWEETEN_COARSENING * coarse)
        return FXI_FAIL(error, FX_INVALID, "cell_size is %g, which is no refinement of %g", fine, coarse);
    if (desc->method != FX_SWEETEN_WAVELET || fine == 0 || coarse / fine < FXI_SWEETEN_UPSCALE + 1e-3)
        return FX_OK;
    return FXI_FAIL(error, FX_TOO_LARGE,
                    "cell_size is %g, which is too small for wavelet turbulence; the least is %g", fine,
                    coarse / FXI_SWEETEN_UPSCALE);
}

FX_LINKAGE fx_status fx_sweetener_create(const fx_sweetener_desc *desc, fx_sweetener **sweetener,
                                         fx_error *error) {
    FXI_NEED(sweetener);
    *sweetener = NULL;
    FXI_TRY(fxi_need_sweeten_desc(desc, error));
    FXI_NEW(&desc->host, *sweetener, fx_sweetener, 1);
    (*sweetener)->desc = *desc;
    /* At half the cell size, wavelet turbulence has one octave, which is so fine that it only blurs. */
    if (desc->cell_size == 0)
        (*sweetener)->desc.cell_size =
            desc->domain.cell_size / (desc->method == FX_SWEETEN_WAVELET ? 4.0f : 2.0f);
    return FX_OK;
}

static void fxi_sweetener_drop_results(fx_sweetener *sweetener) {
    for (int f = 0; f < FX_FIELD_LIMIT; f++) {
        fx_grid_destroy(sweetener->results[f]);
        sweetener->results[f] = NULL;
    }
}

FX_LINKAGE void fx_sweetener_destroy(fx_sweetener *sweetener) {
    if (!sweetener) return;
    fxi_sweetener_drop_results(sweetener);
    fx_wavelet_destroy(sweetener->wavelet);
    fxi_release(&sweetener->desc.host, sweetener);
}

FX_LINKAGE fx_sweetener_desc fx_sweetener_describe(const fx_sweetener *sweetener) {
    return sweetener->desc;
}

FX_LINKAGE const fx_grid *fx_sweetener_field(const fx_sweetener *sweetener, int index) {
    return sweetener && index >= 0 && index < FX_FIELD_LIMIT ? sweetener->results[index] : NULL;
}

static fx_status fxi_need_sweetened(const fx_sweetener *sweetener, const fx_grid *field, fx_error *error) {
    FXI_NEED(field);
    for (int f = 0; f < FX_FIELD_LIMIT; f++) {
        if (field == sweetener->results[f]) return FXI_FAIL(error, FX_INVALID, "field is one of the results");
    }
    return fxi_need_grid("field", field, &sweetener->desc.domain, field->desc.channels, false, error);
}

/* The eddies are stored wherever the fields may spread to. */
static fx_status fxi_need_sweetening_room(const fxi_sweetening *job, fx_error *error) {
    const fx_sweetener_desc *desc = job->desc;
    const fx_grid *eddies = job->flow[FXI_FLOW_EDDIES];
    const bool wavelet = desc->method == FX_SWEETEN_WAVELET;
    const double coarse = (double)desc->domain.cell_size, fine = (double)desc->cell_size,
                 ratio = wavelet ? fxi_sweeten_upscale(desc) : coarse / fine, gibibyte = 1 << 30;
    double floats = wavelet ? 4 : 0,
           cells = 0; /* of a fine cell: wavelet turbulence has a velocity, and copies */
    for (size_t f = 0; f < job->count; f++) floats += (wavelet ? 4 : 1) * job->fields[f]->desc.channels;
    for (size_t b = 0; b < fx_grid_block_count(eddies); b++)
        cells += fxi_cells_count(fx_grid_block(eddies, b).cells);
    const double bytes = cells * ratio * ratio * ratio * floats * sizeof(float);
    if (bytes > FXI_SWEETEN_BYTES) {
        return FXI_FAIL(
            error, FX_TOO_LARGE,
            "cell_size is %g, which would need about %.3g GiB; the limit is %g, so choose %.2g or more", fine,
            bytes / gibibyte, FXI_SWEETEN_BYTES / gibibyte,
            1.05 * coarse / ratio * cbrt(bytes / FXI_SWEETEN_BYTES));
    }
    const fx_cells extent = fx_grid_extent(eddies);
    int32_t farthest = 0;
    for (int a = 0; a < 3; a++) farthest = fxi_maxi(farthest, fxi_maxi(-extent.lo[a], extent.hi[a]));
    if (farthest * ratio < FX_CELL_LIMIT) return FX_OK;
    return FXI_FAIL(error, FX_TOO_LARGE,
                    "cell_size is %g, which puts cells past index +-%d; choose a larger one", fine,
                    FX_CELL_LIMIT);
}

static fx_status fxi_sweeten(fxi_sweetening *job, fx_sweetener_report *report, fx_error *error) {
    FXI_TRY(fxi_flow_make(job, error));
    FXI_TRY(fxi_flow_measure(job, report, error));
    FXI_TRY(fxi_need_sweetening_room(job, error));
    return job->desc->method == FX_SWEETEN_WAVELET ? fxi_sweeten_stir(job, error)
                                                   : fxi_sweeten_trace(job, error);
}

FX_LINKAGE fx_status fx_sweetener_frame(fx_sweetener *sweetener, int32_t frame, const fx_grid *velocity,
                                        const fx_grid *const *fields, size_t count,
                                        fx_sweetener_report *report, fx_error *error) {
    FXI_NEED(sweetener);
    FXI_NEED(fields);
    const fx_sweetener_desc *desc = &sweetener->desc;
    FXI_TRY(fxi_need_count("count", (double)count, 1, FX_FIELD_LIMIT, error));
    for (size_t f = 0; f < count; f++)
        FXI_TRY(fxi_blame_item(fxi_need_sweetened(sweetener, fields[f], error), "fields", f, error));
    if (velocity)
        FXI_TRY(fxi_need_grid("velocity", velocity, &desc->domain, 3, velocity->desc.staggered, error));
    fxi_sweetening job;
    FXI_CLEAR(job);
    job.sweetener = sweetener;
    job.desc = desc;
    job.fields = fields;
    job.count = count;
    job.velocity = velocity;
    job.frame = frame;
    job.gain = FXI_SWEETEN_GAIN * desc->strength;
    job.cell_a_frame = desc->domain.cell_size * desc->frame_rate;
    fx_sweetener_report made = {0};
    fxi_sweetener_drop_results(sweetener);
    const fx_status status = fxi_sweeten(&job, &made, error);
    for (int g = 0; g < FXI_FLOW_GRIDS; g++) fx_grid_destroy(job.flow[g]);
    if (status != FX_OK) fxi_sweetener_drop_results(sweetener);
    if (status == FX_OK && report) *report = made;
    return status;
}

static fx_status fxi_archive_sweetener(fxi_archive *archive, fx_sweetener **sweetener) {
    fx_sweetener_desc desc = archive->loading ? fx_sweetener_defaults() : (*sweetener)->desc;
    fxi_archive_section(archive, "SWTN");
    fxi_archive_domain(archive, &desc.domain);
    FXI_ARCHIVE_SMALL(archive, fx_sweeten_method, desc.method, FX_SWEETEN_WAVELET);
    FXI_ARCHIVE_32(archive, desc.cell_size);
    FXI_ARCHIVE_SMALL(archive, int, desc.steps, FX_SWEETEN_STEP_LIMIT);
    FXI_ARCHIVE_32(archive, desc.strength);
    FXI_ARCHIVE_32(archive, desc.frame_rate);
    FXI_ARCHIVE_SMALL(archive, bool, desc.noise, 1);
    FXI_ARCHIVE_32(archive, desc.seed);
    FXI_TRY(archive->status);
    desc.host = archive->host;
    if (archive->loading) FXI_TRY(fx_sweetener_create(&desc, sweetener, archive->error));
    fx_sweetener own = **sweetener; /* saving must not write to it */
    FXI_ARCHIVE_32(archive, own.frame);
    FXI_ARCHIVE_SMALL(archive, bool, own.unfinished, 1);
    if (archive->loading) **sweetener = own;
    if (!fxi_archive_count(archive, own.wavelet != NULL, 1)) return archive->status;
    archive->host = fxi_without_progress(archive->host);
    return fxi_archive_wavelet(archive, &(*sweetener)->wavelet);
}

FX_LINKAGE fx_status fx_sweetener_save(const fx_sweetener *sweetener, const fx_stream *stream,
                                       fx_error *error) {
    FXI_NEED(sweetener);
    fxi_archive archive;
    fx_sweetener *saved = (fx_sweetener *)sweetener;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "SWTN", &sweetener->desc.host, error));
    return fxi_archive_close(&archive, fxi_archive_sweetener(&archive, &saved));
}

FX_LINKAGE fx_status fx_sweetener_load(const fx_stream *stream, const fx_host *host, fx_sweetener **sweetener,
                                       fx_error *error) {
    FXI_NEED(sweetener);
    *sweetener = NULL;
    fxi_archive archive;
    fx_sweetener *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "SWTN", host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_archive_sweetener(&archive, &loaded));
    if (status == FX_OK) *sweetener = loaded;
    if (status != FX_OK) fx_sweetener_destroy(loaded);
    return status;
}

#endif /* FX_IMPLEMENTATION */

/*
MIT No Attribution

Copyright 2026 The fx authors

Permission is hereby granted, free of charge, to any person obtaining a copy of this software and
associated documentation files (the "Software"), to deal in the Software without restriction, including
without limitation the rights to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
copies of the Software, and to permit persons to whom the Software is furnished to do so.

THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR IMPLIED, INCLUDING BUT NOT
LIMITED TO THE WARRANTIES OF MERCHANTABILITY, FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO
EVENT SHALL THE AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER LIABILITY, WHETHER
IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM, OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE
USE OR OTHER DEALINGS IN THE SOFTWARE.
*/
