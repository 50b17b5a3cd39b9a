/* A ball ploughs across open water, by each method. No peer runs this. */
#include "../../fx_fluid.h"
#include "bench.h"

#include <stdio.h>

enum { STEPS = 120 };

static void time_method(fx_waves_method method, const char *name, int n, const fx_host *host) {
    fx_waves_desc desc = fx_waves_defaults();
    desc.domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(0.1f * (float)n, 0, 0.1f * (float)n), 0.1f);
    desc.method = method;
    desc.host = *host;
    fx_collider ball = fx_collider_defaults();
    ball.region.motion.pose.position = fx_v3(0.02f * (float)n, 0, 0.05f * (float)n);
    ball.region.motion.velocity.x = 2;
    fx_scene scene = fx_scene_defaults();
    scene.colliders = &ball;
    scene.collider_count = 1;
    fx_waves *waves;
    bench_check(fx_waves_create(&desc, &waves, &bench_error));
    bench_clock time = {0};
    int substeps = 0;
    for (int step = 0; step < STEPS; step++) {
        fx_waves_report report;
        const bench_clock start = bench_now();
        bench_check(fx_waves_step(waves, &scene, 1.0f / 24, &report, &bench_error));
        bench_add(&time, start);
        substeps += report.substeps;
        ball.region.motion.time -= 1.0f / 24;
    }
    double energy;
    bench_check(fx_waves_energy(waves, &energy, &bench_error));
    printf(",\"%s_steps_per_second\":%.4g,\"%s_substeps\":%d,\"%s_energy\":%.5g", name, STEPS / time.wall,
           name, substeps, name, energy);
    fx_waves_destroy(waves);
}

void bench_waves(int n, const fx_host *host) {
    n = n ? n : 1024;
    printf("{\"scene\":\"waves\",\"peer\":\"fx\",\"n\":%d,\"threads\":%d,\"steps\":%d", n,
           fx_worker_count(host), STEPS);
    time_method(FX_WAVES_IWAVE, "iwave", n, host);
    time_method(FX_WAVES_EWAVE, "ewave", n, host);
    printf(",\"peak_mb\":%.0f}\n", bench_memory("VmHWM") / 1e6);
}
