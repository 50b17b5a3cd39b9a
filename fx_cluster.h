/* fx_cluster.h 1.0.0 - cuts a shot into simulations that run independently, and joins their results.

Copy this file with fx_grid.h, whose opening comment gives the conventions and switches.

It knows no solver. Record a shot's scenes once, lay clusters over them, and feed each cluster's scenes to a
solver of its own: gas, liquid, sand or debris. What is emitted is shared out exactly, so the results add up.

EXAMPLE: an emitter crosses 30 m of ground, and each cluster is fed its share

    #define FX_IMPLEMENTATION
    #include "fx_cluster.h"
    #include <stdio.h>

    int main(void) {
        fx_sources_desc recording = fx_sources_defaults();
        fx_emitter emitter = fx_emitter_defaults();
        fx_scene scene = fx_scene_defaults();
        scene.emitters = &emitter;
        scene.emitter_count = 1;
        fx_sources *sources = NULL;
        fx_clusters *clusters = NULL;
        fx_error error;
        fx_status status = fx_sources_create(&recording, &sources, &error);
        for (int step = 0; step < 60 && !status; step++) {
            emitter.region.motion.pose.position = fx_v3(0.5f * (float)step, 0, 5);
            status = fx_sources_record(sources, &scene, &error);
        }
        fx_clusters_desc layout = fx_clusters_defaults();
        layout.sources = sources;
        if (!status) status = fx_clusters_create(&layout, &clusters, &error);
        for (size_t i = 0; !status && i < fx_clusters_count(clusters); i++) {
            const fx_cluster *cluster = fx_clusters_at(clusters, i);
            fx_feed_desc feeding = fx_feed_defaults();
            feeding.clusters = clusters;
            feeding.cluster = i;
            fx_feed *feed = NULL;
            status = fx_feed_create(&feeding, sources, &feed, &error);
            for (size_t step = cluster->start; step < cluster->end && !status; step++)
                status = fx_feed_scene(feed, step, NULL, &scene, &error);
            printf("%s starts at step %d with %.2f kg\n", cluster->name, (int)cluster->start, cluster->mass);
            fx_feed_destroy(feed);
        }
        if (status) puts(error.text);
        fx_clusters_destroy(clusters);
        fx_sources_destroy(sources);
        return 0;
    }

CONVENTIONS
    Steps count from 0, and all are equally long. Clusters are laid out as seen from above. A cluster owns what is
    emitted on its ground, not the air over it: its dust may drift anywhere, and overlapping volumes add.
    Tags tell cars and wheels apart, as FX_TAG_SCENERY describes.

LIMITS
    At most FX_CLUSTER_LIMIT clusters, of a grid within FX_CLUSTER_REACH of them from the origin. Sources are
    held in memory: about 5 kB for each car in each step. Clusters do not feel each other's results.

PAPERS
    Marshall, Speltz, Gladstone, Rost and Reisch 2017, Racing to the Finish Line: Effects Challenges on
    Cars 3.

CONTENTS
    1 Sources: recording, saving   2 Clusters: sites, shares, the survey, the camera   3 Feeds   4 Joining

The licence is at the end of the file. */

#include "fx_grid.h"
#if FX_HEADERS_VERSION != 10000
#error "fx_cluster.h and fx_grid.h are from different versions of fx"
#endif

#ifndef FX_CLUSTER_H_INCLUDED
#define FX_CLUSTER_H_INCLUDED

#ifdef __cplusplus
extern "C" {
#endif

/* ==== 1 Sources: a shot's emission and collision, cached ============================================== */

#define FX_SOURCE_STEP_LIMIT 1000000

typedef struct fx_sources_desc {
    uint32_t cookie;
    float dt; /* s, of every step */
    fx_host host;
} fx_sources_desc;

/* A copy of every step's scene, which needs nothing else to be played again. */
typedef struct fx_sources fx_sources;

FX_LINKAGE fx_sources_desc fx_sources_defaults(void); /* 24 steps a second */
FX_LINKAGE fx_status fx_sources_create(const fx_sources_desc *desc, fx_sources **sources, fx_error *error);
FX_LINKAGE void fx_sources_destroy(fx_sources *sources);
FX_LINKAGE size_t fx_sources_count(const fx_sources *sources); /* of steps */

/* Appends a step. Equal fields and meshes are kept once. A field is read only the first time that its address is
   seen, so it must neither change nor be destroyed until recording ends. A force's function is refused. */
FX_LINKAGE fx_status fx_sources_record(fx_sources *sources, const fx_scene *scene, fx_error *error);

FX_LINKAGE fx_status fx_sources_save(const fx_sources *sources, const fx_stream *stream, fx_error *error);
FX_LINKAGE fx_status fx_sources_load(const fx_stream *stream, const fx_host *host, fx_sources **sources,
                                     fx_error *error);

/* ==== 2 Clusters ====================================================================================== */

#define FX_CLUSTER_LIMIT 10000
#define FX_CLUSTER_REACH 2000

/* A camera, which looks along its -z with its y up. */
typedef struct fx_cluster_view {
    fx_pose pose;
    float half_width, half_height; /* of its picture, at a distance of 1 */
} fx_cluster_view;

typedef struct fx_cluster_override {
    const char *name;   /* of a cluster */
    float cell_size;    /* m; 0 leaves it as it is */
    bool keeps_running; /* even out of view */
} fx_cluster_override;

/* All of it is borrowed only during fx_clusters_create. */
typedef struct fx_clusters_desc {
    uint32_t cookie;
    const fx_sources *sources; /* must be set */
    /* Optional: a line along which to cut, which may close, cross itself or go round for several laps. Without
       it, the ground is cut into squares. */
    const fx_vec3 *track;
    size_t track_count;
    float size; /* m along the track, or along a square's side */
    /* m across a border, over which one cluster hands the emission to the next; up to half the size */
    float feather;
    float overlap; /* m past its own ground within which a cluster meets its neighbours' cars */
    float lead;    /* s that it runs before its first emission, so that the air is already stirred */
    float linger;  /* s that it runs after its last; by default, to the end */

    float cell_size; /* m: of every cluster or, with views, the finest */
    /* Optional: the camera at the end of each step of the sources. */
    const fx_cluster_view *views;
    float screen_size; /* a cell's share of the picture's height, where its cluster is nearest */
    float coarsest;    /* m, of a cell */
    float spread;      /* m/s at which what is emitted may spread, with any wind, and so come into view */

    const fx_cluster_override *overrides;
    size_t override_count;
    fx_host host;
} fx_clusters_desc;

typedef struct fx_cluster {
    /* "7" along a track, and "c-2r3" for a column and a row. It does not depend on the other clusters. */
    char name[16];
    uint64_t first_id; /* the next 2^39 ids are its own */
    size_t start, end; /* it runs the steps with start <= step < end; perhaps none, if it is never in view */
    double mass;       /* kg: its share of all the emitters' rates, before any gain */
    fx_vec3 site;      /* m: the middle of its ground */
    fx_bounds box;     /* m, round the emitters that it has a share in */
    fx_bounds reach;   /* m: it meets the cars that touch this, at any height */
    float cell_size;   /* m */
    bool stopped;      /* it ends early, because it has left the view for good */
} fx_cluster;

/* Those parts of the ground in which anything is emitted. It does not borrow the sources. */
typedef struct fx_clusters fx_clusters;

FX_LINKAGE fx_clusters_desc fx_clusters_defaults(void); /* squares of 16 m, for cars */
FX_LINKAGE fx_status fx_clusters_create(const fx_clusters_desc *desc, fx_clusters **clusters,
                                        fx_error *error);
FX_LINKAGE void fx_clusters_destroy(fx_clusters *clusters);

/* Along the track, or by row and then column. An index out of range gives NULL. */
FX_LINKAGE size_t fx_clusters_count(const fx_clusters *clusters);
FX_LINKAGE const fx_cluster *fx_clusters_at(const fx_clusters *clusters, size_t index);
/* 1/s to add to a cluster's dissipation in a step. It takes the dust smoothly to nothing over the second half of
   `linger`, if that is four steps or more, so that the cluster's end does not pop. Before then it is 0. */
FX_LINKAGE float fx_clusters_fade(const fx_clusters *clusters, size_t index, size_t step);

/* The one cluster that owns a thing which is born at a place in a step, such as a drop. In a feather its id
   decides, in proportion to the shares. On ground whose cluster has not begun or has done lingering, it goes to
   the nearest that runs; if none does, the result is the count. A cluster that the camera stopped keeps its own. */
FX_LINKAGE size_t fx_clusters_owner(const fx_clusters *clusters, size_t step, fx_vec3 position, uint64_t id);

/* ==== 3 Feeds: one solver's scenes ==================================================================== */

#define FX_GAIN_ANY (-1)

/* A note on some cars or wheels. Notes that meet multiply, and none touches scenery. */
typedef struct fx_feed_gain {
    int32_t vehicle;     /* or FX_GAIN_ANY */
    int32_t place;       /* as in a tag: 0 is the body, and its wheels count from 1; or FX_GAIN_ANY */
    float emission;      /* a factor on what they emit; 0 mutes them */
    bool passes_through; /* they are no colliders */
} fx_feed_gain;

/* What may change from step to step. All zero is nothing. */
typedef struct fx_feed_notes {
    const fx_feed_gain *gains;
    size_t gain_count;
    /* More emitters, such as those that a simulation in a car's frame hands over. They are shared out as by
       fx_clusters_owner, so they are lost in a step in which no cluster runs; and get no gain. */
    const fx_emitter *emitters;
    size_t emitter_count;
} fx_feed_notes;

typedef struct fx_feed_desc {
    uint32_t cookie;
    const fx_clusters *clusters; /* without them it feeds the whole shot, as for the global air */
    size_t cluster;
    float cell_size; /* m: round emitters are widened to this radius; 0 is the cluster's */
    fx_host host;
} fx_feed_desc;

/* It borrows the sources, and the clusters that were made from them; other sources' emitters would be fed only where
   and when those clusters run. Feeds may run on different threads at once. */
typedef struct fx_feed fx_feed;

FX_LINKAGE fx_feed_desc fx_feed_defaults(void);
FX_LINKAGE fx_status fx_feed_create(const fx_feed_desc *desc, const fx_sources *sources, fx_feed **feed,
                                    fx_error *error);
FX_LINKAGE void fx_feed_destroy(fx_feed *feed);

/* The scene of any step, valid until the feed's next call. It has the cluster's share of each emitter, the cars within
   its reach, all scenery with its drains, and all forces. Its neighbours' emitters in reach stir the air but give off
   nothing. `notes` may be NULL. */
FX_LINKAGE fx_status fx_feed_scene(fx_feed *feed, size_t step, const fx_feed_notes *notes, fx_scene *scene,
                                   fx_error *error);
/* A hash of that scene and the cell size, less the notes' emitters. While its hashes stay the same, a cluster need not
   run again. */
FX_LINKAGE fx_status fx_feed_hash(fx_feed *feed, size_t step, const fx_feed_notes *notes, uint64_t *hash,
                                  fx_error *error);

/* ==== 4 Joining ======================================================================================= */

/* One set of all the points, in order. Sets that have any points must have the same columns. An "id" that comes
   twice is refused, since that thing has been simulated twice. */
FX_LINKAGE fx_status fx_join_points(const fx_points *const *sets, size_t count, const fx_host *host,
                                    fx_points **joined, fx_error *error);

/* Adds a density to another with the same origin, on any cells, and keeps its mass. This is for measuring: a
   renderer should be given each cluster as it is. After a failure, part of it may have been added. */
FX_LINKAGE fx_status fx_join_density(const fx_grid *part, fx_grid *whole, fx_error *error);

#ifdef __cplusplus
}
#endif
#endif /* FX_CLUSTER_H_INCLUDED */

