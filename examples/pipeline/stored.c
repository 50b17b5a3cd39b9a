#include "stored.h"

#include "../io/io_binary.h"
#include "hash.h"
#include <stdlib.h>

#define WORD_SIZE 8
#define VERSION_AT 12 /* in a stamp */

static const struct {
    const char *name;
    unsigned char version;
} kinds[] = {
    [STORED_OWNER] = {"owner", 1}, [STORED_RECORD] = {"record", 1},  [STORED_SEQUENCE] = {"sequence", 1},
    [STORED_PACK] = {"pack", 1},   [STORED_AIR] = {"air", 1},        [STORED_TRACK] = {"track", 1},
    [STORED_EDIT] = {"edit", 1},   [STORED_SWEETEN] = {"sweeten", 1}};

/* ==== Stamps ========================================================================================== */

stamp stored_stamp(stored_kind kind) {
    stamp made;
    snprintf(made.text, sizeof made.text, "fx %-8.8s %3d\n", kinds[kind].name, kinds[kind].version);
    return made;
}

fx_status stored_check(stored_kind kind, const void *bytes, size_t size, fx_error *error) {
    stamp found = {{0}};
    if (size >= STAMP_SIZE) memcpy(found.text, bytes, STAMP_SIZE);
    char *end = NULL;
    const long version = strtol(found.text + VERSION_AT, &end, 10);
    if (memcmp(found.text, stored_stamp(kind).text, VERSION_AT) != 0 || strcmp(end, "\n") != 0 || version < 1)
        return io_fail(error, FX_DAMAGED, "it is damaged");
    if (version <= kinds[kind].version) return FX_OK;
    return io_fail(error, FX_UNSUPPORTED,
                   "a later release of fx wrote it: its version is %ld, and this one reads up to %d", version,
                   kinds[kind].version);
}

fx_status stored_write_stamp(stored_kind kind, const fx_stream *stream, fx_error *error) {
    if (stream->write(stream->user, stored_stamp(kind).text, STAMP_SIZE) == STAMP_SIZE) return FX_OK;
    return io_fail(error, FX_STREAM_FAILED, "its stamp could not be written");
}

fx_status stored_read_stamp(stored_kind kind, const fx_stream *stream, fx_error *error) {
    char text[STAMP_SIZE];
    return stored_check(kind, text, stream->read(stream->user, text, sizeof text), error);
}

/* ==== Small files ===================================================================================== */

void stored_put(stored *file, uint64_t word) {
    if (file->bytes.size == 0) io_bytes_extend(&file->bytes, STAMP_SIZE);
    iobin_put(&file->bytes, word, WORD_SIZE);
}

void stored_put_number(stored *file, double number) {
    stored_put(file, iobin_double_bits(number));
}

void stored_put_text(stored *file, const char *text) {
    stored_put(file, strlen(text));
    io_bytes_append(&file->bytes, text, strlen(text));
}

fx_status stored_write(stored *file, stored_kind kind, const char *path, fx_error *error) {
    io_bytes *bytes = &file->bytes;
    if (!bytes->failed) {
        memcpy(bytes->data, stored_stamp(kind).text, STAMP_SIZE);
        stored_put(file, hash_bytes(0, bytes->data, bytes->size));
    }
    const fx_status status = bytes->failed ? io_fail(error, FX_OUT_OF_MEMORY, "%s: no memory for it", path)
                                           : io_write_file(path, bytes->data, bytes->size, error);
    stored_free(file);
    return status;
}

static fx_status unseal(io_bytes *bytes, fx_error *error) {
    if (bytes->size < STAMP_SIZE + WORD_SIZE) return io_fail(error, FX_DAMAGED, "it is damaged");
    bytes->size -= WORD_SIZE;
    if (iobin_load(bytes->data + bytes->size, WORD_SIZE) == hash_bytes(0, bytes->data, bytes->size))
        return FX_OK;
    return io_fail(error, FX_DAMAGED, "it is damaged");
}

fx_status stored_read(stored *file, stored_kind kind, const char *path, fx_error *error) {
    *file = (stored){.at = STAMP_SIZE};
    fx_status status = io_read_file(path, &file->bytes, error);
    if (status != FX_OK) return status;
    fx_error cause;
    status = stored_check(kind, file->bytes.data, file->bytes.size, &cause);
    if (status == FX_OK) status = unseal(&file->bytes, &cause);
    if (status == FX_OK) return FX_OK;
    stored_free(file);
    return io_fail(error, status, "%s: %s", path, cause.text);
}

static size_t bytes_left(const stored *file) {
    return file->at < file->bytes.size ? file->bytes.size - file->at : 0;
}

uint64_t stored_get(stored *file) {
    if (bytes_left(file) < WORD_SIZE) return 0;
    file->at += WORD_SIZE;
    return iobin_load(file->bytes.data + file->at - WORD_SIZE, WORD_SIZE);
}

double stored_get_number(stored *file) {
    return iobin_double_value(stored_get(file));
}

void stored_get_text(stored *file, char *text, size_t size) {
    const uint64_t stated = stored_get(file);
    const size_t length = stated < bytes_left(file) ? (size_t)stated : bytes_left(file),
                 kept = length < size ? length : size - 1;
    if (kept) memcpy(text, file->bytes.data + file->at, kept);
    text[kept] = 0;
    file->at += length;
}

void stored_free(stored *file) {
    io_bytes_free(&file->bytes);
}
