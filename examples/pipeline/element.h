/* element.h - one thing in a shot that has a cache a frame, such as its dust. Each kind has a file, element_KIND.c.

An element is simulated from the shot, or is a later version of another, made from that one's caches. The run does
the rest for every kind alike: tasks, checkpoints, pictures and the report. A kind whose files do not go by frames,
such as tiles of texture, lists them itself. */

#ifndef ELEMENT_H_INCLUDED
#define ELEMENT_H_INCLUDED

#include "../io/io_usd_write.h"
#include "camera.h"
#include "folder.h"
#include "model.h"
#include "task.h"

#define ELEMENT_LIMIT 40 /* in one shot, besides those of elements_add */

/* Every kind's figures begin with the box round its cache, in the input's axes and units: lo, then hi. */
enum { FIGURE_EXTENT = 0, FIGURE_OWN = 6 };

typedef struct figure {
    const char *key;          /* in report.json */
    const char *title, *unit; /* of its plot; with a NULL title it has none */
    const char *warning;      /* optional: what to say of frames in which it is above `tolerated` */
    double tolerated;
} figure;

/* One cache, as the preview draws it, in local space. */
typedef struct element_look {
    int frame;                  /* the caller sets it, */
    const preview_scene *scene; /* and this, which has the camera and the sun */
    const preview_marks *marks; /* the element's own */
    preview_volume volume;
    preview_mesh mesh, spray; /* or any two meshes */
    preview_instances instances;
    fx_grid *grids[2]; /* those that it refers to, or NULL; the caller destroys them, even after a failure */
    fx_mesh *surface, *drops; /* likewise */
    fx_points *points;        /* likewise */
} element_look;

/* One file of an element that lists its own. */
typedef struct element_item {
    const char *name; /* it may be in a subfolder */
    uint64_t key;     /* the hash of all that it follows from */
    int frame;        /* the first of the shot's that needs it */
} element_item;

typedef struct element element;

/* What shot.usda makes of an element's caches. */
typedef enum element_prim {
    PRIM_VOLUME,
    PRIM_NONE,
    PRIM_MESH,
    PRIM_POINTS,
    PRIM_INSTANCER,
    PRIM_REFERENCE
} element_prim;

/* When a clustered shot makes it. The source of a shared element or of a cluster's is shared, whatever it says. */
typedef enum element_stage { STAGE_JOIN, STAGE_SHARED, STAGE_CLUSTER } element_stage;

typedef struct element_kind {
    const char *task;      /* "simulate" */
    const char *extension; /* of its caches */
    const figure *figures; /* from FIGURE_OWN on */
    size_t figure_count;
    element_prim prim;
    bool is_single;     /* it has one cache for the whole shot, whose key owes nothing to the world's */
    bool is_editable;   /* its file is meant to be edited, so a changed one is not replaced */
    bool is_product;    /* it is made from its source, but is no version of it: a mesh from particles */
    bool is_meshing;    /* its steps count as meshing in the report, and not as simulation */
    bool writes_a_mesh; /* its writing does, since it makes the mesh that it writes */
    /* Its readers find damage themselves, so one cluster's run checks only a cache's size: its first figure. */
    bool checks_itself;

    /* Adds all that the step which ends at `frame` depends on, besides the world, its source and earlier steps. */
    uint64_t (*hash)(const element *element, uint64_t hash, int frame);
    /* Optional, where writing does all the work. */
    fx_status (*step)(element *element, int frame, double *figures, fx_error *error);
    fx_status (*write)(element *element, const char *path, double *figures, fx_error *error);
    /* For an element that lists its files, in place of those three. It is called on any thread, so it must leave the
       pool alone. `paths` has one for each file of the batch, or NULL where that is not needed. It sets
       `writing` to the seconds that it spent on the files themselves. */
    fx_status (*write_batch)(const element *element, size_t batch, const char *const *paths, double *writing,
                             fx_error *error);
    /* Optional: writes a JSON value, which stands under the element's name at the top of report.json. */
    void (*report)(const element *element, FILE *file);
    /* NULL if it is not drawn. An element that lists its files is given no path. */
    fx_status (*look)(const element *element, const char *path, element_look *look, fx_error *error);

    /* Only for an element with memory. Starting puts it at its beginning, or at a saved state if there is one. */
    fx_status (*start)(element *element, const fx_stream *saved, fx_error *error);
    fx_status (*save)(const element *element, const fx_stream *stream, fx_error *error);

    /* Both are optional. Stopping frees what steps have made; it can then be started again. */
    void (*stop)(element *element);
    void (*destroy)(element *element);
} element_kind;

