#include "photo/blocks.h"

#include <string.h>

#include "photo/adaptive.h"

/* The encoder's rule, which training follows too (models/skipping.py). A block is worth coding if the squares
 * of what its details have beyond UNNOTICED add up to WORTH_CODING. */
enum {
    UNNOTICED = 1 << (SAMPLE_BITS - 1),
    WORTH_CODING = 1 << (2 * SAMPLE_BITS - 2),
    COARSEST_STEP = 32 << STEP_BITS /* a coarser one skips no more blocks than this */
};

int isth_new_blocks(const Context *context, int width, int height, Blocks *blocks) {
    *blocks = (Blocks){NULL, divide_up(height, BLOCK_SIDE), divide_up(width, BLOCK_SIDE)};
    blocks->marks = isth_allocate_zeros(context, (uint64_t)blocks->rows, (size_t)blocks->columns);
    return blocks->marks != NULL;
}

/* A block's details in one row of a plane: one stretch in the right half, and in odd rows another in the
 * left. Returns the length of each. */
static int stretch_of(const Planes *planes, int column) {
    return smaller(BLOCK_SIDE / 2, planes->width / 2 - column * BLOCK_SIDE / 2);
}

static int32_t *details_of(const Planes *planes, int colour, int y, int half, int column) {
    return plane_row(planes, colour, y) + half * (planes->width / 2) + column * BLOCK_SIDE / 2;
}

void isth_choose_blocks(const Kernels *kernels, const Planes *planes, const Step *step, const Blocks *blocks,
                        int row) {
    const int64_t step_size = larger(step->size, COARSEST_STEP);
    const int unnoticed = (int)((int64_t)UNNOTICED * COARSEST_STEP / step_size);
    const int64_t enough = (int64_t)WORTH_CODING * COARSEST_STEP / step_size * COARSEST_STEP / step_size;
    const int top = row * BLOCK_SIDE, end = smaller(top + BLOCK_SIDE, planes->height);
    for (int column = 0; column < blocks->columns; column++) {
        const int length = stretch_of(planes, column);
        int64_t sum = 0;
        for (int colour = 0; colour < planes->channels && sum < enough; colour++)
            for (int half = 0; half < 2; half++) {
                const int first = top + !half, spacing = half ? 1 : 2;
                sum += kernels->excess(details_of(planes, colour, first, half, column),
                                       (ptrdiff_t)spacing * planes->width, divide_up(end - first, spacing),
                                       length, unnoticed);
            }
        block_row(blocks, row)[column] = sum >= enough;
    }
}

void isth_code_blocks(Stream stream, const Blocks *blocks) {
    Tally tallies[4] = {{{0, 0}}};
    for (int row = 0; row < blocks->rows; row++) {
        uint8_t *marks = block_row(blocks, row);
        for (int x = 0; x < blocks->columns; x++) {
            const int left = x && marks[x - 1], above = row && marks[x - blocks->columns];
            marks[x] = (uint8_t)code_answer(stream, tallies + 2 * above + left, marks[x]);
        }
    }
}

void isth_clear_skipped(const Planes *planes, const Blocks *blocks, int row) {
    const uint8_t *marks = block_row(blocks, row);
    const int top = row * BLOCK_SIDE, bottom = smaller(top + BLOCK_SIDE, planes->height);
    for (int first = 0, end; first < blocks->columns; first = end + 1) {
        int length = 0;
        for (end = first; end < blocks->columns && !marks[end]; end++) length += stretch_of(planes, end);
        for (int colour = 0; length && colour < planes->channels; colour++)
            for (int y = top; y < bottom; y++)
                for (int half = y % 2 == 0; half < 2; half++)
                    memset(details_of(planes, colour, y, half, first), 0, (size_t)length * sizeof(int32_t));
    }
}

/* Lists the blocks that are busy in either row, and returns where the next list may start. */
static Run *list_runs(Run *run, const uint8_t *upper, const uint8_t *lower, int side, int cells) {
    for (int x = 0, length = 0; x * side < cells; x++) {
        length = upper[x] || lower[x] ? length + 1 : 0;
        if (length == 1) *run++ = (Run){x * side, 0};
        if (length) run[-1].count = smaller(length * side, cells - run[-1].first);
    }
    *run = (Run){0, 0};
    return run + 1;
}

int isth_cover(const Context *context, const Blocks *given, int rows, int cells, int side, Cover *cover) {
    uint8_t busy = 1;
    const Blocks whole = {&busy, 1, 1}, *blocks = given->marks ? given : &whole;
    const uint64_t lists = 2 * (uint64_t)blocks->rows;
    *cover = (Cover){given->marks ? BLOCK_SIDE / side : larger(rows, cells),
                     isth_allocate(context, lists, sizeof *cover->lists), blocks->rows};
    Run *next = isth_allocate(context, lists, ((size_t)blocks->columns / 2 + 2) * sizeof *next);
    if (has_failed(context)) return 0;
    for (int i = 0; i < 2 * blocks->rows - 1; i++) {
        cover->lists[i] = next;
        next = list_runs(next, block_row(blocks, i / 2), block_row(blocks, (i + 1) / 2), cover->side, cells);
    }
    return 1;
}
