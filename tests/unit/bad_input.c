/* Every format, cut short or made hostile: it is refused by name, quickly, and in little memory.

The sound files are in tests/samples. */
#include "../../examples/io/io_rig.h"
#include "../../examples/pipeline/cli.h"
#include "pipeline_desk.h"
#include "scene_checks.h"

/* The sanitizers reserve terabytes and are slow, so they only keep the guard against hanging. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define CAPS "ulimit -t 120"
#endif
#endif
#if !defined(CAPS) && (defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__))
#define CAPS "ulimit -t 120"
#endif
#ifndef CAPS
#define CAPS "ulimit -t 5; ulimit -v 1000000" /* seconds of a processor, and kB */
#endif

static io_bytes read_sample(const char *name) {
    char path[64];
    io_bytes bytes;
    snprintf(path, sizeof path, "tests/samples/%s", name);
    CHECK_OK(io_read_file(path, &bytes, &test_error));
    return bytes;
}

static const char *file_name(const char *sample) {
    return strrchr(sample, '/') ? strrchr(sample, '/') + 1 : sample;
}

typedef struct piece {
    const char *bytes;
    size_t size;
} piece;

#define B(text)                                                                                              \
    { text, sizeof(text) - 1 }

static size_t find(const io_bytes *file, piece wanted) {
    for (size_t at = 0; at + wanted.size <= file->size; at++) {
        if (memcmp(file->data + at, wanted.bytes, wanted.size) == 0) return at;
    }
    test_fail(__FILE__, __LINE__, "\"%s\" is not in the sample", wanted.bytes);
}

/* ==== Through the program ============================================================================= */

/* The command that reads a file of this name. */
static const char *command_for(const char *name) {
    if (io_has_extension(name, ".ini")) return "fx run -o out --input \"$TOP/tests/samples/pillar.usda\" ";
    if (io_has_extension(name, ".png")) {
        desk_write("marks.ini", "[shot]\npreset = tread\nend = 1\n[mark]\npoints = 0 0 0, 1 0 0\n");
        return "fx run marks.ini -o out --set tread.image=";
    }
    if (io_has_extension(name, ".rig")) {
        desk_write("dump.ini", "[shot]\npreset = dump\nend = 1\n[item.can]\ncount = 1\n");
        return "fx run dump.ini -o out --set \"item.can.file=$TOP/tests/samples/pillar.usda\" --set "
               "item.can.rig=";
    }
    return "fx info ";
}

static void check_refused(const char *name, const void *bytes, size_t size, const char *words) {
    remove(test_scratch(name));
    test_write(name, bytes, size);
    const test_output output = desk_shell(CAPS "; %s%s", command_for(name), name);
    const char *error = strstr(output.err, "fx: error: ");
    const bool is_last =
        error && strcspn(error, "\n") + 1 == strlen(error); /* a sanitizer also exits with 1 */
    if (output.status == 1 && !*output.out && is_last && strstr(error, name) && strstr(error, words)) return;
    test_fail(__FILE__, __LINE__, "%s, of %zu bytes: wanted exit 1 and \"%s\"; got %d and: %s", name, size,
              words, output.status, output.err);
}

/* A sample with its first `old` replaced. What stands between bars in `with` is repeated, and there $ is the copy's
   number and ^ the next one's. The error must have `words` in it. */
typedef struct spoilt {
    const char *sample, *words;
    piece old, with;
    int copies;
} spoilt;

static void put_copy(io_bytes *file, const char *start, const char *end, int number) {
    for (const char *c = start; c < end; c++) {
        char digits[16];
        const int width =
            *c == '$' || *c == '^' ? snprintf(digits, sizeof digits, "%d", number + (*c == '^')) : 0;
        io_bytes_append(file, width ? digits : c, width ? (size_t)width : 1);
    }
}

