/* Rigs as text. */
#include "../../examples/io/io_rig.h"
#include "../rig_kit.h"

static fx_status read_text(const char *text, fx_rig **rig) {
    return io_read_rig(test_write("a.rig", text, strlen(text)), rig, &test_error);
}

TEST(round_trip, "unit/io-rig/reads-back-the-same-bits") {
    const fx_triangles egg = kit_triangles(rig_egg(fx_v3(0.3f, 0.2f, 0.25f)));
    fx_rig_desc desc = fx_rig_defaults();
    desc.material = fx_rig_material_of(FX_RIG_METAL);
    fx_bag_desc bag = fx_bag_defaults();
    bag.lumps = 3;
    fx_rig *rigs[2], *again;
    CHECK_OK(fx_rig_fit(&desc, &egg, &rigs[0], &test_error));
    CHECK_OK(fx_rig_bag(&bag, &egg, &rigs[1], &test_error));
    fx_body *part = &rigs[0]->parts[1];
    part->shape = fx_shape_capsule(0.1f, 0.2f);
    part->keyframed = true;
    part->group = 0;
    part->stiffness = part->damping_ratio = part->linear_damping = part->angular_damping = part->exposure =
        0.37f;
    fx_joint *link = &rigs[0]->links[1];
    link->a = 0;
    link->collides = true;
    link->break_force = link->break_torque = link->lifetime = link->linear[1].rest = 0.01f;
    for (int n = 0; n < 2; n++) {
        CHECK_OK(io_write_rig(test_scratch("a.rig"), rigs[n], &test_error));
        CHECK_OK(io_read_rig(test_scratch("a.rig"), &again, &test_error));
        rig_check_same(rigs[n], again);
        fx_rig_destroy(again);
    }
    part->shape = fx_shape_ground();
    CHECK_FAILS(io_write_rig(test_scratch("a.rig"), rigs[0], &test_error), "a.rig: parts[1]");
    CHECK_OK(io_read_rig(test_scratch("a.rig"), &again, &test_error));
    rig_check_same(rigs[1], again);
    CHECK_FAILS(io_write_rig(test_scratch("none/a.rig"), again, &test_error), "cannot write it");
    fx_rig_destroy(again);
    for (int n = 0; n < 2; n++) fx_rig_destroy(rigs[n]);
}

TEST(typed, "unit/io-rig/reads-what-a-person-types") {
    fx_rig *rig;
    CHECK_OK(
        read_text("\xEF\xBB\xBF# a pendulum\r\n\r\nRIG 1\r\nfiller pip\r\n piece 2\r\nPart Bob # heavy\r\n"
                  "\tSphere 0.1\r\n\tmass 2#kg\r\n\tposition 0 -1 0\r\n\trotation 0 1 0 1\r\n"
                  "link World bob\rslide_y Stiffness 100 damping 20\rturn_z\r",
                  &rig));
    CHECK(rig->part_count == 2 && rig->bone_count == 1 && rig->parts[1].group == 2);
    CHECK(rig->parts[0].shape.kind == FX_SHAPE_SPHERE && rig->links[0].a == 0 && rig->links[0].b == 1);
    CHECK(rig->links[0].angular[2].upper == FX_FAR && rig->links[0].angular[1].upper == 0);
    CHECK_NEAR(rig->parts[0].pose.rotation.y, sqrt(0.5), 1e-6);
    fx_rbd *world = rig_world();
    fx_placement placement = fx_placement_defaults();
    placement.meets = 0;
    fx_rig_instance instance;
    fx_region bob;
    CHECK_OK(fx_rig_place(rig, &placement, world, &instance, &test_error));
    rig_run(world, false, 3);
    CHECK_OK(fx_rig_bones(rig, instance, world, &bob, &test_error));
    CHECK_NEAR(bob.motion.pose.position.y, -1 - 2 * 9.81 / 100, 0.01);
    fx_rbd_destroy(world);
    fx_rig_destroy(rig);
}

TEST(faults, "unit/io-rig/names-the-file-line-and-cause") {
    static const char *const cases[][2] = {
        {"", "a.rig: a rig's first line"},
        {"v 1 2 3", "a.rig:1: a rig's first line"},
        {"rig 2\npart a", "a.rig:1: it is of version 2"},
        {"rig 1\n", "no part follows"},
        {"rig 1\nmass 1\npart a", "a.rig:2: \"mass\" is not one of fit_error part"},
        {"rig 1\npart", "a.rig:2: expected a part's name"},
        {"rig 1\npart a\n\npart A", "a.rig:4: \"A\" is a name that is taken"},
        {"rig 1\npart a\nmas 1", "a.rig:3: \"mas\" is not one of position rotation mass"},
        {"rig 1\npart a\nmass 0", "a.rig:3: mass is 0"},
        {"rig 1\npart a\nmass 1,5", "a.rig:3: \"1,5\" is not a number"},
        {"rig 1\npart a\nmass nan", "a.rig:3: mass is nan"},
        {"rig 1\npart a\nmass 1 kg", "a.rig:3: \"kg\" is more than the line takes"},
        {"rig 1\npart a\nbox 1 1", "a.rig:3: the line ends where a number should be"},
        {"rig 1\npart a\nbox 1 -1 1", "a.rig:3: "},
        {"rig 1\npart a\nrotation 0 0 0 0", "a.rig:3: the length of"},
        {"rig 1\npart a\npiece 1.5", "a.rig:3: piece is 1.5"},
        {"rig 1\npart a\nlink a b", "a.rig:3: \"b\" is not a part above"},
        {"rig 1\npart a\nlink a a", "a.rig:3: \"a\" is linked to itself"},
        {"rig 1\npart a\nlink a 0\nmass 1", "a.rig:4: \"mass\" is not one of position"},
        {"rig 1\npart a\nlink a 0\nturn_x soft", "a.rig:4: \"soft\" is not one of stiffness"},
        {"rig 1\npart a\nlink a 0\nturn_x lower 1 upper 0", "a.rig:4: "}};
    fx_rig *rig;
    for (size_t n = 0; n < sizeof cases / sizeof *cases; n++) {
        CHECK_FAILS(read_text(cases[n][0], &rig), cases[n][1]);
        CHECK(!rig);
    }
    CHECK_FAILS(io_read_rig(test_write("b.rig", "r\0i\0g\0", 6), &rig, &test_error), "UTF-16");
    CHECK_FAILS(io_read_rig(test_scratch("none.rig"), &rig, &test_error), "none.rig: cannot open it");
    io_bytes many = {0};
    io_bytes_append(&many, "rig 1\n", 6);
    for (int n = 0; n <= FX_RIG_PART_LIMIT; n++) io_bytes_append(&many, "part a\n", 7);
    CHECK_FAILS(read_text((const char *)many.data, &rig), "a.rig:4098: a rig may have 4096 parts");
    io_bytes_free(&many);
}
