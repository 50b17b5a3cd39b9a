/* Surfaces that are steady from frame to frame. */
#include "particles.h"

#define FRAME (1.0f / 24)
#define BALL 0.5f
enum { FRAMES = 9 };

/* It moves its own radius a frame, falls, and is jittered afresh in each. */
static lump flying_ball(int frame) {
    const float time = FRAME * (float)frame;
    lump shape = ball_of(BALL, 0.8f, (uint32_t)frame);
    shape.centre = fx_v3(BALL * (float)frame, -30 * time * time, 0);
    shape.velocity = fx_v3(BALL / FRAME, -60 * time, 0);
    return shape;
}

typedef struct steadiness {
    double flicker, volume; /* m from frame to frame, in root mean square; and the mean m^3 */
    double sag;             /* m that the mesh lies under the ball's centre, in the mean */
    size_t peak;            /* bytes */
} steadiness;

/* Over the frames that have a whole window. */
static steadiness fly(int window, int frames) {
    kit_heap heap = {0};
    fx_surface_desc desc = fitted_desc();
    desc.window = window;
    desc.host = kit_host(&heap);
    fx_surfacer *surfacer;
    CHECK_OK(fx_surfacer_create(&desc, &surfacer, &test_error));
    steadiness found = {0};
    float radii[2][PROBES];
    int pulled = 0;
    for (int frame = 0; frame <= frames; frame++) {
        fx_points *particles = frame < frames ? add_lump(no_particles(), flying_ball(frame)) : NULL;
        CHECK_OK(fx_surfacer_push(surfacer, particles, FRAME, &test_error));
        fx_points_destroy(particles);
        for (; fx_surfacer_ready(surfacer); pulled++) {
            fx_mesh *mesh;
            CHECK_OK(fx_surfacer_pull(surfacer, NULL, &mesh, &test_error));
            probe_radii(mesh, flying_ball(pulled).centre, radii[pulled % 2]);
            if (pulled > 2 && pulled < frames - 2) {
                found.flicker += rms_difference(radii[0], radii[1]) / (frames - 5);
                for (size_t v = 0; v < mesh->vertex_count; v++)
                    found.sag += (flying_ball(pulled).centre.y - mesh->positions[v].y) /
                                 ((double)mesh->vertex_count * (frames - 5));
                found.volume += volume_of(mesh) / (frames - 5);
            }
            CHECK(shells_of(mesh) == 1);
            fx_mesh_destroy(mesh);
        }
    }
    fx_surfacer_destroy(surfacer);
    CHECK(pulled == frames && heap.live == 0);
    found.peak = heap.peak;
    return found;
}

/* The same weights, with no regard to where the liquid has gone. */
static double naive_volume(int frame) {
    const fx_surface_desc desc = fitted_desc();
    const fx_domain domain = fx_domain_box(fx_v3(1, -2, -1), fx_v3(3, 1, 1), desc.cell_size);
    fx_grid *mean = kit_grid(domain, FX_STORAGE_DENSE, 1, 0);
    const fx_block all = fx_grid_block(mean, 0);
    for (int side = -1; side <= 1; side++) {
        fx_points *particles = add_lump(no_particles(), flying_ball(frame + side));
        fx_grid *field;
        CHECK_OK(fx_surface_field(&desc, particles, &field, &test_error));
        EACH_CELL(domain.cells)
            *fx_block_at(&all, 0, i, j, k) += (side ? 0.25f : 0.5f) * fx_grid_get(field, 0, i, j, k);
        fx_grid_destroy(field);
        fx_points_destroy(particles);
    }
    fx_mesh *mesh;
    CHECK_OK(fx_field_contour(mean, false, &mesh, &test_error));
    const double volume = volume_of(mesh);
    fx_mesh_destroy(mesh);
    fx_grid_destroy(mean);
    return volume;
}

TEST(coherence, "effect/temporal-coherence/half-the-flicker-at-the-same-volume") {
    const steadiness plain = fly(0, FRAMES), blended = fly(1, FRAMES), wide = fly(2, FRAMES);
    const double naive = naive_volume(4);
    test_note("windows of 1 and 2 leave %.2f and %.2f of the flicker, and %.3f and %.3f of the volume; naive "
              "blending %.2f",
              blended.flicker / plain.flicker, wide.flicker / plain.flicker, blended.volume / plain.volume,
              wide.volume / plain.volume, naive / plain.volume);
    CHECK(blended.flicker < 0.5 * plain.flicker && wide.flicker < blended.flicker);
    CHECK_NEAR(blended.volume, plain.volume, 0.03 * plain.volume);
    CHECK_NEAR(wide.volume, plain.volume, 0.03 * plain.volume);
    CHECK_NEAR(wide.sag, plain.sag, 0.05 * SPACING); /* straight traces would miss the ball's fall */
    CHECK_BELOW(naive, 0.9 * plain.volume);
}

