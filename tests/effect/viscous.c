/* Viscosity in physical units, with a free surface. */
#include "liquid.h"

/* ---- The stage alone ---- */

typedef struct stage {
    fx_viscous_flow flow;
    fx_grid *mass, *viscosity;
} stage;

static stage stage_of(fx_domain domain, float viscosity) {
    stage made = {fx_viscous_flow_defaults(), kit_grid(domain, FX_STORAGE_SPARSE, 3, 0),
                  kit_grid(domain, FX_STORAGE_SPARSE, 1, 0)};
    made.flow.velocity = kit_grid(domain, FX_STORAGE_SPARSE, 3, 0);
    made.flow.mass = made.mass;
    made.flow.viscosity = made.viscosity;
    EACH_CELL(domain.cells) kit_set(made.viscosity, 0, i, j, k, viscosity);
    return made;
}

static void diffuse(stage *scene, int steps, float dt) {
    fx_viscosity *solver;
    fx_viscosity_report report;
    scene->flow.dt = dt;
    CHECK_OK(fx_viscosity_create(NULL, &solver, &test_error));
    for (int step = 0; step < steps; step++) {
        CHECK_OK(fx_viscosity_solve(solver, &scene->flow, &report, &test_error));
        CHECK(report.converged && report.residual <= scene->flow.tolerance);
    }
    fx_viscosity_destroy(solver);
}

static void stage_free(stage *scene) {
    fx_grid_destroy(scene->flow.velocity);
    fx_grid_destroy(scene->mass);
    fx_grid_destroy(scene->viscosity);
}

/* Between two walls that it sticks to, in a channel so long that its ends are not felt. */
TEST(shear_wave, "effect/viscous-spread/a-shear-wave-dies-at-the-exact-rate") {
    const float viscosity = 0.02f, wavenumber = 2 * (float)FX_PI;
    fx_domain domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(6, 1, 0), 1.0f / 32);
    domain.walls = FX_WALL_Y_LO | FX_WALL_Y_HI;
    stage scene = stage_of(domain, viscosity);
    EACH_CELL(domain.cells) {
        for (int axis = 0; axis < 2; axis++) kit_set(scene.mass, axis, i, j, k, 1);
        kit_set(scene.flow.velocity, 0, i, j, k, sinf(wavenumber * fx_domain_centre(&domain, i, j, k).y));
    }
    const float before = fx_grid_get(scene.flow.velocity, 0, 96, 8, 0);
    diffuse(&scene, 48, FRAME / 2);
    const float rate =
        logf(before / fx_grid_get(scene.flow.velocity, 0, 96, 8, 0)) / (viscosity * wavenumber * wavenumber);
    test_note("%.3f of the exact rate", rate);
    CHECK_NEAR(rate, 1, 0.05);
    stage_free(&scene);
}

/* A ball that spins, and is also sheared. Gives its angular momentum, and the energy of all but its mean spin. */
static void measure_spin(const stage *scene, double *momentum, double *unrest) {
    const fx_cells cells = fx_grid_inspect(scene->mass)->domain.cells;
    double inertia = 0, energy = 0;
    *momentum = 0;
    for (int axis = 0; axis < 3; axis++) {
        EACH_CELL(cells) {
            const fx_vec3 p = kit_position(scene->mass, axis, i, j, k);
            const double mass = fx_grid_get(scene->mass, axis, i, j, k),
                         u = fx_grid_get(scene->flow.velocity, axis, i, j, k),
                         arm = fx_v3_at(fx_v3(-p.y, p.x, 0), axis);
            *momentum += mass * arm * u;
            inertia += mass * arm * arm;
            energy += mass * u * u;
        }
    }
    *unrest = energy - *momentum * *momentum / inertia;
}

TEST(free_spin, "effect/viscous-spread/a-free-blob-keeps-its-spin") {
    const fx_domain domain = fx_domain_box(fx_v3(-0.6f, -0.6f, -0.6f), fx_v3(0.6f, 0.6f, 0.6f), 0.05f);
    stage scene = stage_of(domain, 5);
    for (int axis = 0; axis < 3; axis++) {
        EACH_CELL(domain.cells) {
            const fx_vec3 p = kit_position(scene.mass, axis, i, j, k);
            kit_set(scene.mass, axis, i, j, k, fx_clampf((0.45f - fx_v3_length(p)) / 0.05f + 0.5f, 0, 1));
            kit_set(scene.flow.velocity, axis, i, j, k, fx_v3_at(fx_v3(-3 * p.y, p.x, 0), axis));
        }
    }
    double momenta[2], unrest[2];
    measure_spin(&scene, &momenta[0], &unrest[0]);
    diffuse(&scene, 10, FRAME);
    measure_spin(&scene, &momenta[1], &unrest[1]);
    test_note("it keeps %.4f of its spin, and %.1e of its shear's energy", momenta[1] / momenta[0],
              unrest[1] / unrest[0]);
    CHECK_NEAR(momenta[1] / momenta[0], 1, 0.01);
    CHECK_BELOW(unrest[1], 1e-3 * unrest[0]);
    stage_free(&scene);
}

