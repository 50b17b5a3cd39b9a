/* How to make, step and save each object and one-shot call of the fluid headers, for fluid_faults.c. */
#include "fluid_subject.h"

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        const fx_status tried = (call);                                                                      \
        if (tried != FX_OK) return tried;                                                                    \
    } while (0)

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names of types and members */

/* ---- Adapters, for functions that differ only in their types ---- */

#define ADAPT_LIFE(name, first_argument)                                                                     \
    static fx_status create_##name(fluid_run *run) {                                                         \
        fx_##name *made;                                                                                     \
        const fx_status status = fx_##name##_create(first_argument, &made, &test_error);                     \
        CHECK((status == FX_OK) == (made != NULL));                                                          \
        run->object = made;                                                                                  \
        return status;                                                                                       \
    }                                                                                                        \
    static void destroy_##name(fluid_run *run) {                                                             \
        fx_##name##_destroy(run->object);                                                                    \
    }

/* The arguments after the name are those that its load takes between the stream and the result. */
#define ADAPT_STATE(name, ...)                                                                               \
    ADAPT_LIFE(name, &run->in.desc.name)                                                                     \
    static fx_status save_##name(const fluid_run *run, const fx_stream *stream) {                            \
        return fx_##name##_save(run->object, stream, &test_error);                                           \
    }                                                                                                        \
    static fx_status load_##name(fluid_run *run, const fx_stream *stream) {                                  \
        fx_##name *loaded;                                                                                   \
        const fx_status status = fx_##name##_load(stream, __VA_ARGS__, &loaded, &test_error);                \
        run->object = loaded;                                                                                \
        return status;                                                                                       \
    }

#define ADAPT_SETTINGS(name)                                                                                 \
    static fluid_desc describe_##name(const fluid_run *run) {                                                \
        return (fluid_desc){.name = fx_##name##_describe(run->object)};                                      \
    }                                                                                                        \
    static fx_status configure_##name(fluid_run *run, const fluid_desc *desc) {                              \
        return fx_##name##_configure(run->object, &desc->name, &test_error);                                 \
    }

/* `seconds` is where its report says how far it got. */
#define ADAPT_STEP(name, report_type, seconds)                                                               \
    static fx_status step_##name(fluid_run *run, const fx_scene *scene, float dt) {                          \
        report_type report;                                                                                  \
        const fx_status status = fx_##name##_step(run->object, scene, dt, &report, &test_error);             \
        run->advanced = report.seconds;                                                                      \
        return status;                                                                                       \
    }

#define ADAPT_GAS_ENERGY(name)                                                                               \
    static double energy_##name(fluid_run *run) {                                                            \
        const char *const names[] = {"velocity", "density", "temperature", "fuel", "dye"};                   \
        double sum = 0;                                                                                      \
        for (int n = 0; n < 5; n++) {                                                                        \
            const fx_grid *field = fx_##name##_field(run->object, names[n]);                                 \
            sum += field ? kit_energy(field) : 0;                                                            \
        }                                                                                                    \
        return sum;                                                                                          \
    }

#define ADAPT_LIQUID(name)                                                                                   \
    ADAPT_STATE(name, &run->host)                                                                            \
    ADAPT_SETTINGS(name)                                                                                     \
    ADAPT_STEP(name, fx_flip_report, advanced)                                                               \
    static fx_status fill_##name(fluid_run *run) {                                                           \
        const fx_scene scene = kit_scene(NULL, &run->in.scene.collider, NULL);                               \
        return fx_##name##_fill(run->object, &run->in.region, &scene, &test_error);                          \
    }                                                                                                        \
    static double energy_##name(fluid_run *run) {                                                            \
        return points_energy(fx_##name##_particles(run->object));                                            \
    }

/* Parts of a table's row. `part` is the description that has the domain and the host. */
#define DESC(name, part)                                                                                     \
    .desc_size = sizeof(((fluid_desc *)0)->name), .domain_at = offsetof(fluid_desc, part.domain),            \
    .host_at = offsetof(fluid_desc, part.host)
#define STATE(name)                                                                                          \
    .create = create_##name, .destroy = destroy_##name, .save = save_##name, .load = load_##name,            \
    .energy = energy_##name
#define SETTINGS(name, knob)                                                                                 \
    .describe = describe_##name, .configure = configure_##name, .knob_at = offsetof(fluid_desc, name.knob)

#define SUBJECT(symbol, name, ...)                                                                           \
    static const fluid_subject symbol = {__VA_ARGS__};                                                       \
    TEST(symbol##_bits, "property/" name "/same-bits-at-any-threads-and-after-a-load") {                     \
        fluid_check_same_bits(&symbol);                                                                      \
    }                                                                                                        \
    TEST(symbol##_memory, "property/" name "/each-allocation-may-fail") {                                    \
        fluid_check_allocations(&symbol);                                                                    \
    }                                                                                                        \
    TEST(symbol##_cancels, "property/" name "/any-progress-call-may-cancel") {                               \
        fluid_check_cancels(&symbol);                                                                        \
    }                                                                                                        \
    TEST(symbol##_poison, "property/" name "/empty-and-poisoned-inputs-are-survived") {                      \
        fluid_check_poison(&symbol);                                                                         \
    }

