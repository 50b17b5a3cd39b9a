/* When and where each piece comes in: from the tip, or on the wind. */
#include "dump.h"
#include "hash.h"
#include "pool.h"
#include <limits.h>
#include <stdlib.h>

#define HERO_START 0.8f   /* the share of the load that goes before any hero */
#define HIDDEN_DEPTH 0.1f /* m inside the mouth at which a piece's front appears */
#define TUMBLE 2.5f       /* rad/s */

/* Each is a stream of random numbers of its own. */
enum { BY_ORDER, BY_SCALE, BY_COLOUR, BY_SPIN, BY_TURN = BY_SPIN + 3, BY_PLACE = BY_TURN + 3, BY_ALL = 64 };

static float chance(const dump *dump, const dump_piece *piece, int by) {
    return fx_random(dump->seed, (uint64_t)(piece - dump->pieces) * BY_ALL + (uint64_t)by);
}

/* Within +-1. */
static fx_vec3 chances(const dump *dump, const dump_piece *piece, int by) {
    return fx_v3(2 * chance(dump, piece, by) - 1, 2 * chance(dump, piece, by + 1) - 1,
                 2 * chance(dump, piece, by + 2) - 1);
}

/* ==== From the tip ==================================================================================== */

static fx_tip describe_tip(const dump *dump) {
    const shot_tip *keys = dump->keys->tip;
    fx_tip tip = fx_tip_defaults();
    tip.pose = dump_tip_pose(dump);
    tip.width = (float)keys->width;
    tip.height = (float)keys->height;
    tip.speed = (float)keys->speed;
    tip.rate = (float)keys->rate;
    tip.seed = dump->seed + 1;
    return tip;
}

/* It is added at the frame before it reaches the mouth. */
static void tip_piece(const dump *dump, dump_piece *piece, const fx_motion *arrival) {
    const shot_tip *keys = dump->keys->tip;
    const double frames = floor(arrival->time * dump->world->assets.frame_rate),
                 early = arrival->time - world_time(dump->world, frames) + HIDDEN_DEPTH / keys->speed;
    piece->frame = (int)fmin(keys->start + frames, INT_MAX);
    piece->motion.pose = arrival->pose;
    piece->motion.pose.position = fx_v3_madd(arrival->pose.position, arrival->velocity, (float)-early);
    piece->motion.velocity = arrival->velocity;
}

/* ==== On the wind ===================================================================================== */

static void blow_piece(dump *dump, dump_piece *piece, float share) {
    const shot_wind *keys = dump->keys->wind;
    const fx_vec3 offset = chances(dump, piece, BY_PLACE), sides = fx_v3_from(keys->spread.values[0]);
    piece->frame = (int)round(keys->start + share * (keys->end - keys->start));
    piece->motion.pose.position =
        fx_v3_madd(dump_place(dump, keys->from.values[0]),
                   fx_v3(offset.x * sides.x, offset.y * sides.y, offset.z * sides.z), 0.5f);
    piece->motion.pose.rotation = fx_quat_from_turn(fx_v3_scale(chances(dump, piece, BY_TURN), (float)FX_PI));
    piece->motion.velocity = fx_v3_from(curve_at(&keys->velocity, piece->frame));
}

/* ==== All of them ===================================================================================== */

typedef struct turn {
    float order;
    size_t piece;
} turn;

static int compare_turns(const void *a, const void *b) {
    const turn *first = a, *second = b;
    if (first->order != second->order) return first->order < second->order ? -1 : 1;
    return (first->piece > second->piece) - (first->piece < second->piece);
}

/* Makes the pieces, an item at a time, and returns the order in which they come. */
static turn *shuffle(dump *dump) {
    turn *turns = pool_array(dump->piece_count, sizeof *turns);
    dump_piece *piece = dump->pieces = pool_array(dump->piece_count, sizeof *piece);
    for (const dump_item *item = dump->items; item < dump->items + dump->item_count; item++) {
        for (size_t n = 0; n < item->count; n++, piece++) {
            const size_t index = (size_t)(piece - dump->pieces);
            const float order = chance(dump, piece, BY_ORDER);
            turns[index] = (turn){item->is_hero ? fx_lerpf(HERO_START, 1, order) : order, index};
            piece->item = item;
            piece->look = item->first_look +
                          (size_t)((double)chance(dump, piece, BY_COLOUR) * (double)item->look_count);
            piece->scale = powf((float)item->keys->variation, 2 * chance(dump, piece, BY_SCALE) - 1);
            piece->motion.angular_velocity = fx_v3_scale(chances(dump, piece, BY_SPIN), TUMBLE);
        }
    }
    qsort(turns, dump->piece_count, sizeof *turns, compare_turns);
    return turns;
}

fx_status dump_plan_pieces(dump *dump, fx_error *error) {
    const shot_wind *wind = dump->keys->wind;
    if (wind->end < wind->start) return shot_fail(error, &wind->head, "end", "it is before wind.start");
    const turn *turns = shuffle(dump);
    const fx_tip tip = describe_tip(dump);
    fx_vec3 *halves = pool_array(dump->piece_count, sizeof *halves);
    fx_motion *arrivals = pool_array(dump->piece_count, sizeof *arrivals);
    size_t tipped = 0, released = 0;
    for (size_t i = 0; i < dump->piece_count; i++) {
        const dump_piece *piece = &dump->pieces[turns[i].piece];
        if (!piece->item->keys->blown)
            halves[tipped++] = fx_v3_scale(model_bounds(&piece->item->model).hi, piece->scale);
    }
    if (fx_tip_pack(&tip, halves, tipped, arrivals, error) != FX_OK)
        return shot_fail(error, &dump->keys->tip->head, NULL, "%s", error->text);
    const size_t blown = dump->piece_count - tipped;
    dump->first_frame = INT_MAX;
    for (size_t i = 0; i < dump->piece_count; i++) {
        dump_piece *piece = &dump->pieces[turns[i].piece];
        if (piece->item->keys->blown) {
            blow_piece(dump, piece, (float)released++ / fx_maxf((float)blown - 1, 1));
        } else {
            tip_piece(dump, piece, arrivals++);
        }
        if (piece->frame < dump->first_frame) dump->first_frame = piece->frame;
    }
    return FX_OK;
}
