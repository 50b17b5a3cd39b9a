/* The preview renderer, measured on small pictures. */
#include "../../examples/preview/preview_render.h"
#include "../test.h"

enum { SIDE = 64 }; /* pixels */
#include "preview_shot.h"

/* A ball of even density. */
static fx_grid *make_puff(fx_vec3 centre, float radius, float cell_size, fx_storage storage) {
    fx_bounds box = fx_bounds_grow(fx_bounds_of(centre, centre), radius + 2 * cell_size);
    fx_grid_desc desc = fx_grid_defaults();
    desc.domain = fx_domain_box(box.lo, box.hi, cell_size);
    desc.storage = storage;
    fx_grid *grid = NULL;
    CHECK_OK(fx_grid_create(&desc, &grid, &test_error));
    const int32_t *lo = desc.domain.cells.lo, *hi = desc.domain.cells.hi;
    for (int32_t k = lo[2]; k < hi[2]; k++) {
        for (int32_t j = lo[1]; j < hi[1]; j++) {
            for (int32_t i = lo[0]; i < hi[0]; i++) {
                float inside = radius - fx_v3_distance(fx_domain_centre(&desc.domain, i, j, k), centre);
                float density = fx_minf(inside / cell_size + 0.5f, 1);
                fx_cells cell = {{i, j, k}, {i + 1, j + 1, k + 1}};
                if (density > 0) CHECK_OK(fx_grid_write(grid, 0, cell, &density, &test_error));
            }
        }
    }
    return grid;
}

/* The parallelogram from a corner along two sides. */
static fx_mesh *make_sheet(fx_vec3 corner, fx_vec3 a, fx_vec3 b) {
    const uint32_t indices[] = {0, 1, 2, 0, 2, 3};
    const fx_vec3 positions[] = {corner, fx_v3_add(corner, a), fx_v3_add(corner, fx_v3_add(a, b)),
                                 fx_v3_add(corner, b)};
    fx_mesh_desc desc = fx_mesh_defaults();
    desc.vertex_count = 4;
    desc.triangle_count = 2;
    desc.groups = true;
    fx_mesh *mesh = NULL;
    CHECK_OK(fx_mesh_create(&desc, &mesh, &test_error));
    memcpy(mesh->positions, positions, sizeof positions);
    memcpy(mesh->indices, indices, sizeof indices);
    return mesh;
}

/* A plain floor, with the sun at 45 degrees over +x. */
static preview_scene seen_from(fx_vec3 eye, fx_vec3 target, float field_of_view) {
    preview_scene scene = preview_scene_defaults();
    scene.width = scene.height = SIDE;
    scene.ground = PREVIEW_STUDIO;
    scene.sun = fx_v3(1, 1, 0);
    scene.camera = preview_look_at(eye, target, field_of_view);
    return scene;
}

static preview_scene with(preview_scene scene, const preview_mesh *mesh, const preview_volume *volume) {
    scene.meshes = mesh;
    scene.mesh_count = mesh != NULL;
    scene.volumes = volume;
    scene.volume_count = volume != NULL;
    return scene;
}

/* The mean green level, 0 to 255, of the 4 by 4 pixels round a point as seen from an eye. */
static double level_at(preview_scene scene, fx_vec3 eye, fx_vec3 point) {
    scene.camera = preview_look_at(eye, point, 0.2f);
    shot taken = take(scene);
    int sum = 0;
    for (int i = 0; i < 16; i++) sum += taken.rgb[SIDE / 2 - 2 + i / 4][SIDE / 2 - 2 + i % 4][1];
    return sum / 16.0;
}

static int largest_difference(const shot *a, const shot *b) {
    const unsigned char *first = (const unsigned char *)a, *second = (const unsigned char *)b;
    int largest = 0;
    for (size_t i = 0; i < sizeof *a; i++) {
        if (abs(first[i] - second[i]) > largest) largest = abs(first[i] - second[i]);
    }
    return largest;
}

