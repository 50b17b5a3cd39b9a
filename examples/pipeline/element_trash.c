/* A dump's trash and shreds, simulated by fx_rbd.h. */
#include "dump_cache.h"
#include "dump_element.h"
#include "dump_scene.h"
#include "hash.h"
#include "liquid_element.h"
#include "pool.h"
#include <string.h>

/* A body's tag holds its piece, and above that its kind of row. A shred's is the sum of its own and its trash's. */
#define TAG_KIND_SHIFT 24
#define TAG_PIECE_MASK ((1u << TAG_KIND_SHIFT) - 1)

#define SHRED_DENSITY 900.0f /* kg/m^3 */
#define THINNEST_SHRED 0.07f /* of its length, on each side, so that it heaps */
#define ROLLING_DAMPING 1.0f /* 1/s: real cans and fruit are not round enough to roll for ever */
#define OUT_OF_SIGHT 30.0f   /* m past the deck's length, at which a piece is dropped */
#define CHARACTER_REACH 0.2f /* m from its skin, past a body's own size, in which it is blamed for a launch */
#define LAUNCH_SPEED 3.0     /* m/s: enough to rise by half a metre */

typedef struct simulated_trash {
    element element;
    const dump *dump;
    dump_scene scene;
    uint32_t *forms; /* of each rigid item */
    float *sizes;    /* m: each item's longest side */
    dump_cache cache;

    /* What is saved. */
    fx_rbd *rbd;
    fx_shredder *shredder; /* NULL if there is none */
    fx_points *pieces;     /* "id": each one's first body, or 0 before it comes and after it has gone */
    fx_points *steps;      /* "id": the newest body after each, which tells a shred's age */

    /* For the preview. */
    preview_mesh *prototypes;
    size_t prototype_count;
    model palette;
} simulated_trash;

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

static uint64_t *ids_of(const fx_points *points) {
    return fx_points_find(points, "id")->data;
}

/* ==== Starting ======================================================================================== */

static fx_status add_form(const dump_item *item, fx_rbd *rbd, uint32_t *form, fx_error *error) {
    const fx_rig *rig = item->rig;
    const size_t count = rig ? rig->part_count : 1;
    fx_solid *solids = pool_array(count, sizeof *solids);
    solids[0] = fx_solid_hull(item->model.mesh->positions, item->model.mesh->vertex_count);
    for (size_t i = 0; rig && i < count; i++) {
        solids[i] = fx_solid_of(rig->parts[i].shape);
        solids[i].pose = rig->parts[i].pose;
    }
    if (fx_rbd_add_form(rbd, solids, count, form, error) == FX_OK) return FX_OK;
    return shot_fail(error, &item->keys->pick.head, NULL, "%s", error->text);
}

static fx_body shred_body(const model *shape, uint32_t number) {
    const fx_bounds box = model_bounds(shape);
    const float least = THINNEST_SHRED * model_longest_side(box);
    const fx_vec3 half = fx_v3_max(fx_v3_scale(fx_v3_sub(box.hi, box.lo), 0.5f), fx_v3(least, least, least));
    fx_body shred = fx_body_defaults();
    shred.shape = fx_shape_box(half);
    shred.mass = SHRED_DENSITY * 8 * half.x * half.y * half.z;
    shred.angular_damping = ROLLING_DAMPING;
    shred.layers = LAYER_SHREDS;
    shred.tag = (ROW_SHRED + number) << TAG_KIND_SHIFT;
    return shred;
}

static fx_status add_shredder(simulated_trash *self, fx_error *error) {
    const dump *dump = self->dump;
    fx_body shreds[DUMP_SHRED_LIMIT];
    for (uint32_t n = 0; n < dump->shred_shapes; n++) shreds[n] = shred_body(&dump->shred_looks.items[n], n);
    fx_shredder_desc desc = dump_shredder(dump);
    desc.meets = LAYER_TRASH;
    desc.tag = ROW_ROTOR << TAG_KIND_SHIFT;
    desc.shreds = shreds;
    desc.shred_count = dump->shred_shapes;
    return fx_shredder_create(&desc, self->rbd, &self->shredder, error);
}

static fx_status make_ids(size_t count, fx_points **points, fx_error *error) {
    const fx_column ids = fx_column_of("id", FX_UINT64, 1);
    const fx_status status = fx_points_create(count, NULL, points, error);
    return status == FX_OK ? fx_points_add(*points, &ids, error) : status;
}

