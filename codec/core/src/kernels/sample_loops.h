/* Loops plain enough for the compiler to vectorise. Each kernel set includes this file after defining
 * KERNEL, and so compiles them for its own instructions. */

/* GCC unrolls a short loop before it thinks of vectorising it, and then does not. */
#if defined(__GNUC__) && !defined(__clang__)
#define ROLLED _Pragma("GCC unroll 1")
#else
#define ROLLED
#endif

#include "kernels/ballot_loops.h"
#include "kernels/diagonal_loops.h"
#include "kernels/input_loops.h"
#include "kernels/learning_loops.h"
#include "kernels/texture_loops.h"

KERNEL void lift(int32_t *RESTRICT target, const int32_t *a, const int32_t *b, int count, int32_t factor,
                 int sign) {
    const uint32_t negate = sign < 0 ? ~0u : 0;
    for (int i = 0; i < count; i++) {
        uint32_t change = (uint32_t)times_factor(wrapping_add(a[i], b[i]), factor);
        target[i] = (int32_t)((uint32_t)target[i] + ((change ^ negate) - negate));
    }
}

KERNEL void rescale(int32_t *samples, int count, int32_t factor) {
    for (int i = 0; i < count; i++) samples[i] = times_factor(samples[i], factor);
}

ALWAYS_INLINE int16_t less_mean(int32_t sample, uint32_t sum, int shift) {
    const int32_t excess = (int32_t)(36 * (uint32_t)sample - sum) >> shift;
    /* 1820 is 2^16 / 36; the clamp keeps the product inside 31 bits. */
    return (int16_t)round_shift(clamp(excess, -(1 << 20), 1 << 20) * 1820, 16 + TO_ACTIVATION);
}

KERNEL void contrast(int16_t *RESTRICT lines, ptrdiff_t step, const int32_t *const rows[6],
                     uint32_t *RESTRICT sums, int cells, int shift) {
    uint32_t *RESTRICT columns = sums + cells + 2;
    for (ptrdiff_t x = 0; x < 2 * cells; x++) {
        uint32_t sum = 0;
        for (int y = 0; y < 6; y++) sum += (uint32_t)rows[y][x];
        columns[x] = sum;
    }
    for (ptrdiff_t x = 0; x < cells; x++) sums[1 + x] = columns[2 * x] + columns[2 * x + 1];
    sums[0] = sums[1], sums[cells + 1] = sums[cells];
    for (int y = 0; y < 2; y++) {
        const int32_t *row = rows[2 + y];
        int16_t *even = lines + 2 * y * step, *odd = even + step;
        for (ptrdiff_t x = 0; x < cells; x++) {
            const uint32_t sum = sums[x] + sums[x + 1] + sums[x + 2];
            even[x] = less_mean(row[2 * x], sum, shift), odd[x] = less_mean(row[2 * x + 1], sum, shift);
        }
    }
}

KERNEL void split(int16_t *RESTRICT even, int16_t *RESTRICT odd, const int32_t *samples, int cells,
                  int shift) {
    for (ptrdiff_t x = 0; x < cells; x++) {
        even[x] = saturate(round_shift(samples[2 * x], shift + TO_ACTIVATION));
        odd[x] = saturate(round_shift(samples[2 * x + 1], shift + TO_ACTIVATION));
    }
}

KERNEL void add_change(int32_t *RESTRICT samples, const int16_t *even, const int16_t *odd, int cells,
                       int limit) {
    for (ptrdiff_t x = 0; x < cells; x++) {
        samples[2 * x] = wrapping_add(samples[2 * x], clamp(even[x], -limit, limit) * (1 << TO_ACTIVATION));
        samples[2 * x + 1] =
            wrapping_add(samples[2 * x + 1], clamp(odd[x], -limit, limit) * (1 << TO_ACTIVATION));
    }
}

enum { SLOPE_MASK = (1 << SLOPE_BITS) - 1 };