static const fx_vec3 front = {0, 2, 9}, middle = {0, 2, 0};

TEST(lit_side, "unit/preview/volume-shadows-itself") {
    fx_grid *puff = make_puff(middle, 1, 0.1f, FX_STORAGE_SPARSE);
    preview_volume volume = preview_volume_of(puff);
    volume.extinction = 6;
    preview_scene scene = with(seen_from(front, middle, 0.4f), NULL, &volume);
    double lit = level_at(scene, front, fx_v3(0.6f, 2, 0)), far = level_at(scene, front, fx_v3(-0.6f, 2, 0));
    test_note("lit side %.0f, far side %.0f", lit, far);
    CHECK_BELOW(far, lit - 30);
    scene.sun.x = -1;
    CHECK_NEAR(level_at(scene, front, fx_v3(-0.6f, 2, 0)), lit, 5);
    fx_grid_destroy(puff);
}

/* Black smoke only hides what is behind it, so it must match the same view with its exposure cut by Beer's law. */
TEST(beer, "unit/preview/opacity-follows-extinction") {
    fx_grid *puff = make_puff(middle, 1, 0.1f, FX_STORAGE_SPARSE);
    preview_volume volume = preview_volume_of(puff);
    volume.colour = fx_v3(0, 0, 0);
    volume.extinction = 0.5f;
    preview_scene clear = seen_from(front, middle, 0.4f);
    clear.has_plane = false;
    double through = level_at(with(clear, NULL, &volume), front, middle);
    clear.exposure = log2f(expf(-2 * volume.extinction));
    CHECK_NEAR(through, level_at(clear, front, middle), 2.5);
    fx_grid_destroy(puff);
}

/* For something over the origin, at a height of 2 m. */
static void check_ground_shadow(preview_scene scene) {
    double sunward = level_at(scene, front, fx_v3(2, 0, 0)), away = level_at(scene, front, fx_v3(-2, 0, 0));
    test_note("ground towards the sun %.0f, away from it %.0f", sunward, away);
    CHECK_BELOW(away, sunward - 30);
    CHECK_NEAR(level_at(with(scene, NULL, NULL), front, fx_v3(-2, 0, 0)), sunward, 5);
}

TEST(volume_shadow, "unit/preview/volume-shadows-ground") {
    fx_grid *puff = make_puff(middle, 1, 0.1f, FX_STORAGE_SPARSE);
    preview_volume volume = preview_volume_of(puff);
    volume.extinction = 3;
    check_ground_shadow(with(seen_from(front, middle, 1), NULL, &volume));
    fx_grid_destroy(puff);
}

TEST(mesh_shadow, "unit/preview/mesh-shadows-ground") {
    fx_mesh *roof = make_sheet(fx_v3(-1, 2, -1), fx_v3(2, 0, 0), fx_v3(0, 0, 2));
    preview_mesh mesh = preview_mesh_of(roof);
    check_ground_shadow(with(seen_from(front, middle, 1), &mesh, NULL));
    fx_mesh_destroy(roof);
}

TEST(points, "unit/preview/points-are-balls") {
    fx_vec3 centre = middle;
    const fx_mesh point = {.positions = &centre, .vertex_count = 1};
    preview_mesh mesh = preview_mesh_of(&point);
    mesh.point_radius = 1;
    preview_scene scene = with(seen_from(front, middle, 1), &mesh, NULL);
    check_ground_shadow(scene);
    CHECK_BELOW(level_at(scene, front, fx_v3(-0.7f, 2, 0)), level_at(scene, front, fx_v3(0.7f, 2, 0)) - 30);
}

