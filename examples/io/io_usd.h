/* io_usd.h - reads a USD scene: composes its layers, and returns its meshes, points and cameras.

It reads text, binary and packaged USD; docs/usd-input.md lists what is composed, and what is only warned about. Copy
it with io_binary.h, io_deflate.h, io_lz4.h and its private parts below, each of which stands on those before it:

    io_usd_store.h     memory, names and failure
    io_usd_layer.h     what one file says, whatever its encoding
    io_usda.h          text to a layer, with io_usda_tokens.h
    io_usdc.h          binary to a layer, with io_usdc_*.h
    io_usdz.h          packages
    io_usd_stage.h     files, sublayers, list edits and warnings
    io_usd_index.h     every opinion on one prim, by strength: references, variants and classes
    io_usd_clips.h     value clips, with io_usd_clip_files.h, io_usd_clip_sets.h and io_usd_quat.h
    io_usd_compose.h   the tree of composed prims
    io_usd_value.h     a property's value at a time
    io_usd_xform.h     transforms, with io_usd_turn.h
    io_usd_mesh.h      triangles, with io_usd_material.h
    io_usd_solid.h     cubes, spheres and the like
    io_usd_skin.h      skeletons
    io_usd_instancer.h instances
    io_usd_pose.h      parts and cameras at a time
    io_usd_drawn.h     which prims are drawn */

#ifndef IO_USD_H_INCLUDED
#define IO_USD_H_INCLUDED

#include "io_deflate.h"
#include "io_scene.h"

#define IO_USD_DEPTH_LIMIT 128         /* brackets, prims, sublayers or references, one within another */
#define IO_USD_FIELD_LIMIT 1000        /* items of metadata in one pair of brackets */
#define IO_USD_ARC_LIMIT 100000        /* references and classes that one prim leads to */
#define IO_USD_FILE_LIMIT 10000        /* layers in a scene */
#define IO_USD_PRIM_LIMIT 2000000      /* prims in a scene, those of every instance included */
#define IO_USD_FREE_PRIMS 100000       /* of those, how many the smallest file may expand to */
#define IO_USD_PRIM_RATIO 20           /* on top of that, for each byte on disk */
#define IO_USD_LAYER_MEGABYTES 16384   /* memory for what the files say */
#define IO_USD_COMPOSED_MEGABYTES 2048 /* memory for what they make together, apart from meshes */
#define IO_USD_DECODED_RATIO 32        /* bytes that binary files may decode to, for each byte on disk */
#define IO_USD_UNZIPPED_RATIO 16       /* likewise, that may be taken from packages */
#define IO_USD_UNZIPPED_MEGABYTES 8    /* on top of that */
#ifndef IO_USD_DECODED_MEGABYTES
#define IO_USD_DECODED_MEGABYTES 256 /* on top of its ratio */
#endif
#ifndef IO_USD_STEP_LIMIT
#define IO_USD_STEP_LIMIT 400000000 /* the work of composing; a step is about one look-up */
#endif

/* `options` may be NULL. On failure the scene is empty; on success, free it with io_scene_free. */
fx_status io_read_usd(const char *path, const io_read_options *options, io_scene *scene, fx_error *error);
/* Likewise, and each primvar that gives a mesh's points one number each becomes a column of doubles. */
fx_status io_read_usd_columns(const char *path, io_scene *scene, fx_error *error);
/* Only the state at `time` seconds, or at the start if that is NaN. The scene is good for that time alone; but faces
   and instances may change from frame to frame, and of clips with a manifest only those of that time are opened. */
fx_status io_read_usd_moment(const char *path, double time, io_scene *scene, fx_error *error);

#endif /* IO_USD_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_USD_IMPLEMENTED)
#define IO_USD_IMPLEMENTED

#include "io_usd_drawn.h"

/* ---- Counting the parts. No mesh is made until all are known to be within the limits. ---- */

static size_t usdi_copy_count(const usdi_showing *showing) {
    if (!showing->instancer) return 1;
    const size_t *first = &showing->instancer->first_copy[showing->prototype_index];
    return first[1] - first[0];
}

static usdi_shape usdi_shape_of(usdi_stage *stage, const usdi_part *part) {
    if (part->solid) return usdi_solid_shape(stage, part->prim, part->solid, stage->once);
    return usdi_read_shape(stage, part->prim, &part->points);
}

