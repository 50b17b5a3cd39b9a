/* io_deflate.h - zlib and gzip (RFC 1950 to 1952): a quick compressor, and an inflater that cannot overrun. */

#ifndef IO_DEFLATE_H_INCLUDED
#define IO_DEFLATE_H_INCLUDED

#include "io_base.h"

/* Scratch for one thread, about 450 kB. What it compressed before has no effect on the bytes it gives. */
typedef struct io_deflater io_deflater;
io_deflater *io_deflater_create(void); /* NULL without memory */
void io_deflater_destroy(io_deflater *deflater);

/* Appends one zlib stream of at most IO_FILE_LIMIT bytes to `stream`; check stream->failed. */
void io_deflate(io_deflater *deflater, const void *data, size_t size, io_bytes *stream);

/* Unpacks a zlib stream that holds exactly `size` bytes. Returns NULL, or a phrase that says what is wrong. */
const char *io_inflate(const void *stream, size_t stream_size, void *data, size_t size);
/* Appends what a gzip file of one member holds, at most IO_FILE_LIMIT bytes. Returns as above; check data->failed. */
const char *io_gunzip(const void *file, size_t file_size, io_bytes *data);
/* Unpacks a member of a zip file, which holds exactly `size` bytes and has this CRC-32. Returns as above. */
const char *io_inflate_zipped(const void *stream, size_t stream_size, void *data, size_t size,
                              uint32_t check);

/* CRC-32, as gzip and PNG use it. */
typedef struct io_crc_table {
    uint32_t of_byte[256];
} io_crc_table;

void io_crc_make_table(io_crc_table *table);
uint32_t io_crc(const io_crc_table *table, const uint8_t *bytes, size_t size);

#endif /* IO_DEFLATE_H_INCLUDED */

#if defined(IO_IMPLEMENTATION) && !defined(FX_PREBUILT) && !defined(IO_DEFLATE_IMPLEMENTED)
#define IO_DEFLATE_IMPLEMENTED

#include <stdlib.h>
#include <string.h>

/* ==== What both directions share ====================================================================== */

enum {
    IOZ_END_OF_BLOCK = 256,
    IOZ_LITERAL_SYMBOLS = 286, /* bytes, the end of a block, and the lengths of matches */
    IOZ_DISTANCE_SYMBOLS = 30,
    IOZ_HEADER_SYMBOLS = 19, /* the code in which a block states its other two */
    IOZ_MOST_SYMBOLS = 288,
    IOZ_LONGEST_CODE = 15,
    IOZ_LONGEST_MATCH = 258,
    IOZ_WINDOW = 32768
};

static const uint8_t ioz_header_order[IOZ_HEADER_SYMBOLS] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                             11, 4,  12, 3, 13, 2, 14, 1, 15};

/* Lengths count from the first length symbol, 257. */
static unsigned ioz_length_extra_bits(unsigned symbol) {
    return symbol < 8 || symbol == 28 ? 0 : symbol / 4 - 1;
}

static unsigned ioz_length_base(unsigned symbol) {
    if (symbol == 28) return IOZ_LONGEST_MATCH;
    return 3 + (symbol < 8 ? symbol : (4 + symbol % 4) << ioz_length_extra_bits(symbol));
}

static unsigned ioz_distance_extra_bits(unsigned symbol) {
    return symbol < 4 ? 0 : symbol / 2 - 1;
}

static unsigned ioz_distance_base(unsigned symbol) {
    return 1 + (symbol < 4 ? symbol : (2 + symbol % 2) << ioz_distance_extra_bits(symbol));
}

/* Header symbols 16, 17 and 18 are runs. */
static unsigned ioz_run_extra_bits(unsigned symbol) {
    return symbol < 16 ? 0 : symbol == 18 ? 7 : symbol - 14;
}

void io_crc_make_table(io_crc_table *table) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320u : 0);
        table->of_byte[byte] = crc;
    }
}

uint32_t io_crc(const io_crc_table *table, const uint8_t *bytes, size_t size) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) crc = crc >> 8 ^ table->of_byte[(crc ^ bytes[i]) & 255];
    return ~crc;
}

static uint32_t ioz_adler(const uint8_t *data, size_t size) {
    uint32_t sum = 1, sum_of_sums = 0;
    for (size_t at = 0; at < size;) {
        size_t end = size - at < 5552 ? size : at + 5552; /* the most bytes that cannot overflow */
        for (; at + 32 <= end; at += 32) { /* a fixed length, which compilers turn into vectors */
            uint32_t plain = 0, weighted = 0;
            const uint8_t *run = data + at;
            for (int k = 0; k < 32; k++) {
                plain += run[k];
                weighted += (uint16_t)((32 - k) * run[k]);
            }
            sum_of_sums += 32 * sum + weighted;
            sum += plain;
        }
        for (; at < end; at++) {
            sum += data[at];
            sum_of_sums += sum;
        }
        sum %= 65521;
        sum_of_sums %= 65521;
    }
    return sum_of_sums << 16 | sum;
}

