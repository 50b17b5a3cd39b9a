/* crowd.h - a shot's [crowd]: copies of its vehicle, on routes that fx_tread.h lays out, each in its own paint. */

#ifndef CROWD_H_INCLUDED
#define CROWD_H_INCLUDED

#include "../preview/preview_scene.h"
#include "world.h"

/* Whether the vehicles that have been found are to be copied. Unless the shot asks, several are not; nor is an
   animation from --input, since the results must line up with it. */
bool crowd_is_wanted(const world *world);
/* Says so, if they are not. */
void crowd_note_kept(world *world);
/* A step of world_load: replaces the traffic by the crowd, and sets world->crowd. */
fx_status crowd_make(world *world, fx_error *error);
/* `pieces` has a mesh for each of the traffic's. Without a crowd it does nothing.
   The first copy of a vehicle keeps its colours. */
void crowd_paint(const world *world, preview_mesh *pieces);

#endif
