/* Splashes: fx_flip.h's fine drops, born from the caches of the base mud, in clusters or as one. */
#include "hash.h"
#include "liquid_element.h"
#include "liquid_setup.h"
#include "pack.h"
#include "parts.h"
#include "pool.h"
#include <string.h>

typedef struct simulated_splash {
    liquid_element head;
    liquid_setup *base;   /* the mud's, whose scenes it shares */
    const layout *layout; /* these two only in a cluster */
    fx_feed *feed;
    size_t step; /* of the layout: the one that is running */
    fx_splash_desc desc;
    fx_splash *splash; /* once it has started */
} simulated_splash;

/* In the order of splash_step. */
static const figure splash_figures[] = {
    {.key = "drops", .title = "Drops", .unit = ""},
    {.key = "born", .title = "Drops born", .unit = ""},
    {.key = "soaked"},
    {.key = "max_speed"},
    {.key = "substeps"},
    {.key = "substeps_capped", .warning = "mud.max_substeps was too few for splash.cfl"},
};

static void splash_stop(element *element) {
    simulated_splash *self = (simulated_splash *)element;
    fx_splash_destroy(self->splash);
    self->splash = NULL;
}

static fx_status splash_start(element *element, const fx_stream *saved, fx_error *error) {
    simulated_splash *self = (simulated_splash *)element;
    splash_stop(element);
    return saved ? fx_splash_load(saved, &self->desc.liquid.host, &self->splash, error)
                 : fx_splash_create(&self->desc, &self->splash, error);
}

static float distance_to_pit(const pit *pit, const cluster *cluster) {
    const fx_vec3 site = fx_pose_undo(pit->pose, cluster->facts->site);
    return hypotf(fx_maxf(fabsf(site.x) - pit->length / 2, 0), fx_maxf(fabsf(site.z) - pit->width / 2, 0));
}

/* Births are shared among the clusters that are running, enabled or not. So each one's follow from where and when all
   those run that could be nearer to some part of the pit. */
static uint64_t hash_sharing(uint64_t hash, const simulated_splash *self, int frame) {
    const layout *layout = self->layout;
    const pit *pit = layout->world->pit;
    const shot_clusters *keys = layout->world->shot->clusters;
    const cluster *own = self->head.element.cluster;
    const float reach = distance_to_pit(pit, own) + hypotf(pit->length, pit->width) + layout->size / 2;
    hash = hash_word(hash_number(hash_number(hash, layout->size), keys->feather), own->facts->first_id);
    for (const cluster *each = layout->items; each < layout->items + layout->count; each++) {
        if (frame < each->first_frame || distance_to_pit(pit, each) > reach) continue;
        hash = hash_vector(hash, fx_d3_from(each->facts->site));
        if (frame > each->last_emission && !isnan(keys->linger))
            hash = hash_number(hash_number(hash, keys->linger), each->last_emission);
    }
    return hash;
}

/* A step whose scene cannot be made fails in its turn, with the cause. */
static uint64_t splash_hash(const element *element, uint64_t hash, int frame) {
    const simulated_splash *self = (const simulated_splash *)element;
    const world *world = self->head.world;
    const fx_flip_desc *desc = &self->desc.liquid;
    hash = hash_number(hash_number(hash_word(hash, desc->seed), desc->gravity.y), desc->max_substeps);
    hash = shot_hash(hash_number(hash, self->desc.base_spacing), &world->shot->splash->head, frame);
    if (!self->feed) return liquid_hash(hash, self->base, frame);
    uint64_t scene = 0;
    fx_feed_hash(self->feed, (size_t)(frame - self->layout->first_frame), NULL, &scene, NULL);
    return hash_sharing(hash_number(hash_word(hash, scene), cluster_gain(element->cluster, frame)), self,
                        frame);
}

