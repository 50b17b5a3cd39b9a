/* preview_bricks.h - private to the renderer: volumes copied into bricks.

A brick carries a border of its neighbours' cells, so a sample reads one brick. Samples are quadratic
B-splines: unlike trilinear ones they have no creases, so cells do not show even in a close-up. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_BRICKS_IMPLEMENTED)
#define PREVIEW_BRICKS_IMPLEMENTED

#include "preview_math.h"

#define PVI_BRICK 8                /* cells along a side */
#define PVI_PADDED (PVI_BRICK + 2) /* and with the border */
#define PVI_BRICK_VALUES (PVI_PADDED * PVI_PADDED * PVI_PADDED)
#define PVI_HOTTEST 1e4f            /* K above the air */
#define PVI_SKY_NODES 4             /* along a side, from face to face */
#define PVI_BRICK_LIMIT 2000000     /* in one volume: a billion cells */
#define PVI_TABLE_LIMIT 500000000.0 /* bricks in the box round one volume */
#define PVI_THICKEST 4  /* optical depth across a cell; more would only bring out the cells' shape */
#define PVI_CLEAR 2e-4f /* optical depth across a brick that is too little to see */

typedef struct pvi_brick {
    float extinction[PVI_BRICK_VALUES + 1];                   /* 1/m; a quad reads one past the end */
    float sky[PVI_SKY_NODES * PVI_SKY_NODES * PVI_SKY_NODES]; /* the share of sky light that arrives */
} pvi_brick;

/* One more field of a brick. These are kept apart, so that plain smoke does not pay for them. */
typedef struct pvi_layer {
    float values[PVI_BRICK_VALUES + 1];
} pvi_layer;

typedef struct pvi_slot {
    int32_t at[3]; /* bricks from the table's corner */
} pvi_slot;

typedef struct pvi_cloud {
    const preview_volume *volume;
    fx_affine to_cells, to_local; /* cells count from the table's corner */
    float cell;                   /* m: the side of a cube as large as a cell */
    float brick_radius;           /* m, of a ball round a brick */
    float stride;                 /* m: a step through it, along a ray from the camera */
    fx_bounds box; /* m: round the cells that it stores; once it has bricks, round those that are not clear */
    bool burns;
    int32_t first[3]; /* the grid's cell at that corner */
    int size[3];      /* bricks */
    uint32_t *table;  /* a brick's number plus 1, or 0 where the air is clear */
    io_bytes slots;   /* a pvi_slot for each brick */
    pvi_brick *bricks;
    size_t brick_count;
    bool *in_view;   /* for each brick */
    pvi_layer *heat; /* K above the air, one a brick; NULL if nothing glows */
    /* three a brick, or NULL. It is times the extinction, so clear air's does not bleed in. */
    pvi_layer *tint;
} pvi_cloud;

typedef struct pvi_clouds {
    pvi_cloud items[PREVIEW_VOLUME_LIMIT];
    int count;
    fx_bounds bounds;     /* m: round the smoke of those that have bricks */
    float longest_stride; /* m */
} pvi_clouds;

/* ---- Filling the bricks ---- */

static inline uint32_t *pvi_table_entry(const pvi_cloud *cloud, int x, int y, int z) {
    return &cloud->table[((size_t)z * (size_t)cloud->size[1] + (size_t)y) * (size_t)cloud->size[0] +
                         (size_t)x];
}

static const int32_t *pvi_brick_place(const pvi_cloud *cloud, size_t brick) {
    return ((const pvi_slot *)(const void *)cloud->slots.data)[brick].at;
}

static bool pvi_brick_is_clear(const pvi_cloud *cloud, size_t brick) {
    const int32_t *at = pvi_brick_place(cloud, brick);
    return *pvi_table_entry(cloud, at[0], at[1], at[2]) == 0;
}

