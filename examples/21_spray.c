/* A wave breaks over a rock, and against a wall. The idea: a level set loses whatever is thinner than its cells; so
that loss flies on as spray, and goes back into the liquid where it lands. Foam is born where the surface is churned.

    cc -O2 examples/21_spray.c -lm && ./a.out [FOLDER]

It writes spray.0006.png, spray.0012.png ... Add -fopenmp for threads. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_flip.h"
#include "../fx_mesh.h"
#include "preview/preview_render.h"

static const float cell = 0.04f, dt = 1.0f / 24; /* m, s */
static const float rock_radius = 0.55f;          /* m */

/* The preview draws the vertices of a mesh that has no triangles. */
static fx_status mesh_of(const fx_points *particles, fx_mesh **mesh, fx_error *error) {
    const fx_column *at = fx_points_find(particles, "position");
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = fx_points_count(particles);
    const fx_status status = fx_mesh_create(&desc, mesh, error);
    for (size_t i = 0; i < desc.vertex_count && status == FX_OK; i++)
        (*mesh)->positions[i] = *(const fx_vec3 *)fx_column_at(at, i, 0);
    return status;
}

static fx_status whiten(fx_mesh *mesh, const fx_foam *foam, fx_error *error) {
    const fx_column column = fx_column_of("foam", FX_FLOAT32, 1);
    const fx_status status = fx_points_add(mesh->vertices, &column, error);
    if (status != FX_OK) return status;
    float *white = (float *)fx_points_find(mesh->vertices, "foam")->data;
    const fx_vec3 *normals = (const fx_vec3 *)fx_points_find(mesh->vertices, "normal")->data;
    /* The texture is of the top, and not of the tank's sides. */
    for (size_t v = 0; v < mesh->vertex_count; v++) {
        white[v] = fx_clampf(3 * normals[v].y, 0, 1) *
                   (1 - expf(-fx_grid_sample(fx_foam_texture(foam), 0, mesh->positions[v])));
    }
    return FX_OK;
}

static fx_status draw(fx_water *water, const fx_foam *foam, const char *path, fx_error *error) {
    const io_material deep = {{0.01f, 0.07f, 0.11f}, 0, 0}, stone = {{0.12f, 0.09f, 0.07f}, 0.4f, 0};
    fx_mesh_desc point = fx_mesh_defaults();
    point.vertex_count = 1;
    fx_mesh *meshes[4] = {NULL, NULL, NULL, NULL};
    fx_status status =
        fx_field_contour(fx_levelset_field(fx_water_liquid(water), "surface"), true, &meshes[0], error);
    if (status == FX_OK) status = whiten(meshes[0], foam, error);
    if (status == FX_OK) status = fx_mesh_create(&point, &meshes[1], error);
    if (status == FX_OK) status = mesh_of(fx_spray_particles(fx_water_spray(water)), &meshes[2], error);
    if (status == FX_OK) status = mesh_of(fx_foam_particles(foam), &meshes[3], error);
    preview_mesh shown[4];
    for (int i = 0; i < 4; i++) shown[i] = preview_mesh_of(meshes[i]);
    shown[0].finish = PREVIEW_WATER;
    shown[0].materials = &deep;
    shown[1].materials = &stone;
    shown[0].material_count = shown[1].material_count = 1;
    shown[1].point_radius = rock_radius;
    shown[2].finish = shown[3].finish = PREVIEW_SPRAY;
    shown[2].point_radius = 0.13f * cell;
    shown[3].point_radius = 0.03f * cell;
    preview_scene picture = preview_scene_defaults();
    picture.ground = PREVIEW_STUDIO;
    picture.camera = preview_look_at(fx_v3(-2.8f, 3.4f, 6.4f), fx_v3(-0.2f, 0.95f, 0), 0.82f);
    picture.meshes = shown;
    picture.mesh_count = 4;
    if (status == FX_OK) status = preview_render_png(&picture, path, error);
    for (int i = 0; i < 4; i++) fx_mesh_destroy(meshes[i]);
    return status;
}

int main(int argc, char **argv) {
    fx_water_desc desc = fx_water_defaults();
    desc.liquid.domain = fx_domain_box(fx_v3(-2.4f, 0, -0.8f), fx_v3(1.4f, 6, 0.8f), cell);
    desc.liquid.domain.walls = FX_WALL_ALL;

    fx_foam_desc froth = fx_foam_defaults();
    froth.domain = desc.liquid.domain;
    froth.rate = 120;

    fx_collider rock = fx_collider_defaults();
    fx_region pool = rock.region, wave = rock.region;
    rock.region.shape = fx_shape_sphere(rock_radius);
    pool.shape = fx_shape_box(fx_v3(3, 0.15f, 1));
    wave.shape = fx_shape_box(fx_v3(0.9f, 1.1f, 1));
    wave.motion.pose.position.x = -2.4f;
    fx_scene scene = fx_scene_defaults();
    scene.colliders = &rock;
    scene.collider_count = 1;

    fx_water *water = NULL;
    fx_foam *foam = NULL;
    fx_error error;
    fx_status status = fx_water_create(&desc, &water, &error);
    fx_levelset *liquid = status == FX_OK ? fx_water_liquid(water) : NULL;
    if (status == FX_OK) status = fx_levelset_fill(liquid, &pool, &error);
    if (status == FX_OK) status = fx_levelset_fill(liquid, &wave, &error);
    if (status == FX_OK) status = fx_foam_create(&froth, &foam, &error);
    for (int frame = 1; frame <= 36 && status == FX_OK; frame++) {
        status = fx_water_step(water, &scene, dt, NULL, &error);
        if (status == FX_OK)
            status = fx_foam_step(foam, fx_levelset_field(liquid, "surface"),
                                  fx_levelset_field(liquid, "velocity"), &scene, dt, NULL, &error);
        if (status != FX_OK || frame % 6 != 0) continue;
        char path[IO_PATH_SIZE + 1];
        snprintf(path, sizeof path, "%s/spray.%04d.png", argc > 1 ? argv[1] : ".", frame);
        status = draw(water, foam, path, &error);
        if (status == FX_OK) puts(path);
    }
    fx_foam_destroy(foam);
    fx_water_destroy(water);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
