/* One frame of particles to a surface. */
#include "particles.h"

#include <stdlib.h>
#include <string.h>

TEST(lone_sphere, "effect/surface/a-lone-particle-is-a-sphere") {
    fx_surface_desc desc = fx_surface_defaults();
    desc.radius = 0.4f;
    desc.cell_size = 0.1f;
    desc.look.smoothing = 0;
    float worst = 0, turned = 1;
    for (uint64_t trial = 0; trial < 20; trial++) {
        fx_points *one = no_particles();
        const fx_vec3 centre = trial ? random_offset(1, trial) : fx_v3(0.05f, 0.05f, 0.05f);
        add_particle(one, centre, fx_v3(1, 2, 3));
        fx_mesh *mesh = mesh_of(&desc, one);
        const fx_vec3 *normals = column_data(mesh->vertices, "normal"),
                      *velocities = column_data(mesh->vertices, "velocity");
        CHECK(shells_of(mesh) == 1 && volume_of(mesh) > 0.95 * 4 / 3 * FX_PI * 0.064);
        for (size_t v = 0; v < mesh->vertex_count; v++) {
            const fx_vec3 out = fx_v3_sub(mesh->positions[v], centre);
            worst = fx_maxf(worst, fabsf(fx_v3_length(out) / desc.radius - 1));
            turned = fx_minf(turned, fx_v3_dot(normals[v], fx_v3_unit(out)));
            CHECK(fx_v3_distance(velocities[v], fx_v3(1, 2, 3)) == 0);
        }
        fx_mesh_destroy(mesh);
        fx_points_destroy(one);
    }
    test_note("vertices are within %.2f%% of the radius, and normals within %.1f degrees", 100 * worst,
              acosf(turned) * 180 / FX_PI);
    CHECK(worst < 0.01f && turned > 0.999f);
}

/* By the indices alone: the triangles round each vertex must be one fan that closes. */
static void check_manifold(const fx_mesh *mesh) {
    enum { MOST = 32 };
    uint32_t(*links)[MOST][2] = calloc(mesh->vertex_count + 1, sizeof *links);
    int *counts = calloc(mesh->vertex_count + 1, sizeof *counts);
    CHECK(links && counts);
    for (size_t c = 0; c < 3 * mesh->triangle_count; c++) {
        const uint32_t v = mesh->indices[c], *triangle = mesh->indices + c / 3 * 3;
        CHECK(v < mesh->vertex_count && counts[v] < MOST);
        links[v][counts[v]][0] = triangle[(c + 1) % 3];
        links[v][counts[v]++][1] = triangle[(c + 2) % 3];
    }
    for (size_t v = 0; v < mesh->vertex_count; v++) {
        int steps = 0, at = 0;
        CHECK(counts[v] >= 3);
        do {
            int next = 0;
            while (next < counts[v] && links[v][next][0] != links[v][at][1]) next++;
            CHECK(next < counts[v] && ++steps <= counts[v]);
            at = next;
        } while (at != 0);
        CHECK(steps == counts[v]);
    }
    free(links);
    free(counts);
}

TEST(random_fields, "effect/surface/random-fields-and-zeros-are-closed-manifold-and-outward") {
    const fx_domain domain = fx_domain_box(fx_v3(-4, -4, -4), fx_v3(4, 4, 4), 1);
    for (uint32_t trial = 0; trial < 1000; trial++) {
        fx_grid *field =
            kit_grid(domain, trial % 2 ? FX_STORAGE_DENSE : FX_STORAGE_SPARSE, 1, trial % 5 ? 1 : 0);
        float values[512];
        for (uint64_t n = 0; n < 512; n++) {
            values[n] = 3 * fx_random(trial, n) - 1.5f;
            if (trial % 3 == 0) values[n] = roundf(values[n]);
        }
        if (trial % 7 == 0) values[trial % 512] = trial % 2 ? NAN : -INFINITY;
        CHECK_OK(fx_grid_write(field, 0, domain.cells, values, &test_error));
        fx_mesh *mesh;
        CHECK_OK(fx_field_contour(field, true, &mesh, &test_error));
        check_manifold(mesh);
        CHECK(volume_of(mesh) > 0 && (trial > 50 || shells_of(mesh) > 0));
        const fx_vec3 *normals = column_data(mesh->vertices, "normal");
        for (size_t v = 0; v < mesh->vertex_count; v++) CHECK(fabsf(fx_v3_length(normals[v]) - 1) < 1e-4f);
        fx_mesh_destroy(mesh);
        fx_grid_destroy(field);
    }
}

