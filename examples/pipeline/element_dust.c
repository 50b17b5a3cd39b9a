/* Dust and tyre smoke: fx_tread.h's emitters and colliders, fed to fx_fluid.h's gas. */
#include "element.h"

#include "../../fx_fluid.h"
#include "../io/io_vdb.h"
#include "hash.h"
#include "pattern.h"
#include "pool.h"
#include "props.h"

#define CELLS_ALONG_VEHICLE 80
#define CELLS_ALONG_VEHICLE_LIMIT 2000 /* its wake alone would then need hundreds of gigabytes */
#define HALF_LIMIT 65504               /* the largest 16-bit float */
#define FASTEST_GAS 300                /* m/s */

typedef struct dust {
    element element;
    const world *world;
    fx_gas_desc desc; /* the settings that are not keyed */
    props props;
    const bool **picked; /* for each [wheel] section, whether it picks each wheel */
    float *gains;        /* scratch: one for each wheel */
    fx_wake *wake;
    fx_gas *gas;
} dust;

enum {
    MASS = FIGURE_OWN,
    EMITTED,
    MAX_SPEED,
    CELLS,
    SUBSTEPS,
    CFL,
    ITERATIONS,
    RESIDUAL,
    SUBSTEPS_CAPPED,
    ITERATIONS_CAPPED,
    ACTIVE_VOXELS,
    BYTES
};

static const figure figures[] = {
    {"mass", "Mass in the air", "kg", NULL},
    {"emitted", "Emitted in a frame", "kg", NULL},
    {"max_speed", "Fastest air", "m/s", NULL},
    {"cells", "Cells simulated", "", NULL},
    {"substeps", "Substeps", "", NULL},
    {"cfl", NULL, NULL, NULL},
    {"iterations", "Pressure iterations", "", NULL},
    {"residual", "Divergence left", "1/s", NULL},
    {"substeps_capped", NULL, NULL, "gas.max_substeps was too few for gas.cfl"},
    {"iterations_capped", NULL, NULL, "gas.max_iterations was too few for gas.tolerance"},
    {"active_voxels", NULL, NULL, NULL},
    {"bytes", "Cache size", "bytes", NULL},
};

/* ==== Settings ======================================================================================== */

static fx_status fit_cell_size(world *world, float *cell_size, fx_error *error) {
    const shot *shot = world->shot;
    double size = shot->gas->cell_size, length = world->vehicle_length;
    if (isnan(size)) {
        double digit = pow(10, floor(log10(length / CELLS_ALONG_VEHICLE)) - 1);
        size = round(length / CELLS_ALONG_VEHICLE / digit) * digit;
        world_guess(world, "gas.cell_size", pool_text("%g", size),
                    pool_text("a vehicle is %.3g m long; at this quality a cell is %.3g m", length,
                              size / shot->settings->quality));
    }
    *cell_size = (float)(size / shot->settings->quality);
    if (length / *cell_size <= CELLS_ALONG_VEHICLE_LIMIT) return FX_OK;
    return shot_fail(error, &shot->gas->head, "cell_size",
                     "a vehicle of %.3g m would be %.0f cells long; the limit is %d", length,
                     length / *cell_size, CELLS_ALONG_VEHICLE_LIMIT);
}

static fx_status fit_sides(world *world, fx_domain *domain, fx_error *error) {
    const shot_gas *keys = world->shot->gas;
    if (keys->domain_min.count != keys->domain_max.count) {
        return shot_fail(error, &keys->head, keys->domain_min.count ? "domain_min" : "domain_max",
                         "give both domain_min and domain_max, or neither");
    }
    if (!keys->domain_min.count) {
        world_guess(world, "gas.domain_min, domain_max", "no sides",
                    "only the air near smoke and vehicles is simulated");
        return FX_OK;
    }
    fx_bounds box =
        fx_bounds_add(fx_bounds_empty(), assets_position(&world->assets, keys->domain_min.values[0]));
    box = fx_bounds_add(box, assets_position(&world->assets, keys->domain_max.values[0]));
    domain->cells = fx_domain_cells(domain, box);
    for (int axis = 0; axis < 3; axis++) {
        if (domain->cells.hi[axis] - domain->cells.lo[axis] >= 2) continue;
        return shot_fail(error, &keys->head, "domain_max",
                         "the box is under two cells thick, or below the ground");
    }
    return FX_OK;
}