TEST(streams, "effect/temporal-coherence/only-the-window-is-held") {
    CHECK_BELOW(fly(1, 24).peak, 1.3 * (double)fly(1, 6).peak);
}

TEST(newborn, "effect/temporal-coherence/a-drop-that-lives-one-frame-is-kept") {
    fx_surface_desc desc = fitted_desc();
    fx_surfacer *surfacer;
    fx_mesh *mesh;
    fx_points *none = no_particles(), *pool = add_lump(no_particles(), ball_of(0.3f, 0, 0)),
              *splash = add_lump(no_particles(), ball_of(0.3f, 0, 0));
    lump drop = ball_of(0.1f, 0, 0);
    drop.centre.y = 1;
    add_lump(splash, drop);
    CHECK_OK(fx_surfacer_create(&desc, &surfacer, &test_error));
    for (int sequence = 0; sequence < 2; sequence++) {
        CHECK_OK(fx_surfacer_push(surfacer, sequence ? none : pool, FRAME, &test_error));
        CHECK_FAILS(fx_surfacer_pull(surfacer, NULL, &mesh, &test_error), "no mesh is ready");
        CHECK_OK(fx_surfacer_push(surfacer, splash, FRAME, &test_error));
        CHECK_FAILS(fx_surfacer_push(surfacer, pool, FRAME, &test_error), "pull it first");
        CHECK_OK(fx_surfacer_pull(surfacer, NULL, &mesh, &test_error));
        CHECK(shells_of(mesh) == (sequence ? 0 : 1));
        fx_mesh_destroy(mesh);
        CHECK_OK(fx_surfacer_push(surfacer, pool, FRAME, &test_error));
        CHECK_OK(fx_surfacer_push(surfacer, NULL, 0, &test_error));
        CHECK_OK(fx_surfacer_pull(surfacer, NULL, &mesh, &test_error));
        fx_mesh *alone = mesh_of(&desc, splash);
        CHECK(shells_of(mesh) == 2);
        CHECK_NEAR(volume_of(mesh), volume_of(alone), 0.002 * volume_of(alone));
        fx_mesh_destroy(alone);
        fx_mesh_destroy(mesh);
        CHECK_OK(fx_surfacer_pull(surfacer, NULL, NULL, &test_error));
        CHECK(!fx_surfacer_ready(surfacer));
    }
    fx_surfacer_destroy(surfacer);
    fx_points_destroy(none);
    fx_points_destroy(pool);
    fx_points_destroy(splash);
}

/* The middle of three frames of a slab, whose particles drift along x and say that they go at `speed`. */
static fx_mesh *drifting_slab(float start, float step, float speed) {
    const fx_surface_desc desc = fitted_desc();
    fx_surfacer *surfacer;
    fx_mesh *mesh;
    CHECK_OK(fx_surfacer_create(&desc, &surfacer, &test_error));
    for (int frame = 0; frame < 3; frame++) {
        const lump slab = {.centre.x = start + step * (float)frame,
                           .half_size = {1, 0.2f, 1},
                           .velocity.x = speed,
                           .jitter = 0.3f};
        fx_points *particles = add_lump(no_particles(), slab);
        CHECK_OK(fx_surfacer_push(surfacer, particles, FRAME, &test_error));
        fx_points_destroy(particles);
        if (frame == 1) CHECK_OK(fx_surfacer_pull(surfacer, NULL, NULL, &test_error));
    }
    CHECK_OK(fx_surfacer_pull(surfacer, NULL, &mesh, &test_error));
    fx_surfacer_destroy(surfacer);
    return mesh;
}

TEST(calm_slab, "effect/temporal-coherence/a-calm-slab-stays-level-and-keeps-its-volume") {
    const float step = 0.3f * fitted_desc().cell_size;
    double volumes[4];
    for (int frame = 0; frame < 4; frame++) {
        fx_mesh *mesh = drifting_slab(step * (float)frame, step, step / FRAME);
        double count = 0, sum = 0, squares = 0;
        for (size_t v = 0; v < mesh->vertex_count; v++) {
            const fx_vec3 p = mesh->positions[v];
            if (p.y < 0 || fabsf(p.x) > 0.6f || fabsf(p.z) > 0.6f) continue;
            count++;
            sum += p.y;
            squares += p.y * p.y;
        }
        volumes[frame] = volume_of(mesh);
        CHECK_BELOW(sqrt(squares / count - pow(sum / count, 2)), 0.05 * SPACING);
        CHECK_NEAR(volumes[frame], volumes[0], 0.005 * volumes[0]);
        fx_mesh_destroy(mesh);
    }
}

