/* Bags of thin plates: full and empty on the ground, and empty in the wind. */
#include "../rig_kit.h"

static fx_rig *bag_of(const kit_mesh *shape, int lumps) {
    const fx_triangles triangles = kit_triangles(shape);
    fx_bag_desc desc = fx_bag_defaults();
    desc.lumps = lumps;
    desc.filling = fx_rig_material_of(FX_RIG_ORGANIC);
    fx_rig *rig;
    CHECK_OK(fx_rig_bag(&desc, &triangles, &rig, &test_error));
    CHECK(rig_islands(rig) == 1 + (size_t)lumps);
    return rig;
}

typedef struct bulk {
    float area, volume, height; /* of the skin; the last is its mean over the area */
} bulk;

static bulk bulk_of(const fx_mesh *mesh) {
    bulk sum = {0, 0, 0};
    for (const uint32_t *v = mesh->indices; v < mesh->indices + 3 * mesh->triangle_count; v += 3) {
        const fx_vec3 a = mesh->positions[v[0]], b = mesh->positions[v[1]], c = mesh->positions[v[2]];
        const fx_vec3 twice = fx_v3_cross(fx_v3_sub(b, a), fx_v3_sub(c, a));
        sum.area += fx_v3_length(twice) / 2;
        sum.volume += fx_v3_dot(twice, a) / 6;
        sum.height += fx_v3_length(twice) * (a.y + b.y + c.y) / 6;
    }
    sum.height /= sum.area;
    return sum;
}

/* The most by which two plates are farther apart than the film between them is long, as a share of that. */
static float stretch_of(const rig_thing *bag) {
    float most = 0;
    for (const fx_joint *link = bag->rig->links; link < bag->rig->links + bag->rig->link_count; link++) {
        if (link->a > bag->rig->bone_count) continue;
        const float film = fx_v3_distance(bag->rig->parts[link->a - 1].pose.position, link->frame.position) +
                           fx_v3_distance(bag->rig->parts[link->b - 1].pose.position, link->frame.position);
        const float apart = fx_v3_distance(bag->bones[link->a - 1].motion.pose.position,
                                           bag->bones[link->b - 1].motion.pose.position);
        most = fx_maxf(most, apart / film - 1);
    }
    return most;
}

/* Balls of the filling whose centres are outside the skin. */
static int leaks_of(const rig_thing *bag) {
    fx_bvh_desc desc = fx_bvh_defaults();
    desc.triangles = fx_mesh_triangles(bag->now);
    fx_bvh *skin;
    CHECK_OK(fx_bvh_create(&desc, &skin, &test_error));
    int leaks = 0;
    for (size_t n = bag->rig->bone_count; n < bag->rig->part_count; n++) {
        fx_body ball;
        CHECK_OK(fx_rbd_get(bag->world, bag->instance.first_id + n, &ball, &test_error));
        leaks += !fx_bvh_contains(skin, 0, ball.pose.position);
    }
    fx_bvh_destroy(skin);
    return leaks;
}

typedef struct landing {
    float stretch; /* the most at any frame */
    bulk left;     /* at the end, as shares of what it was */
    int leaks;
} landing;

typedef enum fault { SOUND, TORN, STIFF } fault;

/* Throws it, so that it lands from half a metre up and rolls. */
static landing toss(int lumps, fault fault) {
    const kit_mesh *shape = rig_egg(fx_v3(0.28f, 0.3f, 0.25f));
    fx_rig *rig = bag_of(shape, lumps);
    for (fx_joint *link = rig->links; link < rig->links + rig->link_count; link++) {
        if (fault == TORN && link->a <= rig->bone_count) link->lifetime = 0.1f;
        for (int axis = 0; axis < 3 && fault == STIFF; axis++) link->angular[axis] = fx_joint_range(0, 0);
    }
    fx_placement placement = fx_placement_defaults();
    placement.pose.position.y = 0.5f;
    placement.velocity.x = 1;
    rig_thing bag;
    rig_begin(&bag, rig, shape, placement);
    landing result = {0, {0, 0, 0}, 0};
    for (int frame = 0; frame < (test_is_long() ? 240 : 48); frame++) {
        rig_run(bag.world, true, 1.0f / 24);
        CHECK_OK(fx_rig_bones(rig, bag.instance, bag.world, bag.bones, &test_error));
        result.stretch = fx_maxf(result.stretch, stretch_of(&bag));
    }
    rig_look(&bag);
    const bulk was = bulk_of(bag.rest), now = bulk_of(bag.now);
    result.left = (bulk){now.area / was.area, now.volume / was.volume, now.height / was.height};
    result.leaks = leaks_of(&bag);
    rig_end(&bag);
    return result;
}

TEST(full, "effect/trash-bag/full") {
    const landing full = toss(8, SOUND), torn = toss(8, TORN);
    test_note("it stretches %.1f%% at most, and keeps %.0f%% of its volume and %.0f%% of its mean height",
              100 * full.stretch, 100 * full.left.volume, 100 * full.left.height);
    test_note("%d of 24 balls leak, and %d once the shell's links have ended", full.leaks, torn.leaks);
    CHECK_BELOW(full.stretch, 0.05);
    CHECK_BELOW(full.left.area, 1.05);
    CHECK(full.left.volume > 0.65f && full.left.height > 0.4f);
    CHECK(full.leaks == 0 && torn.leaks > 0);
}

