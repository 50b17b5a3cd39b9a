#include "dump_cache.h"

#include "pack.h"
#include "pool.h"
#include <string.h>

#define PACK_CELL 0.01f /* m: places are then kept to 0.1 mm */

/* ==== The file ======================================================================================== */

static const struct {
    const char *name;
    fx_type type;
    int components;
    size_t offset, size;
} row_columns[] = {
    {"position", FX_FLOAT32, 3, offsetof(dump_row, motion.pose.position), sizeof(fx_vec3)},
    {"orientation", FX_FLOAT32, 4, offsetof(dump_row, motion.pose.rotation), sizeof(fx_quat)},
    {"velocity", FX_FLOAT32, 3, offsetof(dump_row, motion.velocity), sizeof(fx_vec3)},
    {"angular_velocity", FX_FLOAT32, 3, offsetof(dump_row, motion.angular_velocity), sizeof(fx_vec3)},
    {"id", FX_UINT64, 1, offsetof(dump_row, id), sizeof(uint64_t)},
    {"kind", FX_INT32, 1, offsetof(dump_row, kind), sizeof(int32_t)},
    {"piece", FX_INT32, 1, offsetof(dump_row, piece), sizeof(int32_t)},
    {"age", FX_FLOAT32, 1, offsetof(dump_row, age), sizeof(float)},
};

fx_status dump_cache_points(const dump_cache *cache, fx_points **points, fx_error *error) {
    fx_status status = fx_points_create(dump_row_count(cache), NULL, points, error);
    for (size_t c = 0; c < COUNT_OF(row_columns) && status == FX_OK; c++) {
        fx_column column = fx_column_of(row_columns[c].name, row_columns[c].type, row_columns[c].components);
        if (cache->rows.size) {
            column.data = cache->rows.data + row_columns[c].offset;
            column.stride = sizeof(dump_row);
        }
        status = fx_points_add(*points, &column, error);
    }
    return status;
}

fx_status dump_cache_write(const dump_cache *cache, const char *path, fx_error *error) {
    if (cache->rows.failed) return io_fail(error, FX_OUT_OF_MEMORY, "%s: no memory for it", path);
    fx_points *points = NULL;
    fx_status status = dump_cache_points(cache, &points, error);
    if (status == FX_OK) status = pack_write_points(path, points, PACK_CELL, error);
    fx_points_destroy(points);
    return status;
}

static bool take_rows(const fx_points *points, dump_cache *cache) {
    for (size_t c = 0; c < COUNT_OF(row_columns); c++) {
        const fx_column *column = fx_points_find(points, row_columns[c].name);
        if (!column) return false;
        for (size_t r = 0; r < dump_row_count(cache); r++)
            memcpy((char *)&dump_rows(cache)[r] + row_columns[c].offset, fx_column_at(column, r, 0),
                   row_columns[c].size);
    }
    for (size_t r = 0; r < dump_row_count(cache); r++) {
        fx_motion *motion = &dump_rows(cache)[r].motion;
        const fx_quat q = motion->pose.rotation; /* which was rounded */
        const float length = sqrtf(q.x * q.x + q.y * q.y + q.z * q.z + q.w * q.w);
        motion->pose.rotation = fx_q4(q.x / length, q.y / length, q.z / length, q.w / length);
        motion->time = 0;
    }
    return true;
}

static size_t rows_of(const dump *dump, const dump_row *row) {
    const dump_item *item = row->kind == ROW_PIECE ? dump->pieces[row->piece].item : NULL;
    return item && !item->is_rigid ? item->rig->bone_count : 1;
}

/* A locked cache may be of a shot that had other items. */
static bool rows_fit(const dump_cache *cache) {
    const dump *dump = cache->dump;
    const dump_row *rows = dump_rows(cache);
    for (size_t r = 0, count = dump_row_count(cache); r < count; r += rows_of(dump, &rows[r])) {
        if ((size_t)rows[r].piece >= dump->piece_count) return false;
        if ((size_t)rows[r].kind >= (dump->shred_shapes ? ROW_SHRED + dump->shred_shapes : ROW_ROTOR))
            return false;
        size_t own = 1;
        while (r + own < count && rows[r + own].kind == rows[r].kind && rows[r + own].id == rows[r].id) own++;
        if (own != rows_of(dump, &rows[r])) return false;
    }
    return true;
}

