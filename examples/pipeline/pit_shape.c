/* The heights of a pit's mud and bed. */
#include "pit.h"

#define SHORE 0.5f      /* of the half width, over which the mud swells to its level */
#define FREEBOARD 0.75f /* of the depth: how far under the ground its edge lies */
#define BANK 3.0f       /* cells, over which the bed falls to its depth */

static float ease(float share) {
    share = fx_clampf(share, 0, 1);
    return share * share * (3 - 2 * share);
}

static fx_hit look_down(const fx_bvh *mesh, fx_vec3 place) {
    const fx_bounds box = fx_bounds_grow(fx_bvh_bounds(mesh), 1);
    return fx_bvh_cast(mesh, 0, fx_v3(place.x, box.hi.y, place.z), fx_v3(place.x, box.lo.y, place.z));
}

float pit_ground(const pit *pit, fx_vec3 place) {
    if (!pit->ground) return 0;
    const fx_hit under = look_down(pit->ground, place);
    return (under.found ? under : fx_bvh_nearest(pit->ground, 0, place, FX_FAR)).position.y;
}

fx_vec3 pit_to_local(const pit *pit, fx_vec3 place) {
    place = fx_pose_apply(pit->pose, place);
    place.y += pit_ground(pit, fx_v3(place.x, 0, place.z));
    return place;
}

/* Two octaves, within about +-1. */
static float lumps(fx_vec3 place, float size, uint32_t seed) {
    place = fx_v3_scale(fx_v3(place.x, 0.37f * size, place.z), 1 / size);
    return fx_noise(place, seed) + 0.5f * fx_noise(fx_v3_scale(place, 2.7f), seed + 1);
}

/* Roughly the metres by which a place is inside the outline, a ragged oval that stays within the pit's box. */
static float inland(const pit *pit, fx_vec3 place) {
    const float x = fabsf(2 * place.x / pit->length), z = fabsf(2 * place.z / pit->width);
    const float half = fx_minf(pit->length, pit->width) / 2;
    return half * (0.94f - cbrtf(x * x * x + z * z * z) + 0.16f * lumps(place, 0.7f * half, pit->seed));
}

static float texel(const io_image *map, int x, int y) {
    x = x < map->width ? x : map->width - 1;
    y = y < map->height ? y : map->height - 1;
    const unsigned char *rgba = map->pixels + 4 * ((size_t)y * (size_t)map->width + (size_t)x);
    return (float)(rgba[0] + rgba[1] + rgba[2]) / (3 * 255);
}

/* 0 to 1. Seen from above with the pit's x to the right, the map is the right way round. */
static float mapped(const pit *pit, fx_vec3 place) {
    const io_image *map = &pit->heights;
    const float u = fx_clampf(place.x / pit->length + 0.5f, 0, 1) * (float)(map->width - 1),
                v = fx_clampf(place.z / pit->width + 0.5f, 0, 1) * (float)(map->height - 1);
    const int x = (int)u, y = (int)v;
    return fx_lerpf(fx_lerpf(texel(map, x, y), texel(map, x + 1, y), u - (float)x),
                    fx_lerpf(texel(map, x, y + 1), texel(map, x + 1, y + 1), u - (float)x), v - (float)y);
}

typedef struct column {
    float mud, bed; /* m; where there is no mud, it is under the bed */
} column;

static column column_under_mesh(const pit *pit, fx_vec3 place) {
    const fx_vec3 ground = pit_to_local(pit, place);
    const fx_hit top = look_down(pit->surface, ground);
    if (!top.found) return (column){-2 * pit->depth, 0};
    const float height = top.position.y - ground.y;
    return (column){height, fx_minf(height, 0) - pit->depth};
}

static column column_at(const pit *pit, fx_vec3 place) {
    if (pit->surface) return column_under_mesh(pit, place);
    const float in = inland(pit, place), room = pit_room(pit, place), edge = -FREEBOARD * pit->depth;
    if (in <= 0 || room == 0) return (column){-2 * pit->depth, 0};
    const float share = pit->heights.pixels
                            ? mapped(pit, place)
                            : 1 + pit->roughness * lumps(place, 5 * pit->level, pit->seed + 2);
    const float shore = SHORE * fx_minf(pit->length, pit->width) / 2, bank = BANK * pit->cell_size;
    return (column){fx_lerpf(edge, pit->level * fx_maxf(share, 0), ease(fx_minf(in / shore, room / bank))),
                    -pit->depth * ease(fx_minf(in, room) / bank)};
}

