#include "camera.h"

#include "hash.h"
#include "pattern.h"
#include "pool.h"

#define POSITION_BLUR 0.3 /* s: the deviation of the Gaussian that smooths what it follows */
#define HEADING_BLUR 0.9  /* s: it swings round more lazily than that */
#define BLUR_TAPS 24      /* on each side, out to three deviations */
#define THREE_QUARTER 42  /* degrees from the nose */
#define HEADROOM 3.0f     /* emitter sizes above them that a camera without vehicles takes in */
#define PIT_SIDE 134      /* degrees from the nose, which shows the ruts and what the tyres throw */
#define TRACK_SIDE 135    /* degrees from the nose, which looks along the marks to the tyres */
#define PIT_PAN 0.16f     /* of a pit's length, to each side of its middle */
#define POUR_SIDE 70      /* degrees from the front, for what is long from front to back */
#define POUR_TILT 0.4f    /* the slope at which it looks down on a pour */
#define DUMP_SIDE 30      /* degrees from the front, toward the shredder */
#define DUMP_TILT 0.42f   /* which shows its rotors */
#define BODY_SIDE 52      /* degrees from the front */
#define BODY_TILT 0.2f
#define MARKS_TILT 0.8f
#define PACK_SIDE 24         /* degrees from the leader's nose, which shows the pack behind it */
#define ARENA_SIDE 22        /* degrees from the length of a pit, when the shot begins */
#define ARENA_SWING 7        /* degrees a second, at first, by which it moves round */
#define ARENA_ARC 30         /* degrees in all */
#define CROWD_SUN_TURN 0.85f /* rad from the view: behind the dust, but still on a flank */
#define CROWD_SUN_SLOPE 0.36f
#define TRAIL_SHARE 0.26f /* of its distance, by which it aims behind the vehicles */

/* ==== Tracking ======================================================================================== */

static fx_pose vehicle_pose(const camera *camera, size_t index, double frame) {
    const world *world = camera->world;
    if (world->hull) return hull_course(world->hull, frame);
    return fx_traffic_vehicle(world->traffic, camera->first_vehicle + index, world_time(world, frame)).pose;
}

typedef fx_vec3 signal(const camera *camera, double frame);

static fx_vec3 centre_at(const camera *camera, double frame) {
    fx_vec3 sum = fx_v3(0, 0, 0);
    for (size_t i = 0; i < camera->vehicle_count; i++)
        sum = fx_v3_add(sum, vehicle_pose(camera, i, frame).position);
    return fx_v3_scale(sum, 1 / (float)camera->vehicle_count);
}

/* In x, the heading; in y, how far the vehicles are spread from their centre. */
static fx_vec3 formation_at(const camera *camera, double frame) {
    double place = frame - camera->first_frame;
    size_t before = (size_t)place;
    fx_vec3 centre = centre_at(camera, frame);
    float spread = 0;
    for (size_t i = 0; i < camera->vehicle_count; i++) {
        spread = fx_maxf(spread, fx_v3_distance(centre, vehicle_pose(camera, i, frame).position));
    }
    float heading =
        fx_lerpf(camera->headings[before], camera->headings[before + 1], (float)(place - (double)before));
    return fx_v3(heading, spread, 0);
}

static double within_motion(const camera *camera, double frame) {
    return fmin(fmax(frame, camera->first_frame), camera->last_frame);
}

static fx_vec3 held_formation(const camera *camera, double frame) {
    return formation_at(camera, within_motion(camera, frame));
}

/* Past an end it goes on as a mirror image, so that a car that starts or ends at speed stays in the middle. */
static fx_vec3 continued_centre(const camera *camera, double frame) {
    double end = within_motion(camera, frame);
    if (end == frame) return centre_at(camera, frame);
    fx_vec3 mirrored = centre_at(camera, within_motion(camera, 2 * end - frame));
    return fx_v3_lerp(mirrored, centre_at(camera, end), 2);
}

static fx_vec3 blur(const camera *camera, signal *sample, double frame, double seconds) {
    double step = 3 * seconds * camera->world->assets.frame_rate / BLUR_TAPS;
    fx_vec3 sum = fx_v3(0, 0, 0);
    float total = 0;
    for (int tap = -BLUR_TAPS; tap <= BLUR_TAPS; tap++) {
        float deviations = 3 * (float)tap / BLUR_TAPS, weight = expf(-deviations * deviations / 2);
        sum = fx_v3_madd(sum, sample(camera, within_motion(camera, frame) + tap * step), weight);
        total += weight;
    }
    return fx_v3_scale(sum, 1 / total);
}