TEST(contact, "unit/preview/ground-darkens-under-a-mesh") {
    fx_mesh *floor_pan = make_sheet(fx_v3(-1, 0.3f, -1), fx_v3(2, 0, 0), fx_v3(0, 0, 2));
    preview_mesh mesh = preview_mesh_of(floor_pan);
    preview_scene scene = with(seen_from(front, middle, 1), &mesh, NULL);
    scene.sun = fx_v3(0, -1, 0); /* only the sky is left */
    fx_vec3 eye = {0, 0.25f, 1.5f};
    CHECK_BELOW(level_at(scene, eye, fx_v3(0, 0, 0)), 0.5 * level_at(scene, eye, fx_v3(3, 0, 0)));
    fx_mesh_destroy(floor_pan);
}

TEST(mutual, "unit/preview/meshes-and-volumes-shadow-each-other") {
    fx_grid *puff = make_puff(middle, 0.7f, 0.1f, FX_STORAGE_SPARSE);
    preview_volume volume = preview_volume_of(puff);
    volume.extinction = 4;
    fx_mesh *sheet = make_sheet(fx_v3(0, 4, -2), fx_v3(4, 0, 0), fx_v3(0, 0, 4));
    preview_mesh mesh = preview_mesh_of(sheet);
    preview_scene scene = seen_from(front, middle, 1);
    CHECK_BELOW(level_at(with(scene, &mesh, &volume), front, middle),
                level_at(with(scene, NULL, &volume), front, middle) - 20);

    mesh.transform.m[0][3] = mesh.transform.m[1][3] =
        -3.5; /* from between the puff and the sun to behind it */
    fx_vec3 spot = {-1.5f, 0.5f, 0};
    CHECK_BELOW(level_at(with(scene, &mesh, &volume), front, spot),
                level_at(with(scene, &mesh, NULL), front, spot) - 20);
    fx_mesh_destroy(sheet);
    fx_grid_destroy(puff);
}

TEST(edges, "unit/preview/edges-are-anti-aliased") {
    fx_mesh *wall = make_sheet(fx_v3(-0.2f, -3, 0), fx_v3(0.4f, 10, 0), fx_v3(9, 0, 0));
    const io_material black = {{0, 0, 0}, 1, 1};
    preview_mesh mesh = preview_mesh_of(wall);
    mesh.materials = &black;
    mesh.material_count = 1;
    preview_scene scene = seen_from(fx_v3(0, 2, 90), middle, 0.04f);
    scene.has_plane = false;
    shot taken = take(with(scene, &mesh, NULL));
    int mixed_rows = 0;
    for (int y = 0; y < SIDE; y++) {
        int bright = taken.rgb[y][SIDE / 2 - 4][1], dark = taken.rgb[y][SIDE / 2 + 4][1], mixed = 0;
        CHECK_BELOW(dark, bright - 80);
        for (int x = SIDE / 2 - 3; x < SIDE / 2 + 4; x++)
            mixed += taken.rgb[y][x][1] > dark + 5 && taken.rgb[y][x][1] < bright - 5;
        CHECK(mixed <= 2); /* and it is not blurred */
        mixed_rows += mixed > 0;
    }
    test_note("%d of %d rows have a pixel between the two sides", mixed_rows, SIDE);
    CHECK(mixed_rows > SIDE * 2 / 3);
    fx_mesh_destroy(wall);
}

TEST(groups, "unit/preview/groups-pick-materials") {
    fx_mesh *wall = make_sheet(fx_v3(-2, 0, 0), fx_v3(4, 0, 0), fx_v3(0, 4, 0));
    wall->groups[1] = 1;
    const io_material paints[] = {{{0.8f, 0, 0}, 1, 0}, {{0, 0, 0.8f}, 1, 0}};
    preview_mesh mesh = preview_mesh_of(wall);
    mesh.materials = paints;
    mesh.material_count = 2;
    shot taken = take(with(seen_from(front, middle, 0.4f), &mesh, NULL));
    CHECK(taken.rgb[48][48][0] > 2 * taken.rgb[48][48][2]);
    CHECK(taken.rgb[16][16][2] > 2 * taken.rgb[16][16][0]);
    fx_mesh_destroy(wall);
}

