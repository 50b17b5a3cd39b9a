/* io_binary.h - for this folder and the pipeline: little-endian numbers, and 16-bit floats. */

#ifndef IO_BINARY_H_INCLUDED
#define IO_BINARY_H_INCLUDED

#include "io_base.h"
#include <string.h>

static inline void iobin_store(uint8_t *at, uint64_t value, size_t size) {
    for (size_t i = 0; i < size; i++) at[i] = (uint8_t)(value >> 8 * i);
}

static inline uint64_t iobin_load(const uint8_t *at, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) value |= (uint64_t)at[i] << 8 * i;
    return value;
}

static inline void iobin_put(io_bytes *out, uint64_t value, size_t size) {
    uint8_t *at = (uint8_t *)io_bytes_extend(out, size);
    if (at) iobin_store(at, value, size);
}

static inline uint32_t iobin_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline uint64_t iobin_double_bits(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double iobin_float_value(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return (double)value;
}

static inline double iobin_double_value(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Rounds to the nearest, ties to even, and saturates. */
static inline uint16_t iobin_half_bits(float value) {
    const uint32_t sign = iobin_float_bits(value) >> 16 & 0x8000, given = iobin_float_bits(fabsf(value));
    const uint32_t size = given < iobin_float_bits(65504) ? given : iobin_float_bits(65504);
    /* Floats just over 1/2 are as far apart as subnormal halves, so adding it rounds them. */
    const uint32_t subnormal = iobin_float_bits(fabsf(value) + 0.5f) - iobin_float_bits(0.5f);
    const uint32_t bits = size - ((uint32_t)(127 - 15) << 23),
                   normal = (bits + 0xfff + (bits >> 13 & 1)) >> 13;
    const uint32_t is_subnormal =
        0u - (size < iobin_float_bits(1.0f / 16384)); /* a mask, for vectors' sake */
    return (uint16_t)(sign | (subnormal & is_subnormal) | (normal & ~is_subnormal));
}

static inline double iobin_half_value(uint32_t bits) {
    const uint32_t sign = (bits & 0x8000) << 16, rest = bits & 0x7fff;
    if (rest < 0x400) return (sign ? -1.0 : 1.0) * rest / 16777216; /* subnormal */
    const uint32_t wide = sign | ((rest << 13) + ((rest < 0x7c00 ? 127u - 15 : 255u - 31) << 23));
    float value;
    memcpy(&value, &wide, sizeof value);
    return (double)value;
}

#endif
