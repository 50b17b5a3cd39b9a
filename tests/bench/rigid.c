/* Rigid bodies: the scenes cubes, packed, trash and pyramid, which Jolt runs too. */
#include "../../fx_rbd.h"
#include "overlap.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct rigid_scene {
    const char *name;
    int n, side, steps; /* `side` things lie along each side of the lattice */
    fx_rbd *rbd;
    fx_collider colliders[5];
    size_t collider_count;
} rigid_scene;

/* ---- The scenes ---- */

static double jitter(int thing, int which) {
    uint32_t x = 16 * (uint32_t)thing + (uint32_t)which + 1;
    x = (x ^ x >> 16) * 0x7feb352du;
    x = (x ^ x >> 15) * 0x846ca68bu;
    return ((x ^ x >> 16) >> 8) / 8388608.0 - 1;
}

static fx_dvec3 lattice_place(const rigid_scene *scene, int thing) {
    const int side = scene->side, row = thing / side, layer = row / side;
    return fx_d3(thing % side - (side - 1) / 2.0, layer, row % side - (side - 1) / 2.0);
}

static fx_quat tilt(double x, double y, double z) {
    const double length = sqrt(x * x + y * y + z * z + 1);
    return fx_q4((float)(x / length), (float)(y / length), (float)(z / length), (float)(1 / length));
}

static void add_wall(rigid_scene *scene, fx_vec3 centre, fx_vec3 half_size) {
    fx_collider *wall = &scene->colliders[scene->collider_count++];
    *wall = fx_collider_defaults();
    wall->region.shape = fx_shape_box(half_size);
    wall->region.motion.pose.position = centre;
    wall->friction = 0.5f;
}

static rigid_scene open_scene(const char *name, int n, int layers, int steps, const fx_host *host) {
    rigid_scene scene = {.name = name, .n = n, .side = 1, .steps = steps};
    while (scene.side * scene.side * layers < n) scene.side++;
    fx_rbd_desc desc = fx_rbd_defaults();
    desc.sleep_speed = 0;
    desc.host = *host;
    bench_check(fx_rbd_create(&desc, &scene.rbd, &bench_error));
    add_wall(&scene, fx_v3(0, -2, 0), fx_v3(200, 2, 200));
    return scene;
}

static uint64_t add_body(rigid_scene *scene, fx_shape shape, fx_dvec3 centre, fx_quat rotation, int group) {
    fx_body body = fx_body_defaults();
    body.shape = shape;
    body.pose = fx_pose_of(fx_v3_from(centre), rotation);
    body.group = (uint32_t)group;
    uint64_t id;
    bench_check(fx_rbd_add(scene->rbd, &body, &id, &bench_error));
    return id;
}

static fx_shape cube(float edge) {
    return fx_shape_box(fx_v3(edge / 2, edge / 2, edge / 2));
}

static fx_vec3 unit_axis(int axis) {
    return fx_v3(axis == 0 ? 1 : 0, axis == 1 ? 1 : 0, axis == 2 ? 1 : 0);
}

/* kg m^2, of a sphere or a cube of 1 kg. */
static float inertia_of(const fx_body *body) {
    const float half = body->shape.half_size.x;
    return half * half * (body->shape.kind == FX_SHAPE_SPHERE ? 0.4f : 2.0f / 3);
}

static fx_body body_at(const rigid_scene *scene, uint64_t id) {
    fx_body body;
    bench_check(fx_rbd_get(scene->rbd, id, &body, &bench_error));
    return body;
}

static fx_joint_axis spring_for(float inverse_mass) {
    const float omega = 2 * (float)FX_PI * 15;
    return fx_joint_spring(omega * omega / inverse_mass, omega / inverse_mass);
}

