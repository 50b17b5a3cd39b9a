/* Other people's vehicles. */
#include "../../examples/io/io_read.h"
#include "../wrap_kit.h"

/* A file's animation, changed into what another rig would give. All of the files are y up. */
typedef struct source {
    io_scene scene;
    fx_part parts[64];
    bool matrices; /* keyed on whole frames alone, and blended entry by entry */
} source;

static fx_affine in_metres(void *user, size_t part, double time) {
    const source *file = user;
    double frame = file->matrices ? floor(time * 24) : time * 24, share = time * 24 - frame;
    fx_affine pose = io_scene_transform(&file->scene, part, frame / 24);
    fx_affine next = io_scene_transform(&file->scene, part, (frame + 1) / 24);
    for (int i = 0; i < 12; i++) {
        double *entry = &pose.m[i / 4][i % 4];
        *entry = (*entry + share * (next.m[i / 4][i % 4] - *entry)) * file->scene.metres_per_unit;
    }
    return pose;
}

static fx_traffic_desc open_source(source *file, const char *path) {
    CHECK_OK(io_read_scene(path, NULL, &file->scene, &test_error));
    CHECK(file->scene.part_count <= sizeof file->parts / sizeof *file->parts);
    for (size_t i = 0; i < file->scene.part_count; i++)
        file->parts[i] = fx_part_of(file->scene.parts[i].path, fx_mesh_triangles(file->scene.parts[i].mesh));
    fx_traffic_desc desc = fx_traffic_defaults();
    desc.parts = file->parts;
    desc.part_count = file->scene.part_count;
    desc.transform = in_metres;
    desc.user = file;
    desc.start = file->scene.start;
    desc.end = file->scene.end;
    return desc;
}

static fx_status find_traffic(const char *name, bool matrices, double frame_rate, fx_traffic **traffic) {
    source file = {.matrices = matrices};
    fx_traffic_desc desc = open_source(&file, test_input(name));
    desc.frame_rate = frame_rate;
    fx_status status = fx_traffic_create(&desc, traffic, &test_error);
    io_scene_free(&file.scene);
    return status;
}

static bool in_a_phase(int frame) {
    return frame <= 19 || (frame >= 21 && frame <= 42) || (frame >= 51 && frame <= 65) || frame >= 74;
}

/* Raises the largest errors of contact, ratio and angle by one row of the table. */
static void compare_row(const fx_traffic *traffic, char *row, double worst[3]) {
    const char *cells[12];
    for (int i = 0; i < 12; i++) {
        cells[i] = strtok(i ? NULL : row, "\t\n");
        CHECK(cells[i]);
    }
    int frame = (int)strtol(cells[0], NULL, 10);
    if (!in_a_phase(frame)) return;
    size_t wheel = (cells[2][0] == 'R' ? 2u : 0u) + (cells[2][1] == 'R');
    fx_wheel_state state = fx_traffic_wheel(traffic, wheel, frame / 24.0);
    fx_dvec3 contact = fx_d3(strtod(cells[3], NULL), strtod(cells[4], NULL), strtod(cells[5], NULL));
    CHECK(state.has_slip == (strcmp(cells[10], "NA") != 0));
    worst[0] = fmax(worst[0], fx_v3_distance(state.contact, fx_v3_from(fx_d3_scale(contact, 0.01))));
    worst[1] = fmax(worst[1], fabs(state.slip_ratio - strtod(cells[10], NULL)));
    worst[2] = fmax(worst[2], fabs(state.slip_angle * 180 / FX_PI - strtod(cells[11], NULL)));
}

TEST(drive_truth, "unit/tread/drive-matches-its-table") {
    const char *ways[3] = {"as saved", "matrix keys", "at 48 frames a second"};
    for (int way = 0; way < 3; way++) {
        fx_traffic *traffic = NULL;
        CHECK_OK(find_traffic("vehicles/drive.usda", way == 1, way == 2 ? 48 : 24, &traffic));
        FILE *table = fopen(test_input("vehicles/drive_truth.tsv"), "r");
        char row[256];
        double worst[3] = {0, 0, 0};
        int rows = 0;
        CHECK(table && fgets(row, sizeof row, table));
        for (; fgets(row, sizeof row, table); rows++) compare_row(traffic, row, worst);
        fclose(table);
        test_note("%s: largest errors %.3f mm, ratio %.4f, %.3f degrees", ways[way], 1000 * worst[0],
                  worst[1], worst[2]);
        CHECK(rows == 388 && fx_traffic_inspect(traffic)->ground_is_flat);
        CHECK(worst[0] < 0.02 && worst[1] < 0.05 && worst[2] < 1);
        fx_traffic_destroy(traffic);
    }
}

