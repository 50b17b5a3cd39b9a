/* OpenEXR textures, decoded here as the file layout describes them. tests/interop has OpenImageIO read them. */
#include "../../examples/io/io_marks.h"
#include "../test.h"

enum { TILE = 64, MOST = 200 * 200 };

static uint64_t number_at(const uint8_t *at, int size) {
    uint64_t value = 0;
    while (size--) value = value << 8 | at[size];
    return value;
}

/* An attribute's value, or for "" what follows the header. */
static const uint8_t *attribute(const io_bytes *file, const char *name) {
    for (const char *at = (const char *)file->data + 8;;) {
        if (!*at) {
            CHECK(!*name);
            return (const uint8_t *)at + 1;
        }
        const char *type = at + strlen(at) + 1;
        const uint8_t *size = (const uint8_t *)type + strlen(type) + 1;
        if (strcmp(at, name) == 0) return size + 4;
        at = (const char *)size + 4 + number_at(size, 4);
    }
}

static float sample_at(const uint8_t *at, int size) {
    const uint32_t bits = (uint32_t)number_at(at, size), exponent = bits >> 10 & 31;
    float value;
    memcpy(&value, &bits, sizeof value);
    if (size == 4) return value;
    value = exponent ? ldexpf((float)(1024 + (bits & 1023)), (int)exponent - 25)
                     : ldexpf((float)(bits & 1023), -24);
    return bits >> 15 ? -value : value;
}

static const uint8_t *unzip(const uint8_t *chunk, size_t size) {
    static uint8_t mixed[TILE * TILE * 4 * IO_CHANNEL_LIMIT], plain[sizeof mixed];
    if (number_at(chunk, 4) == size) return chunk + 4;
    CHECK(!io_inflate(chunk + 4, (size_t)number_at(chunk, 4), mixed, size));
    for (size_t i = 1; i < size; i++) mixed[i] = (uint8_t)(mixed[i] + mixed[i - 1] - 128);
    for (size_t i = 0; i < size; i++) plain[i] = mixed[i / 2 + i % 2 * (size / 2)];
    return plain;
}

/* Bytes of a texel: in all, before the named channel, and in it. */
typedef struct layout {
    int all, before, own;
} layout;

static layout layout_of(const io_bytes *file, const char *name) {
    layout found = {0, 0, 0};
    const char *last = "";
    for (const char *at = (const char *)attribute(file, "channels"); *at; at += strlen(at) + 17) {
        const int size = 2 * at[strlen(at) + 1];
        CHECK(strcmp(last, at) < 0);
        if (strcmp(at, name) == 0) found = (layout){found.all, found.all, size};
        found.all += size;
        last = at;
    }
    CHECK(found.own);
    return found;
}

static int side_at(const io_bytes *file, int axis, int level) {
    const int side = ((int)number_at(attribute(file, "dataWindow") + 8 + 4 * (size_t)axis, 4) + 1) >> level;
    return side ? side : 1;
}

static int tiles_in(int side) {
    return (side + TILE - 1) / TILE;
}

/* Valid until the next call. */
static const float *decode(const io_bytes *file, const char *name, int level) {
    static float values[MOST];
    const layout bytes = layout_of(file, name);
    const uint8_t *entry = attribute(file, "");
    for (int l = 0; l < level; l++)
        entry += (size_t)(8 * tiles_in(side_at(file, 0, l)) * tiles_in(side_at(file, 1, l)));
    const int width = side_at(file, 0, level), height = side_at(file, 1, level);
    for (int t = 0; t < tiles_in(width) * tiles_in(height); t++, entry += 8) {
        const uint8_t *chunk = file->data + number_at(entry, 8);
        const int place[] = {t % tiles_in(width), t / tiles_in(width), level, level};
        for (size_t i = 0; i < 4; i++) CHECK((int)number_at(chunk + 4 * i, 4) == place[i]);
        const int x = TILE * place[0], y = TILE * place[1];
        const int w = width - x < TILE ? width - x : TILE, h = height - y < TILE ? height - y : TILE;
        const uint8_t *plain = unzip(chunk + 16, (size_t)w * (size_t)h * (size_t)bytes.all);
        for (int i = 0; i < w * h; i++) {
            const int at = (i / w * bytes.all + bytes.before) * w + i % w * bytes.own;
            values[(y + i / w) * width + x + i % w] = sample_at(plain + at, bytes.own);
        }
    }
    return values;
}