static void join_parts(rigid_scene *scene, uint64_t low, int axis) {
    fx_joint joint = fx_joint_defaults();
    joint.a = low;
    joint.b = low + (1u << axis);
    const fx_body a = body_at(scene, joint.a), b = body_at(scene, joint.b);
    const float turning = 1 / inertia_of(&a) + 1 / inertia_of(&b);
    joint.frame = fx_pose_of(fx_pose_apply(a.pose, fx_v3_scale(unit_axis(axis), 0.25f)), a.pose.rotation);
    for (int k = 0; k < 3; k++) {
        joint.linear[k] = spring_for(k == axis ? 2 : 2 + 0.0625f * turning);
        joint.angular[k] = spring_for(turning);
    }
    bench_check(fx_rbd_join(scene->rbd, &joint, NULL, &bench_error));
}

static void add_item(rigid_scene *scene, int item) {
    const fx_dvec3 at = lattice_place(scene, item);
    const fx_dvec3 centre = fx_d3(1.6 * at.x + 0.4 * jitter((int)at.y, 6), 1.6 * at.y + 1,
                                  1.6 * at.z + 0.4 * jitter((int)at.y, 7));
    const fx_quat rotation = tilt(jitter(item, 3), jitter(item, 4), jitter(item, 5));
    const fx_affine place = fx_affine_from(centre, rotation, fx_d3(0.25, 0.25, 0.25));
    for (int part = 0; part < 8; part++) {
        const fx_dvec3 corner = fx_d3(part & 1 ? 1 : -1, part & 2 ? 1 : -1, part & 4 ? 1 : -1);
        add_body(scene, jitter(8 * item + part, 8) < 0 ? fx_shape_sphere(0.25f) : cube(0.4f),
                 fx_affine_point(&place, corner), rotation, item + 1);
    }
}

/* ---- Quality, from the final poses alone ---- */

/* Bodies have the first ids, and joints the rest. */
static void print_quality(const rigid_scene *scene, size_t count, size_t joints) {
    exact_solid *solids = bench_allocate(count, sizeof *solids);
    double height = 0, energy = 0, stretch = 0;
    int under = 0;
    for (size_t i = 0; i < count; i++) {
        const fx_body body = body_at(scene, i + 1);
        solids[i] = exact_of(body.shape, body.pose, body.group);
        height += (double)body.pose.position.y;
        under += body.pose.position.y < 0;
        energy += (double)(fx_v3_dot(body.velocity, body.velocity) +
                           inertia_of(&body) * fx_v3_dot(body.angular_velocity, body.angular_velocity)) /
                  2;
    }
    for (size_t j = 0; j < joints; j++) {
        fx_joint_state state;
        bench_check(fx_rbd_get_joint(scene->rbd, count + j + 1, &state, &bench_error));
        stretch += (double)fx_v3_length(state.offset);
    }
    print_overlaps(solids, count, scene->colliders, scene->collider_count, 1);
    printf(",\"under_floor\":%d,\"com_y\":%.4g,\"ke_per_body\":%.4g", under, height / (double)count,
           energy / (double)count);
    if (joints) printf(",\"stretch_mean\":%.4g", stretch / (double)joints);
    free(solids);
}

/* ---- Running ---- */

/* Prints all but the end of the line. */
static fx_rbd_report run(const rigid_scene *scene, const fx_host *host) {
    fx_scene walls = fx_scene_defaults();
    walls.colliders = scene->colliders;
    walls.collider_count = scene->collider_count;
    const int tail = scene->steps / 5;
    bench_clock all = {0}, late = {0};
    fx_rbd_report report = {0};
    for (int step = 0; step < scene->steps; step++) {
        const bench_clock start = bench_now();
        bench_check(fx_rbd_step(scene->rbd, &walls, 1.0f / 60, &report, &bench_error));
        bench_add(&all, start);
        if (step >= scene->steps - tail) bench_add(&late, start);
    }
    const double peak = bench_memory("VmHWM");
    rehearsal_note(all);
    printf("{\"scene\":\"%s\",\"peer\":\"fx\",\"n\":%d,\"threads\":%d,\"seconds_per_step\":%.4g,\"peak_mb\":%"
           ".1f,"
           "\"late_seconds_per_step\":%.4g,\"steps\":%d,\"bodies\":%zu,\"bytes_per_body\":%.0f,\"cores_"
           "busy\":%.2f,\"contacts\":%zu",
           scene->name, scene->n, fx_worker_count(host), all.wall / scene->steps, peak / 1048576,
           late.wall / tail, scene->steps, report.bodies, peak / (double)report.bodies, all.cpu / all.wall,
           report.contacts);
    print_quality(scene, report.bodies, report.joints);
    return report;
}