#define CONFIGURES(symbol, name)                                                                             \
    TEST(symbol##_settings, "property/" name "/configure-acts-as-create-does") {                             \
        fluid_check_configure(&symbol);                                                                      \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

static double points_energy(const fx_points *points) {
    double sum = 0;
    for (size_t c = 0; c < fx_points_column_count(points); c++) {
        const fx_column *column = fx_points_column(points, c);
        for (size_t n = 0; column->type == FX_FLOAT32 && n < fx_points_count(points); n++) {
            for (int component = 0; component < column->components; component++)
                sum += pow(*(const float *)fx_column_at(column, n, component), 2);
        }
    }
    return sum;
}

/* One of the run's own grids, in cells `upscale` times as fine as its domain's. Six channels are three, staggered. */
static fx_status own_grid(fluid_run *run, int index, int channels, float background, int upscale) {
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = run->in.domain;
    if (upscale > 1) desc.domain = fx_domain_unbounded(run->in.domain.cell_size / (float)upscale);
    desc.host = run->host;
    desc.staggered = channels == 6;
    desc.channels = desc.staggered ? 3 : channels;
    for (int channel = 0; channel < desc.channels; channel++) desc.background[channel] = background;
    return fx_grid_create(&desc, &run->grids[index], &test_error);
}

static fx_status copy_channel(const fx_grid *from, int from_channel, fx_grid *to, int to_channel) {
    static float values[32 * 32 * 32];
    const fx_cells cells = fx_grid_extent(from);
    fx_grid_read(from, from_channel, cells, values);
    return fx_grid_write(to, to_channel, cells, values, &test_error);
}

/* For stages that work in place. */
static fx_status copy_velocity(fluid_run *run) {
    for (int axis = 0; axis < 3; axis++) TRY(copy_channel(run->velocity, axis, run->grids[0], axis));
    return FX_OK;
}

/* ---- fx_advect.h ---- */

ADAPT_LIFE(advect, &run->in.desc.advect)

/* The second bit of the variant carries the velocity itself. */
static void prepare_advect(fluid_inputs *in, int variant) {
    in->desc.advect = fx_advect_defaults();
    in->desc.advect.scheme = (fx_advect_scheme)(variant % 2);
}

static fx_status create_advection(fluid_run *run) {
    TRY(create_advect(run));
    for (int g = 0; g < 3; g++)
        TRY(run->variant < 2 ? own_grid(run, g, 1, 0, 1)
                             : own_grid(run, g, 6, g ? 0 : run->in.samples.wind, 1));
    return FX_OK;
}

static fx_status step_advect(fluid_run *run, const fx_scene *scene, float dt) {
    (void)scene;
    return fx_advect_field(run->object, run->variant < 2 ? run->field : run->velocity, run->velocity, dt,
                           run->grids[0], &test_error);
}

static fx_status step_quick(fluid_run *run, const fx_scene *scene, float dt) {
    const fx_tendency last = {run->grids[1 + run->frame % 2], run->frame ? dt : 0};
    fx_tendency next = {run->grids[2 - run->frame % 2], 0};
    (void)scene;
    return fx_advect_quick(run->object, run->variant < 2 ? run->field : run->velocity, run->velocity, dt,
                           &last, &next, run->grids[0], &test_error);
}

static fx_status create_splat(fluid_run *run) {
    TRY(create_advect(run));
    for (int g = 0; g < 2; g++) TRY(own_grid(run, g, run->variant ? 3 : 6, 0, 1));
    return FX_OK;
}

static fx_status step_splat(fluid_run *run, const fx_scene *scene, float dt) {
    (void)scene, (void)dt;
    return fx_advect_splat(run->object, run->points, "velocity", run->grids[0], run->grids[1], &test_error);
}

#define ADVECT_STAGE                                                                                         \
    .prepare = prepare_advect, .destroy = destroy_advect, .desc_size = sizeof(fx_advect_desc),               \
    .host_at = offsetof(fx_advect_desc, host), .takes = TAKES_SAMPLES

SUBJECT(advect, "advect", ADVECT_STAGE, .create = create_advection, .step = step_advect, .variants = 4,
        .spreads_nan = true)
SUBJECT(quick, "quick", ADVECT_STAGE, .create = create_advection, .step = step_quick, .variants = 3,
        .spreads_nan = true, .needs_time = true)
SUBJECT(splat, "splat", ADVECT_STAGE, .create = create_splat, .step = step_splat, .variants = 2)

static void prepare_gridless(fluid_inputs *in, int variant) {
    in->desc.gridless = fx_gridless_defaults();
    in->desc.gridless.map_cell_size = variant ? 0.1f : 0;
}

static fx_status create_gridless(fluid_run *run) {
    return own_grid(run, 0, 1, 0, 2);
}

static fx_status step_gridless(fluid_run *run, const fx_scene *scene, float dt) {
    const fx_flow_step steps[] = {{run->velocity, dt}, {run->velocity, dt}};
    const fx_grid *field = run->field;
    fx_gridless_desc desc = run->in.desc.gridless;
    float value;
    (void)scene;
    desc.steps = steps;
    desc.step_count = 2;
    TRY(fx_gridless_sample(field, steps, 2, &run->in.samples.position, 1, &value, &test_error));
    return fx_gridless_render(&desc, &field, run->grids, 1, &test_error);
}

SUBJECT(gridless, "gridless", .prepare = prepare_gridless, .create = create_gridless, .step = step_gridless,
        .desc_size = sizeof(fx_gridless_desc), .host_at = offsetof(fx_gridless_desc, host),
        .takes = TAKES_SAMPLES, .variants = 2, .cancels = true)

static void prepare_swirl(fluid_inputs *in, int variant) {
    (void)variant;
    in->desc.swirl = fx_swirl_defaults();
}

static fx_status create_centred_velocity(fluid_run *run) {
    return own_grid(run, 0, 3, 0, 1);
}

static fx_status step_swirl(fluid_run *run, const fx_scene *scene, float dt) {
    (void)scene, (void)dt;
    return fx_swirl_fill(&run->in.desc.swirl, run->field, run->grids[0], &test_error);
}

static fx_status step_eddies(fluid_run *run, const fx_scene *scene, float dt) {
    (void)scene, (void)dt;
    return fx_eddies_fill(run->velocity, run->grids[0], &test_error);
}

SUBJECT(swirl, "swirl", .prepare = prepare_swirl, .create = create_centred_velocity, .step = step_swirl,
        .desc_size = sizeof(fx_swirl), .takes = TAKES_SAMPLES)
SUBJECT(eddies, "eddies", .prepare = prepare_swirl, .create = create_centred_velocity, .step = step_eddies,
        .takes = TAKES_SAMPLES)

ADAPT_STATE(selma, &run->host)

/* It bakes in the first step, and is fading when it is saved. */
static void prepare_selma(fluid_inputs *in, int variant) {
    (void)variant;
    in->desc.selma = fx_selma_defaults();
    in->desc.selma.max_stretch = 0.1f;
    in->desc.selma.fade = 0.1f;
}

static void lend_selma(fluid_run *run) {
    run->in.desc.selma.field = run->field;
}

static fx_status step_selma(fluid_run *run, const fx_scene *scene, float dt) {
    (void)scene;
    return fx_selma_step(run->object, run->velocity, dt, NULL, &test_error);
}

static double energy_selma(fluid_run *run) {
    const fx_vec3 points[] = {{0.35f, 0.15f, 0.35f}, {0.4f, 0.2f, 0.3f}};
    float values[2];
    fx_selma_sample(run->object, points, 2, values);
    return pow(values[0], 2) + pow(values[1], 2);
}

SUBJECT(selma, "selma", DESC(selma, selma), STATE(selma), .prepare = prepare_selma, .lend = lend_selma,
        .step = step_selma, .takes = TAKES_SAMPLES)

ADAPT_STATE(wavelet, &run->host)

static void prepare_wavelet(fluid_inputs *in, int variant) {
    (void)variant;
    in->desc.wavelet = fx_wavelet_defaults();
    in->desc.wavelet.cfl = 0.5f;
}

static fx_status step_wavelet(fluid_run *run, const fx_scene *scene, float dt) {
    const fx_grid *fields[FX_FIELD_LIMIT];
    for (int f = 0; f < FX_FIELD_LIMIT; f++) fields[f] = run->field;
    return fx_wavelet_step(run->object, run->velocity, fields, scene, dt, NULL, &test_error);
}

static double energy_wavelet(fluid_run *run) {
    return kit_energy(fx_wavelet_field(run->object, 0));
}

SUBJECT(wavelet, "wavelet", DESC(wavelet, wavelet), STATE(wavelet), .prepare = prepare_wavelet,
        .step = step_wavelet, .takes = TAKES_SAMPLES, .thinning = 5, .cancels = true)

ADAPT_STATE(sweetener, &run->host)

/* The variants are its methods. */
static void prepare_sweetener(fluid_inputs *in, int variant) {
    in->desc.sweetener = fx_sweetener_defaults();
    in->desc.sweetener.method = (fx_sweeten_method)variant;
    in->desc.sweetener.cell_size = in->domain.cell_size / 2;
    in->desc.sweetener.steps = 2;
}

static void lend_sweetener(fluid_run *run) {
    run->in.desc.sweetener.noise = true;
}

static fx_status step_sweetener(fluid_run *run, const fx_scene *scene, float dt) {
    const fx_grid *field = run->field;
    (void)scene, (void)dt;
    return fx_sweetener_frame(run->object, run->frame, run->velocity, &field, 1, NULL, &test_error);
}

static double energy_sweetener(fluid_run *run) {
    const fx_grid *result = fx_sweetener_field(run->object, 0);
    return result ? kit_energy(result) : 0;
}

SUBJECT(sweetener, "sweetener", DESC(sweetener, sweetener), STATE(sweetener), .prepare = prepare_sweetener,
        .lend = lend_sweetener, .step = step_sweetener, .takes = TAKES_SAMPLES, .variants = 3, .thinning = 20,
        .cancels = true)

/* ---- Pressure and viscosity ---- */

ADAPT_LIFE(pressure, &run->host)
ADAPT_LIFE(viscosity, &run->host)

enum { PROJECT, CYCLE, ITERATE };

static void prepare_pressure(fluid_inputs *in, int variant) {
    (void)variant;
    in->desc.projection = fx_projection_defaults();
    in->extra.rounds = 2;
}

static fx_status create_projection(fluid_run *run) {
    TRY(create_pressure(run));
    TRY(own_grid(run, 0, 6, 0, 1));
    TRY(own_grid(run, 1, 6, 1, 1));
    TRY(own_grid(run, 2, 1, 0, 1));
    return fx_grid_write(run->grids[1], 0, (fx_cells){{2, 0, 2}, {4, 1, 3}}, (float[]){0, 0.4f}, &test_error);
}

static fx_status step_pressure(fluid_run *run, const fx_scene *scene, float dt) {
    fx_projection projection = run->in.desc.projection;
    (void)scene, (void)dt;
    projection.velocity = run->grids[0];
    projection.open = run->variant == ITERATE ? NULL : run->grids[1];
    projection.solid_velocity = run->velocity;
    projection.divergence = run->field;
    projection.density = NULL;
    projection.surface = run->surface;
    projection.impulse = run->variant == ITERATE ? NULL : run->grids[2];
    TRY(copy_velocity(run));
    TRY(fx_pressure_prepare(run->object, &projection, &test_error));
    projection.open = run->grids[1];
    if (run->variant == PROJECT) return fx_pressure_project(run->object, &projection, NULL, &test_error);
    if (run->variant == CYCLE) return fx_pressure_cycle(run->object, &projection, NULL, &test_error);
    return fx_pressure_iterate(run->object, &projection, run->in.extra.rounds, NULL, &test_error);
}

SUBJECT(pressure, "pressure", .prepare = prepare_pressure, .create = create_projection, .step = step_pressure,
        .destroy = destroy_pressure, .desc_size = sizeof(fx_projection), .extra_size = sizeof(int),
        .takes = TAKES_SAMPLES, .variants = 3, .cancels = true)

static void prepare_viscosity(fluid_inputs *in, int variant) {
    (void)variant;
    in->desc.viscous_flow = fx_viscous_flow_defaults();
    in->desc.viscous_flow.no_slip = FX_WALL_Y_LO;
}

static fx_status create_viscous_flow(fluid_run *run) {
    TRY(create_viscosity(run));
    TRY(own_grid(run, 0, 6, 0, 1));
    TRY(own_grid(run, 1, 6, 0, 1));
    for (int axis = 0; axis < 3; axis++) TRY(copy_channel(run->field, 0, run->grids[1], axis));
    return FX_OK;
}

static fx_status step_viscosity(fluid_run *run, const fx_scene *scene, float dt) {
    fx_viscous_flow flow = run->in.desc.viscous_flow;
    (void)scene;
    flow.velocity = run->grids[0];
    flow.mass = run->grids[1];
    flow.viscosity = run->field;
    flow.dt = dt;
    TRY(copy_velocity(run));
    return fx_viscosity_solve(run->object, &flow, NULL, &test_error);
}

SUBJECT(viscosity, "viscosity", .prepare = prepare_viscosity, .create = create_viscous_flow,
        .step = step_viscosity, .destroy = destroy_viscosity, .desc_size = sizeof(fx_viscous_flow),
        .takes = TAKES_SAMPLES, .cancels = true)

/* ---- Gas ---- */

/* With every stage at work. */
static void make_busy(fluid_inputs *in, fx_gas_desc *desc) {
    desc->cfl = 1;
    desc->max_substeps = 8;
    desc->margin = 0.1f;
    desc->viscosity = 0.01f;
    desc->ignition = 1;
    desc->wind.z = 0.2f;
    desc->field_count = 1;
    desc->fields[0] = (fx_gas_field_desc){"dye", 0.2f};
    in->scene.emitter.rate = in->scene.emitter.fuel_rate = in->scene.emitter.field_rates[0] = 0.005f;
    in->scene.emitter.expansion = 1;
}

ADAPT_STATE(gas, &run->host)
ADAPT_SETTINGS(gas)
ADAPT_STEP(gas, fx_gas_report, advanced)
ADAPT_GAS_ENERGY(gas)

/* The variants are the three extents, and then dense storage. */
static void prepare_gas(fluid_inputs *in, int variant, fx_gas_advection advection) {
    fx_gas_desc *desc = &in->desc.gas;
    *desc = fx_gas_defaults();
    make_busy(in, desc);
    desc->advection = advection;
    desc->extent = (fx_gas_extent)(variant % 3);
    desc->storage = variant == 3 ? FX_STORAGE_DENSE : FX_STORAGE_SPARSE;
}

/* The wind turns. */
static fx_status step_gusty_gas(fluid_run *run, const fx_scene *scene, float dt) {
    fx_gas_desc desc = fx_gas_describe(run->object);
    if (run->frame > 0) desc.wind.z = 0.3f * (float)(run->frame % 3);
    CHECK_OK(fx_gas_configure(run->object, &desc, &test_error));
    return step_gas(run, scene, dt);
}

#define GAS(symbol, name, advection)                                                                         \
    static void prepare_##symbol(fluid_inputs *in, int variant) {                                            \
        prepare_gas(in, variant, advection);                                                                 \
    }                                                                                                        \
    SUBJECT(symbol, name, DESC(gas, gas), STATE(gas), SETTINGS(gas, cooling), .prepare = prepare_##symbol,   \
            .step = step_gusty_gas, .takes = TAKES_SCENE, .variants = 4, .thinning = 4, .cancels = true)

