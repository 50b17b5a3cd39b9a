/* preview_walk.h - private to the renderer: which clouds a ray meets, and where.

The rays of a picture or a shadow map are sorted into square bins. Each bin lists the clouds whose bricks it sees, so
a ray costs what lies along it, however many volumes there are. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_WALK_IMPLEMENTED)
#define PREVIEW_WALK_IMPLEMENTED

#include "preview_bricks.h"

#define PVI_BIN 16 /* rays along a side */

typedef struct pvi_stretch {
    const pvi_cloud *cloud;
    float from, to; /* m along the rays */
} pvi_stretch;

typedef struct pvi_bins {
    int width, height;
    io_bytes *lists; /* of pvi_stretch, the nearest first */
} pvi_bins;

/* Gives a box round a ball, in columns, rows and metres along the rays. */
typedef fx_bounds pvi_projection(const void *lens, fx_vec3 centre, float radius);

/* ---- Bins ---- */

/* False if no ray meets the box. A cloud's boxes must come one after another. */
static bool pvi_bin_box(pvi_bins *bins, const pvi_cloud *cloud, fx_bounds box) {
    int columns[2], rows[2];
    pvi_texel_range(box.lo.x / PVI_BIN - 1, box.hi.x / PVI_BIN, bins->width, columns);
    pvi_texel_range(box.lo.y / PVI_BIN - 1, box.hi.y / PVI_BIN, bins->height, rows);
    for (int y = rows[0]; y <= rows[1]; y++) {
        for (int x = columns[0]; x <= columns[1]; x++) {
            io_bytes *list = &bins->lists[y * bins->width + x];
            pvi_stretch *last = list->size ? (pvi_stretch *)(void *)(list->data + list->size) - 1 : NULL;
            if (last && last->cloud == cloud) {
                last->from = fx_minf(last->from, box.lo.z);
                last->to = fx_maxf(last->to, box.hi.z);
            } else {
                pvi_stretch stretch = {cloud, box.lo.z, box.hi.z};
                io_bytes_append(list, &stretch, sizeof stretch);
            }
        }
    }
    return columns[0] <= columns[1] && rows[0] <= rows[1];
}

/* `met` is NULL, or is told for each brick whether any ray can meet it. */
static void pvi_bin_cloud(pvi_bins *bins, const pvi_cloud *cloud, pvi_projection *project, const void *lens,
                          bool *met) {
    for (size_t brick = 0; brick < cloud->brick_count; brick++) {
        if (pvi_brick_is_clear(cloud, brick)) continue;
        fx_bounds box = project(lens, pvi_brick_point(cloud, brick, pvi_grey(0.5f)), cloud->brick_radius);
        bool binned = !pvi_is_empty(box) && pvi_bin_box(bins, cloud, box);
        if (met) met[brick] = binned;
    }
}

static bool pvi_make_bins(pvi_bins *bins, int columns, int rows) {
    bins->width = (columns + PVI_BIN - 1) / PVI_BIN;
    bins->height = (rows + PVI_BIN - 1) / PVI_BIN;
    bins->lists = (io_bytes *)calloc((size_t)bins->width * (size_t)bins->height, sizeof *bins->lists);
    return bins->lists != NULL;
}

static int pvi_compare_stretches(const void *first, const void *second) {
    const pvi_stretch *a = (const pvi_stretch *)first, *b = (const pvi_stretch *)second;
    if (a->from != b->from) return a->from < b->from ? -1 : 1;
    return (a->cloud > b->cloud) - (a->cloud < b->cloud);
}

/* False if memory ran out while they were filled. */
static bool pvi_sort_bins(pvi_bins *bins) {
    for (io_bytes *list = bins->lists; list < bins->lists + bins->width * bins->height; list++) {
        if (list->failed) return false;
        if (list->size)
            qsort(list->data, list->size / sizeof(pvi_stretch), sizeof(pvi_stretch), pvi_compare_stretches);
    }
    return true;
}

static void pvi_free_bins(pvi_bins *bins) {
    for (int i = 0; bins->lists && i < bins->width * bins->height; i++) io_bytes_free(&bins->lists[i]);
    free(bins->lists);
}

/* ---- One ray in one cloud ---- */

/* It is in the cloud's cells, but distances along it stay in metres. */
typedef struct pvi_track {
    const pvi_cloud *cloud;
    fx_vec3 origin, direction, inverse;
    float wake, end; /* m: the air is clear before the one and after the other */
    fx_vec3 at;      /* cells: the last sample's place in its brick */
} pvi_track;

