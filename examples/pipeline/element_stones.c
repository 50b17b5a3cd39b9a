/* Stones: fx_rbd.h's debris from the tyres, and the USD point instancer that is made from that. */
#include "../../fx_rbd.h"
#include "beach_element.h"
#include "pack.h"
#include "pool.h"
#include <string.h>

#define USUAL_SIZE 0.12   /* wheel radii */
#define USUAL_NUMBER 12.0 /* for each square wheel radius of tread that slides */
#define ROLLING_DRAG 3    /* 1/s: sand stops a stone that hard ground would let roll */
#define PASS (1.0f / 120) /* s */

typedef struct thrown_stones {
    beach_element beach;
    fx_debris debris;
    fx_mesh *shapes[FX_DEBRIS_SHAPES];
    preview_mesh shown[FX_DEBRIS_SHAPES];
    io_material materials[FX_DEBRIS_SHAPES];
    fx_rbd *rbd; /* once it has started */
} thrown_stones;

/* In the order of stones_step. */
static const figure stone_figures[] = {
    {.key = "stones", .title = "Stones", .unit = ""},
    {.key = "awake", .title = "Stones awake", .unit = ""},
    {.key = "max_speed", .title = "Fastest stone", .unit = "m/s"},
    {.key = "born"},
    {.key = "removed"},
};

/* ==== Steps =========================================================================================== */

static void stones_stop(element *element) {
    thrown_stones *self = (thrown_stones *)element;
    fx_rbd_destroy(self->rbd);
    self->rbd = NULL;
}

static fx_status stones_start(element *element, const fx_stream *saved, fx_error *error) {
    thrown_stones *self = (thrown_stones *)element;
    const world *world = self->beach.head.world;
    const fx_host *host = element->cluster ? &element->cluster->host : &world->host;
    stones_stop(element);
    fx_status status = beach_find_ground(&self->beach, error);
    if (status != FX_OK) return status;
    self->debris.first_form = 1; /* the world has no others */
    if (saved) return fx_rbd_load(saved, host, &self->rbd, error);
    fx_rbd_desc desc = fx_rbd_defaults();
    desc.origin = world->assets.origin;
    desc.max_step = PASS;
    desc.host = *host;
    if (element->cluster) desc.first_id = element->cluster->facts->first_id;
    status = fx_rbd_create(&desc, &self->rbd, error);
    return status == FX_OK ? fx_debris_add_forms(self->rbd, &self->debris.first_form, error) : status;
}

static fx_status stones_step(element *element, int frame, double *figures, fx_error *error) {
    thrown_stones *self = (thrown_stones *)element;
    const world *world = self->beach.head.world;
    const float dt = (float)world_time(world, 1);
    fx_scene scene;
    fx_rbd_report report;
    fx_debris_report thrown;
    fx_status status = beach_scene(&self->beach, frame, &self->beach.ground, &scene, error);
    if (status == FX_OK) status = fx_rbd_step(self->rbd, &scene, dt, &report, error);
    if (status == FX_OK)
        status = fx_debris_throw(&self->debris, self->rbd, &scene, world_time(world, frame - 1), dt, &thrown,
                                 error);
    if (status != FX_OK) return status;
    const double values[COUNT_OF(stone_figures)] = {(double)(report.bodies + thrown.born - thrown.removed),
                                                    (double)report.awake, report.max_speed,
                                                    (double)thrown.born, (double)thrown.removed};
    memcpy(figures + FIGURE_OWN, values, sizeof values);
    return FX_OK;
}