static uint16_t ioz_reverse(unsigned code, unsigned length) {
    code = (code & 0x5555) << 1 | (code >> 1 & 0x5555);
    code = (code & 0x3333) << 2 | (code >> 2 & 0x3333);
    code = (code & 0x0f0f) << 4 | (code >> 4 & 0x0f0f);
    code = (code & 0x00ff) << 8 | (code >> 8 & 0x00ff);
    return (uint16_t)(code >> (16 - length));
}

/* The canonical codes for these lengths, reversed so that the first bit to send is the lowest. */
static void ioz_assign_codes(const uint8_t *lengths, unsigned count, uint16_t *codes) {
    unsigned of_length[IOZ_LONGEST_CODE + 1] = {0}, next[IOZ_LONGEST_CODE + 1] = {0};
    for (unsigned s = 0; s < count; s++) of_length[lengths[s]]++;
    for (unsigned n = 2; n <= IOZ_LONGEST_CODE; n++) next[n] = (next[n - 1] + of_length[n - 1]) << 1;
    for (unsigned s = 0; s < count; s++) codes[s] = ioz_reverse(next[lengths[s]]++, lengths[s]);
}

/* ==== Choosing Huffman codes ========================================================================== */

typedef struct ioz_code {
    uint32_t counts[IOZ_MOST_SYMBOLS]; /* each below 2^16, since a block is */
    uint8_t lengths[IOZ_MOST_SYMBOLS];
    uint16_t codes[IOZ_MOST_SYMBOLS];
} ioz_code;

/* One pass of a radix sort. */
static void ioz_sort_by_byte(const uint32_t *keys, unsigned count, unsigned shift, uint32_t *sorted) {
    uint16_t starts[257] = {0};
    for (unsigned i = 0; i < count; i++) starts[(keys[i] >> shift & 255) + 1]++;
    for (unsigned b = 1; b < 256; b++) starts[b] = (uint16_t)(starts[b] + starts[b - 1]);
    for (unsigned i = 0; i < count; i++) sorted[starts[keys[i] >> shift & 255]++] = keys[i];
}

/* The symbols in use, rarest first, as count << 16 | symbol. Decoders want a code of at least two. */
static unsigned ioz_rank_symbols(const uint32_t *counts, unsigned symbols, uint32_t *ranked) {
    uint32_t spare[IOZ_MOST_SYMBOLS] = {0};
    unsigned used = 0;
    for (unsigned s = 0; s < symbols; s++) {
        ranked[used] = counts[s] << 16 | s;
        used += counts[s] != 0;
    }
    for (unsigned s = 0; used < 2; s++) {
        if (!counts[s]) ranked[used++] = s;
    }
    ioz_sort_by_byte(ranked, used, 16, spare);
    ioz_sort_by_byte(spare, used, 24, ranked);
    return used;
}

/* Builds Huffman's tree from two queues, of leaves and of joined nodes, and counts its leaves at each depth. */
static void ioz_count_depths(const uint32_t *ranked, unsigned used, unsigned limit, unsigned *at_depth) {
    uint32_t weights[2 * IOZ_MOST_SYMBOLS] = {0};
    uint16_t parents[2 * IOZ_MOST_SYMBOLS] = {0}, depths[2 * IOZ_MOST_SYMBOLS] = {0};
    for (unsigned i = 0; i < used; i++) weights[i] = ranked[i] >> 16;
    unsigned leaf = 0, joined = used, root = 2 * used - 2;
    for (unsigned node = used; node <= root; node++) {
        for (int side = 0; side < 2; side++) {
            bool take_leaf = leaf < used && (joined == node || weights[leaf] <= weights[joined]);
            unsigned child = take_leaf ? leaf++ : joined++;
            weights[node] += weights[child];
            parents[child] = (uint16_t)node;
        }
    }
    for (unsigned node = root; node-- > 0;) depths[node] = (uint16_t)(depths[parents[node]] + 1);
    for (unsigned i = 0; i < used; i++) at_depth[depths[i] < limit ? depths[i] : limit]++;
}

/* Lifting deep leaves to the limit overfills the tree. Each round moves one of them beside a shallower leaf. */
static void ioz_repair_depths(unsigned *at_depth, unsigned limit) {
    unsigned filled = 0;
    for (unsigned depth = 1; depth <= limit; depth++) filled += at_depth[depth] << (limit - depth);
    for (; filled > 1u << limit; filled--) {
        unsigned depth = limit - 1;
        while (!at_depth[depth]) depth--;
        at_depth[depth]--;
        at_depth[depth + 1] += 2;
        at_depth[limit]--;
    }
}