fx_status dump_cache_read(const dump *dump, const char *path, dump_cache *cache, fx_error *error) {
    fx_points *points = NULL;
    cache->dump = dump;
    cache->rows.size = 0;
    fx_status status = pack_read_points(path, &points, error);
    if (status == FX_OK) io_bytes_extend(&cache->rows, fx_points_count(points) * sizeof(dump_row));
    if (status == FX_OK && cache->rows.failed)
        status = io_fail(error, FX_OUT_OF_MEMORY, "%s: no memory for it", path);
    if (status == FX_OK && !(take_rows(points, cache) && rows_fit(cache))) {
        status = io_fail(error, FX_INVALID,
                         "%s: it was simulated with other items or shreds; take trash/simulate "
                         "out of tasks.locked",
                         path);
    }
    fx_points_destroy(points);
    return status;
}

/* ==== Instances ======================================================================================= */

static bool is_chosen(dump_choice choice, const dump_item *item) {
    return item == choice.hero || choice.show & (item->is_hero ? SHOW_HEROES : SHOW_CROWD);
}

/* Prototypes are the looks of the chosen rigid items, then the shreds', then the plant's. */
static size_t looks_before(const dump *dump, dump_choice choice, const dump_item *end) {
    size_t count = 0;
    for (const dump_item *item = dump->items; item < end; item++)
        count += item->is_rigid && is_chosen(choice, item) ? item->look_count : 0;
    return count;
}

static void append_models(model_list *list, const model *models, size_t count) {
    for (size_t i = 0; i < count; i++) list->items[list->count++] = models[i];
}

model_list dump_prototypes(const dump *dump, dump_choice choice) {
    model_list list = {
        pool_array(dump->looks.count + dump->shred_looks.count + dump->plant_looks.count, sizeof(model)), 0};
    for (const dump_item *item = dump->items; item < dump->items + dump->item_count; item++) {
        if (item->is_rigid && is_chosen(choice, item))
            append_models(&list, dump->looks.items + item->first_look, item->look_count);
    }
    if (choice.show & SHOW_SHREDS) append_models(&list, dump->shred_looks.items, dump->shred_looks.count);
    if (choice.show & SHOW_PLANT) append_models(&list, dump->plant_looks.items, dump->plant_looks.count);
    return list;
}

typedef struct instance_list {
    size_t count;
    fx_vec3 *positions, *scales, *velocities, *spins;
    fx_quat *orientations;
    uint64_t *ids;
    uint32_t *prototypes;
} instance_list;

static fx_status make_list(size_t room, fx_points **storage, instance_list *list, fx_error *error) {
    const fx_column columns[] = {
        fx_column_of("position", FX_FLOAT32, 3),    fx_column_of("scale", FX_FLOAT32, 3),
        fx_column_of("velocity", FX_FLOAT32, 3),    fx_column_of("spin", FX_FLOAT32, 3),
        fx_column_of("orientation", FX_FLOAT32, 4), fx_column_of("id", FX_UINT64, 1),
        fx_column_of("prototype", FX_INT32, 1)};
    void *data[COUNT_OF(columns)] = {0};
    fx_status status = fx_points_create(room, NULL, storage, error);
    for (size_t c = 0; c < COUNT_OF(columns) && status == FX_OK; c++) {
        status = fx_points_add(*storage, &columns[c], error);
        if (status == FX_OK) data[c] = fx_points_column(*storage, c)->data;
    }
    *list = (instance_list){0, data[0], data[1], data[2], data[3], data[4], data[5], data[6]};
    return status;
}

static void add_instance(instance_list *list, uint64_t id, size_t prototype, const fx_motion *motion,
                         fx_vec3 scale) {
    const size_t i = list->count++;
    list->ids[i] = id;
    list->prototypes[i] = (uint32_t)prototype;
    list->positions[i] = motion->pose.position;
    list->orientations[i] = motion->pose.rotation;
    list->velocities[i] = motion->velocity;
    list->spins[i] = motion->angular_velocity;
    list->scales[i] = scale;
}

static size_t shred_look(const dump *dump, const dump_row *row) {
    const shot_burn *burn = dump->keys->burn;
    const bool is_charred = burn->enabled && row->age > burn->delay + burn->duration / 2;
    return (is_charred ? dump->looks.count : dump->pieces[row->piece].look) * dump->shred_shapes +
           (size_t)(row->kind - ROW_SHRED);
}

