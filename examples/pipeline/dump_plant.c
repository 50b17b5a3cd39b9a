/* The deck, the tip, the dozer and the shredder's housing: blocks that trash meets, and that are drawn. */
#include "dump.h"
#include "pool.h"

#define ROUND_SIDES 12
#define DOZER_WIDTH 2.6f /* m, of the blade in dozer_parts */
#define PLATE 0.08f      /* m: the thickness of walls */
#define STEEL_FRICTION 0.3f
#define CHUTE_FRICTION 0.005f
#define CHUTE_SLOPE 0.5f
#define DISC_SPACING 0.85f /* radii */

/* Each has a box among the plant's looks, and then each has a cylinder. */
enum { CONCRETE, YELLOW, BLACK, STEEL, GREEN, RUST, GLASS, PAINTS };
enum { SOLID = 1, ROUND = 2 };

static const io_material paints[PAINTS] = {
    {{0.16f, 0.155f, 0.145f}, 0.9f, 0}, {{0.75f, 0.42f, 0.02f}, 0.45f, 0}, {{0.02f, 0.02f, 0.02f}, 0.8f, 0},
    {{0.2f, 0.2f, 0.21f}, 0.45f, 0.4f}, {{0.03f, 0.14f, 0.08f}, 0.5f, 0},  {{0.3f, 0.07f, 0.03f}, 0.7f, 0},
    {{0.02f, 0.04f, 0.06f}, 0.1f, 0}};

/* A box between two corners, or the cylinder along y in it, that is then turned about its middle. */
typedef struct part {
    fx_vec3 lo, hi;
    int paint, flags;
    fx_vec3 turn; /* rad */
} part;

typedef struct builder {
    dump_block *blocks;
    size_t count;
    fx_motion motion; /* of what is being built */
    float scale, friction;
} builder;

static void add(builder *b, part part) {
    const fx_vec3 middle = fx_v3_scale(fx_v3_lerp(part.lo, part.hi, 0.5f), b->scale);
    const fx_vec3 arm = fx_quat_rotate(b->motion.pose.rotation, middle);
    dump_block *block = &b->blocks[b->count++];
    *block = (dump_block){.half_size = fx_v3_scale(fx_v3_sub(part.hi, part.lo), b->scale / 2),
                          .motion = b->motion,
                          .look = (size_t)(part.paint + (part.flags & ROUND ? PAINTS : 0)),
                          .collides = part.flags & SOLID,
                          .friction = b->friction};
    block->motion.pose.position = fx_v3_add(b->motion.pose.position, arm);
    block->motion.pose.rotation = fx_quat_multiply(b->motion.pose.rotation, fx_quat_from_turn(part.turn));
    block->motion.velocity = fx_v3_add(b->motion.velocity, fx_v3_cross(b->motion.angular_velocity, arm));
}

/* The part, and its mirror image in z. */
static void add_pair(builder *b, part part) {
    add(b, part);
    const float lo = part.lo.z;
    part.lo.z = -part.hi.z;
    part.hi.z = -lo;
    part.turn = fx_v3(-part.turn.x, -part.turn.y, part.turn.z);
    add(b, part);
}

static void begin(builder *b, fx_pose pose, float friction) {
    b->motion = (fx_motion){.pose = pose};
    b->scale = 1;
    b->friction = friction;
}

static fx_pose deck_pose(const dump *dump) {
    return fx_pose_of(dump_place(dump, fx_d3(0, 0, 0)), fx_quat_identity());
}

/* ==== The deck and the tip ============================================================================ */

static void add_deck(builder *b, const dump *dump) {
    const shot_deck *keys = dump->keys->deck;
    const float length = (float)keys->length, side = (float)keys->width / 2, height = (float)keys->height;
    begin(b, deck_pose(dump), (float)keys->friction);
    add(b, (part){{-length, -height, -side}, {0, 0, side}, CONCRETE, SOLID, {0, 0, 0}});
    add(b,
        (part){{-length, -height, -side - 0.4f}, {0, (float)keys->wall, -side}, CONCRETE, SOLID, {0, 0, 0}});
}

