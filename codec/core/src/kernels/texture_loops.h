/* The loops of the texture stage and of skipping blocks, as in sample_loops.h. */

/* Clamped, so that the squares of a block, or of a cell, add up within 31 bits. */
ALWAYS_INLINE int32_t capped_size(int32_t sample, int32_t most) {
    sample = clamp(sample, -most, most);
    return sample < 0 ? -sample : sample;
}

KERNEL int32_t excess(const int32_t *samples, ptrdiff_t stride, int rows, int count, int32_t allowed) {
    int32_t sums[TILE] = {0}, total = 0;
    for (int y = 0; y < rows; y++, samples += stride) {
        int32_t padded[TILE];
        const int32_t *row = samples;
        if (count < TILE) {
            for (int x = 0; x < TILE; x++) padded[x] = x < count ? samples[x] : 0;
            row = padded;
        }
        ROLLED for (int x = 0; x < TILE; x++) {
            const int32_t beyond = larger(capped_size(row[x], 1023) - allowed, 0);
            sums[x] += beyond * beyond;
        }
    }
    for (int x = 0; x < TILE; x++) total += sums[x];
    return total;
}

ALWAYS_INLINE int32_t pair_energy(const int32_t *samples) {
    const int32_t a = capped_size(samples[0], 8191), b = capped_size(samples[1], 8191);
    return a * a + b * b;
}

KERNEL void energies(uint32_t *RESTRICT sums, const int32_t *samples, int cells) {
    const ptrdiff_t half = 2 * (ptrdiff_t)cells;
    for (ptrdiff_t x = 0; x < cells; x++) {
        const int32_t *at = samples + 2 * x;
        sums[x] =
            (uint32_t)(pair_energy(at + half) + pair_energy(at + 2 * half) + pair_energy(at + 3 * half) +
                       pair_energy(at + 5 * half) + pair_energy(at + 6 * half) + pair_energy(at + 7 * half));
    }
}

KERNEL void to_luma(uint16_t *RESTRICT luma, const uint8_t *RESTRICT pixels, int count, int channels) {
    if (channels == 1)
        for (ptrdiff_t x = 0; x < count; x++) luma[x] = (uint16_t)(4 * pixels[x]);
    else
        for (ptrdiff_t x = 0; x < count; x++)
            luma[x] = (uint16_t)(pixels[3 * x] + 2 * pixels[3 * x + 1] + pixels[3 * x + 2]);
}

/* A quarter of the binomial sum. For luma and then for these results, the sum fits 16 bits. */
ALWAYS_INLINE uint16_t smoothed(const uint16_t *at, ptrdiff_t step) {
    return (uint16_t)(at[-2 * step] + 4 * (at[-step] + at[step]) + 6 * at[0] + at[2 * step] + 2) >> 2;
}

KERNEL void fine_luma(int16_t *RESTRICT output, const uint16_t *luma, ptrdiff_t stride, const int16_t *gains,
                      int cells, uint16_t *RESTRICT scratch) {
    const ptrdiff_t width = 4 * (ptrdiff_t)cells;
    int16_t *RESTRICT line = (int16_t *)scratch + width + 4;
    for (int y = 0; y < 4; y++, luma += stride) {
        for (ptrdiff_t x = 0; x < width + 4; x++) scratch[x] = smoothed(luma + x - 2, stride);
        for (ptrdiff_t x = 0; x < width; x++)
            line[x] = (int16_t)(16 * luma[x] - smoothed(scratch + x + 2, 1));
        for (ptrdiff_t x = 0; x < cells; x++)
            memcpy(output + TILE * x + 4 * y, line + 4 * x, 4 * sizeof *line);
    }
    for (ptrdiff_t x = 0; x < cells; x++, output += TILE)
        ROLLED for (int i = 0; i < TILE; i++) output[i] = (int16_t)((output[i] * gains[x] + (1 << 14)) >> 15);
}

KERNEL void noise(int16_t *RESTRICT output, int pairs, uint32_t seed) {
    for (ptrdiff_t i = 0; i < pairs; i++) {
        const uint32_t bits = scrambled(seed + (uint32_t)i);
        output[2 * i] = (int16_t)(2 * (int)(bits >> 8 & 255) - 255);
        output[2 * i + 1] = (int16_t)(2 * (int)(bits >> 24) - 255);
    }
}

ALWAYS_INLINE int16_t within(int16_t x, int16_t limit) {
    x = x < -limit ? (int16_t)-limit : x;
    return x > limit ? limit : x;
}

KERNEL void product(int16_t *RESTRICT output, const int16_t *a, const int16_t *b, int count) {
    /* Each factor is scaled up so that this is one instruction: a rounded high half. */
    for (ptrdiff_t i = 0; i < count; i++) {
        const int16_t x = (int16_t)(16 * within(a[i], LARGEST_FACTOR));
        const int16_t y = (int16_t)(16 * within(b[i], LARGEST_FACTOR));
        output[i] = (int16_t)(((x * y >> 14) + 1) >> 1);
    }
}

ALWAYS_INLINE uint8_t brightened(uint8_t value, int16_t change) {
    const int16_t sum = (int16_t)(value + change);
    return (uint8_t)(sum < 0 ? 0 : sum > 255 ? 255 : sum);
}

KERNEL void add_luma(uint8_t *RESTRICT pixels, const int16_t *RESTRICT changes, int count, int channels) {
    if (channels == 1)
        for (ptrdiff_t x = 0; x < count; x++) pixels[x] = brightened(pixels[x], changes[x]);
    else
        for (ptrdiff_t x = 0; x < count; x++)
            for (int i = 0; i < 3; i++) pixels[3 * x + i] = brightened(pixels[3 * x + i], changes[x]);
}

KERNEL void amplify(int16_t *RESTRICT lines, const int16_t *change, const int16_t *amplitudes, int cells) {
    for (ptrdiff_t x = 0; x < cells; x++, change += TILE) {
        int16_t cell[TILE];
        ROLLED for (int i = 0; i < TILE; i++) cell[i] =
            (int16_t)((within(change[i], LARGEST_DRAWN) * amplitudes[x] + (1 << 10)) >> 11);
        for (ptrdiff_t y = 0; y < 4; y++) memcpy(lines + 4 * (y * cells + x), cell + 4 * y, 4 * sizeof *cell);
    }
}

#define TEXTURE_LOOPS                                                                                   \
    .excess = excess, .energies = energies, .to_luma = to_luma, .fine_luma = fine_luma, .noise = noise, \
    .product = product, .amplify = amplify, .add_luma = add_luma