/* The point that lies `within` a brick, from 0 to 1 along each side. */
static fx_vec3 pvi_brick_point(const pvi_cloud *cloud, size_t brick, fx_vec3 within) {
    fx_vec3 bricks = fx_v3_add(pvi_cell_corner(pvi_brick_place(cloud, brick)), within);
    return pvi_point(&cloud->to_local, fx_v3_scale(bricks, PVI_BRICK));
}

/* Numbers the bricks whose samples can reach a box of the grid's cells. */
static void pvi_claim_bricks(pvi_cloud *cloud, fx_bounds cells) {
    int lo[3], hi[3];
    for (int axis = 0; axis < 3; axis++) {
        lo[axis] = ((int)fx_v3_at(cells.lo, axis) - 1 - cloud->first[axis]) / PVI_BRICK;
        hi[axis] = ((int)fx_v3_at(cells.hi, axis) - cloud->first[axis]) / PVI_BRICK;
    }
    for (int z = lo[2]; z <= hi[2]; z++) {
        for (int y = lo[1]; y <= hi[1]; y++) {
            for (int x = lo[0]; x <= hi[0] && cloud->brick_count <= PVI_BRICK_LIMIT; x++) {
                if (*pvi_table_entry(cloud, x, y, z)) continue;
                pvi_slot slot = {{x, y, z}};
                io_bytes_append(&cloud->slots, &slot, sizeof slot);
                *pvi_table_entry(cloud, x, y, z) = (uint32_t)++cloud->brick_count;
            }
        }
    }
}

/* False if none of it glows. */
static bool pvi_fill_heat(const preview_volume *volume, fx_cells cells, pvi_layer *heat) {
    fx_grid_read(volume->temperature, 0, cells, heat->values);
    int hot = 0;
    for (int i = 0; i < PVI_BRICK_VALUES; i++) {
        heat->values[i] = fx_clampf(heat->values[i], 0, PVI_HOTTEST);
        hot += heat->values[i] > PVI_DARK_HEAT;
    }
    heat->values[PVI_BRICK_VALUES] = 0;
    return hot > 0;
}

static void pvi_fill_tint(const preview_volume *volume, fx_cells cells, const float *extinction,
                          pvi_layer tint[3]) {
    const float *blank = fx_grid_inspect(volume->tint)->background;
    for (int channel = 0; channel < 3; channel++) {
        fx_grid_read(volume->tint, channel, cells, tint[channel].values);
        tint[channel].values[PVI_BRICK_VALUES] = 0;
    }
    for (int i = 0; i < PVI_BRICK_VALUES; i++) {
        fx_vec3 colour = fx_v3(tint[0].values[i], tint[1].values[i], tint[2].values[i]);
        if (colour.x == blank[0] && colour.y == blank[1] && colour.z == blank[2]) colour = volume->colour;
        colour = fx_v3_scale(pvi_saturate(colour), extinction[i]);
        for (int channel = 0; channel < 3; channel++) tint[channel].values[i] = fx_v3_at(colour, channel);
    }
}

static void pvi_fill_brick(void *job, size_t brick, int worker) {
    pvi_cloud *cloud = (pvi_cloud *)job;
    const int32_t *at = pvi_brick_place(cloud, brick);
    (void)worker;
    fx_cells cells;
    for (int axis = 0; axis < 3; axis++) {
        cells.lo[axis] = cloud->first[axis] + at[axis] * PVI_BRICK - 1;
        cells.hi[axis] = cells.lo[axis] + PVI_PADDED;
    }
    float *values = cloud->bricks[brick].extinction;
    fx_grid_read(cloud->volume->density, 0, cells, values);
    float scale = cloud->volume->extinction, opaque = PVI_THICKEST / cloud->cell;
    float faint = PVI_CLEAR / (PVI_BRICK * cloud->cell);
    int seen = 0;
    for (int i = 0; i < PVI_BRICK_VALUES; i++) {
        values[i] = fx_clampf(values[i] * scale, 0, opaque); /* which also turns NaN into 0 */
        seen += values[i] > faint;
    }
    values[PVI_BRICK_VALUES] = 0;
    if (cloud->heat) seen += pvi_fill_heat(cloud->volume, cells, &cloud->heat[brick]);
    if (cloud->tint) pvi_fill_tint(cloud->volume, cells, values, &cloud->tint[3 * brick]);
    if (!seen) *pvi_table_entry(cloud, at[0], at[1], at[2]) = 0;
}

