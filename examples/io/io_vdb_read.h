/* io_vdb_read.h - reads OpenVDB files of formats 222 to 225 (OpenVDB 1.2 to 13).

It takes scalar and vector grids of floats, doubles, halves and integers; plain, zip or Blosc; with tiles and
instances; under any linear transform. Values become floats. Masks, points and frustums are left out. */

#ifndef IO_VDB_READ_H_INCLUDED
#define IO_VDB_READ_H_INCLUDED

#include "io_binary.h"
#include "io_blosc.h"
#include "io_deflate.h"

#define IO_VDB_GRID_LIMIT 4096      /* grids in a file */
#define IO_VDB_TILE_LIMIT (1 << 24) /* tiles in a file that differ from the background */
/* voxels in a file's leaves, or in a grid with its tiles expanded */
#define IO_VDB_VOXEL_LIMIT ((uint64_t)1 << 30)

typedef struct io_vdb_tree io_vdb_tree;

/* Where a grid's parts begin in its file, in bytes. */
typedef struct io_vdb_layout {
    size_t type, flags, transform, topology, buffers, end;
    size_t owner; /* the grid that holds its tree: itself, unless it is an instance */
} io_vdb_layout;

typedef struct io_vdb_grid {
    char *name;
    char value_type[FX_NAME_SIZE]; /* "float", "vec3s", "int32" ... */
    char grid_class[FX_NAME_SIZE]; /* "fog volume", "level set", "staggered" or "unknown" */
    char key[FX_NAME_SIZE];        /* the metadata "fx_key", or "" */
    char unit[FX_NAME_SIZE];       /* the metadata "fx_unit", or "" */
    bool half;                     /* its values are stored as 16-bit floats */
    io_vdb_layout layout;          /* for io_vdb_extract; `topology` is 0 if the transform is unknown */
    const char *left_out;          /* NULL; or why the grid was not read, and then all below is 0 */
    int channels;                  /* 1 or 3 */
    float background[3];
    fx_affine transform;    /* from a voxel's index to its centre, in the file's axes and units */
    uint64_t active_voxels; /* those of tiles included */
    double active_sum[3];   /* of each channel over them */
    fx_cells bounds;        /* indices: the box round them; lo == hi if there are none */
    io_vdb_tree *tree;      /* the reader's own */
} io_vdb_grid;

typedef struct io_vdb {
    char *path;
    io_vdb_grid *grids; /* in the file's order; names may repeat */
    size_t grid_count;
} io_vdb;

/* With a name in `only`, other grids are skipped where the file allows, which is quicker. `only` and `host`
   (for its threads) may be NULL. After a failure there is nothing to free. */
fx_status io_read_vdb(const char *path, const char *only, const fx_host *host, io_vdb *vdb, fx_error *error);
/* The same from memory. `name` is for messages. */
fx_status io_decode_vdb(const char *name, const void *data, size_t size, const char *only,
                        const fx_host *host, io_vdb *vdb, fx_error *error);
void io_vdb_free(io_vdb *vdb);

/* The first grid of that name that was read, or NULL. */
const io_vdb_grid *io_vdb_find(const io_vdb *vdb, const char *name);

/* Makes a sparse, unbounded fx_grid whose cell (i, j, k) is voxel (i, j, k), with the file's values. Its cell
   size is in file units, and `to_file` takes its local positions to the file's: for cubic voxels along the
   file's axes, as io_write_vdb writes them, that is only a translation. */
fx_status io_vdb_to_grid(const io_vdb *vdb, const io_vdb_grid *source, const fx_host *host, fx_grid **grid,
                         fx_affine *to_file, fx_error *error);
/* That cell size, which is the side of a cube of a voxel's volume, and that transform, without the grid. */
float io_vdb_cell_size(const io_vdb_grid *source);
fx_affine io_vdb_to_file(const io_vdb_grid *source);

/* Makes a record of any grid, even one that was left out, for io_vdb.h to write unchanged as an IO_VDB_COPY. An
   instance gets a tree of its own. `data` is what io_decode_vdb was given. Free the record even after a failure. */
fx_status io_vdb_extract(const io_vdb *vdb, const io_vdb_grid *source, const void *data, io_bytes *record,
                         fx_error *error);

#endif /* IO_VDB_READ_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_VDB_READ_IMPLEMENTED)
#define IO_VDB_READ_IMPLEMENTED

#include <stdlib.h>
#include <string.h>

/* A VDB tree has upper nodes of 32^3 slots, over lower nodes of 16^3, over leaves of 8^3 voxels. In each, z runs
   fastest. A slot with no child is a tile of one value. We keep flat lists of the leaves and the tiles. */

enum { IOVR_VOXELS = 512, IOVR_MOST_SLOTS = 32768, IOVR_UPPER_SIDE = 4096, IOVR_WIDEST_VALUE = 3 * 8 };
enum { IOVR_ZIP = 1, IOVR_ONLY_ACTIVE = 2, IOVR_BLOSC = 4 }; /* a grid's flags */

typedef struct iovr_tile {
    int32_t origin[3], side;
    float value[3];
} iovr_tile;

typedef struct iovr_leaf {
    int32_t origin[3];
    size_t at; /* where its mask and values are in the file */
    double active_sum[3];
    const char *problem;
} iovr_leaf;

struct io_vdb_tree {
    io_bytes tiles;  /* of iovr_tile: those that differ from the background */
    io_bytes leaves; /* of iovr_leaf */
    float *values;   /* by leaf, channel and voxel, with x fastest as fx_grid_write takes them */
    int users;       /* a grid and its instances */
};

static iovr_leaf *iovr_leaves(const io_vdb_tree *tree) {
    return (iovr_leaf *)(void *)tree->leaves.data;
}

static size_t iovr_leaf_count(const io_vdb_tree *tree) {
    return tree->leaves.size / sizeof(iovr_leaf);
}

