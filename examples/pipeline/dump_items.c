/* The kinds of trash: each one's model, rig, skin and colours. And the models of their shreds. */
#include "../io/io_rig.h"
#include "dump.h"
#include "hash.h"
#include "pool.h"
#include <strings.h>

/* m: a model outside this range is taken not to be meant as trash at its own size. */
#define SMALLEST_ITEM 0.1f
#define LARGEST_ITEM 1.0f
#define USUAL_ITEM 0.7

#define USUAL_BODIES 4
#define HERO_BODIES 12
#define BAG_PLATES 24
#define HULL_FILL 0.6f /* of its box, roughly */
#define OWN_SHREDS 3

static bool is_the_input(const shot_item *keys) {
    return strcasecmp(keys->pick.head.name, SHOT_INPUT_ITEM) == 0;
}

/* ==== Models ========================================================================================== */

/* A `size` of NaN keeps the model's own, if that suits trash. */
static fx_status take_model(world *world, const section *head, const pick *meshes, double size, model *made,
                            fx_error *error) {
    const fx_affine space = model_space(&world->assets, meshes->asset);
    fx_bounds box;
    const fx_status status = model_measure(meshes, &space, &box, error);
    if (status != FX_OK) return status;
    const float own = model_longest_side(box);
    if (!(own > 0 && own < FX_FAR)) return shot_fail(error, head, NULL, "its model is %g m long", own);
    if (isnan(size) && (own < SMALLEST_ITEM || own > LARGEST_ITEM)) {
        size = world_fit(world, pool_text("%s.size", head->title), size, USUAL_ITEM,
                         pool_text("in its file it is %.3g m long", own));
    }
    const fx_affine fitted =
        model_fit(&space, fx_v3_lerp(box.lo, box.hi, 0.5f), isnan(size) ? 1 : (float)size / own);
    return model_of_pick(meshes, &fitted, made, error);
}

static fx_status load_model(world *world, dump_item *item, fx_error *error) {
    const shot_pick *keys = &item->keys->pick;
    if (!*keys->file && !*world->assets.input->path)
        return shot_fail(error, &keys->head, "file", "it has no model; set this, or give --input");
    pick meshes;
    const fx_status status = *keys->file ? assets_pick(&world->assets, keys, USE_COPIED, &meshes, error)
                                         : assets_pick_rest(&world->assets, keys, USE_COPIED, &meshes, error);
    if (status != FX_OK) return status;
    item->key = hash_bytes(meshes.asset->contents, meshes.parts, meshes.count * sizeof *meshes.parts);
    return take_model(world, &keys->head, &meshes, item->keys->size, &item->model, error);
}

static fx_status paint(dump *dump, dump_item *item, fx_error *error) {
    const curve *colours = &item->keys->colours;
    if (colours->count > DUMP_COLOUR_LIMIT) {
        return shot_fail(error, &item->keys->pick.head, "colours", "there are %zu; the limit is %d",
                         colours->count, DUMP_COLOUR_LIMIT);
    }
    item->first_look = dump->looks.count;
    item->look_count = colours->count ? colours->count : 1;
    fx_status status = FX_OK;
    for (size_t c = 0; c < item->look_count && status == FX_OK; c++) {
        const fx_vec3 colour =
            colours->count ? fx_v3_from(colours->values[c]) : item->model.materials[0].colour;
        dump->look_key = hash_vector(hash_word(dump->look_key, c), fx_d3_from(colour));
        status = model_painted(&item->model, &colour, &dump->looks.items[dump->looks.count++], error);
    }
    return status;
}

/* ==== Rigs ============================================================================================ */

static int method_of(const dump_item *item) {
    const shot_item *keys = item->keys;
    if (keys->method != METHOD_AUTO) return keys->method;
    if (keys->blown || keys->lumps > 0) return METHOD_BAG;
    return keys->material == FX_RIG_RIGID && !item->is_hero && isnan(keys->bodies) ? METHOD_HULL : METHOD_FIT;
}

static fx_status check_method(const dump_item *item, fx_error *error) {
    static const char *const rigging[] = {"softness", "friction", "method", "bodies", "lumps"};
    const shot_item *keys = item->keys;
    const section *head = &keys->pick.head;
    for (size_t i = 0; *keys->rig && i < COUNT_OF(rigging); i++) {
        if (shot_gives(head, rigging[i]))
            return shot_fail(error, head, rigging[i], "it does not apply to a saved rig; edit that file");
    }
    if (method_of(item) == METHOD_HULL && keys->material != FX_RIG_RIGID)
        return shot_fail(error, head, "method", "a hull cannot bend; set material = rigid");
    if (method_of(item) != METHOD_BAG && keys->lumps > 0)
        return shot_fail(error, head, "lumps", "only a bag has them");
    return FX_OK;
}