GAS(soft_gas, "gas-semi-lagrangian", FX_GAS_SEMI_LAGRANGIAN)
GAS(plain_gas, "gas-maccormack", FX_GAS_MACCORMACK)
GAS(quick_gas, "gas-quick", FX_GAS_QUICK)
GAS(flip_gas, "gas-flip", FX_GAS_FLIP)
GAS(reflected_gas, "gas-reflection", FX_GAS_REFLECTION)
CONFIGURES(plain_gas, "gas")

static void prepare_guided_gas(fluid_inputs *in, int variant) {
    prepare_gas(in, FX_GAS_TILES + variant, FX_GAS_MACCORMACK);
    in->extra.guide = fx_guide_defaults();
}

static void lend_guide(fluid_run *run) {
    run->in.extra.guide.velocity = run->velocity;
}

static fx_status step_guided_gas(fluid_run *run, const fx_scene *scene, float dt) {
    fx_gas_report report;
    const fx_status status =
        fx_gas_step_guided(run->object, &run->in.extra.guide, scene, dt, &report, &test_error);
    run->advanced = report.advanced;
    return status;
}

/* Its description and its scene are poisoned above. */
SUBJECT(guided_gas, "guided-gas", STATE(gas), .domain_at = offsetof(fx_gas_desc, domain),
        .host_at = offsetof(fx_gas_desc, host), .prepare = prepare_guided_gas, .lend = lend_guide,
        .step = step_guided_gas, .extra_size = sizeof(fx_guide), .takes = TAKES_SAMPLES, .cancels = true)

