#include "sea_element.h"

#include "pack.h"
#include "pool.h"

static fx_status texture_write(element *element, const char *path, double *figures, fx_error *error) {
    const liquid_export *self = (const liquid_export *)element;
    (void)figures;
    return pack_extract(liquid_source_file(element, self->frame), self->part, path, error);
}

/* Its velocity is that of the step which ends at the frame, as the water's is. */
static fx_status drive_hull(const world *world, int frame, fx_mesh *mesh, fx_error *error) {
    const fx_pose from = hull_at(world->hull, frame - 1)->drive, to = hull_at(world->hull, frame)->drive;
    const fx_column column = fx_column_of("velocity", FX_FLOAT32, 3);
    fx_status status = fx_points_add(mesh->vertices, &column, error);
    if (status != FX_OK) return status;
    fx_vec3 *velocities = fx_points_find(mesh->vertices, "velocity")->data;
    status = pick_pose(&world->assets, &world->hull->meshes, frame - 1, velocities, error);
    for (size_t v = 0; v < mesh->vertex_count; v++) {
        const fx_vec3 before = fx_pose_apply(from, velocities[v]);
        mesh->positions[v] = fx_pose_apply(to, mesh->positions[v]);
        velocities[v] = fx_v3_scale(fx_v3_sub(mesh->positions[v], before), (float)world->assets.frame_rate);
    }
    return status;
}

static fx_status hull_write(element *element, const char *path, double *figures, fx_error *error) {
    const liquid_export *self = (const liquid_export *)element;
    const world *world = self->head.world;
    fx_mesh *mesh = NULL;
    fx_status status = pick_mesh(&world->assets, &world->hull->meshes, self->frame, &mesh, error);
    if (status == FX_OK) status = drive_hull(world, self->frame, mesh, error);
    if (status == FX_OK) status = liquid_export_mesh(element, path, mesh, figures, error);
    fx_mesh_destroy(mesh);
    return status;
}

static const element_kind height_kind = LIQUID_EXPORT("height", "exr", PRIM_NONE, texture_write),
                          foam_kind = LIQUID_EXPORT("foam", "exr", PRIM_NONE, texture_write),
                          hull_kind = LIQUID_EXPORT("hull", "usda", PRIM_MESH, hull_write);

fx_status sea_elements(world *world, const camera *camera, element_list *list, fx_error *error) {
    const shot_output *output = world->shot->output;
    fx_status status = element_sea(world, camera, &list->items[list->count++], error);
    const element *sea = list->items[0];
    if (output->ply) {
        list->items[list->count++] = element_ply(sea);
        list->items[list->count++] = element_spray_ply(sea, SEA_SPRAY);
    }
    if (output->usd) {
        list->items[list->count++] = element_usd(sea);
        list->items[list->count++] = element_spray_usd(sea, SEA_SPRAY);
        if (world->hull->driven) list->items[list->count++] = liquid_export_of(&hull_kind, sea, 0, "hull");
    }
    list->items[list->count++] = liquid_export_of(&height_kind, sea, SEA_HEIGHT, NULL);
    list->items[list->count++] = liquid_export_of(&foam_kind, sea, SEA_FOAM, NULL);
    return status;
}
