#include "lossless/levels.h"

enum { HISTORIES = 16 };

static int allocate_tables(const Context *context, const Picture *picture, uint16_t **tables) {
    for (int plane = 0; plane < picture->channels; plane++)
        tables[plane] = isth_allocate_zeros(context, (uint64_t)picture->maximum + 1, sizeof **tables);
    return !has_failed(context);
}

/* 256 * log2(x), near enough to choose by. x is positive. */
static int64_t log_of(int64_t x) {
    int whole = 0;
    while (x >> (whole + 1)) whole++;
    const int64_t part = (x << 8 >> whole) - 256;
    return 256 * whole + part + part * (256 - part) / 740;
}

/* The most levels that any sample may be off, if it is to stay within the bound. */
static int bound_in_levels(const uint16_t *values, int top, int bound) {
    int most = bound;
    for (int i = 0; i < top; i++)
        while (values[smaller(i + most, top)] - values[i] > bound) most--;
    return most;
}

/* In 256ths of a bit: what leaving out the unused values saves, less twice what naming them may cost. A
 * picture with fewer samples than values has gaps by chance, and the two are then about equal. */
static int64_t gain_of_gaps(const uint16_t *values, int top, const uint64_t *counts) {
    int64_t gain = 0;
    for (int i = 1; i < top; i++) {
        const int below = values[i] - values[i - 1], above = values[i + 1] - values[i];
        const int64_t twice = smaller(below + above, 4 * smaller(below, above));
        gain += (int64_t)counts[values[i]] * (log_of(twice) - 256) - (below > 1 ? 2 * log_of(4 * below) : 0);
    }
    return gain;
}

int isth_find_levels(const Context *context, const Picture *given, int bound, Levels *levels) {
    const Picture picture = *given;
    const int planes = picture.channels, size = picture.maximum + 1;
    uint64_t *counts = isth_allocate_zeros(context, (uint64_t)(planes * size), sizeof *counts);
    if (!allocate_tables(context, given, levels->values) || !allocate_tables(context, given, levels->levels))
        return 0;
    for (int y = 0; y < picture.height; y++) {
        const void *row = picture_row(&picture, y);
        for (ptrdiff_t at = 0; at < (ptrdiff_t)picture.width * planes;)
            for (int channel = 0; channel < planes; channel++)
                counts[channel * size + sample_at(&picture, row, at++)]++;
    }
    int64_t gain = 0;
    levels->bound = bound;
    for (int plane = 0; plane < planes; plane++) {
        const uint64_t *own = counts + channel_of(given, plane) * size;
        int top = -1;
        for (int value = 0; value < size; value++)
            if (own[value]) levels->values[plane][++top] = (uint16_t)value;
        levels->tops[plane] = top;
        levels->bound = smaller(levels->bound, bound_in_levels(levels->values[plane], top, bound));
        gain += gain_of_gaps(levels->values[plane], top, own);
    }
    /* Gaps bend the scale, which costs the predictions a little; and they may narrow the bound. */
    const int64_t loss = 8 + log_of(2 * bound + 1) - log_of(2 * levels->bound + 1);
    const int has_gaps = gain > loss * planes * picture.width * picture.height;
    if (!has_gaps) levels->bound = bound;
    for (int plane = 0; plane < planes; plane++) {
        uint16_t *values = levels->values[plane];
        if (!has_gaps) levels->tops[plane] = values[levels->tops[plane]] - values[0];
        for (int level = 0; level <= levels->tops[plane]; level++) {
            if (!has_gaps) values[level] = (uint16_t)(values[0] + level);
            levels->levels[plane][values[level]] = (uint16_t)level;
        }
    }
    release(context, counts);
    return 1;
}

/* `counts` are of the zeros and the ones so far. */
static int code_flag(Stream stream, int flag, int32_t counts[2]) {
    const int32_t split =
        1 + (int32_t)((int64_t)(2 * counts[0] + 1) * 65534 / (2 * (counts[0] + counts[1]) + 2));
    if (stream.decoder) flag = code_point(stream.decoder) >= split;
    narrow(stream, flag ? split : 0, flag ? 65536 : split);
    if (++counts[flag] == 1024) {
        counts[0] /= 2;
        counts[1] /= 2;
    }
    return flag;
}

/* A flag for each value between the ends. Scaled values fall at nearly even gaps, so it is coded by how the
 * gap so far compares with the last one. Returns the top level. */
static int code_gaps(Stream stream, uint16_t *values, int highest) {
    int32_t counts[HISTORIES][2] = {{0}};
    int level = 0, last_gap = 1;
    for (int value = values[0] + 1; value < highest; value++) {
        const int gap = value - values[level];
        const int history = 4 * smaller(last_gap - 1, 3) + clamp(gap - last_gap + 2, 0, 3);
        if (code_flag(stream, values[level + 1] == value, counts[history])) {
            values[++level] = (uint16_t)value;
            last_gap = gap;
        }
    }
    values[++level] = (uint16_t)highest;
    return level;
}

int isth_code_levels(const Context *context, Stream stream, const Picture *picture, int bound,
                     Levels *levels) {
    if (stream.decoder) {
        *levels = (Levels){0};
        if (!allocate_tables(context, picture, levels->values)) return 0;
    }
    levels->bound = code_evenly(stream, levels->bound, bound + 1);
    for (int plane = 0; plane < picture->channels; plane++) {
        uint16_t *values = levels->values[plane];
        const int top = levels->tops[plane], given = values[top] - values[0];
        const int lowest = code_evenly(stream, values[0], picture->maximum + 1);
        const int range = code_evenly(stream, given, picture->maximum + 1 - lowest);
        values[0] = (uint16_t)lowest;
        if (range > 1 && code_evenly(stream, top < given, 2)) {
            levels->tops[plane] = code_gaps(stream, values, lowest + range);
        } else {
            levels->tops[plane] = range;
            for (int level = 1; level <= range; level++) values[level] = (uint16_t)(lowest + level);
        }
    }
    return 1;
}