/* The brick `t` metres along, or NULL in clear air. */
PVI_HOT const pvi_brick *pvi_find_brick(pvi_track *track, float t) {
    const pvi_cloud *cloud = track->cloud;
    fx_vec3 p =
        fx_v3_min(fx_v3_max(fx_v3_madd(track->origin, track->direction, t), pvi_grey(0)), pvi_grey(1e9f));
    int x = (int)((unsigned)(int)p.x / PVI_BRICK), y = (int)((unsigned)(int)p.y / PVI_BRICK);
    int z = (int)((unsigned)(int)p.z / PVI_BRICK);
    track->at = fx_v3_madd(p, fx_v3((float)x, (float)y, (float)z), -PVI_BRICK);
    if (x >= cloud->size[0] || y >= cloud->size[1] || z >= cloud->size[2]) return NULL;
    uint32_t entry = *pvi_table_entry(cloud, x, y, z);
    return entry ? &cloud->bricks[entry - 1] : NULL;
}

static inline float pvi_way_out(float at, float inverse) {
    return ((inverse > 0 ? (float)PVI_BRICK : 0.0f) - at) * inverse;
}

/* Puts it to sleep from `t` until its next brick, or for good. */
static void pvi_skip_clear_air(pvi_track *track, float t) {
    while (t < track->end && !pvi_find_brick(track, t)) {
        float out =
            fx_minf(pvi_way_out(track->at.x, track->inverse.x), pvi_way_out(track->at.y, track->inverse.y));
        out = fx_minf(out, pvi_way_out(track->at.z, track->inverse.z));
        t += fx_maxf(out, 0) + 0.02f * track->cloud->cell + 1e-6f * t;
    }
    track->wake = t < track->end ? t : FX_FAR;
}

PVI_HOT const pvi_brick *pvi_track_brick(pvi_track *track, float t) {
    if (t < track->wake) return NULL;
    const pvi_brick *brick = t < track->end ? pvi_find_brick(track, t) : NULL;
    if (!brick) pvi_skip_clear_air(track, t);
    return brick;
}

static void pvi_start_track(pvi_track *track, const pvi_stretch *stretch, fx_vec3 origin, fx_vec3 direction) {
    const pvi_cloud *cloud = track->cloud = stretch->cloud;
    float start = fx_maxf(stretch->from, 0), inverse[3];
    track->origin = pvi_point(&cloud->to_cells, origin);
    track->direction = pvi_vector(&cloud->to_cells, direction);
    track->end = stretch->to;
    for (int axis = 0; axis < 3; axis++) {
        float along = fx_v3_at(track->direction, axis), from = fx_v3_at(track->origin, axis);
        inverse[axis] = fabsf(along) > 1e-12f ? 1 / along : 1e12f;
        float a = -from * inverse[axis], b = ((float)(cloud->size[axis] * PVI_BRICK) - from) * inverse[axis];
        start = fx_maxf(start, fx_minf(a, b));
        track->end = fx_minf(track->end, fx_maxf(a, b));
    }
    track->inverse = fx_v3(inverse[0], inverse[1], inverse[2]);
    pvi_skip_clear_air(track, start);
}

/* ---- One ray in them all ---- */

typedef struct pvi_walk {
    fx_vec3 origin, direction;     /* m, and unit */
    const pvi_stretch *next, *end; /* the clouds that it has not come to yet */
    int count;
    pvi_track tracks[PREVIEW_VOLUME_LIMIT];
} pvi_walk;

/* False if it meets nothing. */
static inline bool pvi_start_walk(pvi_walk *walk, const pvi_bins *bins, int x, int y, fx_vec3 origin,
                                  fx_vec3 direction) {
    const io_bytes *list = &bins->lists[y / PVI_BIN * bins->width + x / PVI_BIN];
    if (!list->size) return false;
    walk->origin = origin;
    walk->direction = direction;
    walk->next = (const pvi_stretch *)(const void *)list->data;
    walk->end = walk->next + list->size / sizeof *walk->next;
    walk->count = 0;
    return true;
}

/* m: the first place from `t` on that may hold smoke; FX_FAR if none does. It drops the tracks that have ended, and
   starts those that begin up to `ahead` metres past that place. */
PVI_HOT float pvi_walk_on(pvi_walk *walk, float t, float ahead) {
    float wake = FX_FAR;
    for (int i = walk->count - 1; i >= 0; i--) {
        wake = fx_minf(wake, walk->tracks[i].wake);
        if (walk->tracks[i].wake >= FX_FAR && i < --walk->count) walk->tracks[i] = walk->tracks[walk->count];
    }
    while (walk->next < walk->end && walk->next->from <= fx_maxf(wake, t) + ahead) {
        pvi_track *track = &walk->tracks[walk->count];
        pvi_start_track(track, walk->next++, walk->origin, walk->direction);
        wake = fx_minf(wake, track->wake);
        walk->count += track->wake < FX_FAR;
    }
    return fx_maxf(wake, t);
}

#endif /* PREVIEW_IMPLEMENTATION */
