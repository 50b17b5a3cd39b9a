/* Dust or tyre smoke in each cluster: an ordinary sparse gas, fed its share and guided by the air. */
#include "cluster_gas.h"

#include "gas_cache.h"
#include "hash.h"
#include "pool.h"
#include "regrid.h"

typedef struct cluster_gas {
    gas_element head;
    gas_feed feed;
    const element *air;     /* may be NULL */
    const closeup *closeup; /* likewise */
    io_bytes handed;        /* emitters */

} cluster_gas;

/* ==== Shared with the air and the close-up ============================================================ */

fx_status gas_feed_notes(gas_feed *feed, double factor, int frame, fx_feed_notes *notes, fx_error *error) {
    const double gain = curve_at(&feed->layout->world->shot->dust->gain, frame).x;
    return layout_notes(&feed->layout->setup.tyres, factor * gain, frame, &feed->gains, notes, error);
}

void gas_feed_free(gas_feed *feed) {
    fx_feed_destroy(feed->feed);
    feed->feed = NULL;
    io_bytes_free(&feed->gains);
}

uint64_t gas_feed_hash(uint64_t hash, const layout *layout, int frame) {
    const fx_gas_desc *desc = &layout->setup.desc;
    hash = hash_number(hash_word(hash, desc->seed), desc->turbulence_size);
    return shot_hash(hash, &layout->world->shot->gas->head, frame);
}

/* ==== A step ========================================================================================== */

static fx_gas_desc settings_at(const cluster_gas *self, int frame) {
    const layout *layout = self->feed.layout;
    const cluster *cluster = self->head.element.cluster;
    fx_gas_desc desc = gas_settings(&layout->setup, frame);
    desc.domain = self->head.domain;
    desc.margin = (float)layout->world->shot->gas->margin * desc.domain.cell_size;
    desc.dissipation +=
        fx_clusters_fade(layout->clusters, cluster->index, (size_t)(frame - layout->first_frame));
    desc.seed = cluster_seed(layout, cluster);
    desc.host = cluster->host;
    return desc;
}

static fx_status notes_at(cluster_gas *self, int frame, fx_feed_notes *notes, fx_error *error) {
    gas_feed *feed = &self->feed;
    const fx_status status =
        gas_feed_notes(feed, cluster_gain(self->head.element.cluster, frame), frame, notes, error);
    if (status != FX_OK || !self->closeup) return status;
    const fx_feed_gain mute = closeup_mute(self->closeup);
    io_bytes_append(&feed->gains, &mute, sizeof mute);
    notes->gains = (const void *)feed->gains.data;
    notes->gain_count++;
    return feed->gains.failed ? io_fail(error, FX_OUT_OF_MEMORY, "no memory for the gains") : FX_OK;
}

/* The caller destroys *loaded, which the emitters may borrow from. */
static fx_status take_handed(cluster_gas *self, int frame, fx_scene **loaded, fx_feed_notes *notes,
                             fx_error *error) {
    const cluster *cluster = self->head.element.cluster;
    const element *handed = closeup_handed(self->closeup, cluster, frame);
    if (!handed) return FX_OK;
    const char *path = element_path(handed, frame);
    FILE *file = fopen(path, "rb");
    if (!file) return io_fail(error, FX_STREAM_FAILED, "%s: cannot open it", path);
    const fx_stream stream = io_stream(file);
    const fx_status status = fx_scene_load(&stream, &cluster->host, loaded, error);
    fclose(file);
    if (status != FX_OK) return io_fail(error, status, "%s: %s", path, error->text);
    self->handed.size = 0;
    for (size_t i = 0; i < (*loaded)->emitter_count; i++) {
        fx_emitter emitter = (*loaded)->emitters[i];
        emitter.rate *= (float)cluster_gain(cluster, frame);
        io_bytes_append(&self->handed, &emitter, sizeof emitter);
    }
    notes->emitters = (const void *)self->handed.data;
    notes->emitter_count = (*loaded)->emitter_count;
    return self->handed.failed ? io_fail(error, FX_OUT_OF_MEMORY, "no memory for the emitters") : FX_OK;
}

/* Round its reach, and wherever its dust has drifted to. */
static fx_bounds air_needed(const cluster_gas *self) {
    const fx_cells cells = fx_grid_extent(fx_gas_field(self->head.solver, "density"));
    const fx_bounds reach = self->head.element.cluster->facts->reach;
    if (cells.lo[0] == cells.hi[0]) return reach;
    return fx_bounds_join(reach, regrid_bounds(cells, self->head.domain.cell_size));
}