/* ######## IMPLEMENTATION ############################################################################## */

#if defined(FX_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(FXI_CLUSTER_IMPLEMENTED)
#define FXI_CLUSTER_IMPLEMENTED

/* ==== 1 Sources ======================================================================================= */

/* A scene's colliders, emitters and forces are numbered in that order, as its items. Here their fields and meshes
   are left out, so that a step can be saved or hashed without them. */
typedef struct fxi_recorded_step {
    fx_scene scene;
    fx_motion *paths;
    uint32_t *shapes; /* for each item: which of the sources' shapes it has, or FXI_NONE */
    fx_bounds *boxes; /* for each item: what it sweeps */
} fxi_recorded_step;

struct fx_sources {
    fx_sources_desc desc;
    fxi_buffer steps;
    size_t count;
    fxi_keyset hashes; /* of the fields and meshes, in their order */
    fxi_buffer shapes;
    fxi_keyset seen;    /* the caller's own, which need not be read again */
    fxi_buffer seen_as; /* for each of those, its number among the shapes */
};

static size_t fxi_item_count(const fx_scene *scene) {
    return scene->collider_count + scene->emitter_count + scene->force_count;
}

static fx_region *fxi_item_region(const fx_scene *scene, size_t item) {
    const size_t emitter = item - scene->collider_count;
    if (item < scene->collider_count) return (fx_region *)&scene->colliders[item].region;
    if (emitter < scene->emitter_count) return (fx_region *)&scene->emitters[emitter].region;
    return (fx_region *)&scene->forces[emitter - scene->emitter_count].region;
}

static const fxi_recorded_step *fxi_recorded(const fx_sources *sources, size_t step) {
    return (const fxi_recorded_step *)sources->steps.data + step;
}

static const fx_shape *fxi_recorded_shape(const fx_sources *sources, uint32_t index) {
    return (const fx_shape *)sources->shapes.data + index;
}

static void fxi_recorded_free(const fx_host *host, const fxi_recorded_step *step) {
    fxi_release(host, (void *)step->scene.colliders);
    fxi_release(host, (void *)step->scene.emitters);
    fxi_release(host, (void *)step->scene.forces);
    fxi_release(host, step->paths);
    fxi_release(host, step->shapes);
    fxi_release(host, step->boxes);
}

FX_LINKAGE fx_sources_desc fx_sources_defaults(void) {
    fx_sources_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.dt = 1.0f / 24;
    return desc;
}

