/* One plume, cut into as many slabs as MPI starts processes. Nothing else in fx needs MPI.

    mpicc -O2 examples/mpi/slabs.c -lm -o slabs && mpirun -n 4 ./slabs [FOLDER]

Each process writes its own cells as slab.RANK.vdb. The first prints figures of the whole, as JSON. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#include "../../fx_fluid.h"
#include "../io/io_vdb.h"
#include <limits.h>
#include <mpi.h>

static bool halo(void *user, int to, const float *send, int from, float *receive, size_t count) {
    (void)user;
    return count <= INT_MAX && MPI_Sendrecv(send, (int)count, MPI_FLOAT, to < 0 ? MPI_PROC_NULL : to, 0,
                                            receive, (int)count, MPI_FLOAT, from < 0 ? MPI_PROC_NULL : from,
                                            0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) == MPI_SUCCESS;
}

static bool sum(void *user, double *values, size_t count) {
    (void)user;
    return count <= INT_MAX && MPI_Allreduce(MPI_IN_PLACE, values, (int)count, MPI_DOUBLE, MPI_SUM,
                                             MPI_COMM_WORLD) == MPI_SUCCESS;
}

/* A grid whose domain is the slab's own cells takes those, and ignores the halo. */
static fx_status write_own_cells(fx_slab *slab, const char *path, fx_error *error) {
    const fx_grid *density = fx_slab_field(slab, "density");
    fx_grid_desc desc = *fx_grid_inspect(density);
    desc.domain.cells = fx_slab_cells(slab);
    fx_grid *own = NULL;
    fx_status status = fx_grid_create(&desc, &own, error);
    for (size_t b = 0; b < fx_grid_block_count(density) && status == FX_OK; b++) {
        const fx_block block = fx_grid_block(density, b);
        for (int k = block.cells.lo[2]; k < block.cells.hi[2] && status == FX_OK; k++) {
            for (int j = block.cells.lo[1]; j < block.cells.hi[1] && status == FX_OK; j++) {
                const fx_cells row = {{block.cells.lo[0], j, k}, {block.cells.hi[0], j + 1, k + 1}};
                status = fx_grid_write(own, 0, row, fx_block_at(&block, 0, row.lo[0], j, k), error);
            }
        }
    }
    const io_vdb_field field = {.name = "density", .grid = own, .kind = IO_VDB_FOG};
    const fx_affine in_place = fx_affine_identity();
    if (status == FX_OK) status = io_write_vdb(path, &field, 1, &in_place, NULL, NULL, error);
    fx_grid_destroy(own);
    return status;
}

int main(int argc, char **argv) {
    fx_slab_desc desc = fx_slab_defaults();
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &desc.index);
    MPI_Comm_size(MPI_COMM_WORLD, &desc.count);
    desc.link = (fx_slab_link){halo, sum, NULL};
    desc.axis = 1;
    desc.gas.domain = fx_domain_box(fx_v3(-0.64f, -0.32f, -0.64f), fx_v3(0.64f, 2.24f, 0.64f), 0.04f);
    desc.gas.domain.walls = FX_WALL_Y_LO;

    fx_emitter source = fx_emitter_defaults();
    source.velocity = fx_v3(0, 3, 0);
    source.grip = 20;
    fx_collider ball = fx_collider_defaults();
    ball.region.motion.pose.position = fx_v3(0.15f, 0.96f, 0);
    fx_scene scene = fx_scene_defaults();
    scene.emitters = &source;
    scene.emitter_count = 1;
    scene.colliders = &ball;
    scene.collider_count = 1;

    fx_slab *slab = NULL;
    fx_gas_report report = {0};
    fx_error error;
    int iterations = 0;
    fx_status status = fx_slab_create(&desc, &slab, &error);
    for (int frame = 0; frame < 30 && status == FX_OK; frame++) {
        status = fx_slab_step(slab, &scene, 1.0f / 24, &report, &error);
        iterations += report.iterations;
    }
    char path[IO_PATH_SIZE + 1];
    snprintf(path, sizeof path, "%s/slab.%d.vdb", argc > 1 ? argv[1] : ".", desc.index);
    if (status == FX_OK) status = write_own_cells(slab, path, &error);
    if (status != FX_OK) {
        fprintf(stderr, "%s\n", error.text);
        MPI_Abort(MPI_COMM_WORLD, 1); /* the others may be waiting for this one */
    }
    if (desc.index == 0)
        printf("{\"slabs\": %d, \"mass\": %.6f, \"iterations\": %d, \"cells\": %zu}\n", desc.count,
               report.mass, iterations, report.cells);
    fx_slab_destroy(slab);
    MPI_Finalize();
    return 0;
}
