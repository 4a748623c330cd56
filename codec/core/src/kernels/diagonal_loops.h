/* The JPEG network's inputs (docs/jpeg-coding.md, section 5), as plain loops: see sample_loops.h. They all
 * take lanes in whole groups of 16. */
#include <string.h>

#include "kernels/diagonal.h"

#define EACH_LANE for (int i = 0; i < (count + 15) / 16 * 16; i++)

/* What each frequency adds, in 256ths, to a block's first row: carried on to its edge, and as it is. */
static const int16_t AT_EDGE[2][8] = {{256, 382, 432, 487, 512, 479, 375, 207},
                                      {256, 355, 334, 301, 256, 201, 139, 71}};

ALWAYS_INLINE void copy_lanes(int16_t *RESTRICT to, const int16_t *RESTRICT from, int count) {
    for (int i = 0; i < count; i += 16) memcpy(to + i, from + i, 16 * sizeof *to);
}

ALWAYS_INLINE void add_to_gaps(uint32_t *RESTRICT gaps, const int16_t *RESTRICT values, int factor,
                               int count) {
    EACH_LANE gaps[i] += (uint32_t)values[i] * (uint32_t)factor;
}

/* `own` holds only the reach, and zeros. */
KERNEL void start_diagonal(Diagonal *RESTRICT of, int count) {
    for (int line = AMBIENT_SIZES; line <= AGREEMENT; line = line + 1 == PROFILE ? AMBIENT_REACH : line + 1)
        EACH_LANE {
            const int16_t above = of->above[line][i], left = of->left[line][i];
            const int16_t both = (int16_t)(above + left);
            of->own[line][i] =
                ((of->above[PROFILE][i] != 0) & (of->left[PROFILE][i] != 0)) ? both >> 1 : both;
        }
    for (int line = 0; line < 4 * 8; line++) EACH_LANE of->gaps[line / 8][line % 8][i] = 0;
    for (int k = 0; k < POSITIONS; k++) {
        const int u = of->frequencies[k].u, v = of->frequencies[k].v, step = of->frequencies[k].step;
        for (int way = 0; way < 2; way++) { /* at a block's far side, odd frequencies have the other sign */
            add_to_gaps(of->gaps[way][u], of->above[k], (v % 2 ? -step : step) * AT_EDGE[way][v], count);
            add_to_gaps(of->gaps[2 + way][v], of->left[k], (u % 2 ? -step : step) * AT_EDGE[way][u], count);
        }
    }
    EACH_LANE of->surprises[0][i] = of->surprises[1][i] = of->surprises[2][i] = of->bases[i] = 0;
    EACH_LANE of->is_empty[i] = 256;
}

ALWAYS_INLINE int16_t held(int32_t x) { return (int16_t)clamp(x, -INT16_MAX, INT16_MAX); }

/* The mean level is far from zero, so its guesses are taken from a whole number near them. */
ALWAYS_INLINE void set_bases(Diagonal *RESTRICT of, int count) {
    EACH_LANE {
        const int has_above = of->above[PROFILE][i] != 0, has_left = of->left[PROFILE][i] != 0;
        const int32_t sum = of->guesses[BY_TOP_SLOPE][i] + of->guesses[BY_LEFT_SLOPE][i];
        of->bases[i] = (int16_t)((has_above & has_left) ? (sum + 16) >> 5 : (sum + 8) >> 4);
    }
    for (int guess = 0; guess < BY_GUIDE; guess++) {
        const int16_t *is_there = (guess <= BY_TOP_EDGE || guess == BY_ABOVE ? of->above : of->left)[PROFILE];
        EACH_LANE of->guesses[guess][i] =
            (int16_t)(held(of->guesses[guess][i] - 16 * of->bases[i]) & -(is_there[i] != 0));
    }
    EACH_LANE of->guesses[BY_GUIDE][i] = 0;
}

