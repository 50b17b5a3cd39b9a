#include "surface_feed.h"

#include "../../fx_mesh.h"
#include "hash.h"
#include "pattern.h"
#include "pool.h"
#include "sequence.h"
#include <float.h>
#include <string.h>

#define WARNING_LIMIT 20

/* ==== Frames ========================================================================================== */

const char *feed_place(const feed *feed, size_t index) {
    const io_particles *source = &feed->source;
    if (sequence_is_numbered(feed->path)) return source->files.items[index];
    return source->animated ? pool_text("%s: frame %d", feed->path, source->frames[index]) : feed->path;
}

size_t feed_search(const feed *feed, double number) {
    size_t low = 0, high = feed->source.frame_count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (feed->source.frames[middle] < number) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

bool feed_follows(const feed *feed, size_t index) {
    const io_particles *source = &feed->source;
    return index > 0 && index < source->frame_count &&
           source->frames[index] - source->frames[index - 1] <= source->frame_step;
}

float feed_seconds(const feed *feed, size_t from, size_t to) {
    return (float)((feed->source.frames[to] - feed->source.frames[from]) / feed->frame_rate);
}

bool feed_has(const feed *feed, const char *name) {
    return fx_points_find(feed->blank, name) != NULL;
}

bool feed_matches(const feed *feed, const char *pattern) {
    for (size_t c = 0; c < fx_points_column_count(feed->blank); c++) {
        if (pattern_matches(pattern, fx_points_column(feed->blank, c)->name)) return true;
    }
    return false;
}

bool feed_carries(const surface_names *names, const char *name) {
    return !names->carry || pattern_matches(names->carry, name);
}

/* ==== Copying a frame under fx's names ================================================================ */

typedef struct copying {
    const feed *feed;
    size_t index;
    surface_names names;
    const fx_points *from;
    fx_points *to;
    const fx_column *used[5]; /* that have become the velocity, radius or id */
    size_t used_count;
} copying;

/* Of the frame that was read last. */
static const char *names_of(const feed *feed, const fx_points *points) {
    const char *list = "";
    for (size_t c = 0; c < fx_points_column_count(points); c++) {
        const char *name = fx_points_column(points, c)->name,
                   *own = io_particles_own_name(&feed->source, name);
        list = surface_list(list, own ? pool_text("%s (%s)", name, own) : name);
    }
    return list;
}

static size_t size_of(fx_type type) {
    return type == FX_FLOAT32 || type == FX_INT32 ? 4 : 8;
}

/* Converts one component, to a float or to an id. */
static fx_status convert(const copying *job, const fx_column *from, int source, const fx_column *to,
                         int target, fx_error *error) {
    const bool is_id = to->type == FX_UINT64;
    for (size_t n = 0; n < fx_points_count(job->from); n++) {
        const double value = io_column_get(from, n, source);
        void *out = fx_column_at(to, n, target);
        if (is_id && from->type == FX_UINT64) {
            *(uint64_t *)out = *(const uint64_t *)fx_column_at(from, n, source);
        } else if (is_id && value == floor(value) && fabs(value) < 9e18) {
            *(uint64_t *)out = (uint64_t)(int64_t)value;
        } else if (!is_id && fabs(value) <= (double)FLT_MAX) {
            *(float *)out = (float)value;
        } else {
            return io_fail(error, FX_INVALID, "particle %zu: \"%s\" is %g, which is no %s", n, from->name,
                           value, to->name);
        }
    }
    return FX_OK;
}

/* Fills the column `like` from the attributes that the user names: one with all of its components, or one for each. */
static fx_status copy_named(copying *job, const char *names, fx_column like, fx_error *error) {
    const char *rest = names;
    int filled = 0;
    fx_status status = fx_points_add(job->to, &like, error);
    for (const char *name; status == FX_OK && (name = pattern_next(&rest));) {
        const fx_column *from = fx_points_find(job->from, name);
        if (!from) {
            return io_fail(error, FX_INVALID, "it has no attribute \"%.100s\" for the %s; it has %s", name,
                           like.name, names_of(job->feed, job->from));
        }
        filled += from->components;
        if (filled > like.components) break;
        job->used[job->used_count++] = from;
        for (int c = 0; c < from->components && status == FX_OK; c++)
            status = convert(job, from, c, fx_points_find(job->to, like.name), filled - from->components + c,
                             error);
    }
    if (status != FX_OK || filled == like.components) return status;
    return io_fail(error, FX_INVALID, "\"%.100s\" has %d numbers for each particle, but the %s needs %d",
                   names, filled, like.name, like.components);
}

/* One NaN would spread to every vertex near it, and USD cannot hold any. */
static void mend(const copying *job, const fx_column *column) {
    size_t count = 0, first = 0;
    for (size_t n = 0, end = fx_points_count(job->to); n < end; n++) {
        for (int c = 0; c < column->components; c++) {
            if (isfinite(io_column_get(column, n, c))) continue;
            memset(fx_column_at(column, n, c), 0, size_of(column->type));
            if (count++ == 0) first = n;
        }
    }
    if (!count || job->feed->frames[job->index].seen) return;
    cli_warn("%s: particle %zu: \"%s\" is a NaN or an infinity, and counts as 0 (%zu in all)",
             feed_place(job->feed, job->index), first, column->name, count);
}

static fx_status copy_column(const copying *job, const fx_column *from, fx_error *error) {
    const size_t count = fx_points_count(job->from);
    fx_column like = *from;
    like.data = NULL;
    if (pattern_matches(job->feed->names.linear, from->name) && like.mixing == FX_MIX_BLEND)
        like.mixing = FX_MIX_LINEAR;
    fx_status status = fx_points_add(job->to, &like, error);
    if (status != FX_OK || !count) return status;
    const fx_column *to = fx_points_find(job->to, from->name);
    memcpy(to->data, from->data, count * to->stride);
    const bool is_checked = surface_is_named(to, "position") || surface_is_named(to, "velocity");
    if (!is_checked && (to->type == FX_FLOAT32 || to->type == FX_FLOAT64)) mend(job, to);
    return FX_OK;
}

static bool is_given(const char *name) {
    return name && strcmp(name, "none") != 0;
}

/* Whether a column goes on under its own name. The mesh gets normals of its own. */
static bool is_kept(const copying *job, const fx_column *column) {
    const surface_names *names = &job->names;
    for (size_t i = 0; i < job->used_count; i++) {
        if (job->used[i] == column) return false;
    }
    if (surface_is_named(column, "velocity")) return !names->velocity;
    if (surface_is_named(column, "radius")) return !names->radius;
    if (surface_is_named(column, "id")) return !names->id;
    return !surface_is_named(column, "position") && !surface_is_named(column, "normal") &&
           feed_carries(names, column->name);
}

static bool same_names(const char *typed, const char *own) {
    for (;;) {
        const char *a = pattern_next(&typed), *b = pattern_next(&own);
        if (!a || !b) return a == b;
        if (!pattern_matches(b, a)) return false;
    }
}

/* The readers have renamed the usual attributes, so a file's own "v" or "pscale" asks for the usual one. */
static void resolve_own_name(const copying *job, const char **names, const char *usual) {
    const char *own = io_particles_own_name(&job->feed->source, usual);
    if (is_given(*names) && own && !fx_points_find(job->from, *names) && same_names(*names, own))
        *names = NULL;
}

static fx_status copy_columns(copying *job, fx_error *error) {
    const surface_names *names = &job->names;
    fx_status status = copy_column(job, fx_points_find(job->from, "position"), error);
    if (status != FX_OK || !fx_points_count(job->from)) return status;
    resolve_own_name(job, &job->names.velocity, "velocity");
    resolve_own_name(job, &job->names.radius, "radius");
    resolve_own_name(job, &job->names.id, "id");
    if (is_given(names->velocity))
        status = copy_named(job, names->velocity, fx_column_of("velocity", FX_FLOAT32, 3), error);
    if (status == FX_OK && is_given(names->radius))
        status = copy_named(job, names->radius, fx_column_of("radius", FX_FLOAT32, 1), error);
    if (status == FX_OK && is_given(names->id))
        status = copy_named(job, names->id, fx_column_of("id", FX_UINT64, 1), error);
    for (size_t c = 0; c < fx_points_column_count(job->from) && status == FX_OK; c++) {
        const fx_column *column = fx_points_column(job->from, c);
        if (!is_kept(job, column)) continue;
        if (!pattern_matches(names->replaced, column->name)) {
            status = copy_column(job, column, error);
        } else if (!job->feed->seen_particles) {
            cli_warn("%s: its own \"%s\" gives way to the one that is asked for", job->feed->path,
                     column->name);
        }
    }
    return status;
}

static fx_status add_columns_like(const fx_points *like, fx_points *points, fx_error *error) {
    fx_status status = FX_OK;
    for (size_t c = 0; c < fx_points_column_count(like) && status == FX_OK; c++) {
        fx_column column = *fx_points_column(like, c);
        column.data = NULL;
        if (!fx_points_find(points, column.name)) status = fx_points_add(points, &column, error);
    }
    return status;
}

/* ==== Placing it ====================================================================================== */

static void move_to_space(const feed *feed, fx_points *points) {
    fx_vec3 *positions = fx_points_find(points, "position")->data;
    for (size_t n = 0; n < fx_points_count(points); n++)
        positions[n] = fx_v3_from(fx_affine_point(&feed->to_space, fx_d3_from(positions[n])));
}

static bool is_stray(const feed *feed, fx_vec3 p) {
    return fx_maxf(fabsf(p.x), fx_maxf(fabsf(p.y), fabsf(p.z))) > feed->farthest;
}

static size_t count_strays(const feed *feed, const fx_points *points, size_t *first) {
    const fx_vec3 *positions = fx_points_find(points, "position")->data;
    size_t strays = 0;
    for (size_t n = 0, count = fx_points_count(points); n < count; n++) {
        if (is_stray(feed, positions[n]) && strays++ == 0) *first = n;
    }
    return strays;
}

/* If most are that far, the cells are too small, and fx_mesh.h says so. */
static fx_status drop_strays(const feed *feed, size_t index, fx_points *points, fx_error *error) {
    const fx_vec3 *positions = fx_points_find(points, "position")->data;
    const size_t count = fx_points_count(points);
    size_t first = 0, kept = 0;
    const size_t strays = count_strays(feed, points, &first);
    if (!strays || 2 * strays > count) return FX_OK;
    for (size_t n = 0; n < count; n++) {
        if (is_stray(feed, positions[n])) continue;
        for (size_t c = 0; c < fx_points_column_count(points); c++) {
            const fx_column *column = fx_points_column(points, c);
            memmove(fx_column_at(column, kept, 0), fx_column_at(column, n, 0), column->stride);
        }
        kept++;
    }
    if (!feed->frames[index].hashed) {
        cli_warn("%s: particle %zu is millions of cells from the others, and is left out (%zu in all)",
                 feed_place(feed, index), first, strays);
    }
    return fx_points_resize(points, kept, error);
}

/* ==== Reading ========================================================================================= */

static void give_warnings(feed *feed) {
    for (const io_names *warnings = &feed->source.warnings; feed->warnings_given < warnings->count;) {
        const size_t next = feed->warnings_given++;
        if (next < WARNING_LIMIT) cli_warn("%s", warnings->items[next]);
        if (next == WARNING_LIMIT) cli_warn("%s: there are more warnings, which are not shown", feed->path);
    }
}

static fx_status load(feed *feed, size_t index, fx_points **points, fx_error *error) {
    fx_points *read = NULL;
    fx_status status = io_particles_read(&feed->source, index, &read, error);
    give_warnings(feed);
    if (status != FX_OK) return status;
    if (!feed->blank) feed->attributes = names_of(feed, read);
    status = fx_points_create(fx_points_count(read), NULL, points, error);
    copying job = {.feed = feed, .index = index, .names = feed->names, .from = read, .to = *points};
    if (status == FX_OK) status = copy_columns(&job, error);
    if (status == FX_OK) move_to_space(feed, *points);
    if (status == FX_OK) status = drop_strays(feed, index, *points, error);
    if (status == FX_OK && feed->blank && !fx_points_count(*points))
        status = add_columns_like(feed->blank, *points, error);
    feed->frames[index].seen = true;
    feed->seen_particles = feed->seen_particles || fx_points_count(read) > 0;
    return surface_blame(status, feed_place(feed, index), error);
}

static fx_status hold(feed *feed, size_t index, fx_points **points, fx_error *error) {
    const size_t slot = index % FEED_HELD;
    fx_status status = FX_OK;
    if (!feed->held[slot] || feed->held_index[slot] != index) {
        fx_points_destroy(feed->held[slot]);
        feed->held[slot] = NULL;
        status = load(feed, index, &feed->held[slot], error);
        feed->held_index[slot] = status == FX_OK ? index : SIZE_MAX;
    }
    *points = feed->held[slot];
    return status;
}

static fx_status add_velocity(feed *feed, size_t index, fx_points *points, fx_error *error) {
    fx_points *before = NULL, *after = NULL;
    fx_status status = feed_follows(feed, index) ? hold(feed, index - 1, &before, error) : FX_OK;
    if (status == FX_OK && feed_follows(feed, index + 1)) status = hold(feed, index + 1, &after, error);
    if (status != FX_OK) return status;
    const size_t first = index - (before != NULL), last = index + (after != NULL);
    if (first == last && !feed->frames[index].hashed)
        cli_warn("%s: no frame is next to it, so its velocities are 0", feed_place(feed, index));
    const float dt = first < last ? feed_seconds(feed, first, last) / (float)(last - first) : 1;
    status = fx_tag_velocity(before, after, dt, points, NULL, error);
    if (status == FX_OK) return FX_OK;
    return io_fail(
        error, status,
        "%s: it has no velocity, and none comes from its ids and those of the frames next to it: %s. "
        "To do without, give --velocity none --id none",
        feed_place(feed, index), error->text);
}

static uint64_t hash_points(const fx_points *points) {
    uint64_t hash = fx_points_count(points);
    for (size_t c = 0; c < fx_points_column_count(points); c++) {
        const fx_column *column = fx_points_column(points, c);
        hash = hash_word(hash_word(hash_text(hash, column->name), column->type), column->mixing);
        hash = hash_word(hash, (uint64_t)column->components);
        hash = hash_bytes(hash, column->data, fx_points_count(points) * column->stride);
    }
    return hash;
}

fx_status feed_read(feed *feed, size_t index, const fx_points **points, fx_error *error) {
    fx_points *held = NULL;
    fx_status status = hold(feed, index, &held, error);
    if (status == FX_OK && feed->frame_rate > 0 && !fx_points_find(held, "velocity"))
        status = add_velocity(feed, index, held, error);
    if (status != FX_OK) return status;
    feed_frame *frame = &feed->frames[index];
    const uint64_t hash = hash_points(held);
    if (frame->hashed && frame->hash != hash)
        return io_fail(error, FX_INVALID, "%s: it changed while it was in use; run again",
                       feed_place(feed, index));
    frame->count = fx_points_count(held);
    frame->hash = hash;
    frame->hashed = true;
    *points = held;
    return FX_OK;
}

fx_status feed_hash(feed *feed, size_t index, uint64_t *hash, fx_error *error) {
    const fx_points *unused = NULL;
    fx_status status = feed->frames[index].hashed ? FX_OK : feed_read(feed, index, &unused, error);
    *hash = hash_word(*hash, feed->frames[index].hash);
    return status;
}

/* ==== Opening ========================================================================================= */

/* An emitter's first few particles do not show their spacing, and would get cells too fine for the rest. Frames
   that are added later cannot change the choice, once one has enough. */
static fx_status choose_sample(feed *feed, fx_error *error) {
    fx_points *points = NULL;
    size_t most = 0;
    for (size_t i = 0; i < feed->source.frame_count && most < FX_SURFACE_SMALL_SET; i++) {
        fx_status status = hold(feed, i, &points, error);
        if (status != FX_OK) return status;
        if (fx_points_count(points) <= most) continue;
        most = fx_points_count(points);
        feed->sample = i;
    }
    fx_status status = hold(feed, feed->sample, &points, error);
    if (status == FX_OK) status = fx_points_create(0, NULL, &feed->blank, error);
    return status == FX_OK ? add_columns_like(points, feed->blank, error) : status;
}

fx_status feed_open(feed *feed, const char *path, const surface_names *names, const surface_space *space,
                    fx_error *error) {
    *feed =
        (struct feed){.path = path, .names = *names, .to_space = fx_affine_identity(), .farthest = FLT_MAX};
    const io_particles *source = &feed->source;
    fx_status status = io_particles_open(path, &feed->source, error);
    if (status != FX_OK) return status;
    feed->frames = pool_array(source->frame_count, sizeof *feed->frames);
    if (space) {
        feed->to_space =
            surface_from_file(space, source->states_units, source->up_axis, source->metres_per_unit);
        const fx_dvec3 shift = fx_d3_sub(fx_affine_point(&feed->to_space, source->origin), space->origin);
        feed->to_space.m[0][3] = shift.x;
        feed->to_space.m[1][3] = shift.y;
        feed->to_space.m[2][3] = shift.z;
    }
    return choose_sample(feed, error);
}

/* Tags sort particles into cells that can be smaller than the surface's, so half of the lattice is kept spare. */
void feed_settle(feed *feed, double frame_rate, float cell_size) {
    feed->frame_rate = frame_rate;
    if (cell_size > 0) feed->farthest = 0.5f * FX_CELL_LIMIT * cell_size;
    for (size_t i = 0; i < feed->source.frame_count; i++) feed->frames[i].hashed = false;
    for (size_t slot = 0; slot < FEED_HELD; slot++) {
        const fx_points *held = feed->held[slot];
        size_t first = 0;
        if (!held || feed->held_index[slot] == SIZE_MAX) continue;
        if (!fx_points_count(held) || count_strays(feed, held, &first)) feed->held_index[slot] = SIZE_MAX;
    }
}

void feed_close(feed *feed) {
    for (size_t slot = 0; slot < FEED_HELD; slot++) fx_points_destroy(feed->held[slot]);
    fx_points_destroy(feed->blank);
    io_particles_close(&feed->source);
}