/* A guide's high and low bits are multiplied apart, which is exact in 32 bits and so vectorises. */
ALWAYS_INLINE void predict_from(int32_t *RESTRICT samples, int16_t *RESTRICT news, const SlotRow slot,
                                const int guides) {
    for (ptrdiff_t x = 0; x < slot.cells; x++) {
        uint32_t whole = (uint32_t)slot.means[x] << (slot.shift + TO_ACTIVATION);
        int32_t fraction = 0;
        for (int i = 0; i < guides; i++) {
            const int32_t guide = slot.guides[i][2 * x], slope = slot.slopes[i][x];
            whole += (uint32_t)slope * (uint32_t)(guide >> SLOPE_BITS),
                fraction += slope * (guide & SLOPE_MASK);
        }
        const int32_t value = wrapping_add((int32_t)whole, round_shift(fraction, SLOPE_BITS));
        samples[2 * x] = value, news[x] = saturate(round_shift(value, slot.shift + 2));
    }
}

KERNEL void predict(const SlotRow *slot) {
    switch (slot->guide_count) {
    case 0: predict_from(slot->samples, slot->news, *slot, 0); break;
    case 1: predict_from(slot->samples, slot->news, *slot, 1); break;
    default: predict_from(slot->samples, slot->news, *slot, 2);
    }
}

/* 2^17 covers any real sample at the finest step; times a factor below 2^14 it fits 31 bits. */
ALWAYS_INLINE int32_t bounded(int32_t sample, int gain_bits) {
    return clamp(sample >> gain_bits, -(1 << 17), 1 << 17);
}

ALWAYS_INLINE uint8_t to_byte(int32_t sum, int shift) {
    return (uint8_t)clamp(round_shift(sum, shift) + 128, 0, 255);
}

KERNEL void to_pixels(uint8_t *RESTRICT pixels, const int32_t *samples, ptrdiff_t plane, int count,
                      int channels, const int32_t factors[9], int gain_bits, int shift) {
    int32_t f[9];
    for (int i = 0; i < 9; i++) f[i] = clamp(factors[i], 1 - (1 << 14), (1 << 14) - 1);
    if (channels == 1) {
        for (int i = 0; i < count; i++)
            pixels[i] = to_byte(bounded(samples[i], gain_bits) * f[0] >> 2, shift);
        return;
    }
    for (ptrdiff_t i = 0; i < count; i++) {
        const int32_t grey = bounded(samples[i], gain_bits) * f[0] >> 2;
        const int32_t u = bounded(samples[plane + i], gain_bits),
                      v = bounded(samples[2 * plane + i], gain_bits);
        pixels[3 * i] = to_byte(grey + (u * f[3] >> 2) + (v * f[6] >> 2), shift);
        pixels[3 * i + 1] = to_byte(grey + (u * f[4] >> 2) + (v * f[7] >> 2), shift);
        pixels[3 * i + 2] = to_byte(grey + (u * f[5] >> 2) + (v * f[8] >> 2), shift);
    }
}

ALWAYS_INLINE int32_t to_sample(const int32_t *factors, int32_t red, int32_t green, int32_t blue) {
    const uint32_t sum = (uint32_t)factors[0] * (uint32_t)red + (uint32_t)factors[1] * (uint32_t)green +
                         (uint32_t)factors[2] * (uint32_t)blue;
    return round_shift((int32_t)sum, TO_SAMPLE_BITS);
}

KERNEL void to_samples(int32_t *RESTRICT samples, ptrdiff_t plane, const uint8_t *RESTRICT pixels, int count,
                       int channels, const int32_t factors[9]) {
    int32_t f[9];
    for (int i = 0; i < 9; i++) f[i] = factors[i];
    if (channels == 1) {
        for (int x = 0; x < count; x++)
            samples[x] = to_sample(f, pixels[x] - 128, pixels[x] - 128, pixels[x] - 128);
        return;
    }
    for (ptrdiff_t x = 0; x < count; x++) {
        const int32_t red = pixels[3 * x] - 128, green = pixels[3 * x + 1] - 128,
                      blue = pixels[3 * x + 2] - 128;
        for (int i = 0; i < 3; i++) samples[i * plane + x] = to_sample(f + 3 * i, red, green, blue);
    }
}

#define SAMPLE_LOOPS                                                                                      \
    .lift = lift, .rescale = rescale, .contrast = contrast, .split = split, .add_change = add_change,     \
    .predict = predict, .to_pixels = to_pixels, .to_samples = to_samples, LOSSLESS_LOOPS, GRAPHICS_LOOPS, \
    JPEG_LOOPS, TEXTURE_LOOPS
