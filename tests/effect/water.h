/* What the tests of level sets share. */
#ifndef WATER_H_INCLUDED
#define WATER_H_INCLUDED

#include "liquid.h"

/* Closed, with a corner at the origin. A depth of 0 makes it 2D. */
static inline fx_levelset_desc basin_of(fx_vec3 size, float cell_size) {
    fx_levelset_desc desc = fx_levelset_defaults();
    desc.domain = tank_of(size, cell_size).domain;
    return desc;
}

static inline fx_levelset *level_set_in(const fx_levelset_desc *desc, fx_region region) {
    fx_levelset *liquid;
    CHECK_OK(fx_levelset_create(desc, &liquid, &test_error));
    CHECK_OK(fx_levelset_fill(liquid, &region, &test_error));
    return liquid;
}

static inline fx_levelset_report level_for(fx_levelset *liquid, const fx_scene *scene, int steps, float dt) {
    fx_levelset_report report = {0};
    for (int step = 0; step < steps; step++) {
        CHECK_OK(fx_levelset_step(liquid, scene, dt, &report, &test_error));
        CHECK(!report.iterations_capped && !report.substeps_capped);
    }
    return report;
}

/* m: the y at which a vertical line first leaves the liquid, going up from a point in it. */
static inline float height_above(const fx_grid *surface, fx_vec3 p) {
    const float stride = fx_grid_inspect(surface)->domain.cell_size / 4;
    float below = fx_grid_sample(surface, 0, p), above = below;
    for (int n = 0; n < 4000 && above < 0; n++) {
        below = above;
        p.y += stride;
        above = fx_grid_sample(surface, 0, p);
    }
    return below < 0 ? p.y - stride * above / (above - below) : p.y;
}

typedef struct bulk {
    double volume;     /* m^3 */
    fx_dvec3 momentum; /* m^4/s */
} bulk;

/* Each cell counts by a ramp across the surface. */
static inline bulk bulk_of(const fx_levelset *liquid) {
    const fx_grid *surface = fx_levelset_field(liquid, "surface"),
                  *velocity = fx_levelset_field(liquid, "velocity");
    const fx_domain *domain = &fx_grid_inspect(surface)->domain;
    bulk sum = {0, {0, 0, 0}};
    for (size_t b = 0; b < fx_grid_block_count(surface); b++) {
        const fx_block block = fx_grid_block(surface, b);
        EACH_CELL(block.cells) {
            const double share = pow(domain->cell_size, 3) *
                                 fx_clampf(0.5f - *fx_block_at(&block, 0, i, j, k) / domain->cell_size, 0, 1);
            if (share == 0) continue;
            sum.volume += share;
            sum.momentum = fx_d3_add(
                sum.momentum,
                fx_d3_scale(fx_d3_from(fx_grid_sample_vector(velocity, fx_domain_centre(domain, i, j, k))),
                            share));
        }
    }
    return sum;
}

#endif
