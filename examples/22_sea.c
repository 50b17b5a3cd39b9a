/* A boat on the open sea. The idea: only the water near the hull needs to be 3D; that region follows the boat, and hands
its wake on to surface waves, which cost far less.

    cc -O2 examples/22_sea.c -lm && ./a.out [FOLDER]

It writes sea.0024.png, sea.0048.png ... Add -fopenmp for threads. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_flip.h"
#include "../fx_mesh.h"
#include "preview/preview_render.h"

#include <string.h>

static const float cell = 0.125f, dt = 1.0f / 24; /* m, s */

/* Ribs of five corners, from the port gunwale down to the keel and up again. The last is the stem. */
static fx_status build_hull(fx_mesh **hull, fx_error *error) {
    enum { RIBS = 9, CORNERS = 5 };
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = RIBS * CORNERS;
    desc.triangle_count = 2 * (RIBS - 1) * CORNERS + 3;
    const fx_status status = fx_mesh_create(&desc, hull, error);
    if (status != FX_OK) return status;
    const float out[CORNERS] = {-1, -0.8f, 0, 0.8f, 1}, up[CORNERS] = {0.4f, -0.2f, -0.42f, -0.2f, 0.4f};
    const uint32_t transom[9] = {0, 1, 2, 0, 2, 4, 2, 3, 4};
    memcpy((*hull)->indices, transom, sizeof transom);
    for (uint32_t v = 0; v < RIBS * CORNERS; v++) {
        const uint32_t rib = v / CORNERS, corner = v % CORNERS, next = v - corner + (corner + 1) % CORNERS;
        const float t = (float)rib / (RIBS - 1), bow = t * t * t;
        (*hull)->positions[v] = fx_v3(3.6f * t - 1.8f + 0.7f * bow * up[corner], up[corner] + 0.2f * bow,
                                      0.75f * (1 - bow) * out[corner]);
        const uint32_t two[6] = {v, v + CORNERS, next, next, v + CORNERS, next + CORNERS};
        if (rib < RIBS - 1) memcpy((*hull)->indices + 9 + 6 * v, two, sizeof two);
    }
    return FX_OK;
}

/* Contours the water, gives each vertex its foam, and carries it on to the horizon. */
static fx_status mesh_sea(const fx_sea *sea, const fx_foam *foam, fx_mesh **water, fx_error *error) {
    const fx_column column = fx_column_of("foam", FX_FLOAT32, 1);
    fx_horizon_desc horizon = fx_horizon_defaults();
    horizon.domain = fx_grid_inspect(fx_sea_field(sea, "surface"))->domain;
    fx_mesh *contour = NULL;
    fx_status status = fx_field_contour(fx_sea_field(sea, "surface"), true, &contour, error);
    if (status == FX_OK) status = fx_points_add(contour->vertices, &column, error);
    if (status == FX_OK) {
        float *white = (float *)fx_points_find(contour->vertices, "foam")->data;
        for (size_t v = 0; v < contour->vertex_count; v++)
            white[v] = 1 - expf(-fx_grid_sample(fx_foam_texture(foam), 0, contour->positions[v]));
        status = fx_horizon_mesh(&horizon, contour, water, error);
    }
    fx_mesh_destroy(contour);
    return status;
}

