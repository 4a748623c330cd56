/* A range coder that writes the same bytes as tensorflow-compression's. docs/range-coder.md is the
 * format, and the section numbers below are its.
 *
 * Tables are trusted, so whoever loads one checks it first. Values and streams are not trusted. */
#ifndef ISTHMUS_RANGE_CODER_H
#define ISTHMUS_RANGE_CODER_H

#include <stddef.h>
#include <stdint.h>

#define RANGE_MAX_PRECISION 16
#define RANGE_MAX_ESCAPE_EXPONENT 29 /* An escaped value lies less than 2^30 outside its table. */
#define RANGE_WHOLE ((uint64_t)1 << 32)
#define RANGE_NARROWEST ((uint64_t)1 << 16)

/* Keeps the rare paths out of the caller's loop. */
#if defined(__GNUC__)
#define RANGE_RARE static __attribute__((noinline, unused))
#define RANGE_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#else
#define RANGE_RARE static inline
#define RANGE_UNLIKELY(condition) (condition)
#endif

typedef struct {
    const int32_t *cdf; /* count + 1 entries, never falling, from 0 to 1 << precision */
    int32_t count;      /* symbols, the escape included */
    int32_t offset;     /* value of symbol 0; offset + count must fit an int32_t */
    int32_t mode;       /* symbol where the decoder's search starts: changes speed, never bytes */
    int32_t precision;  /* 1 to RANGE_MAX_PRECISION */
    int32_t has_escape; /* 1 if the last symbol is the escape, else 0 */
} RangeTable;

/* Moves a stream's first `used` bytes to a block of `capacity`, or returns NULL. The owner frees the last. */
typedef void *(*RangeGrow)(void *owner, void *bytes, size_t used, size_t capacity);

typedef struct {
    uint64_t low;   /* below 2^32 between steps */
    uint64_t range; /* 2^16 to 2^32 between steps, so range * count fits 49 bits */
    uint8_t *bytes; /* NULL while the stream is empty */
    size_t size, capacity;
    RangeGrow grow;
    void *owner;
    int failed; /* sticky: 0, or one of the two causes below */
} RangeEncoder;

enum { RANGE_OUT_OF_MEMORY = 1, RANGE_VALUE_NOT_CODABLE = 2 };

typedef struct {
    uint64_t distance; /* of the code value above the interval's low end; always below range */
    uint64_t range;
    const uint8_t *bytes;
    size_t size;
    size_t position; /* counts the zeros that follow the stream too, up to size + 5 */
    int failed;      /* sticky: an escape was too long, or left the int32_t range */
} RangeDecoder;

/* Where in [0, 2^32] a stream whose last interval is [low, low + range) puts its code value (section 4). */
static inline uint64_t range_end_point(uint64_t low, uint64_t range) {
    if (low + range > RANGE_WHOLE) return RANGE_WHOLE;
    uint64_t one_byte = (low + 0xFFFFFF) >> 24 << 24;
    return one_byte < low + range ? one_byte : (low + 0xFFFF) >> 16 << 16;
}

/* ---- Encoding ---- */

static inline void range_encoder_init(RangeEncoder *encoder, RangeGrow grow, void *owner) {
    *encoder = (RangeEncoder){.range = RANGE_WHOLE, .grow = grow, .owner = owner};
}

RANGE_RARE void range_encoder_append(RangeEncoder *encoder, uint64_t word) {
    if (encoder->capacity - encoder->size < 2) {
        size_t capacity = encoder->capacity ? 2 * encoder->capacity : 1024;
        uint8_t *bytes =
            capacity > encoder->capacity
                ? (uint8_t *)encoder->grow(encoder->owner, encoder->bytes, encoder->size, capacity)
                : NULL;
        if (!bytes) {
            encoder->failed = RANGE_OUT_OF_MEMORY;
            return;
        }
        encoder->bytes = bytes;
        encoder->capacity = capacity;
    }
    encoder->bytes[encoder->size++] = (uint8_t)(word >> 8);
    encoder->bytes[encoder->size++] = (uint8_t)word;
}

RANGE_RARE void range_encoder_carry(RangeEncoder *encoder) {
    size_t index = encoder->size;
    while (index > 0 && ++encoder->bytes[index - 1] == 0) index--;
}

