#include "gas_setup.h"

#include "gas_element.h"
#include "hash.h"
#include "pool.h"

#define CELLS_ALONG_VEHICLE 80
#define CELLS_ALONG_CLUSTERED 45 /* a vehicle, at their finest */
#define CELLS_ALONG_EMITTER 20
#define CELLS_ALONG_LIMIT 2000 /* the air round either would then need hundreds of gigabytes */
#define USUAL_SUBSTEPS 8
#define QUICK_SUBSTEPS 80 /* which are a tenth as long */

/* ==== The domain ====================================================================================== */

fx_status gas_check_cells(const world *world, const section *section, float cell_size, fx_error *error) {
    const double length = world->subject_size;
    if (length / cell_size <= CELLS_ALONG_LIMIT) return FX_OK;
    return shot_fail(error, section, "cell_size", "%s of %.3g m would be %.0f cells long; the limit is %d",
                     world->shot->has_vehicles ? "a vehicle" : "an emitter", length, length / cell_size,
                     CELLS_ALONG_LIMIT);
}

static fx_status fit_cell_size(world *world, float *cell_size, fx_error *error) {
    const shot *shot = world->shot;
    const char *subject = shot->has_vehicles ? "a vehicle" : "an emitter";
    double size = shot->gas->cell_size, length = world->subject_size;
    if (isnan(size)) {
        size = length / (shot->has_vehicles ? CELLS_ALONG_VEHICLE : CELLS_ALONG_EMITTER);
        if (shot->clusters) size = length / CELLS_ALONG_CLUSTERED;
        size = world_two_digits(size);
        world_guess(world, "gas.cell_size", pool_text("%g", size),
                    pool_text("%s is %.3g m long; at this quality a cell is %.3g m", subject, length,
                              size / shot->settings->quality));
    }
    *cell_size = (float)(size / shot->settings->quality);
    return gas_check_cells(world, &shot->gas->head, *cell_size, error);
}

static fx_status fit_sides(world *world, const fx_bounds *guess, const char *where, fx_domain *domain,
                           fx_error *error) {
    const shot_gas *keys = world->shot->gas;
    fx_bounds box;
    fx_status status =
        assets_box(&world->assets, &keys->head, "domain", &keys->domain_min, &keys->domain_max, &box, error);
    if (status != FX_OK) return status;
    if (!keys->domain_min.count) {
        world_guess(world, "gas.domain_min, domain_max", where,
                    "only the air near smoke and what moves is simulated");
        if (guess) domain->cells = fx_domain_cells(domain, *guess);
        return FX_OK;
    }
    domain->cells = fx_domain_cells(domain, box);
    for (int axis = 0; axis < 3; axis++) {
        if (domain->cells.hi[axis] - domain->cells.lo[axis] >= 2) continue;
        return shot_fail(error, &keys->head, "domain_max",
                         "the box is under two cells thick, or below the ground");
    }
    return FX_OK;
}

/* Flat ground is the floor itself, which costs nothing. Uneven ground is a collider above the floor. */
fx_status gas_fit_domain_within(world *world, const fx_bounds *box, const char *where, fx_domain *domain,
                                fx_error *error) {
    float cell_size = 0;
    fx_status status = fit_cell_size(world, &cell_size, error);
    if (status != FX_OK) return status;
    *domain = fx_domain_unbounded(cell_size);
    domain->origin = world->assets.origin;
    domain->walls = FX_WALL_Y_LO;
    float lowest = world->ground_is_flat ? 0 : floorf(world->floor / cell_size) - 1;
    domain->cells.lo[1] = (int32_t)fx_clampf(lowest, (float)domain->cells.lo[1], 0);
    return fit_sides(world, box, where, domain, error);
}

fx_status gas_fit_domain(world *world, fx_domain *domain, fx_error *error) {
    return gas_fit_domain_within(world, NULL, "no sides", domain, error);
}

/* ==== Settings ======================================================================================== */

