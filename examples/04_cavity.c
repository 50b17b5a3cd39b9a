/* A sliding lid stirs a box of thick gas. The idea: one cell of depth is 2D, and viscosity is in real units.

    cc -O2 examples/04_cavity.c -lm && ./a.out [FOLDER]

In cavity.png, stripes of dye wind up into the vortex of the lid-driven cavity, at a Reynolds number of 100. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#include "../fx_fluid.h"
#include "io/io_png.h"

enum { CELLS = 160, PIXELS = 480 };

static fx_status paint_stripes(fx_grid *dye, fx_error *error) {
    static float stripes[CELLS * CELLS];
    for (int cell = 0; cell < CELLS * CELLS; cell++) stripes[cell] = (float)(cell % CELLS / (CELLS / 8) % 2);
    return fx_grid_write(dye, 0, fx_grid_inspect(dye)->domain.cells, stripes, error);
}

static fx_status draw(const fx_grid *dye, const char *path, fx_error *error) {
    static unsigned char pixels[PIXELS][PIXELS][3];
    const float clear[3] = {245, 235, 215}, dyed[3] = {25, 70, 140};
    for (int y = 0; y < PIXELS; y++) {
        for (int x = 0; x < PIXELS; x++) {
            float amount =
                fx_grid_sample(dye, 0, fx_v3(((float)x + 0.5f) / PIXELS, 1 - ((float)y + 0.5f) / PIXELS, 0));
            for (int c = 0; c < 3; c++) pixels[y][x][c] = (unsigned char)fx_lerpf(clear[c], dyed[c], amount);
        }
    }
    const io_image image = {PIXELS, PIXELS, 3, &pixels[0][0][0]};
    return io_write_png(path, &image, error);
}

int main(int argc, char **argv) {
    char path[IO_PATH_SIZE + 1];
    snprintf(path, sizeof path, "%s/cavity.png", argc > 1 ? argv[1] : ".");
    fx_gas_desc desc = fx_gas_defaults();
    desc.domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(1, 1, 0), 1.0f / CELLS);
    desc.domain.walls = FX_WALL_ALL;
    desc.confinement = 0;   /* the physics alone */
    desc.viscosity = 0.01f; /* m^2/s */
    desc.no_slip = FX_WALL_X_LO | FX_WALL_X_HI | FX_WALL_Y_LO | FX_WALL_Y_HI;
    desc.wall_velocity[3] = fx_v3(1, 0, 0); /* the upper y side */
    desc.field_count = 1;
    snprintf(desc.fields[0].name, FX_NAME_SIZE, "dye");

    fx_gas *gas = NULL;
    fx_error error;
    fx_status status = fx_gas_create(&desc, &gas, &error);
    if (status == FX_OK) status = paint_stripes(fx_gas_field(gas, "dye"), &error);
    for (int step = 0; step < 400 && status == FX_OK; step++)
        status = fx_gas_step(gas, NULL, 0.01f, NULL, &error);
    if (status == FX_OK) status = draw(fx_gas_field(gas, "dye"), path, &error);
    fx_gas_destroy(gas);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
