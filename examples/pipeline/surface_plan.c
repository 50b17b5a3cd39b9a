#include "surface_plan.h"

#include "hash.h"
#include "pool.h"

#define RECIPE 1 /* raise it when the same options give other results, so that old ones count as stale */
#define LARGEST_FRAME_STEP 8  /* numbers that go up by more count a solver's steps, not frames */
#define SMALLEST_RADIUS 0.87f /* cells; fx_mesh.h can lose a smaller particle */
#define TIME_TOLERANCE 1.15   /* the ratio between two time steps that is worth a warning */

float plan_reach(const fx_surface_desc *desc) {
    return desc->radius * desc->look.scale * desc->look.influence;
}

/* ==== Space and time ================================================================================== */

static surface_space choose_space(const surface_options *options, const io_particles *source) {
    surface_space space = {
        .origin = source->origin,
        .up_axis = options->up_axis ? options->up_axis : source->up_axis,
        .metres_per_unit = options->metres_per_unit > 0 ? options->metres_per_unit : source->metres_per_unit,
        .frame_rate = options->frame_rate > 0 ? options->frame_rate : source->frame_rate,
        .knows_units = source->states_units || options->up_axis || options->metres_per_unit > 0,
        .knows_time = source->states_frame_rate || options->frame_rate > 0 || options->time_step > 0};
    const int step = source->frame_step > 0 ? source->frame_step : 1;
    if (!space.knows_time && step > LARGEST_FRAME_STEP) space.frame_rate *= step;
    if (options->time_step > 0) space.frame_rate = step / options->time_step;
    space.time_step = step / space.frame_rate;
    return space;
}

static bool is_position_or_id(const void *user, const fx_column *column) {
    (void)user;
    return surface_is_named(column, "position") || surface_is_named(column, "id");
}

/* Adds up, over the particles of `frame`, the way to or from the other frame times itself, and times their velocity. */
static bool add_ways(const fx_points *before, const fx_points *frame, const fx_points *after,
                     double sums[2]) {
    const fx_column *velocities = fx_points_find(frame, "velocity");
    fx_points *moved = NULL;
    const bool found = velocities && surface_view(frame, is_position_or_id, NULL, &moved, NULL) == FX_OK &&
                       fx_tag_velocity(before, after, 1, moved, NULL, NULL) == FX_OK;
    const fx_vec3 *ways = found ? fx_points_find(moved, "velocity")->data : NULL;
    for (size_t n = 0; found && n < fx_points_count(frame); n++) {
        sums[0] += (double)fx_v3_dot(ways[n], ways[n]);
        sums[1] += (double)fx_v3_dot(ways[n], ((const fx_vec3 *)velocities->data)[n]);
    }
    fx_points_destroy(moved);
    return found;
}

/* Most formats state no time step, and a wrong one spoils blending without any other sign. */
static void check_time_step(const surface_plan *plan, feed *particles) {
    const fx_points *first = NULL, *second = NULL;
    double sums[2] = {0, 0};
    fx_error ignored; /* a frame that cannot be read is reported if it is needed */
    if (!feed_has(particles, "id") || !feed_follows(particles, particles->sample + 1) ||
        feed_read(particles, particles->sample, &first, &ignored) != FX_OK ||
        feed_read(particles, particles->sample + 1, &second, &ignored) != FX_OK)
        return;
    if (!add_ways(NULL, first, second, sums) || !add_ways(first, second, NULL, sums) || !(sums[1] > 0))
        return;
    const double seconds = sums[0] / sums[1], ratio = seconds / plan->space.time_step;
    if (ratio < TIME_TOLERANCE && ratio > 1 / TIME_TOLERANCE) return;
    cli_warn(
        "%s: by their velocities, the particles move as if frames were about %.2g s apart, not %.3g; give "
        "--time-step or --frame-rate",
        particles->path, seconds, plan->space.time_step);
}

/* ==== The surface ===================================================================================== */

static fx_surface_look look_of(surface_look_options options) {
    return (fx_surface_look){(float)options.scale, (float)options.influence, (float)options.smoothing};
}

static fx_surface_desc describe(const surface_options *options, bool blends) {
    fx_surface_desc desc = fx_surface_defaults();
    desc.radius = (float)options->radius;
    desc.cell_size = (float)options->cell_size;
    desc.min_size = (float)options->min_size;
    desc.own_radii = options->radius == 0;
    desc.fix_blobs = !options->keep_blobs;
    desc.look = look_of(options->look);
    desc.fast = look_of(options->fast);
    desc.slow_speed = (float)options->slow_speed;
    desc.fast_speed = (float)options->fast_speed;
    desc.window = blends ? options->window : 0;
    desc.host = options->host;
    return desc;
}

static fx_status fit(surface_plan *plan, feed *particles, fx_error *error) {
    const fx_points *sample = NULL;
    fx_status status = feed_read(particles, particles->sample, &sample, error);
    if (status != FX_OK) return status;
    status = fx_surface_fit(&plan->desc, sample, error);
    if (status == FX_OK) return FX_OK;
    return io_fail(error, status, "%s: %s%s", feed_place(particles, particles->sample), error->text,
                   plan->desc.radius == 0 ? "; give --radius" : "");
}

