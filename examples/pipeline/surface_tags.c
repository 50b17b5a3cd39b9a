#include "surface_tags.h"

#include "hash.h"
#include <limits.h>
#include <string.h>

#define FOAM_REACH 4 /* of the surface's radii; less shows single particles of foam */

/* A lone still file holds for every frame. */
static bool find_frame(const feed *feed, int frame, size_t *index) {
    *index = feed->source.animated ? feed_search(feed, frame) : 0;
    return !feed->source.animated ||
           (*index < feed->source.frame_count && feed->source.frames[*index] == frame);
}

static fx_status find_tracers(const tags *tags, int frame, size_t *index, fx_error *error) {
    if (find_frame(tags->tracers, frame, index)) return FX_OK;
    return io_fail(error, FX_INVALID, "%s: it has no frame %d", tags->tracers->path, frame);
}

static bool traces(const surface_options *options) {
    return options->helpers || options->rest || options->texture_size > 0;
}

/* ==== Helpers and foam ================================================================================ */

/* The surface keeps the ids of its own particles, as it does their velocity and radius. */
static bool is_helpers_own(const void *user, const fx_column *column) {
    (void)user;
    return !surface_is_named(column, "id");
}

static fx_status tag_helpers(const tags *tags, const fx_points *helpers, const char *place,
                             fx_points *vertices, fx_error *error) {
    fx_points *view = NULL;
    size_t missed = 0;
    fx_status status = surface_view(helpers, is_helpers_own, NULL, &view, error);
    if (status == FX_OK) status = fx_tag_attributes(&tags->tracing, view, vertices, &missed, error);
    fx_points_destroy(view);
    if (missed)
        cli_warn("%s: %zu vertices have no helper near them, and get 0; raise --helper-reach", place, missed);
    return surface_blame(status, place, error);
}

static fx_status tag_foam(tags *tags, int frame, fx_points *vertices, fx_error *error) {
    const fx_points *foam = tags->foam.blank;
    size_t index = 0;
    const bool found = find_frame(&tags->foam, frame, &index);
    if (!found) cli_warn("%s: it has no frame %d, so that has no foam", tags->foam.path, frame);
    fx_status status = found ? feed_read(&tags->foam, index, &foam, error) : FX_OK;
    if (status != FX_OK) return status;
    return surface_blame(fx_tag_density(&tags->foaming, foam, "foam", vertices, error),
                         found ? feed_place(&tags->foam, index) : tags->foam.path, error);
}

/* ==== Rest positions ================================================================================== */

/* A copy, since the feed keeps only its latest frames. */
static fx_status rest_of(const tags *tags, const fx_points *frame, fx_points **resting, fx_error *error) {
    const size_t count = fx_points_count(frame);
    const char *const names[] = {"position", "id"};
    fx_status status = fx_points_create(count, NULL, resting, error);
    for (size_t c = 0; c < COUNT_OF(names) && status == FX_OK; c++) {
        const fx_column *from = fx_points_find(frame, names[c]);
        if (!from) continue;
        const fx_column like = fx_column_of(from->name, from->type, from->components);
        status = fx_points_add(*resting, &like, error);
        if (status == FX_OK && count)
            memcpy(fx_points_column(*resting, c)->data, from->data, count * from->stride);
    }
    return status == FX_OK ? fx_tag_rest(tags->resting, *resting, error) : status;
}

static fx_status step_rest(tags *tags, size_t index, fx_error *error) {
    const fx_points *frame = NULL;
    fx_points *resting = NULL;
    fx_status status = feed_read(tags->tracers, index, &frame, error);
    if (status == FX_OK)
        status =
            surface_blame(rest_of(tags, frame, &resting, error), feed_place(tags->tracers, index), error);
    fx_points_destroy(tags->resting);
    tags->resting = resting;
    tags->rest_index = index;
    return status;
}

/* Later frames are followed one by one, to see where particles are born. An earlier one is matched directly. */
static fx_status follow_rest(tags *tags, size_t index, fx_error *error) {
    fx_status status = FX_OK;
    if (!tags->resting || tags->rest_index < tags->rest_origin || tags->rest_index > index) {
        fx_points_destroy(tags->resting);
        tags->resting = NULL;
        status = step_rest(tags, tags->rest_origin, error);
    }
    while (status == FX_OK && tags->rest_index != index)
        status = step_rest(tags, index < tags->rest_index ? index : tags->rest_index + 1, error);
    return status;
}