/* A slab that is alone. effect/split_domain.c has several, and their faults. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static bool no_halo(void *user, int to, const float *send, int from, float *receive, size_t count) {
    (void)user, (void)send, (void)receive, (void)count;
    return to < 0 && from < 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static bool own_sum(void *user, double *values, size_t count) {
    (void)user, (void)values, (void)count;
    return true;
}

ADAPT_STATE(slab, &run->host, &run->in.desc.slab.link)
ADAPT_SETTINGS(slab)
ADAPT_STEP(slab, fx_gas_report, advanced)
ADAPT_GAS_ENERGY(slab)

static void prepare_slab(fluid_inputs *in, int variant) {
    (void)variant;
    in->desc.slab = fx_slab_defaults();
    make_busy(in, &in->desc.slab.gas);
}

static void lend_link(fluid_run *run) {
    run->in.desc.slab.link = (fx_slab_link){no_halo, own_sum, NULL};
}

SUBJECT(slab, "slab", DESC(slab, slab.gas), STATE(slab), SETTINGS(slab, gas.cooling), .prepare = prepare_slab,
        .lend = lend_link, .step = step_slab, .takes = TAKES_SCENE, .cancels = true)
CONFIGURES(slab, "slab")

ADAPT_STATE(gas_edit, &run->host)
ADAPT_SETTINGS(gas_edit)
ADAPT_GAS_ENERGY(gas_edit)

/* The region is held, since how far it grows depends on dt, and so on where a step fails. */
static void prepare_gas_edit(fluid_inputs *in, int variant) {
    fx_gas_edit_desc *desc = &in->desc.gas_edit;
    *desc = fx_gas_edit_defaults();
    make_busy(in, &desc->base);
    desc->base.cfl = 2;
    desc->gas = desc->base;
    desc->upscale = 1 + variant;
    desc->limit = desc->region = fx_bounds_of(fx_v3(0.3f, 0.1f, 0.2f), fx_v3(0.5f, 0.3f, 0.4f));
}

