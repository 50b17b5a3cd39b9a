/* Turns the trash's bodies into a frame's rows, and drops those that have gone. */
#include "trash.h"

#define OUT_OF_SIGHT 30.0f /* m past the deck's length, at which a piece is dropped */

/* ==== What has gone =================================================================================== */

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
        if (fx_rbd_get(self->rbd, trash_ids(self->pieces)[index] + bone, &body, NULL) == FX_OK)
            box = fx_bounds_add(box, body.pose.position);
    }
    return box;
}

/* Dropping a bag takes what is left of its filling too. */
static bool keep_or_drop(simulated_trash *self, size_t index) {
    const dump_item *item = self->dump->pieces[index].item;
    const fx_rig_instance instance = {trash_ids(self->pieces)[index], self->dump->pieces[index].scale};
    const bool is_spent = item->is_rigid ? !fx_rbd_has(self->rbd, instance.first_id)
                                         : fx_rig_is_spent(item->rig, instance, self->rbd,
                                                           self->sizes[item - self->dump->items]);
    const fx_bounds left = find_remains(self, index);
    if (!is_spent && !is_killed(self, fx_v3_lerp(left.lo, left.hi, 0.5f))) return true;
    if (!item->is_rigid) fx_rig_remove(item->rig, instance, self->rbd);
    if (item->is_rigid && !is_spent) fx_rbd_remove(self->rbd, instance.first_id, NULL);
    trash_ids(self->pieces)[index] = 0;
    return false;
}

/* ==== A frame's rows ================================================================================== */

static fx_status add_piece_rows(simulated_trash *self, size_t index, io_bytes *scratch, fx_error *error) {
    const dump_piece *piece = &self->dump->pieces[index];
    const fx_rig_instance instance = {trash_ids(self->pieces)[index], piece->scale};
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

body_view trash_view(fx_rbd *rbd) {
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

fx_vec3 trash_vector_at(const fx_column *column, size_t body) {
    return fx_v3(float_at(column, body, 0), float_at(column, body, 1), float_at(column, body, 2));
}

dump_row trash_row_at(const body_view *view, size_t body) {
    const uint32_t tag = *(const uint32_t *)fx_column_at(view->tags, body, 0);
    const fx_vec3 axis = trash_vector_at(view->orientations, body);
    const fx_pose pose = {trash_vector_at(view->positions, body),
                          {axis.x, axis.y, axis.z, float_at(view->orientations, body, 3)}};
    return (dump_row){
        .motion = {0, pose, trash_vector_at(view->velocities, body), trash_vector_at(view->spins, body)},
        .id = *(const uint64_t *)fx_column_at(view->ids, body, 0),
        .kind = (int32_t)(tag >> TAG_KIND_SHIFT),
        .piece = (int32_t)(tag & TAG_PIECE_MASK)};
}

/* Bodies come in order of id, and so of age. */
static fx_status add_other_rows(simulated_trash *self, fx_error *error) {
    const body_view view = trash_view(self->rbd);
    const size_t steps = fx_points_count(self->steps);
    const fx_status status = fx_points_resize(self->steps, steps + 1, error);
    if (status != FX_OK) return status;
    uint64_t *newest = trash_ids(self->steps);
    newest[steps] = view.count ? trash_row_at(&view, view.count - 1).id : 0;
    for (size_t body = 0, born = 0; body < view.count; body++) {
        dump_row row = trash_row_at(&view, body);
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

fx_status trash_gather_rows(simulated_trash *self, double *pieces, fx_error *error) {
    io_bytes scratch = {0};
    fx_status status = FX_OK;
    self->cache.rows.size = 0;
    for (size_t i = 0; i < self->dump->piece_count && status == FX_OK; i++) {
        if (!trash_ids(self->pieces)[i] || !keep_or_drop(self, i)) continue;
        ++*pieces;
        status = add_piece_rows(self, i, &scratch, error);
    }
    io_bytes_free(&scratch);
    if (status == FX_OK) status = add_other_rows(self, error);
    return status == FX_OK ? drop_killed_shreds(self, error) : status;
}