static bool is_position(const void *user, const fx_column *column) {
    (void)user;
    return surface_is_named(column, "position");
}

static fx_status tag_rest(const tags *tags, const fx_points *tracers, fx_points *vertices, fx_error *error) {
    fx_points *view = NULL;
    fx_status status = surface_view(tracers, is_position, NULL, &view, error);
    if (status == FX_OK) status = fx_points_add(view, fx_points_find(tags->resting, "rest"), error);
    if (status == FX_OK) status = fx_tag_attributes(&tags->tracing, view, vertices, NULL, error);
    fx_points_destroy(view);
    return status;
}

/* ==== The projected texture =========================================================================== */

/* The key frames round a frame, and its share of the way between. After the last key, that one holds. */
static float find_keys(const tags *tags, size_t index, size_t keys[2]) {
    const io_particles *source = &tags->tracers->source;
    const int *frames = source->frames;
    const double period =
        (double)tags->plan->options->texture_every * (source->frame_step > 0 ? source->frame_step : 1);
    const double start = frames[0] + floor((frames[index] - frames[0]) / period) * period;
    keys[0] = feed_search(tags->tracers, start);
    keys[1] = feed_search(tags->tracers, start + period);
    if (keys[1] == source->frame_count) keys[1] = keys[0];
    if (keys[1] == keys[0]) return 0;
    return (float)(frames[index] - frames[keys[0]]) / (float)(frames[keys[1]] - frames[keys[0]]);
}

static fx_status project_key(tags *tags, size_t index, texture_key *key, fx_error *error) {
    const surface_options *options = tags->plan->options;
    const fx_points *frame = NULL;
    if (key->points && key->index == index) return FX_OK;
    fx_points_destroy(key->points);
    *key = (texture_key){NULL, index};
    fx_status status = feed_read(tags->tracers, index, &frame, error);
    if (status != FX_OK) return status;
    fx_projector projector = fx_projector_defaults();
    projector.pose.rotation = surface_upright(&tags->plan->space);
    projector.size = (float)options->texture_size;
    projector.depth = (float)options->texture_depth;
    projector.host = options->host;
    return surface_blame(fx_projector_key(&projector, frame, &key->points, error),
                         feed_place(tags->tracers, index), error);
}

/* ==== All of them ===================================================================================== */

static fx_status tag_from_tracers(tags *tags, size_t index, fx_points *vertices, fx_error *error) {
    const surface_options *options = tags->plan->options;
    const char *place = feed_place(tags->tracers, index);
    const bool textured = options->texture_size > 0;
    const fx_points *tracers = NULL;
    size_t keys[2];
    const float share = find_keys(tags, index, keys);
    fx_status status = options->rest ? follow_rest(tags, index, error) : FX_OK;
    for (int k = 0; k < 2 && textured && status == FX_OK; k++)
        status = project_key(tags, keys[k], &tags->keys[k], error);
    if (status == FX_OK) status = feed_read(tags->tracers, index, &tracers, error);
    if (status == FX_OK && options->helpers) status = tag_helpers(tags, tracers, place, vertices, error);
    if (status != FX_OK) return status;
    if (options->rest) status = tag_rest(tags, tracers, vertices, error);
    if (status == FX_OK && textured)
        status = fx_tag_texture(&tags->tracing, tracers, tags->keys[0].points, tags->keys[1].points, share,
                                vertices, error);
    return surface_blame(status, place, error);
}

fx_status tags_apply(tags *tags, int frame, fx_points *vertices, fx_error *error) {
    const surface_options *options = tags->plan->options;
    size_t index = 0;
    fx_status status = options->foam ? tag_foam(tags, frame, vertices, error) : FX_OK;
    if (status != FX_OK || !traces(options)) return status;
    status = find_tracers(tags, frame, &index, error);
    return status == FX_OK ? tag_from_tracers(tags, index, vertices, error) : status;
}

static fx_status hash_tracers(tags *tags, size_t index, uint64_t *hash, fx_error *error) {
    const surface_options *options = tags->plan->options;
    size_t keys[2];
    const float share = find_keys(tags, index, keys);
    if (options->texture_size > 0) *hash = hash_number(*hash, (double)share);
    fx_status status = feed_hash(tags->tracers, index, hash, error);
    for (int k = 0; k < 2 && options->texture_size > 0 && status == FX_OK; k++)
        status = feed_hash(tags->tracers, keys[k], hash, error);
    for (size_t i = tags->rest_origin; options->rest && status == FX_OK; i++) {
        status = feed_hash(tags->tracers, i, hash, error);
        if (i >= index) break;
    }
    return status;
}

