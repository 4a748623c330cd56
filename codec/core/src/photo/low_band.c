/* The last low band: each value is predicted from its neighbours, and its table is chosen by how much
 * they differ. */
#include <stdlib.h>

#include "photo/coder.h"

enum { MAX_VALUE = 1 << 24, BUSIEST = 63 };

typedef struct {
    int32_t guess, activity;
} Prediction;

static Prediction predict(const Planes *values, int channel, int y, int x) {
    const int32_t *here = plane_row(values, channel, y) + x;
    if (!x && !y) return (Prediction){0, 1024};
    if (!x || !y) {
        const ptrdiff_t back = y ? values->width : 1;
        return (Prediction){here[-back], x + y > 1 ? 2 * abs(here[-back] - here[-2 * back]) + 2 : 32};
    }
    const int32_t *up = here - values->width;
    const int32_t left = here[-1], above = up[0], corner = up[-1], ahead = up[x + 1 < values->width];
    const int32_t low = left < above ? left : above, high = left + above - low;
    const int32_t median = clamp(left + above - corner, low, high);
    /* The median suits edges and the mean suits texture; at this scale a picture has both. */
    return (Prediction){round_shift(4 * median + 2 * left + above + ahead, 3),
                        abs(left - corner) + abs(above - corner) + abs(ahead - above)};
}

static int activity_class(int32_t activity) {
    static const int32_t starts[LOW_CLASSES / 2 - 1] = {1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 45};
    int index = 0;
    while (index < LOW_CLASSES / 2 - 1 && activity >= starts[index]) index++;
    return index;
}

static int32_t code_residual(const Coder *coder, int table, int raw_bits, int32_t residual) {
    const int32_t half = (1 << raw_bits) >> 1;
    if (coder->costs) {
        const int32_t symbol = (residual + half) >> raw_bits;
        range_encode(coder->encoders, coder->tables->ranges + table, symbol);
        if (coder->counts) count_symbol(coder, table, symbol);
        while (raw_bits--) range_encode_bit(coder->encoders, (uint32_t)(residual + half) >> raw_bits & 1);
        return residual;
    }
    uint32_t bits = (uint32_t)range_decode(coder->decoders, coder->tables->ranges + table);
    while (raw_bits--) bits = bits << 1 | range_decode_bit(coder->decoders);
    return wrapping_add((int32_t)bits, -half);
}

void isth_code_low_band(const Coder *coder, const Planes *values) {
    for (int y = 0; y < values->height; y++)
        for (int x = 0; x < values->width; x++) {
            int32_t surprise = 0; /* the colour before's residual, as a share of its activity: 0 to 16 */
            for (int channel = 0; channel < values->channels; channel++) {
                int32_t *value = plane_row(values, channel, y) + x;
                const Prediction prediction = predict(values, channel, y, x);
                int64_t activity = prediction.activity;
                if (channel) activity = activity * (5 + surprise) >> 3;
                int raw_bits = 0; /* the low bits of a wide residual are noise, and would bloat the tables */
                while (activity >> raw_bits > BUSIEST) raw_bits++;
                const int table = 2 * SCALE_CLASSES + (channel ? LOW_CLASSES / 2 : 0) +
                                  activity_class((int32_t)(activity >> raw_bits));
                const int32_t wanted =
                    coder->costs ? clamp(*value, -MAX_VALUE, MAX_VALUE) - prediction.guess : 0;
                const int32_t residual = code_residual(coder, table, raw_bits, wanted);
                *value = clamp(wrapping_add(prediction.guess, residual), -MAX_VALUE, MAX_VALUE);
                const int64_t share = 8 * (int64_t)abs(*value - prediction.guess) / (prediction.activity + 1);
                surprise = share < 16 ? (int32_t)share : 16;
            }
        }
}