/* Flat ground is the floor itself, which costs nothing. Uneven ground is a collider above the floor. */
static fx_status fit_domain(world *world, fx_domain *domain, fx_error *error) {
    float cell_size = 0;
    fx_status status = fit_cell_size(world, &cell_size, error);
    if (status != FX_OK) return status;
    *domain = fx_domain_unbounded(cell_size);
    domain->origin = world->assets.origin;
    domain->walls = FX_WALL_Y_LO;
    float lowest = world->ground_is_flat ? 0 : floorf(world->floor / cell_size) - 1;
    domain->cells.lo[1] = (int32_t)fx_clampf(lowest, (float)domain->cells.lo[1], 0);
    return fit_sides(world, domain, error);
}

static void set_gas(const world *world, fx_gas_desc *desc) {
    const shot_gas *keys = world->shot->gas;
    desc->host = world->host;
    desc->extent = FX_GAS_TILES;
    desc->margin = (float)keys->margin * desc->domain.cell_size;
    desc->advection = keys->advection ? FX_GAS_MACCORMACK : FX_GAS_SEMI_LAGRANGIAN;
    desc->buoyancy = (float)keys->buoyancy;
    desc->weight = (float)keys->weight;
    desc->cooling = (float)keys->cooling;
    desc->cutoff = (float)keys->cutoff;
    desc->confinement = (float)keys->confinement;
    desc->turbulence_size =
        isnan(keys->turbulence_size) ? world->vehicle_length / 4 : (float)keys->turbulence_size;
    desc->turbulence_period = (float)keys->turbulence_period;
    desc->seed = (uint32_t)world->shot->settings->seed;
    desc->drag = (float)keys->drag;
    desc->cfl = (float)keys->cfl;
    desc->max_substeps = (int)keys->max_substeps;
    desc->tolerance = (float)keys->tolerance;
    desc->max_iterations = (int)keys->max_iterations;
}

static fx_gas_desc gas_at(const dust *self, int frame) {
    const shot_gas *keys = self->world->shot->gas;
    fx_gas_desc desc = self->desc;
    desc.wind = assets_direction(&self->world->assets, curve_at(&keys->wind, frame));
    desc.dissipation = (float)curve_at(&keys->dissipation, frame).x;
    desc.turbulence = (float)curve_at(&keys->turbulence, frame).x;
    return desc;
}

static fx_status pick_wheels(const world *world, const shot_wheel *keys, bool *picked, fx_error *error) {
    const char *labels = *keys->label || *keys->parts ? keys->label : keys->head.name;
    const char *known = "";
    bool any = false;
    for (size_t i = 0; i < world->info->wheel_count; i++) {
        picked[i] = (!*labels || pattern_matches(labels, world->wheel_names[i])) &&
                    (!*keys->parts || pattern_matches(keys->parts, world_wheel_path(world, i)));
        any = any || picked[i];
        if (i < 12) known = pool_text("%s %s", known, world->wheel_names[i]);
    }
    return any ? FX_OK : shot_fail(error, &keys->head, NULL, "it picks no wheel; there are%s", known);
}

static fx_status fit_gains(dust *self, fx_error *error) {
    const world *world = self->world;
    self->gains = pool_array(world->info->wheel_count, sizeof(float));
    self->picked = pool_array(SHOT_SECTION_LIMIT, sizeof(bool *));
    const bool **next = self->picked;
    fx_status status = FX_OK;
    for (const shot_wheel *each = world->shot->wheels; each && status == FX_OK; each = each->head.next) {
        bool *picked = pool_array(world->info->wheel_count, sizeof(bool));
        status = pick_wheels(world, each, picked, error);
        *next++ = picked;
    }
    return status;
}

