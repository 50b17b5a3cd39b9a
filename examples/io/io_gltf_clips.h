/* io_gltf_clips.h - private to io_gltf.h: chooses clips, gives their keys to the nodes, and finds the timing. */

#ifndef IO_GLTF_CLIPS_H_INCLUDED
#define IO_GLTF_CLIPS_H_INCLUDED

#include "io_gltf_file.h"
#include "io_gltf_pose.h"

#endif /* IO_GLTF_CLIPS_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_GLTF_CLIPS_IMPLEMENTED)
#define IO_GLTF_CLIPS_IMPLEMENTED

/* ==== Choosing ======================================================================================== */

/* The property that a channel drives, or IOI_GLTF_TRACKS if it is none of a node's. */
static int ioi_gltf_channel_target(ioi_gltf *gltf, const io_json *channel, size_t *node) {
    static const char *const paths[] = {"translation", "rotation", "scale", "weights"};
    const io_json *target = io_json_get(channel, "target");
    const char *path = io_json_text(io_json_get(target, "path"), "");
    int property = 0;
    *node = ioi_gltf_link(gltf, target, "node", "nodes");
    while (property < IOI_GLTF_TRACKS && strcmp(path, paths[property]) != 0) property++;
    return *node == IOI_GLTF_NONE ? IOI_GLTF_TRACKS : property;
}

/* Whether two clips drive the same property, as a character's walk and run do. */
static bool ioi_gltf_clips_compete(ioi_gltf *gltf) {
    size_t *drivers = (size_t *)ioi_gltf_zeros(gltf, &gltf->temporary, ioi_gltf_count(gltf, "nodes"),
                                               sizeof(size_t[IOI_GLTF_TRACKS]));
    for (size_t clip = 0; drivers && clip < ioi_gltf_count(gltf, "animations"); clip++) {
        const io_json *channels = io_json_get(ioi_gltf_enter(gltf, "animations", clip), "channels");
        for (size_t i = 0; i < io_json_count(channels); i++) {
            size_t node;
            int property = ioi_gltf_channel_target(gltf, io_json_at(channels, i), &node);
            if (property == IOI_GLTF_TRACKS) continue;
            size_t *driver = &drivers[node * IOI_GLTF_TRACKS + (size_t)property];
            if (*driver && *driver != clip + 1) return true;
            *driver = clip + 1;
        }
    }
    return false;
}

/* A clip without a name goes by its number. */
static bool ioi_gltf_name_clips(ioi_gltf *gltf) {
    io_table used = {NULL, 0, 0};
    for (size_t i = 0; ioi_gltf_ok(gltf) && i < ioi_gltf_count(gltf, "animations"); i++) {
        char name[IO_NAME_SIZE + 12];
        snprintf(name, IO_NAME_SIZE, "%s",
                 io_json_text(io_json_get(ioi_gltf_item(gltf, "animations", i), "name"), ""));
        if (!name[0]) snprintf(name, IO_NAME_SIZE, "%zu", i);
        if (!io_table_make_unique(&used, name) || !io_names_append(&gltf->source->scene->clips, name))
            io_source_no_memory(gltf->source);
    }
    io_table_free(&used);
    return ioi_gltf_ok(gltf);
}

static size_t ioi_gltf_find_clip(const io_names *clips, const char *wanted) {
    for (size_t i = 0; i < clips->count; i++) {
        if (strcmp(clips->items[i], wanted) == 0) return i;
    }
    char *end;
    unsigned long number = strtoul(wanted, &end, 10);
    return end > wanted && !*end && number < clips->count ? number : IOI_GLTF_NONE;
}

static bool ioi_gltf_no_such_clip(ioi_gltf *gltf, const char *wanted) {
    const io_names *clips = &gltf->source->scene->clips;
    char names[320] = "";
    for (size_t i = 0; i < clips->count && strlen(names) + 1 < sizeof names; i++) {
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", i ? ", " : "", clips->items[i]);
    }
    return io_source_fail(gltf->source, FX_INVALID,
                          "it has no clip \"%.80s\"; give \"all\", a number from 0, or one of %s", wanted,
                          names);
}

