/* beach_element.h - the elements of a beach, besides its dust. None of the three feels another.

    sand/simulate      element_sand.c     grains
      sand/usd         likewise           those, as points
    stones/simulate    element_stones.c   rigid bodies
      stones/usd       likewise           those, as a point instancer

In a clustered shot each cluster simulates its own, and sand/join and stones/join stand in those two places. */

#ifndef BEACH_ELEMENT_H_INCLUDED
#define BEACH_ELEMENT_H_INCLUDED

#include "liquid_element.h"
#include "parts.h"
#include "props.h"
#include "shot_beach.h"
#include "tyres.h"

/* Adds those that the shot asks for, after the gas's. */
fx_status beach_elements(world *world, const camera *camera, element_list *list, fx_error *error);

/* The first member of both simulations' structs: what the vehicles and the shot's props do to them. */
typedef struct beach_element {
    liquid_element head; /* its cell is a grain or a stone */
    const shot_thrown *keys;
    float slipping;  /* that key, or its guess */
    float particles; /* in each unit of the keys' amounts */
    fx_wake_desc sampling;
    fx_wake *wake; /* made when it is first needed */
    tyres tyres;   /* for the wheels that each [wheel] section picks */
    props props;
    fx_collider ground; /* set with the wake */
    io_bytes colliders; /* of the last scene */

    /* In a clustered shot, the whole joins its parts. Each of those begins as a copy of it, and borrows what is
       above. */
    const layout *layout;
    const fx_sources *sources;
    element_kind part_kind;
    const fx_column *columns; /* that the whole writes */
    size_t column_count;
    parts parts;   /* of the whole */
    int frame;     /* of its last step */
    fx_feed *feed; /* of a part */
    io_bytes gains;
    uint64_t key; /* the hash of whatever else that part starts from */
} beach_element;

/* The mean radius of the vehicles' wheels, which sizes are guessed from. */
float beach_wheel_radius(const world *world);

/* Call beach_free whatever this returns. `size` is that of a grain or a stone. */
fx_status beach_load(beach_element *self, const element_kind *kind, const char *name, world *world,
                     const camera *camera, const shot_thrown *keys, float size, fx_error *error);
void beach_free(beach_element *self);
fx_status beach_find_ground(beach_element *self, fx_error *error);

/* Both are of the step that ends at `frame`. The scene has `floor` as its ground, and is valid until the next call. */
uint64_t beach_hash(const element *element, uint64_t hash, int frame);
fx_status beach_scene(beach_element *self, int frame, const fx_collider *floor, fx_scene *scene,
                      fx_error *error);

/* Makes a loaded simulation the whole, which joins its parts, and caches its scenes. It writes `columns` even if no
   part has begun. */
fx_status beach_divide(beach_element *whole, const fx_column *columns, size_t count, element_list *list,
                       fx_error *error);
/* Adds a cluster's part, of `size` bytes; *part is NULL if it would have no frames. */
fx_status beach_add_part(beach_element *whole, size_t size, cluster *cluster, element_list *list,
                         beach_element **part, fx_error *error);
/* Each adds its elements, even if it fails. */
fx_status sand_elements(world *world, const camera *camera, element_list *list, fx_error *error);
fx_status stone_elements(world *world, const camera *camera, element_list *list, fx_error *error);

#endif
