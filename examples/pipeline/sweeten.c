#include "sweeten.h"

#include "../../fx_advect.h"
#include "regrid.h"
#include "sweeten_flow.h"

#define UPSCALE_LIMIT 16   /* of wavelet turbulence */
#define COARSENING_LIMIT 4 /* a cell size past this many cells is a mistake of units */
#define LONGEST_GAP 4      /* frames; after a longer one, wavelet turbulence starts afresh */

const char *const sweeten_method_names[] = {"gridless", "selma", "wavelet", NULL};

sweeten_desc sweeten_defaults(void) {
    return (sweeten_desc){.method = SWEETEN_GRIDLESS, .strength = 1, .frame_rate = 24};
}

/* At half the cell size, wavelet turbulence has one octave, which is so fine that it only blurs. */
sweeten_desc sweeten_resolve(sweeten_desc desc, float cell_size) {
    if (desc.voxel_size == 0) desc.voxel_size = cell_size / (desc.method == SWEETEN_WAVELET ? 4.0f : 2.0f);
    if (desc.steps == 0) desc.steps = 4;
    return desc;
}

bool sweeten_has_memory(const sweeten_desc *desc) {
    return desc->method == SWEETEN_WAVELET;
}

/* One call's work. */
typedef struct frame_job {
    sweetener *sweetener;
    sweeten_desc desc; /* resolved */
    fx_domain domain;  /* the fields' */
    int frame;
    const fx_grid *const *fields;
    size_t count;
    sweeten_flow flow;
} frame_job;

/* ==== Gridless advection and SELMA ==================================================================== */

static fx_status trace(const frame_job *job, fx_error *error) {
    fx_domain stirred = job->domain; /* nothing gets past the eddies, however many the steps */
    if (fx_grid_block_count(job->flow.eddies)) stirred.cells = fx_grid_extent(job->flow.eddies);
    stirred.walls = 0;
    const fx_domain fine = regrid_domain(&stirred, job->desc.voxel_size);
    fx_flow_step steps[SWEETEN_STEP_LIMIT];
    for (int s = 0; s < job->desc.steps; s++)
        steps[s] = (fx_flow_step){job->flow.eddies, 1 / job->desc.frame_rate};
    fx_gridless_desc desc = fx_gridless_defaults();
    desc.steps = steps;
    desc.step_count = (size_t)job->desc.steps;
    /* The coarser the map, the more the smoke swells; but one as fine as the results would save nothing. */
    if (job->desc.method == SWEETEN_SELMA)
        desc.map_cell_size = fx_maxf(job->domain.cell_size / 2, 2 * fine.cell_size);
    desc.host = job->desc.host;
    fx_status status = FX_OK;
    for (size_t f = 0; f < job->count && status == FX_OK; f++) {
        const fx_grid_desc *shape = fx_grid_inspect(job->fields[f]);
        status = regrid_create(&fine, shape->channels, shape->background, &desc.host,
                               &job->sweetener->results[f], error);
    }
    return status == FX_OK
               ? fx_gridless_render(&desc, job->fields, job->sweetener->results, job->count, error)
               : status;
}

/* ==== Wavelet turbulence ============================================================================== */

static int upscale_of(const frame_job *job) {
    return (int)fx_clampf(ceilf(job->domain.cell_size / job->desc.voxel_size - 1e-3f), 2, UPSCALE_LIMIT);
}

/* A frame may take several steps, and each would report from 0 again. */
static fx_host without_progress(fx_host host) {
    host.progress = (fx_progress){NULL, NULL};
    return host;
}

static fx_status start_wavelet(const frame_job *job, fx_error *error) {
    fx_wavelet_desc desc = fx_wavelet_defaults();
    desc.domain = job->domain;
    desc.upscale = upscale_of(job);
    desc.field_count = (int)job->count;
    for (size_t f = 0; f < job->count; f++) desc.channels[f] = fx_grid_inspect(job->fields[f])->channels;
    desc.strength = 3 * job->desc.strength;
    desc.speed_strength = 0.3f * job->desc.strength;
    desc.seed = job->desc.seed;
    desc.host = without_progress(job->desc.host);
    fx_wavelet_destroy(job->sweetener->wavelet);
    return fx_wavelet_create(&desc, &job->sweetener->wavelet, error);
}

