/* fx_advect.h 0.1 - moves fields through a velocity field.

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
    result is laid out for the fastest speed anywhere, so a very long step costs memory too.

PAPERS
    Stam 1999, Stable Fluids. Selle, Fedkiw, Kim, Liu and Rossignac 2008, An Unconditionally Stable
    MacCormack Method. Leonard 1979, A Stable and Accurate Convective Modelling Procedure Based on Quadratic
    Upstream Interpolation. Zhu and Bridson 2005, Animating Sand as a Fluid. Tessendorf, Fluid Simulation in the Movies.

CONTENTS
    1 Tracing (private)   2 Sampling (private)   3 Schemes (private)   4 The advection stage
    5 QUICK   6 Particle transfers (private)   7 Gridless advection   8 SELMA

The licence is at the end of the file. */

#include "fx_grid.h"
#if FX_HEADERS_VERSION != 1
#error "fx_advect.h and fx_grid.h are from different versions of fx"
#endif

#ifndef FX_ADVECT_H_INCLUDED
#define FX_ADVECT_H_INCLUDED
#define FX_ADVECT_VERSION 1

#ifdef __cplusplus
extern "C" {
#endif

/* ==== 4 The advection stage =========================================================================== */

typedef enum fx_advect_scheme {
    FX_SEMI_LAGRANGIAN, /* first order: soft and cheap */
    FX_MACCORMACK       /* second order: keeps edges and swirls, at a little over twice the cost */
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

#define FX_QUICK_CFL                                                                                         \
    0.5f /* the most that (|u| + |v| + |w|) dt / cell_size may be; it is unstable from 0.588 */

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

/* `velocity` is staggered, in m/s, and best taken at the middle of the step. `report` may be NULL. A step
   that fails changes nothing. */
FX_LINKAGE fx_status fx_selma_step(fx_selma *selma, const fx_grid *velocity, float dt,
                                   fx_selma_report *report, fx_error *error);
/* `values` gets the field's channels for each point. */
FX_LINKAGE void fx_selma_sample(const fx_selma *selma, const fx_vec3 *points, size_t count, float *values);

FX_LINKAGE fx_status fx_selma_save(const fx_selma *selma, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_selma_load(const fx_stream *stream, const fx_host *host, fx_selma **selma,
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
    fx_grid *forward; /* MacCormack's first pass, for one channel at a time */
    fxi_keyset tiles;
    fxi_survey survey;
    fxi_scratch scratch;
    fxi_bins bins;           /* of particles */
    fxi_buffer firsts;       /* size_t: where each tile's particles go */
    fx_grid *sums, *weights; /* of what particles give each face */
};

/* One channel on its way through the flow. */
typedef struct fxi_advection {
    const fx_advect *advect;
    const fx_grid *field, *velocity;
    int channel;
    float step;      /* s/m: dt over the cell size, which turns a velocity into cells */
    fx_grid *result; /* of this pass */
    int result_channel;
} fxi_advection;

#define FXI_WINDOW_FLOATS 32768 /* a tile whose traces span more is sampled from the grid, cell by cell */
#define FXI_ADVECT_SCRATCH (3 * FXI_TILE_CELLS + 2 * FXI_WINDOW_FLOATS)

/* ==== 1 Tracing ======================================================================================= */

/* How far the flow carries each sample of one tile in a step. */
typedef struct fxi_trace {
    fx_cells tile, part; /* `part` is the samples, in the tile's own coordinates */
    float *shift[3];     /* cells */
    float least[3], most[3];
} fxi_trace;

/* One component of velocity at a channel's samples is the mean of up to four faces. */
static void fxi_trace_axis(const fxi_advection *job, uint64_t key, int axis, float *buffer,
                           fxi_trace *trace) {
    const int own = job->field->desc.staggered ? job->channel : -1;
    const bool across = own >= 0 && own != axis;
    const uint32_t sides = (own != axis ? fxi_upper_side(axis) : 0) | (across ? fxi_lower_side(own) : 0);
    const fxi_view a = fxi_grid_halo(job->velocity, axis, key, sides, buffer),
                   b = fxi_shifted(a, axis, own != axis);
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

/* Takes three tiles' worth of scratch, and borrows FXI_HALO_FLOATS after them. */
static fxi_trace fxi_trace_tile(const fxi_advection *job, uint64_t key, float *scratch) {
    fxi_trace trace;
    FXI_CLEAR(trace);
    trace.tile = fxi_tile_cells(key);
    trace.part = fxi_tile_part(key, fxi_channel_cells(job->field, job->channel));
    for (int axis = 0; axis < 3 && !fxi_cells_empty(trace.part); axis++) {
        trace.shift[axis] = scratch + axis * FXI_TILE_CELLS;
        fxi_trace_axis(job, key, axis, scratch + 3 * FXI_TILE_CELLS, &trace);
    }
    return trace;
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
                                  int channel, float direction, float *buffer) {
    fxi_sampler sampler;
    FXI_CLEAR(sampler);
    sampler.grid = grid;
    sampler.channel = channel;
    sampler.direction = direction;
    sampler.limits = fxi_cells_relative(fxi_sampling_limits(job->field, job->channel), trace->tile);
    fx_cells box = fxi_cells_reached(trace, direction, false);
    sampler.limited = !fxi_cells_equal(fxi_cells_clip(box, sampler.limits), box);
    if (sampler.limited) box = fxi_cells_reached(trace, direction, true); /* a trace may be cut short */
    box.lo[0] &= ~3;                                                      /* rows copy fastest in fours */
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

/* The eight cells round each lane's point, x fastest, and the point's place among them. */
typedef struct fxi_cube {
    fxi_wide v[8];
    fxi_wide3 t;
} fxi_cube;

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
        fxi_grid_corners(sampler->grid, sampler->channel, first, eight);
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

FXI_KERNEL fxi_wide fxi_interpolate(const fxi_cube *cube) {
    const fxi_wide *v = cube->v;
    const fxi_wide3 t = cube->t;
    return fxi_lerp(fxi_lerp(fxi_lerp(v[0], v[1], t.x), fxi_lerp(v[2], v[3], t.x), t.y),
                    fxi_lerp(fxi_lerp(v[4], v[5], t.x), fxi_lerp(v[6], v[7], t.x), t.y), t.z);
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

FXI_KERNEL fxi_ints fxi_outside_cube(const fxi_cube *cube, fxi_wide value) {
    const fxi_span span =
        fxi_span_both(fxi_span_square(cube->v, cube->t), fxi_span_square(cube->v + 4, cube->t), cube->t.z);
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

static fxi_wide fxi_probe_by_lane(const fxi_probe *probe, const fxi_wide3 *p) {
    fxi_wide values = fxi_zero();
    for (int l = 0; l < FXI_LANES; l++)
        FXI_LANE(values, l) = fx_grid_sample(probe->grid, probe->channel, fxi_lane3(p, l));
    return values;
}

FXI_KERNEL fxi_ints fxi_probe_index(const fxi_probe *probe, int axis, fxi_wide metres, fxi_wide *fraction) {
    const fxi_wide index = fxi_clamp(
        fxi_madd(fxi_splat(-probe->corner[axis]), metres, fxi_splat(1 / probe->grid->desc.domain.cell_size)),
        0, probe->extent[axis]);
    const fxi_ints whole = fxi_truncate(index);
    *fraction = fxi_sub(index, fxi_to_floats(whole));
    return whole;
}

FXI_PRIVATE fxi_wide fxi_probe_sample(const fxi_probe *probe, const fxi_wide3 *p) {
    const fxi_view window = probe->window;
    if (!window.data) return fxi_probe_by_lane(probe, p);
    fxi_cube cube;
    const fxi_ints x = fxi_probe_index(probe, 0, p->x, &cube.t.x),
                   y = fxi_probe_index(probe, 1, p->y, &cube.t.y),
                   z = fxi_probe_index(probe, 2, p->z, &cube.t.z);
    const fxi_ints offset = fxi_int_add(
        x, fxi_int_add(fxi_int_scale(y, (uint32_t)window.row), fxi_int_scale(z, (uint32_t)window.plane)));
    for (int c = 0; c < 8; c++) cube.v[c] = fxi_gather(fxi_at(window, c & 1, c >> 1 & 1, c >> 2), offset);
    return fxi_interpolate(&cube);
}

/* ==== 3 Schemes ======================================================================================= */

/* The tiles two along x, which are soon to be traced. Fetching them during this tile's arithmetic hides
   most of the wait for memory. */
typedef struct fxi_upcoming {
    fxi_view u, v, w, field;
} fxi_upcoming;

static fxi_upcoming fxi_upcoming_after(const fxi_advection *job, uint64_t key, const fx_grid *field,
                                       int channel) {
    key = fxi_key_step(key, 0, 2);
    const uint32_t tile = fxi_keyset_find(&job->velocity->tiles, key);
    const fxi_upcoming next = {fxi_grid_tile(job->velocity, 0, tile), fxi_grid_tile(job->velocity, 1, tile),
                               fxi_grid_tile(job->velocity, 2, tile), fxi_grid_find(field, channel, key)};
    return next;
}

FXI_KERNEL void fxi_fetch_upcoming(const fxi_upcoming *next, int32_t i, int32_t j, int32_t k) {
    if (i > 0) return;
    fxi_prefetch(fxi_at(next->u, 0, j, k));
    fxi_prefetch(fxi_at(next->v, 0, j, k));
    fxi_prefetch(fxi_at(next->w, 0, j, k));
    fxi_prefetch(fxi_at(next->field, 0, j, k));
}

static void fxi_semi_lagrangian_tile(void *user, size_t tile, int worker) {
    const fxi_advection *job = (const fxi_advection *)user;
    float *scratch = fxi_scratch_of(&job->advect->scratch, worker);
    const fxi_trace trace = fxi_trace_tile(job, job->result->tiles.keys[tile], scratch);
    if (fxi_cells_empty(trace.part)) return;
    const fxi_sampler back =
        fxi_sampler_of(job, &trace, job->field, job->channel, -1, scratch + 3 * FXI_TILE_CELLS);
    const fxi_view result = fxi_grid_tile(job->result, job->result_channel, tile);
    const fxi_upcoming next =
        fxi_upcoming_after(job, job->result->tiles.keys[tile], job->field, job->channel);
    FXI_EACH_VECTOR(trace.part) {
        fxi_fetch_upcoming(&next, i, j, k);
        const fxi_cube cube = fxi_sample_cube(&back, &trace, i, j, k);
        fxi_put(result, &trace.part, i, j, k, fxi_interpolate(&cube));
    }
}

/* Carrying the first pass back again should give the field; half of the miss is that pass's own error.
   Where the correction would make a new extreme, the first pass stands (Selle et al.). */
static void fxi_maccormack_tile(void *user, size_t tile, int worker) {
    const fxi_advection *job = (const fxi_advection *)user;
    const uint64_t key = job->result->tiles.keys[tile];
    float *scratch = fxi_scratch_of(&job->advect->scratch, worker), *windows = scratch + 3 * FXI_TILE_CELLS;
    const fxi_trace trace = fxi_trace_tile(job, key, scratch);
    if (fxi_cells_empty(trace.part)) return;
    const fxi_sampler back = fxi_sampler_of(job, &trace, job->field, job->channel, -1, windows);
    const fxi_sampler ahead =
        fxi_sampler_of(job, &trace, job->advect->forward, 0, 1, windows + FXI_WINDOW_FLOATS);
    const fxi_view field = fxi_grid_find(job->field, job->channel, key),
                   forward = fxi_grid_tile(job->advect->forward, 0, tile);
    const fxi_view result = fxi_grid_tile(job->result, job->result_channel, tile);
    const fxi_upcoming next = fxi_upcoming_after(job, key, job->advect->forward, 0);
    FXI_EACH_VECTOR(trace.part) {
        fxi_fetch_upcoming(&next, i, j, k);
        const fxi_cube returned = fxi_sample_cube(&ahead, &trace, i, j, k);
        const fxi_wide first = fxi_get(forward, i, j, k),
                       miss = fxi_sub(fxi_get(field, i, j, k), fxi_interpolate(&returned));
        const fxi_wide second = fxi_madd(first, miss, fxi_splat(0.5f));
        const fxi_cube source = fxi_sample_cube(&back, &trace, i, j, k);
        fxi_put(result, &trace.part, i, j, k, fxi_select(fxi_outside_cube(&source, second), first, second));
    }
}

/* ==== 4 The advection stage =========================================================================== */

/* Lays the first pass's grid out like one channel of the result. */
static fx_status fxi_prepare_forward(fx_advect *advect, const fx_grid *result, int channel, fx_error *error) {
    const fx_domain *domain = &result->desc.domain;
    if (!advect->forward)
        FXI_TRY(fxi_grid_create_sparse(&advect->desc.host, domain, 1, false, 0, &advect->forward, error));
    fx_grid_clear(advect->forward);
    advect->forward->desc.domain = *domain;
    advect->forward->range = result->range;
    fxi_grid_set_background(advect->forward, 0, result->desc.background[channel]);
    return fxi_grid_retile(advect->forward, &result->tiles, error);
}

/* Fills the tiles that `result` already has. */
FXI_PRIVATE fx_status fxi_advect_tiles(fx_advect *advect, const fx_grid *field, const fx_grid *velocity,
                                       float dt, fx_grid *result, fx_error *error) {
    const fx_host *host = &advect->desc.host;
    const size_t tiles = result->tiles.count;
    FXI_TRY(fxi_scratch_reserve(host, &advect->scratch, FXI_ADVECT_SCRATCH, error));
    for (int channel = 0; channel < field->desc.channels; channel++) {
        fxi_advection job = {advect, field,  velocity, channel, dt / field->desc.domain.cell_size,
                             result, channel};
        if (advect->desc.scheme == FX_SEMI_LAGRANGIAN) {
            fx_parallel_for(host, tiles, fxi_semi_lagrangian_tile, &job);
            continue;
        }
        FXI_TRY(fxi_prepare_forward(advect, result, channel, error));
        fxi_advection first = {advect, field, velocity, channel, job.step, advect->forward, 0};
        fx_parallel_for(host, tiles, fxi_semi_lagrangian_tile, &first);
        fx_parallel_for(host, tiles, fxi_maccormack_tile, &job);
    }
    return FX_OK;
}

/* Gives a sparse result the tiles within `reach` cells of the field. */
static fx_status fxi_advect_spread(fx_advect *advect, const fx_grid *field, int32_t reach, fx_grid *result,
                                   fx_error *error) {
    if (result->desc.storage == FX_DENSE) return FX_OK;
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

/* The largest component of a velocity, stored or background. It refuses one that is not finite. */
FXI_PRIVATE fx_status fxi_top_speed(const fx_host *host, fxi_survey *survey, const fx_grid *velocity,
                                    float *speed, fx_error *error) {
    fxi_tally total;
    FXI_TRY(fxi_grid_measure(host, survey, velocity, &total, error));
    if (!fxi_finite_double(&total.sum))
        return FXI_FAIL(error, FX_INVALID, "velocity holds a value that is not finite");
    *speed = total.most;
    for (int axis = 0; axis < 3; axis++) *speed = fx_maxf(*speed, fabsf(velocity->desc.background[axis]));
    return FX_OK;
}

FX_LINKAGE fx_advect_desc fx_advect_defaults(void) {
    fx_advect_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.scheme = FX_MACCORMACK;
    return desc;
}

FX_LINKAGE fx_status fx_advect_create(const fx_advect_desc *desc, fx_advect **advect, fx_error *error) {
    FXI_NEED(advect);
    *advect = NULL;
    FXI_NEED_DEFAULTS(desc, fx_advect_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_NEED_COUNT(desc, scheme, FX_SEMI_LAGRANGIAN, FX_MACCORMACK);
    FXI_NEW(&desc->host, *advect, fx_advect, 1);
    (*advect)->desc = *desc;
    return FX_OK;
}

FX_LINKAGE void fx_advect_destroy(fx_advect *advect) {
    if (!advect) return;
    const fx_host *host = &advect->desc.host;
    fx_grid_destroy(advect->forward);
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
    for (int channel = 0; channel < field->desc.channels; channel++) {
        const float background = field->desc.background[channel];
        FXI_TRY(fxi_need_range("the result's background", &result->desc.background[channel], background,
                               background, error));
    }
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

/* A staggered result must have its tiles, and next->dt be set. */
FXI_PRIVATE fx_status fxi_quick_step(fx_advect *advect, const fx_grid *field, const fx_grid *velocity,
                                     const fx_tendency *last, const fx_tendency *next, fx_grid *result,
                                     fx_error *error) {
    fxi_quick job = {advect, field, velocity, last, next, result};
    FXI_TRY(fxi_scratch_reserve(&advect->desc.host, &advect->scratch, FXI_ADVECT_SCRATCH, error));
    if (!field->desc.staggered) FXI_TRY(fxi_advect_spread(advect, field, 1, result, error));
    FXI_TRY(fxi_grid_retile(next->rate, &result->tiles, error));
    fx_parallel_for(&advect->desc.host, result->tiles.count, fxi_quick_tile, &job);
    return FX_OK;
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
    for (int channel = 0; channel < rate->desc.channels; channel++)
        FXI_TRY(fxi_need_range("a rate's background", &rate->desc.background[channel], 0, 0, error));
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
    FXI_TRY(fxi_top_speed(&advect->desc.host, &advect->survey, velocity, &speed, error));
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
#define FXI_PIC_SHARE                                                                                        \
    0.03f /* of the part that the grid cannot hold, lost in each cell travelled; it calms noise */

typedef struct fxi_transfer {
    fx_advect *advect;
    const fxi_markers *before;
    fxi_markers *after;
    const fx_grid *velocity; /* that moves them */
    fx_grid *result;         /* holds a first estimate, which stands where there are none */
    float speed, dt;         /* m/s, the velocity's largest component; and s */
    uint64_t seed;
    int colour; /* of the tiles that are being splatted */
} fxi_transfer;

FXI_INLINE fxi_marker *fxi_marker_at(const fxi_markers *markers, size_t index) {
    return (fxi_marker *)markers->buffer.data + index;
}

static fx_status fxi_bin_markers(const fxi_transfer *job, const fxi_markers *markers, fx_error *error) {
    return fxi_bins_fill(&job->advect->desc.host, &job->advect->bins, (const fx_vec3 *)markers->buffer.data,
                         sizeof(fxi_marker), markers->count, job->result->desc.domain.cell_size, error);
}

/* ---- Seeding and moving ---- */

static fxi_marker fxi_new_marker(const fxi_transfer *job, int32_t i, int32_t j, int32_t k, uint64_t number) {
    const uint64_t bits = fxi_mix_bits(fxi_mix_bits(job->seed + number) + (uint32_t)i +
                                       ((uint64_t)(uint32_t)j << 21) + ((uint64_t)(uint32_t)k << 42));
    const fx_vec3 within =
        fx_v3_scale(fx_v3((float)(bits & 0xffff), (float)(bits >> 16 & 0xffff), (float)(bits >> 32 & 0xffff)),
                    1.0f / 65536);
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

typedef struct fxi_flow_probe {
    fxi_probe axes[3];
} fxi_flow_probe;

static fxi_flow_probe fxi_flow_probe_of(const fx_grid *velocity, fx_cells cells, float *scratch) {
    const size_t capacity = FXI_ADVECT_SCRATCH / 3;
    fxi_flow_probe flow;
    for (int axis = 0; axis < 3; axis++)
        flow.axes[axis] = fxi_probe_of(velocity, axis, cells, scratch + (size_t)axis * capacity, capacity);
    return flow;
}

FXI_KERNEL fxi_wide3 fxi_flow_at(const fxi_flow_probe *flow, fxi_wide3 p) {
    return fxi_w3(fxi_probe_sample(&flow->axes[0], &p), fxi_probe_sample(&flow->axes[1], &p),
                  fxi_probe_sample(&flow->axes[2], &p));
}

FXI_KERNEL fxi_wide3 fxi_carried(fxi_wide3 p, fxi_wide3 velocity, float dt) {
    const fxi_wide t = fxi_splat(dt);
    return fxi_w3(fxi_madd(p.x, velocity.x, t), fxi_madd(p.y, velocity.y, t), fxi_madd(p.z, velocity.z, t));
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
        const int lanes = count - first < FXI_LANES ? (int)(count - first) : FXI_LANES;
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

/* ---- To the grid and back ---- */

/* A tile and one cell round it, with a weighted sum and a weight side by side for each face. */
#define FXI_SPLAT_ROW (2 * (FXI_TILE_X + 2))
#define FXI_SPLAT_PLANE (FXI_SPLAT_ROW * (FXI_TILE_Y + 2))
#define FXI_SPLAT_FLOATS (FXI_SPLAT_PLANE * (FXI_TILE_Z + 2))

/* `at` is in cells from the block's first sample. */
FXI_KERNEL void fxi_splat_value(float *block, fx_vec3 at, float value) {
    const int32_t i = fxi_mini((int32_t)at.x, FXI_TILE_X), j = fxi_mini((int32_t)at.y, FXI_TILE_Y),
                  k = fxi_mini((int32_t)at.z, FXI_TILE_Z);
    const fx_vec3 t = fx_v3_sub(at, fx_v3((float)i, (float)j, (float)k));
    const float along_x[4] = {(1 - t.x) * value, 1 - t.x, t.x * value, t.x};
    for (int row = 0; row < 4; row++) {
        const float weight = (row & 1 ? t.y : 1 - t.y) * (row & 2 ? t.z : 1 - t.z);
        float *pairs = block + 2 * i + (j + (row & 1)) * FXI_SPLAT_ROW + (k + row / 2) * FXI_SPLAT_PLANE;
        for (int n = 0; n < 4; n++) pairs[n] += weight * along_x[n];
    }
}

static void fxi_merge_splats(const fx_advect *advect, int axis, fx_cells box, const float *block,
                             uint64_t key) {
    const fxi_view sums = fxi_grid_find(advect->sums, axis, key),
                   weights = fxi_grid_find(advect->weights, axis, key);
    const fx_cells part = fxi_tile_part(key, box), corner = fxi_cells_relative(fxi_tile_cells(key), box);
    if (sums.row == 0) return;
    FXI_EACH_CELL(part) {
        const float *pair = block + 2 * (corner.lo[0] + i) + (corner.lo[1] + j) * FXI_SPLAT_ROW +
                            (corner.lo[2] + k) * FXI_SPLAT_PLANE;
        *fxi_at(sums, i, j, k) += pair[0];
        *fxi_at(weights, i, j, k) += pair[1];
    }
}

/* Tiles of one colour are two apart, so they write to no cell in common. */
static void fxi_splat_tile(void *user, size_t tile, int worker) {
    const fxi_transfer *job = (const fxi_transfer *)user;
    const uint64_t key = job->advect->bins.tiles.keys[tile];
    if ((fxi_key_at(key, 0) & 1) + 2 * (fxi_key_at(key, 1) & 1) + 4 * (fxi_key_at(key, 2) & 1) != job->colour)
        return;
    if (fxi_keyset_find(&job->result->tiles, key) == FXI_NONE) return;
    const fxi_bin bin = fxi_bin_of(&job->advect->bins, tile);
    const fx_cells box = fxi_cells_grow(fxi_tile_cells(key), 1), range = fxi_tiles_touching(box);
    const fx_vec3 corner = fxi_cells_bounds(box, 1).lo, half = {0.5f, 0.5f, 0.5f};
    float *blocks = fxi_scratch_of(&job->advect->scratch, worker);
    fxi_fill(blocks, 3 * FXI_SPLAT_FLOATS, 0);
    for (size_t n = 0; n < bin.count; n++) {
        const fxi_marker *marker = fxi_marker_at(job->after, bin.points[n]);
        const fx_vec3 at = fx_v3_sub(
            fx_v3_sub(fx_v3_scale(marker->position, 1 / job->result->desc.domain.cell_size), corner), half);
        fxi_splat_value(blocks, fx_v3(at.x + 0.5f, at.y, at.z), marker->velocity.x);
        fxi_splat_value(blocks + FXI_SPLAT_FLOATS, fx_v3(at.x, at.y + 0.5f, at.z), marker->velocity.y);
        fxi_splat_value(blocks + 2 * FXI_SPLAT_FLOATS, fx_v3(at.x, at.y, at.z + 0.5f), marker->velocity.z);
    }
    for (int axis = 0; axis < 3; axis++) {
        FXI_EACH_CELL(range)
            fxi_merge_splats(job->advect, axis, box, blocks + axis * FXI_SPLAT_FLOATS, fxi_key(i, j, k));
    }
}

static void fxi_average_splats_tile(void *user, size_t tile, int worker) {
    const fxi_transfer *job = (const fxi_transfer *)user;
    const float trust = 0.01f; /* the first estimate's weight */
    (void)worker;
    for (int axis = 0; axis < 3; axis++) {
        const fx_cells part =
            fxi_tile_part(job->result->tiles.keys[tile], fxi_channel_cells(job->result, axis));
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
        const int lanes = bin.count - first < FXI_LANES ? (int)(bin.count - first) : FXI_LANES;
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
    for (job->colour = 0; job->colour < 8; job->colour++)
        fx_parallel_for(host, advect->bins.tiles.count, fxi_splat_tile, job);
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
    fx_grid *midway; /* the velocity half a step back along each trace */
    fx_advect *advect;
    fxi_keyset tiles;
    fxi_buffer tallies;
    fxi_scratch scratch;
};

typedef struct fxi_selma_pass {
    fx_selma *selma;
    fx_grid *grid; /* being written */
    float dt;
} fxi_selma_pass;

static void fxi_mapped_add(const fx_grid *field, const fx_grid *map, fx_vec3 p, float share, float *values) {
    p = fx_v3_add(p, fx_grid_sample_vector(map, p));
    for (int channel = 0; channel < field->desc.channels; channel++)
        values[channel] += share * fx_grid_sample(field, channel, p);
}

FX_LINKAGE void fx_selma_sample(const fx_selma *selma, const fx_vec3 *points, size_t count, float *values) {
    const size_t channels = (size_t)selma->young.field->desc.channels;
    fxi_fill(values, count * channels, 0);
    for (size_t n = 0; n < count; n++, values += channels) {
        fxi_mapped_add(selma->young.field, selma->young.map, points[n], 1 - selma->old_share, values);
        if (selma->old_share > 0)
            fxi_mapped_add(selma->old.field, selma->old.map, points[n], selma->old_share, values);
    }
}

/* Adds this step's own trace to a map that has been carried along it. */
static void fxi_extend_map_tile(void *user, size_t tile, int worker) {
    const fxi_selma_pass *pass = (const fxi_selma_pass *)user;
    const uint64_t key = pass->grid->tiles.keys[tile];
    const fx_cells part = fxi_tile_part(key, pass->grid->range);
    for (int axis = 0; axis < 3; axis++) {
        const fxi_view map = fxi_grid_tile(pass->grid, axis, tile);
        const fxi_view u = fxi_grid_halo(pass->selma->midway, axis, key, fxi_upper_side(axis),
                                         fxi_scratch_of(&pass->selma->scratch, worker));
        FXI_EACH_VECTOR(part) {
            const fxi_wide both = fxi_add(fxi_get(u, i, j, k), fxi_get(fxi_shifted(u, axis, 1), i, j, k));
            fxi_put(map, &part, i, j, k, fxi_madd(fxi_get(map, i, j, k), both, fxi_splat(-pass->dt / 2)));
        }
    }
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

/* MacCormack takes the plain velocity: its correction bends the trace already, and would do so twice. */
static fx_status fxi_selma_carry(fx_selma *selma, const fxi_mapped *mapped, const fx_grid *velocity, float dt,
                                 fx_error *error) {
    fxi_selma_pass pass = {selma, mapped->next_map, dt};
    selma->advect->desc.scheme = FX_MACCORMACK;
    FXI_TRY(fxi_advect_tiles(selma->advect, mapped->map, velocity, dt, mapped->next_map, error));
    fx_parallel_for(&selma->desc.host, pass.grid->tiles.count, fxi_extend_map_tile, &pass);
    return FX_OK;
}

static void fxi_bake_tile(void *user, size_t tile, int worker) {
    const fxi_selma_pass *pass = (const fxi_selma_pass *)user;
    const fx_cells cells = fxi_tile_cells(pass->grid->tiles.keys[tile]),
                   part = fxi_tile_part(pass->grid->tiles.keys[tile], pass->grid->range);
    (void)worker;
    FXI_EACH_CELL(part) {
        float values[FX_CHANNEL_LIMIT] = {0};
        const fx_vec3 p =
            fx_domain_centre(&pass->grid->desc.domain, cells.lo[0] + i, cells.lo[1] + j, cells.lo[2] + k);
        fxi_mapped_add(pass->selma->young.field, pass->selma->young.next_map, p, 1, values);
        for (int channel = 0; channel < pass->grid->desc.channels; channel++)
            *fxi_at(fxi_grid_tile(pass->grid, channel, tile), i, j, k) = values[channel];
    }
}

/* Into the old pair, which no longer shows. */
static fx_status fxi_selma_bake(fx_selma *selma, fx_error *error) {
    const fx_domain *domain = &selma->desc.domain;
    fxi_selma_pass pass = {selma, selma->old.field, 0};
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

static fx_status fxi_selma_find_midway(fx_selma *selma, const fx_grid *velocity, float dt, fx_error *error) {
    float speed;
    FXI_TRY(fxi_top_speed(&selma->desc.host, &selma->advect->survey, velocity, &speed, error));
    for (int axis = 0; axis < 3; axis++)
        fxi_grid_set_background(selma->midway, axis, velocity->desc.background[axis]);
    selma->advect->desc.scheme = FX_SEMI_LAGRANGIAN;
    return fxi_advect_tiles(selma->advect, velocity, velocity, dt / 2, selma->midway, error);
}

FX_LINKAGE fx_status fx_selma_step(fx_selma *selma, const fx_grid *velocity, float dt,
                                   fx_selma_report *report, fx_error *error) {
    FXI_NEED(selma);
    FXI_TRY(fxi_need_grid("velocity", velocity, &selma->desc.domain, 3, true, error));
    FXI_TRY(fxi_need_positive("dt", &dt, error));
    const fx_host *host = &selma->desc.host;
    const size_t tiles = selma->young.map->tiles.count;
    const float old_share = dt < selma->desc.fade ? fx_maxf(selma->old_share - dt / selma->desc.fade, 0) : 0;
    FXI_TRY(fxi_scratch_reserve(host, &selma->scratch, FXI_HALO_FLOATS, error));
    FXI_TRY(fxi_reserve(host, &selma->tallies, tiles, sizeof(fxi_tally), error));
    FXI_TRY(fxi_selma_find_midway(selma, velocity, dt, error));
    FXI_TRY(fxi_selma_carry(selma, &selma->young, velocity, dt, error));
    if (old_share > 0) FXI_TRY(fxi_selma_carry(selma, &selma->old, velocity, dt, error));
    fxi_selma_pass pass = {selma, selma->young.next_map, dt};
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
    copy.storage = FX_SPARSE;
    FXI_TRY(fx_advect_create(&stage, &selma->advect, error));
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

#define FXI_SELMA_FORMAT 1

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
    if (archive->loading && status == FX_OK) status = fx_selma_create(&desc, selma, archive->error);
    if (archive->loading) fx_grid_destroy(field);
    FXI_TRY(status);
    FXI_TRY(fxi_archive_cells(archive, (*selma)->young.map));
    fxi_archive_section(archive, "FADE");
    FXI_ARCHIVE_32(archive, (*selma)->old_share);
    if ((*selma)->old_share == 0) return FX_OK;
    FXI_TRY(fxi_archive_cells(archive, (*selma)->old.field));
    return fxi_archive_cells(archive, (*selma)->old.map);
}

FX_LINKAGE fx_status fx_selma_save(const fx_selma *selma, const fx_stream *stream, fx_error *error) {
    FXI_NEED(selma);
    fxi_archive archive;
    fx_selma *saved = (fx_selma *)selma;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "SELM", FXI_SELMA_FORMAT, &selma->desc.host, error));
    return fxi_archive_close(&archive, fxi_archive_selma(&archive, &saved));
}

FX_LINKAGE fx_status fx_selma_load(const fx_stream *stream, const fx_host *host, fx_selma **selma,
                                   fx_error *error) {
    FXI_NEED(selma);
    *selma = NULL;
    fxi_archive archive;
    fx_selma *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "SELM", FXI_SELMA_FORMAT, host, error));
    fx_status status = fxi_archive_close(&archive, fxi_archive_selma(&archive, &loaded));
    if (status == FX_OK) *selma = loaded;
    if (status != FX_OK) fx_selma_destroy(loaded);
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