/* Sets the range of clips to play. */
static bool ioi_gltf_choose_clips(ioi_gltf *gltf, size_t *first, size_t *end) {
    const io_names *clips = &gltf->source->scene->clips;
    const char *wanted = gltf->source->options.clip;
    size_t found = wanted ? ioi_gltf_find_clip(clips, wanted) : IOI_GLTF_NONE;
    *first = found == IOI_GLTF_NONE ? 0 : found;
    *end = found == IOI_GLTF_NONE ? clips->count : found + 1;
    if (found != IOI_GLTF_NONE || clips->count == 0) return true;
    if (wanted && strcmp(wanted, "all") != 0) return ioi_gltf_no_such_clip(gltf, wanted);
    if (!ioi_gltf_clips_compete(gltf)) return ioi_gltf_ok(gltf);
    if (wanted) {
        io_source_warn(gltf->source, "where several clips drive the same thing, the last of them plays");
    } else {
        io_source_warn(
            gltf->source,
            "its %zu clips cannot play together, so the first, \"%s\", plays; name a clip to choose another",
            clips->count, clips->items[0]);
        *end = 1;
    }
    return ioi_gltf_ok(gltf);
}

/* ==== Tracks ========================================================================================== */

static bool ioi_gltf_track_varies(const ioi_gltf_track *track) {
    if (track->blend == IOI_GLTF_CUBIC) return track->count > 1;
    for (size_t i = track->width; i < track->count * track->width; i++) {
        if (track->values[i] != track->values[i - track->width]) return true;
    }
    return false;
}

static bool ioi_gltf_read_blend(ioi_gltf *gltf, const io_json *sampler, ioi_gltf_blend *blend) {
    static const char *const names[] = {"STEP", "LINEAR", "CUBICSPLINE"};
    const char *name = io_json_text(io_json_get(sampler, "interpolation"), "LINEAR");
    for (int i = 0; i <= IOI_GLTF_CUBIC; i++) {
        *blend = (ioi_gltf_blend)i;
        if (strcmp(name, names[i]) == 0) return true;
    }
    return ioi_gltf_fail(gltf, "the interpolation \"%.40s\" is not STEP, LINEAR or CUBICSPLINE", name);
}

static bool ioi_gltf_read_track(ioi_gltf *gltf, const io_json *sampler, int components, size_t width,
                                ioi_gltf_track *track) {
    const ioi_gltf_array *times = ioi_gltf_accessor(gltf, io_json_get(sampler, "input"), 1, IOI_GLTF_SHAPE);
    const ioi_gltf_array *values =
        ioi_gltf_accessor(gltf, io_json_get(sampler, "output"), components, IOI_GLTF_SHAPE);
    if (!times || !values) return ioi_gltf_fail(gltf, "a channel has no sampler with an input and an output");
    if (!ioi_gltf_read_blend(gltf, sampler, &track->blend)) return false;
    uint64_t needed =
        (uint64_t)times->count * width / (size_t)components * (track->blend == IOI_GLTF_CUBIC ? 3 : 1);
    if (values->count != needed) {
        return ioi_gltf_fail(gltf, "a sampler has %zu values, but its %zu keys need %.0f", values->count,
                             times->count, (double)needed);
    }
    for (size_t i = 1; i < times->count; i++) {
        if (times->floats[i] < times->floats[i - 1])
            return ioi_gltf_fail(gltf, "a sampler's key %zu goes back in time", i);
    }
    track->count = times->count;
    track->times = times->floats;
    track->values = values->floats;
    track->width = width;
    track->varies = ioi_gltf_track_varies(track);
    return true;
}