/* Sets the lengths and codes from the counts. Returns the bits that the symbols then take. */
static size_t ioz_choose_code(ioz_code *code, unsigned symbols, unsigned limit) {
    uint32_t ranked[IOZ_MOST_SYMBOLS] = {0};
    unsigned at_depth[IOZ_LONGEST_CODE + 1] = {0};
    unsigned used = ioz_rank_symbols(code->counts, symbols, ranked);
    ioz_count_depths(ranked, used, limit, at_depth);
    ioz_repair_depths(at_depth, limit);
    size_t bits = 0;
    for (unsigned depth = limit, i = 0; depth > 0; depth--) {
        for (unsigned end = i + at_depth[depth]; i < end; i++) {
            code->lengths[ranked[i] & 0xffff] = (uint8_t)depth;
            bits += depth * (ranked[i] >> 16);
        }
    }
    ioz_assign_codes(code->lengths, symbols, code->codes);
    return bits;
}

/* ==== Finding matches ================================================================================= */

enum {
    IOZ_BLOCK =
        65535 - 1, /* bytes: a stored block can hold them, and they and the end make under 2^16 symbols */
    IOZ_HASH_BITS = 15,
    IOZ_SHORTEST_MATCH =
        6, /* the format allows 3, but in pictures and floats a short one costs more than its bytes */
    IOZ_PROBES = 2
};

typedef struct ioz_token {
    uint16_t value;    /* a byte, or the length of a match */
    uint16_t distance; /* 0 for a byte */
} ioz_token;

struct io_deflater {
    /* Places count on from stream to stream, with a window between, so the table rarely needs clearing. */
    uint32_t first_place;
    uint32_t latest[1 << IOZ_HASH_BITS]; /* the last place with each hash */
    uint16_t earlier[IOZ_WINDOW];        /* how far back the same hash came before a place; saturates */
    ioz_token tokens[IOZ_BLOCK];
    size_t token_count, extra_bits;
    ioz_code literals, distances;
};

io_deflater *io_deflater_create(void) {
    return (io_deflater *)calloc(1, sizeof(io_deflater));
}

void io_deflater_destroy(io_deflater *deflater) {
    free(deflater);
}

static unsigned ioz_floor_log2(unsigned x) {
    const float exact = (float)x;
    uint32_t bits;
    memcpy(&bits, &exact, sizeof bits);
    return (bits >> 23) - 127;
}

static unsigned ioz_length_symbol(unsigned length) {
    if (length == IOZ_LONGEST_MATCH) return 28;
    if (length < 11) return length - 3;
    unsigned extra = ioz_floor_log2(length - 3) - 2;
    return 4 * extra + ((length - 3) >> extra);
}

static unsigned ioz_distance_symbol(unsigned distance) {
    if (distance < 5) return distance - 1;
    unsigned extra = ioz_floor_log2(distance - 1) - 1;
    return 2 * extra + ((distance - 1) >> extra);
}

/* Records the six bytes at `at`, and returns the distance to the last that hashed alike. */
static inline uint32_t ioz_remember(io_deflater *deflater, const uint8_t *data, size_t at) {
    const uint8_t *p = data + at;
    uint32_t word = p[0] | (uint32_t)p[1] << 8 | (uint32_t)p[2] << 16 | (uint32_t)p[3] << 24;
    uint32_t hash = word * 2654435761u + (p[4] | (uint32_t)p[5] << 8) * 2246822519u;
    uint32_t *latest = &deflater->latest[hash >> (32 - IOZ_HASH_BITS)];
    uint32_t place = deflater->first_place + (uint32_t)at, distance = place - *latest;
    *latest = place;
    deflater->earlier[at % IOZ_WINDOW] = (uint16_t)(distance < UINT16_MAX ? distance : UINT16_MAX);
    return distance;
}

static size_t ioz_common_length(const uint8_t *a, const uint8_t *b, size_t limit) {
    size_t length = 0;
    while (length + 8 <= limit && memcmp(a + length, b + length, 8) == 0) length += 8;
    while (length < limit && a[length] == b[length]) length++;
    return length;
}

/* The longest of a few recent matches, or else the byte itself. */
static ioz_token ioz_best_token(io_deflater *deflater, const uint8_t *data, size_t at, size_t end) {
    ioz_token best = {data[at], 0};
    size_t limit = end - at < IOZ_LONGEST_MATCH ? end - at : (size_t)IOZ_LONGEST_MATCH;
    if (limit < IOZ_SHORTEST_MATCH) return best;
    size_t longest = IOZ_SHORTEST_MATCH - 1, distance = ioz_remember(deflater, data, at);
    for (int probe = 0; probe < IOZ_PROBES && distance < IOZ_WINDOW && longest < limit; probe++) {
        const uint8_t *old = data + at - distance;
        size_t length = old[longest] == data[at + longest] ? ioz_common_length(old, data + at, limit) : 0;
        if (length > longest) {
            longest = length;
            best.value = (uint16_t)length;
            best.distance = (uint16_t)distance;
        }
        distance += deflater->earlier[(at - distance) % IOZ_WINDOW];
    }
    return best;
}

