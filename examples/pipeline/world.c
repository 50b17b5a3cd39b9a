#include "world.h"

#include "crowd.h"
#include "derez.h"
#include "dump.h"
#include "hash.h"
#include "pool.h"
#include "props.h"
#include "tread.h"

/* m: a vehicle outside this range is taken to be in other units than its file says. */
#define SHORTEST_VEHICLE 0.15f
#define LONGEST_VEHICLE 40.0f
#define USUAL_VEHICLE 4.5

#define USUAL_DISH 0.2 /* m */

#define ORIGIN_SPACING 64      /* m: without vehicles, so that moving an emitter seldom moves the cells */
#define CLUSTERED_SPACING 1024 /* m */
#define CLUSTERED_HEIGHT_STEP (1.0 / 256)
#define USUAL_SECONDS 3 /* of a shot that has no animation to go by */

#define FRAME_NUMBER_LIMIT 1e7
#define FRAME_ROUNDING 1e-3 /* frames: glTF's times are floats */

double world_time(const world *world, double frame) {
    return frame / world->assets.frame_rate;
}

void world_guess(world *world, const char *key, const char *value, const char *reason) {
    guess **place = &world->guesses;
    while (*place) place = &(*place)->next;
    *place = pool_array(1, sizeof **place);
    **place = (guess){key, value, reason, NULL};
}

static double to_two_digits(double value) {
    const double digit = pow(10, floor(log10(value)) - 1);
    return round(value / digit) * digit;
}

double world_fit(world *world, const char *key, double given, double fitted, const char *reason) {
    if (!isnan(given)) return given;
    const double rounded = to_two_digits(fitted);
    world_guess(world, key, pool_text("%g", rounded), reason);
    return rounded;
}

void world_warn(world *world, const char *text) {
    if (!io_names_add(&world->warnings, "%s", text)) cli_warn("%s", text);
}

void world_announce(world *world) {
    for (size_t i = 0; i < world->info->piece_count; i++) {
        const traffic_part *source = &world->parts[world->info->pieces[i].part];
        const char *warning = asset_blink_warning(source->asset, source->part, "part of a vehicle");
        if (warning) world_warn(world, warning);
    }
    for (const asset *each = world->assets.input; each; each = each->next) {
        for (size_t i = 0; i < each->scene.warnings.count; i++)
            world_warn(world, each->scene.warnings.items[i]);
    }
    cli_warn_all(&world->warnings);
    for (const guess *each = world->guesses; each; each = each->next) {
        cli_note("guessed %s: %s (%s)", each->key, each->value, each->reason);
    }
}

/* ==== Units and origin ================================================================================ */

/* Any place near the vehicles will do for the first search, which needs only to keep its floats small. */
static void set_rough_origin(world *world) {
    assets *assets = &world->assets;
    const traffic_part *first = &world->parts[0];
    const io_scene *scene = &first->asset->scene;
    fx_affine to_file = io_scene_transform(scene, first->part, scene->start);
    assets->origin = fx_d3(0, 0, 0);
    fx_affine to_world = assets_file_to_local(assets, first->asset);
    fx_dvec3 vertex = fx_d3_from(scene->parts[first->part].mesh->positions[0]);
    assets->origin = fx_affine_point(&to_world, fx_affine_point(&to_file, vertex));
}

static fx_status search(world *world, fx_error *error) {
    set_rough_origin(world);
    return vehicles_find(world, error);
}

static fx_status fit_up_axis(world *world, fx_error *error) {
    bool open = world->shot->settings->up_axis == UP_AUTO && !world->assets.input->scene.states_units;
    fx_status status = search(world, error);
    if (!open) return status;
    if (status == FX_INVALID) {
        fx_error second;
        world->assets.up_axis = 2;
        if (search(world, &second) == FX_OK) status = FX_OK;
    }
    world_guess(world, "shot.up_axis", world->assets.up_axis == 2 ? "z" : "y", "the file does not say");
    return status;
}

