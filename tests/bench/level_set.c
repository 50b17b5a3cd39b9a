/* The dam scene's block of water, as a level set. No peer runs this. */
#include "../../fx_fluid.h"
#include "bench.h"

#include <stdio.h>

enum { STEPS = 10 };

void bench_levelset(int n, const fx_host *host) {
    const double before = bench_memory("VmRSS");
    fx_levelset_desc desc = fx_levelset_defaults();
    if (n == 0) n = 128;
    desc.domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(1, 1, 1), 1 / (float)n);
    desc.domain.walls = FX_WALL_ALL;
    desc.host = *host;
    fx_region block = fx_region_of(fx_shape_box(fx_v3(0.25f, 0.5f, 2)), fx_v3(0, 0, 0));
    fx_levelset *liquid;
    bench_check(fx_levelset_create(&desc, &liquid, &bench_error));
    bench_check(fx_levelset_fill(liquid, &block, &bench_error));
    fx_levelset_report report;
    bench_clock time = {0};
    int substeps = 0, iterations = 0;
    for (int step = 0; step < STEPS; step++) {
        const bench_clock start = bench_now();
        bench_check(fx_levelset_step(liquid, NULL, 1.0f / 50, &report, &bench_error));
        bench_add(&time, start);
        substeps += report.substeps;
        iterations += report.iterations;
    }
    bench_print_run("levelset", n, host, time, substeps, bench_memory("VmHWM") - before);
    printf(",\"iterations\":%.5g,\"substeps_per_step\":%.5g,\"volume_drift\":%.5g}\n",
           (double)iterations / substeps, (double)substeps / STEPS, report.volume / 0.125 - 1);
    fx_levelset_destroy(liquid);
}
