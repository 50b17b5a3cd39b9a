/* The tiles of tread marks. Each file is keyed by the triangles that have reached its tile, and by no others. */
#include "../io/io_json.h"
#include "../preview/preview_marks.h"
#include "hash.h"
#include "liquid_element.h"
#include "pool.h"
#include "tread.h"
#include <stdlib.h>

/* One tile at one frame. */
typedef struct bake {
    size_t tile;
    int frame;
} bake;

typedef struct tiles_element {
    tread_element head;
    io_mark_map maps[IO_MARK_MAPS]; /* of a batch's files */
    bake *bakes;                    /* one for each batch */
    preview_marks **drawn;          /* made for the first picture */
} tiles_element;

/* ==== What changes when =============================================================================== */

/* Marks from before the shot are there in its first frame. Returns how many there are; `frames` may be NULL. */
static size_t list_changes(const tread *tread, size_t index, int *frames) {
    const world *world = tread->world;
    const fx_mark_tile *tile = &tread->info->tiles[index];
    const double rate = world->assets.frame_rate;
    const int first = (int)fmin(fmax(floor(tile->start * rate), world->start), world->end),
              last = (int)fmin(fmax(ceil(tile->end * rate) + 1, world->start), world->end);
    size_t count = 0;
    for (int frame = first; frame <= last; frame++) {
        const double from = frame > world->start ? world_time(world, frame - 1) : -(double)FX_FAR;
        if (!fx_marks_change(tread->marks, index, from, world_time(world, frame))) continue;
        if (frames) frames[count] = frame;
        count++;
    }
    return count;
}

void tread_find_changes(tread *tread) {
    tread->changes = pool_array(tread->info->tile_count, sizeof *tread->changes);
    for (size_t i = 0; i < tread->info->tile_count; i++) {
        int *frames = pool_array(list_changes(tread, i, NULL), sizeof *frames);
        tread->changes[i] = (tread_changes){frames, list_changes(tread, i, frames)};
    }
}

static uint64_t hash_tile(uint64_t hash, const tread *tread, const fx_mark_tile *tile, int frame) {
    const double time = world_time(tread->world, frame);
    for (size_t i = 0; i < tile->triangle_count; i++) {
        const tread_triangle *each = &tread->triangles[tile->triangles[i]];
        if (each->start <= time) hash = hash_number(hash_word(hash, each->hash), fmin(each->end, time));
    }
    return hash_bytes(hash, &tile->projection, sizeof tile->projection);
}

/* ==== Baking ========================================================================================== */

static fx_status write_map(const tread *tread, const fx_mark_tile *tile, io_mark_map map, const float *planes,
                           const char *path, fx_error *error) {
    io_bytes file = {0};
    fx_status status = io_encode_mark(&tread->set, tile, map, planes, &file, error);
    if (status == FX_OK) status = io_write_file(path, file.data, file.size, error);
    io_bytes_free(&file);
    return status;
}

static fx_status tiles_write(const element *element, size_t batch, const char *const *paths, double *writing,
                             fx_error *error) {
    const tiles_element *self = (const tiles_element *)element;
    const tread *tread = self->head.tread;
    const fx_mark_tile *tile = &tread->info->tiles[self->bakes[batch].tile];
    const bool is_raw = self->maps[0] == IO_MARK_RAW;
    const size_t texels = (size_t)tile->window.width * (size_t)tile->window.height;
    float *signals = malloc((FX_SIGNAL_COUNT + FX_SHADE_COUNT) * texels * sizeof *signals);
    if (!signals) return io_fail(error, FX_OUT_OF_MEMORY, "no memory for a tile of %zu texels", texels);
    float *planes = is_raw ? signals : signals + FX_SIGNAL_COUNT * texels;
    const double time = world_time(tread->world, self->bakes[batch].frame);
    fx_status status = fx_marks_bake(tread->marks, tile->window, time, signals, error);
    if (status == FX_OK && !is_raw) status = fx_soil_shade(&tread->set.soil, signals, texels, planes, error);
    const double baked = cli_clock();
    for (size_t m = 0; m < element->batch_size && status == FX_OK; m++) {
        if (paths[m]) status = write_map(tread, tile, self->maps[m], planes, paths[m], error);
    }
    *writing = cli_clock() - baked;
    free(signals);
    return status;
}

/* ==== Listing ========================================================================================= */

static const char *name_of(const tread *tread, const fx_mark_tile *tile, io_mark_map map, int frame) {
    char path[IO_PATH_SIZE];
    io_mark_path(&tread->set, tile, map, frame, path);
    return pool_text("%s", path);
}

static int compare_bakes(const void *first, const void *second) {
    const bake *a = first, *b = second;
    if (a->frame != b->frame) return a->frame < b->frame ? -1 : 1;
    return (a->tile > b->tile) - (a->tile < b->tile);
}

/* At most `limit` changes of each tile, by rising frame. */
static size_t list_bakes(tiles_element *self, size_t limit) {
    const tread *tread = self->head.tread;
    size_t room = 0, count = 0;
    for (size_t i = 0; i < tread->info->tile_count; i++) room += tread->changes[i].count;
    self->bakes = pool_array(room, sizeof *self->bakes);
    for (size_t i = 0; i < tread->info->tile_count; i++) {
        for (size_t k = 0; k < tread->changes[i].count && k < limit; k++)
            self->bakes[count++] = (bake){i, tread->changes[i].frames[k]};
    }
    qsort(self->bakes, count, sizeof *self->bakes, compare_bakes);
    return count;
}