static void close_scene(rigid_scene *scene) {
    puts("}");
    fx_rbd_destroy(scene->rbd);
}

void bench_cubes(int n, const fx_host *host) {
    rigid_scene scene = open_scene("cubes", n ? n : 20000, 16, 180, host);
    for (int i = 0; i < scene.n; i++) {
        const fx_dvec3 at = lattice_place(&scene, i),
                       shift = fx_d3(0.375 * jitter((int)at.y, 6), 0.5, 0.375 * jitter((int)at.y, 7));
        const fx_dvec3 shake = fx_d3_scale(fx_d3(jitter(i, 0), jitter(i, 1), jitter(i, 2)), 0.03);
        add_body(&scene, cube(0.5f), fx_d3_add(fx_d3_add(fx_d3_scale(at, 0.75), shift), shake),
                 tilt(0.1 * jitter(i, 3), 0.1 * jitter(i, 4), 0.1 * jitter(i, 5)), 0);
    }
    run(&scene, host);
    close_scene(&scene);
}

void bench_packed(int n, const fx_host *host) {
    rigid_scene scene = open_scene("packed", n ? n : 500000, 16, 5, host);
    for (int i = 0; i < scene.n; i++) {
        const fx_dvec3 at = lattice_place(&scene, i);
        const double stagger = (int)at.y % 2 / 2.0;
        add_body(&scene, cube(0.5f),
                 fx_d3(0.625 * (at.x + stagger) + 0.01 * jitter(i, 0), 0.499 * at.y + 0.249,
                       0.625 * (at.z + stagger) + 0.01 * jitter(i, 2)),
                 tilt(0, 0.02 * jitter(i, 4), 0), 0);
    }
    run(&scene, host);
    close_scene(&scene);
}

void bench_trash(int n, const fx_host *host) {
    rigid_scene scene = open_scene("trash", n ? n : 2000, 10, 240, host);
    const float inside = 0.8f * (float)scene.side + 0.5f;
    for (int sign = -1; sign <= 1; sign += 2) {
        add_wall(&scene, fx_v3((float)sign * (inside + 1), 10, 0), fx_v3(1, 10, inside + 2));
        add_wall(&scene, fx_v3(0, 10, (float)sign * (inside + 1)), fx_v3(inside + 2, 10, 1));
    }
    for (int item = 0; item < scene.n; item++) add_item(&scene, item);
    for (int item = 0; item < scene.n; item++) {
        for (int edge = 0; edge < 24; edge++) {
            if (!(edge % 8 >> edge / 8 & 1))
                join_parts(&scene, (uint64_t)(8 * item + edge % 8) + 1, edge / 8);
        }
    }
    run(&scene, host);
    close_scene(&scene);
}

void bench_pyramid(int n, const fx_host *host) {
    rigid_scene scene = open_scene("pyramid", n ? n : 20, 1, 600, host);
    for (int row = 0; row < scene.n; row++) {
        for (int i = 0; i < scene.n - row; i++)
            add_body(&scene, cube(1), fx_d3(1.125 * (i - (scene.n - row - 1) / 2.0), row + 0.5, 0),
                     fx_quat_identity(), 0);
    }
    const fx_vec3 top = body_at(&scene, run(&scene, host).bodies).pose.position;
    printf(",\"top_drift\":%.4g,\"top_sag\":%.4g", (double)hypotf(top.x, top.z),
           scene.n - 0.5 - (double)top.y);
    close_scene(&scene);
}
