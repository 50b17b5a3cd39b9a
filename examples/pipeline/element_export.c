/* A liquid's surface or its spray as PLY or as USD, in the input's axes and units. */
#include "../io/io_ply.h"
#include "liquid_element.h"
#include "pack.h"
#include "pool.h"

/* Cells from 0 within which floats place a vertex to a thousandth of one. Further out, a PLY needs doubles. */
#define FLOAT_RANGE 8000

#define PACKED_DIGITS 7 /* a pack rounds its values to fewer, so more would print only a float's noise */

/* Takes each column that has a direction to the input's axes and units. Positions are still from the local origin,
   whose place there is returned. */
static fx_dvec3 convert(const world *world, fx_points *points) {
    static const struct {
        const char *name;
        bool is_length;
    } vectors[] = {{"position", true}, {"velocity", true}, {"rest", true}, {"normal", false}};
    const fx_affine to_input = assets_local_to_input(&world->assets);
    for (size_t v = 0; v < COUNT_OF(vectors); v++) {
        const fx_column *column = fx_points_find(points, vectors[v].name);
        const double scale = vectors[v].is_length ? 1 : world->assets.metres_per_unit;
        for (size_t p = 0; column && p < fx_points_count(points); p++) {
            fx_vec3 *value = fx_column_at(column, p, 0);
            *value = fx_v3_from(fx_d3_scale(fx_affine_vector(&to_input, fx_d3_from(*value)), scale));
        }
    }
    const fx_column *radii = fx_points_find(points, "radius");
    for (size_t p = 0; radii && p < fx_points_count(points); p++)
        *(float *)fx_column_at(radii, p, 0) /= (float)world->assets.metres_per_unit;
    return fx_affine_point(&to_input, fx_d3(0, 0, 0));
}

static fx_status write_ply(const liquid_element *head, const char *path, fx_mesh *mesh, fx_dvec3 origin,
                           fx_error *error) {
    const double cell = head->cell_size / head->world->assets.metres_per_unit;
    if (fx_v3_length(fx_v3_from(origin)) > FLOAT_RANGE * cell)
        return io_write_ply_at(path, mesh, origin, error);
    for (size_t v = 0; v < mesh->vertex_count; v++)
        mesh->positions[v] = fx_v3_from(fx_d3_add(fx_d3_from(mesh->positions[v]), origin));
    return io_write_ply(path, mesh, error);
}

fx_status liquid_export_mesh(const element *element, const char *path, fx_mesh *mesh, double *figures,
                             fx_error *error) {
    const liquid_export *self = (const liquid_export *)element;
    const world *world = self->head.world;
    element_measure(world, mesh->vertices, figures);
    const fx_dvec3 origin = convert(world, mesh->vertices);
    const fx_affine shift = fx_affine_from(origin, fx_quat_identity(), fx_d3(1, 1, 1));
    io_usd_settings settings = element_usd_settings(world, 1);
    if (element->source) settings.digits = PACKED_DIGITS;
    switch (element->kind->prim) {
    case PRIM_MESH: return io_write_usd_mesh(path, &settings, self->frame, mesh, &shift, error);
    case PRIM_POINTS: return io_write_usd_points(path, &settings, self->frame, mesh, &shift, error);
    default: return write_ply(&self->head, path, mesh, origin, error);
    }
}

static fx_status export_write(element *element, const char *path, double *figures, fx_error *error) {
    const liquid_export *self = (const liquid_export *)element;
    fx_mesh *mesh;
    fx_status status = pack_read_mesh(liquid_source_file(element, self->frame), self->part, &mesh, error);
    if (status == FX_OK) status = liquid_export_mesh(element, path, mesh, figures, error);
    fx_mesh_destroy(mesh);
    return status;
}

static const element_kind ply_kind = LIQUID_EXPORT("ply", "ply", PRIM_NONE, export_write),
                          usd_kind = LIQUID_EXPORT("usd", "usda", PRIM_MESH, export_write),
                          spray_ply_kind = LIQUID_EXPORT("spray_ply", "ply", PRIM_NONE, export_write),
                          spray_usd_kind = LIQUID_EXPORT("spray_usd", "usda", PRIM_POINTS, export_write);

element *element_ply(const element *mesh) {
    return liquid_export_of(&ply_kind, mesh, 0, mesh->subject);
}

element *element_usd(const element *mesh) {
    const io_material material = liquid_material(((const liquid_element *)mesh)->world);
    return liquid_dress(liquid_export_of(&usd_kind, mesh, 0, mesh->subject), IO_USD_PLAIN, material);
}

element *element_spray_ply(const element *source, size_t part) {
    return liquid_export_of(&spray_ply_kind, source, part, pool_text("%s_spray", source->subject));
}

element *element_spray_usd(const element *source, size_t part) {
    const io_material white = {{0.85f, 0.87f, 0.9f}, 0.5f, 0};
    return liquid_dress(
        liquid_export_of(&spray_usd_kind, source, part, pool_text("%s_spray", source->subject)), IO_USD_PLAIN,
        white);
}
