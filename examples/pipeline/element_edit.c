/* An edit of a gas: fx_gas_edit follows the difference that the [edit.SECTION]s make, over the base's caches.

Until the first step that they change there is no solver, and the edit's frames are the base's. */
#include "gas_cache.h"
#include "gas_setup.h"
#include "hash.h"
#include "pool.h"
#include "regrid.h"
#include "stored.h"

typedef struct edited_gas {
    gas_element head;
    const shot_edit *keys;
    gas_setup before, after; /* the shot without and with the changes */
    fx_bounds region, limit; /* m, as the keys give them; empty where they do not */
    fx_gas_edit *solver;     /* NULL until something has changed */
    int frame;               /* of the last step */
    gas_frame base;          /* at that frame, if there is a solver */
} edited_gas;

static bool may_change(const edited_gas *self, int frame) {
    return !(frame < self->keys->start);
}

static uint64_t hash_setup(uint64_t hash, const gas_setup *setup, int frame) {
    return props_hash(gas_hash_dynamics(hash, setup, frame), &setup->props, frame);
}

static bool differs(const edited_gas *self, int frame) {
    if (!may_change(self, frame)) return false;
    return self->keys->upscale > 1 ||
           hash_setup(0, &self->before, frame) != hash_setup(0, &self->after, frame);
}

static uint64_t edit_hash(const element *element, uint64_t hash, int frame) {
    const edited_gas *self = (const edited_gas *)element;
    hash = hash_number(hash_word(hash, element->field_count), self->keys->upscale);
    hash = shot_hash(hash, &self->head.world->shot->output->head, frame);
    if (!may_change(self, frame)) return hash;
    hash = hash_number(shot_hash(hash, &self->keys->head, frame), self->head.world->shot->settings->warm_up);
    return hash_setup(hash_setup(hash, &self->before, frame), &self->after, frame);
}

/* ==== The region ====================================================================================== */

static fx_bounds overlap(fx_bounds a, fx_bounds b) {
    const fx_bounds box = fx_bounds_of(fx_v3_max(a.lo, b.lo), fx_v3_min(a.hi, b.hi));
    return box.lo.x < box.hi.x && box.lo.y < box.hi.y && box.lo.z < box.hi.z ? box : fx_bounds_empty();
}

static bool is_empty(fx_bounds box) {
    return box.lo.x > box.hi.x;
}

static bool holds(fx_bounds outer, fx_bounds inner) {
    const fx_bounds both = fx_bounds_join(outer, inner);
    return fx_v3_distance(both.lo, outer.lo) == 0 && fx_v3_distance(both.hi, outer.hi) == 0;
}

/* Where the region may be: in the domain, in the limit, and in the box that was given if it must not grow. */
static fx_bounds room_of(const edited_gas *self) {
    const fx_domain *domain = &self->before.desc.domain;
    fx_bounds room = regrid_bounds(domain->cells, domain->cell_size);
    if (!is_empty(self->limit)) room = overlap(room, self->limit);
    return self->keys->grow || is_empty(self->region) ? room : overlap(room, self->region);
}

/* The base's smoke and heat, and whatever the edited scene gives off. */
static fx_bounds all_the_gas(const edited_gas *self, const fx_scene *scene) {
    fx_bounds box = fx_bounds_empty();
    for (size_t g = 0; g < GAS_GRIDS; g++) {
        if (g == GAS_VELOCITY) continue;
        const regrid_census census = regrid_count(self->base.grids[g]);
        if (census.cells > 0)
            box = fx_bounds_join(box, regrid_bounds(census.bounds, self->before.desc.domain.cell_size));
    }
    for (const fx_emitter *each = scene->emitters; each < scene->emitters + scene->emitter_count; each++) {
        if (each->rate == 0 && each->fuel_rate == 0 && each->heating == 0) continue;
        box = fx_bounds_join(box, fx_region_bounds(&each->region, 0, (float)world_time(self->head.world, 1)));
    }
    return box;
}

/* What the region must hold for this step's changes. Those with no place of their own take the box that the keys
   give, or else all the gas. */
static fx_bounds changed_box(const edited_gas *self, const fx_scene *scene) {
    const int frame = self->frame;
    if (!differs(self, frame)) return fx_bounds_empty();
    fx_bounds box = self->region;
    bool everywhere = props_changes(&self->before.props, &self->after.props, frame, &box) ||
                      self->keys->upscale > 1 ||
                      gas_hash_dynamics(0, &self->before, frame) != gas_hash_dynamics(0, &self->after, frame);
    if (everywhere && is_empty(self->region)) box = fx_bounds_join(box, all_the_gas(self, scene));
    return overlap(box, room_of(self));
}

/* ==== Stepping ======================================================================================== */

