/* The global air: one coarse gas over the whole shot, whose velocity guides every cluster.

A frame's file is a stamp, a head, an index of blocks, and their values as 16-bit steps from the wind. A cluster reads only the
blocks near it, and checks each against its own hash, so its cost does not grow with the crowd. */
#include "cluster_gas.h"
#include "hash.h"
#include "pool.h"
#include "regrid.h"
#include "stored.h"

#define CELLS_ALONG_VEHICLE 9
#define SPEED_STEP (1.0f / 128) /* m/s, so that a file holds up to 256 */
#define READ_MARGIN 12          /* cells past a box, for what a gas gains in a step and the guide's filter */

enum { AIR_BYTES = FIGURE_OWN, AIR_CELLS, AIR_MAX_SPEED };

static const figure air_figures[] = {{.key = "bytes", .title = "Cache size", .unit = "bytes"},
                                     {.key = "cells", .title = "Cells simulated", .unit = ""},
                                     {.key = "max_speed", .title = "Fastest air", .unit = "m/s"}};

typedef struct air {
    gas_element head;
    gas_feed feed;
} air;

/* These two are the file's own layout, and have no padding. A change to either needs a new version. */
typedef struct file_head {
    fx_cells cells; /* of the domain */
    float cell_size, wind[3];
    uint32_t walls, block_count;
    uint64_t seal; /* the hash of all that, and of the index */
} file_head;

typedef struct file_block {
    fx_cells cells;
    uint64_t offset, hash; /* of its values, from the index's end */
} file_block;

static uint64_t seal_of(const file_head *head, const void *index) {
    const uint64_t hash = hash_bytes(0, head, offsetof(file_head, seal));
    return hash_bytes(hash, index, head->block_count * sizeof(file_block));
}

/* ==== Writing ========================================================================================= */

/* False if it is all wind. */
static bool pack_block(const fx_block *block, const float *wind, int16_t *values) {
    const fx_cells cells = block->cells;
    bool moves = false;
    for (int c = 0; c < 3; c++) {
        for (int32_t k = cells.lo[2]; k < cells.hi[2]; k++) {
            for (int32_t j = cells.lo[1]; j < cells.hi[1]; j++) {
                for (int32_t i = cells.lo[0]; i < cells.hi[0]; i++) {
                    const float steps = roundf((*fx_block_at(block, c, i, j, k) - wind[c]) / SPEED_STEP);
                    *values++ = (int16_t)fx_clampf(steps, -INT16_MAX, INT16_MAX);
                    moves = moves || steps != 0;
                }
            }
        }
    }
    return moves;
}

static void pack_grid(const fx_grid *grid, io_bytes *index, io_bytes *values) {
    for (size_t b = 0; b < fx_grid_block_count(grid); b++) {
        const fx_block block = fx_grid_block(grid, b);
        const size_t offset = values->size, size = 3 * regrid_cell_count(block.cells) * sizeof(int16_t);
        int16_t *packed = io_bytes_extend(values, size);
        if (!packed) return;
        if (pack_block(&block, fx_grid_inspect(grid)->background, packed)) {
            const file_block entry = {block.cells, offset, hash_bytes(0, packed, size)};
            io_bytes_append(index, &entry, sizeof entry);
        } else {
            values->size = offset;
        }
    }
}

static fx_status air_write(element *element, const char *path, double *figures, fx_error *error) {
    const fx_grid *velocity = fx_gas_field(((air *)element)->head.solver, "velocity");
    const fx_grid_desc *desc = fx_grid_inspect(velocity);
    io_bytes index = {0}, values = {0};
    pack_grid(velocity, &index, &values);
    file_head head = {desc->domain.cells,
                      desc->domain.cell_size,
                      {desc->background[0], desc->background[1], desc->background[2]},
                      desc->domain.walls,
                      (uint32_t)(index.size / sizeof(file_block)),
                      0};
    head.seal = seal_of(&head, index.data);
    figures[AIR_BYTES] = (double)(STAMP_SIZE + sizeof head + index.size + values.size);
    io_output output = {0};
    fx_status status = index.failed || values.failed
                           ? io_fail(error, FX_OUT_OF_MEMORY, "%s: no memory for it", path)
                           : io_output_open(&output, path, error);
    if (status == FX_OK) {
        fwrite(stored_stamp(STORED_AIR).text, STAMP_SIZE, 1, output.file);
        fwrite(&head, sizeof head, 1, output.file);
        if (index.size) fwrite(index.data, index.size, 1, output.file);
        if (values.size) fwrite(values.data, values.size, 1, output.file);
        status = io_output_close(&output, FX_OK, error);
    }
    io_bytes_free(&index);
    io_bytes_free(&values);
    return status;
}

/* ==== Reading ========================================================================================= */

typedef struct reader {
    FILE *file;
    file_head head;
    io_bytes index, packed, values;
} reader;

