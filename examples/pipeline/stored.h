/* stored.h - the program's own binary files. Each begins with a stamp of 16 bytes, such as "fx pack       1\n".

A release must read every earlier release's files, and refuses a later one's by name. Numbers that a file holds keep
their meaning, so figures, columns and kinds are only ever added at the end of their lists. Files that hold only a
header's saved state have that state's own version in place of a stamp. */

#ifndef STORED_H_INCLUDED
#define STORED_H_INCLUDED

#include "../io/io_base.h"

#define STAMP_SIZE 16

typedef enum stored_kind {
    STORED_OWNER,    /* whose a folder is */
    STORED_RECORD,   /* what one of a shot's results was made from */
    STORED_SEQUENCE, /* likewise a frame of fx surface */
    STORED_PACK,     /* particles and meshes */
    STORED_AIR,      /* the velocity that guides clusters */
    STORED_TRACK,    /* the guessed line of those */
    STORED_EDIT,     /* an edit's checkpoint */
    STORED_SWEETEN   /* that of fx sweeten */
} stored_kind;

typedef struct stamp {
    char text[STAMP_SIZE + 1];
} stamp;

stamp stored_stamp(stored_kind kind);
/* Of a file's first bytes: FX_UNSUPPORTED if it is newer than this code, and FX_DAMAGED if it is not of that kind.
   The message leaves out the path. */
fx_status stored_check(stored_kind kind, const void *bytes, size_t size, fx_error *error);
/* The same two, through a stream. */
fx_status stored_write_stamp(stored_kind kind, const fx_stream *stream, fx_error *error);
fx_status stored_read_stamp(stored_kind kind, const fx_stream *stream, fx_error *error);

/* ==== Small files: a stamp, little-endian words of 64 bits, and the hash of both ====================== */

/* Start from all zeros, and put values. Writing frees it. */
typedef struct stored {
    io_bytes bytes;
    size_t at; /* of the next word to get */
} stored;

void stored_put(stored *file, uint64_t word);
void stored_put_number(stored *file, double number);
void stored_put_text(stored *file, const char *text);
fx_status stored_write(stored *file, stored_kind kind, const char *path, fx_error *error);

/* FX_STREAM_FAILED if there is no such file. Call stored_free whatever it returns. Past the end, every value is 0 or
   empty: so a later release can add values that this one's files lack. */
fx_status stored_read(stored *file, stored_kind kind, const char *path, fx_error *error);
uint64_t stored_get(stored *file);
double stored_get_number(stored *file);
void stored_get_text(stored *file, char *text, size_t size);
void stored_free(stored *file);

#endif
