/* preview_cube.h - a mesh to draw boxes with. */

#ifndef PREVIEW_CUBE_H_INCLUDED
#define PREVIEW_CUBE_H_INCLUDED

#include "../../fx_grid.h"

/* From -1 to 1 along each axis, so that a box's half size scales it. */
static inline fx_status preview_make_cube(fx_mesh **cube, fx_error *error) {
    static const uint32_t faces[] = {0, 4, 6, 0, 6, 2, 1, 3, 7, 1, 7, 5, 0, 1, 5, 0, 5, 4,
                                     2, 6, 7, 2, 7, 3, 0, 2, 3, 0, 3, 1, 4, 5, 7, 4, 7, 6};
    const fx_bounds box = {{-1, -1, -1}, {1, 1, 1}};
    fx_mesh_desc size = fx_mesh_defaults();
    size.vertex_count = 8;
    size.triangle_count = 12;
    const fx_status status = fx_mesh_create(&size, cube, error);
    for (int n = 0; n < 36 && status == FX_OK; n++) {
        (*cube)->indices[n] = faces[n];
        (*cube)->positions[n % 8] = fx_bounds_corner(box, n % 8);
    }
    return status;
}

#endif /* PREVIEW_CUBE_H_INCLUDED */