KERNEL void describe_coefficients(Diagonal *RESTRICT of, int k, int count) {
    const Frequency frequency = of->frequencies[k];
    const int16_t *taps = frequency.taps;
    for (int guess = 0; guess < 4; guess++) {
        const uint32_t *gaps = of->gaps[guess][guess < 2 ? frequency.u : frequency.v];
        const int16_t *is_there = (guess < 2 ? of->above : of->left)[PROFILE];
        EACH_LANE of->guesses[guess][i] =
            (int16_t)(held(clamp((int32_t)gaps[i] >> 4, -65536, 65536) * frequency.inverse >> 14) &
                      -(is_there[i] != 0));
    }
    EACH_LANE {
        of->guesses[BY_ABOVE][i] = in_sixteenths(of->above[k][i]);
        of->guesses[BY_LEFT][i] = in_sixteenths(of->left[k][i]);
        of->guesses[BY_GUIDE][i] = in_sixteenths(of->guide[frequency.guide][i]);
    }
    if (!k) set_bases(of, count);

    const int16_t *copied[] = {of->above[SIZES + k],
                               of->left[SIZES + k],
                               of->own[AMBIENT_SIZES + k],
                               of->own[AMBIENT_SIZES + taps[0]],
                               of->own[AMBIENT_SIZES + taps[1]],
                               of->surprises[0],
                               of->surprises[1],
                               of->surprises[2],
                               of->own[AGREEMENT],
                               of->is_empty,
                               of->above[PROFILE],
                               of->left[PROFILE],
                               of->own[PROFILE]};
    int line = 0;
    for (int j = 0; j < OWN_TAPS; j++) copy_lanes(of->inputs[line++], of->own[SIZES + taps[j]], count);
    for (int j = OWN_TAPS; j < OWN_TAPS + NEAR_TAPS; j++) {
        copy_lanes(of->inputs[line++], of->above[SIZES + taps[j]], count);
        copy_lanes(of->inputs[line++], of->left[SIZES + taps[j]], count);
    }
    for (size_t j = 0; j < sizeof copied / sizeof *copied; j++)
        copy_lanes(of->inputs[line++], copied[j], count);
    for (int guess = 0; guess < 4; guess++, line++)
        EACH_LANE of->inputs[line][i] = size_of(of->guesses[guess][i]);
    const int16_t own_reach = (int16_t)(REACH_UNIT * (frequency.u + frequency.v + 1));
    EACH_LANE {
        const int16_t apart =
            (int16_t)((of->guesses[BY_TOP_SLOPE][i] >> 1) - (of->guesses[BY_LEFT_SLOPE][i] >> 1));
        of->inputs[line][i] = size_of(apart);
        of->inputs[line + 1][i] = size_of(of->guesses[BY_GUIDE][i]);
        of->inputs[line + 2][i] = of->own[PROFILE][i] == own_reach ? 256 : 0;
    }
    for (int j = 0; j < 4; j++) EACH_LANE of->inputs[line + 3 + j][i] = frequency.constants[j];
}

KERNEL void shape_spreads(Diagonal *RESTRICT of, int k, int count) {
    const Frequency frequency = of->frequencies[k];
    EACH_LANE {
        uint32_t sum = 0;
        for (int j = 0; j < GUESSES; j++) sum += (uint32_t)(of->outputs[j][i] * of->guesses[j][i]);
        const int32_t mean = clamp((int32_t)sum >> 6, -(1 << 22), 1 << 22);
        of->means[i] = mean + (mean * (frequency.boost >> 8) >> 8);
    }
    EACH_LANE {
        of->exponents[i] =
            (int16_t)clamp(2 * of->outputs[SCALE_OUTPUT][i] + (frequency.scale_bias >> 8) + 6 * 256, 1, 4095);
        of->tails[i] = (int16_t)clamp(of->outputs[TAIL_OUTPUT][i] + 128, 4, 252);
        of->zeros[i] =
            (int16_t)clamp((of->outputs[ZERO_OUTPUT][i] >> 1) + (frequency.zero_bias >> 8) + 128, 0, 320);
    }
}

/* If the distributions were right, a value's place between their ends would be even. Too many places near the
 * ends raise the scale, and too many on the mean's side of the middle boost the mean. */
