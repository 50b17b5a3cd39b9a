#include "pack.h"

#include "cli.h"
#include "stored.h"
#include <string.h>

/* After the stamp comes each part, after its size. Geometry is the counts of points and triangles, the power of ten
   that is near a cell, a bit for each of these columns that is there, their values, and the triangles' corners. */
static const struct {
    const char *name;
    fx_type type;
    int components;
    fx_mixing mixing;
    bool is_length;
    int digits; /* after the point; of a length, after the cell's first */
} columns[] = {
    {"position", FX_FLOAT32, 3, FX_MIX_BLEND, true, 2},
    {"velocity", FX_FLOAT32, 3, FX_MIX_BLEND, true, 0},
    {"rest", FX_FLOAT32, 3, FX_MIX_LINEAR, true, 1},
    {"normal", FX_FLOAT32, 3, FX_MIX_BLEND, false, 3},
    {"hardness", FX_FLOAT32, 1, FX_MIX_BLEND, false, 2},
    {"cell", FX_INT32, 1, FX_MIX_NEAREST, false, 0},
    {"id", FX_UINT64, 1, FX_MIX_NEAREST, false, 0},
    {"orientation", FX_FLOAT32, 4, FX_MIX_NEAREST, false, 4},
    {"angular_velocity", FX_FLOAT32, 3, FX_MIX_BLEND, false, 3},
    {"foam", FX_FLOAT32, 1, FX_MIX_BLEND, false, 3},
    {"uv", FX_FLOAT32, 2, FX_MIX_LINEAR, false, 5},
    {"radius", FX_FLOAT32, 1, FX_MIX_BLEND, true, 2},
    {"kind", FX_INT32, 1, FX_MIX_NEAREST, false, 0},
    {"piece", FX_INT32, 1, FX_MIX_NEAREST, false, 0},
    {"age", FX_FLOAT32, 1, FX_MIX_BLEND, false, 3},
};

/* Steps are powers of ten, so that the values are short as text too. */
static double steps_in_one(size_t column, int64_t cell_power) {
    return pow(10, columns[column].digits - (columns[column].is_length ? (double)cell_power : 0));
}

/* ==== Writing ========================================================================================= */

#define LONGEST_CODE 10 /* bytes */

/* Seven bits a byte, with the sign in the lowest bit. Differences wrap round. Returns where the code ends. */
static unsigned char *encode(unsigned char *at, uint64_t number) {
    for (number = number << 1 ^ (0 - (number >> 63)); number >= 128; number >>= 7)
        *at++ = (unsigned char)(number | 128);
    *at++ = (unsigned char)number;
    return at;
}

static void put(io_bytes *bytes, uint64_t number) {
    unsigned char coded[LONGEST_CODE];
    io_bytes_append(bytes, coded, (size_t)(encode(coded, number) - coded));
}

static uint64_t whole_value(const fx_column *column, size_t point, int component, double steps) {
    const void *value = fx_column_at(column, point, component);
    if (column->type == FX_UINT64) return *(const uint64_t *)value;
    if (column->type == FX_INT32) return (uint64_t)(int64_t) * (const int32_t *)value;
    return (uint64_t)llrint(*(const float *)value * steps);
}

static void put_column(io_bytes *bytes, const fx_column *column, size_t count, double steps) {
    enum { RUN = 1024 };           /* values that are appended at once */
    const fx_column own = *column; /* a copy, which the bytes that we store cannot alias */
    for (int c = 0; c < own.components; c++) {
        uint64_t before = 0;
        for (size_t first = 0; first < count; first += RUN) {
            unsigned char coded[RUN * LONGEST_CODE], *at = coded;
            for (size_t p = first; p < first + RUN && p < count; p++) {
                const uint64_t value = whole_value(&own, p, c, steps);
                at = encode(at, value - before);
                before = value;
            }
            io_bytes_append(bytes, coded, (size_t)(at - coded));
        }
    }
}

static fx_column corners_of(const fx_mesh *mesh) {
    fx_column corners = fx_column_of("corners", FX_INT32, 3);
    corners.data = mesh->indices;
    return corners;
}

