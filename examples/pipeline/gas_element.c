#include "gas_element.h"

#include "gas_cache.h"
#include "pool.h"

const io_usd_field gas_grids[GAS_GRIDS] = {
    {"density", false}, {"vel", true}, {"temperature", false}, {"fuel", false}};
const char *const gas_solver_names[GAS_GRIDS] = {"density", "velocity", "temperature", "fuel"};

const figure gas_figures[GAS_EDIT_FIGURES] = {
    {.key = "mass", .title = "Mass in the air", .unit = "kg"},
    {.key = "active_voxels"},
    {.key = "bytes", .title = "Cache size", .unit = "bytes"},
    {.key = "emitted", .title = "Emitted in a frame", .unit = "kg"},
    {.key = "burnt"},
    {.key = "max_speed", .title = "Fastest air", .unit = "m/s"},
    {.key = "cells", .title = "Cells simulated", .unit = ""},
    {.key = "substeps", .title = "Substeps", .unit = ""},
    {.key = "cfl"},
    {.key = "iterations", .title = "Pressure iterations", .unit = ""},
    {.key = "residual", .title = "Divergence left", .unit = "1/s"},
    {.key = "substeps_capped",
     .warning = "gas.max_substeps was too few for gas.cfl, or for QUICK's half a cell"},
    {.key = "iterations_capped", .warning = "gas.max_iterations was too few for gas.tolerance"},
    {.key = "viscosity_capped", .warning = "a substep was too long for all of gas.viscosity; lower gas.cfl"},
    {.key = "escaped",
     .title = "Changed smoke past the edit's region",
     .unit = "share",
     .warning = "over 5% of the changed smoke escaped the edit's region, and faded back to the base; set "
                "edit.grow, or widen edit.limit_min and limit_max",
     .tolerated = 0.05},
};

void gas_copy_report(const fx_gas_report *report, double *figures) {
    figures[GAS_EMITTED] = report->emitted;
    figures[GAS_BURNT] = report->burnt;
    figures[GAS_MAX_SPEED] = report->max_speed;
    figures[GAS_CELLS] = (double)report->cells;
    figures[GAS_SUBSTEPS] = report->substeps;
    figures[GAS_CFL] = report->cfl;
    figures[GAS_ITERATIONS] = report->iterations;
    figures[GAS_RESIDUAL] = report->residual;
    figures[GAS_SUBSTEPS_CAPPED] = report->substeps_capped;
    figures[GAS_ITERATIONS_CAPPED] = report->iterations_capped;
    figures[GAS_VISCOSITY_CAPPED] = report->viscosity_capped;
}

gas_element gas_version(const element_kind *kind, const element *source, const char *suffix) {
    gas_element made = *(const gas_element *)source;
    made.element = (element){.kind = kind,
                             .name = pool_text("%s_%s", source->subject, suffix),
                             .subject = source->subject,
                             .fields = source->fields,
                             .field_count = source->field_count,
                             .source = source};
    return made;
}

void gas_solver_stop(element *element) {
    gas_element *self = (gas_element *)element;
    fx_gas_destroy(self->solver);
    self->solver = NULL;
}

fx_status gas_solver_start(gas_element *self, const fx_gas_desc *desc, const fx_stream *saved,
                           fx_error *error) {
    gas_solver_stop(&self->element);
    return saved ? fx_gas_load(saved, &desc->host, &self->solver, error)
                 : fx_gas_create(desc, &self->solver, error);
}

fx_status gas_solver_write(element *element, const char *path, double *figures, fx_error *error) {
    const gas_element *self = (const gas_element *)element;
    const fx_grid *grids[GAS_GRIDS];
    for (size_t g = 0; g < GAS_GRIDS; g++) grids[g] = fx_gas_field(self->solver, gas_solver_names[g]);
    return gas_cache_write(self, grids, path, figures, error);
}

fx_status gas_solver_save(const element *element, const fx_stream *stream, fx_error *error) {
    return fx_gas_save(((const gas_element *)element)->solver, stream, error);
}
