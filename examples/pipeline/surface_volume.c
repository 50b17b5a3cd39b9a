#include "surface_volume.h"

#include "../../fx_mesh.h"
#include "../io/io_source.h"
#include "../io/io_vdb.h"
#include "pool.h"
#include "regrid.h"
#include <stdlib.h>
#include <string.h>

#define BAND 3       /* cells on each side, as OpenVDB's own level sets have */
#define TAG_REACH 2  /* cells; voxels farther from the mesh look twice as far */
#define WIDE_GAP 500 /* cells of empty space, across which parts of a mesh are measured apart */

static const char level_set_name[] = "surface";

typedef struct volume {
    const fx_host *host;
    fx_domain domain;
    fx_grid *distances;
    io_bytes scratch; /* the floats of one block */
} volume;

bool volume_holds(const fx_column *column) {
    return (column->type == FX_FLOAT32 || column->type == FX_FLOAT64) &&
           (column->components == 1 || column->components == 3) &&
           !surface_is_named(column, level_set_name) && !surface_is_named(column, "vel") &&
           !surface_is_named(column, "Cd");
}

static fx_status no_memory(fx_error *error) {
    return io_fail(error, FX_OUT_OF_MEMORY, "no memory for the level set");
}

/* NULL if there is no memory. */
static float *scratch_for(volume *volume, size_t floats) {
    volume->scratch.size = 0;
    return io_bytes_extend(&volume->scratch, floats * sizeof(float));
}

/* ==== Distances ======================================================================================= */

static fx_status measure(const volume *volume, fx_triangles triangles, fx_grid **field, fx_error *error) {
    fx_bvh_desc solid = fx_bvh_defaults();
    solid.triangles = triangles;
    solid.host = *volume->host;
    fx_sdf_desc sampling = fx_sdf_defaults();
    sampling.cell_size = volume->domain.cell_size;
    sampling.band = BAND;
    sampling.host = *volume->host;
    fx_bvh *bvh = NULL;
    fx_status status = fx_bvh_create(&solid, &bvh, error);
    if (status == FX_OK) status = fx_sdf_create(&sampling, bvh, field, error);
    fx_bvh_destroy(bvh);
    return status;
}

/* A BVH welds vertices within a millionth of its box, so one drop a kilometre away would crumple the rest. Parts
   that lie far apart therefore get one each. */
typedef struct loose_triangle {
    fx_vec3 corners[3];
    float lo, hi; /* along the axis that they are sorted by */
} loose_triangle;

typedef struct island {
    loose_triangle *triangles;
    size_t count;
} island;

static int compare_lows(const void *first, const void *second) {
    const loose_triangle *a = first, *b = second;
    if (a->lo != b->lo) return a->lo < b->lo ? -1 : 1;
    for (int i = 0; i < 9; i++) { /* so that the order does not depend on qsort's */
        const float x = fx_v3_at(a->corners[i / 3], i % 3), y = fx_v3_at(b->corners[i / 3], i % 3);
        if (x != y) return x < y ? -1 : 1;
    }
    return 0;
}

/* Appends the parts between the gaps along an axis, unless there is no gap. */
static bool split_island(island whole, int axis, float gap, io_bytes *islands) {
    for (loose_triangle *t = whole.triangles; t < whole.triangles + whole.count; t++) {
        const fx_vec3 *p = t->corners;
        t->lo = fx_v3_at(fx_v3_min(p[0], fx_v3_min(p[1], p[2])), axis);
        t->hi = fx_v3_at(fx_v3_max(p[0], fx_v3_max(p[1], p[2])), axis);
    }
    qsort(whole.triangles, whole.count, sizeof *whole.triangles, compare_lows);
    island part = {whole.triangles, 0};
    float reached = whole.triangles[0].hi;
    for (loose_triangle *t = whole.triangles; t < whole.triangles + whole.count; t++, part.count++) {
        if (t->lo > reached + gap) {
            io_bytes_append(islands, &part, sizeof part);
            part = (island){t, 0};
        }
        reached = fx_maxf(reached, t->hi);
    }
    if (part.count < whole.count) io_bytes_append(islands, &part, sizeof part);
    return part.count < whole.count;
}

