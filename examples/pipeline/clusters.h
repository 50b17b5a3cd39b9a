/* clusters.h - a shot cut into clusters: the template that every rig shares.

A rig records its scenes once, in an emission cache. The layout is made from the tyres' dust, whether or not that is
simulated, and serves all rigs. A rig then adds an element for each cluster, fed through fx_cluster.h. */

#ifndef CLUSTERS_H_INCLUDED
#define CLUSTERS_H_INCLUDED

#include "../../fx_cluster.h"
#include "gas_setup.h"
#include "element.h"

/* ==== Emission caches, in element_emission.c ========================================================== */

typedef struct emission_plan {
    const char *subject; /* "dust" gives the task dust/sources */
    uint64_t key;        /* the hash of all that its scenes follow from, besides the world */
    /* The step that ends at `frame`, with no gain. All that is no vehicle's is tagged FX_TAG_SCENERY. */
    fx_status (*scene)(void *user, int frame, fx_scene *scene, fx_error *error);
    void *user;
} emission_plan;

/* Reads the cache from the run's folder if it is current or locked, or else records it. The element that this adds to
   the list owns the sources. */
fx_status emission_add(const world *world, const emission_plan *plan, element_list *list,
                       const fx_sources **sources, fx_error *error);

/* ==== The layout, in clusters.c ======================================================================= */

typedef struct cluster {
    const fx_cluster *facts;
    size_t index;                /* in the layout */
    const shot_cluster *keys;    /* its [cluster.ID], or NULL */
    int first_frame, last_frame; /* at which its steps end; the last is before the first if it has none */
    int first_emission, last_emission; /* frames */
    fx_host host; /* for its solvers: it counts their memory, and has its share of the threads */
    size_t bytes, peak_bytes;
} cluster;

typedef struct layout {
    world *world;
    const camera *camera;
    int first_frame; /* at which step 0 ends: that of the warm-up, if there is one */
    size_t step_count;
    gas_setup setup;           /* on the finest cells */
    const fx_sources *sources; /* of the dust */
    fx_vec3 *track;            /* NULL for a grid */
    size_t track_count;
    float size; /* m */
    fx_clusters *clusters;
    cluster *items;
    size_t count;
} layout;

/* Sets list->layout, which elements_free frees. */
fx_status layout_make(world *world, const camera *camera, element_list *list, fx_error *error);
/* In cluster_track.c; a step of that. */
fx_status layout_fit_track(layout *layout, element_list *list, fx_error *error);
void layout_free(layout *layout);
/* Fails with the nearest ID and some others, after `blame`. Letter case does not matter. */
fx_status layout_find(const layout *layout, const char *id, const char *blame, cluster **found,
                      fx_error *error);

/* The notes on the step that ends at `frame`: `factor` on every wheel, and the gains of the [wheel] sections. `gains`
   is scratch that holds them, so each thread needs its own. */
fx_status layout_notes(const tyres *tyres, double factor, int frame, io_bytes *gains, fx_feed_notes *notes,
                       fx_error *error);
/* With a NULL cluster, it feeds the whole shot. A cell size of 0 is the cluster's. */
fx_status layout_feed(const layout *layout, const fx_sources *sources, const cluster *cluster,
                      float cell_size, fx_feed **feed, fx_error *error);

/* The head of a rig's element in a cluster: clusters/ID/NAME.0012.EXT, from the task clusters/ID/NAME/TASK. It has
   memory, takes the cluster's steps, and has caches from its first emission to `last_frame`. Leave it out if it then
   has none. */
element cluster_element(const layout *layout, cluster *cluster, const element_kind *kind, const char *name,
                        int last_frame);
double cluster_gain(const cluster *cluster, int frame);
uint32_t cluster_seed(const layout *layout, const cluster *cluster);

/* ==== The rig of dust and tyre smoke, in cluster_gas.c ================================================ */

fx_status cluster_gas_elements(element_list *list, fx_error *error);

#endif
