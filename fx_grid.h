/* fx_grid.h 0.1 - the base of fx: grids, points, meshes, distance fields, colliders and emitters.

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
        if (fx_bvh_create(&solid, &bvh, &error) || fx_sdf_create(bvh, &sampling, &field, &error)) {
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
  - A description comes from its _defaults() function, so zero means zero. Others are refused.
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

PAPERS
    Jacobson, Kavan and Sorkine-Hornung 2013, Robust Inside-Outside Segmentation using Generalized
    Winding Numbers. Barill et al. 2018, Fast Winding Numbers for Soups and Clouds. Perlin 2002,
    Improving Noise.

CONTENTS
    1 Status   2 Host   3 Vectors   4 Wide arithmetic (private)   5 Sorting (private)   6 Noise
    7 Saved state   8 Grids   9 Points   10 Meshes   11 Triangle queries   12 Distance fields
    13 Regions   14 Colliders, emitters and forces

The licence is at the end of the file. */

#ifndef FX_GRID_H_INCLUDED
#define FX_GRID_H_INCLUDED

#define FX_HEADERS_VERSION 1 /* the other headers refuse a base of another version */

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
    FX_SPARSE, /* tiles, only where they are needed; a cell that is not stored reads as the background */
    FX_DENSE   /* one array over the whole domain */
} fx_storage;

typedef struct fx_grid_desc {
    uint32_t cookie;
    fx_domain domain;
    fx_storage storage;
    int channels; /* floats a cell, 1 to FX_CHANNEL_LIMIT */
    /* Three channels, each at the centre of the cell's lower face along its axis. One more layer of cells
       holds the faces of an open upper side. The faces of an upper wall are not stored. */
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
FX_LINKAGE const fx_grid_desc *fx_grid_describe(const fx_grid *grid);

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
typedef enum fx_mixing { FX_BLEND, FX_NEAREST } fx_mixing;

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
    const float *p = (const float *)(const void *)((const char *)triangles->positions + vertex * triangles->stride);
    return fx_v3(p[0], p[1], p[2]);
}

typedef struct fx_mesh_desc {
    uint32_t cookie;
    size_t vertex_count, triangle_count;
    bool uvs, normals, groups; /* which of the optional arrays to make */
    fx_host host;
} fx_mesh_desc;

/* Fill the arrays, which start as zeros, but leave the pointers and counts alone. */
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
   seconds. Both have the vertex count that the mesh was made with. A NULL `to` holds it still. */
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
   band it holds plus or minus the band's width. Faces buried inside the solid do not count as surface. */
FX_LINKAGE fx_sdf_desc fx_sdf_defaults(void);
FX_LINKAGE fx_status fx_sdf_create(const fx_bvh *bvh, const fx_sdf_desc *desc, fx_grid **field,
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
    fx_region region;
    float start, end; /* s from the start of the step: when it is on. By default, always. */
    float softness;   /* m: it fades in over this depth inside its surface */
    float noise;      /* 0 to 1: how patchy it is. The totals below stay the same. */
    float noise_size; /* m */
    uint32_t seed;

    float rate;                        /* kg/s of smoke, shared over the region */
    float field_rates[FX_FIELD_LIMIT]; /* likewise for the user's fields: value times m^3, per second */
    float particle_rate;               /* particles/s, for fx_emitter_particles */
    float heating;                     /* K/s, of whatever is in the region */
    float expansion;                   /* 1/s: how fast gas in the region swells */
    float drain;                       /* 1/s: how fast smoke in the region dies; a kill region */
    fx_vec3 velocity;                  /* m/s, in the scene's axes, of what it emits */
    float grip;                        /* 1/s: how fast gas in the region takes that velocity */
    uint32_t tag;                      /* yours */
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

/* Appends the particles born between two times, each carried on to `end` at the emitter's velocity, in the
   columns "position", "velocity" and "id", which are added if need be. Ids count on from *next_id; start
   each cluster's far apart. A fraction of a particle is rounded by chance, hashed from the seed and `end`. */
FX_LINKAGE fx_status fx_emitter_particles(const fx_emitter *emitter, float start, float end, uint64_t *next_id,
                                          fx_points *particles, fx_error *error);

/* Saves a scene with the paths, fields and meshes that it borrows. A loaded scene owns its copies of them;
   fx_scene_destroy is for a loaded scene only. */
FX_LINKAGE fx_status fx_scene_save(const fx_scene *scene, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_scene_load(const fx_stream *stream, const fx_host *host, fx_scene **scene,
                                   fx_error *error);
FX_LINKAGE void fx_scene_destroy(fx_scene *scene);

#ifdef __cplusplus
}
#endif
#endif /* FX_GRID_H_INCLUDED */
