/* A dump's trash and shreds, simulated by fx_rbd.h. */
#include "dump_element.h"
#include "hash.h"

#include "pool.h"
#include "trash.h"

#define CHARACTER_REACH 0.2f /* m from its skin, past a body's own size, in which it is blamed for a launch */
#define LAUNCH_SPEED 3.0     /* m/s: enough to rise by half a metre */

static const dump_choice everything = {SHOW_CROWD | SHOW_HEROES | SHOW_SHREDS | SHOW_PLANT, NULL};

enum {
    PIECES = FIGURE_OWN,
    BODIES,
    AWAKE,
    CONTACTS,
    TOP_SPEED,
    DEEPEST,
    CAPPED,
    STUCK,
    SHREDDED,
    SHREDS,
    CHARACTER_SPEED,
    STIRRED,
    LAUNCH
};

static const figure trash_figures[] = {
    {.key = "pieces", .title = "Pieces of trash", .unit = ""},
    {.key = "bodies", .title = "Bodies", .unit = ""},
    {.key = "awake", .title = "Bodies awake", .unit = ""},
    {.key = "contacts", .title = "Contacts", .unit = ""},
    {.key = "max_speed", .title = "Fastest body", .unit = "m/s"},
    {.key = "deepest", .title = "Deepest overlap", .unit = "m"},
    {.key = "capped", .warning = "a body reached the solver's greatest speed; something may be crushing it"},
    {.key = "stuck", .title = "Bodies stuck to teeth", .unit = ""},
    {.key = "shredded", .title = "Trash shredded", .unit = "kg"},
    {.key = "shreds", .title = "Shreds", .unit = ""},
    {.key = "character_speed", .title = "Character's fastest vertex", .unit = "m/s"},
    {.key = "stirred"},
    {.key = "launch",
     .title = "Fastest rise beside the character",
     .unit = "m/s",
     .warning = "trash beside the moving character rose at over 3 m/s; slow it, or lower trash.max_step",
     .tolerated = LAUNCH_SPEED},
};

/* ==== Steps =========================================================================================== */

/* Notes where the bodies beside a moving character are before a step. What is blown is the wind's affair. */
static void find_stirred(const simulated_trash *self, io_bytes *stirred) {
    if (!(self->scene.character_speed > 0)) return;
    const body_view view = trash_view(self->rbd);
    for (size_t body = 0; body < view.count; body++) {
        const dump_row row = trash_row_at(&view, body);
        if (row.kind != ROW_PIECE || self->dump->pieces[row.piece].item->keys->blown) continue;
        const float reach = CHARACTER_REACH + fx_v3_length(trash_vector_at(view.half_sizes, body));
        if (fx_bvh_nearest(self->scene.character, 0, row.motion.pose.position, reach).found)
            io_bytes_append(stirred, &row, sizeof row);
    }
}

/* Trash falls and slides of itself, but only a push makes it rise. */
static void measure_launch(const simulated_trash *self, const io_bytes *stirred, double *figures) {
    const dump_row *before = (const void *)stirred->data;
    figures[CHARACTER_SPEED] = self->scene.character_speed;
    for (size_t i = 0; i < stirred->size / sizeof *before; i++, figures[STIRRED]++) {
        fx_body now;
        if (fx_rbd_get(self->rbd, before[i].id, &now, NULL) != FX_OK) continue;
        const double rise = now.pose.position.y - before[i].motion.pose.position.y;
        figures[LAUNCH] = fmax(figures[LAUNCH], rise * self->dump->world->assets.frame_rate);
    }
}

static fx_status step_and_watch(simulated_trash *self, float dt, fx_rbd_report *report, double *figures,
                                fx_error *error) {
    io_bytes stirred = {0};
    find_stirred(self, &stirred);
    const fx_status status = stirred.failed
                                 ? io_fail(error, FX_OUT_OF_MEMORY, "no memory to watch the character")
                                 : fx_rbd_step(self->rbd, &self->scene.scene, dt, report, error);
    measure_launch(self, &stirred, figures);
    io_bytes_free(&stirred);
    return status;
}

static void copy_reports(const fx_rbd_report *world, const fx_shredder_report *shredder, double *figures) {
    figures[BODIES] = (double)world->bodies;
    figures[AWAKE] = (double)world->awake;
    figures[CONTACTS] = (double)world->contacts;
    figures[TOP_SPEED] = world->max_speed;
    figures[DEEPEST] = world->deepest;
    figures[CAPPED] = (double)world->capped;
    figures[STUCK] = (double)shredder->holding;
    figures[SHREDDED] = shredder->mass;
    figures[SHREDS] = (double)shredder->shreds;
}

