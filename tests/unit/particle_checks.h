/* What the tests of the particle readers share. */
#ifndef PARTICLE_CHECKS_H_INCLUDED
#define PARTICLE_CHECKS_H_INCLUDED

#include "../../examples/io/io_particles.h"
#include "scene_checks.h"

/* A source, and the frame that was read last. */
typedef struct particles {
    io_particles source;
    fx_points *points;
} particles;

static inline size_t read_frame(particles *all, size_t index) {
    CHECK_OK(io_particles_read(&all->source, index, &all->points, &test_error));
    return fx_points_count(all->points);
}

static inline particles open_particles(const char *path) {
    particles all;
    CHECK_OK(io_particles_open(path, &all.source, &test_error));
    read_frame(&all, 0);
    return all;
}

/* For files that should be refused. */
static inline fx_status try_particles(const char *path) {
    io_particles source;
    fx_points *points;
    fx_status status = io_particles_open(path, &source, &test_error);
    CHECK(status == FX_OK || (source.frame_count == 0 && !source.state));
    for (size_t i = 0; status == FX_OK && i < source.frame_count; i++)
        status = io_particles_read(&source, i, &points, &test_error);
    io_particles_close(&source);
    return status;
}

static inline const fx_column *column_of(const particles *all, const char *name, fx_type type,
                                         int components) {
    const fx_column *column = fx_points_find(all->points, name);
    if (!column) test_fail(__FILE__, __LINE__, "there is no column \"%s\"", name);
    CHECK(column->type == type && column->components == components);
    return column;
}

static inline double value_of(const particles *all, const char *name, fx_type type, size_t point) {
    return io_column_get(column_of(all, name, type, 1), point, 0);
}

static inline uint64_t id_of(const particles *all, size_t point) {
    return ((const uint64_t *)column_of(all, "id", FX_UINT64, 1)->data)[point];
}

static inline fx_dvec3 vector_of(const particles *all, const char *name, size_t point) {
    CHECK(point < fx_points_count(all->points));
    return fx_d3_from(((const fx_vec3 *)column_of(all, name, FX_FLOAT32, 3)->data)[point]);
}

static inline fx_dvec3 place_of(const particles *all, size_t point) {
    return fx_d3_add(all->source.origin, vector_of(all, "position", point));
}

#endif
