/* io_vdb.h - writes grids as an OpenVDB file: sparse, zip-compressed, and the same bytes for the same values.

The file holds Tree_float_5_4_3 and Tree_vec3s_5_4_3 grids in format 224, which OpenVDB 4 and later read.
Each voxel's centre lies exactly on its cell's centre. io_vdb_read.h reads such files. */

#ifndef IO_VDB_H_INCLUDED
#define IO_VDB_H_INCLUDED

#include "io_deflate.h"

#define IO_VDB_REACH_LIMIT 64 /* cells */
#define IO_VDB_KELVIN "K"     /* the unit of a temperature, counted from the grid's background */

typedef enum io_vdb_kind {
    IO_VDB_FOG,      /* one channel, written as it is: smoke's density */
    IO_VDB_SCALAR,   /* likewise, but not marked as fog: temperature */
    IO_VDB_DISTANCE, /* a level set, in metres; the background is the band's width. Written in file units. */
    IO_VDB_VELOCITY, /* three channels in m/s, staggered or not. Written at cell centres, in file units a second. */
    IO_VDB_COLOUR, /* three channels, written as they are, and marked so that no transform turns them */
    IO_VDB_COPY /* a grid of another file, unchanged. It needs only `name`, which may repeat, and `copy`. */
} io_vdb_kind;

/* Start from all zeros. A voxel is active where it differs from the background by more than `threshold`;
   the others are written as the background. */
typedef struct io_vdb_field {
    const char *name;
    const fx_grid *grid;
    io_vdb_kind kind;
    int channel;     /* the first one to write */
    float threshold; /* in the grid's units */
    bool half;       /* 16-bit floats: half the size, three digits, and cut off at +-65504 */
    /* Optional: the name of an earlier field with the same cell size. The active voxels are then those of that
       field and all within `reach` cells of them along each axis, whatever their values. */
    const char *near_to;
    int reach;
    const char *key;  /* optional: kept as the metadata "fx_key", to tell later what the grid was made from */
    const char *unit; /* optional: kept as the metadata "fx_unit", such as IO_VDB_KELVIN */
    /* From io_vdb_extract. It keeps its own transform, and is not in the summary's box. */
    const io_bytes *copy;
} io_vdb_field;

typedef struct io_vdb_summary {
    fx_dvec3 lo, hi;        /* file units: the box round all active voxels; both 0 if there are none */
    uint64_t active_voxels; /* of all fields but copies */
    uint64_t bytes;
} io_vdb_summary;

/* `to_file` takes the grids' local metres to the file's axes and units, so it includes the domain's origin. If
   it only swaps, flips and evenly scales the axes, the voxels are reordered to lie along the file's own.
   `to_file`, `host` (for its threads) and `summary` may be NULL. */
fx_status io_write_vdb(const char *path, const io_vdb_field *fields, size_t count, const fx_affine *to_file,
                       const fx_host *host, io_vdb_summary *summary, fx_error *error);

#endif /* IO_VDB_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_VDB_IMPLEMENTED)
#define IO_VDB_IMPLEMENTED

#include "io_binary.h"
#include <float.h>
#include <stdlib.h>
#include <string.h>

/* A VDB tree has upper nodes of 32^3 slots, over lower nodes of 16^3, over leaves of 8^3 voxels. In each, z runs
   fastest. We keep only a sorted list of leaves, and write the nodes above them from that. */

enum { IOVW_VOXELS = 512, IOVW_LOWER_BITS = 12, IOVW_UPPER_BITS = 15, IOVW_ROOT_SHIFT = 27 };
enum { IOVW_ZIP = 1, IOVW_ONLY_ACTIVE = 2 };        /* a grid's flags */
enum { IOVW_BACKGROUND = 0, IOVW_EITHER_SIDE = 3 }; /* what a node's inactive values are */

/* ==== From cells to voxels ============================================================================ */

/* Voxel index a is cell index axis[a], or -1 minus that if flipped, which takes whole leaves to whole leaves. */
typedef struct iovw_lattice {
    bool aligned; /* with the file's axes; otherwise indices stay as they are */
    int axis[3];
    bool flipped[3];
    double scale;                       /* file units a metre */
    fx_affine to_file;                  /* with any rounding taken out of an aligned one */
    uint16_t cell_of_slot[IOVW_VOXELS]; /* where a leaf's voxel is in a box from fx_grid_read */
} iovw_lattice;

/* Snaps the lattice to the file's axes if it is within a float's rounding of them. */
static void iovw_align(iovw_lattice *lattice) {
    iovw_lattice snapped = *lattice;
    for (int a = 0; a < 3; a++) {
        for (int b = 0; b < 3; b++) {
            double entry = lattice->to_file.m[a][b], steps = round(entry / lattice->scale);
            if (fabs(entry / lattice->scale - steps) > 1e-6 || fabs(steps) > 1) return;
            snapped.to_file.m[a][b] = steps * lattice->scale;
            if (steps != 0) snapped.axis[a] = b;
            if (steps != 0) snapped.flipped[a] = steps < 0;
        }
    }
    double entries = 0;
    for (int i = 0; i < 9; i++) entries += fabs(snapped.to_file.m[i / 3][i % 3]) / lattice->scale;
    snapped.aligned = entries < 3.5; /* more is a shear */
    if (snapped.aligned) *lattice = snapped;
}

