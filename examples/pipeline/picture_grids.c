/* Turns a file's grids into what the renderer takes: smoke, and a temperature and a tint on the same cells. */
#define _POSIX_C_SOURCE 200809L
#include "../io/io_vdb.h"
#include "picture.h"
#include <string.h>
#include <strings.h>

/* ==== The smoke ======================================================================================= */

bool picture_is_level_set(const io_vdb_grid *grid) {
    return strcmp(grid->grid_class, "level set") == 0;
}

/* A level set is drawn as a solid, and a vector by its length. */
static float density_of(const io_vdb_grid *source, const fx_block *block, int32_t i, int32_t j, int32_t k) {
    float value = *fx_block_at(block, 0, i, j, k);
    if (picture_is_level_set(source)) return fx_clampf(0.5f - 0.75f * value / source->background[0], 0, 1);
    if (source->channels == 1) return fabsf(value - source->background[0]);
    return fx_v3_length(fx_v3(value, *fx_block_at(block, 1, i, j, k), *fx_block_at(block, 2, i, j, k)));
}

enum { RUN = 64 }; /* cells written at a time */

static fx_cells run_from(fx_cells box, int32_t i, int32_t j, int32_t k) {
    fx_cells run = {{i, j, k}, {box.hi[0] < i + RUN ? box.hi[0] : i + RUN, j + 1, k + 1}};
    return run;
}

static fx_status convert_row(const io_vdb_grid *source, const fx_block *block, int32_t j, int32_t k,
                             picture_smoke *made, fx_error *error) {
    fx_status status = FX_OK;
    for (int32_t start = block->cells.lo[0]; start < block->cells.hi[0] && status == FX_OK; start += RUN) {
        fx_cells run = run_from(block->cells, start, j, k);
        float values[RUN];
        double sum = 0;
        for (int32_t i = start; i < run.hi[0]; i++) {
            double density = values[i - start] = fx_clampf(density_of(source, block, i, j, k), 0, FX_FAR);
            sum += density;
            made->squares += density * density;
        }
        made->sum += sum;
        if (sum > 0) status = fx_grid_write(made->grid, 0, run, values, error);
    }
    return status;
}

fx_status picture_make_smoke(const io_vdb_grid *source, const fx_grid *values, picture_smoke *made,
                             fx_error *error) {
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = fx_grid_inspect(values)->domain;
    fx_status status = fx_grid_create(&desc, &made->grid, error);
    for (size_t i = 0; i < fx_grid_block_count(values) && status == FX_OK; i++) {
        fx_block block = fx_grid_block(values, i);
        for (int32_t k = block.cells.lo[2]; k < block.cells.hi[2]; k++) {
            for (int32_t j = block.cells.lo[1]; j < block.cells.hi[1] && status == FX_OK; j++) {
                status = convert_row(source, &block, j, k, made, error);
            }
        }
    }
    return status;
}

/* ==== Grids that go with the smoke ==================================================================== */

/* One of a file's grids, in memory. */
typedef struct layer {
    const io_vdb_grid *source; /* NULL if the file has none */
    fx_grid *values;
    fx_affine to_file;
} layer;

/* `usual` ends with NULL. */
static const io_vdb_grid *find_usual(const io_vdb *vdb, const char *const *usual) {
    for (; *usual; usual++) {
        for (const io_vdb_grid *grid = vdb->grids; grid < vdb->grids + vdb->grid_count; grid++) {
            if (strcasecmp(grid->name, *usual) == 0) return grid;
        }
    }
    return NULL;
}

/* Loads the grid that was named, or else one with a usual name. Only a named one has to be usable. */
static fx_status load_layer(const picture_request *asked, const io_vdb *vdb, const char *named,
                            const char *const *usual, int channels, layer *loaded, fx_error *error) {
    const io_vdb_grid *grid = named ? io_vdb_find(vdb, named) : asked->grid ? NULL : find_usual(vdb, usual);
    if (grid && grid->channels == channels) {
        loaded->source = grid;
        return io_vdb_to_grid(vdb, grid, &asked->scene.host, &loaded->values, &loaded->to_file, error);
    }
    const char *kind = channels == 1 ? "scalar" : "vector";
    if (named) {
        return io_fail(error, FX_INVALID, "%s: it has no %s grid \"%s\"; fx info lists those it has",
                       asked->input, kind, named);
    }
    if (grid) cli_warn("%s: grid \"%s\" holds no %ss, and is ignored", asked->input, grid->name, kind);
    return FX_OK;
}

/* Takes local positions of one grid to those of another. */
static fx_affine map_between(const fx_affine *from_to_file, const fx_affine *other_to_file) {
    fx_affine from_file = fx_affine_identity();
    (void)fx_affine_invert(other_to_file, &from_file); /* a flat one would have made no grid */
    return fx_affine_multiply(&from_file, from_to_file);
}

