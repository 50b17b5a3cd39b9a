/* io_read.h - reads geometry in any format that we know, chosen by the file's extension. */

#ifndef IO_READ_H_INCLUDED
#define IO_READ_H_INCLUDED

#include "io_scene.h"

/* Text USD, glTF, GLB, OBJ, a sequence written as name.####.obj, PLY or STL, in any letter case. `options` may
   be NULL. Free the scene with io_scene_free; after a failure it is empty. */
fx_status io_read_scene(const char *path, const io_read_options *options, io_scene *scene, fx_error *error);

#endif /* IO_READ_H_INCLUDED */