static void lend_gas_edit(fluid_run *run) {
    run->in.desc.gas_edit.gas.domain = run->in.domain;
    run->in.desc.gas_edit.gas.host = run->host;
}

static fx_status step_gas_edit(fluid_run *run, const fx_scene *scene, float dt) {
    const fx_gas_frame frame = {.velocity = run->velocity, .density = run->field};
    fx_gas_edit_report report;
    fx_grid *edited;
    fx_status status = fx_gas_edit_step(run->object, &frame, NULL, scene, dt, &report, &test_error);
    run->advanced = report.gas.advanced;
    TRY(status);
    status = fx_gas_edit_apply(run->object, "density", run->field, &edited, &test_error);
    CHECK((status == FX_OK) == (edited != NULL));
    if (status == FX_OUT_OF_MEMORY) run->advanced = dt;
    fx_grid_destroy(edited);
    return status;
}

SUBJECT(gas_edit, "edit", DESC(gas_edit, gas_edit.base), STATE(gas_edit), SETTINGS(gas_edit, gas.cooling),
        .prepare = prepare_gas_edit, .lend = lend_gas_edit, .step = step_gas_edit,
        .takes = TAKES_SCENE | TAKES_SAMPLES, .variants = 2, .thinning = 5, .cancels = true)
CONFIGURES(gas_edit, "edit")