static void ioz_count_match(io_deflater *deflater, ioz_token match) {
    unsigned length = ioz_length_symbol(match.value), distance = ioz_distance_symbol(match.distance);
    deflater->literals.counts[IOZ_END_OF_BLOCK + 1 + length]++;
    deflater->distances.counts[distance]++;
    deflater->extra_bits += ioz_length_extra_bits(length) + ioz_distance_extra_bits(distance);
}

static void ioz_tokenise(io_deflater *deflater, const uint8_t *data, size_t at, size_t end) {
    memset(&deflater->literals, 0, sizeof deflater->literals);
    memset(&deflater->distances, 0, sizeof deflater->distances);
    deflater->literals.counts[IOZ_END_OF_BLOCK] = 1;
    deflater->extra_bits = 0;
    size_t count = 0;
    while (at < end) {
        ioz_token token = ioz_best_token(deflater, data, at, end);
        deflater->tokens[count++] = token;
        if (!token.distance) {
            deflater->literals.counts[data[at++]]++;
            continue;
        }
        ioz_count_match(deflater, token);
        size_t next = at + token.value;
        /* Only the tail of a long match is remembered: that is enough to carry a run on. */
        for (at = token.value > 16 ? next - 4 : at + 1; at < next && at + IOZ_SHORTEST_MATCH <= end; at++) {
            ioz_remember(deflater, data, at);
        }
        at = next;
    }
    deflater->token_count = count;
}

/* ==== Writing blocks ================================================================================== */

typedef struct ioz_writer {
    uint8_t *at;
    uint64_t bits;
    unsigned count; /* below 32 between calls */
} ioz_writer;

static inline void ioz_put(ioz_writer *out, uint32_t bits, unsigned count) {
    out->bits |= (uint64_t)bits << out->count;
    out->count += count;
    if (out->count < 32) return;
    uint8_t *at = out->at;
    uint64_t full = out->bits;
    for (int i = 0; i < 4; i++) at[i] = (uint8_t)(full >> 8 * i);
    out->at = at + 4;
    out->bits = full >> 32;
    out->count -= 32;
}

static inline void ioz_put_symbol(ioz_writer *out, const ioz_code *code, unsigned symbol) {
    ioz_put(out, code->codes[symbol], code->lengths[symbol]);
}

static void ioz_finish_byte(ioz_writer *out) {
    for (unsigned i = 0; i < out->count; i += 8) *out->at++ = (uint8_t)(out->bits >> i);
    out->bits = 0;
    out->count = 0;
}

/* The lengths of a block's two codes, as runs in a third code. */
typedef struct ioz_header {
    uint8_t symbols[IOZ_LITERAL_SYMBOLS + IOZ_DISTANCE_SYMBOLS],
        extras[IOZ_LITERAL_SYMBOLS + IOZ_DISTANCE_SYMBOLS];
    unsigned count;
    ioz_code code;
} ioz_header;

static void ioz_header_add(ioz_header *header, unsigned symbol, unsigned extra) {
    header->symbols[header->count] = (uint8_t)symbol;
    header->extras[header->count++] = (uint8_t)extra;
    header->code.counts[symbol]++;
}

static void ioz_header_add_lengths(ioz_header *header, const uint8_t *lengths, unsigned count) {
    for (unsigned at = 0, run; at < count; at += run) {
        unsigned length = lengths[at], longest = length ? 6 : 138;
        for (run = 1; run < longest && at + run < count && lengths[at + run] == length;) run++;
        if (run >= 3 && length == 0) {
            ioz_header_add(header, run < 11 ? 17 : 18, run < 11 ? run - 3 : run - 11);
        } else if (run >= 3 && at > 0 && lengths[at - 1] == length) {
            ioz_header_add(header, 16, run - 3);
        } else {
            ioz_header_add(header, length, 0);
            run = 1;
        }
    }
}

/* Returns the header's size in bits. */
static size_t ioz_plan_header(ioz_header *header, const io_deflater *deflater) {
    memset(header, 0, sizeof *header);
    ioz_header_add_lengths(header, deflater->literals.lengths, IOZ_LITERAL_SYMBOLS);
    ioz_header_add_lengths(header, deflater->distances.lengths, IOZ_DISTANCE_SYMBOLS);
    size_t bits = 5 + 5 + 4 + 3 * IOZ_HEADER_SYMBOLS + ioz_choose_code(&header->code, IOZ_HEADER_SYMBOLS, 7);
    for (unsigned s = 16; s < IOZ_HEADER_SYMBOLS; s++) bits += header->code.counts[s] * ioz_run_extra_bits(s);
    return bits;
}