static void add_instances(const dump_cache *cache, dump_choice choice, instance_list *list) {
    const dump *dump = cache->dump;
    const size_t shreds = looks_before(dump, choice, dump->items + dump->item_count);
    const size_t plant = shreds + (choice.show & SHOW_SHREDS ? dump->shred_looks.count : 0);
    const fx_vec3 whole = {1, 1, 1};
    dump_block blocks[DUMP_BLOCK_LIMIT];
    const size_t block_count = choice.show & SHOW_PLANT ? dump_blocks(dump, cache->frame, blocks) : 0;
    for (size_t i = 0; i < block_count; i++)
        add_instance(list, i, plant + blocks[i].look, &blocks[i].motion, blocks[i].half_size);
    for (size_t r = 0; r < dump_row_count(cache); r++) {
        const dump_row *row = &dump_rows(cache)[r];
        const dump_piece *piece = &dump->pieces[row->piece];
        if (row->kind == ROW_PIECE && piece->item->is_rigid && is_chosen(choice, piece->item)) {
            const size_t look =
                looks_before(dump, choice, piece->item) + piece->look - piece->item->first_look;
            add_instance(list, row->id, look, &row->motion, fx_v3_scale(whole, piece->scale));
        } else if (row->kind == ROW_ROTOR && choice.show & SHOW_PLANT) {
            add_instance(list, DUMP_BLOCK_LIMIT + row->id, plant + dump->plant_looks.count - 1, &row->motion,
                         whole);
        } else if (row->kind >= ROW_SHRED && choice.show & SHOW_SHREDS) {
            add_instance(list, row->id, shreds + shred_look(dump, row), &row->motion, whole);
        }
    }
}

fx_status dump_instances(const dump_cache *cache, dump_choice choice, fx_points **storage,
                         io_usd_instances *instances, fx_error *error) {
    instance_list list;
    const fx_status status = make_list(dump_row_count(cache) + DUMP_BLOCK_LIMIT, storage, &list, error);
    if (status != FX_OK) return status;
    add_instances(cache, choice, &list);
    *instances = (io_usd_instances){.count = list.count,
                                    .positions = list.positions,
                                    .ids = list.ids,
                                    .orientations = list.orientations,
                                    .scales = list.scales,
                                    .prototype_indices = list.prototypes,
                                    .velocities = list.velocities,
                                    .angular_velocities = list.spins};
    return FX_OK;
}

/* ==== Meshes ========================================================================================== */

static size_t materials_before(const dump *dump, size_t look) {
    size_t count = 0;
    for (size_t i = 0; i < look; i++) count += dump->looks.items[i].material_count;
    return count;
}

model dump_palette(const dump *dump) {
    model palette = {NULL, pool_array(materials_before(dump, dump->looks.count), sizeof(io_material)), 0};
    for (const model *look = dump->looks.items; look < dump->looks.items + dump->looks.count; look++) {
        memcpy(palette.materials + palette.material_count, look->materials,
               look->material_count * sizeof(io_material));
        palette.material_count += look->material_count;
    }
    return palette;
}

static const dump_piece *chosen_soft_piece(const dump *dump, dump_choice choice, const dump_row *row) {
    const dump_piece *piece = &dump->pieces[row->piece];
    return row->kind == ROW_PIECE && !piece->item->is_rigid && is_chosen(choice, piece->item) ? piece : NULL;
}

/* Its arrays go by the items and not by the pieces, since every frame of a USD sequence must have the same ones. */
static fx_status make_soft_mesh(const dump_cache *cache, dump_choice choice, fx_mesh **mesh,
                                fx_error *error) {
    const dump *dump = cache->dump;
    fx_mesh_desc size = fx_mesh_defaults();
    size.groups = size.normals = true;
    for (const dump_item *item = dump->items; item < dump->items + dump->item_count; item++) {
        if (item->is_rigid || !is_chosen(choice, item)) continue;
        size.uvs = size.uvs || item->model.mesh->uvs;
        size.normals = size.normals && item->model.mesh->normals;
    }
    for (size_t r = 0; r < dump_row_count(cache); r += rows_of(dump, &dump_rows(cache)[r])) {
        const dump_piece *piece = chosen_soft_piece(dump, choice, &dump_rows(cache)[r]);
        size.vertex_count += piece ? piece->item->model.mesh->vertex_count : 0;
        size.triangle_count += piece ? piece->item->model.mesh->triangle_count : 0;
    }
    const fx_column columns[] = {fx_column_of("velocity", FX_FLOAT32, 3),
                                 fx_column_of("colour", FX_FLOAT32, 3), fx_column_of("piece", FX_INT32, 1)};
    fx_status status = fx_mesh_create(&size, mesh, error);
    for (size_t c = 0; c < COUNT_OF(columns) && status == FX_OK; c++)
        status = fx_points_add((*mesh)->vertices, &columns[c], error);
    return status;
}

