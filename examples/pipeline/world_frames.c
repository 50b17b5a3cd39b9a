/* A world's first and last frames. */

#include "pool.h"
#include "world.h"

#define USUAL_SECONDS 3 /* of a shot that has no animation to go by */

#define FRAME_NUMBER_LIMIT 1e7
#define FRAME_ROUNDING 1e-3 /* frames: glTF's times are floats */

static fx_status set_frame(world *world, const char *key, double given, double fitted, int *frame,
                           fx_error *error) {
    double value = isnan(given) ? fitted : given;
    if (!(fabs(value) <= FRAME_NUMBER_LIMIT)) {
        return shot_fail(error, &world->shot->settings->head, key,
                         "the animation reaches frame %g; the limit is %g", value, FRAME_NUMBER_LIMIT);
    }
    *frame = (int)value;
    return FX_OK;
}

fx_status world_fit_start(world *world, fx_error *error) {
    const io_scene *input = &world->assets.input->scene;
    double start = input->animated ? input->start * input->frame_rate : 1;
    if (vehicles_animated(world)) start = world->info->start * world->assets.frame_rate;
    if (world->hull && world->hull->meshes.moves) start = hull_file_start(world);
    return set_frame(world, "start", world->shot->settings->start, ceil(start - FRAME_ROUNDING),
                     &world->start, error);
}

static fx_status set_end(world *world, double end, fx_error *error) {
    const shot_settings *settings = world->shot->settings;
    const io_scene *input = &world->assets.input->scene;
    fx_status status =
        set_frame(world, "end", settings->end, floor(end + FRAME_ROUNDING), &world->end, error);
    if (status != FX_OK) return status;
    if (world->end < world->start || world->end - world->start >= SHOT_FRAME_LIMIT) {
        return shot_fail(error, &settings->head, isnan(settings->end) ? "start" : "end",
                         "the shot would run from frame %d to %d; it must have from 1 to %d frames",
                         world->start, world->end, SHOT_FRAME_LIMIT);
    }
    if (isnan(settings->frame_rate) && !input->states_frame_rate) {
        world_guess(world, "shot.frame_rate", pool_text("%g", input->frame_rate), "the file does not say");
    }
    return FX_OK;
}

fx_status world_fit_end(world *world, fx_error *error) {
    const shot_settings *settings = world->shot->settings;
    const io_scene *input = &world->assets.input->scene;
    double end = world->info->end * world->assets.frame_rate;
    if (!world->driven && !vehicles_animated(world)) end = world->start;
    if (input->animated) end = fmax(end, input->end * input->frame_rate);
    if (world->crowd) end = (world->crowd->start + world->crowd->duration) * world->assets.frame_rate;
    if (world->hull) end = fmax(end, hull_own_end(world));
    if (world->hull && world->hull->driven && isnan(settings->end))
        world_guess(world, "shot.end", pool_text("%g", floor(end + FRAME_ROUNDING)),
                    "the hull is driven until then");
    if (!world->traffic && !world->hull && !world->derez && !input->animated && isnan(settings->end)) {
        end = world->start + ceil(USUAL_SECONDS * world->assets.frame_rate) - 1;
        world_guess(world, "shot.end", pool_text("%g", end), "there is no animation to go by");
    }
    return set_end(world, end, error);
}

fx_status world_fit_frames_to(world *world, double first, double last, fx_error *error) {
    const double start = isnan(first) ? 1 : floor(first + FRAME_ROUNDING);
    const fx_status status =
        set_frame(world, "start", world->shot->settings->start, start, &world->start, error);
    return status == FX_OK ? set_end(world, fmax(ceil(last - FRAME_ROUNDING), world->start), error) : status;
}
