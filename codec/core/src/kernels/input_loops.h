/* The lossless network's inputs (docs/lossless-coding.md, section 4), as plain loops: see sample_loops.h. */
#include "kernels/neighbourhood.h"

enum { DIFFERENCES = 16, LEANING_DIFFERENCES = 11, NEAR_ERRORS = 6, MOST_SPREADS = 16 };

/* North is not among the differences: the level is midway to it from west, so it would repeat that. */
static const int8_t DIFFERENCE_PLACES[DIFFERENCES][2] = {
    {-1, 0}, {-1, -1}, {1, -1}, {-2, 0}, {0, -2}, {-2, -1}, {2, -1},  {-1, -2},
    {1, -2}, {-2, -2}, {2, -2}, {-3, 0}, {0, -3}, {-3, -1}, {-1, -3}, {1, -3}};
static const int8_t ERROR_PLACES[NEAR_ERRORS][2] = {{-1, 0}, {0, -1}, {-1, -1}, {1, -1}, {-2, 0}, {0, -2}};
static const int8_t HERE[2] = {0, 0};

typedef struct {
    const Neighbourhood *around;
    const Frames *frames;
    int count;
    int32_t levels[PLANES][LINE], activities[PLANES][LINE], limits[LINE];
} Describing;

ALWAYS_INLINE int32_t magnitude(int32_t x) { return x < 0 ? -x : x; }

/* x / spread / 2^shift. The limit keeps the product within 2^30. */
ALWAYS_INLINE int16_t in_spreads(int32_t x, int32_t limit, int32_t inverse, int shift) {
    return (int16_t)((clamp(x, -limit, limit) * inverse + (1 << (17 + shift))) >> (18 + shift));
}

KERNEL void put_differences(const Describing *of, int16_t *RESTRICT lines, int plane,
                            const int8_t (*places)[2], int count, int shift) {
    const int32_t *levels = of->levels[plane], *limits = of->limits, *inverses = of->frames->inverses;
    const int pixels = of->count & -LANES;
    for (int line = 0; line < count; line++, lines += LINE) {
        const int32_t *values = neighbours(of->around, plane, PAST_VALUES, places[line][0], places[line][1]);
        for (int i = 0; i < pixels; i++)
            lines[i] = in_spreads(values[i] - levels[i], limits[i], inverses[i], shift);
    }
}

KERNEL void put_errors(const Describing *of, int16_t *RESTRICT lines, int plane, const int8_t (*places)[2],
                       int count, int shift) {
    const int32_t *limits = of->limits, *inverses = of->frames->inverses;
    const int pixels = of->count & -LANES;
    for (int line = 0; line < count; line++, lines += LINE) {
        const int32_t *errors = neighbours(of->around, plane, PAST_ERRORS, places[line][0], places[line][1]);
        for (int i = 0; i < pixels; i++) lines[i] = in_spreads(errors[i], limits[i], inverses[i], shift);
    }
}

/* The least-squares slope of `own` on `other`, times the other plane's error at this pixel. */
KERNEL void put_lean(int16_t *RESTRICT line, const int16_t *own, const int16_t *other, int count,
                     const int16_t *errors, int pixels) {
    int32_t products[LINE], squares[LINE];
    for (int i = 0; i < pixels; i++) products[i] = 0, squares[i] = 1 << 16;
    for (; count--; own += LINE, other += LINE)
        for (int i = 0; i < pixels; i++) products[i] += own[i] * other[i], squares[i] += other[i] * other[i];
    for (int i = 0; i < pixels; i++) products[i] /= squares[i] >> 8;
    for (int i = 0; i < pixels; i++)
        line[i] = (int16_t)clamp((clamp(products[i], -1024, 1024) * errors[i] + 128) >> 8, -2048, 2048);
}