ADAPT_STATE(map_gas, &run->host)
ADAPT_SETTINGS(map_gas)
ADAPT_STEP(map_gas, fx_map_gas_report, gas.advanced)
ADAPT_GAS_ENERGY(map_gas)

static void prepare_map_gas(fluid_inputs *in, int variant) {
    (void)variant;
    in->desc.map_gas = fx_map_gas_defaults();
    in->desc.map_gas.max_volume_error = 0.6f;
    make_busy(in, &in->desc.map_gas.gas);
}

/* A step of no time moves nothing, so one that has failed here can be taken again. */
static fx_status step_displaced_gas(fluid_run *run, const fx_scene *scene, float dt) {
    TRY(step_map_gas(run, scene, dt));
    return run->frame == 0 ? fx_map_gas_displace(run->object, run->velocity, &test_error) : FX_OK;
}

SUBJECT(map_gas, "map-gas", DESC(map_gas, map_gas.gas), STATE(map_gas), SETTINGS(map_gas, max_volume_error),
        .prepare = prepare_map_gas, .step = step_displaced_gas, .takes = TAKES_SCENE | TAKES_SAMPLES,
        .thinning = 2, .cancels = true)
CONFIGURES(map_gas, "map-gas")

ADAPT_STATE(body_gas, &run->host)
ADAPT_SETTINGS(body_gas)
ADAPT_GAS_ENERGY(body_gas)

static void prepare_body_gas(fluid_inputs *in, int variant) {
    fx_body_gas_desc *desc = &in->desc.body_gas;
    (void)variant;
    *desc = fx_body_gas_defaults();
    make_busy(in, &desc->gas);
    desc->world = fx_guide_gas_defaults().domain;
    desc->world.cell_size = 0.1f;
    desc->border = 0.2f;
    desc->max_emitters = 16;
    in->domain.walls = 0;
    in->extra.guide = fx_guide_defaults();
    in->region.motion = (fx_motion){0, {{0, 0, 0}, {0, 0, 0, 1}}, {1, 0, 0}, {0, 1, 0.2f}};
}

static fx_status step_body_gas(fluid_run *run, const fx_scene *scene, float dt) {
    fx_body_gas_report report;
    fx_grid *velocity;
    fx_status status =
        fx_body_gas_step(run->object, &run->in.region, &run->in.extra.guide, scene, dt, &report, &test_error);
    run->advanced = report.gas.advanced;
    CHECK(isfinite(report.handed) && report.emitter_count <= (size_t)run->in.desc.body_gas.max_emitters + 2);
    TRY(status);
    status = fx_body_gas_world_velocity(run->object, &velocity, &test_error);
    CHECK((status == FX_OK) == (velocity != NULL));
    fx_grid_destroy(velocity);
    return status;
}

SUBJECT(body_gas, "body-gas", DESC(body_gas, body_gas.gas), STATE(body_gas), SETTINGS(body_gas, fade),
        .prepare = prepare_body_gas, .lend = lend_guide, .step = step_body_gas,
        .extra_size = sizeof(fx_guide), .takes = TAKES_SCENE | TAKES_REGION | TAKES_SAMPLES, .cancels = true)
CONFIGURES(body_gas, "body-gas")

/* ---- Waves and level sets ---- */

ADAPT_STATE(waves, &run->host)
ADAPT_SETTINGS(waves)
ADAPT_STEP(waves, fx_waves_report, advanced)

static void prepare_waves(fluid_inputs *in, int variant) {
    in->desc.waves = fx_waves_defaults();
    in->desc.waves.method = (fx_waves_method)variant;
    in->desc.waves.level = 0.2f;
    in->desc.waves.depth = 0.4f;
    in->desc.waves.absorber = 0.2f;
}

static double energy_waves(fluid_run *run) {
    const fx_block heights = fx_waves_field(run->object, "height");
    double sum;
    if (fx_waves_energy(run->object, &sum, &test_error) != FX_OK) return NAN;
    EACH_CELL(heights.cells) sum += pow(*fx_block_at(&heights, 0, i, j, k), 2);
    return sum;
}

SUBJECT(waves, "waves", DESC(waves, waves), STATE(waves), SETTINGS(waves, depth), .prepare = prepare_waves,
        .step = step_waves, .takes = TAKES_SCENE, .variants = 2, .cancels = true)
CONFIGURES(waves, "waves")

ADAPT_STATE(levelset, &run->host)
ADAPT_SETTINGS(levelset)
ADAPT_STEP(levelset, fx_levelset_report, advanced)

static void pour_into_a_tank(fluid_inputs *in) {
    in->domain.walls = FX_WALL_ALL & ~FX_WALL_X_HI;
    in->scene.emitter.rate = 20;
}

static void prepare_levelset(fluid_inputs *in, int variant) {
    (void)variant;
    in->desc.levelset = fx_levelset_defaults();
    pour_into_a_tank(in);
}

static fx_status fill_levelset(fluid_run *run) {
    return fx_levelset_fill(run->object, &run->in.region, &test_error);
}

