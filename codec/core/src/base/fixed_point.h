/* The integer arithmetic that every machine must agree on (docs/photo-coding.md, section 1).
 *
 * Sums that a damaged stream could overflow go through uint32_t, so they wrap and are never undefined. */
#ifndef ISTHMUS_FIXED_POINT_H
#define ISTHMUS_FIXED_POINT_H

#include <stddef.h>
#include <stdint.h>

/* C leaves these to the compiler. Every one that matters agrees. */
_Static_assert((-3 >> 1) == -2, "a right shift must be arithmetic");
_Static_assert((int32_t)0xFFFFFFFFu == -1, "a conversion must keep the low bits");
_Static_assert(sizeof(int) >= 4, "int must have 32 bits");

#if defined(_MSC_VER)
#include <intrin.h>
#define RESTRICT __restrict
#define ALWAYS_INLINE static __forceinline
#else
#define RESTRICT restrict
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#endif

enum {
    ACTIVATION_BITS = 7, /* fraction bits of int16 tensors */
    SAMPLE_BITS = 8,     /* of int32 samples, which count steps */
    SLOPE_BITS = 9,      /* of an activation that is read as a slope */
    FACTOR_BITS = 14,    /* of the wavelet's constants */
    TO_ACTIVATION = SAMPLE_BITS - ACTIVATION_BITS
};

ALWAYS_INLINE int32_t clamp(int32_t x, int32_t low, int32_t high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

ALWAYS_INLINE int64_t clamp_wide(int64_t x, int64_t limit) {
    x = x < -limit ? -limit : x;
    return x > limit ? limit : x;
}

/* Of a value that is not negative; and the place of the lowest bit in one that is not zero. */
#if defined(_MSC_VER)
ALWAYS_INLINE int bit_length(int value) {
    unsigned long top;
    return _BitScanReverse(&top, 2 * (unsigned long)value + 1), (int)top;
}

ALWAYS_INLINE int lowest_bit(uint64_t value) {
    unsigned long bottom;
    return _BitScanForward64(&bottom, value), (int)bottom;
}
#else
ALWAYS_INLINE int bit_length(int value) { return 31 - __builtin_clz(2 * (unsigned)value + 1); }

ALWAYS_INLINE int lowest_bit(uint64_t value) { return __builtin_ctzll(value); }
#endif

ALWAYS_INLINE int smaller(int a, int b) { return a < b ? a : b; }

ALWAYS_INLINE int larger(int a, int b) { return a > b ? a : b; }

ALWAYS_INLINE int divide_up(int x, int divisor) { return (x + divisor - 1) / divisor; }

ALWAYS_INLINE int16_t saturate(int32_t x) { return (int16_t)clamp(x, INT16_MIN, INT16_MAX); }

ALWAYS_INLINE int32_t wrapping_add(int32_t a, int32_t b) { return (int32_t)((uint32_t)a + (uint32_t)b); }

ALWAYS_INLINE int32_t round_shift(int32_t x, int bits) { return wrapping_add(x, (1 << bits) >> 1) >> bits; }

/* Both of these round down, and need a positive divisor. */
ALWAYS_INLINE int64_t floor_divide(int64_t x, int64_t divisor) { return x / divisor - (x % divisor < 0); }

/* x * 2^bits / divisor, where only the result and divisor * 2^bits need fit. */
ALWAYS_INLINE int64_t scaled_quotient(int64_t x, int bits, int64_t divisor) {
    const int64_t whole = floor_divide(x, divisor);
    return whole * ((int64_t)1 << bits) + ((x - whole * divisor) << bits) / divisor;
}

/* x * factor / 2^14, rounded, in 32-bit products so that it vectorises. |factor| < 2^16. */
ALWAYS_INLINE int32_t times_factor(int32_t x, int32_t factor) {
    uint32_t whole = (uint32_t)(x >> FACTOR_BITS) * (uint32_t)factor;
    return wrapping_add((int32_t)whole, round_shift((x & ((1 << FACTOR_BITS) - 1)) * factor, FACTOR_BITS));
}

#endif
