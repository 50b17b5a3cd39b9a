/* A whirlpool that carries a texture. The idea: a surface is made anew each frame, so whatever must stay with the
liquid rides on the particles, and is tagged onto the vertices.

    cc -O2 examples/17_texture.c -lm && ./a.out [FOLDER]

It writes texture.0000.png, texture.0012.png ... On the left, a chequer by rest coordinates winds up without end. In
the middle, it is projected again at each key frame, and cross-faded. On the right is the density of foam. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_mesh.h"
#include "preview/preview_render.h"

#include <stdlib.h>

enum { LIQUID = 60000, FOAM = 3000, KEY_GAP = 18, SHADES = 16 };

#define TRY(call)                                                                                            \
    if ((call) != FX_OK) return false

/* Everything turns about the middle, and faster near it. Foam starts as a line across the top. */
static fx_vec3 whirl(bool foam, uint64_t id, int frame) {
    const float u = fx_random(1, id), v = fx_random(2, id), out = 0.5f * sqrtf(u);
    const float start = (float)FX_PI * (foam ? roundf(v) + 0.02f * fx_random(4, id) / out : 2 * v),
                angle = start + 0.09f * (float)frame / (1 + 40 * out * out),
                top = 0.11f - 0.07f / (1 + 80 * out * out);
    return fx_v3(out * cosf(angle), foam ? top : top - 0.04f * fx_random(3, id), out * sinf(angle));
}

typedef struct pool {
    fx_points *liquid, *foam, *keys[2];
    fx_mesh *mesh;
    fx_error error;
} pool;

static void *data_of(const fx_points *points, const char *name) {
    return fx_points_find(points, name)->data;
}

static void move_to(pool *pool, int frame) {
    fx_vec3 *liquid = data_of(pool->liquid, "position"), *foam = data_of(pool->foam, "position");
    for (uint64_t n = 0; n < LIQUID; n++) liquid[n] = whirl(false, n, frame);
    for (uint64_t n = 0; n < FOAM; n++) foam[n] = whirl(true, n, frame);
}

static bool fill(pool *pool) {
    fx_column columns[3] = {fx_column_of("position", FX_FLOAT32, 3), fx_column_of("rest", FX_FLOAT32, 3),
                            fx_column_of("id", FX_UINT64, 1)};
    columns[1].mixing = FX_MIX_LINEAR;
    TRY(fx_points_create(LIQUID, NULL, &pool->liquid, &pool->error));
    TRY(fx_points_create(FOAM, NULL, &pool->foam, &pool->error));
    TRY(fx_points_add(pool->foam, &columns[0], &pool->error));
    for (int c = 0; c < 3; c++) TRY(fx_points_add(pool->liquid, &columns[c], &pool->error));
    for (uint64_t n = 0; n < LIQUID; n++) {
        ((fx_vec3 *)data_of(pool->liquid, "rest"))[n] = whirl(false, n, 0);
        ((uint64_t *)data_of(pool->liquid, "id"))[n] = n;
    }
    return true;
}

static bool mesh_and_tag(pool *pool, int frame) {
    const fx_projector projector = fx_projector_defaults();
    for (int k = 0; k < 2; k++) {
        move_to(pool, (frame / KEY_GAP + k) * KEY_GAP);
        fx_points_destroy(pool->keys[k]);
        TRY(fx_projector_key(&projector, pool->liquid, &pool->keys[k], &pool->error));
    }
    move_to(pool, frame);
    fx_surface_desc surface = fx_surface_defaults();
    surface.look.smoothing = 3;
    const fx_tag_desc tags = fx_tag_defaults();
    fx_mesh_destroy(pool->mesh);
    TRY(fx_surface_mesh(&surface, pool->liquid, NULL, &pool->mesh, &pool->error)); /* this tags "rest" */
    TRY(fx_tag_texture(&tags, pool->liquid, pool->keys[0], pool->keys[1], (float)(frame % KEY_GAP) / KEY_GAP,
                       pool->mesh->vertices, &pool->error));
    fx_tag_desc froth = tags;
    froth.reach = 0.03f;
    return fx_tag_density(&froth, pool->foam, "foam", pool->mesh->vertices, &pool->error) == FX_OK;
}

static float chequer(float u, float v) {
    return fx_clampf(0.5f + 3 * sinf(25 * u) * sinf(25 * v), 0, 1);
}

/* What a renderer's shader would do, from 0 to 1. */
static float shade(const fx_points *vertices, int panel, size_t v) {
    const fx_vec3 rest = ((fx_vec3 *)data_of(vertices, "rest"))[v];
    const float *uv = (float *)data_of(vertices, "uv") + 2 * v,
                *next = (float *)data_of(vertices, "uv_next") + 2 * v,
                *weights = (float *)data_of(vertices, "uv_weights") + 2 * v;
    if (panel == 0) return chequer(rest.x, -rest.z);
    if (panel == 1) return weights[0] * chequer(uv[0], uv[1]) + weights[1] * chequer(next[0], next[1]);
    return ((float *)data_of(vertices, "foam"))[v] / 1e6f;
}

/* The preview has no textures, so each triangle takes one of a few materials. */
static bool draw(pool *pool, const char *path) {
    const size_t triangles = pool->mesh->triangle_count;
    uint32_t *groups = malloc(3 * triangles * sizeof *groups);
    io_material paints[SHADES + 1];
    for (int n = 0; n <= SHADES; n++)
        paints[n] = (io_material){
            fx_v3_lerp(fx_v3(0.02f, 0.15f, 0.4f), fx_v3(0.8f, 0.8f, 0.8f), (float)n / SHADES), 0.25f, 0};
    fx_mesh painted[3];
    preview_mesh shown[3];
    for (int panel = 0; panel < 3; panel++) {
        painted[panel] = *pool->mesh;
        painted[panel].groups = groups ? groups + (size_t)panel * triangles : NULL;
        for (size_t t = 0; t < triangles && groups; t++) {
            const float value = shade(pool->mesh->vertices, panel, pool->mesh->indices[3 * t]);
            painted[panel].groups[t] = (uint32_t)(SHADES * fx_clampf(value, 0, 1));
        }
        shown[panel] = preview_mesh_of(&painted[panel]);
        shown[panel].transform.m[0][3] = 1.1 * (panel - 1);
        shown[panel].materials = paints;
        shown[panel].material_count = SHADES + 1;
    }
    preview_scene picture = preview_scene_defaults();
    picture.width = 1200;
    picture.height = 380;
    picture.ground = PREVIEW_STUDIO;
    picture.camera = preview_look_at(fx_v3(0, 5.5f, 4), fx_v3(0, 0.08f, 0), 0.49f);
    picture.meshes = shown;
    picture.mesh_count = 3;
    const fx_status status = preview_render_png(&picture, path, &pool->error);
    free(groups);
    return status == FX_OK;
}

int main(int argc, char **argv) {
    pool pool = {0};
    bool fine = fill(&pool);
    for (int frame = 0; frame <= 72 && fine; frame += 12) {
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/texture.%04d.png", argc > 1 ? argv[1] : ".", frame);
        fine = mesh_and_tag(&pool, frame) && draw(&pool, path);
        fprintf(fine ? stdout : stderr, "%s\n", fine ? path : pool.error.text);
    }
    fx_points *sets[] = {pool.liquid, pool.foam, pool.keys[0], pool.keys[1]};
    for (int n = 0; n < 4; n++) fx_points_destroy(sets[n]);
    fx_mesh_destroy(pool.mesh);
    return !fine;
}