static int32_t cell_at(float position, float cell_size) {
    return (int32_t)fx_clampf(floorf(position / cell_size), -FX_CELL_LIMIT, FX_CELL_LIMIT - 1);
}

/* Programs often give each grid a transform of its own, so a layer is read again at the smoke's cells. */
typedef struct transfer {
    const fx_grid *from;
    fx_grid *to;
    fx_affine back; /* from `to`'s local positions to `from`'s */
    float kelvin;   /* for each unit, if it is a temperature */
} transfer;

/* A colour is the nearest voxel's, since a blend with the background would darken the smoke's edge. */
static float transferred(const transfer *job, int channel, int32_t i, int32_t j, int32_t k) {
    const fx_grid_desc *from = fx_grid_inspect(job->from);
    fx_vec3 centre = fx_domain_centre(&fx_grid_inspect(job->to)->domain, i, j, k);
    fx_vec3 p = fx_v3_from(fx_affine_point(&job->back, fx_d3_from(centre)));
    if (from->channels == 1) {
        return fx_clampf(job->kelvin * (fx_grid_sample(job->from, 0, p) - from->background[0]), 0, FX_FAR);
    }
    int32_t cell[3];
    for (int axis = 0; axis < 3; axis++) cell[axis] = cell_at(fx_v3_at(p, axis), from->domain.cell_size);
    return fx_grid_get(job->from, channel, cell[0], cell[1], cell[2]);
}

static fx_status transfer_row(const transfer *job, fx_cells box, int32_t j, int32_t k, fx_error *error) {
    const fx_grid_desc *to = fx_grid_inspect(job->to);
    fx_status status = FX_OK;
    for (int32_t start = box.lo[0]; start < box.hi[0]; start += RUN) {
        fx_cells run = run_from(box, start, j, k);
        for (int channel = 0; channel < to->channels && status == FX_OK; channel++) {
            float values[RUN];
            bool blank = true;
            for (int32_t i = start; i < run.hi[0]; i++) {
                values[i - start] = transferred(job, channel, i, j, k);
                blank = blank && values[i - start] == to->background[channel];
            }
            if (!blank) status = fx_grid_write(job->to, channel, run, values, error);
        }
    }
    return status;
}

static fx_status transfer_box(const transfer *job, fx_cells box, fx_error *error) {
    fx_status status = FX_OK;
    for (int32_t k = box.lo[2]; k < box.hi[2] && status == FX_OK; k++) {
        for (int32_t j = box.lo[1]; j < box.hi[1] && status == FX_OK; j++) {
            status = transfer_row(job, box, j, k, error);
        }
    }
    return status;
}

static fx_status add_tint(picture_volume *drawn, const layer *colour, fx_error *error) {
    fx_grid_desc desc = *fx_grid_inspect(drawn->smoke.grid);
    desc.channels = 3;
    memcpy(desc.background, colour->source->background, sizeof colour->source->background);
    fx_status status = fx_grid_create(&desc, &drawn->tint, error);
    const transfer job = {colour->values, drawn->tint, map_between(&drawn->to_file, &colour->to_file), 0};
    for (size_t i = 0; i < fx_grid_block_count(drawn->smoke.grid) && status == FX_OK; i++) {
        status = transfer_box(&job, fx_grid_block(drawn->smoke.grid, i).cells, error);
    }
    cli_note("colouring it by grid \"%s\"", colour->source->name);
    return status;
}

/* ==== Flames ========================================================================================== */

float picture_peak(const fx_grid *grid) {
    float background = fx_grid_inspect(grid)->background[0], peak = 0;
    for (size_t b = 0; b < fx_grid_block_count(grid); b++) {
        fx_block block = fx_grid_block(grid, b);
        for (int32_t k = block.cells.lo[2]; k < block.cells.hi[2]; k++) {
            for (int32_t j = block.cells.lo[1]; j < block.cells.hi[1]; j++) {
                for (int32_t i = block.cells.lo[0]; i < block.cells.hi[0]; i++) {
                    float value = *fx_block_at(&block, 0, i, j, k) - background;
                    if (value > peak && value < FX_FAR) peak = value;
                }
            }
        }
    }
    return peak;
}

/* Only our own files give their temperature's unit. Many programs keep it near 1, where kelvin would be no warmer
   than the air. Such a grid's peak, or 1 if it has died down, is made a bright flame. */
