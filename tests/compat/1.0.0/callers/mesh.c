/* A caller of fx_mesh.h. */
#include "../../../../fx_mesh.h"
#include "caller.h"

static void measure(const char *name, fx_mesh *mesh, double tolerance) {
    figure(name, volume(mesh), tolerance);
    fx_mesh_destroy(mesh);
}

static void call_surfaces(void) {
    static fx_vec3 positions[512], velocities[512];
    for (int n = 0; n < 512; n++)
        positions[n] = fx_v3_scale(fx_v3((float)(n & 7), (float)(n >> 3 & 7), (float)(n >> 6)), 0.1f);
    fx_column columns[2] = {fx_column_of("position", FX_FLOAT32, 3), fx_column_of("velocity", FX_FLOAT32, 3)};
    fx_surface_desc desc = fx_surface_defaults();
    fx_points *particles;
    fx_surfacer *surfacer;
    fx_grid *field;
    fx_mesh *mesh;
    columns[0].data = positions;
    columns[1].data = velocities;
    desc.cell_size = 0.05f;
    OK(fx_points_create(512, NULL, &particles, &error));
    for (int n = 0; n < 2; n++) OK(fx_points_add(particles, &columns[n], &error));
    OK(fx_surface_mesh(&desc, particles, NULL, &mesh, &error));
    measure("surface", mesh, ROUGHLY);
    OK(fx_surface_field(&desc, particles, &field, &error));
    OK(fx_field_smooth(&field, 0.1f, &error));
    OK(fx_field_contour(field, true, &mesh, &error));
    measure("smoothed", mesh, ROUGHLY);
    desc.window = 1;
    OK(fx_surfacer_create(&desc, &surfacer, &error));
    for (int frame = 0; frame <= 2; frame++) {
        OK(fx_surfacer_push(surfacer, frame < 2 ? particles : NULL, FRAME, &error));
        while (fx_surfacer_ready(surfacer)) {
            OK(fx_surfacer_pull(surfacer, NULL, &mesh, &error));
            measure("blended", mesh, ROUGHLY);
        }
    }
    fx_surfacer_destroy(surfacer);
    fx_grid_destroy(field);
    fx_points_destroy(particles);
}

static void call_skin(const fx_mesh *box) {
    const fx_skin_desc desc = fx_skin_defaults();
    fx_region bones[2] = {fx_region_of(fx_shape_sphere(0.3f), fx_v3(0.2f, 0.2f, 0.2f)),
                          fx_region_of(fx_shape_sphere(0.3f), fx_v3(0.2f, 0.8f, 0.2f))};
    fx_skin *skin;
    fx_mesh *mesh;
    OK(fx_skin_create(&desc, box, bones, 2, &skin, &error));
    bones[1].motion.pose.position.y += 0.5f;
    OK(fx_skin_mesh(skin, bones, 2, 1, &mesh, &error));
    measure("stretched", mesh, ROUGHLY);
    fx_skin_destroy(skin);
}

static void call_dice(const fx_mesh *box) {
    fx_dice_desc desc = fx_dice_defaults();
    fx_dice_frame frame = fx_dice_frame_defaults();
    fx_dice *dice;
    fx_carrier *carrier;
    fx_points *poses;
    fx_mesh *mesh;
    desc.cube_size = 0.2f;
    OK(fx_dice_create(&desc, box, &dice, &error));
    figure("diced", fx_dice_inspect(dice)->volume, 1e-3);
    OK(fx_carrier_create(box, fx_dice_points(dice, 0), NULL, &carrier, &error));
    OK(fx_carrier_move(carrier, box, &poses, &error));
    frame.animated = box;
    frame.poses = poses;
    OK(fx_dice_intact_mesh(dice, &frame, &mesh, &error));
    measure("intact", mesh, 1e-3);
    fx_points_destroy(poses);
    fx_carrier_destroy(carrier);
    fx_dice_destroy(dice);
}

int main(int argc, char **argv) {
    begin(argc, argv, "mesh");
    fx_mesh *box = make_box(fx_v3(0, 0, 0), fx_v3(0.4f, 1, 0.4f));
    call_surfaces();
    call_skin(box);
    call_dice(box);
    fx_mesh_destroy(box);
    return end();
}
