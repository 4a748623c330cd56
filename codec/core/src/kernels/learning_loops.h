/* What learning while coding needs besides convolutions (docs/lossless-coding.md, section 7), as plain loops:
 * see sample_loops.h. */

KERNEL void pair_rows(int16_t *RESTRICT to, const int16_t *from, int rows, int width) {
    for (ptrdiff_t left = 0; left < width; left += TILE)
        for (ptrdiff_t row = 0; row < rows; row += 2, to += 2 * TILE) {
            const int16_t *even = from + row * width + left, *odd = even + width;
            ROLLED for (int i = 0; i < TILE; i++) to[2 * i] = even[i], to[2 * i + 1] = odd[i];
        }
}

KERNEL void gate(int16_t *RESTRICT gradients, const int16_t *activations, int count) {
    for (int i = 0; i < count; i++) gradients[i] = (int16_t)(gradients[i] & -(activations[i] > 0));
}

KERNEL void descend(int16_t *RESTRICT weights, int32_t *RESTRICT precise, int16_t *RESTRICT gains,
                    const int16_t *gradients, int count, int16_t rate) {
    enum { UNIT = 1024, LEAST_GAIN = 64, LIMIT = (1 << (15 + PRECISE_BITS)) - 1 };
    for (int i = 0; i < count; i++) {
        const int16_t gain = gains[i], step = (int16_t)clamp(gradients[i] * gain >> 8, -4 * UNIT, 4 * UNIT);
        const int16_t shortfall = (int16_t)(4 * UNIT - 4 * (step < 0 ? -step : step));
        const uint16_t raised = (uint16_t)(gain + (int16_t)(gain * shortfall >> 16));
        gains[i] = (int16_t)(raised < LEAST_GAIN ? LEAST_GAIN : raised > INT16_MAX ? INT16_MAX : raised);
        precise[i] = clamp(precise[i] - (step * rate >> 6), -LIMIT, LIMIT);
        weights[i] = (int16_t)(precise[i] >> PRECISE_BITS);
    }
}

#define LOSSLESS_LOOPS \
    .describe_pixels = describe_pixels, .pair_rows = pair_rows, .gate = gate, .descend = descend
