/* The integer arithmetic that every machine must agree on (docs/picture-coding.md, section 1).
 *
 * Sums that a damaged stream could overflow go through uint32_t, so they wrap and are never undefined. */
#ifndef ISTHMUS_FIXED_POINT_H
#define ISTHMUS_FIXED_POINT_H

#include <stddef.h>
#include <stdint.h>

/* C leaves these two to the compiler. Every one that matters agrees. */
typedef char right_shift_is_arithmetic[(-3 >> 1) == -2 ? 1 : -1];
typedef char narrowing_wraps[(int32_t)0xFFFFFFFFu == -1 ? 1 : -1];

#if defined(_MSC_VER)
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

ALWAYS_INLINE int16_t saturate(int32_t x) { return (int16_t)clamp(x, INT16_MIN, INT16_MAX); }

ALWAYS_INLINE int32_t wrapping_add(int32_t a, int32_t b) { return (int32_t)((uint32_t)a + (uint32_t)b); }

ALWAYS_INLINE int32_t round_shift(int32_t x, int bits) { return wrapping_add(x, (1 << bits) >> 1) >> bits; }

/* x * factor / 2^14, rounded, in 32-bit products so that it vectorises. |factor| < 2^16. */
ALWAYS_INLINE int32_t times_factor(int32_t x, int32_t factor) {
    uint32_t whole = (uint32_t)(x >> FACTOR_BITS) * (uint32_t)factor;
    return wrapping_add((int32_t)whole, round_shift((x & ((1 << FACTOR_BITS) - 1)) * factor, FACTOR_BITS));
}

#endif