fx_pose dump_tip_pose(const dump *dump) {
    const shot_tip *keys = dump->keys->tip;
    const fx_quat heading = fx_quat_from_turn(fx_v3(0, (float)(keys->heading * SHOT_DEGREE), 0)),
                  tilt = fx_quat_from_turn(fx_v3((float)(keys->tilt * SHOT_DEGREE), 0, 0));
    return fx_pose_of(dump_place(dump, keys->position.values[0]), fx_quat_multiply(heading, tilt));
}

/* A container on legs, which only hides pieces as they appear. Its floor is low, since they fall from the first. */
static void add_tip(builder *b, const dump *dump) {
    const shot_tip *keys = dump->keys->tip;
    const fx_pose mouth = dump_tip_pose(dump);
    const float x = (float)keys->width / 2 + 0.1f, top = (float)keys->height / 2 + 0.05f, low = -top - 0.25f,
                back = -3.5f;
    begin(b, mouth, 0);
    add(b, (part){{-x, low - PLATE, back}, {x, low, 0}, RUST, 0, {0, 0, 0}});
    add(b, (part){{-x, top, back}, {x, top + PLATE, 0}, RUST, 0, {0, 0, 0}});
    add(b, (part){{-x, low, back}, {x, top, back + PLATE}, BLACK, 0, {0, 0, 0}});
    for (int side = -1; side <= 1; side += 2) {
        const float wall = (float)side * (x + PLATE / 2);
        begin(b, mouth, 0);
        add(b, (part){{wall - PLATE / 2, low - PLATE, back},
                      {wall + PLATE / 2, top + PLATE, 0},
                      RUST,
                      0,
                      {0, 0, 0}});
        const fx_vec3 hip = fx_pose_apply(mouth, fx_v3(wall, low, 0.7f * back));
        begin(b, fx_pose_of(fx_v3(hip.x, 0, hip.z), fx_quat_identity()), 0);
        add(b, (part){{-0.1f, 0, -0.1f}, {0.1f, fx_maxf(hip.y, PLATE), 0.1f}, STEEL, ROUND, {0, 0, 0}});
    }
}

/* ==== The shredder ==================================================================================== */

/* Its nearer rotor just clears the deck's edge, a little under the top. */
fx_shredder_desc dump_shredder(const dump *dump) {
    const shot_shredder *keys = dump->keys->shredder;
    fx_shredder_desc desc = fx_shredder_defaults();
    desc.pose.position = dump_place(dump, fx_d3(1.87 * keys->radius, -1.1 * keys->radius, 0));
    desc.radius = (float)keys->radius;
    desc.length = (float)keys->length;
    desc.discs = (int)fx_clampf(roundf(desc.length / (DISC_SPACING * desc.radius)), 1, 24);
    desc.hold = (float)keys->hold;
    desc.shreds_per_kg = (float)keys->shreds_per_kg;
    desc.spray = (float)keys->spray;
    desc.seed = dump->seed;
    desc.host = dump->world->host;
    return desc;
}

