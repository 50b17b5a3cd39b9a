/* A caller of fx_advect.h. */
#include "../../../../fx_advect.h"
#include "caller.h"

static fx_grid *make_grid(fx_domain domain, bool is_wind) {
    fx_grid_desc desc = fx_grid_defaults();
    fx_grid *grid;
    desc.domain = domain;
    desc.channels = is_wind ? 3 : 1;
    desc.staggered = is_wind;
    desc.background[1] = is_wind ? 1.5f : 0;
    OK(fx_grid_create(&desc, &grid, &error));
    return grid;
}

static void call_schemes(const fx_grid *dye, const fx_grid *wind) {
    const fx_advect_desc desc = fx_advect_defaults();
    fx_grid *moved = make_grid(fx_grid_inspect(dye)->domain, false);
    fx_advect *advect;
    OK(fx_advect_create(&desc, &advect, &error));
    OK(fx_advect_field(advect, dye, wind, 0.3f, moved, &error));
    figure("advected", moment(moved), 0.02);
    const fx_flow_step step = {wind, 0.2f};
    const fx_vec3 place = {0.4f, 0.6f, 0.4f};
    float value;
    OK(fx_gridless_sample(dye, &step, 1, &place, 1, &value, &error));
    figure("gridless", (double)value, 0.02);
    fx_advect_destroy(advect);
    fx_grid_destroy(moved);
}

static double selma_at_top(const fx_selma *selma) {
    const fx_vec3 place = {0.4f, 0.68f, 0.4f};
    float value;
    fx_selma_sample(selma, &place, 1, &value);
    return (double)value;
}

static void call_solvers(const fx_grid *dye, const fx_grid *wind) {
    fx_selma_desc mapping = fx_selma_defaults();
    fx_wavelet_desc refining = fx_wavelet_defaults();
    fx_selma *selma;
    fx_wavelet *wavelet;
    mapping.domain = refining.domain = fx_grid_inspect(dye)->domain;
    mapping.field = dye;
    OK(fx_selma_create(&mapping, &selma, &error));
    OK(fx_wavelet_create(&refining, &wavelet, &error));
    FOLLOW(selma, selma, 3, fx_selma_step(selma, wind, FRAME, NULL, &error), selma_at_top(selma));
    FOLLOW(wavelet, wavelet, 2, fx_wavelet_step(wavelet, wind, &dye, NULL, FRAME, NULL, &error),
           moment(fx_wavelet_field(wavelet, 0)));
    fx_wavelet_destroy(wavelet);
    fx_selma_destroy(selma);
}

/* Its results are not saved, so it is the next frame that shows what was loaded. */
static void call_sweetener(const fx_grid *dye, const fx_grid *wind) {
    fx_sweetener_desc desc = fx_sweetener_defaults();
    fx_sweetener *sweetener;
    desc.domain = fx_grid_inspect(dye)->domain;
    desc.method = FX_SWEETEN_WAVELET;
    desc.cell_size = 0.05f;
    OK(fx_sweetener_create(&desc, &sweetener, &error));
    OK(fx_sweetener_frame(sweetener, 1, wind, &dye, 1, NULL, &error));
    SWAP(sweetener, sweetener);
    figure("sweetener as loaded", (double)fx_sweetener_describe(sweetener).cell_size, STORED);
    OK(fx_sweetener_frame(sweetener, 2, wind, &dye, 1, NULL, &error));
    figure("sweetener as resumed", moment(fx_sweetener_field(sweetener, 0)), ROUGHLY);
    fx_sweetener_destroy(sweetener);
}

int main(int argc, char **argv) {
    begin(argc, argv, "advect");
    const fx_domain domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(0.8f, 1.2f, 0.8f), 0.1f);
    fx_grid *dye = make_grid(domain, false), *wind = make_grid(domain, true);
    const fx_cells block = {{3, 2, 3}, {5, 5, 5}};
    const float values[12] = {1, 1, 2, 2, 3, 3, 1, 1, 2, 2, 3, 3};
    OK(fx_grid_write(dye, 0, block, values, &error));
    call_schemes(dye, wind);
    call_solvers(dye, wind);
    call_sweetener(dye, wind);
    fx_grid_destroy(wind);
    fx_grid_destroy(dye);
    return end();
}