TEST(level_surface, "effect/surface/a-level-surface-on-the-samples-in-a-corner-has-no-holes") {
    fx_domain domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(20, 10, 10), 1);
    domain.walls = FX_WALL_ALL;
    for (int side = -1; side <= 1; side++) {
        fx_grid *field = kit_grid(domain, FX_STORAGE_SPARSE, 1, 1);
        EACH_CELL(domain.cells) kit_set(field, 0, i, j, k, fx_maxf((float)(j - 7) + 1e-7f * (float)side, -1));
        fx_mesh *mesh;
        CHECK_OK(fx_field_contour(field, false, &mesh, &test_error));
        check_manifold(mesh);
        CHECK(shells_of(mesh) == 1);
        CHECK_NEAR(volume_of(mesh), 20 * 7.5 * 10, 40);
        fx_mesh_destroy(mesh);
        fx_grid_destroy(field);
    }
}

TEST(false_blobs, "effect/surface/no-false-blob-between-drops") {
    fx_surface_desc desc = fitted_desc();
    desc.cell_size = 0.01f;
    desc.look.smoothing = 0;
    fx_points *pair = no_particles();
    add_particle(pair, fx_v3(-0.165f, 0, 0), fx_v3(0, 0, 0));
    add_particle(pair, fx_v3(0.165f, 0, 0), fx_v3(0, 0, 0));
    for (int fix = 0; fix < 2; fix++) {
        desc.fix_blobs = fix;
        fx_mesh *mesh = mesh_of(&desc, pair);
        CHECK(shells_of(mesh) == (fix ? 2 : 3));
        fx_mesh_destroy(mesh);
    }
    fx_points_destroy(pair);
}

static double bumpiness(const fx_mesh *mesh) {
    float radii[PROBES], mean[PROBES], sum = 0;
    probe_radii(mesh, fx_v3(0, 0, 0), radii);
    for (int n = 0; n < PROBES; n++) sum += radii[n];
    for (int n = 0; n < PROBES; n++) mean[n] = sum / PROBES;
    return rms_difference(radii, mean);
}

TEST(smoothing, "effect/surface/smoothing-keeps-the-volume") {
    fx_points *ball = add_lump(no_particles(), ball_of(0.6f, 1, 1));
    fx_surface_desc desc = fitted_desc();
    double volumes[3], bumps[3];
    for (int width = 0; width < 3; width++) {
        desc.look.smoothing = (float)width;
        fx_mesh *mesh = mesh_of(&desc, ball);
        volumes[width] = volume_of(mesh);
        bumps[width] = bumpiness(mesh);
        fx_mesh_destroy(mesh);
    }
    /* A Gaussian takes its variance over the radius off the radius. */
    test_note("smoothing 1 and 2 leave %.2f and %.2f of the bumps, and %.3f and %.3f of the volume; a "
              "Gaussian %.3f",
              bumps[1] / bumps[0], bumps[2] / bumps[0], volumes[1] / volumes[0], volumes[2] / volumes[0],
              pow(1 - pow(2 * desc.radius / 0.6, 2), 3));
    CHECK(bumps[1] < 0.9 * bumps[0] && bumps[2] < 0.6 * bumps[0]);
    CHECK_NEAR(volumes[1], volumes[0], 0.01 * volumes[0]);
    CHECK_NEAR(volumes[2], volumes[0], 0.01 * volumes[0]);
    fx_points_destroy(ball);
}

TEST(fitting, "effect/surface/one-call-fits-itself-to-any-scale") {
    const fx_surface_desc desc = fx_surface_defaults();
    for (int trial = 0; trial < 3; trial++) {
        const float scale = powf(1000, (float)trial - 1);
        fx_points *block =
            add_lump(no_particles(), (lump){.half_size = {1.5f, 1, 1}, .jitter = 0.5f * (float)trial});
        fx_vec3 *positions = column_data(block, "position");
        for (size_t n = 0; n < fx_points_count(block); n++) positions[n] = fx_v3_scale(positions[n], scale);
        fx_surface_desc fitted = desc;
        CHECK_OK(fx_surface_fit(&fitted, block, &test_error));
        fx_mesh *mesh = mesh_of(&desc, block);
        test_note("radius %.3f spacings, volume %.3f of the block's", fitted.radius / scale / SPACING,
                  volume_of(mesh) / pow(scale, 3) / 12);
        CHECK_NEAR(fitted.radius / scale, 0.7 * SPACING, 0.1 * SPACING);
        CHECK_NEAR(volume_of(mesh) / pow(scale, 3), 12, 0.6);
        CHECK(shells_of(mesh) == 1);
        fx_mesh_destroy(mesh);
        fx_points_destroy(block);
    }
}