/* ==== Bytes =========================================================================================== */

/* After the first problem it stays where it is and gives zeros, so callers check only in their loops. */
typedef struct iovr_cursor {
    const uint8_t *data;
    size_t at, size;
    fx_status status;
    const char *problem;
} iovr_cursor;

typedef struct iovr_text {
    const char *start;
    size_t size;
} iovr_text;

static void iovr_fail(iovr_cursor *in, fx_status status, const char *problem) {
    if (in->problem || !problem) return;
    in->status = status;
    in->problem = problem;
}

static const uint8_t *iovr_bytes(iovr_cursor *in, uint64_t size) {
    if (size > in->size - in->at) iovr_fail(in, FX_DAMAGED, "the file is cut short");
    if (in->problem) return NULL;
    in->at += (size_t)size;
    return in->data + in->at - size;
}

static inline uint64_t iovr_load(const uint8_t *at, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) value |= (uint64_t)at[i] << 8 * i;
    return value;
}

static uint64_t iovr_number(iovr_cursor *in, size_t size) {
    const uint8_t *at = iovr_bytes(in, size);
    return at ? iovr_load(at, size) : 0;
}

static iovr_text iovr_string(iovr_cursor *in) {
    size_t size = (size_t)iovr_number(in, 4);
    const char *start = (const char *)iovr_bytes(in, size);
    iovr_text text = {start ? start : "", start ? size : 0};
    return text;
}

static bool iovr_same(iovr_text a, iovr_text b) {
    return a.size == b.size && memcmp(a.start, b.start, a.size) == 0;
}

static bool iovr_is(iovr_text text, const char *word) {
    iovr_text other = {word, strlen(word)};
    return iovr_same(text, other);
}

/* Takes `ending` off the text, if it is there. */
static bool iovr_strip(iovr_text *text, const char *ending) {
    size_t size = strlen(ending);
    bool found = text->size >= size && memcmp(text->start + text->size - size, ending, size) == 0;
    if (found) text->size -= size;
    return found;
}

static void iovr_copy_label(char label[FX_NAME_SIZE], iovr_text text) {
    snprintf(label, FX_NAME_SIZE, "%.*s", (int)(text.size < FX_NAME_SIZE ? text.size : FX_NAME_SIZE),
             text.start);
}

static char *iovr_copy(iovr_cursor *in, iovr_text text) {
    char *copy = (char *)calloc(text.size + 1, 1);
    if (!copy) iovr_fail(in, FX_OUT_OF_MEMORY, "no memory for a name");
    return copy ? (char *)memcpy(copy, text.start, text.size) : NULL;
}

static bool iovr_bit(const uint8_t *mask, size_t slot) {
    return mask[slot >> 3] >> (slot & 7) & 1;
}

static size_t iovr_count_bits(const uint8_t *mask, size_t slots) {
    size_t count = 0;
    for (size_t i = 0; i < slots / 8; i++) {
        for (unsigned bits = mask[i]; bits; bits &= bits - 1) count++;
    }
    return count;
}

/* ==== Values ========================================================================================== */

typedef enum iovr_scalar { IOVR_HALF, IOVR_FLOAT, IOVR_DOUBLE, IOVR_INT32, IOVR_INT64 } iovr_scalar;

/* How one grid's values are stored. */
typedef struct iovr_format {
    iovr_scalar full, packed; /* of single values, and of those in a node's payload */
    size_t channels;
    uint32_t flags;
    double background[3];
} iovr_format;

static size_t iovr_width(iovr_scalar scalar) {
    return scalar == IOVR_HALF ? 2 : scalar == IOVR_FLOAT || scalar == IOVR_INT32 ? 4 : 8;
}

static inline double iovr_float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return (double)value;
}

static inline double iovr_scalar_at(const uint8_t *at, iovr_scalar scalar) {
    if (scalar == IOVR_HALF) return iobin_half_value(at[0] | (uint32_t)at[1] << 8);
    uint32_t low = at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
    if (scalar == IOVR_FLOAT) return iovr_float_of(low);
    if (scalar == IOVR_INT32) return (int32_t)low;
    uint64_t bits = iovr_load(at, 8);
    double value;
    memcpy(&value, &bits, sizeof value);
    return scalar == IOVR_DOUBLE ? value : (double)(int64_t)bits;
}

static void iovr_scalars(iovr_cursor *in, iovr_scalar scalar, size_t count, double *values) {
    const uint8_t *at = iovr_bytes(in, count * iovr_width(scalar));
    for (size_t i = 0; i < count; i++)
        values[i] = at ? iovr_scalar_at(at + i * iovr_width(scalar), scalar) : 0;
}

/* The values of a node, found but not yet unpacked. */
typedef struct iovr_values {
    const uint8_t *active;
    bool all;              /* the payload has inactive values too */
    const uint8_t *choice; /* otherwise this mask, if there is one, picks each from `inactive` */
    double inactive[2][3];
    const uint8_t *payload;
    size_t stored_size, size; /* bytes in the file, and unpacked */
    bool compressed;
    bool blank; /* every slot is inactive and holds the background */
} iovr_values;

/* A code says which inactive values follow, and which are plus or minus the background. */
static void iovr_find_inactive(iovr_cursor *in, const iovr_format *format, size_t slots,
                               iovr_values *values) {
    uint64_t code = iovr_number(in, 1);
    if (code > 6) iovr_fail(in, FX_DAMAGED, "a node's values have an unknown code");
    for (size_t c = 0; c < 3; c++) {
        values->inactive[0][c] = code == 0 ? format->background[c] : -format->background[c];
        values->inactive[1][c] = format->background[c];
    }
    if (code == 2 || code == 4 || code == 5)
        iovr_scalars(in, format->full, format->channels, values->inactive[0]);
    if (code == 5) iovr_scalars(in, format->full, format->channels, values->inactive[1]);
    values->choice = code >= 3 && code <= 5 ? iovr_bytes(in, slots / 8) : NULL;
    values->blank = code == 0;
    values->all = code == 6 || !(format->flags & IOVR_ONLY_ACTIVE);
}

