#include "tyres.h"

#include "hash.h"
#include "pattern.h"
#include "pool.h"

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

fx_status tyres_load(tyres *tyres, const world *world, const shot *shot, float cell_size, fx_error *error) {
    *tyres = (struct tyres){.world = world, .shot = shot, .cell_size = cell_size};
    tyres->gains = pool_array(world->info->wheel_count, sizeof(float));
    const bool **next = tyres->picked = pool_array(SHOT_SECTION_LIMIT, sizeof(bool *));
    fx_status status = FX_OK;
    for (const shot_wheel *each = shot->wheels; each && status == FX_OK; each = each->head.next) {
        bool *picked = pool_array(world->info->wheel_count, sizeof(bool));
        status = pick_wheels(world, each, picked, error);
        *next++ = picked;
    }
    return status;
}

void tyres_free(tyres *tyres) {
    fx_wake_destroy(tyres->wake);
    tyres->wake = NULL;
}

static double with_wheel_gains(const tyres *tyres, double gain, size_t wheel, int frame) {
    const bool **picked = tyres->picked;
    for (const shot_wheel *each = tyres->shot->wheels; each; each = each->head.next, picked++) {
        if (!(*picked)[wheel]) continue;
        gain *= curve_at(&each->gain, frame).x * (tyres->raises_dust ? curve_at(&each->dust, frame).x : 1);
    }
    return gain;
}

double tyres_wheel_gain(const tyres *tyres, size_t wheel, int frame) {
    return with_wheel_gains(tyres, 1, wheel, frame);
}

static float gain_at(const tyres *tyres, size_t wheel, int frame) {
    /* Not quite nothing in a pit, so that clusters are laid there for its splashes. */
    const double dryness =
        fmax(pit_dustiness(tyres->world, wheel, world_time(tyres->world, frame - 0.5)), 1e-6);
    if (tyres->leaves_out_gains) return (float)dryness;
    return (float)with_wheel_gains(tyres, curve_at(&tyres->shot->dust->gain, frame).x * dryness, wheel,
                                   frame);
}

static fx_dust emission_at(tyres *tyres, int frame) {
    const shot_dust *keys = tyres->shot->dust;
    for (size_t i = 0; i < tyres->world->info->wheel_count; i++) tyres->gains[i] = gain_at(tyres, i, frame);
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
    emission.seed = (uint32_t)tyres->shot->settings->seed;
    emission.gains = tyres->gains;
    return emission;
}

uint64_t tyres_hash(uint64_t hash, const tyres *tyres, int frame) {
    hash = shot_hash(hash, &tyres->shot->dust->head, frame);
    for (size_t i = 0; i < tyres->world->info->wheel_count; i++)
        hash = hash_number(hash, gain_at(tyres, i, frame));
    return hash;
}

static fx_status make_wake(tyres *tyres, fx_error *error) {
    const world *world = tyres->world;
    fx_wake_desc desc = fx_wake_defaults();
    desc.cell_size = tyres->cell_size;
    desc.bodies = desc.wheels = tyres->shot->gas->vehicles_collide;
    desc.ground = !world->ground_is_flat;
    desc.friction = (float)tyres->shot->gas->vehicle_friction;
    desc.ground_friction = (float)tyres->shot->gas->ground_friction;
    desc.wraps = world->wraps;
    desc.independent = tyres->shot->clusters != NULL;
    desc.host = world->host;
    return fx_wake_create(&desc, world->traffic, &tyres->wake, error);
}

fx_status tyres_scene(tyres *tyres, int frame, fx_scene *scene, fx_error *error) {
    fx_status status = tyres->wake ? FX_OK : make_wake(tyres, error);
    if (status != FX_OK) return status;
    const fx_dust emission = emission_at(tyres, frame);
    return fx_wake_scene(tyres->wake, &emission, world_time(tyres->world, frame - 1),
                         (float)world_time(tyres->world, 1), scene, error);
}