static fx_status collect(const frame_job *job, size_t index, fx_error *error) {
    fx_grid **result = &job->sweetener->results[index];
    const fx_grid *fine = fx_wavelet_field(job->sweetener->wavelet, (int)index);
    fx_status status = regrid_rebase(fine, fx_grid_inspect(job->fields[index])->background, result, error);
    if (status != FX_OK || fabsf(fx_grid_inspect(fine)->domain.cell_size / job->desc.voxel_size - 1) < 1e-5f)
        return status;
    fx_grid *finer = *result;
    *result = NULL;
    status = regrid_resample(finer, job->desc.voxel_size, result, error);
    fx_grid_destroy(finer);
    return status;
}

/* A first frame is interpolated, and then stirred where it stands. The fields are given a background of 0. */
static fx_status stir(const frame_job *job, fx_error *error) {
    sweetener *self = job->sweetener;
    const double gap = (double)job->frame - self->frame;
    const bool afresh = !self->wavelet || gap < 1 || gap > LONGEST_GAP;
    const int steps = afresh ? job->desc.steps : (int)gap;
    const fx_progress *progress = &job->desc.host.progress;
    fx_grid *fields[FX_FIELD_LIMIT] = {NULL};
    fx_status status = afresh ? start_wavelet(job, error) : FX_OK;
    for (size_t f = 0; f < job->count && status == FX_OK; f++)
        status = regrid_rebase(job->fields[f], NULL, &fields[f], error);
    for (int s = afresh ? 0 : 1; s <= steps && status == FX_OK; s++) {
        status = fx_wavelet_step(self->wavelet, afresh ? job->flow.eddies : job->flow.whole,
                                 (const fx_grid *const *)fields, NULL, s ? 1 / job->desc.frame_rate : 0, NULL,
                                 error);
        if (status == FX_OK && progress->report &&
            !progress->report(progress->user, (float)s / (float)(steps + 1)))
            status = io_fail(error, FX_CANCELLED, "it was cancelled");
    }
    for (size_t f = 0; f < job->count; f++) fx_grid_destroy(fields[f]);
    for (size_t f = 0; f < job->count && status == FX_OK; f++) status = collect(job, f, error);
    self->frame = job->frame;
    return status;
}

fx_status sweeten_save(const sweetener *sweetener, const fx_stream *stream, fx_error *error) {
    if (stream->write(stream->user, &sweetener->frame, sizeof sweetener->frame) != sizeof sweetener->frame)
        return io_fail(error, FX_STREAM_FAILED, "the frame number could not be written");
    return fx_wavelet_save(sweetener->wavelet, stream, error);
}

fx_status sweeten_load(sweetener *sweetener, const fx_stream *stream, fx_error *error) {
    sweeten_free(sweetener);
    if (stream->read(stream->user, &sweetener->frame, sizeof sweetener->frame) != sizeof sweetener->frame)
        return io_fail(error, FX_STREAM_FAILED, "it is cut short");
    const fx_host host = without_progress(sweetener->desc.host);
    return fx_wavelet_load(stream, &host, &sweetener->wavelet, error);
}

/* ==== A frame ========================================================================================= */

static void free_results(sweetener *sweetener) {
    for (size_t f = 0; f < FX_FIELD_LIMIT; f++) {
        fx_grid_destroy(sweetener->results[f]);
        sweetener->results[f] = NULL;
    }
}

void sweeten_free(sweetener *sweetener) {
    free_results(sweetener);
    fx_wavelet_destroy(sweetener->wavelet);
    sweetener->wavelet = NULL;
}

