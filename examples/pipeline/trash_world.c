/* Makes, saves and loads the world that trash is simulated in, and adds its pieces. */
#include "pool.h"
#include "trash.h"

#define SHRED_DENSITY 900.0f /* kg/m^3 */
#define THINNEST_SHRED 0.07f /* of its length, on each side, so that it heaps */
#define ROLLING_DAMPING 1.0f /* 1/s: real cans and fruit are not round enough to roll for ever */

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

fx_status trash_make_world(simulated_trash *self, fx_error *error) {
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

fx_status trash_save(const element *element, const fx_stream *stream, fx_error *error) {
    const simulated_trash *self = (const simulated_trash *)element;
    fx_status status = fx_rbd_save(self->rbd, stream, error);
    if (status == FX_OK && self->shredder) status = fx_shredder_save(self->shredder, stream, error);
    if (status == FX_OK) status = fx_points_save(self->pieces, stream, error);
    return status == FX_OK ? fx_points_save(self->steps, stream, error) : status;
}

void trash_stop(element *element) {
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

fx_status trash_start(element *element, const fx_stream *saved, fx_error *error) {
    simulated_trash *self = (simulated_trash *)element;
    trash_stop(element);
    const fx_status status = saved ? load_world(self, saved, error) : trash_make_world(self, error);
    if (status == FX_OK && self->shredder) fx_rbd_on_contact(self->rbd, fx_shredder_contact, self->shredder);
    return status;
}

/* ==== Pieces come and go ============================================================================== */

fx_status trash_add_piece(simulated_trash *self, size_t index, fx_error *error) {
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
        return fx_rbd_add(self->rbd, &body, &trash_ids(self->pieces)[index], error);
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
    trash_ids(self->pieces)[index] = instance.first_id;
    return status;
}
