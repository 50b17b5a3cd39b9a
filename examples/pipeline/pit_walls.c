/* Ends a pit at the walls that cross it, so that no mud is laid in them or behind them.

Its columns are flooded from the tyres' tracks. What the flood leaves is land if it reaches the pit's edge, and
otherwise an obstacle that stands in the mud. */
#include "hash.h"
#include "pool.h"
#include "props.h"

enum { OPEN, BLOCKED, WET, LAND };

typedef struct plan {
    size_t along, across; /* columns, a cell apart */
    unsigned char *states;
    size_t *queue, queued;
} plan;

static size_t columns_in(const pit *pit, float side) {
    return (size_t)(side / pit->cell_size) + 2;
}

static fx_vec3 column_place(const pit *pit, const plan *plan, size_t column) {
    const size_t i = column % plan->along, k = column / plan->along;
    return fx_v3((float)i * pit->cell_size - pit->length / 2, 0, (float)k * pit->cell_size - pit->width / 2);
}

/* The nearest column to a place in the pit's axes. */
static size_t column_of(const pit *pit, fx_vec3 place) {
    const float x = fx_clampf(place.x + pit->length / 2, 0, pit->length),
                z = fx_clampf(place.z + pit->width / 2, 0, pit->width);
    return (size_t)lroundf(z / pit->cell_size) * columns_in(pit, pit->length) +
           (size_t)lroundf(x / pit->cell_size);
}

static bool stands_still(const fx_collider *collider, const pit *pit) {
    fx_vec3 velocity;
    fx_region_velocity(&collider->region, 0, &pit->pose.position, 1, &velocity);
    return fx_v3_length(velocity) == 0;
}

static void block(const pit *pit, const fx_scene *scene, plan *plan) {
    const float height =
        fx_maxf(pit->level, 1.5f * pit->cell_size); /* clear of a ground that is also a collider */
    for (size_t column = 0; column < plan->along * plan->across; column++) {
        const fx_vec3 place =
            pit_to_local(pit, fx_v3_add(column_place(pit, plan, column), fx_v3(0, height, 0)));
        for (size_t c = 0; c < scene->collider_count && plan->states[column] == OPEN; c++) {
            float distance;
            fx_region_distance(&scene->colliders[c].region, 0, &place, 1, pit->cell_size, &distance);
            if (distance < pit->cell_size / 2 && stands_still(&scene->colliders[c], pit))
                plan->states[column] = BLOCKED;
        }
    }
}

/* Water takes open columns, and land takes any that water has left. */
static void take(plan *plan, size_t column, unsigned char state) {
    if (plan->states[column] > (state == WET ? OPEN : BLOCKED)) return;
    plan->states[column] = state;
    plan->queue[plan->queued++] = column;
}

/* Spreads from what is queued. Returns whether there was any. */
static bool flood(plan *plan, unsigned char state) {
    const bool any = plan->queued > 0;
    while (plan->queued > 0) {
        const size_t column = plan->queue[--plan->queued], i = column % plan->along, k = column / plan->along;
        if (i > 0) take(plan, column - 1, state);
        if (i + 1 < plan->along) take(plan, column + 1, state);
        if (k > 0) take(plan, column - plan->along, state);
        if (k + 1 < plan->across) take(plan, column + plan->along, state);
    }
    return any;
}

static bool flood_from_tracks(const world *world, const pit *pit, plan *plan) {
    for (int frame = world->start; frame <= pit_last_frame(world); frame++) {
        for (size_t w = 0; w < world->info->wheel_count; w++) {
            const fx_vec3 place = fx_pose_undo(
                pit->pose, fx_traffic_wheel(world->traffic, w, world_time(world, frame)).contact);
            if (pit_holds(pit, place)) take(plan, column_of(pit, place), WET);
        }
    }
    return flood(plan, WET);
}

static bool flood_from_edge(plan *plan) {
    for (size_t column = 0; column < plan->along * plan->across; column++) {
        const size_t i = column % plan->along, k = column / plan->along;
        if (i == 0 || k == 0 || i + 1 == plan->along || k + 1 == plan->across) take(plan, column, LAND);
    }
    return flood(plan, LAND);
}

/* One pass of a chamfer transform, from the first column. Reversing the array gives the other. */
static void chamfer(const plan *plan, float step, float *room) {
    const size_t count = plan->along * plan->across;
    for (size_t column = 0; column < count; column++) {
        const size_t i = column % plan->along;
        if (i > 0) room[column] = fx_minf(room[column], room[column - 1] + step);
        if (column < plan->along) continue;
        const float *behind = &room[column - plan->along];
        const float diagonal = fx_minf(i > 0 ? behind[-1] : FX_FAR, i + 1 < plan->along ? behind[1] : FX_FAR);
        room[column] = fx_minf(room[column], fx_minf(*behind + step, diagonal + sqrtf(2) * step));
    }
    for (size_t column = 0; column < count / 2; column++) {
        const float first = room[column];
        room[column] = room[count - 1 - column];
        room[count - 1 - column] = first;
    }
}

static void measure_room(const world *world, pit *pit, const fx_scene *scene) {
    plan plan = {.along = columns_in(pit, pit->length), .across = columns_in(pit, pit->width)};
    const size_t count = plan.along * plan.across;
    plan.states = pool_array(count, sizeof *plan.states);
    plan.queue = pool_array(count, sizeof *plan.queue);
    block(pit, scene, &plan);
    if (!flood_from_tracks(world, pit, &plan) || !flood_from_edge(&plan)) return;
    pit->room = pool_array(count, sizeof *pit->room);
    for (size_t column = 0; column < count; column++)
        pit->room[column] = plan.states[column] == LAND ? 0 : FX_FAR;
    chamfer(&plan, pit->cell_size, pit->room);
    chamfer(&plan, pit->cell_size, pit->room);
    pit->key = hash_bytes(pit->key, pit->room, count * sizeof *pit->room);
}

fx_status pit_stop_at_walls(world *world, fx_error *error) {
    pit *pit = world->pit;
    props props;
    fx_scene scene = fx_scene_defaults();
    fx_status status = props_load(&props, world, NULL, world->shot->props, "mud", pit->cell_size / 2, error);
    if (status == FX_OK) status = props_join(&props, world->start, &scene, error);
    if (status == FX_OK && scene.collider_count > 0) measure_room(world, pit, &scene);
    props_free(&props);
    return status;
}

float pit_room(const pit *pit, fx_vec3 place) {
    return pit->room ? pit->room[column_of(pit, place)] : FX_FAR;
}
