/* tread.usda: for each tile, its projection, a patch that lies on the ground, and a material. */
#include "../io/io_usd_marks.h"
#include "hash.h"
#include "liquid_element.h"
#include "pool.h"
#include "tread.h"

#define PATCH_CELLS 16  /* along a tile, on uneven ground */
#define PIT_CELLS 48    /* and where it goes down into a pit */
#define PROBES 4        /* along a cell, for ground that would show through it */
#define CLEARANCE 0.003 /* m over the set's ground, or a texel if that is less */

typedef struct usd_element {
    tread_element head;
    fx_mesh *patch; /* while it is written; NULL for a level tile */
} usd_element;

static bool is_over_set(const tread *tread) {
    return tread->world->shot->output->set && isnan(tread->keys->clearance);
}

static double lift_of(const tread *tread) {
    if (is_over_set(tread)) return fmin(CLEARANCE, tread->texel_size);
    return isnan(tread->keys->clearance) ? 0 : tread->keys->clearance;
}

static fx_status make_patch(uint32_t cells, fx_mesh **patch, fx_error *error) {
    const uint32_t row = cells + 1, corners[] = {0, row, row + 1, 0, row + 1, 1};
    fx_mesh_desc size = fx_mesh_defaults();
    size.vertex_count = (size_t)row * row;
    size.triangle_count = (size_t)2 * cells * cells;
    const fx_status status = fx_mesh_create(&size, patch, error);
    for (uint32_t i = 0; status == FX_OK && i < 3 * size.triangle_count; i++)
        (*patch)->indices[i] = i / 6 / cells * row + i / 6 % cells + corners[i % 6];
    return status;
}

/* It looks down from not far over the marks, so as to pass under a bridge. */
static float ground_height(const fx_bvh *ground, fx_bounds box, fx_vec3 p) {
    const float reach = box.hi.x - box.lo.x;
    const fx_hit under =
        fx_bvh_cast(ground, 0, fx_v3(p.x, box.hi.y + reach, p.z), fx_v3(p.x, box.lo.y - reach, p.z));
    return (under.found ? under : fx_bvh_nearest(ground, 0, p, FX_FAR)).position.y;
}

static fx_vec3 node_of(fx_bounds box, uint32_t cells, uint32_t node) {
    const uint32_t i = node % (cells + 1), j = node / (cells + 1);
    return fx_v3(i < cells ? fx_lerpf(box.lo.x, box.hi.x, (float)i / (float)cells) : box.hi.x,
                 (box.lo.y + box.hi.y) / 2,
                 j < cells ? fx_lerpf(box.lo.z, box.hi.z, (float)j / (float)cells) : box.hi.z);
}

/* Raises each triangle by as much as the ground stands over it. */
static void clear_ground(const fx_bvh *ground, fx_bounds box, fx_mesh *patch) {
    float rises[(PIT_CELLS + 1) * (PIT_CELLS + 1)] = {0};
    for (const uint32_t *at = patch->indices; at < patch->indices + 3 * patch->triangle_count; at += 3) {
        const fx_vec3 a = patch->positions[at[0]], b = fx_v3_sub(patch->positions[at[1]], a),
                      c = fx_v3_sub(patch->positions[at[2]], a);
        float rise = 0;
        for (int i = 0; i <= PROBES; i++) {
            for (int j = 0; i + j <= PROBES; j++) {
                const fx_vec3 p = fx_v3_madd(fx_v3_madd(a, b, (float)i / PROBES), c, (float)j / PROBES);
                rise = fx_maxf(rise, ground_height(ground, box, p) - p.y);
            }
        }
        for (int k = 0; k < 3; k++) rises[at[k]] = fx_maxf(rises[at[k]], rise);
    }
    for (size_t v = 0; v < patch->vertex_count; v++) patch->positions[v].y += rises[v];
}

static bool meets_pit(const pit *pit, fx_bounds box) {
    for (uint32_t node = 0; pit && node < (PIT_CELLS + 1) * (PIT_CELLS + 1); node++) {
        if (pit_dug(pit, node_of(box, PIT_CELLS, node)) > 0) return true;
    }
    return false;
}