static double level_energy(const fx_levelset *liquid) {
    return kit_energy(fx_levelset_field(liquid, "surface")) +
           kit_energy(fx_levelset_field(liquid, "velocity"));
}

static double energy_levelset(fluid_run *run) {
    return level_energy(run->object);
}

SUBJECT(levelset, "level-set", DESC(levelset, levelset), STATE(levelset), SETTINGS(levelset, gravity.y),
        .prepare = prepare_levelset, .fill = fill_levelset, .step = step_levelset,
        .takes = TAKES_SCENE | TAKES_REGION, .thinning = 2, .cancels = true)
CONFIGURES(levelset, "level-set")

/* ---- Particles ---- */

/* A bool that is neither true nor false is no input that C allows. */
static void lend_flip(fluid_run *run) {
    run->in.desc.flip.reseed = true;
}

static void lend_mud(fluid_run *run) {
    run->in.desc.mud.liquid.reseed = true;
}

static void lend_splash(fluid_run *run) {
    run->in.desc.splash.liquid.reseed = false;
}

ADAPT_LIQUID(flip)
ADAPT_LIQUID(mud)
ADAPT_LIQUID(spray)

/* The variants are FLIP and APIC. */
static void prepare_flip(fluid_inputs *in, int variant) {
    in->desc.flip = fx_flip_defaults();
    in->desc.flip.transfer = (fx_flip_transfer)variant;
    in->desc.flip.viscosity = variant ? 0 : 0.01f;
    in->desc.flip.surface_tension = 1;
    in->desc.flip.cfl = 1;
    pour_into_a_tank(in);
}

SUBJECT(flip, "liquid", DESC(flip, flip), STATE(flip), SETTINGS(flip, viscosity), .prepare = prepare_flip,
        .lend = lend_flip, .fill = fill_flip, .step = step_flip, .takes = TAKES_SCENE | TAKES_REGION,
        .variants = 2, .thinning = 2, .cancels = true)
CONFIGURES(flip, "liquid")

static void prepare_mud(fluid_inputs *in, int variant) {
    in->desc.mud = fx_mud_defaults();
    in->desc.mud.liquid.transfer = (fx_flip_transfer)variant;
    in->extra.preroll = fx_preroll_defaults();
    in->extra.preroll.pit = fx_bounds_of(fx_v3(0.1f, 0.1f, 0.2f), fx_v3(0.6f, 0.2f, 0.4f));
    in->extra.preroll.passes = 1;
    in->extra.preroll.settle_time = 0.03f;
    pour_into_a_tank(in);
}

SUBJECT(mud, "mud", DESC(mud, mud.liquid), STATE(mud), SETTINGS(mud, stiff_viscosity), .prepare = prepare_mud,
        .lend = lend_mud, .fill = fill_mud, .step = step_mud, .takes = TAKES_SCENE | TAKES_REGION,
        .variants = 2, .thinning = 4, .cancels = true)
CONFIGURES(mud, "mud")

/* Only a little mud, since a pass is at least ten steps. */
static void prepare_preroll(fluid_inputs *in, int variant) {
    prepare_mud(in, variant);
    in->desc.mud.stiff_viscosity = 0.1f;
    in->region = fx_region_of(fx_shape_sphere(0.12f), fx_v3(0.35f, 0.15f, 0.25f));
}

static fx_status step_preroll(fluid_run *run, const fx_scene *scene, float dt) {
    return run->frame == 0 ? fx_mud_preroll(run->object, &run->in.extra.preroll, scene, &test_error)
                           : step_mud(run, scene, dt);
}

SUBJECT(preroll, "preroll", STATE(mud), .domain_at = offsetof(fx_mud_desc, liquid.domain),
        .host_at = offsetof(fx_mud_desc, liquid.host), .prepare = prepare_preroll, .fill = fill_mud,
        .step = step_preroll, .extra_size = sizeof(fx_preroll), .thinning = 3, .cancels = true,
        .part_way = true)

static void prepare_spray(fluid_inputs *in, int variant) {
    (void)variant;
    in->desc.spray = fx_spray_defaults();
    in->desc.spray.viscosity = 0.02f; /* enough to decide the substeps */
    in->desc.spray.max_substeps = 12;
    in->region.shape.half_size = fx_v3(0.15f, 0.1f, 0.1f);
    pour_into_a_tank(in);
}

SUBJECT(spray, "spray", DESC(spray, spray), STATE(spray), SETTINGS(spray, viscosity),
        .prepare = prepare_spray, .fill = fill_spray, .step = step_spray, .takes = TAKES_SCENE | TAKES_REGION,
        .cancels = true)
CONFIGURES(spray, "spray")

ADAPT_STATE(splash, &run->host)
ADAPT_SETTINGS(splash)

static void prepare_splash(fluid_inputs *in, int variant) {
    (void)variant;
    in->desc.splash = fx_splash_defaults();
    in->desc.splash.base_spacing = in->domain.cell_size * 0.6f;
    in->desc.splash.soak_time = 0.05f;
    in->desc.splash.kick = 0.3f;
    in->desc.splash.liquid.cfl = 1;
}

