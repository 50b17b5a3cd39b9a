/* A figure of whole cubes for the tests of the derez, and its animation. */
#ifndef DEREZ_KIT_H_INCLUDED
#define DEREZ_KIT_H_INCLUDED

#include "rbd_kit.h"

#define FRAME (1.0f / 24)
enum { FIGURE_CUBES = 4096 };

typedef struct figure {
    fx_cubes cubes;
    uint32_t bonds[6 * FIGURE_CUBES];
    size_t count;
    float edge;
} figure;

static inline fx_points *figure_points(size_t count, const char *const *names, const int *components) {
    fx_points *points;
    CHECK_OK(fx_points_create(count, NULL, &points, &test_error));
    for (; *names; names++, components++) {
        const fx_column column = fx_column_of(*names,
                                              *components > 0 ? FX_FLOAT32
                                              : *components   ? FX_UINT64
                                                              : FX_INT32,
                                              *components > 0 ? *components : 1);
        CHECK_OK(fx_points_add(points, &column, &test_error));
    }
    return points;
}

#define VALUE(type, points, name, index) (*(type *)fx_column_at(fx_points_find(points, name), index, 0))

static inline fx_vec3 place_of(const fx_points *points, size_t index) {
    return VALUE(fx_vec3, points, "position", index);
}

static inline fx_points *control_points(size_t count) {
    return figure_points(count, (const char *[]){"position", "half_size", "volume", "id", "parent", NULL},
                         (const int[]){3, 3, 1, -1, 0});
}

static inline void set_cube(fx_points *points, size_t index, fx_vec3 at, float edge) {
    VALUE(fx_vec3, points, "position", index) = at;
    VALUE(fx_vec3, points, "half_size", index) = fx_v3(edge / 2, edge / 2, edge / 2);
    VALUE(float, points, "volume", index) = edge * edge * edge;
    VALUE(uint64_t, points, "id", index) = (uint64_t)(1 / edge) * 1000000 + index;
}

/* The union of boxes of cells, prepared with the default matter. It is valid until the next call. */
static inline figure *figure_of(const fx_cells *boxes, size_t box_count, float edge) {
    static figure made;
    static int32_t cells[FIGURE_CUBES][3];
    made.count = made.cubes.bond_count = 0;
    for (size_t b = 0; b < box_count; b++) {
        EACH_CELL(boxes[b]) {
            for (size_t n = 0; n < made.count; n++) {
                if (abs(cells[n][0] - i) + abs(cells[n][1] - j) + abs(cells[n][2] - k) != 1) continue;
                made.bonds[2 * made.cubes.bond_count] = (uint32_t)n;
                made.bonds[2 * made.cubes.bond_count++ + 1] = (uint32_t)made.count;
            }
            memcpy(cells[made.count++], (int32_t[]){i, j, k}, sizeof *cells);
        }
    }
    made.edge = edge;
    made.cubes.bonds = made.bonds;
    made.cubes.points = control_points(made.count);
    for (size_t n = 0; n < made.count; n++)
        set_cube(
            made.cubes.points, n,
            fx_v3_scale(
                fx_v3((float)cells[n][0] + 0.5f, (float)cells[n][1] + 0.5f, (float)cells[n][2] + 0.5f), edge),
            edge);
    const fx_derez_matter matter = fx_derez_matter_defaults();
    CHECK_OK(fx_derez_prepare(&matter, &made.cubes, &test_error));
    return &made;
}

/* In a T-pose, of cubes of 0.1 m: legs to 0.8 m with a gap of one cube, a trunk to 1.5 m, and arms to 1.1 m either
   side. */
static inline figure *standing_figure(void) {
    const fx_cells boxes[] = {{{-3, 0, -1}, {-1, 8, 1}},
                              {{0, 0, -1}, {2, 8, 1}},
                              {{-3, 8, -2}, {2, 15, 2}},
                              {{-11, 13, -1}, {-3, 15, 1}},
                              {{2, 13, -1}, {11, 15, 1}}};
    return figure_of(boxes, 5, 0.1f);
}

