/* Particles a frame at a time: sequences, the origin, and the columns that every format shares. */
#include "particle_checks.h"

/* `more` names float properties after x, y and z. */
static const char *write_ply(const char *name, int count, const char *more, const char *rows) {
    char text[2048];
    int size = snprintf(text, sizeof text, "ply\nformat ascii 1.0\nelement vertex %d\n", count);
    size += sprintf(text + size, "property double x\nproperty double y\nproperty double z\n");
    for (io_span rest = io_span_of(more); rest.at < rest.end;) {
        io_span word = io_span_word(&rest);
        size += sprintf(text + size, "property float %.*s\n", io_span_width(word), word.at);
    }
    sprintf(text + size, "end_header\n%s", rows);
    return write_text(name, text);
}

TEST(particles_columns, "unit/particles/usual-columns") {
    particles all = open_particles(
        write_ply("a.ply", 1, "ID v1 v2 v3 pscale heat rest.y rest.x rest.z", "1 2 3 7 4 5 6 0.5 9 2 1 3\n"));
    CHECK(all.source.frame_count == 1 && all.source.frames[0] == 1 && !all.source.animated);
    CHECK(all.source.warnings.count == 0 && fx_points_column_count(all.points) == 6);
    CHECK_POINT(vector_of(&all, "position", 0), 1, 2, 3);
    CHECK_POINT(vector_of(&all, "velocity", 0), 4, 5, 6);
    CHECK_POINT(vector_of(&all, "rest", 0), 1, 2, 3);
    CHECK(id_of(&all, 0) == 7 && value_of(&all, "radius", FX_FLOAT32, 0) == 0.5);
    CHECK(value_of(&all, "heat", FX_FLOAT32, 0) == 9);
    io_particles_close(&all.source);
}

TEST(particles_misfits, "unit/particles/usual-name-in-another-form") {
    particles all = open_particles(write_ply("a.ply", 1, "velocity id diameter", "0 0 0 3 0.5 4\n"));
    CHECK(!fx_points_find(all.points, "velocity") && value_of(&all, "velocity_2", FX_FLOAT32, 0) == 3);
    CHECK(!fx_points_find(all.points, "id") && any_contains(&all.source.warnings, "not used for ids"));
    CHECK(value_of(&all, "radius", FX_FLOAT32, 0) == 2);
    io_particles_close(&all.source);
}

TEST(particles_sequence, "unit/particles/steps-and-gaps") {
    write_ply("a_0.ply", 0, "", "");
    write_ply("a_500.ply", 1, "", "1 0 0\nstray");
    write_ply("a_1000.ply", 2, "", "2 0 0\n3 0 0\nstray");
    write_ply("a_2000.ply", 1, "", "4 0 0\n");
    write_ply("a_4000.ply", 1, "", "5 0 0\n");
    write_ply("a_4100.ply", 1, "", "6 0 0\n");
    particles all = open_particles(test_scratch("a_#.ply"));
    const io_particles *source = &all.source;
    CHECK(source->frame_count == 6 && source->frame_step == 500 && source->animated);
    CHECK(source->frames[3] == 2000 && strstr(source->files.items[3], "a_2000.ply"));
    CHECK(fx_points_count(all.points) == 0 && fx_points_find(all.points, "position"));
    CHECK(read_frame(&all, 2) == 2 && place_of(&all, 1).x == 3);
    CHECK(read_frame(&all, 1) == 1 && place_of(&all, 0).x == 1);
    CHECK(any_contains(&source->warnings, "frame 1500 is missing"));
    CHECK(any_contains(&source->warnings, "frames 2500 to 3500 are missing"));
    CHECK(any_contains(&source->warnings, "frame 4000 is followed by 4100"));
    CHECK(source->warnings.count == 4); /* the stray bytes are named once */
    CHECK_FAILS(io_particles_read(&all.source, 6, &all.points, &test_error), "no frame at index 6");
    io_particles_close(&all.source);
}

TEST(particles_origin, "unit/particles/survey-coordinates-with-a-stray") {
    write_ply("a.1.ply", 3, "", "0 0 0\n665171.001 5648340.002 233.003\n665172.5 5648341 234\n");
    write_ply("a.2.ply", 1, "", "665175.004 5648345.005 235.006\n");
    particles all = open_particles(test_scratch("a.#.ply"));
    for (int again = 0; again < 2; again++) {
        CHECK_POINT(place_of(&all, 1), 665171.001, 5648340.002, 233.003);
        read_frame(&all, 1);
        CHECK_POINT(place_of(&all, 0), 665175.004, 5648345.005, 235.006);
        read_frame(&all, 0);
    }
    io_particles_close(&all.source);

    all = open_particles(write_ply("near.ply", 3, "", "1e6 0 0\n0.001 0 0\n0.002 0 0\n"));
    CHECK_POINT(all.source.origin, 0, 0, 0);
    io_particles_close(&all.source);
}

TEST(particles_mesh, "unit/particles/vertices-of-a-mesh") {
    particles all = open_particles(write_text("a.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\no a\nf 1 2 3\n"
                                                       "v 0 0 1\nv 1 0 1\nv 0 1 1\no b\nf 4 5 6\n"));
    CHECK(fx_points_count(all.points) == 6 && any_contains(&all.source.warnings, "faces are left out"));
    CHECK_POINT(place_of(&all, 5), 0, 1, 1);
    io_particles_close(&all.source);
}

TEST(particles_refusals, "unit/particles/refusals") {
    CHECK_FAILS(try_particles(write_ply("a.ply", 2, "", "0 0 0\n0 nan 0\n")),
                "vertex 1: a coordinate is nan");
    CHECK_FAILS(try_particles(write_ply("b.ply", 2, "vx vy vz", "0 0 0 0 0 0\n0 0 0 0 nan 0\n")),
                "b.ply: particle 1, counting from 0: its velocity holds a NaN");
    CHECK_FAILS(try_particles(write_ply("c.ply", 1, "radius", "0 0 0 inf\n")), "its radius holds a number");
    CHECK_FAILS(try_particles(test_scratch("none.####.ply")), "no file matches");
    CHECK_FAILS(try_particles("a.abc"), "Alembic is not read");
    CHECK_FAILS(try_particles("a.glb"), "particles are not read from its format");
}