static void put_replacement(io_bytes *file, const spoilt *row) {
    const char *end = row->with.bytes + row->with.size;
    const char *opening = row->copies ? memchr(row->with.bytes, '|', row->with.size) : end;
    io_bytes_append(file, row->with.bytes, (size_t)(opening - row->with.bytes));
    if (!row->copies) return;
    const char *closing = strchr(opening + 1, '|');
    for (int i = 0; i < row->copies; i++) put_copy(file, opening + 1, closing, i);
    io_bytes_append(file, closing + 1, (size_t)(end - closing - 1));
}

static void check_spoilt(const spoilt *rows, size_t count) {
    for (const spoilt *row = rows; row < rows + count; row++) {
        io_bytes sound = read_sample(row->sample), file = {0};
        const size_t at = find(&sound, row->old);
        io_bytes_append(&file, sound.data, at);
        put_replacement(&file, row);
        io_bytes_append(&file, sound.data + at + row->old.size, sound.size - at - row->old.size);
        check_refused(file_name(row->sample), file.data, file.size, row->words);
        io_bytes_free(&sound);
        io_bytes_free(&file);
    }
}

#define USDC "../unit/usd/types-0.0.1.usdc" /* whose tables are plain */
#define AS_IT_IS B(""), B(""), 0
#define PILLAR "def Mesh \"pillar\" {"

TEST(bad_counts, "unit/bad-input/huge-counts") {
    static const spoilt rows[] = {
        {"text.ply", "claims 199999999", B("vertex 4"), B("vertex 199999999"), 0},
        {"text.ply", "the limit is", B("face 1"), B("face 18446744073709551617"), 0},
        {"text.ply", "4096", B("property uint id\n"), B("|property uint a$\n|"), 5000},
        {"binary.ply", "claims 199999999", B("vertex 3"), B("vertex 199999999"), 0},
        {"binary.ply", "a list claims", B("\0\0\0\3"), B("\xFF\xFF\xFF\xFF"), 0},
        {"binary.ply", "cut short", B("\0\0\0\3"), B("\x0B\0\0\0"), 0},
        {"binary.stl", "cut short", B(" \1\0\0\0"), B(" \xFF\xFF\xFF\xFF"), 0},
        {"tetra.obj", "199999999", B("f 1 2 4"), B("f 1 2 199999999"), 0},
        {"tetra.obj", "1000", B("mtllib tetra.mtl\n"), B("|mtllib a$.mtl\n|"), 2000},
        {"drops.csv", "4096 columns", B("heat"), B("|a$,|"), 5000},
        {"text.vtk", "cut short", B("POINTS 2"), B("POINTS 199999999"), 0},
        {"text.vtk", "cut short", B("more 2"), B("more 2000000000"), 0},
        {"binary.vtk", "cut short", B("POINTS 3"), B("POINTS 199999999"), 0},
        {"binary.vtk", "the limit is", B("POINTS 3"), B("POINTS 99999999999999999999"), 0},
        {"classic.geo", "cut short", B("NPoints 2"), B("NPoints 199999999"), 0},
        {"classic.bgeo", "claims 184549376", B("\0\0\0\2"), B("\x0B\0\0\0"), 0},
        {"json.geo", "expected more", B("\"pointcount\",3"), B("\"pointcount\",199999999"), 0},
        {"json.bgeo", "expected more", B("pointcount\x13\3\0\0\0"), B("pointcount\x13\0\0\0\x0B"), 0},
        {"skin.gltf", "do not fit", B("\"count\":3"), B("\"count\":199999999"), 0},
        {"skin.gltf", "claims 199999999", B("3,\"type\":\"VEC3\",\"sp"),
         B("199999999,\"type\":\"VEC3\",\"sp"), 0},
        {"skin.glb", "cut short", B("glTF\2\0\0\0"), B("glTF\2\0\0\0\xFF\xFF\xFF\x7F"), 0},
        {"pillar.usda", "adds up to", B("[4, 4,"), B("[2000000000, 4,"), 0},
        {"scatter.usda", "needs 6000000000", B("elementSize = 1"), B("elementSize = 2000000000"), 0},
        {USDC, "types", B("PXR-USDC\0\0\1\0\0\0\0\0"), B("PXR-USDC\0\0\1\0\0\0\0\0\xFF\xFF\xFF\x7F"), 0},
        {"pillar.usdz", "damaged", B("PK\5\6\0\0\0\0\2\0\2\0"), B("PK\5\6\0\0\0\0\xFF\xFF\xFF\xFF"), 0},
        {"puff.vdb", "4096 grids", B("\1\0\0\0\7\0\0\0density"), B("\0\0\0\x7F\7\0\0\0density"), 0},
        {"puff.vdb", "cut short", B("\7\0\0\0density"), B("\xFF\xFF\xFF\x7F"), 0},
        {"bomb-too-wide.png", "pixels", AS_IT_IS},
        {"bomb-holds-less.png", "too little data", AS_IT_IS},
        {"can.rig", "4096", B("fit_error 0.012\n"), B("|part a$\n|"), 5000},
        {"derez.ini", "100000", B("end = 2"), B("end = 9999999"), 0},
        {"derez.ini", "1000 [limb] sections", B("[front]"), B("|[limb.a$]\n|"), 2000},
        {"derez.ini", "50000 headings", B("[front]"), B("|[front]\n|"), 60000},
        {"derez.ini", "unknown key", B("start"), B("|aaaaaaaaaaaaaaaa|"), 200000},
    };
    check_spoilt(rows, COUNT_OF(rows));
}