/* Narrows the interval to [from, to) / 2^precision of itself (section 1). Needs from < to. */
static inline void range_encoder_step(RangeEncoder *encoder, uint32_t from, uint32_t to, int32_t precision) {
    uint64_t start = encoder->range * from >> precision;
    uint64_t range = (encoder->range * to >> precision) - start;
    uint64_t low = encoder->low + start;
    if (RANGE_UNLIKELY(low >= RANGE_WHOLE)) {
        range_encoder_carry(encoder);
        low -= RANGE_WHOLE;
    }
    if (RANGE_UNLIKELY(range <= RANGE_NARROWEST)) {
        range_encoder_append(encoder, low >> 16);
        low = (low & 0xFFFF) << 16;
        range <<= 16;
    }
    encoder->low = low;
    encoder->range = range;
}

static inline void range_encode_symbol(RangeEncoder *encoder, const RangeTable *table, int32_t symbol) {
    uint32_t from = (uint32_t)table->cdf[symbol], to = (uint32_t)table->cdf[symbol + 1];
    if (RANGE_UNLIKELY(from == to))
        encoder->failed = RANGE_VALUE_NOT_CODABLE;
    else
        range_encoder_step(encoder, from, to, table->precision);
}

static inline void range_encode_bit(RangeEncoder *encoder, uint32_t bit) {
    range_encoder_step(encoder, bit, bit + 1, 1);
}

/* The escape symbol, an Elias gamma code of the gap to the table, and the side (section 3). */
RANGE_RARE void range_encode_escape(RangeEncoder *encoder, const RangeTable *table, int64_t symbol) {
    int32_t escape = table->count - 1;
    int64_t gap = symbol < 0 ? -symbol : symbol - escape + 1;
    if (!table->has_escape || gap >> (RANGE_MAX_ESCAPE_EXPONENT + 1)) {
        encoder->failed = RANGE_VALUE_NOT_CODABLE;
        return;
    }
    range_encode_symbol(encoder, table, escape);
    int exponent = 0;
    for (; gap >> (exponent + 1); exponent++) range_encode_bit(encoder, 0);
    for (; exponent >= 0; exponent--) range_encode_bit(encoder, (uint32_t)(gap >> exponent & 1));
    range_encode_bit(encoder, symbol < 0);
}

static inline void range_encode(RangeEncoder *encoder, const RangeTable *table, int32_t value) {
    int64_t symbol = (int64_t)value - table->offset;
    if (RANGE_UNLIKELY((uint64_t)symbol >= (uint64_t)(table->count - table->has_escape)))
        range_encode_escape(encoder, table, symbol);
    else
        range_encode_symbol(encoder, table, (int32_t)symbol);
}

/* Ends the stream, once. Unless `failed` is set, it is then the first `size` of `bytes`. */
static inline void range_encoder_finish(RangeEncoder *encoder) {
    uint64_t point = range_end_point(encoder->low, encoder->range);
    if (point == 0) return;
    if (point == RANGE_WHOLE)
        range_encoder_carry(encoder);
    else
        range_encoder_append(encoder, point >> 16);
    while (encoder->size > 0 && encoder->bytes[encoder->size - 1] == 0) encoder->size--;
}

/* ---- Decoding (section 5) ---- */

static inline uint64_t range_decoder_byte(const RangeDecoder *decoder, size_t position) {
    return position < decoder->size ? decoder->bytes[position] : 0;
}

static inline uint64_t range_decoder_word(const RangeDecoder *decoder, size_t position) {
    return range_decoder_byte(decoder, position) << 8 | range_decoder_byte(decoder, position + 1);
}

static inline void range_decoder_init(RangeDecoder *decoder, const uint8_t *bytes, size_t size) {
    decoder->bytes = bytes;
    decoder->size = size;
    decoder->position = 4;
    decoder->distance = range_decoder_word(decoder, 0) << 16 | range_decoder_word(decoder, 2);
    decoder->range = RANGE_WHOLE;
    decoder->failed = 0;
}

/* Narrows the interval to [start, end), which holds the code value. */
static inline void range_decoder_step(RangeDecoder *decoder, uint64_t start, uint64_t end) {
    decoder->distance -= start;
    decoder->range = end - start;
    if (RANGE_UNLIKELY(decoder->range <= RANGE_NARROWEST)) {
        decoder->distance = decoder->distance << 16 | range_decoder_word(decoder, decoder->position);
        decoder->range <<= 16;
        if (decoder->position < decoder->size + 4) decoder->position += 2;
    }
}