/* Reads a node's active mask and passes its values. False after any problem. */
static bool iovr_find_values(iovr_cursor *in, const iovr_format *format, size_t slots, iovr_values *values) {
    memset(values, 0, sizeof *values);
    values->active = iovr_bytes(in, slots / 8);
    if (!values->active) return false;
    iovr_find_inactive(in, format, slots, values);
    size_t count = values->all ? slots : iovr_count_bits(values->active, slots);
    uint64_t stored = values->size = count * format->channels * iovr_width(format->packed);
    values->blank = values->blank && !count;
    bool absent = !count && format->packed != format->full;
    if (format->flags & (IOVR_ZIP | IOVR_BLOSC) && !absent) {
        stored = iovr_number(in, 8);
        values->compressed = (int64_t)stored > 0;
        if (!values->compressed) stored = 0 - stored;
    }
    if (!values->compressed && stored != values->size)
        iovr_fail(in, FX_DAMAGED, "a node's values have a wrong size");
    values->payload = iovr_bytes(in, stored);
    values->stored_size = (size_t)stored;
    return values->payload != NULL;
}

/* Points `payload` at plain values. `scratch` has twice their size. */
static const char *iovr_unpack(const iovr_format *format, iovr_values *values, uint8_t *scratch) {
    if (!values->compressed) return NULL;
    const uint8_t *stored = values->payload;
    values->payload = scratch;
    return format->flags & IOVR_BLOSC
               ? io_unblosc(stored, values->stored_size, scratch, values->size, scratch + values->size)
               : io_inflate(stored, values->stored_size, scratch, values->size);
}

/* Call it for every slot in order. Returns whether the slot is active. */
static inline bool iovr_next_value(const iovr_format *format, iovr_values *values, size_t slot,
                                   double value[3]) {
    bool active = iovr_bit(values->active, slot);
    if (!active && !values->all) {
        memcpy(value, values->inactive[values->choice && iovr_bit(values->choice, slot)], 3 * sizeof *value);
        return false;
    }
    for (size_t c = 0; c < format->channels; c++, values->payload += iovr_width(format->packed)) {
        value[c] = iovr_scalar_at(values->payload, format->packed);
    }
    return active;
}

/* ==== A tree ========================================================================================== */

typedef struct iovr_reader {
    iovr_cursor in;
    const char *only;
    const fx_host *host;
    bool has_offsets;
    bool needs_all;      /* a wanted grid is an instance of one that was skipped */
    iovr_text *keys;     /* each grid's name as stored, which is unique */
    io_bytes scratch;    /* for the values of an upper or a lower node */
    uint64_t leaf_count; /* in the whole file, as are */
    uint64_t tile_count;
    io_vdb_grid *grid; /* the one being read */
    iovr_format format;
} iovr_reader;

static void iovr_add_active(io_vdb_grid *grid, fx_cells box, uint64_t count) {
    for (int a = 0; a < 3; a++) {
        if (!grid->active_voxels || box.lo[a] < grid->bounds.lo[a]) grid->bounds.lo[a] = box.lo[a];
        if (!grid->active_voxels || box.hi[a] > grid->bounds.hi[a]) grid->bounds.hi[a] = box.hi[a];
    }
    grid->active_voxels += count;
}

static fx_cells iovr_cube(const int32_t origin[3], int32_t side) {
    fx_cells cube = {{origin[0], origin[1], origin[2]},
                     {origin[0] + side, origin[1] + side, origin[2] + side}};
    return cube;
}

static void iovr_add_tile(iovr_reader *reader, const int32_t origin[3], int32_t side, const double value[3],
                          bool active) {
    iovr_tile tile = {{origin[0], origin[1], origin[2]}, side, {0}};
    uint64_t voxels = (uint64_t)side * (uint64_t)side * (uint64_t)side;
    bool differs = false;
    for (size_t c = 0; c < reader->format.channels; c++) {
        tile.value[c] = (float)value[c];
        differs = differs || value[c] != reader->format.background[c];
        if (active) reader->grid->active_sum[c] += value[c] * (double)voxels;
    }
    if (active) iovr_add_active(reader->grid, iovr_cube(origin, side), voxels);
    if (!differs) return;
    if (++reader->tile_count > IO_VDB_TILE_LIMIT)
        iovr_fail(&reader->in, FX_TOO_LARGE, "it has over 2^24 tiles");
    if (!reader->in.problem) io_bytes_append(&reader->grid->tree->tiles, &tile, sizeof tile);
}

static void iovr_add_leaf(iovr_reader *reader, const int32_t origin[3]) {
    iovr_leaf leaf = {{origin[0], origin[1], origin[2]}, 0, {0}, NULL};
    if (++reader->leaf_count > IO_VDB_VOXEL_LIMIT / IOVR_VOXELS) {
        iovr_fail(&reader->in, FX_TOO_LARGE, "it has over 2^30 voxels; crop or resample it");
    }
    if (iovr_bytes(&reader->in, IOVR_VOXELS / 8)) { /* its mask, which comes again with its values */
        io_bytes_append(&reader->grid->tree->leaves, &leaf, sizeof leaf);
    }
}

typedef struct iovr_node {
    int32_t origin[3];
    int bits;          /* log2 of the slots along an axis */
    int32_t slot_side; /* voxels */
} iovr_node;

static void iovr_slot_origin(const iovr_node *node, size_t slot, int32_t origin[3]) {
    for (int a = 0; a < 3; a++) {
        int32_t index = (int32_t)(slot >> node->bits * (2 - a)) & ((1 << node->bits) - 1);
        origin[a] = node->origin[a] + index * node->slot_side;
    }
}

