/* props.h - the shot's own colliders, emitters, forces and kill regions, for any solver. */

#ifndef PROPS_H_INCLUDED
#define PROPS_H_INCLUDED

#include "camera.h"

typedef struct prop prop;

typedef struct props {
    const world *world;
    const camera *camera;
    prop *items;
    size_t count;
    uint32_t tag;                         /* of their colliders and emitters; 0 unless the caller sets it */
    io_bytes colliders, emitters, forces; /* the arrays of the last scene */
} props;

/* The box round the shot's props of one kind as they begin, and the longest side of any one of them, in metres. */
fx_status props_measure(world *world, section_kind kind, fx_bounds *box, float *longest, fx_error *error);

/* For the solver of that name, such as "dust". `thickness`, in metres, is added round a mesh that gives none. The
   camera may be NULL while the world is still being fitted. Call props_free whatever this returns. */
fx_status props_load(props *props, world *world, const camera *camera, const shot_prop *list,
                     const char *solver, float thickness, fx_error *error);
/* Once every solver has loaded its props: refuses one that names none of them. */
fx_status props_check_solvers(const world *world, const shot_prop *list, fx_error *error);
void props_free(props *props);
/* Makes distance fields of the colliders that are rigid meshes, which a liquid's many particles meet far faster. */
fx_status props_sample_meshes(props *props, float cell_size, fx_error *error);

/* Adds the props that act in the step that ends at `frame`. One that is keyed to 0 then changes nothing. */
uint64_t props_hash(uint64_t hash, const props *props, int frame);
/* Adds the release and detach bounds, which no solver meets. */
uint64_t props_hash_bounds(uint64_t hash, const props *props, int frame);
/* Makes `scene` hold those props as well. It is then valid until the next call. */
fx_status props_join(props *props, int frame, fx_scene *scene, fx_error *error);

/* The region of the prop with this place in the list, through that step. It is valid until the next call. */
fx_status props_region(props *props, size_t index, int frame, fx_region *region, fx_error *error);

/* Grows `box` round each prop that an edit has changed in that step, both as it was and as it is. Returns whether
   one of those acts everywhere. Call it after props_join on both. */
bool props_changes(const props *base, const props *edited, int frame, fx_bounds *box);

#endif