static inline uint32_t range_decode_bit(RangeDecoder *decoder) {
    uint64_t half = decoder->range >> 1;
    uint32_t bit = decoder->distance >= half;
    range_decoder_step(decoder, bit ? half : 0, bit ? decoder->range : half);
    return bit;
}

RANGE_RARE int32_t range_decode_escape(RangeDecoder *decoder, const RangeTable *table) {
    int exponent = 0;
    while (exponent <= RANGE_MAX_ESCAPE_EXPONENT && !range_decode_bit(decoder)) exponent++;
    if (exponent <= RANGE_MAX_ESCAPE_EXPONENT) {
        int64_t gap = 1;
        while (exponent--) gap = gap << 1 | range_decode_bit(decoder);
        int64_t value = table->offset + (range_decode_bit(decoder) ? -gap : gap + table->count - 2);
        if (value >= INT32_MIN && value <= INT32_MAX) return (int32_t)value;
    }
    decoder->failed = 1;
    return 0;
}

/* The symbol, known not to be the mode. Strides double away from the mode and then halve, so a neighbour
 * takes one product and a far symbol a logarithmic number. */
static inline int32_t range_decoder_search(const RangeDecoder *decoder, const RangeTable *table, int upward) {
    /* Symbol s starts at or below the code value exactly when range * cdf[s] < limit. That holds for
     * s = 0 and fails for s = count, which ends both loops. */
    const uint64_t limit = (decoder->distance + 1) << table->precision, range = decoder->range;
    const int32_t *cdf = table->cdf;
    int32_t below, above, stride = 1;
    if (upward) {
        below = table->mode + 1;
        for (above = below + 1; range * (uint32_t)cdf[above] < limit; stride *= 2) {
            below = above;
            above = stride < table->count - below ? below + stride : table->count;
        }
    } else {
        above = table->mode;
        for (below = above - 1; range * (uint32_t)cdf[below] >= limit; stride *= 2) {
            above = below;
            below = stride < above ? above - stride : 0;
        }
    }
    while (above - below > 1) {
        int32_t middle = below + (above - below) / 2;
        int reached = range * (uint32_t)cdf[middle] < limit;
        below = reached ? middle : below;
        above = reached ? above : middle;
    }
    return below;
}

/* The next value. A damaged stream can give any value within 2^30 of the table. */
static inline int32_t range_decode(RangeDecoder *decoder, const RangeTable *table) {
    int32_t symbol = table->mode;
    uint64_t start = decoder->range * (uint32_t)table->cdf[symbol] >> table->precision;
    uint64_t end = decoder->range * (uint32_t)table->cdf[symbol + 1] >> table->precision;
    if (RANGE_UNLIKELY(decoder->distance - start >= end - start)) { /* wraps when distance < start */
        symbol = range_decoder_search(decoder, table, decoder->distance >= end);
        start = decoder->range * (uint32_t)table->cdf[symbol] >> table->precision;
        end = decoder->range * (uint32_t)table->cdf[symbol + 1] >> table->precision;
    }
    range_decoder_step(decoder, start, end);
    if (RANGE_UNLIKELY(symbol == table->count - table->has_escape)) {
        /* Through a copy: the caller's decoder can stay in registers only if its address is never passed. */
        RangeDecoder copy = *decoder;
        int32_t value = range_decode_escape(&copy, table);
        *decoder = copy;
        return value;
    }
    return table->offset + symbol;
}

/* 1 if nothing failed and the stream ends where an encoder would have ended it. This is no checksum. */
static inline int range_decoder_finish(const RangeDecoder *decoder) {
    /* The last four bytes read are low + distance modulo 2^32, so the steps need not track low. */
    uint64_t window = range_decoder_word(decoder, decoder->position - 4) << 16 |
                      range_decoder_word(decoder, decoder->position - 2);
    uint64_t low = (window - decoder->distance) & (RANGE_WHOLE - 1);
    return !decoder->failed && decoder->position >= decoder->size &&
           low + decoder->distance == range_end_point(low, decoder->range);
}

#endif
