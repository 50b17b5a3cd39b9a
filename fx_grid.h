/* fx_grid.h 1.0.0 - the base of fx: grids, points, meshes, distance fields, colliders and emitters.

Copy this file alone. In exactly one source file of your program, define FX_IMPLEMENTATION before you
include it or any other fx header. Link with -lm; compile with OpenMP for threads.

EXAMPLE: the distance field of a tetrahedron

    #define FX_IMPLEMENTATION
    #include "fx_grid.h"
    #include <stdio.h>

    int main(void) {
        const fx_vec3 corners[] = {{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
        const uint32_t faces[] = {0, 2, 1, 0, 1, 3, 0, 3, 2, 1, 2, 3};
        fx_bvh_desc solid = fx_bvh_defaults();
        solid.triangles = fx_triangles_of(corners, 4, faces, 4);
        fx_sdf_desc sampling = fx_sdf_defaults();
        sampling.cell_size = 0.05f;

        fx_bvh *bvh = NULL;
        fx_grid *field = NULL;
        fx_error error;
        if (fx_bvh_create(&solid, &bvh, &error) || fx_sdf_create(&sampling, bvh, &field, &error)) {
            puts(error.text);
        } else {
            printf("%.2f m\n", fx_grid_sample(field, 0, fx_v3(0.3f, -0.1f, 0.3f)));
        }
        fx_grid_destroy(field);
        fx_bvh_destroy(bvh);
        return 0;
    }

CONVENTIONS, shared by every fx header
  - Metres, seconds, kilograms, radians; right-handed, y up. Rates are per second.
  - Positions are floats, local to a double-precision origin that the domain holds.
  - A struct that has a `cookie` comes from its _defaults() or _of() function, so zero means zero; others are
    refused. Start one that has none from its own function, such as fx_region_of, or failing that as zeros. Set
    fields by name: later versions may add more.
  - Things are made as create(description, inputs, &result, error), and solvers advance as step(solver, inputs,
    scene, dt, report, error). Whatever comes back through a pointer to a pointer is yours to destroy, and is NULL
    after a failure; a pointer that is returned is lent. Arguments are borrowed only during the call, unless it says
    otherwise.
  - _describe copies an object's settings, which _configure takes back; of a host, only `progress` may change.
    _inspect lends what is fixed about it.
  - A call that can fail returns an fx_status and, if `error` is not NULL, a sentence that names the
    cause. Bad arguments change nothing. Nothing prints, exits or aborts. _destroy(NULL) is allowed.
  - One build gives the same bits at any thread count. An object may be read from many threads at
    once, but not while it is being changed.
  - Names that start with fxi_ or FXI_ are private.

SWITCHES
    FX_STATIC     gives every function internal linkage
    FX_LINKAGE    your own linkage, such as a DLL export
    FX_NO_SIMD    uses plain arrays in place of the compiler's vector types
    FX_PREBUILT   ignores FX_IMPLEMENTATION, because the implementation is linked from elsewhere

LIMITS
    Cell coordinates lie within +-FX_CELL_LIMIT, and a grid stores at most FX_CELL_COUNT_LIMIT cells.
    A mesh has fewer than 2^30 vertices and triangles. Names are shorter than FX_NAME_SIZE bytes.
    On x86-64, tcc 0.9.27 miscompiles any call that returns three floats, so what it builds is wrong.

PAPERS
    Jacobson, Kavan and Sorkine-Hornung 2013, Robust Inside-Outside Segmentation using Generalized
    Winding Numbers. Barill et al. 2018, Fast Winding Numbers for Soups and Clouds. Perlin 2002,
    Improving Noise.

CONTENTS
    1 Status   2 Host   3 Vectors   4 Wide arithmetic (private)   5 Sorting and sets (private)   6 Noise
    7 Saved state   8 Grids   9 Points   10 Meshes   11 Triangle queries   12 Distance fields
    13 Regions   14 Colliders, emitters and forces

The licence is at the end of the file. */

#ifndef FX_GRID_H_INCLUDED
#define FX_GRID_H_INCLUDED

/* 10000 x major + 100 x minor + patch. The other headers refuse a base of another version. */
#define FX_HEADERS_VERSION 10000

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __GNUC__
#define FXI_UNUSED __attribute__((unused))
#else
#define FXI_UNUSED
#endif

#ifndef FX_LINKAGE
#ifdef FX_STATIC
#define FX_LINKAGE static FXI_UNUSED
#else
#define FX_LINKAGE extern
#endif
#endif

#define FXI_INLINE static inline FXI_UNUSED

#ifdef __cplusplus
extern "C" {
#endif

/* ==== 1 Status ======================================================================================== */

typedef enum fx_status {
    FX_OK = 0,
    FX_INVALID,       /* an argument or an input is wrong */
    FX_TOO_LARGE,     /* past a stated limit */
    FX_OUT_OF_MEMORY, /* the allocator refused */
    FX_CANCELLED,     /* the progress callback returned false */
    FX_STREAM_FAILED, /* a stream did not take or give all of its bytes */
    FX_DAMAGED,       /* saved state is not what was written */
    FX_UNSUPPORTED    /* saved state is newer than this code, or an input uses what we cannot read */
} fx_status;

/* Written only by a call that fails. */
typedef struct fx_error {
    fx_status status;
    char text[512];
} fx_error;

#define FX_NAME_SIZE 64

/* ==== 2 Host: memory, threads and progress ============================================================ */

/* Both functions or neither (malloc and free). They are called only on the thread that called fx. */
typedef struct fx_allocator {
    void *(*allocate)(void *user, size_t size); /* NULL on failure; aligned as malloc's result is */
    void (*release)(void *user, void *memory, size_t size);
    void *user;
} fx_allocator;

/* One piece of a parallel loop. No two pieces that run at once may be given the same `worker`. */
typedef void fx_task(void *job, int piece, int worker);

typedef struct fx_threads {
    int count; /* workers, at most FX_THREAD_LIMIT; 0 is OpenMP's default, or 1 without OpenMP */
    /* Optional: your job system, in place of OpenMP. It calls task(job, piece, worker) once for each
       piece in [0, pieces), with a worker in [0, count), and returns when all have ended. */
    void (*run)(void *user, fx_task *task, void *job, int pieces);
    void *user;
} fx_threads;

#define FX_THREAD_LIMIT 1024

typedef struct fx_progress {
    bool (*report)(void *user, float fraction); /* 0 to 1, on the calling thread; false cancels */
    void *user;
} fx_progress;

/* What an object borrows from the program around it. All zero, or a NULL pointer, is a working default. */
typedef struct fx_host {
    fx_allocator allocator;
    fx_threads threads;
    fx_progress progress;
} fx_host;

/* The number of workers that a loop may use, to size scratch by. */
FX_LINKAGE int fx_worker_count(const fx_host *host);

/* Calls body(user, index, worker) for each index in [0, count), on any worker and in any order. An
   index should be a microsecond of work or more: a tile, a row of pixels, a batch of points. */
typedef void fx_loop_body(void *user, size_t index, int worker);
FX_LINKAGE void fx_parallel_for(const fx_host *host, size_t count, fx_loop_body *body, void *user);

/* ==== 3 Vectors ======================================================================================= */

#define FX_PI 3.14159265358979323846

typedef struct fx_vec3 {
    float x, y, z;
} fx_vec3;

typedef struct fx_dvec3 {
    double x, y, z;
} fx_dvec3;

typedef struct fx_quat {
    float x, y, z, w; /* unit length; w is the real part */
} fx_quat;

typedef struct fx_pose {
    fx_vec3 position; /* m */
    fx_quat rotation;
} fx_pose;

typedef struct fx_bounds {
    fx_vec3 lo, hi; /* m; empty when lo > hi */
} fx_bounds;

/* Maps a column vector: row r of the result is m[r][0] x + m[r][1] y + m[r][2] z + m[r][3]. */
typedef struct fx_affine {
    double m[3][4];
} fx_affine;

#define FX_FAR 1e30f /* stands for "no limit": fast-math builds have no infinity */

/* clang-format off */
FXI_INLINE float fx_minf(float a, float b) { return a < b ? a : b; }
FXI_INLINE float fx_maxf(float a, float b) { return a > b ? a : b; }
FXI_INLINE float fx_clampf(float x, float lo, float hi) { return fx_minf(fx_maxf(x, lo), hi); }
FXI_INLINE float fx_lerpf(float a, float b, float t) { return a + (b - a) * t; }

FXI_INLINE fx_vec3 fx_v3(float x, float y, float z) { fx_vec3 v = {x, y, z}; return v; }
FXI_INLINE float fx_v3_at(fx_vec3 v, int axis) { return axis == 0 ? v.x : axis == 1 ? v.y : v.z; }
FXI_INLINE fx_vec3 fx_v3_add(fx_vec3 a, fx_vec3 b) { return fx_v3(a.x + b.x, a.y + b.y, a.z + b.z); }
FXI_INLINE fx_vec3 fx_v3_sub(fx_vec3 a, fx_vec3 b) { return fx_v3(a.x - b.x, a.y - b.y, a.z - b.z); }
FXI_INLINE fx_vec3 fx_v3_scale(fx_vec3 v, float s) { return fx_v3(v.x * s, v.y * s, v.z * s); }
FXI_INLINE fx_vec3 fx_v3_madd(fx_vec3 a, fx_vec3 b, float s) { return fx_v3_add(a, fx_v3_scale(b, s)); }
FXI_INLINE fx_vec3 fx_v3_lerp(fx_vec3 a, fx_vec3 b, float t) { return fx_v3_madd(a, fx_v3_sub(b, a), t); }
FXI_INLINE float fx_v3_dot(fx_vec3 a, fx_vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
FXI_INLINE float fx_v3_length(fx_vec3 v) { return sqrtf(fx_v3_dot(v, v)); }
FXI_INLINE float fx_v3_distance(fx_vec3 a, fx_vec3 b) { return fx_v3_length(fx_v3_sub(a, b)); }

FXI_INLINE fx_dvec3 fx_d3(double x, double y, double z) { fx_dvec3 v = {x, y, z}; return v; }
FXI_INLINE fx_dvec3 fx_d3_from(fx_vec3 v) { return fx_d3((double)v.x, (double)v.y, (double)v.z); }
FXI_INLINE fx_vec3 fx_v3_from(fx_dvec3 v) { return fx_v3((float)v.x, (float)v.y, (float)v.z); }
FXI_INLINE fx_dvec3 fx_d3_add(fx_dvec3 a, fx_dvec3 b) { return fx_d3(a.x + b.x, a.y + b.y, a.z + b.z); }
FXI_INLINE fx_dvec3 fx_d3_sub(fx_dvec3 a, fx_dvec3 b) { return fx_d3(a.x - b.x, a.y - b.y, a.z - b.z); }
FXI_INLINE fx_dvec3 fx_d3_scale(fx_dvec3 v, double s) { return fx_d3(v.x * s, v.y * s, v.z * s); }

FXI_INLINE fx_quat fx_q4(float x, float y, float z, float w) { fx_quat q = {x, y, z, w}; return q; }
FXI_INLINE fx_quat fx_quat_identity(void) { return fx_q4(0, 0, 0, 1); }
FXI_INLINE fx_quat fx_quat_inverse(fx_quat q) { return fx_q4(-q.x, -q.y, -q.z, q.w); }
FXI_INLINE fx_pose fx_pose_of(fx_vec3 at, fx_quat turn) { fx_pose pose = {at, turn}; return pose; }
FXI_INLINE fx_bounds fx_bounds_of(fx_vec3 lo, fx_vec3 hi) { fx_bounds box = {lo, hi}; return box; }
/* clang-format on */

FXI_INLINE fx_vec3 fx_v3_cross(fx_vec3 a, fx_vec3 b) {
    return fx_v3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

FXI_INLINE fx_vec3 fx_v3_min(fx_vec3 a, fx_vec3 b) {
    return fx_v3(fx_minf(a.x, b.x), fx_minf(a.y, b.y), fx_minf(a.z, b.z));
}

FXI_INLINE fx_vec3 fx_v3_max(fx_vec3 a, fx_vec3 b) {
    return fx_v3(fx_maxf(a.x, b.x), fx_maxf(a.y, b.y), fx_maxf(a.z, b.z));
}

/* The zero vector stays zero. */
FXI_INLINE fx_vec3 fx_v3_unit(fx_vec3 v) {
    float length = fx_v3_length(v);
    return fx_v3_scale(v, length > 1e-30f ? 1 / length : 0);
}

FXI_INLINE fx_vec3 fx_quat_rotate(fx_quat q, fx_vec3 v) {
    fx_vec3 axis = fx_v3(q.x, q.y, q.z);
    fx_vec3 twice = fx_v3_scale(fx_v3_cross(axis, v), 2);
    return fx_v3_add(fx_v3_madd(v, twice, q.w), fx_v3_cross(axis, twice));
}

FXI_INLINE fx_vec3 fx_pose_apply(fx_pose pose, fx_vec3 p) {
    return fx_v3_add(pose.position, fx_quat_rotate(pose.rotation, p));
}

FXI_INLINE fx_vec3 fx_pose_undo(fx_pose pose, fx_vec3 p) {
    return fx_quat_rotate(fx_quat_inverse(pose.rotation), fx_v3_sub(p, pose.position));
}

FXI_INLINE fx_bounds fx_bounds_empty(void) {
    return fx_bounds_of(fx_v3(FX_FAR, FX_FAR, FX_FAR), fx_v3(-FX_FAR, -FX_FAR, -FX_FAR));
}

FXI_INLINE fx_bounds fx_bounds_add(fx_bounds box, fx_vec3 p) {
    return fx_bounds_of(fx_v3_min(box.lo, p), fx_v3_max(box.hi, p));
}

FXI_INLINE fx_bounds fx_bounds_join(fx_bounds a, fx_bounds b) {
    return fx_bounds_of(fx_v3_min(a.lo, b.lo), fx_v3_max(a.hi, b.hi));
}

/* Bits 0, 1 and 2 of `corner` pick the upper x, y and z. */
FXI_INLINE fx_vec3 fx_bounds_corner(fx_bounds box, int corner) {
    return fx_v3(corner & 1 ? box.hi.x : box.lo.x, corner & 2 ? box.hi.y : box.lo.y,
                 corner & 4 ? box.hi.z : box.lo.z);
}

FXI_INLINE fx_bounds fx_bounds_grow(fx_bounds box, float margin) {
    fx_vec3 all = fx_v3(margin, margin, margin);
    return fx_bounds_of(fx_v3_sub(box.lo, all), fx_v3_add(box.hi, all));
}

/* Products apply b first, then a. A turn is an axis scaled by an angle in radians; fx_quat_to_turn gives
   the shortest. fx_quat_from_axes takes where x, y and z go: a right-handed, orthonormal set. */
FX_LINKAGE fx_quat fx_quat_multiply(fx_quat a, fx_quat b);
FX_LINKAGE fx_quat fx_quat_from_turn(fx_vec3 turn);
FX_LINKAGE fx_vec3 fx_quat_to_turn(fx_quat q);
FX_LINKAGE fx_quat fx_quat_from_axes(fx_vec3 x, fx_vec3 y, fx_vec3 z);
FX_LINKAGE fx_quat fx_quat_slerp(fx_quat a, fx_quat b, float t);

FX_LINKAGE fx_affine fx_affine_identity(void);
FX_LINKAGE fx_affine fx_affine_from(fx_dvec3 translation, fx_quat rotation, fx_dvec3 scale);
FX_LINKAGE fx_affine fx_affine_multiply(const fx_affine *a, const fx_affine *b);
FX_LINKAGE fx_dvec3 fx_affine_point(const fx_affine *a, fx_dvec3 p);
FX_LINKAGE fx_dvec3 fx_affine_vector(const fx_affine *a, fx_dvec3 v);
FX_LINKAGE double fx_affine_determinant(const fx_affine *a);
/* False, with `inverse` untouched, if `a` is singular. */
FX_LINKAGE bool fx_affine_invert(const fx_affine *a, fx_affine *inverse);

/* ==== 6 Noise ========================================================================================= */

/* A number in [0, 1) that depends on nothing but its arguments, so that threads need not share a state. */
FX_LINKAGE float fx_random(uint32_t seed, uint64_t id);

/* Smooth gradient noise within +-1, with mean 0 and features about 1 apart. */
FX_LINKAGE float fx_noise(fx_vec3 p, uint32_t seed);

/* ==== 7 Saved state =================================================================================== */

/* Saving needs `write` and loading needs `read`. Each returns the bytes that it moved, as fwrite and fread
   do. Nothing seeks, and a load reads just what its save wrote, so several can share a stream. */
typedef struct fx_stream {
    size_t (*write)(void *user, const void *bytes, size_t size);
    size_t (*read)(void *user, void *bytes, size_t size);
    void *user;
} fx_stream;

/* ==== 8 Grids ========================================================================================= */

#define FX_CELL_LIMIT 4000000
#define FX_CELL_COUNT_LIMIT 17179869184.0 /* 2^34 */
#define FX_CHANNEL_LIMIT 4

/* The cells with lo <= (i, j, k) < hi. */
typedef struct fx_cells {
    int32_t lo[3], hi[3];
} fx_cells;

enum {
    FX_WALL_X_LO = 1,
    FX_WALL_X_HI = 2,
    FX_WALL_Y_LO = 4, /* the floor */
    FX_WALL_Y_HI = 8,
    FX_WALL_Z_LO = 16,
    FX_WALL_Z_HI = 32,
    FX_WALL_ALL = 63
};

/* A range of cells on a fixed lattice. Cell (i, j, k) has its centre at (i + 1/2, j + 1/2, k + 1/2) times
   cell_size, in local coordinates. An axis that is one cell thick has walls on both sides, which gives 2D. */
typedef struct fx_domain {
    fx_dvec3 origin; /* m: where local (0, 0, 0) lies in the world */
    float cell_size; /* m */
    fx_cells cells;
    uint32_t walls; /* FX_WALL_ bits; the other sides are open */
} fx_domain;

/* The cells that cover a box, at least one along each axis, with no walls and the origin at 0. */
FX_LINKAGE fx_domain fx_domain_box(fx_vec3 lo, fx_vec3 hi, float cell_size);
/* The whole lattice, for a sparse grid. */
FX_LINKAGE fx_domain fx_domain_unbounded(float cell_size);
/* The cells of the domain that a box touches; perhaps none. */
FX_LINKAGE fx_cells fx_domain_cells(const fx_domain *domain, fx_bounds box);

FXI_INLINE fx_vec3 fx_domain_centre(const fx_domain *domain, int32_t i, int32_t j, int32_t k) {
    return fx_v3_scale(fx_v3((float)i + 0.5f, (float)j + 0.5f, (float)k + 0.5f), domain->cell_size);
}

typedef enum fx_storage {
    FX_STORAGE_SPARSE, /* tiles, only where they are needed; a cell that is not stored reads as the background */
    FX_STORAGE_DENSE /* one array over the whole domain */
} fx_storage;

typedef struct fx_grid_desc {
    uint32_t cookie;
    fx_domain domain;
    fx_storage storage;
    int channels; /* floats a cell, 1 to FX_CHANNEL_LIMIT */
    /* Three channels, each at the centre of the cell's lower face along its axis. One more layer of cells
       holds the faces of an open upper side; there, only that axis's channel has a meaning, and the others
       must keep the background. The faces of an upper wall are not stored. */
    bool staggered;
    float background[FX_CHANNEL_LIMIT]; /* the first value of each cell, and the value past an open side */
    fx_host host;
} fx_grid_desc;

typedef struct fx_grid fx_grid;

/* A grid's own memory, valid until cells are added to or dropped from the grid. A block whose strides are
   all 0 has one value throughout (deep inside a distance field); activate it before you write to it. */
typedef struct fx_block {
    float *data;              /* channel 0 of the cell at cells.lo */
    ptrdiff_t stride[3];      /* floats from a cell to the next along x, y and z */
    ptrdiff_t channel_stride; /* floats from a channel to the next */
    fx_cells cells;
} fx_block;

FXI_INLINE float *fx_block_at(const fx_block *block, int channel, int32_t i, int32_t j, int32_t k) {
    return block->data + channel * block->channel_stride + (i - block->cells.lo[0]) * block->stride[0] +
           (j - block->cells.lo[1]) * block->stride[1] + (k - block->cells.lo[2]) * block->stride[2];
}

/* Sparse, one channel, background 0. The domain must be set. */
FX_LINKAGE fx_grid_desc fx_grid_defaults(void);
FX_LINKAGE fx_status fx_grid_create(const fx_grid_desc *desc, fx_grid **grid, fx_error *error);
FX_LINKAGE void fx_grid_destroy(fx_grid *grid);
FX_LINKAGE const fx_grid_desc *fx_grid_inspect(const fx_grid *grid);

/* Stores at least those of `cells` that lie in the domain. Values do not change. */
FX_LINKAGE fx_status fx_grid_activate(fx_grid *grid, fx_cells cells, fx_error *error);
/* Makes every cell the background. A sparse grid then stores none, but keeps its memory. */
FX_LINKAGE void fx_grid_clear(fx_grid *grid);
/* The box round the stored cells; lo == hi if there are none. */
FX_LINKAGE fx_cells fx_grid_extent(const fx_grid *grid);

/* The stored cells, as blocks that do not overlap. A dense grid is one block. */
FX_LINKAGE size_t fx_grid_block_count(const fx_grid *grid);
FX_LINKAGE fx_block fx_grid_block(const fx_grid *grid, size_t index);

/* Copy a box of one channel out of or into a packed array, x fastest, then y. Writing activates the box,
   and ignores what lies outside the domain. */
FX_LINKAGE void fx_grid_read(const fx_grid *grid, int channel, fx_cells cells, float *values);
FX_LINKAGE fx_status fx_grid_write(fx_grid *grid, int channel, fx_cells cells, const float *values,
                                   fx_error *error);

/* One cell, and trilinear interpolation at a local position. Past a wall, samples repeat the nearest cell.
   fx_grid_sample_vector reads channels 0 to 2. */
FX_LINKAGE float fx_grid_get(const fx_grid *grid, int channel, int32_t i, int32_t j, int32_t k);
FX_LINKAGE float fx_grid_sample(const fx_grid *grid, int channel, fx_vec3 p);
FX_LINKAGE fx_vec3 fx_grid_sample_vector(const fx_grid *grid, fx_vec3 p);

FX_LINKAGE fx_status fx_grid_save(const fx_grid *grid, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_grid_load(const fx_stream *stream, const fx_host *host, fx_grid **grid,
                                  fx_error *error);

/* ==== 9 Points ======================================================================================== */

typedef enum fx_type { FX_FLOAT32, FX_FLOAT64, FX_INT32, FX_UINT64 } fx_type;

/* What a new point, made from several old ones, gets. Ids and labels must not be averaged. */
typedef enum fx_mixing {
    FX_MIX_BLEND,   /* a weighted mean */
    FX_MIX_NEAREST, /* the nearest one's value */
    FX_MIX_LINEAR   /* a linear fit, which goes on past the outermost: for rest positions and uvs */
} fx_mixing;

/* One attribute of every point. Names that fx itself uses: "position" (m) and "velocity" (m/s), three
   FX_FLOAT32 each, and "id", one FX_UINT64. */
typedef struct fx_column {
    char name[FX_NAME_SIZE];
    fx_type type;
    int components; /* 1 to 16 */
    fx_mixing mixing;
    void *data;              /* NULL asks fx_points_add for storage */
    size_t stride;           /* bytes from a point to the next */
    size_t component_stride; /* bytes from a component to the next */
} fx_column;

typedef struct fx_points fx_points;

/* A column with its components side by side and no data. Floats blend and integers take the nearest. */
FX_LINKAGE fx_column fx_column_of(const char *name, fx_type type, int components);

FXI_INLINE void *fx_column_at(const fx_column *column, size_t point, int component) {
    return (char *)column->data + point * column->stride + (size_t)component * column->component_stride;
}

/* `count` points with no columns yet. */
FX_LINKAGE fx_status fx_points_create(size_t count, const fx_host *host, fx_points **points, fx_error *error);
FX_LINKAGE void fx_points_destroy(fx_points *points);
FX_LINKAGE size_t fx_points_count(const fx_points *points);

/* New points are all zero. A set with a lent column cannot grow past the count at which it was lent. */
FX_LINKAGE fx_status fx_points_resize(fx_points *points, size_t count, fx_error *error);
/* Adds a column of zeros, packed like an array of structs of its components. If column->data is set, it
   borrows your array instead, with your strides; that must outlive the set. */
FX_LINKAGE fx_status fx_points_add(fx_points *points, const fx_column *column, fx_error *error);

/* Valid until the set is resized or gets a column. NULL if there is no such column. */
FX_LINKAGE size_t fx_points_column_count(const fx_points *points);
FX_LINKAGE const fx_column *fx_points_column(const fx_points *points, size_t index);
FX_LINKAGE const fx_column *fx_points_find(const fx_points *points, const char *name);

FX_LINKAGE fx_status fx_points_save(const fx_points *points, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_points_load(const fx_stream *stream, const fx_host *host, fx_points **points,
                                    fx_error *error);

/* ==== 10 Meshes ======================================================================================= */

/* Borrowed geometry. Triangles are anticlockwise seen from outside. */
typedef struct fx_triangles {
    const void *positions; /* m: three floats a vertex */
    size_t stride;         /* bytes from a vertex to the next */
    size_t vertex_count;
    const uint32_t *indices; /* three a triangle */
    size_t count;
} fx_triangles;

FXI_INLINE fx_triangles fx_triangles_of(const fx_vec3 *positions, size_t vertex_count,
                                        const uint32_t *indices, size_t count) {
    fx_triangles triangles = {positions, sizeof(fx_vec3), vertex_count, indices, count};
    return triangles;
}

FXI_INLINE fx_vec3 fx_triangles_vertex(const fx_triangles *triangles, size_t vertex) {
    const float *p =
        (const float *)(const void *)((const char *)triangles->positions + vertex * triangles->stride);
    return fx_v3(p[0], p[1], p[2]);
}

typedef struct fx_mesh_desc {
    uint32_t cookie;
    size_t vertex_count, triangle_count;
    bool uvs, normals, groups; /* which of the optional arrays to make */
    fx_host host;
} fx_mesh_desc;

/* Only fx_mesh_create makes one. Fill the arrays, which start as zeros, but leave the pointers and counts alone. */
typedef struct fx_mesh {
    fx_points *vertices; /* add your own attributes to it, but do not resize it */
    fx_vec3 *positions;  /* m: the data of its "position" column */
    size_t vertex_count, triangle_count;
    uint32_t *indices; /* three a triangle */
    float *uvs;        /* two a corner, six a triangle; or NULL */
    fx_vec3 *normals;  /* one a corner; or NULL */
    uint32_t *groups;  /* one a triangle, such as its material; or NULL */
} fx_mesh;

FX_LINKAGE fx_mesh_desc fx_mesh_defaults(void);
FX_LINKAGE fx_status fx_mesh_create(const fx_mesh_desc *desc, fx_mesh **mesh, fx_error *error);
FX_LINKAGE void fx_mesh_destroy(fx_mesh *mesh);

FXI_INLINE fx_triangles fx_mesh_triangles(const fx_mesh *mesh) {
    return fx_triangles_of(mesh->positions, mesh->vertex_count, mesh->indices, mesh->triangle_count);
}

/* How triangles hang together once vertices within a millionth of the box's diagonal count as one. */
typedef struct fx_topology {
    size_t welded_vertices;
    size_t shells;            /* pieces that share no vertex */
    size_t open_edges;        /* used an odd number of times */
    size_t misoriented_edges; /* used an even number of times, but not equally in both directions */
    size_t nonmanifold_edges; /* used more than twice */
} fx_topology;

/* `shell_of_triangle` is NULL, or gets each triangle's shell, numbered in order of first use. */
FX_LINKAGE fx_status fx_triangles_topology(const fx_triangles *triangles, const fx_host *host,
                                           fx_topology *topology, uint32_t *shell_of_triangle,
                                           fx_error *error);

/* ==== 11 Triangle queries ============================================================================= */

typedef enum fx_inside {
    /* What the mesh encloses. Flipped faces and shells are mended, overlapping shells are joined, holes are
       bridged, and a shell that faces inward within another is a cavity. */
    FX_INSIDE_ENCLOSED,
    FX_INSIDE_BELOW,  /* terrain: whatever has a triangle above it */
    FX_INSIDE_NOTHING /* a sheet, such as a cup of one layer; give it a thickness */
} fx_inside;

typedef struct fx_bvh_desc {
    uint32_t cookie;
    fx_triangles triangles; /* copied */
    fx_inside inside;
    fx_host host;
} fx_bvh_desc;

typedef struct fx_bvh fx_bvh;

typedef struct fx_hit {
    bool found;
    float distance;    /* m, from the query point, or along the segment from its start */
    fx_vec3 position;  /* m */
    fx_vec3 normal;    /* unit; a triangle's points to its outside */
    fx_vec3 velocity;  /* m/s, of the surface there */
    uint32_t triangle; /* in the order given; 0 for other shapes */
    float weights[3];  /* barycentric, of that triangle's corners in the order given */
} fx_hit;

FX_LINKAGE fx_bvh_desc fx_bvh_defaults(void);
FX_LINKAGE fx_status fx_bvh_create(const fx_bvh_desc *desc, fx_bvh **bvh, fx_error *error);
FX_LINKAGE void fx_bvh_destroy(fx_bvh *bvh);

/* Deforms the mesh: each vertex goes in a straight line from `from` at time 0 to `to` at `duration`
   seconds, and stops. Both have the vertex count that the mesh was made with. A NULL `to` holds it still. */
FX_LINKAGE fx_status fx_bvh_deform(fx_bvh *bvh, const fx_vec3 *from, const fx_vec3 *to, float duration,
                                   fx_error *error);

/* The box round the mesh, through all of its deformation. */
FX_LINKAGE fx_bounds fx_bvh_bounds(const fx_bvh *bvh);
/* The nearest point within `reach` metres; the first point on a segment, from either side; and whether a
   point is inside. `time` is in seconds, and matters only to a deforming mesh. */
FX_LINKAGE fx_hit fx_bvh_nearest(const fx_bvh *bvh, float time, fx_vec3 p, float reach);
FX_LINKAGE fx_hit fx_bvh_cast(const fx_bvh *bvh, float time, fx_vec3 from, fx_vec3 to);
FX_LINKAGE bool fx_bvh_contains(const fx_bvh *bvh, float time, fx_vec3 p);

/* ==== 12 Distance fields ============================================================================== */

typedef struct fx_sdf_desc {
    uint32_t cookie;
    float cell_size; /* m; must be set */
    float band;      /* cells on each side of the surface that get a true distance, 1 to 16 */
    fx_bounds clip;  /* m: nothing outside this box is computed; give terrain a floor with it */
    fx_host host;
} fx_sdf_desc;

/* Makes a sparse grid of the signed distance in metres to the mesh at time 0, negative inside. Past the
   band it holds plus or minus the band's width. Faces buried inside the solid do not count as surface.
   Distances are exact for one closed shell; near holes, overlaps and inner corners of others, within about
   a cell. */
FX_LINKAGE fx_sdf_desc fx_sdf_defaults(void);
FX_LINKAGE fx_status fx_sdf_create(const fx_sdf_desc *desc, const fx_bvh *bvh, fx_grid **field,
                                   fx_error *error);

/* ==== 13 Regions: a shape in motion =================================================================== */

typedef enum fx_shape_kind {
    FX_SHAPE_EVERYWHERE,
    FX_SHAPE_SPHERE,
    FX_SHAPE_BOX,
    FX_SHAPE_CAPSULE,
    FX_SHAPE_CYLINDER,
    FX_SHAPE_GROUND,
    FX_SHAPE_FIELD,
    FX_SHAPE_MESH
} fx_shape_kind;

/* Make one with a function below. Each is centred on its own origin. */
typedef struct fx_shape {
    fx_shape_kind kind;
    fx_vec3 half_size;    /* m; a round shape's radius is in x, and half of its axis in y */
    const fx_grid *field; /* borrowed */
    const fx_bvh *mesh;   /* borrowed */
} fx_shape;

FX_LINKAGE fx_shape fx_shape_sphere(float radius);
FX_LINKAGE fx_shape fx_shape_box(fx_vec3 half_size);
FX_LINKAGE fx_shape fx_shape_capsule(float radius, float half_length);  /* along y, less the caps */
FX_LINKAGE fx_shape fx_shape_cylinder(float radius, float half_length); /* along y */
FX_LINKAGE fx_shape fx_shape_ground(void);                              /* all that is below y = 0 */
FX_LINKAGE fx_shape fx_shape_field(const fx_grid *distances);           /* the fastest for a rigid mesh */
FX_LINKAGE fx_shape fx_shape_mesh(const fx_bvh *mesh);                  /* exact, and it may deform */

/* A pose at one moment, and how it goes on from there. Times count from the start of the solver's step. */
typedef struct fx_motion {
    float time; /* s */
    fx_pose pose;
    fx_vec3 velocity;         /* m/s */
    fx_vec3 angular_velocity; /* rad/s, about pose.position, in the scene's axes; of any size */
} fx_motion;

/* The steady motion from one pose to another, by the shorter turn. */
FX_LINKAGE fx_motion fx_motion_between(fx_pose from, float start, fx_pose to, float end);

/* Where a collider, emitter or force is. Solvers follow its motion through their substeps. */
typedef struct fx_region {
    fx_shape shape;
    float thickness; /* m, added all round the shape */
    fx_motion motion;
    /* Optional, borrowed: a curved path in place of `motion`. Each entry holds until the next one's time. */
    const fx_motion *path;
    size_t path_count;
} fx_region;

/* Still and unturned, with no thickness. */
FX_LINKAGE fx_region fx_region_of(fx_shape shape, fx_vec3 position);
/* The region's motion, brought forward to `time`. */
FX_LINKAGE fx_motion fx_region_motion(const fx_region *region, float time);
/* A box round all that it sweeps between two times; +-FX_FAR where it has no end. */
FX_LINKAGE fx_bounds fx_region_bounds(const fx_region *region, float start, float end);

/* Queries in batches. Distances are in metres, negative inside, and may be cut off at +-`reach`. Velocities
   are those of the region's material, in m/s. A segment that starts inside a solid shape hits at 0; a mesh
   without thickness is hit only where the segment crosses it. */
FX_LINKAGE void fx_region_distance(const fx_region *region, float time, const fx_vec3 *points, size_t count,
                                   float reach, float *distances);
FX_LINKAGE void fx_region_velocity(const fx_region *region, float time, const fx_vec3 *points, size_t count,
                                   fx_vec3 *velocities);
FX_LINKAGE void fx_region_cast(const fx_region *region, float time, const fx_vec3 *from, const fx_vec3 *to,
                               size_t count, fx_hit *hits);

/* ==== 14 Colliders, emitters and forces =============================================================== */

#define FX_FIELD_LIMIT 8 /* the user's own fields in one solver */

/* Solvers leave tags to you. fx_tread.h and fx_cluster.h use 256 x vehicle + place, where a body's place is 0 and its
   wheels' count from 1; and this for the ground, and all else that is no vehicle. */
#define FX_TAG_SCENERY 0xffffffffu

typedef struct fx_collider {
    uint32_t cookie;
    fx_region region;
    float friction; /* 0 slips freely. To gas it is a drag coefficient, and 1 is a very rough surface. */
    uint32_t tag;   /* yours */
} fx_collider;

/* An emitter is swept along its motion, so a fast one leaves no gaps. A rate that changes within a step is
   several emitters, each with its own stretch of time. */
typedef struct fx_emitter {
    uint32_t cookie;
    uint32_t tag; /* yours */
    fx_region region;
    float start, end; /* s from the start of the step: when it is on. By default, always. */
    float softness;   /* m: it fades in over this depth inside its surface */
    float noise;      /* 0 to 1: how patchy it is. The totals below stay the same. */
    float noise_size; /* m */
    uint32_t seed;

    float rate;                        /* kg/s of smoke, shared over the region */
    float fuel_rate;                   /* kg/s of fuel, likewise */
    float field_rates[FX_FIELD_LIMIT]; /* likewise for the user's fields: value times m^3, per second */
    float particle_rate;               /* particles/s, for fx_emitter_particles */
    float heating;                     /* K/s, of whatever is in the region */
    float expansion;                   /* 1/s: how fast gas in the region swells */
    float drain;                       /* 1/s: how fast smoke in the region dies; a kill region */
    fx_vec3 velocity;                  /* m/s, in the scene's axes, of what it emits */
    float grip;                        /* 1/s: how fast gas in the region takes that velocity */
} fx_emitter;

/* Adds to `accelerations` (m/s^2) for a batch of points. It is called from many threads at once. */
typedef void fx_force_function(void *user, float time, const fx_vec3 *positions, const fx_vec3 *velocities,
                               size_t count, fx_vec3 *accelerations);

typedef struct fx_force {
    uint32_t cookie;
    fx_region region;            /* by default, everywhere */
    float softness;              /* m: it fades in over this depth inside its surface */
    fx_vec3 acceleration;        /* m/s^2, in the scene's axes */
    fx_force_function *function; /* optional, and not saved */
    void *user;
} fx_force;

/* What a solver meets in one step. It borrows the arrays for that step only. */
typedef struct fx_scene {
    uint32_t cookie;
    const fx_collider *colliders;
    size_t collider_count;
    const fx_emitter *emitters;
    size_t emitter_count;
    const fx_force *forces;
    size_t force_count;
} fx_scene;

FX_LINKAGE fx_collider fx_collider_defaults(void); /* a still, smooth ball of radius 0.25 m at the origin */
FX_LINKAGE fx_emitter fx_emitter_defaults(void);   /* the same ball, giving off warm smoke */
FX_LINKAGE fx_force fx_force_defaults(void);       /* no acceleration, everywhere */
FX_LINKAGE fx_scene fx_scene_defaults(void);       /* empty */

/* Replaces a one-channel grid by the seconds that each cell spends in the emitter between two times, weighted
   by its softness and noise. That times a rate per second is what the cell receives. */
FX_LINKAGE fx_status fx_emitter_exposure(const fx_emitter *emitter, float start, float end, fx_grid *exposure,
                                         fx_error *error);

/* What an emitter of particles must remember between calls. Start it at zero, but for the id. */
typedef struct fx_births {
    uint64_t next_id; /* start each emitter's and cluster's far apart */
    double owed;      /* the fraction of a particle that is left over */
} fx_births;

/* Appends the particles born between two times, each carried on to `end` at the emitter's velocity, in the
   columns "position", "velocity" and "id", which are added if need be. */
FX_LINKAGE fx_status fx_emitter_particles(const fx_emitter *emitter, float start, float end,
                                          fx_births *births, fx_points *particles, fx_error *error);

/* Saves a scene with the paths, fields and meshes that it borrows. A loaded scene owns its copies of them;
   fx_scene_destroy is for a loaded scene only. */
FX_LINKAGE fx_status fx_scene_save(const fx_scene *scene, const fx_host *host, const fx_stream *stream,
                                   fx_error *error);
FX_LINKAGE fx_status fx_scene_load(const fx_stream *stream, const fx_host *host, fx_scene **scene,
                                   fx_error *error);
FX_LINKAGE void fx_scene_destroy(fx_scene *scene);

#ifdef __cplusplus
}
#endif
#endif /* FX_GRID_H_INCLUDED */

/* ######## IMPLEMENTATION ############################################################################## */

#if defined(FX_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(FXI_GRID_IMPLEMENTED)
#define FXI_GRID_IMPLEMENTED

#include <stdio.h> /* for snprintf alone */
#include <stdlib.h>
#include <string.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#define FXI_PRIVATE static FXI_UNUSED
/* Plain arrays live on the stack, so forcing their kernels inline would only make frames huge. */
#if defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(FX_NO_SIMD) && !defined(__i386__)
#define FXI_KERNEL static inline __attribute__((always_inline, unused))
#else
#define FXI_KERNEL FXI_INLINE
#endif

#define FXI_NONE 0xffffffffu /* no index */
#define FXI_CLEAR(object) memset(&(object), 0, sizeof(object))

/* ==== 1 Status ======================================================================================== */

FXI_INLINE fx_status fxi_failed(fx_error *error, fx_status status, int length) {
    (void)length;
    if (error) error->status = status;
    return status;
}

/* Evaluates to `status`, after formatting the sentence if there is somewhere to put it. */
#define FXI_FAIL(error, status, ...)                                                                         \
    fxi_failed(error, status, (error) ? snprintf((error)->text, sizeof(error)->text, __VA_ARGS__) : 0)

#define FXI_TRY(call)                                                                                        \
    do {                                                                                                     \
        fx_status fxi_tried = (call);                                                                        \
        if (fxi_tried != FX_OK) return fxi_tried;                                                            \
    } while (0)

/* Fast-math compilers delete any test for NaN that they can see through, and Clang 19 sees through a copy of the bits
   unless it is volatile. */
FXI_INLINE bool fxi_finite(const float *value) {
    uint32_t bits;
    memcpy(&bits, value, sizeof bits);
    const volatile uint32_t hidden = bits;
    return (hidden & 0x7f800000u) != 0x7f800000u;
}

FXI_INLINE bool fxi_finite_double(const double *value) {
    uint64_t bits;
    memcpy(&bits, value, sizeof bits);
    const volatile uint64_t hidden = bits;
    return (hidden >> 52 & 0x7ffu) != 0x7ffu;
}

#define FXI_HUGE 1e12f /* the largest setting taken: its cube still fits a float */

FXI_PRIVATE fx_status fxi_need_range(const char *name, const float *value, float lo, float hi,
                                     fx_error *error) {
    if (fxi_finite(value) && *value >= lo && *value <= hi) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "%s is %g; it must be from %g to %g", name, (double)*value, (double)lo,
                    (double)hi);
}

FXI_PRIVATE fx_status fxi_need_positive(const char *name, const float *value, fx_error *error) {
    if (fxi_finite(value) && *value <= 0) {
        return FXI_FAIL(error, FX_INVALID, "%s is %g; it must be > 0", name, (double)*value);
    }
    return fxi_need_range(name, value, 1 / FXI_HUGE, FXI_HUGE, error);
}

FXI_PRIVATE fx_status fxi_need_count(const char *name, double value, double lo, double hi, fx_error *error) {
    if (value >= lo && value <= hi) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "%s is %.0f; it must be from %.0f to %.0f", name, value, lo, hi);
}

FXI_INLINE bool fxi_sane_vec3(const fx_vec3 *v) {
    return fxi_finite(&v->x) && fxi_finite(&v->y) && fxi_finite(&v->z) &&
           fabsf(v->x) + fabsf(v->y) + fabsf(v->z) <= FXI_HUGE;
}

FXI_PRIVATE fx_status fxi_need_vec3(const char *name, const fx_vec3 *v, fx_error *error) {
    if (fxi_sane_vec3(v)) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "%s is (%g, %g, %g); it must be finite and below %g", name,
                    (double)v->x, (double)v->y, (double)v->z, (double)FXI_HUGE);
}

FXI_PRIVATE fx_status fxi_need_name(const char *what, const char *name, fx_error *error) {
    if (name[0] && memchr(name, 0, FX_NAME_SIZE)) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "%s is \"%.*s\"; it must have 1 to %d bytes", what, FX_NAME_SIZE, name,
                    FX_NAME_SIZE - 1);
}

/* Every description starts with a cookie. That it also depends on the struct's size catches a mix of
   versions. */
#define FXI_COOKIE(object) (0xf0c00c1eu ^ (uint32_t)sizeof(object))

FXI_PRIVATE fx_status fxi_need_cookie(const uint32_t *cookie, uint32_t expected, const char *maker,
                                      fx_error *error) {
    if (*cookie == expected) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "a description did not come from %s()", maker);
}

/* Each of these returns from the function that uses it, with the field's own name in its `error`. */
#define FXI_NEED(pointer)                                                                                    \
    do {                                                                                                     \
        if (!(pointer)) return FXI_FAIL(error, FX_INVALID, "%s is NULL", #pointer);                          \
    } while (0)
#define FXI_NEED_DEFAULTS(desc, maker)                                                                       \
    do {                                                                                                     \
        FXI_NEED(desc);                                                                                      \
        FXI_TRY(fxi_need_cookie(&(desc)->cookie, FXI_COOKIE(*(desc)), #maker, error));                       \
    } while (0)
#define FXI_NEED_RANGE(desc, field, lo, hi) FXI_TRY(fxi_need_range(#field, &(desc)->field, lo, hi, error))
#define FXI_NEED_POSITIVE(desc, field) FXI_TRY(fxi_need_positive(#field, &(desc)->field, error))
#define FXI_NEED_COUNT(desc, field, lo, hi)                                                                  \
    FXI_TRY(fxi_need_count(#field, (double)(desc)->field, lo, hi, error))
#define FXI_NEED_VEC3(desc, field) FXI_TRY(fxi_need_vec3(#field, &(desc)->field, error))

/* Turns a failure's "radius is 0" into "colliders[2].radius is 0". */
FXI_PRIVATE fx_status fxi_blame_item(fx_status status, const char *array, size_t index, fx_error *error) {
    if (status == FX_OK || !error) return status;
    fx_error cause = *error;
    return FXI_FAIL(error, status, "%s[%lu]: %.400s", array, (unsigned long)index, cause.text);
}

/* ==== 2 Host: memory, threads and progress ============================================================ */

FXI_PRIVATE fx_host fxi_host_or_default(const fx_host *host) {
    fx_host copy;
    FXI_CLEAR(copy);
    return host ? *host : copy;
}

FXI_PRIVATE fx_status fxi_need_host(const fx_host *host, fx_error *error) {
    if (!host->allocator.allocate != !host->allocator.release) {
        return FXI_FAIL(error, FX_INVALID,
                        "host.allocator has only one of allocate and release; it needs both");
    }
    return fxi_need_count("host.threads.count", host->threads.count, host->threads.run ? 1 : 0,
                          FX_THREAD_LIMIT, error);
}

FXI_PRIVATE const char *fxi_changed_host(const fx_host *a, const fx_host *b) {
    const fx_allocator *memory = &a->allocator;
    const fx_threads *threads = &a->threads;
    const bool same_memory = memory->allocate == b->allocator.allocate &&
                             memory->release == b->allocator.release && memory->user == b->allocator.user;
    if (!same_memory) return "host.allocator";
    const bool same_threads = threads->count == b->threads.count && threads->run == b->threads.run &&
                              threads->user == b->threads.user;
    return same_threads ? NULL : "host.threads";
}

FXI_PRIVATE fx_status fxi_need_unchanged(const char *changed, fx_error *error) {
    if (!changed) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "%s has changed; it is fixed when the solver is made", changed);
}

#define FXI_ALIGNMENT 64 /* bytes: a cache line, and the widest vector */

/* Kept just before each aligned block. */
typedef struct fxi_receipt {
    void *memory;
    size_t size;
} fxi_receipt;

/* `count` items, aligned and not cleared; or NULL, with the error set. */
FXI_PRIVATE void *fxi_allocate_raw(const fx_host *host, size_t count, size_t size, fx_error *error) {
    const size_t extra = FXI_ALIGNMENT + sizeof(fxi_receipt);
    fxi_receipt receipt = {NULL, count * size + extra};
    if (size == 0 || count <= (SIZE_MAX / 2 - extra) / size) {
        const fx_allocator *allocator = &host->allocator;
        receipt.memory =
            allocator->allocate ? allocator->allocate(allocator->user, receipt.size) : malloc(receipt.size);
    }
    if (!receipt.memory) {
        FXI_FAIL(error, FX_OUT_OF_MEMORY, "out of memory, asking for %.0f bytes",
                 (double)count * (double)size);
        return NULL;
    }
    char *block = (char *)receipt.memory + extra;
    block -= (uintptr_t)block % FXI_ALIGNMENT;
    memcpy(block - sizeof receipt, &receipt, sizeof receipt);
    return block;
}

/* The same, cleared. */
FXI_PRIVATE void *fxi_allocate(const fx_host *host, size_t count, size_t size, fx_error *error) {
    void *block = fxi_allocate_raw(host, count, size, error);
    return block ? memset(block, 0, count * size) : NULL;
}

/* `host` may lie inside the block. */
FXI_PRIVATE void fxi_release(const fx_host *host, void *block) {
    if (!block) return;
    fxi_receipt receipt;
    memcpy(&receipt, (char *)block - sizeof receipt, sizeof receipt);
    if (host->allocator.release) {
        host->allocator.release(host->allocator.user, receipt.memory, receipt.size);
    } else {
        free(receipt.memory);
    }
}

/* Points `pointer` at `count` cleared items, or returns from the function that uses it. */
#define FXI_NEW(host, pointer, type, count)                                                                  \
    do {                                                                                                     \
        (pointer) =                                                                                          \
            (type *)fxi_allocate(host, count, sizeof(type), error); /* NOLINT(bugprone-macro-parentheses) */ \
        if (!(pointer)) return FX_OUT_OF_MEMORY;                                                             \
    } while (0)

/* Memory that only grows, so that a steady step allocates nothing. All zero is empty. */
typedef struct fxi_buffer {
    void *data;
    size_t size; /* bytes */
} fxi_buffer;

/* Makes room for `count` items. The old contents stay, and the rest is not cleared. */
FXI_PRIVATE fx_status fxi_reserve(const fx_host *host, fxi_buffer *buffer, size_t count, size_t size,
                                  fx_error *error) {
    if (buffer->data && count <= buffer->size / size) return FX_OK;
    size_t grown = (buffer->size + buffer->size / 2) / size;
    if (count < grown) count = grown;
    void *data = fxi_allocate_raw(host, count, size, error);
    if (!data) return FX_OUT_OF_MEMORY;
    if (buffer->data) memcpy(data, buffer->data, buffer->size);
    fxi_release(host, buffer->data);
    buffer->data = data;
    buffer->size = count * size;
    return FX_OK;
}

FXI_PRIVATE void fxi_buffer_free(const fx_host *host, fxi_buffer *buffer) {
    fxi_release(host, buffer->data);
    FXI_CLEAR(*buffer);
}

/* As fxi_reserve, for contents that need not stay: it never holds the old memory and the new at once. */
FXI_PRIVATE fx_status fxi_reserve_blank(const fx_host *host, fxi_buffer *buffer, size_t count, size_t size,
                                        fx_error *error) {
    if (buffer->data && count <= buffer->size / size) return FX_OK;
    const size_t grown = (buffer->size + buffer->size / 2) / size;
    fxi_buffer_free(host, buffer);
    return fxi_reserve(host, buffer, count < grown ? grown : count, size, error);
}

FXI_PRIVATE fx_status fxi_report_progress(const fx_host *host, float fraction, fx_error *error) {
    if (!host->progress.report || host->progress.report(host->progress.user, fraction)) return FX_OK;
    return FXI_FAIL(error, FX_CANCELLED, "cancelled by the progress callback at %.0f%%",
                    100 * (double)fraction);
}

FX_LINKAGE int fx_worker_count(const fx_host *host) {
    int count = host ? host->threads.count : 0;
    if (!host || !host->threads.run) {
#ifdef _OPENMP
        if (count <= 0) count = omp_get_max_threads();
#else
        count = 1;
#endif
    }
    return count < 1 ? 1 : count > FX_THREAD_LIMIT ? FX_THREAD_LIMIT : count;
}

typedef struct fxi_loop {
    fx_loop_body *body;
    void *user;
    size_t count, grain;
} fxi_loop;

static void fxi_run_piece(void *job, int piece, int worker) {
    const fxi_loop *loop = (const fxi_loop *)job;
    size_t begin = (size_t)piece * loop->grain;
    size_t end = loop->count - begin < loop->grain ? loop->count : begin + loop->grain;
    for (size_t index = begin; index < end; index++) loop->body(loop->user, index, worker);
}

#if defined(_OPENMP) && _OPENMP >= 201107
/* Each thread begins on the same share of the pieces in every loop, so that it finds them in its own cache. When those
   are done, it helps with the others'. */
static void fxi_run_with_openmp(fxi_loop *loop, int pieces, int workers) {
    enum { MOST_SHARES = 64, APART = FXI_ALIGNMENT / sizeof(int) };
    const int shares = workers < MOST_SHARES ? workers : MOST_SHARES;
    int next[MOST_SHARES][APART];
    for (int share = 0; share < shares; share++) next[share][0] = pieces * share / shares;
#pragma omp parallel num_threads(workers)
    for (int turn = 0, worker = omp_get_thread_num(); turn < shares;) {
        const int share = (worker + turn) % shares;
        int piece;
#pragma omp atomic capture
        piece = next[share][0]++;
        if (piece < pieces * (share + 1) / shares) {
            fxi_run_piece(loop, piece, worker);
        } else {
            turn++;
        }
    }
}
#elif defined(_OPENMP)
static void fxi_run_with_openmp(fxi_loop *loop, int pieces, int workers) {
    int piece; /* signed and declared first, for OpenMP 2 */
#pragma omp parallel for schedule(dynamic) num_threads(workers)
    for (piece = 0; piece < pieces; piece++) fxi_run_piece(loop, piece, omp_get_thread_num());
}
#endif

FX_LINKAGE void fx_parallel_for(const fx_host *host, size_t count, fx_loop_body *body, void *user) {
    int workers = count < 2 ? 1 : fx_worker_count(host);
    /* Enough pieces to balance the load, each long enough that neighbouring tiles share a cache. */
    size_t wanted = workers == 1 ? 1 : 16 * (size_t)workers;
    fxi_loop loop = {body, user, count, (count + wanted - 1) / wanted};
    if (workers == 1) {
        fxi_run_piece(&loop, 0, 0);
        return;
    }
    int pieces = (int)((count + loop.grain - 1) / loop.grain);
    if (host && host->threads.run) {
        host->threads.run(host->threads.user, fxi_run_piece, &loop, pieces);
        return;
    }
#ifdef _OPENMP
    fxi_run_with_openmp(&loop, pieces, workers);
#endif
}

/* Floats of scratch for each worker, since kernels need more than a small stack allows. */
typedef struct fxi_scratch {
    fxi_buffer buffer;
    size_t floats; /* a worker */
} fxi_scratch;

FXI_PRIVATE fx_status fxi_scratch_reserve(const fx_host *host, fxi_scratch *scratch, size_t floats,
                                          fx_error *error) {
    scratch->floats = (floats + 15) / 16 * 16;
    return fxi_reserve(host, &scratch->buffer, (size_t)fx_worker_count(host), scratch->floats * sizeof(float),
                       error);
}

FXI_INLINE float *fxi_scratch_of(const fxi_scratch *scratch, int worker) {
    return (float *)scratch->buffer.data + (size_t)worker * scratch->floats;
}

/* What one index of a loop adds to a global result. */
typedef struct fxi_tally {
    double sum;
    float most;
} fxi_tally;

/* Every global sum and maximum passes through here, in index order, so that threads cannot change it. */
FXI_PRIVATE fxi_tally fxi_total(const fxi_tally *tallies, size_t count) {
    fxi_tally total = {0, 0};
    for (size_t i = 0; i < count; i++) {
        total.sum += tallies[i].sum;
        total.most = fx_maxf(total.most, tallies[i].most);
    }
    return total;
}

/* ==== 3 Vectors ======================================================================================= */

FXI_INLINE int32_t fxi_mini(int32_t a, int32_t b) {
    return a < b ? a : b;
}

FXI_INLINE int32_t fxi_maxi(int32_t a, int32_t b) {
    return a > b ? a : b;
}

FXI_INLINE int32_t fxi_clampi(int32_t x, int32_t lo, int32_t hi) {
    return fxi_mini(fxi_maxi(x, lo), hi);
}

/* Rounds down to a cell coordinate. NaN and huge values land just past the lattice's end. */
FXI_INLINE int32_t fxi_floor_cell(float x) {
    const int32_t limit = 2 * FX_CELL_LIMIT;
    x = fx_clampf(x, (float)-limit, (float)limit);
    int32_t whole = fxi_clampi((int32_t)x, -limit, limit);
    return whole - ((float)whole > x);
}

FXI_INLINE fx_vec3 fxi_unit_axis(int axis) {
    return fx_v3(axis == 0 ? 1 : 0, axis == 1 ? 1 : 0, axis == 2 ? 1 : 0);
}

FXI_INLINE fx_bounds fxi_everywhere(void) {
    return fx_bounds_of(fx_v3(-FX_FAR, -FX_FAR, -FX_FAR), fx_v3(FX_FAR, FX_FAR, FX_FAR));
}

FXI_INLINE fx_vec3 fxi_horizontal(fx_vec3 v) {
    return fx_v3(v.x, 0, v.z);
}

FXI_INLINE fx_vec3 fxi_bounds_middle(fx_bounds box) {
    return fx_v3_lerp(box.lo, box.hi, 0.5f);
}

FXI_INLINE bool fxi_bounds_overlap(fx_bounds a, fx_bounds b) {
    return a.lo.x <= b.hi.x && b.lo.x <= a.hi.x && a.lo.y <= b.hi.y && b.lo.y <= a.hi.y && a.lo.z <= b.hi.z &&
           b.lo.z <= a.hi.z;
}

FXI_INLINE float fxi_bounds_distance_squared(fx_bounds box, fx_vec3 p) {
    fx_vec3 gap = fx_v3_sub(p, fx_v3_min(fx_v3_max(p, box.lo), box.hi));
    return fx_v3_dot(gap, gap);
}

static fx_quat fxi_quat_unit(fx_quat q) {
    float length = sqrtf(q.x * q.x + q.y * q.y + q.z * q.z + q.w * q.w);
    return length > 0 ? fx_q4(q.x / length, q.y / length, q.z / length, q.w / length) : fx_quat_identity();
}

FX_LINKAGE fx_quat fx_quat_multiply(fx_quat a, fx_quat b) {
    return fx_q4(a.w * b.x + a.x * b.w + a.y * b.z - a.z * b.y, a.w * b.y - a.x * b.z + a.y * b.w + a.z * b.x,
                 a.w * b.z + a.x * b.y - a.y * b.x + a.z * b.w,
                 a.w * b.w - a.x * b.x - a.y * b.y - a.z * b.z);
}

FX_LINKAGE fx_quat fx_quat_from_turn(fx_vec3 turn) {
    float angle = fx_v3_length(turn);
    fx_vec3 v = fx_v3_scale(turn, angle > 1e-6f ? sinf(angle / 2) / angle : 0.5f);
    return fx_q4(v.x, v.y, v.z, cosf(angle / 2));
}

FX_LINKAGE fx_vec3 fx_quat_to_turn(fx_quat q) {
    fx_vec3 v = fx_v3_scale(fx_v3(q.x, q.y, q.z), q.w < 0 ? -1.0f : 1.0f);
    float sine = fx_v3_length(v);
    return fx_v3_scale(v, sine > 1e-6f ? 2 * atan2f(sine, fabsf(q.w)) / sine : 2);
}

/* Each candidate is the quaternion scaled by one of its own components; the largest is the most exact. */
FX_LINKAGE fx_quat fx_quat_from_axes(fx_vec3 x, fx_vec3 y, fx_vec3 z) {
    if (x.x + y.y + z.z > 0)
        return fxi_quat_unit(fx_q4(y.z - z.y, z.x - x.z, x.y - y.x, 1 + x.x + y.y + z.z));
    if (x.x >= y.y && x.x >= z.z)
        return fxi_quat_unit(fx_q4(1 + x.x - y.y - z.z, x.y + y.x, z.x + x.z, y.z - z.y));
    if (y.y >= z.z) return fxi_quat_unit(fx_q4(x.y + y.x, 1 - x.x + y.y - z.z, y.z + z.y, z.x - x.z));
    return fxi_quat_unit(fx_q4(z.x + x.z, y.z + z.y, 1 - x.x - y.y + z.z, x.y - y.x));
}

FX_LINKAGE fx_quat fx_quat_slerp(fx_quat a, fx_quat b, float t) {
    fx_vec3 turn = fx_quat_to_turn(fx_quat_multiply(b, fx_quat_inverse(a)));
    return fxi_quat_unit(fx_quat_multiply(fx_quat_from_turn(fx_v3_scale(turn, t)), a));
}

FX_LINKAGE fx_affine fx_affine_identity(void) {
    fx_affine identity = {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}};
    return identity;
}

FX_LINKAGE fx_affine fx_affine_from(fx_dvec3 translation, fx_quat rotation, fx_dvec3 scale) {
    double x = (double)rotation.x, y = (double)rotation.y, z = (double)rotation.z, w = (double)rotation.w;
    double norm = x * x + y * y + z * z + w * w, s = norm > 0 ? 2 / norm : 0;
    fx_affine a = {{{1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w), translation.x},
                    {s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w), translation.y},
                    {s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y), translation.z}}};
    for (int row = 0; row < 3; row++) {
        a.m[row][0] *= scale.x;
        a.m[row][1] *= scale.y;
        a.m[row][2] *= scale.z;
    }
    return a;
}

FX_LINKAGE fx_affine fx_affine_multiply(const fx_affine *a, const fx_affine *b) {
    fx_affine product;
    for (int row = 0; row < 3; row++) {
        const double *r = a->m[row];
        for (int c = 0; c < 4; c++)
            product.m[row][c] = r[0] * b->m[0][c] + r[1] * b->m[1][c] + r[2] * b->m[2][c];
        product.m[row][3] += r[3];
    }
    return product;
}

FX_LINKAGE fx_dvec3 fx_affine_vector(const fx_affine *a, fx_dvec3 v) {
    return fx_d3(a->m[0][0] * v.x + a->m[0][1] * v.y + a->m[0][2] * v.z,
                 a->m[1][0] * v.x + a->m[1][1] * v.y + a->m[1][2] * v.z,
                 a->m[2][0] * v.x + a->m[2][1] * v.y + a->m[2][2] * v.z);
}

FX_LINKAGE fx_dvec3 fx_affine_point(const fx_affine *a, fx_dvec3 p) {
    return fx_d3_add(fx_affine_vector(a, p), fx_d3(a->m[0][3], a->m[1][3], a->m[2][3]));
}

static double fxi_cofactor(const fx_affine *a, int row, int column) {
    int r1 = (row + 1) % 3, r2 = (row + 2) % 3, c1 = (column + 1) % 3, c2 = (column + 2) % 3;
    return a->m[r1][c1] * a->m[r2][c2] - a->m[r1][c2] * a->m[r2][c1];
}

FX_LINKAGE double fx_affine_determinant(const fx_affine *a) {
    return a->m[0][0] * fxi_cofactor(a, 0, 0) + a->m[0][1] * fxi_cofactor(a, 0, 1) +
           a->m[0][2] * fxi_cofactor(a, 0, 2);
}

FX_LINKAGE bool fx_affine_invert(const fx_affine *a, fx_affine *inverse) {
    double determinant = fx_affine_determinant(a);
    if (!fxi_finite_double(&determinant) || fabs(determinant) < 1e-200) return false;
    fx_affine result;
    for (int row = 0; row < 3; row++) {
        double *r = result.m[row];
        for (int column = 0; column < 3; column++) r[column] = fxi_cofactor(a, column, row) / determinant;
        r[3] = -(r[0] * a->m[0][3] + r[1] * a->m[1][3] + r[2] * a->m[2][3]);
    }
    *inverse = result;
    return true;
}

static void fxi_jacobi_turn(double a[4][4], double vectors[4][4], int size, int p, int q) {
    double angle = 0.5 * atan(2 * a[p][q] / (a[q][q] - a[p][p] + (a[q][q] < a[p][p] ? -1e-150 : 1e-150)));
    double c = cos(angle), s = sin(angle);
    for (int k = 0; k < size; k++) {
        double kp = a[k][p], kq = a[k][q], vp = vectors[p][k], vq = vectors[q][k];
        a[k][p] = c * kp - s * kq;
        a[k][q] = s * kp + c * kq;
        vectors[p][k] = c * vp - s * vq;
        vectors[q][k] = s * vp + c * vq;
    }
    for (int k = 0; k < size; k++) {
        double pk = a[p][k], qk = a[q][k];
        a[p][k] = c * pk - s * qk;
        a[q][k] = s * pk + c * qk;
    }
}

/* Leaves a symmetric matrix's eigenvalues on its diagonal, and their vectors in the rows of `vectors`. */
FXI_PRIVATE void fxi_diagonalise(double a[4][4], double vectors[4][4], int size) {
    for (int i = 0; i < 16; i++) vectors[i / 4][i % 4] = i / 4 == i % 4;
    for (int sweep = 0; sweep < 12; sweep++) {
        for (int p = 0; p < size; p++) {
            for (int q = p + 1; q < size; q++) {
                if (fabs(a[p][q]) > 1e-12 * (fabs(a[p][p]) + fabs(a[q][q])))
                    fxi_jacobi_turn(a, vectors, size, p, q);
            }
        }
    }
}

/* ==== 4 Wide arithmetic =============================================================================== */

/* An fxi_wide is FXI_LANES floats, and an fxi_ints as many integers. A mask is an fxi_ints of 0 or -1.
   Each operation is given twice on one line: for the compiler's vectors, and for lane l of a plain array. */

#if defined(FX_NO_SIMD) || defined(__TINYC__) || defined(__i386__) ||                                        \
    !(defined(__clang__) || (defined(__GNUC__) && __GNUC__ >= 9))
#define FXI_LANES 4
#define FXI_PLAIN_LANES
#elif defined(__AVX512F__)
#define FXI_LANES 16
#define FXI_X86(name) _mm512_##name
#elif defined(__AVX2__)
#define FXI_LANES 8
#define FXI_X86(name) _mm256_##name
#elif defined(__SSE2__)
#define FXI_LANES 4
#define FXI_X86(name) _mm_##name
#else
#define FXI_LANES 4
#endif

#ifdef FXI_X86
#include <immintrin.h>
#endif

/* clang-format off */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#ifdef FXI_PLAIN_LANES
typedef struct fxi_wide { float v[FXI_LANES]; } fxi_wide;
typedef struct fxi_ints { int32_t v[FXI_LANES]; } fxi_ints;
#define FXI_LANE(wide, l) (wide).v[l]
#define FXI_BY_LANE(type, name, parameters, lane) \
    FXI_INLINE type name parameters { type r; for (int l = 0; l < FXI_LANES; l++) r.v[l] = (lane); return r; }
#define FXI_WIDE(type, name, parameters, vector, lane) FXI_BY_LANE(type, name, parameters, lane)
#else
typedef float fxi_wide __attribute__((vector_size(4 * FXI_LANES)));
typedef int32_t fxi_ints __attribute__((vector_size(4 * FXI_LANES)));
typedef uint32_t fxi_bits __attribute__((vector_size(4 * FXI_LANES)));
#define FXI_LANE(wide, l) (wide)[l]
#define FXI_BY_LANE(type, name, parameters, lane) \
    FXI_KERNEL type name parameters { type r = {0}; for (int l = 0; l < FXI_LANES; l++) r[l] = (lane); return r; }
#define FXI_WIDE(type, name, parameters, vector, lane) FXI_KERNEL type name parameters { return (vector); }
#endif
/* NOLINTEND(bugprone-macro-parentheses) */

FXI_KERNEL fxi_wide fxi_load(const float *from) { fxi_wide w; memcpy(&w, from, sizeof w); return w; }
FXI_KERNEL void fxi_store(float *to, fxi_wide w) { memcpy(to, &w, sizeof w); }
FXI_KERNEL fxi_wide fxi_zero(void) { fxi_wide w; FXI_CLEAR(w); return w; }
FXI_KERNEL fxi_ints fxi_int_zero(void) { fxi_ints n; FXI_CLEAR(n); return n; }

FXI_WIDE(fxi_wide, fxi_splat, (float x), x - fxi_zero(), x)
FXI_WIDE(fxi_wide, fxi_add, (fxi_wide a, fxi_wide b), a + b, a.v[l] + b.v[l])
FXI_WIDE(fxi_wide, fxi_sub, (fxi_wide a, fxi_wide b), a - b, a.v[l] - b.v[l])
FXI_WIDE(fxi_wide, fxi_mul, (fxi_wide a, fxi_wide b), a * b, a.v[l] * b.v[l])
FXI_WIDE(fxi_wide, fxi_div, (fxi_wide a, fxi_wide b), a / b, a.v[l] / b.v[l])
FXI_WIDE(fxi_ints, fxi_less, (fxi_wide a, fxi_wide b), a < b, -(a.v[l] < b.v[l]))
FXI_WIDE(fxi_ints, fxi_differ, (fxi_wide a, fxi_wide b), a != b, -(a.v[l] != b.v[l]))
FXI_WIDE(fxi_wide, fxi_select, (fxi_ints mask, fxi_wide yes, fxi_wide no),
         (fxi_wide)((mask & (fxi_ints)yes) | (~mask & (fxi_ints)no)), mask.v[l] ? yes.v[l] : no.v[l])
FXI_WIDE(fxi_wide, fxi_abs, (fxi_wide a), (fxi_wide)((fxi_ints)a & 0x7fffffff), fabsf(a.v[l]))
FXI_WIDE(fxi_wide, fxi_to_floats, (fxi_ints n), __builtin_convertvector(n, fxi_wide), (float)n.v[l])
FXI_WIDE(fxi_ints, fxi_truncate, (fxi_wide a), __builtin_convertvector(a, fxi_ints), (int32_t)a.v[l])

/* Integers wrap round, and shift in zeros. */
FXI_WIDE(fxi_ints, fxi_int_splat, (int32_t n), n + fxi_int_zero(), n)
FXI_WIDE(fxi_ints, fxi_int_add, (fxi_ints a, fxi_ints b), (fxi_ints)((fxi_bits)a + (fxi_bits)b),
         (int32_t)((uint32_t)a.v[l] + (uint32_t)b.v[l]))
FXI_WIDE(fxi_ints, fxi_int_scale, (fxi_ints a, uint32_t n), (fxi_ints)((fxi_bits)a * n),
         (int32_t)((uint32_t)a.v[l] * n))
FXI_WIDE(fxi_ints, fxi_int_shift, (fxi_ints a, int n), (fxi_ints)((fxi_bits)a >> n),
         (int32_t)((uint32_t)a.v[l] >> n))
FXI_WIDE(fxi_ints, fxi_int_equal, (fxi_ints a, fxi_ints b), a == b, -(a.v[l] == b.v[l]))
FXI_WIDE(fxi_ints, fxi_and, (fxi_ints a, fxi_ints b), a & b, a.v[l] & b.v[l])
FXI_WIDE(fxi_ints, fxi_or, (fxi_ints a, fxi_ints b), a | b, a.v[l] | b.v[l])
FXI_WIDE(fxi_ints, fxi_xor, (fxi_ints a, fxi_ints b), a ^ b, a.v[l] ^ b.v[l])

/* fxi_min and fxi_max give b where a is NaN. */
#ifdef FXI_X86
FXI_KERNEL fxi_wide fxi_min(fxi_wide a, fxi_wide b) { return FXI_X86(min_ps)(a, b); }
FXI_KERNEL fxi_wide fxi_max(fxi_wide a, fxi_wide b) { return FXI_X86(max_ps)(a, b); }
FXI_KERNEL fxi_wide fxi_sqrt(fxi_wide a) { return FXI_X86(sqrt_ps)(a); }
#else
FXI_KERNEL fxi_wide fxi_min(fxi_wide a, fxi_wide b) { return fxi_select(fxi_less(a, b), a, b); }
FXI_KERNEL fxi_wide fxi_max(fxi_wide a, fxi_wide b) { return fxi_select(fxi_less(b, a), a, b); }
FXI_BY_LANE(fxi_wide, fxi_sqrt, (fxi_wide a), sqrtf(FXI_LANE(a, l)))
#endif

/* a + b c. Fused by name where that exists, since strict C forbids the compiler to fuse it. */
#if defined(FXI_X86) && (defined(__FMA__) || FXI_LANES == 16)
FXI_KERNEL fxi_wide fxi_madd(fxi_wide a, fxi_wide b, fxi_wide c) { return FXI_X86(fmadd_ps)(b, c, a); }
#else
FXI_KERNEL fxi_wide fxi_madd(fxi_wide a, fxi_wide b, fxi_wide c) { return fxi_add(a, fxi_mul(b, c)); }
#endif

FXI_KERNEL fxi_wide fxi_scale(fxi_wide a, float s) { return fxi_mul(a, fxi_splat(s)); }
FXI_KERNEL fxi_wide fxi_offset(fxi_wide a, float s) { return fxi_add(a, fxi_splat(s)); }
FXI_KERNEL fxi_wide fxi_lerp(fxi_wide a, fxi_wide b, fxi_wide t) { return fxi_madd(a, fxi_sub(b, a), t); }
FXI_KERNEL fxi_wide fxi_where(fxi_ints mask, fxi_wide a) { return fxi_select(mask, a, fxi_zero()); }
FXI_KERNEL fxi_ints fxi_positive(fxi_wide a) { return fxi_less(fxi_zero(), a); }
/* clang-format on */

/* A short loop over wide values must be unrolled for those to stay in registers, and GCC does not at -O2. */
#if defined(__GNUC__) && !defined(__clang__) && !defined(FXI_PLAIN_LANES)
#define FXI_UNROLLED _Pragma("GCC unroll 16") for
#else
#define FXI_UNROLLED for
#endif

/* Each lane from a place of its own. Spelt out, since compilers then load straight into the lanes; that is faster than
   the gather instructions of many processors. */
FXI_KERNEL fxi_wide fxi_gather(const float *const *at, ptrdiff_t offset) {
#define FXI_FOUR_LANES(l) at[l][offset], at[(l) + 1][offset], at[(l) + 2][offset], at[(l) + 3][offset]
#if defined(FXI_PLAIN_LANES)
    const fxi_wide values = {{FXI_FOUR_LANES(0)}};
#elif FXI_LANES == 4
    const fxi_wide values = {FXI_FOUR_LANES(0)};
#elif FXI_LANES == 8
    const fxi_wide values = {FXI_FOUR_LANES(0), FXI_FOUR_LANES(4)};
#else
    const fxi_wide values = {FXI_FOUR_LANES(0), FXI_FOUR_LANES(4), FXI_FOUR_LANES(8), FXI_FOUR_LANES(12)};
#endif
#undef FXI_FOUR_LANES
    return values;
}

/* Within each four lanes: two of a's and then two of b's, by their places. Only x86 has more than four. */
#ifdef FXI_X86
#define FXI_SHUFFLE(a, b, i, j, k, l) FXI_X86(shuffle_ps)(a, b, (i) | (j) << 2 | (k) << 4 | (l) << 6)
#else
#define FXI_SHUFFLE(a, b, i, j, k, l) fxi_four(FXI_LANE(a, i), FXI_LANE(a, j), FXI_LANE(b, k), FXI_LANE(b, l))
FXI_KERNEL fxi_wide fxi_four(float a, float b, float c, float d) {
    const float four[4] = {a, b, c, d};
    return fxi_load(four);
}
#endif

/* As fxi_gather at `offset` and at the float after it, in half the loads. */
FXI_KERNEL void fxi_gather_pairs(const float *const *at, ptrdiff_t offset, fxi_wide *pair) {
#ifdef FXI_X86
    typedef double twos __attribute__((vector_size(4 * FXI_LANES)));
    typedef double two __attribute__((aligned(4), may_alias));
#define FXI_TWO(l) *(const two *)(at[l] + offset), *(const two *)(at[(l) + 1] + offset)
#if FXI_LANES == 4
    const twos a = {FXI_TWO(0)}, b = {FXI_TWO(2)};
#elif FXI_LANES == 8
    const twos a = {FXI_TWO(0), FXI_TWO(4)}, b = {FXI_TWO(2), FXI_TWO(6)};
#else
    const twos a = {FXI_TWO(0), FXI_TWO(4), FXI_TWO(8), FXI_TWO(12)},
               b = {FXI_TWO(2), FXI_TWO(6), FXI_TWO(10), FXI_TWO(14)};
#endif
#undef FXI_TWO
    pair[0] = FXI_SHUFFLE((fxi_wide)a, (fxi_wide)b, 0, 2, 0, 2);
    pair[1] = FXI_SHUFFLE((fxi_wide)a, (fxi_wide)b, 1, 3, 1, 3);
#else
    pair[0] = fxi_gather(at, offset);
    pair[1] = fxi_gather(at, offset + 1);
#endif
}

/* Four floats for each four lanes, `stride` floats apart. */
FXI_KERNEL fxi_wide fxi_load_fours(const float *from, ptrdiff_t stride) {
#if FXI_LANES == 16
    const __m512 first =
        _mm512_insertf32x4(_mm512_castps128_ps512(_mm_loadu_ps(from)), _mm_loadu_ps(from + stride), 1);
    return _mm512_insertf32x4(_mm512_insertf32x4(first, _mm_loadu_ps(from + 2 * stride), 2),
                              _mm_loadu_ps(from + 3 * stride), 3);
#elif FXI_LANES == 8
    return _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(from)), _mm_loadu_ps(from + stride), 1);
#else
    (void)stride;
    return fxi_load(from);
#endif
}

FXI_KERNEL void fxi_store_fours(float *to, ptrdiff_t stride, fxi_wide values) {
    float lanes[FXI_LANES];
    fxi_store(lanes, values);
    FXI_UNROLLED(ptrdiff_t n = 0; n < FXI_LANES / 4; n++)
        memcpy(to + n * stride, lanes + 4 * n, 4 * sizeof *lanes);
}

/* Within each four lanes of four vectors, rows become columns. */
FXI_KERNEL void fxi_transpose(fxi_wide *four) {
    const fxi_wide low[2] = {FXI_SHUFFLE(four[0], four[1], 0, 1, 0, 1),
                             FXI_SHUFFLE(four[2], four[3], 0, 1, 0, 1)},
                   high[2] = {FXI_SHUFFLE(four[0], four[1], 2, 3, 2, 3),
                              FXI_SHUFFLE(four[2], four[3], 2, 3, 2, 3)};
    four[0] = FXI_SHUFFLE(low[0], low[1], 0, 2, 0, 2);
    four[1] = FXI_SHUFFLE(low[0], low[1], 1, 3, 1, 3);
    four[2] = FXI_SHUFFLE(high[0], high[1], 0, 2, 0, 2);
    four[3] = FXI_SHUFFLE(high[0], high[1], 1, 3, 1, 3);
}

/* Between four vectors, and four floats for each lane in turn, which may be `stride` apart. Storing spoils the
   vectors. */
FXI_KERNEL void fxi_load_transposed(const float *from, ptrdiff_t stride, fxi_wide *four) {
    FXI_UNROLLED(ptrdiff_t n = 0; n < 4; n++) four[n] = fxi_load_fours(from + stride * n, 4 * stride);
    fxi_transpose(four);
}

FXI_KERNEL void fxi_store_transposed(float *to, fxi_wide *four) {
    fxi_transpose(four);
    FXI_UNROLLED(ptrdiff_t n = 0; n < 4; n++) fxi_store_fours(to + 4 * n, 16, four[n]);
}

/* A mask as one bit a lane. */
FXI_KERNEL uint32_t fxi_mask_bits(fxi_ints mask) {
#if defined(FXI_X86) && FXI_LANES == 16
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask);
#elif defined(FXI_X86)
    return (uint32_t)FXI_X86(movemask_ps)((fxi_wide)mask);
#else
    return (uint32_t)((FXI_LANE(mask, 0) & 1) | (FXI_LANE(mask, 1) & 2) | (FXI_LANE(mask, 2) & 4) |
                      (FXI_LANE(mask, 3) & 8));
#endif
}

#define FXI_ALL_LANES ((1u << FXI_LANES) - 1)

FXI_KERNEL bool fxi_any(fxi_ints mask) {
    return fxi_mask_bits(mask) != 0;
}

/* `bits` must not be 0. */
FXI_KERNEL int fxi_lowest_bit(uint32_t bits) {
#ifdef FXI_PLAIN_LANES
    int bit = 0;
    while (!(bits >> bit & 1)) bit++;
    return bit;
#else
    return __builtin_ctz(bits);
#endif
}

/* Compilers turn this into one instruction where there is one; without it, their builtin is a call. */
FXI_KERNEL uint32_t fxi_bit_count(uint32_t bits) {
    bits -= bits >> 1 & 0x55555555u;
    bits = (bits & 0x33333333u) + (bits >> 2 & 0x33333333u);
    return ((bits + (bits >> 4)) & 0x0f0f0f0fu) * 0x01010101u >> 24;
}

FXI_KERNEL fxi_wide fxi_clamp(fxi_wide a, float lo, float hi) {
    return fxi_min(fxi_max(a, fxi_splat(lo)), fxi_splat(hi));
}

/* a / b, and 0 where b is not above 0. */
FXI_KERNEL fxi_wide fxi_over(fxi_wide a, fxi_wide b) {
    return fxi_where(fxi_positive(b), fxi_div(a, fxi_max(b, fxi_splat(1e-30f))));
}

/* For values that fit an integer. */
FXI_KERNEL fxi_ints fxi_floor(fxi_wide a) {
    fxi_ints whole = fxi_truncate(a);
    return fxi_int_add(whole, fxi_less(a, fxi_to_floats(whole)));
}

/* first, first + 1, ... */
FXI_KERNEL fxi_wide fxi_ramp(int32_t first) {
    static const float steps[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return fxi_offset(fxi_load(steps), (float)first);
}

/* The lanes of fxi_ramp(first) that lie in [lo, hi). */
FXI_KERNEL fxi_ints fxi_within(int32_t first, int32_t lo, int32_t hi) {
    fxi_wide ramp = fxi_ramp(first);
    return fxi_and(fxi_less(fxi_splat((float)(lo - 1)), ramp), fxi_less(ramp, fxi_splat((float)hi)));
}

FXI_INLINE double fxi_lane_sum(fxi_wide a) {
    double sum = 0;
    for (int l = 0; l < FXI_LANES; l++) sum += (double)FXI_LANE(a, l);
    return sum;
}

FXI_INLINE float fxi_lane_max(fxi_wide a) {
    float most = FXI_LANE(a, 0);
    for (int l = 1; l < FXI_LANES; l++) most = fx_maxf(most, FXI_LANE(a, l));
    return most;
}

FXI_INLINE float fxi_lane_min(fxi_wide a) {
    return -fxi_lane_max(fxi_sub(fxi_zero(), a));
}

FXI_KERNEL fxi_tally fxi_tally_of(fxi_wide sum, fxi_wide most) {
    fxi_tally tally = {fxi_lane_sum(sum), fxi_lane_max(most)};
    return tally;
}

typedef struct fxi_wide3 {
    fxi_wide x, y, z;
} fxi_wide3;

FXI_KERNEL fxi_wide3 fxi_w3(fxi_wide x, fxi_wide y, fxi_wide z) {
    fxi_wide3 v = {x, y, z};
    return v;
}

FXI_KERNEL fxi_wide3 fxi_splat3(fx_vec3 v) {
    return fxi_w3(fxi_splat(v.x), fxi_splat(v.y), fxi_splat(v.z));
}

FXI_KERNEL fxi_wide3 fxi_w3_minus(fxi_wide3 a, fx_vec3 b) {
    return fxi_w3(fxi_offset(a.x, -b.x), fxi_offset(a.y, -b.y), fxi_offset(a.z, -b.z));
}

FXI_KERNEL fxi_wide3 fxi_w3_madd(fxi_wide3 sum, fxi_wide3 a, fxi_wide3 b) {
    return fxi_w3(fxi_madd(sum.x, a.x, b.x), fxi_madd(sum.y, a.y, b.y), fxi_madd(sum.z, a.z, b.z));
}

FXI_KERNEL fxi_wide3 fxi_w3_add(fxi_wide3 a, fxi_wide3 b) {
    return fxi_w3(fxi_add(a.x, b.x), fxi_add(a.y, b.y), fxi_add(a.z, b.z));
}

FXI_KERNEL fxi_wide3 fxi_w3_sub(fxi_wide3 a, fxi_wide3 b) {
    return fxi_w3(fxi_sub(a.x, b.x), fxi_sub(a.y, b.y), fxi_sub(a.z, b.z));
}

/* a + b t */
FXI_KERNEL fxi_wide3 fxi_w3_along(fxi_wide3 a, fxi_wide3 b, fxi_wide t) {
    return fxi_w3_madd(a, b, fxi_w3(t, t, t));
}

FXI_KERNEL fxi_wide3 fxi_w3_scale(fxi_wide3 a, fxi_wide s) {
    return fxi_w3(fxi_mul(a.x, s), fxi_mul(a.y, s), fxi_mul(a.z, s));
}

FXI_KERNEL fx_vec3 fxi_lane3(const fxi_wide3 *v, int lane) {
    return fx_v3(FXI_LANE(v->x, lane), FXI_LANE(v->y, lane), FXI_LANE(v->z, lane));
}

/* Lanes past `count` repeat the first. */
FXI_KERNEL fxi_wide3 fxi_load3(const fx_vec3 *from, int count) {
    if (count == FXI_LANES) {
        const float *floats = (const float *)from;
        const fxi_wide a = fxi_load_fours(floats, 12), b = fxi_load_fours(floats + 4, 12),
                       c = fxi_load_fours(floats + 8, 12), xy = FXI_SHUFFLE(b, c, 2, 3, 1, 2),
                       yz = FXI_SHUFFLE(a, b, 1, 2, 0, 1);
        return fxi_w3(FXI_SHUFFLE(a, xy, 0, 3, 0, 2), FXI_SHUFFLE(yz, xy, 0, 2, 1, 3),
                      FXI_SHUFFLE(yz, c, 1, 3, 0, 3));
    }
    fxi_wide3 v = fxi_splat3(from[0]);
    for (int l = 1; l < count; l++) {
        FXI_LANE(v.x, l) = from[l].x;
        FXI_LANE(v.y, l) = from[l].y;
        FXI_LANE(v.z, l) = from[l].z;
    }
    return v;
}

/* `lanes` has a bit for each that is written. */
FXI_KERNEL void fxi_store3(fx_vec3 *to, const fxi_wide3 *v, uint32_t lanes) {
    if (lanes == FXI_ALL_LANES) {
        const fxi_wide xy = FXI_SHUFFLE(v->x, v->y, 0, 2, 0, 2), yz = FXI_SHUFFLE(v->y, v->z, 1, 3, 1, 3),
                       zx = FXI_SHUFFLE(v->z, v->x, 0, 2, 1, 3);
        fxi_store_fours((float *)to, 12, FXI_SHUFFLE(xy, zx, 0, 2, 0, 2));
        fxi_store_fours((float *)to + 4, 12, FXI_SHUFFLE(yz, xy, 0, 2, 1, 3));
        fxi_store_fours((float *)to + 8, 12, FXI_SHUFFLE(zx, yz, 1, 3, 1, 3));
        return;
    }
    for (; lanes; lanes &= lanes - 1) to[fxi_lowest_bit(lanes)] = fxi_lane3(v, fxi_lowest_bit(lanes));
}

/* The lanes to take from a list that has `left` items to go. */
FXI_KERNEL int fxi_lanes_left(size_t left) {
    return left < FXI_LANES ? (int)left : FXI_LANES;
}

FXI_KERNEL fxi_wide fxi_dot(fxi_wide3 a, fxi_wide3 b) {
    return fxi_madd(fxi_madd(fxi_mul(a.x, b.x), a.y, b.y), a.z, b.z);
}

FXI_KERNEL fxi_wide fxi_w3_length(fxi_wide3 a) {
    return fxi_sqrt(fxi_dot(a, a));
}

FXI_KERNEL fxi_wide3 fxi_cross(fxi_wide3 a, fxi_wide3 b) {
    return fxi_w3(fxi_sub(fxi_mul(a.y, b.z), fxi_mul(a.z, b.y)),
                  fxi_sub(fxi_mul(a.z, b.x), fxi_mul(a.x, b.z)),
                  fxi_sub(fxi_mul(a.x, b.y), fxi_mul(a.y, b.x)));
}

/* Asks for a cache line that will be wanted soon. Tiles are too short for the processor to see that coming. */
FXI_KERNEL void fxi_prefetch(const void *line) {
#ifdef FXI_PLAIN_LANES
    (void)line;
#else
    __builtin_prefetch(line, 0, 2);
#endif
}

FXI_KERNEL void fxi_prefetch_all(const void *memory, size_t size) {
    for (size_t at = 0; at < size; at += FXI_ALIGNMENT) fxi_prefetch((const char *)memory + at);
}

FXI_PRIVATE void fxi_fill(float *values, size_t count, float value) {
    const size_t whole = count - count % FXI_LANES;
    for (size_t i = 0; i < whole; i += FXI_LANES) fxi_store(values + i, fxi_splat(value));
    for (size_t i = whole; i < count; i++) values[i] = value;
}

/* ==== 5 Sorting and sets ============================================================================== */

#define FXI_RADIX_BITS 11

static void fxi_sort_pass(const uint64_t *keys, const uint32_t *values, size_t count, int shift,
                          uint64_t *keys_out, uint32_t *values_out) {
    const uint64_t mask = (1u << FXI_RADIX_BITS) - 1;
    uint32_t next[1 << FXI_RADIX_BITS] = {0};
    for (size_t i = 0; i < count; i++) next[keys[i] >> shift & mask]++;
    for (uint32_t digit = 0, start = 0; digit <= mask; digit++) {
        uint32_t size = next[digit];
        next[digit] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++) {
        uint32_t to = next[keys[i] >> shift & mask]++;
        keys_out[to] = keys[i];
        if (values) values_out[to] = values[i];
    }
}

/* A stable radix sort of fewer than 2^32 keys, with their values if those are not NULL. Each array must
   have room for 2 * count items. Bits that all keys share cost nothing. */
FXI_PRIVATE void fxi_sort(uint64_t *keys, uint32_t *values, size_t count) {
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++) varying |= keys[i] ^ keys[0];
    size_t from = 0;
    for (int shift = 0; shift < 64; shift++) {
        if (!(varying >> shift & 1)) continue;
        size_t to = count - from;
        fxi_sort_pass(keys + from, values ? values + from : NULL, count, shift, keys + to,
                      values ? values + to : NULL);
        from = to;
        shift += FXI_RADIX_BITS - 1;
    }
    if (from) memcpy(keys, keys + from, count * sizeof *keys);
    if (from && values) memcpy(values, values + from, count * sizeof *values);
}

/* Union-find. parent[i] starts as i, and a set's root is its smallest member. */
FXI_INLINE uint32_t fxi_root(uint32_t *parent, uint32_t i) {
    while (parent[i] != i) i = parent[i] = parent[parent[i]];
    return i;
}

FXI_INLINE void fxi_unite(uint32_t *parent, uint32_t a, uint32_t b) {
    a = fxi_root(parent, a);
    b = fxi_root(parent, b);
    parent[a > b ? a : b] = a > b ? b : a;
}

/* Three coordinates within +-2^20 as one key. Keys sort by z, then y, then x. */
#define FXI_KEY_BIAS (1 << 20)

FXI_INLINE uint64_t fxi_key(int32_t x, int32_t y, int32_t z) {
    return (uint64_t)(z + FXI_KEY_BIAS) << 42 | (uint64_t)(y + FXI_KEY_BIAS) << 21 |
           (uint64_t)(x + FXI_KEY_BIAS);
}

FXI_INLINE int32_t fxi_key_at(uint64_t key, int axis) {
    return (int32_t)(key >> 21 * axis & 0x1fffff) - FXI_KEY_BIAS;
}

FXI_INLINE uint64_t fxi_key_step(uint64_t key, int axis, int steps) {
    return key + ((uint64_t)(int64_t)steps << 21 * axis);
}

/* Keys, numbered in the order they were added, with a hash table to find them by. All zero is empty. */
typedef struct fxi_keyset {
    uint64_t *keys;  /* room for `slot_count` */
    uint32_t *slots; /* a key's number, or FXI_NONE; at most half are used */
    size_t count, slot_count;
} fxi_keyset;

FXI_INLINE uint32_t *fxi_keyset_slot(const fxi_keyset *set, uint64_t key) {
    uint64_t hash = (key ^ key >> 29) * 0x9e3779b97f4a7c15ull;
    size_t slot = (size_t)(hash >> 32) & (set->slot_count - 1);
    while (set->slots[slot] != FXI_NONE && set->keys[set->slots[slot]] != key)
        slot = (slot + 1) & (set->slot_count - 1);
    return &set->slots[slot];
}

FXI_INLINE uint32_t fxi_keyset_find(const fxi_keyset *set, uint64_t key) {
    return set->count ? *fxi_keyset_slot(set, key) : FXI_NONE;
}

static void fxi_keyset_rehash(fxi_keyset *set) {
    if (!set->slots) return;
    memset(set->slots, 0xff, set->slot_count * sizeof *set->slots);
    for (uint32_t i = 0; i < set->count; i++) *fxi_keyset_slot(set, set->keys[i]) = i;
}

FXI_PRIVATE void fxi_keyset_clear(fxi_keyset *set) {
    set->count = 0;
    fxi_keyset_rehash(set);
}

FXI_PRIVATE void fxi_keyset_sort(fxi_keyset *set) {
    fxi_sort(set->keys, NULL, set->count);
    fxi_keyset_rehash(set);
}

FXI_PRIVATE void fxi_keyset_free(const fx_host *host, fxi_keyset *set) {
    fxi_release(host, set->keys);
    FXI_CLEAR(*set);
}

FXI_PRIVATE fx_status fxi_keyset_reserve(const fx_host *host, fxi_keyset *set, size_t count,
                                         fx_error *error) {
    if (count <= set->slot_count / 2) return FX_OK;
    size_t slot_count = 64;
    while (slot_count / 2 < count && slot_count < SIZE_MAX / 2) slot_count *= 2;
    uint64_t *keys =
        (uint64_t *)fxi_allocate_raw(host, slot_count, sizeof *set->keys + sizeof *set->slots, error);
    if (!keys) return FX_OUT_OF_MEMORY;
    if (set->count) memcpy(keys, set->keys, set->count * sizeof *keys);
    fxi_release(host, set->keys);
    set->keys = keys;
    set->slots = (uint32_t *)(keys + slot_count);
    set->slot_count = slot_count;
    fxi_keyset_rehash(set);
    return FX_OK;
}

/* Needs room for one more. Returns the key's number, old or new. */
FXI_INLINE uint32_t fxi_keyset_put(fxi_keyset *set, uint64_t key) {
    uint32_t *slot = fxi_keyset_slot(set, key);
    if (*slot == FXI_NONE) {
        *slot = (uint32_t)set->count;
        set->keys[set->count++] = key;
    }
    return *slot;
}

FXI_PRIVATE fx_status fxi_keyset_add(const fx_host *host, fxi_keyset *set, uint64_t key, fx_error *error) {
    FXI_TRY(fxi_keyset_reserve(host, set, set->count + 1, error));
    fxi_keyset_put(set, key);
    return FX_OK;
}

FXI_PRIVATE fx_status fxi_keyset_add_all(const fx_host *host, fxi_keyset *set, const fxi_keyset *more,
                                         fx_error *error) {
    for (size_t i = 0; i < more->count; i++) FXI_TRY(fxi_keyset_add(host, set, more->keys[i], error));
    return FX_OK;
}

/* ==== 6 Noise ========================================================================================= */

FXI_INLINE uint64_t fxi_mix_bits(uint64_t x) {
    x = (x ^ x >> 31) * 0x9e3779b97f4a7c15ull;
    x = (x ^ x >> 29) * 0xd6e8feb86659fd93ull;
    return x ^ x >> 32;
}

FX_LINKAGE float fx_random(uint32_t seed, uint64_t id) {
    return (float)(fxi_mix_bits(fxi_mix_bits((uint64_t)seed + 1) + id) >> 40) / 16777216.0f;
}

/* A lattice point's hashed gradient, dotted with the offset from that point. */
FXI_KERNEL fxi_wide fxi_noise_corner(fxi_ints point, fxi_wide3 offset) {
    fxi_ints hash = fxi_int_scale(fxi_xor(point, fxi_int_shift(point, 15)), 0x2c9277b5u);
    hash = fxi_int_scale(fxi_xor(hash, fxi_int_shift(hash, 13)), 0x9e3779b1u);
    /* Three overlapping stretches of the hash, each read as a signed number. */
    fxi_wide3 gradient = fxi_w3(fxi_to_floats(hash), fxi_to_floats(fxi_int_scale(hash, 1u << 8)),
                                fxi_to_floats(fxi_int_scale(hash, 1u << 16)));
    return fxi_dot(gradient, offset);
}

FXI_KERNEL fxi_wide fxi_noise_fade(fxi_wide t) {
    fxi_wide tail = fxi_madd(fxi_splat(10), t, fxi_offset(fxi_scale(t, 6), -15));
    return fxi_mul(fxi_mul(t, fxi_mul(t, t)), tail);
}

FXI_PRIVATE fxi_wide fxi_noise(const fxi_wide3 *at, uint32_t seed) {
    const uint32_t steps[3] = {0x8da6b343u, 0xd8163841u, 0x4b1ab31fu};
    const fxi_wide p[3] = {at->x, at->y, at->z};
    fxi_ints point = fxi_int_splat((int32_t)(fxi_mix_bits(seed) >> 33));
    fxi_wide f[3], planes[2];
    for (int axis = 0; axis < 3; axis++) {
        fxi_wide coordinate = fxi_clamp(p[axis], -1e9f, 1e9f);
        fxi_ints whole = fxi_floor(coordinate);
        f[axis] = fxi_sub(coordinate, fxi_to_floats(whole));
        point = fxi_int_add(point, fxi_int_scale(whole, steps[axis]));
    }
    for (uint32_t z = 0; z < 2; z++) {
        fxi_wide rows[2];
        for (uint32_t y = 0; y < 2; y++) {
            fxi_ints left = fxi_int_add(point, fxi_int_splat((int32_t)(y * steps[1] + z * steps[2])));
            fxi_ints right = fxi_int_add(left, fxi_int_splat((int32_t)steps[0]));
            fxi_wide dy = fxi_offset(f[1], -(float)y), dz = fxi_offset(f[2], -(float)z);
            rows[y] =
                fxi_lerp(fxi_noise_corner(left, fxi_w3(f[0], dy, dz)),
                         fxi_noise_corner(right, fxi_w3(fxi_offset(f[0], -1), dy, dz)), fxi_noise_fade(f[0]));
        }
        planes[z] = fxi_lerp(rows[0], rows[1], fxi_noise_fade(f[1]));
    }
    /* Scaled to a root mean square of about 0.3; the clamp is almost never reached. */
    return fxi_clamp(fxi_scale(fxi_lerp(planes[0], planes[1], fxi_noise_fade(f[2])), 1.5f / 2147483648.0f),
                     -1, 1);
}

FX_LINKAGE float fx_noise(fx_vec3 p, uint32_t seed) {
    fxi_wide3 at = fxi_w3(fxi_splat(p.x), fxi_splat(p.y), fxi_splat(p.z));
    fxi_wide noise = fxi_noise(&at, seed);
    return FXI_LANE(noise, 0);
}

/* ==== 7 Saved state =================================================================================== */

/* The format, all little-endian:
       "fx state", a kind of four letters, a u32 version
       chunks: a tag of four letters, a u32 length of at most 65536, the bytes, a u64 checksum
   A section is one or more chunks with the same tag, and the last section is an empty "END ". A checksum
   covers all that came before it, and is checked before its chunk is used.

   One function both saves and loads an object, so the two cannot drift apart. After a failure the
   archive does nothing and gives zeros, so its status need only be checked before acting on a value.

   All kinds share one version, because they hold each other's sections. To add a field, raise it, and archive the
   field only if archive->version is that high: older state then keeps the default. */

#define FXI_STATE_VERSION 1u
#define FXI_CHUNK_SIZE 65536

typedef struct fxi_archive {
    const fx_stream *stream;
    fx_host host;
    bool loading;
    fx_status status;
    fx_error *error;
    uint32_t version; /* of the state being loaded, for migrations */
    uint64_t checksum;
    const char *tag;      /* the current section's */
    unsigned char *chunk; /* 8 bytes of tag and length, the payload, and room for the checksum */
    size_t at, size;      /* bytes of the payload done, and there to do */
    fxi_buffer ahead;     /* what fxi_archive_expect has read past this chunk */
    size_t ahead_at, ahead_size;
} fxi_archive;

static uint64_t fxi_decode(const unsigned char *bytes, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) value |= (uint64_t)bytes[i] << 8 * i;
    return value;
}

static void fxi_encode(unsigned char *bytes, size_t size, uint64_t value) {
    for (size_t i = 0; i < size; i++) bytes[i] = (unsigned char)(value >> 8 * i);
}

FXI_INLINE bool fxi_little_endian(void) {
    const uint16_t one = 1;
    return *(const unsigned char *)&one == 1;
}

static uint64_t fxi_checksum(uint64_t sum, const unsigned char *bytes, size_t size) {
    size_t at = 0;
    for (uint64_t word; fxi_little_endian() && at + 8 <= size; at += 8) {
        memcpy(&word, bytes + at, 8);
        sum = fxi_mix_bits(sum + word + 1);
    }
    for (; at < size; at += 8)
        sum = fxi_mix_bits(sum + fxi_decode(bytes + at, size - at < 8 ? size - at : 8) + 1);
    return sum;
}

FXI_PRIVATE void fxi_archive_damaged(fxi_archive *archive, const char *why) {
    if (archive->status != FX_OK) return;
    archive->status = FXI_FAIL(archive->error, FX_DAMAGED, "the saved state is damaged: %s, in section %.4s",
                               why, archive->tag);
}

static void fxi_archive_read(fxi_archive *archive, unsigned char *bytes, size_t size) {
    if (archive->stream->read(archive->stream->user, bytes, size) != size)
        fxi_archive_damaged(archive, "it is cut short");
}

/* Call it before making room for what is still to be loaded, which takes at least `size` bytes of the stream. It reads
   a sixteenth of them ahead, so a false count runs into the stream's end before it has cost much memory. */
FXI_PRIVATE fx_status fxi_archive_expect(fxi_archive *archive, double size) {
    while (archive->loading && archive->status == FX_OK &&
           (double)(archive->ahead_size - archive->ahead_at + FXI_CHUNK_SIZE) < size / 16) {
        archive->status = fxi_reserve(&archive->host, &archive->ahead, archive->ahead_size + FXI_CHUNK_SIZE,
                                      1, archive->error);
        if (archive->status != FX_OK) break;
        fxi_archive_read(archive, (unsigned char *)archive->ahead.data + archive->ahead_size, FXI_CHUNK_SIZE);
        archive->ahead_size += FXI_CHUNK_SIZE;
    }
    return archive->status;
}

static void fxi_archive_move(fxi_archive *archive, unsigned char *bytes, size_t size) {
    const fx_stream *stream = archive->stream;
    if (archive->status != FX_OK) return;
    if (archive->loading) {
        const size_t waiting = archive->ahead_size - archive->ahead_at, had = size < waiting ? size : waiting;
        if (had) memcpy(bytes, (unsigned char *)archive->ahead.data + archive->ahead_at, had);
        archive->ahead_at += had;
        if (archive->ahead_at == archive->ahead_size) archive->ahead_at = archive->ahead_size = 0;
        if (had < size) fxi_archive_read(archive, bytes + had, size - had);
    } else if (stream->write(stream->user, bytes, size) != size) {
        archive->status =
            FXI_FAIL(archive->error, FX_STREAM_FAILED, "the stream did not take all of the saved state");
    }
}

static void fxi_archive_write_chunk(fxi_archive *archive) {
    if (archive->status != FX_OK) return;
    memcpy(archive->chunk, archive->tag, 4);
    fxi_encode(archive->chunk + 4, 4, archive->at);
    archive->checksum = fxi_checksum(archive->checksum, archive->chunk, 8 + archive->at);
    fxi_encode(archive->chunk + 8 + archive->at, 8, archive->checksum);
    fxi_archive_move(archive, archive->chunk, 16 + archive->at);
    archive->at = 0;
}

static void fxi_archive_read_chunk(fxi_archive *archive) {
    fxi_archive_move(archive, archive->chunk, 8);
    if (archive->status != FX_OK) return;
    archive->at = 0;
    archive->size = (size_t)fxi_decode(archive->chunk + 4, 4);
    if (archive->size > FXI_CHUNK_SIZE || memcmp(archive->chunk, archive->tag, 4) != 0) {
        fxi_archive_damaged(archive, "a chunk has the wrong tag or length");
    }
    fxi_archive_move(archive, archive->chunk + 8, archive->size + 8);
    if (archive->status != FX_OK) return;
    archive->checksum = fxi_checksum(archive->checksum, archive->chunk, 8 + archive->size);
    if (archive->checksum != fxi_decode(archive->chunk + 8 + archive->size, 8)) {
        fxi_archive_damaged(archive, "a checksum does not match");
    }
}

/* Ends the current section and begins the next. */
FXI_PRIVATE void fxi_archive_section(fxi_archive *archive, const char *tag) {
    if (!archive->loading && archive->size) fxi_archive_write_chunk(archive);
    if (archive->loading && archive->at != archive->size) fxi_archive_damaged(archive, "bytes are left over");
    archive->tag = tag;
    archive->size = FXI_CHUNK_SIZE;
    if (archive->loading) fxi_archive_read_chunk(archive);
}

static fx_status fxi_archive_header(fxi_archive *archive, const char *kind) {
    unsigned char header[16] = {'f', 'x', ' ', 's', 't', 'a', 't', 'e'};
    memcpy(header + 8, kind, 4);
    fxi_encode(header + 12, 4, FXI_STATE_VERSION);
    fxi_archive_move(archive, header, sizeof header);
    FXI_TRY(archive->status);
    archive->version = (uint32_t)fxi_decode(header + 12, 4);
    archive->checksum = fxi_checksum(0, header, sizeof header);
    if (memcmp(header, "fx state", 8) != 0 || memcmp(header + 8, kind, 4) != 0 || !archive->version) {
        return FXI_FAIL(archive->error, FX_DAMAGED, "this is not saved state of the kind %.4s", kind);
    }
    if (archive->version > FXI_STATE_VERSION) {
        return FXI_FAIL(archive->error, FX_UNSUPPORTED,
                        "the saved state has version %u, newer than this code's %u",
                        (unsigned)archive->version, FXI_STATE_VERSION);
    }
    return FX_OK;
}

/* If this succeeds, fxi_archive_close must follow. */
FXI_PRIVATE fx_status fxi_archive_open(fxi_archive *archive, const fx_stream *stream, bool loading,
                                       const char *kind, const fx_host *host, fx_error *error) {
    FXI_NEED(stream);
    if (loading) FXI_NEED(stream->read);
    if (!loading) FXI_NEED(stream->write);
    FXI_CLEAR(*archive);
    archive->stream = stream;
    archive->host = fxi_host_or_default(host);
    archive->loading = loading;
    archive->error = error;
    archive->tag = "HEAD";
    FXI_TRY(fxi_need_host(&archive->host, error));
    FXI_TRY(fxi_archive_header(archive, kind));
    FXI_NEW(&archive->host, archive->chunk, unsigned char, FXI_CHUNK_SIZE + 16);
    return FX_OK;
}

/* `status` is the outcome of whatever was done with the values. */
FXI_PRIVATE fx_status fxi_archive_close(fxi_archive *archive, fx_status status) {
    if (archive->status == FX_OK) archive->status = status;
    fxi_archive_section(archive, "END ");
    if (!archive->loading) fxi_archive_write_chunk(archive);
    fxi_release(&archive->host, archive->chunk);
    fxi_buffer_free(&archive->host, &archive->ahead);
    return archive->status;
}

static void fxi_archive_bytes(fxi_archive *archive, unsigned char *bytes, size_t size) {
    while (size && archive->status == FX_OK) {
        if (archive->at == archive->size) {
            (archive->loading ? fxi_archive_read_chunk : fxi_archive_write_chunk)(archive);
            continue;
        }
        size_t part = size < archive->size - archive->at ? size : archive->size - archive->at;
        unsigned char *payload = archive->chunk + 8 + archive->at;
        memcpy(archive->loading ? bytes : payload, archive->loading ? payload : bytes, part);
        archive->at += part;
        bytes += part;
        size -= part;
    }
    if (size && archive->loading) memset(bytes, 0, size);
}

/* `size` bytes of numbers that are each `width` bytes wide. Saving does not write to them. */
FXI_PRIVATE void fxi_archive_numbers(fxi_archive *archive, void *numbers, size_t size, size_t width) {
    unsigned char *bytes = (unsigned char *)numbers;
    if (fxi_little_endian()) {
        fxi_archive_bytes(archive, bytes, size);
        return;
    }
    for (size_t i = 0; i < size; i++) fxi_archive_bytes(archive, bytes + (i ^ (width - 1)), 1);
}

/* A field made only of 32-bit numbers, or only of 64-bit ones. */
#define FXI_ARCHIVE_32(archive, field) fxi_archive_numbers(archive, &(field), sizeof(field), 4)
#define FXI_ARCHIVE_64(archive, field) fxi_archive_numbers(archive, &(field), sizeof(field), 8)

/* For counts, enums and flags, whose width depends on the compiler. Returns the value, saved or loaded. */
FXI_PRIVATE size_t fxi_archive_count(fxi_archive *archive, size_t value, size_t limit) {
    uint64_t wide = value;
    FXI_ARCHIVE_64(archive, wide);
    if (wide > limit) fxi_archive_damaged(archive, "a count is past its limit");
    return archive->status == FX_OK ? (size_t)wide : 0;
}

#define FXI_ARCHIVE_SMALL(archive, type, field, limit)                                                       \
    ((field) = (type)fxi_archive_count(archive, (size_t)(field), (size_t)(limit)))

/* s. A million of the longest steps do not reach the limit, and a rate times that is still a finite float. */
FXI_PRIVATE void fxi_archive_clock(fxi_archive *archive, double *clock) {
    FXI_ARCHIVE_64(archive, *clock);
    if (!fxi_finite_double(clock) || fabs(*clock) > 1e18)
        fxi_archive_damaged(archive, "a time is out of range");
}

/* A float from 0 to `most`, such as the length of the last substep. */
FXI_PRIVATE void fxi_archive_amount(fxi_archive *archive, float *amount, float most) {
    FXI_ARCHIVE_32(archive, *amount);
    if (fxi_need_range("", amount, 0, most, NULL) != FX_OK)
        fxi_archive_damaged(archive, "a value is out of range");
}

FXI_PRIVATE void fxi_archive_name(fxi_archive *archive, char *name) {
    size_t length = fxi_archive_count(archive, archive->loading ? 0 : strlen(name), FX_NAME_SIZE - 1);
    fxi_archive_numbers(archive, name, length, 1);
    if (archive->loading) name[length] = 0;
}

/* ==== 8 Grids ========================================================================================= */

/* ---- Boxes of cells, and domains ---- */

FXI_INLINE fx_cells fxi_cells(int32_t x0, int32_t y0, int32_t z0, int32_t x1, int32_t y1, int32_t z1) {
    fx_cells cells = {{x0, y0, z0}, {x1, y1, z1}};
    return cells;
}

FXI_INLINE fx_cells fxi_no_cells(void) {
    return fxi_cells(0, 0, 0, 0, 0, 0);
}

FXI_INLINE bool fxi_cells_empty(fx_cells a) {
    return a.lo[0] >= a.hi[0] || a.lo[1] >= a.hi[1] || a.lo[2] >= a.hi[2];
}

FXI_INLINE bool fxi_cells_equal(fx_cells a, fx_cells b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

FXI_INLINE bool fxi_cells_contain(fx_cells a, int32_t i, int32_t j, int32_t k) {
    return i >= a.lo[0] && i < a.hi[0] && j >= a.lo[1] && j < a.hi[1] && k >= a.lo[2] && k < a.hi[2];
}

FXI_INLINE double fxi_cells_count(fx_cells a) {
    if (fxi_cells_empty(a)) return 0;
    return ((double)a.hi[0] - a.lo[0]) * ((double)a.hi[1] - a.lo[1]) * ((double)a.hi[2] - a.lo[2]);
}

FXI_INLINE fx_cells fxi_cells_clip(fx_cells a, fx_cells b) {
    for (int axis = 0; axis < 3; axis++) {
        a.lo[axis] = fxi_maxi(a.lo[axis], b.lo[axis]);
        a.hi[axis] = fxi_mini(a.hi[axis], b.hi[axis]);
    }
    return fxi_cells_empty(a) ? fxi_no_cells() : a;
}

FXI_INLINE fx_cells fxi_cells_join(fx_cells a, fx_cells b) {
    if (fxi_cells_empty(a) || fxi_cells_empty(b)) return fxi_cells_empty(a) ? b : a;
    for (int axis = 0; axis < 3; axis++) {
        a.lo[axis] = fxi_mini(a.lo[axis], b.lo[axis]);
        a.hi[axis] = fxi_maxi(a.hi[axis], b.hi[axis]);
    }
    return a;
}

FXI_INLINE fx_cells fxi_cells_grow(fx_cells a, int32_t n) {
    if (fxi_cells_empty(a)) return a;
    return fxi_cells(a.lo[0] - n, a.lo[1] - n, a.lo[2] - n, a.hi[0] + n, a.hi[1] + n, a.hi[2] + n);
}

/* The same cells, counted from the corner of `frame`. */
FXI_INLINE fx_cells fxi_cells_relative(fx_cells a, fx_cells frame) {
    const int32_t *o = frame.lo;
    return fxi_cells(a.lo[0] - o[0], a.lo[1] - o[1], a.lo[2] - o[2], a.hi[0] - o[0], a.hi[1] - o[1],
                     a.hi[2] - o[2]);
}

FXI_INLINE fx_bounds fxi_cells_bounds(fx_cells a, float cell_size) {
    return fx_bounds_of(fx_v3_scale(fx_v3((float)a.lo[0], (float)a.lo[1], (float)a.lo[2]), cell_size),
                        fx_v3_scale(fx_v3((float)a.hi[0], (float)a.hi[1], (float)a.hi[2]), cell_size));
}

/* Loop over a box's rows (j, k), or its cells (i, j, k). */
#define FXI_EACH_ROW(box)                                                                                    \
    for (int32_t k = (box).lo[2]; k < (box).hi[2]; k++)                                                      \
        for (int32_t j = (box).lo[1]; j < (box).hi[1]; j++)
#define FXI_EACH_CELL(box)                                                                                   \
    FXI_EACH_ROW(box)                                                                                        \
        for (int32_t i = (box).lo[0]; i < (box).hi[0]; i++)

FXI_INLINE bool fxi_is_wall(const fx_domain *domain, int axis, int upper) {
    return (domain->walls >> (2 * axis + upper) & 1) || domain->cells.hi[axis] - domain->cells.lo[axis] == 1;
}

FX_LINKAGE fx_domain fx_domain_unbounded(float cell_size) {
    fx_domain domain;
    FXI_CLEAR(domain);
    domain.cell_size = cell_size;
    domain.cells = fxi_cells(-FX_CELL_LIMIT, -FX_CELL_LIMIT, -FX_CELL_LIMIT, FX_CELL_LIMIT, FX_CELL_LIMIT,
                             FX_CELL_LIMIT);
    return domain;
}

FX_LINKAGE fx_domain fx_domain_box(fx_vec3 lo, fx_vec3 hi, float cell_size) {
    fx_domain domain = fx_domain_unbounded(cell_size);
    const float slack = 1e-3f; /* cells, so that a side on a lattice plane gains no layer from rounding */
    for (int axis = 0; axis < 3 && cell_size > 0; axis++) {
        int32_t first = fxi_floor_cell(fx_v3_at(lo, axis) / cell_size + slack);
        int32_t last = fxi_floor_cell(fx_v3_at(hi, axis) / cell_size - slack);
        domain.cells.lo[axis] = first;
        /* A box that is inside out stays empty, and is refused where it is used. */
        domain.cells.hi[axis] = fx_v3_at(hi, axis) >= fx_v3_at(lo, axis) ? fxi_maxi(first, last) + 1 : first;
    }
    return domain;
}

FX_LINKAGE fx_cells fx_domain_cells(const fx_domain *domain, fx_bounds box) {
    fx_cells cells;
    for (int axis = 0; axis < 3; axis++) {
        cells.lo[axis] = fxi_floor_cell(fx_v3_at(box.lo, axis) / domain->cell_size);
        cells.hi[axis] = fxi_floor_cell(fx_v3_at(box.hi, axis) / domain->cell_size) + 1;
    }
    return fxi_cells_clip(cells, domain->cells);
}

FXI_PRIVATE fx_status fxi_need_domain(const fx_domain *domain, fx_error *error) {
    FXI_TRY(fxi_need_positive("domain.cell_size", &domain->cell_size, error));
    FXI_TRY(fxi_need_count("domain.walls", domain->walls, 0, FX_WALL_ALL, error));
    const fx_dvec3 *origin = &domain->origin;
    if (!fxi_finite_double(&origin->x) || !fxi_finite_double(&origin->y) || !fxi_finite_double(&origin->z)) {
        return FXI_FAIL(error, FX_INVALID, "domain.origin is (%g, %g, %g); it must be finite", origin->x,
                        origin->y, origin->z);
    }
    for (int axis = 0; axis < 3; axis++) {
        long lo = domain->cells.lo[axis], hi = domain->cells.hi[axis];
        if (lo < hi && lo >= -FX_CELL_LIMIT && hi <= FX_CELL_LIMIT) continue;
        return FXI_FAIL(error, lo < hi ? FX_TOO_LARGE : FX_INVALID,
                        "domain.cells runs from %ld to %ld along %c; it must hold a cell and lie within +-%d",
                        lo, hi, "xyz"[axis], FX_CELL_LIMIT);
    }
    return FX_OK;
}

FXI_PRIVATE bool fxi_same_domain(const fx_domain *a, const fx_domain *b) {
    return a->cell_size == b->cell_size && fxi_cells_equal(a->cells, b->cells) && a->walls == b->walls &&
           a->origin.x == b->origin.x && a->origin.y == b->origin.y && a->origin.z == b->origin.z;
}

/* ---- Tiles ---- */

/* A row of a tile is one cache line and a whole number of vectors, and a tile is one page. */
#define FXI_TILE_X 16
#define FXI_TILE_Y 8
#define FXI_TILE_Z 8
#define FXI_TILE_PLANE (FXI_TILE_X * FXI_TILE_Y)
#define FXI_TILE_CELLS (FXI_TILE_PLANE * FXI_TILE_Z)

/* Loop over the rows of a box inside a tile, FXI_LANES cells at a time, always the whole row. */
#define FXI_EACH_VECTOR(box)                                                                                 \
    FXI_EACH_ROW(box)                                                                                        \
        for (int32_t i = 0; i < FXI_TILE_X; i += FXI_LANES)

/* The same from the box's own first cell; the last vector of a row may pass its end. */
#define FXI_EACH_VECTOR_WITHIN(box)                                                                          \
    FXI_EACH_ROW(box)                                                                                        \
        for (int32_t i = (box).lo[0]; i < (box).hi[0]; i += FXI_LANES)

FXI_INLINE int32_t fxi_tile_side(int axis) {
    const int32_t sides[3] = {FXI_TILE_X, FXI_TILE_Y, FXI_TILE_Z};
    return sides[axis];
}

FXI_INLINE int32_t fxi_tile_offset(int32_t i, int32_t j, int32_t k) {
    return i + FXI_TILE_X * j + FXI_TILE_PLANE * k;
}

FXI_INLINE fx_cells fxi_whole_tile(void) {
    return fxi_cells(0, 0, 0, FXI_TILE_X, FXI_TILE_Y, FXI_TILE_Z);
}

/* Division that rounds down, made unsigned by a bias that is a whole number of tiles. */
FXI_INLINE int32_t fxi_tile_of(int32_t cell, int axis) {
    const uint32_t side = (uint32_t)fxi_tile_side(axis);
    return (int32_t)(((uint32_t)cell + FXI_KEY_BIAS * side) / side) - FXI_KEY_BIAS;
}

FXI_INLINE fx_cells fxi_tile_cells(uint64_t key) {
    int32_t x = fxi_key_at(key, 0) * FXI_TILE_X, y = fxi_key_at(key, 1) * FXI_TILE_Y,
            z = fxi_key_at(key, 2) * FXI_TILE_Z;
    return fxi_cells(x, y, z, x + FXI_TILE_X, y + FXI_TILE_Y, z + FXI_TILE_Z);
}

/* The part of a box that lies in a tile, in the tile's own coordinates. */
FXI_INLINE fx_cells fxi_tile_part(uint64_t key, fx_cells box) {
    return fxi_cells_clip(fxi_cells_relative(box, fxi_tile_cells(key)), fxi_whole_tile());
}

/* The tiles that a box touches, as a box of tile coordinates. */
FXI_INLINE fx_cells fxi_tiles_touching(fx_cells box) {
    if (fxi_cells_empty(box)) return fxi_no_cells();
    return fxi_cells(fxi_tile_of(box.lo[0], 0), fxi_tile_of(box.lo[1], 1), fxi_tile_of(box.lo[2], 2),
                     fxi_tile_of(box.hi[0] - 1, 0) + 1, fxi_tile_of(box.hi[1] - 1, 1) + 1,
                     fxi_tile_of(box.hi[2] - 1, 2) + 1);
}

FXI_PRIVATE fx_status fxi_need_tile_count(double tiles, fx_error *error) {
    if (tiles * FXI_TILE_CELLS <= FX_CELL_COUNT_LIMIT) return FX_OK;
    return FXI_FAIL(error, FX_TOO_LARGE,
                    "a grid would store %.3g cells, and the limit is %.3g; use a larger cell_size",
                    tiles * FXI_TILE_CELLS, FX_CELL_COUNT_LIMIT);
}

FXI_PRIVATE fx_status fxi_tiles_add(const fx_host *host, fxi_keyset *tiles, fx_cells box, fx_error *error) {
    fx_cells range = fxi_tiles_touching(box);
    FXI_TRY(fxi_need_tile_count((double)tiles->count + fxi_cells_count(range), error));
    FXI_TRY(fxi_keyset_reserve(host, tiles, tiles->count + (size_t)fxi_cells_count(range), error));
    FXI_EACH_CELL(range) fxi_keyset_put(tiles, fxi_key(i, j, k));
    return FX_OK;
}

/* Adds those of `among` that a box touches. */
FXI_PRIVATE fx_status fxi_tiles_add_among(const fx_host *host, fxi_keyset *tiles, const fxi_keyset *among,
                                          fx_cells box, fx_error *error) {
    const fx_cells range = fxi_tiles_touching(box);
    const bool small_box = fxi_cells_count(range) < (double)among->count;
    FXI_TRY(fxi_keyset_reserve(
        host, tiles, tiles->count + (small_box ? (size_t)fxi_cells_count(range) : among->count), error));
    if (small_box) {
        FXI_EACH_CELL(range)
            if (fxi_keyset_find(among, fxi_key(i, j, k)) != FXI_NONE) fxi_keyset_put(tiles, fxi_key(i, j, k));
        return FX_OK;
    }
    for (size_t t = 0; t < among->count; t++) {
        if (!fxi_cells_empty(fxi_tile_part(among->keys[t], box))) fxi_keyset_put(tiles, among->keys[t]);
    }
    return FX_OK;
}

/* What kernels work on: one channel of a tile, perhaps with a halo. Cell (0, 0, 0) is the tile's corner.
   A tile that is not stored has strides of 0, over one row of the background. */
typedef struct fxi_view {
    float *data;
    ptrdiff_t row, plane; /* floats */
} fxi_view;

FXI_KERNEL fxi_view fxi_view_of(float *data, ptrdiff_t row, ptrdiff_t plane) {
    fxi_view view = {data, row, plane};
    return view;
}

FXI_KERNEL float *fxi_at(fxi_view view, int32_t i, int32_t j, int32_t k) {
    return view.data + i + j * view.row + k * view.plane;
}

FXI_KERNEL fxi_wide fxi_get(fxi_view view, int32_t i, int32_t j, int32_t k) {
    return fxi_load(fxi_at(view, i, j, k));
}

/* The cells `steps` further along an axis; the view must have a halo there. */
FXI_KERNEL fxi_view fxi_shifted(fxi_view view, int axis, int steps) {
    view.data += steps * (axis == 0 ? 1 : axis == 1 ? view.row : view.plane);
    return view;
}

/* One of several tiles that lie end to end in an array. */
FXI_INLINE fxi_view fxi_packed_tile(float *floats, int index) {
    return fxi_view_of(floats + index * FXI_TILE_CELLS, FXI_TILE_X, FXI_TILE_PLANE);
}

/* The lanes of a row that lie in a box. */
FXI_KERNEL fxi_ints fxi_row_within(const fx_cells *box, int32_t i, int32_t j, int32_t k) {
    return fxi_within(i, box->lo[0], fxi_cells_contain(*box, box->lo[0], j, k) ? box->hi[0] : 0);
}

/* Writes only the lanes whose i lies in `part`, so that cells outside the domain keep the background. */
FXI_KERNEL void fxi_put(fxi_view view, const fx_cells *part, int32_t i, int32_t j, int32_t k,
                        fxi_wide value) {
    float *to = fxi_at(view, i, j, k);
    if (part->hi[0] - part->lo[0] < FXI_TILE_X)
        value = fxi_select(fxi_within(i, part->lo[0], part->hi[0]), value, fxi_load(to));
    fxi_store(to, value);
}

/* ---- Storage ---- */

/* Dense and sparse grids both hold a table of tiles, and differ only in where its pointers lead. */
struct fx_grid {
    fx_grid_desc desc;
    fx_cells range; /* the cells that may be stored: the domain's, and the faces of its open upper sides */
    fxi_keyset tiles;
    fxi_buffer pointers;           /* float *, to each tile's first cell; or `deep` */
    ptrdiff_t row, plane, channel; /* floats */
    float blank[FX_CHANNEL_LIMIT][FXI_TILE_X];
    float deep[FXI_TILE_X]; /* minus the background: stands for tiles deep inside a distance field */

    void *chunks;    /* all the memory of tiles, linked through each chunk's first bytes */
    float *fresh;    /* the newest chunk's next unused tile */
    float *recycled; /* dropped tiles, linked likewise */
    size_t fresh_count, recycled_count;
};

FXI_INLINE float **fxi_grid_pointers(const fx_grid *grid) {
    return (float **)grid->pointers.data;
}

/* `tile` may be FXI_NONE. */
FXI_KERNEL fxi_view fxi_grid_tile(const fx_grid *grid, int channel, size_t tile) {
    if (tile == FXI_NONE) return fxi_view_of((float *)grid->blank[channel], 0, 0);
    float *data = fxi_grid_pointers(grid)[tile];
    if (data == grid->deep) return fxi_view_of(data, 0, 0);
    return fxi_view_of(data + channel * grid->channel, grid->row, grid->plane);
}

FXI_KERNEL fxi_view fxi_grid_find(const fx_grid *grid, int channel, uint64_t key) {
    return fxi_grid_tile(grid, channel, fxi_keyset_find(&grid->tiles, key));
}

/* Where a channel has values of its own. The rest of a stored tile always holds the background. */
FXI_INLINE fx_cells fxi_channel_cells(const fx_grid *grid, int channel) {
    fx_cells cells = grid->desc.domain.cells;
    if (grid->desc.staggered) cells.hi[channel] = grid->range.hi[channel];
    return cells;
}

static void fxi_grid_fill_tile(fx_grid *grid, size_t tile, const float *values) {
    const fx_cells whole = fxi_whole_tile();
    for (int channel = 0; channel < grid->desc.channels; channel++) {
        fxi_view view = fxi_grid_tile(grid, channel, tile);
        FXI_EACH_VECTOR(whole) fxi_store(fxi_at(view, i, j, k), fxi_splat(values[channel]));
    }
}

static float *fxi_grid_new_chunk(fx_grid *grid, size_t count, size_t floats, fx_error *error) {
    float *chunk = (float *)fxi_allocate_raw(&grid->desc.host, count + 1, floats * sizeof(float), error);
    if (!chunk) return NULL;
    memcpy(chunk, &grid->chunks, sizeof grid->chunks);
    grid->chunks = chunk;
    return chunk + FXI_TILE_X;
}

static void fxi_grid_recycle(fx_grid *grid, float *tile) {
    if (tile == grid->deep) return;
    memcpy(tile, &grid->recycled, sizeof grid->recycled);
    grid->recycled = tile;
    grid->recycled_count++;
}

static float *fxi_grid_take(fx_grid *grid) {
    float *tile = grid->recycled_count ? grid->recycled : grid->fresh;
    if (grid->recycled_count) {
        memcpy(&grid->recycled, tile, sizeof grid->recycled);
        grid->recycled_count--;
    } else {
        grid->fresh += grid->desc.channels * grid->channel;
        grid->fresh_count--;
    }
    return tile;
}

/* Makes room for `total` tiles in the table, of which `more` need new memory. What follows cannot fail. */
static fx_status fxi_grid_reserve(fx_grid *grid, size_t total, size_t more, fx_error *error) {
    FXI_TRY(fxi_need_tile_count((double)total, error));
    FXI_TRY(fxi_keyset_reserve(&grid->desc.host, &grid->tiles, total, error));
    FXI_TRY(fxi_reserve(&grid->desc.host, &grid->pointers, total, sizeof(float *), error));
    size_t spare = grid->fresh_count + grid->recycled_count,
           floats = (size_t)(grid->desc.channels * grid->channel);
    if (more <= spare) return FX_OK;
    size_t count = more - spare + grid->tiles.count / 4;
    float *chunk = fxi_grid_new_chunk(grid, count, floats, error);
    if (!chunk) return FX_OUT_OF_MEMORY;
    for (; grid->fresh_count; grid->fresh_count--, grid->fresh += floats) fxi_grid_recycle(grid, grid->fresh);
    grid->fresh = chunk;
    grid->fresh_count = count;
    return FX_OK;
}

static fx_status fxi_grid_make_dense(fx_grid *grid, fx_error *error) {
    const fx_cells range = fxi_tiles_touching(grid->range);
    FXI_TRY(fxi_tiles_add(&grid->desc.host, &grid->tiles, grid->range, error));
    FXI_TRY(fxi_reserve(&grid->desc.host, &grid->pointers, grid->tiles.count, sizeof(float *), error));
    /* Odd numbers of cache lines, or a tile's rows would all compete for a few sets of the cache. */
    size_t row = FXI_TILE_X * (size_t)((range.hi[0] - range.lo[0]) | 1);
    size_t rows = FXI_TILE_Y * (size_t)(range.hi[1] - range.lo[1]) + 1;
    size_t planes = FXI_TILE_Z * (size_t)(range.hi[2] - range.lo[2]);
    float *data = fxi_grid_new_chunk(grid, rows * planes, row * (size_t)grid->desc.channels, error);
    if (!data) return FX_OUT_OF_MEMORY;
    grid->row = (ptrdiff_t)row;
    grid->plane = (ptrdiff_t)(row * rows);
    grid->channel = (ptrdiff_t)(row * rows * planes);
    const fxi_view all = fxi_view_of(data, grid->row, grid->plane);
    for (size_t tile = 0; tile < grid->tiles.count; tile++) {
        fx_cells at =
            fxi_cells_relative(fxi_tile_cells(grid->tiles.keys[tile]), fxi_tile_cells(grid->tiles.keys[0]));
        fxi_grid_pointers(grid)[tile] = fxi_at(all, at.lo[0], at.lo[1], at.lo[2]);
    }
    fx_grid_clear(grid);
    return FX_OK;
}

/* Changes what unstored cells, and those outside the domain, read as. */
FXI_PRIVATE void fxi_grid_set_background(fx_grid *grid, int channel, float value) {
    const fx_cells whole = fxi_whole_tile();
    for (size_t t = 0; t < grid->tiles.count; t++) {
        const fx_cells own = fxi_tile_part(grid->tiles.keys[t], fxi_channel_cells(grid, channel));
        const fxi_view view = fxi_grid_tile(grid, channel, t);
        if (fxi_cells_equal(own, whole) || view.row == 0) continue;
        FXI_EACH_VECTOR(whole) {
            const fxi_ints inside = fxi_row_within(&own, i, j, k);
            fxi_store(fxi_at(view, i, j, k), fxi_select(inside, fxi_get(view, i, j, k), fxi_splat(value)));
        }
    }
    grid->desc.background[channel] = value;
    fxi_fill(grid->blank[channel], FXI_TILE_X, value);
    if (channel == 0) fxi_fill(grid->deep, FXI_TILE_X, -value);
}

static fx_status fxi_need_grid_desc(const fx_grid_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_grid_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_TRY(fxi_need_domain(&desc->domain, error));
    FXI_NEED_COUNT(desc, storage, FX_STORAGE_SPARSE, FX_STORAGE_DENSE);
    FXI_NEED_COUNT(desc, channels, 1, FX_CHANNEL_LIMIT);
    if (desc->staggered && desc->channels != 3) {
        return FXI_FAIL(error, FX_INVALID, "channels is %d; a staggered grid has 3", desc->channels);
    }
    for (int channel = 0; channel < desc->channels; channel++) {
        FXI_TRY(fxi_need_range("background", &desc->background[channel], -FX_FAR, FX_FAR, error));
    }
    return FX_OK;
}

FX_LINKAGE fx_grid_desc fx_grid_defaults(void) {
    fx_grid_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.channels = 1;
    return desc;
}

FX_LINKAGE fx_status fx_grid_create(const fx_grid_desc *desc, fx_grid **grid, fx_error *error) {
    FXI_NEED(grid);
    *grid = NULL;
    FXI_TRY(fxi_need_grid_desc(desc, error));
    fx_grid *made;
    FXI_NEW(&desc->host, made, fx_grid, 1);
    made->desc = *desc;
    made->range = desc->domain.cells;
    for (int axis = 0; axis < 3; axis++)
        made->range.hi[axis] += desc->staggered && !fxi_is_wall(&desc->domain, axis, 1);
    for (int channel = 0; channel < desc->channels; channel++)
        fxi_grid_set_background(made, channel, desc->background[channel]);
    made->row = FXI_TILE_X;
    made->plane = FXI_TILE_PLANE;
    made->channel = FXI_TILE_CELLS + FXI_TILE_X; /* one spare row keeps tiles off each other's cache sets */
    fx_status status = desc->storage == FX_STORAGE_DENSE ? fxi_grid_make_dense(made, error) : FX_OK;
    if (status == FX_OK) *grid = made;
    if (status != FX_OK) fx_grid_destroy(made);
    return status;
}

/* A sparse grid with a uniform background, as solvers need for their scratch. */
FXI_PRIVATE fx_status fxi_grid_create_sparse(const fx_host *host, const fx_domain *domain, int channels,
                                             bool staggered, float background, fx_grid **grid,
                                             fx_error *error) {
    fx_grid_desc desc = fx_grid_defaults();
    desc.host = *host;
    desc.domain = *domain;
    desc.channels = channels;
    desc.staggered = staggered;
    fxi_fill(desc.background, FX_CHANNEL_LIMIT, background);
    return fx_grid_create(&desc, grid, error);
}

FXI_INLINE void fxi_swap_grids(fx_grid **a, fx_grid **b) {
    fx_grid *first = *a;
    *a = *b;
    *b = first;
}

FX_LINKAGE void fx_grid_destroy(fx_grid *grid) {
    if (!grid) return;
    const fx_host *host = &grid->desc.host;
    while (grid->chunks) {
        void *chunk = grid->chunks;
        memcpy(&grid->chunks, chunk, sizeof grid->chunks);
        fxi_release(host, chunk);
    }
    fxi_keyset_free(host, &grid->tiles);
    fxi_buffer_free(host, &grid->pointers);
    fxi_release(host, grid);
}

FX_LINKAGE const fx_grid_desc *fx_grid_inspect(const fx_grid *grid) {
    return &grid->desc;
}

FX_LINKAGE void fx_grid_clear(fx_grid *grid) {
    for (size_t tile = grid->tiles.count; tile-- > 0;) {
        if (grid->desc.storage == FX_STORAGE_DENSE) fxi_grid_fill_tile(grid, tile, grid->desc.background);
        if (grid->desc.storage == FX_STORAGE_SPARSE) fxi_grid_recycle(grid, fxi_grid_pointers(grid)[tile]);
    }
    if (grid->desc.storage == FX_STORAGE_SPARSE) fxi_keyset_clear(&grid->tiles);
}

static bool fxi_grid_lacks(const fx_grid *grid, uint64_t key) {
    uint32_t tile = fxi_keyset_find(&grid->tiles, key);
    return tile == FXI_NONE ? !fxi_cells_empty(fxi_tile_part(key, grid->range))
                            : fxi_grid_pointers(grid)[tile] == grid->deep;
}

/* Needs room, from fxi_grid_reserve. */
static void fxi_grid_put_tile(fx_grid *grid, uint64_t key) {
    if (!fxi_grid_lacks(grid, key)) return;
    size_t count = grid->tiles.count, tile = fxi_keyset_put(&grid->tiles, key);
    fxi_grid_pointers(grid)[tile] = fxi_grid_take(grid);
    fxi_grid_fill_tile(grid, tile, tile < count ? grid->deep : grid->desc.background);
}

/* Adds a tile that is minus the background throughout, and takes no memory. */
static fx_status fxi_grid_add_deep(fx_grid *grid, uint64_t key, fx_error *error) {
    if (fxi_keyset_find(&grid->tiles, key) != FXI_NONE) return FX_OK;
    FXI_TRY(fxi_grid_reserve(grid, grid->tiles.count + 1, 0, error));
    fxi_grid_pointers(grid)[fxi_keyset_put(&grid->tiles, key)] = grid->deep;
    return FX_OK;
}

FX_LINKAGE fx_status fx_grid_activate(fx_grid *grid, fx_cells cells, fx_error *error) {
    FXI_NEED(grid);
    const fx_cells range = fxi_tiles_touching(fxi_cells_clip(cells, grid->range));
    FXI_TRY(fxi_need_tile_count(fxi_cells_count(range), error));
    size_t lacking = 0;
    FXI_EACH_CELL(range) lacking += fxi_grid_lacks(grid, fxi_key(i, j, k));
    if (!lacking) return FX_OK;
    FXI_TRY(fxi_grid_reserve(grid, grid->tiles.count + lacking, lacking, error));
    FXI_EACH_CELL(range) fxi_grid_put_tile(grid, fxi_key(i, j, k));
    return FX_OK;
}

FXI_PRIVATE fx_status fxi_grid_activate_tiles(fx_grid *grid, const fxi_keyset *tiles, fx_error *error) {
    size_t lacking = 0;
    for (size_t t = 0; t < tiles->count; t++) lacking += fxi_grid_lacks(grid, tiles->keys[t]);
    if (!lacking) return FX_OK;
    FXI_TRY(fxi_grid_reserve(grid, grid->tiles.count + lacking, lacking, error));
    for (size_t t = 0; t < tiles->count; t++) fxi_grid_put_tile(grid, tiles->keys[t]);
    return FX_OK;
}

/* Makes a sparse grid store just these tiles, in this order, for a kernel that will write all of their
   cells. Until then their values are unspecified, except that cells outside the domain are background. */
FXI_PRIVATE fx_status fxi_grid_retile(fx_grid *grid, const fxi_keyset *tiles, fx_error *error) {
    if (grid->desc.storage == FX_STORAGE_DENSE) return FX_OK;
    size_t owned = 0;
    for (size_t t = 0; t < grid->tiles.count; t++) owned += fxi_grid_pointers(grid)[t] != grid->deep;
    FXI_TRY(fxi_grid_reserve(grid, tiles->count, tiles->count > owned ? tiles->count - owned : 0, error));
    fx_grid_clear(grid);
    for (size_t t = 0; t < tiles->count; t++) {
        fxi_grid_pointers(grid)[fxi_keyset_put(&grid->tiles, tiles->keys[t])] = fxi_grid_take(grid);
        bool whole =
            fxi_cells_equal(fxi_tile_part(tiles->keys[t], grid->desc.domain.cells), fxi_whole_tile());
        if (!whole) fxi_grid_fill_tile(grid, t, grid->desc.background);
    }
    return FX_OK;
}

/* Makes a sparse grid that has no memory of its own store the tiles and channels of `model`, in borrowed memory. Their
   values are unspecified, even outside the domain. */
FXI_PRIVATE fx_status fxi_grid_borrow(fx_grid *grid, const fx_grid *model, fxi_buffer *memory,
                                      fx_error *error) {
    const fx_host host = grid->desc.host;
    const size_t count = model->tiles.count, floats = (size_t)(model->desc.channels * grid->channel);
    fxi_keyset_clear(&grid->tiles);
    FXI_TRY(fxi_grid_reserve(grid, count, 0, error));
    FXI_TRY(fxi_reserve_blank(&host, memory, count + 1, floats * sizeof(float), error));
    grid->desc = model->desc;
    grid->desc.host = host;
    grid->desc.storage = FX_STORAGE_SPARSE;
    grid->range = model->range;
    memcpy(grid->blank, model->blank, sizeof grid->blank);
    for (size_t t = 0; t < count; t++)
        fxi_grid_pointers(grid)[fxi_keyset_put(&grid->tiles, model->tiles.keys[t])] =
            (float *)memory->data + t * floats;
    return FX_OK;
}

FXI_PRIVATE fx_cells fxi_tiles_extent(const fxi_keyset *tiles) {
    fx_cells extent = fxi_no_cells();
    for (size_t t = 0; t < tiles->count; t++) extent = fxi_cells_join(extent, fxi_tile_cells(tiles->keys[t]));
    return extent;
}

FX_LINKAGE fx_cells fx_grid_extent(const fx_grid *grid) {
    return fxi_cells_clip(fxi_tiles_extent(&grid->tiles), grid->range);
}

FX_LINKAGE size_t fx_grid_block_count(const fx_grid *grid) {
    return grid->desc.storage == FX_STORAGE_DENSE ? 1 : grid->tiles.count;
}

FX_LINKAGE fx_block fx_grid_block(const fx_grid *grid, size_t index) {
    fx_block block;
    FXI_CLEAR(block);
    if (index >= fx_grid_block_count(grid)) return block;
    const fx_cells tile = fxi_tile_cells(grid->tiles.keys[index]);
    const fxi_view view = fxi_grid_tile(grid, 0, index);
    block.cells = grid->desc.storage == FX_STORAGE_DENSE ? grid->range : fxi_cells_clip(tile, grid->range);
    block.data = view.data;
    if (view.row == 0) return block;
    const fx_cells part = fxi_cells_relative(block.cells, tile);
    block.data = fxi_at(view, part.lo[0], part.lo[1], part.lo[2]);
    block.stride[0] = 1;
    block.stride[1] = view.row;
    block.stride[2] = view.plane;
    block.channel_stride = grid->channel;
    return block;
}

/* ---- Reading and writing ---- */

/* `width` is a constant wherever this is inlined, which turns each row's copy into a move or two. */
FXI_KERNEL void fxi_copy_rows(fxi_view to, fxi_view from, int32_t width, int32_t rows, int32_t planes) {
    for (int32_t k = 0; k < planes; k++) {
        for (int32_t j = 0; j < rows; j++)
            memcpy(fxi_at(to, 0, j, k), fxi_at(from, 0, j, k), (size_t)width * sizeof(float));
    }
}

/* Copies the cells of `box` that lie in a tile, between that tile and an array that starts at box.lo. */
FXI_KERNEL void fxi_copy_tile_part(uint64_t key, fx_cells box, fxi_view tile, fxi_view array, bool to_tile) {
    const fx_cells part = fxi_tile_part(key, box), corner = fxi_cells_relative(fxi_tile_cells(key), box);
    const int32_t width = part.hi[0] - part.lo[0], rows = part.hi[1] - part.lo[1],
                  planes = part.hi[2] - part.lo[2];
    tile.data = fxi_at(tile, part.lo[0], part.lo[1], part.lo[2]);
    array.data =
        fxi_at(array, corner.lo[0] + part.lo[0], corner.lo[1] + part.lo[1], corner.lo[2] + part.lo[2]);
    const fxi_view to = to_tile ? tile : array, from = to_tile ? array : tile;
    switch (width) {
    case 4: fxi_copy_rows(to, from, 4, rows, planes); break;
    case 8: fxi_copy_rows(to, from, 8, rows, planes); break;
    case FXI_TILE_X: fxi_copy_rows(to, from, FXI_TILE_X, rows, planes); break;
    default: fxi_copy_rows(to, from, width, rows, planes); break;
    }
}

typedef struct fxi_copy {
    const fx_grid *from;
    fx_grid *to;
} fxi_copy;

static void fxi_copy_tile(void *user, size_t tile, int worker) {
    const fxi_copy *copy = (const fxi_copy *)user;
    (void)worker;
    for (int channel = 0; channel < copy->to->desc.channels; channel++) {
        fxi_copy_rows(fxi_grid_tile(copy->to, channel, tile),
                      fxi_grid_find(copy->from, channel, copy->to->tiles.keys[tile]), FXI_TILE_X, FXI_TILE_Y,
                      FXI_TILE_Z);
    }
}

/* Gives `to` the cells and background of `from`, which has its domain and channels. */
FXI_PRIVATE fx_status fxi_grid_copy(const fx_grid *from, fx_grid *to, fx_error *error) {
    fxi_copy copy = {from, to};
    FXI_TRY(fxi_grid_retile(to, &from->tiles, error));
    for (int channel = 0; channel < to->desc.channels; channel++)
        fxi_grid_set_background(to, channel, from->desc.background[channel]);
    fx_parallel_for(&to->desc.host, to->tiles.count, fxi_copy_tile, &copy);
    return FX_OK;
}

/* A view of any box of cells, whose cell (0, 0, 0) is box.lo. Every halo is filled here. A dense grid lends
   its own memory if `lend` allows; otherwise the box is copied, packed, to `buffer`. */
FXI_PRIVATE fxi_view fxi_grid_window(const fx_grid *grid, int channel, fx_cells box, float *buffer,
                                     bool lend) {
    if (lend && grid->desc.storage == FX_STORAGE_DENSE &&
        fxi_cells_equal(fxi_cells_clip(box, grid->range), box)) {
        const fx_block all = fx_grid_block(grid, 0);
        return fxi_view_of(fx_block_at(&all, channel, box.lo[0], box.lo[1], box.lo[2]), grid->row,
                           grid->plane);
    }
    const ptrdiff_t row = box.hi[0] - box.lo[0];
    const fxi_view window = fxi_view_of(buffer, row, row * (box.hi[1] - box.lo[1]));
    const fx_cells range = fxi_tiles_touching(box);
    FXI_EACH_CELL(range) {
        const uint64_t key = fxi_key(i, j, k);
        fxi_copy_tile_part(key, box, fxi_grid_find(grid, channel, key), window, false);
    }
    return window;
}

#define FXI_HALO_FLOATS ((FXI_TILE_X + 8) * (FXI_TILE_Y + 2) * (FXI_TILE_Z + 2))

/* A tile with one more cell on the sides named by FX_WALL_ bits. `buffer` has FXI_HALO_FLOATS. */
FXI_PRIVATE fxi_view fxi_grid_halo(const fx_grid *grid, int channel, uint64_t key, uint32_t sides,
                                   float *buffer) {
    if (!sides) return fxi_grid_find(grid, channel, key);
    fx_cells box = fxi_tile_cells(key);
    int32_t before[3];
    for (int axis = 0; axis < 3; axis++) {
        const int32_t depth = axis == 0 ? 4 : 1; /* four floats copy as fast as one */
        before[axis] = sides >> 2 * axis & 1 ? depth : 0;
        box.lo[axis] -= before[axis];
        box.hi[axis] += sides >> 2 * axis & 2 ? depth : 0;
    }
    fxi_view view = fxi_grid_window(grid, channel, box, buffer, true);
    view.data = fxi_at(view, before[0], before[1], before[2]);
    return view;
}

FXI_INLINE uint32_t fxi_lower_side(int axis) {
    return 1u << 2 * axis;
}

FXI_INLINE uint32_t fxi_upper_side(int axis) {
    return 2u << 2 * axis;
}

FXI_INLINE bool fxi_on_lattice(fx_cells box) {
    return fxi_cells_equal(fxi_cells_clip(box, fxi_cells_grow(fx_domain_unbounded(1).cells, FX_CELL_LIMIT)),
                           box);
}

FX_LINKAGE void fx_grid_read(const fx_grid *grid, int channel, fx_cells cells, float *values) {
    if (channel >= 0 && channel < grid->desc.channels && fxi_on_lattice(cells)) {
        fxi_grid_window(grid, channel, cells, values, false);
    } else {
        fxi_fill(values, (size_t)fxi_cells_count(cells), 0);
    }
}

FX_LINKAGE fx_status fx_grid_write(fx_grid *grid, int channel, fx_cells cells, const float *values,
                                   fx_error *error) {
    FXI_NEED(grid);
    FXI_NEED(values);
    FXI_TRY(fxi_need_count("channel", channel, 0, grid->desc.channels - 1, error));
    const fx_cells box = fxi_cells_clip(cells, fxi_channel_cells(grid, channel)),
                   range = fxi_tiles_touching(box);
    if (fxi_cells_empty(box)) return FX_OK;
    if (!fxi_on_lattice(cells))
        return FXI_FAIL(error, FX_TOO_LARGE, "cells reaches past +-%d", 2 * FX_CELL_LIMIT);
    FXI_TRY(fx_grid_activate(grid, box, error));
    const ptrdiff_t row = cells.hi[0] - cells.lo[0];
    const fx_cells inner = fxi_cells_relative(box, cells);
    fxi_view array = fxi_view_of((float *)values, row, row * (cells.hi[1] - cells.lo[1]));
    array.data = fxi_at(array, inner.lo[0], inner.lo[1], inner.lo[2]);
    FXI_EACH_CELL(range) {
        const uint64_t key = fxi_key(i, j, k);
        fxi_copy_tile_part(key, box, fxi_grid_find(grid, channel, key), array, true);
    }
    return FX_OK;
}

FX_LINKAGE float fx_grid_get(const fx_grid *grid, int channel, int32_t i, int32_t j, int32_t k) {
    if (channel < 0 || channel >= grid->desc.channels) return 0;
    if (!fxi_cells_contain(grid->range, i, j, k)) return grid->desc.background[channel];
    const fxi_view tile =
        fxi_grid_find(grid, channel, fxi_key(fxi_tile_of(i, 0), fxi_tile_of(j, 1), fxi_tile_of(k, 2)));
    return *fxi_at(tile, i & (FXI_TILE_X - 1), j & (FXI_TILE_Y - 1), k & (FXI_TILE_Z - 1));
}

/* The indices between which a channel is sampled, both ends included: up to a wall, or one step past an
   open side, where the background is. */
FXI_INLINE fx_cells fxi_sampling_limits(const fx_grid *grid, int channel) {
    const fx_domain *domain = &grid->desc.domain;
    fx_cells limits = domain->cells;
    for (int axis = 0; axis < 3; axis++) {
        limits.lo[axis] -= !fxi_is_wall(domain, axis, 0);
        limits.hi[axis] += (grid->desc.staggered && axis == channel) - fxi_is_wall(domain, axis, 1);
    }
    return limits;
}

/* The eight cells from `first` to first + (1, 1, 1), x fastest, for each of `count` channels in turn. Only a
   step across a tile's side needs another lookup. */
FXI_KERNEL void fxi_grid_corners(const fx_grid *grid, int channel, int count, const int32_t *first,
                                 float *corners) {
    const int32_t i = first[0] & (FXI_TILE_X - 1), j = first[1] & (FXI_TILE_Y - 1),
                  k = first[2] & (FXI_TILE_Z - 1);
    const int crossed = (i + 1 == FXI_TILE_X) | (j + 1 == FXI_TILE_Y) << 1 | (k + 1 == FXI_TILE_Z) << 2;
    const uint64_t key =
        fxi_key(fxi_tile_of(first[0], 0), fxi_tile_of(first[1], 1), fxi_tile_of(first[2], 2));
    if (!crossed) {
        const uint32_t tile = fxi_keyset_find(&grid->tiles, key);
        for (int n = 0; n < count; n++) {
            const fxi_view view = fxi_grid_tile(grid, channel + n, tile);
            for (int c = 0; c < 4; c++)
                memcpy(corners + 8 * n + 2 * c, fxi_at(view, i, j + (c & 1), k + (c >> 1)),
                       2 * sizeof(float));
        }
        return;
    }
    uint32_t tiles[8];
    for (int c = 0; c < 8; c++) {
        const int x = c & 1, y = c >> 1 & 1, z = c >> 2;
        tiles[c] = c & ~crossed
                       ? tiles[c & crossed]
                       : fxi_keyset_find(&grid->tiles,
                                         fxi_key_step(fxi_key_step(fxi_key_step(key, 0, x), 1, y), 2, z));
        for (int n = 0; n < count; n++)
            corners[8 * n + c] =
                *fxi_at(fxi_grid_tile(grid, channel + n, tiles[c]), (i + x) & (FXI_TILE_X - 1),
                        (j + y) & (FXI_TILE_Y - 1), (k + z) & (FXI_TILE_Z - 1));
    }
}

/* Interpolates `count` channels that share their samples' places, from `channel` on. */
FXI_KERNEL void fxi_grid_sample(const fx_grid *grid, int channel, int count, fx_vec3 p, float *values) {
    const fx_cells limits = fxi_sampling_limits(grid, channel);
    int32_t first[3];
    float t[3], corners[8 * FX_CHANNEL_LIMIT];
    for (int axis = 0; axis < 3; axis++) {
        float index = fx_v3_at(p, axis) / grid->desc.domain.cell_size -
                      (grid->desc.staggered && axis == channel ? 0 : 0.5f);
        index = fx_clampf(index, (float)limits.lo[axis], (float)limits.hi[axis]);
        first[axis] = fxi_floor_cell(index);
        t[axis] = index - (float)first[axis];
    }
    fxi_grid_corners(grid, channel, count, first, corners);
    for (const float *v = corners; count-- > 0; v += 8)
        *values++ = fx_lerpf(fx_lerpf(fx_lerpf(v[0], v[1], t[0]), fx_lerpf(v[2], v[3], t[0]), t[1]),
                             fx_lerpf(fx_lerpf(v[4], v[5], t[0]), fx_lerpf(v[6], v[7], t[0]), t[1]), t[2]);
}

FX_LINKAGE float fx_grid_sample(const fx_grid *grid, int channel, fx_vec3 p) {
    float value = 0;
    if (channel >= 0 && channel < grid->desc.channels) fxi_grid_sample(grid, channel, 1, p, &value);
    return value;
}

/* The eight cells round each lane's point, x fastest, and the point's place among them. */
typedef struct fxi_cube {
    fxi_wide v[8];
    fxi_wide3 t;
} fxi_cube;

FXI_KERNEL fxi_wide fxi_interpolate(const fxi_cube *cube) {
    const fxi_wide *v = cube->v;
    const fxi_wide3 t = cube->t;
    return fxi_lerp(fxi_lerp(fxi_lerp(v[0], v[1], t.x), fxi_lerp(v[2], v[3], t.x), t.y),
                    fxi_lerp(fxi_lerp(v[4], v[5], t.x), fxi_lerp(v[6], v[7], t.x), t.y), t.z);
}

/* As fx_grid_sample, for the lanes that have a bit; the rest get the background. */
FXI_PRIVATE fxi_wide fxi_grid_sample_lanes(const fx_grid *grid, int channel, const fxi_wide3 *p,
                                           uint32_t lanes) {
    const fx_cells limits = fxi_sampling_limits(grid, channel);
    const fxi_wide metres[3] = {p->x, p->y, p->z}, background = fxi_splat(grid->desc.background[channel]);
    int32_t firsts[3][FXI_LANES];
    fxi_wide t[3];
    FXI_UNROLLED(int axis = 0; axis < 3; axis++) {
        const fxi_wide index =
            fxi_clamp(fxi_offset(fxi_div(metres[axis], fxi_splat(grid->desc.domain.cell_size)),
                                 grid->desc.staggered && axis == channel ? 0 : -0.5f),
                      (float)limits.lo[axis], (float)limits.hi[axis]);
        const fxi_ints whole = fxi_floor(index);
        t[axis] = fxi_sub(index, fxi_to_floats(whole));
        memcpy(firsts[axis], &whole, sizeof whole);
        /* Past an open side, there is only the background. */
        lanes &= fxi_mask_bits(fxi_and(fxi_less(fxi_splat((float)(grid->range.lo[axis] - 1)), index),
                                       fxi_less(index, fxi_splat((float)grid->range.hi[axis]))));
    }
    if (!lanes) return background;
    float corners[8 * FXI_LANES];
    fxi_fill(corners, 8 * FXI_LANES, grid->desc.background[channel]);
    for (; lanes; lanes &= lanes - 1) {
        const int l = fxi_lowest_bit(lanes);
        const int32_t first[3] = {firsts[0][l], firsts[1][l], firsts[2][l]};
        fxi_grid_corners(grid, channel, 1, first, corners + 8 * l);
    }
    fxi_cube cube;
    cube.t = fxi_w3(t[0], t[1], t[2]);
    fxi_load_transposed(corners, 8, cube.v);
    fxi_load_transposed(corners + 4, 8, cube.v + 4);
    return fxi_interpolate(&cube);
}

FX_LINKAGE fx_vec3 fx_grid_sample_vector(const fx_grid *grid, fx_vec3 p) {
    if (grid->desc.staggered || grid->desc.channels < 3)
        return fx_v3(fx_grid_sample(grid, 0, p), fx_grid_sample(grid, 1, p), fx_grid_sample(grid, 2, p));
    float v[3];
    fxi_grid_sample(grid, 0, 3, p, v);
    return fx_v3(v[0], v[1], v[2]);
}

/* ---- Surveys ---- */

/* Walks over a grid's tiles to total them, or to find where it differs from its background. */
typedef struct fxi_survey {
    const fx_grid *grid;
    fxi_buffer results; /* one a tile */
} fxi_survey;

static void fxi_measure_tile(void *user, size_t tile, int worker) {
    const fxi_survey *survey = (const fxi_survey *)user;
    const fx_cells part = fxi_tile_part(survey->grid->tiles.keys[tile], survey->grid->range);
    fxi_wide sum = fxi_zero(), most = fxi_zero();
    (void)worker;
    for (int channel = 0; channel < survey->grid->desc.channels; channel++) {
        const fxi_view view = fxi_grid_tile(survey->grid, channel, tile);
        FXI_EACH_VECTOR(part) {
            const fxi_wide value = fxi_get(view, i, j, k);
            sum = fxi_add(sum, value);
            most = fxi_max(fxi_abs(value), most);
        }
    }
    ((fxi_tally *)survey->results.data)[tile] = fxi_tally_of(sum, most);
}

/* The sum of the stored values, which is not finite if any of them is not, and their largest magnitude. */
FXI_PRIVATE fx_status fxi_grid_measure(const fx_host *host, fxi_survey *survey, const fx_grid *grid,
                                       fxi_tally *total, fx_error *error) {
    FXI_TRY(fxi_reserve(host, &survey->results, grid->tiles.count, sizeof(fxi_tally), error));
    survey->grid = grid;
    fx_parallel_for(host, grid->tiles.count, fxi_measure_tile, survey);
    *total = fxi_total((const fxi_tally *)survey->results.data, grid->tiles.count);
    return FX_OK;
}

FXI_PRIVATE fx_status fxi_need_finite_total(const char *name, const fxi_tally *total, fx_error *error) {
    if (fxi_finite_double(&total->sum)) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "%s holds a value that is not finite", name);
}

static void fxi_find_occupied(void *user, size_t tile, int worker) {
    const fxi_survey *survey = (const fxi_survey *)user;
    const fx_grid *grid = survey->grid;
    const fx_cells cells = fxi_tile_cells(grid->tiles.keys[tile]),
                   part = fxi_tile_part(grid->tiles.keys[tile], grid->range);
    fxi_wide first = fxi_splat(FXI_TILE_X), last = fxi_zero();
    fx_cells rows = fxi_no_cells();
    (void)worker;
    for (int channel = 0; channel < grid->desc.channels; channel++) {
        const fxi_view view = fxi_grid_tile(grid, channel, tile);
        FXI_EACH_VECTOR(part) {
            const fxi_ints used =
                fxi_differ(fxi_get(view, i, j, k), fxi_splat(grid->desc.background[channel]));
            if (!fxi_any(used)) continue;
            first = fxi_select(used, fxi_min(fxi_ramp(i), first), first);
            last = fxi_select(used, fxi_max(fxi_ramp(i), last), last);
            rows = fxi_cells_join(rows, fxi_cells(0, cells.lo[1] + j, cells.lo[2] + k, 1, cells.lo[1] + j + 1,
                                                  cells.lo[2] + k + 1));
        }
    }
    rows.lo[0] = cells.lo[0] + (int32_t)fxi_lane_min(first);
    rows.hi[0] = cells.lo[0] + (int32_t)fxi_lane_max(last) + 1;
    ((fx_cells *)survey->results.data)[tile] = rows;
}

/* Adds the tiles of `clip` that lie within `margin` cells of a value that is not the background. */
FXI_PRIVATE fx_status fxi_tiles_add_occupied(const fx_host *host, fxi_survey *survey, fxi_keyset *tiles,
                                             const fx_grid *grid, int32_t margin, fx_cells clip,
                                             fx_error *error) {
    FXI_TRY(fxi_reserve(host, &survey->results, grid->tiles.count, sizeof(fx_cells), error));
    survey->grid = grid;
    fx_parallel_for(host, grid->tiles.count, fxi_find_occupied, survey);
    const fx_cells *occupied = (const fx_cells *)survey->results.data;
    for (size_t t = 0; t < grid->tiles.count; t++) {
        FXI_TRY(fxi_tiles_add(host, tiles, fxi_cells_clip(fxi_cells_grow(occupied[t], margin), clip), error));
    }
    return FX_OK;
}

/* `grid` must have the given layout, on the given domain. */
FXI_PRIVATE fx_status fxi_need_grid(const char *name, const fx_grid *grid, const fx_domain *domain,
                                    int channels, bool staggered, fx_error *error) {
    if (!grid) return FXI_FAIL(error, FX_INVALID, "%s is NULL", name);
    if (grid->desc.channels != channels || grid->desc.staggered != staggered) {
        return FXI_FAIL(error, FX_INVALID, "%s has %d %s channels; it must have %d %s", name,
                        grid->desc.channels, grid->desc.staggered ? "staggered" : "centred", channels,
                        staggered ? "staggered" : "centred");
    }
    if (fxi_same_domain(&grid->desc.domain, domain)) return FX_OK;
    const fx_domain *own = &grid->desc.domain;
    if (own->cell_size != domain->cell_size) {
        return FXI_FAIL(error, FX_INVALID, "%s has another domain: its cell_size is %.9g, and must be %.9g",
                        name, (double)own->cell_size, (double)domain->cell_size);
    }
    return FXI_FAIL(error, FX_INVALID, "%s has another domain: its %s not that of the grids it is used with",
                    name,
                    !fxi_cells_equal(own->cells, domain->cells) ? "range of cells is"
                    : own->walls != domain->walls               ? "set of walls is"
                                                                : "origin is");
}

/* ---- Saving ---- */

FXI_PRIVATE void fxi_archive_domain(fxi_archive *archive, fx_domain *domain) {
    FXI_ARCHIVE_64(archive, domain->origin);
    FXI_ARCHIVE_32(archive, domain->cell_size);
    FXI_ARCHIVE_32(archive, domain->cells);
    FXI_ARCHIVE_32(archive, domain->walls);
}

/* Before making something that holds a float or more for every cell of a domain, all of which are saved. */
FXI_PRIVATE fx_status fxi_archive_expect_cells(fxi_archive *archive, fx_cells cells) {
    return fxi_archive_expect(archive, fxi_cells_count(cells) * sizeof(float));
}

#define FXI_SAVED_BOX_LIMIT 64 /* cells along a side: room for a later version's larger tiles */

/* One row of a box, at most a tile long, so that boxes need not be our tiles. */
static fx_status fxi_archive_row(fxi_archive *archive, fx_grid *grid, int channel, fx_cells row) {
    float values[FXI_TILE_X];
    if (!archive->loading) fx_grid_read(grid, channel, row, values);
    fxi_archive_numbers(archive, values, (size_t)(row.hi[0] - row.lo[0]) * sizeof *values, sizeof *values);
    FXI_TRY(archive->status);
    return archive->loading ? fx_grid_write(grid, channel, row, values, archive->error) : FX_OK;
}

static fx_status fxi_archive_box(fxi_archive *archive, fx_grid *grid, size_t tile) {
    fx_cells box = archive->loading ? fxi_no_cells()
                                    : fxi_cells_clip(fxi_tile_cells(grid->tiles.keys[tile]), grid->range);
    bool deep = !archive->loading && fxi_grid_pointers(grid)[tile] == grid->deep;
    FXI_ARCHIVE_32(archive, box);
    FXI_ARCHIVE_SMALL(archive, bool, deep,
                      grid->desc.channels == 1 && grid->desc.storage == FX_STORAGE_SPARSE &&
                          grid->desc.background[0] > 0);
    if (!fxi_cells_equal(fxi_cells_clip(box, grid->range), box))
        fxi_archive_damaged(archive, "cells lie outside the domain");
    FXI_TRY(archive->status);
    for (int axis = 0; axis < 3; axis++) {
        if (box.hi[axis] - box.lo[axis] > FXI_SAVED_BOX_LIMIT)
            fxi_archive_damaged(archive, "a box is too large");
    }
    FXI_TRY(archive->status);
    const fx_cells range = fxi_tiles_touching(box);
    if (deep && archive->loading)
        FXI_EACH_CELL(range) FXI_TRY(fxi_grid_add_deep(grid, fxi_key(i, j, k), archive->error));
    if (deep) return FX_OK;
    if (archive->loading) FXI_TRY(fx_grid_activate(grid, box, archive->error));
    for (int channel = 0; channel < grid->desc.channels; channel++) {
        FXI_EACH_ROW(box) {
            for (int32_t i = box.lo[0]; i < box.hi[0]; i += FXI_TILE_X) {
                FXI_TRY(
                    fxi_archive_row(archive, grid, channel,
                                    fxi_cells(i, j, k, fxi_mini(i + FXI_TILE_X, box.hi[0]), j + 1, k + 1)));
            }
        }
    }
    return FX_OK;
}

/* The stored cells as a list of boxes, which says nothing of how the loader must hold them. */
FXI_PRIVATE fx_status fxi_archive_cells(fxi_archive *archive, fx_grid *grid) {
    fxi_archive_section(archive, "CELL");
    size_t boxes = fxi_archive_count(archive, grid->tiles.count, UINT32_MAX);
    for (size_t box = 0; box < boxes; box++) FXI_TRY(fxi_archive_box(archive, grid, box));
    return archive->status;
}

/* Loading makes *grid, which the caller must destroy even after a failure. */
static fx_status fxi_archive_grid(fxi_archive *archive, fx_grid **grid) {
    fx_grid_desc desc = archive->loading ? fx_grid_defaults() : (*grid)->desc;
    fxi_archive_section(archive, "GRID");
    fxi_archive_domain(archive, &desc.domain);
    FXI_ARCHIVE_SMALL(archive, fx_storage, desc.storage, FX_STORAGE_DENSE);
    FXI_ARCHIVE_SMALL(archive, int, desc.channels, FX_CHANNEL_LIMIT);
    FXI_ARCHIVE_SMALL(archive, bool, desc.staggered, 1);
    fxi_archive_numbers(archive, desc.background, (size_t)desc.channels * sizeof(float), sizeof(float));
    FXI_TRY(archive->status);
    if (desc.storage == FX_STORAGE_DENSE) FXI_TRY(fxi_archive_expect_cells(archive, desc.domain.cells));
    desc.host = archive->host;
    if (archive->loading) FXI_TRY(fx_grid_create(&desc, grid, archive->error));
    return fxi_archive_cells(archive, *grid);
}

FX_LINKAGE fx_status fx_grid_save(const fx_grid *grid, const fx_stream *stream, fx_error *error) {
    FXI_NEED(grid);
    fxi_archive archive;
    fx_grid *saved = (fx_grid *)grid;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "GRID", &grid->desc.host, error));
    return fxi_archive_close(&archive, fxi_archive_grid(&archive, &saved));
}

FX_LINKAGE fx_status fx_grid_load(const fx_stream *stream, const fx_host *host, fx_grid **grid,
                                  fx_error *error) {
    FXI_NEED(grid);
    *grid = NULL;
    fxi_archive archive;
    fx_grid *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "GRID", host, error));
    fx_status status = fxi_archive_close(&archive, fxi_archive_grid(&archive, &loaded));
    if (status == FX_OK) *grid = loaded;
    if (status != FX_OK) fx_grid_destroy(loaded);
    return status;
}

/* ==== 9 Points ======================================================================================== */

/* ---- Columns ---- */

#define FXI_POINT_LIMIT 4294967294u /* so that an index fits a uint32_t */
#define FXI_COLUMN_LIMIT 65536

typedef struct fxi_column {
    fx_column column;
    fxi_buffer owned;  /* empty if the column is lent */
    size_t lent_count; /* points in the caller's array */
} fxi_column;

struct fx_points {
    fx_host host;
    size_t count, column_count;
    fxi_buffer columns; /* fxi_column */
};

FXI_INLINE size_t fxi_type_size(fx_type type) {
    return type == FX_FLOAT64 || type == FX_UINT64 ? 8 : 4;
}

FXI_INLINE fxi_column *fxi_columns(const fx_points *points) {
    return (fxi_column *)points->columns.data;
}

FX_LINKAGE fx_column fx_column_of(const char *name, fx_type type, int components) {
    fx_column column;
    FXI_CLEAR(column);
    /* A name that is too long loses its terminator, and fx_points_add refuses it. */
    for (size_t i = 0; name && i < FX_NAME_SIZE && name[i]; i++) column.name[i] = name[i];
    column.type = type;
    column.components = components;
    column.mixing = type == FX_FLOAT32 || type == FX_FLOAT64 ? FX_MIX_BLEND : FX_MIX_NEAREST;
    column.component_stride = fxi_type_size(type);
    column.stride = column.component_stride * (size_t)components;
    return column;
}

FX_LINKAGE fx_status fx_points_create(size_t count, const fx_host *host, fx_points **points,
                                      fx_error *error) {
    FXI_NEED(points);
    *points = NULL;
    const fx_host own = fxi_host_or_default(host);
    FXI_TRY(fxi_need_host(&own, error));
    FXI_TRY(fxi_need_count("count", (double)count, 0, FXI_POINT_LIMIT, error));
    FXI_NEW(&own, *points, fx_points, 1);
    (*points)->host = own;
    (*points)->count = count;
    return FX_OK;
}

FX_LINKAGE void fx_points_destroy(fx_points *points) {
    if (!points) return;
    for (size_t c = 0; c < points->column_count; c++)
        fxi_buffer_free(&points->host, &fxi_columns(points)[c].owned);
    fxi_buffer_free(&points->host, &points->columns);
    fxi_release(&points->host, points);
}

FX_LINKAGE size_t fx_points_count(const fx_points *points) {
    return points->count;
}

FX_LINKAGE size_t fx_points_column_count(const fx_points *points) {
    return points->column_count;
}

FX_LINKAGE const fx_column *fx_points_column(const fx_points *points, size_t index) {
    return index < points->column_count ? &fxi_columns(points)[index].column : NULL;
}

FX_LINKAGE const fx_column *fx_points_find(const fx_points *points, const char *name) {
    for (size_t c = 0; c < points->column_count; c++) {
        if (strcmp(fxi_columns(points)[c].column.name, name) == 0) return &fxi_columns(points)[c].column;
    }
    return NULL;
}

static void fxi_column_zero(const fx_column *column, size_t first, size_t end) {
    const size_t size = fxi_type_size(column->type);
    if (column->component_stride == size && column->stride == size * (size_t)column->components) {
        if (first < end) memset(fx_column_at(column, first, 0), 0, (end - first) * column->stride);
        return;
    }
    for (size_t point = first; point < end; point++) {
        for (int c = 0; c < column->components; c++) memset(fx_column_at(column, point, c), 0, size);
    }
}

static fx_status fxi_column_reserve(const fx_host *host, fxi_column *entry, size_t count, fx_error *error) {
    if (entry->column.data && !entry->owned.data) {
        if (count <= entry->lent_count) return FX_OK;
        return FXI_FAIL(error, FX_INVALID, "count is %.0f, but the column \"%s\" was lent for %.0f points",
                        (double)count, entry->column.name, (double)entry->lent_count);
    }
    FXI_TRY(fxi_reserve(host, &entry->owned, count, entry->column.stride, error));
    entry->column.data = entry->owned.data;
    return FX_OK;
}

FX_LINKAGE fx_status fx_points_resize(fx_points *points, size_t count, fx_error *error) {
    FXI_NEED(points);
    FXI_TRY(fxi_need_count("count", (double)count, 0, FXI_POINT_LIMIT, error));
    fxi_column *columns = fxi_columns(points);
    for (size_t c = 0; c < points->column_count; c++)
        FXI_TRY(fxi_column_reserve(&points->host, &columns[c], count, error));
    for (size_t c = 0; c < points->column_count; c++)
        fxi_column_zero(&columns[c].column, points->count, count);
    points->count = count;
    return FX_OK;
}

FX_LINKAGE fx_status fx_points_add(fx_points *points, const fx_column *column, fx_error *error) {
    FXI_NEED(points);
    FXI_NEED(column);
    FXI_TRY(fxi_need_name("name", column->name, error));
    FXI_NEED_COUNT(column, type, FX_FLOAT32, FX_UINT64);
    FXI_NEED_COUNT(column, components, 1, 16);
    FXI_NEED_COUNT(column, mixing, FX_MIX_BLEND, FX_MIX_LINEAR);
    FXI_TRY(fxi_need_count("the number of columns", (double)points->column_count + 1, 1, FXI_COLUMN_LIMIT,
                           error));
    if (fx_points_find(points, column->name))
        return FXI_FAIL(error, FX_INVALID, "there is a column \"%s\" already", column->name);
    fxi_column entry = {*column, {NULL, 0}, points->count};
    FXI_TRY(fxi_reserve(&points->host, &points->columns, points->column_count + 1, sizeof entry, error));
    if (!entry.column.data) {
        entry.column.component_stride = fxi_type_size(entry.column.type);
        entry.column.stride = entry.column.component_stride * (size_t)entry.column.components;
        FXI_TRY(fxi_column_reserve(&points->host, &entry, points->count, error));
        fxi_column_zero(&entry.column, 0, points->count);
    }
    fxi_columns(points)[points->column_count++] = entry;
    return FX_OK;
}

FXI_PRIVATE fx_status fxi_need_column(const fx_column *column, fx_type type, int components,
                                      fx_error *error) {
    static const char *const names[] = {"FX_FLOAT32", "FX_FLOAT64", "FX_INT32", "FX_UINT64"};
    if (column->type == type && column->components == components) return FX_OK;
    return FXI_FAIL(error, FX_INVALID,
                    "the column \"%s\" has %d components of type %s; it must have %d of type %s",
                    column->name, column->components, names[column->type], components, names[type]);
}

/* Adds a column unless it is there, in which case it must have this form. */
FXI_PRIVATE fx_status fxi_points_require(fx_points *points, const char *name, fx_type type, int components,
                                         fx_error *error) {
    const fx_column wanted = fx_column_of(name, type, components), *found = fx_points_find(points, name);
    return found ? fxi_need_column(found, type, components, error) : fx_points_add(points, &wanted, error);
}

/* Between columns of one form. */
FXI_INLINE void fxi_column_copy(const fx_column *from, size_t point, const fx_column *to, size_t to_point) {
    for (int c = 0; c < from->components; c++) {
        if (fxi_type_size(from->type) == 4) {
            memcpy(fx_column_at(to, to_point, c), fx_column_at(from, point, c), 4);
        } else {
            memcpy(fx_column_at(to, to_point, c), fx_column_at(from, point, c), 8);
        }
    }
}

FXI_INLINE fx_vec3 fxi_column_vec3(const fx_column *column, size_t point) {
    return fx_v3(*(const float *)fx_column_at(column, point, 0),
                 *(const float *)fx_column_at(column, point, 1),
                 *(const float *)fx_column_at(column, point, 2));
}

/* Of `count` listed points, or without a list of those from `first` on. Lanes past them repeat the first. */
FXI_KERNEL fxi_wide3 fxi_column_load3(const fx_column *column, const uint32_t *points, size_t first,
                                      int count) {
    const ptrdiff_t step = (ptrdiff_t)(column->component_stride / sizeof(float));
    if (!points && step == 1 && column->stride == sizeof(fx_vec3))
        return fxi_load3((const fx_vec3 *)column->data + first, count);
    const float *at[FXI_LANES];
    for (int l = 0; l < FXI_LANES; l++) {
        const size_t n = first + (size_t)(l < count ? l : 0);
        at[l] = (const float *)fx_column_at(column, points ? points[n] : n, 0);
    }
    if (step != 1) return fxi_w3(fxi_gather(at, 0), fxi_gather(at, step), fxi_gather(at, 2 * step));
    fxi_wide xy[2];
    fxi_gather_pairs(at, 0, xy);
    return fxi_w3(xy[0], xy[1], fxi_gather(at, 2));
}

FXI_INLINE void fxi_column_set_vec3(const fx_column *column, size_t point, fx_vec3 v) {
    for (int axis = 0; axis < 3; axis++) *(float *)fx_column_at(column, point, axis) = fx_v3_at(v, axis);
}

/* ---- Checking values ---- */

FXI_PRIVATE fx_status fxi_find_column(const fx_points *points, const char *name, fx_type type, int components,
                                      const fx_column **column, fx_error *error) {
    *column = fx_points_find(points, name);
    if (!*column) return FXI_FAIL(error, FX_INVALID, "the points have no column \"%s\"", name);
    return fxi_need_column(*column, type, components, error);
}

/* NULL with no error if there is none, and it is not needed. */
FXI_PRIVATE fx_status fxi_find_floats(const fx_points *points, const char *name, int components, bool needed,
                                      const fx_column **column, fx_error *error) {
    *column = fx_points_find(points, name);
    return *column || needed ? fxi_find_column(points, name, FX_FLOAT32, components, column, error) : FX_OK;
}

FXI_INLINE float fxi_column_float(const fx_column *column, size_t point, int component) {
    return *(const float *)fx_column_at(column, point, component);
}

/* How many of a packed column's points are sure to be finite and in range; all but a few, if they all are. */
static size_t fxi_count_sound(const fx_column *column, size_t count, float lo, float hi) {
    const size_t components = (size_t)column->components;
    const fxi_ints exponent = fxi_int_splat(0x7f800000);
    if (column->component_stride != sizeof(float) || column->stride != components * sizeof(float)) return 0;
    size_t n = 0;
    for (; n + FXI_LANES <= count * components; n += FXI_LANES) {
        const fxi_wide values = fxi_load((const float *)column->data + n);
        fxi_ints bits; /* since -ffast-math may take a NaN for any number */
        memcpy(&bits, (const float *)column->data + n, sizeof bits);
        const fxi_ints outside = fxi_or(fxi_less(values, fxi_splat(lo)), fxi_less(fxi_splat(hi), values));
        if (fxi_any(fxi_or(outside, fxi_int_equal(fxi_and(bits, exponent), exponent)))) break;
    }
    return n / components;
}

FXI_PRIVATE fx_status fxi_need_values(const char *owner, const fx_column *column, size_t count, float lo,
                                      float hi, fx_error *error) {
    if (!column) return FX_OK;
    for (size_t point = fxi_count_sound(column, count, lo, hi); point < count; point++) {
        for (int c = 0; c < column->components; c++) {
            const float *value = (const float *)fx_column_at(column, point, c);
            if (fxi_finite(value) && *value >= lo && *value <= hi) continue;
            return fxi_blame_item(fxi_need_range(column->name, value, lo, hi, error), owner, point, error);
        }
    }
    return FX_OK;
}

/* `owner` names the points in a message. An empty set needs no column. */
FXI_PRIVATE fx_status fxi_find_positions(const char *owner, const fx_points *points, float limit,
                                         const fx_column **positions, fx_error *error) {
    FXI_TRY(fxi_find_floats(points, "position", 3, points->count > 0, positions, error));
    return fxi_need_values(owner, *positions, points->count, -limit, limit, error);
}

FXI_PRIVATE fx_status fxi_find_ids(const fx_points *points, const fx_column **ids, fx_error *error) {
    *ids = fx_points_find(points, "id");
    if (!*ids) return points->count ? FXI_FAIL(error, FX_INVALID, "the points have no column \"id\"") : FX_OK;
    return fxi_need_column(*ids, (*ids)->type == FX_INT32 ? FX_INT32 : FX_UINT64, 1, error);
}

FXI_INLINE uint64_t fxi_id_at(const fx_column *ids, size_t point) {
    const void *id = fx_column_at(ids, point, 0);
    return ids->type == FX_INT32 ? (uint64_t) * (const int32_t *)id : *(const uint64_t *)id;
}

/* A set in which each id has its point's number. */
FXI_PRIVATE fx_status fxi_index_ids(const fx_host *host, const fx_points *points, fxi_keyset *index,
                                    fx_error *error) {
    const fx_column *ids;
    FXI_TRY(fxi_find_ids(points, &ids, error));
    FXI_TRY(fxi_keyset_reserve(host, index, points->count, error));
    for (size_t point = 0; point < points->count; point++) {
        const uint32_t first = fxi_keyset_put(index, fxi_id_at(ids, point));
        if (first == point) continue;
        return FXI_FAIL(error, FX_INVALID, "particles %lu and %lu have the same id", (unsigned long)first,
                        (unsigned long)point);
    }
    return FX_OK;
}

FXI_PRIVATE fx_status fxi_need_unique_ids(const fx_host *host, const fx_points *points, fx_error *error) {
    fxi_keyset index = {NULL, NULL, 0, 0};
    const fx_status status = fxi_index_ids(host, points, &index, error);
    fxi_keyset_free(host, &index);
    return status;
}

/* ---- Bins: the neighbour grid ---- */

/* Points listed by the tile that each is in, in their own order within it. All zero is empty. */
typedef struct fxi_bins {
    fxi_keyset tiles;
    fxi_buffer firsts;      /* uint32_t: where each tile's points start in `order`, and then their count */
    fxi_buffer order;       /* uint32_t */
    fxi_buffer homes, lots; /* scratch; the first has a uint32_t a point */
    fxi_buffer cells;       /* uint16_t, if `notes_cells`: each point's fxi_tile_offset */
    bool notes_cells;
} fxi_bins;

typedef struct fxi_bin {
    const uint32_t *points;
    size_t count;
} fxi_bin;

/* `tile` may be FXI_NONE. */
FXI_INLINE fxi_bin fxi_bin_of(const fxi_bins *bins, size_t tile) {
    const uint32_t *firsts = (const uint32_t *)bins->firsts.data;
    fxi_bin bin = {NULL, 0};
    if (tile == FXI_NONE) return bin;
    bin.points = (const uint32_t *)bins->order.data + firsts[tile];
    bin.count = firsts[tile + 1] - firsts[tile];
    return bin;
}

FXI_INLINE uint64_t fxi_key_of_point(fx_vec3 p, float cells_per_metre) {
    return fxi_key(fxi_tile_of(fxi_floor_cell(p.x * cells_per_metre), 0),
                   fxi_tile_of(fxi_floor_cell(p.y * cells_per_metre), 1),
                   fxi_tile_of(fxi_floor_cell(p.z * cells_per_metre), 2));
}

/* Points are taken in lots, which are binned apart and in parallel: each lists the tiles that it meets. */
enum { FXI_BIN_LOT = 8192, FXI_LOT_TILES = 1024, FXI_LOT_SLOTS = 2 * FXI_LOT_TILES };

typedef struct fxi_bin_lot {
    size_t listed; /* its points after so many met too many tiles, and are left to be binned one by one */
    size_t tile_count;
    uint64_t keys[FXI_LOT_TILES];
    uint32_t counts[FXI_LOT_TILES]; /* and later, where each tile's go */
    uint32_t tiles[FXI_LOT_TILES];  /* in the whole */
} fxi_bin_lot;

typedef struct fxi_binning {
    fxi_bins *bins;
    const fx_column *positions;
    size_t count;
    float cells_per_metre;
} fxi_binning;

FXI_INLINE size_t fxi_end_of_lot(const fxi_binning *job, size_t lot) {
    return job->count - lot * FXI_BIN_LOT < FXI_BIN_LOT ? job->count : (lot + 1) * FXI_BIN_LOT;
}

/* The cells that hold the points from `first` on, made positive by a bias of FXI_KEY_BIAS tiles. */
FXI_KERNEL void fxi_locate_points(const fxi_binning *job, size_t first, int count, fxi_ints *cells) {
    const fxi_wide3 p = fxi_column_load3(job->positions, NULL, first, count);
    const fxi_wide metres[3] = {p.x, p.y, p.z};
    const float limit = 2 * FX_CELL_LIMIT;
    FXI_UNROLLED(int axis = 0; axis < 3; axis++)
        cells[axis] =
            fxi_int_add(fxi_floor(fxi_clamp(fxi_scale(metres[axis], job->cells_per_metre), -limit, limit)),
                        fxi_int_splat(FXI_KEY_BIAS * fxi_tile_side(axis)));
    if (!job->bins->notes_cells) return;
    fxi_ints offsets = fxi_int_zero();
    FXI_UNROLLED(int axis = 0; axis < 3; axis++)
        offsets =
            fxi_int_add(offsets, fxi_int_scale(fxi_and(cells[axis], fxi_int_splat(fxi_tile_side(axis) - 1)),
                                               (uint32_t)fxi_tile_offset(axis == 0, axis == 1, axis == 2)));
    int32_t lanes[FXI_LANES];
    uint16_t narrow[FXI_LANES];
    memcpy(lanes, &offsets, sizeof lanes);
    for (int l = 0; l < FXI_LANES; l++) narrow[l] = (uint16_t)lanes[l];
    memcpy((uint16_t *)job->bins->cells.data + first, narrow, sizeof narrow);
}

FXI_KERNEL fxi_ints fxi_like_lane(fxi_ints values, int lane) {
    return fxi_int_equal(values, fxi_int_splat(FXI_LANE(values, lane)));
}

/* Neighbours in a list mostly share a tile, so each tile among a vector of points is looked up once. */
static void fxi_list_lot(void *user, size_t index, int worker) {
    const fxi_binning *job = (const fxi_binning *)user;
    fxi_bin_lot *lot = (fxi_bin_lot *)job->bins->lots.data + index;
    uint32_t *homes = (uint32_t *)job->bins->homes.data, slots[FXI_LOT_SLOTS];
    fxi_keyset tiles = {lot->keys, slots, 0, FXI_LOT_SLOTS};
    const size_t end = fxi_end_of_lot(job, index);
    (void)worker;
    fxi_keyset_clear(&tiles);
    FXI_CLEAR(lot->counts);
    lot->listed = index * FXI_BIN_LOT;
    for (size_t first = lot->listed; first < end; first += FXI_LANES) {
        const int count = fxi_lanes_left(end - first);
        fxi_ints cells[3];
        fxi_locate_points(job, first, count, cells);
        if (tiles.count + FXI_LANES > FXI_LOT_TILES) continue;
        const fxi_ints x = fxi_int_shift(cells[0], 4), y = fxi_int_shift(cells[1], 3),
                       z = fxi_int_shift(cells[2], 3);
        fxi_ints found = fxi_int_zero();
        for (uint32_t left = (1u << count) - 1; left;) {
            const int l = fxi_lowest_bit(left);
            const fxi_ints same =
                fxi_and(fxi_like_lane(x, l), fxi_and(fxi_like_lane(y, l), fxi_like_lane(z, l)));
            const uint32_t home =
                fxi_keyset_put(&tiles, fxi_key(FXI_LANE(x, l) - FXI_KEY_BIAS, FXI_LANE(y, l) - FXI_KEY_BIAS,
                                               FXI_LANE(z, l) - FXI_KEY_BIAS));
            found = fxi_or(found, fxi_and(same, fxi_int_splat((int32_t)home)));
            lot->counts[home] += fxi_bit_count(left & fxi_mask_bits(same));
            left &= ~fxi_mask_bits(same);
        }
        memcpy(homes + lot->listed, &found, sizeof found);
        lot->listed += (size_t)count;
    }
    lot->tile_count = tiles.count;
}

/* Numbers the tiles in the order met, and counts each one's points into `firsts`, two places on. */
static fx_status fxi_merge_lot(const fx_host *host, const fxi_binning *job, size_t index, fx_error *error) {
    fxi_bins *bins = job->bins;
    fxi_bin_lot *lot = (fxi_bin_lot *)bins->lots.data + index;
    const size_t end = fxi_end_of_lot(job, index), known = bins->tiles.count,
                 most = known + lot->tile_count + end - lot->listed;
    FXI_TRY(fxi_keyset_reserve(host, &bins->tiles, most, error));
    FXI_TRY(fxi_reserve(host, &bins->firsts, most + 2, sizeof(uint32_t), error));
    uint32_t *counts = (uint32_t *)bins->firsts.data + 2, *homes = (uint32_t *)bins->homes.data;
    memset(counts + known, 0, (most - known) * sizeof *counts);
    for (size_t t = 0; t < lot->tile_count; t++)
        counts[lot->tiles[t] = fxi_keyset_put(&bins->tiles, lot->keys[t])] += lot->counts[t];
    for (size_t n = lot->listed; n < end; n++)
        counts[homes[n] = fxi_keyset_put(&bins->tiles, fxi_key_of_point(fxi_column_vec3(job->positions, n),
                                                                        job->cells_per_metre))]++;
    return FX_OK;
}

static void fxi_place_lot(void *user, size_t index, int worker) {
    const fxi_binning *job = (const fxi_binning *)user;
    fxi_bin_lot *lot = (fxi_bin_lot *)job->bins->lots.data + index;
    const uint32_t *homes = (const uint32_t *)job->bins->homes.data;
    (void)worker;
    for (size_t n = index * FXI_BIN_LOT, end = lot->listed; n < end; n++)
        ((uint32_t *)job->bins->order.data)[lot->counts[homes[n]]++] = (uint32_t)n;
}

/* Within a bin, points keep their order. */
FXI_PRIVATE fx_status fxi_bins_fill(const fx_host *host, fxi_bins *bins, const fx_column *positions,
                                    size_t count, float cell_size, fx_error *error) {
    fxi_binning job = {bins, positions, count, 1 / cell_size};
    const size_t lots = (count + FXI_BIN_LOT - 1) / FXI_BIN_LOT;
    fxi_keyset_clear(&bins->tiles);
    FXI_TRY(fxi_reserve(host, &bins->homes, count + FXI_LANES, sizeof(uint32_t), error));
    if (bins->notes_cells)
        FXI_TRY(fxi_reserve(host, &bins->cells, count + FXI_LANES, sizeof(uint16_t), error));
    FXI_TRY(fxi_reserve(host, &bins->order, count, sizeof(uint32_t), error));
    FXI_TRY(fxi_reserve(host, &bins->firsts, 2, sizeof(uint32_t), error));
    FXI_TRY(fxi_reserve(host, &bins->lots, lots, sizeof(fxi_bin_lot), error));
    fx_parallel_for(host, lots, fxi_list_lot, &job);
    for (size_t lot = 0; lot < lots; lot++) FXI_TRY(fxi_merge_lot(host, &job, lot, error));
    /* Counted two places on and filled one place on, which leaves each start in its own place. */
    uint32_t *firsts = (uint32_t *)bins->firsts.data, *order = (uint32_t *)bins->order.data;
    firsts[0] = firsts[1] = 0;
    for (size_t t = 2; t <= bins->tiles.count; t++) firsts[t] += firsts[t - 1];
    for (size_t index = 0; index < lots; index++) {
        fxi_bin_lot *lot = (fxi_bin_lot *)bins->lots.data + index;
        for (size_t t = 0; t < lot->tile_count; t++) {
            firsts[lot->tiles[t] + 1] += lot->counts[t];
            lot->counts[t] = firsts[lot->tiles[t] + 1] - lot->counts[t];
        }
        for (size_t n = lot->listed; n < fxi_end_of_lot(&job, index); n++)
            order[firsts[((const uint32_t *)bins->homes.data)[n] + 1]++] = (uint32_t)n;
    }
    fx_parallel_for(host, lots, fxi_place_lot, &job);
    return FX_OK;
}

FXI_PRIVATE void fxi_bins_free(const fx_host *host, fxi_bins *bins) {
    fxi_keyset_free(host, &bins->tiles);
    fxi_buffer_free(host, &bins->firsts);
    fxi_buffer_free(host, &bins->order);
    fxi_buffer_free(host, &bins->homes);
    fxi_buffer_free(host, &bins->lots);
    fxi_buffer_free(host, &bins->cells);
}

/* ---- Saving ---- */

static fx_status fxi_archive_column(fxi_archive *archive, fx_points *points, size_t index) {
    fx_column column = archive->loading ? fx_column_of("", FX_FLOAT32, 1) : *fx_points_column(points, index);
    fxi_archive_section(archive, "COLN");
    fxi_archive_name(archive, column.name);
    FXI_ARCHIVE_SMALL(archive, fx_type, column.type, FX_UINT64);
    FXI_ARCHIVE_SMALL(archive, int, column.components, 16);
    FXI_ARCHIVE_SMALL(archive, fx_mixing, column.mixing, FX_MIX_LINEAR);
    const size_t size = fxi_type_size(column.type);
    FXI_TRY(fxi_archive_expect(archive, (double)points->count * column.components * (double)size));
    if (archive->loading) FXI_TRY(fx_points_add(points, &column, archive->error));
    column = fxi_columns(points)[index].column;
    for (size_t point = 0; point < points->count && archive->status == FX_OK; point++) {
        for (int c = 0; c < column.components; c++)
            fxi_archive_numbers(archive, fx_column_at(&column, point, c), size, size);
    }
    return archive->status;
}

static fx_status fxi_archive_points(fxi_archive *archive, fx_points **points) {
    fxi_archive_section(archive, "PNTS");
    size_t count = fxi_archive_count(archive, archive->loading ? 0 : (*points)->count, FXI_POINT_LIMIT);
    size_t columns =
        fxi_archive_count(archive, archive->loading ? 0 : (*points)->column_count, FXI_COLUMN_LIMIT);
    FXI_TRY(archive->status);
    if (archive->loading) FXI_TRY(fx_points_create(count, &archive->host, points, archive->error));
    for (size_t c = 0; c < columns; c++) FXI_TRY(fxi_archive_column(archive, *points, c));
    return FX_OK;
}

FX_LINKAGE fx_status fx_points_save(const fx_points *points, const fx_stream *stream, fx_error *error) {
    FXI_NEED(points);
    fxi_archive archive;
    fx_points *saved = (fx_points *)points;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "PNTS", &points->host, error));
    return fxi_archive_close(&archive, fxi_archive_points(&archive, &saved));
}

FX_LINKAGE fx_status fx_points_load(const fx_stream *stream, const fx_host *host, fx_points **points,
                                    fx_error *error) {
    FXI_NEED(points);
    *points = NULL;
    fxi_archive archive;
    fx_points *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "PNTS", host, error));
    fx_status status = fxi_archive_close(&archive, fxi_archive_points(&archive, &loaded));
    if (status == FX_OK) *points = loaded;
    if (status != FX_OK) fx_points_destroy(loaded);
    return status;
}

/* ==== 10 Meshes ======================================================================================= */

#define FXI_MESH_LIMIT 1073741823u

FX_LINKAGE fx_mesh_desc fx_mesh_defaults(void) {
    fx_mesh_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    return desc;
}

static fx_status fxi_mesh_allocate(fx_mesh *mesh, const fx_mesh_desc *desc, fx_error *error) {
    FXI_TRY(fxi_points_require(mesh->vertices, "position", FX_FLOAT32, 3, error));
    mesh->positions = (fx_vec3 *)fxi_columns(mesh->vertices)[0].column.data;
    mesh->vertex_count = desc->vertex_count;
    mesh->triangle_count = desc->triangle_count;
    FXI_NEW(&desc->host, mesh->indices, uint32_t, 3 * desc->triangle_count);
    if (desc->normals) FXI_NEW(&desc->host, mesh->normals, fx_vec3, 3 * desc->triangle_count);
    if (desc->groups) FXI_NEW(&desc->host, mesh->groups, uint32_t, desc->triangle_count);
    if (desc->uvs)
        mesh->uvs = (float *)fxi_allocate(&desc->host, desc->triangle_count, 6 * sizeof(float), error);
    return desc->uvs && !mesh->uvs ? FX_OUT_OF_MEMORY : FX_OK;
}

FX_LINKAGE fx_status fx_mesh_create(const fx_mesh_desc *desc, fx_mesh **mesh, fx_error *error) {
    FXI_NEED(mesh);
    *mesh = NULL;
    FXI_NEED_DEFAULTS(desc, fx_mesh_defaults);
    FXI_NEED_COUNT(desc, vertex_count, 0, FXI_MESH_LIMIT);
    FXI_NEED_COUNT(desc, triangle_count, 0, FXI_MESH_LIMIT);
    fx_points *vertices;
    FXI_TRY(fx_points_create(desc->vertex_count, &desc->host, &vertices, error));
    fx_mesh *made = (fx_mesh *)fxi_allocate(&desc->host, 1, sizeof *made, error);
    if (!made) {
        fx_points_destroy(vertices);
        return FX_OUT_OF_MEMORY;
    }
    made->vertices = vertices;
    fx_status status = fxi_mesh_allocate(made, desc, error);
    if (status == FX_OK) *mesh = made;
    if (status != FX_OK) fx_mesh_destroy(made);
    return status;
}

FXI_PRIVATE fx_status fxi_need_mesh(const char *name, const fx_mesh *mesh, fx_error *error) {
    if (mesh && mesh->vertices) return FX_OK;
    return FXI_FAIL(error, FX_INVALID, "%s %s", name, mesh ? "did not come from fx_mesh_create" : "is NULL");
}

#define FXI_NEED_MESH(mesh) FXI_TRY(fxi_need_mesh(#mesh, mesh, error))

/* Gives an empty mesh vertices and triangles that are not cleared. Whichever threads write them then also share the
   cost of touching new memory. */
FXI_PRIVATE fx_status fxi_mesh_make_room(fx_mesh *mesh, size_t vertex_count, size_t triangle_count,
                                         fx_error *error) {
    fx_points *vertices = mesh->vertices;
    FXI_TRY(fxi_need_count("vertex_count", (double)vertex_count, 0, FXI_MESH_LIMIT, error));
    FXI_TRY(fxi_need_count("triangle_count", (double)triangle_count, 0, FXI_MESH_LIMIT, error));
    for (size_t c = 0; c < vertices->column_count; c++)
        FXI_TRY(fxi_column_reserve(&vertices->host, &fxi_columns(vertices)[c], vertex_count, error));
    fxi_release(&vertices->host, mesh->indices);
    mesh->indices =
        (uint32_t *)fxi_allocate_raw(&vertices->host, triangle_count, 3 * sizeof(uint32_t), error);
    if (!mesh->indices) return FX_OUT_OF_MEMORY;
    mesh->positions = (fx_vec3 *)fxi_columns(vertices)[0].column.data;
    mesh->vertex_count = vertices->count = vertex_count;
    mesh->triangle_count = triangle_count;
    return FX_OK;
}

FX_LINKAGE void fx_mesh_destroy(fx_mesh *mesh) {
    if (!mesh) return;
    const fx_host host = mesh->vertices->host;
    fx_points_destroy(mesh->vertices);
    fxi_release(&host, mesh->indices);
    fxi_release(&host, mesh->uvs);
    fxi_release(&host, mesh->normals);
    fxi_release(&host, mesh->groups);
    fxi_release(&host, mesh);
}

FXI_PRIVATE fx_status fxi_need_vertices(const char *name, const void *positions, size_t stride, size_t count,
                                        fx_error *error) {
    for (size_t v = 0; v < count; v++) {
        fx_vec3 p;
        memcpy(&p, (const char *)positions + v * stride, sizeof p);
        if (!fxi_sane_vec3(&p)) return fxi_blame_item(fxi_need_vec3("the vertex", &p, error), name, v, error);
    }
    return FX_OK;
}

FXI_PRIVATE fx_status fxi_need_triangles(const fx_triangles *triangles, fx_error *error) {
    FXI_NEED(triangles);
    FXI_NEED_COUNT(triangles, vertex_count, 0, FXI_MESH_LIMIT);
    FXI_NEED_COUNT(triangles, count, 0, FXI_MESH_LIMIT);
    if (triangles->vertex_count) FXI_NEED(triangles->positions);
    if (triangles->vertex_count) FXI_NEED_COUNT(triangles, stride, sizeof(fx_vec3), 1e6);
    if (triangles->count) FXI_NEED(triangles->indices);
    FXI_TRY(fxi_need_vertices("positions", triangles->positions, triangles->stride, triangles->vertex_count,
                              error));
    for (size_t corner = 0; corner < 3 * triangles->count; corner++) {
        if (triangles->indices[corner] < triangles->vertex_count) continue;
        return FXI_FAIL(error, FX_INVALID, "triangle %lu uses vertex %lu, but vertex_count is %lu",
                        (unsigned long)(corner / 3), (unsigned long)triangles->indices[corner],
                        (unsigned long)triangles->vertex_count);
    }
    return FX_OK;
}

/* Which triangles meet where. A corner is 3 * triangle + 0, 1 or 2, and its edge runs to the next corner. */
typedef struct fxi_adjacency {
    const fx_triangles *triangles;
    uint32_t *welded;  /* for each vertex, the first that is in the same place */
    uint32_t *links;   /* one a vertex, for any use */
    uint64_t *edges;   /* the welded ends of each corner's edge, the lower first; sorted */
    uint32_t *corners; /* in the order of `edges` */
    size_t edge_count; /* triangles that collapse when welded have no edges */
    fxi_keyset buckets;
    uint32_t *bucket_heads;
} fxi_adjacency;

static void fxi_adjacency_free(const fx_host *host, fxi_adjacency *adjacency) {
    fxi_release(host, adjacency->welded);
    fxi_release(host, adjacency->links);
    fxi_release(host, adjacency->edges);
    fxi_release(host, adjacency->corners);
    fxi_release(host, adjacency->bucket_heads);
    fxi_keyset_free(host, &adjacency->buckets);
}

/* An earlier vertex within `tolerance` of p, in the buckets of `range`; or FXI_NONE. */
static uint32_t fxi_find_twin(const fxi_adjacency *adjacency, fx_cells range, fx_vec3 p, float tolerance) {
    FXI_EACH_CELL(range) {
        const uint32_t bucket = fxi_keyset_find(&adjacency->buckets, fxi_key(i, j, k));
        if (bucket == FXI_NONE) continue;
        for (uint32_t v = adjacency->bucket_heads[bucket]; v != FXI_NONE; v = adjacency->links[v]) {
            if (fx_v3_distance(p, fx_triangles_vertex(adjacency->triangles, v)) <= tolerance) return v;
        }
    }
    return FXI_NONE;
}

static void fxi_weld(fxi_adjacency *adjacency) {
    const fx_triangles *triangles = adjacency->triangles;
    fx_bounds box = fx_bounds_empty();
    for (size_t v = 0; v < triangles->vertex_count; v++)
        box = fx_bounds_add(box, fx_triangles_vertex(triangles, v));
    const float tolerance = fx_maxf(1e-6f * fx_v3_distance(box.lo, box.hi), 1e-30f);
    /* Buckets much wider than the tolerance, so that most searches look in one. */
    const fx_domain lattice = fx_domain_unbounded(32 * tolerance);
    memset(adjacency->bucket_heads, 0xff, triangles->vertex_count * sizeof(uint32_t));
    for (uint32_t v = 0; v < triangles->vertex_count; v++) {
        const fx_vec3 p = fx_triangles_vertex(triangles, v), local = fx_v3_sub(p, box.lo);
        const fx_bounds point = fx_bounds_of(local, local);
        const fx_cells range = fx_domain_cells(&lattice, fx_bounds_grow(point, tolerance));
        const uint32_t twin = fxi_find_twin(adjacency, range, p, tolerance);
        adjacency->welded[v] = twin == FXI_NONE ? v : twin;
        if (twin != FXI_NONE) continue;
        const fx_cells home = fxi_cells_count(range) == 1 ? range : fx_domain_cells(&lattice, point);
        const uint32_t bucket =
            fxi_keyset_put(&adjacency->buckets, fxi_key(home.lo[0], home.lo[1], home.lo[2]));
        adjacency->links[v] = adjacency->bucket_heads[bucket];
        adjacency->bucket_heads[bucket] = v;
    }
}

FXI_INLINE uint32_t fxi_corner_vertex(const fxi_adjacency *adjacency, size_t corner, size_t steps) {
    return adjacency->welded[adjacency->triangles->indices[corner - corner % 3 + (corner + steps) % 3]];
}

/* Whether a corner's edge runs from its lower vertex to its higher. */
FXI_INLINE bool fxi_edge_rises(const fxi_adjacency *adjacency, size_t corner) {
    return fxi_corner_vertex(adjacency, corner, 0) < fxi_corner_vertex(adjacency, corner, 1);
}

static void fxi_list_edges(fxi_adjacency *adjacency) {
    for (uint32_t first = 0; first < 3 * adjacency->triangles->count; first += 3) {
        uint64_t v[4];
        for (size_t c = 0; c < 4; c++) v[c] = fxi_corner_vertex(adjacency, first, c);
        if (v[0] == v[1] || v[1] == v[2] || v[2] == v[0]) continue;
        for (uint32_t c = 0; c < 3; c++) {
            adjacency->edges[adjacency->edge_count] =
                v[c] < v[c + 1] ? v[c] << 32 | v[c + 1] : v[c + 1] << 32 | v[c];
            adjacency->corners[adjacency->edge_count++] = first + c;
        }
    }
    fxi_sort(adjacency->edges, adjacency->corners, adjacency->edge_count);
}

/* How many corners share the edge that begins at `first` in the sorted list. */
FXI_INLINE size_t fxi_edge_uses(const fxi_adjacency *adjacency, size_t first) {
    size_t end = first + 1;
    while (end < adjacency->edge_count && adjacency->edges[end] == adjacency->edges[first]) end++;
    return end - first;
}

/* The caller frees it, even after a failure. */
static fx_status fxi_adjacency_reserve(const fx_host *host, const fx_triangles *triangles,
                                       fxi_adjacency *adjacency, fx_error *error) {
    FXI_CLEAR(*adjacency);
    adjacency->triangles = triangles;
    FXI_NEW(host, adjacency->welded, uint32_t, triangles->vertex_count);
    FXI_NEW(host, adjacency->links, uint32_t, triangles->vertex_count);
    FXI_NEW(host, adjacency->bucket_heads, uint32_t, triangles->vertex_count);
    FXI_TRY(fxi_keyset_reserve(host, &adjacency->buckets, triangles->vertex_count, error));
    adjacency->edges = (uint64_t *)fxi_allocate_raw(host, triangles->count, 6 * sizeof(uint64_t), error);
    adjacency->corners = (uint32_t *)fxi_allocate_raw(host, triangles->count, 6 * sizeof(uint32_t), error);
    return adjacency->edges && adjacency->corners ? FX_OK : FX_OUT_OF_MEMORY;
}

static fx_status fxi_adjacency_build(const fx_host *host, const fx_triangles *triangles,
                                     fxi_adjacency *adjacency, fx_error *error) {
    FXI_TRY(fxi_adjacency_reserve(host, triangles, adjacency, error));
    fxi_weld(adjacency);
    fxi_list_edges(adjacency);
    return FX_OK;
}

static void fxi_count_edges(const fxi_adjacency *adjacency, fx_topology *topology) {
    for (size_t first = 0, uses; first < adjacency->edge_count; first += uses) {
        uses = fxi_edge_uses(adjacency, first);
        size_t rising = 0;
        for (size_t e = first; e < first + uses; e++)
            rising += fxi_edge_rises(adjacency, adjacency->corners[e]);
        topology->open_edges += uses % 2;
        topology->misoriented_edges += uses % 2 == 0 && 2 * rising != uses;
        topology->nonmanifold_edges += uses > 2;
    }
}

static void fxi_count_shells(fxi_adjacency *adjacency, fx_topology *topology, uint32_t *shell_of_triangle) {
    const fx_triangles *triangles = adjacency->triangles;
    uint32_t *parent = adjacency->links, *shell_of_root = adjacency->bucket_heads;
    for (uint32_t v = 0; v < triangles->vertex_count; v++) {
        parent[v] = v;
        shell_of_root[v] = FXI_NONE;
        topology->welded_vertices += adjacency->welded[v] == v;
    }
    for (size_t corner = 0; corner < 3 * triangles->count; corner++) {
        fxi_unite(parent, fxi_corner_vertex(adjacency, corner, 0), fxi_corner_vertex(adjacency, corner, 1));
    }
    for (size_t t = 0; t < triangles->count; t++) {
        uint32_t *shell = &shell_of_root[fxi_root(parent, fxi_corner_vertex(adjacency, 3 * t, 0))];
        if (*shell == FXI_NONE) *shell = (uint32_t)topology->shells++;
        if (shell_of_triangle) shell_of_triangle[t] = *shell;
    }
}

FX_LINKAGE fx_status fx_triangles_topology(const fx_triangles *triangles, const fx_host *host,
                                           fx_topology *topology, uint32_t *shell_of_triangle,
                                           fx_error *error) {
    const fx_host own = fxi_host_or_default(host);
    FXI_NEED(topology);
    FXI_TRY(fxi_need_host(&own, error));
    FXI_TRY(fxi_need_triangles(triangles, error));
    fxi_adjacency adjacency;
    fx_status status = fxi_adjacency_build(&own, triangles, &adjacency, error);
    if (status == FX_OK) {
        FXI_CLEAR(*topology);
        fxi_count_edges(&adjacency, topology);
        fxi_count_shells(&adjacency, topology, shell_of_triangle);
    }
    fxi_adjacency_free(&own, &adjacency);
    return status;
}

/* ==== 11 Triangle queries ============================================================================= */

/* ---- The tree ---- */

#define FXI_LEAF_SIZE 4
#define FXI_TREE_DEPTH 64 /* 30 bits of Morton code, then at most 30 halvings of equal codes */

typedef struct fxi_face {
    uint32_t vertices[3];
    uint32_t triangle; /* its number as given */
    float outward;     /* 1, or -1 where its winding had to be mended */
} fxi_face;

/* Nodes lie in depth-first order, so a search needs no stack: to skip a node, go to its `next`. Its faces
   run from its `first` to that node's. Its children, if it has any, follow it directly. */
typedef struct fxi_node {
    fx_bounds box;
    uint32_t next, first;
} fxi_node;

/* A node's triangles as seen from afar (Barill et al.). */
typedef struct fxi_dipole {
    fx_vec3 centre; /* m, weighted by area */
    fx_vec3 normal; /* m^2: the sum of area times normal */
    float area;     /* m^2 */
    float radius;   /* m, round the centre */
} fxi_dipole;

struct fx_bvh {
    fx_host host;
    fx_inside inside;
    size_t vertex_count;
    uint32_t face_count, node_count;
    fx_vec3 *from, *to;     /* m: the vertices at time 0 and at `duration`; `to` is NULL until it deforms */
    float duration;         /* s; 0 if it is still */
    float top_speed;        /* m/s, of any vertex */
    fxi_face *faces;        /* in the order of the leaves */
    fxi_node *nodes;        /* and one more, past the end */
    fxi_dipole *dipoles[2]; /* at time 0 and at `duration` */
    bool watertight;        /* every edge is matched exactly, so crossings along a line can be counted */
    size_t patch_count;     /* pieces joined by manifold edges */
};

typedef struct fxi_triangle {
    fx_vec3 p[3];
} fxi_triangle;

/* How far through its deformation the mesh is, 0 to 1. */
FXI_INLINE float fxi_bvh_phase(const fx_bvh *bvh, float time) {
    return bvh->duration > 0 ? fx_clampf(time / bvh->duration, 0, 1) : 0;
}

FXI_KERNEL fxi_triangle fxi_face_at(const fx_bvh *bvh, uint32_t face, float phase) {
    fxi_triangle triangle;
    for (int c = 0; c < 3; c++) {
        const uint32_t v = bvh->faces[face].vertices[c];
        triangle.p[c] = phase > 0 ? fx_v3_lerp(bvh->from[v], bvh->to[v], phase) : bvh->from[v];
    }
    return triangle;
}

/* Its length is the area. */
FXI_KERNEL fx_vec3 fxi_area_normal(const fxi_triangle *t) {
    return fx_v3_scale(fx_v3_cross(fx_v3_sub(t->p[1], t->p[0]), fx_v3_sub(t->p[2], t->p[0])), 0.5f);
}

FXI_KERNEL fx_vec3 fxi_centroid(const fxi_triangle *t) {
    return fx_v3_scale(fx_v3_add(t->p[0], fx_v3_add(t->p[1], t->p[2])), 1.0f / 3);
}

FXI_KERNEL fx_bounds fxi_triangle_bounds(const fxi_triangle *t) {
    return fx_bounds_add(fx_bounds_add(fx_bounds_of(t->p[0], t->p[0]), t->p[1]), t->p[2]);
}

FXI_INLINE bool fxi_is_leaf(const fx_bvh *bvh, uint32_t node) {
    return bvh->nodes[node].next == node + 1;
}

/* Ten bits, spread to every third. */
static uint64_t fxi_spread_bits(float unit) {
    uint32_t x = (uint32_t)fxi_clampi(fxi_floor_cell(unit * 1024), 0, 1023);
    x = (x | x << 16) & 0x030000ffu;
    x = (x | x << 8) & 0x0300f00fu;
    x = (x | x << 4) & 0x030c30c3u;
    return (x | x << 2) & 0x09249249u;
}

static void fxi_sort_faces(fx_bvh *bvh, const fx_triangles *triangles, uint64_t *codes, uint32_t *order) {
    fx_bounds box = fx_bounds_empty();
    for (size_t c = 0; c < 3 * triangles->count; c++)
        box = fx_bounds_add(box, bvh->from[triangles->indices[c]]);
    const fx_vec3 size = fx_v3_sub(box.hi, box.lo);
    const float scale = 1 / fx_maxf(fx_maxf(size.x, size.y), fx_maxf(size.z, 1e-30f));
    for (uint32_t t = 0; t < bvh->face_count; t++) {
        const uint32_t *v = triangles->indices + 3 * (size_t)t;
        const fxi_triangle triangle = {{bvh->from[v[0]], bvh->from[v[1]], bvh->from[v[2]]}};
        const fx_vec3 unit = fx_v3_scale(fx_v3_sub(fxi_centroid(&triangle), box.lo), scale);
        codes[t] = fxi_spread_bits(unit.x) | fxi_spread_bits(unit.y) << 1 | fxi_spread_bits(unit.z) << 2;
        order[t] = t;
    }
    fxi_sort(codes, order, bvh->face_count);
    for (uint32_t f = 0; f < bvh->face_count; f++) {
        memcpy(bvh->faces[f].vertices, triangles->indices + 3 * (size_t)order[f],
               sizeof bvh->faces[f].vertices);
        bvh->faces[f].triangle = order[f];
        bvh->faces[f].outward = 1;
    }
}

/* Where the highest bit that differs among some sorted codes turns on. */
static uint32_t fxi_morton_split(const uint64_t *codes, uint32_t first, uint32_t end) {
    uint64_t bit = codes[first] ^ codes[end - 1];
    if (!bit) return first + (end - first) / 2;
    while (bit & (bit - 1)) bit &= bit - 1;
    while (end - first > 1) {
        const uint32_t middle = first + (end - first) / 2;
        *(codes[middle - 1] & bit ? &end : &first) = middle;
    }
    return first;
}

static void fxi_link_nodes(fx_bvh *bvh, const uint64_t *codes) {
    uint32_t ends[FXI_TREE_DEPTH] = {bvh->face_count}, first = 0;
    fxi_node *nodes = bvh->nodes;
    for (int depth = bvh->face_count > 0; depth > 0; bvh->node_count++) {
        const uint32_t end = ends[depth - 1];
        nodes[bvh->node_count].first = first;
        nodes[bvh->node_count].next = end - first <= FXI_LEAF_SIZE ? bvh->node_count + 1 : 0;
        if (fxi_is_leaf(bvh, bvh->node_count)) {
            first = ends[--depth];
        } else {
            ends[depth++] = fxi_morton_split(codes, first, end);
        }
    }
    nodes[bvh->node_count].first = bvh->face_count;
    nodes[bvh->node_count].box = fx_bounds_empty();
    for (uint32_t n = bvh->node_count; n-- > 0;) {
        if (!fxi_is_leaf(bvh, n)) nodes[n].next = nodes[nodes[n + 1].next].next;
    }
}

/* `codes` has room for two keys and two numbers a face. */
static void fxi_build_tree(fx_bvh *bvh, const fx_triangles *triangles, uint64_t *codes) {
    fxi_sort_faces(bvh, triangles, codes, (uint32_t *)(codes + 2 * (size_t)bvh->face_count));
    fxi_link_nodes(bvh, codes);
}

static fxi_dipole fxi_dipole_join(fxi_dipole a, fxi_dipole b) {
    fxi_dipole both = a;
    both.area = a.area + b.area;
    both.normal = fx_v3_add(a.normal, b.normal);
    both.centre = fx_v3_lerp(a.centre, b.centre, both.area > 0 ? b.area / both.area : 1);
    return both;
}

/* Fits the dipoles at one end of the deformation, and the boxes round that end and the ones before it. */
static void fxi_refit_end(fx_bvh *bvh, int end) {
    fxi_node *nodes = bvh->nodes;
    fxi_dipole *dipoles = bvh->dipoles[end];
    for (uint32_t n = bvh->node_count; n-- > 0;) {
        if (end == 0) nodes[n].box = fx_bounds_empty();
        if (fxi_is_leaf(bvh, n)) {
            FXI_CLEAR(dipoles[n]);
            for (uint32_t f = nodes[n].first; f < nodes[n + 1].first; f++) {
                const fxi_triangle t = fxi_face_at(bvh, f, (float)end);
                const fx_vec3 normal = fx_v3_scale(fxi_area_normal(&t), bvh->faces[f].outward);
                const fxi_dipole own = {fxi_centroid(&t), normal, fx_v3_length(normal), 0};
                dipoles[n] = fxi_dipole_join(dipoles[n], own);
                nodes[n].box = fx_bounds_join(nodes[n].box, fxi_triangle_bounds(&t));
            }
        } else {
            dipoles[n] = fxi_dipole_join(dipoles[n + 1], dipoles[nodes[n + 1].next]);
            nodes[n].box = fx_bounds_join(nodes[n + 1].box, nodes[nodes[n + 1].next].box);
        }
        const fx_vec3 centre = dipoles[n].centre;
        dipoles[n].radius =
            fx_v3_length(fx_v3_max(fx_v3_sub(nodes[n].box.hi, centre), fx_v3_sub(centre, nodes[n].box.lo)));
    }
}

static void fxi_refit(fx_bvh *bvh) {
    fxi_refit_end(bvh, 0);
    if (bvh->duration > 0) fxi_refit_end(bvh, 1);
}

/* Walks over the faces whose leaves overlap a box. */
typedef struct fxi_search {
    const fx_bvh *bvh;
    fx_bounds box;
    uint32_t node, face, face_end;
} fxi_search;

FXI_INLINE fxi_search fxi_search_in(const fx_bvh *bvh, fx_bounds box) {
    fxi_search search = {bvh, box, 0, 0, 0};
    return search;
}

/* FXI_NONE at the end. */
FXI_INLINE uint32_t fxi_search_next(fxi_search *search) {
    const fx_bvh *bvh = search->bvh;
    while (search->face == search->face_end) {
        const uint32_t n = search->node;
        if (n == bvh->node_count) return FXI_NONE;
        const bool overlaps = fxi_bounds_overlap(bvh->nodes[n].box, search->box);
        search->node = overlaps ? n + 1 : bvh->nodes[n].next;
        if (!overlaps || !fxi_is_leaf(bvh, n)) continue;
        search->face = bvh->nodes[n].first;
        search->face_end = bvh->nodes[n + 1].first;
    }
    return search->face++;
}

/* ---- Winding numbers ---- */

/* By van Oosterom and Strackee's formula; positive behind the triangle. */
static float fxi_solid_angle(const fxi_triangle *t, fx_vec3 p) {
    const fx_vec3 a = fx_v3_unit(fx_v3_sub(t->p[0], p)), b = fx_v3_unit(fx_v3_sub(t->p[1], p));
    const fx_vec3 c = fx_v3_unit(fx_v3_sub(t->p[2], p));
    return 2 *
           atan2f(fx_v3_dot(a, fx_v3_cross(b, c)), 1 + fx_v3_dot(a, b) + fx_v3_dot(b, c) + fx_v3_dot(c, a));
}

FXI_KERNEL fxi_dipole fxi_dipole_at(const fx_bvh *bvh, uint32_t node, float phase) {
    fxi_dipole dipole = bvh->dipoles[0][node];
    if (phase > 0) {
        const fxi_dipole *last = &bvh->dipoles[1][node];
        dipole.centre = fx_v3_lerp(dipole.centre, last->centre, phase);
        dipole.normal = fx_v3_lerp(dipole.normal, last->normal, phase);
        dipole.radius = fx_maxf(dipole.radius, last->radius);
    }
    return dipole;
}

/* A dipole stands in for its triangles from `beta` of its radii away. */
static float fxi_winding_within(const fx_bvh *bvh, float phase, fx_vec3 p, float beta) {
    float angle = 0;
    for (uint32_t n = 0; n < bvh->node_count;) {
        const fxi_dipole dipole = fxi_dipole_at(bvh, n, phase);
        const fx_vec3 to = fx_v3_sub(dipole.centre, p);
        const float squared = fx_v3_dot(to, to);
        if (squared > beta * beta * dipole.radius * dipole.radius + 1e-24f) {
            angle += fx_v3_dot(to, dipole.normal) / (squared * sqrtf(squared));
            n = bvh->nodes[n].next;
            continue;
        }
        for (uint32_t f = bvh->nodes[n].first; f < bvh->nodes[n + 1].first; f++) {
            const fxi_triangle triangle = fxi_face_at(bvh, f, phase);
            angle += bvh->faces[f].outward * fxi_solid_angle(&triangle, p);
        }
        n++;
    }
    return angle / (4 * (float)FX_PI);
}

/* How many times the mesh wraps round a point: 1 inside, 0 outside, and smoothly between across a hole.
   The quick sum can be a tenth out, which matters only near a half. */
static float fxi_winding(const fx_bvh *bvh, float phase, fx_vec3 p) {
    const float rough = fxi_winding_within(bvh, phase, p, 2);
    return fabsf(rough - 0.5f) > 0.15f ? rough : fxi_winding_within(bvh, phase, p, 8);
}

/* ---- Mending orientation ---- */

/* Triangles joined by manifold edges, which must all face one way. */
typedef struct fxi_patch {
    float agreement; /* m^2: the area wound like its first triangle, less the area that is not */
    float volume;    /* m^3, signed, times 3 */
    uint32_t size, seen, probes, backward;
} fxi_patch;

typedef struct fxi_mending {
    fx_bvh *bvh;
    uint64_t *codes; /* the tree's scratch */
    fxi_adjacency adjacency;
    uint32_t *sides;    /* union-find over each triangle's front, 2 t, and back, 2 t + 1 */
    uint32_t *patch_of; /* by triangle */
    float *outward;     /* by triangle */
    fxi_patch *patches;
} fxi_mending;

static void fxi_find_patches(fxi_mending *mending) {
    const fxi_adjacency *adjacency = &mending->adjacency;
    fx_bvh *bvh = mending->bvh;
    for (uint32_t side = 0; side < 2 * bvh->face_count; side++) mending->sides[side] = side;
    for (size_t first = 0, uses; first < adjacency->edge_count; first += uses) {
        uses = fxi_edge_uses(adjacency, first);
        if (uses != 2) continue;
        const uint32_t a = adjacency->corners[first], b = adjacency->corners[first + 1];
        const uint32_t opposed = fxi_edge_rises(adjacency, a) == fxi_edge_rises(adjacency, b);
        fxi_unite(mending->sides, a / 3 * 2, b / 3 * 2 + opposed);
        fxi_unite(mending->sides, a / 3 * 2 + 1, b / 3 * 2 + 1 - opposed);
    }
    for (uint32_t t = 0; t < bvh->face_count; t++) {
        const uint32_t root = fxi_root(mending->sides, 2 * t);
        mending->patch_of[t] = root / 2 == t ? (uint32_t)bvh->patch_count++ : mending->patch_of[root / 2];
        mending->outward[t] = root % 2 ? -1.0f : 1.0f;
    }
}

static void fxi_follow_majority(fxi_mending *mending) {
    fx_bvh *bvh = mending->bvh;
    for (uint32_t f = 0; f < bvh->face_count; f++) {
        const uint32_t t = bvh->faces[f].triangle;
        const fxi_triangle triangle = fxi_face_at(bvh, f, 0);
        const fx_vec3 normal = fx_v3_scale(fxi_area_normal(&triangle), mending->outward[t]);
        const fx_vec3 anchor = bvh->from[mending->adjacency.triangles
                                             ->indices[3 * (size_t)(fxi_root(mending->sides, 2 * t) / 2)]];
        fxi_patch *patch = &mending->patches[mending->patch_of[t]];
        patch->agreement += mending->outward[t] * fx_v3_length(normal);
        patch->volume += fx_v3_dot(fx_v3_sub(triangle.p[0], anchor), normal);
        patch->size++;
    }
    for (uint32_t f = 0; f < bvh->face_count; f++) {
        const uint32_t t = bvh->faces[f].triangle;
        bvh->faces[f].outward =
            mending->patches[mending->patch_of[t]].agreement < 0 ? -mending->outward[t] : mending->outward[t];
    }
}

/* In front of a face the winding number is 0, or more where shells overlap, even in a cavity. It is -1 only
   if that face, or one round it, is inside out. Returns whether any patch was turned. */
static bool fxi_turn_backward_patches(fxi_mending *mending) {
    fx_bvh *bvh = mending->bvh;
    for (uint32_t f = 0; f < bvh->face_count; f++) {
        fxi_patch *patch = &mending->patches[mending->patch_of[bvh->faces[f].triangle]];
        if (patch->seen++ % (patch->size / 16 + 1)) continue;
        const fxi_triangle triangle = fxi_face_at(bvh, f, 0);
        const fx_vec3 normal = fx_v3_scale(fxi_area_normal(&triangle), bvh->faces[f].outward);
        const fx_vec3 front =
            fx_v3_madd(fxi_centroid(&triangle), fx_v3_unit(normal), 0.003f * sqrtf(fx_v3_length(normal)));
        patch->probes++;
        patch->backward += fxi_winding(bvh, 0, front) < -0.6f;
    }
    bool turned = false;
    for (uint32_t f = 0; f < bvh->face_count; f++) {
        const fxi_patch *patch = &mending->patches[mending->patch_of[bvh->faces[f].triangle]];
        const bool hollow = (patch->volume < 0) != (patch->agreement < 0);
        if (hollow ? patch->backward == 0 : 4 * patch->backward <= 3 * patch->probes) continue;
        bvh->faces[f].outward = -bvh->faces[f].outward;
        turned = true;
    }
    return turned;
}

static bool fxi_is_watertight(fxi_mending *mending) {
    const fxi_adjacency *adjacency = &mending->adjacency;
    const fx_bvh *bvh = mending->bvh;
    for (uint32_t f = 0; f < bvh->face_count; f++)
        mending->outward[bvh->faces[f].triangle] = bvh->faces[f].outward;
    int balance = 0;
    for (size_t e = 0; e < adjacency->edge_count; e++) {
        if (e > 0 && adjacency->edges[e] != adjacency->edges[e - 1] && balance != 0) return false;
        const uint32_t corner = adjacency->corners[e];
        balance += fxi_edge_rises(adjacency, corner) == (mending->outward[corner / 3] > 0) ? 1 : -1;
    }
    return balance == 0;
}

/* The tree and the patches owe nothing to each other, so they are made side by side. */
static void fxi_build_tree_or_patches(void *user, size_t index, int worker) {
    fxi_mending *mending = (fxi_mending *)user;
    (void)worker;
    if (index == 0) {
        fxi_build_tree(mending->bvh, mending->adjacency.triangles, mending->codes);
        return;
    }
    fxi_weld(&mending->adjacency);
    fxi_list_edges(&mending->adjacency);
    fxi_find_patches(mending);
}

static fx_status fxi_mend(fxi_mending *mending, const fx_triangles *triangles, fx_error *error) {
    fx_bvh *bvh = mending->bvh;
    FXI_TRY(fxi_adjacency_reserve(&bvh->host, triangles, &mending->adjacency, error));
    FXI_NEW(&bvh->host, mending->sides, uint32_t, 2 * (size_t)bvh->face_count);
    FXI_NEW(&bvh->host, mending->patch_of, uint32_t, bvh->face_count);
    FXI_NEW(&bvh->host, mending->outward, float, bvh->face_count);
    fx_parallel_for(&bvh->host, 2, fxi_build_tree_or_patches, mending);
    /* Closes the hairline cracks between split vertices. */
    for (size_t v = 0; v < bvh->vertex_count; v++) bvh->from[v] = bvh->from[mending->adjacency.welded[v]];
    FXI_NEW(&bvh->host, bvh->dipoles[0], fxi_dipole, bvh->node_count);
    FXI_NEW(&bvh->host, mending->patches, fxi_patch, bvh->patch_count);
    fxi_follow_majority(mending);
    fxi_refit(bvh);
    if (fxi_turn_backward_patches(mending)) fxi_refit(bvh);
    bvh->watertight = fxi_is_watertight(mending);
    return FX_OK;
}

static fx_status fxi_build_solid(fx_bvh *bvh, const fx_triangles *triangles, uint64_t *codes,
                                 fx_error *error) {
    fxi_mending mending;
    FXI_CLEAR(mending);
    mending.bvh = bvh;
    mending.codes = codes;
    fx_status status = fxi_mend(&mending, triangles, error);
    fxi_adjacency_free(&bvh->host, &mending.adjacency);
    fxi_release(&bvh->host, mending.sides);
    fxi_release(&bvh->host, mending.patch_of);
    fxi_release(&bvh->host, mending.outward);
    fxi_release(&bvh->host, mending.patches);
    return status;
}

/* ---- Making and deforming ---- */

static fx_status fxi_build_sheet(fx_bvh *bvh, const fx_triangles *triangles, uint64_t *codes,
                                 fx_error *error) {
    fxi_build_tree(bvh, triangles, codes);
    FXI_NEW(&bvh->host, bvh->dipoles[0], fxi_dipole, bvh->node_count);
    for (uint32_t f = 0; f < bvh->face_count && bvh->inside == FX_INSIDE_BELOW; f++) {
        const fxi_triangle triangle = fxi_face_at(bvh, f, 0);
        if (fxi_area_normal(&triangle).y < 0) bvh->faces[f].outward = -1;
    }
    fxi_refit(bvh);
    return FX_OK;
}

static fx_status fxi_bvh_build(fx_bvh *bvh, const fx_triangles *triangles, fx_error *error) {
    const size_t count = triangles->count;
    bvh->vertex_count = triangles->vertex_count;
    bvh->face_count = (uint32_t)count;
    FXI_NEW(&bvh->host, bvh->from, fx_vec3, bvh->vertex_count);
    for (size_t v = 0; v < bvh->vertex_count; v++) bvh->from[v] = fx_triangles_vertex(triangles, v);
    bvh->faces = (fxi_face *)fxi_allocate_raw(&bvh->host, count, sizeof(fxi_face), error);
    bvh->nodes = (fxi_node *)fxi_allocate_raw(&bvh->host, 2 * count + 1, sizeof(fxi_node), error);
    if (!bvh->faces || !bvh->nodes) return FX_OUT_OF_MEMORY;
    uint64_t *codes =
        (uint64_t *)fxi_allocate_raw(&bvh->host, 2 * count, sizeof(uint64_t) + sizeof(uint32_t), error);
    if (!codes) return FX_OUT_OF_MEMORY;
    const fx_status status =
        (bvh->inside == FX_INSIDE_ENCLOSED ? fxi_build_solid : fxi_build_sheet)(bvh, triangles, codes, error);
    fxi_release(&bvh->host, codes);
    return status;
}

FX_LINKAGE fx_bvh_desc fx_bvh_defaults(void) {
    fx_bvh_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    return desc;
}

FX_LINKAGE fx_status fx_bvh_create(const fx_bvh_desc *desc, fx_bvh **bvh, fx_error *error) {
    FXI_NEED(bvh);
    *bvh = NULL;
    FXI_NEED_DEFAULTS(desc, fx_bvh_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_NEED_COUNT(desc, inside, FX_INSIDE_ENCLOSED, FX_INSIDE_NOTHING);
    FXI_TRY(fxi_need_triangles(&desc->triangles, error));
    fx_bvh *made;
    FXI_NEW(&desc->host, made, fx_bvh, 1);
    made->host = desc->host;
    made->inside = desc->inside;
    fx_status status = fxi_bvh_build(made, &desc->triangles, error);
    if (status == FX_OK) *bvh = made;
    if (status != FX_OK) fx_bvh_destroy(made);
    return status;
}

FX_LINKAGE void fx_bvh_destroy(fx_bvh *bvh) {
    if (!bvh) return;
    fxi_release(&bvh->host, bvh->from);
    fxi_release(&bvh->host, bvh->to);
    fxi_release(&bvh->host, bvh->faces);
    fxi_release(&bvh->host, bvh->nodes);
    fxi_release(&bvh->host, bvh->dipoles[0]);
    fxi_release(&bvh->host, bvh->dipoles[1]);
    fxi_release(&bvh->host, bvh);
}

FX_LINKAGE fx_status fx_bvh_deform(fx_bvh *bvh, const fx_vec3 *from, const fx_vec3 *to, float duration,
                                   fx_error *error) {
    FXI_NEED(bvh);
    FXI_NEED(from);
    FXI_TRY(fxi_need_vertices("from", from, sizeof *from, bvh->vertex_count, error));
    if (to) {
        FXI_TRY(fxi_need_vertices("to", to, sizeof *to, bvh->vertex_count, error));
        FXI_TRY(fxi_need_positive("duration", &duration, error));
        if (!bvh->to) FXI_NEW(&bvh->host, bvh->to, fx_vec3, bvh->vertex_count);
        if (!bvh->dipoles[1]) FXI_NEW(&bvh->host, bvh->dipoles[1], fxi_dipole, bvh->node_count);
        memcpy(bvh->to, to, bvh->vertex_count * sizeof *to);
    }
    memcpy(bvh->from, from, bvh->vertex_count * sizeof *from);
    bvh->duration = to ? duration : 0;
    bvh->watertight = false; /* split vertices may have parted */
    bvh->top_speed = 0;
    for (size_t v = 0; to && v < bvh->vertex_count; v++) {
        bvh->top_speed = fx_maxf(bvh->top_speed, fx_v3_distance(from[v], to[v]) / duration);
    }
    fxi_refit(bvh);
    return FX_OK;
}

FX_LINKAGE fx_bounds fx_bvh_bounds(const fx_bvh *bvh) {
    return bvh->nodes[0].box;
}

/* ---- Nearest points and segments ---- */

/* A query in progress. With a direction it casts a segment; without, it looks for the nearest point. */
typedef struct fxi_query {
    fx_vec3 origin, direction, inverse;
    bool casts;
    bool moving; /* the time lies within the deformation */
    float phase;
    float best; /* to beat: a distance along the segment, or a squared distance */
    uint32_t face;
    float weights[3];
} fxi_query;

/* The least that anything in a box can score. */
FXI_KERNEL float fxi_query_box(const fxi_query *query, fx_bounds box) {
    if (!query->casts) return fxi_bounds_distance_squared(box, query->origin);
    const fx_vec3 lo = fx_v3_sub(box.lo, query->origin), hi = fx_v3_sub(box.hi, query->origin);
    float enter = 0, leave = FX_FAR;
    for (int axis = 0; axis < 3; axis++) {
        const float inverse = fx_v3_at(query->inverse, axis), a = fx_v3_at(lo, axis), b = fx_v3_at(hi, axis);
        if (inverse == 0 && (a > 0 || b < 0)) return FX_FAR;
        if (inverse == 0) continue;
        enter = fx_maxf(enter, fx_minf(a * inverse, b * inverse));
        leave = fx_minf(leave, fx_maxf(a * inverse, b * inverse));
    }
    return enter <= leave * 1.00001f ? enter : FX_FAR;
}

/* Moeller and Trumbore's test. Edges are widened a little, so that no segment slips between triangles. */
FXI_KERNEL float fxi_cast_triangle(const fxi_query *query, const fxi_triangle *t, float *weights) {
    const float slack = 1e-5f;
    const fx_vec3 ab = fx_v3_sub(t->p[1], t->p[0]), ac = fx_v3_sub(t->p[2], t->p[0]),
                  ap = fx_v3_sub(query->origin, t->p[0]);
    const fx_vec3 across = fx_v3_cross(query->direction, ac), up = fx_v3_cross(ap, ab);
    const float determinant = fx_v3_dot(ab, across);
    if (fabsf(determinant) < 1e-30f) return FX_FAR;
    const float scale = 1 / determinant, distance = fx_v3_dot(ac, up) * scale;
    weights[1] = fx_v3_dot(ap, across) * scale;
    weights[2] = fx_v3_dot(query->direction, up) * scale;
    weights[0] = 1 - weights[1] - weights[2];
    return distance >= 0 && fx_minf(weights[0], fx_minf(weights[1], weights[2])) >= -slack ? distance
                                                                                           : FX_FAR;
}

/* The squared distance: to the plane if p lies over the triangle, and otherwise to the nearest edge. */
static float fxi_nearest_on_triangle(fx_vec3 p, const fxi_triangle *t, float *weights) {
    const fx_vec3 normal = fxi_area_normal(t), unit = fx_v3_unit(normal);
    const float area = fx_v3_length(normal);
    float best = FX_FAR, over[3];
    for (int c = 0; c < 3; c++) {
        const int next = (c + 1) % 3, opposite = (c + 2) % 3;
        const fx_vec3 edge = fx_v3_sub(t->p[next], t->p[c]), offset = fx_v3_sub(p, t->p[c]);
        over[opposite] = area > 1e-30f ? fx_v3_dot(fx_v3_cross(edge, offset), unit) / (2 * area) : -1;
        const float along = fx_clampf(fx_v3_dot(offset, edge) / fx_maxf(fx_v3_dot(edge, edge), 1e-30f), 0, 1);
        const fx_vec3 gap = fx_v3_madd(offset, edge, -along);
        if (fx_v3_dot(gap, gap) >= best) continue;
        best = fx_v3_dot(gap, gap);
        weights[c] = 1 - along;
        weights[next] = along;
        weights[opposite] = 0;
    }
    if (over[0] <= 0 || over[1] <= 0 || over[2] <= 0) return best;
    memcpy(weights, over, sizeof over);
    const float height = fx_v3_dot(fx_v3_sub(p, t->p[0]), unit);
    return height * height;
}

FXI_KERNEL void fxi_query_leaf(const fx_bvh *bvh, fxi_query *query, uint32_t node) {
    for (uint32_t f = bvh->nodes[node].first; f < bvh->nodes[node + 1].first; f++) {
        const fxi_triangle triangle = fxi_face_at(bvh, f, query->phase);
        float weights[3] = {1, 0, 0};
        const float score = query->casts ? fxi_cast_triangle(query, &triangle, weights)
                                         : fxi_nearest_on_triangle(query->origin, &triangle, weights);
        if (!(score <= query->best)) continue;
        query->best = score;
        query->face = f;
        memcpy(query->weights, weights, sizeof weights);
    }
}

/* Visits the nearer child first, so that the farther can mostly be skipped. */
FXI_KERNEL void fxi_query_tree(const fx_bvh *bvh, fxi_query *query) {
    uint32_t nodes[FXI_TREE_DEPTH];
    float scores[FXI_TREE_DEPTH];
    nodes[0] = 0;
    scores[0] = bvh->node_count ? fxi_query_box(query, bvh->nodes[0].box) : FX_FAR;
    for (int depth = 1; depth-- > 0;) {
        const uint32_t n = nodes[depth];
        if (!(scores[depth] <= query->best)) continue;
        if (fxi_is_leaf(bvh, n)) {
            fxi_query_leaf(bvh, query, n);
            continue;
        }
        const uint32_t left = n + 1, right = bvh->nodes[left].next;
        const float a = fxi_query_box(query, bvh->nodes[left].box),
                    b = fxi_query_box(query, bvh->nodes[right].box);
        nodes[depth] = a < b ? right : left;
        scores[depth++] = fx_maxf(a, b);
        nodes[depth] = a < b ? left : right;
        scores[depth++] = fx_minf(a, b);
    }
}

static fx_hit fxi_query_hit(const fx_bvh *bvh, const fxi_query *query) {
    fx_hit hit;
    FXI_CLEAR(hit);
    if (query->face == FXI_NONE) return hit;
    const fxi_face *face = &bvh->faces[query->face];
    const fxi_triangle triangle = fxi_face_at(bvh, query->face, query->phase);
    hit.found = true;
    hit.distance = query->casts ? query->best : sqrtf(query->best);
    hit.normal = fx_v3_scale(fx_v3_unit(fxi_area_normal(&triangle)), face->outward);
    hit.triangle = face->triangle;
    hit.position = triangle.p[0];
    for (int c = 0; c < 3; c++) {
        const uint32_t v = face->vertices[c];
        const float weight = hit.weights[c] = query->weights[c];
        hit.position = fx_v3_madd(hit.position, fx_v3_sub(triangle.p[c], triangle.p[0]), weight);
        if (query->moving)
            hit.velocity =
                fx_v3_madd(hit.velocity, fx_v3_sub(bvh->to[v], bvh->from[v]), weight / bvh->duration);
    }
    return hit;
}

FXI_KERNEL fxi_query fxi_query_from(const fx_bvh *bvh, float time, fx_vec3 origin, float best) {
    fxi_query query;
    FXI_CLEAR(query);
    query.origin = origin;
    query.phase = fxi_bvh_phase(bvh, time);
    query.moving = bvh->duration > 0 && time >= 0 && time <= 1.001f * bvh->duration;
    query.best = fx_minf(best, FX_FAR / 2);
    query.face = FXI_NONE;
    return query;
}

FX_LINKAGE fx_hit fx_bvh_nearest(const fx_bvh *bvh, float time, fx_vec3 p, float reach) {
    reach = fx_clampf(reach, 0, 100 * FXI_HUGE);
    fxi_query query = fxi_query_from(bvh, time, p, reach * reach);
    fxi_query_tree(bvh, &query);
    return fxi_query_hit(bvh, &query);
}

FXI_INLINE float fxi_inverse_or_zero(float x) {
    return fabsf(x) > 1e-18f ? 1 / x : 0;
}

FX_LINKAGE fx_hit fx_bvh_cast(const fx_bvh *bvh, float time, fx_vec3 from, fx_vec3 to) {
    fxi_query query = fxi_query_from(bvh, time, from, fx_v3_distance(from, to));
    const fx_vec3 d = query.direction = fx_v3_unit(fx_v3_sub(to, from));
    query.inverse = fx_v3(fxi_inverse_or_zero(d.x), fxi_inverse_or_zero(d.y), fxi_inverse_or_zero(d.z));
    query.casts = true;
    fxi_query_tree(bvh, &query);
    return fxi_query_hit(bvh, &query);
}

/* Whether a triangle lies straight above p. Each is taken a hair wider, so that no ray slips between two. */
static bool fxi_is_under(const fx_bvh *bvh, float phase, fx_vec3 p) {
    fxi_search search = fxi_search_in(bvh, fx_bounds_of(p, fx_v3(p.x, FX_FAR, p.z)));
    for (uint32_t face = fxi_search_next(&search); face != FXI_NONE; face = fxi_search_next(&search)) {
        const fxi_triangle t = fxi_face_at(bvh, face, phase);
        double area = 0, size = 0, rise = 0;
        for (int c = 0; c < 3; c++) {
            const fx_vec3 a = fx_v3_sub(t.p[(c + 1) % 3], p), b = fx_v3_sub(t.p[(c + 2) % 3], p);
            const double weight = (double)a.x * (double)b.z - (double)a.z * (double)b.x;
            area += weight;
            size += fabs(weight);
            rise += fabs(weight) * (double)(t.p[c].y - p.y);
        }
        if (size > 0 && fabs(area) >= 0.999999 * size && rise >= 0) return true;
    }
    return false;
}

FX_LINKAGE bool fx_bvh_contains(const fx_bvh *bvh, float time, fx_vec3 p) {
    const fx_bounds box = fx_bvh_bounds(bvh);
    if (bvh->inside == FX_INSIDE_NOTHING || !(p.y < box.hi.y)) return false;
    if (bvh->inside == FX_INSIDE_BELOW) return fxi_is_under(bvh, fxi_bvh_phase(bvh, time), p);
    return fxi_bounds_distance_squared(box, p) == 0 && fxi_winding(bvh, fxi_bvh_phase(bvh, time), p) > 0.5f;
}

/* ---- Saving ---- */

/* `ends` has room for both ends of the deformation, and `indices` for four words a triangle: after the
   corners come flags for those that were turned, which a deformed pose might not tell again. */
static fx_status fxi_archive_bvh_arrays(fxi_archive *archive, fx_bvh **bvh, fx_bvh_desc *desc, fx_vec3 *ends,
                                        uint32_t *indices, float duration) {
    const size_t vertices = desc->triangles.vertex_count, count = desc->triangles.count;
    uint32_t *turned = indices + 3 * count;
    if (!archive->loading) {
        const fx_bvh *saved = *bvh;
        memcpy(ends, saved->from, vertices * sizeof *ends);
        if (duration > 0) memcpy(ends + vertices, saved->to, vertices * sizeof *ends);
        for (const fxi_face *face = saved->faces; face < saved->faces + count; face++) {
            memcpy(indices + 3 * (size_t)face->triangle, face->vertices, sizeof face->vertices);
            turned[face->triangle] = face->outward < 0;
        }
    }
    fxi_archive_numbers(archive, ends, (duration > 0 ? 2 : 1) * vertices * sizeof *ends, 4);
    fxi_archive_numbers(archive, indices, 4 * count * sizeof *indices, 4);
    if (!archive->loading || archive->status != FX_OK) return archive->status;
    desc->triangles = fx_triangles_of(ends, vertices, indices, count);
    FXI_TRY(fx_bvh_create(desc, bvh, archive->error));
    for (fxi_face *face = (*bvh)->faces; face < (*bvh)->faces + count; face++)
        face->outward = turned[face->triangle] ? -1.0f : 1.0f;
    return fx_bvh_deform(*bvh, ends, duration > 0 ? ends + vertices : NULL, duration, archive->error);
}

/* Only the triangles are saved, and the tree is built again. The caller destroys a loaded *bvh. */
static fx_status fxi_archive_bvh(fxi_archive *archive, fx_bvh **bvh) {
    fx_bvh_desc desc = fx_bvh_defaults();
    float duration = archive->loading ? 0 : (*bvh)->duration;
    desc.host = archive->host;
    fxi_archive_section(archive, "MESH");
    desc.inside = (fx_inside)fxi_archive_count(archive, archive->loading ? 0 : (size_t)(*bvh)->inside,
                                               FX_INSIDE_NOTHING);
    desc.triangles.vertex_count =
        fxi_archive_count(archive, archive->loading ? 0 : (*bvh)->vertex_count, FXI_MESH_LIMIT);
    desc.triangles.count =
        fxi_archive_count(archive, archive->loading ? 0 : (*bvh)->face_count, FXI_MESH_LIMIT);
    FXI_ARCHIVE_32(archive, duration);
    FXI_TRY(fxi_archive_expect(archive, ((double)desc.triangles.vertex_count + (double)desc.triangles.count) *
                                            sizeof(fx_vec3)));
    const size_t ends = 2 * desc.triangles.vertex_count;
    fx_vec3 *arrays = (fx_vec3 *)fxi_allocate_raw(&archive->host, ends + 2 * desc.triangles.count,
                                                  sizeof(fx_vec3), archive->error);
    if (!arrays) return FX_OUT_OF_MEMORY;
    fx_status status =
        fxi_archive_bvh_arrays(archive, bvh, &desc, arrays, (uint32_t *)(void *)(arrays + ends), duration);
    fxi_release(&archive->host, arrays);
    return status;
}

/* ==== 12 Distance fields ============================================================================== */

/* A field is made in three stages: find the tiles near the surface; give each its distances and signs; and,
   for a mesh with holes or overlaps, measure again to where the sign really changes. Within a tile, lengths
   are in cells, and cell (i, j, k) has its centre at (i, j, k). */

typedef enum fxi_verdict { FXI_OUTSIDE, FXI_INSIDE, FXI_MIXED } fxi_verdict;

typedef struct fxi_block_of_tiles {
    fx_cells tiles;
    fxi_verdict verdict;
} fxi_block_of_tiles;

typedef struct fxi_sdf {
    const fx_bvh *bvh;
    const fx_host *host;
    float cell_size, band; /* m; cells */
    fx_grid *field, *repaired;
    fxi_buffer blocks; /* fxi_block_of_tiles: a queue, of which the current level starts at `level` */
    size_t level, block_count;
    fxi_keyset near_tiles;
    fxi_scratch scratch;
    fxi_tally *overlaps; /* the highest winding number in each tile */
} fxi_sdf;

/* ---- Finding the tiles ---- */

/* The box round the centres of some cells, and `margin` cells more. */
static fx_bounds fxi_sdf_reach(const fxi_sdf *sdf, fx_cells cells, float margin) {
    return fx_bounds_grow(fxi_cells_bounds(cells, sdf->cell_size), (margin - 0.5f) * sdf->cell_size);
}

static bool fxi_sdf_near_surface(const fxi_sdf *sdf, fx_bounds box) {
    const fx_vec3 centre = fxi_bounds_middle(box), half = fx_v3_sub(box.hi, centre);
    const float band = sdf->band * sdf->cell_size;
    fxi_search search = fxi_search_in(sdf->bvh, fx_bounds_grow(box, band));
    for (uint32_t f; (f = fxi_search_next(&search)) != FXI_NONE;) {
        const fxi_triangle triangle = fxi_face_at(sdf->bvh, f, 0);
        if (!fxi_bounds_overlap(fxi_triangle_bounds(&triangle), search.box)) continue;
        const fx_vec3 n = fx_v3_unit(fxi_area_normal(&triangle));
        const float depth = fabsf(n.x) * half.x + fabsf(n.y) * half.y + fabsf(n.z) * half.z;
        if (fabsf(fx_v3_dot(n, fx_v3_sub(centre, triangle.p[0]))) <= depth + band) return true;
    }
    return false;
}

static fxi_verdict fxi_sdf_verdict(const fxi_sdf *sdf, fx_cells cells) {
    const fx_bounds box = fxi_sdf_reach(sdf, cells, 0);
    if (fxi_sdf_near_surface(sdf, box)) return FXI_MIXED;
    const bool inside = fx_bvh_contains(sdf->bvh, 0, fxi_bounds_middle(box));
    /* The bridge across a hole can pass through a box that no triangle is near. */
    for (int corner = 0; corner < 8 && !sdf->bvh->watertight; corner++) {
        const fx_vec3 p = fx_bounds_corner(fxi_sdf_reach(sdf, cells, sdf->band), corner);
        if (fx_bvh_contains(sdf->bvh, 0, p) != inside) return FXI_MIXED;
    }
    return inside ? FXI_INSIDE : FXI_OUTSIDE;
}

static void fxi_sdf_judge_block(void *user, size_t index, int worker) {
    const fxi_sdf *sdf = (const fxi_sdf *)user;
    fxi_block_of_tiles *block = (fxi_block_of_tiles *)sdf->blocks.data + sdf->level + index;
    fx_cells cells = block->tiles;
    (void)worker;
    for (int axis = 0; axis < 3; axis++) {
        cells.lo[axis] *= fxi_tile_side(axis);
        cells.hi[axis] *= fxi_tile_side(axis);
    }
    const fx_cells within = fxi_cells_clip(cells, sdf->field->range);
    block->verdict = fxi_sdf_verdict(sdf, within);
    /* A tile that the domain cuts is not uniform: outside, it holds the background. */
    if (block->verdict == FXI_INSIDE && !fxi_cells_equal(within, cells)) block->verdict = FXI_MIXED;
}

static fx_status fxi_sdf_queue(fxi_sdf *sdf, fx_cells tiles, fx_error *error) {
    FXI_TRY(fxi_need_tile_count((double)(sdf->block_count - sdf->level), error));
    FXI_TRY(fxi_reserve(sdf->host, &sdf->blocks, sdf->block_count + 1, sizeof(fxi_block_of_tiles), error));
    ((fxi_block_of_tiles *)sdf->blocks.data)[sdf->block_count++].tiles = tiles;
    return FX_OK;
}

static fx_status fxi_sdf_split(fxi_sdf *sdf, fx_cells tiles, fx_error *error) {
    int longest = 0;
    for (int axis = 1; axis < 3; axis++) {
        if (tiles.hi[axis] - tiles.lo[axis] > tiles.hi[longest] - tiles.lo[longest]) longest = axis;
    }
    const int32_t length = tiles.hi[longest] - tiles.lo[longest];
    if (length == 1)
        return fxi_keyset_add(sdf->host, &sdf->near_tiles, fxi_key(tiles.lo[0], tiles.lo[1], tiles.lo[2]),
                              error);
    fx_cells upper = tiles;
    upper.lo[longest] = tiles.hi[longest] = tiles.lo[longest] + length / 2;
    FXI_TRY(fxi_sdf_queue(sdf, tiles, error));
    return fxi_sdf_queue(sdf, upper, error);
}

/* Halves the domain until each block is clear of the surface or is one tile, so cost follows the surface. */
static fx_status fxi_sdf_find_tiles(fxi_sdf *sdf, fx_error *error) {
    FXI_TRY(fxi_sdf_queue(sdf, fxi_tiles_touching(sdf->field->range), error));
    while (sdf->level < sdf->block_count) {
        FXI_TRY(fxi_report_progress(sdf->host, 0, error));
        fx_parallel_for(sdf->host, sdf->block_count - sdf->level, fxi_sdf_judge_block, sdf);
        for (const size_t end = sdf->block_count; sdf->level < end; sdf->level++) {
            const fxi_block_of_tiles block = ((fxi_block_of_tiles *)sdf->blocks.data)[sdf->level];
            if (block.verdict == FXI_MIXED) FXI_TRY(fxi_sdf_split(sdf, block.tiles, error));
        }
    }
    fxi_keyset_sort(&sdf->near_tiles);
    return FX_OK;
}

/* The tiles near the surface come first, so that they have the same numbers in `near_tiles`. */
static fx_status fxi_sdf_lay_out(const fxi_sdf *sdf, fx_grid *field, fx_error *error) {
    FXI_TRY(fxi_grid_retile(field, &sdf->near_tiles, error));
    for (size_t b = 0; b < sdf->block_count; b++) {
        const fxi_block_of_tiles block = ((const fxi_block_of_tiles *)sdf->blocks.data)[b];
        if (block.verdict != FXI_INSIDE) continue;
        FXI_TRY(fxi_need_tile_count((double)field->tiles.count + fxi_cells_count(block.tiles), error));
        FXI_EACH_CELL(block.tiles) FXI_TRY(fxi_grid_add_deep(field, fxi_key(i, j, k), error));
    }
    return FX_OK;
}

/* ---- Distances ---- */

static fxi_triangle fxi_sdf_face(const fxi_sdf *sdf, uint32_t face, fx_cells tile) {
    fxi_triangle triangle = fxi_face_at(sdf->bvh, face, 0);
    const fx_vec3 corner = fx_domain_centre(&sdf->field->desc.domain, tile.lo[0], tile.lo[1], tile.lo[2]);
    for (int c = 0; c < 3; c++)
        triangle.p[c] = fx_v3_scale(fx_v3_sub(triangle.p[c], corner), 1 / sdf->cell_size);
    return triangle;
}

/* The cells of a tile whose centres lie within `margin` of a box, along each axis. */
FXI_KERNEL fx_cells fxi_centres_near(fx_bounds box, float margin) {
    fx_cells cells;
    for (int axis = 0; axis < 3; axis++) {
        const float side = (float)fxi_tile_side(axis);
        cells.lo[axis] = (int32_t)fx_clampf(fx_v3_at(box.lo, axis) - margin + 0.999f, 0, side);
        cells.hi[axis] = (int32_t)fx_clampf(fx_v3_at(box.hi, axis) + margin + 1.001f, 0, side);
    }
    return cells;
}

/* A triangle, made ready for many distance queries. */
typedef struct fxi_facet {
    fx_vec3 corner[3], back[3]; /* back: from the next corner to this one */
    fx_vec3 along[3];           /* the edge over its squared length */
    fx_vec3 inward[3], normal;
} fxi_facet;

FXI_KERNEL fxi_facet fxi_facet_of(const fxi_triangle *t) {
    fxi_facet facet;
    facet.normal = fx_v3_unit(fxi_area_normal(t));
    for (int c = 0; c < 3; c++) {
        const fx_vec3 edge = fx_v3_sub(t->p[(c + 1) % 3], t->p[c]);
        facet.corner[c] = t->p[c];
        facet.back[c] = fx_v3_scale(edge, -1);
        facet.along[c] = fx_v3_scale(edge, 1 / fx_maxf(fx_v3_dot(edge, edge), 1e-20f));
        facet.inward[c] = fx_v3_cross(facet.normal, edge);
    }
    return facet;
}

FXI_KERNEL fxi_wide fxi_edge_distance_squared(const fxi_facet *facet, int c, fxi_wide3 offset) {
    const fxi_wide along = fxi_clamp(fxi_dot(offset, fxi_splat3(facet->along[c])), 0, 1);
    const fxi_wide3 back = fxi_splat3(facet->back[c]);
    const fxi_wide3 gap = fxi_w3(fxi_madd(offset.x, along, back.x), fxi_madd(offset.y, along, back.y),
                                 fxi_madd(offset.z, along, back.z));
    return fxi_dot(gap, gap);
}

FXI_KERNEL fxi_wide fxi_facet_distance_squared(const fxi_facet *facet, fxi_wide3 p) {
    const fxi_wide3 a = fxi_w3_minus(p, facet->corner[0]), b = fxi_w3_minus(p, facet->corner[1]),
                    c = fxi_w3_minus(p, facet->corner[2]);
    const fxi_wide edge =
        fxi_min(fxi_edge_distance_squared(facet, 0, a),
                fxi_min(fxi_edge_distance_squared(facet, 1, b), fxi_edge_distance_squared(facet, 2, c)));
    const fxi_wide over =
        fxi_min(fxi_dot(a, fxi_splat3(facet->inward[0])),
                fxi_min(fxi_dot(b, fxi_splat3(facet->inward[1])), fxi_dot(c, fxi_splat3(facet->inward[2]))));
    const fxi_wide height = fxi_dot(a, fxi_splat3(facet->normal));
    return fxi_select(fxi_positive(over), fxi_mul(height, height), edge);
}

/* Lowers a tile's squared distances by one triangle. */
static void fxi_sdf_splat_triangle(const fxi_triangle *triangle, float band, float *squared) {
    const fx_bounds box = fxi_triangle_bounds(triangle);
    const fx_cells cells = fxi_centres_near(box, band);
    if (fxi_cells_empty(cells)) return;
    const fxi_facet facet = fxi_facet_of(triangle);
    for (int32_t i = cells.lo[0] / FXI_LANES * FXI_LANES; i < cells.hi[0]; i += FXI_LANES) {
        const fxi_wide x = fxi_ramp(i), dx = fxi_sub(x, fxi_clamp(x, box.lo.x, box.hi.x));
        FXI_EACH_ROW(cells) {
            const float y = (float)j, z = (float)k;
            const float dy = y - fx_clampf(y, box.lo.y, box.hi.y), dz = z - fx_clampf(z, box.lo.z, box.hi.z);
            float *row = squared + fxi_tile_offset(i, j, k);
            const fxi_wide best = fxi_load(row);
            if (!fxi_any(fxi_less(fxi_madd(fxi_splat(dy * dy + dz * dz), dx, dx), best))) continue;
            fxi_store(row, fxi_min(fxi_facet_distance_squared(&facet, fxi_w3(x, fxi_splat(y), fxi_splat(z))),
                                   best));
        }
    }
}

/* ---- Signs ---- */

/* Which side of an edge the line (y, z) passes. Swapping the ends always swaps the answer, and a tie goes
   as if the line were moved a hair, so a line through an edge or a vertex crosses exactly one triangle. */
static int fxi_side_of_edge(fx_vec3 a, fx_vec3 b, double y, double z, double *area) {
    const double left = ((double)a.y - y) * ((double)b.z - z), right = ((double)a.z - z) * ((double)b.y - y);
    *area = fabs(left - right);
    if (left != right) return left > right ? 1 : -1;
    if (a.z != b.z) return a.z > b.z ? 1 : -1;
    return (b.y > a.y) - (b.y < a.y);
}

/* Notes, in the first cell after each row's crossing, whether the row goes into the solid or out of it. */
static void fxi_sdf_cross_triangle(const fxi_triangle *t, float outward, float *winding) {
    const fx_cells cells = fxi_centres_near(fxi_triangle_bounds(t), 0);
    FXI_EACH_ROW(cells) {
        double w[3];
        const int side = fxi_side_of_edge(t->p[1], t->p[2], j, k, &w[0]);
        if (side == 0 || fxi_side_of_edge(t->p[2], t->p[0], j, k, &w[1]) != side) continue;
        if (fxi_side_of_edge(t->p[0], t->p[1], j, k, &w[2]) != side) continue;
        const double x = (w[0] * (double)t->p[0].x + w[1] * (double)t->p[1].x + w[2] * (double)t->p[2].x) /
                         (w[0] + w[1] + w[2] + 1e-300);
        const int32_t i = fxi_maxi(fxi_floor_cell((float)x) + 1, 0);
        if (i < FXI_TILE_X) winding[fxi_tile_offset(i, j, k)] -= (float)side * outward;
    }
}

/* For a watertight mesh, the winding number is the count of crossings on the way in along x. */
static void fxi_sdf_count_crossings(const fxi_sdf *sdf, fx_cells tile, float *winding) {
    const fx_cells whole = fxi_whole_tile();
    fxi_search search = fxi_search_in(sdf->bvh, fxi_sdf_reach(sdf, tile, 0.1f));
    search.box.lo.x = -FX_FAR;
    fxi_fill(winding, FXI_TILE_CELLS, 0);
    for (uint32_t f; (f = fxi_search_next(&search)) != FXI_NONE;) {
        const fxi_triangle triangle = fxi_sdf_face(sdf, f, tile);
        fxi_sdf_cross_triangle(&triangle, sdf->bvh->faces[f].outward, winding);
    }
    for (int32_t i = 1; i < FXI_TILE_X; i++) {
        FXI_EACH_ROW(whole) winding[fxi_tile_offset(i, j, k)] += winding[fxi_tile_offset(i - 1, j, k)];
    }
}

/* Any other mesh must be asked. Two cells that agree settle those between, if no triangle comes near. */
static void fxi_sdf_ask_row(const fxi_sdf *sdf, fx_vec3 first, fx_cells part, const float *squared,
                            float *winding) {
    const int32_t stride = 3;
    for (int32_t i = part.lo[0], asked = i; asked < part.hi[0]; i = fxi_mini(i + stride, part.hi[0] - 1)) {
        winding[i] =
            fx_bvh_contains(sdf->bvh, 0, fx_v3(first.x + (float)i * sdf->cell_size, first.y, first.z));
        const int32_t before = fxi_maxi(asked - 1, part.lo[0]);
        const bool settled =
            winding[i] == winding[before] && sqrtf(squared[i]) + sqrtf(squared[before]) > (float)(i - before);
        for (; asked < i; asked++) {
            const fx_vec3 p = fx_v3(first.x + (float)asked * sdf->cell_size, first.y, first.z);
            winding[asked] = settled ? winding[i] : (float)fx_bvh_contains(sdf->bvh, 0, p);
        }
        asked = i + 1;
    }
}

static void fxi_sdf_ask_mesh(const fxi_sdf *sdf, fx_cells tile, fx_cells part, const float *squared,
                             float *winding) {
    /* Models often put faces exactly through cell centres, where the winding number has no value. */
    const fx_vec3 nudge = fx_v3_scale(fx_v3(0.0011f, 0.0007f, 0.0017f), sdf->cell_size);
    fxi_fill(winding, FXI_TILE_CELLS, 0);
    FXI_EACH_ROW(part) {
        const fx_vec3 first = fx_v3_add(
            fx_domain_centre(&sdf->field->desc.domain, tile.lo[0], tile.lo[1] + j, tile.lo[2] + k), nudge);
        fxi_sdf_ask_row(sdf, first, part, squared + fxi_tile_offset(0, j, k),
                        winding + fxi_tile_offset(0, j, k));
    }
}

/* From cells to metres. The end of the band is exactly the background, and 0, which has no sign, is avoided. */
FXI_KERNEL fxi_wide fxi_sdf_value(const fxi_sdf *sdf, fxi_ints inside, fxi_wide cells) {
    const fxi_wide metres = fxi_scale(fxi_clamp(cells, 1e-6f, sdf->band), sdf->cell_size);
    return fxi_select(inside, fxi_sub(fxi_zero(), metres), metres);
}

static void fxi_sdf_fill_tile(void *user, size_t index, int worker) {
    const fxi_sdf *sdf = (const fxi_sdf *)user;
    const uint64_t key = sdf->near_tiles.keys[index];
    const fx_cells tile = fxi_tile_cells(key), part = fxi_tile_part(key, sdf->field->range);
    float *squared = fxi_scratch_of(&sdf->scratch, worker), *winding = squared + FXI_TILE_CELLS;
    fxi_fill(squared, FXI_TILE_CELLS, 1.001f * sdf->band * sdf->band);
    fxi_search search = fxi_search_in(sdf->bvh, fxi_sdf_reach(sdf, tile, sdf->band));
    for (uint32_t f; (f = fxi_search_next(&search)) != FXI_NONE;) {
        const fxi_triangle triangle = fxi_sdf_face(sdf, f, tile);
        fxi_sdf_splat_triangle(&triangle, sdf->band, squared);
    }
    if (sdf->bvh->watertight) fxi_sdf_count_crossings(sdf, tile, winding);
    if (!sdf->bvh->watertight) fxi_sdf_ask_mesh(sdf, tile, part, squared, winding);

    const fxi_view out = fxi_grid_tile(sdf->field, 0, index);
    fxi_wide most = fxi_zero();
    FXI_EACH_VECTOR(part) {
        const fxi_wide wraps = fxi_load(winding + fxi_tile_offset(i, j, k));
        const fxi_wide distance = fxi_sqrt(fxi_load(squared + fxi_tile_offset(i, j, k)));
        fxi_put(out, &part, i, j, k, fxi_sdf_value(sdf, fxi_positive(wraps), distance));
        most = fxi_max(wraps, most);
    }
    sdf->overlaps[index] = fxi_tally_of(fxi_zero(), most);
}

/* ---- Repair ---- */

FXI_INLINE int32_t fxi_sdf_halo(const fxi_sdf *sdf) {
    return (int32_t)sdf->band + 2;
}

static void fxi_sdf_splat_point(fx_vec3 p, float reach, float *squared) {
    const fx_cells cells = fxi_centres_near(fx_bounds_of(p, p), reach);
    for (int32_t i = cells.lo[0] / FXI_LANES * FXI_LANES; i < cells.hi[0]; i += FXI_LANES) {
        const fxi_wide dx = fxi_offset(fxi_ramp(i), -p.x);
        FXI_EACH_ROW(cells) {
            const float dy = (float)j - p.y, dz = (float)k - p.z;
            float *row = squared + fxi_tile_offset(i, j, k);
            fxi_store(row, fxi_min(fxi_madd(fxi_splat(dy * dy + dz * dz), dx, dx), fxi_load(row)));
        }
    }
}

/* Squared distances to the points where the sign changes between neighbouring cells. */
static void fxi_sdf_splat_sign_changes(const fxi_sdf *sdf, fx_cells tile, float *squared, float *buffer) {
    const fx_cells box = fxi_cells_clip(fxi_cells_grow(tile, fxi_sdf_halo(sdf)), sdf->field->range);
    const fx_cells local = fxi_cells_relative(box, tile);
    const fxi_view window = fxi_grid_window(sdf->field, 0, box, buffer, false);
    fxi_fill(squared, FXI_TILE_CELLS, (sdf->band + 1) * (sdf->band + 1));
    for (int axis = 0; axis < 3; axis++) {
        fx_cells edges = fxi_cells_relative(box, box);
        edges.hi[axis]--;
        FXI_EACH_CELL(edges) {
            const float a = *fxi_at(window, i, j, k), b = *fxi_at(fxi_shifted(window, axis, 1), i, j, k);
            if ((a < 0) == (b < 0)) continue;
            float p[3] = {(float)(local.lo[0] + i), (float)(local.lo[1] + j), (float)(local.lo[2] + k)};
            p[axis] += a / (a - b);
            fxi_sdf_splat_point(fx_v3(p[0], p[1], p[2]), sdf->band + 1, squared);
        }
    }
}

/* The distance to the triangles stands unless the sign changes much nearer (the bridge across a hole) or,
   inside the solid, much farther (a buried face). */
static void fxi_sdf_repair_tile(void *user, size_t index, int worker) {
    const fxi_sdf *sdf = (const fxi_sdf *)user;
    const uint64_t key = sdf->near_tiles.keys[index];
    const fx_cells part = fxi_tile_part(key, sdf->field->range);
    const fxi_view in = fxi_grid_tile(sdf->field, 0, index), out = fxi_grid_tile(sdf->repaired, 0, index);
    float *squared = fxi_scratch_of(&sdf->scratch, worker);
    fxi_sdf_splat_sign_changes(sdf, fxi_tile_cells(key), squared, squared + FXI_TILE_CELLS);
    FXI_EACH_VECTOR(part) {
        const fxi_wide value = fxi_get(in, i, j, k), exact = fxi_scale(fxi_abs(value), 1 / sdf->cell_size);
        const fxi_ints inside = fxi_less(value, fxi_zero());
        /* Sign changes are a cell apart, so the nearest may lie up to sqrt(1/2) cells off to the side. */
        const fxi_wide to_change = fxi_load(squared + fxi_tile_offset(i, j, k));
        const fxi_wide at_most = fxi_sqrt(to_change),
                       at_least = fxi_sqrt(fxi_max(fxi_offset(to_change, -0.5f), fxi_zero()));
        const fxi_ints bridged = fxi_less(fxi_offset(at_most, 0.25f), exact);
        const fxi_ints buried = fxi_and(inside, fxi_less(fxi_offset(exact, 0.25f), at_least));
        fxi_put(out, &part, i, j, k,
                fxi_select(fxi_or(bridged, buried), fxi_sdf_value(sdf, inside, at_most), value));
    }
}

static fx_status fxi_sdf_repair(fxi_sdf *sdf, fx_error *error) {
    const double window = fxi_cells_count(fxi_cells_grow(fxi_whole_tile(), fxi_sdf_halo(sdf)));
    FXI_TRY(fxi_scratch_reserve(sdf->host, &sdf->scratch, FXI_TILE_CELLS + (size_t)window, error));
    FXI_TRY(fx_grid_create(&sdf->field->desc, &sdf->repaired, error));
    FXI_TRY(fxi_sdf_lay_out(sdf, sdf->repaired, error));
    fx_parallel_for(sdf->host, sdf->near_tiles.count, fxi_sdf_repair_tile, sdf);
    fx_grid_destroy(sdf->field);
    sdf->field = sdf->repaired;
    sdf->repaired = NULL;
    return FX_OK;
}

/* ---- The stages together ---- */

static fx_domain fxi_sdf_domain(const fx_bvh *bvh, const fx_sdf_desc *desc) {
    fx_bounds box = fx_bounds_grow(fx_bvh_bounds(bvh), (desc->band + 1) * desc->cell_size);
    if (bvh->inside == FX_INSIDE_BELOW && desc->clip.lo.y > -FXI_HUGE) box.lo.y = desc->clip.lo.y;
    box = fx_bounds_of(fx_v3_max(box.lo, desc->clip.lo), fx_v3_min(box.hi, desc->clip.hi));
    fx_domain domain = fx_domain_box(box.lo, box.hi, desc->cell_size);
    if (!fxi_bounds_overlap(box, box)) domain.cells = fxi_cells(0, 0, 0, 2, 2, 2); /* it will store nothing */
    return domain;
}

/* Refuses at once what the search for tiles would refuse only after a long time. */
static fx_status fxi_need_sdf_size(const fx_bvh *bvh, const fx_sdf_desc *desc, fx_error *error) {
    fxi_search search = fxi_search_in(bvh, desc->clip);
    double area = 0;
    for (uint32_t f; (f = fxi_search_next(&search)) != FXI_NONE;) {
        const fxi_triangle t = fxi_face_at(bvh, f, 0);
        const bool whole = fxi_bounds_distance_squared(desc->clip, t.p[0]) +
                               fxi_bounds_distance_squared(desc->clip, t.p[1]) +
                               fxi_bounds_distance_squared(desc->clip, t.p[2]) ==
                           0;
        if (whole) area += (double)fx_v3_length(fxi_area_normal(&t));
    }
    return fxi_need_tile_count(area / ((double)desc->cell_size * (double)desc->cell_size) / FXI_TILE_PLANE,
                               error);
}

static fx_status fxi_sdf_build(fxi_sdf *sdf, const fx_sdf_desc *desc, fx_error *error) {
    const fx_bvh *bvh = sdf->bvh;
    const fx_domain domain = fxi_sdf_domain(bvh, desc);
    FXI_TRY(
        fxi_grid_create_sparse(sdf->host, &domain, 1, false, sdf->band * sdf->cell_size, &sdf->field, error));
    if (!fxi_bounds_overlap(fxi_cells_bounds(domain.cells, sdf->cell_size), desc->clip)) return FX_OK;
    FXI_TRY(fxi_need_sdf_size(bvh, desc, error));
    FXI_TRY(fxi_sdf_find_tiles(sdf, error));
    FXI_TRY(fxi_sdf_lay_out(sdf, sdf->field, error));
    FXI_TRY(fxi_scratch_reserve(sdf->host, &sdf->scratch, 2 * FXI_TILE_CELLS, error));
    FXI_NEW(sdf->host, sdf->overlaps, fxi_tally, sdf->near_tiles.count);
    FXI_TRY(fxi_report_progress(sdf->host, 0.1f, error));
    fx_parallel_for(sdf->host, sdf->near_tiles.count, fxi_sdf_fill_tile, sdf);
    const bool clean =
        bvh->watertight && bvh->patch_count == 1 && fxi_total(sdf->overlaps, sdf->near_tiles.count).most < 2;
    FXI_TRY(fxi_report_progress(sdf->host, 0.7f, error));
    return clean || bvh->inside == FX_INSIDE_NOTHING ? FX_OK : fxi_sdf_repair(sdf, error);
}

FX_LINKAGE fx_sdf_desc fx_sdf_defaults(void) {
    fx_sdf_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.band = 3;
    desc.clip = fxi_everywhere();
    return desc;
}

FX_LINKAGE fx_status fx_sdf_create(const fx_sdf_desc *desc, const fx_bvh *bvh, fx_grid **field,
                                   fx_error *error) {
    FXI_NEED(field);
    *field = NULL;
    FXI_NEED(bvh);
    FXI_NEED_DEFAULTS(desc, fx_sdf_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_NEED_POSITIVE(desc, cell_size);
    FXI_NEED_RANGE(desc, band, 1, 16);
    const float clip[6] = {desc->clip.lo.x, desc->clip.lo.y, desc->clip.lo.z,
                           desc->clip.hi.x, desc->clip.hi.y, desc->clip.hi.z};
    for (int side = 0; side < 6; side++)
        FXI_TRY(fxi_need_range("a side of clip", &clip[side], -FX_FAR, FX_FAR, error));
    fxi_sdf sdf;
    FXI_CLEAR(sdf);
    sdf.bvh = bvh;
    sdf.host = &desc->host;
    sdf.cell_size = desc->cell_size;
    sdf.band = desc->band;
    fx_status status = fxi_sdf_build(&sdf, desc, error);
    if (status == FX_OK) *field = sdf.field;
    if (status != FX_OK) fx_grid_destroy(sdf.field);
    fx_grid_destroy(sdf.repaired);
    fxi_buffer_free(sdf.host, &sdf.blocks);
    fxi_buffer_free(sdf.host, &sdf.scratch.buffer);
    fxi_keyset_free(sdf.host, &sdf.near_tiles);
    fxi_release(sdf.host, sdf.overlaps);
    return status;
}

/* ==== 13 Regions ====================================================================================== */

/* ---- Shapes ---- */

static fx_shape fxi_shape(fx_shape_kind kind, fx_vec3 half_size) {
    fx_shape shape = {kind, half_size, NULL, NULL};
    return shape;
}

FX_LINKAGE fx_shape fx_shape_sphere(float radius) {
    return fxi_shape(FX_SHAPE_SPHERE, fx_v3(radius, 0, 0));
}

FX_LINKAGE fx_shape fx_shape_box(fx_vec3 half_size) {
    return fxi_shape(FX_SHAPE_BOX, half_size);
}

FX_LINKAGE fx_shape fx_shape_capsule(float radius, float half_length) {
    return fxi_shape(FX_SHAPE_CAPSULE, fx_v3(radius, half_length, 0));
}

FX_LINKAGE fx_shape fx_shape_cylinder(float radius, float half_length) {
    return fxi_shape(FX_SHAPE_CYLINDER, fx_v3(radius, half_length, 0));
}

FX_LINKAGE fx_shape fx_shape_ground(void) {
    return fxi_shape(FX_SHAPE_GROUND, fx_v3(0, 0, 0));
}

FX_LINKAGE fx_shape fx_shape_field(const fx_grid *distances) {
    fx_shape shape = {FX_SHAPE_FIELD, {0, 0, 0}, distances, NULL};
    return shape;
}

FX_LINKAGE fx_shape fx_shape_mesh(const fx_bvh *mesh) {
    fx_shape shape = {FX_SHAPE_MESH, {0, 0, 0}, NULL, mesh};
    return shape;
}

static fx_bounds fxi_shape_bounds(const fx_shape *shape) {
    const float r = shape->half_size.x, half_length = shape->half_size.y;
    fx_bounds box = fxi_everywhere();
    switch (shape->kind) {
    case FX_SHAPE_EVERYWHERE: return box;
    case FX_SHAPE_GROUND: box.hi.y = 0; return box;
    case FX_SHAPE_SPHERE: box.hi = fx_v3(r, r, r); break;
    case FX_SHAPE_BOX: box.hi = shape->half_size; break;
    case FX_SHAPE_CAPSULE: box.hi = fx_v3(r, half_length + r, r); break;
    case FX_SHAPE_CYLINDER: box.hi = fx_v3(r, half_length, r); break;
    case FX_SHAPE_FIELD:
        return fxi_cells_bounds(fx_grid_extent(shape->field), shape->field->desc.domain.cell_size);
    case FX_SHAPE_MESH:
        box = fx_bvh_bounds(shape->mesh);
        if (shape->mesh->inside == FX_INSIDE_BELOW) box.lo.y = -FX_FAR;
        return box;
    }
    return fx_bounds_of(fx_v3_scale(box.hi, -1), box.hi);
}

/* False for an empty box too. */
FXI_INLINE bool fxi_bounded(fx_bounds box) {
    return fxi_sane_vec3(&box.lo) && fxi_sane_vec3(&box.hi);
}

/* From a point's distances past the slabs whose intersection is the shape. */
FXI_KERNEL fxi_wide fxi_slab_distance(fxi_wide3 past) {
    const fxi_wide3 out =
        fxi_w3(fxi_max(past.x, fxi_zero()), fxi_max(past.y, fxi_zero()), fxi_max(past.z, fxi_zero()));
    return fxi_add(fxi_sqrt(fxi_dot(out, out)),
                   fxi_min(fxi_max(past.x, fxi_max(past.y, past.z)), fxi_zero()));
}

/* For the shapes that have a formula. */
FXI_KERNEL fxi_wide fxi_primitive_distance(const fx_shape *shape, fxi_wide3 p) {
    const fx_vec3 size = shape->half_size;
    const fxi_wide past_end = fxi_offset(fxi_abs(p.y), -size.y);
    switch (shape->kind) {
    case FX_SHAPE_GROUND: return p.y;
    case FX_SHAPE_BOX:
        return fxi_slab_distance(fxi_w3_minus(fxi_w3(fxi_abs(p.x), fxi_abs(p.y), fxi_abs(p.z)), size));
    case FX_SHAPE_CYLINDER: {
        const fxi_wide past_side = fxi_offset(fxi_sqrt(fxi_madd(fxi_mul(p.x, p.x), p.z, p.z)), -size.x);
        return fxi_slab_distance(fxi_w3(past_side, past_end, fxi_splat(-FX_FAR)));
    }
    case FX_SHAPE_CAPSULE:
        p.y = fxi_max(past_end, fxi_zero());
        return fxi_offset(fxi_sqrt(fxi_dot(p, p)), -size.x);
    case FX_SHAPE_SPHERE: return fxi_offset(fxi_sqrt(fxi_dot(p, p)), -size.x);
    default: return fxi_splat(-FX_FAR);
    }
}

#define FXI_SHARED_FACES 48 /* past this many near a batch of points, each does better to search alone */

/* Unsigned distances, up to `reach`. Points that lie together, as a row of cells does, share one search. */
static fxi_wide fxi_mesh_gaps(const fx_bvh *mesh, float time, const fxi_wide3 *p, int first, int end,
                              float reach) {
    fx_bounds box = fx_bounds_empty();
    for (int l = first; l < end; l++) box = fx_bounds_add(box, fxi_lane3(p, l));
    fxi_search search = fxi_search_in(mesh, fx_bounds_grow(box, reach));
    fxi_wide squared = fxi_splat(FX_FAR);
    for (int faces = 0; faces < FXI_SHARED_FACES; faces++) {
        const uint32_t face = fxi_search_next(&search);
        if (face == FXI_NONE) return fxi_min(fxi_sqrt(squared), fxi_splat(reach));
        const fxi_triangle triangle = fxi_face_at(mesh, face, fxi_bvh_phase(mesh, time));
        if (!fxi_bounds_overlap(fxi_triangle_bounds(&triangle), search.box)) continue;
        const fxi_facet facet = fxi_facet_of(&triangle);
        squared = fxi_min(fxi_facet_distance_squared(&facet, *p), squared);
    }
    fxi_wide gaps = fxi_splat(reach);
    for (int l = first; l < end; l++) {
        const fx_hit nearest = fx_bvh_nearest(mesh, time, fxi_lane3(p, l), reach);
        if (nearest.found) FXI_LANE(gaps, l) = nearest.distance;
    }
    return gaps;
}

static bool fxi_is_straight(const fxi_wide3 *p, int first, int last) {
    float length = 0;
    for (int l = first; l < last; l++) length += fx_v3_distance(fxi_lane3(p, l), fxi_lane3(p, l + 1));
    return length <= 1.001f * fx_v3_distance(fxi_lane3(p, first), fxi_lane3(p, last));
}

/* A run of points with no triangle between them is all on one side if its two ends agree. Round an open
   mesh that is trusted only for a straight run, since a crooked one may go in at a hole and out again. */
static fxi_wide fxi_mesh_distance(const fx_bvh *mesh, float time, const fxi_wide3 *p, int first, int end,
                                  float reach) {
    fxi_wide d = fxi_mesh_gaps(mesh, time, p, first, end, reach);
    for (int last = first; first < end; first = ++last) {
        while (last + 1 < end && fx_v3_distance(fxi_lane3(p, last), fxi_lane3(p, last + 1)) <
                                     0.99f * (FXI_LANE(d, last) + FXI_LANE(d, last + 1))) {
            last++;
        }
        const bool inside = fx_bvh_contains(mesh, time, fxi_lane3(p, first));

        const bool alike = last == first || ((mesh->watertight || fxi_is_straight(p, first, last)) &&
                                             fx_bvh_contains(mesh, time, fxi_lane3(p, last)) == inside);
        for (int l = first; l <= last; l++) {
            if (alike ? inside : fx_bvh_contains(mesh, time, fxi_lane3(p, l)))
                FXI_LANE(d, l) = -FXI_LANE(d, l);
        }
    }
    return d;
}

/* ---- Motion ---- */

FX_LINKAGE fx_motion fx_motion_between(fx_pose from, float start, fx_pose to, float end) {
    const float rate = end != start ? 1 / (end - start) : 0;
    const fx_vec3 turn = fx_quat_to_turn(fx_quat_multiply(to.rotation, fx_quat_inverse(from.rotation)));
    fx_motion motion = {start, from, fx_v3_scale(fx_v3_sub(to.position, from.position), rate),
                        fx_v3_scale(turn, rate)};
    return motion;
}

static fx_motion fxi_motion_at(fx_motion motion, float time) {
    const float elapsed = time - motion.time;
    const fx_quat turned = fx_quat_from_turn(fx_v3_scale(motion.angular_velocity, elapsed));
    motion.time = time;
    motion.pose.position = fx_v3_madd(motion.pose.position, motion.velocity, elapsed);
    motion.pose.rotation = fxi_quat_unit(fx_quat_multiply(turned, motion.pose.rotation));
    return motion;
}

FXI_INLINE fx_vec3 fxi_motion_velocity(const fx_motion *motion, fx_vec3 p) {
    return fx_v3_add(motion->velocity,
                     fx_v3_cross(motion->angular_velocity, fx_v3_sub(p, motion->pose.position)));
}

/* The motion at `time`, and in *until when it gives way to the next, or `end` if that is sooner. */
static fx_motion fxi_region_piece(const fx_region *region, float time, float end, float *until) {
    size_t first = 0, last = region->path_count;
    while (last - first > 1) {
        const size_t middle = first + (last - first) / 2;
        *(region->path[middle].time <= time ? &first : &last) = middle;
    }
    *until = last < region->path_count ? fx_minf(region->path[last].time, end) : end;
    return fxi_motion_at(region->path_count ? region->path[first] : region->motion, time);
}

FX_LINKAGE fx_motion fx_region_motion(const fx_region *region, float time) {
    float until;
    return fxi_region_piece(region, time, time, &until);
}

static fx_bounds fxi_posed_bounds(fx_bounds local, fx_pose pose) {
    fx_bounds box = fx_bounds_empty();
    for (int corner = 0; corner < 8; corner++)
        box = fx_bounds_add(box, fx_pose_apply(pose, fx_bounds_corner(local, corner)));
    return box;
}

static float fxi_bounds_radius(fx_bounds local) {
    return fx_v3_length(fx_v3_max(local.hi, fx_v3_scale(local.lo, -1)));
}

/* The box that a steady motion sweeps. Turning bulges a corner's path by at most r angle^2 / 8. */
static fx_bounds fxi_swept_bounds(fx_bounds local, fx_motion motion, float until) {
    const fx_pose last = fxi_motion_at(motion, until).pose;
    const float angle = fx_v3_length(motion.angular_velocity) * (until - motion.time);
    if (!fxi_bounded(local)) {
        const bool upright =
            angle == 0 && last.rotation.x == 0 && last.rotation.y == 0 && last.rotation.z == 0;
        const fx_vec3 lo = fx_v3_min(motion.pose.position, last.position),
                      hi = fx_v3_max(motion.pose.position, last.position);
        return upright ? fx_bounds_of(fx_v3_add(local.lo, lo), fx_v3_add(local.hi, hi)) : fxi_everywhere();
    }
    const float radius = fxi_bounds_radius(local);
    if (angle > 1)
        return fx_bounds_grow(fx_bounds_add(fx_bounds_of(last.position, last.position), motion.pose.position),
                              radius);
    const fx_bounds ends =
        fx_bounds_join(fxi_posed_bounds(local, motion.pose), fxi_posed_bounds(local, last));
    return fx_bounds_grow(ends, radius * angle * angle / 8);
}

/* A motion's angular velocity, less any spin that leaves a round shape where it was. */
FXI_PRIVATE fx_vec3 fxi_outline_turning(const fx_shape *shape, const fx_motion *motion) {
    if (shape->kind == FX_SHAPE_SPHERE) return fx_v3(0, 0, 0);
    if (shape->kind != FX_SHAPE_CAPSULE && shape->kind != FX_SHAPE_CYLINDER) return motion->angular_velocity;
    const fx_vec3 axis = fx_quat_rotate(motion->pose.rotation, fx_v3(0, 1, 0));
    return fx_v3_madd(motion->angular_velocity, axis, -fx_v3_dot(motion->angular_velocity, axis));
}

/* What a region does between two times. */
typedef struct fxi_sweep {
    fx_bounds box; /* m */
    float speed;   /* m/s: the fastest that its outline moves, which a round shape's spin does not add to */
    bool moves;    /* at all, spin included */
} fxi_sweep;

FXI_PRIVATE fxi_sweep fxi_region_sweep(const fx_region *region, float start, float end) {
    const fx_shape *shape = &region->shape;
    const fx_bounds local = fxi_shape_bounds(shape);
    const float deforming = shape->kind == FX_SHAPE_MESH ? shape->mesh->top_speed : 0;
    const float arm = fxi_bounded(local) ? fxi_bounds_radius(local) : 0;
    fxi_sweep sweep = {fx_bounds_empty(), 0, deforming > 0};
    if (!fxi_bounds_overlap(local, local)) return sweep;
    for (size_t piece = 0; piece == 0 || (start < end && piece < region->path_count); piece++) {
        const fx_motion motion = fxi_region_piece(region, start, fx_maxf(start, end), &start);
        const fx_vec3 turning = fxi_outline_turning(shape, &motion);
        sweep.box = fx_bounds_join(sweep.box, fxi_swept_bounds(local, motion, start));
        sweep.speed =
            fx_maxf(sweep.speed, fx_v3_length(motion.velocity) + arm * fx_v3_length(turning) + deforming);
        sweep.moves = sweep.moves || sweep.speed > 0 || fx_v3_length(motion.angular_velocity) > 0;
    }
    sweep.box = fx_bounds_grow(sweep.box, region->thickness);
    return sweep;
}

FX_LINKAGE fx_bounds fx_region_bounds(const fx_region *region, float start, float end) {
    return fxi_region_sweep(region, start, end).box;
}

/* ---- Queries ---- */

/* A region at one moment. */
typedef struct fxi_placed {
    const fx_region *region;
    fx_motion motion;
    fx_vec3 axes[3]; /* the shape's own, in the scene's */
} fxi_placed;

FXI_PRIVATE fxi_placed fxi_place(const fx_region *region, float time) {
    const fx_motion motion = fx_region_motion(region, time);
    const fx_quat q = motion.pose.rotation;
    fxi_placed placed = {region,
                         motion,
                         {fx_quat_rotate(q, fx_v3(1, 0, 0)), fx_quat_rotate(q, fx_v3(0, 1, 0)),
                          fx_quat_rotate(q, fx_v3(0, 0, 1))}};
    return placed;
}

/* Only the lanes from `first` to before `end` are sure to be right. */
FXI_PRIVATE fxi_wide fxi_placed_distance(const fxi_placed *placed, const fxi_wide3 *points, int first,
                                         int end, float reach) {
    const fx_shape *shape = &placed->region->shape;
    const fxi_wide3 offset = fxi_w3_minus(*points, placed->motion.pose.position);
    const fxi_wide3 local =
        fxi_w3(fxi_dot(offset, fxi_splat3(placed->axes[0])), fxi_dot(offset, fxi_splat3(placed->axes[1])),
               fxi_dot(offset, fxi_splat3(placed->axes[2])));
    const float thickness = placed->region->thickness;
    if (shape->kind < FX_SHAPE_FIELD) return fxi_offset(fxi_primitive_distance(shape, local), -thickness);
    first = fxi_maxi(first, 0);
    end = fxi_mini(end, FXI_LANES);
    if (shape->kind == FX_SHAPE_MESH) {
        return fxi_offset(
            fxi_mesh_distance(shape->mesh, placed->motion.time, &local, first, end, reach + thickness),
            -thickness);
    }
    const uint32_t lanes = first < end ? (1u << end) - (1u << first) : 0;
    return fxi_offset(fxi_grid_sample_lanes(shape->field, 0, &local, lanes), -thickness);
}

static void fxi_placed_distances(const fxi_placed *placed, const fx_vec3 *points, size_t count, float reach,
                                 float *distances) {
    for (size_t first = 0; first < count; first += FXI_LANES) {
        const int lanes = fxi_lanes_left(count - first);
        const fxi_wide3 p = fxi_load3(points + first, lanes);
        const fxi_wide distance = fxi_placed_distance(placed, &p, 0, lanes, reach);
        memcpy(distances + first, &distance, (size_t)lanes * sizeof(float));
    }
}

FXI_PRIVATE float fxi_placed_distance_to(const fxi_placed *placed, fx_vec3 p, float reach) {
    float distance;
    fxi_placed_distances(placed, &p, 1, reach, &distance);
    return distance;
}

FXI_PRIVATE fx_vec3 fxi_placed_velocity(const fxi_placed *placed, fx_vec3 p) {
    const fx_shape *shape = &placed->region->shape;
    const fx_motion *motion = &placed->motion;
    const fx_vec3 rigid = fxi_motion_velocity(motion, p);
    if (shape->kind != FX_SHAPE_MESH || shape->mesh->top_speed == 0) return rigid;
    const fx_hit nearest = fx_bvh_nearest(shape->mesh, motion->time, fx_pose_undo(motion->pose, p), FX_FAR);
    return fx_v3_add(rigid, fx_quat_rotate(motion->pose.rotation, nearest.velocity));
}

/* False only if none of the region lies in the box. It spares whole tiles their queries. */
FXI_PRIVATE bool fxi_placed_may_touch(const fxi_placed *placed, fx_bounds box) {
    const fx_vec3 centre = fxi_bounds_middle(box);
    const float radius = fx_v3_distance(centre, box.hi);
    const fx_grid *field = placed->region->shape.field;
    if (placed->region->shape.kind != FX_SHAPE_FIELD) {
        bool touches = fxi_placed_distance_to(placed, centre, 2 * radius) <= radius;
        /* A mesh's inside can end where it has no face: under a terrain's rim, or across a hole. */
        for (int c = 0; c < 8 && !touches && placed->region->shape.kind == FX_SHAPE_MESH; c++) {
            touches = fxi_placed_distance_to(placed, fx_bounds_corner(box, c), radius) < 0;
        }
        return touches;
    }
    /* A field knows no distances past its band, but where it stores nothing, nothing is. */
    fx_bounds local = fx_bounds_empty();
    for (int c = 0; c < 8; c++)
        local = fx_bounds_add(local, fx_pose_undo(placed->motion.pose, fx_bounds_corner(box, c)));
    const fx_cells range = fxi_tiles_touching(fx_domain_cells(&field->desc.domain, local));
    if (fxi_cells_count(range) > FXI_TILE_CELLS) return true;
    FXI_EACH_CELL(range)
        if (fxi_keyset_find(&field->tiles, fxi_key(i, j, k)) != FXI_NONE) return true;
    return false;
}

/* Positions along a row of a tile. `shift` is 0.5 for the cells' centres, and 0 for their lower corners. */
FXI_KERNEL fxi_wide3 fxi_row_positions(fx_cells tile, float cell_size, float shift, int32_t i, int32_t j,
                                       int32_t k) {
    return fxi_w3(fxi_scale(fxi_offset(fxi_ramp(tile.lo[0] + i), shift), cell_size),
                  fxi_splat(((float)(tile.lo[1] + j) + shift) * cell_size),
                  fxi_splat(((float)(tile.lo[2] + k) + shift) * cell_size));
}

/* How much of a cell is in a region, 0 to 1: a ramp one cell wide across the surface, or deeper if soft. */
FXI_KERNEL fxi_wide fxi_coverage(fxi_wide distance, float cell_size, float softness) {
    const fxi_wide t =
        fxi_clamp(fxi_scale(fxi_offset(distance, -cell_size / 2), -1 / (cell_size + softness)), 0, 1);
    return fxi_mul(fxi_mul(t, t), fxi_madd(fxi_splat(3), t, fxi_splat(-2)));
}

FX_LINKAGE void fx_region_distance(const fx_region *region, float time, const fx_vec3 *points, size_t count,
                                   float reach, float *distances) {
    const fxi_placed placed = fxi_place(region, time);
    fxi_placed_distances(&placed, points, count, reach, distances);
}

FX_LINKAGE void fx_region_velocity(const fx_region *region, float time, const fx_vec3 *points, size_t count,
                                   fx_vec3 *velocities) {
    const fxi_placed placed = fxi_place(region, time);
    for (size_t i = 0; i < count; i++) velocities[i] = fxi_placed_velocity(&placed, points[i]);
}

static fx_vec3 fxi_placed_normal(const fxi_placed *placed, fx_vec3 p, float step) {
    fx_vec3 around[6];
    float d[6];
    for (int side = 0; side < 6; side++) {
        around[side] = fx_v3_madd(p, fxi_unit_axis(side / 2), side % 2 ? step : -step);
    }
    fxi_placed_distances(placed, around, 6, FX_FAR, d);
    return fx_v3_unit(fx_v3(d[1] - d[0], d[3] - d[2], d[5] - d[4]));
}

static fx_hit fxi_placed_hit(const fxi_placed *placed, fx_vec3 p, float along, float step) {
    const fx_shape *shape = &placed->region->shape;
    fx_hit hit;
    FXI_CLEAR(hit);
    if (shape->kind == FX_SHAPE_MESH)
        hit = fx_bvh_nearest(shape->mesh, placed->motion.time, fx_pose_undo(placed->motion.pose, p), FX_FAR);
    hit.found = true;
    hit.distance = along;
    hit.position = p;
    hit.normal = fxi_placed_normal(placed, p, step);
    hit.velocity = fxi_placed_velocity(placed, p);
    return hit;
}

/* Sphere tracing: no surface is nearer than the distance says, so that is always a safe step. */
static fx_hit fxi_placed_trace(const fxi_placed *placed, fx_vec3 from, fx_vec3 to) {
    const fx_vec3 direction = fx_v3_unit(fx_v3_sub(to, from));
    const float length = fx_v3_distance(from, to), rounding = 1e-6f * fx_v3_length(from) + 1e-6f;
    float along = 0;
    for (int step = 0; step < 100000 && along <= length; step++) {
        const fx_vec3 p = fx_v3_madd(from, direction, along);
        const float close = 1e-5f * along + rounding,
                    distance = fxi_placed_distance_to(placed, p, length + 2 * close);
        if (distance <= close) return fxi_placed_hit(placed, p, along, 100 * close);
        along += distance;
    }
    fx_hit miss;
    FXI_CLEAR(miss);
    return miss;
}

static fx_hit fxi_placed_cast_mesh(const fxi_placed *placed, fx_vec3 from, fx_vec3 to) {
    const fx_motion *motion = &placed->motion;
    fx_hit hit = fx_bvh_cast(placed->region->shape.mesh, motion->time, fx_pose_undo(motion->pose, from),
                             fx_pose_undo(motion->pose, to));
    if (!hit.found) return hit;
    hit.position = fx_pose_apply(motion->pose, hit.position);
    hit.normal = fx_quat_rotate(motion->pose.rotation, hit.normal);
    hit.velocity = fx_v3_add(fxi_motion_velocity(motion, hit.position),
                             fx_quat_rotate(motion->pose.rotation, hit.velocity));
    return hit;
}

FX_LINKAGE void fx_region_cast(const fx_region *region, float time, const fx_vec3 *from, const fx_vec3 *to,
                               size_t count, fx_hit *hits) {
    const fxi_placed placed = fxi_place(region, time);
    const bool bare_mesh = region->shape.kind == FX_SHAPE_MESH && region->thickness == 0;
    for (size_t i = 0; i < count; i++)
        hits[i] = (bare_mesh ? fxi_placed_cast_mesh : fxi_placed_trace)(&placed, from[i], to[i]);
}

/* ---- Checking ---- */

FXI_PRIVATE fx_status fxi_need_pose(const fx_pose *pose, fx_error *error) {
    const fx_quat q = pose->rotation;
    const float length = sqrtf(q.x * q.x + q.y * q.y + q.z * q.z + q.w * q.w);
    FXI_TRY(fxi_need_vec3("pose.position", &pose->position, error));
    return fxi_need_range("the length of pose.rotation", &length, 0.99f, 1.01f, error);
}

static fx_status fxi_need_motion(const fx_motion *motion, fx_error *error) {
    FXI_NEED_RANGE(motion, time, -FXI_HUGE, FXI_HUGE);
    FXI_NEED_VEC3(motion, velocity);
    FXI_NEED_VEC3(motion, angular_velocity);
    return fxi_need_pose(&motion->pose, error);
}

static fx_status fxi_need_region(const fx_region *region, fx_error *error) {
    FXI_NEED_COUNT(region, shape.kind, FX_SHAPE_EVERYWHERE, FX_SHAPE_MESH);
    FXI_NEED_RANGE(region, shape.half_size.x, 0, FXI_HUGE / 8);
    FXI_NEED_RANGE(region, shape.half_size.y, 0, FXI_HUGE / 8);
    FXI_NEED_RANGE(region, shape.half_size.z, 0, FXI_HUGE / 8);
    FXI_NEED_RANGE(region, thickness, 0, FXI_HUGE);
    if (region->shape.kind == FX_SHAPE_MESH) FXI_NEED(region->shape.mesh);
    if (region->shape.kind == FX_SHAPE_FIELD) {
        FXI_NEED(region->shape.field);
        const float band = region->shape.field->desc.background[0];
        if (band <= region->thickness) {
            return FXI_FAIL(
                error, FX_INVALID,
                "thickness is %g; it must be below the field's background, %g, where its distances end",
                (double)region->thickness, (double)band);
        }
    }
    if (!region->path_count) return fxi_need_motion(&region->motion, error);
    FXI_NEED(region->path);
    for (size_t i = 0; i < region->path_count; i++) {
        FXI_TRY(fxi_blame_item(fxi_need_motion(&region->path[i], error), "path", i, error));
        if (i == 0) continue;
        FXI_TRY(fxi_blame_item(
            fxi_need_range("time", &region->path[i].time, region->path[i - 1].time, FXI_HUGE, error), "path",
            i, error));
    }
    return FX_OK;
}

/* ==== 14 Colliders, emitters and forces =============================================================== */

/* ---- Descriptions ---- */

FX_LINKAGE fx_region fx_region_of(fx_shape shape, fx_vec3 position) {
    fx_region region;
    FXI_CLEAR(region);
    region.shape = shape;
    region.motion.pose = fx_pose_of(position, fx_quat_identity());
    return region;
}

FX_LINKAGE fx_collider fx_collider_defaults(void) {
    fx_collider collider;
    FXI_CLEAR(collider);
    collider.cookie = FXI_COOKIE(collider);
    collider.region = fx_region_of(fx_shape_sphere(0.25f), fx_v3(0, 0, 0));
    return collider;
}

FX_LINKAGE fx_emitter fx_emitter_defaults(void) {
    fx_emitter emitter;
    FXI_CLEAR(emitter);
    emitter.cookie = FXI_COOKIE(emitter);
    emitter.region = fx_region_of(fx_shape_sphere(0.25f), fx_v3(0, 0, 0));
    emitter.start = -FX_FAR;
    emitter.end = FX_FAR;
    emitter.noise = 0.5f;
    emitter.noise_size = 0.15f;
    emitter.rate = 0.6f;
    emitter.heating = 300;
    return emitter;
}

FX_LINKAGE fx_force fx_force_defaults(void) {
    fx_force force;
    FXI_CLEAR(force);
    force.cookie = FXI_COOKIE(force);
    force.region = fx_region_of(fxi_shape(FX_SHAPE_EVERYWHERE, fx_v3(0, 0, 0)), fx_v3(0, 0, 0));
    return force;
}

FX_LINKAGE fx_scene fx_scene_defaults(void) {
    fx_scene scene;
    FXI_CLEAR(scene);
    scene.cookie = FXI_COOKIE(scene);
    return scene;
}

static fx_status fxi_need_collider(const fx_collider *collider, fx_error *error) {
    FXI_NEED_DEFAULTS(collider, fx_collider_defaults);
    FXI_NEED_RANGE(collider, friction, 0, FXI_HUGE);
    return fxi_need_region(&collider->region, error);
}

/* The seconds of a stretch of time for which it is on; 0 or less if none. */
FXI_INLINE float fxi_time_on(const fx_emitter *emitter, float start, float dt) {
    return fx_minf(emitter->end, start + dt) - fx_maxf(emitter->start, start);
}

static fx_status fxi_need_emitter(const fx_emitter *emitter, fx_error *error) {
    FXI_NEED_DEFAULTS(emitter, fx_emitter_defaults);
    FXI_NEED_RANGE(emitter, start, -FX_FAR, FX_FAR);
    FXI_NEED_RANGE(emitter, end, emitter->start, FX_FAR);
    FXI_NEED_RANGE(emitter, softness, 0, FXI_HUGE);
    FXI_NEED_RANGE(emitter, noise, 0, 1);
    FXI_NEED_POSITIVE(emitter, noise_size);
    FXI_NEED_RANGE(emitter, rate, 0, FXI_HUGE);
    FXI_NEED_RANGE(emitter, fuel_rate, 0, FXI_HUGE);
    for (int field = 0; field < FX_FIELD_LIMIT; field++)
        FXI_NEED_RANGE(emitter, field_rates[field], -FXI_HUGE, FXI_HUGE);
    FXI_NEED_RANGE(emitter, particle_rate, 0, FXI_HUGE);
    FXI_NEED_RANGE(emitter, heating, -FXI_HUGE, FXI_HUGE);
    FXI_NEED_RANGE(emitter, expansion, -FXI_HUGE, FXI_HUGE);
    FXI_NEED_RANGE(emitter, drain, 0, FXI_HUGE);
    FXI_NEED_VEC3(emitter, velocity);
    FXI_NEED_RANGE(emitter, grip, 0, FXI_HUGE);
    return fxi_need_region(&emitter->region, error);
}

static fx_status fxi_need_force(const fx_force *force, fx_error *error) {
    FXI_NEED_DEFAULTS(force, fx_force_defaults);
    FXI_NEED_RANGE(force, softness, 0, FXI_HUGE);
    FXI_NEED_VEC3(force, acceleration);
    return fxi_need_region(&force->region, error);
}

FXI_PRIVATE fx_status fxi_need_scene(const fx_scene *scene, fx_error *error) {
    FXI_NEED_DEFAULTS(scene, fx_scene_defaults);
    if (scene->collider_count) FXI_NEED(scene->colliders);
    if (scene->emitter_count) FXI_NEED(scene->emitters);
    if (scene->force_count) FXI_NEED(scene->forces);
    for (size_t i = 0; i < scene->collider_count; i++) {
        FXI_TRY(fxi_blame_item(fxi_need_collider(&scene->colliders[i], error), "colliders", i, error));
    }
    for (size_t i = 0; i < scene->emitter_count; i++) {
        FXI_TRY(fxi_blame_item(fxi_need_emitter(&scene->emitters[i], error), "emitters", i, error));
    }
    for (size_t i = 0; i < scene->force_count; i++) {
        FXI_TRY(fxi_blame_item(fxi_need_force(&scene->forces[i], error), "forces", i, error));
    }
    return FX_OK;
}

/* Checks a step's arguments. */
FXI_PRIVATE fx_status fxi_need_step(const fx_scene *scene, float dt, fx_error *error) {
    FXI_TRY(fxi_need_range("dt", &dt, 0, FXI_HUGE, error));
    if (dt > 0) FXI_TRY(fxi_need_positive("dt", &dt, error));
    return scene ? fxi_need_scene(scene, error) : FX_OK;
}

/* ---- Emitting into a grid ---- */

#define FXI_STAMP_LIMIT 4096

/* One emitter over one stretch of time, as a row of stamps along its path. */
typedef struct fxi_stroke {
    const fx_emitter *emitter;
    fx_region region;      /* the emitter's, thickened if it could fall between the cells' centres */
    fx_bounds local;       /* m: its shape's box */
    fx_cells cells;        /* all that it can touch; none if it is off */
    float start, duration; /* s */
    int stamps;
    float clock; /* s: drifts the noise */
    fx_grid *exposure;
} fxi_stroke;

FXI_PRIVATE fxi_stroke fxi_stroke_of(const fx_emitter *emitter, float start, float end,
                                     const fx_domain *domain) {
    const float h = domain->cell_size;
    fxi_stroke stroke;
    FXI_CLEAR(stroke);
    stroke.emitter = emitter;
    stroke.start = fx_maxf(start, emitter->start);
    stroke.duration = fx_minf(end, emitter->end) - stroke.start;
    if (stroke.duration <= 0) return stroke;
    stroke.region = emitter->region;
    stroke.local = fxi_shape_bounds(&emitter->region.shape);
    const fx_vec3 size = fx_v3_sub(stroke.local.hi, stroke.local.lo);
    const float inner_radius = fx_maxf(fx_minf(size.x, fx_minf(size.y, size.z)) / 2, 0);
    stroke.region.thickness = fx_maxf(stroke.region.thickness, h / 2 - inner_radius);
    const fxi_sweep sweep = fxi_region_sweep(&stroke.region, stroke.start, stroke.start + stroke.duration);
    stroke.cells = fx_domain_cells(domain, fx_bounds_grow(sweep.box, h / 2));
    /* Stamps half an edge's width apart blend into an even trail. */
    const float spacing = (h + fx_minf(emitter->softness, inner_radius)) / 2;
    stroke.stamps = fxi_mini(fxi_floor_cell(sweep.speed * stroke.duration / spacing) + 1, FXI_STAMP_LIMIT);
    return stroke;
}

static void fxi_stamp(const fxi_stroke *stroke, float time, uint64_t key, fxi_view exposure) {
    const fx_domain *domain = &stroke->exposure->desc.domain;
    const float h = domain->cell_size, softness = stroke->emitter->softness;
    const fxi_placed placed = fxi_place(&stroke->region, time);
    const fx_bounds box = fxi_swept_bounds(stroke->local, placed.motion, time);
    const fx_cells tile = fxi_tile_cells(key);
    const fx_cells part =
        fxi_tile_part(key, fx_domain_cells(domain, fx_bounds_grow(box, stroke->region.thickness + h / 2)));
    const fxi_wide seconds = fxi_splat(stroke->duration / (float)stroke->stamps);
    FXI_EACH_VECTOR(part) {
        const fxi_wide3 p = fxi_row_positions(tile, h, 0.5f, i, j, k);
        const fxi_wide distance =
            fxi_placed_distance(&placed, &p, part.lo[0] - i, part.hi[0] - i, softness + h);
        fxi_put(exposure, &part, i, j, k,
                fxi_madd(fxi_get(exposure, i, j, k), fxi_coverage(distance, h, softness), seconds));
    }
}

/* Never quite 0, or a small emitter in a trough of the noise would have nowhere to put its smoke. */
FXI_KERNEL fxi_wide fxi_patchiness(const fxi_stroke *stroke, fxi_wide3 p) {
    const float frequency = 1 / stroke->emitter->noise_size, drift = 2 * stroke->clock;
    const fxi_wide3 q = fxi_w3(fxi_offset(fxi_scale(p.x, frequency), 0.31f * drift),
                               fxi_offset(fxi_scale(p.y, frequency), -drift),
                               fxi_offset(fxi_scale(p.z, frequency), 0.57f * drift));
    return fxi_clamp(
        fxi_madd(fxi_splat(1), fxi_noise(&q, stroke->emitter->seed), fxi_splat(4 * stroke->emitter->noise)),
        0.02f, 1.98f);
}

/* A loop body, over the tiles of stroke->exposure. */
FXI_PRIVATE void fxi_expose_tile(void *user, size_t tile, int worker) {
    const fxi_stroke *stroke = (const fxi_stroke *)user;
    const uint64_t key = stroke->exposure->tiles.keys[tile];
    const fx_cells part = fxi_tile_part(key, stroke->cells);
    const fxi_view exposure = fxi_grid_tile(stroke->exposure, 0, tile);
    (void)worker;
    fxi_grid_fill_tile(stroke->exposure, tile, stroke->exposure->desc.background);
    for (int stamp = 0; stamp < stroke->stamps && !fxi_cells_empty(part); stamp++) {
        fxi_stamp(stroke, stroke->start + stroke->duration * ((float)stamp + 0.5f) / (float)stroke->stamps,
                  key, exposure);
    }
    if (stroke->emitter->noise == 0) return;
    FXI_EACH_VECTOR(part) {
        const fxi_wide seconds = fxi_get(exposure, i, j, k);
        if (!fxi_any(fxi_positive(seconds))) continue;
        const fxi_wide3 p =
            fxi_row_positions(fxi_tile_cells(key), stroke->exposure->desc.domain.cell_size, 0.5f, i, j, k);
        fxi_store(fxi_at(exposure, i, j, k), fxi_mul(seconds, fxi_patchiness(stroke, p)));
    }
}

static fx_status fxi_need_emission(const fx_emitter *emitter, float start, float end, fx_error *error) {
    FXI_TRY(fxi_need_emitter(emitter, error));
    FXI_TRY(fxi_need_range("start", &start, -FXI_HUGE, FXI_HUGE, error));
    return fxi_need_range("end", &end, start, FXI_HUGE, error);
}

FX_LINKAGE fx_status fx_emitter_exposure(const fx_emitter *emitter, float start, float end, fx_grid *exposure,
                                         fx_error *error) {
    FXI_TRY(fxi_need_emission(emitter, start, end, error));
    FXI_NEED(exposure);
    FXI_TRY(fxi_need_grid("exposure", exposure, &exposure->desc.domain, 1, false, error));
    FXI_TRY(fxi_need_range("the exposure's background", exposure->desc.background, 0, 0, error));
    fxi_stroke stroke = fxi_stroke_of(emitter, start, end, &exposure->desc.domain);
    stroke.exposure = exposure;
    FXI_TRY(fxi_need_tile_count(fxi_cells_count(fxi_tiles_touching(stroke.cells)), error));
    fx_grid_clear(exposure);
    FXI_TRY(fx_grid_activate(exposure, stroke.cells, error));
    fx_parallel_for(&exposure->desc.host, exposure->tiles.count, fxi_expose_tile, &stroke);
    return FX_OK;
}

/* ---- Emitting particles ---- */

/* A random point of the region, by rejection. If every try misses, as on a sheet, the nearest serves. */
static fx_vec3 fxi_birthplace(const fx_emitter *emitter, fx_bounds local, float time, uint64_t id) {
    const fxi_placed placed = fxi_place(&emitter->region, time);
    const fx_vec3 size = fx_v3_sub(local.hi, local.lo);
    fx_vec3 best = placed.motion.pose.position;
    float best_miss = FX_FAR;
    for (uint32_t attempt = 0; attempt < 256 && best_miss > 0; attempt++) {
        float u[4];
        for (uint32_t n = 0; n < 4; n++)
            u[n] = fx_random(emitter->seed + 0x9e3779b9u * (4 * attempt + n + 1), id);
        const fx_vec3 p = fx_pose_apply(
            placed.motion.pose, fx_v3_add(local.lo, fx_v3(u[0] * size.x, u[1] * size.y, u[2] * size.z)));
        const float miss = fxi_placed_distance_to(&placed, p, FX_FAR) + u[3] * emitter->softness;
        if (miss < best_miss) best = p;
        best_miss = fx_minf(miss, best_miss);
    }
    return best;
}

static fx_status fxi_grow_particles(fx_points *particles, double births, fx_error *error) {
    FXI_TRY(fxi_need_count("the number of particles", (double)particles->count + births, 0, FXI_POINT_LIMIT,
                           error));
    FXI_TRY(fxi_points_require(particles, "position", FX_FLOAT32, 3, error));
    FXI_TRY(fxi_points_require(particles, "velocity", FX_FLOAT32, 3, error));
    FXI_TRY(fxi_points_require(particles, "id", FX_UINT64, 1, error));
    return fx_points_resize(particles, particles->count + (size_t)births, error);
}

FX_LINKAGE fx_status fx_emitter_particles(const fx_emitter *emitter, float start, float end,
                                          fx_births *births, fx_points *particles, fx_error *error) {
    FXI_TRY(fxi_need_emission(emitter, start, end, error));
    FXI_NEED(births);
    FXI_TRY(fxi_need_count("births.owed", births->owed, 0, 1, error));
    FXI_NEED(particles);
    const fx_bounds local =
        fx_bounds_grow(fxi_shape_bounds(&emitter->region.shape), emitter->region.thickness);
    if (!fxi_bounded(local))
        return FXI_FAIL(error, FX_INVALID,
                        "the emitter's shape is empty or endless; particles need a finite one");
    const float on = fx_maxf(start, emitter->start), duration = fx_maxf(fx_minf(end, emitter->end) - on, 0);
    const double due = (double)emitter->particle_rate * (double)duration + births->owed, count = floor(due);
    const size_t first = particles->count;
    FXI_TRY(fxi_grow_particles(particles, count, error));
    births->owed = due - count;
    const fx_column *position = fx_points_find(particles, "position"),
                    *velocity = fx_points_find(particles, "velocity");
    const fx_column *ids = fx_points_find(particles, "id");
    for (size_t point = first; point < particles->count; point++) {
        const uint64_t id = *(uint64_t *)fx_column_at(ids, point, 0) = births->next_id++;
        const float born =
            on + duration * (float)(((double)(point - first) + (double)fx_random(emitter->seed, id)) / count);
        fxi_column_set_vec3(
            position, point,
            fx_v3_madd(fxi_birthplace(emitter, local, born, id), emitter->velocity, end - born));
        fxi_column_set_vec3(velocity, point, emitter->velocity);
    }
    return FX_OK;
}

/* ---- Saving ---- */

#define FXI_ITEM_LIMIT 100000000

typedef struct fxi_loaded_scene {
    fx_scene scene;
    fx_host host;
} fxi_loaded_scene;

static void fxi_archive_motion(fxi_archive *archive, fx_motion *motion) {
    FXI_ARCHIVE_32(archive, motion->time);
    FXI_ARCHIVE_32(archive, motion->pose);
    FXI_ARCHIVE_32(archive, motion->velocity);
    FXI_ARCHIVE_32(archive, motion->angular_velocity);
}

static fx_status fxi_archive_shape(fxi_archive *archive, fx_shape *shape) {
    const fx_shape_kind kind = (fx_shape_kind)fxi_archive_count(archive, (size_t)shape->kind, FX_SHAPE_MESH);
    FXI_ARCHIVE_32(archive, shape->half_size);
    fx_grid *field = (fx_grid *)shape->field;
    fx_bvh *mesh = (fx_bvh *)shape->mesh;
    fx_status status = archive->status;
    if (kind == FX_SHAPE_FIELD) status = fxi_archive_grid(archive, &field);
    if (kind == FX_SHAPE_MESH) status = fxi_archive_bvh(archive, &mesh);
    if (archive->loading) {
        const fx_shape loaded = {kind, shape->half_size, field, mesh};
        *shape = loaded;
    }
    return status;
}

static fx_status fxi_archive_region(fxi_archive *archive, fx_region *region) {
    fx_error *error = archive->error;
    fx_motion *path = (fx_motion *)region->path;
    FXI_ARCHIVE_32(archive, region->thickness);
    fxi_archive_motion(archive, &region->motion);
    const size_t count = fxi_archive_count(archive, region->path_count, FXI_ITEM_LIMIT);
    FXI_TRY(fxi_archive_expect(archive, (double)count * sizeof(fx_pose)));
    if (archive->loading && count) {
        FXI_NEW(&archive->host, path, fx_motion, count);
        region->path = path;
        region->path_count = count;
    }
    for (size_t i = 0; i < count; i++) fxi_archive_motion(archive, &path[i]);
    return fxi_archive_shape(archive, &region->shape);
}

static fx_status fxi_archive_collider(fxi_archive *archive, fx_collider *collider) {
    if (archive->loading) *collider = fx_collider_defaults();
    fxi_archive_section(archive, "COLL");
    FXI_ARCHIVE_32(archive, collider->friction);
    FXI_ARCHIVE_32(archive, collider->tag);
    return fxi_archive_region(archive, &collider->region);
}

static fx_status fxi_archive_emitter(fxi_archive *archive, fx_emitter *emitter) {
    if (archive->loading) *emitter = fx_emitter_defaults();
    float *numbers[] = {&emitter->start,      &emitter->end,   &emitter->softness,      &emitter->noise,
                        &emitter->noise_size, &emitter->rate,  &emitter->particle_rate, &emitter->heating,
                        &emitter->expansion,  &emitter->drain, &emitter->grip,          &emitter->fuel_rate};
    fxi_archive_section(archive, "EMIT");
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) FXI_ARCHIVE_32(archive, *numbers[i]);
    FXI_ARCHIVE_32(archive, emitter->field_rates);
    FXI_ARCHIVE_32(archive, emitter->velocity);
    FXI_ARCHIVE_32(archive, emitter->seed);
    FXI_ARCHIVE_32(archive, emitter->tag);
    return fxi_archive_region(archive, &emitter->region);
}

static fx_status fxi_archive_force(fxi_archive *archive, fx_force *force) {
    if (archive->loading) *force = fx_force_defaults();
    fxi_archive_section(archive, "FORC");
    FXI_ARCHIVE_32(archive, force->softness);
    FXI_ARCHIVE_32(archive, force->acceleration);
    return fxi_archive_region(archive, &force->region);
}

static fx_status fxi_archive_scene(fxi_archive *archive, fx_scene *scene) {
    fx_error *error = archive->error;
    fxi_archive_section(archive, "SCEN");
    const size_t colliders = fxi_archive_count(archive, scene->collider_count, FXI_ITEM_LIMIT);
    const size_t emitters = fxi_archive_count(archive, scene->emitter_count, FXI_ITEM_LIMIT);
    const size_t forces = fxi_archive_count(archive, scene->force_count, FXI_ITEM_LIMIT);
    FXI_TRY(fxi_archive_expect(archive, (double)(colliders + emitters + forces) * sizeof(fx_motion)));
    if (archive->loading) {
        FXI_NEW(&archive->host, scene->colliders, fx_collider, colliders);
        FXI_NEW(&archive->host, scene->emitters, fx_emitter, emitters);
        FXI_NEW(&archive->host, scene->forces, fx_force, forces);
        scene->collider_count = colliders;
        scene->emitter_count = emitters;
        scene->force_count = forces;
    }
    for (size_t i = 0; i < colliders; i++)
        FXI_TRY(fxi_archive_collider(archive, (fx_collider *)&scene->colliders[i]));
    for (size_t i = 0; i < emitters; i++)
        FXI_TRY(fxi_archive_emitter(archive, (fx_emitter *)&scene->emitters[i]));
    for (size_t i = 0; i < forces; i++) FXI_TRY(fxi_archive_force(archive, (fx_force *)&scene->forces[i]));
    return archive->loading ? fxi_need_scene(scene, error) : FX_OK;
}

FX_LINKAGE fx_status fx_scene_save(const fx_scene *scene, const fx_host *host, const fx_stream *stream,
                                   fx_error *error) {
    FXI_TRY(fxi_need_scene(scene, error));
    fxi_archive archive;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "SCEN", host, error));
    return fxi_archive_close(&archive, fxi_archive_scene(&archive, (fx_scene *)scene));
}

FX_LINKAGE fx_status fx_scene_load(const fx_stream *stream, const fx_host *host, fx_scene **scene,
                                   fx_error *error) {
    FXI_NEED(scene);
    *scene = NULL;
    fxi_archive archive;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "SCEN", host, error));
    fxi_loaded_scene *loaded = (fxi_loaded_scene *)fxi_allocate(&archive.host, 1, sizeof *loaded, error);
    if (!loaded) return fxi_archive_close(&archive, FX_OUT_OF_MEMORY);
    loaded->scene = fx_scene_defaults();
    loaded->host = archive.host;
    fx_status status = fxi_archive_close(&archive, fxi_archive_scene(&archive, &loaded->scene));
    if (status == FX_OK) *scene = &loaded->scene;
    if (status != FX_OK) fx_scene_destroy(&loaded->scene);
    return status;
}

/* Only for a shape that was loaded, and so owns its field or mesh. */
static void fxi_shape_free(const fx_shape *shape) {
    fx_grid_destroy((fx_grid *)shape->field);
    fx_bvh_destroy((fx_bvh *)shape->mesh);
}

static void fxi_region_free(const fx_host *host, const fx_region *region) {
    fxi_shape_free(&region->shape);
    fxi_release(host, (void *)region->path);
}

FX_LINKAGE void fx_scene_destroy(fx_scene *scene) {
    if (!scene) return;
    const fx_host *host = &((fxi_loaded_scene *)scene)->host;
    for (size_t i = 0; i < scene->collider_count; i++) fxi_region_free(host, &scene->colliders[i].region);
    for (size_t i = 0; i < scene->emitter_count; i++) fxi_region_free(host, &scene->emitters[i].region);
    for (size_t i = 0; i < scene->force_count; i++) fxi_region_free(host, &scene->forces[i].region);
    fxi_release(host, (void *)scene->colliders);
    fxi_release(host, (void *)scene->emitters);
    fxi_release(host, (void *)scene->forces);
    fxi_release(host, scene);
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
