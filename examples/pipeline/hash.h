/* hash.h - 64-bit hashes that tell whether a setting or a file has changed. They are not cryptographic.

Each function adds something to the hash that it is given. Start from 0.

Keys must come out the same in later releases. So hash a struct field by field, and one of our own enums by its name:
a release may add a field or a choice. hash_bytes is for arrays of numbers, and of vectors, poses and boxes.
Where you can, hash what a value comes of, since another build may round the value itself differently.
A cluster's key and the close-up's hold their scenes as fx_scene_save writes them. When that format changes, they must
go on hashing today's, and tests/compat fails until they do. */

#ifndef HASH_H_INCLUDED
#define HASH_H_INCLUDED

#include "../io/io_base.h"

uint64_t hash_word(uint64_t hash, uint64_t word);
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);
uint64_t hash_text(uint64_t hash, const char *text);
uint64_t hash_number(uint64_t hash, double number);
uint64_t hash_vector(uint64_t hash, fx_dvec3 vector);
fx_status hash_file(const char *path, uint64_t *hash, fx_error *error);

#endif
