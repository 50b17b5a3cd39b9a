/* A ripple tank. The idea: small waves need only a height at each place, and each wavelength keeps a speed of its own;
so a dipper's rings fan out behind two slits, and a boat draws a wedge.

    cc -O2 examples/19_ripples.c -lm && ./a.out [FOLDER]

In ripples.png, the upper tank uses iWave, and the lower eWave. */

#define FX_IMPLEMENTATION
#define IO_IMPLEMENTATION
#include "../fx_fluid.h"
#include "io/io_png.h"

#include <stdio.h>

enum { WIDTH = 900, DEPTH = 300, FRAMES = 1300 };
static const float cell = 0.02f; /* m */
static unsigned char pixels[2][DEPTH][WIDTH][3];

static void build_slits(fx_block open) {
    for (int k = 0; k < DEPTH; k++) {
        const bool slit = fabsf(fabsf((float)k - 149.5f) - 24) < 5;
        for (int i = 90; i < 98 && !slit; i++) *fx_block_at(&open, 0, i, 0, k) = 0;
    }
}

/* Lit from the side, by the slope. */
static void draw(fx_block height, fx_block open, int tank) {
    const float water[3] = {45, 110, 160};
    for (int k = 0; k < DEPTH; k++) {
        for (int i = 1; i < WIDTH - 1; i++) {
            const float *at = fx_block_at(&height, 0, i, 0, k),
                        light = 1 + 0.6f * tanhf(30 * (at[1] - at[-1]) / cell);
            for (int c = 0; c < 3; c++)
                pixels[tank][k][i][c] =
                    (unsigned char)(fx_minf(water[c] * light, 255) * *fx_block_at(&open, 0, i, 0, k));
        }
    }
}

static fx_status simulate(fx_waves_method method, int tank, fx_error *error) {
    fx_waves_desc desc = fx_waves_defaults();
    desc.domain = fx_domain_box(fx_v3(0, 0, 0), fx_v3(WIDTH * cell, 0, DEPTH * cell), cell);
    desc.method = method;
    desc.damping = 0.02f;
    fx_collider balls[2] = {fx_collider_defaults(), fx_collider_defaults()};
    balls[0].region.shape = balls[1].region.shape = fx_shape_sphere(0.05f);
    fx_scene scene = fx_scene_defaults();
    scene.colliders = balls;

    fx_waves *waves = NULL;
    fx_status status = fx_waves_create(&desc, &waves, error);
    if (status == FX_OK) build_slits(fx_waves_field(waves, "open"));
    for (int frame = 0; frame < FRAMES && status == FX_OK; frame++) {
        const float dt = 1.0f / 48, time = dt * (float)frame, swing = 14; /* s, s, rad/s */
        const fx_pose from = fx_pose_of(fx_v3(0.8f, 0.04f * sinf(swing * time), 3), fx_quat_identity()),
                      to = fx_pose_of(fx_v3(0.8f, 0.04f * sinf(swing * (time + dt)), 3), fx_quat_identity());
        balls[0].region.motion = fx_motion_between(from, 0, to, dt);
        balls[1].region.motion.velocity.x = 0.65f;
        balls[1].region.motion.pose.position = fx_v3(17 - 0.65f * dt * (float)(FRAMES - frame), 0.02f, 3);
        scene.collider_count = balls[1].region.motion.pose.position.x > 8 ? 2 : 1;
        status = fx_waves_step(waves, &scene, dt, NULL, error);
    }
    if (status == FX_OK) draw(fx_waves_field(waves, "height"), fx_waves_field(waves, "open"), tank);
    fx_waves_destroy(waves);
    return status;
}

int main(int argc, char **argv) {
    char path[IO_PATH_SIZE + 1];
    snprintf(path, sizeof path, "%s/ripples.png", argc > 1 ? argv[1] : ".");
    const io_image image = {WIDTH, 2 * DEPTH, 3, pixels[0][0][0]};
    fx_error error;
    fx_status status = simulate(FX_WAVES_IWAVE, 0, &error);
    if (status == FX_OK) status = simulate(FX_WAVES_EWAVE, 1, &error);
    if (status == FX_OK) status = io_write_png(path, &image, &error);
    if (status != FX_OK) fprintf(stderr, "%s\n", error.text);
    return status != FX_OK;
}
