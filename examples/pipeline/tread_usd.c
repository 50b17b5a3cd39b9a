/* tread.usda: for each tile, its projection, a patch that lies on the ground, and a material. */
#include "../io/io_usd_marks.h"
#include "hash.h"
#include "liquid_element.h"
#include "pool.h"
#include "tread.h"

#define PATCH_CELLS 16 /* along a tile, on uneven ground */

typedef struct usd_element {
    tread_element head;
    fx_mesh *patch; /* while it is written; NULL on level ground */
} usd_element;

static fx_status make_patch(fx_mesh **patch, fx_error *error) {
    const uint32_t row = PATCH_CELLS + 1, corners[] = {0, row, row + 1, 0, row + 1, 1};
    fx_mesh_desc size = fx_mesh_defaults();
    size.vertex_count = (size_t)row * row;
    size.triangle_count = (size_t)2 * PATCH_CELLS * PATCH_CELLS;
    const fx_status status = fx_mesh_create(&size, patch, error);
    for (uint32_t i = 0; status == FX_OK && i < 3 * size.triangle_count; i++)
        (*patch)->indices[i] = i / 6 / PATCH_CELLS * row + i / 6 % PATCH_CELLS + corners[i % 6];
    return status;
}

/* It looks down from not far over the marks, so as to pass under a bridge. */
static float ground_height(const fx_bvh *ground, fx_bounds box, fx_vec3 p) {
    const float reach = box.hi.x - box.lo.x;
    const fx_hit under =
        fx_bvh_cast(ground, 0, fx_v3(p.x, box.hi.y + reach, p.z), fx_v3(p.x, box.lo.y - reach, p.z));
    return (under.found ? under : fx_bvh_nearest(ground, 0, p, FX_FAR)).position.y;
}

static void drape(const fx_bvh *ground, fx_bounds box, fx_mesh *patch) {
    fx_vec3 *p = patch->positions;
    for (int j = 0; j <= PATCH_CELLS; j++) {
        for (int i = 0; i <= PATCH_CELLS; i++, p++) {
            *p = fx_v3(i < PATCH_CELLS ? fx_lerpf(box.lo.x, box.hi.x, (float)i / PATCH_CELLS) : box.hi.x,
                       box.hi.y,
                       j < PATCH_CELLS ? fx_lerpf(box.lo.z, box.hi.z, (float)j / PATCH_CELLS) : box.hi.z);
            p->y = ground_height(ground, box, *p);
        }
    }
}

static fx_status describe_tile(void *user, size_t index, io_usd_tile *tile, fx_error *error) {
    const usd_element *self = user;
    const tread *tread = self->head.tread;
    (void)error;
    *tile = (io_usd_tile){tread->changes[index].frames, tread_change_count(tread, index), self->patch};
    if (self->patch && tile->frame_count) drape(tread->ground, tread->info->tiles[index].box, self->patch);
    return FX_OK;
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
        .lift = (float)tread->keys->lift,
        .without_raw = !tread->keys->raw};
    fx_bounds box = fx_bounds_empty();
    for (size_t i = 0; i < marks.tile_count; i++) {
        if (tread_change_count(tread, i) == 0) continue;
        box = fx_bounds_join(box, marks.tiles[i].box);
        figures[FIGURE_OWN]++;
    }
    if (figures[FIGURE_OWN] > 0) liquid_measure_box(world, box, figures);
    fx_status status = tread->ground ? make_patch(&self->patch, error) : FX_OK;
    if (status == FX_OK) status = io_write_usd_marks(path, &marks, error);
    fx_mesh_destroy(self->patch);
    self->patch = NULL;
    return status;
}

/* The world's key stands for the ground. */
static uint64_t usd_hash(const element *element, uint64_t hash, int frame) {
    const tread *tread = ((const tread_element *)element)->tread;
    const double numbers[] = {tread->world->start, tread->last_frame, tread->soil, tread->keys->lift,
                              tread->keys->raw};
    const uint64_t keys[] = {tread->world->key, tread->ribbons_key, tread->bake_key, tread->soil_key};
    (void)frame;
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