TEST(bad_nesting, "unit/bad-input/deep-nesting") {
    static const spoilt rows[] = {
        {"skin.gltf", "200", B("\"2.0\""), B("|[|"), 100000},
        {"skin.gltf", "200", B("\"2.0\""), B("|{\"a\":|"), 100000},
        {"skin.gltf", "1000 deep", B("\"nodes\":["), B("\"nodes\":[|{\"children\":[^]},|{}],\"old\":["),
         100000},
        {"json.geo", "1000 deep", B("null"), B("|[|"), 100000},
        {"json.bgeo", "1000 deep", B("note"), B("note|[|"), 100000},
        {"pillar.usda", "128 deep", B(PILLAR), B("|def \"a\" {|"), 100000},
        {"pillar.usda", "128 deep", B("(0.2,0,0)"), B("|(|"), 100000},
        {"pillar.usda", "128 deep", B("metersPerUnit"), B("customLayerData = {| dictionary a = {|"), 100000},
        {"pillar.usda", "128 deep", B("int[]"), B("|variantSet \"v\" = { \"a\" {|"), 100000},
        {"pillar.usda", "128 deep", B(PILLAR), B("|def 'L$' (references = </L^>) {}\n|" PILLAR), 10000},
        {"derez.ini", "takes no name", B("[cubes"), B("[|cubes.|"), 100000},
    };
    check_spoilt(rows, COUNT_OF(rows));
}

TEST(bad_cycles, "unit/bad-input/cycles") {
    static const spoilt rows[] = {
        {"skin.gltf", "loop", B("{\"camera\":0}"), B("{\"children\":[1]}"), 0},
        {"skin.gltf", "already has a parent", B("\"children\":[2]"), B("\"children\":[2,2]"), 0},
        {"pillar.usda", "cycle", B("metersPerUnit = 1"), B("subLayers = [@pillar.usda@]"), 0},
        {"pillar.usda", "cycle", B("\" {"), B("\" (references = @pillar.usda@</pillar>) {"), 0},
        {"pillar.usda", "cycle", B("\" {"), B("\" (payload = </pillar/a>) {"), 0},
        {"pillar.usda", "cycle", B(PILLAR), B("def 'a' (inherits = </b>) {} def 'b' (specializes = </a>) {"),
         0},
        {"bomb-cycle.usdz", "cycle", AS_IT_IS},
    };
    check_spoilt(rows, COUNT_OF(rows));
}

