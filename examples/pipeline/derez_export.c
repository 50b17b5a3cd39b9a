/* A derez as USD. What is intact is a mesh a frame. Loose pieces are instances, whose shapes are written only once. */
#include "derez.h"
#include "hash.h"

#include "pool.h"

/* Every piece of the levels that run. All of a level's plain cubes share one shape. */
typedef struct shapes {
    fx_mesh **meshes; /* NULL until they are needed */
    size_t count;
    uint32_t *of_piece[FX_DICE_LEVELS];
} shapes;

typedef struct derez_export {
    element element;
    derez *derez;
    shapes *shapes;
    uint64_t key;
    int frame; /* of the last step */
} derez_export;

/* ==== Shapes ========================================================================================== */

static fx_status make_shapes(const derez *derez, shapes *shapes, fx_error *error) {
    if (shapes->meshes) return FX_OK;
    size_t room = 0;
    for (int level = 0; level < derez->stages; level++)
        room += fx_points_count(derez_cubes(derez, level).points);
    shapes->meshes = pool_array(room, sizeof(fx_mesh *));
    fx_status status = FX_OK;
    for (int level = 0; level < derez->stages; level++) {
        const fx_points *points = derez_cubes(derez, level).points;
        const int32_t *whole = element_column(points, "whole");
        uint32_t *numbers = shapes->of_piece[level] = pool_array(fx_points_count(points), sizeof *numbers);
        const uint32_t *plain = NULL;
        for (size_t i = 0; i < fx_points_count(points) && status == FX_OK; i++) {
            numbers[i] = whole[i] && plain ? *plain : (uint32_t)shapes->count;
            if (whole[i] && plain) continue;
            if (whole[i]) plain = &numbers[i];
            status = fx_dice_piece(derez->dice, level, i, &shapes->meshes[shapes->count++], error);
        }
    }
    return status;
}

static void shapes_destroy(element *element) {
    const shapes *shapes = ((derez_export *)element)->shapes;
    for (size_t i = 0; i < shapes->count; i++) fx_mesh_destroy(shapes->meshes[i]);
}

static fx_status write_instances(const derez_export *self, const char *path, int frame, io_usd_instances set,
                                 double *figures, fx_error *error) {
    const world *world = self->derez->world;

    set.prototypes = (const fx_mesh *const *)self->shapes->meshes;
    set.prototype_count = self->shapes->count;
    return element_write_instances(world, frame, &set, path, figures, error);
}

static fx_status shapes_write(element *element, const char *path, double *figures, fx_error *error) {
    const derez_export *self = (const derez_export *)element;
    const fx_status status = make_shapes(self->derez, self->shapes, error);
    figures[FIGURE_OWN] = (double)self->shapes->count;
    return status == FX_OK
               ? write_instances(self, path, self->derez->world->start, (io_usd_instances){0}, figures, error)
               : status;
}

/* ==== Frames ========================================================================================== */

static fx_status export_step(element *element, int frame, double *figures, fx_error *error) {
    (void)figures, (void)error;
    ((derez_export *)element)->frame = frame;
    return FX_OK;
}

static uint64_t export_hash(const element *element, uint64_t hash, int frame) {
    (void)frame;
    return hash_word(hash_text(hash, element->kind->task), ((const derez_export *)element)->key);
}

static fx_status read_frame(const derez_export *self, fx_points **poses, fx_dice_frame *frame,
                            fx_error *error) {
    return derez_read_frame(self->derez, self->element.source_files[self->frame - self->derez->world->start],
                            poses, frame, error);
}

static fx_status intact_write(element *element, const char *path, double *figures, fx_error *error) {
    const derez_export *self = (const derez_export *)element;
    const world *world = self->derez->world;

    fx_points *poses = NULL;
    fx_mesh *mesh = NULL;
    fx_dice_frame frame;
    fx_status status = read_frame(self, &poses, &frame, error);
    if (status == FX_OK) status = derez_pose(self->derez, self->frame, error);
    if (status == FX_OK) status = fx_dice_intact_mesh(self->derez->dice, &frame, &mesh, error);
    model painted = {.mesh = mesh};
    painted.materials = derez_materials(self->derez, false, &painted.material_count);
    if (status == FX_OK) status = element_write_mesh(world, self->frame, &painted, path, figures, error);
    fx_mesh_destroy(mesh);
    fx_points_destroy(poses);
    return status;
}

/* It turns the column "index" into the numbers of shapes. */
static io_usd_instances instances_of(const shapes *shapes, const fx_points *loose) {
    const int32_t *levels = element_column(loose, "level");
    uint32_t *numbers = element_column(loose, "index");
    for (size_t i = 0; i < fx_points_count(loose); i++) numbers[i] = shapes->of_piece[levels[i]][numbers[i]];
    io_usd_instances set = element_instances(loose, "index");
    set.prototype_file = "derez_shapes.usda";
    return set;
}

static fx_status loose_write(element *element, const char *path, double *figures, fx_error *error) {
    const derez_export *self = (const derez_export *)element;
    fx_points *poses = NULL, *loose = NULL;
    fx_dice_frame frame;
    fx_status status = read_frame(self, &poses, &frame, error);
    if (status == FX_OK) status = make_shapes(self->derez, self->shapes, error);
    if (status == FX_OK) status = fx_dice_loose_points(self->derez->dice, &frame, &loose, error);
    if (status == FX_OK)
        status = write_instances(self, path, self->frame, instances_of(self->shapes, loose), figures, error);
    fx_points_destroy(loose);
    fx_points_destroy(poses);
    return status;
}

/* ==== The list ======================================================================================== */

void derez_add_exports(derez *derez, const element *last_stage, element_list *list) {
    static const figure figures[] = {{.key = "shapes"}};
    static const element_kind kinds[] = {{.task = "shapes",
                                          .extension = "usda",
                                          .figures = figures,
                                          .figure_count = COUNT_OF(figures),
                                          .prim = PRIM_NONE,
                                          .is_single = true,
                                          .hash = export_hash,
                                          .write = shapes_write,
                                          .destroy = shapes_destroy},
                                         {.task = "intact",
                                          .extension = "usda",
                                          .prim = PRIM_MESH,
                                          .is_product = true,
                                          .hash = export_hash,
                                          .step = export_step,
                                          .write = intact_write},
                                         {.task = "loose",
                                          .extension = "usda",
                                          .prim = PRIM_INSTANCER,
                                          .is_product = true,
                                          .hash = export_hash,
                                          .step = export_step,
                                          .write = loose_write}};
    shapes *shared = pool_array(1, sizeof *shared);
    uint64_t key =
        hash_number(hash_word(derez->world->key, derez->key), derez->world->shot->settings->quality);
    key = hash_number(hash_number(key, derez->keys->cubes->size), derez->keys->cubes->count);
    key = hash_number(hash_number(key, derez->stages), derez->keys->cubes->levels);
    for (const element_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        derez_export *self = pool_array(1, sizeof *self);
        const char *name = pool_text("derez_%s", kind->task);
        const element made = {.kind = kind,
                              .name = name,
                              .stem = name,
                              .subject = "derez",
                              .usd_look = derez_usd_look(derez, kind->prim == PRIM_INSTANCER),
                              .source = kind->is_single ? NULL : last_stage};
        *self = (derez_export){made, derez, shared, key, 0};
        if (kind->prim == PRIM_MESH) /* its cut faces are painted */
            self->key = hash_vector(key, derez->world->shot->preview->colour.values[0]);
        list->items[list->count++] = &self->element;
    }
}
