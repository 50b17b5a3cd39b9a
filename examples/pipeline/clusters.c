#define _POSIX_C_SOURCE 200809L
#include "clusters.h"

#include "hash.h"
#include "pool.h"
#include <stdlib.h>
#include <strings.h>

#define VEHICLES_ALONG_CLUSTER 3.6
#define FEATHERS_ALONG_CLUSTER 8
#define USUAL_SPREAD 2 /* m/s */
#define IDS_LISTED 8

/* ==== The dust's emission ============================================================================= */

static fx_status dust_scene(void *user, int frame, fx_scene *scene, fx_error *error) {
    return gas_scene(user, frame, scene, error);
}

static fx_status cache_dust(layout *layout, element_list *list, fx_error *error) {
    const world *world = layout->world;
    const shot *shot = world->shot;
    gas_setup *setup = &layout->setup;
    setup->tyres.leaves_out_gains = true;
    setup->props.tag = FX_TAG_SCENERY;
    const double settings[] = {setup->desc.domain.cell_size, shot->settings->seed,
                               shot->gas->vehicles_collide, shot->gas->vehicle_friction,
                               shot->gas->ground_friction};
    emission_plan plan = {shot->element, hash_bytes(0, settings, sizeof settings), dust_scene, setup};
    for (int frame = layout->first_frame; frame <= world->end; frame++)
        plan.key = props_hash(tyres_hash(plan.key, &setup->tyres, frame), &setup->props, frame);
    return emission_add(world, &plan, list, &layout->sources, error);
}

/* ==== The camera ====================================================================================== */

static fx_status list_views(const layout *layout, const fx_cluster_view **list, fx_error *error) {
    fx_cluster_view *views = pool_array(layout->step_count, sizeof *views);
    *list = views;
    for (size_t step = 0; step < layout->step_count; step++) {
        const int frame = layout->first_frame + (int)step;
        const preview_camera view = camera_at(layout->camera, frame);
        if (!(fx_v3_length(view.forward) > 0))
            return shot_fail(error, &layout->world->shot->camera->pick.head, NULL,
                             "at frame %d it looks in no direction", frame);
        views[step].pose = camera_pose(layout->camera, frame);
        views[step].half_width = tanf(view.field_of_view / 2);
        views[step].half_height = views[step].half_width / camera_aspect(layout->camera);
    }
    return FX_OK;
}

static float spread_of(const shot *shot) {
    if (!isnan(shot->clusters->spread)) return (float)shot->clusters->spread;
    float wind = 0;
    for (size_t i = 0; i < shot->gas->wind.count; i++)
        wind = fx_maxf(wind, fx_v3_length(fx_v3_from(shot->gas->wind.values[i])));
    return USUAL_SPREAD + wind;
}

/* ==== Clusters ======================================================================================== */

static void *count_allocate(void *user, size_t size) {
    cluster *cluster = user;
    void *memory = malloc(size);
    if (memory) cluster->bytes += size;
    if (cluster->bytes > cluster->peak_bytes) cluster->peak_bytes = cluster->bytes;
    return memory;
}

static void count_release(void *user, void *memory, size_t size) {
    ((cluster *)user)->bytes -= size;
    free(memory);
}

static fx_status cut(layout *layout, const fx_clusters_desc *desc, fx_error *error) {
    fx_clusters_destroy(layout->clusters);
    if (fx_clusters_create(desc, &layout->clusters, error) != FX_OK)
        return shot_fail(error, &layout->world->shot->clusters->head, NULL, "%s", error->text);
    layout->count = fx_clusters_count(layout->clusters);
    if (!layout->items) layout->items = pool_array(layout->count, sizeof(cluster));
    for (size_t i = 0; i < layout->count; i++) {
        cluster *each = &layout->items[i];
        each->facts = fx_clusters_at(layout->clusters, i);
        each->index = i;
        each->first_frame = layout->first_frame + (int)each->facts->start;
        each->last_frame = layout->first_frame + (int)each->facts->end - 1;
        if (each->keys && !each->keys->enabled) each->last_frame = each->first_frame - 1;
        each->host = layout->world->host;
        each->host.allocator = (fx_allocator){count_allocate, count_release, each};
    }
    return FX_OK;
}

