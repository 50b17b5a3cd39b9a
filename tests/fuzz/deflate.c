/* A libFuzzer target for deflate: the input as gzip, zlib and a member of a zip file, and through the compressor. */
#include "../../examples/io/io_deflate.h"
#include "input.h"

/* The first two bytes say how many to expect. Nothing lies past those, so an overrun is seen. */
static void inflate(const uint8_t *data, size_t size) {
    const size_t expected = data[0] | (size_t)data[1] << 8;
    void *plain = malloc(expected + !expected);
    io_inflate(data + 2, size - 2, plain, expected);
    io_inflate_zipped(data + 2, size - 2, plain, expected, 0);
    free(plain);
}

static void go_there_and_back(const uint8_t *data, size_t size) {
    static io_deflater *deflater;
    if (!deflater) deflater = io_deflater_create();
    io_bytes stream = {0};
    void *back = malloc(size);
    io_deflate(deflater, data, size, &stream);
    require(back && !io_inflate(stream.data, stream.size, back, size) && memcmp(back, data, size) == 0);
    io_bytes_free(&stream);
    free(back);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    io_bytes plain = {0};
    io_gunzip(data, size, &plain);
    io_bytes_free(&plain);
    if (size < 2) return 0;
    inflate(data, size);
    go_there_and_back(data, size);
    return 0;
}