static fx_status cluster_gas_step(element *element, int frame, double *figures, fx_error *error) {
    cluster_gas *self = (cluster_gas *)element;
    const fx_gas_desc desc = settings_at(self, frame);
    const size_t step = (size_t)(frame - self->feed.layout->first_frame);
    fx_feed_notes notes;
    fx_scene scene, *handed = NULL;
    fx_grid *air = NULL;
    fx_guide guide;
    fx_gas_report report;
    fx_status status = fx_gas_configure(self->head.solver, &desc, error);
    if (status == FX_OK) status = notes_at(self, frame, &notes, error);
    if (status == FX_OK) status = take_handed(self, frame, &handed, &notes, error);
    if (status == FX_OK) status = fx_feed_scene(self->feed.feed, step, &notes, &scene, error);
    if (status == FX_OK)
        status = air_read(self->air, frame, air_needed(self), &desc.host, &air, &guide, error);
    if (status == FX_OK)
        status = fx_gas_step_guided(self->head.solver, &guide, &scene, (float)world_time(self->head.world, 1),
                                    &report, error);
    if (status == FX_OK) gas_copy_report(&report, figures);
    fx_grid_destroy(air);
    fx_scene_destroy(handed);
    return status;
}

/* ==== The element ===================================================================================== */

/* A step whose scene cannot be made fails in its turn, with the cause. */
static uint64_t cluster_gas_hash(const element *element, uint64_t hash, int frame) {
    cluster_gas *self = (cluster_gas *)element;
    const layout *layout = self->feed.layout;
    const fx_gas_desc desc = settings_at(self, frame);
    const struct element *handed = closeup_handed(self->closeup, element->cluster, frame);
    fx_feed_notes notes;
    fx_error unused;
    uint64_t scene = 0;
    if (notes_at(self, frame, &notes, &unused) == FX_OK)
        fx_feed_hash(self->feed.feed, (size_t)(frame - layout->first_frame), &notes, &scene, &unused);
    hash = air_hash(gas_feed_hash(hash_word(hash, scene), layout, frame), self->air, frame);
    if (handed)
        hash =
            hash_number(hash_word(hash, element_key(handed, frame)), cluster_gain(element->cluster, frame));
    hash = hash_number(hash_number(hash_word(hash, desc.seed), desc.domain.cell_size), desc.dissipation);
    return shot_hash(hash_word(hash, element->field_count), &layout->world->shot->output->head, frame);
}

static fx_status cluster_gas_start(element *element, const fx_stream *saved, fx_error *error) {
    cluster_gas *self = (cluster_gas *)element;
    const fx_gas_desc desc = settings_at(self, element->cluster->first_frame);
    return gas_solver_start(&self->head, &desc, saved, error);
}

static void cluster_gas_destroy(element *element) {
    gas_solver_stop(element);
    gas_feed_free(&((cluster_gas *)element)->feed);
    io_bytes_free(&((cluster_gas *)element)->handed);
}

static const element_kind cluster_gas_kind = {
    GAS_SOLVER_KIND,
    .hash = cluster_gas_hash,
    .step = cluster_gas_step,
    .start = cluster_gas_start,
    .destroy = cluster_gas_destroy,
};

static fx_status add_cluster(const cluster_gas *model, cluster *cluster, element_list *list,
                             fx_error *error) {
    const layout *layout = list->layout;
    element head = cluster_element(layout, cluster, &cluster_gas_kind, layout->world->shot->element,
                                   cluster->last_frame);
    if (head.last_frame < head.first_frame) return FX_OK;
    head.fields = gas_grids;
    head.field_count = gas_grid_count(&layout->setup);
    cluster_gas *self = pool_array(1, sizeof *self);
    *self = *model;
    self->head =
        (gas_element){.element = head,
                      .world = layout->world,
                      .domain = regrid_domain(&layout->setup.desc.domain, cluster->facts->cell_size)};
    elements_add(list, &self->head.element);
    return layout_feed(layout, layout->sources, cluster, 0, &self->feed.feed, error);
}

fx_status cluster_gas_elements(element_list *list, fx_error *error) {
    const layout *layout = list->layout;
    cluster_gas model = {.feed.layout = layout};
    fx_status status = air_add(list, &model.air, error);
    if (status == FX_OK) status = closeup_add(list, model.air, &model.closeup, error);
    for (size_t i = 0; i < layout->count && status == FX_OK; i++)
        status = add_cluster(&model, &layout->items[i], list, error);
    return status;
}
