/* What elements of many kinds do alike with a cache: measuring it, and writing or drawing it as instances. */
#include "element.h"

void element_measure(const world *world, const fx_points *points, double *figures) {
    const fx_column *positions = fx_points_find(points, "position");
    if (fx_points_count(points) == 0) return;
    fx_bounds box = fx_bounds_empty();
    for (size_t p = 0; p < fx_points_count(points); p++)
        box = fx_bounds_add(box, *(const fx_vec3 *)fx_column_at(positions, p, 0));
    element_measure_box(world, box, figures);
}

void element_measure_box(const world *world, fx_bounds box, double *figures) {
    const fx_affine to_input = assets_local_to_input(&world->assets);
    const fx_dvec3 a = fx_affine_point(&to_input, fx_d3_from(box.lo)),
                   b = fx_affine_point(&to_input, fx_d3_from(box.hi));
    const double extent[] = {fmin(a.x, b.x), fmin(a.y, b.y), fmin(a.z, b.z),
                             fmax(a.x, b.x), fmax(a.y, b.y), fmax(a.z, b.z)};
    for (size_t i = 0; i < COUNT_OF(extent); i++) figures[FIGURE_EXTENT + i] = extent[i];
}

static void measure_array(const world *world, const fx_vec3 *positions, size_t count, double *figures) {
    fx_bounds box = fx_bounds_empty();
    for (size_t i = 0; i < count; i++) box = fx_bounds_add(box, positions[i]);
    if (count) element_measure_box(world, box, figures);
}

void *element_column(const fx_points *points, const char *name) {
    const fx_column *column = fx_points_find(points, name);
    return column ? column->data : NULL;
}

io_usd_instances element_instances(const fx_points *points, const char *prototype) {
    return (io_usd_instances){.count = fx_points_count(points),
                              .positions = element_column(points, "position"),
                              .ids = element_column(points, "id"),
                              .orientations = element_column(points, "orientation"),
                              .scales = element_column(points, "scale"),
                              .prototype_indices = element_column(points, prototype),
                              .velocities = element_column(points, "velocity"),
                              .angular_velocities = element_column(points, "angular_velocity")};
}

fx_status element_write_instances(const world *world, int frame, const io_usd_instances *instances,
                                  const char *path, double *figures, fx_error *error) {
    const io_usd_settings settings = element_usd_settings(world, 1);
    const fx_affine to_input = assets_local_to_input(&world->assets);
    measure_array(world, instances->positions, instances->count, figures);
    return io_write_usd_instancer(path, &settings, frame, instances, &to_input, error);
}

fx_status element_write_mesh(const world *world, int frame, const model *painted, const char *path,
                             double *figures, fx_error *error) {
    const io_usd_settings settings = element_usd_settings(world, 1);
    const fx_affine to_input = assets_local_to_input(&world->assets);
    measure_array(world, painted->mesh->positions, painted->mesh->vertex_count, figures);
    return io_write_usd_painted_mesh(path, &settings, frame, painted->mesh, painted->materials,
                                     painted->material_count, &to_input, error);
}

preview_instances element_show_instances(const io_usd_instances *instances, const preview_mesh *prototypes,
                                         size_t count) {
    preview_instances shown = preview_instances_of(prototypes, count);
    shown.count = instances->count;
    shown.positions = instances->positions;
    shown.orientations = instances->orientations;
    shown.scales = instances->scales;
    shown.prototype_indices = instances->prototype_indices;
    return shown;
}