static float gain_at(const dust *self, size_t wheel, int frame) {
    const shot *shot = self->world->shot;
    const bool **picked = self->picked;
    double gain = curve_at(&shot->dust->gain, frame).x;
    for (const shot_wheel *each = shot->wheels; each; each = each->head.next, picked++) {
        if ((*picked)[wheel]) gain *= curve_at(&each->gain, frame).x;
    }
    return (float)gain;
}

static fx_dust emission_at(dust *self, int frame) {
    const shot_dust *keys = self->world->shot->dust;
    for (size_t i = 0; i < self->world->info->wheel_count; i++) self->gains[i] = gain_at(self, i, frame);
    fx_dust emission = fx_dust_defaults();
    emission.rolling = (float)keys->rolling;
    emission.slipping = (float)keys->slipping;
    emission.sideways = (float)keys->sideways;
    emission.braking = (float)keys->braking;
    emission.threshold = (float)keys->threshold;
    emission.size = (float)keys->size;
    emission.fling = (float)keys->fling;
    emission.lift = (float)(keys->lift * SHOT_DEGREE);
    emission.grip = (float)keys->grip;
    emission.heating = (float)keys->heating;
    emission.expansion = (float)keys->expansion;
    emission.noise = (float)keys->noise;
    emission.seed = self->desc.seed;
    emission.gains = self->gains;
    return emission;
}

static uint64_t dust_hash(const element *element, uint64_t hash, int frame) {
    const dust *self = (const dust *)element;
    const shot *shot = self->world->shot;
    hash = hash_word(hash_number(hash, self->desc.domain.cell_size), self->desc.seed);
    hash = shot_hash(hash, &shot->gas->head, frame);
    hash = shot_hash(hash, &shot->dust->head, frame);
    hash = shot_hash(hash, &shot->output->head, frame);
    for (size_t i = 0; i < self->world->info->wheel_count; i++)
        hash = hash_number(hash, gain_at(self, i, frame));
    return props_hash(hash, &self->props, frame);
}

/* ==== Simulating ====================================================================================== */

static fx_status make_wake(dust *self, fx_error *error) {
    const world *world = self->world;
    fx_wake_desc desc = fx_wake_defaults();
    desc.cell_size = self->desc.domain.cell_size;
    desc.bodies = desc.wheels = world->shot->gas->vehicles_collide;
    desc.ground = !world->ground_is_flat;
    desc.friction = (float)world->shot->gas->vehicle_friction;
    desc.ground_friction = (float)world->shot->gas->ground_friction;
    desc.host = world->host;
    return fx_wake_create(world->traffic, &desc, &self->wake, error);
}

static void dust_stop(element *element) {
    dust *self = (dust *)element;
    fx_gas_destroy(self->gas);
    self->gas = NULL;
}

static fx_status dust_start(element *element, const fx_stream *saved, fx_error *error) {
    dust *self = (dust *)element;
    dust_stop(element);
    fx_status status = self->wake ? FX_OK : make_wake(self, error);
    if (status != FX_OK) return status;
    return saved ? fx_gas_load(saved, &self->world->host, &self->gas, error)
                 : fx_gas_create(&self->desc, &self->gas, error);
}

static void copy_report(const fx_gas_report *report, double *values) {
    values[MASS] = report->mass;
    values[EMITTED] = report->emitted;
    values[MAX_SPEED] = report->max_speed;
    values[CELLS] = (double)report->cells;
    values[SUBSTEPS] = report->substeps;
    values[CFL] = report->cfl;
    values[ITERATIONS] = report->iterations;
    values[RESIDUAL] = report->residual;
    values[SUBSTEPS_CAPPED] = report->substeps_capped;
    values[ITERATIONS_CAPPED] = report->iterations_capped;
}