static bool ioi_gltf_read_channel(ioi_gltf *gltf, ioi_gltf_rig *rig, const io_json *clip,
                                  const io_json *channel) {
    static const int components[] = {3, 4, 3, 1};
    size_t index;
    int property = ioi_gltf_channel_target(gltf, channel, &index);
    if (property == IOI_GLTF_TRACKS) {
        const char *path = io_json_text(io_json_get(io_json_get(channel, "target"), "path"), "");
        io_source_warn(
            gltf->source,
            "animation of \"%.40s\" is left out: it is not a node's translation, rotation, scale or weights",
            path);
        return ioi_gltf_ok(gltf);
    }
    ioi_gltf_node *node = &rig->nodes[index];
    size_t width = (size_t)components[property];
    if (property == IOI_GLTF_WEIGHTS) {
        width = node->mesh ? node->mesh->morph_count : 0;
        if (width == 0) return true; /* there is nothing for it to move */
    } else if (node->matrix) {
        return ioi_gltf_fail(
            gltf, "it drives nodes[%zu], which has a matrix; glTF forbids that, so export it again", index);
    }
    const io_json *sampler =
        io_json_at(io_json_get(clip, "samplers"), ioi_gltf_size(gltf, channel, "sampler", IOI_GLTF_NONE));
    return ioi_gltf_read_track(gltf, sampler, components[property], width, &node->tracks[property]);
}

/* ==== Timing ========================================================================================== */

/* The whole or NTSC rate whose frames the keys lie on, if the closest two are one frame apart; or 0. Keys
   further apart than a tenth of a second were set by hand, and say nothing of the rate. */
static double ioi_gltf_guess_rate(const ioi_gltf_track *track) {
    if (track->count < 3) return 0;
    double first = (double)track->times[0], span = (double)track->times[track->count - 1] - first,
           least = span;
    for (size_t i = 1; i < track->count; i++)
        least = fmin(least, (double)track->times[i] - (double)track->times[i - 1]);
    if (!(least > 1 / 250.0 && least < 1 / 9.5)) return 0;
    double whole = round(1 / least);
    const double rates[] = {whole, whole / 1.001};
    double best = 0, best_miss = 0.02; /* frames */
    for (int k = 0; k < 2; k++) {
        double miss = 0;
        for (size_t i = 1; i < track->count; i++)
            miss = fmax(miss, fabs(remainder(((double)track->times[i] - first) * rates[k], 1)));
        if (miss >= best_miss) continue;
        best = rates[k];
        best_miss = miss / 2; /* times are often rounded, so NTSC must fit clearly better */
    }
    return best;
}

/* A float holds a frame's time only roughly. */
static double ioi_gltf_snap(double time, double rate) {
    return fabs(remainder(time * rate, 1)) < 0.005 ? round(time * rate) / rate : time;
}

static void ioi_gltf_find_timing(ioi_gltf *gltf, const ioi_gltf_rig *rig) {
    io_scene *scene = gltf->source->scene;
    const ioi_gltf_track *longest = NULL;
    double start = HUGE_VAL, end = -HUGE_VAL;
    for (size_t i = 0; i < rig->node_count * IOI_GLTF_TRACKS; i++) {
        const ioi_gltf_track *track = &rig->nodes[i / IOI_GLTF_TRACKS].tracks[i % IOI_GLTF_TRACKS];
        if (track->count < 2) continue;
        if (!longest || track->count > longest->count) longest = track;
        start = fmin(start, (double)track->times[0]);
        end = fmax(end, (double)track->times[track->count - 1]);
    }
    if (!longest || end <= start) return;
    double rate = gltf->source->options.frame_rate > 0 ? 0 : ioi_gltf_guess_rate(longest);
    if (rate > 0) scene->frame_rate = rate;
    scene->animated = true;
    scene->start = ioi_gltf_snap(start, scene->frame_rate);
    scene->end = ioi_gltf_snap(end, scene->frame_rate);
}

static bool ioi_gltf_read_clips(ioi_gltf *gltf, ioi_gltf_rig *rig) {
    size_t first, end;
    if (!ioi_gltf_name_clips(gltf) || !ioi_gltf_choose_clips(gltf, &first, &end)) return false;
    for (size_t index = first; index < end; index++) {
        const io_json *clip = ioi_gltf_enter(gltf, "animations", index),
                      *channels = io_json_get(clip, "channels");
        for (size_t i = 0; i < io_json_count(channels); i++) {
            if (!ioi_gltf_read_channel(gltf, rig, clip, io_json_at(channels, i))) return false;
        }
    }
    ioi_gltf_find_timing(gltf, rig);
    return true;
}

#endif /* IO_IMPLEMENTATION */
