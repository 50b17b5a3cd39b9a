/* A ring of triangles becomes a distance field. The idea: a sparse grid stores only the cells near a surface, and any
mesh, even a torn one, has an inside. That is how a model of your own becomes a collider: see fx_shape_field.

    cc -O2 examples/03_distance.c -lm && ./a.out [FOLDER]

It writes distance.png, a slice with the inside in orange and a line every two cells. This needs only fx_grid.h. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#include "../fx_grid.h"
#include "io/io_png.h"

enum { ROUND = 96, TUBE = 48, PIXELS = 480 };
static const float ring_radius = 0.55f, tube_radius = 0.25f, cell_size = 0.01f; /* m */

/* A strip of its outer wall is missing. */
static fx_triangles torn_ring(void) {
    static fx_vec3 positions[ROUND * TUBE];
    static uint32_t indices[6 * ROUND * TUBE];
    size_t corners = 0;
    for (uint32_t n = 0; n < ROUND * TUBE; n++) {
        const uint32_t i = n / TUBE, j = n % TUBE, next_i = (i + 1) % ROUND, next_j = (j + 1) % TUBE;
        const float u = 2 * (float)FX_PI * (float)i / ROUND, v = 2 * (float)FX_PI * (float)j / TUBE;
        const float out = ring_radius + tube_radius * cosf(v);
        positions[n] = fx_v3(out * cosf(u), out * sinf(u), tube_radius * sinf(v));
        if (i < 4 && (j < 3 || j >= TUBE - 3)) continue;
        const uint32_t quad[4] = {n, next_i * TUBE + j, next_i * TUBE + next_j, i * TUBE + next_j};
        for (int k = 0; k < 6; k++) indices[corners++] = quad[k < 3 ? k : (k - 1) % 4];
    }
    return fx_triangles_of(positions, ROUND * TUBE, indices, corners / 3);
}

static fx_status draw(const fx_grid *field, const char *path, fx_error *error) {
    static unsigned char pixels[PIXELS][PIXELS][3];
    const float inside[3] = {240, 150, 60}, outside[3] = {110, 165, 225};
    for (int y = 0; y < PIXELS; y++) {
        for (int x = 0; x < PIXELS; x++) {
            const fx_vec3 p = fx_v3(2 * (float)x / PIXELS - 1, 1 - 2 * (float)y / PIXELS, 0);
            const float distance = fx_grid_sample(field, 0, p);
            const float shade = 0.85f - 0.15f * cosf((float)FX_PI * distance / cell_size);
            for (int c = 0; c < 3; c++)
                pixels[y][x][c] = (unsigned char)(shade * (distance < 0 ? inside[c] : outside[c]));
        }
    }
    const io_image image = {PIXELS, PIXELS, 3, pixels[0][0]};
    return io_write_png(path, &image, error);
}

int main(int argc, char **argv) {
    fx_bvh_desc mesh = fx_bvh_defaults();
    mesh.triangles = torn_ring();
    fx_sdf_desc desc = fx_sdf_defaults();
    desc.cell_size = cell_size;
    desc.band = 9; /* cells on each side; further off, it knows only inside from outside */

    char path[IO_PATH_SIZE + 1];
    snprintf(path, sizeof path, "%s/distance.png", argc > 1 ? argv[1] : ".");
    fx_bvh *bvh = NULL;
    fx_grid *field = NULL;
    fx_error error;
    fx_status status = fx_bvh_create(&mesh, &bvh, &error);
    if (status == FX_OK) status = fx_sdf_create(&desc, bvh, &field, &error);
    if (status == FX_OK) status = draw(field, path, &error);
    if (status == FX_OK) {
        const fx_vec3 probe = fx_v3(0, ring_radius + tube_radius - 0.05f, 0);
        printf("%s: 5 cm inside the wall, it reads %.4f m\n", path, (double)fx_grid_sample(field, 0, probe));
    }
    fx_grid_destroy(field);
    fx_bvh_destroy(bvh);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