/* Quality leaves a rigid thing alone, since it has no more to show. */
static int count_bodies(const world *world, const dump_item *item) {
    const int usual = method_of(item) == METHOD_BAG ? BAG_PLATES : item->is_hero ? HERO_BODIES : USUAL_BODIES;
    const double count = isnan(item->keys->bodies) ? usual : item->keys->bodies;
    return (int)round(count * (item->is_rigid ? 1 : fmax(world->shot->settings->quality, 1)));
}

static fx_status make_rig(const world *world, dump_item *item, fx_error *error) {
    const fx_triangles triangles = fx_mesh_triangles(item->model.mesh);
    if (method_of(item) == METHOD_BAG) {
        fx_bag_desc bag = fx_bag_defaults();
        bag.plates = count_bodies(world, item);
        bag.lumps = (int)item->keys->lumps;
        bag.filling = item->material;
        if (!isnan(item->keys->friction)) bag.friction = (float)item->keys->friction;
        bag.host = world->host;
        return fx_rig_bag(&bag, &triangles, &item->rig, error);
    }
    fx_rig_desc desc = fx_rig_defaults();
    desc.count = count_bodies(world, item);
    desc.material = item->material;
    desc.host = world->host;
    return (method_of(item) == METHOD_SPLAT ? fx_rig_splat : fx_rig_fit)(&desc, &triangles, &item->rig,
                                                                         error);
}

static fx_status bind_skin(const world *world, dump_item *item, fx_error *error) {
    fx_skin_desc desc = fx_skin_defaults();
    desc.host = world->host;
    fx_region *bones = pool_array(item->rig->bone_count, sizeof *bones);
    fx_rig_rest(item->rig, bones);
    return fx_skin_create(&desc, item->model.mesh, bones, item->rig->bone_count, &item->skin, error);
}

static float own_mass(const dump_item *item) {
    float mass = 0;
    for (size_t i = 0; item->rig && i < item->rig->part_count; i++) mass += item->rig->parts[i].mass;
    const fx_vec3 half = model_bounds(&item->model).hi;
    return item->rig ? mass : item->material.density * HULL_FILL * 8 * half.x * half.y * half.z;
}

/* Placing a rig scales its springs with its mass, which this allows for. A saved rig has its own. */
static void soften_surface(const world *world, dump_item *item) {
    if (!item->rig || *item->keys->rig || item->keys->blown) return;
    const float stiffness = (float)world->shot->dump->trash->stiffness * own_mass(item) / item->mass;
    for (size_t i = 0; i < item->rig->part_count; i++) item->rig->parts[i].stiffness = stiffness;
    item->key = hash_number(item->key, stiffness);
}

static fx_status load_rig(const world *world, dump_item *item, fx_error *error) {
    const shot_item *keys = item->keys;
    item->is_rigid = keys->material == FX_RIG_RIGID && method_of(item) != METHOD_BAG;
    item->material = fx_rig_material_of((fx_rig_preset)keys->material);
    item->material.modulus /= (float)keys->softness;
    if (!isnan(keys->friction)) item->material.friction = (float)keys->friction;
    fx_status status = FX_OK;
    if (*keys->rig) {
        status = io_read_rig(keys->rig, &item->rig, error);
        if (status == FX_OK) status = hash_file(keys->rig, &item->key, error);
    } else if (method_of(item) != METHOD_HULL) {
        status = make_rig(world, item, error);
    }
    if (status == FX_OK && !item->is_rigid) status = bind_skin(world, item, error);
    if (status != FX_OK)
        return shot_fail(error, &keys->pick.head, *keys->rig ? "rig" : NULL, "%s", error->text);
    item->mass = isnan(keys->mass) ? own_mass(item) : (float)keys->mass;
    soften_surface(world, item);
    item->key =
        hash_bytes(item->key, item->model.mesh->positions, item->model.mesh->vertex_count * sizeof(fx_vec3));
    item->key = shot_hash(hash_number(item->key, count_bodies(world, item)), &keys->pick.head, 0);
    return FX_OK;
}

/* ==== Items =========================================================================================== */

static size_t count_pieces(const dump *dump, const dump_item *item) {
    return (size_t)ceil(item->keys->count * (item->is_hero ? 1 : dump->keys->trash->gain) - 1e-6);
}