static float kelvin_per_unit(const picture_request *asked, const layer *heat) {
    const float normalised_limit = 20, bright_flame = 2000; /* K above the air */
    float peak = picture_peak(heat->values), kelvin = (float)asked->kelvin;
    const char *reading = "as asked";
    if (isnan(kelvin) && strcmp(heat->source->unit, IO_VDB_KELVIN) == 0) {
        kelvin = 1;
        reading = "as the file states";
    } else if (isnan(kelvin)) {
        bool normalised = peak > 0 && peak <= normalised_limit && heat->source->background[0] < 200;
        kelvin = normalised ? roundf(bright_flame / fx_maxf(peak, 1)) : 1;
        reading = normalised ? "a guess, since it looks normalised; --kelvin sets it"
                             : "a guess, since it looks like kelvin; --kelvin sets it";
    }
    cli_note("grid \"%s\" peaks at %.4g, drawn as %.0f K above the air: %g K a unit (%s)", heat->source->name,
             (double)(peak + heat->source->background[0]), (double)peak * (double)kelvin, (double)kelvin,
             reading);
    return kelvin;
}

/* The cells of job->to whose samples may reach into a block of job->from. */
static fx_cells cells_over(const transfer *job, const fx_affine *forth, size_t block) {
    fx_cells cells = fx_grid_block(job->from, block).cells;
    const fx_domain *from = &fx_grid_inspect(job->from)->domain;
    fx_bounds centres =
        fx_bounds_of(fx_domain_centre(from, cells.lo[0] - 1, cells.lo[1] - 1, cells.lo[2] - 1),
                     fx_domain_centre(from, cells.hi[0], cells.hi[1], cells.hi[2]));
    fx_bounds box = fx_bounds_empty();
    for (int corner = 0; corner < 8; corner++) {
        fx_dvec3 p = fx_affine_point(forth, fx_d3_from(fx_bounds_corner(centres, corner)));
        box = fx_bounds_add(box, fx_v3_from(p));
    }
    float cell_size = fx_grid_inspect(job->to)->domain.cell_size;
    for (int axis = 0; axis < 3; axis++) {
        cells.lo[axis] = cell_at(fx_v3_at(box.lo, axis), cell_size);
        cells.hi[axis] = cell_at(fx_v3_at(box.hi, axis), cell_size) + 1;
    }
    return cells;
}

static double count_of(fx_cells box) {
    return (double)(box.hi[0] - box.lo[0]) * (box.hi[1] - box.lo[1]) * (box.hi[2] - box.lo[2]);
}

static fx_status add_temperature(const picture_request *asked, picture_volume *drawn, const layer *heat,
                                 fx_error *error) {
    fx_status status = fx_grid_create(fx_grid_inspect(drawn->smoke.grid), &drawn->temperature, error);
    if (status != FX_OK) return status;
    const transfer job = {heat->values, drawn->temperature, map_between(&drawn->to_file, &heat->to_file),
                          kelvin_per_unit(asked, heat)};
    const fx_affine forth = map_between(&heat->to_file, &drawn->to_file);
    size_t blocks = fx_grid_block_count(heat->values);
    double cells = 0;
    for (size_t i = 0; i < blocks; i++) cells += count_of(cells_over(&job, &forth, i));
    if (cells > (double)IO_VDB_VOXEL_LIMIT) {
        return io_fail(
            error, FX_TOO_LARGE,
            "%s: grid \"%s\" spans %.3g of \"%s\"'s voxels; the limit is %.3g. --glow 0 leaves it out",
            asked->input, heat->source->name, cells, drawn->source->name, (double)IO_VDB_VOXEL_LIMIT);
    }
    for (size_t i = 0; i < blocks && status == FX_OK; i++) {
        status = transfer_box(&job, cells_over(&job, &forth, i), error);
    }
    return status;
}

fx_status picture_add_layers(const picture_request *asked, const io_vdb *vdb, picture_volume *drawn,
                             fx_error *error) {
    static const char *const heat_names[] = {"temperature", NULL};
    static const char *const colour_names[] = {"cd", "color", "colour", NULL};
    layer heat = {0}, colour = {0};
    fx_status status = FX_OK;
    if (asked->glow > 0) status = load_layer(asked, vdb, asked->temperature, heat_names, 1, &heat, error);
    if (status == FX_OK && heat.source) status = add_temperature(asked, drawn, &heat, error);
    fx_grid_destroy(heat.values);
    if (status == FX_OK && !heat.source && !isnan(asked->kelvin)) {
        cli_warn("%s: --kelvin is ignored, as no temperature is drawn; --temperature names one",
                 asked->input);
    }
    if (status == FX_OK) status = load_layer(asked, vdb, asked->colour, colour_names, 3, &colour, error);
    if (status == FX_OK && colour.source) status = add_tint(drawn, &colour, error);
    fx_grid_destroy(colour.values);
    return status;
}