static fx_status fit_units(world *world, fx_error *error) {
    assets *assets = &world->assets;
    float length = world->subject_size;
    bool plausible = length >= SHORTEST_VEHICLE && length <= LONGEST_VEHICLE;
    if (!isnan(world->shot->settings->metres_per_unit)) return FX_OK;
    if (plausible && assets->input->scene.states_units) return FX_OK;
    if (!plausible) assets->metres_per_unit *= pow(10, round(log10(USUAL_VEHICLE / length)));
    world_guess(world, "shot.metres_per_unit", pool_text("%g", assets->metres_per_unit),
                plausible ? "the file does not say"
                          : pool_text("in the file's own units, a vehicle would be %.3g m long", length));
    return plausible ? FX_OK : search(world, error);
}

static double round_to(double value, double step) {
    return round(value / step) * step + 0.0;
}

/* Under the first vehicle's start, and on the lowest contact. For clusters and for tread marks alone it is rounded, so
   that moving a vehicle does not move everyone's cells or tiles. */
static void set_origin(world *world) {
    fx_vec3 start = fx_traffic_vehicle(world->traffic, 0, world->info->start).pose.position;
    start.y = world->info->ground_height;
    if (crowd_is_wanted(world) && !world->info->ground_is_flat) /* the copies stay level with its start */
        start.y = fx_traffic_wheel(world->traffic, 0, world->info->start).contact.y;
    fx_dvec3 *origin = &world->assets.origin;
    *origin = fx_d3_add(*origin, fx_d3_from(start));
    if (world->shot->clusters) origin->y = round_to(origin->y, CLUSTERED_HEIGHT_STEP);
    if (!world->shot->clusters && world->shot->settings->preset != PRESET_TREAD) return;
    origin->x = round_to(origin->x, CLUSTERED_SPACING);
    origin->z = round_to(origin->z, CLUSTERED_SPACING);
}

/* ==== Ground ========================================================================================== */

/* At the origin's height. */
static fx_status make_level_ground(world *world, fx_error *error) {
    world->ground_is_flat = true;
    if (!world->traffic) return FX_OK; /* only tyres need it as a mesh */
    fx_bounds box = fx_bounds_grow(world->info->bounds, 1000 * world->subject_size);
    if (world->shot->clusters) {
        const float half = exp2f(ceilf(log2f(fx_v3_distance(box.lo, box.hi) / 4 + CLUSTERED_SPACING)));
        box = fx_bounds_of(fx_v3(-half, 0, -half), fx_v3(half, 0, half));
    }
    const fx_vec3 corners[] = {
        {box.lo.x, 0, box.lo.z}, {box.lo.x, 0, box.hi.z}, {box.hi.x, 0, box.hi.z}, {box.hi.x, 0, box.lo.z}};
    const uint32_t indices[] = {0, 1, 2, 0, 2, 3};
    fx_bvh_desc desc = fx_bvh_defaults();
    desc.triangles = fx_triangles_of(corners, 4, indices, 2);
    desc.inside = FX_INSIDE_BELOW;
    return fx_bvh_create(&desc, &world->ground, error);
}

static fx_status make_mesh_ground(world *world, const pick *meshes, fx_error *error) {
    assets *assets = &world->assets;
    double frame = world->traffic ? world->info->start * assets->frame_rate
                                  : meshes->asset->scene.start * assets->input->scene.frame_rate;
    if (meshes->moves)
        world_warn(world, pool_text("the ground moves, but is held as it is at frame %g", frame));
    fx_status status = pick_bvh(assets, meshes, frame, FX_INSIDE_BELOW, &world->host, &world->ground, error);
    if (status != FX_OK) return status;
    fx_bounds box = fx_bvh_bounds(world->ground);
    world->floor = box.lo.y;
    world->ground_is_flat = box.hi.y - box.lo.y < 1e-3f * world->subject_size;
    if (!world->ground_is_flat) return FX_OK;

    assets->origin.y += box.hi.y;
    world->floor = 0;
    fx_bvh_destroy(world->ground);
    world->ground = NULL;
    return pick_bvh(assets, meshes, frame, FX_INSIDE_BELOW, &world->host, &world->ground, error);
}