static void set_gas(const world *world, const shot_gas *keys, fx_gas_desc *desc) {
    desc->host = world->host;
    desc->extent = FX_GAS_TILES;
    desc->margin = (float)keys->margin * desc->domain.cell_size;
    desc->advection = (fx_gas_advection)keys->advection;
    desc->buoyancy = (float)keys->buoyancy;
    desc->weight = (float)keys->weight;
    desc->cooling = (float)keys->cooling;
    desc->cutoff = (float)keys->cutoff;
    desc->confinement = (float)keys->confinement;
    desc->turbulence_size =
        isnan(keys->turbulence_size) ? world->subject_size / 4 : (float)keys->turbulence_size;
    desc->turbulence_period = (float)keys->turbulence_period;
    desc->seed = (uint32_t)world->shot->settings->seed;
    desc->drag = (float)keys->drag;
    desc->cfl = (float)keys->cfl;
    const int usual = desc->advection == FX_GAS_QUICK ? QUICK_SUBSTEPS : USUAL_SUBSTEPS;
    desc->max_substeps = isnan(keys->max_substeps) ? usual : (int)keys->max_substeps;
    desc->tolerance = (float)keys->tolerance;
    desc->max_iterations = (int)keys->max_iterations;
    desc->viscosity = (float)keys->viscosity;
    desc->no_slip = desc->domain.walls;
}

static void set_fire(const shot_gas *keys, fx_gas_desc *desc) {
    desc->ignition = (float)keys->ignition;
    desc->burn_rate = (float)keys->burn_rate;
    desc->heat_release = (float)keys->heat_release;
    desc->soot_yield = (float)keys->soot_yield;
    desc->burn_expansion = (float)keys->burn_expansion;
    desc->radiation = (float)keys->radiation;
}

fx_status gas_setup_load(gas_setup *setup, world *world, const camera *camera, const shot *shot,
                         const fx_domain *domain, fx_error *error) {
    *setup = (gas_setup){
        .world = world, .shot = shot, .desc = fx_gas_defaults(), .ground = fx_collider_defaults()};
    setup->desc.domain = *domain;
    set_gas(world, shot->gas, &setup->desc);
    set_fire(shot->gas, &setup->desc);
    setup->ground.region.shape = fx_shape_mesh(world->ground);
    setup->ground.friction = (float)shot->gas->ground_friction;
    fx_status status =
        shot->has_vehicles ? tyres_load(&setup->tyres, world, shot, domain->cell_size, error) : FX_OK;
    setup->tyres.raises_dust = true;
    return status == FX_OK ? props_load(&setup->props, world, camera, shot->props,
                                        shot->dump ? "fire" : shot->element, domain->cell_size, error)
                           : status;
}

void gas_setup_free(gas_setup *setup) {
    tyres_free(&setup->tyres);
    props_free(&setup->props);
}

static bool is_ever_set(const curve *number) {
    for (size_t i = 0; i < number->count; i++) {
        if (number->values[i].x != 0) return true;
    }
    return false;
}

size_t gas_grid_count(const gas_setup *setup) {
    bool heats = setup->shot->has_vehicles && setup->shot->dust->heating > 0;
    for (const shot_prop *each = setup->shot->props; each; each = each->pick.head.next) {
        if (!each->enabled) continue;
        if (is_ever_set(&each->fuel_rate)) return GAS_FUEL + 1;
        heats = heats || is_ever_set(&each->heating);
    }
    return (heats ? GAS_TEMPERATURE : GAS_VELOCITY) + 1;
}

/* ==== A step ========================================================================================== */

uint64_t gas_hash_dynamics(uint64_t hash, const gas_setup *setup, int frame) {
    const fx_gas_desc *desc = &setup->desc;
    hash = hash_number(hash_number(hash, desc->domain.cell_size), desc->turbulence_size);
    hash = shot_hash(hash_word(hash, desc->seed), &setup->shot->gas->head, frame);
    return setup->shot->has_vehicles ? tyres_hash(hash, &setup->tyres, frame) : hash;
}

fx_gas_desc gas_settings(const gas_setup *setup, int frame) {
    const shot_gas *keys = setup->shot->gas;
    fx_gas_desc desc = setup->desc;
    desc.wind = assets_direction(&setup->world->assets, curve_at(&keys->wind, frame));
    desc.dissipation = (float)curve_at(&keys->dissipation, frame).x;
    desc.turbulence = (float)curve_at(&keys->turbulence, frame).x;
    return desc;
}

fx_status gas_scene(gas_setup *setup, int frame, fx_scene *scene, fx_error *error) {
    *scene = fx_scene_defaults();
    fx_status status = FX_OK;
    if (setup->shot->has_vehicles) {
        status = tyres_scene(&setup->tyres, frame, scene, error);
    } else if (!setup->world->ground_is_flat) {
        scene->colliders = &setup->ground;
        scene->collider_count = 1;
    }
    return status == FX_OK ? props_join(&setup->props, frame, scene, error) : status;
}