/* False if the transform is singular or not finite. */
static bool iovw_make_lattice(const fx_affine *to_file, iovw_lattice *lattice) {
    memset(lattice, 0, sizeof *lattice);
    lattice->to_file = to_file ? *to_file : fx_affine_identity();
    double scale = io_scale_of(&lattice->to_file);
    double(*m)[4] = lattice->to_file.m, largest = fmax(fabs(m[0][0]), fmax(fabs(m[0][1]), fabs(m[0][2])));
    if (!(scale > 0) || !isfinite(scale + m[0][3] + m[1][3] + m[2][3])) return false;
    lattice->scale = fabs(largest / scale - 1) < 1e-12 ? largest : scale; /* 100, not 99.99999999999997 */
    for (int a = 0; a < 3; a++) lattice->axis[a] = a;
    iovw_align(lattice);
    for (int slot = 0; slot < IOVW_VOXELS; slot++) {
        int cell = 0;
        for (int a = 0; a < 3; a++) {
            int voxel = slot >> (6 - 3 * a) & 7;
            cell |= (lattice->flipped[a] ? 7 - voxel : voxel) << 3 * lattice->axis[a];
        }
        lattice->cell_of_slot[slot] = (uint16_t)cell;
    }
    return true;
}

/* From a voxel's index to its centre in the file. */
static fx_affine iovw_transform(const iovw_lattice *lattice, const fx_grid *grid) {
    fx_affine transform = lattice->to_file;
    double cell_size = (double)fx_grid_inspect(grid)->domain.cell_size;
    for (int a = 0; a < 3; a++) {
        for (int b = 0; b < 3; b++) {
            double entry = !lattice->aligned ? transform.m[a][b] : a == b ? lattice->scale : 0;
            transform.m[a][b] = entry * cell_size;
            transform.m[a][3] += entry * cell_size / 2;
        }
    }
    return transform;
}

/* ==== Leaves ========================================================================================== */

/* One bit a voxel: word x, bit 8 y + z. */
typedef struct iovw_mask {
    uint64_t words[8];
} iovw_mask;

typedef struct iovw_leaf {
    uint64_t key; /* sorts in the file's order: upper node, slot in it, slot in the lower node */
    iovw_mask active;
    bool inside;     /* a level set's leaf with no active voxel, but below 0 */
    bool not_finite; /* it holds a NaN or an infinity */
    int worker;      /* whose buffer holds its encoded values, */
    size_t at, size; /* and where */
} iovw_leaf;

typedef struct iovw_leaves {
    iovw_leaf *items;
    size_t count;
} iovw_leaves;

#define IOVW_BIAS ((int32_t)1 << 22) /* makes any index positive, and is a whole number of upper nodes */

/* The key of the leaf that holds a voxel. */
static uint64_t iovw_key(const int32_t voxel[3]) {
    uint64_t root = 0, upper = 0, lower = 0;
    for (int a = 0; a < 3; a++) {
        uint32_t index = (uint32_t)(voxel[a] + IOVW_BIAS);
        root = root << 11 | index >> 12;
        upper = upper << 5 | (index >> 7 & 31);
        lower = lower << 4 | (index >> 3 & 15);
    }
    return root << IOVW_ROOT_SHIFT | upper << IOVW_LOWER_BITS | lower;
}

/* The leaf's first voxel along an axis. */
static int32_t iovw_origin(uint64_t key, int axis) {
    int after = 2 - axis;
    uint64_t root = key >> (IOVW_ROOT_SHIFT + 11 * after) & 2047;
    uint64_t upper = key >> (IOVW_LOWER_BITS + 5 * after) & 31, lower = key >> 4 * after & 15;
    return (int32_t)(root << 12 | upper << 7 | lower << 3) - IOVW_BIAS;
}

static bool iovw_is_empty(const iovw_mask *mask) {
    uint64_t any = 0;
    for (int x = 0; x < 8; x++) any |= mask->words[x];
    return !any;
}

static bool iovw_is_on(const iovw_mask *mask, int slot) {
    return mask->words[slot >> 6] >> (slot & 63) & 1;
}

static void iovw_add_leaf(io_bytes *list, const int32_t voxel[3], const iovw_mask *active) {
    iovw_leaf leaf = {iovw_key(voxel), *active, false, false, 0, 0, 0};
    io_bytes_append(list, &leaf, sizeof leaf);
}

static int iovw_compare_leaves(const void *a, const void *b) {
    uint64_t first = ((const iovw_leaf *)a)->key, second = ((const iovw_leaf *)b)->key;
    return (first > second) - (first < second);
}

/* Replaces `leaves` by the list, sorted, with its repeats joined. False if the list ran out of memory. */
static bool iovw_adopt(iovw_leaves *leaves, io_bytes *list) {
    iovw_leaf *items = (iovw_leaf *)(void *)list->data;
    size_t count = items && !list->failed ? list->size / sizeof *items : 0, kept = 0;
    if (count) qsort(items, count, sizeof *items, iovw_compare_leaves);
    for (size_t i = 0; i < count; i++) {
        if (!kept || items[kept - 1].key != items[i].key) items[kept++] = items[i];
        for (int x = 0; x < 8; x++) items[kept - 1].active.words[x] |= items[i].active.words[x];
    }
    free(leaves->items);
    leaves->items = items;
    leaves->count = kept;
    return !list->failed;
}

