/* A rig's emission and collision for the whole shot, in one file. Clusters are laid out from it, so it is read or
   recorded while the run is planned, and its task only saves it. */
#include "clusters.h"
#include "hash.h"
#include "pattern.h"
#include "pool.h"

typedef struct emission {
    element element;
    uint64_t key;
    fx_sources *sources;
} emission;

static uint64_t emission_hash(const element *element, uint64_t hash, int frame) {
    (void)frame;
    return hash_word(hash, ((const emission *)element)->key);
}

static fx_status emission_write(element *element, const char *path, double *figures, fx_error *error) {
    (void)figures;
    io_output output;
    const fx_status status = io_output_open(&output, path, error);
    if (status != FX_OK) return status;
    const fx_stream stream = io_stream(output.file);
    return io_output_close(&output, fx_sources_save(((emission *)element)->sources, &stream, error), error);
}

static void emission_destroy(element *element) {
    fx_sources_destroy(((emission *)element)->sources);
}

static const element_kind emission_kind = {
    .task = "sources",
    .extension = "pack",
    .prim = PRIM_NONE,
    .is_single = true,
    .hash = emission_hash,
    .write = emission_write,
    .destroy = emission_destroy,
};

/* A file that will not load is left for the survey, which names it. */
static fx_status load(emission *self, const world *world, size_t steps, fx_error *error) {
    const char *name = element_file(&self->element, 0), *task = element_task(&self->element);
    record made;
    if (!world->earlier || !folder_peek(world->earlier, name, &made)) return FX_OK;
    const bool is_current = made.key == *element_keys(&self->element, world, NULL);
    if (!is_current && !pattern_matches(world->shot->tasks->locked, task)) return FX_OK;
    FILE *file = fopen(pool_text("%s/%s", world->earlier, name), "rb");
    if (!file) return FX_OK;
    const fx_stream stream = io_stream(file);
    fx_sources_load(&stream, &world->host, &self->sources, NULL);
    fclose(file);
    if (!self->sources || fx_sources_count(self->sources) == steps) return FX_OK;
    return shot_fail(error, &world->shot->tasks->head, "locked",
                     "%s holds %zu frames, but the shot now has %zu", task, fx_sources_count(self->sources),
                     steps);
}

static fx_status record_scenes(emission *self, const world *world, const emission_plan *plan, int first,
                               fx_error *error) {
    fx_sources_desc desc = fx_sources_defaults();
    desc.dt = (float)world_time(world, 1);
    desc.host = world->host;
    fx_status status = fx_sources_create(&desc, &self->sources, error);
    for (int frame = first; frame <= world->end && status == FX_OK; frame++) {
        fx_scene scene;
        status = plan->scene(plan->user, frame, &scene, error);
        if (status == FX_OK) status = fx_sources_record(self->sources, &scene, error);
        if (status != FX_OK)
            io_fail(error, status, "%s: %s, frame %d: %s", world->shot->path, plan->subject, frame,
                    error->text);
    }
    return status;
}

fx_status emission_add(const world *world, const emission_plan *plan, element_list *list,
                       const fx_sources **sources, fx_error *error) {
    const int first = world->start - (int)world->shot->settings->warm_up;
    emission *self = pool_array(1, sizeof *self);
    self->element = (element){.kind = &emission_kind,
                              .name = pool_text("%s_sources", plan->subject),
                              .subject = plan->subject,
                              .stage = STAGE_SHARED};
    self->key = hash_number(hash_number(hash_word(plan->key, world->key), first), world->end);
    elements_add(list, &self->element);
    fx_status status = load(self, world, (size_t)(world->end - first) + 1, error);
    if (status == FX_OK && !self->sources) status = record_scenes(self, world, plan, first, error);
    *sources = self->sources;
    return status;
}