static fx_status step_splash(fluid_run *run, const fx_scene *scene, float dt) {
    fx_splash_base base = fx_splash_base_defaults();
    fx_flip_report report = {0};
    fx_points *matched;
    fx_status status = fx_splash_match_base(run->points, 0.1f, &run->host, &matched, &test_error);
    CHECK((status == FX_OK) == (matched != NULL));
    base.particles = matched;
    base.frame = (uint64_t)run->frame;
    if (status == FX_OK) status = fx_splash_step(run->object, &base, scene, dt, &report, &test_error);
    run->advanced = report.advanced;
    fx_points_destroy(matched);
    return status;
}

static double energy_splash(fluid_run *run) {
    return points_energy(fx_splash_particles(run->object));
}

SUBJECT(splash, "splash", DESC(splash, splash.liquid), STATE(splash), SETTINGS(splash, cohesion),
        .prepare = prepare_splash, .lend = lend_splash, .step = step_splash,
        .takes = TAKES_SCENE | TAKES_SAMPLES, .thinning = 2, .cancels = true)
CONFIGURES(splash, "splash")

/* ---- Water, foam and the sea ---- */

ADAPT_STATE(water, &run->host)
ADAPT_STEP(water, fx_water_report, liquid.advanced)

static void prepare_water(fluid_inputs *in, int variant) {
    in->desc.water = fx_water_defaults();
    in->desc.water.liquid.volume_correction = variant ? 0.1f : 0;
    in->desc.water.spray.max_substeps = 8;
    pour_into_a_tank(in);
}

static fx_status rain_on(fx_water *water) {
    fx_region rain = fx_region_of(fx_shape_sphere(0.08f), fx_v3(0.3f, 0.3f, 0.3f));
    rain.motion.velocity.y = -1;
    return fx_spray_fill(fx_water_spray(water), &rain, NULL, &test_error);
}

static fx_status fill_water(fluid_run *run) {
    TRY(fx_levelset_fill(fx_water_liquid(run->object), &run->in.region, &test_error));
    return rain_on(run->object);
}

static double water_energy(fx_water *water) {
    return level_energy(fx_water_liquid(water)) + points_energy(fx_spray_particles(fx_water_spray(water)));
}

static double energy_water(fluid_run *run) {
    return water_energy(run->object);
}

SUBJECT(water, "water", DESC(water, water.liquid), STATE(water), .prepare = prepare_water, .fill = fill_water,
        .step = step_water, .takes = TAKES_SCENE | TAKES_REGION, .variants = 2, .thinning = 6,
        .cancels = true, .part_way = true)

ADAPT_STATE(foam, &run->host)
ADAPT_SETTINGS(foam)

static void prepare_foam(fluid_inputs *in, int variant) {
    (void)variant;
    in->desc.foam = fx_foam_defaults();
    in->desc.foam.onset = 0.1f;
    in->desc.foam.max_particles = 5000;
}

static fx_status step_foam(fluid_run *run, const fx_scene *scene, float dt) {
    return fx_foam_step(run->object, run->surface, run->velocity, scene, dt, NULL, &test_error);
}

static double energy_foam(fluid_run *run) {
    return points_energy(fx_foam_particles(run->object)) + kit_energy(fx_foam_texture(run->object));
}

SUBJECT(foam, "foam", DESC(foam, foam), STATE(foam), SETTINGS(foam, rate), .prepare = prepare_foam,
        .step = step_foam, .takes = TAKES_SCENE | TAKES_SAMPLES)
CONFIGURES(foam, "foam")

ADAPT_STATE(sea, &run->host)
ADAPT_STEP(sea, fx_water_report, liquid.advanced)

static void prepare_sea(fluid_inputs *in, int variant) {
    fx_sea_desc *desc = &in->desc.sea;
    *desc = fx_sea_defaults();
    desc->waves.method = (fx_waves_method)variant;
    desc->waves.level = 0.2f;
    desc->region = fx_bounds_of(fx_v3(0, -0.2f, 0), fx_v3(0.8f, 0.6f, 0.6f));
    desc->rim = 0.2f;
    desc->water.liquid.max_substeps = desc->water.spray.max_substeps = 8;
    in->domain = fx_domain_box(fx_v3(-0.3f, 0, -0.3f), fx_v3(1.3f, 0, 0.9f), in->domain.cell_size);
    in->extra.middle = fx_v3(0.5f, 0, 0.3f);
    in->scene.emitter.rate = 20;
}

static fx_status fill_sea(fluid_run *run) {
    TRY(fx_sea_follow(run->object, run->in.extra.middle, &test_error));
    return rain_on(fx_sea_water(run->object));
}

static double energy_sea(fluid_run *run) {
    fluid_run part = {.object = fx_sea_waves(run->object)};
    return energy_waves(&part) + water_energy(fx_sea_water(run->object)) +
           kit_energy(fx_sea_field(run->object, "velocity"));
}

SUBJECT(sea, "sea", DESC(sea, sea.waves), STATE(sea), .prepare = prepare_sea, .fill = fill_sea,
        .step = step_sea, .extra_size = sizeof(fx_vec3), .takes = TAKES_SCENE, .variants = 2, .thinning = 16,
        .cancels = true, .part_way = true)