static fx_vec3 towards(float heading) {
    return fx_v3(sinf(heading), 0, cosf(heading));
}

static fx_vec3 above_ground(const world *world, fx_vec3 position) {
    if (!world->ground || world->ground_is_flat) return position;
    fx_vec3 sky = fx_v3(position.x, fx_bvh_bounds(world->ground).hi.y + 1, position.z);
    fx_hit hit = fx_bvh_cast(world->ground, 0, sky, fx_v3(position.x, world->floor - 1, position.z));
    if (hit.found) position.y = fx_maxf(position.y, hit.position.y + 0.25f * world->subject_size);
    return position;
}

/* It stands beside the pit, and pans with the vehicles while they are in it. */
static fx_vec3 watch_pit(const pit *pit, fx_vec3 vehicles) {
    const float along = fx_pose_undo(pit->pose, vehicles).x / pit->length;
    fx_vec3 centre = fx_pose_apply(pit->pose, fx_v3(PIT_PAN * pit->length * tanhf(2 * along), 0, 0));
    centre.y = pit_ground(pit, centre) + pit->level;
    return centre;
}

/* Behind the vehicles, and as low as still shows a roof. */
static fx_vec3 watch_marks(const camera *camera, fx_vec3 centre, float heading, float size) {
    centre.y += 0.8f * camera->world->info->vehicles[camera->first_vehicle].box.hi.y - 0.3f * size;
    return fx_v3_madd(centre, towards(heading), -0.4f * size);
}

/* The shot's own position and target come before those that were worked out. */
static preview_camera aim(const world *world, double frame, fx_vec3 position, fx_vec3 target,
                          fx_vec3 centre) {
    const shot_camera *keys = world->shot->camera;
    if (keys->position.count) {
        position = assets_position(&world->assets, curve_at(&keys->position, frame));
        target = centre;
    }
    if (keys->target.count) target = assets_position(&world->assets, curve_at(&keys->target, frame));
    return preview_look_at(position, target, (float)(curve_at(&keys->field_of_view, frame).x * SHOT_DEGREE));
}

/* In s. It is the crowd's own, so that a part of a shot has the same view as the whole. */
static double opening_time(const world *world) {
    return world->crowd ? world->crowd->start : world->info->start;
}

static bool watches_arena(const world *world) {
    if (!world->shot->crowd || !isnan(world->shot->camera->vehicle)) return false;
    return (world->pit && (world->pit->is_arena || world->pit->is_subject)) ||
           (world->crowd && world->crowd->pattern == FX_CROWD_DERBY);
}

/* It moves slowly round the pit's edge, on the side that a crowd leaves clear, and follows no vehicle. */
static preview_camera watch_arena(const world *world, double frame) {
    const shot_camera *keys = world->shot->camera;
    const fx_pose pit = world->pit ? world->pit->pose : fx_pose_of(world->crowd->centre, fx_quat_identity());
    const double seconds = world_time(world, frame) - opening_time(world);
    const double degrees = keys->angle.count
                               ? curve_at(&keys->angle, frame).x
                               : ARENA_SIDE + ARENA_ARC * tanh(seconds * ARENA_SWING / ARENA_ARC);
    const float size = world->subject_size, angle = (float)(degrees * SHOT_DEGREE);
    fx_vec3 centre = pit.position;
    centre.y = (world->pit ? pit_ground(world->pit, centre) : 0) + 0.21f * size;
    fx_vec3 position = fx_v3_madd(centre, fx_quat_rotate(pit.rotation, fx_v3(cosf(angle), 0, sinf(angle))),
                                  size * (float)curve_at(&keys->distance, frame).x);
    position.y += size * (float)curve_at(&keys->height, frame).x;
    return aim(world, frame, above_ground(world, position), centre, centre);
}