static io_bytes encode(int width, int height, const io_channel *channels, size_t count) {
    const io_texture texture = {
        .width = width, .height = height, .channels = channels, .channel_count = count};
    io_bytes file = {0};
    CHECK_OK(io_encode_exr_texture(&texture, &file, &test_error));
    return file;
}

TEST(exr_round_trip, "unit/exr/tiles-round-trip") {
    enum { WIDTH = 200, HEIGHT = 131 };
    static float noise[MOST], bands[MOST];
    for (int i = 0; i < WIDTH * HEIGHT; i++) {
        noise[i] = i < 64 * WIDTH ? 0 : sinf((float)i * 12.9898f) * 1e3f;
        bands[i] = i % WIDTH < 128 ? 0x1p-20f : -3; /* uniform tiles that differ, and a subnormal half */
    }
    const io_channel channels[] = {{.name = "noise", .values = noise},
                                   {.name = "bands", .values = bands, .half = true},
                                   {.name = "coarse", .values = noise, .step = 8}};
    io_bytes file = encode(WIDTH, HEIGHT, channels, 3);
    CHECK(number_at(file.data + 4, 4) == 0x202);
    const float *read = decode(&file, "noise", 0);
    for (int i = 0; i < WIDTH * HEIGHT; i++) CHECK(read[i] == noise[i]);
    read = decode(&file, "bands", 0);
    for (int i = 0; i < WIDTH * HEIGHT; i++) CHECK(read[i] == bands[i]);
    read = decode(&file, "coarse", 0);
    for (int i = 0; i < WIDTH * HEIGHT; i++) CHECK(fmodf(read[i], 8) == 0 && fabsf(read[i] - noise[i]) <= 4);
    io_bytes_free(&file);
}

TEST(exr_mips, "unit/exr/mips-keep-the-mean-and-the-times") {
    static const int sizes[][2] = {{128, 128}, {131, 77}, {1, 130}, {129, 2}, {1, 1}};
    static float presence[MOST], birth[MOST];
    for (size_t s = 0; s < sizeof sizes / sizeof *sizes; s++) {
        const int width = sizes[s][0], height = sizes[s][1];
        double mean = 0;
        for (int i = 0; i < width * height; i++) {
            presence[i] = i % width == width - 1 && i / width % 3 == 0 ? 0.5f : 0;
            birth[i] = presence[i] > 0 ? 40 : 0;
            mean += (double)presence[i] / (width * height);
        }
        const io_channel channels[] = {{.name = "presence", .values = presence},
                                       {.name = "birth", .values = birth, .weights = presence}};
        io_bytes file = encode(width, height, channels, 2);
        for (int level = 0; (width | height) >> level; level++) {
            const int across = side_at(&file, 0, level), texels = across * side_at(&file, 1, level);
            const float *read = decode(&file, "presence", level);
            double sum = 0;
            for (int i = 0; i < texels; i++) sum += (double)read[i];
            CHECK_NEAR(sum / texels, mean, 1e-4 * mean);
            read = decode(&file, "birth", level);
            CHECK_NEAR(read[across - 1], 40, 1e-3);
            for (int i = 0; i < texels; i++) CHECK(read[i] == 0 || fabsf(read[i] - 40) < 1e-3f);
        }
        io_bytes_free(&file);
    }
}

