/* io_gltf_paint.h - private to io_gltf.h: materials. A texture becomes a few flat colours, one a triangle. */

#ifndef IO_GLTF_PAINT_H_INCLUDED
#define IO_GLTF_PAINT_H_INCLUDED

#include "io_gltf_file.h"
#include "io_png.h"

#define IO_GLTF_COLOUR_LIMIT 32 /* materials that one primitive's texture becomes */

#endif /* IO_GLTF_PAINT_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_GLTF_PAINT_IMPLEMENTED)
#define IO_GLTF_PAINT_IMPLEMENTED

enum { IOI_GLTF_SWATCH_SIZE = 512 }; /* pixels: larger images are thinned, since all are kept */
enum { IOI_GLTF_ALIKE = 16 };        /* steps of 255, summed over red, green and blue */
enum { IOI_GLTF_CLAMP = 33071, IOI_GLTF_MIRROR = 33648 };

typedef struct ioi_gltf_swatch {
    bool is_tried;
    size_t width, height;
    unsigned char *pixels; /* sRGB, three bytes each; NULL if the image could not be read */
} ioi_gltf_swatch;

typedef struct ioi_gltf_paint {
    io_material material;
    const ioi_gltf_swatch *swatch; /* or NULL */
    size_t uv_set, wrap[2];
    double offset[2], scale[2], cosine, sine; /* KHR_texture_transform */
    unsigned char colours[IO_GLTF_COLOUR_LIMIT][3];
    size_t colour_count;
} ioi_gltf_paint;

static void ioi_gltf_thin_image(ioi_gltf *gltf, const io_image *image, ioi_gltf_swatch *swatch) {
    size_t width = (size_t)image->width, height = (size_t)image->height;
    swatch->width = width < IOI_GLTF_SWATCH_SIZE ? width : (size_t)IOI_GLTF_SWATCH_SIZE;
    swatch->height = height < IOI_GLTF_SWATCH_SIZE ? height : (size_t)IOI_GLTF_SWATCH_SIZE;
    swatch->pixels =
        (unsigned char *)ioi_gltf_zeros(gltf, &gltf->temporary, swatch->width * swatch->height, 3);
    for (size_t i = 0; swatch->pixels && i < swatch->width * swatch->height; i++) {
        size_t x = (size_t)((2 * (uint64_t)(i % swatch->width) + 1) * width / (2 * swatch->width));
        size_t y = (size_t)((2 * (uint64_t)(i / swatch->width) + 1) * height / (2 * swatch->height));
        memcpy(&swatch->pixels[3 * i], &image->pixels[4 * (y * width + x)], 3);
    }
}

static fx_status ioi_gltf_decode_image(ioi_gltf *gltf, io_span data, ioi_gltf_swatch *swatch, fx_error *why) {
    io_image image;
    if (io_span_size(data) < 4 || memcmp(data.at, "\x89PNG", 4) != 0)
        return io_fail(why, FX_UNSUPPORTED, "only PNG textures are read");
    fx_status status = io_decode_png("the PNG", data.at, io_span_size(data), &image, why);
    if (status != FX_OK) return status;
    ioi_gltf_thin_image(gltf, &image, swatch);
    io_image_free(&image);
    return FX_OK;
}

static void ioi_gltf_load_swatch(ioi_gltf *gltf, size_t index, ioi_gltf_swatch *swatch) {
    const io_json *image = ioi_gltf_item(gltf, "images", index);
    const char *uri = io_json_text(io_json_get(image, "uri"), NULL);
    io_bytes bytes = {NULL, 0, 0, false};
    io_span data = io_span_of("");
    fx_error why;
    size_t stride;
    swatch->is_tried = true;
    if (!uri && !ioi_gltf_view(gltf, image, &data, &stride)) return;
    fx_status status = uri ? ioi_gltf_load(gltf, uri, &bytes, &why) : FX_OK;
    if (bytes.data) {
        data.at = (const char *)bytes.data;
        data.end = data.at + bytes.size;
    }
    if (status == FX_OK) status = ioi_gltf_decode_image(gltf, data, swatch, &why);
    if (status != FX_OK) io_source_warn(gltf->source, "a texture is left out: %s", why.text);
    io_bytes_free(&bytes);
}