/* In the options' terms, before any work. */
static fx_status check_look(const surface_plan *plan, const fx_surface_look *look, const char *prefix,
                            fx_error *error) {
    const float cells = plan->desc.radius * look->scale / plan->desc.cell_size;
    const char *input = plan->options->input;
    if (cells * look->smoothing > FX_SURFACE_SMOOTHING_LIMIT) {
        return io_fail(
            error, FX_TOO_LARGE,
            "%s: the smoothing is %.3g cells wide, and the limit is %d; raise --cell-size, or lower "
            "--%ssmoothing",
            input, (double)(cells * look->smoothing), FX_SURFACE_SMOOTHING_LIMIT, prefix);
    }
    if (cells < SMALLEST_RADIUS) {
        cli_warn("%s: a particle's radius is only %.2g cells, so drops can vanish; lower --cell-size", input,
                 (double)cells);
    }
    return FX_OK;
}

static void announce_sizes(const surface_plan *plan, const feed *particles) {
    const fx_surface_desc *desc = &plan->desc;
    const surface_options *options = plan->options;
    const bool has_radii = feed_has(particles, "radius");
    const char *radius_from = !desc->own_radii ? (has_radii ? "given, in place of their own" : "given")
                              : has_radii      ? "typical of their own"
                                               : "fitted";
    cli_note("radius %.3g (%s), cell size %.3g (%s), influence %.3g, smoothing %.3g%s",
             (double)(desc->radius * desc->look.scale), radius_from, (double)desc->cell_size,
             options->cell_size > 0 ? "given" : "fitted", (double)desc->look.influence,
             (double)desc->look.smoothing,
             particles->source.frame_count > 1
                 ? pool_text(", from frame %d", particles->source.frames[particles->sample])
                 : "");
    if (desc->fast_speed == 0) return;
    cli_note("fast, from speed %g to %g: radius %.3g, influence %.3g, smoothing %.3g",
             (double)desc->slow_speed, (double)desc->fast_speed, (double)(desc->radius * desc->fast.scale),
             (double)desc->fast.influence, (double)desc->fast.smoothing);
}

static void announce_motion(const surface_plan *plan, feed *particles) {
    if (!plan->moves && plan->options->window > 0) {
        cli_warn(
            "%s: the particles have no velocities and no ids, so frames are not blended, and may flicker; "
            "name either with --velocity or --id",
            particles->path);
    }
    if (!plan->moves) return;
    const bool own = feed_has(particles, "velocity");
    cli_note("frames are %.3g s apart%s; blending %d on each side, with velocities from %s",
             plan->space.time_step, plan->space.knows_time ? "" : " (a guess; see --time-step)",
             plan->desc.window, own ? "the file" : "ids");
    if (own && !plan->space.knows_time) check_time_step(plan, particles);
}

fx_status plan_make(const surface_options *options, feed *particles, surface_plan *plan, fx_error *error) {
    const bool is_sequence = particles->source.frame_count > 1;
    const bool moves = feed_has(particles, "velocity") || (is_sequence && feed_has(particles, "id"));
    *plan = (surface_plan){options, choose_space(options, &particles->source),
                           describe(options, moves && is_sequence), false, moves};
    fx_status status = fit(plan, particles, error);
    if (status != FX_OK) return status;
    plan->empty = particles->frames[particles->sample].count == 0;
    if (plan->empty) {
        cli_warn("%s: it has no particles", particles->path);
        feed_settle(particles, 0, 0);
        return FX_OK;
    }
    if (plan->desc.fast_speed > 0 && !moves) {
        return io_fail(
            error, FX_INVALID,
            "%s: --fast-speed needs velocities, or a sequence with ids; name them with --velocity or --id",
            particles->path);
    }
    announce_sizes(plan, particles);
    if (is_sequence) announce_motion(plan, particles);
    feed_settle(particles, moves ? plan->space.frame_rate : 0, plan->desc.cell_size);
    status = check_look(plan, &plan->desc.look, "", error);
    return status == FX_OK && plan->desc.fast_speed > 0 ? check_look(plan, &plan->desc.fast, "fast-", error)
                                                        : status;
}

static uint64_t hash_look(uint64_t hash, const fx_surface_look *look) {
    return hash_number(hash_number(hash_number(hash, look->scale), look->influence), look->smoothing);
}

uint64_t plan_hash(const surface_plan *plan) {
    const fx_surface_desc *desc = &plan->desc;
    const surface_space *space = &plan->space;
    const surface_names *names = &plan->options->names;
    const float settings[] = {RECIPE,           desc->radius,        desc->cell_size,
                              desc->own_radii,  desc->fix_blobs,     desc->slow_speed,
                              desc->fast_speed, (float)desc->window, (float)space->up_axis};
    uint64_t hash = hash_bytes(0, settings, sizeof settings);
    hash = hash_number(hash_look(hash_look(hash, &desc->look), &desc->fast), desc->min_size);
    hash =
        hash_number(hash_number(hash_vector(hash, space->origin), space->metres_per_unit), space->frame_rate);
    const char *const texts[] = {names->velocity, names->radius, names->id, names->carry, names->linear};
    for (size_t i = 0; i < COUNT_OF(texts); i++) hash = hash_text(hash, texts[i] ? texts[i] : "");
    return hash;
}
