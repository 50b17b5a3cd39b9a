/* Tables of particles, as programs write them and as spreadsheets save them again. */
#include "particle_checks.h"

static particles open_table(const char *text) {
    return open_particles(write_text("a.csv", text));
}

TEST(table_forms, "unit/table/one-table-in-many-forms") {
    static const char *const forms[] = {
        "x,y,z,vx,vy,vz\n0,0,0,0,0,0\n1.5,2,-3,4,5.25,6\n",
        "\xEF\xBB\xBFX;Y;Z;VX;VY;VZ;\r\n\r\n0;0;0;0;0;0;\r\n;;;;;;\r\n1,5;2;-3;4;5,25;6;\r\n",
        "x y z u v w\r0 0 0 0 0 0\r  1,5   2\t-3 4 5,25 6",
        "x|y|z|v_x|v_y|v_z\n0|0|0|0|0|0\n1.5 | 2 | -3 | 4 | 5.25 | 6e0\n",
        "\"Points:2\",\"U:0\",\"U:1\",\"U:2\",\"Points:0\",\"Points:1\"\n0,0,0,0,0,0\n-3,4,\"5,25\",6,\"1,"
        "5\",2\n",
        "Dam break,,,\nSaved 12, 3, 2024\n\nP[x],P[y],P[z],v[x],v[y],v[z]\n0,0,0,0,0,0\n1.5,2,-3,4,5.25,6\n",
        "sep=;\nPos.x [m];Pos.y [m];Pos.z [m];Vel.x [m/s];Vel.y [m/s];Vel.z "
        "[m/s]\n0;0;0;0;0;0\n1.5;2;-3;4;5.25;6",
        "//X,Y,Z,Vx,Vy,Vz\n0 0 0 0 0 0\n# a note\n1.5 2 -3 4 5.25 6\n",
        "# x y z vx vy vz\n0,0,0,0,0,0\n1.5, 2, -3, 4, 5.25, 6\n",
        "\tx-coordinate\ty-coordinate\tz-coordinate\tX Velocity\tY Velocity\tZ Velocity\n"
        "0\t0\t0\t0\t0\t0\t0\n1\t1.5\t2\t-3\t4\t5.25\t6\n",
        "ITEM: BOX BOUNDS\n0 1\nITEM: ATOMS id x y z vx vy vz\n1 0 0 0 0 0 0\n2 1.5 2 -3 4 5.25 6\n",
    };
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        particles all = open_table(forms[i]);
        CHECK(fx_points_count(all.points) == 2);
        CHECK_POINT(place_of(&all, 1), 1.5, 2, -3);
        CHECK_POINT(vector_of(&all, "velocity", 1), 4, 5.25, 6);
        CHECK(all.source.warnings.count == (i == 5)); /* that title has three numbers in it */
        io_particles_close(&all.source);
    }
}

TEST(table_columns, "unit/table/other-columns") {
    particles all = open_table("name,id,x,y,z,Red,Green,Blue,pscale,heat,note,f:1,f:0\n"
                               "-,-,m,m,m,-,-,-,m,K,-,N,N\n"
                               "\"a, \"\"b\"\"\",18446744073709551557,0,0,0,255,51,0,0.5,300,1,2,1\n"
                               "c,1.2e1,0,0,0,0,0,0,0.25,1e300,,4,3\n");
    CHECK(id_of(&all, 0) == 18446744073709551557U && id_of(&all, 1) == 12);
    CHECK_POINT(vector_of(&all, "colour", 0), 1, 0.2, 0);
    CHECK(value_of(&all, "radius", FX_FLOAT32, 1) == 0.25 && value_of(&all, "heat", FX_FLOAT64, 1) == 1e300);
    CHECK(io_column_get(column_of(&all, "f", FX_FLOAT64, 2), 1, 0) == 3);
    CHECK(any_contains(&all.source.warnings, "line 2 has no numbers"));
    CHECK(any_contains(&all.source.warnings, "\"name\" is left out: on line 3 it holds"));
    CHECK(any_contains(&all.source.warnings, "\"note\" is left out: on line 4 it is empty"));
    io_particles_close(&all.source);
}