static void ioi_gltf_read_texture(ioi_gltf *gltf, const io_json *use, ioi_gltf_swatch *swatches,
                                  ioi_gltf_paint *paint) {
    const io_json *texture = ioi_gltf_item(gltf, "textures", ioi_gltf_link(gltf, use, "index", "textures"));
    const io_json *sampler =
        ioi_gltf_item(gltf, "samplers", ioi_gltf_link(gltf, texture, "sampler", "samplers"));
    const io_json *transform = io_json_get(io_json_get(use, "extensions"), "KHR_texture_transform");
    size_t image = ioi_gltf_link(gltf, texture, "source", "images");
    if (image == IOI_GLTF_NONE) return;
    if (!swatches[image].is_tried) ioi_gltf_load_swatch(gltf, image, &swatches[image]);
    if (swatches[image].pixels) paint->swatch = &swatches[image];
    paint->uv_set = ioi_gltf_size(gltf, transform, "texCoord", ioi_gltf_size(gltf, use, "texCoord", 0));
    paint->wrap[0] = ioi_gltf_size(gltf, sampler, "wrapS", 0);
    paint->wrap[1] = ioi_gltf_size(gltf, sampler, "wrapT", 0);
    paint->scale[0] = paint->scale[1] = 1;
    double rotation = io_json_number(io_json_get(transform, "rotation"), 0);
    paint->cosine = cos(rotation);
    paint->sine = sin(rotation);
    ioi_gltf_numbers(gltf, transform, "offset", paint->offset, 2);
    ioi_gltf_numbers(gltf, transform, "scale", paint->scale, 2);
}

static float ioi_gltf_share(double number) {
    return (float)fmin(fmax(number, 0), 1);
}

/* `material` may be NULL, for grey. */
static ioi_gltf_paint ioi_gltf_read_paint(ioi_gltf *gltf, const io_json *material,
                                          ioi_gltf_swatch *swatches) {
    const io_json *pbr = io_json_get(material, "pbrMetallicRoughness");
    double colour[4] = {1, 1, 1, 1};
    ioi_gltf_paint paint;
    memset(&paint, 0, sizeof paint);
    ioi_gltf_numbers(gltf, pbr, "baseColorFactor", colour, 4);
    paint.material.colour =
        fx_v3(ioi_gltf_share(colour[0]), ioi_gltf_share(colour[1]), ioi_gltf_share(colour[2]));
    paint.material.roughness = ioi_gltf_share(io_json_number(io_json_get(pbr, "roughnessFactor"), 1));
    paint.material.metallic = ioi_gltf_share(io_json_number(io_json_get(pbr, "metallicFactor"), 1));
    if (!pbr) paint.material.colour = fx_v3(0.5f, 0.5f, 0.5f);
    if (!pbr || io_json_get(pbr, "metallicRoughnessTexture")) { /* the factors then only scale that texture */
        paint.material.roughness *= 0.5f;
        paint.material.metallic = 0;
    }
    ioi_gltf_read_texture(gltf, io_json_get(pbr, "baseColorTexture"), swatches, &paint);
    return paint;
}

static size_t ioi_gltf_wrap(double coordinate, size_t mode, size_t size) {
    if (mode == IOI_GLTF_MIRROR) coordinate = fabs(remainder(coordinate, 2));
    if (mode != IOI_GLTF_MIRROR && mode != IOI_GLTF_CLAMP) coordinate -= floor(coordinate);
    return (size_t)fmin(fmax(coordinate * (double)size, 0), (double)size - 1);
}

