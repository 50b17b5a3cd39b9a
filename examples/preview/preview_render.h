/* preview_render.h - a small CPU renderer for meshes, points and smoke. Copy it with the rest of its folder.

    preview_scene scene = preview_scene_defaults();
    preview_volume smoke = preview_volume_of(fx_gas_field(gas, "density"));
    scene.volumes = &smoke;
    scene.volume_count = 1;
    scene.camera = preview_look_at(fx_v3(0, 2, 8), fx_v3(0, 1, 0), 0.8f);
    preview_picture picture;
    if (preview_render(&scene, &picture, &error) == FX_OK) show(picture.rgb);
    preview_picture_free(&picture);
*/

#ifndef PREVIEW_RENDER_H_INCLUDED
#define PREVIEW_RENDER_H_INCLUDED

#include "preview_scene.h"

typedef struct preview_picture {
    int width, height;
    unsigned char *rgb; /* sRGB, three bytes a pixel, top row first */
} preview_picture;

/* The same bytes at any thread count. After a failure the picture is empty. */
fx_status preview_render(const preview_scene *scene, preview_picture *picture, fx_error *error);
void preview_picture_free(preview_picture *picture);

#endif /* PREVIEW_RENDER_H_INCLUDED */