static fx_status dust_step(element *element, int frame, double *values, fx_error *error) {
    dust *self = (dust *)element;
    const fx_gas_desc desc = gas_at(self, frame);
    const fx_dust emission = emission_at(self, frame);
    float dt = (float)world_time(self->world, 1);
    fx_scene scene;
    fx_gas_report report;
    fx_status status = fx_gas_configure(self->gas, &desc, error);
    if (status == FX_OK)
        status = fx_wake_scene(self->wake, &emission, world_time(self->world, frame - 1), dt, &scene, error);
    if (status == FX_OK) status = props_join(&self->props, frame, &scene, error);
    if (status == FX_OK) status = fx_gas_step(self->gas, &scene, dt, &report, error);
    if (status == FX_OK) copy_report(&report, values);
    return status;
}

static fx_status dust_write(element *element, const char *path, double *values, fx_error *error) {
    dust *self = (dust *)element;
    const assets *assets = &self->world->assets;
    const shot_output *keys = self->world->shot->output;
    const io_vdb_field fields[] = {
        {.name = "density",
         .grid = fx_gas_field(self->gas, "density"),
         .kind = IO_VDB_FOG,
         .threshold = (float)keys->threshold,
         .half = keys->half},
        {.name = "vel",
         .grid = fx_gas_field(self->gas, "velocity"),
         .kind = IO_VDB_VELOCITY,
         .half = keys->half && FASTEST_GAS / assets->metres_per_unit < HALF_LIMIT,
         .near_to = "density",
         .reach = (int)keys->velocity_reach},
    };
    fx_affine to_input = assets_local_to_input(assets);
    io_vdb_summary summary;
    fx_status status =
        io_write_vdb(path, fields, COUNT_OF(fields), &to_input, &self->world->host, &summary, error);
    if (status != FX_OK) return status;
    const double extent[] = {summary.lo.x, summary.lo.y, summary.lo.z,
                             summary.hi.x, summary.hi.y, summary.hi.z};
    for (size_t i = 0; i < COUNT_OF(extent); i++) values[FIGURE_EXTENT + i] = extent[i];
    values[ACTIVE_VOXELS] = (double)summary.active_voxels;
    values[BYTES] = (double)summary.bytes;
    return FX_OK;
}

static fx_status dust_save(const element *element, const fx_stream *stream, fx_error *error) {
    return fx_gas_save(((const dust *)element)->gas, stream, error);
}

static void dust_destroy(element *element) {
    dust *self = (dust *)element;
    dust_stop(element);
    fx_wake_destroy(self->wake);
    props_free(&self->props);
}

static const io_usd_field grids[] = {{"density", false}, {"vel", true}};

static const element_kind dust_kind = {
    .extension = "vdb",
    .fields = grids,
    .field_count = COUNT_OF(grids),
    .figures = figures,
    .figure_count = COUNT_OF(figures),
    .hash = dust_hash,
    .start = dust_start,
    .step = dust_step,
    .write = dust_write,
    .save = dust_save,
    .stop = dust_stop,
    .destroy = dust_destroy,
};

fx_status element_dust(world *world, const camera *camera, element **made, fx_error *error) {
    dust *self = pool_array(1, sizeof *self);
    *made = &self->element;
    self->element =
        (element){&dust_kind, world->shot->settings->preset == PRESET_TYRE_SMOKE ? "smoke" : "dust"};
    self->world = world;
    self->desc = fx_gas_defaults();
    fx_status status = fit_domain(world, &self->desc.domain, error);
    if (status != FX_OK) return status;
    set_gas(world, &self->desc);
    status = fit_gains(self, error);
    return status == FX_OK ? props_load(&self->props, world, camera, self->desc.domain.cell_size, error)
                           : status;
}
