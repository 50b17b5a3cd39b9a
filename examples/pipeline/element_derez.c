/* The stages of a derez, simulated by fx_rbd.h. A cache holds the poses of one level's cubes. The first frame's also
holds their control points, so that the next stage goes by the timings that were approved, whatever the shot says since. */
#include "derez.h"
#include "hash.h"

#include "pool.h"
#include <errno.h>
#include <string.h>

#define UNLOCK "take the derez's stages out of tasks.locked, or undo the edit"

typedef struct stage {
    element element;
    element_kind kind; /* its own, since only the last is drawn */
    derez *derez;
    int level;
    uint64_t key; /* of all that it starts from */
    fx_derez *solver;
    bool is_at_first_frame;
} stage;

enum {
    INTACT_VOLUME = FIGURE_OWN,
    LOOSE_VOLUME,
    CUBES,
    FALLEN,
    AWAKE,
    CONTACTS,
    SUBSTEPS,
    DEEPEST,
    CAPPED,
    IDLE
};

static const figure stage_figures[] = {
    {.key = "intact_volume", .title = "Intact", .unit = "m^3"},
    {.key = "loose_volume", .title = "Loose", .unit = "m^3"},
    {.key = "cubes", .title = "Loose cubes", .unit = ""},
    {.key = "fallen"},
    {.key = "awake", .title = "Bodies awake", .unit = ""},
    {.key = "contacts", .title = "Contacts", .unit = ""},
    {.key = "substeps"},
    {.key = "deepest", .title = "Deepest overlap", .unit = "m"},
    {.key = "capped", .warning = "a cube reached the solver's greatest speed; something may be crushing it"},
    {.key = "idle_joints", .warning = "one of ragdoll.joints parts no two limbs, so nothing bends there"},
};

/* ==== Caches ========================================================================================== */

static bool have_same_ids(const fx_points *a, const fx_points *b) {
    return fx_points_count(a) == fx_points_count(b) && fx_points_find(a, "id") &&
           memcmp(element_column(a, "id"), element_column(b, "id"), fx_points_count(a) * sizeof(uint64_t)) ==
               0;
}

/* Not exactly, since another build may have diced them. */
static bool have_same_places(const derez *derez, const fx_points *a, const fx_points *b) {
    if (!have_same_ids(a, b) || !fx_points_find(a, "position")) return false;
    const fx_vec3 *these = element_column(a, "position"), *those = element_column(b, "position");
    for (size_t i = 0; i < fx_points_count(a); i++) {
        if (!(fx_v3_distance(these[i], those[i]) <= 0.1f * fx_dice_inspect(derez->dice)->cube_size))
            return false;
    }
    return true;
}

/* `points` may be NULL. Destroy both even after a failure. */
static fx_status read_cache(const derez *derez, int level, const char *path, fx_points **poses,
                            fx_points **points, fx_error *error) {
    FILE *file = fopen(path, "rb");
    if (!file) return io_fail(error, FX_STREAM_FAILED, "%s: cannot open it: %s", path, strerror(errno));
    const fx_stream stream = io_stream(file);
    fx_status status = fx_points_load(&stream, &derez->world->host, poses, error);
    if (status == FX_OK && points && ungetc(getc(file), file) == EOF)
        status = io_fail(error, FX_INVALID, "its stage began before shot.start; " UNLOCK);
    if (status == FX_OK && points) status = fx_points_load(&stream, &derez->world->host, points, error);
    fclose(file);
    if (status != FX_OK) return io_fail(error, status, "%s: %s", path, pool_text("%s", error->text));
    const fx_points *own = derez_cubes(derez, level).points;
    if (have_same_ids(*poses, own) && (!points || have_same_places(derez, *points, own))) return FX_OK;
    return io_fail(error, FX_INVALID, "%s: it is of other cubes than the shot now dices; " UNLOCK, path);
}

fx_status derez_read_frame(const derez *derez, const char *path, fx_points **poses, fx_dice_frame *frame,
                           fx_error *error) {
    *frame = fx_dice_frame_defaults();
    frame->level = derez->stages - 1;
    frame->animated = derez->animated;
    const fx_status status = read_cache(derez, frame->level, path, poses, NULL, error);
    frame->poses = *poses;
    return status;
}