static void iovw_add_cells(io_bytes *list, const iovw_lattice *lattice, fx_cells cells) {
    const iovw_mask none = {{0}};
    int32_t lo[3], hi[3], at[3];
    for (int a = 0; a < 3; a++) {
        int b = lattice->axis[a];
        lo[a] = (lattice->flipped[a] ? -cells.hi[b] : cells.lo[b]) & ~7;
        hi[a] = lattice->flipped[a] ? -cells.lo[b] : cells.hi[b];
    }
    for (at[0] = lo[0]; at[0] < hi[0]; at[0] += 8) {
        for (at[1] = lo[1]; at[1] < hi[1]; at[1] += 8) {
            for (at[2] = lo[2]; at[2] < hi[2]; at[2] += 8) iovw_add_leaf(list, at, &none);
        }
    }
}

/* The leaves that a grid's stored cells touch. A stored face also belongs to the cell below it. */
static bool iovw_cover(iovw_leaves *leaves, const iovw_lattice *lattice, const fx_grid *grid) {
    io_bytes list = {NULL, 0, 0, false};
    for (size_t b = 0, count = fx_grid_block_count(grid); b < count; b++) {
        fx_cells cells = fx_grid_block(grid, b).cells;
        for (int a = 0; a < 3; a++) cells.lo[a] -= fx_grid_inspect(grid)->staggered;
        iovw_add_cells(&list, lattice, cells);
    }
    return iovw_adopt(leaves, &list);
}

/* Adds `from`, moved by -7 to 7 voxels, to `to`. What leaves the leaf is dropped. */
static void iovw_add_shifted(iovw_mask *to, const iovw_mask *from, int axis, int by) {
    uint64_t kept = axis == 2 ? (by < 0 ? 255u >> -by : 255u << by & 255) * 0x0101010101010101u : UINT64_MAX;
    int words = axis == 0 ? by : 0, bits = axis == 0 ? 0 : axis == 1 ? 8 * by : by;
    for (int x = 0; x < 8; x++) {
        uint64_t word = x - words >= 0 && x - words < 8 ? from->words[x - words] : 0;
        to->words[x] |= (bits < 0 ? word >> -bits : word << bits) & kept;
    }
}

/* Replaces `to` by `from`, grown by at most 8 voxels along one axis. They may be the same. */
static bool iovw_grow(iovw_leaves *to, const iovw_leaves *from, int axis, int reach) {
    io_bytes list = {NULL, 0, 0, false};
    for (size_t i = 0; i < from->count; i++) {
        const iovw_leaf *leaf = &from->items[i];
        for (int offset = -8; offset <= 8; offset += 8) {
            iovw_mask grown = {{0}};
            for (int by = -reach - offset; by <= reach - offset; by++) {
                if (abs(by) < 8) iovw_add_shifted(&grown, &leaf->active, axis, by);
            }
            int32_t voxel[3];
            for (int a = 0; a < 3; a++) voxel[a] = iovw_origin(leaf->key, a) + (a == axis ? offset : 0);
            if (!iovw_is_empty(&grown)) iovw_add_leaf(&list, voxel, &grown);
        }
    }
    return iovw_adopt(to, &list);
}

static bool iovw_dilate(iovw_leaves *to, const iovw_leaves *from, int reach) {
    do {
        for (int axis = 0; axis < 3; axis++, from = to) {
            if (!iovw_grow(to, from, axis, reach < 8 ? reach : 8)) return false;
        }
        reach -= 8;
    } while (reach > 0);
    return true;
}

/* ==== Bytes =========================================================================================== */

static size_t iovw_load(const uint8_t *at, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) value |= (uint64_t)at[i] << 8 * i;
    return (size_t)value;
}

static void iovw_put_double(io_bytes *out, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    iobin_put(out, bits, 8);
}

static void iovw_put_text(io_bytes *out, const char *text) {
    iobin_put(out, strlen(text), 4);
    io_bytes_append(out, text, strlen(text));
}

static void iovw_put_words(io_bytes *out, const uint64_t *words, size_t count) {
    uint8_t *at = (uint8_t *)io_bytes_extend(out, 8 * count);
    for (size_t i = 0; at && i < count; i++) iobin_store(at + 8 * i, words[i], 8);
}

/* Zipped after its size, or plain after minus its size if that is no longer. */
static void iovw_put_payload(io_bytes *out, io_deflater *deflater, const uint8_t *bytes, size_t size) {
    iobin_put(out, 0, 8);
    size_t start = out->size;
    io_deflate(deflater, bytes, size, out);
    if (out->failed) return;
    bool zipped = out->size - start < size;
    iobin_store(out->data + start - 8, zipped ? out->size - start : 0 - (uint64_t)size, 8);
    if (zipped) return;
    out->size = start;
    io_bytes_append(out, bytes, size);
}

/* ==== Encoding leaves, in parallel ==================================================================== */

typedef struct iovw_worker {
    io_deflater *deflater;
    io_bytes bytes;
} iovw_worker;

typedef struct iovw_job {
    const iovw_lattice *lattice;
    iovw_worker *workers;
    int worker_count;
    const io_vdb_field *field;
    iovw_leaves *leaves;
} iovw_job;

typedef struct iovw_values {
    float of[3][IOVW_VOXELS]; /* by channel and slot */
} iovw_values;

static int iovw_channels(const io_vdb_field *field) {
    return field->kind == IO_VDB_VELOCITY || field->kind == IO_VDB_COLOUR ? 3 : 1;
}

static fx_cells iovw_leaf_cells(const iovw_lattice *lattice, uint64_t key) {
    fx_cells cells = {{0}, {0}};
    for (int a = 0; a < 3; a++) {
        int32_t origin = iovw_origin(key, a), lo = lattice->flipped[a] ? -8 - origin : origin;
        cells.lo[lattice->axis[a]] = lo;
        cells.hi[lattice->axis[a]] = lo + 8;
    }
    return cells;
}