/* Mud that has flown out of the pit still belongs to the clusters over it. */
static bool owns_birth(void *user, fx_vec3 position, uint64_t id) {
    const simulated_splash *self = user;
    const pit *pit = self->head.world->pit;
    const fx_vec3 half = fx_v3(pit->length / 2, 0, pit->width / 2),
                  place =
                      fx_v3_min(fx_v3_max(fx_pose_undo(pit->pose, position), fx_v3_scale(half, -1)), half);
    return fx_clusters_owner(self->layout->clusters, self->step, fx_pose_apply(pit->pose, place), id) ==
           self->head.element.cluster->index;
}

static fx_status prepare_step(simulated_splash *self, int frame, fx_scene *scene, fx_error *error) {
    fx_splash_desc desc = self->desc;
    desc.rate *= (float)curve_at(&self->head.world->shot->splash->gain, frame).x;
    if (self->feed) desc.rate *= (float)cluster_gain(self->head.element.cluster, frame);
    const fx_status status = fx_splash_configure(self->splash, &desc, error);
    if (status != FX_OK) return status;
    if (!self->feed) return liquid_scene(self->base, frame, scene, error);
    self->step = (size_t)(frame - self->layout->first_frame);
    return fx_feed_scene(self->feed, self->step, NULL, scene, error);
}

static fx_status splash_step(element *element, int frame, double *figures, fx_error *error) {
    simulated_splash *self = (simulated_splash *)element;
    const world *world = self->head.world;

    fx_points *mud = NULL;
    fx_scene scene;
    fx_flip_report report;
    fx_status status = prepare_step(self, frame, &scene, error);
    if (status == FX_OK) status = pack_read_points(liquid_source_file(element, frame), &mud, error);
    fx_splash_base base = fx_splash_base_defaults();
    base.particles = mud;
    base.frame = (uint64_t)frame;
    base.owns = self->feed ? owns_birth : NULL;
    base.user = self;
    if (status == FX_OK)
        status = fx_splash_step(self->splash, &base, &scene, (float)world_time(world, 1), &report, error);
    fx_points_destroy(mud);
    if (status != FX_OK) return status;
    const double values[COUNT_OF(splash_figures)] = {
        (double)fx_points_count(fx_splash_particles(self->splash)),
        (double)report.born,
        (double)report.drained,
        report.max_speed,
        report.substeps,
        report.substeps_capped};
    memcpy(figures + FIGURE_OWN, values, sizeof values);
    return FX_OK;
}

static fx_status splash_write(element *element, const char *path, double *figures, fx_error *error) {
    const simulated_splash *self = (const simulated_splash *)element;
    element_measure(self->head.world, fx_splash_particles(self->splash), figures);
    return pack_write_points(path, fx_splash_particles(self->splash), self->desc.liquid.domain.cell_size,
                             error);
}

static fx_status splash_save(const element *element, const fx_stream *stream, fx_error *error) {
    return fx_splash_save(((const simulated_splash *)element)->splash, stream, error);
}

static void splash_destroy(element *element) {
    splash_stop(element);
    fx_feed_destroy(((simulated_splash *)element)->feed);
}

static const element_kind splash_kind = {
    .task = "simulate",
    .extension = "pack",
    .figures = splash_figures,
    .figure_count = COUNT_OF(splash_figures),
    .prim = PRIM_NONE,
    .is_product = true,
    .hash = splash_hash,
    .step = splash_step,
    .write = splash_write,
    .start = splash_start,
    .save = splash_save,
    .stop = splash_stop,
    .destroy = splash_destroy,
};