static void usdi_count_part(usdi_reader *reader, const usdi_part *part, const usdi_shape *shape) {
    const double copies = (double)usdi_copy_count(&part->showing);
    reader->copy_count += copies;
    reader->vertex_count += copies * (double)shape->points->count;
    reader->triangle_count += copies * (double)shape->triangle_count;
    if (reader->copy_count <= IO_PART_LIMIT &&
        fmax(reader->vertex_count, reader->triangle_count) <= IO_VERTEX_LIMIT)
        return;
    usdi_prim_fail(&reader->stage, part->prim, FX_TOO_LARGE,
                   "the scene is over its limit of %d parts, or of %d points or triangles", IO_PART_LIMIT,
                   IO_VERTEX_LIMIT);
}

static void usdi_add_part(usdi_reader *reader, usdi_prim *prim, const usdi_showing *showing) {
    usdi_stage *stage = &reader->stage;
    usdi_part part = {prim,
                      *showing,
                      usdi_numbers_of(stage, prim, "points", 3),
                      usdi_read_solid(stage, prim),
                      NULL,
                      NULL,
                      0,
                      0,
                      false};
    const usdi_shape shape = usdi_shape_of(stage, &part);
    if (usdi_same(prim->type, "Points") && usdi_topology_changes(stage, prim, &part.points))
        stage->scene->points_come_and_go = true;
    if (!shape.points) {
        if (stage->is_moment && usdi_animates(stage, &part.points)) return;
        usdi_warn(stage, prim->path, "it is left out, because it starts with no points");
        return;
    }
    part.point_count = shape.points->count;
    usdi_count_part(reader, &part, &shape);
    io_bytes_append(&reader->found_parts, &part, sizeof part);
    if (reader->found_parts.failed) usdi_out_of_memory(&stage->store);
    reader->parts = (usdi_part *)(void *)reader->found_parts.data;
    reader->part_count++;
}

static void usdi_add_instancer(usdi_reader *reader, usdi_prim *prim, usdi_showing showing) {
    usdi_stage *stage = &reader->stage;
    const usdi_item *targets = usdi_targets_of(stage, prim, "prototypes");
    size_t count = 0;
    for (const usdi_item *target = targets; target; target = target->next) count++;
    showing.instancer = usdi_read_instancer(stage, prim, count);
    usdi_list_primvars(stage, prim, "");
    for (const usdi_item *target = targets; target; target = target->next, showing.prototype_index++) {
        if (!usdi_copy_count(&showing)) continue;
        usdi_prim *prototype = usdi_prototype_at(stage, target->word.path);
        showing.prototype = prototype;
        if (prototype) {
            usdi_visit(reader, prototype, showing);
        } else {
            usdi_warn(stage, prim->path,
                      "its prototype <%s> is missing or inactive, so those instances are left out",
                      target->word.path);
        }
    }
}

static void usdi_add_geometry(usdi_reader *reader, usdi_prim *prim, const usdi_showing *showing) {
    if (!usdi_same(prim->type, "PointInstancer")) {
        usdi_add_part(reader, prim, showing);
    } else if (!showing->instancer) {
        usdi_add_instancer(reader, prim, *showing);
    } else {
        usdi_warn(&reader->stage, prim->path,
                  "an instancer inside a prototype is left out; make its instances real in the prototype");
    }
}

/* ---- Making the scene ---- */

static void usdi_read_cache(usdi_stage *stage, usdi_part *source, io_part *part) {
    part->remeshes = usdi_topology_changes(stage, source->prim, &source->points);
    if (part->remeshes && !stage->is_moment) {
        usdi_warn(
            stage, source->prim->path,
            "its topology changes with time, so only its first sample is read; export it with fixed faces");
        return;
    }
    source->cached = usdi_animates(stage, &source->points) &&
                     (!part->remeshes || usdi_topology_holds(stage, source->prim, &source->points));
}

static void usdi_read_motion(usdi_stage *stage, usdi_part *source, io_part *part) {
    const usdi_instancer *instancer = source->showing.instancer;
    if (!source->solid) usdi_read_cache(stage, source, part);
    stage->clips.keeping = true;
    source->skin = usdi_read_skin(stage, source->prim, source->point_count);
    stage->clips.keeping = false;
    usdi_prim *placed = source->skin ? source->skin->skeleton->prim : source->prim;
    source->xform = instancer ? usdi_xform_within(stage, placed, source->showing.prototype)
                              : usdi_xform_of(stage, placed);
    part->moves = (source->xform && source->xform->moves) || (instancer && instancer->moves);
    part->deforms = source->cached || (source->skin && source->skin->skeleton->moves) ||
                    (source->solid && source->solid->changes);
    part->blinks = source->showing.blink || (instancer && instancer->blinks);
    if (!source->skin || !source->skin->skeleton->joint_count || instancer) return;
    const io_skinner skinner = {usdi_pose_joint, usdi_bind_pose, usdi_weigh};
    usdi_list_joints(stage, source->skin->skeleton, part->source);
    part->skin = source->skin->skeleton->listed;
    stage->scene->skinner = skinner;
}