TEST(hidden, "unit/preview/smoke-behind-a-mesh-is-hidden") {
    fx_grid *puff = make_puff(fx_v3(0, 2, -9), 1, 0.1f, FX_STORAGE_SPARSE);
    preview_volume volume = preview_volume_of(puff);
    volume.extinction = 9;
    fx_mesh *wall = make_sheet(fx_v3(-1, 1, 0), fx_v3(2, 0, 0), fx_v3(0, 2, 0));
    preview_mesh mesh = preview_mesh_of(wall);
    preview_scene scene = seen_from(front, middle, 0.2f);
    shot plain = take(with(scene, &mesh, NULL)), smoky = take(with(scene, &mesh, &volume));
    CHECK(largest_difference(&plain, &smoky) <= 1);
    fx_mesh_destroy(wall);
    fx_grid_destroy(puff);
}

/* The mesh passes behind the camera, so this also covers triangles that cross the eye's plane. */
TEST(ground_mesh, "unit/preview/ground-mesh-looks-like-the-plane") {
    fx_mesh *field = make_sheet(fx_v3(-60, 0, -50), fx_v3(100, 0, 0), fx_v3(0, 0, 100));
    preview_mesh mesh = preview_mesh_of(field);
    mesh.is_ground = true;
    preview_scene scene = seen_from(front, fx_v3(0, 0, 6), 0.6f);
    scene.ground = PREVIEW_DIRT;
    shot plane = take(scene);
    scene.has_plane = false;
    shot meshed = take(with(scene, &mesh, NULL));
    CHECK(largest_difference(&plane, &meshed) <= 12); /* the two triangles' seam is shaded twice */
    scene.camera.position.x += 0.5f;
    shot moved = take(with(scene, &mesh, NULL));
    CHECK(largest_difference(&meshed, &moved) > 20); /* its texture shows motion */
    fx_mesh_destroy(field);
}

TEST(placement, "unit/preview/volumes-follow-their-transforms") {
    fx_grid *here = make_puff(middle, 1, 0.1f, FX_STORAGE_SPARSE),
            *there = make_puff(fx_v3(0, 0, -400), 100, 10, FX_STORAGE_DENSE);
    preview_volume plain = preview_volume_of(here), halves[2] = {preview_volume_of(there)};
    halves[0].transform = fx_affine_from(fx_d3(4, 2, 0), fx_quat_from_turn(fx_v3(0, (float)FX_PI / 2, 0)),
                                         fx_d3(0.01, 0.01, 0.01));
    halves[0].extinction = 0.5f;
    halves[1] = halves[0];
    preview_scene scene = with(seen_from(front, middle, 0.4f), NULL, &plain);
    shot whole = take(scene);
    scene.volumes = halves;
    scene.volume_count = 2;
    shot joined = take(scene);
    CHECK(largest_difference(&whole, &joined) <= 6);
    CHECK_NEAR(preview_volume_bounds(halves).hi.y, 3, 0.11);
    fx_grid_destroy(here);
    fx_grid_destroy(there);
}

TEST(framing, "unit/preview/framed-box-fills-the-picture") {
    fx_bounds box = fx_bounds_of(fx_v3(100, 0, 5), fx_v3(130, 2, 8));
    preview_camera camera = preview_frame_box(box, fx_v3(-1, -0.3f, -1), 0.8f, 2);
    fx_vec3 right = fx_v3_unit(fx_v3_cross(camera.forward, camera.up)),
            up = fx_v3_cross(right, camera.forward);
    float furthest = 0;
    for (int i = 0; i < 8; i++) {
        fx_vec3 corner =
            fx_v3(i & 1 ? box.hi.x : box.lo.x, i & 2 ? box.hi.y : box.lo.y, i & 4 ? box.hi.z : box.lo.z);
        fx_vec3 ray = fx_v3_sub(corner, camera.position);
        float half_width = fx_v3_dot(ray, camera.forward) * tanf(0.4f);
        CHECK(half_width > 0);
        furthest = fx_maxf(furthest,
                           fx_maxf(fabsf(fx_v3_dot(ray, right)), 2 * fabsf(fx_v3_dot(ray, up))) / half_width);
    }
    CHECK_NEAR(furthest, 0.92, 0.07);
}