/* The items' forms come first, so their numbers are the same in every run. */
static fx_status make_world(simulated_trash *self, fx_error *error) {
    const dump *dump = self->dump;
    fx_rbd_desc desc = fx_rbd_defaults();
    desc.origin = dump->world->assets.origin;
    desc.max_step = (float)(dump->keys->trash->max_step / fmax(dump->world->shot->settings->quality, 1));
    desc.substeps = (int)dump->keys->trash->substeps;
    desc.host = dump->world->host;
    fx_status status = fx_rbd_create(&desc, &self->rbd, error);
    for (size_t i = 0; i < dump->item_count && status == FX_OK; i++) {
        if (dump->items[i].is_rigid) status = add_form(&dump->items[i], self->rbd, &self->forms[i], error);
    }
    if (status == FX_OK && dump->shred_shapes) status = add_shredder(self, error);
    if (status == FX_OK) status = make_ids(dump->piece_count, &self->pieces, error);
    return status == FX_OK ? make_ids(0, &self->steps, error) : status;
}

static fx_status load_world(simulated_trash *self, const fx_stream *saved, fx_error *error) {
    const fx_host *host = &self->dump->world->host;
    fx_status status = fx_rbd_load(saved, host, &self->rbd, error);
    if (status == FX_OK && self->dump->shred_shapes)
        status = fx_shredder_load(saved, host, &self->shredder, error);
    if (status == FX_OK) status = fx_points_load(saved, host, &self->pieces, error);
    return status == FX_OK ? fx_points_load(saved, host, &self->steps, error) : status;
}

static fx_status trash_save(const element *element, const fx_stream *stream, fx_error *error) {
    const simulated_trash *self = (const simulated_trash *)element;
    fx_status status = fx_rbd_save(self->rbd, stream, error);
    if (status == FX_OK && self->shredder) status = fx_shredder_save(self->shredder, stream, error);
    if (status == FX_OK) status = fx_points_save(self->pieces, stream, error);
    return status == FX_OK ? fx_points_save(self->steps, stream, error) : status;
}

static void trash_stop(element *element) {
    simulated_trash *self = (simulated_trash *)element;
    fx_shredder_destroy(self->shredder);
    fx_rbd_destroy(self->rbd);
    fx_points_destroy(self->pieces);
    fx_points_destroy(self->steps);
    io_bytes_free(&self->cache.rows);
    self->shredder = NULL;
    self->rbd = NULL;
    self->pieces = self->steps = NULL;
}

static fx_status trash_start(element *element, const fx_stream *saved, fx_error *error) {
    simulated_trash *self = (simulated_trash *)element;
    trash_stop(element);
    const fx_status status = saved ? load_world(self, saved, error) : make_world(self, error);
    if (status == FX_OK && self->shredder) fx_rbd_on_contact(self->rbd, fx_shredder_contact, self->shredder);
    return status;
}

/* ==== Pieces come and go ============================================================================== */

static fx_status add_piece(simulated_trash *self, size_t index, fx_error *error) {
    const dump_piece *piece = &self->dump->pieces[index];
    const dump_item *item = piece->item;
    const uint32_t layers = LAYER_TRASH | (item->keys->blown ? LAYER_BLOWN : 0);
    const float mass = item->mass * piece->scale * piece->scale * piece->scale;
    if (item->is_rigid) {
        fx_body body = fx_body_defaults();
        body.form = self->forms[item - self->dump->items];
        body.scale = piece->scale;
        body.pose = piece->motion.pose;
        body.velocity = piece->motion.velocity;
        body.angular_velocity = piece->motion.angular_velocity;
        body.mass = mass;
        body.friction = item->rig ? item->rig->parts[0].friction : item->material.friction;
        body.restitution = item->rig ? item->rig->parts[0].restitution : item->material.restitution;
        body.stiffness = (float)self->dump->keys->trash->stiffness;
        body.angular_damping = ROLLING_DAMPING;
        body.layers = layers;
        body.tag = (uint32_t)index;
        return fx_rbd_add(self->rbd, &body, &ids_of(self->pieces)[index], error);
    }
    fx_placement placement = fx_placement_defaults();
    placement.pose = piece->motion.pose;
    placement.scale = piece->scale;
    placement.velocity = piece->motion.velocity;
    placement.angular_velocity = piece->motion.angular_velocity;
    placement.mass = mass;
    placement.layers = layers;
    placement.tag = (uint32_t)index;
    fx_rig_instance instance = {0};
    const fx_status status = fx_rig_place(item->rig, &placement, self->rbd, &instance, error);
    ids_of(self->pieces)[index] = instance.first_id;
    return status;
}

