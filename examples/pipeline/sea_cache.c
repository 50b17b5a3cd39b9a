/* What is kept of each frame of a sea: its surface, its spray and two textures. */
#include "../../fx_mesh.h"
#include "../io/io_exr.h"
#include "pack.h"
#include "sea_element.h"
#include <stdlib.h>

#define BOTTOM_DEPTH 10      /* hull lengths, of the mesh of deep water */
#define FOAM_REACH 1.5f      /* cells within which a particle whitens a vertex */
#define FOAM_WHITENING 0.02f /* layers, for each particle in a cell's volume */
#define MIST_RADIUS 0.08f    /* cells */
#define DROP_RADIUS 0.31f    /* the spray's cells: a ball of a particle's volume */
#define PRECISION 0.1f       /* of the pack's usual steps, since gentle waves show in reflections */

enum { KIND_DROP = FX_FOAM_SPRAY + 1 };

typedef struct frame {
    const world *world;
    fx_sea *sea;
    const fx_foam *foam;
    const fx_domain *domain;
} frame;

static void *add_column(fx_points *points, const char *name, fx_type type, int components, fx_error *error) {
    const fx_column column = fx_column_of(name, type, components);
    return fx_points_add(points, &column, error) == FX_OK ? fx_points_find(points, name)->data : NULL;
}

static float whiteness(float layers) {
    return 1 - expf(-layers);
}

/* ==== The surface ===================================================================================== */

#define VERTEX_RUN 256 /* that a worker tags at once */

/* A mesh's columns, as far as they are there. */
typedef struct tagging {
    const frame *frame;
    const fx_mesh *mesh;
    float *foam, *uvs;
    fx_vec3 *velocities;
} tagging;

static void tag_in_runs(tagging job, fx_loop_body *body) {
    fx_parallel_for(&job.frame->world->host, (job.mesh->vertex_count + VERTEX_RUN - 1) / VERTEX_RUN, body,
                    &job);
}

static void whiten_run(void *user, size_t run, int worker) {
    const tagging *job = user;
    const float h = job->frame->domain->cell_size;
    const fx_grid *texture = fx_foam_texture(job->frame->foam);
    (void)worker;
    for (size_t v = run * VERTEX_RUN; v < (run + 1) * VERTEX_RUN && v < job->mesh->vertex_count; v++)
        job->foam[v] = whiteness(FOAM_WHITENING * job->foam[v] * h * h * h +
                                 fx_grid_sample(texture, 0, job->mesh->positions[v]));
}

/* The texture has what has floated. The particles' density adds what is churned up now, on steep faces too. */
static fx_status tag_foam(const frame *f, fx_mesh *mesh, fx_error *error) {
    const float h = f->domain->cell_size;
    fx_tag_desc desc = fx_tag_defaults();
    desc.reach = FOAM_REACH * h;
    desc.host = f->world->host;
    fx_status status = fx_tag_density(&desc, fx_foam_particles(f->foam), "foam", mesh->vertices, error);
    if (status != FX_OK) return status;
    float *foam = fx_points_find(mesh->vertices, "foam")->data;
    tag_in_runs((tagging){.frame = f, .mesh = mesh, .foam = foam}, whiten_run);
    return FX_OK;
}

/* u is along x, and v along -z. Past the waves, a vertex is still. */
static void move_run(void *user, size_t run, int worker) {
    const tagging *job = user;
    const fx_cells cells = job->frame->domain->cells;
    const fx_grid *velocity = fx_sea_field(job->frame->sea, "velocity");
    (void)worker;
    for (size_t v = run * VERTEX_RUN; v < (run + 1) * VERTEX_RUN && v < job->mesh->vertex_count; v++) {
        const fx_vec3 at = fx_v3_scale(job->mesh->positions[v], 1 / job->frame->domain->cell_size);
        float *uv = job->uvs + 2 * v;
        uv[0] = (at.x - (float)cells.lo[0]) / (float)(cells.hi[0] - cells.lo[0]);
        uv[1] = ((float)cells.hi[2] - at.z) / (float)(cells.hi[2] - cells.lo[2]);
        if (uv[0] > 0 && uv[0] < 1)
            job->velocities[v] = fx_grid_sample_vector(velocity, job->mesh->positions[v]);
    }
}