static void ioz_put_header(ioz_writer *out, const ioz_header *header) {
    ioz_put(out, IOZ_LITERAL_SYMBOLS - 257, 5);
    ioz_put(out, IOZ_DISTANCE_SYMBOLS - 1, 5);
    ioz_put(out, IOZ_HEADER_SYMBOLS - 4, 4);
    for (unsigned i = 0; i < IOZ_HEADER_SYMBOLS; i++)
        ioz_put(out, header->code.lengths[ioz_header_order[i]], 3);
    for (unsigned i = 0; i < header->count; i++) {
        ioz_put_symbol(out, &header->code, header->symbols[i]);
        ioz_put(out, header->extras[i], ioz_run_extra_bits(header->symbols[i]));
    }
}

/* The writer goes in and out by value, which keeps it in registers. */
static ioz_writer ioz_put_tokens(ioz_writer out, const io_deflater *deflater) {
    for (size_t i = 0, count = deflater->token_count; i < count; i++) {
        ioz_token token = deflater->tokens[i];
        if (!token.distance) {
            ioz_put_symbol(&out, &deflater->literals, token.value);
            continue;
        }
        unsigned length = ioz_length_symbol(token.value), distance = ioz_distance_symbol(token.distance);
        ioz_put_symbol(&out, &deflater->literals, IOZ_END_OF_BLOCK + 1 + length);
        ioz_put(&out, token.value - ioz_length_base(length), ioz_length_extra_bits(length));
        ioz_put_symbol(&out, &deflater->distances, distance);
        ioz_put(&out, token.distance - ioz_distance_base(distance), ioz_distance_extra_bits(distance));
    }
    ioz_put_symbol(&out, &deflater->literals, IOZ_END_OF_BLOCK);
    return out;
}

/* Writes the tokens under codes of their own, or the bytes as they are if that is no longer. */
static void ioz_put_block(ioz_writer *out, io_deflater *deflater, const uint8_t *bytes, size_t size) {
    ioz_header header;
    size_t bits = deflater->extra_bits;
    bits += ioz_choose_code(&deflater->literals, IOZ_LITERAL_SYMBOLS, IOZ_LONGEST_CODE);
    bits += ioz_choose_code(&deflater->distances, IOZ_DISTANCE_SYMBOLS, IOZ_LONGEST_CODE);
    bits += ioz_plan_header(&header, deflater);
    if (bits < 8 * (size + 4)) {
        ioz_put(out, 2, 2);
        ioz_put_header(out, &header);
        *out = ioz_put_tokens(*out, deflater);
        return;
    }
    ioz_put(out, 0, 2);
    ioz_finish_byte(out);
    ioz_put(out, (uint32_t)size | ~(uint32_t)size << 16, 32);
    if (size) memcpy(out->at, bytes, size);
    out->at += size;
}

/* Puts every place that the table knows out of this stream's reach. */
static void ioz_forget(io_deflater *deflater) {
    if (deflater->first_place > (uint32_t)1 << 30) {
        memset(deflater->latest, 0, sizeof deflater->latest);
        deflater->first_place = 0;
    }
    deflater->first_place += IOZ_WINDOW;
}

void io_deflate(io_deflater *deflater, const void *data, size_t size, io_bytes *stream) {
    stream->failed = stream->failed || size > IO_FILE_LIMIT;
    ioz_writer out = {(uint8_t *)io_bytes_extend(stream, size + 6 * (size / IOZ_BLOCK + 1) + 8), 0, 0};
    if (!out.at) return;
    const uint8_t *bytes = (const uint8_t *)(size ? data : "");
    ioz_forget(deflater);
    ioz_put(&out, 0x5e78, 16); /* deflate, a window of 32 kB, fast */
    size_t at = 0;
    do {
        size_t end = size - at < IOZ_BLOCK ? size : at + IOZ_BLOCK;
        ioz_tokenise(deflater, bytes, at, end);
        ioz_put(&out, end == size, 1);
        ioz_put_block(&out, deflater, bytes + at, end - at);
        at = end;
    } while (at < size);
    deflater->first_place += (uint32_t)size;
    ioz_finish_byte(&out);
    uint32_t check = ioz_adler(bytes, size);
    for (int shift = 24; shift >= 0; shift -= 8) *out.at++ = (uint8_t)(check >> shift);
    *out.at = 0;
    stream->size = (size_t)(out.at - stream->data);
}

/* ==== Inflating ======================================================================================= */

