/* Lists a dump's elements, and has those that write its caches as USD, and its heroes' rigs. */
#include "dump_element.h"

#include "../io/io_rig.h"
#include "dump_cache.h"
#include "hash.h"

#include "pool.h"
#include <ctype.h>
#include <string.h>

#define TRIANGLE_BYTES 150.0 /* as text, with its uvs and its share of vertices */
#define LARGE_OUTPUT 5e9     /* bytes */

typedef struct dump_export {
    element element;
    element_kind kind; /* its own, since a hero's task is named after it */
    const dump *dump;
    dump_choice choice;
    const fx_mesh **prototypes;
    size_t prototype_count;
    dump_cache cache; /* of the last step */
} dump_export;

static uint64_t export_hash(const element *element, uint64_t hash, int frame) {
    const dump_export *self = (const dump_export *)element;
    (void)frame;
    return hash_word(hash_text(hash, self->kind.task), self->dump->look_key);
}

static fx_status export_step(element *element, int frame, double *figures, fx_error *error) {
    dump_export *self = (dump_export *)element;
    (void)figures;
    self->cache.frame = frame;
    return dump_cache_read(self->dump, element->source_files[frame - self->dump->world->start], &self->cache,
                           error);
}

static void export_stop(element *element) {
    io_bytes_free(&((dump_export *)element)->cache.rows);
}

/* ==== Writing ========================================================================================= */

static fx_status write_instancer(element *element, const char *path, double *figures, fx_error *error) {
    const dump_export *self = (const dump_export *)element;
    const world *world = self->dump->world;

    fx_points *storage = NULL;
    io_usd_instances instances;
    fx_status status = dump_instances(&self->cache, self->choice, &storage, &instances, error);
    if (status == FX_OK) {
        instances.prototypes = self->prototypes;
        instances.prototype_count = self->prototype_count;
        status = element_write_instances(world, self->cache.frame, &instances, path, figures, error);
    }
    fx_points_destroy(storage);
    return status;
}

static fx_status write_mesh(element *element, const char *path, double *figures, fx_error *error) {
    const dump_export *self = (const dump_export *)element;
    const world *world = self->dump->world;

    fx_mesh *mesh = NULL;
    fx_status status = self->choice.show || self->choice.hero
                           ? dump_soft_mesh(&self->cache, self->choice, &mesh, error)
                           : dump_character_mesh(self->dump, self->cache.frame, &mesh, error);
    if (status == FX_OK)
        status = element_write_mesh(world, self->cache.frame, &(model){.mesh = mesh}, path, figures, error);
    fx_mesh_destroy(mesh);
    return status;
}

static uint64_t rig_hash(const element *element, uint64_t hash, int frame) {
    (void)frame;
    return hash_word(hash, ((const dump_export *)element)->choice.hero->key);
}

static fx_status rig_step(element *element, int frame, double *figures, fx_error *error) {
    const fx_rig *rig = ((const dump_export *)element)->choice.hero->rig;
    (void)frame, (void)error;
    figures[FIGURE_OWN] = (double)rig->part_count;
    figures[FIGURE_OWN + 1] = rig->fit_error;
    return FX_OK;
}

static fx_status write_rig(element *element, const char *path, double *figures, fx_error *error) {
    (void)figures;
    return io_write_rig(path, ((const dump_export *)element)->choice.hero->rig, error);
}

/* ==== The list ======================================================================================== */

static dump_export *add_export(element_list *list, const dump *dump, const char *task, dump_choice choice) {
    dump_export *self = pool_array(1, sizeof *self);
    const element *trash = list->items[0];
    const char *name = pool_text("%s_%s", trash->subject, task);
    *self = (dump_export){
        .element = {.kind = &self->kind,
                    .name = name,
                    .stem = name,
                    .subject = trash->subject,
                    .source = trash,
                    .usd_look = {.shading = IO_USD_PAINTED, .material = {{0.5f, 0.5f, 0.5f}, 0.45f, 0}}},
        .kind = {.task = task,
                 .extension = "usda",
                 .prim = PRIM_MESH,
                 .is_product = true,
                 .hash = export_hash,
                 .step = export_step,
                 .write = write_mesh,
                 .stop = export_stop},
        .dump = dump,
        .choice = choice};
    list->items[list->count++] = &self->element;
    return self;
}