/* One channel at the cells' centres, in slot order. */
static void iovw_gather(const iovw_job *job, int channel, fx_cells cells, float *values) {
    const uint16_t *cell_of_slot = job->lattice->cell_of_slot;
    float box[9 * 8 * 8];
    if (!fx_grid_inspect(job->field->grid)->staggered) {
        fx_grid_read(job->field->grid, channel, cells, box);
        for (int slot = 0; slot < IOVW_VOXELS; slot++) values[slot] = box[cell_of_slot[slot]];
        return;
    }
    cells.hi[channel]++;
    fx_grid_read(job->field->grid, channel, cells, box);
    int bits = 3 * channel; /* the box has one more layer after every 8 along this axis */
    for (int slot = 0; slot < IOVW_VOXELS; slot++) {
        int cell = cell_of_slot[slot], face = cell + (cell >> (bits + 3) << bits);
        values[slot] = 0.5f * (box[face] + box[face + (1 << bits)]);
    }
}

/* The leaf's voxels that lie in the domain. */
static iovw_mask iovw_domain_mask(const iovw_job *job, fx_cells cells) {
    const fx_cells *domain = &fx_grid_inspect(job->field->grid)->domain.cells;
    uint64_t along[3] = {0}, plane = 0;
    for (int a = 0; a < 3; a++) {
        for (int voxel = 0, b = job->lattice->axis[a]; voxel < 8; voxel++) {
            int32_t cell = cells.lo[b] + (job->lattice->flipped[a] ? 7 - voxel : voxel);
            along[a] |= (uint64_t)(cell >= domain->lo[b] && cell < domain->hi[b]) << voxel;
        }
    }
    iovw_mask mask;
    for (int y = 0; y < 8; y++) plane |= (along[1] >> y & 1) * along[2] << 8 * y;
    for (int x = 0; x < 8; x++) mask.words[x] = (along[0] >> x & 1) * plane;
    return mask;
}

/* A NaN counts as active, so that it is found. */
static iovw_mask iovw_find_active(const iovw_job *job, fx_cells cells, const iovw_values *values) {
    const io_vdb_field *field = job->field;
    iovw_mask active = {{0}}, domain = iovw_domain_mask(job, cells);
    for (int c = 0; c < iovw_channels(field); c++) {
        float background = fx_grid_inspect(field->grid)->background[field->channel + c];
        for (int slot = 0; slot < IOVW_VOXELS; slot++) {
            float value = values->of[c][slot];
            float gap =
                field->kind == IO_VDB_DISTANCE ? background - fabsf(value) : fabsf(value - background);
            active.words[slot >> 6] |= (uint64_t) !(gap <= field->threshold) << (slot & 63);
        }
    }
    for (int x = 0; x < 8; x++) active.words[x] &= domain.words[x];
    return active;
}

/* Turns one voxel's channels into the file's axes and units. */
static inline void iovw_convert(const iovw_job *job, const float in[3], float out[3]) {
    const double(*m)[4] = job->lattice->to_file.m;
    if (job->field->kind != IO_VDB_VELOCITY) {
        out[0] = job->field->kind == IO_VDB_DISTANCE ? in[0] * (float)job->lattice->scale : in[0];
        for (int c = 1; c < iovw_channels(job->field); c++) out[c] = in[c];
        return;
    }
    for (int a = 0; a < 3; a++) {
        out[a] = (float)(m[a][0] * (double)in[0] + m[a][1] * (double)in[1] + m[a][2] * (double)in[2]);
    }
}

/* The active values as the file holds them. Returns their size. */
static size_t iovw_pack(const iovw_job *job, iovw_leaf *leaf, const iovw_values *values, uint8_t *bytes) {
    int channels = iovw_channels(job->field);
    size_t size = 0, width = job->field->half ? 2 : 4;
    bool finite = true;
    for (int slot = 0; slot < IOVW_VOXELS; slot++) {
        if (!iovw_is_on(&leaf->active, slot)) continue;
        float in[3] = {0}, out[3] = {0};
        for (int c = 0; c < channels; c++) in[c] = values->of[c][slot];
        iovw_convert(job, in, out);
        for (int c = 0; c < channels; c++, size += width) {
            finite = finite && fabsf(out[c]) <= FLT_MAX;
            iobin_store(bytes + size, width == 2 ? iobin_half_bits(out[c]) : iobin_float_bits(out[c]), 4);
        }
    }
    leaf->not_finite = !finite;
    return size;
}

/* A level set's inactive voxels are plus the background where their bit is set, and minus it elsewhere. */
static void iovw_put_sides(io_bytes *out, const iovw_values *values) {
    iovw_mask outside = {{0}};
    for (int slot = 0; slot < IOVW_VOXELS; slot++) {
        outside.words[slot >> 6] |= (uint64_t)(values->of[0][slot] >= 0) << (slot & 63);
    }
    iovw_put_words(out, outside.words, 8);
}

