/* Integers of 1 to 16, 32 or 64 bits, as files lay them out in a row. Those that are not whole bytes follow
 * one another from the top bit down, whatever the byte order. */
#ifndef ISTHMUS_PACKED_SAMPLES_H
#define ISTHMUS_PACKED_SAMPLES_H

#include "base/fixed_point.h"

static inline int is_sample_depth(int bits) { return (bits >= 1 && bits <= 16) || bits == 32 || bits == 64; }

ALWAYS_INLINE uint64_t load_packed(const uint8_t *row, size_t index, int bits, int is_big_endian) {
    if (bits % 8) {
        const uint64_t first = (uint64_t)index * (uint64_t)bits, last = first + (uint64_t)bits - 1;
        uint32_t window = 0;
        for (size_t at = (size_t)(first / 8); at <= last / 8; at++) window = window << 8 | row[at];
        return window >> (7 - last % 8) & ((1u << bits) - 1);
    }
    const size_t size = (size_t)bits / 8;
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | row[index * size + (is_big_endian ? i : size - 1 - i)];
    return value;
}

/* Keeps the low bits of `value`. */
ALWAYS_INLINE void store_packed(uint8_t *row, size_t index, int bits, int is_big_endian, uint64_t value) {
    if (bits % 8) {
        const uint64_t last = ((uint64_t)index + 1) * (uint64_t)bits - 1;
        uint32_t mask = ((1u << bits) - 1) << (7 - last % 8), window = (uint32_t)value << (7 - last % 8);
        for (size_t at = (size_t)(last / 8); mask; at--) {
            row[at] = (uint8_t)((row[at] & ~mask) | (window & mask));
            mask >>= 8;
            window >>= 8;
        }
        return;
    }
    const size_t size = (size_t)bits / 8;
    for (size_t i = 0; i < size; i++)
        row[index * size + (is_big_endian ? size - 1 - i : i)] = (uint8_t)(value >> 8 * i);
}

#endif