static fx_splash_desc describe(const world *world, const fx_flip_desc *mud, float mud_cell) {
    const shot_splash *keys = world->shot->splash;
    fx_splash_desc desc = fx_splash_defaults();
    desc.base_spacing = mud_cell / (float)mud->particles_across;
    const float cell_size = desc.base_spacing / (float)keys->upscale * (float)desc.liquid.particles_across;
    desc.liquid.domain = liquid_domain(world, cell_size);
    desc.liquid.gravity = mud->gravity;
    desc.liquid.seed = mud->seed;
    desc.liquid.max_substeps = mud->max_substeps;
    desc.liquid.host = mud->host;
    desc.liquid.viscosity = (float)keys->viscosity;
    desc.liquid.cfl = (float)keys->cfl;
    desc.liquid.calming = (float)keys->calming;
    desc.onset = (float)keys->onset;
    desc.full = (float)keys->full;
    desc.kick = (float)keys->kick;
    desc.sheet_size = (float)keys->sheet_size;
    desc.scatter = (float)keys->scatter;
    desc.cohesion = (float)keys->cohesion;
    desc.radius = (float)keys->radius;
    desc.soak_time = (float)keys->soak_time;
    return desc;
}

/* ==== Clusters ======================================================================================== */

static fx_status mud_scene(void *user, int frame, fx_scene *scene, fx_error *error) {
    return liquid_scene(user, frame, scene, error);
}

static fx_status cache_scenes(const layout *layout, liquid_setup *base, element_list *list,
                              const fx_sources **sources, fx_error *error) {
    emission_plan plan = {"splash", 0, mud_scene, base};
    for (int frame = layout->first_frame; frame <= layout->world->end; frame++)
        plan.key = liquid_hash(plan.key, base, frame);
    return emission_add(layout->world, &plan, list, sources, error);
}

/* No ground is further than a cluster's size from its site. */
static bool may_meet_pit(const layout *layout, const cluster *cluster) {
    return distance_to_pit(layout->world->pit, cluster) < 1.1f * layout->size;
}

static fx_status add_cluster(const simulated_splash *model, const fx_sources *sources, cluster *cluster,
                             parts *parts, element_list *list, fx_error *error) {
    element head = part_head(list->layout, cluster, &splash_kind, "splash");
    if (head.last_frame < head.first_frame || !may_meet_pit(list->layout, cluster)) return FX_OK;
    head.warm_up = 0; /* the base has no caches then */
    head.source = model->head.element.source;
    head.ahead = model->head.element.ahead;
    simulated_splash *self = pool_array(1, sizeof *self);
    *self = *model;
    self->head.element = head;
    self->layout = list->layout;

    self->desc.liquid.first_id = cluster->facts->first_id;
    self->desc.liquid.seed = cluster_seed(list->layout, cluster);
    self->desc.liquid.host = cluster->host;
    parts_add(parts, list, &self->head.element);
    return layout_feed(list->layout, sources, cluster, 0, &self->feed, error);
}

fx_status splash_elements(element *mud, element_list *list, const parts **made, fx_error *error) {
    simulated_splash *self = pool_array(1, sizeof *self);
    parts *all = pool_array(1, sizeof *all);
    *all = parts_make(list->layout);
    *made = all;
    self->head = *(const liquid_element *)mud;
    const shot *shot = self->head.world->shot;
    self->head.element = (element){.kind = &splash_kind,
                                   .name = "splash",
                                   .subject = "splash",
                                   .has_memory = true,
                                   .source = mud,
                                   /* Clumps read one more mesh. */
                                   .ahead = (int)shot->mesh->window + (shot->clumps->count_per_m2 > 0)};
    self->base = liquid_setup_of(mud);
    self->desc = describe(self->head.world, &self->base->desc.liquid, self->head.cell_size);
    /* So that what it would refuse is found before the mud is simulated. */
    fx_status status = splash_start(&self->head.element, NULL, error);
    splash_stop(&self->head.element);
    if (status != FX_OK) return shot_fail(error, &shot->splash->head, NULL, "%s", error->text);
    if (!list->layout) {
        parts_add(all, list, &self->head.element);
        return FX_OK;
    }
    const fx_sources *sources = NULL;
    status = cache_scenes(list->layout, self->base, list, &sources, error);
    for (size_t i = 0; i < list->layout->count && status == FX_OK; i++)
        status = add_cluster(self, sources, &list->layout->items[i], all, list, error);
    return status;
}