enum { IOZ_QUICK_BITS = 10, IOZ_NO_SYMBOL = IOZ_MOST_SYMBOLS };

/* Past the end it gives zeros, and `at` runs on: the output's size bounds the work, and the caller checks. */
typedef struct ioz_reader {
    const uint8_t *data;
    size_t at, size;
    uint64_t bits;
    unsigned count;
} ioz_reader;

typedef struct ioz_table {
    uint16_t quick[1 << IOZ_QUICK_BITS]; /* by the next bits: symbol << 4 | length, or 0 for a longer code */
    uint16_t of_length[IOZ_LONGEST_CODE + 1];
    uint16_t in_order[IOZ_MOST_SYMBOLS]; /* the symbols, by code */
} ioz_table;

/* Makes at least 32 bits ready. */
static inline void ioz_refill(ioz_reader *in) {
    if (in->count >= 32) return;
    uint32_t word = 0;
    if (in->at + 4 <= in->size) {
        const uint8_t *p = in->data + in->at;
        word = p[0] | (uint32_t)p[1] << 8 | (uint32_t)p[2] << 16 | (uint32_t)p[3] << 24;
    } else {
        for (size_t i = 0; in->at + i < in->size; i++) word |= (uint32_t)in->data[in->at + i] << 8 * i;
    }
    in->bits |= (uint64_t)word << in->count;
    in->count += 32;
    in->at += 4;
}

static inline unsigned ioz_take(ioz_reader *in, unsigned count) {
    ioz_refill(in);
    unsigned value = (unsigned)in->bits & ((1u << count) - 1);
    in->bits >>= count;
    in->count -= count;
    return value;
}

static bool ioz_ran_out(const ioz_reader *in) {
    return in->at - in->count / 8 > in->size;
}

/* False if the lengths ask for more codes than there are. */
static bool ioz_build_table(ioz_table *table, const uint8_t *lengths, unsigned count) {
    uint16_t codes[IOZ_MOST_SYMBOLS];
    unsigned next[IOZ_LONGEST_CODE + 2] = {0}, filled = 0;
    memset(table, 0, sizeof *table);
    for (unsigned s = 0; s < count; s++) table->of_length[lengths[s]]++;
    for (unsigned n = 1; n <= IOZ_LONGEST_CODE; n++) {
        next[n + 1] = next[n] + table->of_length[n];
        filled += (unsigned)table->of_length[n] << (IOZ_LONGEST_CODE - n);
    }
    if (filled > 1u << IOZ_LONGEST_CODE) return false;
    ioz_assign_codes(lengths, count, codes);
    for (unsigned s = 0; s < count; s++) {
        unsigned length = lengths[s];
        if (length) table->in_order[next[length]++] = (uint16_t)s;
        if (!length || length > IOZ_QUICK_BITS) continue;
        for (unsigned i = codes[s]; i < 1u << IOZ_QUICK_BITS; i += 1u << length) {
            table->quick[i] = (uint16_t)(s << 4 | length);
        }
    }
    return true;
}

/* An entry like those of `quick`, found a bit at a time. */
static unsigned ioz_find_long_code(const ioz_table *table, uint64_t bits) {
    unsigned rank = 0, shorter = 0; /* the code's rank among those of its length, and the count before them */
    for (unsigned length = 1; length <= IOZ_LONGEST_CODE; length++, bits >>= 1) {
        rank = 2 * rank + (unsigned)(bits & 1);
        if (rank < table->of_length[length]) return (unsigned)table->in_order[shorter + rank] << 4 | length;
        rank -= table->of_length[length];
        shorter += table->of_length[length];
    }
    return IOZ_NO_SYMBOL << 4;
}

static inline unsigned ioz_take_symbol(ioz_reader *in, const ioz_table *table) {
    ioz_refill(in);
    unsigned entry = table->quick[in->bits & ((1u << IOZ_QUICK_BITS) - 1)];
    if (!entry) entry = ioz_find_long_code(table, in->bits);
    in->bits >>= entry & 15;
    in->count -= entry & 15;
    return entry >> 4;
}

static bool ioz_fixed_tables(ioz_table *literals, ioz_table *distances) {
    uint8_t lengths[IOZ_MOST_SYMBOLS + 32];
    memset(lengths, 8, IOZ_MOST_SYMBOLS);
    memset(lengths + 144, 9, 256 - 144);
    memset(lengths + 256, 7, 280 - 256);
    memset(lengths + IOZ_MOST_SYMBOLS, 5, 32);
    return ioz_build_table(literals, lengths, IOZ_MOST_SYMBOLS) &&
           ioz_build_table(distances, lengths + IOZ_MOST_SYMBOLS, 32);
}

