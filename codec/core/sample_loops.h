/* Loops plain enough for the compiler to vectorise. Each kernel set includes this file after defining
 * KERNEL, and so compiles them for its own instructions. */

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

KERNEL void contrast(int16_t *RESTRICT output, const int32_t *samples, const uint32_t *sums, int count,
                     int shift) {
    for (int i = 0; i < count; i++) {
        const int32_t excess = (int32_t)(36 * (uint32_t)samples[i] - sums[i]) >> shift;
        /* 1820 is 2^16 / 36; the clamp keeps the product inside 31 bits. */
        output[i] = (int16_t)round_shift(clamp(excess, -(1 << 20), 1 << 20) * 1820,
                                         16 + SAMPLE_BITS - ACTIVATION_BITS);
    }
}

/* 2^17 covers any real sample at the finest step; times a factor below 2^14 it fits 31 bits. */
ALWAYS_INLINE int32_t colour_term(int32_t sample, int gain_bits, int32_t factor) {
    return clamp(sample >> gain_bits, -(1 << 17), 1 << 17) * factor >> 2;
}

ALWAYS_INLINE uint8_t to_byte(int32_t sum, int shift) {
    return (uint8_t)clamp(round_shift(sum, shift) + 128, 0, 255);
}

KERNEL void to_pixels(uint8_t *RESTRICT pixels, const int32_t *samples, ptrdiff_t plane, int count,
                      int channels, const int32_t factors[3], int gain_bits, int shift) {
    const int32_t luma_factor = factors[0], first_factor = factors[1], second_factor = factors[2];
    if (channels == 1) {
        for (int i = 0; i < count; i++)
            pixels[i] = to_byte(colour_term(samples[i], gain_bits, luma_factor), shift);
        return;
    }
    for (ptrdiff_t i = 0; i < count; i++) {
        int32_t luma = colour_term(samples[i], gain_bits, luma_factor);
        int32_t first = colour_term(samples[plane + i], gain_bits, first_factor);
        int32_t second = colour_term(samples[2 * plane + i], gain_bits, second_factor);
        pixels[3 * i] = to_byte(luma + first + second, shift);
        pixels[3 * i + 1] = to_byte(luma - 2 * second, shift);
        pixels[3 * i + 2] = to_byte(luma - first + second, shift);
    }
}
