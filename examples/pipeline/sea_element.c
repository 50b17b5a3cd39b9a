#include "sea_element.h"

#include "hash.h"
#include "model.h"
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

/* The model gives its faces and their materials. Its normals would hold only as it begins. */
static fx_status hull_write(element *element, const char *path, double *figures, fx_error *error) {
    const liquid_export *self = (const liquid_export *)element;
    const world *world = self->head.world;
    const pick *meshes = &world->hull->meshes;

    const fx_affine to_local = assets_file_to_local(&world->assets, meshes->asset);
    model hull;
    fx_status status = model_of_pick(meshes, &to_local, &hull, error);
    if (status == FX_OK) status = pick_pose(&world->assets, meshes, self->frame, hull.mesh->positions, error);
    if (status == FX_OK) status = drive_hull(world, self->frame, hull.mesh, error);
    if (status == FX_OK) {
        fx_mesh bare = *hull.mesh;
        bare.normals = NULL;
        status = element_write_mesh(world, self->frame, &(model){&bare, hull.materials, hull.material_count},
                                    path, figures, error);
    }
    fx_mesh_destroy(hull.mesh);
    return status;
}

/* A UsdPreviewSurface cannot mix two colours, so the foam is painted on. */
static fx_status paint_foam(fx_mesh *mesh, fx_vec3 water, fx_error *error) {
    const fx_column column = fx_column_of("colour", FX_FLOAT32, 3);
    const fx_status status = fx_points_add(mesh->vertices, &column, error);
    if (status != FX_OK) return status;
    const float *foam = fx_points_find(mesh->vertices, "foam")->data;
    fx_vec3 *colours = fx_points_find(mesh->vertices, "colour")->data;
    for (size_t v = 0; v < mesh->vertex_count; v++)
        colours[v] = fx_v3_lerp(water, fx_v3(0.85f, 0.87f, 0.9f), foam[v]);
    return FX_OK;
}

static fx_status water_write(element *element, const char *path, double *figures, fx_error *error) {
    fx_mesh *mesh;
    fx_status status = pack_read_mesh(liquid_source_file(element, ((const liquid_export *)element)->frame),
                                      SEA_SURFACE, &mesh, error);
    if (status == FX_OK) status = paint_foam(mesh, element->usd_look.material.colour, error);
    if (status == FX_OK) status = liquid_export_mesh(element, path, mesh, figures, error);
    fx_mesh_destroy(mesh);
    return status;
}

static uint64_t water_hash(const element *element, uint64_t hash, int frame) {
    return hash_vector(liquid_export_hash(element, hash, frame),
                       fx_d3_from(element->usd_look.material.colour));
}

static const element_kind water_kind = {.task = "usd",
                                        .extension = "usda",
                                        .prim = PRIM_MESH,
                                        .is_product = true,
                                        .hash = water_hash,
                                        .step = liquid_export_step,
                                        .write = water_write};
static const element_kind height_kind = LIQUID_EXPORT("height", "exr", PRIM_NONE, texture_write),
                          foam_kind = LIQUID_EXPORT("foam", "exr", PRIM_NONE, texture_write),
                          hull_kind = LIQUID_EXPORT("hull", "usda", PRIM_MESH, hull_write);

fx_status sea_elements(world *world, const camera *camera, element_list *list, fx_error *error) {
    const shot_output *output = world->shot->output;
    const io_material paint = {{0.5f, 0.5f, 0.5f}, 0.35f, 0};
    fx_status status = element_sea(world, camera, &list->items[list->count++], error);
    const element *sea = list->items[0];
    if (output->ply) {
        list->items[list->count++] = element_ply(sea);
        list->items[list->count++] = element_spray_ply(sea, SEA_SPRAY);
    }
    if (output->usd) {
        list->items[list->count++] =
            liquid_dress(liquid_export_of(&water_kind, sea, SEA_SURFACE, sea->subject), IO_USD_WATER,
                         liquid_material(world));
        list->items[list->count++] = element_spray_usd(sea, SEA_SPRAY);
        if (world->hull->driven)
            list->items[list->count++] =
                liquid_dress(liquid_export_of(&hull_kind, sea, 0, "hull"), IO_USD_PAINTED, paint);
    }
    list->items[list->count++] = liquid_export_of(&height_kind, sea, SEA_HEIGHT, NULL);
    list->items[list->count++] = liquid_export_of(&foam_kind, sea, SEA_FOAM, NULL);
    return status;
}
