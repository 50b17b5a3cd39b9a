#include "crowd.h"

#include "hash.h"
#include "pool.h"

#define USUAL_PACK 7
#define USUAL_DERBY 14
#define SAME_PAINT 0.12f /* the distance between two shades of it, each over its brightest channel */

/* ==== Driving ========================================================================================= */

bool crowd_is_wanted(const world *world) {
    const shot_crowd *keys = world->shot->crowd;
    if (!keys || keys->copy != ANSWER_AUTO) return keys && keys->copy == ANSWER_YES;
    return world->info->vehicle_count == 1 && !(world->shot->input_is_swapped && vehicles_animated(world));
}

void crowd_note_kept(world *world) {
    if (!world->shot->crowd || world->shot->crowd->copy != ANSWER_AUTO) return;
    world_guess(world, "crowd.copy", "no", "the input is used as it is; yes copies it and drives the copies");
}

static fx_crowd_desc describe(const world *world) {
    const shot_crowd *keys = world->shot->crowd;
    const shot_settings *settings = world->shot->settings;
    fx_crowd_desc desc = fx_crowd_defaults();
    desc.pattern = (fx_crowd_pattern)keys->pattern;
    desc.count = desc.pattern == FX_CROWD_RACE ? USUAL_PACK : USUAL_DERBY;
    if (!isnan(keys->count)) desc.count = (size_t)keys->count;
    desc.start = world_time(world, isnan(keys->start) ? world->start : keys->start);
    desc.lead_in = keys->lead_in;
    desc.duration = keys->duration;
    if (world_time(world, settings->end) > desc.start + desc.duration)
        desc.duration = world_time(world, settings->end) - desc.start;
    desc.centre = keys->position.count
                      ? assets_position(&world->assets, keys->position.values[0])
                      : fx_traffic_vehicle(world->traffic, 0, world->info->start).pose.position;
    desc.centre.y = 0;
    desc.speed = isnan(keys->speed) ? 0 : (float)keys->speed;
    desc.size = (float)keys->size;
    desc.drift = (float)keys->drift;
    desc.seed = (uint32_t)keys->seed;
    return desc;
}

fx_status crowd_make(world *world, fx_error *error) {
    const section *head = &world->shot->crowd->head;
    fx_crowd_desc *desc = pool_array(1, sizeof *desc);
    *desc = describe(world);
    fx_traffic *copies = NULL;
    if (fx_crowd_create(desc, world->traffic, &copies, error) != FX_OK)
        return shot_fail(error, head, NULL, "%s", error->text);
    if (vehicles_animated(world) && !shot_gives(head, "copy"))
        world_guess(world, "crowd.copy", "yes",
                    "a lone vehicle is copied and driven; no keeps its own animation");
    world->crowd = desc;
    world->model_count = world->info->vehicle_count;
    fx_traffic_destroy(world->traffic);
    world->traffic = copies;
    world->info = fx_traffic_inspect(copies);
    world->key = hash_number(hash_number(shot_hash(world->key, head, 0), desc->start), desc->duration);
    return FX_OK;
}

/* ==== Painting ======================================================================================== */

static float brightest(fx_vec3 colour) {
    return fx_maxf(fx_maxf(colour.x, colour.y), fx_maxf(colour.z, 1e-6f));
}

/* Textures come as many flat colours, so one paint may be several materials. */
static bool is_shade_of(fx_vec3 colour, fx_vec3 paint) {
    const float ratio = brightest(colour) / brightest(paint);
    return ratio > 0.45f && ratio < 2.2f &&
           fx_v3_distance(fx_v3_scale(colour, 1 / brightest(colour)),
                          fx_v3_scale(paint, 1 / brightest(paint))) < SAME_PAINT;
}

/* How likely a colour is to be paint: tyres, trim and glass are dark or grey. */
static float vividness(fx_vec3 colour) {
    return 1.3f * brightest(colour) - fx_minf(colour.x, fx_minf(colour.y, colour.z));
}

static float *areas_by_material(const preview_mesh *piece, const fx_affine *to_metres) {
    const fx_mesh *mesh = piece->mesh;
    float *areas = pool_array(piece->material_count, sizeof *areas);
    for (size_t t = 0; t < mesh->triangle_count; t++) {
        fx_vec3 p[3];
        for (size_t k = 0; k < 3; k++)
            p[k] =
                fx_v3_from(fx_affine_point(to_metres, fx_d3_from(mesh->positions[mesh->indices[3 * t + k]])));
        const size_t material = mesh->groups ? mesh->groups[t] : 0;
        if (material < piece->material_count)
            areas[material] += fx_v3_length(fx_v3_cross(fx_v3_sub(p[1], p[0]), fx_v3_sub(p[2], p[0])));
    }
    return areas;
}

/* The vivid colour that covers the most of a vehicle's body. */
static fx_vec3 find_paint(const world *world, const preview_mesh *pieces, size_t vehicle) {
    fx_vec3 paint = fx_v3(0, 0, 0);
    float best = 0;
    for (size_t i = 0; i < world->info->piece_count; i++) {
        const fx_piece *piece = &world->info->pieces[i];
        if (piece->vehicle != vehicle || piece->wheel != FX_NO_WHEEL || !pieces[i].mesh) continue;
        const fx_affine to_metres = fx_traffic_piece(world->traffic, i, world->info->start);
        const float *areas = areas_by_material(&pieces[i], &to_metres);
        for (size_t m = 0; m < pieces[i].material_count; m++) {
            const float score = areas[m] * vividness(pieces[i].materials[m].colour);
            if (score <= best) continue;
            best = score;
            paint = pieces[i].materials[m].colour;
        }
    }
    return paint;
}

/* After a round of the palette, each is mixed with another. */
static fx_vec3 paint_of_copy(size_t copy) {
    static const fx_vec3 palette[] = {{0.62f, 0.015f, 0.01f}, {0.85f, 0.55f, 0.01f}, {0.01f, 0.28f, 0.05f},
                                      {0.8f, 0.8f, 0.76f},    {0.85f, 0.17f, 0.01f}, {0.02f, 0.42f, 0.5f},
                                      {0.2f, 0.02f, 0.36f},   {0.33f, 0.6f, 0.02f},  {0.02f, 0.02f, 0.025f},
                                      {0.8f, 0.1f, 0.3f},     {0.2f, 0.42f, 0.8f}};
    const size_t count = COUNT_OF(palette), round = (copy - 1) / count;
    const fx_vec3 own = palette[(copy - 1) % count];
    return fx_v3_lerp(own, palette[(copy - 1 + round) % count], 0.2f + 0.25f * fx_random(0, copy));
}

void crowd_paint(const world *world, preview_mesh *pieces) {
    const size_t models = world->model_count;
    if (models == 0) return;
    fx_vec3 *paints = pool_array(models, sizeof *paints);
    for (size_t v = 0; v < models; v++) paints[v] = find_paint(world, pieces, v);
    for (size_t i = 0; i < world->info->piece_count; i++) {
        const fx_piece *piece = &world->info->pieces[i];
        if (piece->vehicle < models || piece->wheel != FX_NO_WHEEL || !pieces[i].mesh) continue;
        io_material *materials = pool_array(pieces[i].material_count, sizeof *materials);
        for (size_t m = 0; m < pieces[i].material_count; m++) {
            materials[m] = pieces[i].materials[m];
            if (is_shade_of(materials[m].colour, paints[piece->vehicle % models]))
                materials[m].colour = paint_of_copy(piece->vehicle - models + 1);
        }
        pieces[i].materials = materials;
    }
}