/* A patch follows a pit's bed, or it would cover the mud. */
static fx_status drape(const tread *tread, fx_bounds box, fx_mesh **patch, fx_error *error) {
    const pit *pit = meets_pit(tread->world->pit, box) ? tread->world->pit : NULL;
    if (!pit && !tread->ground) return FX_OK;
    const uint32_t cells = pit ? PIT_CELLS : PATCH_CELLS;
    const fx_status status = make_patch(cells, patch, error);
    if (status != FX_OK) return status;
    fx_vec3 *p = (*patch)->positions;
    for (uint32_t v = 0; v < (*patch)->vertex_count; v++) {
        p[v] = node_of(box, cells, v);
        if (tread->ground) p[v].y = ground_height(tread->ground, box, fx_v3(p[v].x, box.hi.y, p[v].z));
    }
    if (tread->ground && is_over_set(tread)) clear_ground(tread->ground, box, *patch);
    for (size_t v = 0; pit && v < (*patch)->vertex_count; v++) p[v].y -= pit_dug(pit, p[v]);
    return FX_OK;
}

static fx_status describe_tile(void *user, size_t index, io_usd_tile *tile, fx_error *error) {
    usd_element *self = user;
    const tread *tread = self->head.tread;
    const size_t changes = tread_change_count(tread, index);
    fx_mesh_destroy(self->patch);
    self->patch = NULL;
    const fx_status status =
        changes ? drape(tread, tread->info->tiles[index].box, &self->patch, error) : FX_OK;
    *tile = (io_usd_tile){tread->changes[index].frames, changes, self->patch};
    return status;
}

static fx_status usd_write(element *element, const char *path, double *figures, fx_error *error) {
    static const io_material grounds[] = {[SOIL_DIRT] = {{0.17f, 0.113f, 0.074f}, 0.9f, 0},
                                          [SOIL_SAND] = {{0.36f, 0.27f, 0.165f}, 0.9f, 0},
                                          [SOIL_ASPHALT] = {{0.062f, 0.062f, 0.066f}, 0.7f, 0}};
    usd_element *self = (usd_element *)element;
    const tread *tread = self->head.tread;
    const world *world = tread->world;
    const io_usd_marks marks = {
        .settings = element_usd_settings(world, (size_t)(tread->last_frame - world->start) + 1),
        .set = tread->set,
        .tiles = tread->info->tiles,
        .tile_count = tread->info->tile_count,
        .describe = describe_tile,
        .user = self,
        .colour = grounds[tread->soil].colour,
        .roughness = grounds[tread->soil].roughness,
        .lift = (float)lift_of(tread),
        .over_ground = is_over_set(tread),
        .without_raw = !tread->keys->raw};
    fx_bounds box = fx_bounds_empty();
    for (size_t i = 0; i < marks.tile_count; i++) {
        if (tread_change_count(tread, i) == 0) continue;
        box = fx_bounds_join(box, marks.tiles[i].box);
        figures[FIGURE_OWN]++;
    }
    if (figures[FIGURE_OWN] > 0) element_measure_box(world, box, figures);
    const fx_status status = io_write_usd_marks(path, &marks, error);
    fx_mesh_destroy(self->patch);
    self->patch = NULL;
    return status;
}

/* The world's key stands for the ground. */
static uint64_t usd_hash(const element *element, uint64_t hash, int frame) {
    const tread *tread = ((const tread_element *)element)->tread;
    const double numbers[] = {tread->world->start, tread->last_frame, lift_of(tread), is_over_set(tread),
                              tread->keys->raw};
    const uint64_t keys[] = {tread->world->key, tread->ribbons_key, tread->bake_key, tread->soil_key};
    const pit *pit = tread->world->pit;
    (void)frame;
    hash = shot_hash_key(shot_hash_key(hash, &tread->keys->head, "ground"),
                         &tread->world->shot->preview->head, "ground");
    if (pit) hash = hash_bytes(hash_word(hash, pit->key), &pit->pose, sizeof pit->pose);
    return hash_bytes(hash_bytes(hash, numbers, sizeof numbers), keys, sizeof keys);
}

element *tread_usd_element(tread *tread) {
    static const figure figures[] = {{.key = "tiles"}};
    static const element_kind kind = {.task = "usd",
                                      .extension = "usda",
                                      .figures = figures,
                                      .figure_count = COUNT_OF(figures),
                                      .prim = PRIM_REFERENCE,
                                      .is_single = true,
                                      .hash = usd_hash,
                                      .write = usd_write};
    usd_element *self = pool_array(1, sizeof *self);
    self->head =
        (tread_element){{.kind = &kind, .name = "tread_usd", .stem = "tread", .subject = "tread"}, tread};
    return &self->head.element;
}
