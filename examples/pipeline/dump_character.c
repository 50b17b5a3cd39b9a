/* The character. If it is carried, its animation is one cycle that is played by the distance gone, so it rests when it
stops and its feet do not skate. */
#include "dump.h"
#include "hash.h"

#define TURNING 0.25 /* of its size: the way that it has gone, over which it comes round a corner */

static fx_status fit_model(dump *dump, const assets *assets, fx_error *error) {
    dump_character *character = &dump->character;
    const shot_character *keys = dump->keys->character;
    const fx_affine space = model_space(assets, character->meshes.asset);
    fx_bounds box;
    const fx_status status = model_measure(&character->meshes, &space, &box, error);
    if (status != FX_OK) return status;
    const float own = model_longest_side(box);
    if (!(own > 0 && own < FX_FAR))
        return shot_fail(error, &keys->pick.head, NULL, "its model is %g m long", own);
    fx_vec3 feet = fx_v3_lerp(box.lo, box.hi, 0.5f);
    feet.y = box.lo.y;
    character->space = model_fit(&space, feet, (float)keys->size / own);
    return FX_OK;
}

fx_status dump_load_character(dump *dump, world *world, fx_error *error) {
    static const char *const carrying[] = {"position", "size", "stride", "turn"};
    dump_character *character = &dump->character;
    const shot_character *keys = dump->keys->character;
    if (!*keys->pick.file && !*keys->pick.parts) return FX_OK;
    for (size_t i = 0; !keys->carry && i < COUNT_OF(carrying); i++) {
        if (shot_gives(&keys->pick.head, carrying[i]))
            return shot_fail(error, &keys->pick.head, carrying[i], "it does not apply with carry = no");
    }
    fx_status status = assets_pick(&world->assets, &keys->pick, USE_COPIED, &character->meshes, error);
    if (status != FX_OK) return status;
    character->key = character->meshes.asset->contents;
    character->space = assets_file_to_local(&world->assets, character->meshes.asset);
    if (keys->carry) status = fit_model(dump, &world->assets, error);
    return status == FX_OK ? model_of_pick(&character->meshes, &character->space, &character->model, error)
                           : status;
}

/* ==== Its way ========================================================================================= */

/* Level, since it does not pitch. */
static fx_vec3 leg_of(const curve *way, size_t key) {
    const fx_vec3 leg = fx_v3_from(fx_d3_sub(way->values[key], way->values[key - 1]));
    return fx_v3(leg.x, 0, leg.z);
}

static double distance_gone(const curve *way, int frame) {
    double gone = 0;
    for (size_t key = 1; key < way->count; key++) {
        const double share = (frame - way->frames[key - 1]) / (way->frames[key] - way->frames[key - 1]);
        gone += fx_v3_length(leg_of(way, key)) * fmin(fmax(share, 0), 1);
    }
    return gone;
}

/* Along the stretch of its way that lies within `reach` of where it is. */
static float heading_at(const curve *way, double gone, double reach) {
    fx_vec3 sum = fx_v3(0, 0, 0);
    double start = 0;
    for (size_t key = 1; key < way->count; key++) {
        const double end = start + fx_v3_length(leg_of(way, key));
        const double within = fmin(end, gone + reach) - fmax(start, gone - reach);
        sum = fx_v3_madd(sum, fx_v3_unit(leg_of(way, key)), (float)fmax(within, 0));
        start = end;
    }
    return atan2f(sum.x, sum.z);
}

typedef struct stance {
    double time; /* s, in its file */
    fx_affine space;
} stance;

static stance stance_at(const dump *dump, int frame) {
    const dump_character *character = &dump->character;
    const shot_character *keys = dump->keys->character;
    const io_scene *scene = &character->meshes.asset->scene;
    if (!keys->carry) return (stance){assets_file_time(&dump->world->assets, frame), character->space};
    const double gone = distance_gone(&keys->position, frame), loops = gone / (keys->stride * keys->size);
    const float heading =
        heading_at(&keys->position, gone, TURNING * keys->size) + (float)(keys->turn * SHOT_DEGREE);
    const fx_affine carry = fx_affine_from(fx_d3_from(dump_place(dump, curve_at(&keys->position, frame))),
                                           fx_quat_from_turn(fx_v3(0, heading, 0)), fx_d3(1, 1, 1));
    return (stance){scene->start + (loops - floor(loops)) * (scene->end - scene->start),
                    fx_affine_multiply(&carry, &character->space)};
}

fx_status dump_pose_character(const dump *dump, int frame, fx_vec3 *positions, fx_error *error) {
    const stance now = stance_at(dump, frame);
    return pick_pose_at(&dump->character.meshes, now.time, &now.space, positions, error);
}

uint64_t dump_hash_character(uint64_t hash, const dump *dump, int frame) {
    if (!dump->character.meshes.asset) return hash;
    const stance now = stance_at(dump, frame);
    hash = shot_hash(hash_word(hash, dump->character.key), &dump->keys->character->pick.head, frame);
    return hash_bytes(hash_number(hash, now.time), now.space.m, sizeof now.space.m);
}