/* An instance is named by its id and its prototype: "/World/scatter/12/rock/mesh". */
static io_part *usdi_new_part(usdi_stage *stage, const usdi_part *source, size_t copy) {
    const usdi_showing *showing = &source->showing;
    const usdi_instancer *instancer = showing->instancer;
    char path[2 * IO_PATH_SIZE + 64];
    if (instancer) {
        const size_t instance = instancer->copies[instancer->first_copy[showing->prototype_index] + copy];
        snprintf(path, sizeof path, "%s/%.0f%s", instancer->prim->path, instancer->instances[instance].id,
                 source->prim->path + strlen(showing->prototype->parent->path));
        usdi_spend(stage, strlen(path) / 2);
    }
    io_part *part = io_scene_add_part(stage->scene, instancer ? path : source->prim->path);
    if (!part) usdi_out_of_memory(&stage->store);
    return part;
}

static void usdi_copy_part(usdi_stage *stage, const usdi_part *source, size_t copy) {
    io_part *part = usdi_new_part(stage, source, copy);
    const io_part *first = &stage->scene->parts[source->first];
    const size_t bytes = first->material_count * sizeof *first->materials;
    usdi_spend(stage, bytes / 2);
    io_material *materials = (io_material *)realloc(part->materials, bytes);
    if (!materials) usdi_out_of_memory(&stage->store);
    char *path = part->path;
    *part = *first;
    part->path = path;
    part->materials = (io_material *)memcpy(materials, first->materials, bytes);
}

static void usdi_make_part(usdi_reader *reader, size_t index) {
    usdi_stage *stage = &reader->stage;
    usdi_arena mark = stage->store.scratch;
    usdi_part *source = &reader->parts[index];
    stage->composing = source->prim->path;
    source->first = stage->scene->part_count;
    io_part *part = usdi_new_part(stage, source, 0);
    part->source = index;
    part->is_shape = source->solid != NULL;
    part->is_instance = source->showing.instancer != NULL;
    usdi_shape shape = usdi_shape_of(stage, source);
    usdi_read_motion(stage, source, part);
    usdi_build_mesh(stage, &shape, part, part->deforms || source->skin);
    usdi_question rest = {source, 0, stage->once, part->mesh->positions, fx_affine_identity(), false};
    if (source->skin) usdi_pose_points(reader, &rest);
    for (size_t copy = 1; copy < usdi_copy_count(&source->showing); copy++)
        usdi_copy_part(stage, source, copy);
    usdi_rewind(&stage->store.scratch, mark);
    usdi_release_clips(stage);
}

/* Only the main file's units count: USD does not convert those of the files that it refers to. */
static void usdi_read_units(usdi_stage *stage, const usdi_layer *layer) {
    const char *up = usdi_text_or(usdi_field_value(layer->root.fields, "upAxis"), "Y");
    if (strlen(up) != 1 || !strchr("YZyz", *up)) {
        usdi_fail(&stage->store, FX_INVALID, "%s: upAxis is \"%s\"; it must be \"Y\" or \"Z\"", layer->file,
                  up);
    }
    stage->scene->up_axis = strchr("Zz", *up) ? 2 : 1;
    stage->scene->metres_per_unit = usdi_layer_number(layer, "metersPerUnit", 0.01);
    stage->scene->states_units = true; /* USD defines what a file means if it says nothing */
}

/* The range that the file states, or else that of the samples. */
static void usdi_read_times(usdi_reader *reader, const usdi_layer *layer) {
    io_scene *scene = reader->stage.scene;
    scene->frame_rate = usdi_layer_number(layer, "framesPerSecond", reader->rate);
    scene->states_frame_rate = usdi_field_value(layer->root.fields, "framesPerSecond") ||
                               usdi_field_value(layer->root.fields, "timeCodesPerSecond");
    double start = usdi_layer_number(layer, "startTimeCode", scene->start);
    double end = usdi_layer_number(layer, "endTimeCode", scene->end);
    bool stated = scene->animated && end > start;
    scene->start = (stated ? start : scene->start) / reader->rate;
    scene->end = (stated ? end : scene->end) / reader->rate;
}

