/* A caller of fx_rbd.h. */
#include "../../../../fx_rbd.h"
#include "caller.h"

static fx_rbd *make_world(void) {
    const fx_rbd_desc desc = fx_rbd_defaults();
    fx_rbd *rbd;
    OK(fx_rbd_create(&desc, &rbd, &error));
    return rbd;
}

static void call_bodies(const fx_scene *ground) {
    const fx_vec3 corners[4] = {{0, 0, 0}, {0.4f, 0, 0}, {0, 0.4f, 0}, {0, 0, 0.4f}};
    const fx_solid hull = fx_solid_hull(corners, 4);
    fx_mesh *box = make_box(fx_v3(1, 0.1f, 0), fx_v3(1.6f, 0.4f, 0.3f));
    const fx_triangles triangles = fx_mesh_triangles(box);
    const fx_rig_desc rigging = fx_rig_defaults();
    const fx_placement placement = fx_placement_defaults();
    fx_rbd *rbd = make_world();
    fx_body body = fx_body_defaults();
    fx_joint spring = fx_joint_defaults();
    fx_joint_state state;
    fx_rig *rig;
    uint64_t joint;
    body.pose.position.y = 0.25f;
    OK(fx_rbd_add(rbd, &body, &spring.a, &error));
    OK(fx_rbd_add_form(rbd, &hull, 1, &body.form, &error));
    body.pose.position.y = spring.frame.position.y = 1;
    OK(fx_rbd_add(rbd, &body, &spring.b, &error));
    spring.linear[1] = fx_joint_spring(100, 20);
    OK(fx_rbd_join(rbd, &spring, &joint, &error));
    OK(fx_rig_fit(&rigging, &triangles, &rig, &error));
    OK(fx_rig_place(rig, &placement, rbd, NULL, &error));
    FOLLOW(rbd, rbd, 24, fx_rbd_step(rbd, ground, FRAME, NULL, &error), spread(fx_rbd_bodies(rbd)));
    OK(fx_rbd_get_joint(rbd, joint, &state, &error));
    figure("sag", (double)state.offset.y, ROUGHLY);
    fx_rig_destroy(rig);
    fx_mesh_destroy(box);
    fx_rbd_destroy(rbd);
}

static void call_shredder(void) {
    const fx_shredder_desc desc = fx_shredder_defaults();
    fx_rbd *rbd = make_world();
    fx_shredder *shredder;
    fx_shredder_report report;
    fx_body can = fx_body_defaults();
    can.shape = fx_shape_box(fx_v3(0.06f, 0.06f, 0.06f));
    can.pose.position.y = 0.35f;
    OK(fx_shredder_create(&desc, rbd, &shredder, &error));
    OK(fx_rbd_add(rbd, &can, NULL, &error));
    fx_rbd_on_contact(rbd, fx_shredder_contact, shredder);
    for (int frame = 0; frame < 72; frame++) {
        OK(fx_rbd_step(rbd, NULL, FRAME, NULL, &error));
        OK(fx_shredder_update(shredder, rbd, FRAME, &report, &error));
    }
    figure("shredded", report.mass, STORED);
    SWAP(shredder, shredder);
    OK(fx_shredder_update(shredder, rbd, 0, &report, &error));
    figure("shreds as loaded", (double)report.shreds, STORED);
    fx_shredder_destroy(shredder);
    fx_rbd_destroy(rbd);
}

static void call_sand(const fx_scene *ground) {
    const fx_region heap = fx_region_of(fx_shape_sphere(0.07f), fx_v3(0, 0.1f, 0));
    const fx_sand_desc desc = fx_sand_defaults();
    fx_sand *sand;
    OK(fx_sand_create(&desc, &sand, &error));
    OK(fx_sand_fill(sand, &heap, ground, false, &error));
    FOLLOW(sand, sand, 3, fx_sand_step(sand, ground, FRAME, NULL, &error), spread(fx_sand_particles(sand)));
    fx_sand_destroy(sand);
}

static void *add_column(fx_points *points, const char *name, fx_type type, int components) {
    const fx_column column = fx_column_of(name, type, components);
    OK(fx_points_add(points, &column, &error));
    return fx_points_find(points, name)->data;
}

/* A pillar of cubes, which serve as their own poses. */
static fx_points *make_pillar(uint32_t count, uint32_t *bonds) {
    fx_points *points;
    OK(fx_points_create(count, NULL, &points, &error));
    fx_vec3 *positions = (fx_vec3 *)add_column(points, "position", FX_FLOAT32, 3),
            *halves = (fx_vec3 *)add_column(points, "half_size", FX_FLOAT32, 3);
    fx_quat *turns = (fx_quat *)add_column(points, "orientation", FX_FLOAT32, 4);
    float *volumes = (float *)add_column(points, "volume", FX_FLOAT32, 1);
    uint64_t *ids = (uint64_t *)add_column(points, "id", FX_UINT64, 1);
    add_column(points, "velocity", FX_FLOAT32, 3);
    add_column(points, "angular_velocity", FX_FLOAT32, 3);
    for (uint32_t n = 0; n < count; n++) {
        positions[n] = fx_v3(0, 0.55f + 0.1f * (float)n, 0);
        halves[n] = fx_v3(0.05f, 0.05f, 0.05f);
        turns[n] = fx_quat_identity();
        volumes[n] = 1e-3f;
        ids[n] = n + 1;
        if (n) *bonds++ = n - 1, *bonds++ = n;
    }
    return points;
}

static void call_derez(const fx_scene *ground) {
    uint32_t bonds[10];
    const fx_derez_matter matter = fx_derez_matter_defaults();
    fx_derez_front front = fx_derez_front_defaults();
    fx_derez_desc desc = fx_derez_defaults();
    fx_points *pillar = make_pillar(6, bonds);
    fx_derez *derez;
    desc.cubes.points = pillar;
    desc.cubes.bonds = bonds;
    desc.cubes.bond_count = 5;
    front.from = fx_v3(0, 0.55f, 0);
    front.speed = 5;
    OK(fx_derez_prepare(&matter, &desc.cubes, &error));
    OK(fx_derez_spread(&front, &desc.cubes, &error));
    OK(fx_derez_create(&desc, pillar, &derez, &error));
    FOLLOW(derez, derez, 5, fx_derez_step(derez, pillar, ground, FRAME, NULL, &error),
           spread(fx_derez_poses(derez)));
    fx_derez_destroy(derez);
    fx_points_destroy(pillar);
}

int main(int argc, char **argv) {
    begin(argc, argv, "rbd");
    fx_collider floor = fx_collider_defaults();
    floor.region.shape = fx_shape_ground();
    floor.friction = 0.5f;
    const fx_scene ground = scene_of(NULL, &floor);
    call_bodies(&ground);
    call_shredder();
    call_sand(&ground);
    call_derez(&ground);
    return end();
}
