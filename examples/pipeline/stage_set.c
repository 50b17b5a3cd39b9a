/* Writes set.usda: all that the pictures show besides the effects. */
#include "../preview/preview_render.h"
#include "hash.h"
#include "pool.h"
#include "run.h"
#include "scenery.h"
#include "set_ground.h"
#include <stdlib.h>
#include <string.h>

/* USD blends matrices entry by entry, which shrinks what turns. So within the shutter, a mesh gets a sample before it
   has turned by this many radians, as far as there are any. */
#define SAMPLE_TURN 0.4
#define SHUTTER_SAMPLES 2

/* One of the scenery's meshes, or the plane or the bed. */
typedef struct member {
    const world *world;
    const asset *asset; /* NULL unless it is a whole part */
    size_t part;
    const char *name; /* NULL if it is left out */

    preview_mesh shown;                        /* as it first was; it has no mesh if it never is */
    fx_mesh *own;                              /* optional: what it has been given in place of that one's */
    io_usd_placing poses[1 + SHUTTER_SAMPLES]; /* within one frame, in local space */
    io_bytes placings;
    struct member
        *carrier;      /* optional: the first piece of its body or wheel, in whose space its one placing is */
    io_usd_prop *last; /* the last prop so far of those that it carries, which begin with its own */
} member;

/* ==== What is in it =================================================================================== */

/* The number keeps it apart from others with the same last name. */
static const char *name_of(const char *path, size_t number) {
    const char *slash = strrchr(path, '/');
    char *name = pool_text("%.80s_%zu", slash ? slash + 1 : path, number);
    for (char *c = name; *c; c++) {
        if (!strchr(IO_USD_NAME_LETTERS, *c)) *c = '_';
    }
    return *name >= '0' && *name <= '9' ? pool_text("_%s", name) : name;
}

static bool is_exported(const world *world, const asset *from, size_t part) {
    return from->uses[part] & USE_HULL && world->hull->driven && world->shot->output->usd;
}

/* By the scenery's numbers, and then the plane and the bed. */
static member *list_members(const world *world, size_t *count) {
    const size_t pieces = world->info->piece_count;
    member *members = pool_array(pieces + assets_part_count(&world->assets) + 3, sizeof *members);
    size_t n = 0;
    for (; n < pieces; n++) {
        const traffic_part *source = &world->parts[world->info->pieces[n].part];
        members[n].name = name_of(source->asset->scene.parts[source->part].path, n);
    }
    members[n++].name = "implied_ground";
    for (const asset *each = world->assets.input; each; each = each->next) {
        for (size_t i = 0; i < each->scene.part_count; i++, n++) {
            const io_part *part = &each->scene.parts[i];
            members[n] = (member){.world = world, .asset = each, .part = i};
            if (part->mesh->triangle_count && scenery_draws(world, each, i) && !is_exported(world, each, i))
                members[n].name = name_of(part->path, n);
        }
    }
    members[n++].name = "plane";
    members[n++].name = "pit";
    *count = n;
    return members;
}

static bool moves_colliders(const shot_prop *props) {
    for (const shot_prop *each = props; each; each = each->pick.head.next) {
        const section *head = &each->pick.head;
        if (head->kind != SECTION_COLLIDER || (!*each->pick.file && !*each->pick.parts)) continue;
        if (!each->enabled || shot_gives(head, "offset") || shot_edit_gives(head, "offset")) return true;
    }
    return false;
}

/* Whether the shot shows a part of the input just as its file has it. */
static bool is_untouched(const world *world, const member *part) {
    const shot *shot = world->shot;
    const unsigned uses = part->asset->uses[part->part];
    if (!scenery_draws(world, part->asset, part->part)) return false;
    if (uses & USE_COLLIDER &&
        (moves_colliders(shot->props) || (shot->edit && moves_colliders(shot->edited->props))))
        return false;
    return !(uses & USE_HULL && world->hull->driven) && !(uses & USE_GROUND && world->pit);
}