/* A hopper whose front is low enough to see into, on legs, over a chute. */
static void add_housing(builder *b, const dump *dump) {
    const fx_shredder_desc desc = dump_shredder(dump);
    const float r = desc.radius, far = 2 * desc.pose.position.x, end = desc.length / 2, base = -2.1f * r;
    const float ground = -(float)dump->keys->deck->height, side = (float)dump->keys->deck->width / 2,
                out = end + PLATE;
    begin(b, deck_pose(dump), STEEL_FRICTION);
    add(b, (part){{far, base, -out}, {far + PLATE, 0, out}, GREEN, SOLID, {0, 0, 0}});
    add(b, (part){{far + 0.5f * r, -0.2f * r, -out},
                  {far + 0.5f * r + PLATE, 1.8f * r, out},
                  GREEN,
                  SOLID,
                  {0, 0, -0.55f}});
    add(b, (part){{0, base, -out}, {far + r, 1.7f * r, -end}, GREEN, SOLID, {0, 0, 0}});
    add(b, (part){{0, base, end}, {far, -0.5f * r, out}, GREEN, SOLID, {0, 0, 0}});
    add_pair(b,
             (part){{far - PLATE, ground, end}, {far + PLATE, base, out + PLATE}, GREEN, SOLID, {0, 0, 0}});
    if (side > out) add_pair(b, (part){{-0.15f, 0, out}, {0, 0.35f, side}, YELLOW, SOLID, {0, 0, 0}});

    const float rise = base - 0.2f * r - ground, run = rise / CHUTE_SLOPE,
                half = hypotf(rise, run) / 2 + PLATE;
    b->friction = CHUTE_FRICTION;
    add(b, (part){{run / 2 - half, ground + rise / 2 - PLATE, -end},
                  {run / 2 + half, ground + rise / 2, end},
                  STEEL,
                  SOLID,
                  {0, 0, -atanf(CHUTE_SLOPE)}});
}

/* ==== The dozer ======================================================================================= */

#define ON_ITS_SIDE 1.5707963f

/* It faces x. The blade reaches under the deck, so that nothing wedges beneath it. */
static const part dozer_parts[] = {
    {{-0.25f, -0.1f, -1.3f}, {0, 1.15f, 1.3f}, YELLOW, SOLID, {0, 0, 0}},
    {{-0.14f, 1.1f, -1.3f}, {0.02f, 1.4f, 1.3f}, YELLOW, SOLID, {0, 0, -0.4f}},
    {{-3.1f, 0.35f, -0.6f}, {-0.55f, 1.3f, 0.6f}, YELLOW, SOLID, {0, 0, 0}},
    {{-0.55f, 0.6f, -0.45f}, {-0.52f, 1.2f, 0.45f}, BLACK, 0, {0, 0, 0}},
    {{-2.95f, 1.3f, -0.55f}, {-1.85f, 2.05f, 0.55f}, GLASS, SOLID, {0, 0, 0}},
    {{-3.1f, 2.05f, -0.68f}, {-1.65f, 2.15f, 0.68f}, YELLOW, 0, {0, 0, 0}},
    {{-1.25f, 1.3f, -0.36f}, {-1.11f, 2.1f, -0.22f}, BLACK, ROUND, {0, 0, 0}},
};

static const part dozer_pairs[] = {
    {{-0.1f, -0.1f, 1.27f}, {0.5f, 1.0f, 1.37f}, YELLOW, SOLID, {0, -0.25f, 0}},
    {{-2.9f, -0.02f, 0.62f}, {-0.9f, 0.7f, 1.08f}, BLACK, SOLID, {0, 0, 0}},
    {{-1.25f, 0.11f, 0.5f}, {-0.55f, 0.59f, 1.2f}, BLACK, ROUND, {ON_ITS_SIDE, 0, 0}},
    {{-3.25f, 0.11f, 0.5f}, {-2.55f, 0.59f, 1.2f}, BLACK, ROUND, {ON_ITS_SIDE, 0, 0}},
    {{-1.12f, 0.09f, 0.63f}, {-0.68f, 0.61f, 1.07f}, YELLOW, ROUND, {ON_ITS_SIDE, 0, 0}},
    {{-3.12f, 0.09f, 0.63f}, {-2.68f, 0.61f, 1.07f}, YELLOW, ROUND, {ON_ITS_SIDE, 0, 0}},
    {{-2.1f, 0.3f, 1.12f}, {-0.2f, 0.48f, 1.24f}, YELLOW, 0, {0, 0, 0}},
    {{-1.9f, 1.3f, 0.5f}, {-1.8f, 2.05f, 0.6f}, YELLOW, 0, {0, 0, 0}},
    {{-3.0f, 1.3f, 0.5f}, {-2.9f, 2.05f, 0.6f}, YELLOW, 0, {0, 0, 0}},
};

