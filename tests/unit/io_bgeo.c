/* Houdini's geometry: classic and JSON, text and binary, plain and packed. */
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
    io_bytes_append(&file, "\0\xFF", 2);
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
    CHECK_FAILS(try_particles(write_text("a.bgeo", "?")), "does not begin as Houdini's geometry");
    CHECK_FAILS(try_particles(write_text("a.geo", "{\"asset\": {}}")), "not Houdini's geometry");
    CHECK_FAILS(try_particles(write_text("a.bgeo.lzma", "?")), "save it as .bgeo.sc");
    CHECK_FAILS(try_particles(test_scratch("a.$F4.bgeo")), "write ####");
    CHECK_FAILS(try_file(test_scratch("a..bgeo")), "single quotes");
}

/* ==== Classic text ==================================================================================== */

static const char classic[] =
    "\xEF\xBB\xBFPGEOMETRY V5\r\nNPoints 2 NPrims 1\r\nNPointGroups 0 NPrimGroups 0\r\n"
    "NPointAttrib 3 NVertexAttrib 0 NPrimAttrib 0 NAttrib 0\r\n\r\nPointAttrib\r\n"
    "v 3 vector 0 0 0\r\nname 1 index 2 \"a \\\" (b\" c\r\nid 1 int -1\r\n"
    "0 0 0 1 (0 0 0\t0\t40)\r\n1.5 2 3 1 (4 5 6\t1\t41)\r\nPart 2 0 1\r\nbeginExtra\r\nendExtra\r\n";

TEST(geo_classic, "unit/bgeo/classic-text") {
    particles all = open_particles(write_text("a.geo", classic));
    CHECK_POINT(place_of(&all, 1), 1.5, 2, 3);
    CHECK_POINT(vector_of(&all, "velocity", 1), 4, 5, 6);
    CHECK(id_of(&all, 1) == 41 && value_of(&all, "name", FX_INT32, 1) == 1);
    CHECK(any_contains(&all.source.warnings, "primitives are left out"));
    io_particles_close(&all.source);
    CHECK_FAILS(try_text("b.geo", replaced(classic, "NPoints 2", "NPoints 99")), "claims 99 points");
    CHECK_FAILS(try_text("c.geo", replaced(classic, "4 5 6", "4 x 6")), "c.geo:11: \"x\" is not a number");
    CHECK_FAILS(try_text("d.geo", replaced(classic, "endExtra", "")), "cut short");
}

/* ==== JSON ============================================================================================ */

/* With ' for ". P is in pages of two points, with its weight apart. */
static const char geo[] =
    "['fileversion','13.0.343','pointcount',3,'info',{'a':'\\']','b':[null,{}]},\n"
    "'topology',['pointref',['indices',[1]]],'attributes',['vertexattributes',[],'pointattributes',[\n"
    "[['type','numeric','name','pos'],['size',3,'storage','fpreal64','values',['arrays',[[1,2,3],[4,5,6],[7,"
    "8,9]]]]],\n"
    "[['type','numeric','name','P'],['size',4,'storage','fpreal32','values',['packing',[3,1],'pagesize',2,\n"
    "  'constantpageflags',[[],[true,false]],'rawpagedata',[0,0,0,1,1,1, 1, 1.5,2,3, 1]]]],\n"
    "[['type','numeric','name','v'],['size',3,'storage','fpreal16','values',['tuples',[[0,0,0],[0,0,0],[4,5,"
    "6]]]]],\n"
    "[['type','numeric','name','id'],['size',1,'storage','int64','values',['arrays',[[7,8,9007199254740993]]]"
    "]],\n"
    "[['type','string','name','name'],['size',1,'strings',['a','b'],'indices',['arrays',[[-1,0,1]]]]],\n"
    "[['type','arraydata','name','near'],['size',1,'storage','int32','values',[[1,2],[],[0]]]],\n"
    "[['type','dict','name','notes'],['size',1,'storage','int32','dicts',[{}],'indices',['arrays',[[0,0,0]]]]"
    "]\n"
    "],'globalattributes',[]],'primitives',[[['type','Part'],['vertex',[0]]]],'pointgroups',[\n"
    "[['name','a'],['selection',['defaults',[],'unordered',['boolRLE',[2,false,1,true]]]]],\n"
    "[['name','b'],['selection',['unordered',['i8',[0,0,1]]]]],[['name','c'],['selection',['ordered',[2]]]]]"
    "]";

static const char *write_geo(const char *text) {
    char copy[4096];
    snprintf(copy, sizeof copy, "%s", text);
    for (char *c = strchr(copy, '\''); c; c = strchr(c, '\'')) *c = '"';
    return write_text("a.geo", copy);
}

