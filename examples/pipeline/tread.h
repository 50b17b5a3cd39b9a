/* tread.h - a shot's tread marks. They have no solver: the ribbons are made while the run is planned.

    tread/ribbons   tread_ribbons.c   the strips that tyres and [mark] sections leave, as a file to edit
    tread/raw       tread_tiles.c     each tile's signals, at the shot's end
    tread/shade     likewise          its shaded maps, in each frame that changes it
    tread/usd       tread_usd.c       the tiles' projections, patches of ground and materials

tread.c turns the shot's keys into fx_tread.h's settings. */

#ifndef TREAD_H_INCLUDED
#define TREAD_H_INCLUDED

#include "../io/io_marks.h"
#include "element.h"

#define TREAD_RIBBONS_FILE "tread_ribbons.ply"

/* When a triangle of the ribbons is laid, and the hash of its corners. */
typedef struct tread_triangle {
    double start, end; /* s */
    uint64_t hash;
} tread_triangle;

/* The frames that change a tile, to the shot's last. */
typedef struct tread_changes {
    int *frames;
    size_t count;
} tread_changes;

typedef struct tread {
    world *world;
    const shot_tread *keys;
    int last_frame; /* of this run */

    float tyre_width, tyre_radius; /* m: of a middling one */
    fx_bvh *implied_ground;
    const fx_bvh *ground; /* that, or the world's; NULL where it is level */
    fx_mesh *ribbons;     /* local, with "time" in doubles */
    tread_triangle *triangles;
    uint64_t ribbons_key; /* the hash of those, and of their place in the input */

    int soil;         /* SOIL_DIRT and so on */
    float texel_size; /* m */
    io_mark_set set;
    fx_marks *marks;
    const fx_marks_info *info;
    uint64_t bake_key, soil_key; /* the hashes of the settings that signals, and then shades, follow from */
    tread_changes *changes;      /* for each tile */
} tread;

/* The first member of each of its elements' own structs. */
typedef struct tread_element {
    element element;
    tread *tread;
} tread_element;

fx_status tread_elements(world *world, int last_frame, element_list *list, fx_error *error);
/* How many of a tile's changes this run reaches. */
size_t tread_change_count(const tread *tread, size_t tile);

/* In tread_ribbons.c. For a shot with no vehicles: the box round its marks, in local space, and the first and last
   frames that they name, or NaN. */
fx_status tread_measure(world *world, fx_bounds *box, double frames[2], fx_error *error);
fx_status tread_make_ribbons(tread *tread, element *element, fx_error *error);
/* This one owns the tread. */
element *tread_ribbons_element(tread *tread);

/* In tread_tiles.c. */
void tread_find_changes(tread *tread);
element *tread_raw_element(tread *tread);
element *tread_shade_element(tread *tread);

/* In tread_usd.c. */
element *tread_usd_element(tread *tread);

#endif
