/* What the tests of the preview share: small pictures, held by value. Declare SIDE, in pixels, before including it. */
#ifndef PREVIEW_SHOT_H_INCLUDED
#define PREVIEW_SHOT_H_INCLUDED

#include "../../examples/preview/preview_render.h"
#include "../kit.h"

typedef struct shot {
    unsigned char rgb[SIDE][SIDE][3];
} shot;

static inline shot take(preview_scene scene) {
    preview_picture picture;
    CHECK_OK(preview_render(&scene, &picture, &test_error));
    CHECK(picture.width == SIDE && picture.height == SIDE);
    shot taken;
    memcpy(taken.rgb, picture.rgb, sizeof taken.rgb);
    preview_picture_free(&picture);
    return taken;
}

static inline fx_status try_render(preview_scene scene) {
    preview_picture picture;
    fx_status status = preview_render(&scene, &picture, &test_error);
    CHECK((status == FX_OK) == (picture.rgb != NULL));
    preview_picture_free(&picture);
    return status;
}

#endif
