/* A caller of fx_cluster.h. */
#include "../../../../fx_cluster.h"
#include "caller.h"

static fx_sources *record_drive(void) {
    const fx_sources_desc desc = fx_sources_defaults();
    fx_emitter emitter = fx_emitter_defaults();
    const fx_collider collider = fx_collider_defaults();
    const fx_scene scene = scene_of(&emitter, &collider);
    fx_sources *sources;
    OK(fx_sources_create(&desc, &sources, &error));
    for (int step = 0; step < 12; step++) {
        emitter.region.motion.pose.position = fx_v3(2 * (float)step + 5, 0, 5);
        OK(fx_sources_record(sources, &scene, &error));
    }
    return sources;
}

/* kg/s, over all of a cluster's steps. */
static double fed_rate(const fx_sources *sources, const fx_clusters *clusters, size_t index) {
    const fx_cluster *cluster = fx_clusters_at(clusters, index);
    const fx_feed_gain twice = {FX_GAIN_ANY, FX_GAIN_ANY, 2, false};
    fx_feed_desc desc = fx_feed_defaults();
    fx_feed_notes notes = {0};
    fx_feed *feed;
    fx_scene scene;
    double rate = 0;
    notes.gains = &twice;
    notes.gain_count = 1;
    desc.clusters = clusters;
    desc.cluster = index;
    OK(fx_feed_create(&desc, sources, &feed, &error));
    for (size_t step = cluster->start; step < cluster->end; step++) {
        OK(fx_feed_scene(feed, step, &notes, &scene, &error));
        for (size_t n = 0; n < scene.emitter_count; n++) rate += (double)scene.emitters[n].rate;
    }
    fx_feed_destroy(feed);
    return rate;
}

int main(int argc, char **argv) {
    begin(argc, argv, "cluster");
    fx_sources *sources = record_drive();
    fx_clusters_desc desc = fx_clusters_defaults();
    fx_clusters *clusters;
    SWAP(sources, sources);
    desc.sources = sources;
    OK(fx_clusters_create(&desc, &clusters, &error));
    figure("clusters", (double)fx_clusters_count(clusters), 0);
    for (size_t n = 0; n < fx_clusters_count(clusters); n++)
        figure(fx_clusters_at(clusters, n)->name, fed_rate(sources, clusters, n), 0.01);
    fx_clusters_destroy(clusters);
    fx_sources_destroy(sources);
    return end();
}