static fx_cells pvi_volume_extent(const preview_volume *volume, bool burns) {
    fx_cells extent = fx_grid_extent(volume->density);
    if (!burns) return extent;
    fx_cells warm = fx_grid_extent(volume->temperature);
    if (extent.lo[0] == extent.hi[0]) return warm;
    for (int axis = 0; axis < 3; axis++) {
        extent.lo[axis] = pvi_min(extent.lo[axis], warm.lo[axis]);
        extent.hi[axis] = pvi_max(extent.hi[axis], warm.hi[axis]);
    }
    return extent;
}

/* Lays the table over the cells, with a brick to spare all round. False if the volume has no thickness. */
static bool pvi_place_cloud(pvi_cloud *cloud, fx_cells extent) {
    for (int axis = 0; axis < 3; axis++) {
        cloud->first[axis] = extent.lo[axis] - PVI_BRICK;
        cloud->size[axis] = (extent.hi[axis] - cloud->first[axis]) / PVI_BRICK + 2;
    }
    double cell = (double)fx_grid_inspect(cloud->volume->density)->domain.cell_size;
    fx_dvec3 corner = fx_d3_scale(fx_d3_from(pvi_cell_corner(cloud->first)), cell);
    fx_affine to_grid = fx_affine_from(corner, fx_quat_identity(), fx_d3(cell, cell, cell));
    cloud->to_local = fx_affine_multiply(&cloud->volume->transform, &to_grid);
    cloud->cell = (float)io_scale_of(&cloud->to_local);
    fx_dvec3 shift = fx_affine_point(&cloud->to_local, fx_d3(1, 1, 1));
    return cloud->cell > 1e-9f && isfinite(shift.x + shift.y + shift.z) &&
           fx_affine_invert(&cloud->to_local, &cloud->to_cells);
}

static void pvi_claim_grid(pvi_cloud *cloud, const fx_grid *grid, float least) {
    for (size_t i = 0; i < fx_grid_block_count(grid) && cloud->brick_count <= PVI_BRICK_LIMIT; i++) {
        fx_block block = fx_grid_block(grid, i);
        fx_bounds filled = pvi_filled_cells(&block, least);
        if (!pvi_is_empty(filled)) pvi_claim_bricks(cloud, filled);
    }
}

static bool pvi_allocate_bricks(pvi_cloud *cloud) {
    size_t count = cloud->brick_count + 1;
    cloud->bricks = (pvi_brick *)malloc(count * sizeof *cloud->bricks);
    cloud->in_view = (bool *)calloc(count, sizeof *cloud->in_view);
    if (cloud->burns) cloud->heat = (pvi_layer *)calloc(count, sizeof *cloud->heat);
    if (cloud->volume->tint) cloud->tint = (pvi_layer *)calloc(3 * count, sizeof *cloud->tint);
    return cloud->bricks && cloud->in_view && (cloud->heat || !cloud->burns) &&
           (cloud->tint || !cloud->volume->tint);
}