static void iovw_encode_leaf(void *user, size_t index, int worker) {
    const iovw_job *job = (const iovw_job *)user;
    const io_vdb_field *field = job->field;
    iovw_leaf *leaf = &job->leaves->items[index];
    fx_cells cells = iovw_leaf_cells(job->lattice, leaf->key);
    iovw_values values;
    for (int c = 0; c < iovw_channels(field); c++) iovw_gather(job, field->channel + c, cells, values.of[c]);
    if (!field->near_to) leaf->active = iovw_find_active(job, cells, &values);
    bool level_set = field->kind == IO_VDB_DISTANCE;
    if (iovw_is_empty(&leaf->active)) {
        leaf->inside = level_set && values.of[0][0] < 0;
        return;
    }
    uint8_t bytes[3 * 4 * IOVW_VOXELS];
    size_t size = iovw_pack(job, leaf, &values, bytes);
    io_bytes *out = &job->workers[worker].bytes;
    leaf->worker = worker;
    leaf->at = out->size;
    iobin_put(out, level_set ? IOVW_EITHER_SIDE : IOVW_BACKGROUND, 1);
    if (level_set) iovw_put_sides(out, &values);
    iovw_put_payload(out, job->workers[worker].deflater, bytes, size);
    leaf->size = out->size - leaf->at;
}

/* Keeps the leaves that have values or are inside. False if a worker ran out of memory. */
static bool iovw_encode_leaves(iovw_job *job, const fx_host *host) {
    iovw_leaves *leaves = job->leaves;
    for (int w = 0; w < job->worker_count; w++) job->workers[w].bytes.size = 0;
    fx_parallel_for(host, leaves->count, iovw_encode_leaf, job);
    size_t kept = 0;
    for (size_t i = 0; i < leaves->count; i++) {
        if (leaves->items[i].size || leaves->items[i].inside) leaves->items[kept++] = leaves->items[i];
    }
    leaves->count = kept;
    for (int w = 0; w < job->worker_count; w++) {
        if (job->workers[w].bytes.failed) return false;
    }
    return true;
}

/* ==== Writing a grid ================================================================================== */

typedef struct iovw_census {
    int32_t lo[3], hi[3]; /* inclusive, as the file has them */
    uint64_t voxels;
} iovw_census;

static void iovw_count_leaf(iovw_census *census, const iovw_leaf *leaf) {
    unsigned used[3] = {0};
    for (int row = 0; row < 64; row++) {
        unsigned bits = (unsigned)(leaf->active.words[row / 8] >> 8 * (row % 8) & 255);
        used[0] |= (unsigned)(bits != 0) << row / 8;
        used[1] |= (unsigned)(bits != 0) << row % 8;
        used[2] |= bits;
        for (; bits; bits &= bits - 1) census->voxels++;
    }
    for (int a = 0; a < 3; a++) {
        for (int32_t voxel = 0, origin = iovw_origin(leaf->key, a); voxel < 8; voxel++) {
            if (used[a] >> voxel & 1 && origin + voxel < census->lo[a]) census->lo[a] = origin + voxel;
            if (used[a] >> voxel & 1 && origin + voxel > census->hi[a]) census->hi[a] = origin + voxel;
        }
    }
}

static iovw_census iovw_take_census(const iovw_leaves *leaves) {
    iovw_census census = {{INT32_MAX, INT32_MAX, INT32_MAX}, {INT32_MIN, INT32_MIN, INT32_MIN}, 0};
    for (size_t i = 0; i < leaves->count; i++) iovw_count_leaf(&census, &leaves->items[i]);
    return census;
}

static void iovw_summarise(io_vdb_summary *summary, const iovw_census *census, const fx_affine *transform) {
    for (int corner = 0; corner < 8 && census->voxels; corner++) {
        double index[3];
        for (int a = 0; a < 3; a++) index[a] = corner >> a & 1 ? census->hi[a] + 0.5 : census->lo[a] - 0.5;
        fx_dvec3 p = fx_affine_point(transform, fx_d3(index[0], index[1], index[2]));
        if (corner == 0 && !summary->active_voxels) summary->lo = summary->hi = p;
        summary->lo = fx_d3(fmin(summary->lo.x, p.x), fmin(summary->lo.y, p.y), fmin(summary->lo.z, p.z));
        summary->hi = fx_d3(fmax(summary->hi.x, p.x), fmax(summary->hi.y, p.y), fmax(summary->hi.z, p.z));
    }
    summary->active_voxels += census->voxels;
}

static void iovw_put_text_item(io_bytes *out, const char *name, const char *text) {
    iovw_put_text(out, name);
    iovw_put_text(out, "string");
    iovw_put_text(out, text);
}

static void iovw_put_number_item(io_bytes *out, const char *name, const char *type, uint64_t value,
                                 size_t size) {
    iovw_put_text(out, name);
    iovw_put_text(out, type);
    iobin_put(out, size, 4);
    iobin_put(out, value, size);
}

static void iovw_put_index_item(io_bytes *out, const char *name, const int32_t index[3]) {
    iovw_put_text(out, name);
    iovw_put_text(out, "vec3i");
    iobin_put(out, 12, 4);
    for (int a = 0; a < 3; a++) iobin_put(out, (uint32_t)index[a], 4);
}

static void iovw_put_metadata(io_bytes *out, const io_vdb_field *field, const iovw_census *census) {
    static const char *const classes[] = {"fog volume", "unknown", "level set", "unknown", "unknown"};
    bool vector = iovw_channels(field) == 3;
    iobin_put(out, 7u + vector + (field->key != NULL) + (field->unit != NULL), 4);
    iovw_put_text_item(out, "class", classes[field->kind]);
    iovw_put_index_item(out, "file_bbox_max", census->hi);
    iovw_put_index_item(out, "file_bbox_min", census->lo);
    iovw_put_text_item(out, "file_compression", "zip + active values");
    iovw_put_number_item(out, "file_voxel_count", "int64", census->voxels, 8);
    if (field->key) iovw_put_text_item(out, "fx_key", field->key);
    if (field->unit) iovw_put_text_item(out, "fx_unit", field->unit);
    iovw_put_number_item(out, "is_saved_as_half_float", "bool", field->half, 1);
    iovw_put_text_item(out, "name", field->name);
    if (!vector) return;
    iovw_put_text_item(out, "vector_type",
                       field->kind == IO_VDB_COLOUR ? "invariant" : "contravariant relative");
}