/* With no stated range, the start is before all samples, where each attribute has its first. */
static void usdi_fix_moment(usdi_reader *reader, const usdi_layer *layer) {
    const double earliest = -USDI_LARGEST / 2;
    usdi_stage *stage = &reader->stage;
    double start = usdi_layer_number(layer, "startTimeCode", earliest);
    if (!(usdi_layer_number(layer, "endTimeCode", USDI_LARGEST) > start)) start = earliest;
    const double code = fmax(isnan(reader->moment) ? start : reader->moment * reader->rate, earliest);
    stage->clips.has_window = true;
    stage->clips.from = code;
    stage->clips.to = stage->once = code + USDI_MOMENT_SLACK;
}

/* Returns the main file. */
static const usdi_layer *usdi_find_drawn(usdi_reader *reader) {
    const usdi_showing shown = {NULL, NULL, NULL, 0, false, false, false};
    usdi_stage *stage = &reader->stage;
    const usdi_layer *layer = usdi_compose(stage);
    usdi_read_units(stage, layer);
    reader->rate = usdi_layer_rate(layer);
    if (stage->is_moment) usdi_fix_moment(reader, layer);
    usdi_visit(reader, stage->root, shown);
    return layer;
}

typedef void usdi_job(usdi_reader *reader, const io_read_options *options);

static void usdi_read(usdi_reader *reader, const io_read_options *options) {
    usdi_stage *stage = &reader->stage;
    reader->add = usdi_add_geometry;
    const usdi_layer *layer = usdi_find_drawn(reader);
    for (size_t i = 0; i < reader->part_count; i++) usdi_make_part(reader, i);
    usdi_read_times(reader, layer);
    if (!reader->part_count && !stage->scene->points_come_and_go) usdi_warn_if_all_is_hidden(reader);
    if (options && options->clip)
        usdi_warn(stage, "", "USD has one animation, so the choice of clip is ignored");
    usdi_report_warnings(stage);
}

/* usdi_fail comes back here. No local variable changes in between, so none needs to be volatile. */
static fx_status usdi_try_to_read(usdi_reader *reader, const io_read_options *options, usdi_job *read) {
    if (setjmp(reader->stage.store.escape)) return reader->stage.store.error.status;
    usdi_store *store = &reader->stage.store;
    store->file =
        usdi_join(&store->composed, store->file, "", ""); /* a clip can fail after the caller's is gone */
    read(reader, options);
    return FX_OK;
}

/* `moment` is NULL for the whole animation. */
static fx_status usdi_open(const char *path, const io_read_options *options, const double *moment,
                           io_scene *scene, fx_error *error, usdi_job *read) {
    io_scene_init(scene);
    usdi_reader *reader = (usdi_reader *)calloc(1, sizeof *reader);
    if (!reader) return io_fail(error, FX_OUT_OF_MEMORY, "%s: there is not enough memory to read it", path);
    const io_animator animator = {reader,         usdi_pose_transform, usdi_pose_deform,
                                  usdi_pose_lens, usdi_destroy,        usdi_pose_is_shown};
    scene->animator = animator;
    usdi_stage_init(&reader->stage, path, scene);
    reader->stage.is_moment = moment != NULL;
    if (moment) reader->moment = *moment;
    fx_status status = usdi_try_to_read(reader, options, read);
    if (status == FX_OK) return FX_OK;
    io_fail(error, status, "%s", reader->stage.store.error.text);
    io_scene_free(scene);
    return status;
}

fx_status io_read_usd(const char *path, const io_read_options *options, io_scene *scene, fx_error *error) {
    return usdi_open(path, options, NULL, scene, error, usdi_read);
}

fx_status io_read_usd_moment(const char *path, double time, io_scene *scene, fx_error *error) {
    return usdi_open(path, NULL, &time, scene, error, usdi_read);
}

static void usdi_read_with_columns(usdi_reader *reader, const io_read_options *options) {
    reader->stage.wants_columns = true;
    usdi_read(reader, options);
}

fx_status io_read_usd_columns(const char *path, io_scene *scene, fx_error *error) {
    return usdi_open(path, NULL, NULL, scene, error, usdi_read_with_columns);
}

#endif /* IO_IMPLEMENTATION */