TEST(few, "effect/surface/a-few-particles-are-round-drops") {
    fx_points *row = no_particles();
    for (int n = 0; n < 16; n++) add_particle(row, fx_v3((float)n, 0, 0), fx_v3(0, 0, 0));
    fx_surface_desc desc = fx_surface_defaults();
    CHECK_OK(fx_surface_fit(&desc, row, &test_error));
    CHECK_NEAR(desc.radius, 0.7, 1e-3);
    desc = fx_surface_defaults();
    desc.radius = 0.1f;
    fx_mesh *mesh = mesh_of(&desc, row);
    CHECK_NEAR(volume_of(mesh) / (16 * 4 * FX_PI / 3 * 0.001), 0.8, 0.1); /* smoothing takes the rest */
    fx_mesh_destroy(mesh);
    desc.look.smoothing = 6; /* which the finest cells would put past its limit */
    fx_mesh_destroy(mesh_of(&desc, row));
    desc.look.smoothing = 0;
    add_particle(row, fx_v3(2e5f, 0, 0), fx_v3(0, 0, 0)); /* likewise */
    fx_mesh_destroy(mesh_of(&desc, row));
    fx_points_destroy(row);
}

TEST(own_radii, "effect/surface/each-particle-has-its-own-radius") {
    fx_points *pair = no_particles();
    add_particle(pair, fx_v3(-1, 0, 0), fx_v3(0, 0, 0));
    add_particle(pair, fx_v3(1, 0, 0), fx_v3(0, 0, 0));
    float *radii = add_column(pair, "radius", FX_FLOAT32, 1, FX_MIX_BLEND);
    radii[0] = 0.15f;
    radii[1] = 0.4f;
    fx_surface_desc desc = fitted_desc();
    desc.cell_size = 0.03f;
    fx_mesh *mesh = mesh_of(&desc, pair);
    CHECK(shells_of(mesh) == 2);
    for (size_t v = 0; v < mesh->vertex_count; v++) {
        const int side = mesh->positions[v].x > 0;
        CHECK_NEAR(fx_v3_distance(mesh->positions[v], fx_v3(2 * (float)side - 1, 0, 0)), radii[side], 0.005);
    }
    fx_mesh_destroy(mesh);
    fx_points_destroy(pair);
}

static fx_points *sized(fx_points *points, float last_radius) {
    float *radii = add_column(points, "radius", FX_FLOAT32, 1, FX_MIX_BLEND);
    for (size_t n = 0; n < fx_points_count(points); n++)
        radii[n] = n + 1 < fx_points_count(points) ? 0.7f * SPACING : last_radius;
    return points;
}

TEST(uneven_radii, "effect/surface/a-huge-particle-keeps-its-size-and-spares-the-drops-near-it") {
    fx_surface_desc desc = fitted_desc();
    fx_points *points = add_lump(no_particles(), (lump){.half_size = {1, 0.2f, 1}, .jitter = 0.5f});
    for (int drop = 0; drop < 4; drop++)
        add_particle(points, fx_v3(1.2f, 0.7f, 0.5f * (float)drop), fx_v3(0, 0, 0));
    add_particle(points, fx_v3(0, 0, 0), fx_v3(0, 0, 0));
    sized(points, 0.8f);
    for (int split = 0; split < 2; split++) {
        desc.fast_speed = (float)split;
        fx_mesh *mesh = mesh_of(&desc, points);
        CHECK(shells_of(mesh) == 5);
        /* The slab, and a cap of the ball on each side of it. */
        CHECK_NEAR(volume_of(mesh), 1.6 + 2 * FX_PI * 0.36 * (0.8 - 0.2), 0.1);
        fx_mesh_destroy(mesh);
    }
    ((float *)column_data(points, "radius"))[7] = 10;
    fx_mesh *mesh;
    CHECK_FAILS(fx_surface_mesh(&desc, points, NULL, &mesh, &test_error), "particles[7] reaches");
    fx_points_destroy(points);
}