/* A job system that takes the pieces backwards, so that order is tested in a build without threads too. */
static void run_backwards(void *user, fx_task *task, void *job, int pieces) {
    (void)user;
    for (int piece = pieces - 1; piece >= 0; piece--) task(job, piece, piece % 2);
}

TEST(threads, "unit/preview/same-bytes-on-any-threads") {
    fx_grid *puff = make_puff(middle, 1, 0.1f, FX_STORAGE_SPARSE);
    preview_volume volume = preview_volume_of(puff);
    fx_mesh *wall = make_sheet(fx_v3(-2, 0, 1), fx_v3(2, 0, -1), fx_v3(0.3f, 3, 0));
    preview_mesh mesh = preview_mesh_of(wall);
    preview_scene scene = with(seen_from(front, middle, 0.7f), &mesh, &volume);
    scene.ground = PREVIEW_DIRT;
    scene.host.threads.count = 1;
    shot one = take(scene);
    scene.host.threads.count = 2;
    shot two = take(scene);
    scene.host.threads.run = run_backwards;
    shot backwards = take(scene);
    CHECK(largest_difference(&one, &two) == 0 && largest_difference(&one, &backwards) == 0);
    fx_mesh_destroy(wall);
    fx_grid_destroy(puff);
}

/* ---- Many volumes ---- */

static shot take_all(preview_scene scene, const preview_volume *volumes, size_t count) {
    scene.volumes = volumes;
    scene.volume_count = count;
    return take(scene);
}

static preview_volume thinned(const fx_grid *density, float extinction) {
    preview_volume volume = preview_volume_of(density);
    volume.extinction = extinction;
    return volume;
}

/* The view takes in the ground's shadow too. */
TEST(halves, "unit/preview/overlapping-volumes-add") {
    fx_grid *puff = make_puff(middle, 1, 0.1f, FX_STORAGE_SPARSE);
    const preview_scene scene = seen_from(front, fx_v3(-0.8f, 1.2f, 0), 0.6f);
    preview_volume parts[200];
    const preview_volume whole = thinned(puff, 6), halves[] = {thinned(puff, 3), thinned(puff, 3)};
    for (int i = 0; i < 200; i++) parts[i] = thinned(puff, 0.03f);
    const shot one = take_all(scene, &whole, 1), two = take_all(scene, halves, 2),
               half = take_all(scene, halves, 1), many = take_all(scene, parts, 200);
    test_note("from the whole, two halves differ by %d levels, 200 parts by %d, and one half by %d",
              largest_difference(&one, &two), largest_difference(&one, &many),
              largest_difference(&one, &half));
    CHECK(largest_difference(&one, &two) <= 2 && largest_difference(&one, &many) <= 3);
    CHECK(largest_difference(&one, &half) > 15);
    fx_grid_destroy(puff);
}

TEST(mixed_colours, "unit/preview/overlapping-colours-mix-in-any-order") {
    fx_grid *puff = make_puff(middle, 1, 0.1f, FX_STORAGE_SPARSE);
    const preview_scene scene = seen_from(front, middle, 0.25f);
    preview_volume volumes[] = {thinned(puff, 6), thinned(puff, 2), thinned(puff, 8)};
    volumes[0].colour = fx_v3(0.8f, 0, 0);
    volumes[1].colour = fx_v3(0, 0.8f, 0);
    volumes[2].colour = fx_v3(0.6f, 0.2f, 0);
    const preview_volume swapped[] = {volumes[1], volumes[0]};
    const shot mixed = take_all(scene, &volumes[2], 1), both = take_all(scene, volumes, 2),
               other = take_all(scene, swapped, 2);
    for (int i = 0; i < 3; i++) {
        CHECK_NEAR(both.rgb[32][32][i], mixed.rgb[32][32][i], 2);
        CHECK_NEAR(other.rgb[32][32][i], mixed.rgb[32][32][i], 2);
    }
    fx_grid_destroy(puff);
}