/* For a solver that begins at `frame`. */
static fx_gas_edit_desc describe(const edited_gas *self, int frame, fx_bounds region) {
    const world *world = self->head.world;
    const double base_steps = frame - world->start + world->shot->settings->warm_up + 1;
    fx_gas_edit_desc desc = fx_gas_edit_defaults();
    desc.base = gas_settings(&self->before, frame);
    desc.gas = gas_settings(may_change(self, self->frame) ? &self->after : &self->before, frame);
    desc.upscale = (int)self->keys->upscale;
    desc.start = base_steps * (float)world_time(world, 1);
    desc.region = region;
    desc.limit = self->keys->grow ? room_of(self) : fx_bounds_empty();
    desc.threshold = (float)self->keys->threshold;
    desc.border = (float)self->keys->border;
    return desc;
}

static fx_gas_frame lend(const gas_frame *frame) {
    return (fx_gas_frame){.velocity = frame->grids[GAS_VELOCITY],
                          .density = frame->grids[GAS_DENSITY],
                          .temperature = frame->grids[GAS_TEMPERATURE],
                          .fuel = frame->grids[GAS_FUEL]};
}

/* A region that is new, or has been widened, knows nothing of the base there until it has seen a frame. */
static fx_status catch_up(edited_gas *self, int frame, fx_error *error) {
    if (frame < self->head.world->start) return FX_OK; /* before the first step there is only still air */
    gas_frame earlier = {0};
    fx_status status = gas_cache_read_source(&self->head.element, frame, &earlier, error);
    const fx_gas_frame lent = lend(&earlier);
    if (status == FX_OK) status = fx_gas_edit_step(self->solver, &lent, NULL, NULL, 0, NULL, error);
    gas_frame_free(&earlier);
    return status;
}

/* Makes the solver if need be, takes `box` into its region, and gives it this step's settings. */
static fx_status prepare(edited_gas *self, fx_bounds box, fx_error *error) {
    const bool is_new = !self->solver;
    fx_gas_edit_desc desc =
        is_new ? describe(self, self->frame - 1, box) : fx_gas_edit_describe(self->solver);
    fx_status status = is_new ? fx_gas_edit_create(&desc, &self->solver, error) : FX_OK;
    if (status == FX_OK && (is_new || !holds(desc.region, box))) {
        desc.region = fx_bounds_join(desc.region, box);
        status = fx_gas_edit_configure(self->solver, &desc, error);
        if (status == FX_OK) status = catch_up(self, self->frame - 1, error);
    }
    if (status != FX_OK) return status;
    desc = fx_gas_edit_describe(self->solver);
    desc.base = gas_settings(&self->before, self->frame);
    desc.gas = gas_settings(&self->after, self->frame);
    return fx_gas_edit_configure(self->solver, &desc, error);
}

static fx_status edit_step(element *element, int frame, double *figures, fx_error *error) {
    edited_gas *self = (edited_gas *)element;
    const world *world = self->head.world;
    self->frame = frame;
    bool follows_warm_up =
        frame == world->start && world->shot->settings->warm_up > 0; /* which has no caches */
    if (!self->solver && (follows_warm_up || !differs(self, frame))) return FX_OK;

    fx_scene before, after;
    fx_status status = gas_scene(&self->before, frame, &before, error);
    if (status == FX_OK) status = gas_scene(&self->after, frame, &after, error);
    if (status == FX_OK) status = gas_cache_read_source(element, frame, &self->base, error);
    if (status != FX_OK) return status;
    const fx_bounds box = changed_box(self, &after);
    if (!self->solver && is_empty(box)) return FX_OK;

    const fx_gas_frame lent = lend(&self->base);
    fx_gas_edit_report report;
    status = prepare(self, box, error);
    if (status == FX_OK)
        status = fx_gas_edit_step(self->solver, &lent, &before, &after, (float)world_time(world, 1), &report,
                                  error);
    if (status != FX_OK) return status;
    gas_copy_report(&report.gas, figures);
    figures[GAS_ESCAPED] = report.escaped;
    return FX_OK;
}

/* ==== Writing ========================================================================================= */

static fx_status write_applied(const edited_gas *self, fx_gas_edit *solver, const char *path, double *figures,
                               fx_error *error) {
    gas_frame result = {0};
    fx_status status = FX_OK;
    for (size_t g = 0; g < self->head.element.field_count && status == FX_OK; g++)
        status = fx_gas_edit_apply(solver, gas_solver_names[g], self->base.grids[g], &result.grids[g], error);
    if (status == FX_OK)
        status = gas_cache_write(&self->head, (const fx_grid *const *)result.grids, path, figures, error);
    gas_frame_free(&result);
    return status;
}

static fx_bounds any_cell_of(const fx_domain *domain) {
    const fx_vec3 origin = fx_v3(0, 0, 0);
    const fx_bounds all = regrid_bounds(domain->cells, domain->cell_size);
    const fx_vec3 nearest = fx_v3_min(fx_v3_max(origin, all.lo), all.hi);
    return overlap(fx_bounds_grow(fx_bounds_of(nearest, nearest), domain->cell_size), all);
}

