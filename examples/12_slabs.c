/* One plume, simulated by three processes. The idea: each holds a slab, and two callbacks join them.

    cc -O2 examples/12_slabs.c -lm && ./a.out [FOLDER]

Each process draws its own cells, as slab.0.png (the lowest) to slab.2.png; stacked, they make one picture.
The processes here are forked and talk through pipes. mpi/slabs.c does the same over MPI. */

#define _POSIX_C_SOURCE 200809L
#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#include "../fx_fluid.h"
#include "io/io_png.h"
#include <sys/wait.h>
#include <unistd.h>

enum { SLABS = 3, WIDTH = 64, HEIGHT = 144, BELOW = 0, ABOVE = 1 };

/* Pipes to and from the slabs on either side; NULL where there is none. */
typedef struct chain {
    int index;
    FILE *to[2], *from[2];
} chain;

static bool put(FILE *pipe, const void *data, size_t size) {
    return !pipe || (fwrite(data, size, 1, pipe) == 1 && fflush(pipe) == 0);
}

static bool get(FILE *pipe, void *data, size_t size) {
    return !pipe || fread(data, size, 1, pipe) == 1;
}

static bool halo(void *user, int to, const float *send, int from, float *receive, size_t count) {
    const chain *link = user;
    return (to < 0 || put(link->to[to > link->index], send, count * sizeof *send)) &&
           (from < 0 || get(link->from[from > link->index], receive, count * sizeof *receive));
}

/* A running total goes up the chain, and the result comes down. */
static bool sum(void *user, double *values, size_t count) {
    const chain *link = user;
    const size_t size = count * sizeof *values;
    for (size_t n = 0; n < count; n++) {
        double below = 0;
        if (!get(link->from[BELOW], &below, sizeof below)) return false;
        values[n] += below;
    }
    return put(link->to[ABOVE], values, size) && get(link->from[ABOVE], values, size) &&
           put(link->to[BELOW], values, size);
}

/* Each process forks the one above it. */
static bool fork_chain(chain *link) {
    for (; link->index + 1 < SLABS; link->index++) {
        int up[2], down[2];
        const pid_t child = pipe(up) || pipe(down) ? -1 : fork();
        if (child < 0) return false;
        const int side = child ? ABOVE : BELOW;
        if (link->to[side] && (fclose(link->to[side]) || fclose(link->from[side]))) return false;
        link->to[side] = fdopen(child ? up[1] : down[1], "w");
        link->from[side] = fdopen(child ? down[0] : up[0], "r");
        close(child ? up[0] : down[0]);
        close(child ? down[1] : up[1]);
        if (child) break;
    }
    return true;
}

static fx_status draw(fx_slab *slab, const char *path, fx_error *error) {
    static unsigned char pixels[HEIGHT * WIDTH];
    const fx_cells own = fx_slab_cells(slab);
    const io_image image = {WIDTH, own.hi[1] - own.lo[1], 1, pixels};
    for (int n = 0; n < image.width * image.height; n++) {
        float depth = 0;
        for (int k = own.lo[2]; k < own.hi[2]; k++)
            depth += fx_grid_get(fx_slab_field(slab, "density"), 0, own.lo[0] + n % WIDTH,
                                 own.hi[1] - 1 - n / WIDTH, k);
        pixels[n] = (unsigned char)(255 * (1 - expf(-0.1f * depth)));
    }
    return io_write_png(path, &image, error);
}

int main(int argc, char **argv) {
    chain link = {0};
    if (!fork_chain(&link)) return perror("fork"), 1;
    fx_slab_desc desc = fx_slab_defaults();
    desc.gas.domain.cell_size = 0.03f;
    desc.gas.domain.cells = (fx_cells){{-WIDTH / 2, -16, -24}, {WIDTH / 2, HEIGHT - 16, 24}};
    desc.gas.host.threads.count = 1;
    desc.axis = 1;
    desc.index = link.index;
    desc.count = SLABS;
    desc.link = (fx_slab_link){halo, sum, &link};
    const fx_emitter source = fx_emitter_defaults();
    fx_scene scene = fx_scene_defaults();
    scene.emitters = &source;
    scene.emitter_count = 1;

    fx_slab *slab = NULL;
    fx_error error;
    char path[IO_PATH_SIZE + 1];
    snprintf(path, sizeof path, "%s/slab.%d.png", argc > 1 ? argv[1] : ".", link.index);
    fx_status status = fx_slab_create(&desc, &slab, &error);
    for (int frame = 0; frame < 84 && status == FX_OK; frame++)
        status = fx_slab_step(slab, &scene, 1.0f / 24, NULL, &error);
    if (status == FX_OK) status = draw(slab, path, &error);
    fx_slab_destroy(slab);
    if (status != FX_OK)
        return fprintf(stderr, "%s\n", error.text), 1; /* which closes its pipes, and ends the others */
    int above = 0;
    wait(&above);
    return above != 0;
}