static fx_status tag_motion(const frame *f, fx_mesh *mesh, fx_error *error) {
    fx_vec3 *velocities = add_column(mesh->vertices, "velocity", FX_FLOAT32, 3, error);
    float *uvs = velocities ? add_column(mesh->vertices, "uv", FX_FLOAT32, 2, error) : NULL;
    if (!uvs) return FX_OUT_OF_MEMORY;
    tag_in_runs((tagging){.frame = f, .mesh = mesh, .uvs = uvs, .velocities = velocities}, move_run);
    return FX_OK;
}

static fx_status put_surface(const frame *f, io_bytes *part, double *triangles, fx_error *error) {
    const shot_sea *keys = f->world->shot->sea;
    fx_horizon_desc desc = fx_horizon_defaults();
    desc.domain = *f->domain;
    desc.distance = (float)keys->horizon * f->world->subject_size;
    desc.depth = isnan(keys->depth) ? BOTTOM_DEPTH * f->world->subject_size : (float)keys->depth;
    desc.bend = (float)keys->bend;
    desc.host = f->world->host;
    fx_mesh *contour = NULL, *mesh = NULL;
    fx_status status = fx_field_contour(fx_sea_field(f->sea, "surface"), true, &contour, error);
    if (status == FX_OK) status = tag_foam(f, contour, error);
    if (status == FX_OK) status = fx_horizon_mesh(&desc, contour, &mesh, error);
    if (status == FX_OK) status = tag_motion(f, mesh, error);
    if (status == FX_OK) {
        pack_put_mesh(part, mesh, PRECISION * f->domain->cell_size);
        *triangles = (double)mesh->triangle_count;
    }
    fx_mesh_destroy(contour);
    fx_mesh_destroy(mesh);
    return status;
}

/* ==== The spray ======================================================================================= */

typedef struct spray {
    fx_points *points;
    size_t count;
    fx_vec3 *positions, *velocities;
    uint64_t *ids;
    int32_t *kinds;
    float *radii;
} spray;

static fx_status make_spray(spray *made, size_t room, fx_error *error) {
    fx_status status = fx_points_create(room, NULL, &made->points, error);
    if (status != FX_OK) return status;
    bool is_made = (made->positions = add_column(made->points, "position", FX_FLOAT32, 3, error)) &&
                   (made->velocities = add_column(made->points, "velocity", FX_FLOAT32, 3, error)) &&
                   (made->ids = add_column(made->points, "id", FX_UINT64, 1, error)) &&
                   (made->kinds = add_column(made->points, "kind", FX_INT32, 1, error)) &&
                   (made->radii = add_column(made->points, "radius", FX_FLOAT32, 1, error));
    return is_made ? FX_OK : FX_OUT_OF_MEMORY;
}

/* Foam has even ids and drops odd ones. Sizes differ by id, so each keeps its own. */
static void gather(const frame *f, const fx_points *from, spray *to) {
    const fx_column *positions = fx_points_find(from, "position"),
                    *velocities = fx_points_find(from, "velocity"), *ids = fx_points_find(from, "id"),
                    *kinds = fx_points_find(from, "kind");
    for (size_t p = 0; p < fx_points_count(from); p++) {
        const int32_t kind = kinds ? *(const int32_t *)fx_column_at(kinds, p, 0) : KIND_DROP;
        if (kind < FX_FOAM_SPRAY && !f->world->shot->foam->all_points) continue;
        const size_t n = to->count++;
        to->positions[n] = *(const fx_vec3 *)fx_column_at(positions, p, 0);
        to->velocities[n] = *(const fx_vec3 *)fx_column_at(velocities, p, 0);
        to->ids[n] = 2 * *(const uint64_t *)fx_column_at(ids, p, 0) + (kind == KIND_DROP);
        to->kinds[n] = kind;
        to->radii[n] = (kind == KIND_DROP ? DROP_RADIUS / (float)f->world->shot->sea->upscale : MIST_RADIUS) *
                       (0.5f + fx_random(1, to->ids[n])) * f->domain->cell_size;
    }
}