const char *set_root(const run *run) {
    const io_scene *input = &run->world.assets.input->scene;
    for (size_t i = 0; run->world.shot->output->with_input && i < input->part_count; i++) {
        const char *path = input->parts[i].path;
        if (strncmp(path, "/set", 4) == 0 && (!path[4] || path[4] == '/')) return "fx_set";
    }
    return "set";
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

const char *const *set_doubles(const run *run, size_t *count) {
    const world *world = &run->world;
    size_t member_count = 0;
    const member *members =
        run->set.count && world->shot->output->with_input ? list_members(world, &member_count) : NULL;
    const char **paths = pool_array(member_count, sizeof(const char *)), *root = set_root(run);
    *count = 0;
    for (size_t i = 0; i < member_count; i++) {
        const member *each = &members[i];
        if (each->asset != world->assets.input) continue;
        if (!is_untouched(world, each)) {
            paths[(*count)++] = each->asset->scene.parts[each->part].path;
        } else if (each->name) {
            paths[(*count)++] = pool_text("/%s/%s", root, each->name);
        }
    }
    qsort((void *)paths, *count, sizeof(const char *), compare_paths);
    return paths;
}

/* ==== Planning ======================================================================================== */

void set_plan(run *run) {
    const size_t count = run->world.shot->output->set ? 1 : 0;
    run->set = task_make("shot/set", count, count);
    if (count) run->set.results[0].name = "set.usda";
}

static uint64_t hash_moves(uint64_t hash, const run *run, int frame) {
    const hull *hull = run->world.hull;
    if (hull) hash = hash_bytes(hash, &hull_at(hull, frame)->drive, sizeof(fx_pose));
    for (const shot_prop *each = preview_props(run, frame); each; each = each->pick.head.next) {
        if (each->pick.head.kind != SECTION_COLLIDER || (!*each->pick.file && !*each->pick.parts)) continue;
        hash = hash_vector(hash_word(hash, (uint64_t)each->enabled), curve_at(&each->offset, frame));
    }
    return hash;
}

void set_key(run *run) {
    if (run->set.count == 0) return;
    const world *world = &run->world;
    const preview_scene scene = preview_setting(run, world->start);
    const double numbers[] = {world->start,   (double)run->wanted, scene.plane_height,
                              scene.exposure, world->subject_size, world->hull && world->shot->output->usd};
    uint64_t key = hash_text(preview_hash_scenery(world), world->shot->preview->hide);
    key = shot_hash_key(key, &world->shot->preview->head, "ground");
    key = hash_vector(hash_bytes(key, numbers, sizeof numbers), fx_d3_from(scene.sun));
    if (world->pit) key = hash_bytes(hash_word(key, world->pit->key), &world->pit->pose, sizeof(fx_pose));
    for (size_t i = 0; i <= run->wanted; i++) key = hash_moves(key, run, world->start + (int)i);
    run->set.results[0].key = key;
}

/* ==== Following the scenery through the shot ========================================================== */

static bool is_alike(const io_usd_placing *a, const io_usd_placing *b) {
    bool same = a->is_shown == b->is_shown;
    for (int i = 0; same && a->is_shown && i < 12; i++)
        same = a->transform.m[i / 4][i % 4] == b->transform.m[i / 4][i % 4];
    return same;
}

/* Of a run that are alike, only the ends are kept. */
static void add_placing(member *member, const io_usd_placing *placing) {
    io_usd_placing *list = (io_usd_placing *)member->placings.data;
    const size_t count = member->placings.size / sizeof *list;
    if (count >= 2 && is_alike(&list[count - 1], placing) && is_alike(&list[count - 2], placing)) {
        list[count - 1] = *placing;
    } else {
        io_bytes_append(&member->placings, placing, sizeof *placing);
    }
}

/* Roughly in radians. */
static float turn_between(const io_usd_placing *a, const io_usd_placing *b) {
    float most = 0;
    for (int c = 0; c < 3 && a->is_shown && b->is_shown; c++) {
        const fx_dvec3 axis = fx_d3(c == 0, c == 1, c == 2);
        most = fx_maxf(most, fx_v3_distance(fx_v3_unit(fx_v3_from(fx_affine_vector(&a->transform, axis))),
                                            fx_v3_unit(fx_v3_from(fx_affine_vector(&b->transform, axis)))));
    }
    return most;
}

/* A crowd has only the last of those within the shutter, to keep its file small. */
static void keep_poses(member *member, bool is_crowd) {
    const io_usd_placing *poses = member->poses;
    const double in_shutter = SHUTTER_SAMPLES * (double)turn_between(&poses[0], &poses[1]);
    add_placing(member, &poses[0]);
    for (int i = is_crowd ? SHUTTER_SAMPLES : 1; i <= SHUTTER_SAMPLES; i++) {
        const double turn = i == SHUTTER_SAMPLES ? in_shutter / IO_USD_SHUTTER : in_shutter;
        if (turn > SAMPLE_TURN && poses[i].is_shown) add_placing(member, &poses[i]);
    }
}

static fx_status follow_frame(const run *run, scenery *scenery, int frame, member *members, size_t count,
                              fx_error *error) {
    for (int i = 0; i <= SHUTTER_SAMPLES; i++) {
        const double moment = frame + IO_USD_SHUTTER * i / SHUTTER_SAMPLES;
        const fx_status status = scenery_pose(scenery, preview_props(run, frame), moment, error);
        if (status != FX_OK) return status;
        for (size_t m = 0; m < count; m++) members[m].poses[i] = (io_usd_placing){.frame = moment};
        for (size_t m = 0; m < scenery->count; m++) {
            member *each = &members[scenery->numbers[m]];
            each->poses[i] = (io_usd_placing){moment, scenery->meshes[m].transform, true};
            if (i == 0 && !each->shown.mesh) each->shown = scenery->meshes[m];
        }
    }
    for (size_t m = 0; m < count; m++) {
        if (members[m].name && !members[m].carrier) keep_poses(&members[m], run->world.crowd);
    }
    return FX_OK;
}

/* All the pieces of a driven body or wheel move as one, so only the first need be followed. */
static void find_carriers(const world *world, const scenery *scenery, member *members) {
    const fx_traffic_info *info = world->info;
    member **firsts = pool_array(info->vehicle_count + info->wheel_count, sizeof(member *));
    for (size_t i = 0; scenery->pieces && i < info->piece_count; i++) {
        const fx_piece *piece = &info->pieces[i];
        if (!scenery->pieces[i].mesh || piece->triangle_count == 0) continue;
        member **first =
            &firsts[piece->wheel == FX_NO_WHEEL ? piece->vehicle : info->vehicle_count + piece->wheel];
        if (!*first) *first = &members[i];
        const fx_affine own = fx_traffic_piece(world->traffic, i, 0),
                        carrier = fx_traffic_piece(world->traffic, (size_t)(*first - members), 0);
        fx_affine inverse;
        if (*first == &members[i] || !fx_affine_invert(&carrier, &inverse)) continue;
        members[i].carrier = *first;
        add_placing(&members[i], &(io_usd_placing){0, fx_affine_multiply(&inverse, &own), true});
    }
}

/* ==== The ground ====================================================================================== */

static void lay_ground(member *member, fx_mesh *mesh, fx_affine transform) {
    member->own = mesh;
    member->shown = preview_mesh_of(mesh);
    member->shown.is_ground = true;
    member->shown.transform = transform;
    member->placings.size = 0;
    add_placing(member, &(io_usd_placing){0, transform, true});
}

static bool is_still(const member *member) {
    const io_usd_placing *list = (const io_usd_placing *)member->placings.data;
    const size_t count = member->placings.size / sizeof *list;
    return count == 1 || (count == 2 && is_alike(&list[0], &list[1]));
}

static bool deforms(const member *member) {
    return member->asset && member->asset->scene.parts[member->part].deforms;
}

/* The last member becomes the bed. */
static fx_status dig_pit(const pit *pit, member *members, size_t count, fx_error *error) {
    const fx_affine to_local =
        fx_affine_from(fx_d3_from(pit->pose.position), pit->pose.rotation, fx_d3(1, 1, 1));
    fx_affine to_pit;
    fx_affine_invert(&to_local, &to_pit);
    fx_mesh *bed = NULL;
    fx_bounds hole;
    fx_status status = set_ground_bed(pit, &bed, &hole, error);
    lay_ground(&members[count - 1], bed, to_local);
    for (member *each = members; each < members + count - 1 && status == FX_OK; each++) {
        if (!each->shown.is_ground || !is_still(each) || deforms(each)) continue;
        const fx_affine to_hole = fx_affine_multiply(&to_pit, &each->shown.transform);
        fx_mesh *cut = NULL;
        status = set_ground_cut(each->shown.mesh, &to_hole, hole, &cut, error);
        fx_mesh_destroy(each->own);
        lay_ground(each, cut, to_local);
    }
    return status;
}

static fx_status add_ground(const world *world, const preview_scene *scene, member *members, size_t count,
                            fx_error *error) {
    fx_status status = FX_OK;
    if (scene->has_plane) {
        fx_mesh *plane = NULL;
        status = set_ground_plane(SET_REACH * world->subject_size, &plane, error);
        lay_ground(&members[count - 2], plane,
                   fx_affine_from(fx_d3(0, scene->plane_height, 0), fx_quat_identity(), fx_d3(1, 1, 1)));
    }
    return status == FX_OK && world->pit ? dig_pit(world->pit, members, count, error) : status;
}

/* ==== Writing ========================================================================================= */

static fx_status deform_part(const void *user, int frame, fx_vec3 *positions, fx_error *error) {
    const member *self = user;
    return io_scene_positions(&self->asset->scene, self->part, assets_file_time(&self->world->assets, frame),
                              positions, error);
}

/* It takes the member's placings to the input's space. */
static io_usd_prop prop_of(member *member, const fx_affine *to_input) {
    const preview_mesh *shown = &member->shown;
    io_usd_placing *placings = (io_usd_placing *)member->placings.data;
    const size_t count = is_still(member) ? 1 : member->placings.size / sizeof *placings;
    for (size_t i = 0; i < count && !member->carrier; i++)
        placings[i].transform = fx_affine_multiply(to_input, &placings[i].transform);
    return (io_usd_prop){.name = member->name,
                         .mesh = shown->mesh,
                         .positions = member->asset ? NULL : shown->positions,
                         .materials = shown->is_ground ? NULL : shown->materials,
                         .material_count = shown->is_ground ? 0 : shown->material_count,
                         .placings = placings,
                         .placing_count = count,
                         .deform = deforms(member) ? deform_part : NULL,
                         .user = member,
                         .rides = member->carrier};
}

static fx_status write_members(const run *run, const preview_scene *scene, member *members, size_t count,
                               const char *path, fx_error *error) {
    const fx_affine to_input = assets_local_to_input(&run->world.assets);
    const preview_lights lights = preview_lights_of(scene);
    io_usd_prop *props = pool_array(count, sizeof *props);
    io_usd_set set = {.settings = element_usd_settings(&run->world, run->wanted),
                      .props = props,
                      .ground = preview_ground_material(scene->ground),
                      .sun = fx_v3_from(fx_affine_vector(&to_input, fx_d3_from(scene->sun))),
                      .sunlight = lights.sunlight,
                      .skylight = lights.skylight,
                      .exposure = scene->exposure};
    for (member *each = members; each < members + count; each++) {
        if (each->placings.failed)
            return io_fail(error, FX_OUT_OF_MEMORY, "%s: no memory for its motion", path);
        if (!each->name || !each->shown.mesh || each->shown.mesh->triangle_count == 0) continue;
        io_usd_prop *prop = each->last = &props[set.prop_count++];
        *prop = prop_of(each, &to_input);
        if (!each->carrier) continue;
        each->carrier->last->rider = prop;
        each->carrier->last = prop;
    }
    return io_write_usd_set(path, &set, error);
}

static fx_status write_set(const run *run, const char *path, fx_error *error) {
    const world *world = &run->world;
    const preview_scene scene = preview_setting(run, world->start);
    size_t count;
    member *members = list_members(world, &count);
    scenery scenery;
    fx_status status = scenery_load(&scenery, world, 0, error);
    if (status == FX_OK) find_carriers(world, &scenery, members);
    /* The last frame's blur leads on to the next. */
    for (size_t i = 0; i <= run->wanted && status == FX_OK; i++)
        status = follow_frame(run, &scenery, world->start + (int)i, members, count, error);
    if (status == FX_OK) status = add_ground(world, &scene, members, count, error);
    if (status == FX_OK) status = write_members(run, &scene, members, count, path, error);
    for (size_t i = 0; i < count; i++) {
        fx_mesh_destroy(members[i].own);
        io_bytes_free(&members[i].placings);
    }
    scenery_free(&scenery);
    return status;
}

fx_status set_run(run *run, fx_error *error) {
    if (task_is_done(&run->set)) return FX_OK;
    const double began = cli_clock();
    result *file = run->set.results;
    file->waiting = true;
    const fx_status status = write_set(run, folder_path(&run->folder, file), error);
    file->record = (record){.seconds = cli_clock() - began, .memory = cli_memory()};
    return status == FX_OK ? folder_add(&run->folder, file, error) : status;
}