static void iovw_put_transform(io_bytes *out, const fx_affine *transform, bool aligned) {
    iovw_put_text(out, aligned ? "UniformScaleTranslateMap" : "AffineMap");
    if (aligned) {
        double s = transform->m[0][0];
        const double scales[] = {s, s, 1 / s, 1 / (s * s), 1 / (2 * s)};
        for (int a = 0; a < 3; a++) iovw_put_double(out, transform->m[a][3]);
        for (int i = 0; i < 15; i++) iovw_put_double(out, scales[i / 3]);
        return;
    }
    for (int column = 0; column < 4; column++) { /* OpenVDB's vectors are rows */
        for (int row = 0; row < 3; row++) iovw_put_double(out, transform->m[row][column]);
        iovw_put_double(out, column == 3);
    }
}

/* The end of the run of leaves whose keys agree above `shift`. */
static const iovw_leaf *iovw_end_of_node(const iovw_leaf *leaf, const iovw_leaf *end, int shift) {
    uint64_t node = leaf->key >> shift;
    while (leaf < end && leaf->key >> shift == node) leaf++;
    return leaf;
}

/* An upper or a lower node, less its children. It has no active tiles, so its payload is empty. */
static void iovw_put_node(io_bytes *out, const iovw_leaf *leaf, const iovw_leaf *end, bool upper, bool half) {
    enum { MOST_WORDS = (1 << IOVW_UPPER_BITS) / 64 };
    static const uint64_t none[MOST_WORDS] = {0};
    uint64_t children[MOST_WORDS] = {0}, outside[MOST_WORDS];
    size_t words = upper ? MOST_WORDS : (1 << IOVW_LOWER_BITS) / 64;
    memset(outside, 0xff, sizeof outside);
    bool two_sided = false;
    for (; leaf < end; leaf++) {
        size_t slot = (size_t)(leaf->key >> (upper ? IOVW_LOWER_BITS : 0) & (64 * words - 1));
        bool tile = leaf->inside && !upper;
        children[slot / 64] |= (uint64_t)!tile << slot % 64;
        outside[slot / 64] &= ~((uint64_t)tile << slot % 64);
        two_sided = two_sided || tile;
    }
    iovw_put_words(out, children, words);
    iovw_put_words(out, none, words);
    iobin_put(out, two_sided ? IOVW_EITHER_SIDE : IOVW_BACKGROUND, 1);
    if (two_sided) iovw_put_words(out, outside, words);
    if (!half) iobin_put(out, 0, 8); /* an empty payload of halves has not even a size */
}

static void iovw_put_upper_node(io_bytes *out, const iovw_leaf *leaf, const iovw_leaf *end, bool half) {
    for (int a = 0; a < 3; a++) iobin_put(out, (uint32_t)iovw_origin(leaf->key, a) & ~4095u, 4);
    iovw_put_node(out, leaf, end, true, half);
    while (leaf < end) {
        const iovw_leaf *next = iovw_end_of_node(leaf, end, IOVW_LOWER_BITS);
        iovw_put_node(out, leaf, next, false, half);
        for (; leaf < next; leaf++) {
            if (!leaf->inside) iovw_put_words(out, leaf->active.words, 8);
        }
    }
}

static void iovw_put_topology(io_bytes *out, const iovw_job *job) {
    const io_vdb_field *field = job->field;
    float background[3] = {0};
    iovw_convert(job, fx_grid_inspect(field->grid)->background + field->channel, background);
    iobin_put(out, 1, 4); /* buffers a leaf */
    for (int c = 0; c < iovw_channels(field); c++) iobin_put(out, iobin_float_bits(background[c]), 4);
    iobin_put(out, 0, 4); /* tiles of the root */
    size_t count_at = out->size, count = 0;
    iobin_put(out, 0, 4);
    for (size_t done = 0; done < job->leaves->count; count++) {
        const iovw_leaf *leaf = &job->leaves->items[done];
        const iovw_leaf *end =
            iovw_end_of_node(leaf, job->leaves->items + job->leaves->count, IOVW_ROOT_SHIFT);
        iovw_put_upper_node(out, leaf, end, field->half);
        done += (size_t)(end - leaf);
    }
    if (!out->failed) iobin_store(out->data + count_at, count, 4);
}

static void iovw_put_buffers(io_bytes *out, const iovw_job *job) {
    for (size_t i = 0; i < job->leaves->count; i++) {
        const iovw_leaf *leaf = &job->leaves->items[i];
        if (leaf->inside) continue;
        iovw_put_words(out, leaf->active.words, 8);
        io_bytes_append(out, job->workers[leaf->worker].bytes.data + leaf->at, leaf->size);
    }
}

/* Fills in the offsets that stand before a grid: of its start, of its buffers, and of what follows it. */
static void iovw_close_grid(io_bytes *out, size_t start, size_t buffers) {
    const size_t offsets[3] = {start, buffers, out->size};
    for (size_t i = 0; i < 3 && !out->failed; i++)
        iobin_store(out->data + start - 8 * (3 - i), offsets[i], 8);
}