static fx_status check_settings(const frame_job *job, fx_error *error) {
    const sweeten_desc *desc = &job->desc;
    const double cell = (double)job->domain.cell_size, voxel = (double)desc->voxel_size;
    if (desc->steps < 1 || desc->steps > SWEETEN_STEP_LIMIT)
        return io_fail(error, FX_INVALID, "steps is %d; it must be 1 to %d", desc->steps, SWEETEN_STEP_LIMIT);
    if (!(desc->strength >= 0 && desc->strength <= SWEETEN_STRENGTH_LIMIT))
        return io_fail(error, FX_INVALID, "strength is %g; it must be 0 to %d", (double)desc->strength,
                       SWEETEN_STRENGTH_LIMIT);
    if (!(desc->frame_rate > 0))
        return io_fail(error, FX_INVALID, "the frame rate is %g; it must be > 0", (double)desc->frame_rate);
    if (!(voxel > 0 && voxel <= COARSENING_LIMIT * cell))
        return io_fail(error, FX_INVALID, "a cell size of %g is no refinement of %g", voxel, cell);
    if (desc->method != SWEETEN_WAVELET || cell / voxel < UPSCALE_LIMIT + 1e-3) return FX_OK;
    return io_fail(error, FX_TOO_LARGE,
                   "a cell size of %g is too small for wavelet turbulence; the least is %g", voxel,
                   cell / UPSCALE_LIMIT);
}

/* `region` stores the cells that the fields may spread to. */
static fx_status check_size(const frame_job *job, const fx_grid *region, fx_error *error) {
    const bool wavelet = job->desc.method == SWEETEN_WAVELET;
    const double ratio =
        wavelet ? upscale_of(job) : (double)job->domain.cell_size / (double)job->desc.voxel_size;
    double floats = wavelet ? 4 : 0,
           farthest = 0; /* of a fine cell: wavelet turbulence has a velocity, and copies */
    for (size_t f = 0; f < job->count; f++)
        floats += (wavelet ? 4 : 1) * fx_grid_inspect(job->fields[f])->channels;
    const double bytes = regrid_stored(region) * pow(ratio, 3) * floats * sizeof(float), gibibyte = 1 << 30;
    if (bytes > SWEETEN_MEMORY_LIMIT) {
        return io_fail(error, FX_TOO_LARGE,
                       "a cell size of %g would need about %.3g GiB; the limit is %g, so choose %.2g or more",
                       (double)job->desc.voxel_size, bytes / gibibyte, SWEETEN_MEMORY_LIMIT / gibibyte,
                       1.05 * (double)job->domain.cell_size / ratio * cbrt(bytes / SWEETEN_MEMORY_LIMIT));
    }
    const fx_cells extent = fx_grid_extent(region);
    for (int a = 0; a < 3; a++) farthest = fmax(farthest, fmax(-extent.lo[a], extent.hi[a]));
    if (farthest * ratio < FX_CELL_LIMIT) return FX_OK;
    return io_fail(error, FX_TOO_LARGE, "a cell size of %g puts voxels past index +-%d; choose a larger one",
                   (double)job->desc.voxel_size, FX_CELL_LIMIT);
}

fx_status sweeten_frame(sweetener *sweetener, int frame, const fx_grid *const *fields, size_t count,
                        const fx_grid *velocity, fx_error *error) {
    if (count < 1 || count > FX_FIELD_LIMIT)
        return io_fail(error, FX_INVALID, "there are %zu fields; there must be 1 to %d", count,
                       FX_FIELD_LIMIT);
    frame_job job = {.sweetener = sweetener,
                     .domain = fx_grid_inspect(fields[0])->domain,
                     .frame = frame,
                     .fields = fields,
                     .count = count};
    job.desc = sweeten_resolve(sweetener->desc, job.domain.cell_size);
    free_results(sweetener);
    fx_status status = check_settings(&job, error);
    if (status == FX_OK)
        status = sweeten_flow_make(&job.desc, frame, fields, count, velocity, &job.flow, error);
    if (status == FX_OK) status = check_size(&job, job.flow.eddies, error);
    if (status == FX_OK) status = job.desc.method == SWEETEN_WAVELET ? stir(&job, error) : trace(&job, error);
    sweetener->travel = job.flow.pace * (float)job.desc.steps;
    sweeten_flow_free(&job.flow);
    return status;
}