TEST(exr_refusals, "unit/exr/bad-arguments") {
    const float value = 1;
    io_channel channels[] = {{.name = "R", .values = &value}, {.name = "R", .values = &value}};
    io_texture texture = {.width = 1, .height = 1, .channels = channels, .channel_count = 2};
    io_bytes file = {0};
    CHECK_FAILS(io_encode_exr_texture(&texture, &file, &test_error), "two channels are named R");
    channels[1].name = "a name that has thirty-two bytes";
    CHECK_FAILS(io_encode_exr_texture(&texture, &file, &test_error), "channel 1 needs");
    texture.channel_count = 0;
    CHECK_FAILS(io_encode_exr_texture(&texture, &file, &test_error), "0 channels");
    texture.channel_count = 1;
    texture.height = 0;
    CHECK_FAILS(io_encode_exr_texture(&texture, &file, &test_error), "1 by 0");
    CHECK(file.size == 0);
}

/* A tile of 8 texels of 0.25 m, in a file of centimetres with z up. */
static const fx_mark_tile tile = {.column = -1,
                                  .row = 2,
                                  .window = {0, 0, 8, 8},
                                  .projection = {{{0.5, 0, 0, 0}, {0, 0, -0.5, 1}, {0, 1, 0, 0}}}};
static const fx_affine to_file = {{{100, 0, 0, 0}, {0, 0, -100, 0}, {0, 100, 0, 0}}};

TEST(exr_shaded_marks, "unit/exr/shaded-marks") {
    const io_mark_set set = {"tiles/tread", fx_soil_defaults(), to_file, 0};
    float shades[FX_SHADE_COUNT][8][8] = {0};
    for (int j = 0; j < 8; j++) { /* rising by 1 in 4 with x, and by 1 in 2 with z */
        for (int i = 0; i < 8; i++) shades[FX_SHADE_DISPLACEMENT][j][i] = (float)(i + 2 * j) / 16;
    }
    io_bytes file = {0};
    CHECK_OK(io_encode_mark(&set, &tile, IO_MARK_DISPLACEMENT, &shades[0][0][0], &file, &test_error));
    CHECK_NEAR(decode(&file, "Y", 0)[8 + 2], 25, 1e-3);
    file.size = 0;
    CHECK_OK(io_encode_mark(&set, &tile, IO_MARK_NORMAL, &shades[0][0][0], &file, &test_error));
    const fx_vec3 normal = fx_v3_unit(fx_v3(-0.25f, 0.5f, 1));
    CHECK_NEAR(decode(&file, "R", 0)[27], normal.x, IO_MARK_NORMAL_STEP);
    CHECK_NEAR(decode(&file, "G", 0)[27], normal.y, IO_MARK_NORMAL_STEP);
    CHECK_NEAR(decode(&file, "B", 0)[27], normal.z, IO_MARK_NORMAL_STEP);
    io_bytes_free(&file);
    char path[IO_PATH_SIZE];
    CHECK(io_mark_path(&set, &tile, IO_MARK_NORMAL, 7, path));
    CHECK(strcmp(path, "tiles/tread_normal.-1_2.0007.exr") == 0);
}

TEST(exr_raw_marks, "unit/exr/raw-marks") {
    const io_mark_set set = {"tread", fx_soil_defaults(), to_file, 0};
    float signals[FX_SIGNAL_COUNT][64] = {0};
    signals[FX_SIGNAL_PRESENCE][0] = signals[FX_SIGNAL_BERM][1] = signals[FX_SIGNAL_BERM][63] = 1;
    signals[FX_SIGNAL_SLIP][0] = 0.75f;
    signals[FX_SIGNAL_BIRTH][0] = signals[FX_SIGNAL_BIRTH][1] = signals[FX_SIGNAL_BIRTH][63] = 600.01f;
    io_bytes file = {0};
    CHECK_OK(io_encode_mark(&set, &tile, IO_MARK_RAW, &signals[0][0], &file, &test_error));
    CHECK(decode(&file, "presence", 1)[0] == 0.25f && decode(&file, "R", 1)[0] == 0.25f);
    CHECK(decode(&file, "slip", 3)[0] == 0.75f && decode(&file, "G", 3)[0] == 0.75f);
    CHECK_NEAR(decode(&file, "birth", 1)[15], 600.01, IO_MARK_TIME_STEP); /* a berm alone */
    CHECK_NEAR(decode(&file, "B", 3)[0], 600.01, IO_MARK_TIME_STEP);
    io_bytes_free(&file);
}