static fx_status pvi_build_cloud(pvi_cloud *cloud, const fx_host *host, fx_error *error) {
    const preview_volume *volume = cloud->volume;
    double span = (double)cloud->size[0] * cloud->size[1] * cloud->size[2];
    if (span > PVI_TABLE_LIMIT) {
        return io_fail(error, FX_TOO_LARGE, "its box spans %.3g cells; the limit is %.3g", span * 512,
                       PVI_TABLE_LIMIT * 512);
    }
    cloud->table = (uint32_t *)calloc((size_t)span, sizeof *cloud->table);
    if (!cloud->table) return io_fail(error, FX_OUT_OF_MEMORY, "no memory to draw it");
    pvi_claim_grid(cloud, volume->density, 0);
    if (cloud->burns) pvi_claim_grid(cloud, volume->temperature, PVI_DARK_HEAT);
    if (cloud->brick_count > PVI_BRICK_LIMIT) {
        return io_fail(error, FX_TOO_LARGE, "it fills over %.3g cells", PVI_BRICK_LIMIT * 512.0);
    }
    if (cloud->slots.failed || !pvi_allocate_bricks(cloud)) {
        return io_fail(error, FX_OUT_OF_MEMORY, "no memory to draw it");
    }
    fx_parallel_for(host, cloud->brick_count, pvi_fill_brick, cloud);
    return FX_OK;
}

/* The box round all that is not clear, in a chart's axes. */
static fx_bounds pvi_cloud_bounds(const pvi_cloud *cloud, const pvi_chart *chart) {
    fx_bounds centres = fx_bounds_empty(), around = fx_bounds_empty();
    for (size_t brick = 0; brick < cloud->brick_count; brick++) {
        if (pvi_brick_is_clear(cloud, brick)) continue;
        centres =
            fx_bounds_add(centres, pvi_chart_turn(chart, pvi_brick_point(cloud, brick, pvi_grey(0.5f))));
    }
    fx_bounds brick = fx_bounds_of(pvi_grey(-0.5f * PVI_BRICK), pvi_grey(0.5f * PVI_BRICK));
    for (int i = 0; i < 8; i++) {
        around = fx_bounds_add(
            around, pvi_chart_turn(chart, pvi_vector(&cloud->to_local, fx_bounds_corner(brick, i))));
    }
    return fx_bounds_of(fx_v3_add(centres.lo, around.lo), fx_v3_add(centres.hi, around.hi));
}

/* A grid that goes with the density, and has at least that many channels. */
static fx_status pvi_check_layer(const preview_volume *volume, const fx_grid *grid, const char *name,
                                 int channels, fx_error *error) {
    const fx_grid_desc *desc = fx_grid_inspect(grid);
    float cell_size = fx_grid_inspect(volume->density)->domain.cell_size;
    if (desc->staggered) return io_fail(error, FX_INVALID, "%s is staggered; it must be centred", name);
    if (desc->channels < channels) {
        return io_fail(error, FX_INVALID, "%s needs %d channels; it has %d", name, channels, desc->channels);
    }
    if (fabsf(desc->domain.cell_size - cell_size) > 1e-5f * cell_size) {
        return io_fail(error, FX_INVALID, "%s's cell size is %g; it must be the density's, %g", name,
                       (double)desc->domain.cell_size, (double)cell_size);
    }
    return FX_OK;
}

static fx_status pvi_check_heat(const preview_volume *volume, fx_error *error) {
    if (!(volume->glow >= 0 && volume->glow <= 1e6f)) {
        return io_fail(error, FX_INVALID, "glow is %g; it must be from 0 to 1e6", (double)volume->glow);
    }
    float background = fx_grid_inspect(volume->temperature)->background[0];
    if (background != 0) {
        return io_fail(error, FX_INVALID, "temperature's background is %g; it must be 0", (double)background);
    }
    return pvi_check_layer(volume, volume->temperature, "temperature", 1, error);
}

static fx_status pvi_check_volume(const preview_volume *volume, fx_error *error) {
    if (!(volume->extinction >= 0 && volume->extinction < FX_FAR)) {
        return io_fail(error, FX_INVALID, "extinction is %g; it must be 0 or more",
                       (double)volume->extinction);
    }
    float background = fx_grid_inspect(volume->density)->background[0];
    if (background != 0)
        return io_fail(error, FX_INVALID, "its background is %g; it must be 0", (double)background);
    fx_status status = volume->temperature ? pvi_check_heat(volume, error) : FX_OK;
    return status == FX_OK && volume->tint ? pvi_check_layer(volume, volume->tint, "tint", 3, error) : status;
}

