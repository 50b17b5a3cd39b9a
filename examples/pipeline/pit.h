/* pit.h - a mud shot's pit: where it lies under the vehicles' path, and the shapes of its bed and its mud.

A pit has axes of its own: x along its length and z across, from its middle, and y up from the ground at each place.
The mud is laid and pre-rolled in those, so one start serves wherever the pit is put.

The vehicles' animation is never changed. So that tyres which run on the ground sink in, the mud swells from
under the ground at its edge to `level` above it, over a bed that is dug `depth` below. */

#ifndef PIT_H_INCLUDED
#define PIT_H_INCLUDED

#include "../io/io_png.h"
#include "assets.h"

typedef struct pit {
    fx_pose pose;                      /* in local space, at a height of 0 */
    float cell_size;                   /* m, of the solver */
    float length, width, level, depth; /* m */
    bool is_subject; /* the shot is of the pit alone, so its frames and camera are fitted to it */
    bool is_arena;   /* it lies amid a crowd, and not on one vehicle's path */
    float roughness; /* a share of the level */
    uint32_t seed;
    uint64_t key; /* the hash of its shape, in its own axes */

    float *room;          /* m from each column to a wall that ends it; NULL if none does */
    io_image heights;     /* the user's map, or all zero */
    pick meshes;          /* the user's surface, or all zero */
    fx_bvh *surface;      /* those, in local space */
    const fx_bvh *ground; /* NULL if it is level */
    fx_bvh *implied;      /* the ground, if it is the pit's to free */
} pit;

/* The two steps of world_load. Fitting also ends the shot soon after the vehicles have left, unless it has an end or is
   an arena's. */
struct world;
fx_status pit_pick(struct world *world, fx_error *error);
fx_status pit_fit(struct world *world, fx_error *error);
void pit_free(pit *pit);
/* A factor on what a wheel raises or prints at a time (s): 1 on dry ground, and 0 in the shot's pit, if it has one. */
float pit_dryness(const struct world *world, size_t wheel, double time);
/* The same for dust, which the damp ground round the pit keeps down too. */
float pit_dustiness(const struct world *world, size_t wheel, double time);

/* Whether a place in its axes is within its length and width; and the last frame in which a vehicle may cross it. */
bool pit_holds(const pit *pit, fx_vec3 place);
int pit_last_frame(const struct world *world);

/* In pit_walls.c. The last step of fitting; and the metres from a place in its axes to such a wall, or FX_FAR. */
fx_status pit_stop_at_walls(struct world *world, fx_error *error);
float pit_room(const pit *pit, fx_vec3 place);

/* In pit_shape.c. The ground's height at a local place; and from the pit's axes to local space. */
float pit_ground(const pit *pit, fx_vec3 place);
fx_vec3 pit_to_local(const pit *pit, fx_vec3 place);

/* Whether there is mud at a local place, from 0 past its shore to 1 within. */
float pit_cover(const pit *pit, fx_vec3 place);

/* Metres by which the bed lies under the ground at a local place. */
float pit_dug(const pit *pit, fx_vec3 place);

typedef enum pit_layer {
    PIT_MUD,       /* its top, in the pit's axes */
    PIT_BED,       /* likewise */
    PIT_PLACED_BED /* on the ground: pit->pose takes it to local space */
} pit_layer;

/* A layer that reaches `margin` metres past the pit: as a sheet, and as the distances to all that is under that. */
fx_status pit_sheet(const pit *pit, pit_layer layer, float margin, fx_mesh **mesh, fx_error *error);
fx_status pit_field(const pit *pit, pit_layer layer, float margin, const fx_host *host, fx_grid **field,
                    fx_error *error);

#endif