/* The base, on the finer cells or with the further grids that later frames have: an edit that has taken no step. */
static fx_status write_converted(edited_gas *self, const char *path, double *figures, fx_error *error) {
    const fx_gas_edit_desc desc = describe(self, self->frame, any_cell_of(&self->before.desc.domain));
    fx_gas_edit *idle = NULL;
    fx_status status = gas_cache_read_source(&self->head.element, self->frame, &self->base, error);
    if (status == FX_OK) status = fx_gas_edit_create(&desc, &idle, error);
    if (status == FX_OK) status = write_applied(self, idle, path, figures, error);
    fx_gas_edit_destroy(idle);
    return status;
}

static fx_status edit_write(element *element, const char *path, double *figures, fx_error *error) {
    edited_gas *self = (edited_gas *)element;
    if (self->solver) return write_applied(self, self->solver, path, figures, error);
    if (self->keys->upscale > 1 || element->field_count > element->source->field_count)
        return write_converted(self, path, figures, error);
    return gas_cache_copy(&self->head, element->source_files[self->frame - self->head.world->start], path,
                          figures, error);
}

/* ==== Starting and stopping =========================================================================== */

static void edit_stop(element *element) {
    edited_gas *self = (edited_gas *)element;
    fx_gas_edit_destroy(self->solver);
    self->solver = NULL;
    gas_frame_free(&self->base);
}

/* A state is a stamp, one byte that says whether there is a solver, and then that solver's. */
static fx_status edit_start(element *element, const fx_stream *saved, fx_error *error) {
    edited_gas *self = (edited_gas *)element;
    edit_stop(element);
    if (!saved) return FX_OK;
    const fx_status status = stored_read_stamp(STORED_EDIT, saved, error);
    if (status != FX_OK) return status;
    unsigned char begun = 0;
    if (saved->read(saved->user, &begun, 1) != 1) return io_fail(error, FX_DAMAGED, "it is cut short");
    return begun ? fx_gas_edit_load(saved, &self->head.world->host, &self->solver, error) : FX_OK;
}

static fx_status edit_save(const element *element, const fx_stream *stream, fx_error *error) {
    const edited_gas *self = (const edited_gas *)element;
    const unsigned char begun = self->solver != NULL;
    if (stored_write_stamp(STORED_EDIT, stream, NULL) != FX_OK || stream->write(stream->user, &begun, 1) != 1)
        return io_fail(error, FX_STREAM_FAILED, "the edit's state could not be written");
    return begun ? fx_gas_edit_save(self->solver, stream, error) : FX_OK;
}

static void edit_destroy(element *element) {
    edited_gas *self = (edited_gas *)element;
    edit_stop(element);
    gas_setup_free(&self->before);
    gas_setup_free(&self->after);
}

static const element_kind edit_kind = {
    .task = "edit",
    .extension = "vdb",
    .figures = gas_figures,
    .figure_count = GAS_EDIT_FIGURES,
    .hash = edit_hash,
    .step = edit_step,
    .write = edit_write,
    .look = gas_cache_look,
    .start = edit_start,
    .save = edit_save,
    .stop = edit_stop,
    .destroy = edit_destroy,
};

static fx_status check_fixed_keys(const shot *edited, fx_error *error) {
    static const char *const fixed[] = {"cell_size", "domain_min", "domain_max"};
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        if (!shot_edit_gives(&edited->gas->head, fixed[i])) continue;
        return shot_fail(error, &edited->gas->head, fixed[i],
                         "an edit keeps its base's cells; edit.upscale divides them");
    }
    return FX_OK;
}

static fx_status fit_boxes(edited_gas *self, fx_error *error) {
    const shot_edit *keys = self->keys;
    const assets *assets = &self->head.world->assets;
    fx_status status =
        assets_box(assets, &keys->head, "region", &keys->region_min, &keys->region_max, &self->region, error);
    if (status == FX_OK)
        status =
            assets_box(assets, &keys->head, "limit", &keys->limit_min, &keys->limit_max, &self->limit, error);
    if (status != FX_OK) return status;
    const bool has_region = !is_empty(self->region);
    if (!is_empty(has_region ? overlap(self->region, room_of(self)) : room_of(self))) return FX_OK;
    return shot_fail(
        error, &keys->head, has_region ? "region_min" : "limit_min",
        "the box is flat, or lies under the ground, outside the gas's domain or outside the edit's limit");
}

fx_status element_edit(world *world, const camera *camera, const element *base, element **made,
                       fx_error *error) {
    const shot *shot = world->shot;
    edited_gas *self = pool_array(1, sizeof *self);
    element *element = *made = &self->head.element;
    self->head = gas_version(&edit_kind, base, "edit");
    self->keys = shot->edit;
    element->has_memory = true;
    const fx_domain domain = self->head.domain;
    if (self->keys->upscale > 1)
        self->head.domain = regrid_domain(&domain, domain.cell_size / (float)self->keys->upscale);

    fx_status status = check_fixed_keys(shot->edited, error);
    if (status == FX_OK) status = gas_setup_load(&self->before, world, camera, shot, &domain, error);
    if (status == FX_OK) status = gas_setup_load(&self->after, world, camera, shot->edited, &domain, error);
    if (status != FX_OK) return status;
    if (gas_grid_count(&self->after) > element->field_count)
        element->field_count = gas_grid_count(&self->after);
    return fit_boxes(self, error);
}