fx_status tags_hash(tags *tags, int frame, uint64_t *hash, fx_error *error) {
    const surface_options *options = tags->plan->options;
    size_t index = 0;
    const bool has_foam = options->foam && find_frame(&tags->foam, frame, &index);
    fx_status status = has_foam ? feed_hash(&tags->foam, index, hash, error) : FX_OK;
    if (status != FX_OK || !traces(options)) return status;
    status = find_tracers(tags, frame, &index, error);
    return status == FX_OK ? hash_tracers(tags, index, hash, error) : status;
}

uint64_t tags_hash_settings(const tags *tags, uint64_t hash) {
    const surface_options *options = tags->plan->options;
    const double settings[] = {options->helpers != NULL,    (double)tags->tracing.reach,
                               (double)tags->foaming.reach, options->rest,
                               options->rest_frame,         options->texture_size,
                               options->texture_depth,      options->texture_every};
    return hash_bytes(hash, settings, sizeof settings);
}

/* ==== Opening ========================================================================================= */

/* The reach is fitted once, like the surface's. Helpers too few to fit it to have the surface's. */
static fx_status open_helpers(tags *tags, fx_error *error) {
    const surface_options *options = tags->plan->options;
    const surface_names names = {
        "none", "none", NULL, options->names.carry, options->names.linear, options->names.replaced};
    const fx_points *sample = NULL;
    tags->tracers = &tags->helpers;
    fx_status status = feed_open(&tags->helpers, options->helpers, &names, &tags->plan->space, error);
    if (status == FX_OK) status = feed_read(&tags->helpers, tags->helpers.sample, &sample, error);
    if (status != FX_OK) return status;
    fx_surface_desc fitted = fx_surface_defaults();
    fitted.own_radii = false;
    if (fx_surface_fit(&fitted, sample, NULL) == FX_OK && fitted.radius > 0)
        tags->tracing.reach = plan_reach(&fitted);
    if (options->helper_reach > 0) tags->tracing.reach = (float)options->helper_reach;
    feed_settle(&tags->helpers, 0, tags->tracing.reach / 4);
    cli_note("helpers count within %.3g (--helper-reach)", (double)tags->tracing.reach);
    return FX_OK;
}

static fx_status open_foam(tags *tags, fx_error *error) {
    const surface_options *options = tags->plan->options;
    const fx_surface_desc *desc = &tags->plan->desc;
    const surface_names names = {"none", "none", "none", "none", "", ""};
    fx_status status = feed_open(&tags->foam, options->foam, &names, &tags->plan->space, error);
    if (status != FX_OK) return status;
    tags->foaming.reach = options->foam_reach > 0 ? (float)options->foam_reach : FOAM_REACH * desc->radius;
    feed_settle(&tags->foam, 0, tags->foaming.reach / 4);
    cli_note("foam counts within %.3g (--foam-reach)", (double)tags->foaming.reach);
    return FX_OK;
}

fx_status tags_open(tags *tags, const surface_plan *plan, feed *particles, fx_error *error) {
    const surface_options *options = plan->options;
    *tags = (struct tags){.plan = plan, .tracers = particles, .tracing = fx_tag_defaults()};
    tags->tracing.host = options->host;
    tags->foaming = tags->tracing;
    tags->tracing.reach = plan_reach(&plan->desc);
    fx_status status = options->helpers ? open_helpers(tags, error) : FX_OK;
    if (status == FX_OK && options->foam) status = open_foam(tags, error);
    if (status != FX_OK) return status;
    if ((options->rest || options->texture_size > 0) && !plan->empty && !feed_has(tags->tracers, "id")) {
        return io_fail(error, FX_INVALID, "%s: --%s follows particles by their ids, and these have none%s",
                       tags->tracers->path, options->rest ? "rest" : "texture",
                       options->helpers ? "" : "; name them with --id, or give --helpers that have");
    }
    if (options->rest_frame == INT_MIN) return FX_OK;
    return find_tracers(tags, options->rest_frame, &tags->rest_origin, error);
}

void tags_close(tags *tags) {
    if (tags->helpers.path) feed_close(&tags->helpers);
    if (tags->foam.path) feed_close(&tags->foam);
    fx_points_destroy(tags->resting);
    for (int k = 0; k < 2; k++) fx_points_destroy(tags->keys[k].points);
}
