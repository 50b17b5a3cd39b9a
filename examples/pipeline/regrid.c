#include "regrid.h"

#define BLOCKS_AT_ONCE 256 /* that threads count, before they are added up in order */

#define EACH_CELL(box)                                                                                       \
    for (int32_t k = (box).lo[2]; k < (box).hi[2]; k++)                                                      \
        for (int32_t j = (box).lo[1]; j < (box).hi[1]; j++)                                                  \
            for (int32_t i = (box).lo[0]; i < (box).hi[0]; i++)

fx_status regrid_create(const fx_domain *domain, int channels, const float *background, const fx_host *host,
                        fx_grid **grid, fx_error *error) {
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = *domain;
    desc.channels = channels;
    desc.host = *host;
    for (int c = 0; background && c < channels; c++) desc.background[c] = background[c];
    return fx_grid_create(&desc, grid, error);
}

size_t regrid_cell_count(fx_cells cells) {
    size_t count = 1;
    for (int a = 0; a < 3; a++) count *= (size_t)(cells.hi[a] - cells.lo[a]);
    return count;
}

fx_bounds regrid_bounds(fx_cells cells, float cell_size) {
    const fx_vec3 lo = fx_v3((float)cells.lo[0], (float)cells.lo[1], (float)cells.lo[2]),
                  hi = fx_v3((float)cells.hi[0], (float)cells.hi[1], (float)cells.hi[2]);
    return fx_bounds_of(fx_v3_scale(lo, cell_size), fx_v3_scale(hi, cell_size));
}

static void count_block(const fx_grid *grid, size_t index, regrid_census *census) {
    const fx_grid_desc *desc = fx_grid_inspect(grid);
    const fx_block block = fx_grid_block(grid, index);
    EACH_CELL(block.cells) {
        const int32_t cell[3] = {i, j, k};
        double squares = 0;
        for (int c = 0; c < desc->channels; c++) {
            double difference = (double)*fx_block_at(&block, c, i, j, k) - (double)desc->background[c];
            census->sum += difference;
            squares += difference * difference;
        }
        if (squares == 0) continue;
        for (int a = 0; a < 3; a++) {
            if (census->cells == 0 || cell[a] < census->bounds.lo[a]) census->bounds.lo[a] = cell[a];
            if (census->cells == 0 || cell[a] >= census->bounds.hi[a]) census->bounds.hi[a] = cell[a] + 1;
        }
        census->cells++;
        census->squares += squares;
        if (squares > census->largest * census->largest) census->largest = sqrt(squares);
    }
}

typedef struct counting {
    const fx_grid *grid;
    size_t first;
    regrid_census blocks[BLOCKS_AT_ONCE];
} counting;

static void count_one(void *user, size_t index, int worker) {
    counting *job = user;
    regrid_census census = {0};
    (void)worker;
    count_block(job->grid, job->first + index, &census);
    job->blocks[index] = census;
}

static void add_census(regrid_census *all, const regrid_census *part) {
    for (int a = 0; a < 3 && part->cells > 0; a++) {
        if (all->cells == 0 || part->bounds.lo[a] < all->bounds.lo[a]) all->bounds.lo[a] = part->bounds.lo[a];
        if (all->cells == 0 || part->bounds.hi[a] > all->bounds.hi[a]) all->bounds.hi[a] = part->bounds.hi[a];
    }
    all->cells += part->cells;
    all->sum += part->sum;
    all->squares += part->squares;
    all->largest = fmax(all->largest, part->largest);
}

regrid_census regrid_count(const fx_grid *grid) {
    regrid_census census = {0};
    counting job = {.grid = grid};
    for (const size_t count = fx_grid_block_count(grid); job.first < count; job.first += BLOCKS_AT_ONCE) {
        const size_t lot = count - job.first < BLOCKS_AT_ONCE ? count - job.first : BLOCKS_AT_ONCE;
        fx_parallel_for(&fx_grid_inspect(grid)->host, lot, count_one, &job);
        for (size_t b = 0; b < lot; b++) add_census(&census, &job.blocks[b]);
    }
    return census;
}

/* Interpolation reaches half a cell past each value. */
static fx_bounds reach_of(fx_cells cells, float cell_size, const fx_affine *transform) {
    const fx_bounds box = regrid_bounds(cells, 1);
    fx_bounds reach = fx_bounds_empty();
    for (int corner = 0; corner < 8; corner++) {
        fx_vec3 p = fx_v3_scale(fx_bounds_corner(fx_bounds_grow(box, 0.5f), corner), cell_size);
        reach = fx_bounds_add(reach, transform ? fx_v3_from(fx_affine_point(transform, fx_d3_from(p))) : p);
    }
    return reach;
}

fx_status regrid_cover(fx_grid *grid, const fx_grid *source, const fx_affine *to_grid, float margin,
                       fx_error *error) {
    fx_status status = FX_OK;
    for (size_t b = 0; b < fx_grid_block_count(source) && status == FX_OK; b++) {
        regrid_census census = {0};
        count_block(source, b, &census);
        if (census.cells == 0) continue;
        fx_bounds box = reach_of(census.bounds, fx_grid_inspect(source)->domain.cell_size, to_grid);
        fx_cells cells = fx_domain_cells(&fx_grid_inspect(grid)->domain, fx_bounds_grow(box, margin));
        status = fx_grid_activate(grid, cells, error);
    }
    return status;
}

typedef struct filling {
    fx_grid *grid;
    regrid_rule *rule;
    const void *user;
} filling;

static void fill_block(void *user, size_t index, int worker) {
    const filling *job = user;
    const fx_grid_desc *desc = fx_grid_inspect(job->grid);
    const fx_block block = fx_grid_block(job->grid, index);
    (void)worker;
    EACH_CELL(block.cells) {
        const int32_t cell[3] = {i, j, k};
        float values[FX_CHANNEL_LIMIT] = {0};
        for (int c = 0; c < desc->channels; c++) values[c] = *fx_block_at(&block, c, i, j, k);
        job->rule(job->user, cell, fx_domain_centre(&desc->domain, i, j, k), values);
        for (int c = 0; c < desc->channels; c++) *fx_block_at(&block, c, i, j, k) = values[c];
    }
}

void regrid_fill(fx_grid *grid, regrid_rule *rule, const void *user) {
    filling job = {grid, rule, user};
    fx_parallel_for(&fx_grid_inspect(grid)->host, fx_grid_block_count(grid), fill_block, &job);
}

fx_domain regrid_domain(const fx_domain *domain, float cell_size) {
    const fx_cells *cells = &domain->cells;
    const fx_vec3 lo = fx_domain_centre(domain, cells->lo[0], cells->lo[1], cells->lo[2]),
                  hi = fx_domain_centre(domain, cells->hi[0] - 1, cells->hi[1] - 1, cells->hi[2] - 1);
    fx_domain made = fx_domain_unbounded(cell_size);
    made.cells = fx_domain_cells(&made, fx_bounds_grow(fx_bounds_of(lo, hi), 0.49f * domain->cell_size));
    made.origin = domain->origin;
    made.walls = domain->walls;
    return made;
}
