/* io_usd.h - reads a USD scene: composes its layers, and returns its meshes, points and cameras. */

#ifndef IO_USD_H_INCLUDED
#define IO_USD_H_INCLUDED

#include "io_scene.h"

/* `options` may be NULL. On failure the scene is empty; on success, free it with io_scene_free. */
fx_status io_read_usd(const char *path, const io_read_options *options, io_scene *scene, fx_error *error);

#endif /* IO_USD_H_INCLUDED */