static fx_status stage_write(element *element, const char *path, double *figures, fx_error *error) {
    const stage *self = (const stage *)element;
    const fx_points *poses = fx_derez_poses(self->solver);
    element_measure(self->derez->world, poses, figures);
    io_output output;
    fx_status status = io_output_open(&output, path, error);
    if (status != FX_OK) return status;
    const fx_stream stream = io_stream(output.file);
    status = fx_points_save(poses, &stream, error);
    if (status == FX_OK && self->is_at_first_frame) {
        /* Delays are no part of this stage, and must not change its bytes. */
        const fx_points *points = derez_cubes(self->derez, self->level).points;
        fx_points *kept = NULL;
        status = fx_points_create(fx_points_count(points), NULL, &kept, error);
        for (size_t c = 0; c < fx_points_column_count(points) && status == FX_OK; c++) {
            const fx_column *column = fx_points_column(points, c);
            if (strcmp(column->name, "delay") != 0) status = fx_points_add(kept, column, error);
        }
        if (status == FX_OK) status = fx_points_save(kept, &stream, error);
        fx_points_destroy(kept);
    }
    return io_output_close(&output, status, error);
}

/* ==== Starting ======================================================================================== */

static fx_derez_desc describe(const derez *derez, int level) {
    const world *world = derez->world;
    const shot_ragdoll *ragdoll = derez->keys->ragdoll;
    fx_derez_desc desc = fx_derez_defaults();
    desc.stage = level + 1;
    desc.cubes = derez_cubes(derez, level);
    desc.origin = world->assets.origin;
    desc.gravity = fx_v3(0, (float)-derez->keys->cubes->gravity, 0);
    desc.quality = (float)derez->keys->cubes->accuracy;
    desc.host = world->host;
    if (level > 0) return desc;
    desc.joints = derez->joints;
    desc.joint_count = derez->joint_count;
    desc.swing = (float)(ragdoll->swing * SHOT_DEGREE);
    desc.ragdoll = isnan(ragdoll->start) ? FX_FAR : derez_time(derez, ragdoll->start);
    desc.velocity = assets_direction(&world->assets, derez->keys->cubes->velocity.values[0]);
    return desc;
}

static fx_status create(stage *self, fx_error *error) {
    derez *derez = self->derez;
    fx_derez_desc desc = describe(derez, self->level);
    fx_points *guide = NULL, *parents = NULL;
    fx_status status = self->level ? read_cache(derez, self->level - 1, self->element.source_files[0], &guide,
                                                &parents, error)
                                   : derez_carry(derez, derez->world->start, &guide, error);
    if (status == FX_OK && parents)
        status = fx_points_add(parents, fx_points_find(derez_cubes(derez, self->level - 1).points, "delay"),
                               error);
    if (status == FX_OK && parents)
        status = fx_derez_inherit(&derez->matter, parents, desc.cubes.points, error);
    desc.parents = parents;
    if (status == FX_OK) status = fx_derez_create(&desc, guide, &self->solver, error);
    fx_points_destroy(guide);
    fx_points_destroy(parents);
    return status;
}

static void stage_stop(element *element) {
    fx_derez_destroy(((stage *)element)->solver);
    ((stage *)element)->solver = NULL;
}

static fx_status stage_start(element *element, const fx_stream *saved, fx_error *error) {
    stage *self = (stage *)element;
    stage_stop(element);
    return saved ? fx_derez_load(saved, &self->derez->world->host, &self->solver, error)
                 : create(self, error);
}

static fx_status stage_save(const element *element, const fx_stream *stream, fx_error *error) {
    return fx_derez_save(((const stage *)element)->solver, stream, error);
}

/* ==== Steps =========================================================================================== */

static fx_status advance(stage *self, int frame, fx_derez_report *report, fx_error *error) {
    derez *derez = self->derez;
    const world *world = derez->world;
    fx_collider ground = fx_collider_defaults();
    ground.region.shape = world->ground_is_flat ? fx_shape_ground() : fx_shape_mesh(world->ground);
    ground.friction = (float)derez->keys->cubes->friction;
    fx_scene scene = fx_scene_defaults();
    scene.colliders = &ground;
    scene.collider_count = 1;
    fx_points *guide = NULL;
    fx_status status = self->level
                           ? read_cache(derez, self->level - 1,
                                        self->element.source_files[frame - world->start], &guide, NULL, error)
                           : derez_carry(derez, frame, &guide, error);
    if (status == FX_OK) status = props_join(&derez->props, frame, &scene, error);
    if (status == FX_OK)
        status = fx_derez_step(self->solver, guide, &scene, (float)world_time(world, 1), report, error);
    fx_points_destroy(guide);
    return status;
}

