/* A vortex winds up a chequerboard, three ways. The idea: move the map, not the field, and edges stay sharp.

    cc -O2 examples/08_maps.c -lm && ./a.out [FOLDER]

It writes maps.png. Left: advection on the coarse grid. Middle: gridless advection, which traces each pixel through
every step. Right: SELMA, which keeps the traces' ends on the coarse grid, and reads a pixel in one step. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#include "../fx_advect.h"
#include "io/io_png.h"

enum { CELLS = 64, PIXELS = 384, STEPS = 30 };
static const float dt = 0.03f; /* s */

static float swirl_u(float x, float y) {
    return powf(sinf((float)FX_PI * x), 2) * sinf(2 * (float)FX_PI * y);
}

static float swirl_v(float x, float y) {
    return -swirl_u(y, x);
}

static float chequer(float x, float y) {
    return (float)(((int)(8 * x) + (int)(8 * y)) % 2);
}

/* A flat grid over the unit square: of the chequerboard, or if staggered, of the swirl. */
static fx_status make_grid(int cells, bool staggered, fx_grid **grid, fx_error *error) {
    static float values[PIXELS * PIXELS];
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(1, 1, 0), 1 / (float)cells);
    desc.domain.walls = FX_WALL_ALL;
    desc.staggered = staggered;
    desc.channels = staggered ? 3 : 1;
    fx_status status = fx_grid_create(&desc, grid, error);
    for (int channel = 0; channel < (staggered ? 2 : 1) && status == FX_OK; channel++) {
        for (int cell = 0; cell < cells * cells; cell++) {
            const fx_vec3 p = fx_domain_centre(&desc.domain, cell % cells, cell / cells, 0);
            const float half = desc.domain.cell_size / 2;
            values[cell] = !staggered ? chequer(p.x, p.y)
                           : channel  ? swirl_v(p.x, p.y - half)
                                      : swirl_u(p.x - half, p.y);
        }
        status = fx_grid_write(*grid, channel, desc.domain.cells, values, error);
    }
    return status;
}

static fx_status draw(const fx_grid *on_grid, const fx_grid *board, const fx_flow_step *steps,
                      const fx_selma *selma, const char *path, fx_error *error) {
    static unsigned char pixels[PIXELS][3][PIXELS];
    for (int y = 0; y < PIXELS; y++) {
        for (int x = 0; x < PIXELS; x++) {
            const fx_vec3 p = fx_v3(((float)x + 0.5f) / PIXELS, 1 - ((float)y + 0.5f) / PIXELS, 0);
            float values[3] = {fx_grid_sample(on_grid, 0, p), 0, 0};
            fx_gridless_sample(board, steps, STEPS, &p, 1, &values[1], NULL);
            fx_selma_sample(selma, &p, 1, &values[2]);
            for (int panel = 0; panel < 3; panel++)
                pixels[y][panel][x] = (unsigned char)(30 + 210 * values[panel]);
        }
    }
    const io_image image = {3 * PIXELS, PIXELS, 1, &pixels[0][0][0]};
    return io_write_png(path, &image, error);
}

int main(int argc, char **argv) {
    char path[IO_PATH_SIZE + 1];
    snprintf(path, sizeof path, "%s/maps.png", argc > 1 ? argv[1] : ".");
    fx_grid *velocity = NULL, *board = NULL, *coarse[2] = {NULL, NULL};
    fx_advect *advect = NULL;
    fx_selma *selma = NULL;
    fx_flow_step steps[STEPS];
    fx_error error;
    const fx_advect_desc scheme = fx_advect_defaults();
    bool failed = make_grid(CELLS, true, &velocity, &error) || make_grid(PIXELS, false, &board, &error) ||
                  make_grid(CELLS, false, &coarse[0], &error) ||
                  make_grid(CELLS, false, &coarse[1], &error) || fx_advect_create(&scheme, &advect, &error);
    if (!failed) {
        fx_selma_desc desc = fx_selma_defaults();
        desc.domain = fx_grid_inspect(velocity)->domain;
        desc.field = board;
        failed = fx_selma_create(&desc, &selma, &error);
    }
    for (int s = 0; s < STEPS && !failed; s++) {
        steps[s] = (fx_flow_step){velocity, dt};
        failed = fx_advect_field(advect, coarse[s % 2], velocity, dt, coarse[1 - s % 2], &error) ||
                 fx_selma_step(selma, velocity, dt, NULL, &error);
    }
    failed = failed || draw(coarse[STEPS % 2], board, steps, selma, path, &error);
    if (failed) fprintf(stderr, "%s\n", error.text);
    fx_selma_destroy(selma);
    fx_advect_destroy(advect);
    fx_grid *grids[] = {velocity, board, coarse[0], coarse[1]};
    for (int g = 0; g < 4; g++) fx_grid_destroy(grids[g]);
    return failed;
}