static void guess_height(world *world) {
    const double height = world->assets.origin.y / world->assets.metres_per_unit;
    world_guess(world, "ground.height", pool_text("%g", round(height * 1e3) / 1e3 + 0.0),
                "where the tyres touch");
}

static fx_status make_ground(world *world, const pick *meshes, fx_error *error) {
    const shot_ground *ground = world->shot->ground;
    world->key = shot_hash(world->key, &ground->pick.head, 0);
    if (!meshes->asset && !isnan(ground->height)) {
        world->assets.origin.y = ground->height * world->assets.metres_per_unit;
        return make_level_ground(world, error);
    }
    /* Implied ground is at the mean of every tyre's contacts, so each vehicle would sway all the others. */
    if (!meshes->asset && world->shot->clusters && world->info->ground_is_flat) {
        guess_height(world);
        return make_level_ground(world, error);
    }
    if (!meshes->asset) return FX_OK;
    if (!isnan(ground->height))
        return shot_fail(error, &ground->pick.head, "height", "give meshes or a height, not both");
    world->key = hash_word(world->key, meshes->asset->contents);
    if (make_mesh_ground(world, meshes, error) == FX_OK) return FX_OK;
    return shot_fail(error, &ground->pick.head, NULL, "%s", error->text);
}

static void take_implied_ground(world *world) {
    const fx_traffic_info *info = world->info;
    world->ground_is_flat = info->ground_is_flat;
    if (info->ground_is_flat) {
        guess_height(world);
        return;
    }
    world_guess(world, "ground.parts", "none", "the ground is an uneven sheet through the tyres' contacts");
    for (size_t i = 0; i < info->ground.vertex_count; i++) {
        world->floor = fx_minf(world->floor, fx_triangles_vertex(&info->ground, i).y);
    }
}

/* ==== Frames ========================================================================================== */

static fx_status set_frame(world *world, const char *key, double given, double fitted, int *frame,
                           fx_error *error) {
    double value = isnan(given) ? fitted : given;
    if (!(fabs(value) <= FRAME_NUMBER_LIMIT)) {
        return shot_fail(error, &world->shot->settings->head, key,
                         "the animation reaches frame %g; the limit is %g", value, FRAME_NUMBER_LIMIT);
    }
    *frame = (int)value;
    return FX_OK;
}

static fx_status fit_start(world *world, fx_error *error) {
    const io_scene *input = &world->assets.input->scene;
    double start = input->animated ? input->start * input->frame_rate : 1;
    if (vehicles_animated(world)) start = world->info->start * world->assets.frame_rate;
    if (world->hull && world->hull->meshes.moves) start = hull_file_start(world);
    return set_frame(world, "start", world->shot->settings->start, ceil(start - FRAME_ROUNDING),
                     &world->start, error);
}

static fx_status set_end(world *world, double end, fx_error *error) {
    const shot_settings *settings = world->shot->settings;
    const io_scene *input = &world->assets.input->scene;
    fx_status status =
        set_frame(world, "end", settings->end, floor(end + FRAME_ROUNDING), &world->end, error);
    if (status != FX_OK) return status;
    if (world->end < world->start || world->end - world->start >= SHOT_FRAME_LIMIT) {
        return shot_fail(error, &settings->head, isnan(settings->end) ? "start" : "end",
                         "the shot would run from frame %d to %d; it must have from 1 to %d frames",
                         world->start, world->end, SHOT_FRAME_LIMIT);
    }
    if (isnan(settings->frame_rate) && !input->states_frame_rate) {
        world_guess(world, "shot.frame_rate", pool_text("%g", input->frame_rate), "the file does not say");
    }
    return FX_OK;
}