static void put_geometry(io_bytes *bytes, const fx_points *points, const fx_mesh *mesh, float cell_size) {
    const int64_t cell_power = (int64_t)floor(log10((double)cell_size) + 1e-6);
    uint64_t present = 0;
    for (size_t c = 0; c < COUNT_OF(columns); c++) {
        const bool is_wanted = !mesh || columns[c].type != FX_UINT64; /* a vertex is no particle */
        if (is_wanted && fx_points_find(points, columns[c].name)) present |= 1u << c;
    }
    const uint64_t head[] = {fx_points_count(points), mesh ? mesh->triangle_count : 0, (uint64_t)cell_power,
                             present};
    for (size_t i = 0; i < COUNT_OF(head); i++) put(bytes, head[i]);
    for (size_t c = 0; c < COUNT_OF(columns); c++) {
        if (!(present >> c & 1)) continue;
        put_column(bytes, fx_points_find(points, columns[c].name), fx_points_count(points),
                   steps_in_one(c, cell_power));
    }
    if (mesh) {
        const fx_column corners = corners_of(mesh);
        put_column(bytes, &corners, mesh->triangle_count, 1);
    }
}

void pack_put_points(io_bytes *part, const fx_points *points, float cell_size) {
    put_geometry(part, points, NULL, cell_size);
}

void pack_put_mesh(io_bytes *part, const fx_mesh *mesh, float cell_size) {
    put_geometry(part, mesh->vertices, mesh, cell_size);
}

fx_status pack_write(const char *path, io_bytes *parts, size_t count, fx_error *error) {
    io_bytes file = {0};
    io_bytes_append(&file, stored_stamp(STORED_PACK).text, STAMP_SIZE);
    for (io_bytes *part = parts; part < parts + count; part++) {
        put(&file, part->size);
        io_bytes_append(&file, part->data, part->size);
        file.failed |= part->failed;
        io_bytes_free(part);
    }
    fx_status status = file.failed ? io_fail(error, FX_OUT_OF_MEMORY, "%s: no memory for it", path)
                                   : io_write_file(path, file.data, file.size, error);
    io_bytes_free(&file);
    return status;
}

fx_status pack_write_points(const char *path, const fx_points *points, float cell_size, fx_error *error) {
    io_bytes part = {0};
    pack_put_points(&part, points, cell_size);
    return pack_write(path, &part, 1, error);
}

/* ==== Reading ========================================================================================= */

typedef struct reader {
    const char *path;
    io_bytes file;
    size_t at;
    bool damaged;
    size_t point_count, triangle_count;
} reader;

static inline uint64_t get(reader *r) {
    uint64_t number = 0;
    /* Nearly every code has one byte or two, at random, so those are read with no branch between them. */
    const unsigned char *at = r->file.data + r->at;
    if (r->at + 2 <= r->file.size && (at[0] & at[1]) < 128) {
        const uint64_t goes_on = at[0] >> 7;
        number = (at[0] & 127u) | ((uint64_t)at[1] << 7 & (0 - goes_on));
        r->at += 1 + (size_t)goes_on;
        return number >> 1 ^ (0 - (number & 1));
    }
    for (int shift = 0; shift < 64 && r->at < r->file.size; shift += 7) {
        const unsigned char byte = r->file.data[r->at++];
        number |= (uint64_t)(byte & 127) << shift;
        if (byte < 128) return number >> 1 ^ (0 - (number & 1));
    }
    r->damaged = true;
    return 0;
}

static void get_column(reader *r, const fx_column *column, size_t count, double steps) {
    reader in = *r; /* copies, which the values that we store cannot alias */
    const fx_column own = *column;
    for (int c = 0; c < own.components; c++) {
        uint64_t value = 0;
        for (size_t p = 0; p < count; p++) {
            void *place = fx_column_at(&own, p, c);
            value += get(&in);
            if (own.type == FX_UINT64) *(uint64_t *)place = value;
            if (own.type == FX_INT32) *(uint32_t *)place = (uint32_t)value;
            if (own.type == FX_FLOAT32) *(float *)place = (float)((double)(int64_t)value / steps);
        }
    }
    *r = in;
}

