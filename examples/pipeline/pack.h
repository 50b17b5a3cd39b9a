/* pack.h - the compact files in which a liquid's tasks hand particles and meshes to each other, in local space.

Each value is rounded to a step that suits its column, and stored as its difference from the point before, in as few
bytes as that needs. A value that does not change from frame to frame is read back the same in each. A file has one or more
parts. */

#ifndef PACK_H_INCLUDED
#define PACK_H_INCLUDED

#include "../io/io_base.h"

/* They keep the columns that a renderer or a later task wants. `cell_size` (m) sets the steps of lengths. */
void pack_put_points(io_bytes *part, const fx_points *points, float cell_size);
void pack_put_mesh(io_bytes *part, const fx_mesh *mesh, float cell_size);
/* The parts may hold anything. It reports any that ran out of memory, and frees them. */
fx_status pack_write(const char *path, io_bytes *parts, size_t count, fx_error *error);

/* A file of one part. */
fx_status pack_write_points(const char *path, const fx_points *points, float cell_size, fx_error *error);

/* Destroy the result even after a failure. Points can also be read as a mesh with no triangles. */
fx_status pack_read_points(const char *path, fx_points **points, fx_error *error);
fx_status pack_read_mesh(const char *path, size_t part, fx_mesh **mesh, fx_error *error);
/* Writes a part as a file of its own. */
fx_status pack_extract(const char *path, size_t part, const char *to, fx_error *error);

#endif