TEST(bad_bombs, "unit/bad-input/bombs") {
    static const spoilt rows[] = {
        {"bomb.usdz", "it unzips to over", AS_IT_IS},
        {"bomb.bgeo.gz", "over 64 times its size", AS_IT_IS},
        {"bomb-holds-more.bgeo.gz", "holds more", AS_IT_IS},
        {"bomb-holds-more.png", "holds more", AS_IT_IS},
        {"json.geo.sc", "over 64 times its size", B("\x30\1\x63\3\0\0"), B("\x30\1\0\0\0\x70"), 0},
        {"json.geo.sc", "Blosc data is damaged", B("\x30\1\x63\3\0\0"), B("\x30\1\0\0\0\x0F"), 0},
    };
    check_spoilt(rows, COUNT_OF(rows));
}

/* In the first two, each of forty prims has the next twice over: as references, or as children. */
TEST(bad_multiples, "unit/bad-input/references-that-multiply") {
    static const spoilt rows[] = {
        {"pillar.usda", "its references multiply", B(PILLAR),
         B("|def 'L$' (references = [</L^>, </L^> (offset = 1)]) {}\n|def 'L40' {"), 40},
        {"pillar.usda", "prims, which is the limit", B(PILLAR),
         B("|def 'L$' { def 'a' (references = </L^>) {} def 'b' (references = </L^>) {} }\n|def 'L40' {"),
         40},
        {"pillar.usda", "100000 times", B("\" {"),
         B("\" (clips = {dictionary default = {string templateAssetPath = 'a.#.usda'; string primPath = "
           "'/a'\n"
           "double templateStartTime = 0; double templateEndTime = 1e12; double templateStride = 1}}) {"),
         0},
        {"skin.gltf", "200000000 vertices", B("\"nodes\":["),
         B("\"accessors\":[{\"componentType\":5126,\"count\":60000,\"type\":\"VEC3\"}],"
           "\"meshes\":[{\"primitives\":[{\"attributes\":{\"POSITION\":0}}]}],\"nodes\":[|{\"mesh\":0},|{}],"
           "\"old\":["),
         4000},
    };
    check_spoilt(rows, COUNT_OF(rows));
}

/* ==== Cut short ======================================================================================= */

/* No count, length or closing mark shows a cut that falls in one of `gaps`, or at the end of one. */
static const struct whole {
    const char *sample;
    piece gaps[5];
} wholes[] = {
    {"binary.ply", {{0}}},
    {"binary.stl", {{0}}},
    {"binary.vtk", {B("\nPOINT_DATA 3\n")}},
    {"classic.bgeo", {{0}}},
    {"classic.geo", {{0}}},
    {"json.bgeo", {{0}}},
    {"json.bgeo.gz", {{0}}},
    {"json.geo", {{0}}},
    {"json.geo.sc", {{0}}},
    {"pillar.usda", {B(" 1.0\n"), B(")\n")}}, /* a layer with no prims */
    {"pillar.usdz", {{0}}},
    {"puff.vdb", {{0}}},
    {"ramp.png", {{0}}},
    {"skin.glb", {{0}}},
    {"skin.gltf", {{0}}},
    {"text.ply", {B("0.75")}}, /* its last number */
    {"text.stl", {{0}}},
    {"text.vtk", {B("3.25\n"), B("1\nPOINT_DATA 2\n"), B("18\n"), B("6.25\n"), B("0.25")}},
    {"../unit/usd/edits.usdc", {{0}}},
};

static bool can_be_missed(const struct whole *whole, const io_bytes *file, size_t cut) {
    for (const piece *gap = whole->gaps; gap < whole->gaps + COUNT_OF(whole->gaps) && gap->bytes; gap++) {
        if (cut >= find(file, *gap) && cut <= find(file, *gap) + gap->size) return true;
    }
    return strcmp((const char *)file->data + cut, "\n") == 0 && cut + 1 == file->size;
}