/* A first cut with no margins gives the IDs, and the frames of each one's emission. */
static fx_status survey_emission(layout *layout, fx_clusters_desc desc, fx_error *error) {
    desc.lead = desc.linger = 0;
    fx_status status = cut(layout, &desc, error);
    for (size_t i = 0; i < layout->count; i++) {
        layout->items[i].first_emission = layout->items[i].first_frame;
        layout->items[i].last_emission = layout->items[i].last_frame;
    }
    for (const shot_cluster *keys = layout->world->shot->overrides; keys && status == FX_OK;
         keys = keys->head.next) {
        cluster *found = NULL;
        status = layout_find(layout, keys->head.name,
                             pool_text("%s: %.80s", keys->head.place, keys->head.title), &found, error);
        if (status == FX_OK && found) found->keys = keys;
    }
    return status;
}

static void direct(const layout *layout, fx_clusters_desc *desc) {
    const shot *shot = layout->world->shot;
    fx_cluster_override *overrides = pool_array(layout->count, sizeof *overrides);
    desc->overrides = overrides;
    for (const cluster *each = layout->items; each < layout->items + layout->count; each++) {
        const shot_cluster *keys = each->keys;
        if (!keys && shot->clusters->stop) continue;
        const double cell_size =
            keys && !isnan(keys->cell_size) ? keys->cell_size / shot->settings->quality : 0;
        overrides[desc->override_count++] =
            (fx_cluster_override){pool_text("%s", each->facts->name), (float)cell_size,
                                  !shot->clusters->stop || keys->keep_running};
    }
}

static fx_status check_cells(const layout *layout, fx_error *error) {
    fx_status status = FX_OK;
    for (const cluster *each = layout->items; each < layout->items + layout->count && status == FX_OK;
         each++) {
        if (each->keys)
            status = gas_check_cells(layout->world, &each->keys->head, each->facts->cell_size, error);
    }
    return status;
}

static fx_status describe(const layout *layout, fx_clusters_desc *desc, fx_error *error) {
    const shot *shot = layout->world->shot;
    const shot_clusters *keys = shot->clusters;
    const float border = layout->size / FEATHERS_ALONG_CLUSTER;
    *desc = fx_clusters_defaults();
    desc->sources = layout->sources;
    desc->track = layout->track;
    desc->track_count = layout->track_count;
    desc->size = layout->size;
    desc->feather = isnan(keys->feather) ? border : (float)keys->feather;
    desc->overlap = isnan(keys->overlap) ? border : (float)keys->overlap;
    desc->lead = (float)keys->lead;
    if (!isnan(keys->linger)) desc->linger = (float)keys->linger;
    desc->cell_size = layout->setup.desc.domain.cell_size;
    desc->screen_size = (float)(1 / (keys->detail * shot->settings->quality));
    desc->coarsest = desc->cell_size * (keys->by_camera ? (float)keys->coarsest : 1);
    desc->spread = spread_of(shot);
    desc->host = layout->world->host;
    if (desc->feather <= desc->size / 2) return FX_OK;
    return shot_fail(error, &keys->head, "feather", "it is over half the size, which is %g m",
                     (double)desc->size);
}

static fx_status lay_out(layout *layout, fx_error *error) {
    const shot_clusters *keys = layout->world->shot->clusters;
    fx_clusters_desc desc;
    fx_status status = describe(layout, &desc, error);
    if (status == FX_OK) status = survey_emission(layout, desc, error);
    if (status == FX_OK && (keys->by_camera || keys->stop)) status = list_views(layout, &desc.views, error);
    if (status != FX_OK) return status;
    direct(layout, &desc);
    status = cut(layout, &desc, error);
    if (layout->count == 0)
        world_warn(layout->world,
                   "nothing is emitted as dust, so there are no clusters, and no splashes, stones or sand; "
                   "to have those alone, set dust.gain = 0 and leave its rates");
    return status == FX_OK ? check_cells(layout, error) : status;
}

fx_status layout_make(world *world, const camera *camera, element_list *list, fx_error *error) {
    const shot *shot = world->shot;
    layout *made = list->layout = pool_array(1, sizeof *made);
    made->world = world;
    made->camera = camera;
    made->first_frame = world->start - (int)shot->settings->warm_up;
    made->step_count = (size_t)(world->end - made->first_frame) + 1;
    made->size = (float)world_fit(world, "clusters.size", shot->clusters->size,
                                  VEHICLES_ALONG_CLUSTER * (double)world->subject_size, "a few vehicles");
    fx_domain domain;
    fx_status status = layout_fit_track(made, list, error);
    if (status == FX_OK) status = gas_fit_domain(world, &domain, error);
    if (status == FX_OK) status = gas_setup_load(&made->setup, world, camera, shot, &domain, error);
    if (status == FX_OK) status = cache_dust(made, list, error);
    return status == FX_OK ? lay_out(made, error) : status;
}