static bool ioz_take_lengths(ioz_reader *in, const ioz_table *header, uint8_t *lengths, unsigned count) {
    for (unsigned at = 0, run; at < count; at += run) {
        unsigned symbol = ioz_take_symbol(in, header);
        if (symbol >= IOZ_HEADER_SYMBOLS || (symbol == 16 && at == 0)) return false;
        run = (symbol < 16 ? 1 : symbol < 18 ? 3 : 11) + ioz_take(in, ioz_run_extra_bits(symbol));
        if (run > count - at) return false;
        memset(lengths + at, symbol < 16 ? (int)symbol : symbol == 16 ? lengths[at - 1] : 0, run);
    }
    return true;
}

static bool ioz_take_tables(ioz_reader *in, ioz_table *literals, ioz_table *distances) {
    unsigned literal_count = 257 + ioz_take(in, 5), distance_count = 1 + ioz_take(in, 5);
    unsigned header_count = 4 + ioz_take(in, 4);
    uint8_t lengths[IOZ_MOST_SYMBOLS + 32] = {0};
    for (unsigned i = 0; i < header_count; i++) lengths[ioz_header_order[i]] = (uint8_t)ioz_take(in, 3);
    ioz_table header;
    return ioz_build_table(&header, lengths, IOZ_HEADER_SYMBOLS) &&
           ioz_take_lengths(in, &header, lengths, literal_count + distance_count) &&
           ioz_build_table(literals, lengths, literal_count) &&
           ioz_build_table(distances, lengths + literal_count, distance_count);
}

typedef struct ioz_output {
    uint8_t *data;
    size_t at, size;
} ioz_output;

#define IOZ_TOO_LONG "the compressed data holds more than it should"
#define IOZ_BAD_CODE "the compressed data has a wrong code"
#define IOZ_CUT_SHORT "the compressed data is cut short"

static inline const char *ioz_take_match(ioz_reader *in, const ioz_table *distances, unsigned length_symbol,
                                         ioz_output *out) {
    if (length_symbol > 28) return IOZ_BAD_CODE;
    size_t length = ioz_length_base(length_symbol) + ioz_take(in, ioz_length_extra_bits(length_symbol));
    unsigned symbol = ioz_take_symbol(in, distances);
    if (symbol >= IOZ_DISTANCE_SYMBOLS) return IOZ_BAD_CODE;
    size_t distance = ioz_distance_base(symbol) + ioz_take(in, ioz_distance_extra_bits(symbol));
    if (distance > out->at) return "the compressed data refers to bytes before its start";
    if (length > out->size - out->at) return IOZ_TOO_LONG;
    for (size_t end = out->at + length; out->at < end; out->at++)
        out->data[out->at] = out->data[out->at - distance];
    return NULL;
}

/* Kept from block to block: a block with the fixed codes can be 10 bits long, far less than the work of building
   them. */
typedef struct ioz_codes {
    ioz_table literals, distances;
    bool are_fixed;
} ioz_codes;

static const char *ioz_take_coded_block(ioz_reader *reader, bool fixed, ioz_codes *codes,
                                        ioz_output *output) {
    ioz_table *literals = &codes->literals, *distances = &codes->distances;
    bool built = fixed ? codes->are_fixed || ioz_fixed_tables(literals, distances)
                       : ioz_take_tables(reader, literals, distances);
    codes->are_fixed = fixed;
    if (!built) return IOZ_BAD_CODE;
    ioz_reader in = *reader; /* copies, which the bytes that we store cannot alias */
    ioz_output out = *output;
    const char *problem = NULL;
    while (!problem) {
        unsigned symbol = ioz_take_symbol(&in, literals);
        if (symbol == IOZ_END_OF_BLOCK) break;
        if (symbol > IOZ_END_OF_BLOCK) {
            problem = ioz_take_match(&in, distances, symbol - IOZ_END_OF_BLOCK - 1, &out);
        } else if (out.at < out.size) {
            out.data[out.at++] = (uint8_t)symbol;
        } else {
            problem = IOZ_TOO_LONG;
        }
    }
    *reader = in;
    *output = out;
    return problem;
}

/* Drops what is left of the current byte and returns the next `size`, or NULL. */
static const uint8_t *ioz_take_bytes(ioz_reader *in, size_t size) {
    size_t start = in->at - in->count / 8;
    in->at = start + size;
    in->bits = 0;
    in->count = 0;
    return in->at <= in->size ? in->data + start : NULL;
}

static const char *ioz_take_stored_block(ioz_reader *in, ioz_output *out) {
    const uint8_t *head = ioz_take_bytes(in, 4);
    if (!head) return IOZ_CUT_SHORT;
    if ((head[0] ^ head[2]) != 255 || (head[1] ^ head[3]) != 255) return IOZ_BAD_CODE;
    size_t size = head[0] | (size_t)head[1] << 8;
    const uint8_t *bytes = ioz_take_bytes(in, size);
    if (!bytes) return IOZ_CUT_SHORT;
    if (size > out->size - out->at) return IOZ_TOO_LONG;
    if (size) memcpy(out->data + out->at, bytes, size);
    out->at += size;
    return NULL;
}