TEST(geo_text, "unit/bgeo/json/text") {
    particles all = open_particles(write_geo(geo));
    CHECK_POINT(place_of(&all, 1), 1, 1, 1);
    CHECK_POINT(place_of(&all, 2), 1.5, 2, 3);
    CHECK_POINT(vector_of(&all, "velocity", 2), 4, 5, 6);
    CHECK(id_of(&all, 2) == 9007199254740993U && value_of(&all, "name", FX_INT32, 0) == -1);
    CHECK(io_column_get(column_of(&all, "pos", FX_FLOAT64, 3), 1, 2) == 8);
    static const char *const groups[] = {"group_a", "group_b", "group_c"};
    for (size_t i = 0; i < 9; i++) CHECK(value_of(&all, groups[i / 3], FX_INT32, i % 3) == (i % 3 == 2));
    const io_names *warnings = &all.source.warnings;
    CHECK(warnings->count == 4 && any_contains(warnings, "primitives are left out"));
    CHECK(any_contains(warnings, "\"near\" (arraydata) is left out") &&
          any_contains(warnings, "\"notes\" (dict)"));
    io_particles_close(&all.source);

    all = open_particles(write_geo("\xEF\xBB\xBF\r\n['pointcount',0,'attributes',[]]"));
    CHECK(fx_points_count(all.points) == 0);
    io_particles_close(&all.source);
}

