/* The gas solver, with your own advection. The idea: its stages are public, so a step is three lines, and you can swap
one and measure it. A Taylor-Green vortex with no viscosity turns for ever, so any energy lost is the solver's error.

    cc -O2 examples/06_own_stage.c -lm && ./a.out [FOLDER]

It prints what each scheme keeps, and writes own_stage.png: dye under semi-Lagrangian advection, under MacCormack, and
under `advect_cubic`. That one is the sharpest, but it overshoots and rings: try to mend it, or put a scheme of your own
in its place. The energy that even the best loses goes in the projection, and shrinks with dt. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#include "../fx_fluid.h"
#include "io/io_png.h"

enum { CELLS = 48, STEPS = 600, PIXELS = 320, SCHEMES = 3 };
static const float h = 1.0f / CELLS, dt = 0.005f; /* m, s */
static unsigned char pixels[PIXELS][SCHEMES][PIXELS];

/* Where a grid keeps a value: at a cell's centre, or if it is staggered, on the lower face along the channel's axis. */
static fx_vec3 place(const fx_grid *grid, int channel, int i, int j) {
    const int axis = fx_grid_inspect(grid)->staggered ? channel : -1;
    return fx_v3(h * ((float)i + (axis == 0 ? 0 : 0.5f)), h * ((float)j + (axis == 1 ? 0 : 0.5f)), h / 2);
}

static float catmull_rom(const float v[4], float t) {
    const float square = 2 * v[0] - 5 * v[1] + 4 * v[2] - v[3], cube = 3 * (v[1] - v[2]) + v[3] - v[0];
    return v[1] + 0.5f * t * (v[2] - v[0] + t * (square + t * cube));
}

static float sample_cubic(const fx_grid *field, int channel, fx_vec3 p) {
    const fx_vec3 at = fx_v3_scale(fx_v3_sub(p, place(field, channel, 0, 0)), CELLS);
    const int i = (int)floorf(at.x), j = (int)floorf(at.y);
    float row[4], column[4];
    for (int y = 0; y < 4; y++) {
        for (int x = 0; x < 4; x++)
            row[x] = fx_grid_sample(field, channel, place(field, channel, i + x - 1, j + y - 1));
        column[y] = catmull_rom(row, at.x - (float)i);
    }
    return catmull_rom(column, at.y - (float)j);
}

/* Your stage, with the arguments of fx_advect_field. It traces back by the midpoint rule, and reads by cubics. */
static fx_status advect_cubic(fx_advect *unused, const fx_grid *field, const fx_grid *velocity, float step,
                              fx_grid *result, fx_error *error) {
    (void)unused, (void)error;
    const fx_block out = fx_grid_block(result, 0);
    for (int n = 0; n < (fx_grid_inspect(field)->staggered ? 2 : 1) * CELLS * CELLS; n++) {
        const int i = n % CELLS, j = n / CELLS % CELLS, channel = n / (CELLS * CELLS);
        const fx_vec3 p = place(field, channel, i, j);
        const fx_vec3 half_way = fx_v3_madd(p, fx_grid_sample_vector(velocity, p), -step / 2);
        const fx_vec3 from = fx_v3_madd(p, fx_grid_sample_vector(velocity, half_way), -step);
        *fx_block_at(&out, channel, i, j, 0) = sample_cubic(field, channel, from);
    }
    return FX_OK;
}

static const struct {
    const char *name;
    fx_status (*advect)(fx_advect *, const fx_grid *, const fx_grid *, float, fx_grid *, fx_error *);
    fx_advect_scheme scheme;
} stages[SCHEMES] = {{"semi-Lagrangian", fx_advect_field, FX_ADVECT_SEMI_LAGRANGIAN},
                     {"MacCormack", fx_advect_field, FX_ADVECT_MACCORMACK},
                     {"yours", advect_cubic, FX_ADVECT_SEMI_LAGRANGIAN}};