/* Reads an upper or a lower node up to its children. Returns their mask, or NULL after any problem. */
static const uint8_t *iovr_read_tiles(iovr_reader *reader, const iovr_node *node) {
    size_t slots = (size_t)1 << 3 * node->bits;
    const uint8_t *children = iovr_bytes(&reader->in, slots / 8);
    iovr_values values;
    if (!children || !iovr_find_values(&reader->in, &reader->format, slots, &values)) return NULL;
    if (values.blank) return children;
    reader->scratch.size = 0;
    uint8_t *scratch = (uint8_t *)io_bytes_extend(&reader->scratch, 2 * values.size);
    if (scratch) iovr_fail(&reader->in, FX_DAMAGED, iovr_unpack(&reader->format, &values, scratch));
    if (!scratch) iovr_fail(&reader->in, FX_OUT_OF_MEMORY, "no memory for a node's values");
    for (size_t slot = 0; slot < slots && !reader->in.problem; slot++) {
        double value[3] = {0};
        bool active = iovr_next_value(&reader->format, &values, slot, value);
        if (iovr_bit(children, slot)) continue;
        int32_t origin[3];
        iovr_slot_origin(node, slot, origin);
        iovr_add_tile(reader, origin, node->slot_side, value, active);
    }
    return reader->in.problem ? NULL : children;
}

static void iovr_read_lower(iovr_reader *reader, const iovr_node *lower) {
    const uint8_t *children = iovr_read_tiles(reader, lower);
    for (size_t slot = 0; children && slot < (size_t)1 << 3 * lower->bits; slot++) {
        if (!iovr_bit(children, slot)) continue;
        int32_t origin[3];
        iovr_slot_origin(lower, slot, origin);
        iovr_add_leaf(reader, origin);
    }
}

static void iovr_read_upper(iovr_reader *reader, const iovr_node *upper) {
    const uint8_t *children = iovr_read_tiles(reader, upper);
    for (size_t slot = 0; children && slot < IOVR_MOST_SLOTS; slot++) {
        if (!iovr_bit(children, slot)) continue;
        iovr_node lower = {{0}, 4, 8};
        iovr_slot_origin(upper, slot, lower.origin);
        iovr_read_lower(reader, &lower);
    }
}

/* Replaces the origin of the root's previous entry by that of the next, which must come after it. */
static void iovr_next_origin(iovr_cursor *in, bool first, int32_t origin[3]) {
    int order = first;
    for (int a = 0; a < 3; a++) {
        int32_t next = (int32_t)(uint32_t)iovr_number(in, 4);
        if (next % IOVR_UPPER_SIDE || next > INT32_MAX - IOVR_UPPER_SIDE) {
            iovr_fail(in, FX_DAMAGED, "a node's origin is off the lattice");
        }
        if (!order) order = (next > origin[a]) - (next < origin[a]);
        origin[a] = in->problem ? 0 : next;
    }
    if (order <= 0) iovr_fail(in, FX_DAMAGED, "the root's nodes are out of order");
}

static void iovr_read_topology(iovr_reader *reader) {
    iovr_cursor *in = &reader->in;
    iovr_format *format = &reader->format;
    if (iovr_number(in, 4) != 1) iovr_fail(in, FX_DAMAGED, "a leaf must have one buffer");
    iovr_scalars(in, format->full, format->channels, format->background);
    for (size_t c = 0; c < format->channels; c++) reader->grid->background[c] = (float)format->background[c];
    uint64_t tiles = iovr_number(in, 4), children = iovr_number(in, 4);
    iovr_node upper = {{0}, 5, 128};
    for (uint64_t i = 0; i < tiles && !in->problem; i++) {
        double value[3] = {0};
        iovr_next_origin(in, i == 0, upper.origin);
        iovr_scalars(in, format->full, format->channels, value);
        iovr_add_tile(reader, upper.origin, IOVR_UPPER_SIDE, value, iovr_number(in, 1));
    }
    for (uint64_t i = 0; i < children && !in->problem; i++) {
        iovr_next_origin(in, i == 0, upper.origin);
        iovr_read_upper(reader, &upper);
    }
}

static void iovr_count_leaf(io_vdb_grid *grid, const int32_t origin[3], const uint8_t *active) {
    unsigned used[3] = {0};
    for (int row = 0; row < 64; row++) {
        used[0] |= (unsigned)(active[row] != 0) << row / 8;
        used[1] |= (unsigned)(active[row] != 0) << row % 8;
        used[2] |= active[row];
    }
    if (!used[0]) return;
    fx_cells box = iovr_cube(origin, 8);
    for (int a = 0; a < 3; a++) {
        for (unsigned bits = used[a]; !(bits & 1); bits >>= 1) box.lo[a]++;
        for (unsigned bits = used[a]; !(bits & 128); bits <<= 1) box.hi[a]--;
    }
    iovr_add_active(grid, box, iovr_count_bits(active, IOVR_VOXELS));
}

static void iovr_decode_leaf(void *user, size_t index, int worker) {
    (void)worker;
    const iovr_reader *reader = (const iovr_reader *)user;
    const iovr_format format = reader->format;
    iovr_leaf *leaf = &iovr_leaves(reader->grid->tree)[index];
    iovr_cursor in = reader->in;
    in.at = leaf->at;
    iovr_values values;
    uint8_t scratch[2 * IOVR_WIDEST_VALUE * IOVR_VOXELS];
    if (!iovr_find_values(&in, &format, IOVR_VOXELS, &values)) return;
    leaf->problem = iovr_unpack(&format, &values, scratch);
    if (leaf->problem) return;
    float *out = reader->grid->tree->values + index * format.channels * IOVR_VOXELS;
    double value[3] = {0}, sum[3] = {0};
    for (size_t slot = 0; slot < IOVR_VOXELS; slot++) {
        bool active = iovr_next_value(&format, &values, slot, value);
        size_t cell = slot >> 6 | (slot & 56) | (slot & 7) << 6;
        for (size_t c = 0; c < format.channels; c++) {
            out[c * IOVR_VOXELS + cell] = (float)value[c];
            sum[c] += active ? value[c] : 0;
        }
    }
    memcpy(leaf->active_sum, sum, sizeof sum);
}

