/* io_ply.h - reads and writes PLY. */

#ifndef IO_PLY_H_INCLUDED
#define IO_PLY_H_INCLUDED

#include "io_scene.h"

/* Binary, with plain indexed triangles and every column of mesh->vertices. A set of points is a mesh with no
   triangles. What the mesh keeps by corner or by triangle (uvs, normals, groups) is not written. */
fx_status io_write_ply(const char *path, const fx_mesh *mesh, fx_error *error);

#endif /* IO_PLY_H_INCLUDED */
