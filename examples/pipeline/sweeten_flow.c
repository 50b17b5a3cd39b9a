#include "sweeten_flow.h"

#include "../../fx_advect.h"
#include "regrid.h"

#define MARGIN 4          /* cells round the fields that get a flow */
#define EDDY_GAIN 2.0f    /* at a strength of 1 */
#define EDDY_LIMIT 1.5f   /* cells a frame */
#define WHOLE_LIMIT 16.0f /* cells a frame */
#define NOISE_SIZE 4.0f   /* cells */
#define NOISE_PACE 0.18f  /* cells a frame, before the gain */

typedef struct recipe {
    const fx_grid *const *fields;
    size_t count;
    const fx_grid *velocity; /* or NULL */
    fx_vec3 wind;            /* its background */
    fx_grid *noise;          /* empty if there is none */
    fx_grid *eddies;         /* the velocity's own */
    float gain;
    float cell_a_frame; /* as a speed */
} recipe;

static fx_vec3 vector_at(const fx_grid *grid, const int32_t cell[3]) {
    float v[3];
    for (int a = 0; a < 3; a++) {
        v[a] = fx_grid_get(grid, a, cell[0], cell[1], cell[2]);
        if (fx_grid_inspect(grid)->staggered)
            v[a] =
                (v[a] + fx_grid_get(grid, a, cell[0] + (a == 0), cell[1] + (a == 1), cell[2] + (a == 2))) / 2;
    }
    return fx_v3(v[0], v[1], v[2]);
}

static void store(fx_vec3 v, float *values) {
    for (int a = 0; a < 3; a++) values[a] = fx_v3_at(v, a);
}

/* Smoothly, since a kink in the flow would show as a crease. */
static fx_vec3 limited(fx_vec3 v, float limit) {
    const double speed = hypot(hypot((double)v.x, (double)v.y), (double)v.z);
    return fx_v3_scale(v, (float)(1 / hypot(1, speed / (double)limit)));
}

static void mark_fields(const void *user, const int32_t cell[3], fx_vec3 centre, float *values) {
    const recipe *job = user;
    (void)centre;
    for (size_t f = 0; f < job->count && values[0] == 0; f++) {
        const fx_grid_desc *desc = fx_grid_inspect(job->fields[f]);
        for (int c = 0; c < desc->channels; c++) {
            if (fx_grid_get(job->fields[f], c, cell[0], cell[1], cell[2]) != desc->background[c])
                values[0] = 1;
        }
    }
}

static void take_eddy(const void *user, const int32_t cell[3], fx_vec3 centre, float *values) {
    const recipe *job = user;
    const fx_vec3 eddy = fx_v3_add(vector_at(job->noise, cell), vector_at(job->eddies, cell));
    (void)centre;
    store(limited(fx_v3_scale(eddy, job->gain), EDDY_LIMIT * job->cell_a_frame), values);
}

/* With a hard limit, since the fine fields must keep up with the coarse ones wherever they can. */
static fx_vec3 bearable(const recipe *job, fx_vec3 v) {
    const float limit = WHOLE_LIMIT * job->cell_a_frame;
    return fx_v3(fx_clampf(v.x, -limit, limit), fx_clampf(v.y, -limit, limit), fx_clampf(v.z, -limit, limit));
}

static void take_whole(const void *user, const int32_t cell[3], fx_vec3 centre, float *values) {
    const recipe *job = user;
    (void)centre;
    const fx_vec3 velocity = job->velocity ? vector_at(job->velocity, cell) : fx_v3(0, 0, 0);
    store(bearable(job, fx_v3_madd(velocity, vector_at(job->noise, cell), job->gain)), values);
}

/* A grid round the values of `marks`, filled by `rule` if there is one. */
static fx_status make(const recipe *job, const fx_grid *marks, const float *background, regrid_rule *rule,
                      fx_grid **grid, fx_error *error) {
    const fx_grid_desc *shape = fx_grid_inspect(marks);
    fx_status status = regrid_create(&shape->domain, 3, background, &shape->host, grid, error);
    if (status != FX_OK || !rule) return status;
    status = regrid_cover(*grid, marks, NULL, MARGIN * shape->domain.cell_size, error);
    if (status == FX_OK) regrid_fill(*grid, rule, job);
    return status;
}

/* The noise stays in its place, and changes over about a second. */
static fx_status make_noise(recipe *job, const sweeten_desc *desc, int frame, const fx_grid *marks,
                            fx_error *error) {
    const float cell_size = fx_grid_inspect(marks)->domain.cell_size;
    fx_swirl swirl = fx_swirl_defaults();
    swirl.size = NOISE_SIZE * cell_size;
    swirl.speed = NOISE_PACE * job->cell_a_frame;
    swirl.reach = MARGIN * cell_size;
    swirl.phase =
        (float)(frame % 100000) / desc->frame_rate; /* a larger one would lose the cells to rounding */
    swirl.seed = desc->seed;
    fx_status status = make(job, marks, NULL, NULL, &job->noise, error);
    return status == FX_OK && (desc->noise || !job->velocity)
               ? fx_swirl_fill(&swirl, marks, job->noise, error)
               : status;
}

static fx_status make_flow(recipe *job, const fx_grid *marks, bool whole, sweeten_flow *flow,
                           fx_error *error) {
    float wind[3];
    store(bearable(job, job->wind), wind);
    fx_status status = make(job, marks, NULL, NULL, &job->eddies, error);
    if (status == FX_OK && job->velocity) status = fx_eddies_fill(job->velocity, job->eddies, error);
    if (status == FX_OK) status = make(job, marks, NULL, take_eddy, &flow->eddies, error);
    if (status == FX_OK && whole) status = make(job, marks, wind, take_whole, &flow->whole, error);
    if (status != FX_OK) return status;
    const regrid_census census = regrid_count(flow->eddies);
    flow->pace = (float)sqrt(census.squares / fmax(census.cells, 1)) / job->cell_a_frame;
    return isfinite(flow->pace) ? FX_OK
                                : io_fail(error, FX_INVALID, "the velocity is too large to work with");
}

fx_status sweeten_flow_make(const sweeten_desc *desc, int frame, const fx_grid *const *fields, size_t count,
                            const fx_grid *velocity, sweeten_flow *flow, fx_error *error) {
    const fx_domain *domain = &fx_grid_inspect(fields[0])->domain;
    recipe job = {.fields = fields,
                  .count = count,
                  .velocity = velocity,
                  .gain = EDDY_GAIN * desc->strength,
                  .cell_a_frame = domain->cell_size * desc->frame_rate};
    const float *wind = velocity ? fx_grid_inspect(velocity)->background : NULL;
    if (wind) job.wind = fx_v3(wind[0], wind[1], wind[2]);
    *flow = (sweeten_flow){0};
    fx_grid *marks = NULL; /* 1 wherever a field has a value */
    fx_status status = regrid_create(domain, 1, NULL, &desc->host, &marks, error);
    for (size_t f = 0; f < count && status == FX_OK; f++)
        status = regrid_cover(marks, fields[f], NULL, 0, error);
    if (status == FX_OK) regrid_fill(marks, mark_fields, &job);
    if (status == FX_OK) status = make_noise(&job, desc, frame, marks, error);
    if (status == FX_OK) status = make_flow(&job, marks, desc->method == SWEETEN_WAVELET, flow, error);
    fx_grid_destroy(marks);
    fx_grid_destroy(job.noise);
    fx_grid_destroy(job.eddies);
    return status;
}

void sweeten_flow_free(sweeten_flow *flow) {
    fx_grid_destroy(flow->whole);
    fx_grid_destroy(flow->eddies);
}