/* Finds each leaf's values in turn, then unpacks them all in parallel. */
static void iovr_read_leaves(iovr_reader *reader) {
    iovr_cursor *in = &reader->in;
    io_vdb_grid *grid = reader->grid;
    iovr_leaf *leaves = iovr_leaves(grid->tree);
    size_t count = iovr_leaf_count(grid->tree);
    for (size_t i = 0; i < count; i++) {
        iovr_values values;
        leaves[i].at = in->at;
        if (!iovr_find_values(in, &reader->format, IOVR_VOXELS, &values)) return;
        iovr_count_leaf(grid, leaves[i].origin, values.active);
    }
    if (!count) return;
    grid->tree->values = (float *)calloc(count * reader->format.channels, IOVR_VOXELS * sizeof(float));
    if (!grid->tree->values) iovr_fail(in, FX_OUT_OF_MEMORY, "no memory for its voxels");
    if (!in->problem) fx_parallel_for(reader->host, count, iovr_decode_leaf, reader);
    for (size_t i = 0; i < count && !in->problem; i++) {
        for (int c = 0; c < 3; c++) grid->active_sum[c] += leaves[i].active_sum[c];
        if (leaves[i].problem) in->at = leaves[i].at;
        iovr_fail(in, FX_DAMAGED, leaves[i].problem);
    }
}

static void iovr_read_tree(iovr_reader *reader) {
    io_vdb_tree *tree = reader->grid->tree = (io_vdb_tree *)calloc(1, sizeof *tree);
    if (tree) {
        tree->users = 1;
        iovr_read_topology(reader);
        reader->grid->layout.buffers = reader->in.at;
    }
    if (!tree || tree->tiles.failed || tree->leaves.failed) {
        iovr_fail(&reader->in, FX_OUT_OF_MEMORY, "no memory for its tree");
    } else {
        iovr_read_leaves(reader);
    }
}

/* ==== A grid ========================================================================================== */

/* Picks out the items that we use. */
static void iovr_read_metadata(iovr_cursor *in, io_vdb_grid *grid) {
    for (uint64_t count = iovr_number(in, 4); count && !in->problem; count--) {
        iovr_text name = iovr_string(in), type = iovr_string(in), value = iovr_string(in);
        if (iovr_is(name, "class") && iovr_is(type, "string")) iovr_copy_label(grid->grid_class, value);
        if (iovr_is(name, "fx_key") && iovr_is(type, "string")) iovr_copy_label(grid->key, value);
        if (iovr_is(name, "fx_unit") && iovr_is(type, "string")) iovr_copy_label(grid->unit, value);
        if (iovr_is(name, "is_saved_as_half_float") && value.size == 1) grid->half = value.start[0];
    }
}

/* False for a map that is not linear. */
static bool iovr_read_map(iovr_cursor *in, fx_affine *transform) {
    iovr_text map = iovr_string(in);
    bool matrix = iovr_is(map, "AffineMap") || iovr_is(map, "UnitaryMap");
    bool both = iovr_is(map, "UniformScaleTranslateMap") || iovr_is(map, "ScaleTranslateMap");
    bool scales = both || iovr_is(map, "UniformScaleMap") || iovr_is(map, "ScaleMap");
    bool translates = both || iovr_is(map, "TranslationMap");
    double numbers[16];
    *transform = fx_affine_identity();
    if (matrix) {
        iovr_scalars(in, IOVR_DOUBLE, 16, numbers);
        for (int i = 0; i < 12; i++) transform->m[i % 3][i / 3] = numbers[i / 3 * 4 + i % 3];
    }
    if (translates) {
        iovr_scalars(in, IOVR_DOUBLE, 3, numbers);
        for (int a = 0; a < 3; a++) transform->m[a][3] = numbers[a];
    }
    if (scales) {
        iovr_scalars(in, IOVR_DOUBLE, 15, numbers); /* the last twelve follow from the first three */
        for (int a = 0; a < 3; a++) transform->m[a][a] = numbers[a];
    }
    for (int i = 0; i < 12; i++) {
        if (!isfinite(transform->m[i % 3][i / 3])) iovr_fail(in, FX_DAMAGED, "its transform is not finite");
    }
    return matrix || translates || scales;
}

/* Likewise, but it passes a frustum too, which is eight numbers and a linear map, to find the topology. */
static bool iovr_read_transform(iovr_cursor *in, fx_affine *transform, io_vdb_layout *layout) {
    iovr_cursor ahead = *in;
    bool frustum = iovr_is(iovr_string(&ahead), "NonlinearFrustumMap");
    layout->transform = in->at;
    if (frustum) iovr_bytes(in, ahead.at - in->at + 8 * 8);
    bool known = iovr_read_map(in, transform);
    if (known) layout->topology = in->at;
    return known && !frustum;
}

/* Reads a name like Tree_vec3s_5_4_3_HalfFloat. False for a tree that we cannot read. */
static bool iovr_parse_type(iovr_text type, io_vdb_grid *grid, iovr_format *format) {
    static const struct {
        const char *name;
        iovr_scalar scalar;
        size_t channels;
    } known[] = {{"float", IOVR_FLOAT, 1},  {"double", IOVR_DOUBLE, 1}, {"half", IOVR_HALF, 1},
                 {"int32", IOVR_INT32, 1},  {"int64", IOVR_INT64, 1},   {"vec3s", IOVR_FLOAT, 3},
                 {"vec3d", IOVR_DOUBLE, 3}, {"vec3i", IOVR_INT32, 3}};
    grid->half = iovr_strip(&type, "_HalfFloat");
    bool usual = type.size > 11 && memcmp(type.start, "Tree_", 5) == 0 && iovr_strip(&type, "_5_4_3");
    iovr_text value_type = {type.start + (usual ? 5 : 0), type.size - (usual ? 5 : 0)};
    iovr_copy_label(grid->value_type, value_type);
    memset(format, 0, sizeof *format);
    for (size_t i = 0; usual && i < sizeof known / sizeof *known; i++) {
        if (!iovr_is(value_type, known[i].name)) continue;
        format->full = format->packed = known[i].scalar;
        format->channels = known[i].channels;
    }
    return format->channels > 0;
}

