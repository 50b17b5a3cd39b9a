/* io_deflate.h - zlib streams (RFC 1950 and 1951): a quick compressor, and an inflater that cannot overrun. */

#ifndef IO_DEFLATE_H_INCLUDED
#define IO_DEFLATE_H_INCLUDED

#include "io_base.h"

/* Scratch for one thread, about 400 kB. What it compressed before has no effect on the bytes it gives. */
typedef struct io_deflater io_deflater;
io_deflater *io_deflater_create(void); /* NULL without memory */
void io_deflater_destroy(io_deflater *deflater);

/* Appends one zlib stream of at most IO_FILE_LIMIT bytes to `stream`; check stream->failed. */
void io_deflate(io_deflater *deflater, const void *data, size_t size, io_bytes *stream);

/* Unpacks a zlib stream that holds exactly `size` bytes. Returns NULL, or a phrase that says what is wrong. */
const char *io_inflate(const void *stream, size_t stream_size, void *data, size_t size);

#endif /* IO_DEFLATE_H_INCLUDED */
