/* io_png.h - writes 8-bit PNG, filtered and compressed; reads every colour type and depth, interlaced or not. */

#ifndef IO_PNG_H_INCLUDED
#define IO_PNG_H_INCLUDED

#include "io_deflate.h"

#define IO_PIXEL_LIMIT ((size_t)1 << 27) /* in one picture: twice 8192 by 8192 */

typedef struct io_image {
    int width, height;
    int channels;          /* 1 grey, 2 grey and alpha, 3 RGB, 4 RGBA */
    unsigned char *pixels; /* sRGB, alpha not multiplied in; packed rows, the top one first */
} io_image;

fx_status io_write_png(const char *path, const io_image *image, fx_error *error);

/* Always gives four channels of 8 bits. `name` is for messages. */
fx_status io_decode_png(const char *name, const void *data, size_t size, io_image *image, fx_error *error);
void io_image_free(io_image *image);

#endif /* IO_PNG_H_INCLUDED */