static const char iovr_not_wanted[] = "it was not asked for";

/* The earlier grid that holds the tree of the one with this key; or else the one being read. */
static size_t iovr_find_owner(const iovr_reader *reader, const io_vdb *vdb, iovr_text parent_key) {
    for (size_t i = 0; parent_key.size && i + 1 < vdb->grid_count; i++) {
        if (iovr_same(reader->keys[i], parent_key)) return vdb->grids[i].layout.owner;
    }
    return vdb->grid_count - 1;
}

/* Returns NULL, or why the instance is left out. */
static const char *iovr_share_tree(iovr_reader *reader, io_vdb *vdb) {
    io_vdb_grid *grid = reader->grid;
    const io_vdb_grid *parent = &vdb->grids[grid->layout.owner];
    if (parent == grid || strcmp(parent->value_type, grid->value_type) != 0) {
        iovr_fail(&reader->in, FX_DAMAGED, "it is an instance of no earlier grid of its type");
    }
    if (reader->in.problem) return NULL;
    reader->needs_all = reader->needs_all || parent->left_out == iovr_not_wanted;
    if (!parent->tree) return "it is an instance of a grid that was left out";
    memcpy(grid->background, parent->background, sizeof grid->background);
    memcpy(grid->active_sum, parent->active_sum, sizeof grid->active_sum);
    grid->active_voxels = parent->active_voxels;
    grid->bounds = parent->bounds;
    grid->tree = parent->tree;
    grid->tree->users++;
    return NULL;
}

/* Returns NULL, or why the grid is left out. */
static const char *iovr_read_body(iovr_reader *reader, io_vdb *vdb, iovr_text type, iovr_text parent) {
    iovr_cursor *in = &reader->in;
    io_vdb_grid *grid = reader->grid;
    iovr_format *format = &reader->format;
    bool known = iovr_parse_type(type, grid, format);
    format->flags = (uint32_t)iovr_number(in, 4);
    snprintf(grid->grid_class, sizeof grid->grid_class, "unknown");
    iovr_read_metadata(in, grid);
    if (grid->half && (format->full == IOVR_FLOAT || format->full == IOVR_DOUBLE)) format->packed = IOVR_HALF;
    fx_affine transform;
    bool linear = iovr_read_transform(in, &transform, &grid->layout);
    grid->half = grid->half || (known && format->full == IOVR_HALF);
    if (in->problem) return NULL;
    if (!known) return "its values are not numbers or vectors; convert it to a float grid";
    if (reader->only && reader->has_offsets && strcmp(grid->name, reader->only) != 0) return iovr_not_wanted;
    if (!linear) return "its transform is not linear; resample it to a box";
    const char *left_out = NULL;
    if (parent.size) {
        left_out = iovr_share_tree(reader, vdb);
    } else {
        iovr_read_tree(reader);
    }
    if (left_out) return left_out;
    grid->channels = (int)format->channels;
    grid->transform = transform;
    return NULL;
}

static void iovr_read_grid(iovr_reader *reader, io_vdb *vdb) {
    iovr_cursor *in = &reader->in;
    iovr_text name = reader->keys[vdb->grid_count] = iovr_string(in);
    size_t type_at = in->at;
    iovr_text type = iovr_string(in), parent = iovr_string(in);
    const char *suffix = (const char *)memchr(name.start, 0x1e, name.size); /* makes a repeated name unique */
    if (suffix) name.size = (size_t)(suffix - name.start);
    iovr_bytes(in, 8); /* the offset of what comes next */
    uint64_t buffers = iovr_number(in, 8), end = iovr_number(in, 8);
    io_vdb_grid *grid = reader->grid = &vdb->grids[vdb->grid_count++];
    grid->name = iovr_copy(in, name);
    if (in->problem) return;
    const io_vdb_layout layout = {
        type_at, in->at, 0, 0, (size_t)buffers, 0, iovr_find_owner(reader, vdb, parent)};
    grid->layout = layout;
    grid->left_out = iovr_read_body(reader, vdb, type, parent);
    if (!reader->has_offsets) {
        iovr_fail(in, FX_UNSUPPORTED, grid->left_out); /* nothing says where the next one starts */
    } else if (end < in->at) {
        iovr_fail(in, FX_DAMAGED, "it goes on past its stated end");
    } else {
        iovr_bytes(in, end - in->at);
    }
    grid->layout.end = in->at;
}

/* ==== A file ========================================================================================== */

/* Returns the number of grids. */
static size_t iovr_read_header(iovr_reader *reader) {
    iovr_cursor *in = &reader->in;
    if (in->size < 8 || iovr_number(in, 8) != 0x56444220) {
        in->at = 0;
        iovr_fail(in, FX_INVALID, "it is not an OpenVDB file");
    }
    uint64_t version = iovr_number(in, 4);
    if (version < 222 || version > 225) {
        iovr_fail(in, FX_UNSUPPORTED, "its format is not one of 222 to 225; save it with OpenVDB 1.2 to 13");
    }
    iovr_bytes(in, 2 * 4); /* the library's version */
    reader->has_offsets = iovr_number(in, 1);
    iovr_bytes(in, 36); /* a UUID */
    io_vdb_grid unused;
    iovr_read_metadata(in, &unused);
    size_t count = (size_t)iovr_number(in, 4);
    if (count > IO_VDB_GRID_LIMIT) iovr_fail(in, FX_TOO_LARGE, "it has over 4096 grids");
    return in->problem ? 0 : count;
}