FX_LINKAGE fx_status fx_sources_create(const fx_sources_desc *desc, fx_sources **sources, fx_error *error) {
    FXI_NEED(sources);
    *sources = NULL;
    FXI_NEED_DEFAULTS(desc, fx_sources_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_NEED_POSITIVE(desc, dt);
    FXI_NEW(&desc->host, *sources, fx_sources, 1);
    (*sources)->desc = *desc;
    return FX_OK;
}

FX_LINKAGE void fx_sources_destroy(fx_sources *sources) {
    if (!sources) return;
    const fx_host host = sources->desc.host;
    for (size_t step = 0; step < sources->count; step++)
        fxi_recorded_free(&host, fxi_recorded(sources, step));
    for (uint32_t i = 0; i < sources->hashes.count; i++) fxi_shape_free(fxi_recorded_shape(sources, i));
    fxi_buffer_free(&host, &sources->steps);
    fxi_buffer_free(&host, &sources->shapes);
    fxi_buffer_free(&host, &sources->seen_as);
    fxi_keyset_free(&host, &sources->hashes);
    fxi_keyset_free(&host, &sources->seen);
    fxi_release(&host, sources);
}

FX_LINKAGE size_t fx_sources_count(const fx_sources *sources) {
    return sources ? sources->count : 0;
}

/* ---- Fields and meshes ---- */

/* A stream in memory. A shape is copied by saving and loading it, so a recording is the same before and after it
   has been through a file. */
typedef struct fxi_spool {
    const fx_host *host;
    fxi_buffer bytes;
    size_t size, at;
} fxi_spool;

static size_t fxi_spool_write(void *user, const void *bytes, size_t size) {
    fxi_spool *spool = (fxi_spool *)user;
    if (fxi_reserve(spool->host, &spool->bytes, spool->size + size, 1, NULL) != FX_OK) return 0;
    memcpy((char *)spool->bytes.data + spool->size, bytes, size);
    spool->size += size;
    return size;
}

static size_t fxi_spool_read(void *user, void *bytes, size_t size) {
    fxi_spool *spool = (fxi_spool *)user;
    memcpy(bytes, (const char *)spool->bytes.data + spool->at, size);
    spool->at += size;
    return size;
}

static fx_status fxi_spool_shape(fxi_spool *spool, bool loading, fx_shape *shape, fx_error *error) {
    const fx_stream stream = {fxi_spool_write, fxi_spool_read, spool};
    fxi_archive archive;
    fx_status status = fxi_archive_open(&archive, &stream, loading, "SHAP", spool->host, error);
    if (status == FX_OK) {
        archive.checksum =
            0; /* with the header left out, a shape's hash outlasts a new version of saved state */
        fxi_archive_section(&archive, "SHAP");
        status = fxi_archive_close(&archive, fxi_archive_shape(&archive, shape));
    }
    return status == FX_STREAM_FAILED ? FXI_FAIL(error, FX_OUT_OF_MEMORY, "no memory to copy a shape")
                                      : status;
}

/* It takes the shape, even if it fails. */
static fx_status fxi_sources_keep(fx_sources *sources, uint64_t hash, fx_shape shape, fx_status status,
                                  fx_error *error) {
    const size_t count = sources->hashes.count;
    if (status == FX_OK)
        status = fxi_reserve(&sources->desc.host, &sources->shapes, count + 1, sizeof shape, error);
    if (status == FX_OK) status = fxi_keyset_add(&sources->desc.host, &sources->hashes, hash, error);
    if (sources->hashes.count > count) ((fx_shape *)sources->shapes.data)[count] = shape;
    if (sources->hashes.count == count) fxi_shape_free(&shape);
    return status;
}

static fx_status fxi_sources_copy_shape(fx_sources *sources, fx_shape shape, uint32_t *index,
                                        fx_error *error) {
    fxi_spool spool;
    FXI_CLEAR(spool);
    spool.host = &sources->desc.host;
    fx_status status = fxi_spool_shape(&spool, false, &shape, error);
    /* The last checksum covers all of the chunks. */
    const uint64_t hash =
        status == FX_OK ? fxi_decode((const unsigned char *)spool.bytes.data + spool.size - 8, 8) : 0;
    if (status == FX_OK && fxi_keyset_find(&sources->hashes, hash) == FXI_NONE) {
        fx_shape copy = fx_shape_ground();
        status = fxi_spool_shape(&spool, true, &copy, error);
        status = fxi_sources_keep(sources, hash, copy, status, error);
    }
    fxi_buffer_free(spool.host, &spool.bytes);
    *index = fxi_keyset_find(&sources->hashes, hash);
    return status;
}

/* Tells the caller's shapes apart, cheaply. A mesh may have been deformed or replaced since it was last seen. */
static uint64_t fxi_shape_stamp(const fx_shape *shape) {
    if (shape->kind == FX_SHAPE_FIELD) return (uint64_t)(uintptr_t)shape->field;
    const fx_bvh *mesh = shape->mesh;
    const size_t size = mesh->vertex_count * sizeof(fx_vec3);
    uint64_t stamp = fxi_checksum((uint64_t)mesh->inside, (const unsigned char *)mesh->from, size);
    stamp = fxi_checksum(stamp, (const unsigned char *)mesh->faces, mesh->face_count * sizeof *mesh->faces);
    stamp = fxi_checksum(stamp, (const unsigned char *)&mesh->duration, sizeof mesh->duration);
    return mesh->duration > 0 ? fxi_checksum(stamp, (const unsigned char *)mesh->to, size) : stamp;
}

static fx_status fxi_sources_find_shape(fx_sources *sources, const fx_shape *shape, uint32_t *index,
                                        fx_error *error) {
    const fx_host *host = &sources->desc.host;
    *index = FXI_NONE;
    if (shape->kind != FX_SHAPE_FIELD && shape->kind != FX_SHAPE_MESH) return FX_OK;
    const uint64_t stamp = fxi_shape_stamp(shape);
    const uint32_t seen = fxi_keyset_find(&sources->seen, stamp);
    if (seen != FXI_NONE) {
        *index = ((const uint32_t *)sources->seen_as.data)[seen];
        return FX_OK;
    }
    FXI_TRY(fxi_sources_copy_shape(sources, *shape, index, error));
    FXI_TRY(fxi_reserve(host, &sources->seen_as, sources->seen.count + 1, sizeof *index, error));
    ((uint32_t *)sources->seen_as.data)[sources->seen.count] = *index;
    return fxi_keyset_add(host, &sources->seen, stamp, error);
}

/* ---- Recording ---- */

static void *fxi_copy_of(const fx_host *host, const void *items, size_t count, size_t size, fx_error *error) {
    void *copy = fxi_allocate_raw(host, count, size, error);
    if (copy && count > 0) memcpy(copy, items, count * size);
    return copy;
}

/* Copies all but the fields and meshes, which it still borrows. */
static fx_status fxi_recorded_copy(const fx_host *host, const fx_scene *scene, fxi_recorded_step *step,
                                   fx_error *error) {
    fx_scene *own = &step->scene;
    *own = *scene;
    own->colliders =
        (fx_collider *)fxi_copy_of(host, scene->colliders, scene->collider_count, sizeof(fx_collider), error);
    own->emitters =
        (fx_emitter *)fxi_copy_of(host, scene->emitters, scene->emitter_count, sizeof(fx_emitter), error);
    own->forces = (fx_force *)fxi_copy_of(host, scene->forces, scene->force_count, sizeof(fx_force), error);
    if (!own->colliders || !own->emitters || !own->forces) return FX_OUT_OF_MEMORY;
    size_t motions = 0;
    for (size_t item = 0; item < fxi_item_count(own); item++)
        motions += fxi_item_region(own, item)->path_count;
    FXI_NEW(host, step->paths, fx_motion, motions);
    FXI_NEW(host, step->shapes, uint32_t, fxi_item_count(own));
    FXI_NEW(host, step->boxes, fx_bounds, fxi_item_count(own));
    fx_motion *path = step->paths;
    for (size_t item = 0; item < fxi_item_count(own); item++) {
        fx_region *region = fxi_item_region(own, item);
        if (region->path_count > 0) memcpy(path, region->path, region->path_count * sizeof *path);
        region->path = region->path_count > 0 ? path : NULL;
        path += region->path_count;
    }
    return FX_OK;
}

static fx_bounds fxi_emitter_box(const fx_emitter *emitter, float dt) {
    const float start = fx_clampf(emitter->start, 0, dt);
    return fx_region_bounds(&emitter->region, start, fx_clampf(emitter->end, start, dt));
}

/* Finds each item's box from the sources' own shapes, and then leaves those out. */
static void fxi_recorded_seal(const fx_sources *sources, fxi_recorded_step *step) {
    const fx_scene *scene = &step->scene;
    for (size_t item = 0; item < fxi_item_count(scene); item++) {
        fx_region *region = fxi_item_region(scene, item);
        const size_t emitter = item - scene->collider_count;
        if (step->shapes[item] != FXI_NONE) region->shape = *fxi_recorded_shape(sources, step->shapes[item]);
        step->boxes[item] = emitter < scene->emitter_count
                                ? fxi_emitter_box(&scene->emitters[emitter], sources->desc.dt)
                                : fx_region_bounds(region, 0, sources->desc.dt);
        if (step->shapes[item] != FXI_NONE) region->shape = fx_shape_ground();
    }
}

/* `shapes` are the items' numbers among the sources' shapes; without them, they are looked up. */
static fx_status fxi_sources_append(fx_sources *sources, const fx_scene *scene, const uint32_t *shapes,
                                    fx_error *error) {
    const fx_host *host = &sources->desc.host;
    fxi_recorded_step step;
    FXI_CLEAR(step);
    FXI_TRY(fxi_reserve(host, &sources->steps, sources->count + 1, sizeof step, error));
    fx_status status = fxi_recorded_copy(host, scene, &step, error);
    for (size_t item = 0; item < fxi_item_count(scene) && status == FX_OK; item++) {
        if (shapes) step.shapes[item] = shapes[item];
        if (!shapes)
            status = fxi_sources_find_shape(sources, &fxi_item_region(scene, item)->shape, &step.shapes[item],
                                            error);
    }
    if (status != FX_OK) {
        fxi_recorded_free(host, &step);
        return status;
    }
    fxi_recorded_seal(sources, &step);
    ((fxi_recorded_step *)sources->steps.data)[sources->count++] = step;
    return FX_OK;
}

FX_LINKAGE fx_status fx_sources_record(fx_sources *sources, const fx_scene *scene, fx_error *error) {
    FXI_NEED(sources);
    FXI_TRY(fxi_need_scene(scene, error));
    if (sources->count == FX_SOURCE_STEP_LIMIT)
        return FXI_FAIL(error, FX_TOO_LARGE, "the sources already have %d steps, the limit",
                        FX_SOURCE_STEP_LIMIT);
    for (size_t f = 0; f < scene->force_count; f++) {
        if (!scene->forces[f].function) continue;
        return FXI_FAIL(error, FX_INVALID,
                        "forces[%lu] has a function, which cannot be recorded; add it to the feed's scenes",
                        (unsigned long)f);
    }
    return fxi_sources_append(sources, scene, NULL, error);
}

/* ---- Saving ---- */

static fx_status fxi_archive_source_shape(fxi_archive *archive, fx_sources *sources, uint32_t index) {
    fx_shape shape = archive->loading ? fx_shape_ground() : *fxi_recorded_shape(sources, index);
    uint64_t hash = archive->loading ? 0 : sources->hashes.keys[index];
    fxi_archive_section(archive, "SHAP");
    FXI_ARCHIVE_64(archive, hash);
    const fx_status status = fxi_archive_shape(archive, &shape);
    return archive->loading ? fxi_sources_keep(sources, hash, shape, status, archive->error) : status;
}

static void fxi_archive_shape_numbers(fxi_archive *archive, const fx_scene *scene, uint32_t *shapes) {
    fxi_archive_section(archive, "USES");
    fxi_archive_numbers(archive, shapes, fxi_item_count(scene) * sizeof *shapes, sizeof *shapes);
}

static fx_status fxi_load_step_into(fxi_archive *archive, fx_sources *sources, fx_scene *scene,
                                    uint32_t **shapes) {
    fx_error *error = archive->error;
    FXI_TRY(fxi_archive_scene(archive, scene));
    FXI_NEW(&archive->host, *shapes, uint32_t, fxi_item_count(scene));
    fxi_archive_shape_numbers(archive, scene, *shapes);
    for (size_t item = 0; item < fxi_item_count(scene); item++) {
        const fx_shape *own = &fxi_item_region(scene, item)->shape;
        if (((*shapes)[item] != FXI_NONE && (*shapes)[item] >= sources->hashes.count) || own->field ||
            own->mesh)
            fxi_archive_damaged(archive, "a shape is not among those saved");
    }
    FXI_TRY(archive->status);
    return fxi_sources_append(sources, scene, *shapes, error);
}

static fx_status fxi_archive_source_step(fxi_archive *archive, fx_sources *sources, size_t index) {
    fx_error *error = archive->error;
    if (!archive->loading) {
        const fxi_recorded_step *step = fxi_recorded(sources, index);
        FXI_TRY(fxi_archive_scene(archive, (fx_scene *)&step->scene));
        fxi_archive_shape_numbers(archive, &step->scene, step->shapes);
        return archive->status;
    }
    fxi_loaded_scene *loaded;
    uint32_t *shapes = NULL;
    FXI_NEW(&archive->host, loaded, fxi_loaded_scene, 1);
    loaded->scene = fx_scene_defaults();
    loaded->host = archive->host;
    const fx_status status = fxi_load_step_into(archive, sources, &loaded->scene, &shapes);
    fxi_release(&archive->host, shapes);
    fx_scene_destroy(&loaded->scene);
    return status;
}

static fx_status fxi_archive_sources(fxi_archive *archive, fx_sources **sources) {
    fx_sources_desc desc = archive->loading ? fx_sources_defaults() : (*sources)->desc;
    fxi_archive_section(archive, "SRCS");
    FXI_ARCHIVE_32(archive, desc.dt);
    const size_t shapes =
        fxi_archive_count(archive, archive->loading ? 0 : (*sources)->hashes.count, FXI_ITEM_LIMIT);
    const size_t steps = fxi_archive_count(archive, fx_sources_count(*sources), FX_SOURCE_STEP_LIMIT);
    FXI_TRY(archive->status);
    desc.host = archive->host;
    if (archive->loading) FXI_TRY(fx_sources_create(&desc, sources, archive->error));
    for (uint32_t i = 0; i < shapes; i++) FXI_TRY(fxi_archive_source_shape(archive, *sources, i));
    for (size_t i = 0; i < steps; i++) FXI_TRY(fxi_archive_source_step(archive, *sources, i));
    return FX_OK;
}

FX_LINKAGE fx_status fx_sources_save(const fx_sources *sources, const fx_stream *stream, fx_error *error) {
    FXI_NEED(sources);
    fxi_archive archive;
    fx_sources *saved = (fx_sources *)sources;
    FXI_TRY(fxi_archive_open(&archive, stream, false, "SRCS", &sources->desc.host, error));
    return fxi_archive_close(&archive, fxi_archive_sources(&archive, &saved));
}

FX_LINKAGE fx_status fx_sources_load(const fx_stream *stream, const fx_host *host, fx_sources **sources,
                                     fx_error *error) {
    FXI_NEED(sources);
    *sources = NULL;
    fxi_archive archive;
    fx_sources *loaded = NULL;
    FXI_TRY(fxi_archive_open(&archive, stream, true, "SRCS", host, error));
    const fx_status status = fxi_archive_close(&archive, fxi_archive_sources(&archive, &loaded));
    if (status == FX_OK) *sources = loaded;
    if (status != FX_OK) fx_sources_destroy(loaded);
    return status;
}

/* ==== 2 Clusters ====================================================================================== */

/* Both kinds of layout are one thing: sites, each of which owns the ground that is nearest to it. */

#define FXI_SHARE_LIMIT 16  /* clusters that one place may be shared among */
#define FXI_SITE_GAP 0.7f   /* sizes: a site nearer than this to an earlier one is left out */
#define FXI_CELL_RUNGS 4.0f /* cell sizes to a doubling: a small change of the camera then changes few */

/* Steps, each the first after. */
typedef struct fxi_cluster_ends {
    size_t emission;
    size_t lingering; /* where it would end, were there no camera */
} fxi_cluster_ends;

struct fx_clusters {
    fx_host host;
    float size, feather; /* m */
    float dt, linger;    /* s */
    fxi_buffer sites;    /* along a track */
    size_t site_count;   /* 0 for a grid */
    fxi_keyset keys; /* of the sites that have a cluster: fxi_key(column, 0, row), with a track as one row */
    fxi_buffer list;
    fxi_cluster_ends *ends; /* for each */
};

typedef struct fxi_shares {
    uint64_t keys[FXI_SHARE_LIMIT];
    float weights[FXI_SHARE_LIMIT]; /* above 0, and 1 in all */
    int count;
} fxi_shares;

static fx_cluster *fxi_cluster_list(const fx_clusters *clusters) {
    return (fx_cluster *)clusters->list.data;
}

FX_LINKAGE fx_clusters_desc fx_clusters_defaults(void) {
    fx_clusters_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    desc.size = 16;
    desc.feather = 2;
    desc.overlap = 2;
    desc.lead = 0.25f;
    desc.linger = FX_FAR;
    desc.cell_size = 0.1f;
    desc.screen_size = 1.0f / 150;
    desc.coarsest = 0.4f;
    desc.spread = 2;
    return desc;
}

/* ---- Sites ---- */

static double fxi_plan_distance_squared(fx_vec3 a, fx_vec3 b) {
    const double x = (double)a.x - (double)b.x, z = (double)a.z - (double)b.z;
    return x * x + z * z;
}

static fx_vec3 fxi_site_at(const fx_clusters *clusters, uint64_t key) {
    const int32_t column = fxi_key_at(key, 0), row = fxi_key_at(key, 2);
    if (clusters->site_count > 0) return ((const fx_vec3 *)clusters->sites.data)[column];
    return fx_v3(((float)column + 0.5f) * clusters->size, 0, ((float)row + 0.5f) * clusters->size);
}

/* Where a track crosses itself, closes or begins another lap, the earlier site serves again. */
static fx_status fxi_add_site(fx_clusters *clusters, fx_vec3 site, fx_error *error) {
    const double gap = (double)(FXI_SITE_GAP * clusters->size);
    for (size_t i = 0; i < clusters->site_count; i++) {
        if (fxi_plan_distance_squared(site, ((const fx_vec3 *)clusters->sites.data)[i]) < gap * gap)
            return FX_OK;
    }
    FXI_TRY(fxi_reserve(&clusters->host, &clusters->sites, clusters->site_count + 1, sizeof site, error));
    ((fx_vec3 *)clusters->sites.data)[clusters->site_count++] = site;
    return FX_OK;
}

/* They are spaced from the track's start, so making it longer moves none of them. */
static fx_status fxi_lay_sites(fx_clusters *clusters, const fx_vec3 *track, size_t count, fx_error *error) {
    const double size = (double)clusters->size;
    double length = 0, next = size / 2;
    for (size_t i = 1; i < count; i++) length += sqrt(fxi_plan_distance_squared(track[i - 1], track[i]));
    if (length / size > FX_CLUSTER_LIMIT) {
        return FXI_FAIL(error, FX_TOO_LARGE, "size is %g m, so a track of %g m would make over %d clusters",
                        size, length, FX_CLUSTER_LIMIT);
    }
    for (size_t i = 1; i < count; i++) {
        const double leg = sqrt(fxi_plan_distance_squared(track[i - 1], track[i]));
        for (; next < leg; next += size) /* NOLINT(clang-analyzer-security.FloatLoopCounter) */
            FXI_TRY(fxi_add_site(clusters, fx_v3_lerp(track[i - 1], track[i], (float)(next / leg)), error));
        next -= leg;
    }
    return count > 0 && clusters->site_count == 0 ? fxi_add_site(clusters, track[count / 2], error) : FX_OK;
}

/* ---- Shares ---- */

/* The sites that may have a share of a place: all of a track's, or the nine round it in a grid. */
typedef struct fxi_rivals {
    const fx_clusters *clusters;
    fx_vec3 place;
    int32_t column, row, count;
} fxi_rivals;

static fxi_rivals fxi_rivals_for(const fx_clusters *clusters, fx_vec3 place) {
    const float edge = FX_CLUSTER_REACH + 2;
    const fxi_rivals rivals = {clusters, place,
                               fxi_floor_cell(fx_clampf(place.x / clusters->size, -edge, edge)),
                               fxi_floor_cell(fx_clampf(place.z / clusters->size, -edge, edge)),
                               clusters->site_count > 0 ? (int32_t)clusters->site_count : 9};
    return rivals;
}

static uint64_t fxi_rival_key(const fxi_rivals *rivals, int32_t index) {
    if (rivals->clusters->site_count > 0) return fxi_key(index, 0, 0);
    return fxi_key(rivals->column + index % 3 - 1, 0, rivals->row + index / 3 - 1);
}

static fx_vec3 fxi_rival_site(const fxi_rivals *rivals, int32_t index) {
    return fxi_site_at(rivals->clusters, fxi_rival_key(rivals, index));
}

/* m from the place to the border between two sites; below 0 on the other's side. */
static double fxi_inside_border(const fxi_rivals *rivals, int32_t own, int32_t other) {
    const fx_vec3 a = fxi_rival_site(rivals, own), b = fxi_rival_site(rivals, other);
    return (fxi_plan_distance_squared(rivals->place, b) - fxi_plan_distance_squared(rivals->place, a)) /
           (2 * sqrt(fxi_plan_distance_squared(a, b)));
}

/* It fades from 1 to 0 across the nearest of a site's borders. */
static float fxi_rival_weight(const fxi_rivals *rivals, int32_t own, int32_t nearest) {
    const double half = (double)rivals->clusters->feather / 2;
    if (half <= 0) return own == nearest ? 1.0f : 0.0f;
    double inside = own == nearest ? half : fxi_inside_border(rivals, own, nearest);
    for (int32_t other = 0; other < rivals->count && inside > -half; other++) {
        if (other != own) inside = fmin(inside, fxi_inside_border(rivals, own, other));
    }
    const float t = fx_clampf((float)(0.5 + inside / (2 * half)), 0, 1);
    return t * t * (3 - 2 * t);
}

static void fxi_shares_normalise(fxi_shares *shares) {
    float total = 0;
    for (int i = 0; i < shares->count; i++) total += shares->weights[i];
    for (int i = 0; i < shares->count; i++) shares->weights[i] /= total;
}

static fxi_shares fxi_shares_at(const fx_clusters *clusters, fx_vec3 place) {
    const fxi_rivals rivals = fxi_rivals_for(clusters, place);
    int32_t nearest = 0;
    double least = fxi_plan_distance_squared(place, fxi_rival_site(&rivals, 0));
    for (int32_t i = 1; i < rivals.count; i++) {
        const double squared = fxi_plan_distance_squared(place, fxi_rival_site(&rivals, i));
        if (squared < least) nearest = i;
        least = fmin(least, squared);
    }
    fxi_shares shares;
    shares.count = 0;
    for (int32_t i = 0; i < rivals.count && shares.count < FXI_SHARE_LIMIT; i++) {
        const int32_t rival = (nearest + i) % rivals.count;
        shares.keys[shares.count] = fxi_rival_key(&rivals, rival);
        shares.weights[shares.count] = fxi_rival_weight(&rivals, rival, nearest);
        if (i == 0 || shares.weights[shares.count] > 0) shares.count++;
    }
    fxi_shares_normalise(&shares);
    return shares;
}

/* One that the camera has stopped still counts, so that what it owns is left out and not moved next door. */
static bool fxi_cluster_serves(const fx_clusters *clusters, size_t index, size_t step) {
    return fxi_cluster_list(clusters)[index].start <= step && step < clusters->ends[index].lingering;
}

/* The same among the clusters that serve in a step, whose numbers then stand in place of the keys. */
static fxi_shares fxi_running_shares(const fx_clusters *clusters, size_t step, fx_vec3 place) {
    const fx_cluster *list = fxi_cluster_list(clusters);
    const fxi_shares all = fxi_shares_at(clusters, place);
    fxi_shares shares;
    shares.count = 0;
    for (int i = 0; i < all.count; i++) {
        const uint32_t index = fxi_keyset_find(&clusters->keys, all.keys[i]);
        if (index == FXI_NONE || !fxi_cluster_serves(clusters, index, step)) continue;
        shares.keys[shares.count] = index;
        shares.weights[shares.count++] = all.weights[i];
    }
    const bool orphaned = shares.count == 0;
    for (size_t index = 0; orphaned && index < clusters->keys.count; index++) {
        if (!fxi_cluster_serves(clusters, index, step)) continue;
        if (shares.count > 0 && fxi_plan_distance_squared(place, list[index].site) >=
                                    fxi_plan_distance_squared(place, list[shares.keys[0]].site))
            continue;
        shares.keys[0] = index;
        shares.weights[0] = 1;
        shares.count = 1;
    }
    fxi_shares_normalise(&shares);
    return shares;
}

FX_LINKAGE size_t fx_clusters_owner(const fx_clusters *clusters, size_t step, fx_vec3 position, uint64_t id) {
    if (!clusters || !fxi_sane_vec3(&position)) return fx_clusters_count(clusters);
    const fxi_shares shares = fxi_running_shares(clusters, step, position);
    float left = fx_random(0xc105u, id);
    for (int i = 0; i < shares.count; i++) {
        left -= shares.weights[i];
        if (left < 0 || i + 1 == shares.count) return (size_t)shares.keys[i];
    }
    return clusters->keys.count;
}

/* ---- The survey: where and when anything is emitted ---- */

static bool fxi_gives_off(const fx_emitter *emitter, float dt) {
    bool gives = emitter->rate != 0 || emitter->fuel_rate != 0 || emitter->particle_rate != 0;
    for (int f = 0; f < FX_FIELD_LIMIT; f++) gives = gives || emitter->field_rates[f] != 0;
    return gives && fxi_time_on(emitter, 0, dt) > 0;
}

static fx_cluster fxi_cluster_of(const fx_clusters *clusters, uint64_t key, size_t step) {
    const int32_t column = fxi_key_at(key, 0), row = fxi_key_at(key, 2);
    fx_cluster cluster;
    FXI_CLEAR(cluster);
    if (clusters->site_count > 0) snprintf(cluster.name, sizeof cluster.name, "%d", (int)column);
    if (clusters->site_count == 0)
        snprintf(cluster.name, sizeof cluster.name, "c%dr%d", (int)(int16_t)column, (int)(int16_t)row);
    cluster.first_id = (uint64_t)((row + 2048) * 4096 + column + 2048) << 39;
    cluster.start = step;
    cluster.site = fxi_site_at(clusters, key);
    cluster.box = fx_bounds_empty();
    return cluster;
}

static fx_status fxi_open_cluster(fx_clusters *clusters, uint64_t key, size_t step, fx_error *error) {
    const size_t count = clusters->keys.count;
    const bool outside = clusters->site_count == 0 &&
                         fxi_maxi(abs(fxi_key_at(key, 0)), abs(fxi_key_at(key, 2))) > FX_CLUSTER_REACH;
    if (count == FX_CLUSTER_LIMIT || outside) {
        return FXI_FAIL(error, FX_TOO_LARGE,
                        "size is %g m, which would make over %d clusters, or one over %d from the origin",
                        (double)clusters->size, FX_CLUSTER_LIMIT, FX_CLUSTER_REACH);
    }
    FXI_TRY(fxi_reserve(&clusters->host, &clusters->list, count + 1, sizeof(fx_cluster), error));
    fxi_cluster_list(clusters)[count] = fxi_cluster_of(clusters, key, step);
    return fxi_keyset_add(&clusters->host, &clusters->keys, key, error);
}

static fx_status fxi_survey_step(fx_clusters *clusters, const fx_sources *sources, size_t step,
                                 fx_error *error) {
    const fxi_recorded_step *recorded = fxi_recorded(sources, step);
    for (size_t e = 0; e < recorded->scene.emitter_count; e++) {
        const fx_emitter *emitter = &recorded->scene.emitters[e];
        if (!fxi_gives_off(emitter, sources->desc.dt)) continue;
        const fx_bounds box = recorded->boxes[recorded->scene.collider_count + e];
        if (!fxi_bounded(box)) {
            return FXI_FAIL(error, FX_INVALID,
                            "in step %lu, emitters[%lu] has no end, so no cluster can own it",
                            (unsigned long)step, (unsigned long)e);
        }
        const fxi_shares shares = fxi_shares_at(clusters, fxi_bounds_middle(box));
        for (int i = 0; i < shares.count; i++) {
            if (fxi_keyset_find(&clusters->keys, shares.keys[i]) == FXI_NONE)
                FXI_TRY(fxi_open_cluster(clusters, shares.keys[i], step, error));
            fx_cluster *cluster =
                fxi_cluster_list(clusters) + fxi_keyset_find(&clusters->keys, shares.keys[i]);
            cluster->end = step + 1;
            cluster->box = fx_bounds_join(cluster->box, box);
            cluster->mass +=
                (double)(shares.weights[i] * emitter->rate * fxi_time_on(emitter, 0, sources->desc.dt));
        }
    }
    return FX_OK;
}

/* Ids rise as keys do. */
static int fxi_compare_clusters(const void *a, const void *b) {
    const uint64_t first = ((const fx_cluster *)a)->first_id, second = ((const fx_cluster *)b)->first_id;
    return (first > second) - (first < second);
}

static size_t fxi_steps_in(float seconds, const fx_sources *sources) {
    return (size_t)fmin(ceil((double)seconds / (double)sources->desc.dt - 1e-3), (double)sources->count);
}

/* Widens the times and the ground of its emission by the margins. */
static void fxi_cluster_widen(fx_cluster *cluster, const fx_clusters_desc *desc) {
    const size_t lead = fxi_steps_in(desc->lead, desc->sources),
                 end = cluster->end + fxi_steps_in(desc->linger, desc->sources);
    const fx_bounds square = fx_bounds_grow(fx_bounds_of(cluster->site, cluster->site), desc->size / 2);
    cluster->start -= lead < cluster->start ? lead : cluster->start;
    cluster->end = end < desc->sources->count ? end : desc->sources->count;
    cluster->reach = fx_bounds_grow(
        desc->track_count > 0 ? cluster->box : fx_bounds_join(cluster->box, square), desc->overlap);
    cluster->reach.lo.y = -FX_FAR;
    cluster->reach.hi.y = FX_FAR;
    cluster->cell_size = desc->cell_size;
}

/* ---- The camera ---- */

/* False only if the box is wholly beyond one side of the view, or behind it. */
static bool fxi_view_may_show(const fx_cluster_view *view, fx_bounds box) {
    uint32_t beyond = 31;
    for (int corner = 0; corner < 8; corner++) {
        const fx_vec3 p = fx_pose_undo(view->pose, fx_bounds_corner(box, corner));
        const float x = -p.z * view->half_width, y = -p.z * view->half_height;
        beyond &= (p.x > x ? 1u : 0u) | (p.x < -x ? 2u : 0u) | (p.y > y ? 4u : 0u) | (p.y < -y ? 8u : 0u) |
                  (p.z > 0 ? 16u : 0u);
    }
    return beyond == 0;
}

/* Chooses its cells by the step in which it is largest on screen, and ends it after the last that shows it. */
static void fxi_cluster_frame(fx_cluster *cluster, const fx_clusters_desc *desc, bool keeps_running) {
    size_t shown_until = cluster->start;
    float wanted = FX_FAR;
    for (size_t step = cluster->start; step < cluster->end; step++) {
        const fx_cluster_view *view = &desc->views[step];
        const float age = (float)(step + 1 - cluster->start) * desc->sources->desc.dt;
        if (!fxi_view_may_show(view, fx_bounds_grow(cluster->box, fx_minf(desc->spread * age, FXI_HUGE))))
            continue;
        const float distance = sqrtf(fxi_bounds_distance_squared(cluster->box, view->pose.position));
        wanted = fx_minf(wanted, desc->screen_size * 2 * view->half_height * distance);
        shown_until = step + 1;
    }
    const float rung = roundf(FXI_CELL_RUNGS * log2f(fx_clampf(wanted / desc->cell_size, 1, 1e9f)));
    cluster->cell_size = fx_minf(desc->cell_size * exp2f(rung / FXI_CELL_RUNGS), desc->coarsest);
    cluster->stopped = shown_until < cluster->end && !keeps_running;
    if (cluster->stopped) cluster->end = shown_until;
}

/* ---- Making clusters ---- */

static void fxi_cluster_direct(fx_cluster *cluster, const fx_clusters_desc *desc) {
    float cell_size = 0;
    bool keeps_running = false;
    for (const fx_cluster_override *own = desc->overrides;
         own && own < desc->overrides + desc->override_count; own++) {
        if (strcmp(own->name, cluster->name) != 0) continue;
        if (own->cell_size > 0) cell_size = own->cell_size;
        keeps_running = keeps_running || own->keeps_running;
    }
    if (desc->views) fxi_cluster_frame(cluster, desc, keeps_running);
    if (cell_size > 0) cluster->cell_size = cell_size;
}

static fx_status fxi_need_override(const fx_clusters *clusters, const fx_cluster_override *override,
                                   fx_error *error) {
    FXI_NEED(override->name);
    FXI_NEED_RANGE(override, cell_size, 0, FXI_HUGE);
    for (size_t i = 0; i < clusters->keys.count; i++) {
        if (strcmp(fxi_cluster_list(clusters)[i].name, override->name) == 0) return FX_OK;
    }
    return FXI_FAIL(error, FX_INVALID, "name is \"%.60s\", which no cluster has", override->name);
}

static fx_status fxi_clusters_build(fx_clusters *clusters, const fx_clusters_desc *desc, fx_error *error) {
    const size_t steps = desc->sources->count;
    FXI_TRY(fxi_lay_sites(clusters, desc->track, desc->track_count, error));
    for (size_t step = 0; step < steps; step++) {
        FXI_TRY(fxi_survey_step(clusters, desc->sources, step, error));
        FXI_TRY(fxi_report_progress(&desc->host, (float)(step + 1) / (float)steps, error));
    }
    for (size_t i = 0; i < desc->override_count; i++)
        FXI_TRY(
            fxi_blame_item(fxi_need_override(clusters, &desc->overrides[i], error), "overrides", i, error));
    if (clusters->keys.count == 0) return FX_OK;
    fxi_keyset_sort(&clusters->keys);
    qsort(clusters->list.data, clusters->keys.count, sizeof(fx_cluster), fxi_compare_clusters);
    FXI_NEW(&clusters->host, clusters->ends, fxi_cluster_ends, clusters->keys.count);
    for (size_t i = 0; i < clusters->keys.count; i++) {
        fx_cluster *cluster = &fxi_cluster_list(clusters)[i];
        clusters->ends[i].emission = cluster->end;
        fxi_cluster_widen(cluster, desc);
        clusters->ends[i].lingering = cluster->end;
        fxi_cluster_direct(cluster, desc);
    }
    return FX_OK;
}

static fx_status fxi_need_view(const fx_cluster_view *view, fx_error *error) {
    FXI_NEED_POSITIVE(view, half_width);
    FXI_NEED_POSITIVE(view, half_height);
    return fxi_need_pose(&view->pose, error);
}

static fx_status fxi_need_camera(const fx_clusters_desc *desc, fx_error *error) {
    FXI_NEED_POSITIVE(desc, screen_size);
    FXI_NEED_RANGE(desc, coarsest, desc->cell_size, FXI_HUGE);
    FXI_NEED_RANGE(desc, spread, 0, FXI_HUGE);
    for (size_t step = 0; step < desc->sources->count; step++)
        FXI_TRY(fxi_blame_item(fxi_need_view(&desc->views[step], error), "views", step, error));
    return FX_OK;
}

static fx_status fxi_need_clusters_desc(const fx_clusters_desc *desc, fx_error *error) {
    FXI_NEED_DEFAULTS(desc, fx_clusters_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_NEED(desc->sources);
    FXI_NEED_POSITIVE(desc, size);
    FXI_NEED_RANGE(desc, feather, 0, desc->size / 2);
    FXI_NEED_RANGE(desc, overlap, 0, FXI_HUGE);
    FXI_NEED_RANGE(desc, lead, 0, FX_FAR);
    FXI_NEED_RANGE(desc, linger, 0, FX_FAR);
    FXI_NEED_POSITIVE(desc, cell_size);
    if (desc->override_count > 0) FXI_NEED(desc->overrides);
    if (desc->track_count > 0) FXI_NEED(desc->track);
    FXI_TRY(fxi_need_vertices("track", desc->track, sizeof(fx_vec3), desc->track_count, error));
    return desc->views ? fxi_need_camera(desc, error) : FX_OK;
}

FX_LINKAGE fx_status fx_clusters_create(const fx_clusters_desc *desc, fx_clusters **clusters,
                                        fx_error *error) {
    FXI_NEED(clusters);
    *clusters = NULL;
    FXI_TRY(fxi_need_clusters_desc(desc, error));
    fx_clusters *made;
    FXI_NEW(&desc->host, made, fx_clusters, 1);
    made->host = desc->host;
    made->size = desc->size;
    made->feather = desc->feather;
    made->dt = desc->sources->desc.dt;
    made->linger = desc->linger;
    const fx_status status = fxi_clusters_build(made, desc, error);
    if (status == FX_OK) *clusters = made;
    if (status != FX_OK) fx_clusters_destroy(made);
    return status;
}

FX_LINKAGE void fx_clusters_destroy(fx_clusters *clusters) {
    if (!clusters) return;
    const fx_host host = clusters->host;
    fxi_buffer_free(&host, &clusters->sites);
    fxi_buffer_free(&host, &clusters->list);
    fxi_release(&host, clusters->ends);
    fxi_keyset_free(&host, &clusters->keys);
    fxi_release(&host, clusters);
}

FX_LINKAGE size_t fx_clusters_count(const fx_clusters *clusters) {
    return clusters ? clusters->keys.count : 0;
}

FX_LINKAGE const fx_cluster *fx_clusters_at(const fx_clusters *clusters, size_t index) {
    return index < fx_clusters_count(clusters) ? &fxi_cluster_list(clusters)[index] : NULL;
}

#define FXI_FADE_POWER 3 /* of the time left, by which the dust thins out */

/* The second term starts the rate from 0. */
FX_LINKAGE float fx_clusters_fade(const fx_clusters *clusters, size_t index, size_t step) {
    if (index >= fx_clusters_count(clusters) || step < clusters->ends[index].emission) return 0;
    const float dt = clusters->dt, linger = clusters->linger;
    const float left = linger - (float)(step - clusters->ends[index].emission) * dt;
    if (linger == 0 || left >= linger / 2) return 0;
    return fx_maxf(FXI_FADE_POWER * (1 / fx_maxf(left - dt / 2, dt / 2) - 2 / linger), 0);
}

/* ==== 3 Feeds ========================================================================================= */

struct fx_feed {
    fx_feed_desc desc;
    const fx_sources *sources;
    fx_bounds reach;
    fx_scene scene; /* the latest, in the buffers */
    fxi_buffer colliders, emitters, forces;
    fxi_buffer shapes; /* as a recorded step's, for the items taken from it */
    size_t taken;
};

FX_LINKAGE fx_feed_desc fx_feed_defaults(void) {
    fx_feed_desc desc;
    FXI_CLEAR(desc);
    desc.cookie = FXI_COOKIE(desc);
    return desc;
}

FX_LINKAGE fx_status fx_feed_create(const fx_feed_desc *desc, const fx_sources *sources, fx_feed **feed,
                                    fx_error *error) {
    FXI_NEED(feed);
    *feed = NULL;
    FXI_NEED(sources);
    FXI_NEED_DEFAULTS(desc, fx_feed_defaults);
    FXI_TRY(fxi_need_host(&desc->host, error));
    FXI_NEED_RANGE(desc, cell_size, 0, FXI_HUGE);
    if (desc->clusters) FXI_NEED_COUNT(desc, cluster, 0, (double)desc->clusters->keys.count - 1);
    const fx_cluster *cluster = fx_clusters_at(desc->clusters, desc->cluster);
    FXI_NEW(&desc->host, *feed, fx_feed, 1);
    (*feed)->desc = *desc;
    (*feed)->sources = sources;
    (*feed)->reach = cluster ? cluster->reach : fxi_everywhere();
    if (cluster && desc->cell_size == 0) (*feed)->desc.cell_size = cluster->cell_size;
    return FX_OK;
}

FX_LINKAGE void fx_feed_destroy(fx_feed *feed) {
    if (!feed) return;
    const fx_host host = feed->desc.host;
    fxi_buffer_free(&host, &feed->colliders);
    fxi_buffer_free(&host, &feed->emitters);
    fxi_buffer_free(&host, &feed->forces);
    fxi_buffer_free(&host, &feed->shapes);
    fxi_release(&host, feed);
}

/* All the notes on one tag, as one. */
static fx_feed_gain fxi_gain_for(const fx_feed_notes *notes, uint32_t tag) {
    fx_feed_gain all = {(int32_t)(tag / 256), (int32_t)(tag % 256), 1, false};
    for (size_t i = 0; notes && i < notes->gain_count && tag != FX_TAG_SCENERY; i++) {
        const fx_feed_gain *gain = &notes->gains[i];
        if ((gain->vehicle != FX_GAIN_ANY && gain->vehicle != all.vehicle) ||
            (gain->place != FX_GAIN_ANY && gain->place != all.place))
            continue;
        all.emission = fx_minf(all.emission * gain->emission, FXI_HUGE);
        all.passes_through = all.passes_through || gain->passes_through;
    }
    return all;
}

static float fxi_feed_share(const fx_feed *feed, size_t step, fx_bounds box) {
    if (!feed->desc.clusters) return 1;
    const fxi_shares shares = fxi_running_shares(feed->desc.clusters, step, fxi_bounds_middle(box));
    for (int i = 0; i < shares.count; i++) {
        if (shares.keys[i] == feed->desc.cluster) return shares.weights[i];
    }
    return 0;
}

static fx_status fxi_feed_add(fx_feed *feed, fxi_buffer *items, size_t *count, const void *item, size_t size,
                              uint32_t shape, fx_error *error) {
    FXI_TRY(fxi_reserve(&feed->desc.host, items, *count + 1, size, error));
    FXI_TRY(fxi_reserve(&feed->desc.host, &feed->shapes, feed->taken + 1, sizeof shape, error));
    memcpy((char *)items->data + (*count)++ * size, item, size);
    ((uint32_t *)feed->shapes.data)[feed->taken++] = shape;
    return FX_OK;
}

/* Amounts are shared among clusters. What it does to the air, each must feel in full. */
static fx_status fxi_feed_add_emitter(fx_feed *feed, fx_emitter emitter, float gain, float share,
                                      uint32_t shape, fx_error *error) {
    const float amount = gain * share;
    emitter.rate *= amount;
    emitter.fuel_rate *= amount;
    emitter.particle_rate *= amount;
    for (int f = 0; f < FX_FIELD_LIMIT; f++) emitter.field_rates[f] *= amount;
    emitter.heating *= gain;
    emitter.expansion *= gain;
    emitter.grip *= fx_minf(gain, 1);
    fx_shape *ball = &emitter.region.shape;
    if (ball->kind == FX_SHAPE_SPHERE && ball->half_size.x < feed->desc.cell_size)
        *ball = fx_shape_sphere(feed->desc.cell_size);
    return fxi_feed_add(feed, &feed->emitters, &feed->scene.emitter_count, &emitter, sizeof emitter, shape,
                        error);
}

static fx_status fxi_feed_colliders(fx_feed *feed, const fxi_recorded_step *recorded,
                                    const fx_feed_notes *notes, fx_error *error) {
    for (size_t c = 0; c < recorded->scene.collider_count; c++) {
        const fx_collider *collider = &recorded->scene.colliders[c];
        if (collider->tag != FX_TAG_SCENERY && !fxi_bounds_overlap(recorded->boxes[c], feed->reach)) continue;
        if (fxi_gain_for(notes, collider->tag).passes_through) continue;
        FXI_TRY(fxi_feed_add(feed, &feed->colliders, &feed->scene.collider_count, collider, sizeof *collider,
                             recorded->shapes[c], error));
    }
    return FX_OK;
}

static fx_status fxi_feed_emitters(fx_feed *feed, size_t step, const fx_feed_notes *notes, fx_error *error) {
    const fxi_recorded_step *recorded = fxi_recorded(feed->sources, step);
    for (size_t e = 0, item = recorded->scene.collider_count; e < recorded->scene.emitter_count;
         e++, item++) {
        const fx_emitter *emitter = &recorded->scene.emitters[e];
        const bool in_reach = fxi_bounds_overlap(recorded->boxes[item], feed->reach);
        const bool is_kill = emitter->drain > 0 && emitter->tag == FX_TAG_SCENERY;
        if ((!in_reach && !is_kill) || fxi_time_on(emitter, 0, feed->sources->desc.dt) <= 0) continue;
        const float gain = fxi_gain_for(notes, emitter->tag).emission;
        if (gain == 0 && emitter->drain == 0) continue;
        const bool shared = in_reach && fxi_gives_off(emitter, feed->sources->desc.dt);
        const float share = shared ? fxi_feed_share(feed, step, recorded->boxes[item]) : 0;
        FXI_TRY(fxi_feed_add_emitter(feed, *emitter, gain, share, recorded->shapes[item], error));
    }
    return FX_OK;
}

static fx_status fxi_feed_handed(fx_feed *feed, size_t step, const fx_feed_notes *notes, fx_error *error) {
    for (size_t e = 0; e < notes->emitter_count; e++) {
        const fx_emitter *emitter = &notes->emitters[e];
        FXI_TRY(fxi_blame_item(fxi_need_emitter(emitter, error), "emitters", e, error));
        const float share = fxi_feed_share(feed, step, fxi_emitter_box(emitter, feed->sources->desc.dt));
        if (share > 0) FXI_TRY(fxi_feed_add_emitter(feed, *emitter, 1, share, FXI_NONE, error));
    }
    return FX_OK;
}

static fx_status fxi_need_notes(const fx_feed_notes *notes, fx_error *error) {
    if (notes->gain_count > 0) FXI_NEED(notes->gains);
    if (notes->emitter_count > 0) FXI_NEED(notes->emitters);
    for (size_t i = 0; i < notes->gain_count; i++)
        FXI_TRY(fxi_blame_item(fxi_need_range("emission", &notes->gains[i].emission, 0, 1e6f, error), "gains",
                               i, error));
    return FX_OK;
}

/* Fills the feed's scene, whose fields and meshes are still left out. */
static fx_status fxi_feed_gather(fx_feed *feed, size_t step, const fx_feed_notes *notes, bool with_handed,
                                 fx_error *error) {
    FXI_NEED(feed);
    FXI_TRY(fxi_need_count("step", (double)step, 0, (double)feed->sources->count - 1, error));
    if (notes) FXI_TRY(fxi_need_notes(notes, error));
    const fxi_recorded_step *recorded = fxi_recorded(feed->sources, step);
    const uint32_t *force_shapes =
        recorded->shapes + recorded->scene.collider_count + recorded->scene.emitter_count;
    feed->scene = fx_scene_defaults();
    feed->taken = 0;
    FXI_TRY(fxi_feed_colliders(feed, recorded, notes, error));
    FXI_TRY(fxi_feed_emitters(feed, step, notes, error));
    if (notes && with_handed) FXI_TRY(fxi_feed_handed(feed, step, notes, error));
    for (size_t f = 0; f < recorded->scene.force_count; f++) {
        FXI_TRY(fxi_feed_add(feed, &feed->forces, &feed->scene.force_count, &recorded->scene.forces[f],
                             sizeof(fx_force), force_shapes[f], error));
    }
    feed->scene.colliders = (const fx_collider *)feed->colliders.data;
    feed->scene.emitters = (const fx_emitter *)feed->emitters.data;
    feed->scene.forces = (const fx_force *)feed->forces.data;
    return FX_OK;
}

FX_LINKAGE fx_status fx_feed_scene(fx_feed *feed, size_t step, const fx_feed_notes *notes, fx_scene *scene,
                                   fx_error *error) {
    FXI_NEED(scene);
    FXI_TRY(fxi_feed_gather(feed, step, notes, true, error));
    const uint32_t *shapes = (const uint32_t *)feed->shapes.data;
    for (size_t item = 0; item < feed->taken; item++) {
        if (shapes[item] != FXI_NONE)
            fxi_item_region(&feed->scene, item)->shape = *fxi_recorded_shape(feed->sources, shapes[item]);
    }
    *scene = feed->scene;
    return FX_OK;
}

static size_t fxi_hash_write(void *user, const void *bytes, size_t size) {
    *(uint64_t *)user = fxi_checksum(*(uint64_t *)user, (const unsigned char *)bytes, size);
    return size;
}

FX_LINKAGE fx_status fx_feed_hash(fx_feed *feed, size_t step, const fx_feed_notes *notes, uint64_t *hash,
                                  fx_error *error) {
    FXI_NEED(hash);
    FXI_TRY(fxi_feed_gather(feed, step, notes, false, error));
    const uint32_t *shapes = (const uint32_t *)feed->shapes.data;
    uint64_t sum = fxi_checksum(0, (const unsigned char *)&feed->desc.cell_size, sizeof(float));
    for (size_t item = 0; item < feed->taken; item++)
        sum =
            fxi_mix_bits(sum + 1 + (shapes[item] == FXI_NONE ? 0 : feed->sources->hashes.keys[shapes[item]]));
    const fx_stream stream = {fxi_hash_write, NULL, &sum};
    FXI_TRY(fx_scene_save(&feed->scene, &feed->desc.host, &stream, error));
    *hash = sum;
    return FX_OK;
}

/* ==== 4 Joining ======================================================================================= */

static fx_status fxi_need_same_columns(const fx_points *model, const fx_points *set, fx_error *error) {
    for (int turn = 0; turn < 2; turn++) {
        const fx_points *from = turn ? set : model, *to = turn ? model : set;
        for (size_t c = 0; c < fx_points_column_count(from); c++) {
            const fx_column *column = fx_points_column(from, c), *twin = fx_points_find(to, column->name);
            if (!twin) return FXI_FAIL(error, FX_INVALID, "only some of the sets have \"%s\"", column->name);
            FXI_TRY(fxi_need_column(twin, column->type, column->components, error));
        }
    }
    return FX_OK;
}

static fx_status fxi_join_column(const fx_points *const *sets, size_t count, fx_column column,
                                 fx_points *joined, fx_error *error) {
    column.data = NULL;
    FXI_TRY(fx_points_add(joined, &column, error));
    const fx_column *to = fx_points_find(joined, column.name);
    for (size_t s = 0, next = 0; s < count; s++) {
        const fx_column *from = fx_points_find(sets[s], column.name);
        for (size_t i = 0; i < fx_points_count(sets[s]); i++) fxi_column_copy(from, i, to, next++);
    }
    return FX_OK;
}

FX_LINKAGE fx_status fx_join_points(const fx_points *const *sets, size_t count, const fx_host *host,
                                    fx_points **joined, fx_error *error) {
    FXI_NEED(joined);
    *joined = NULL;
    if (count > 0) FXI_NEED(sets);
    const fx_host own = fxi_host_or_default(host);
    const fx_points *model = NULL;
    size_t total = 0;
    for (size_t s = 0; s < count; s++) {
        FXI_NEED(sets[s]);
        if (total == 0 && (!model || fx_points_count(sets[s]) > 0)) model = sets[s];
        if (fx_points_count(sets[s]) > 0)
            FXI_TRY(fxi_blame_item(fxi_need_same_columns(model, sets[s], error), "sets", s, error));
        total += fx_points_count(sets[s]);
    }
    fx_points *made = NULL;
    fx_status status = fx_points_create(total, &own, &made, error);
    for (size_t c = 0; model && c < fx_points_column_count(model) && status == FX_OK; c++)
        status = fxi_join_column(sets, count, *fx_points_column(model, c), made, error);
    if (status == FX_OK && fx_points_find(made, "id")) status = fxi_need_unique_ids(&own, made, error);
    if (status == FX_OK) *joined = made;
    if (status != FX_OK) fx_points_destroy(made);
    return status;
}

/* The share of a target cell that a source cell covers along one axis. `ratio` is their sizes'. */
static float fxi_cell_cover(int32_t source, int32_t target, double ratio) {
    return (float)fmax(fmin((source + 1) * ratio, target + 1) - fmax(source * ratio, target), 0);
}

static fx_cells fxi_cells_covered(fx_cells source, double ratio) {
    fx_cells covered;
    for (int axis = 0; axis < 3; axis++) {
        covered.lo[axis] = (int32_t)fmax(floor(source.lo[axis] * ratio), -FX_CELL_LIMIT);
        covered.hi[axis] = (int32_t)fmin(ceil(source.hi[axis] * ratio), FX_CELL_LIMIT);
    }
    return covered;
}

/* `values` are packed over `box`. */
static void fxi_pour_cell(float value, fx_cells source, double ratio, fx_cells box, float *values) {
    const fx_cells covered = fxi_cells_clip(fxi_cells_covered(source, ratio), box);
    const ptrdiff_t row = box.hi[0] - box.lo[0], plane = row * (box.hi[1] - box.lo[1]);
    FXI_EACH_CELL(covered) {
        values[(i - box.lo[0]) + (j - box.lo[1]) * row + (k - box.lo[2]) * plane] +=
            value * fxi_cell_cover(source.lo[0], i, ratio) * fxi_cell_cover(source.lo[1], j, ratio) *
            fxi_cell_cover(source.lo[2], k, ratio);
    }
}

static fx_status fxi_join_block(const fx_block *block, double ratio, fx_grid *whole, fxi_buffer *scratch,
                                fx_error *error) {
    const fx_cells box = fxi_cells_clip(fxi_cells_covered(block->cells, ratio), whole->desc.domain.cells);
    if (fxi_cells_empty(box)) return FX_OK;
    FXI_TRY(fxi_need_tile_count(fxi_cells_count(fxi_tiles_touching(box)), error));
    FXI_TRY(fxi_reserve(&whole->desc.host, scratch, (size_t)fxi_cells_count(box), sizeof(float), error));
    float *values = (float *)scratch->data;
    fx_grid_read(whole, 0, box, values);
    FXI_EACH_CELL(block->cells) {
        const float value = *fx_block_at(block, 0, i, j, k);
        if (value != 0) fxi_pour_cell(value, fxi_cells(i, j, k, i + 1, j + 1, k + 1), ratio, box, values);
    }
    return fx_grid_write(whole, 0, box, values, error);
}

FX_LINKAGE fx_status fx_join_density(const fx_grid *part, fx_grid *whole, fx_error *error) {
    FXI_NEED(part);
    FXI_NEED(whole);
    const fx_domain *from = &part->desc.domain, *to = &whole->desc.domain;
    const bool aligned =
        from->origin.x == to->origin.x && from->origin.y == to->origin.y && from->origin.z == to->origin.z;
    if (part == whole || part->desc.channels != 1 || whole->desc.channels != 1 || !aligned)
        return FXI_FAIL(error, FX_INVALID,
                        "part and whole must be two grids of one channel, with the same origin");
    fxi_buffer scratch = {NULL, 0};
    fx_status status = FX_OK;
    for (size_t b = 0; b < fx_grid_block_count(part) && status == FX_OK; b++) {
        const fx_block block = fx_grid_block(part, b);
        status =
            fxi_join_block(&block, (double)from->cell_size / (double)to->cell_size, whole, &scratch, error);
    }
    fxi_buffer_free(&whole->desc.host, &scratch);
    return status;
}

#endif /* FX_IMPLEMENTATION */

/*
MIT No Attribution

Copyright 2026 The fx authors

Permission is hereby granted, free of charge, to any person obtaining a copy of this software and
associated documentation files (the "Software"), to deal in the Software without restriction, including
without limitation the rights to use, copy, modify, merge, publish, distribute, sublicense, and/or sell
copies of the Software, and to permit persons to whom the Software is furnished to do so.

THE SOFTWARE IS PROVIDED "AS IS", WITHOUT WARRANTY OF ANY KIND, EXPRESS OR IMPLIED, INCLUDING BUT NOT
LIMITED TO THE WARRANTIES OF MERCHANTABILITY, FITNESS FOR A PARTICULAR PURPOSE AND NONINFRINGEMENT. IN NO
EVENT SHALL THE AUTHORS OR COPYRIGHT HOLDERS BE LIABLE FOR ANY CLAIM, DAMAGES OR OTHER LIABILITY, WHETHER
IN AN ACTION OF CONTRACT, TORT OR OTHERWISE, ARISING FROM, OUT OF OR IN CONNECTION WITH THE SOFTWARE OR THE
USE OR OTHER DEALINGS IN THE SOFTWARE.
*/