/* Places a cloud, without bricks yet. */
static fx_status pvi_add_cloud(pvi_clouds *clouds, const preview_volume *volume, fx_error *error) {
    fx_status status = pvi_check_volume(volume, error);
    if (status != FX_OK) return status;
    pvi_cloud *cloud = &clouds->items[clouds->count++];
    cloud->volume = volume;
    cloud->burns = !pvi_is_empty(preview_flame_bounds(volume));
    fx_cells extent = pvi_volume_extent(volume, cloud->burns);
    if (!pvi_place_cloud(cloud, extent))
        return io_fail(error, FX_INVALID, "its transform is flat, or not a number");
    fx_vec3 low = pvi_grey(PVI_BRICK),
            size = fx_v3_sub(pvi_cell_corner(extent.hi), pvi_cell_corner(extent.lo));
    fx_bounds cells = fx_bounds_grow(fx_bounds_of(low, fx_v3_add(low, size)), 1);
    fx_bounds brick = fx_bounds_of(pvi_grey(-0.5f * PVI_BRICK), pvi_grey(0.5f * PVI_BRICK));
    cloud->box = fx_bounds_empty();
    for (int i = 0; i < 8; i++) {
        float radius = fx_v3_length(pvi_vector(&cloud->to_local, fx_bounds_corner(brick, i)));
        cloud->brick_radius = fx_maxf(cloud->brick_radius, radius);
        cloud->box = fx_bounds_add(cloud->box, pvi_point(&cloud->to_local, fx_bounds_corner(cells, i)));
    }
    return FX_OK;
}

static fx_status pvi_fill_cloud(pvi_clouds *clouds, pvi_cloud *cloud, const fx_host *host, fx_error *error) {
    fx_status status = pvi_build_cloud(cloud, host, error);
    if (status != FX_OK) return status;
    pvi_chart unturned = pvi_chart_facing(fx_v3(0, 0, 1));
    cloud->box = pvi_cloud_bounds(cloud, &unturned);
    if (pvi_is_empty(cloud->box)) {
        cloud->brick_count = 0;
        return FX_OK;
    }
    if (!pvi_is_in_reach(cloud->box.lo) || !pvi_is_in_reach(cloud->box.hi)) {
        return io_fail(error, FX_INVALID, "it must lie within %g m of the origin", (double)PREVIEW_REACH);
    }
    clouds->bounds = fx_bounds_join(clouds->bounds, cloud->box);
    return FX_OK;
}

static void pvi_free_clouds(pvi_clouds *clouds) {
    for (int i = 0; i < clouds->count; i++) {
        free(clouds->items[i].table);
        free(clouds->items[i].bricks);
        free(clouds->items[i].in_view);
        free(clouds->items[i].heat);
        free(clouds->items[i].tint);
        io_bytes_free(&clouds->items[i].slots);
    }
}

/* ---- Sampling ---- */

static inline void pvi_spline_weights(float t, float weights[3]) {
    weights[0] = 0.5f * (1 - t) * (1 - t);
    weights[2] = 0.5f * t * t;
    weights[1] = 1 - weights[0] - weights[2];
}

static inline pvi_quad pvi_blend_rows(const float *row, const float weights[3]) {
    const pvi_quad zero = {0};
    pvi_quad sum = pvi_quad_madd(zero, pvi_quad_load(row), weights[0]);
    sum = pvi_quad_madd(sum, pvi_quad_load(row + PVI_PADDED), weights[1]);
    return pvi_quad_madd(sum, pvi_quad_load(row + 2 * PVI_PADDED), weights[2]);
}

