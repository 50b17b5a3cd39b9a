#include "../../examples/io/io_deflate.h"
#include "../test.h"

enum { NOISE, ZEROS, PROSE, LOPSIDED, KINDS };

static unsigned char *sample(int kind, size_t size) {
    static const char *const words[] = {"dust ", "smoke ", "tyre ", "and ", "the ", "drifts. ", "billows "};
    unsigned char *bytes = (unsigned char *)calloc(size + 16, 1);
    CHECK(bytes);
    for (size_t i = 0; i < size && kind != ZEROS; i++) {
        float chance = fx_random(7, i);
        const char *word = words[(int)(chance * 7)];
        if (kind == NOISE) bytes[i] = (unsigned char)(chance * 256);
        /* Each value half as common as the last, between noise: Huffman's tree is then too deep. */
        if (kind == LOPSIDED) bytes[i] = (unsigned char)(i % 2 ? 128 + chance * 128 : -log2f(chance + 1e-9f));
        if (kind == PROSE) i += (size_t)sprintf((char *)bytes + i, "%s", word) - 1;
    }
    return bytes;
}

/* Returns the size of the stream. */
static size_t round_trip(io_deflater *deflater, int kind, size_t size) {
    unsigned char *bytes = sample(kind, size), *back = sample(ZEROS, size);
    io_bytes stream = {0};
    io_deflate(deflater, bytes, size, &stream);
    CHECK(!stream.failed && !io_inflate(stream.data, stream.size, back, size));
    CHECK(memcmp(bytes, back, size) == 0);
    size_t packed = stream.size;
    io_bytes_free(&stream);
    free(bytes);
    free(back);
    return packed;
}

TEST(deflate_round_trips, "unit/deflate/round-trip") {
    const size_t sizes[] = {0, 1, 3, 4, 5, 258, 259, 4096, 32769, 65534, 65535, 200000};
    io_deflater *deflater = io_deflater_create();
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        for (int kind = 0; kind < KINDS; kind++)
            CHECK_BELOW(round_trip(deflater, kind, sizes[i]), sizes[i] + 32);
    }
    CHECK_BELOW(round_trip(deflater, ZEROS, 200000), 500);
    CHECK_BELOW(round_trip(deflater, PROSE, 200000), 35000);
    CHECK_BELOW(round_trip(deflater, LOPSIDED, 200000), 160000);
    io_deflater_destroy(deflater);
}

TEST(deflate_forgets, "unit/deflate/history-has-no-effect") {
    io_deflater *deflater = io_deflater_create();
    unsigned char *bytes = sample(PROSE, 5000);
    io_bytes first = {0}, second = {0};
    io_deflate(deflater, bytes, 5000, &first);
    for (int i = 0; i < 33000; i++) { /* enough streams for the table to be cleared */
        second.size = 0;
        io_deflate(deflater, bytes, i % 1000 ? 0 : 5000, &second);
        if (i % 1000 == 0)
            CHECK(second.size == first.size && memcmp(first.data, second.data, first.size) == 0);
    }
    io_bytes_free(&first);
    io_bytes_free(&second);
    free(bytes);
    io_deflater_destroy(deflater);
}

TEST(inflate_refuses_damage, "unit/deflate/damage") {
    enum { SIZE = 3000 };
    io_deflater *deflater = io_deflater_create();
    unsigned char *bytes = sample(PROSE, SIZE), back[SIZE + 1];
    io_bytes stream = {0};
    io_deflate(deflater, bytes, SIZE, &stream);
    CHECK(io_inflate(stream.data, stream.size, back, SIZE - 1));
    CHECK(io_inflate(stream.data, stream.size, back, SIZE + 1));
    for (size_t at = 0; at < stream.size; at++) {
        CHECK(strstr(io_inflate(stream.data, at, back, SIZE), "cut short"));
        stream.data[at] ^= 1;
        CHECK(io_inflate(stream.data, stream.size, back, SIZE) || memcmp(bytes, back, SIZE) == 0);
        stream.data[at] ^= 1;
    }
    io_bytes_free(&stream);
    free(bytes);
    io_deflater_destroy(deflater);
}