/* A closed box, a metre wide: of the vortex, or of dye in its left half. */
static fx_status make_grid(bool staggered, fx_grid **grid, fx_error *error) {
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(1, 1, 0), h);
    desc.domain.walls = FX_WALL_ALL;
    desc.storage = FX_STORAGE_DENSE;
    desc.staggered = staggered;
    desc.channels = staggered ? 3 : 1;
    const fx_status status = fx_grid_create(&desc, grid, error);
    for (int n = 0; n < (staggered ? 2 : 1) * CELLS * CELLS && status == FX_OK; n++) {
        const int i = n % CELLS, j = n / CELLS % CELLS, channel = n / (CELLS * CELLS);
        const fx_vec3 p = fx_v3_scale(place(*grid, channel, i, j), (float)FX_PI);
        const float flow = channel ? -cosf(p.x) * sinf(p.y) : sinf(p.x) * cosf(p.y);
        const fx_block all = fx_grid_block(*grid, 0);
        *fx_block_at(&all, channel, i, j, 0) = staggered ? flow : i < CELLS / 2 ? 1.0f : 0.0f;
    }
    return status;
}

static void measure(int stage, const fx_grid *velocity, const fx_grid *dye) {
    float energy = 0, variance = 0, peak = 0; /* each starts at 1, and the true flow keeps it */
    for (int n = 0; n < CELLS * CELLS; n++) {
        const int i = n % CELLS, j = n / CELLS;
        energy += 2 * h * h *
                  (powf(fx_grid_get(velocity, 0, i, j, 0), 2) + powf(fx_grid_get(velocity, 1, i, j, 0), 2));
        variance += h * h * powf(2 * fx_grid_get(dye, 0, i, j, 0) - 1, 2);
        peak = fx_maxf(peak, fx_grid_get(dye, 0, i, j, 0));
    }
    printf("%-16s energy %.3f, dye's variance %.3f, dye's peak %.3f\n", stages[stage].name, (double)energy,
           (double)variance, (double)peak);
    for (int n = 0; n < PIXELS * PIXELS; n++) {
        const int x = n % PIXELS, y = n / PIXELS;
        const float amount = fx_grid_sample(dye, 0, fx_v3((float)x / PIXELS, 1 - (float)y / PIXELS, 0));
        pixels[y][stage][x] = (unsigned char)fx_clampf(30 + 200 * amount, 0, 255);
    }
}

static bool simulate(int stage, fx_error *error) {
    fx_grid *velocity[2] = {NULL, NULL}, *dye[2] = {NULL, NULL};
    fx_advect *advect = NULL;
    fx_pressure *pressure = NULL;
    fx_advect_desc desc = fx_advect_defaults();
    desc.scheme = stages[stage].scheme;
    bool failed = fx_advect_create(&desc, &advect, error) || fx_pressure_create(NULL, &pressure, error);
    for (int i = 0; i < 2; i++)
        failed = failed || make_grid(true, &velocity[i], error) || make_grid(false, &dye[i], error);
    fx_projection projection = fx_projection_defaults();
    projection.velocity = velocity[0];
    failed = failed || fx_pressure_prepare(pressure, &projection, error);
    for (int step = 0; step < STEPS && !failed; step++) {
        const int now = step % 2, next = 1 - now;
        projection.velocity = velocity[next];
        failed = stages[stage].advect(advect, dye[now], velocity[now], dt, dye[next], error) ||
                 stages[stage].advect(advect, velocity[now], velocity[now], dt, velocity[next], error) ||
                 fx_pressure_project(pressure, &projection, NULL, error);
    }
    if (!failed) measure(stage, velocity[STEPS % 2], dye[STEPS % 2]);
    for (int i = 0; i < 2; i++) fx_grid_destroy(velocity[i]), fx_grid_destroy(dye[i]);
    fx_pressure_destroy(pressure);
    fx_advect_destroy(advect);
    return !failed;
}

int main(int argc, char **argv) {
    char path[IO_PATH_SIZE + 1];
    snprintf(path, sizeof path, "%s/own_stage.png", argc > 1 ? argv[1] : ".");
    const io_image image = {SCHEMES * PIXELS, PIXELS, 1, pixels[0][0]};
    fx_error error;
    bool failed = false;
    for (int stage = 0; stage < SCHEMES && !failed; stage++) failed = !simulate(stage, &error);
    failed = failed || io_write_png(path, &image, &error);
    if (failed) fprintf(stderr, "%s\n", error.text);
    return failed;
}
