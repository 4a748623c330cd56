/* Codes one sample under its mixture (docs/lossless-coding.md, section 6). One function serves both ways. */
#ifndef ISTHMUS_SYMBOLS_H
#define ISTHMUS_SYMBOLS_H

#include "base/two_ways.h"
#include "lossless/mixture.h"

/* The levels that a sample may take are `first`, `first + span` and so on; each symbol is 2^shift of them. */
typedef struct {
    int first, span, count, shift, symbols;
} Alphabet;

typedef struct {
    int symbol;
    Edge low, high;
} Interval;

ALWAYS_INLINE Alphabet alphabet_for(const Mixture *mixture, int top, int bound) {
    Alphabet alphabet = {0, 2 * bound + 1, top + 1, 0, 0};
    if (bound) {
        alphabet.first = (((mixture->expected + 128) >> 8) + bound) % alphabet.span - bound;
        alphabet.count = (top - alphabet.first + bound) / alphabet.span + 1;
    }
    /* Levels within a quarter of a scale are about as likely as each other, and too rare for 16 bits. */
    while (mixture->steepest * alphabet.span << alphabet.shift < 1 << 23) alphabet.shift++;
    alphabet.symbols = ((alphabet.count - 1) >> alphabet.shift) + 1;
    return alphabet;
}

ALWAYS_INLINE int32_t position_of(const Alphabet *alphabet, int symbol) {
    return 256 * (alphabet->first + (symbol << alphabet->shift) * alphabet->span) - 128 * alphabet->span;
}

ALWAYS_INLINE Edge edge_before(const Mixture *mixture, const Alphabet *alphabet, int symbol) {
    if (RANGE_UNLIKELY(symbol == 0 || symbol == alphabet->symbols))
        return outermost_edge(symbol ? ESCAPE : 0);
    return edge_at(mixture, position_of(alphabet, symbol));
}

ALWAYS_INLINE void set_interval(Interval *interval, const Mixture *mixture, const Alphabet *alphabet,
                                int symbol) {
    interval->symbol = symbol;
    interval->low = edge_before(mixture, alphabet, symbol);
    interval->high = edge_before(mixture, alphabet, symbol + 1);
}

/* Where the point would lie if the mixture were one logistic. This changes speed, and never the result. */
ALWAYS_INLINE int guess_symbol(const LosslessModel *model, const Mixture *mixture, const Alphabet *alphabet,
                               int32_t point) {
    const int64_t offset = model->quantiles[point >> 8] * ((int64_t)1 << 26) / mixture->steepest;
    int level = (int)clamp_wide((mixture->expected + offset - position_of(alphabet, 0)) >> 8, 1 << 17);
    if (alphabet->span > 1) level /= alphabet->span;
    return clamp(level >> alphabet->shift, 0, alphabet->symbols - 1);
}

/* The symbol whose interval holds the point. Strides double away from the guess and then halve. */
ALWAYS_INLINE void search(Interval *interval, const Mixture *mixture, const Alphabet *alphabet, int guess,
                          int32_t point) {
    set_interval(interval, mixture, alphabet, guess);
    int below = guess, above = guess + 1;
    for (int stride = 1; point < interval->low.total; stride *= 2) {
        above = below;
        interval->high = interval->low;
        below = larger(below - stride, 0);
        interval->low = edge_before(mixture, alphabet, below);
    }
    for (int stride = 1; point >= interval->high.total; stride *= 2) {
        below = above;
        interval->low = interval->high;
        above = smaller(above + stride, alphabet->symbols);
        interval->high = edge_before(mixture, alphabet, above);
    }
    while (above - below > 1) {
        const int middle = (below + above) / 2;
        const Edge edge = edge_before(mixture, alphabet, middle);
        if (point < edge.total) {
            above = middle;
            interval->high = edge;
        } else {
            below = middle;
            interval->low = edge;
        }
    }
    interval->symbol = below;
}

/* Returns which of the alphabet's levels the sample takes. The decoder's `index` is ignored. */
ALWAYS_INLINE int code_index(Stream stream, const LosslessModel *model, const Mixture *mixture,
                             const Alphabet *alphabet, int index, Interval *interval) {
    const int shift = alphabet->shift;
    const int32_t point = stream.decoder ? code_point(stream.decoder) : 0;
    if (!stream.decoder)
        set_interval(interval, mixture, alphabet, index >> shift);
    else if (point < ESCAPE)
        search(interval, mixture, alphabet, guess_symbol(model, mixture, alphabet, point), point);
    if (RANGE_UNLIKELY(point == ESCAPE || interval->low.total == interval->high.total)) {
        narrow(stream, ESCAPE, ESCAPE + 1);
        index = code_evenly(stream, index, alphabet->count);
        set_interval(interval, mixture, alphabet, index >> shift);
        return index;
    }
    narrow(stream, interval->low.total, interval->high.total);
    const int start = interval->symbol << shift;
    return shift ? start + code_evenly(stream, index - start, smaller(1 << shift, alphabet->count - start))
                 : start;
}

#endif