ALWAYS_INLINE void learn_from_edges(Diagonal *RESTRICT of, int k, int count) {
    Frequency *frequency = of->frequencies + k;
    int32_t wideness = 0, lean = 0;
    EACH_LANE {
        const int32_t low = (of->edges[0][i] >> 4) - 2048, high = (of->edges[1][i] >> 4) - 2048;
        const int32_t mean_in_scales = clamp(32 * of->means[i] >> (of->exponents[i] >> 8), -768, 768);
        wideness += (low * low + low * high + high * high - (1 << 22)) >> 8 & -(i < count);
        lean += (low + high) * mean_in_scales >> 8 & -(i < count);
    }
    frequency->scale_bias = clamp(frequency->scale_bias + (wideness >> 6), -(1 << 17), 1 << 17);
    frequency->boost = clamp(frequency->boost + (lean >> 4), -(1 << 16), 1 << 16);
}

/* Position k of the first `count` blocks is in `own`. The lanes after them have zeros there, and must not
 * change. */
KERNEL void note_coefficients(Diagonal *RESTRICT of, int k, int count) {
    enum { GUIDE_SIZE = BLOCK_INPUTS - 6 };
    learn_from_edges(of, k, count);
    const int u = of->frequencies[k].u, v = of->frequencies[k].v, step = of->frequencies[k].step;
    for (int way = 0; way < 2; way++) {
        add_to_gaps(of->gaps[way][u], of->own[k], -step * AT_EDGE[way][v], count);
        add_to_gaps(of->gaps[2 + way][v], of->own[k], -step * AT_EDGE[way][u], count);
    }
    EACH_LANE of->own[SIZES + k][i] = size_of(in_sixteenths(of->own[k][i] - of->bases[i]));
    EACH_LANE {
        const int16_t value = of->own[k][i], size = of->own[SIZES + k][i], guide = of->guesses[BY_GUIDE][i];
        const int16_t excess = (int16_t)(size - of->own[AMBIENT_SIZES + k][i]),
                      is_coded = (int16_t) - (i < count);
        const int16_t over_guide = (int16_t)(size - of->inputs[GUIDE_SIZE][i]);
        const int16_t signs = (value ^ guide) < 0 ? -512 : 512,
                      are_both = (int16_t) - ((value != 0) & (guide != 0));
#define MOVE(line, goal, shift, mask) \
    line[i] = (int16_t)(line[i] + (((int16_t)((goal)-line[i]) >> (shift)) & (mask)))
        MOVE(of->surprises[0], 2 * excess, 2, is_coded);
        MOVE(of->surprises[1], 4 * excess, 4, is_coded);
        MOVE(of->surprises[2], 2 * over_guide, 3, is_coded);
        MOVE(of->own[AGREEMENT], signs, 3, are_both);
#undef MOVE
        of->is_empty[i] = value ? 0 : of->is_empty[i];
    }
}

KERNEL void end_diagonal(Diagonal *RESTRICT of, int count) {
    for (int k = 0; k < POSITIONS; k++) {
        const int ring = of->frequencies[k].u + of->frequencies[k].v;
        EACH_LANE of->own[AMBIENT_SIZES + k][i] =
            (int16_t)((3 * of->own[AMBIENT_SIZES + k][i] + of->own[SIZES + k][i] + 2) >> 2);
        if (k)
            EACH_LANE of->own[PROFILE + ring][i] =
                (int16_t)(of->own[PROFILE + ring][i] + (of->own[SIZES + k][i] >> 2));
    }
    EACH_LANE of->own[AMBIENT_REACH][i] =
        (int16_t)((3 * of->own[AMBIENT_REACH][i] + of->own[PROFILE][i] + 2) >> 2);
}

#define JPEG_LOOPS                                                                    \
    .start_diagonal = start_diagonal, .describe_coefficients = describe_coefficients, \
    .shape_spreads = shape_spreads, .note_coefficients = note_coefficients, .end_diagonal = end_diagonal