static fx_status try_bytes(const char *path, const io_bytes *file, size_t size) {
    io_vdb vdb = {0};
    io_image image = {0};
    fx_rig *rig = NULL;
    fx_status status;
    if (io_has_extension(path, ".vdb")) {
        status = io_decode_vdb(path, file->data, size, NULL, NULL, &vdb, &test_error);
    } else if (io_has_extension(path, ".png")) {
        status = io_decode_png(path, file->data, size, &image, &test_error);
    } else {
        remove(path); /* replacing a file makes some file systems wait for the disk */
        CHECK_OK(io_write_file(path, file->data, size, &test_error));
        status = io_has_extension(path, ".rig") ? io_read_rig(path, &rig, &test_error) : try_file(path);
    }
    io_vdb_free(&vdb);
    io_image_free(&image);
    fx_rig_destroy(rig);
    CHECK(status == FX_OK || strstr(test_error.text, path) == test_error.text);
    return status;
}

TEST(bad_cuts, "unit/bad-input/cut-at-every-byte") {
    for (const struct whole *whole = wholes; whole < wholes + COUNT_OF(wholes); whole++) {
        io_bytes file = read_sample(whole->sample);
        const char *path = test_scratch(file_name(whole->sample));
        CHECK_OK(try_bytes(path, &file, file.size));
        for (size_t cut = 0; cut < file.size; cut++) {
            if (try_bytes(path, &file, cut) == FX_OK && !can_be_missed(whole, &file, cut))
                test_fail(__FILE__, __LINE__, "the first %zu bytes of %s are read", cut, whole->sample);
        }
        io_bytes_free(&file);
    }
}

/* These have no counts and no closing mark, so only a line that lacks some of its values shows a cut. */
TEST(bad_line_cuts, "unit/bad-input/a-line-cut-short") {
    static const struct {
        const char *sample;
        piece lines[3]; /* a cut anywhere inside one of these is refused */
    } rows[] = {{"tetra.obj", {B("v 2.5 1 0"), B("f 5 6 7"), B("n 0 0 -")}},
                {"drops.csv", {B("4,-0.25,2.5,0.125,1,1,1,0.07,")}},
                {"can.rig", {B("box 0.2 0.1 0"), B("link body head"), B("rotation 0 0 0 1")}}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        io_bytes file = read_sample(rows[i].sample);
        const char *path = test_scratch(rows[i].sample);
        CHECK_OK(try_bytes(path, &file, file.size));
        for (size_t cut = 0; cut < file.size; cut++) {
            if (try_bytes(path, &file, cut) != FX_OK) continue;
            for (const piece *line = rows[i].lines; line < rows[i].lines + 3 && line->bytes; line++) {
                if (cut > find(&file, *line) && cut < find(&file, *line) + line->size)
                    test_fail(__FILE__, __LINE__, "the first %zu bytes of %s are read", cut, rows[i].sample);
            }
        }
        io_bytes_free(&file);
    }
}

TEST(bad_cut_files, "unit/bad-input/cut-short") {
    for (const struct whole *whole = wholes; whole < wholes + COUNT_OF(wholes); whole++) {
        io_bytes file = read_sample(whole->sample);
        const size_t cuts[] = {0, file.size / 2, file.size - 8};
        for (size_t i = 0; i < COUNT_OF(cuts); i++) {
            if (!can_be_missed(whole, &file, cuts[i]))
                check_refused(file_name(whole->sample), file.data, cuts[i], "");
        }
        io_bytes_free(&file);
    }
    check_refused("a.obj", "v 0 0 0\nv 1 0", 13, "the line ends");
    check_refused("a.csv", "x,y,z\n1,2", 9, "this row has 2 cells");
    check_refused("a.rig", "rig 1\npart a\nbox 1", 18, "");
    check_refused("a.ini", "[shot]\n[ga", 10, "a heading");
}