static fx_status fit_end(world *world, fx_error *error) {
    const shot_settings *settings = world->shot->settings;
    const io_scene *input = &world->assets.input->scene;
    double end = world->info->end * world->assets.frame_rate;
    if (!world->driven && !vehicles_animated(world)) end = world->start;
    if (input->animated) end = fmax(end, input->end * input->frame_rate);
    if (world->crowd) end = (world->crowd->start + world->crowd->duration) * world->assets.frame_rate;
    if (world->hull) end = fmax(end, hull_own_end(world));
    if (world->hull && world->hull->driven && isnan(settings->end))
        world_guess(world, "shot.end", pool_text("%g", floor(end + FRAME_ROUNDING)),
                    "the hull is driven until then");
    if (!world->traffic && !world->hull && !world->derez && !input->animated && isnan(settings->end)) {
        end = world->start + ceil(USUAL_SECONDS * world->assets.frame_rate) - 1;
        world_guess(world, "shot.end", pool_text("%g", end), "there is no animation to go by");
    }
    return set_end(world, end, error);
}

/* ==== Loading ========================================================================================= */

static fx_status pick_props(world *world, const shot_prop *props, fx_error *error) {
    fx_status status = FX_OK;
    for (const shot_prop *each = props; each && status == FX_OK; each = each->pick.head.next) {
        pick meshes;
        unsigned use = each->pick.head.kind == SECTION_COLLIDER ? USE_COLLIDER : USE_REGION;
        if (*each->pick.file || *each->pick.parts)
            status = assets_pick(&world->assets, &each->pick, use, &meshes, error);
    }
    return status;
}

/* The ground and props pick first, so that vehicles are not looked for among them. An edit picks last, so that it
   changes nothing for its base. */
static fx_status pick_parts(world *world, pick *ground, fx_error *error) {
    const shot *shot = world->shot;
    const shot_pick *section = &shot->ground->pick;
    fx_status status = FX_OK;
    if (*section->file || *section->parts)
        status = assets_pick(&world->assets, section, USE_GROUND, ground, error);
    if (status == FX_OK) status = pick_props(world, shot->props, error);
    if (status == FX_OK && shot->derez) status = derez_pick(world, error);
    if (status == FX_OK && shot->sea) status = hull_pick(world, error);
    if (status == FX_OK && shot->pit) status = pit_pick(world, error);
    if (status == FX_OK && shot->has_vehicles) status = vehicles_pick(world, error);
    return status == FX_OK && shot->edited ? pick_props(world, shot->edited->props, error) : status;
}

static fx_status measure_emitters(world *world, fx_error *error) {
    const shot_pour *pour = world->shot->pour;
    fx_status status = props_measure(world, pour ? SECTION_COLLIDER : SECTION_EMITTER, &world->emitters,
                                     &world->subject_size, error);
    if (status != FX_OK || world->subject_size > 0) return status;
    if (pour) return shot_fail(error, &pour->head, NULL, "it needs a [collider.NAME] to pour over");
    return shot_fail(error, &world->shot->settings->head, "preset",
                     "a shot without vehicles needs an [emitter.NAME], with a radius, a size or a mesh");
}

static void set_origin_near_emitters(world *world, bool on_meshes) {
    fx_dvec3 place = fx_d3_scale(fx_d3_from(fx_v3_lerp(world->emitters.lo, world->emitters.hi, 0.5f)),
                                 1.0 / ORIGIN_SPACING);
    place = fx_d3(round(place.x) + 0.0, on_meshes ? round(place.y) + 0.0 : 0, round(place.z) + 0.0);
    world->assets.origin = fx_d3_scale(place, ORIGIN_SPACING);
}

/* Under the middle of what is poured over, which stands on the ground. */
static void set_origin_under_colliders(world *world) {
    const fx_vec3 middle = fx_v3_lerp(world->emitters.lo, world->emitters.hi, 0.5f);
    world->assets.origin = fx_d3_from(fx_v3(middle.x, world->emitters.lo.y, middle.z));
}