/* A pack has no scale or form, so they go in as "radius" and "kind". */
static fx_status stones_write(element *element, const char *path, double *figures, fx_error *error) {
    static const char *const names[][2] = {{"position", "position"},
                                           {"velocity", "velocity"},
                                           {"orientation", "orientation"},
                                           {"angular_velocity", "angular_velocity"},
                                           {"id", "id"},
                                           {"scale", "radius"},
                                           {"form", "kind"}};
    const thrown_stones *self = (const thrown_stones *)element;
    const fx_points *bodies = fx_rbd_bodies(self->rbd);
    fx_points *stones = NULL;
    fx_status status = fx_points_create(fx_points_count(bodies), NULL, &stones, error);
    for (size_t c = 0; c < COUNT_OF(names) && status == FX_OK; c++) {
        fx_column column = *fx_points_find(bodies, names[c][0]);
        snprintf(column.name, sizeof column.name, "%s", names[c][1]);
        status = fx_points_add(stones, &column, error);
    }
    if (status == FX_OK) {
        element_measure(self->beach.head.world, stones, figures);
        status = pack_write_points(path, stones, self->debris.size, error);
    }
    fx_points_destroy(stones);
    return status;
}

/* Destroy *stones even after a failure. */
static fx_status read_stones(const thrown_stones *self, const char *path, fx_points **stones,
                             io_usd_instances *instances, fx_error *error) {
    const fx_column scale = fx_column_of("scale", FX_FLOAT32, 3);
    fx_status status = pack_read_points(path, stones, error);
    if (status == FX_OK) status = fx_points_add(*stones, &scale, error);
    if (status != FX_OK) return status;
    if (fx_points_column_count(*stones) != 8 || !fx_points_find(*stones, "kind"))
        return io_fail(error, FX_DAMAGED, "%s: it does not hold stones", path);
    const float *sizes = element_column(*stones, "radius");
    fx_vec3 *scales = element_column(*stones, "scale");
    uint32_t *shapes = element_column(*stones, "kind");
    for (size_t i = 0; i < fx_points_count(*stones); i++) {
        scales[i] = fx_v3(sizes[i], sizes[i], sizes[i]);
        shapes[i] = (shapes[i] - 1) % FX_DEBRIS_SHAPES;
    }
    *instances = element_instances(*stones, "kind");
    instances->prototypes = (const fx_mesh *const *)self->shapes;
    instances->prototype_count = FX_DEBRIS_SHAPES;
    return FX_OK;
}

static fx_status stones_look(const element *element, const char *path, element_look *look, fx_error *error) {
    const thrown_stones *self = (const thrown_stones *)element;
    io_usd_instances read;
    fx_status status = read_stones(self, path, &look->points, &read, error);
    if (status != FX_OK) return status;
    look->instances = element_show_instances(&read, self->shown, read.prototype_count);
    return FX_OK;
}

static fx_status stones_save(const element *element, const fx_stream *stream, fx_error *error) {
    return fx_rbd_save(((const thrown_stones *)element)->rbd, stream, error);
}

static void stones_destroy(element *element) {
    thrown_stones *self = (thrown_stones *)element;
    stones_stop(element);
    for (size_t s = 0; s < FX_DEBRIS_SHAPES && !element->cluster; s++) fx_mesh_destroy(self->shapes[s]);
    beach_free(&self->beach);
}

static const element_kind stones_kind = {
    .task = "simulate",
    .extension = "pack",
    .figures = stone_figures,
    .figure_count = COUNT_OF(stone_figures),
    .prim = PRIM_NONE,
    .hash = beach_hash,
    .step = stones_step,
    .write = stones_write,
    .look = stones_look,
    .start = stones_start,
    .save = stones_save,
    .stop = stones_stop,
    .destroy = stones_destroy,
};

/* ==== Clusters ======================================================================================== */

static fx_status add_clusters(thrown_stones *whole, element_list *list, fx_error *error) {
    const fx_column columns[] = {
        fx_column_of("position", FX_FLOAT32, 3),    fx_column_of("velocity", FX_FLOAT32, 3),
        fx_column_of("orientation", FX_FLOAT32, 4), fx_column_of("angular_velocity", FX_FLOAT32, 3),
        fx_column_of("id", FX_UINT64, 1),           fx_column_of("radius", FX_FLOAT32, 1),
        fx_column_of("kind", FX_INT32, 1)};
    fx_status status = beach_divide(&whole->beach, columns, COUNT_OF(columns), list, error);
    for (size_t i = 0; i < list->layout->count && status == FX_OK; i++) {
        cluster *cluster = &list->layout->items[i];
        beach_element *part;
        status = beach_add_part(&whole->beach, sizeof *whole, cluster, list, &part, error);
        if (part) ((thrown_stones *)part)->debris.seed = part_seed(list->layout, cluster);
    }
    return status;
}