/* A raw tile is wanted from its first mark on, but shows the shot's end. */
static void list_files(tiles_element *self, uint64_t settings) {
    element *element = &self->head.element;
    const tread *tread = self->head.tread;
    const bool is_raw = self->maps[0] == IO_MARK_RAW;
    const size_t count = list_bakes(self, is_raw ? 1 : SIZE_MAX);
    element_item *item = pool_array(count * element->batch_size, sizeof *item);
    element->items = item;
    element->item_count = count * element->batch_size;
    for (bake *each = self->bakes; each < self->bakes + count; each++) {
        const fx_mark_tile *tile = &tread->info->tiles[each->tile];
        const int wanted = each->frame;
        if (is_raw) each->frame = tread->world->end;
        const uint64_t key = hash_tile(settings, tread, tile, each->frame);
        for (size_t m = 0; m < element->batch_size; m++)
            *item++ = (element_item){name_of(tread, tile, self->maps[m], each->frame), key, wanted};
    }
}

static tiles_element *make_element(const element_kind *kind, const char *name, tread *tread) {
    tiles_element *self = pool_array(1, sizeof *self);
    self->head = (tread_element){{.kind = kind, .name = name, .subject = "tread"}, tread};
    self->drawn = pool_array(1, sizeof(preview_marks *));
    return self;
}

element *tread_raw_element(tread *tread) {
    static const element_kind kind = {.task = "raw", .prim = PRIM_NONE, .write_batch = tiles_write};
    tiles_element *self = make_element(&kind, "tread_raw", tread);
    self->maps[self->head.element.batch_size++] = IO_MARK_RAW;
    list_files(self, hash_number(tread->bake_key, tread->info->start));
    return &self->head.element;
}

/* ==== The report and the pictures ===================================================================== */

static void put_numbers(FILE *file, const char *before, const double *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        fputs(i ? ", " : before, file);
        io_json_write_number(file, numbers[i]);
    }
    fputs("]", file);
}

static void put_tile(FILE *file, const tread *tread, size_t index) {
    const fx_mark_tile *tile = &tread->info->tiles[index];
    fx_affine projection;
    io_mark_projection(&tread->set, tile, &projection);
    double box[FIGURE_OWN];
    element_measure_box(tread->world, tile->box, box);
    fprintf(file, "{\"column\": %d, \"row\": %d", (int)tile->column, (int)tile->row);
    put_numbers(file, ", \"min\": [", box, 3);
    put_numbers(file, ", \"max\": [", box + 3, 3);
    for (int row = 0; row < 3; row++)
        put_numbers(file, row ? ", [" : ", \"projection\": [[", projection.m[row], 4);
    fputs("]", file);
    if (tread->keys->raw) fprintf(file, ", \"raw\": \"%s\"", name_of(tread, tile, IO_MARK_RAW, 0));
    for (size_t k = 0, count = tread_change_count(tread, index); k < count; k++)
        fprintf(file, "%s%d", k ? ", " : ", \"frames\": [", tread->changes[index].frames[k]);
    fputs("]}", file);
}

static void tiles_report(const element *element, FILE *file) {
    const tread *tread = ((const tread_element *)element)->tread;
    fputs("{\"texel_size\": ", file);
    io_json_write_number(file, tread->texel_size / tread->world->assets.metres_per_unit);
    fprintf(file, ", \"tile_size\": %d, \"tiles\": [", (int)tread->keys->tile_size);
    for (size_t i = 0, count = 0; i < tread->info->tile_count; i++) {
        if (tread_change_count(tread, i) == 0) continue;
        fputs(count++ ? ",\n    " : "\n    ", file);
        put_tile(file, tread, i);
    }
    fputs("\n  ]}", file);
}

/* It bakes what the camera sees from the ribbons, as the tiles are baked. */
static fx_status tiles_look(const element *element, const char *path, element_look *look, fx_error *error) {
    const tiles_element *self = (const tiles_element *)element;
    const tread *tread = self->head.tread;
    const preview_marks_desc desc = {tread->marks, tread->ribbons, tread->texel_size, tread->set.soil};
    (void)path;
    fx_status status = *self->drawn ? FX_OK : preview_marks_create(&desc, self->drawn, error);
    if (status == FX_OK)
        status =
            preview_marks_prepare(*self->drawn, look->scene, world_time(tread->world, look->frame), error);
    look->marks = *self->drawn;
    return status;
}

static void tiles_destroy(element *element) {
    preview_marks_destroy(*((tiles_element *)element)->drawn);
}

element *tread_shade_element(tread *tread) {
    static const element_kind kind = {.task = "shade",
                                      .prim = PRIM_NONE,
                                      .write_batch = tiles_write,
                                      .report = tiles_report,
                                      .look = tiles_look,
                                      .destroy = tiles_destroy};
    tiles_element *self = make_element(&kind, "tread", tread);
    for (io_mark_map map = IO_MARK_ALBEDO; map < IO_MARK_MAPS; map++) {
        if (io_mark_has_map(&tread->set, map)) self->maps[self->head.element.batch_size++] = map;
    }
    list_files(self, hash_word(tread->bake_key, tread->soil_key));
    return &self->head.element;
}
