#include "element_wraps.h"

#include "hash.h"
#include "liquid_element.h"
#include "pool.h"
#include <string.h>

typedef struct wraps_export {
    liquid_export base;
    bool bodies;   /* or else wheels */
    uint32_t form; /* FX_FORM_ bits */
    int resolution;
    fx_wraps *wraps; /* from the first frame that is written until it stops */
    fx_mesh **parts; /* one a wheel or a body, while a frame is written */
    size_t part_count;
} wraps_export;

static uint64_t wraps_hash(const element *element, uint64_t hash, int frame) {
    const wraps_export *self = (const wraps_export *)element;
    hash = hash_word(hash_word(liquid_export_hash(element, hash, frame), self->bodies), self->form);
    return self->form & FX_WRAP_SHRUNK ? hash_number(hash, self->resolution) : hash;
}

static void wraps_stop(element *element) {
    wraps_export *self = (wraps_export *)element;
    fx_wraps_destroy(self->wraps);
    self->wraps = NULL;
}

static fx_status make_wraps(wraps_export *self, fx_error *error) {
    const world *world = self->base.head.world;
    fx_wraps_desc desc = fx_wraps_defaults();
    desc.source = &world->traffic_source;
    desc.resolution = self->resolution;
    desc.host = world->host;
    return fx_wraps_create(&desc, world->traffic, &self->wraps, error);
}

static fx_status make_parts(wraps_export *self, fx_error *error) {
    const double time = world_time(self->base.head.world, self->base.frame);
    fx_status status = self->wraps ? FX_OK : make_wraps(self, error);
    for (size_t i = 0; i < self->part_count && status == FX_OK; i++) {
        status = self->bodies ? fx_wraps_body(self->wraps, i, self->form, time, &self->parts[i], error)
                              : fx_wraps_wheel(self->wraps, i, self->form, time, &self->parts[i], error);
    }
    return status;
}

static void copy_parts(const wraps_export *self, const char *label, fx_mesh *whole) {
    const fx_column *velocities = fx_points_find(whole->vertices, "velocity"),
                    *numbers = fx_points_find(whole->vertices, label);
    uint32_t *indices = whole->indices, vertex = 0;
    for (size_t i = 0; i < self->part_count; i++) {
        const fx_mesh *part = self->parts[i];
        const fx_column *own = fx_points_find(part->vertices, "velocity");
        for (size_t corner = 0; corner < 3 * part->triangle_count; corner++)
            *indices++ = vertex + part->indices[corner];
        for (size_t v = 0; v < part->vertex_count; v++, vertex++) {
            whole->positions[vertex] = part->positions[v];
            memcpy(fx_column_at(velocities, vertex, 0), fx_column_at(own, v, 0), sizeof(fx_vec3));
            *(int32_t *)fx_column_at(numbers, vertex, 0) = (int32_t)i + 1;
        }
    }
}

static fx_status join_parts(const wraps_export *self, fx_mesh **whole, fx_error *error) {
    const fx_column velocity = fx_column_of("velocity", FX_FLOAT32, 3),
                    number = fx_column_of(self->bodies ? "vehicle" : "wheel", FX_INT32, 1);
    fx_mesh_desc desc = fx_mesh_defaults();
    for (size_t i = 0; i < self->part_count; i++) {
        desc.vertex_count += self->parts[i]->vertex_count;
        desc.triangle_count += self->parts[i]->triangle_count;
    }
    fx_status status = fx_mesh_create(&desc, whole, error);
    if (status == FX_OK) status = fx_points_add((*whole)->vertices, &velocity, error);
    if (status == FX_OK) status = fx_points_add((*whole)->vertices, &number, error);
    if (status == FX_OK) copy_parts(self, number.name, *whole);
    return status;
}

static fx_status wraps_write(element *element, const char *path, double *figures, fx_error *error) {
    wraps_export *self = (wraps_export *)element;
    fx_mesh *whole = NULL;
    fx_status status = make_parts(self, error);
    if (status == FX_OK) status = join_parts(self, &whole, error);
    if (status == FX_OK) status = liquid_export_mesh(element, path, whole, figures, error);
    fx_mesh_destroy(whole);
    for (size_t i = 0; i < self->part_count; i++) {
        fx_mesh_destroy(self->parts[i]);
        self->parts[i] = NULL;
    }
    return status;
}

#define WRAPS_EXPORT(name, suffix, form)                                                                     \
    {                                                                                                        \
        .task = (name), .extension = (suffix), .prim = (form), .hash = wraps_hash,                           \
        .step = liquid_export_step, .write = wraps_write, .stop = wraps_stop, .destroy = wraps_stop          \
    }

static const element_kind usd_kind = WRAPS_EXPORT("usd", "usda", PRIM_MESH),
                          ply_kind = WRAPS_EXPORT("ply", "ply", PRIM_NONE);

static fx_status add_export(wraps_export wanted, const element_kind *kind, element_list *list,
                            fx_error *error) {
    const world *world = wanted.base.head.world;
    const char *subject = wanted.base.head.element.subject;
    if (!world->traffic)
        return io_fail(error, FX_INVALID, "%s: it has no vehicles to write %s from", world->shot->path,
                       subject);
    if (list->count == list->room) {
        return io_fail(error, FX_TOO_LARGE,
                       "%s: with %s it has more than %d elements; write fewer meshes or formats",
                       world->shot->path, subject, ELEMENT_LIMIT);
    }
    wraps_export *self = pool_array(1, sizeof *self);
    *self = wanted;
    self->part_count = self->bodies ? world->info->vehicle_count : world->info->wheel_count;
    self->parts = pool_array(self->part_count, sizeof(fx_mesh *));
    self->base.head.cell_size = world->subject_size / (float)self->resolution;
    element *element = list->items[list->count++] = &self->base.head.element;
    element->kind = kind;
    element->name = pool_text("%s_%s", subject, kind->task);
    element->stem = subject;
    element->usd_look.material = (io_material){{0.18f, 0.18f, 0.18f}, 0.6f, 0};
    element->is_proxy = true;
    return FX_OK;
}

fx_status wraps_elements(const world *world, const wraps_choice *choice, element_list *list,
                         fx_error *error) {
    const uint32_t shape = choice->deforming ? (uint32_t)FX_WRAP_DEFORMING : 0,
                   turning = choice->spin ? (uint32_t)FX_WRAP_SPINNING : 0;
    const struct {
        const char *subject;
        uint32_t form;
        bool chosen, bodies;
    } meshes[] = {{"wheels", shape | turning, choice->wheels, false},
                  {"wheel_wraps", shape | turning | FX_WRAP_SHRUNK, choice->wheel_wraps, false},
                  {"body_wraps", shape | FX_WRAP_SHRUNK, choice->body_wraps, true}};
    fx_status status = FX_OK;
    for (size_t i = 0; i < COUNT_OF(meshes) && status == FX_OK; i++) {
        const wraps_export wanted = {.base.head = {.element.subject = meshes[i].subject, .world = world},
                                     .bodies = meshes[i].bodies,
                                     .form = meshes[i].form,
                                     .resolution = choice->resolution};
        if (meshes[i].chosen && choice->usd) status = add_export(wanted, &usd_kind, list, error);
        if (meshes[i].chosen && choice->ply && status == FX_OK)
            status = add_export(wanted, &ply_kind, list, error);
    }
    return status;
}