/* A record is a grid without its name, whose offsets count from the record's start. */
static void iovw_put_copy(io_bytes *out, const io_bytes *record) {
    size_t base = out->size, start = 4 + iovw_load(record->data, 4) + 4 + 3 * 8;
    io_bytes_append(out, record->data, record->size);
    iovw_close_grid(out, base + start, base + iovw_load(record->data + start - 2 * 8, 8));
}

/* All that follows its name. */
static void iovw_put_grid(io_bytes *out, const iovw_job *job, io_vdb_summary *summary) {
    const io_vdb_field *field = job->field;
    iovw_census census = iovw_take_census(job->leaves);
    fx_affine transform = iovw_transform(job->lattice, field->grid);
    iovw_summarise(summary, &census, &transform);
    char type[FX_NAME_SIZE];
    snprintf(type, sizeof type, "Tree_%s_5_4_3%s", iovw_channels(field) == 3 ? "vec3s" : "float",
             field->half ? "_HalfFloat" : "");
    iovw_put_text(out, type);
    iovw_put_text(out, ""); /* it is no instance of another */

    io_bytes_extend(out, 3 * 8);
    size_t start = out->size;
    iobin_put(out, IOVW_ZIP | IOVW_ONLY_ACTIVE, 4);
    iovw_put_metadata(out, field, &census);
    iovw_put_transform(out, &transform, job->lattice->aligned);
    iovw_put_topology(out, job);
    size_t buffers = out->size;
    iovw_put_buffers(out, job);
    iovw_close_grid(out, start, buffers);
}

/* ==== Writing a file ================================================================================== */

enum { IOVW_UUID_AT = 21, IOVW_UUID_SIZE = 36 };

static void iovw_put_header(io_bytes *out, size_t grid_count) {
    iobin_put(out, 0x56444220, 8);
    iobin_put(out, 224, 4); /* the format, */
    iobin_put(out, 10, 4);  /* and an OpenVDB that writes it */
    iobin_put(out, 0, 4);
    iobin_put(out, 1, 1); /* grids state their offsets */
    io_bytes_append(out, "00000000-0000-0000-0000-000000000000", IOVW_UUID_SIZE);
    iobin_put(out, 1, 4);
    iovw_put_text_item(out, "creator", "fx");
    iobin_put(out, grid_count, 4);
}

/* OpenVDB takes files with one UUID to be the same, so ours is a hash of the rest. */
static void iovw_stamp(io_bytes *file) {
    uint64_t hash = file->size;
    for (size_t at = 0; at < file->size; at += 8) {
        uint64_t word = 0;
        for (size_t i = 0; i < 8 && at + i < file->size; i++) word |= (uint64_t)file->data[at + i] << 8 * i;
        hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
        hash ^= hash >> 32;
    }
    char uuid[IOVW_UUID_SIZE + 1];
    snprintf(uuid, sizeof uuid, "%08lx-0000-8000-8000-0000%08lx", (unsigned long)(hash >> 32),
             (unsigned long)(hash & 0xffffffffu));
    memcpy(file->data + IOVW_UUID_AT, uuid, IOVW_UUID_SIZE);
}

/* The first of `count` fields with that name that is no copy, or else `count`. */
static size_t iovw_find(const io_vdb_field *fields, size_t count, const char *name) {
    size_t index = 0;
    while (index < count && (fields[index].kind == IO_VDB_COPY || strcmp(fields[index].name, name) != 0))
        index++;
    return index;
}

/* A name that is empty or repeated gets a mark and a number, which readers take off again. */
static void iovw_put_name(io_bytes *out, const io_vdb_field *fields, size_t index) {
    const char *name = fields[index].name;
    size_t namesakes = 0;
    for (size_t i = 0; i < index; i++) namesakes += strcmp(fields[i].name, name) == 0;
    char suffix[32] = "";
    if (namesakes || !name[0]) snprintf(suffix, sizeof suffix, "\x1e%zu", namesakes);
    iobin_put(out, strlen(name) + strlen(suffix), 4);
    io_bytes_append(out, name, strlen(name));
    io_bytes_append(out, suffix, strlen(suffix));
}

static const char *iovw_check_field(const io_vdb_field *fields, size_t index) {
    const io_vdb_field *field = &fields[index];
    bool copy = field->kind == IO_VDB_COPY;
    if (!field->name || !(field->name[0] || copy) || strchr(field->name, 0x1e))
        return "it needs a printable name";
    if (copy) return field->copy && field->copy->size ? NULL : "it needs a record from io_vdb_extract";
    if (iovw_find(fields, index, field->name) < index) return "an earlier one has its name";
    if (!field->grid || (unsigned)field->kind > IO_VDB_COLOUR) return "it needs a grid and a kind";
    const fx_grid_desc *desc = fx_grid_inspect(field->grid);
    if (field->channel < 0 || field->channel > desc->channels - iovw_channels(field)) {
        return "its grid has too few channels";
    }
    if (!(field->threshold >= 0)) return "its threshold must be 0 or more";
    if (field->kind == IO_VDB_DISTANCE && !(desc->background[field->channel] > 0)) {
        return "a distance field's background must be the width of its band";
    }
    if (!field->near_to) return NULL;
    size_t other = iovw_find(fields, index, field->near_to);
    if (other == index) return "near_to names no earlier field";
    if (field->kind == IO_VDB_DISTANCE) return "a distance field cannot be limited by near_to";
    if (field->reach < 0 || field->reach > IO_VDB_REACH_LIMIT) return "its reach must be 0 to 64 cells";
    bool alike = fx_grid_inspect(fields[other].grid)->domain.cell_size == desc->domain.cell_size;
    return alike ? NULL : "near_to names a field of another cell size";
}

