/* The line along which a path is cut: the shot's points, or a guess from one vehicle's way.

A guess is saved, and holds while any task is locked. Otherwise a note on that one vehicle would move every cluster. */
#include "clusters.h"
#include "hash.h"
#include "pool.h"
#include "stored.h"

#define RUN_UP 2.0f /* cluster sizes: a guess reaches past each end of the way by a multiple of this */

/* Its file is `settings`, the count of points, and those. */
typedef struct track_element {
    element element;
    const layout *layout;
    uint64_t settings; /* the hash of all that the guess follows from, but the animation */
} track_element;

/* ==== Guessing ======================================================================================== */

/* m by which the furthest vehicle is ahead of a pose, or with a sign of -1 behind it. */
static float pack_reach(const world *world, fx_pose pose, float sign, double time) {
    float reach = 0;
    for (size_t v = 0; v < world->info->vehicle_count; v++) {
        const fx_vec3 other = fx_traffic_vehicle(world->traffic, v, time).pose.position;
        reach = fx_maxf(reach, sign * fx_pose_undo(pose, other).z);
    }
    return reach;
}

/* Straight on from one end of the way, in whole clusters, so that the rest of the pack does not move the sites. */
static fx_vec3 run_up(const layout *layout, size_t vehicle, float sign, int frame) {
    const double time = world_time(layout->world, frame);
    const fx_pose pose = fx_traffic_vehicle(layout->world->traffic, vehicle, time).pose;
    const float stride = RUN_UP * layout->size;
    const float strides = ceilf(pack_reach(layout->world, pose, sign, time) / stride + 0.5f);
    return fx_pose_apply(pose, fx_v3(0, 0, sign * strides * stride));
}

static void follow(layout *layout, size_t vehicle) {
    const world *world = layout->world;
    layout->track[0] = run_up(layout, vehicle, -1, layout->first_frame - 1);
    for (size_t i = 0; i <= layout->step_count; i++) {
        const double time = world_time(world, layout->first_frame - 1 + (int)i);
        layout->track[i + 1] = fx_traffic_vehicle(world->traffic, vehicle, time).pose.position;
    }
    layout->track[layout->track_count - 1] = run_up(layout, vehicle, 1, world->end);
}

/* ==== Its file ======================================================================================== */

static uint64_t track_hash(const element *element, uint64_t hash, int frame) {
    const track_element *self = (const track_element *)element;
    (void)frame;
    return hash_bytes(hash_word(hash, self->settings), self->layout->track,
                      self->layout->track_count * sizeof(fx_vec3));
}

static fx_status track_write(element *element, const char *path, double *figures, fx_error *error) {
    const track_element *self = (const track_element *)element;
    (void)figures;
    stored file = {0};
    stored_put(&file, self->settings);
    stored_put(&file, self->layout->track_count);
    for (size_t i = 0; i < 3 * self->layout->track_count; i++)
        stored_put_number(&file, fx_v3_at(self->layout->track[i / 3], (int)(i % 3)));
    return stored_write(&file, STORED_TRACK, path, error);
}

static const element_kind track_kind = {.task = "track",
                                        .extension = "pack",
                                        .prim = PRIM_NONE,
                                        .is_single = true,
                                        .hash = track_hash,
                                        .write = track_write};

/* Sets *found if it has read an earlier guess that is whole, and was made under the same settings. */
static fx_status recall(const track_element *self, layout *layout, bool *found, fx_error *error) {
    const char *folder = layout->world->earlier, *name = element_file(&self->element, 0);
    record made;
    *found = false;
    if (!folder || !*layout->world->shot->tasks->locked || !folder_peek(folder, name, &made)) return FX_OK;
    stored file;
    const fx_status status = stored_read(&file, STORED_TRACK, pool_text("%s/%s", folder, name), error);
    const bool fits = stored_get(&file) == self->settings && stored_get(&file) == layout->track_count;
    for (size_t i = 0; fits && i < layout->track_count; i++) {
        float place[3];
        for (int axis = 0; axis < 3; axis++) place[axis] = (float)stored_get_number(&file);
        layout->track[i] = fx_v3(place[0], place[1], place[2]);
    }
    stored_free(&file);
    *found = fits && made.key == *element_keys(&self->element, layout->world, NULL);
    return status == FX_UNSUPPORTED ? status : FX_OK;
}

static fx_status guess_track(layout *layout, element_list *list, fx_error *error) {
    world *world = layout->world;
    const shot_clusters *keys = world->shot->clusters;
    if (keys->vehicle > (double)world->info->vehicle_count)
        return shot_fail(error, &keys->head, "vehicle", "the shot has only %zu", world->info->vehicle_count);
    layout->track_count = layout->step_count + 3;
    layout->track = pool_array(layout->track_count, sizeof(fx_vec3));
    const double settings[] = {keys->vehicle, layout->size, layout->first_frame};
    track_element *self = pool_array(1, sizeof *self);
    *self = (track_element){{.kind = &track_kind, .name = "track", .subject = "shot", .stage = STAGE_SHARED},
                            layout,
                            hash_bytes(world_space_key(world), settings, sizeof settings)};
    elements_add(list, &self->element);
    bool found;
    const fx_status status = recall(self, layout, &found, error);
    if (status != FX_OK) return status;
    if (!found) follow(layout, (size_t)keys->vehicle - 1);
    world_guess(world, "clusters.track", pool_text("the way of vehicle %g", keys->vehicle),
                "it is not guessed again while a task is locked");
    return FX_OK;
}

fx_status layout_fit_track(layout *layout, element_list *list, fx_error *error) {
    const shot_clusters *keys = layout->world->shot->clusters;
    if (keys->layout == LAYOUT_GRID && (!keys->track.count || shot_gives(&keys->head, "layout")))
        return FX_OK;
    if (keys->track.count == 0) return guess_track(layout, list, error);
    if (keys->track.count == 1) return shot_fail(error, &keys->head, "track", "it needs two points or more");
    layout->track_count = keys->track.count;
    layout->track = pool_array(layout->track_count, sizeof(fx_vec3));
    for (size_t i = 0; i < layout->track_count; i++)
        layout->track[i] = assets_position(&layout->world->assets, keys->track.values[i]);
    return FX_OK;
}
