#include "beach_element.h"

#include "hash.h"
#include "pack.h"
#include "pool.h"
#include <string.h>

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
    self->sampling.independent = shot->clusters != NULL;
    self->sampling.host = world->host;
    fx_status status = tyres_load(&self->tyres, world, shot, self->sampling.cell_size, error);
    if (status == FX_OK) status = props_load(&self->props, world, camera, shot->props, name, size, error);
    return status;
}

void beach_free(beach_element *self) {
    io_bytes_free(&self->colliders);
    io_bytes_free(&self->gains);
    fx_feed_destroy(self->feed);
    if (self->head.element.cluster) return;
    fx_wake_destroy(self->wake);
    self->wake = NULL;
    props_free(&self->props);
}

/* Level ground is endless, whatever mesh stood for it. */
fx_status beach_find_ground(beach_element *self, fx_error *error) {
    const world *world = self->head.world;
    if (self->wake) return FX_OK;
    fx_scene scene;
    fx_status status = fx_wake_create(&self->sampling, world->traffic, &self->wake, error);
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

/* A cache of scenes leaves out the shot's gains, so that a note does not record it again. */
static float gain_at(const beach_element *self, size_t wheel, int frame) {
    const world *world = self->head.world;
    const float dryness = pit_dryness(world, wheel, world_time(world, frame - 0.5));
    if (self->layout) return dryness;
    return (float)(curve_at(&self->keys->gain, frame).x * dryness *
                   tyres_wheel_gain(&self->tyres, wheel, frame));
}

static uint64_t hash_scene(uint64_t hash, const beach_element *self, int frame) {
    const world *world = self->head.world;
    hash = hash_number(hash_number(hash, self->head.cell_size), world->shot->settings->seed);
    for (size_t w = 0; w < world->info->wheel_count; w++) hash = hash_number(hash, gain_at(self, w, frame));
    return props_hash(shot_hash(hash, &self->keys->head, frame), &self->props, frame);
}

static fx_status notes_at(beach_element *self, int frame, fx_feed_notes *notes, fx_error *error) {
    const double gain =
        curve_at(&self->keys->gain, frame).x * cluster_gain(self->head.element.cluster, frame);
    return layout_notes(&self->tyres, gain, frame, &self->gains, notes, error);
}

/* A step whose scene cannot be made fails in its turn, with the cause. */
uint64_t beach_hash(const element *element, uint64_t hash, int frame) {
    beach_element *self = (beach_element *)element;
    if (!self->feed) return hash_scene(hash, self, frame);
    fx_feed_notes notes;
    fx_error unused;
    uint64_t scene = 0;
    if (notes_at(self, frame, &notes, &unused) == FX_OK)
        fx_feed_hash(self->feed, (size_t)(frame - self->layout->first_frame), &notes, &scene, &unused);
    hash = hash_word(hash_word(hash_word(hash, scene), part_seed(self->layout, element->cluster)), self->key);
    return shot_hash(hash_number(hash, self->head.cell_size), &self->keys->head, frame);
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

/* The ground is the first of the scenery. */
static fx_status swap_ground(beach_element *self, const fx_collider *floor, fx_scene *scene,
                             fx_error *error) {
    self->colliders.size = 0;
    for (const fx_collider *each = scene->colliders; each < scene->colliders + scene->collider_count;
         each++) {
        const bool is_ground = floor && each->tag == FX_TAG_SCENERY;
        io_bytes_append(&self->colliders, is_ground ? floor : each, sizeof *each);
        if (is_ground) floor = NULL;
    }
    scene->colliders = (const fx_collider *)self->colliders.data;
    return self->colliders.failed ? io_fail(error, FX_OUT_OF_MEMORY, "no memory for the colliders") : FX_OK;
}

static fx_status feed_scene(beach_element *self, int frame, fx_scene *scene, fx_error *error) {
    fx_feed_notes notes;
    const fx_status status = notes_at(self, frame, &notes, error);
    if (status != FX_OK) return status;
    return fx_feed_scene(self->feed, (size_t)(frame - self->layout->first_frame), &notes, scene, error);
}

static fx_status wake_scene(beach_element *self, int frame, fx_scene *scene, fx_error *error) {
    const world *world = self->head.world;
    const fx_dust emission = emission_at(self, frame);
    const fx_status status = fx_wake_scene(self->wake, &emission, world_time(world, frame - 1),
                                           (float)world_time(world, 1), scene, error);
    return status == FX_OK ? props_join(&self->props, frame, scene, error) : status;
}

fx_status beach_scene(beach_element *self, int frame, const fx_collider *floor, fx_scene *scene,
                      fx_error *error) {
    const fx_status status = (self->feed ? feed_scene : wake_scene)(self, frame, scene, error);
    return status == FX_OK ? swap_ground(self, floor, scene, error) : status;
}

/* ==== Clusters ======================================================================================== */

static fx_status whole_scene(void *user, int frame, fx_scene *scene, fx_error *error) {
    return beach_scene(user, frame, &((const beach_element *)user)->ground, scene, error);
}

static uint64_t join_hash(const element *element, uint64_t hash, int frame) {
    return parts_hash(hash, &((const beach_element *)element)->parts, frame);
}

static fx_status join_step(element *element, int frame, double *figures, fx_error *error) {
    (void)figures, (void)error;
    ((beach_element *)element)->frame = frame;
    return FX_OK;
}

static fx_status join_write(element *element, const char *path, double *figures, fx_error *error) {
    const beach_element *whole = (const beach_element *)element;
    fx_points *none = NULL, *joined = NULL;
    fx_status status = fx_points_create(0, NULL, &none, error);
    for (size_t c = 0; c < whole->column_count && status == FX_OK; c++)
        status = fx_points_add(none, &whole->columns[c], error);
    if (status == FX_OK) status = parts_join(&whole->parts, whole->frame, none, &joined, error);
    if (status == FX_OK) {
        element_measure(whole->head.world, joined, figures);
        figures[FIGURE_OWN] = (double)fx_points_count(joined);
        status = pack_write_points(path, joined, whole->head.cell_size, error);
    }
    fx_points_destroy(none);
    fx_points_destroy(joined);
    return status;
}
/* It is drawn and destroyed as one simulation would be, and has that one's first figure. */
static const element_kind *join_kind_of(const element_kind *simulation) {
    element_kind *kind = pool_array(1, sizeof *kind);
    *kind = (element_kind){.task = "join",
                           .extension = "pack",
                           .figures = simulation->figures,
                           .figure_count = 1,
                           .prim = PRIM_NONE,
                           .hash = join_hash,
                           .step = join_step,
                           .write = join_write,
                           .look = simulation->look,
                           .destroy = simulation->destroy};
    return kind;
}

fx_status beach_divide(beach_element *whole, const fx_column *columns, size_t count, element_list *list,
                       fx_error *error) {
    const layout *layout = whole->layout = list->layout;
    element *head = &whole->head.element;
    whole->part_kind = *head->kind;
    whole->part_kind.look = NULL; /* the whole is drawn */
    *head = (element){.kind = join_kind_of(head->kind), .name = head->name, .subject = head->subject};
    whole->columns = memcpy(pool_array(count, sizeof *columns), columns, count * sizeof *columns);
    whole->column_count = count;
    whole->parts = parts_make(layout);
    whole->props.tag = FX_TAG_SCENERY;
    emission_plan plan = {head->subject, 0, whole_scene, whole};
    for (int frame = layout->first_frame; frame <= layout->world->end; frame++)
        plan.key = hash_scene(plan.key, whole, frame);
    const fx_status status = beach_find_ground(whole, error);
    return status == FX_OK ? emission_add(layout->world, &plan, list, &whole->sources, error) : status;
}

fx_status beach_add_part(beach_element *whole, size_t size, cluster *cluster, element_list *list,
                         beach_element **part, fx_error *error) {
    const element head = part_head(whole->layout, cluster, &whole->part_kind, whole->head.element.name);
    *part = NULL;
    if (head.last_frame < head.first_frame) return FX_OK;
    beach_element *self = *part = memcpy(pool_array(1, size), whole, size);
    self->head.element = head;
    self->colliders = (io_bytes){0};
    parts_add(&whole->parts, list, &self->head.element);
    return layout_feed(whole->layout, whole->sources, cluster, whole->head.cell_size, &self->feed, error);
}