static fx_status check(const reader *r, fx_error *error) {
    if (!r->damaged) return FX_OK;
    return io_fail(error, FX_DAMAGED, "%s: it is damaged; delete it", r->path);
}

/* The file then ends where that part does. */
static fx_status open_part(reader *r, size_t part, fx_error *error) {
    fx_status status = io_read_file(r->path, &r->file, error);
    if (status != FX_OK) return status;
    fx_error cause;
    status = stored_check(STORED_PACK, r->file.data, r->file.size, &cause);
    if (status == FX_UNSUPPORTED) return io_fail(error, status, "%s: %s", r->path, cause.text);
    r->damaged = status != FX_OK;
    size_t end = STAMP_SIZE;
    for (size_t i = 0; i <= part && !r->damaged; i++) {
        r->at = end;
        const uint64_t size = get(r);
        r->damaged |= size > r->file.size - r->at;
        end = r->at + (size_t)size;
    }
    if (!r->damaged) r->file.size = end;
    return check(r, error);
}

static fx_status open_geometry(reader *r, size_t part, fx_error *error) {
    fx_status status = open_part(r, part, error);
    if (status != FX_OK) return status;
    r->point_count = (size_t)get(r);
    r->triangle_count = (size_t)get(r);
    if (r->point_count > r->file.size || r->triangle_count > r->file.size) r->damaged = true;
    return check(r, error);
}

fx_status pack_extract(const char *path, size_t part, const char *to, fx_error *error) {
    reader r = {.path = path};
    fx_status status = open_part(&r, part, error);
    if (status == FX_OK) status = io_write_file(to, r.file.data + r.at, r.file.size - r.at, error);
    io_bytes_free(&r.file);
    return status;
}

static fx_status get_columns(reader *r, fx_points *points, fx_error *error) {
    const int64_t cell_power = (int64_t)get(r);
    const uint64_t present = get(r);
    r->damaged |= present >> COUNT_OF(columns) != 0;
    for (size_t c = 0; c < COUNT_OF(columns); c++) {
        if (!(present >> c & 1)) continue;
        fx_column column = fx_column_of(columns[c].name, columns[c].type, columns[c].components);
        column.mixing = columns[c].mixing;
        fx_status status =
            fx_points_find(points, column.name) ? FX_OK : fx_points_add(points, &column, error);
        if (status != FX_OK) return status;
        get_column(r, fx_points_find(points, column.name), r->point_count, steps_in_one(c, cell_power));
    }
    return check(r, error);
}

fx_status pack_read_points(const char *path, fx_points **points, fx_error *error) {
    reader r = {.path = path};
    *points = NULL;
    fx_status status = open_geometry(&r, 0, error);
    if (status == FX_OK) status = fx_points_create(r.point_count, NULL, points, error);
    if (status == FX_OK) status = get_columns(&r, *points, error);
    io_bytes_free(&r.file);
    return status;
}

static fx_status get_triangles(reader *r, fx_mesh *mesh, fx_error *error) {
    const fx_column corners = corners_of(mesh);
    get_column(r, &corners, mesh->triangle_count, 1);
    for (size_t i = 0; i < 3 * mesh->triangle_count; i++)
        r->damaged |= mesh->indices[i] >= mesh->vertex_count;
    return check(r, error);
}

fx_status pack_read_mesh(const char *path, size_t part, fx_mesh **mesh, fx_error *error) {
    reader r = {.path = path};
    *mesh = NULL;
    fx_status status = open_geometry(&r, part, error);
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = r.point_count;
    desc.triangle_count = r.triangle_count;
    if (status == FX_OK) status = fx_mesh_create(&desc, mesh, error);
    if (status == FX_OK) status = get_columns(&r, (*mesh)->vertices, error);
    if (status == FX_OK) status = get_triangles(&r, *mesh, error);
    io_bytes_free(&r.file);
    return status;
}