static bool is_killed(const simulated_trash *self, fx_vec3 position) {
    const fx_scene *scene = &self->scene.scene;
    if (fx_v3_length(position) > (float)self->dump->keys->deck->length + OUT_OF_SIGHT) return true;
    for (const fx_emitter *each = scene->emitters; each && each < scene->emitters + scene->emitter_count;
         each++) {
        float distance = 1;
        if (each->drain > 0)
            fx_region_distance(&each->region, (float)world_time(self->dump->world, 1), &position, 1, 1,
                               &distance);
        if (distance < 0) return true;
    }
    return false;
}

/* Round what the shredder has left of it; empty if that is nothing. */
static fx_bounds find_remains(const simulated_trash *self, size_t index) {
    const dump_item *item = self->dump->pieces[index].item;
    fx_bounds box = fx_bounds_empty();
    for (size_t bone = 0; bone < (item->is_rigid ? 1 : item->rig->bone_count); bone++) {
        fx_body body;
        if (fx_rbd_get(self->rbd, ids_of(self->pieces)[index] + bone, &body, NULL) == FX_OK)
            box = fx_bounds_add(box, body.pose.position);
    }
    return box;
}

/* Dropping a bag takes what is left of its filling too. */
static bool keep_or_drop(simulated_trash *self, size_t index) {
    const dump_item *item = self->dump->pieces[index].item;
    const fx_rig_instance instance = {ids_of(self->pieces)[index], self->dump->pieces[index].scale};
    const bool is_spent = item->is_rigid ? !fx_rbd_has(self->rbd, instance.first_id)
                                         : fx_rig_is_spent(item->rig, instance, self->rbd,
                                                           self->sizes[item - self->dump->items]);
    const fx_bounds left = find_remains(self, index);
    if (!is_spent && !is_killed(self, fx_v3_lerp(left.lo, left.hi, 0.5f))) return true;
    if (!item->is_rigid) fx_rig_remove(item->rig, instance, self->rbd);
    if (item->is_rigid && !is_spent) fx_rbd_remove(self->rbd, instance.first_id, NULL);
    ids_of(self->pieces)[index] = 0;
    return false;
}

/* ==== A frame's rows ================================================================================== */

static fx_status add_piece_rows(simulated_trash *self, size_t index, io_bytes *scratch, fx_error *error) {
    const dump_piece *piece = &self->dump->pieces[index];
    const fx_rig_instance instance = {ids_of(self->pieces)[index], piece->scale};
    dump_row row = {.id = index, .kind = ROW_PIECE, .piece = (int32_t)index};
    if (piece->item->is_rigid) {
        fx_body body;
        const fx_status status = fx_rbd_get(self->rbd, instance.first_id, &body, error);
        row.motion = (fx_motion){0, body.pose, body.velocity, body.angular_velocity};
        io_bytes_append(&self->cache.rows, &row, sizeof row);
        return status;
    }
    const fx_rig *rig = piece->item->rig;
    scratch->size = 0;
    fx_region *bones = io_bytes_extend(scratch, rig->bone_count * sizeof *bones);
    if (!bones) return io_fail(error, FX_OUT_OF_MEMORY, "no memory for a rig's bones");
    const fx_status status = fx_rig_bones(rig, instance, self->rbd, bones, error);
    for (size_t b = 0; b < rig->bone_count && status == FX_OK; b++) {
        row.motion = bones[b].motion;
        io_bytes_append(&self->cache.rows, &row, sizeof row);
    }
    return status;
}

typedef struct body_view {
    size_t count;
    const fx_column *ids, *tags, *positions, *orientations, *velocities, *spins, *half_sizes;
} body_view;

static body_view view_bodies(fx_rbd *rbd) {
    const fx_points *bodies = fx_rbd_bodies(rbd);
    return (body_view){fx_points_count(bodies),
                       fx_points_find(bodies, "id"),
                       fx_points_find(bodies, "tag"),
                       fx_points_find(bodies, "position"),
                       fx_points_find(bodies, "orientation"),
                       fx_points_find(bodies, "velocity"),
                       fx_points_find(bodies, "angular_velocity"),
                       fx_points_find(bodies, "half_size")};
}

static float float_at(const fx_column *column, size_t body, int component) {
    return *(const float *)fx_column_at(column, body, component);
}

static fx_vec3 vector_at(const fx_column *column, size_t body) {
    return fx_v3(float_at(column, body, 0), float_at(column, body, 1), float_at(column, body, 2));
}

