/* liquid_element.h - the elements of a liquid or of mud. Each is made from the one that it hangs under.

    mud/preroll                element_preroll.c   the pit with its old tracks; only for mud
      mud/simulate             element_liquid.c    particles
        splash/simulate          element_splash.c    finer drops, perhaps in clusters; only for mud
        mud/mesh               element_mesh.c      the surface of both
          mud/ply, mud/usd     element_export.c    that, in the input's axes and units
          mud/scatter          element_clumps.c    points that ride on it; only for mud
            mud/clumps         likewise            those, as a point instancer */

#ifndef LIQUID_ELEMENT_H_INCLUDED
#define LIQUID_ELEMENT_H_INCLUDED

#include "element.h"

/* The first member of each one's own struct. */
typedef struct liquid_element {
    element element;
    const world *world;
    float cell_size; /* m, of the solver */
} liquid_element;

/* Adds all that the shot asks for. */
fx_status liquid_elements(world *world, const camera *camera, element_list *list, fx_error *error);

/* The head of an element that is made from `source`, called "mud_SUFFIX". */
liquid_element liquid_product(const element_kind *kind, const element *source, const char *suffix);
/* The cache of an element's source that serves a frame. */
const char *liquid_source_file(const element *element, int frame);
io_material liquid_material(const world *world);

/* An element that only writes its source's caches in another form. */
typedef struct liquid_export {
    liquid_element head;
    size_t part; /* of those */
    int frame;   /* of the last step */
} liquid_export;

element *liquid_export_of(const element_kind *kind, const element *source, size_t part, const char *stem);
/* Gives it a look in shot.usda, and returns it. */
element *liquid_dress(element *element, io_usd_shading shading, io_material material);
uint64_t liquid_export_hash(const element *element, uint64_t hash, int frame);
fx_status liquid_export_step(element *element, int frame, double *figures, fx_error *error);

/* The kind of one. */
#define LIQUID_EXPORT(name, suffix, form, writer)                                                            \
    {                                                                                                        \
        .task = (name), .extension = (suffix), .prim = (form), .is_product = true,                           \
        .hash = liquid_export_hash, .step = liquid_export_step, .write = (writer)                            \
    }

/* Those that can fail set their element, which must then be destroyed whatever they return. */
element *element_preroll(world *world);
fx_status element_liquid(world *world, const camera *camera, const element *start, element **made,
                         fx_error *error);
struct liquid_setup *liquid_setup_of(element *particles);
/* Adds one splash, or one for each cluster over the pit. */
struct parts;
fx_status splash_elements(element *mud, element_list *list, const struct parts **made, fx_error *error);
/* `splashes` may be NULL. */
fx_status element_mesh(const element *particles, const struct parts *splashes, element **made,
                       fx_error *error);
element *element_ply(const element *mesh);
element *element_usd(const element *mesh);
/* The same, of a part that holds points. */
element *element_spray_ply(const element *source, size_t part);
element *element_spray_usd(const element *source, size_t part);
/* Writes a mesh of local space as a frame of an element of this kind. It changes the mesh. */
fx_status liquid_export_mesh(const element *element, const char *path, fx_mesh *mesh, double *figures,
                             fx_error *error);
fx_status element_riders(world *world, const element *mesh, element **made, fx_error *error);
element *element_instancer(const element *riders);

#endif
