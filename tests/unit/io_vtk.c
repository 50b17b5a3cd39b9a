/* Legacy VTK, text and binary. */
#include "particle_checks.h"

static const char text_file[] =
    "# vtk DataFile Version 3.0\n\nASCII\nDATASET POLYDATA\n"
    "FIELD FieldData 1\nTIME 1 1 double\n0.5\n"
    "POINTS 2 double\n0 0 0 1.5\n2 3\n"
    "METADATA\nCOMPONENT_NAMES\nx\n\nz\nINFORMATION 0\n\n"
    "VERTICES 2 4\n1 0\n1 1\nLINES 1 3\n2 0 1\n"
    "CELL_DATA 3\nSCALARS area float\nLOOKUP_TABLE default\n1 2 3\n"
    "point_data 2\nSCALARS id vtktypeuint64 1\nLOOKUP_TABLE default\n"
    "7 18446744073709551557\n"
    "SCALARS wet%20mass float\n1 2\nVECTORS Velocity float\n0 0 0 4 5 6\n"
    "COLOR_SCALARS paint 3\n0 0 0 1 0.5 0\n"
    "FIELD f 3\nNULL_ARRAY\nlabel 1 2 string\n\nb%20c\nradius 1 2 double\n0.5 0.25\n";

TEST(vtk_text, "unit/vtk/text") {
    particles all = open_particles(write_text("a.vtk", text_file));
    CHECK_POINT(place_of(&all, 1), 1.5, 2, 3);
    CHECK_POINT(vector_of(&all, "velocity", 1), 4, 5, 6);
    CHECK_POINT(vector_of(&all, "colour", 1), 1, 0.5, 0);
    CHECK(id_of(&all, 1) == 18446744073709551557U && value_of(&all, "radius", FX_FLOAT32, 1) == 0.25);
    CHECK(value_of(&all, "wet mass", FX_FLOAT32, 1) == 2 && all.source.warnings.count == 4);
    const char *const left_out[] = {"\"TIME\"", "LINES", "\"area\"", "\"label\""};
    for (int i = 0; i < 4; i++) CHECK(any_contains(&all.source.warnings, left_out[i]));
    io_particles_close(&all.source);
    count_readable_cuts("cut.vtk", text_file, strlen(text_file));
}

static void put_text(io_bytes *file, const char *text) {
    io_bytes_append(file, text, strlen(text));
}

TEST(vtk_binary, "unit/vtk/binary") {
    const float positions[] = {0, 0, 0, 1.5f, 2, 3};
    io_bytes file = {NULL, 0, 0, false};
    put_text(&file,
             "# vtk DataFile Version 5.1\nbinary\nBINARY\nDATASET UNSTRUCTURED_GRID\nPOINTS 2 float\n");
    put_floats(&file, positions, 6, true);
    put_text(&file, "\nCELLS 2 1\nOFFSETS vtktypeint64\n");
    for (uint64_t i = 0; i < 2; i++) put_bits(&file, i, 8, true);
    put_text(&file, "\nCONNECTIVITY vtktypeint32\n");
    put_bits(&file, 0, 4, true);
    put_text(&file, "\nCELL_TYPES 1\n");
    put_bits(&file, 1, 4, true);
    put_text(&file, "\nPOINT_DATA 2\nGLOBAL_IDS GlobalIds long\n");
    for (uint64_t i = 0; i < 2; i++)
        put_bits(&file, 0x0A20000000000001U + i, 8, true); /* it begins with blanks */
    put_text(&file, "\nCOLOR_SCALARS c 3\n\x01\x01\x01\xFF\x33\xFF\nFIELD f 3\nlabel 1 2 string\n\xC1z\xC0\n"
                    "wet 1 2 bit\n\x40\nkind 1 2 short\n\x01\x01\xFF\xFE\n");
    particles all = open_particles(test_write("a.vtk", file.data, file.size));
    CHECK_POINT(place_of(&all, 1), 1.5, 2, 3);
    CHECK_POINT(vector_of(&all, "colour", 1), 1, 0.2, 1);
    CHECK(id_of(&all, 1) == 0x0A20000000000002U && value_of(&all, "kind", FX_INT32, 1) == -2);
    CHECK(value_of(&all, "wet", FX_INT32, 0) == 0 && value_of(&all, "wet", FX_INT32, 1) == 1);
    CHECK(all.source.warnings.count == 1);
    io_particles_close(&all.source);
    count_readable_cuts("cut.vtk", file.data, file.size);
    io_bytes_free(&file);
}

TEST(vtk_empty, "unit/vtk/no-points") {
    particles all =
        open_particles(write_text("a.vtk", "# vtk DataFile Version 2.0\nt\nBINARY\nDATASET POLYDATA\n"
                                           "POINTS 0 float\n\nPOINT_DATA 0\nVECTORS v float\n"));
    CHECK(fx_points_count(all.points) == 0);
    io_particles_close(&all.source);
}

TEST(vtk_refusals, "unit/vtk/refusals") {
    static const char *const cases[][3] = {
        {"# vtk", "<VTKFile", "if it is XML"},
        {"POLYDATA", "STRUCTURED_POINTS", "has no list of points"},
        {"POINTS 2", "POINTS 100000000", "the 100000000 items of POINTS do not fit"},
        {"POINTS 2", "POINTS 99999999999", "the limit is"},
        {"POINTS 2", "POINTS -2", "a.vtk:8: expected a count"},
        {"2 double", "2 quad", "expected a type such as float, not \"quad\""},
        {"1.5", "1,5", "write decimals with a point"},
        {"1.5", "nan", "particle 1, counting from 0"},
        {"point_data 2", "point_data 3", "POINT_DATA is for 3 points"},
        {"VECTORS", "ARROWS", "expected a keyword"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        CHECK_FAILS(try_text("a.vtk", replaced(text_file, cases[i][0], cases[i][1])), cases[i][2]);
    CHECK_FAILS(try_file("a.vtp"), "save it as legacy VTK");
}
