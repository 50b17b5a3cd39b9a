/* A libFuzzer target for what fx keeps beside its results: a folder's owner and records, and a sequence's records. */
#define _POSIX_C_SOURCE 200809L
#include "../../examples/pipeline/folder.h"
#include "../../examples/pipeline/hash.h"
#include "../../examples/pipeline/pool.h"
#include "../../examples/pipeline/sequence.h"
#include "../../examples/pipeline/stored.h"
#include "input.h"
#include <sys/stat.h>

/* Most inputs get the stamp of this kind and a sound hash, so that mutations get past both. */
static void write_as(stored_kind kind, const char *path, const uint8_t *data, size_t size) {
    io_bytes file = {0};
    io_bytes_append(&file, data, size);
    if (size >= STAMP_SIZE + 8 && data[size - 1] % 4) {
        memcpy(file.data, stored_stamp(kind).text, STAMP_SIZE);
        file.size -= 8;
        put_number(&file, hash_bytes(0, file.data, file.size), 8, false);
    }
    write_input(path, file.data, file.size);
    io_bytes_free(&file);
}

static void try_folder(const uint8_t *data, size_t size) {
    static const owner ours = {{"shot.ini", 1}, {"car.usda", 2}};
    write_as(STORED_OWNER, "out/.fx/owner", data, size);
    write_as(STORED_RECORD, "out/.fx/records/1", data, size);
    result found = {.name = "1", .key = 7};
    result *const results[] = {&found};
    folder folder = {.use = FOLDER_LOOK};
    fx_error error;
    if (folder_open(&folder, "out", &ours, false, results, 1, &error) != FX_OK) require_named(&error, "out");
    if (folder_look_up(&folder, &found, false, &error) != FX_OK) require_named(&error, "out");
    folder_verify(&folder, &found);
    folder_peek("out", found.name, &found.record);
    folder_close(&folder);
}

static void try_sequence(const uint8_t *data, size_t size) {
    sequence_file file = {1, "in/1", "out/1"};
    const sequence files = {"in/#", "out/#", true, &file, 1};
    const char *records = sequence_side_path(&files, "records");
    mkdir(records, 0777);
    write_as(STORED_SEQUENCE, pool_text("%s/1", records), data, size);
    sequence_has_settings(&files, &file, 3);
    sequence_has_key(&files, &file, 4);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (mkdir("out", 0777) == 0) {
        require(mkdir("out/.fx", 0777) == 0 && mkdir("out/.fx/records", 0777) == 0);
        write_input("out/1", "a result", 8);
    }
    try_folder(data, size);
    try_sequence(data, size);
    pool_free();
    return 0;
}
