/* The base of an edit, from an earlier run's folder. Its caches are copied, so that the new folder stands alone. */
#include "gas_cache.h"
#include "hash.h"
#include "pool.h"
#include "task.h"

typedef struct imported_gas {
    gas_element head;
    uint64_t *contents; /* the hash of each frame's file, from the shot's first; 0 for one that is missing */
    int frame;          /* of the last step */
} imported_gas;

static const char *base_file(const imported_gas *self, int frame) {
    return pool_text("%s/%s", self->head.world->shot->edit->base, element_file(&self->head.element, frame));
}

static uint64_t import_hash(const element *element, uint64_t hash, int frame) {
    const imported_gas *self = (const imported_gas *)element;
    return hash_word(hash, self->contents[frame - self->head.world->start]);
}

static fx_status import_step(element *element, int frame, double *figures, fx_error *error) {
    (void)figures, (void)error;
    ((imported_gas *)element)->frame = frame;
    return FX_OK;
}

static fx_status import_write(element *element, const char *path, double *figures, fx_error *error) {
    const imported_gas *self = (const imported_gas *)element;
    return gas_cache_copy(&self->head, base_file(self, self->frame), path, figures, error);
}

static const element_kind import_kind = {
    .task = "import",
    .extension = "vdb",
    .figures = gas_figures,
    .figure_count = GAS_CACHE_FIGURES,
    .hash = import_hash,
    .step = import_step,
    .write = import_write,
    .look = gas_cache_look,
};

/* Frames past this run's last need not be there yet. */
static fx_status hash_files(imported_gas *self, int last_frame, fx_error *error) {
    const world *world = self->head.world;
    self->contents = pool_array((size_t)(world->end - world->start) + 1, sizeof *self->contents);
    for (int frame = world->start; frame <= world->end; frame++) {
        fx_status status = hash_file(base_file(self, frame), &self->contents[frame - world->start], error);
        if (status != FX_OK && frame <= last_frame) return status;
    }
    return FX_OK;
}

/* An edit repeats its base's steps by the shot's keys, so those must be the ones that the base had. Files that were
   copied without their folder's records have to be taken on trust. */
static fx_status check_records(const imported_gas *self, const element *gas, int last_frame,
                               fx_error *error) {
    const world *world = self->head.world;
    const uint64_t *keys = element_keys(gas, world, NULL) + gas->warm_up;
    const task simulation = {.name = element_task(gas)};
    for (int i = 0; i <= last_frame - world->start; i++) {
        record found;
        if (!folder_peek(world->shot->edit->base, element_file(gas, world->start + i), &found)) continue;
        if (found.task != task_id(&simulation) || found.contents != self->contents[i] || found.key == keys[i])
            continue;
        return io_fail(error, FX_INVALID,
                       "%s: it was simulated from other keys or files than this shot's; undo that change, or "
                       "make it a part of the edit, as [edit.gas] or [edit.force.NAME]",
                       base_file(self, world->start + i));
    }
    return FX_OK;
}

fx_status element_import(int last_frame, element **gas, fx_error *error) {
    element *simulated = *gas;
    imported_gas *self = pool_array(1, sizeof *self);
    self->head = *(const gas_element *)simulated;
    self->head.element.kind = &import_kind;
    self->head.element.has_memory = false;
    self->head.element.warm_up = 0;
    *gas = &self->head.element;

    fx_status status = hash_files(self, last_frame, error);
    if (status == FX_OK) status = gas_cache_check(&self->head, base_file(self, last_frame), error);
    if (status == FX_OK) status = check_records(self, simulated, last_frame, error);
    simulated->kind->destroy(simulated);
    return status == FX_OK ? FX_OK
                           : shot_fail(error, &self->head.world->shot->edit->head, "base", "%s", error->text);
}