static fx_status trash_step(element *element, int frame, double *figures, fx_error *error) {
    simulated_trash *self = (simulated_trash *)element;
    const dump *dump = self->dump;
    const float dt = (float)world_time(dump->world, 1),
                spin = (float)(curve_at(&dump->keys->shredder->spin, frame).x * SHOT_DEGREE);
    fx_rbd_report report = {0};
    fx_shredder_report shredded = {0};
    fx_status status = dump_scene_set(&self->scene, frame, self->rbd, error);
    for (size_t i = 0; i < dump->piece_count && status == FX_OK; i++) {
        if (dump->pieces[i].frame == frame) status = trash_add_piece(self, i, error);
    }
    if (status == FX_OK && self->shredder) status = fx_shredder_turn(self->shredder, self->rbd, spin, error);
    if (status == FX_OK) status = step_and_watch(self, dt, &report, figures, error);
    if (status == FX_OK && self->shredder)
        status = fx_shredder_update(self->shredder, self->rbd, dt, &shredded, error);
    if (status == FX_OK) status = trash_gather_rows(self, &figures[PIECES], error);
    copy_reports(&report, &shredded, figures);
    return status;
}

static uint64_t trash_hash(const element *element, uint64_t hash, int frame) {
    const simulated_trash *self = (const simulated_trash *)element;
    hash = shot_hash(hash_word(hash, self->dump->key), &self->dump->keys->shredder->pick.head, frame);
    return dump_scene_hash(hash, &self->scene, frame);
}

static fx_status trash_write(element *element, const char *path, double *figures, fx_error *error) {
    const simulated_trash *self = (const simulated_trash *)element;
    fx_bounds box = fx_bounds_empty();
    for (size_t r = 0; r < dump_row_count(&self->cache); r++)
        box = fx_bounds_add(box, dump_rows(&self->cache)[r].motion.pose.position);
    if (dump_row_count(&self->cache)) element_measure_box(self->dump->world, box, figures);
    return dump_cache_write(&self->cache, path, error);
}

/* ==== The element ===================================================================================== */

static fx_status trash_look(const element *element, const char *path, element_look *look, fx_error *error) {
    const simulated_trash *self = (const simulated_trash *)element;
    const dump *dump = self->dump;
    dump_cache cache = {.frame = look->frame};
    io_usd_instances set = {0};
    fx_status status = dump_cache_read(dump, path, &cache, error);
    if (status == FX_OK) status = dump_instances(&cache, everything, &look->points, &set, error);
    if (status == FX_OK) status = dump_soft_mesh(&cache, everything, &look->surface, error);
    if (status == FX_OK && dump->character.model.mesh)
        status = dump_character_mesh(dump, look->frame, &look->drops, error);
    io_bytes_free(&cache.rows);
    if (status != FX_OK) return status;
    look->instances = element_show_instances(&set, self->prototypes, self->prototype_count);
    look->mesh = model_shown(&self->palette);
    look->mesh.mesh = look->surface->triangle_count ? look->surface : NULL;
    look->spray = model_shown(&dump->character.model);
    look->spray.mesh = look->drops;
    return FX_OK;
}

static void trash_destroy(element *element) {
    trash_stop(element);
    dump_scene_free(&((simulated_trash *)element)->scene);
}

static const element_kind trash_kind = {
    .task = "simulate",
    .extension = "pack",
    .figures = trash_figures,
    .figure_count = COUNT_OF(trash_figures),
    .prim = PRIM_NONE,
    .hash = trash_hash,
    .step = trash_step,
    .write = trash_write,
    .look = trash_look,
    .start = trash_start,
    .save = trash_save,
    .stop = trash_stop,
    .destroy = trash_destroy,
};

/* However late the shot starts, it is simulated from its first piece. */
static fx_status fit_warm_up(const world *world, int *warm_up, fx_error *error) {
    const double frames =
        fmax(world->shot->settings->warm_up, (double)world->start - world->dump->first_frame);
    *warm_up = (int)fmin(frames, SHOT_FRAME_LIMIT);
    if (frames <= SHOT_FRAME_LIMIT) return FX_OK;
    return shot_fail(error, &world->shot->settings->head, "start",
                     "it is %.0f frames after the first piece comes; the limit is %d", frames,
                     SHOT_FRAME_LIMIT);
}

fx_status element_trash(world *world, const camera *camera, element **made, fx_error *error) {
    simulated_trash *self = pool_array(1, sizeof *self);
    const dump *dump = self->dump = self->cache.dump = world->dump;
    *made = &self->element;
    self->element = (element){.kind = &trash_kind,
                              .name = world->shot->element,
                              .subject = world->shot->element,
                              .has_memory = true,
                              .look_key = dump->look_key};
    self->forms = pool_array(dump->item_count, sizeof *self->forms);
    self->sizes = pool_array(dump->item_count, sizeof *self->sizes);
    for (size_t i = 0; i < dump->item_count; i++)
        self->sizes[i] = model_longest_side(model_bounds(&dump->items[i].model));
    self->palette = dump_palette(dump);
    const model_list prototypes = dump_prototypes(dump, everything);
    self->prototypes = pool_array(prototypes.count, sizeof *self->prototypes);
    for (; self->prototype_count < prototypes.count; self->prototype_count++)
        self->prototypes[self->prototype_count] = model_shown(&prototypes.items[self->prototype_count]);

    fx_status status = dump_scene_load(&self->scene, world, camera, error);
    if (status == FX_OK) status = fit_warm_up(world, &self->element.warm_up, error);
    /* A trial finds a bad form before anything is written, and numbers the forms for a run that resumes. */
    if (status == FX_OK) status = trash_make_world(self, error);
    trash_stop(&self->element);
    return status;
}