static dump_row row_at(const body_view *view, size_t body) {
    const uint32_t tag = *(const uint32_t *)fx_column_at(view->tags, body, 0);
    const fx_vec3 axis = vector_at(view->orientations, body);
    const fx_pose pose = {vector_at(view->positions, body),
                          {axis.x, axis.y, axis.z, float_at(view->orientations, body, 3)}};
    return (dump_row){.motion = {0, pose, vector_at(view->velocities, body), vector_at(view->spins, body)},
                      .id = *(const uint64_t *)fx_column_at(view->ids, body, 0),
                      .kind = (int32_t)(tag >> TAG_KIND_SHIFT),
                      .piece = (int32_t)(tag & TAG_PIECE_MASK)};
}

/* Bodies come in order of id, and so of age. */
static fx_status add_other_rows(simulated_trash *self, fx_error *error) {
    const body_view view = view_bodies(self->rbd);
    const size_t steps = fx_points_count(self->steps);
    const fx_status status = fx_points_resize(self->steps, steps + 1, error);
    if (status != FX_OK) return status;
    uint64_t *newest = ids_of(self->steps);
    newest[steps] = view.count ? row_at(&view, view.count - 1).id : 0;
    for (size_t body = 0, born = 0; body < view.count; body++) {
        dump_row row = row_at(&view, body);
        while (newest[born] < row.id) born++;
        if (row.kind == ROW_ROTOR) row.piece = 0;
        if (row.kind >= ROW_SHRED) row.age = (float)world_time(self->dump->world, (double)(steps - born));
        if (row.kind != ROW_PIECE) io_bytes_append(&self->cache.rows, &row, sizeof row);
    }
    return FX_OK;
}

static fx_status drop_killed_shreds(simulated_trash *self, fx_error *error) {
    dump_row *rows = dump_rows(&self->cache);
    size_t kept = 0;
    fx_status status = FX_OK;
    for (size_t r = 0; r < dump_row_count(&self->cache) && status == FX_OK; r++) {
        if (rows[r].kind >= ROW_SHRED && is_killed(self, rows[r].motion.pose.position)) {
            status = fx_rbd_remove(self->rbd, rows[r].id, error);
        } else {
            rows[kept++] = rows[r];
        }
    }
    self->cache.rows.size = kept * sizeof *rows;
    return status;
}

static fx_status gather_rows(simulated_trash *self, double *figures, fx_error *error) {
    io_bytes scratch = {0};
    fx_status status = FX_OK;
    self->cache.rows.size = 0;
    for (size_t i = 0; i < self->dump->piece_count && status == FX_OK; i++) {
        if (!ids_of(self->pieces)[i] || !keep_or_drop(self, i)) continue;
        figures[PIECES]++;
        status = add_piece_rows(self, i, &scratch, error);
    }
    io_bytes_free(&scratch);
    if (status == FX_OK) status = add_other_rows(self, error);
    return status == FX_OK ? drop_killed_shreds(self, error) : status;
}

/* ==== Steps =========================================================================================== */

/* Notes where the bodies beside a moving character are before a step. What is blown is the wind's affair. */
static void find_stirred(const simulated_trash *self, io_bytes *stirred) {
    if (!(self->scene.character_speed > 0)) return;
    const body_view view = view_bodies(self->rbd);
    for (size_t body = 0; body < view.count; body++) {
        const dump_row row = row_at(&view, body);
        if (row.kind != ROW_PIECE || self->dump->pieces[row.piece].item->keys->blown) continue;
        const float reach = CHARACTER_REACH + fx_v3_length(vector_at(view.half_sizes, body));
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
        if (dump->pieces[i].frame == frame) status = add_piece(self, i, error);
    }
    if (status == FX_OK && self->shredder) status = fx_shredder_turn(self->shredder, self->rbd, spin, error);
    if (status == FX_OK) status = step_and_watch(self, dt, &report, figures, error);
    if (status == FX_OK && self->shredder)
        status = fx_shredder_update(self->shredder, self->rbd, dt, &shredded, error);
    if (status == FX_OK) status = gather_rows(self, figures, error);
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
    if (dump_row_count(&self->cache)) liquid_measure_box(self->dump->world, box, figures);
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
    look->instances = (preview_instances){self->prototypes,      self->prototype_count, set.count,
                                          set.positions,         set.orientations,      set.scales,
                                          set.prototype_indices, fx_affine_identity()};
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
    if (status == FX_OK) status = make_world(self, error);
    trash_stop(&self->element);
    return status;
}