static fx_pose dozer_pose(const dump *dump, int frame) {
    const shot_dozer *keys = dump->keys->dozer;
    const float heading = (float)(curve_at(&keys->heading, frame).x * SHOT_DEGREE);
    return fx_pose_of(dump_place(dump, curve_at(&keys->position, frame)),
                      fx_quat_from_turn(fx_v3(0, heading, 0)));
}

static void add_dozer(builder *b, const dump *dump, int frame) {
    const fx_pose pose = dozer_pose(dump, frame);
    const size_t first = b->count;
    b->motion = fx_motion_between(dozer_pose(dump, frame - 1), 0, pose, (float)world_time(dump->world, 1));
    b->motion.pose = pose;
    b->scale = (float)dump->keys->dozer->width / DOZER_WIDTH;
    b->friction = STEEL_FRICTION;
    for (size_t i = 0; i < COUNT_OF(dozer_parts); i++) add(b, dozer_parts[i]);
    for (size_t i = 0; i < COUNT_OF(dozer_pairs); i++) add_pair(b, dozer_pairs[i]);
    for (size_t i = first; i < b->count; i++) b->blocks[i].moves = true;
}

/* ==== All of it ======================================================================================= */

size_t dump_blocks(const dump *dump, int frame, dump_block *blocks) {
    builder b = {.blocks = blocks};
    add_deck(&b, dump);
    add_tip(&b, dump);
    if (dump->keys->shredder->enabled) add_housing(&b, dump);
    if (dump->keys->dozer->enabled) add_dozer(&b, dump, frame);
    return b.count;
}

fx_collider dump_block_collider(const dump *dump, const dump_block *block) {
    fx_collider collider = fx_collider_defaults();
    collider.region.shape = fx_shape_box(block->half_size);
    collider.region.motion = block->motion;
    collider.region.motion.time = (float)world_time(dump->world, 1);
    collider.friction = block->friction;
    return collider;
}

static fx_status add_rotor_look(dump *dump, fx_error *error) {
    static io_material steels[] = {{{0.04f, 0.04f, 0.04f}, 0.6f, 0.3f},
                                   {{0.26f, 0.24f, 0.23f}, 0.4f, 0.2f},
                                   {{0.7f, 0.7f, 0.72f}, 0.35f, 0.2f}};
    const shot_shredder *keys = dump->keys->shredder;
    if (dump->keys->deck->height < 3.2 * keys->radius) {
        return shot_fail(error, &keys->pick.head, "radius",
                         "rotors of %g m need a deck.height of %g m or more", keys->radius,
                         3.2 * keys->radius);
    }
    const fx_shredder_desc desc = dump_shredder(dump);
    model rotor = {NULL, steels, COUNT_OF(steels)};
    fx_status status = fx_shredder_mesh(&desc, &rotor.mesh, error);
    if (status == FX_OK)
        status = model_painted(&rotor, NULL, &dump->plant_looks.items[dump->plant_looks.count++], error);
    fx_mesh_destroy(rotor.mesh);
    return status == FX_OK ? FX_OK : shot_fail(error, &keys->pick.head, NULL, "%s", error->text);
}

fx_status dump_load_plant(dump *dump, fx_error *error) {
    model_list *list = &dump->plant_looks;
    list->items = pool_array(2 * PAINTS + 1, sizeof(model));
    fx_status status = FX_OK;
    for (size_t look = 0; look < 2 * (size_t)PAINTS && status == FX_OK; look++) {
        model shape;
        status = model_prism(look < PAINTS ? 4 : ROUND_SIDES, fx_v3(1, 1, 1), &shape, error);
        shape.materials[0] = paints[look % PAINTS];
        if (status == FX_OK) status = model_painted(&shape, NULL, &list->items[list->count++], error);
        fx_mesh_destroy(shape.mesh);
    }
    return status == FX_OK && dump->keys->shredder->enabled ? add_rotor_look(dump, error) : status;
}
