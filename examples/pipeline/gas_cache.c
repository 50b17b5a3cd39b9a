#include "gas_cache.h"

#include "../io/io_vdb.h"
#include "../io/io_vdb_read.h"
#include "regrid.h"

#define HALF_LIMIT 65504 /* the largest 16-bit float */
#define FASTEST_GAS 300  /* m/s, outside a time-lapse */

/* ==== Writing ========================================================================================= */

static void set_figures(const io_vdb_summary *summary, double mass, double *figures) {
    const double extent[] = {summary->lo.x, summary->lo.y, summary->lo.z,
                             summary->hi.x, summary->hi.y, summary->hi.z};
    for (size_t i = 0; i < COUNT_OF(extent); i++) figures[FIGURE_EXTENT + i] = extent[i];
    figures[GAS_MASS] = mass;
    figures[GAS_ACTIVE_VOXELS] = (double)summary->active_voxels;
    figures[GAS_BYTES] = (double)summary->bytes;
}

static float cell_size_of(const fx_grid *grid) {
    return fx_grid_inspect(grid)->domain.cell_size;
}

/* Going by FASTEST_GAS too keeps the choice the same through a sequence. */
static bool fits_in_halves(const assets *assets, const fx_grid *velocity) {
    const float *wind = fx_grid_inspect(velocity)->background;
    const double fastest = regrid_count(velocity).largest + fx_v3_length(fx_v3(wind[0], wind[1], wind[2]));
    return fmax(fastest, FASTEST_GAS) / assets->metres_per_unit < HALF_LIMIT;
}

static fx_status write_grids(const gas_element *gas, const fx_grid *const *grids, const fx_affine *to_input,
                             const char *path, double *figures, fx_error *error) {
    const assets *assets = &gas->world->assets;
    const shot_output *keys = gas->world->shot->output;
    const float cell_size = cell_size_of(grids[GAS_DENSITY]);
    io_vdb_field fields[GAS_GRIDS] = {
        [GAS_DENSITY] = {.kind = IO_VDB_FOG, .threshold = (float)keys->cutoff, .half = keys->half},
        [GAS_VELOCITY] = {.kind = IO_VDB_VELOCITY,
                          .half = keys->half && fits_in_halves(assets, grids[GAS_VELOCITY]),
                          /* A sweetened frame keeps its source's, which is coarser and trimmed already. */
                          .near_to = cell_size_of(grids[GAS_VELOCITY]) == cell_size
                                         ? gas_grids[GAS_DENSITY].name
                                         : NULL,
                          .reach = (int)keys->velocity_reach},
        [GAS_TEMPERATURE] = {.kind = IO_VDB_SCALAR, .half = keys->half, .unit = IO_VDB_KELVIN},
        [GAS_FUEL] = {.kind = IO_VDB_SCALAR, .half = keys->half},
    };
    for (size_t g = 0; g < gas->element.field_count; g++) {
        fields[g].name = gas_grids[g].name;
        fields[g].grid = grids[g];
    }
    io_vdb_summary summary;
    fx_status status =
        io_write_vdb(path, fields, gas->element.field_count, to_input, &gas->world->host, &summary, error);
    if (status == FX_OK)
        set_figures(&summary, regrid_count(grids[GAS_DENSITY]).sum * pow(cell_size, 3), figures);
    return status;
}

fx_status gas_cache_write(const gas_element *gas, const fx_grid *const *grids, const char *path,
                          double *figures, fx_error *error) {
    const fx_affine to_input = assets_local_to_input(&gas->world->assets);
    return write_grids(gas, grids, &to_input, path, figures, error);
}

fx_status gas_cache_write_posed(const gas_element *gas, const fx_grid *const *grids, fx_pose pose,
                                const char *path, double *figures, fx_error *error) {
    const fx_affine from_local = assets_local_to_input(&gas->world->assets),
                    to_local = fx_affine_from(fx_d3_from(pose.position), pose.rotation, fx_d3(1, 1, 1)),
                    to_input = fx_affine_multiply(&from_local, &to_local);
    return write_grids(gas, grids, &to_input, path, figures, error);
}

/* ==== Whether a file fits ============================================================================= */

/* A cell's index along axis a is sign[a] times a voxel's along axis[a], plus shift[a]. */
typedef struct lattice {
    int axis[3];
    int32_t sign[3], shift[3];
} lattice;