static preview_camera track(const camera *camera, double frame) {
    const world *world = camera->world;
    const shot_camera *keys = world->shot->camera;
    if (watches_arena(world)) return watch_arena(world, frame);
    const bool at_pit = world->pit && world->pit->is_subject && !world->shot->crowd;
    fx_vec3 centre = blur(camera, continued_centre, frame, POSITION_BLUR);
    fx_vec3 formation = blur(camera, held_formation, frame, HEADING_BLUR);
    float size = world->subject_size + 1.5f * formation.y;
    if (at_pit) {
        const fx_vec3 along = fx_quat_rotate(world->pit->pose.rotation, fx_v3(1, 0, 0));
        centre = watch_pit(world->pit, centre);
        formation.x = atan2f(along.x, along.z);
        size = world->subject_size;
    }
    float distance = size * (float)curve_at(&keys->distance, frame).x;
    float angle = keys->angle.count ? (float)(curve_at(&keys->angle, frame).x * SHOT_DEGREE) : camera->angle;

    fx_vec3 position = fx_v3_madd(centre, towards(formation.x + angle), distance);
    position.y += size * (float)curve_at(&keys->height, frame).x;
    position = above_ground(world, position);
    fx_vec3 target = fx_v3_madd(centre, towards(formation.x), -TRAIL_SHARE * distance);
    target.y += (world->hull ? 0.05f : 0.2f) * world->subject_size;
    if (world->shot->settings->preset == PRESET_TREAD)
        target = watch_marks(camera, centre, formation.x, size);
    if (at_pit) target = fx_v3(centre.x, centre.y + 0.08f * size, centre.z);
    return aim(world, frame, position, target, centre);
}

/* Returns the whole turn, in radians to the left. */
static float record_headings(camera *camera) {
    size_t count = (size_t)(camera->last_frame - camera->first_frame) + 2;
    float *headings = camera->headings = pool_array(count, sizeof(float));
    for (size_t i = 0; i < count; i++) {
        fx_pose pose = vehicle_pose(camera, 0, camera->first_frame + (double)i);
        fx_vec3 nose = fx_quat_rotate(pose.rotation, fx_v3(0, 0, 1));
        float last = i > 0 ? headings[i - 1] : 0;
        headings[i] = last + remainderf(atan2f(nose.x, nose.z) - last, 2 * (float)FX_PI);
    }
    return headings[count - 1] - headings[0];
}

static fx_status fit_tracking(camera *camera, world *world, fx_error *error) {
    const shot_camera *keys = world->shot->camera;
    const size_t count = world->hull ? 1 : world->info->vehicle_count;
    if (keys->vehicle > (double)count) {
        return shot_fail(error, &keys->pick.head, "vehicle", "there is no vehicle %g; the shot has %zu",
                         keys->vehicle, count);
    }
    camera->first_vehicle = isnan(keys->vehicle) ? 0 : (size_t)keys->vehicle - 1;
    camera->vehicle_count = isnan(keys->vehicle) && !world->shot->crowd ? count : 1;
    /* Inside the turn, a drift throws its dust behind the car and not over it. */
    int degrees = record_headings(camera) < -5 * SHOT_DEGREE ? -THREE_QUARTER : THREE_QUARTER;
    if (world->pit && world->pit->is_subject)
        degrees = degrees < 0 ? PIT_SIDE : -PIT_SIDE; /* outside it, mud flies at the camera */
    if (world->shot->settings->preset == PRESET_TREAD) degrees = degrees < 0 ? -TRACK_SIDE : TRACK_SIDE;
    if (world->shot->crowd) degrees = watches_arena(world) ? ARENA_SIDE : PACK_SIDE;
    camera->angle = (float)(degrees * SHOT_DEGREE);
    if (keys->angle.count || keys->position.count) return FX_OK;
    const io_scene *input = &world->assets.input->scene;
    world_guess(world, "camera.angle", pool_text("%d", degrees),
                input->camera_count
                    ? pool_text("a tracking view; camera.parts can pick %s", input->cameras[0].path)
                    : "a tracking view");
    return FX_OK;
}

/* ==== Without vehicles ================================================================================ */

/* The emitters, and the air that their gas will rise through; or what is poured over, and the stream. */
static fx_bounds action_of(const world *world) {
    if (world->dump || world->derez || world->shot->tread) return world->emitters;
    if (world->shot->pour) {
        fx_bounds poured = world->emitters;
        poured.hi.y += 0.15f * world->subject_size;
        return poured;
    }
    fx_bounds box = fx_bounds_grow(world->emitters, world->subject_size / 2);
    box.lo.y = fx_maxf(box.lo.y, world->floor);
    box.hi.y += HEADROOM * world->subject_size;
    return box;
}

