/* preview_pit.h - private to the renderer: the hollow that sunken meshes dig in the plane.

The hollow is a bed of ground triangles. Its banks start just inside the meshes' outline, and so bury their sides. */

#if defined(PREVIEW_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(PREVIEW_PIT_IMPLEMENTED)
#define PREVIEW_PIT_IMPLEMENTED

#include "preview_math.h"

#define PVI_PIT_NODES 200 /* along the pit's longer side */
/* depths: a gap up to twice this wide, such as a rut down to the floor, is dug too */
#define PVI_PIT_BRIDGE 3.0f

/* A lattice of nodes on the plane. */
typedef struct pvi_pit {
    fx_vec3 corner;    /* m: the first node */
    float cell, depth; /* m */
    int width, length; /* nodes along x and z */
    float *inside;     /* m from the rim, negative outside it; NULL if there is no pit */
    fx_mesh *bed;
} pvi_pit;

/* Metres inside the rim, over or under a point. */
static inline float pvi_inside_pit(const pvi_pit *pit, fx_vec3 p) {
    if (!pit->inside) return -FX_FAR;
    float x = (p.x - pit->corner.x) / pit->cell, z = (p.z - pit->corner.z) / pit->cell;
    if (!(x >= 0 && z >= 0 && x < (float)(pit->width - 1) && z < (float)(pit->length - 1))) return -FX_FAR;
    int i = (int)x, j = (int)z;
    const float *row = pit->inside + j * pit->width + i, *next = row + pit->width;
    return fx_lerpf(fx_lerpf(row[0], row[1], x - (float)i), fx_lerpf(next[0], next[1], x - (float)i),
                    z - (float)j);
}

/* From 0 on dry ground to 1 in the pit. */
static inline float pvi_dampness(const pvi_pit *pit, fx_vec3 p) {
    return pit->inside ? pvi_ramp(-2 * pit->depth, 0.1f * pit->depth, pvi_inside_pit(pit, p)) : 0;
}

static inline fx_vec3 pvi_dampen(fx_vec3 colour, float dampness) {
    return pvi_tint(colour, fx_v3_lerp(pvi_grey(1), fx_v3(0.52f, 0.48f, 0.43f), dampness));
}

/* Where the banks begin, in metres inside the rim. */
static inline float pvi_bank_top(const pvi_pit *pit) {
    return -0.5f * pit->depth;
}

/* Metres by which the bed lies under the plane. */
static inline float pvi_bed_depth(const pvi_pit *pit, float inside) {
    return 1.02f * pit->depth * pvi_ramp(pvi_bank_top(pit), 1.5f * pit->depth, inside);
}

/* 1 where a point touches a bank or the ground beyond, falling to 0 a little above it. */
static inline float pvi_shore(const pvi_pit *pit, fx_vec3 p) {
    if (!pit->inside) return 0;
    float inside = fx_maxf(pvi_inside_pit(pit, p), -pit->depth);
    float clearance = p.y - pit->corner.y + pvi_bed_depth(pit, inside);
    return pvi_ramp(0.3f * pit->depth, 0, clearance) * pvi_ramp(1.5f * pit->depth, pit->depth, inside);
}

/* The box round a triangle; empty unless it is valid and reaches under `level`. */
static fx_bounds pvi_sunken_box(const preview_mesh *mesh, size_t triangle, float level) {
    fx_bounds box = fx_bounds_empty();
    for (size_t k = 0; k < 3; k++) {
        size_t vertex = mesh->mesh->indices[3 * triangle + k];
        if (vertex >= mesh->mesh->vertex_count) return fx_bounds_empty();
        fx_vec3 p = pvi_mesh_vertex(mesh, vertex);
        if (!pvi_is_in_reach(p)) return fx_bounds_empty();
        box = fx_bounds_add(box, p);
    }
    return box.lo.y < level ? box : fx_bounds_empty();
}

static void pvi_mark_nodes(pvi_pit *pit, fx_bounds box) {
    fx_vec3 lo = fx_v3_scale(fx_v3_sub(box.lo, pit->corner), 1 / pit->cell);
    fx_vec3 hi = fx_v3_scale(fx_v3_sub(box.hi, pit->corner), 1 / pit->cell);
    int columns[2], rows[2];
    pvi_texel_range(lo.x, hi.x, pit->width, columns);
    pvi_texel_range(lo.z, hi.z, pit->length, rows);
    for (int j = rows[0]; j <= rows[1]; j++) {
        for (int i = columns[0]; i <= columns[1]; i++) pit->inside[j * pit->width + i] = 0;
    }
}

/* The box round the sunken triangles that reach under `level`. With a pit, the nodes over them become 0. */
static fx_bounds pvi_survey_pit(const preview_scene *scene, float level, pvi_pit *pit) {
    fx_bounds all = fx_bounds_empty();
    for (size_t m = 0; m < scene->mesh_count; m++) {
        const preview_mesh *mesh = &scene->meshes[m];
        for (size_t i = 0; mesh->mesh && mesh->is_sunken && i < mesh->mesh->triangle_count; i++) {
            fx_bounds box = pvi_sunken_box(mesh, i, level);
            if (pvi_is_empty(box)) continue;
            all = fx_bounds_join(all, box);
            if (pit) pvi_mark_nodes(pit, box);
        }
    }
    return all;
}