/* With vehicles, the key holds the whole input. Without, a change to its scenery must leave the gas alone. */
static uint64_t hash_space(uint64_t hash, const assets *assets) {
    hash = hash_number(hash_number(hash, assets->metres_per_unit), assets->up_axis);
    hash = hash_number(hash_number(hash, assets->frame_rate), assets->input->scene.frame_rate);
    return hash_vector(hash, assets->origin);
}

uint64_t world_space_key(const world *world) {
    return hash_number(hash_space(0, &world->assets), world->ground_is_flat ? 0 : world->floor);
}

static void note_ground(world *world, const pick *ground) {
    if (ground->asset || !isnan(world->shot->ground->height)) return;
    world->ground_is_flat = true;
    world_guess(world, "ground.height",
                pool_text("%g", world->assets.origin.y / world->assets.metres_per_unit + 0.0),
                world->derez        ? "the lowest that the body reaches"
                : world->shot->pour ? "under the colliders"
                                    : "the shot names no ground");
}

static void note_axes(world *world) {
    const shot *shot = world->shot;
    if (world->assets.input->scene.states_units) return;
    if (shot->settings->up_axis == UP_AUTO) world_guess(world, "shot.up_axis", "y", "the file does not say");
    if (isnan(shot->settings->metres_per_unit))
        world_guess(world, "shot.metres_per_unit", pool_text("%g", world->assets.metres_per_unit),
                    "the file does not say");
}

/* What is poured over is likelier the size of a dish than of a building. */
static fx_status fit_dish_units(world *world, fx_error *error) {
    if (world->assets.input->scene.states_units || !isnan(world->shot->settings->metres_per_unit))
        return FX_OK;
    world->assets.metres_per_unit *= pow(10, round(log10(USUAL_DISH / world->subject_size)));
    return measure_emitters(world, error);
}

static fx_status fit_to_emitters(world *world, const pick *ground, fx_error *error) {
    fx_status status = measure_emitters(world, error);
    if (status == FX_OK && world->shot->pour) status = fit_dish_units(world, error);
    if (status != FX_OK) return status;
    if (world->shot->pour) {
        set_origin_under_colliders(world);
    } else {
        set_origin_near_emitters(world, ground->asset);
    }
    world->key = hash_space(world->key, &world->assets);
    note_ground(world, ground);
    note_axes(world);
    status = make_ground(world, ground, error);
    if (status == FX_OK) status = measure_emitters(world, error); /* from the new origin */
    if (status == FX_OK && world->emitters.hi.y <= world->floor)
        return shot_fail(error, &world->shot->ground->pick.head, "height",
                         "every emitter begins under the ground");
    if (status == FX_OK) status = fit_start(world, error);
    return status == FX_OK ? fit_end(world, error) : status;
}

/* The shot lasts while its marks are drawn. */
static fx_status fit_to_marks(world *world, const pick *ground, fx_error *error) {
    const shot_settings *settings = world->shot->settings;
    double frames[2];
    fx_status status = tread_measure(world, &world->emitters, frames, error);
    if (status != FX_OK) return status;
    world->subject_size = fx_v3_distance(world->emitters.lo, world->emitters.hi);
    set_origin_near_emitters(world, ground->asset);
    world->key = hash_space(world->key, &world->assets);
    note_ground(world, ground);
    note_axes(world);
    status = make_ground(world, ground, error);
    if (status == FX_OK)
        status = tread_measure(world, &world->emitters, frames, error); /* from the new origin */
    const fx_bounds heights = world->ground ? fx_bvh_bounds(world->ground) : (fx_bounds){0};
    world->emitters.lo.y = fx_clampf(world->emitters.lo.y, heights.lo.y, heights.hi.y);
    world->emitters.hi.y = fx_clampf(world->emitters.hi.y, heights.lo.y, heights.hi.y);
    const double start = isnan(frames[0]) ? 1 : floor(frames[0] + FRAME_ROUNDING);
    if (status == FX_OK) status = set_frame(world, "start", settings->start, start, &world->start, error);
    return status == FX_OK ? set_end(world, fmax(ceil(frames[1] - FRAME_ROUNDING), world->start), error)
                           : status;
}