static fx_status iovr_read(iovr_reader *reader, const char *name, io_vdb *vdb, fx_error *error) {
    iovr_cursor *in = &reader->in;
    size_t count = iovr_read_header(reader);
    iovr_text path = {name, strlen(name)};
    memset(vdb, 0, sizeof *vdb);
    vdb->path = iovr_copy(in, path);
    vdb->grids = (io_vdb_grid *)calloc(count + 1, sizeof *vdb->grids);
    reader->keys = (iovr_text *)calloc(count + 1, sizeof *reader->keys);
    bool allocated = vdb->grids && reader->keys;
    if (!allocated) iovr_fail(in, FX_OUT_OF_MEMORY, "no memory to read it");
    while (allocated && vdb->grid_count < count && !in->problem) iovr_read_grid(reader, vdb);
    free(reader->keys);
    io_bytes_free(&reader->scratch);
    if (!in->problem) return FX_OK;
    if (reader->grid && reader->grid->name) {
        io_fail(error, in->status, "%s: byte %zu, grid \"%.100s\": %s", name, in->at, reader->grid->name,
                in->problem);
    } else {
        io_fail(error, in->status, "%s: byte %zu: %s", name, in->at, in->problem);
    }
    io_vdb_free(vdb);
    return in->status;
}

fx_status io_decode_vdb(const char *name, const void *data, size_t size, const char *only,
                        const fx_host *host, io_vdb *vdb, fx_error *error) {
    for (;; only = NULL) {
        iovr_reader reader;
        memset(&reader, 0, sizeof reader);
        reader.in.data = (const uint8_t *)data;
        reader.in.size = size;
        reader.only = only;
        reader.host = host;
        fx_status status = iovr_read(&reader, name, vdb, error);
        if (status != FX_OK || !reader.needs_all) return status;
        io_vdb_free(vdb);
    }
}

fx_status io_read_vdb(const char *path, const char *only, const fx_host *host, io_vdb *vdb, fx_error *error) {
    io_bytes bytes;
    memset(vdb, 0, sizeof *vdb);
    fx_status status = io_read_file(path, &bytes, error);
    if (status == FX_OK) status = io_decode_vdb(path, bytes.data, bytes.size, only, host, vdb, error);
    io_bytes_free(&bytes);
    return status;
}

void io_vdb_free(io_vdb *vdb) {
    for (size_t i = 0; i < vdb->grid_count; i++) {
        io_vdb_tree *tree = vdb->grids[i].tree;
        free(vdb->grids[i].name);
        if (!tree || --tree->users > 0) continue;
        io_bytes_free(&tree->tiles);
        io_bytes_free(&tree->leaves);
        free(tree->values);
        free(tree);
    }
    free(vdb->grids);
    free(vdb->path);
    memset(vdb, 0, sizeof *vdb);
}

const io_vdb_grid *io_vdb_find(const io_vdb *vdb, const char *name) {
    for (size_t i = 0; i < vdb->grid_count; i++) {
        if (vdb->grids[i].tree && strcmp(vdb->grids[i].name, name) == 0) return &vdb->grids[i];
    }
    return NULL;
}

/* ==== Making an fx_grid =============================================================================== */

static bool iovr_is_within(const fx_domain *domain, fx_cells cube) {
    bool within = true;
    for (int a = 0; a < 3; a++)
        within = within && cube.lo[a] >= domain->cells.lo[a] && cube.hi[a] <= domain->cells.hi[a];
    return within;
}

static fx_status iovr_check_size(const io_vdb_tree *tree, const fx_domain *domain, fx_error *error) {
    const iovr_tile *tiles = (const iovr_tile *)(const void *)tree->tiles.data;
    double voxels = (double)iovr_leaf_count(tree) * IOVR_VOXELS;
    bool within = true;
    for (size_t i = 0; i < tree->tiles.size / sizeof *tiles; i++) {
        voxels += (double)tiles[i].side * tiles[i].side * tiles[i].side;
        within = within && iovr_is_within(domain, iovr_cube(tiles[i].origin, tiles[i].side));
    }
    for (size_t i = 0; i < iovr_leaf_count(tree); i++) {
        within = within && iovr_is_within(domain, iovr_cube(iovr_leaves(tree)[i].origin, 8));
    }
    if (!within) return io_fail(error, FX_TOO_LARGE, "it has voxels past index +-%d; move it", FX_CELL_LIMIT);
    if (voxels <= (double)IO_VDB_VOXEL_LIMIT) return FX_OK;
    return io_fail(error, FX_TOO_LARGE,
                   "its tiles expand to %.0f voxels; the limit is %.0f, so crop or resample it", voxels,
                   (double)IO_VDB_VOXEL_LIMIT);
}

static fx_status iovr_write_leaf(fx_grid *grid, const int32_t origin[3], const float *values,
                                 fx_error *error) {
    fx_status status = FX_OK;
    for (int c = 0; c < fx_grid_inspect(grid)->channels && status == FX_OK; c++) {
        status = fx_grid_write(grid, c, iovr_cube(origin, 8), values + c * IOVR_VOXELS, error);
    }
    return status;
}

static fx_status iovr_write_tile(fx_grid *grid, const iovr_tile *tile, fx_error *error) {
    float values[3 * IOVR_VOXELS];
    for (int i = 0; i < 3 * IOVR_VOXELS; i++) values[i] = tile->value[i / IOVR_VOXELS];
    fx_status status = FX_OK;
    for (int32_t across = tile->side / 8, i = 0; i < across * across * across && status == FX_OK; i++) {
        const int32_t origin[] = {tile->origin[0] + 8 * (i % across),
                                  tile->origin[1] + 8 * (i / across % across),
                                  tile->origin[2] + 8 * (i / across / across)};
        status = iovr_write_leaf(grid, origin, values, error);
    }
    return status;
}

