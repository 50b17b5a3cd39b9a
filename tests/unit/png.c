#include "../../examples/io/io_png.h"
#include "../test.h"

enum { WIDTH = 61, HEIGHT = 37 };

/* Writes a smooth picture with a noisy corner, and returns the file. */
static io_bytes write_picture(int channels, unsigned char *pixels) {
    for (int i = 0; i < WIDTH * HEIGHT * channels; i++) {
        int x = i / channels % WIDTH, y = i / channels / WIDTH;
        float noise = x < 8 && y < 8 ? 255 * fx_random(1, (uint64_t)i) : 0;
        pixels[i] = (unsigned char)(x * (1 + i % channels) + y * y / 8 + (int)noise);
    }
    io_image image = {WIDTH, HEIGHT, channels, pixels};
    io_bytes file;
    CHECK_OK(io_write_png(test_scratch("a.png"), &image, &test_error));
    CHECK_OK(io_read_file(test_scratch("a.png"), &file, &test_error));
    return file;
}

TEST(png_round_trips, "unit/png/round-trip") {
    for (int channels = 1; channels <= 4; channels++) {
        unsigned char pixels[WIDTH * HEIGHT * 4];
        io_bytes file = write_picture(channels, pixels);
        CHECK_BELOW(file.size, WIDTH * HEIGHT * channels / 5.0);
        io_image image;
        CHECK_OK(io_decode_png("a.png", file.data, file.size, &image, &test_error));
        CHECK(image.width == WIDTH && image.height == HEIGHT && image.channels == 4);
        for (int i = 0; i < WIDTH * HEIGHT; i++) {
            const unsigned char *given = pixels + i * channels, *got = image.pixels + 4 * i;
            for (int c = 0; c < 3; c++) CHECK(got[c] == given[channels < 3 ? 0 : c]);
            CHECK(got[3] == (channels % 2 ? 255 : given[channels - 1]));
        }
        io_image_free(&image);
        io_bytes_free(&file);
    }
}

TEST(png_refuses_damage, "unit/png/damage") {
    unsigned char pixels[WIDTH * HEIGHT * 3];
    io_bytes file = write_picture(3, pixels);
    io_image image;
    for (size_t at = 0; at < file.size; at++) {
        CHECK_FAILS(io_decode_png("a.png", file.data, at, &image, &test_error),
                    at < 8 ? "not a PNG" : "cut short");
        file.data[at] ^= 4;
        CHECK_FAILS(io_decode_png("a.png", file.data, file.size, &image, &test_error), "a.png: ");
        file.data[at] ^= 4;
    }
    io_bytes_free(&file);
}

TEST(png_refuses_bad_pictures, "unit/png/bad-arguments") {
    unsigned char pixel[5] = {0};
    const io_image empty = {0, 1, 3, pixel}, huge = {100000, 100000, 3, pixel}, deep = {1, 1, 5, pixel};
    CHECK_FAILS(io_write_png(test_scratch("a.png"), &empty, &test_error), "0 by 1");
    CHECK_FAILS(io_write_png(test_scratch("a.png"), &huge, &test_error), "100000 by 100000");
    CHECK_FAILS(io_write_png(test_scratch("a.png"), &deep, &test_error), "not 5");
}