/* Leaves out those of which there are no copies. */
static fx_status list_items(dump *dump, fx_error *error) {
    size_t heroes = 0;
    dump->items = pool_array(SHOT_SECTION_LIMIT, sizeof *dump->items);
    for (const shot_item *keys = dump->keys->items; keys; keys = keys->pick.head.next) {
        dump_item item = {.keys = keys,
                          .is_hero =
                              keys->hero == ANSWER_AUTO ? is_the_input(keys) : keys->hero == ANSWER_YES};
        item.count = count_pieces(dump, &item);
        if (item.count == 0) continue;
        dump->items[dump->item_count++] = item;
        dump->piece_count += item.count;
        heroes += item.is_hero;
        if (heroes > DUMP_HERO_LIMIT)
            return shot_fail(error, &keys->pick.head, "hero", "a shot may have %d heroes", DUMP_HERO_LIMIT);
        if (dump->piece_count > DUMP_PIECE_LIMIT) {
            return shot_fail(error, &keys->pick.head, "count",
                             "with it there are %zu pieces; the limit is %d", dump->piece_count,
                             DUMP_PIECE_LIMIT);
        }
    }
    if (dump->item_count) return FX_OK;
    return shot_fail(error, &dump->world->shot->settings->head, "preset",
                     "a dump needs an [item.NAME] with a count above 0, or an input");
}

fx_status dump_load_items(dump *dump, world *world, fx_error *error) {
    fx_status status = list_items(dump, error);
    dump->looks.items = pool_array(dump->item_count * DUMP_COLOUR_LIMIT, sizeof(model));
    for (dump_item *item = dump->items; item < dump->items + dump->item_count && status == FX_OK; item++) {
        status = check_method(item, error);
        if (status == FX_OK) status = load_model(world, item, error);
        if (status == FX_OK) status = load_rig(world, item, error);
        if (status == FX_OK) status = paint(dump, item, error);
        dump->key = hash_text(hash_word(dump->key, item->key), item->keys->pick.head.name);
    }
    return status;
}

/* ==== Shreds ========================================================================================== */

/* A splinter, a strip and a flake. */
static fx_status make_shreds(dump *dump, model *shapes, fx_error *error) {
    static const fx_vec3 proportions[OWN_SHREDS] = {
        {0.29f, 0.05f, 0.13f}, {0.5f, 0.04f, 0.13f}, {0.3f, 0.05f, 0.22f}};
    fx_status status = FX_OK;
    for (uint32_t n = 0; n < OWN_SHREDS && status == FX_OK; n++) {
        const fx_vec3 half_size = fx_v3_scale(proportions[n], (float)dump->keys->shredder->shred_size);
        status = model_prism(3 + n, half_size, &shapes[dump->shred_shapes++], error);
    }
    return status;
}

static fx_status take_shreds(dump *dump, world *world, model *shapes, fx_error *error) {
    const shot_shredder *keys = dump->keys->shredder;
    pick all;
    fx_status status = assets_pick(&world->assets, &keys->pick, USE_COPIED, &all, error);
    if (status != FX_OK) return status;
    if (all.count > DUMP_SHRED_LIMIT) {
        return shot_fail(error, &keys->pick.head, "parts", "it picks %zu shreds; the limit is %d", all.count,
                         DUMP_SHRED_LIMIT);
    }
    dump->key = hash_word(dump->key, all.asset->contents);
    for (size_t i = 0; i < all.count && status == FX_OK; i++) {
        const fx_mesh *mesh = all.asset->scene.parts[all.parts[i]].mesh;
        if (mesh->triangle_count == 0) continue;
        const pick one = {all.asset, &all.parts[i], 1, mesh->vertex_count, mesh->triangle_count,
                          false,     false};
        status =
            take_model(world, &keys->pick.head, &one, keys->shred_size, &shapes[dump->shred_shapes++], error);
    }
    return status;
}

fx_status dump_load_shreds(dump *dump, world *world, fx_error *error) {
    static const fx_vec3 charred = {0.012f, 0.011f, 0.01f};
    const shot_shredder *keys = dump->keys->shredder;
    if (!keys->enabled) return FX_OK;
    model shapes[DUMP_SHRED_LIMIT] = {0};
    fx_status status = *keys->pick.file || *keys->pick.parts ? take_shreds(dump, world, shapes, error)
                                                             : make_shreds(dump, shapes, error);
    model_list *list = &dump->shred_looks;
    list->items = pool_array((dump->looks.count + 1) * dump->shred_shapes, sizeof(model));
    for (size_t look = 0; look <= dump->looks.count; look++) {
        const fx_vec3 *colour =
            look < dump->looks.count ? &dump->looks.items[look].materials[0].colour : &charred;
        for (size_t n = 0; n < dump->shred_shapes && status == FX_OK; n++)
            status = model_painted(&shapes[n], colour, &list->items[list->count++], error);
    }
    for (size_t n = 0; n < dump->shred_shapes; n++) fx_mesh_destroy(shapes[n].mesh);
    return status;
}