static preview_camera frame_emitters(const camera *camera, double frame) {
    const world *world = camera->world;
    const shot_camera *keys = world->shot->camera;
    const fx_bounds box = action_of(world);
    const float field_of_view = (float)(curve_at(&keys->field_of_view, frame).x * SHOT_DEGREE);
    fx_vec3 forward = fx_v3_scale(towards((float)(curve_at(&keys->angle, frame).x * SHOT_DEGREE)), -1);
    if (world->shot->pour && !keys->angle.count && box.hi.z - box.lo.z > 1.2f * (box.hi.x - box.lo.x))
        forward = fx_v3_scale(towards((float)(POUR_SIDE * SHOT_DEGREE)), -1);
    if (world->dump && !keys->angle.count)
        forward = fx_v3_scale(towards((float)(DUMP_SIDE * SHOT_DEGREE)), -1);
    if (world->shot->pour || world->dump) forward.y = world->dump ? -DUMP_TILT : -POUR_TILT;
    if (world->derez && !keys->angle.count)
        forward = fx_v3_scale(towards((float)(BODY_SIDE * SHOT_DEGREE)), -1);
    if (world->derez && !keys->angle.count)
        forward = fx_v3_madd(forward, world->side, -2 * fx_maxf(fx_v3_dot(forward, world->side), 0));
    if (world->derez) forward.y = -BODY_TILT;
    if (world->shot->tread) forward.y = -MARKS_TILT;
    fx_vec3 position =
        keys->position.count
            ? assets_position(&world->assets, curve_at(&keys->position, frame))
            : above_ground(world,
                           preview_frame_box(box, forward, field_of_view, camera_aspect(camera)).position);
    fx_vec3 target = keys->target.count ? assets_position(&world->assets, curve_at(&keys->target, frame))
                                        : fx_v3_lerp(box.lo, box.hi, 0.5f);
    return preview_look_at(position, target, field_of_view);
}

/* Fails if the shot gives one of these keys, which end with NULL. */
static fx_status refuse_keys(const world *world, const char *const *keys, const char *camera,
                             fx_error *error) {
    const section *head = &world->shot->camera->pick.head;
    for (; *keys; keys++) {
        if (shot_gives(head, *keys)) return shot_fail(error, head, *keys, "it does not apply to %s", camera);
    }
    return FX_OK;
}

static fx_status fit_framing(world *world, fx_error *error) {
    static const char *const unused[] = {"vehicle", "distance", "height", NULL};
    if (!world->shot->camera->position.count && world->derez)
        world_guess(world, "camera.position", "a little above", "it frames the body as it breaks");
    else if (!world->shot->camera->position.count && (world->shot->pour || world->dump))
        world_guess(world, "camera.position", "a little above",
                    world->dump ? "it frames the pile and the shredder" : "it frames the colliders");
    else if (!world->shot->camera->position.count && world->shot->tread)
        world_guess(world, "camera.position", "above", "it frames the marks");
    else if (!world->shot->camera->position.count)
        world_guess(world, "camera.position", "level with the action", "it frames the air over the emitters");
    return refuse_keys(world, unused, "a shot without vehicles; set camera.position", error);
}

/* ==== From a file ===================================================================================== */

static fx_status pick_camera(camera *camera, world *world, fx_error *error) {
    static const char *const unused[] = {"position", "target",   "field_of_view", "vehicle",
                                         "angle",    "distance", "height",        NULL};
    const shot_pick *keys = &world->shot->camera->pick;
    asset *from = world->assets.input;
    fx_status status = refuse_keys(world, unused, "a camera from a file", error);
    if (status == FX_OK) status = assets_open(&world->assets, keys, &from, error);
    if (status != FX_OK) return status;
    const io_scene *scene = &from->scene;
    size_t found = 0;
    for (size_t i = scene->camera_count; i-- > 0;) {
        if (*keys->parts && !pattern_matches(keys->parts, scene->cameras[i].path)) continue;
        camera->index = i;
        found++;
    }
    if (scene->camera_count == 0) return shot_fail(error, &keys->head, NULL, "%s has no camera", from->path);
    if (found != 1) {
        return shot_fail(error, &keys->head, "parts",
                         "it must pick one camera of %s, such as %s, but picks %zu", from->path,
                         scene->cameras[camera->index].path, found);
    }
    camera->asset = from;
    return FX_OK;
}