/* False unless the voxels' centres are those of cells. */
static bool match_lattice(const gas_element *gas, const io_vdb_grid *grid, lattice *found) {
    const fx_affine to_local = assets_input_to_local(&gas->world->assets);
    const fx_affine map = fx_affine_multiply(&to_local, &grid->transform);
    *found = (lattice){0};
    for (int a = 0; a < 3; a++) {
        const double cell_size = gas->domain.cell_size, shift = map.m[a][3] / cell_size - 0.5;
        int axes = 0;
        for (int b = 0; b < 3; b++) {
            const double step = map.m[a][b] / cell_size;
            if (fabs(step) < 1e-6) continue;
            if (!(fabs(fabs(step) - 1) < 1e-6)) return false;
            found->axis[a] = b;
            found->sign[a] = step < 0 ? -1 : 1;
            axes++;
        }
        if (axes != 1 || !(fabs(shift) < FX_CELL_LIMIT) || fabs(shift - round(shift)) > 0.01) return false;
        found->shift[a] = (int32_t)round(shift);
    }
    return found->axis[0] != found->axis[1] && found->axis[1] != found->axis[2] &&
           found->axis[0] != found->axis[2];
}

static int32_t cell_of(const lattice *lattice, int axis, int32_t voxel) {
    const double cell = (double)lattice->sign[axis] * voxel + lattice->shift[axis];
    return (int32_t)fmin(fmax(cell, -2 * FX_CELL_LIMIT), 2 * FX_CELL_LIMIT);
}

static fx_cells cells_of(const lattice *lattice, fx_cells voxels) {
    fx_cells cells = voxels;
    for (int a = 0; a < 3; a++) {
        const int32_t first = cell_of(lattice, a, voxels.lo[lattice->axis[a]]),
                      last = cell_of(lattice, a, voxels.hi[lattice->axis[a]] - 1);
        cells.lo[a] = first < last ? first : last;
        cells.hi[a] = (first < last ? last : first) + 1;
    }
    return cells;
}

static bool lies_within(fx_cells cells, fx_cells domain) {
    for (int a = 0; a < 3; a++) {
        if (cells.lo[a] < domain.lo[a] || cells.hi[a] > domain.hi[a]) return false;
    }
    return true;
}

static fx_status check_grid(const gas_element *gas, const io_vdb *vdb, size_t which, lattice *found,
                            fx_error *error) {
    const io_usd_field *field = &gas_grids[which];
    const io_vdb_grid *grid = io_vdb_find(vdb, field->name);
    if (!grid || grid->channels != (field->vector ? 3 : 1)) {
        return io_fail(error, FX_INVALID, "%s: it has no %s grid \"%s\", which this shot's gas has",
                       vdb->path, field->vector ? "vector" : "scalar", field->name);
    }
    const double voxel = io_vdb_cell_size(grid) * gas->world->assets.metres_per_unit,
                 cell = gas->domain.cell_size;
    if (!(fabs(voxel / cell - 1) < 1e-6)) {
        return io_fail(
            error, FX_INVALID,
            "%s: grid \"%s\" has voxels of %.6g m, but gas.cell_size and shot.quality give cells of %.6g m",
            vdb->path, field->name, voxel, cell);
    }
    const char *fault = NULL;
    if (!match_lattice(gas, grid, found)) {
        fault = "lies between this shot's cells; it had another origin, ground or up axis";
    } else if (!field->vector && grid->background[0] != 0) {
        fault = "has a background that is not 0";
    } else if (!field->vector && grid->active_voxels &&
               !lies_within(cells_of(found, grid->bounds), gas->domain.cells)) {
        fault = "reaches past this shot's ground, or past gas.domain_min and domain_max";
    }
    return fault ? io_fail(error, FX_INVALID, "%s: grid \"%s\" %s", vdb->path, field->name, fault) : FX_OK;
}

static fx_status check_grids(const gas_element *gas, const io_vdb *vdb, fx_error *error) {
    lattice unused;
    fx_status status = FX_OK;
    for (size_t g = 0; g < gas->element.field_count && status == FX_OK; g++)
        status = check_grid(gas, vdb, g, &unused, error);
    return status;
}