TEST(copies, "effect/surface/copies-and-piles-of-particles-do-not-mislead-the-fit") {
    for (int piled = 0; piled < 2; piled++) {
        fx_points *points = add_lump(no_particles(), ball_of(0.6f, 0.5f, 1));
        const size_t count = fx_points_count(points);
        for (size_t n = 0; n < 3 * count; n++) {
            const fx_vec3 original = ((fx_vec3 *)column_data(points, "position"))[n];
            add_particle(points, piled ? fx_v3(0, -9, 0) : original, fx_v3(0, 0, 0));
        }
        fx_surface_desc desc = fx_surface_defaults();
        CHECK_OK(fx_surface_fit(&desc, points, &test_error));
        CHECK_NEAR(desc.radius, 0.7 * SPACING, 0.07 * SPACING);
        fx_points_destroy(points);
    }
}

TEST(two_slabs, "effect/surface/no-piece-without-a-particle-between-two-slabs") {
    const fx_surface_desc desc = fitted_desc();
    for (int halves = 2; halves <= 8; halves++) {
        lump slab = {.half_size = {0.5f, 0.2f, 0.5f}, .jitter = 0.3f};
        fx_points *points = add_lump(no_particles(), slab);
        slab.centre.y = 0.4f + 0.5f * SPACING * (float)halves;
        fx_mesh *mesh = mesh_of(&desc, add_lump(points, slab));
        const size_t shells = shells_of(mesh);
        CHECK(halves < 4 ? shells <= 2 : shells == 2);
        fx_mesh_destroy(mesh);
        fx_points_destroy(points);
    }
}

/* For pieces that are roughly boxes or balls, and apart. */
static size_t pieces_with_a_particle(const fx_mesh *mesh, const fx_points *points) {
    const fx_triangles triangles = fx_mesh_triangles(mesh);
    const fx_vec3 *positions = column_data(points, "position");
    uint32_t *shells = calloc(triangles.count, sizeof *shells);
    fx_topology topology;
    size_t held = 0;
    CHECK_OK(fx_triangles_topology(&triangles, NULL, &topology, shells, &test_error));
    for (uint32_t shell = 0; shell < topology.shells; shell++) {
        fx_bounds box = fx_bounds_empty();
        bool holds = false;
        for (size_t c = 0; c < 3 * triangles.count; c++) {
            if (shells[c / 3] == shell) box = fx_bounds_add(box, mesh->positions[mesh->indices[c]]);
        }
        for (size_t n = 0; n < fx_points_count(points); n++)
            holds |= fx_v3_distance(positions[n], fx_v3_min(fx_v3_max(positions[n], box.lo), box.hi)) == 0;
        held += holds;
    }
    free(shells);
    return held;
}

TEST(globules, "effect/surface/a-lone-particle-is-the-only-globule-and-a-size-filter-removes-it") {
    fx_surface_desc desc = fitted_desc();
    const fx_vec3 lone = {1, 0, 0};
    for (int gap = 1; gap <= 4; gap++) {
        lump slab = {.half_size = {0.5f, 0.2f, 0.5f}, .jitter = 0.3f};
        fx_points *points = add_lump(no_particles(), slab);
        slab.centre.y = 0.4f + SPACING * (float)gap;
        add_particle(add_lump(points, slab), lone, fx_v3(0, 0, 0));
        desc.min_size = 0;
        fx_mesh *all = mesh_of(&desc, points);
        desc.min_size = 3 * desc.radius;
        fx_mesh *filtered = mesh_of(&desc, points);
        size_t of_lone = 0;
        for (size_t v = 0; v < all->vertex_count; v++)
            of_lone += fx_v3_distance(all->positions[v], lone) < desc.min_size;
        CHECK(pieces_with_a_particle(all, points) == shells_of(all) && of_lone > 0);
        CHECK(shells_of(filtered) == shells_of(all) - 1 &&
              filtered->vertex_count == all->vertex_count - of_lone);
        CHECK_NEAR(volume_of(all) - volume_of(filtered), 4.19 * pow(desc.radius, 3), 2 * pow(desc.radius, 3));
        fx_mesh_destroy(all), fx_mesh_destroy(filtered);
        fx_points_destroy(points);
    }
}