/* ---- Huppert's current ---- */

/* The front of a ridge that spreads from a wall, over what the similarity solution gives. */
static float spread(int cells_high, float viscosity, bool floor_collider) {
    const float width = 0.2f, height = 0.1f, seconds = 4, h = height / (float)cells_high;
    fx_flip_desc desc = tank_of(fx_v3(2, 2 * height, 0), h);
    desc.viscosity = viscosity;
    desc.no_slip = FX_WALL_Y_LO;
    desc.domain.cells.lo[1] = floor_collider ? -3 : 0;
    const fx_collider floor = collider_of(fx_shape_ground(), fx_v3(0, 0, 0));
    const fx_scene scene = kit_scene(NULL, floor_collider ? &floor : NULL, NULL);
    fx_flip *flip = liquid_in(&desc, block_to(width, height), &scene);
    flow_for(flip, &scene, 96, seconds / 96);
    const float reached = bounds_of(flip).hi.x + h / 4;
    fx_flip_destroy(flip);
    return reached / (1.411f * powf(GRAVITY * powf(width * height, 3) * seconds / (3 * 0.02f), 0.2f));
}

TEST(huppert, "effect/viscous-spread/the-front-follows-huppert") {
    const float coarse = spread(8, 0.02f, false), fine = spread(24, 0.02f, false),
                on_collider = spread(8, 0.02f, true), runny = spread(8, 0.002f, false);
    test_note(
        "%.3f of his front at 8 cells high, %.3f at 24, %.3f on a collider; %.2f at a tenth of the viscosity",
        coarse, fine, on_collider, runny);
    CHECK_NEAR(coarse, 1, 0.15);
    CHECK_NEAR(on_collider, 1, 0.15);
    CHECK(fabsf(fine - 1) < fabsf(coarse - 1) && runny > 1.3f);
}

/* ---- Buckling ---- */

/* The furthest, in widths, that the thread's middle strays from under the tap, above the heap. */
static float thread_sway(float viscosity) {
    const float h = 0.005f, width = 4 * h, fall = 12 * width, speed = 0.2f;
    fx_flip_desc desc = fx_flip_defaults();
    desc.domain = fx_domain_box(fx_v3(-0.15f, 0, -0.15f), fx_v3(0.15f, 1, 0.15f), h);
    desc.domain.walls = FX_WALL_Y_LO;
    desc.transfer = FX_TRANSFER_APIC;
    desc.viscosity = viscosity;
    fx_emitter tap = fx_emitter_defaults();
    tap.region = region_of(fx_shape_cylinder(width / 2, 2 * h), fx_v3(0, fall + 2 * h, 0));
    tap.velocity.y = -speed;
    tap.rate = desc.density * (float)FX_PI * width * width / 4 * speed;
    tap.grip = 1000;
    const fx_scene scene = kit_scene(&tap, NULL, NULL);
    fx_flip *flip;
    CHECK_OK(fx_flip_create(&desc, &flip, &test_error));
    float sway = 0;
    for (int frame = 0; frame < (test_is_long() ? 48 : 20) && (sway < 1.1f || test_is_long()); frame++) {
        flow_for(flip, &scene, 1, FRAME);
        fx_vec3 sums[8] = {{0, 0, 0}};
        for (size_t n = 0; n < count_of(flip); n++) {
            const fx_vec3 p = positions_of(flip)[n];
            const int layer = (int)(p.y / width);
            if (layer < 8) sums[layer] = fx_v3_add(sums[layer], fx_v3(p.x, 1, p.z));
        }
        for (int layer = 1; layer < 8; layer++) {
            if (sums[layer].y > 20)
                sway = fx_maxf(sway, hypotf(sums[layer].x, sums[layer].z) / sums[layer].y / width);
        }
    }
    fx_flip_destroy(flip);
    return sway;
}

TEST(coil, "effect/viscous-coil/a-thick-thread-buckles-and-a-runny-one-does-not") {
    const float thick = thread_sway(1), runny = thread_sway(0.001f);
    test_note("the thread strays %.2f widths, and %.2f if runny", thick, runny);
    CHECK(thick > 1 && runny < 0.25f);
}