/* The pixel at barycentric (a, b) in a triangle with these three uvs. */
static const unsigned char *ioi_gltf_texel(const ioi_gltf_paint *paint, const double uvs[6], double a,
                                           double b) {
    double u = (a * uvs[0] + b * uvs[2] + (1 - a - b) * uvs[4]) * paint->scale[0];
    double v = (a * uvs[1] + b * uvs[3] + (1 - a - b) * uvs[5]) * paint->scale[1];
    size_t x = ioi_gltf_wrap(paint->offset[0] + paint->cosine * u + paint->sine * v, paint->wrap[0],
                             paint->swatch->width);
    size_t y = ioi_gltf_wrap(paint->offset[1] - paint->sine * u + paint->cosine * v, paint->wrap[1],
                             paint->swatch->height);
    return &paint->swatch->pixels[3 * (y * paint->swatch->width + x)];
}

static int ioi_gltf_difference(const unsigned char *a, const unsigned char *b) {
    return abs(a[0] - b[0]) + abs(a[1] - b[1]) + abs(a[2] - b[2]);
}

/* The commonest colour in a triangle, so that a panel takes its paint's and not its logo's. */
static const unsigned char *ioi_gltf_commonest(const ioi_gltf_paint *paint, const double uvs[6]) {
    enum { ROWS = 5, SAMPLES = 1 + ROWS * (ROWS + 1) / 2 };
    const unsigned char *samples[SAMPLES] = {ioi_gltf_texel(paint, uvs, 1 / 3.0, 1 / 3.0)},
                        *best = samples[0];
    int count = 1, most = 0;
    for (int i = 0; i < ROWS; i++) {
        for (int j = 0; i + j < ROWS; j++)
            samples[count++] = ioi_gltf_texel(paint, uvs, (i + 0.2) / (ROWS - 0.4), (j + 0.2) / (ROWS - 0.4));
    }
    for (int i = 0; i < count && 2 * most <= count; i++) {
        int alike = 0;
        for (int j = 0; j < count; j++)
            alike += ioi_gltf_difference(samples[i], samples[j]) <= IOI_GLTF_ALIKE;
        if (alike <= most) continue;
        most = alike;
        best = samples[i];
    }
    return best;
}

/* The number of a triangle's colour: an earlier one if that is alike, or if there is no room for more. */
static uint32_t ioi_gltf_pick_colour(ioi_gltf_paint *paint, const double uvs[6]) {
    const unsigned char *texel = ioi_gltf_commonest(paint, uvs);
    int least = 3 * 256;
    uint32_t nearest = 0;
    for (uint32_t i = 0; i < paint->colour_count; i++) {
        int difference = ioi_gltf_difference(paint->colours[i], texel);
        if (difference >= least) continue;
        least = difference;
        nearest = i;
    }
    if (least <= IOI_GLTF_ALIKE || paint->colour_count == IO_GLTF_COLOUR_LIMIT) return nearest;
    memcpy(paint->colours[paint->colour_count], texel, 3);
    return (uint32_t)paint->colour_count++;
}

static float ioi_gltf_linear(unsigned char srgb) {
    float value = (float)srgb / 255;
    return value <= 0.04045f ? value / 12.92f : powf((value + 0.055f) / 1.055f, 2.4f);
}

/* Appends a material for each colour that was picked, or the plain one. */
static void ioi_gltf_add_materials(const ioi_gltf_paint *paint, io_bytes *materials) {
    if (paint->colour_count == 0) io_bytes_append(materials, &paint->material, sizeof paint->material);
    for (size_t i = 0; i < paint->colour_count; i++) {
        io_material material = paint->material;
        material.colour.x *= ioi_gltf_linear(paint->colours[i][0]);
        material.colour.y *= ioi_gltf_linear(paint->colours[i][1]);
        material.colour.z *= ioi_gltf_linear(paint->colours[i][2]);
        io_bytes_append(materials, &material, sizeof material);
    }
}

#endif /* IO_IMPLEMENTATION */
