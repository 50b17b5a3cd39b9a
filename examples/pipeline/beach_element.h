/* beach_element.h - the elements of a beach, besides its dust. None of the three feels another.

    sand/simulate      element_sand.c     grains
      sand/usd         likewise           those, as points
    stones/simulate    element_stones.c   rigid bodies
      stones/usd       likewise           those, as a point instancer */

#ifndef BEACH_ELEMENT_H_INCLUDED
#define BEACH_ELEMENT_H_INCLUDED

#include "liquid_element.h"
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

/* Each adds two elements, even if it fails. */
fx_status sand_elements(world *world, const camera *camera, element_list *list, fx_error *error);
fx_status stone_elements(world *world, const camera *camera, element_list *list, fx_error *error);

#endif