/* Turns 0 and FX_FAR into the distance from the nearest 0, in a sweep each way. The border is left as it is. */
static void pvi_spread_distance(pvi_pit *pit) {
    for (int way = 1; way >= -1; way -= 2) {
        int up = way * pit->width;
        for (int j = 1; j < pit->length - 1; j++) {
            for (int i = 1; i < pit->width - 1; i++) {
                int node = j * pit->width + i;
                float *at = pit->inside + (way > 0 ? node : pit->width * pit->length - 1 - node);
                float straight = fx_minf(at[-way], at[-up]) + pit->cell;
                float slanted = fx_minf(at[-up - 1], at[-up + 1]) + 1.414f * pit->cell;
                *at = fx_minf(*at, fx_minf(straight, slanted));
            }
        }
    }
}

static fx_vec3 pvi_pit_node(const pvi_pit *pit, int node) {
    int row = node / pit->width;
    return fx_v3_madd(pit->corner, fx_v3((float)(node % pit->width), 0, (float)row), pit->cell);
}

/* Grows the outline and shrinks it again, which closes its gaps; then makes it ragged. */
static void pvi_find_rim(pvi_pit *pit) {
    float bridge = PVI_PIT_BRIDGE * pit->depth, wave = 3 * pit->depth;
    int count = pit->width * pit->length;
    pvi_spread_distance(pit);
    for (int i = 0; i < count; i++) pit->inside[i] = pit->inside[i] > bridge ? 0 : FX_FAR;
    pvi_spread_distance(pit);
    for (int i = 0; i < count; i++) {
        fx_vec3 p = fx_v3_sub(pvi_pit_node(pit, i), pit->corner);
        float ragged = pvi_octaves((p.x + fmodf(pit->corner.x, 1e3f)) / wave,
                                   (p.z + fmodf(pit->corner.z, 1e3f)) / wave, 0, 3, 0.5f)
                           .y;
        pit->inside[i] -= bridge + pit->depth * fx_maxf(0.6f + 0.6f * ragged, 0);
    }
}

/* Writes the triangles of the cells that touch the pit, unless `indices` is NULL, and counts them. */
static size_t pvi_bed_triangles(const pvi_pit *pit, uint32_t *indices) {
    size_t count = 0;
    uint32_t width = (uint32_t)pit->width;
    for (uint32_t n = 0; n + width + 1 < width * (uint32_t)pit->length; n++) {
        if (n % width == width - 1 || pit->inside[n] < pvi_bank_top(pit) - 3 * pit->cell) continue;
        const uint32_t two[6] = {n, n + width, n + 1, n + 1, n + width, n + width + 1};
        if (indices) memcpy(indices + 3 * count, two, sizeof two);
        count += 2;
    }
    return count;
}

static fx_status pvi_lay_bed(pvi_pit *pit, fx_error *error) {
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = (size_t)pit->width * (size_t)pit->length;
    desc.triangle_count = pvi_bed_triangles(pit, NULL);
    if (!desc.triangle_count) return FX_OK;
    fx_status status = fx_mesh_create(&desc, &pit->bed, error);
    if (status != FX_OK) return status;
    pvi_bed_triangles(pit, pit->bed->indices);
    for (int i = 0; i < pit->width * pit->length; i++) {
        pit->bed->positions[i] = pvi_pit_node(pit, i);
        pit->bed->positions[i].y -= pvi_bed_depth(pit, pit->inside[i]);
    }
    return FX_OK;
}

static float pvi_pit_depth(const preview_scene *scene) {
    float depth = 0;
    for (size_t m = 0; m < scene->mesh_count; m++) {
        const preview_mesh *mesh = &scene->meshes[m];
        for (size_t v = 0; mesh->mesh && mesh->is_sunken && v < mesh->mesh->vertex_count; v++) {
            fx_vec3 p = pvi_mesh_vertex(mesh, v);
            if (pvi_is_in_reach(p)) depth = fx_maxf(depth, scene->plane_height - p.y);
        }
    }
    return depth;
}

static fx_status pvi_dig_pit(pvi_pit *pit, const preview_scene *scene, fx_error *error) {
    pit->depth = scene->has_plane ? pvi_pit_depth(scene) : 0;
    if (pit->depth < 1e-4f) return FX_OK;
    float level = scene->plane_height - pit->depth / 3; /* a splash on the ground digs nothing */
    fx_bounds box = pvi_survey_pit(scene, level, NULL);
    if (pvi_is_empty(box)) return FX_OK;
    box = fx_bounds_grow(box, PVI_PIT_BRIDGE * pit->depth);
    pit->cell = fx_maxf(fx_maxf(box.hi.x - box.lo.x, box.hi.z - box.lo.z) / PVI_PIT_NODES, 1e-6f);
    pit->corner = fx_v3(box.lo.x - 2 * pit->cell, scene->plane_height, box.lo.z - 2 * pit->cell);
    pit->width = (int)((box.hi.x - box.lo.x) / pit->cell) + 6;
    pit->length = (int)((box.hi.z - box.lo.z) / pit->cell) + 6;
    pit->inside = (float *)calloc((size_t)pit->width * (size_t)pit->length, sizeof *pit->inside);
    if (!pit->inside) return io_fail(error, FX_OUT_OF_MEMORY, "no memory for the pit");
    for (int i = 0; i < pit->width * pit->length; i++) pit->inside[i] = FX_FAR;
    pvi_survey_pit(scene, level, pit);
    pvi_find_rim(pit);
    return pvi_lay_bed(pit, error);
}

static void pvi_free_pit(pvi_pit *pit) {
    free(pit->inside);
    fx_mesh_destroy(pit->bed);
}

#endif /* PREVIEW_IMPLEMENTATION */
