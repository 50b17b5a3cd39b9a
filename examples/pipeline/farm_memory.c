/* Guesses a part's peak memory. A job that asks for too little is killed, so the guesses are high: docs/farm.md sets
   them beside measured peaks. */
#include "farm.h"

#include "../../fx_cluster.h"

#define MARGIN 1.5              /* over a recorded peak */
#define SLACK (64 * MEGABYTE)   /* for buffers; estimates are also multiples of it */
#define STAGE (512 * MEGABYTE)  /* at a quality of 1: for a close-up or a pit of mud, or for pictures */
#define WHOLE (1536 * MEGABYTE) /* likewise, for a shot without clusters */
#define SOLVER_BYTES 128        /* for each cell of a gas solver */
#define PICTURE_BYTES 12        /* and of a volume that is drawn */
#define HALO 16                 /* cells that whole tiles round the dust add to each dimension */
#define CAR_EMITTERS 0.3        /* m: their height. Lower ones mean a model, whose dust goes less far. */
#define AIR_CELL 0.4            /* m: a little finer than a car's by default */

static double scale_of(const fx_cluster *cluster) {
    return fmin(1, (double)(cluster->box.hi.y - cluster->box.lo.y) / CAR_EMITTERS);
}

/* As if dust filled the box round its emitters, and spread from there as the root of the time. */
static double cells_of(const fx_cluster *cluster, double cell_size, double frame_rate) {
    if (cluster->end <= cluster->start) return 0;
    const double seconds = (double)(cluster->end - cluster->start) / frame_rate;
    const double spread = scale_of(cluster) * (1 + sqrt(seconds));
    const fx_vec3 size = fx_v3_sub(cluster->box.hi, cluster->box.lo);
    const double x = (double)size.x + 2 * spread, z = (double)size.z + 2 * spread;
    const double y = scale_of(cluster) + spread;
    return (x / cell_size + HALO) * (y / cell_size + HALO) * (z / cell_size + HALO);
}

static double air_cells(const shot *shot, const run_outline *outline) {
    double cells = 0;
    for (size_t i = 0; i < outline->cluster_count; i++) {
        const fx_cluster *each = outline->clusters[i].cluster;
        const double usual = fmax(AIR_CELL * scale_of(each), (double)each->cell_size);
        cells += cells_of(each, shot->air->cell_size > 0 ? shot->air->cell_size : usual, outline->frame_rate);
    }
    return cells;
}

static double drawn_cells(const run_outline *outline) {
    double cells = 0;
    for (size_t i = 0; i < outline->cluster_count; i++) {
        const fx_cluster *each = outline->clusters[i].cluster;
        cells += cells_of(each, (double)each->cell_size, outline->frame_rate);
    }
    return cells;
}

/* Besides what planning takes. */
static double estimate(const shot *shot, const run_outline *outline, const run_part *part) {
    const double growth = fmax(1, pow(shot->settings->quality, 3));
    if (part->cluster)
        return SOLVER_BYTES * cells_of(part->cluster, (double)part->cluster->cell_size, outline->frame_rate);
    if (outline->cluster_count == 0) return WHOLE * growth;
    if (part == &outline->shared) return STAGE * growth + SOLVER_BYTES * air_cells(shot, outline);
    return STAGE * growth + PICTURE_BYTES * drawn_cells(outline);
}

/* Every task plans the whole shot, as this process has. The record of a shorter or rougher run can only raise a
   guess. */
double farm_memory(const shot *shot, const run_outline *outline, const run_part *part) {
    double bytes = MARGIN * part->peak_bytes;
    if (!part->is_measured || part->peak_bytes == 0)
        bytes = fmax(bytes, MARGIN * cli_memory() + estimate(shot, outline, part));
    return SLACK * ceil(1 + bytes / SLACK);
}