static io_lens lens_in_file(const camera *camera, double frame) {
    return io_scene_lens(&camera->asset->scene, camera->index,
                         assets_file_time(&camera->world->assets, frame));
}

/* ==== Any of them ===================================================================================== */

static bool has_movers(const world *world) {
    return world->traffic || world->hull;
}

fx_status camera_fit(camera *camera, world *world, fx_error *error) {
    const shot_pick *keys = &world->shot->camera->pick;
    *camera = (struct camera){.world = world,
                              .first_frame = world->info->start * world->assets.frame_rate,
                              .last_frame = world->info->end * world->assets.frame_rate};
    if (!world->traffic) camera->first_frame = camera->last_frame = world->start;
    if (world->hull) camera->last_frame = world->hull->last_frame;
    if (world->crowd) { /* whatever a [path] does to one of them */
        camera->first_frame = (world->crowd->start - world->crowd->lead_in) * world->assets.frame_rate;
        camera->last_frame = (world->crowd->start + world->crowd->duration) * world->assets.frame_rate;
    }
    if (*keys->file || *keys->parts) return pick_camera(camera, world, error);
    return has_movers(world) ? fit_tracking(camera, world, error) : fit_framing(world, error);
}

preview_camera camera_at(const camera *camera, double frame) {
    if (!camera->asset)
        return has_movers(camera->world) ? track(camera, frame) : frame_emitters(camera, frame);
    io_lens lens = lens_in_file(camera, frame);
    fx_affine file_to_local = assets_file_to_local(&camera->world->assets, camera->asset);
    fx_affine to_local = fx_affine_multiply(&file_to_local, &lens.transform);
    return preview_camera_from(&to_local, lens.field_of_view);
}

fx_pose camera_pose(const camera *camera, double frame) {
    const preview_camera view = camera_at(camera, frame);
    const fx_vec3 back = fx_v3_unit(fx_v3_scale(view.forward, -1)),
                  right = fx_v3_unit(fx_v3_cross(view.up, back));
    return fx_pose_of(view.position, fx_quat_from_axes(right, fx_v3_cross(back, right), back));
}

fx_vec3 camera_sun(const camera *camera) {
    const world *world = camera->world;
    if (!world->shot->crowd) {
        const preview_camera view = camera_at(camera, (camera->first_frame + camera->last_frame) / 2);
        return preview_sun_for(&view);
    }
    const fx_vec3 forward = camera_at(camera, (opening_time(world) + 1.3) * world->assets.frame_rate).forward;
    fx_vec3 sun = towards(atan2f(forward.x, forward.z) + CROWD_SUN_TURN);
    sun.y = CROWD_SUN_SLOPE;
    return fx_v3_unit(sun);
}

float camera_aspect(const camera *camera) {
    const shot_preview *picture = camera->world->shot->preview;
    if (!isnan(picture->width) && !isnan(picture->height)) return (float)(picture->width / picture->height);
    if (!isnan(picture->aspect)) return (float)picture->aspect;
    float aspect = camera->asset ? lens_in_file(camera, camera->first_frame).aspect : 0;
    return aspect > 0 ? aspect : 16.0f / 9;
}

io_lens camera_lens(const camera *camera, double frame) {
    const assets *assets = &camera->world->assets;
    preview_camera view = camera_at(camera, frame);
    fx_vec3 back = fx_v3_unit(fx_v3_scale(view.forward, -1)), right = fx_v3_unit(fx_v3_cross(view.up, back));
    fx_quat turn = fx_quat_from_axes(right, fx_v3_cross(back, right), back);
    double unit = assets->metres_per_unit; /* leaves its axes of length 1 in the input's units */
    fx_affine to_local = fx_affine_from(fx_d3_from(view.position), turn, fx_d3(unit, unit, unit));
    fx_affine to_input = assets_local_to_input(assets);
    return (io_lens){fx_affine_multiply(&to_input, &to_local), view.field_of_view, camera_aspect(camera)};
}

uint64_t camera_hash(uint64_t hash, const preview_camera *view) {
    const fx_vec3 vectors[] = {view->position, view->forward, view->up};
    return hash_number(hash_bytes(hash, vectors, sizeof vectors), view->field_of_view);
}