TEST(smoothed_drop, "effect/surface/smoothing-removes-a-lone-drop-and-keeps-the-volume") {
    const fx_surface_desc desc = fitted_desc();
    const fx_vec3 lone = {1, 0, 0};
    fx_points *points = add_lump(no_particles(), (lump){.half_size = {0.5f, 0.2f, 0.5f}, .jitter = 0.3f});
    add_particle(points, lone, fx_v3(0, 0, 0));
    fx_grid *field;
    fx_mesh *before, *after;
    CHECK_OK(fx_surface_field(&desc, points, &field, &test_error));
    CHECK_OK(fx_field_contour(field, false, &before, &test_error));
    CHECK_OK(fx_field_smooth(&field, 1.5f * desc.radius, &test_error));
    CHECK_OK(fx_field_contour(field, false, &after, &test_error));
    CHECK(shells_of(before) == 2 && shells_of(after) == 1 && fx_grid_sample(field, 0, lone) > 0);
    CHECK_NEAR(volume_of(after), volume_of(before), 0.03 * volume_of(before)); /* the edges round off */
    fx_mesh_destroy(before), fx_mesh_destroy(after);
    fx_grid_destroy(field);
    fx_points_destroy(points);
}

/* Wherever it lies among the tiles that are skipped as deep inside. */
TEST(bubble, "effect/surface/a-bubble-deep-inside-stays") {
    const fx_surface_desc desc = fitted_desc();
    for (uint64_t trial = 0; trial < 6; trial++) {
        fx_points *block = add_lump(no_particles(), (lump){.half_size = {1.2f, 1, 1}, .jitter = 0.5f});
        fx_vec3 *positions = column_data(block, "position");
        for (size_t n = 0; n < fx_points_count(block); n++) {
            if (fx_v3_distance(positions[n], fx_v3_scale(random_offset(4, trial), 0.6f)) < 0.25f)
                positions[n] = positions[0];
        }
        fx_mesh *mesh = mesh_of(&desc, block);
        fx_bvh *bvh = bvh_of(mesh);
        CHECK(fx_bvh_nearest(bvh, 0, fx_v3_scale(random_offset(4, trial), 0.6f), 0.3f).found);
        fx_bvh_destroy(bvh);
        fx_mesh_destroy(mesh);
        fx_points_destroy(block);
    }
}

TEST(trimming, "effect/surface/colliders-trim-it") {
    fx_points *ball = add_lump(no_particles(), ball_of(1.2f, 0.3f, 1));
    const fx_surface_desc desc = fitted_desc();
    fx_collider colliders[2] = {fx_collider_defaults(), fx_collider_defaults()};
    colliders[0].region.shape = fx_shape_ground();
    colliders[1].region.motion.pose.position = fx_v3(0.3f, 0.5f, 0.2f);
    fx_scene scene = kit_scene(NULL, colliders, NULL);
    scene.collider_count = 2;
    fx_mesh *whole = mesh_of(&desc, ball), *trimmed;
    CHECK_OK(fx_surface_mesh(&desc, ball, &scene, &trimmed, &test_error));
    for (size_t v = 0; v < trimmed->vertex_count; v++)
        CHECK(trimmed->positions[v].y > -0.002f &&
              fx_v3_distance(trimmed->positions[v], fx_v3(0.3f, 0.5f, 0.2f)) > 0.245f);
    CHECK(shells_of(trimmed) == 2);
    CHECK_NEAR(volume_of(trimmed), volume_of(whole) / 2 - 4.0 / 3 * FX_PI * pow(0.25, 3), 0.02);
    fx_mesh_destroy(whole);
    fx_mesh_destroy(trimmed);
    fx_points_destroy(ball);
}

static bool same_mesh(const fx_mesh *a, const fx_mesh *b) {
    kit_tape tapes[2] = {0};
    for (int n = 0; n < 2; n++) {
        const fx_stream stream = kit_stream(&tapes[n]);
        const fx_mesh *mesh = n ? a : b;
        if (fx_points_save(mesh->vertices, &stream, NULL) != FX_OK)
            CHECK_OK(fx_points_save(mesh->vertices, &stream, &test_error));
        io_bytes_append(&tapes[n].bytes, mesh->indices, 3 * mesh->triangle_count * sizeof *mesh->indices);
    }
    const bool same = kit_same_bytes(&tapes[0], &tapes[1]);
    for (int n = 0; n < 2; n++) io_bytes_free(&tapes[n].bytes);
    return same;
}

