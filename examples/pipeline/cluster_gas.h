/* cluster_gas.h - the three solvers of clustered dust: the global air, the close-up and each cluster's gas. */

#ifndef CLUSTER_GAS_H_INCLUDED
#define CLUSTER_GAS_H_INCLUDED

#include "clusters.h"
#include "gas_element.h"

/* What each of them takes its scenes from. Start from all zeros but the layout. */
typedef struct gas_feed {
    const layout *layout;
    fx_feed *feed;
    io_bytes gains;
} gas_feed;

/* The dust's gains for the step that ends at `frame`, times a factor. They are valid until the next call. */
fx_status gas_feed_notes(gas_feed *feed, double factor, int frame, fx_feed_notes *notes, fx_error *error);
void gas_feed_free(gas_feed *feed);
/* Adds the settings that the three share. */
uint64_t gas_feed_hash(uint64_t hash, const layout *layout, int frame);

/* ==== The air, in element_air.c ======================================================================= */

/* Sets *air to NULL if the shot has none. */
fx_status air_add(element_list *list, const element **air, fx_error *error);
/* Makes a guide of the part of a frame that lies round `box`; with no air, it guides nothing. The caller destroys
   *velocity, even after a failure. */
fx_status air_read(const element *air, int frame, fx_bounds box, const fx_host *host, fx_grid **velocity,
                   fx_guide *guide, fx_error *error);
uint64_t air_hash(uint64_t hash, const element *air, int frame);

/* ==== The close-up, in element_closeup.c ============================================================== */

typedef struct closeup closeup;

/* Sets *made to NULL if the shot has none. */
fx_status closeup_add(element_list *list, const element *air, const closeup **made, fx_error *error);
/* The note that keeps its vehicle from emitting in the clusters too. */
fx_feed_gain closeup_mute(const closeup *closeup);
/* The element whose cache holds the emitters that it hands over in a frame, as a saved scene; NULL if it is then too
   far from the cluster to hand it any. */
const element *closeup_handed(const closeup *closeup, const cluster *cluster, int frame);

#endif