static fx_status iovw_check_finite(const char *path, const iovw_job *job, fx_error *error) {
    for (size_t i = 0; i < job->leaves->count; i++) {
        if (!job->leaves->items[i].not_finite) continue;
        fx_cells cells = iovw_leaf_cells(job->lattice, job->leaves->items[i].key);
        return io_fail(error, FX_INVALID, "%s: \"%s\" is not finite near cell (%d, %d, %d)", path,
                       job->field->name, (int)cells.lo[0] + 4, (int)cells.lo[1] + 4, (int)cells.lo[2] + 4);
    }
    return FX_OK;
}

typedef struct iovw_file {
    const char *path;
    const fx_host *host;
    const io_vdb_field *fields;
    iovw_leaves *leaves; /* of each field, kept for those that are near to it */
    iovw_job job;
    io_bytes bytes;
    io_vdb_summary summary;
} iovw_file;

static fx_status iovw_add_field(iovw_file *file, size_t index, fx_error *error) {
    iovw_job *job = &file->job;
    const io_vdb_field *field = job->field = &file->fields[index];
    job->leaves = &file->leaves[index];
    const iovw_leaves *guide =
        field->near_to ? &file->leaves[iovw_find(file->fields, index, field->near_to)] : NULL;
    bool fits = guide ? iovw_dilate(job->leaves, guide, field->reach)
                      : iovw_cover(job->leaves, job->lattice, field->grid);
    fits = fits && iovw_encode_leaves(job, file->host);
    if (fits) iovw_put_grid(&file->bytes, job, &file->summary);
    if (!fits || file->bytes.failed) {
        return io_fail(error, FX_OUT_OF_MEMORY, "%s: no memory to compress \"%s\"", file->path, field->name);
    }
    return iovw_check_finite(file->path, job, error);
}

static fx_status iovw_add_copy(iovw_file *file, const io_vdb_field *field, fx_error *error) {
    iovw_put_copy(&file->bytes, field->copy);
    if (!file->bytes.failed) return FX_OK;
    return io_fail(error, FX_OUT_OF_MEMORY, "%s: no memory to copy \"%s\"", file->path, field->name);
}

static bool iovw_allocate(iovw_file *file, size_t count) {
    int workers = fx_worker_count(file->host);
    file->leaves = (iovw_leaves *)calloc(count + 1, sizeof *file->leaves);
    file->job.workers = (iovw_worker *)calloc((size_t)workers, sizeof *file->job.workers);
    if (!file->leaves || !file->job.workers) return false;
    for (; file->job.worker_count < workers; file->job.worker_count++) {
        file->job.workers[file->job.worker_count].deflater = io_deflater_create();
        if (!file->job.workers[file->job.worker_count].deflater) return false;
    }
    return true;
}

static void iovw_release(iovw_file *file, size_t count) {
    for (int w = 0; w < file->job.worker_count; w++) {
        io_deflater_destroy(file->job.workers[w].deflater);
        io_bytes_free(&file->job.workers[w].bytes);
    }
    for (size_t i = 0; file->leaves && i < count; i++) free(file->leaves[i].items);
    free(file->job.workers);
    free(file->leaves);
    io_bytes_free(&file->bytes);
}

static fx_status iovw_write(iovw_file *file, size_t count, fx_error *error) {
    iovw_put_header(&file->bytes, count);
    if (!iovw_allocate(file, count) || file->bytes.failed) {
        return io_fail(error, FX_OUT_OF_MEMORY, "%s: no memory to compress it", file->path);
    }
    for (size_t i = 0; i < count; i++) {
        const io_vdb_field *field = &file->fields[i];
        iovw_put_name(&file->bytes, file->fields, i);
        fx_status status =
            field->kind == IO_VDB_COPY ? iovw_add_copy(file, field, error) : iovw_add_field(file, i, error);
        if (status != FX_OK) return status;
    }
    iovw_stamp(&file->bytes);
    file->summary.bytes = file->bytes.size;
    return io_write_file(file->path, file->bytes.data, file->bytes.size, error);
}

fx_status io_write_vdb(const char *path, const io_vdb_field *fields, size_t count, const fx_affine *to_file,
                       const fx_host *host, io_vdb_summary *summary, fx_error *error) {
    iovw_lattice lattice;
    if (!iovw_make_lattice(to_file, &lattice)) {
        return io_fail(error, FX_INVALID, "%s: the transform to the file's axes is singular or not finite",
                       path);
    }
    for (size_t i = 0; i < count; i++) {
        const char *problem = iovw_check_field(fields, i), *name = fields[i].name ? fields[i].name : "";
        if (problem) return io_fail(error, FX_INVALID, "%s: field %zu, \"%s\": %s", path, i, name, problem);
    }
    iovw_file file;
    memset(&file, 0, sizeof file);
    file.path = path;
    file.host = host;
    file.fields = fields;
    file.job.lattice = &lattice;
    fx_status status = iovw_write(&file, count, error);
    if (status == FX_OK && summary) *summary = file.summary;
    iovw_release(&file, count);
    return status;
}

#endif /* IO_IMPLEMENTATION */