static bool is_within_file(fx_cells cells, double file_bytes) {
    double bytes = 3 * sizeof(int16_t);
    for (int axis = 0; axis < 3; axis++) {
        if (cells.hi[axis] <= cells.lo[axis]) return false;
        bytes *= (double)cells.hi[axis] - cells.lo[axis];
    }
    return bytes <= file_bytes;
}

static bool read_index(reader *r, double file_bytes) {
    if (fread(&r->head, sizeof r->head, 1, r->file) != 1) return false;
    const size_t size = r->head.block_count * sizeof(file_block);
    if ((double)size > file_bytes) return false;
    if (size && (!io_bytes_extend(&r->index, size) || fread(r->index.data, size, 1, r->file) != 1))
        return false;
    const file_block *blocks = (const void *)r->index.data;
    for (size_t b = 0; b < r->head.block_count; b++) {
        if (!is_within_file(blocks[b].cells, file_bytes)) return false;
    }
    return r->head.seal == seal_of(&r->head, r->index.data);
}

static fx_status read_block(reader *r, const file_block *block, fx_grid *grid, fx_error *error) {
    const size_t count = 3 * regrid_cell_count(block->cells);
    r->packed.size = r->values.size = 0;
    int16_t *packed = io_bytes_extend(&r->packed, count * sizeof *packed);
    float *values = io_bytes_extend(&r->values, count / 3 * sizeof *values);
    if (!packed || !values) return io_fail(error, FX_OUT_OF_MEMORY, "no memory to read it");
    if (fseek(r->file, (long)(STAMP_SIZE + sizeof r->head + r->index.size + block->offset), SEEK_SET) != 0 ||
        fread(packed, sizeof *packed, count, r->file) != count ||
        hash_bytes(0, packed, count * sizeof *packed) != block->hash)
        return FX_DAMAGED;
    fx_status status = FX_OK;
    for (int c = 0; c < 3 && status == FX_OK; c++) {
        for (size_t i = 0; i < count / 3; i++) values[i] = r->head.wind[c] + (float)*packed++ * SPEED_STEP;
        status = fx_grid_write(grid, c, block->cells, values, error);
    }
    return status;
}

static bool overlap(fx_cells a, fx_cells b) {
    for (int axis = 0; axis < 3; axis++) {
        if (a.hi[axis] <= b.lo[axis] || b.hi[axis] <= a.lo[axis]) return false;
    }
    return true;
}

/* The file says which cells it is on, since a locked air may differ from the shot's. */
static fx_status read_blocks(reader *r, const air *self, fx_bounds box, const fx_host *host, fx_grid **grid,
                             fx_error *error) {
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = (fx_domain){self->head.domain.origin, r->head.cell_size, r->head.cells, r->head.walls};
    desc.channels = 3;
    desc.staggered = true;
    desc.host = *host;
    for (int c = 0; c < 3; c++) desc.background[c] = r->head.wind[c];
    const fx_cells wanted =
        fx_domain_cells(&desc.domain, fx_bounds_grow(box, READ_MARGIN * r->head.cell_size));
    const file_block *blocks = (const void *)r->index.data;
    fx_status status = fx_grid_create(&desc, grid, error);
    for (size_t b = 0; b < r->head.block_count && status == FX_OK; b++) {
        if (overlap(blocks[b].cells, wanted)) status = read_block(r, &blocks[b], *grid, error);
    }
    return status;
}

static fx_guide guide_of(const air *self) {
    fx_guide guide = fx_guide_defaults();
    const double rate = self->feed.layout->world->shot->air->rate;
    if (!isnan(rate)) guide.rate = (float)rate;
    return guide;
}

fx_status air_read(const element *element, int frame, fx_bounds box, const fx_host *host, fx_grid **velocity,
                   fx_guide *guide, fx_error *error) {
    *guide = element ? guide_of((const air *)element) : fx_guide_defaults();
    if (!element) return FX_OK;
    const char *path = element_path(element, frame);
    reader r = {.file = fopen(path, "rb")};
    const fx_stream stream = io_stream(r.file);
    fx_status status = r.file ? stored_read_stamp(STORED_AIR, &stream, error) : FX_DAMAGED;
    if (status == FX_OK && !read_index(&r, element_cache(element, frame)->record.figures[AIR_BYTES]))
        status = FX_DAMAGED;
    if (status == FX_OK) status = read_blocks(&r, (const air *)element, box, host, velocity, error);
    if (r.file) fclose(r.file);
    io_bytes_free(&r.index);
    io_bytes_free(&r.packed);
    io_bytes_free(&r.values);
    guide->velocity = *velocity;
    if (status == FX_UNSUPPORTED) return io_fail(error, status, "%s: %s", path, error->text);
    if (status != FX_DAMAGED) return status;
    return io_fail(error, status, "%s: it is damaged; run the whole shot or --stage shared to make it again",
                   path);
}