typedef struct skinner {
    fx_mesh *mesh;
    size_t vertices, triangles; /* so far */
    io_bytes bones;
} skinner;

static fx_status skin_piece(skinner *s, const dump *dump, const dump_row *rows, fx_error *error) {
    const dump_piece *piece = &dump->pieces[rows->piece];
    const fx_rig *rig = piece->item->rig;
    const model *look = &dump->looks.items[piece->look];
    s->bones.size = 0;
    fx_region *bones = io_bytes_extend(&s->bones, rig->bone_count * sizeof *bones);
    if (!bones) return io_fail(error, FX_OUT_OF_MEMORY, "no memory for a rig's bones");
    fx_rig_rest(rig, bones);
    for (size_t b = 0; b < rig->bone_count; b++) bones[b].motion = rows[b].motion;

    const size_t first = s->vertices;
    fx_vec3 *velocities = fx_points_find(s->mesh->vertices, "velocity")->data;
    fx_vec3 *normals = s->mesh->normals ? s->mesh->normals + 3 * s->triangles : NULL;
    int32_t *numbers = fx_points_find(s->mesh->vertices, "piece")->data;
    model_paste(look, s->mesh, first, s->triangles, (uint32_t)materials_before(dump, piece->look));
    s->vertices += look->mesh->vertex_count;
    s->triangles += look->mesh->triangle_count;
    for (size_t v = first; v < s->vertices; v++) numbers[v] = rows->piece;
    return fx_skin_deform(piece->item->skin, bones, rig->bone_count, piece->scale, s->mesh->positions + first,
                          velocities + first, normals, error);
}

fx_status dump_soft_mesh(const dump_cache *cache, dump_choice choice, fx_mesh **mesh, fx_error *error) {
    const dump *dump = cache->dump;
    fx_status status = make_soft_mesh(cache, choice, mesh, error);
    skinner s = {.mesh = *mesh};
    for (size_t r = 0; r < dump_row_count(cache) && status == FX_OK;
         r += rows_of(dump, &dump_rows(cache)[r])) {
        if (chosen_soft_piece(dump, choice, &dump_rows(cache)[r]))
            status = skin_piece(&s, dump, &dump_rows(cache)[r], error);
    }
    io_bytes_free(&s.bones);
    return status;
}

/* Its velocity is that of the step which ends at the frame. */
fx_status dump_character_mesh(const dump *dump, int frame, fx_mesh **mesh, fx_error *error) {
    const model *rest = &dump->character.model;
    fx_mesh_desc size = fx_mesh_defaults();
    size.vertex_count = rest->mesh->vertex_count;
    size.triangle_count = rest->mesh->triangle_count;
    size.uvs = rest->mesh->uvs;
    size.groups = true;
    const fx_column columns[] = {fx_column_of("velocity", FX_FLOAT32, 3),
                                 fx_column_of("colour", FX_FLOAT32, 3)};
    fx_status status = fx_mesh_create(&size, mesh, error);
    for (size_t c = 0; c < COUNT_OF(columns) && status == FX_OK; c++)
        status = fx_points_add((*mesh)->vertices, &columns[c], error);
    if (status != FX_OK) return status;
    model_paste(rest, *mesh, 0, 0, 0);
    fx_vec3 *velocities = fx_points_find((*mesh)->vertices, "velocity")->data;
    status = dump_pose_character(dump, frame - 1, velocities, error);
    if (status == FX_OK) status = dump_pose_character(dump, frame, (*mesh)->positions, error);
    for (size_t v = 0; v < size.vertex_count; v++) {
        velocities[v] = fx_v3_scale(fx_v3_sub((*mesh)->positions[v], velocities[v]),
                                    (float)dump->world->assets.frame_rate);
    }
    return status;
}