/* A soft ball round the origin; or the share of it that fades in toward one end of its own x, for a side of +-1. */
static fx_grid *make_share(float cell_size, float side) {
    fx_grid *grid = kit_grid(fx_domain_box(fx_v3(-1.6f, -1.6f, -1.6f), fx_v3(1.6f, 1.6f, 1.6f), cell_size),
                             FX_STORAGE_SPARSE, 1, 0);
    EACH_CELL(fx_grid_inspect(grid)->domain.cells) {
        const fx_vec3 p = kit_position(grid, 0, i, j, k);
        const float ball = fx_maxf(1 - fx_v3_dot(p, p) / 2.25f, 0),
                    share = side ? fx_clampf(0.5f + side * p.x, 0, 1) : 1;
        if (ball * share > 0) kit_set(grid, 0, i, j, k, ball * ball * share);
    }
    return grid;
}

/* The fine half is made facing the other way, and turned into place. */
TEST(seam, "unit/preview/volumes-on-other-cells-meet-without-a-seam") {
    fx_grid *grids[] = {make_share(0.1f, 0), make_share(0.13f, -1), make_share(0.05f, -1),
                        make_share(0.13f, 0)};
    preview_volume volumes[4];
    for (int i = 0; i < 4; i++) {
        volumes[i] = thinned(grids[i], 3);
        volumes[i].transform = fx_affine_from(
            fx_d3_from(middle), fx_quat_from_turn(fx_v3(0, i == 2 ? (float)FX_PI : 0, 0)), fx_d3(1, 1, 1));
    }
    const preview_scene scene = seen_from(front, fx_v3(-0.8f, 1.2f, 0), 0.6f);
    const shot whole = take_all(scene, volumes, 1), joined = take_all(scene, volumes + 1, 2);
    const shot coarser = take_all(scene, volumes + 3, 1);
    test_note("they differ from the whole by %d levels; the whole on other cells, by %d",
              largest_difference(&whole, &joined), largest_difference(&whole, &coarser));
    CHECK(largest_difference(&whole, &joined) <= 10);
    for (int i = 0; i < 4; i++) fx_grid_destroy(grids[i]);
}

TEST(out_of_view, "unit/preview/volumes-out-of-view-count-only-by-their-shadows") {
    fx_grid *puff = make_puff(middle, 1, 0.1f, FX_STORAGE_SPARSE);
    static preview_volume volumes[PREVIEW_VOLUME_LIMIT + 1];
    preview_scene scene = seen_from(fx_v3(-20, 3, 3), fx_v3(-20, 0, 0), 0.3f);
    scene.sun = fx_v3(10, 1, 0);
    scene.ground = PREVIEW_DIRT;
    for (int i = 0; i <= PREVIEW_VOLUME_LIMIT; i++) {
        volumes[i] = thinned(puff, 6);
        volumes[i].transform.m[2][3] = i ? -30 - i : 0;
    }
    const shot none = take(scene), one = take_all(scene, volumes, 1),
               all = take_all(scene, volumes, PREVIEW_VOLUME_LIMIT);
    CHECK_BELOW(5, largest_difference(&none, &one));
    CHECK_BELOW(largest_difference(&one, &all), 1);
    scene.volumes = volumes;
    scene.volume_count = PREVIEW_VOLUME_LIMIT + 1;
    CHECK_FAILS(try_render(scene), "the limit is 1024");
    fx_grid_destroy(puff);
}

/* ---- Odd input ---- */