float pit_cover(const pit *pit, fx_vec3 place) {
    if (pit->surface) return look_down(pit->surface, place).found ? 1.0f : 0.0f;
    place = fx_pose_undo(pit->pose, place);
    return pit_room(pit, place) > 0 ? ease(1 + inland(pit, place) / (BANK * pit->cell_size)) : 0;
}

float pit_dug(const pit *pit, fx_vec3 place) {
    return -column_at(pit, fx_pose_undo(pit->pose, fx_v3(place.x, 0, place.z))).bed;
}

static float height_of(const pit *pit, pit_layer layer, fx_vec3 place) {
    const column heights = column_at(pit, place);
    if (layer == PIT_MUD) return heights.mud;
    return heights.bed + (layer == PIT_PLACED_BED ? pit_to_local(pit, place).y : 0);
}

/* Where line `n` lies along a side, of `count` across the pit and `outer` more on each hand, which are far apart. */
static float line_at(float side, float margin, uint32_t count, uint32_t outer, uint32_t n) {
    const float past = fx_maxf((float)outer - (float)n, (float)n - (float)(outer + count - 1));
    if (past > 0) return (side / 2 + margin * past / (float)outer) * (n < outer ? -1.0f : 1.0f);
    return side * ((float)(n - outer) / (float)(count - 1) - 0.5f);
}

fx_status pit_sheet(const pit *pit, pit_layer layer, float margin, fx_mesh **mesh, fx_error *error) {
    const float length = pit->length + 6 * pit->cell_size, width = pit->width + 6 * pit->cell_size;
    const uint32_t outer = (uint32_t)ceilf(margin / (6 * pit->cell_size)),
                   along = (uint32_t)(length / pit->cell_size) + 2,
                   across = (uint32_t)(width / pit->cell_size) + 2, columns = along + 2 * outer,
                   rows = across + 2 * outer;
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = (size_t)columns * rows;
    desc.triangle_count = 2 * (size_t)(columns - 1) * (rows - 1);
    fx_status status = fx_mesh_create(&desc, mesh, error);
    if (status != FX_OK) return status;
    uint32_t *next = (*mesh)->indices;
    for (uint32_t v = 0; v < columns * rows; v++) {
        fx_vec3 place = fx_v3(line_at(length, margin, along, outer, v % columns), 0,
                              line_at(width, margin, across, outer, v / columns));
        place.y = height_of(pit, layer, place);
        (*mesh)->positions[v] = place;
        if (v % columns == columns - 1 || v / columns == rows - 1) continue;
        const uint32_t corners[] = {v, v + columns, v + 1, v + 1, v + columns, v + columns + 1};
        for (size_t c = 0; c < COUNT_OF(corners); c++) *next++ = corners[c];
    }
    return FX_OK;
}

fx_status pit_field(const pit *pit, pit_layer layer, float margin, const fx_host *host, fx_grid **field,
                    fx_error *error) {
    fx_mesh *sheet = NULL;
    fx_bvh *bvh = NULL;
    fx_status status = pit_sheet(pit, layer, margin, &sheet, error);
    if (status != FX_OK) return status;
    fx_bvh_desc solid = fx_bvh_defaults();
    solid.triangles = fx_mesh_triangles(sheet);
    solid.inside = FX_INSIDE_BELOW;
    solid.host = *host;
    status = fx_bvh_create(&solid, &bvh, error);
    if (status == FX_OK) {
        fx_sdf_desc desc = fx_sdf_defaults();
        desc.cell_size = pit->cell_size;
        desc.clip = fx_bounds_grow(fx_bvh_bounds(bvh), pit->depth + desc.band * pit->cell_size);
        /* A bed's floor must be under the mud's, or mud would be laid beneath it. */
        if (layer != PIT_MUD) desc.clip.lo.y -= 2 * pit->depth + desc.band * pit->cell_size;
        desc.host = *host;
        status = fx_sdf_create(&desc, bvh, field, error);
    }
    fx_bvh_destroy(bvh);
    fx_mesh_destroy(sheet);
    return status;
}