static fx_status add_island(volume *volume, island part, fx_error *error) {
    fx_mesh_desc size = fx_mesh_defaults();
    size.vertex_count = 3 * part.count;
    size.triangle_count = part.count;
    fx_mesh *mesh = NULL;
    fx_grid *field = NULL;
    fx_status status = fx_mesh_create(&size, &mesh, error);
    for (uint32_t v = 0; status == FX_OK && v < size.vertex_count; v++) {
        mesh->positions[v] = part.triangles[v / 3].corners[v % 3];
        mesh->indices[v] = v;
    }
    if (status == FX_OK) status = measure(volume, fx_mesh_triangles(mesh), &field, error);
    for (size_t b = 0; status == FX_OK && b < fx_grid_block_count(field); b++) {
        const fx_cells cells = fx_grid_block(field, b).cells;
        float *values = scratch_for(volume, regrid_cell_count(cells));
        if (values) fx_grid_read(field, 0, cells, values);
        status = values ? fx_grid_write(volume->distances, 0, cells, values, error) : no_memory(error);
    }
    fx_grid_destroy(field);
    fx_mesh_destroy(mesh);
    return status;
}

static fx_status measure_islands(volume *volume, const fx_mesh *mesh, fx_error *error) {
    const island whole = {calloc(mesh->triangle_count, sizeof(loose_triangle)), mesh->triangle_count};
    if (!whole.triangles) return no_memory(error);
    for (size_t v = 0; v < 3 * whole.count; v++)
        whole.triangles[v / 3].corners[v % 3] = mesh->positions[mesh->indices[v]];
    io_bytes islands = {0};
    io_bytes_append(&islands, &whole, sizeof whole);
    fx_status status = FX_OK;
    for (size_t i = 0; i < islands.size / sizeof(island) && status == FX_OK; i++) {
        const island part = ((const island *)(const void *)islands.data)[i];
        bool split = false;
        for (int axis = 0; axis < 3 && !split; axis++)
            split = split_island(part, axis, WIDE_GAP * volume->domain.cell_size, &islands);
        if (!split) status = add_island(volume, part, error);
    }
    if (islands.failed) status = no_memory(error);
    io_bytes_free(&islands);
    free(whole.triangles);
    return status;
}

static fx_status find_distances(volume *volume, const fx_mesh *mesh, fx_error *error) {
    const float cell_size = volume->domain.cell_size, background = BAND * cell_size;
    fx_bounds box = fx_bounds_empty();
    for (size_t v = 0; v < mesh->vertex_count; v++) box = fx_bounds_add(box, mesh->positions[v]);
    if (mesh->triangle_count && fx_v3_distance(box.lo, box.hi) < 20 * WIDE_GAP * cell_size)
        return measure(volume, fx_mesh_triangles(mesh), &volume->distances, error);
    fx_status status =
        regrid_create(&volume->domain, 1, &background, volume->host, &volume->distances, error);
    return status == FX_OK && mesh->triangle_count ? measure_islands(volume, mesh, error) : status;
}

/* ==== Attributes ====================================================================================== */

static bool is_in_band(const volume *volume, float distance) {
    return fabsf(distance) < BAND * volume->domain.cell_size;
}

/* The centres of the band's cells, block by block. */
static fx_status list_band(volume *volume, io_bytes *centres, fx_error *error) {
    for (size_t b = 0; b < fx_grid_block_count(volume->distances); b++) {
        const fx_block block = fx_grid_block(volume->distances, b);
        const fx_cells box = block.cells;
        for (int32_t k = box.lo[2]; k < box.hi[2]; k++) {
            for (int32_t j = box.lo[1]; j < box.hi[1]; j++) {
                for (int32_t i = box.lo[0]; i < box.hi[0]; i++) {
                    const fx_vec3 centre = fx_domain_centre(&volume->domain, i, j, k);
                    if (is_in_band(volume, *fx_block_at(&block, 0, i, j, k)))
                        io_bytes_append(centres, &centre, sizeof centre);
                }
            }
        }
    }
    return centres->failed ? no_memory(error) : FX_OK;
}