TEST(table_no_header, "unit/table/no-header") {
    static const char *const forms[][2] = {{"1.5 2 3\n4 5 6\n", NULL},
                                           {"1,5 2,0 3,0\n4 5 6\n", NULL},
                                           {"2\nwater at 300 K\nO 1.5 2 3\nH 4 5 6\n", "taken for a title"},
                                           {"1.5,2,3,9,9,255\n4,5,6,0,0,0\n", "x y z and a colour"},
                                           {"1.5;2;3;9;9;-1\n4;5;6;0;0;0\n", "others with no meaning"}};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        particles all = open_table(forms[i][0]);
        CHECK(fx_points_count(all.points) == 2 && !fx_points_find(all.points, "velocity"));
        CHECK_POINT(place_of(&all, 0), 1.5, 2, 3);
        CHECK(forms[i][1] ? any_contains(&all.source.warnings, forms[i][1]) : all.source.warnings.count == 0);
        io_particles_close(&all.source);
    }
}

TEST(table_empty, "unit/table/no-rows") {
    static const char *const forms[] = {"", "\n\n", "# nothing yet\n", "x,y,z", "title\nx;y;z\n;;\n"};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        particles all = open_table(forms[i]);
        CHECK(fx_points_count(all.points) == 0);
        io_particles_close(&all.source);
    }
}

TEST(table_refusals, "unit/table/refusals") {
    static const char *const cases[][2] = {
        {"x,y,z\n1,5,2,5,3,5\n", "a.csv:2: this row has 6 cells, but the header has 3; numbers with commas"},
        {"1 2 3\n4 5\n", "a.csv:2: this row has 2 cells, but the first has 3"},
        {"x,y,z,n\n1,2,3,4\n\"1,2,3,4\n", "a quote is not closed"},
        {"x;y;z\n1,5;2;3\n1.500;2;3\n", "\"1,5\" has a comma, but \"1.500\" on line 3 has a point"},
        {"x\ty\tz\n1,500\t2\t3\n", "may mark decimals or thousands"},
        {"x;y;z\n1.234,5;2;3\n", "no marks for thousands"},
        {"x;y;z\n1\xC2\xA0"
         "234,5;2;3\n",
         "no marks for thousands"},
        {"x;y;z\n\xE2\x88\x92"
         "1,5;2;3\n",
         "write its minus sign as -"},
        {"id,x,y,z\n1,2,3,4\nTotal,2,3,4\n", "a.csv:3: \"id\" holds \"Total\""},
        {"x,y,z\n1,2,3\n1,,3\n", "a.csv:3: \"y\" is empty"},
        {"x,y,z,vx,vy,vz\n1,2,3,0,0,0\n1,2,3,0,#N/A,0\n", "a.csv:3: \"vy\" holds \"#N/A\""},
        {"x,y,z\n#DIV/0!,2,3\n", "a.csv:2: \"x\" holds \"#DIV/0!\""},
        {"x,y,z\n1,2,3\n1,nan,3\n", "particle 1, counting from 0: its position holds a NaN"},
        {"lon,lat,alt\n1,2,3\n", "the header \"lon,lat,alt\" does not name three coordinates"},
        {"x y vx vy\n1 2 3 4\n", "does not name three coordinates"},
        {"1 5 5 5\n2 6 6 6\n3 7 7 7\n", "its first column counts the rows"},
        {"x,y\n1,2\n", "no row of three numbers"},
        {"<html>Not found</html>", "no header that names x, y and z"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        CHECK_FAILS(try_text("a.csv", cases[i][0]), cases[i][1]);
    CHECK_FAILS(try_file(test_write("a.xyz", "\xFF\xFEx\0,\0", 6)), "UTF-16");
    const char *whole = "title\r\n\"x\";y;z;id\r\n1,5;2;3;4\r\n";
    CHECK(count_readable_cuts("cut.csv", whole, strlen(whole)) > 0);
}

TEST(table_frames, "unit/table/several-frames-in-one") {
    particles all = open_table("frame,x,y,z\n1,0,0,0\nframe,x,y,z\n2,0,0,0\n");
    CHECK(fx_points_count(all.points) == 2 && any_contains(&all.source.warnings, "header is repeated"));
    CHECK(any_contains(&all.source.warnings, "\"frame\" varies"));
    io_particles_close(&all.source);
}