void layout_free(layout *layout) {
    if (!layout) return;
    fx_clusters_destroy(layout->clusters);
    gas_setup_free(&layout->setup);
}

fx_status layout_find(const layout *layout, const char *id, const char *blame, cluster **found,
                      fx_error *error) {
    cli_suggestion nearest = {.typed = id};
    const char *known = "";
    for (size_t i = 0; i < layout->count; i++) {
        *found = &layout->items[i];
        if (strcasecmp((*found)->facts->name, id) == 0) return FX_OK;
        cli_offer(&nearest, (*found)->facts->name);
        if (i < IDS_LISTED) known = pool_text("%s %s", known, (*found)->facts->name);
    }
    if (layout->count == 0)
        return io_fail(error, FX_INVALID, "%s: no cluster is called \"%.60s\", since nothing is emitted",
                       blame, id);
    return io_fail(error, FX_INVALID,
                   "%s: no cluster is called \"%.60s\"; the nearest is %s, and the %zu are%s%s", blame, id,
                   nearest.best, layout->count, known, layout->count > IDS_LISTED ? " and so on" : "");
}

/* ==== For the rigs ==================================================================================== */

fx_status layout_notes(const tyres *tyres, double factor, int frame, io_bytes *gains, fx_feed_notes *notes,
                       fx_error *error) {
    const fx_traffic_info *info = tyres->world->info;
    const fx_feed_gain all = {FX_GAIN_ANY, FX_GAIN_ANY, (float)fmin(factor, TYRES_GAIN_LIMIT), false};
    gains->size = 0;
    io_bytes_append(gains, &all, sizeof all);
    for (size_t w = 0; w < info->wheel_count && tyres->shot->wheels; w++) {
        const size_t car = info->wheels[w].vehicle;
        const fx_feed_gain one = {(int32_t)car, (int32_t)(w - info->vehicles[car].first_wheel) + 1,
                                  (float)fmin(tyres_wheel_gain(tyres, w, frame), TYRES_GAIN_LIMIT), false};
        if (one.emission != 1) io_bytes_append(gains, &one, sizeof one);
    }
    *notes = (fx_feed_notes){.gains = (const void *)gains->data, .gain_count = gains->size / sizeof all};
    return gains->failed ? io_fail(error, FX_OUT_OF_MEMORY, "no memory for the gains") : FX_OK;
}

fx_status layout_feed(const layout *layout, const fx_sources *sources, const cluster *cluster,
                      float cell_size, fx_feed **feed, fx_error *error) {
    fx_feed_desc desc = fx_feed_defaults();
    desc.clusters = cluster ? layout->clusters : NULL;
    desc.cluster = cluster ? cluster->index : 0;
    desc.cell_size = cell_size;
    return fx_feed_create(&desc, sources, feed, error);
}

static bool is_kept(const world *world, const element *element, int frame) {
    record unused;
    return frame >= world->start && frame <= world->end &&
           element_peek_locked(element, world, frame, &unused);
}

/* An approved cluster keeps all its frames, even if the shot would now begin it later or stop it sooner. */
static void keep_locked_frames(const world *world, element *element) {
    if (element->last_frame < element->first_frame) element->last_frame = element->first_frame - 1;
    while (is_kept(world, element, element->first_frame - 1)) element->first_frame--;
    while (is_kept(world, element, element->last_frame + 1)) element->last_frame++;
}

element cluster_element(const layout *layout, cluster *cluster, const element_kind *kind, const char *name,
                        int last_frame) {
    const world *world = layout->world;
    const char *stem = pool_text("clusters/%s/%s", cluster->facts->name, name);
    element made = {.kind = kind,
                    .name = name,
                    .stem = stem,
                    .subject = stem,
                    .has_memory = true,
                    .stage = STAGE_CLUSTER,
                    .cluster = cluster,
                    .has_own_frames = true,
                    .first_frame =
                        cluster->first_emission > world->start ? cluster->first_emission : world->start,
                    .last_frame = last_frame};
    keep_locked_frames(world, &made);
    if (cluster->keys && !cluster->keys->enabled) made.last_frame = made.first_frame - 1;
    if (made.first_frame > cluster->first_frame) made.warm_up = made.first_frame - cluster->first_frame;
    return made;
}

double cluster_gain(const cluster *cluster, int frame) {
    return cluster->keys ? curve_at(&cluster->keys->gain, frame).x : 1;
}

uint32_t cluster_seed(const layout *layout, const cluster *cluster) {
    const bool has_own = cluster->keys && !isnan(cluster->keys->seed);
    return (uint32_t)(has_own ? cluster->keys->seed : layout->world->shot->settings->seed);
}