/* One component of the band's values, in the order of list_band. */
static fx_status fill_channel(volume *volume, const fx_column *column, int channel, fx_grid *grid,
                              fx_error *error) {
    fx_status status = FX_OK;
    for (size_t b = 0, next = 0; b < fx_grid_block_count(volume->distances) && status == FX_OK; b++) {
        const fx_cells cells = fx_grid_block(volume->distances, b).cells;
        const size_t count = regrid_cell_count(cells), first = next;
        float *values = scratch_for(volume, count);
        if (!values) return no_memory(error);
        fx_grid_read(volume->distances, 0, cells, values);
        for (size_t n = 0; n < count; n++)
            values[n] = is_in_band(volume, values[n]) ? (float)io_column_get(column, next++, channel) : 0;
        if (next > first) status = fx_grid_write(grid, channel, cells, values, error);
    }
    return status;
}

static fx_status make_field(volume *volume, const fx_column *column, io_vdb_field *field, fx_error *error) {
    const bool is_velocity = surface_is_named(column, "velocity"),
               is_colour = surface_is_named(column, "colour");
    fx_grid *grid = NULL;
    fx_status status = regrid_create(&volume->domain, column->components, NULL, volume->host, &grid, error);
    *field = (io_vdb_field){.name = is_velocity                            ? "vel"
                                    : is_colour && column->components == 3 ? "Cd"
                                                                           : column->name,
                            .grid = grid,
                            .kind = column->components == 1 ? IO_VDB_SCALAR
                                    : is_velocity           ? IO_VDB_VELOCITY
                                                            : IO_VDB_COLOUR,
                            .near_to = level_set_name};
    for (int c = 0; c < column->components && status == FX_OK; c++)
        status = fill_channel(volume, column, c, grid, error);
    return status;
}

static fx_status tag_band(volume *volume, const fx_mesh *mesh, io_bytes *centres, fx_points **band,
                          fx_error *error) {
    fx_status status = fx_points_column_count(mesh->vertices) > 1 ? list_band(volume, centres, error) : FX_OK;
    fx_column positions = fx_column_of("position", FX_FLOAT32, 3);
    positions.data = centres->data;
    fx_tag_desc tagging = fx_tag_defaults();
    tagging.reach = TAG_REACH * volume->domain.cell_size;
    tagging.host = *volume->host;
    if (status == FX_OK) status = fx_points_create(centres->size / sizeof(fx_vec3), NULL, band, error);
    if (status == FX_OK) status = fx_points_add(*band, &positions, error);
    return status == FX_OK ? fx_tag_attributes(&tagging, mesh->vertices, *band, NULL, error) : status;
}

fx_status volume_write(const char *path, const fx_mesh *mesh, float cell_size, const fx_affine *to_file,
                       const fx_host *host, fx_error *error) {
    volume volume = {.host = host, .domain = fx_domain_unbounded(cell_size)};
    io_vdb_field *fields = pool_array(fx_points_column_count(mesh->vertices), sizeof *fields);
    io_bytes centres = {0};
    fx_points *band = NULL;
    size_t count = 1;
    fx_status status = find_distances(&volume, mesh, error);
    fields[0] = (io_vdb_field){.name = level_set_name, .grid = volume.distances, .kind = IO_VDB_DISTANCE};
    if (status == FX_OK) status = tag_band(&volume, mesh, &centres, &band, error);
    for (; status == FX_OK && count < fx_points_column_count(band); count++)
        status = make_field(&volume, fx_points_column(band, count), &fields[count], error);
    status = surface_blame(status, path, error);
    if (status == FX_OK) status = io_write_vdb(path, fields, count, to_file, host, NULL, error);
    for (size_t f = 0; f < count; f++) fx_grid_destroy((fx_grid *)fields[f].grid);
    fx_points_destroy(band);
    io_bytes_free(&centres);
    io_bytes_free(&volume.scratch);
    return status;
}