/* The middle of three frames, with everything on, trying again whatever runs out of memory. */
static fx_mesh *middle_mesh(fx_host host) {
    fx_surface_desc desc = fx_surface_defaults();
    desc.fast_speed = 2;
    desc.host = host;
    const fx_collider ball = fx_collider_defaults();
    const fx_scene scene = kit_scene(NULL, &ball, NULL);
    fx_surfacer *surfacer;
    fx_mesh *mesh = NULL;
    if (fx_surfacer_create(&desc, &surfacer, NULL) != FX_OK)
        CHECK_OK(fx_surfacer_create(&desc, &surfacer, &test_error));
    for (uint32_t frame = 0; frame < 3; frame++) {
        lump shape = ball_of(0.2f, 0.5f, frame);
        shape.centre.x = 0.3f;
        shape.velocity.x = 0.6f;
        fx_points *particles = sized(add_lump(no_particles(), shape), 0.22f);
        if (fx_surfacer_push(surfacer, particles, 0.01f, NULL) != FX_OK)
            CHECK_OK(fx_surfacer_push(surfacer, particles, 0.01f, &test_error));
        fx_points_destroy(particles);
        if (frame == 1) CHECK_OK(fx_surfacer_pull(surfacer, NULL, NULL, &test_error));
    }
    if (fx_surfacer_pull(surfacer, &scene, &mesh, NULL) != FX_OK)
        CHECK_OK(fx_surfacer_pull(surfacer, &scene, &mesh, &test_error));
    fx_surfacer_destroy(surfacer);
    return mesh;
}

TEST(surface_bits, "property/surface/same-bits-on-any-threads-and-after-a-failed-allocation") {
    fx_mesh *straight = middle_mesh((fx_host){.threads = kit_backward_threads()});
    CHECK(straight->triangle_count > 100);
    for (size_t refuse = 1, calls = 1; calls >= refuse; refuse++) {
        kit_heap heap = {0, refuse, 0, 0};
        fx_mesh *found = middle_mesh(kit_host(&heap));
        calls = heap.calls + 1;
        heap.refuse = 0;
        CHECK(same_mesh(straight, found));
        fx_mesh_destroy(found);
        CHECK(heap.live == 0);
    }
    fx_mesh_destroy(straight);
}

TEST(borrowed, "property/surface/borrowed-columns-of-any-strides-give-the-same-mesh") {
    enum { ROOM = 200 };
    static float rows[ROOM][5], planes[3][ROOM];
    const fx_surface_desc desc = fx_surface_defaults();
    fx_points *packed = add_lump(no_particles(), ball_of(0.3f, 0.5f, 1)), *lent;
    fx_vec3 *positions = column_data(packed, "position"), *velocities = column_data(packed, "velocity");
    CHECK(fx_points_count(packed) <= ROOM);
    for (size_t n = 0; n < fx_points_count(packed); n++) {
        velocities[n] = random_offset(2, n);
        memcpy(&rows[n][1], &positions[n], sizeof *positions);
        for (int axis = 0; axis < 3; axis++) planes[axis][n] = fx_v3_at(velocities[n], axis);
    }
    const fx_column columns[2] = {
        {"position", FX_FLOAT32, 3, FX_MIX_BLEND, &rows[0][1], sizeof *rows, sizeof(float)},
        {"velocity", FX_FLOAT32, 3, FX_MIX_BLEND, planes, sizeof(float), sizeof *planes}};
    CHECK_OK(fx_points_create(fx_points_count(packed), NULL, &lent, &test_error));
    for (int c = 0; c < 2; c++) CHECK_OK(fx_points_add(lent, &columns[c], &test_error));
    fx_mesh *a = mesh_of(&desc, packed), *b = mesh_of(&desc, lent);
    CHECK(same_mesh(a, b));
    fx_mesh_destroy(a);
    fx_mesh_destroy(b);
    fx_points_destroy(packed);
    fx_points_destroy(lent);
}

static bool count_down(void *user, float fraction) {
    CHECK(fraction >= 0 && fraction <= 1);
    return --*(int *)user != 0;
}