TEST(empty, "effect/trash-bag/empty") {
    const landing empty = toss(0, SOUND), stiff = toss(0, STIFF);
    test_note("it stretches %.1f%% at most, and folds to %.0f%% of its volume and %.0f%% of its mean height",
              100 * empty.stretch, 100 * empty.left.volume, 100 * empty.left.height);
    test_note("with its hinges locked, %.0f%% and %.0f%%", 100 * stiff.left.volume, 100 * stiff.left.height);
    CHECK_BELOW(empty.stretch, 0.05);
    CHECK_BELOW(fabsf(empty.left.volume), 0.1);
    CHECK_BELOW(empty.left.height, 0.25);
    CHECK(stiff.left.height > 0.3f);
}

/* ---- Wind ---- */

typedef struct flight {
    float fall, drift; /* m */
    float tumble;      /* rad through which the bag as a whole has turned */
    /* rad/s: the mean rate at which neighbouring plates turn against each other, once it is aloft */
    float flutter;
} flight;

static fx_vec3 centre_of(const fx_region *bones, size_t count) {
    fx_vec3 centre = fx_v3(0, 0, 0);
    for (size_t n = 0; n < count; n++)
        centre = fx_v3_madd(centre, bones[n].motion.pose.position, 1 / (float)count);
    return centre;
}

/* rad/s, taking it for a ball. */
static float spin_of(const fx_region *bones, size_t count) {
    const fx_vec3 centre = centre_of(bones, count);
    fx_vec3 momentum = fx_v3(0, 0, 0);
    float inertia = 0;
    for (size_t n = 0; n < count; n++) {
        const fx_vec3 arm = fx_v3_sub(bones[n].motion.pose.position, centre);
        momentum = fx_v3_add(momentum, fx_v3_cross(arm, bones[n].motion.velocity));
        inertia += fx_v3_dot(arm, arm) * 2 / 3;
    }
    return fx_v3_length(momentum) / inertia;
}

static flight fly(const fx_rig *rig, size_t field_count, bool shaped) {
    fx_force_field fields[] = {fx_force_field_of(FX_FORCE_DRAG), fx_force_field_of(FX_FORCE_NOISE)};
    fields[0].vector = fields[1].vector = fx_v3(2, 0, 0);
    fields[0].shaped = fields[1].shaped = shaped;
    fields[0].drag = 25;
    fields[1].strength = 20;
    fields[1].size = 0.5f;
    fields[1].frequency = 2;
    fx_placement placement = fx_placement_defaults();
    placement.pose.rotation = fx_quat_from_turn(fx_v3(0.5f, 0, 0.3f));
    fx_rbd *world = rig_world();
    fx_rig_instance instance;
    fx_region bones[RIG_MOST_BONES];
    CHECK_OK(fx_rbd_set_force_fields(world, fields, field_count, &test_error));
    CHECK_OK(fx_rig_place(rig, &placement, world, &instance, &test_error));
    flight result = {0, 0, 0, 0};
    for (int frame = 0; frame < 96; frame++) {
        rig_run(world, false, 1.0f / 24);
        CHECK_OK(fx_rig_bones(rig, instance, world, bones, &test_error));
        result.tumble += spin_of(bones, rig->bone_count) / 24;
        for (size_t l = 0; l < rig->link_count && frame >= 48; l++) {
            result.flutter += fx_v3_distance(bones[rig->links[l].a - 1].motion.angular_velocity,
                                             bones[rig->links[l].b - 1].motion.angular_velocity) /
                              (48 * (float)rig->link_count);
        }
    }
    result.fall = -centre_of(bones, rig->bone_count).y;
    result.drift = centre_of(bones, rig->bone_count).x;
    fx_rbd_destroy(world);
    return result;
}

TEST(wind, "effect/wind/bag") {
    fx_rig *rig = bag_of(rig_egg(fx_v3(0.24f, 0.3f, 0.12f)), 0);
    const flight flights[] = {fly(rig, 2, true), fly(rig, 0, false), fly(rig, 1, true), fly(rig, 1, false)};
    const char *names[] = {"shaped drag and gusts", "no fields", "shaped drag alone", "plain drag alone"};
    for (int n = 0; n < 4; n++) {
        test_note("%s: in 4 s it falls %.1f m, drifts %.1f m, tumbles %.1f rad and flutters at %.2f rad/s",
                  names[n], flights[n].fall, flights[n].drift, flights[n].tumble, flights[n].flutter);
    }
    const flight blown = flights[0], dropped = flights[1];
    CHECK_BELOW(blown.fall, 0.2f * dropped.fall);
    CHECK(blown.drift > 4 && blown.tumble > FX_PI && blown.flutter > 1);
    CHECK(dropped.tumble < 0.1f && dropped.flutter < 0.1f);
    /* In a steady wind it is the shapers that turn it. */
    CHECK(flights[2].tumble > 1 && flights[3].tumble < 0.1f);
    fx_rig_destroy(rig);
}