static fx_status stage_step(element *element, int frame, double *figures, fx_error *error) {
    stage *self = (stage *)element;
    fx_derez_report report = {0};
    fx_dice_report shares = {0};
    self->is_at_first_frame = frame == self->derez->world->start;
    fx_status status = self->is_at_first_frame ? FX_OK : advance(self, frame, &report, error);
    fx_dice_frame moment = fx_dice_frame_defaults();
    moment.level = self->level;
    moment.poses = fx_derez_poses(self->solver);
    if (status == FX_OK) status = fx_dice_measure(self->derez->dice, &moment, &shares, error);
    figures[INTACT_VOLUME] = shares.intact_volume;
    figures[LOOSE_VOLUME] = shares.loose_volume;
    figures[CUBES] = (double)shares.loose_pieces;
    figures[FALLEN] = (double)report.fallen;
    figures[AWAKE] = (double)report.world.awake;
    figures[CONTACTS] = (double)report.world.contacts;
    figures[SUBSTEPS] = report.world.substeps;
    figures[DEEPEST] = report.world.deepest;
    if (self->level == 0 && !self->is_at_first_frame)
        figures[IDLE] = (double)self->derez->joint_count - (double)report.joints;
    figures[CAPPED] = (double)report.world.capped;
    return status;
}

static uint64_t stage_hash(const element *element, uint64_t hash, int frame) {
    const stage *self = (const stage *)element;
    return props_hash(hash_word(hash, self->key), &self->derez->props, frame);
}

static fx_status stage_look(const element *element, const char *path, element_look *look, fx_error *error) {
    return derez_look(((const stage *)element)->derez, path, look, error);
}

/* ==== The list ======================================================================================== */

/* A later stage owes the rest to its source, which may be locked. */
static uint64_t key_of(const derez *derez, int level) {
    if (level == 0) return derez->points_key;
    uint64_t key = hash_word(derez->delays_key, (uint64_t)level);
    key = hash_number(hash_number(key, derez->keys->cubes->gravity), derez->keys->cubes->accuracy);
    return hash_number(key, derez->keys->cubes->friction);
}

static element *make_stage(derez *derez, int level, const element *source) {
    const bool is_last = level + 1 == derez->stages;
    stage *self = pool_array(1, sizeof *self);
    *self = (stage){.element = {.kind = &self->kind,
                                .name = pool_text("derez_stage%d", level + 1),
                                .subject = "derez",
                                .has_memory = true,
                                .headlines = is_last ? CUBES + 1 - FIGURE_OWN : 0,
                                .look_key = derez->points_key,
                                .source = source},
                    .kind = {.task = pool_text("stage%d", level + 1),
                             .extension = "pack",
                             .figures = stage_figures,
                             .figure_count = COUNT_OF(stage_figures),
                             .prim = PRIM_NONE,
                             .is_product = true,
                             .hash = stage_hash,
                             .step = stage_step,
                             .write = stage_write,
                             .look = is_last ? stage_look : NULL,
                             .start = stage_start,
                             .save = stage_save,
                             .stop = stage_stop,
                             .destroy = stage_stop},
                    .derez = derez,
                    .level = level,
                    .key = key_of(derez, level)};
    return &self->element;
}

fx_status derez_elements(world *world, const camera *camera, element_list *list, fx_error *error) {
    derez *derez = world->derez;
    const fx_status status = derez_plan(derez, camera, error);
    if (status != FX_OK) return status;
    list->items[list->count++] = derez_table_element(derez);
    element *last = NULL;
    for (int level = 0; level < derez->stages; level++)
        last = list->items[list->count++] = make_stage(derez, level, last);
    if (world->shot->output->usd) derez_add_exports(derez, last, list);
    return FX_OK;
}