TEST(geo_mistakes, "unit/bgeo/json/mistakes") {
    static const char *const cases[][3] = {
        {"'pointcount',3", "'pointcount',2000000000", "a.geo:3: expected more numbers"},
        {"'pointcount',3", "'pointcount',2", "no more values than"},
        {"'pointcount',3", "'pointcount',-3", "a whole number"},
        {"'pointcount',3,", "", "\"pointcount\" before"},
        {"'name','P'", "'name','Q'", "has no P"},
        {"'name','pos'", "'name','P'", "one P"},
        {"[3,1]", "[3,2]", "a packing that adds up"},
        {"'pagesize',2", "'pagesize',0", "a page size"},
        {"[true,false]", "[true]", "a flag for every page"},
        {"1.5,2,3", "1.5,two,3", "a.geo:5: expected a number"},
        {"1.5,2,3", "1.5,nan,3", "particle 2, counting from 0"},
        {",[4,5,6]]]]]", "]]]]", "values for every point"},
        {"'tuples'", "'other'", "tuples, arrays or pages"},
        {"[2,false,1,true]", "[2,false,2,true]", "no more values than"},
        {"'ordered',[2]", "'ordered',[3]", "the number of a point"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        CHECK_FAILS(try_file(write_geo(replaced(geo, cases[i][0], cases[i][1]))), cases[i][2]);
    char deep[2000] = "[\"info\",";
    memset(deep + 8, '[', sizeof deep - 9);
    CHECK_FAILS(try_text("b.geo", deep), "nests over 1000 deep");
    CHECK_FAILS(try_file(write_geo(
                    "['pointcount',1e8,'attributes',['pointattributes',[[['type','numeric','name','P'],"
                    "['size',3,'storage','fpreal32','values',['pagesize',1e8,"
                    "'constantpageflags',[[true]],'rawpagedata',[0,0,0]]]]]]]")),
                "100000000 points would take");
}

TEST(geo_anchors, "unit/bgeo/json/volumes-and-packed-primitives") {
    particles all = open_particles(write_geo(replaced(geo, "'Part'", "'VDB'")));
    CHECK(fx_points_count(all.points) == 2 && id_of(&all, 0) == 7);
    CHECK_POINT(place_of(&all, 1), 1.5, 2, 3);
    CHECK(any_contains(&all.source.warnings, "volumes are left out, with their points"));
    io_particles_close(&all.source);

    all = open_particles(
        write_geo(replaced(geo, "[['type','Part']", "[['type','Volume'],[]],[['type','p_r']")));
    CHECK(fx_points_count(all.points) == 3 && any_contains(&all.source.warnings, "counts as a particle"));
    io_particles_close(&all.source);

    const char *text = replaced(replaced(geo, "'indices',[1]", "'indices',[0,1,2]"), "'Part'", "'VDB'");
    CHECK_FAILS(try_file(write_geo(text)), "volumes, and no particles");
    CHECK_FAILS(try_file(write_geo(replaced(text, "'VDB'", "'run','runtype','PackedFragment'"))),
                "Unpack node");
}

/* Every kind of token. String 0 is defined three times, and 256 has a long number. */
static const char binary[] =
    "\177NSJb[+\0\1x-\0+\0\12pointcount&\0\x21\2'\4info{'\1a\0'\1b@'\2\1a\0'\1c@&\1\0'\1d\x10\1}"
    "'\12attributes['\17pointattributes["
    "[['\4type+\xF2\0\1\7numeric&\xF4\0\1\0\0'\4name'\1P]['\4size\x22\3\0'\7storage+\0\10fpreal32&\0'"
    "\6values["
    "'\10pagesize\x12\0\4'\21constantpageflags[@\x10\1\1\0\0\0]'\13rawpagedata["
    "\x18\0\x3E\x13\2\0\0\0\x19\0\0\x40\x40]]]]"
    "[['\4type&\xF8\0\1\0\0\0\0\0\0'\4name'\1a]['\4size\x11\1'\7storage'\4int8'\6values['\6arrays[@"
    "\x11\2\1\xFE]]]]"
    "]]'\13pointgroups[[['\4name'\1g]['\11selection['\11unordered['\7boolRLE[\x11\1\x30\x11\1\x31]]]]]]]";

static void check_binary(const char *name, const void *data, size_t size) {
    particles all = open_particles(test_write(name, data, size));
    CHECK_POINT(place_of(&all, 1), 1.5, 2, 3);
    CHECK(value_of(&all, "a", FX_INT32, 1) == -2 && value_of(&all, "group_g", FX_INT32, 1) == 1);
    io_particles_close(&all.source);
    CHECK(count_readable_cuts("cut.bgeo", data, size) == 0);
}

TEST(geo_binary, "unit/bgeo/json/binary") {
    check_binary("a.bgeo", binary, sizeof binary - 1);
    CHECK_FAILS(try_text("b.bgeo", "\177NSJb[&\1"), "byte 8: expected the number of a string");
    CHECK_FAILS(try_text("c.bgeo", "\177NSJb[+\xF4\1\1\1\1"), "a smaller number");
    CHECK_FAILS(try_text("d.bgeo", "\177NSJb['\1a@\x1A\xF8\1\1\1\1\1\1\1\x20]"), "cut short");
}

/* Chunks of 100 bytes, which Blosc has stored as they are. */
static io_bytes in_container(const char *data, size_t size) {
    io_bytes file = {NULL, 0, 0, false};
    const size_t count = (size + 99) / 100;
    io_bytes_append(&file, "scf1\0\0\0\0\0\0\0\0", 12);
    for (size_t at = 0; at < size; at += 100) {
        const size_t part = size - at < 100 ? size - at : 100, sizes[] = {part, part, part + 16};
        io_bytes_append(&file, "\2\1\x23\4", 4);
        for (int i = 0; i < 3; i++) put_bits(&file, sizes[i], 4, false);
        io_bytes_append(&file, data + at, part);
    }
    for (size_t i = 1; i < count; i++) put_bits(&file, 116 * i, 8, true);
    const size_t tail[] = {100, size - 100 * (count - 1), 8 * count + 8};
    for (int i = 0; i < 3; i++) put_bits(&file, tail[i], 8, true);
    io_bytes_append(&file, "1fcs", 4);
    return file;
}

TEST(geo_container, "unit/bgeo/json/container") {
    io_bytes file = in_container(binary, sizeof binary - 1);
    check_binary("a.BGEO.SC", file.data, file.size);
    file.data[19] = 0x70;
    CHECK_FAILS(try_file(test_write("b.bgeo.sc", file.data, file.size)), "over 64 times its size");
    file.data[27] = 1;
    CHECK_FAILS(try_file(test_write("c.bgeo.sc", file.data, file.size)),
                "byte 12: the Blosc data is damaged");
    file.data[file.size - 12] = 0xFF;
    CHECK_FAILS(try_file(test_write("d.bgeo.sc", file.data, file.size)), "index is damaged");
    io_bytes_free(&file);
}

TEST(geo_twins, "unit/bgeo/json/houdinis-own-twins") {
    particles text = open_particles(test_input("particles/simple_partanim_16.0017.geo"));
    particles twin = open_particles(test_input("particles/simple_partanim_16.0017.bgeo"));
    CHECK(fx_points_count(text.points) == 10 && fx_points_column_count(text.points) == 14);
    CHECK_POINT(place_of(&text, 5), -12.0477552, 6.9302783, -8.97026157);
    CHECK_POINT(vector_of(&text, "velocity", 1), 20.1482182, 13.6104431, 20.1482182);
    for (size_t c = 0; c < 14; c++) {
        const fx_column *column = fx_points_column(text.points, c);
        CHECK(memcmp(column->data, column_of(&twin, column->name, column->type, column->components)->data,
                     10 * column->stride) == 0);
    }
    io_particles_close(&text.source);
    io_particles_close(&twin.source);
}