KERNEL void set_frames(Describing *RESTRICT of, Frames *RESTRICT frames, int32_t *RESTRICT nearby) {
    const Neighbourhood around = *of->around;
    const int own = around.plane, pixels = of->count & -LANES;
    for (int plane = 0; plane < PLANES; plane++) {
        const int32_t *west = neighbours(&around, plane, PAST_VALUES, -1, 0);
        const int32_t *north = neighbours(&around, plane, PAST_VALUES, 0, -1);
        const int32_t *left = neighbours(&around, plane, PAST_ACTIVITIES, -1, 0);
        const int32_t *right = neighbours(&around, plane, PAST_ACTIVITIES, 1, -1);
        for (int i = 0; i < pixels; i++)
            of->levels[plane][i] = (west[i] + north[i]) >> 1,
            of->activities[plane][i] = (left[i] + right[i]) >> 1;
    }
    const int32_t *levels = of->levels[own], *v[NEAR_ERRORS], *e[NEAR_ERRORS];
    for (int j = 0; j < NEAR_ERRORS; j++) {
        v[j] = neighbours(&around, own, PAST_VALUES, ERROR_PLACES[j][0], ERROR_PLACES[j][1]);
        e[j] = neighbours(&around, own, PAST_ERRORS, ERROR_PLACES[j][0], ERROR_PLACES[j][1]);
    }
    for (int i = 0; i < pixels; i++) {
        int32_t contrast = 0, errors = magnitude(e[0][i]) + magnitude(e[1][i]);
        for (int j = 0; j < NEAR_ERRORS; j++)
            contrast += magnitude(v[j][i] - levels[i]), errors += magnitude(e[j][i]);
        nearby[i] = errors >> 3;
        frames->bases[i] = levels[i], frames->activities[i] = of->activities[own][i];
        frames->spreads[i] =
            (errors >> 4) + (of->activities[own][i] >> 5) + (contrast >> 5) + 4 * around.span;
    }
    for (int plane = 0; plane < own; plane++) {
        const int32_t *values = neighbours(&around, plane, PAST_VALUES, 0, 0);
        const int32_t *errors = neighbours(&around, plane, PAST_ERRORS, 0, 0);
        for (int i = 0; i < pixels; i++) frames->spreads[i] += magnitude(errors[i]) >> 3;
        for (int i = 0; !plane && i < pixels; i++) frames->bases[i] += values[i];
    }
    for (int i = 0; i < pixels; i++) frames->inverses[i] = (1 << 26) / frames->spreads[i];
    for (int i = 0; i < pixels; i++) of->limits[i] = MOST_SPREADS * frames->spreads[i];
}

/* Ten lines. A plane that is still to come has less to tell, and its last two tell of the pixel's place. */
KERNEL void put_other_plane(const Describing *of, int16_t *lines, const int16_t *own, int plane) {
    const Neighbourhood around = *of->around;
    const int pixels = of->count & -LANES, shift = plane ? 0 : 1;
    for (int i = 0; i < pixels; i++)
        lines[i] =
            in_spreads(of->activities[plane][i] >> 4, of->limits[i], of->frames->inverses[i], shift + 1);
    put_errors(of, lines + LINE, plane, ERROR_PLACES, 2, shift);
    put_differences(of, lines + 3 * LINE, plane, DIFFERENCE_PLACES, plane < around.plane ? 3 : 5, 2 * shift);
    if (plane < around.plane) {
        int16_t other[LEANING_DIFFERENCES * LINE], errors[LINE];
        put_differences(of, lines + 6 * LINE, plane, &HERE, 1, 2 * shift);
        put_errors(of, lines + 7 * LINE, plane, &HERE, 1, shift);
        put_errors(of, errors, plane, &HERE, 1, 0);
        put_differences(of, other, plane, DIFFERENCE_PLACES, LEANING_DIFFERENCES, 0);
        put_lean(lines + 8 * LINE, own, other, LEANING_DIFFERENCES, errors, pixels);
        put_errors(of, other, plane, ERROR_PLACES, NEAR_ERRORS, 0);
        put_lean(lines + 9 * LINE, own + DIFFERENCES * LINE, other, NEAR_ERRORS, errors, pixels);
        return;
    }
    const int mask = plane == around.plane + 1 ? 1 : 7;
    for (int i = 0; i < pixels; i++) {
        const int y = around.row + i, x = around.step - SLOPE * y;
        lines[8 * LINE + i] = (int16_t)((x & mask) ? 0 : 256),
                         lines[9 * LINE + i] = (int16_t)((y & mask) ? 0 : 256);
    }
}

KERNEL void describe_pixels(const Neighbourhood *around, int count, int16_t *lines, Frames *frames) {
    Describing of;
    int32_t nearby[LINE];
    const int pixels = (count + LANES - 1) & -LANES, top = 16 * around->top, span = 16 * around->span;
    const int32_t per_level = (1 << 29) / (top + 16);
    of.around = around, of.frames = frames, of.count = pixels;
    set_frames(&of, frames, nearby);
    put_differences(&of, lines, around->plane, DIFFERENCE_PLACES, DIFFERENCES, 0);
    put_errors(&of, lines + DIFFERENCES * LINE, around->plane, ERROR_PLACES, NEAR_ERRORS, 0);
    int16_t *to = lines + (DIFFERENCES + NEAR_ERRORS) * LINE;
    for (int i = 0; i < pixels; i++) {
        const int32_t limit = of.limits[i], inverse = frames->inverses[i],
                      base = clamp(frames->bases[i], 0, top);
        to[i] = 1 << INPUT_BITS; /* in place of biases */
        to[LINE + i] = in_spreads(span, limit, inverse, 0);
        to[2 * LINE + i] = in_spreads(nearby[i], limit, inverse, 0);
        to[3 * LINE + i] = in_spreads(frames->activities[i] >> 4, limit, inverse, 0);
        to[4 * LINE + i] = (int16_t)((base * per_level >> 20) - 256);
        to[5 * LINE + i] = (int16_t)(in_spreads(base, limit >> 2, inverse, 1) -
                                     in_spreads(top - base, limit >> 2, inverse, 1));
    }
    to += 6 * LINE;
    for (int plane = 0; plane < PLANES; plane++)
        if (plane != around->plane) put_other_plane(&of, to, lines, plane), to += 10 * LINE;
}