static fx_status fit_to_hull(world *world, fx_error *error) {
    fx_status status = hull_fit(world, error);
    if (status != FX_OK) return status;
    world->key = hash_space(world->key, &world->assets);
    world->ground_is_flat = true;
    note_axes(world);
    status = fit_start(world, error);
    if (status == FX_OK) status = fit_end(world, error);
    return status == FX_OK ? hull_follow(world, error) : status;
}

static fx_status fit_to_dump(world *world, fx_error *error) {
    const fx_affine to_metres = assets_input_to_local(&world->assets);
    world->assets.origin = fx_affine_point(&to_metres, world->shot->dump->deck->position.values[0]);
    world->key = hash_space(world->key, &world->assets);
    world->ground_is_flat = true;
    note_axes(world);
    fx_status status = fit_start(world, error);
    if (status == FX_OK) status = fit_end(world, error);
    return status == FX_OK ? dump_load(world, error) : status;
}

static fx_status fit_to_body(world *world, const pick *ground, fx_error *error) {
    fx_status status = derez_place(world, error);
    if (status != FX_OK) return status;
    world->key = hash_space(world->key, &world->assets);
    note_ground(world, ground);
    if (!world->assets.input->scene.states_units && world->shot->settings->up_axis == UP_AUTO)
        world_guess(world, "shot.up_axis", "y", "the file does not say");
    status = make_ground(world, ground, error);
    if (status == FX_OK) status = fit_start(world, error);
    if (status == FX_OK) status = fit_end(world, error);
    return status == FX_OK ? derez_load(world, error) : status;
}

static fx_status fit_to_vehicles(world *world, pick *ground, bool drive_still, fx_error *error) {
    fx_status status = fit_up_axis(world, error);
    if (status == FX_OK) status = fit_units(world, error);
    if (status == FX_OK) status = ground_guess(world, ground, error);
    if (status != FX_OK) return status;
    set_origin(world);
    status = make_ground(world, ground, error);
    if (status == FX_OK) status = vehicles_find(world, error);
    if (status == FX_OK) status = fit_start(world, error);
    if (status == FX_OK) status = vehicles_drive(world, drive_still, error);
    if (status == FX_OK) status = fit_end(world, error);
    if (status == FX_OK) status = vehicles_wrap(world, error);
    if (status != FX_OK) return status;
    vehicles_describe(world);
    if (world->shot->clusters)
        world->subject_size = (float)to_two_digits(world->subject_size); /* no animation sways it */
    if (!world->ground) take_implied_ground(world);
    return world->pit ? pit_fit(world, error) : FX_OK;
}

fx_status world_load(world *world, const shot *shot, int threads, bool drive_still, fx_error *error) {
    static const fx_traffic_info no_traffic;
    *world = (struct world){.shot = shot, .info = &no_traffic, .host.threads.count = threads};
    world->key = shot_hash(0, &shot->settings->head, 0);
    pick ground = {0};
    fx_status status = assets_load(&world->assets, shot, error);
    if (status == FX_OK) status = pick_parts(world, &ground, error);
    if (status != FX_OK) return status;
    if (shot->sea) return fit_to_hull(world, error);
    if (shot->dump) return fit_to_dump(world, error);
    if (shot->derez) return fit_to_body(world, &ground, error);
    if (shot->tread && !shot->has_vehicles) return fit_to_marks(world, &ground, error);
    return shot->has_vehicles ? fit_to_vehicles(world, &ground, drive_still, error)
                              : fit_to_emitters(world, &ground, error);
}

void world_free(world *world) {
    pit_free(world->pit);
    derez_free(world->derez);
    dump_free(world->dump);
    fx_wraps_destroy(world->wraps);
    fx_traffic_destroy(world->traffic);
    fx_bvh_destroy(world->ground);
    assets_free(&world->assets);
    io_names_free(&world->warnings);
    io_names_free(&world->solvers);
}
