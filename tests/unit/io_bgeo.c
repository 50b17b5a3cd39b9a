/* Classic bgeo, plain and gzipped, and the formats that share its extension. */
#include "particle_checks.h"

enum { POINT_COUNT_AT = 9 };

static void put_definition(io_bytes *file, const char *name, uint64_t size, uint64_t type) {
    put_bits(file, strlen(name), 2, true);
    io_bytes_append(file, name, strlen(name));
    put_bits(file, size, 2, true);
    put_bits(file, type, 4, true);
    for (uint64_t i = 0; type != 4 && i < size; i++) put_bits(file, 0, 4, true);
}

static io_bytes make_bgeo(void) {
    const uint64_t counts[] = {5, 2, 0, 0, 0, 4, 0, 0, 0};
    const float floats[] = {1.5f, 2, 3, 1, 4, 5, 6, 0.25f};
    io_bytes file = {NULL, 0, 0, false};
    io_bytes_append(&file, "BgeoV", 5);
    for (int i = 0; i < 9; i++) put_bits(&file, counts[i], 4, true);
    put_definition(&file, "v", 3, 5);
    put_definition(&file, "pscale", 1, 0);
    put_definition(&file, "name", 1, 4);
    put_bits(&file, 1, 4, true);
    put_bits(&file, 0xFFFF00000002U, 6, true); /* the long form of a size */
    io_bytes_append(&file, "ab", 2);
    put_definition(&file, "id", 1, 1);
    for (uint64_t i = 0; i < 2; i++) {
        put_floats(&file, floats, 8, true);
        put_bits(&file, 40 + i, 8, true);
    }
    return file;
}

/* With every optional field. A zlib stream is the same blocks, between 2 bytes and 4. */
static io_bytes gzipped(const io_bytes *plain) {
    io_bytes file = {NULL, 0, 0, false}, stream = file;
    io_deflater *deflater = io_deflater_create();
    io_crc_table table;
    io_crc_make_table(&table);
    io_deflate(deflater, plain->data, plain->size, &stream);
    io_bytes_append(&file, "\x1F\x8B\x08\x1E\0\0\0\0\0\x03\x02\0xxname\0note\0xx", 26);
    io_bytes_append(&file, stream.data + 2, stream.size - 6);
    put_bits(&file, io_crc(&table, plain->data, plain->size), 4, false);
    put_bits(&file, plain->size, 4, false);
    io_deflater_destroy(deflater);
    io_bytes_free(&stream);
    return file;
}

static void check_bgeo(const char *name, const io_bytes *file) {
    particles all = open_particles(test_write(name, file->data, file->size));
    CHECK_POINT(place_of(&all, 1), 1.5, 2, 3);
    CHECK_POINT(vector_of(&all, "velocity", 1), 4, 5, 6);
    CHECK(id_of(&all, 1) == 41 && value_of(&all, "radius", FX_FLOAT32, 1) == 0.25);
    CHECK(value_of(&all, "name", FX_INT32, 1) == 0 &&
          any_contains(&all.source.warnings, "strings of \"name\""));
    io_particles_close(&all.source);
    CHECK(count_readable_cuts("cut.bgeo", file->data, file->size) == 0);
}

TEST(bgeo_plain, "unit/bgeo/plain") {
    io_bytes file = make_bgeo();
    check_bgeo("a.bhclassic", &file);
    file.data[POINT_COUNT_AT] = 0x7F;
    CHECK_FAILS(try_file(test_write("b.bgeo", file.data, file.size)), "claims 2130706434 points, and 2 fit");
    file.data[POINT_COUNT_AT - 1] = 4;
    CHECK_FAILS(try_file(test_write("c.bgeo", file.data, file.size)), "version 4");
    io_bytes_free(&file);
}

TEST(bgeo_gzipped, "unit/bgeo/gzipped") {
    io_bytes plain = make_bgeo(), file = gzipped(&plain);
    check_bgeo("a.bgeo", &file);
    check_bgeo("a.bgeo.gz", &file);
    file.data[file.size - 5] ^= 1;
    CHECK_FAILS(try_file(test_write("b.bgeo", file.data, file.size)), "fails its checksum");
    io_bytes_free(&plain);
    io_bytes_free(&file);
}

TEST(bgeo_others, "unit/bgeo/other-formats-are-named") {
    static const char *const cases[][3] = {{"a.bgeo", "\177NSJb[", "binary JSON .bgeo is not read"},
                                           {"a.geo", "\n[\"fileversion\"", "JSON .geo is not read"},
                                           {"b.geo", "PGEOMETRY V5", "classic text .geo"},
                                           {"a.bgeo.sc", "scf1", ".bgeo.sc is not read"},
                                           {"b.bgeo", "?", "not classic bgeo"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        CHECK_FAILS(try_particles(write_text(cases[i][0], cases[i][1])), cases[i][2]);
        CHECK(strstr(test_error.text, ".bhclassic"));
    }
}
