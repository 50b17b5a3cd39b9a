/* dump.h - a dump as the shot describes it, which all of its elements share. Nothing in it is simulated.

    dump_items.c       the kinds of trash: their models, rigs and skins; and the shreds' models
    dump_pieces.c      when and where each copy of those comes in
    dump_plant.c       the deck, the tip, the dozer and the shredder's housing
    dump_character.c   the character, and how it is carried

Places are in local space, whose origin is on the ground under the middle of the deck's edge. */

#ifndef DUMP_H_INCLUDED
#define DUMP_H_INCLUDED

#include "../../fx_mesh.h"
#include "../../fx_rbd.h"
#include "model.h"
#include "shot_dump.h"
#include "world.h"

#define DUMP_PIECE_LIMIT 200000
#define DUMP_HERO_LIMIT 4
#define DUMP_COLOUR_LIMIT 32 /* of one item */
#define DUMP_SHRED_LIMIT 16  /* models */
#define DUMP_BLOCK_LIMIT 64

/* One kind of trash. */
typedef struct dump_item {
    const shot_item *keys;
    bool is_hero, is_rigid;
    size_t count;  /* of pieces */
    model model;   /* centred on its box */
    fx_rig *rig;   /* NULL if it is a hull */
    fx_skin *skin; /* NULL if it is rigid */
    float mass;    /* kg */
    fx_rig_material material;
    size_t first_look, look_count; /* one for each of its colours */
    uint64_t key;                  /* the hash of all that its rig follows from */
} dump_item;

/* One copy of an item. */
typedef struct dump_piece {
    const dump_item *item;
    size_t look;
    float scale;
    int frame;        /* it is added before the step that ends at this one */
    fx_motion motion; /* then */
} dump_piece;

/* A box or a cylinder of the plant. */
typedef struct dump_block {
    fx_vec3 half_size;
    fx_motion motion; /* at the frame, with the velocities of the step that ends there */
    size_t look;      /* among the plant's */
    bool collides, moves;
    float friction;
} dump_block;

typedef struct dump_character {
    pick meshes; /* with no asset if there is no character */
    model model;
    fx_affine space; /* from its file to its own axes, if it is carried; otherwise to local space */
    uint64_t key;
} dump_character;

typedef struct model_list {
    model *items;
    size_t count;
} model_list;

typedef struct dump {
    const world *world;
    const shot_dump *keys;
    uint32_t seed;

    dump_item *items;
    size_t item_count;
    dump_piece *pieces;
    size_t piece_count;
    int first_frame; /* of any piece */
    dump_character character;

    model_list looks;       /* each item in each of its colours */
    size_t shred_shapes;    /* 0 without a shredder */
    model_list shred_looks; /* each shape in the colour of each of those, and then charred */
    model_list plant_looks; /* the last is a rotor */

    uint64_t key;      /* the hash of what every step depends on */
    uint64_t look_key; /* and of what only its pictures and exports do */
} dump;

/* These are steps of world_load. Call dump_free whatever they return. */
fx_status dump_load(world *world, fx_error *error);
void dump_free(dump *dump);

/* A place that a key gives from the deck's edge. */
fx_vec3 dump_place(const dump *dump, fx_dvec3 given);

fx_status dump_load_items(dump *dump, world *world, fx_error *error);
fx_status dump_load_shreds(dump *dump, world *world, fx_error *error);
fx_status dump_plan_pieces(dump *dump, fx_error *error);

fx_status dump_load_plant(dump *dump, fx_error *error);
/* The tip's mouth. Trash leaves along its z. */
fx_pose dump_tip_pose(const dump *dump);
/* All but its shreds. */
fx_shredder_desc dump_shredder(const dump *dump);
/* Fills up to DUMP_BLOCK_LIMIT, which are the same ones at every frame. */
size_t dump_blocks(const dump *dump, int frame, dump_block *blocks);
/* For the step that ends at the frame. */
fx_collider dump_block_collider(const dump *dump, const dump_block *block);

fx_status dump_load_character(dump *dump, world *world, fx_error *error);
fx_status dump_pose_character(const dump *dump, int frame, fx_vec3 *positions, fx_error *error);
/* Adds all that its pose at a frame depends on. */
uint64_t dump_hash_character(uint64_t hash, const dump *dump, int frame);

#endif