TEST(cancelling, "property/surface/every-stage-can-be-cancelled") {
    fx_points *ball = add_lump(no_particles(), ball_of(0.3f, 0.5f, 1));
    kit_heap heap = {0};
    int left = 0, stops = 0;
    fx_surface_desc desc = fitted_desc();
    desc.host = kit_host(&heap);
    desc.host.progress = (fx_progress){count_down, &left};
    fx_mesh *mesh = NULL;
    while (!mesh) {
        left = ++stops;
        const fx_status status = fx_surface_mesh(&desc, ball, NULL, &mesh, &test_error);
        CHECK(left > 0 ? status == FX_OK : status == FX_CANCELLED && !mesh && heap.live == 0);
    }
    fx_tag_desc tagging = fx_tag_defaults();
    tagging.host = desc.host;
    left = 1;
    CHECK(fx_tag_density(&tagging, ball, "foam", mesh->vertices, NULL) == FX_CANCELLED);
    fx_mesh_destroy(mesh);
    fx_grid *field;
    CHECK_OK(fx_surface_field(&desc, ball, &field, &test_error));
    left = 1;
    CHECK(fx_field_contour(field, true, &mesh, NULL) == FX_CANCELLED);
    fx_grid_destroy(field);
    fx_points_destroy(ball);
}

TEST(stray, "property/surface/a-stray-particle-a-kilometre-away-costs-nothing") {
    fx_points *ball = add_lump(no_particles(), ball_of(0.6f, 0.5f, 1));
    size_t peaks[2], triangles[2];
    for (int strays = 0; strays < 2; strays++) {
        kit_heap heap = {0};
        fx_surface_desc desc = fx_surface_defaults();
        desc.host = kit_host(&heap);
        if (strays) add_particle(ball, fx_v3(1000, -1000, 1000), fx_v3(0, 0, 0));
        fx_mesh *mesh = mesh_of(&desc, ball);
        triangles[strays] = mesh->triangle_count;
        peaks[strays] = heap.peak;
        fx_mesh_destroy(mesh);
    }
    CHECK(triangles[1] > triangles[0] && (double)peaks[1] < 1.2 * (double)peaks[0]);
    fx_points_destroy(ball);
}

TEST(surface_refuses, "property/surface/nothing-gives-an-empty-mesh-and-bad-input-is-named") {
    fx_surface_desc desc = fx_surface_defaults();
    fx_points *points = no_particles();
    fx_mesh *mesh = mesh_of(&desc, points);
    CHECK(mesh->vertex_count == 0 && mesh->triangle_count == 0 && fx_points_find(mesh->vertices, "velocity"));
    fx_mesh_destroy(mesh);
    add_particle(points, fx_v3(0, 0, 0), fx_v3(0, 0, 0));
    CHECK_FAILS(fx_surface_mesh(&desc, points, NULL, &mesh, &test_error), "no two particles are apart");
    add_particle(points, fx_v3(0, NAN, 0), fx_v3(0, 0, 0));
    CHECK_FAILS(fx_surface_mesh(&desc, points, NULL, &mesh, &test_error), "particles[1]: position is nan");
    desc = fitted_desc();
    CHECK_FAILS(fx_surface_mesh(&desc, points, NULL, &mesh, &test_error), "particles[1]: position is nan");
    ((fx_vec3 *)column_data(points, "position"))[1].y = 1e9f;
    CHECK_FAILS(fx_surface_mesh(&desc, points, NULL, &mesh, &test_error), "particles[1]: position is 1e+09");
    ((fx_vec3 *)column_data(points, "position"))[1].y = 1;
    ((fx_vec3 *)column_data(points, "velocity"))[1].y = INFINITY;
    CHECK_FAILS(fx_surface_mesh(&desc, points, NULL, &mesh, &test_error), "particles[1]: velocity is inf");
    desc.attributes = false;
    desc.fast_speed = 1;
    CHECK_FAILS(fx_surface_mesh(&desc, points, NULL, &mesh, &test_error), "particles[1]: velocity is inf");
    ((fx_vec3 *)column_data(points, "velocity"))[1].y = 0;
    desc = fitted_desc();
    desc.cell_size = 1e-4f;
    CHECK_FAILS(fx_surface_mesh(&desc, points, NULL, &mesh, &test_error), "use a larger cell_size");
    desc = fitted_desc();
    add_column(points, "radius", FX_FLOAT64, 1, FX_MIX_BLEND);
    CHECK_FAILS(fx_surface_mesh(&desc, points, NULL, &mesh, &test_error),
                "\"radius\" has 1 components of type FX_FLOAT64");
    CHECK(!mesh);
    fx_points_destroy(points);
}
