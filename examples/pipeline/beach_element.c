#include "beach_element.h"

#include "hash.h"
#include "pool.h"

#define BODY_CELLS 60 /* along a vehicle's distance field */

fx_status beach_elements(world *world, const camera *camera, element_list *list, fx_error *error) {
    fx_status status = world->shot->sand->thrown.enabled ? sand_elements(world, camera, list, error) : FX_OK;
    if (status != FX_OK || !world->shot->stones->thrown.enabled) return status;
    return stone_elements(world, camera, list, error);
}

float beach_wheel_radius(const world *world) {
    float sum = 0;
    for (size_t w = 0; w < world->info->wheel_count; w++) sum += world->info->wheels[w].radius;
    return sum / (float)world->info->wheel_count;
}

fx_status beach_load(beach_element *self, const element_kind *kind, const char *name, world *world,
                     const camera *camera, const shot_thrown *keys, float size, fx_error *error) {
    const shot *shot = world->shot;
    self->head.element = (element){.kind = kind,
                                   .name = name,
                                   .subject = name,
                                   .has_memory = true,
                                   .warm_up = (int)shot->settings->warm_up};
    self->head.world = world;
    self->head.cell_size = size;
    self->keys = keys;
    self->slipping = (float)keys->slipping;
    self->particles = 1;
    self->sampling = fx_wake_defaults();
    self->sampling.cell_size = world->subject_size / BODY_CELLS;
    self->sampling.bodies = keys->body_collides;
    self->sampling.wraps = world->wraps;
    self->sampling.host = world->host;
    fx_status status = tyres_load(&self->tyres, world, shot, self->sampling.cell_size, error);
    if (status == FX_OK) status = props_load(&self->props, world, camera, shot->props, size, error);
    return status;
}

void beach_free(beach_element *self) {
    fx_wake_destroy(self->wake);
    self->wake = NULL;
    props_free(&self->props);
    io_bytes_free(&self->colliders);
}

/* Level ground is endless, whatever mesh stood for it. */
fx_status beach_find_ground(beach_element *self, fx_error *error) {
    const world *world = self->head.world;
    if (self->wake) return FX_OK;
    fx_scene scene;
    fx_status status = fx_wake_create(world->traffic, &self->sampling, &self->wake, error);
    if (status == FX_OK) status = fx_wake_scene(self->wake, NULL, world->info->start, 1, &scene, error);
    for (size_t c = 0; status == FX_OK && c < scene.collider_count; c++) {
        if (scene.colliders[c].tag == FX_TAG_SCENERY) self->ground = scene.colliders[c];
    }
    if (world->ground_is_flat) {
        self->ground.region.shape = fx_shape_ground();
        self->ground.region.motion.pose.position.y = 0;
    }
    return status;
}

static float gain_at(const beach_element *self, size_t wheel, int frame) {
    const bool **picked = self->tyres.picked;
    const world *world = self->head.world;
    double gain =
        curve_at(&self->keys->gain, frame).x * pit_dryness(world, wheel, world_time(world, frame - 0.5));
    for (const shot_wheel *each = world->shot->wheels; each; each = each->head.next, picked++) {
        if ((*picked)[wheel]) gain *= curve_at(&each->gain, frame).x;
    }
    return (float)gain;
}

uint64_t beach_hash(const element *element, uint64_t hash, int frame) {
    const beach_element *self = (const beach_element *)element;
    const world *world = self->head.world;
    hash = hash_number(hash_number(hash, self->head.cell_size), world->shot->settings->seed);
    for (size_t w = 0; w < world->info->wheel_count; w++) hash = hash_number(hash, gain_at(self, w, frame));
    return props_hash(shot_hash(hash, &self->keys->head, frame), &self->props, frame);
}

static fx_dust emission_at(const beach_element *self, int frame) {
    const shot_thrown *keys = self->keys;
    const world *world = self->head.world;
    for (size_t w = 0; w < world->info->wheel_count; w++) self->tyres.gains[w] = gain_at(self, w, frame);
    fx_dust emission = fx_dust_defaults();
    emission.rolling = (float)keys->rolling;
    emission.slipping = self->slipping;
    emission.sideways = 1.5f;
    emission.size = 0.3f;
    emission.fling = (float)keys->fling;
    emission.lift = (float)(keys->lift * SHOT_DEGREE);
    emission.particles = self->particles;
    emission.seed = (uint32_t)world->shot->settings->seed;
    emission.gains = self->tyres.gains;
    return emission;
}

fx_status beach_scene(beach_element *self, int frame, const fx_collider *floor, fx_scene *scene,
                      fx_error *error) {
    const world *world = self->head.world;
    const fx_dust emission = emission_at(self, frame);
    fx_status status = fx_wake_scene(self->wake, &emission, world_time(world, frame - 1),
                                     (float)world_time(world, 1), scene, error);
    if (status != FX_OK) return status;
    self->colliders.size = 0;
    for (const fx_collider *each = scene->colliders; each < scene->colliders + scene->collider_count; each++)
        io_bytes_append(&self->colliders, each->tag == FX_TAG_SCENERY ? floor : each, sizeof *each);
    if (self->colliders.failed) return io_fail(error, FX_OUT_OF_MEMORY, "no memory for the colliders");
    scene->colliders = (const fx_collider *)self->colliders.data;
    return props_join(&self->props, frame, scene, error);
}
