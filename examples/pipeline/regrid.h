/* regrid.h - making one sparse grid from others, a cell at a time. */

#ifndef REGRID_H_INCLUDED
#define REGRID_H_INCLUDED

#include "../io/io_base.h"

/* An empty, centred grid. A NULL background is 0. */
fx_status regrid_create(const fx_domain *domain, int channels, const float *background, const fx_host *host,
                        fx_grid **grid, fx_error *error);

/* Stores the cells within `margin` of the values of `source`. `to_grid` takes the source's positions to the
   grid's, and may be NULL. */
fx_status regrid_cover(fx_grid *grid, const fx_grid *source, const fx_affine *to_grid, float margin,
                       fx_error *error);

/* Sets every stored cell, on many threads at once. `values` holds the cell's channels, before and after. */
typedef void regrid_rule(const void *user, const int32_t cell[3], fx_vec3 centre, float *values);
void regrid_fill(fx_grid *grid, regrid_rule *rule, const void *user);

/* Of a box of cells that is not inside out. */
size_t regrid_cell_count(fx_cells cells);
fx_bounds regrid_bounds(fx_cells cells, float cell_size);

/* The same space in cells of another size. */
fx_domain regrid_domain(const fx_domain *domain, float cell_size);
/* Of the cells that differ from the background. */
typedef struct regrid_census {
    double cells;
    double sum;      /* of the difference, over all channels */
    double squares;  /* the sum over all channels of the difference squared; not finite if a value is not */
    double largest;  /* of one cell's squares, the root */
    fx_cells bounds; /* lo == hi if there are none */
} regrid_census;

regrid_census regrid_count(const fx_grid *grid);

#endif