static fx_status draw(fx_sea *sea, const fx_foam *foam, const fx_mesh *hull, fx_vec3 boat, int frame,
                      const char *path, fx_error *error) {
    const io_material deep = {{0.004f, 0.028f, 0.05f}, 0, 0}, paint = {{0.55f, 0.12f, 0.02f}, 0.6f, 0};
    const fx_points *particles = fx_foam_particles(foam);
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = fx_points_count(particles);
    fx_mesh *water = NULL, *drops = NULL;
    fx_status status = mesh_sea(sea, foam, &water, error);
    if (status == FX_OK) status = fx_mesh_create(&desc, &drops, error);
    for (size_t i = 0; i < desc.vertex_count && status == FX_OK; i++)
        drops->positions[i] = *(const fx_vec3 *)fx_column_at(fx_points_find(particles, "position"), i, 0);
    preview_mesh shown[3] = {preview_mesh_of(water), preview_mesh_of(drops), preview_mesh_of(hull)};
    shown[0].finish = PREVIEW_WATER;
    shown[0].materials = &deep;
    shown[0].detail_size = 0.1f;
    shown[0].ripples = 0.6f;
    shown[1].finish = PREVIEW_SPRAY;
    shown[1].point_radius = 0.003f;
    shown[2].materials = &paint;
    shown[2].transform.m[0][3] = (double)boat.x;
    shown[0].material_count = shown[2].material_count = 1;
    preview_scene picture = preview_scene_defaults();
    picture.camera = preview_look_at(fx_v3(boat.x + 5.5f, 3, 7), fx_v3(boat.x - 2, 0.6f, 0), 1.05f);
    picture.has_plane = false;
    picture.time = dt * (float)frame;
    picture.meshes = shown;
    picture.mesh_count = 3;
    if (status == FX_OK) status = preview_render_png(&picture, path, error);
    fx_mesh_destroy(water);
    fx_mesh_destroy(drops);
    return status;
}

static fx_status sail(fx_sea *sea, fx_foam *foam, const fx_mesh *hull, const fx_bvh *solid,
                      const char *folder, fx_error *error) {
    fx_collider boat = fx_collider_defaults();
    fx_motion *motion = &boat.region.motion;
    boat.region.shape = fx_shape_mesh(solid);
    motion->pose.position.x = -7;
    fx_scene scene = fx_scene_defaults();
    scene.colliders = &boat;
    scene.collider_count = 1;
    fx_status status = FX_OK;
    for (int frame = 1; frame <= 96 && status == FX_OK; frame++) {
        motion->velocity.x = fx_minf(0.2f * (float)frame, 3.6f);
        const fx_vec3 next = fx_v3_madd(motion->pose.position, motion->velocity, dt);
        status = fx_sea_follow(sea, fx_v3(next.x - 0.8f, 0, 0), error);
        if (status == FX_OK) status = fx_sea_step(sea, &scene, dt, NULL, error);
        if (status == FX_OK)
            status = fx_foam_step(foam, fx_sea_field(sea, "surface"), fx_sea_field(sea, "velocity"), &scene,
                                  dt, NULL, error);
        motion->pose.position = next;
        if (status != FX_OK || frame % 24 != 0) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/sea.%04d.png", folder, frame);
        status = draw(sea, foam, hull, next, frame, path, error);
        if (status == FX_OK) puts(path);
    }
    return status;
}

int main(int argc, char **argv) {
    fx_sea_desc desc = fx_sea_defaults();
    desc.waves.domain = fx_domain_box(fx_v3(-13, 0, -8), fx_v3(11, 0, 8), cell);
    desc.region = fx_bounds_of(fx_v3(-12, -1, -2.75f), fx_v3(-3.6f, 1.5f, 2.75f));
    desc.rim = 0.9f;
    fx_foam_desc froth = fx_foam_defaults();
    froth.onset = 0.35f;
    froth.full = 1.2f;
    froth.cover = 0.033f;
    froth.fade = 0.5f;
    fx_bvh_desc shell = fx_bvh_defaults();
    fx_sea *sea = NULL;
    fx_foam *foam = NULL;
    fx_mesh *hull = NULL;
    fx_bvh *solid = NULL;
    fx_error error;
    fx_status status = build_hull(&hull, &error);
    if (status == FX_OK) shell.triangles = fx_mesh_triangles(hull);
    if (status == FX_OK) status = fx_bvh_create(&shell, &solid, &error);
    if (status == FX_OK) status = fx_sea_create(&desc, &sea, &error);
    if (status == FX_OK) froth.domain = fx_grid_inspect(fx_sea_field(sea, "surface"))->domain;
    if (status == FX_OK) status = fx_foam_create(&froth, &foam, &error);
    if (status == FX_OK) status = sail(sea, foam, hull, solid, argc > 1 ? argv[1] : ".", &error);
    fx_foam_destroy(foam);
    fx_sea_destroy(sea);
    fx_bvh_destroy(solid);
    fx_mesh_destroy(hull);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
