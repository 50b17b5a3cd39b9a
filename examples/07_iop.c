/* Wind through a thicket of balls, by Iterated Orthogonal Projections. The idea: the stages are public, so a few
lines make a solver of your own; and a multigrid cycle that knows nothing of solids learns of them by repetition.

    cc -O2 examples/07_iop.c -lm && ./a.out [FOLDER]

It writes iop.png: the speed of the flow after 1, 4, 16 and 64 rounds, from the top. The balls grow dark. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#include "../fx_fluid.h"
#include "io/io_png.h"

enum { WIDTH = 256, HEIGHT = 96, PANELS = 4, BALLS = 24 };

static bool in_thicket(float x, float y) {
    for (uint64_t ball = 0; ball < BALLS; ball++) {
        const float dx = x - 64 - 128 * fx_random(1, ball), dy = y - HEIGHT * fx_random(2, ball);
        if (hypotf(dx, dy) < 4 + 5 * fx_random(3, ball)) return true;
    }
    return false;
}

/* A face is wholly open or wholly closed, and the air starts as if there were no balls. */
static void fill(const fx_grid *velocity, const fx_grid *open) {
    const fx_block u = fx_grid_block(velocity, 0), shares = fx_grid_block(open, 0);
    for (int n = 0; n < WIDTH * HEIGHT; n++) {
        const int i = n % WIDTH, j = n / WIDTH;
        *fx_block_at(&u, 0, i, j, 0) = 1;
        *fx_block_at(&shares, 0, i, j, 0) = in_thicket((float)i, (float)j + 0.5f) ? 0.0f : 1.0f;
        *fx_block_at(&shares, 1, i, j, 0) = in_thicket((float)i + 0.5f, (float)j) ? 0.0f : 1.0f;
    }
}

static void paint(const fx_grid *velocity, uint8_t *pixels) {
    for (int n = 0; n < WIDTH * HEIGHT; n++) {
        const fx_vec3 p = fx_domain_centre(&fx_grid_inspect(velocity)->domain, n % WIDTH, n / WIDTH, 0);
        const float speed = fx_v3_length(fx_grid_sample_vector(velocity, p)) / 1.5f;
        for (int c = 0; c < 3; c++)
            pixels[3 * n + c] = (uint8_t)(255 * powf(fx_minf(speed, 1), 2 - 0.7f * (float)c));
    }
}

int main(int argc, char **argv) {
    static uint8_t pixels[PANELS][3 * WIDTH * HEIGHT];
    fx_grid_desc faces = fx_grid_defaults();
    faces.domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(WIDTH, HEIGHT, 1), 1);
    faces.domain.walls = FX_WALL_Y_LO | FX_WALL_Y_HI;
    faces.storage = FX_STORAGE_DENSE;
    faces.channels = 3;
    faces.staggered = true;
    fx_grid_desc shares = faces;
    for (int axis = 0; axis < 3; axis++) shares.background[axis] = 1;

    fx_projection projection = fx_projection_defaults();
    fx_grid *open = NULL;
    fx_pressure *pressure = NULL;
    fx_error error;
    fx_status status = fx_grid_create(&faces, &projection.velocity, &error);
    if (status == FX_OK) status = fx_grid_create(&shares, &open, &error);
    if (status == FX_OK) status = fx_pressure_create(NULL, &pressure, &error);
    if (status == FX_OK) status = fx_pressure_prepare(pressure, &projection, &error); /* with no solids */
    if (status == FX_OK) fill(projection.velocity, open);
    projection.open = open;
    for (int panel = 0, done = 0; panel < PANELS && status == FX_OK; panel++) {
        const int rounds = 1 << 2 * panel;
        fx_pressure_report report;
        status = fx_pressure_iterate(pressure, &projection, rounds - done, &report, &error);
        if (status == FX_OK)
            printf("%2d rounds: %.3f m/s leaks through the balls\n", rounds, (double)report.leak);
        paint(projection.velocity, pixels[panel]);
        done = rounds;
    }
    char path[IO_PATH_SIZE + 1];
    snprintf(path, sizeof path, "%s/iop.png", argc > 1 ? argv[1] : ".");
    const io_image image = {WIDTH, PANELS * HEIGHT, 3, pixels[0]};
    if (status == FX_OK) status = io_write_png(path, &image, &error);
    fx_pressure_destroy(pressure);
    fx_grid_destroy(open);
    fx_grid_destroy(projection.velocity);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