TEST(wrong_velocities, "effect/temporal-coherence/wrong-velocities-lose-no-volume") {
    const float right = 0.3f / FRAME, speeds[] = {right, 0, -right, 100 * right, 1e12f};
    double volumes[5];
    for (int n = 0; n < 5; n++) {
        fx_mesh *mesh = drifting_slab(0, 0.3f, speeds[n]);
        volumes[n] = volume_of(mesh);
        CHECK_NEAR(volumes[n], volumes[0], 0.02 * volumes[0]);
        fx_mesh_destroy(mesh);
    }
}

/* ---- Slow and fast ---- */

static fx_surface_desc mud_desc(void) {
    fx_surface_desc desc = fitted_desc();
    desc.cell_size = 0.04f;
    desc.look.influence = 4;
    desc.look.smoothing = 2;
    desc.slow_speed = 1;
    desc.fast_speed = 2;
    return desc;
}

/* A ball at rest that jitters, and five drops flying by. */
static size_t mesh_splash(const fx_surface_desc *desc, uint32_t frame, float *radii) {
    fx_points *particles = add_lump(no_particles(), ball_of(BALL, 0.8f, frame));
    for (int drop = 0; drop < 5; drop++)
        add_particle(particles, fx_v3(0.7f * (float)drop, 2.5f, 0), fx_v3(0, 5, 0));
    fx_mesh *mesh = mesh_of(desc, particles);
    const size_t drops = shells_of(mesh) - 1;
    probe_radii(mesh, fx_v3(0, 0, 0), radii);
    fx_mesh_destroy(mesh);
    fx_points_destroy(particles);
    return drops;
}

TEST(slow_fast, "effect/slow-fast/the-slow-part-is-steady-and-drops-survive") {
    fx_surface_desc descs[3] = {mud_desc(), mud_desc(), mud_desc()};
    descs[1].slow_speed = descs[1].fast_speed = descs[2].slow_speed = descs[2].fast_speed = 0;
    descs[2].look = descs[2].fast;
    double flicker[3];
    size_t drops[3];
    for (int d = 0; d < 3; d++) {
        float radii[2][PROBES];
        drops[d] = mesh_splash(&descs[d], 0, radii[0]);
        mesh_splash(&descs[d], 1, radii[1]);
        flicker[d] = rms_difference(radii[0], radii[1]);
    }
    test_note("%.2f of the flicker of the fast settings; %zu drops, and %zu with the slow settings",
              flicker[0] / flicker[2], drops[0], drops[1]);
    CHECK(flicker[0] < 0.5 * flicker[2] && drops[0] == 5 && drops[1] == 0);
}

/* The most that the surface moves in a step, in root mean square, as the ball's upper half goes from slow to fast. */
static double largest_jump(const fx_surface_desc *desc, int steps) {
    fx_points *ball = add_lump(no_particles(), ball_of(0.4f, 0.8f, 1));
    const fx_vec3 *positions = column_data(ball, "position");
    fx_vec3 *velocities = column_data(ball, "velocity");
    float radii[2][PROBES];
    double jump = 0;
    for (int step = 0; step <= steps; step++) {
        for (size_t n = 0; n < fx_points_count(ball); n++)
            velocities[n].x = positions[n].y > 0 ? 1 + (float)step / (float)steps : 0;
        fx_mesh *mesh = mesh_of(desc, ball);
        probe_radii(mesh, fx_v3(0, 0, 0), radii[step % 2]);
        if (step) jump = fmax(jump, rms_difference(radii[0], radii[1]));
        fx_mesh_destroy(mesh);
    }
    fx_points_destroy(ball);
    return jump;
}

TEST(no_pop, "effect/slow-fast/nothing-pops-at-the-threshold") {
    fx_surface_desc sudden = mud_desc(), gradual = mud_desc();
    sudden.slow_speed = 1.51f;
    sudden.fast_speed = 1.52f;
    const double pop = largest_jump(&sudden, 10), coarse = largest_jump(&gradual, 15),
                 fine = largest_jump(&gradual, 60);
    test_note("the surface jumps %.3f spacings at a sudden threshold; %.3f in 15 steps, and %.3f in 60",
              pop / SPACING, coarse / SPACING, fine / SPACING);
    CHECK(fine < 0.5 * coarse && fine < 0.2 * pop);
}