fx_status gas_cache_check(const gas_element *gas, const char *path, fx_error *error) {
    io_vdb vdb;
    fx_status status = io_read_vdb(path, NULL, &gas->world->host, &vdb, error);
    if (status != FX_OK) return status;
    status = check_grids(gas, &vdb, error);
    io_vdb_free(&vdb);
    return status;
}

/* ==== Copying ========================================================================================= */

/* The grids have been checked, so their axes are the file's. */
static void measure(const gas_element *gas, const io_vdb *vdb, size_t bytes, double *figures) {
    io_vdb_summary summary = {.bytes = bytes};
    for (size_t g = 0; g < gas->element.field_count; g++) {
        const io_vdb_grid *grid = io_vdb_find(vdb, gas_grids[g].name);
        for (int end = 0; end < 2 && grid->active_voxels; end++) {
            const int32_t *index = end ? grid->bounds.hi : grid->bounds.lo;
            const fx_dvec3 p =
                fx_affine_point(&grid->transform, fx_d3(index[0] - 0.5, index[1] - 0.5, index[2] - 0.5));
            if (!summary.active_voxels && !end) summary.lo = summary.hi = p;
            summary.lo = fx_d3(fmin(summary.lo.x, p.x), fmin(summary.lo.y, p.y), fmin(summary.lo.z, p.z));
            summary.hi = fx_d3(fmax(summary.hi.x, p.x), fmax(summary.hi.y, p.y), fmax(summary.hi.z, p.z));
        }
        summary.active_voxels += grid->active_voxels;
    }
    set_figures(&summary,
                io_vdb_find(vdb, gas_grids[GAS_DENSITY].name)->active_sum[0] * pow(gas->domain.cell_size, 3),
                figures);
}

fx_status gas_cache_copy(const gas_element *gas, const char *from, const char *to, double *figures,
                         fx_error *error) {
    io_bytes bytes = {0};
    io_vdb vdb;
    fx_status status = io_read_file(from, &bytes, error);
    if (status == FX_OK)
        status = io_decode_vdb(from, bytes.data, bytes.size, NULL, &gas->world->host, &vdb, error);
    if (status == FX_OK) {
        status = check_grids(gas, &vdb, error);
        if (status == FX_OK) measure(gas, &vdb, bytes.size, figures);
        io_vdb_free(&vdb);
    }
    if (status == FX_OK) status = io_write_file(to, bytes.data, bytes.size, error);
    io_bytes_free(&bytes);
    return status;
}

/* ==== Reading ========================================================================================= */

/* From a file's voxels to the gas's cells. */
typedef struct transfer {
    lattice lattice;
    int channel[3]; /* of the file, for each of the gas's */
    double units
        [3]; /* of the file, to one of the gas's; dividing by them gives back the floats that were written */
    io_bytes box; /* scratch */
} transfer;

static void choose_channels(const assets *assets, bool is_velocity, transfer *job) {
    const fx_affine to_input = assets_local_to_input(assets);
    job->units[0] = 1;
    for (int c = 0; c < 3 && is_velocity; c++) {
        while (to_input.m[job->channel[c]][c] == 0) job->channel[c]++;
        job->units[c] = to_input.m[job->channel[c]][c];
    }
}

static void gather(const transfer *job, const fx_block *block, int channel, fx_cells cells, float *values) {
    const lattice *lattice = &job->lattice;
    int32_t cell[3], voxel[3] = {0};
    for (cell[2] = cells.lo[2]; cell[2] < cells.hi[2]; cell[2]++) {
        for (cell[1] = cells.lo[1]; cell[1] < cells.hi[1]; cell[1]++) {
            for (cell[0] = cells.lo[0]; cell[0] < cells.hi[0]; cell[0]++) {
                for (int a = 0; a < 3; a++)
                    voxel[lattice->axis[a]] = lattice->sign[a] * (cell[a] - lattice->shift[a]);
                *values++ = (float)(*fx_block_at(block, job->channel[channel], voxel[0], voxel[1], voxel[2]) /
                                    job->units[channel]);
            }
        }
    }
}

static fx_status transfer_block(transfer *job, const fx_block *block, fx_grid *grid, fx_error *error) {
    const fx_cells cells = cells_of(&job->lattice, block->cells);

    job->box.size = 0;
    float *values = io_bytes_extend(&job->box, regrid_cell_count(cells) * sizeof *values);
    if (!values) return io_fail(error, FX_OUT_OF_MEMORY, "no memory to read a cache");
    fx_status status = FX_OK;
    for (int c = 0; c < fx_grid_inspect(grid)->channels && status == FX_OK; c++) {
        gather(job, block, c, cells, values);
        status = fx_grid_write(grid, c, cells, values, error);
    }
    return status;
}