/* The first member of each kind's own struct. */
struct element {
    const element_kind *kind;
    const char *name; /* in the report, and of its caches */
    const char *stem; /* optional: of its caches, in place of that */
    /* that of its first version: the tasks of "fire_edit" and "fire" both begin "fire/" */
    const char *subject;
    bool has_memory;            /* a step goes on from the one before, so it has checkpoints */
    int warm_up;                /* steps before the shot's first frame */
    int window;                 /* frames of its source that a step reads on each side of its own */
    double cell_size;           /* m; optional: it is recorded with each cache */
    const io_usd_field *fields; /* the grids in its caches */
    size_t field_count;
    io_usd_look usd_look; /* of a mesh, points or instances; shot.usda gives it its name */
    bool is_proxy;        /* it stands for a part of the set, and lies in the same place */
    size_t headlines;     /* its first so many figures also stand directly under each frame of the report */
    /* optional: the hash of what its pictures depend on, besides its caches and [preview] */
    uint64_t look_key;

    const element_item *items;     /* the files that it lists, by rising frame */
    size_t item_count, batch_size; /* each so many in a row are of one frame, and are made together */

    const element *source;     /* the version that it is made from, or NULL */
    const char **source_files; /* that one's caches, from the shot's first frame; the run sets them */
    /* Optional: a later element of the list, with this as its source, that is written from the same steps. */
    element *companion;

    element_stage stage;
    struct cluster
        *cluster; /* in STAGE_CLUSTER. Clusters run side by side, so they must change nothing shared. */
    /* With this, its key owes nothing to the world's but its space, so its hash must cover the vehicles that it meets.
       Without, the run sets the two frames to the shot's. */
    bool has_own_frames;
    int first_frame, last_frame; /* of its caches; its warm-up comes before them */
    int ahead;                   /* frames past a short run's last that a later element reads */

    const task *caches; /* the run sets these two */
    const folder *folder;
};

/* Each comes after its source. */
typedef struct element_list {
    element **items;
    size_t count, room;
    struct layout *layout; /* NULL unless the shot is clustered */
} element_list;

/* For any number of elements. It leaves room to append ELEMENT_LIMIT more directly, and may move the items. */
void elements_add(element_list *list, element *element);

/* Makes those that the shot asks for, checks their settings and makes their guesses. This run will go up to
   `last_frame`. Call elements_free whatever this returns. */
fx_status elements_make(world *world, const camera *camera, int last_frame, element_list *list,
                        fx_error *error);
void elements_free(element_list *list);

/* Whether a later version is made from it. */
bool elements_replace(const element_list *list, const element *element);

/* An earlier element's cache of a frame, its key and where it is now: NULL, 0 and NULL outside its frames. The key can
   be asked for while hashing, and the others while stepping, writing or drawing. */
const result *element_cache(const element *element, int frame);
uint64_t element_key(const element *element, int frame);
const char *element_path(const element *element, int frame);

/* "dust/simulate", and "dust.0012.vdb" */
const char *element_task(const element *element);
const char *element_file(const element *element, int frame);
/* Whether its task is locked and an earlier run left its cache of a frame; if so, it reads that cache's record. */
bool element_peek_locked(const element *element, const world *world, int frame, record *made);
/* "dust.####.vdb" */
const char *element_files(const element *element);
/* The key of each step to its last frame, in the pool. With a source, `source_keys` are that one's. */
uint64_t *element_keys(const element *element, const world *world, const uint64_t *source_keys);

/* The conventions of every USD file that a shot writes. */
io_usd_settings element_usd_settings(const world *world, size_t frame_count);

/* ==== In element_share.c ============================================================================== */

/* Each sets a cache's FIGURE_EXTENT from what it has in local space. */
void element_measure(const world *world, const fx_points *points, double *figures);
void element_measure_box(const world *world, fx_bounds box, double *figures);

/* The values of a packed column, or NULL if there is none. */
void *element_column(const fx_points *points, const char *name);
/* Lends the columns that instances have, by their usual names; `prototype` is that of their prototypes' numbers. */
io_usd_instances element_instances(const fx_points *points, const char *prototype);
preview_instances element_show_instances(const io_usd_instances *instances, const preview_mesh *prototypes,
                                         size_t count);

/* Each writes a frame of local space as USD, and measures it. A mesh may have no materials. */
fx_status element_write_instances(const world *world, int frame, const io_usd_instances *instances,
                                  const char *path, double *figures, fx_error *error);
fx_status element_write_mesh(const world *world, int frame, const model *painted, const char *path,
                             double *figures, fx_error *error);

#endif
