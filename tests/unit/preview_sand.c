/* The preview's grains, measured on small pictures. */
enum { SIDE = 48 }; /* pixels */
#include "preview_shot.h"

/* The box, in pixels, round what is red in a picture of one clod. */
static fx_bounds red_box(fx_vec3 velocity) {
    static const io_material red = {{0.9f, 0, 0}, 1, 0};
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = 1;
    fx_mesh *clod;
    CHECK_OK(fx_mesh_create(&desc, &clod, &test_error));
    const fx_column column = fx_column_of("velocity", FX_FLOAT32, 3);
    CHECK_OK(fx_points_add(clod->vertices, &column, &test_error));
    *(fx_vec3 *)fx_points_find(clod->vertices, "velocity")->data = velocity;
    clod->positions[0] = fx_v3(0, 1, 0);
    preview_mesh shown = preview_mesh_of(clod);
    shown.finish = PREVIEW_GRAINS;
    shown.point_radius = 0.1f;
    shown.materials = &red;
    shown.material_count = 1;
    preview_scene scene = preview_scene_defaults();
    scene.width = scene.height = SIDE;
    scene.ground = PREVIEW_STUDIO;
    scene.camera = preview_look_at(fx_v3(0, 1, 4), fx_v3(0, 1, 0), 0.4f);
    scene.meshes = &shown;
    scene.mesh_count = 1;
    const shot taken = take(scene);
    fx_mesh_destroy(clod);
    fx_bounds box = fx_bounds_empty();
    for (int y = 0; y < SIDE; y++) {
        for (int x = 0; x < SIDE; x++) {
            if (taken.rgb[y][x][0] > taken.rgb[y][x][1] + 20)
                box = fx_bounds_add(box, fx_v3((float)x, (float)y, 0));
        }
    }
    return box;
}

TEST(preview_grains, "unit/preview/a-clod-is-strewn-along-its-velocity") {
    const fx_bounds still = red_box(fx_v3(0, 0, 0)), flying = red_box(fx_v3(120, 0, 0));
    CHECK(still.hi.x > still.lo.x && still.hi.x - still.lo.x < 10);
    CHECK(flying.hi.x - flying.lo.x > 20 && flying.hi.y - flying.lo.y < 15);
}
