/* Three smoking runners chase each other round a ring, simulated as separate clusters. The idea: record the scenes once,
give each cluster its share of what is emitted, and add the results. Any cluster can then run on another machine,
at another resolution, or again by itself.

    cc -O2 examples/32_clusters.c -lm && ./a.out [FOLDER]

It writes clusters.png, with each cluster's dust in a colour of its own. Add -fopenmp for threads. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#define PREVIEW_IMPLEMENTATION
#include "../fx_cluster.h"
#include "../fx_fluid.h"
#include "preview/preview_render.h"

enum { STEPS = 48, RUNNERS = 3, TRACK_POINTS = 33, MOST = 16 };
#define DT (1.0f / 24)

static fx_pose on_ring(float turns) {
    const float angle = 2 * (float)FX_PI * turns;
    return fx_pose_of(fx_v3(5 * cosf(angle), 0.35f, 5 * sinf(angle)), fx_quat_identity());
}

static fx_status record(fx_sources **sources, fx_error *error) {
    const fx_sources_desc desc = fx_sources_defaults();
    fx_emitter runners[RUNNERS];
    fx_scene scene = fx_scene_defaults();
    scene.emitters = runners;
    scene.emitter_count = RUNNERS;
    fx_status status = fx_sources_create(&desc, sources, error);
    for (int step = 0; step < STEPS && status == FX_OK; step++) {
        for (int i = 0; i < RUNNERS; i++) {
            const float turns = ((float)i + (float)step / STEPS) / RUNNERS, stride = 1.0f / (STEPS * RUNNERS);
            runners[i] = fx_emitter_defaults();
            runners[i].region.shape = fx_shape_sphere(0.35f);
            runners[i].region.motion = fx_motion_between(on_ring(turns), 0, on_ring(turns + stride), DT);
            runners[i].rate = 4;
            runners[i].heating = 400;
        }
        status = fx_sources_record(*sources, &scene, error);
    }
    return status;
}

/* This is all that a farm's job does. Nothing in it but the solver's own calls is about gas. */
static fx_status simulate(const fx_sources *sources, const fx_clusters *clusters, size_t index, fx_gas **gas,
                          fx_error *error) {
    const fx_cluster *cluster = fx_clusters_at(clusters, index);
    fx_feed_desc feeding = fx_feed_defaults();
    feeding.clusters = clusters;
    feeding.cluster = index;
    fx_gas_desc desc = fx_gas_defaults();
    desc.domain = fx_domain_box(fx_v3(-20, 0, -20), fx_v3(20, 20, 20), cluster->cell_size);
    desc.domain.walls = FX_WALL_Y_LO;
    desc.extent = FX_GAS_TILES;
    desc.turbulence = 10;
    desc.turbulence_size = 0.8f;
    fx_feed *feed;
    fx_status status = fx_feed_create(&feeding, sources, &feed, error);
    if (status == FX_OK) status = fx_gas_create(&desc, gas, error);
    for (size_t step = cluster->start; step < cluster->end && status == FX_OK; step++) {
        fx_scene scene;
        status = fx_feed_scene(feed, step, NULL, &scene, error);
        if (status == FX_OK) status = fx_gas_step(*gas, &scene, DT, NULL, error);
    }
    fx_feed_destroy(feed);
    printf("cluster %s: %.1f kg from step %zu, in cells of %.2f m\n", cluster->name, cluster->mass,
           cluster->start, (double)cluster->cell_size);
    return status;
}

static fx_status draw(fx_gas *const *gases, size_t count, const char *path, fx_error *error) {
    const fx_vec3 colours[] = {
        {0.9f, 0.75f, 0.5f}, {0.9f, 0.4f, 0.3f}, {0.45f, 0.65f, 0.9f}, {0.55f, 0.85f, 0.5f}};
    preview_volume volumes[MOST];
    for (size_t i = 0; i < count; i++) {
        volumes[i] = preview_volume_of(fx_gas_field(gases[i], "density"));
        volumes[i].colour = colours[i % 4];
        volumes[i].extinction = 4;
    }
    preview_scene picture = preview_scene_defaults();
    picture.camera = preview_look_at(fx_v3(0, 12, 17), fx_v3(0, 0.8f, 1), 0.9f);
    picture.sun = preview_sun_for(&picture.camera);
    picture.volumes = volumes;
    picture.volume_count = count;
    return preview_render_png(&picture, path, error);
}

int main(int argc, char **argv) {
    fx_vec3 track[TRACK_POINTS];
    for (int i = 0; i < TRACK_POINTS; i++) track[i] = on_ring((float)i / (TRACK_POINTS - 1)).position;
    const fx_cluster_override hero = {"1", 0.05f, false};
    fx_sources *sources = NULL;
    fx_clusters *clusters = NULL;
    fx_gas *gases[MOST] = {0};
    fx_error error;
    fx_status status = record(&sources, &error);
    fx_clusters_desc layout = fx_clusters_defaults();
    layout.sources = sources;
    layout.track = track;
    layout.track_count = TRACK_POINTS;
    layout.size = 3.93f; /* an eighth of the ring */
    layout.feather = layout.overlap = 1;
    layout.overrides = &hero;
    layout.override_count = 1;
    if (status == FX_OK) status = fx_clusters_create(&layout, &clusters, &error);
    const size_t count = fx_clusters_count(clusters);
    for (size_t i = 0; i < count && status == FX_OK; i++)
        status = simulate(sources, clusters, i, &gases[i], &error);
    char path[IO_PATH_SIZE + 1];
    snprintf(path, sizeof path, "%s/clusters.png", argc > 1 ? argv[1] : ".");
    if (status == FX_OK) status = draw(gases, count, path, &error);
    for (size_t i = 0; i < count; i++) fx_gas_destroy(gases[i]);
    fx_clusters_destroy(clusters);
    fx_sources_destroy(sources);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