static fx_status put_spray(const frame *f, io_bytes *part, fx_error *error) {
    const fx_points *drops = fx_spray_particles(fx_water_spray(fx_sea_water(f->sea))),
                    *foam = fx_foam_particles(f->foam);
    spray all = {0};
    fx_status status = make_spray(&all, fx_points_count(drops) + fx_points_count(foam) + 1, error);
    if (status == FX_OK) {
        gather(f, drops, &all);
        gather(f, foam, &all);
        status = fx_points_resize(all.points, all.count, error);
    }
    if (status == FX_OK) pack_put_points(part, all.points, PRECISION * f->domain->cell_size);
    fx_points_destroy(all.points);
    return status;
}

/* ==== Textures ======================================================================================== */

/* In the input's units. It is rounded to a thousandth of a cell, so that calm water is all zeros and zips well. */
static void read_heights(const frame *f, float *values) {
    const fx_block heights = fx_waves_field(fx_sea_waves(f->sea), "height");
    const float step = f->domain->cell_size / 1000, unit = (float)f->world->assets.metres_per_unit;
    for (int32_t k = heights.cells.lo[2]; k < heights.cells.hi[2]; k++) {
        for (int32_t i = heights.cells.lo[0]; i < heights.cells.hi[0]; i++)
            *values++ = rintf(*fx_block_at(&heights, 0, i, 0, k) / step) * step / unit + 0.0f;
    }
}

static fx_status put_textures(const frame *f, io_bytes *parts, fx_error *error) {
    const fx_grid *texture = fx_foam_texture(f->foam);
    const fx_cells coarse = f->domain->cells, fine = fx_grid_inspect(texture)->domain.cells;
    io_map map = {fine.hi[0] - fine.lo[0], fine.hi[2] - fine.lo[2], NULL, f->world->shot->output->half};
    const size_t count = (size_t)map.width * (size_t)map.height;
    float *values = malloc(count * sizeof *values);
    if (!values) return io_fail(error, FX_OUT_OF_MEMORY, "no memory for the textures");
    map.values = values;
    fx_grid_read(texture, 0, fine, values);
    for (size_t n = 0; n < count; n++) values[n] = values[n] > 0 ? whiteness(values[n]) : 0;
    fx_status status = io_encode_exr(&map, &parts[SEA_FOAM], error);
    read_heights(f, values);
    map.width = coarse.hi[0] - coarse.lo[0];
    map.height = coarse.hi[2] - coarse.lo[2];
    if (status == FX_OK) status = io_encode_exr(&map, &parts[SEA_HEIGHT], error);
    free(values);
    return status;
}

fx_status sea_cache_write(const world *world, fx_sea *sea, const fx_foam *foam, const char *path,
                          double *triangles, fx_error *error) {
    const frame f = {world, sea, foam, &fx_grid_inspect(fx_sea_field(sea, "surface"))->domain};
    io_bytes parts[SEA_PARTS] = {0};
    fx_status status = put_surface(&f, &parts[SEA_SURFACE], triangles, error);
    if (status == FX_OK) status = put_spray(&f, &parts[SEA_SPRAY], error);
    if (status == FX_OK) status = put_textures(&f, parts, error);
    if (status == FX_OK) return pack_write(path, parts, SEA_PARTS, error);
    for (size_t i = 0; i < SEA_PARTS; i++) io_bytes_free(&parts[i]);
    return io_fail(error, status, "%s: %s", path, error->text);
}
