/* The program's own files, as other releases would have written them. */
#include "pipeline_desk.h"

#include "../../examples/pipeline/hash.c" /* NOLINT(bugprone-suspicious-include): the runner has no pipeline */
#include "../../examples/pipeline/stored.c" /* NOLINT(bugprone-suspicious-include) */

#define LATER "a later release of fx wrote it: its version is 2, and this one reads up to 1"

enum { CONTENTS_WORD = 2, COUNT_WORD = 3, FIRST_FIGURE_WORD = 12, RECORD_WORDS = 36 };

static void raise_version(const char *file) {
    CHECK(desk_shell("printf 2 | dd of='%s' bs=1 seek=%d conv=notrunc", file, STAMP_SIZE - 2).status == 0);
}

/* Writes a result's record again, with its file's present hash and so many figures, and then `more` values. */
static void rewrite_record(const char *name, size_t figures, size_t more) {
    char record[256], file[256];
    snprintf(record, sizeof record, "out/.fx/records/%s", name);
    snprintf(file, sizeof file, "out/%s", name);
    uint64_t words[RECORD_WORDS];
    stored old, made = {0};
    CHECK_OK(stored_read(&old, STORED_RECORD, test_scratch(record), &test_error));
    for (size_t i = 0; i < RECORD_WORDS; i++) words[i] = stored_get(&old);
    stored_free(&old);
    words[CONTENTS_WORD] = 0;
    CHECK_OK(hash_file(test_scratch(file), &words[CONTENTS_WORD], &test_error));
    words[COUNT_WORD] = figures;
    for (size_t i = 0; i < FIRST_FIGURE_WORD + figures; i++) stored_put(&made, words[i]);
    for (size_t i = 0; i < more; i++) stored_put_number(&made, 1e9);
    CHECK_OK(stored_write(&made, STORED_RECORD, test_scratch(record), &test_error));
}

/* A later release's result has a sound record. */
static void raise_result(const char *name) {
    char file[256];
    snprintf(file, sizeof file, "out/%s", name);
    raise_version(file);
    rewrite_record(name, RECORD_WORDS - FIRST_FIGURE_WORD, 0);
}

TEST(stored_folder, "unit/pipeline/stored/a-later-releases-folder-is-refused-and-left-alone") {
    static const char *const files[] = {"out/.fx/owner", "out/.fx/records/smoke.0002.vdb"};
    desk_begin_plume("");
    desk_run("-o out --frames 2");
    for (size_t i = 0; i < 2; i++) {
        char words[256];
        snprintf(words, sizeof words, "%s: " LATER, files[i]);
        raise_version(files[i]);
        CHECK(desk_shell("rm -rf before; cp -R out before").status == 0);
        desk_refused("fx run shot.ini -o out --frames 2", words);
        CHECK(desk_shell("diff -r out before").status == 0);
        desk_run("-o out --frames 2 --overwrite");
        CHECK_HAS(desk_run("-o out --frames 2"), "smoke/simulate: up to date");
    }
}

TEST(stored_growth, "unit/pipeline/stored/a-record-with-fewer-or-more-values-stays-current") {
    desk_begin_plume("");
    desk_run("-o out --frames 2");
    const double mass = desk_figure_of("out", "smoke", 1, "mass");
    rewrite_record("smoke.0002.vdb", 7, 5);
    CHECK(desk_shell("rm out/report.json").status == 0);
    CHECK_HAS(desk_run("-o out --frames 2"), "smoke/simulate: up to date");
    CHECK(mass > 0 && desk_figure_of("out", "smoke", 1, "mass") == mass);
    CHECK(desk_figure_of("out", "smoke", 1, "bytes") == 0);
}

TEST(stored_checkpoint, "unit/pipeline/stored/a-later-releases-checkpoint-is-named-and-worked-out-again") {
    desk_begin_plume("");
    desk_run("-o whole --frames 3");
    desk_run("-o out --frames 2");
    CHECK(desk_shell("printf '\\002' | dd of=out/checkpoint.smoke.0002.state bs=1 seek=12 conv=notrunc")
              .status == 0);
    rewrite_record("checkpoint.smoke.0002.state", RECORD_WORDS - FIRST_FIGURE_WORD, 0);
    const char *messages = desk_run("-o out --frames 3");
    CHECK_HAS(messages, "checkpoint.smoke.0002.state: ");
    CHECK_HAS(messages, "version");
    CHECK(desk_shell("cmp out/smoke.0003.vdb whole/smoke.0003.vdb").status == 0);
}

TEST(stored_pack, "unit/pipeline/stored/a-later-releases-pack-is-refused") {
    desk_write("shot.ini", "[shot]\npreset = sauce\nend = 1\nquality = 0.5\n[preview]\nenabled = no\n"
                           "[emitter]\nradius = 0.1\nposition = 0 0.3 0\nrate = 50\n");
    desk_run("-o out");
    raise_result("sauce_particles.0001.pack");
    desk_refused("fx run shot.ini -o out --set mesh.smoothing=1", "sauce_particles.0001.pack: " LATER);
}

TEST(stored_clusters, "unit/pipeline/stored/a-later-releases-air-or-track-is-refused") {
    desk_begin("end = 2\n[preview]\nenabled = no\n[air]\ncell_size = 0.8\n[clusters]\nlayout = "
               "path\nby_camera = no");
    desk_run("-o out");
    raise_result("dust_air.0001.pack");
    desk_refused("fx run shot.ini -o out --set gas.turbulence=1", "dust_air.0001.pack: " LATER);
    raise_result("track.pack");
    desk_refused("fx run shot.ini -o out --set tasks.locked=dust/air", "track.pack: " LATER);
}

TEST(stored_sequence, "unit/pipeline/stored/a-later-releases-meshes-are-not-replaced") {
    const char *command =
        "fx surface in.#.xyz -o out.#.ply --radius 0.1 --velocity none --id none --threads 1";
    desk_write("in.1.xyz", "0 0 0\n0.1 0 0\n");
    CHECK(desk_shell("%s", command).status == 0);
    raise_version(".out.#.ply.records/1");
    desk_refused(command, "records/1: " LATER);
}