static void check_vehicle(const char *name, double radius, double width, fx_vec3 forward, double ground) {
    fx_traffic *traffic = NULL;
    CHECK_OK(find_traffic(name, false, 24, &traffic));
    const fx_traffic_info *info = fx_traffic_inspect(traffic);
    CHECK(info->vehicle_count == 1 && info->wheel_count == 4 && info->vehicles[0].travel == 0);
    for (size_t w = 0; w < 4; w++) {
        CHECK_NEAR(info->wheels[w].radius, radius, 0.01 * radius);
        CHECK_NEAR(info->wheels[w].width, width, 0.01 * radius);
        CHECK_NEAR(fx_v3_dot(fx_traffic_wheel(traffic, w, 0).forward, forward), 1, 1e-3);
    }
    fx_route route = fx_route_defaults();
    CHECK_OK(fx_traffic_drive(traffic, 0, &route, &test_error));
    CHECK(info->ground_is_flat && fx_traffic_wheel(traffic, 2, 0.5).slip_ratio > 1);
    CHECK_NEAR(info->ground_height, ground, 0.01 * radius);
    fx_traffic_destroy(traffic);
}

TEST(milk_truck, "unit/tread/milk-truck") {
    check_vehicle("vehicles/CesiumMilkTruck.glb", 0.428, 0.188, fx_v3(1, 0, 0), 0);
}

TEST(red_truck, "unit/tread/red-truck") {
    check_vehicle("vehicles/vehicle-truck-red.glb", 0.3, 0.25, fx_v3(0, 0, 1), 0);
}

TEST(kit_sedan, "unit/tread/kit-sedan") {
    check_vehicle("vehicles/mini_car_kit/assets/vehicles/sedan/asset/sedanFullAsset.usda", 55.12, 31.5,
                  fx_v3(0, 0, -1), -55.1);
}

TEST(no_vehicles, "unit/tread/other-models-have-no-wheels") {
    const char *names[] = {"meshes/torus.STL",     "meshes/suzanne.ply",      "meshes/fuze.ply",
                           "meshes/multibody.stl", "meshes/cakeBirthday.glb", "characters/robot.glb"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        fx_traffic *traffic = NULL;
        CHECK_FAILS(find_traffic(names[i], false, 24, &traffic), "no wheels found");
    }
}

/* Gaps are given as shares of the vehicle's length, or of the wheel's radius. */
static void check_wraps(const char *path) {
    source file = {.matrices = false};
    const fx_traffic_desc desc = open_source(&file, path);
    fx_traffic *traffic = NULL;
    CHECK_OK(fx_traffic_create(&desc, &traffic, &test_error));
    const fx_traffic_info *info = fx_traffic_inspect(traffic);
    const int resolution = test_is_long() ? 64 : 32;
    fx_wraps *wraps = wrap_make(traffic, &desc, resolution);
    for (size_t model = RIG_RR; model <= RIG_BODY; model++) {
        const uint32_t form = FX_WRAP_DEFORMING | FX_WRAP_SPINNING;
        fx_mesh *own = wrap_mesh(wraps, model, form, desc.end / 2);
        fx_mesh *wrap = wrap_mesh(wraps, model, form | FX_WRAP_SHRUNK, desc.end / 2);
        const wrap_fit fit = wrap_measure(wrap, own);
        const fx_bounds box = info->vehicles[0].box;
        const float size = model == RIG_BODY ? box.hi.z - box.lo.z : info->wheels[model].radius;
        test_note("%s of %zu triangles in %zu: %.3f%% outside, median gap %.2f%%, nine in ten within %.2f%%",
                  model == RIG_BODY ? "body" : "wheel", own->triangle_count, wrap->triangle_count,
                  100 * fit.outside / size, 100 * fit.median_gap / size, 100 * fit.large_gap / size);
        wrap_check_closed(wrap);
        CHECK(fit.outside == 0);
        CHECK_BELOW(fit.median_gap / size * (float)resolution, model == RIG_BODY ? 0.3 : 2);
        fx_mesh_destroy(own);
        fx_mesh_destroy(wrap);
    }
    fx_wraps_destroy(wraps);
    fx_traffic_destroy(traffic);
    io_scene_free(&file.scene);
}

TEST(wrap_our_car, "unit/tread/wraps/our-car") {
    check_wraps("examples/shots/car.usda");
}

TEST(wrap_drive, "unit/tread/wraps/drive") {
    check_wraps(test_input("vehicles/drive.usda"));
}

TEST(wrap_milk_truck, "unit/tread/wraps/milk-truck") {
    check_wraps(test_input("vehicles/CesiumMilkTruck.glb"));
}

TEST(wrap_red_truck, "unit/tread/wraps/red-truck") {
    check_wraps(test_input("vehicles/vehicle-truck-red.glb"));
}

TEST(wrap_kit_sedan, "unit/tread/wraps/kit-sedan") {
    check_wraps(test_input("vehicles/mini_car_kit/assets/vehicles/sedan/asset/sedanFullAsset.usda"));
}