static fx_status iovr_fill(fx_grid *grid, const io_vdb_grid *source, fx_error *error) {
    const io_vdb_tree *tree = source->tree;
    const iovr_tile *tiles = (const iovr_tile *)(const void *)tree->tiles.data;
    fx_status status = iovr_check_size(tree, &fx_grid_inspect(grid)->domain, error);
    for (size_t i = 0; i < tree->tiles.size / sizeof *tiles && status == FX_OK; i++) {
        status = iovr_write_tile(grid, &tiles[i], error);
    }
    for (size_t i = 0; i < iovr_leaf_count(tree) && status == FX_OK; i++) {
        const float *values = tree->values + i * (size_t)source->channels * IOVR_VOXELS;
        status = iovr_write_leaf(grid, iovr_leaves(tree)[i].origin, values, error);
    }
    return status;
}

float io_vdb_cell_size(const io_vdb_grid *source) {
    return (float)io_scale_of(&source->transform);
}

fx_affine io_vdb_to_file(const io_vdb_grid *source) {
    double cells = 1 / (double)io_vdb_cell_size(source);
    fx_affine to_index =
        fx_affine_from(fx_d3(-0.5, -0.5, -0.5), fx_quat_identity(), fx_d3(cells, cells, cells));
    return fx_affine_multiply(&source->transform, &to_index);
}

static fx_status iovr_convert(const io_vdb_grid *source, const fx_host *host, fx_grid **grid,
                              fx_affine *to_file, fx_error *error) {
    if (!source->tree) return io_fail(error, FX_UNSUPPORTED, "%s", source->left_out);
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = fx_domain_unbounded(io_vdb_cell_size(source));
    desc.channels = source->channels;
    desc.staggered = source->channels == 3 && strcmp(source->grid_class, "staggered") == 0;
    memcpy(desc.background, source->background, sizeof source->background);
    if (host) desc.host = *host;
    fx_status status = fx_grid_create(&desc, grid, error);
    if (status != FX_OK) return status;
    *to_file = io_vdb_to_file(source);
    return iovr_fill(*grid, source, error);
}

fx_status io_vdb_to_grid(const io_vdb *vdb, const io_vdb_grid *source, const fx_host *host, fx_grid **grid,
                         fx_affine *to_file, fx_error *error) {
    fx_error cause = {FX_OK, ""};
    *grid = NULL;
    fx_status status = iovr_convert(source, host, grid, to_file, &cause);
    if (status == FX_OK) return FX_OK;
    fx_grid_destroy(*grid);
    *grid = NULL;
    return io_fail(error, status, "%s: grid \"%.100s\": %s", vdb->path, source->name, cause.text);
}

/* ==== Copying a grid ================================================================================== */

static void iovr_store(io_bytes *out, size_t at, uint64_t value, size_t size) {
    for (size_t i = 0; i < size && !out->failed; i++) out->data[at + i] = (uint8_t)(value >> 8 * i);
}

/* Appends those items of a grid's metadata that say how its tree is stored, or else the others, and counts them.
   OpenVDB would trust "file_delayed_load" to seek with, so that is never copied. */
static size_t iovr_copy_items(const uint8_t *data, const io_vdb_layout *layout, bool of_tree, io_bytes *out) {
    iovr_cursor in = {data, layout->flags + 4, layout->transform, FX_OK, NULL};
    size_t copied = 0;
    for (uint64_t count = iovr_number(&in, 4); count && !in.problem; count--) {
        size_t start = in.at;
        iovr_text name = iovr_string(&in);
        iovr_string(&in);
        iovr_string(&in);
        if (iovr_is(name, "file_delayed_load") || iovr_is(name, "is_saved_as_half_float") != of_tree)
            continue;
        io_bytes_append(out, data + start, in.at - start);
        copied++;
    }
    return copied;
}

/* A grid as a file holds it after its name, with the offset of its buffers counted from the record's start. */
static void iovr_make_record(const uint8_t *data, const io_vdb_layout *own, const io_vdb_layout *owner,
                             io_bytes *out) {
    static const uint8_t zeros[4 + 3 * 8] = {0}; /* no parent, and three offsets */
    io_bytes_append(out, data + owner->type, 4 + (size_t)iovr_load(data + owner->type, 4));
    io_bytes_append(out, zeros, sizeof zeros);
    size_t start = out->size;
    io_bytes_append(out, data + owner->flags, 4 + 4); /* with a count of items, which is mended below */
    size_t items = iovr_copy_items(data, own, false, out);
    items += iovr_copy_items(data, owner, true, out);
    iovr_store(out, start + 4, items, 4);
    io_bytes_append(out, data + own->transform, own->topology - own->transform);
    iovr_store(out, start - 2 * 8, out->size + owner->buffers - owner->topology, 8);
    io_bytes_append(out, data + owner->topology, owner->end - owner->topology);
}

fx_status io_vdb_extract(const io_vdb *vdb, const io_vdb_grid *source, const void *data, io_bytes *record,
                         fx_error *error) {
    const io_vdb_layout *own = &source->layout, *owner = &vdb->grids[own->owner].layout;
    memset(record, 0, sizeof *record);
    if (!own->topology || !owner->topology || owner->buffers < owner->topology ||
        owner->buffers > owner->end) {
        return io_fail(error, FX_UNSUPPORTED,
                       "%s: grid \"%.100s\": its transform is unknown, or its offsets are wrong", vdb->path,
                       source->name);
    }
    iovr_make_record((const uint8_t *)data, own, owner, record);
    if (!record->failed) return FX_OK;
    return io_fail(error, FX_OUT_OF_MEMORY, "%s: no memory to copy grid \"%.100s\"", vdb->path, source->name);
}

#endif /* IO_IMPLEMENTATION */
