/* surface_volume.h - a mesh as a VDB: the level set "surface", and its attributes as grids in the same band. */

#ifndef SURFACE_VOLUME_H_INCLUDED
#define SURFACE_VOLUME_H_INCLUDED

#include "surface.h"

/* Whether a column can be written as a grid. */
bool volume_holds(const fx_column *column);

/* The vertices may have no columns but "position" and those. */
fx_status volume_write(const char *path, const fx_mesh *mesh, float cell_size, const fx_affine *to_file,
                       const fx_host *host, fx_error *error);

#endif