TEST(bad_settings, "unit/preview/bad-sizes-and-cameras-are-refused") {
    const preview_scene good = seen_from(front, middle, 1);
    preview_scene bad[8] = {good, good, good, good, good, good, good, good};
    bad[0].width = 0;
    bad[1].height = PREVIEW_SIZE_LIMIT + 1;
    bad[2].camera.position.y = NAN;
    bad[3].camera.forward.x = NAN;
    bad[4].camera.up = good.camera.forward;
    bad[5].camera.field_of_view = NAN;
    bad[6].camera = preview_look_at(front, front, 1);
    bad[7].sun.z = INFINITY;
    const char *words[] = {"0x64",      "64x8193",       "camera.position", "camera.forward",
                           "camera.up", "field_of_view", "camera.forward",  "sun"};
    for (int i = 0; i < 8; i++) CHECK_FAILS(try_render(bad[i]), words[i]);
}

TEST(bad_content, "unit/preview/bad-meshes-and-volumes-are-refused") {
    preview_scene scene = seen_from(front, middle, 1);
    fx_mesh *wall = make_sheet(fx_v3(-2, 0, 0), fx_v3(4, 0, 0), fx_v3(0, 4, 0));
    preview_mesh mesh = preview_mesh_of(wall);
    wall->positions[3].x = NAN;
    CHECK_FAILS(try_render(with(scene, &mesh, NULL)), "mesh 0: vertex 3");
    wall->indices[5] = 4;
    CHECK_FAILS(try_render(with(scene, &mesh, NULL)), "uses vertex 4 of 4");
    fx_mesh_destroy(wall);

    fx_grid *puff = make_puff(middle, 0.5f, 0.1f, FX_STORAGE_SPARSE);
    preview_volume volume = preview_volume_of(puff);
    volume.transform.m[1][3] = NAN;
    CHECK_FAILS(try_render(with(scene, NULL, &volume)), "volume 0: its transform");
    volume.transform.m[1][3] = 1e9;
    CHECK_FAILS(try_render(with(scene, NULL, &volume)), "within");
    volume.extinction = -1;
    CHECK_FAILS(try_render(with(scene, NULL, &volume)), "extinction is -1");
    fx_grid_desc foggy = *fx_grid_inspect(puff);
    foggy.background[0] = 2;
    fx_grid_destroy(puff);
    CHECK_OK(fx_grid_create(&foggy, &puff, &test_error));
    volume = preview_volume_of(puff);
    CHECK_FAILS(try_render(with(scene, NULL, &volume)), "background is 2");
    fx_grid_destroy(puff);
}

TEST(odd_content, "unit/preview/odd-scenes-are-drawn") {
    fx_grid *puff = make_puff(middle, 0.5f, 0.1f, FX_STORAGE_SPARSE);
    const float odd[] = {NAN, INFINITY, -5};
    const fx_cells cells = {{0, 20, 0}, {3, 21, 1}};
    CHECK_OK(fx_grid_write(puff, 0, cells, odd, &test_error));
    preview_volume volume = preview_volume_of(puff);
    fx_mesh *sliver = make_sheet(middle, fx_v3(1, 0, 0), fx_v3(0, 0, 0));
    preview_mesh mesh = preview_mesh_of(sliver);
    const fx_vec3 eyes[] = {middle, {0, -5, 0}, {0, 0, 3}, {9e6f, 9e6f, 9e6f}};
    for (int i = 0; i < 4; i++) {
        preview_scene scene = with(seen_from(eyes[i], fx_v3(0, 2.1f, 0), 3), &mesh, &volume);
        scene.ground = PREVIEW_DIRT;
        scene.width = 1 + 7 * i;
        CHECK_OK(try_render(scene));
    }
    fx_grid_clear(puff);
    preview_scene scene = seen_from(front, middle, 1);
    shot nothing = take(scene), empty = take(with(scene, NULL, &volume));
    CHECK(largest_difference(&nothing, &empty) == 0);
    fx_mesh_destroy(sliver);
    fx_grid_destroy(puff);
}
