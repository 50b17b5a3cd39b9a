#include "picture.h"

#include <ctype.h>

bool picture_is_empty(fx_bounds box) {
    return box.lo.x > box.hi.x;
}

fx_affine picture_upright(const picture_request *asked, int up_axis) {
    bool z_up = asked->up ? tolower((unsigned char)*asked->up) == 'z' : up_axis == 2;
    fx_quat turn = fx_quat_from_turn(fx_v3(z_up ? (float)(-FX_PI / 2) : 0, 0, 0));
    return fx_affine_from(fx_d3(0, 0, 0), turn, fx_d3(1, 1, 1));
}

fx_affine picture_stand(fx_bounds *box) {
    fx_dvec3 lo = fx_d3_from(box->lo), size = fx_d3_sub(fx_d3_from(box->hi), lo);
    double diagonal = sqrt(size.x * size.x + size.y * size.y + size.z * size.z);
    double scale = diagonal > 0 ? SUBJECT_SIZE / diagonal : 1;
    fx_dvec3 foot = fx_d3(lo.x + size.x / 2, lo.y, lo.z + size.z / 2);
    fx_vec3 half = fx_v3_from(fx_d3_scale(size, scale / 2));
    *box = fx_bounds_of(fx_v3(-half.x, 0, -half.z), fx_v3(half.x, 2 * half.y, half.z));
    return fx_affine_from(fx_d3_scale(foot, -scale), fx_quat_identity(), fx_d3(scale, scale, scale));
}

void picture_frame(picture_request *asked, fx_bounds box) {
    preview_scene *scene = &asked->scene;
    fx_vec3 size = fx_v3_sub(box.hi, box.lo);
    bool from_side = size.z > 1.3f * size.x;
    float heading = (from_side ? 0.95f : 0.6f) + (float)(asked->turn * FX_PI / 180);
    float sun_heading = heading + (from_side ? 1.05f : -1.15f); /* it lights the broad side */
    float dip = size.y < 0.08f * (float)SUBJECT_SIZE ? 0.75f : 0.3f;
    fx_vec3 forward = fx_v3(-sinf(heading), -dip, -cosf(heading));
    scene->camera = preview_frame_box(box, forward, 0.6f, (float)scene->width / (float)scene->height);
    scene->sun = fx_v3(sinf(sun_heading), 0.85f, cosf(sun_heading));
    scene->ground = PREVIEW_STUDIO;
    scene->plane_height = -0.002f; /* so that a flat subject does not lie in it */
}