uint64_t air_hash(uint64_t hash, const element *element, int frame) {
    return element ? hash_number(hash_word(hash, element_key(element, frame)),
                                 guide_of((const air *)element).rate)
                   : hash;
}

/* ==== The element ===================================================================================== */

static fx_gas_desc settings_at(const air *self, int frame) {
    const fx_gas_desc dust = gas_settings(&self->feed.layout->setup, frame);
    fx_gas_desc desc = fx_guide_gas_defaults();
    desc.domain = self->head.domain;
    desc.host = dust.host;
    desc.wind = dust.wind;
    desc.drag = dust.drag;
    desc.weight = dust.weight;
    desc.buoyancy = dust.buoyancy;
    desc.cooling = dust.cooling;
    desc.dissipation = dust.dissipation;
    return desc;
}

/* Only the keys that it takes, so that a note on the dust's look leaves it alone. */
static uint64_t air_own_hash(const element *element, uint64_t hash, int frame) {
    air *self = (air *)element;
    const fx_gas_desc desc = settings_at(self, frame);
    const float settings[] = {desc.domain.cell_size, desc.wind.x,   desc.wind.y,  desc.wind.z,     desc.drag,
                              desc.weight,           desc.buoyancy, desc.cooling, desc.dissipation};
    fx_feed_notes notes;
    fx_error unused;
    uint64_t scene = 0;
    if (gas_feed_notes(&self->feed, 1, frame, &notes, &unused) == FX_OK)
        fx_feed_hash(self->feed.feed, (size_t)(frame - element->first_frame), &notes, &scene, &unused);
    hash = hash_bytes(hash_word(hash, scene), &desc.domain.cells, sizeof desc.domain.cells);
    return hash_bytes(hash, settings, sizeof settings);
}

static fx_status air_start(element *element, const fx_stream *saved, fx_error *error) {
    air *self = (air *)element;
    const fx_gas_desc desc = settings_at(self, element->first_frame);
    return gas_solver_start(&self->head, &desc, saved, error);
}

static fx_status air_step(element *element, int frame, double *figures, fx_error *error) {
    air *self = (air *)element;
    const fx_gas_desc desc = settings_at(self, frame);
    fx_feed_notes notes;
    fx_scene scene;
    fx_gas_report report = {0};
    fx_status status = fx_gas_configure(self->head.solver, &desc, error);
    if (status == FX_OK) status = gas_feed_notes(&self->feed, 1, frame, &notes, error);
    if (status == FX_OK)
        status =
            fx_feed_scene(self->feed.feed, (size_t)(frame - element->first_frame), &notes, &scene, error);
    if (status == FX_OK)
        status = fx_gas_step(self->head.solver, &scene, (float)world_time(self->feed.layout->world, 1),
                             &report, error);
    figures[AIR_CELLS] = (double)report.cells;
    figures[AIR_MAX_SPEED] = report.max_speed;
    return status;
}

static void air_destroy(element *element) {
    gas_solver_stop(element);
    gas_feed_free(&((air *)element)->feed);
}

static const element_kind air_kind = {
    .task = "air",
    .extension = "pack",
    .figures = air_figures,
    .figure_count = COUNT_OF(air_figures),
    .prim = PRIM_NONE,
    .checks_itself = true,
    .hash = air_own_hash,
    .step = air_step,
    .write = air_write,
    .start = air_start,
    .save = gas_solver_save,
    .stop = gas_solver_stop,
    .destroy = air_destroy,
};

fx_status air_add(element_list *list, const element **made, fx_error *error) {
    const layout *layout = list->layout;
    world *world = layout->world;
    const shot *shot = world->shot;
    *made = NULL;
    if (!shot->air->enabled) return FX_OK;
    const float cell_size =
        (float)world_fit(world, "air.cell_size", shot->air->cell_size,
                         (double)world->subject_size / CELLS_ALONG_VEHICLE, "a ninth of a vehicle");
    air *self = pool_array(1, sizeof *self);
    self->head.element = (element){.kind = &air_kind,
                                   .name = pool_text("%s_air", shot->element),
                                   .subject = shot->element,
                                   .has_memory = true,
                                   .stage = STAGE_SHARED,
                                   .has_own_frames = true,
                                   .first_frame = layout->first_frame,
                                   .last_frame = world->end};
    self->head.world = world;
    self->feed.layout = layout;
    self->head.domain = regrid_domain(&layout->setup.desc.domain, cell_size);
    elements_add(list, &self->head.element);
    *made = &self->head.element;
    const fx_status status = gas_check_cells(world, &shot->air->head, cell_size, error);
    return status == FX_OK ? layout_feed(layout, layout->sources, NULL, cell_size, &self->feed.feed, error)
                           : status;
}
