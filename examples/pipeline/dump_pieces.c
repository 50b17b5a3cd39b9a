/* When and where each piece comes in. Those from the tip are packed, without touching, into one long load that slides
out of its mouth. */
#include "dump.h"
#include "hash.h"
#include "pool.h"
#include <limits.h>
#include <stdlib.h>

#define MOUTH_CELLS 48    /* along each side */
#define TRIES 12          /* places for each piece, of which the least crowded is taken */
#define HERO_START 0.8f   /* the share of the load that goes before any hero */
#define HIDDEN_DEPTH 0.1f /* m inside the mouth at which a piece's front appears */
#define TUMBLE 2.5f       /* rad/s */

/* Each is a stream of random numbers of its own. */
enum {
    BY_ORDER,
    BY_SCALE,
    BY_COLOUR,
    BY_ROLL,
    BY_SPIN,
    BY_TURN = BY_SPIN + 3,
    BY_PLACE = BY_TURN + 3,
    BY_ALL = 64
};

static float chance(const dump *dump, const dump_piece *piece, int by) {
    return fx_random(dump->seed, (uint64_t)(piece - dump->pieces) * BY_ALL + (uint64_t)by);
}

/* Within +-1. */
static fx_vec3 chances(const dump *dump, const dump_piece *piece, int by) {
    return fx_v3(2 * chance(dump, piece, by) - 1, 2 * chance(dump, piece, by + 1) - 1,
                 2 * chance(dump, piece, by + 2) - 1);
}

/* ==== From the tip ==================================================================================== */

typedef struct load {
    float depths[MOUTH_CELLS][MOUTH_CELLS]; /* m of the load that is taken, behind each cell of the mouth */
    float sides[2];                         /* m */
    size_t count;
} load;

typedef struct berth {
    int lo[2], hi[2]; /* cells */
    float depth;      /* m */
} berth;

/* With its longest side along z, and the others either way round. */
static fx_quat lay_lengthwise(fx_vec3 *half, bool rolled) {
    const float quarter = (float)FX_PI / 2;
    fx_quat turn = fx_quat_identity();
    if (half->x > half->z && half->x >= half->y) turn = fx_quat_from_turn(fx_v3(0, quarter, 0));
    if (half->y > half->z && half->y > half->x) turn = fx_quat_from_turn(fx_v3(quarter, 0, 0));
    if (rolled) turn = fx_quat_multiply(fx_quat_from_turn(fx_v3(0, 0, quarter)), turn);
    const fx_vec3 turned = fx_quat_rotate(turn, *half);
    *half = fx_v3_max(turned, fx_v3_scale(turned, -1));
    return turn;
}

/* One that is wider than the mouth takes all of it. */
static berth try_berth(const load *load, fx_vec3 half, const float shares[2]) {
    berth tried = {0};
    for (int a = 0; a < 2; a++) {
        const int cells =
            (int)fx_minf(ceilf(2 * fx_v3_at(half, a) / load->sides[a] * MOUTH_CELLS), MOUTH_CELLS);
        tried.lo[a] = (int)(shares[a] * (float)(MOUTH_CELLS - cells + 1)) % (MOUTH_CELLS - cells + 1);
        tried.hi[a] = tried.lo[a] + cells;
    }
    for (int i = tried.lo[0]; i < tried.hi[0]; i++) {
        for (int j = tried.lo[1]; j < tried.hi[1]; j++)
            tried.depth = fx_maxf(tried.depth, load->depths[i][j]);
    }
    return tried;
}

/* Returns the piece's middle, with z as its front's depth in the load. */
static fx_vec3 stow(const dump *dump, const dump_piece *piece, fx_vec3 half, load *load) {
    const shot_tip *keys = dump->keys->tip;
    const float soonest = (float)((double)load->count++ / keys->rate * keys->speed);
    berth best = {.depth = FX_FAR};
    for (int n = 0; n < TRIES && best.depth > soonest; n++) {
        const float shares[2] = {chance(dump, piece, BY_PLACE + 2 * n),
                                 chance(dump, piece, BY_PLACE + 2 * n + 1)};
        const berth tried = try_berth(load, half, shares);
        if (tried.depth < best.depth) best = tried;
    }
    best.depth = fx_maxf(best.depth, soonest);
    for (int i = best.lo[0]; i < best.hi[0]; i++) {
        for (int j = best.lo[1]; j < best.hi[1]; j++) load->depths[i][j] = best.depth + 2 * half.z;
    }
    return fx_v3(((float)(best.lo[0] + best.hi[0]) / MOUTH_CELLS - 1) * load->sides[0] / 2,
                 ((float)(best.lo[1] + best.hi[1]) / MOUTH_CELLS - 1) * load->sides[1] / 2, best.depth);
}

static void tip_piece(const dump *dump, dump_piece *piece, load *load) {
    const shot_tip *keys = dump->keys->tip;
    const fx_pose mouth = dump_tip_pose(dump);
    fx_vec3 half = fx_v3_scale(model_bounds(&piece->item->model).hi, piece->scale);
    const fx_quat turn = lay_lengthwise(&half, chance(dump, piece, BY_ROLL) < 0.5f);
    fx_vec3 place = stow(dump, piece, half, load);
    const double per_frame = keys->speed / dump->world->assets.frame_rate,
                 frames = floor(place.z / per_frame);
    place.z = (float)(frames * per_frame) - place.z - half.z - HIDDEN_DEPTH;
    piece->frame = (int)fmin(keys->start + frames, INT_MAX);
    piece->motion.pose = fx_pose_of(fx_pose_apply(mouth, place), fx_quat_multiply(mouth.rotation, turn));
    piece->motion.velocity = fx_quat_rotate(mouth.rotation, fx_v3(0, 0, (float)keys->speed));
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
    load load = {.sides = {(float)dump->keys->tip->width, (float)dump->keys->tip->height}};
    size_t blown = 0, released = 0;
    for (size_t i = 0; i < dump->piece_count; i++) blown += dump->pieces[i].item->keys->blown != 0;
    dump->first_frame = INT_MAX;
    for (size_t i = 0; i < dump->piece_count; i++) {
        dump_piece *piece = &dump->pieces[turns[i].piece];
        if (piece->item->keys->blown) {
            blow_piece(dump, piece, (float)released++ / fx_maxf((float)blown - 1, 1));
        } else {
            tip_piece(dump, piece, &load);
        }
        if (piece->frame < dump->first_frame) dump->first_frame = piece->frame;
    }
    return FX_OK;
}