static const char *ioz_take_blocks(ioz_reader *in, ioz_output *out) {
    ioz_codes codes;
    codes.are_fixed = false;
    for (bool last = false; !last;) {
        last = ioz_take(in, 1);
        unsigned kind = ioz_take(in, 2);
        const char *problem = kind == 3   ? IOZ_BAD_CODE
                              : kind == 0 ? ioz_take_stored_block(in, out)
                                          : ioz_take_coded_block(in, kind == 1, &codes, out);
        if (ioz_ran_out(in)) return IOZ_CUT_SHORT;
        if (problem) return problem;
    }
    return out->at == out->size ? NULL : "the compressed data holds less than it should";
}

const char *io_inflate(const void *stream, size_t stream_size, void *data, size_t size) {
    ioz_reader in = {(const uint8_t *)stream, 0, stream_size, 0, 0};
    ioz_output out = {(uint8_t *)data, 0, size};
    const uint8_t *head = ioz_take_bytes(&in, 2);
    if (!head) return IOZ_CUT_SHORT;
    if ((head[0] & 0x8f) != 8 || head[1] & 0x20 || (head[0] * 256 + head[1]) % 31)
        return "it is not zlib data";
    const char *problem = ioz_take_blocks(&in, &out);
    if (problem) return problem;
    const uint8_t *tail = ioz_take_bytes(&in, 4);
    if (!tail) return IOZ_CUT_SHORT;
    uint32_t check = (uint32_t)tail[0] << 24 | (uint32_t)tail[1] << 16 | (uint32_t)tail[2] << 8 | tail[3];
    return check == ioz_adler(out.data, size) ? NULL : "the compressed data fails its checksum";
}

const char *io_inflate_zipped(const void *stream, size_t stream_size, void *data, size_t size,
                              uint32_t check) {
    ioz_reader in = {(const uint8_t *)stream, 0, stream_size, 0, 0};
    ioz_output out = {(uint8_t *)data, 0, size};
    const char *problem = ioz_take_blocks(&in, &out);
    if (problem) return problem;
    io_crc_table table;
    io_crc_make_table(&table);
    return check == io_crc(&table, out.data, size) ? NULL : "the compressed data fails its checksum";
}

/* Passes over the optional fields, in the order in which they are stored. */
static void ioz_skip_gzip_fields(ioz_reader *in, unsigned flags) {
    enum { CHECK = 2, EXTRA = 4, NAME = 8, COMMENT = 16 };
    if (flags & EXTRA) ioz_take_bytes(in, ioz_take(in, 16));
    for (unsigned text = NAME; text <= COMMENT; text *= 2) {
        while (flags & text && ioz_take(in, 8)) continue;
    }
    if (flags & CHECK) ioz_take_bytes(in, 2);
}

const char *io_gunzip(const void *file, size_t file_size, io_bytes *data) {
    enum { HEAD = 10, TAIL = 8, BEST_RATIO = 1032 };
    if (file_size < HEAD + TAIL) return IOZ_CUT_SHORT;
    const uint8_t *head = (const uint8_t *)file;
    if (head[0] != 0x1f || head[1] != 0x8b || head[2] != 8) return "it is not gzip data";
    ioz_reader in = {head, HEAD, file_size - TAIL, 0, 0}, tail = {head, file_size - TAIL, file_size, 0, 0};
    uint32_t check = 0, size = 0;
    for (unsigned shift = 0; shift < 32; shift += 16) check |= ioz_take(&tail, 16) << shift;
    for (unsigned shift = 0; shift < 32; shift += 16) size |= ioz_take(&tail, 16) << shift;
    if (size / BEST_RATIO > file_size) return IOZ_CUT_SHORT;
    if (size > IO_FILE_LIMIT) return IOZ_CUT_SHORT ", or holds more than the limit of 2,047 MiB";
    ioz_output out = {(uint8_t *)io_bytes_extend(data, size), 0, size};
    if (!out.data) return "there is no memory for what it holds";
    ioz_skip_gzip_fields(&in, head[3]);
    const char *problem = ioz_take_blocks(&in, &out);
    if (problem) return problem;
    if (!ioz_take_bytes(&in, 0) || in.at != in.size) return "more follows the compressed data";
    io_crc_table table;
    io_crc_make_table(&table);
    return check == io_crc(&table, out.data, size) ? NULL : "the compressed data fails its checksum";
}

#endif /* IO_IMPLEMENTATION */