/* One field of a brick, at a place counted in cells from its corner. */
PVI_HOT float pvi_spline(const float *values, fx_vec3 at) {
    enum { SLICE = PVI_PADDED * PVI_PADDED };
    int i = (int)at.x, j = (int)at.y, k = (int)at.z;
    float by_x[3], by_y[3], by_z[3];
    pvi_spline_weights(at.x - (float)i, by_x);
    pvi_spline_weights(at.y - (float)j, by_y);
    pvi_spline_weights(at.z - (float)k, by_z);
    const float *row = values + k * SLICE + j * PVI_PADDED + i;
    const pvi_quad zero = {0};
    pvi_quad sum = pvi_quad_madd(zero, pvi_blend_rows(row, by_y), by_z[0]);
    sum = pvi_quad_madd(sum, pvi_blend_rows(row + SLICE, by_y), by_z[1]);
    sum = pvi_quad_madd(sum, pvi_blend_rows(row + 2 * SLICE, by_y), by_z[2]);
    return pvi_quad_dot3(sum, by_x);
}

/* 1/m. */
PVI_HOT float pvi_brick_extinction(const pvi_brick *brick, fx_vec3 at) {
    return pvi_spline(brick->extinction, at);
}

/* The smoke's colour at a place where it has that extinction, which is above 0. */
PVI_HOT fx_vec3 pvi_brick_colour(const pvi_cloud *cloud, const pvi_brick *brick, fx_vec3 at,
                                 float extinction) {
    if (!cloud->tint) return pvi_saturate(cloud->volume->colour);
    const pvi_layer *tint = cloud->tint + 3 * (brick - cloud->bricks);
    fx_vec3 sum =
        fx_v3(pvi_spline(tint[0].values, at), pvi_spline(tint[1].values, at), pvi_spline(tint[2].values, at));
    return fx_v3_scale(sum, 1 / extinction);
}

/* Over all of its smoke. */
static fx_vec3 pvi_mean_colour(const pvi_cloud *cloud) {
    fx_dvec3 sum = {0, 0, 0};
    double total = 0;
    for (size_t brick = 0; cloud->tint && brick < cloud->brick_count; brick++) {
        const pvi_layer *tint = cloud->tint + 3 * brick;
        for (int i = 0; i < PVI_BRICK_VALUES; i++) {
            sum = fx_d3_add(sum, fx_d3_from(fx_v3(tint[0].values[i], tint[1].values[i], tint[2].values[i])));
            total += (double)cloud->bricks[brick].extinction[i];
        }
    }
    return total > 0 ? fx_v3_from(fx_d3_scale(sum, 1 / total)) : pvi_saturate(cloud->volume->colour);
}

/* Trilinear interpolation in a cube of values, `row` along each side. */
PVI_HOT float pvi_blend_cube(const float *values, int row, fx_vec3 at) {
    int i = (int)at.x, j = (int)at.y, k = (int)at.z;
    float s = at.x - (float)i, t = at.y - (float)j;
    const float *a = values + (k * row + j) * row + i, *b = a + row * row;
    return fx_lerpf(fx_lerpf(fx_lerpf(a[0], a[1], s), fx_lerpf(a[row], a[row + 1], s), t),
                    fx_lerpf(fx_lerpf(b[0], b[1], s), fx_lerpf(b[row], b[row + 1], s), t), at.z - (float)k);
}

/* At half the cost. It is enough for shadows, which sum many samples. */
PVI_HOT float pvi_rough_extinction(const pvi_brick *brick, fx_vec3 at) {
    return pvi_blend_cube(brick->extinction, PVI_PADDED, fx_v3_add(at, pvi_grey(0.5f)));
}

PVI_HOT float pvi_brick_sky(const pvi_brick *brick, fx_vec3 at) {
    return pvi_blend_cube(brick->sky, PVI_SKY_NODES, fx_v3_scale(at, (PVI_SKY_NODES - 1.001f) / PVI_BRICK));
}

#endif /* PREVIEW_IMPLEMENTATION */