static fx_status read_grid(const gas_element *gas, const io_vdb *vdb, size_t which, fx_grid **grid,
                           fx_error *error) {
    const fx_host *host = &gas->world->host;
    transfer job = {0};
    fx_status status = check_grid(gas, vdb, which, &job.lattice, error);
    if (status != FX_OK) return status;
    const io_vdb_grid *source = io_vdb_find(vdb, gas_grids[which].name);
    choose_channels(&gas->world->assets, which == GAS_VELOCITY, &job);
    float background[3] = {0};
    for (int c = 0; c < source->channels; c++)
        background[c] = (float)(source->background[job.channel[c]] / job.units[c]);
    fx_grid *voxels = NULL;
    fx_affine unused;
    status = io_vdb_to_grid(vdb, source, host, &voxels, &unused, error);
    if (status == FX_OK)
        status = regrid_create(&gas->domain, source->channels, background, host, grid, error);
    for (size_t b = 0; status == FX_OK && b < fx_grid_block_count(voxels); b++) {
        const fx_block block = fx_grid_block(voxels, b);
        status = transfer_block(&job, &block, *grid, error);
    }
    fx_grid_destroy(voxels);
    io_bytes_free(&job.box);
    return status;
}

fx_status gas_cache_read_source(const element *element, int number, gas_frame *frame, fx_error *error) {
    const gas_element *source = (const gas_element *)element->source;
    const world *world = source->world;
    gas_frame_free(frame);
    io_vdb vdb;
    fx_status status =
        io_read_vdb(element->source_files[number - world->start], NULL, &world->host, &vdb, error);
    if (status != FX_OK) return status;
    for (size_t g = 0; g < GAS_GRIDS && status == FX_OK; g++) {
        status = g < source->element.field_count
                     ? read_grid(source, &vdb, g, &frame->grids[g], error)
                     : regrid_create(&source->domain, 1, NULL, &world->host, &frame->grids[g], error);
    }
    io_vdb_free(&vdb);
    return status;
}

void gas_frame_free(gas_frame *frame) {
    for (size_t g = 0; g < GAS_GRIDS; g++) fx_grid_destroy(frame->grids[g]);
    *frame = (gas_frame){0};
}

/* ==== Drawing ========================================================================================= */

/* As it lies in the file, so a cache that is locked is drawn whatever has become of the shot's cells. A grid that
   the file lacks is left NULL. */
static fx_status read_voxels(const world *world, const char *path, size_t which, fx_grid **grid,
                             fx_affine *to_input, fx_error *error) {
    io_vdb vdb;
    fx_status status = io_read_vdb(path, gas_grids[which].name, &world->host, &vdb, error);
    if (status != FX_OK) return status;
    const io_vdb_grid *source = io_vdb_find(&vdb, gas_grids[which].name);
    if (source) status = io_vdb_to_grid(&vdb, source, &world->host, grid, to_input, error);
    io_vdb_free(&vdb);
    return status;
}

fx_status gas_cache_look(const element *element, const char *path, element_look *look, fx_error *error) {
    const world *world = ((const gas_element *)element)->world;
    const shot_preview *keys = world->shot->preview;
    fx_affine to_input = fx_affine_identity(), same, to_local = assets_input_to_local(&world->assets);
    fx_status status = read_voxels(world, path, GAS_DENSITY, &look->grids[0], &to_input, error);
    if (status == FX_OK && !look->grids[0])
        return io_fail(error, FX_DAMAGED, "%s: it has no grid called density", path);
    if (status == FX_OK && element->field_count > GAS_TEMPERATURE && keys->glow > 0)
        status = read_voxels(world, path, GAS_TEMPERATURE, &look->grids[1], &same, error);
    look->volume = preview_volume_of(look->grids[0]);
    look->volume.transform = fx_affine_multiply(&to_local, &to_input);
    look->volume.colour = fx_v3_from(keys->colour.values[0]);
    look->volume.extinction = (float)keys->extinction;
    look->volume.temperature = look->grids[1];
    look->volume.glow = (float)keys->glow;
    return status;
}
