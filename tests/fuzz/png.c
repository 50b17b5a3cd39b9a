/* A libFuzzer target for the PNG reader, the inflater and the compressor. Seed it with any small .png files:

    clang -g -O1 -fsanitize=fuzzer,address,undefined tests/fuzz/png.c -lm -o fuzz-png && ./fuzz-png CORPUS */
#define IO_IMPLEMENTATION
#include "../../examples/io/io_png.h"

static void decode(io_bytes *png) {
    io_image image;
    fx_error error;
    if (io_decode_png("fuzz", png->data, png->size, &image, &error) == FX_OK) io_image_free(&image);
    io_bytes_free(png);
}

/* The input as a file, with its chunks' checksums mended so that mutations get past them. */
static void decode_as_file(const uint8_t *data, size_t size, const io_crc_table *table) {
    io_bytes png = {0};
    io_bytes_append(&png, data, size);
    for (size_t at = 8, length; at + 12 <= png.size; at += 12 + length) {
        length = iopng_load(png.data + at);
        if (length > png.size - at - 12) break;
        iopng_store(png.data + at + 8 + length, io_crc(table, png.data + at + 4, length + 4));
    }
    decode(&png);
}

static void add_chunk(io_bytes *png, const char *type, const uint8_t *data, size_t size,
                      const io_crc_table *table) {
    size_t start = iopng_begin_chunk(png, type);
    io_bytes_append(png, data, size);
    iopng_end_chunk(png, start, table);
}

/* The input as a header's fields and then filtered rows, so that mutations get past zlib's checksum too. */
static void decode_as_rows(const uint8_t *data, size_t size, const io_bytes *stream,
                           const io_crc_table *table) {
    const uint8_t header[13] = {0,       0, 0, data[0] % 16, 0, 0, 0, data[1] % 16, data[2],
                                data[3], 0, 0, data[4]};
    io_bytes png = {0};
    io_bytes_append(&png, iopng_signature, sizeof iopng_signature);
    add_chunk(&png, "IHDR", header, sizeof header, table);
    add_chunk(&png, "PLTE", data, size, table);
    add_chunk(&png, "tRNS", data, data[5] % 7, table);
    add_chunk(&png, "IDAT", stream->data, stream->size, table);
    add_chunk(&png, "IEND", data, 0, table);
    decode(&png);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static io_deflater *deflater;
    static io_crc_table table;
    if (!deflater) {
        deflater = io_deflater_create();
        io_crc_make_table(&table);
    }
    decode_as_file(data, size, &table);
    if (size <= 6) return 0;

    io_bytes stream = {0}, back = {0};
    io_deflate(deflater, data + 6, size - 6, &stream);
    if (stream.failed || !io_bytes_extend(&back, size - 6)) abort();
    if (io_inflate(stream.data, stream.size, back.data, back.size) ||
        memcmp(back.data, data + 6, back.size) != 0) {
        abort();
    }
    decode_as_rows(data, size, &stream, &table);
    io_bytes_free(&stream);
    io_bytes_free(&back);
    return 0;
}
