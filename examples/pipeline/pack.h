/* pack.h - the compact files in which a liquid's tasks hand particles and meshes to each other, in local space.

Each value is rounded to a step that suits its column, and stored as its difference from the point before, in as few
bytes as that needs. A value that does not change from frame to frame is read back the same in each. */

#ifndef PACK_H_INCLUDED
#define PACK_H_INCLUDED

#include "../io/io_base.h"

/* They keep the columns that a renderer or a later task wants. `cell_size` (m) sets the steps of lengths. */
fx_status pack_write_points(const char *path, const fx_points *points, float cell_size, fx_error *error);
fx_status pack_write_mesh(const char *path, const fx_mesh *mesh, float cell_size, fx_error *error);

/* Destroy the result even after a failure. */
fx_status pack_read_points(const char *path, fx_points **points, fx_error *error);
fx_status pack_read_mesh(const char *path, fx_mesh **mesh, fx_error *error);

#endif