static void add_instancer(element_list *list, const dump *dump, const char *task, dump_choice choice) {
    const model_list prototypes = dump_prototypes(dump, choice);
    if (prototypes.count == 0) return;
    dump_export *self = add_export(list, dump, task, choice);
    self->kind.prim = PRIM_INSTANCER;
    self->kind.write = write_instancer;
    self->prototypes = pool_array(prototypes.count, sizeof(const fx_mesh *));
    for (; self->prototype_count < prototypes.count; self->prototype_count++)
        self->prototypes[self->prototype_count] = prototypes.items[self->prototype_count].mesh;
}

static void add_rig(element_list *list, const dump *dump, const dump_item *hero, const char *name) {
    static const figure figures[] = {{.key = "parts"}, {.key = "fit_error"}};
    dump_export *self = add_export(list, dump, pool_text("rig_%s", name), (dump_choice){0, hero});
    self->element.source = NULL;
    self->element.stem = name;
    self->kind = (element_kind){.task = self->kind.task,
                                .extension = "rig",
                                .figures = figures,
                                .figure_count = COUNT_OF(figures),
                                .prim = PRIM_NONE,
                                .is_single = true,
                                .is_editable = true,
                                .hash = rig_hash,
                                .step = rig_step,
                                .write = write_rig};
}

/* Its name goes into those of files, tasks and prims. */
static fx_status add_hero(element_list *list, const dump *dump, const dump_item *hero, fx_error *error) {
    const section *head = &hero->keys->pick.head;
    bool is_plain = *head->name && strlen(head->name) < FX_NAME_SIZE;
    for (const char *c = head->name; *c; c++)
        is_plain = is_plain && (isalnum((unsigned char)*c) || *c == '_');
    if (!is_plain)
        return shot_fail(error, head, "hero", "its name must be 1 to %d letters, digits or underscores",
                         FX_NAME_SIZE - 1);
    const char *task = pool_text("hero_%s", head->name);
    if (hero->is_rigid) add_instancer(list, dump, task, (dump_choice){0, hero});
    if (!hero->is_rigid) add_export(list, dump, task, (dump_choice){0, hero});
    if (hero->rig) add_rig(list, dump, hero, head->name);
    return FX_OK;
}

/* Every frame's files hold each soft piece and each rigid model in full, so a dense mesh can fill a disk. */
static void warn_of_size(world *world) {
    for (const dump_item *item = world->dump->items; item < world->dump->items + world->dump->item_count;
         item++) {
        const size_t copies = item->is_rigid ? item->look_count : item->count,
                     triangles = item->model.mesh->triangle_count;
        const double bytes =
            TRIANGLE_BYTES * (double)copies * (double)triangles * (world->end - world->start + 1);
        if (bytes < LARGE_OUTPUT) continue;
        world_warn(
            world,
            pool_text("%s: %zu copies of %zu triangles may take %.0f GB as USD; use fewer, or a lighter mesh",
                      item->keys->pick.head.title, copies, triangles, bytes / 1e9));
    }
}

fx_status dump_elements(world *world, const camera *camera, element_list *list, fx_error *error) {
    const dump *dump = world->dump;
    warn_of_size(world);
    fx_status status = element_trash(world, camera, &list->items[list->count++], error);
    bool has_soft_crowd = false;
    for (const dump_item *item = dump->items; item < dump->items + dump->item_count && status == FX_OK;
         item++) {
        has_soft_crowd = has_soft_crowd || (!item->is_hero && !item->is_rigid);
        if (item->is_hero) status = add_hero(list, dump, item, error);
    }
    if (status != FX_OK) return status;
    add_instancer(list, dump, "rigid", (dump_choice){SHOW_CROWD, NULL});
    if (has_soft_crowd) add_export(list, dump, "soft", (dump_choice){SHOW_CROWD, NULL});
    add_instancer(list, dump, "shreds", (dump_choice){SHOW_SHREDS, NULL});
    add_instancer(list, dump, "plant", (dump_choice){SHOW_PLANT, NULL});
    if (dump->character.model.mesh) add_export(list, dump, "character", (dump_choice){0, NULL});
    if (!dump->shred_shapes || !dump->keys->burn->enabled) return FX_OK;
    return element_burn(world, camera, list->items[0], &list->items[list->count++], error);
}