static inline size_t cube_near(const fx_points *points, float x, float y, float z) {
    size_t best = 0;
    for (size_t n = 1; n < fx_points_count(points); n++) {
        if (fx_v3_distance(place_of(points, n), fx_v3(x, y, z)) <
            fx_v3_distance(place_of(points, best), fx_v3(x, y, z)))
            best = n;
    }
    return best;
}

/* Each cube's eight. */
static inline fx_points *children_of(const fx_points *parents, const fx_derez_matter *matter) {
    fx_points *children = control_points(8 * fx_points_count(parents));
    for (size_t n = 0; n < fx_points_count(children); n++) {
        const float half = VALUE(float, parents, "half_size", n / 8);
        const fx_vec3 way = fx_bounds_corner(fx_bounds_of(fx_v3(-1, -1, -1), fx_v3(1, 1, 1)), (int)(n % 8));
        set_cube(children, n, fx_v3_madd(place_of(parents, n / 8), way, half / 2), half);
        VALUE(int32_t, children, "parent", n) = (int32_t)(n / 8);
    }
    CHECK_OK(fx_derez_inherit(matter, parents, children, &test_error));
    return children;
}

/* The poses of cubes that all go with one steady motion. */
static inline fx_points *moved_poses(const fx_points *cubes, fx_vec3 velocity, fx_vec3 spin, float time) {
    fx_points *poses =
        figure_points(fx_points_count(cubes),
                      (const char *[]){"position", "orientation", "velocity", "angular_velocity", NULL},
                      (const int[]){3, 4, 3, 3});
    const fx_quat turn = fx_quat_from_turn(fx_v3_scale(spin, time));
    for (size_t n = 0; n < fx_points_count(cubes); n++) {
        const fx_vec3 arm = fx_quat_rotate(turn, place_of(cubes, n));
        VALUE(fx_vec3, poses, "position", n) = fx_v3_madd(arm, velocity, time);
        VALUE(fx_quat, poses, "orientation", n) = turn;
        VALUE(fx_vec3, poses, "velocity", n) = fx_v3_add(velocity, fx_v3_cross(spin, arm));
        VALUE(fx_vec3, poses, "angular_velocity", n) = spin;
    }
    return poses;
}

/* A first stage whose figure walks along z at `speed`, over the ground. */
typedef struct walk {
    const figure *figure;
    fx_derez *derez;
    float speed;
    int frame;
    fx_derez_report report;
} walk;

static inline fx_points *walk_guide(const walk *self) {
    return moved_poses(self->figure->cubes.points, fx_v3(0, 0, self->speed), fx_v3(0, 0, 0),
                       FRAME * (float)self->frame);
}

static inline walk start_walk(const figure *body, fx_derez_desc desc, float speed) {
    walk self = {.figure = body, .speed = speed};
    fx_points *guide = walk_guide(&self);
    desc.cubes = body->cubes;
    CHECK_OK(fx_derez_create(&desc, guide, &self.derez, &test_error));
    fx_points_destroy(guide);
    return self;
}

static inline fx_status step_on_ground(fx_derez *derez, const fx_points *guide, float dt,
                                       fx_derez_report *report) {
    const fx_collider ground = rbd_collider(fx_shape_ground());
    const fx_scene scene = kit_scene(NULL, &ground, NULL);
    return fx_derez_step(derez, guide, &scene, dt, report, &test_error);
}

/* Returns the poses at that frame. */
static inline const fx_points *walk_to(walk *self, int frame) {
    while (self->frame < frame) {
        self->frame++;
        fx_points *guide = walk_guide(self);
        CHECK_OK(step_on_ground(self->derez, guide, FRAME, &self->report));
        fx_points_destroy(guide);
    }
    return fx_derez_poses(self->derez);
}

static inline void end_walk(walk *self) {
    fx_derez_destroy(self->derez);
    fx_points_destroy(self->figure->cubes.points);
}

static inline fx_derez_front even_front(float x, float y, float z, float speed) {
    fx_derez_front front = fx_derez_front_defaults();
    front.from = fx_v3(x, y, z);
    front.speed = speed;
    front.noise = 0;
    return front;
}

#endif
