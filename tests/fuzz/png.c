/* A libFuzzer target for the PNG reader. */
#include "../../examples/io/io_png.h"
#include "../../examples/io/io_source.h"
#include "input.h"

#define SIGNATURE "\x89PNG\r\n\x1a\n"

static io_crc_table table;

static void decode(io_bytes *png) {
    io_image image;
    fx_error error;
    if (io_decode_png("input", png->data, png->size, &image, &error) != FX_OK) require_named(&error, "input");
    io_image_free(&image);
    io_bytes_free(png);
}

static void add_chunk(io_bytes *png, const void *type, const uint8_t *data, size_t size) {
    put_number(png, size, 4, true);
    io_bytes_append(png, type, 4);
    io_bytes_append(png, data, size);
    put_number(png, io_crc(&table, png->data + png->size - size - 4, size + 4), 4, true);
}

/* The input as a file, with its chunks' checksums mended so that mutations get past them. */
static void decode_as_file(const uint8_t *data, size_t size) {
    io_bytes png = {0};
    io_bytes_append(&png, data, size < 8 ? size : 8);
    while (png.size + 12 <= size) {
        const uint8_t *chunk = data + png.size;
        const size_t length = (size_t)io_bits_read(chunk, 4, true);
        if (length > size - png.size - 12) break;
        add_chunk(&png, chunk + 4, chunk + 8, length);
    }
    io_bytes_append(&png, data + png.size, size - png.size);
    decode(&png);
}

/* The input as a header's fields and then filtered rows, so that mutations get past zlib's checksum too. */
static void decode_as_rows(const uint8_t *data, size_t size, io_deflater *deflater) {
    const uint8_t header[13] = {0,       0, 0, data[0] % 16, 0, 0, 0, data[1] % 16, data[2],
                                data[3], 0, 0, data[4]};
    io_bytes png = {0}, stream = {0};
    io_deflate(deflater, data + 6, size - 6, &stream);
    io_bytes_append(&png, SIGNATURE, strlen(SIGNATURE));
    add_chunk(&png, "IHDR", header, sizeof header);
    add_chunk(&png, "PLTE", data, size);
    add_chunk(&png, "tRNS", data, data[5] % 7);
    add_chunk(&png, "IDAT", stream.data, stream.size);
    add_chunk(&png, "IEND", data, 0);
    io_bytes_free(&stream);
    decode(&png);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static io_deflater *deflater;
    if (!deflater) {
        deflater = io_deflater_create();
        io_crc_make_table(&table);
    }
    decode_as_file(data, size);
    if (size > 6) decode_as_rows(data, size, deflater);
    return 0;
}
