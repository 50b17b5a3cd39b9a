/* A splash as particles, and as a surface. The idea: slow liquid wants wide smoothing and fast liquid none, so each
gets a field of its own, and the two are joined in one mesh.

    cc -O2 examples/15_surface.c -lm && ./a.out [FOLDER]

It writes surface.png: the particles, one look for all of them, and slow and fast. Add -fopenmp for threads. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_mesh.h"
#include "preview/preview_render.h"

enum { POOL = 50000, CROWN = 7000, SPRAY = 300, COUNT = POOL + CROWN + SPRAY };

/* Any solver's particles will do. These are placed at random: a puddle, a crown with twelve points, and drops. */
static void place(uint64_t n, fx_vec3 *position, fx_vec3 *velocity) {
    const float angle = 2 * (float)FX_PI * fx_random(1, n), u = fx_random(2, n), v = fx_random(3, n);
    const float point = powf(fabsf(cosf(6 * angle)), 6);
    float out = 0.5f * sqrtf(u),
          up = v * (0.075f + 0.012f * cosf(45 * out)) * sqrtf(1 - u * u * u * u); /* m */
    if (n >= POOL) {
        up = 0.06f + (n < POOL + CROWN ? u * (0.13f + 0.09f * point) : 0.2f + 0.17f * u);
        out = 0.14f + 0.2f * up + 1.5f * up * up + (n < POOL + CROWN ? 0.016f : 0.1f) * (v - 0.5f);
    }
    *position = fx_v3(out * cosf(angle), up, out * sinf(angle));
    *velocity = fx_v3(0, n < POOL + CROWN ? 4 * up : 3, 0);
}

static fx_status draw(fx_mesh *const *meshes, const char *path, fx_error *error) {
    const io_material paint = {{0.05f, 0.25f, 0.6f}, 0.15f, 0};
    preview_mesh shown[3];
    for (int m = 0; m < 3; m++) {
        shown[m] = preview_mesh_of(meshes[m]);
        shown[m].transform.m[0][3] = 1.15 * (m - 1);
        shown[m].materials = &paint;
        shown[m].material_count = 1;
        shown[m].point_radius = 0.004f;
    }
    preview_scene picture = preview_scene_defaults();
    picture.width = 1500;
    picture.height = 440;
    picture.ground = PREVIEW_STUDIO;
    picture.camera = preview_look_at(fx_v3(0, 3, 6), fx_v3(0, 0.17f, 0), 0.52f);
    picture.meshes = shown;
    picture.mesh_count = 3;
    return preview_render_png(&picture, path, error);
}

int main(int argc, char **argv) {
    fx_mesh_desc cloud = fx_mesh_defaults(); /* a mesh with no triangles, so that it can be drawn */
    cloud.vertex_count = COUNT;
    static fx_vec3 velocities[COUNT];
    fx_column velocity = fx_column_of("velocity", FX_FLOAT32, 3);
    velocity.data = velocities;

    fx_surface_desc smooth = fx_surface_defaults(); /* the radius and the cell size are fitted */
    smooth.look.influence = 4;
    smooth.look.smoothing = 2.5f;
    fx_surface_desc split = smooth;
    split.slow_speed = 0.8f; /* m/s */
    split.fast_speed = 1.6f;

    fx_mesh *meshes[3] = {NULL, NULL, NULL};
    fx_error error;
    char path[IO_PATH_SIZE + 1];
    snprintf(path, sizeof path, "%s/surface.png", argc > 1 ? argv[1] : ".");
    fx_status status = fx_mesh_create(&cloud, &meshes[0], &error);
    for (uint64_t n = 0; n < COUNT && status == FX_OK; n++)
        place(n, &meshes[0]->positions[n], &velocities[n]);
    if (status == FX_OK) status = fx_points_add(meshes[0]->vertices, &velocity, &error);
    if (status == FX_OK) status = fx_surface_mesh(&smooth, meshes[0]->vertices, NULL, &meshes[1], &error);
    if (status == FX_OK) status = fx_surface_mesh(&split, meshes[0]->vertices, NULL, &meshes[2], &error);
    if (status == FX_OK) status = draw(meshes, path, &error);
    for (int m = 0; m < 3; m++) fx_mesh_destroy(meshes[m]);
    fprintf(status == FX_OK ? stdout : stderr, "%s\n", status == FX_OK ? path : error.text);
    return status != FX_OK;
}