/* ==== The instancer =================================================================================== */

static fx_status instancer_write(element *element, const char *path, double *figures, fx_error *error) {
    const liquid_export *self = (const liquid_export *)element;
    const world *world = self->head.world;

    fx_points *stones;
    io_usd_instances instances;
    fx_status status = read_stones((const thrown_stones *)element->source,
                                   liquid_source_file(element, self->frame), &stones, &instances, error);
    if (status == FX_OK)
        status = element_write_instances(world, self->frame, &instances, path, figures, error);
    fx_points_destroy(stones);
    return status;
}

static const element_kind instancer_kind = LIQUID_EXPORT("usd", "usda", PRIM_INSTANCER, instancer_write);

/* ==== Fitting them to the shot ======================================================================== */

static fx_status paint_shape(fx_mesh *shape, fx_vec3 colour, fx_error *error) {
    const fx_column column = fx_column_of("colour", FX_FLOAT32, 3);
    const fx_status status = fx_points_add(shape->vertices, &column, error);
    for (size_t v = 0; status == FX_OK && v < shape->vertex_count; v++)
        ((fx_vec3 *)element_column(shape->vertices, "colour"))[v] = colour;
    return status;
}

static fx_status make_shapes(thrown_stones *self, fx_error *error) {
    fx_status status = FX_OK;
    for (uint32_t s = 0; s < FX_DEBRIS_SHAPES && status == FX_OK; s++) {
        status = fx_debris_mesh(s, NULL, &self->shapes[s], error);
        self->materials[s] =
            (io_material){fx_v3_scale(fx_v3(0.1f, 0.09f, 0.08f), 0.5f + 0.25f * (float)s), 0.8f, 0};
        self->shown[s] = preview_mesh_of(self->shapes[s]);
        self->shown[s].materials = &self->materials[s];
        self->shown[s].material_count = 1;
        if (status == FX_OK) status = paint_shape(self->shapes[s], self->materials[s].colour, error);
    }
    return status;
}

fx_status stone_elements(world *world, const camera *camera, element_list *list, fx_error *error) {
    const shot_stones *keys = world->shot->stones;
    const double radius = beach_wheel_radius(world);
    const char *reason = pool_text("a wheel's radius is %.3g m", radius);
    thrown_stones *self = pool_array(1, sizeof *self);
    self->debris = fx_debris_defaults();
    self->debris.size = (float)world_fit(world, "stones.size", keys->size, USUAL_SIZE * radius, reason);
    self->debris.size_range = (float)keys->size_range;
    self->debris.scatter = (float)keys->thrown.scatter;
    self->debris.spin = (float)keys->spin;
    self->debris.bounds.lo.y = world->floor - world->subject_size;
    self->debris.seed = (uint32_t)world->shot->settings->seed;
    self->debris.body.angular_damping = ROLLING_DRAG;
    self->debris.body.friction = (float)keys->friction;
    self->debris.body.restitution = (float)keys->restitution;
    fx_status status = beach_load(&self->beach, &stones_kind, "stones", world, camera, &keys->thrown,
                                  self->debris.size, error);
    self->beach.slipping = (float)world_fit(world, "stones.slipping", keys->thrown.slipping,
                                            USUAL_NUMBER / (radius * radius), reason);
    self->beach.sampling.ground_friction = (float)keys->friction;
    if (status == FX_OK) status = make_shapes(self, error);
    if (status == FX_OK && list->layout) status = add_clusters(self, list, error);
    elements_add(list, &self->beach.head.element);
    elements_add(list, liquid_dress(liquid_export_of(&instancer_kind, &self->beach.head.element, 0, "stones"),
                                    IO_USD_PAINTED, self->materials[0]));
    return status;
}
